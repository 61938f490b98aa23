"""A file as git, an editor, a shell or an artifact store leaves it means what a clean one does."""

import json

from projects.test_damage import replaced
from support import Project, ProjectCase, call, run, scratch


def saved_forms(text):
    crlf = text.replace("\n", "\r\n")
    yield "CRLF", crlf.encode()
    yield "a byte-order mark", text.encode("utf-8-sig")
    yield "no final newline", text.rstrip("\n").encode()
    yield "a blank line at the end", text.encode() + b"\n"
    yield "all of those", crlf.rstrip().encode("utf-8-sig")
    yield "UTF-16", crlf.encode("utf-16")


class SavedForms(ProjectCase):
    @classmethod
    def setUpClass(cls):
        basic = cls.basic = Project(scratch(cls.addClassCleanup)).copy("basic")
        presets = [{"name": "ci", "binaryDir": str(basic.build)}]
        text = json.dumps({"version": 3, "configurePresets": presets}, indent=2) + "\n"
        basic.write({".diff2test": "ignore *.md\nalways Core*\n", "CMakePresets.json": text})
        basic.make().record().edit("src/beta.cpp", "square", "twice").compile()
        top = basic.top
        cls.selection, cls.junit, cls.ledger = top / "selection", top / "junit", top / "ledger"
        (top / "changes").write_text("a.md\nsrc/beta.cpp\n")
        cls.analyze = ["analyze", basic.root, "--preset", "ci", "--changed-files", top / "changes"]
        run(*cls.analyze, "--format", "json", "--output", cls.selection)
        call("ctest", "--output-junit", cls.junit, cwd=basic.build, check=False)
        cls.audit = ["audit", "--selection", cls.selection, "--junit", cls.junit]
        for _ in range(2):
            run(*cls.audit, "--ledger", cls.ledger)

    def assert_same_in_every_form(self, path, argv):
        clean = run(*argv)
        self.assertEqual((clean.code, clean.err), (0, ""))
        for form, data in saved_forms(path.read_text(encoding="utf-8")):
            with self.subTest(form, file=path.name), replaced(path, data):
                self.assertEqual(run(*argv), clean)

    def test_what_analyze_reads(self):
        top, root, build = self.basic.top, self.basic.root, self.basic.build
        for path in (root / ".diff2test", root / "CMakePresets.json", top / "changes"):
            self.assert_same_in_every_form(path, self.analyze)
        argv = [*self.analyze, "--explain", "--base", self.basic.snapshot, "--history", self.ledger]
        for path in (self.basic.snapshot, self.ledger, build / "ctest-info.json"):
            self.assert_same_in_every_form(path, argv)

    def test_a_reformatted_snapshot_is_refused_as_such(self):
        snapshot = self.basic.snapshot
        with replaced(snapshot, json.dumps(json.loads(snapshot.read_bytes()), indent=2).encode()):
            answer = self.assert_falls_back(
                self.basic, "a.md", "SNAPSHOT_UNUSABLE", "--base", snapshot
            )
        self.assertIn("reformatted", answer["reasons"][0]["message"])

    def test_what_audit_and_history_read(self):
        for path in (self.selection, self.junit):
            self.assert_same_in_every_form(path, self.audit)
        self.assert_same_in_every_form(self.ledger, ["history", self.ledger])

    def test_a_run_joins_a_ledger_whole_or_not_at_all(self):
        for form, data in saved_forms(self.ledger.read_text(encoding="utf-8")):
            with self.subTest(form), replaced(self.ledger, data):
                code = run(*self.audit, "--ledger", self.ledger).code
                report = run("history", self.ledger, "--format", "json").json
                expected = (65, 2) if form == "UTF-16" else (0, 3)
                self.assertEqual((code, report["runs"], report["torn_lines"]), (*expected, []))
