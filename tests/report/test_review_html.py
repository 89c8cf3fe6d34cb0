"""The page, in a real browser."""

import random
from html import unescape
from itertools import combinations
from re import sub

import pytest
from playwright.sync_api import sync_playwright

from kilnfmt.report.html.boxes import GRAPH_BOXES
from kilnfmt.report.html.code import highlighted
from kilnfmt.report.terminal import visible
from tests.support.commands import commit_all, kilnfmt
from tests.support.programs import require
from tests.support.projects import edit_json, write_run_config, write_tool
from tests.support.received import FETCH, MARKUP, hostile_project, rewrite, support_project

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def browser():
    program = require("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a review. The page must log no error and ask for nothing but itself."""
    report, events, contexts = tmp_path / "review.html", [], []

    def open_review(root, *arguments, **options):
        assert kilnfmt(root, "review", ".", *arguments, "--format", "html", "--output", report).status < 2
        contexts.append(browser.new_context(offline=True, **options))
        page = contexts[-1].new_page()
        page.on("console", lambda message: events.append(message.text))
        page.on("pageerror", events.append)
        page.on("request", lambda request: request.url == report.as_uri() or events.append(request.url))
        page.goto(report.as_uri())
        return page

    yield open_review
    for context in contexts:
        context.close()
    assert events == []


@pytest.fixture
def support(tmp_path):
    return support_project(tmp_path / "support")


def names(page):
    return page.locator("#summary tbody tr:visible a").all_inner_texts()


def test_the_page_leads_from_the_summary_and_the_graph_to_marked_code(opened, support):
    page = opened(support)
    assert (names(page)[0], names(page)[-1]) == ("Save Note", "Tidy Text")
    assert (page.locator("#graph .box").count(), page.locator("#graph .arrow").count()) == (8, 5)
    page.locator("#graph .box", has_text="Save Note").click()
    card = page.locator("article:target")
    assert card.locator(".k").first.inner_text() == "import"
    assert card.locator('[data-line="6"] .tag').inner_text() == "environment"
    assert "return" in card.locator(".line:has(+ .finding.error)").inner_text()
    assert "do not tell the user" in card.locator(".finding.warning").inner_text()
    command = card.locator(".command").inner_text().split()
    assert "Approved 1 item" in kilnfmt(support, *command[1:], "--yes").stdout


def test_the_filter_narrows_by_words_and_by_capability(opened, support):
    page = opened(support)
    page.fill("#filter", "WAREHOUSE")
    assert (names(page), page.locator("article:visible").count()) == (["Warehouse", "Stock Level"], 2)
    assert (page.inner_text("#matches"), page.locator(".box.faded").count()) == ("2 of 8", 6)
    page.fill("#filter", "")
    page.get_by_role("button", name="dynamic code").click()
    assert names(page) == ["Work Out"]


def test_the_theme_follows_the_system_until_it_is_switched(opened, support):
    def is_dark():
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(colour[4:].split(",")[0]) < 128

    page = opened(support, color_scheme="dark")
    assert is_dark()
    page.emulate_media(color_scheme="light")
    assert not is_dark()
    page.click("#theme")
    assert is_dark()


def test_the_page_can_be_read_on_a_phone_without_scripts(opened, support):
    page = opened(support, java_script_enabled=False, viewport={"width": 390, "height": 800})
    assert (page.locator("article:visible").count(), page.is_visible("nav")) == (8, False)
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_a_change_shows_its_diff_its_gains_and_its_unchanged_callers(opened, support):
    commit_all(support)
    rewrite(support / "code_tools/14 - Tidy Text", FETCH)
    page = opened(support, "--base", "HEAD")
    assert (names(page), page.inner_text(".gains")) == (["Tidy Text"], "gains: network")
    assert page.inner_text(".diff .deleted") == "-    return text.upper()"
    assert "Draft Reply" in page.text_content(".box.outside")


def test_a_finding_in_inline_code_stands_at_its_line_of_that_code(opened, tmp_path):
    folder = write_tool(tmp_path, "1", "shout")
    edit_json(folder / "code_tool.kiln", code="def run(text):\n    open(text)\n    return missing\n")
    page = opened(tmp_path)
    assert page.get_attribute(".line:has(+ .finding.error)", "data-line") == "3"
    assert page.get_attribute(".line.capable", "data-line") == "2"


def test_markup_stays_text(opened, tmp_path):
    page = opened(hostile_project(tmp_path / "hostile"), "--base", "HEAD")
    assert page.evaluate("[window.ran, document.scripts.length, document.images.length]") == [None, 1, 0]
    assert visible(MARKUP) in names(page)
    assert page.text_content("main").replace("\n", "").isprintable()
    assert "\\u202e" in page.locator(".code mark").all_inner_texts()


def test_a_tangled_graph_is_cut_down_and_no_boxes_overlap(opened, tmp_path):
    chance = random.Random(3)
    for number in range(90):
        calls = {str(chance.randrange(90)) for _ in range(chance.randrange(3))}
        write_tool(tmp_path, str(number), f"tool_{number}", calls=sorted(calls))
    page = opened(tmp_path)
    boxes = page.eval_on_selector_all("#graph rect", "all => all.map(r => r.getBoundingClientRect())")
    assert GRAPH_BOXES <= len(boxes) <= GRAPH_BOXES + 2
    assert "the riskiest part" in page.inner_text(".graph h2")
    for a, b in combinations(boxes, 2):
        assert abs(a["x"] - b["x"]) >= a["width"] or abs(a["y"] - b["y"]) >= a["height"]


@pytest.mark.parametrize("language", ["python", "javascript", "json", "unheard-of"])
def test_highlighting_never_changes_the_text(language):
    chance = random.Random(5)
    pieces = [*"\"'`\\#/*{}<>&$ \f\u202e", '"""', "f'", "def ", "<!--", "a"]
    for _ in range(100):
        lines = ["".join(chance.choices(pieces, k=chance.randrange(8))) for _ in range(4)]
        shown = [unescape(sub(r"<[^>]*>", "", str(line))) for line in highlighted(lines, language)]
        assert shown == list(map(visible, lines))


def test_the_graph_starts_at_tasks_and_archived_tools_are_marked(opened, tmp_path):
    write_tool(tmp_path, "1", "send_customer_record_to_archive_1", is_archived=True)
    for id in ("501", "502", "503"):
        write_run_config(tmp_path, id, ["kiln_tool::code::1", "kiln_tool::call_kiln_api"])
    page = opened(tmp_path)
    notes = ["task", "run config, 2 more alike", "built-in", "task grant", "code tool, archived"]
    assert page.locator("#graph .note").all_text_contents() == notes
    assert page.locator("#graph .arrow").count() == 3
    label, box = (page.locator(f".box.archived {part}").first for part in ("text", "rect"))
    assert label.text_content().endswith("hive 1")
    assert label.bounding_box()["width"] < box.bounding_box()["width"] - 10
    assert "archived" in page.inner_text("#summary")
    assert "archived" in page.inner_text("article h2 >> nth=1")
    assert page.inner_text("dt:text('given to') + dd") == "Help"
    for form in ("text", "markdown"):
        assert "new, archived" in kilnfmt(tmp_path, "review", ".", "--format", form).stdout


def test_a_tool_leads_with_its_sentence_and_its_flows_are_marked(opened, tmp_path):
    code = "import os\n\n\ndef run(text):\n    other = 1\n    line = f'echo {text}'\n    os.system(line)\n"
    write_tool(tmp_path / "project", "1", "echo", code)
    page = opened(tmp_path / "project")
    assert (
        page.inner_text("article .about p >> nth=0")
        == "It lets text reach a shell (possible command injection); runs echo."
    )
    assert [line.get_attribute("data-line") for line in page.locator(".line.flow.high").all()] == list("467")
    assert page.inner_text(".flow-end") == "text \N{RIGHTWARDS ARROW} a shell"


def test_grants_and_prompts_have_a_page_even_if_no_code_has_changed(opened, support):
    commit_all(support)
    tools = ["kiln_tool::code::15", f"mcp::remote::31::{MARKUP}"]
    folder = write_run_config(support, "501", tools, task={"thinking_instruction": f"Use work_out. {MARKUP}"})
    edit_json(folder / "task_run_config.kiln", name=MARKUP)
    edit_json(folder.parent.parent / "task.kiln", name=MARKUP)
    page = opened(support, "--base", "HEAD", viewport={"width": 390, "height": 800})
    assert page.locator("#grants td:nth-child(2) code").all_inner_texts() == ["work_out", visible(MARKUP)]
    assert page.locator(".arrow.given").count() == 2
    assert "Work Out" in page.text_content(".box.high")
    assert "+Use work_out." in page.inner_text("#prompts")
    assert page.evaluate("[window.ran, document.scripts.length, document.images.length]") == [None, 1, 0]
    assert page.evaluate("document.documentElement.scrollWidth") == 390
