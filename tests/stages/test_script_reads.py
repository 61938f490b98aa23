"""The files that CMake scripts read. Where a bound is hit, the answer only widens."""

import unittest

from stages.by_hand import Tree, outcome

# isort: split
from diff2test import MAX_DEPTH, ScriptReads, name_matcher

MOST = ScriptReads.MOST_VALUES


def tree_of(*lines):
    return Tree().unit("A").write("CMakeLists.txt", "\n".join(lines))


def words(prefix, count):
    return " ".join(f"{prefix}{number}" for number in range(count))


class Bounds(unittest.TestCase):
    def missed(self, lines, paths):
        globs = ScriptReads(tree_of(*lines).run().project.model).globs()
        plain = {glob for glob, _, _ in globs}
        wild = [name_matcher(glob) for glob in plain if "*" in glob]
        return [path for path in paths if path not in plain and not any(m(path) for m in wild)]

    def test_within_the_bounds_the_answer_is_exact(self):
        lines = [f"foreach(n {words('f', 60)})", "file(READ data/${n}.txt text)", "endforeach()"]
        paths = [f"data/f{number}.txt" for number in range(61)]
        self.assertEqual(self.missed(lines, paths), ["data/f60.txt"])

    def test_thousands_of_values(self):
        for count in (MOST, MOST + 1, 3 * MOST):
            with self.subTest(count):
                lines = [f"set(all {words('f', count)})", "foreach(n IN LISTS all)"]
                lines += ["file(READ data/${n}.txt text)", "endforeach()"]
                self.assertEqual(self.missed(lines, (f"data/f{n}.txt" for n in range(count))), [])

    def test_a_product_of_lists(self):
        for count in (50, 150):
            with self.subTest(count):
                lines = [f"foreach({name} {words(name, count)})" for name in "ab"]
                lines += ["file(READ ${a}/${b}.txt text)"]
                paths = [f"a{a}/b{b}.txt" for a in (0, count - 1) for b in range(count)]
                self.assertEqual(self.missed(lines, paths), [])

    def test_a_value_that_doubles_on_each_line(self):
        lines = ["set(p .)", *['set(p "${p}/${p}")'] * 40, "file(READ ${p}/x.txt text)"]
        self.assertEqual(self.missed(lines, ["x.txt"]), [])

    def test_too_many_values_that_end_in_a_slash(self):
        places = " ".join(f"a{a}/b{b}/" for a in range(50) for b in range(50))
        lines = [f"foreach(d {places})", "file(READ ${d}x.txt text)"]
        self.assertEqual(self.missed(lines, ["a1/b1/x.txt"]), [])

    def test_a_variable_that_grows_in_a_loop(self):
        lines = ["set(p top)", "foreach(i 1 2)", "set(p ${p}/sub)", "endforeach()"]
        lines.append("file(READ ${p}/x.txt text)")
        self.assertEqual(self.missed(lines, ["top/sub/sub/x.txt", "y.txt"]), ["y.txt"])

    def test_variables_that_hold_themselves(self):
        for lines in (
            ["set(p ${p}/sub)", "file(READ ${p}/x.txt text)"],
            ["set(a ${b})", "set(b ${a})", "file(READ ${a}/x.txt text)"],
            ["function(f p)", "file(READ ${p}/x.txt t)", "f(${p}/sub)", "endfunction()", "f(top)"],
        ):
            with self.subTest(lines):
                self.assertEqual(self.missed(lines, ["top/sub/sub/x.txt", "y.txt"]), ["y.txt"])

    def test_a_deep_chain_of_calls(self):
        for depth in (3, MAX_DEPTH // 4, MAX_DEPTH // 4 + 2, 10 * MAX_DEPTH):
            with self.subTest(depth):
                lines = ["function(f0 p)", "file(READ ${p} text)", "endfunction()"]
                lines += [
                    f"function(f{n + 1} p)\nf{n}(${{p}})\nendfunction()" for n in range(depth)
                ]
                self.assertEqual(self.missed([*lines, f"f{depth}(data/x.txt)"], ["data/x.txt"]), [])

    def test_no_ignore_rule_hides_the_last_of_too_many(self):
        tree = tree_of(f"foreach(n {words('f', MOST + 1)})", "file(READ ${n}.txt text)")
        verdict = tree.run(f"f{MOST}.txt", ignore=["*.txt"]).verdict
        self.assertEqual(outcome(verdict), (10, [], ["CONFIGURE_INPUT"]))
