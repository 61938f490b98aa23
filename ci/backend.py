"""Build diff2test's wheel and sdist with the standard library alone (a PEP 517 backend).

    python3 ci/backend.py [DIRECTORY]    # writes both to DIRECTORY, by default dist/

The bytes depend only on the names and contents of the files: members are sorted, and their times,
owners and modes are fixed. ci/proofs/reproduce.py checks that.
"""

from __future__ import annotations

import argparse
import ast
import base64
import gzip
import hashlib
import io
import os
import re
import sys
import tarfile
import time
import zipfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
MODULE = "diff2test.py"
SDIST_FILES = (MODULE, "pyproject.toml")  # and the README and the license that it names
SDIST_TREES = ("ci", "fixtures", "tests")
NOT_SOURCE = {"__pycache__", ".mypy_cache", ".ruff_cache", ".venv", "build", "dist"}
TIMESTAMP = 315_532_800  # 1980-01-01, the earliest time that a zip file can hold
WHEEL = "Wheel-Version: 1.0\nGenerator: diff2test\nRoot-Is-Purelib: true\nTag: py3-none-any\n"

# The keys of [project] that become metadata fields as they are; a list repeats its field.
FIELDS = {
    "name": "Name",
    "description": "Summary",
    "requires-python": "Requires-Python",
    "license": "License-Expression",
    "license-files": "License-File",
    "classifiers": "Classifier",
    "dependencies": "Requires-Dist",
}
OTHER_KEYS = {"dynamic", "keywords", "readme"}
ENTRY = re.compile(r'(?:\s|#.*\n)*(?:([\w-]+) = ("[^"\\\n]*"|\[[^]\\]*\])|\Z)')


class BuildError(Exception):
    """The source tree cannot be packaged as it is."""


def read_table(name: str) -> dict[str, Any]:
    """One table of pyproject.toml, which may hold strings and lists of strings.

    Python has no TOML parser before 3.11, and these values are spelled the same in both languages.
    """
    text = (ROOT / "pyproject.toml").read_text(encoding="utf-8")
    body = text.partition(f"\n[{name}]\n")[2].partition("\n[")[0] + "\n"
    table: dict[str, Any] = {}
    offset = 0
    while match := ENTRY.match(body, offset):
        if not match[1]:
            return table
        table[match[1]], offset = ast.literal_eval(match[2]), match.end()
    line = body[offset:].strip().splitlines()[0]
    raise BuildError(f"pyproject.toml: [{name}] may hold only strings and lists of them: {line}")


def read_version() -> str:
    source = (ROOT / MODULE).read_text(encoding="utf-8")
    match = re.search(r'^__version__ = "([\w.]+)"', source, re.MULTILINE)
    if not match:
        raise BuildError(f'{MODULE} has no line of the form __version__ = "1.2.3"')
    return match[1]


def metadata(project: dict[str, Any]) -> bytes:
    """The wheel's METADATA, which is also the sdist's PKG-INFO."""
    if unknown := sorted(project.keys() - FIELDS.keys() - OTHER_KEYS):
        raise BuildError(f"pyproject.toml: ci/backend.py does not know {', '.join(unknown)}")
    lines = ["Metadata-Version: 2.4", f"Version: {read_version()}"]
    for key, field in FIELDS.items():
        values = project.get(key, [])
        lines += [f"{field}: {v}" for v in ([values] if isinstance(values, str) else values)]
    lines += [f"Keywords: {','.join(project['keywords'])}"]
    lines += ["Description-Content-Type: text/markdown", "", ""]
    readme: str = project["readme"]
    return "\n".join(lines).encode() + (ROOT / readme).read_bytes()


def mode_of(data: bytes) -> int:
    """Scripts are executable. The mode on disk is not used, because it follows the umask."""
    return 0o755 if data.startswith(b"#!") else 0o644


def record_line(name: str, data: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(data)}\n"


def wheel_members(project: dict[str, Any], info: str) -> dict[str, bytes]:
    scripts = "".join(f"{name} = {to}\n" for name, to in read_table("project.scripts").items())
    members = {
        MODULE: (ROOT / MODULE).read_bytes(),
        **{f"{info}/licenses/{n}": (ROOT / n).read_bytes() for n in project["license-files"]},
        f"{info}/METADATA": metadata(project),
        f"{info}/WHEEL": WHEEL.encode(),
        f"{info}/entry_points.txt": f"[console_scripts]\n{scripts}".encode(),
    }
    record = "".join(record_line(name, data) for name, data in members.items())
    return {**members, f"{info}/RECORD": f"{record}{info}/RECORD,,\n".encode()}


def sdist_members(project: dict[str, Any]) -> dict[str, bytes]:
    paths = [ROOT / name for name in (*SDIST_FILES, project["readme"], *project["license-files"])]
    for tree in SDIST_TREES:
        for directory, subdirectories, files in os.walk(ROOT / tree):
            subdirectories[:] = set(subdirectories) - NOT_SOURCE
            paths += [Path(directory, name) for name in files]
    members = {path.relative_to(ROOT).as_posix(): path.read_bytes() for path in paths}
    return dict(sorted({**members, "PKG-INFO": metadata(project)}.items()))


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    """Write the wheel and return its file name."""
    project = read_table("project")
    stem = f"{project['name']}-{read_version()}"
    members = wheel_members(project, f"{stem}.dist-info")
    path = Path(wheel_directory, f"{stem}-py3-none-any.whl")
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            entry = zipfile.ZipInfo(name, time.gmtime(TIMESTAMP)[:6])
            entry.create_system = 3  # Unix, wherever it is built
            entry.external_attr = (0o100000 | mode_of(data)) << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return path.name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    """Write the sdist and return its file name."""
    project = read_table("project")
    stem = f"{project['name']}-{read_version()}"
    tar = io.BytesIO()
    with tarfile.open(fileobj=tar, mode="w", format=tarfile.PAX_FORMAT) as archive:
        for name, data in sdist_members(project).items():
            entry = tarfile.TarInfo(f"{stem}/{name}")
            entry.size, entry.mode, entry.mtime = len(data), mode_of(data), TIMESTAMP
            archive.addfile(entry, io.BytesIO(data))
    path = Path(sdist_directory, f"{stem}.tar.gz")
    with gzip.GzipFile(path, "wb", mtime=TIMESTAMP) as compressed:
        compressed.write(tar.getvalue())
    return path.name


def main() -> None:
    parser = argparse.ArgumentParser(description="Build the wheel and the sdist.")
    parser.add_argument("directory", nargs="?", default="dist", help="default: dist")
    directory = parser.parse_args().directory
    try:
        os.makedirs(directory, exist_ok=True)
        for build in (build_wheel, build_sdist):
            print(Path(directory, build(directory)))
    except (BuildError, OSError) as error:
        sys.exit(f"backend.py: {error}")


if __name__ == "__main__":
    main()
