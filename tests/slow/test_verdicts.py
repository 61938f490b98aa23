"""The recorder changes no verdict: each suite here is run by plain CTest, and then by run.sh."""

import subprocess

from projects.test_functions import FunctionsCase
from support import ENV, diff2test, need

LEAK = """\
#include <stdlib.h>
void *volatile kept;
int main(void) { for (int i = 0; i < 9; i++) kept = malloc(9); return 0; }
"""
RACE = """\
#include <pthread.h>
int shared;
static void *work(void *unused) { shared++; return 0; }
int main(void) {
  pthread_t one, two;
  pthread_create(&one, 0, work, 0), pthread_create(&two, 0, work, 0);
  return pthread_join(one, 0) + pthread_join(two, 0);
}
"""
TRAP = """\
#include <signal.h>
static volatile int traps;
static void count(int number) { traps++; }
static int first_call(void) { return 1; }
int main(void) {
  sigset_t all;
  signal(SIGTRAP, count), raise(SIGTRAP);
  sigfillset(&all), sigprocmask(SIG_BLOCK, &all, 0);
  return first_call() != traps;
}
"""
DOCTEST = """\
#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include <doctest/doctest.h>
TEST_CASE("wrong" * doctest::should_fail()) { CHECK(1 == 2); }
TEST_CASE("right" * doctest::should_fail()) { CHECK(1 == 1); }
"""
WRITES_CODE = """\
int target(void) { return 0; }
int main(void) { *(volatile char *)target = 0; return target(); }
"""
SANITIZE = """
function(sanitize kind)
  foreach(name ${ARGN})
    target_compile_options(${name} PRIVATE -fsanitize=${kind})
    target_link_options(${name} PRIVATE -fsanitize=${kind})
  endforeach()
endfunction()
"""
ONLY_TRACED = "! grep -q 'TracerPid:.[1-9]' /proc/self/status"


class Verdicts(FunctionsCase):
    def assert_same(self, script, files, failing, languages="C"):
        """The result is the project, and what run.sh said."""
        project = self.kit(SANITIZE + script, files, languages).make()
        junit = project.top / "plain.xml"
        argv = ["ctest", "--output-junit", junit]
        plain = subprocess.run(argv, cwd=project.build, env=ENV, capture_output=True)
        expected = diff2test.Results(junit.read_bytes())
        self.assertEqual(expected.failed, set(failing.split()), plain.stdout)
        ran = project.clean().make().start().run_tests()
        found = diff2test.Results((project.recording / "verdict.xml").read_bytes())
        self.assertEqual((ran.returncode, found.states), (plain.returncode, expected.states))
        self.assertEqual(project.finish().code, 0)
        return project, ran.stderr

    def test_valgrind(self):
        need("valgrind")
        script = """
            add_executable(leak leak.c)
            set(check valgrind -q --error-exitcode=9 --leak-check=full)
            add_test(NAME Clean COMMAND ${check} $<TARGET_FILE:cases> add)
            add_test(NAME Leaks COMMAND ${check} $<TARGET_FILE:leak>)
        """
        project, said = self.assert_same(script, {"leak.c": LEAK}, "Leaks")
        self.assertNotIn("Clean", said)
        self.assertIn("Clean", project.after("a + b", "a - b")["selected"])

    def test_thread_sanitizer(self):
        script = "unit(Race race.c)\nsanitize(thread Race cases kit)"
        project, _ = self.assert_same(script, {"race.c": RACE}, "Race")
        self.assertEqual(project.after("a + b", "a - b")["selected"], ["Race", "add"])

    def test_address_sanitizer_with_a_leak(self):
        script = "unit(Leaks leak.c)\nsanitize(address Leaks cases kit)"
        project, _ = self.assert_same(script, {"leak.c": LEAK}, "Leaks")
        self.assertEqual(project.after("a + b", "a ^ b")["selected"], ["Leaks", "add"])

    def test_strace_and_gdb(self):
        need("gdb")
        script = """
            set(debug gdb -batch -return-child-result -ex "break main" -ex run -ex continue --args)
            add_test(NAME Traced COMMAND strace -o /dev/null $<TARGET_FILE:cases> add)
            add_test(NAME TracedFails COMMAND strace -o /dev/null false)
            add_test(NAME Debugged COMMAND ${debug} $<TARGET_FILE:cases> add)
        """
        project, said = self.assert_same(script, {}, "TracedFails")
        self.assertIn("Debugged, Traced failed only under the recorder", said)
        answer = project.after("7", "8")
        self.assertEqual(answer["selected"], ["Debugged", "Traced", "TracedFails"])

    def test_a_static_test(self):
        script = "unit(Static static.c src/kit.c)\ntarget_link_options(Static PRIVATE -static)"
        source = "int add(int, int);\nint main(void) { return add(0, 0); }\n"
        project, _ = self.assert_same(script, {"static.c": source}, "")
        self.assertEqual(project.after("a + b", "a - b")["selected"], ["Static", "add"])

    def test_a_handler_for_sigtrap_and_a_write_to_code(self):
        files = {"trap.c": TRAP, "write.c": WRITES_CODE}
        _, said = self.assert_same("unit(Trap trap.c)\nunit(Write write.c)", files, "Write")
        self.assertNotIn("Trap", said)

    def test_doctest_cases_that_should_fail(self):
        need("/usr/include/doctest/doctest.h")
        script = """
            add_executable(doc doc.cpp)
            add_test(NAME Wrong COMMAND doc -tc=wrong)
            add_test(NAME Right COMMAND doc -tc=right)
        """
        self.assert_same(script, {"doc.cpp": DOCTEST}, "Right", "C CXX")

    def test_a_test_that_passes_only_under_the_recorder_fails(self):
        files = {"check.sh": ONLY_TRACED.removeprefix("! ")}
        self.assert_same("add_test(NAME Odd COMMAND sh ${CMAKE_SOURCE_DIR}/check.sh)", files, "Odd")

    def test_what_waits_for_a_fixture_that_the_recorder_broke_runs_too(self):
        script = """
            add_test(NAME SetUp COMMAND sh ${CMAKE_SOURCE_DIR}/check.sh)
            set_tests_properties(SetUp PROPERTIES FIXTURES_SETUP ready)
            set_tests_properties(add PROPERTIES FIXTURES_REQUIRED ready)
        """
        self.assert_same(script, {"check.sh": ONLY_TRACED}, "")
