"""Messages on their way to a real SMTP server and a webhook."""

import logging
from concurrent.futures import ThreadPoolExecutor

import pytest
from prefect.blocks.notifications import CustomWebhookNotificationBlock
from receivers import SECRET, SURGE, files_with_secret, write_readings
from servers import eventually
from sites import replace_in
from typer.testing import CliRunner

from slopecast.deployments.cli.commands import app
from slopecast.deployments.lane import Lane
from slopecast.storage.errors import InputError
from slopecast.storage.site import open_site
from slopecast.tasks.alerts.delivery import deliver_to, delivering
from slopecast.tasks.alerts.raising import raise_and_publish
from slopecast.tasks.alerts.telling import record_failure

ALARM = ["ALARM at hillside: A"]


def alarmed(site, station="A"):
    write_readings(site, **{station: SURGE})
    settings, store = open_site(site)
    raise_and_publish(store, settings)
    return store


def deliver(store):
    with delivering(store, has_server=False):
        pass


def test_an_outage_loses_nothing_repeats_nothing_and_shows_no_secret(site, hook, mail, caplog):
    caplog.set_level(logging.INFO)
    store, hook.status = alarmed(site), 503
    mail.stop()
    deliver(store)
    assert "Not sent to $DUTY_HOOK: it answered 503" in caplog.text
    hook.status = 200
    deliver(store)
    assert (hook.subjects(), mail.subjects()) == (ALARM, [])
    mail.start()
    with ThreadPoolExecutor() as threads:
        list(threads.map(deliver, [store] * 3))
    assert hook.subjects() == mail.subjects() == ALARM
    assert SECRET not in caplog.text
    assert not files_with_secret(site.parent)


def test_a_receiver_that_hangs_delays_no_other(site, hook, mail):
    store = alarmed(site)
    hook.answering.clear()
    with delivering(store, has_server=False):
        assert hook.asked.wait(30)
        eventually(mail.subjects, 30)
        assert not hook.messages
        hook.answering.set()


def test_a_stations_name_stays_text_in_an_email(site, mail):
    deliver_to(alarmed(site, "<b>x"), "$DUTY_MAIL")
    assert mail.messages[0][1].startswith("<b>x: alarm")
    assert mail.content_types == {"text/plain"}


def test_a_failure_that_the_store_cannot_take_is_still_sent(site, hook):
    alarmed(site).write("manifest.json", b"{")
    assert record_failure(site, "manifest.json is damaged.", has_server=False) is None
    assert hook.subjects() == ["Refresh failed at hillside"]


def test_a_prefect_block_is_a_receiver(site, hook, prefect_server, caplog):
    form = {"title": "{{subject}}", "message": "{{body}}"}
    block = CustomWebhookNotificationBlock(
        name="duty", url=f"http://{hook.address}", json_data=form
    )
    block.save("duty", overwrite=True)
    replace_in(site, 'url_env = "DUTY_HOOK"', 'block = "custom-webhook/duty"')
    store, hook.status = alarmed(site), 500
    assert not deliver_to(store, "custom-webhook/duty")
    hook.status = 200
    assert deliver_to(store, "custom-webhook/duty")
    assert hook.subjects() == ALARM
    assert SECRET not in caplog.text


def test_a_test_message_reaches_each_receiver_or_says_why_not(site, hook, monkeypatch):
    monkeypatch.delenv("DUTY_MAIL", raising=False)
    result = CliRunner().invoke(app, ["test-message", str(site)])
    assert hook.subjects() == ["Test message from hillside"]
    assert "Not sent to $DUTY_MAIL: that variable is not set" in str(result.exception)


@pytest.mark.parametrize("setting", ["url_env", "url", "block"])
def test_a_url_in_the_site_file_is_refused_without_being_quoted(site, setting):
    replace_in(site, 'url_env = "DUTY_HOOK"', f'{setting} = "json://127.0.0.1/{SECRET}"')
    with pytest.raises(InputError, match="notify") as refusal:
        open_site(site)
    assert SECRET not in str(refusal.value)


def test_the_lane_waits_for_rest_then_sends_and_tries_again_by_itself(site, hook, monkeypatch):
    now = [0.0]
    monkeypatch.setattr("slopecast.deployments.lane.monotonic", lambda: now[0])
    monkeypatch.setattr("slopecast.tasks.runtime.events.send_event", lambda *_: None)
    lane = Lane(site)

    def look(later_s):
        now[0] += later_s
        lane.look()
        for attempts in lane._attempts.values():
            attempts.thread.join()

    write_readings(site, A=SURGE)
    hook.status = 503
    look(1)
    look(9)
    assert not hook.asked.is_set()
    look(1)
    assert hook.asked.is_set()
    hook.status = 200
    look(5)
    look(5)
    assert hook.subjects() == ALARM

    site.write_text("name = ")
    look(1)
    look(10)
    assert hook.subjects() == [*ALARM, "Refresh failed at hillside"]
