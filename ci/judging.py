"""The two sides that mutate.py and replay.py compare: CTest's results and diff2test's answers."""

from __future__ import annotations

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

from cmake_project import Failure, Project
from litter import Sweeper

WITHOUT, WITH, RECORDED = "without a snapshot", "with a snapshot", "with a recording"
FUNCTIONS = "by function"


@dataclass(frozen=True)
class Answer:
    """What diff2test said. `selected` is every known test when it had no catalogue."""

    status: int
    selected: frozenset[str]
    reasons: tuple[str, ...]  # the codes
    messages: tuple[str, ...]

    @property
    def fell_back(self) -> bool:
        return self.status != 0


@dataclass(frozen=True)
class Outcome:
    """One test's part in a run of the suite."""

    failed: bool
    seconds: float


def ctest_options(timeout: float, leave_out: str | None, jobs: int = 1) -> list[str]:
    return ["--timeout", str(timeout), f"-j{jobs}", *(["-E", leave_out] if leave_out else [])]


def run_suite(project: Project, options: Sequence[str]) -> dict[str, Outcome]:
    """Run the tests. One that could not start has failed; a real skip has not."""
    junit = project.build_dir.parent / "suite.xml"
    done = project.ctest(*options, junit=junit)
    try:
        cases = ElementTree.parse(junit).iter("testcase")
    except (OSError, ElementTree.ParseError):
        raise Failure(f"ctest wrote no JUnit report (it needs 3.21)\n{done.stderr}") from None
    outcomes: dict[str, Outcome] = {}
    for case in cases:
        skipped = any(note.get("message", "").startswith("SKIP_") for note in case.iter("skipped"))
        failed = case.get("status") in ("fail", "notrun") and not skipped
        name = case.get("name", "")
        other = outcomes.get(name, Outcome(False, 0))  # two directories may use one name
        outcomes[name] = Outcome(failed or other.failed, float(case.get("time", 0)) + other.seconds)
    return outcomes


def failures(outcomes: dict[str, Outcome]) -> frozenset[str]:
    return frozenset(name for name, outcome in outcomes.items() if outcome.failed)


@dataclass
class Judge:
    """Runs a project's tests, and asks diff2test in each mode. Its files go beside the build."""

    project: Project
    ctest_options: Sequence[str]
    rules: Path | None = None  # never used with a recording
    ignored: Sequence[str] = ()  # globs, used in every mode
    sweeper: Sweeper = field(init=False)

    def __post_init__(self) -> None:
        self.sweeper = Sweeper(self.project.source_dir, self.project.build_dir)

    def snapshot(self, mode: str) -> Path:
        name = {RECORDED: "recorded", FUNCTIONS: "functions"}.get(mode, "base")
        return self.project.build_dir.parent / f"{name}.snapshot"

    def no_rules(self) -> tuple[str | Path, ...]:
        """An empty file, which also displaces the project's own `.diff2test`."""
        empty = self.project.build_dir.parent / "no.rules"
        empty.touch()
        return ("--rules", empty)

    def run_tests(self) -> dict[str, Outcome]:
        with self.sweeper.sweeping():
            return run_suite(self.project, self.ctest_options)

    def take_snapshot(self, mode: str, *options: str | Path) -> list[str]:
        """Make the built tree the base of a mode, and return diff2test's remarks.

        A recording runs the tests. A refusal raises, and leaves no older snapshot behind.
        """
        self.snapshot(mode).unlink(missing_ok=True)
        options += ("--output", self.snapshot(mode))
        if mode == WITH:
            return self.project.diff2test("snapshot", *options, check=True).stderr.splitlines()
        recording = self.project.build_dir.parent / "recording"
        level = ["--no-functions"] if mode == RECORDED else []
        self.project.diff2test(
            "record", "--output", recording, *level, *self.no_rules(), check=True
        )
        with self.sweeper.sweeping():  # only after the snapshot, which in CI sees the litter too
            self.project.run_recorded(recording, *self.ctest_options)
            options += ("--recording", recording, *self.no_rules())
            return self.project.diff2test("snapshot", *options, check=True).stderr.splitlines()

    def ask(self, mode: str, changes: str, tests: Collection[str], *options: str | Path) -> Answer:
        """Which of `tests` diff2test selects for a list of changed paths."""
        options += tuple(f"--ignore={glob}" for glob in self.ignored)
        if mode in (RECORDED, FUNCTIONS):
            options += self.no_rules()
        elif self.rules:
            options += ("--rules", self.rules)
        options += () if mode == WITHOUT else ("--base", self.snapshot(mode))
        done = self.project.diff2test("analyze", "--format", "json", *options, stdin=changes)
        if done.returncode not in (0, 10, 11):
            raise Failure(f"diff2test analyze exited {done.returncode}\n{done.stderr.rstrip()}")
        try:
            verdict = json.loads(done.stdout)
            codes = tuple(sorted({reason["code"] for reason in verdict["reasons"]}))
            messages = tuple(f"{row['code']}: {row['message']}" for row in verdict["reasons"])
            selected = frozenset(tests if done.returncode == 11 else verdict["selected"])
        except (ValueError, KeyError, TypeError):
            raise Failure(f"diff2test analyze printed no verdict: {done.stdout[:200]!r}") from None
        return Answer(done.returncode, selected.intersection(tests), codes, messages)
