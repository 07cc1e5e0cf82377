import pytest

from slopecast.storage.sources.landing import seconds_at_rest, source_signature


@pytest.mark.parametrize("source", ["a.csv", "*.csv", ""])
def test_a_change_is_seen_in_a_folder_whose_name_looks_like_a_pattern(tmp_path, source):
    folder = tmp_path / "slope [north]"
    folder.mkdir()
    location = str(folder / source)
    assert seconds_at_rest([location]) > 1e6
    before = source_signature(location)
    (folder / "a.csv").write_text("date\n")
    assert seconds_at_rest([location]) < 60
    assert source_signature(location) != before
