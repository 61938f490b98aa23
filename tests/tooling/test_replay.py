"""ci/replay.py on a history made from the basic fixture."""

import os
import shutil
import subprocess
import sys
import unittest

from support import ENV, FIXTURES, REPOSITORY, need, scratch

GIT_ENV = {**ENV, "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
SKIPS_EVERYTHING = """print('{"selected": [], "reasons": []}')\n"""


class ReplayTest(unittest.TestCase):
    def setUp(self):
        need("git", "cmake", "ctest", "make", "c++")
        self.scratch = scratch(self.addCleanup)
        self.project = self.scratch / "repo" / "project"  # below the top of the repository
        shutil.copytree(FIXTURES / "basic", self.project)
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
            r"subsets \| 67% \| 100% \|",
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
