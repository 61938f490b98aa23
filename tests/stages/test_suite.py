"""`resolve_tests`: each test's program, the tests that it needs, and the rules about it."""

import json
import unittest

from stages.by_hand import BUILD, CHECKOUT, Tree, declared, doubts, evidence, guesses, snapshot

# isort: split
from diff2test import SETTINGS, BadRules

PROGRAM = f"{BUILD}/A"


def resolved(tree, **options):
    return tree.run(**options).resolve_tests


class Programs(unittest.TestCase):
    def test_a_program_is_found_through_launchers(self):
        for command in (
            [PROGRAM, "--fast"],
            ["A"],
            [f"{CHECKOUT}/link"],
            ["/usr/bin/env", "X=1", "timeout", "-k", "1", "5", PROGRAM],
            ["cmake", "-E", "chdir", "sub", "../A"],
            ["/usr/bin/emulator", "-q", PROGRAM],
        ):
            with self.subTest(command):
                tree = (
                    Tree().target("A", launchers=[["emulator", "-q"]]).write("link", link=PROGRAM)
                )
                suite, found = resolved(tree.test("T", *command))
                self.assertEqual(declared(found), {"<test>T": {"<target>A", SETTINGS}})
                self.assertEqual((found.checked, found.doubts), ({"<test>T"}, []))
                self.assertEqual(suite.scripts, set())

    def test_all_else_is_a_script(self):
        for command in (
            ["sh", PROGRAM],
            ["/usr/bin/A"],
            ["env", "A"],
            [f"{CHECKOUT}/env", PROGRAM],
        ):
            with self.subTest(command):
                suite, found = resolved(Tree().target("A").test("T", *command))
                self.assertEqual(doubts(found), [("<test>T", "SCRIPT_TEST")])
                self.assertEqual(suite.scripts, {"<test>T"})

    def test_a_disabled_test_needs_no_evidence(self):
        tree = Tree().target("A").test("A", DISABLED=True).test("S", "sh", DISABLED=True)
        suite, found = resolved(tree)
        self.assertEqual((suite.launches, found.doubts), ([], []))
        self.assertEqual(guesses(found), {("<target>A", "<test>A")})
        self.assertEqual(found.checked, {"<test>A", "<test>S"})

    def test_the_tests_of_the_base_stand_in_for_a_placeholder(self):
        tree = Tree().target("A").test("A_NOT_BUILT", "A_NOT_BUILT")
        row = json.dumps(["A.one", ["<root <build>/>/A"], {"WORKING_DIRECTORY": "/"}])
        suite, found = resolved(tree, base=snapshot(discovered={"<target>A": [row]}))
        self.assertEqual((suite.stand_ins, found.doubts), ({"A.one"}, []))
        expected = {
            "<test>A.one": {"<target>A", SETTINGS},
            "<test>A_NOT_BUILT": {"<target>A", "<test>A.one", SETTINGS},
        }
        self.assertEqual(declared(found), expected)
        found = resolved(tree, base=snapshot()).found
        self.assertEqual(doubts(found), [("<test>A_NOT_BUILT", "NO_BASE_EVIDENCE")])


class Order(unittest.TestCase):
    def test_a_fixture_leads_from_its_setup_through_its_users_to_its_cleanup(self):
        tree = Tree().target("A").test("Up", PROGRAM, FIXTURES_SETUP=["f"])
        tree.test("Use", PROGRAM, FIXTURES_REQUIRED=["f"])
        suite, found = resolved(tree.test("Down", PROGRAM, FIXTURES_CLEANUP=["f"]))
        chain = ["<test>Up", "<setup>f", "<test>Use", "<cleanup>f", "<test>Down"]
        self.assertEqual(evidence(found), {*zip(chain, chain[1:]), ("<setup>f", "<test>Down")})
        self.assertEqual(set(suite.needs["<test>Use"]), {"<setup>f", "<cleanup>f"})

    def test_depends_counts_only_for_tests_that_exist(self):
        suite, found = resolved(Tree().unit("A").test("B", PROGRAM, DEPENDS=["A", "Absent"]))
        self.assertEqual(evidence(found), {("<test>A", "<test>B")})
        self.assertEqual(suite.needs, {"<test>B": ["<test>A"]})


class Rules(unittest.TestCase):
    def test_runs_describes_a_script(self):
        tree = Tree().target("A").test("Cli.x", "/bin/sh", f"{CHECKOUT}/x.sh").test("Other", "sh")
        suite, found = resolved(tree.write(".diff2test", "runs Cli.* A\nruns Typo"))
        self.assertEqual(evidence(found), {(n, "<test>Cli.x") for n in ("<target>A", "<build>/A")})
        self.assertEqual(suite.described_scripts, {"/bin/sh", "x.sh"})
        self.assertEqual(doubts(found), [("<test>Other", "SCRIPT_TEST")])
        self.assertEqual(found.warnings, [f"{CHECKOUT}/.diff2test:2: no test matches 'Typo'"])

    def test_an_unknown_target_is_an_error(self):
        self.assertRaises(BadRules, resolved, Tree().unit("A").write(".diff2test", "runs A B"))

    def test_tests_that_are_never_skipped(self):
        tree = Tree().unit("A").unit("B").unit("C").unit("Steady").test("a\nb", PROGRAM)
        run = {"ledger_version": 1, "status": "", "stamp": "", "milliseconds": {}, "failed": ["C"]}
        run.update({key: [] for key in ("reasons", "escapes", "not_run", "flaky", "passed")})
        base, ledger = snapshot(failed={"<test>B", "<test>Gone"}), json.dumps(run).encode()
        expected = [
            ("<test>A", "ALWAYS_RULE"),
            ("<test>B", "FAILED_AT_BASE"),
            ("<test>C", "RISKY_HISTORY"),
            ("<test>a\nb", "UNLISTABLE_NAME"),
        ]
        self.assertEqual(
            doubts(resolved(tree, always=["A"], base=base, ledger=ledger)[1]), expected
        )
