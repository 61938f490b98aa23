"""The fuzzer finds a planted fault, a seed repeats its run, and rare inputs stay harmless."""

import json
import subprocess
import sys
import unittest

from support import REPOSITORY, TOOL, run, scratch

PLANTED = """
def parse_ninja_log(data, parse=parse_ninja_log):
    if not data.isascii():
        {fault}
    return parse(data)
"""


class Fuzzer(unittest.TestCase):
    def fuzz(self, *options, fault=None):
        tool = scratch(self.addCleanup) / "planted.py"
        planted = PLANTED.format(fault=fault) if fault else ""
        tool.write_text(TOOL.read_text(encoding="utf-8") + planted, encoding="utf-8")
        script = REPOSITORY / "ci" / "proofs" / "fuzz.py"
        argv = [sys.executable, script, "--seconds", "0", "--tool", tool, *options]
        return subprocess.run(argv, capture_output=True, encoding="utf-8")

    def test_a_planted_fault_is_caught_and_its_input_shortened(self):
        done = self.fuzz("--only", "ninja_log", fault="raise ValueError")
        self.assertEqual((done.returncode, done.stderr), (1, ""))
        self.assertRegex(done.stdout, r"FAULT ValueError in parse_ninja_log \(.*\) on b'\\x..'\n")

    def test_a_refusal_is_no_fault(self):
        done = self.fuzz("--only", "ninja_log", fault="raise InputError")
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        self.assertRegex(done.stdout, r"^ninja_log: [1-9]\d* accepted, [1-9]\d* refused\n")

    def test_a_seed_repeats_the_run(self):
        first, again, other = (self.fuzz("--seed", seed) for seed in "112")
        self.assertEqual(first.stderr, "")
        self.assertEqual(first.stdout, again.stdout)
        self.assertNotEqual(first.stdout.splitlines()[:-1], other.stdout.splitlines()[:-1])


class RareInputs(unittest.TestCase):
    """These need several edits at once, so a short run of the fuzzer would not come upon them."""

    def setUp(self):
        self.top = scratch(self.addCleanup)
        self.ledger = self.top / "ledger"

    def audit(self, name):
        selection = {"schema_version": 1, "status": "SUBSET_SELECTED", "selected": []}
        (self.top / "json").write_text(json.dumps({**selection, "skipped": [name]}))
        case = f'<testcase name="{name}" time="1" status="fail"/>'
        (self.top / "xml").write_text(f"<testsuite>{case}</testsuite>")
        files = "--selection", self.top / "json", "--junit", self.top / "xml"
        return run("audit", *files, "--ledger", self.ledger, "--format", "json")

    def test_a_name_that_only_looks_like_an_escaped_character(self):
        name = "[NON-XML-CHAR-0xZZ] 0x1]"
        done = self.audit(name)
        self.assertEqual(done.code, 1, done.err)
        self.assertEqual(done.json["escapes"], [name])

    def test_times_in_a_ledger_whose_sum_overflows(self):
        self.audit("a")
        line = json.loads(self.ledger.read_text())
        for huge in (10**308, 1e308):
            lines = [json.dumps({**line, "seconds_saved": time}) for time in (huge, huge, 1.5)]
            self.ledger.write_text("\n".join(lines) + "\n")
            done = run("history", self.ledger, "--format", "json")
            self.assertIn(done.code, (0, 65), done.err)
            self.assertNotRegex(done.out, r"\binf\b")
