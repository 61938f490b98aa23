"""The rules file, and `doctor`, which drafts it."""

import re
import sys

from support import PASSING, TOOL, Project, ProjectCase, call, diff2test, need, scratch


class Rules(ProjectCase):
    @classmethod
    def setUpClass(cls):
        cls.basic = Project(scratch(cls.addClassCleanup)).copy("basic")
        cls.basic.write({"docs/a.md": "", "golden/x.txt": ""}).make()

    def rules(self, text):
        path = self.basic.root / ".diff2test"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        self.addCleanup(path.unlink, missing_ok=True)
        return self.basic

    def test_each_verb(self):
        project = self.rules("ignore *.md !KEEP.md\nalways Core*  # smoke\nreads 'Beta*' golden/\n")
        self.assert_selects(project, "docs/a.md\ndocs/gone for good.md", "CoreTest")
        self.assert_selects(project, "golden/x.txt", "BetaTest CoreTest")
        self.assert_selects(project, "docs/a.md", "AlphaTest CoreTest", "--always", "AlphaTest")
        self.assert_falls_back(project, "KEEP.md", "UNKNOWN_PATH")

    def test_everything_outranks_evidence_and_other_rules(self):
        text = "everything tools/ !tools/lint.sh src/beta.cpp\nignore tools/\nreads Beta* tools/\n"
        project = self.rules(text)
        for path in ("tools/env.sh", "tools/", "src/beta.cpp"):
            self.assert_falls_back(project, path, "SETUP_CHANGED", "--ignore", "*")
        self.assert_selects(project, "tools/lint.sh\nsrc/alpha.cpp", "AlphaTest BetaTest")

    def test_only_ignore_lifts_the_built_in_list(self):
        for text in ("", "reads Beta* Dockerfile", "ignore Dockerfile\neverything Dockerfile"):
            self.assert_falls_back(self.rules(text), "Dockerfile", "SETUP_CHANGED")
        project = self.rules("ignore Dockerfile")
        self.assert_selects(project, "Dockerfile", "")
        self.assert_falls_back(project, "CMakePresets.json", "SETUP_CHANGED")

    def test_no_rule_hides_evidence(self):
        project = self.rules("ignore *\n")
        self.assert_selects(project, "src/beta.cpp", "BetaTest")
        self.assert_falls_back(project, "CMakeLists.txt", "CONFIGURE_INPUT")
        self.assert_falls_back(project, ".diff2test", "RULES_CHANGED")

    def test_a_glob_does_not_swallow_a_joined_line(self):
        project = self.rules("ignore docs/ *.md\n")
        for line in ("docs/a.md src/beta.cpp", "src/beta.cpp,docs/a.md", "docs/old.md src/old.c"):
            self.assert_falls_back(project, line, "CHANGES_UNREADABLE")

    def test_a_rule_for_no_test_warns_and_covers_nothing(self):
        done = self.rules("reads Typo* golden/\n").ask("analyze", stdin="golden/x.txt")
        self.assertEqual(done.code, 10)
        self.assertIn(".diff2test:1: no test matches 'Typo*'", done.err)

    def test_the_printed_rule_covers_the_path(self):
        for path in ("my notes[1].txt", "a/*.txt", "#x", "!y"):
            remedy = self.rules("").analyze(path)["reasons"][0]["remedy"]
            self.assert_selects(self.rules(remedy.split("`")[1]), path, "")

    def test_as_people_save_it(self):
        text = "# notes\r\n\r\n\tignore\t*.md \r\nalways CoreTest"
        for data in (text.encode(), text.encode("utf-8-sig"), text.encode("utf-16")):
            self.assert_selects(self.rules(data), "docs/a.md", "CoreTest")

    def test_errors_name_the_line_and_the_cure(self):
        for text, message in {
            "\nskip *.md": f":2: 'skip' is no verb; use {', '.join(diff2test.UserRules.USAGE)}",
            "reads Beta*": ":1: a word is missing or empty; write `reads TEST PATH...`",
            "ignore 'a": ":1: a ' is left open; close it, or quote the word",
            "ignore “a b”": ":1: it holds '\\u201c'; use plain text and straight quotes",
            "runs Beta* alpah": ":1: the build has no target 'alpah'; did you mean alpha?",
        }.items():
            done = self.rules(text).ask("analyze", "--format", "exclude", stdin="src/beta.cpp")
            error = f"diff2test: error: {self.basic.root}/.diff2test{message}\n"
            self.assertEqual(done, (65, "", error))
        self.assertEqual(self.basic.ask("analyze", "--rules", "absent", stdin="a").code, 65)


class Doctor(ProjectCase):
    def test_it_says_what_is_missing_and_the_command_that_mends_it(self):
        project = self.project()
        done = project.ask("doctor")
        self.assertEqual(done.code, 11)
        self.assertIn(f"`diff2test prepare {project.build}`", done.out)
        self.assertIn(f"> {project.build}/ctest-info.json`", done.out)

    def test_it_drafts_rules_and_applies_none(self):
        files = {"README.md": "", "data/x.txt": "", "check.sh": "#!/bin/sh\n"}
        project = self.project("add_test(Script ${CMAKE_SOURCE_DIR}/check.sh)", files).make()
        report = project.ask("doctor", "--format", "json").json
        self.assertTrue(report["can_narrow"])
        self.assertEqual(
            [(r["test"], r["code"]) for r in report["always_run"]], [("Script", "SCRIPT_TEST")]
        )
        self.assertEqual(
            {row["group"]: row["files"] for row in report["full_suite_files"]},
            {
                "": ["CMakeLists.txt"],
                "*.md": ["README.md"],
                "/data/": ["data/x.txt"],
                "/check.sh": ["check.sh"],
            },
        )
        self.assertEqual((report["level"], report["advice"]), ("targets", []))
        self.assertIn("# runs Script TARGET...\n", report["starter_rules"])
        self.assertTrue(project.ask("doctor").out.endswith(report["starter_rules"]))
        self.assertFalse((project.root / ".diff2test").exists())
        project.write({".diff2test": report["starter_rules"]})
        self.assert_selects(project, "README.md", "Script")
        self.assert_falls_back(project, "data/x.txt", "UNKNOWN_PATH")

    def test_it_does_not_offer_to_ignore_sources(self):
        files = dict.fromkeys(["port/windows.c", "port/notes.txt", "data/x.txt"], "")
        rules = (
            self.project("", files).make().ask("doctor", "--format", "json").json["starter_rules"]
        )
        self.assertEqual(re.findall("# ignore (.*)", rules), ["/data/", "/port/notes.txt"])

    def test_its_commands_lead_up_the_levels(self):
        need("strace")
        script = "add_library(kit SHARED kit.c)\nunit(One one.c)\ntarget_link_libraries(One kit)"
        files = {
            "kit.c": "int one(void) { return LEVEL; }",
            "one.c": "int one(void);\nint main(void) { return one(); }",
        }
        project = self.project(script, files).make("-DCMAKE_C_FLAGS=-DLEVEL=0")
        options, levels = [], []
        while len(levels) < 4:
            report = project.ask("doctor", "--format", "json", *options).json
            levels.append((report["level"], report["typical_selection"]))
            define = f'diff2test() {{ "{sys.executable}" "{TOOL}" "$@"; }}'
            call("sh", "-ec", "\n".join([define, *report["next_steps"]]), cwd=project.top)
            options = ["--base", project.top / "main.snapshot"]
        self.assertEqual(levels, [(level, 1) for level in diff2test.LEVELS])

    def test_it_names_what_does_not_build_reproducibly(self):
        script = """
            string(RANDOM id)
            unit(Stamped id.c)
            target_compile_definitions(Stamped PRIVATE ID="${id}")
        """
        project = self.project(script, {"id.c": "char id[] = ID;\n" + PASSING}).make().record()
        done = project.make().ask("doctor", "--base", project.snapshot, "--format", "json")
        self.assertEqual(done.json["not_reproducible"], ["../build/Stamped"])


SETUP = """
    .github/workflows/ci.yml .github/actions/setup/action.yml .github/workflows/README.md
    .gitlab-ci.yml .circleci/config.yml Jenkinsfile Dockerfile docs/Dockerfile
    tools/images/base.dockerfile CMakePresets.json vcpkg.json conanfile.txt tests/requirements.txt
""".split()
HARMLESS = ".github/CODEOWNERS README.md docs/guide.txt tools/images/logo.png tests/x.dat".split()


class SetupFiles(ProjectCase):
    """Whoever follows all the advice still runs every test when one of these changes."""

    @classmethod
    def setUpClass(cls):
        files = dict.fromkeys(SETUP + HARMLESS, "{}")
        cls.tree = Project(scratch(cls.addClassCleanup)).describe("", files).make()

    def follow(self, advice):
        rules = scratch(self.addCleanup) / "rules"
        rules.write_text("\n".join(advice))
        self.assert_selects(self.tree, "\n".join(HARMLESS), "", "--rules", rules)
        for path in SETUP:
            with self.subTest(path):
                self.assert_falls_back(self.tree, path, "SETUP_CHANGED", "--rules", rules)

    def test_the_draft_with_every_line_switched_on(self):
        report = self.tree.ask("doctor", "--format", "json").json
        rows = [row for row in report["full_suite_files"] if row["code"] == "SETUP_CHANGED"]
        self.assertEqual([row["files"] for row in rows], [sorted(SETUP)])
        self.follow(re.findall(r"(?m)^(?:# )?(ignore .*)", report["starter_rules"]))

    def test_the_remedies_for_files_and_for_their_directories(self):
        for changed in (SETUP + HARMLESS, [".github/", "docs/", "tools", "tests/", "README.md"]):
            reasons = self.tree.analyze("\n".join(changed))["reasons"]
            remedies = {"SETUP_CHANGED": "", "UNKNOWN_PATH": ""}
            for reason in reasons:
                remedies[reason["code"]] += reason["remedy"]
            self.assertNotIn("ignore", remedies["SETUP_CHANGED"])
            self.follow(re.findall(r"`(ignore [^`]*)`", remedies["UNKNOWN_PATH"]))
