"""The pages in Chromium. Any console message, script error or network request fails a test."""

import re
import shutil
from datetime import date, timedelta
from types import SimpleNamespace

import numpy as np
import pypdfium2
import pytest
from playwright.sync_api import expect

import waitlist
from tests.fixtures.review import LAST_DAY, days_later
from waitlist import Listing, Update
from waitlist.domain.table import Table
from waitlist_adapters.reporting.json_forms import packed

MARKUP = "</script><img src=x onerror=alert(1)><b>&amp;"


@pytest.fixture
def page(browser):
    page, faults = browser.new_page(), []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on("dialog", lambda dialog: (faults.append("dialog"), dialog.dismiss()))
    page.on(
        "request", lambda request: request.is_navigation_request() or faults.append(request.url)
    )
    yield page
    page.close()
    assert faults == []


@pytest.fixture(scope="module")
def meeting(steady_original, tmp_path_factory):
    """A report written five days after the last run, with the views of that day."""
    folder = tmp_path_factory.mktemp("meeting")
    with waitlist.connect(shutil.copy(steady_original, folder), user="grace") as centre:
        with days_later():
            rows = centre.waiting()
            well = (rows["meld3_change"] == 0) & (rows["meld3"] < 13) & (rows["priority"] == "")
            worse, urgent, bounded, recorded = rows["listing_id"][well][:4]
            decided = centre.worklist()["listing_id"][0]
            centre.update(worse, bilirubin="20 mg/dL", inr=2.5)
            centre.update(urgent, status_1=True)
            centre.update(bounded, inr=">10")
            centre.update(recorded, allocation_score=18)
            centre.update(decided, referral="no donor")
            centre.score()
        with days_later(5):
            return SimpleNamespace(
                address=centre.report(folder / "report").as_uri(),
                rows=list(centre.waiting()),
                worklist=list(centre.worklist()),
                due=list(centre.labs_due()),
                changes=list(centre.list_changes()),
                worse=worse,
                urgent=urgent,
                bounded=bounded,
                recorded=recorded,
                decided=decided,
            )


@pytest.fixture
def roster(page, meeting):
    """The list, on the meeting's report."""
    page.goto(meeting.address)
    return page.get_by_role("group", name="The list")


def cells(roster, name):
    """A listing is given without the record number beneath it."""
    texts = roster.locator(f"td[data-name={name}]").all_text_contents()
    return [re.sub(r" P\d+$", "", text) for text in texts]


def open_candidate(roster, name):
    roster.get_by_label("Search").fill(name)
    roster.get_by_role("link", name=name, exact=True).click()
    expect(roster.page.get_by_role("heading", level=1)).to_have_text(f"Listing {name}")
    return roster.page.locator("#candidate")


def sheets(page):
    """The text of each sheet, as printed on A4."""
    printed = pypdfium2.PdfDocument(page.pdf(format="A4"))
    return [" ".join(sheet.get_textpage().get_text_bounded().split()) for sheet in printed]


def test_a_report_written_days_after_the_last_run_is_for_that_day(page, roster, meeting):
    header, labs = (
        page.locator("#page header"),
        page.get_by_role("group", name="What to send today"),
    )
    expect(header).to_contain_text("As of 2021-03-07")
    for read_on, age, is_warned in [("2021-03-07", 5, False), ("2021-03-19", 17, True)]:
        page.clock.set_fixed_time(f"{read_on}T12:00")
        page.reload()
        expect(header).to_contain_text(f"last exported on 2021-03-02 ({age} days ago)")
        expect(header.get_by_text("as it stood 12 days ago")).to_be_visible(visible=is_warned)
    overdue = [row for row in meeting.due if row["labs"] == "overdue"]
    assert any(row["days_left"] >= -4 for row in overdue)  # in date at the last run
    labs.get_by_label("Why", exact=True).select_option("labs overdue")
    expect(labs.locator("output")).to_contain_text(f"of {len(overdue)},")
    assert cells(labs, "days_left")[0] == f"−{-overdue[0]['days_left']:.0f}"


def test_it_says_what_changed_since_the_last_meeting_and_why(page, roster, meeting):
    rising = page.get_by_role("group", name="Rising risk")
    row = rising.locator("tr", has=page.get_by_role("link", name=meeting.worse, exact=True))
    expect(row).to_contain_text(re.compile(r"to 20 mg/dL \(\+[\d.]+\); INR [\d.]+ to 2.5 \(\+"))
    changes = page.get_by_role("group", name="Since the last meeting")
    assert cells(changes, "listing_id") == [row["listing_id"] for row in meeting.changes] != []
    assert all(
        re.match("Listed|Removed: [a-z ]+$|Made|Given|Granted|Exception", why)
        for why in cells(changes, "why")
    )


def test_the_list_sorts_and_filters_all_its_rows(roster, meeting):
    rows = meeting.rows
    scores = sorted(row["meld3"] for row in rows if row["meld3"] is not None)
    roster.get_by_role("button", name="MELD 3.0").click()
    assert cells(roster, "meld3") == [str(score) for score in scores[::-1][:15]]
    roster.get_by_role("button", name="MELD 3.0").click()
    assert cells(roster, "meld3") == [str(score) for score in scores[:15]]

    roster.get_by_label("Blood type").select_option("O")
    roster.get_by_label("Or another").select_option("B")
    roster.get_by_label("MELD 3.0, at most").fill("14")
    roster.get_by_label("Search").fill("ALCOHOL")
    low = [row for row in rows if row["diagnosis"] == "alcohol" and (row["meld3"] or 99) <= 14]
    wanted = [row for row in low if row["blood_type"] in ("O", "B")]
    expect(roster.locator("output")).to_contain_text(f"of {len(wanted)}, filtered from {len(rows)}")
    assert set(cells(roster, "listing_id")) <= {row["listing_id"] for row in wanted}

    roster.get_by_role("button", name="Clear filters").click()
    roster.get_by_role("button", name="Show more").click()
    expect(roster.locator("tbody tr")).to_have_count(min(115, len(rows)))


def test_the_worklist_finds_each_of_several_reasons_and_shows_decisions(page, roster, meeting):
    worklist, reason = page.get_by_role("group", name="worklist"), "high risk, low access"
    having = [row["referral"] for row in meeting.worklist if reason in row["referral"]]
    assert len(set(having)) > 1
    worklist.get_by_label("Reason").select_option(reason)
    expect(worklist.locator("output")).to_contain_text(f"of {len(having)}")
    worklist.get_by_role("button", name="Clear filters").click()
    worklist.get_by_label("Decision").select_option("no donor")
    assert cells(worklist, "listing_id") == [meeting.decided]
    assert cells(worklist, "decision") == ["no donor 2021-03-02"]


def test_filters_and_rows_agree_after_back_and_reload(page, roster):
    def still_filtered():
        expect(roster.get_by_label("Blood type")).to_have_value("A")
        expect(roster.get_by_label("Age, at least")).to_have_value("50")
        assert cells(roster, "listing_id") == shown

    roster.get_by_label("Blood type").select_option("A")
    roster.get_by_label("Age, at least").fill("50")
    roster.get_by_role("button", name="Age").click()
    shown = cells(roster, "listing_id")
    page.goto("about:blank")
    page.go_back()
    still_filtered()
    roster.get_by_role("link").first.click()
    expect(roster).to_be_hidden()
    page.reload()
    page.go_back()
    still_filtered()


def test_a_value_can_be_typed_into_a_closed_menu(page, roster):
    for label, value in [("Diagnosis", "MASH"), ("Blood type", "AB")]:
        roster.get_by_label(label).press_sequentially(value)
        expect(roster.locator("output")).to_contain_text(re.compile(rf"{label}: {value}\b"))


def test_the_keyboard_goes_on_from_the_row_that_was_opened(page, roster):
    links = roster.get_by_role("link")
    links.nth(2).press("Enter")
    page.get_by_role("link", name="Back to the report").press("Enter")
    expect(links.nth(2)).to_be_focused()
    page.keyboard.press("Tab")
    expect(links.nth(3)).to_be_focused()


def test_one_section_prints_alone_with_its_filter_and_headings_on_every_sheet(
    page, roster, meeting
):
    roster.get_by_label("Status").select_option("active")
    page.evaluate("print = () => {}")
    page.get_by_role("button", name="Print this section").first.click()
    printed = sheets(page)

    assert len(printed) > 1
    assert all("Diagnosis" in sheet and "Flags" in sheet for sheet in printed)
    assert "by Status: active" in printed[0]
    listed = set(re.findall(r"\bL\d+\b", " ".join(printed)))
    assert listed == {row["listing_id"] for row in meeting.rows if row["status"] == "active"}
    assert "What to send today" not in " ".join(printed)


def test_the_list_shows_priority_and_a_score_on_record_that_differs(roster, meeting):
    roster.get_by_label("Status").select_option("status 1")
    assert meeting.urgent in cells(roster, "listing_id")
    roster.get_by_role("button", name="Clear filters").click()
    candidate = open_candidate(roster, meeting.recorded)
    expect(candidate).to_contain_text("The score on record is 18, where the labs here give")


def test_a_candidate_opens_with_their_own_numbers_and_prints_under_their_title(
    page, roster, meeting
):
    (row,) = (row for row in meeting.rows if row["listing_id"] == meeting.worse)
    candidate = open_candidate(roster, meeting.worse)
    expect(candidate).to_contain_text(f"from {row['death_91_before']:.1%} to {row['death_91']:.1%}")
    jump = rf"MELD 3.0 went from \d+ to {row['meld3']}the labs before them\+"
    expect(candidate).to_contain_text(re.compile(jump))
    untreated = candidate.locator(".headlines div", has_text="Death without a transplant")
    expect(untreated).to_contain_text(f"{row['death_without_transplant_91']:.1%}")
    expect(candidate.locator("[data-plot=people] circle")).to_have_count(100)
    assert abs(candidate.locator("circle.death").count() - 100 * row["death_91"]) < 1
    expect(page.locator(".simulated")).to_be_in_viewport()

    assert page.title().startswith(f"Listing {meeting.worse} on 2021-03-07")
    assert all(f"Listing {meeting.worse}, 2021-03-07" in sheet for sheet in sheets(page))


def test_a_bound_keeps_its_sign(roster, meeting):
    expect(roster.page.get_by_role("group", name="Rising risk")).to_contain_text("to >10")
    candidate = open_candidate(roster, meeting.bounded)
    expect(candidate).to_contain_text("INR: >10")
    for part in ("drivers", "moves"):
        expect(candidate.locator(f"[data-table={part}]")).to_contain_text(">10")
    expect(candidate.locator("[data-table=scenarios]")).not_to_contain_text("INR")


def test_a_chance_is_rounded_once(page, roster):
    chances = Table({"key": np.arange(3), "chance": np.array([0.041498, 0.041502, 0.00049996])})
    values = packed(chances)["columns"]["chance"]["values"]
    assert page.evaluate("(values) => values.map(chance)", values) == ["4.1%", "4.2%", "<0.1%"]


def test_on_a_phone_nothing_is_lost_or_cut_and_all_is_in_words(page, roster):
    page.set_viewport_size({"width": 390, "height": 740})
    drawn = page.evaluate(
        """() => [location, ...document.querySelectorAll("tr:nth-child(-n+3) a")].map((link) => {
          history.replaceState(null, "", link.href);
          followAddress();
          const shown = document.querySelector("main:not([hidden])");
          const cut = (box) => box.scrollWidth > box.clientWidth + 1;
          const lost = (td) => td.textContent && !td.checkVisibility() && !td.closest("details");
          return [
            ...(shown.innerText.match(/NaN|undefined|null|[a-z]+_[a-z]+|\\b1 days/g) ?? []),
            ...[document.body, ...shown.querySelectorAll(".scroll")].filter(cut).map(String),
            ...[...shown.querySelectorAll("td")].filter(lost).map((td) => td.textContent),
          ];
        })"""
    )
    assert len(drawn) > 10
    assert [fault for faults in drawn for fault in faults] == []


def test_a_candidates_own_page_holds_nobody_else_and_prints_on_two_sheets(page, centre, tmp_path):
    name, other = centre.waiting()["listing_id"][:2]
    centre.candidate(name, out=tmp_path)
    assert f'"{other}"' not in (tmp_path / "index.html").read_text(encoding="utf-8")

    page.goto((tmp_path / "index.html").as_uri())
    expect(page.get_by_role("heading", level=1)).to_have_text(f"Listing {name}")
    *for_the_team, to_take_home = sheets(page)
    assert len(for_the_team) <= 2
    (gain,) = centre.benefit(name)
    for words in (
        f"about {100 * gain['alive_transplanted']:.0f} would be alive after 3 years",
        f"about {100 * gain['alive_waiting']:.0f} would be.",
        f"{gain['days_gained']:.0f} more days of life",
        "observational",
        "leave out quality of life, and the donor’s own risk",
    ):
        assert words in to_take_home
    ends = page.locator(".take-home polyline").evaluate_all(
        "lines => lines.map(line => 1 - [...line.points].at(-1).y / 200)"
    )
    assert ends == pytest.approx([gain["alive_waiting"], gain["alive_transplanted"]], abs=0.001)


def test_people_who_are_not_stored_get_the_same_page(page, cli, centre, steady_db, tmp_path):
    (tmp_path / "referrals.csv").write_text(
        "listing_id,age,sex,bilirubin,inr,creatinine,sodium,albumin,simulated\n"
        "R1,60,F,6,1.5,1.5,131,2.2,yes\nR2,45,M,1,1,1,140,4,yes\n"
    )
    head, arguments = centre.verify().head, ["--db", steady_db, "--format", "json"]
    first, _ = cli("forecast", tmp_path / "referrals.csv", "--out", tmp_path, *arguments).rows
    assert centre.verify().head == head

    page.goto((tmp_path / "index.html").as_uri())
    candidate = open_candidate(page.get_by_role("group", name="Referrals"), "R1")
    expect(candidate.locator(".headlines")).to_contain_text(f"{first['death_91']:.1%}")
    expect(candidate.locator("[data-table=drivers]")).to_contain_text("6 mg/dL")
    expect(candidate).to_contain_text("for someone who joins the list on 2021-03-02")
    expect(candidate.get_by_role("heading", name="Over time")).to_have_count(0)
    expect(candidate.locator("[data-table=updates]")).to_be_visible()


def test_the_printed_audit_extract_gives_each_change_and_each_runs_inputs_in_order(
    page, untrained, tmp_path
):
    untrained.update("007", date=LAST_DAY, karnofsky=70)
    untrained.score()
    with days_later(1):
        untrained.withdraw("007", "karnofsky", date=LAST_DAY)
        untrained.update(
            "007", date=LAST_DAY - timedelta(30), inr=">10", dialysis=True, reason="Phoned in"
        )
        untrained.correct("007", blood_type="B")
        untrained.score()
    untrained.record("007", out=tmp_path / "extract")

    page.goto((tmp_path / "extract" / "index.html").as_uri())
    in_order = [
        r"Batch 4, stored 2021-03-0[34] \d\d:\d\d:\d\d UTC by ada: typed in. Reason: Phoned in",
        "2021-01-31 INR: >10; Dialysis: yes",
        "Blood type: B",
        "Run 1 .* up to batch 2.* Dialysis: no.* MELD 3.0: 27",
        r"Run 2 .* up to batch 5.* since run 1 Karnofsky score: withdrawn \(was 70",
        "Dialysis: yes, dated 2021-01-.*; Blood type: B",
    ]
    assert re.search(".*".join(in_order), " ".join(sheets(page)))


def test_pages_name_people_and_use_the_centres_own_units(page, tmp_path, last_day):
    (tmp_path / "list.csv").write_text(
        "listing_id,patient_id,name,coordinator,listed_on,sex,bilirubin,inr,creatinine,sodium,albumin\n"
        "L1,0042,Test Person,Desk A,2021-03-01,F,212,1,54,126,30\n"
    )
    with waitlist.connect(tmp_path / "centre.db") as centre:
        centre.ingest(tmp_path / "list.csv", units="si", keep=["name", "coordinator"])
        page.goto(centre.report(tmp_path / "report").as_uri())
        recorded, supposed = centre.what_if("0042", creatinine=176.8)
        assert supposed["creatinine"] == pytest.approx(2)
        assert centre.candidate("0042").summary["meld3"][0] == recorded["meld3"]

    roster = page.get_by_role("group", name="The list")
    shown = [cells(roster, name) for name in ("listing_id", "name", "ukeld")]
    assert shown == [["L1 0042"], ["Test Person Desk A"], ["63"]]
    page.set_viewport_size({"width": 1024, "height": 768})
    assert roster.locator(".scroll").evaluate("(box) => box.scrollWidth <= box.clientWidth")
    roster.get_by_role("link").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Listing L1: Test Person")
    expect(page.locator("#candidate")).to_contain_text("Bilirubin: 212 µmol/L")
    expect(page.locator("#candidate")).to_contain_text("Albumin: 30 g/L")
    assert "Test Person" not in page.title() + page.url


def test_monitoring_and_derived_inputs_are_in_the_centres_units_too(page, centre, tmp_path):
    listed = "".join(f"S{n},2020-08-01,F,{170 + n},1,88.4,137,35,yes\n" for n in range(300))
    columns = "listing_id,listed_on,sex,bilirubin,inr,creatinine,sodium,albumin,simulated\n"
    (tmp_path / "list.csv").write_text(columns + listed)
    centre.ingest(tmp_path / "list.csv", units="si", source="abroad")
    centre.score()
    centre.monitor(out=tmp_path / "monitoring")
    centre.record("S1", out=tmp_path / "extract")

    page.goto((tmp_path / "monitoring" / "index.html").as_uri())
    expect(page.get_by_role("row", name="Creatinine")).to_contain_text("88.4 µmol/L")
    page.goto((tmp_path / "extract" / "index.html").as_uri())
    expect(page.locator("main")).to_contain_text("Bilirubin usual: 171 µmol/L")


def test_markup_in_an_identifier_or_a_diagnosis_shows_as_text(page, tmp_path):
    day = date(2021, 1, 1)
    with waitlist.connect(tmp_path / "centre.db", user=MARKUP) as centre:
        centre.ingest(
            Listing(MARKUP, day, diagnosis=MARKUP, updates=[Update(day, inr=1.2)]),
            Listing("no labs", day, diagnosis="MASH"),
        )
        report = centre.report(tmp_path / "report")
        centre.record(MARKUP, out=tmp_path / "record")

    page.goto(report.as_uri())
    roster = page.get_by_role("group", name="The list")
    roster.get_by_label("Diagnosis").select_option(MARKUP)
    assert cells(roster, "listing_id") == cells(roster, "diagnosis") == [MARKUP]
    roster.get_by_role("link").click()
    expect(page.get_by_role("heading", level=1)).to_have_text(f"Listing {MARKUP}")
    expect(page.locator("#candidate .subtitle")).to_contain_text(MARKUP)
    expect(page.locator("img, b")).to_have_count(0)

    page.goto((tmp_path / "record" / "index.html").as_uri())
    expect(page.get_by_role("cell", name=f"Diagnosis: {MARKUP}").first).to_be_visible()
    expect(page.locator("img, b")).to_have_count(0)
