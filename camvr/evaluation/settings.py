"""What one evaluation is asked to do, and what a model is given of a dialogue's past."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from camvr.data import Dialogue, Turn
from camvr.dialogue.config import AUTO, CamvrConfig
from camvr.encoders import DEFAULT_SENTENCE_ENCODER
from camvr.metrics import DEFAULT_METRICS, MetricOptions, check_metrics
from camvr.metrics.scores import DEFAULT_BUCKETS, parse_buckets
from camvr.metrics.tasks import TASKS
from camvr.plumbing.errors import InputError
from camvr.plumbing.settings import coerce_fields, require_at_least

History = Literal["gold", "self"]

_WITHOUT_MEMORY = "none, window:K, full, retrieval or oracle"
_NEED_EVERY_TURN = ("ifsr", "ccs")  # an instruction includes its setups, and coherence is with earlier answers


@dataclass(frozen=True)
class Context:
    """What a model is given of a dialogue's past: its memory, or one of the controls."""

    name: str
    recall_tokens: int = CamvrConfig.recall_tokens  # the memory's budget, or retrieval's
    text_encoder: str = DEFAULT_SENTENCE_ENCODER

    def __post_init__(self) -> None:
        if not re.fullmatch(r"memory|none|swapped|full|retrieval|oracle|window:[0-9]{1,9}", self.name):
            raise InputError(f"--context must be memory, swapped, {_WITHOUT_MEMORY}, not '{self.name}'.")

    @classmethod
    def of(cls, config: CamvrConfig) -> "Context":
        """The one that this model has in a chat."""
        if config.recalls_sources and config.text_encoder != AUTO:
            return cls("memory", config.recall_tokens, config.text_encoder)
        if config.use_memory:
            return cls("memory")
        return cls({None: "full", 0: "none"}.get(config.history_window, f"window:{config.history_window}"))

    @property
    def uses_memory(self) -> bool:
        return self.name in ("memory", "swapped")

    @property
    def picks_turns(self) -> bool:
        return self.name in ("retrieval", "oracle")

    @property
    def text_window(self) -> int | None:
        """Without memory, how many of the latest turns the decoder gets as text; None is all."""
        return None if self.name == "full" else int(self.name.partition(":")[2] or 0)

    def window(self, config: CamvrConfig) -> int | None:
        return config.history_window if self.uses_memory else self.text_window

    def require_no_memory(self) -> None:
        if self.uses_memory:
            raise InputError(f"--context {self.name} needs a model with a memory. Use {_WITHOUT_MEMORY}.")

    def check(self, config: CamvrConfig, dialogues: int) -> None:
        if not config.use_memory:
            self.require_no_memory()
        if self.name == "swapped" and dialogues < 2:
            raise InputError("--context swapped takes the memory of another dialogue, so it needs at least two.")


@dataclass(kw_only=True)
class EvalSettings:
    """`camvr eval --help` describes each setting."""

    model: str
    data: str
    out: str
    context: str | None = None  # None: what the model has in a chat
    history: History = "gold"
    turns: Literal["all", "dependent"] | None = None  # None: dependent in a file with probes, and otherwise all
    recall_tokens: int | None = None
    text_encoder: str | None = None
    tokenizer: str | None = None
    metrics: tuple[str, ...] = DEFAULT_METRICS
    buckets: str = DEFAULT_BUCKETS
    task: Literal["aokvqa", "visdial"] | None = None
    batch_size: int = 16
    max_new_tokens: int = 32
    backbone: str | None = None
    stock: bool = False
    endpoint: str | None = None
    dtype: str = "auto"
    feature_cache: str | None = None
    images: str | None = None
    fetch_urls: bool = False
    skip_bad: bool = False
    nli_model: str | None = None
    spice_jars: str | None = None

    def __post_init__(self) -> None:
        if self.turns == "dependent" and self.metrics is DEFAULT_METRICS:  # not given, so none is refused
            self.metrics = tuple(name for name in self.metrics if name not in _NEED_EVERY_TURN)
        coerce_fields(self)
        require_at_least(self, batch_size=1, max_new_tokens=1, recall_tokens=1)
        check_metrics(self.metrics)
        parse_buckets(self.buckets)
        if self.context is not None:
            Context(self.context)
        if sum(map(bool, (self.backbone, self.stock, self.endpoint))) > 1:
            raise InputError("--backbone, --stock and --endpoint are for different kinds of model. Keep one.")
        if self.text_encoder and self.context != "retrieval":
            raise InputError("--text_encoder goes with --context retrieval. A memory has the one that its model names.")
        if self.tokenizer and not self.endpoint:
            raise InputError("--tokenizer goes with --endpoint. Any other model counts with its own.")
        if not self.decodes and self.history != "gold":
            raise InputError("With evidence alone, no turn is answered, so it needs --history gold.")
        if self.turns == "dependent":
            self._check_dependent()

    def for_data(self, dialogues: Sequence[Dialogue]) -> "EvalSettings":
        """A file that has probes is a conversation followed by questions, and only those are meant to be scored."""
        has_probes = any(turn.probe for dialogue in dialogues for turn in dialogue.turns)
        is_dependent = not self.decodes or (has_probes and self.history == "gold")
        return self if self.turns else replace(self, turns="dependent" if is_dependent else "all")

    def context_or(self, default: Context) -> Context:
        name = self.context or default.name
        if self.recall_tokens and name not in ("memory", "swapped", "retrieval"):
            raise InputError("--recall_tokens goes with --context memory, swapped or retrieval.")
        return Context(name, self.recall_tokens or default.recall_tokens, self.text_encoder or default.text_encoder)

    def _check_dependent(self) -> None:
        if self.history != "gold":
            raise InputError("--turns dependent leaves earlier turns unanswered, so it needs --history gold.")
        if self.task:
            raise InputError(f"--task {self.task} needs an answer to every question. Use --turns all.")
        if refused := [name for name in self.metrics if name in _NEED_EVERY_TURN]:
            raise InputError(
                f"{refused[0]} needs an answer to every turn. Remove it from --metrics, or use --turns all."
            )

    def steps(self, dialogue: Dialogue) -> list[int]:
        """The turns to answer, counted from 0."""
        return [step for step, turn in enumerate(dialogue.turns) if self.is_asked(turn)]

    def is_asked(self, turn: Turn) -> bool:
        return self.turns != "dependent" or bool(turn.depends_on) or turn.probe

    @property
    def decodes(self) -> bool:
        return bool(self.task) or set(self.metrics) != {"evidence"}

    @property
    def needs_ranks(self) -> bool:
        return self.task is not None and TASKS[self.task].NEEDS_RANKS

    @property
    def metric_options(self) -> MetricOptions:
        return MetricOptions(nli_model=self.nli_model, spice_jars=self.spice_jars)
