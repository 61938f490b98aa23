"""Prepare, configure, build and query one CMake project; shared by the scripts in ci/.

    project = Project.copy_of(BASIC, scratch, generator="Ninja")
    project.set_up()  # prepare, configure, build, export the catalogue
    done = project.diff2test("analyze", "--format", "names", stdin="include/alpha.hpp\\n")

A step that cannot be taken raises `Failure`, which `run_script` prints without a traceback.

Every import is relative to ci/, so a script in a folder below it puts ci/ on `sys.path` first.
"""

from __future__ import annotations

import json
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent
TOOL = REPOSITORY / "diff2test.py"
BASIC = REPOSITORY / "fixtures" / "basic"
GENERATORS = {"make": "Unix Makefiles", "ninja": "Ninja"}


class Failure(Exception):
    """A step that the script cannot go on without; the message is for the user."""


def run(
    *argv: str | Path,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: str = "",
    check: bool = True,
    timeout: float | None = None,
) -> subprocess.CompletedProcess[str]:
    """Run a command and capture its output. `env` adds to this process's environment."""
    words = [str(word) for word in argv]
    try:
        done = subprocess.run(
            words,
            cwd=cwd,
            env={**os.environ, **(env or {})},
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=timeout,
            check=False,
        )
    except OSError as error:
        raise Failure(f"cannot run {words[0]}: {error.strerror}: {error.filename}") from None
    except subprocess.TimeoutExpired:
        raise Failure(f"{shlex.join(words)} ran for more than {timeout} seconds") from None
    if check and done.returncode:
        tail = (done.stdout + done.stderr)[-3000:].rstrip()
        raise Failure(f"{shlex.join(words)} exited {done.returncode}\n{tail}")
    return done


def run_script(main: Callable[[], int]) -> None:
    """Exit with the status that `main` returns, or with a message if it could not finish."""
    try:
        sys.exit(main())
    except (Failure, OSError) as error:
        sys.exit(f"{Path(sys.argv[0]).name}: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def default_generator() -> str:
    """Ninja where it is installed, and otherwise Make."""
    return GENERATORS["ninja" if shutil.which("ninja") else "make"]


@dataclass
class Project:
    """A source tree and its build directory."""

    source_dir: Path
    build_dir: Path
    generator: str = field(default_factory=default_generator)
    cmake_options: Sequence[str] = ()
    env: Mapping[str, str] = field(default_factory=dict)  # added to every command's environment
    tool: Path = TOOL
    by_function: bool = False  # whether it is built with the flags of `prepare --functions`

    @classmethod
    def copy_of(
        cls,
        original: Path,
        scratch: Path,
        generator: str | None = None,
        cmake_options: Sequence[str] = (),
        tool: Path = TOOL,
    ) -> Project:
        """A copy of `original` in SCRATCH/source, to be built in SCRATCH/build."""
        source, build = scratch.resolve() / "source", scratch.resolve() / "build"
        shutil.copytree(original, source, symlinks=True, copy_function=shutil.copy)
        return cls(source, build, generator or default_generator(), cmake_options, tool=tool)

    @property
    def catalogue(self) -> Path:
        return self.build_dir / "ctest-info.json"

    def set_up(self) -> None:
        """Take every step that comes before `diff2test analyze`."""
        self.configure()
        self.build()
        self.export_catalogue()

    def configure(self) -> None:
        """Run `diff2test prepare`, then CMake."""
        options = ["-S", str(self.source_dir), "-B", str(self.build_dir), "-G", self.generator]
        prepare = ["prepare", str(self.build_dir)]
        if self.by_function:
            prepare.append("--functions")
            options += ["-C", f"{self.build_dir}/diff2test/init.cmake"]
        run(sys.executable, self.tool, *prepare, env=self.env)
        run("cmake", *options, *self.cmake_options, env=self.env)

    def build(self, *targets: str, jobs: int = 0, check: bool = True) -> bool:
        """Build `targets`, or everything, and say whether that worked."""
        options = ["--parallel", str(jobs or os.cpu_count() or 1)]
        options += ["--target", *targets] if targets else []
        done = run("cmake", "--build", self.build_dir, *options, env=self.env, check=check)
        return done.returncode == 0

    def export_catalogue(self) -> None:
        """Save CTest's list of tests where diff2test looks for it."""
        done = run("ctest", "--show-only=json-v1", cwd=self.build_dir, env=self.env)
        self.catalogue.write_text(done.stdout, encoding="utf-8")

    def ctest(self, *options: str, junit: Path | None = None) -> subprocess.CompletedProcess[str]:
        """Run the tests, which may fail. A JUnit report needs CTest 3.21 or later."""
        if junit:
            junit.unlink(missing_ok=True)
            options += ("--output-junit", str(junit.resolve()))
        return run("ctest", *options, cwd=self.build_dir, env=self.env, check=False)

    def tests(self, *options: str) -> set[str]:
        """The names of the tests that CTest would run with these options."""
        done = run("ctest", *options, "--show-only=json-v1", cwd=self.build_dir, env=self.env)
        try:
            return {test["name"] for test in json.loads(done.stdout)["tests"]}
        except (ValueError, KeyError):
            raise Failure(f"ctest {shlex.join(options)} printed no list of tests") from None

    def run_recorded(self, recording: Path, *options: str) -> subprocess.CompletedProcess[str]:
        """Run the tests, which may fail, with the script that `diff2test record` wrote."""
        script = recording.resolve() / "run.sh"
        return run("sh", script, *options, cwd=self.build_dir, env=self.env, check=False)

    def job(self, stage: str, *ctest_options: str) -> subprocess.CompletedProcess[str]:
        """Run one stage of the job, whose tests may fail. Main's state is kept beside the build."""
        places = {"BUILD": self.build_dir, "STATE": self.build_dir.parent / "state"}
        env = {**self.env, **{f"DIFF2TEST_{key}": str(path) for key, path in places.items()}}
        words = "job", stage, "-G", self.generator, *self.cmake_options, "--", *ctest_options
        script = run(sys.executable, self.tool, *words, cwd=self.source_dir, env=env).stdout
        return run("sh", "-c", script, cwd=self.source_dir, env=env, check=False)

    def diff2test(
        self, command: str, *options: str | Path, stdin: str = "", check: bool = False
    ) -> subprocess.CompletedProcess[str]:
        """Run `analyze`, `doctor`, `record` or `snapshot` on this project."""
        argv = (self.tool, command, self.source_dir, "--build", self.build_dir, *options)
        return run(sys.executable, *argv, env=self.env, stdin=stdin, check=check)
