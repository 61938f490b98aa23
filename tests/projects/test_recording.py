"""`record`, its run.sh, `snapshot --recording` and what follows, with real CMake and strace."""

import shutil
import subprocess
import sys
from unittest import mock

from support import (
    ENV,
    PASSING,
    Project,
    ProjectCase,
    call,
    diff2test,
    need,
    refusing,
    scratch,
    untimed,
)

SCRIPT = """\
function(script name text)
  file(WRITE "${CMAKE_BINARY_DIR}/${name}.sh" "set -e; ${text}\\n")
  add_test(NAME ${name} COMMAND sh "${CMAKE_BINARY_DIR}/${name}.sh"
           WORKING_DIRECTORY "${CMAKE_SOURCE_DIR}")
endfunction()
set(B "${CMAKE_BINARY_DIR}")
"""
READERS = """
script(One "cat tests/one.expected")
script(Two "cat tests/two.expected; test ! -e conf/local.ini")
"""
DATA = {"tests/one.expected": "1\n", "tests/two.expected": "2\n", "README": "Hello\n"}
EVERY = ["Bystander", "One", "Two"]
SERVER = """\
import os, socket, sys
os.chdir(sys.argv[2])
channel = socket.socket(socket.AF_UNIX)
if sys.argv[1] == "start":
    channel.bind("socket")
    channel.listen()
    channel.settimeout(60)
    if not os.fork():
        os.setsid()
        os.closerange(0, 3)
        while (client := channel.accept()[0]).recv(9) != b"stop":
            client.sendall(open(sys.argv[3], "rb").read())
        os.unlink("socket")
else:
    channel.connect("socket")
    channel.sendall(sys.argv[1].encode())
    channel.recv(9)
"""


class Recorded(Project):
    def __init__(self, top, *how, recording="rec", **where):
        need("strace")
        super().__init__(top, *how, **where)
        self.recording = top / recording

    def scripted(self, script=READERS, files=None):
        return self.describe(SCRIPT + script, {**DATA, **(files or {})})

    def start(self, *options):
        done = self.ask("record", "--output", self.recording, *options)
        assert done.code == 0, done.err
        return self

    def run_tests(self, *options, **env):
        argv = [shutil.which("sh"), self.recording / "run.sh", *options]
        return subprocess.run(
            argv, cwd=self.top, env={**ENV, **env}, capture_output=True, text=True, timeout=100
        )

    def finish(self, *options):
        files = "--recording", self.recording, "--output", self.snapshot
        return self.ask("snapshot", *files, *options)

    def observe(self, *options, **env):
        """Every step, for a suite whose tests all pass and are all observed."""
        ran = self.start().run_tests(*options, **env)
        assert ran.returncode == 0, ran.stdout + ran.stderr
        done = self.finish()
        assert done.code == 0 and not (self.base.unobserved or self.base.failed), done.err
        assert self.observed, done.err
        return self

    @property
    def observed(self):
        """By the name of each test with a recorded pass, its questions."""
        base = self.base
        found = {}
        for question in base.facts:
            passes = base.facts.passes(question) & base.at_level(diff2test.BY_RECORDING)
            for test in base.tests_of(passes):
                found.setdefault(diff2test.name_of(test), set()).add(question)
        return found

    @property
    def base(self):
        return diff2test.parse_snapshot(self.snapshot.read_bytes())


class RecordingCase(ProjectCase):
    def recorded(self, script=READERS, files=None, generator=None, **where):
        top = scratch(self.addCleanup)
        return Recorded(top, generator or self.generator, **where).scripted(script, files)

    def assert_runs(self, project, changed, names, *options):
        return self.assert_selects(project, changed, names, "--base", project.snapshot, *options)

    def assert_edit_runs(self, project, path, names, *options):
        old = (project.root / path).read_text()
        answer = self.assert_runs(project.write({path: old + "\n"}), path, names, *options)
        project.write({path: old})
        return answer


class RunScript(RecordingCase):
    def test_odd_paths_and_test_names(self):
        name = 'it\'s "a" $(name) * é'
        project = self.recorded(
            f'add_test(NAME [[{name}]] COMMAND cat "${{CMAKE_SOURCE_DIR}}/a <b> é.txt")',
            {"a <b> é.txt": ""},
            root="the sources é",
            build="it's built",
            recording="-r 'e' \"c\" $(touch oops) `touch oops` {x} *\n",
        )
        project.make().observe()
        self.assert_edit_runs(project, "a <b> é.txt", [name])
        self.assertEqual(project.run_tests("-R", '^it\'s "a" ').stdout.count("Passed"), 1)
        self.assertFalse((project.top / "oops").exists())

    def test_a_cleanup_whose_program_ctest_looks_up_is_observed(self):
        script = """
            add_test(NAME Cleanup COMMAND rm -rf out)
            set_tests_properties(Cleanup PROPERTIES FIXTURES_CLEANUP f)
        """
        self.assertIn("Cleanup", self.recorded(script).make().observe().observed)

    def test_options_exit_status_and_the_report(self):
        project = self.recorded(READERS + 'script(Fails "exit 3")\nscript(Git "cat .git/HEAD")')
        project.write({".git/HEAD": "ref: refs/heads/main\n"}).make().start()
        plain = subprocess.run(["ctest"], cwd=project.build, env=ENV, capture_output=True)
        ran = project.run_tests("-j2", "-E", "Two")
        self.assertEqual((ran.returncode, plain.returncode), (8, 8))
        self.assertIn('"-j2", "-E", "Two"', (project.recording / "trace").read_text("latin-1"))
        self.assertEqual(
            project.finish().err.splitlines()[1:],
            [
                "diff2test: 2 of 5 tests have a pass: 2 observed, 0 by function",
                "diff2test: Fails will always run: it did not pass",
                f"diff2test: Two will always run: {diff2test.NOT_PROVED}",
                "diff2test: Git will always run: it read below .git, which differs for each commit",
            ],
        )
        self.assert_edit_runs(project, "README", "Fails Git Two")
        options = "doctor", "--base", project.snapshot
        rows = project.ask(*options, "--format", "json").json["not_observed"]
        self.assertEqual([row["test"] for row in rows], ["Fails", "Git", "Two"])
        self.assertRegex(project.ask(*options).out, r"not observed.*\n.*Fails: it did not pass")

    def test_the_configuration(self):
        project = self.recorded(generator="Ninja Multi-Config").configure()
        project.compile("--config", "Release").export("-C", "Release")
        which = "--configuration", "Release"
        self.assertEqual(project.start(*which).run_tests().returncode, 0)
        self.assertIn("3 observed", project.finish(*which).err)
        self.assertIn("<build>/Release/Bystander", project.observed["Bystander"])
        self.assert_edit_runs(project, "tests/one.expected", "One", *which)

    def test_without_a_usable_strace_the_tests_run_and_the_snapshot_is_a_plain_one(self):
        project = self.recorded().make()
        tools = project.top / "tools"
        tools.mkdir()
        for tool in ("sh", "rm", "cp", "cat"):
            (tools / tool).symlink_to(shutil.which(tool))
        for state in ("missing", "refused"):
            with self.subTest(state):
                ran = project.start().run_tests(PATH=str(tools))
                self.assertEqual((ran.returncode, ran.stdout.count("Passed")), (0, 3))
                self.assertIn("strace is missing or cannot trace here", ran.stderr)
                self.assertIn("strace could not trace the tests", project.finish().err)
                answer = self.assert_runs(project, "bystander.c", "One Two")
                self.assertEqual({reason["code"] for reason in answer["reasons"]}, {"SCRIPT_TEST"})
                untraced = untimed(project.snapshot)
                self.assertEqual(untimed(project.record().snapshot), untraced)
                self.assertEqual(project.run_tests("--preset=no", PATH=str(tools)).returncode, 1)
            (tools / "strace").write_text("#!/bin/sh\necho 'Operation not permitted' >&2; exit 1\n")
            (tools / "strace").chmod(0o755)

    def test_address_sanitizer(self):
        project = self.recorded("").make("-DCMAKE_C_FLAGS=-fsanitize=address")
        ran = project.start().run_tests()
        self.assertEqual(ran.returncode, 0, ran.stdout)
        self.assertIn("a plain run decides", ran.stderr)
        self.assertIn("1 observed", project.finish().err)

    def test_a_leaked_daemon_does_not_hang_it(self):
        leak = 'script(Leaks "(cat README; exec sleep 150) </dev/null >/dev/null 2>&1 &")'
        project = self.recorded(leak).make().observe()
        self.assert_edit_runs(project, "README", "Leaks")


class Snapshots(RecordingCase):
    def assert_refused(self, project, problem):
        done = project.finish()
        self.assertEqual((done.code, project.snapshot.exists()), (65, False), done.err)
        self.assertIn(problem, done.err)

    def test_refusals(self):
        project = self.recorded().make()
        self.assert_refused(project, "Make it with `diff2test record`")
        self.assert_refused(project.start(), "holds no run of the tests")
        project.run_tests()
        self.assert_refused(project.start(), "holds no run of the tests")
        project.run_tests()
        project.write({"tests/one.expected": "other\n"})
        self.assert_refused(project, "a recording of other sources (tests/one.expected)")
        project.write(DATA).append("bystander.c", "int more;").make()
        self.assert_refused(project, "a recording of other sources (bystander.c)")

    def test_a_trace_of_other_calls_than_this_version_needs_gives_no_pass(self):
        project = self.recorded().make()
        with mock.patch.object(diff2test, "TRACED_CALLS", "%file,%process"):
            self.assertEqual(project.start().run_tests().returncode, 0)
        self.assertIn("another version of diff2test began the recording", project.finish().err)
        self.assertEqual(project.observed, {})

    def test_record_keeps_out_of_a_directory_with_other_files(self):
        project = self.recorded(files={"tests/run.sh": "mine"}).make()
        done = project.ask("record", "--output", project.root / "tests")
        self.assertIn("holds other files", done.err)
        self.assertEqual((done.code, (project.root / "tests/run.sh").read_text()), (65, "mine"))

    def test_a_refused_record_leaves_the_older_recording_whole(self):
        project = self.recorded().make().observe()
        before = {path: path.read_bytes() for path in project.recording.iterdir()}
        project.append("bystander.c", "int unbuilt;")
        self.assertEqual(project.ask("record", "--output", project.recording).code, 65)
        self.assertEqual({path: path.read_bytes() for path in project.recording.iterdir()}, before)

    def test_record_refuses_a_name_that_ctest_would_take_for_another(self):
        project = self.recorded().make()
        done = project.ask("record", "--output", project.top / "a\\b")
        self.assertIn("backslash", done.err)
        self.assertEqual((done.code, list(project.top.glob("a*b"))), (65, []))

    def test_it_holds_no_argument_or_environment_value(self):
        script = """
            add_test(NAME Login COMMAND Bystander --password=hunter2-argument)
            set_tests_properties(Login PROPERTIES ENVIRONMENT TOKEN=hunter2-property)
            script(Child "env KEY=hunter2-child true hunter2-word")
        """
        project = self.recorded(script).make().observe(SECRET="hunter2-inherited")
        trace = (project.recording / "trace").read_bytes()
        self.assertIn(b"hunter2-argument", trace)
        self.assertNotIn(b"hunter2-inherited", trace)
        self.assertNotIn(b"hunter2", project.snapshot.read_bytes())

    def test_litter_is_not_in_the_base(self):
        script = 'script(Messy "ls . ${B}; echo 1 >out.log; echo 2 >${B}/out.bin; echo 3 >>README")'
        project = self.recorded(script).make()
        before = project.record().base
        after = project.observe().base
        left = {node for node in after.files if after.files[node] != before.files.get(node)}
        self.assertEqual(left, {"out.log", "<build>/out.bin"})
        project.write(DATA)
        self.assert_edit_runs(project, "tests/one.expected", "Messy")  # It would list them now.
        (project.root / "out.log").unlink()
        self.assert_edit_runs(project.clean().make(), "tests/one.expected", "")

    def test_a_recording_inside_the_checkout(self):
        project = self.recorded(READERS + 'script(Lists "ls")', recording="src/rec")
        base = project.make().observe().observe().base
        self.assertEqual([node for node in base.files if node.startswith("rec/")], [])
        self.assert_edit_runs(project, "tests/one.expected", "One")
        shutil.rmtree(project.recording)
        self.assert_edit_runs(project, "tests/one.expected", "One")


class OneRecording(RecordingCase):
    """These share a recorded project, whose data each of them finds as it was."""

    @classmethod
    def setUpClass(cls):
        cls.shared = Recorded(scratch(cls.addClassCleanup)).scripted().make().observe()

    def setUp(self):
        self.addCleanup(self.shared.write, DATA)

    def explain(self, files):
        options = "--base", self.shared.snapshot, "--explain"
        return self.shared.write(files).ask("analyze", *options, stdin="\n".join(files)).out

    def findings(self, rules):
        path = self.shared.top / "rules"
        path.write_text(rules + "\n")
        options = "--base", self.shared.snapshot, "--rules", path, "--format", "json"
        rows = self.shared.ask("doctor", *options).json["rule_findings"]
        return [f"{row['state']}: {row['message']}" for row in rows]

    def test_the_explanation_of_a_read(self):
        text = self.explain({"tests/two.expected": "other\n", "README": "other\n"})
        self.assertIn("run 1 of 3 tests", text)
        self.assertIn("observed: read tests/two.expected, which differs\n", text)
        self.assertIn("One: nothing that it read has changed\n", text)
        self.assertIn("README: no test read this file\n", text)

    def test_the_explanation_of_a_probe(self):
        self.addCleanup(shutil.rmtree, self.shared.root / "conf")
        text = self.explain({"conf/local.ini": ""})
        self.assertIn("run 1 of 3 tests", text)
        self.assertIn("observed: looked for conf/local.ini, which now exists\n", text)

    def test_the_executable_bit_is_part_of_a_file(self):
        path = self.shared.root / "tests/one.expected"
        self.addCleanup(path.chmod, 0o644)
        path.chmod(0o755)
        self.assert_runs(self.shared, "tests/one.expected", "One")

    def test_no_rule_hides_an_observed_read(self):
        self.assert_edit_runs(self.shared, "tests/one.expected", "One", "--ignore", "tests/")

    def test_rules_that_the_recording_contradicts(self):
        expected = ["contradicted: Two used tests/two.expected"]
        self.assertEqual(self.findings("ignore two.expected"), expected)
        self.assertEqual(self.findings("reads One tests/"), expected)

    def test_rules_that_it_makes_needless(self):
        for rule in ("ignore README", "reads One tests/one.expected", "runs One Bystander"):
            (finding,) = self.findings(rule)
            self.assertRegex(finding, f"^needless: .* `{rule.split()[0]}` rule")
        self.assertEqual(self.findings("always One"), [])

    def test_another_directory(self):
        other = self.recorded(root="deeper/checkout", build="deeper/checkout/out").make()
        shutil.copy(self.shared.snapshot, other.snapshot)
        self.assert_edit_runs(other, "README", "")
        self.assert_edit_runs(other, "tests/two.expected", "Two")
        other.write({"bystander.c": PASSING.replace("0", "1")}).make()
        self.assert_runs(other, "bystander.c", "Bystander")


class Selection(RecordingCase):
    def test_a_path_that_leads_out_of_a_root_holds_only_while_they_lie_as_they_did(self):
        script = """
            script(Stays "cat tests/../README; cd ${B}; cat ${CMAKE_SOURCE_DIR}/README")
            script(Climbs "cd ${B}; cat ../README")
            script(Descends "cat build/Stays.sh")
            script(Links "cat link/Stays.sh")
            script(Returns "cat ../src/README")
            file(CREATE_LINK build ${CMAKE_SOURCE_DIR}/link SYMBOLIC)
        """
        first = self.recorded(script, build="src/build").make().observe()
        for root, build, expected in [
            ("fork", "fork/build", "Returns"),
            ("src", "src/out/ci", "Climbs Descends Links Returns"),
        ]:
            with self.subTest(build):
                other = self.recorded(script, root=root, build=build).make()
                shutil.copy(first.snapshot, other.snapshot)
                self.assert_edit_runs(other, "tests/one.expected", expected)

    def test_such_a_path_in_a_hook_counts_for_every_test(self):
        script = """
            file(WRITE ${B}/before.sh "test -e ../README || true")
            file(WRITE ${B}/CTestCustom.cmake [[set(CTEST_CUSTOM_PRE_TEST "sh before.sh")]])
        """
        first = self.recorded(READERS + script, build="src/build").make().observe()
        self.assert_edit_runs(first, "tests/one.expected", "One")
        other = self.recorded(READERS + script, build="src/out/ci").make()
        self.assertEqual(
            other.analyze("", "--base", first.snapshot, "--allow-empty")["selected"], EVERY
        )

    def test_a_scratch_directory_that_cannot_be_listed_is_not_taken_for_empty(self):
        project = self.recorded('script(Lister "ls ../queue")')
        (project.top / "queue").mkdir()
        project.make().observe()
        self.assert_runs(project, "", "", "--allow-empty")
        with refusing("/queue", "entries"):
            self.assert_runs(project, "", "Lister", "--allow-empty")

    def test_an_outside_library_and_file(self):
        outside = scratch(self.addCleanup)

        def install(number):
            (outside / "x.c").write_text(f"int x(void) {{ return {number}; }}\n")
            call("cc", "-shared", "-fPIC", "x.c", "-o", "libx.so", cwd=outside)

        install(0)
        (outside / "x.conf").write_text("old")
        script = f'script(Loads "LD_PRELOAD={outside}/libx.so cat README")\n'
        project = self.recorded(f'{script}script(Reads "cat {outside}/x.conf")').make().observe()
        self.assert_edit_runs(project, "tests/one.expected", "")
        (outside / "x.conf").write_text("new")
        self.assert_edit_runs(project, "tests/one.expected", "Reads")
        install(1)
        self.assert_edit_runs(project, "tests/one.expected", "Loads Reads")

    def test_before_the_build_and_after_a_partial_one(self):
        script = READERS + "add_executable(tool tool.c)\nscript(Tool \"${B}/to''ol\")"
        project = self.recorded(script, {"tool.c": PASSING}).make().observe()
        project.write({"tool.c": PASSING.replace("0", "1")}).clean().configure().export()
        early = "--base", project.snapshot, "--before-build"
        answer = project.analyze("tool.c", *early)
        self.assertEqual((answer["exit_code"], answer["skipped"][:1]), (0, ["Bystander"]))
        self.assertIn("Tool", answer["selected"])
        self.assert_falls_back(project.write({"new.txt": ""}), "new.txt", "NOT_BUILT", *early)
        (project.root / "new.txt").unlink()
        self.assert_runs(project.compile("--target", "tool").export(), "tool.c", "Tool")

    def test_a_writer_stays_with_its_reader(self):
        script = """
            script(Writer "cp README ${B}/made.txt")
            script(Reader "cat ${B}/made.txt tests/one.expected")
            script(Other "cat README")
        """
        project = self.recorded(script).make().observe()
        self.assert_edit_runs(project, "tests/one.expected", "Reader Writer")
        project.append("README", "more")
        for count in (2, 3):
            options = "README", "--base", project.snapshot, "--shard"
            shards = [project.analyze(*options, f"{n + 1}/{count}") for n in range(count)]
            shares = [shard["selected"] for shard in shards]
            self.assertEqual(set().union(*shares), {"Other", "Reader", "Writer"})
            self.assertEqual([s for s in shares if "Reader" in s], [["Reader", "Writer"]])

    def test_what_the_daemon_of_a_fixture_reads_selects_its_client(self):
        script = f"""
            set(server "{sys.executable}" -I -S ${{CMAKE_SOURCE_DIR}}/server.py)
            add_test(NAME Start COMMAND ${{server}} start ${{B}} ${{CMAKE_SOURCE_DIR}}/README)
            add_test(NAME Client COMMAND ${{server}} ask ${{B}})
            add_test(NAME Stop COMMAND ${{server}} stop ${{B}})
            set_tests_properties(Start PROPERTIES FIXTURES_SETUP server)
            set_tests_properties(Client PROPERTIES FIXTURES_REQUIRED server)
            set_tests_properties(Stop PROPERTIES FIXTURES_CLEANUP server)
        """
        project = self.recorded(script, {"server.py": SERVER}).make().observe()
        self.assertIn("README", project.observed["Client"])
        self.assert_edit_runs(project, "README", "Client Start Stop")
        self.assert_edit_runs(project, "tests/one.expected", "")

    def test_what_a_command_before_the_tests_reads_selects_them_all(self):
        script = """
            file(WRITE ${B}/CTestCustom.cmake
                 "set(CTEST_CUSTOM_PRE_TEST \\"sh ${CMAKE_SOURCE_DIR}/before.sh\\")")
        """
        files = {"before.sh": 'name=seed; cat "${0%/*}/$name.txt"\n', "seed.txt": ""}
        project = self.recorded(READERS + script, files).make().observe()
        self.assert_edit_runs(project, "README", "")
        project.append("seed.txt", "new")
        self.assertEqual(project.analyze("seed.txt", "--base", project.snapshot)["selected"], EVERY)

    def test_a_script_of_ctests_that_cannot_be_read_may_have_worked_out_a_variable(self):
        script = "set_property(DIRECTORY PROPERTY TEST_INCLUDE_FILES ${CMAKE_SOURCE_DIR}/a.cmake)"
        project = self.recorded(READERS + script)
        outside = project.top / "outside.cmake"
        outside.write_text(f'if(EXISTS "{project.build}/flag")\nset(ENV{{WORD}} word)\nendif()\n')
        project.write({"a.cmake": f'include("{outside}" OPTIONAL)'}).make().start().run_tests()
        outside.unlink()
        project.finish()
        self.assertIn("<build>/flag", project.observed["One"])

    def test_one_that_it_may_include_and_that_cannot_be_read_may_set_a_variable(self):
        script = """
            file(WRITE ${B}/outer.cmake [[include("${CMAKE_CURRENT_LIST_DIR}/new.cmake" OPTIONAL)]])
            set_property(DIRECTORY PROPERTY TEST_INCLUDE_FILES ${B}/outer.cmake)
        """
        project = self.recorded(READERS + script).make().observe()
        self.assert_runs(project, "", "", "--allow-empty")
        (project.build / "other.cmake").touch()
        self.assert_runs(project, "", "", "--allow-empty")
        with refusing("/other.cmake"):
            answer = project.analyze("", "--base", project.snapshot, "--allow-empty")
        self.assertEqual(answer["selected"], EVERY)

    def test_a_test_that_keeps_a_cache_outside_both_trees_is_told_why_it_always_runs(self):
        project = self.recorded('script(Cached "read n <../count; echo $n >../count")')
        (project.top / "count").write_text("1\n")
        project.make().start().run_tests()
        with mock.patch.object(diff2test, "SCRATCH_PLACES", ()):
            said = project.finish().err
        self.assertIn(f"it used {project.top}/count, which the tests write outside", said)

    def test_the_permissions_of_a_file_outside_both_trees_count_for_a_test_that_asks(self):
        project = self.recorded('script(Private "stat -c %a ../key")')
        (project.top / "key").touch(0o600)
        project.make().observe()
        self.assert_runs(project, "", "", "--allow-empty")
        (project.top / "key").chmod(0o644)
        self.assert_runs(project, "", "Private", "--allow-empty")

    def test_a_required_file_that_the_test_never_opens(self):
        script = "set_tests_properties(One PROPERTIES REQUIRED_FILES ${CMAKE_SOURCE_DIR}/README)"
        project = self.recorded(READERS + script).make().observe()
        (project.root / "README").unlink()
        self.assert_runs(project, "README", "One")

    def test_a_new_file_in_a_directory_that_a_test_renames_and_lists(self):
        script = 'script(Moves "mv tests aside; cat aside/*; mv aside tests")'
        project = self.recorded(script).make().observe()
        self.assert_runs(project.write({"tests/new.expected": ""}), "tests/new.expected", "Moves")

    def test_execve_from_a_thread_spoils_that_test_alone(self):
        code = "import os, threading as t\nt.Thread(target=os.execlp, args=['true'] * 2).start()\n"
        script = f'script(Threads "{sys.executable} -I -S t.py")'
        project = self.recorded(READERS + script, {"t.py": code}).make()
        project.start().run_tests()
        self.assertIn("3 of 4 tests have a pass", project.finish().err)
