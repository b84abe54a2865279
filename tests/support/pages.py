"""Reads a page as a person would, and builds the fleets that both kinds of page test need."""

import html
import re

from django.utils.html import strip_tags

from tests.support import builders
from tests.support.builders import NEW, OLD, condition, edit, leaving, shop
from tests.support.recordings import ingest

MARKUP = """"'></title></span><img src=x id=injected>"""
DRAIN = "Drain not completed yet:\n* Pod shop/db-0: cannot evict pod, as its disruption budget forbids it"


def text_of(markup):
    return " ".join(html.unescape(strip_tags(markup.replace("<", " <"))).split())


class Page:
    def __init__(self, response):
        self.response, self.html = response, response.content.decode()
        self.main = self.html.partition("<main")[2].partition(">")[2].partition("</main>")[0]
        self.text = text_of(self.main)
        self.links = [
            (text_of(words), html.unescape(url))
            for url, words in re.findall(r'<a [^>]*?href="([^"]*)"[^>]*>(.*?)</a>', self.html, re.DOTALL)
        ]
        self.names = [
            html.unescape(name) for name in re.findall(r'<a class="name"[^>]*>(.*?)</a>', self.main)
        ]

    def link(self, words):
        return next(url for text, url in self.links if words in text)


def blocked_shop(message=DRAIN, name="shop"):
    """Its control plane is done, and the drain of its first worker has hung since minute 0."""
    workers = (leaving(OLD, "DrainingNode", message), OLD, builders.host(NEW, created=-5))
    return shop(NEW, (builders.host(NEW, created=-10),), workers, name=name)


def store_markup_everywhere():
    """A source, a cluster and a class that have markup in every text that a page shows."""
    fault = condition("VariablesReady", "False", MARKUP, MARKUP)
    odd = condition(MARKUP, "False", MARKUP, MARKUP)
    before = edit(shop(name=MARKUP), f"{MARKUP}-md-0", condition("UpToDate", "False", "NotUpToDate", MARKUP))
    after = edit(
        blocked_shop(MARKUP, name=MARKUP),
        MARKUP,
        odd,
        condition("Available", "False", MARKUP, MARKUP),
        metadata={"labels": {MARKUP: MARKUP}},
        spec={"topology": {"classRef": {"name": f"class{MARKUP}"}}},
    )
    info = dict.fromkeys(("kubeletVersion", "osImage", "kernelVersion", "containerRuntimeVersion"), MARKUP)
    place = {"providerID": MARKUP, "failureDomain": MARKUP}
    after = edit(after, f"{MARKUP}-md-1", spec=place, status={"nodeInfo": info, "phase": MARKUP})
    used = builders.cluster_class(fault, name=f"class{MARKUP}", spec={"kubernetesVersions": [MARKUP]})
    for minute, objects in ((-20, before), (1, after)):
        in_namespace = [builders.merged(o, {"metadata": {"namespace": MARKUP}}) for o in (*objects, used)]
        ingest(in_namespace, builders.at(minute), MARKUP)
