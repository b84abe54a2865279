"""Tells teams of events, through Apprise. See docs/events.md."""
