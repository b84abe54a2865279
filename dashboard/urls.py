from django.urls import include, path

urlpatterns = [
    path("api/", include("dashboard.api.urls")),
    path("", include("dashboard.operations.urls")),
]
