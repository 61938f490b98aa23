"""The job fits presets, two machines and shards, and says what it did."""

import json
import re
import shutil
import subprocess
import sys
import tarfile

from support import PASSING, TOOL, call, diff2test, need, run, spawn
from tooling.test_job import JobCase
from tooling.test_recipes import skips_in, tests_in

BOTH = ["Bystander", "One"]
CASES = "unit(One one.c)\nadd_test(NAME Two COMMAND One 2)"
LONG = "long." * 100
LONG_NAMES = f"""
    unit(One one.c)
    foreach(number RANGE 1 150)
      add_test(NAME {LONG}${{number}} COMMAND true)
    endforeach()
"""
TWO_FUNCTIONS = """
    int left(void) { return 0; }
    int right(void) { return 0; }
    int main(int argc, char **argv) { return argc > 1 ? right() : left(); }
"""


class Presets(JobCase):
    def test_a_workflow_gives_its_targets_and_each_steps_environment(self):
        script = """
            unit(One one.c)
            set_target_properties(One PROPERTIES EXCLUDE_FROM_ALL ON)
            add_custom_target(check COMMAND sh ${CMAKE_SOURCE_DIR}/is.sh build)
            add_test(NAME Phase COMMAND sh ${CMAKE_SOURCE_DIR}/is.sh test)
        """
        steps = [("configure", "c"), ("build", "b"), ("test", "t")]
        document = {
            "version": 6,
            "configurePresets": [{"name": "c"}],
            "buildPresets": [{"name": "b", "targets": ["all", "One", "check"], "jobs": 1}],
            "testPresets": [{"name": "t"}],
            "workflowPresets": [{"name": "w", "steps": [{"type": t, "name": n} for t, n in steps]}],
        }
        for phase in ("build", "test"):
            document[f"{phase}Presets"][0].update(configurePreset="c", environment={"PHASE": phase})
        files = {"CMakePresets.json": json.dumps(document), "is.sh": '[ "$PHASE" = "$1" ]'}
        self.start(script, files)
        self.assert_runs("main", [*BOTH, "Phase"], "--preset", "w")
        self.assert_runs("skip", [], "--preset", "w")

    def test_a_test_preset_counts_in_another_build_directory(self):
        script = "add_test(NAME Once COMMAND mkdir made)\nadd_test(NAME Last COMMAND false)"
        project = self.start(script)
        first_two = {"filter": {"include": {"index": {"start": 1, "end": 2}}}}
        twice = {"execution": {"repeat": {"mode": "until-fail", "count": 2}}}
        none = {"filter": {"include": {"label": "none"}}, "execution": {"noTestsAction": "error"}}
        for stage in ("main", "skip"):
            for number, test in enumerate([first_two, {**first_two, **twice}, none]):
                with self.subTest(stage=stage, preset=test):
                    project.write(self.presets(test=test))
                    build = str(project.top / f"{stage}{number}")
                    done = self.run_stage(
                        self.checkout, stage, "--preset=ci", DIFF2TEST_BUILD=build
                    )
                    self.assertEqual(done.returncode, 8 if number else 0, done.stdout + done.stderr)

    def test_each_form_of_one_file_gives_the_same_script(self):
        clean = """{"version": 3, "configurePresets": [{"name": "ci", "binaryDir": "out"}],
            "testPresets": [{"name": "ci", "inherits": "a", "filter": {"exclude": {"name": ""}}},
            {"name": "a", "configurePreset": "ci", "filter": {"exclude": {"name": "//x"}}}]}"""
        project = self.start()
        scripts = set()
        for data in (
            clean.encode(),
            clean.replace('"version": 3', '"version": 3.0').encode(),
            clean.replace("\n", " // a note\r\n").encode("utf-8-sig"),
            clean.replace('"out"', '/* "here" */ "out${generator}"').encode("utf-16"),
        ):
            (project.root / "CMakePresets.json").write_bytes(data)
            done = spawn("prepare", "--preset", "ci", "--format", "shell", cwd=project.root)
            scripts.add(done.out)
        (script,) = scripts
        self.assertIn("preset_exclusion=//x\n", script)

    def test_doctor_looks_where_the_job_builds(self):
        project = self.start(files=self.presets())
        self.report = project.root / "moved/diff2test-report"
        self.assert_runs("main", BOTH, "--preset", "ci", DIFF2TEST_BUILD="moved")
        argv = sys.executable, TOOL, "doctor", "--preset", "ci"
        text = call("env", "DIFF2TEST_BUILD=moved", *argv, cwd=project.root)
        self.assertIn("selects by functions", text)

    def test_the_build_is_parallel_unless_the_user_says_how(self):
        self.assertRegex(run("job", "main").out, r"cmake --build .* --parallel \d+ ")


class Layouts(JobCase):
    def test_tests_that_only_a_subdirectory_enables(self):
        files = {"tests/CMakeLists.txt": "enable_testing()\nunit(One ../one.c)\nunit(Two ../two.c)"}
        project = self.start("add_subdirectory(tests)", {**files, "two.c": PASSING})
        project.edit("CMakeLists.txt", "enable_testing()\n", "")
        self.assert_runs("main", ["One", "Two"])
        project.edit("one.c", "0", "1")
        self.assert_runs("skip", ["One"], "--", "--test-dir", "build/tests", status=8)

    def test_a_tree_that_was_built_with_new_flags_before_the_job_is_compared(self):
        project = self.start(CASES, {"one.c": TWO_FUNCTIONS})
        self.assert_runs("main", [*BOTH, "Two"], "-G", "Ninja")
        project.append("CMakeLists.txt", "add_compile_definitions(UNUSED)")
        call("cmake", "--build", project.build)
        self.assert_runs("skip", [])

    def test_a_list_of_ignored_tests_that_is_computed(self):
        custom = "foreach(n One)\n  list(APPEND CTEST_CUSTOM_TESTS_IGNORE ${n})\nendforeach()\n"
        script = "unit(One one.c)\nconfigure_file(custom CTestCustom.cmake COPYONLY)"
        self.start(script, {"custom": custom})
        self.assert_runs("main", ["Bystander"])
        self.assert_runs("skip", [])


class DamagedCases(JobCase):
    SOURCE = """
        #include <gtest/gtest.h>
        int right() { return 0; }
        TEST(Side, Left) {}
        TEST(Side, Right) { EXPECT_EQ(right(), 0); }
    """

    def test_a_failure_shows_whichever_list_of_the_cases_is_lost(self):
        need("/usr/include/gtest/gtest.h")
        script = """
            enable_language(CXX)
            unit(Both both.cpp)
            target_link_libraries(Both gtest_main gtest)
        """
        project = self.start(script, {"both.cpp": self.SOURCE, ".diff2test": "split Both"})
        self.assert_runs("main", ["Bystander", "Both/Side.Left", "Both/Side.Right"])
        project.edit("both.cpp", "return 0", "return 1")
        self.assert_runs("skip", ["Both/Side.Right"], status=8)
        argv = sys.executable, self.env["DIFF2TEST"], "job", "skip"
        given = {"cwd": project.root, "env": self.env, "capture_output": True, "text": True}
        script = subprocess.run(argv, **given).stdout
        for harm in ("rm {}/cases.json", "rm {}/cases.cmake", "truncate -s 30 {}/cases.json"):
            with self.subTest(harm):
                shutil.rmtree(project.build / "diff2test-change", ignore_errors=True)
                lines = "step split && " + harm.format('"$DIFF2TEST_CASES"')
                done = subprocess.run(["sh", "-c", script.replace("step split", lines)], **given)
                self.assertEqual(done.returncode, 8, done.stderr)
                self.assertIn("[  FAILED  ] Side.Right", done.stdout)


class TwoMachines(JobCase):
    def hand_over(self, stage):
        """Build, and unpack that beside a newer checkout, with none of the files' times."""
        project = self.project
        self.assertEqual(self.run_stage(self.checkout, stage, "--build-only").returncode, 0)
        self.assertFalse((self.report / "junit.xml").exists())
        with tarfile.open(project.top / "build.tar", "w") as archive:
            archive.add(project.build, "build")
        shutil.rmtree(project.build)
        call("tar", "-xmf", project.top / "build.tar", "-C", project.root)
        for path in project.root.glob("*.*"):
            path.touch()

    def test_a_build_is_trusted_while_its_note_matches(self):
        project = self.start(CASES, {"one.c": TWO_FUNCTIONS})
        self.env = {**self.env, "DIFF2TEST_STATE": str(project.top / "state")}
        self.hand_over("main")
        self.assert_runs("main", [*BOTH, "Two"], "--test-only")
        project.edit("one.c", "right(void) { return 0", "right(void) { return 1")
        self.hand_over("skip")
        self.assert_runs("skip", ["Two"], "--test-only", status=8)
        project.append("bystander.c", "int edited_since;")
        done = self.assert_runs("skip", [*BOTH, "Two"], "--test-only", status=8)
        self.assertIn("bystander.c is not as it was when the build ended", done.stderr)

    def test_the_machine_that_tests_needs_no_system_header(self):
        script = CASES + "\ntarget_include_directories(One PRIVATE ${CMAKE_SOURCE_DIR}/../sdk)"
        project = self.start(script, {"one.c": "#include <sdk.h>\n" + TWO_FUNCTIONS})
        self.env = {**self.env, "DIFF2TEST_STATE": str(project.top / "state")}
        header = project.top / "sdk/sdk.h"
        header.parent.mkdir()

        def build_with_header(stage):
            header.write_text("int sdk(void);\n")
            self.hand_over(stage)
            header.unlink()

        build_with_header("main")
        self.assert_runs("main", [*BOTH, "Two"], "--test-only")
        project.edit("one.c", "right(void) { return 0", "right(void) { return 1")
        build_with_header("skip")
        self.assert_runs("skip", ["Two"], "--test-only", status=8)

    def test_every_test_runs_if_the_note_is_cut_short_or_missing(self):
        project = self.start()
        self.env = {**self.env, "DIFF2TEST_STATE": str(project.top / "state")}
        self.hand_over("main")
        self.assert_runs("main", BOTH, "--test-only")
        self.assert_runs("skip", [], "--test-only")
        note = project.build / "CMakeFiles/diff2test-built.json"
        note.write_bytes(note.read_bytes()[:-9])
        self.assert_runs("skip", BOTH, "--test-only")
        note.unlink()
        self.assert_runs("skip", BOTH, "--test-only")


class Shards(JobCase):
    def test_each_test_runs_in_one_shard_and_the_states_join(self):
        project = self.start(CASES, {"one.c": TWO_FUNCTIONS})

        def in_shards(stage, state):
            ran = []
            for shard in "12":
                env = {"DIFF2TEST_STATE": state.format(shard), "DIFF2TEST_CHANGE": f"../c{shard}"}
                self.run_stage(self.checkout, stage, f"--shard={shard}/2", **env)
                ran += tests_in(self.report / "junit.xml")
                ran += (f"({name})" for name in skips_in(self.report / "junit.xml"))
            return sorted(ran)

        self.assertEqual(in_shards("main", "../s{}"), [*BOTH, "Two"])
        done = run("join", "--into", project.top / "all", project.top / "s1", project.top / "s2")
        self.assertEqual(done.code, 0, done.err)
        self.assertEqual(in_shards("skip", "../all"), ["(Bystander)", "(One)", "(Two)"])
        project.edit("one.c", "argc > 1", "argc > 2")
        self.assertEqual(in_shards("skip", "../all"), ["(Bystander)", "One", "Two"])
        self.assertEqual(in_shards("advise", "../all"), [*BOTH, "Two"])

    def test_a_shard_that_cannot_list_the_cases_runs_their_test_whole(self):
        """The other shards may have listed them, and then run only their own share."""
        need("/usr/include/gtest/gtest.h")
        script = """
            enable_language(CXX)
            find_package(GTest REQUIRED)
            add_executable(cases cases.cpp)
            target_link_libraries(cases GTest::gtest)
            add_test(NAME Cases COMMAND cases)
            add_test(NAME Plain COMMAND true)
        """
        source = """
            #include <gtest/gtest.h>
            TEST(A, One) {}
            int main(int count, char **words) {
              testing::InitGoogleTest(&count, words);
              return testing::GTEST_FLAG(list_tests) ? 1 : RUN_ALL_TESTS();
            }
        """
        self.start(script, {"cases.cpp": source, ".diff2test": "split Cases Plain"})
        ran = []
        for shard in "12":
            self.run_stage(self.checkout, "main", f"--shard={shard}/2")
            ran += tests_in(self.report / "junit.xml")
        self.assertEqual(sorted(ran), ["Bystander", "Cases", "Cases", "Plain"])


class WhatItSays(JobCase):
    SCRIPT = f"""
        add_test(NAME Slow COMMAND sh -c "sleep 2; cat ${{CMAKE_SOURCE_DIR}}/slow.txt")
        add_test(NAME Save COMMAND sh -c "cat ${{CMAKE_SOURCE_DIR}}/word >no$()te")
        add_test(NAME Load COMMAND sh -c "cat no$()te")
        {CASES}
        add_test(NAME Bad COMMAND cat ${{CMAKE_SOURCE_DIR}}/missing)
    """

    def test_the_log_the_results_and_the_order(self):
        project = self.start(self.SCRIPT, {"one.c": TWO_FUNCTIONS, "word": "", "slow.txt": ""})
        every = [*BOTH, "Two", "Slow", "Save", "Load", "Bad"]
        done = self.assert_runs("main", every, status=8)
        self.assertRegex(done.stderr, r"ran 7 of 7 tests, and skipping would have saved 0 s\n\Z")
        self.assertNotRegex(done.stdout + done.stderr, r"error:|saved: -|\*\*Audit")
        self.assertNotIn("UNUSABLE", (self.report / "summary.md").read_text())

        (project.build / "note").unlink()
        project.write({"word": "new"}).edit("one.c", "right(void) {", "right(void) { left();")
        done = self.assert_runs("skip", ["Bad", "Two", "Save", "Load"], status=8)
        self.assertEqual(
            re.findall(r"Start +\d+: (\w+)", done.stdout), ["Bad", "Two", "Save", "Load"]
        )
        self.assertRegex(
            done.stderr, r"diff2test: ran 4 of 7 tests, and saved (up to )?[\d.]+ s.*\n\Z"
        )
        skips = skips_in(self.report / "junit.xml")
        self.assertEqual(skips["Slow"], "diff2test: nothing that it read has changed")
        self.assertIn("by way of &#60;build&#62;/note", (self.report / "summary.md").read_text())

        project.write({"slow.txt": "new"})
        self.assert_runs("skip", every, status=8, DIFF2TEST_ALL="true")
        project.write({"slow.txt": "newer"})
        self.run_stage(self.checkout, "skip", DIFF2TEST_ALL="false")
        summary = (self.report / "summary.md").read_text()
        self.assertRegex(summary, r"Where the remaining .*\n\n- `Slow`, [\d.]+ s .*slow.txt")

    def test_a_variable_is_named_although_an_earlier_push_rests_on_all_data(self):
        project = self.start(files={"notes.txt": ""})
        self.assert_runs("main", BOTH)
        self.assert_runs("skip", BOTH, WORD="one")
        project.write({"notes.txt": "new"})
        done = self.assert_runs("skip", BOTH, WORD="two")
        self.assertIn("ignore-env WORD", done.stderr)
        self.assertNotIn("notes.txt", done.stderr)

    def test_doctor_offers_no_steps_that_would_not_help(self):
        project = self.start("unit(One one.c)\nset(CMAKE_C_FLAGS -flto)", self.presets())
        self.assertIn("the same --preset", project.ask("doctor").out.splitlines()[1])
        self.assert_runs("main", BOTH)
        report = project.ask("doctor", "--format", "json").json
        self.assertEqual((report["level"], report["next_steps"]), ("files", []))
        self.assertIn("link-time", " ".join(report["limits"]))

    def test_more_names_than_one_pattern_can_hold_are_skipped_all_the_same(self):
        start = LONG
        project = self.start(LONG_NAMES, {".diff2test": f"always {start}1 {start}25 {start}130"})
        running = [f"{start}{number}" for number in (1, 130, 25)]
        self.assert_runs("main", [*BOTH, *sorted(f"{start}{n}" for n in range(1, 151))])
        self.assertNotIn("do not fit", self.assert_runs("skip", running).stderr)
        pattern = (self.report / "skipped.regex").read_text().strip()
        listed = call("ctest", "-N", "-E", pattern, cwd=project.build)
        self.assertEqual(sorted(re.findall(r"#\d+: (.*)", listed)), running)

    def test_a_start_in_that_pattern_hides_no_test_of_the_configuration_given_to_ctest(self):
        nightly = "add_test(NAME long.nightly COMMAND One CONFIGURATIONS Nightly)"
        project = self.start(LONG_NAMES + nightly)
        options = "--", "-C", "Nightly"
        self.assertEqual(self.run_stage(self.checkout, "main", *options).returncode, 0)
        self.assert_runs("skip", [], *options)
        project.edit("one.c", "0", "1")
        self.assert_runs("skip", ["One", "long.nightly"], *options, status=8)

    def test_no_start_stands_for_names_that_a_script_works_out(self):
        script = (
            "set_property(DIRECTORY PROPERTY TEST_INCLUDE_FILES ${CMAKE_SOURCE_DIR}/more.cmake)"
        )
        self.start(LONG_NAMES + script, {"more.cmake": "string(RANDOM name)"})
        self.assertEqual(self.run_stage(self.checkout, "main").returncode, 0)
        self.assertIn("do not fit", self.run_stage(self.checkout, "skip").stderr)
        self.assertNotIn(".*", (self.report / "skipped.regex").read_text())

    def test_a_push_that_has_a_recording_stores_no_passes_by_sources(self):
        project = self.start()
        self.assert_runs("main", BOTH)
        self.assert_runs("skip", [])
        for role, has_them in ("state", True), ("change", False):
            data = (project.build / f"diff2test-{role}" / "snapshot.json").read_bytes()
            snapshot = diff2test.parse_snapshot(data)
            self.assertEqual(bool(snapshot.at_level(diff2test.BY_SOURCES)), has_them)

    def test_a_report_says_what_a_skip_rests_on_and_counts_no_excluded_test(self):
        project = self.start(CASES)
        options = "--", "-E", "Two"
        self.assert_runs("main", BOTH, *options)
        project.edit("one.c", "return 0", "volatile int n = 0; return n")
        self.assert_runs("skip", ["One"], *options)
        self.assertIn("run 1 of 2 tests", (self.report / "summary.md").read_text())
        self.assert_runs("skip", [], *options)
        self.assertIn("has passed, unrecorded,", skips_in(self.report / "junit.xml")["One"])

    def test_a_disabled_test_is_called_so_and_is_not_counted_as_run(self):
        self.start(f"{CASES}\nset_tests_properties(Two PROPERTIES DISABLED ON)")
        self.assertIn("ran 2 of 3 tests", self.run_stage(self.checkout, "main").stderr)
        self.assertIn("ran 0 of 3 tests", self.assert_runs("skip", []).stderr)
        self.assertEqual(skips_in(self.report / "junit.xml")["Two"], "diff2test: it is disabled")

    def test_no_pass_holds_at_a_path_with_a_new_odd_character(self):
        script = "add_test(NAME One COMMAND sh ${CMAKE_SOURCE_DIR}/one.sh ${CMAKE_SOURCE_DIR})"
        files = {"one.sh": "test -d $1"}
        state = {"DIFF2TEST_STATE": str(self.start(script, files).top / "state")}
        self.assert_runs("main", BOTH, **state)
        self.start(script, files, root="work@2")
        self.assert_runs("skip", [], **state)
        self.start(script, files, root="my work")
        done = self.assert_runs("skip", BOTH, status=8, **state)
        self.assertIn("path:odd-characters", done.stderr)

    def test_a_report_is_silent_on_what_changed_before_mains_last_run(self):
        project = self.start(CASES, {"one.c": TWO_FUNCTIONS})
        everything = [*BOTH, "Two"]
        self.assert_runs("main", everything)
        project.edit("one.c", "left(void) { return 0", "left(void) { volatile int n = 0; return n")
        self.assert_runs("main", everything)
        project.append("CMakeLists.txt", "target_link_options(Bystander PRIVATE -Wl,-z,now)")
        self.assert_runs("main", everything)
        project.edit("one.c", "right(void) { return 0", "right(void) { return 1")
        self.assert_runs("skip", ["Two"], status=8)
        selection = json.loads((self.report / "selection.json").read_text())
        names = [row["name"] for row in selection["blast_radius"]["functions"]]
        self.assertEqual((names, selection["reasons"]), (["right"], []))

    def test_the_saving_is_less_what_starting_each_split_case_costs(self):
        need("/usr/include/gtest/gtest.h")
        script = """
            enable_language(CXX)
            unit(Unit unit.cpp)
            target_link_libraries(Unit gtest_main gtest pthread)
        """
        source = "#include <gtest/gtest.h>\nTEST(A, a) {}\nTEST(A, b) {}\nTEST(A, c) {}\n"
        self.start(script, {"unit.cpp": source, ".diff2test": "split Unit"})
        times = {"Bystander": 1000, "Unit/A.a": 5000, "Unit/A.b": 5000, "Unit/A.c": 7000}
        self.assert_runs("main", list(times))
        ledger = self.state / "ledger.jsonl"
        ledger.write_text(json.dumps({**json.loads(ledger.read_text()), "milliseconds": times}))
        self.assert_runs("skip", [])
        selection = json.loads((self.report / "selection.json").read_text())
        self.assertEqual(selection["estimated_seconds_saved"], 1 + 5 + 2)

    def test_the_saving_is_scaled_by_how_the_tests_that_ran_compare_with_their_stored_times(self):
        project = self.start()
        self.assert_runs("main", BOTH)
        ledger = self.state / "ledger.jsonl"
        times = {"milliseconds": {"One": 10**7, "Bystander": 10**7}}
        ledger.write_text(json.dumps({**json.loads(ledger.read_text()), **times}))
        self.assertRegex(self.assert_runs("skip", []).stderr, r"saved up to 19\d{3}\.\d s\n\Z")
        project.write({"one.c": "int main(int argc, char **argv) { return argc - 1; }"})
        done = self.assert_runs("skip", ["One"])
        self.assertRegex(done.stderr, r"saved (0|about \d\d?\.\d) s")

    def test_the_steps_compile_the_tool_once_and_leave_the_checkout_alone(self):
        project = self.start()
        env = {"DIFF2TEST": shutil.copy(TOOL, project.root), "PYTHONDONTWRITEBYTECODE": ""}
        self.assert_runs("main", BOTH, **env)
        (compiled,) = project.top.rglob("*.pyc")
        self.assertIn(project.build, compiled.parents)

    def test_a_later_push_is_explained_by_the_recording_too(self):
        project = self.start(CASES, {"one.c": TWO_FUNCTIONS})
        self.assert_runs("main", [*BOTH, "Two"])
        for _ in range(2):
            project.edit("one.c", "right(void) {", "right(void) { left();")
            self.run_stage(self.checkout, "skip")
            self.assertIn("entered right (one.c)", (self.report / "summary.md").read_text())

    def test_doctor_goes_by_the_newest_pass_of_each_test(self):
        project = self.start(CASES, {"one.c": TWO_FUNCTIONS + "int older;"})
        self.assert_runs("main", [*BOTH, "Two"], DIFF2TEST_LEVEL="files")
        project.write({"one.c": TWO_FUNCTIONS})
        self.assert_runs("main", [*BOTH, "Two"])
        self.assertEqual(project.ask("doctor", "--format", "json").json["typical_selection"], 1)

    def test_doctor_weighs_a_source_by_its_functions(self):
        script = """
            add_library(kit table.c functions.c)
            unit(One one.c)
            target_link_libraries(One kit)
        """
        files = {
            "table.c": "const int table[] = {0};",
            "functions.c": "".join(f"int f{n}(void) {{ return {n}; }}" for n in range(100)),
            "one.c": "extern const int table[]; int f0(void); int main() { return *table + f0(); }",
        }
        project = self.start(script, files)
        self.assert_runs("main", BOTH)
        self.assertEqual(project.ask("doctor", "--format", "json").json["typical_selection"], 0)

    def test_doctor_proposes_split_until_the_rule_is_there_and_then_says_what_is_left(self):
        need("/usr/include/gtest/gtest.h")
        script = """
            enable_language(CXX)
            unit(Unit unit.cpp)
            target_link_libraries(Unit gtest_main gtest pthread)
        """
        cases = "".join(f"TEST(A, {name}) {{}}\n" for name in "abcde")
        project = self.start(script, {"unit.cpp": "#include <gtest/gtest.h>\n" + cases})

        def limits():
            return " ".join(project.ask("doctor", "--format", "json").json["limits"])

        self.assert_runs("main", ["Bystander", "Unit"])
        self.assertIn("add `split Unit`", limits())
        project.write({".diff2test": "split U* Bystander"})
        self.assertRegex(limits(), r"\Athe `split` rule for Unit takes effect once .* has run\Z")
        self.assert_runs("main", ["Bystander", *(f"Unit/A.{name}" for name in "abcde")])
        self.assertRegex(limits(), r"\ABystander runs whole: it has no symbol of [^`]*\Z")

    def test_doctor_blames_a_stale_build_on_nothing_else_and_names_a_failure_once(self):
        project = self.start("unit(One one.c)\nadd_test(NAME Bad COMMAND false)")
        self.assert_runs("main", [*BOTH, "Bad"], status=8)
        self.assertEqual(project.ask("doctor").out.count("Bad"), 1)
        project.edit("one.c", "0", "1")
        self.assert_runs("skip", ["Bad", "One"], status=8)
        project.edit("one.c", "1", "0")
        text = project.ask("doctor").out
        self.assertRegex(text, r"run the job again first.\n  BUILD_STALE")
        self.assertNotIn("__DATE__", text)

    def test_times_from_under_the_recorder_are_called_so(self):
        project = self.start("add_test(NAME Slow COMMAND sleep 0.1)")
        self.assert_runs("main", ["Bystander", "Slow"])
        self.assertIn(diff2test.SLOWED, project.ask("doctor").out)
        selection = {"status": "CLEAN", "recall": 1, "seconds_saved": 1, "seconds_full": 2}
        lists = "newly_failed escapes suggestions not_run unchecked already_failed".split()
        report = {**selection, **dict.fromkeys(lists, ())}
        self.assertIn(diff2test.SLOWED, diff2test.render_audit_markdown(report, is_recorded=True))
        self.assertNotIn(diff2test.SLOWED, diff2test.render_audit_markdown(report))

    def test_a_run_that_skips_nothing_shows_no_subset_and_no_negative_saving(self):
        project = self.start()
        self.assert_runs("main", BOTH)
        project.edit("one.c", "0", "0 * getpid()").edit("bystander.c", "0", "0 * getpid()")
        for name in ("one.c", "bystander.c"):
            project.edit(name, "int main", "#include <unistd.h>\nint main")
        done = self.assert_runs("advise", BOTH)
        self.assertRegex(done.stdout, r"Time saved: 0.00 s of [\d.]+ s, at a cost of [\d.]+ s")
        self.assertIn("run 2 of 2 tests</h3>", (self.report / "summary.md").read_text())

    def test_doctor_finds_the_snapshot_and_its_estimate_is_what_a_skip_runs(self):
        project = self.start(CASES, {"one.c": TWO_FUNCTIONS})
        self.assert_runs("main", [*BOTH, "Two"])
        report = project.ask("doctor", "--format", "json").json
        self.assertEqual((report["level"], report["typical_selection"]), ("functions", 1))
        self.assertLessEqual(report["typical_seconds"], report["seconds"])
        project.edit("one.c", "right(void) {", "right(void) { left();")
        self.assert_runs("skip", ["Two"])
