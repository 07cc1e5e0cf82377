"""The slow part of a bulletin: the charts and scores that a refresh stores for its page."""

from typing import Any

from slopecast.models.record.periods import Step
from slopecast.storage.store.store import Outputs, Ref, Store
from slopecast.tasks.reports.overtaken import current_forecast
from slopecast.tasks.reports.published import Published
from slopecast.tasks.reports.situation import worst_first
from slopecast.tasks.runtime.stage import stage
from slopecast.tasks.runtime.workers import WORKERS, in_worker

from .changes import changes
from .sections import ndvi_section, station_sections

# The others, which are the calmest, get their displacement chart alone.
_STATIONS_CHARTED_IN_FULL = 24


def draw_bulletin(store: Store, step: Step, outputs: Outputs) -> Ref:
    """What a refresh publishes as `bulletin`. Call it before the rest is published.

    `pages.rewrite_pages` makes the page of it.
    """
    refreshes = store.manifest().refreshes
    before = Published(store, refreshes[-1] if refreshes else {})
    drawn = store.get(compose_bulletin(store, step, outputs))
    return store.put(drawn | {"changes": changes(Published(store, outputs), before)})


@stage
def compose_bulletin(store: Store, step: Step, outputs: Outputs) -> Ref:
    """The bulletin's charts and scores."""
    return store.put(drawn_parts(Published(store, outputs), step))


def drawn_parts(published: Published, step: Step) -> dict[str, Any]:
    """Each station's charts and scores, and the charts of NDVI. Workers draw them."""
    alerts = published.rows("alerts")
    names = worst_first(alerts)
    in_full = [(name, place < _STATIONS_CHARTED_IN_FULL) for place, name in enumerate(names)]
    withheld = set(current_forecast(published.rows("forecast"), alerts).withheld)
    unread = Published(published.store, published.outputs)
    shares = [dict(in_full[worker::WORKERS]) for worker in range(WORKERS)]
    drawing = [
        in_worker(station_sections, unread, share, withheld, step) for share in shares if share
    ]
    ndvi = in_worker(ndvi_section, unread)
    stations = {name: section for share in drawing for name, section in share.result().items()}
    return {"stations": stations, "ndvi": ndvi.result()}
