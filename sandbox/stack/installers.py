"""Ways to install a program: from conda-forge into a folder, or with the system's packages."""

import os
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from sandbox.stack.messages import say

STDERR = 2
# Debian would otherwise create a cluster of its own and start it as a service.
NO_CLUSTER_SETTING = Path("/etc/postgresql-common/createcluster.d/chargeonce.conf")
# Of these, only apt starts the servers it installs; the packages below are chosen so it does not.
INSTALL_COMMANDS = {
    "apt-get": "apt-get install -y -qq --no-install-recommends",
    "dnf": "dnf install -y",
    "pacman": "pacman -S --noconfirm",
    "apk": "apk add",
    "brew": "brew install",
}


@dataclass(frozen=True)
class Package:
    name: str
    conda: str | None
    system: dict[str, str]


POSTGRES = Package(
    "PostgreSQL",
    conda="postgresql>=15",
    system=dict.fromkeys(INSTALL_COMMANDS, "postgresql")
    | {"dnf": "postgresql-server", "brew": "postgresql@17"},
)
REDIS = Package(
    "Redis",
    conda="redis-server",
    system=dict.fromkeys(INSTALL_COMMANDS, "redis") | {"apt-get": "redis-tools"},
)
CHROMIUM = Package(
    "Chromium",
    conda=None,
    system=dict.fromkeys(INSTALL_COMMANDS, "chromium") | {"brew": "--cask google-chrome"},
)


def installers(package: Package, prefix: Path) -> list[Callable[[], bool]]:
    """What this machine and user can try, the least intrusive first. Each says if it worked."""
    ways: list[Callable[[], bool]] = []
    if package.conda and (conda := _first_installed("micromamba", "mamba", "conda")):
        ways.append(partial(_from_conda_forge, package, conda, prefix))
    manager = _first_installed(*INSTALL_COMMANDS)
    if manager and _needs_root(manager) == (os.geteuid() == 0):
        ways.append(partial(_from_system, package, manager))
    return ways


def instructions(package: Package) -> str:
    missing = f"{package.name} is needed and could not be installed."
    if manager := _first_installed(*INSTALL_COMMANDS):
        sudo = "sudo " if _needs_root(manager) and os.geteuid() != 0 else ""
        return f"{missing} Run: {sudo}{_command(package, manager)}"
    return f"{missing} Install it, put it on PATH and try again."


def _command(package: Package, manager: str) -> str:
    return f"{INSTALL_COMMANDS[manager]} {package.system[manager]}"


def _from_conda_forge(package: Package, conda: str, prefix: Path) -> bool:
    say(f"Installing {package.name} from conda-forge into {prefix}")
    options = ["--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]
    return _run([conda, "create", *options, "--prefix", str(prefix), str(package.conda)])


def _from_system(package: Package, manager: str) -> bool:
    command = _command(package, manager)
    say(f"Installing {package.name}: {command}")
    if manager != "apt-get":
        return _run(command.split())
    _run(["apt-get", "update", "-qq"])
    if package is not POSTGRES:
        return _run(command.split())
    NO_CLUSTER_SETTING.parent.mkdir(parents=True, exist_ok=True)
    NO_CLUSTER_SETTING.write_text("create_main_cluster = false\n")
    try:
        return _run(command.split())
    finally:
        NO_CLUSTER_SETTING.unlink()


def _run(command: list[str]) -> bool:
    env = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
    # The umask lets PostgreSQL's account run what root installs.
    status = subprocess.call(command, stdin=subprocess.DEVNULL, stdout=STDERR, env=env, umask=0o022)
    return status == 0


def _needs_root(manager: str) -> bool:
    return manager != "brew"


def _first_installed(*names: str) -> str | None:
    return next((name for name in names if shutil.which(name)), None)
