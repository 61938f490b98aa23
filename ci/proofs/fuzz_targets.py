"""Each parser that ci/proofs/fuzz.py tries, with valid inputs to start from."""

from __future__ import annotations

import importlib.util
import json
import re
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from cmake_project import REPOSITORY, Failure
from proofs.fuzz_objects import archive, relocatable_object, shared_library


@dataclass(frozen=True)
class Target:
    parse: Callable[[bytes], object]
    seeds: Sequence[bytes]


def samples(version: str) -> list[bytes]:
    paths = sorted((REPOSITORY / "fixtures" / "formats" / version).glob("*.snapshot"))
    return [path.read_bytes() for path in paths]


REPLY = (
    b'{\n\t"a" : \n\t[\n\t\t{\n\t\t\t"b" : "\\u00e9\\ud83d\\ude00"\n\t\t},\n'
    b'\t\t{\n\t\t\t"b" : -1.5e3\n\t\t}\n\t],\n\t"c" : \n\t{\n\t\t"d" : [],\n'
    b'\t\t"e" : \n\t\t[\n\t\t\ttrue,\n\t\t\tnull\n\t\t]\n\t}\n}\n'
)
DEPFILES = [
    b"a.o: /s/a.c \\\n /s/a.h /s/b.h\n",
    b"a.o b: C:\\s\\a\\ b.c \\#x $$y | z # note\r\n\r\nz:\r\nCXX_IMPORTS += m.c++m\r\n",
]
BUILD_MAKE = (
    b"# note\ninclude t.dir/flags.make\n\nt.dir/a.o: t.dir/flags.make\nt.dir/a.o: /s/a\\ b$$.c\n"
    b"\tcc -c a.c\n\nt.dir/a.i: cmake_force\n\tcc -E a.c\n\nt.dir/depend:\n\tscan\n"
    b".PHONY : t.dir/depend\n"
)
BUILD_NINJA = (
    b"work = /b/\n\nrule CC\n  deps = gcc\n\nbuild a$ b.o | ${work}a: CC C$:/a.c $\n  | h || o\n"
    b"  COMMAND = echo $$HOME $work\n\nbuild all: phony a$ b.o\ndefault all\n"
)
NINJA_DEPS = b"# ninjadeps\n" + struct.pack(
    "=I I4si I8si 5I", 4, 8, b"a.o", ~0, 12, b"/s/a.c", ~1, 1 << 31 | 16, 0, 5, 7, 1
)
NINJA_LOG = b"# ninja log v5\n0\t12\t1700000000000000000\ta.o\tf00d\n12\t20\t0\tb c\tbeef\n"
SCRIPT = (
    b'# note\nadd_test([=[a]]b]=] "/b/t" "x\\"${V}\\n" a\\;b;$ENV{E})\n#[[ c ]]\n'
    b'if((NOT EXISTS "/x") OR y)\n  set_tests_properties(a PROPERTIES DEPENDS "b;c")\nendif()\n'
)
CHANGE_LISTS = [
    b'a.c\r\n"caf\\303\\251\\t.c"\nsrc\\b.c\n../dir/\n',
    b"a.c\0b c\0",
    b"M\ta\nR090\tb\tc\n:100644 100644 1234567 89abcde C75\td\te\n",
    b"M\0a\0R090\0b\0c\0",
    b"1\t0\ts/{a => b}/c\n-\t-\td => e\n",
    b"1\t0\ta\x001\t1\t\0b\0c\0",
    b'## main\n M a\nR  b -> "c d"\n?? e/\n',
    b"## main\0 M a\0R  b\0c\0",
    b'["a.c", "b\\\\c"]',
    "\ufeffa.c\r\n".encode("utf-16-le"),
    b"diff --git a/a b/a\nindex 1..2\n--- a/a\n+++ b/a\n@@ -1,2 +1 @@\n x\n-y\n\\ No newline\n"
    b'diff --git a/b "b/c\\t"\nsimilarity index 100%\nrename from b\nrename to "c\\t"\n'
    b"diff --git a/d b/d\nGIT binary patch\nliteral 1\nIc\n\nSubmodule s 123..456:\n  > Mend\n",
    b"--- old/a\t2020\n+++ new/a\t2021\n@@ -1 +1 @@\n-x\n+y\n",
]
RULES = b"""\
ignore *.md 'my docs/' !/docs/**/[a-c]?.txt ../x # note
always "Smoke.\\"*" x\\[1\\]
reads Golden.[!a]* tests/golden/
runs Cli.* tool
"""
JUNIT = b"""\
<?xml version="1.0" encoding="UTF-8"?>
<testsuite tests="3">
<testcase name="a&amp;[NON-XML-CHAR-0x1B]" time="0.5" status="run"><system-out/></testcase>
<testcase name="b" time="1e-3" status="fail"><failure message="Failed"/></testcase>
<testcase name="c" time="0" status="notrun"><skipped message="SKIP_RETURN_CODE=77"/></testcase>
</testsuite>
"""
TRACE = b"""\
10 execve("/bin/ctest", ["ctest"], 0x7fff4b2ce030 /* 9 vars */) = 0
10 chdir("/s") = 0
10 clone(child_stack=NULL, flags=SIGCHLD <unfinished ...>
20 execve("./t.sh", ["./t.sh", "a"], 0x5622981ecf20 /* 9 vars */) = 0
10 <... clone resumed>, child_tidptr=0x7f8d0e663710) = 20
%s20 +++ exited with 0 +++
10 --- SIGCHLD {si_signo=SIGCHLD, si_pid=20} ---
10 +++ exited with 0 +++
"""
TRACED_CALLS = [
    rb"""20 openat(AT_FDCWD</s>, "link/../\303\251>\"", O_RDONLY) = 3</s/d/\303\251\76\">
20 newfstatat(3</s/d>, "loop", 0x7ffe1b8ffc60, 0) = -1 ELOOP (Too many levels)
20 getdents64(3</s/d>, 0x15f71aa0 /* 2 entries */, 32768) = 48
20 fchdir(3</s/d>) = 0
20 openat(AT_FDCWD</s/d>, ".", O_RDWR|O_TMPFILE, 0777) = 4</s/d/#2>(deleted)
""",
    b"""20 mkdir("m", 0777) = -1 EEXIST (File exists)
20 openat(AT_FDCWD</s>, "m/a", O_WRONLY|O_CREAT|O_EXCL, 0666) = 3</s/m/a>
20 symlink("m", "l") = 0
20 renameat(AT_FDCWD</s>, "m", 3</s/d>, "n") = 0
20 link("d/n/a", "h") = 0
20 chmod("h", 0644) = 0
20 unlink("l") = 0
""",
    b"""20 bind(4<socket:[5]>, {sa_family=AF_INET, sin_port=htons(0), inet_addr("::1")}, 16) = 0
20 connect(5<socket:[6]>, {sa_family=AF_INET, sin_port=htons(48889), inet_addr("::1")}, 16) = 0
20 bind(4<socket:[7]>, {sa_family=AF_UNIX, sun_path="sock"}, 7) = 0
20 connect(4<socket:[8]>, {sa_family=AF_UNIX, sun_path=@"name"}, 9) = 0
""",
    b"""20 clone3({flags=CLONE_FS|CLONE_THREAD}, 88) = 2 /* 21 in strace's PID NS */
21 unshare(CLONE_NEWPID) = 0
20 access("a", F_OK <unfinished ...>
20 +++ superseded by execve in pid 21 +++
""",
]
TRACED_LINKS = {"/s/link": "d/e", "/s/d/loop": "loop", "/bin": "/usr/bin"}
PROPERTIES = {"WORKING_DIRECTORY": "/b", "DEPENDS": ["b"], "DISABLED": True, "ENVIRONMENT": ["A=1"]}
TEST = {
    "name": "a",
    "config": "Debug",
    "command": ["/b/t", "-x"],
    "properties": [{"name": name, "value": value} for name, value in PROPERTIES.items()],
}
EXPORT = {"kind": "ctestInfo", "tests": [TEST, {"name": "b"}], "version": {"major": 1, "minor": 0}}
SELECTION = {
    "schema_version": 1,
    "status": "SUBSET_SELECTED",
    "changed": ["a.c"],
    "ignored": ["b.md"],
    "selected": ["a"],
    "skipped": ["b", "c"],
    "reasons": [{"code": "SCRIPT_TEST"}],
    "shard": {"elsewhere": ["c"]},
}
SYMBOLS = [b"_ZNK3kit5ArrayILi3ELNS_4KindE2ESaIT_EE4nameB5cxx11Ev.cold", b"_ZZN1aD0EvENKUlvE_clEv"]
LINKED = {
    "tests": "3",
    "spared": "1",
    "unchecked": "0",
    "target": "<target>t",
    "members": "0:2:1",
    "facts": {},
    "exports": "0123456789ab",
    "remarks": {"NOT_RECORDED": "a"},
}


def elf(bits: int, order: str) -> bytes:
    """A header, a table of four sections, and the bytes that they all share."""
    word, names = "I" if bits == 32 else "Q", b"\0.text\0.debug_info\0.shstrtab\0"
    header = struct.Struct(f"{order}16sHHI3{word}I6H")
    row = struct.Struct(f"{order}II4{word}II2{word}")
    magic, start = b"\x7fELF" + bytes([bits // 32, 1 + (order == ">")]), header.size + 4 * row.size
    head = header.pack(magic, 2, 62, 1, 0, 0, header.size, 0, header.size, 0, 0, row.size, 4, 3)
    rows = [row.pack(at, 1, 0, 0, start, len(names), 0, 0, 1, 0) for at in (0, 1, 7, 19)]
    return b"".join([head, *rows, names])


def load(tool: Path) -> Any:
    spec = importlib.util.spec_from_file_location("fuzzed", tool)
    if not (spec and spec.loader):
        raise Failure(f"{tool} is not a Python file")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


class Parsers:
    """Takes bytes through a parser and through the first use of what it returns."""

    def __init__(self, tool: Path) -> None:
        self.product = load(tool)

    def depfile(self, data: bytes) -> None:
        self.product.split_depfile(data)
        self.product.parse_depfile(data)

    def build_make(self, data: bytes) -> None:
        list(self.product.parse_build_make(self.product.decode(data)))

    def build_ninja(self, data: bytes) -> None:
        for line, bindings in self.product.parse_ninja([data[:50], data[50:]]):
            self.product.ninja_binding(bindings, "COMMAND")
            if line.startswith("build "):
                self.product.parse_ninja_edge(line, {"work": "/b/"})

    def cmake_script(self, data: bytes) -> None:
        for _, arguments in self.product.parse_cmake(self.product.decode(data)):
            self.product.cmake_values(arguments, str)

    def elf(self, data: bytes) -> None:
        def read(offset: int, length: int) -> bytes:
            if not (0 <= offset < 1 << 63 and 0 <= length < 1 << 30):
                raise OverflowError(f"a file cannot give {length} bytes at {offset}")
            return data[offset : offset + length]

        self.product.parse_elf(read, len(data))

    def relocatable(self, data: bytes) -> None:
        self.product.archive_index(self.product.reader_of(data), len(data))
        members = list(self.product.parse_archive(data))[1:] if data.startswith(b"!<") else [data]
        for member in members:
            unoptimised = self.product.Compilation(is_optimised=False, before_nul=())
            code = self.product.parse_object(member, unoptimised)
            list(self.product.rows_of("a.o", self.product.with_registrar(code.atoms, "a.cpp")))
            read = self.product.reader_of(member)
            self.product.loader_symbols(read, self.product.parse_elf_sections(read, len(member)))

    def probes(self, data: bytes) -> None:
        self.product.is_as_linked(data)
        self.product.parse_probes(self.product.reader_of(data), len(data)).table()

    def rules(self, data: bytes) -> None:
        for line in self.product.decode_saved(data).split("\n"):
            for word in filter(None, self.product.shell_words(line, strict=True)):
                self.product.Globs([word]).cover("docs/a/b1.txt")

    def trace(self, data: bytes) -> None:
        """On a disk that has a few links, and where each file named *.sh is a script."""

        def scan(
            path: str, scanner: Callable[[Callable[[int, int], bytes], int], object]
        ) -> object:
            if not path.endswith("sh"):
                raise self.product.InputError(f"{path} is missing")
            head = b"#!/bin/sh\n" if path.endswith(".sh") else b"\x7fELF"
            return scanner(lambda start, length: head[start : start + length], len(head))

        disk = SimpleNamespace(scan=scan, umask=0o022)
        tracer = self.product.Tracer(disk, lambda path: TRACED_LINKS.get(path, ""))
        tracer.follow(self.product.parse_trace([data[:300], data[300:]]))

    def snapshot(self, data: bytes) -> None:
        """Also with its digest mended, since that check would stop nearly every mutant."""
        head, _, body = data.partition(b"\n")
        mended = b'"digest": "%b"' % self.product.digest([body]).encode()
        self.product.parse_snapshot(re.sub(rb'"digest": "\w*"', mended, head) + b"\n" + body)
        self.product.parse_snapshot(data)

    def audit(self, selection: bytes, junit: bytes) -> bytes:
        """The line that an audit adds to the ledger."""
        chosen, full = self.product.Selection(selection), self.product.Results(junit)
        report = self.product.audit(chosen, full, set(), full, 0.0)
        return bytes(self.product.encode(self.product.ledger_line(report, chosen, full, full)))

    def targets(self) -> dict[str, Target]:
        product, selection = self.product, json.dumps(SELECTION).encode()
        export = json.dumps(EXPORT, indent=2)
        return {
            "json": Target(product.parse_json, [REPLY, selection]),
            "depfile": Target(self.depfile, DEPFILES),
            "build.make": Target(self.build_make, [BUILD_MAKE]),
            "build.ninja": Target(self.build_ninja, [BUILD_NINJA]),
            "ninja_deps": Target(product.parse_ninja_deps, [NINJA_DEPS]),
            "ninja_log": Target(product.parse_ninja_log, [NINJA_LOG]),
            "cmake": Target(self.cmake_script, [SCRIPT]),
            "changes": Target(product.parse_changes, CHANGE_LISTS),
            "elf": Target(self.elf, [elf(32, ">"), elf(64, "<")]),
            "object": Target(
                self.relocatable, [relocatable_object(), archive(relocatable_object())]
            ),
            "symbol": Target(product.readable_name, SYMBOLS),
            "probes": Target(self.probes, [shared_library()]),
            "export": Target(
                product.parse_catalogue, [f"noise {{\n{export}".encode(), export.encode("utf-16")]
            ),
            "rules": Target(self.rules, [RULES]),
            "snapshot": Target(self.snapshot, samples("v2")),
            "snapshot-1": Target(self.snapshot, samples("v1")),
            "trace": Target(self.trace, [TRACE % calls for calls in TRACED_CALLS]),
            "junit": Target(lambda data: self.audit(selection, data), [JUNIT]),
            "selection": Target(lambda data: self.audit(data, JUNIT), [selection]),
            "ledger": Target(
                lambda data: product.read_ledger(product.reader_of(data), len(data)).summary(),
                [self.audit(selection, JUNIT) * 2],
            ),
        }
