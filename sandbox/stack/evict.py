"""Ends the tenancy of a process that was killed: `python -m sandbox.stack.evict FOLDER TENANT`."""

import sys
from pathlib import Path

from sandbox.stack.tenancy import Tenancy

if __name__ == "__main__":
    Tenancy(Path(sys.argv[1]), sys.argv[2]).end()
