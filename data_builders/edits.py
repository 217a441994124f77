"""Draw scenes with known edits. The same as `camvr data build edits`."""

import sys

from camvr.cli import main

if __name__ == "__main__":
    sys.exit(main(["data", "build", "edits", *sys.argv[1:]]))
