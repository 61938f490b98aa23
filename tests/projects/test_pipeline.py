"""What a pipeline leans on: --no-diff, inputs that are hard to see, and several formats at once."""

import shutil

from support import PASSING, Project, ProjectCase, scratch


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
        self.assertRegex(
            answer["warnings"][0], r"base.snapshot is from another leg.*GNU.*, flags \w+\)"
        )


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
        base = "--base", project.snapshot, "--no-diff"
        self.assert_falls_back(project.write({"seed": "1"}).make(), "", "NO_KNOWN_USER", *base)

    def test_only_a_cache_that_names_its_own_directory_makes_that_a_build(self):
        project = self.based("other.txt", {"other.txt": "", "sample/in.txt": "0"})
        for place, is_data in ("/elsewhere", True), (project.root / "sample", False):
            with self.subTest(place):
                self.with_another_build(project, place).record()
                self.assertEqual(b"sample/in.txt" in project.snapshot.read_bytes(), is_data)

    def with_another_build(self, project, place=None):
        line = f"CMAKE_CACHEFILE_DIR:INTERNAL={place or project.root / 'sample'}\n"
        return project.write({"sample/CMakeCache.txt": line})

    def test_a_file_that_is_added_beside_a_cmake_cache_is_seen(self):
        for named in ("sample/in.txt", "sample"):
            with self.subTest(named):
                project = self.with_another_build(self.based(named, {}))
                project.record()
                self.assert_next(project.write({"sample/in.txt": "1"}), "T")

    def test_a_changed_link_to_a_system_header_needs_the_build(self):
        script = "unit(System system.c)\ntarget_include_directories(System SYSTEM PRIVATE vendored)"
        files = {"system.c": "#include <v.h>\n" + PASSING, "v.h": "\n", "vendored/keep": ""}
        project = self.project(script, {**files, "w.h": "\n", ".diff2test": "ignore vendored/"})
        link = project.root / "vendored/v.h"
        link.symlink_to("../v.h")
        project.make().record()
        link.unlink()
        link.symlink_to("../w.h")
        options = "--base", project.snapshot, "--no-diff", "--before-build"
        self.assert_falls_back(project, "", "NOT_BUILT", *options)
        link.unlink()
        self.assert_falls_back(project, "", "NOT_BUILT", *options)

    def test_a_link_that_has_become_a_directory_takes_the_paths_through_it_along(self):
        project = self.based("data/now/a.txt", {"data/now/b.txt": "", ".diff2test": "ignore data/"})
        self.assert_selects(project, "data/now/b.txt", "")
        self.assert_selects(project, "data/now\ndata/now/b.txt", "T")

    def test_what_a_test_names_is_hashed_even_beside_a_cmake_cache(self):
        files = {"sample/in.txt": "0", ".diff2test": "ignore sample/"}
        for named in ("sample/in.txt", "sample"):
            with self.subTest(named):
                project = self.with_another_build(self.based(named, files))
                project.record()
                self.assert_next(project, "")
                self.assert_next(project.write({"sample/in.txt": "1"}), "T")

    def test_version_control_counts_only_for_a_test_that_names_it(self):
        project = self.based(".git/HEAD", {".git/HEAD": "a"})
        project.record()
        self.assert_next(project.write({".git/HEAD": "b"}), "T")
