"""The two sides that mutate.py and replay.py compare: CTest's results and diff2test's answers."""

from __future__ import annotations

import json
import shlex
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from xml.etree import ElementTree

from cmake_project import Failure, Project, run
from litter import Sweeper

WITHOUT, WITH, RECORDED = "without a snapshot", "with a snapshot", "with a recording"
FUNCTIONS, JOB = "by function", "through the job"


@dataclass(frozen=True)
class Answer:
    """What diff2test said. `selected` is every known test when it had no catalogue."""

    status: int
    selected: frozenset[str]
    reasons: tuple[str, ...]  # the codes
    messages: tuple[str, ...]
    total: int  # of the tests, where each case of a split test counts
    caught: frozenset[str]  # the tests whose failure it would report
    seconds: float  # its own; those of a job include the tests that it ran
    weight: float | None = None  # in a job, the share of main's test time that it did not skip

    @property
    def share(self) -> float:
        return len(self.selected) / self.total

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
    junit = project.build_dir.parent / "suite.xml"
    return read_outcomes(junit, project.ctest(*options, junit=junit).stderr)


def read_outcomes(junit: Path, log: str) -> dict[str, Outcome]:
    """Of the tests that were not left out. One that could not start has failed."""
    try:
        cases = ElementTree.parse(junit).iter("testcase")
    except (OSError, ElementTree.ParseError):
        raise Failure(f"ctest wrote no JUnit report (it needs 3.21)\n{log}") from None
    outcomes: dict[str, Outcome] = {}
    for case in cases:
        notes = "".join(note.get("message", "") for note in case.iter("skipped"))
        if notes.startswith("diff2test: "):
            continue
        skipped = notes.startswith("SKIP_")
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
    rules: Path | None = None  # never used with a recording by hand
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
        if mode == JOB:
            with self.sweeper.sweeping():
                return self.run_job("main").splitlines()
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
        if mode == JOB:
            return self.ask_job(tests)
        options += tuple(f"--ignore={glob}" for glob in self.ignored)
        if mode in (RECORDED, FUNCTIONS):
            options += self.no_rules()
        elif self.rules:
            options += ("--rules", self.rules)
        options += () if mode == WITHOUT else ("--base", self.snapshot(mode))
        start = time.monotonic()
        done = self.project.diff2test("analyze", "--format", "json", *options, stdin=changes)
        seconds = time.monotonic() - start
        if done.returncode not in (0, 10, 11):
            raise Failure(f"diff2test analyze exited {done.returncode}\n{done.stderr.rstrip()}")
        names, codes, messages = read_verdict(done.stdout)
        selected = frozenset(tests) if done.returncode == 11 else names.intersection(tests)
        return Answer(done.returncode, selected, codes, messages, len(tests), selected, seconds)

    def run_job(self, stage: str) -> str:
        """Run a stage, with the rules in the checkout. The result is what it said."""
        rules = self.rules.read_text(encoding="utf-8") if self.rules else ""
        rules += "".join(f"\nignore {shlex.quote(glob)}" for glob in self.ignored)
        (self.project.source_dir / ".diff2test").write_text(rules, encoding="utf-8")
        return self.project.job(stage, *self.ctest_options).stderr

    def failing_cases(self) -> frozenset[str]:
        """Run all that the last job split, since one case that it ran would hide another."""
        cases = self.project.build_dir / "CMakeFiles" / "diff2test-cases"
        project = replace(self.project, env={**self.project.env, "DIFF2TEST_CASES": str(cases)})
        return failures(run_suite(project, self.ctest_options))

    def ask_job(self, tests: Collection[str]) -> Answer:
        """Run `skip`. Its time counts less that of CMake, which any job has to run."""
        report = self.project.build_dir / "diff2test-report"
        with self.sweeper.sweeping():
            start = time.monotonic()
            log = self.run_job("skip")
            middle = time.monotonic()
            run("cmake", self.project.build_dir)
            self.project.build()
            seconds = (middle - start) - (time.monotonic() - middle)
            outcomes = read_outcomes(report / "junit.xml", log)
            text = (report / "selection.json").read_text(encoding="utf-8")
            has_failed_case = not failures(outcomes).issubset(tests)
            failing = self.failing_cases() if has_failed_case else frozenset()
        _, codes, messages = read_verdict(text)
        selection = json.loads(text)

        def whole(name: str) -> str:
            """The test that a case is of, if that is not left out."""
            starts = (name[:at] for at, letter in enumerate(f"{name}/") if letter == "/")
            return next((start for start in starts if start in tests), "")

        total = len({*outcomes, *filter(whole, selection["skipped"])})
        caught = frozenset(map(whole, failures(outcomes)))
        caught -= set(map(whole, failing.intersection(selection["skipped"])))
        on_main = read_outcomes(self.project.build_dir.parent / "state" / "junit.xml", log)
        times = {name: outcome.seconds for name, outcome in on_main.items()}
        kept = sum(times[name] for name in times if {name, whole(name)} & outcomes.keys())
        weight = kept / max(sum(times.values()), 1e-3)
        status = selection["exit_code"]
        return Answer(status, frozenset(outcomes), codes, messages, total, caught, seconds, weight)


def read_verdict(text: str) -> tuple[frozenset[str], tuple[str, ...], tuple[str, ...]]:
    """The selected tests, the reasons' codes and their messages."""
    try:
        verdict = json.loads(text)
        codes = tuple(sorted({reason["code"] for reason in verdict["reasons"]}))
        messages = tuple(f"{row['code']}: {row['message']}" for row in verdict["reasons"])
        return frozenset(verdict["selected"]), codes, messages
    except (ValueError, KeyError, TypeError):
        raise Failure(f"diff2test analyze printed no verdict: {text[:200]!r}") from None
