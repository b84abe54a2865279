import sys
import time
from argparse import ArgumentParser
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from django.core.management import CommandError

from collector.durations import parse_duration
from collector.management.base import USAGE_ERROR, ProductCommand
from collector.management.options import argument, duration_argument
from collector.messages import one_line
from collector.remote.client import NoAnswer, TurnedAway
from collector.remote.options import add_selection_options, selection
from collector.rules.goals.goal import KEYS, Goal, GoalError, parse_goal
from dashboard.api.gate_client import Answer, Cluster, ask
from dashboard.queries.answers import GateVerdict

DONE, NOT_DONE, CANNOT_TELL = 0, 1, 3
CLUSTERS_SHOWN = 20
_EXIT_CODES: dict[str, int] = {GateVerdict.DONE: DONE, GateVerdict.NOT_DONE: NOT_DONE}
_GOAL_FLAGS = {
    "toClass": ("CLASS", "this ClusterClass is applied, and no rollout is open"),
    "runtime": ("RUNTIME", "a floor for the container runtime, such as containerd://2.1.4 (repeatable)"),
    "osImage": ("TEXT", "every Machine's OS image contains this text (repeatable: any will do)"),
    "createdAfter": ("TIME", "every Machine was made after this time"),
}

_SET_BY_A_PLAN = (
    *("floors", *_GOAL_FLAGS, "accept_unconfirmed", "healthy", "soak", "soak_tolerance"),
    *("selector", "source", "namespace", "name"),
)


class Command(ProductCommand):
    help = (
        "Ask a dashboard whether every matching cluster is confirmed to meet a goal. Exits 0 if so, "
        "1 if not, and 3 if it cannot tell. Sends CAPISCOPE_TOKEN, if that is set."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add(
            "floors",
            metavar="VERSION",
            nargs="*",
            help="such as v1.34, or a floor for each minor: v1.35.8 v1.36.5",
        )
        for key, (metavar, help_text) in _GOAL_FLAGS.items():
            add(KEYS[key].flag, dest=key, metavar=metavar, action="append", default=[], help=help_text)
        add(
            "--accept-unconfirmed",
            action="store_true",
            help="judge a version that can never be reported by its spec, or else by its control plane",
        )
        add("--healthy", action="store_true", help="each cluster is also Healthy, with no rollout open")
        add(
            "--soak",
            metavar="DURATION",
            type=argument(_duration_with_unit),
            help="each cluster has been seen healthy on the goal for this long, such as 48h",
        )
        add(
            "--soak-tolerance",
            metavar="DURATION",
            type=argument(_duration_with_unit),
            help="Degraded for longer than this starts a cluster's soak again (default: 15m)",
        )
        add("--plan", metavar="NAME", help="in place of a goal and filters: this plan's rings have passed")
        add("--ring", metavar="RING", help="only this ring of the plan")
        add_selection_options(parser, url_required=True)
        add("-n", "--namespace", action="append", default=[], help="only this namespace (repeatable)")
        add(
            "--wait",
            metavar="DURATION",
            type=duration_argument,
            help="ask until a new reading says done, for at most this long",
        )
        add(
            "--interval",
            metavar="DURATION",
            type=duration_argument,
            default=timedelta(seconds=5),
            help="the time between questions (default: 5s)",
        )

    def handle(self, *args: Any, **options: Any) -> None:
        asks_for_plan = options["plan"] is not None or options["ring"] is not None
        query = (_plan_query(options) if asks_for_plan else self._goal_query(options)) | {
            "limit": CLUSTERS_SHOWN
        }
        try:
            answer = self._ask_until_done(options["url"], query, options["wait"], options["interval"])
        except NoAnswer as error:
            raise CommandError(str(error), returncode=error.exit_code) from None
        for warning in answer.warnings:
            if warning not in answer.reason:
                self._warn(warning)
        if answer.done_unhealthy:
            self._warn(_done_unhealthy(answer))
        self.stdout.write("\n".join(_verdict_lines(answer)))
        if code := _EXIT_CODES.get(answer.verdict, CANNOT_TELL):
            sys.exit(code)

    def _goal_query(self, options: dict[str, Any]) -> dict[str, Any]:
        return selection(options, self._warn) | _goal(options).query | _proofs(options)

    def _warn(self, message: str) -> None:
        self.stderr.write(f"Warning: {one_line(message)}", style_func=str)

    def _ask_until_done(
        self, url: str, query: dict[str, Any], wait: timedelta | None, every: timedelta
    ) -> Answer:
        deadline = time.monotonic() + (wait.total_seconds() if wait else 0)
        shown = None
        read_after: dict[str, str] = {}
        while True:
            last_try = time.monotonic() >= deadline
            try:
                answer = ask(url, query | read_after)
                if wait and not read_after and answer.awaited_sources is not None:
                    # The last reading may be from before an edit that was made just before this command.
                    read_after = {"readAfter": answer.at}
                    answer = ask(url, query | read_after)
            except NoAnswer as error:
                if last_try or isinstance(error, TurnedAway):
                    raise
                progress = f"{error} Trying again."
            else:
                if last_try and answer.awaited_sources:
                    late = ", ".join(answer.awaited_sources)
                    self._warn(f"The time was up before a new reading of {late}. An older one is judged.")
                    return ask(url, query)
                if last_try or answer.verdict == GateVerdict.DONE:
                    if wait and answer.awaited_sources is None:
                        self._warn(
                            "This dashboard is too old to wait for a new reading. Its last one is judged."
                        )
                    return answer
                progress = _progress(answer)
            if progress != shown:
                self.stderr.write(f"{time.strftime('%H:%M:%S')} {one_line(progress)}", style_func=str)
                shown = progress
            time.sleep(max(0, min(every.total_seconds(), deadline - time.monotonic())))


def _plan_query(options: dict[str, Any]) -> dict[str, Any]:
    query = {name: options[name] for name in ("plan", "ring") if options[name] is not None}
    if "plan" not in query:
        raise CommandError("--ring needs --plan.", returncode=USAGE_ERROR)
    if not all(value.strip() for value in query.values()):
        raise CommandError("--plan and --ring cannot be empty.", returncode=USAGE_ERROR)
    if any(options[name] for name in _SET_BY_A_PLAN):
        message = "--plan takes no goal, soak or filter, since the plan has its own."
        raise CommandError(message, returncode=USAGE_ERROR)
    return query


def _goal(options: dict[str, Any]) -> Goal:
    texts = {key: options[key] for key in _GOAL_FLAGS} | {"version": options["floors"]}
    try:
        return parse_goal(texts | {"acceptUnconfirmed": [str(options["accept_unconfirmed"])]})
    except GoalError as error:
        raise CommandError(one_line(f"{KEYS[error.key].flag}: {error}"), returncode=USAGE_ERROR) from None


def _duration_with_unit(text: str) -> str:
    parse_duration(text, bare_seconds=False)
    return text


def _proofs(options: dict[str, Any]) -> dict[str, str]:
    if options["soak_tolerance"] and not options["soak"]:
        raise CommandError("--soak-tolerance needs --soak.", returncode=USAGE_ERROR)
    given = {
        "healthy": options["healthy"] and "true",
        "soak": options["soak"],
        "soakTolerance": options["soak_tolerance"],
    }
    return {name: value for name, value in given.items() if value}


def _done_unhealthy(answer: Answer) -> str:
    named = ", ".join(f"{c.namespace}/{c.name} on {c.source} ({c.health})" for c in answer.done_unhealthy)
    more = answer.done_unhealthy_total - len(answer.done_unhealthy)
    return (
        f"Done but not healthy: {named}{f' and {more} more' if more else ''}. --healthy would wait for that."
    )


def _progress(answer: Answer) -> str:
    if answer.verdict != GateVerdict.NOT_DONE or not answer.blocking:
        return answer.reason
    share = answer.reason if answer.plan else f"{answer.done} of {answer.counted} done."
    return " ".join((*answer.warnings, share, f"First in the way: {_describe(answer.blocking[0])}"))


def _describe(cluster: Cluster) -> str:
    at_rest = cluster.upgrade.state in ("UpToDate", "Drifted", "Unknown")
    upgrade = cluster.rollout if cluster.rollout and at_rest else cluster.upgrade
    percent = "" if upgrade.percent is None else f" {upgrade.percent}%"
    cause = "".join(f" {wait.reason}: {wait.message}" for wait in upgrade.waiting_on[:1])
    place = f"{cluster.namespace}/{cluster.name} on {cluster.source}"
    return one_line(f"{place} ({upgrade.state}{percent}). {cluster.reason}.{cause}")


def _machines(cluster: Cluster) -> str:
    if not (machines := cluster.machines_in_the_way):
        return ""
    named = ", ".join(f"{machine.name} ({machine.value or 'no value'})" for machine in machines)
    more = cluster.machines_in_the_way_total - len(machines)
    return " " + one_line(f"Machines: {named}{f' and {more} more' if more else ''}.")


def _verdict_lines(answer: Answer) -> Iterator[str]:
    yield one_line(f"{answer.verdict}: {answer.reason}")
    for cluster in answer.blocking:
        yield f"  {_describe(cluster)}{_machines(cluster)}"
    if more := answer.counted - answer.done - len(answer.blocking):
        yield f"  and {more} more"
    yield from (f"  Skipped: {_describe(cluster)}" for cluster in answer.skipped)
    for accepted in answer.accepted:
        for part in accepted.parts:
            place = f"{accepted.namespace}/{accepted.name} on {accepted.source}"
            yield "  " + one_line(
                f"Accepted: {part.kind} {part.name} of {place}, at {part.version}. {part.reason}."
            )
    if more := answer.accepted_total - len(answer.accepted):
        yield f"  and parts of {more} more"
    yield from (f"  {one_line(d.message)}" for d in answer.missing_sources if d.message not in answer.reason)
    for source, namespaces in answer.scope.source_namespaces.items():
        yield one_line(
            f"Source {source} reads only these namespaces: {', '.join(namespaces) or 'none in scope'}."
        )
    limited = ", within this token's scope" if answer.scope.limited else ""
    yield one_line(f"Sources: {', '.join(answer.scope.sources) or 'none'}{limited}.")
