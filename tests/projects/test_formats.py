"""What is handed to ctest and to people, with awkward names and at awkward sizes."""

import json
import re

from support import PASSING, Project, ProjectCase, diff2test, scratch

ODD = ["a+b", "x[1]", "a.b", "p|q", "(r)", "^s$", "t*?", "u\\v", "größe", "<b>`@all`</b>", "a b"]
PLAIN = ["aab", "x1", "aXb", "p", "q", "r", "s", "t"]  # what a careless pattern would match too
FORGING = ["one\nBystander", "red\x1b[31m"]


def add_tests(program, names):
    return "".join(f"add_test(NAME [==[{name}]==] COMMAND {program})\n" for name in names)


class Names(ProjectCase):
    @classmethod
    def setUpClass(cls):
        script = "add_executable(odd odd.c)\nadd_executable(plain plain.c)\n"
        script += add_tests("odd", ODD) + add_tests("plain", PLAIN)
        files = {"odd.c": PASSING, "plain.c": PASSING}
        cls.suite = Project(scratch(cls.addClassCleanup)).describe(script, files).make()

    def test_ctest_runs_every_selected_test_and_no_other(self):
        for changed, names in ("odd.c", ODD), ("plain.c", PLAIN):
            pattern = self.suite.ask("analyze", "--format", "exclude-regex", stdin=changed).out
            self.assertEqual(self.suite.ctest("-E", pattern.rstrip("\n")), sorted(names))

    def test_the_lists_are_complements(self):
        names = self.suite.ask("analyze", "--format", "names", stdin="odd.c").out
        exclude = self.suite.ask("analyze", "--format", "exclude", stdin="odd.c").out
        self.assertEqual(names.splitlines(), sorted(ODD))
        self.assertEqual(exclude.splitlines(), sorted([*PLAIN, "Bystander"]))

    def test_markdown_shows_names_as_text(self):
        text = self.suite.ask("analyze", "--format", "markdown", stdin="odd.c").out
        self.assertRegex(text, r"\A<!-- diff2test -->.*run 11 of 20 tests.*SUBSET_SELECTED")
        self.assertIn("- <code>&#60;b&#62;&#96;&#64;all&#96;&#60;/b&#62;</code>\n", text)
        self.assertNotIn("@all", text)

    def test_markdown_keeps_the_colons_of_a_scope_and_makes_no_link(self):
        text = diff2test.markdown_text("gsl::span http://x")
        self.assertEqual(text, "gsl::span http&#58;//x")

    def test_a_name_cannot_forge_a_line_and_is_never_skipped(self):
        project = self.project(add_tests("Bystander", FORGING)).make()
        self.assert_selects(project, "", FORGING, "--allow-empty")
        for form in diff2test.FORMATS:
            for changed in ("", '"x\\nBystander\\033"'):
                done = project.ask(
                    "analyze", "--allow-empty", "--explain", "--format", form, stdin=changed
                )
                listed = form in (("names",) if changed else ("exclude", "targets"))
                self.assertEqual((done.out + done.err).split("\n").count("Bystander"), listed, form)
                self.assertNotIn("\x1b", done.out + done.err)

    def test_a_path_that_is_not_utf8_gives_valid_json(self):
        done = self.suite.ask("analyze", "--format", "json", stdin=b"caf\xe9.c")
        self.assertEqual(diff2test.parse_json(done.out.encode())["changed"], ["caf\\xe9.c"])


class Thousands(ProjectCase):
    @classmethod
    def setUpClass(cls):
        script = """
            add_executable(idle idle.c)
            add_test(NAME S COMMAND idle)
            set_tests_properties(S PROPERTIES FIXTURES_SETUP state)
            foreach(number RANGE 1 6000)
              add_test(NAME Suite${number}.Case_with_a_name COMMAND idle)
            endforeach()
            set_tests_properties(Suite6000.Case_with_a_name PROPERTIES FIXTURES_REQUIRED state)
        """
        cls.suite = (
            Project(scratch(cls.addClassCleanup)).describe(script, {"idle.c": PASSING}).make()
        )

    def test_the_pattern_fits_and_loses_nothing(self):
        done = self.suite.ask("analyze", "--format", "exclude-regex", stdin="bystander.c")
        dropped = int(re.search(r"(\d+) skipped names do not fit", done.err)[1])
        self.suite.export("-E", done.out.rstrip("\n"))
        self.addCleanup(self.suite.export)
        running = {
            t["name"]
            for t in json.loads((self.suite.build / "ctest-info.json").read_text())["tests"]
        }
        self.assertLessEqual({"Bystander", "S", "Suite6000.Case_with_a_name"}, running)
        self.assertEqual(len(running), dropped + 1)
        self.assertLess(dropped, 4600)

    def test_markdown_stays_within_a_comment(self):
        unknown = "\n".join(f"{'<' * 300}{number}" for number in range(3000))
        for changed in ("idle.c", unknown):
            text = self.suite.ask("analyze", "--format", "markdown", stdin=changed).out
            self.assertLess(len(text.encode()), 65_536)
            self.assertRegex(text, r"- \.\.\. and \d+ more")
