"""Prove that the packages, and diff2test's own output, are reproducible byte for byte.

- Packages: the wheel and the sdist are built from two clean copies of the checkout, which differ
  in directory, file times, umask, time zone and hash seed.
- Hash seeds: selections and the snapshot of fixtures/basic are the same under eight seeds.
  So are a recording's note and script, the snapshot of one trace, and what is said against it.
- Order: every format is the same after shuffling the changed paths, the catalogue, the File API
  reply, the depfiles and the statements of build.ninja.
"""

from __future__ import annotations

import argparse
import json
import os
import py_compile
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from backend import NOT_SOURCE
from cmake_project import BASIC, GENERATORS, REPOSITORY, TOOL, Failure, Project, run, run_script
from proofs.no_spawn import choices, trace_tests

SEEDS, SHUFFLES = 8, 3
REPORTS = ("human", "json", "markdown")
# Change lists by the exit status that they must give. Several paths reach the same test, so that
# an explanation has chains to choose from.
CHANGES = {
    0: ("include/alpha.hpp", "include/features_shared.hpp", "src/beta.cpp", "src/alpha.cpp"),
    10: ("CMakeLists.txt", "include/alpha.hpp", "unknown/a.txt", "unknown/b.txt", "c.txt"),
}
# Tests with something for each table of a recorded snapshot.
SCRIPTS = """
add_test(NAME First COMMAND sh -c "cat ${CMAKE_SOURCE_DIR}/include/* >>first.txt")
add_test(NAME Second COMMAND sh -c "ls ${CMAKE_SOURCE_DIR}/include >second.txt")
add_test(NAME Reader COMMAND cat first.txt second.txt)
add_test(NAME Failing COMMAND false)
add_test(NAME AlsoFailing COMMAND false)
"""
UNORDERED_MEMBERS = {"tests", "properties", "dependencies", "inputs", "objects"}

Outputs = dict[str, object]  # what was produced, by its description


def differences(expected: Outputs, actual: Outputs, circumstance: str) -> Iterator[str]:
    for name in sorted(expected.keys() | actual.keys()):
        if expected.get(name) != actual.get(name):
            yield f"{name} differs {circumstance}"


def build_packages(original: Path, copy: Path, umask: int, zone: str, seed: int) -> Outputs:
    """Copy a checkout and build it there. The seed also sets the time of every file."""
    previous = os.umask(umask)
    try:
        ignore = shutil.ignore_patterns(".git", *NOT_SOURCE)
        shutil.copytree(original, copy, ignore=ignore, copy_function=shutil.copyfile)
        for path in copy.rglob("*"):
            os.utime(path, (seed * 10**9, seed * 10**9))
        env = {"TZ": zone, "PYTHONHASHSEED": str(seed)}
        run(sys.executable, "ci/backend.py", "dist", cwd=copy, env=env)
    finally:
        os.umask(previous)
    packages: Outputs = {path.name: path.read_bytes() for path in (copy / "dist").iterdir()}
    if len(packages) != 2:
        raise Failure(f"expected a wheel and an sdist, but found {sorted(packages)}")
    return packages


def package_differences(checkout: Path, scratch: Path) -> Iterator[str]:
    first = build_packages(checkout, scratch / "one", 0o022, "UTC0", 1)
    second = build_packages(scratch / "one", scratch / "another/place", 0o077, "FAR-13:45", 2)
    return differences(first, second, "between two builds")


def analyses(project: Project, formats: Sequence[str], order: Random | None = None) -> Outputs:
    """Both streams of `analyze --explain`, for each change list and format."""
    outputs: Outputs = {}
    for status, paths in CHANGES.items():
        stdin = "".join(f"{path}\n" for path in (shuffled(paths, order) if order else paths))
        for name in formats:
            done = project.diff2test("analyze", "--explain", "--format", name, stdin=stdin)
            if done.returncode != status:
                raise Failure(f"analyze exited {done.returncode}, not {status}\n{done.stderr}")
            outputs[f"--format {name} with exit {status}"] = (done.stdout, done.stderr)
    return outputs


def outputs_with_seed(project: Project, seed: int) -> Outputs:
    env = {"PYTHONHASHSEED": str(seed), "LC_ALL": "C" if seed % 2 else "C.UTF-8"}
    seeded, snapshot = replace(project, env=env), project.source_dir.parent / "snapshot"
    rules = snapshot.with_name("rules")
    rules.write_text("ignore-env LC_ALL\n", encoding="utf-8")  # Or else a pass would rest on it.
    seeded.diff2test("snapshot", "--rules", rules, "--output", snapshot, check=True)
    return {"the snapshot": snapshot.read_bytes(), **analyses(seeded, REPORTS)}


def seed_differences(project: Project) -> Iterator[str]:
    expected = outputs_with_seed(project, 0)
    for seed in range(1, SEEDS):
        yield from differences(expected, outputs_with_seed(project, seed), f"with hash seed {seed}")


def recorded_outputs(project: Project, seed: int) -> Outputs:
    seeded, top = replace(project, env={"PYTHONHASHSEED": str(seed)}), project.source_dir.parent
    snapshot, added = top / "recorded", [project.source_dir / "include" / name for name in "abc"]
    seeded.diff2test("record", "--output", top / "again", check=True)
    outputs: Outputs = {path.name: path.read_bytes() for path in (top / "again").iterdir()}
    options = ("--recording", top / "recording", "--output", snapshot)
    report = seeded.diff2test("snapshot", *options, check=True).stderr
    outputs.update({"the recorded snapshot": snapshot.read_bytes(), "its report": report})
    base = ("--base", snapshot, "--format", "json")
    outputs["doctor"] = seeded.diff2test("doctor", *base, check=True).stdout
    for path in added:
        path.touch()
    changed = "".join(f"include/{path.name}\n" for path in added)
    answer = seeded.diff2test("analyze", *base, "--explain", stdin=changed, check=True)
    for path in added:
        path.unlink()
    return {**outputs, "analyze": answer.stdout}


def recording_differences(project: Project) -> Iterator[str]:
    recording = project.source_dir.parent / "recording"
    project.diff2test("record", "--output", recording, check=True)
    trace_tests(recording)
    expected = recorded_outputs(project, 0)
    for seed in range(1, SEEDS):
        yield from differences(expected, recorded_outputs(project, seed), f"with hash seed {seed}")


def shuffled(items: Sequence[Any], order: Random) -> list[Any]:
    return order.sample(items, len(items))


def shuffle_targets(configuration: dict[str, Any], order: Random) -> None:
    """Directories and projects refer to the code model's targets by position."""
    targets = configuration["targets"]
    old_positions = shuffled(range(len(targets)), order)
    configuration["targets"] = [targets[old] for old in old_positions]
    for owner in configuration["directories"] + configuration["projects"]:
        if "targetIndexes" in owner:
            owner["targetIndexes"] = [old_positions.index(old) for old in owner["targetIndexes"]]


def shuffle_json(text: str, order: Random) -> str:
    def shuffle_object(value: dict[str, Any]) -> dict[str, Any]:
        if value.keys() >= {"targets", "directories", "projects"}:
            shuffle_targets(value, order)
        for key in sorted(UNORDERED_MEMBERS & value.keys()):
            value[key] = shuffled(value[key], order)
        return dict(shuffled(list(value.items()), order))

    return json.dumps(json.loads(text, object_hook=shuffle_object))


def shuffle_depfile(text: str, order: Random) -> str:
    target, _, rest = text.replace("\\\n", " ").partition(": ")
    prerequisites = re.findall(r"(?:\\.|\S)+", rest)
    return f"{target}: {' '.join(shuffled(prerequisites, order))}\n"


def shuffle_ninja(text: str, order: Random) -> str:
    statement = re.compile(r"^build .*\n(?:  .*\n)*", re.MULTILINE)
    statements = shuffled(statement.findall(text), order)
    return statement.sub(lambda _: statements.pop(), text)


SHUFFLERS: dict[str, Callable[[str, Random], str]] = {
    "ctest-info.json": shuffle_json,
    ".cmake/api/v1/reply/*.json": shuffle_json,
    "CMakeFiles/*.dir/**/*.o.d": shuffle_depfile,
    "build.ninja": shuffle_ninja,
}


def shuffle_evidence(build: Path, order: Random) -> None:
    """Rewrite the evidence in another order, keeping its times so that it is not stale."""
    for pattern, shuffle in SHUFFLERS.items():
        for path in sorted(build.glob(pattern)):
            before = path.stat()
            path.write_text(shuffle(path.read_text(encoding="utf-8"), order), encoding="utf-8")
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def order_differences(project: Project) -> Iterator[str]:
    project = replace(project, env={"PYTHONHASHSEED": "0"})
    formats = choices(project.tool, "analyze", "--format")
    expected = analyses(project, formats)
    for number in range(1, SHUFFLES + 1):
        order = Random(number)
        shuffle_evidence(project.build_dir, order)
        actual = analyses(project, formats, order)
        yield from differences(expected, actual, f"after shuffle {number}")


def comparisons(scratch: Path) -> Iterator[tuple[str, Iterator[str]]]:
    yield "two builds of the packages", package_differences(REPOSITORY, scratch)
    tool = scratch / "diff2test.pyc"  # compiling would be most of each of several hundred runs
    py_compile.compile(str(TOOL), str(tool))
    for name, generator in GENERATORS.items():
        project = Project.copy_of(BASIC, scratch / name, generator, tool=tool)
        project.set_up()
        yield f"{SEEDS} hash seeds under {generator}", seed_differences(project)
        yield f"{SHUFFLES} shuffles under {generator}", order_differences(project)
    project = Project.copy_of(BASIC, scratch / "scripts", tool=tool)
    with (project.source_dir / "CMakeLists.txt").open("a", encoding="utf-8") as script:
        script.write(SCRIPTS)
    project.set_up()
    yield f"{SEEDS} hash seeds with a recording", recording_differences(project)


def main() -> int:
    argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    ).parse_args()
    total = 0
    with tempfile.TemporaryDirectory(prefix="diff2test-reproduce-") as scratch:
        for title, comparison in comparisons(Path(scratch)):
            found = list(comparison)
            print(f"{title}: {'DIFFERENT' if found else 'identical'}", *found, sep="\n  ")
            total += len(found)
    print(f"reproduce: {total} differences")
    return 1 if total else 0


if __name__ == "__main__":
    run_script(main)
