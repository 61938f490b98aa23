#!/usr/bin/env python3
"""Replay a repository's last commits, and show what diff2test would have saved and missed.

    python3 ci/replay.py REPO --commits 20 -DBUILD_TESTING=ON

Each commit on the first-parent line is built and fully tested in a temporary clone; REPO is only
read, and submodules are not fetched. diff2test is asked twice a commit: from the changed paths
alone, and with a snapshot of the last commit that built. An escape is a test that was skipped,
fails, and did not fail at that commit. Time saved is the skipped tests' time less diff2test's own,
so it is negative for a very quick suite. Needs CTest 3.21 or later. Exits 1 on an escape.
"""

from __future__ import annotations

import argparse
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from cmake_project import Failure, Project, default_generator, run, run_script
from mutate import (
    WITH,
    WITHOUT,
    Answer,
    Outcome,
    ask,
    failures,
    markdown_table,
    percent,
    positive,
    progress,
    project_parser,
    run_suite,
    side_by_side,
)

MODES = (WITHOUT, WITH)


@dataclass(frozen=True)
class Step:
    """One replayed commit."""

    title: str
    outcomes: dict[str, Outcome]
    broken: frozenset[str]
    answers: dict[str, Answer]
    overhead: dict[str, float]

    def escapes(self, mode: str) -> list[str]:
        return sorted(self.broken - self.answers[mode].selected)

    def seconds_saved(self, mode: str) -> float:
        skipped = self.outcomes.keys() - self.answers[mode].selected
        return sum(self.outcomes[name].seconds for name in skipped) - self.overhead[mode]

    def cell(self, mode: str) -> str:
        answer = self.answers[mode]
        fallback = "" if answer.subset else f" ({', '.join(answer.reasons)})"
        return f"{len(answer.selected)} of {len(self.outcomes)}{fallback}"


def git(directory: Path, *words: str | Path) -> str:
    return run("git", "-C", directory, *words).stdout


def last_commits(repo: Path, count: int) -> list[str]:
    """The last `count` commits, oldest first, after the one that serves as their base."""
    commits = git(repo, "rev-list", "--first-parent", f"--max-count={count + 1}", "HEAD").split()
    if len(commits) < 2:
        raise Failure(f"{repo} has only one commit, so there is no change to replay")
    return commits[::-1]


def clone(repo: Path, scratch: Path, args: argparse.Namespace) -> Project:
    """A private clone. REPO may be a directory inside a repository, and so may the project."""
    top = git(repo, "rev-parse", "--show-toplevel").rstrip("\n")
    below = git(repo, "rev-parse", "--show-prefix").rstrip("\n")
    git(scratch, "clone", "--quiet", "--no-checkout", top, "clone")
    options = [f"-D{define}" for define in args.defines]
    generator = args.generator or default_generator()
    return Project(scratch / "clone" / below, scratch / "build", generator, options, tool=args.tool)


class Replay:
    """A clone that moves forward a commit at a time, and what is known of the last good one."""

    def __init__(self, args: argparse.Namespace, scratch: Path) -> None:
        self.args = args
        self.project = clone(args.repo, scratch, args)
        self.top = scratch / "clone"
        self.snapshot = scratch / "base.snapshot"
        self.base = ""
        self.failing: frozenset[str] = frozenset()
        self.unbuilt: list[str] = []

    def steps(self, commits: Sequence[str]) -> Iterator[Step]:
        for number, commit in enumerate(commits):
            title = git(self.top, "log", "-1", "--format=%h %<(50,trunc)%s", commit).strip()
            prefix = f"[{number}/{len(commits) - 1}] {title}"
            try:
                outcomes = self.build_and_test(commit)
            except Failure as error:
                self.unbuilt.append(title)
                progress(f"{prefix}: left out: {error}")
                continue
            if self.base:
                step = self.judge(title, outcomes)
                progress(f"{prefix}: " + "; ".join(f"{step.cell(mode)} {mode}" for mode in MODES))
                yield step
            else:
                progress(f"{prefix}: the base, with {len(outcomes)} tests")
            self.make_base(commit, outcomes)

    def build_and_test(self, commit: str) -> dict[str, Outcome]:
        git(self.top, "checkout", "--quiet", "--force", "--detach", commit)
        self.project.set_up()
        outcomes = run_suite(self.project, self.args.timeout, self.args.leave_out)
        if not outcomes:
            raise Failure("it has no tests")
        git(self.top, "clean", "--quiet", "--force", "-d")  # what the tests left in the checkout
        return outcomes

    def judge(self, title: str, outcomes: dict[str, Outcome]) -> Step:
        changes = git(self.top, "diff", "--name-only", "--no-renames", "-z", self.base, "HEAD")
        options: list[str | Path] = ["--allow-empty", "--repo-root", self.top]
        options += ["--rules", self.args.rules] if self.args.rules else []
        answers, overhead = {}, {}
        for mode in MODES:
            base: list[str | Path] = ["--base", self.snapshot] if mode == WITH else []
            start = time.monotonic()
            answers[mode] = ask(self.project, changes, outcomes, *options, *base)
            overhead[mode] = time.monotonic() - start
        return Step(title, outcomes, failures(outcomes) - self.failing, answers, overhead)

    def make_base(self, commit: str, outcomes: dict[str, Outcome]) -> None:
        """A refused snapshot leaves none, so that the next commit falls back as it would in CI."""
        self.base, self.failing = commit, failures(outcomes)
        self.snapshot.unlink(missing_ok=True)
        done = self.project.diff2test("snapshot", "--output", self.snapshot, "--label", commit)
        if done.returncode:
            progress(done.stderr.rstrip())


def figures(steps: Sequence[Step], mode: str) -> dict[str, str]:
    total = sum(outcome.seconds for step in steps for outcome in step.outcomes.values())
    saved = sum(step.seconds_saved(mode) for step in steps)
    shares = [len(step.answers[mode].selected) / len(step.outcomes) for step in steps]
    fallbacks = [step.answers[mode] for step in steps if not step.answers[mode].subset]
    reasons = Counter(code for answer in fallbacks for code in answer.reasons).most_common()
    broken = sum(len(step.broken) for step in steps)
    escapes = sum(len(step.escapes(mode)) for step in steps)
    return {
        "commits": str(len(steps)),
        "subsets": percent([step.answers[mode].subset for step in steps]),
        "tests selected": percent(shares),
        "new failures": str(broken),
        "escapes": str(escapes) if broken else "unmeasurable",
        "time saved": f"{saved:.1f} s of {total:.1f} s",
        "fallbacks": ", ".join(f"{code} ({count})" for code, count in reasons) or "none",
    }


def report(steps: Sequence[Step], unbuilt: Sequence[str]) -> str:
    rows = [[step.title.replace("|", "\\|"), *map(step.cell, MODES)] for step in steps]
    totals = side_by_side({mode: figures(steps, mode) for mode in MODES})
    notes = [f"Left out, as it could not be built and tested: {title}" for title in unbuilt]
    notes += [
        f"ESCAPE {mode}: {step.title}: {', '.join(step.escapes(mode))}"
        for step in steps
        for mode in MODES
        if step.escapes(mode)
    ]
    tables = [markdown_table(["commit", *MODES], rows), markdown_table(["", *MODES], totals)]
    return "\n\n".join(tables + notes)


def main() -> int:
    parser = project_parser(__doc__)
    parser.add_argument("repo", type=Path, metavar="REPO", help="a CMake project in a git checkout")
    parser.add_argument("--commits", type=positive, default=20, metavar="N", help="default 20")
    args = parser.parse_args()
    if not (args.repo / "CMakeLists.txt").is_file():
        raise Failure(f"{args.repo} has no CMakeLists.txt")
    commits = last_commits(args.repo, args.commits)
    with tempfile.TemporaryDirectory(prefix="replay-") as scratch:
        replay = Replay(args, Path(scratch).resolve())
        steps = list(replay.steps(commits))
    if not steps:
        raise Failure("fewer than two of the commits could be built and tested")
    print(report(steps, replay.unbuilt))
    return 1 if any(step.escapes(mode) for step in steps for mode in MODES) else 0


if __name__ == "__main__":
    run_script(main)
