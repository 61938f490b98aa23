"""`BuildChecker` and `check_records`: the edges of the rules, and that each is whole and fresh."""

import struct
import unittest

from stages.by_hand import COMPILED, LATER, Tree, doubts, edges

# isort: split
import diff2test

OBJECT, PROGRAM, OUTPUT = "<build>/A.o", "<build>/A", "<build>/made.h"
STEP = "<step>" + OUTPUT


def program(**fields):
    return Tree().target("A", **{"reads": ["a.h"], **fields})


def generated(line="generate"):
    return Tree().command(OUTPUT, line, needs=["made.in"])


def doubted(tree, **options):
    run = tree.run(**options)
    assert run.build
    return doubts(run.findings)


def declared(tree):
    build = tree.run().build
    return edges(build.inputs, build.uses)


class Edges(unittest.TestCase):
    def test_code_goes_from_source_to_object_to_artifact(self):
        tree = Tree().target("s", "STATIC_LIBRARY").target("A", reads=["a.h"], links=["s"])
        run = tree.run()
        build = run.build
        found = run.findings
        expected = {
            "<build>/s.o": {"s.c"},
            "<build>/libs.a": {"<build>/s.o"},
            OBJECT: {"A.c"},
            PROGRAM: {OBJECT, "<build>/libs.a"},
            "<target>A": {PROGRAM, "<target>s"},  # An archive does not feed its own target.
        }
        self.assertEqual((declared(tree), found.doubts), (expected, []))
        self.assertEqual(found.checked, {"<target>A", "<target>s", PROGRAM, "<build>/libs.a"})
        self.assertEqual(build.records.nodes, {"s.c", "A.c", "a.h"})
        self.assertEqual(
            [(u.node, n) for u, n in build.records.readers(["a.h"])], [(OBJECT, "a.h")]
        )

    def test_a_shared_library_also_travels_by_its_target(self):
        uses = edges(Tree().target("s", "SHARED_LIBRARY").target("A", links=["s"]).run().build.uses)
        self.assertEqual(
            uses, {"<target>s": {"<build>/libs.so"}, "<target>A": {PROGRAM, "<target>s"}}
        )

    def test_a_command_rests_on_its_inputs_and_its_tool(self):
        tree = program().command(OUTPUT, "A", needs=["made.in", PROGRAM]).alter(OUTPUT, time=LATER)
        self.assertEqual(declared(tree)[STEP], {"made.in", PROGRAM, "<target>A"})
        self.assertEqual(declared(tree)[OUTPUT], {STEP})
        self.assertEqual(declared(tree)["<target>data"], {STEP, OUTPUT, "made.in"})
        self.assertEqual(doubted(tree), [])

    def test_an_output_that_is_compiled_travels_only_as_code(self):
        tree = generated().target("A", reads=[OUTPUT])
        self.assertEqual(declared(tree)["<target>data"], {STEP, "made.in"})


class Doubts(unittest.TestCase):
    def test_a_missing_or_old_product(self):
        self.assertEqual(doubted(program().remove(PROGRAM)), [(PROGRAM, "BUILD_STALE")])
        self.assertEqual(doubted(program().alter(OBJECT, time=LATER)), [(PROGRAM, "BUILD_STALE")])
        both = [(PROGRAM, "BUILD_STALE"), (OBJECT, "BUILD_STALE")]
        self.assertEqual(doubted(program().remove(OBJECT)), both)

    def test_a_record_that_is_missing_empty_or_anothers(self):
        for records in ({}, {OBJECT: []}, {OBJECT: ["other.c"]}):
            with self.subTest(records):
                tree = program()
                tree.records = records
                self.assertEqual(doubted(tree), [(OBJECT, "DEPENDENCIES_UNUSABLE")])

    def test_a_missing_rule_leaves_the_target_unchecked(self):
        for output in (OBJECT, PROGRAM):
            with self.subTest(output):
                tree = program()
                del tree.rules[output]
                self.assertEqual(doubted(tree), [("<target>A", "BUILD_FILES_UNUSABLE")])

    def test_a_source_whose_record_may_not_be_whole(self):
        self.assertEqual(doubted(program(languages={"A.c": "ASM"})), [])
        included = program(languages={"A.c": "ASM"}).write("a.h", '.incbin "blob"')
        for tree in (included, program(languages={"A.c": "Fortran"})):
            self.assertEqual(doubted(tree), [(OBJECT, "OPAQUE_SOURCE")])

    def test_a_target_that_is_not_built(self):
        tree = program()
        base = tree.snapshot()
        tree.remove(OBJECT, PROGRAM)
        self.assertEqual(doubted(tree, base=base), [])
        self.assertEqual(tree.run(base=base).build.unbuilt, {"<target>A"})
        self.assertIn((PROGRAM, "BUILD_STALE"), doubted(tree))
        tree.left_out.add("A")
        self.assertEqual(doubted(tree), [("<target>A", "NEVER_BUILT")])

    def test_a_command_older_than_its_input_goes_by_the_log(self):
        for ran, codes in {True: [], False: ["BUILD_STALE"], None: ["STEP_UNVERIFIED"]}.items():
            with self.subTest(ran):
                tree = generated().alter("made.in", time=LATER)
                tree.ran_since = ran
                self.assertEqual(doubted(tree), [(STEP, code) for code in codes])

    def test_a_command_that_runs_a_build(self):
        self.assertEqual(doubted(generated("cd sub && make all")), [(STEP, "NESTED_BUILD")])
        self.assertEqual(doubted(generated("makeinfo manual")), [])


class Records(unittest.TestCase):
    def stale(self, tree, **options):
        found = diff2test.Findings()
        diff2test.check_records(tree.run(**options).build, found)
        self.assertEqual(found.checked, {OBJECT, "<build>/B.o"})
        self.assertLessEqual({doubt.code for doubt in found.doubts}, {"BUILD_STALE"})
        return [doubt.node for doubt in found.doubts]

    def setUp(self):
        self.tree = program().target("B")

    def test_only_the_readers_of_a_newer_or_missing_file_are_stale(self):
        self.assertEqual(self.stale(self.tree.alter("a.h", time=COMPILED)), [])
        self.assertEqual(self.stale(self.tree.alter("a.h", time=COMPILED + 1)), [OBJECT])
        self.assertEqual(self.stale(self.tree.remove("a.h")), [OBJECT])

    def test_a_touched_object_does_not_freshen_its_record(self):
        self.tree.alter("a.h", time=COMPILED + 1).alter(OBJECT, time=COMPILED + 2)
        self.assertEqual(self.stale(self.tree), [OBJECT])

    def test_a_backdated_file_is_stale_only_if_it_differs_from_the_base(self):
        base = self.tree.snapshot()
        self.assertEqual(self.stale(self.tree.alter("a.h", touched=LATER), base=base), [])
        self.assertEqual(self.stale(self.tree.alter("a.h", data=b"new"), base=base), [OBJECT])
        self.assertEqual(self.stale(self.tree.alter("a.h", touched=COMPILED), base=base), [])


class Readers(unittest.TestCase):
    def test_packed_records_give_just_the_units_that_hold_an_id(self):
        table, units = [f"{number}.h" for number in range(300)], []
        # In the last, the bytes of the id 1 lie across two others.
        for name, ids in {"a": [1, 2], "b": list(range(2, 20)), "c": [256, 0]}.items():
            units.append(diff2test.Unit(name, None, ""))
            units[-1].ids = memoryview(struct.pack(f"{len(ids)}I", *ids)).cast("I")
        records = diff2test.Records(table, units)
        for wanted in (table[1:2], table[1:3], table[:10], ["30.h"]):
            found = sorted((unit.node, node) for unit, node in records.readers(wanted))
            pairs = [(unit.node, table[number]) for unit in units for number in unit.ids]
            self.assertEqual(found, sorted(pair for pair in pairs if pair[1] in wanted))
