"""The recipes' shell script, run under `sh -e` as a pipeline would run it."""

import json
import os
import re
import shutil
import subprocess
import unittest
from xml.etree import ElementTree

from support import (
    ENV,
    FIXTURES,
    REPOSITORY,
    compiled_tool,
    diff2test,
    need,
    path_to_this_python,
    scratch,
)

RECIPES = REPOSITORY / "ci" / "recipes"
EVERY_TEST = {"AlphaTest", "BetaTest", "CoreTest"}
GIT_ENV = {
    **ENV,
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "CMAKE_BUILD_PARALLEL_LEVEL": "2",
}


def git(directory, *words):
    argv = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", *words]
    done = subprocess.run(
        argv, cwd=directory, env=GIT_ENV, check=True, capture_output=True, text=True
    )
    return done.stdout.strip()


def tests_in(junit):
    """Those that ran."""
    return {case.get("name") for case in ElementTree.parse(junit).iter("testcase")} - {
        *skips_in(junit)
    }


def skips_in(junit):
    """By each test that diff2test skipped, the reason."""
    cases = ElementTree.parse(junit).iter("testcase")
    notes = {
        case.get("name"): note.get("message") for case in cases for note in case.iter("skipped")
    }
    return {name: note for name, note in notes.items() if note.startswith("diff2test: ")}


class RecipeCase(unittest.TestCase):
    options = ()

    @classmethod
    def setUpClass(cls):
        tools = scratch(cls.addClassCleanup)
        cls.env = {**GIT_ENV, "DIFF2TEST": compiled_tool(tools), "PATH": path_to_this_python(tools)}

    @classmethod
    def run_stage(cls, checkout, *words, **env):
        argv = [shutil.which("sh"), "-e", RECIPES / "diff2test-ci.sh", *words]
        return subprocess.run(
            argv, cwd=checkout, env={**cls.env, **env}, capture_output=True, text=True
        )

    def assert_runs(self, stage, tests, *options, status=0, **env):
        done = self.run_stage(self.checkout, stage, *self.options, *options, **env)
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        self.assertEqual(tests_in(self.report / "junit.xml"), set(tests), done.stderr)
        return done

    def edit(self, path, old, new):
        text = (self.checkout / path).read_text()
        self.assertIn(old, text)
        (self.checkout / path).write_text(text.replace(old, new))


class Script(RecipeCase):
    """Main is recorded once, with no git and no preset. Each test starts with an edit to alpha."""

    @classmethod
    def setUpClass(cls):
        need("sh", "cmake", "ctest", "make", "c++", "strace")
        super().setUpClass()
        top = scratch(cls.addClassCleanup)
        cls.checkout, cls.saved = top / "the checkout's", top / "saved"
        cls.report = cls.checkout / "build" / "diff2test-report"
        cls.state = cls.checkout / "build" / "diff2test-state"
        shutil.copytree(FIXTURES / "basic", cls.checkout)
        done = cls.run_stage(cls.checkout, "main")
        assert done.returncode == 0, done.stdout + done.stderr
        shutil.copytree(cls.state, cls.saved)

    def setUp(self):
        shutil.copytree(
            FIXTURES / "basic", self.checkout, dirs_exist_ok=True, copy_function=shutil.copy
        )
        shutil.copytree(self.saved, self.state, dirs_exist_ok=True)
        shutil.rmtree(self.checkout / "build" / "diff2test-change", ignore_errors=True)
        self.edit("src/alpha.cpp", "twice(value)", "value * 2")

    def test_a_failing_test_fails_the_job_and_runs_again_at_the_next_push(self):
        self.edit("include/beta.hpp", "= 2", "= 3")
        self.assert_runs("skip", ["AlphaTest", "BetaTest"], status=8)
        self.assert_runs("skip", ["BetaTest"], status=8)

    def test_with_nothing_to_run_the_job_passes(self):
        self.edit("src/alpha.cpp", "value * 2", "twice(value)")
        self.assert_runs("skip", [], "--", "--no-tests=error", CTEST_NO_TESTS_ACTION="error")

    def test_the_advisory_stage_runs_everything_and_says_so(self):
        self.assert_runs("advise", EVERY_TEST)
        selection = json.loads((self.report / "selection.json").read_text())
        self.assertEqual(selection["selected"], ["AlphaTest"])
        self.assertEqual(len((self.state / "ledger.jsonl").read_text().splitlines()), 2)
        summary = (self.report / "summary.md").read_text()
        self.assertRegex(summary, r"every test ran.*\n\n\*\*Audit\*\* .*: CLEAN: 0 escapes.*\n\n")

    def test_every_failure_runs_everything_but_what_the_options_exclude(self):
        snapshot, exclusion = self.state / "snapshot.json", ("--", "-E", "Co(re)")
        rest = EVERY_TEST - {"CoreTest"}
        self.edit("src/core.cpp", "return", "return 0 *  0 +")
        with self.subTest("the snapshot is cut short"):
            snapshot.write_bytes(snapshot.read_bytes()[:-50])
            self.assert_runs("skip", rest, *exclusion)
        with self.subTest("the snapshot is missing"):
            snapshot.unlink()
            self.assertIn("there is no snapshot", self.assert_runs("skip", EVERY_TEST).stderr)

    def test_a_tool_that_cannot_start_fails_the_job_at_once(self):
        done = self.run_stage(self.checkout, "skip", DIFF2TEST="missing.py")
        self.assertEqual((done.returncode, done.stdout), (2, ""))
        self.assertIn("missing.py", done.stderr)

    def test_the_recipe_that_made_two_builds_still_runs_what_it_should(self):
        def run_old(stage):
            argv = ["sh", FIXTURES / "recipe-with-two-builds.sh", stage]
            done = subprocess.run(argv, cwd=self.checkout, env=self.env, capture_output=True)
            return done.returncode, tests_in(self.report / "junit.xml")

        self.assertEqual(run_old("main"), (0, EVERY_TEST))
        self.edit("include/beta.hpp", "= 2", "= 3")
        self.assertEqual(run_old("skip"), (8, {"BetaTest"}))

    def test_a_skip_keeps_the_exclusions_of_the_options(self):
        self.assert_runs("skip", [], "--", "-E", "^Al(p)ha")

    def test_main_falls_back_a_level_where_it_cannot_record(self):
        tools = scratch(self.addCleanup)
        (tools / "strace").symlink_to(shutil.which("false"))
        path = f"{tools}{os.pathsep}{self.env['PATH']}"
        done = self.assert_runs("main", EVERY_TEST, PATH=path)
        self.assertIn("strace is missing or cannot trace here", done.stderr)
        self.edit("src/beta.cpp", "square", "twice")
        self.assert_runs("skip", ["BetaTest"], status=8, PATH=path)

    def test_a_failed_build_fails_the_job_and_runs_no_test(self):
        self.edit("src/core.cpp", "return", "retrun")
        self.assertNotEqual(self.run_stage(self.checkout, "skip").returncode, 0)
        self.assertFalse((self.report / "junit.xml").exists())

    def test_an_unknown_stage_is_refused(self):
        done = self.run_stage(self.checkout, "deploy")
        self.assertEqual(done.returncode, 64)
        self.assertIn("invalid choice", done.stderr)

    def test_the_workflows_name_only_what_the_script_knows(self):
        script = diff2test.JOB_HELP + " ".join(diff2test.JOB_FILES)
        for path in RECIPES.glob("*.yml"):
            text = path.read_text()
            own = {f"DIFF2TEST_{word}" for word in ("STAGE", "TOKEN", "RUN", "JOB", "LEG")}
            variables = set(re.findall(r"DIFF2TEST_\w+", text)) - own
            self.assertLessEqual({"DIFF2TEST_STATE", "DIFF2TEST_ALL"}, variables)
            for word in [*variables, *re.findall(r"\w+\.(?:xml|md|jsonl?)\b", text)]:
                self.assertIn(word, script)


PRESETS = {
    "version": 4,
    "include": ["presets/common.json"],
    "configurePresets": [{"name": "ci", "inherits": "common"}],
    "testPresets": [
        {
            "name": "ci",
            "configurePreset": "ci",
            "environment": {"KIT_MODE": "$env{KIT_BASE}-test"},
            "filter": {"exclude": {"name": "(Net|Slow)work"}},
            "execution": {"noTestsAction": "error"},
        }
    ],
}
COMMON = {
    "name": "common",
    "hidden": True,
    "generator": "Ninja",
    "binaryDir": "${sourceDir}/out/${presetName}",
    "environment": {"KIT_BASE": "quiet"},
    "cacheVariables": {"CMAKE_CXX_FLAGS": "-DFROM_PRESET=1"},
}
PROJECT = {
    ".gitignore": "/out/\n/.diff2test-*/\n",
    "CMakePresets.json": json.dumps(PRESETS),
    "presets/common.json": json.dumps({"version": 4, "configurePresets": [COMMON]}),
    "CMakeLists.txt": """\
cmake_minimum_required(VERSION 3.21)
project(kit CXX)
enable_testing()
find_package(GTest REQUIRED)
include(GoogleTest)
add_library(kit SHARED kit.cpp)
add_executable(unit unit.cpp)
target_link_libraries(unit PRIVATE kit GTest::gtest_main)
gtest_discover_tests(unit)
""",
    "kit.cpp": """\
int add(int a, int b) { return a + b; }
int negate(int a) { return -a; }
int twice(int a) { return 2 * a * FROM_PRESET; }
""",
    "unit.cpp": """\
#include <gtest/gtest.h>
int add(int, int), negate(int), twice(int);
TEST(Kit, Add) { EXPECT_EQ(add(1, 2), 3); }
TEST(Kit, Negate) { EXPECT_EQ(negate(1), -1); }
TEST(Kit, Twice) { EXPECT_EQ(twice(2), 4); }
TEST(Kit, Mode) { EXPECT_STREQ(getenv("KIT_MODE"), "quiet-test"); }
TEST(Kit, Network) { FAIL(); }
""",
}


class Pipeline(RecipeCase):
    """Each job has a fresh shallow clone at one path, and only the caches of the jobs before it."""

    options = "--preset", "ci"

    def setUp(self):
        need("sh", "git", "cmake", "ninja", "c++", "strace", "/usr/include/gtest/gtest.h")
        self.top = scratch(self.addCleanup)
        self.origin, self.checkout = self.top / "origin", self.top / "job"
        self.report = self.checkout / "out/ci/diff2test-report"
        for name, text in PROJECT.items():
            (self.origin / name).parent.mkdir(parents=True, exist_ok=True)
            (self.origin / name).write_text(text)
        git(self.origin, "init", "--initial-branch=main")
        git(self.origin, "add", ".")
        git(self.origin, "commit", "--message", "Start")

    def push(self, branch, path, old, new):
        git(self.origin, "checkout", "-B", branch)
        (self.origin / path).write_text((self.origin / path).read_text().replace(old, new))
        git(self.origin, "commit", "--all", "--message", "Change")

    def job(self, branch, names):
        shutil.rmtree(self.checkout, ignore_errors=True)
        git(self.top, "clone", "--depth=1", "--branch", branch, self.origin.as_uri(), self.checkout)
        caches = {"DIFF2TEST_STATE": self.top / "state", "DIFF2TEST_CHANGE": self.top / branch}
        stage, tests = "main" if branch == "main" else "skip", [f"Kit.{n}" for n in names.split()]
        self.assert_runs(stage, tests, **{key: str(path) for key, path in caches.items()})
        self.assertEqual(git(self.checkout, "status", "--porcelain"), "")

    def recorded(self):
        return tests_in(self.checkout / "out/ci/diff2test-trace/junit.xml")

    def test_from_main_through_two_pushes_and_a_merge_to_the_next_change(self):
        everything = "Add Negate Twice Mode"
        self.job("main", everything)
        self.assertEqual(len(self.recorded()), 4)
        self.push("one", "kit.cpp", "a + b", "b + a + 0 * a - (a > b + 9)")
        self.job("one", "Add")
        self.assertIn("entered add (kit.cpp)", (self.report / "summary.md").read_text())
        self.push("one", "kit.cpp", "int negate", "// The opposite.\nint negate")
        self.job("one", "")
        git(self.origin, "checkout", "main")
        git(self.origin, "merge", "--no-ff", "--message", "Merge", "one")
        self.job("main", everything)
        self.assertEqual(self.recorded(), {f"Kit.{name}" for name in everything.split()})
        self.push("two", "kit.cpp", "-a;", "0 - a - (a > 9);")
        self.job("two", "Negate")
        self.push("two", "presets/common.json", '"version": 4', '"version":  4')
        self.job("two", everything)
        caches = {"DIFF2TEST_STATE": str(self.top / "none")}
        self.assert_runs("skip", ["Kit.Add", "Kit.Mode"], "--", "-E", "Negate|Twice", **caches)
        self.report = self.checkout / "moved/diff2test-report"
        self.assert_runs("skip", [f"Kit.{n}" for n in everything.split()], DIFF2TEST_BUILD="moved")
