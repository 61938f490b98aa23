"""A team's path to trusting the tool, walked once with real git, CMake and CTest."""

import json
import os
import shutil
import subprocess
import sys
import unittest
from xml.etree import ElementTree

from support import ENV, FIXTURES, TOOL, need, scratch

GIT_ENV = {**ENV, "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}

# GoldenTest reads a header as data, and says so nowhere. BrokenTest fails from the start.
MORE_TESTS = """
add_executable(golden_test tests/golden_test.c)
add_test(NAME GoldenTest COMMAND golden_test WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
add_executable(broken_test tests/broken_test.c)
add_test(NAME BrokenTest COMMAND broken_test)
"""
GOLDEN_TEST = """
#include <stdio.h>
#include <string.h>

int main(void) {
  char name[64], text[256] = "";
  snprintf(name, sizeof name, "%cnclude/%ceta%chpp", 'i', 'b', '.');
  FILE *file = fopen(name, "r");
  return file && fread(text, 1, sizeof text - 1, file) && strstr(text, "offset = 2;") ? 0 : 1;
}
"""


class AdoptionTest(unittest.TestCase):
    def setUp(self):
        need("git", "cmake", "ctest", "make", "cc", "c++")
        self.out = scratch(self.addCleanup)
        self.root = self.out / "project"
        shutil.copytree(FIXTURES / "basic", self.root)
        self.edit("CMakeLists.txt", "basic CXX", "basic C CXX")
        with open(self.root / "CMakeLists.txt", "a") as script:
            script.write(MORE_TESTS)
        (self.root / "tests" / "golden_test.c").write_text(GOLDEN_TEST)
        (self.root / "tests" / "broken_test.c").write_text("int main(void) { return 1; }\n")
        (self.root / ".gitignore").write_text("build/\n")
        self.call("git", "init")
        self.diff2test("prepare")
        self.call("cmake", "-S", ".", "-B", "build")

    def call(self, *argv, stdin="", status=0):
        done = subprocess.run(
            argv, cwd=self.root, env=GIT_ENV, input=stdin, capture_output=True, text=True
        )
        if status is not None:
            self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done.stdout

    def diff2test(self, *words, **options):
        return self.call(sys.executable, TOOL, *words, **options)

    def edit(self, path, old, new):
        text = (self.root / path).read_text()
        self.assertIn(old, text)
        (self.root / path).write_text(text.replace(old, new))

    def commit_and_build(self):
        self.call("git", "add", ".")
        who = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
        self.call("git", *who, "commit", "--message", "Change")
        self.call("cmake", "--build", "build", "--parallel", "2")
        catalogue = self.call("ctest", "--test-dir", "build", "--show-only=json-v1")
        (self.root / "build" / "ctest-info.json").write_text(catalogue)

    def ctest(self, report, *options):
        """Run the tests, and give the status of each that ran."""
        junit = self.out / report
        self.call("ctest", "--test-dir", "build", "--output-junit", junit, *options, status=None)
        cases = ElementTree.parse(junit).iter("testcase")
        return {case.get("name"): case.get("status") for case in cases}

    def try_last_commit(self, status):
        """Select, make both runs, and audit. Gives the selected run and the audit."""
        changes = self.call("git", "diff", "--name-only", "--no-renames", "HEAD~")
        selection = self.out / "selection.json"
        self.diff2test("analyze", "--format", "json", "--output", selection, stdin=changes)
        skipped = self.diff2test("analyze", "--format", "exclude-regex", stdin=changes)
        ran = self.ctest("selected.xml", "-E", skipped.rstrip("\n"))
        self.ctest("full.xml")
        return ran, self.audit("selected.xml", status)

    def audit(self, selected_run, status):
        text = self.diff2test(
            *("audit", "--format", "json", "--selection", self.out / "selection.json"),
            *("--junit", self.out / "full.xml", "--baseline", self.out / "base.xml"),
            *("--selected-run", self.out / selected_run),
            status=status,
        )
        return json.loads(text)

    def test_from_a_clean_audit_through_an_escape_to_the_rule_that_closes_it(self):
        self.commit_and_build()
        base = self.ctest("base.xml")
        self.assertEqual([name for name in base if base[name] != "run"], ["BrokenTest"])

        # The test that was already failing is skipped, and is no escape.
        self.edit("src/alpha.cpp", "twice(value)", "value * 2")
        self.commit_and_build()
        ran, audit = self.try_last_commit(status=0)
        self.assertEqual(ran, {"AlphaTest": "run"})
        self.assertEqual((audit["escapes"], audit["not_run"]), ([], []))

        # A run that leaves out a selected test is noticed.
        self.ctest("careless.xml", "-R", "CoreTest")
        self.assertEqual(self.audit("careless.xml", status=1)["not_run"], ["AlphaTest"])

        # The compiler accounts for the header, so nothing warns of its second reader.
        self.edit("include/beta.hpp", "offset = 2;", "offset = 1 + 1;")
        self.commit_and_build()
        ran, audit = self.try_last_commit(status=1)
        self.assertEqual(ran, {"BetaTest": "run"})
        self.assertEqual(audit["escapes"], ["GoldenTest"])

        # With the suggested rule, the same change selects the test that it breaks.
        (self.root / ".diff2test").write_text("\n".join(audit["suggestions"]) + "\n")
        ran, audit = self.try_last_commit(status=0)
        self.assertEqual(ran, {"BetaTest": "run", "GoldenTest": "fail"})
        self.assertEqual((audit["escapes"], audit["not_run"]), ([], []))
