"""The rounds of `camvr search`, from its arguments and from the keyboard."""

import logging
import os
from argparse import Namespace
from functools import cached_property
from pathlib import Path

import torch
from PIL import Image

from camvr.backbones import load_backbone, tiny
from camvr.cli.chat import converse
from camvr.cli.options import print_json
from camvr.cli.search import given_reasoner_option, reasoner_from
from camvr.encoders.base import check_text
from camvr.plumbing.errors import InputError
from camvr.plumbing.hub import find_file
from camvr.plumbing.images import load_image
from camvr.plumbing.tables import printable
from camvr.retrieval.blend import check_weight
from camvr.retrieval.composed import ComposedResult, composed_search
from camvr.retrieval.contact_sheet import check_sheet, write_contact_sheet
from camvr.retrieval.index import ImageIndex
from camvr.retrieval.maqiu import MaqiuModel, SearchResult
from camvr.retrieval.maqiu.clauses import UNWANTED
from camvr.retrieval.questions import Questioner
from camvr.retrieval.reasoning import Reasoner
from camvr.retrieval.reasoning.records import PARTS

logger = logging.getLogger(__name__)


def _is_plain_model(name: str) -> bool:
    return name.startswith(tiny.PREFIX) or find_file(name, "config.json") is not None


class Session:
    def __init__(self, args: Namespace) -> None:
        """What can be wrong fails here, before any model loads."""
        self.args, self.index = args, ImageIndex.open(args.index)
        for text in args.texts:
            check_text(text)
            if Path(text).suffix.lower() in Image.registered_extensions() and os.path.isfile(text):  # noqa: PTH113
                raise InputError(f'{text}: is a file, not a description. Write: --reference {text} "the change"')
        if not self.index.root.is_dir():
            logger.warning("The pictures' folder, %s, is gone. If it has moved, run `camvr index`.", self.index.root)
        check_weight(args.reference_weight or 0)
        if args.sheet:
            check_sheet(args.sheet, min(args.top, len(self.index)))
        if args.reference:
            load_image(args.reference)
            if args.model and not args.reasoner:
                is_served = args.endpoint and not Path(args.model).expanduser().exists()
                if is_served or _is_plain_model(args.model):
                    args.reasoner, args.model = args.model, None
        self.results: list[SearchResult] = []
        self.asked: list[str] = []
        self.question: str | None = None  # that the next line answers

    @cached_property
    def model(self) -> MaqiuModel:
        return MaqiuModel.for_index(self.index, self.args.model, encoder=self.args.encoder, dtype=self.args.dtype)

    @cached_property
    def reasoner(self) -> Reasoner:
        return reasoner_from(self.args)

    @cached_property
    def questioner(self) -> Questioner:
        device_map = "auto" if torch.cuda.is_available() else None
        return Questioner(load_backbone(self.args.ask, dtype=self.args.dtype, device_map=device_map))

    def run(self, help_text: str) -> None:
        # Loaded now, so that a wrong name ends the command and not one round of it.
        _ = (self.args.reference or given_reasoner_option(self.args)) and self.reasoner
        _ = self.model, self.args.ask and self.questioner
        for text in self.args.texts:
            self._say(text)
        if self.results:
            self._show()
        if self.args.interactive:
            converse(self._obey, help_text)

    def _obey(self, line: str) -> None:
        command, _, rest = line.partition(" ")
        if rest and command in ("/new", "/undo", "/skip"):
            raise InputError(f"{command} stands alone on its line.")
        if command == "/new":
            self.results, self.asked, self.args.reference = [], [], None
        elif command == "/undo":
            self.results = self.results[:-1]
        elif command == "/like":
            number, _, change = rest.strip().partition(" ")
            hits = self.results[-1].hits if self.results else []
            if number not in map(str, range(1, len(hits) + 1)) or not change:
                needs = f"the number of a result ({len(hits)} are shown) and a change"
                raise InputError(f"/like needs {needs}, as in: /like 2 but at night")
            self._compose(hits[int(number) - 1].path, change)
        elif command == "/skip" and self.question:
            pass
        elif command.startswith("/"):
            raise InputError(f"There is no command {printable(command)}. Type /help.")
        else:
            self._say(f"{self.question} {line}" if self.question else line)
        self._show()

    def _say(self, text: str) -> None:
        if self.args.reference and not self.results:
            self._compose(self.args.reference, text)
        else:
            state = self.results[-1].state if self.results else None
            self.results.append(self.model.search(self.index, text, state, top=self.args.top))
            self._tell_denials()

    def _tell_denials(self) -> None:
        if denied := [one.text for one in self.model.read(self.results[-1].state.rounds) if one.sign == UNWANTED]:
            logger.info("Without: %s", printable(", ".join(denied)))

    def _compose(self, reference: str, change: str) -> None:
        options = {"top": self.args.top, "reference_weight": self.args.reference_weight or 0.0}
        result = composed_search(self.model, self.index, self.reasoner, reference, change, **options)
        self.results.append(result)
        if not self.args.json:
            for part in PARTS:
                if text := getattr(result.reasoning, part):
                    print(f"{part.replace('_', ' ').capitalize()}: {printable(text)}")
        self._tell_denials()

    def _show(self) -> None:
        self.question = None
        if not self.results:
            return
        last, first = self.results[-1], self.results[0]
        if self.args.sheet:
            write_contact_sheet(last.hits, self.args.sheet)
        if self.args.json:
            reasoning = {"reasoning": first.reasoning.to_dict()} if isinstance(first, ComposedResult) else {}
            print_json([hit._asdict() | reasoning for hit in last.hits])
            return
        for number, hit in enumerate(last.hits, start=1):
            print(f"{number:>3}  {hit.score:6.3f}  {printable(hit.path)}", flush=True)
        if self.args.ask:
            self.question = self.questioner.ask(last.hits, last.state.rounds, self.asked)
            self.asked += [self.question] if self.question else []
            said = f"{printable(self.question)} (answer, or /skip)" if self.question else None
            print(said or "The model has no new question. Add a detail.", flush=True)
