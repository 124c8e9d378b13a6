"""Creates .venv if need be and installs requirements/<argument>.txt, one process at a time."""

import fcntl
import subprocess
import sys
import venv
from pathlib import Path

root = Path(__file__).resolve().parents[1]
folder = root / ".venv"
python = folder / "bin" / "python"
wanted = root / "requirements" / f"{sys.argv[1]}.txt"
installed = folder / wanted.name

folder.mkdir(exist_ok=True)
with (folder / "lock").open("a") as lock:
    fcntl.flock(lock, fcntl.LOCK_EX)
    if not (python.exists() and (folder / "bin" / "pip").exists()):
        # New, interrupted, or made by a Python that has since been removed.
        for stale in [*folder.glob("*.txt"), *folder.glob("bin/python*")]:
            stale.unlink()
        venv.create(folder, symlinks=True, with_pip=True)
    pins = wanted.read_bytes()
    if not installed.exists() or installed.read_bytes() != pins:
        print(f"Installing {wanted.relative_to(root)} into {folder}", flush=True)
        pip = [str(python), "-I", "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        if subprocess.call([*pip, "--requirement", wanted]):
            sys.exit("The requirements could not be installed; pip says why above.")
        installed.write_bytes(pins)
