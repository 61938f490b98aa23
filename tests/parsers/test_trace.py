"""The log of strace. The lines are from strace 6.1, shortened, unless a test spoils them."""

import unittest
from unittest import mock

from support import diff2test as d

# isort: split
from diff2test import Call, InputError, Kind

ENOENT = "-1 ENOENT (No such file or directory)"
STATUS = "{st_mode=S_IFREG|0644, st_size=0, ...}"
SPLIT = """\
21803 vfork( <unfinished ...>
21804 execve("/usr/bin/cat", ["cat", "a"], 0x5555c765ece8 /* 45 vars */ <unfinished ...>
21803 <... vfork resumed>)              = 21804
21803 wait4(-1,  <unfinished ...>
21804 <... execve resumed>)             = 0
21804 openat(AT_FDCWD</s>, "a", O_RDONLY <unfinished ...>
21802 newfstatat(AT_FDCWD</s>, "b",  <unfinished ...>
21804 <... openat resumed>)             = 4</s/a>
21802 <... newfstatat resumed>0x7ffe1b8ffc60, 0) = -1 ENOENT (No such file or directory)
21804 exit_group(1)                     = ?
21804 +++ exited with 1 +++
21803 <... wait4 resumed>[{WIFEXITED(s) && WEXITSTATUS(s) == 1}], 0, NULL) = 21804
"""


def parse(log):
    return list(d.parse_trace([log.encode("latin-1")]))


def one(line):
    ((_, call),) = parse(f"21802 {line}\n")
    return call


class Text(unittest.TestCase):
    def test_c_and_octal_escapes(self):
        name = r"caf\303\251 \"q\"\\\t\n1"
        call = one(f'openat(AT_FDCWD</s>, "{name}", O_RDONLY|O_CLOEXEC) = 3</s/{name}>')
        plain = 'café "q"\\\t\n1'
        self.assertEqual((call.paths, call.detail), ((plain,), (f"/s/{plain}",)))

    def test_angle_brackets_in_the_path_of_a_descriptor(self):
        call = one(r'openat(AT_FDCWD</s/d\76>, "<a>b", O_RDONLY) = 3</s/d\76/\74a\76b>')
        self.assertEqual(
            call, Call(Kind.OPEN, ("<a>b",), "", "O_RDONLY)", ("/s/d>/<a>b",), "/s/d>")
        )

    def test_an_octal_escape_before_a_digit(self):
        self.assertEqual(one(r"fchdir(3</s/\0761>)      = 0").paths, ("/s/>1",))

    def test_only_an_exclusive_lock_is_a_write_and_even_one_that_is_refused(self):
        refused = "flock(3</s/a>, LOCK_EX|LOCK_NB) = -1 EAGAIN (Resource temporarily unavailable)"
        self.assertEqual(one(refused), Call(Kind.MODIFY, ("/s/a",)))
        self.assertEqual(parse("21802 flock(3</s/a>, LOCK_SH) = 0\n"), [])

    def test_bytes_that_are_not_utf_8_are_kept(self):
        (path,) = one(r'access("\377\376", F_OK) = 0').paths
        self.assertEqual(d.encode(path), b"\xff\xfe")

    def test_names_that_look_like_the_syntax_of_the_log(self):
        for name in ("a = 0", "a) = -1 ENOENT", "a <unfinished ...>", " resumed>", "+++ exited"):
            with self.subTest(name):
                call = one(f'access("{name}", F_OK) = 0')
                self.assertEqual((call.kind, call.paths, call.outcome), (Kind.LOOK, (name,), ""))

    def test_a_short_pid_is_padded(self):
        calls = parse('7     chdir("..")                       = 0\n7     +++ exited with 0 +++\n')
        self.assertEqual(
            [(pid, call.kind, call.paths) for pid, call in calls],
            [("7", Kind.ENTER, ("..",)), ("7", Kind.EXIT, ())],
        )

    def test_a_name_that_looks_like_an_address_is_not_shortened(self):
        call = one(r'access("a\", 0x7ffe1b8ffc60", F_OK) = 0')
        self.assertEqual(call.paths, ('a", 0x7ffe1b8ffc60',))


class Calls(unittest.TestCase):
    def test_kinds_paths_and_outcomes(self):
        for line, *expected in (
            (f'access("x", F_OK)                 = {ENOENT}', Kind.LOOK, ("x",), "ENOENT"),
            (f'newfstatat(AT_FDCWD</s>, "a", {STATUS}, 0) = 0', Kind.LOOK, ("a",), ""),
            (f'newfstatat(3</s/d>, "a", {STATUS}, 0) = 0', Kind.LOOK, ("/s/d/a",), ""),
            (f'newfstatat(3</s/d>, "/a", {STATUS}, 0) = 0', Kind.LOOK, ("/a",), ""),
            (
                f'newfstatat(AT_FDCWD</s>, "a", {STATUS}, AT_SYMLINK_NOFOLLOW) = 0',
                *(Kind.LOOK_AT_LINK, ("a",), ""),
            ),
            ('readlink("l", "a>b", 4096)        = 3', Kind.LOOK_AT_LINK, ("l",), ""),
            ('mkdir("d>", 0777)                 = 0', Kind.MAKE, ("d>",), ""),
            ('chmod("a", 0644)                = 0', Kind.MODIFY, ("a",), ""),
            ('utimensat(AT_FDCWD</s>, "a", NULL, 0) = 0', Kind.MODIFY, ("a",), ""),
            ('unlink("h2")                      = 0', Kind.REMOVE, ("h2",), ""),
            ('symlink("a", "l")               = 0', Kind.SYMLINK, ("a", "l"), ""),
            ('link("a", "h")                  = 0', Kind.LINK, ("a", "h"), ""),
            ('rename("h", "h2")                 = 0', Kind.RENAME, ("h", "h2"), ""),
            ('renameat(3</s>, "a", 4</t>, "b") = 0', Kind.RENAME, ("/s/a", "/t/b"), ""),
            ("getdents64(4</s>, 0x15f71aa0 /* 2 entries */, 32768) = 48", Kind.LIST, ("/s",), ""),
        ):
            with self.subTest(line):
                self.assertEqual(list(one(line)[:3]), expected)

    def test_the_arguments_of_a_program(self):
        call = one(r'execve("/bin/sh", ["sh", "", "a \"b\", c"], 0x7ffd6154cce0 /* 45 vars */) = 0')
        self.assertEqual((call.paths, call.detail), (("/bin/sh",), ("sh", "", 'a "b", c')))

    def test_a_file_without_a_name(self):
        call = one('openat(AT_FDCWD</s>, ".", O_RDWR|O_TMPFILE, 0777) = 4</s/#2999983>(deleted)')
        self.assertEqual((call.kind, call.paths, call.outcome), (Kind.OPEN, (".",), ""))

    def test_a_signal_names_its_process_or_the_leader_of_its_group(self):
        for line in (
            "kill(21803, SIGKILL)              = ?",
            "kill(-21803, 0) = -1 ESRCH (No such process)",
            "tgkill(21803, 21807, SIGUSR1) = 0",
            "pidfd_open(21803, 0) = 3<anon_inode:[pidfd]>",
        ):
            with self.subTest(line):
                self.assertEqual((one(line).kind, one(line).detail), (Kind.SIGNAL, ("21803",)))

    def test_lines_that_use_no_new_file(self):
        for line in (
            f'newfstatat(3</s/a>, "", {STATUS}, AT_EMPTY_PATH) = 0',
            "utimensat(3</s/a>, NULL, NULL, 0) = 0",
            'getcwd("/s", 2048) = 3',
            "--- SIGCHLD {si_signo=SIGCHLD, si_code=CLD_EXITED, si_pid=21804, si_status=1} ---",
            "???()                             = ?",
            "syscall_0xfffffffffffffffe(0x1, 0xe7) = ?",
            "vfork() = -1 EAGAIN (Resource temporarily unavailable)",
        ):
            with self.subTest(line):
                self.assertEqual(parse(f"21802 {line}\n"), [])

    def test_ptrace_counts_even_if_it_fails_since_strace_is_the_cause(self):
        line = "ptrace(PTRACE_TRACEME) = -1 EPERM (Operation not permitted)"
        self.assertEqual(one(line).kind, Kind.DEBUG)

    def test_either_end_of_a_process(self):
        for line in ("+++ exited with 1 +++", "+++ killed by SIGKILL +++"):
            self.assertEqual(one(line).kind, Kind.EXIT)

    def test_execve_from_a_thread_names_the_thread(self):
        call = one("+++ superseded by execve in pid 21809 +++")
        self.assertEqual(call, Call(Kind.UNKNOWN, detail=("a thread called execve", "21809")))

    def test_a_child_in_a_pid_namespace_has_the_number_in_the_comment(self):
        self.assertEqual(one("vfork() = 2 /* 21807 in strace's PID NS */").detail, ("21807",))

    def test_the_addresses_of_sockets(self):
        inet = 'sa_family=AF_INET, sin_port=htons(4888), sin_addr=inet_addr("{}")'.format
        for address, *expected in (
            ('sa_family=AF_UNIX, sun_path="sock"', ("sock",), ()),
            ('sa_family=AF_UNIX, sun_path=@"name"', (), ("@name",)),
            (inet("127.0.0.1"), (), (":4888",)),
            (inet("192.0.2.1"), (), ("elsewhere",)),
        ):
            with self.subTest(address):
                call = one(f"connect(5<socket:[556929]>, {{{address}}}, 16) = 0")
                self.assertEqual([call.kind, call.paths, call.detail], [Kind.CONNECT, *expected])

    def test_what_is_not_understood_is_never_passed_over(self):
        for line, problem in (
            ("io_uring_setup(1, {flags=0}) = 6<anon_inode:[io_uring]>", "it called io_uring_setup"),
            ("syscall_0x3e7(0, 0, 0, 0, 0, 0) = 0", "it called syscall_0x3e7"),
            (f'getxattrat(AT_FDCWD</s>, "a", 0) = {ENOENT}', "it called getxattrat"),
            ('openat(3, "a", O_RDONLY) = 4', d.LOST_PATH),
            ("openat(AT_FDCWD</s>, 0x7ffd6154c288, O_RDONLY) = 4</s/a>", d.LOST_PATH),
            ("getdents64(4, 0x15f71aa0 /* 2 entries */, 32768) = 48", d.LOST_PATH),
            ('access("x", F_', "a line of its trace cannot be read"),
            ('access("\0\0", F_OK) = 0', "a line of its trace cannot be read"),
            ("<... openat resumed>) = 4</s/a>", "a line of its trace cannot be read"),
        ):
            with self.subTest(line):
                self.assertEqual(one(line), Call(Kind.UNKNOWN, detail=(problem,)))


class Lines(unittest.TestCase):
    def test_a_call_that_recurs_with_another_address_is_parsed_once(self):
        head, tail = 'newfstatat(AT_FDCWD</s>, "b", ', f", 0) = {ENOENT}"
        split = f"1 {head} <unfinished ...>\n1 <... newfstatat resumed>0x7ffe2{tail}\n"
        (_, whole), (_, joined) = parse(f"1 {head}0x7ffe1{tail}\n{split}")
        self.assertIs(joined, whole)

    def test_halves_are_joined_by_pid(self):
        self.assertEqual(
            [(pid, call.kind, call.paths, call.outcome, call.detail) for pid, call in parse(SPLIT)],
            [
                ("21803", Kind.FORK, (), "", ("21804",)),
                ("21804", Kind.EXECUTE, ("/usr/bin/cat",), "", ("cat", "a")),
                ("21804", Kind.OPEN, ("a",), "", ("/s/a",)),
                ("21802", Kind.LOOK, ("b",), "ENOENT", ()),
                ("21804", Kind.EXIT, (), "", ()),
            ],
        )

    def test_a_call_that_is_never_resumed_comes_before_the_exit(self):
        start = '9 openat(AT_FDCWD</s>, "a", O_RDONLY <unfinished ...>\n'
        for middle in ("", "9 <... openat resumed>) = ?\n"):
            (_, call), (_, end) = parse(f"{start}{middle}9 +++ killed by SIGKILL +++\n")
            self.assertEqual((call[:3], end.kind), ((Kind.OPEN, ("a",), "?"), Kind.EXIT))

    def test_it_does_not_matter_where_the_pieces_end(self):
        data, whole = SPLIT.encode(), parse(SPLIT)
        for at in range(len(data)):
            self.assertEqual(list(d.parse_trace([data[:at], data[at:]])), whole, at)

    def test_a_log_that_ends_within_a_line_or_a_call(self):
        for log in (SPLIT[:-1], SPLIT.partition("\n")[0] + "\n"):
            self.assertRaisesRegex(InputError, "cut off", parse, log)

    def test_a_line_without_an_end_is_not_gathered_for_ever(self):
        pieces = iter([b"x" * 100] * 50)
        with mock.patch.object(d, "MAX_TRACE_LINE", 1000):
            self.assertRaisesRegex(InputError, "does not end", list, d.parse_trace(pieces))
        self.assertTrue(list(pieces))

    def test_calls_come_before_the_log_has_been_read(self):
        pieces = iter([SPLIT.encode()] * 3)
        next(d.parse_trace(pieces))
        self.assertEqual(len(list(pieces)), 2)
