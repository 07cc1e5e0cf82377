"""A real SMTP server and a webhook on loopback, and a site that tells them of its alerts."""

import email
import email.policy
import json
import threading
from contextlib import contextmanager
from datetime import date
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from servers import free_port

SECRET = "s3cr3tT0ken"
SURGE = [20, 40, 80, 160]
NOTIFY = '[[notify]]\nurl_env = "DUTY_HOOK"\n[[notify]]\nurl_env = "DUTY_MAIL"\n'


class Inbox:
    def __init__(self):
        self.messages = []

    def subjects(self, word=""):
        return [subject for subject, _ in self.messages if word in subject]


class Webhook(Inbox):
    """It answers with `status`, and not at all while `answering` is cleared."""

    def __init__(self):
        super().__init__()
        self.status, self.answering, self.asked = 200, threading.Event(), threading.Event()
        self.answering.set()


class Mailbox(Inbox):
    """It asks for a password. Between `stop` and `start`, nothing listens on its port."""

    def __init__(self):
        super().__init__()
        self.port, self.server, self.content_types = free_port(), None, set()
        self.url = f"mailto://duty:{SECRET}@127.0.0.1:{self.port}"
        self.url += "?smtp=127.0.0.1&from=slope@example.org&to=duty@example.org"

    def start(self):
        def check(_server, _session, _envelope, _mechanism, login):
            return AuthResult(success=login.password == SECRET.encode())

        options = {"authenticator": check, "auth_require_tls": False}
        self.server = Controller(
            self, "127.0.0.1", self.port, server_hostname="localhost", ready_timeout=60, **options
        )
        self.server.start()

    def stop(self):
        if self.server:
            self.server.stop()
        self.server = None

    async def handle_DATA(self, _server, session, envelope):
        mail = email.message_from_bytes(envelope.content, policy=email.policy.default)
        if not session.authenticated:
            return "530 Authentication required"
        self.messages.append((mail["subject"], mail.get_content()))
        self.content_types.add(mail.get_content_type())
        return "250 OK"


@contextmanager
def webhook():
    hook = Webhook()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            content = json.loads(self.rfile.read(int(self.headers["content-length"])))
            status = hook.status
            hook.asked.set()
            hook.answering.wait()
            if status == 200:
                hook.messages.append((content["title"], content["message"]))
            self.send_response(status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        hook.address = f"127.0.0.1:{server.server_port}/{SECRET}"
        hook.url = f"json://{hook.address}"
        try:
            yield hook
        finally:
            hook.answering.set()
            server.shutdown()


@contextmanager
def mailbox():
    box = Mailbox()
    box.start()
    try:
        yield box
    finally:
        box.stop()


def write_site(folder, name="hillside", extra=NOTIFY):
    """A site of calm daily readings, with room for a surge of four days that ends today."""
    folder.mkdir(exist_ok=True)
    (folder / "site.toml").write_text(
        f'name = "{name}"\n[displacement]\npath = "readings.csv"\nlayout = "wide"\n'
        "[training]\nmodels = []\n[alerts]\nstale_after_days = 30\n"
        f"[schedule]\nsettle_s = 10\n{extra}"
    )
    write_readings(folder / "site.toml")
    return folder / "site.toml"


def write_readings(site, days_ago=153, **steps_mm):
    """150 calm days at stations A and B, and then these steps."""
    days = 150 + max(map(len, steps_mm.values()), default=0)
    steps = pd.DataFrame(0.4, range(days), list(dict.fromkeys(["A", "B", *steps_mm])))
    for station, values in steps_mm.items():
        steps.loc[150 : 149 + len(values), station] = values
    moved = steps.cumsum() + np.random.default_rng(0).normal(0, 0.3, steps.shape)
    moved.index = pd.date_range(
        date.today() - pd.Timedelta(days=days_ago), periods=days, name="date"
    )
    moved.round(2).add_suffix(" (mm)").to_csv(site.with_name("readings.csv"))


def files_with_secret(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    assert files
    return [path for path in files if SECRET.encode() in path.read_bytes()]
