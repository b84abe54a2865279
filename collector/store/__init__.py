"""Writes readings to the database and loads reports from it."""
