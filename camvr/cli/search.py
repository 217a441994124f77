"""`camvr search`."""

from argparse import Namespace
from pathlib import Path

from camvr.cli.options import Commands, add_command, add_dtype_option, add_json_option, positive
from camvr.cli.reasoner_options import add_reasoner_options, given_reasoner_option
from camvr.errors import InputError
from camvr.files import require_new_file

HELP = (
    "Describe the picture, then add to it line by line. /like N CHANGE starts from result N, changed as you say; "
    "/undo takes back a round; /new starts again; /quit or Ctrl-D ends."
)


def register(commands: Commands) -> None:
    parser = add_command(commands, "search", "Search an index by conversation, or from a picture.", epilog=HELP)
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
    parser.set_defaults(run=_run)


def _run(args: Namespace) -> None:
    args.interactive = args.interactive or bool(args.ask) or not args.texts
    if args.interactive and args.json:
        raise InputError("--json prints one result, so it is not for an interactive search. Give the rounds as texts.")
    unused = "--reference_weight" if args.reference_weight is not None else given_reasoner_option(args)
    if unused and not (args.reference or args.interactive):
        raise InputError(f"{unused} is for a search from a picture. Add --reference IMAGE.")
    if args.sheet:
        require_new_file(Path(args.sheet).expanduser(), "--sheet")

    from camvr.cli.search_session import Session

    Session(args).run(HELP)
