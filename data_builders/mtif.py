"""Generate MTIF. The same as `camvr data build mtif`."""

import sys

from camvr.cli import main

if __name__ == "__main__":
    sys.exit(main(["data", "build", "mtif", *sys.argv[1:]]))
