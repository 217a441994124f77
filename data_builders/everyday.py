"""Write everyday chat with facts to recall. The same as `camvr data build everyday`."""

import sys

from camvr.cli import main

if __name__ == "__main__":
    sys.exit(main(["data", "build", "everyday", *sys.argv[1:]]))
