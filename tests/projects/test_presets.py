"""--preset and --also-exclude, held against what CMake and CTest themselves do."""

import json
import os
import unittest
from pathlib import Path
from unittest import mock

from support import PASSING, ProjectCase, call, diff2test, run, scratch

TESTS = "unit(Plain plain.c)\nunit(Network plain.c)\nunit(Slow plain.c)"
COMMON = {
    "name": "common",
    "hidden": True,
    "generator": "Ninja",
    "environment": {"PLACE": "${sourceParentDir}/$env{KIND}", "KIND": "out"},
    "binaryDir": "$env{PLACE}/${sourceDirName}-${presetName}-${hostSystemName}",
}
QUIET = {
    "name": "quiet",
    "hidden": True,
    "filter": {"exclude": {"name": "(Net)work"}},
    "execution": {"noTestsAction": "error"},
}
FILES = {
    "plain.c": PASSING,
    "more/common.json": {"version": 4, "configurePresets": [COMMON], "testPresets": [QUIET]},
    "CMakePresets.json": {"version": 4, "include": ["more/common.json"]},
    "CMakeUserPresets.json": {
        "version": 4,
        "configurePresets": [{"name": "mine", "inherits": ["common"]}],
        "testPresets": [
            {
                "name": "check",
                "inherits": "quiet",
                "configurePreset": "mine",
                "filter": {"exclude": {"label": "none"}},
            }
        ],
    },
}


def as_text(files):
    return {name: text if type(text) is str else json.dumps(text) for name, text in files.items()}


class WithCMake(ProjectCase):
    def setUp(self):
        self.tree = self.project(TESTS, as_text(FILES), build="out/src-mine-Linux")
        call("cmake", "--preset", "mine", cwd=self.tree.root)
        self.assertTrue((self.tree.build / "CMakeCache.txt").exists())
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(self.tree.root)
        self.assertIn("cmake --preset mine -B", run("prepare", "--preset", "check").out)
        call("cmake", "--preset", "mine", cwd=self.tree.root)
        self.tree.compile().export()

    def started(self, changed, *options, code=0):
        done = run(
            "analyze", "--preset", "check", "--format", "exclude-regex", *options, stdin=changed
        )
        self.assertEqual(done.code, code, done.err)
        argv = "ctest", "--preset", "check", "-E", done.out.strip(), "--no-tests=ignore"
        lines = call(*argv, cwd=self.tree.root).splitlines()
        return [line.split(": ")[1] for line in lines if line.lstrip().startswith("Start")]

    def test_what_is_excluded_never_runs(self):
        self.assertEqual(self.started("plain.c"), ["Plain", "Slow"])
        self.assertEqual(self.started("plain.c", "--also-exclude", "^S"), ["Plain"])
        self.assertEqual(self.started("more/common.json", code=10), ["Bystander", "Plain", "Slow"])
        self.assertEqual(self.started("", "--allow-empty"), [])
        report = run("analyze", "--preset", "check", "--format", "markdown", stdin="plain.c").out
        self.assertIn("| Left out | 1 | `Network` |", report)
        warned = run("analyze", "--preset", "check", "--allow-empty").err
        self.assertIn("--no-tests=ignore", warned)
        (self.tree.build / "ctest-info.json").unlink()
        self.assertEqual(
            self.started("plain.c", "--also-exclude=^S", code=11), ["Bystander", "Plain"]
        )


class Resolving(unittest.TestCase):
    def resolve(self, *presets, name="a", tests=(), version=4, **options):
        self.root = scratch(self.addCleanup)
        (self.root / "sub").mkdir()
        inner = {"name": "inner", "binaryDir": "${fileDir}/b"}
        files = {
            "sub/inner.json": {"version": version, "configurePresets": [inner]},
            "CMakePresets.json": {
                "version": version,
                "include": ["sub/inner.json"],
                "configurePresets": list(presets),
                "testPresets": list(tests),
            },
        }
        for path, text in as_text(files).items():
            (self.root / path).write_bytes(b"\xef\xbb\xbf" + text.encode() + b"\r\n")
        settings = diff2test.Options(root=self.root, preset=name, **options)
        return diff2test.read_preset(diff2test.Disk(), settings)

    def build_of(self, *presets, **options):
        return str(Path(self.resolve(*presets, **options).build).relative_to(self.root))

    def test_the_first_parent_wins_and_a_relative_directory_is_in_the_source(self):
        parents = {"name": "x", "binaryDir": "one"}, {"name": "y", "binaryDir": "two"}
        self.assertEqual(self.build_of(*parents, {"name": "a", "inherits": ["x", "y"]}), "one")

    def test_whose_file_a_directory_is_beside_depends_on_the_version(self):
        heir = {"name": "a", "inherits": "inner"}
        self.assertEqual(self.build_of(heir), "b")
        self.assertEqual(self.build_of(heir, version=12), "sub/b")

    def test_variables_of_the_preset_come_before_those_of_the_process(self):
        preset = {"name": "a", "binaryDir": "$env{A}-$penv{A}-$env{B}${dollar}"}
        with mock.patch.dict(os.environ, A="outer", B="b"):
            self.assertEqual(self.build_of({**preset, "environment": {"A": "own"}}), "own-outer-b$")

    def test_a_test_preset_comes_first_and_options_override_it(self):
        test = {"name": "inner", "configurePreset": "a", "configuration": "Release"}
        preset = self.resolve({"name": "a", "binaryDir": "/x"}, name="inner", tests=[test])
        self.assertEqual((preset.build, preset.configuration), ("/x", "Release"))
        preset = self.resolve(
            {"name": "a"}, name="inner", tests=[test], build="/y", configuration="D"
        )
        self.assertEqual((preset.build, preset.configuration), ("/y", "D"))

    def test_only_a_test_preset_gives_the_tests_an_environment(self):
        preset, test = (
            {"name": "a", "binaryDir": "b", "environment": {"A": "1"}},
            {"name": "a", "configurePreset": "a"},
        )
        self.assertEqual(self.resolve(preset).test_environment, {})
        self.assertEqual(self.resolve(preset, tests=[test]).test_environment, {"A": "1"})

    def test_what_cannot_be_resolved_points_to_build(self):
        faults = {
            "no such preset; .* has b, inner": {"name": "b"},
            "inherits from itself": {"name": "a", "inherits": "a"},
            "vendor{x} cannot": {"name": "a", "binaryDir": "$vendor{x}"},
            "env{A} cannot": {"name": "a", "binaryDir": "$env{A}", "environment": {"A": "$env{A}"}},
            "'name' is missing": {},
        }
        for words, preset in faults.items():
            with (
                self.subTest(words),
                self.assertRaisesRegex(diff2test.InputError, f"{words}.*--build"),
            ):
                self.resolve(preset)
