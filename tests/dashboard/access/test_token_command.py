import io
from datetime import timedelta

import pytest
import time_machine
from django.core.management import CommandError, call_command
from django.utils import timezone

from dashboard.access.scope import Grant
from dashboard.models import Token

pytestmark = pytest.mark.django_db(transaction=True)


def token(*arguments):
    out, err = io.StringIO(), io.StringIO()
    call_command("token", *arguments, stdout=out, stderr=err)
    return out.getvalue(), err.getvalue()


@pytest.fixture
def ask(client, settings):
    settings.ACCESS = "token"
    return lambda secret: client.get("/metrics", headers={"Authorization": f"Bearer {secret.strip()}"})


def test_a_token_is_shown_once_and_stored_only_as_a_hash(ask):
    secret, note = token("create", "ci", "--source", "eu", "-n", "a", "--namespace", "b")

    assert ask(secret).wsgi_request.scope.grants == {Grant("eu", "a"), Grant("eu", "b")}
    assert "There is no source named eu yet" in note
    listed, _ = token("list")
    assert listed.splitlines()[1].split()[:2] == ["ci", "active"]
    assert listed.endswith("a in eu, b in eu\n")
    assert secret.strip()[-20:] not in f"{note}{listed}{list(Token.objects.values())}"


def test_a_revoked_token_stops_at_once_and_frees_its_name(ask):
    first, _ = token("create", "ci", "--everything")
    with pytest.raises(CommandError, match="There is a token named ci"):
        token("create", "ci", "--everything")
    assert ask(first).status_code == 200

    token("revoke", "ci")
    second, _ = token("create", "ci", "--everything")

    assert (ask(first).status_code, ask(second).status_code) == (401, 200)
    assert [line.split()[1] for line in token("list")[0].splitlines()[1:]] == ["revoked", "active"]


@pytest.mark.parametrize(
    ("options", "days", "status"),
    [((), 89, 200), ((), 90, 401), (("--expires", "2d"), 2, 401), (("--expires", "never"), 9999, 200)],
)
def test_a_token_lasts_as_long_as_it_was_given(ask, options, days, status):
    secret, _ = token("create", "ci", "--everything", *options)

    with time_machine.travel(timezone.now() + timedelta(days=days)):
        assert ask(secret).status_code == status


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("create", "ci"), "Say what the token may see"),
        (("create", "ci", "--everything", "-n", "a"), "Say what the token may see"),
        (("create", "ci", "-n", ""), "one namespace"),
        (("create", "ci", "-n", "a,b"), "one namespace"),
        (("create", "ci", "--source", ""), "must be a name"),
        (("create", "ci", "--everything", "--expires", "30"), "duration"),
        (("create", "a\x1b[2J", "--everything"), "short name"),
        (("revoke", "absent"), "token list"),
    ],
)
def test_an_unclear_request_makes_no_token(arguments, cause):
    with pytest.raises(CommandError, match=cause):
        token(*arguments)

    assert not Token.objects.exists()
