"""A test, a specimen or a status has a meaning only if it is known in whole."""

import pytest

from waitlist_adapters.readers import terminology


def meanings(function, texts):
    return {text: function(text) for text in texts.split("|")}


@pytest.mark.parametrize(
    ("lab", "names"),
    {
        "bilirubin": "BILIRUBIN TOTAL (EXTERNAL)|T. Bili|TotalBilirubin|S-Bilirubin|77137-8|"
        "Bilirubin.total [Mass/volume] in Serum or Plasma|Bilirub SerPl-mCnc",
        "creatinine": "CREATININE POC|Creatinine, i-STAT|Creatinine Lvl|sCr|Creatinine (Enzymatic)|"
        "Creatinine (reference lab)|serum_creatinine_umol_l|101475-2|103616-9|11042-9",
        "inr": "PROTIME INR|INR(PT)|International Normalised Ratio|INR ratio|"
        "INR in Platelet poor plasma by Coagulation assay",
        "sodium": "Na+|SODIUM, BLOOD|Sodium [Moles/volume] in Serum or Plasma|Sodium, indirect ISE",
        "albumin": "Albumin BCG|Serum albumin level|ALB|Albumin in g/L|76631-1",
        "other": "Bilirubin, direct|D Bili|Neonatal bilirubin|Pre-albumin|Albumin/Creatinine ratio|"
        "Creatinine clearance|CREATININE, UR|eGFR (creatinine)|Albumin, ascites|MELD-Na|2161-8|"
        "Creatinine, urine from nephrostomy|Sodium, corrected|Bilirubin, cord blood|U-Na",
        None: "Prealbumin|Protime|Potassium|Albumin %|Creatinine peak|Sodium reference|INR time|"
        "Albumin volume|Creatinine method|INR clinic|MELD sodium|Creatinine with eGFR|Albumin PT",
    }.items(),
)
def test_a_test_is_a_lab_only_if_all_of_its_name_says_so(lab, names):
    found = meanings(lambda name: getattr(terminology.test_named(name), "name", None), names)

    assert found == dict.fromkeys(found, lab)


@pytest.mark.parametrize(
    ("lab", "names"),
    {
        "creatinine": "Creatinine peak|Creatinine with eGFR|XCREATININE2",
        "bilirubin": "Bilirubin total and direct",
        None: "Potassium|Urobilinogen|Prealbumin|Calcium corrected for albumin|"
        "Glomerular filtration rate by Creatinine-based formula (CKD-EPI 2021)",
    }.items(),
)
def test_an_unknown_name_is_worth_a_question_if_it_may_be_a_lab(lab, names):
    found = meanings(terminology.resembles_lab, names)

    assert found == dict.fromkeys(found, lab)


@pytest.mark.parametrize(
    ("code", "system", "lab", "specimen"),
    [("46235076", "omop", "creatinine", "serum"), ("52455", "mimic", "sodium", "blood")],
)
def test_codes_of_the_common_data_models(code, system, lab, specimen):
    assert terminology.test_coded(code, system) == terminology.Test(lab, specimen)
    assert terminology.test_coded(code) is None


@pytest.mark.parametrize(
    ("specimen", "texts"),
    {
        "serum": "Serum|SER|PLAS|Plasma, citrated|Blood|Blood, Venous|119364003|Serum/Plasma",
        "blood": "Whole blood|WB|BLDA|Arterial blood specimen|Capillary|122554006",
        "other": "PRT|FGA|DIAF|RANDU|BLDCO|BPU|309201001|Urine, 24 hour|Ascites|Cord blood|"
        "Peritoneal fluid|Other Body Fluid|Urine from a stoma",
        None: "|Goo|USPEC|OTH|Blood culture|Serum and urine|Not serum|Donor blood|Random|12345",
    }.items(),
)
def test_specimens(specimen, texts):
    found = meanings(terminology.specimen_of, texts)

    assert found == dict.fromkeys(found, specimen)


@pytest.mark.parametrize(
    ("order", "names", "may_name"),
    [
        ("URINE ELECTROLYTES", True, True),
        ("Ascitic fluid chemistry", True, True),
        ("Creatinine clearance, 24 hour urine", False, True),
        ("Serum-ascites albumin gradient", False, True),
        ("Fluid overload", False, True),
        ("Bile acids and liver profile", False, False),
        ("Serum electrolytes", False, False),
    ],
)
def test_an_order_names_a_fluid_only_if_it_can_hold_no_blood(order, names, may_name):
    assert (terminology.names_fluid(order), terminology.may_name_fluid(order)) == (names, may_name)


@pytest.mark.parametrize(
    ("status", "words"),
    {
        "final": "Final|F|Auth (Verified)|V",
        "corrected": "Edited Result - FINAL|amended",
        "preliminary": "Prelim|Not verified",
        "cancelled": "entered-in-error|Canceled|W",
        None: "Not cancelled|Error corrected|Cancellation requested|Final pending review",
    }.items(),
)
def test_statuses(status, words):
    found = meanings(terminology.result_status, words)

    assert found == dict.fromkeys(found, status)
