from django.urls import include, path

urlpatterns = [
    path("api/", include("dashboard.api.urls")),
    path("", include("dashboard.operations.urls")),
    path("", include("dashboard.pages.urls")),
]
handler404 = "dashboard.pages.errors.not_found"
handler500 = "dashboard.pages.errors.server_error"
