"""One attempt to send a route what it is owed. The cursor moves only after the receiver has the message."""

import logging

from django.db.models import Count, Min
from django.utils import timezone

from collector.notifications.message import MOST_EVENTS, compose
from collector.notifications.receiver import Receiver, SendError
from collector.store import fleet_settings, routes

logger = logging.getLogger(__name__)


def deliver(name: str, after_lease: int) -> None:
    route = next((each for each in fleet_settings.load().notifications if each.name == name), None)
    if route is None or (cursor := routes.claim(name, after_lease, timezone.now())) is None:
        return
    # Ids rise in the order of commit, so no event can still appear below this one.
    up_to = max(routes.newest_event_id(), cursor.after)
    owed = routes.owed(route, cursor).filter(pk__lte=up_to)
    oldest = list(owed.select_related("source")[:MOST_EVENTS])
    if not oldest:
        routes.record_nothing_owed(cursor, up_to)
        return
    total, since = owed.aggregate(total=Count("pk"), since=Min("at")).values()
    try:
        receiver = Receiver(route)
        message = compose(route, oldest, total, since or oldest[0].at, receiver.longest_body)
        receiver.send(*message, routes.SEND_TIMEOUT)
    except SendError as error:
        routes.record_failure(cursor, str(error), timezone.now())
        if str(error) != cursor.error:
            logger.warning("Notifications to %s wait. %s", name, error)
        return
    routes.record_success(cursor, up_to, timezone.now())
    if cursor.error:
        logger.info("Notifications to %s resume.", name)
