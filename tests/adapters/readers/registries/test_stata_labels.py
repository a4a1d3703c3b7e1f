import pandas as pd
import pytest

from waitlist.domain.ports.reader import ReadOptions
from waitlist_adapters.readers import FileReader

REGISTRATIONS = pd.DataFrame(
    {"px_id": [1, 2], "can_listing_dt": "01/15/2020", "can_rem_dt": "01/15/2021"}
)


def listings_of(frame, path, **options):
    frame.to_stata(path, write_index=False, **options)
    return FileReader().read([path], ReadOptions()).listings


def test_numbers_that_only_stand_for_labels_are_not_taken_for_codes(tmp_path):
    labelled = {"can_rem_cd": ["   8: Died", "   4: Transplanted"], "can_gender": ["M", "F"]}
    frame = REGISTRATIONS.assign(**{n: pd.Categorical(cells) for n, cells in labelled.items()})

    listings = listings_of(frame, tmp_path / "cand_liin.dta")

    assert listings["outcome"].tolist() == ["death", "transplant"]
    assert listings["sex"].tolist() == ["M", "F"]


@pytest.mark.parametrize("labels", [{4: "Transplant", 8: "Died"}, {4: "4: Tx", 8: "8: Died"}])
def test_labelled_codes_stay_codes(labels, tmp_path):
    frame = REGISTRATIONS.assign(can_rem_cd=[8, 4])

    listings = listings_of(frame, tmp_path / "cand_liin.dta", value_labels={"can_rem_cd": labels})

    assert listings["outcome"].tolist() == ["death", "transplant"]
