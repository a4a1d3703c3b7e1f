"""Numbers, units, dates and words are read as meant, or refused."""

import pytest

from tests.adapters.readers.support import column, dated, facts, listings, updates


@pytest.mark.parametrize(
    ("written", "day"),
    [
        *[(text, "2021-03-02") for text in ["2021/3/2", "20210302", "2 Mar 2021", "02MAR21"]],
        *[(text, "2021-03-02") for text in ["March 2, 2021", "Tue, 2nd March 2021", "44257"]],
        *[(text, "2021-01-31") for text in ["31.01.2021", "1/31/21", "31/01/21", "44227.0"]],
        ("03/03/2021", "2021-03-03"),
        ("12/31/99", "1999-12-31"),
    ],
)
def test_a_date_that_can_be_read_one_way_only_is_read(written, day, read):
    assert column(read(dated(written)).updates, "date") == [day]


@pytest.mark.parametrize(
    ("written", "second"),
    [
        ("2021-03-02T23:30:00-05:00", 84_600),
        ("2021-03-02 00:00:05.250Z", 5),
        ("2 Mar 2021 12:15 AM", 900),
        ("02MAR2021:14:00:00", 50_400),
        ("44257.5", 43_200),
        ("2021-03-02 00:00:00", None),
    ],
)
def test_a_time_is_kept_and_never_moves_the_day(written, second, read):
    (row,) = facts(read(dated(written)).updates)

    assert (str(row["date"]), row.get("second")) == ("2021-03-02", second)


@pytest.mark.parametrize("written", ["31/02/2021", "2021", "2021-03", "21915", "0021-03-02", "x"])
def test_what_is_not_a_day_is_refused(written, refusal):
    assert f"a.csv, line 2, date: '{written}' is not a date" in refusal(dated(written))


def test_day_or_month_first_is_never_guessed(read, refusal):
    text = dated("01/02/2021", "03/04/2021")

    assert "'01/02/2021' could be day first or month first" in refusal(text, skip_bad=True)
    assert column(read(text, date_order="dmy").updates, "date") == ["2021-02-01", "2021-04-03"]
    assert column(read(text, date_order="mdy").updates, "date") == ["2021-01-02", "2021-03-04"]


def test_another_date_of_the_import_or_the_header_settles_the_order(read):
    text = dated("01/02/2021")

    assert column(read(text, "listing_id,listed_on\nL1,13/01/2021").updates, "date") == [
        "2021-02-01"
    ]
    assert column(read(text.replace("date", "date (mm/dd/yyyy)")).updates, "date") == ["2021-01-02"]


def test_orders_that_disagree_settle_nothing(refusal):
    assert "is day first but '01/14/2021'" in refusal(dated("13/01/2021", "01/14/2021"))
    assert "c.csv, date" in refusal(dated("13/01/2021"), dated("01/14/2021"), dated("1/2/2021"))


def test_two_digits_that_could_be_the_year_at_either_end_are_refused(refusal):
    assert "could start or end with its year" in refusal(dated("21-03-02", "20-12-15"))


def test_a_two_digit_year_of_birth_is_in_the_past(read):
    assert column(read(listings("dob", "31/05/55")).listings, "birth_date") == ["1955-05-31"]


def test_decimal_commas_exponents_and_typed_units_are_numbers(read):
    text = updates("creatinine", "1,5", " 1.5 ", "15e-1", "1,500", "1.5 (H)", "132.6 µmol/L H")

    assert column(read(text).updates, "creatinine") == [1.5] * 6


def test_a_comma_that_could_mark_thousands_needs_evidence(read, refusal):
    def values(*cells, **options):
        return column(read(updates("alp", *cells), keep="alp", **options).updates, "alp")

    assert "--decimal" in refusal(updates("alp", "1,234", "98"), keep="alp")
    assert "--decimal" in refusal(updates("bilirubin (umol/L)", "1,234"))
    assert values("1,234", decimal="point") == [1234]
    assert values("1,234", "98.5", "1,234,567") == [1234, 98.5, 1_234_567]
    assert values("1,234", "98,5", "1.234", "1 234,5") == [1.234, 98.5, 1234, 1234.5]
    assert values("1.234") == [1.234]


@pytest.mark.parametrize("written", ["1.2.3", "1 2", "1-2", "inf", "#DIV/0!", "about 2", "1e999"])
def test_what_is_not_a_number_is_refused(written, refusal):
    assert f"line 2, inr: '{written}' is not a number" in refusal(updates("inr", written))


def test_a_footnote_mark_is_not_a_digit(refusal):
    assert "is not a number" in refusal(updates("inr", "1.2¹"))


def test_bounds_keep_their_value_and_sign(read):
    (row,) = facts(read("bilirubin,inr,sodium\n<0.2,>10,140", method="lab_rows"))

    assert row == {
        "bilirubin": 0.2,
        "bilirubin_bound": -1,
        "inr": 10,
        "inr_bound": 1,
        "sodium": 140,
    }


def test_real_extremes_and_the_limits_themselves_are_accepted(read):
    text = "bilirubin,inr,creatinine,sodium,albumin\n"
    text += "64,6.7,1,101,2\n0.05,0.5,0.05,90,0.3\n100,30,30,200,10"

    assert column(read(text, method="lab_rows"), "bilirubin") == [64, 0.05, 100]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (updates("Creatinine (µmol/L)", "176.8"), {}),
        (updates("serum_creatinine_umol_l", "176.8"), {}),
        (updates("creatinine", "176.8"), {"units": "si"}),
        (updates("creatinine [mg/dl]", "2"), {"units": "si"}),
        (updates("creatinine;creatinine unit", "176.8;umol/L"), {}),
        (updates("creatinine;unit", "176.8;umol/L"), {}),
        (updates("test;value;unit", "Creat;176.8;umol/L"), {}),
        ("listing_id,date,creatinine\n,,µmol/L\nL1,2021-03-02,176.8", {}),
    ],
)
def test_a_unit_is_heeded_wherever_it_is_stated(text, options, read):
    assert column(read(text, **options).updates, "creatinine") == [2]


def test_heights_and_weights_are_converted(read):
    (row,) = facts(read(listings("height (in);weight_lb", "70;200")).listings)

    assert (row["height_cm"], row["weight_kg"]) == (177.8, pytest.approx(90.718474))


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        (updates("creatinine", 70, 88, 25), 'rename the column "creatinine (umol/L)"'),
        (updates("creatinine", *[1.1] * 20, 70, 88, 95), "3 of 23 values are above 30"),
        (updates("bilirubin", 17, 34, 51, 140), "--units si"),
        (updates("bilirubin", *range(15, 60, 2)), "half of the values are above 10"),
        (updates("bilirubin", *(n + 0.5 for n in range(15, 60, 2))), "values are above 20"),
        (updates("bilirubin", 45, 17, 85, 34, 62), "--units si"),
        (updates("bilirubin", *range(6, 27), 140), "--units si"),
        (updates("albumin", 31), '"albumin (g/L)"'),
        (updates("albumin (g/L)", 3.1, 3.4, 2.8), "--units us"),
        (updates("creatinine (mg/24h)", 1), "not a known unit"),
        (listings("age;height", "50;68"), '"height (in)"'),
        (listings("weight", *range(130, 260, 5)), '"weight (lb)"'),
        (updates("ascites", 1, 2, 3), "not on the scale"),
        (updates("ascites (1-3)", 1, 2), "not on the scale"),
        (updates("dialysis", 1, 1, 2), "not on the scale yes or no"),
        (updates("karnofsky", 0.8, 1), "not on the scale 0-100"),
    ],
)
def test_a_column_in_the_wrong_unit_is_refused_even_when_skipping(text, advice, refusal):
    assert advice in refusal(text, skip_bad=True)


def test_a_stated_unit_vouches_for_a_very_sick_cohort(read):
    assert len(read(updates("bilirubin (mg/dL)", *range(15, 60, 2))).updates) == 23


def test_a_result_without_a_unit_among_si_results_is_refused(refusal):
    text = updates("test;value;unit", "bilirubin;34;umol/L", "bilirubin;17;")

    assert "line 3, bilirubin: '17' has no unit" in refusal(text)


def test_identifiers_are_text(read, refusal):
    text = "listing_id,date,inr\n" + "{},2021-03-02,1\n" * 5

    extract = read(text.format("007", "1001.0", '="08"', "1e+05", "12.10"))

    assert column(extract.updates, "listing_id") == ["007", "1001", "08", "100000", "12.10"]
    assert "has lost digits" in refusal(text.format("1.23457E+11", 2, 3, 4, 5))


def test_usual_synonyms_are_understood(read):
    text = "MRN,Date Listed,Gender,Blood Group,Etiology,DM,Status,Date Removed\n"
    text += "7,2020-01-05,female,A2 pos,NASH,Type 2,Died,2020-02-01\n"
    text += "8,2020-01-05,M,0-,Wilson disease,N,Active,\n"

    first, second = facts(read(text).listings)

    assert [first[name] for name in ("listing_id", "patient_id", "sex")] == ["7", "7", "F"]
    assert [first[name] for name in ("blood_type", "diagnosis", "diabetes")] == ["A", "MASH", 1]
    assert (first["outcome"], second.get("outcome")) == ("death", "waiting")
    assert (second["blood_type"], second["diagnosis"]) == ("O", "Wilson disease")


def test_grades_are_read_from_words(read):
    rows = read(updates("ascites;encephalopathy", "none;Grade 3", "Moderate;grade 2")).updates

    assert (column(rows, "ascites"), column(rows, "encephalopathy")) == ([0, 2], [2, 1])


def test_a_numeric_sex_is_not_guessed(refusal):
    assert "sex: '1' is not one of F, M" in refusal(listings("sex", 1))


def test_a_mapping_names_columns_units_and_values(read, save):
    mapping = save(
        """
        [columns]
        listing_id = "Fall"
        listed_on = "Aufnahme"
        creatinine = "Krea"
        outcome = ""
        [units]
        creatinine = "umol/L"
        [values.sex]
        1 = "M"
        2 = "F"
        """,
        "mapping.toml",
    )

    extract = read("Export\nFall;Aufnahme;Krea;sex;status\n7;2021-03-02;88,4;2;1A", mapping=mapping)

    assert (extract.listings["sex"], extract.at_listing["creatinine"]) == (["F"], [1])
    assert extract.notes.ignored_columns == ("status",)


@pytest.mark.parametrize(
    ("content", "fault"),
    [
        ("[columns", "is not valid TOML"),
        ("[colums]", "'colums' is not one of"),
        ("columns = 3", "columns must hold"),
        ('[columns]\ncreatinin = "inr"', "'creatinin' is not a field"),
    ],
)
def test_a_faulty_mapping_is_refused(content, fault, refusal, save):
    assert fault in refusal(updates("inr;sodium", "1;140"), mapping=save(content, "mapping.toml"))
