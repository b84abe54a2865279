from collector.models.history import ClassSnapshot, ClusterDocument, ClusterSnapshot, Rollout, Upgrade
from collector.models.sources import Coverage, Source, SourceSnapshot, StoredObject

__all__ = [
    "ClassSnapshot",
    "ClusterDocument",
    "ClusterSnapshot",
    "Coverage",
    "Rollout",
    "Source",
    "SourceSnapshot",
    "StoredObject",
    "Upgrade",
]
