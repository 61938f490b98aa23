"""ci/replay.py on a history made from the basic fixture, and on one of scripts and data."""

import json
import os
import shutil
import subprocess
import sys
import unittest

from support import ENV, FIXTURES, REPOSITORY, need, scratch

GIT_ENV = {**ENV, "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
SKIPS_EVERYTHING = """print('{"selected": [], "reasons": []}')\n"""

# Tests that need no compiler. Each notes that it ran, and reads the file of its own name.
SCRIPTED = """
cmake_minimum_required(VERSION 3.21)
project(scripted NONE)
enable_testing()
foreach(name one.txt two.h slow.txt)
  add_test(NAME ${name} COMMAND sh -c "echo ${name} >>'${LOG}'; grep right ${name}"
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endforeach()
set_tests_properties(slow.txt PROPERTIES LABELS slow)
"""


class HistoryCase(unittest.TestCase):
    def setUp(self):
        need("git", "cmake", "ctest", "make", "c++")
        self.scratch = scratch(self.addCleanup)
        self.project = self.scratch / "repo" / "project"  # below the top of the repository
        self.populate()
        self.git("init", "--quiet", "..")
        self.git("add", ".")
        self.git("commit", "--quiet", "--message", "Start")

    def git(self, *words):
        argv = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", *words]
        subprocess.run(argv, cwd=self.project, env=GIT_ENV, check=True, capture_output=True)

    def commit(self, subject, path, old, new):
        file = self.project / path
        file.write_text(file.read_text().replace(old, new))
        self.git("commit", "--quiet", "--all", "--message", subject)

    def replay(self, *options):
        argv = [sys.executable, REPOSITORY / "ci" / "replay.py", self.project, *options]
        return subprocess.run(argv, env=ENV, capture_output=True, text=True)


class ReplayTest(HistoryCase):
    def populate(self):
        shutil.copytree(FIXTURES / "basic", self.project)

    def test_each_commit_is_judged_without_and_with_a_snapshot(self):
        self.commit("Comment", "include/core.hpp", "#pragma once", "#pragma once // Arithmetic.")
        self.commit("Break the build", "src/alpha.cpp", "return", "retrun")
        self.commit("Break a test", "src/alpha.cpp", "retrun", "return 1 +")
        again = "add_test(NAME Again COMMAND core_test)\nadd_test(NAME CoreTest"
        self.commit("Add a test", "CMakeLists.txt", "add_test(NAME CoreTest", again)
        done = self.replay()
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        for line in (
            r"Comment \| 3 of 3 \| 0 of 3 \|",
            r"Break a test \| 1 of 3 \| 1 of 3 \|",
            r"Add a test \| 4 of 4 \(.+\) \| 1 of 4 \|",
            r"Left out.*Break the build",
            r"subsets \| 33% \| 100% \|",
            r"new failures \| 1 \| 1 \|",
            r"escapes \| 0 \| 0 \|",
            r"time saved \| -?\d+\.\d s of",
            r"fallbacks \| .+ \(1\) \| none \|",
        ):
            self.assertRegex(done.stdout, line)
        self.assertIn("[4/4]", done.stderr)
        self.assertFalse((self.project / "build").exists())

    def test_an_escape_fails_the_replay(self):
        self.commit("Break a test", "include/beta.hpp", "= 2", "= 3")
        tool = self.scratch / "careless.py"
        tool.write_text(SKIPS_EVERYTHING)
        done = self.replay("--tool", tool)
        self.assertEqual(done.returncode, 1, done.stderr)
        self.assertRegex(done.stdout, r"ESCAPE with a snapshot: \w+ Break a test: BetaTest")

    def test_a_single_commit_is_refused(self):
        done = self.replay()
        self.assertEqual(done.returncode, 1)
        self.assertRegex(done.stderr, r"\Areplay.py: .* only one commit.*\n\Z")

    def test_an_unknown_end_is_refused(self):
        done = self.replay("--rev", "nowhere")
        self.assertEqual(done.returncode, 1)
        self.assertRegex(done.stderr, r"\Areplay.py: nowhere is not a commit.*\n\Z")


class OptionsTest(HistoryCase):
    def populate(self):
        self.project.mkdir(parents=True)
        (self.project / "CMakeLists.txt").write_text(SCRIPTED)
        for name in ("one.txt", "two.h", "slow.txt", "README"):
            (self.project / name).write_text("right\n")
        self.log = self.scratch / "log"

    def report(self, *options):
        done = self.replay(f"-DLOG={self.log}", *options)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return json.loads(done.stdout) if "json" in options else done.stdout

    def test_a_recording_of_the_commit_before_selects_with_no_rules(self):
        need("strace")
        self.commit("Prose", "README", "right", "wrong")
        self.commit("Break a test", "two.h", "right", "wrong")
        self.commit("Past the end", "one.txt", "right", "wrong")
        rules = self.scratch / "rules"
        rules.write_text("always *\nignore *\n")
        options = ("--rules", rules, "--rev", "HEAD~", "-j2", "--ctest-options=-LE slow")
        report = self.report("--record", "--format", "json", *options)
        prose, broken = report["commits"]
        self.assertEqual((prose["changed"], prose["changes_code"]), (["project/README"], False))
        self.assertEqual((broken["tests"], broken["new_failures"]), (2, ["two.h"]))
        self.assertEqual(broken["modes"]["recording"]["escapes"], [])
        recording, plain = report["totals"]["recording"], report["totals"]["plain"]
        self.assertEqual(recording["mean_share"], 0.25)
        self.assertEqual(recording["mean_share_changing_code"], 0.5)
        self.assertEqual((recording["subsets"], plain["subsets"], plain["fallbacks"]), (2, 0, 0))
        self.assertNotIn("slow", self.log.read_text())

    def test_through_the_job(self):
        need("strace")
        self.commit("Break a test", "two.h", "right", "wrong")
        (commit,) = self.report("--job", "--format", "json", "--leave-out", "slow")["commits"]
        answer = commit["modes"]["job"]
        self.assertEqual((commit["new_failures"], answer["escapes"]), (["two.h"], []))
        self.assertEqual((answer["selected"], commit["tests"]), (1, 2))
        self.assertEqual(self.log.read_text().split().count("one.txt"), 3)

    def test_selecting_only_runs_nothing_and_withholds_what_it_cannot_know(self):
        self.commit("Break a test", "one.txt", "right", "wrong")
        report = self.report("--select-only", "--format", "json")
        self.assertNotIn("escapes", report["commits"][0]["modes"]["snapshot"])
        self.assertFalse({"escapes", "seconds_saved"} & report["totals"]["snapshot"].keys())
        self.assertIn("| escapes | withheld | withheld |", self.report("--select-only"))
        self.assertFalse(self.log.exists())

    def test_selecting_only_still_records_the_base(self):
        need("strace")
        self.commit("Break a test", "one.txt", "right", "wrong")
        self.assertIn("| 1 of 3 |\n", self.report("--select-only", "--record"))
        self.assertEqual(len(self.log.read_text().split()), 3)
