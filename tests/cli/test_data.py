"""`camvr data check`, `convert` and `show`, and other trainers' files given straight to `train` and `eval`."""

import json
import shutil
import threading
from functools import partial
from html.parser import HTMLParser
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from camvr.data import check_dialogues, load_dialogues, read_dialogues, read_predictions
from tests.data import shapes
from tests.helpers import ENCODERS, ROOT, TINY, assert_refused, write_lines


def chat(name, question="Hi", answer="Yes", **keys):
    return {
        "id": name,
        "conversations": [{"from": "human", "value": question}, {"from": "gpt", "value": answer}],
        **keys,
    }


@pytest.fixture
def faulty(pictures, tmp_path):
    shutil.copy(pictures[0], tmp_path / "good.png")
    (tmp_path / "cut.png").write_bytes(pictures[0].read_bytes()[:80])
    backwards = chat("order") | {"conversations": chat("")["conversations"][::-1]}
    records = [chat("good", image="good.png"), chat("cut", image="cut.png"), chat("cut too", image="cut.png")]
    records += [chat("good"), backwards, chat("three", "<image><image>Hi", "", image="absent.png"), chat("text")]
    return write_lines(tmp_path / "d.jsonl", *records)


@pytest.fixture
def served(pictures):
    """The pictures' folder on a server of this test's own, and the paths that were asked for."""
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

        def log_error(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=pictures[0].parent)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}", asked
        server.shutdown()


def test_check_lists_every_problem_in_one_pass_with_counts(camvr, faulty):
    result = camvr("data", "check", faulty, "--json")
    found = json.loads(result.out)
    causes = [":2, turn 1: The image", ":4: the id 'good'", ":5, message 1: the roles", ":6, message 2: the answer"]
    causes += [":6: has 2 image tags and 1 image", "absent.png does not exist"]
    assert result.code == 2 and len(found["problems"]) == len(causes)
    assert all(cause in problem for cause, problem in zip(causes, found["problems"], strict=True))
    assert (found["dialogues"], found["images"], found["bad_dialogues"], found["turn_histogram"]) == (4, 3, 5, {"1": 4})


def test_the_histogram_counts_every_dialogue(camvr, tmp_path):
    records = [{"id": index, "turns": [{"question": "Hi"}] * size} for index, size in enumerate([2, 2, 3, 30])]
    lines = camvr("data", "check", write_lines(tmp_path / "d.jsonl", *records)).out.splitlines()
    assert lines[2].split()[:2] == ["2-4", "3"] and lines[-3].split()[:2] == ["29-31", "1"]
    assert lines[-2:] == ["Turns without an answer: 37", "dialogues: 4, turns: 37, images: 0, problems: 0"]


def test_a_skip_is_opt_in_counted_and_listed(camvr, faulty, tmp_path):
    command = ("data", "convert", faulty, "--out", tmp_path / "new" / "out.jsonl")
    assert_refused(camvr(*command), ":4: the id 'good'", "--rename_duplicates", "lists 3 more")
    assert not (tmp_path / "new").exists()
    result = camvr(*command, "--skip_bad", "--rename_duplicates", "--json")
    assert json.loads(result.out)["skipped"] == [f"{faulty}:{line}" for line in (2, 3, 5, 6)]
    assert "Skipped 4 of the 7" in result.err and "cut.png" in result.err
    assert [one.id for one in load_dialogues(command[-1])] == ["good", "good#2", "text"]
    assert_refused(camvr(*command, "--skip_bad"), "overwrites nothing")


def test_a_file_that_was_cut_short_is_not_skipped_over(camvr, tmp_path):
    (tmp_path / "d.json").write_text(json.dumps([chat(name) for name in "abc"])[:-20])
    assert_refused(camvr("data", "convert", tmp_path / "d.json", "--out", tmp_path / "o.jsonl", "--skip_bad"), "JSON")


def test_convert_keeps_embedded_pictures_beside_its_output(camvr, dialogues, tmp_path):
    source = shapes.as_parquet(tmp_path, shapes.records(shapes.openai, dialogues))
    assert camvr("data", "convert", source, "--out", tmp_path / "a" / "out.jsonl").code == 0
    moved = (tmp_path / "a").rename(tmp_path / "b")
    assert sorted(path.name for path in moved.iterdir()) == ["out.jsonl", "out_images"]
    found = [path for one in load_dialogues(moved / "out.jsonl") for path in one.image_paths()]
    assert all(path.is_relative_to(moved) for path in found)
    assert [p.read_bytes() for p in found] == [p.read_bytes() for one in dialogues for p in one.image_paths()]


def test_convert_points_at_the_images_from_behind_a_link_and_says_if_they_are_absent(camvr, pictures, tmp_path):
    (tmp_path / "deep" / "down").mkdir(parents=True)
    (tmp_path / "link").symlink_to(tmp_path / "deep" / "down")
    command = ("data", "convert", write_lines(tmp_path / "d.jsonl", chat("a", image="0.png")), "--out")
    assert "Images not found: 1" in camvr(*command, tmp_path / "absent.jsonl").err
    assert camvr(*command, tmp_path / "link" / "o.jsonl", "--images", pictures[0].parent).err == ""
    assert load_dialogues(tmp_path / "link" / "o.jsonl")[0].image_paths()[0].resolve() == pictures[0]


def test_urls_are_fetched_only_when_asked_and_only_once(camvr, served, pictures, tmp_path):
    address, asked = served
    path = write_lines(tmp_path / "d.jsonl", chat("a", image=f"{address}/0.png"), chat("b", image=f"{address}/0.png"))
    assert "--fetch_urls" in camvr("data", "check", path).err
    assert camvr("data", "show", path, "--out", tmp_path / "page.html").code == 0
    assert camvr("data", "convert", path, "--out", tmp_path / "kept.jsonl").code == 0
    assert read_dialogues(tmp_path / "kept.jsonl")[0].image_paths() == [f"{address}/0.png"] and not asked
    assert camvr("data", "check", path, "--fetch_urls").code == 0
    assert load_dialogues(path, fetch_urls=True)[1].image_paths()[0].read_bytes() == pictures[0].read_bytes()
    assert asked == ["/0.png"]
    assert camvr("data", "convert", path, "--out", tmp_path / "fetched.jsonl", "--fetch_urls").code == 0
    assert load_dialogues(tmp_path / "fetched.jsonl")[0].image_paths()[0].is_relative_to(tmp_path / "fetched_images")


def test_a_url_that_gives_no_picture_is_a_problem(camvr, served, tmp_path, monkeypatch):
    address, _ = served
    path = write_lines(tmp_path / "d.jsonl", *(chat(end, image=f"{address}{end}") for end in ("/absent é.png", "/")))
    absent, page = json.loads(camvr("data", "check", path, "--fetch_urls", "--json").out)["problems"]
    assert "404" in absent and f"{address}/ is not in a known picture format" in page
    monkeypatch.setattr("camvr.data.readers.image_store.MAX_DOWNLOAD_BYTES", 10)
    assert "larger than 10 bytes" in camvr("data", "check", path, "--fetch_urls").err


def test_show_draws_pictures_and_problems_and_keeps_text_as_text(camvr, faulty, tmp_path):
    markup = "<script>alert(1)</script>"
    with faulty.open("a") as file:
        turn = {"question": markup, "answers": [markup] * 2, "choices": [markup], "image": "good.png"}
        file.write(json.dumps({"id": markup, "caption": markup, "turns": [turn | {"box": [0, 0, 0.5, 1]}]}))
    command = ("data", "show", faulty, "--out", tmp_path / "page.html")
    assert "Wrote 2 dialogues" in camvr(*command, "--count", 2, "--seed", 1).out
    assert "Wrote 8 dialogues" in camvr(*command).out
    parser, tags, texts = HTMLParser(), [], []
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), texts.append
    parser.feed((tmp_path / "page.html").read_text())
    assert "script" not in tags and tags.count("img") == 3 and "".join(texts).count(markup) == 6
    assert "cut.png cannot be decoded" in "".join(texts) and "roles are out of order" in "".join(texts)
    assert_refused(camvr("data", "show", faulty, "--out", faulty), "is not a page")


def test_system_prompts_and_probes_are_counted_kept_and_shown(camvr, pictures, tmp_path):
    turns = [{"question": "Hi", "image": str(pictures[0]), "probe": True}, {"question": "Ho", "box": [0, 0, 1, 1]}]
    path = write_lines(tmp_path / "d.jsonl", {"id": "a", "turns": turns}, chat("b", system="Be <brief>."))
    found = json.loads(camvr("data", "check", path, "--json").out)
    assert (found["system_prompts"], found["probes"], found["unused_keys"]) == (1, 1, ["box"])
    assert not found["problems"] and "turn 2: has a box, and no picture is in view" in found["box_faults"][0]
    assert "a system prompt: 1\nProbes, which no later turn sees: 1" in camvr("data", "check", path).out
    assert camvr("data", "convert", path, "--out", tmp_path / "o.jsonl").code == 0
    first, second = read_dialogues(tmp_path / "o.jsonl")
    assert [turn.probe for turn in first.turns] == [True, False] and second.system == "Be <brief>."
    assert camvr("data", "show", path, "--out", tmp_path / "page.html").code == 0
    page = (tmp_path / "page.html").read_text()
    assert "system prompt</small>Be &lt;brief&gt;." in page and page.count("a probe") == 1
    assert page.count("<img") == 1  # the probe's picture is gone by the turn with the box


def test_a_box_in_pixels_of_a_url_needs_fetching(camvr, served, tmp_path):
    address, asked = served
    record = chat("a", "Where?", "<bbox>", image=f"{address}/0.png", objects={"bbox": [[0, 0]]})
    path = write_lines(tmp_path / "d.jsonl", record)
    assert "needs its image's size" in camvr("data", "check", path).err and not asked
    assert load_dialogues(path, fetch_urls=True)[0].turns[0].target == "[(0,0)]" and asked == ["/0.png"]


def test_train_and_eval_take_other_shapes_as_they_are(camvr, dialogues, pictures, tmp_path):
    rows = [*shapes.records(shapes.llava, dialogues), chat("bad", answer="")]
    data, reading = shapes.as_saved_dataset(tmp_path, rows), ("--images", pictures[0].parent)
    train = ("train", "--config", ROOT / "recipes/configs/smoke.yaml", "--backbone", TINY, "--max_steps", 1, *reading)
    train += ("--train_data", data, "--val_data", "none", "--output_dir", tmp_path / "run")
    train += tuple(f"--{key}={name}" for key, name in ENCODERS.items())
    assert_refused(camvr(*train), "the answer is empty")
    assert "Skipped 1 of the 4" in camvr(*train, "--skip_bad").err
    rows = [*shapes.turn_rows(dialogues), {"dialogue_id": "bad", "turn": 1, "question": "Hi"}]
    flags = ("--data", shapes.as_table(tmp_path / "d.csv", rows), "--out", tmp_path / "out", "--max_new_tokens", 1)
    scores = json.loads(camvr("eval", "--model", tmp_path / "run", *flags, *reading, "--skip_bad", "--json").out)
    asked = [row.question for row in read_predictions(tmp_path / "out" / "predictions.jsonl")]
    assert (
        asked == [turn.question for one in dialogues for turn in one.turns] and scores["run"]["skipped_dialogues"] == 1
    )


def test_a_comment_above_an_array_is_one_problem(tmp_path):
    records = [{"id": name, "turns": [{"question": "Hi"}]} for name in "ab"]
    (path := tmp_path / "d.json").write_text("// mine\n" + json.dumps(records, indent=1))
    (problem,) = check_dialogues(path).problems
    assert "d.json:1: is not valid JSON" in problem


def test_when_no_image_is_found_the_flag_for_their_folder_is_named(tmp_path):
    path = write_lines(tmp_path / "d.jsonl", {"id": "a", "image": "a.png", "turns": [{"question": "Hi"}]})
    assert "--images" in check_dialogues(path).problems[0]
    assert "--images" not in check_dialogues(path, images=tmp_path).problems[0]


def test_a_shipped_adapter_that_is_absent_names_the_command_that_writes_it(camvr, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert_refused(camvr("chat", "--model", "recipes/adapters/smolvlm-256m"), "`camvr recipes`")
