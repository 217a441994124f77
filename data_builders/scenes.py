"""Draw scenes with ten-round search dialogues. The same as `camvr data build scenes`."""

import sys

from camvr.cli import main

if __name__ == "__main__":
    sys.exit(main(["data", "build", "scenes", *sys.argv[1:]]))
