"""What the tests share: finding tools, running diff2test, and real CMake projects to edit."""

import contextlib
import io
import json
import os
import py_compile
import shutil
import subprocess
import sys
import tempfile
import textwrap
import unittest
from pathlib import Path
from typing import NamedTuple
from unittest import mock

REPOSITORY = Path(__file__).resolve().parent.parent
TOOL = REPOSITORY / "diff2test.py"
FIXTURES = REPOSITORY / "fixtures"
MAKE, NINJA = "Unix Makefiles", "Ninja"
# Each variable costs the tool a slow digest, so the tests keep only those that they need.
for name in set(os.environ) - {"PATH", "HOME", "LANG", "TMPDIR", "CC", "CXX", "CI"}:
    if not name.startswith(("DIFF2TEST_", "PIP_", "PYTHON", "SSL_")):
        del os.environ[name]
ENV = dict(os.environ)

sys.path.insert(0, str(REPOSITORY))
import diff2test  # noqa: E402


def need(*tools):
    """Skip the test unless each tool, or absolute path, is there. Under CI=true, fail."""
    missing = [t for t in tools if not (os.path.exists(t) if t[0] == "/" else shutil.which(t))]
    if missing and os.environ.get("CI") == "true":
        raise AssertionError(f"CI needs {', '.join(missing)}")
    if missing:
        raise unittest.SkipTest(f"needs {', '.join(missing)}")


def stored_cases(name):
    return json.loads((FIXTURES / "inputs" / name).read_bytes())


class Run(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def run(*argv, stdin=""):
    """diff2test's main, in this process."""
    data = stdin if isinstance(stdin, bytes) else stdin.encode()
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):  # noqa: SIM117
        with mock.patch("sys.stdin", io.TextIOWrapper(io.BytesIO(data))):
            code = diff2test.main([str(word) for word in argv])
    return Run(code, out.getvalue(), err.getvalue())


def spawn(*argv, stdin="", **options):
    """diff2test as a process of its own."""
    command = [sys.executable, str(TOOL), *map(str, argv)]
    done = subprocess.run(command, input=stdin, capture_output=True, encoding="utf-8", **options)
    return Run(done.returncode, done.stdout, done.stderr)


def call(*argv, cwd=None, check=True):
    done = subprocess.run(
        [str(word) for word in argv], cwd=cwd, env=ENV, capture_output=True, encoding="utf-8"
    )
    if check and done.returncode:
        raise AssertionError(f"{argv} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return done.stdout


def refusing(ending, access="open"):
    """A context in which the tool cannot open a file, or get its `entries`, even as root."""
    real_access = getattr(diff2test.Disk, access)

    def refuse(disk, path, *arguments):
        if path.endswith(ending):
            raise disk.failure(path, "read", PermissionError("Permission denied"))
        return real_access(disk, path, *arguments)

    return mock.patch.object(diff2test.Disk, access, refuse)


def untimed(path):
    """The lines of a snapshot, less the tests' times and the digest that covers those."""
    return [line for line in path.read_bytes().splitlines()[1:] if b'"milliseconds"' not in line]


def scratch(cleanup):
    """A temporary directory; `cleanup` is addCleanup or addClassCleanup."""
    path = Path(tempfile.mkdtemp(prefix="diff2test-")).resolve()
    cleanup(shutil.rmtree, path)
    return path


def compiled_tool(directory):
    """diff2test as bytecode, for a test that starts it many times; a start is mostly compiling."""
    return py_compile.compile(TOOL, str(directory / "diff2test.pyc"), doraise=True)


def path_to_this_python(directory):
    """A PATH on which `python3` is the one that runs the tests."""
    (directory / "python3").symlink_to(sys.executable)
    return f"{directory}{os.pathsep}{ENV['PATH']}"


PASSING = "int main(void) { return 0; }\n"
PREAMBLE = """\
cmake_minimum_required(VERSION 3.20)
project(demo {languages})
enable_testing()
function(unit name)
  add_executable(${{name}} ${{ARGN}})
  add_test(NAME ${{name}} COMMAND ${{name}})
endfunction()
unit(Bystander bystander.c)
"""


class Project:
    """A checkout and its build, in a temporary directory, with the real tools."""

    def __init__(self, top, generator=NINJA, root="src", build="build"):
        need("cmake", "ctest", "cc", "c++", "make" if generator == MAKE else "ninja")
        self.top, self.generator = top, generator
        self.root, self.build = top / root, top / build
        self.snapshot = top / "base.snapshot"
        self.root.mkdir(parents=True, exist_ok=True)

    def copy(self, fixture):
        shutil.copytree(
            FIXTURES / fixture, self.root, dirs_exist_ok=True, copy_function=shutil.copy
        )
        return self

    def describe(self, script, files=None, languages="C"):
        """A project with a test `Bystander`, and `unit(NAME SOURCES...)` to add more."""
        text = PREAMBLE.format(languages=languages) + textwrap.dedent(script) + "\n"
        return self.write({"CMakeLists.txt": text, "bystander.c": PASSING, **(files or {})})

    def write(self, files):
        for name, text in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
            if text.startswith("#!"):
                path.chmod(0o755)
        return self

    def edit(self, name, old, new):
        text = (self.root / name).read_text(encoding="utf-8")
        assert old in text, f"no {old!r} in {name}"
        return self.write({name: text.replace(old, new)})

    def append(self, name, line):
        return self.write({name: (self.root / name).read_text(encoding="utf-8") + line + "\n"})

    def configure(self, *options):
        assert run("prepare", self.build).code == 0
        call("cmake", "-S", self.root, "-B", self.build, "-G", self.generator, *options)
        return self

    def compile(self, *options):
        call("cmake", "--build", self.build, *options)
        return self

    def export(self, *options):
        text = call("ctest", "--show-only=json-v1", *options, cwd=self.build)
        (self.build / "ctest-info.json").write_text(text, encoding="utf-8")
        return self

    def make(self, *options):
        return self.configure(*options).compile().export()

    def clean(self):
        shutil.rmtree(self.build)
        return self

    def ask(self, command, *options, stdin=""):
        return run(command, self.root, "--build", self.build, *options, stdin=stdin)

    def analyze(self, changed, *options):
        """The JSON answer for the paths, which are separated by newlines."""
        return self.ask("analyze", "--format", "json", *options, stdin=changed).json

    def record(self, *options):
        done = self.ask("snapshot", "--output", self.snapshot, *options)
        assert done.code == 0, done.err
        return self

    def ctest(self, *options):
        """The names of the tests that a real ctest starts."""
        lines = call("ctest", *options, cwd=self.build, check=False).splitlines()
        return sorted(line.split(": ", 1)[1] for line in lines if line.lstrip().startswith("Start"))


class ProjectCase(unittest.TestCase):
    """Tests on real projects. A subclass that sets `generator` runs them all again under it."""

    generator = NINJA

    def project(self, script=None, files=None, languages="C", **where):
        project = Project(scratch(self.addCleanup), self.generator, **where)
        return (
            project.copy("basic") if script is None else project.describe(script, files, languages)
        )

    def assert_selects(self, project, changed, names, *options):
        answer = project.analyze(changed, *options)
        self.assertEqual(answer["status"], "SUBSET_SELECTED", answer["reasons"])
        wanted = names.split() if isinstance(names, str) else names
        if answer["selected"] != wanted:
            why = project.ask("analyze", "--explain", *options, stdin=changed).out
            self.assertEqual(answer["selected"], wanted, why)
        return answer

    def assert_falls_back(self, project, changed, code, *options):
        answer = project.analyze(changed, *options)
        self.assertIn(code, [reason["code"] for reason in answer["reasons"]], answer)
        self.assertEqual(answer["exit_code"], diff2test.Reason[code].status.value)
        self.assertEqual(answer["skipped"], [])
        return answer
