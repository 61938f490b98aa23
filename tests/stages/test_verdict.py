"""`assemble` and `decide` on a whole run: nothing is skipped unless every check was made."""

import unittest
from contextlib import ExitStack
from functools import cached_property
from unittest import mock

from stages.by_hand import BUILD, CHECKOUT, GENERATED, LATER, Tree, elf, outcome

# isort: split
import diff2test
from diff2test import STAGES, SUITE, Files, Findings, Memo, Reason

UNPROVEN = 10, [], ["UNPROVEN"]


def project():
    """It gives every stage something to find, and some test rests on each of its parts."""
    tree = Tree().target("s", "STATIC_LIBRARY", reads=["s.h"]).write("A.c", 'f("x.txt");')
    tree.command("<build>/out.dat", "convert -o extra.dat", needs=["in.dat"])
    tree.write("<build>/extra.dat", time=GENERATED).write("x.txt")
    tree.unit("A", links=["s"]).target("B", dependencies=["<target>data"])
    return tree.test("B", "B", f"{BUILD}/out.dat").unit("C")


def runs():
    """Ways to start the same change, without a base and with one."""
    tree = project()
    base = tree.snapshot()
    tree.write("s.h", "new").alter("<build>/A", data=elf(code="new"))
    return lambda: tree.run("s.h"), lambda: tree.run("s.h", base=base)


def tampered(run, alter):
    """The outcome if `assemble` is given `alter(found)` for all findings; None leaves them out."""
    assemble = diff2test.assemble

    def altered(*arguments, **keywords):
        given = [alter(value) if isinstance(value, Findings) else value for value in arguments]
        return assemble(*(value for value in given if value is not None), **keywords)

    with mock.patch.object(diff2test, "assemble", altered):
        return outcome(run.verdict)


def findings_of(run):
    seen = []
    tampered(run, lambda found: seen.append(found) or found)
    return seen


def without_stage(stage):
    return lambda found: None if found.stage == stage else found


def without_check(node):
    return lambda found: found.checked.discard(node) or found


class Proofs(unittest.TestCase):
    def test_the_whole_run_skips(self):
        for start in runs():
            self.assertEqual(tampered(start(), lambda found: found), (0, ["B", "C"], []))
            self.assertCountEqual([found.stage for found in findings_of(start())], STAGES)

    def test_without_any_one_stage_nothing_is_skipped(self):
        for start in runs():
            for stage in STAGES:
                with self.subTest(stage):
                    self.assertEqual(tampered(start(), without_stage(stage)), UNPROVEN)

    def test_without_any_one_check_nothing_is_skipped(self):
        for start in runs():
            checked = set().union(*(found.checked for found in findings_of(start())))
            kinds = {node.partition(">")[0] for node in checked}
            self.assertLessEqual({"<target", "<build", "<step", "<test"}, kinds)
            for node in checked:
                with self.subTest(node):
                    self.assertEqual(tampered(start(), without_check(node)), UNPROVEN)

    def test_without_the_rulings_or_any_one_of_them_nothing_is_skipped(self):
        for start in runs():
            self.assertEqual(outcome(start().decide(rulings=Findings("account"))), UNPROVEN)
            self.assertEqual(start().account.found.checked, {SUITE, "s.h"})
            for node in (SUITE, "s.h"):
                run = start()
                run.account.found.checked.remove(node)
                self.assertEqual(outcome(run.verdict), UNPROVEN)

    def test_even_no_change_needs_a_ruling(self):
        run = project().run()
        self.assertEqual(outcome(run.verdict), (0, ["A", "B", "C"], []))
        self.assertEqual(outcome(run.decide(rulings=Findings("account"))), UNPROVEN)

    def test_input_that_a_stage_cannot_use_runs_everything(self):
        with mock.patch.object(diff2test, "compare", side_effect=diff2test.InputError("why")):
            verdict = project().run("s.h").verdict
        self.assertEqual(outcome(verdict), (10, [], ["BUILD_FILES_UNUSABLE"]))
        self.assertEqual(verdict.selected, ["A", "B", "C"])


def frozen(value, seen):
    """A deep copy to compare, less what is only remembered: memos and cached properties."""
    if isinstance(value, (Memo, Files)):
        return None
    if isinstance(value, dict):
        return {key: frozen(item, seen) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [frozen(item, seen) for item in value]
    if isinstance(value, set):
        return set(value)
    if not hasattr(value, "__slots__") and not hasattr(value, "__dict__"):
        return value
    if id(value) in seen:
        return id(value)
    seen.add(id(value))
    return {
        name: frozen(getattr(value, name), seen)
        for name in getattr(value, "__slots__", None) or vars(value)
        if not isinstance(getattr(type(value), name, None), cached_property)
    }


class OneWay(unittest.TestCase):
    def watched(self, name, called):
        stage = getattr(diff2test, name)

        def call(*arguments, **keywords):
            before = frozen([arguments, keywords], set())
            result = stage(*arguments, **keywords)
            self.assertEqual(frozen([arguments, keywords], set()), before, name)
            called.add(name)
            return result

        return mock.patch.object(diff2test, name, call)

    def test_no_stage_changes_its_arguments(self):
        names = {*STAGES, "assemble", "account", "decide"} - {"read_project", "read_changes"}
        for start in runs():
            called = set()
            with ExitStack() as stack:
                for name in names:
                    stack.enter_context(self.watched(name, called))
                self.assertEqual(start().verdict.selected, ["A"])
            self.assertEqual(called, names)

    def test_a_change_deep_in_an_argument_would_show(self):
        build = project().run().build
        before = frozen(build, set())
        build.steps["<step><build>/out.dat"].rule.inputs.append("more")
        self.assertNotEqual(frozen(build, set()), before)


class Headers(unittest.TestCase):
    def test_only_those_that_can_change_are_unpacked(self):
        tree = Tree().command("<build>/made.h", "generate")
        tree.unit("A", reads=["changed.h", "still.h", "<build>/made.h"])
        inputs = tree.run("changed.h").analysis.graph.inputs["<build>/A.o"]
        self.assertEqual(set(inputs), {"A.c", "changed.h", "<build>/made.h"})


class Decide(unittest.TestCase):
    def test_each_change_selects_what_it_reaches(self):
        for path, selected in {"s.h": ["A"], "in.dat": ["B"], "C.c": ["C"], "x.txt": ["A"]}.items():
            with self.subTest(path):
                verdict = project().run(path, ignore=["x.txt"]).verdict
                self.assertEqual((verdict.exit_code, verdict.selected), (0, selected))
                self.assertEqual(sorted(verdict.selected + verdict.skipped), ["A", "B", "C"])

    def test_the_same_bytes_stop_code_but_not_data(self):
        tree = project()
        base = tree.snapshot()
        tree.write("s.h", "// a comment")
        self.assertEqual(outcome(tree.run(base=base).verdict), (0, ["A", "B", "C"], []))
        tree.write("in.dat", "new")
        self.assertEqual(outcome(tree.run(base=base).verdict), (0, ["A", "C"], []))

    def test_damage_counts_by_what_rests_on_it(self):
        tree = project().target("tool").alter("tool.c", time=LATER)
        self.assertEqual(outcome(tree.run("C.c").verdict), (0, ["A", "B"], []))
        tree.write("A.c", 'f("./tool");')  # by a guess
        self.assertEqual(outcome(tree.run("C.c").verdict), (0, ["B"], ["BUILD_STALE"]))
        tree.test("T", "tool")
        self.assertEqual(outcome(tree.run("C.c").verdict), (10, [], ["BUILD_STALE"]))

    def test_a_blind_spot_selects_only_its_own_tests(self):
        verdict = project().test("Script", "sh", f"{CHECKOUT}/x.sh").run("C.c").verdict
        self.assertEqual(outcome(verdict), (0, ["A", "B"], ["SCRIPT_TEST"]))

    def test_a_selected_test_brings_its_fixture_but_not_the_other_users(self):
        tree = project().test("Up", "A", FIXTURES_SETUP=["f"])
        tree.test("Down", "A", FIXTURES_CLEANUP=["f"]).test("Other", "A", FIXTURES_REQUIRED=["f"])
        tree.test("Use", "C", FIXTURES_REQUIRED=["f"])
        self.assertEqual(tree.run("C.c").verdict.selected, ["C", "Down", "Up", "Use"])

    def test_a_selected_test_must_be_built(self):
        tree = project()
        base = tree.snapshot()
        tree.remove("<build>/C", "<build>/C.o")
        self.assertEqual(outcome(tree.run(base=base).verdict), (0, ["A", "B", "C"], []))
        tree.write("C.c", "new")
        self.assertEqual(outcome(tree.run(base=base).verdict), (10, [], ["NOT_BUILT"]))

    def test_with_a_stale_catalogue_no_test_is_named(self):
        run = project().run("C.c")
        run.account.found.doubt(SUITE, Reason.CATALOGUE_STALE, "why")
        self.assertEqual(outcome(run.verdict), (11, [], ["CATALOGUE_STALE"]))
        self.assertEqual(run.verdict.selected, [])

    def test_shards_share_out_the_selection(self):
        shards = [project().run("s.h", "C.c", shard=(n, 2)).verdict.selected for n in (1, 2)]
        self.assertEqual(sorted(shards[0] + shards[1]), ["A", "C"])
