"""The recipes' shell script, run under `sh -e` in clones of a temporary git repository."""

import json
import os
import re
import shutil
import subprocess
import unittest
from xml.etree import ElementTree

from support import ENV, FIXTURES, REPOSITORY, TOOL, need, scratch

RECIPES = REPOSITORY / "ci" / "recipes"
EVERY_TEST = {"AlphaTest", "BetaTest", "CoreTest"}
GIT_ENV = {
    **ENV,
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "DIFF2TEST": str(TOOL),
}


def git(directory, *words):
    argv = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", *words]
    done = subprocess.run(
        argv, cwd=directory, env=GIT_ENV, check=True, capture_output=True, text=True
    )
    return done.stdout.strip()


def run_stage(checkout, stage, **env):
    argv = ["sh", "-e", RECIPES / "diff2test-ci.sh", stage]
    return subprocess.run(
        argv, cwd=checkout, env={**GIT_ENV, **env}, capture_output=True, text=True
    )


class ScriptTest(unittest.TestCase):
    """Main is recorded once. Each test starts from a fresh shallow clone of a later commit."""

    @classmethod
    def setUpClass(cls):
        need("sh", "git", "python3", "cmake", "ctest", "make", "c++")
        cls.scratch = scratch(cls.addClassCleanup)
        cls.origin = cls.scratch / "origin"
        shutil.copytree(FIXTURES / "basic", cls.origin)
        git(cls.origin, "init", "--quiet")
        git(cls.origin, "add", ".")
        git(cls.origin, "commit", "--message", "Start")
        cls.base = git(cls.origin, "rev-parse", "HEAD")
        done = run_stage(cls.origin, "main")
        assert done.returncode == 0, done.stdout + done.stderr
        source = cls.origin / "src" / "alpha.cpp"
        source.write_text(source.read_text().replace("twice(value)", "value * 2"))
        git(cls.origin, "commit", "--all", "--message", "Change alpha")

    def setUp(self):
        self.checkout = self.scratch / "checkout"
        self.report = self.checkout / "build" / "diff2test-report"
        self.state = self.checkout / "build" / "diff2test-state"
        git(self.scratch, "clone", "--depth=1", self.origin.as_uri(), self.checkout)
        self.addCleanup(shutil.rmtree, self.checkout)
        shutil.copytree(self.origin / "build" / "diff2test-state", self.state)

    def assert_runs(self, stage, tests, status=0, **env):
        done = run_stage(self.checkout, stage, **env)
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        cases = ElementTree.parse(self.report / "junit.xml").iter("testcase")
        self.assertEqual({case.get("name") for case in cases}, tests, done.stderr)
        return done

    def edit(self, path, old, new):
        file = self.checkout / path
        file.write_text(file.read_text().replace(old, new))

    def test_a_shallow_clone_fetches_the_base_and_skips(self):
        self.assertNotIn(self.base, git(self.checkout, "rev-list", "--all"))
        self.assert_runs("skip", {"AlphaTest"})
        self.assertIn("AlphaTest", (self.report / "summary.md").read_text())
        self.assertEqual(git(self.checkout, "status", "--porcelain"), "?? build/")
        with self.subTest("a failing test fails the job"):
            self.edit("include/beta.hpp", "= 2", "= 3")
            self.assert_runs("skip", {"AlphaTest", "BetaTest"}, status=8)
        with self.subTest("no change runs nothing, and passes"):
            git(self.checkout, "checkout", "--force", self.base)
            self.assert_runs("skip", set(), CTEST_NO_TESTS_ACTION="error")

    def test_the_advisory_stage_runs_everything_and_keeps_a_ledger(self):
        self.assert_runs("advise", EVERY_TEST)
        selection = json.loads((self.report / "selection.json").read_text())
        self.assertEqual(selection["selected"], ["AlphaTest"])
        self.assertEqual(len((self.state / "ledger.jsonl").read_text().splitlines()), 1)
        for name in ("github.yml", "gitlab.yml"):
            with self.subTest("a workflow names only paths that the script wrote", name=name):
                paths = re.findall(r"build/[\w./-]+", (RECIPES / name).read_text())
                self.assertIn("build/diff2test-state", paths)
                self.assertEqual([p for p in paths if not (self.checkout / p).exists()], [])
        with self.subTest("the skipping stage takes that ledger"):
            self.assert_runs("skip", {"AlphaTest"})

    def test_a_failing_main_is_recorded_and_its_failures_are_not_skipped(self):
        self.edit("include/beta.hpp", "= 2", "= 3")
        git(self.checkout, "commit", "--all", "--message", "Break beta")
        self.assert_runs("main", EVERY_TEST, status=8)
        label = json.loads((self.state / "snapshot.json").read_text())["label"]
        self.assertEqual(label, git(self.checkout, "rev-parse", "HEAD"))
        (self.state / "ledger.jsonl").unlink()
        self.assert_runs("skip", {"BetaTest"}, status=8)

    def test_every_failure_of_the_pipeline_runs_everything(self):
        snapshot = self.state / "snapshot.json"
        with self.subTest("the base cannot be fetched, so git diff fails"):
            git(self.checkout, "remote", "set-url", "origin", str(self.scratch / "gone"))
            self.assertIn("git diff failed", self.assert_runs("skip", EVERY_TEST).stderr)
        git(self.checkout, "remote", "set-url", "origin", self.origin.as_uri())
        with self.subTest("the tool is missing"):
            self.assert_runs("skip", EVERY_TEST, DIFF2TEST="missing.py")
        with self.subTest("the snapshot is cut short"):
            snapshot.write_bytes(snapshot.read_bytes()[:-50])
            self.assert_runs("skip", EVERY_TEST)
        snapshot.unlink()
        for stage in ("skip", "advise"):
            with self.subTest("the snapshot is missing", stage=stage):
                self.assertIn("there is no snapshot", self.assert_runs(stage, EVERY_TEST).stderr)

    def test_a_failed_build_fails_the_job_and_runs_no_test(self):
        self.edit("src/core.cpp", "return", "retrun")
        self.assertNotEqual(run_stage(self.checkout, "skip").returncode, 0)
        self.assertFalse((self.report / "junit.xml").exists())

    def test_an_unknown_stage_is_refused(self):
        done = run_stage(self.checkout, "deploy")
        self.assertEqual(done.returncode, 64)
        self.assertIn("usage:", done.stderr)
