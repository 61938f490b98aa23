"""Selecting by function: the flags, the recorder, the reasons and the reports.

Which tests an edit selects is for the scenarios in the groups atoms, functions and registration.
"""

import json
import shutil
from unittest import mock

from projects.test_recording import Recorded
from support import ProjectCase, call, diff2test, need, refusing, run, scratch, untimed

KIT = """
add_library(kit SHARED src/kit.c)
add_executable(cases cases.c)
target_link_libraries(cases PRIVATE kit)
foreach(name add negate)
  add_test(NAME ${name} COMMAND cases ${name})
endforeach()
"""
SDK = """
add_library(sdk INTERFACE IMPORTED)
target_link_options(sdk INTERFACE LINKER:--gc-sections)
"""
FILES = {
    "src/kit.c": """\
int add(int a, int b) { return a + b; }
int negate(int a) { return -a; }
int unused(void) { return 7; }
""",
    "cases.c": """\
int add(int, int), negate(int);
int main(int argc, char **argv) { return argv[1][0] == 'a' ? add(1, -1) : negate(0); }
""",
}


class ByFunction(Recorded):
    """A build with the flags for selecting by function."""

    def configure(self, *options):
        assert run("prepare", self.build, "--functions").code == 0
        return super().configure("-C", self.build / "diff2test/init.cmake", *options)

    def take(self, *options):
        """Every step on main. The result is what `snapshot` says."""
        ran = self.make(*options).start().run_tests()
        assert ran.returncode == 0, ran.stdout + ran.stderr
        done = self.finish()
        assert done.code == 0, done.err
        return done.err

    def after(self, old, new, *options):
        self.edit("src/kit.c", old, new).compile().export()
        return self.analyze("src/kit.c", "--base", self.snapshot, *options)


class FunctionsCase(ProjectCase):
    def kit(self, script="", files=None, languages="C", **where):
        project = ByFunction(scratch(self.addCleanup), self.generator, **where)
        return project.describe(KIT + script, {**FILES, **(files or {})}, languages)

    def assert_whole(self, answer, code, words):
        self.assertEqual((answer["exit_code"], answer["selected"]), (0, ["add", "negate"]))
        (reason,) = answer["reasons"]
        self.assertEqual(reason["code"], code)
        self.assertIn(words, reason["message"])


class Prepare(FunctionsCase):
    def flags(self, project):
        commands = json.loads((project.build / "compile_commands.json").read_text())
        return commands[0]["command"].split()

    def test_the_flags_join_those_of_the_project_and_its_own_hooks_still_run(self):
        project = self.kit(files={"own.cmake": "add_compile_definitions(OWN_${PROJECT_NAME})"})
        options = "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON", "-DCMAKE_C_FLAGS=-Wall"
        for hook, word in ("INCLUDE", "-DOWN_demo"), ("INCLUDE_BEFORE", "-DOWN_"):
            project.configure(*options, f"-DCMAKE_PROJECT_{hook}={project.root}/own.cmake")
            self.assertLessEqual({word, "-Wall", "-ffunction-sections"}, set(self.flags(project)))
            self.assertEqual(self.flags(project).count("-fdata-sections"), 1)
            project.clean()

    def test_the_flags_hide_no_error_of_a_link_that_drops_unused_sections(self):
        first = "add_link_options(-Wl,--gc-sections)"
        ways = [
            first,
            'set(CMAKE_EXE_LINKER_FLAGS "-Wl,--gc-sections")',
            'set(CMAKE_C_LINK_FLAGS "-Wl,--gc-sections")',
            'set(CMAKE_C_STANDARD_LIBRARIES "-Wl,--gc-sections")',
            'set(CMAKE_C_STANDARD_LIBRARIES "-Wl,--gc-sections" CACHE STRING "" FORCE)',
            'string(APPEND CMAKE_C_LINK_EXECUTABLE " -Wl,--gc-sections")',
            "link_libraries(-Wl,-gc-sections)",
            "link_libraries(sdk)",
            "add_link_options(-Wl,@${CMAKE_SOURCE_DIR}/drop.rsp)",
            "add_link_options(LINKER:@${CMAKE_SOURCE_DIR}/outer.rsp)",
            f"{first}\ntarget_compile_options(kit PRIVATE -ffunction-sections)",
            f"{first}\nadd_compile_options($<$<CONFIG:Other>:-ffunction-sections>)",
            f"{first}\nset(CMAKE_CXX_FLAGS -ffunction-sections)",
        ]
        sources = dict.fromkeys(ways, "int dead(void) { return gone(); }\nint main() {}")
        table = "int (*dead)(void) = gone, (*live)(void) = rand;\nint main() { return !live; }"
        sources[f"{first}\nadd_compile_options(-ffunction-sections)"] = table
        for way, source in sources.items():
            with self.subTest(way):
                files = {"below/dead.c": f"int gone(void), rand(void);\n{source}\n"}
                files["below/CMakeLists.txt"] = f"{way}\nadd_executable(dead dead.c)\n"
                files["drop.rsp"] = "--gc-sections"
                files["outer.rsp"] = "@../src/drop.rsp"
                script = SDK * ("sdk" in way) + "add_subdirectory(below)"
                project = self.kit(script, files).configure()
                with self.assertRaisesRegex(AssertionError, "undefined reference to .gone"):
                    project.compile()

    def test_a_link_that_folds_equal_sections_gets_no_more_of_them(self):
        project = self.kit("target_link_options(kit PRIVATE LINKER:--icf=all)")
        project.configure("-DCMAKE_EXPORT_COMPILE_COMMANDS=ON")
        self.assertIn("-falign-functions=16", self.flags(project))
        self.assertNotIn("-ffunction-sections", self.flags(project))

    def test_nor_does_one_with_a_file_of_options_that_may(self):
        files = {"clang.cfg": "-Wl,--gc-sections", "outer.specs": "%include <inner.specs>"}
        for option in ("--config=${top}/clang.cfg", "-specs=${top}/outer.specs"):
            with self.subTest(option):
                script = (
                    f"set(top ${{CMAKE_SOURCE_DIR}})\ntarget_link_options(kit PRIVATE {option})"
                )
                project = self.kit(script, files).configure("-DCMAKE_EXPORT_COMPILE_COMMANDS=ON")
                self.assertIn("-falign-functions=16", self.flags(project))
                self.assertNotIn("-ffunction-sections", self.flags(project))

    def test_a_link_with_a_script_gets_no_flag(self):
        project = self.kit("target_link_options(kit PRIVATE LINKER:--script=own.ld)")
        project.configure("-DCMAKE_EXPORT_COMPILE_COMMANDS=ON")
        self.assertNotIn("-falign-functions=16", self.flags(project))

    def test_a_file_of_other_options_for_the_link_leaves_the_flags_on(self):
        script = "target_link_options(kit PRIVATE -Wl,@${CMAKE_SOURCE_DIR}/link.rsp)"
        project = self.kit(script, {"link.rsp": "--as-needed"})
        for _ in ("first", "with a reply"):
            project.configure("-DCMAKE_EXPORT_COMPILE_COMMANDS=ON")
            self.assertIn("-ffunction-sections", self.flags(project))

    def test_a_project_that_has_sections_for_its_link_selects_by_function(self):
        script = "target_compile_options(kit PRIVATE -ffunction-sections)\n"
        script += "target_link_options(kit PRIVATE -Wl,--gc-sections)"
        project = self.kit(script)
        project.take()
        self.assertEqual(project.after("a + b", "a - b")["selected"], ["add"])

    def test_a_function_that_becomes_static_is_not_reported_as_never_entered(self):
        source = "int minus(int a) { return -a; }\n" + FILES["src/kit.c"].replace("-a", "minus(a)")
        project = self.kit(files={"src/kit.c": source})
        project.take()
        answer = project.after("int minus", "static int minus")
        self.assertEqual(answer["selected"], ["negate"])
        self.assertEqual(answer["blast_radius"]["functions_not_entered"], [])

    def test_a_new_static_function_is_not_given_the_tests_of_a_namesake(self):
        project = self.kit()
        project.take()
        project.edit("src/kit.c", "int unused(void) { return 7; }", "")
        other = "static int main(void) { return 7; }\nint unused(void) { return main(); }\n"
        answer = project.after("int negate", other + "int negate")
        counts = {row["name"]: row["tests"] for row in answer["blast_radius"]["functions"]}
        self.assertEqual(counts, {"main": 0, "unused": 0})

    def test_preparing_again_does_not_make_the_model_stale(self):
        project = self.kit().make()
        self.assertIn("-C ", run("prepare", project.build, "--functions").out)
        self.assert_selects(project, "bystander.c", "Bystander")

    def test_the_option_for_a_second_build_names_the_upgrade_step(self):
        done = run("prepare", scratch(self.addCleanup), "--instrument")
        self.assertEqual(done.code, 64)
        self.assertIn('"Upgrading"', done.err)

    def test_a_table_is_made_again_only_for_an_artifact_that_changed(self):
        project = self.kit()
        tables = project.recording / diff2test.MARKS / "tables"
        project.take()
        before = {(path.name, path.stat().st_mtime_ns) for path in tables.iterdir()}
        project.append("bystander.c", "int more(void) { return 1; }").take()
        after = {(path.name, path.stat().st_mtime_ns) for path in tables.iterdir()}
        self.assertEqual((len(before), len(after), len(before & after)), (3, 3, 2))
        self.assertEqual(project.after("a + b", "a - b")["selected"], ["add"])


class Reports(FunctionsCase):
    def test_the_function_is_named_and_so_is_one_that_no_test_entered(self):
        project = self.kit(root="the sources", build="a build", recording='rec: "1"')
        self.assertIn("3 by function\n", project.take())
        answer = project.edit("src/kit.c", "7", "8").after("a + b", "b + a + 1")
        self.assertEqual((answer["selected"], answer["reasons"]), (["add"], []))
        chain = [link["text"] for link in answer["explanations"]["add"]]
        self.assertEqual(chain[0], "src/kit.c")
        self.assertEqual(chain[-2], "entered add (src/kit.c), which changed")
        unused = {"name": "unused", "source": "src/kit.c", "tests": 0}
        radius = answer["blast_radius"]
        self.assertEqual(radius["functions"], [{**unused, "name": "add", "tests": 1}, unused])
        self.assertEqual(radius["functions_not_entered"], [unused])
        options = "--base", project.snapshot, "--format", "markdown"
        report = project.ask("analyze", *options, stdin="src/kit.c").out
        self.assertIn("no recorded test entered**\n\n- `unused` in `src/kit.c`\n", report)
        self.assertIn("- `add` in `src/kit.c`: 1 test\n", report)

    def test_a_function_of_a_header_is_named_once_and_with_that_header(self):
        files = {name: '#include "same.h"\n' + text for name, text in FILES.items()}
        files["same.h"] = "static inline int same(int a) { return a; }\n"
        files["cases.c"] = files["cases.c"].replace("negate(0)", "same(negate(0))")
        files["src/kit.c"] = files["src/kit.c"].replace("a + b", "same(a + b)")
        project = self.kit("include_directories(.)", files)
        project.take()
        answer = project.edit("same.h", "return a", "return 2 * a").after("7", "8")
        expected = [
            {"name": "same", "source": "same.h", "tests": 2},
            {"name": "unused", "source": "src/kit.c", "tests": 0},
        ]
        self.assertEqual(answer["blast_radius"]["functions"], expected)

    def test_what_a_framework_makes_for_a_new_case_is_no_changed_function(self):
        need("/usr/include/gtest/gtest.h")
        script = """
            find_package(GTest REQUIRED)
            add_executable(google google.cpp)
            target_link_libraries(google GTest::gtest_main)
            add_test(NAME Old COMMAND google --gtest_filter=Kit.Old)
        """
        source = "#include <gtest/gtest.h>\nnamespace {\nTEST(Kit, Old) {}\n/**/}\n"
        project = self.kit(script, {"google.cpp": source}, "C CXX")
        project.take()
        answer = project.edit("google.cpp", "/**/", "TEST(Kit, New) {}").after("7", "8")
        names = [row["name"] for row in answer["blast_radius"]["functions"]]
        self.assertEqual(names, ["unused"])

    def test_the_snapshot_is_the_same_for_two_recordings_and_survives_reading(self):
        project = self.kit()
        project.take()
        first = untimed(project.snapshot)
        project.start().run_tests("-j3")
        self.assertEqual((project.finish().code, untimed(project.snapshot)), (0, first))
        self.assertEqual(diff2test.encode_snapshot(project.base), project.snapshot.read_bytes())


class Fallbacks(FunctionsCase):
    def test_changes_to_the_link_and_to_start_up(self):
        project = self.kit()
        project.take()
        constructor = "__attribute__((constructor)) void start(void) {}\nint unused"
        self.assert_whole(project.after("int unused", constructor), "STARTUP_CHANGED", "src/kit.c")
        project.append("CMakeLists.txt", "target_link_options(kit PRIVATE -Wl,-z,now)")
        self.assert_whole(project.after(constructor, "int unused"), "LINK_CHANGED", "link command")

    def test_what_the_base_already_shows(self):
        options = "target_compile_options(kit PRIVATE {})".format
        after = "add_custom_command(TARGET kit POST_BUILD COMMAND {})".format
        kit = "$<TARGET_FILE:kit>"
        cases = [
            ("LINK_TIME_CODE", "link-time", options("-flto")),
            ("LINK_OPAQUE", "(strip) may alter", after(f"strip --discard-all {kit}")),
            ("LINK_OPAQUE", "(truncate) may alter", after(f"truncate -s +8 {kit}")),
            ("LINK_OPAQUE", "(mv) may alter", after(f"cp {kit} other COMMAND mv other {kit}")),
            ("LINK_OPAQUE", "stripped", "target_link_options(kit PRIVATE -s)"),
        ]
        for code, words, line in cases:
            with self.subTest(code):
                project = self.kit(line)
                self.assertIn(f"{code}: <build>/libkit.so", project.take())
                self.assert_whole(project.after("a + b", "a - b"), code, words)

    def test_a_file_that_a_later_command_names_and_that_cannot_be_read_may_be_a_script(self):
        later = "add_custom_command(TARGET kit POST_BUILD COMMAND cat ${CMAKE_SOURCE_DIR}/notice)"
        project = self.kit(later, {"notice": "linked"})
        project.take()
        self.assertEqual(project.after("a + b", "b + a + 0 * b + 1")["selected"], ["add"])
        with refusing("/notice"):
            answer = project.analyze("src/kit.c", "--base", project.snapshot)
        self.assertEqual(answer["selected"], ["add", "negate"])

    def test_a_snapshot_that_lacks_the_names_of_an_older_object(self):
        project = self.kit()
        project.take()
        snapshot = diff2test.parse_snapshot(project.snapshot.read_bytes())
        snapshot.rows.clear()
        project.snapshot.write_bytes(diff2test.encode_snapshot(snapshot))
        self.assert_whole(project.after("a + b", "a - b"), "CODE_UNREADABLE", "lacks the names")

    def test_a_test_that_seeds_itself_from_the_clock_may_enter_anything(self):
        seeding = "#include <stdlib.h>\n#include <time.h>\n"
        seeding += "static int seed(void) { srand(time(0)); return 0; }\n"
        project = self.kit(
            files={"cases.c": seeding + FILES["cases.c"].replace("negate(0)", "negate(seed())")}
        )
        project.take()
        self.assert_whole(project.after("a + b", "a - b"), "RANDOM_PATH", "negate drew on chance")

    def test_a_function_without_room_for_a_probe_takes_the_tests_of_its_callers(self):
        tiny = "".join(f"int tiny{n}(int a) {{ return a + {n}; }}\n" for n in range(1, 9))
        cases = FILES["cases.c"].replace("negate(0)", "negate(tiny5(-5))")
        files = {"src/kit.c": tiny + FILES["src/kit.c"], "cases.c": "int tiny5(int);\n" + cases}
        project = self.kit("target_compile_options(kit PRIVATE -Os)", files)
        self.assertIn("NOT_PROBED: <build>/libkit.so", project.take())
        self.assertIn("negate", project.after("a + 5", "a + 6")["selected"])

    def test_on_another_machine_only_files_are_recorded(self):
        project = self.kit().make()
        with mock.patch.dict(diff2test.MACHINE_NAMES, clear=True):
            ran = project.start().run_tests()
        self.assertIn("no program that we can probe, so only files are recorded", ran.stderr)
        self.assertIn("3 observed", project.finish().err)
        self.assertEqual(project.after("a + b", "a - b")["selected"], ["add", "negate"])

    def test_missing_section_flags(self):
        project = self.kit("target_compile_options(kit PRIVATE -fno-function-sections)")
        project.take()
        self.assert_whole(project.after("a + b", "a - b"), "FLAGS_MISSING", "src/kit.c")

    def test_a_recorder_that_does_not_compile_leaves_the_files_recorded(self):
        project = self.kit().make().start()
        (project.recording / "recorder.txt").write_text("#error no\n")
        ran = project.run_tests()
        self.assertEqual(ran.returncode, 0)
        self.assertIn("only files are recorded", ran.stderr)
        self.assertIn("3 observed", project.finish().err)
        self.assert_whole(project.after("a + b", "a - b"), "NOT_RECORDED", "add, negate")

    def test_marks_that_are_lost(self):
        project = self.kit()
        project.take()
        shutil.rmtree(project.recording / diff2test.MARKS)
        project.finish()
        self.assert_whole(project.after("a + b", "a - b"), "NOT_RECORDED", "add, negate")


class Recorder(FunctionsCase):
    """It changes no test's result, and loses no entry."""

    HOSTILE = """\
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
int add(int, int), negate(int);
int getpagesize(void) { return ((int (*)(void))dlsym(RTLD_NEXT, "getpagesize"))() + 1; }
static void *work(void *unused) { return (void *)(long)negate(0); }
int main(int argc, char **argv) {
  pthread_t threads[8];
  errno = 77;
  if (negate(0) || errno != 77 || getpagesize() % 2 != 1 || dup(0) != dup(0) - 1) return 1;
  for (int i = 0; i < 8; i++) pthread_create(&threads[i], 0, work, 0);
  for (int i = 0; i < 8; i++) pthread_join(threads[i], 0);
  if (argv[1][0] == 'a' && !fork()) add(1, 2), raise(SIGKILL);
  wait(0);
  return 0;
}
"""

    def test_threads_errno_the_next_definition_and_a_killed_child(self):
        project = self.kit("target_link_libraries(cases PRIVATE pthread dl)")
        project.write({"cases.c": self.HOSTILE}).take()
        self.assertEqual(project.after("a + b", "a - b")["selected"], ["add"])

    def test_under_the_sanitizers_of_each_compiler(self):
        need("clang")
        for compiler in ("gcc", "clang"):
            with self.subTest(compiler):
                project = self.kit()
                project.take(f"-DCMAKE_C_COMPILER={compiler}", "-DCMAKE_C_FLAGS=-fsanitize=address")
                self.assertEqual(
                    project.after("a + b", "a ^ b")["skipped"], ["Bystander", "negate"]
                )

    def test_on_aarch64(self):
        need("aarch64-linux-gnu-gcc", "qemu-aarch64")
        cross = (
            "-DCMAKE_SYSTEM_NAME=Linux",
            "-DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc",
            "-DCMAKE_CROSSCOMPILING_EMULATOR=qemu-aarch64;-L;/usr/aarch64-linux-gnu",
        )
        for flags in ("-O0", "-O2 -mbranch-protection=standard"):
            with self.subTest(flags):
                project = self.kit("target_link_libraries(cases PRIVATE pthread dl)")
                said = project.write({"cases.c": self.HOSTILE}).take(
                    *cross, f"-DCMAKE_C_FLAGS={flags}"
                )
                self.assertIn("3 by function", said)
                self.assertEqual(project.after("a + b", "a - b")["selected"], ["add"])

    def test_a_project_with_no_c_compiler(self):
        project = self.kit(languages="CXX")
        script = (project.root / "CMakeLists.txt").read_text()
        sources = (
            "set_source_files_properties(src/kit.c cases.c bystander.c PROPERTIES LANGUAGE CXX)"
        )
        project.write({"CMakeLists.txt": f"{script}\n{sources}\n"}).take()
        self.assertIn("c++", call("cat", project.recording / "run.sh"))
        answer = project.after("a + b", "a - b")
        self.assertEqual([row["name"] for row in answer["blast_radius"]["functions"]], ["add"])
        self.assertEqual(answer["selected"], ["add"])
