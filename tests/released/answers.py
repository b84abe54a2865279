"""Compares today's answers with those that a release gave."""

import gzip
import json
import re
from collections import defaultdict

from tests.released.corrections import REORDERED

ABSENT = "<absent>"
# Keys that hold a sentence, which may be reworded. A `reason` of one word is a code, and must stay.
PROSE = {"message", "why", "action", "healthReason", "basis", "error"}
LINES_SHOWN = 25


def released_answers(folder):
    return json.loads(gzip.decompress((folder / "answers.json.gz").read_bytes()))


def differences(was, now, place=()):
    """Each place at which `now` departs from `was`, with both values. Keys may be added."""
    if isinstance(was, dict) and isinstance(now, dict):
        for key, value in was.items():
            yield from differences(value, now.get(key, ABSENT), (*place, key))
    elif isinstance(was, list) and isinstance(now, list) and len(was) == len(now):
        for index, pair in enumerate(zip(was, now, strict=True)):
            yield from differences(*pair, (*place, str(index)))
    elif was != now and not _is_reworded(place, was, now):
        yield ".".join(place), was, now


def _is_reworded(place, was, now):
    if not (place and isinstance(was, str) and isinstance(now, str)) or now in (ABSENT, ""):
        return False
    return place[-1] in PROSE or (place[-1] == "reason" and " " in was)


def unexplained(released, today, corrections):
    """One line for each kind of difference that no correction explains, and for each unused correction."""
    kinds, used = defaultdict(list), set()
    for request, answer in released.items():
        for place, was, now in differences(answer, _lined_up(request, answer, today[request])):
            explaining = {i for i, row in enumerate(corrections) if _explains(row, request, place, now)}
            used |= explaining
            if not explaining:
                kinds[re.sub(r"\b\d+\b", "N", place), _brief(was), _brief(now)].append(f"{request} {place}")
    lines = [
        f"{found[0]}: was {was}, is {now} ({len(found)} alike)" for (_, was, now), found in kinds.items()
    ]
    lines += [f"explains nothing: {row}" for index, row in enumerate(corrections) if index not in used]
    if len(lines) > LINES_SHOWN:
        lines[LINES_SHOWN:] = [f"and {len(lines) - LINES_SHOWN} more"]
    return "\n".join(lines)


def _lined_up(request, was, now):
    """Today's answer with its items in the released order, if that order was corrected."""
    if not (re.fullmatch(REORDERED, request) and "items" in was and "items" in now):
        return now
    places = {item["url"]: place for place, item in enumerate(was["items"])}
    return now | {"items": sorted(now["items"], key=lambda item: places.get(item["url"], len(places)))}


def _explains(correction, request, place, now):
    return (
        re.match(correction.request, request)
        and re.fullmatch(correction.place, place)
        and correction.now == now
    )


def _brief(value):
    text = json.dumps(value)
    return f"{len(value)} items" if isinstance(value, list) and len(text) > 80 else text[:80]
