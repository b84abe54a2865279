from collector.models.history import ClassSnapshot, ClusterDocument, ClusterSnapshot, Rollout, Upgrade
from collector.models.sources import Coverage, Source, StoredObject

__all__ = [
    "ClassSnapshot",
    "ClusterDocument",
    "ClusterSnapshot",
    "Coverage",
    "Rollout",
    "Source",
    "StoredObject",
    "Upgrade",
]
