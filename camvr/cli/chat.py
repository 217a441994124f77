"""`camvr chat`."""

import sys
from argparse import Namespace

from camvr.cli.options import Commands, add_command, add_model_options, positive, typed_lines
from camvr.errors import InputError

_HELP = "Ask a question. /image PATH shows another picture, and /quit or Ctrl-D ends the dialogue."


def register(commands: Commands) -> None:
    parser = add_command(commands, "chat", "Talk to a model in the terminal.", epilog=_HELP)
    add_model_options(parser)
    parser.add_argument("--image", help="the picture to talk about")
    parser.add_argument("--max_new_tokens", type=positive, default=128, help="(default: %(default)s)")
    parser.set_defaults(run=_run)


def _run(args: Namespace) -> None:
    from camvr.data import load_image

    image = None if args.image is None else load_image(args.image)  # a bad path fails before the model loads

    from camvr.dialogue.loading import load_model

    model = load_model(args.model, backbone=args.backbone, dtype=args.dtype)
    if not model.backbone.is_4bit:
        model.merge_lora()
    state = model.show(image)
    if interactive := sys.stdin.isatty():
        print(_HELP, file=sys.stderr)
    for line in typed_lines(interactive):
        command, _, path = line.partition(" ")
        try:
            if command == "/image":
                if not path:
                    raise InputError("/image needs the path of a picture.")
                state = model.show(path.strip().strip("'\""), state)
            elif command == "/help":
                print(_HELP, file=sys.stderr)
            else:
                reply = model.chat(line, state=state, max_new_tokens=args.max_new_tokens)
                state = reply.state
                print(reply.text, flush=True)
        except InputError as error:
            if not interactive:
                raise
            print(error, file=sys.stderr)  # a slip of the keyboard should not end the dialogue
