"""Score a model by turn. The same as `camvr eval`."""

import sys

from camvr.cli import main

if __name__ == "__main__":
    sys.exit(main(["eval", *sys.argv[1:]]))
