"""`check_observations`: which of the things that tests found at the base are otherwise now."""

import unittest

from stages.by_hand import LINKED, Tree, elf, guesses, outcome

# isort: split
from diff2test import LISTING, OBSERVED, ROOM, SETTINGS, UNREADABLE, run_order

A, B, SCRIPT = "<test>A", "<test>B", "<test>Script"
LIBRARY = "/usr/lib/libz.so"


class Observations(unittest.TestCase):
    def setUp(self):
        self.tree = Tree().unit("A").unit("B").test("Script", "/bin/sh", "t.sh")
        self.tree.write("/bin/sh").write("t.sh").write("data/a.txt").write(LIBRARY)
        self.tree.write("link", link="data/a.txt").write("README")
        self.seen = {
            A: ["<build>/A", "data", "data/a.txt", "local.ini", "link", LIBRARY],
            B: ["<build>/B", LISTING + "data"],
            SCRIPT: ["/bin/sh", "t.sh"],
        }
        self.base = self.tree.recorded(self.seen)

    def checked(self, **options):
        return self.tree.run(base=self.base, **options).check_observations

    def differences(self):
        return sorted(self.checked().found.differences.values())

    def assert_skips(self, names, *changed):
        code, skipped, _ = outcome(self.tree.run(*changed, base=self.base).verdict)
        self.assertEqual((code, skipped), (0, names.split()))

    def test_without_observations_every_test_is_guessed(self):
        for base in (None, self.tree.snapshot()):
            observed, found = self.tree.run(base=base).check_observations
            self.assertEqual((observed, found.declared), ((set(), {A, B, SCRIPT}), []))

    def test_the_same_tree(self):
        observed, found = self.checked()
        self.assertEqual(observed, (set().union(*self.seen.values()), set()))
        self.assertEqual((found.differences, found.edges, found.doubts), ({}, [], []))

    def test_a_file_that_no_test_read(self):
        self.tree.write("README", "new")
        self.assert_skips("A B Script", "README")

    def test_a_file_that_differs_counts_though_the_change_does_not_list_it(self):
        self.tree.write("data/a.txt", "new")
        expected = {OBSERVED + "data/a.txt": "read data/a.txt, which differs"}
        self.assertEqual(self.checked().found.differences, expected)
        self.assert_skips("B Script", "README")

    def test_a_listed_file_that_is_the_same(self):
        self.assert_skips("A B Script", "data/a.txt")

    def test_a_file_and_a_directory_that_have_gone(self):
        self.tree.remove("data/a.txt")
        gone = ["read data/a.txt, which has gone", "used data, which has gone"]
        self.assertEqual(self.differences(), ["listed data, whose entries differ", *gone])

    def test_a_probe_that_would_now_succeed(self):
        self.tree.write("local.ini")
        self.assertEqual(self.differences(), ["looked for local.ini, which now exists"])

    def test_a_link_that_leads_elsewhere(self):
        self.tree.alter("link", link="README")
        self.assertEqual(self.differences(), ["read link, which differs"])

    def test_an_outside_library(self):
        self.tree.write(LIBRARY, "upgraded")
        self.assertEqual(self.differences(), [f"read {LIBRARY}, which differs"])

    def test_a_program(self):
        self.tree.alter("<build>/B", data=elf(code="new"))
        self.assertEqual(self.differences(), ["ran <build>/B, which differs"])
        self.assert_skips("A Script", "B.c")

    def test_an_unreadable_file_does_not_even_equal_itself(self):
        self.base = self.tree.alter(LIBRARY, is_readable=False).recorded(self.seen)
        self.assertEqual(self.differences(), [f"read {LIBRARY}, which cannot be read"])

    def test_a_listing_holds_names_and_types(self):
        self.tree.write("data/b")
        self.assertEqual(self.differences(), ["listed data, whose entries differ"])
        self.base = self.tree.recorded(self.seen)
        self.tree.alter("data/b", is_directory=True)
        self.assertEqual(self.differences(), ["listed data, whose entries differ"])

    def test_a_listing_leaves_out_litter_and_pycache(self):
        self.base.leftovers["data/out.log"] = UNREADABLE
        self.tree.write("data/out.log").write("data/__pycache__/m.pyc")
        self.assertEqual(self.differences(), [])

    def test_litter_that_the_change_commits_is_litter_no_more(self):
        left = self.tree.write("local.ini", "left").recorded(self.seen).states["local.ini"]
        self.base.leftovers.update({"local.ini": left, "data/out.log": UNREADABLE})
        self.tree.write("data/out.log")
        found = self.tree.run("local.ini", "data/out.log", base=self.base).check_observations.found
        self.assertEqual(
            sorted(found.differences), [OBSERVED + LISTING + "data", OBSERVED + "local.ini"]
        )

    def test_what_the_tests_left_is_no_difference_but_other_content_is(self):
        left = self.tree.write("local.ini", "left").recorded(self.seen).states["local.ini"]
        self.base.leftovers["local.ini"] = left
        self.assertEqual(self.differences(), [])
        self.tree.write("local.ini", "edited")
        self.assertEqual(self.differences(), ["looked for local.ini, which now exists"])

    def test_a_reader_runs_with_its_supplier_either_way(self):
        self.base.suppliers[SCRIPT] = frozenset([A])
        self.tree.write(LIBRARY, "upgraded")
        self.assert_skips("B", "README")
        self.tree.write(LIBRARY).write("t.sh", "new")
        self.assert_skips("B", "t.sh")

    def test_tests_that_share_a_file_run_when_their_turns_change(self):
        self.base.sharers["out"] = frozenset([A, SCRIPT, "<test>Removed"])
        self.base.turns = {A: "0", "<test>Removed": "1", SCRIPT: "2"}
        self.assertEqual(self.differences(), [])
        self.tree.tests[0].properties["DEPENDS"] = ["Script"]
        self.assertEqual(sorted(self.checked().found.differences), [A, SCRIPT])

    def test_turns_follow_cost_then_the_catalogue_with_prerequisites_first(self):
        properties = {
            "a": {"DEPENDS": ["c", "b"]},
            "b": {"FIXTURES_REQUIRED": ["f"]},
            "c": {},
            "setup": {"FIXTURES_SETUP": ["f"]},
            "costly": {"COST": 2.5},
        }
        tree = Tree()
        for name, values in properties.items():
            tree.test(name, **values)
        turns = run_order(tree.tests)
        order = [node[len("<test>") :] for node in turns if node.startswith("<test>")]
        self.assertEqual(order, ["costly", "setup", "b", "c", "a"])

    def test_a_file_may_be_written_over_but_a_directory_may_not(self):
        self.base = self.tree.recorded({**self.seen, A: ["<build>/A", ROOM + "out"]})
        self.tree.write("out", "anything")
        self.assertEqual(self.differences(), [])
        self.tree.alter("out", is_directory=True)
        self.assertEqual(self.differences(), ["wrote out, where something else is now"])

    def test_what_ctest_read_reaches_every_test(self):
        self.base = self.tree.recorded({**self.seen, SETTINGS: ["README"]})
        self.tree.write("README", "new")
        self.assertEqual(self.tree.run("README", base=self.base).verdict.skipped, [])

    def test_a_program_that_ctest_now_finds_in_another_place(self):
        self.tree.tests.pop()
        self.tree.write("/opt/sh").test("Script", "/opt/sh", "t.sh")
        self.assertEqual(self.checked().found.differences, {SCRIPT: "CTest now finds /opt/sh"})
        self.base.states["/opt/sh"] = "absent"  # as if another test had looked for it
        self.assertEqual(self.checked().found.differences, {SCRIPT: "CTest now finds /opt/sh"})

    def test_a_test_that_was_not_observed_always_runs(self):
        del self.seen[B]
        self.base = self.tree.recorded(self.seen, failed={B}, unobserved={B: "it called ptrace"})
        verdict = self.tree.run("README", base=self.base).verdict
        self.assertEqual(outcome(verdict), (0, ["A", "Script"], ["NOT_OBSERVED"]))

    def test_the_reads_of_a_test_that_has_gone_do_not_count(self):
        self.tree.tests.pop()
        self.tree.write("t.sh", "new")
        self.assertEqual((self.differences(), "t.sh" in self.checked().value.read), ([], False))

    def test_before_the_build_products_are_left_to_the_graph(self):
        observed, found = self.checked(before_build=True)
        self.assertEqual(observed.guessed, {A, B, SCRIPT})
        self.assertLessEqual({("<build>/A", A), ("<build>/B", B)}, guesses(found))

    def test_a_program_that_differs_in_another_directory_is_left_to_the_graph(self):
        self.base.roots_digest = "another"
        self.tree.write("<build>/B", elf(code="/another/path"), time=LINKED)
        observed, found = self.checked()
        self.assertEqual((observed.guessed, found.differences), ({B}, {}))
        self.assertIn(("<build>/B", B), guesses(found))
