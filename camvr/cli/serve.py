"""`camvr serve`."""

import logging
import os
from argparse import Namespace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from camvr.cli.options import Commands, add_command, add_memory_option, add_model_options
from camvr.cli.reasoner_options import DEFAULT_REASONER, add_reasoner_options, given_reasoner_option, reasoner_from
from camvr.errors import InputError

if TYPE_CHECKING:
    from camvr.backbones import Backbone
    from camvr.serving.searcher import Searcher

_KEY_VARIABLE = "CAMVR_API_KEY"
_SMALL_MODEL = 10**9  # parameters
_LIMITS = {
    "batch_size": "answers written at once (default: 32)",
    "batch_tokens": "their number times the longest's length, which bounds memory (default: 32768)",
    "queue_size": "further requests that may wait (default: 64)",
    "cache_mb": "for dialogues' states (default: 512)",
    "max_body_mb": "(default: 20)",
    "max_pixels": "of a picture (default: 25000000)",
    "max_turns": "of a dialogue (default: 2000)",
    "max_tokens": "of an answer (default: 1024)",
}

logger = logging.getLogger(__name__)


def register(commands: Commands) -> None:
    parser = add_command(commands, "serve", "Serve a model with OpenAI's API, and a page to try it on.")
    add_model_options(parser)
    add_memory_option(parser)
    parser.add_argument("--index", help="also search this index")
    parser.add_argument("--search_model", help="a trained MAQIU head for it")
    parser.add_argument("--encoder", help="where the index's encoder is, if it has moved")
    add = parser.add_argument_group("access").add_argument
    add("--host", default="127.0.0.1", help="(default: %(default)s)")
    add("--port", type=int, default=8000, help="0 takes a free one (default: %(default)s)")
    add("--api_key", "--api-key", help=f"that clients must send; {_KEY_VARIABLE} keeps it out of the process list")
    add("--allow_host", action="append", default=[], metavar="NAME", help="another name that clients reach it by")
    add("--image_host", action="append", default=[], metavar="HOST[:PORT]", help="fetch pictures from this host")
    limits = parser.add_argument_group("limits")
    for name, meaning in _LIMITS.items():
        limits.add_argument(f"--{name}", type=int, metavar="N", help=meaning)
    add_reasoner_options(parser, default=f"the model's backbone if that is small, or {DEFAULT_REASONER}")
    parser.set_defaults(run=_run)


def _searcher(args: Namespace, backbone: "Backbone") -> "Searcher":
    from camvr.retrieval.index import ImageIndex
    from camvr.retrieval.maqiu import MaqiuModel
    from camvr.serving.searcher import Searcher

    index = ImageIndex.open(args.index)
    model = MaqiuModel.for_index(index, args.search_model, encoder=args.encoder, dtype=args.dtype)
    if not (args.reasoner or args.endpoint) and backbone.model.num_parameters() < _SMALL_MODEL:
        args.reasoner = backbone.name  # no further download, and a second copy fits
    reasoner = reasoner_from(args)
    getattr(reasoner.model, "backbone", None)  # a local one loads now, and not in the middle of a request
    return Searcher(index, model, reasoner)


def _run(args: Namespace) -> None:
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise InputError('The server needs FastAPI and uvicorn. Run `pip install "fastapi>=0.168" "uvicorn>=0.58"`.')
    from camvr.serving.settings import ServeSettings

    unused = next((f"--{name}" for name in ("search_model", "encoder") if getattr(args, name)), None)
    if not args.index and (unused := unused or given_reasoner_option(args, every=True)):
        raise InputError(f"{unused} is for search. Add --index INDEX.")
    settings = ServeSettings(
        host=args.host,
        allow_hosts=tuple(args.allow_host),
        image_hosts=tuple(args.image_host),
        api_key=os.environ.get(_KEY_VARIABLE) if args.api_key is None else args.api_key,
        **{name: getattr(args, name) for name in _LIMITS if getattr(args, name) is not None},
    )

    from camvr.dialogue.loading import load_for_talking
    from camvr.serving.app import create_app, listen, server_for

    with listen(args.host, args.port) as socket:  # a port that is taken fails before the model loads
        model = load_for_talking(args.model, backbone=args.backbone, dtype=args.dtype, memory=args.memory)
        name = folder.resolve().name if (folder := Path(args.model).expanduser()).is_dir() else args.model
        app = create_app(model, name, settings, _searcher(args, model.backbone) if args.index else None)
        if not (settings.is_loopback or settings.api_key):
            logger.warning("Anyone who can reach this machine can use the server. Set %s.", _KEY_VARIABLE)
        host = f"[{args.host}]" if ":" in args.host else args.host
        logger.info("Serving %s at http://%s:%d/ (Ctrl-C stops it)", name, host, socket.getsockname()[1])
        server_for(app).run([socket])
