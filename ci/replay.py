#!/usr/bin/env python3
"""Replay a repository's last commits, and show what diff2test would have saved and missed.

    python3 ci/replay.py REPO --commits 20 --record -DBUILD_TESTING=ON

Each commit on the first-parent line is built and fully tested in a temporary clone; REPO is only
read, and submodules are not fetched. diff2test is asked from the changed paths alone, with a
snapshot of the last commit that built, and under --record or --functions with a recording of that
commit and no rules file. An escape is a test that was skipped, fails, and did not fail at that
commit. A subset is an exit status of 0 with at least one test skipped. Time saved is the skipped
tests' time less that of `analyze`, so it is negative for a very quick suite; recording is a run of
its own, and not counted.

--job runs the stage `main` on each base and `skip` on each commit, with any --rules as .diff2test.
The time is then all that `skip` takes after the build, so give no -j.

--select-only runs no tests, so escapes and times are withheld. A recording still has to run them,
on each commit that serves as a base. Needs CTest 3.21 or later. Exits 1 on an escape.
"""

from __future__ import annotations

import argparse
import shlex
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from cmake_project import Failure, Project, default_generator, run, run_script
from judging import FUNCTIONS, JOB, WITH, WITHOUT, Judge, ctest_options, failures
from mutate import positive, progress, project_parser, recorded_modes
from replay_report import Step, json_report, markdown_report

DIFF = ("diff", "--name-only", "--no-renames", "--ignore-submodules=none", "-z")


def git(directory: Path, *words: str | Path) -> str:
    return run("git", "-C", directory, *words).stdout


def last_commits(repo: Path, count: int, end: str) -> list[str]:
    """The `count` commits up to `end`, oldest first, after the one that serves as their base."""
    last = run("git", "-C", repo, "rev-parse", "--verify", f"{end}^{{commit}}", check=False)
    if last.returncode:
        raise Failure(f"{end} is not a commit of {repo}")
    options = ("--first-parent", f"--max-count={count + 1}")
    commits = git(repo, "rev-list", *options, last.stdout.strip()).split()
    if len(commits) < 2:
        raise Failure(f"{repo} has only one commit up to {end}, so there is no change to replay")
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
        self.project = clone(args.repo, scratch, args)
        self.top = scratch / "clone"
        options = [*ctest_options(args.timeout, args.leave_out, args.jobs), *args.ctest_options]
        self.judge = Judge(self.project, options, args.rules, args.ignore)
        self.modes = [JOB] if args.job else [WITHOUT, WITH, *recorded_modes(args)]
        self.project.by_function = args.job or FUNCTIONS in self.modes
        self.select_only: bool = args.select_only
        self.base = ""
        self.failing: frozenset[str] = frozenset()
        self.remarks: dict[str, list[str]] = {}  # by mode, diff2test's on recording the base
        self.unbuilt: list[str] = []

    def steps(self, commits: Sequence[str]) -> Iterator[Step]:
        for number, commit in enumerate(commits):
            title = git(self.top, "log", "-1", "--format=%h %<(50,trunc)%s", commit).strip()
            prefix = f"[{number}/{len(commits) - 1}] {title}"
            try:
                step = Step(commit, title, self.build(commit), self.base, self.remarks)
            except Failure as error:
                self.unbuilt.append(title)
                progress(f"{prefix}: left out: {error}")
                continue
            if self.base:
                self.select(step)  # before the tests, as in CI
            if not self.select_only:
                step.outcomes = self.judge.run_tests()
                failing = failures(step.outcomes) & step.tests
                step.broken, self.failing = failing - self.failing, failing
            if self.base:
                progress(f"{prefix}: " + "; ".join(f"{step.cell(m)} {m}" for m in self.modes))
                yield step
            else:
                progress(f"{prefix}: the base, with {len(step.tests)} tests")
            if commit != commits[-1]:
                self.make_base(commit)

    def build(self, commit: str) -> set[str]:
        """Build a commit, and return its tests."""
        git(self.top, "checkout", "--quiet", "--force", "--detach", commit)
        git(self.top, "clean", "--quiet", "--force", "-d")  # what the last build left there
        self.project.set_up()
        if tests := self.project.tests(*self.judge.ctest_options):
            return tests
        raise Failure("it has no tests")

    def select(self, step: Step) -> None:
        changes = git(self.top, *DIFF, self.base, step.commit)
        step.changed = changes.split("\0")[:-1]
        options = ("--allow-empty", "--repo-root", str(self.top))
        for mode in self.modes:
            step.answers[mode] = self.judge.ask(mode, changes, step.tests, *options)

    def make_base(self, commit: str) -> None:
        """A refused snapshot leaves none, so that the next commit falls back as it would in CI."""
        self.base, self.remarks = commit, {}
        for mode in (mode for mode in self.modes if mode != WITHOUT):
            try:
                remarks = self.judge.take_snapshot(mode, "--label", commit)[1:]
            except Failure as error:
                remarks = [str(error)]
            for line in remarks:
                progress(f"    {line}")
            if mode != WITH:
                self.remarks[mode] = remarks


def parse_arguments() -> argparse.Namespace:
    parser = project_parser(__doc__)
    add = parser.add_argument
    add("repo", type=Path, metavar="REPO", help="a CMake project in a git checkout")
    add("--commits", type=positive, default=20, metavar="N", help="default 20")
    add("--rev", default="HEAD", metavar="COMMIT", help="the last one to replay (default HEAD)")
    example = "for each run of the tests, as in --ctest-options='-LE network'"
    add("--ctest-options", type=shlex.split, default=[], metavar="WORDS", help=example)
    add("--ignore", action="append", default=[], metavar="GLOB", help="a rule for every mode")
    add("--select-only", action="store_true", help="run no tests, except to record a base")
    add("--format", choices=("markdown", "json"), default="markdown")
    return parser.parse_args()


def main() -> int:
    args = parse_arguments()
    if not (args.repo / "CMakeLists.txt").is_file():
        raise Failure(f"{args.repo} has no CMakeLists.txt")
    commits = last_commits(args.repo, args.commits, args.rev)
    if args.select_only and recorded_modes(args):
        progress("--select-only: the tests still run on each base, to record it")
    with tempfile.TemporaryDirectory(prefix="replay-") as scratch:
        Path(scratch).chmod(0o755)  # Under root, a test may drop to another user.
        replay = Replay(args, Path(scratch).resolve())
        steps = list(replay.steps(commits))
    if not steps:
        raise Failure("fewer than two of the commits could be built and tested")
    report = json_report if args.format == "json" else markdown_report
    print(report(steps, replay.unbuilt))
    return 1 if any(step.escapes(mode) for step in steps for mode in step.answers) else 0


if __name__ == "__main__":
    run_script(main)
