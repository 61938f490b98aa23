"""Every kind of test: launchers, scripts, fixtures, discovery, and what tests name."""

import re

from support import MAKE, PASSING, Project, ProjectCase, call, need, scratch

SCRIPT = """
foreach(name wrapped tool writer reader idle named spawned)
  add_executable(${name} ${name}.c)
endforeach()
set(W $<TARGET_FILE:wrapped>)
add_test(NAME Nested COMMAND ${CMAKE_COMMAND} -E env A=1 timeout -s KILL 9 env -u B nice -n 1 ${W})
add_test(NAME Chdir COMMAND ${CMAKE_COMMAND} -E chdir CMakeFiles ../wrapped)
add_test(OldStyle wrapped)

add_test(NAME Argument COMMAND idle --with=$<TARGET_FILE:tool>)
add_test(NAME Environment COMMAND idle)
add_test(NAME Required COMMAND idle)
set_tests_properties(Environment PROPERTIES ENVIRONMENT "LIST=/x:$<TARGET_FILE:tool>")
set_tests_properties(Required PROPERTIES REQUIRED_FILES $<TARGET_FILE:tool>)
unit(Definition idle.c)
target_compile_definitions(Definition PRIVATE TOOL="$<TARGET_FILE:tool>")

set_target_properties(named PROPERTIES RUNTIME_OUTPUT_DIRECTORY elsewhere)
add_test(NAME BareName COMMAND idle ./$<TARGET_FILE_NAME:named>)
unit(Literal literal.c)
unit(Shell shell.c)
unit(Comment comment.c)

unit(Compiled data/sample.c)
add_test(NAME Directory COMMAND idle ${CMAKE_SOURCE_DIR}/data)
add_test(NAME Pattern COMMAND idle ${CMAKE_SOURCE_DIR}/data/*.c)
add_test(NAME Stem COMMAND idle ${CMAKE_SOURCE_DIR}/data/sample)
add_test(NAME Prefix COMMAND idle ${CMAKE_SOURCE_DIR}/dat)
add_test(NAME WorkingDirectory COMMAND idle WORKING_DIRECTORY ${CMAKE_SOURCE_DIR}/data)

add_test(NAME Setup COMMAND writer)
add_test(NAME User COMMAND reader)
add_test(NAME OtherUser COMMAND idle)
add_test(NAME Cleanup COMMAND idle)
add_test(NAME After COMMAND idle)
set_tests_properties(Setup PROPERTIES FIXTURES_SETUP state)
set_tests_properties(User OtherUser PROPERTIES FIXTURES_REQUIRED state)
set_tests_properties(Cleanup PROPERTIES FIXTURES_CLEANUP state)
set_tests_properties(After PROPERTIES DEPENDS User)

add_subdirectory(sub)
add_test(NAME Twice COMMAND idle)
add_executable(unbuilt EXCLUDE_FROM_ALL unbuilt.c)
add_test(NAME Disabled COMMAND unbuilt)
set_tests_properties(Disabled PROPERTIES DISABLED ON)
"""
FILES = {
    **{f"{name}.c": PASSING for name in "wrapped tool writer reader idle named spawned".split()},
    **dict.fromkeys(["unbuilt.c", "data/sample.c", "sub/twice.c"], PASSING),
    "sub/CMakeLists.txt": "add_executable(twice twice.c)\nadd_test(NAME Twice COMMAND twice)\n",
    "literal.c": 'const char *command = "../x/spawned --quiet";\n' + PASSING,
    "shell.c": '#include <stdlib.h>\nint run(void) { return system("./sp*d"); }\n' + PASSING,
    "comment.c": '/* see "./spawned" */ const char *text = "spawn once";\n' + PASSING,
}


class Shapes(ProjectCase):
    """Shell can start a program, and so any program's change selects it."""

    @classmethod
    def setUpClass(cls):
        cls.shapes = Project(scratch(cls.addClassCleanup), cls.generator)
        cls.shapes.describe(SCRIPT, FILES).make()

    def test_launchers_follow_the_real_program(self):
        self.assert_selects(self.shapes, "wrapped.c", "Chdir Nested OldStyle Shell")

    def test_a_tool_reaches_whoever_names_it(self):
        self.assert_selects(self.shapes, "tool.c", "Argument Definition Environment Required Shell")
        self.assert_selects(self.shapes, "named.c", "BareName Shell")
        self.assert_selects(self.shapes, "spawned.c", "Literal Shell")

    def test_a_source_is_also_data(self):
        self.assert_selects(self.shapes, "data/sample.c", "Compiled Directory Pattern Shell Stem")

    def test_a_mention_accounts_for_nothing(self):
        self.assert_falls_back(self.shapes, "data/other.txt", "UNKNOWN_PATH")
        self.assert_selects(
            self.shapes, "data/other.txt", "Directory Pattern WorkingDirectory", "--ignore", "*.txt"
        )

    def test_fixtures_and_depends_work_both_ways(self):
        self.assert_selects(self.shapes, "writer.c", "After Cleanup OtherUser Setup Shell User")
        self.assert_selects(self.shapes, "reader.c", "After Cleanup Setup Shell User")

    def test_a_name_is_skipped_only_if_all_its_tests_are(self):
        self.assert_selects(self.shapes, "sub/twice.c", "Shell Twice")

    def test_an_unbuilt_target_that_nothing_runs_needs_no_evidence(self):
        self.assert_selects(self.shapes, "unbuilt.c", "")

    def test_whatever_names_an_unbuilt_target_always_runs(self):
        script = """
            add_executable(unbuilt EXCLUDE_FROM_ALL bystander.c)
            add_test(NAME Word COMMAND Bystander unbuilt)
            unit(Other other.c)
        """
        project = self.project(script, {"other.c": PASSING}).make()
        self.assert_selects(project, "other.c", "Other Word")


class ShapesUnderMake(Shapes):
    generator = MAKE


class Scripts(ProjectCase):
    def test_scripts_always_run_until_a_rule_describes_them(self):
        script = """
            add_executable(tool tool.c)
            add_test(NAME Cli.Shell COMMAND ${CMAKE_SOURCE_DIR}/check.sh)
            add_test(NAME Cli.Wrapped COMMAND env -i sh $<TARGET_FILE:Bystander>)
            add_test(NAME Impostor COMMAND ${CMAKE_SOURCE_DIR}/bin/env $<TARGET_FILE:Bystander>)
            add_test(NAME SameName COMMAND ${CMAKE_SOURCE_DIR}/bin/tool)
        """
        files = dict.fromkeys(["check.sh", "bin/env", "bin/tool"], "#!/bin/sh\n")
        project = self.project(script, {**files, "tool.c": PASSING}).make()
        everything = "Cli.Shell Cli.Wrapped Impostor SameName"
        answer = self.assert_selects(project, "", everything, "--allow-empty")
        self.assertEqual({reason["code"] for reason in answer["reasons"]}, {"SCRIPT_TEST"})
        self.assertEqual(answer["targets"][0], "all")
        project.write({".diff2test": "runs Cli.Shell tool\nruns [IS]*\nruns Cli.Wrapped\n"})
        self.assert_selects(project, "tool.c", "Cli.Shell")
        self.assert_selects(project, "check.sh", "Cli.Shell")
        self.assert_selects(project, "bystander.c", "Bystander Cli.Wrapped Impostor")

    def test_a_named_tool_that_failed_to_build_selects_its_user(self):
        files = {"tool.c": PASSING, "user.c": 'const char *tool = "./tool";\n' + PASSING}
        project = self.project("add_executable(tool tool.c)\nunit(User user.c)", files)
        project.configure().compile("--target", "User", "Bystander").export()
        self.assert_selects(project, "tool.c", "User")


class Catalogues(ProjectCase):
    def test_a_filtered_foreign_or_empty_export_names_nothing(self):
        project, other = self.project().make(), self.project().make()
        foreign = "--ctest-info", other.build / "ctest-info.json"
        self.assert_falls_back(project, "src/beta.cpp", "CATALOGUE_STALE", *foreign)
        self.assert_falls_back(project.export("-E", "Beta"), "src/beta.cpp", "CATALOGUE_STALE")
        self.assert_falls_back(project.export("-E", "."), "src/beta.cpp", "CATALOGUE_UNUSABLE")

    def test_an_export_as_people_save_it(self):
        project = self.project().make()
        path = project.build / "ctest-info.json"
        text = path.read_text()
        for data in (
            text.encode("utf-8-sig"),
            text.replace("\n", "\r\n").encode("utf-16"),
            f'found {{2}} "things"\n{text}'.encode(),
        ):
            path.write_bytes(data)
            self.assert_selects(project, "src/beta.cpp", "BetaTest")


class Discovery(ProjectCase):
    def test_the_real_frameworks(self):
        need("/usr/include/gtest/gtest.h", "/usr/include/catch2", "/usr/include/doctest")
        script = """
            find_package(GTest REQUIRED)
            find_package(Catch2 REQUIRED)
            find_package(doctest REQUIRED)
            include(GoogleTest)
            include(${Catch2_DIR}/Catch.cmake)
            include(${doctest_DIR}/doctest.cmake)
            foreach(name post pre catch doc)
              add_executable(${name} ${name}.cpp)
            endforeach()
            target_link_libraries(post GTest::gtest_main)
            target_link_libraries(pre GTest::gtest_main)
            find_library(CATCH_MAIN NAMES Catch2WithMain Catch2Main REQUIRED)
            target_link_libraries(catch ${CATCH_MAIN})
            gtest_discover_tests(post DISCOVERY_TIMEOUT 60)
            gtest_discover_tests(pre DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
            catch_discover_tests(catch)
            doctest_discover_tests(doc)
        """
        files = {
            "post.cpp": "#include <gtest/gtest.h>\nTEST(Post, One) {}\n",
            "pre.cpp": "#include <gtest/gtest.h>\nTEST(Pre, One) {}\n",
            "catch.cpp": '#include <catch2/catch.hpp>\nTEST_CASE("catch, one") {}\n',
            "doc.cpp": "#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN\n#include <doctest/doctest.h>\n"
            'TEST_CASE("doc one") {}\n',
        }
        project = self.project(script, files, "C CXX").configure().export()
        self.assert_falls_back(project, "pre.cpp", "CATALOGUE_STALE")
        project.compile().export()
        names = ["Post.One", "Pre.One", "catch, one", "doc one"]
        for source, name in zip(files, names):
            self.assert_selects(project, source, [name])
        project.record().append("pre.cpp", "TEST(Pre, Two) {}").compile()
        self.assert_falls_back(project, "pre.cpp", "CATALOGUE_STALE")
        early = "--base", project.snapshot, "--before-build"
        answer = project.clean().configure().analyze("pre.cpp", *early)
        self.assertEqual((answer["targets"], answer["selected"]), (["pre"], ["pre_NOT_BUILT"]))


class RecentCMake(ProjectCase):
    """Records that only newer versions write. Put one from ci/measure/toolchains.py on PATH."""

    def setUp(self):
        need("cmake")
        version = re.search(r"(\d+)\.(\d+)", call("cmake", "--version"))
        if tuple(map(int, version.groups())) < (3, 29):
            self.skipTest("needs CMake 3.29")

    def test_a_declared_launcher_is_followed_unless_it_runs_a_script(self):
        script = """
            unit(Plain bystander.c)
            unit(Script bystander.c)
            set_target_properties(Plain PROPERTIES TEST_LAUNCHER "setsid;-w")
            set_target_properties(Script PROPERTIES TEST_LAUNCHER "/bin/sh;run.sh")
        """
        self.assert_selects(self.project(script).make(), "", "Script", "--allow-empty")

    def test_the_linker_says_what_it_read(self):
        need("clang", "ld.lld")
        script = (
            "unit(User bystander.c)\ntarget_link_options(User PRIVATE ${CMAKE_SOURCE_DIR}/a.ld)"
        )
        project = self.project(script, {"b.ld": "unused = 1;\n"})
        project.write({"a.ld": f"INCLUDE {project.root}/b.ld\n"})
        project.make("-DCMAKE_C_COMPILER=clang", "-DCMAKE_EXE_LINKER_FLAGS=-fuse-ld=lld")
        self.assert_selects(project, "b.ld", "User")
