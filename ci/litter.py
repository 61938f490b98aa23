"""Undo what a run of the tests did to a checkout and its build.

CI starts from a clean tree. Here, one run's files could fail the next run, or look like a change
and so select a test that would otherwise have escaped.
"""

from __future__ import annotations

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

LARGEST_KEPT = 1 << 20  # in bytes; a larger file that a test overwrites is not put back


def stamp(info: os.stat_result) -> tuple[int, int, int]:
    return info.st_mtime_ns, info.st_size, info.st_mode


class Sweeper:
    """Keeps the content of the trees' small files, and reads each again only if it has changed."""

    def __init__(self, *trees: Path) -> None:
        self.trees = trees
        self.kept: dict[str, tuple[os.stat_result, bytes]] = {}

    def entries(self) -> dict[str, os.stat_result]:
        found = {}
        for tree in self.trees:
            for top, directories, files in os.walk(tree):
                directories[:] = [name for name in directories if name != ".git"]
                paths = (os.path.join(top, name) for name in directories + files)
                found.update({path: os.lstat(path) for path in paths})
        return found

    def keep(self, path: str, info: os.stat_result) -> tuple[os.stat_result, bytes]:
        known = self.kept.get(path)
        if known and (known[0].st_ctime_ns, stamp(known[0])) == (info.st_ctime_ns, stamp(info)):
            return known
        return info, Path(path).read_bytes()

    @contextmanager
    def sweeping(self) -> Iterator[None]:
        """Afterwards, remove new files and directories, and put back what was changed."""
        before = self.entries()
        self.kept = {
            path: self.keep(path, info)
            for path, info in before.items()
            if stat.S_ISREG(info.st_mode) and info.st_size <= LARGEST_KEPT and path[-2:] != ".o"
        }
        try:
            yield
        finally:
            after = self.entries()
            for path in sorted(after.keys() - before.keys(), reverse=True):
                (shutil.rmtree if stat.S_ISDIR(after[path].st_mode) else os.unlink)(path)
            for path, info in before.items():
                if path not in after and stat.S_ISDIR(info.st_mode):
                    os.makedirs(path, exist_ok=True)
            for path, (info, content) in self.kept.items():
                if path not in after or stamp(after[path]) != stamp(info):
                    put_back(Path(path), info, content)


def put_back(path: Path, info: os.stat_result, content: bytes) -> None:
    """With its old time, so that the build is as fresh as it was."""
    path.unlink(missing_ok=True)
    path.write_bytes(content)
    path.chmod(stat.S_IMODE(info.st_mode))
    os.utime(path, ns=(info.st_atime_ns, info.st_mtime_ns))
