import pytest

from slopecast.storage.errors import InputError
from slopecast.storage.site import open_site

LEAST = 'name = "白水河"\n[displacement]\npath = "data/readings.csv"\n'


def test_paths_and_the_store_lie_beside_the_site_file(tmp_path):
    (tmp_path / "site.toml").write_text(LEAST, encoding="utf-8-sig")
    site, store = open_site(tmp_path)
    assert site.displacement.path == str(tmp_path / "data" / "readings.csv")
    assert store.url == str(tmp_path / "store" / "白水河")


def test_a_name_may_hold_combining_marks(tmp_path):
    (tmp_path / "site.toml").write_text(LEAST.replace("白水河", "सिन्धुपाल्चोक"), encoding="utf-8")
    assert open_site(tmp_path)[0].name == "सिन्धुपाल्चोक"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("horizen = 3\n" + LEAST, "`horizen` is not a setting. Did you mean `horizon`?"),
        (LEAST + '[rainfall]\npth = "x"', "`rainfall.pth` is not a setting. Did you mean `path`?"),
        ('step = "year"\n' + LEAST, "`step`: Input should be 'month', 'week' or 'day'"),
        ('name = "x"', "`displacement` is missing"),
        (LEAST.replace("白水河", "../up"), "`name`: write letters and digits"),
        ('horizon = "3"\n' + LEAST, "`horizon`: Input should be a valid integer, without quotes"),
        (LEAST + '[training]\nmodels = ["prophet"]', "there is no model `prophet`"),
        (LEAST + '[schedule]\ncron = "monthly"', "Write five fields"),
        (LEAST + '[schedule]\ntimezone = "Mars/Olympus"', "IANA name"),
        ("name = x", "line 1"),
    ],
)
def test_a_mistake_names_the_file_and_the_remedy(tmp_path, text, message):
    file = tmp_path / "site.toml"
    file.write_text(text, encoding="utf-8")
    with pytest.raises(InputError) as raised:
        open_site(file)
    assert str(file) in str(raised.value)
    assert message in str(raised.value)


def test_credentials_in_the_stores_address_are_refused_unshown(tmp_path, monkeypatch):
    (tmp_path / "site.toml").write_text(LEAST, encoding="utf-8")
    monkeypatch.setenv("SLOPECAST_STORE", "s3://key:hunter2@bucket")
    with pytest.raises(InputError, match="no credentials") as raised:
        open_site(tmp_path)
    assert "hunter2" not in str(raised.value)
