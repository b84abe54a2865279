"""What workers run for the dashboard."""

from collector.celery import app
from collector.tasks import DUE_DATES, database_may_fail
from dashboard.queries.plan_risks import announce_risks


@app.task(name=DUE_DATES)
def watch_due_dates() -> None:
    with database_may_fail():
        announce_risks()
