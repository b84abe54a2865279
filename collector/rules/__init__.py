"""Pure functions from records to reports. They are given the time and never read a clock."""
