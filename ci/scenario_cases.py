"""A scenario's file, and the real project that is made from it.

fixtures/scenarios/README.md describes the format.
"""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from cmake_project import REPOSITORY

CASES = REPOSITORY / "fixtures" / "scenarios"
GENERATORS = {"make": "Unix Makefiles", "ninja": "Ninja", "ninja-multi": "Ninja Multi-Config"}
SUBSET, FULL_SELECTED, FULL_REQUIRED = 0, 10, 11
DEFAULTS = {
    "breaks": "", "at most": "", "exit": "0", "mode": "plain", "generators": "make ninja",
    "rebuild": "incremental", "stale": "nothing", "changed": "", "not built": "", "cold": "no",
    "root": "project", "source dir": ".", "build dir": "../build", "configuration": "",
    "needs": "", "cmake": "3.20",
}  # fmt: skip
MODES = ("plain", "base", "before-build", "recorded", "functions", "job")
CHOICES = {
    "mode": MODES,
    "rebuild": ("incremental", "twice", "fresh", "elsewhere"),
    "stale": ("nothing", "build", "catalogue"),
    "cold": ("no", "yes"),
}
SECTION = re.compile(r"^-- (?:\[([\w-]+)\] )?(?:(.+) )?--\n", re.MULTILINE)
# Each variable costs the tool a slow digest, so the cases get only those that they need.
KEPT = "PATH", "HOME", "LANG", "TMPDIR", "CC", "CXX", "CXXFLAGS", "CMAKE_PREFIX_PATH"
ENV = {name: value for name, value in os.environ.items() if name in KEPT}


class Failure(Exception):
    """Ends a case; its arguments are the verdict and the reason."""


def require(condition: object, verdict: str, reason: str) -> None:
    if not condition:
        raise Failure(verdict, reason)


def show(names: set[str]) -> str:
    return shlex.join(sorted(names)) or "nothing"


def release(text: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", text)[:2]]


def execute(*argv: object, cwd: Path, stdin: str = "") -> subprocess.CompletedProcess[str]:
    command = [str(word) for word in argv]
    try:
        return subprocess.run(command, cwd=cwd, env=ENV, input=stdin, capture_output=True,
                              encoding="utf-8", errors="replace", timeout=120)  # fmt: skip
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(command, 124, "", "timed out")


def must(*argv: object, cwd: Path, verdict: str = "INVALID") -> str:
    done = execute(*argv, cwd=cwd)
    require(done.returncode == 0, verdict, f"{done.args}\n{(done.stdout + done.stderr)[-1500:]}")
    return done.stdout


class Case:
    """One case file: its header keys and its (stage, path, text) sections."""

    def __init__(self, file: Path) -> None:
        self.group, self.name = file.parent.name, f"{file.parent.name}/{file.stem}"
        header, *parts = SECTION.split(file.read_text(encoding="utf-8"))
        self.sections = list(zip((s or "before" for s in parts[::3]), parts[1::3], parts[2::3]))
        self.keys = dict(DEFAULTS)
        for line in filter(None, header.partition("\n\n")[2].splitlines()):
            key, _, value = (part.strip() for part in line.partition(":"))
            if key not in DEFAULTS or value not in CHOICES.get(key, (value,)):
                sys.exit(f"{file}: bad header line: {line}")
            self.keys[key] = value
        self.breaks = set(self.words("breaks"))
        self.at_most = set(self.words("at most")) or self.breaks
        self.exits = {int(code) for code in self.words("exit")}
        self.chain = "".join(text for stage, _, text in self.sections if stage == "chain")
        self.is_exact = True  # False: only a miss or a crash counts against the tool

    def record_as(self, mode: str) -> None:
        """Play the case with a recording, which must see exactly what a test uses unannounced."""
        self.keys["mode"] = mode
        self.is_exact = self.group == "hidden-uses" and mode == "recorded"
        if self.is_exact:
            self.exits = {SUBSET}

    def lacks(self) -> str:
        """Why this CMake cannot play the case, if it cannot. A missing package is an error."""
        for package in self.words("needs"):
            found = execute("dpkg-query", "-Wf${Status}", package, cwd=Path.cwd()).stdout
            require(found.endswith(" installed"), "INVALID", f"install the package {package}")
        oldest = "3.20" if self.keys["mode"] in MODES[:3] else "3.21"  # for JUnit
        wanted = max(oldest, self.keys["cmake"], key=release)
        found = must("cmake", "--version", cwd=Path.cwd())
        return f"needs CMake {wanted}" if release(found) < release(wanted) else ""

    def words(self, key: str) -> list[str]:
        return shlex.split(self.keys[key])

    def apply(self, stage: str, top: Path, generator: str) -> list[str]:
        """Write the stage's files and take its steps under top; return the paths touched."""
        touched = []
        for _, name, text in (section for section in self.sections if section[0] == stage):
            for words in [["write", name, text]] if name else map(shlex.split, text.splitlines()):
                if words and words[0].endswith(":"):
                    words = words[1:] if generator.startswith(words[0][:-1]) else []
                if words:
                    touched += take_step(top, *words)
        return sorted(set(touched))


def take_step(top: Path, verb: str, name: str, *args: str) -> list[str]:
    if verb in ("write", "symlink"):
        path = top / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        if verb == "symlink":
            path.symlink_to(args[0])
        else:
            path.write_text(args[0], encoding="utf-8")
            path.chmod(0o755 if args[0].startswith("#!") else 0o644)
        return [name]
    if verb in ("mkdir", "rmdir"):
        getattr(top / name, verb)()
        return []  # Git lists no directories.
    paths = sorted(top.glob(name))
    require(paths, "INVALID", f"{verb}: nothing matches {name}")
    for path in paths:
        data = b"" if verb == "delete" else path.read_bytes()
        if verb == "replace":
            require(args[0].encode() in data, "INVALID", f"replace: no {args[0]!r} in {name}")
            path.write_bytes(data.replace(args[0].encode(), args[1].encode()))
        elif verb == "append":
            path.write_bytes(data + args[0].encode() + b"\n")
        elif verb == "truncate":
            path.write_bytes(data[: int(args[0])])
        elif verb == "rename":
            path.unlink()
            return [name, *take_step(top, "write", args[0], data.decode())]
        else:
            require(verb == "delete", "INVALID", f"unknown step {verb}")
            path.unlink()
    return [path.relative_to(top).as_posix() for path in paths]


def detect_compiler(top: Path, generator: str) -> Path:
    """Configure an empty C project once, so that the cases can skip compiler detection."""
    take_step(top, "write", "CMakeLists.txt", "cmake_minimum_required(VERSION 3.20)\nproject(w C)")
    must("cmake", "-S", top, "-B", top / "out", "-G", GENERATORS[generator], cwd=top)
    for file in [top / "out/CMakeCache.txt", *top.glob("out/CMakeFiles/*.*.*/*.cmake")]:
        text = re.sub(f"(?m)^.*({re.escape(str(top))}|^//).*\n", "", file.read_text())
        take_step(top / "detected", "write", str(file.relative_to(top / "out")), text)
    return top / "detected"


class Project:
    """A checkout of a case and its build directory."""

    def __init__(self, case: Case, generator: str, top: Path, warm: Path) -> None:
        self.case, self.generator, self.warm = case, generator, warm
        self.top = top
        self.root = top / case.keys["root"]
        self.build = Path(os.path.normpath(self.root / case.keys["build dir"]))
        self.prepare: list[object] = []  # a `prepare` command that writes an initial cache

    @property
    def catalogue(self) -> Path:
        return self.build / "ctest-info.json"

    def config(self, flag: str) -> list[str]:
        return [flag, self.case.keys["configuration"]] if self.case.keys["configuration"] else []

    def apply(self, stage: str) -> list[str]:
        top = self.build if stage == "damage" else self.root
        return self.case.apply(stage, top, self.generator)

    def start_build(self) -> None:
        if self.case.keys["cold"] == "no":
            shutil.copytree(self.warm, self.build, dirs_exist_ok=True)

    def configure(self) -> None:
        if not self.build.exists():
            for query in ("codemodel-v2", "cmakeFiles-v1"):
                take_step(self.build, "write", f".cmake/api/v1/query/{query}", "")
            self.start_build()
        source = os.path.normpath(self.root / self.case.keys["source dir"])
        options = ["-G", GENERATORS[self.generator]]
        if self.prepare:
            must(*self.prepare, self.build, cwd=self.root, verdict="CRASH")
            options += ["-C", "diff2test/init.cmake"]
        must("cmake", "-S", source, "-B", ".", *options, cwd=self.build)

    def compile(self, *targets: str, verdict: str = "INVALID") -> None:
        options = self.config("--config") + (["--target", *targets] if targets else [])
        must("cmake", "--build", self.build, *options, cwd=self.root, verdict=verdict)

    def list_tests(self, save: bool = False) -> set[str]:
        text = must("ctest", "--show-only=json-v1", *self.config("-C"), cwd=self.build)
        if save:
            self.catalogue.write_text(text, encoding="utf-8")
        return {test["name"] for test in json.loads(text)["tests"]}

    def failing_tests(self, *options: str, variables: Sequence[str] = ()) -> set[str]:
        log = self.build / "Testing/Temporary/LastTestsFailed.log"
        log.unlink(missing_ok=True)
        done = execute("env", *variables, "ctest", *self.config("-C"), *options, cwd=self.build)
        lines = log.read_text(encoding="utf-8").splitlines() if log.exists() else []
        require(bool(lines) == bool(done.returncode), "INVALID", f"ctest: {done.stderr}")
        return {line.partition(":")[2] for line in lines}

    def make(self) -> None:
        self.configure()
        self.compile()
        self.list_tests(save=True)

    def build_green(self) -> None:
        self.make()
        failing = self.failing_tests()
        require(not failing, "INVALID", f"failing before the edit: {show(failing)}")

    def record(self, tool: Path, recording: Path) -> None:
        """Build, and run the tests once through the script that the tool writes."""
        self.make()
        self.ask(tool, "record", "--output", recording)
        must("sh", recording / "run.sh", cwd=self.root, verdict="CRASH")

    def ask(self, tool: Path, verb: str, *options: object, stdin: str = "") -> tuple[int, set[str]]:
        options = (self.root, "--build", self.build, *options, *self.config("--configuration"))
        done = execute(sys.executable, tool, verb, *options, cwd=self.root.parent, stdin=stdin)
        with (self.root.parent / "tool.log").open("a", encoding="utf-8") as log:
            print(shlex.join(done.args), stdin, done.stdout, done.stderr, sep="\n", file=log)
        allowed = {SUBSET, FULL_SELECTED, FULL_REQUIRED} if verb == "analyze" else {0}
        sane = done.returncode in allowed and "Traceback (most recent" not in done.stderr
        require(sane, "CRASH", f"{verb} exited {done.returncode}\n{done.stderr[-1500:]}")
        return done.returncode, set(filter(None, done.stdout.split("\n")))
