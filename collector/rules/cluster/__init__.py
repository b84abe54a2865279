"""What one reading says about a cluster."""
