"""The safety benchmark finds no fault with diff2test, and does with a selector that is wrong."""

import random
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import data_faults
import faults
from litter import Sweeper
from measure import debian
from support import ENV, FIXTURES, REPOSITORY, need, scratch

BASIC = FIXTURES / "basic"

# Answers without looking: everything without a snapshot, and nothing with one.
CARELESS_SELECTOR = """
import json, sys
selected = [] if "--base" in sys.argv else ["AlphaTest", "BetaTest", "CoreTest"]
print(json.dumps({"selected": selected, "reasons": []}))
"""

# Two script tests that need no compiler. One leaves a directory that fails its next run.
SCRIPTED = {
    "CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.21)
        project(scripted NONE)
        enable_testing()
        add_test(NAME Word COMMAND sh ${PROJECT_SOURCE_DIR}/word.sh)
        add_test(NAME Other COMMAND ${CMAKE_COMMAND} -P ${PROJECT_SOURCE_DIR}/other.cmake)
    """,
    "word.sh": 'mkdir litter && test "$(cat "${0%/*}/word.txt")" = right\n',
    "word.txt": "right\n",
    "other.cmake": "message(fine)\n",
    ".diff2test": "always *\n",
}

# Two cases of one test, which any fault in the library breaks together.
CASES = {
    "CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.21)
        project(cases CXX)
        enable_testing()
        add_executable(unit cases.cpp kit.cpp)
        target_link_libraries(unit gtest_main gtest pthread)
        add_test(NAME unit COMMAND unit)
    """,
    "kit.cpp": "int twice(int n) {\n  return n + n;\n}\n",
    "cases.cpp": """
        #include <gtest/gtest.h>
        int twice(int);
        TEST(Kit, One) { EXPECT_EQ(twice(1), 2); }
        TEST(Kit, Two) { EXPECT_EQ(twice(2), 4); }
    """,
    "split.rules": "split unit\n",
}


def row(output, name):
    """The cells of the table row with this name."""
    rows = [[cell.strip() for cell in line.strip("|").split("|")] for line in output.splitlines()]
    return next(cells[1:] for cells in rows if cells[0] == name)


def benchmark(*options):
    argv = [sys.executable, REPOSITORY / "ci" / "mutate.py", *options]
    return subprocess.run(argv, env=ENV, capture_output=True, text=True)


class DataFaults(unittest.TestCase):
    def test_each_kind_edits_what_it_says_and_no_comment(self):
        text = """
            #include "skipped.h"
            #define LIMIT 100 // const int not_this = 5;
            static int level = 6;
            int table[] = {8};
            struct Base { virtual int sides() const; };
            struct Square : Base {
              int width;
            };
            char *find(char *s) { return strchr("word", *s); }
        """
        virtuals = data_faults.virtual_functions(text)
        edits = data_faults.data_edits(text, True, virtuals)
        found = [
            (kind, text[at : at + length], new.strip()[:24]) for kind, at, new, length in edits
        ]
        expected = [
            ("constant", "100", "50"),
            ("initialiser", "6", "3"),
            ("table", "8", "4"),
            ("string", "w", "x"),
            ("layout", "", "long mutant_padding;"),
            ("override", "", "int sides() const { __bu"),
            ("override", "", "void mutant_override(voi"),
        ]
        self.assertEqual(found, expected)


class BenchmarkTest(unittest.TestCase):
    def setUp(self):
        need("cmake", "ctest", "make", "c++")
        self.scratch = scratch(self.addCleanup)

    def test_diff2test_lets_nothing_escape_and_still_narrows(self):
        before = {path: path.read_bytes() for path in faults.files_below(BASIC)}
        done = benchmark(BASIC, "--mutants", "4", "--base")
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        self.assertEqual(row(done.stdout, "measurable mutants"), ["4", "4"])
        self.assertEqual(row(done.stdout, "escapes"), ["0", "0"])
        self.assertEqual(row(done.stdout, "subsets"), ["100%", "100%"])
        self.assertNotIn("100%", row(done.stdout, "tests selected"))
        self.assertEqual({path: path.read_bytes() for path in faults.files_below(BASIC)}, before)

    def test_a_recording_judges_data_and_scripts_with_no_rules(self):
        need("strace")
        for name, text in SCRIPTED.items():
            (self.scratch / name).write_text(text)
        options = ("--record", "--input", "word.txt", "--rules", self.scratch / ".diff2test")
        done = benchmark(self.scratch, "--mutants", "3", *options)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        self.assertEqual(row(done.stdout, "faults in data or scripts"), ["3", "3"])
        self.assertEqual(row(done.stdout, "escapes"), ["0", "0"])
        self.assertEqual(row(done.stdout, "tests that failed"), ["50%", "50%"])
        self.assertEqual(row(done.stdout, "tests selected"), ["100%", "50%"])

    def test_a_selector_that_skips_too_much_is_caught(self):
        tool = self.scratch / "careless.py"
        tool.write_text(CARELESS_SELECTOR)
        spare = ("--spare", "src/[bc]*")
        done = benchmark(BASIC, "--mutants", "1", "--base", "--tool", tool, *spare)
        self.assertEqual(done.returncode, 1, done.stderr)
        self.assertEqual(row(done.stdout, "escapes"), ["0", "1"])
        self.assertIn("ESCAPE with a snapshot: src/alpha.cpp, in alpha(): AlphaTest", done.stdout)

    def test_a_skipped_case_is_an_escape_although_another_fails_its_test(self):
        need("strace", "/usr/include/gtest/gtest.h")
        source = self.scratch / "source"
        source.mkdir()
        for name, text in CASES.items():
            (source / name).write_text(text)
        tool = self.scratch / "careless.py"
        text = (REPOSITORY / "diff2test.py").read_text()
        careless = "if position not in causes or stored.test.endswith('Two'):"
        tool.write_text(text.replace("if position not in causes:", careless))
        options = "--job", "--rules", source / "split.rules", "--spare", "cases.cpp"
        done = benchmark(source, "--mutants", "1", "--tool", tool, *options)
        self.assertIn("1 selected through the job", done.stderr)
        self.assertIn("ESCAPE through the job: kit.cpp, in twice(): unit", done.stdout)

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
        (fault,) = faults.function_faults("function", "a.c", text, b"commented real if quoted")
        self.assertEqual(fault.place, "in real()")
        self.assertIn("{" + faults.FUNCTION_FAULT + " if (call)", fault.applied_to(text))

    def test_a_script_fails_at_once_and_keeps_its_first_line(self):
        for path, text, expected in (
            ("a.test", "#!/bin/sh\ntrue\n", "#!/bin/sh\nexit 1\ntrue\n"),
            ("a.sh", "true\n", "exit 1\ntrue\n"),
            ("a", "#!/usr/bin/env python3\n", "#!/usr/bin/env python3\nraise SystemExit(1)\n"),
            ("a.cmake", "", 'message(FATAL_ERROR "mutant")\n'),
        ):
            fault = faults.input_fault(path, text, b"", random.Random(1))
            self.assertEqual((fault.kind, fault.applied_to(text)), ("script", expected))

    def test_any_data_can_be_made_wrong(self):
        for text, expected in (("a 4", "a 5"), ("[a]", "[x]"), ("x", "y"), ("", "x")):
            fault = faults.input_fault("data", text, b"", random.Random(1))
            self.assertEqual((fault.kind, fault.applied_to(text)), ("input", expected))


class LitterTest(unittest.TestCase):
    def test_a_tree_is_put_back_as_it_was(self):
        tree = scratch(self.addCleanup)
        (tree / "data").mkdir()
        edited, removed = tree / "edited", tree / "data" / "removed"
        edited.write_text("old")
        removed.write_text("kept")
        before = sorted(tree.rglob("*")), edited.stat().st_mtime_ns
        with Sweeper(tree).sweeping():
            edited.write_text("newer")
            shutil.rmtree(tree / "data")
            (tree / "new" / "deep").mkdir(parents=True)
            (tree / "new" / "link").symlink_to(tree)
        self.assertEqual((sorted(tree.rglob("*")), edited.stat().st_mtime_ns), before)
        self.assertEqual((edited.read_text(), removed.read_text()), ("old", "kept"))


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
