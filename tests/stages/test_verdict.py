"""Whole runs on trees built by hand: lists, objections and the tracker of checks."""

import unittest
from unittest import mock

from stages.by_hand import BUILD, CHECKOUT, CONFIGURED, GENERATED, LATER, Tree, elf, outcome

# isort: split
import diff2test


def project():
    tree = Tree().target("s", "STATIC_LIBRARY", reads=["s.h"]).write("A.c", 'f("x.txt");')
    tree.command("<build>/made.h", "convert", needs=["made.in"]).write("x.txt")
    return tree.unit("A", links=["s"]).unit("B", reads=["<build>/made.h"]).unit("C")


class Case(unittest.TestCase):
    def setUp(self):
        self.tree = project()

    def assert_outcome(self, expected, *paths, **options):
        """`expected` is the tests that run, and then the codes of the reasons."""
        verdict = self.tree.run(*paths, **options).verdict
        running = ["all"] if verdict.exit_code else verdict.selected
        self.assertEqual(" ".join(running + outcome(verdict)[2]), expected)


class Tracker(Case):
    def test_without_any_one_check_nothing_is_skipped(self):
        class Forgetful(set):
            def add(self, node):
                super().add(node if node != forgotten else "")

        for base in (None, self.tree.snapshot()):
            run = self.tree.run("C.c", base=base)
            self.assertEqual(run.verdict.exit_code, 0)
            kinds = {node.partition(">")[0] for node in run.findings.checked}
            self.assertEqual(kinds, {"<target", "<build", "<step"})
            for forgotten in run.findings.checked - {"<target>data"}:  # No test rests on that.
                with self.subTest(forgotten):
                    run = self.tree.run("C.c", base=base)
                    run.findings.checked = Forgetful()
                    self.assertEqual(outcome(run.verdict), (10, [], ["UNPROVEN"]))

    def test_input_that_a_stage_cannot_use_runs_everything(self):
        with mock.patch.object(diff2test, "place_change", side_effect=diff2test.InputError("why")):
            self.assert_outcome("all BUILD_FILES_UNUSABLE", "s.h")

    def test_damage_counts_by_what_rests_on_it(self):
        self.tree.target("tool").alter("tool.c", time=LATER)
        self.assert_outcome("C", "C.c")
        self.tree.write("A.c", 'f("./tool");')  # by a guess
        self.assert_outcome("A C BUILD_STALE", "C.c")
        self.tree.test("T", "tool")
        self.assert_outcome("all BUILD_STALE", "C.c")


class BySources(Case):
    def test_each_path_selects_its_tests_or_says_why_not(self):
        rules = "ignore *.md x.txt\nreads A golden/\nreads Typo *.txt\neverything env.sh"
        self.tree.write(".diff2test", rules)
        for path, expected in {
            "s.h": "A",
            "C.c": "C",
            "x.txt": "A",
            "notes.md": "",
            "golden/x": "A",
            "made.in": "A B",  # The command may also write the file that A names.
            "CMakeLists.txt": "all CONFIGURE_INPUT",
            ".diff2test": "all RULES_CHANGED",
            "env.sh": "all SETUP_CHANGED",
            ".github/*": "all SETUP_CHANGED",
            "unknown.txt": "all UNKNOWN_PATH",
        }.items():
            with self.subTest(path):
                self.assert_outcome(expected, path)

    def test_a_name_accounts_for_nothing(self):
        self.assert_outcome("all UNKNOWN_PATH", "x.txt")

    def test_a_command_that_makes_data_runs_everything_until_a_rule_names_its_readers(self):
        self.tree.command("<build>/out.dat", "convert", needs=["s.h"], owner="more")
        self.assert_outcome("all NO_KNOWN_USER", "s.h")
        self.assert_outcome("all NO_KNOWN_USER", "s.h", ignore=["../build/"])
        self.assert_outcome("C", "C.c")
        self.tree.write(".diff2test", "reads C ../build/out.dat")
        self.assert_outcome("A C", "s.h")

    def test_what_cmake_reads_runs_everything_whatever_is_ignored(self):
        self.tree.write("CMakeLists.txt", "file(READ version.txt v)").write("version.txt")
        self.assert_outcome("all CONFIGURE_INPUT", "version.txt", ignore=["*"])

    def test_a_change_to_what_ctest_runs_first(self):
        self.tree.target("tool").ctest_variables += ["CTEST_CUSTOM_PRE_TEST", f"{BUILD}/tool"]
        self.assert_outcome("all SETUP_CHANGED", "tool.c")
        self.assert_outcome("C", "C.c")

    def test_whatever_can_load_or_start_code_uses_every_library_or_program(self):
        self.tree.target("p", "MODULE_LIBRARY").target("linked", "SHARED_LIBRARY")
        self.tree.unit("D", links=["linked"]).unit("Loads", imports=["dlopen"])
        self.tree.unit("Starts", imports=["popen"]).unit("Outside", imports=["libother.so.1"])
        self.assert_outcome("Loads Outside Starts", "p.c")
        self.assert_outcome("D Loads Starts", "linked.c")
        self.assert_outcome("C Starts", "C.c")

    def test_a_described_script_may_load_a_plug_in_that_nothing_else_claims(self):
        self.tree.target("p", "MODULE_LIBRARY").test("S", "sh").test("T", "sh")
        self.tree.write(".diff2test", "runs S\nruns T")
        self.assert_outcome("S T", "p.c")
        self.tree.write(".diff2test", "runs S p\nruns T")
        self.assert_outcome("S", "p.c")

    def test_an_undeclared_file_may_be_a_copy_of_its_namesake(self):
        self.tree.write("<build>/s.h").unit("D", reads=["<build>/s.h"])
        self.assert_outcome("A D", "s.h")

    def test_a_header_behind_a_link(self):
        self.tree.write("real.h").write("d.h", link="real.h").unit("D", reads=["d.h"])
        self.assert_outcome("D", "real.h")

    def test_a_blind_spot_selects_only_its_own_tests(self):
        self.tree.test("Script", "sh", f"{CHECKOUT}/x.sh").alter("s.h", is_readable=False)
        self.assert_outcome("A C Script OPAQUE_SOURCE SCRIPT_TEST", "C.c")

    def test_a_selected_test_brings_its_fixture_but_not_the_other_users(self):
        self.tree.test("Up", "A", FIXTURES_SETUP=["f"]).test("Down", "A", FIXTURES_CLEANUP=["f"])
        self.tree.test("Other", "A", FIXTURES_REQUIRED=["f"])
        self.tree.test("Use", "C", FIXTURES_REQUIRED=["f"])
        self.assert_outcome("C Down Up Use", "C.c")

    def test_shards_share_out_the_selection(self):
        shards = [self.tree.run("s.h", "C.c", shard=(n, 2)).verdict.selected for n in (1, 2)]
        self.assertEqual(sorted(shards[0] + shards[1]), ["A", "C"])


class ByArtifacts(Case):
    def test_the_same_bytes_stop_a_change(self):
        base = self.tree.snapshot()
        self.tree.write("s.h", "// a comment").write("made.in", "new")
        self.assert_outcome("", base=base)
        self.tree.alter("<build>/A", data=elf(code="new"))
        self.assert_outcome("A", base=base)

    def test_every_test_rests_on_all_data_that_no_rule_covers(self):
        for node, expected in {
            "notes.txt": "all UNKNOWN_PATH",
            "<build>/table.dat": "all NO_KNOWN_USER",
            "<build>/demo.pc": "",
        }.items():
            for before, after in ("1", "2"), (None, "1"), ("1", None):
                with self.subTest(node=node, before=before, after=after):
                    self.tree = project()
                    base = (self.tree.write(node, before) if before else self.tree).snapshot()
                    self.tree.write(node, after) if after else self.tree.remove(node)
                    self.assert_outcome(expected, base=base)
                    self.assert_outcome("", base=base, ignore=["notes.txt", "../build/table.dat"])

    def test_no_skip_depends_on_when_a_file_of_the_build_is_dated(self):
        """`cmake --install` rounds a copy's time down to a second, maybe to before CMake ended."""
        for moment in (CONFIGURED - 1, CONFIGURED, GENERATED):
            with self.subTest(moment):
                self.tree = project().write("<build>/stage/bin/tool", "1", time=moment)
                base = self.tree.snapshot()
                self.tree.remove("<build>/stage/bin/tool")
                self.assert_outcome("all NO_KNOWN_USER", base=base)

    def test_a_test_runs_if_one_before_it_has_gone(self):
        self.tree.test("Up", "A", FIXTURES_SETUP=["f"]).test("First", "A")
        self.tree.test("Use", "C", FIXTURES_REQUIRED=["f"]).test("Next", "C", DEPENDS=["First"])
        base = self.tree.snapshot()
        self.tree.tests = [test for test in self.tree.tests if test.name not in ("Up", "First")]
        self.assert_outcome("Next Use", base=base)

    def test_a_cycle_through_a_disabled_test_is_left_for_ctest_to_refuse(self):
        self.tree.test("Next", "C", DEPENDS=["Off"]).test("Off", "A", DISABLED=True)
        base = self.tree.snapshot()
        self.assert_outcome("", base=base)
        self.tree.tests.pop()
        self.tree.test("Off", "A", DISABLED=True, DEPENDS=["Next"])
        self.assert_outcome("Next Off", base=base)

    def test_a_question_of_an_unknown_kind_has_no_answer(self):
        base = self.tree.snapshot()
        base.facts.add("<weather>today", "fine", 1)
        self.assert_outcome("A", base=base)

    def test_a_port_is_free_only_if_the_kernel_says_so(self):
        base = self.tree.snapshot()
        base.facts.add(diff2test.LEFT + ":8080", diff2test.FREE, 1)
        self.assert_outcome("A", base=base)
        for name in ("tcp", "udp", "unix"):
            self.tree.write(f"/proc/net/{name}", "the heading\n")
        self.assert_outcome("", base=base)
        self.tree.write("/proc/net/tcp6", f"the heading\n 0: {'0' * 32}:1F90 {'0' * 32}:0000 0A\n")
        self.assert_outcome("A", base=base)

    def test_a_directory_is_empty_only_with_no_entry_of_any_name(self):
        base = self.tree.snapshot()
        base.facts.add(diff2test.LEFT + "/srv/work/*", diff2test.FREE, 1)
        self.assert_outcome("", base=base)
        self.tree.write("/srv/work/.svn/format", "12")
        self.assert_outcome("A", base=base)

    def test_a_selected_test_must_be_built(self):
        base = self.tree.snapshot()
        self.tree.remove("<build>/C", "<build>/C.o")
        self.assert_outcome("", base=base)
        self.tree.write("C.c", "new")
        self.assert_outcome("all NOT_BUILT", base=base)

    def test_a_test_keeps_a_few_passes_and_the_oldest_goes(self):
        base = None
        versions = [elf(code=str(number)) for number in range(diff2test.MOST_PASSES + 1)]
        for data in versions:
            base = self.tree.alter("<build>/C", data=data).snapshot(base)
        for data in versions:
            self.tree.alter("<build>/C", data=data)
            self.assert_outcome("C" if data == versions[0] else "", base=base)
