from collector.models.history import ClassSnapshot, ClusterDocument, ClusterSnapshot, Upgrade
from collector.models.sources import Coverage, Source, StoredObject

__all__ = [
    "ClassSnapshot",
    "ClusterDocument",
    "ClusterSnapshot",
    "Coverage",
    "Source",
    "StoredObject",
    "Upgrade",
]
