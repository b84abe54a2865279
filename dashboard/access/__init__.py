"""Who may read, and how much."""
