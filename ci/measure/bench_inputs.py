"""Small projects with one large input each: a ledger, a literal, a list of names; for bench.py."""

from __future__ import annotations

import json
import random
from collections.abc import Mapping
from pathlib import Path

from cmake_project import Project

SCRIPT = """\
cmake_minimum_required(VERSION 3.20)
project(inputs C)
enable_testing()
foreach(name user bystander)
  add_executable(${name} ${name}.c)
  add_test(NAME ${name} COMMAND ${name})
endforeach()
"""
MAIN = "int main(void) { return 0; }\n"
LEDGER_TESTS = 2000


def built_project(top: Path, tool: Path, code: str, files: Mapping[str, str]) -> Project:
    """Two tests, `user` and `bystander`. The source of the first begins with the code."""
    project = Project(top / "source", top / "build", tool=tool)
    sources = {"CMakeLists.txt": SCRIPT, "user.c": code + MAIN, "bystander.c": MAIN}
    for name, text in {**sources, **files}.items():
        path = project.source_dir / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    project.set_up()
    return project


def write_ledger(path: Path, runs: int) -> Path:
    names = [f"Suite{number // 20}.ACaseWithAUsualName{number}" for number in range(LEDGER_TESTS)]
    run = {
        "ledger_version": 1,
        "status": "SUBSET_SELECTED",
        "stamp": "",
        **{key: list[str]() for key in ("reasons", "escapes", "not_run", "flaky", "failed")},
        "passed": names,
        "milliseconds": {name: number for number, name in enumerate(names)},
    }
    path.write_text((json.dumps(run, separators=(",", ": ")) + "\n") * runs, encoding="utf-8")
    return path


def long_literal(size: int, name: str) -> str:
    """A string of distinct words, paths and escapes, which ends by naming a file."""
    shapes, pick = ("w{:x} ", "d/{:x}.txt ", "{:x}\\n", "%s{:x} "), random.Random(1)
    words = (pick.choice(shapes).format(pick.getrandbits(32)) for _ in range(size // 10))
    return f'const char *text = "{"".join(words)[:size].rpartition(" ")[0]} {name}";\n'


def list_of_names(names: list[str]) -> str:
    return "const char *names[] = {\n" + "".join(f'  "{name}",\n' for name in names) + "};\n"
