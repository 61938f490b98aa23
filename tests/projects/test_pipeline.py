"""What a pipeline leans on: --no-diff, snapshots that carry over, and several formats at once."""

import shutil

from projects.test_functions import FunctionsCase
from projects.test_recording import RecordingCase
from support import PASSING, Project, ProjectCase, need, scratch


class NoDiff(ProjectCase):
    """The project lies two levels down in its repository."""

    @classmethod
    def setUpClass(cls):
        top = scratch(cls.addClassCleanup)
        cls.files = {
            "one.c": PASSING,
            "run.sh": "#!/bin/sh\n",
            "../../.git/HEAD": "",
            "../../.github/workflows/ci.yml": "a",
            "../../tools/deep/er/env.sh": "a",
            "../../other/notes.txt": "a",
            ".diff2test": "everything ../../tools/deep/\n",
        }
        cls.tree = Project(top, root="repo/libs/kit").describe("unit(One one.c)", cls.files)
        cls.tree.make().record()
        cls.options = "--base", cls.tree.snapshot, "--no-diff"

    def changed(self, path, text):
        self.addCleanup(self.restore, path)
        if text is None:
            (self.tree.root / path).unlink()
        return self.tree.write({} if text is None else {path: text}).compile().export()

    def restore(self, path):
        (self.tree.root / path).unlink(missing_ok=True)
        self.tree.write({path: self.files[path]} if path in self.files else {})

    def test_the_snapshot_tells_what_changed_and_the_input_is_not_read(self):
        tree = self.changed("one.c", "int unused = 1;\n" + PASSING)
        self.assertEqual(
            self.assert_selects(tree, "fatal: x", "One", *self.options)["changed"], ["one.c"]
        )

    def test_what_else_changes_in_the_repository_selects_nothing(self):
        self.assert_selects(self.changed("../../other/notes.txt", "b"), "", "", *self.options)

    def test_what_came_went_or_sets_up_the_tests_is_accounted_for(self):
        cases = [
            ("new.txt", "a", "UNKNOWN_PATH"),
            ("run.sh", None, "UNKNOWN_PATH"),
            ("../../.github/workflows/ci.yml", "b", "SETUP_CHANGED"),
            ("../../.github/workflows/ci.yml", None, "SETUP_CHANGED"),
            ("../../.github/workflows/new.yml", "a", "SETUP_CHANGED"),
            ("../Dockerfile", "a", "SETUP_CHANGED"),
            ("../../tools/deep/er/env.sh", "b", "SETUP_CHANGED"),
        ]
        for path, text, code in cases:
            with self.subTest(path=path, text=text):
                self.assert_falls_back(self.changed(path, text), "", code, *self.options)
            self.doCleanups()

    def test_an_edit_to_a_file_that_the_tests_write_too_is_a_change(self):
        project = self.project("", {"state.db": "a"}).make()
        project.write({"state.db": "b"}).record().write({"state.db": "c"})
        self.assert_falls_back(project, "", "UNKNOWN_PATH", "--base", project.snapshot, "--no-diff")

    def test_a_lost_executable_bit_is_a_change(self):
        tree = self.changed("run.sh", self.files["run.sh"])
        (tree.root / "run.sh").chmod(0o644)
        self.assertEqual(tree.analyze("", *self.options)["changed"], ["run.sh"])

    def test_it_needs_a_base(self):
        self.assertEqual(self.tree.ask("analyze", "--no-diff").code, 64)


class Reports(ProjectCase):
    def test_one_run_writes_several_formats_and_none_outlives_a_failure(self):
        project = self.project().make()
        paths = {form: project.top / form for form in ("json", "markdown", "exclude")}
        options = [f"--write={form}={path}" for form, path in paths.items()]
        done = project.ask("analyze", "--format", "names", *options, stdin="src/alpha.cpp")
        self.assertEqual(done.out, "AlphaTest\n")
        for form, path in paths.items():
            alone = project.ask("analyze", "--format", form, stdin="src/alpha.cpp").out
            self.assertEqual(path.read_text(), alone)
        self.assertEqual(project.ask("analyze", *options, "--write", "pdf=x").code, 64)
        self.assertEqual([path for path in paths.values() if path.exists()], [])

    def test_five_hundred_tests_of_one_program_fit_on_a_screen(self):
        script = """
            add_executable(cases cases.c)
            foreach(case RANGE 1 500)
              add_test(NAME case${case} COMMAND cases ${case})
            endforeach()
        """
        files = {"cases.c": PASSING, ".diff2test": "\nignore *.md", "a.md": ""}
        project = self.project(script, files).make().record("--label", "0123456789" * 4)
        options = "--base", project.snapshot, "--format", "markdown"
        project.write({"bystander.c": "int more;\n" + PASSING}).compile()
        shown = project.ask("analyze", *options, stdin="a.md").out.partition("<details>")[0]
        self.assertLess(len(shown.splitlines()), 25)
        for text in (
            "The base is `012345678901`",
            "| Run | 1 | `Bystander` | bystander.c changed |",
            "| Skip | 500 | `cases` | no change reaches it |",
            "- `a.md`, by <code>ignore &#42;.md</code> at `.diff2test:2`",
        ):
            self.assertIn(text, shown)
        report = project.ask("doctor").out
        self.assertIn("selects by targets (501 tests)", report)
        self.assertIn("runs 500 of 501 tests (100%)", report)
        self.assertIn("500 of 501 tests share one program, cases", report)

    def test_a_snapshot_from_another_leg_is_named(self):
        project = self.project("unit(One one.c)", {"one.c": PASSING}).make().record()
        answer = project.make("-DCMAKE_C_FLAGS=-O1").analyze(
            "", "--base", project.snapshot, "--no-diff"
        )
        self.assertEqual([reason["code"] for reason in answer["reasons"]], ["OTHER_LEG"])
        self.assertRegex(answer["warnings"][0], r"base.snapshot is from another leg.* -O1\)")


class Hidden(ProjectCase):
    """A snapshot without a recording, and an input that a walk of the checkout misjudges."""

    WRITER = """
        #include <stdio.h>
        #include <unistd.h>
        int main(void) {
            usleep(20000); /* until the file system's clock has ticked */
            return fputs("1", fopen("../src/da" "ta/a." "db", "r+")) < 0;
        }
    """

    def based(self, path, files=None, script=""):
        path = path if path.startswith("$") else "${CMAKE_SOURCE_DIR}/" + path
        script += f"\nadd_executable(t t.c)\nadd_test(NAME T COMMAND t {path})\n"
        files = {"t.c": PASSING, "other.c": PASSING, **(files or {})}
        return self.project(script + "unit(Other other.c)", files).make()

    def assert_next(self, project, names):
        self.assert_selects(project, "", names, "--base", project.snapshot, "--no-diff")

    def test_a_file_that_a_test_wrote_over_may_have_been_its_input(self):
        for named in ("data/a.db", "data"):
            with self.subTest(named):
                project = self.based(named, {"data/a.db": "0", "t.c": self.WRITER})
                project.ctest()
                project.record()
                self.assert_next(project, "T")
                (project.root / "data/a.db").unlink()
                self.assert_next(project, "T")

    def test_even_if_cmake_reads_it_or_the_test_keeps_its_time(self):
        keeper = self.WRITER.replace("return fputs", "fputs").replace(
            " < 0;", ';\nfflush(0);\nreturn system("touch -t 200001010000 ../src/da" "ta/*");'
        )
        for source, script in [
            (self.WRITER, "file(READ data/a.db unused)"),
            ("#include <stdlib.h>\n" + keeper, ""),
        ]:
            with self.subTest(script):
                project = self.based("data/a.db", {"data/a.db": "0", "t.c": source}, script)
                project.ctest()
                project.record()
                self.assert_next(project, "T")

    def test_and_so_may_a_file_of_the_build(self):
        source = self.WRITER.replace('"../src/da" "ta/a." "db"', '"co" "py"')
        files, script = {"seed": "0", "t.c": source}, "configure_file(seed copy COPYONLY)"
        project = self.based("${CMAKE_BINARY_DIR}/copy", files, script)
        project.ctest()
        project.record()
        self.assert_next(project, "")
        shutil.rmtree(project.build)
        self.assert_next(project.write({"seed": "1"}).make(), "T")

    def test_a_file_that_is_added_beside_a_cmake_cache_is_seen(self):
        for named in ("sample/in.txt", "sample"):
            with self.subTest(named):
                project = self.based(named, {"sample/CMakeCache.txt": ""})
                project.record()
                self.assert_next(project.write({"sample/in.txt": "1"}), "T")

    def test_the_base_remembers_where_a_link_to_a_system_header_led(self):
        script = "unit(System system.c)\ntarget_include_directories(System SYSTEM PRIVATE vendored)"
        files = {"system.c": "#include <v.h>\n" + PASSING, "v.h": "\n", "vendored/keep": ""}
        project = self.project(script, {**files, "w.h": "\n", ".diff2test": "ignore vendored/"})
        link = project.root / "vendored/v.h"
        link.symlink_to("../v.h")
        project.make().record()
        link.unlink()
        link.symlink_to("../w.h")
        options = "--base", project.snapshot, "--no-diff", "--before-build"
        self.assert_selects(project, "", "System", *options)

    def test_a_link_that_has_become_a_directory_takes_the_paths_through_it_along(self):
        project = self.based("data/now/a.txt", {"data/now/b.txt": "", ".diff2test": "ignore data/"})
        self.assert_selects(project, "data/now/b.txt", "")
        self.assert_selects(project, "data/now\ndata/now/b.txt", "T")

    def test_what_a_test_names_is_hashed_even_beside_a_cmake_cache(self):
        files = {"sample/CMakeCache.txt": "", "sample/in.txt": "0", ".diff2test": "ignore sample/"}
        for named in ("sample/in.txt", "sample"):
            with self.subTest(named):
                project = self.based(named, files)
                project.record()
                self.assert_next(project, "")
                self.assert_next(project.write({"sample/in.txt": "1"}), "T")

    def test_a_build_that_a_test_leaves_in_the_checkout_need_not_be_there(self):
        project = self.based("nested")
        project.ctest()
        project.write({"nested/CMakeCache.txt": "", "nested/log": ""}).record()
        shutil.rmtree(project.root / "nested")
        self.assert_next(project, "T")

    def test_version_control_is_not_hashed_even_if_a_test_names_it(self):
        project = self.based(".git/HEAD", {".git/HEAD": "a"})
        project.record()
        self.assert_next(project.write({".git/HEAD": "b"}), "")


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
            sorted(project.base.observations), ["<settings>", "<test>Bystander", "<test>One"]
        )
        answer = self.assert_next(project.write({"tests/one.expected": "c"}), "One Two")
        self.assertIn("SCRIPT_TEST", [reason["code"] for reason in answer["reasons"]])

    def test_a_selected_test_that_did_not_run_or_failed_is_not_carried(self):
        project = self.recorded().make().observe()
        project.write({"tests/one.expected": "a", "conf/local.ini": ""})
        self.carry(project, "Two", record=False)
        self.assertEqual(project.base.failed, {"<test>One", "<test>Two"})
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

    def test_a_lost_observation_still_adds_the_test(self):
        script = 'script(Writer "cp word ${B}/made")\nscript(Reader "cat ${B}/made own")'
        files = {"word": "", "own": "", ".diff2test": "runs Reader\nignore word own"}
        project = self.recorded(script, files).make().observe()
        self.assert_next(project.write({"own": "a"}), "Reader Writer")
        self.carry(project, "Reader", "Writer", record=False)
        self.assert_next(project, "")
        for path in ("word", "own"):
            self.assert_next(project.write({path: "b"}), "Reader Writer")
            project.write({"word": ""})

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
        self.assertEqual(project.base.observations, {})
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
        self.assert_next(project, "")
        project.edit("CMakeLists.txt", writer + reader, reader + writer)
        self.assert_next(project, "Reader Writer")
        project.edit("CMakeLists.txt", reader + writer, writer.replace("Writer", "Writes") + reader)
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

    def test_a_spared_test_counts_as_running_what_a_new_source_registers_with(self):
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
        changes = {
            "a global": new + 'static int loud = setenv("LOUD", "1", 1);',
            "a function that registers": new.replace(
                "/* more */", "static void SetUpTestSuite() {}"
            ),
        }
        for name, text in changes.items():
            with self.subTest(name):
                self.assert_next(project.write({"new.cpp": text}), "New.One Old.One")
        self.assert_next(
            project.write({"new.cpp": new.replace("One) {}", "One) { FAIL(); }")}), "New.One"
        )
