"""Prints a Markdown table of figures, and exits 1 if one misses its target."""

import argparse
import os
import platform
import sys

from tests.benchmarks import dumps, growth, pages, polls, size, sources
from tests.benchmarks.installation import DATABASES

PARTS = {"polls": polls, "pages": pages, "growth": growth, "size": size, "sources": sources, "dumps": dumps}


def main():
    parser = argparse.ArgumentParser("python -m tests.benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)} (default: all)")
    parser.add_argument("--scale", type=float, default=1, help="of the fleets; the targets are set for 1")
    parser.add_argument("--database", choices=DATABASES, help="default: both")
    parser.add_argument("--keep", metavar="DIR", help="keep the fleet of `pages` there, for the next run")
    options = parser.parse_args()
    if set(options.parts) - PARTS.keys() or not options.scale > 0:
        parser.error(f"the parts are {', '.join(PARTS)}, and the scale is above 0")
    options.databases = [options.database] if options.database else list(DATABASES)

    print(f"{os.cpu_count()} cores, Python {platform.python_version()}, scale {options.scale:g}, ", end="")
    print(f"load {os.getloadavg()[0]:.1f} at the start.\n")
    print("| Work | Measured | Target | Met |\n|---|---|---|---|", flush=True)
    missed = False
    for name in options.parts or PARTS:
        for figure in PARTS[name].run(options):
            verdict = {True: "yes", False: "**no**", None: ""}[figure.met]
            print(f"| {figure.work} | {figure.measured} | {figure.target} | {verdict} |", flush=True)
            missed |= figure.met is False
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
