"""Stored passes: what carries over, what leaves, and what a snapshot may hold."""

import shutil
from random import Random

from projects.test_functions import FunctionsCase
from projects.test_recording import RecordingCase
from support import PASSING, call, diff2test, need


class Carrying:
    def carry(self, project, *selected, record=True):
        """Run just these tests, recorded or not, and let the snapshot replace its base."""
        pattern, junit = f"^({'|'.join(selected) or 'nothing'})$", project.top / "run.xml"
        options = ["--base", project.snapshot, "--junit", junit]
        if record:
            project.start().run_tests("-R", pattern)
            options += "--recording", project.recording
        project.ctest("-R", pattern, "--output-junit", junit)
        done = project.ask("snapshot", "--output", project.top / "next", *options)
        self.assertEqual(done.code, 0, done.err)
        shutil.move(project.top / "next", project.snapshot)

    def assert_next(self, project, names):
        project.make()
        return self.assert_selects(project, "", names, "--base", project.snapshot, "--no-diff")


class CarryingFiles(Carrying, RecordingCase):
    def test_an_observation_is_kept_renewed_or_lost(self):
        project = self.recorded().make().observe()
        self.assert_next(project.write({"tests/one.expected": "a"}), "One")
        self.carry(project, "One")
        self.assert_next(project, "")
        self.assert_next(project.write({"conf/other.ini": "", "tests/two.expected": "b"}), "Two")
        self.carry(project, "Two", record=False)
        self.assertEqual(
            project.base.tests_of(project.base.at_level(diff2test.BY_ARTIFACTS)), {"<test>Two"}
        )
        answer = self.assert_next(project.write({"tests/one.expected": "c"}), "One Two")
        self.assertIn("SCRIPT_TEST", [reason["code"] for reason in answer["reasons"]])

    def test_a_selected_test_that_did_not_run_or_failed_is_not_carried(self):
        project = self.recorded().make().observe()
        project.write({"tests/one.expected": "a", "conf/local.ini": ""})
        self.carry(project, "Two", record=False)
        self.assertEqual(list(project.base.failed), ["<test>Two"])
        self.assert_next(project, "One Two")

    def test_a_file_that_the_tests_remove_again_is_still_known_to_be_written(self):
        script = """
            script(Writer "cp word ${B}/ma$()de")
            script(Reader "test ! -s own || test ! -e ${B}/ma$()de || cat ${B}/ma$()de")
            script(Cleaner "rm -f ${B}/ma$()de")
        """
        project = self.recorded(script, {"word": "", "own": ""}).make().observe()
        self.carry(project)
        self.assert_next(project.write({"own": "a"}), "Reader")
        self.carry(project, "Reader")
        self.assert_next(project.write({"word": "b"}), "Cleaner Reader Writer")

    def test_a_file_is_known_to_be_written_if_a_test_made_its_directory(self):
        script = """
            script(Writer "mkdir ${B}/o$()ut && cat word > ${B}/o$()ut/f")
            script(Reader "test ! -s own || test ! -e ${B}/o$()ut/f || cat ${B}/o$()ut/f")
        """
        project = self.recorded(script, {"word": "", "own": ""}).make().observe()
        shutil.rmtree(project.build / "out")
        self.assert_next(project.write({"own": "a"}), "Reader")
        self.carry(project, "Reader")
        self.assert_next(project.write({"word": "b"}), "Reader Writer")

    def test_only_a_recording_gives_a_pass_to_a_test_that_used_anothers_output(self):
        script = 'script(Writer "cp word ${B}/made")\nscript(Reader "cat ${B}/made own")'
        files = {"word": "", "own": "", ".diff2test": "runs Reader\nignore word own"}
        project = self.recorded(script, files).make().observe()
        self.assert_next(project.write({"own": "a"}), "Reader Writer")
        self.carry(project, "Reader", "Writer", record=False)
        self.assert_next(project, "Reader Writer")
        (project.build / "made").unlink()  # as in a fresh build
        self.assert_next(project.write({"own": ""}), "")

    def test_every_kind_of_use_outlives_its_observation(self):
        script = """
            add_executable(tool tool.c)
            add_executable(driver driver.c)
            add_test(NAME Driver COMMAND driver WORKING_DIRECTORY "${CMAKE_SOURCE_DIR}")
        """
        command = "$(dirname $(readlink /proc/$PPID/exe))/to$()ol; ls do$()cs; cat loc$()al.m$()d"
        driver = f'#include <stdlib.h>\nint main(void) {{ return system("{command}") < 0; }}\n'
        files = {"tool.c": PASSING, "driver.c": driver, "docs/a.md": "", "notes.md": ""}
        project = self.recorded(script, {**files, ".diff2test": "ignore *.md"}).make().observe()
        self.assert_next(project.edit("driver.c", "< 0", "< -1"), "Driver")
        self.carry(project, "Driver", record=False)
        self.assert_next(project.write({"notes.md": "unread"}), "")
        for path, text in (
            ("tool.c", PASSING + "int more = 1;"),
            ("docs/b.md", ""),
            ("local.md", ""),
        ):
            with self.subTest(path):
                self.assert_next(project.write({path: text}), "Driver")
                self.carry(project, "Driver", record=False)
                self.assert_next(project, "")
        self.assert_next(project.write({"docs/b.md": "added since the recording"}), "Driver")
        project.write({"Dockerfile": "FROM scratch\n"}).make()  # A fallback keeps no observation.
        self.carry(project, "Bystander", "Driver", record=False)
        self.assertEqual(project.observed, {})
        self.assert_next(project, "")
        self.assert_next(project.write({"tool.c": PASSING}), "Driver")

    def test_an_outdated_program_brings_the_libraries_that_it_has_now(self):
        script = """
            add_library(kit SHARED kit.c)
            set_target_properties(kit PROPERTIES VERSION 1.0 SOVERSION 1)
            add_executable(tool tool.c)
            target_link_libraries(tool kit)
            script(Driver "cd ${B}; ./$(echo tuul | tr u o)")
        """
        tool = "int kit(void);\nint main(void) { return kit(); }\n"
        files = {"kit.c": "int kit(void) { return 0; }\n", "tool.c": tool}
        project = self.recorded(script, {**files, ".diff2test": "runs Driver"}).make().observe()
        self.assert_next(project.edit("CMakeLists.txt", "VERSION 1.0", "VERSION 1.1"), "Driver")
        self.carry(project, "Driver", record=False)
        self.assert_next(project, "")
        self.assert_next(project.edit("kit.c", "0", "1"), "Driver")

    def test_a_test_whose_trace_is_not_all_runs_until_it_is_observed(self):
        files = {".git/HEAD": "", ".diff2test": "runs Style"}
        project = self.recorded('script(Style "cat .git/HEAD")', files).make()
        project.start().run_tests()
        project.finish()
        for _ in range(2):
            self.carry(project, "Style", record=False)
            answer = self.assert_next(project, "Style")
            self.assertEqual([reason["code"] for reason in answer["reasons"]], ["NOT_OBSERVED"])

    def test_what_the_tests_write_is_remembered_when_no_observation_is_kept(self):
        writer = 'script(Writer "test -e ${B}/ma$()de || cp word ${B}/ma$()de")\n'
        reader = 'script(Reader "cat ${B}/ma$()de")\n'  # No text mentions the file.
        files = {"word": "", ".diff2test": "runs Reader\nruns Writ*\n"}
        project = self.recorded(writer + reader, files).make().observe()
        for image in ("one", "two"):
            (project.build / "made").unlink()  # as in a fresh build
            project.write({"Dockerfile": image}).make()
            self.carry(project, "Bystander", "Writer", "Reader", record=False)
        (project.build / "made").unlink()
        self.assert_next(project, "Reader Writer")
        project.edit("CMakeLists.txt", "script(Writer", "script(Writes")
        self.assert_next(project, "Reader Writes")
        self.carry(project, "Writes", "Reader", record=False)
        self.assert_next(project, "Reader")  # Nothing says which test supplies it now.

    def test_a_test_that_begins_to_write_what_another_reads_is_recorded_with_it(self):
        script = 'script(Writer "sh write.sh ${B}")\nscript(Reader "cat ${B}/made || true")'
        project = self.recorded(script, {"write.sh": ""}).make().observe()
        self.assert_next(project.write({"write.sh": "echo 1 > $1/made"}), "Writer")
        project.start().run_tests("-R", "Writer")
        (project.build / "made").unlink()  # as if it had been recorded in another build
        options = (
            "--recording",
            project.recording,
            "--base",
            project.snapshot.rename(project.top / "old"),
        )
        project.record(*options)
        self.assert_next(project, "Reader Writer")


class CarryingFunctions(Carrying, FunctionsCase):
    def test_a_chain_selects_by_function_throughout(self):
        project = self.kit()
        project.take()
        self.assert_next(project.edit("src/kit.c", "-a", "0 - a - (a > 9)"), "negate")
        self.carry(project, "negate")
        self.assert_next(project.edit("src/kit.c", "7", "8"), "")
        self.carry(project, record=False)
        self.assert_next(project.edit("src/kit.c", "a + b", "a + b + (a > 9)"), "add")
        self.carry(project, "add")
        self.assert_next(project.edit("src/kit.c", "0 - a", "0 * a - a - (a > 8)"), "negate")
        report = project.ask("doctor", "--base", project.snapshot, "--format", "json").json
        self.assertEqual((report["level"], report["next_steps"]), ("functions", []))

    def test_an_affected_test_that_is_recorded_without_functions_loses_its_old_ones(self):
        project = self.kit()
        project.take()
        project.edit("src/kit.c", "-a", "add(0, 0) - a")
        self.assert_next(project, "negate")
        project.start("--no-functions").run_tests("-R", "negate")
        options = "--base", project.snapshot, "--recording", project.recording
        self.assertEqual(
            project.ask("snapshot", "--output", project.top / "next", *options).code, 0
        )
        shutil.move(project.top / "next", project.snapshot)
        self.assert_next(project.edit("src/kit.c", "a + b", "a + b + (a == b)"), "add negate")

    def test_a_pass_from_before_a_new_source_is_held_against_all_its_start_up_code(self):
        need("/usr/include/gtest/gtest.h")
        script = """
            find_package(GTest REQUIRED)
            include(GoogleTest)
            file(GLOB sources CONFIGURE_DEPENDS *.cpp)
            add_executable(unit ${sources})
            target_link_libraries(unit PRIVATE GTest::gtest_main)
            gtest_discover_tests(unit)
        """
        header = "#include <gtest/gtest.h>\n"
        project = self.kit(script, {"old.cpp": header + "TEST(Old, One) {}"}, "C CXX")
        project.take()
        new = header + "struct New : testing::Test { /* more */ };\nTEST_F(New, One) {}\n"
        self.assert_next(project.write({"new.cpp": new}), "New.One")
        self.carry(project, "New.One")
        loud = new + 'static int loud = setenv("LOUD", "1", 1);'
        self.assert_next(project.write({"new.cpp": loud}), "New.One Old.One")
        with_set_up = new.replace("/* more */", "static void SetUpTestSuite() {}")
        self.assert_next(project.write({"new.cpp": with_set_up}), "New.One")
        self.assert_next(
            project.write({"new.cpp": new.replace("One) {}", "One) { FAIL(); }")}), "New.One"
        )


class Shards(Carrying, RecordingCase):
    def test_their_passes_join_and_a_failure_in_either_removes_the_older_ones(self):
        project = self.recorded().make().observe()
        project.write({"tests/one.expected": "new", "conf/local.ini": ""})
        bases = []
        for name in ("One", "Two"):
            project.start().run_tests("-R", name)
            bases += "--base", project.top / name
            options = "--base", project.snapshot, "--recording", project.recording
            self.assertEqual(project.ask("snapshot", *options, "--output", bases[-1]).code, 0)
        project.record(*bases)
        self.assert_next(project, "Two")
        shutil.rmtree(project.root / "conf")
        self.assert_next(project, "Two")


class Contents(RecordingCase):
    def test_tests_that_are_gone_leave(self):
        project = self.recorded().make().observe()
        old = project.snapshot.rename(project.top / "old")
        project.edit(
            "CMakeLists.txt", "script(Two", "script(Other"
        ).clean().make().start().run_tests()
        project.finish("--base", old)
        self.assertEqual(
            [b"Two" in path.read_bytes() for path in (old, project.snapshot)], [True, False]
        )

    def test_no_flag_and_no_setting_of_a_discovered_test_is_stored_or_shown(self):
        script = """
            include(GoogleTest)
            add_executable(cases cases.c)
            gtest_discover_tests(cases EXTRA_ARGS --key=hunter2.key DISCOVERY_TIMEOUT 60
                                 PROPERTIES ENVIRONMENT TOKEN=hunter2)
        """
        source = '#include <stdio.h>\nint main(void) { return puts("A.\\n  b") < 0; }\n'
        project = self.recorded(script, {"cases.c": source}).make("-DCMAKE_C_FLAGS=-DKEY=hunter2")
        for take in (project.record, project.observe):
            self.assertIn(b"A.b", take().snapshot.read_bytes())
            self.assertNotIn(b"hunter2", project.snapshot.read_bytes())
        project.make("-DCMAKE_C_FLAGS=-DKEY=hunter3")
        for form in ("json", "markdown", "human"):
            done = project.ask("analyze", "--base", project.snapshot, "--no-diff", "--format", form)
            self.assertIn("another leg", done.err)
            self.assertNotIn("hunter", done.out + done.err)

    def test_a_log_that_all_tests_read_and_extend_gives_each_one_supplier(self):
        script = """
            foreach(number RANGE 1 30)
              script(Log${number} "test -e ${B}/log; echo >> ${B}/log")
            endforeach()
        """
        base = self.recorded(script.replace("log;", "log || :;")).make().observe().base
        self.assertEqual([len(others) for others in base.suppliers.values()], [1] * 29)

    def test_record_reads_no_ignored_tree(self):
        project = self.recorded(files={".diff2test": "ignore vendor/", "vendor/blob": ""}).make()
        log = project.ask("record", "--verbose", "--output", project.recording).err
        self.assertIn("one.expected", log)
        self.assertNotIn("blob", log)


class Chains(FunctionsCase):
    """After any sequence of edits, reverts, new and removed tests and failed runs, whether or not
    they were recorded, each skipped test passes when it is run."""

    SEED = 1
    SCRIPT = """
        add_executable(probe probe.c)
        target_link_libraries(probe kit)
        include(tests.cmake)
    """
    PROBE = """\
        #include <stdio.h>
        #include <stdlib.h>
        int f0(void), f1(void), f2(void), (*functions[])(void) = {f0, f1, f2};
        int main(int argc, char **argv) {
            char name[9];
            int value = functions[atoi(argv[1])]();
            if (argv[2][0] == 'w') return fputc(value, fopen("passed on", "w")) < 0;
            sprintf(name, "data%s", argv[1]);
            FILE *file = fopen(argv[2][0] == 'r' ? "passed on" : name, "r");
            return value == 9 || (file && fgetc(file) % 48 == 9);
        }
    """
    TESTS = ("0 data", "1 data", "2 data", "0 write", "1 read")

    def write_state(self, project, state):
        kit = "int add(int a, int b) { return a + b; }\nint negate(int a) { return -a; }\n"
        kit += "".join(f"int f{n}(void) {{ return {state[f'f{n}']}; }}\n" for n in range(3))
        lines = [
            f"add_test(NAME {t.replace(' ', '')} COMMAND probe {t})" for t in self.TESTS if state[t]
        ]
        lines += [f"file(WRITE ${{CMAKE_BINARY_DIR}}/data{n} {state[n]})" for n in range(3)]
        project.write({"src/kit.c": kit, "tests.cmake": "\n".join(lines)})
        (project.build / "passed on").unlink(missing_ok=True)
        return project.make()

    def test_each_skipped_test_passes(self):
        random = Random(self.SEED)
        states = [dict.fromkeys(["f0", "f1", "f2", 0, 1, 2, *self.TESTS], 1)]
        project = self.kit(self.SCRIPT, {"probe.c": self.PROBE})
        self.write_state(project, states[0]).take()
        skips = failures = 0
        for step in range(16):
            key = random.choice(list(states[-1]))
            value = random.randrange(2) if key in self.TESTS else random.choice([1, 2, 9])
            states.append(random.choice([{**states[-1], key: value}] * 2 + [random.choice(states)]))
            self.write_state(project, states[-1])
            answer = project.analyze("", "--base", project.snapshot, "--no-diff")
            junit = project.top / "run.xml"
            call("ctest", "--output-junit", junit, cwd=project.build, check=False)
            failed = diff2test.Results(junit.read_bytes()).failed
            self.assertEqual(failed & set(answer["skipped"]), set(), f"step {step} of {states}")
            skips += len(answer["skipped"])
            failures += len(failed)

            (project.build / "passed on").unlink(missing_ok=True)
            chosen = "-R", f"^({'|'.join(answer['selected']) or 'nothing'})$"
            if random.randrange(3):
                project.start().run_tests(*chosen)
                options = "--recording", project.recording
            else:
                project.ctest(*chosen, "--output-junit", junit)
                options = "--junit", junit
            project.record("--base", project.snapshot.rename(project.top / "old"), *options)
        self.assertGreater(skips, 40)
        self.assertGreater(failures, 0)


class OtherChains(Chains):
    SEED = 2
