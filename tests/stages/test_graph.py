"""The walk through the graph, and how a stage's findings get into it."""

import unittest
from itertools import permutations
from random import Random

import support  # noqa: F401 (it puts diff2test on the path)

# isort: split
from diff2test import (
    AS_IN_BASE,
    SUITE,
    BadRules,
    Findings,
    InputError,
    Reason,
    Unusable,
    assemble,
    list_tests,
)


def assembled(*findings):
    return assemble(None, list_tests([]), set(), *findings)


def graph_of(edges, guesses=()):
    """Each edge is a pair, such as "ab" for "a can affect b"."""
    found = Findings("by hand")
    for source, node in edges:
        found.link(source, node, "evidence")
    for source, node in guesses:
        found.link(source, node, "a guess", guess=True)
    return assembled(found)


def distances(seeds, edges):
    """The naive reference: go over every edge until nothing more is found."""
    found, steps = dict.fromkeys(seeds, 0), 0
    while fresh := {node for source, node in edges if source in found and node not in found}:
        steps += 1
        found.update(dict.fromkeys(fresh, steps))
    return found


def fail(error):
    raise error


class Walk(unittest.TestCase):
    def test_shapes(self):
        for name, edges, seeds, came_from in [
            ("chain", "ab bc cd", "b", {"b": "", "c": "b", "d": "c"}),
            ("diamond", "ac cd ab bd", "a", {"a": "", "b": "a", "c": "a", "d": "b"}),
            ("one side of a diamond", "ac cd ab bd", "c", {"c": "", "d": "c"}),
            ("cycle", "ab bc ca cd", "b", {"b": "", "c": "b", "a": "c", "d": "c"}),
            ("loop", "aa", "a", {"a": ""}),
            ("short cut", "ab bc ac", "a", {"a": "", "b": "a", "c": "a"}),
            ("unknown seed", "ab", "z", {"z": ""}),
            ("no seed", "ab", "", {}),
        ]:
            with self.subTest(name):
                self.assertEqual(graph_of(edges.split()).reach(seeds), came_from)

    def test_an_earlier_group_of_seeds_explains_a_node_first(self):
        found = graph_of(["zy", "yt", "at"]).reach("z", "ay")
        self.assertEqual(found, {"z": "", "y": "z", "t": "y", "a": ""})

    def test_a_stop_blocks_only_the_paths_through_it(self):
        found = graph_of(["ab", "bc", "bd", "ax", "xd"]).reach("a", stops="b".__eq__)
        self.assertEqual(found, {"a": "", "x": "a", "d": "x"})

    def test_a_guess_carries_a_change_but_makes_nothing_needed(self):
        graph = graph_of(["bt"], guesses=["ab"])
        self.assertIn("t", graph.reach("a"))
        self.assertEqual(graph.upstream("t"), {"b", "t"})
        self.assertEqual(graph.upstream("t", guesses=True), {"a", "b", "t"})

    def test_a_long_chain_needs_no_recursion(self):
        graph = graph_of((str(number), str(number + 1)) for number in range(5000))
        self.assertEqual(len(graph.reach(["0"])), 5001)
        self.assertEqual(len(graph.upstream(["5000"])), 5001)

    def test_random_graphs_against_the_reference(self):
        random, nodes = Random(1), "abcdefghijkl"
        for _ in range(500):
            pairs = [tuple(random.choices(nodes, k=2)) for _ in range(random.randrange(30))]
            edges, guesses = pairs[::2], pairs[1::2]
            seeds, stops = random.sample(nodes, 2), random.sample(nodes, random.randrange(3))
            graph = graph_of(edges, guesses)
            came_from = graph.reach(seeds, stops=stops.__contains__)
            expected = distances(seeds, [pair for pair in pairs if pair[1] not in stops])
            self.assertEqual(came_from.keys(), expected.keys())
            for node in came_from.keys() - seeds:
                self.assertIn((came_from[node], node), pairs)
                self.assertEqual(expected[node], expected[came_from[node]] + 1)
            backwards = distances(seeds, [pair[::-1] for pair in edges])
            self.assertEqual(graph.upstream(seeds), set(backwards))
            again = graph_of(edges[::-1], guesses[::-1]).reach(
                seeds[::-1], stops=stops.__contains__
            )
            self.assertEqual(list(again.items()), list(came_from.items()))


class Assembly(unittest.TestCase):
    def doubts(self, *findings):
        return [(doubt.node, doubt.code, doubt.message) for doubt in assembled(*findings).doubts]

    def test_a_graph_without_a_build_or_a_cause_is_not_to_be_trusted(self):
        self.assertEqual(self.doubts(), [(SUITE, "UNPROVEN", "no build was read")])

    def test_a_failed_attempt_becomes_a_doubt(self):
        for error, code in [
            (InputError("why"), "DEPENDENCIES_UNUSABLE"),
            (Unusable(Reason.BUILD_STALE, "why"), "BUILD_STALE"),
        ]:
            found = Findings("by hand")
            self.assertIsNone(found.attempt(SUITE, Reason.DEPENDENCIES_UNUSABLE, fail, error))
            self.assertEqual(self.doubts(found), [(SUITE, code, "why")])

    def test_a_bug_or_a_bad_rule_is_not_taken_for_bad_evidence(self):
        found = Findings("by hand")
        for kind in (KeyError, BadRules):
            self.assertRaises(kind, found.attempt, SUITE, Reason.BUILD_STALE, fail, kind())
        self.assertEqual(found.doubts, [])

    def test_the_gravest_doubt_comes_first(self):
        found = Findings("by hand")
        for reason in (Reason.SCRIPT_TEST, Reason.BUILD_STALE, Reason.CATALOGUE_STALE):
            found.doubt("a", reason, "why")
        codes = [code for _, code, _ in self.doubts(found)]
        self.assertEqual(codes, ["CATALOGUE_STALE", "BUILD_STALE", "UNPROVEN", "SCRIPT_TEST"])

    def test_the_order_of_findings_changes_no_label(self):
        findings = [Findings("by hand") for _ in range(3)]
        for found, label in zip(findings, ["named", AS_IN_BASE, "read"]):
            found.link("a", "b", label)
        for order in permutations(findings):
            self.assertEqual(assembled(*order).labels, {("a", "b"): "named"})
