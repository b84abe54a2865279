"""Reads management clusters, judges what it read and stores the result."""
