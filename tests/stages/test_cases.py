"""How the disabled cases of a split GoogleTest program come to run."""

import json
import unittest

from support import diff2test as d


def commands(*names):
    """By each case that becomes a test, its arguments."""
    suites = [{"name": "Suite", "testsuite": [{"name": name} for name in names]}]
    framework = d.GoogleTest([], [], says=lambda word: False)
    cases = framework.cases(json.dumps({"testsuites": suites}), 0)
    return {case: framework.to_run(case) for case in cases}


class DisabledCases(unittest.TestCase):
    def test_the_first_case_names_them_and_rests_on_them(self):
        (first,), (second,) = commands("One", "DISABLED_Old", "Two").values()
        self.assertEqual(first, "--gtest_filter=Suite.One:Suite.DISABLED_Old")
        self.assertEqual(second, "--gtest_filter=Suite.Two")
        self.assertIn(b"gtest:Suite_DISABLED_Old", d.picked_names([first]))

    def test_with_a_name_that_cannot_be_read_it_is_spared_by_no_new_case(self):
        (arguments,) = commands("One", "DISABLED_odd name").values()
        self.assertEqual(d.picked_names(arguments), {})

    def test_too_many_for_one_argument_are_tests_of_their_own(self):
        names = [f"DISABLED_{number:0100}" for number in range(d.LONGEST_ARGUMENT // 100)]
        by_case = commands("One", *names)
        self.assertEqual(len(by_case), 1 + len(names))
        self.assertEqual(by_case["Suite.One"], ["--gtest_filter=Suite.One"])
