import pytest
from receivers import mailbox, webhook, write_site


@pytest.fixture
def hook(monkeypatch):
    with webhook() as hook:
        monkeypatch.setenv("DUTY_HOOK", hook.url)
        yield hook


@pytest.fixture
def mail(monkeypatch):
    with mailbox() as mail:
        monkeypatch.setenv("DUTY_MAIL", mail.url)
        yield mail


@pytest.fixture
def site(tmp_path):
    return write_site(tmp_path / "site")
