"""The configuration file: the sources, and the settings of the whole fleet. See docs/configuration.md."""

from collector.config.file import load
from collector.config.sources import checked
from collector.config.types import Configuration, FleetSettings
from collector.config.values import ConfigError, namespace_name, source_name

__all__ = [
    "ConfigError",
    "Configuration",
    "FleetSettings",
    "checked",
    "load",
    "namespace_name",
    "source_name",
]
