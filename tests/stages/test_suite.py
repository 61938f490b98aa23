"""`resolve_tests`: each test's program, the tests that it needs, and the rules about it."""

import json
import unittest

from stages.by_hand import BUILD, CHECKOUT, Tree, doubts, edges, snapshot

# isort: split
from diff2test import SETTINGS, BadRules, never_skipped

PROGRAM = f"{BUILD}/A"


def resolved(tree, **options):
    run = tree.run(**options)
    return run.suite, run.findings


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
                self.assertEqual(edges(suite.uses), {"<test>T": {"<target>A", SETTINGS}})
                self.assertEqual(found.doubts, [])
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

    def test_a_placeholder_uses_the_program_that_it_waits_for(self):
        suite, found = resolved(Tree().target("A").test("A_NOT_BUILT", "A_NOT_BUILT"))
        self.assertEqual(edges(suite.uses), {"<test>A_NOT_BUILT": {"<target>A", SETTINGS}})
        self.assertEqual(found.doubts, [])


class Order(unittest.TestCase):
    def test_a_fixture_leads_from_its_setup_through_its_users_to_its_cleanup(self):
        tree = Tree().target("A").test("Up", PROGRAM, FIXTURES_SETUP=["f"])
        tree.test("Use", PROGRAM, FIXTURES_REQUIRED=["f"])
        ties = resolved(tree.test("Down", PROGRAM, FIXTURES_CLEANUP=["f"]))[0].ties
        up, use, down = "<test>Up", "<test>Use", "<test>Down"
        self.assertEqual(edges(ties.followers), {up: {use, down}, use: {down}})
        self.assertEqual(set(ties.needs[use]), {up, down})

    def test_depends_ties_only_tests_that_exist(self):
        ties = resolved(Tree().unit("A").test("B", PROGRAM, DEPENDS=["A", "Absent"]))[0].ties
        self.assertEqual(ties, ({"<test>A": ["<test>B"]}, {"<test>B": ["<test>A"]}))

    def test_a_test_needs_and_follows_its_recorded_suppliers(self):
        base = snapshot(suppliers={"<test>B": {"<test>A", "<test>Gone"}})
        ties = resolved(Tree().unit("A").unit("B"), base=base)[0].ties
        self.assertEqual(ties, ({"<test>A": ["<test>B"]}, {"<test>B": ["<test>A"]}))

    def test_a_supplier_that_is_declared_later_comes_with_what_pulled_it_forward(self):
        tree = Tree().test("early", DEPENDS=["writer"]).test("reader").test("writer")
        tree.test("user", DEPENDS=["writer"])
        suppliers = {"<test>reader": {"<test>writer"}, "<test>early": {"<test>writer"}}
        needs = resolved(tree, base=snapshot(suppliers=suppliers))[0].ties.needs
        self.assertIn("<test>early", needs["<test>reader"])
        self.assertEqual(needs["<test>early"], ["<test>writer"])


class Rules(unittest.TestCase):
    def test_runs_describes_a_script(self):
        tree = Tree().target("A").test("Cli.x", "/bin/sh", f"{CHECKOUT}/x.sh").test("Other", "sh")
        suite, found = resolved(tree.write(".diff2test", "runs Cli.* A\nruns Typo"))
        self.assertEqual(set(suite.uses["<test>Cli.x"]), {"<target>A", "<build>/A", SETTINGS})
        self.assertEqual(suite.described_scripts, {"/bin/sh", "x.sh"})
        self.assertEqual(doubts(found), [("<test>Other", "SCRIPT_TEST")])
        self.assertEqual(found.warnings, [f"{CHECKOUT}/.diff2test:2: no test matches 'Typo'"])

    def test_an_unknown_target_is_an_error(self):
        self.assertRaises(BadRules, resolved, Tree().unit("A").write(".diff2test", "runs A B"))

    def test_tests_that_are_never_skipped(self):
        tree = Tree().unit("A").unit("B").unit("C").unit("Steady").test("a\nb", PROGRAM)
        run = {"ledger_version": 1, "status": "", "stamp": "", "milliseconds": {}}
        run["failed"] = ["B", "C"]  # B gets one reason, and not two.
        run.update({key: [] for key in ("reasons", "escapes", "not_run", "flaky", "passed")})
        base = snapshot(failed={"<test>B": "", "<test>Gone": ""})
        run = tree.run(always=["A"], base=base, ledger=json.dumps(run).encode())
        expected = [
            ("<test>B", "FAILED_AT_BASE"),
            ("<test>A", "ALWAYS_RULE"),
            ("<test>C", "RISKY_HISTORY"),
            ("<test>a\nb", "UNLISTABLE_NAME"),
        ]
        objections = never_skipped(run.project, run.suite, run.findings)
        self.assertEqual([(doubt.node, doubt.code) for doubt in objections], expected)
