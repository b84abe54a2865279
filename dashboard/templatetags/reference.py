"""Tags for the reference text that the dashboard carries: the glossary, and the notes on API routes."""

from django import template
from django.http import HttpRequest
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from dashboard.pages.glossary import TOPIC_OF_PAGE, Topic

register = template.Library()


@register.filter
def code_spans(text: str) -> SafeString:
    """Escapes the text, and shows what stands between backticks as code."""
    parts = enumerate(text.split("`"))
    return format_html_join(
        "", "{}", ((format_html("<code>{}</code>", p) if n % 2 else p,) for n, p in parts)
    )


@register.filter
def glossary_topic(request: HttpRequest) -> Topic | None:
    match = request.resolver_match
    return TOPIC_OF_PAGE.get(match.view_name) if match else None
