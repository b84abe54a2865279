import atexit
import gc

from django.apps import AppConfig

# A page of a large fleet holds some 20,000 rows for a moment. At Python's default of 700, every few requests
# would pay for a full collection, which takes as long as the page itself.
NEW_OBJECTS_PER_COLLECTION = 30_000


class DashboardConfig(AppConfig):
    name = "dashboard"

    def ready(self) -> None:
        gc.set_threshold(NEW_OBJECTS_PER_COLLECTION)
        # Spares each command the collections that Python makes as it exits.
        atexit.register(gc.freeze)
