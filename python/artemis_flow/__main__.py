"""`python -m artemis_flow` is the `artemis-flow` command."""

import sys

from ._cli import main

if __name__ == "__main__":
    sys.exit(main())
