import atexit
import gc

from django.apps import AppConfig

# A page of a large fleet makes thousands of objects. With Python's defaults, every few requests would pay for
# a full collection, which takes as long as the page. With these, full ones are rare and the others short.
COLLECTION_THRESHOLDS = (4000, 2, 100)


class DashboardConfig(AppConfig):
    name = "dashboard"

    def ready(self) -> None:
        gc.set_threshold(*COLLECTION_THRESHOLDS)
        # Spares each command the collections that Python makes as it exits.
        atexit.register(gc.freeze)
