"""`camvr serve`."""

import logging
import os
from argparse import ArgumentParser, Namespace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from camvr.cli.options import add_flags, add_memory_option, add_model_options, positive
from camvr.cli.search import DEFAULT_REASONER, add_reasoner_options, given_reasoner_option, reasoner_from
from camvr.plumbing.errors import InputError
from camvr.serving.settings import ServeSettings

if TYPE_CHECKING:
    from camvr.backbones import Backbone
    from camvr.dialogue.config import CamvrConfig
    from camvr.serving.app import Answerer
    from camvr.serving.search import Searcher

_KEY_VARIABLE = "CAMVR_API_KEY"
_SMALL_MODEL = 10**9  # parameters
_LIMITS = {
    "batch_size": "answers written at once",
    "batch_tokens": "their number times the longest's length, which bounds memory",
    "queue_size": "further requests that may wait",
    "cache_mb": "for dialogues' states",
    "max_body_mb": "of a request",
    "max_pixels": "of a picture",
    "max_turns": "of a dialogue",
    "max_pictures": "of a dialogue",
    "max_turn_pictures": "of a turn",
    "max_characters": "of a question, an answer or the system prompt",
    "max_tokens": "of an answer (default: 1024, and with --engine, the engine's own)",
}
_BUDGETS = {
    "recall_tokens": "the most text of the past that the model gets (default: the memory's own, mostly 512)",
    "recall_pictures": "the most earlier pictures that it gets (default: the memory's own, mostly 2)",
}
_ENGINE_SECONDS = 600

logger = logging.getLogger(__name__)


def serve(parser: ArgumentParser) -> None:
    """Serve a model, or the memory in front of an engine, with OpenAI's API."""
    add_model_options(parser, "the engine's name for its model, or else a checkpoint or a plain backbone")
    add_memory_option(parser)
    for name, meaning in _BUDGETS.items():
        parser.add_argument(f"--{name}", type=int, metavar="N", help=meaning)
    add = parser.add_argument_group("in front of an engine, such as vLLM, SGLang or llama.cpp").add_argument
    add("--engine", metavar="URL", help="its address, such as http://localhost:8080/v1; any key is in CAMVR_ENGINE_KEY")
    add("--memory_from", metavar="CHECKPOINT", help="take this checkpoint's memory (default: the one that ships)")
    add(
        "--engine_timeout",
        type=positive,
        metavar="SECONDS",
        help=f"how long it may be silent (default: {_ENGINE_SECONDS})",
    )
    parser.add_argument("--index", help="also search this index")
    parser.add_argument("--search_model", help="a trained MAQIU head for it")
    parser.add_argument("--encoder", help="where the index's encoder is, if it has moved")
    add = parser.add_argument_group("access").add_argument
    add("--host", default="127.0.0.1", help="(default: %(default)s)")
    add("--port", type=int, default=8000, help="0 takes a free one (default: %(default)s)")
    add(
        "--api_key",
        "--api-key",
        action="append",
        help=f"that clients may send; {_KEY_VARIABLE} keeps keys out of the process list",
    )
    add("--allow_host", action="append", default=[], metavar="NAME", help="another name that clients reach it by")
    add("--image_host", action="append", default=[], metavar="HOST[:PORT]", help="fetch pictures from this host")
    add_flags(parser.add_argument_group("limits"), ServeSettings, **_LIMITS)
    add_reasoner_options(parser, default=f"the model's backbone if that is small, or {DEFAULT_REASONER}")
    parser.set_defaults(run=_run)


def _searcher(args: Namespace, backbone: "Backbone | None") -> "Searcher":
    from camvr.retrieval.index import ImageIndex
    from camvr.retrieval.maqiu import MaqiuModel
    from camvr.serving.search import Searcher

    index = ImageIndex.open(args.index)
    model = MaqiuModel.for_index(index, args.search_model, encoder=args.encoder, dtype=args.dtype)
    if not (args.reasoner or args.endpoint) and backbone and backbone.model.num_parameters() < _SMALL_MODEL:
        args.reasoner = backbone.name  # no further download, and a second copy fits
    reasoner = reasoner_from(args)
    getattr(reasoner.model, "backbone", None)  # a local one loads now, and not in the middle of a request
    return Searcher(index, model, reasoner)


def _set_budgets(args: Namespace, config: "CamvrConfig") -> None:
    for name in (name for name in _BUDGETS if getattr(args, name) is not None):
        if not config.recalls_sources or (name, getattr(args, name)) == ("recall_tokens", 0):
            raise InputError(f"--{name} needs a memory that recalls words. Add --memory, and give it some tokens.")
        setattr(config, name, getattr(args, name))


def _answerer(args: Namespace, settings: ServeSettings) -> tuple["Answerer", "Backbone | None"]:
    if args.engine is not None:
        import asyncio

        from camvr.dialogue.standalone import StandaloneMemory
        from camvr.serving.engine import Engine
        from camvr.serving.relay import Relay

        asyncio.run((engine := Engine(args.engine, args.model, args.engine_timeout or _ENGINE_SECONDS)).check())
        _set_budgets(args, (memory := StandaloneMemory(args.memory_from)).config)
        return Relay(memory, engine, settings), None

    from camvr.dialogue.loading import load_for_talking
    from camvr.serving.completions import Completions

    model = load_for_talking(args.model, backbone=args.backbone, dtype=args.dtype, memory=args.memory)
    _set_budgets(args, model.config)
    name = folder.resolve().name if (folder := Path(args.model).expanduser()).is_dir() else args.model
    return Completions(model, name, settings), model.backbone


def _keys(args: Namespace) -> tuple[str, ...]:
    named = os.environ.get(_KEY_VARIABLE)
    return tuple(args.api_key or (() if named is None else named.split() or [""]))  # an empty one is refused


def _run(args: Namespace) -> None:
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise InputError('The server needs FastAPI and uvicorn. Run `pip install "fastapi>=0.168" "uvicorn>=0.58"`.')

    unused = next((f"--{name}" for name in ("search_model", "encoder") if getattr(args, name)), None)
    if not args.index and (unused := unused or given_reasoner_option(args, every=True)):
        raise InputError(f"{unused} is for search. Add --index INDEX.")
    misplaced = ("memory_from", "engine_timeout") if args.engine is None else ("backbone", "batch_tokens")
    if name := next((name for name in misplaced if getattr(args, name) is not None), None):
        raise InputError(f"--{name} has no use {'without' if args.engine is None else 'with'} --engine. Remove it.")
    settings = ServeSettings(
        host=args.host,
        allow_hosts=tuple(args.allow_host),
        image_hosts=tuple(args.image_host),
        api_keys=_keys(args),
        **{name: getattr(args, name) for name in _LIMITS if getattr(args, name) is not None},
    )

    from camvr.serving.app import create_app, listen, server_for

    with listen(args.host, args.port) as socket:  # a port that is taken fails before the model loads
        answerer, backbone = _answerer(args, settings)
        app = create_app(answerer, settings, _searcher(args, backbone) if args.index else None)
        if not (settings.is_loopback or settings.api_keys):
            logger.warning("Anyone who can reach this machine can use the server. Set %s.", _KEY_VARIABLE)
        host = f"[{args.host}]" if ":" in args.host else args.host
        logger.info("Serving %s at http://%s:%d/ (Ctrl-C stops it)", answerer.name, host, socket.getsockname()[1])
        server_for(app).run([socket])
