"""`camvr chat`."""

from argparse import Namespace

from camvr.cli.keyboard import converse
from camvr.cli.options import Commands, add_command, add_memory_option, add_model_options, positive

_HELP = (
    "Ask a question. /image PATH shows another picture; /undo takes back a turn or a picture; /save FILE and "
    "/load FILE keep a dialogue; /new starts again; /quit or Ctrl-D ends."
)


def register(commands: Commands) -> None:
    parser = add_command(commands, "chat", "Talk to a model in the terminal.", epilog=_HELP)
    add_model_options(parser)
    add_memory_option(parser)
    parser.add_argument("--image", help="the picture to talk about")
    parser.add_argument("--system", help="a system prompt, which the model gets on every turn")
    parser.add_argument("--max_new_tokens", type=positive, default=128, help="(default: %(default)s)")
    parser.set_defaults(run=_run)


def _run(args: Namespace) -> None:
    from camvr.data import load_image

    image = None if args.image is None else load_image(args.image)  # a bad path fails before the model loads

    from camvr.cli.chat_session import Session
    from camvr.dialogue.loading import load_for_talking

    model = load_for_talking(args.model, backbone=args.backbone, dtype=args.dtype, memory=args.memory)
    converse(Session(model, model.show(image, system=args.system), args.max_new_tokens).take, _HELP)
