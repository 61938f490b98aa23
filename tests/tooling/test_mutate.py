"""The safety benchmark finds no fault with diff2test, and does with a selector that is wrong."""

import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import mutate
from measure import debian
from support import ENV, FIXTURES, REPOSITORY, need, scratch

BASIC = FIXTURES / "basic"

# Answers without looking: everything without a snapshot, and nothing with one.
CARELESS_SELECTOR = """
import json, sys
selected = [] if "--base" in sys.argv else ["AlphaTest", "BetaTest", "CoreTest"]
print(json.dumps({"selected": selected, "reasons": []}))
"""


def row(output, name):
    """The cells of the table row with this name."""
    rows = [[cell.strip() for cell in line.strip("|").split("|")] for line in output.splitlines()]
    return next(cells[1:] for cells in rows if cells[0] == name)


def benchmark(*options):
    argv = [sys.executable, REPOSITORY / "ci" / "mutate.py", *options]
    return subprocess.run(argv, env=ENV, capture_output=True, text=True)


class BenchmarkTest(unittest.TestCase):
    def setUp(self):
        need("cmake", "ctest", "make", "c++")
        self.scratch = scratch(self.addCleanup)

    def test_diff2test_lets_nothing_escape_and_still_narrows(self):
        before = {path: path.read_bytes() for path in mutate.files_below(BASIC)}
        done = benchmark(BASIC, "--mutants", "4", "--base")
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        self.assertEqual(row(done.stdout, "measurable mutants"), ["4", "4"])
        self.assertEqual(row(done.stdout, "escapes"), ["0", "0"])
        self.assertEqual(row(done.stdout, "subsets"), ["100%", "100%"])
        self.assertNotIn("100%", row(done.stdout, "tests selected"))
        self.assertEqual({path: path.read_bytes() for path in mutate.files_below(BASIC)}, before)

    def test_a_selector_that_skips_too_much_is_caught(self):
        tool = self.scratch / "careless.py"
        tool.write_text(CARELESS_SELECTOR)
        spare = ("--spare", "src/[bc]*")
        done = benchmark(BASIC, "--mutants", "1", "--base", "--tool", tool, *spare)
        self.assertEqual(done.returncode, 1, done.stderr)
        self.assertEqual(row(done.stdout, "escapes"), ["0", "1"])
        self.assertIn("ESCAPE with a snapshot: src/alpha.cpp, in alpha(): AlphaTest", done.stdout)

    def test_a_mutant_that_breaks_no_passing_test_is_not_counted_as_caught(self):
        source = self.scratch / "source"
        shutil.copytree(BASIC, source)
        (source / "tests" / "alpha_test.cpp").write_text("int main() { return 1; }\n")
        spare = ("--spare", "include/*", "--spare", "tests/*", "--spare", "src/core.cpp")
        done = benchmark(source, "--mutants", "1", "--leave-out", "Beta", *spare)
        self.assertEqual(done.returncode, 1, done.stderr)
        self.assertIn("2 tests; already failing: AlphaTest", done.stderr)
        self.assertEqual(row(done.stdout, "measurable mutants"), ["0"])
        self.assertEqual(row(done.stdout, "unmeasurable mutants"), ["4"])
        self.assertIn("TOO FEW", done.stdout)

    def test_a_directory_that_is_no_project_is_refused(self):
        done = benchmark(self.scratch)
        self.assertEqual(done.returncode, 1)
        self.assertEqual(done.stderr, f"mutate.py: {self.scratch} has no CMakeLists.txt\n")


class FaultTest(unittest.TestCase):
    def test_only_the_bodies_of_compiled_functions_are_broken(self):
        text = (
            "/* int commented(void) { } */\n"
            "#define MACRO(x) \\\n  { x; }\n"
            "int declared(void);\n"
            "int left_out(void) { return 0; }\n"
            'int real(int (*call)(int))\n{ if (call) { puts("quoted() {"); } }\n'
        )
        (fault,) = mutate.function_faults("function", "a.c", text, b"commented real if quoted")
        self.assertEqual(fault.place, "in real()")
        self.assertIn("{" + mutate.FUNCTION_FAULT + " if (call)", fault.applied_to(text))


class DebianSourcesTest(unittest.TestCase):
    def test_source_entries_follow_the_binary_entries_in_both_formats(self):
        with tempfile.TemporaryDirectory() as apt:
            parts = Path(apt, "sources.list.d")
            parts.mkdir()
            Path(apt, "sources.list").write_text("# deb file:/old a b\ndeb file:/one a b\n")
            (parts / "two.sources").write_text("Types: deb\nURIs: file:/two\n")
            (parts / "source.sources").write_text("Types: deb-src\nURIs: file:/two\n")
            (parts / "three.list.disabled").write_text("deb file:/three a b\n")
            entries = debian.source_entries(Path(apt))
        expected = {
            "sources.list": "deb-src file:/one a b\n",
            "two.sources": "Types: deb-src\nURIs: file:/two\n",
        }
        self.assertEqual(entries, expected)
