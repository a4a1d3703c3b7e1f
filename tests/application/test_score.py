import waitlist
from waitlist.application import score


def test_a_long_list_taken_in_parts_is_scored_as_a_short_one(samples, tmp_path, monkeypatch):
    with waitlist.connect(tmp_path / "centre.db") as centre:
        centre.ingest(samples / "srtr")
        listed_on = centre.listings()["listed_on"].tolist()
        on = max(listed_on, key=lambda day: centre.history().waiting_on(day).sum())
        whole = centre.score(on=on).drop("run_id")

        monkeypatch.setattr(score, "_LISTINGS_AT_ONCE", 2)

        assert len(whole) > 2
        assert list(centre.score(on=on).drop("run_id")) == list(whole)
