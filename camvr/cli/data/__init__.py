"""`camvr data`."""

from camvr.cli.data import benchmarks, edits, everyday, files, locomo, memory, mtif, objects, rounds, scenes, sgd
from camvr.cli.options import Commands, add_command


def register(commands: Commands) -> None:
    data = add_command(commands, "data", "Build a data set, or check, convert or show a file.")
    actions = data.add_subparsers(metavar="ACTION", required=True)
    builders = add_command(actions, "build", "Build a data set.").add_subparsers(metavar="NAME", required=True)
    mtif.register(builders)
    benchmarks.register(builders)
    locomo.register(builders)
    sgd.register(builders)
    objects.register(builders)
    memory.register(builders)
    scenes.register(builders)
    rounds.register(builders)
    edits.register(builders)
    everyday.register(builders)
    files.register(actions)
