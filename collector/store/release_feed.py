"""The last good data of each product of the release feed."""

import msgspec

from collector.models import FeedProduct
from collector.objects.releases import PRODUCTS, Feed


def load() -> Feed:
    stored = dict(FeedProduct.objects.exclude(last_success_at=None).values_list("name", "releases"))
    return msgspec.convert(stored, Feed)


def follow(address: str | None) -> None:
    """For a change of `releaseFeed`. The last feed's data stands until the new feed has been read."""
    if address is None:
        FeedProduct.objects.all().delete()
        return
    FeedProduct.objects.bulk_create([FeedProduct(name=name) for name in PRODUCTS], ignore_conflicts=True)
    FeedProduct.objects.update(next_read_at=None, error="")
