"""Finding and installing programs, with scripts standing in for the package managers."""

import os
import shutil

import pytest

from sandbox.stack import StackError, programs

SYSTEM_PATH = os.defpath
# Its arguments end with the prefix and the package.
CONDA = """
for argument; do prefix=$package; package=$argument; done
mkdir -p "$prefix/bin"; install -m 755 /dev/null "$prefix/bin/$package"
"""


@pytest.fixture
def provide(tmp_path, monkeypatch):
    """Empties PATH, and gives a function that puts a script on it."""
    folder = tmp_path / "path"
    folder.mkdir()
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.setattr(programs, "programs_dir", lambda: tmp_path / "my programs")

    def provide(name, script=""):
        (folder / name).write_text(f"#!/bin/sh\nPATH={SYSTEM_PATH}\n{script}")
        (folder / name).chmod(0o755)
        return folder / name

    return provide


def test_an_installed_redis_is_used(provide):
    provide("micromamba", CONDA)
    assert provide("redis-server") == programs.redis()


def test_a_missing_redis_comes_from_conda_forge_once(provide, tmp_path, capsys):
    provide("micromamba", CONDA)
    assert programs.redis() == programs.redis() == tmp_path / "my programs/redis/bin/redis-server"
    assert capsys.readouterr().err.count("Installing Redis from conda-forge") == 1


def test_what_a_failed_installation_left_is_not_used(provide):
    provide("micromamba", f"{CONDA}exit 1")
    for _ in range(2):
        with pytest.raises(StackError, match="Redis is needed"):
            programs.redis()


def test_root_falls_back_on_the_debian_package_that_has_no_service(provide, monkeypatch, tmp_path):
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    checker = tmp_path / "path" / "redis-check-rdb"
    provide("micromamba", "exit 1")
    provide("apt-get", f'case "$*" in *redis-tools) install -m 755 /dev/null "{checker}";; esac')
    server = programs.redis()
    assert (server.name, server.readlink()) == ("redis-server", checker)


def test_an_ordinary_user_is_told_the_one_command(provide, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    provide("apt-get")
    with pytest.raises(StackError, match=r"Run: sudo apt-get install .* redis-tools$"):
        programs.redis()


def test_a_stray_postgres_on_the_path_is_passed_over(tmp_path, monkeypatch):
    real = programs.postgres()
    shutil.copy(real / "postgres", tmp_path)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    assert programs.postgres() == real
