"""Make dialogues from A-OKVQA. The same as `camvr data build aokvqa`."""

import sys

from camvr.cli import main

if __name__ == "__main__":
    sys.exit(main(["data", "build", "aokvqa", *sys.argv[1:]]))
