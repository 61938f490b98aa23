"""`Tracer`: whose process each line is, and which files it means. Lines are as strace 6.1's."""

import os
import unittest

from stages.by_hand import BUILD, CHECKOUT, Tree, elf

# isort: split
from diff2test import MODE_CALL, SEND_CALL, SIZE_CALL, InputError, company, earlier_users

ENOENT = "-1 ENOENT (No such file or directory)"
CLONE = "clone(child_stack=NULL, flags=CLONE_CHILD_CLEARTID|SIGCHLD, child_tidptr=0x7f8d0e663710)"
THREAD = (
    "clone3({flags=CLONE_VM|CLONE_FS|CLONE_FILES|CLONE_SIGHAND|CLONE_THREAD, exit_signal=0}"
    " => {parent_tid=[21809]}, 88)"
)
EXIT = "+++ exited with 0 +++"
TRUNCATE, APPEND = "O_WRONLY|O_CREAT|O_TRUNC, 0666", "O_WRONLY|O_CREAT|O_APPEND, 0666"
# A run of `ctest -j2`, less most of what the loader and CTest itself did.
REAL_LOG = """\
22162 execve("/usr/bin/ctest", ["/usr/bin/ctest", "-j2"], 0x7fff4b2ce030 /* 49 vars */) = 0
22162 chdir("/top/src")       = 0
22162 clone(child_stack=NULL, flags=CLONE_CHILD_CLEARTID|CLONE_CHILD_SETTID|SIGCHLD <unfinished ...>
22162 <... clone resumed>, child_tidptr=0x7f8d0e663710) = 22164
22164 execve("/bin/sh", ["/bin/sh", "t.sh"], 0x5622981ecf20 /* 50 vars */ <unfinished ...>
22162 chdir("/top/build" <unfinished ...>
22164 <... execve resumed>)             = 0
22162 <... chdir resumed>)              = 0
22164 access("/etc/ld.so.preload", R_OK <unfinished ...>
22162 wait4(22164, 0x7ffdabe0a1ec, WNOHANG, NULL) = 0
22164 <... access resumed>)             = -1 ENOENT (No such file or directory)
22162 clone(child_stack=NULL, flags=CLONE_CHILD_CLEARTID|CLONE_CHILD_SETTID|SIGCHLD <unfinished ...>
22164 getcwd( <unfinished ...>
22162 <... clone resumed>, child_tidptr=0x7f8d0e663710) = 22165
22164 <... getcwd resumed>"/top/src", 4096) = 9
22164 openat(AT_FDCWD</top/src>, "t.sh", O_RDONLY) = 4</top/src/t.sh>
22164 vfork( <unfinished ...>
22166 execve("/bin/cat", ["/bin/cat", "one.txt"], 0x55bc6dc78d18 /* 50 vars */ <unfinished ...>
22164 <... vfork resumed>)              = 22166
22166 <... execve resumed>)             = 0
22164 wait4(-1,  <unfinished ...>
22165 execve("/bin/cat", ["/bin/cat", "/top/src/two.txt"], 0x5622981edb10 /* 50 vars */) = 0
22165 openat(AT_FDCWD</top/build>, "/top/src/two.txt", O_RDONLY <unfinished ...>
22166 openat(AT_FDCWD</top/src>, "one.txt", O_RDONLY) = 4</top/src/one.txt>
22165 <... openat resumed>)             = 4</top/src/two.txt>
22165 exit_group(0)                     = ?
22165 +++ exited with 0 +++
22162 --- SIGCHLD {si_signo=SIGCHLD, si_code=CLD_EXITED, si_pid=22165, si_status=0} ---
22166 +++ exited with 0 +++
22164 <... wait4 resumed>[{WIFEXITED(s) && WEXITSTATUS(s) == 0}], 0, NULL) = 22166
22164 +++ exited with 0 +++
22162 exit_group(0)                     = ?
22162 +++ exited with 0 +++
"""


def execve(program, *words, result="0"):
    argv = ", ".join(f'"{word}"' for word in [program, *words])
    return f'execve("{program}", [{argv}], 0x5622981ecf20 /* 50 vars */) = {result}'


def openat(path, flags="O_RDONLY", real=None):
    return f'openat(AT_FDCWD<{CHECKOUT}>, "{path}", {flags}) = 3<{CHECKOUT}/{real or path}>'


def access(path, result="0"):
    return f'access("{path}", F_OK) = {result}'


def socket(verb, address, result="0"):
    return f"{verb}(4<socket:[556932]>, {{sa_family={address}}}, 16) = {result}"


def port(number, host="127.0.0.1"):
    return f'AF_INET, sin_port=htons({number}), sin_addr=inet_addr("{host}")'


def by(pid, *calls):
    """The lines of one process. Lists of lines, which are other processes', pass through."""
    return [line for c in calls for line in (c if isinstance(c, list) else [f"{pid} {c}"])]


def run_of(name, *calls, pid=20):
    """CTest starts `/bin/sh NAME`, which makes the calls and exits."""
    return by(10, f"{CLONE} = {pid}") + by(pid, execve("/bin/sh", name), *calls, EXIT)


def log_of(*runs):
    lines = by(10, execve("/usr/bin/ctest"), f'chdir("{CHECKOUT}") = 0', *runs, EXIT)
    return "\n".join(lines) + "\n"


def found(activity):
    """By name, whether each path in the checkout was there; None if the log does not say."""
    start = CHECKOUT + "/"
    return {p[len(start) :]: there for p, there in activity.found.items() if p.startswith(start)}


class TracingCase(unittest.TestCase):
    def setUp(self):
        self.tree = Tree().write("/bin/sh").write("/bin/cat").write("/usr/bin/ctest")

    def activities(self, *runs):
        return list(self.tree.trace(log_of(*runs)).commands.values())

    def activity(self, *calls):
        (activity,) = self.activities(run_of("A", *calls))
        return activity

    def assert_finds(self, expected, *calls):
        activity = self.activity(*calls)
        self.assertEqual((found(activity), activity.problem), (expected, ""))


class Processes(TracingCase):
    def test_a_real_log(self):
        commands = self.tree.trace(REAL_LOG).commands
        self.assertEqual(
            {command: found(activity) for command, activity in commands.items()},
            {
                (CHECKOUT, "/bin/sh", "t.sh"): {"t.sh": True, "one.txt": True},
                (BUILD, "/bin/cat", f"{CHECKOUT}/two.txt"): {"two.txt": True},
            },
        )

    def test_a_child_and_a_grandchild_before_their_forks_return(self):
        child = by(21, "vfork( <unfinished ...>", by(22, access("a"), EXIT))
        child += by(21, "<... vfork resumed>) = 22", access("b"), EXIT)
        calls = "vfork( <unfinished ...>", child, "<... vfork resumed>) = 21"
        self.assert_finds({"a": True, "b": True}, *calls)

    def test_a_whole_test_before_its_fork_returns(self):
        fork, *lines = run_of("A", access("a"))
        self.assertEqual(list(map(found, self.activities([*lines, fork]))), [{"a": True}])

    def test_a_pid_that_is_used_again(self):
        for end in (EXIT, "+++ killed by SIGKILL +++"):
            first = run_of("A", "vfork() = 21", by(21, 'chdir("d") = 0', access("a"), end))
            second = run_of("B", by(21, access("b")), "vfork() = 21", by(21, EXIT))
            one, two = map(found, self.activities(first, second))
            self.assertEqual((one, two), ({"d": True, "d/a": True}, {"b": True}))

    def test_a_child_in_a_pid_namespace(self):
        fork = "vfork() = 2 /* 21 in strace's PID NS */"
        self.assert_finds({"a": True}, fork, by(21, access("a"), EXIT))

    def test_a_call_that_never_returns_is_a_read(self):
        stuck = by(21, f'openat(AT_FDCWD<{CHECKOUT}>, "a", O_RDONLY <unfinished ...>')
        self.assert_finds({"a": None}, "vfork() = 21", stuck, by(21, "+++ killed by SIGKILL +++"))

    def test_identical_commands_take_the_union(self):
        (both,) = self.activities(run_of("A", access("a")), run_of("A", access("b"), pid=30))
        self.assertEqual((found(both), both.runs), ({"a": True, "b": True}, 2))

    def test_the_same_command_in_another_directory_is_another(self):
        runs = run_of("A", access("a")), by(10, 'chdir("d") = 0'), run_of("A", access("a"))
        self.assertEqual(list(map(found, self.activities(*runs)))[1], {"d": True, "d/a": True})

    def test_the_first_attempt_to_execute_names_the_test(self):
        self.tree.write("plain", "true\n")
        refused = execve("plain", result="-1 ENOEXEC (Exec format error)")
        run = by(10, f"{CLONE} = 20", by(20, refused, execve("/bin/sh", "plain"), EXIT))
        self.assertEqual(list(self.tree.trace(log_of(run)).commands), [(CHECKOUT, "plain")])

    def test_what_ctest_and_its_threads_read_belongs_to_no_test(self):
        own = by(10, access("a"), f"{THREAD} = 11", by(11, access("b"), EXIT))
        tracer = self.tree.trace(log_of(own, run_of("A")))
        self.assertEqual(found(tracer.ctest), {"a": True, "b": True})
        self.assertEqual(list(map(found, tracer.commands.values())), [{}])

    def test_each_interpreter_of_a_script_is_read(self):
        self.tree.write("t.sh", f"#! {CHECKOUT}/wrap -e\n").write("wrap", f"#!{CHECKOUT}/real\n")
        self.tree.write("real", b"\x7fELF")
        self.assert_finds({"t.sh": True, "wrap": True, "real": True}, execve("./t.sh"))

    def test_a_script_that_is_its_own_interpreter(self):
        self.tree.write("t.sh", "#!t.sh\n")
        loops = execve("./t.sh", result="-1 ELOOP (Too many levels of symbolic links)")
        self.assert_finds({"t.sh": None}, loops)


class Company(TracingCase):
    def test_a_second_run_would_lack_the_earlier_client_of_a_server(self):
        start = by(10, f"{CLONE} = 20") + by(20, execve("/bin/sh", "Serves"))
        start += by(20, socket("bind", port(8080)))
        clients = [run_of(name, socket("connect", port(8080)), pid=30) for name in "AB"]
        server, first, second = self.activities(start, *clients, by(20, EXIT))
        self.assertEqual((company(first), company(second)), ({server}, {server, first}))

    def test_and_one_that_may_have_ended_the_server_of_a_fixture(self):
        start = by(10, f"{CLONE} = 20") + by(20, execve("/bin/sh", "Serves"))
        start += by(20, socket("bind", port(8080)))
        ends = run_of("Ends", socket("connect", port(8080)), pid=30)
        others = run_of("Other", pid=30), run_of("Fails", pid=30)
        tracer = self.tree.trace(log_of(start, ends, by(20, EXIT), *others))
        server, client, _, fails = tracer.commands.values()
        self.assertEqual(list(earlier_users(tracer, [server], fails.started)), [server, client])


class UnseenCalls(TracingCase):
    def may_call(self, path):
        tracer = self.tree.trace(log_of(run_of("A", openat(path, "O_RDONLY|O_CLOEXEC"))))
        (activity,) = tracer.commands.values()
        return [
            tracer.may_call(activity.images, call) for call in (MODE_CALL, SIZE_CALL, SEND_CALL)
        ]

    def test_a_library_may_make_those_that_it_imports(self):
        self.tree.write("seeks.so", elf("lseek")).write("sends.so", elf("sendto"))
        self.assertEqual(self.may_call("seeks.so"), [False, True, False])
        self.assertEqual(self.may_call("sends.so"), [False, False, True])

    def test_one_whose_imports_are_unknown_may_make_any(self):
        self.tree.write("unnamed.so", elf().replace(b".dynstr", b".rodata"))
        self.tree.write("no-sections.so", elf()[:64])
        for path in ("gone.so", "unnamed.so", "no-sections.so"):
            self.assertEqual(self.may_call(path), [True, True, True], path)

    def test_data_and_directories_make_none(self):
        self.tree.write("d/words", "lseek\0sendto\0fstat\0")
        for path in ("d/words", "d"):
            self.assertEqual(self.may_call(path), [False, False, False], path)


class WorkingDirectory(TracingCase):
    def test_a_fork_copies_it(self):
        child = by(21, access("a"), 'chdir("..") = 0', access("b"), EXIT)
        expected = {"d": True, "d/a": True, "b": True, "d/c": True}
        self.assert_finds(expected, 'chdir("d") = 0', "vfork() = 21", child, access("c"))

    def test_clone_fs_shares_it(self):
        thread = by(21, 'chdir("d") = 0', EXIT)
        self.assert_finds({"d": True, "d/a": True}, f"{THREAD} = 21", thread, access("a"))

    def test_a_failed_chdir_leaves_it(self):
        self.assert_finds({"d": False, "a": True}, f'chdir("d") = {ENOENT}', access("a"))

    def test_fchdir(self):
        calls = f"fchdir(3<{CHECKOUT}/d\\76>)      = 0", access("x", ENOENT)
        self.assert_finds({"d>": True, "d>/x": False}, *calls)

    def test_at_fdcwd_corrects_it(self):
        shown = f'openat(AT_FDCWD<{CHECKOUT}/d>, "a", O_RDONLY) = {ENOENT}'
        self.assert_finds({"d/a": False, "d/b": True}, shown, access("b"))

    def test_its_name_in_proc(self):
        self.assert_finds({"a": True}, access("/proc/self/cwd/a"))


class Links(TracingCase):
    def test_dots_after_a_link_leave_its_target(self):
        self.tree.write("link", link="deep/er")
        self.assert_finds({"link": None, "deep/er": None, "deep/b": True}, access("link/../b"))

    def test_every_link_on_the_way_is_kept(self):
        self.tree.write("one", link="two").write("two", link=f"{CHECKOUT}/a")
        self.assert_finds({"one": None, "two": None, "a": True}, openat("one", real="a"))

    def test_readlink_does_not_follow(self):
        self.tree.write("l", link="a")
        self.assert_finds({"l": True}, 'readlink("l", "a", 4096)        = 1')

    def test_a_loop_of_links_ends(self):
        self.tree.write("l", link="l")
        self.assert_finds({"l": None}, access("l", "-1 ELOOP (Too many levels of symbolic links)"))

    def test_the_kernel_is_believed_where_the_disk_disagrees(self):
        self.assert_finds({"a": True, "b": None}, openat("a", real="b"))

    def test_a_link_that_is_made_used_and_removed(self):
        calls = 'symlink("data", "l") = 0', access("l/a"), 'unlink("l") = 0', access("l/b", ENOENT)
        self.assert_finds({"l": False, "data": None, "data/a": True, "l/b": False}, *calls)

    def test_a_link_that_is_replaced(self):
        self.tree.write("l", link="old")
        calls = access("l/a"), 'unlink("l") = 0', 'symlink("new", "l") = 0', access("l/a")
        self.assert_finds({"l": True, "old/a": True, "new": None, "new/a": True}, *calls)

    def test_the_source_of_a_hard_link_or_a_rename_is_read(self):
        calls = openat("h"), 'unlink("h") = 0'
        self.assert_finds({"a": True, "h": None}, 'rename("a", "h") = 0', *calls)
        self.assert_finds({"a": True, "h": False}, 'link("a", "h") = 0', *calls)

    def test_only_a_new_file_that_may_replace_another_is_blind_to_its_target(self):
        write = openat("t", TRUNCATE)
        careful = 'renameat2(AT_FDCWD, "t", AT_FDCWD, "u", RENAME_NOREPLACE) = 0'
        self.assert_finds({}, write, 'rename("t", "u") = 0')
        self.assert_finds({"u": False}, write, careful)
        self.assert_finds({"t": False, "u": None}, 'mkdir("t", 0777) = 0', 'rename("t", "u") = 0')

    def test_a_test_that_removes_each_name_of_a_file_leaves_nothing(self):
        calls = openat("x", TRUNCATE), 'link("x", "y") = 0', 'unlink("x") = 0', 'unlink("y") = 0'
        self.assertEqual(self.tree.trace(log_of(run_of("A", *calls))).writers, {})

    def test_a_script_and_a_link_in_shared_memory_are_like_any_other(self):
        self.tree.write("/dev/shm/link", link=f"{CHECKOUT}/a").write("/dev/shm/script", "#!b\n")
        self.tree.write("b")
        calls = access("/dev/shm/link"), execve("/dev/shm/script")
        self.assert_finds({"a": True, "b": True}, *calls)

    def test_a_renamed_link_still_leads_to_its_target(self):
        self.tree.write("l", link="a")
        self.assert_finds({"l": True, "m": None, "a": True}, 'rename("l", "m") = 0', access("m"))

    def test_a_file_in_a_renamed_directory_is_read_by_its_old_name(self):
        calls = 'rename("d", "e") = 0', 'rename("e", "f") = 0', openat("f/a")
        self.assert_finds({"d": True, "e": None, "f": None, "d/a": True}, *calls)

    def test_a_renamed_directory_is_listed_by_its_old_name(self):
        listing = f"getdents64(4<{CHECKOUT}/e>, 0x15f71aa0 /* 2 entries */, 32768) = 48"
        self.assertIn(f"{CHECKOUT}/d", self.activity('rename("d", "e") = 0', listing).listed)

    def test_and_so_is_one_that_is_then_removed(self):
        activity = self.activity('rename("d", "e") = 0', 'rmdir("e") = 0')
        self.assertIn(f"{CHECKOUT}/d", activity.listed)


class Writes(TracingCase):
    def test_a_truncated_file_is_not_read(self):
        self.assert_finds({"d": None}, openat("d/a", TRUNCATE), openat("d/a"))

    def test_a_file_that_keeps_its_content_is_read(self):
        for flags in (APPEND, "O_RDWR", "O_WRONLY"):
            self.assert_finds({"a": None}, openat("a", flags))

    def test_a_file_without_a_name_needs_the_permissions_of_its_directory(self):
        activity = self.activity(openat("d", "O_RDWR|O_TMPFILE, 0600", real="d/#12"))
        self.assertIn(f"{CHECKOUT}/d", activity.permitted)

    def test_a_read_before_the_write_stays(self):
        self.assert_finds({"a": True}, openat("a"), openat("a", TRUNCATE))

    def test_a_file_written_over_counts_unless_it_would_get_the_usual_permissions(self):
        self.addCleanup(os.umask, os.umask(0o027))
        for mask, mode, expected in [
            ("027", ", 0666", {}),
            ("027", ", 0640", {}),
            ("022", ", 0666", {"a": None}),
            ("027", ", 0600", {"a": None}),
            ("027", "", {"a": None}),
        ]:
            with self.subTest(mask=mask, mode=mode):
                write = openat("a", f"O_WRONLY|O_CREAT|O_TRUNC{mode}")
                self.assert_finds(expected, f"umask({mask}) = 027", write)

    def test_what_is_made_anew_must_not_be_there(self):
        calls = 'mkdir("d", 0777) = 0', openat("a", "O_RDWR|O_CREAT|O_EXCL, 0600")
        self.assert_finds({"d": False, "a": False}, *calls)

    def test_a_reader_needs_the_last_test_that_truncated_and_all_that_appended(self):
        flags = TRUNCATE, TRUNCATE, APPEND, "O_RDONLY"
        _, *writers, reader = self.activities(
            *(run_of(name, openat("a", flag)) for name, flag in zip("ABCD", flags))
        )
        self.assertEqual((reader.suppliers, found(reader)), (set(writers), {}))

    def test_the_reader_of_a_file_that_was_only_appended_to_also_reads_its_start(self):
        runs = run_of("A", openat("a", APPEND)), run_of("B", openat("a"))
        writer, reader = self.activities(*runs)
        self.assertEqual((writer in reader.suppliers, found(reader)), (True, {"a": None}))

    def test_pycache_ties_no_tests(self):
        cache = "__pycache__/m.cpython-311.pyc"
        rename = f'rename("{cache}.1399", "{cache}") = 0'
        write = 'mkdir("__pycache__", 0777) = 0', openat(f"{cache}.1399", TRUNCATE), rename
        _, warm = self.activities(run_of("A", *write), run_of("B", access("m.py"), openat(cache)))
        self.assertEqual((warm.suppliers, found(warm)["m.py"]), (set(), True))

    def test_a_listing(self):
        listing = f"getdents64(4<{CHECKOUT}/d>, 0x15f71aa0 /* 2 entries */, 32768) = 48"
        self.assertEqual(self.activity(listing).listed, {f"{CHECKOUT}/d"})


class Sockets(TracingCase):
    STRANGER = "it connected to a server that no test started"
    ADDRESSES = (
        (port(4888, "0.0.0.0"), port(4888)),
        (port(0), port(48889)),
        ('AF_UNIX, sun_path="sock"', f'AF_UNIX, sun_path="{CHECKOUT}/sock"'),
        ('AF_UNIX, sun_path=@"name"',) * 2,
    )

    def test_its_own_server(self):
        for bound, asked in self.ADDRESSES:
            activity = self.activity(socket("bind", bound), socket("connect", asked))
            self.assertEqual((activity.problem, activity.servers), ("", {activity}), asked)

    def test_the_daemon_of_another_test(self):
        for bound, asked in self.ADDRESSES:
            server, client = self.activities(
                run_of("Start", "vfork() = 21", by(21, socket("bind", bound))),
                run_of("Client", socket("connect", asked), by(21, openat("a"))),
                by(21, EXIT),
            )
            self.assertEqual((client.problem, client.servers), ("", {server}), asked)
            self.assertIs(found(server)["a"], True)

    def test_a_server_that_no_test_started_or_that_has_ended(self):
        for bound, asked in self.ADDRESSES:
            self.assertEqual(self.activity(socket("connect", asked)).problem, self.STRANGER)
            runs = run_of("A", socket("bind", bound)), run_of("B", socket("connect", asked))
            self.assertEqual(self.activities(*runs)[1].problem, self.STRANGER)

    def test_a_signal_to_a_process_that_no_test_started(self):
        stranger = "it signalled a process that no test started"
        for call, problem in {
            "kill(777, 0) = 0": stranger,
            "kill(1, SIGTERM) = -1 EPERM (Operation not permitted)": stranger,
            "kill(-1, SIGHUP) = 0": stranger,
            "pidfd_send_signal(3</proc/777>, SIGHUP, NULL, 0) = 0": stranger,
            "kill(777, 0) = -1 ESRCH (No such process)": "",
            "kill(-20, SIGHUP) = 0": "",
            "kill(0, SIGHUP) = 0": "",
            "kill(10, 0) = 0": "",
            "pidfd_send_signal(33<anon_inode:[pidfd]>, SIGHUP, NULL, 0) = 0": "",
        }.items():
            self.assertEqual(self.activity(call).problem, problem, call)

    def test_a_signal_by_a_descriptor_from_proc_reaches_another_test(self):
        server, client = self.activities(
            run_of("Start", "vfork() = 21"),
            run_of("Client", "pidfd_send_signal(3</proc/21>, SIGHUP, NULL, 0) = 0"),
            by(21, EXIT),
        )
        self.assertEqual((client.problem, client.servers), ("", {server}))

    def test_the_same_port_on_another_machine(self):
        pending = socket("connect", port(80, "192.0.2.1"), "-1 EINPROGRESS (Operation in progress)")
        self.assertEqual(self.activity(socket("bind", port(80)), pending).problem, self.STRANGER)

    def test_a_refusal_and_the_services_of_the_c_library_are_no_servers(self):
        self.tree.write("/var/run", link="/run")
        self.assert_finds(
            {},
            socket("connect", port(4888), "-1 ECONNREFUSED (Connection refused)"),
            socket("connect", 'AF_UNIX, sun_path="/var/run/nscd/socket"'),
            socket("connect", 'AF_UNIX, sun_path="/dev/log"'),
        )


class Incomplete(TracingCase):
    def test_what_may_hide_a_read_spoils_that_test_alone(self):
        exchange = f'renameat2(3<{CHECKOUT}>, "a", 3<{CHECKOUT}>, "b", RENAME_EXCHANGE) = 0'
        for word, *calls in (
            ("io_uring", "io_uring_setup(1, {flags=0, sq_entries=1}) = 6<anon_inode:[io_uring]>"),
            ("ptrace", "ptrace(PTRACE_SEIZE, 21802, NULL, 0) = 0"),
            ("unshare", "unshare(CLONE_NEWUSER|CLONE_NEWPID) = 0"),
            ("setns", "setns(3<mnt:[4026531841]>, CLONE_NEWNS) = 0"),
            ("chroot", 'chroot("d") = 0'),
            ("syscall_0x3e7", "syscall_0x3e7(0, 0, 0, 0, 0, 0) = 0"),
            ("CLONE_UNTRACED", "clone(flags=CLONE_UNTRACED|SIGCHLD) = 21"),
            ("CLONE_NEWNS", "clone(flags=CLONE_NEWNS|SIGCHLD) = 21", by(21, EXIT)),
            ("cannot be read", 'openat(AT_FDCWD</top/src>, "a'),
            ("has gone", execve("./removed")),
            ("exchanged", exchange),
        ):
            with self.subTest(word):
                spoilt, sound = self.activities(run_of("A", *calls), run_of("B"))
                self.assertIn(word, spoilt.problem)
                self.assertEqual(sound.problem, "")

    def test_a_process_without_a_parent_or_an_end(self):
        for lines in (by(99, access("a"), EXIT), run_of("A")[:-1]):
            self.assertRaisesRegex(InputError, "cut off", self.activities, lines)

    def test_no_prefix_of_a_log_gives_fewer_reads(self):
        late = by(21, openat("late"), EXIT)  # A daemon outlives CTest.
        with_daemon = log_of(run_of("A", "vfork() = 21")) + "\n".join(late) + "\n"
        for log in (REAL_LOG, with_daemon):
            self.assertTrue(self.tree.trace(log).commands)
            for size in range(len(log)):
                with self.assertRaises(InputError, msg=log[:size][-200:]):
                    self.tree.trace(log[:size])

    def test_execve_from_a_thread(self):
        for end in ("<pid changed to 20 ...>", "<unfinished ...>"):
            with self.subTest(end):
                calls = (
                    f"{THREAD} = 21",
                    by(21, f'execve("/bin/cat", ["cat"], 0x7ffd6154cce0 /* 45 vars */ {end}'),
                    "+++ superseded by execve in pid 21 +++",
                    "<... execve resumed>)             = -1 (errno 18446744073709551595)",
                )
                spoilt, sound = self.activities(run_of("A", *calls), run_of("B"))
                self.assertEqual((spoilt.problem, sound.problem), ("a thread called execve", ""))

    def test_a_call_without_a_path_that_never_returns(self):
        stuck = by(21, "wait4(-1,  <unfinished ...>", "+++ killed by SIGKILL +++")
        self.assert_finds({}, "vfork() = 21", stuck)
