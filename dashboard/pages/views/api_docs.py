"""The JSON routes, from the table that serves them, with commands that can be pasted."""

import shlex
from typing import NamedTuple

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from dashboard.api.routes import ROUTES
from dashboard.pages.page_request import respond

TOKEN_COMMAND = "export CAPISCOPE_TOKEN=$(capiscope token create scripts --everything)"
# POSIX shell. The body is a subshell, so that its variables and `exit` leave the reader's shell alone.
_GET_FUNCTION = """\
capiscope_get() (
  next={base}"$1"
  while [ -n "$next" ]; do
    page=$(curl -fsS -H "Authorization: Bearer $CAPISCOPE_TOKEN" \\
      {origin}"$next") || exit
    printf '%s\\n' "$page"
    next=$(printf '%s' "$page" | jq -r '.next // empty')
  done
)"""


class Recipe(NamedTuple):
    title: str
    route: str
    jq: str

    @property
    def command(self) -> str:
        return f"capiscope_get {shlex.quote(self.route)} |\n  jq -r {shlex.quote(self.jq)}"


RECIPES = (
    Recipe("Which clusters need a look?", "clusters?needsLook=true", '.items[] | "\\(.namespace)/\\(.name)"'),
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
        "Which upgrades were completed, and when?",
        "upgrades?outcome=Completed",
        ".items[] | [.name, .to, .finishedAt] | @tsv",
    ),
)


def api_docs(request: HttpRequest) -> HttpResponse:
    base = reverse("api:openapi").removesuffix("openapi.json")
    root = request.build_absolute_uri(base)
    origin = root.removesuffix(base)
    return respond(
        request,
        "api_docs.html",
        {
            "title": "API",
            "section": "api-docs",
            "base": base,
            "root": root,
            "needs_token": settings.ACCESS in ("proxy", "token"),
            "routes": ROUTES,
            "token_command": TOKEN_COMMAND,
            "get_function": _GET_FUNCTION.format(base=shlex.quote(base), origin=shlex.quote(origin)),
            "recipes": [(recipe.title, recipe.command) for recipe in RECIPES],
        },
    )
