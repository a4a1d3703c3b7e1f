import shutil
from datetime import date

import pytest

from waitlist.domain.cohorts import MASH, MELD3
from waitlist.domain.errors import BadInput
from waitlist.domain.ports.reader import ReadOptions
from waitlist.record.unstored import history_of
from waitlist_adapters.readers import FileReader
from waitlist_adapters.readers.registries import headerless

WAITING = {
    "INIT_DATE": "01/15/2020",
    "INIT_AGE": 50,
    "DGN_TCR": 4214,
    "INIT_STAT": 6215,
    "INIT_BILIRUBIN": 2.5,
    "INIT_INR": 1.4,
    "REM_CD": ".",
    "END_DATE": "03/02/2021",
}
CHANGE = {
    "WL_ID_CODE": 1,
    "CHG_DATE": "01/15/2020",
    "UNOS_CAND_STAT_CD": 6215,
    "BILIRUBIN": 2.5,
    "INR": 1.4,
}


@pytest.fixture
def star(deliver):
    def read(*candidates, history=(), **options):
        rows = [{"WL_ID_CODE": n, **WAITING, **own} for n, own in enumerate(candidates, 1)]
        changes = {"LIVER_WLHISTORY_DATA": [CHANGE | own for own in history]} if history else {}
        return deliver({"LIVER_DATA": rows, **changes}, **options)

    return read


@pytest.fixture
def delivery(samples, tmp_path):
    return shutil.copytree(samples / "star", tmp_path / "star")


def read(folder):
    return FileReader().read([folder], ReadOptions())


def column(table, name):
    return [row.get(name) for row in table.records()]


def test_listing_labs_fill_the_first_history_row_and_are_no_second_draw(star):
    extract = star({"INIT_ALBUMIN": 3.1, "INIT_INR": 1.3}, history=[{}])
    (update,) = extract.updates.records()
    assert (update["inr"], update["albumin"]) == (1.4, 3.1)


def test_listing_labs_stand_alone_where_the_history_starts_later(star):
    extract = star({}, history=[{"CHG_DATE": "02/15/2020", "BILIRUBIN": 4}])
    assert column(extract.updates, "date") == [date(2020, 1, 15), date(2020, 2, 15)]
    assert column(extract.updates, "bilirubin") == [2.5, 4]


def test_a_transfer_does_not_bring_the_initial_labs_back_as_new(star):
    moved = {"PT_CODE": 9, "REM_CD": 7, "END_DATE": "03/15/2020"}
    extract = star({"PT_CODE": 9}, moved, history=[{}, {"CHG_DATE": "02/15/2020", "INR": 2}])
    assert extract.listings["listed_on"][0] == date(2020, 3, 15)
    assert column(extract.updates.take(extract.updates["listing_id"] == "1"), "inr") == [1.4, 2]


def test_changes_of_one_day_are_ordered_by_time_and_then_by_serial_number(star):
    changes = [("14:30:00", 1, 4), ("09:00:00", 10, 3), ("09:00:00", 9, 2)]
    history = [{"CHG_TIME": t, "WLREG_AUDIT_ID_CODE": n, "INR": inr} for t, n, inr in changes]
    assert column(star({}, history=history).updates, "inr") == [2, 3, 4]


def test_the_initial_labs_of_a_listing_from_before_meld_are_not_backdated(star):
    extract = star({"INIT_DATE": "02/26/2002"}, {"INIT_DATE": "02/27/2002"})
    assert column(extract.updates, "bilirubin") == [None, 2.5]


def test_fields_filled_in_at_transplant_or_later_are_not_read(star):
    later = {"DIAG": 4401, "AGE": 51, "MULTIORG": "Y", "HCV_SEROSTATUS": "P", "PREV_TX": "Y"}
    later |= {"EXC_HCC": "HCC", "EXC_CASE": "Yes", "HCC_EVER_APPR": "Y", "FINAL_INR": 4}
    plain, full = star({"REM_CD": 4}), star({"REM_CD": 4, **later})
    assert list(full.listings.records()) == list(plain.listings.records())
    assert list(full.updates.records()) == list(plain.updates.records())
    with pytest.raises(BadInput, match="DIAG cannot be kept"):
        star(later, keep=["DIAG"])


def test_the_flags_of_other_organs_decide_the_cohorts(star):
    history = history_of(star({}, {"WLKI": "Y"}, {"WLKI": "Y", "WLHR": "Y"}))
    assert MASH.members(history).tolist() == [True, False, False]
    assert MELD3.members(history).tolist() == [True, True, False]


def test_a_status_above_the_lab_score_is_an_exception(star):
    def change(day, status, lab_score):
        own = {"UNOS_CAND_STAT_CD": status, "MELD_PELD_LAB_SCORE": lab_score}
        return {"CHG_DATE": f"02/{day}/2020", **own}

    history = [change(13, 6222, 15), change(14, 6999, 15), change(15, 6240, 44)]
    extract = star({"INIT_MELD_PELD_LAB_SCORE": 15}, history=history)
    assert column(extract.updates, "exception") == [0, 1, None, 0]


def test_an_edit_repeats_the_labs_and_a_removal_row_announces_the_outcome(star):
    history = [
        {"CHG_TY": "A"},
        {"CHG_TY": "M", "CHG_DATE": "02/15/2020"},
        {"CHG_TY": "D", "CHG_DATE": "02/20/2020", "INR": 3},
    ]
    extract = star({"REM_CD": 8, "END_DATE": "02/20/2020"}, history=history)
    assert column(extract.updates, "inr") == [1.4, None, 3]
    assert column(extract.updates, "announces_outcome") == [None, None, 1]


def test_transplants_without_a_listing_and_second_transplants_are_left_out(star):
    def transplant(listing, on, donor):
        return {"WL_ID_CODE": listing, "REM_CD": 4, "TX_DATE": on, "DON_TY": donor}

    extract = star(
        transplant(".", "02/15/2020", "L"),
        transplant(2, "02/18/2020", "C"),
        transplant(2, "02/15/2020", "L"),
    )
    (listing,) = extract.listings.records()
    assert (listing["outcome"], listing["removed_on"]) == ("living_donor", date(2020, 2, 15))
    assert sum(extract.notes.left_out.values()) == 2


def test_headerless_text_survives_stray_bytes_and_drops_a_row_of_the_wrong_width(delivery):
    path = delivery / "LIVER_DATA.DAT"
    rows = [line.split(b"\t") for line in path.read_bytes().splitlines()]
    rows[0][11], rows[0][23] = b'"a\x0bb', "Hôpital".encode("cp1252")
    rows[1][13] = b"Null or Missing"
    del rows[2][5]
    path.write_bytes(b"".join(b"\t".join(row) + b"\r\n" for row in rows))
    extract = read(delivery)
    assert column(extract.listings, "listing_id")[:3] == ["1001", "1002", "1004"]
    assert extract.listings["centre"][0] == "Hôpital"
    assert column(extract.listings, "karnofsky")[:2] == [80, None]
    assert extract.notes.left_out == {"wrong number of cells": 1}


def test_headerless_text_reads_the_same_in_small_blocks(delivery, monkeypatch):
    whole = list(read(delivery).updates.records())
    monkeypatch.setattr(headerless, "_BLOCK_BYTES", 1000)
    assert list(read(delivery).updates.records()) == whole


def test_the_column_lists_may_be_named_too_as_a_shell_pattern_does(delivery):
    named = FileReader().read(sorted(delivery.iterdir()), ReadOptions())
    assert list(named.updates.records()) == list(read(delivery).updates.records())
    assert (len(named.listings), named.notes.left_out) == (16, {})


def test_a_column_list_may_have_markup_and_further_cells(delivery):
    path = delivery / "LIVER_DATA.htm"
    page = path.read_text().replace("<td>", '<TD class="l">\n <b>').replace("</td>", "</b><td>8.")
    path.unlink()
    path.with_suffix(".html").write_text(page)
    assert len(read(delivery).listings) == 16


def test_a_line_over_the_limit_is_refused(delivery):
    (delivery / "LIVER_DATA.DAT").write_bytes(b"1" * (2**20 + 1))
    with pytest.raises(BadInput, match="line 1: is over the limit of 1 MiB a line"):
        read(delivery)


def test_a_missing_or_mismatched_column_list_is_refused(delivery):
    path = delivery / "LIVER_DATA.htm"
    path.write_text(path.read_text().replace("</table>", "<tr><td>MORE</td></tr></table>"))
    with pytest.raises(BadInput, match="16 lines do not have the 27 tab-separated cells"):
        read(delivery)
    path.unlink()
    with pytest.raises(BadInput, match=r"Put its column list, LIVER_DATA\.htm, beside it"):
        read(delivery)


@pytest.mark.parametrize("cell", [b"\x81\x8d\xe9", b"a\x0bb", b'5" scar'])
def test_odd_bytes_and_quoted_cells_need_no_option(delivery, cell):
    path, clean = delivery / "LIVER_DATA.DAT", read(delivery).listings
    rows = [line.split(b"\t") for line in path.read_bytes().splitlines()]
    rows[0][11] = cell  # DIAG, which is not read
    rows[1] = [b'"' + each + b'"' for each in rows[1]]
    rows[2][4] += b"\x0b"
    path.chmod(0o600)
    path.write_bytes(b"\n".join(map(b"\t".join, rows)))

    assert list(read(delivery).listings.records()) == list(clean.records())


def test_an_empty_table_is_a_failed_copy(delivery):
    (delivery / "LIVER_DATA.DAT").chmod(0o600)
    (delivery / "LIVER_DATA.DAT").write_bytes(b"")

    with pytest.raises(BadInput, match="is empty"):
        read(delivery)


@pytest.mark.parametrize("mark", [",", ".", "\N{NO-BREAK SPACE}"])
def test_record_numbers_lose_their_thousands_marks(star, mark):
    extract = star({"WL_ID_CODE": f"1{mark}000"}, {"WL_ID_CODE": f"1{mark}234{mark}567"})

    assert column(extract.listings, "listing_id") == ["1000", "1234567"]


def test_the_exception_file_is_read_once_a_mapping_names_its_columns(deliver):
    approval = {"WL_ID_CODE": 1, "FROM": "01/15/2020", "TO": "04/14/2020", "DECIDED": "Approved"}
    tables = {
        "LIVER_DATA": [{"WL_ID_CODE": 1, **WAITING}],
        "LIVER_EXCEPTION_DATA": [approval | {"FOR": "HCC"}],
    }
    names = 'EXC_BEGIN_DATE="FROM"\nEXC_END_DATE="TO"\nEXC_STATUS="DECIDED"\nEXC_DIAGNOSIS="FOR"'

    extract = deliver(tables, mapping=f"[columns]\n{names}")

    periods = [(row["kind"], row["date"], row["ends_on"]) for row in extract.events.records()]
    assert periods == [("exception", date(2020, 1, 15), date(2020, 4, 14))]
    assert column(extract.listings, "hcc") == [1]
