"""Brings the stored release feed up to date."""

import logging
from datetime import datetime, timedelta

import msgspec

from collector.models import FeedProduct
from collector.objects.releases import FeedError
from collector.store import fleet_settings
from collector.store.leases import is_due

logger = logging.getLogger(__name__)

READ_EVERY, RETRY_AFTER = timedelta(days=1), timedelta(hours=1)


def read_due_products(now: datetime) -> None:
    """Without `releaseFeed` there are no products, so nothing is contacted."""
    for product in FeedProduct.objects.order_by("pk"):
        if is_due(product.next_read_at, READ_EVERY, now) and _take_turn(product, now):
            _read(product.name, now)


def _take_turn(product: FeedProduct, now: datetime) -> bool:
    """False if another worker has begun to read the product."""
    unchanged = FeedProduct.objects.filter(pk=product.pk, next_read_at=product.next_read_at)
    return bool(unchanged.update(next_read_at=now + RETRY_AFTER))


def _read(product: str, now: datetime) -> None:
    # Imported on first use: most installations have no feed, and need no HTTP client.
    from collector.sources import release_feed

    if (address := fleet_settings.load().release_feed) is None:
        return
    # A change of the setting clears `next_read_at`, so a late reply of the old feed is dropped.
    row = FeedProduct.objects.filter(name=product, next_read_at=now + RETRY_AFTER)
    try:
        reply = release_feed.read(address, product)
    except FeedError as error:
        logger.warning("The release feed's %s is kept as it was. %s", product, error)
        row.update(error=str(error), last_attempt_at=now)
        return
    row.update(
        releases=msgspec.to_builtins(reply.releases),
        generated_at=reply.generated_at,
        error="",
        last_attempt_at=now,
        last_success_at=now,
        # A folder costs nothing to read, and new files should not wait a day.
        next_read_at=now + (READ_EVERY if release_feed.is_url(address) else RETRY_AFTER),
    )
