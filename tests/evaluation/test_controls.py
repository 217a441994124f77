"""Retrieval and the oracle, the evidence that reaches a decoder, probes and system prompts, on every kind of system."""

import shutil
from dataclasses import replace
from random import Random

import pytest
from transformers import AutoProcessor

from camvr import CamvrModel
from camvr.backbones import Exchange, tiny
from camvr.data import Dialogue, Turn
from camvr.dialogue.checkpoint import CONFIG_FILE
from camvr.evaluation import Context
from camvr.evaluation.past import asked_turns, reached, read
from camvr.evaluation.text_past import TextPast
from camvr.plumbing.files import read_json, write_json
from tests.helpers import FIXTURES, OFF, TINY, assert_refused, make_model
from tests.retrieval.stand_in_server import StandInServer, completion

RETRIEVAL = ("--context", "retrieval", "--text_encoder", "tiny:sentences")
VECTORS, SPANS = (FIXTURES / version / "checkpoint" for version in ("v1", "v2"))  # of camvr 0.1.0
FACTS = ["My cat is called Tom.", "I drive a Fiat.", "We live in Porto.", "The code is 4711.", "Lunch was soup."]


@pytest.fixture
def told():
    """Five facts, and two questions about them."""
    asked = [
        Turn("What is the code?", ["4711"], depends_on=[4], probe=True),
        Turn("My cat, and what do I drive?", ["Tom and a Fiat"], depends_on=[1, 2], probe=True),
    ]
    return Dialogue("told", [*(Turn(fact, ["OK."]) for fact in FACTS), *asked], system="Be brief.")


@pytest.fixture
def server():
    with StandInServer(lambda _: completion("4711")) as running:
        yield running


def sent(server, question):
    """The messages of the request that ended with this question, with each picture as a mark."""
    (*_, messages) = (request.body["messages"] for request in server.requests if request.text.endswith(question))
    parts = ([{"text": one["content"]}] if isinstance(one["content"], str) else one["content"] for one in messages)
    texts = ("".join(part.get("text", "[picture]") for part in own) for own in parts)
    return [(one["role"], text) for one, text in zip(messages, texts, strict=True)]


def template_length(said):
    """By stock transformers. The last of `said` is the question."""
    processor = AutoProcessor.from_pretrained(TINY)
    lines = [line for turn in said for line in (("user", turn.question), ("assistant", turn.target))][:-1]
    messages = [{"role": role, "content": [{"type": "text", "text": text}]} for role, text in lines]
    return len(processor.tokenizer.encode(processor.apply_chat_template(messages, add_generation_prompt=True)))


@pytest.mark.parametrize("flags", [[], ["--stock"]], ids=["own", "stock"])
@pytest.mark.parametrize(
    ("context", "given", "evidence"),
    [
        ("full", [[0, 1, 2, 3, 4]] * 2, 1),
        ("window:2", [[3, 4]] * 2, 0.5),
        ("none", [[], []], 0),
        ("oracle", [[3], [0, 1]], 1),
    ],
)
def test_the_past_takes_the_tokens_that_the_chat_template_adds(evaluate, told, flags, context, given, evidence):
    result = evaluate(TINY, [told], "--context", context, "--metrics", "acc,evidence", *flags)
    assert [row.turn for row in result.rows] == [6, 7]  # only the probes, though no flag says so
    for row, places in zip(result.rows, given, strict=True):
        asked = told.turns[row.turn - 1]
        assert row.past_tokens == template_length([*(told.turns[n] for n in places), asked]) - template_length([asked])
    assert result.scores["metrics"]["evidence"]["all"]["value"] == evidence


@pytest.mark.parametrize("history", ["gold", "self"])
@pytest.mark.parametrize("context", ["none", "window:1", "full"])
def test_an_endpoint_gets_the_system_prompt_on_every_turn_and_no_probe(evaluate, server, told, context, history):
    evaluate("any", [told], "--endpoint", server.url, "--context", context, "--history", history, "--turns", "all")
    assert all(request.body["messages"][0] == {"role": "system", "content": "Be brief."} for request in server.requests)
    kept = {"none": [], "window:1": FACTS[-1:], "full": FACTS}[context]
    last = told.turns[-1].question
    assert [text for role, text in sent(server, last) if role == "user"] == [*kept, last]


def test_turns_with_no_answer_join_the_next_message(evaluate, server, pictures):
    turns = [Turn("Ann: Hi."), Turn("Bo: Look.", images=pictures[:1]), Turn("Who?", ["Bo"]), Turn("Ann: Nice.")]
    talk = Dialogue("d", [*turns, Turn("Who greeted?", ["Ann"], depends_on=[1], probe=True)])
    evaluate("any", [talk], "--endpoint", server.url)
    joined = ["Ann: Hi.\nBo: Look.\nWho?", "Bo", "Ann: Nice.\nWho greeted?"]
    assert [text for _, text in sent(server, "greeted?")] == [f"[picture]{joined[0]}", *joined[1:]]
    plain = Dialogue("d", [Turn(joined[0], joined[1:2], pictures[:1]), Turn(joined[2], ["Ann"], depends_on=[1])])
    own, expected = (evaluate(TINY, [one], "--turns", "dependent", out=str(n)) for n, one in enumerate([talk, plain]))
    assert own.texts == expected.texts


def test_the_oracle_gives_just_the_needed_turns_with_their_pictures(evaluate, server, pictures):
    turns = [Turn(f"Photo {n}.", ["OK."], pictures[n : n + 1]) for n in range(3)]
    turns.insert(1, Turn("That is Rex.", ["Hello, Rex."]))
    talk = Dialogue("d", [*turns, Turn("Is Rex here too?", ["no"], depends_on=[2])])
    evaluate("any", [talk], "--endpoint", server.url, "--context", "oracle", "--turns", "dependent")
    assert [text for _, text in sent(server, "too?")] == [
        "[picture]That is Rex.",
        "Hello, Rex.",
        "[picture]Is Rex here too?",
    ]

    model = make_model(history_window=None, **OFF)
    (reading,) = read(model, [*asked_turns(model, [talk], 0, [4], Context("oracle"))], 4)
    ids = model.backbone.prompt_ids(reading.prompt, [1, 1])
    picture = "<fake_token_around_image><global-img><image><fake_token_around_image>"
    expected = (
        f"User:{picture}That is Rex.<end_of_utterance>\nAssistant: Hello, Rex.<end_of_utterance>\nUser:{picture}Is Rex"
    )
    assert expected in model.backbone.tokenizer.decode(ids)
    assert all(grid.equal(model.features(pictures[n])) for grid, n in zip(reading.prompt.grids, [0, 2], strict=True))


@pytest.mark.parametrize(("context", "expected"), [("full", 0.5), ("none", 0.5), ("oracle", 1)])
def test_a_turn_whose_words_arrive_without_its_picture_is_told_apart(evaluate, pictures, context, expected):
    turns = [*(Turn("Look.", ["OK."], [picture]) for picture in pictures), Turn("Nice.", ["Yes."])]
    talk = Dialogue("d", [*turns, Turn("The first and the last?", ["red"], depends_on=[1, 3, 4], probe=True)])
    for name, metrics in {"alone": "evidence", "decoded": "evidence,f1"}.items():
        scores = evaluate(TINY, [talk], "--context", context, "--metrics", metrics, out=name).scores["metrics"]
        assert scores["evidence_pictures"]["all"]["value"] == expected


def test_a_memory_that_looks_back_is_credited_with_the_earlier_picture(pictures):
    turns = [Turn("Call the red object Tom.", ["OK."], pictures[:1]), Turn("Look.", ["OK."], pictures[1:2])]
    talk = Dialogue("d", [*turns, Turn("What shape is Tom?", depends_on=[1, 2], probe=True)])
    model, dialogues = CamvrModel.from_pretrained(SPANS, backbone=TINY), [talk]
    (asked,) = asked_turns(model, dialogues, 0, [2], Context("memory"))
    (reading,) = read(model, [asked], 4)
    assert [reached(model, asked, reading._replace(looked_back=back)).views for back in (False, True)] == [[1], [0]]


@pytest.mark.parametrize("context", [RETRIEVAL, ("--context", "oracle")], ids=["retrieval", "oracle"])
def test_a_stock_model_and_a_backbone_get_the_same_picked_turns(evaluate, dialogues, context, tmp_path):
    AutoProcessor.from_pretrained(TINY, do_image_splitting=False).save_pretrained(folder := tmp_path / "untiled")
    make_model(**OFF).backbone.model.save_pretrained(folder)
    talks = [replace(dialogue, system="Be brief.") for dialogue in dialogues]
    stock, own = evaluate(folder, talks, "--stock", *context), evaluate(TINY, talks, *context, out="own")
    assert stock.rows == own.rows and len(set(own.texts)) > 2
    assert own.texts != evaluate(TINY, dialogues, *context, out="without").texts


def test_retrieval_finds_a_stated_word_within_its_budget(evaluate, server, told):
    flags = [*RETRIEVAL, "--recall_tokens", 40, "--metrics", "evidence,acc"]
    for name, model in {"own": [TINY], "endpoint": ["any", "--endpoint", server.url]}.items():
        result = evaluate(model[0], [told], *model[1:], *flags, out=name)
        assert result.rows[0].evidence_shares == (1,) and all(0 < row.past_tokens <= 40 for row in result.rows)
        assert result.scores["run"].items() >= {"recall_tokens": 40, "text_encoder": "tiny:sentences"}.items()
    given = [text for role, text in sent(server, "the code?")[:-1] if role == "user"]
    assert FACTS[3] in given and len(given) < len(FACTS) and given == sorted(given, key=FACTS.index)


def test_retrieval_never_passes_its_budget_and_gives_only_what_was_said():
    rng, ruler = Random(0), make_model(**OFF).steps.ruler
    words = ["red", "circle", "Tom.", "4711", "猫がいる。", "is", "the", "x" * 90, "Why?", "\n"]
    for _ in range(12):
        texts = [" ".join(rng.choices(words, k=rng.choice([1, 5, 60]))).strip() or "a" for _ in range(16)]
        turns = [
            Turn(asked, [answer] * (rng.random() < 0.7)) for asked, answer in zip(texts[::2], texts[1::2], strict=True)
        ]
        budget = rng.choice([1, 20, 100, 10_000])
        past = TextPast(Dialogue("d", turns), Context("retrieval", budget, "tiny:sentences"), 0, ruler)
        for step in range(len(turns)):
            given = past.given()
            assert ruler.past(given.history) <= budget and list(given.shares) == sorted(given.shares)
            for (place, share), excerpt in zip(given.shares.items(), given.history, strict=True):
                whole = Exchange(turns[place].question, turns[place].target)
                assert place < step and 0 < share <= 1 and (share == 1) == (excerpt == whole)
            assert budget < 10_000 or len(given.history) == step
            past.tell()


def test_one_sentence_of_a_long_turn_is_found_and_is_not_the_whole_turn(evaluate, server):
    note = [f"Line {number} is about the weather." for number in range(400)]
    note[200] = "The gate code is 4711."
    talk = Dialogue(
        "d", [Turn(" ".join(note), ["OK."]), Turn("What is the gate code?", ["4711"], depends_on=[1], probe=True)]
    )
    (row,) = evaluate("any", [talk], "--endpoint", server.url, *RETRIEVAL).rows
    assert "The gate code is 4711." in sent(server, "code?")[0][1] and 0 < row.evidence_shares[0] < 0.1
    assert evaluate(TINY, [talk], *RETRIEVAL, out="own").code == 0  # though the note alone is too long for its decoder


def test_retrieval_keeps_the_last_turn_for_a_question_that_follows_on(evaluate):
    turns = [*(Turn(f"And why is {number} so?", ["OK."]) for number in range(9)), Turn("I sold it.", ["OK."])]
    talk = Dialogue("d", [*turns, Turn("And why?", ["money"], depends_on=[10])])
    (row,) = evaluate(TINY, [talk], *RETRIEVAL, "--recall_tokens", 50, "--metrics", "evidence").rows
    assert row.evidence_shares == (1,)


def test_evidence_alone_runs_no_decoder_and_gives_the_same_shares(evaluate, server, told, tmp_path):
    make_model(recall_tokens=40).save_pretrained(tight := tmp_path / "tight")
    systems = {"memory": [tight], "stored": [SPANS, "--backbone", TINY]}
    for name, flags in (systems | {"retrieval": [TINY, *RETRIEVAL, "--recall_tokens", 40]}).items():
        alone, beside = (
            evaluate(flags[0], [told], *flags[1:], "--metrics", metrics, out=name + metrics)
            for metrics in ("evidence", "evidence,acc")
        )
        assert [replace(row, prediction="", reply_failure="not_asked") for row in beside.rows] == alone.rows
        assert alone.scores["run"]["decoding"] == "none" and list(alone.scores["metrics"]) == ["evidence"]
    assert evaluate("any", [told], "--endpoint", server.url, "--metrics", "evidence").code == 0 and not server.requests


def test_a_stored_memory_of_spans_is_credited_with_the_tokens_that_it_recalls(evaluate, tmp_path):
    folder = shutil.copytree(SPANS, tmp_path / "spans")
    changes = {"recall_spans": 1}  # it recalls the newest span alone
    write_json(folder / CONFIG_FILE, read_json(folder / CONFIG_FILE) | changes)
    model, flags = CamvrModel.from_pretrained(folder, backbone=TINY), ("--backbone", TINY, "--metrics", "evidence")
    sentences = ["My cat is red.", "It is very old.", "OK."]
    turns = [Turn("Hello.", ["Hi."]), Turn("A probe.", ["x"], probe=True), Turn(" ".join(sentences[:2]), sentences[2:])]
    talks = [Dialogue(name, [*turns, Turn("My cat?", ["red"], depends_on=[1, 3])]) for name in "ab"]
    first, *rest = (len(model.backbone.word_ids(sentence)) for sentence in sentences)
    row = evaluate(folder, talks, *flags).rows[1]
    assert row.evidence_shares == (0, pytest.approx(sum(rest) / (first + sum(rest))))
    # The span and its mark, which also part the question from the space before it.
    parted = sum(len(model.backbone.format.plain_ids(text)) for text in (" ", "My cat?"))
    assert row.past_tokens == sum(rest) + 1 + parted - len(model.backbone.word_ids("My cat?"))
    swapped = evaluate(folder, talks, *flags, "--context", "swapped", out="swapped")
    assert swapped.rows[1].evidence_shares == (0, 0)


def test_a_memory_of_vectors_has_no_evidence_and_no_budget_and_only_a_stored_one_has_tokens(evaluate, told, tmp_path):
    (model := make_model(recall_tokens=0)).save_pretrained(tmp_path / "letter")
    for folder, tokens in {tmp_path / "letter": 0, VECTORS: 1}.items():
        own = (folder, [told], "--backbone", TINY)
        assert_refused(evaluate(*own, "--metrics", "evidence"), "only vectors")
        assert_refused(evaluate(*own, "--recall_tokens", 40), "a budget that this model's memory does not have")
        row = evaluate(*own, "--context", "memory", out=f"out-{tokens}").rows[0]
        window = template_length(told.turns[4:6]) - template_length(told.turns[5:6])  # the stored one's, of a turn
        assert row.past_tokens == tokens * (window + len(model.backbone.word_ids(row.question)))
        assert not row.evidence_shares


def test_a_memory_that_fits_is_the_full_history_and_its_controls_hold_no_evidence(evaluate, checkpoint, told):
    talks, flags = [told, replace(told, id="other")], ("--metrics", "evidence")
    rows = {
        context: evaluate(checkpoint, talks, *flags, "--context", context, out=context).rows
        for context in ("memory", "full", "swapped", "none", "oracle")
    }
    assert rows["memory"] == rows["full"]
    for context, expected in {"memory": 1, "swapped": 0, "none": 0, "oracle": 1}.items():
        assert {share for row in rows[context] for share in row.evidence_shares} == {expected}
    assert [row.past_tokens for row in rows["swapped"]] == [row.past_tokens for row in rows["memory"]]
    assert not any(row.past_tokens for row in rows["none"])


def test_recall_tokens_holds_the_memory_and_evidence_is_what_it_recalls(evaluate, checkpoint, told):
    result = evaluate(checkpoint, [told], "--recall_tokens", 50, "--metrics", "evidence")
    assert result.scores["run"]["recall_tokens"] == 50
    model = CamvrModel.from_pretrained(checkpoint, dtype="float32")
    model.config.recall_tokens = 50
    state = model.remember_turns([(fact, "OK.") for fact in FACTS], model.show(system=told.system))
    for row in result.rows:
        turns = {one.turn for one in model.recall(row.question, state=state)}
        assert 0 < row.past_tokens <= 50 and 0 < len(turns) < len(FACTS)
        assert list(row.evidence_shares) == [turn in turns for turn in row.depends_on]


def test_retrieval_takes_the_budget_and_the_encoder_of_the_memory_that_it_stands_in_for(evaluate, told, tmp_path):
    make_model(recall_tokens=40).save_pretrained(tmp_path / "tight")
    result = evaluate(tmp_path / "tight", [told], "--context", "retrieval", "--metrics", "evidence")
    assert result.scores["run"].items() >= {"recall_tokens": 40, "text_encoder": "tiny:sentences"}.items()
    assert (
        result.rows == evaluate(TINY, [told], *RETRIEVAL, "--recall_tokens", 40, "--metrics", "evidence", out="b").rows
    )


@pytest.mark.parametrize(
    ("context", "recall_pictures", "expected"), [("memory", 2, 1), ("memory", 0, 0.5), ("swapped", 2, 0.5)]
)
def test_the_memory_is_credited_with_its_own_earlier_pictures(
    evaluate, pictures, tmp_path, context, recall_pictures, expected
):
    make_model(recall_pictures=recall_pictures).save_pretrained(tmp_path / "model")
    turns = [Turn("A probe.", ["x"], probe=True), *(Turn("Look.", ["OK."], [picture]) for picture in pictures)]
    talks = [Dialogue(name, [*turns, Turn("First and last?", ["red"], depends_on=[2, 4], probe=True)]) for name in "ab"]
    scores = evaluate(tmp_path / "model", talks, "--context", context, "--metrics", "evidence").scores["metrics"]
    assert scores["evidence_pictures"]["all"]["value"] == expected


@pytest.mark.parametrize("recall_tokens", [30, 512])
def test_a_swapped_memory_may_be_of_any_length_with_any_pictures(evaluate, checkpoint, pictures, recall_tokens):
    rng, talks = Random(0), []
    for number in range(8):
        shown = (rng.sample(pictures, rng.choice([0, 0, 1, 2])) for _ in range(rng.randint(1, 7)))
        turns = [Turn("Is the first photo red?", ["Yes."], own, probe=rng.random() < 0.2) for own in shown]
        talks.append(Dialogue(str(number), turns))
    flags = ("--context", "swapped", "--turns", "all", "--recall_tokens", recall_tokens, "--max_new_tokens", 1)
    assert len(evaluate(checkpoint, talks, *flags).rows) == sum(len(one.turns) for one in talks)


@pytest.mark.parametrize("context", ["memory", "swapped", "full"])
def test_a_probe_changes_no_later_answer(evaluate, checkpoint, dialogues, pictures, context):
    probe, flags = (
        Turn("And this?", ["a blue square"], pictures[2:], probe=True),
        ("--context", context, "--turns", "all"),
    )
    plain = [replace(one, turns=[replace(turn, depends_on=()) for turn in one.turns]) for one in dialogues]
    probed = [replace(one, turns=[one.turns[0], probe, *one.turns[1:]]) for one in plain]
    rows = [row for row in evaluate(checkpoint, probed, *flags).rows if row.turn != 2]
    expected = evaluate(checkpoint, plain, *flags, out="plain").rows
    assert [replace(row, turn=0) for row in rows] == [replace(row, turn=0) for row in expected]


def test_what_a_control_cannot_do_is_refused_before_a_folder_is_made(evaluate, told, dialogues, tmp_path):
    long = replace(told, turns=[*told.turns[:3], Turn("red " * 1100, ["OK."]), *told.turns[4:]])
    for talks, flags, phrase in [
        ([dialogues[1]], ["--context", "oracle"], "which --context oracle goes by"),
        ([dialogues[1]], ["--metrics", "evidence"], "which evidence goes by"),
        ([told], ["--recall_tokens", 9], "goes with --context memory, swapped or retrieval"),
        ([told], RETRIEVAL[2:], "--text_encoder goes with --context retrieval"),
        ([told], ["--tokenizer", TINY], "goes with --endpoint"),
        ([told], ["--metrics", "evidence", "--history", "self"], "needs --history gold"),
        ([told], [*RETRIEVAL[:3], tmp_path / "absent"], "give its folder as text_encoder"),
        ([told], [*RETRIEVAL[:3], TINY], "is not a sentence encoder"),
        ([long], ["--context", "oracle"], "With --context oracle, turn 6 of dialogue 'told' needs"),
        ([long], [*RETRIEVAL, "--recall_tokens", 1020], "With --context retrieval, turn 6"),
    ]:
        assert_refused(evaluate(TINY, talks, *flags), phrase)
        assert not (tmp_path / "out").exists()


def test_an_endpoints_tokens_are_counted_by_its_tokenizer_or_said_to_be_estimates(evaluate, server, told):
    flags = ("--endpoint", server.url, "--context", "oracle")
    counted, guessed = (
        evaluate("any", [told], *flags, "--tokenizer", TINY),
        evaluate("any", [told], *flags, out="guess"),
    )
    tokenizer = AutoProcessor.from_pretrained(TINY).tokenizer
    assert counted.rows[0].past_tokens == len(tokenizer.encode(FACTS[3])) + len(tokenizer.encode("OK.")) + 8
    assert (
        "estimated" in guessed.scores["run"]["token_counts"]
        and "estimated" not in counted.scores["run"]["token_counts"]
    )


def test_llava_runs_as_stock_and_a_template_that_drops_the_system_prompt_is_refused(
    evaluate, dialogues, told, tmp_path
):
    assert any(evaluate("tiny:llava", [*dialogues, told], "--stock", "--turns", "all").texts)
    folder = shutil.copytree(tiny.folder("tiny:llava"), tmp_path / "deaf")
    template = folder / "chat_template.jinja"
    template.write_text(template.read_text().replace("in messages", "in messages if turn.role != 'system'"))
    assert_refused(evaluate(folder, [told], "--stock", out="deaf-out"), "has a system prompt", "takes none")
