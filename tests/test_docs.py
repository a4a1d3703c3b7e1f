"""The examples in the docs and in examples/ run, and the docs' links and lists are whole."""

import doctest
import re
import runpy
import shlex
import shutil
from datetime import date, timedelta
from pathlib import Path

import pytest

import waitlist
from tests.fixtures.economies import ADDITIVE
from waitlist_adapters.cli import main
from waitlist_adapters.exports.layouts import write_extract

pytestmark = pytest.mark.usefixtures("fixed_today")

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
#: Pages whose shell blocks are steps to follow, not samples with invented file names.
WALKTHROUGHS = list(ROOT.glob("docs/tasks/*.md"))


def steps(page):
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    return [
        (kind, code)
        for kind, code in blocks
        if kind == "python" or (kind == "sh" and page in WALKTHROUGHS)
    ]


def name_of(page):
    return str(page.relative_to(ROOT))


@pytest.fixture(scope="module")
def readers_folder(tmp_path_factory):
    """What the docs suppose a reader has: two files, and a store trained and scored on them."""
    folder = tmp_path_factory.mktemp("docs")
    files = write_extract(waitlist.simulate(900, seed=0, until=date.today()).extract, folder)
    with waitlist.connect(folder / "centre.db") as centre:
        centre.ingest(*files)
        centre.train(settings=ADDITIVE)
        centre.score(on=date.today() - timedelta(days=7))
        centre.score()
    return folder


@pytest.mark.parametrize("page", [page for page in PAGES if steps(page)], ids=name_of)
@pytest.mark.usefixtures("quick_training", "no_validation", "blank_charts")
def test_a_pages_examples_run_in_order(page, readers_folder, tmp_path, monkeypatch, cli):
    monkeypatch.chdir(shutil.copytree(readers_folder, tmp_path / "work"))
    names = {}
    for kind, code in steps(page):
        if kind == "python":
            exec(compile(code, page, "exec"), names)
        else:
            for program, *arguments in map(shlex.split, code.splitlines()):
                result = cli(*arguments)
                assert (program, result.exit_code) == ("waitlist", 0), result.output


@pytest.mark.parametrize("page", [p for p in PAGES if "```pycon" in p.read_text()], ids=name_of)
def test_a_pages_worked_examples_give_what_it_shows(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    failed, attempted = doctest.testfile(str(page), module_relative=False, encoding="utf-8")
    assert (failed, attempted > 0) == (0, True)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_to_a_file_and_a_heading(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_the_references_name_every_command_and_public_name():
    commands, api = (
        (ROOT / "docs/reference" / name).read_text() for name in ("commands.md", "api.md")
    )
    methods = [
        n for n in dir(waitlist.Centre) if n[0] != "_" and callable(getattr(waitlist.Centre, n))
    ]
    assert [name for name in main.list_commands(None) if f"`{name}" not in commands] == []
    assert [name for name in (*waitlist.__all__, *methods) if f"`{name}" not in api] == []


@pytest.mark.usefixtures("quick_training", "no_validation")
def test_the_embedding_example_reads_forecasts_back_through_sql(capsys):
    runpy.run_path(str(ROOT / "examples" / "embed_in_a_host.py"), run_name="__main__")
    assert capsys.readouterr().out.count("MELD 3.0") == 3
