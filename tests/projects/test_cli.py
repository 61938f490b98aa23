"""The real process: streams, exit statuses and files; and a sweep of every command and format."""

import os
import pty
import shutil
import signal
import subprocess
import sys
from unittest import mock

from support import TOOL, Project, ProjectCase, call, diff2test, run, scratch, spawn


class CommandLine(ProjectCase):
    @classmethod
    def setUpClass(cls):
        cls.basic = Project(scratch(cls.addClassCleanup), build="src/build").copy("basic").make()
        cls.analyze = [sys.executable, str(TOOL), "analyze", str(cls.basic.root)]

    def test_a_lone_copy_works_from_the_checkout_in_any_locale(self):
        copy = shutil.copy(TOOL, scratch(self.addCleanup))
        argv = [sys.executable, "-I", "-S", copy, "analyze", "--format", "names"]
        done = subprocess.run(
            argv,
            input=b"src/beta.cpp\n",
            capture_output=True,
            cwd=self.basic.root,
            env={"LC_ALL": "C"},
        )
        self.assertEqual((done.returncode, done.stdout, done.stderr), (0, b"BetaTest\n", b""))

    def test_every_format_for_every_outcome(self):
        outcomes = {0: [], 10: ["--all"], 11: ["--ctest-info", "absent"]}
        lists = {
            "names": ["BetaTest\n", "AlphaTest\nBetaTest\nCoreTest\n", ""],
            "exclude": ["AlphaTest\nCoreTest\n", "", ""],
            "exclude-regex": ["^(AlphaTest|CoreTest)$\n", "", ""],
            "targets": ["beta_test\n", "all\n", "all\n"],
        }
        for form in diff2test.FORMATS:
            for position, (code, options) in enumerate(outcomes.items()):
                with self.subTest(form=form, code=code):
                    done = self.basic.ask(
                        "analyze", "--explain", "--format", form, *options, stdin="src/beta.cpp"
                    )
                    status = diff2test.Status(code).name
                    self.assertEqual(done.code, code)
                    self.assertRegex(done.err, f"^diff2test: {status}: " if code else r"\A\Z")
                    if form in lists:
                        self.assertEqual(done.out, lists[form][position])
                    else:
                        self.assertIn(status, done.out)
                        self.assertNotIn("null", done.out)

    def test_every_other_command_in_both_formats(self):
        top = scratch(self.addCleanup)
        self.basic.ask("analyze", "--format", "json", "--output", top / "s", stdin="src/beta.cpp")
        call("ctest", "--output-junit", top / "j", cwd=self.basic.build)
        for start, argv in {
            "SUBSET_SELECTED: this build selects by targets": ["doctor", self.basic.root],
            "CLEAN: 0 escapes": [
                "audit",
                "--selection",
                top / "s",
                "--junit",
                top / "j",
                "--ledger",
                top / "l",
            ],
            "2 runs, 2 subsets (100%), 0 escapes": ["history", top / "l"],
        }.items():
            self.assertEqual(run(*argv).out[: len(start)], start)
            self.assertEqual(run(*argv, "--format", "json").json["command"], argv[0])

    def test_help_has_an_example_and_the_statuses(self):
        for argv in (["--help"], ["analyze", "--help"]):
            done = run(*argv)
            self.assertEqual(done.code, 0)
            self.assertRegex(done.out, r"(?s)prepare build.*ctest .* -E.*11  FULL_SUITE_REQUIRED")

    def test_bad_usage(self):
        for words in (
            "",
            "frobnicate",
            "analyze --format xml",
            "analyze --format names --exit-zero",
            "analyze --before-build",
            "analyze --before-build --base b --format names",
            "analyze --shard 3/2",
            "analyze a --project-root b",
            "snapshot",
            "audit --selection a --junit b --overhead soon",
        ):
            done = run(*words.split(), stdin="a")
            self.assertEqual((done.code, done.out), (64, ""), words)
            self.assertRegex(done.err, r"\Adiff2test: error: .*\n\Z")

    def test_exit_zero(self):
        done = self.basic.ask("analyze", "--exit-zero", "--format", "exclude-regex")
        self.assertEqual((done.code, done.out), (0, ""))

    def test_an_older_output_never_outlives_a_failed_run(self):
        path = scratch(self.addCleanup) / "skip"
        for options in (["--rules", "absent"], ["--no-such-option"]):
            path.write_text("AlphaTest\n")
            self.assertIn(self.basic.ask("analyze", "--output", path, *options).code, (64, 65))
            self.assertEqual(list(path.parent.iterdir()), [])
        path.write_text("src/beta.cpp\n")
        self.assertEqual(
            self.basic.ask("analyze", "--changed-files", path, f"--output={path}").code, 64
        )
        self.assertEqual(path.read_text(), "src/beta.cpp\n")

    def test_a_bug_is_one_line_and_skips_nothing(self):
        with mock.patch.object(diff2test, "judge", side_effect=KeyError("planted")):
            done = self.basic.ask("analyze", "--format", "exclude", stdin="src/beta.cpp")
            verbose = self.basic.ask("analyze", "--verbose", stdin="src/beta.cpp")
        self.assertEqual((done.code, done.out, done.err.count("\n")), (70, "", 1))
        self.assertRegex(verbose.err, r"(?s)reading .*ctest-info\.json.*Traceback")

    def test_a_terminal_is_told_what_to_pipe_in(self):
        ends = pty.openpty()
        for end in ends:
            self.addCleanup(os.close, end)
        done = subprocess.run(self.analyze, stdin=ends[1], capture_output=True, text=True)
        self.assertEqual(done.returncode, 64)
        self.assertIn("git diff --name-only", done.stderr)

    def test_progress_shows_only_on_a_terminal(self):
        for is_terminal in (False, True):
            clock = mock.patch("time.monotonic", side_effect=range(0, 10**6, 3))
            with clock, mock.patch.object(diff2test, "sys", wraps=sys) as system:
                system.stdin, system.stderr = None, mock.Mock(spec=["isatty", "write"])
                system.stdout, system.stderr.isatty.return_value = None, is_terminal
                diff2test.main(["doctor", str(self.basic.root)])
            self.assertEqual("files read" in str(system.stderr.write.mock_calls), is_terminal)

    def test_a_closed_pipe_ends_quietly(self):
        reader, writer = os.pipe()
        os.close(reader)
        done = subprocess.run(
            self.analyze, input=b"src/beta.cpp", stdout=writer, stderr=subprocess.PIPE
        )
        os.close(writer)
        self.assertEqual((done.returncode, done.stderr), (141, b""))

    def test_an_interrupt_ends_quietly(self):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        restore = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
        with subprocess.Popen([*self.analyze, "--verbose"], preexec_fn=restore, **pipes) as process:
            process.stderr.readline()
            process.send_signal(signal.SIGINT)
            # Python sees a signal that comes just before a read only when that read has ended.
            out, err = process.communicate()
        self.assertNotIn(b"Traceback", err)
        self.assertEqual((process.returncode, out), (130, b""))

    def test_a_change_list_may_be_a_pipe(self):
        reader, writer = os.pipe()
        os.write(writer, b"src/beta.cpp\n")
        os.close(writer)
        argv = (
            "analyze",
            self.basic.root,
            "--format",
            "names",
            "--changed-files",
            f"/dev/fd/{reader}",
        )
        self.assertEqual(spawn(*argv, pass_fds=[reader]), (0, "BetaTest\n", ""))
        os.close(reader)

    def test_the_python_interface(self):
        for changed in (["src/beta.cpp", "a.md"], b"M\tsrc/beta.cpp\n"):
            verdict = diff2test.analyze(changed, self.basic.root, ignore=["*.md"])
            self.assertEqual((verdict.status, verdict.exit_code), ("SUBSET_SELECTED", 0))
            self.assertEqual(
                (verdict.selected, verdict.skipped), (["BetaTest"], ["AlphaTest", "CoreTest"])
            )
        self.assertRaises(TypeError, diff2test.analyze, "src/beta.cpp")
        self.assertRaises(TypeError, diff2test.analyze, [], biuld="out")

    def test_a_lone_glob_is_not_read_letter_by_letter(self):
        def answer(path, **options):
            verdict = diff2test.analyze([path], self.basic.root, **options)
            return verdict.exit_code, verdict.skipped

        self.assertEqual(answer("a.md", ignore="*.md"), (0, ["AlphaTest", "BetaTest", "CoreTest"]))
        self.assertEqual(answer("data.txt", ignore="*.md"), (10, []))
        self.assertEqual(answer("src/beta.cpp", always="CoreTest"), (0, ["AlphaTest"]))
        self.assertEqual(answer("src/beta.cpp", always="Core*"), (0, ["AlphaTest"]))
