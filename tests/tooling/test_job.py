"""The script of `diff2test job` keeps the user's words as text, and loses and leaks nothing."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from unittest import mock

from support import (
    PASSING,
    REPOSITORY,
    Project,
    diff2test,
    need,
    run,
    scratch,
)
from tooling.test_recipes import RECIPES, RecipeCase, tests_in

ODD = 'it\'s "a" $(touch oops) `touch oops`; * $HOME'


class JobCase(RecipeCase):
    def start(self, script="unit(One one.c)", files=None, root="src"):
        need("strace")
        self.project = Project(scratch(self.addCleanup), root=root, build=f"{root}/build")
        self.project.describe(script, {"one.c": PASSING, **(files or {})})
        self.checkout = self.project.root
        self.report = self.project.build / "diff2test-report"
        self.state = self.project.build / "diff2test-state"
        return self.project

    def presets(self, configure=None, test=None):
        document = {
            "version": 3,
            "configurePresets": [{"name": "ci", "binaryDir": "build", **(configure or {})}],
            "testPresets": [{"name": "ci", "configurePreset": "ci", **(test or {})}],
        }
        return {"CMakePresets.json": json.dumps(document)}


class Flags(JobCase):
    def test_they_hide_no_error_of_a_link_whose_options_a_subdirectory_imports(self):
        script = """
            add_library(sdk INTERFACE IMPORTED)
            target_link_options(sdk INTERFACE LINKER:--gc-sections)
            add_executable(dead dead.c)
            target_link_libraries(dead sdk)
        """
        source = "int gone(void);\nint dead(void) { return gone(); }\nint main(void) { return 0; }"
        files = {"below/CMakeLists.txt": script, "below/dead.c": source}
        self.start("add_subdirectory(below)", files)
        done = self.run_stage(self.checkout, "main")
        self.assertNotEqual(done.returncode, 0)
        self.assertRegex(done.stdout + done.stderr, "undefined reference to .gone")

    def test_nor_of_one_whose_option_is_cut_short_or_in_a_specs_file(self):
        source = "int gone(void);\nint dead(void) { return gone(); }\nint main(void) { return 0; }"
        files = {"one.c": source, "link.specs": "*link:\n+ --gc-sections\n\n"}
        for option in ("LINKER:--gc-section", "-specs=${CMAKE_SOURCE_DIR}/link.specs"):
            with self.subTest(option):
                self.start(f"unit(One one.c)\ntarget_link_options(One PRIVATE {option})", files)
                done = self.run_stage(self.checkout, "main", CC="gcc")
                self.assertRegex(done.stdout + done.stderr, "undefined reference to .gone")

    def test_nor_of_one_whose_script_goes_by_the_names_of_sections(self):
        layout = """
            SECTIONS { .own : { *one.c.o(.data) } } INSERT BEFORE .data;
            ASSERT(SIZEOF(.own) < 100, "too much data")
        """
        source = "char table[200] = {1};\nint main(void) { return table[1]; }"
        script = "unit(One one.c)\ntarget_link_options(One PRIVATE -T${CMAKE_SOURCE_DIR}/own.ld)"
        self.start(script, {"one.c": source, "own.ld": layout})
        done = self.run_stage(self.checkout, "main")
        self.assertIn("too much data", done.stdout + done.stderr)

    def test_nor_of_one_that_a_test_makes(self):
        script = """
            add_library(kit kit.c)
            add_test(NAME Links COMMAND
              cc ${CMAKE_SOURCE_DIR}/user.c $<TARGET_FILE:kit> -Wl,--gc-sections)
        """
        files = {"below/CMakeLists.txt": script, "user.c": "int live();\nint main() { live(); }"}
        files["below/kit.c"] = "int gone();\nint dead() { return gone(); }\nvoid live() {}"
        self.start("add_subdirectory(below)", files)
        done = self.assert_runs("main", ["Bystander", "Links"], status=8)
        self.assertRegex(done.stdout, "undefined reference to .gone")

    def test_nor_of_one_whose_options_the_build_itself_writes_to_a_file(self):
        script = """
            add_library(sdk INTERFACE IMPORTED)
            target_link_options(sdk INTERFACE LINKER:@${CMAKE_BINARY_DIR}/link.rsp)
            add_executable(dead dead.c)
            target_link_libraries(dead sdk)
            add_custom_command(TARGET dead PRE_LINK COMMAND
              cp ${CMAKE_SOURCE_DIR}/link.in ${CMAKE_BINARY_DIR}/link.rsp)
        """
        source = "int gone(void);\nint dead(void) { return gone(); }\nint main(void) { return 0; }"
        files = {"below/CMakeLists.txt": script, "below/dead.c": source, "link.in": "--gc-sections"}
        self.start("add_subdirectory(below)", files)
        done = self.run_stage(self.checkout, "main")
        self.assertNotEqual(done.returncode, 0)
        self.assertRegex(done.stdout + done.stderr, "undefined reference to .gone")


class Words(JobCase):
    def test_exclusions_with_more_groups_than_ctest_takes_are_refused(self):
        five = "|".join(f"^(Slow|Late){number}$" for number in range(5))
        self.start(files=self.presets(test={"filter": {"exclude": {"name": five}}}))
        done = self.run_stage(self.checkout, "main", "--preset", "ci", "--", "-E", five)
        self.assertNotEqual(done.returncode, 0)
        self.assertIn("have 10 groups, and CTest takes nine", done.stderr)
        four = r"^(One|Two)$|(x)(y)(z)|\(|[(]"
        self.assert_runs("main", ["Bystander"], "--preset", "ci", "--", "-E", four)

    def test_no_skip_and_no_shard_shifts_the_numbers_that_an_option_goes_by(self):
        project = self.start("add_test(NAME First COMMAND true)\nunit(One one.c)")
        self.assert_runs("main", ["Bystander", "First", "One"])
        project.edit("one.c", "0", "1")
        self.assert_runs("advise", ["Bystander", "First", "One"], status=8)
        self.assert_runs("skip", ["One"], "--", "--rerun-failed", status=8)
        for option in ("-I", "--rerun-failed", "-F"):
            answer = run("job", "main", "--shard", "1/2", "--", option)
            self.assertIn(f"{option} picks tests by number, and --shard", answer.err)

    def test_no_script_sets_a_variable_that_the_user_may_have_exported(self):
        project = self.start("add_test(NAME Env COMMAND sh -c [[env >seen]])")
        self.assert_runs("main", ["Bystander", "Env"])
        scripts = [run("job", stage).out for stage in diff2test.JOB_STAGES]
        scripts.append((project.build / "diff2test-trace/run.sh").read_text())
        scripts.append((RECIPES / "diff2test-ci.sh").read_text())
        pattern = r"(?m)(?:(?:^|\s)(?=\w+=)|^ *for |read -r )([a-z]\w*)"
        names = set(re.findall(pattern, "\n".join(scripts))) - {"trace"}  # an option of strace
        self.assertEqual({name[:4] for name in names}, {"d2t_"}, names)
        self.assert_runs("main", ["Bystander", "Env"], results="mine", here="mine")
        self.assertEqual((project.build / "seen").read_text().count("=mine\n"), 2)

    def test_odd_words_in_paths_and_options_stay_text(self):
        script = 'file(WRITE ${CMAKE_BINARY_DIR}/word "${WORD}")\nunit(One one.c)'
        project = self.start(script, root="it's the (source)")
        self.report = project.top / f"report\n{ODD}"
        env = {"DIFF2TEST_REPORT": str(self.report), "DIFF2TEST_STATE": f"../state\n{ODD}"}
        options = f"-DWORD={ODD}", "--", "-LE", f"a\nb {ODD.replace('*', '')}"
        self.assert_runs("main", ["Bystander", "One"], *options, **env)
        self.assertEqual((project.build / "word").read_text(), ODD)
        project.edit("one.c", "0", "1")
        self.assert_runs("skip", ["One"], *options, status=8, **env)
        self.assertEqual(list(project.top.rglob("oops")), [])

    def test_a_value_of_a_preset_arrives_whole_and_is_written_nowhere(self):
        script = """
            add_custom_target(check ALL COMMAND sh ${CMAKE_SOURCE_DIR}/check.sh)
            add_test(NAME Check COMMAND sh ${CMAKE_SOURCE_DIR}/check.sh)
        """
        files = self.presets({"environment": {"WORD": "$penv{SECRET}"}})
        project = self.start(script, {**files, "check.sh": 'test "$WORD" = "$SECRET"'})
        secret = f"{ODD}\nhunter2"
        self.assert_runs("main", ["Bystander", "Check"], "--preset", "ci", SECRET=secret)
        stored = [path for path in project.top.rglob("*") if path.is_file()]
        self.assertEqual([path for path in stored if b"hunter2" in path.read_bytes()], [])
        self.assertEqual(list(project.top.rglob("oops")), [])

    def test_what_follows_a_second_pair_of_dashes_comes_last(self):
        for stage in diff2test.JOB_STAGES:
            script = run("job", stage, "--", "-j", "2", "--", "--slow").out
            lines = [line.partition(" || ")[0] for line in script.splitlines() if "-j 2" in line]
            self.assertTrue(lines)
            self.assertEqual([line for line in lines if not line.endswith(" -- --slow")], [])

    def test_a_filter_that_matches_nothing_is_still_an_error(self):
        self.start()
        self.assert_runs("main", ["Bystander", "One"])
        done = self.run_stage(self.checkout, "skip", "--", "-R", "Gone", "--no-tests=error")
        self.assertEqual(done.returncode, 8)
        self.project.append("CMakeLists.txt", "set_tests_properties(One PROPERTIES DISABLED ON)")
        done = self.run_stage(self.checkout, "skip", "--", "-R", "One", "--no-tests=error")
        self.assertEqual(done.returncode, 8)

    def test_the_junit_file_of_the_user_is_written(self):
        project = self.start()
        for stage, tests in ("main", {"Bystander", "One"}), ("skip", set()):
            self.assert_runs(stage, tests, "--", "--output-junit", "mine/results.xml")
            self.assertEqual(tests_in(project.build / "mine/results.xml"), tests)

    def test_a_toolchain_file_in_the_build_directory(self):
        files = self.presets({"toolchainFile": "kit.cmake"})
        self.start(files={**files, "build/kit.cmake": "set(CMAKE_C_STANDARD 99)"})
        done = self.assert_runs("main", ["Bystander", "One"], "--preset", "ci")
        self.assertIn("2 observed, 2 by function", done.stderr)

    def test_the_tool_may_be_an_installed_command(self):
        project = self.start()
        command = project.top / "diff2test"
        lines = f"import sys\nsys.path.append({str(REPOSITORY)!r})\nimport diff2test\n"
        command.write_text(f"#!{sys.executable}\n{lines}sys.exit(diff2test.main())\n")
        command.chmod(0o755)
        path = f"{project.top}{os.pathsep}{self.env['PATH']}"
        self.assert_runs("main", ["Bystander", "One"], DIFF2TEST="diff2test", PATH=path)
        self.assert_runs("skip", [], DIFF2TEST=str(command), PATH=path)


class Configuring(JobCase):
    def hooked_below(self):
        below = """
            set(CMAKE_PROJECT_INCLUDE_BEFORE ${CMAKE_CURRENT_LIST_DIR}/hook CACHE FILEPATH "")
            project(below C)
        """
        files = {"below/CMakeLists.txt": below, "below/hook": "add_test(NAME Hooked COMMAND true)"}
        return self.start("add_subdirectory(below)", files)

    def test_a_subdirectory_may_put_a_hook_of_its_own_in_the_cache(self):
        self.hooked_below()
        self.assert_runs("main", ["Bystander", "Hooked"])

    def test_so_may_one_that_is_a_link(self):
        project = self.hooked_below()
        (project.root / "below").rename(project.top / "shared")
        (project.root / "below").symlink_to(project.top / "shared")
        self.assert_runs("main", ["Bystander", "Hooked"])

    def test_a_link_to_a_directory_causes_no_warning(self):
        (self.start(files={"docs/page": ""}).root / "manual").symlink_to("docs")
        self.assertNotIn("Warning", self.assert_runs("main", ["Bystander", "One"]).stderr)

    def test_our_scripts_give_no_warning_that_a_project_could_make_an_error(self):
        need("ninja")
        strict = "--warn-uninitialized", "-Werror=dev", "-Werror=deprecated"
        script = "add_library(face INTERFACE)\nadd_subdirectory(empty)\nunit(One one.c)"
        for options in [(), ("--config", "Debug"), ("-GNinja Multi-Config", "--config", "Debug")]:
            with self.subTest(options):
                self.start(script, {"empty/CMakeLists.txt": ""})
                done = self.assert_runs("main", ["Bystander", "One"], *strict, *options)
                self.assertNotIn("CMake Warning", done.stderr)
                self.assertIn("2 by function", done.stderr)

    def test_a_toolchain_file_from_outside_keeps_its_own_hook(self):
        project = self.start(files={"one.c": "int main(void) { return VALUE; }"})
        rules = project.top / "rules.cmake"
        rules.write_text("set(CMAKE_C_FLAGS_INIT -DVALUE=0)")
        toolchain = project.top / "toolchain.cmake"
        toolchain.write_text(f'set(CMAKE_USER_MAKE_RULES_OVERRIDE_C {rules} CACHE FILEPATH "")')
        done = self.assert_runs("main", ["Bystander", "One"], f"--toolchain={toolchain}")
        self.assertIn("2 by function", done.stderr)

    def test_a_glob_for_sources_finds_none_of_ours(self):
        script = """
            file(GLOB_RECURSE sources *.c *.h)
            list(FILTER sources EXCLUDE REGEX CMakeFiles)
            if(sources MATCHES /build/)
              message(FATAL_ERROR "${sources}")
            endif()
            unit(One one.c)
        """
        self.start(script)
        self.assert_runs("main", ["Bystander", "One"])
        self.assert_runs("skip", [])

    def test_a_generator_expression_sees_only_the_options_of_the_project(self):
        script = """
            enable_language(ASM)
            unit(One one.c)
            target_compile_options(One PRIVATE -Wall)
            add_subdirectory(deep/below)
            add_test(NAME Options COMMAND grep -qx -e -Wall deep/below/options)
        """
        line = 'file(GENERATE OUTPUT options CONTENT "$<TARGET_PROPERTY:One,COMPILE_OPTIONS>")'
        files = {"CMakeLists.txt": "include(a/b/show.cmake)", "a/b/show.cmake": line}
        project = self.start(script, {f"deep/below/{name}": files[name] for name in files})
        self.assert_runs("main", ["Bystander", "One", "Options"])
        project.edit("one.c", "0", "1")
        self.assert_runs("skip", ["One"], status=8)


class Users(JobCase):
    SWITCH = """
        #include <stdlib.h>
        #include <unistd.h>
        int main(int argc, char **argv) {
          int failed = argv[1][0] == 'e' ? seteuid(65534) : setuid(65534);
          return failed || system(argv[2]);
        }
    """
    TOOL = """
        int wanted(void) { return 0; }
        int other(void) { return 0; }
        int main(int argc, char **argv) { return argc > 1 ? wanted() : other(); }
    """

    def test_a_test_that_drops_to_another_user_keeps_its_marks(self):
        if os.geteuid():
            self.skipTest("only root can do that")
        script = """
            add_executable(switch switch.c)
            unit(Other tool.c)
            add_test(NAME Effective COMMAND switch effective "$<TARGET_FILE:Other> 1")
            add_test(NAME Real COMMAND switch real "$<TARGET_FILE:Other> 1")
        """
        project = self.start(script, {"switch.c": self.SWITCH, "tool.c": self.TOOL})
        project.top.chmod(0o755)
        self.assert_runs("main", ["Bystander", "Other", "Effective", "Real"])
        project.edit("tool.c", "other(void) { return 0", "other(void) { return 1")
        self.assert_runs("skip", ["Other"], status=8)
        project.edit("tool.c", "wanted(void) { return 0", "wanted(void) { return 1")
        self.assert_runs("skip", ["Other", "Effective", "Real"], status=8)

    def test_the_permissions_of_all_that_such_a_test_reads_count(self):
        if os.geteuid():
            self.skipTest("only root can do that")
        script = """
            add_executable(switch switch.c)
            add_test(NAME Read COMMAND switch real "read line <${CMAKE_SOURCE_DIR}/data/word")
        """
        project = self.start(script, {"switch.c": self.SWITCH, "data/word": "a\n"})
        project.top.chmod(0o755)
        for path in (project.root / "data/word", project.root / "data"):
            self.assert_runs("main", ["Bystander", "Read"])
            mode = path.stat().st_mode
            path.chmod(mode & 0o700)
            self.assert_runs("skip", ["Read"], status=8)
            path.chmod(mode)


SERVER = """\
import os, socket, sys, time
end = socket.socket(socket.%s)
if sys.argv[1] == "connect":
    sys.exit(end.connect_ex(%r) == 0)
end.bind(%r)
end.listen()
if sys.argv[1] == "stay" and (child := os.fork()):
    print(child, file=open("../../server.pid", "w"))
elif sys.argv[1] == "stay":
    os.close(1), os.close(2), time.sleep(60)
"""


class Servers(JobCase):
    def left_running(self, family, address):
        script = f"""
            set(serve {sys.executable} -I ${{CMAKE_SOURCE_DIR}}/serve.py)
            add_test(NAME Earlier COMMAND ${{serve}} bind)
            add_test(NAME Leaves COMMAND ${{serve}} bind)
            add_test(NAME Binds COMMAND ${{serve}} bind)
            add_test(NAME Refused COMMAND ${{serve}} connect)
        """
        project = self.start(script, {"serve.py": SERVER % (family, address, address)})
        self.assert_runs("main", ["Bystander", "Earlier", "Leaves", "Binds", "Refused"])
        self.assert_runs("skip", [])
        project.edit(
            "CMakeLists.txt", "Leaves COMMAND ${serve} bind", "Leaves COMMAND ${serve} stay"
        )
        try:
            self.assert_runs("skip", ["Leaves", "Binds", "Refused"], status=8)
        finally:
            os.kill(int((project.top / "server.pid").read_text()), signal.SIGKILL)

    def test_one_left_at_a_port_runs_the_later_tests_that_need_that_free(self):
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = free.getsockname()
        self.left_running("AF_INET", address)

    def test_and_so_does_one_left_at_an_abstract_name(self):
        self.left_running("AF_UNIX", f"\0diff2test-{os.getpid()}")

    def test_one_left_at_a_path_runs_a_later_test_that_found_nobody_there(self):
        script = f"""
            set(serve {sys.executable} -I ${{CMAKE_SOURCE_DIR}}/serve.py)
            add_test(NAME Leaves COMMAND true)
            add_test(NAME Refused COMMAND ${{serve}} connect)
        """
        project = self.start(script, {"serve.py": SERVER % ("AF_UNIX", "door", "door")})
        self.assert_runs("main", ["Bystander", "Leaves", "Refused"])
        project.edit("CMakeLists.txt", "Leaves COMMAND true", "Leaves COMMAND ${serve} bind")
        self.assert_runs("skip", ["Leaves", "Refused"])

    def test_a_test_that_sends_datagrams_to_an_outside_server_always_runs(self):
        with socket.socket(type=socket.SOCK_DGRAM) as server:
            server.bind(("127.0.0.1", 0))
            source = f"""
                #include <arpa/inet.h>
                int main(int count, char **words) {{
                  struct sockaddr_in to = {{AF_INET, htons({server.getsockname()[1]})}};
                  to.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
                  if (count > 1) return 0;
                  return sendto(socket(AF_INET, SOCK_DGRAM, 0), "", 1, 0, (void *)&to, 16) != 1;
                }}
            """
            self.start("unit(One one.c)\nadd_test(NAME Idle COMMAND One idle)", {"one.c": source})
            self.assert_runs("main", ["Bystander", "Idle", "One"])
            self.assert_runs("skip", ["One"])


class Verdicts(JobCase):
    def test_a_memory_check_writes_no_results_and_keeps_its_verdict(self):
        need("valgrind")
        project = self.start("include(CTest)\nunit(One one.c)")
        for source, fails in (PASSING, False), ("int main(void) { return 1; }", True):
            project.write({"one.c": source})
            done = self.run_stage(self.checkout, "main", "--", "-T", "memcheck")
            self.assertEqual(bool(done.returncode), fails, done.stderr)
            self.assertIn("or leave out `-T memcheck`", done.stderr)

    def test_a_cycle_that_lets_no_test_run_is_an_error_if_the_user_says_so(self):
        script = """
            unit(One one.c)
            add_test(NAME Two COMMAND true)
            set_tests_properties(One PROPERTIES DEPENDS Two)
        """
        project = self.start(script)
        self.assert_runs("main", ["Bystander", "One", "Two"], "--", "--no-tests=error")
        cycle = "DEPENDS Two)\nset_tests_properties(Two PROPERTIES DEPENDS One)"
        project.edit("CMakeLists.txt", "DEPENDS Two)", cycle)
        done = self.run_stage(self.checkout, "skip", "--", "--no-tests=error")
        self.assertIn("a cycle exists", done.stderr)
        self.assertEqual(done.returncode, 8)

    def test_the_recorder_gives_a_plug_in_no_more_thread_local_space(self):
        script = """
            add_executable(host host.c)
            target_link_libraries(host ${CMAKE_DL_LIBS})
            foreach(size RANGE 1600 2000 32)
              add_library(p${size} MODULE plug.c)
              target_compile_definitions(p${size} PRIVATE SIZE=${size})
              add_test(NAME Size${size} COMMAND host $<TARGET_FILE:p${size}>)
            endforeach()
        """
        host = "#include <dlfcn.h>\nint main(int n, char **w) { return !dlopen(w[1], RTLD_NOW); }"
        plug = '__thread __attribute__((tls_model("initial-exec"))) char space[SIZE];\n'
        plug += "char *get(void) { return space; }"
        project = self.start(script, {"host.c": host, "plug.c": plug})
        self.run_stage(self.checkout, "main")
        argv = "ctest", "--test-dir", project.build, "--output-junit", "plain.xml"
        subprocess.run(argv, capture_output=True)
        plain = diff2test.Results((project.build / "plain.xml").read_bytes())
        if not plain.failed:
            self.skipTest("this loader has more space")
        job = diff2test.Results((self.report / "junit.xml").read_bytes())
        self.assertEqual(job.failed, plain.failed)

    def test_no_second_run_clears_a_test_whose_trace_may_not_be_all(self):
        script = """
            add_executable(ipc ipc.c)
            add_test(NAME Leaks COMMAND ipc)
            add_test(NAME Tidies COMMAND ipc tidy)
        """
        source = """#include <sys/shm.h>
        int main(int count, char **words) {
          key_t key = ftok(words[0], 1);
          int made = shmget(key, 1, IPC_CREAT | IPC_EXCL | 0600);
          if (count > 1) shmctl(shmget(key, 0, 0), IPC_RMID, 0);
          return made < 0;
        }
        """
        self.start(script, {"ipc.c": source})
        self.assert_runs("main", ["Bystander", "Leaks", "Tidies"], status=8)

    def disturb(self, set_up, *options):
        script = f"""
            add_test(NAME Open COMMAND {set_up} room)
            add_test(NAME Writer COMMAND true)
            add_test(NAME Reader COMMAND test ! -e mark)
            set_tests_properties(Open PROPERTIES FIXTURES_SETUP ready)
            set_tests_properties(Writer Reader PROPERTIES FIXTURES_REQUIRED ready)
        """
        project = self.start(script)
        self.assert_runs("main", ["Bystander", "Open", "Writer", "Reader"], *options)
        (project.build / "room").rmdir()
        project.edit("CMakeLists.txt", "Writer COMMAND true", "Writer COMMAND touch mark")
        return self.run_stage(self.checkout, "skip", *options)

    def test_a_failure_that_stops_ctest_before_a_disturbed_test_fails_the_job(self):
        done = self.disturb("mkdir", "--", "--stop-on-failure")
        self.assertIn("altered what Reader used", done.stderr)
        self.assertEqual(done.returncode, 8)
        self.assertFalse((self.project.build / "diff2test-change/snapshot.json").exists())

    def test_the_summary_counts_a_disturbed_test_as_run(self):
        self.assertEqual(self.disturb("mkdir -p").returncode, 8)
        title, late, *_ = (self.report / "summary.md").read_text().split("\n\n")
        self.assertIn("run 3 of 4 tests", title)
        self.assertIn("after a second look", late)

    def test_by_artifacts_the_summary_blames_no_file_whose_edit_did_nothing(self):
        script = "unit(One one.c two.c)"
        project = self.start(script, {"two.c": "int two(void) { return 2; }\n"})
        self.assert_runs("main", ["Bystander", "One"], DIFF2TEST_LEVEL="artifacts")
        project.edit("one.c", "}", "} /* a comment */")
        project.edit("two.c", "return 2", "return 3")
        self.assert_runs("skip", ["One"], DIFF2TEST_LEVEL="artifacts")
        self.assertRegex((self.report / "summary.md").read_text(), "ran .*One, which differs")


class Permissions(JobCase):
    def test_those_of_the_two_roots_count_for_a_test_that_asks(self):
        script = """
            add_test(NAME Top COMMAND stat -c %a ${CMAKE_SOURCE_DIR})
            add_test(NAME Build COMMAND stat -c %a ${CMAKE_BINARY_DIR})
        """
        project = self.start(script)
        self.assert_runs("local", ["Bystander", "Top", "Build"])
        project.root.chmod(0o757)
        self.assert_runs("local", ["Top"])
        project.build.chmod(0o757)
        self.assert_runs("local", ["Build"])

    def test_those_of_a_source_that_a_test_names_count_without_a_recording(self):
        script = "unit(One one.c)\nadd_test(NAME Mode COMMAND One ${CMAKE_SOURCE_DIR}/one.c)"
        project = self.start(script)
        self.assert_runs("main", ["Bystander", "One", "Mode"], DIFF2TEST_LEVEL="artifacts")
        (project.root / "one.c").chmod(0o606)
        self.assert_runs("skip", ["Mode"], DIFF2TEST_LEVEL="artifacts")

    def test_a_directory_that_its_owner_may_not_enter_is_not_the_same(self):
        script = "add_test(NAME Inside COMMAND true WORKING_DIRECTORY ${CMAKE_SOURCE_DIR}/room)"
        room = self.start(script).root / "room"
        room.mkdir()
        self.assert_runs("main", ["Bystander", "Inside"])
        room.chmod(0o311)
        self.addCleanup(room.chmod, 0o755)
        self.assert_runs("skip", ["Inside"])

    def test_nor_is_a_look_up_that_is_refused(self):
        with mock.patch("os.lstat", side_effect=PermissionError):
            self.assertEqual(diff2test.Disk().why_absent("room/file"), diff2test.UNKNOWN)
        self.assertEqual(diff2test.Disk().why_absent("room/file"), diff2test.ABSENT)


class Locks(JobCase):
    def test_a_list_of_resources_counts_outside_both_trees_too(self):
        script = 'unit(One one.c)\nset_tests_properties(One PROPERTIES RESOURCE_GROUPS "gpus:2")'
        listing = self.start(script).top / "resources.json"
        text = (
            '{"version": {"major": 1, "minor": 0}, "local": [{"gpus": [{"id": "0", "slots": 2}]}]}'
        )
        listing.write_text(text)
        self.options = "--", "--resource-spec-file", listing
        self.assert_runs("main", ["Bystander", "One"])
        self.assert_runs("skip", [])
        listing.write_text(text.replace("2}", "1}"))
        self.assert_runs("skip", ["Bystander", "One"], status=8)

    def test_two_tests_that_lock_a_file_which_they_only_read_are_rivals(self):
        script = """
            add_test(NAME Holds COMMAND sh ../lock.sh)
            add_test(NAME Waits COMMAND sh ../lock.sh too)
            set_tests_properties(Holds PROPERTIES RESOURCE_LOCK data)
            set_tests_properties(Waits PROPERTIES RESOURCE_LOCK data)
        """
        project = self.start(script, {"lock.sh": "exec 5<../data; flock -n 5", "data": ""})
        self.assert_runs("main", ["Bystander", "Holds", "Waits"], "--", "-j2")
        self.assert_runs("skip", [], "--", "-j2")
        project.edit(
            "CMakeLists.txt",
            "Holds PROPERTIES RESOURCE_LOCK data",
            "Holds PROPERTIES RESOURCE_LOCK other",
        )
        self.run_stage(self.checkout, "skip", "--", "-j2")
        self.assertEqual(tests_in(self.report / "junit.xml"), {"Holds", "Waits"})


class Order(JobCase):
    def moved_up(self, work, before=":", status=0):
        """Runs `skip` after a change to both tests, with its log in the checkout."""
        script = "add_test(NAME Work COMMAND sh ../work.sh)\nunit(One one.c)"
        project = self.start(script, {"work.sh": before})
        self.assert_runs("main", ["Bystander", "Work", "One"])
        project.write({"work.sh": work}).edit("one.c", "return 0", 'return !"one"[0]')
        job = ["sh", "-c", 'sh "$0" skip >job.log 2>&1', RECIPES / "diff2test-ci.sh"]
        done = subprocess.run(job, cwd=self.checkout, env=self.env, start_new_session=True)
        self.assertEqual(done.returncode, status)
        return re.findall(r"Start +\d+: (\w+)", (project.root / "job.log").read_text())

    def test_the_log_of_the_job_causes_no_second_run(self):
        self.assertEqual(self.moved_up("true"), ["One", "Work"])

    def test_a_test_that_leaves_a_new_name_each_time_keeps_all_in_their_places(self):
        self.assertEqual(self.moved_up("mktemp ./XXXX; true", "mktemp ./XXXX"), ["Work", "One"])

    def test_a_new_file_in_the_checkout_that_the_second_run_does_not_make_comes_back(self):
        once = "[ -e CMakeFiles/done ] || echo mine >../notes; touch CMakeFiles/done"
        self.assertEqual(self.moved_up(once), ["One", "Work", "Work", "One"])
        self.assertEqual((self.checkout / "notes").read_text(), "mine\n")

    def test_a_new_nested_build_is_moved_aside_too(self):
        cache = "echo CMAKE_CACHEFILE_DIR:INTERNAL=`pwd`/nested >nested/CMakeCache.txt"
        work = f"mkdir nested && {cache} && touch nested.log"
        self.assertEqual(self.moved_up(work), ["One", "Work", "Work", "One"])

    def test_if_the_job_is_killed_meanwhile_the_next_one_brings_it_back(self):
        work = (
            "[ ! -e CMakeFiles/done ] || kill -KILL 0; echo mine >../notes; touch CMakeFiles/done"
        )
        self.moved_up(work, status=-signal.SIGKILL)
        self.assertFalse((self.checkout / "notes").exists())
        with (self.project.build / diff2test.SET_ASIDE).open("a") as listing:
            listing.write(f"{self.checkout}/other\0/cut")
        self.project.write({"work.sh": ":"})
        self.assertIn("other stays aside", self.run_stage(self.checkout, "skip").stderr)
        self.assertEqual((self.checkout / "notes").read_text(), "mine\n")


class Directories(JobCase):
    def test_one_above_that_becomes_a_link_shows_in_the_working_directory(self):
        script = """
            unit(One one.c)
            set_tests_properties(One PROPERTIES WORKING_DIRECTORY ${CMAKE_SOURCE_DIR}/data/case)
        """
        source = """#include <string.h>
        #include <unistd.h>
        int main(void) { return !strstr(getcwd(0, 0), "/data/case"); }
        """
        root = self.start(script, {"one.c": source, "data/case/input": ""}).root
        self.assert_runs("main", ["Bystander", "One"])
        (root / "data").rename(root / "moved")
        (root / "data").symlink_to("moved")
        self.assert_runs("skip", ["One"], status=8)


class Loaders(JobCase):
    def test_the_one_that_a_program_names_counts(self):
        option = "LINKER:--dynamic-linker=${CMAKE_SOURCE_DIR}/loader"
        project = self.start(f"unit(One one.c)\ntarget_link_options(One PRIVATE {option})")
        loader = project.root / "loader"
        shutil.copy(diff2test.Disk().scan(sys.executable, diff2test.parse_starter).loader, loader)
        self.assert_runs("main", ["Bystander", "One"], DIFF2TEST_LEVEL="files")
        self.assert_runs("skip", [], DIFF2TEST_LEVEL="files")
        loader.write_text("broken")
        self.assert_runs("skip", ["One"], status=8, DIFF2TEST_LEVEL="files")


class Hooks(JobCase):
    def test_one_that_fails_while_ctest_lists_the_tests_is_named_and_all_run(self):
        script = """
            add_test(NAME One COMMAND touch out.txt)
            file(WRITE ${CMAKE_BINARY_DIR}/CTestCustom.cmake
                 [[set(CTEST_CUSTOM_POST_TEST "rm out.txt")]])
        """
        self.start(script)
        for stage in ("main", "skip"):
            done = self.assert_runs(stage, ["Bystander", "One"])
            self.assertIn("if it has a hook, that must succeed when no test has run", done.stderr)

    def test_one_that_begins_to_fail_gives_the_status_of_a_plain_ctest(self):
        for hook in ("PRE", "POST"):
            with self.subTest(hook):
                script = f"""
                    unit(One one.c)
                    file(WRITE ${{CMAKE_BINARY_DIR}}/CTestCustom.cmake
                         "set(CTEST_CUSTOM_{hook}_TEST \\"sh ${{CMAKE_SOURCE_DIR}}/hook.sh\\")")
                """
                project = self.start(script, {"hook.sh": "exit 0"})
                self.assert_runs("main", ["Bystander", "One"])
                project.write({"hook.sh": "exit 1"})
                statuses = [self.run_stage(self.checkout, s).returncode for s in ("skip", "main")]
                plain = subprocess.run("ctest", cwd=project.build, capture_output=True).returncode
                self.assertNotEqual(plain, 0)
                self.assertEqual(statuses, [plain, plain])


class Leftovers(JobCase):
    def test_a_changed_text_that_cannot_be_read_may_name_any_leftover(self):
        project = self.start('add_test(NAME Leaves COMMAND sh -c "echo word >output.txt")')
        self.assert_runs("main", ["Bystander", "Leaves"])
        (project.build / "output.txt").unlink()
        project.write({"new.sh": "true\n" * 1000})
        self.assert_runs("skip", [])
        os.truncate(project.root / "new.sh", diff2test.MAX_TEXT_BYTES + 1)
        self.assert_runs("skip", ["Leaves"])


class Losses(JobCase):
    def test_a_file_with_the_name_of_a_report_is_not_written_over(self):
        project = self.start(files={"docs/summary.md": "mine"})
        done = self.run_stage(self.checkout, "main", DIFF2TEST_REPORT="docs")
        self.assertEqual(
            (done.returncode, (project.root / "docs/summary.md").read_text()), (65, "mine")
        )
        self.assertIn("docs/summary.md is not the job's own", done.stderr)

    def test_a_second_run_neither_moves_a_baseline_nor_clears_the_test_that_renewed_it(self):
        script = "add_test(NAME Golden COMMAND sh ../golden.sh)\nunit(One one.c)"
        golden = """
            [ -f ../baseline ] || cat ../value >../baseline
            cmp ../value ../baseline || { cat ../value >../baseline; exit 1; }
        """
        project = self.start(script, {"golden.sh": golden, "value": "1\n"})
        self.assert_runs("main", ["Bystander", "Golden", "One"])
        project.write({"baseline": "mine\n"})
        project.edit("one.c", "return 0", 'return creat("run.log", 0666) < 0')
        project.edit("one.c", "int main", "#include <fcntl.h>\nint main")
        done = self.assert_runs("skip", ["Golden", "One"], status=8)
        self.assertNotIn("moving", done.stderr)

    def test_without_the_list_of_older_files_nothing_moves_and_every_test_runs(self):
        script = """
            add_test(NAME Writer COMMAND sh ../writer.sh)
            add_test(NAME Reader COMMAND test ! -e mark)
            add_test(NAME Last COMMAND sh ../last.sh)
        """
        project = self.start(script, {"writer.sh": "", "last.sh": ""})
        self.assert_runs("main", ["Bystander", "Writer", "Reader", "Last"])
        project.write({"writer.sh": "touch mark", "last.sh": f"rm -f {diff2test.BEFORE_TESTS}"})
        done = self.run_stage(self.checkout, "skip")
        self.assertIn("could not be checked again, so every test runs", done.stderr)
        self.assertNotIn("moving", done.stderr)
        self.assertEqual((done.returncode, (self.report / "skipped").read_text()), (8, ""))
        self.assertIn("the skipped tests ran too", (self.report / "summary.md").read_text())
        self.assertFalse({"selection.json", "skipped.regex"} & set(os.listdir(self.report)))

    def test_the_directories_of_the_job_hide_no_other_file(self):
        script = "add_test(NAME Reads COMMAND grep -q good ${CMAKE_SOURCE_DIR}/ci/golden)"
        files = {"ci/golden": "good", "ci/env.sh": "", ".diff2test": "everything ci/env.sh"}
        project = self.start(script, files)
        self.report = project.root / "ci"
        env = {"DIFF2TEST_STATE": "ci", "DIFF2TEST_REPORT": "ci"}
        self.assert_runs("main", ["Bystander", "Reads"], **env)
        self.assert_runs("skip", [], **env)
        project.write({"ci/golden": "bad"})
        self.assert_runs("skip", ["Reads"], status=8, **env)
        project.write({"ci/golden": "good", "ci/env.sh": "TZ=UTC"})
        self.assert_runs("skip", ["Bystander", "Reads"], **env)

    def test_a_snapshot_that_cannot_be_written_leaves_the_older_one(self):
        project = self.start()
        self.assert_runs("main", ["Bystander", "One"])
        older = (self.state / "snapshot.json").read_bytes()
        job = {"stage": "main", "build": project.build, "state": self.state, "report": self.report}
        options = [f"--{key}={value}" for key, value in job.items()]
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(self.checkout)
        with mock.patch("os.replace", side_effect=OSError(28, "No space left on device")):
            done = run("step", "finish", *options)
        self.assertIn("no new snapshot was stored", done.err)
        self.assertEqual((done.code, (self.state / "snapshot.json").read_bytes()), (0, older))
        self.assertEqual(list(self.state.glob("*.tmp")), [])

    def test_with_nowhere_to_store_anything_the_tests_still_run(self):
        project = self.start(files={"file": ""})
        for stage in diff2test.JOB_STAGES:
            env = {"DIFF2TEST_STATE": "file/state", "DIFF2TEST_CHANGE": "file/change"}
            done = self.assert_runs(stage, ["Bystander", "One"], **env)
            self.assertIn(f"cannot write {project.root}/file/", done.stderr)

    def test_sigterm_ends_the_job_and_its_tests(self):
        project = self.start('add_test(NAME Waits COMMAND sh -c "cat ../pipe")')
        pipe = project.root / "pipe"
        os.mkfifo(pipe)
        project.write({".diff2test": "ignore pipe"})
        for stage in ("main", "advise"):
            argv = ["sh", RECIPES / "diff2test-ci.sh", stage]
            quiet = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
            job = subprocess.Popen(argv, cwd=self.checkout, env=self.env, **quiet)
            with open(pipe, "wb", buffering=0) as writer:  # It opens once the test runs.
                job.send_signal(signal.SIGTERM)
                job.communicate(timeout=100)
                self.assertEqual(job.returncode, 143)
                with self.assertRaises(BrokenPipeError):
                    while True:
                        writer.write(b"Is the test still there?")
