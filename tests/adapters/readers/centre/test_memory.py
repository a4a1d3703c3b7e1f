"""What one import settles holds for the next, and a refusal drafts the mapping that mends it."""

import pytest

from waitlist.domain.errors import BadInput

REPORT = "MRN,Listing Date,Sex\n7,2021-01-04,F\n8,2021-01-04,M\n"


def test_units_hold_for_later_files_and_typed_values(deliver, centre):
    deliver(report=REPORT, labs="MRN,date,Bilirubin (µmol/L)\n7,2021-03-01,34.2")

    assert deliver(labs="MRN,date,Bilirubin\n7,2021-03-02,51.3")["7"]["bilirubin"] == 3
    centre.update("7", date="2021-03-03", bilirubin=68.4)
    centre.update("8", date="2021-03-03", bilirubin="2 mg/dL")
    assert [row["bilirubin"] for row in centre.listings()] == [4, 2]


def test_an_outside_laboratory_does_not_change_a_centres_units(deliver, centre):
    deliver(report=REPORT, labs="MRN,date,bilirubin\n7,2021-03-01,2")
    deliver(outside="MRN,date,test,value,unit\n7,2021-03-02,Bilirubin,51.3,umol/L")

    assert deliver(labs="MRN,date,bilirubin\n7,2021-03-03,4")["7"]["bilirubin"] == 4


def test_the_order_of_dates_is_remembered_and_a_change_stops_the_import(deliver, centre):
    labs = "MRN,date,inr\n7,{},1.5"
    deliver(report=REPORT, labs=labs.format("13/01/2021"))
    deliver(labs=labs.format("02/03/2021"))

    assert str(centre.history().updates["date"][-1]) == "2021-03-02"
    with pytest.raises(BadInput, match="wrote them day first before"):
        deliver(labs=labs.format("03/14/2021"))
    deliver(labs=labs.format("03/14/2021"), options={"date_order": "mdy"})


@pytest.mark.parametrize(
    ("first", "second", "fault"),
    [
        (
            "MRN,date,test,value,Fluid\n7,2021-03-01,Creatinine,24,Urine",
            "MRN,date,test,value\n7,2021-03-02,Creatinine,24",
            "no longer has the column 'Fluid'",
        ),
        (
            "MRN,date,inr,sodium,albumin\n7,2021-03-01,1,140,3",
            "MRN,date,inr,sodium,x\n7,2021-03-02,1,140,3",
            "read 'x' in its place",
        ),
    ],
)
def test_a_table_that_no_longer_fits_stops_the_import(first, second, fault, deliver):
    deliver(report=REPORT, labs=first)

    with pytest.raises(BadInput, match=fault):
        deliver(labs=second)


def test_an_accepted_column_is_read_on_a_night_when_they_say_little(deliver):
    labs = "MRN,date,test,value,x\n7,2021-03-0{},INR,{},{}"
    first = labs.format(1, 1.5, "F") + "\n8,2021-03-01,INR,1.1,X"
    deliver(options={"accept": True}, report=REPORT, labs=first)

    assert deliver(labs=labs.format(2, 9, "X"))["7"]["inr"] == 1.5


def test_a_refusal_lists_each_unknown_word_once_and_drafts_a_mapping(deliver, save):
    report = "MRN,Listed,Removed,Removal Reason\n"
    reasons = ["Gone to God", "Gone to God", "Moved", "Died", "Gone to God"]
    report += "\n".join(f"{n},2021-01-04,2021-02-01,{why}" for n, why in enumerate(reasons))

    with pytest.raises(BadInput) as refused:
        deliver(report=report)

    assert [problem[-8:] for problem in refused.value.problems] == ["(3 rows)", "ensored."]
    draft = refused.value.draft
    assert draft in str(refused.value)
    with pytest.raises(BadInput, match=r"replace \?\?\? for 'Moved'"):
        deliver(report=report, options={"mapping": save(draft, "mapping.toml")})
    mapping = save(draft.replace("???", "death", 1).replace("???", "other"), "mapping.toml")
    assert deliver(report=report, options={"mapping": mapping})["2"]["outcome"] == "other"
    later = deliver(tonight=report + "\n9,2021-01-04,2021-02-01,Gone to God")
    assert later["9"]["outcome"] == "death"


def test_one_mapping_serves_files_that_name_a_column_differently(deliver, save):
    first = "Fall,A,B,inr\n7,2021-03-01,2021-05-01,1.5"
    second = "Fall,A,B,sodium\n7,2021-05-01,2021-03-01,130"
    mapping = '[columns]\npatient_id = "Fall"\n[files."first*".columns]\ndate = "A"\n'
    mapping += '[files."second.csv".columns]\ndate = "B"'
    deliver(report=REPORT)

    with pytest.raises(BadInput) as refused:
        deliver(first=first)
    row = deliver("2021-04-01", {"mapping": save(mapping, "m.toml")}, first=first, second=second)

    assert refused.value.draft == '[files."first.csv".columns]\npatient_id = "???"\ndate = "???"\n'
    assert (row["7"]["inr"], row["7"]["sodium"]) == (1.5, 130)


def test_a_night_with_no_rows_stops_nothing(deliver):
    labs = "MRN,a,b,When\n"

    assert len(deliver(report=REPORT, labs=labs, dialysis="MRN,x\n")) == 2
    assert deliver(options={"accept": True}, labs=labs + "7,INR,1.5,2021-03-02")["7"]["inr"] == 1.5
    assert deliver(labs=labs)["7"]["inr"] == 1.5
