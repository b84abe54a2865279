"""Tries the requests that a poll depends on. An access review would be shorter, but is a POST."""

import hashlib
import re
import time
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import msgspec

from collector.objects.kinds import ADDED_KINDS, CAPI, FARGATE_PROFILE, OPTIONAL_KINDS
from collector.objects.providers import PROVIDERS
from collector.sources.live import replies
from collector.sources.live.client import Client
from collector.sources.live.credentials import endpoint
from collector.sources.live.cursors import Cursor, Cursors
from collector.sources.live.failures import RequestError
from collector.sources.live.follower import Follower
from collector.sources.live.plan import Plan, needs_after
from collector.sources.live.revisions import SharedGoals
from collector.sources.live.target import METADATA_LIST, Target
from collector.sources.spec import SourceSpec

RBAC = "rbac.authorization.k8s.io"
_REFUSED_USER = re.compile(r'User "([^"\\]+)" cannot')


@dataclass
class Inspection:
    address: str
    readable: list[Target] = field(default_factory=list)
    # What would make a poll partial or fail, and what would only cost load or detail.
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    refused: list[Target] = field(default_factory=list)
    # The user name that the API server saw, if a refusal gave it.
    user: str | None = None


def inspect(spec: SourceSpec) -> Inspection:
    """Raises SourceError if the API server cannot be reached or used at all."""
    deadline = time.monotonic() + spec.timeout.total_seconds()
    with Client(endpoint(spec), deadline) as client:
        plan = Plan(client, spec.namespaces, Cursors())
        found = Inspection(client.endpoint.address, warnings=list(plan.notes))
        found.problems += [target.gap(failure).message for target, failure in plan.undiscovered]
        refusals: dict[str, list[Target]] = {"list": [], "watch": []}
        for target in dict.fromkeys([*plan.targets, *_referred_to(client, plan, found)]):
            verb, failure = _try(client, target)
            if verb == "watch":
                found.readable.append(target)
            if failure is None:
                continue
            if failure.forbidden:
                refusals[verb].append(target)
                found.refused.append(target)
                found.user = found.user or next(iter(_REFUSED_USER.findall(str(failure))), None)
            else:
                harmless = verb == "watch" or target.kind in OPTIONAL_KINDS
                (found.warnings if harmless else found.problems).append(f"Cannot {verb} {target}: {failure}")
    optional = [target for target in refusals["list"] if target.kind in OPTIONAL_KINDS]
    added = [target for target in refusals["list"] if target.kind in ADDED_KINDS and target not in optional]
    if required := [target for target in refusals["list"] if target not in (*optional, *added)]:
        found.problems.append(f"May not list {_names(required)}.")
    if added:
        found.warnings.append(f"May not list {_names(added)}, so no cluster that needs them is ever done.")
    if optional:
        found.warnings.append(f"May not list {_names(optional)}, so less is known of classes and providers.")
    if refusals["watch"]:
        found.warnings.append(f"May not watch {_names(refusals['watch'])}, so each poll lists them in full.")
    return found


def manifests(found: Inspection) -> list[dict[str, Any]]:
    """Roles that grant what was refused, and their bindings."""
    scopes: dict[str | None, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for target in found.refused:
        scopes[target.namespace][target.kind.group].append(target.kind.plural)
    documents: list[dict[str, Any]] = []
    for namespace, groups in scopes.items():
        rules = [
            {"apiGroups": [group], "resources": sorted(plurals), "verbs": ["get", "list", "watch"]}
            for group, plurals in sorted(groups.items())
        ]
        # Named after its content, so that applying it never replaces an earlier grant.
        name = f"capiscope-{hashlib.sha256(msgspec.json.encode((rules, found.user))).hexdigest()[:8]}"
        kind = "Role" if namespace else "ClusterRole"
        metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
        documents.append({"apiVersion": f"{RBAC}/v1", "kind": kind, "metadata": metadata, "rules": rules})
        # Never for system:anonymous, which is everybody.
        if found.user and found.user != "system:anonymous":
            documents.append(
                {
                    "apiVersion": f"{RBAC}/v1",
                    "kind": f"{kind}Binding",
                    "metadata": dict(metadata),
                    "roleRef": {"apiGroup": RBAC, "kind": kind, "name": name},
                    "subjects": [{"apiGroup": RBAC, "kind": "User", "name": found.user}],
                }
            )
    return documents


def _referred_to(client: Client, plan: Plan, found: Inspection) -> list[Target]:
    """Where the Clusters cannot be read, any known control plane that is installed may be in use."""
    targets: list[Target] = []
    for target in plan.targets:
        if (target.kind.group, target.kind.kind) != (CAPI, "Cluster"):
            continue
        clusters = Follower(client, Cursor(target))
        clusters.catch_up(SharedGoals())
        referred, gaps = plan.referred_to(needs_after([clusters.batch()], {}))
        targets += referred
        found.problems += [gap.message for gap in gaps]
        if clusters.failure:
            served = plan.find_all([*(provider.api_kind for provider in PROVIDERS), FARGATE_PROFILE])
            targets += [Target(kind, version, target.namespace) for kind, version in served]
    return targets


def _try(client: Client, target: Target) -> tuple[str, RequestError | None]:
    """The last verb that was tried, and why it failed."""
    verb = "list"
    try:
        with client.get(target.path, {"limit": 1}, accept=METADATA_LIST) as body:
            revision = replies.read_list(body, lambda item: None).resource_version
        verb = "watch"
        with client.get(target.path, {"watch": "true", "resourceVersion": revision, "timeoutSeconds": 1}):
            return verb, None
    except RequestError as failure:
        return verb, failure


def _names(targets: list[Target]) -> str:
    return ", ".join(map(str, targets))
