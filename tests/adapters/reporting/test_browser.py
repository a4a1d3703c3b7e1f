"""The pages in Chromium. Any console message, script error or network request fails a test."""

import os
import re
import shutil
from datetime import date

import pytest
from playwright.sync_api import expect, sync_playwright

import waitlist
from waitlist import Listing, Update

MARKUP = "</script><img src=x onerror=alert(1)><b>&amp;"


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not (program := program or shutil.which("google-chrome")):
        reason = "Chromium is not on PATH (Debian: apt-get install chromium)"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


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
def report(steady_original, tmp_path_factory):
    """The address of a report, and the rows of its list."""
    with waitlist.connect(steady_original) as centre:
        return centre.report(tmp_path_factory.mktemp("report")).as_uri(), list(centre.waiting())


def cells(roster, name):
    return roster.locator(f"td[data-name={name}]").all_text_contents()


def test_the_list_sorts_and_filters_all_its_rows(page, report):
    address, rows = report
    page.goto(address)
    roster = page.get_by_role("group", name="The list")
    scores = sorted(row["meld3"] for row in rows if row["meld3"] is not None)

    roster.get_by_role("button", name="MELD 3.0").click()
    assert cells(roster, "meld3") == [str(score) for score in scores[::-1][:15]]
    roster.get_by_role("button", name="MELD 3.0").click()
    assert cells(roster, "meld3") == [str(score) for score in scores[:15]]

    roster.get_by_label("Blood type").select_option("A")
    roster.get_by_label("Search").fill("ALCOHOL")
    wanted = [row for row in rows if (row["blood_type"], row["diagnosis"]) == ("A", "alcohol")]
    expect(roster.locator("output")).to_contain_text(f"of {len(wanted)}, filtered from {len(rows)}")
    assert set(cells(roster, "listing_id")) <= {row["listing_id"] for row in wanted}


def test_a_long_list_is_shown_in_parts_and_printed_whole(page, report):
    address, rows = report
    page.goto(address)
    roster = page.get_by_role("group", name="The list")
    roster.get_by_role("button", name="Show more").click()
    assert len(cells(roster, "listing_id")) == 115 < len(rows)
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert len(cells(roster, "listing_id")) == len(rows)


def test_a_candidate_opens_with_their_own_numbers_and_the_way_back_keeps_the_filter(page, report):
    address, rows = report
    row = next(row for row in rows[20:] if row["death_91_before"])
    page.goto(address)
    roster = page.get_by_role("group", name="The list")
    roster.get_by_label("Search").fill(row["listing_id"])
    roster.get_by_role("link", name=row["listing_id"], exact=True).click()

    candidate = page.locator("#candidate")
    expect(candidate.get_by_role("heading", level=1)).to_have_text(f"Listing {row['listing_id']}")
    expect(candidate).to_contain_text(f"from {row['death_91_before']:.1%} to {row['death_91']:.1%}")
    expect(candidate.locator("[data-plot=people] circle")).to_have_count(100)
    assert abs(candidate.locator("circle.death").count() - 100 * row["death_91"]) < 1
    expect(page.locator(".simulated")).to_be_in_viewport()

    page.get_by_role("link", name="Back to the report").click()
    expect(roster.get_by_label("Search")).to_have_value(row["listing_id"])
    expect(candidate).to_be_hidden()


def test_the_report_and_candidates_pages_fit_a_phone_with_no_value_left_blank(page, report):
    address, _ = report
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(address)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    drawn = page.evaluate(
        """() => [...document.querySelectorAll("td a")].slice(0, 12).map((link) => {
          history.replaceState(null, "", link.href);
          followAddress();
          return [candidatePage.innerHTML.match(/NaN|undefined|null/), document.body.scrollWidth];
        })"""
    )
    assert drawn == [[None, 360]] * 12


def test_a_candidates_own_page_holds_nobody_else_and_prints_on_two_sheets(page, centre, tmp_path):
    name, other = centre.waiting()["listing_id"][:2]
    centre.candidate(name, out=tmp_path)
    assert f'"{other}"' not in (tmp_path / "index.html").read_text(encoding="utf-8")

    page.goto((tmp_path / "index.html").as_uri())
    expect(page.get_by_role("heading", level=1)).to_have_text(f"Listing {name}")
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 2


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
    expect(page.get_by_role("cell", name=MARKUP, exact=True)).to_be_visible()
