"""The glossary's page and docs/glossary.md both come from the table in dashboard/pages/glossary.py."""

import html

import pytest

from dashboard.pages.glossary import TOPIC_OF_PAGE, TOPICS
from dashboard.templatetags.reference import code_spans
from tests.dashboard.pages.test_every_page import PAGES, plan, store_fleet  # noqa: F401
from tests.support.needs import ROOT


def as_markdown(topic):
    terms = "".join(f"- `{state.value}`: {meaning}\n" for state, meaning in topic.meanings.items())
    return f"\n## {topic.title}\n\n{topic.lead}\n\n{terms}"


def test_the_docs_repeat_the_table():
    text = (ROOT / "docs/glossary.md").read_text(encoding="utf-8")
    assert text[text.index("\n## ") :] == "".join(map(as_markdown, TOPICS))


def test_each_topic_explains_every_value_of_its_kind():
    for topic in TOPICS:
        (kind,) = {type(state) for state in topic.meanings}
        assert set(topic.meanings) == set(kind)


def test_the_page_gives_every_meaning_under_its_anchor(visit):
    sections = visit("/glossary").html.split("<section")[1:]
    for topic, section in zip(TOPICS, sections, strict=True):
        assert f'id="{topic.anchor}"' in section
        text = html.unescape(section).replace("<code>", "`").replace("</code>", "`")
        assert [meaning for meaning in topic.meanings.values() if meaning not in text] == []


def test_every_page_links_to_the_glossary_and_those_with_states_to_their_topic(visit):
    store_fleet(1)
    links = {name: [url for _, url in visit(path).links] for name, path in PAGES.items()}
    assert [name for name in PAGES if "/glossary" not in links[name]] == []
    assert [
        name for name, topic in TOPIC_OF_PAGE.items() if f"/glossary#{topic.anchor}" not in links[name]
    ] == []


@pytest.mark.parametrize(
    ("text", "shown"), [("a `b` c", "a <code>b</code> c"), ("<i> `<b>`", "&lt;i&gt; <code>&lt;b&gt;</code>")]
)
def test_backticks_become_code_and_markup_stays_text(text, shown):
    assert code_spans(text) == shown
