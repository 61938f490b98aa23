"""A pass rests on the job's variables, limits and machine, and on a trace that is whole."""

import json
import os
import re
import shutil
import subprocess
from collections import defaultdict

from support import FIXTURES, diff2test, need
from tooling.test_job import JobCase
from tooling.test_recipes import RECIPES, tests_in

BOTH = ["Bystander", "One"]


def predefined_variables():
    """By a system and then by a group, the names."""
    text = (FIXTURES / "inputs" / "ci-variables.txt").read_text()
    systems = defaultdict(lambda: defaultdict(list))
    for system, group, names in re.findall(r"\n\n(\w+) (\w+): (.*(?:\n  .*)*)", text):
        systems[system][group] = names.split()
    return systems


class SurroundingsCase(JobCase):
    def run_after(self, prefix, stage):
        """The tests that a stage runs after some shell text, which must not matter to the state."""
        shutil.rmtree(self.project.build / "diff2test-change", ignore_errors=True)
        argv = ["sh", "-c", f'{prefix} sh "$0" {stage}', RECIPES / "diff2test-ci.sh"]
        subprocess.run(argv, cwd=self.checkout, env=self.env, capture_output=True, check=True)
        return sorted(tests_in(self.report / "junit.xml"))


class Variables(SurroundingsCase):
    def test_main_and_a_pull_request_match_on_each_system(self):
        systems = predefined_variables()
        self.assertEqual(len(systems), 8)
        self.start()
        for system, groups in systems.items():
            with self.subTest(system):
                main = dict.fromkeys(groups["differ"] + groups["main"], "1")
                change = dict.fromkeys(groups["differ"] + groups["change"], "2")
                for variables in main, change:
                    variables.pop("MAKEFLAGS", None)  # A made-up value would stop the build.
                self.assert_runs("main", BOTH, CI="true", **main)
                self.assert_runs("skip", [], CI="true", **change)

    def test_a_projects_own_variable_counts_whatever_its_prefix(self):
        names = "CI_SHARD_COUNT BUILD_TYPE JOB_BACKEND SYSTEM_ZLIB GIT_DIR NODE_ENV TZ".split()
        names += "FF_USE_CACHE", "AGENT_MODE", "RUNNER_MODE", "WT_HOME", "SSH_CIPHER", "TERM_LIMIT"
        rules = diff2test.UserRules(diff2test.Disk(), diff2test.Options(root=FIXTURES))
        self.assertEqual(list(rules.counted(dict.fromkeys(names, ""))), names)

    def test_the_report_names_a_variable_and_its_rule_and_nothing_holds_its_value(self):
        project = self.start()
        self.assert_runs("main", BOTH, PIN="pin-4711")
        done = self.assert_runs("skip", BOTH, PIN="pin-4712")
        self.assertRegex(done.stderr, r"differs .* in PIN\. .*`ignore-env PIN`")
        self.assertIn("`ignore-env PIN`", (self.report / "summary.md").read_text())
        stored = b"".join(p.read_bytes() for p in project.top.rglob("*") if p.is_file())
        self.assertNotIn(b"pin-471", stored)
        self.assertNotIn(diff2test.digest([b"pin-4711"]).encode()[:8], stored)
        project.write({".diff2test": "ignore-env PIN\n"})
        self.assert_runs("main", BOTH, PIN="pin-4711")
        self.assert_runs("skip", [], PIN="pin-4713")

    def test_a_variable_that_a_preset_passes_on_counts_under_its_new_name(self):
        presets = self.presets(test={"environment": {"SHARD": "$penv{CI_NODE_INDEX}"}})
        self.start(files=presets)
        self.assert_runs("main", BOTH, "--preset", "ci", CI_NODE_INDEX="1")
        self.assert_runs("skip", [], "--preset", "ci", CI_NODE_INDEX="1")
        self.assert_runs("skip", BOTH, "--preset", "ci", CI_NODE_INDEX="2")

    def test_how_a_preset_runs_the_tests_counts(self):
        document = json.loads(self.presets()["CMakePresets.json"])
        strict = {"name": "strict", "inherits": "ci", "execution": {"timeout": 9}}
        document["testPresets"].append(strict)
        self.start(files={"CMakePresets.json": json.dumps(document)})
        self.assert_runs("main", BOTH, "--preset", "ci")
        self.assert_runs("skip", BOTH, "--preset", "strict")

    def test_a_locale_counts_as_the_tests_get_it_and_not_as_python_mends_it(self):
        self.start()
        self.run_after("unset LANG; LC_CTYPE=C.UTF-8", "main")
        self.assertEqual(self.run_after("unset LANG; LC_CTYPE=C.UTF-8", "skip"), [])
        for prefix in ("unset LANG; LC_CTYPE=C", "unset LANG LC_CTYPE;"):
            with self.subTest(prefix):
                self.assertEqual(self.run_after(prefix, "skip"), BOTH)

    def test_a_variable_that_no_shell_can_name_reaches_the_tests_or_is_refused(self):
        presets = self.presets(test={"environment": {"app.mode": "strict"}})
        self.start("add_test(NAME One COMMAND printenv app.mode)", presets)
        self.assert_runs("main", BOTH, "--preset=ci")
        done = self.run_stage(self.checkout, "main", "--preset=ci", DIFF2TEST_BUILD="out")
        self.assertEqual(done.returncode, 64)
        self.assertIn("passes the variable app.mode to the tests", done.stderr)

    def test_the_limits_that_tests_inherit_count(self):
        self.start()
        self.run_after("umask 022;", "main")
        self.assertEqual(self.run_after("umask 022;", "skip"), [])
        for prefix in ("umask 002;", "umask 022; ulimit -s 4000;", "umask 022; ulimit -n 99;"):
            with self.subTest(prefix):
                self.assertEqual(self.run_after(prefix, "skip"), BOTH)


class Machines(SurroundingsCase):
    SOURCE = """
        int left(void) { return 0; }
        int right(void) { return 0; }
        int main(int argc, char **argv) { return argc > 1 ? right() : left(); }
    """

    def test_functions_count_only_on_a_kind_of_machine_that_has_passes(self):
        need("taskset")
        cores = sorted(os.sched_getaffinity(0))
        if len(cores) < 2:
            self.skipTest("needs two cores")
        small = f"taskset -c {cores[0]}"
        project = self.start("unit(One one.c)\nadd_test(NAME Two COMMAND One 2)")
        project.write({"one.c": self.SOURCE})
        self.run_after(small, "main")
        self.assertEqual(self.run_after("", "skip"), [])
        project.edit("one.c", "right(void) { return 0", "right(void) { return 1 - left() - 1")
        self.assertEqual(self.run_after("", "skip"), ["One", "Two"])
        self.assertIn("OTHER_MACHINE", (self.report / "summary.md").read_text())
        project.write({"one.c": self.SOURCE})
        self.run_after("", "main")
        project.edit("one.c", "right(void) { return 0", "right(void) { return 2 - left() - 2")
        for prefix in (small, ""):
            self.assertEqual(self.run_after(prefix, "skip"), ["Two"])


class Holes(SurroundingsCase):
    def test_a_trace_that_strace_could_not_write_in_full_gives_no_pass(self):
        project = self.start()
        trace = project.build / "diff2test-trace" / "trace"
        complaint = f"echo 'strace: {trace}: No space left on device' >&2"
        wrapper = f'#!/bin/sh\n{complaint}\nexec {shutil.which("strace")} "$@"\n'
        project.write({"../tools/strace": wrapper})
        path = f"{project.top}/tools:{self.env['PATH']}"
        done = self.assert_runs("main", BOTH, PATH=path)
        self.assertIn("will always run: the trace is cut off", done.stderr)
        self.assert_runs("skip", BOTH, PATH=path)
