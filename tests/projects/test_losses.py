"""No command loses a file, and a run that is cut short leaves nothing half done."""

import ast
import itertools
import os
import resource
import signal
import subprocess
import sys
import unittest
from unittest import mock

from support import TOOL, Project, ProjectCase, call, diff2test, run, scratch, spawn

KEPT = {
    ".diff2test": "ignore *.md\n",
    "ci.rules": "# for CI\nalways Core*\n",
    "CMakePresets.json": '{"version": 4, "include": []}',
    "config.h.in": "#cmakedefine X\n",
}


class Overwriting(ProjectCase):
    """Each way to write, aimed at each kind of file that people keep."""

    @classmethod
    def setUpClass(cls):
        basic = cls.basic = Project(scratch(cls.addClassCleanup)).copy("basic")
        basic.write(KEPT).make().record()
        top = basic.top
        cls.selection, cls.junit, cls.ledger = top / "selection", top / "junit", top / "ledger"
        basic.ask("analyze", "--format", "json", "--output", cls.selection, stdin="src/beta.cpp")
        call("ctest", "--output-junit", cls.junit, cwd=basic.build)
        cls.audit = "audit", "--selection", cls.selection, "--junit", cls.junit
        assert run(*cls.audit, "--ledger", cls.ledger).code == 0

    def writers(self, path):
        """Each command line that writes to a path, with the stored file that it may replace."""
        tree = self.basic.root, "--build", self.basic.build
        yield ["analyze", *tree, "--output", path], self.selection
        yield ["analyze", *tree, f"--write=names={path}"], self.selection
        yield ["doctor", *tree, f"--output={path}"], None
        yield ["snapshot", *tree, "--output", path], self.basic.snapshot
        yield ["record", *tree, "--output", path], None
        yield [*self.audit, "--output", path], None
        yield [*self.audit, "--ledger", path], self.ledger
        yield ["history", self.ledger, "--output", path], None

    def assert_kept(self, path, argv):
        before = path.read_bytes()
        done = run(*argv, stdin="src/beta.cpp")
        self.assertEqual(path.read_bytes(), before)
        self.assertIn(done.code, (64, 65))
        self.assertRegex(done.err, r"\Adiff2test: error: .*\n\Z")

    def test_no_command_writes_over_a_file_of_another_kind(self):
        root, build = self.basic.root, self.basic.build
        kept = [
            self.basic.snapshot,
            self.ledger,
            self.selection,
            self.junit,
            *map(root.joinpath, KEPT),
        ]
        kept += [root / "CMakeLists.txt", root / "src/beta.cpp", build / "ctest-info.json"]
        kept += [build / "build.ninja", build / "beta_test"]
        for path in kept:
            for argv, own in self.writers(path):
                if path != own:
                    with self.subTest(path.name, argv=argv):
                        self.assert_kept(path, argv)

    def test_a_stored_file_is_known_in_any_form_and_under_any_name(self):
        copy = scratch(self.addCleanup) / "notes.txt"
        stored = self.basic.snapshot, self.ledger, self.selection
        for path, encoding in itertools.product(stored, ["utf-8-sig", "utf-16"]):
            copy.write_bytes(path.read_text().replace("\n", "\r\n").encode(encoding))
            with self.subTest(path.name, encoding=encoding):
                self.assert_kept(copy, ["doctor", self.basic.root, "--output", copy])

    def test_no_command_writes_over_what_it_reads_by_whatever_name(self):
        top = scratch(self.addCleanup)
        (path := top / "rules").write_text("ignore *.md\n")
        (top / "soft").symlink_to(path)
        os.link(path, top / "hard")
        options = ["--rules", "--changed-files", "--dep-list", "--history", "--base"]
        for option, name in itertools.product(options, ["rules", "soft", "hard", "x/../rules"]):
            with self.subTest(option, name=name):
                argv = ["analyze", self.basic.root, option, path, "--output", f"{top}/{name}"]
                self.assert_kept(path, argv)
        with path.open() as stdin:
            argv = [sys.executable, TOOL, "analyze", self.basic.root, "--output", path]
            done = subprocess.run(argv, stdin=stdin, capture_output=True)
        self.assertEqual((done.returncode, path.read_text()), (64, "ignore *.md\n"))

    def test_two_outputs_need_two_files(self):
        path = scratch(self.addCleanup) / "answer"
        done = self.basic.ask("analyze", "--output", path, f"--write=json={path}", stdin="a.md")
        self.assertEqual((done.code, path.exists()), (64, False))

    def test_each_command_replaces_its_own_older_output(self):
        top = scratch(self.addCleanup)
        for number in range(len(list(self.writers(top)))):
            argv, _ = list(self.writers(top / str(number)))[number]
            with self.subTest(argv=argv):
                self.assertEqual([run(*argv, stdin="a.md").code for _ in range(2)], [0, 0])


class CutShort(ProjectCase):
    @classmethod
    def setUpClass(cls):
        cls.basic = Project(scratch(cls.addClassCleanup)).copy("basic").make()

    def test_a_signal_while_writing_leaves_the_old_file_and_no_other(self):
        path = scratch(self.addCleanup) / "base"
        self.basic.ask("snapshot", "--output", path, "--label", "old")
        before = path.read_bytes()
        for number in (signal.SIGTERM, signal.SIGHUP):
            self.addCleanup(signal.signal, number, signal.signal(number, signal.SIG_DFL))
            with mock.patch("os.replace", lambda *_, number=number: signal.raise_signal(number)):
                done = self.basic.ask("snapshot", "--output", path)
            self.assertEqual(done, (128 + number, "", ""))
            self.assertEqual((list(path.parent.iterdir()), path.read_bytes()), ([path], before))
            self.assertEqual(signal.getsignal(number), signal.SIG_DFL)

    def test_running_out_of_memory_at_any_stage_is_a_fallback(self):
        for stage in ("changed_paths", "resolve_tests", "place_change", "presumed_table", "judge"):
            real, failures = getattr(diff2test, stage), [MemoryError]

            def once(*arguments, real=real, failures=failures):
                if failures:
                    raise failures.pop()
                return real(*arguments)

            with self.subTest(stage), mock.patch.object(diff2test, stage, once):
                answer = self.assert_falls_back(self.basic, "src/beta.cpp", "OUT_OF_MEMORY")
                self.assertEqual(answer["selected"], ["AlphaTest", "BetaTest", "CoreTest"])

    def test_other_commands_say_so_in_one_line(self):
        with mock.patch.object(diff2test, "resolve_tests", side_effect=MemoryError):
            done = self.basic.ask("snapshot", "--output", self.basic.snapshot)
        self.assertEqual((done.code, self.basic.snapshot.exists()), (65, False))
        self.assertRegex(done.err, r"\Adiff2test: error: out of memory.*\n\Z")

    def limited(self, megabytes, stdin):
        def limit():
            resource.setrlimit(resource.RLIMIT_AS, (megabytes * 10**6,) * 2)

        options = "--build", self.basic.build, "--format", "names"
        return spawn("analyze", self.basic.root, *options, stdin=stdin, preexec_fn=limit)

    @unittest.skipUnless(sys.platform == "linux", "only Linux enforces the limit")
    def test_under_a_real_limit(self):
        self.assertEqual(self.limited(100, "src/beta.cpp\n"), (0, "BetaTest\n", ""))
        done = self.limited(100, "".join(f"{number}\n" for number in range(3_000_000)))
        self.assertEqual((done.code, done.out), (10, "AlphaTest\nBetaTest\nCoreTest\n"))
        self.assertIn("ran out of memory", done.err)


class OldPython(unittest.TestCase):
    def test_it_gets_one_line(self):
        start = "import runpy, sys; sys.version_info = (3, 8, 9); runpy.run_path(sys.argv[1])"
        done = subprocess.run([sys.executable, "-c", start, TOOL], capture_output=True, text=True)
        line = "diff2test: error: it needs Python 3.9 or later, not 3.8\n"
        self.assertEqual((done.returncode, done.stdout, done.stderr), (64, "", line))

    def test_the_file_keeps_to_the_grammar_of_that_version(self):
        self.assertTrue(ast.parse(TOOL.read_bytes(), feature_version=(3, 8)).body)


class ClosedDirectories(ProjectCase):
    """A database's volume in the checkout, which cannot be listed or has no end."""

    @classmethod
    def setUpClass(cls):
        cls.basic = Project(scratch(cls.addClassCleanup)).copy("basic").make().record()

    def nest(self, name, depth):
        top = self.basic.root / "volume"
        self.addCleanup(call, "rm", "-rf", top)
        top.mkdir()
        here = os.open(top, os.O_RDONLY)
        for _ in range(depth):
            os.mkdir(name, dir_fd=here)
            here, above = os.open(name, os.O_RDONLY, dir_fd=here), here
            os.close(above)
        os.close(os.open("data", os.O_CREAT, dir_fd=here))
        os.close(here)

    def assert_falls_back_until_ignored(self):
        for how in ([], ["--no-diff"]):
            options = "--base", self.basic.snapshot, *how
            answer = self.assert_falls_back(self.basic, "src/beta.cpp", "UNKNOWN_PATH", *options)
            done = self.basic.ask("analyze", "--exit-zero", *options, stdin="src/beta.cpp")
            self.assertEqual(done.code, 0)
            rules = scratch(self.addCleanup) / "rules"
            rules.write_text(answer["reasons"][0]["remedy"].split("`")[1])
            self.assert_selects(self.basic, "src/beta.cpp", "", *options, "--rules", rules)
        output = "--output", rules.with_name("base")
        self.assertEqual(self.basic.ask("snapshot", *output, "--ignore", "volume/").code, 0)
        self.assertEqual(self.basic.ask("doctor").code, 0)

    def test_one_that_cannot_be_listed(self):
        self.nest("db", 1)

        def scandir(path, real=os.scandir):  # No permission stops the superuser.
            if str(path).endswith("/volume/db"):
                raise PermissionError(13, "Permission denied")
            return real(path)

        with mock.patch("os.scandir", scandir):
            self.assert_falls_back_until_ignored()

    def test_one_whose_path_is_too_long_for_the_system(self):
        self.nest("d" * 200, 30)
        self.assert_falls_back_until_ignored()

    def test_one_that_is_deeper_than_the_stack(self):
        self.nest("d", 1200)
        options = "--base", self.basic.snapshot, "--no-diff"
        self.assert_falls_back(self.basic, "", "UNKNOWN_PATH", *options)
        self.assert_selects(self.basic, "", "", *options, "--ignore", "volume/")
        self.assertEqual(self.basic.ask("doctor").code, 0)
