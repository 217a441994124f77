"""Train a MAQIU head from a recipe. The same as `camvr train-search`."""

import sys

from camvr.cli import main

if __name__ == "__main__":
    sys.exit(main(["train-search", *sys.argv[1:]]))
