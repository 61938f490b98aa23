"""`read_project` and `read_changes`: what cannot be used is None, and a doubt about the suite."""

import json
import unittest

from stages.by_hand import (
    BUILD,
    CHECKOUT,
    CONFIGURED,
    EXPORTED,
    LATER,
    Tree,
    doubts,
    make_options,
    snapshot,
)

# isort: split
from diff2test import SUITE, Findings, InputError, encode_snapshot, parse_changes, read_changes

REPLY = "<build>/.cmake/api/v1/reply"
REPLIES = {
    "index-1.json": {
        "cmake": {"generator": {"name": "Ninja"}},
        "objects": [
            {"kind": "codemodel", "version": {"major": 2}, "jsonFile": "model.json"},
            {"kind": "cmakeFiles", "version": {"major": 1}, "jsonFile": "inputs.json"},
        ],
    },
    "model.json": {
        "paths": {"source": CHECKOUT, "build": BUILD},
        "configurations": [
            {
                "name": "",
                "directories": [{"source": ".", "build": "."}],
                "projects": [{"name": "demo", "directoryIndexes": [0]}],
                "targets": [{"name": "data", "id": "1", "jsonFile": "data.json"}],
            }
        ],
    },
    "inputs.json": {"inputs": [{"path": "CMakeLists.txt"}]},
    "data.json": {
        "name": "data",
        "type": "UTILITY",
        "paths": {"source": ".", "build": "."},
        "backtraceGraph": {"commands": []},
    },
}
NINJA = """\
rule CUSTOM_COMMAND
  command = $COMMAND
build out.txt: CUSTOM_COMMAND /top/src/in.txt
  COMMAND = convert
build all: phony out.txt
"""
PARTS = ("model", "plan", "catalogue", "base", "ledger")


def configured(test="Smoke", command=("true",)):
    tree = Tree().write("<build>/build.ninja", NINJA, time=CONFIGURED)
    for name, reply in REPLIES.items():
        tree.write(f"{REPLY}/{name}", json.dumps(reply), time=CONFIGURED)
    properties = [{"name": "WORKING_DIRECTORY", "value": BUILD}]
    row = {"name": test, "command": command, "properties": properties}
    export = {"kind": "ctestInfo", "version": {"major": 1}, "tests": [row]}
    tree.write("<build>/CTestTestfile.cmake", f"add_test({test} {command[0]})", time=CONFIGURED)
    tree.write("<build>/ctest-info.json", json.dumps(export), time=EXPORTED)
    return tree.write("base", encode_snapshot(snapshot(project="demo, Ninja"))).write("ledger")


def read(tree):
    return tree.read_project(base=f"{CHECKOUT}/base", history=f"{CHECKOUT}/ledger")


class ReadProject(unittest.TestCase):
    def test_a_sound_project(self):
        project, found = read(configured().write(".diff2test", "ignore *.md"))
        self.assertEqual((found.doubts, found.warnings), ([], []))
        self.assertEqual(list(project.model.targets), ["<target>data"])
        self.assertEqual(project.plan.makers["<build>/out.txt"].inputs, ["in.txt"])
        self.assertEqual([test.name for test in project.catalogue.tests], ["Smoke"])
        self.assertEqual(
            (project.rules.ignored.patterns, project.own_files), (["*.md"], {"base", "ledger"})
        )

    def test_only_a_base_makes_the_plan_keep_digests(self):
        self.assertTrue(read(configured())[0].plan.with_digests)
        self.assertFalse(configured().read_project()[0].plan.with_digests)

    def test_each_part_that_cannot_be_used(self):
        other = encode_snapshot(snapshot(project="another, Ninja"))
        for node, fields, code, lacking in [
            (f"{REPLY}/data.json", {"data": b"{"}, "MODEL_UNUSABLE", "model plan"),
            ("CMakeLists.txt", {"time": LATER}, "MODEL_STALE", "model plan"),
            ("<build>/build.ninja", {"data": b""}, "BUILD_FILES_UNUSABLE", "plan"),
            ("<build>/ctest-info.json", {"data": b""}, "CATALOGUE_UNUSABLE", "plan catalogue"),
            ("<build>/CTestTestfile.cmake", {"time": LATER}, "CATALOGUE_STALE", "plan catalogue"),
            ("base", {"data": b"{}"}, "SNAPSHOT_UNUSABLE", "base"),
            ("base", {"data": other}, "SNAPSHOT_UNUSABLE", "base"),
            ("ledger", {"data": b"prose\n"}, "LEDGER_UNUSABLE", "ledger"),
        ]:
            with self.subTest(code):
                project, found = read(configured().alter(node, **fields))
                self.assertEqual(doubts(found), [(SUITE, code)])
                absent = [part for part in PARTS if getattr(project, part) is None]
                self.assertEqual(absent, lacking.split())

    def test_a_placeholder_needs_a_base_to_tell_its_tests(self):
        tree = configured("data_NOT_BUILT", ["data_NOT_BUILT"])
        self.assertEqual(doubts(tree.read_project()[1]), [(SUITE, "CATALOGUE_STALE")])
        self.assertEqual(doubts(read(tree)[1]), [])

    def test_a_ledger_that_is_not_there_yet_only_warns(self):
        project, found = read(configured().remove("ledger"))
        self.assertEqual((project.ledger.runs, found.doubts, len(found.warnings)), ((), [], 1))

    def test_only_bad_rules_are_an_error(self):
        with self.assertRaisesRegex(InputError, "'skip' is no verb"):
            read(configured().write(".diff2test", "skip *.md"))


class ReadChanges(unittest.TestCase):
    def test_each_outcome(self):
        for options, read_paths, paths, codes in [
            ({}, lambda: ["a.c"], ["a.c"], []),
            ({}, list, [], ["CHANGES_EMPTY"]),
            ({"allow_empty": True}, list, [], []),
            ({"allow_empty": True}, lambda: parse_changes(b"a\0b"), [], ["CHANGES_UNREADABLE"]),
            ({"all": True}, self.fail, [], ["ALL_REQUESTED"]),
        ]:
            with self.subTest(options=options, codes=codes):
                found = Findings()
                listed = read_changes(make_options(**options), read_paths, found)
                self.assertEqual((listed, doubts(found)), (paths, [(SUITE, c) for c in codes]))
