"""Fine-tune from a recipe. The same as `camvr train`."""

import sys

from camvr.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
