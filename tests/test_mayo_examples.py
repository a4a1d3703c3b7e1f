import pytest

import waitlist
from examples import mayo_pbcseq, mayo_transplant


def test_the_transplant_list_goes_from_ingest_to_audit(tmp_path):
    mayo_transplant.main(tmp_path / "mayo.db")

    with waitlist.connect(tmp_path / "mayo.db") as centre:
        counts = centre.model().card.data
        assert (counts["listings"], counts["deaths"], counts["transplants"]) == (815, 66, 636)
        assert centre.verify() and centre.replay(1)
        run = centre.run(1).to_pandas()[["listing_id", "transplant_365"]]
    # Type O waits longest, as its donors' livers also go to the other types.
    chance = run.merge(mayo_transplant.listings()).groupby("blood_type")["transplant_365"].mean()
    assert chance["O"] < chance["A"]


@pytest.mark.usefixtures("no_validation")  # the example holds out its own patients
def test_on_pbcseq_later_visits_beat_the_first_alone_on_held_out_patients(tmp_path):
    evaluation = mayo_pbcseq.main(tmp_path)

    assert evaluation.difference("every visit", "first visit", "auc", 730).estimate > 0
    assert evaluation.difference("every visit", "first visit", "brier", 730).estimate < 0
    with waitlist.connect(tmp_path / "pbcseq.db") as centre:
        assert "protime" in centre.model().card.features
        assert len(centre.audit("11")) == 4
        assert centre.verify() and centre.replay(4)
