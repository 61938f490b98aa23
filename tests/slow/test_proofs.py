"""Each proof in ci/ fails when a violation is planted. ci/run runs them on the product as it is."""

import shutil
import sys
import unittest
from dataclasses import replace
from random import Random

from cmake_project import BASIC, GENERATORS, REPOSITORY, TOOL, Project, run
from measure.toolchains import Tally, unittest_tally
from proofs import no_spawn, reproduce, scan
from support import need, scratch

IMPORTS = "\n".join(f"import {module}" for module in sorted(scan.IMPORTS))
MINIATURE = f"""\
# == 1. Preface ====
{IMPORTS}
# == 2. Paths ====
def early(read, verdict: Verdict) -> Verdict:
    return re.compile(read), [main for main in verdict.skipped]
# == 3. Disk ====
def read(path):
    return open(path), os.stat(path), getattr(os, "O_BINARY", 0)
# == 4. Verdict ====
class Verdict:
    def __init__(self, status, skipped=()):
        self.skipped = skipped
def judge():
    return Outcome(held=early(read, Verdict(10)))
def Outcome(held): pass
# == 5. Console ====
# == 6. Command line ====
LIMIT: int = 3
KEY = lambda pair: pair[0]
def main():
    print(judge(), sys.argv)
"""


def planted(text, section, code):
    """`text` with `code` at the top of a section, and the number of the code's last line."""
    end = text.index("\n", text.index(f". {section} ==")) + 1
    head = f"{text[:end]}{code}\n"
    return head + text[end:], head.count("\n")


class Scratch(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.scratch = scratch(cls.addClassCleanup)


class Scan(Scratch):
    def assert_found(self, section, message, *codes):
        for code in codes:
            with self.subTest(code):
                text, line = planted(MINIATURE, section, code)
                findings = scan.scan(text)
                self.assertEqual([number for number, _ in findings], [line], findings)
                self.assertIn(message, findings[0][1])

    def test_annotations_locals_and_reading_skipped_are_no_violations(self):
        self.assertEqual(scan.scan(MINIATURE), [])

    def test_imports_off_the_list(self):
        self.assert_found(
            "Disk",
            "is not an allowed import",
            "import subprocess",
            "import time, socket",
            "import importlib",
            "from json import loads",
            "from . import time",
            "def f():\n    import json",
            "if TYPE_CHECKING:\n    import json",
        )

    def test_a_list_that_allows_more_than_is_used(self):
        (finding,) = scan.scan(MINIATURE.replace("import __future__\n", ""))
        self.assertIn("__future__ is no longer imported", finding[1])

    def test_spawning(self):
        calls = ("system", "popen", "fork", "execvp", "spawnl", "posix_spawnp", "startfile")
        self.assert_found("Disk", "can start a process", *(f"os.{name}()" for name in calls))

    def test_os_in_disguise(self):
        self.assert_found("Disk", "write `import os`", "import os as o", "from os import system")
        self.assert_found("Disk", "os is passed around", "getattr(os, name)", "other = os")
        self.assert_found("Disk", "os.system can start a process", "getattr(os, 'system')")
        self.assert_found("Paths", "can start a process or load code", "other = re.enum.sys")

    def test_code_from_elsewhere(self):
        calls = ("eval", "exec", "compile", "__import__")
        self.assert_found(
            "Disk", "code that is not in the file", *(f"{name}('')" for name in calls)
        )
        self.assert_found("Disk", "load code", "sys.modules['json']")

    def test_a_name_from_a_later_section(self):
        self.assert_found(
            "Paths",
            "of the later section",
            "size = LIMIT",
            "def f():\n    return read()",
            "def f(limit=LIMIT): pass",
            "def f():\n    return lambda: [judge for _ in ()]",
            "class Sub(Verdict): pass",
            "class C:\n    def method(self):\n        return Verdict(0)",
        )

    def test_the_outside_world_in_another_section(self):
        uses = ("os.stat('x')", "sys.argv", "open('x')", "print()", "path.open()")
        self.assert_found("Paths", '"Paths" may not use', *uses)
        self.assert_found("Verdict", '"Verdict" may not use', *uses)

    def test_skipping_outside_the_kernel(self):
        self.assert_found(
            "Command line",
            "only judge may",
            "Outcome(held=0)",
            "Outcome(0)",
            "outcome._replace(held=0)",
            "outcome._replace(**fields)",
            "class C:\n    def judge(self):\n        return Outcome(held=0)",
        )
        self.assert_found(
            "Command line",
            "only class Verdict may",
            "verdict.skipped = {'A'}",
            "verdict.skipped |= {'A'}",
            "other, verdict.skipped = pair",
            "setattr(verdict, 'skipped', {'A'})",
        )

    def test_renaming_does_not_switch_a_rule_off(self):
        for old, new, message in (
            ("# == ", "# -- ", "no section banner"),
            ("3. Disk", "3. Files", 'exactly one section "Disk"'),
            ("2. Paths", "2. Disk", 'exactly one section "Disk"'),
            ("2. Paths", "7. Paths", "should have the number 2"),
            ("judge", "decide", "there must be a function judge"),
            ("skipped", "left_out", "there must be a class Verdict"),
        ):
            with self.subTest(new):
                self.assertIn(message, str(scan.scan(MINIATURE.replace(old, new))))

    def test_the_script_reports_a_violation_in_the_real_product(self):
        text, line = planted(TOOL.read_text(encoding="utf-8"), "Paths", "import json")
        file = self.scratch / "planted.py"
        file.write_text(text, encoding="utf-8")
        done = run(sys.executable, REPOSITORY / "ci/proofs/scan.py", file, check=False)
        self.assertEqual(done.returncode, 1)
        self.assertIn(f"{file}:{line}: json is not an allowed import\n", done.stdout)


class Packages(unittest.TestCase):
    def differences(self, old="", new=""):
        """What differs between two builds of a small checkout, after an edit to its backend."""
        top = scratch(self.addCleanup)
        (top / "checkout/ci").mkdir(parents=True)
        for name in ("diff2test.py", "pyproject.toml", "README.md", "LICENSE"):
            shutil.copy(REPOSITORY / name, top / "checkout")
        backend = (REPOSITORY / "ci/backend.py").read_text(encoding="utf-8")
        self.assertIn(old, backend)
        (top / "checkout/ci/backend.py").write_text(backend.replace(old, new), encoding="utf-8")
        found = reproduce.package_differences(top / "checkout", top)
        return [line.split()[0].rpartition(".")[2] for line in found]

    def test_nothing_planted(self):
        self.assertEqual(self.differences(), [])

    def test_the_time_zone(self):
        self.assertEqual(self.differences("time.gmtime", "time.localtime"), ["whl"])

    def test_the_umask(self):
        self.assertEqual(self.differences("0o644", "(ROOT / MODULE).stat().st_mode"), ["whl", "gz"])

    def test_file_times(self):
        from_disk = "mtime=(ROOT / MODULE).stat().st_mtime"
        self.assertEqual(self.differences("mtime=TIMESTAMP", from_disk), ["gz"])

    def test_the_directory(self):
        self.assertEqual(self.differences("WHEEL.encode()", "bytes(ROOT)"), ["whl"])


class OnARealBuild(Scratch):
    @classmethod
    def setUpClass(cls):
        need("cmake", "ctest", "make", "c++")
        super().setUpClass()
        cls.project = Project.copy_of(BASIC, cls.scratch, GENERATORS["make"])
        cls.project.set_up()

    def with_planted(self, code):
        """The project, asked through a product that runs `code` before its command."""
        text, _ = planted(TOOL.read_text(encoding="utf-8"), "Command line", code)
        tool = self.scratch / "planted.py"
        tool.write_text(text, encoding="utf-8")
        return replace(self.project, tool=tool)

    def test_a_process_or_a_socket_is_caught_even_if_the_error_is_swallowed(self):
        for code, event in (
            ("os.system('exit')", "os.system"),
            ("os.posix_spawn(sys.executable, ['python', '-V'], {})", "os.posix_spawn"),
            ("import subprocess; subprocess.run([sys.executable, '-V'])", "subprocess."),
            ("import socket; socket.socket().close()", "socket.__new__"),
        ):
            with self.subTest(event):
                project = self.with_planted(f"try: {code}\nexcept BaseException: pass")
                (found,) = no_spawn.violations(project, [no_spawn.call("--version")])
                self.assertIn(f"diff2test --version: raised the audit event {event}", found)

    def test_a_process_in_one_format_alone_is_caught(self):
        project = self.with_planted("if 'targets' in sys.argv: os.system('exit')")
        analyze = no_spawn.call("analyze source --build build")
        (found,) = no_spawn.violations(project, list(no_spawn.in_every_format(TOOL, analyze)))
        self.assertIn("--format targets: raised the audit event os.system", found)

    def test_a_command_that_ends_early_proves_nothing(self):
        (found,) = no_spawn.violations(self.project, [no_spawn.call("analyze source")])
        self.assertIn("exited 11, not 0", found)

    def test_a_command_that_is_never_run_is_reported(self):
        planned = [call for call in no_spawn.calls(TOOL) if call.argv[0] != "doctor"]
        (found,) = no_spawn.unwatched(TOOL, planned)
        self.assertIn("diff2test doctor: never run", found)

    def test_output_in_the_order_of_a_set(self):
        project = self.with_planted("if 'json' in sys.argv: print(set('abcdefghij'))")
        found = next(reproduce.seed_differences(project))
        self.assertEqual(found, "--format json with exit 0 differs with hash seed 1")

    def test_a_snapshot_in_the_order_of_a_set(self):
        append = "open(sys.argv[-1], 'a', buffering=1).write(f'{set(\"abcdefghij\")}\\n')"
        code = f"import atexit\nif 'snapshot' in sys.argv: atexit.register(lambda: {append})"
        found = next(reproduce.seed_differences(self.with_planted(code)))
        self.assertEqual(found, "the snapshot differs with hash seed 1")

    def test_a_recorded_snapshot_in_the_order_of_a_set(self):
        need("strace")
        code = "if '--recording' in sys.argv: sys.argv += ['--label', str(set('abcdefghij'))]"
        found = next(reproduce.recording_differences(self.with_planted(code)))
        self.assertRegex(found, "^(analyze|the recorded snapshot) differs with hash seed 1$")

    def test_output_in_the_order_of_the_catalogue(self):
        names = f"re.findall(r'\"(\\w+Test)\"', open({str(self.project.catalogue)!r}).read())"
        project = self.with_planted(f"if 'names' in sys.argv: print({names})")
        found = next(reproduce.order_differences(project))
        self.assertIn("--format names with exit 0 differs after shuffle", found)

    def test_the_shuffle_reaches_depfiles_and_keeps_their_content(self):
        depfile = self.project.build_dir / "CMakeFiles/alpha.dir/src/alpha.cpp.o.d"
        before = depfile.read_text().replace("\\\n", "").split()
        reproduce.shuffle_evidence(self.project.build_dir, Random(0))
        after = depfile.read_text().split()
        self.assertNotEqual(after, before)
        self.assertCountEqual(after, before)


class CountingTests(unittest.TestCase):
    """The totals that ci/run and ci/measure/toolchains.py print, from real runs of tests/run.py."""

    def tally(self, *bodies, prefix="test_it"):
        methods = "".join(f"\n    def test_{i}(self):\n        {b}" for i, b in enumerate(bodies))
        directory = scratch(self.addCleanup)
        source = f"import os, unittest\nclass T(unittest.TestCase):\n    pass{methods}\n"
        (directory / "test_it.py").write_text(source)
        runner = REPOSITORY / "tests" / "run.py"
        done = run(sys.executable, runner, "--top", directory, prefix, check=False)
        tally = unittest_tally(done.stdout, done.returncode)
        self.assertEqual(bool(done.returncode), bool(tally.failed))
        return tally

    def test_each_test_counts_once(self):
        subtests = "for i in range(3):\n            with self.subTest(i): self.fail()"
        tally = self.tally("pass", "pass", "1 / 0", "self.fail()", subtests, "self.skipTest('')")
        self.assertEqual(tally, Tally(passed=2, failed=3, skipped=1))

    def test_a_green_run(self):
        self.assertEqual(self.tally("pass", "pass"), Tally(passed=2, failed=0))

    def test_a_run_of_nothing_fails(self):
        self.assertEqual(self.tally(), Tally(passed=0, failed=1))

    def test_a_run_that_is_cut_short_fails(self):
        self.assertEqual(self.tally("pass", "os._exit(0)"), Tally(passed=0, failed=1))

    def test_a_file_that_cannot_be_imported_fails(self):
        self.assertEqual(self.tally("pass", "not Python at all"), Tally(passed=0, failed=1))

    def test_a_prefix_may_name_one_test(self):
        tally = self.tally("1 / 0", "pass", prefix="test_it.T.test_1")
        self.assertEqual(tally, Tally(passed=1, failed=0))
