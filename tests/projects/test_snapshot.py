"""Selection against a snapshot, after the build and before it."""

import os
import shutil

from support import MAKE, PASSING, Project, ProjectCase, call, need, scratch

FLAGS = "-DCMAKE_CXX_FLAGS=-g -ffunction-sections -fdata-sections -Wl,--gc-sections"


class Bytes(ProjectCase):
    def test_a_change_stops_at_a_program_that_came_out_the_same(self):
        project = self.project().make(FLAGS).record()
        base = "--base", project.snapshot
        project.edit("include/core.hpp", "#pragma", "// a comment\n#pragma").compile()
        answer = self.assert_selects(project, "include/core.hpp", "", *base)
        self.assertEqual(
            set(answer["skip_reasons"].values()), {"rebuilt, and identical to the base"}
        )
        project.edit("src/core.cpp", "value * value", "value * 3").compile()
        for changed in ("src/core.cpp", "include/core.hpp"):  # named or not
            self.assert_selects(project, changed, "BetaTest CoreTest", *base)
        self.assert_selects(project, "", "BetaTest CoreTest", "--allow-empty", *base)
        project.write({"notes.txt": ""})
        for changed in ("notes.txt", "src/core.cpp"):
            self.assert_falls_back(project, changed, "UNKNOWN_PATH", *base)

    def test_new_flags_that_are_not_built_yet_are_not_taken_for_the_same(self):
        project = self.project().make().record()
        project.append("CMakeLists.txt", "target_compile_definitions(beta PRIVATE X)").configure()
        answer = project.export().analyze("CMakeLists.txt", "--base", project.snapshot)
        self.assertIn("BetaTest", answer["selected"])


class BytesUnderMake(Bytes):
    generator = MAKE


BEFORE = """
set(B ${CMAKE_BINARY_DIR})
include_directories(${B}/first first second)
add_executable(idle idle.c)
unit(Flag flag.c)
target_compile_definitions(Flag PRIVATE FLAG=1)
add_test(NAME Property COMMAND idle)
unit(PostBuild idle.c post.c)
add_custom_command(TARGET PostBuild POST_BUILD COMMAND touch post.dat)
add_test(NAME Setup COMMAND idle)
add_test(NAME LostSetup COMMAND idle)
set_tests_properties(Setup PROPERTIES FIXTURES_SETUP state)
set_tests_properties(LostSetup PROPERTIES FIXTURES_REQUIRED state)
add_custom_target(data ALL COMMAND touch data.dat BYPRODUCTS data.dat)
add_test(NAME LostData COMMAND idle ${B}/data.dat)
add_custom_target(stage ALL COMMAND ${CMAKE_COMMAND} -E copy_directory
  ${CMAKE_SOURCE_DIR}/v1 staged)
add_test(NAME Staged COMMAND idle ${B}/staged/x.txt)
file(MAKE_DIRECTORY ${B}/scratch)
add_test(NAME LostDirectory COMMAND idle ${B}/scratch)
file(WRITE ${B}/Testing/input.txt one)
add_test(NAME Configured COMMAND idle ${B}/Testing/input.txt)
add_executable(tool idle.c)
add_custom_target(lost ALL COMMAND ${CMAKE_COMMAND} -E copy_directory ${CMAKE_SOURCE_DIR}/v3 lost)
unit(LostCopy literal.c)
file(MAKE_DIRECTORY ${B}/home)
add_test(NAME LostHome COMMAND idle WORKING_DIRECTORY ${B}/home)
unit(Shadowed shadowed.c)
unit(Renamed old.c)
"""
EDITS = {
    "FLAG=1": "FLAG=2",
    "add_test(NAME Property COMMAND idle)": "add_test(NAME Property COMMAND idle more)",
    "add_custom_command(TARGET PostBuild POST_BUILD COMMAND touch post.dat)": "",
    "add_test(NAME Setup COMMAND idle)": "",
    "set_tests_properties(Setup PROPERTIES FIXTURES_SETUP state)": "",
    "data ALL": "data",
    "lost ALL": "lost",
    "file(MAKE_DIRECTORY ${B}/home)": "",
    "/v1": "/v2",
    "file(MAKE_DIRECTORY ${B}/scratch)": "",
    "input.txt one": "input.txt two",
    "unit(Shadowed": 'file(WRITE ${B}/first/value.inc "2")\nunit(Shadowed',
    "old.c)": "new.c)\nunit(Added added.c)  # with a header of its own",
}
FILES = {
    "idle.c": PASSING,
    "flag.c": "int flag = FLAG;\n" + PASSING,
    "shadowed.c": "int value =\n#include <value.inc>\n;\n" + PASSING,
    "second/value.inc": "1\n",
    "old.c": PASSING,
    "post.c": 'char *post = "post.dat";\n',
    "v1/x.txt": "1",
    "v2/x.txt": "2",
    "v3/y.txt": "3",
    "literal.c": 'char *path = "lost/y.txt";\n' + PASSING,
}
ADDED = {
    "new.c": "int more = 1;\n" + PASSING,
    "added.h": 'char *t = "./tool";\n',
    "added.c": '#include "added.h"\n' + PASSING,
}
CHANGED = "CMakeLists.txt\nold.c\n" + "\n".join(ADDED)
AFFECTED = """Added Configured Flag LostCopy LostData LostDirectory LostHome LostSetup PostBuild
    Property Renamed Shadowed Staged"""
# Without these, the data in the build that comes and goes would run every test.
RULES = "ignore ../build/*.dat ../build/*.txt ../build/*/* ../build/scratch ../build/home"


class Edits(ProjectCase):
    def test_each_cmake_edit_selects_its_own_test(self):
        project = self.project(BEFORE, {**FILES, ".diff2test": RULES}).make().record()
        base = "--base", project.snapshot
        project.append("CMakeLists.txt", "# a comment").make()
        self.assert_selects(project, "CMakeLists.txt", "", *base)
        for old, new in EDITS.items():
            project.edit("CMakeLists.txt", old, new)
        (project.root / "old.c").unlink()
        project.write(ADDED).clean().configure()
        answer = self.assert_falls_back(project, CHANGED, "NOT_BUILT", *base, "--before-build")
        self.assertEqual(answer["targets"], ["all"])
        self.assert_selects(project.clean().make(), CHANGED, AFFECTED, *base)

    def test_only_the_targets_of_the_selected_tests_need_to_be_built(self):
        project = self.project().make().record()
        options = "--base", project.snapshot, "--no-diff"
        project.edit("src/beta.cpp", "square", "twice").clean().configure()
        answer = self.assert_selects(project, "", "BetaTest", *options, "--before-build")
        self.assertEqual(answer["targets"], ["beta_test"])
        self.assert_falls_back(project.export(), "", "NOT_BUILT", *options)
        self.assert_selects(
            project.compile("--target", "beta_test").export(), "", "BetaTest", *options
        )
        project.configure("-DCMAKE_CXX_FLAGS=-O1")
        self.assert_falls_back(project, "", "NOT_BUILT", *options, "--before-build")

    def test_it_works_from_another_directory(self):
        old, new = self.project().make().record(), self.project(root="other/place")
        new.edit("src/beta.cpp", "square", "twice").append("CMakeLists.txt", "# more").make()
        self.assert_selects(new, "src/beta.cpp\nCMakeLists.txt", "BetaTest", "--base", old.snapshot)


class EditsUnderMake(Edits):
    generator = MAKE


class LooseEnds(ProjectCase):
    def test_what_no_test_is_known_to_use_runs_everything(self):
        script = """
            configure_file(data.in data.txt)
            file(GLOB cases cases/*)
            file(COPY ${cases} DESTINATION cases)
            file(WRITE ${CMAKE_BINARY_DIR}/CTestCustom.cmake "set(ENV{MODE} 1)")
        """
        project = self.project(script, {"data.in": "1", "cases/one.md": ""}).make().record()
        original = project.top / "original"
        shutil.copytree(project.root, original)

        def after(edit):
            shutil.rmtree(project.root)
            shutil.copytree(original, project.root, copy_function=shutil.copy)
            return edit().clean().make()

        base, script = ("--base", project.snapshot), "CMakeLists.txt"
        for changed, edit in [
            ("data.in", lambda: project.write({"data.in": "2"})),
            ("cases/two", lambda: project.write({"cases/two": ""})),
            (script, lambda: project.edit(script, "configure_file(data", "set(gone")),
        ]:
            with self.subTest(changed):
                self.assert_falls_back(after(edit), changed, "NO_KNOWN_USER", *base)
        after(lambda: project.edit(script, "MODE} 1", "MODE} 2"))
        self.assert_falls_back(project, script, "SETUP_CHANGED", *base)

    def test_before_the_build_a_new_file_runs_everything_unless_it_is_ignored(self):
        project = self.project().make().record().write({"include/new.hpp": "\n"})
        early = "--base", project.snapshot, "--before-build"
        self.assert_falls_back(project, "include/new.hpp", "NOT_BUILT", *early)
        (project.root / "include/new.hpp").rename(project.root / "new.md")
        self.assert_selects(project, "new.md", "", *early, "--ignore", "*.md")

    def test_a_half_built_target_does_not_take_the_evidence_of_the_base(self):
        project = self.project().make().record()
        (project.build / "core_test").unlink()
        self.assert_falls_back(project, "src/beta.cpp", "BUILD_STALE", "--base", project.snapshot)

    def test_what_a_run_left_behind_is_not_configured_data(self):
        project = self.project().make()
        project.ctest("--output-junit", "main.xml")
        (project.build / "scratch.out").write_text("left by a test")
        project.record().append("CMakeLists.txt", "# more").make()
        self.assert_selects(project, "CMakeLists.txt", "", "--base", project.snapshot)
        project.clean().make()
        self.assert_selects(project, "CMakeLists.txt", "", "--base", project.snapshot)

    def test_a_script_outside_the_grammar_is_given_up_on(self):
        script = (
            "set_property(DIRECTORY PROPERTY TEST_INCLUDE_FILES ${CMAKE_SOURCE_DIR}/more.cmake)"
        )
        files = {"more.cmake": "foreach(n 1 2)\n  add_test(More${n} Bystander)\nendforeach()\n"}
        project = self.project(script, files).make().record()
        self.assert_selects(project, "bystander.c", "Bystander More1 More2")
        early = "--base", project.snapshot, "--before-build"
        self.assert_falls_back(project, "bystander.c", "TEST_FILES_UNUSABLE", *early)


class Backdated(ProjectCase):
    """The build tool goes by times alone, so it rebuilds nothing after any of these edits."""

    def setUp(self):
        files = {"user.c": '#include "v.h"\n' + PASSING, "one.h": "int v = 1;\n"}
        self.tree = self.project("unit(User user.c)", {**files, "two.h": "int v = 2;\n"})
        self.header, self.base = self.tree.root / "v.h", ("--base", self.tree.snapshot)
        for name in ("one.h", "two.h"):
            os.utime(self.tree.root / name, (1000, 1000))

    def copy(self, name):
        call("cp", "-p", self.tree.root / name, self.header)

    def assert_stale_until_rebuilt(self, changed):
        self.assert_falls_back(self.tree.compile(), changed, "BUILD_STALE", *self.base)
        self.assert_falls_back(self.tree, "bystander.c", "BUILD_STALE", *self.base)
        self.header.touch()
        self.assert_selects(self.tree.compile(), changed, "User", *self.base, "--ignore", "two.h")

    def test_a_copy_that_keeps_its_time(self):
        self.copy("one.h")
        self.tree.make().record()
        self.copy("one.h")
        self.assert_selects(self.tree, "v.h", "", *self.base)
        self.copy("two.h")
        self.assert_stale_until_rebuilt("v.h")

    def test_a_move(self):
        need("git")
        self.copy("one.h")
        self.tree.make().record()
        for words in ("init", "add .", "mv --force two.h v.h"):
            call("git", *words.split(), cwd=self.tree.root)
        self.assert_stale_until_rebuilt("two.h\nv.h")

    def test_a_link_that_leads_elsewhere(self):
        self.header.symlink_to("one.h")
        self.tree.make().record()
        self.header.unlink()
        self.header.symlink_to("two.h")
        self.assert_stale_until_rebuilt("v.h")

    def test_a_directory_that_is_moved_or_leads_elsewhere(self):
        files = {"one/v.h": "int v = 1;\n", "two/v.h": "int v = 2;\n"}
        for put in (lambda old, new: old.rename(new), lambda old, new: new.symlink_to(old.name)):
            tree = self.project("unit(User user.c)", {"user.c": '#include "inc/v.h"\n' + PASSING})
            put(tree.write(files).root / "one", place := tree.root / "inc")
            tree.make().record()
            place.rename(tree.top / "old")
            put(tree.root / "two", place)
            options = "--base", tree.snapshot, "--ignore", "*"
            self.assert_falls_back(tree.compile(), "inc/v.h", "BUILD_STALE", *options)


class File(ProjectCase):
    @classmethod
    def setUpClass(cls):
        cls.basic = Project(scratch(cls.addClassCleanup)).copy("basic").make().record()
        cls.data = cls.basic.snapshot.read_bytes()

    def test_one_that_cannot_be_used_runs_everything_and_says_why(self):
        path = scratch(self.addCleanup) / "snapshot"
        for cause, data in {
            "truncated": self.data[:-9],
            "altered": self.data.replace(b"alpha.cpp", b"alpha.cxx"),
            "newer diff2test": self.data.replace(b": 2,", b": 3,", 1),
            "not a diff2test snapshot": b"{}",
        }.items():
            path.write_bytes(data)
            answer = self.assert_falls_back(
                self.basic, "src/beta.cpp", "SNAPSHOT_UNUSABLE", "--base", path
            )
            self.assertIn(cause, answer["reasons"][0]["message"])
        other = self.project().make("-DCMAKE_BUILD_TYPE=Release")
        self.assert_falls_back(
            other, "src/beta.cpp", "SNAPSHOT_UNUSABLE", "--base", self.basic.snapshot
        )

    def test_it_is_deterministic_and_does_not_record_itself(self):
        path = self.basic.root / "inside.snapshot"
        self.addCleanup(path.unlink)
        for output in (path, path, self.basic.snapshot):
            self.assertEqual(self.basic.ask("snapshot", "--output", output).code, 0)
            self.assertEqual(output.read_bytes(), self.data)

    def test_a_stale_build_is_refused_and_the_old_file_is_kept(self):
        project = self.project().make().record()
        old = project.snapshot.read_bytes()
        done = project.append("src/beta.cpp", "// more").ask(
            "snapshot", "--output", project.snapshot
        )
        self.assertEqual((done.code, project.snapshot.read_bytes()), (65, old))
        self.assertIn("src/beta.cpp is newer than", done.err)

    def test_what_failed_at_the_base_is_never_skipped(self):
        project = self.project().edit("src/beta.cpp", "square", "twice").make()
        call("ctest", "--output-junit", "run.xml", cwd=project.build, check=False)
        project.record("--junit", project.build / "run.xml", "--label", "abc123")
        answer = self.assert_selects(
            project, "src/alpha.cpp", "BetaTest", "--base", project.snapshot
        )
        self.assertEqual(answer["base"], {"label": "abc123"})
        self.assertEqual(answer["reasons"][0]["code"], "FAILED_AT_BASE")

    def test_a_test_that_is_absent_from_the_results_has_not_passed(self):
        top = scratch(self.addCleanup)
        results, base = top / "run.xml", top / "snapshot"
        self.basic.ctest("-E", "AlphaTest", "--output-junit", results)
        done = self.basic.ask("snapshot", "--junit", results, "--output", base)
        self.assertIn("AlphaTest will always run: it did not run", done.err)
        answer = self.assert_selects(self.basic, "src/core.cpp", "AlphaTest", "--base", base)
        self.assertEqual([reason["code"] for reason in answer["reasons"]], ["FAILED_AT_BASE"])
        self.assertIn("it did not run", answer["reasons"][0]["message"])
