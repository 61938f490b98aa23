"""`compare`: what differs from the base, and what came out the same."""

import unittest

from stages.by_hand import CHECKOUT, CONFIGURED, LATER, Tree, declared, elf, evidence, guesses

# isort: split
from diff2test import DIFFERS

PROGRAM, OUTPUT, COPY = "<build>/A", "<build>/out.dat", "<build>/copy.dat"


class Compare(unittest.TestCase):
    def setUp(self):
        self.tree = Tree().unit("A", reads=["second/a.h"]).command(OUTPUT, "generate")
        self.tree.write(COPY, time=CONFIGURED).write("<build>/scratch", is_directory=True)
        self.tree.write("CMakeLists.txt", "file(MAKE_DIRECTORY scratch)")
        self.base = self.tree.snapshot()

    def compared(self, **options):
        return self.tree.run(base=self.base, **options).compare

    def differences(self, **options):
        return self.compared(**options).found.differences

    def test_without_a_base_nothing_differs_and_nothing_is_the_same(self):
        diff, found = self.tree.run("A.c").compare
        self.assertEqual((found.differences, found.edges, diff.is_same(PROGRAM)), ({}, [], False))

    def test_the_same_tree(self):
        diff, found = self.compared()
        self.assertEqual((found.differences, found.declared, found.doubts), ({}, [], []))
        same = list(filter(diff.is_same, [PROGRAM, OUTPUT, COPY, "<build>/A.o"]))
        self.assertEqual(same, [PROGRAM, OUTPUT, COPY])

    def test_products_with_other_bytes(self):
        self.tree.alter(PROGRAM, data=elf(code="new")).alter(OUTPUT, data=b"1").alter(
            COPY, data=b"1"
        )
        self.assertEqual(self.differences(), dict.fromkeys([PROGRAM, OUTPUT, COPY], DIFFERS))
        self.assertEqual(self.differences(before_build=True), {COPY: DIFFERS})

    def test_an_artifact_from_another_directory_starts_no_change_and_stops_none(self):
        self.base.roots_digest = "elsewhere"
        self.tree.alter(PROGRAM, data=elf(code="another path"))
        diff, found = self.compared()
        self.assertEqual((found.differences, diff.is_same(PROGRAM)), ({}, False))

    def test_two_products_that_cannot_be_read_are_not_the_same(self):
        self.base = self.tree.alter(OUTPUT, is_readable=False).snapshot()
        self.assertEqual(self.differences(), {OUTPUT: DIFFERS})

    def test_definitions(self):
        self.tree.rules["<build>/A.o"].definition = "other flags"
        self.tree.tests[0].command.append("--more")
        self.tree.test("New", "A").ctest_variables += ["ENV{MODE}", "2"]
        found = self.compared().found
        nodes = {**dict.fromkeys(["<sources>A", "<test>A", "<settings>"], DIFFERS)}
        nodes["<test>New"] = "is new"
        self.assertEqual(found.differences, {f"<definition>{n}": how for n, how in nodes.items()})
        self.assertEqual(declared(found), {node: {f"<definition>{node}"} for node in nodes})

    def test_new_flags_reach_the_target_itself_until_it_is_linked_again(self):
        self.tree.rules[PROGRAM].definition = "other flags"
        self.assertNotIn("<target>A", declared(self.compared().found))
        self.tree.alter(PROGRAM, time=CONFIGURED - 1)
        self.assertEqual(declared(self.compared().found)["<target>A"], {f"<definition>{PROGRAM}"})

    def test_what_is_gone(self):
        del self.tree.rules[OUTPUT], self.tree.targets["<target>data"], self.tree.tests[0]
        self.tree.remove(COPY, "<build>/scratch")
        expected = dict.fromkeys([OUTPUT, COPY, "<build>/scratch"], "is no longer made")
        expected.update(dict.fromkeys([f"<step>{OUTPUT}", "<test>A"], "is gone"))
        self.assertEqual(self.differences(), expected)

    def test_a_new_header_may_hide_its_namesake_until_that_is_compiled_again(self):
        self.tree.write("first/a.h", time=LATER)
        self.assertEqual(self.differences(), {"first/a.h": "is new"})
        self.assertEqual(guesses(self.compared().found), {("first/a.h", "<target>A")})
        self.tree.write("first/a.h")
        self.assertEqual(guesses(self.compared().found), set())

    def test_an_edge_of_the_base_lives_on_as_a_guess(self):
        self.base = self.tree.write("x.txt").test("T", "A", f"{CHECKOUT}/x.txt").snapshot()
        self.tree.remove("x.txt")
        found = self.compared().found
        self.assertEqual((guesses(found), evidence(found)), ({("x.txt", "<test>T")}, set()))
