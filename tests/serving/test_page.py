"""The page in headless Chromium."""

import base64
import time
from pathlib import Path
from threading import Event

import pytest

from tests.helpers import make_model
from tests.serving.servers import assistant, endless, serving, text_of, user
from tests.serving.stand_in_engine import answer_to

pytestmark = pytest.mark.slow

MARKUP = "<img src=x onerror=alert(1)>"
DROP = """async contents => {
  const dataTransfer = new DataTransfer();
  for (const content of contents) {
    dataTransfer.items.add(new File([Uint8Array.from(atob(content), sign => sign.charCodeAt())], "a.png"));
  }
  document.dispatchEvent(new DragEvent("drop", { dataTransfer }));
}"""
IS_ON_TOP = """element => {
  const { x, y, width, height } = element.getBoundingClientRect();
  return element.contains(document.elementFromPoint(x + width / 2, y + height - 2));
}"""


@pytest.fixture
def visit(browser):
    """Afterwards, nothing may have failed or left the server."""
    page, faults, asked, homes = browser.new_page(), [], [], []
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    page.on("console", lambda message: "Failed to load" in message.text or faults.append(message.text))
    page.on("request", lambda request: asked.append(request.url))

    def open_page(served):
        homes.append(served.url)
        page.goto(served.url, wait_until="networkidle")
        return page

    yield open_page
    assert not faults and all(url.removeprefix("blob:").startswith((*homes, "data:")) for url in asked)


def say(page, text):
    page.get_by_label("Your message").fill(text)
    page.keyboard.press("Enter")
    page.locator("#send:enabled").wait_for()


def drop(page, *paths):
    page.evaluate(DROP, [base64.b64encode(path.read_bytes()).decode() for path in paths])
    page.locator("#waiting li").nth(len(paths) - 1).wait_for()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).last.click()


def questions(page):
    return page.locator(".question").all_text_contents()


def slow_model():
    model = endless(make_model())
    model.backbone.model.register_forward_hook(lambda *_: time.sleep(0.05))
    return model


def fits(page):
    page.set_viewport_size({"width": 340, "height": 640})
    return page.evaluate("document.documentElement.scrollWidth") <= 340


def test_talking_inspecting_comparing_and_branching(visit, pictures):
    with serving(make_model(), max_tokens=5) as served:
        page = visit(served)
        assert page.is_visible("#no-photo") and page.is_visible("#no-turns")
        page.evaluate(DROP, [base64.b64encode(b"no picture").decode()])
        page.get_by_text("a.png is not a picture").wait_for()
        drop(page, pictures[0])
        page.get_by_text("It goes with your next message.").wait_for()
        say(page, MARKUP)
        say(page, "What is it?")
        first, second = page.locator(".answer").all_text_contents()
        messages = [user(MARKUP, page.get_attribute("#photo", "src")), assistant(first), user("What is it?")]
        assert second == text_of(served.complete(messages))
        assert page.locator(".question").first.text_content() == f"1. {MARKUP}" and not page.locator("[src=x]").count()
        assert page.is_visible("#focus") or "focus" in page.text_content("#focus-note")
        assert page.locator("#slots span").count() == 32
        assert page.locator("#slots .read").count() and "Wrote: What is it?" in page.text_content("#spans")

        page.get_by_role("button", name="Compare with memory off").last.press("Enter")
        page.locator("#send:enabled").wait_for()
        off = text_of(served.complete(messages, {"memory": False}))
        assert page.text_content(".forgetful") == f"With memory off: {off}"
        page.get_by_role("button", name="Inspect").first.press("Enter")
        assert page.text_content("#memory-title") == "Memory after turn 1" and page.text_content(":focus") == "Inspect"
        page.get_by_role("button", name="Branch").last.press("Enter")
        say(page, "Where is it?")
        assert page.locator(".question").last.text_content() == "2. Where is it?"
        page.get_by_role("button", name="Switch branch (2 of 2)").press("Enter")
        assert page.locator(".answer").all_text_contents() == [first, second] and fits(page)
        page.get_by_role("tab", name="Talk").press("ArrowRight")
        assert page.is_visible("#no-index")


def test_a_message_keeps_its_lines(visit):
    with serving(make_model(), max_tokens=2) as served:
        page = visit(served)
        page.get_by_label("Your message").fill("one\ntwo")
        for key in ("Shift+Enter", "3", "Enter"):
            page.keyboard.press(key)
        page.locator("#send:enabled").wait_for()
        assert (page.text_content(".question"), page.input_value("#question")) == ("1. one\ntwo\n3", "")


def test_an_error_gives_the_message_back_and_a_stop_keeps_what_was_said(visit):
    with serving(slow_model(), api_keys=("open-sesame",), max_characters=9) as served:
        page = visit(served)
        say(page, "  ")
        assert "Type a message" in page.text_content("#talk-error")
        say(page, "Hi")
        assert "API key" in page.text_content("#talk-error") and page.input_value("#question") == "Hi"
        page.get_by_label("API key").fill("open-sesame")
        say(page, "Far too long")
        assert page.text_content("#talk-error") == "The question is over 9 characters, the limit."
        press(page, "New")
        assert not page.text_content("#talk-error")
        page.fill("#question", "Hi")
        press(page, "Send")
        page.locator(".answer", has_not_text="…").wait_for()
        page.fill("#question", "Next")
        press(page, "Stop")
        page.get_by_text("The answer was stopped here.").wait_for()
        assert served.wait_for(running=0)["generated_tokens"] < 256
        assert (questions(page), page.input_value("#question")) == (["1. Hi"], "Next")


def test_no_work_is_lost_to_new_branch_or_a_reload_in_front_of_an_engine(visit, memory, engine, pictures):
    def composer():
        return page.input_value("#question"), page.locator("#waiting li").count()

    with serving(memory, engine=engine.url) as served:
        page = visit(served)
        page.get_by_text("System prompt").click()
        page.get_by_label("System prompt").fill("Be brief.")
        drop(page, *pictures)
        press(page, "Remove")
        say(page, "")
        system, asked = engine.last["messages"]
        assert system["content"] == "Be brief." and len(asked["content"]) == 3 == 1 + page.locator("#turns img").count()
        assert page.text_content(".answer") == answer_to(
            engine.last["messages"]
        ) and "no focus map" in page.text_content("#stage")
        drop(page, pictures[2])
        say(page, "Two")
        assert "Recalled from turn 1" in page.text_content("#spans")
        page.get_by_role("button", name="Inspect").first.click()
        assert "next message is about the photo of turn 2" in page.text_content("#photo-note")
        page.fill("#question", "Draft")
        assert page.text_content("#photo-note") == "In view since turn 2."
        drop(page, *pictures[:2])
        press(page, "Branch")
        assert composer() == ("Two", 1)
        press(page, "Back to the later turns")
        assert composer() == ("Draft", 2)
        press(page, "Branch")
        say(page, "Other")
        press(page, "New")
        assert composer() == ("", 0) and not questions(page) and page.is_visible("#no-photo")
        page.reload(wait_until="networkidle")
        press(page, "Previous dialogue")
        assert composer() == ("Draft", 2) and questions(page) == ["1. ", "2. Other"]

        engine.misbehave = lambda to: to.wait_for_disconnect()
        press(page, "Send")
        assert engine.is_waiting.wait(30)
        page.fill("#question", "Later")
        page.reload(wait_until="networkidle")
        assert composer() == ("Draft", 2) and page.input_value("#system") == "Be brief."
        engine.misbehave = None
        say(page, "Draft")
        assert composer() == ("Later", 0) and len(questions(page)) == 3


@pytest.mark.parametrize("size", [{"width": 1280, "height": 800}, {"width": 360, "height": 640}])
def test_the_page_follows_answers_errors_and_stop(visit, memory, engine, pictures, size):
    with serving(memory, engine=engine.url) as served:
        (page := visit(served)).set_viewport_size(size)
        drop(page, pictures[0])
        for number in range(10):
            say(page, f"Question {number}")
            assert page.locator(".answer").last.evaluate(IS_ON_TOP)
        engine.misbehave = lambda to: to.wait_for_disconnect()
        page.keyboard.type("More\n")
        assert engine.is_waiting.wait(30) and page.locator("#stop").evaluate(IS_ON_TOP)
        press(page, "Stop")
        assert page.get_by_text("Stopped.").evaluate(IS_ON_TOP) and page.input_value("#question") == "More"


def test_the_focus_has_a_legend_or_says_that_it_is_the_whole_picture(visit, memory, engine):
    show = """async map => (await import("/page/inspector.js")).showPhotos(["data:,"], "", { focus: { map } })"""
    with serving(memory, engine=engine.url) as served:
        page = visit(served)
        page.evaluate(show, [[0.9, 0.95], [0.92, 0.99]])
        assert "whole picture" in page.text_content("#focus-note") and not page.is_visible("#focus-switch")
        page.evaluate(show, [[0.01, 0.02], [0.01, 0.3]])
        pixels = page.evaluate("[...document.getElementById('focus').getContext('2d').getImageData(0, 0, 2, 2).data]")
        assert pixels[:4] == [0, 0, 0, 190] and pixels[-4] == 255 and "Looked at (0.30)" in page.inner_text("#legend")


def test_a_search_can_be_stopped_and_undone_and_a_moved_photo_is_named(visit, searcher, monkeypatch):
    def rounds():
        page.locator("#results[aria-busy=false]").wait_for(state="attached")
        return page.locator("#rounds button").all_text_contents()

    may_search, plain = Event(), searcher.run
    monkeypatch.setattr(searcher, "run", lambda *asked: may_search.wait(60) and plain(*asked))
    with serving(make_model(), searcher) as served:
        page = visit(served)
        page.get_by_role("tab", name="Search").click()
        page.get_by_label("Describe the picture").press_sequentially("a cat\n")
        press(page, "Stop")
        assert not rounds() and page.input_value("#round") == "a cat"
        page.keyboard.type("\nasleep")
        may_search.set()
        assert rounds() == ["1. a cat"] and page.input_value("#round") == "asleep"
        page.keyboard.press("Enter")
        assert len(rounds()) == 2
        press(page, "1. a cat")
        page.get_by_label("Describe the picture").press_sequentially("awake\n")
        assert rounds() == ["1. a cat", "2. asleep", "3. awake (after 1)"]
        page.locator("#results img").first.click()
        assert page.locator("#whole-photo[src]").evaluate("image => image.decode().then(() => image.naturalWidth)") == 9
        press(page, "Close")
        path = Path(searcher.index.root) / page.locator("#results img").first.get_attribute("alt")
        press(page, "New search")
        moved = path.rename(path.with_suffix(".moved"))
        try:
            press(page, "Undo")
            assert len(rounds()) == 3
            page.get_by_role("button", name="Like this, but…").first.click()
            page.locator("#like-error", has_text="was moved").wait_for()
            assert not page.is_visible("#like-photo")
            page.keyboard.type("red\n")
            page.locator("#search-error", has_text=f"{path.name} was moved").wait_for()
        finally:
            moved.rename(path)


def test_searching_round_by_round_and_from_a_result(visit, searcher):
    def names():
        page.locator("#results[aria-busy=false]").wait_for()
        return [image.get_attribute("alt") for image in page.locator("#results img").all()]

    def expected(*rounds):
        return [
            one["path"] for one in served.http.post("/v1/search", json={"rounds": rounds, "top": 12}).json()["results"]
        ]

    with serving(make_model(), searcher) as served:
        page = visit(served)
        page.get_by_role("tab", name="Search").click()
        for rounds in (["a kitchen"], ["a kitchen", MARKUP]):
            page.get_by_label("Describe the picture").fill(rounds[-1])
            page.keyboard.press("Enter")
            assert names() == expected(*rounds)
        page.get_by_role("button", name="1. a kitchen").click()
        assert (before := names()) == expected("a kitchen")
        page.get_by_role("button", name="Like this, but…").first.press("Enter")
        page.keyboard.type(f"{MARKUP}\n")
        assert before[0] not in names() and f"Target: {MARKUP}" in page.text_content("#reasoning")
        page.wait_for_load_state("networkidle")
        assert (
            page.locator("#results img").first.evaluate("image => image.decode().then(() => image.naturalWidth)") == 9
        )
        assert fits(page)
