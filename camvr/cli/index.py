"""`camvr index`."""

import sys
from argparse import Namespace
from dataclasses import asdict

from camvr.cli.options import Commands, add_command, add_dtype_option, add_json_option, positive, print_json

_SHOWN = 20


def register(commands: Commands) -> None:
    epilog = "Run it again to take in new and changed pictures, to forget deleted ones, or to resume."
    parser = add_command(commands, "index", "Build or update an index of a folder's pictures.", epilog=epilog)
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
    parser.set_defaults(run=_run)


def _run(args: Namespace) -> None:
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
