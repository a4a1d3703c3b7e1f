"""A list as a hospital's systems export it: five tables by record number, with their clutter.

The clutter changes no score: kidney candidates, look-alike tests, urine, results that were
cancelled, corrected or have no value, and deaths that the centre heard of late. It is drawn for
the whole list, so a delivery of an earlier day agrees with those that follow it.
"""

from datetime import date, timedelta

import polars as pl

from waitlist.domain.extract import Extract
from waitlist.domain.fields import LAB_FIELDS, LABS
from waitlist.domain.table import Table
from waitlist_adapters.exports.tables import frame_of

_TESTS = {
    "bilirubin": ("BILIRUBIN, TOTAL", "BILIRUBIN TOTAL (EXTERNAL)"),
    "inr": ("INR", "PROTIME INR"),
    "creatinine": ("CREATININE", "CREATININE POC"),
    "sodium": ("SODIUM", "SODIUM, BLOOD"),
    "albumin": ("ALBUMIN", "ALBUMIN (EXTERNAL)"),
}
_REASONS = {
    "death": "Died",
    "too_sick": "Candidate condition deteriorated, too sick for tx",
    "transplant": "Deceased Donor Transplant",
    "living_donor": "Living Donor Transplant",
    "improved": "Candidate condition improved, tx not needed",
    "other": "Other",
}
_DIAGNOSES = {
    "MASH": "Cirrhosis: Fatty Liver (NASH)",
    "cryptogenic": "Cirrhosis: Cryptogenic (Idiopathic)",
    "alcohol": "Alcoholic Cirrhosis",
    "HBV": "Cirrhosis: Type B",
    "HCV": "Cirrhosis: Type C",
    "HCC": "PLM: Hepatoma (HCC) and Cirrhosis",
    "autoimmune": "Cirrhosis: Autoimmune",
    "PBC": "Primary Biliary Cirrhosis (PBC)",
    "PSC": "Primary Sclerosing Cholangitis (PSC)",
}
#: The days that a correction, and the news of some deaths, take to arrive.
_CORRECTED_AFTER, _HEARD_AFTER = 2, 20

_MRN = pl.col("mrn").alias("PAT_MRN_ID")


def hospital_tables(extract: Extract, day: date) -> dict[str, Table]:
    """By file name, what the hospital would deliver on `day`."""
    last = extract.extracted_on or day
    listings = frame_of(extract.listings).with_columns(
        mrn=pl.col("patient_id").str.extract(r"(\d+)").str.zfill(8)
    )
    updates = frame_of(extract.updates).join(
        listings.select("listing_id", "mrn"), on="listing_id", maintain_order="left"
    )
    known = updates.filter(pl.col("date") <= day)
    statuses = known.with_columns(
        status=pl.when(~_yes("active"))
        .then(pl.lit("Inactive"))
        .when(_yes("status_1"))
        .then(pl.lit("Status 1A"))
        .otherwise(pl.lit("Active"))
    )
    changed = pl.col("status") != pl.col("status").shift(fill_value="Active").over("listing_id")
    score = pl.col("allocation_score")  # each new score on record is an exception of its own
    tables = {
        "candidates.csv": _candidates(listings, statuses, day, last),
        "lab_results.csv": _results(updates, day, last),
        "status_history.csv": statuses.filter(changed).select(
            _MRN, _us_date("date", "Status Date"), pl.col("status").alias("Waitlist Status")
        ),
        "dialysis.csv": _treatments(updates, day),
        "exceptions.csv": known.filter(_yes("exception"))
        .filter(score.ne_missing(score.shift().over("listing_id")))
        .select(
            _MRN,
            _us_date("date", "Approval Date"),
            score.cast(pl.Int64).alias("Exception Score"),
        ),
    }
    return {
        name: Table({c.name: c.cast(pl.String).to_numpy() for c in frame})
        for name, frame in tables.items()
    }


def _candidates(
    listings: pl.DataFrame, statuses: pl.DataFrame, day: date, last: date
) -> pl.DataFrame:
    ended, died = pl.col("removed_on"), pl.col("outcome") == "death"
    late = died & _one_in(5) & (ended <= last - timedelta(_HEARD_AFTER))
    lived = pl.duration(days=(365.25 * pl.col("age")).cast(pl.Int64) + 100)
    liver = (
        listings.with_columns(
            born=(pl.col("listed_on") - lived).first().over("mrn"),
            heard=pl.when(late).then(ended + timedelta(_HEARD_AFTER)).otherwise(ended),
            organ=pl.lit("Liver"),
            has_twin=_one_in(15),
        )
        .filter(pl.col("listed_on") <= day)
        .join(
            statuses.group_by("listing_id").agg(pl.col("status").last()),
            on="listing_id",
            how="left",
            maintain_order="left",
        )
    )
    kidney = liver.filter("has_twin").with_columns(
        mrn="9" + pl.col("mrn").str.slice(1),
        listing_id="K" + pl.col("listing_id"),
        organ=pl.lit("Kidney"),
        diagnosis=pl.lit("Diabetes Mellitus - Type II"),
    )
    gone = pl.col("heard") <= day
    return pl.concat([liver, kidney]).select(
        _MRN,
        pl.col("listing_id").alias("EPISODE_ID"),
        _us_date("born", "BIRTH_DATE"),
        pl.col("sex").replace({"F": "Female", "M": "Male"}).alias("SEX"),
        (pl.col("blood_type") + " POS").alias("ABO"),
        pl.col("height_cm").alias("Height (cm)"),
        pl.col("organ").alias("Organ"),
        pl.col("diagnosis").replace(_DIAGNOSES).alias("Primary Diagnosis"),
        _us_date("listed_on", "Center Waitlist Date"),
        pl.when(gone).then(pl.lit("Removed")).otherwise("status").alias("Waitlist Status"),
        pl.when(gone).then(_us_date("heard", "Removal Date")),
        pl.when(gone).then(pl.col("outcome").replace(_REASONS)).alias("Removal Reason"),
        pl.when(gone & died).then(_us_date("removed_on", "DEATH_DATE")),
    )


def _results(updates: pl.DataFrame, day: date, last: date) -> pl.DataFrame:
    lab, value = pl.col("lab"), pl.col("value")
    usual, outside = ({name: names[at] for name, names in _TESTS.items()} for at in (0, 1))
    true = (
        updates.unpivot(list(LABS), index=["mrn", "date"], variable_name="lab")
        .drop_nulls("value")
        .with_columns(
            test=pl.when(_one_in(6)).then(lab.replace(outside)).otherwise(lab.replace(usual)),
            text=value.cast(pl.String),
            unit=lab.replace({name: field.unit for name, field in LAB_FIELDS.items()}),
            time=pl.lit("08:15"),
            specimen=pl.lit("Blood"),
            status=pl.lit("Final"),
            issued=pl.col("date"),
            mistaken=_one_in(61) & (pl.col("date") <= last - timedelta(_CORRECTED_AFTER)),
        )
    )
    mistaken, later = true.filter("mistaken"), pl.lit("11:15")
    wrong = (value * 1.1).round(1).cast(pl.String)

    def beside(rows: pl.Expr, **changes: str) -> pl.DataFrame:
        return true.filter(rows).with_columns(
            time=later, **{name: pl.lit(text) for name, text in changes.items()}
        )

    rows = [
        mistaken.with_columns(
            status=pl.lit("Corrected"), issued=pl.col("date") + timedelta(_CORRECTED_AFTER)
        ),
        mistaken.with_columns(text=wrong),
        true.filter(~pl.col("mistaken")),
        beside((lab == "bilirubin") & _one_in(2), test="BILIRUBIN, DIRECT", text="0.4"),
        beside((lab == "albumin") & _one_in(8), test="PREALBUMIN", text="9", unit="mg/dL"),
        beside((lab == "creatinine") & _one_in(8), test="CREATININE", text="24", specimen="Urine"),
        beside((lab == "inr") & _one_in(8), text="6.5", status="Canceled"),
        beside((lab == "sodium") & _one_in(30), text="HEMOLYZED"),
    ]
    return (
        pl.concat(rows)
        .filter(pl.col("issued") <= day)
        .sort("mrn", "date", maintain_order=True)
        .select(
            _MRN,
            COMPONENT_NAME="test",
            ORD_VALUE="text",
            REFERENCE_UNIT="unit",
            SPECIMN_TAKEN_TIME=pl.format("{} {}:00.000", "date", "time"),
            SPECIMEN_TYPE="specimen",
            RESULT_STATUS="status",
        )
    )


def _treatments(updates: pl.DataFrame, day: date) -> pl.DataFrame:
    """Two for each report of dialysis: on its day, and two days before."""
    dialysed = updates.filter(_yes("dialysis")).select("mrn", "date")
    before = dialysed.with_columns(pl.col("date") - timedelta(2))
    return (
        pl.concat([before, dialysed])
        .filter(pl.col("date") <= day)
        .unique()
        .sort("mrn", "date")
        .select(_MRN, _us_date("date", "Treatment Date"), Modality=pl.lit("Hemodialysis"))
    )


def _yes(name: str) -> pl.Expr:
    return pl.col(name).cast(pl.Float64) == 1


def _one_in(count: int) -> pl.Expr:
    return pl.int_range(pl.len()) % count == count - 1


def _us_date(name: str, heading: str) -> pl.Expr:
    return pl.col(name).dt.strftime("%-m/%-d/%Y").alias(heading)
