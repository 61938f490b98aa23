"""Build a temporary copy of fixtures/basic, select tests for two changes, and run them.

Needs CMake 3.20 or later, Make or Ninja, and a C++ compiler. Leaves nothing behind.
"""

from __future__ import annotations

import argparse
import shlex
import tempfile
from pathlib import Path

from cmake_project import BASIC, GENERATORS, Failure, Project, run_script


def show(command: str, output: str) -> None:
    print(f"\n$ {command}\n{output.rstrip()}", flush=True)


def analyze(project: Project, changed: str, *options: str) -> str:
    """Show one selection as a user in the project's directory would ask for it."""
    done = project.diff2test("analyze", *options, stdin=f"{changed}\n", check=True)
    show(f"echo {changed} | {shlex.join(['diff2test', 'analyze', *options])}", done.stdout)
    return done.stdout


def run_selection(project: Project, changed: str) -> None:
    skip = analyze(project, changed, "--format", "exclude-regex").rstrip("\n")
    done = project.ctest("-E", skip)
    show(f"(cd build && ctest -E {shlex.quote(skip)})", done.stdout + done.stderr)
    if done.returncode:
        raise Failure(f"ctest exited {done.returncode}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--generator", choices=GENERATORS, help="default: ninja, if installed")
    generator = GENERATORS.get(parser.parse_args().generator)
    with tempfile.TemporaryDirectory(prefix="diff2test-demo-") as scratch:
        project = Project.copy_of(BASIC, Path(scratch), generator)
        project.build_dir = project.source_dir / "build"
        print(f"Building a copy of fixtures/basic with {project.generator}...", flush=True)
        project.set_up()
        analyze(project, "include/alpha.hpp", "--explain")
        analyze(project, "include/features_shared.hpp")
        run_selection(project, "include/features_shared.hpp")
    return 0


if __name__ == "__main__":
    run_script(main)
