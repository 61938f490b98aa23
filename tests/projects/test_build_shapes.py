"""Every way in which a file reaches a program, or CMake itself."""

import os

from support import MAKE, PASSING, Project, ProjectCase, need, scratch

COMMANDS = """
set(COPY ${CMAKE_COMMAND} -E copy)
set(S ${CMAKE_SOURCE_DIR})
set(B ${CMAKE_BINARY_DIR})
include_directories(${S} ${B})
add_executable(idle idle.c)
unit(Direct direct.c)

add_executable(generator generator.c)
add_custom_command(OUTPUT made.c COMMAND generator
  COMMAND ${COPY} ${S}/made.in made.c DEPENDS made.in)
unit(Generated made.c)
add_custom_command(OUTPUT expanded.c DEPFILE expanded.d COMMAND ${CMAKE_C_COMPILER} -E -P -x c
  ${S}/expanded.in -o expanded.c -MD -MF expanded.d -MT expanded.c)
unit(Depfile expanded.c)

add_custom_target(table ALL COMMAND sh ${S}/write.sh BYPRODUCTS table.dat DEPENDS table.h)
add_test(NAME Byproduct COMMAND idle ${B}/table.dat)
add_custom_target(stage ALL COMMAND ${CMAKE_COMMAND} -E copy_directory ${S}/data data
  DEPENDS stage.h)
add_test(NAME Staged COMMAND idle ${B}/data/one.txt)
add_executable(tool tool.c)
add_custom_command(TARGET tool POST_BUILD COMMAND ${COPY} $<TARGET_FILE:tool> ${S}/bin/copy)
add_test(NAME CopiedTool COMMAND idle ${S}/bin/copy)
add_custom_command(OUTPUT all.c COMMAND sh -c "cd ${S} && cat parts/*.h idle.c > ${B}/all.c"
  VERBATIM)
unit(Globbed all.c)
add_custom_command(OUTPUT orphan.dat COMMAND ${COPY} ${S}/orphan.in orphan.dat DEPENDS orphan.in)
add_custom_target(orphan ALL DEPENDS orphan.dat)

add_library(shared SHARED shared.c)
set_target_properties(shared PROPERTIES VERSION 1.2.3 SOVERSION 1)
unit(ByTarget idle.c)
target_link_libraries(ByTarget shared)
add_test(NAME Preloaded COMMAND idle $<TARGET_SONAME_FILE:shared>)
add_library(known MODULE known.c)
add_library(stray MODULE stray.c)
unit(Host idle.c)
add_dependencies(Host known)
add_library(objects OBJECT objects.c)
unit(Objects idle.c $<TARGET_OBJECTS:objects>)
unit(Precompiled idle.c)
target_precompile_headers(Precompiled PRIVATE pch.h)
unit(Unity idle.c unity.c)
set_target_properties(Unity PROPERTIES UNITY_BUILD ON)
unit(Linked linked.c)
unit(Scripted idle.c)
target_link_options(Scripted PRIVATE -L${S}/ld -Wl,--version-script=exports.map)
unit(Hidden hidden.c)
target_compile_options(Hidden PRIVATE -MMD -isystem ${S}/system)
unit(Odd a=b.c)
add_custom_command(OUTPUT scripted.c COMMAND sh ${S}/scripted.sh)
unit(Undeclared scripted.c)
add_executable(helper helper.c)
file(WRITE ${B}/settings.ini "run = ./helper")
add_test(NAME Settings COMMAND idle settings.ini)
add_custom_target(tidy COMMAND echo ${B}/data ${S}/objects.c)
"""
HEADERS = "deep.h table.h stage.h secret.h parts/one.h real.h system/quiet.h".split()
SOURCES = "idle generator tool shared known stray helper a=b".split()
FILES = {
    **dict.fromkeys([*HEADERS, "pch.h", "orphan.in", "data/one.txt", "bin/keep"], "\n"),
    **dict.fromkeys([*(f"{name}.c" for name in SOURCES), "made.in"], PASSING),
    "direct.c": "".join(f"#include <{name}>\n" for name in HEADERS) + PASSING,
    "expanded.in": '#include "deep.h"\n#include "only.h"\n' + PASSING,
    "only.h": "\n",
    "scripted.sh": 'top=$(dirname "$0")\ncat "$top/secret.h" "$top/idle.c" > scripted.c\n',
    "write.sh": "echo 1 > table.dat\n",
    "objects.c": "int objects;\n",
    "unity.c": "int unity;\n",
    "linked.c": '#include "alias.h"\n' + PASSING,
    "hidden.c": "#include <quiet.h>\n" + PASSING,
    "ld/exports.map": "{ global: main; };\n",
}


class Commands(ProjectCase):
    @classmethod
    def setUpClass(cls):
        cls.shapes = Project(scratch(cls.addClassCleanup), cls.generator).describe(COMMANDS, FILES)
        (cls.shapes.root / "alias.h").symlink_to("real.h")
        cls.shapes.make()

    def test_each_file_reaches_its_tests(self):
        for changed, names in {
            "shared.c": "ByTarget Preloaded",
            "known.c": "Host",
            "objects.c": "Objects",
            "pch.h": "Precompiled",
            "unity.c": "Unity",
            "real.h": "Direct Linked",
            "alias.h": "Direct Linked",  # Direct may have read real.h by way of the link.
            "system/quiet.h": "Direct Hidden",
            "a=b.c": "Odd",
            "helper.c": "Settings",
        }.items():
            with self.subTest(changed):
                self.assert_selects(self.shapes, changed, names)

    # Each of these uses a file that no rule declares, and that any command may have written.
    OPEN = "Byproduct CopiedTool Depfile Globbed Scripted Settings Staged Undeclared".split()

    def test_what_a_generator_reads_reaches_its_users_and_those_of_undeclared_files(self):
        for changed, names in {
            "made.in": ["Generated"],
            "generator.c": ["Generated"],
            "deep.h": ["Direct"],
            "only.h": [],
            "parts/one.h": ["Direct"],
            "secret.h": ["Direct"],
        }.items():
            with self.subTest(changed):
                answer = self.shapes.analyze(changed)
                self.assertLessEqual({*names, *self.OPEN}, set(answer["selected"]))
                self.assertLessEqual({"Bystander", "Objects", "Unity"}, set(answer["skipped"]))

    def test_a_flag_outranks_an_ignore_rule(self):
        self.assert_selects(self.shapes, "ld/exports.map", "Scripted", "--ignore", "ld/")

    def test_a_change_that_reaches_a_command_which_makes_data_runs_everything(self):
        for changed in ("table.h", "stage.h", "tool.c", "orphan.in"):
            with self.subTest(changed):
                self.assert_falls_back(
                    self.shapes, changed, "NO_KNOWN_USER", "--ignore", "../build/"
                )
        rules = self.shapes.top / "rules"
        rules.write_text("reads Host ../build/orphan.dat\n")
        answer = self.shapes.analyze("orphan.in", "--rules", rules)
        self.assertIn("Host", answer["selected"])
        self.assertIn("Bystander", answer["skipped"])

    def test_a_generated_file_that_is_out_of_date_runs_everything(self):
        path = self.shapes.root / "made.in"
        old = path.stat().st_mtime_ns
        self.addCleanup(os.utime, path, ns=(old, old))
        os.utime(path, ns=(old, old + 10**12))
        self.assert_falls_back(self.shapes, "objects.c", "BUILD_STALE")


class CommandsUnderMake(Commands):
    generator = MAKE


class Regeneration(ProjectCase):
    def test_an_output_that_is_rightly_left_alone_is_no_damage(self):
        script = """
            add_custom_command(OUTPUT made.c DEPENDS made.in
              COMMAND ${CMAKE_COMMAND} -E copy_if_different ${CMAKE_SOURCE_DIR}/made.in made.c)
            unit(Made made.c)
        """
        project = self.project(script, {"made.in": PASSING}).make()
        project.write({"made.in": PASSING}).compile()
        unverified = " Made" if self.generator == MAKE else ""
        self.assert_selects(project, "bystander.c", "Bystander" + unverified)


class RegenerationUnderMake(Regeneration):
    generator = MAKE


READS = """
file(STRINGS plain.h text)
set(name variable.h)
file(READ ${CMAKE_CURRENT_SOURCE_DIR}/${name} text)
function(by_position path)
  file(READ ${path} text)
  file(READ ${ARGV1} text)
endfunction()
by_position(first.h second.h)
function(by_keyword)
  cmake_parse_arguments(ARG "" "FILE;OTHER" "" ${ARGN})
  file(READ ${ARG_FILE} text)
endfunction()
by_keyword(FILE keyword.h)
file(GLOB found RELATIVE ${CMAKE_SOURCE_DIR} glob*.h)
foreach(item IN LISTS found)
  file(READ ${CMAKE_SOURCE_DIR}/${item} text)
endforeach()
string(TOLOWER ${CMAKE_SOURCE_DIR} computed)
if(FALSE)
  file(READ ${computed}/tail.h text)
  file(READ ${computed} text)
endif()
include(helper.cmake)
file(READ link.h text)
execute_process(COMMAND sh -c "cat run.h" WORKING_DIRECTORY ${CMAKE_SOURCE_DIR} OUTPUT_QUIET)
function(stage directory)
  file(COPY ${directory} DESTINATION staged)
endfunction()
stage(tree)
file(COPY ${CMAKE_SOURCE_DIR}/ DESTINATION data FILES_MATCHING PATTERN "*.dat")
set(unread free.h)
set(reused traced.h)
file(COPY ${reused} DESTINATION include)
unit(Copy copy.c)
unit(Direct direct.c)
"""


class ScriptReads(ProjectCase):
    def test_what_cmake_reads_is_a_configure_input(self):
        read = (
            "plain variable first second keyword globbed tail module linked run tree/leaf".split()
        )
        files = {f"{name}.h": "\n" for name in [*read, "free", "traced"]}
        files["direct.c"] = "".join(f'#include "{name}"\n' for name in files) + PASSING
        files["copy.c"] = '#include "../build/include/traced.h"\n' + PASSING
        files["helper.cmake"] = "file(READ module.h text)\n"
        project = self.project(READS, files)
        (project.root / "link.h").symlink_to("linked.h")
        project.make()
        for name in read:
            with self.subTest(name):
                self.assert_falls_back(project, f"{name}.h", "CONFIGURE_INPUT")
        self.assert_falls_back(project, "a.dat", "CONFIGURE_INPUT", "--ignore", "*.dat")
        self.assert_selects(project, "free.h", "Direct")
        self.assert_falls_back(project, "traced.h", "CONFIGURE_INPUT")


class BlindSpots(ProjectCase):
    def test_what_cannot_be_seen_into_always_runs(self):
        need("gfortran")
        script = """
            unit(Fortran main.f90)
            unit(Assembler idle.c plain.S)
            unit(Embedding idle.c embedding.S)
            include(ExternalProject)
            ExternalProject_Add(outside SOURCE_DIR ${CMAKE_SOURCE_DIR} CONFIGURE_COMMAND ""
              BUILD_COMMAND touch tool INSTALL_COMMAND "" BINARY_DIR ${CMAKE_BINARY_DIR}/outside)
            add_test(NAME External COMMAND Bystander ${CMAKE_BINARY_DIR}/outside/tool)
        """
        files = {
            "main.f90": "program main\nend program\n",
            "idle.c": PASSING,
            "plain.S": '#include "plain.h"\n',
            "plain.h": "\n",
            "embedding.S": f'.data\n.incbin "{os.path.abspath(__file__)}"\n',
        }
        project = self.project(script, files, "C ASM Fortran").make()
        answer = self.assert_selects(project, "plain.h", "Assembler Embedding External Fortran")
        self.assertEqual({r["code"] for r in answer["reasons"]}, {"OPAQUE_SOURCE", "NESTED_BUILD"})
        self.assert_selects(project, "main.f90", "Embedding External Fortran")


class BlindSpotsUnderMake(BlindSpots):
    generator = MAKE


class CompilerCache(ProjectCase):
    def test_relative_paths(self):
        need("ccache")
        project = self.project(build="src/build")
        settings = f"env;CCACHE_DIR={project.top}/cache;CCACHE_BASEDIR={project.top};ccache"
        for _ in ("a miss", "a hit"):
            project.make(f"-DCMAKE_CXX_COMPILER_LAUNCHER={settings}")
            self.assert_selects(project, "include/features_shared.hpp", "AlphaTest BetaTest")
            project.clean()


class CompilerCacheUnderMake(CompilerCache):
    generator = MAKE
