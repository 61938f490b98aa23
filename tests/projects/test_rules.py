"""The rules file, and `doctor`, which drafts it."""

from support import PASSING, Project, ProjectCase, scratch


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
            "\nskip *.md": ":2: 'skip' is no verb; use ignore, always, everything, reads, runs",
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
        self.assertIn("--gc-sections", report["advice"][0])
        self.assertTrue(project.ask("doctor").out.endswith(report["starter_rules"]))
        self.assertFalse((project.root / ".diff2test").exists())
        project.write({".diff2test": report["starter_rules"]})
        self.assert_selects(project, "README.md", "Script")
        self.assert_falls_back(project, "data/x.txt", "UNKNOWN_PATH")

    def test_it_names_what_does_not_build_reproducibly(self):
        script = """
            string(RANDOM id)
            unit(Stamped id.c)
            target_compile_definitions(Stamped PRIVATE ID="${id}")
        """
        project = self.project(script, {"id.c": "char id[] = ID;\n" + PASSING}).make().record()
        done = project.make().ask("doctor", "--base", project.snapshot, "--format", "json")
        self.assertEqual(done.json["not_reproducible"], ["../build/Stamped"])
