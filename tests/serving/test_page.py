"""The page in headless Chromium."""

import base64
import time

import pytest

from tests.helpers import make_model
from tests.serving.servers import assistant, endless, serving, text_of, user

pytestmark = pytest.mark.slow

MARKUP = "<img src=x onerror=alert(1)>"
DROP = """async content => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([Uint8Array.from(atob(content), sign => sign.charCodeAt())], "a.png"));
  document.dispatchEvent(new DragEvent("drop", { dataTransfer }));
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


def fits(page):
    page.set_viewport_size({"width": 340, "height": 640})
    return page.evaluate("document.documentElement.scrollWidth") <= 340


def test_talking_inspecting_comparing_and_branching(visit, pictures):
    with serving(make_model(), max_tokens=5) as served:
        page = visit(served)
        assert page.is_visible("#no-photo") and page.is_visible("#no-turns")
        page.evaluate(DROP, base64.b64encode(b"no picture").decode())
        page.get_by_text("a.png is not a picture").wait_for()
        page.evaluate(DROP, base64.b64encode(pictures[0].read_bytes()).decode())
        page.get_by_text("It goes with your next message.").wait_for()
        say(page, MARKUP)
        say(page, "What is it?")
        first, second = page.locator(".answer").all_text_contents()
        messages = [user(MARKUP, page.get_attribute("#photo", "src")), assistant(first), user("What is it?")]
        assert second == text_of(served.complete(messages))
        assert page.locator(".question").first.text_content() == f"1. {MARKUP}" and page.locator("img").count() == 2
        assert page.is_visible("#focus") and page.locator("#slots span").count() == 32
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


def test_an_error_or_a_stop_gives_the_message_back(visit):
    model = endless(make_model())
    model.backbone.model.register_forward_hook(lambda *_: time.sleep(0.05))
    with serving(model, api_key="open-sesame") as served:
        page = visit(served)
        say(page, "Hi")
        assert "API key" in page.text_content("#talk-error") and page.input_value("#question") == "Hi"
        page.get_by_label("API key").fill("open-sesame")
        page.get_by_role("button", name="Send").click()
        page.locator(".answer", has_not_text="…").wait_for()
        assert page.text_content("#talk-status") == "Answering…"
        page.get_by_role("button", name="Stop").click()
        page.get_by_text("Stopped.").wait_for()
        assert served.wait_for(running=0)["generated_tokens"] < 256 and page.input_value("#question") == "Hi"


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
