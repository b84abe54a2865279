"""Plans, put in force without a file."""

from collector.config import FleetSettings
from collector.rules.goals.goal import parse_goal
from collector.rules.goals.plans import Plan
from collector.store import fleet_settings
from tests.support.builders import NEW


def plan(*rings, name="p", version=NEW, **fields):
    return Plan(
        name=name, goal=parse_goal({"version": [version]}), **({"rings": rings} if rings else {}), **fields
    )


def store_plans(*plans):
    fleet_settings.store(FleetSettings(plans=plans))
