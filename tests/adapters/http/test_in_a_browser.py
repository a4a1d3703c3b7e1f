"""A coordinator who never opens a terminal, in Chromium."""

import re
from datetime import timedelta

import pytest
from playwright.sync_api import expect

import waitlist
from tests.adapters.http.server import SECRETS, mounted
from tests.fixtures.review import LAST_DAY, days_later

HEADER = "MRN,Name,Listing Date,Sex,Age,Removal Date,Removal Reason"
LABS = "MRN,date,bilirubin,inr,creatinine,sodium,albumin"
#: A man with these has a MELD 3.0 of 6 + 4.56 ln 2 + 9.09 ln 1.2 = 10.8.
WELL = "2,1.2,1,137,3.5"
#: With an INR of 3 it is 6 + 4.56 ln 2 + 9.09 ln 3 = 19.1.
WORSE = "2,3,1,137,3.5"


@pytest.fixture
def page(browser):
    page, faults = browser.new_page(), []
    page.set_default_timeout(20_000)
    page.on("console", lambda said: "status of 4" in said.text or faults.append(said.text))
    page.on("pageerror", faults.append)
    page.on("request", lambda asked: asked.is_navigation_request() or faults.append(asked.url))
    yield page
    page.close()
    assert faults == []


def sign_in(page, site):
    page.goto(f"{site.address}/")
    page.get_by_label("Your token").fill(SECRETS["ward"])
    press(page, "Sign in")


def press(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name, exact=True).click()


def follow(place, name):
    with getattr(place, "page", place).expect_navigation():
        place.get_by_role("link", name=name, exact=True).click()


def form(page, title):
    found = page.locator("#forms details", has=page.get_by_text(title, exact=True))
    if found.get_attribute("open") is None:
        found.locator("summary").click()
    return found


def table(name, header, rows):
    text = "\n".join([f"{header},simulated", *(f"{row},yes" for row in rows)])
    return {"name": name, "mimeType": "text/csv", "buffer": text.encode()}


def upload(page, days, people, labs):
    follow(page, "Upload")
    files = [table("list.csv", HEADER, people), table("labs.csv", LABS, labs)]
    page.get_by_label("Files", exact=True).set_input_files(files)
    page.get_by_label("Day of the export").fill(str(LAST_DAY + timedelta(days)))
    if not days:
        page.get_by_label("Store patients’ names").check()
    press(page, "Check the files")


def column(page, roster, *names):
    rows = page.get_by_role("group", name=roster, exact=True).locator("tbody tr").all()
    return [tuple(row.locator(f"[data-name={n}]").inner_text() for n in names) for row in rows]


def decide(page, roster, number, decision, note):
    follow(page.get_by_role("group", name=roster, exact=True), number)
    fields = form(page, "Record a decision")
    fields.get_by_label(decision).check()
    fields.get_by_label("Note").fill(note)
    with page.expect_navigation():
        fields.get_by_role("button").dblclick()
    expect(page.get_by_role("status")).to_contain_text("Saved by ward.")
    follow(page, "Today")


def test_three_weekly_meetings_of_which_one_is_late(page, database, steady, tmp_path):
    steady.export_model(tmp_path / "model.safetensors")
    people = {n: f"{n},Person {n},2021-01-04,M,60,," for n in range(101, 107)}
    people[101] = "101,Seán O'Brien-Müller,2021-01-04,M,60,,"
    with waitlist.connect(database) as centre, mounted(centre) as site:
        sign_in(page, site)
        upload(page, 0, people.values(), [f"{n},2021-03-01,{WELL}" for n in people])
        press(page, "Store")
        follow(page, "Get a model")
        page.get_by_label("A model’s file").set_input_files(tmp_path / "model.safetensors")
        press(page, "Use this model")
        follow(page, "Today")
        page.get_by_role("group", name="The list").get_by_label("Search").fill("sean obrienmuller")
        assert column(page, "The list", "listing_id", "meld3") == [("101", "11")]
        decide(page, "The list", "101", "Referred", "A <b>brother</b> will be tested")
        press(page, "Close the meeting")
        expect(page.get_by_role("heading", level=1)).to_have_text("Meeting of 2021-03-02")

        with days_later(7):
            sign_in(page, site)
            people[102] = "102,Person 102,2021-01-04,M,60,2021-03-05,Gone to stay abroad"
            upload(page, 7, people.values(), [f"103,2021-03-08,{WORSE}"])
            expect(page.get_by_role("group")).to_contain_text("'Gone to stay abroad'")
            press(page, "Go on with these answers")
            expect(page.locator(".fault")).to_have_text("Give an answer.")
            page.get_by_label("transferred").check()
            press(page, "Go on with these answers")
            expect(page.locator(".headlines div", has_text="that it ends")).to_contain_text("1")
            press(page, "Store")
            changes = column(page, "Since the last meeting", "listing_id", "why")
            assert changes == [("102", "Removed: transferred")]
            ((number, rise, why),) = column(
                page, "Rising risk", "listing_id", "meld3_change", "why"
            )
            assert (number, rise, why[:12]) == ("103", "+8", "INR 1.2 to 3")
            decide(page, "Rising risk", "103", "No donor", "Nobody is willing")
            press(page, "Close the meeting")

        with days_later(10):  # an export comes between two meetings, and nobody looks at it
            sign_in(page, site)
            people[104] = "104,Person 104,2021-01-04,M,60,2021-03-11,Lost at sea"
            people[107] = "107,Person 107,2021-03-10,M,60,,"
            upload(page, 10, people.values(), [f"107,2021-03-10,{WELL}", f"107,2021-03-12,{WORSE}"])
            press(page, "Hold what is in doubt, and go on with the rest")
            press(page, "Store")

        with days_later(23):
            sign_in(page, site)
            expect(page.locator("header")).to_contain_text("The list is stale")
            follow(page, "1 question about the imports")
            page.get_by_label("death", exact=True).check()
            press(page, "Answer")
            del people[105]
            upload(page, 23, people.values(), [f"106,2021-03-24,{WELL}"])
            expect(page.get_by_role("group")).to_contain_text("This list lacks 1 of the 5")
            press(page, "Go on with these answers")
            press(page, "Store")
            expect(page.locator("main")).to_contain_text("since the meeting of 2021-03-09")
            assert column(page, "Since the last meeting", "listing_id", "why") == [
                ("107", "Listed"),
                ("104", "Removed: death"),
                ("105", "Absent from the export, with no removal"),
            ]
            assert column(page, "Rising risk", "listing_id", "meld3_change") == [("107", "+8")]
            assert column(page, "Decisions", "listing_id", "decision", "decision_note") == [
                ("103", "no donor", "Nobody is willing"),
                ("101", "referred", "A <b>brother</b> will be tested"),
            ]
            press(page, "Close the meeting")
            follow(page.get_by_role("navigation", name="Pages"), "Left the list")
            follow(page, "104")
            expect(page.locator("#candidate")).to_contain_text("Left the list on 2021-03-11: death")

            follow(page, "Meetings")
            follow(page, "Meeting of 2021-03-09")
            assert column(page, "Since the last meeting", "listing_id") == [("102",)]
            assert len(column(page, "The list", "listing_id")) == 5
        assert [str(day) for day in centre.meetings()["on"]] == [
            "2021-03-02",
            "2021-03-09",
            "2021-03-25",
        ]
        assert len(centre.patient("101").listings[0].events) == 1
        assert centre.verify() and all(centre.replay(run) for run in centre.meetings()["run_id"])


def test_a_lab_is_entered_corrected_and_withdrawn_by_keyboard_on_a_phone(page, tmp_path, last_day):
    def type_into(label, text):
        while page.evaluate("document.activeElement.labels?.[0]?.textContent") != label:
            page.keyboard.press("Tab")
        page.keyboard.press("Control+a")
        page.keyboard.type(text)

    def send():
        with page.expect_navigation():
            page.keyboard.press("Enter")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360

    page.set_viewport_size({"width": 360, "height": 740})
    listing = b"listing_id,listed_on,sex,age,bilirubin,inr,creatinine,sodium,albumin\n"
    with waitlist.connect(tmp_path / "si.db") as centre, mounted(centre) as site:
        centre.ingest(listing + b"L1,2021-03-01,M,60,34.2,1.2,88.4,137,35\n", units="si")
        sign_in(page, site)
        page.get_by_label("Name or number").fill("L1")
        send()
        page.get_by_text("Enter labs or status").press("Enter")
        type_into("INR", "45")
        type_into("Creatinine, µmol/L", "176.8")
        send()
        wrong = form(page, "Enter labs or status").get_by_label("INR")
        expect(wrong).to_be_focused()
        expect(wrong).to_have_accessible_description(re.compile("45 is outside 0.5-30"))
        expect(page.locator("#enter-creatinine")).to_have_value("176.8")
        type_into("INR", "3")
        send()  # 19.1 + 11.14 ln 2 = 26.9
        expect(page.get_by_role("status")).to_contain_text("MELD 3.0: 27, where it was 11.")

        page.get_by_text("Correct or withdraw a lab").press("Enter")
        page.get_by_label("Result").select_option(label="2021-03-02, Creatinine 177 µmol/L")
        type_into("Right value", "88.4")
        type_into("Reason", "Misread")
        send()
        expect(page.get_by_role("status")).to_contain_text("MELD 3.0: 19, where it was 27.")

        fields = form(page, "Correct or withdraw a lab")
        fields.get_by_label("Result").select_option(label="2021-03-02, INR 3")
        fields.get_by_label("Reason").fill("Another patient's")
        press(page, "Withdraw it")
        expect(page.get_by_role("status")).to_contain_text("MELD 3.0: 11, where it was 19.")

        head = centre.verify().head
        form(page, "Try a what-if").get_by_label("INR").fill("3")
        send()
        expect(page.locator(".answer tr", has_text="What if")).to_contain_text("19")
        form(page, "Look up a past day").get_by_label("Day to look up").fill("2021-03-02")
        press(page, "Look it up")
        expect(page.locator(".answer tr", has_text="As forecast")).to_contain_text("11")

        follow(page, "Referral")
        values = {"Age, years": "60", "Bilirubin": "34.2", "INR": "3", "Creatinine": "88.4"}
        for label, value in (values | {"Sodium": "137", "Albumin": "35"}).items():
            page.get_by_label(label).fill(value)
        send()
        expect(page.locator(".fault")).to_have_text("MELD 3.0 needs this.")
        page.get_by_label("Sex").select_option("M")
        press(page, "Forecast")
        expect(page.locator(".headlines div", has_text="MELD-Na").locator("dd")).to_have_text("19")
        assert centre.verify().head == head
        assert set(centre.record("L1").facts["reason"]) == {None, "Misread", "Another patient's"}
