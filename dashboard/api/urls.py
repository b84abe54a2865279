from django.urls import URLPattern, path, re_path

from dashboard.api import views
from dashboard.api.routes import ADDRESS, PLAN, ROUTES, Route
from dashboard.queries.addresses import ADDRESS_PATTERN

app_name = "api"


def _pattern(route: Route) -> str:
    return f"v1/{route.path.replace(ADDRESS, ADDRESS_PATTERN).replace(PLAN, '<name:plan>')}"


urlpatterns: list[URLPattern] = [
    *(path(_pattern(route), views.as_json, {"route": route}, route.name) for route in ROUTES),
    *(
        path(f"{_pattern(route)}.csv", views.as_csv, {"route": route}, f"{route.name}-csv")
        for route in ROUTES
        if route.paged
    ),
    path("v1/openapi.json", views.schema, name="openapi"),
    re_path(r"^v[0-9]+/", views.no_such_route),
]
