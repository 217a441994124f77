"""Convert VisDial v1.0. The same as `camvr data build visdial`."""

import sys

from camvr.cli import main

if __name__ == "__main__":
    sys.exit(main(["data", "build", "visdial", *sys.argv[1:]]))
