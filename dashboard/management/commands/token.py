"""`capiscope token`: creates, lists and revokes bearer tokens."""

import re
from datetime import datetime, timedelta
from typing import Any

from django.core.management import CommandError, CommandParser
from django.db import IntegrityError, transaction
from django.utils import timezone

from collector.config import namespace_name
from collector.durations import parse_period
from collector.management.base import USAGE_ERROR, ProductCommand, prepare_database
from collector.management.options import argument, name_argument
from collector.models import Source
from collector.times import stamp
from dashboard.access import tokens
from dashboard.access.grants import grants_for
from dashboard.access.scope import EVERYTHING, Scope
from dashboard.models import Token


def _token_name(text: str) -> str:
    if not re.fullmatch(r"\w[\w.@-]{0,62}", text):
        raise ValueError("must be a short name of letters, digits and . _ @ -")
    return text


def _lifetime(text: str) -> timedelta | None:
    return None if text.lower() == "never" else parse_period(text, bare_seconds=False)


class Command(ProductCommand):
    help = "Creates, lists and revokes the bearer tokens with which scripts sign in."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        create = actions.add_parser("create", help="print a new token, once", allow_abbrev=False)
        create.add_argument("name", type=argument(_token_name))
        create.add_argument("--everything", action="store_true", help="let it see the whole fleet")
        create.add_argument(
            "--source", action="append", default=[], type=name_argument, help="only this source (repeatable)"
        )
        create.add_argument(
            "-n",
            "--namespace",
            action="append",
            default=[],
            type=argument(namespace_name),
            help="only this namespace (repeatable)",
        )
        create.add_argument(
            "--expires",
            default="90d",
            type=argument(_lifetime),
            metavar="DURATION",
            help="such as 12h or 365d, or `never` (default: 90d)",
        )
        actions.add_parser("list", help="show each token's state and scope")
        actions.add_parser("revoke", help="end a token at once, and free its name").add_argument("name")

    def handle(self, *args: Any, **options: Any) -> None:
        prepare_database()
        now = timezone.now()
        match options["action"]:
            case "create":
                self._create(options["name"], _scope(options), now, options["expires"])
            case "list":
                self._list(now)
            case _:
                self._revoke(options["name"], now)

    def _create(self, name: str, scope: Scope, now: datetime, lifetime: timedelta | None) -> None:
        expires_at = now + lifetime if lifetime else None
        try:
            with transaction.atomic():
                secret = tokens.issue(name, scope, now, expires_at)
        except IntegrityError:
            raise CommandError(f"There is a token named {name}. Revoke it, or choose another name.") from None
        # Alone on stdout, for $(...).
        self.stdout.write(secret)
        notes = [f"Sees {_describe(scope)}. Expires {_time(expires_at)}. It cannot be shown again."]
        named = {grant.source for grant in scope.grants if grant.source}
        for unknown in sorted(named - set(Source.objects.values_list("name", flat=True))):
            notes.append(f"There is no source named {unknown} yet. Check its spelling.")
        self.stderr.write("\n".join(notes), style_func=str)

    def _list(self, now: datetime) -> None:
        rows = [("NAME", "STATE", "CREATED", "EXPIRES", "SEES")] + [
            (t.name, t.state(now), _time(t.created_at), _time(t.expires_at), _describe(t.scope))
            for t in Token.objects.order_by("name", "created_at")
        ]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            self.stdout.write("  ".join(map(str.ljust, row, widths)).rstrip())

    def _revoke(self, name: str, now: datetime) -> None:
        if not Token.objects.filter(name=name, revoked_at=None).update(revoked_at=now):
            # Not quoted: it may be the token itself.
            raise CommandError(
                "No token of that name is left to revoke. `capiscope token list` has the names."
            )
        self.stdout.write(f"Revoked {name}.")


def _scope(options: dict[str, Any]) -> Scope:
    if options["everything"] == bool(options["source"] or options["namespace"]):
        raise CommandError(
            "Say what the token may see: either --everything, or --source, --namespace or both.",
            returncode=USAGE_ERROR,
        )
    if options["everything"]:
        return EVERYTHING
    return Scope(grants_for(options["source"], options["namespace"]))


def _describe(scope: Scope) -> str:
    if not scope.is_limited:
        return "everything"
    return ", ".join(
        sorted(
            f"{grant.namespace or 'every namespace'} in {grant.source or 'every source'}"
            for grant in scope.grants
        )
    )


def _time(moment: datetime | None) -> str:
    return stamp(moment) if moment else "never"
