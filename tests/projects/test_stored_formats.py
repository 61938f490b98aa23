"""What users stored with an earlier release still opens whole. The samples are never rewritten."""

import json

from support import FIXTURES, ProjectCase, diff2test, run

SAMPLES = FIXTURES / "formats/v1"


class Version1(ProjectCase):
    def test_snapshot_and_rules(self):
        data = (SAMPLES / "basic.snapshot").read_bytes()
        self.assertEqual(diff2test.parse_snapshot(data).encode(), data)
        options = "--base", SAMPLES / "basic.snapshot", "--rules", SAMPLES / "rules"
        answer = self.project().make().analyze("README.md\ngolden/a.txt", *options)
        self.assertEqual((answer["exit_code"], answer["base"]), (0, {"label": "sample"}))
        self.assertEqual([r["code"] for r in answer["reasons"]], ["ALWAYS_RULE", "FAILED_AT_BASE"])

    def test_a_snapshot_that_lacks_the_optional_keys_has_them_empty(self):
        snapshot = diff2test.parse_snapshot((SAMPLES / "basic.snapshot").read_bytes())
        self.assertEqual([key for key in snapshot.OPTIONAL_SETS if getattr(snapshot, key)], [])

    def test_the_optional_keys_survive_writing_and_leave_the_others_alone(self):
        data = (SAMPLES / "basic.snapshot").read_bytes()
        snapshot = diff2test.parse_snapshot(data)
        for position, key in enumerate(snapshot.OPTIONAL_SETS):
            setattr(snapshot, key, set(snapshot.nodes[position : position + 2]))
        self.assertEqual(vars(diff2test.parse_snapshot(snapshot.encode())), vars(snapshot))
        old, new = json.loads(data), json.loads(snapshot.encode())
        self.assertEqual(
            {key for key in new if new[key] != old.get(key)}, {"digest", *snapshot.OPTIONAL_SETS}
        )

    def test_a_snapshot_with_a_recording(self):
        data = (SAMPLES / "recorded.snapshot").read_bytes()
        snapshot = diff2test.parse_snapshot(data)
        self.assertEqual(snapshot.encode(), data)
        made = "<build>/made.txt"
        self.assertEqual(snapshot.observations["<test>Writer"], {made, "<build>/tool", "data.txt"})
        self.assertEqual(snapshot.suppliers["<test>Reader"], {"<test>Writer"})
        self.assertEqual((snapshot.states[made], list(snapshot.leftovers)), ("absent", [made]))
        self.assertEqual(list(snapshot.unobserved), ["<test>Fails"])

    def test_a_snapshot_that_was_carried_over(self):
        data = (SAMPLES / "carried.snapshot").read_bytes()
        snapshot = diff2test.parse_snapshot(data)
        self.assertEqual(snapshot.encode(), data)
        self.assertEqual(snapshot.outdated, {"<test>Reader": {"<build>/Reader.sh", "data.txt"}})
        self.assertEqual(sorted(snapshot.observations), ["<settings>", "<test>Bystander"])

    def test_a_snapshot_with_functions(self):
        data = (SAMPLES / "functions.snapshot").read_bytes()
        snapshot = diff2test.parse_snapshot(data)
        self.assertEqual(snapshot.encode(), data)
        code = snapshot.code
        (row,) = code.rows_with(diff2test.short_digest(b"negate"))
        self.assertEqual((row.kind, code.names_of(code.sets[row.tests])), ("G", ["<test>negate"]))
        library = code.artifacts["<build>/libkit.so"]
        self.assertEqual(code.names_of(library.tests), ["<test>add", "<test>negate"])

    def test_selection(self):
        files = "--selection", SAMPLES / "selection.json", "--junit", SAMPLES / "junit.xml"
        report = run("audit", *files, "--format", "json").json
        self.assertEqual(report["suggestions"], ["reads BetaTest include/alpha.hpp"])

    def test_ledger(self):
        report = run("history", SAMPLES / "ledger.jsonl", "--format", "json").json
        self.assertEqual((report["runs"], report["escapes"]), (1, ["BetaTest"]))
