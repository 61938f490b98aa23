"""build.ninja as CMake writes it, .ninja_deps and .ninja_log."""

import struct
import unittest

from support import call, need, scratch

# isort: split
from diff2test import (
    InputError,
    ninja_binding,
    parse_ninja,
    parse_ninja_deps,
    parse_ninja_edge,
    parse_ninja_log,
)

MANIFEST = """\
# A comment

version = 1.5

rule CC
  command = cc $in
  deps = gcc


build caf\xe9.o: CC a.c $
    b.c
  COST = 5$$
  FLAGS = -O2

default all
""".encode()
STATEMENTS = [
    ("version = 1.5", ""),
    ("rule CC", "\n  command = cc $in\n  deps = gcc"),
    ("build caf\xe9.o: CC a.c b.c", "\n  COST = 5$$\n  FLAGS = -O2"),
    ("default all", ""),
]
EDGES = {
    "build a.o: CC a.c": (["a.o"], "CC", ["a.c"]),
    "build all: phony": (["all"], "phony", []),
    "build a | b: R c | d || e": (["a", "b"], "R", ["c", "d"]),
    "build a: R || e": (["a"], "R", []),
    "build a  b: R  c ": (["a", "b"], "R", ["c"]),
    "build a$ b: R C$:/c$:$ d e$$f": (["a b"], "R", ["C:/c: d", "e$f"]),
    "build a: R b$$ c": (["a"], "R", ["b$", "c"]),
    "build a: R b$ |$ c d$ ||$ e": (["a"], "R", ["b | c", "d || e"]),
    "build a | ${work}a: R $work$unknown": (["a", "/b/a"], "R", ["/b/"]),
    "build a: R $${work}": (["a"], "R", ["${work}"]),
}
HEADER = b"# ninjadeps\n" + struct.pack("I", 4)


def path_record(number, name):
    padded = name + b"\0" * (-len(name) % 4)
    return struct.pack("I", len(padded) + 4) + padded + struct.pack("i", ~number)


def deps_record(output, mtime, *inputs):
    words = [output, mtime & 0xFFFFFFFF, mtime >> 32, *inputs]
    return struct.pack(f"{1 + len(words)}I", 1 << 31 | 4 * len(words), *words)


def read_deps(data):
    paths, records = parse_ninja_deps(data)
    return paths, {output: (mtime, list(ids)) for output, (mtime, ids) in records.items()}


class Manifest(unittest.TestCase):
    def test_statements_whatever_the_chunks_and_line_ends(self):
        for data in (MANIFEST, MANIFEST.replace(b"\n", b"\r\n")):
            for size in range(1, len(data) + 1):
                chunks = [data[at : at + size] for at in range(0, len(data), size)]
                self.assertEqual(list(parse_ninja(chunks)), STATEMENTS, size)

    def test_nul_bytes(self):
        with self.assertRaisesRegex(InputError, "^it holds NUL bytes$"):
            list(parse_ninja([MANIFEST, b"\0"]))

    def test_edges(self):
        for line, edge in EDGES.items():
            with self.subTest(line):
                self.assertEqual(parse_ninja_edge(line, {"work": "/b/"}), edge)

    def test_broken_edges(self):
        for line in ("build a", "build a:", "build a: ", "build : R b", "build a$: R"):
            with self.subTest(line):
                with self.assertRaises(InputError) as caught:
                    parse_ninja_edge(line, {})
                message = f"the statement `{line}` lacks an output or a rule"
                self.assertEqual(str(caught.exception), message)

    def test_bindings(self):
        bindings = "\n  LINK_FLAGS = -s\n  FLAGS = -O2 -g\n  COMMAND = echo $$HOME a$ b$:c"
        found = [ninja_binding(bindings, name) for name in ("FLAGS", "COMMAND", "LINK")]
        self.assertEqual(found, ["-O2 -g", "echo $HOME a b:c", ""])


class DepsLog(unittest.TestCase):
    NAMES = [b"a.o", b"/a.c", b"/ab.h", b"/\xe9.hpp"]
    PATHS = [path_record(number, name) for number, name in enumerate(NAMES)]

    def test_paths_of_each_padding_and_a_64_bit_time(self):
        data = b"".join([HEADER, *self.PATHS, deps_record(0, 7 << 40 | 5, 1, 3)])
        paths = ["a.o", "/a.c", "/ab.h", "/\udce9.hpp"]
        self.assertEqual(read_deps(data), (paths, {0: (7 << 40 | 5, [1, 3])}))

    def test_the_last_record_wins_even_if_it_is_empty(self):
        data = b"".join([HEADER, *self.PATHS, deps_record(0, 9, 1, 2), deps_record(0, 3)])
        self.assertEqual(read_deps(data)[1], {0: (3, [])})

    def test_refused(self):
        unknown = "it is truncated, or is not a Ninja dependency log"
        corrupt = "the record at byte 16 is truncated or corrupt"
        old = "it has version 3, not the 4 of Ninja 1.9 to 1.13"
        for data, message in [
            (b"", unknown),
            (b"# ninja log v5\n\n", unknown),
            (HEADER + b"\0", unknown),
            (HEADER[:12] + struct.pack("I", 3), old),
            (HEADER + bytes(16), corrupt),
            (HEADER + b"\xff" * 16, corrupt),
            (HEADER + struct.pack("4I", 9, 0, 0, 0), corrupt),
            (HEADER + struct.pack("3I", 1 << 31 | 8, 0, 0), corrupt),
            (HEADER + path_record(1, b"a.o"), "the record at byte 16 has a wrong id"),
            (HEADER + self.PATHS[0] * 2, "the record at byte 28 has a wrong id"),
            (HEADER + self.PATHS[0] + deps_record(1, 0), "the record at byte 28 has a wrong id"),
        ]:
            with self.subTest(data):
                with self.assertRaises(InputError) as caught:
                    parse_ninja_deps(data)
                self.assertEqual(str(caught.exception), message)

    def test_a_cut_inside_any_record_is_refused(self):
        whole = b""
        for piece in [HEADER, *self.PATHS, deps_record(0, 1, 1), deps_record(0, 2, 1, 2, 3)]:
            for end in range(1, len(piece)):
                with self.subTest(len(whole) + end), self.assertRaises(InputError):
                    parse_ninja_deps(whole + piece[:end])
            whole += piece
        self.assertEqual(read_deps(whole)[1], {0: (2, [1, 2, 3])})


class RunLog(unittest.TestCase):
    def test_the_last_whole_line_for_an_output_wins(self):
        lines = (
            b"0\t5\t100\ta b.h\tf00\n5\t9\t200\tc\tf00\nnoise\n0\t5\t50\ta b.h\tf00\n1\t2\t300\tc"
        )
        for version in (b"5", b"6", b"7"):
            data = b"# ninja log v" + version + b"\n" + lines
            self.assertEqual(parse_ninja_log(data), {"a b.h": 50, "c": 200})

    def test_no_lines(self):
        for data in (b"", b"# ninja log v5\n", b"\n1\t2\t" + b"9" * 5000 + b"\ta\tf00\n"):
            self.assertEqual(parse_ninja_log(data), {})


class RealNinja(unittest.TestCase):
    def test_both_logs(self):
        need("ninja")
        top = scratch(self.addCleanup)
        rule = "rule R\n  command = cp in.d out.d && touch out\n  depfile = out.d\n  deps = gcc\n"
        (top / "build.ninja").write_text(f"{rule}build out: R\n")
        (top / "in.d").write_text("out: in.d x/../a\\ b.h\n")
        call("ninja", cwd=top)
        mtime = (top / "out").stat().st_mtime_ns
        expected = ["out", "in.d", "a b.h"], {0: (mtime, [1, 2])}
        self.assertEqual(read_deps((top / ".ninja_deps").read_bytes()), expected)
        log = parse_ninja_log((top / ".ninja_log").read_bytes())
        self.assertEqual(list(log), ["out"])
        self.assertTrue((top / "in.d").stat().st_mtime_ns <= log["out"] <= mtime)
