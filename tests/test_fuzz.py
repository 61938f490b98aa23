"""The fuzzer finds a planted fault, and a seed repeats its run."""

import subprocess
import sys
import unittest

from support import REPOSITORY, TOOL, scratch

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
        script = REPOSITORY / "ci" / "fuzz.py"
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
