from collector.models.events import Event, EventMemory
from collector.models.fleet import FeedProduct, StoredSettings
from collector.models.history import ClassSnapshot, ClusterDocument, ClusterSnapshot, Rollout, Upgrade
from collector.models.machines import MachineSnapshot, NodeSoftware
from collector.models.notifications import RouteCursor
from collector.models.plans import PlanRisk, RingRecord
from collector.models.sources import Coverage, Source, SourceSnapshot, StoredObject

__all__ = [
    "ClassSnapshot",
    "ClusterDocument",
    "ClusterSnapshot",
    "Coverage",
    "Event",
    "EventMemory",
    "FeedProduct",
    "MachineSnapshot",
    "NodeSoftware",
    "PlanRisk",
    "RingRecord",
    "Rollout",
    "RouteCursor",
    "Source",
    "SourceSnapshot",
    "StoredObject",
    "StoredSettings",
    "Upgrade",
]
