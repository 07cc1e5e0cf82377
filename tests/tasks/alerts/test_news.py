"""What goes into the outbox, and when. Nothing here needs a Prefect server."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from receivers import SURGE, write_readings
from sites import replace_in

from slopecast.models.alerts.status import current_status
from slopecast.storage.errors import InputError
from slopecast.storage.site import open_site
from slopecast.storage.store.lock import writing
from slopecast.storage.store.prune import prune
from slopecast.tasks.alerts import raising
from slopecast.tasks.alerts.news import queue_news
from slopecast.tasks.alerts.telling import record_decision, record_failure


def raised(site, **readings):
    if readings:
        write_readings(site, **readings)
    return raising.raise_and_publish(*reversed(open_site(site)))


def taken(site, receiver="$DUTY_HOOK", **later):
    """Empty the outbox, so much later, and return what this receiver would have got."""
    settings, store = open_site(site)
    with store.editing() as manifest:
        queue_news(manifest, store, settings, datetime.now(UTC) + timedelta(**later))
        waiting, manifest.outbox = manifest.outbox, []
    return [message for message in waiting if message.receiver == receiver]


def subjects(site, **options):
    return [message.subject for message in taken(site, **options)]


def decide(site, station="A", stand_down=False):
    return record_decision(*reversed(open_site(site)), station, "Duty", "Road closed", stand_down)


def station_a(site):
    store = open_site(site)[1]
    status = current_status(store.table("alerts"), datetime.now(UTC), store.acknowledgements())
    return status.stations[0]


def test_one_message_leads_with_the_fastest_station_and_a_rerun_adds_none(site):
    raised(site)
    assert taken(site) == []
    raised(site, A=SURGE, B=[3 * step for step in SURGE])
    (message,) = taken(site)
    assert message.subject.startswith("ALARM at hillside: B")
    lines = message.body.split("\n\n")
    assert [line[:8] for line in lines[:2]] == ["B: alarm", "A: alarm"]
    assert "mm/day" in lines[0]
    assert "Call the responsible engineer" in lines[2]
    assert lines[3].endswith("/store/hillside/bulletin.html")
    raised(site)
    assert open_site(site)[1].manifest().outbox == []


def test_the_alarms_event_stands_out(site):
    raised(site, A=SURGE)
    (event,) = [message.event for message in taken(site, "Prefect")]
    assert event["resource"]["prefect.resource.name"] == "ALARM at hillside: A"
    assert event["resource"]["prefect.resource.id"] == "slopecast.site.hillside"


@pytest.mark.parametrize(("least", "told"), [("watch", 1), ("warning", 0)])
def test_a_receiver_hears_only_of_its_levels(site, least, told):
    replace_in(site, '"DUTY_HOOK"', f'"DUTY_HOOK"\nleast_level = "{least}"')
    replace_in(site, "[alerts]", "[alerts]\nthresholds_mm_per_day = [2, 50, 100]")
    raised(site, A=[5, 5, 5, 5])
    assert subjects(site) == ["WATCH at hillside: A"] * told


def test_an_alarm_is_repeated_until_it_is_acknowledged(site):
    raised(site, A=SURGE)
    assert subjects(site) == ["ALARM at hillside: A"]
    assert subjects(site, minutes=59) == []
    assert subjects(site, minutes=61) == ["ALARM at hillside: A (not yet acknowledged)"]
    assert subjects(site, minutes=62) == []
    decide(site)
    assert subjects(site, minutes=200) == []
    assert (station_a(site).level, station_a(site).acknowledgement.by) == ("alarm", "Duty")


def test_acknowledging_a_warning_does_not_cover_the_alarm_that_follows(site):
    replace_in(site, "[alerts]", "[alerts]\nthresholds_mm_per_day = [2, 10, 100]")
    raised(site, A=[15, 15, 15])
    assert decide(site).level == "warning"
    raised(site, A=[15, 15, 15, 300, 300, 300])
    assert (station_a(site).level, station_a(site).acknowledgement) == ("alarm", None)


def test_a_stand_down_holds_until_new_evidence_and_is_kept_for_good(site):
    raised(site, A=SURGE)
    taken(site)
    with writing(open_site(site)[1]):
        decide(site, stand_down=True)
    assert subjects(site) == ["hillside: A down from alarm to watch"]
    raised(site)
    assert (station_a(site).level, subjects(site, minutes=90)) == ("watch", [])
    raised(site, A=[*SURGE, 320])
    assert (station_a(site).level, station_a(site).acknowledgement) == ("alarm", None)
    assert subjects(site) == ["ALARM at hillside: A"]
    prune(open_site(site)[1], keep_days=0)
    assert open_site(site)[1].table("acknowledgements")["note"].tolist() == ["Road closed"]


@pytest.mark.parametrize(("station", "refusal"), [("B", "is at normal"), ("C", "It has A")])
def test_only_a_raised_level_can_be_acknowledged(site, station, refusal):
    raised(site, A=SURGE)
    with pytest.raises(InputError, match=refusal):
        decide(site, station)
    assert open_site(site)[1].acknowledgements().empty


def test_a_second_surge_within_a_period_is_told(site):
    # The readings end in the middle of a month, whichever day this is.
    first = (datetime.now() - timedelta(days=40)).replace(day=1)
    days_ago = (datetime.now() - first).days + 150
    replace_in(site, "stale_after_days = 30", "stale_after_days = 90")
    replace_in(site, "[alerts]", "[alerts]\nthresholds_mm_per_day = [2, 10, 100]")
    eased = [150, 150, *[0.4] * 12]
    for steps, told in ([150, 150], 1), (eased, 0), ([*eased, 300, 300], 1):
        raised(site, A=steps, days_ago=days_ago)
        assert subjects(site) == ["ALARM at hillside: A"] * told


def test_overdue_data_is_told_once(site):
    raised(site)
    assert subjects(site, days=20) == []
    assert subjects(site, days=40)[0].startswith("Data overdue at hillside: A")
    assert subjects(site, days=41) == []


def test_a_receiver_that_is_added_hears_of_the_standing_alarm(site):
    raised(site, A=SURGE)
    replace_in(site, "DUTY_HOOK", "NEW_HOOK")
    assert subjects(site, receiver="$NEW_HOOK") == ["ALARM at hillside: A"]


def test_a_broken_site_file_fails_under_the_sites_own_name_and_is_told_once(site):
    raised(site)
    store = open_site(site)[1]
    site.write_text("name = ")
    for _ in range(2):
        record_failure(site, "It is broken.")
    assert store.failure().reason == "It is broken."
    event, *messages = store.manifest().outbox
    assert event.event["payload"] == {"site": "hillside", "reason": "It is broken."}
    assert [message.subject for message in messages] == ["Refresh failed at hillside"] * 2


def test_alerts_wait_for_no_run_and_older_data_never_replaces_newer(site):
    calm = raised(site)
    settings, store = open_site(site)
    with writing(store):
        surge = raised(site, A=SURGE)
    raising._publish(store, settings, calm)
    assert station_a(site).level == "alarm"
    assert store.manifest().current["readings"] == surge.readings.table
    raising._publish(store, settings, replace(calm, read_at=datetime.now(UTC)))
    assert station_a(site).level == "normal"


def test_damaged_objects_are_made_again(site):
    raised(site, A=SURGE)
    store = open_site(site)[1]
    alerts = store.table("alerts")
    for path in [
        *site.parent.glob("store/*/objects/*"),
        next(site.parent.glob("store/*/stages/*")),
    ]:
        path.write_bytes(path.read_bytes()[:-5])
    with pytest.raises(InputError, match=r"objects/\w+\.parquet, is damaged"):
        store.table("alerts")
    raised(site)
    assert store.table("alerts").equals(alerts)
    assert subjects(site) == ["ALARM at hillside: A"]
