"""Build a temporary copy of fixtures/basic, and show real selections: by target, then by function.

Needs CMake 3.21 or later, Make or Ninja, and a C++ compiler; by function, Linux and strace too.
Leaves nothing behind.
"""

from __future__ import annotations

import argparse
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

from cmake_project import BASIC, GENERATORS, TOOL, Failure, Project, run, run_script

UNITS = """\
int seconds(int minutes) { return minutes * 60; }
int grams(int kilos) { return kilos * 1000; }
int main(int, char **words) { return *words[1] == 's' ? seconds(2) != 120 : grams(2) != 2000; }
"""
UNITS_SCRIPT = """\
add_executable(units src/units.cpp)
add_test(NAME Units.Seconds COMMAND units seconds)
add_test(NAME Units.Grams COMMAND units grams)
"""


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


def run_job(project: Project, stage: str) -> None:
    """Show which tests one stage of the job runs."""
    script = run(sys.executable, TOOL, "job", stage, cwd=project.source_dir).stdout
    lines = run("sh", "-c", script, cwd=project.source_dir).stdout.splitlines()
    results = [line for line in lines if " Test " in line or "tests passed" in line]
    show(f'sh -c "$(diff2test job {stage})"', "\n".join(results))


def select_by_function(project: Project) -> None:
    """Two tests are in one program, and each enters one function of a source."""
    run_job(project, "main")
    source = project.source_dir / "src" / "units.cpp"
    source.write_text(source.read_text().replace("minutes * 60", "minutes < 0 ? 0 : minutes * 60"))
    print("\nEditing the function `seconds`...")
    run_job(project, "skip")
    base = project.build_dir / "diff2test-state" / "snapshot.json"
    done = project.diff2test("analyze", "--base", base, "--no-diff", "--explain", check=True)
    show(
        "diff2test analyze --base build/diff2test-state/snapshot.json --no-diff --explain",
        done.stdout,
    )


def add_two_cases(project: Project) -> None:
    (project.source_dir / "src" / "units.cpp").write_text(UNITS)
    with (project.source_dir / "CMakeLists.txt").open("a") as script:
        script.write(UNITS_SCRIPT)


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
        if shutil.which("strace"):
            print("\nAdding a program with two tests, each of which calls one function...")
            add_two_cases(project)
            select_by_function(project)
    return 0


if __name__ == "__main__":
    run_script(main)
