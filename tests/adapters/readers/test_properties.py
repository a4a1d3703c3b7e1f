"""Whatever is written comes back exactly or is refused, and nothing crashes."""

import contextlib
import csv
import io
import json
from datetime import date

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.adapters.readers.feeds.test_fhir import observation
from tests.adapters.readers.support import SAMPLES, column, dated, facts
from waitlist.domain.errors import BadInput
from waitlist.domain.fields import LAB_FIELDS, recorded
from waitlist.record.unstored import without_store

quick = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
days = st.dates(date(1990, 1, 1), date(2024, 12, 31))
rows = st.fixed_dictionaries(
    {
        "listing_id": st.text("0123456789AB-,;\"'é", min_size=1, max_size=6).map("0{}".format),
        "date": days,
        "inr": st.integers(500, 30_000).map(lambda thousandths: thousandths / 1000),
        "sodium": st.none() | st.integers(90, 200),
    }
)


@quick
@given(
    st.lists(rows, min_size=1, max_size=5, unique_by=lambda row: row["listing_id"]),
    st.permutations(["listing_id", "date", "inr", "sodium"]),
    st.sampled_from(",;\t|"),
    st.sampled_from(".,"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_rows_come_back_as_written(read, written, names, separator, mark, quoting, encoding):
    text = io.StringIO()
    writer = csv.DictWriter(text, names, delimiter=separator, quoting=quoting)
    writer.writeheader()
    writer.writerows(row | {"inr": str(row["inr"]).replace(".", mark)} for row in written)

    extract = read(text.getvalue().encode(encoding))

    assert facts(extract.updates) == [{n: v for n, v in row.items() if v} for row in written]


@quick
@given(
    st.lists(days, min_size=1, max_size=4),
    st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%m-%d-%y", "%d%b%y", "%Y%m%d"]),
)
def test_dates_are_read_rightly_or_refused_with_the_flag_that_settles_them(read, written, form):
    text = dated(*(day.strftime(form) for day in written))
    try:
        extract = read(text)
    except BadInput as refusal:
        assert "--date-order" in str(refusal)
        extract = read(text, date_order="dmy" if form.startswith("%d") else "mdy")

    assert column(extract.updates, "date") == list(map(str, written))


@quick
@given(st.data(), st.sampled_from(["listings.csv", "updates.csv"]), st.booleans())
def test_a_damaged_file_is_refused_or_gives_plausible_values(read, data, name, skip_bad):
    text = (SAMPLES / name).read_bytes()[:420].rpartition(b"\n")[0]
    scraps = st.sampled_from([b",", b'"', b"\n", b"-", b"<", b":", b"9999", b"\0"]) | st.binary()
    for _ in range(data.draw(st.integers(1, 4))):
        at = data.draw(st.integers(0, len(text)))
        text = text[:at] + data.draw(scraps) + text[at + data.draw(st.integers(0, 3)) :]

    with contextlib.suppress(BadInput):
        updates = read(text, skip_bad=skip_bad).updates
        assert not any(
            lab.implausible(recorded(updates, lab.name)).any() for lab in LAB_FIELDS.values()
        )


any_json = st.recursive(
    st.none() | st.booleans() | st.floats() | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["value", "code", "coding", "reference"]), inner)
    ),
    max_leaves=4,
)


@quick
@given(st.dictionaries(st.sampled_from([*observation(), "issued", "meta"]), any_json, max_size=3))
def test_a_malformed_observation_is_refused_counted_or_read(read, changes):
    with contextlib.suppress(BadInput):
        extract = without_store(read(json.dumps(observation() | changes)))
        assert len(extract.updates) + sum(extract.notes.left_out.values()) == 1
