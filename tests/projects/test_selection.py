"""The main job on the basic fixture, under both generators."""

import os
import shutil

from support import MAKE, NINJA, PASSING, Project, ProjectCase, call, refusing, scratch

ALL = "AlphaTest BetaTest CoreTest"


class Basic(ProjectCase):
    @classmethod
    def setUpClass(cls):
        cls.basic = Project(scratch(cls.addClassCleanup), cls.generator).copy("basic").make()

    def hide(self, path):
        path.rename(path.with_name("hidden"))
        self.addCleanup(path.with_name("hidden").rename, path)

    def age(self, path, seconds):
        old = path.stat().st_mtime_ns
        os.utime(path, ns=(old, old + seconds * 10**9))
        self.addCleanup(os.utime, path, ns=(old, old))

    def test_each_file_selects_what_reads_it(self):
        for changed, names in {
            "include/alpha.hpp": "AlphaTest",
            "include/features_shared.hpp": "AlphaTest BetaTest",
            "src/core.cpp": ALL,
            "tests/core_test.cpp": "CoreTest",
            "src/beta.cpp\ntests/core_test.cpp": "BetaTest CoreTest",
            "./src/../src//beta.cpp": "BetaTest",
            "  src/beta.cpp ": "BetaTest",
            str(self.basic.root / "src/beta.cpp"): "BetaTest",
            "include/": ALL,
            "tests": ALL,
        }.items():
            with self.subTest(changed):
                self.assert_selects(self.basic, changed, names)

    def test_what_cannot_be_accounted_for_runs_everything(self):
        for changed, code in {
            "notes.txt\nsrc/beta.cpp": "UNKNOWN_PATH",
            "src/beta.cpp.orig": "UNKNOWN_PATH",
            "/elsewhere/src/beta.cpp": "UNKNOWN_PATH",
            "CMakeLists.txt": "CONFIGURE_INPUT",
            "CMakePresets.json": "SETUP_CHANGED",
            ".diff2test": "RULES_CHANGED",
            "": "CHANGES_EMPTY",
            "fatal: bad revision 'main'": "CHANGES_UNREADABLE",
        }.items():
            with self.subTest(changed):
                answer = self.assert_falls_back(self.basic, changed, code)
                self.assertEqual(answer["selected"], ALL.split())

    def test_no_change_and_all(self):
        self.assert_selects(self.basic, "", "", "--allow-empty")
        self.assert_falls_back(self.basic, "src/beta.cpp", "ALL_REQUESTED", "--all")

    def test_a_missing_record_runs_everything(self):
        record = "CMakeFiles/beta.dir/src/beta.cpp.o.d" if self.generator == MAKE else ".ninja_deps"
        self.hide(self.basic.build / record)
        done = self.basic.ask("analyze", "--format", "names", stdin="include/alpha.hpp")
        self.assertEqual((done.code, done.out.split()), (10, ALL.split()))
        self.assertRegex(done.err, f"^diff2test: FULL_SUITE_SELECTED: (?s:.*){record} is missing")

    def test_a_missing_catalogue_names_nothing(self):
        self.hide(self.basic.build / "ctest-info.json")
        done = self.basic.ask("analyze", "--format", "names", stdin="include/alpha.hpp")
        self.assertEqual((done.code, done.out), (11, ""))
        self.assertIn(f"ctest --test-dir {self.basic.build} --show-only=json-v1", done.err)

    def test_stale_evidence(self):
        for path, code in {
            self.basic.root / "include/beta.hpp": "BUILD_STALE",
            self.basic.build / "libbeta.a": "BUILD_STALE",
            self.basic.root / "CMakeLists.txt": "MODEL_STALE",
            self.basic.build / "CTestTestfile.cmake": "CATALOGUE_STALE",
        }.items():
            with self.subTest(path.name):
                self.age(path, 1000)
                self.assert_falls_back(self.basic, "src/alpha.cpp", code)
                self.doCleanups()

    def test_another_checkout_or_configuration(self):
        other = Project(scratch(self.addCleanup), self.generator).copy("basic")
        other.build = self.basic.build
        self.assert_falls_back(other, "src/beta.cpp", "OTHER_TREE")
        other.build = other.top / "build"
        other.make("-DCMAKE_BUILD_TYPE=Debug")
        wrong = "--configuration", "Release"
        self.assert_falls_back(other, "src/beta.cpp", "CONFIGURATION_UNKNOWN", *wrong)

    def test_other_generators_point_to_ninja(self):
        reply = scratch(self.addCleanup) / "reply"
        shutil.copytree(self.basic.build / ".cmake/api/v1/reply", reply)
        (index,) = reply.glob("index-*")
        for name in ("Xcode", "Visual Studio 17 2022"):
            text = index.read_text()
            index.write_text(text.replace(f'"{self.generator}"', f'"{name}"'))
            options = "GENERATOR_UNSUPPORTED", "--cmake-reply", reply
            answer = self.assert_falls_back(self.basic, "src/beta.cpp", *options)
            self.assertIn("-G Ninja", answer["reasons"][0]["remedy"])
            index.write_text(text)

    def test_targets_and_blast_radius(self):
        answer = self.basic.analyze("src/alpha.cpp")
        self.assertEqual(answer["targets"], ["alpha_test"])
        self.assertEqual(
            answer["blast_radius"],
            {
                "functions": [],
                "functions_not_entered": [],
                "units": [{"source": "src/alpha.cpp", "target": "alpha", "distance": 1}],
                "targets": [
                    {"name": "alpha", "distance": 2},
                    {"name": "alpha_test", "distance": 3},
                ],
            },
        )
        self.assertEqual(self.basic.analyze("notes.txt")["targets"], ["all"])

    def test_the_chain_has_every_link(self):
        answer = self.basic.analyze("include/features_shared.hpp", "--explain")
        record = "CMakeFiles/beta.dir/src/beta.cpp.o.d" if self.generator == MAKE else ".ninja_deps"
        self.assertEqual(
            [tuple(link.values()) for link in answer["explanations"]["BetaTest"]],
            [
                ("changed path", "include/features_shared.hpp"),
                ("dependency file", f"<build>/{record}"),
                ("translation unit", "src/beta.cpp in beta"),
                ("owning target", "beta"),
                ("dependent target", "beta_test"),
                ("registered test", "BetaTest"),
            ],
        )

    def test_the_stamp_follows_content_and_not_place(self):
        other = self.project(root="a b/c").make()
        stamp = self.basic.analyze("src/beta.cpp")["stamp"]
        self.assertEqual(other.analyze("src/beta.cpp")["stamp"], stamp)
        other.append("include/core.hpp", "// more").compile()
        self.assertNotEqual(other.analyze("src/beta.cpp")["stamp"], stamp)


class BasicUnderMake(Basic):
    generator = MAKE

    def test_dep_list(self):
        listing = scratch(self.addCleanup) / "list"
        paths = sorted(self.basic.build.rglob("*.o.d"))
        relative = [str(path.relative_to(self.basic.build)) for path in paths]
        for data in ("\n".join(map(str, paths)).encode(), "\r\n".join(relative).encode("utf-16")):
            listing.write_bytes(data)
            self.assert_selects(self.basic, "include/alpha.hpp", "AlphaTest", "--dep-list", listing)
        for names in (relative[1:], [*relative, "gone.o.d"]):
            listing.write_text("\n".join(names))
            options = "DEPENDENCIES_UNUSABLE", "--dep-list", listing
            self.assert_falls_back(self.basic, "include/alpha.hpp", *options)

    def test_a_refused_record_accounts_for_nothing_even_if_no_test_needs_it(self):
        script = "add_executable(a a.c)\nadd_executable(tool tool.c)\nadd_test(NAME a COMMAND a)"
        project = self.project(script, {"a.c": PASSING, "tool.c": PASSING, "notes.txt": ""}).make()
        record = "CMakeFiles/tool.dir/tool.c.o"
        (project.build / f"{record}.d").write_text(f"{record}: {project.root}/notes.txt\n")
        self.assert_selects(project, "a.c", "a")
        self.assert_falls_back(project, "notes.txt", "UNKNOWN_PATH")


class Layouts(ProjectCase):
    def test_a_project_below_the_top_of_its_repository(self):
        project = self.project(root="repo/app")
        project.append("src/beta.cpp", '#include "../../common/b.hpp"')
        project.write({"../common/b.hpp": "", "../README.md": "", "docs/a.md": ""}).make()
        self.assert_selects(project, "app/src/alpha.cpp\ncommon/b.hpp", "AlphaTest BetaTest")
        (project.top / "repo/.git").write_text("gitdir: elsewhere\n")
        for changed in ("app/src/beta.cpp", "src/beta.cpp", "common/b.hpp", "../common/b.hpp"):
            self.assert_selects(project, changed, "BetaTest")
        self.assert_selects(project, "app/docs/gone.md", "", "--ignore", "/docs/")
        self.assert_falls_back(project, "README.md", "UNKNOWN_PATH", "--ignore", "*.md")
        self.assert_selects(project, "README.md", "", "--ignore", "../*.md")
        top = "--repo-root", project.top / "repo"
        self.assert_falls_back(project, "src/beta.cpp", "UNKNOWN_PATH", *top)

    def test_a_checkout_reached_through_a_link(self):
        project = self.project()
        real = project.root
        project.root = project.top / "link"
        project.root.symlink_to(real)
        project.make()
        for root in (project.root, real):
            project.root = root
            for changed in (
                "src/beta.cpp",
                real / "src/beta.cpp",
                project.top / "link/src/beta.cpp",
            ):
                self.assert_selects(project, str(changed), "BetaTest")

    def test_a_build_among_the_sources(self):
        project = self.project(build="src").make()
        self.assert_selects(project, "include/alpha.hpp", "AlphaTest")
        done = project.ask("snapshot", "--output", project.snapshot)
        self.assertEqual(done.code, 65)
        self.assertIn("build in a directory of its own", done.err)

    def test_multi_config(self):
        project = self.project()
        project.generator = f"{NINJA} Multi-Config"
        project.configure().compile("--config", "Release").export("-C", "Release")
        self.assert_selects(project, "src/beta.cpp", "BetaTest", "--configuration", "Release")
        self.assert_falls_back(project, "src/beta.cpp", "CONFIGURATION_UNKNOWN")
        self.assert_falls_back(
            project, "src/beta.cpp", "CATALOGUE_STALE", "--configuration", "Debug"
        )

    def test_a_failed_configure_is_noticed(self):
        project = self.project().make()
        project.append("CMakeLists.txt", "message(FATAL_ERROR no)")
        call("cmake", project.build, check=False)
        self.assert_falls_back(project, "src/beta.cpp", "MODEL_STALE")


class OddFiles(ProjectCase):
    @classmethod
    def setUpClass(cls):
        files = {"user.c": '#include "link.h"\nchar *path = "input.dat";\n' + PASSING}
        cls.tree = Project(scratch(cls.addClassCleanup))
        cls.tree.describe("unit(User user.c)", {**files, "real.h": "\n", "input.dat": ""})
        (cls.tree.root / "link.h").symlink_to("real.h")
        for name in ("link.h", "real.h"):
            os.utime(cls.tree.root / name, (0, 0), follow_symlinks=False)
        cls.tree.make()

    def test_a_header_behind_a_link_keeps_its_edge_at_time_zero(self):
        self.assert_selects(self.tree, "real.h", "User", "--ignore", "*.h")

    def test_a_source_that_cannot_be_read_may_name_any_file(self):
        with refusing("/user.c"):
            answer = self.assert_selects(self.tree, "input.dat", "User", "--ignore", "*.dat")
        self.assertEqual([reason["code"] for reason in answer["reasons"]], ["OPAQUE_SOURCE"])
