"""audit, the ledger, history and shards."""

import json
import unittest
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

from support import PASSING, Project, ProjectCase, diff2test, run, scratch, spawn

STATES = {
    "pass": 'status="run">',
    "fail": 'status="fail"><failure message=""/>',
    "lost": 'status="notrun"><skipped message="Unable to find executable"/>',
    "skip": 'status="notrun"><skipped message="SKIP_RETURN_CODE=77"/>',
    "off": 'status="disabled">',
}
NAMES = "A B Bystander C D Setup User".split()


class Files:
    """Writes selections and JUnit files in a temporary directory."""

    def setUp(self):
        self.top = scratch(self.addCleanup)
        self.ledger = self.top / "ledger"

    def save(self, text):
        path = self.top / f"file{len(list(self.top.iterdir()))}"
        path.write_text(text, encoding="utf-8")
        return path

    def junit(self, seconds=None, **states):
        times = seconds or {}
        cases = (
            f'<testcase name="{name}" time="{times.get(name, 2)}" {STATES[state]}</testcase>'
            for name, state in states.items()
        )
        return self.save(f"<testsuite>{''.join(cases)}</testsuite>")

    def selection(self, selected="A", skipped="BC", **more):
        document = {"schema_version": 1, "status": "SUBSET_SELECTED", "changed": ["data/x.txt"]}
        return self.save(
            json.dumps({**document, "selected": [*selected], "skipped": [*skipped], **more})
        )

    def audit(self, junit, *options, **selection):
        return run(
            "audit",
            "--selection",
            self.selection(**selection),
            "--junit",
            junit,
            "--format",
            "json",
            *options,
        )

    def log(self, stamp, seconds=None, **states):
        junit = self.junit(seconds, **states)
        self.audit(junit, "--ledger", self.ledger, selected=states, skipped="", stamp=stamp)


class Audit(Files, unittest.TestCase):
    def test_an_escape_is_a_skipped_test_that_newly_fails(self):
        full = self.junit(A="fail", B="lost", C="fail")
        done = self.audit(full, "--baseline", self.junit(C="fail"))
        self.assertEqual((done.code, done.json["escapes"], done.json["recall"]), (1, ["B"], 0.5))
        self.assertEqual(done.json["suggestions"], ["reads B data/x.txt"])

    def test_a_clean_run_measures_time_and_not_recall(self):
        done = self.audit(self.junit(A="pass", B="skip", C="off"), "--overhead", "0.5")
        found = [done.json[key] for key in ("status", "recall", "seconds_saved")]
        self.assertEqual((done.code, found), (0, ["CLEAN", "unmeasurable", 3.5]))

    def test_what_the_full_run_lacks_is_withheld(self):
        report = self.audit(self.junit(A="fail", B="pass")).json
        self.assertEqual((report["status"], report["recall"]), ("INCOMPLETE", "unmeasurable"))
        self.assertNotIn("seconds_saved", report)

    def test_every_selected_test_must_really_run(self):
        full, partial = self.junit(A="pass", B="pass", C="pass"), self.junit(A="lost", B="skip")
        done = self.audit(full, "--selected-run", partial, selected="ABC", skipped="")
        self.assertEqual((done.code, done.json["not_run"]), (1, ["A", "C"]))

    def test_another_shard_is_no_escape(self):
        done = self.audit(self.junit(A="pass", B="fail", C="pass"), shard={"elsewhere": ["B"]})
        self.assertEqual((done.code, done.json["escapes"]), (0, []))

    def test_unusable_input_names_the_file(self):
        for cause, text in {
            "entities": '<!DOCTYPE a [<!ENTITY b "c">]><testsuite/>',
            "truncated": "<testsuite><testcase",
            "not a JUnit file": "<html/>",
            "holds no test": "<testsuite/>",
        }.items():
            done = self.audit(path := self.save(text))
            self.assertEqual((done.code, done.out), (65, ""))
            self.assertRegex(done.err, f"{path}.*{cause}.*--output-junit")
        done = run("audit", "--selection", self.save("[]"), "--junit", self.junit(A="pass"))
        self.assertEqual(done.code, 65)


class History(Files, unittest.TestCase):
    def history(self):
        return run("history", self.ledger, "--format", "json").json

    def test_totals_streaks_and_flaky_tests(self):
        self.log("1", Mended="fail", Flaky="pass", Broken="pass")
        self.log("2", Mended="pass", Flaky="fail", Broken="fail")
        self.log("2", Mended="pass", Flaky="pass", Broken="fail")
        reasons = [{"code": "UNKNOWN_PATH"}]
        self.audit(
            self.junit(A="pass"),
            "--ledger",
            self.ledger,
            skipped="",
            status="FULL_SUITE_SELECTED",
            reasons=reasons,
        )
        self.audit(self.junit(A="pass", B="fail", C="pass"), "--ledger", self.ledger)
        report = self.history()
        expected = {
            "runs": 5,
            "subset_share": 0.8,
            "escapes": ["B"],
            "seconds_saved": 4,
            "fallback_reasons": [{"code": "UNKNOWN_PATH", "runs": 1}],
            "streaks": [{"test": "Broken", "failures": 2}, {"test": "B", "failures": 1}],
            "flaky": ["Flaky"],
        }
        self.assertEqual({key: report[key] for key in expected}, expected)

    def test_a_torn_line_loses_only_itself(self):
        self.log("1", A="pass")
        self.log("2", A="pass")
        self.ledger.write_bytes(self.ledger.read_bytes()[:-20])
        self.log("3", A="pass")
        self.assertEqual((self.history()["runs"], self.history()["torn_lines"]), (2, [2]))

    def test_two_runs_on_one_line_both_count(self):
        self.log("1", A="fail")
        self.log("2", B="fail")
        self.ledger.write_text(self.ledger.read_text().replace("\n", ""))
        self.assertEqual([row["test"] for row in self.history()["streaks"]], ["A", "B"])

    def test_concurrent_appends(self):
        junit = self.junit(**{f"Test{number}": "pass" for number in range(2000)})
        argv = "audit", "--selection", self.selection(), "--junit", junit, "--ledger", self.ledger
        with ThreadPoolExecutor(6) as pool:
            list(pool.map(lambda _: spawn(*argv), range(6)))
        self.assertEqual((self.history()["runs"], self.history()["torn_lines"]), (6, []))

    def test_another_file_is_neither_read_nor_appended_to(self):
        self.ledger.write_text("notes\n")
        self.assertEqual(run("history", self.ledger).code, 65)
        self.assertEqual(self.audit(self.junit(A="pass"), "--ledger", self.ledger).code, 65)
        self.assertEqual(self.ledger.read_text(), "notes\n")


class Planning(Files, ProjectCase):
    @classmethod
    def setUpClass(cls):
        script = """
            add_executable(idle idle.c)
            foreach(name A B C D Setup User)
              add_test(NAME ${name} COMMAND idle)
            endforeach()
            set_tests_properties(Setup PROPERTIES FIXTURES_SETUP state)
            set_tests_properties(User PROPERTIES FIXTURES_REQUIRED state)
        """
        cls.suite = (
            Project(scratch(cls.addClassCleanup)).describe(script, {"idle.c": PASSING}).make()
        )

    def shards(self, changed, *options):
        return [
            self.suite.analyze(changed, "--shard", f"{i}/2", *options)["selected"] for i in (1, 2)
        ]

    def test_history_adds_and_orders_by_risk(self):
        self.log("1", A="pass", B="fail", C="pass", D="fail")
        self.log("1", A="pass", B="pass", C="fail", D="fail")
        answer = self.assert_selects(
            self.suite, "bystander.c", "D C B Bystander", "--history", self.ledger
        )
        self.assertEqual(answer["estimated_seconds_saved"], 2)

    def test_a_missing_ledger_is_empty_and_a_wrong_one_runs_everything(self):
        self.assert_selects(self.suite, "bystander.c", "Bystander", "--history", self.ledger)
        options = "--history", self.save("notes\n"), "--shard", "1/2"
        self.assert_falls_back(self.suite, "bystander.c", "LEDGER_UNUSABLE", *options)

    def test_a_shard_does_not_depend_on_the_selection(self):
        narrow, fallback = self.shards("idle.c"), self.shards("unknown")
        self.assertEqual(sorted(fallback[0] + fallback[1]), NAMES)
        self.assertEqual(
            narrow, [[name for name in part if name != "Bystander"] for part in fallback]
        )
        self.assertTrue(any({"Setup", "User"} <= set(part) for part in narrow))

    def test_a_shard_that_falls_back_keeps_the_fixtures_of_its_tests(self):
        with mock.patch.object(diff2test, "shard_members", return_value={"<test>User"}):
            shard = self.shards("idle.c", "--cmake-reply", self.top)[0]
        self.assertEqual(shard, ["Setup", "User"])

    def test_the_ledger_balances_them(self):
        self.log("1", {"B": 60}, **dict.fromkeys(NAMES, "pass"))
        self.assertEqual(
            self.shards("idle.c", "--history", self.ledger),
            [["B"], ["A", "C", "D", "Setup", "User"]],
        )

    def test_discovered_tests_keep_their_shard_whatever_is_built(self):
        source = '#include <stdio.h>\nint main(void) { puts("%s.\\n  a\\n  b\\n  c\\n  d"); }\n'
        script = "include(GoogleTest)\n" + "".join(
            f"add_executable({n} {n}.c)\ngtest_discover_tests({n} DISCOVERY_TIMEOUT 60)\n"
            for n in "PQ"
        )
        self.suite = self.project(script, {f"{n}.c": source % n for n in "PQ"}).make().record()
        options = "--base", self.suite.snapshot, "--all"
        whole = self.shards("", *options)
        self.assertEqual(len(whole[0] + whole[1]), 9)
        self.suite.clean().configure().compile("--target", "P").export()
        for before, after in zip(whole, self.shards("", *options)):
            self.assertEqual(after, [name for name in before if name[0] != "Q"] + ["Q_NOT_BUILT"])
