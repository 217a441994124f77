"""`camvr fetch`."""

from argparse import Namespace
from importlib import import_module

from camvr.cli.options import Commands, add_command, add_json_option, print_json
from camvr.errors import InputError, did_you_mean

_METRICS = ("spice", "ccs")


def register(commands: Commands) -> None:
    parser = add_command(commands, "fetch", "Find or download the parser, WordNet and NLI model of SPICE and CCS.")
    parser.add_argument("metrics", nargs="*", metavar="METRIC", help="spice, ccs or both (default: both)")
    add_json_option(parser)
    parser.set_defaults(run=_run)


def _run(args: Namespace) -> None:
    for name in args.metrics:
        if name not in _METRICS:
            raise InputError(f"Only spice and ccs need files, not '{name}'.{did_you_mean(name, _METRICS)}")
    found, failures = {}, []
    for name in dict.fromkeys(args.metrics or _METRICS):
        try:
            found[name] = str(import_module(f"camvr.metrics.{name}").fetch())
        except InputError as error:  # one host that is down need not cost the other metric its files
            failures.append(str(error))
        else:
            if not args.json:
                print(f"{name} is ready: {found[name]}")
    if failures:
        raise InputError(" ".join(failures))
    if args.json:
        print_json(found)
