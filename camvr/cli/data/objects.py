"""`camvr data build objects`."""

from argparse import Namespace

from camvr.cli.data.report import print_report
from camvr.cli.options import Commands, add_command, add_json_option, positive

_OPTIONS = (
    *("min_photos", "max_photos", "min_area", "max_area", "rounds"),
    *("undescribed", "presence", "pointing", "part", "skip_missing", "seed"),
)


def register(builders: Commands) -> None:
    parser = add_command(builders, "objects", "Make dialogues about the objects in several photos, from their boxes.")
    parser.add_argument("--annotations", required=True, metavar="FILE", help="a COCO instances file")
    parser.add_argument("--images", required=True, metavar="DIR", help="the folder of its photos")
    parser.add_argument("--out", required=True, help="a new .jsonl file")
    parser.add_argument("--min_photos", type=positive, default=3, help="in a dialogue (default: %(default)s)")
    parser.add_argument("--max_photos", type=positive, default=6, help="at most 16 (default: %(default)s)")
    parser.add_argument(
        "--min_area", type=float, default=0.02, help="a box's share of its photo (default: %(default)s)"
    )
    parser.add_argument("--max_area", type=float, default=0.25, help="(default: %(default)s)")
    parser.add_argument("--rounds", type=positive, default=1, help="dialogues that each photo is in (default: 1)")
    parser.add_argument("--undescribed", action="store_true", help="let no remembered turn say what a photo shows")
    parser.add_argument("--presence", action="store_true", help="also ask if an object is there; no box then means no")
    parser.add_argument("--pointing", action="store_true", help="make dialogues that teach the focus, from every box")
    parser.add_argument(
        "--part", type=float, nargs=2, default=(0, 1), metavar="SHARE", help="of the photos by name, as in 0 0.8"
    )
    parser.add_argument("--skip_missing", action="store_true", help="leave out, and list, the photos that are missing")
    parser.add_argument("--seed", type=int, default=0, help="(default: 0)")
    add_json_option(parser)
    parser.set_defaults(run=_run)


def _run(args: Namespace) -> None:
    from camvr.data.objects import build_objects

    options = {key: getattr(args, key) for key in _OPTIONS}
    print_report(build_objects(args.annotations, args.images, args.out, **options), args)
