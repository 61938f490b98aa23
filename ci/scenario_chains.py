"""Play a chain of edits and jobs, and hold each job to what plain CMake and CTest do."""

from __future__ import annotations

import re
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from cmake_project import REPOSITORY
from scenario_cases import GENERATORS, Project, execute, must, require, show, take_step

RECIPE = REPOSITORY / "ci" / "recipes" / "diff2test-ci.sh"
STAGES = ("main", "advise", "skip", "local")


class Job(NamedTuple):
    """One line of a chain: `NAME=VALUE... STAGE OPTION... -> TEST...`."""

    variables: list[str]
    stage: str
    options: list[str]
    failing: set[str]  # written `!TEST`
    running: set[str]  # those and the others that are named
    is_exact: bool  # False if `*` lets any other test run too


def parse_job(words: list[str]) -> Job | None:
    command, expected = words, ["*"]
    if "->" in words:
        command, expected = words[: words.index("->")], words[words.index("->") + 1 :]
    start = next(at for at, word in enumerate(command) if "=" not in word)
    if command[start] not in STAGES:
        return None
    return Job(
        variables=command[:start],
        stage=command[start],
        options=command[start + 1 :],
        failing={name[1:] for name in expected if name.startswith("!")},
        running={name.removeprefix("!") for name in expected if name != "*"},
        is_exact="*" not in expected,
    )


class Chain:
    """The commit is edited in a directory of its own.

    Each job in CI gets a fresh copy of it at one path, with only the stored state of earlier jobs.
    The stage `local` goes on in the tree that the last job left.
    """

    def __init__(self, project: Project, tool: Path | None) -> None:
        self.project = project
        self.case = project.case
        self.tool = tool
        self.top = project.top
        self.commit = self.top / "commit"
        self.is_at_desk = False  # whether the last job was `local`, whose tree is edited too
        self.plain = Project(self.case, project.generator, self.top / "plain", project.warm)

    def play(self) -> None:
        self.edit(["apply", "before"])
        for line in self.case.chain.splitlines() or self.usual_lines():
            words = shlex.split(line, comments=True)
            if words and (job := parse_job(words)):
                self.judge(job, line)
            elif words:
                self.edit(words)

    def usual_lines(self) -> list[str]:
        """A case without a chain has one change, and says what that breaks in its header."""
        others = self.case.at_most - self.case.breaks
        expected = [*(f"!{name}" for name in self.case.breaks), *others]
        return ["main", "apply after", f"skip -> {shlex.join(expected)}"]

    def edit(self, words: Sequence[str]) -> None:
        for tree in [self.commit, self.project.root] if self.is_at_desk else [self.commit]:
            if words[0] == "apply":
                self.case.apply(words[1], tree, self.project.generator)
            else:
                take_step(tree, *words)

    def check_out(self, project: Project) -> None:
        for directory in (project.root, project.build):
            shutil.rmtree(directory, ignore_errors=True)
        shutil.copytree(self.commit, project.root, symlinks=True, copy_function=shutil.copy)
        project.start_build()

    def judge(self, job: Job, line: str) -> None:
        failing = self.run_plainly(job)
        wholes = {n if n in failing else n.partition("/")[0] for n in job.failing}  # under `split`
        require(failing == wholes, "INVALID", f"{line}: plain ctest fails {show(failing)}")
        if not self.tool:
            return
        status, ran = self.run_job(job, self.tool)
        require(job.failing <= ran, "MISS", f"{line}: left out {show(job.failing - ran)}")
        require(bool(status) == bool(failing), "WRONG EXIT", f"{line}: exited {status}")
        if self.case.chain:
            require(job.running <= ran, "MISS", f"{line}: left out {show(job.running - ran)}")
        if job.is_exact:
            require(ran <= job.running, "WIDE", f"{line}: also ran {show(ran - job.running)}")

    def run_plainly(self, job: Job) -> set[str]:
        """The tests that fail without diff2test, in a fresh checkout and build."""
        plain = self.plain
        self.check_out(plain)
        cut = job.options.index("--") if "--" in job.options else len(job.options)
        env = "env", *job.variables
        generator = "-G", GENERATORS[plain.generator]
        must(*env, "cmake", "-B", plain.build, *generator, *job.options[:cut], cwd=plain.root)
        must(*env, "cmake", "--build", plain.build, cwd=plain.root)
        return plain.failing_tests(*job.options[cut + 1 :], variables=job.variables)

    def run_job(self, job: Job, tool: Path) -> tuple[int, set[str]]:
        """The job's status, and the tests that it ran."""
        project = self.project
        if not (job.stage == "local" and self.is_at_desk):
            self.check_out(project)
        self.is_at_desk = job.stage == "local"
        settings = [
            f"DIFF2TEST={tool}",
            f"DIFF2TEST_BUILD={project.build}",
            f"DIFF2TEST_STATE={self.top}/state",
            f"DIFF2TEST_CHANGE={self.top}/change",
        ]
        words = job.stage, "-G", GENERATORS[project.generator], *job.options
        done = execute("env", *settings, *job.variables, "sh", RECIPE, *words, cwd=project.root)
        with (self.top / "tool.log").open("a", encoding="utf-8") as log:
            print(shlex.join(words), done.stdout, done.stderr, sep="\n", file=log)
        has_crashed = "Traceback (most recent" in done.stderr or "internal error" in done.stderr
        require(not has_crashed, "CRASH", done.stderr[-1500:])
        return done.returncode, set(re.findall(r"Test +#\d+: (.+?) \.{3}", done.stdout))
