"""The JSON routes, from the table that serves them, with commands that can be pasted."""

from typing import NamedTuple

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from dashboard.api.routes import ROUTES
from dashboard.pages.page_request import respond


class Recipe(NamedTuple):
    title: str
    route: str
    jq: str


RECIPES = (
    Recipe(
        "What is stalled, and why?",
        "clusters?state=Stalled",
        '.items[] | "\\(.namespace)/\\(.name): \\(.upgrade.waitingOn[0].message)"',
    ),
    Recipe("How many clusters run each minor?", "summary", '.minors[] | "\\(.version) \\(.clusters)"'),
    Recipe(
        "Has production reached a version?", "gate?version=v1.37&selector=env%3Dprod", ".verdict, .reason"
    ),
    Recipe("Which clusters can go next?", "wave?version=v1.37&ready=true", ".items[].name"),
    Recipe(
        "Which template refs are outdated?",
        "clusterclasses?finding=OutdatedRefs",
        '.items[] | .name as $class | .outdatedRefs[] | "\\($class): \\(.kind) \\(.current) -> \\(.latest)"',
    ),
    Recipe(
        "How did the last ten upgrades end?", "upgrades?limit=10", ".items[] | [.name, .to, .outcome] | @tsv"
    ),
)


def api_docs(request: HttpRequest) -> HttpResponse:
    base = reverse("api:openapi").removesuffix("openapi.json")
    needs_token = settings.ACCESS in ("proxy", "token")
    curl = 'curl -fsS -H "Authorization: Bearer $CAPISCOPE_TOKEN"' if needs_token else "curl -fsS"
    root = request.build_absolute_uri(base)
    return respond(
        request,
        "api_docs.html",
        {
            "title": "API",
            "section": "api-docs",
            "base": base,
            "root": root,
            "needs_token": needs_token,
            "routes": ROUTES,
            "recipes": [(r.title, f"{curl} '{root}{r.route}' |\n  jq -r '{r.jq}'") for r in RECIPES],
        },
    )
