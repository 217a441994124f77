import json

import pytest

from tests.reports.made_up import MARKUP, answered, predictions_file


@pytest.mark.slow
def test_two_raters_click_reload_save_and_are_merged(browser, camvr, tmp_path, pictures):
    said = {"good": "red", "bad": MARKUP}
    runs = [
        predictions_file(tmp_path / f"{name}.jsonl", answered(*["11"] * 4, prediction=text, image=[str(pictures[0])]))
        for name, text in said.items()
    ]
    assert camvr("ratings", "sample", *runs, "--out", tmp_path / "page.html", "--key", tmp_path / "key.json").code == 0
    assert len({entry["order"][0] for entry in json.loads((tmp_path / "key.json").read_text())["dialogues"]}) == 2
    page, faults = browser.new_page(), []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", faults.append)
    page.goto((tmp_path / "page.html").as_uri())

    def press(name):
        page.get_by_role("button", name=name).click()

    def start(rater):
        page.get_by_label("Your name").fill(rater)
        press("Start")

    def save():
        with page.expect_download() as download:
            press("Save")
        download.value.save_as(path := tmp_path / download.value.suggested_filename)
        return path

    start("rater/1")
    assert page.locator("img").first.evaluate("picture => picture.naturalWidth") == 8
    for number in range(1, 5):
        for card in page.locator(".answer").all():
            point = {said["good"]: "5", said["bad"]: "2"}[card.locator(".text").text_content()]
            card.get_by_role("radiogroup", name="correctness").get_by_label(point).click()
        page.reload()
        assert page.locator("input:checked").count() == 4 and page.input_value("#jump") == f"Dialogue {number} (4/16)"
        if number < 4:
            press("Next dialogue")
    first = save()

    press("Change rater")
    start("rater 2")
    assert page.text_content("#progress") == "rater 2: 0/64 rated"
    other_tab = browser.new_page()
    other_tab.goto(page.url)
    page.keyboard.type("3341")
    page.locator("input:checked").first.press("Backspace")
    other_tab.get_by_text("rater 2: 3/64 rated").wait_for()

    merged = json.loads(camvr("ratings", "merge", first, save(), "--key", tmp_path / "key.json", "--json").out)
    assert merged["raters"] == {"rater/1": {"rated": 16, "unrated": 48}, "rater 2": {"rated": 3, "unrated": 61}}
    gap = merged["differences"]["bad"]["correctness"]
    assert (gap["value"], gap["n"]) == (-3, 8) and -4 <= gap["low"] < -3 < gap["high"] <= 4
    assert [own["naturalness"]["value"] for own in merged["systems"].values() if own["naturalness"]] == [4]
    assert not faults
