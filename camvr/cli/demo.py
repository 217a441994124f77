"""`camvr demo`."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from camvr.cli.options import Commands, add_command, add_dtype_option, add_json_option, print_json


def register(commands: Commands) -> None:
    parser = add_command(commands, "demo", "Build data, train a model, and show what its memory does.")
    parser.add_argument("--out", default="runs/demo", help="a new folder, or that of a stopped demo (%(default)s)")
    parser.add_argument("--quick", action="store_true", help="the same path in two minutes; too short to learn")
    parser.add_argument("--seed", type=int, default=0, help="for both the data and the training (default: 0)")
    parser.add_argument("--backbone", help="(default: HuggingFaceTB/SmolVLM-256M-Instruct)")
    add_dtype_option(parser)
    add_json_option(parser)
    parser.set_defaults(run=_run)


def _run(args: Namespace) -> None:
    from camvr.demo import QUICK, DemoSettings, run_demo, verdict
    from camvr.metrics.table import format_scores

    size = QUICK if args.quick else DemoSettings()
    out = Path(args.out)
    scores = run_demo(out, replace(size, seed=args.seed, dtype=args.dtype, backbone=args.backbone or size.backbone))
    if args.json:
        print_json(scores)
        return
    print(f"\n{format_scores(scores)}\n\n{verdict(scores)}")
    if args.quick:
        print("--quick only checks that every stage runs: it trains too little to learn.")
    print(f"\nReport: {out / 'report.html'}")
    print(f"Talk to it: camvr chat --model {out / 'model'} --image {out / 'data/images/test-000000.png'}")
