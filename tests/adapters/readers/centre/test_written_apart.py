"""Nightly deliveries in two styles that were written apart from the reader.

Their author had seen the manual, but neither the reader's code nor its tests.
"""

from datetime import date

import pytest

from tests.adapters.readers.centre.made_up import (
    DECOYS,
    DIAGNOSES,
    ENDS,
    LABS,
    NIGHTS,
    Hospital,
    Row,
    days,
    differences,
    si,
    write,
)


def paired(keys, *words):
    return dict(zip(keys, words, strict=True))


TESTS, STATUSES = [*LABS, *DECOYS], ["final", "corrected", "cancelled"]
UNITS = paired(
    TESTS, "umol/L", "umol/L", "ratio", "mmol/L", "g/L", "umol/L", "mmol/L", "mmol/L", "g/L"
)


def dmy(day):
    return day and f"{day:%d/%m/%Y}"


def mdy(day):
    return day and f"{day.month}/{day.day}/{day.year}"


def flowsheet_cell(lab):
    def cell(panel):
        result = panel.v[lab]
        marked = {"cancelled": "canc", "corrected": f"{result.value} (c)"}
        return marked.get(result.status, result.value)

    return cell


def panels(seen):
    out = {}
    for r in seen.standing:
        if r.test in LABS:
            out.setdefault(r.panel, Row(who=r.who, at=r.at, v={})).v[r.test] = r
    return list(out.values())


def nhs(seen, folder):
    why = paired(
        ENDS,
        "Transplanted (DBD)",
        "Died on list",
        "Removed - condition deteriorated",
        "Removed - condition improved",
        "Live donor transplant",
        "Transferred to other centre",
        "Removed - patient choice",
    )
    dx = paired(DIAGNOSES, "ArLD", "NAFLD", "Hep C cirrhosis", "HCC", "PSC", "PBC", "AIH")
    write(
        folder / "Liver Tx Waiting List.csv",
        seen.people,
        {
            "Hospital No": lambda p: p.mrn,
            "NHS Number": lambda p: "999 000 " + p.key,
            "Surname": "Test",
            "D.O.B.": lambda p: dmy(p.born),
            "Gender": lambda p: p.sex,
            "Blood Grp": lambda p: p.blood + " Rh D Pos",
            "Aetiology": lambda p: dx[p.diagnosis],
            "Date Registered": lambda p: dmy(p.listed),
            "UKELD": 54,
            "List Status": lambda p: "Off list" if p.end else "Active" if p.active else "Suspended",
            "Date Off List": lambda p: dmy(p.ended),
            "Reason Off List": lambda p: why.get(p.end, "-"),
            "Consultant": "Dr A",
        },
    )
    names = paired(
        TESTS,
        "Serum total bilirubin level",
        "Creatinine (enzymatic)",
        "International normalised ratio",
        "Serum sodium level",
        "Serum albumin level",
        "Conjugated bilirubin",
        "Urine creatinine",
        "Urine sodium",
        "Ascitic fluid albumin",
    )
    st = paired(STATUSES, "Authorised", "Amended report", "Withdrawn")
    write(
        folder / "Pathology.csv",
        seen.new,
        {
            "Hospital No": lambda r: r.who.mrn,
            "Lab No": lambda r: f"B,25.{r.panel:07}.X",
            "Date Collected": lambda r: dmy(r.at),
            "Time Collected": lambda r: r.at.strftime("%H:%M"),
            "Date Authorised": lambda r: dmy(r.day),
            "TFC": lambda r: paired(
                TESTS, "TBIL", "CREA", "INR", "NA", "ALB", "CBIL", "UCRE", "UNA", "FALB"
            )[r.test],
            "Investigation": lambda r: names[r.test],
            "Result": lambda r: si(r) or "Haemolysed",
            "Units": lambda r: UNITS[r.test],
            "Ref Range": "1 - 21",
            "Report Status": lambda r: st[r.status],
        },
    )
    sus = [
        Row(
            who=a.who,
            a=a.day,
            b=next((b.day for b in seen.statuses if b.who is a.who and b.day > a.day), None),
        )
        for a in seen.statuses
        if not a.active
    ]
    write(
        folder / "Suspensions.csv",
        sus,
        {
            "Hospital No": lambda r: r.who.mrn,
            "Suspended From": lambda r: dmy(r.a),
            "Suspended To": lambda r: dmy(r.b),
            "Reason": "Infection",
        },
    )
    write(
        folder / "Renal.csv",
        seen.runs,
        {
            "Hospital No": lambda r: r.who.mrn,
            "Session Date": lambda r: dmy(r.day),
            "RRT Modality": "HDF",
            "Duration (mins)": 240,
        },
    )


def transplant_database(seen, folder):
    why = paired(
        ENDS,
        "Cadaveric Transplant",
        "Died Waiting",
        "Too sick",
        "Too well",
        "LRD Transplant",
        "Moved to another program",
        "Lost to follow-up",
    )
    write(
        folder / "Liver List.csv",
        seen.people,
        {
            "Pt ID": lambda p: p.mrn,
            "Last Name": "X",
            "DOB": lambda p: mdy(p.born),
            "Gender": lambda p: p.sex,
            "ABO/Rh": lambda p: p.blood + " Neg",
            "Dx 1": lambda p: p.diagnosis,
            "Referred": lambda p: mdy(p.listed - days(80)),
            "Eval Date": lambda p: mdy(p.listed - days(40)),
            "Committee Date": lambda p: mdy(p.listed - days(9)),
            "On List": lambda p: mdy(p.listed),
            "Off List": lambda p: mdy(p.ended),
            "Disposition": lambda p: why.get(p.end, "Waiting"),
            "Days Waiting": 100,
            "Insurance Status": "Active",
        },
    )
    ev = [
        Row(
            who=x.who,
            day=x.day,
            w="Listed" if x.day == x.who.listed else "Reactivated" if x.active else "Inactivated",
        )
        for x in seen.statuses
    ] + [Row(who=p, day=p.ended, w="Delisted") for p in seen.people if p.end]
    write(
        folder / "Actions.csv",
        ev,
        {
            "Pt ID": lambda r: r.who.mrn,
            "Action Date": lambda r: mdy(r.day),
            "Action": lambda r: r.w,
            "Entered By": "jd",
            "Entered On": lambda r: mdy(seen.night),
        },
    )
    write(
        folder / "Flowsheet.csv",
        panels(seen),
        {
            "Pt ID": lambda x: x.who.mrn,
            "Lab Date": lambda x: x.at.strftime("%m/%d/%Y %I:%M %p"),
            "T.Bili": flowsheet_cell("bilirubin"),
            "D.Bili": 0.3,
            "S.Cr": flowsheet_cell("creatinine"),
            "CrCl": 60,
            "eGFR": ">60",
            "PT": 14.2,
            "PT-INR": flowsheet_cell("inr"),
            "Na+": flowsheet_cell("sodium"),
            "K+": 4,
            "Alb.": flowsheet_cell("albumin"),
            "Alk Phos": 100,
            "MELD-Na": 20,
        },
    )
    write(
        folder / "Dialysis.csv",
        [Row(who=r.who, day=r.day, w="Completed") for r in seen.runs]
        + [Row(who=seen.people[-1], day=seen.night - days(k), w="No Show") for k in range(1, 40)],
        {
            "Pt ID": lambda r: r.who.mrn,
            "Appt Date": lambda r: mdy(r.day),
            "Appt Status": lambda r: r.w,
        },
    )
    write(
        folder / "MELD Exceptions.csv",
        [Row(**vars(e), w="Approved") for e in seen.exceptions]
        + [Row(who=seen.people[-1], day=seen.night - days(4), until=None, w="Pending NLRB review")],
        {
            "Pt ID": lambda r: r.who.mrn,
            "Submitted": lambda r: mdy(r.day - days(5)),
            "Granted": lambda r: mdy(r.day) if r.until else "",
            "Good Through": lambda r: mdy(r.until),
            "Points": 27,
            "Board Decision": lambda r: r.w,
        },
    )


@pytest.mark.parametrize(("style", "unsaid"), [(nhs, ["exception"]), (transplant_database, [])])
def test_each_night_gives_the_true_list_after_one_accept(style, unsaid, centre, tmp_path):
    hospital, since = Hospital(seed=2), date.min
    for night in NIGHTS:
        seen, since, folder = hospital.on(night, since), night, tmp_path / str(night)
        folder.mkdir()
        style(seen, folder)

        centre.ingest(folder, extracted_on=night, accept=night == NIGHTS[0])

        assert differences(centre.listings(), seen, unsaid) == []
