"""Each suggested rule and command works when pasted, and each message names the real cause."""

import json
import os
import re
import subprocess
import sys
import time
from random import Random
from xml.sax.saxutils import quoteattr

from support import ENV, MAKE, PASSING, TOOL, Project, ProjectCase, call, run, scratch

PIECES = [*"ab.-_ '\"*?[]!#$&(){}~^|<>=%@", "\u2019", "\u2018", "\u201c", "\u00a0", "é", "日"]


def odd_names(count, pieces=PIECES):
    """Each piece at the start of a name and within one, and some mixtures."""
    random = Random(count)
    names = [name for piece in pieces for name in (f"{piece}x", f"x{piece}y")]
    return sorted({*names, *("x".join(random.choices(pieces, k=4)) + "z" for _ in range(count))})


class Rules(ProjectCase):
    NAMES = odd_names(40)

    @classmethod
    def setUpClass(cls):
        script = "".join(f"add_test(NAME [==[{name}]==] COMMAND sh -c :)\n" for name in cls.NAMES)
        cls.tree = Project(scratch(cls.addClassCleanup)).describe(script).make()
        cls.rules = cls.tree.top / "rules"

    def paste(self, *lines):
        self.rules.write_text("\n".join(lines), encoding="utf-8")
        return "--rules", self.rules

    def unknown(self, names, *options):
        """By each path that nothing covers, the rules that are offered for it."""
        reasons = self.tree.analyze(json.dumps(names), *options)["reasons"]
        rules = r"add `(ignore .*)` to \.diff2test; if some do, add `(reads TEST .*)`\."
        return [
            re.search(rules, r["remedy"]).groups() for r in reasons if r["code"] == "UNKNOWN_PATH"
        ]

    def test_a_rule_for_a_path_covers_that_path_and_no_other(self):
        names = [*self.NAMES, "x\ty", "x\ny", "x`y"]
        names += [f"{name}/{name}" for name in names[::7]]
        for name in names:
            with self.subTest(name):
                [(ignore, reads)] = self.unknown([name])
                for rule in (ignore, reads.replace("TEST", "Bystander", 1)):
                    self.assertEqual(len(self.unknown([name, "xcy", "cx/q"], *self.paste(rule))), 2)

    def test_a_rule_for_a_script_describes_that_test(self):
        reasons = self.tree.analyze("bystander.c")["reasons"]
        offered = [re.search(r"`(runs .*) TARGET\.\.\.`", row["remedy"])[1] for row in reasons]
        draft = self.tree.ask("doctor", "--format", "json").json["starter_rules"]
        for rules in (offered, re.findall(r"# (runs .*) TARGET", draft)):
            self.assertEqual(len(rules), len(self.NAMES))
            answer = self.assert_selects(self.tree, "bystander.c", "Bystander", *self.paste(*rules))
            self.assertEqual(answer["warnings"], [])

    def test_a_rule_for_an_escape_selects_that_test(self):
        described = self.paste("runs *", "ignore *")[1].read_text()
        selection, junit = self.tree.top / "selection", self.tree.top / "junit"
        for name in filter(str.isprintable, self.NAMES[::3]):
            with self.subTest(name):
                answer = self.tree.analyze(json.dumps([name]), *self.paste(described))
                selection.write_text(json.dumps(answer))
                case = f"<testcase name={quoteattr(name)}><failure/></testcase>"
                junit.write_text(f"<testsuite>{case}</testsuite>", encoding="utf-8")
                report = run("audit", "--selection", selection, "--junit", junit, "--format=json")
                options = self.paste(described, *report.json["suggestions"])
                self.assert_selects(self.tree, json.dumps([name]), [name], *options)

    def test_the_draft_with_every_line_switched_on_covers_every_file(self):
        files = [path for name in self.NAMES for path in (f"{name}.txt", f"{name}/data")]
        project = self.project("", dict.fromkeys(files, "")).make()
        draft = project.ask("doctor", "--format", "json").json["starter_rules"]
        options = self.paste(*re.findall(r"(?m)^# (ignore .*)", draft))
        self.assert_selects(project, json.dumps(files), "", *options)


class Commands(ProjectCase):
    def shell(self, lines, cwd, **tools):
        """Run pasted lines. Each of `tools` is the body of a function that stands for one."""
        tools = {"diff2test": f'"{sys.executable}" "{TOOL}" "$@"', **tools}
        script = "\n".join([*(f"{name}() {{ {body}; }}" for name, body in tools.items()), *lines])
        done = subprocess.run(["sh", "-ec", script], cwd=cwd, env=ENV, capture_output=True)
        self.assertEqual(done.returncode, 0, done.stderr)
        return os.fsdecode(done.stdout).split("\0")

    def test_each_path_reaches_the_tool_as_one_word(self):
        top = scratch(self.addCleanup)
        (top / "xay").mkdir()  # for a careless glob to match
        echo = dict.fromkeys(["diff2test", "cmake", "ctest"], r"""printf '%s\0' "$@" >&3""")
        for name in odd_names(20, [*PIECES, "\t", "\udcff", ";"]):
            with self.subTest(name):
                build = f"{top}/{name}"
                steps = run("prepare", build).out.splitlines()[1:]
                reasons = run("doctor", top, "--build", build, "--format", "json").json["reasons"]
                steps += [step for row in reasons for step in row["remedy"].split("`")[1::2]]
                words = self.shell(["exec 3>&1", *steps], top, **echo)
                self.assertEqual((len(steps), words.count(build)), (6, 6))
                self.assertTrue(os.path.exists(f"{build}/ctest-info.json"))

    def test_the_remedies_mend_a_build_at_an_odd_path(self):
        project = self.project(root="my src\u2019", build="b*ld [1]")
        (project.top / "build 1").mkdir()
        reasons = project.ask("doctor", "--format", "json").json["reasons"]
        export, model = (row["remedy"].split("`")[1::2] for row in reasons)
        self.shell([*model, f"cmake --build '{project.build}'", *export], project.top)
        report = project.ask("doctor", "--format", "json").json
        self.assertEqual(report["status"], "SUBSET_SELECTED", report["reasons"])
        self.shell(report["next_steps"], project.top)
        self.assertTrue((project.top / "main.snapshot").exists())


class Causes(ProjectCase):
    def test_a_file_from_the_future(self):
        project = self.project().make()
        for name, code in ("src/beta.cpp", "BUILD_STALE"), ("CMakeLists.txt", "MODEL_STALE"):
            os.utime(project.root / name, (time.time() + 3600,) * 2)
            reason = self.assert_falls_back(project, "src/beta.cpp", code)["reasons"][0]
            self.assertIn("in the future by this machine's clock", reason["message"])
            call("sh", "-c", reason["remedy"].split("`")[1])
            self.assert_selects(project.make(), "src/beta.cpp", "BetaTest")

    def test_a_path_that_ninja_cuts(self):
        version = tuple(map(int, re.findall(r"\d+", call("ninja", "--version"))[:2]))
        for name in ("it's.h", "a&b.h"):
            files = {name: "\n", "user.c": f'#include "{name}"\n{PASSING}'}
            project = self.project("unit(User user.c)", files).make()
            answer = project.analyze(name)
            self.assertIn("User", answer["selected"])
            self.assertEqual(answer["exit_code"], 10 if version < (1, 13) else 0)
            for reason in (row for row in answer["reasons"] if row["code"] != "UNKNOWN_PATH"):
                self.assertIn(f"Ninja cuts the path {project.root / name} at", reason["message"])
            project.clean().generator = MAKE
            self.assert_selects(project.make(), name, "User")

    def test_a_test_name_that_is_not_utf8(self):
        project = self.project("")
        with open(project.root / "CMakeLists.txt", "ab") as script:
            script.write(b"add_test(NAME gr\xf6\xdfe COMMAND Bystander)\n")
        answer = self.assert_falls_back(project.make(), "bystander.c", "CATALOGUE_UNUSABLE")
        self.assertIn("which is not UTF-8", answer["reasons"][0]["message"])
