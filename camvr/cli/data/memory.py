"""`camvr data build persona` and `facts`, which make training data for a memory."""

from argparse import Namespace

from camvr.cli.data.report import print_report
from camvr.cli.options import Commands, add_command, add_json_option, positive


def register(builders: Commands) -> None:
    persona = add_command(builders, "persona", "Join Synthetic-Persona-Chat, and ask what the speakers revealed.")
    persona.add_argument("--annotations", required=True, nargs="+", metavar="FILE", help="its CSV files")
    persona.add_argument("--join", type=positive, default=6, help="conversations in each (default: %(default)s)")
    facts = add_command(builders, "facts", "Generate long chats in which facts are told, changed and asked for.")
    facts.add_argument("--dialogues", type=positive, default=1000, help="(default: %(default)s)")
    facts.add_argument("--chatter", metavar="FILE", help="a dialogue file whose turns serve as idle talk")
    facts.add_argument("--annotations", metavar="FILE", help="a COCO instances file, for chats with photos")
    facts.add_argument("--images", metavar="DIR", help="the folder of its photos")
    facts.add_argument("--photos", type=positive, default=300, help="how many of them to use (default: %(default)s)")
    for parser, run in ((persona, _persona), (facts, _facts)):
        parser.add_argument("--out", required=True, help="a new .jsonl file")
        parser.add_argument("--seed", type=int, default=0, help="(default: 0)")
        add_json_option(parser)
        parser.set_defaults(run=run)


def _persona(args: Namespace) -> None:
    from camvr.data.persona import build_persona

    print_report(build_persona(args.annotations, args.out, join=args.join, seed=args.seed), args)


def _facts(args: Namespace) -> None:
    from camvr.data.facts import build_facts

    options = {key: getattr(args, key) for key in ("dialogues", "chatter", "annotations", "images", "photos", "seed")}
    print_report(build_facts(args.out, **options), args)
