"""Builds the wheel, installs it in the folder given, and runs it there, away from the checkout."""

import os
import subprocess
import sys
import tomllib
import venv
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def build(folder: Path) -> Path:
    # By way of the source distribution, as an install from an index would go.
    command = [sys.executable, "-m", "build", "--quiet", "--outdir", str(folder), str(ROOT)]
    subprocess.run(command, check=True)
    return next(folder.glob("*.whl"))


def left_out(wheel: Path) -> list[str]:
    """Files of our packages, such as templates, static files and migrations, that it lacks."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    expected = {
        path.relative_to(ROOT).as_posix()
        for package in packages
        for path in (ROOT / package).rglob("[!.]*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    with zipfile.ZipFile(wheel) as archive:
        return sorted(expected - set(archive.namelist()))


def install_and_run(wheel: Path, folder: Path) -> None:
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    env |= {"XDG_DATA_HOME": str(folder / "data"), "STATE_DIR": str(folder / "wheel-state")}
    venv.create(folder / "venv", symlinks=True)
    programs = folder / "venv" / "bin"
    python, pins = str(programs / "python"), str(ROOT / "requirements" / "base.txt")
    pip = [sys.executable, "-m", "pip", "--python", python, "install", "--quiet", "--no-compile"]
    for command in (
        [*pip, "--constraint", pins, str(wheel)],
        [str(programs / "chargeonce"), "demo"],
    ):
        subprocess.run(command, cwd=folder, env=env, check=True)


if __name__ == "__main__":
    scratch = Path(sys.argv[1])
    built = build(scratch / "dist")
    if missing := left_out(built):
        sys.exit(f"The wheel lacks {', '.join(missing)}.")
    install_and_run(built, scratch)
