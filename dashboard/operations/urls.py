from django.urls import path

from dashboard.operations import metrics, probes

urlpatterns = [
    path("healthz", probes.live, name="healthz"),
    path("readyz", probes.ready, name="readyz"),
    path("metrics", metrics.metrics, name="metrics"),
]
