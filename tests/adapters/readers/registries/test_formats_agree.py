import csv
from datetime import date

import numpy as np
import polars as pl
import pyreadstat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import waitlist
from waitlist.domain.errors import BadInput
from waitlist.domain.features import model_inputs
from waitlist.domain.landmarks import landmark_rows
from waitlist.domain.ports.reader import ReadOptions
from waitlist.record.unstored import history_of
from waitlist.research.simulation import simulate
from waitlist_adapters.exports.layouts import write_extract
from waitlist_adapters.readers import FileReader, datasets

LAYOUTS = ["centre", "srtr", "star"]
EXTRACTED_ON = date(2021, 3, 2)


def read(*inputs, **options):
    return FileReader().read(inputs, ReadOptions(**options))


def facts(extract):
    return list(extract.listings.records()), list(extract.updates.records())


def typed(path):
    """A sample with the types of a SAS data set: dates, floats and text."""
    frame = pl.read_csv(path)
    dates = pl.col("^.*(_DT|ENDWLFU)$").str.to_date("%m/%d/%Y")
    return frame.with_columns(dates).with_columns(pl.col(pl.Int64).cast(pl.Float64))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_sample_folder_gives_the_expected_rows(samples, tmp_path, layout):
    with waitlist.connect(tmp_path / "centre.db") as centre:
        centre.ingest(samples / layout, extracted_on=EXTRACTED_ON if layout == "centre" else None)
        in_cohort = set(centre.listings("mash")["listing_id"])
        found = [
            {"listing_id": row["listing_id"], "outcome": row["outcome"]}
            | {name: f"{row[name]:.0f}" for name in ("days", "meld3")}
            | {"in_mash_cohort": str(row["listing_id"] in in_cohort).lower()}
            for row in centre.listings()
        ]
    assert found == list(csv.DictReader((samples / "expected.csv").read_text().splitlines()))


@pytest.mark.usefixtures("no_validation")
def test_a_simulated_list_gives_the_same_forecasts_through_each_layout(tmp_path):
    extract = simulate(300, seed=1, until=EXTRACTED_ON).extract
    forecasts = []
    for layout in LAYOUTS:
        write_extract(extract, tmp_path / layout, layout)
        with waitlist.connect(tmp_path / f"{layout}.db") as centre:
            centre.ingest(tmp_path / layout, extracted_on=EXTRACTED_ON)
            assert centre.history().simulated
            centre.train(settings={"networks": 0})
            run = centre.score(on=EXTRACTED_ON)
        forecasts.append(run.to_polars().select("listing_id", "meld3", "flags", r"^.*_\d+$"))
    assert forecasts[0]["death_365"].n_unique() > 20
    assert forecasts[0].equals(forecasts[1])
    assert forecasts[0].equals(forecasts[2])


@settings(derandomize=True, max_examples=8, deadline=None)
@given(st.integers(0, 10**6), st.integers(1, 60), st.sampled_from(LAYOUTS[1:]))
def test_a_model_sees_the_same_rows_after_a_round_trip(tmp_path_factory, seed, size, layout):
    def training_rows(extract):
        history = history_of(extract)
        rows = landmark_rows(history)
        return model_inputs(history, rows.features()).assign(days=rows.days, cause=rows.cause)

    extract, folder = (
        simulate(size, seed=seed, until=EXTRACTED_ON).extract,
        tmp_path_factory.mktemp("x"),
    )
    write_extract(extract, folder, layout)
    np.testing.assert_equal(training_rows(read(folder)).columns, training_rows(extract).columns)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.data())
def test_no_cell_crashes_the_reader_or_loses_a_listing_uncounted(samples, data):
    frame = pl.read_csv(samples / "srtr" / "cand_liin.csv", infer_schema=False)
    odd = st.sampled_from(
        ["", ".", "0", "-1", "1e999", "7", "14", "998", "12/31/9999", "1001", "é"]
    )
    for name in data.draw(st.lists(st.sampled_from(frame.columns), min_size=3, max_size=6)):
        frame[data.draw(st.integers(0, 15)), name] = data.draw(odd | st.text(max_size=5))
    extract = read(frame)
    left_out = [n for why, n in extract.notes.left_out.items() if not why.startswith("history")]
    assert len(extract.listings) + sum(left_out) == 16
    assert (history_of(extract).days >= 0).all()


@pytest.mark.parametrize(
    ("suffix", "write", "case"),
    [(".sas7bdat", "write_sas7bdat", str.upper), (".dta", "write_dta", str.lower)],
)
def test_sas_and_stata_give_the_same_as_text(samples, tmp_path, monkeypatch, suffix, write, case):
    monkeypatch.setattr(datasets, "_ROWS_PER_READ", 101)
    for path in (samples / "srtr").iterdir():
        frame = typed(path).rename(case)
        getattr(pyreadstat, write)(frame, tmp_path / path.with_suffix(suffix).name)
    assert facts(read(tmp_path)) == facts(read(samples / "srtr"))


def test_stata_labels_short_floats_milliseconds_and_latin_1(tmp_path):
    import pandas as pd

    cells = {
        "px_id": [1.0],
        "can_listing_dt": [21915],
        "can_rem_cd": [8],
        "can_bmi": np.float32([30.1]),
    }
    cells |= {"can_rem_dt": pd.to_datetime(["2020-01-31 10:00"]), "can_listing_ctr_cd": ["Hôpital"]}
    pd.DataFrame(cells).to_stata(
        tmp_path / "cand_liin.dta",
        version=114,
        convert_dates={"can_rem_dt": "tc"},
        value_labels={"can_rem_cd": {8: "Died"}},
    )
    (listing,) = read(tmp_path).listings.records()
    found = [
        listing[n] for n in ("listing_id", "listed_on", "removed_on", "outcome", "bmi", "centre")
    ]
    assert found == ["1", date(2020, 1, 1), date(2020, 1, 31), "death", 30.1, "Hôpital"]


def test_a_sas_file_in_latin_1_with_plain_day_counts_and_a_time(tmp_path):
    path = tmp_path / "liver_wlhistory_data.sas7bdat"
    cells = {"wl_id_code": ["H?pital"], "chg_date": [21915.0], "chg_time": [1430.0], "inr": [1.5]}
    pyreadstat.write_sas7bdat(pl.DataFrame(cells), path, variable_format={"chg_time": "TIME8."})
    content = bytearray(path.read_bytes().replace(b"H?pital", "Hôpital".encode("latin-1")))
    content[70] = 29  # the header's code for Latin-1
    path.write_bytes(content)
    assert facts(read(path))[1] == [
        {"listing_id": "Hôpital", "date": date(2020, 1, 1), "second": 1430, "inr": 1.5}
    ]


def test_a_frame_from_pandas_read_sas_has_bytes_float_identifiers_and_seconds():
    import pandas as pd

    cells = {"PX_ID": [1001.0], "CAN_LISTING_DT": [1893456000.0], "CAN_GENDER": [b"F"]}
    cells |= {"CAN_PREV_LI": [5e-79], "CAN_REM_CD": [np.nan], "CAN_ENDWLFU": [21916.0]}
    extract = read(pd.DataFrame(cells))
    (listing,) = extract.listings.records()
    found = [listing[n] for n in ("listing_id", "listed_on", "sex", "previous_transplant")]
    assert found == ["1001", date(2020, 1, 1), "F", 0]
    assert extract.extracted_on == date(2020, 1, 2)


@pytest.mark.parametrize("name", ["cand_liin.sas7bdat", "cand_liin.dta"])
def test_a_damaged_data_set_is_refused(tmp_path, name):
    (tmp_path / name).write_bytes(b"PX_ID\n1\n")
    with pytest.raises(BadInput, match=f"{name}: cannot be read as a S"):
        read(tmp_path)
