"""The kernel, on tables written by hand: no file and no build."""

import unittest
from random import Random

from support import diff2test as d

NO_TIES = d.Ties({}, {})


def table(passes, now, finer=None):
    """Each pass is (test, facts, suppliers...), and `now` has the answers that can be had."""
    facts = d.Facts()
    for position, (_, own, *_) in enumerate(passes):
        for question, answer in own.items():
            facts.add(question, answer, 1 << position)
    stored = [d.Pass(test, d.BY_RECORDING, tuple(suppliers)) for test, _, *suppliers in passes]
    return d.Table(stored, facts, lambda question: now.get(question, d.UNKNOWN), finer or {})


def skipped(given, objections=(), ties=NO_TIES):
    outcomes = d.judge("ABC", given, objections, ties)
    return "".join(test for test, outcome in outcomes.items() if outcome.is_skipped)


class Passes(unittest.TestCase):
    def test_a_test_runs_unless_a_pass_of_it_holds(self):
        given = table([("A", {"f": "1"}), ("B", {"f": "1", "g": "1"})], {"f": "1", "g": "2"})
        expected = {
            "A": d.Outcome(held=0),
            "B": d.Outcome(difference=d.Difference("g", "1", "2")),
            "C": d.Outcome(),
        }
        self.assertEqual(d.judge("ABC", given, (), NO_TIES), expected)

    def test_any_one_pass_will_do_but_no_mixture_of_two(self):
        passes = [("A", {"f": "1", "g": "1"}), ("A", {"f": "2", "g": "2"})]
        self.assertEqual(skipped(table(passes, {"f": "2", "g": "2"})), "A")
        self.assertEqual(skipped(table(passes, {"f": "1", "g": "2"})), "")

    def test_an_unknown_answer_does_not_even_equal_itself(self):
        self.assertEqual(skipped(table([("A", {"f": d.UNKNOWN}), ("B", {})], {})), "B")

    def test_each_question_is_asked_once(self):
        asked = []
        given = table([(test, {"f": test, "g": "1"}) for test in "ABC"], {})
        d.judge("ABC", given._replace(ask=asked.append), (), NO_TIES)
        self.assertEqual(asked, ["f", "g"])

    def test_a_consumer_holds_only_with_the_pass_of_its_supplier_from_the_same_run(self):
        passes = [("A", {"f": "1"}), ("B", {}, 0), ("C", {}, 1), ("A", {"f": "2"})]
        self.assertEqual(skipped(table(passes, {"f": "1"})), "ABC")
        self.assertEqual(skipped(table(passes, {"f": "2"})), "A")

    def test_finer_facts_stand_in_only_for_the_passes_that_have_them(self):
        changed = d.Difference("a.o", detail="entered add")
        finer = {"kit": d.FinerFacts(0b011, [(changed, 0b010)])}
        given = table([(test, {"kit": "1"}) for test in "ABC"], {"kit": "2"}, finer)
        outcomes = d.judge("ABC", given, (), NO_TIES).values()
        whole = d.Difference("kit", "1", "2")
        self.assertEqual([outcome.difference for outcome in outcomes], [None, changed, whole])


class Candidates(unittest.TestCase):
    HOLDING = table([(test, {}) for test in "ABC"], {})

    def objection(self, node):
        return [d.Doubt(node, d.Reason.ALWAYS_RULE, "")]

    def test_an_objection_takes_out_its_test_or_all(self):
        self.assertEqual(skipped(self.HOLDING, self.objection("B")), "AC")
        self.assertEqual(skipped(self.HOLDING, self.objection(d.SUITE)), "")

    def test_a_test_that_is_only_needed_does_not_bring_its_other_followers(self):
        ties = d.Ties(followers={"A": ["B", "C"]}, needs={"B": ["A"], "C": ["A"]})
        self.assertEqual(skipped(self.HOLDING, self.objection("B"), ties), "C")
        self.assertEqual(skipped(self.HOLDING, self.objection("A"), ties), "")

    def test_random_tables_against_the_definition(self):
        random = Random(1)
        seen = set()

        def some_facts():
            return {key: random.choice("112") for key in random.sample("fgh", random.randrange(3))}

        for _ in range(500):
            now = {**some_facts(), **some_facts()}
            passes = []
            holds = []
            for position in range(6):
                suppliers = random.sample(range(position), min(position, random.randrange(2)))
                passes.append((random.choice("ABC"), some_facts(), *suppliers))
                is_same = passes[-1][1].items() <= now.items()
                holds.append(is_same and all(holds[supplier] for supplier in suppliers))
            expected = "".join(sorted({one[0] for one, held in zip(passes, holds) if held}))
            self.assertEqual(skipped(table(passes, now)), expected)
            seen.add(expected)
        self.assertEqual(len(seen), 8)
