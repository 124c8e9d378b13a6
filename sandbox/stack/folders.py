"""Where the local stack keeps things."""

import fcntl
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
IN_CHECKOUT = (SOURCE / "bin" / "bootstrap").exists()
PROCFILE = SOURCE / ("Procfile" if IN_CHECKOUT else "config/Procfile")
# Lets PostgreSQL's account pass through a folder of ours without listing it.
PASSABLE = 0o711


def state_dir() -> Path:
    chosen = os.environ.get("STATE_DIR")
    return Path(chosen).expanduser().resolve() if chosen else _own_folder("state")


def programs_dir() -> Path:
    return _own_folder("programs")


def _own_folder(name: str) -> Path:
    if IN_CHECKOUT:
        return SOURCE / f".{name}"
    usual = "Library/Application Support" if sys.platform == "darwin" else ".local/share"
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / usual) / "chargeonce" / name


def write_private(path: Path, text: str) -> None:
    """Replace a file in one step, readable by its owner alone."""
    draft = path.with_name(f".{path.name}")
    draft.touch(mode=0o600)
    draft.write_text(text)
    draft.replace(path)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Take turns with other processes. The kernel frees the lock of one that dies."""
    with (folder / "lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
