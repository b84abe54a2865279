"""Pages, JSON and the command line. Reads the database, never a cluster."""
