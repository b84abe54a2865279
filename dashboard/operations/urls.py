from django.urls import path

from dashboard.operations import probes

urlpatterns = [
    path("healthz", probes.live, name="healthz"),
    path("readyz", probes.ready, name="readyz"),
]
