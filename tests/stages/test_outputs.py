"""`infer_outputs`: the files that no rule declares, and the commands that may write them."""

import unittest

from stages.by_hand import CHECKOUT, CONFIGURED, GENERATED, LATER, Tree, evidence, guesses

# isort: split
from diff2test import ANY_STEP

STEP, FILE = "<step><build>/stamp", "<build>/out/extra.dat"


def inferred(line, time=GENERATED, tree=None):
    tree = (tree or Tree()).command("<build>/stamp", line).write(FILE, time=time)
    return tree.run().infer_outputs


class Outputs(unittest.TestCase):
    def test_without_commands_nothing_is_written(self):
        outputs, found = Tree().unit("A").write(FILE, time=GENERATED).run().infer_outputs
        self.assertEqual((outputs, found.edges), ({}, []))

    def test_a_command_may_write_what_it_names(self):
        for line in (
            "tool -o out/extra.dat",
            "cd out && tool > extra.dat",
            "sh -c 'cd out && tool extra.dat'",
            "tool --into out",
            f"sh {CHECKOUT}/make.sh",
        ):
            with self.subTest(line):
                outputs, found = inferred(line, tree=Tree().write("make.sh", "echo >out/extra.dat"))
                self.assertEqual(outputs, {FILE: {STEP}})
                self.assertEqual((evidence(found), guesses(found)), ({(STEP, FILE)}, set()))

    def test_any_command_may_have_written_what_appeared_during_the_build(self):
        outputs, found = inferred("tool")
        self.assertEqual(outputs, {FILE: {ANY_STEP}})
        self.assertEqual(guesses(found), {(STEP, ANY_STEP), (ANY_STEP, FILE)})
        self.assertEqual(evidence(found), set())

    def test_what_came_before_or_after_the_build_is_no_output(self):
        for time in (CONFIGURED, LATER):
            outputs, found = inferred("tool", time)
            self.assertEqual((outputs, found.edges), ({}, []))

    def test_a_file_in_the_checkout_is_a_commands_own_only_if_it_is_new_and_no_input(self):
        tree = Tree().write("old.txt").write("new.txt", time=GENERATED)
        tree.write("in.txt", time=GENERATED)
        line = f"cd {CHECKOUT} && tool old.txt new.txt in.txt"
        outputs = tree.command("<build>/stamp", line, needs=["in.txt"]).run().infer_outputs.value
        self.assertEqual(outputs, {"new.txt": {STEP}, "in.txt": {ANY_STEP}})

    def test_a_nested_build_may_write_any_undeclared_library(self):
        tree = Tree().target("A").write("<build>/sub/libx.a").command("<build>/stamp", "make")
        tree.rules["<build>/A"].inputs.append("<build>/sub/libx.a")
        self.assertEqual(guesses(tree.run().infer_outputs.found), {(STEP, "<build>/sub/libx.a")})
