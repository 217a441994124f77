"""`camvr index` and `camvr search`, and the options of every command that has a reasoner."""

import sys
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from camvr.cli.options import add_dtype_option, add_json_option, positive, print_json
from camvr.plumbing.errors import InputError, did_you_mean
from camvr.plumbing.files import require_new_file

if TYPE_CHECKING:
    from camvr.retrieval.reasoning import Reasoner

DEFAULT_REASONER = "HuggingFaceTB/SmolVLM-500M-Instruct"

_LIMITS = ("concurrency", "timeout", "retries")
_SHOWN = 20  # unreadable files
_HELP = (
    "Describe the picture, then add to it line by line. /like N CHANGE starts from result N, changed as you say; "
    "/undo takes back a round; /new starts again; /quit or Ctrl-D ends."
)


def index(parser: ArgumentParser) -> None:
    """Build or update an index of a folder's pictures."""
    parser.epilog = "Run it again to take in new and changed pictures, to forget deleted ones, or to resume."
    parser.add_argument("folder", metavar="DIR", help="the pictures, at any depth")
    parser.add_argument("--out", required=True, metavar="INDEX", help="the index's folder")
    parser.add_argument(
        "--encoder", metavar="NAME", help="a BLIP, CLIP or SigLIP folder or Hub id (default: the index's, or SigLIP)"
    )
    parser.add_argument("--approximate", action="store_true", help="search with faiss even if the index is small")
    parser.add_argument(
        "--forget_missing",
        action="store_true",
        help="erase at once the vectors of subfolders that are missing or empty",
    )
    parser.add_argument("--batch_size", type=positive, default=16, help="(default: %(default)s)")
    add_dtype_option(parser)
    add_json_option(parser)
    parser.set_defaults(run=_index)


def _index(args: Namespace) -> None:
    from camvr.retrieval.index import build_index
    from camvr.retrieval.index.building import KEPT_DAYS

    options = {"approximate": args.approximate, "batch_size": args.batch_size, "dtype": args.dtype}
    report = build_index(args.folder, args.out, args.encoder, forget_missing=args.forget_missing, **options)
    if args.json:
        print_json(asdict(report) | {"unreadable": [entry._asdict() for entry in report.unreadable]})
        return
    for path, reason in report.unreadable[:_SHOWN]:
        print(f"{path}: {reason}", file=sys.stderr)
    if len(report.unreadable) > _SHOWN:
        print(f"And {len(report.unreadable) - _SHOWN:,} more, which --json lists.", file=sys.stderr)
    if report.away:
        more = f" and {len(report.away) - 1:,} more" if len(report.away) > 1 else ""
        print(
            f"Missing or empty: {next(iter(report.away))}{more}. In case a drive is not mounted, "
            f"{sum(report.away.values()):,} of the vectors stay for up to {KEPT_DAYS} days, and are not searched. "
            "--forget_missing erases them now.",
            file=sys.stderr,
        )
    print(
        f"{args.out} holds {report.images:,} picture{'s' * (report.images != 1)}: {report.added:,} added, "
        f"{report.changed:,} changed, {report.removed:,} removed, {report.unchanged:,} unchanged."
    )
    passed = {"unreadable": len(report.unreadable), "of other types": report.other_files, "hidden": report.hidden}
    if counts := [f"{count:,} {kind}" for kind, count in passed.items() if count]:
        print(f"Passed over: {', '.join(counts)}.")


def search(parser: ArgumentParser) -> None:
    """Search an index by conversation, or from a picture."""
    parser.epilog = _HELP
    parser.add_argument("index", metavar="INDEX", help="a folder that `camvr index` made")
    parser.add_argument("texts", metavar="TEXT", nargs="*", help="each is a round; with none, type them one by one")
    parser.add_argument(
        "--model", help="a trained MAQIU head (default: the one that ships), or with --reference the reasoner"
    )
    parser.add_argument("--encoder", help="where the index's encoder is, if it has moved")
    parser.add_argument("--reference", metavar="IMAGE", help="a picture, which the first text says how to change")
    parser.add_argument("--reference_weight", type=float, metavar="W", help="its embedding's share (default: 0)")
    parser.add_argument("--top", type=positive, default=10, metavar="K", help="(default: %(default)s)")
    parser.add_argument("--sheet", metavar="FILE.jpg", help="draw the results into a new picture")
    parser.add_argument("--interactive", "-i", action="store_true", help="after the texts, go on with typed rounds")
    parser.add_argument("--ask", metavar="MODEL", help="interactive: a backbone that asks the next question")
    add_dtype_option(parser)
    add_json_option(parser)
    add_reasoner_options(parser)
    parser.set_defaults(run=_search)


def _search(args: Namespace) -> None:
    args.interactive = args.interactive or bool(args.ask) or not args.texts
    if args.interactive and args.json:
        raise InputError("--json prints one result, so it is not for an interactive search. Give the rounds as texts.")
    unused = "--reference_weight" if args.reference_weight is not None else given_reasoner_option(args)
    if unused and not (args.reference or args.interactive):
        raise InputError(f"{unused} is for a search from a picture. Add --reference IMAGE.")
    if args.sheet:
        require_new_file(Path(args.sheet).expanduser(), "--sheet")

    from camvr.cli.search_session import Session

    Session(args).run(_HELP)


def add_reasoner_options(parser: ArgumentParser, default: str = DEFAULT_REASONER) -> None:
    """The command adds --dtype itself."""
    add = parser.add_argument_group("reasoner").add_argument
    add("--reasoner", metavar="NAME", help=f"a backbone, or a model of the --endpoint (default: {default})")
    add("--endpoint", metavar="URL", help="a chat server; its key is CAMVR_ENDPOINT_KEY, or OPENAI_API_KEY for OpenAI")
    add("--prompt", metavar="FILE", help="a YAML file with your own instructions or examples")
    add(
        "--without",
        metavar="A,B",
        action="append",
        help="switch off original_description, thoughts, reflections, examples, reflective or one_stage",
    )
    add("--reply_cache", metavar="DIR", help="where replies are kept (default: in camvr's cache)")
    add("--reply_tokens", metavar="N", type=positive, help="most tokens (default: 1024 a reply; local, 64 a part)")
    add("--reasoner_batch_size", metavar="N", type=positive, help="local: queries at once (default: 16)")
    add("--feature_cache", metavar="DIR", help="local: keep the encoded pictures here, for later runs")
    add("--concurrency", metavar="N", type=positive, help="endpoint: requests at once (default: 4)")
    add("--timeout", metavar="SECONDS", type=float, help="endpoint: the wait for a reply (default: 120)")
    add("--retries", metavar="N", type=int, help="endpoint: further attempts after a passing fault (default: 5)")


def given_reasoner_option(args: Namespace, *, every: bool = False) -> str | None:
    """The first of the main ones, or of `every` one, that the user gave, for a command that has no use for it."""
    others = ("reply_cache", "reply_tokens", "reasoner_batch_size", "feature_cache", *_LIMITS) if every else ()
    names = ("reasoner", "endpoint", "prompt", "without", *others)
    return next((f"--{name}" for name in names if getattr(args, name)), None)


def reasoner_from(args: Namespace, **switches: bool) -> "Reasoner":
    """`switches` override --without."""
    from camvr.retrieval.reasoning import SWITCHES, ReasoningSettings, open_reasoner

    off = [word.strip().lower() for words in args.without or () for word in words.split(",") if word.strip()]
    for word in off:
        if word not in SWITCHES:
            raise InputError(f"--without takes {', '.join(SWITCHES)}, not '{word}'.{did_you_mean(word, SWITCHES)}")
    if args.endpoint is not None and args.reasoner is None:
        raise InputError("--endpoint needs the name of one of its models. Add it, as in --reasoner gpt-4o.")
    other, kind = (["reasoner_batch_size"], "a local reasoner") if args.endpoint else (_LIMITS, "an --endpoint")
    if unused := next((name for name in other if getattr(args, name) is not None), None):
        raise InputError(f"--{unused} is for {kind}. Remove it.")
    limits = {name: getattr(args, name) for name in _LIMITS}
    limits |= {"max_tokens": args.reply_tokens, "batch_size": args.reasoner_batch_size}
    return open_reasoner(
        args.reasoner or DEFAULT_REASONER,
        endpoint=args.endpoint,
        settings=ReasoningSettings(**dict.fromkeys(off, False) | switches, prompt=args.prompt),
        cache=args.reply_cache,
        feature_cache=args.feature_cache,
        dtype=args.dtype,
        **{name: value for name, value in limits.items() if value is not None},
    )
