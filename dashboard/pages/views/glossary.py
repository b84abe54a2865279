"""The glossary, with each state drawn as the other pages draw it."""

from enum import Enum

from django.http import HttpRequest, HttpResponse
from django.utils.safestring import SafeString

from collector.reports import Evidence
from dashboard.pages.bars import chip
from dashboard.pages.glossary import TOPICS
from dashboard.pages.markup import badge
from dashboard.pages.page_request import respond

_SAMPLE_VERSION = "v1.37.0"


def _as_drawn(state: Enum) -> SafeString:
    return chip(_SAMPLE_VERSION, state) if isinstance(state, Evidence) else badge(state)


def glossary(request: HttpRequest) -> HttpResponse:
    topics = [
        (topic, [(_as_drawn(state), state.value, meaning) for state, meaning in topic.meanings.items()])
        for topic in TOPICS
    ]
    return respond(request, "glossary.html", {"title": "Glossary", "section": "glossary", "topics": topics})
