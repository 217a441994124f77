"""Every shipped sweep, end to end at smoke size, in one folder."""

import socket

import pytest

from camvr.experiments import Sweep, run_sweep
from camvr.plumbing.files import read_json
from tests.experiments.sweeps import SHIPPED

pytestmark = pytest.mark.slow

LLAVA, QWEN = "tiny:llava", "tiny:qwen-vl-chat"
FULL = {"use_memory": True, "use_focus": True, "history_window": 0, "memory_slots": 2048, "focus_grid": 14}
FULL |= {"use_gate": True, "focus_gate": True, "write_answers": True, "initial_memory": "learned", "recall_tokens": 512}
TEXT = {"use_memory": False, "history_window": None}
NO_FOCUS = {"use_focus": False}
TIGHT = {"recall_tokens": 128}
LETTER = {"recall_tokens": 0, "memory_slots": 256, "write_answers": False, "initial_memory": "zeros"}

# For each row: the backbone, the context, and how its checkpoint differs from FULL (None: it is not trained).
CAMVR, TUNED = (LLAVA, "memory", {}), (LLAVA, "full", TEXT | NO_FOCUS)
EXPECTED = {
    "main": [
        ("tiny:instructblip", "window:9", None),
        *[(LLAVA, "full", None), TUNED, CAMVR],
        *[(QWEN, "full", None), (QWEN, "full", TEXT | NO_FOCUS), (QWEN, "memory", {})],
    ],
    "ablation": [TUNED, (LLAVA, "memory", NO_FOCUS), (LLAVA, "full", TEXT), CAMVR],
    "slots": [(LLAVA, "memory", {"memory_slots": slots, "recall_tokens": 0}) for slots in (64, 128, 256, 512)],
    "grids": [(LLAVA, "memory", own) for own in (NO_FOCUS, *({"focus_grid": side} for side in ("global", 7, 14, 28)))],
    "turns": [(LLAVA, "full", None), (QWEN, "full", None), TUNED, CAMVR],
    "memory": [
        *[(LLAVA, context, TIGHT) for context in ("memory", "swapped", "none", "retrieval")],
        (LLAVA, "memory", TIGHT | {"use_gate": False}),
        (LLAVA, "memory", LETTER),
        *[(LLAVA, name, TEXT | {"history_window": k}) for name, k in (("none", 0), ("window:1", 1), ("full", None))],
    ],
}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("shipped") / "out"


@pytest.fixture
def smoke(root, monkeypatch):
    def run(name):
        monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("A smoke run reached for the network."))
        results = run_sweep(Sweep.load(SHIPPED / f"{name}.yaml"), "absent", root, smoke=True)
        assert results == read_json(root / "smoke" / "tables" / f"{name}.json") and results["smoke"]
        for suffix in ("csv", "md", "tex"):
            assert "SMOKE RUN: meaningless" in (root / "smoke" / "tables" / f"{name}.{suffix}").read_text()
        return results

    return run


def test_none_is_left_out():
    assert {path.stem for path in SHIPPED.glob("*.yaml")} == {*EXPECTED, "cost", "two_cores"}


def test_the_ablations_for_a_cpu_are_each_a_training(smoke):
    rows = smoke("two_cores")["rows"]
    assert len({row["training"] for row in rows}) == 8 and all(row["cells"]["Dependent turns"]["n"] for row in rows)


@pytest.mark.parametrize("name", EXPECTED)
def test_each_row_is_what_it_says_and_each_cell_is_its_own(smoke, root, name):
    results, out = smoke(name), root / "smoke"
    for row, (backbone, context, changes) in zip(results["rows"], EXPECTED[name], strict=True):
        scores = {test: read_json(out / place / "output/metrics.json") for test, place in row["evaluations"].items()}
        model = backbone if changes is None else str(out / row["training"] / "output")
        for run in (own["run"] for own in scores.values()):
            assert (run["model"], run["backbone"], run["context"], row["context"]) == (
                model,
                backbone,
                context,
                context,
            )
        if changes is not None:
            config = read_json(out / row["training"] / "output/camvr_config.json")
            assert {key: config[key] for key in FULL} == FULL | changes
            assert config["backbone"]["unfrozen"] == ["projector", "decoder"]
            assert len(read_json(out / row["training"] / "output/camvr_run.json")["data_digest"]) == 3
        for column in (column for column in results["columns"] if not column["retention"]):
            cell = row["cells"][column["name"]]
            assert cell == scores[column["test"]]["metrics"][column["metric"]][column["bucket"]] and cell["n"] > 0
    for column in Sweep.load(SHIPPED / f"{name}.yaml").columns:
        is_left_out = column.metric in ("spice", "ccs")
        assert (column.name not in results["rows"][0]["cells"]) == is_left_out
        assert not is_left_out or column.name in results["notes"][1]


def test_costs_need_no_training_and_owe_nothing_to_this_process(smoke):
    ballast = b"x" * 2**30
    results = smoke("cost")
    assert {step["kind"] for step in results["steps"].values()} == {"cost"}
    assert [row["context"] for row in results["rows"]] == ["full", "memory", "full", "memory"]
    values = {name: [row["cells"][name]["value"] for row in results["rows"]] for name in results["rows"][0]["cells"]}
    base, vcmu, avfg, both = added = values.pop("Added parameters")
    assert base == 0 < min(vcmu, avfg) and max(vcmu, avfg) < both
    assert len({total - own for total, own in zip(values["All parameters"], added, strict=True)}) == 1
    assert all(value > 0 for own in values.values() for value in own)
    assert all(2**26 < peak * 2**30 < len(ballast) for peak in values["Peak memory (GB)"])
