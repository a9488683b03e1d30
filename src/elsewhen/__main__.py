"""`python -m elsewhen`."""

import sys

from elsewhen.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
