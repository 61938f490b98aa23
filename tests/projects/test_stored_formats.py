"""What users stored with an earlier release still opens whole. The samples are never rewritten."""

import json

from support import FIXTURES, ProjectCase, diff2test, run

SAMPLES = FIXTURES / "formats/v1"


def sample(name):
    return diff2test.parse_snapshot((FIXTURES / "formats" / name).read_bytes())


def levels(snapshot):
    """By test, the level of its first pass."""
    return {diff2test.name_of(one.test): one.level for one in reversed(snapshot.passes)}


def users(snapshot, passes):
    return sorted(map(diff2test.name_of, snapshot.tests_of(passes)))


class Snapshots(ProjectCase):
    def test_every_sample_survives_being_written_anew(self):
        paths = sorted(FIXTURES.glob("formats/*/*.snapshot"))
        self.assertGreater(len(paths), 5)
        for path in paths:
            with self.subTest(path.name):
                data = diff2test.encode_snapshot(sample(path))
                self.assertEqual(diff2test.encode_snapshot(diff2test.parse_snapshot(data)), data)
                self.assertEqual(data == path.read_bytes(), path.parent.name == "v2")

    def test_every_test_that_passed_in_version_1_has_a_pass(self):
        for path in SAMPLES.glob("*.snapshot"):
            with self.subTest(path.name):
                document = json.loads(path.read_bytes())
                defined = (int(row.split()[0]) for row in document["definitions"])
                failed = set(map(int, document["failed"].split()))
                nodes = (document["nodes"][number] for number in defined if number not in failed)
                tests = sorted(node for node in nodes if node.startswith("<test>"))
                self.assertEqual([one.test for one in sample(path).passes], tests)

    def test_the_oldest_with_its_rules(self):
        options = "--base", SAMPLES / "basic.snapshot", "--rules", SAMPLES / "rules"
        answer = self.project().make().analyze("README.md\ngolden/a.txt", *options)
        self.assertEqual((answer["exit_code"], answer["base"]), (0, {"label": "sample"}))
        self.assertEqual([r["code"] for r in answer["reasons"]], ["ALWAYS_RULE", "FAILED_AT_BASE"])

    def test_a_plain_one_keeps_the_executable_bits_and_what_the_tests_left(self):
        snapshot = sample("v1/plain.snapshot")
        self.assertEqual(set(levels(snapshot).values()), {diff2test.BY_ARTIFACTS})
        self.assertTrue(snapshot.files["run.sh"].endswith("x"))
        self.assertTrue(snapshot.files["<build>/made.txt"].startswith(diff2test.AFTER_TESTS))

    def test_a_recorded_one(self):
        snapshot = sample("v1/recorded.snapshot")
        self.assertEqual(users(snapshot, snapshot.facts["<build>/made.txt"]["absent"]), ["Writer"])
        positions = {one.test: position for position, one in enumerate(snapshot.passes)}
        reader = snapshot.passes[positions["<test>Reader"]]
        self.assertEqual(reader.suppliers, (positions["<test>Writer"],))
        self.assertEqual(list(snapshot.unobserved), ["<test>Fails"])

    def test_one_that_was_carried_over(self):
        snapshot = sample("v1/carried.snapshot")
        expected = {"Bystander": diff2test.BY_RECORDING, "Reader": diff2test.BY_ARTIFACTS}
        self.assertEqual(levels(snapshot), expected)
        self.assertEqual(users(snapshot, snapshot.facts.passes("data.txt")), ["Reader"])

    def test_one_with_functions(self):
        for name in ("v1/functions.snapshot", "v2/functions.snapshot"):
            snapshot = sample(name)
            passes = snapshot.users[diff2test.short_digest(b"negate")]
            self.assertEqual(users(snapshot, passes), ["negate"])
            (library,) = (link for link in snapshot.links if link.target == "<target>kit")
            self.assertEqual(users(snapshot, library.passes), ["add", "negate"])
            self.assertEqual([library.digest], list(snapshot.facts[library.artifact]))


class Reports(ProjectCase):
    def test_selection(self):
        files = "--selection", SAMPLES / "selection.json", "--junit", SAMPLES / "junit.xml"
        report = run("audit", *files, "--format", "json").json
        self.assertEqual(report["suggestions"], ["reads BetaTest include/alpha.hpp"])

    def test_ledger(self):
        report = run("history", SAMPLES / "ledger.jsonl", "--format", "json").json
        self.assertEqual((report["runs"], report["escapes"]), (1, ["BetaTest"]))
