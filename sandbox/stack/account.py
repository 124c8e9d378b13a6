"""The account that PostgreSQL runs under, since it refuses to run as root."""

import os
import pwd
import subprocess
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from sandbox.stack.messages import StackError

# For root's data and programs when their usual place is closed to that account, as /root is.
# Not under /var/tmp, where old files are deleted one by one.
OPEN_FOLDER = Path("/var/lib/chargeonce")


@cache
def _stand_in() -> pwd.struct_passwd | None:
    if os.geteuid() != 0:
        return None
    for name in ("nobody", "daemon"):
        with suppress(KeyError):
            return pwd.getpwnam(name)
    raise StackError("PostgreSQL will not run as root, and there is no user 'nobody' to run it.")


def popen_options() -> dict[str, Any]:
    options: dict[str, Any] = {"cwd": "/", "env": {"PATH": os.defpath, "LC_ALL": "C"}}
    if user := _stand_in():
        options |= {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
    return options


def can_reach(path: Path) -> bool:
    if not _stand_in():
        return True
    return subprocess.call(["test", "-x", path], **popen_options()) == 0


def hand_over(path: Path) -> None:
    if user := _stand_in():
        os.chown(path, user.pw_uid, user.pw_gid)


def open_folder() -> Path:
    if not OPEN_FOLDER.exists():
        OPEN_FOLDER.mkdir(parents=True, exist_ok=True)
        OPEN_FOLDER.chmod(0o755)  # Whatever root's umask is.
    return OPEN_FOLDER
