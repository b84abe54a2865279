"""Reads a management cluster through its API server, with GET only."""

from collector.sources.live.plugins import stop_plugins
from collector.sources.live.reader import read

__all__ = ["read", "stop_plugins"]
