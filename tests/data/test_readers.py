"""Every shape, in every container, gives the dialogues that it was written from."""

import json
import unicodedata
from random import Random

import datasets
import pytest
from PIL import Image

from camvr import InputError
from camvr.data import Dialogue, Turn, check_dialogues, load_dialogues, read_dialogues, write_dialogues
from tests.data import shapes
from tests.helpers import shared_data, write_lines

PIECES = ["a", "Zé", " ", "\n", "\t", '"', "'", ",", ";", "|", "\\", "猫", "🙂", "[1]", "{", "<b>", "=1", "\u2028"]


def random_dialogues(seed, pictures):
    rng = Random(seed)

    def text():
        first, last = rng.choice(["xy", '"y', 'x"', "xy"])
        middle = "".join(rng.choices(PIECES, k=rng.randint(0, 8)))
        return rng.choice([first + middle + last] * 4 + ["2.50", "[1, 2]", "true"])

    def turns():
        shown = iter(rng.sample(pictures, 3))
        counts = rng.choice([[0], [1], [1, 0, 0], [0, 2, 1], [3, 0], [0, 0, 1, 1]])
        return tuple(Turn(text(), (text(),), tuple(next(shown) for _ in range(count))) for count in counts)

    def caption():  # which no answer repeats
        return rng.choice([None, None, f"c{text()}", rng.choice(["3.50", "[3, 4]", "false"])])

    return [Dialogue(f"d{index}", turns(), caption(), system=rng.choice([None, text()])) for index in range(12)]


def content(dialogues):
    """With each picture's bytes, since an embedded one comes back under another name."""
    return [
        (
            one.id,
            one.system,
            one.caption,
            [(t.question, t.answers, [path.read_bytes() for path in t.images]) for t in one.turns],
        )
        for one in dialogues
    ]


@pytest.mark.parametrize("container", shapes.CONTAINERS)
@pytest.mark.parametrize("shape", shapes.SHAPES)
def test_every_shape_in_every_container(shape, container, pictures, tmp_path):
    dialogues = random_dialogues(f"{shape.__name__}{container.__name__}", pictures)
    path = container(tmp_path, shapes.records(shape, dialogues))
    assert content(load_dialogues(path, images=pictures[0].parent)) == content(dialogues)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("delimiter", [",", ";", "\t", "json", "parquet"])
def test_a_row_for_each_turn_in_any_order(seed, delimiter, pictures, tmp_path):
    dialogues = random_dialogues(seed, pictures)
    rows = shapes.turn_rows(dialogues)
    Random(seed).shuffle(rows)
    others = {"json": shapes.as_json_lines, "parquet": shapes.as_parquet}
    path = (
        others[delimiter](tmp_path, rows) if delimiter in others else shapes.as_table(tmp_path / "d", rows, delimiter)
    )
    assert sorted(content(read_dialogues(path, images=pictures[0].parent))) == sorted(content(dialogues))


@pytest.mark.parametrize("spell", [json.dumps, repr])
def test_a_table_with_a_whole_conversation_in_a_cell(spell, pictures, tmp_path):
    dialogues = random_dialogues(0, pictures)
    rows = shapes.records(shapes.messages, dialogues)
    rows = [row | {key: spell(row[key]) for key in ("messages", "images")} for row in rows]
    found = read_dialogues(shapes.as_table(tmp_path / "d.csv", rows), images=pictures[0].parent)
    assert content(found) == content(dialogues)


@pytest.mark.parametrize("store", ["to_parquet", "save_to_disk"])
def test_pictures_stored_by_datasets(store, pictures, tmp_path):
    dialogues = random_dialogues(0, pictures)
    rows = shapes.records(shapes.trl, dialogues)
    for row, dialogue in zip(rows, dialogues, strict=True):
        row["images"] = [Image.open(path).copy() for path in dialogue.image_paths()]
    getattr(datasets.Dataset.from_list(rows), store)(tmp_path / "d")
    assert content(load_dialogues(tmp_path / "d")) == content(dialogues)


def test_a_dialogue_file_survives_a_trip_through_datasets(dialogues, tmp_path):
    write_dialogues(tmp_path / "d.jsonl", dialogues)
    loaded = datasets.Dataset.from_json(str(tmp_path / "d.jsonl"), cache_dir=tmp_path / "cache")
    loaded.to_parquet(tmp_path / "d.parquet")
    loaded.to_json(tmp_path / "again.jsonl")
    for name in ("d.parquet", "again.jsonl"):
        assert read_dialogues(tmp_path / name) == read_dialogues(tmp_path / "d.jsonl")


@pytest.mark.parametrize("store", ["to_csv", "to_parquet", "save_to_disk"])
def test_lists_labels_and_conversations_as_datasets_writes_them(store, tmp_path):
    rows = {"id": [1, 1], "question": ["A?", "B?"], "answers": [["cat", "it's a cat"], ["7", "8"]], "kind": ["y", "x"]}
    table = datasets.Dataset.from_dict(rows)
    getattr(table if store == "to_csv" else table.class_encode_column("kind"), store)(tmp_path / "rows")
    turns = Turn("A?", ("cat", "it's a cat"), kind="y"), Turn("B?", ("7", "8"), kind="x")
    assert read_dialogues(tmp_path / "rows") == [Dialogue("1", turns)]
    getattr(datasets.Dataset.from_list([chat("Hi } {", "1 2")]), store)(tmp_path / "chat")
    assert read_dialogues(tmp_path / "chat") == [Dialogue("7", (Turn("Hi } {", ("1 2",)),))]


def test_a_column_of_pictures_under_another_name_and_a_stray_quote_are_pointed_out(tmp_path, caplog):
    (tmp_path / "d.csv").write_text('id,file_name,question\n1,a.jpg,"big\n2,b.jpg,a 12"\n')
    with pytest.raises(InputError, match=r"has no images, but 'file_name' holds 'a\.jpg'"):
        load_dialogues(tmp_path / "d.csv", skip_bad=True)
    assert "d.csv:2: a quoted cell holds lines that look like rows" in caplog.text


def test_a_folder_of_parquet_shards_is_one_split(tmp_path):
    for index, name in enumerate(["train-00000-of-00002", "train-00001-of-00002"]):
        shapes.as_plain_parquet(tmp_path / "data" / f"{name}.parquet", [{"conversation": [{"human": str(index)}]}])
    assert [(one.id, one.turns[0].question) for one in read_dialogues(tmp_path)] == [("row-1", "0"), ("row-2", "1")]
    shapes.as_plain_parquet(tmp_path / "data" / "test-00000-of-00001.parquet", [{"conversation": [{"human": "Hi"}]}])
    with pytest.raises(InputError, match=r"several splits.*test\*.parquet.*train\*.parquet"):
        read_dialogues(tmp_path)
    assert len(read_dialogues(tmp_path / "data" / "train*.parquet")) == 2


def test_the_trainers_own_samples():
    folder = shared_data("conversations")
    found = {path.stem: read_dialogues(path) for path in folder.glob("*.json")}
    for name, dialogues in found.items():
        records = json.loads((folder / f"{name}.json").read_text())
        said = [[m.get("value") or m["content"] for m in r.get("conversations") or r["messages"]] for r in records]
        assert [[turn.target for turn in one.turns] for one in dialogues] == [texts[1::2] for texts in said]
        assert not any("<im" in turn.question for one in dialogues for turn in one.turns)
    assert [len(turn.images) for turn in found["llamafactory_messages"][0].turns] == [1, 1]
    assert [path.name for path in found["llava_multi_image"][1].image_paths()] == [f"post{n}.png" for n in range(1, 5)]
    assert found["llava_single_image"][0].system.startswith("Answer the following")
    assert found["qwen_vl"][1].image_paths()[0].startswith("https://")
    assert found["qwen_vl"][2].turns[0].question == "图中都是哪" and len(found["qwen_vl"][2].image_paths()) == 2


def chat(*texts, **keys):
    said = [
        text if isinstance(text, dict) else {"from": ("human", "gpt")[n % 2], "value": text}
        for n, text in enumerate(texts)
    ]
    return {"id": "7", "conversations": said, **keys}


CHAT = json.dumps([chat("<image>\nOù?", "2", "And?", "No.", image="pics/é.png")], indent=1, ensure_ascii=False)
TABLE = "dialogue_id,turn,image,question,answer\n7,1,pics/é.png,Où?,2\n7,2,,And?,No.\n"
SAVED = {
    "an array": CHAT,
    "on one line": CHAT.replace("\n", ""),
    "a lone object": CHAT[1:-1],
    "a comma too many": CHAT[:-1] + ",]",
    "a numeric id and answer": CHAT.replace('"7"', "7.0").replace('"2"', "2"),
    "roles in capitals": CHAT.replace("human", "Human").replace("gpt", " GPT").replace("from", "From"),
    "null fields": CHAT.replace('"id"', '"images": [], "system": null, "video": null, "score": NaN, "id"'),
    "no tag": CHAT.replace("<image>\\n", ""),
    "a windows path": CHAT.replace("pics/", ".\\\\pics\\\\"),
    "a drive letter": CHAT.replace("pics/", "C:\\\\Users\\\\me\\\\pics\\\\"),
    "columns of lists": '{"id": 7, "img": "pics/é.png", "conversations": '
    '{"from": ["human", "gpt", "human", "gpt"], "value": ["Où?", "2", "And?", "No."]}}',
    "the image on its message": json.dumps(
        chat({"role": "user", "content": "Où?", "images": ["pics/é.png"]}, "2", "And?", "No.")
    ),
    "a history": '{"id": 7, "query": "And?", "response": "No.", "history": [["Où?", 2]], "images": ["pics/é.png"]}',
    "a table": TABLE,
    "semicolons": "sep=;\n" + TABLE.replace(",", ";"),
    "a title": "Questions, week 3,,,\n\n" + TABLE,
    "typed headers": TABLE.replace("dialogue_id", "Dialogue ID").replace("question", " QUESTION "),
    "spaces after commas": TABLE.replace(",", ", ").replace("Où?", '"Où?"'),
    "empty rows and columns": TABLE.replace("\n", ",,\n,,,,,,\n"),
    "a repeated header": TABLE.replace("7,2", TABLE.splitlines()[0] + "\n7,2"),
    "merged cells": TABLE.replace("7,2", ",2"),
    "the image on every row": TABLE.replace("2,,", "2,pics/é.png,"),
    "turns from 0": TABLE.replace("7,1", "7,0").replace("7,2", "7,1"),
    "no turn numbers": "id,image,prompt,response\n7,pics/é.png,<image> Où?,2\n7,,And?,No.",
    "from a data frame": TABLE.replace("7,1", "7.0,1.0"),
}
ENCODED = {
    "plain": str.encode,
    "byte order mark": lambda text: text.encode("utf-8-sig"),
    "utf-16 and crlf": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "decomposed": lambda text: unicodedata.normalize("NFD", text).encode(),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it_reads_as_a_clean_one(name, tmp_path):
    (tmp_path / "pics").mkdir()
    path = tmp_path / ("d.jsonl" if "{" in SAVED[name] else "d.csv")
    for form in ("NFC", "NFD"):
        (picture := tmp_path / "pics" / unicodedata.normalize(form, "é.png")).touch()
        for encode in ENCODED.values():
            path.write_bytes(encode(SAVED[name]))
            assert read_dialogues(path) == [Dialogue("7", (Turn("Où?", ("2",), (picture,)), Turn("And?", ("No.",))))]
        picture.unlink()


@pytest.mark.parametrize(
    ("text", "question"),
    [
        ("<image>\n<image>\nWhich?", "Which?"),
        ("Is <image> like <image>?", "Is like ?"),
        ("a  b\n<image>\nc\n\nd <image>", "a  b\nc\n\nd"),
    ],
)
def test_tags_go_and_the_text_stays(text, question, tmp_path):
    (dialogue,) = read_dialogues(write_lines(tmp_path / "d.json", chat(text, "Yes", images=["a.png", "b.png"])))
    assert dialogue.turns[0].question == question


def test_a_system_message_is_the_system_prompt_and_other_keys_are_kept(tmp_path):
    record = chat({"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi", "name": "Al"}, src=[1])
    expected = Dialogue("7", (Turn("Hi", extra={"name": "Al"}),), None, {"src": [1]}, system="Be brief.")
    assert read_dialogues(write_lines(tmp_path / "d.json", record)) == [expected]


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        (chat(*({"role": "system", "content": text} for text in "AB"), {"role": "user", "content": "Hi"}), "A\nB"),
        (chat({"role": "system", "content": ""}, {"role": "user", "content": "Hi"}, system="A"), "A"),
        ({"conversation": [{"system": "A", "human": "Hi", "assistant": "Hello"}]}, "A"),
    ],
)
def test_no_opening_system_prompt_is_lost(record, expected, tmp_path):
    (dialogue,) = read_dialogues(write_lines(tmp_path / "d.json", record))
    assert dialogue.system == expected and dialogue.user_text(0) == "Hi"


@pytest.mark.parametrize("shape", [*shapes.SHAPES, None])
def test_a_tag_in_a_record_without_pictures_is_text(shape, tmp_path, caplog):
    turns = (
        Turn("Is  <image> or <img>logo</img> HTML?", ("Use <image>, not <img>a.png</img>.",)),
        Turn("<image>", ("No",)),
    )
    dialogues = [Dialogue("a", turns, system="Explain <image>.")]
    rows = shapes.records(shape, dialogues) if shape else shapes.turn_rows(dialogues)
    assert load_dialogues(write_lines(tmp_path / "d.jsonl", *rows)) == dialogues
    assert "whose <image> is text: 1, such as" in caplog.text


def test_tags_with_their_pictures_under_an_unknown_key_are_not_taken_for_text(tmp_path):
    with pytest.raises(InputError, match=r"has no images, but 'files' holds 'a\.jpg'"):
        load_dialogues(write_lines(tmp_path / "d.jsonl", chat("<image>Hi", "Yes", files=["a.jpg"])))


def test_a_tables_lists_and_other_columns(tmp_path):
    rows = "id,question,answers,choices,depends_on,note\na,A?,x,,,\na,B?,[x],,,\na,C?,\"['x', 'y']\",x|y z,1;2,hm\n"
    (tmp_path / "d.csv").write_text(rows)
    _, second, third = read_dialogues(tmp_path / "d.csv")[0].turns
    assert second.answers == ("[x]",) and third == Turn(
        "C?", ("x", "y"), (), ("x", "y z"), (1, 2), extra={"note": "hm"}
    )


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (chat("Hi", {"from": "human", "value": "Hi"}), "message 2: the roles are out of order: user speaks"),
        (chat({"from": "gpt", "value": "Hi"}), "message 1: the roles are out of order: assistant speaks"),
        (chat("Hi", "Yes", {"from": "system", "value": "Hi"}), "message 3: the roles are out of order"),
        (chat("Hi", {"from": "tool", "value": "Hi"}, "Hi"), "the role 'tool' is not"),
        (chat("Hi", " "), "message 2: the answer is empty"),
        (chat("Hi", None), "message 2: the answer is empty"),
        (chat("<image>", "Yes", image="a.png"), "turn 1: 'question' is missing or empty"),
        (chat("<image><image>Hi", "Yes", image="a.png"), "has 2 image tags and 1 image"),
        (chat([{"type": "image"}, {"type": "text", "text": "Hi"}], "Yes"), "has 1 image tag and 0 images"),
        (chat("Hi", "Yes", images=["a.png", "b.png"]), "has 0 image tags and 2 images"),
        (chat("Hi", "<image>Yes", image="a.png"), "only the user can show one"),
        (chat("Hi", "Yes", image="a.png", images=["b.png"]), "both 'image' and 'images'"),
        (chat("Hi", "Yes", image="data:image/png;base64,%%"), "not whole base64"),
        (chat("Hi", "Yes", image=3), "must be a path, a URL or a stored picture"),
        (chat("<video>Hi", "Yes", video="a.mp4"), "has 'video'"),
        (chat([{"type": "audio"}], "Yes"), "a part of type 'audio'"),
        (chat("Hi", {"from": "gpt", "value": "Wrong", "weight": 0}), "not to be trained on"),
        (chat(), "no message from the user"),
        (chat("Hi", deep=json.loads("[" * 101 + "]" * 101)), "nested more than 100 deep"),
        (chat(*["Hi"] * 20_002), "10,001 turns, and the limit is 10,000"),
        ({"text": "Hi"}, "its shape is unknown. Its keys are text"),
        ({"data": {"dialogs": []}}, "camvr data build visdial"),
        ({"question": "Hi", "difficult_direct_answer": False}, "camvr data build aokvqa"),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "",
)
def test_a_bad_record_is_one_problem_with_its_place_and_cause(record, message, tmp_path):
    path = write_lines(tmp_path / "d.jsonl", chat("Hi", id="before"), record, chat("Hi", id="after"))
    result = check_dialogues(path, decode_images=False)
    assert len(result.problems) == 1 and result.problems[0].startswith(f"{path}:2") and message in result.problems[0]
    assert [one.id for one in result.sound] == ["before", "after"] and result.skipped == [f"{path}:2"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("question,answer\nHi,Yes", ":2: has no dialogue_id"),
        ("id,question\na,Hi\n,Hi", ":3: has no dialogue_id"),
        ("id,question\na,Hi\nb,Hi\na,Hi", r":4: the id 'a' is already used at .*:2"),
        ("id,turn,question\na,1,Hi\na,3,Hi", ":3: the dialogue 'a' has turn 3 where turn 2 should be"),
        ("id,turn,question\na,1,Hi\na,1,Hi", ":3: the dialogue 'a' has turn 1 where turn 2 should be"),
        ("id,turn,question\na,one,Hi", ":2: the turn must be a whole number"),
        ("id,turn,question,depends_on\na,0,Hi,\na,1,Hi,1", "turns count from 0"),
        ("id,question,answer\na,Hi,\n", ":2: the answer is empty"),
        ('id,question,answer\na,"Two\nlines",x\na,Well, then,Yes', ":4: has 4 cells under 3 columns"),
        ('id,question,answer\na,"Hi,Yes\nb,Hi,Yes', ":2: its quotes do not pair up"),
        ("id,question,question\na,Hi,Ho", "'question' appears twice"),
        ("id,question,prompt\na,Hi,Ho", "both 'question' and 'prompt'"),
        ("id,question,anwser\na,Hi,Ho", "Did you mean 'answers'"),
        ("id,caption,question\na,One,Hi\na,Two,Hi", ":3: gives 'a' a second caption"),
        ("id,caption,question,answer\na,A red bus.,Describe it,a red bus", "'caption' repeats the answer of turn 1"),
        (
            '{"caption": "Two dogs on a beach", "query": "Well?", "response": "I see two dogs on a beach."}',
            "'caption' repeats the answer",
        ),
        ("id,image,question\na,,<image>Hi\na,a.png,Ho", "1 image tags and 0 images"),
        ("id,system,question\na,One,Hi\na,Two,Hi", ":3: gives 'a' a second system prompt"),
        ("id,question,video\na,Hi,a.mp4", "has 'video'"),
        ("id,question,ground_truth\na,Hi,Ho", "Did you mean 'answers'"),
        ('{"id": {"0": 1}, "question": {"0": "Hi"}}', "orient='records'"),
        ('{"columns": ["id"], "data": [[1]]}', "wrapped in 'data'"),
        ("a,Hi,Yes", "nor a table with a header"),
        (CHAT[:-1], "never closed"),
        (CHAT[:60], r":\d: is not valid JSON"),
        (TABLE.encode("cp1252"), ":2: is not UTF-8"),
        (TABLE.encode("utf-16-le"), "UTF-16 with no byte order mark"),
        (TABLE.encode("utf-16")[:-1], "is not whole UTF-16"),
        (b"PK\x03\x04", "Save the sheet as CSV"),
        (b"PAR1 cut short", "cannot be read"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_what_is_ambiguous_or_broken_names_its_cause(content, message, tmp_path):
    (tmp_path / "d.txt").write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(InputError, match=message):
        read_dialogues(tmp_path / "d.txt")


@pytest.mark.parametrize("start", ['{"id": "', '[{"id": "', "id,question\na,"])
def test_a_record_past_the_length_limit_is_refused(start, tmp_path):
    (tmp_path / "d").write_text(start + "a" * 64_000_000 + '"}]')
    with pytest.raises(InputError, match="longer than 64,000,000 characters"):
        read_dialogues(tmp_path / "d")


def _damaged(value, rng):
    if rng.random() < 0.06:
        return rng.choice([None, 3, 1.5, True, "", "x", [], {}, [None], [[]], {"a": []}, ["<image>"], "\ud800", "\0"])
    if isinstance(value, dict):
        return {key: _damaged(item, rng) for key, item in value.items() if rng.random() > 0.02}
    return [_damaged(item, rng) for item in value] if isinstance(value, list) else value


@pytest.mark.parametrize("seed", range(10))
def test_a_damaged_record_is_read_or_named_and_what_is_read_can_be_written(seed, pictures, tmp_path):
    rng, dialogues = Random(seed), random_dialogues(seed, pictures)
    write_dialogues(tmp_path / "own.jsonl", dialogues)
    own = list(map(json.loads, (tmp_path / "own.jsonl").read_text().split("\n")[:-1]))
    rows = own + [row for shape in shapes.SHAPES for row in shapes.records(shape, dialogues)]
    rows = [_damaged(row | {"id": index}, rng) for index, row in enumerate(rows)]
    result = check_dialogues(write_lines(tmp_path / "d.jsonl", {"id": "first", "turns": [{"question": "Hi"}]}, *rows))
    assert len(result.sound) + len(result.skipped) == len(rows) + 1 and result.sound and result.skipped
    write_dialogues(tmp_path / "again.jsonl", result.sound)
    assert content(read_dialogues(tmp_path / "again.jsonl")) == content(result.sound)
    table = [_damaged(row, rng) for row in shapes.turn_rows(dialogues)]
    assert check_dialogues(write_lines(tmp_path / "rows.jsonl", {"id": "x"}, *table)).problems


@pytest.mark.parametrize(
    "content",
    [
        '{"caption": "A red bus on a wet street", "query": "Its colour?", "response": "red"}',
        '{"id": "a", "caption": "A red bus", "turns": [{"question": "What is it?", "answers": ["A red bus"]}]}',
    ],
)
def test_a_caption_may_hold_a_short_answer_and_in_a_dialogue_file_any(content, tmp_path):
    (tmp_path / "d.jsonl").write_text(content)
    assert read_dialogues(tmp_path / "d.jsonl")[0].caption.startswith("A red bus")
