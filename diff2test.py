#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""diff2test: changed paths in, the CTest tests that must run out.

    python3 diff2test.py prepare build
    cmake -S . -B build && cmake --build build
    ctest --test-dir build --show-only=json-v1 > build/ctest-info.json
    skip=$(git diff --name-only --no-renames --ignore-submodules=none --merge-base origin/main |
           python3 diff2test.py analyze --format exclude-regex --exit-zero)
    ctest --test-dir build -E "$skip"

It reads files that CMake, CTest and the compiler wrote, and never runs those tools.
"""

# Three rules hold throughout:
#
#   1. A test is skipped only on evidence. Unknown is never unaffected.
#   2. A guess may add a test. It may never remove one.
#   3. Every failure runs more tests.
#
# The evidence becomes one graph whose edges mean "can affect". `decide`, the only function that
# grants a skip, walks it from the changed files and from every doubt. Each section below uses
# only those above it, and only Disk and Command line touch the outside world.
#
#   Groundwork    1 Preface, 2 Vocabulary, 3 Paths
#   Parsers       4 JSON, 5 Build syntax, 6 Change lists, 7 Trace syntax, 8 Object syntax
#   Foundations   9 Graph, 10 Disk
#   Readers       11 Model (CMake's File API), 12 Plan (the generator's rules), 13 Catalogue (the
#                 tests), 14 Rules, 15 Presets, 16 Snapshot, 17 Audit (results, ledger and shards)
#   Stages        18 Project, 19 Build, 20 Suite, 21 Change; by function, 22 Registration, 23 Links
#                 and 24 Functions; by file, 25 Observations; by guess, 26 Names, 27 Outputs and
#                 28 Mentions; 29 Base; `gather` in 30 Evidence runs them all
#   The answer    31 Accounts, 32 Verdict, 33 Explanation
#   The base      34 Tracing, 35 Recorder, 36 Recording, 37 Second run, 38 Entries, 39 Reach,
#                 40 Carrying over, 41 Taking a snapshot
#   The outside   42 Doctor, 43 Render, 44 Job, 45 Command line

# == 1. Preface ====================================================================================

from __future__ import annotations

import sys

# A Python that cannot even parse this file shows the next line in its error.
if (python := sys.version_info[:2]) < (3, 9):  # diff2test needs Python 3.9 or later
    sys.stderr.write(
        f"diff2test: error: it needs Python 3.9 or later, not {python[0]}.{python[1]}\n"
    )
    sys.exit(64)

import gc
import io
import os
import re
import signal
import stat
import time
from collections import Counter, defaultdict
from enum import Enum
from functools import cache, cached_property, partial
from itertools import chain, islice
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import argparse
    from collections.abc import (
        Callable,
        Collection,
        Container,
        Iterable,
        Iterator,
        Mapping,
        Sequence,
    )
    from typing import Any, NoReturn, TypeVar

    K = TypeVar("K")
    V = TypeVar("V")
    Reader = Callable[[int, int], bytes]  # takes an offset and a length
    Pieces = tuple[str, ...]  # of a glob, between its slashes

__version__ = "0.1.0"
__all__ = [
    "InputError",
    "Verdict",
    "analyze",
    "main",
    "parse_changes",
    "parse_depfile",
    "parse_json",
]

MAX_FILE_BYTES = 1 << 30  # any build file that is parsed
MAX_TEXT_BYTES = 1 << 28  # a JSON document, a change list, or any other file that a user names
MAX_STRING = 1 << 24  # characters in one JSON string
MAX_DEPTH = 200  # nested JSON values, and nested included scripts
MAX_PATH = 1 << 15  # characters in one changed path
CHUNK_BYTES = 1 << 18  # how much of a streamed file is in memory at a time


# == 2. Vocabulary =================================================================================

# A node is a string. A file's node is its path: relative to the checkout if it lies in the
# repository, below BUILD if it lies in the build tree, and otherwise absolute. So a graph means
# the same in another directory. Any other node is one of these prefixes and a name.
BUILD = "<build>"
TARGET = "<target>"  # all that a target brings along when a test runs
SOURCES = "<sources>"  # the compilations of one target, as a snapshot knows them
STEP = "<step>"  # a custom command, named after its first output
BELOW = "<below>"  # everything in a directory
DEFINITION = "<definition>"  # the flags, command or properties of another node
LISTING = "<listing>"  # the names in a directory
ROOM = "<room>"  # whether a file can be written at a path
BYTES = "<bytes>"  # a program or a library as data, with its debug information
OBSERVED = "<observed>"  # what tests were seen to find at another node
TEST = "<test>"
SETUP, CLEANUP = "<setup>", "<cleanup>"  # the tests that do so for one fixture
ANY = "<any>"  # one of several, where it is not known which
PLUG_INS, ANY_LIBRARY, ANY_STEP = ANY + "plug-in", ANY + "shared library", ANY + "command"
SETTINGS = "<settings>"  # CTest's own
SUITE = "<suite>"  # what every test rests on: the catalogue, the model and the change list


def name_of(node: str) -> str:
    return node.partition(">")[2]


DIFFERS = "differs from the base"
AS_IN_BASE = "as in the base"  # the label of an edge that only the snapshot knows


class Status(Enum):
    """The three outcomes, with their exit statuses."""

    SUBSET_SELECTED = 0
    FULL_SUITE_SELECTED = 10
    FULL_SUITE_REQUIRED = 11


EXPORT = "`ctest --test-dir BUILD --show-only=json-v1 > BUILD/ctest-info.json`"
GIT_DIFF = "git diff --name-only --no-renames --ignore-submodules=none"
CONFIGURE = "`cmake -S SOURCE -B BUILD`"


class Reason(Enum):
    """Why tests run although no change is known to reach them: a stable code and its remedy.

    Each also has the outcome that it forces. Damage forces the full suite. A blind spot, which
    has status 0, selects only the tests downstream of it.
    """

    CATALOGUE_UNUSABLE = 11, f"After the build, run {EXPORT}."
    CATALOGUE_STALE = 11, f"Export it again after the build, with no filter: {EXPORT}."
    TEST_FILES_UNUSABLE = 11, "Build first, then analyze without --before-build."
    MODEL_UNUSABLE = 10, f"Run `diff2test prepare BUILD`, then {CONFIGURE}, then build."
    MODEL_STALE = 10, f"Run {CONFIGURE} until it succeeds, then build."
    OTHER_TREE = 10, "Pass the checkout as ROOT and its build as --build; a build cannot be moved."
    CONFIGURATION_UNKNOWN = 10, "Pass --configuration with one of those, and `-C` to ctest."
    GENERATOR_UNSUPPORTED = 10, "Configure a new build directory with `-G Ninja`."
    BUILD_FILES_UNUSABLE = 10, f"Run {CONFIGURE}, then `cmake --build BUILD --clean-first`."
    DEPENDENCIES_UNUSABLE = 10, "Run `cmake --build BUILD`; if that is no cure, add --clean-first."
    BUILD_STALE = (
        10,
        "Build with `cmake --build BUILD`, and each test's target; touch a backdated file.",
    )
    NOT_BUILT = 10, "Run `cmake --build BUILD` to build everything, and export the tests again."
    UNPROVEN = 10, "This is a fault in diff2test; please report it."
    SNAPSHOT_UNUSABLE = 10, "Record the base again with `diff2test snapshot`, or drop --base."
    LEDGER_UNUSABLE = 10, "Pass a ledger that `diff2test audit --ledger` wrote, or drop --history."
    CHANGES_EMPTY = 10, "Check that `git diff` succeeded; if nothing changed, pass --allow-empty."
    CHANGES_UNREADABLE = 10, f"Pipe in `{GIT_DIFF} -z BASE`."
    UNKNOWN_PATH = 10, "Cover it with an `ignore` or a `reads` rule in .diff2test."
    CONFIGURE_INPUT = 10, "Pass --base with a snapshot to narrow through CMake edits."
    RULES_CHANGED = 10, "Nothing to mend: new rules are trusted from the next change on."
    SETUP_CHANGED = 10, "Nothing to mend: such a file can alter how any test is built or run."
    NO_KNOWN_USER = 10, "Name its users in a `reads` rule, or write an `ignore` rule for it."
    ALL_REQUESTED = 10, "Drop --all to narrow."
    OUT_OF_MEMORY = 10, "Give it more memory, or raise the limit of `ulimit -v`."
    SCRIPT_TEST = 0, "Describe it in .diff2test: `runs TEST TARGET...`."
    OPAQUE_SOURCE = 0, "Keep such sources in a target that few tests use."
    NESTED_BUILD = 0, "Bring it in with add_subdirectory or FetchContent."
    STEP_UNVERIFIED = 0, "Build in a fresh directory, or with Ninja, which logs each run."
    NEVER_BUILT = 0, "Build that target before analyzing, if its tests should be skipped too."
    NO_BASE_EVIDENCE = 0, "Build that target before recording the snapshot."
    ALWAYS_RULE = 0, "Remove the `always` rule to let it be skipped."
    NOT_OBSERVED = 0, "Record it again; `diff2test doctor --base FILE` lists all such tests."
    FAILED_AT_BASE = 0, "Make the test run and pass on the base, then record a new snapshot."
    RISKY_HISTORY = 0, "Mend the test; it is skipped again once the ledger shows it steady."
    UNLISTABLE_NAME = 0, "Rename the test without control characters."
    OTHER_LEG = 0, "Keep a snapshot for each leg of the matrix, under a cache key of its own."
    # Why a whole program or library counts as changed, and not only some of its functions.
    LINK_TIME_CODE = 0, "Turn link-time optimisation off in the builds that tests run in."
    FLAGS_MISSING = 0, "Configure as `diff2test prepare --functions` says, and keep its flags."
    CODE_UNREADABLE = 0, "Build 64-bit ELF objects with gcc or clang, for x86-64 or AArch64."
    LINK_CHANGED = 0, "Nothing to mend: functions count again once the base has this link."
    LINK_OPAQUE = 0, "Keep that to the builds that ship, and out of those that tests run in."
    STARTUP_CHANGED = 0, "Set such things up on first use, and not before `main`."
    NOT_RECORDED = 0, "Link dynamically, keep LD_AUDIT in child processes, and use no valgrind."
    RANDOM_PATH = 0, "Seed it with a fixed number, at least in CI."
    NOT_PROBED = 0, "Test a build that is not optimised for size, which leaves room for probes."

    def __init__(self, status: int, remedy: str) -> None:
        self.status, self.remedy = Status(status), remedy


class Doubt:
    """Something that is not known about a node. Every test downstream of the node runs."""

    def __init__(self, node: str, reason: Reason, message: str, remedy: str = "") -> None:
        self.node, self.code, self.status = node, reason.name, reason.status
        self.message, self.remedy = message, remedy or reason.remedy

    def order(self) -> tuple[int, str, str]:
        return -self.status.value, self.code, self.message


class InputError(ValueError):
    """Some input is missing, unreadable or malformed."""


class UsageError(Exception):
    """The command line cannot be followed."""


class BadRules(InputError):
    """A mistake in the user's rules: the one input that stops a run instead of widening it."""


class Unusable(InputError):
    """Evidence that parses but cannot be trusted, with the reason to report."""

    def __init__(self, reason: Reason, message: str, remedy: str = "") -> None:
        super().__init__(message)
        self.reason, self.remedy = reason, remedy


def reason_of(error: InputError, otherwise: Reason) -> Reason:
    return error.reason if isinstance(error, Unusable) else otherwise


def blaming(path: str, read: Callable[..., V], *args: Any) -> V:
    """What `read` returns. If it refuses its input, the error names the file."""
    try:
        return read(*args)
    except InputError as error:
        raise error if isinstance(error, Unusable) else InputError(f"{path}: {error}") from None


def batches(items: Iterable[V]) -> Iterator[list[V]]:
    """A few dozen items at a time. Python is quicker if it does one step for all, then the next."""
    rest = iter(items)
    while batch := list(islice(rest, 32)):
        yield batch


class Memo(dict["K", "V"]):
    """A dict that computes what it lacks. A hit costs no Python call, so `map` runs at C speed."""

    __slots__ = ("compute",)

    def __init__(self, compute: Callable[[K], V]) -> None:
        self.compute = compute

    def __missing__(self, key: K) -> V:
        value = self[key] = self.compute(key)
        return value

    def fill(self, keys: Iterable[K]) -> None:
        """Compute these now, so that any error comes from here."""
        for key in keys:
            if key not in self:
                self[key] = self.compute(key)


def decode(data: bytes) -> str:
    """Bytes as text, keeping those that are not UTF-8 as a file name would."""
    return data.decode("utf-8", "surrogateescape")


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


UTF16_MARKS = (b"\xff\xfe", b"\xfe\xff")


def decode_saved(data: bytes) -> str:
    """Text that a person or a shell saved: UTF-8, or whatever its byte-order mark says."""
    if data.startswith(UTF16_MARKS):
        try:
            return data.decode("utf-32" if data.startswith(b"\xff\xfe\0\0") else "utf-16")
        except UnicodeDecodeError:
            raise InputError("its UTF-16 text is truncated or malformed") from None
    head = data[:400]
    if len(head) >= 8 and max(head[0::2].count(0), head[1::2].count(0)) > 0.45 * len(head):
        raise InputError("it looks like UTF-16 without a byte-order mark; save it as UTF-8")
    return decode(data.removeprefix(b"\xef\xbb\xbf"))


def digest(pieces: Iterable[bytes]) -> str:
    """128 bits of SHA-256."""
    import hashlib

    state = hashlib.sha256()
    for piece in pieces:
        state.update(piece)
    return state.hexdigest()[:32]


class Options:
    """What to read. The names and meanings are those of the command line's options."""

    root = "."
    build = ""
    preset = ""
    repo_root = ""
    cmake_reply = ""
    cmake_index = ""
    ctest_info = ""
    dep_list = ""
    configuration = ""
    rules = ""
    ignore: Sequence[str] = ()
    always: Sequence[str] = ()
    all = False
    allow_empty = False
    base = ""
    before_build = False
    no_diff = False
    history = ""
    shard: tuple[int, int] | None = None
    own_files: Sequence[str] = ()  # what this run reads or writes that is no part of the project

    def __init__(self, **given: Any) -> None:
        for name, value in given.items():
            if not hasattr(Options, name):
                raise TypeError(f"diff2test has no option {name!r}")
            if value is not None:
                setattr(self, name, value.__fspath__() if hasattr(value, "__fspath__") else value)
        for name in ("ignore", "always"):  # One glob may be given without a list.
            globs = getattr(self, name)
            setattr(self, name, [globs] if isinstance(globs, str) else list(map(str, globs)))

    def but(self, **others: Any) -> Options:
        return Options(**{**vars(self), **others})


def group_by(key: Callable[[str], str], nodes: Iterable[str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for node in nodes:
        groups[key(node)].append(node)
    return dict(groups)


def largest_first(groups: dict[str, list[str]]) -> list[tuple[str, list[str]]]:
    return sorted(groups.items(), key=lambda pair: (-len(pair[1]), pair[0]))


def closure(nodes: Iterable[K], *relations: Mapping[K, Iterable[K]]) -> set[K]:
    """The nodes, and all that the relations lead to from them."""
    found = set(nodes)
    frontier = set(found)
    while frontier:
        further: set[K] = set()
        for relation in relations:
            further.update(*filter(None, map(relation.get, frontier)))
        frontier = further - found
        found |= frontier
    return found


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def printable(text: str) -> str:
    """Text that cannot forge a line or steer a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1].replace("\\udc", "\\x") for c in text)


def some(names: Iterable[str], most: int = 3) -> str:
    """The first few names, and how many more there are."""
    names = list(names)
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


# == 3. Paths ======================================================================================


def is_absolute(path: str) -> bool:
    return path[:1] == "/" or path[1:3] == ":/"


def normalise(path: str) -> str:
    """Collapse `.`, `..` and doubled slashes, without asking the disk."""
    if "/." not in path and "//" not in path and path[:1] not in "." and path[-1] != "/":
        return path
    anchor = path[: path.index("/") + 1] if is_absolute(path) else ""
    parts: list[str] = []
    for part in path[len(anchor) :].split("/"):
        if part == ".." and parts and parts[-1] != "..":
            parts.pop()
        elif part not in ("", ".") and not (part == ".." and anchor):
            parts.append(part)
    return anchor + "/".join(parts) or "."


def join(directory: str, path: str) -> str:
    return normalise(path if is_absolute(path) else f"{directory}/{path}")


def parent(path: str) -> str:
    head, slash, _ = path.rpartition("/")
    return head + slash if "/" not in head and is_absolute(path) else head or "."


def basename(path: str) -> str:
    return path.rpartition("/")[2]


def contains(directory: str, path: str) -> bool:
    """Whether `path` is `directory` or lies below it. `/foo` does not contain `/foobar`."""
    return path == directory or path.startswith(directory.rstrip("/") + "/")


def ancestors(path: str) -> Iterator[str]:
    """The directories above a path or a file node, nearest first."""
    while path not in (".", BUILD) and basename(path) not in ("", ".."):
        path = parent(path)
        yield path


def directories_above(paths: Iterable[str]) -> set[str]:
    found: set[str] = set()
    for directory in set(map(parent, paths)):
        while directory not in found:
            found.add(directory)
            directory = next(ancestors(directory), directory)
    return found


def in_build(node: str) -> bool:
    return node.startswith(BUILD)


def in_checkout(node: str) -> bool:
    return node[0] != "<" and not is_absolute(node)


def fold(path: str) -> str:
    """A path as a file system that ignores letter case and Unicode form sees it."""
    import unicodedata

    return unicodedata.normalize("NFC", path).casefold()


class Roots:
    """Turns paths into nodes and back. Each root may have several spellings."""

    def __init__(self, checkout: str, build: str, top: str, ignore_case: bool = False) -> None:
        self.checkout, self.build, self.top = checkout, build, top
        self.windows = checkout[1:3] == ":/" or build[1:3] == ":/"
        self.ignore_case = ignore_case or self.windows
        self.prefixes: list[tuple[str, str]] = []
        self.nodes: Memo[str, str] = Memo(self.node_by_directory)
        # By directory, what the node of a file in it starts with, unless it has an odd name.
        self.starts: Memo[str, str] = Memo(lambda path: self.node(f"{path}/{ANY_NAME}")[:-1])
        self.odd_names = {"", ".", ".."}  # and those of the roots
        self.add_spelling(checkout, ".")
        self.add_spelling(build, BUILD)
        for depth, directory in enumerate(ancestors(checkout), 1):
            if contains(top, directory):
                self.add_spelling(directory, "/".join([".."] * depth))

    @property
    def digest(self) -> str:
        return digest([encode(f"{self.checkout}\0{self.build}")])

    def add_spelling(self, directory: str, node: str) -> None:
        prefix = directory.rstrip("/") + "/"
        if all(prefix != known for known, _ in self.prefixes):
            self.prefixes.append((prefix, "" if node == "." else node + "/"))
            self.prefixes.sort(key=lambda pair: -len(pair[0]))
            self.odd_names.add(basename(prefix[:-1]))
            self.nodes.clear()
            self.starts.clear()

    def node(self, path: str, directory: str = "") -> str:
        """The node of a path that is absolute, or relative to `directory` or else to the build."""
        if self.windows:
            path = path.replace("\\", "/")
        if path[:1] != "/" and path[1:3] != ":/":
            path = f"{directory or self.build}/{path}"
        if "/." in path or "//" in path or path[-1] == "/":
            path = normalise(path)
        slashed = path + "/"
        for prefix, name in self.prefixes:
            if slashed.startswith(prefix) or (
                self.ignore_case and contains(prefix.lower(), slashed.lower())
            ):
                node = (name + slashed[len(prefix) :])[:-1] or "."
                return node if name or (node[0] != "<" and node[1:3] != ":/") else "./" + node
        return path

    def node_by_directory(self, path: str) -> str:
        """The same, but quicker, since most files share their directory with others."""
        directory, _, name = path.rpartition("/")
        is_plain = directory and not self.ignore_case and name not in self.odd_names
        start = is_plain and self.starts[directory]
        return start + name if start else self.node(path)

    def path(self, node: str) -> str:
        if node[0] not in "<./" and ":" not in node:
            return f"{self.checkout}/{node}"
        if node.startswith(BUILD):
            return self.build + node.removeprefix(BUILD)
        return join(self.checkout, node)

    def from_checkout(self, node: str) -> str:
        """A file as a rule names it: relative to the checkout, even if it is in the build."""
        if in_checkout(node):
            return node
        here, there = self.checkout.split("/"), self.path(node).split("/")
        while here and there and here[0] == there[0]:
            del here[0], there[0]
        return "/".join([".."] * len(here) + there)

    def portable(self, text: str) -> str:
        """Text with the roots taken out, so that it compares equal in another directory."""
        for prefix, name in self.prefixes:
            if len(prefix) > 1 and not name.startswith(".."):
                text = text.replace(prefix[:-1], f"<root {name}>")
        return text

    def restore(self, text: str) -> str:
        return text.replace("<root >", self.checkout).replace(f"<root {BUILD}/>", self.build)

    def named_in(self, text: str) -> set[str]:
        """Whatever might be a path in an argument, a variable or a definition. Errs on more."""
        if self.windows:
            text = text.replace("\\", "/")
        masked = DRIVE.sub("\\1\0", text) if self.windows else text
        pieces = {text, text.partition("=")[2].strip("\"'\\")}
        pieces.update(piece.replace("\0", ":") for piece in LIST_SEPARATOR.split(masked))
        for prefix, _ in self.prefixes:  # A root may hold any separator.
            if (start := text.find(prefix[:-1] or "\0")) >= 0:
                end = start + len(prefix) - 1
                pieces.add(text[start:end] + WORD_SEPARATOR.split(text[end:], 1)[0])
        if " " in text:
            words = WORD_SEPARATOR.split(masked)
            pieces.update(w.replace("\0", ":") for w in words if "/" in w or "." in w.strip("."))
        paths = {PATH_DECORATION.sub("", piece) for piece in pieces}
        return {path for path in paths | pieces if path and path[0] != "-" and "\0" not in path}


DRIVE = re.compile(r"(?<!\w)((?:-\w)?[A-Za-z]):(?=/)")
LIST_SEPARATOR = re.compile(r"""[;:,="']""")
WORD_SEPARATOR = re.compile(r"""[;:,="'\s<>|&()]""")
# What may stick to a path: a short option, `@`, a redirection, a bracket, half an escaped quote.
PATH_DECORATION = re.compile(r"^(?:-[a-z]+(?=/)|-[A-Za-z]|[@\[]|\d?[<>]+)|[\]\\]$")

ANY_NAME = "\0"  # No file has it, so a glob that matches it is one for every name.
GLOB_CLASSES = {
    "upper": "A-Z",
    "lower": "a-z",
    "digit": "0-9",
    "alpha": "A-Za-z",
    "alnum": "0-9A-Za-z",
    "xdigit": "0-9A-Fa-f",
    "blank": " \t",
    "space": " \t-\r",
}


@cache
def name_matcher(glob: str) -> Callable[[str], object]:
    """Match one name against `*`, `?` and `[...]`. fnmatch never backtracks exponentially."""
    import fnmatch

    plain = re.sub(r"\\(.)", lambda m: f"[{m[1]}]" if m[1] in "*?[" else m[1], glob)
    for name, members in GLOB_CLASSES.items():
        plain = plain.replace(f"[:{name}:]", members)
    try:
        return re.compile(fnmatch.translate(plain.replace("[^", "[!"))).match
    except re.error:
        return glob.__eq__


class Wildcards:
    """Many globs for `name_matcher`, filed by their plain start and end, so a name meets few."""

    def __init__(self, globs: Iterable[str]) -> None:
        self.files: dict[tuple[int, int], dict[tuple[str, str], list[str]]] = defaultdict(dict)
        for glob in globs:
            start, *rest = re.split(r"[][*?\\]", glob)
            end = rest[-1] if rest else ""
            lengths = (
                (len(start), len(end)) if rest else (MAX_PATH, 0)
            )  # A plain glob is all start.
            self.files[lengths].setdefault((start, end), []).append(glob)

    def matching(self, name: str) -> Iterator[str]:
        for (start, end), globs in self.files.items():
            for glob in globs.get((name[:start], name[len(name) - end :]), ()):
                if name_matcher(glob)(name):
                    yield glob


def glob_pieces(glob: str) -> Pieces:
    """A gitignore pattern as one glob for each level, where `**` is any number of levels."""
    pieces = [part for part in glob.split("/") if part not in ("", ".")]
    if "/" not in glob.rstrip("/"):
        pieces.insert(0, "**")
    if pieces[-1:] == ["**"]:
        pieces.append("*")
    return (*pieces, "*") if glob.endswith("/") else tuple(pieces)


class Globs:
    """Lists of gitignore patterns, compiled into one tree of their pieces.

    A path goes down that tree a name at a time, so it costs about the same however many there are.
    As in git, the last pattern of a list that matches decides, and `!` takes a path back out.
    """

    def __init__(self, *lists: Sequence[str]) -> None:
        self.patterns = [glob for globs in lists for glob in globs]
        self.ends: dict[Pieces, list[tuple[int, int, str]]] = {}  # list, position and pattern
        self.branches: dict[Pieces, set[str]] = {}  # the pieces that follow some first pieces
        for number, globs in enumerate(lists):
            for position, glob in enumerate(globs):
                pieces = glob_pieces(glob.removeprefix("!"))
                self.ends.setdefault(pieces, []).append((number, position, glob))
                for depth, piece in enumerate(pieces):
                    self.branches.setdefault(pieces[:depth], set()).add(piece)
        self.wildcards = {start: Wildcards(pieces) for start, pieces in self.branches.items()}
        self.start = self.with_empty_levels([()])
        self.steps: Memo[tuple[frozenset[Pieces], str], frozenset[Pieces]] = Memo(self.step)

    def with_empty_levels(self, matched: list[Pieces]) -> frozenset[Pieces]:
        for pieces in matched:
            if "**" in self.branches.get(pieces, ()):
                matched.append((*pieces, "**"))
        return frozenset(matched)

    def step(self, key: tuple[frozenset[Pieces], str]) -> frozenset[Pieces]:
        """The starts of patterns that match a path, from those that match its directory."""
        matched, name = key
        if name == "..":  # No wildcard leaves the checkout.
            return self.with_empty_levels([(*pieces, name) for pieces in matched])
        found = [pieces for pieces in matched if pieces[-1:] == ("**",)]
        for pieces in matched & self.wildcards.keys():
            found += ((*pieces, piece) for piece in self.wildcards[pieces].matching(name))
        return self.with_empty_levels(found)

    def covering(self, path: str) -> dict[int, str]:
        """The number of each list that covers a file or a directory above it, with the pattern."""
        matched, passed = self.start, set(self.start)
        for name in path.removeprefix("./").split("/"):
            matched = self.steps[matched, name]
            if name == "..":
                passed.clear()
            passed |= matched
        hits = sorted(hit for pieces in passed for hit in self.ends.get(pieces, ()))
        deciding = {number: glob for number, _, glob in hits}
        return {number: glob for number, glob in deciding.items() if not glob.startswith("!")}

    def lead_into(self, directory: str) -> bool:
        """Whether a pattern may match something below a directory."""
        matched = self.start
        for name in directory.split("/"):
            matched = self.steps[matched, name]
        return bool(matched)

    def cover(self, path: str) -> bool:
        return bool(self.patterns and self.covering(path))


SHELL_PIECE = r"""'([^']*)'|"([^"\\]*(?:\\.[^"\\]*)*)"|\\(.)|(\s+)|([^\s'"\\]+)|(.)"""


def shell_words(line: str, strict: bool = False) -> list[str]:
    """Split a line as a shell would. A strict line may have a comment, but no doubtful quote."""
    words: list[list[str]] = [[]]
    for single, double, escaped, space, plain, stray in re.findall(SHELL_PIECE, line, re.DOTALL):
        if strict and not words[-1] and plain.startswith("#"):
            break
        if strict and stray:
            raise InputError(f"a {stray} is left open; close it, or quote the word")
        if strict and (curly := re.search("[\u2018\u201c\u201d]", plain)):
            raise InputError(f"it holds {curly[0]!a}; use plain text and straight quotes")
        if space:
            words.append([])
        else:
            words[-1] += single, escaped, plain, double and re.sub(r'\\(["\\$`])', r"\1", double)
    return ["".join(pieces) for pieces in words if pieces]


def shell_quote(word: str) -> str:
    """A word for any POSIX shell. What a terminal cannot show is made by `printf`."""

    def spell(character: str) -> str:
        if character.isprintable() or character == "\n":
            return "'\\''" if character == "'" else character
        octal = "".join(f"\\{byte:03o}" for byte in encode(character))
        return f"""'"$(printf '{octal}')"'"""

    return word if re.fullmatch(r"[\w@%+=:,./-]+", word) else f"'{''.join(map(spell, word))}'"


def shell_line(*words: str) -> str:
    return " ".join(map(shell_quote, words))


def escape_glob(name: str) -> str:
    """A glob for just this name. What a terminal cannot show becomes "any but plain ASCII"."""
    escaped = re.sub(r"[*?[\\]|^!", r"\\\g<0>", name)
    return "".join(character if character.isprintable() else "[! -~]" for character in escaped)


def literal_glob(name: str) -> str:
    """That glob as a word of a rule."""
    return shell_quote(escape_glob(name))


def path_glob(path: str) -> str:
    """The same for a path, which without a slash would match in every directory."""
    return literal_glob(path if "/" in path.rstrip("/") else f"/{path}")


# == 4. JSON =======================================================================================

JSON_SPACE = re.compile(r"[ \t\n\r]*")
JSON_PLAIN = re.compile(r'[^"\\\x00-\x1f]*')
JSON_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")
JSON_ESCAPES = dict(zip('"\\/bfnrt', '"\\/\b\f\n\r\t'))
JSON_WORDS = {"true": True, "false": False, "null": None}
# Ledgers and snapshots are mostly long runs of plain items, which are read many at a time.
JSON_ITEM_RUN = re.compile(r'(?:"[^"\\\x00-\x1f]{0,4096}", ?){8,1000}(?=")')
JSON_MEMBER_RUN = re.compile(
    r'(?:"[^"\\\x00-\x1f]{0,4096}": (?:0|[1-9][0-9]{0,9}), ?){8,1000}(?=")'
)


def parse_json(data: bytes, read_only: bool = False) -> Any:
    """Parse strict RFC 8259 JSON: UTF-8 only, no duplicate key, no unpaired surrogate.

    A result that is `read_only` may share objects with other results, and must not be changed.
    """
    if len(data) > MAX_TEXT_BYTES:
        raise InputError(f"the JSON is larger than the limit of {MAX_TEXT_BYTES} bytes")
    try:
        text = data.decode("utf-8")
    except UnicodeDecodeError as error:
        valid = data[: error.start].decode("utf-8")
        raise json_error(valid, len(valid), "invalid UTF-8") from None
    try:
        return parse_cmake_layout(text, read_only)
    except (ValueError, LookupError):
        return parse_json_text(text)


def json_error(text: str, at: int, problem: str) -> InputError:
    line, column = text.count("\n", 0, at) + 1, at - text.rfind("\n", 0, at)
    if at >= len(text) and problem.startswith("expected"):
        problem = f"the text ends early: {problem}"
    return InputError(f"bad JSON at line {line}, column {column}: {problem}")


def span_end(pattern: re.Pattern[str], text: str, at: int) -> int:
    match = pattern.match(text, at)
    return match.end() if match else at


def parse_json_text(text: str) -> Any:
    value, at = parse_json_value(text, span_end(JSON_SPACE, text, 0), 0)
    at = span_end(JSON_SPACE, text, at)
    if at < len(text):
        raise json_error(text, at, "unexpected text after the value")
    return value


def parse_json_value(text: str, at: int, depth: int) -> tuple[Any, int]:
    first = text[at : at + 1]
    if first == '"':
        return parse_json_string(text, at)
    if first in ("[", "{"):
        return parse_json_container(text, at, depth + 1)
    if number := JSON_NUMBER.match(text, at):
        if len(number[0]) > 1000 or abs(float(number[0])) == float("inf"):
            raise json_error(text, at, "the number is too large")
        return float(number[0]) if number.lastindex else int(number[0]), number.end()
    for word, value in JSON_WORDS.items():
        if text.startswith(word, at):
            return value, at + len(word)
    raise json_error(text, at, "expected a value")


def parse_json_container(text: str, at: int, depth: int) -> tuple[Any, int]:
    if depth > MAX_DEPTH:
        raise json_error(text, at, f"nested deeper than the limit of {MAX_DEPTH}")
    result: Any = [] if text[at] == "[" else {}
    closer = "]" if text[at] == "[" else "}"
    at = span_end(JSON_SPACE, text, at + 1)
    if text.startswith(closer, at):
        return result, at + 1
    while True:
        if closer == "]":
            if run := JSON_ITEM_RUN.match(text, at):
                result += run[0].split('"')[1::2]
                at = run.end()
            value, at = parse_json_value(text, at, depth)
            result.append(value)
        else:
            key, at = parse_json_key(text, take_json_run(text, at, result), result)
            result[key], at = parse_json_value(text, at, depth)
        at = span_end(JSON_SPACE, text, at)
        if text.startswith(closer, at):
            return result, at + 1
        if not text.startswith(",", at):
            raise json_error(text, at, f"expected ',' or '{closer}'")
        at = span_end(JSON_SPACE, text, at + 1)


def take_json_run(text: str, at: int, result: dict[str, Any]) -> int:
    """Add a run of members that are whole numbers, unless a key recurs. Return where it ends."""
    if run := JSON_MEMBER_RUN.match(text, at):
        pieces = run[0].split('"')
        numbers = "".join(pieces[2::2]).replace(":", "").split(",")[:-1]
        members = dict(zip(pieces[1::2], map(int, numbers)))
        if len(members) == len(numbers) and result.keys().isdisjoint(members):
            result.update(members)
            return run.end()
    return at


def parse_json_key(text: str, at: int, taken: Container[str]) -> tuple[str, int]:
    if not text.startswith('"', at):
        raise json_error(text, at, "expected a key in double quotes")
    key, end = parse_json_string(text, at)
    if key in taken:
        raise json_error(text, at, f"duplicate key {key[:80]!r}")
    end = span_end(JSON_SPACE, text, end)
    if not text.startswith(":", end):
        raise json_error(text, end, "expected ':'")
    return key, span_end(JSON_SPACE, text, end + 1)


def parse_json_string(text: str, start: int) -> tuple[str, int]:
    pieces, size, at = [], 0, start + 1
    while True:
        end = span_end(JSON_PLAIN, text, at)
        size += end - at
        if size > MAX_STRING:
            raise json_error(text, start, f"the string is longer than the limit of {MAX_STRING}")
        pieces.append(text[at:end])
        if text.startswith('"', end):
            return "".join(pieces), end + 1
        if end == len(text):
            raise json_error(text, end, "expected a closing quote")
        if text[end] != "\\":
            raise json_error(text, end, "a control character must be escaped")
        character, at = parse_json_escape(text, end)
        pieces.append(character)
        size += 1


def parse_json_escape(text: str, at: int) -> tuple[str, int]:
    if character := JSON_ESCAPES.get(text[at + 1 : at + 2]):
        return character, at + 2
    match = re.match(r"\\u([0-9a-fA-F]{4})(?:\\u([dD][c-fC-F][0-9a-fA-F]{2}))?", text[at : at + 12])
    if not match:
        raise json_error(text, at, "invalid escape")
    code = int(match[1], 16)
    if 0xD800 <= code < 0xDC00 and match[2]:
        return chr(0x10000 + (code - 0xD800 << 10) + int(match[2], 16) - 0xDC00), at + 12
    if 0xD800 <= code < 0xE000:
        raise json_error(text, at, "unpaired surrogate")
    return chr(code), at + 6


# The fast path. CMake and CTest indent their JSON in one way, so a container can be cut at the
# separators that its depth predicts, and the same small pieces recur all over a reply. It is
# right because each piece must parse alone and the separators are JSON's own: a wrong cut can
# only fail, and on any failure the parser above decides.


def parse_json_scalar(text: str) -> Any:
    if plain := JSON_PLAIN_SCALAR.fullmatch(text):
        return int(text) if plain[2] else plain[1]
    value = parse_json_text(text)
    if isinstance(value, (dict, list)):
        raise ValueError
    return value


def parse_json_member(text: str) -> tuple[str, Any]:
    if plain := JSON_PLAIN_MEMBER.fullmatch(text):
        key, string, number = plain.groups()
        return JSON_KEYS[key], int(number) if number else string
    key, value = text.split('" : ', 1)
    return JSON_KEYS[key], parse_json_scalar(value)


JSON_PLAIN_SCALAR = re.compile(r'"([^"\\\x00-\x1f]{0,4096})"|(0|[1-9][0-9]{0,9})')
JSON_PLAIN_MEMBER = re.compile(f'([A-Za-z]{{1,99}})" : (?:{JSON_PLAIN_SCALAR.pattern})')
JSON_SCALARS: Memo[str, Any] = Memo(parse_json_scalar)
JSON_KEYS: Memo[str, str] = Memo(lambda key: parse_json_scalar(f'"{key}"'))
JSON_MEMBERS: Memo[str, tuple[str, Any]] = Memo(parse_json_member)
JSON_MEMOS: list[Memo[str, Any]] = [JSON_SCALARS, JSON_KEYS, JSON_MEMBERS]  # and each layout's


class Layout:
    """The separators of a container at one depth, and the pieces that were met there.

    A body is an object less its `{"` and `}`, and so a member lacks its first quote.
    """

    def __init__(self, line: str, indent: str, read_only: bool) -> None:
        self.line, self.indent, self.read_only = line, indent, read_only
        inner, outer = line + indent, line[: -len(indent)]
        self.object_open, self.object_close = f'{{{inner}"', f"{line}}}"
        self.array_open, self.array_close = f"[{inner}", f"{line}]"
        self.next_member, self.next_item, self.nested = f',{inner}"', f",{inner}", f'" : {inner}'
        self.first_object = f"[{line}{self.object_open}"  # These three are of the array around it.
        self.next_object = f"{self.object_close},{line}{self.object_open}"
        self.last_object = f"{self.object_close}{outer}]"
        self.split_members = re.compile(self.next_member).split  # quicker than `str` on a long text
        self.rows: Memo[str, dict[str, Any]] = Memo(self.parse_row)
        self.containers: Memo[str, tuple[str, Any]] = Memo(self.parse_container)
        self.deeper: Layout | None = None  # A `cached_property` would slow every attribute here.
        JSON_MEMOS.extend([self.rows, self.containers])

    def descend(self) -> Layout:
        if len(self.line) > 24:
            raise ValueError
        self.deeper = Layout(self.line + self.indent, self.indent, self.read_only)
        return self.deeper

    def parse(self, text: str) -> Any:
        inner = self.deeper or self.descend()
        if text.startswith(inner.first_object) and text.endswith(inner.last_object):
            items = text[len(inner.first_object) : -len(inner.last_object)]
            return inner.parse_objects(items.split(inner.next_object))
        if text.startswith(self.object_open) and text.endswith(self.object_close):
            return self.parse_body(text[len(self.object_open) : -len(self.object_close)])
        if text.startswith(self.array_open) and text.endswith(self.array_close):
            items = text[len(self.array_open) : -len(self.array_close)]
            return list(map(JSON_SCALARS.__getitem__, items.split(self.next_item)))
        raise ValueError

    def parse_objects(self, bodies: list[str]) -> list[dict[str, Any]]:
        if self.nested not in bodies[0]:
            try:
                rows = map(self.rows.__getitem__, bodies)
                return list(rows if self.read_only else map(dict.copy, rows))
            except ValueError:
                pass
        return list(map(self.parse_body, bodies))

    def parse_row(self, body: str) -> dict[str, Any]:
        """An object that has only scalars. Most differ from some other in their first string."""
        head, _, rest = body.partition('" : "')
        string, quote, tail = rest.partition('"')
        if string and quote and string.isprintable() and "\\" not in body and len(body) < 4096:
            result = self.rows[f'{head}" : ""{tail}'].copy()
            result[head.rpartition('"')[2]] = string
            return result
        members = body.split(self.next_member)
        result = dict(map(JSON_MEMBERS.__getitem__, members))
        if len(result) != len(members):
            raise ValueError
        return result

    def parse_body(self, body: str) -> dict[str, Any]:
        members = self.split_members(body)
        result: dict[str, Any] = {}
        for member in members:
            if member[-1] not in "]}":
                key, value = JSON_MEMBERS[member]
            elif self.read_only and len(member) < 800:  # A long one seldom recurs.
                key, value = self.containers[member]
            else:
                key, value = self.parse_container(member)
            result[key] = value
        if len(result) != len(members):
            raise ValueError
        return result

    def parse_container(self, member: str) -> tuple[str, Any]:
        """A member whose value is an array or an object."""
        key, is_nested, text = member.partition(self.nested)
        if is_nested:
            return JSON_KEYS[key], (self.deeper or self.descend()).parse(text)
        key, text = member.split('" : ')
        return JSON_KEYS[key], {"[]": [], "{}": {}}[text]


JSON_LAYOUTS: Memo[tuple[str, bool], Layout] = Memo(lambda key: Layout("\n", *key))


def forget_json() -> None:
    for memo in JSON_MEMOS:
        memo.clear()


def parse_cmake_layout(text: str, read_only: bool = False) -> Any:
    if sum(map(len, JSON_MEMOS)) > 15_000:  # A small memo is a quick one.
        forget_json()
    layout = JSON_LAYOUTS["\t" if text.startswith("{\n\t") else "  ", read_only]
    return layout.parse(text.removesuffix("\n"))


def member(value: Any, key: str, kind: type[V], default: V | None = None) -> V:
    """One member of a JSON object, of the given type. Without a default it must be there."""
    found = value.get(key, default) if type(value) is dict else None
    if type(found) is not kind:
        raise InputError(f"the member {key!r} is missing or has the wrong type")
    return found


def each(values: list[Any], kind: type[V], what: str) -> list[V]:
    for value in values:
        if type(value) is not kind:
            raise InputError(f"{what!r} holds a value of the wrong type")
    return values


def column(rows: Collection[Any], key: str, kind: type[V]) -> list[V]:
    """The same member of many JSON objects."""
    found = [value for row in rows if type(row) is dict and type(value := row.get(key)) is kind]
    if len(found) != len(rows):
        raise InputError(f"the member {key!r} is missing or has the wrong type")
    return found


def strings(value: Any, key: str, default: list[Any] | None = None) -> list[str]:
    return each(member(value, key, list, default), str, key)


def write_json(value: Any, line: str = "") -> str:
    """JSON text, indented if `line` is a newline. A member whose value is None is left out."""
    if isinstance(value, str):
        if not JSON_PLAIN.fullmatch(value) or not value.isprintable():
            value = re.sub(r'["\\\x00-\x1f\x7f-\x9f\u2028\u2029]', write_json_escape, value)
        return f'"{value}"'
    if not isinstance(value, (dict, list)):
        return str(value).lower()
    inner = line and line + "  "
    if isinstance(value, list):
        items = [write_json(item, inner) for item in value]
    else:
        pairs = (pair for pair in value.items() if pair[1] is not None)
        items = [f"{write_json(key)}: {write_json(item, inner)}" for key, item in pairs]
    body = inner + f",{inner}".join(items) + line if items else ""
    return f"[{body}]" if isinstance(value, list) else f"{{{body}}}"


def write_json_escape(match: re.Match[str]) -> str:
    return "\\" + match[0] if match[0] in '"\\' else f"\\u{ord(match[0]):04x}"


# == 5. Build syntax ===============================================================================

# Depfiles. This follows what compilers write, not all of Make.

PLAIN_LINE = re.compile(rb'[^\0-\x1f\\$#"|=]*\\\n')  # only words between spaces, to be continued
LONE_PATH = re.compile(rb' (/[^\0- \\$#"|=]*) \\\n')  # the commonest such line
DEPFILE_WORD = r"(?:(?:\\\\)*\\[ \t]|\\+#|\\+|[^ \t\\#]+)+|#.*"


def parse_depfile(data: bytes) -> list[tuple[list[str], list[str]]]:
    """Each rule of a Make dependency file, as (targets, prerequisites), unescaped."""
    text = decode(data).replace("\r\n", "\n")
    if "\0" in text:
        raise InputError("the dependency file holds NUL bytes")
    if not text.strip():
        raise InputError("the dependency file is empty")
    if not text.endswith("\n") or text.endswith("\\\n"):
        raise InputError("the dependency file is truncated: its last line does not end")
    rules = []
    for line in text.replace("\\\n", " ").split("\n"):
        words = [word for word in re.findall(DEPFILE_WORD, line) if word[0] != "#"]
        assigns = words[1:2] in (["="], ["+="], [":="], ["?="]) and not words[0].endswith(":")
        if words and not assigns:
            rules.append(parse_depfile_rule(words))
    return rules


def parse_depfile_rule(words: list[str]) -> tuple[list[str], list[str]]:
    colon = next((i for i, word in enumerate(words) if word.endswith((":", ":|"))), None)
    if colon is None:
        raise InputError(f"the rule that begins with {words[0][:80]!r} has no colon")
    targets = [*words[:colon], words[colon].rpartition(":")[0]]
    if not any(targets):
        raise InputError("a rule has no target before its colon")
    prerequisites = [word for word in words[colon + 1 :] if word != "|"]
    return unescape_depfile_names(targets), unescape_depfile_names(prerequisites)


def unescape_depfile_names(words: list[str]) -> list[str]:
    names = []
    for word in filter(None, words):
        if word[0] == '"':
            raise InputError(f"the name {word[:80]} is in quotes, which Make does not know")
        if "$" in word and re.search(r"\$[({]", word.replace("$$", "")):
            raise InputError(f"the name {word[:80]} holds an unexpanded variable")
        if "\\" in word:
            word = re.sub(r"(\\+)([ \t#:]?)", unescape_backslashes, word)
        names.append(word.replace("$$", "$"))
    return list(dict.fromkeys(names))


def unescape_backslashes(match: re.Match[str]) -> str:
    run, after = match[1], match[2]
    if after in (" ", "\t"):
        return run[: len(run) // 2] + after
    return run[:-1] + after if after else run


def split_depfile(data: bytes) -> tuple[list[bytes], list[bytes]]:
    """The targets that have prerequisites, and all of those prerequisites."""
    rules = [rule for rule in parse_depfile(data) if rule[1]]
    return (
        [encode(name) for targets, _ in rules for name in targets],
        [encode(name) for _, prerequisites in rules for name in prerequisites],
    )


# The build.make of one target. CMake writes a paragraph a rule, and a line a prerequisite.

MakeRule = tuple[str, list[str], str, bool]  # its output, inputs and recipe, and if it is phony


def parse_build_make(text: str) -> Iterator[MakeRule]:
    last_line = text.rstrip().rpartition("\n")[2]
    if not (last_line.startswith(".PHONY : ") and last_line.endswith("/depend")) or "\0" in text:
        raise InputError("it is truncated or corrupt")
    for paragraph in re.split("\n\n", text[text.find("\ninclude ") + 1 :]):  # `re` is quicker.
        if ": cmake_force\n" in paragraph:
            continue
        while paragraph.startswith(("#", "\n")):
            paragraph = paragraph.partition("\n")[2]
        rule, phony, _ = paragraph.partition("\n.PHONY : ")
        head, _, recipe = rule.partition("\n\t")
        output, colon, rest = (head + " " if head.endswith(":") else head).partition(": ")
        names = [output.removesuffix(" "), *(rest.split(f"\n{output}: ") if rest else ())]
        if not colon or head.count("\n") != max(len(names) - 2, 0):
            if recipe:  # Variables and includes have none.
                raise InputError(f"the rule {head[:80]!r} is corrupt")
            continue
        if "\\" in head or "$" in head:
            names = [re.sub(r"\\([ #])|\$(\$)", r"\1\2", name) for name in names]
            names = [name.replace("$(EQUALS)", "=") for name in names]
        yield names[0], names[1:], recipe, bool(phony)


# Ninja.

NINJA_STATEMENT = re.compile(r"\n([^\s#].*)((?:\n .*)*)")
NINJA_ESCAPE = r"\$([$ :])|\$\{([\w.-]+)\}|\$([\w-]+)"
NINJA_HIDDEN = {"$": "$", " ": "\1", ":": "\2"}


def parse_ninja(chunks: Iterable[bytes]) -> Iterator[tuple[str, str]]:
    """Each statement of a Ninja file as (first line, indented bindings), a chunk at a time."""
    pending = [b"\n"]
    for chunk in chunks:
        head, blank, tail = chunk.rpartition(b"\n\n")
        if blank:
            yield from ninja_statements(b"".join([*pending, head]))
            pending = [blank]
        pending.append(tail)
    yield from ninja_statements(b"".join(pending))


def ninja_statements(data: bytes) -> list[tuple[str, str]]:
    if b"\0" in data:
        raise InputError("it holds NUL bytes")
    text = decode(data.replace(b"\r\n", b"\n") if b"\r" in data else data)
    if "$" in text:  # Join the lines that one continues.
        text = re.sub(r"\$(?:(\$)|\n *)", r"\1\1", text)
    return NINJA_STATEMENT.findall(text)


def expand_ninja(text: str, variables: dict[str, str]) -> str:
    """Resolve `$`. An escaped space or colon stays hidden until `reveal_ninja`."""

    def value(match: re.Match[str]) -> str:
        return NINJA_HIDDEN[match[1]] if match[1] else variables.get(match[2] or match[3], "")

    return re.sub(NINJA_ESCAPE, value, text)


def reveal_ninja(text: str) -> str:
    return text.replace("\1", " ").replace("\2", ":")


def parse_ninja_edge(line: str, variables: dict[str, str]) -> tuple[list[str], str, list[str]]:
    """A `build` line as (outputs, rule, inputs). Inputs that only give an order are left out."""
    line = line[len("build ") :].partition(" || ")[0].replace(" | ", " ")
    escaped = "$" in line
    left, colon, right = (expand_ninja(line, variables) if escaped else line).partition(": ")
    outputs, inputs = left.split(" "), right.split(" ")
    if escaped or "" in inputs or "" in outputs:
        outputs = [reveal_ninja(word) for word in outputs if word]
        inputs = [reveal_ninja(word) for word in inputs if word]
    if not (colon and outputs and inputs):
        raise InputError(f"the statement `build {line[:80]}` lacks an output or a rule")
    return outputs, inputs.pop(0), inputs


def ninja_binding(bindings: str, name: str) -> str:
    value = bindings.partition(f"\n  {name} = ")[2].partition("\n")[0]
    return reveal_ninja(expand_ninja(value, {})) if "$" in value else value


def parse_ninja_deps(data: bytes) -> tuple[list[str], dict[int, tuple[int, Sequence[int]]]]:
    """The paths of a .ninja_deps, and by output id its last record as (mtime, input ids).

    After the header come records: a 32-bit size, whose top bit marks a dependency record, and
    then either a padded path and its inverted id, or an output id, an mtime and input ids.
    Ninja drops a damaged tail and rebuilds. That revives older records, so we refuse it.
    """
    if not data.startswith(b"# ninjadeps\n") or len(data) < 16 or len(data) % 4:
        raise InputError("it is truncated, or is not a Ninja dependency log")
    words = memoryview(data).cast("I")
    if words[3] != 4:
        raise InputError(f"it has version {words[3]}, not the 4 of Ninja 1.9 to 1.13")
    paths: list[str] = []
    records: dict[int, tuple[int, Sequence[int]]] = {}
    end, total = 4, len(words)
    while True:  # Python 3.11 would not optimise this loop if the condition stood here.
        if end == total:
            return paths, records
        header, start = words[end], end + 1
        is_path = header < 0x80000000
        end = start + (header & 0x7FFFFFFF) // 4
        if header & 3 or end > total or end - start < (2 if is_path else 3):
            raise InputError(f"the record at byte {4 * start - 4} is truncated or corrupt")
        if is_path and words[end - 1] + len(paths) == 0xFFFFFFFF:
            paths.append(decode(data[4 * start : 4 * end - 4].rstrip(b"\0")))
        elif not is_path and (output := words[start]) < len(paths):
            records[output] = words[start + 1] | words[start + 2] << 32, words[start + 3 : end]
        else:
            raise InputError(f"the record at byte {4 * start - 4} has a wrong id")


def parse_ninja_log(data: bytes) -> dict[str, int]:
    """For each output, the time up to which Ninja has found it current."""
    return {
        decode(output): int(mtime)
        for mtime, output in re.findall(rb"\n\d+\t\d+\t(\d{1,20})\t([^\t\n]+)\t", data)
    }


# CMake scripts.

CMAKE_TOKEN = re.compile(
    r"""\s*([()] | \w+(?=[\s()]) | "[^"]*"(?<!\\")  # The commonest forms come first, for speed.
        | "[^"\\]*(?:\\.[^"\\]*)*"? | \#?\[(=*)\[.*?(?:\]\2\]|\Z) | \#[^\n]*
        | (?:[^\s()\#"\\]+|\\.)+ | )""",
    re.ASCII | re.DOTALL | re.VERBOSE,
)
CMAKE_BRACKET = re.compile(r"\[=*\[")


def parse_cmake(text: str) -> list[tuple[str, list[str]]]:
    """Each call of a CMake script as (lower-case command, arguments as they are written)."""
    tokens = [token for token, _ in CMAKE_TOKEN.findall(text) if token and token[0] != "#"]
    calls, start = [], 0
    while start < len(tokens):
        end, depth = start + 1, 1
        if tokens[end : end + 1] != ["("] or not tokens[start].isidentifier():
            raise InputError(f"{tokens[start][:80]!r} does not begin a CMake command")
        while depth:
            try:
                closer = tokens.index(")", end + 1)
            except ValueError:
                raise InputError(f"the call of {tokens[start][:80]} is truncated") from None
            depth += tokens[end + 1 : closer].count("(") - 1
            end = closer
        calls.append((tokens[start].lower(), tokens[start + 2 : end]))
        start = end + 1
    return calls


def cmake_values(arguments: Iterable[str], lookup: Callable[[str], str]) -> list[str]:
    """What arguments evaluate to, where `lookup` gives the value of a variable."""

    def resolve(match: re.Match[str]) -> str:
        if match[1] is None:
            return lookup(match[2] or match[3])
        return {"n": "\n", "t": "\t", "r": "\r", ";": "\\;", "\n": ""}.get(match[1], match[1])

    values = []
    for text in arguments:
        if text[0] == "[" and (bracket := CMAKE_BRACKET.match(text)):
            values.append(text[bracket.end() : -bracket.end()].removeprefix("\n"))
            continue
        quoted = text[0] == '"'
        value = text[1:-1] if quoted else text
        if "\\" in value or "$" in value:
            value = re.sub(r"(?s)\\(.)|\$\{([^${}]+)\}|(\$ENV\{[^${}]*\})", resolve, value)
        values += [value] if quoted else cmake_list(value)
    return values


def cmake_strings(text: str) -> list[str]:
    """The values of arguments that are all quoted. With no backslash, every quote delimits."""
    if "\\" not in text:
        return text.split('"')[1::2]
    return cmake_values([token for token, _ in CMAKE_TOKEN.findall(text)], "${{{}}}".format)


def cmake_list(text: str) -> list[str]:
    if ";" not in text:
        return [text] if text else []
    return [item.replace("\\;", ";") for item in re.split(r"(?<!\\);", text) if item]


# C and C++ sources.

C_TOKEN = re.compile(
    rb"""  //[^\n]* | /\*.*?(?:\*/|\Z) | '"' | \#[ \t]*(?:include[ \t]*"|line\b|\d)[^\n]*
         | R"([^\s()"]{0,16})\((.*?)(?:\)\1"|\Z) | "([^"\n]*)"?
         | __has_(?:include|embed)(?:_next)?\s*\(\s*<([^<>\n]*)>""",
    re.DOTALL | re.VERBOSE,
)


def string_literals(source: bytes) -> bytes:
    """The string literals of a source, one a line, and the headers that it probes for."""
    quotes = source.count(b'"')
    if (not quotes or quotes == 2 * source.count(b'#include "')) and source.find(b"__has_") < 0:
        return b""
    plain = source.replace(b"\\\\", b"/").replace(b'\\"', b"'").replace(b"\\\n", b"")
    lines = bytearray()
    for token in C_TOKEN.finditer(plain):
        if token.lastindex:
            lines += token[token.lastindex]
            lines += b"\n"
    for letter in b"abefnrtuvx":  # An escape ends a word.
        lines = lines.replace(b"\\%c" % letter, b"\n")
    return bytes(lines)


NUL_IN_LITERAL = re.compile(rb'\\(?:000|00?(?![0-7])|x0+(?![\da-fA-F])|u0000)|\b[LuU]"')


def has_nul_in_literal(source: bytes) -> bool:
    """Whether a string of a source may have a zero byte before its end, as a wide one does.

    A macro can make a string of any text, so only comments and character constants are passed over.
    """
    if not NUL_IN_LITERAL.search(source):
        return False
    plain = source.replace(b"\\\\", b"/").replace(b'\\"', b"`").replace(b"\\\n", b"")
    code = C_TOKEN.sub(lambda token: b" " if token[0].startswith(b"/") else token[0], plain)
    return bool(NUL_IN_LITERAL.search(re.sub(rb"(?<![\w\"])'\\x?0+'(?![\w\"])", b"", code)))


# ELF.

DEBUG_SECTIONS = (b".debug", b".zdebug", b".gnu_debug", b".gdb_index", b".stab")


class Section(NamedTuple):
    """An entry in the section table of an ELF file, with its name looked up."""

    name: bytes
    kind: int
    flags: int
    address: int
    start: int
    size: int
    link: int
    info: int
    alignment: int
    entry_size: int


class Elf(NamedTuple):
    """The outline of an ELF file."""

    header: list[Any]  # its fields, less the offset of the section table
    tables: list[tuple[int, int]]  # where the header and that table start and end
    sections: list[Section]

    @property
    def is_object(self) -> bool:
        return bool(self.header[1] == 1)

    @property
    def machine(self) -> int:
        """The number of its processor, or 0 unless it has 64 bits and is little-endian."""
        return int(self.header[2]) if self.header[0][4:6] == b"\2\1" else 0


NO_BITS = 8  # the kind of a section that takes no room in the file
ALLOCATED = 2  # the flag of a section that is loaded into memory
RESERVED_INDEXES = 0xFF00  # from here on, a section's number has a special meaning
WIDE_INDEX = 0xFFFF  # the number is too large, and stands elsewhere


def parse_elf_sections(read: Reader, size: int) -> Elf:
    """The header and the sections, for either word size and either byte order."""
    import struct

    head = read(0, 64)
    if len(head) < 64 or head[:4] != b"\x7fELF" or head[4] not in (1, 2) or head[5] not in (1, 2):
        raise InputError("it is not an ELF file")
    order, word = " <>"[head[5]], " IQ"[head[4]]
    header = struct.Struct(f"{order}16sHHI3{word}I6H")
    entry = struct.Struct(f"{order}II4{word}II2{word}")
    fields = list(header.unpack_from(head))
    table, (entry_size, count, names_index) = fields.pop(6), fields[-3:]
    if 0 < table <= size - entry.size:  # The first entry holds what is too large for the header.
        first = entry.unpack(read(table, entry.size))
        count = count or first[5]
        names_index = (first[6] or count) if names_index == WIDE_INDEX else names_index
    entries = read(table, min(count * entry.size, size)) if table < size else b""
    if entry_size != entry.size or names_index >= count or len(entries) != count * entry_size:
        raise InputError("its ELF section table is missing or truncated")
    rows = list(entry.iter_unpack(entries))
    if any(row[4] + row[5] > size for row in rows if row[1] != NO_BITS or row is rows[names_index]):
        raise InputError("an ELF section lies beyond its end")
    names = read(*rows[names_index][4:6])
    sections = [Section(names[at : names.find(b"\0", at)], *rest) for at, *rest in rows]
    return Elf(fields, [(0, header.size), (table, table + len(entries))], sections)


def parse_elf(read: Reader, size: int) -> tuple[bytes, list[tuple[int, int]]]:
    """What an ELF file means apart from its debug information and its build id.

    That is its headers, less the offsets that debug information moves, and the (start, end) of
    every other byte range, including whatever was appended.
    """
    fields, tables, sections = parse_elf_sections(read, size)
    spans = [(start, end, False) for start, end in tables]
    for section in sections:
        is_debug = section.name.startswith(DEBUG_SECTIONS) and not section.flags & ALLOCATED
        keep = not is_debug and section.name != b".note.gnu.build-id"
        if keep:
            fields += [section.name[:256], *section[1:4], *section[5:]]
        if section.kind != NO_BITS:
            spans.append((section.start, section.start + section.size, keep))
    return repr(fields).encode(), kept_ranges(sorted(spans), read, size)


def dynamic_names(read: Reader, size: int) -> bytes:
    """The names of the symbols and libraries that a program asks the loader for."""
    for section in parse_elf_sections(read, size).sections:
        if section.name == b".dynstr" and section.kind != NO_BITS:
            return read(section.start, section.size)
    raise InputError("it is linked statically")


def kept_ranges(
    spans: list[tuple[int, int, bool]], read: Reader, size: int
) -> list[tuple[int, int]]:
    """The spans to keep, and each gap between spans that is more than alignment."""
    ranges, at = [], 0
    for start, end, keep in [*spans, (size, size, False)]:
        if start > at and (start - at > 64 or start == size or read(at, start - at).strip(b"\0")):
            ranges.append((at, start))
        if keep:
            ranges.append((start, end))
        at = max(at, end)
    return ranges


# == 6. Change lists ===============================================================================

GIT_QUOTED = r'"[^"\\]*(?:\\.[^"\\]*)*"'
GIT_STATUS = r"(?::(?:[0-7]{6} ){2}(?:[0-9a-f]{4,}\.* ){2})?([ACDMRTUXB])\d*"
# A merge has a colon or a letter for each parent. Under -z, the letters end their field.
GIT_COMBINED = r"(?:^|[\n\0])(?:::+[0-7]{6} |[ACDMRT]{2,}\t)|\A(?:[0-9a-f]{40,}\0)?[ACDMRT]{2,3}\0."
GIT_COUNTS = r"(?:\d+|-)\t(?:\d+|-)\t"
GIT_PORCELAIN = r"(?!  )[ MTADRCU?!]{2} |## "
GIT_STAT = r" .* \| +(?:\d|Bin)| \d+ files? changed"
GIT_ESCAPES = dict(zip(b'abtnvfr"\\', b'\a\b\t\n\v\f\r"\\'))
COMBINED = "it is a merge's combined diff, which leaves files out"
NOT_A_LIST = {
    GIT_COMBINED: COMBINED,
    r"(?:fatal|error): |usage: git": "it is a git error message",
    r"On branch |HEAD detached |Not currently on ": "it is `git status` prose; add --porcelain",
    GIT_STAT: "it is --stat output, which cuts long paths",
    r"[12u] \S\S [NS]\S{3} \d{6} |# branch\.": "it is --porcelain=v2, which hides its directory",
}


def parse_changes(data: bytes) -> list[str]:
    """The sorted paths of a change list in any form that git prints, or of a JSON array.

    Both sides of a rename count. A path that ends in `/` stands for all that is below it.
    """
    paths = changed_paths(data)
    if not paths:
        raise InputError("the change list is empty")
    return paths


def changed_paths(data: bytes) -> list[str]:
    if len(data) > MAX_TEXT_BYTES:
        raise InputError(f"the change list is larger than the limit of {MAX_TEXT_BYTES} bytes")
    text = decode_saved(data)
    if "\0" not in text:
        text = re.sub(r"\x1b\[[0-9;]*m", "", text).replace("\r\n", "\n")
    is_patch = re.search(r"(?m)^(?:diff --(?:git|cc|combined) |@@ -\d|Submodule \S)", text)
    if is_patch and not text.endswith("\0"):
        paths = Patch(text).paths()
    elif re.search(GIT_COMBINED, text):
        raise InputError(COMBINED)
    elif "\0" in text:
        paths = paths_of_fields(text)
    elif re.match(r"""\s*(?:\[\s*(?:["'\\\]{]|null\b|\Z)|\{\s*")""", text):
        paths = paths_of_json(text)
    else:
        paths = paths_of_lines(text.split("\n"))
    return tidy_paths(paths)


def tidy_paths(paths: Iterable[str]) -> list[str]:
    tidy = {normalise(path) + "/" * path.endswith("/") for path in paths if path}
    if any("\0" in path for path in tidy):
        raise InputError("a path holds a NUL byte")
    if any(len(path) > MAX_PATH for path in tidy):
        raise InputError(f"a path is longer than the limit of {MAX_PATH} characters")
    return sorted(tidy)


def paths_of_json(text: str) -> list[str]:
    paths = parse_json(encode(text))
    if not isinstance(paths, list) or not all(isinstance(path, str) for path in paths):
        raise InputError("a JSON change list must be an array of strings")
    return [path.replace("\\", "/") for path in paths]


def unquote(name: str) -> str:
    """Undo git's C quoting. In a bare name, a backslash can only be a Windows separator."""
    if not name.startswith('"'):
        return name.replace("\\", "/")
    if not re.fullmatch(GIT_QUOTED, name):
        raise InputError(f"the quote in {name[:80]} does not close at the end of the name")

    def byte(match: re.Match[bytes]) -> bytes:
        if not match[1] and match[2][0] not in GIT_ESCAPES:
            raise InputError(f"the quoted name {name[:80]} has an escape that git does not write")
        return bytes([int(match[1], 8) if match[1] else GIT_ESCAPES[match[2][0]]])

    return decode(re.sub(rb"\\([0-3][0-7]{2})|\\(.)", byte, encode(name[1:-1])))


def paths_of_lines(lines: list[str]) -> list[str]:
    lines = [line for line in lines if line.strip()]
    if all(re.match(GIT_PORCELAIN, line) for line in lines):
        return [path for line in lines if line[:2] != "##" for path in paths_of_porcelain(line)]
    for pattern, problem in NOT_A_LIST.items():
        if line := next(filter(re.compile(pattern).match, lines), ""):
            raise InputError(f"{problem}: {line[:200].strip()}")
    return [path for line in lines for path in paths_of_line(line)]


def paths_of_porcelain(line: str) -> list[str]:
    if not {"R", "C"} & set(line[:2]):
        return [unquote(line[3:])]
    sides = re.fullmatch(rf"({GIT_QUOTED}|\S+) -> (.+)", line[3:])
    if not sides:
        raise InputError(f"the rename {line[:200]!r} is truncated")
    old, new = map(unquote, sides.groups())
    return [old, new] if "R" in line[:2] else [new]  # The source of a copy did not change.


def paths_of_line(line: str) -> list[str]:
    """git quotes a tab in a name, so a bare one always separates columns."""
    if counts := re.match(GIT_COUNTS, line):
        return [unquote(name) for name in unfold_rename(line[counts.end() :])]
    if status := re.match(GIT_STATUS + r"\t", line):
        names = line[status.end() :].split("\t")
        if len(names) != (2 if status[1] in "RC" else 1) or not all(names):
            raise InputError(f"the line {line[:200]!r} is truncated")
        paths = list(map(unquote, names))
        return paths[1:] if status[1] == "C" else paths
    if re.match(r":[0-7]{6} ", line):
        raise InputError(f"the line {line[:200]!r} is truncated")
    return [unquote(line)]


def unfold_rename(name: str) -> list[str]:
    """Both sides of --numstat's `dir/{old => new}/file`, or of its `old => new`."""
    if not name or name.count(" => ") > 1:
        raise InputError(f"the --numstat name {name[:200]!r} is truncated or ambiguous")
    left, arrow, right = name.partition(" => ")
    (head, opener, old), (new, closer, tail) = left.rpartition("{"), right.partition("}")
    if opener and closer:
        return [(head + side + tail).lstrip("/") for side in (old, new)]
    return [left, right] if arrow else [name]


def paths_of_fields(text: str) -> list[str]:
    """The paths of any `-z` output. Its first field says which."""
    *fields, last = text.split("\0")
    if last.strip("\r\n"):
        raise InputError("the -z list is truncated: its last name does not end in a NUL")
    if not all(fields):
        raise InputError("it has an empty name between NUL bytes, as UTF-16 or a corrupt file has")
    forms = GIT_STATUS + r"\Z", GIT_COUNTS, GIT_PORCELAIN
    form = next((form for form in forms if re.match(form, fields[0])), "")
    paths: list[str] = []
    rest = fields[::-1]
    while form and rest:
        field = rest.pop()
        if not (match := re.match(form, field)):
            if paths or form != GIT_PORCELAIN:
                raise InputError(f"the -z list mixes two forms at {field[:200]!r}")
            return fields
        name, marks = field[match.end() :], field[:2] if form == GIT_PORCELAIN else ""
        if form == GIT_COUNTS:
            more = 0 if name else 2
        else:
            marks = marks or match[1]
            more = (not name) + ("R" in marks or "C" in marks)
        if more > len(rest):
            raise InputError("the -z list is truncated in the middle of an entry")
        names = [name] if name else []
        names += [rest.pop() for _ in range(more)]
        if "C" in marks:  # The source of a copy did not change; porcelain puts it last.
            names = names[:1] if name else names[1:]
        paths += names if marks != "##" else []
    return paths if form else fields


class Patch:
    """Reads the names out of a patch. Hunks are counted, as their lines can look like headers."""

    MODES = ("old mode ", "new mode ", "new file mode ", "deleted file mode ")
    # The first words of the headers of a change of mode, a pure move, and an empty file.
    WITHOUT_HUNKS = r"old new|(old new )?similarity (rename rename|copy copy)|(new|deleted) index"
    HEADERS = (*MODES, "index ", "similarity index ", "dissimilarity index ", "rename ", "copy ")

    def __init__(self, text: str) -> None:
        if not text.endswith("\n"):
            raise InputError("the patch is truncated: its last line does not end")
        self.lines = text.split("\n")[-2::-1]  # the next line is the last

    def take(self, *starts: str) -> str:
        return self.lines.pop() if self.lines and self.lines[-1].startswith(starts) else ""

    def paths(self) -> list[str]:
        has_messages = re.match(r"(?:From|commit) [0-9a-f]{7}", self.lines[-1])
        paths, others = [], []
        while self.lines:
            line = self.lines.pop()
            if line.startswith("diff --git "):
                paths += self.git_file(line[len("diff --git ") :])
            elif line.startswith(("diff --cc ", "diff --combined ")):
                raise InputError(COMBINED)
            elif line.startswith("--- ") and (new := self.take("+++ ")):
                paths += self.plain_file(line, new)
            elif moved := re.match(r"Submodule (.+) (?:\w+\.\.\.?\w+|contains )", line):
                paths.append(moved[1])
            elif line.startswith("@@ -"):
                raise InputError("the patch is truncated: a hunk has no file")
            elif not has_messages and not re.match(rf"{GIT_STAT}|diff -|  [<>] ", line):
                others.append(line)
        return paths + paths_of_lines(others)

    def git_file(self, names: str) -> list[str]:
        headers = list(iter(lambda: self.take(*self.HEADERS), ""))
        kinds = " ".join(line.split(" ", 1)[0] for line in headers)
        if self.take("--- "):
            self.take("+++ ")
            self.skip_hunks()
        elif self.take("GIT binary patch"):
            while self.take("literal ", "delta "):
                while self.lines and self.lines.pop():
                    pass
        elif not (self.take("Binary files ") or re.fullmatch(self.WITHOUT_HUNKS, kinds)):
            raise InputError(f"the patch is truncated after `diff --git {names[:200]}`")
        moves = [line for line in headers if line.startswith(("rename ", "copy to "))]
        return [unquote(line.split(" ", 2)[-1]) for line in moves] or [self.same_name(names)]

    @staticmethod
    def same_name(names: str) -> str:
        """The name that a `diff --git` line holds twice, with any prefixes."""
        middle = len(names) // 2
        for at in range(max(middle - 64, 0), min(middle + 64, len(names))):
            if names[at] == " " and (names[0] == '"') == (names[at - 1] == '"'):
                old, new = unquote(names[:at]), unquote(names[at + 1 :])
                if old == new:
                    return old
                if old.partition("/")[2] == new.partition("/")[2] != "":
                    return old.partition("/")[2]
        raise InputError(f"cannot tell which file `diff --git {names[:200]}` is about")

    def plain_file(self, *lines: str) -> list[str]:
        self.skip_hunks()
        names = {unquote(line[4:].partition("\t")[0]) for line in lines} - {"/dev/null"}
        stripped = {name.partition("/")[2] for name in names}
        prefixed = len(names) > len(stripped) or all(name[:2] in ("a/", "b/") for name in names)
        return list(stripped if prefixed and all(stripped) else names)

    def skip_hunks(self) -> None:
        line = self.take("@@ -")
        while True:
            counts = re.match(r"@@ -\d+(?:,(\d{1,12}))? \+\d+(?:,(\d{1,12}))? @@", line)
            if not counts:
                raise InputError("the patch is truncated: a file has no hunk")
            old, new = (int(count or 1) for count in counts.groups())
            while old or new:
                mark = (self.lines.pop() or " ")[0] if self.lines else "?"
                old, new = old - (mark in " -"), new - (mark in " +")
                if mark not in " +-\\" or min(old, new) < 0:
                    raise InputError("the patch is truncated in the middle of a hunk")
            self.take("\\")
            if not (line := self.take("@@ -")):
                return


# == 7. Trace syntax ===============================================================================

# The log of `strace -f -y`. Each line is a process id and one call, or half of one, if another
# process came between. Strings have C escapes, and a descriptor is followed by its <path>.


class Kind(Enum):
    """What a call does, as far as a recording cares."""

    NOTHING = ""
    LOOK = (
        "stat stat64 newfstatat fstatat64 statx access faccessat faccessat2 statfs statfs64"
        " getxattr listxattr inotify_add_watch name_to_handle_at"
    )
    LOOK_AT_LINK = "lstat lstat64 readlink readlinkat lgetxattr llistxattr"
    OPEN = "open openat openat2 creat"
    MODIFY = (
        "chmod fchmodat fchmodat2 chown chown32 lchown lchown32 fchownat utime utimes utimensat"
        " futimesat truncate truncate64 setxattr lsetxattr removexattr lremovexattr"
    )
    MAKE = "mkdir mkdirat mknod mknodat"
    REMOVE = "unlink unlinkat rmdir"
    RENAME = "rename renameat renameat2"
    LINK = "link linkat"
    SYMLINK = "symlink symlinkat"
    LIST = "getdents getdents64"
    ENTER = "chdir fchdir"
    EXECUTE = "execve execveat"
    FORK = "fork vfork clone clone3"
    BIND = "bind"
    CONNECT = "connect"
    DEBUG = "ptrace"
    EXIT = "+++"
    UNKNOWN = "?"  # after which the process may use files unseen


KINDS = {name: kind for kind in Kind for name in kind.value.split()}
KINDS.update(dict.fromkeys("getcwd exit exit_group wait4 waitid waitpid".split(), Kind.NOTHING))
KINDS.update(dict.fromkeys("kill tkill tgkill pidfd_open pidfd_send_signal".split(), Kind.NOTHING))
KINDS.update(dict.fromkeys("rt_sigqueueinfo rt_tgsigqueueinfo arch_prctl".split(), Kind.NOTHING))
TRACE_STRING = re.compile(r'"([^"\\]*(?:\\.[^"\\]*)*)"')
TRACE_PATH = re.compile(
    rf"(?:(AT_FDCWD|\d+)(?:<([^<>]*)>(?:\(deleted\))?)?, )?{TRACE_STRING.pattern}"
)
TRACE_ADDRESS = re.compile(r'", 0x(?<!\\", 0x)[0-9a-f]+')  # varies from run to run
TRACE_ESCAPE = re.compile(r"\\(?:([0-3]?[0-7]{1,2})|x([0-9a-f]{2})|(.))")
TRACE_STRING_BYTES = 4096  # strace cuts an argument there, and also their number
MAX_TRACE_LINE = 1 << 26


class Call(NamedTuple):
    """One system call of a trace."""

    kind: Kind
    paths: tuple[str, ...] = ()  # absolute, or relative to the working directory
    outcome: str = ""  # the name of the error; "" for success; "?" if it is not known
    flags: str = ""
    detail: tuple[str, ...] = ()  # the real path opened, the arguments, the child, or the problem
    directory: str = ""  # the working directory, where the line shows it


def parse_trace(pieces: Iterable[bytes]) -> Iterator[tuple[str, Call]]:
    """Each (process id, call) of a log. A call that never returned comes before the exit."""
    calls, started, rest = Memo(parse_call), {}, ""
    for piece in pieces:
        *lines, rest = TRACE_ADDRESS.sub('", 0x', rest + piece.decode("latin-1")).split("\n")
        if len(rest) > MAX_TRACE_LINE:
            raise InputError("a line of the trace does not end")
        if len(calls) > 20_000:
            calls.clear()
        for line in lines:
            pid, _, text = line.partition(" ")
            if text.endswith(" ...>"):
                started[pid] = text.rpartition(" <")[0]
                continue
            if pid in started:
                head, (opening, is_resumed, tail) = started.pop(pid), text.partition(" resumed>")
                if is_resumed and opening.lstrip().startswith("<... "):
                    text = TRACE_ADDRESS.sub('", 0x', head + tail)
                elif (call := calls[head + ") = ?"]) is not NO_CALL:
                    yield pid, call
            call = calls[text]
            if call is NO_CALL:
                continue
            if call.kind is Kind.UNKNOWN and call.detail[1:]:  # That thread's `execve` ends here.
                started.pop(call.detail[1], None)
            yield pid, call
    if rest or started:
        raise InputError("the trace is cut off")


NO_CALL = Call(Kind.NOTHING)


def unescape_trace(text: str) -> str:
    def character(match: re.Match[str]) -> str:
        if match[3]:
            return chr(GIT_ESCAPES.get(ord(match[3]), ord(match[3])))
        return chr(int(match[1], 8) if match[1] else int(match[2], 16))

    plain = TRACE_ESCAPE.sub(character, text) if "\\" in text else text
    return plain if plain.isascii() else decode(plain.encode("latin-1"))


def unknown_call(problem: str) -> Call:
    return Call(Kind.UNKNOWN, detail=(problem,))


def parse_call(text: str) -> Call:
    text, opened = text.lstrip(), ""
    if text.startswith(("+++ exited with ", "+++ killed by ")):
        return Call(Kind.EXIT)
    if superseded := re.match(r"\+\+\+ superseded by execve in pid (\d+)", text):
        return Call(Kind.UNKNOWN, detail=("a thread called execve", superseded[1]))
    if text.startswith(("--- ", "???(")):  # a signal, or a call whose thread was ended before it
        return NO_CALL
    if text.endswith((">", ">(deleted)")):
        text, _, opened = text.rpartition("<")
    call, equals, result = text.rpartition(" = ")
    name, bracket, arguments = call.partition("(")
    if not (equals and bracket and result and name.isidentifier() and "\0" not in text):
        return unknown_call("a line of its trace cannot be read")
    outcome = "?" if result[0] == "?" else result.split(" ")[1] if result[:3] == "-1 " else ""
    kind = KINDS.get(name)
    if kind is Kind.DEBUG:  # If it failed, it would have worked without strace.
        return Call(kind)
    if kind is None:
        return NO_CALL if outcome not in ("", "?") else unknown_call(f"it called {name[:40]}")
    if kind is Kind.FORK:
        return parse_fork(arguments, result)
    if kind in (Kind.BIND, Kind.CONNECT):
        return parse_socket_call(kind, arguments, outcome)
    if kind is Kind.LIST or name == "fchdir":
        place = re.match(r"\d+<(/[^<>]*)>", arguments)
        if outcome not in ("", "?"):
            return NO_CALL
        return Call(kind, (unescape_trace(place[1]),)) if place else unknown_call(LOST_PATH)
    if kind is Kind.NOTHING:
        return NO_CALL
    found = parse_path_call(kind, name, arguments, outcome)
    if opened.startswith("/") and found.kind is Kind.OPEN:
        return found._replace(detail=(unescape_trace(opened.rpartition(">")[0]),))
    return found


LOST_PATH = "the trace lacks the path of a file that it used"


def parse_path_call(kind: Kind, name: str, arguments: str, outcome: str) -> Call:
    paths, directory, at = [], "", 0
    count = 2 if kind in (Kind.RENAME, Kind.LINK, Kind.SYMLINK) else 1
    for _ in range(count):
        match = TRACE_PATH.match(arguments, at)
        if not match:  # With NULL for a path, the call is about a file that is open already.
            is_harmless = outcome not in ("", "?") or re.match(r"[^,]*, NULL", arguments)
            return NO_CALL if is_harmless else unknown_call(LOST_PATH)
        descriptor, place, path = match[1], unescape_trace(match[2] or ""), unescape_trace(match[3])
        if not path and kind not in (Kind.EXECUTE, Kind.LINK):
            return NO_CALL
        if descriptor == "AT_FDCWD":
            directory = place
        elif descriptor and not path.startswith("/"):
            if not place.startswith("/"):
                return unknown_call(LOST_PATH)
            path = f"{place}/{path}"
        paths.append(path)
        at = match.end() + len(", ")
    flags = "O_WRONLY|O_CREAT|O_TRUNC" if name == "creat" else arguments[at:]
    if kind is Kind.EXECUTE:
        words = tuple(map(unescape_trace, TRACE_STRING.findall(flags)))
        return Call(kind, tuple(paths), outcome, detail=words, directory=directory)
    if kind is Kind.LOOK and "AT_SYMLINK_NOFOLLOW" in flags:
        kind = Kind.LOOK_AT_LINK
    return Call(kind, tuple(paths), outcome, flags, directory=directory)


def parse_fork(arguments: str, result: str) -> Call:
    """In another namespace of process ids, a comment has the id that the log uses."""
    child = re.fullmatch(r"(\d+)(?: /\* (\d+) in strace's PID NS \*/)?", result)
    if not child:
        return NO_CALL
    return Call(Kind.FORK, flags=arguments, detail=(child[2] or child[1],))


def parse_socket_call(kind: Kind, arguments: str, outcome: str) -> Call:
    """The address is a path, `@name`, `:port` on this machine, or "elsewhere"."""
    has_failed = outcome not in ("", "?", "EINPROGRESS", "EINTR")
    if has_failed or re.search(r"=AF_(NETLINK|UNSPEC)", arguments):
        return NO_CALL
    if unix := re.search(rf"sun_path=(@?){TRACE_STRING.pattern}", arguments):
        path = unescape_trace(unix[2])
        return Call(kind, detail=(f"@{path}",)) if unix[1] else Call(kind, paths=(path,))
    port = re.search(r"_port=htons\((\d{1,5})\)", arguments)
    is_local = re.search(r'"(?:(?:::ffff:)?127\.[\d.]+|0\.0\.0\.0|::1?)"', arguments)
    if port and port[1] == "0" and kind is Kind.CONNECT:  # The resolver only asks for the route.
        return NO_CALL
    return Call(kind, detail=(f":{port[1]}" if port and is_local else "elsewhere",))


# == 8. Object syntax ==============================================================================

# An object that is compiled with a section for each function and variable is a graph: its sections
# are the nodes, here called atoms, and its relocations the edges. Only 64-bit ELF is read.

X86_64 = 62
AARCH64 = 183
RELOCATION_KINDS = {X86_64: {*range(46)}, AARCH64: {0, *range(256, 574)}}
X86_RELATIVE = 2  # the kind of relocation that counts from the end of its own four bytes
RELOCATION_BYTES = 24
# The kinds of section, and their flags.
SYMBOLS, RELOCATIONS, DYNAMIC_SYMBOLS, WIDE_INDEXES = 2, 4, 11, 18
OTHER_RELOCATIONS = {9, 20, 0x40000014}  # without addends, and the two numbers for compact ones
WRITABLE, EXECUTABLE, MERGED, STRINGS, GROUPED, PER_THREAD = 1, 4, 16, 32, 512, 1024
# The kinds of symbol, their bindings, and what stands for the section of one that has none.
FUNCTION, SECTION, SOURCE_FILE, RESOLVER = 2, 3, 4, 10
LOCAL, STRONG, WEAK, UNIQUE = 0, 1, 2, 10
UNDEFINED, ABSOLUTE, COMMON = 0, -0xFFF1, -0xFFF2
# The roles of an atom. `role_of` tells the first four, and Registration explains the last.
CODE, VARIABLE, CONSTANT, ROOT, REGISTRAR = "code", "variable", "constant", "root", "registrar"
USUAL_SECTION = re.compile(rb"\.(?:text|l?rodata|[lt]?data|[lt]?bss|gcc_except_table)(?:\.|$)")
EXECUTABLE_STACK = b"\x51\xe5\x74\x64\7\0\0\0"  # the kind and the flags of that segment
DYNAMIC_FLAGS = b"\x1e" + bytes(7)  # the tag of an entry for the loader
STATIC_TLS = 16  # one of its bits
PASSIVE_SECTIONS = (b".eh_frame", b".sframe", b".note.gnu.property")


class Symbol(NamedTuple):
    """An entry in a table of symbols, with its name looked up."""

    name: bytes
    kind: int
    binding: int
    visibility: int
    section: int
    value: int
    size: int


def parse_symbols(read: Reader, elf: Elf, kind: int = SYMBOLS) -> list[Symbol]:
    """The full table of symbols or the loader's, which is empty if the file lacks it."""
    import struct

    if elf.machine not in RELOCATION_KINDS:
        raise InputError("it is for a machine other than x86-64 and AArch64")
    tables = {section.kind: section for section in elf.sections}
    if kind not in tables:
        return []
    try:
        table, wide, symbols = tables[kind], tables.get(WIDE_INDEXES), []
        names = read(elf.sections[table.link].start, elf.sections[table.link].size)
        indexes = struct.unpack(f"<{wide.size // 4}I", read(wide.start, wide.size)) if wide else ()
        rows = struct.iter_unpack("<IBBHQQ", read(table.start, table.size))
        for number, (at, info, other, index, value, size) in enumerate(rows):
            if index >= RESERVED_INDEXES:
                index = indexes[number] if index == WIDE_INDEX else -index
            name = names[at : names.index(b"\0", at)]
            symbols.append(Symbol(name, info & 15, info >> 4, other, index, value, size))
    except (struct.error, IndexError, ValueError, OverflowError):
        raise InputError("its table of symbols is corrupt") from None
    return symbols


def loader_symbols(read: Reader, elf: Elf) -> list[tuple[Symbol, bytes]]:
    """The symbols that the loader sees, each with a hash or the number of its version, if any."""
    tables = {s.name: read(s.start, s.size) for s in elf.sections if s.name.startswith(b".gnu.ver")}
    numbers, rest, hashes = tables.get(b".gnu.version", b""), tables.get(b".gnu.version_d", b""), {}
    while rest:  # A record has its number at 4, that hash at 8, and at 16 the way to the next.
        hashes[rest[4:6]] = rest[8:12]
        rest = rest[int.from_bytes(rest[16:20], "little") or len(rest) :]
    hashes.update({b"\0\0": b"", b"\1\0": b""})  # These two stand for no version.
    found = []
    for at, symbol in enumerate(parse_symbols(read, elf, DYNAMIC_SYMBOLS)):
        number = numbers[2 * at : 2 * at + 2]
        found.append((symbol, hashes.get(number, number)))
    return found


def bound_at_load(read: Reader, elf: Elf) -> set[bytes]:
    """The names that the loader looks up at once, and not only when they are first called."""
    import struct

    names = [symbol.name for symbol in parse_symbols(read, elf, DYNAMIC_SYMBOLS)]
    table = b"".join(read(s.start, s.size) for s in elf.sections if s.name == b".rela.dyn")
    rows = struct.iter_unpack("<12xI8x", table[: len(table) - len(table) % RELOCATION_BYTES])
    return {names[number] for (number,) in rows if number < len(names)}


def loader_demands(read: Reader, elf: Elf) -> list[str]:
    """What is unusual in how a file is loaded. One function that never runs can cause each."""
    entry_size, count = elf.header[8:10]
    segments = (read(elf.header[5] + entry_size * number, 8) for number in range(count))
    demands = ["an executable stack"] if EXECUTABLE_STACK in segments else []
    for section in elf.sections:
        if section.flags & PER_THREAD and section.alignment > 16:
            demands.append(f"thread-local data aligned at {section.alignment}")
        if section.name == b".dynamic":
            entries = read(section.start, section.size)
            flags = (
                entries[at + 8]
                for at in range(0, len(entries) - 8, 16)
                if entries[at : at + 8] == DYNAMIC_FLAGS
            )
            demands += [
                "room in the first block of each thread" for bits in flags if bits & STATIC_TLS
            ]
    return demands


def is_required(symbol: Symbol) -> bool:
    """Whether the loader must find a definition in another file."""
    return symbol.section == UNDEFINED and symbol.binding == STRONG


def unversioned(name: bytes) -> bytes:
    return name.partition(b"@")[0]


def function_key(symbol: Symbol, source: bytes) -> bytes:
    """What ties a function in an object to the same one in a program.

    That is its name, and for a static function the base name of its source in front.
    """
    name = unversioned(symbol.name)
    return source + b"/" + name if symbol.binding == LOCAL else name


def reader_of(data: bytes) -> Reader:
    return lambda start, size: data[start : start + size]


def parse_archive(data: bytes) -> Iterator[bytes]:
    """The content of each member of a static library."""
    at = len(b"!<arch>\n")
    while at < len(data):
        size = data[at + 48 : at + 58].strip()
        if not size.isdigit():
            raise InputError("the archive is thin or corrupt")
        yield data[at + 60 : at + 60 + int(size)]
        at += 60 + int(size) + int(size) % 2


def archive_index(read: Reader, size: int) -> set[bytes]:
    """The names that a static library defines, or none if the file is something else."""
    header = re.fullmatch(rb"!<arch>\n/ {15}.{32}(\d+) *`\n(....)", read(0, 72), re.DOTALL)
    if not header:
        return set()
    table = read(72, min(max(int(header[1]) - 4, 0), size))
    return set(table[4 * int.from_bytes(header[2], "big") :].split(b"\0")) - {b""}


class Atom:
    """A function, a variable or a constant. Without section flags it may be many of them."""

    __slots__ = (
        *("name", "role", "is_copy", "is_pooled", "runs_early", "digest", "exports", "functions"),
        *("parts", "names", "texts", "touched", "aliases"),
    )

    def __init__(self, name: bytes, role: str, digest: bytes = b"") -> None:
        self.name, self.role, self.digest = name, role, digest
        self.is_copy = False  # whether the linker may keep another object's in its place
        self.is_pooled = False  # whether it is all the functions of its object
        self.runs_early = False  # whether it is an initialiser, a constructor or a destructor
        self.exports: Sequence[bytes] = ()  # the global names that it defines
        self.aliases: dict[bytes, bytes] = {}  # by all but the first, its kind, binding and place
        self.functions: Sequence[bytes] = ()  # the `function_key` of each way into its code
        self.parts: list[Atom] = []  # what it refers to within its object
        self.names: list[bytes] = []  # and by a global name
        self.texts: list[bytes] = []  # and the string literals, or the data that it is
        self.touched: Sequence[Atom] = ()  # the data and the test cases that a registrar sets up


class ObjectFile:
    """The tables of one relocatable object."""

    def __init__(self, data: bytes) -> None:
        if data.startswith((b"BC\xc0\xde", b"\xde\xc0\x17\x0b")) or b".gnu.lto_.opts\0" in data:
            raise Unusable(Reason.LINK_TIME_CODE, "it is made for link-time optimisation")
        self.data, self.elf = data, parse_elf_sections(reader_of(data), len(data))
        self.sections, self.symbols = self.elf.sections, parse_symbols(reader_of(data), self.elf)
        kinds = {section.kind for section in self.sections}
        if not self.elf.is_object or kinds & OTHER_RELOCATIONS:
            raise InputError("it is no object, or has relocations in a form that we do not read")
        self.compiler = b"".join(self.content(s) for s in self.sections if s.name == b".comment")
        tables = [section for section in self.sections if section.kind == RELOCATIONS]
        loaded = {at for at, section in enumerate(self.sections) if section.flags & ALLOCATED}
        self.tables = {table.info: table for table in tables if table.info in loaded}
        if len({table.info for table in tables if not table.size % RELOCATION_BYTES}) != len(
            tables
        ):
            raise InputError("its tables of relocations are corrupt")

    def content(self, section: Section) -> bytes:
        if section.kind == NO_BITS:
            return b"%d" % section.size
        return self.data[section.start : section.start + section.size]

    def relocations(self, index: int) -> list[tuple[int, int, int, int]]:
        """Each (offset, kind, symbol, addend) that applies to a section."""
        import struct

        table = self.tables.get(index)
        return list(struct.iter_unpack("<QIIq", self.content(table))) if table else []

    def frames(self, index: int) -> Iterator[tuple[bytes, list[tuple[int, int, int, int]]]]:
        """How to unwind each function, with its relocations; the first is to that function.

        A record has a length, and then 0 if it is a header, or else how far back its header is.
        """
        data = self.content(self.sections[index])
        relocations = sorted(self.relocations(index), reverse=True)
        headers, at = {}, 0
        while length := int.from_bytes(data[at : at + 4], "little"):
            back, end, own = int.from_bytes(data[at + 4 : at + 8], "little"), at + 4 + length, []
            while relocations and relocations[-1][0] < end:
                offset, kind, symbol, addend = relocations.pop()
                own.append((offset - at, kind, symbol, addend))
            body = data[at + 8 : end].rstrip(b"\0")  # The padding depends on where it lies.
            if not back:
                headers[at] = body, own
            elif own and at + 4 - back in headers:
                header, shared = headers[at + 4 - back]
                yield header + body, own + shared
            else:
                raise InputError("its unwinding tables are corrupt")
            at = end


def role_of(section: Section, symbols: list[Symbol]) -> str:
    """A root is what the loader uses, or what may be found by the name of its section."""
    if not USUAL_SECTION.match(section.name) or any(s.kind == RESOLVER for s in symbols):
        return ROOT
    if section.flags & EXECUTABLE:
        return CODE
    is_fixed = not section.flags & WRITABLE or section.name.startswith(b".data.rel.ro")
    return CONSTANT if is_fixed else VARIABLE


class Compilation(NamedTuple):
    """What an object does not say about how it was made. The defaults are safe for any."""

    portable: Callable[[bytes], bytes] = bytes  # takes the paths of this tree out of a string
    is_optimised: bool = True
    has_inner_nul: bool = True  # whether one of its string literals may


class StringSection:
    """The one section in which gcc, when it does not optimise, leaves all literals of a source.

    Nothing says where a literal ends. So the section is cut where the code refers to the start of
    a string, if at least four letters come before the zeros in front of it. That can be so
    within "one\\0two" or a wide string, and therefore the literals of a source that may have such
    a string are each taken to reach to the end of the section.
    """

    END_OF_STRING = re.compile(rb"(?<=[^\0]{4})\0+")

    def __init__(self, content: bytes, references: set[int], has_inner_nul: bool) -> None:
        self.content = content
        self.has_inner_nul = has_inner_nul
        self.cuts = [0]
        for zeros in self.END_OF_STRING.finditer(content):
            self.cuts += filter(references.__contains__, range(zeros.start() + 1, zeros.end() + 1))
        self.cuts.append(len(content))

    def around(self, offset: int) -> tuple[int, int] | None:
        """The start and the end of all that a reference can read, if it is to a string's start."""
        import bisect

        if not 0 <= offset < len(self.content) or (offset and self.content[offset - 1]):
            return None
        following = bisect.bisect(self.cuts, offset)
        return self.cuts[following - 1], self.cuts[-1 if self.has_inner_nul else following]


class ObjectReader:
    """The work in progress of `parse_object`.

    An atom's digest covers its bytes and names what they refer to. A literal has no name that
    lasts, so it is taken by content into whatever refers to it.
    """

    # The part of a local name that depends on what else is in the source.
    NUMBERED = re.compile(rb"\.\d+$|(?<=^GCC_except_table)\d+|(?<=^_GLOBAL__sub_I)_.*")

    def __init__(self, file: ObjectFile, compilation: Compilation) -> None:
        self.file = file
        self.symbols = file.symbols
        self.compilation = compilation
        self.portable = compilation.portable
        self.source = next((s.name for s in file.symbols if s.kind == SOURCE_FILE), b"")
        self.atoms: dict[int, Atom] = {}  # by section, as are the next five
        self.strings: dict[int, StringSection] = {}
        self.defined: defaultdict[int, list[Symbol]] = defaultdict(list)
        self.literals: set[int] = set()
        self.pools: dict[int, bytes] = {}  # of a compiler's strings or numbers, for merging
        self.frames: defaultdict[int, list[Any]] = defaultdict(list)
        self.namesakes: defaultdict[bytes, int] = defaultdict(int)

    def read(self) -> list[Atom]:
        for symbol in self.symbols:
            is_label = symbol.binding == LOCAL and symbol.name[:2] in (b"", b".L", b"$x", b"$d")
            if not (is_label or symbol.kind in (SECTION, SOURCE_FILE)):
                self.defined[symbol.section].append(symbol)
        for index, section in enumerate(self.file.sections):
            if section.name == b".eh_frame":
                for frame in self.file.frames(index):
                    self.frames[self.symbols[frame[1][0][2]].section].append(frame)
            elif section.flags & ALLOCATED and section.name not in PASSIVE_SECTIONS:
                self.add(index, section, self.defined.get(index, []))
        if self.file.compiler and not (self.pools or self.compilation.is_optimised):
            self.cut_strings()
        for index in self.atoms:
            self.describe(index, 0)
        atoms = [atom for index, atom in self.atoms.items() if index not in self.literals]
        for symbol in self.defined[ABSOLUTE] + self.defined[COMMON]:
            atoms.append(Atom(symbol.name, VARIABLE, repr(symbol).encode()))
            atoms[-1].exports = [unversioned(symbol.name)] if symbol.binding != LOCAL else ()
        return atoms

    def add(self, index: int, section: Section, symbols: list[Symbol]) -> None:
        exports = sorted(symbol.name for symbol in symbols if symbol.binding != LOCAL)
        if section.flags & MERGED and section.entry_size and self.file.compiler and not exports:
            self.pools[index] = self.file.content(section)
            return
        role = role_of(section, symbols)
        name = exports[0] if exports else min((s.name for s in symbols), default=section.name)
        if not exports:
            name, is_numbered = self.NUMBERED.subn(b"", name)
            is_unnamed = not symbols or (is_numbered and len(symbols) == 1)
            if is_unnamed and (role == CONSTANT or not section.size):
                self.literals.add(index)
            elif rank := self.namesakes[name]:
                self.namesakes[name], name = rank + 1, b"%b.%d" % (name, rank)
            else:
                self.namesakes[name] = 1
        atom = self.atoms[index] = Atom(name, role)
        atom.exports, atom.is_copy = list(map(unversioned, exports)), bool(section.flags & GROUPED)
        for symbol in sorted(symbol for symbol in symbols if symbol.binding != LOCAL)[1:]:
            name = unversioned(symbol.name)
            text = repr(symbol._replace(section=0)).encode()
            atom.aliases[name] = atom.aliases.get(name, b"") + text
        if role == CODE:
            if self.file.compiler:  # Assembler may jump into a function anywhere, past its probe.
                atom.functions = [function_key(symbol, self.source) for symbol in symbols]
            starts = {symbol.value for symbol in symbols if symbol.kind == FUNCTION}
            atom.is_pooled = section.name == b".text" and len(starts) > 1

    def cut_strings(self) -> None:
        for index in self.literals - self.file.tables.keys():
            section = self.file.sections[index]
            if section.name != b".rodata":
                continue
            references = set()
            for user in self.atoms:
                for _, kind, number, addend in self.file.relocations(user):
                    if self.symbols[number].section == index:
                        references.add(self.symbols[number].value + addend + self.lag(kind))
            content = self.file.content(section)
            self.strings[index] = StringSection(content, references, self.compilation.has_inner_nul)

    def lag(self, kind: int) -> int:
        """How far the addend of a relocation is short of the place that an instruction means."""
        return 4 if kind == X86_RELATIVE and self.file.elf.machine == X86_64 else 0

    def describe(self, index: int, depth: int) -> Atom:
        import hashlib

        atom, section = self.atoms[index], self.file.sections[index]
        if atom.digest:
            return atom
        if depth > MAX_DEPTH:
            raise InputError("its unnamed constants refer to each other without end")
        # Two names are one thing if they have the same first name. A further one changes no other.
        exported = [(s[:4], s[5:]) for s in self.defined.get(index, ()) if s.binding != LOCAL]
        place = section.name if atom.role == ROOT else b""
        pieces = [repr((place, section.flags, section.alignment, sorted(exported)[:1])).encode()]
        own = self.file.content(section), self.file.relocations(index)
        if atom.role != CODE and 0 < own[0].count(0) < len(own[0]):  # It may hold strings.
            atom.texts.append(self.portable(own[0]))
        for content, relocations in [own, *self.frames.get(index, ())]:
            pieces.append(content)
            for offset, kind, number, addend in relocations:
                if kind not in RELOCATION_KINDS[self.file.elf.machine]:
                    raise InputError(f"it has a relocation of the unknown kind {kind}")
                symbol = self.symbols[number]
                if symbol.binding == LOCAL:
                    target, addend = self.refer(atom, symbol, kind, addend, depth)
                else:
                    atom.names.append(unversioned(symbol.name))
                    is_optional = symbol.binding == WEAK and symbol.section == UNDEFINED
                    target = symbol.name + b"?" if is_optional else symbol.name
                pieces.append(b"%d %d %d %b" % (offset, kind, addend, target))
        atom.digest = hashlib.sha256(b"\0".join(pieces)).digest()
        return atom

    def refer(
        self, atom: Atom, symbol: Symbol, kind: int, addend: int, depth: int
    ) -> tuple[bytes, int]:
        """Note a reference within the object. The result says to what, and how far into it."""
        index, offset = symbol.section, symbol.value + addend
        if index in self.pools:
            start = offset if symbol.kind == SECTION else symbol.value  # as linkers take it
            first, piece = self.piece(index, start)
            atom.texts.append(piece)
            return b'"' + piece, offset - first
        if index in self.strings and (span := self.strings[index].around(offset + self.lag(kind))):
            start, end = span
            content = self.strings[index].content
            atom.texts.append(self.portable(content[offset + self.lag(kind) : end].split(b"\0")[0]))
            return b'"' + self.portable(content[start:end].rstrip(b"\0")), offset - start
        if index in self.literals:
            literal = self.describe(index, depth + 1)
            atom.parts += (part for part in literal.parts if part is not atom)
            atom.names += literal.names
            atom.texts += literal.texts
            own_name = (
                literal.name if self.defined.get(index) else b""
            )  # as of `static const int a`
            return literal.digest + own_name, offset
        if index in (UNDEFINED, ABSOLUTE):
            return b"", offset
        if index not in self.atoms:
            raise InputError("it refers to a section that we do not read")
        if self.atoms[index] is not atom:
            atom.parts.append(self.atoms[index])
        return b"+" + self.atoms[index].name, offset

    def piece(self, index: int, at: int) -> tuple[int, bytes]:
        """The string or the number at an offset of a pool, and where it starts."""
        section, pool = self.file.sections[index], self.pools[index]
        if not 0 <= at < len(pool):
            raise InputError("it refers to the outside of a pool of literals")
        size, start = section.entry_size, at - at % section.entry_size
        if not section.flags & STRINGS:
            return start, pool[start : start + size]
        if size > 1:  # Wide strings are rare enough to be taken all together.
            return 0, pool
        start = pool.rfind(b"\0", 0, at) + 1
        return start, self.portable(pool[start : pool.index(b"\0", at)])


class ObjectCode(NamedTuple):
    """An object, cut into atoms."""

    atoms: list[Atom]
    imports: dict[bytes, bool]  # the names that it leaves undefined, each with whether it is weak


def parse_object(data: bytes, compilation: Compilation) -> ObjectCode:
    file = ObjectFile(data)
    try:
        atoms = ObjectReader(file, compilation).read()
    except InputError:
        raise
    except (IndexError, ValueError):
        raise InputError("it names a symbol or a string that it does not have") from None
    seal_copies(atoms)
    undefined = (symbol for symbol in file.symbols[1:] if symbol.section == UNDEFINED)
    imports = {unversioned(symbol.name): symbol.binding == WEAK for symbol in undefined}
    return ObjectCode(atoms, imports)


def seal_copies(atoms: list[Atom]) -> None:
    """Two objects' copies can stand in for each other only if what they bring along is the same."""
    parts = {atom: atom.parts for atom in atoms if atom.parts}
    sealed = {}
    for atom in parts:
        if atom.is_copy and atom.exports:
            brought = closure(atom.parts, parts)
            atom.is_copy = all(part.role != VARIABLE for part in brought)
            sealed[atom] = digest([atom.digest, *sorted(part.digest for part in brought)]).encode()
    for atom, text in sealed.items():
        atom.digest = text


# Where the recorder can plant its probes in a program or a shared library.

# A compiler splits these off a function, which enters them by a jump and keeps its stack frame.
FUNCTION_PART = re.compile(rb"\.(?:cold|__part|eh)\b")
VECTOR_CALL = 0x80  # On AArch64, it has arguments in registers that a system call would clear.
# bti c, bti jc, paciasp and pacibsp. An indirect call must find one of these at its target.
LANDING_PADS = (b"\x5f\x24\x03\xd5", b"\xdf\x24\x03\xd5", b"\x3f\x23\x03\xd5", b"\x7f\x23\x03\xd5")
TEXT_RELOCATIONS = 22  # the dynamic tag of a file whose code the loader has yet to patch


class Probes(NamedTuple):
    """The functions of an artifact. Each goes by its `function_key`, and by its bare name too,
    since a linker makes hidden functions look static."""

    machine: int
    entries: dict[int, list[bytes]]  # by the address of each probe, in rising order, its functions
    unprobed: set[bytes]

    def table(self) -> bytes:
        """The file that the recorder reads."""
        import struct

        return struct.pack(f"<{len(self.entries)}I", *self.entries)


def parse_probes(read: Reader, size: int) -> Probes:
    elf = parse_elf_sections(read, size)
    symbols = parse_symbols(read, elf)
    sections = {section.name: section for section in elf.sections}
    if b".dynamic" not in sections or b".text" not in sections:
        raise Unusable(Reason.NOT_RECORDED, "it is linked statically, or has no code")
    dynamic = read(sections[b".dynamic"].start, sections[b".dynamic"].size)
    if any(dynamic[at : at + 2] == b"%c\0" % TEXT_RELOCATIONS for at in range(0, len(dynamic), 16)):
        raise Unusable(Reason.NOT_RECORDED, "its code has relocations, which would spoil a probe")
    text = sections[b".text"]
    code = read(text.start, text.size)
    index = elf.sections.index(text)
    starts = sorted({s.value for s in symbols if s.section == index} | {text.address + text.size})
    ends = dict(zip(starts, starts[1:]))
    entries: dict[int, list[bytes]] = {}
    unprobed = set()
    source = b""
    for symbol in symbols:
        if symbol.kind == SOURCE_FILE:
            source = symbol.name
        elif symbol.kind == FUNCTION and symbol.section != UNDEFINED:
            names = [function_key(symbol, source), unversioned(symbol.name)]
            at = symbol.value - text.address
            end = ends.get(symbol.value, 0) if symbol.section == index else 0
            if entry := probe_address(elf.machine, symbol, code[at : at + 4], end):
                entries.setdefault(entry, []).extend(names)
            else:
                unprobed.update(names)
    return Probes(elf.machine, dict(sorted(entries.items())), unprobed)


def probe_address(machine: int, function: Symbol, instruction: bytes, end: int) -> int:
    """Where a function can take a probe, or 0. `end` is where the next symbol starts."""
    entry = function.value
    if machine == AARCH64:
        entry += 4 if instruction in LANDING_PADS else 0
        fits = entry + 4 <= end and not function.visibility & VECTOR_CALL
    else:  # Five bytes must be replaced by one store, so they may not cross a line of sixteen.
        fits = entry + 5 <= end and entry % 16 + 5 <= 16
    is_called = function.size and not FUNCTION_PART.search(function.name)
    return entry if fits and is_called and end < 1 << 32 else 0


# C++ names, as the Itanium ABI mangles them.

MANGLED_START = re.compile(r"_Z(T[VISTWH]|GV|T[hv][n\d_]+_(?=N))?(Z*)L?(N[rVK]*[RO]?)?")
MANGLED_TOKEN = re.compile(r"B?(\d{1,5})|[SAT][\dA-Z]*?_|L[a-z]n?[\da-f]*E|[CDSU].|.", re.DOTALL)
MANGLED_OPENERS = frozenset("I N F J X L Z Dt DT Ul".split())
SPECIAL_NAMES = {"TV": "the vtable of ", "TI": "the type of ", "TS": "the type name of "}
STANDARD_NAMES = {"St": "std", "Sa": "std allocator", "Ss": "std string", "So": "std ostream"}
OPERATORS = dict(
    pair.replace("_", " ").split(":")
    for pair in """
    nw:_new na:_new[] dl:_delete da:_delete[] cv:_cast cl:() ix:[] aS:= eq:== ne:!= lt:< gt:> le:<=
    ge:>= ss:<=> ls:<< rs:>> pl:+ mi:- ml:* dv:/ pL:+= mI:-= pp:++ mm:-- de:* pt:-> nt:!
    """.split()
)


@cache
def readable_name(symbol: bytes) -> str:
    """The scope and the name, without templates' arguments and parameters; or else the symbol."""
    text = unversioned(symbol).partition(b".")[0].decode("latin-1")
    start = MANGLED_START.match(text)
    parts = scopes_of(text, start.end(), bool(start[3])) if start else []
    if not (start and parts):
        return decode(re.sub(rb"(\.(?:cold|part|isra|constprop|\d+))+$", b"", symbol))
    name = "::".join(parts).replace("_GLOBAL__N_1::", "").replace("::__cxx11", "")
    role = SPECIAL_NAMES.get(start[1], "a helper of " if start[1] else "")
    return ("a part of " if start[2] else role) + decode(name.encode("latin-1"))


def scopes_of(text: str, at: int, is_nested: bool) -> list[str]:
    parts: list[str] = []
    opened: list[str] = []  # within the arguments of a template
    while token := MANGLED_TOKEN.match(text, at):
        word, at = token[0], token.end()
        if token[1] and not (opened[-1:] == ["L"] and text.startswith("E", at)):  # a name's length
            at += int(token[1])
        if word == "E" and not opened:
            return parts
        if word == "E":
            opened.pop()
        elif word in MANGLED_OPENERS and (opened or word != "L"):
            opened.append(word)
        elif opened or word[0] in "BL":
            continue
        elif token[1]:
            parts.append(text[token.end() : at])
        elif word[0] in "CD" and parts:
            parts.append(parts[-1] if word[0] == "C" else "~" + parts[-1])
        elif suffix := re.match(r"li(\d{1,3})(.*)", text[at - 1 :]):
            return [*parts, 'operator""' + suffix[2][: int(suffix[1])]]
        elif word.islower():
            return [*parts, "operator" + OPERATORS.get(text[at - 1 : at + 1], "")]
        else:
            parts += STANDARD_NAMES.get(word, "?").split()
        if not is_nested and parts != ["std"]:
            return parts
    return []


# == 9. Graph ======================================================================================


class Edge(NamedTuple):
    """`source` can affect `node`, although no build rule says so.

    Evidence and guesses both carry a change to a test. Only evidence makes a node needed, so that
    its damage counts, and only evidence shows that a file has a user.
    """

    source: str
    node: str
    label: str
    is_guess: bool


class Findings:
    """What one stage learned. Stages fill their own, and `assemble` joins them into the graph."""

    def __init__(self, stage: str) -> None:
        self.stage = stage
        self.declared: list[tuple[str, Sequence[str]]] = []  # a node, and its inputs by the rules
        self.edges: list[Edge] = []
        self.rests: list[tuple[str, Sequence[str]]] = []
        self.differences: dict[str, str] = {}  # how a node differs from the base
        self.doubts: list[Doubt] = []
        self.checked: set[str] = set()  # the nodes whose checks ran to the end
        self.warnings: list[str] = []

    def declare(self, node: str, sources: Sequence[str]) -> None:
        self.declared.append((node, sources))

    def rest(self, node: str, sources: Sequence[str]) -> None:
        """The node needs these to be sound, but its observations tell if a change reaches it."""
        self.rests.append((node, sources))

    def link(self, source: str, node: str, label: str, guess: bool = False) -> None:
        if source != node:
            self.edges.append(Edge(source, node, label, guess))

    def doubt(self, node: str, reason: Reason, message: str, remedy: str = "") -> None:
        self.doubts.append(Doubt(node, reason, message, remedy))

    def attempt(self, node: str, reason: Reason, read: Callable[..., V], *args: Any) -> V | None:
        """What `read` returns. If it finds its input unusable, the node is doubted instead."""
        try:
            return read(*args)
        except BadRules:
            raise
        except Unusable as error:
            self.doubt(node, error.reason, str(error), error.remedy)
        except InputError as error:
            self.doubt(node, reason, str(error))
        return None


def unproven(nodes: Iterable[str], findings: Iterable[Findings]) -> list[Doubt]:
    """A doubt for each node that no stage has either checked or doubted."""
    rest = set(nodes)
    for found in findings:
        rest.difference_update(found.checked, (doubt.node for doubt in found.doubts))
    return [Doubt(node, Reason.UNPROVEN, f"{node} was never checked") for node in rest]


class Graph(NamedTuple):
    """What can affect what, what has changed, and what is not known."""

    inputs: Mapping[str, Sequence[str]]  # by node, its sources on evidence
    guesses: Mapping[str, Sequence[str]]  # and its sources on a guess
    feeds: Mapping[str, Sequence[str]]  # both, forwards
    rests: Mapping[str, Sequence[str]]  # by test, what it needs, though no change travels that way
    labels: Mapping[tuple[str, str], str]  # of the edges that no build rule declares
    changed: Collection[str]  # files
    differences: Mapping[str, str]
    doubts: Sequence[Doubt]  # the gravest first
    warnings: Sequence[str]

    def reach(
        self, *seeds: Iterable[str], stops: Callable[[str], bool] | None = None
    ) -> dict[str, str]:
        """Each node downstream of the seeds, with the node before it; a seed has "".

        The walk is breadth first and in sorted order, from one group of seeds after the other.
        """
        came_from: dict[str, str] = {}
        for group in seeds:
            queue = sorted(set(group) - came_from.keys())
            came_from.update(dict.fromkeys(queue, ""))
            for node in queue:
                for after in sorted({n for n in self.feeds.get(node, ()) if n not in came_from}):
                    if not (stops and stops(after)):
                        came_from[after] = node
                        queue.append(after)
        return came_from

    def upstream(self, nodes: Iterable[str], guesses: bool = False) -> set[str]:
        """The nodes, and all that they need."""
        return closure(nodes, self.inputs, self.rests, self.guesses if guesses else {})


# == 10. Disk ======================================================================================

NEVER = 1 << 80  # the time of a file that is missing: newer than any record of it
BYTE_ORDER = sys.byteorder
NO_FOLLOW = getattr(os, "O_NOFOLLOW", 0)
OPEN_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)


class Disk:
    """Every access to files. A failure is an InputError that names the file."""

    def __init__(self, log: Callable[[str], object] | None = None) -> None:
        self.log = log  # told of each file before it is opened

    def open(self, path: str, limit: int, flags: int = 0) -> tuple[int, int, int]:
        """A descriptor, a size and a time. Opening does not block, so a FIFO is refused at once."""
        if self.log:
            self.log(path)
        try:
            descriptor = os.open(path, OPEN_FLAGS | flags)
        except (OSError, ValueError) as error:
            raise self.failure(path, "read", error) from None
        info = os.fstat(descriptor)
        size = info.st_size
        if stat.S_ISREG(info.st_mode) and size <= limit:
            return descriptor, size, info.st_mtime_ns
        os.close(descriptor)
        if size > limit:
            raise InputError(f"{path} is larger than the limit of {limit} bytes")
        raise InputError(f"{path} is not a regular file")

    @staticmethod
    def failure(path: str, verb: str, error: Exception) -> InputError:
        if isinstance(error, FileNotFoundError) and verb == "read":
            return InputError(f"{path} is missing")
        return InputError(f"cannot {verb} {path}: {getattr(error, 'strerror', None) or error}")

    def read_dated(self, path: str, limit: int, flags: int = 0) -> tuple[bytes, int]:
        descriptor, size, moment = self.open(path, limit, flags)
        try:
            data = os.read(descriptor, size + 1)
            while len(data) < size and (more := os.read(descriptor, size + 1 - len(data))):
                data += more
        except OSError as error:
            raise self.failure(path, "read", error) from None
        finally:
            os.close(descriptor)
        if len(data) != size:
            raise InputError(f"{path} is still being written")
        return data, moment

    def read(self, path: str, limit: int = MAX_FILE_BYTES) -> bytes:
        return self.read_dated(path, limit)[0]

    def parse(self, path: str, parser: Callable[[bytes], V], limit: int = MAX_FILE_BYTES) -> V:
        return blaming(path, parser, self.read(path, limit))

    def parse_each(
        self, paths: Iterable[str], parser: Callable[[bytes], V], limit: int = MAX_FILE_BYTES
    ) -> Iterator[V]:
        for batch in batches(paths):
            texts = [self.read(path, limit) for path in batch]
            yield from [blaming(path, parser, text) for path, text in zip(batch, texts)]

    def scan(self, path: str, scanner: Callable[[Reader, int], V], limit: int = NEVER) -> V:
        """Let `scanner` read a file in parts. It gets `read(offset, length)` and the size."""
        descriptor, size, _ = self.open(path, limit)

        def read(offset: int, length: int) -> bytes:
            os.lseek(descriptor, offset, os.SEEK_SET)
            return os.read(descriptor, length)

        try:
            return scanner(read, size)
        except OSError as error:
            raise self.failure(path, "read", error) from None
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        finally:
            os.close(descriptor)

    def status(self, path: str, follow: bool = True) -> os.stat_result | None:
        try:
            return os.stat(path) if follow else os.lstat(path)
        except (OSError, ValueError):
            return None

    def mtime(self, path: str) -> int:
        info = self.status(path)
        return info.st_mtime_ns if info else NEVER

    def outdates(self, path: str, what: str, reason: Reason) -> Unusable:
        """The error for a file that is newer than something which was made from it."""
        problem, remedy = f"{path} is newer than {what}", ""
        if self.mtime(path) > time.time_ns():
            problem += ", and is dated in the future by this machine's clock"
            remedy = f"Set the clock right, or run `touch {shell_quote(path)}`; then build again."
        return Unusable(reason, problem, remedy)

    def is_directory(self, path: str) -> bool:
        info = self.status(path)
        return bool(info and stat.S_ISDIR(info.st_mode))

    def entries(self, path: str) -> dict[str, str]:
        """The names in a directory, each with its kind: "directory", "link" or "file"."""
        try:
            with os.scandir(path) as found:
                return {
                    e.name: "link" if e.is_symlink() else "directory" if e.is_dir() else "file"
                    for e in found
                }
        except (OSError, ValueError) as error:
            raise self.failure(path, "read", error) from None

    def link_text(self, path: str) -> str:
        try:
            return os.readlink(path).replace(os.sep, "/")
        except (OSError, ValueError):
            return ""

    def variable(self, name: str) -> str:
        return os.environ.get(name, "")

    def system_name(self) -> str:
        return "Windows" if os.name == "nt" else os.uname().sysname

    def machine_name(self) -> str:
        return "" if os.name == "nt" else os.uname().machine

    def own_command(self) -> list[str]:
        """The words with which a script starts this very program again."""
        return [sys.executable, self.absolute(__file__)]

    def identity(self, path: str) -> str:
        """A name for one file as it is now, which the recorder works out too; "" if it is gone."""
        info = self.status(path)
        return f"{info.st_ino:016x}{info.st_ctime_ns:016x}" if info else ""

    def absolute(self, path: str) -> str:
        return os.path.abspath(path).replace(os.sep, "/")

    def real(self, path: str) -> str:
        return path if "\0" in path else os.path.realpath(path).replace(os.sep, "/")

    def is_same_file(self, path: str, other: str) -> bool:
        one, two = self.status(path), self.status(other)
        return os.path.samestat(one, two) if one and two else self.real(path) == self.real(other)

    def is_stream(self, path: str) -> bool:
        """Whether a path is a device, a pipe or a name for an open descriptor."""
        info = self.status(path)
        special = info is not None and not stat.S_ISREG(info.st_mode)
        return special or path.startswith(("/dev/fd/", "/dev/std", "/proc/"))

    def write(self, path: str, data: bytes) -> None:
        """Write a file whole or not at all."""
        if self.is_stream(path):
            return self.append(path, data)
        draft = f"{self.real(path)}.{os.getpid()}.tmp"
        try:
            os.makedirs(parent(draft), exist_ok=True)
            with open(draft, "wb") as file:
                file.write(data)
            return os.replace(draft, self.real(path))
        except OSError as error:
            raise self.failure(path, "write", error) from None
        finally:
            self.remove(draft)

    def remove(self, path: str) -> None:
        try:
            if self.status(path) and not self.is_stream(path):
                os.unlink(self.real(path))
        except OSError as error:
            raise self.failure(path, "replace", error) from None

    def append(self, path: str, data: bytes) -> None:
        """Append in one write, which the system never interleaves with another's."""
        try:
            os.makedirs(parent(self.absolute(path)), exist_ok=True)
            with open(path, "ab", buffering=0) as file:
                if file.write(data) != len(data):
                    raise InputError(f"cannot write {path}: the disk is full")
        except OSError as error:
            raise self.failure(path, "write", error) from None


REPORT = re.compile(
    rb"""\{"(?:diff2test_snapshot|ledger_version) | \{\s*"schema_version":\ 1,\s*"command
        | <!--\ diff2test | <\?xml[^>]*>\n<testsuite\ name="[^"]*"\n\ttests=""",
    re.VERBOSE,
)


def chunks(read: Reader, start: int, end: int) -> Iterator[bytes]:
    for offset in range(start, end, CHUNK_BYTES):
        yield read(offset, min(CHUNK_BYTES, end - offset))


def lines_from_end(read: Reader, size: int) -> Iterator[bytes]:
    """The lines of a file, the last one first. Only what is asked for is read."""
    tails: list[bytes] = []  # of the line that is being put together
    for end in range(size, 0, -CHUNK_BYTES):
        head, *lines = read(max(end - CHUNK_BYTES, 0), min(end, CHUNK_BYTES)).split(b"\n")
        for line in reversed(lines):
            yield b"".join([line, *reversed(tails)])
            tails.clear()
        tails.append(head)
        if len(tails) * CHUNK_BYTES > MAX_TEXT_BYTES:
            raise InputError(f"a line is longer than the limit of {MAX_TEXT_BYTES} bytes")
    yield b"".join(reversed(tails))


# This file marks what is no part of the project. In a recording it describes the tree, and the
# whole directory is ours. Where it is empty, only the JOB_FILES beside it are.
RECORDING_NOTE = "diff2test-recording"
REPORT_FILES = ("summary.md", "selection.json", "skipped", "skipped.regex", "junit.xml", "audit.md")
JOB_FILES = frozenset([*REPORT_FILES, "snapshot.json", "ledger.jsonl", "origin", "verdict.xml"])


def is_recording(disk: Disk, directory: str) -> bool:
    info = disk.status(f"{directory}/{RECORDING_NOTE}")
    return bool(info and info.st_size)


class Files:
    """The checkout and the build tree by node: times, links and listings, each asked for once."""

    NOT_SOURCE = frozenset([".git", ".hg", ".svn", ".jj", ".bzr", "__pycache__"])
    NOT_DATA = frozenset(["CMakeFiles", ".cmake", ".o"]) | NOT_SOURCE
    CTEST_LOGS = r"Temporary|TAG|\d{8}-\d{4}"  # in a directory `Testing`

    def __init__(
        self,
        disk: Disk,
        roots: Roots,
        recorded: Mapping[str, str] | None = None,
        is_idle: Callable[[str], bool] = lambda _: False,
    ) -> None:
        self.disk, self.roots = disk, roots
        self.recorded = recorded  # the digests of the base's sources
        self.is_idle = is_idle  # whether a source is of no use to anything, and not worth reading
        self.source_digests: Memo[str, str | None] = Memo(self.source_digest)
        self.artifact_digests: Memo[str, str] = Memo(self.artifact_digest)
        self.product_digests: Memo[str, str] = Memo(self.product_digest)
        self.has_nul_in_literal: Memo[str, bool] = Memo(lambda n: has_nul_in_literal(self.read(n)))
        self.moves: Memo[str, int] = Memo(self.last_move)
        self.listings: Memo[str, dict[str, str]] = Memo(lambda node: dict(self.walk(node)))
        self.times: Memo[str, int] = Memo(self.read_time)
        self.links: set[str] = set()
        self.directories: set[str] = set()
        self.real_directories: Memo[str, str] = Memo(self.resolve_directory)

    def read_time(self, node: str) -> int:
        """When a file was modified. One that differs from the base cannot be backdated.

        Build tools go by the modification time, so they overlook `cp -p`, `git mv` or a link that
        leads elsewhere now. The time of the last change of status shows those.
        """
        path = self.roots.path(node)
        info = own = self.disk.status(path, False)
        if own and self.recorded is None and stat.S_ISREG(own.st_mode):
            return own.st_mtime_ns
        if own and stat.S_ISLNK(own.st_mode):
            self.links.add(node)
            info = self.disk.status(path)
        if not (info and own):
            return NEVER
        if stat.S_ISDIR(info.st_mode):
            self.directories.add(node)
        elif self.recorded is not None and in_checkout(node):
            touched = max(info.st_ctime_ns, own.st_ctime_ns, self.moves[parent(node)])
            if touched > info.st_mtime_ns and (own is not info or self.is_edited(node)):
                return touched
        return info.st_mtime_ns

    def last_move(self, directory: str) -> int:
        """When a directory, or one above it, was last renamed or led elsewhere; 0 if unknown."""
        info = self.disk.status(self.roots.path(directory), follow=False)
        if not info or basename(directory) in (".", ".."):
            return 0
        if directory.count("/") > MAX_DEPTH:  # Those above it are too many to ask.
            return info.st_ctime_ns
        is_link = stat.S_ISLNK(info.st_mode)  # A new entry in a directory sets both its times.
        was_moved = self.is_edited(directory) if is_link else info.st_ctime_ns > info.st_mtime_ns
        return max(info.st_ctime_ns if was_moved else 0, self.moves[parent(directory)])

    def was_written(self, node: str, start: int, end: int) -> bool:
        """Whether a file came to be between two moments, even if it kept its original's time."""
        info = self.disk.status(self.roots.path(node))
        return bool(info and (start < info.st_mtime_ns <= end or start < info.st_ctime_ns <= end))

    def is_edited(self, node: str) -> bool:
        if self.recorded is None or node not in self.recorded:
            return self.recorded is not None
        return not self.is_idle(node) and self.source_digests[node] != self.recorded[node]

    def exists(self, node: str) -> bool:
        return self.times[node] != NEVER or node in self.links

    def is_link(self, node: str) -> bool:
        return self.exists(node) and node in self.links

    def is_directory(self, node: str) -> bool:
        return self.exists(node) and node in self.directories

    def is_file(self, node: str) -> bool:
        return self.exists(node) and node not in self.directories

    def read(self, node: str, limit: int = MAX_FILE_BYTES) -> bytes:
        """A file's bytes. Unless it is a link, that also tells its time, for one call less."""
        path = self.roots.path(node)
        if NO_FOLLOW and node not in self.times and self.recorded is None:
            try:
                data, self.times[node] = self.disk.read_dated(path, limit, NO_FOLLOW)
                return data
            except InputError:
                pass
        return self.disk.read(path, limit)

    def resolve_directory(self, node: str) -> str:
        if node in (".", BUILD) or node.endswith(("/", "..")) or node.count("/") > MAX_DEPTH:
            return node
        above = parent(node)
        path = self.roots.path(node)
        if self.real_directories[above] == above and not self.disk.link_text(path):
            return node
        return self.roots.node(self.disk.real(path))

    def in_real_directory(self, node: str) -> str:
        directory = parent(node)
        real = self.real_directories[directory]
        return node if real == directory else self.roots.node(basename(node), self.roots.path(real))

    def through_links(self, nodes: set[str]) -> set[str]:
        """Those that are symbolic links, or lie below one."""
        places = sorted({node.rpartition("/")[0] or "." for node in nodes})
        linked = tuple(f"{place}/" for place in places if self.real_directories[place] != place)
        self.times.fill(nodes)
        found = nodes & self.links
        return found.union(node for node in nodes if node.startswith(linked)) if linked else found

    def spellings(self, node: str) -> list[str]:
        """The other names of a file: each step from it along symbolic links to the real one."""
        found: list[str] = []
        while len(found) < 40:  # The system gives up there too.
            real = self.in_real_directory(node)
            if real == node and self.is_link(node):
                text = self.disk.link_text(self.roots.path(node))
                real = self.node_through_links(text, self.roots.path(parent(node)))
            if real == node:
                break
            found.append(node := real)
        return found

    def node_through_links(self, path: str, directory: str) -> str:
        """The node of a path in which `..` may follow a symbolic link."""
        if "../" not in path:
            return self.roots.nodes[path] if path[:1] == "/" else self.roots.node(path, directory)
        head, dots, tail = (path if is_absolute(path) else f"{directory}/{path}").rpartition("/../")
        return self.roots.node(tail, self.disk.real(head + dots) if dots else directory)

    def below(self, directory: str) -> Mapping[str, str]:
        """All that is below a directory, as "file", "link", "directory" or "unreadable".

        Version control, our own files, other builds and CMake's own directories are passed over.
        """
        return self.listings[directory]

    def children(self, directory: str) -> dict[str, str]:
        """The same for what is right in it. One that cannot be listed is empty."""
        try:
            entries = self.disk.entries(self.roots.path(directory))
        except InputError:
            return {}
        return {f"{directory}/{name}": entries[name] for name in entries.keys() - self.NOT_SOURCE}

    def is_executable(self, node: str) -> bool:
        info = self.disk.status(self.roots.path(node), follow=False)
        return bool(info and stat.S_ISREG(info.st_mode) and info.st_mode & stat.S_IXUSR)

    def files_below(self, directory: str) -> list[str]:
        return [node for node, kind in self.below(directory).items() if kind in ("file", "link")]

    def walk(self, directory: str) -> Iterator[tuple[str, str]]:
        skipped = self.NOT_DATA if in_build(directory) else self.NOT_SOURCE
        pending = [directory]
        while pending:
            here = pending.pop()
            path = self.roots.path(here)
            try:
                entries = self.disk.entries(path)
            except InputError:
                yield here, "unreadable"
                continue
            if RECORDING_NOTE in entries:
                others = entries.keys() - JOB_FILES - {RECORDING_NOTE}
                if not others or is_recording(self.disk, path):
                    continue
                entries = {name: entries[name] for name in others}
            if here != directory:
                if "CMakeCache.txt" in entries or path == self.roots.build:
                    continue
                yield here, "directory"
            has_logs = here.endswith("/Testing") and in_build(here)
            for name, kind in sorted(entries.items()):
                if name not in skipped and not (has_logs and re.fullmatch(self.CTEST_LOGS, name)):
                    node = self.roots.node(name, path) if here == "." else f"{here}/{name}"
                    if kind == "directory":
                        pending.append(node)
                    else:
                        yield node, kind

    def source_digest(self, node: str) -> str | None:
        """A digest of a file or of where a link leads; None for a report by diff2test or CTest."""

        def scanner(read: Reader, size: int) -> str:
            head = read(0, min(size, CHUNK_BYTES))
            whole = [head] if len(head) == size else chunks(read, 0, size)
            return "report" if REPORT.match(head) else digest(whole)

        if target := self.disk.link_text(self.roots.path(node)):
            return digest([b"link to ", encode(self.roots.portable(target))])
        text = self.try_scan(node, scanner)
        return None if text == "report" else text

    def content_digest(self, node: str, portable: bool = False) -> str:
        """A digest of a file, or "" if there is none to read. `portable` takes the roots out."""

        def scanner(read: Reader, size: int) -> str:
            if portable and size < MAX_STRING:
                return digest([encode(self.roots.portable(decode(read(0, size))))])
            return digest(chunks(read, 0, size))

        return self.try_scan(node, scanner)

    def product_digest(self, node: str) -> str:
        """The same for a file of the build, with its executable bit; of a directory, any link."""
        path = self.roots.path(node)
        if self.is_directory(node):
            return digest([encode(self.roots.portable(self.disk.link_text(path)))])
        info, content = self.disk.status(path), self.content_digest(node, portable=True)
        return content + "x" if content and info and info.st_mode & stat.S_IXUSR else content

    def artifact_digest(self, node: str) -> str:
        """A digest of what a program or a library does, or "" if its bytes do not tell."""

        def scanner(read: Reader, size: int) -> str:
            try:
                headers, ranges = parse_elf(read, size)
            except InputError:
                thin = read(0, 7) == b"!<thin>"  # such an archive only names its members
                return "" if thin else digest(chunks(read, 0, size))
            content = digest(piece for span in ranges for piece in chunks(read, *span))
            return digest([headers, content.encode()])

        return self.try_scan(node, scanner)

    def try_text(self, node: str) -> str:
        return self.try_scan(node, lambda read, size: decode(read(0, min(size, MAX_TEXT_BYTES))))

    def try_scan(self, node: str, scanner: Callable[[Reader, int], str]) -> str:
        try:
            return self.disk.scan(self.roots.path(node), scanner)
        except InputError:
            return ""


# == 11. Model =====================================================================================

SCRIPT_SUFFIXES = (".sh", ".bash", ".py", ".pl", ".rb", ".cmake", ".ps1", ".bat", ".cmd")
CACHE = f"{BUILD}/CMakeCache.txt"
COST_FILE = "Testing/Temporary/CTestCostData.txt"  # CTest writes it when a run ends.
INDEX_NAME = r"(?:index|error)-.*\.json$"
LINKED = ("EXECUTABLE", "SHARED_LIBRARY", "MODULE_LIBRARY")
LINKED_OR_STATIC = (*LINKED, "STATIC_LIBRARY")  # each has one link rule, and an artifact
ARCHIVED = ("STATIC_LIBRARY", "OBJECT_LIBRARY")  # of use only once linked into something else


def find_roots(disk: Disk, options: Options) -> Roots:
    given = disk.absolute(options.root), disk.absolute(options.build or f"{options.root}/build")
    checkout, build = map(disk.real, given)
    top = disk.real(options.repo_root) if options.repo_root else repository_top(disk, checkout)
    ignore_case = disk.status(f"{build}/cmakecache.TXT") is not None
    roots = Roots(checkout, build, top or checkout, ignore_case)
    roots.add_spelling(given[0], ".")
    roots.add_spelling(given[1], BUILD)
    return roots


def repository_top(disk: Disk, checkout: str) -> str:
    """The top of the git repository, or of the outermost one of which it is a submodule."""
    top = ""
    for directory in [checkout, *ancestors(checkout)]:
        may_hold_it = not top or disk.status(f"{directory}/.gitmodules")
        if may_hold_it and disk.status(f"{directory}/.git"):
            top = directory
            if disk.is_directory(f"{directory}/.git"):
                break
    return top


class Target:
    """One target of the code model."""

    def __init__(self, reply: Any, model: Model) -> None:
        self.name, self.kind = member(reply, "name", str), member(reply, "type", str)
        if self.kind not in (*LINKED, *ARCHIVED, "UTILITY", "INTERFACE_LIBRARY"):
            raise InputError(f"the target type {self.kind!r} is unknown")
        self.node = TARGET + self.name
        paths = member(reply, "paths", dict)
        self.directory = join(model.roots.build, member(paths, "build", str))
        self.source_directory = join(model.source, member(paths, "source", str))
        builds_code = self.kind in LINKED + ARCHIVED
        rows = member(reply, "artifacts", list, [] if self.kind not in LINKED_OR_STATIC else None)
        artifacts = column(rows if builds_code else (), "path", str)
        self.artifacts = [model.roots.nodes[path] for path in artifacts]
        self.launchers = [
            [member(launcher, "command", str), *strings(launcher, "arguments", [])]
            for launcher in member(reply, "launchers", list, [])
        ]
        # The CMake commands behind the target. A script may spell them in any letter case.
        commands = list(map(str.lower, strings(member(reply, "backtraceGraph", dict), "commands")))
        self.is_external = not builds_code and "externalproject_add" in commands
        self.read_dependencies(reply, model, commands)
        self.read_compilation(reply, model, commands)
        self.link_flags = self.read_link_flags(reply) if self.kind in LINKED else []

    def read_dependencies(self, reply: Any, model: Model, commands: list[str]) -> None:
        """Those from `add_dependencies` are order-only: built first, but not linked."""
        added = "add_dependencies" in commands
        required = added and "orderDependencies" not in reply
        rows = member(reply, "dependencies", list, None if required else [])
        try:
            self.dependencies = [model.target_nodes[row["id"]] for row in rows]
            self.order_only_dependencies = self.dependencies if self.kind == "UTILITY" else []
            if added and self.kind != "UTILITY":
                frames = reply["backtraceGraph"]["nodes"]
                origins = (frames[row.get("backtrace", 0)].get("command") for row in rows)
                self.order_only_dependencies = [
                    node
                    for node, at in zip(self.dependencies, origins)
                    if at is not None and commands[at] == "add_dependencies"
                ]
        except (LookupError, TypeError, AttributeError):
            raise InputError("a dependency names no target, or no place in a script") from None

    def read_compilation(self, reply: Any, model: Model, commands: list[str]) -> None:
        rows = member(reply, "sources", list, None if self.artifacts else [])
        self.sources = model.source_nodes(column(rows, "path", str))
        self.languages: dict[str, str] = {}  # of the sources that are compiled
        self.definitions: list[str] = []
        self.flags: list[str] = []
        self.hidden_includes: list[str] = []  # -MMD keeps these out of dependency files
        for group in member(reply, "compileGroups", list, []):
            self.read_compile_group(group)
        if len([row for row in rows if "compileGroupIndex" in row]) > len(self.languages):
            raise InputError("a compiled source is in no compile group")
        if "target_compile_definitions" in commands and self.languages and not self.definitions:
            raise InputError("the member 'defines' is missing")

    def read_compile_group(self, group: Any) -> None:
        language = member(group, "language", str)
        for index in member(group, "sourceIndexes", list):
            if type(index) is not int or not 0 <= index < len(self.sources):
                raise InputError("a compile group names no source")
            self.languages[self.sources[index]] = language
        self.definitions += column(member(group, "defines", list, []), "define", str)
        flags = column(member(group, "compileCommandFragments", list, []), "fragment", str)
        self.flags += flags
        if "-MMD" in (text := " ".join(flags)):
            rows = member(group, "includes", list, [])
            system = [row for row in rows if member(row, "isSystem", bool, False)]
            self.hidden_includes += column(system, "path", str)
            self.hidden_includes += re.findall(r"-isystem ?(\S+)", text)

    @staticmethod
    def read_link_flags(reply: Any) -> list[str]:
        """The link line, less the archives named by path, which the build rule lists too."""
        rows = member(member(reply, "link", dict), "commandFragments", list, [])
        try:
            rows = [
                row
                for row in rows
                if row["role"] != "libraries"
                or not row["fragment"].endswith(".a")
                or row["fragment"][0] == "-"
            ]
        except (LookupError, TypeError, AttributeError):
            raise InputError("a fragment of the link line lacks its text or its role") from None
        return column(rows, "fragment", str)


class Model:
    """What CMake's File API says about one configuration."""

    def __init__(self, files: Files, options: Options) -> None:
        self.files, self.disk, self.roots = files, files.disk, files.roots
        self.index = self.find_index(options)
        self.time = self.disk.mtime(self.index)
        codemodel, inputs = self.reply(basename(self.index), self.read_index)
        wanted = options.configuration
        target_files = self.reply(codemodel, lambda reply: self.read_codemodel(reply, wanted))
        self.inputs = self.reply(inputs, self.read_inputs)
        self.check_fresh()
        targets = self.replies(target_files, lambda reply: Target(reply, self))
        self.targets = {target.node: target for target in sorted(targets, key=lambda t: t.name)}
        if self.targets.keys() != set(self.target_nodes.values()):
            raise InputError(f"{codemodel} and its target files name different targets")

    @property
    def title(self) -> str:
        """The project, its generator and its configuration."""
        parts = [*list(self.projects)[:1], self.generator, self.configuration]
        return ", ".join(filter(None, parts))

    @cached_property
    def dependencies(self) -> dict[str, list[str]]:
        return {node: target.dependencies for node, target in self.targets.items()}

    @cached_property
    def linked_dependencies(self) -> dict[str, set[str]]:
        """By target, the dependencies that it does not merely wait for."""
        targets = self.targets.items()
        return {node: {*t.dependencies} - {*t.order_only_dependencies} for node, t in targets}

    @cached_property
    def dependents(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for node, target in self.targets.items():
            for dependency in target.dependencies:
                found[dependency].append(node)
        return dict(found)

    def replies(self, names: list[str], read: Callable[[Any], V]) -> list[V]:
        directory = parent(self.index)
        paths = [f"{directory}/{name}" for name in names]
        documents = self.disk.parse_each(paths, partial(parse_json, read_only=True), MAX_TEXT_BYTES)
        return [blaming(path, read, document) for path, document in zip(paths, documents)]

    def reply(self, name: str, read: Callable[[Any], V]) -> V:
        return self.replies([name], read)[0]

    def find_index(self, options: Options) -> str:
        if options.cmake_index:
            return self.disk.absolute(options.cmake_index)
        directory = options.cmake_reply or f"{self.roots.build}/.cmake/api/v1/reply"
        names = [n for n in self.disk.entries(directory) if re.match(INDEX_NAME, n)]
        if not names:
            raise InputError(f"{directory} holds no index-*.json")
        newest = max(names, key=lambda name: name.partition("-")[2])
        if newest.startswith("error"):
            raise Unusable(Reason.MODEL_STALE, f"{directory}/{newest} says that CMake failed")
        return self.disk.absolute(f"{directory}/{newest}")

    def read_index(self, index: Any) -> tuple[str, str]:
        generator = member(member(index, "cmake", dict), "generator", dict)
        self.generator = member(generator, "name", str)
        self.ctest = member(member(index["cmake"], "paths", dict, {}), "ctest", str, "ctest")
        self.is_multi_config = member(generator, "multiConfig", bool, False)
        if self.generator not in ("Unix Makefiles", "Ninja", "Ninja Multi-Config"):
            problem = f"the {self.generator} generator leaves no dependency records that we read"
            raise Unusable(Reason.GENERATOR_UNSUPPORTED, f"{self.index}: {problem}")
        found = {
            (member(row, "kind", str), member(member(row, "version", dict), "major", int)): row
            for row in member(index, "objects", list)
        }
        for kind, major in ("codemodel", 2), ("cmakeFiles", 1):
            if (kind, major) not in found:
                raise InputError(f"CMake was not asked for {kind}-v{major}")
        codemodel, inputs = column([found["codemodel", 2], found["cmakeFiles", 1]], "jsonFile", str)
        return codemodel, inputs

    def read_codemodel(self, codemodel: Any, wanted: str) -> list[str]:
        paths = member(codemodel, "paths", dict)
        self.adopt_roots(member(paths, "source", str), member(paths, "build", str))
        chosen = self.choose(member(codemodel, "configurations", list), wanted)
        self.configuration = member(chosen, "name", str)
        directories = member(chosen, "directories", list)
        self.directories = {join(self.roots.build, d) for d in column(directories, "build", str)}
        self.projects: dict[str, str] = {}  # name -> source directory, the top one first
        sources = dict(enumerate(column(directories, "source", str)))
        for project in member(chosen, "projects", list):
            first = each(member(project, "directoryIndexes", list)[:1], int, "directoryIndexes")
            directory = sources.get(first[0], ".") if first else "."
            self.projects[member(project, "name", str)] = join(self.source, directory)
        rows = member(chosen, "targets", list)
        nodes = [TARGET + name for name in column(rows, "name", str)]
        self.target_nodes = dict(zip(column(rows, "id", str), nodes))
        return column(rows, "jsonFile", str)

    def adopt_roots(self, source: str, build: str) -> None:
        """Check that the reply is about this tree, and learn how CMake spells the roots."""
        roots, self.source = self.roots, self.disk.real(source)
        if roots.node(self.disk.real(build)) != roots.node(roots.build):
            raise Unusable(Reason.OTHER_TREE, f"{self.index} describes {build}, not {roots.build}")
        node = roots.node(self.source)
        if not in_checkout(node) or contains("..", node):
            problem = f"describes the sources in {source}, which are not in {roots.checkout}"
            raise Unusable(Reason.OTHER_TREE, f"{self.index} {problem}")
        roots.add_spelling(source, node)
        roots.add_spelling(build, BUILD)
        if source.endswith("/" + node) and self.disk.real(source[: -len(node)]) == roots.checkout:
            roots.add_spelling(source[: -len(node)], ".")
        self.source_as_spelled = source

    def source_nodes(self, paths: Iterable[str]) -> list[str]:
        """A reply names a file relative to the top source directory, if it lies below that."""
        nodes, source = self.roots.nodes, self.source_as_spelled
        return [nodes[path if is_absolute(path) else f"{source}/{path}"] for path in paths]

    def choose(self, configurations: list[Any], wanted: str) -> Any:
        names = column(configurations, "name", str)
        matches = [c for c, name in zip(configurations, names) if name.lower() == wanted.lower()]
        if len(matches if wanted and names != [""] else configurations) == 1:
            return (matches or configurations)[0]
        listed = ", ".join(repr(name) for name in sorted(names))
        problem = f"has no configuration {wanted!r}, only" if wanted else "has the configurations"
        raise Unusable(Reason.CONFIGURATION_UNKNOWN, f"{self.roots.build} {problem} {listed}")

    def read_inputs(self, reply: Any) -> set[str]:
        paths = set(column(member(reply, "inputs", list), "path", str))
        if "CMakeLists.txt" not in paths:
            raise InputError("its inputs lack CMakeLists.txt")
        return set(self.source_nodes(paths))

    def check_fresh(self) -> None:
        """Only the index dates a configure run. A failed one leaves the old index behind."""
        for node in sorted(self.inputs | {self.roots.nodes["CMakeCache.txt"]}):
            path = self.roots.path(node)
            if self.time < self.files.times[node] < NEVER:
                raise self.disk.outdates(path, self.index, Reason.MODEL_STALE)
            if self.files.times[node] == NEVER and (in_checkout(node) or self.files.is_link(node)):
                problem = f"{path} has gone since CMake wrote {self.index}"
                raise Unusable(Reason.MODEL_STALE, problem)


class ScriptReads:
    """The files that the project's CMake scripts read or copy, which CMake does not record.

    This is no interpreter. A variable stands for every value that the cache, or some `set`, `list`,
    `string`, `foreach`, `file(GLOB)` or call gives it. Of a path with an unknown start, the known
    end is matched. Letter case is ignored, as a script may change it.
    """

    WANTED = re.compile(rb"file\s*\(\s*(?:read|strings|copy|install|md5|sha)|execute_process")
    HERE = "CMAKE_CURRENT_SOURCE_DIR"
    # In a value, these mark a part that cannot be known, one that may be anything, and a variable
    # whose value is known only once every script has been read.
    UNKNOWN, ANYTHING, VARIABLE = "\0", "\3", re.compile("\1([^\1\2]*)\2")
    MOST_VALUES = 2_000
    COMPONENTS: dict[str, Callable[[str], str]] = {
        "DIRECTORY": "{}/..".format,
        "PATH": "{}/..".format,
        "NAME": basename,
        "NAME_WE": lambda path: basename(path).partition(".")[0],
    }

    def __init__(self, model: Model) -> None:
        self.model, self.branches = model, 0  # Inside one, a `set` may not happen, or recur.
        self.values: defaultdict[str, list[str]] = defaultdict(list)
        self.uses: list[tuple[str, str, str, str]] = []  # how, path, directory, script

    def globs(self) -> list[tuple[str, str, str]]:
        """Each (glob, how, script): such a file is "read", "copied" or only "maybe read"."""
        files = self.model.files
        names = [n for n in self.model.inputs if not is_absolute(n) and "/CMakeFiles/" not in n]
        texts = {node: files.read(node) for node in sorted(filter(files.is_file, names))}
        if not any(self.WANTED.search(text.lower()) for text in texts.values()):
            return []
        cache = decode(files.read(CACHE))
        for name, value in re.findall(r"(?m)^(\w+):\w+=(.*)", cache):
            self.values[name] += cmake_list(value)
        self.values["PROJECT_NAME"] += self.model.projects
        for script, text in texts.items():
            try:
                self.read_script(script, parse_cmake(decode_saved(text)))
            except InputError:  # a template for configure_file, not a script
                continue
        found = [(*pair, use[3]) for use in self.uses for pair in set(self.globs_of(*use[:3]))]
        return sorted((g.replace("[", "\\[").lower(), how, script) for g, how, script in found)

    def read_script(self, script: str, calls: list[tuple[str, list[str]]]) -> None:
        """The directory of a function or of an included script is that of whoever calls it."""
        model, here = self.model, parent(self.model.roots.path(script))
        module = basename(script).removesuffix(".cmake")
        own = here if module == "CMakeLists.txt" else self.later(f"include:{module}")
        local = {f"{name}_SOURCE_DIR": [directory] for name, directory in model.projects.items()}
        local["PROJECT_SOURCE_DIR"] = [d for d in model.projects.values() if contains(d, here)]
        local.update(CMAKE_SOURCE_DIR=[model.source], CMAKE_CURRENT_LIST_DIR=[here])
        scopes = [{**local, self.HERE: [own], "": [""]}]  # "" holds the name of the function

        def lookup(name: str) -> str:
            return model.roots.build if name.endswith("_BINARY_DIR") else self.later(name)

        for command, arguments in calls:
            if command in ("if", "foreach", "while"):
                self.branches += 1
            variable = arguments[0] if command == "set" and arguments else None
            if self.branches and variable and variable in scopes[-1]:
                scopes[-1][variable] = [*scopes[-1][variable], self.UNKNOWN]  # It may grow.
            words = [self.expand(word, scopes[-1].get) for word in cmake_values(arguments, lookup)]
            if command in ("function", "macro") and words:
                name = words[0][0].lower()
                keys = {word[0]: str(position) for position, word in enumerate(words[1:])}
                keys.update({f"ARGV{i}": str(i) for i in range(9)}, ARGN="*", ARGV="*")
                keys[self.HERE] = "."
                bound = {variable: [self.later(f"{name}:{key}")] for variable, key in keys.items()}
                scopes.append({**scopes[-1], **bound, "": [name]})
            elif command in ("endif", "endforeach", "endwhile"):
                self.branches -= 1
            elif command in ("endfunction", "endmacro") and len(scopes) > 1:
                scopes.pop()
            elif words and command in ("file", "execute_process"):
                self.read_use(words, scopes[-1], script)
            else:
                self.read_call(command, words or [[""]], scopes[-1])

    @staticmethod
    def later(name: str) -> str:
        return f"\1{name}\2"

    def read_use(self, words: list[list[str]], scope: dict[str, list[str]], script: str) -> None:
        verb, *rest = (value for word in words for value in word)
        directory, uses = scope[self.HERE][0], []
        if verb.startswith("GLOB") and rest:
            globs = [value for value in rest[1:] if "*" in value or "." in basename(value)]
            relative = [*globs, *map(basename, globs)] if "RELATIVE" in rest else []
            self.assign(scope, rest[0], relative or [self.anchor(g, directory) for g in globs])
        elif verb in ("COPY", "INSTALL"):
            only = "FILES_MATCHING" in rest and "REGEX" not in rest
            patterns = [after for word, after in zip(rest, rest[1:]) if word == "PATTERN" and only]
            ends = ["", *(f"/*{pattern}" for pattern in patterns or [""])]
            paths = rest[: rest.index("DESTINATION")] if "DESTINATION" in rest else rest
            uses = [("copied", path + end) for path in paths for end in ends]
        elif re.match("READ|STRINGS|COPY_FILE|MD5|SHA", verb):
            uses = [("read", path) for word in words[1:2] for path in word]
        elif "COMMAND" in (verb, *rest) and not self.only_links([verb, *rest]):
            directory = dict(zip([verb, *rest], rest)).get("WORKING_DIRECTORY", directory)
            given = [rest[i] for i in range(len(rest)) if rest[i - 1] != "WORKING_DIRECTORY"]
            paths = [path for word in given for path in (word, *re.split("[\\s'\"|;=<>]", word))]
            uses = [("given", path) for path in dict.fromkeys(paths) if "*" not in path]
        self.uses += [(how, path, directory, script) for how, path in uses]

    @staticmethod
    def only_links(words: list[str]) -> bool:
        """Making a symbolic link reads nothing. What is then read through it is found by itself."""
        command = " ".join(words[words.index("COMMAND") + 1 :][:3])
        is_link = re.match(r"ln -[fn]*s[fn]* |.* -E create_symlink$", command)
        return bool(is_link) and words.count("COMMAND") == 1

    def read_call(self, command: str, words: list[list[str]], scope: dict[str, list[str]]) -> None:
        first, *rest = (value for word in words for value in word)
        if command == "set":
            self.assign(scope, first, rest, keep=self.branches > 0)
        elif command in ("list", "cmake_path") and first in ("APPEND", "SET") and rest:
            parts = [*scope.get(rest[0], [])[-1:], *rest[1:]]
            joined = ["/".join(parts), "/".join(rest[1:])] if command == "cmake_path" else rest[1:]
            if "OUTPUT_VARIABLE" in rest[-2:-1]:
                rest, joined = rest[-1:], ["/".join(parts[:-2])]
            self.assign(scope, rest[0], joined, keep=True)
        elif command == "string" and len(words) > 2:
            self.read_string(first, words[1:], scope)
        elif command == "foreach":
            lists = [v for name in rest[2:] for v in self.expand(self.later(name), scope.get)]
            self.assign(scope, first, lists if rest[:2] == ["IN", "LISTS"] else rest)
        elif command == "get_filename_component" and len(words) > 2:
            part = self.COMPONENTS.get(words[2][0], str)
            self.assign(scope, first, [part(path) for path in words[1]])
        elif command == "find_file":
            self.assign(scope, first, [f"{self.UNKNOWN}/{name}" for name in rest if "." in name])
        elif command == "cmake_parse_arguments":
            prefix = "".join(rest[1:2]) if first == "PARSE_ARGV" else first
            for key in (key for text in rest for key in text.split(";")):
                scope[f"{prefix}_{key}"] = [self.later(f"{scope[''][0]}:{key}")]
        elif command == "include":
            self.values[f"include:{basename(first).removesuffix('.cmake')}"] += scope[self.HERE]
        else:
            self.values[f"{command}:."] += scope[self.HERE]
            keyword = "*"
            for position, word in enumerate(words):
                for key in {str(position), "*", keyword}:
                    self.values[f"{command}:{key}"] += word
                keyword = word[0] if re.fullmatch("[A-Z_]+", word[0]) else keyword

    def read_string(self, verb: str, words: list[list[str]], scope: dict[str, list[str]]) -> None:
        if verb in ("TOLOWER", "TOUPPER", "STRIP"):
            self.assign(scope, words[-1][0], words[0])
        elif verb in ("APPEND", "CONCAT"):
            name, parts = words[0][0], {str(at): word for at, word in enumerate(words)}
            parts["0"] = scope.get(name, [""]) if verb == "APPEND" else [""]
            joined = self.expand("".join(map(self.later, parts)), parts.get)
            self.assign(scope, name, joined, keep=self.branches > 0)

    def assign(
        self, scope: dict[str, list[str]], name: str, values: list[str], keep: bool = False
    ) -> None:
        scope[name] = self.bounded([*scope.get(name, ()), *values] if keep else values)
        self.values[name] += values

    def bounded(self, values: list[str]) -> list[str]:
        """The distinct values or, if they are too many or too long, fewer that match them all."""
        values = list(dict.fromkeys(values))
        if len(values) <= self.MOST_VALUES and all(len(value) < 4096 for value in values):
            return values
        words = {word for value in values for word in re.split("[/ ;\3]", value) if word}
        words.update("" for value in values if value.endswith("/"))
        if len(words) > self.MOST_VALUES or any(len(word) > 4000 for word in words):
            return [self.ANYTHING]
        return [self.ANYTHING + word for word in sorted(words)]

    def anchor(self, path: str, directory: str) -> str:
        return path if is_absolute(path) or path[:1] in "\0\1\3" else f"{directory}/{path}"

    def expand(self, text: str, values_of: Callable[[str], list[str] | None]) -> list[str]:
        """Every way to fill in those variables of `text` that have values."""
        results = [""]
        for position, piece in enumerate(self.VARIABLE.split(text)):
            options = (values_of(piece) or [self.later(piece)]) if position % 2 else [piece]
            if len(results) * len(options) > 10 * self.MOST_VALUES:
                results = [self.ANYTHING]
            results = self.bounded([start + end for start in results for end in options])
        return results

    def globs_of(self, how: str, text: str, directory: str) -> Iterator[tuple[str, str]]:
        resolved: dict[str, list[str]] = {}

        def values_of(name: str, depth: int = 0) -> list[str]:
            if depth > MAX_DEPTH // 4:
                return [self.ANYTHING]
            if name not in resolved:
                resolved[name] = [self.UNKNOWN]  # for a value that holds its own variable
                deeper = partial(values_of, depth=depth + 1)
                texts = dict.fromkeys(self.values.get(name, resolved[name]))
                resolved[name] = self.bounded([v for t in texts for v in self.expand(t, deeper)])
            return resolved[name]

        for start in filter(None, self.expand(text, values_of)):
            for path in self.expand(self.anchor(start, directory), values_of):
                yield from self.globs_of_path(how, path)

    def globs_of_path(self, how: str, path: str) -> Iterator[tuple[str, str]]:
        files, maybe = self.model.files, "maybe read"
        _, mark, tail = ["", "", *re.split("([\0\3])", path)][-3:]
        node = "" if mark else self.model.roots.node(path)
        if in_build(node):
            node = next(filter(in_checkout, files.spellings(node)), node)
        if node and not in_checkout(node):
            return
        if how == "given" and node not in ("", ".") and files.is_directory(node):
            yield f"{node}/*", maybe
        elif how == "given" and node and files.is_file(node):  # It may be a script that reads more.
            text = files.read(node) if node.endswith(SCRIPT_SUFFIXES) else b""
            names = set(re.findall(rb"[\w.-]+\.\w+", text))
            yield from ((glob, maybe) for name in names for glob in endings(decode(name)))
        elif how == "given" and not re.search(r"[^./]\.\w+$", tail):
            return
        if node:
            for name in [node, *files.spellings(node)]:
                yield name, maybe if how == "given" else how
            if "*" not in node and not files.exists(node):  # It may be worked out otherwise.
                yield from ((glob, maybe) for glob in endings(basename(node)))
        elif mark == self.ANYTHING:
            yield "*" + basename(tail), maybe
        elif tail.startswith("/") and "*" not in tail:
            yield from ((glob, maybe) for glob in endings(normalise(tail)[1:]))


def endings(path: str) -> tuple[str, str]:
    """Globs for a file with this path from any directory."""
    return path, f"*/{path}"


# == 12. Plan ======================================================================================

COMPILE, LINK, COMMAND, OTHER = "compile", "link", "command", "other"


class BuildRule:
    """One thing that the build tool does, under either generator."""

    aliases: Sequence[str] = ()  # symbolic links to the first output
    commands: Sequence[str] = ()  # shell lines: a custom command's, or those around a link
    depfile = ""  # its path
    style = ""  # of a compilation's record: "gcc", "msvc", "scanned" by CMake, or none
    settings = ""  # the node that Make touches when the flags change
    definition = ""  # a digest of the command; kept only when there is a snapshot to compare
    linkage = ""  # the same for a link, less its objects

    def __init__(self, kind: str, outputs: list[str], inputs: list[str]) -> None:
        self.kind, self.outputs, self.inputs = kind, outputs, inputs


class LineIds(dict[bytes, bytes]):
    """Numbers the files that depfiles name, and keeps the ids on each line as packed words.

    The same lines recur in most depfiles, so nearly all are just looked up. That is right because
    a line is kept only if it parses alone, holds no comment, and names only absolute paths.
    """

    def __init__(self, files: Files, table: list[str]) -> None:
        self.files, self.table, self.directory = files, table, ""
        self.numbers: dict[str | tuple[str, str], bytes] = {}

    def __missing__(self, line: bytes) -> bytes:
        if lone := LONE_PATH.fullmatch(line):
            return self.setdefault(line, self.number(decode(lone[1])))
        if PLAIN_LINE.fullmatch(line):
            words = line[:-2].split()
        elif line.endswith(b"\\\n") and not line.endswith(b"\\\\\n") and b"#" not in line:
            words = split_depfile(b"x: %b\n" % line[:-2])[1]
        else:
            raise InputError("the line does not stand alone")
        ids = b"".join(map(self.number, map(decode, words)))
        if all(word.startswith(b"/") for word in words):
            self[line] = ids
        return ids

    def number(self, path: str) -> bytes:
        key = path if path[:1] == "/" else (self.directory, path)
        if (packed := self.numbers.get(key)) is None:
            packed = self.numbers[key] = len(self.table).to_bytes(4, BYTE_ORDER)
            self.table.append(self.files.node_through_links(path, self.directory))
        return packed


class Plan:
    """The rules of a build, and what the compiler recorded as they ran."""

    def __init__(self, model: Model, with_digests: bool) -> None:
        self.model, self.with_digests = model, with_digests
        self.files, self.disk, self.roots = model.files, model.disk, model.roots
        self.makers: dict[str, BuildRule] = {}  # by output
        self.table: list[str] = []  # the node of each id in a record
        self.line_ids = LineIds(self.files, self.table)
        self.listed: set[str] | None = None  # the depfiles that --dep-list allows
        self.ahead: dict[str, tuple[bytes, int]] = {}  # depfiles that were read early, with times

    def add(self, rule: BuildRule) -> None:
        for output in rule.outputs:
            self.makers[output] = rule

    def define(self, *texts: str) -> str:
        """A digest of commands, less the names that vary between two runs of CMake."""
        text = re.sub(r"CMakeFiles/d/\w+\.d", "", self.roots.portable("\n".join(texts)))
        text = re.sub(r"\n  TARGET_(?:COMPILE_)?PDB = .*", "", text)
        return digest([encode(text)])

    def define_link(self, *texts: str) -> str:
        """The same, less the versions of libraries, which the artifact shows if they matter."""
        return self.define(re.sub(r"\.so(?:\.\d+)+", ".so", "\n".join(texts)))

    def add_aliases(self, rule: BuildRule, names: list[str]) -> None:
        if rule.kind == LINK:
            rule.aliases = [*rule.aliases, *names]
        else:
            rule.outputs += names
        self.makers.update(dict.fromkeys(names, rule))

    def allow_only(self, path: str) -> list[str]:
        """Use only the depfiles that a list names. The result is those that no rule writes."""
        text = self.disk.parse(path, decode_saved, MAX_TEXT_BYTES).replace("\\", "/")
        names = filter(None, map(str.strip, re.split(r"[\r\n\0]", text)))
        self.listed = {self.roots.nodes[name] for name in names}
        if missing := sorted(node for node in self.listed if not self.files.exists(node)):
            problem = f"{path} lists {self.roots.path(missing[0])}, which is missing"
            raise InputError(f"{problem}; mend the list, or drop --dep-list")
        written = (self.roots.node(self.depfile_of(rule)) for rule in self.makers.values())
        return sorted(self.listed.difference(written))

    def depfile_of(self, rule: BuildRule) -> str:
        return rule.depfile or self.roots.path(rule.outputs[0]) + ".d"

    def record(self, rule: BuildRule, directory: str) -> tuple[Sequence[int], int, str]:
        """What a compilation read, as ids; when; and the file that says so."""
        path = self.depfile_of(rule)
        if self.listed is not None and self.roots.node(path) not in self.listed:
            raise InputError(f"{path} is not in the --dep-list; list it, or drop that option")
        data, moment = self.ahead.get(path) or self.disk.read_dated(path, MAX_FILE_BYTES)
        self.line_ids.directory = directory
        try:
            ids = self.quick_ids(data, rule.outputs[0]) or self.parsed_ids(data, rule.outputs[0])
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        return memoryview(ids).cast("I"), moment, path

    def read_ahead(self, rules: Iterable[BuildRule]) -> None:
        """Fetch the files that `record` is about to need for these, only to save time."""

    def quick_ids(self, data: bytes, output: str) -> bytes:
        """The ids of a depfile that is one plain rule for the output, or else nothing."""
        target, colon, rest = data.partition(b": ")
        is_whole = rest.endswith(b"\n") and not rest.endswith((b"\\\n", b"\r\n"))
        if not (colon and is_whole and self.roots.nodes[decode(target)] == output):
            return b""
        lines = io.BytesIO(rest[:-1] + b" \\\n")  # It finds line ends faster than `split`.
        try:
            return b"".join(map(self.line_ids.__getitem__, lines))
        except InputError:
            return b""

    def parsed_ids(self, data: bytes, output: str) -> bytes:
        targets, words = split_depfile(data.replace(b"$(EQUALS)", b"="))
        names = [decode(b" ".join(targets)), *map(decode, targets)]  # -MT does not escape a space
        bases = self.roots.build, self.line_ids.directory
        if all(self.roots.node(name, base) != output for name in names for base in bases):
            raise InputError(f"it is about {names[0][:200] or 'nothing'}, not {output}")
        return b"".join(self.line_ids.number(decode(word)) for word in words)

    def recorded_inputs(self, rule: BuildRule, directory: str) -> list[str]:
        """What the DEPFILE of a custom command, or of a link, names."""
        words = self.disk.parse(rule.depfile, split_depfile)[1]
        return [self.files.node_through_links(decode(word), directory) for word in words]

    @cached_property
    def command_outputs(self) -> list[str]:
        return [node for node, rule in self.makers.items() if rule.kind == COMMAND]

    def link_rule(self, target: Target) -> BuildRule | None:
        rule = self.makers.get(target.artifacts[0]) if target.artifacts else None
        return rule if rule and rule.kind == LINK else None

    def is_default(self, target: Target | None) -> bool:
        return target is not None and target.node in self.default_targets

    @cached_property
    def default_targets(self) -> set[str]:
        """The nodes of the targets that a plain build makes."""
        return closure((target.node for target in self.all()), self.model.dependencies)

    def all(self) -> list[Target]:
        """The targets that `all` names."""
        raise NotImplementedError

    def step_outputs(self, target: Target) -> Iterable[str]:
        """Nodes from which a target's custom commands can be found."""
        raise NotImplementedError

    def ran_since(self, rule: BuildRule, moment: int) -> bool | None:
        """Whether a custom command ran after `moment`; None if only some build is known to have."""
        raise NotImplementedError

    def last_build(self) -> int:
        """When the last build ended, as far as can be told."""
        raise NotImplementedError

    def resolve(self, nodes: Iterable[str]) -> list[str]:
        """The nodes, with any that only stands for others replaced by those."""
        return list(nodes)

    def check_names(self, nodes: Iterable[str]) -> None:
        """Raise if a name in a record is only a piece of the one that the compiler wrote."""

    def goals(self, target: Target) -> list[str]:
        """What to pass to `cmake --build --target` for it."""
        return [target.name]

    def byproducts(self, target: Target | None) -> list[str]:
        """What a target's commands are declared to write, where no rule says so."""
        return []


class MakePlan(Plan):
    """Unix Makefiles: a build.make and a DependInfo.cmake for each target."""

    BOOKKEEPING = ("/flags.make", "/compiler_depend.ts", "/build.make", "/link.txt")
    OBJECT = re.compile(r""" +(?:"[^"]*\.dir/[^"]*\.o"|[^\s"]*\.dir/\S*\.o)(?=\s)""")
    NOISE = re.compile(r"cmake_(?:echo_color|link_script|symlink_|clean_target)|touch_nocreate|^$")

    def __init__(self, model: Model, with_digests: bool) -> None:
        super().__init__(model, with_digests)
        # The directory and the custom commands' outputs of each target, by its name or artifact.
        self.steps: dict[str, tuple[str, list[str]]] = {}
        listing = self.files.read(f"{BUILD}/CMakeFiles/TargetDirectories.txt")
        nodes = sorted(map(self.roots.node, decode(listing).splitlines()))
        nodes = list(filter(self.files.is_directory, nodes))  # CMake's own targets have none.
        paths = list(map(self.roots.path, nodes))
        infos = self.disk.parse_each((f"{path}/DependInfo.cmake" for path in paths), self.depfiles)
        makefiles = self.disk.parse_each(
            (f"{path}/build.make" for path in paths), lambda d: list(parse_build_make(decode(d)))
        )
        for node, depfiles, rules in zip(nodes, infos, makefiles):
            self.read_directory(node.removeprefix(BUILD + "/"), depfiles, rules)

    @staticmethod
    def variables(data: bytes) -> dict[str, list[str]]:
        """The lists of dependency information that a generated script sets."""
        lists = re.findall(r"\nset\(CMAKE_DEPENDS?_(\w+)((?:\n  \".*)*)\n  \)", decode(data))
        return {name: cmake_strings(body) for name, body in lists}

    def read_directory(
        self, directory: str, depfiles: dict[str, tuple[str, str]], rules: list[MakeRule]
    ) -> None:
        path, nodes = join(self.roots.build, directory), self.roots.nodes
        settings: Memo[str, str] = Memo(self.read_settings)
        own: list[str] = []
        for name, inputs, recipe, phony in rules:
            if phony and name == f"{directory}/build":
                self.steps.update((key, (path, own)) for n in inputs for key in (n, nodes[n]))
            elif not phony:
                rule = self.read_rule(directory, name, inputs, recipe)
                rule.style, rule.depfile = depfiles.get(rule.outputs[0], ("", ""))
                if rule.style == "scanned":
                    rule.depfile = f"{path}/depend.make"
                if self.with_digests:
                    lines = recipe.split("\n\t")[-1:] if rule.kind == COMPILE else rule.commands
                    rule.definition = self.define(settings[rule.settings], *lines, *rule.inputs)
                if self.with_digests and rule.kind == LINK:
                    script = decode(self.files.read(rule.settings))
                    rule.linkage = self.define_link(self.OBJECT.sub("", script), *rule.commands)
                if first := self.first_name(rule, recipe):
                    self.add_aliases(first, rule.outputs)
                else:
                    self.add(rule)
                    own += rule.outputs if rule.kind == COMMAND else ()

    def read_rule(self, directory: str, name: str, inputs: list[str], recipe: str) -> BuildRule:
        nodes = self.roots.nodes
        real = [nodes[n] for n in inputs if n.removeprefix(directory) not in self.BOOKKEEPING]
        rule = BuildRule(COMMAND, [nodes[name]], real)
        if (flags := f"{directory}/flags.make") in inputs[:1]:
            rule.kind, rule.settings = COMPILE, nodes[flags]
            return rule
        if (script := f"{directory}/link.txt") in inputs:
            rule.kind, rule.settings = LINK, nodes[script]
        rule.commands = [line for line in recipe.split("\n\t") if not self.NOISE.search(line)]
        return rule

    def first_name(self, rule: BuildRule, recipe: str) -> BuildRule | None:
        """Make has one output a rule, so CMake hangs each further one on the first."""
        first = self.makers.get(rule.inputs[0]) if len(rule.inputs) == 1 else None
        if not first or rule.kind != COMMAND or rule.commands:
            return None
        versioned = first.kind == LINK and first.outputs[0].startswith(rule.outputs[0])
        return first if "touch_nocreate" in recipe or versioned else None

    def depfiles(self, data: bytes) -> dict[str, tuple[str, str]]:
        """For each output, the style of its record, and the path of any file of its own."""
        variables, nodes = self.variables(data), self.roots.nodes
        groups = variables.get("DEPENDENCY_FILES")
        if groups is None or len(groups) % 4:
            raise InputError("its list of dependency files is truncated or corrupt")
        found = {
            nodes[output]: (style, join(self.roots.build, depfile))
            for output, style, depfile in zip(groups[1::4], groups[2::4], groups[3::4])
        }
        for name, pairs in variables.items():
            if name.startswith("CHECK_"):
                for output in pairs[1::2]:
                    found[nodes[output]] = "scanned", ""
        return found

    def read_settings(self, node: str) -> str:
        text = decode(self.files.read(node)) if node else ""
        return self.define(re.sub(r"(?m)^#.*\n+", "", text))

    def record(self, rule: BuildRule, directory: str) -> tuple[Sequence[int], int, str]:
        if not rule.depfile:
            raise InputError(f"no DependInfo.cmake names the dependency file of {rule.outputs[0]}")
        if rule.style != "scanned":
            return super().record(rule, directory)
        self.line_ids.directory = self.roots.build
        rules = self.disk.parse(rule.depfile, parse_depfile)
        own = [names for targets, names in rules if self.roots.nodes[targets[0]] in rule.outputs]
        ids = b"".join(self.line_ids.number(name) for names in own for name in names)
        return memoryview(ids).cast("I"), NEVER, rule.depfile

    def read_ahead(self, rules: Iterable[BuildRule]) -> None:
        paths = [rule.depfile for rule in rules if rule.style == "gcc" and self.listed is None]
        try:
            self.ahead = {path: self.disk.read_dated(path, MAX_STRING) for path in paths}
        except InputError:  # `record` will meet the same trouble, and report it.
            self.ahead = {}

    def locate(self, target: Target) -> tuple[str, list[str]]:
        key = target.artifacts[0] if target.kind in LINKED_OR_STATIC else target.name
        if key not in self.steps:
            raise InputError(f"no build.make in {self.roots.build} builds the target {target.name}")
        return self.steps[key]

    def step_outputs(self, target: Target) -> Iterable[str]:
        return self.locate(target)[1]

    def all(self) -> list[Target]:
        text, parts = decode(self.files.read(f"{BUILD}/CMakeFiles/Makefile2")), defaultdict(list)
        for goal, part in re.findall(r"\n((?:(?!\.dir/).)*all): (.*/all)\b", text):
            parts[goal].append(part)
        goals = [goal.replace("\\", "") for goal in closure(["all"], parts)]
        reached = {join(self.roots.build, parent(goal)) for goal in goals}
        return [t for t in self.model.targets.values() if self.locate(t)[0] in reached]

    def byproducts(self, target: Target | None) -> list[str]:
        if not target:
            return []
        script = f"{self.locate(target)[0]}/cmake_clean.cmake"
        calls = self.disk.parse(script, lambda data: parse_cmake(decode(data)))
        removed = [word for command, words in calls if command == "file" for word in words[1:]]
        nodes = [self.roots.node(path, target.directory) for path in cmake_values(removed, str)]
        return [node for node in nodes if node not in self.makers and "/CMakeFiles/" not in node]

    def ran_since(self, rule: BuildRule, moment: int) -> bool | None:
        return None if self.files.times[self.roots.nodes["CMakeFiles"]] >= moment else False

    def last_build(self) -> int:
        """Make logs nothing, but creates CMakeFiles/Progress, and removes it if all goes well."""
        failed = self.files.exists(self.roots.nodes["CMakeFiles/Progress"])
        return NEVER - 1 if failed else self.files.times[self.roots.nodes["CMakeFiles"]]


class NinjaPlan(Plan):
    """Ninja: build.ninja with what it includes, and .ninja_deps."""

    WINDOWS_EPOCH = 12_622_770_400 - 11_644_473_600  # Ninja's zero there, in seconds since 1970

    def __init__(self, model: Model, with_digests: bool) -> None:
        super().__init__(model, with_digests)
        self.variables: dict[str, str] = {}
        self.kinds: dict[str, tuple[str, str, str]] = {}  # rule -> kind, style, its bindings
        self.phonies: dict[str, str] = {}  # name -> its line, parsed only if it is asked for
        self.included: set[str] = set()
        self.whole_names: Memo[str, str] = Memo(self.whole_name)
        self.suffix = f":{model.configuration}" if model.is_multi_config else ""
        self.top = f"build-{model.configuration}.ninja" if self.suffix else "build.ninja"
        self.include(self.top)
        if "all" + self.suffix not in self.phonies:
            raise InputError(f"{self.roots.build}/{self.top} is truncated: it has no target `all`")
        self.log_path = f"{self.roots.build}/.ninja_deps"

    def include(self, name: str) -> None:
        def scanner(read: Reader, size: int) -> None:
            for line, bindings in parse_ninja(chunks(read, 0, size)):
                if not line.startswith("build "):
                    self.read_statement(line, bindings)
                elif (end := line.find(": phony")) > 0:
                    names = line[6:end].partition(" | ")[0]
                    for name in re.split(r"(?<!\$) ", names) if " " in names else [names]:
                        self.phonies[self.expand(name)] = line
                elif ".util: CUSTOM_COMMAND" not in line:  # CMake's own, such as `install`
                    self.read_edge(line, bindings)

        if name in self.included or len(self.included) > MAX_DEPTH:
            raise InputError(f"it includes {name} again")
        self.included.add(name)
        self.disk.scan(join(self.roots.build, name), scanner, MAX_FILE_BYTES)

    def expand(self, text: str) -> str:
        return reveal_ninja(expand_ninja(text, self.variables)) if "$" in text else text

    def read_statement(self, line: str, bindings: str) -> None:
        word, _, rest = line.partition(" ")
        if word == "rule":
            kind = COMPILE if "_COMPILER__" in rest else LINK if "_LINKER__" in rest else OTHER
            kind = COMMAND if rest == "CUSTOM_COMMAND" else kind
            definition = bindings if self.with_digests else ""
            self.kinds[rest] = kind, ninja_binding(bindings, "deps"), definition
        elif word == "include":
            self.include(self.expand(rest))
        elif rest.startswith("="):
            value = expand_ninja(rest[1:].lstrip(), self.variables)
            self.variables[word] = value.translate(str.maketrans(NINJA_HIDDEN))
        elif word not in ("default", "pool"):
            raise InputError(f"CMake writes no statement like {line[:80]!r}")

    def read_edge(self, line: str, bindings: str) -> None:
        outputs, name, inputs = parse_ninja_edge(line, self.variables)
        if name not in self.kinds:
            raise InputError(f"the rule {name[:80]!r} is not defined")
        kind, style, recipe = self.kinds[name]
        node = self.roots.nodes.__getitem__
        rule = BuildRule(kind, list(map(node, outputs)), list(map(node, inputs)))
        rule.style = style
        if self.with_digests:
            rule.definition = self.define(recipe, bindings, *rule.inputs)
            rule.linkage = self.define_link(recipe, bindings) if kind == LINK else ""
        if kind == COMPILE:
            return self.add(rule)
        rule.outputs = list(dict.fromkeys(rule.outputs))
        texts = [ninja_binding(bindings, key) for key in ("COMMAND", "PRE_LINK", "POST_BUILD")]
        rule.commands = [text for text in texts if text not in ("", ":", "cd .")]
        if depfile := ninja_binding(bindings, "DEP_FILE" if kind == LINK and style else "depfile"):
            rule.depfile = join(self.roots.build, depfile)
            rule.style = style or ninja_binding(bindings, "deps")
        if name.startswith("CMAKE_SYMLINK_") and inputs and rule.inputs[0] in self.makers:
            real = self.makers[rule.inputs[0]]
            real.commands = [*real.commands, *rule.commands]
            return self.add_aliases(real, rule.outputs)
        return None if name in ("RERUN_CMAKE", "VERIFY_GLOBS") else self.add(rule)

    @cached_property
    def records(self) -> dict[str, tuple[int, Sequence[int]]] | InputError:
        try:
            paths, records = self.disk.parse(self.log_path, parse_ninja_deps)
        except InputError as error:
            return error
        self.table += map(self.roots.nodes.__getitem__, paths)
        return {self.table[output]: record for output, record in records.items()}

    def record(self, rule: BuildRule, directory: str) -> tuple[Sequence[int], int, str]:
        output = rule.outputs[0]
        if rule.kind == COMPILE and (self.listed is not None or not rule.style):
            return super().record(rule, self.roots.build)
        if isinstance(records := self.records, InputError):
            raise InputError(str(records))
        if output not in records:
            raise InputError(f"{self.log_path} has no record of {self.roots.path(output)}")
        moment, ids = records[output]
        moment = self.nanoseconds(moment)
        if rule.kind == COMPILE and NEVER > self.files.times[output] > moment:
            what = f"its record in {self.log_path}"
            raise self.disk.outdates(self.roots.path(output), what, Reason.BUILD_STALE)
        return ids, moment, self.log_path

    def whole_name(self, node: str) -> str:
        """The path that a missing one was cut from. Ninja takes some characters for spaces."""
        starts = tuple(basename(node) + character for character in "'&?\"*;<>^|`")
        names = map(basename, self.files.children(parent(node)))
        name = min((name for name in names if name.startswith(starts)), default="")
        return name and join(parent(self.roots.path(node)), name)

    def check_names(self, nodes: Iterable[str]) -> None:
        for node in sorted(node for node in nodes if not self.files.exists(node)):
            if path := self.whole_names[node]:
                cut = basename(path)[len(basename(node))]
                problem = f"Ninja cuts the path {path} at its {cut}, so {self.log_path} is wrong"
                remedy = "Rename it, or build with Makefiles; Ninja 1.13 can read ' and &."
                raise Unusable(Reason.DEPENDENCIES_UNUSABLE, problem, remedy)

    def nanoseconds(self, moment: int) -> int:
        return moment * 100 + self.WINDOWS_EPOCH * 10**9 if self.roots.windows else moment

    def recorded_inputs(self, rule: BuildRule, directory: str) -> list[str]:
        if not rule.style:
            return super().recorded_inputs(rule, self.roots.build)
        ids = self.record(rule, directory)[0]
        if max(ids, default=0) >= len(self.table):
            raise InputError(f"{self.log_path} is corrupt: a record names no path")
        return [self.table[number] for number in ids]

    def phony_inputs(self, name: str) -> list[str]:
        if name not in self.phonies:
            return []
        _, _, inputs = parse_ninja_edge(self.phonies[name].replace(" || ", " "), self.variables)
        return [self.roots.nodes[path] for path in inputs]

    def resolve(self, nodes: Iterable[str]) -> list[str]:
        found: dict[str, bool] = {}
        pending = list(nodes)
        for node in pending:
            if node not in found:
                name = "" if node in self.makers else node.removeprefix(BUILD + "/")
                members = self.phony_inputs(name)
                pending += members
                found[node] = not members
        return [node for node, is_real in found.items() if is_real]

    def phony_of(self, target: Target) -> str:
        name = self.roots.node(target.name, target.directory).removeprefix(BUILD + "/")
        return name + self.suffix if name + self.suffix in self.phonies else name

    def goals(self, target: Target) -> list[str]:
        """If another target makes a file with this one's name, Ninja takes the name for that."""
        file = f"{BUILD}/{target.name}"
        if file not in self.makers or file in target.artifacts:
            return [target.name]
        paths = [self.roots.path(node) for node in target.artifacts] or [self.phony_of(target)]
        return [path.removeprefix(self.roots.build + "/") for path in paths]

    def all(self) -> list[Target]:
        reached, pending = set(), ["all" + self.suffix]
        for name in pending:
            if name not in reached:
                reached.add(name)
                pending += (node.removeprefix(BUILD + "/") for node in self.phony_inputs(name))
        reached.update(list(map(self.roots.node, reached)))
        targets = self.model.targets.values()
        return [t for t in targets if not reached.isdisjoint([self.phony_of(t), *t.artifacts])]

    def step_outputs(self, target: Target) -> Iterable[str]:
        if target.kind not in LINKED + ARCHIVED:
            return self.resolve(self.phony_inputs(self.phony_of(target)))
        name = f"cmake_object_order_depends_target_{target.name}"
        name += self.suffix.replace(":", "_").upper()
        return self.phony_inputs(name) + self.phony_inputs(name + "_private")

    @cached_property
    def run_times(self) -> dict[str, int]:
        log = self.disk.parse(f"{self.roots.build}/.ninja_log", parse_ninja_log)
        return {self.roots.node(output): self.nanoseconds(moment) for output, moment in log.items()}

    def ran_since(self, rule: BuildRule, moment: int) -> bool | None:
        return self.run_times.get(rule.outputs[0], 0) >= moment

    def last_build(self) -> int:
        return min(self.files.times[self.roots.nodes[".ninja_log"]], NEVER - 1)


# == 13. Catalogue =================================================================================

TEST_FILE = "CTestTestfile.cmake"
PLACEHOLDER = re.compile(r"(.+)_NOT_BUILT(?:-\w+)?")  # stands for tests that a build will discover
UNLISTABLE = re.compile(r"[\x00-\x08\n-\x1f\x7f-\x9f\u2028\u2029\ufeff\ud800-\udfff]|\A\Z")


class Test:
    """One registered test. Its command is empty if CTest could not find the program."""

    FIXTURES = ("FIXTURES_SETUP", "FIXTURES_CLEANUP", "FIXTURES_REQUIRED")
    MENTIONS = ("ENVIRONMENT", "ENVIRONMENT_MODIFICATION", "REQUIRED_FILES", "ATTACHED_FILES")
    LISTS = frozenset(["DEPENDS", *FIXTURES, *MENTIONS])
    script = ""  # the file that declares it, where that is known

    def __init__(self, name: str, command: list[str], properties: dict[str, Any]) -> None:
        self.name, self.node, self.command = name, TEST + name, command
        self.properties = properties
        self.directory = member(properties, "WORKING_DIRECTORY", str, None if command else "")
        for key in self.LISTS.intersection(properties):
            self.values(key)

    @property
    def placeholder_for(self) -> str:
        """If this is a placeholder, the target whose tests it stands for."""
        match = "_NOT_BUILT" in self.name and PLACEHOLDER.fullmatch(self.name)
        return match[1] if match and self.command[:1] in ([], [self.name]) else ""

    def values(self, key: str) -> list[str]:
        return strings(self.properties, key) if key in self.properties else []

    def rank(self) -> float:
        """CTest starts with the tests that are said to cost the most."""
        cost = self.properties.get("COST")
        return -cost if isinstance(cost, (int, float)) else 0

    @property
    def is_disabled(self) -> bool:
        return str(self.properties.get("DISABLED")).upper() in ("1", "ON", "TRUE", "YES", "Y")

    def encode(self, roots: Roots) -> str:
        """Everything about the test but where in the scripts it was written, as portable JSON."""
        keys = sorted(self.properties.keys() - {"_BACKTRACE_TRIPLES", "DEF_SOURCE_LINE"})
        properties = {key: self.properties[key] for key in keys}
        return roots.portable(write_json([self.name, self.command, properties]))


def parse_catalogue(data: bytes) -> tuple[list[Test], str]:
    """The tests of `ctest --show-only=json-v1`, and the configuration that it was given."""
    data = encode(decode_saved(data))
    # A script that CTest includes may print ahead of the document.
    if start := re.search(rb'\{\s*"(?:backtraceGraph|kind|tests|version)"', data):
        data = b"\n" * data.count(b"\n", 0, start.start()) + data[start.start() :]
    document = parse_json(data, read_only=True)
    if member(document, "kind", str) != "ctestInfo":
        raise InputError("it is not the output of `ctest --show-only=json-v1`")
    if member(member(document, "version", dict), "major", int) != 1:
        raise InputError("its version is not 1")
    rows, tests = member(document, "tests", list), []
    for row in rows:
        pairs = member(row, "properties", list, [])
        properties = {member(pair, "name", str): pair.get("value") for pair in pairs}
        if None in properties.values():
            raise InputError("a test property has no value")
        tests.append(Test(member(row, "name", str), strings(row, "command", []), properties))
    if not tests:
        raise InputError("it lists no tests")
    return tests, member(rows[0], "config", str, "")


class TestScripts:
    """The generated CTestTestfile.cmake files, read as CTest would, within their small grammar."""

    HARMLESS = ("set_directory_properties", "message")
    BUILD_DEPENDS = "_CMAKE_TEST_BUILD_DEPENDS"  # a property that the export leaves out
    # Half of most scripts is calls that only say where a test was declared.
    BACKTRACE = re.compile(r'\nset_tests_properties\(\S+ PROPERTIES  _BACKTRACE_TRIPLES "[^"]*"\)')

    def __init__(self, disk: Disk, directories: list[str], configuration: str) -> None:
        self.disk, self.configuration = disk, configuration
        self.times: dict[str, int] = {}  # of each script that was read
        self.runs: defaultdict[str, int] = defaultdict(int)
        self.calls: list[tuple[str, list[str], str, str]] = []  # command, arguments, script, cwd
        self.programs: dict[str, str] = {}  # by test name, as written
        self.static_tests: set[str] = set()  # the nodes of the tests that are not discovered
        self.problems: list[str] = []  # with each script that was given up on
        self.settings: list[str] = []  # those scripts, and any that may alter others' tests
        self.variables: list[str] = []  # the names and values of CTest's own that they set
        self.build_depends: defaultdict[str, list[str]] = defaultdict(list)  # by test name
        for directory in directories:
            self.run(f"{directory}/{TEST_FILE}", directory, 0)

    def run(self, path: str, directory: str, depth: int) -> None:
        """Follow one script as far as the grammar goes."""
        try:
            data, moment = self.disk.read_dated(path, MAX_TEXT_BYTES)
        except InputError as error:
            return self.problems.append(str(error))
        try:
            self.runs[path] += 1
            if depth > MAX_DEPTH or self.runs[path] > MAX_DEPTH:
                raise InputError("it includes itself")
            self.times[path] = moment
            amends = b"set_tests_properties" in data and b"add_test" not in data
            if not path.endswith(TEST_FILE) and (amends or b"ENV{" in data):
                self.settings.append(path)
            return self.execute(decode(data), path, directory, depth)
        except InputError as error:
            self.settings.append(path)
            return self.problems.append(f"{path}: {error}")

    def evaluate(self, arguments: list[str], script: str) -> list[str]:
        def lookup(name: str) -> str:
            if name not in ("CMAKE_CURRENT_LIST_FILE", "CTEST_CONFIGURATION_TYPE"):
                raise InputError(f"it uses the variable {name}")
            return script if name == "CMAKE_CURRENT_LIST_FILE" else self.configuration

        return cmake_values(arguments, lookup)

    def execute(self, text: str, script: str, directory: str, depth: int) -> None:
        branches: list[str] = []  # for each open `if`: "taken", "waiting" or "done"
        most = None if "${" in text else 2  # Evaluating the rest can wait, unless it can fail.
        for command, arguments in parse_cmake(self.BACKTRACE.sub("", text)):
            if command in ("if", "elseif", "else", "endif"):
                self.branch(branches, command, arguments, script)
            elif (branches and branches[-1] != "taken") or command in self.HARMLESS:
                continue
            elif command == "set":
                if "".join(arguments[:1]).strip('"').startswith(("CTEST_", "ENV{")):
                    self.variables += cmake_values(arguments, "${{{}}}".format)
            elif command == "add_test":
                words = self.evaluate(arguments[:most], script)
                if words[1:2] not in ([], ["NOT_AVAILABLE"]):
                    self.programs[words[0]] = words[1]
                    if script.endswith(TEST_FILE):
                        self.static_tests.add(TEST + words[0])
                    self.calls.append((command, arguments, script, directory))
            elif command == "set_tests_properties":
                if not most:
                    self.evaluate(arguments, script)
                self.calls.append((command, arguments, script, directory))
                if self.BUILD_DEPENDS in arguments[1:-1]:
                    paths = arguments[arguments.index(self.BUILD_DEPENDS) + 1]
                    name, *values = self.evaluate([arguments[0], paths], script) or [""]
                    self.build_depends[name] += cmake_list(";".join(values))
            elif command == "subdirs":
                for name in self.evaluate(arguments, script):
                    if self.disk.status(path := join(directory, f"{name}/{TEST_FILE}")):
                        self.run(path, parent(path), depth + 1)
            elif command == "include" and len(names := self.evaluate(arguments, script)) == 1:
                self.run(join(directory, names[0]), directory, depth + 1)
            else:
                raise InputError(f"it calls {command}(), which only CMake can run")

    def branch(self, branches: list[str], command: str, arguments: list[str], script: str) -> None:
        if command == "if":
            branches.append("waiting" if branches[-1:] in ([], ["taken"]) else "done")
        elif not branches:
            raise InputError(f"it has {command}() without if()")
        if command == "endif":
            branches.pop()
        elif branches[-1] != "waiting":
            branches[-1] = "done"
        else:
            clauses = "\0".join(self.evaluate(arguments, script)).split("\0OR\0")
            if command == "else" or any(self.holds(clause.split("\0")) for clause in clauses):
                branches[-1] = "taken"

    def holds(self, words: list[str]) -> bool:
        negated = words[0] == "NOT"
        if negated:
            words = words[1:]
        if len(words) == 2 and words[0] == "EXISTS":
            return negated != (self.disk.status(words[1]) is not None)
        if len(words) == 3 and words[1] == "IS_NEWER_THAN":
            first, second = self.disk.mtime(words[0]), self.disk.mtime(words[2])
            return negated != (first >= second or second == NEVER)
        if words == ["CTEST_CONFIGURATION_TYPE"]:
            return negated != bool(self.configuration)
        if words[1:-1] == ["MATCHES"] and re.fullmatch(r"\^\([][\w|-]*\)\$", words[2]):
            names = re.sub(r"\[(\w)\w\]", r"\1", words[2][2:-2]).lower().split("|")
            if words[0] in ("CTEST_CONFIGURATION_TYPE", self.configuration):
                return negated != (self.configuration.lower() in names)
        raise InputError(f"it has the condition `{' '.join(words)[:200]}`")

    @cached_property
    def tests(self) -> dict[str, list[Test]]:
        found: dict[str, list[Test]] = {}
        for command, arguments, script, directory in self.calls:
            words = self.evaluate(arguments, script)
            if command == "add_test":
                test = Test(words[0], words[1:], {"WORKING_DIRECTORY": directory})
                test.script = script
                found.setdefault(test.name, []).append(test)
            elif "PROPERTIES" in words:
                at = words.index("PROPERTIES")
                for test in (test for name in words[:at] for test in found.get(name, ())):
                    for key, value in zip(words[at + 1 :: 2], words[at + 2 :: 2]):
                        self.set_property(test, key, value, directory)
        return found

    @staticmethod
    def set_property(test: Test, key: str, value: str, directory: str) -> None:
        if key == "WORKING_DIRECTORY":
            test.directory = test.properties[key] = join(directory, value)
        elif key in Test.LISTS or key.endswith("_EXPRESSION"):
            test.properties[key] = test.values(key) + cmake_list(value)
        else:
            test.properties[key] = value


class Catalogue:
    """The tests, once they are known to be all of them and current."""

    CUSTOM_FILES = ("CTestCustom.cmake", "CTestCustom.ctest")
    # These settings only shape CTest's reports, or its list of tests.
    PASSIVE_SETTING = r"CTEST_CUSTOM_(?!PRE_|POST_)"

    def __init__(self, files: Files, options: Options, model: Model | None) -> None:
        self.disk, build = files.disk, files.roots.build
        self.path = options.ctest_info or f"{build}/ctest-info.json"
        self.tests: list[Test] = []
        configuration = options.configuration
        if not options.before_build:
            self.tests, configuration = self.disk.parse(self.path, parse_catalogue, MAX_TEXT_BYTES)
        if model and model.is_multi_config:
            if self.tests and configuration.lower() != model.configuration.lower():
                raise self.stale(f"was not exported with `-C {model.configuration}`")
            configuration = model.configuration
        self.configuration = configuration
        self.scripts = TestScripts(self.disk, self.top_directories(build, model), configuration)
        self.custom_calls: list[list[str]] = []  # the arguments of each call in those files
        for path in filter(self.disk.status, (f"{build}/{name}" for name in self.CUSTOM_FILES)):
            calls = self.disk.parse(path, lambda data: parse_cmake(decode_saved(data)))
            self.custom_calls += [cmake_values(words, "${{{}}}".format) for _, words in calls]
        if options.before_build:
            self.tests = [test for tests in self.scripts.tests.values() for test in tests]
            if self.scripts.problems or not self.tests:
                problem = [*self.scripts.problems, f"{build} has no tests"][0]
                raise Unusable(Reason.TEST_FILES_UNUSABLE, problem)
        else:
            self.check_current(files, model)
            self.check_whole()
            self.tests = [known for test in self.tests for known in self.completed(test)]

    def settings(self) -> list[str]:
        """The words of all that CTest sets, reads or runs before any test."""
        words = list(self.scripts.variables)
        for call in self.custom_calls:
            if not any(re.match(self.PASSIVE_SETTING, word) for word in call[:2]):
                words += call
        return words

    def top_directories(self, build: str, model: Model | None) -> list[str]:
        """Where ctest starts: the build, unless only subdirectories call enable_testing()."""
        tops: list[str] = []
        others = model.directories if model and not self.disk.status(f"{build}/{TEST_FILE}") else ()
        for directory in [build, *sorted(others)]:
            covered = any(contains(top, directory) for top in tops)
            if not covered and self.disk.status(f"{directory}/{TEST_FILE}"):
                tops.append(directory)
        if not tops:
            raise InputError(f"{build}/{TEST_FILE} is missing")
        return tops

    def stale(self, problem: str) -> Unusable:
        return Unusable(Reason.CATALOGUE_STALE, f"{self.path} {problem}")

    def check_current(self, files: Files, model: Model | None) -> None:
        times = dict(self.scripts.times)
        if model and self.scripts.problems:  # What was not read may ask any program for its tests.
            for target in model.targets.values():
                if target.kind == "EXECUTABLE" and target.artifacts:
                    times[files.roots.path(target.artifacts[0])] = files.times[target.artifacts[0]]
        exported = self.disk.mtime(self.path)
        if newer := sorted(path for path, moment in times.items() if NEVER > moment > exported):
            raise self.disk.outdates(newer[0], self.path, Reason.CATALOGUE_STALE)

    def check_whole(self) -> None:
        """A filter leaves no mark in the export, so hold it against the scripts."""
        absent = self.scripts.programs.keys() - {test.name for test in self.tests}
        for words in self.custom_calls:
            if "CTEST_CUSTOM_TESTS_IGNORE" in words[:2]:
                absent.difference_update(*map(cmake_list, words))
        if odd := sorted(name for name in absent if re.search("[\udc80-\udcff]", name)):
            problem = f"{self.path} garbles the test name {some(odd)}, which is not UTF-8"
            remedy = "Rename the test, or save the script that names it as UTF-8."
            raise Unusable(Reason.CATALOGUE_UNUSABLE, problem, remedy)
        if absent:
            problem = "it was filtered, or exported from another build or without -C"
            raise self.stale(f"lacks {some(sorted(absent))}: {problem}")
        for test in self.tests:
            written = self.scripts.programs.get(test.name, "")
            if test.command[:1] not in ([], [written]) and not self.is_declared(test):
                raise self.stale(f"runs {test.command[0]} for {test.name}, not {written}")

    def is_declared(self, test: Test) -> bool:
        """Whether the scripts agree on a test's program, or leave CTest to search for it."""
        if not is_absolute(self.scripts.programs.get(test.name, "")):
            return True
        written = [other.command[0] for other in self.scripts.tests[test.name]]
        found = [path for path in written if is_absolute(path) and self.disk.status(path)]
        return found != written or self.disk.real(test.command[0]) in map(self.disk.real, found)

    def completed(self, test: Test) -> list[Test]:
        """A test as the scripts have it, where the export is lacking or misleading.

        The export has no command for a program that is not built, and it adds each user of a
        fixture to the DEPENDS of its cleanup, which can in fact run without them.
        """
        if not test.command:
            return self.scripts.tests.get(test.name, [test])
        if "FIXTURES_CLEANUP" in test.properties and not self.scripts.problems:
            declared = self.scripts.tests.get(test.name, [test])
            depends = [name for other in declared for name in other.values("DEPENDS")]
            return [Test(test.name, test.command, {**test.properties, "DEPENDS": depends})]
        return [test]


# Programs that only run the rest of their command line. For each: its options that take a value,
# and how many plain words come before the command.
LAUNCHERS = {
    "cmake -E env": ("--modify", 0),
    "cmake -E chdir": ("", 1),
    "cmake -E time": ("", 0),
    "env": ("-u --unset", 0),
    "timeout": ("-s --signal -k --kill-after", 1),
    "nice": ("-n", 0),
    "nohup": ("", 0),
    "time": ("-f -o", 0),
    "stdbuf": ("-i -o -e", 0),
    "taskset": ("", 1),
    "valgrind": ("", 0),
    "xvfb-run": ("-n -s -e -f -w", 0),
    "mpiexec": ("-n -np -x --host", 0),
    "mpirun": ("-n -np -x --host", 0),
    "qemu": ("-L -cpu -E -U -r -s", 0),
    "wine": ("", 0),
}


def unwrap(command: list[str], directory: str) -> tuple[list[str], str]:
    """The command that a launcher runs, and where. Any other command is returned as it is."""
    name = re.sub(r"\.exe$|(?<=^qemu)-(?!system).*|(?<=^wine)64$", "", basename(command[0]))
    rest = command[1:]
    if name == "cmake" and command[-1].endswith("/GoogleTest/LaunchTest.cmake"):
        settings = {key: value for key, _, value in (word.partition("=") for word in rest)}
        program = settings.get("TEST_EXECUTABLE", "")
        return [*cmake_list(settings.get("TEST_EXECUTOR", "")), program], directory
    if name == "cmake":
        name, rest = " ".join([name, *rest[:2]]), rest[2:]
    if name not in LAUNCHERS:
        return command, directory
    valued, plain = LAUNCHERS[name]
    while rest and re.match(r"-|\w+=" if name.endswith("env") else "-", rest[0]):
        rest = rest[2:] if rest[0] in valued.split() else rest[1:]
    if name.endswith("chdir") and rest:
        directory = join(directory, rest[0])
    return rest[plain:] or command, directory


def prerequisites(tests: list[Test]) -> Iterator[tuple[str, str, str]]:
    """Each (node, other node, how) where the first needs the other to run with it.

    If `how` is not empty, the other can also affect the first.
    """
    names = {test.name for test in tests}
    for test in (test for test in tests if len(test.properties) > 1):
        for name in names.intersection(test.values("DEPENDS")):
            yield test.node, TEST + name, "it runs after"
        for key in Test.FIXTURES:
            for fixture in test.values(key):
                yield test.node, CLEANUP + fixture, ""
                if key == "FIXTURES_SETUP":
                    yield SETUP + fixture, test.node, "set up by it"
                else:
                    yield test.node, SETUP + fixture, "it needs it"
                if key == "FIXTURES_CLEANUP":
                    yield CLEANUP + fixture, test.node, ""


def run_order(tests: list[Test]) -> dict[str, int]:
    """The turn of each test, when CTest runs them one by one."""
    places, earlier = {test.node: place for place, test in enumerate(tests)}, defaultdict(list)
    for node, other, how in prerequisites(tests):
        if how:
            earlier[node].append((places.get(other, -1), other))
    turns: dict[str, int] = {}
    seen, stack = set(), [(test.node, False) for test in sorted(tests, key=Test.rank)[::-1]]
    while stack:
        node, is_ready = stack.pop()
        if is_ready:
            turns[node] = len(turns)
        elif node not in seen:
            seen.add(node)
            stack += [(node, True), *((other, False) for _, other in sorted(earlier[node])[::-1])]
    return turns


# == 14. Rules =====================================================================================


class UserRules:
    """What the user has declared, in .diff2test and on the command line."""

    USAGE = {
        "ignore": "ignore PATH...",
        "always": "always TEST...",
        "everything": "everything PATH...",
        "reads": "reads TEST PATH...",
        "runs": "runs TEST [TARGET...]",
    }

    def __init__(self, disk: Disk, options: Options) -> None:
        self.path = options.rules or f"{options.root}/.diff2test"
        self.lines: list[tuple[str, str, list[str]]] = []  # where, verb, words
        if options.rules or disk.status(self.path, follow=False):
            text = disk.parse(self.path, decode_saved, MAX_TEXT_BYTES)
            for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
                self.read_line(f"{self.path}:{number}", line)
        self.lines += [("--ignore", "ignore", [glob]) for glob in options.ignore]
        self.lines += [("--always", "always", [glob]) for glob in options.always]
        self.ignored = Globs([glob for _, globs in self.of("ignore") for glob in globs])
        self.everything = Globs([glob for _, globs in self.of("everything") for glob in globs])
        self.reads = Globs(*(words[1:] for _, words in self.of("reads")))  # a list for each rule
        self.ignores_all_in: Memo[str, bool] = Memo(
            lambda directory: self.ignored.cover(f"{directory}/{ANY_NAME}")
        )

    def read_line(self, where: str, line: str) -> None:
        if "\0" in line:
            raise InputError(f"{where}: it holds a NUL byte; save the file as plain text")
        try:
            verb, *words = shell_words(line, strict=True) or [""]
        except InputError as error:
            raise InputError(f"{where}: {error}") from None
        if verb and verb not in self.USAGE:
            raise InputError(f"{where}: {verb[:80]!r} is no verb; use {', '.join(self.USAGE)}")
        if verb and (len(words) < 1 + (verb == "reads") or not all(words)):
            raise InputError(f"{where}: a word is missing or empty; write `{self.USAGE[verb]}`")
        if verb:
            self.lines.append((where, verb, words))

    def is_in_ignored_tree(self, node: str) -> bool:
        """Whether `ignore` covers a file with its whole directory, and no other rule names it."""
        if not (self.ignores_all_in[parent(node)] and self.ignored.cover(node)):
            return False
        return not (self.everything.cover(node) or self.reads.cover(node))

    def of(self, verb: str) -> list[tuple[str, list[str]]]:
        return [(where, words) for where, used, words in self.lines if used == verb]


# Files that set up the tests from outside: CI definitions, images, presets and package manifests.
SETUP_FILES = """
    **/.github/workflows/ **/.github/actions/ **/.forgejo/workflows/ **/.gitea/workflows/
    *.gitlab-ci.yml **/.gitlab/**/*.y*ml .circleci/ .buildkite/ .builds/ .teamcity/ .woodpecker*
    .travis.yml *appveyor.y*ml .cirrus.* .drone.* *azure-pipelines* bitbucket-pipelines.yml
    Jenkinsfile* buildspec*.y*ml cloudbuild.y*ml /.ci/
    Dockerfile* *.[Dd]ockerfile Containerfile* *compose.y*ml docker-compose*.y*ml .devcontainer/
    CMakePresets.json CMakeUserPresets.json
    vcpkg.json vcpkg-configuration.json conanfile.* conan.lock spack.yaml spack.lock *.nix
    /flake.lock /Brewfile /environment.y*ml /pixi.* /requirements*.txt /test*/requirements*.txt
    /pyproject.toml /Pipfile* /poetry.lock /uv.lock /package.json /package-lock.json
""".split()


def is_setup_file(path: str) -> bool:
    """Whether a file is one of those, in the checkout or in a directory above it."""
    inside = re.sub(r"^(?:\.\./)+", "", path).replace(".github/*", ".github/workflows/*")
    return setup_globs().cover(inside)


@cache
def setup_globs() -> Globs:
    return Globs(SETUP_FILES)


# == 15. Presets ===================================================================================

PRESET_FILES = ("CMakePresets.json", "CMakeUserPresets.json")
PRESET_MACRO = re.compile(r"\$(env|penv|vendor|)\{([^}]*)\}")
# What a test preset says about which tests run, and how, as the options of ctest that say it.
PRESET_OPTIONS = {
    "filter.include.name": "-R",
    "filter.include.label": "-L",
    "filter.exclude.name": "-E",
    "filter.exclude.label": "-LE",
    "filter.exclude.fixtures.any": "-FA",
    "filter.exclude.fixtures.setup": "-FS",
    "filter.exclude.fixtures.cleanup": "-FC",
    "execution.jobs": "-j",
    "execution.timeout": "--timeout",
    "execution.resourceSpecFile": "--resource-spec-file",
}


class Preset(NamedTuple):
    """A test preset with its configure preset, or the latter alone."""

    configure_name: str = ""
    test_name: str = ""
    build: str = ""
    own_build: str = ""  # where the preset builds, if --build does not move it
    configuration: str = ""
    junit: str = ""  # where it has CTest write the results
    ctest_options: Mapping[str, str] = {}
    build_environment: Mapping[str, str] = {}
    test_environment: Mapping[str, str] = {}
    picks_by_number: bool = False
    needs_a_test: bool = False  # whether it fails if no test is left


def flattened(value: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested members under dotted names, since a preset inherits each one by itself."""
    fields = {}
    for key, inner in value.items():
        fields.update(
            flattened(inner, f"{prefix}{key}.") if type(inner) is dict else {prefix + key: inner}
        )
    return fields


class Presets:
    """The presets of one source directory, with the files that those include."""

    def __init__(self, disk: Disk, source: str) -> None:
        self.disk, self.source = disk, source
        self.paths: list[str] = []
        self.found: dict[tuple[str, str], dict[str, Any]] = {}  # by kind and name

    def read_all(self) -> None:
        for name in PRESET_FILES:
            if self.disk.status(path := f"{self.source}/{name}"):
                self.read_file(path)

    def read_file(self, path: str) -> None:
        if self.disk.real(path) in map(self.disk.real, self.paths):
            return
        self.paths.append(path)
        for name in self.disk.parse(path, partial(self.read_document, path), MAX_TEXT_BYTES):
            self.read_file(join(parent(path), self.expand(name, {"fileDir": parent(path)})))

    def read_document(self, path: str, data: bytes) -> list[str]:
        """Until version 12, ${fileDir} belongs to the preset that is used, and not to its text."""
        text = decode_saved(data)
        if member(parse_json(encode(text)), "version", int) >= 12:
            text = text.replace("${fileDir}", write_json(parent(path))[1:-1])
        document = parse_json(encode(text))
        for kind in ("configure", "test"):
            for row in member(document, f"{kind}Presets", list, []):
                name = member(row, "name", str)
                self.found[kind, name] = {**flattened(row), "fileDir": parent(path)}
        return strings(document, "include", [])

    def fields(self, kind: str, name: str, heirs: tuple[str, ...] = ()) -> dict[str, Any]:
        if (kind, name) not in self.found or name in heirs:
            raise InputError(f"the {kind} preset {name!r} is not defined, or inherits from itself")
        own, fields = self.found[kind, name], {}
        parents = own.get("inherits", [])
        for other in reversed(parents if type(parents) is list else [parents]):
            fields.update(self.fields(kind, str(other), (*heirs, name)))
        return {**fields, **own}

    def expand(self, text: object, fields: dict[str, Any], variables: tuple[str, ...] = ()) -> str:
        macros = {
            "sourceDir": self.source,
            "sourceParentDir": parent(self.source),
            "sourceDirName": basename(self.source),
            "presetName": fields.get("name"),
            "generator": fields.get("generator"),
            "fileDir": fields["fileDir"],
            "hostSystemName": self.disk.system_name(),
            "pathListSep": ";" if self.disk.system_name() == "Windows" else ":",
            "dollar": "$",
        }

        def value(match: re.Match[str]) -> str:
            scope, name = match.groups()
            own = fields.get(f"environment.{name}") if scope == "env" else None
            if scope == "vendor" or (own and name in variables) or not (scope or macros.get(name)):
                raise InputError(f"the macro {match[0]} cannot be resolved")
            if own is not None:
                return self.expand(own, fields, (*variables, name))
            return self.disk.variable(name) if scope else str(macros[name])

        return PRESET_MACRO.sub(value, str(text))

    def environment(self, fields: dict[str, Any]) -> dict[str, str]:
        keys = (key for key in fields if key.startswith("environment.") and fields[key] is not None)
        return {key.partition(".")[2]: self.expand(fields[key], fields) for key in sorted(keys)}

    def resolve(self, name: str, build: str) -> Preset:
        """`build` takes the place of the preset's own directory, unless it is empty."""
        usable = sorted(key for key, own in self.found.items() if not own.get("hidden"))
        if all(name != known for _, known in usable):
            names = some(sorted({known for _, known in usable}), 10) or "none"
            raise InputError(f"there is no such preset; {self.source} has {names}")
        test = self.fields("test", name) if ("test", name) in usable else {}
        configure = self.fields("configure", str(test.get("configurePreset", "")) if test else name)
        try:
            if not configure.get("binaryDir"):
                raise InputError("it has no binaryDir")
            own_build = join(self.source, self.expand(configure["binaryDir"], configure))
        except InputError:
            if not build:
                raise
            own_build = ""
        inherited = {key: configure[key] for key in configure if key.startswith("environment.")}
        if not test.get("inheritConfigureEnvironment", True):
            inherited = {}
        fields = {"generator": configure.get("generator"), **inherited, **test}
        used = [key for key in PRESET_OPTIONS if test.get(key)]
        return Preset(
            configure_name=configure["name"],
            test_name=name if test else "",
            build=build or own_build,
            own_build=own_build,
            configuration=str(test.get("configuration", "")),
            junit=self.expand(test.get("output.outputJUnitFile", ""), fields) if test else "",
            ctest_options={PRESET_OPTIONS[key]: self.expand(test[key], fields) for key in used},
            build_environment=self.environment(configure),
            test_environment=self.environment(fields) if test else {},
            picks_by_number=any(key.startswith("filter.include.index") for key in test),
            needs_a_test=test.get("execution.noTestsAction") == "error",
        )


def read_preset(disk: Disk, options: Options) -> Preset:
    if not options.preset:
        return Preset(build=options.build, configuration=options.configuration)
    presets = Presets(disk, disk.absolute(options.root))
    try:
        presets.read_all()
        preset = presets.resolve(options.preset, options.build)
    except InputError as error:
        cure = "Mend that, or name the build directory with --build."
        raise InputError(f"--preset {options.preset}: {error}. {cure}") from None
    return preset._replace(configuration=options.configuration or preset.configuration)


def preset_files(disk: Disk, source: str) -> list[str]:
    """The paths of the preset files, up to the first that cannot be read, where CMake stops too."""
    from contextlib import suppress

    presets = Presets(disk, source)
    with suppress(InputError):
        presets.read_all()
    return presets.paths


# == 16. Snapshot ==================================================================================

SNAPSHOT_VERSION = 1
SNAPSHOT_START = b'{"diff2test_snapshot": '
UNHASHED = "-"  # in place of the digest of an unused file in an ignored tree
AFTER_TESTS = "+"  # before the digest of what a test has left, which is not what it found


KEY_LENGTH = 12  # hexadecimal digits, of a name's digest and of an atom's
# The kinds of row: a name within one object; a global one; one that several objects may define;
# a root; a registrar; and a name that something outside the objects defines or uses.
PRIVATE, GLOBAL, COPY, STARTING, REGISTERING, OUTSIDE = "PGCSRO"
EVERY_TEST = -1  # as a set of tests, which is a number with a bit for each


class Row(NamedTuple):
    """What a snapshot keeps of one name in one object."""

    key: str  # a digest of the name
    kind: str
    digest: str  # of the atom that has the name
    tests: int = 0  # the position, in the index, of the set of tests that can come upon it


class Linked(NamedTuple):
    """A program or a shared library, as it was at the base."""

    target: str
    # Its objects in order, each with how many of its names are left out, and 1 if any is taken.
    members: dict[str, tuple[int, int]]
    facts: dict[str, str]  # a digest of all else about the link, each under a name for a message
    exports: frozenset[str] = frozenset()  # the keys of the names that it offers to the loader
    tests: int = 0  # those for which only its functions count
    spared: int = 0  # those of them that pick one of its cases
    unchecked: int = 0  # those that load it into a program that was not linked against it
    remarks: Sequence[tuple[str, str]] = ()  # each a code and a message, of why others use it whole

    def doubts(self, artifact: str) -> list[Doubt]:
        reasons = Reason.__members__  # A later release may know more of them.
        found = [(reasons.get(code, Reason.NOT_RECORDED), text) for code, text in self.remarks]
        return [Doubt(artifact, reason, f"{artifact}: {text}") for reason, text in found]


def write_set(tests: int) -> str:
    """In hexadecimal, where `0(12)` stands for twelve zeros."""
    return re.sub("0{6,}|f{6,}", lambda run: f"{run[0][0]}({len(run[0])})", f"{tests:x}")


class CodeIndex:
    """Which tests can come upon each function and variable. Rows stay text until they are needed.

    An object is the digest of its file and then its rows, such as `KEYG7.DIGEST` for a global
    name with the set at position 7.
    """

    LINKED_SETS = ("tests", "spared", "unchecked")
    ROW = re.compile(rf" ([0-9a-f]{{{KEY_LENGTH}}})([A-Z])(\d{{1,9}})\.(\w*)")

    def __init__(self, tests: list[str]) -> None:
        self.tests = tests
        self.set_texts: list[str] = []
        self.objects: dict[str, str] = {}
        self.artifacts: dict[str, Linked] = {}
        self.numbers: dict[int, int] = {}
        self.sets: Memo[int, int] = Memo(self.set_at)
        self.rows: Memo[str, list[Row]] = Memo(lambda n: self.parse_rows(self.objects.get(n, "")))

    def number(self, tests: int) -> int:
        if tests not in self.numbers:
            self.numbers[tests] = len(self.set_texts)
            self.set_texts.append(write_set(tests))
        return self.numbers[tests]

    def set_at(self, position: int) -> int:
        return self.parse_set(self.set_texts[position] if position < len(self.set_texts) else "")

    def parse_set(self, text: str) -> int:
        digits = re.sub(r"(.)\((\d{1,6})\)", lambda run: run[1] * int(run[2]), text)
        if not re.fullmatch("[0-9a-f]+", digits) or int(digits, 16) >> len(self.tests):
            raise Unusable(Reason.SNAPSHOT_UNUSABLE, "a set of tests in the snapshot is corrupt")
        return int(digits, 16)

    def names_of(self, tests: int) -> list[str]:
        return [self.tests[bit.start()] for bit in re.finditer("1", f"{tests:b}"[::-1])]

    def doubts(self) -> list[Doubt]:
        """Why some tests depend on the whole of a program or a library."""
        return [doubt for node, linked in self.artifacts.items() for doubt in linked.doubts(node)]

    def add_object(self, node: str, file_digest: str, rows: list[Row]) -> None:
        texts = (f" {row.key}{row.kind}{row.tests}.{row.digest}" for row in rows)
        self.objects[node] = file_digest + "".join(texts)

    def parse_rows(self, text: str) -> list[Row]:
        return [Row(key, kind, text, int(at)) for key, kind, at, text in self.ROW.findall(text)]

    @cached_property
    def by_key(self) -> dict[str, list[str]]:
        return group_by(lambda word: word[:KEY_LENGTH], " ".join(self.objects.values()).split())

    def rows_with(self, key: str) -> list[Row]:
        return self.parse_rows(" ".join(["", *self.by_key.get(key, ())]))

    def encode(self) -> dict[str, Any]:
        places, artifacts = {node: place for place, node in enumerate(self.objects)}, {}
        for node, linked in sorted(self.artifacts.items()):
            members = (f"{places[n]}:{a}:{b}" for n, (a, b) in linked.members.items())
            artifacts[node] = {
                **{key: write_set(getattr(linked, key)) for key in self.LINKED_SETS},
                "target": linked.target,
                "members": " ".join(members),
                "facts": linked.facts,
                "exports": " ".join(sorted(linked.exports)) or None,
                "remarks": dict(linked.remarks),
            }
        sets = " ".join(self.set_texts)
        return {"tests": self.tests, "artifacts": artifacts, "objects": self.objects, "sets": sets}


def parse_code_index(document: Any) -> CodeIndex:
    index = CodeIndex(strings(document, "tests"))
    index.set_texts = member(document, "sets", str).split()
    index.objects = member(document, "objects", dict)
    each(list(index.objects.values()), str, "objects")
    nodes = list(index.objects)
    for node, row in member(document, "artifacts", dict).items():
        try:
            sets = (index.parse_set(member(row, key, str)) for key in index.LINKED_SETS)
            tests, spared, unchecked = sets
            triples = (map(int, word.split(":")) for word in member(row, "members", str).split())
            members = {nodes[place]: (absent, is_taken) for place, absent, is_taken in triples}
        except (ValueError, IndexError):
            raise InputError(f"its entry for {node} is corrupt") from None
        target, facts = member(row, "target", str), member(row, "facts", dict)
        remarks = [(code, str(text)) for code, text in member(row, "remarks", dict).items()]
        exports = frozenset(member(row, "exports", str, "").split())
        linked = Linked(target, members, facts, exports, tests, spared, unchecked, remarks)
        index.artifacts[node] = linked
    return index


class Snapshot:
    """A built commit.

    The file is one JSON object. Its first line has the version and a digest of all the other
    lines, and its second the label. A node is written once, in `nodes`, and then by its position.
    """

    TEXTS = {"label": "label", "project": "project", "place": "roots_digest"}  # key: attribute
    TABLES = ("sources", "products", "definitions")  # each has one text for a node
    SETS = ("failed", "accounted", "configured", "made", "plug_ins", "system_headers")
    # Older files lack these keys, and older readers pass over them. They are then taken as empty.
    OPTIONAL_TABLES = ("states", "leftovers", "unobserved", "turns")
    # Each of these has a set for a node. Equal sets are shared.
    RELATIONS = ("observations", "outdated", "suppliers", "sharers")
    OPTIONAL_SETS = tuple(
        "litter transient bare_directories cannot_load cannot_start executables unused".split()
    )

    def __init__(self) -> None:
        self.label = ""
        self.project = ""  # its name, generator and configuration
        self.roots_digest = ""
        self.leg = ""  # its compiler and its flags, for a message; older files lack it
        self.sources: dict[str, str] = {}  # every file of the checkout
        self.products: dict[str, str] = {}  # artifacts, and other files in the build
        self.definitions: dict[str, str] = {}  # a digest of each node's flags or command
        self.failed: set[str] = set()  # the tests that are never skipped
        self.accounted: set[str] = set()  # the sources that the build is known to read
        self.configured: set[str] = set()  # the products that were there before the build
        self.made: set[str] = set()  # the products that a rule makes
        self.plug_ins: set[str] = set()  # those that no test is known to load
        self.system_headers: set[str] = set()  # the base names of what is read outside the roots
        self.litter: set[str] = set()  # the sources that were written while the tests ran
        self.transient: set[str] = set()  # the files that the tests made and then removed
        self.bare_directories: set[str] = set()  # in the build, and perhaps made for the tests
        self.cannot_load: set[str] = set()  # the targets that have no means to load code
        self.cannot_start: set[str] = set()  # or to start a program
        self.executables: set[str] = set()  # the sources that have that bit
        self.unused: set[str] = set()  # the sources that nothing reads or mentions
        self.observations: dict[str, frozenset[str]] = {}  # by test, the nodes that it depends on
        self.outdated: dict[str, frozenset[str]] = {}  # or did before it changed; these only add
        self.suppliers: dict[str, frozenset[str]] = {}  # by test, those whose output it used
        self.sharers: dict[str, frozenset[str]] = {}  # by a file that tests write, all who use it
        self.turns: dict[str, str] = {}  # for each of those, a text that sorts in CTest's order
        self.unobserved: dict[str, str] = {}  # by test, why it has no observation
        self.states: dict[str, str] = {}  # of each observed node, before the tests ran
        self.leftovers: dict[str, str] = {}  # and after, of each file that the tests made
        self.code: CodeIndex | None = None  # if functions were recorded
        self.nodes: list[str] = []
        self.reads: dict[str, list[int]] = {}  # by target, what its compilations read
        self.edges: dict[str, list[int]] = {}  # by node, the sources that no rule declares
        self.discovered: dict[str, list[str]] = {}  # by target, its tests as `Test.encode` has them

    def ever_observed(self) -> dict[str, frozenset[str]]:
        return {**self.outdated, **self.observations}

    def number(self, reads: dict[str, set[str]], edges: dict[str, set[str]]) -> None:
        keys = self.TABLES + self.OPTIONAL_TABLES + self.SETS + self.OPTIONAL_SETS + self.RELATIONS
        named = [getattr(self, key) for key in keys]
        named += {nodes for key in self.RELATIONS for nodes in getattr(self, key).values()}
        self.nodes = sorted(set().union(*named, reads, edges, *reads.values(), *edges.values()))
        ids = {node: position for position, node in enumerate(self.nodes)}
        self.reads = {node: sorted(map(ids.__getitem__, reads[node])) for node in reads}
        self.edges = {node: sorted(map(ids.__getitem__, edges[node])) for node in edges}

    def encode(self) -> bytes:
        ids = {node: str(position) for position, node in enumerate(self.nodes)}
        document: dict[str, Any] = {key: getattr(self, name) for key, name in self.TEXTS.items()}
        for key in self.TABLES + self.OPTIONAL_TABLES:
            document[key] = [f"{ids[n]} {text}" for n, text in sorted(getattr(self, key).items())]
        for key in self.SETS + self.OPTIONAL_SETS:
            document[key] = " ".join(map(ids.__getitem__, sorted(getattr(self, key))))
        for key, lists in ("reads", self.reads), ("edges", self.edges):
            document[key] = [" ".join([ids[n], *map(str, lists[n])]) for n in sorted(lists)]
        for key in self.RELATIONS:
            holders = defaultdict(list)
            for node, nodes in sorted(getattr(self, key).items()):
                holders[nodes].append(node)
            rows = ([held_by, sorted(nodes)] for nodes, held_by in holders.items())
            document[key] = [
                ":".join(" ".join(map(ids.__getitem__, n)) for n in row) for row in rows
            ]
        for key in self.OPTIONAL_TABLES + self.OPTIONAL_SETS + self.RELATIONS:
            if not document[key]:
                del document[key]
        document.update(discovered=dict(sorted(self.discovered.items())), nodes=self.nodes)
        if self.leg:
            document["leg"] = self.leg
        if self.code:
            document["functions"] = self.code.encode()
        lines = (f'"{key}": {write_json(value)}' for key, value in document.items())
        body = encode(",\n".join(lines) + "}\n")
        head = encode(f'{SNAPSHOT_VERSION}, "digest": "{digest([body])}",\n')
        return SNAPSHOT_START + head + body


def parse_snapshot(data: bytes) -> Snapshot:
    """Read a snapshot, whatever git or an artifact store did to its line ends or its encoding."""
    first, *lines = encode(decode_saved(data).strip()).splitlines() or [b""]
    body = b"\n".join([*lines, b""])
    header = re.match(rb'(\d{1,9}), "digest": "(\w+)",', first.removeprefix(SNAPSHOT_START))
    if not (header and first.startswith(SNAPSHOT_START)):
        raise InputError("it is truncated or reformatted, or is not a diff2test snapshot")
    if int(header[1]) != SNAPSHOT_VERSION:
        problem = f"it has format version {int(header[1])}, from a newer diff2test"
        raise InputError(f"{problem}; this one reads version {SNAPSHOT_VERSION}")
    if digest([body]) != header[2].decode():
        raise InputError("it does not match its own digest, so it is truncated or altered")
    document, snapshot = parse_json_text("{" + decode(body)), Snapshot()
    nodes = snapshot.nodes = strings(document, "nodes")
    for key, name in Snapshot.TEXTS.items():
        setattr(snapshot, name, member(document, key, str))
    snapshot.leg = member(document, "leg", str, "")
    discovered = member(document, "discovered", dict)
    snapshot.discovered = {target: strings(discovered, target) for target in discovered}

    def named(numbers: str) -> frozenset[str]:
        return frozenset(nodes[int(number)] for number in numbers.split())

    try:
        for key in [*Snapshot.TABLES, *(document.keys() & Snapshot.OPTIONAL_TABLES)]:
            rows = (row.split(" ", 1) for row in strings(document, key))
            setattr(snapshot, key, {nodes[int(number)]: text for number, text in rows})
        for key in [*Snapshot.SETS, *(document.keys() & Snapshot.OPTIONAL_SETS)]:
            setattr(snapshot, key, set(named(member(document, key, str))))
        for key in Snapshot.RELATIONS:
            for holders, members in (row.split(":") for row in strings(document, key, [])):
                getattr(snapshot, key).update(dict.fromkeys(named(holders), named(members)))
        if not snapshot.states.keys() >= set().union(*set(snapshot.ever_observed().values())):
            raise ValueError
        for key in ("reads", "edges"):
            lists = [list(map(int, row.split(" "))) for row in strings(document, key)]
            setattr(snapshot, key, {nodes[row[0]]: row[1:] for row in lists if nodes[max(row)]})
        if "functions" in document:
            snapshot.code = parse_code_index(document["functions"])
    except (ValueError, IndexError):
        raise InputError("a table in it is corrupt") from None
    return snapshot


def read_snapshot(disk: Disk, path: str) -> Snapshot:
    return disk.parse(path, parse_snapshot, MAX_TEXT_BYTES)


# == 17. Audit =====================================================================================

PASSED, FAILED, UNSTARTED, SKIPPED = "passed", "failed", "unstarted", "skipped"
LEDGER_VERSION = 1
LEDGER_START = '{"ledger_version": '
RECENT_RUNS = 50  # how far back a test's own history counts


class Results:
    """One run of CTest, from its JUnit file. A name that several tests share takes the worst."""

    def __init__(self, data: bytes) -> None:
        from xml.parsers import expat

        self.states: dict[str, str] = {}
        self.seconds: dict[str, float] = {}  # only where the file has a time
        self.case: dict[str, str] = {}
        self.is_junit = False
        parser = expat.ParserCreate("utf-8")
        parser.StartDoctypeDeclHandler = self.refuse_entities
        parser.StartElementHandler, parser.EndElementHandler = self.start, self.end
        try:
            parser.Parse(encode(decode_saved(data)), True)
        except expat.ExpatError as error:
            raise InputError(f"it is truncated, or is not XML: {error}") from None
        if not self.is_junit:
            raise InputError("it has no <testsuite>, so it is not a JUnit file")

    def refuse_entities(self, *_: object) -> NoReturn:
        raise InputError("it has a DOCTYPE, which can declare entities; CTest writes none")

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self.is_junit |= tag in ("testsuite", "testsuites")
        if tag == "testcase":
            states = {"fail": FAILED, "notrun": UNSTARTED, "disabled": SKIPPED}
            self.case = {**attributes, "state": states.get(attributes.get("status", ""), PASSED)}
        elif tag in ("failure", "error"):
            self.case["state"] = FAILED
        elif tag == "skipped":
            # CTest also files a missing program or a failed fixture here, and those are failures.
            meant = re.match("SKIP_|Disabled", attributes.get("message", ""))
            if meant or self.case.get("state") == PASSED:
                self.case["state"] = SKIPPED

    def end(self, tag: str) -> None:
        if tag != "testcase":
            return
        if "name" not in self.case:
            raise InputError("a <testcase> has no name")
        escape = r"\[NON-XML-CHAR-0x([0-9A-F]{1,4})\]"
        name = re.sub(escape, lambda match: chr(int(match[1], 16)), self.case["name"])
        states = self.case["state"], self.states.get(name, SKIPPED)
        self.states[name] = max(states, key=[SKIPPED, PASSED, UNSTARTED, FAILED].index)
        if seconds := re.fullmatch(r"\d{1,9}(\.\d*)?(e-\d+|e\+?0?\d)?", self.case.get("time", "")):
            self.seconds[name] = self.seconds.get(name, 0) + float(seconds[0])

    def having(self, *states: str) -> set[str]:
        return {name for name, state in self.states.items() if state in states}

    @cached_property
    def failed(self) -> set[str]:
        return self.having(FAILED, UNSTARTED)


def read_results(disk: Disk, path: str, may_be_empty: bool = False) -> Results:
    try:
        results = disk.parse(path, Results, MAX_FILE_BYTES)
        if not (results.states or may_be_empty):
            raise InputError(f"{path} holds no test")
    except InputError as error:
        raise InputError(f"{error}. Write it with `ctest --output-junit FILE`.") from None
    return results


class Selection:
    """A saved `analyze --format json`."""

    def __init__(self, data: bytes) -> None:
        document = parse_json(encode(decode_saved(data)))
        if member(document, "schema_version", int) != 1:
            raise InputError("its schema_version is not 1")
        self.status = member(document, "status", str)
        if self.status not in Status.__members__:
            raise InputError(f"its status {self.status[:80]!r} is unknown")
        self.stamp = member(document, "stamp", str, "")
        self.selected, self.excluded = (
            {name for name in strings(document, key) if not PLACEHOLDER.fullmatch(name)}
            for key in ("selected", "skipped")
        )
        self.excluded -= set(strings(member(document, "shard", dict, {}), "elsewhere", []))
        self.reasons = sorted(set(column(member(document, "reasons", list, []), "code", str)))
        paths = strings(document, "changed_files", strings(document, "changed", []))
        spelled = re.compile(r"\\x([89a-f][0-9a-f])")  # a byte that is not UTF-8
        self.paths = [spelled.sub(lambda m: decode(bytes.fromhex(m[1])), path) for path in paths]

    def suggest(self, test: str) -> str:
        """A rule that would have selected the test for this change."""
        if 0 < len(self.paths) <= 8:
            return " ".join(["reads", literal_glob(test), *map(path_glob, self.paths)])
        return f"always {literal_glob(test)}"


def audit(
    selection: Selection, full: Results, known: set[str], partial: Results | None, overhead: float
) -> dict[str, Any]:
    """Hold a selection against a full run, less the `known` failures.

    What cannot be measured is None, and so is left out.
    """
    newly_failed = full.failed - known
    escapes = sorted(newly_failed & selection.excluded)
    unchecked = sorted(selection.excluded - full.states.keys())
    ran = partial.having(PASSED, FAILED, SKIPPED) if partial else selection.selected
    not_run = sorted(selection.selected - ran)
    saved = sum(full.seconds.get(name, 0) for name in sorted(selection.excluded)) - overhead
    findings = {"ESCAPED": escapes, "NOT_HONOURED": not_run, "INCOMPLETE": unchecked, "CLEAN": True}
    measurable = newly_failed and not unchecked
    return {
        "schema_version": 1,
        "command": "audit",
        "status": next(status for status, found in findings.items() if found),
        "escapes": escapes,
        "suggestions": [selection.suggest(name) for name in escapes],
        "not_run": not_run,
        "selected_run_checked": partial is not None,
        "unchecked": unchecked,
        "newly_failed": sorted(newly_failed),
        "already_failed": sorted(full.failed & known),
        "recall": round(1 - len(escapes) / len(newly_failed), 4) if measurable else "unmeasurable",
        "seconds_full": round(sum(sorted(full.seconds.values())), 3) if full.seconds else None,
        "seconds_saved": round(saved, 3) if selection.excluded <= full.seconds.keys() else None,
    }


def ledger_line(
    report: dict[str, Any], selection: Selection, full: Results, partial: Results | None
) -> str:
    passed, both = full.having(PASSED), [full, partial or full]
    flaky = [one.having(PASSED) & other.having(FAILED) for one, other in (both, both[::-1])]
    run = {
        "ledger_version": LEDGER_VERSION,
        "status": selection.status,
        "stamp": selection.stamp,
        "reasons": selection.reasons,
        **{key: report[key] for key in ("escapes", "not_run", "seconds_full", "seconds_saved")},
        "flaky": sorted(flaky[0] | flaky[1]),
        "failed": sorted(full.failed),
        "passed": sorted(passed),
        "milliseconds": {name: round(1000 * full.seconds[name]) for name in sorted(full.seconds)},
    }
    return write_json(run) + "\n"


def parse_run(line: str) -> dict[str, Any] | None:
    """One line of a ledger, or None if a crash cut it short."""
    try:
        run: dict[str, Any] = parse_json(encode(line))
    except InputError:
        if line.startswith("{"):
            return None
        raise
    if member(run, "ledger_version", int) != LEDGER_VERSION:
        raise InputError(f"it has version {run['ledger_version']}; upgrade diff2test")
    for key in ("reasons", "escapes", "not_run", "flaky", "failed", "passed"):
        strings(run, key)
    for key in ("status", "stamp"):
        member(run, key, str)
    for key in run.keys() & ("seconds_full", "seconds_saved"):
        if type(run[key]) not in (int, float) or abs(run[key]) > 1e15:
            raise InputError(f"its {key} is not a time")
    each(list(member(run, "milliseconds", dict).values()), int, "milliseconds")
    return run


def read_ledger(read: Reader, size: int, most_runs: int = NEVER) -> Ledger:
    """The last runs of a ledger. Only the recent ones keep their results for each test."""
    if read(0, 2) in UTF16_MARKS:
        data = encode(decode_saved(read(0, size)))
        read, size = reader_of(data), len(data)
    count_lines = cache(lambda: 1 + sum(piece.count(b"\n") for piece in chunks(read, 0, size)))
    runs: list[dict[str, Any]] = []
    torn_lines = []
    for back, text in runs_from_end(read, size):
        try:
            run = parse_run(text)
        except InputError as error:
            problem = f"line {count_lines() - back} is not a run that audit wrote: {error}"
            raise InputError(problem) from None
        if run is None:
            torn_lines.append(back)
            continue
        if len(runs) >= RECENT_RUNS:
            del run["passed"], run["failed"], run["milliseconds"]
        runs.append(run)
        if len(runs) == most_runs:
            return Ledger(runs[::-1])
    return Ledger(runs[::-1], sorted({count_lines() - back for back in torn_lines}))


def runs_from_end(read: Reader, size: int) -> Iterator[tuple[int, str]]:
    """The text of each run, with how many lines follow it. A lost line end may join two."""
    for back, line in enumerate(lines_from_end(read, size)):
        first, *others = decode(line).split(LEDGER_START)
        for text in reversed([first, *(LEDGER_START + other for other in others)]):
            if text := text.strip("\ufeff\0 \t\r"):
                yield back, text


class Ledger:
    """Audited runs, oldest first, and what the recent ones say about each test."""

    def __init__(self, runs: Sequence[dict[str, Any]] = (), torn_lines: Iterable[int] = ()) -> None:
        self.runs, self.recent, self.torn_lines = runs, runs[-RECENT_RUNS:], list(torn_lines)

    @cached_property
    def milliseconds(self) -> dict[str, int]:
        """How long each test last took."""
        found = {}
        for run in self.recent:
            found.update(run["milliseconds"])
        return found

    @cached_property
    def seen(self) -> set[str]:
        return set[str]().union(*(run[state] for run in self.recent for state in (FAILED, PASSED)))

    @cached_property
    def outcomes(self) -> dict[str, list[tuple[str, str]]]:
        """For each test that has failed, each result with the stamp of its sources."""
        failing, found = {name for run in self.recent for name in run[FAILED]}, defaultdict(list)
        for run in self.recent:
            for state in (FAILED, PASSED):
                for name in failing.intersection(run[state]):
                    found[name].append((state, run["stamp"]))
        return found

    @cached_property
    def streaks(self) -> dict[str, int]:
        """For each test that last failed, how many times in a row."""
        return {
            name: [*(state for state, _ in reversed(seen)), PASSED].index(PASSED)
            for name, seen in self.outcomes.items()
            if seen[-1][0] == FAILED
        }

    @cached_property
    def flaky(self) -> set[str]:
        """The tests that both passed and failed on the same sources, or that keep turning."""
        found = {name for run in self.recent for name in run["flaky"]}
        for name, seen in self.outcomes.items():
            turns = sum(one[0] != other[0] for one, other in zip(seen, seen[1:]))
            both = {stamp for state, stamp in seen if state == FAILED and (PASSED, stamp) in seen}
            if turns > 2 or any(both) or (both and turns > 1):  # A stamp may be unknown: "".
                found.add(name)
        return found

    def risk(self, name: str) -> tuple[int, bool, bool, str]:
        """Sorts failure streaks first, then flaky tests, then those that were never seen."""
        return -self.streaks.get(name, 0), name not in self.flaky, name in self.seen, name

    def summary(self) -> dict[str, Any]:
        fallbacks = [run for run in self.runs if run["status"] != Status.SUBSET_SELECTED.name]
        codes = [code for run in fallbacks for code in run["reasons"]]
        counts = sorted((-codes.count(code), code) for code in set(codes))
        timed = [run for run in self.runs if "seconds_saved" in run and "seconds_full" in run]
        totals = ("seconds_full", "seconds_saved") if timed else ()
        subsets, failing = len(self.runs) - len(fallbacks), sorted(self.streaks, key=self.risk)
        return {
            "schema_version": 1,
            "command": "history",
            "runs": len(self.runs),
            "subsets": subsets,
            "subset_share": round(subsets / len(self.runs), 4) if self.runs else None,
            "escapes": [name for run in self.runs for name in run["escapes"]],
            "not_run": [name for run in self.runs for name in run["not_run"]],
            **{key: round(sum(run[key] for run in timed), 3) for key in totals},
            "fallback_reasons": [{"code": code, "runs": -count} for count, code in counts],
            "streaks": [{"test": name, "failures": self.streaks[name]} for name in failing],
            "flaky": sorted(self.flaky),
            "torn_lines": self.torn_lines,
        }


def deal(weights: dict[tuple[str, ...], int], index: int, count: int) -> set[str]:
    """The members of one shard, when each group, the heaviest first, goes to the lightest."""
    import heapq

    loads = [(0, shard) for shard in range(1, min(count, len(weights)) + 1)]
    mine: set[str] = set()
    for group in sorted(weights, key=lambda group: (-weights[group], group)):
        load, shard = loads[0]
        heapq.heapreplace(loads, (load + weights[group], shard))
        mine.update(group if shard == index else ())
    return mine


def shard_members(
    tests: list[Test], static_tests: set[str], ledger: Ledger, index: int, count: int
) -> set[str]:
    """The test nodes of one shard, whatever is selected.

    The static tests are in every machine's catalogue, and are dealt out in groups. Which of the
    discovered tests a machine has depends on what it built, so each is placed by itself: by the
    ledger if it is there, and else by its name. Their placeholders are in every shard.
    """
    times = {TEST + name: 1 + value for name, value in ledger.milliseconds.items()}
    usual, ties = sum(times.values()) // len(times) if times else 1, defaultdict(list)
    for node, other, _ in prerequisites([test for test in tests if test.node in static_tests]):
        ties[node].append(other)
        ties[other].append(node)
    groups, unplaced = {}, set(static_tests)
    while unplaced:
        group = tuple(sorted(closure([unplaced.pop()], ties) & static_tests))
        unplaced.difference_update(group)
        groups[group] = sum(times.get(node, usual) for node in group)
    timed: dict[tuple[str, ...], int] = {
        (node,): times[node] for node in times.keys() - static_tests
    }
    mine = deal(groups, index, count) | deal(timed, count + 1 - index, count)
    for test in (test for test in tests if test.node not in static_tests):
        place = int(digest([encode(test.name)]), 16) % count + 1
        by_name = test.node not in times and place == index
        mine.update([test.node] if by_name or test.placeholder_for else [])
    return mine


# == 18. Project ===================================================================================


class Project(NamedTuple):
    """All that is read before anything is worked out. What could not be used is None."""

    options: Options
    files: Files
    rules: UserRules
    model: Model | None = None
    plan: Plan | None = None
    catalogue: Catalogue | None = None
    base: Snapshot | None = None
    ledger: Ledger | None = None
    own_files: frozenset[str] = frozenset()  # this run's own, which are no part of the project
    preset: Preset = Preset()

    @property
    def roots(self) -> Roots:
        return self.files.roots

    @property
    def rules_nodes(self) -> set[str]:
        path, disk = self.rules.path, self.files.disk
        return {".diff2test", *map(self.roots.node, (disk.absolute(path), disk.real(path)))}


def read_project(
    disk: Disk, options: Options, with_digests: bool = False
) -> tuple[Project, Findings]:
    found, rules = Findings("read_project"), UserRules(disk, options)
    preset, base = read_preset(disk, options), None
    options = options.but(build=preset.build, configuration=preset.configuration)
    if options.base:
        base = found.attempt(SUITE, Reason.SNAPSHOT_UNUSABLE, read_snapshot, disk, options.base)
    roots = find_roots(disk, options)
    files = Files(disk, roots, base.sources, idle_test(rules, base)) if base else Files(disk, roots)
    model = found.attempt(SUITE, Reason.MODEL_UNUSABLE, Model, files, options)
    if base and model and base.project != model.title:
        problem = f"another project, leg or configuration ({base.project}), not ({model.title})"
        found.doubt(SUITE, Reason.SNAPSHOT_UNUSABLE, f"{options.base} is of {problem}")
        base = None
    reason = Reason.CATALOGUE_UNUSABLE
    catalogue = found.attempt(SUITE, reason, read_catalogue, files, options, model, base)
    forget_json()
    plan = None
    if model and not found.doubts:
        kind = MakePlan if model.generator == "Unix Makefiles" else NinjaPlan
        with_digests = with_digests or base is not None
        plan = found.attempt(SUITE, Reason.BUILD_FILES_UNUSABLE, kind, model, with_digests)
    if plan and options.dep_list:
        reason = Reason.DEPENDENCIES_UNUSABLE
        if strays := found.attempt(SUITE, reason, plan.allow_only, options.dep_list):
            problem = f"passing over {some(strays)}: no rule writes it"
            found.warnings.append(f"{options.dep_list}: {problem}")
    ledger: Ledger | None = Ledger()
    if options.history and disk.status(options.history):
        recent = partial(read_ledger, most_runs=RECENT_RUNS)
        ledger = found.attempt(SUITE, Reason.LEDGER_UNUSABLE, disk.scan, options.history, recent)
    elif options.history:
        found.warnings.append(f"{options.history} does not exist yet, so there is no history")
    own = [*options.own_files, options.base, options.history, options.ctest_info, options.dep_list]
    own_files = frozenset(files.roots.node(disk.real(path)) for path in own if path)
    project = Project(
        options, files, rules, model, plan, catalogue, base, ledger, own_files, preset
    )
    return project, found


def idle_test(rules: UserRules, base: Snapshot) -> Callable[[str], bool]:
    """Tells the files in ignored trees whose content need not be compared with the base.

    Nothing used them there, so whatever uses one now has changed, and selects its tests by that.
    """

    def is_idle(node: str) -> bool:
        return (node in base.unused or node not in base.sources) and rules.is_in_ignored_tree(node)

    return is_idle


def read_catalogue(
    files: Files, options: Options, model: Model | None, base: Snapshot | None
) -> Catalogue:
    catalogue = Catalogue(files, options, model)
    if not (base or options.before_build):
        for test in catalogue.tests:
            if target := test.placeholder_for:
                raise catalogue.stale(f"has {test.name}, so the tests of {target} are unknown")
    return catalogue


# == 19. Build =====================================================================================

C_FAMILY = ("C", "CXX", "OBJC", "OBJCXX", "CUDA", "HIP")
HEADER_SUFFIXES = (".h", ".hh", ".hpp", ".hxx", ".h++", ".inc", ".inl", ".ipp", ".tcc", ".cuh")
SOURCE_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".m", ".mm", ".cu", ".rc")
BOOKKEEPING = re.compile(
    r"Makefile|CMakeCache\.txt|CTestTestfile\.cmake|DartConfiguration\.tcl|ctest-info\.json"
    r"|install_manifest\.txt|\.ninja_\w+|(?:build|rules)(?:-\w+)?\.ninja"
)
# It converts a depfile, or lists the tests of a program. It names the roots, and reads no source.
CMAKES_OWN_COMMAND = r" -E cmake_transform_depfile |(?:AddTests|_discovery)\.cmake\b"
NESTED_BUILD = (
    r"\s--build\s|\$\(MAKE\)|(?:^|&& )(?:\S*/)?(?:g?make|ninja|cargo|meson)(?:\.exe)?(?: |$)"
)
UNRECORDED_INCLUDE = (
    rb"(?i)[.%](?:include|incbin)\b|(?:^|\n)[ \t]*(?:include|incbin|#[ \t]*include[ \t]+\w)"
)


def is_code(node: str) -> bool:
    return node.endswith((*HEADER_SUFFIXES, *SOURCE_SUFFIXES))


def is_recorded(language: str, rule: BuildRule) -> bool:
    """CMake's own scanner is good enough for assembler only, whose includes can be checked."""
    if language in C_FAMILY:
        return rule.style != "scanned"
    return bool(rule.style) and language != "Fortran"


def is_cmake_script(node: str) -> bool:
    return basename(node) == "CMakeLists.txt" or node.endswith(".cmake")


class Unit:
    """One (target, source) pair, and the ids of the files that its compilation read."""

    __slots__ = ("ids", "node", "record", "source", "target", "time")

    def __init__(self, node: str, target: Target, source: str) -> None:
        self.node, self.target, self.source = node, target, source
        self.ids: Sequence[int] = ()
        self.time, self.record = 0, ""


class Step(NamedTuple):
    """A custom command, or the commands around a link, and the files that it is known to read."""

    node: str
    rule: BuildRule
    owner: Target | None
    needs: list[str]

    @property
    def is_autogen(self) -> bool:
        """Whether it is CMake's own command for Qt, which only makes code.

        It lists CMake's scripts and other targets' files as well, but only to know when to run.
        """
        return any(re.search(r" -E cmake_auto(?:gen|rcc) ", line) for line in self.rule.commands)

    @property
    def commands(self) -> list[str]:
        """Its shell lines, less CMake's own commands, and less the lines that only had those."""
        lines = []
        for line in self.rule.commands:
            parts = [part for part in line.split("&&") if not re.search(CMAKES_OWN_COMMAND, part)]
            if not all(part.lstrip().startswith("cd ") for part in parts):
                lines.append("&&".join(parts))
        return lines

    @property
    def is_nested(self) -> bool:
        """Whether it runs a build of its own."""
        if self.owner and self.owner.is_external:
            return True
        return any(re.search(NESTED_BUILD, line) for line in self.rule.commands)


class Records:
    """What many compilations read. These are most edges by far, so they stay packed as ids."""

    def __init__(self, table: Sequence[str], units: Sequence[Unit], is_tight: bool = False) -> None:
        self.table, self.units = table, units
        self.is_tight = is_tight  # whether the table was made from just these units' records

    @cached_property
    def ids(self) -> set[int]:
        if self.is_tight:
            return set(range(len(self.table)))
        found: set[int] = set()
        found.update(*(unit.ids for unit in self.units))
        return found

    @cached_property
    def in_order(self) -> list[str]:
        """The files by id, which keeps those of one directory close together."""
        return list(map(self.table.__getitem__, sorted(self.ids)))

    @cached_property
    def nodes(self) -> set[str]:
        return set(self.in_order)

    @cached_property
    def outside(self) -> set[str]:
        return {node for node in self.in_order if node[0] == "/" or node[1:3] == ":/"}

    def readers(self, nodes: Iterable[str]) -> Iterator[tuple[Unit, str]]:
        wanted = self.nodes.intersection(nodes)
        if not wanted:
            return
        ids = {number for number in self.ids if self.table[number] in wanted}
        for unit in self.units if len(ids) > 8 else self.likely_readers(ids):
            for number in ids.intersection(unit.ids):
                yield unit, self.table[number]

    def likely_readers(self, ids: set[int]) -> Iterable[Unit]:
        """A record that lacks an id's bytes lacks the id. For a few ids that is quicker to see."""
        found: dict[Unit, None] = {}
        for number in ids:
            search = re.compile(re.escape(number.to_bytes(4, BYTE_ORDER))).search
            for unit in self.units:
                if not isinstance(unit.ids, memoryview) or search(unit.ids):
                    found[unit] = None
        return found


class Build(NamedTuple):
    """The compilations, commands and artifacts of the build."""

    files: Files
    model: Model
    plan: Plan
    makers: dict[str, BuildRule]  # by output
    units: dict[str, Unit]  # by object
    steps: dict[str, Step]
    owners: dict[str, Target]  # of each artifact, under all its names
    declared: set[str]  # what the rules give to compilers and linkers
    definitions: dict[str, str]
    records: Records
    base_records: Records  # with one unit for each target
    base_products: Collection[str]
    unbuilt: set[str]  # the SOURCES nodes that rest on the snapshot

    def kind_of(self, artifact: str) -> str:
        return self.owners[artifact].kind if artifact in self.owners else ""

    def is_compiled(self, node: str) -> bool:
        if node in self.records.nodes or (self.unbuilt and node in self.base_records.nodes):
            return True
        return node in self.declared and node.endswith(SOURCE_SUFFIXES)

    def is_undeclared(self, node: str) -> bool:
        """Whether a file in the build tree is neither a rule's product nor CMake's bookkeeping."""
        if not node.startswith(BUILD) or node in self.makers:
            return False
        is_own = BOOKKEEPING.fullmatch(basename(node))
        return not (is_own and self.files.roots.path(parent(node)) in self.model.directories)

    def is_data_directory(self, node: str) -> bool:
        return in_build(node) and self.files.roots.path(node) not in self.model.directories

    def has_run(self, step: Step) -> bool:
        return self.files.exists(step.rule.outputs[0]) or self.plan.is_default(step.owner)

    def is_archive(self, node: str) -> bool:
        return self.kind_of(node) in ARCHIVED

    def step_for(self, output: str) -> Step | None:
        rule = self.makers.get(output)
        return self.steps.get(STEP + rule.outputs[0]) if rule else None

    def with_maker(self, node: str) -> list[str]:
        """A product, and the target or command that brings along whatever else it needs."""
        maker = self.owners.get(node) or self.step_for(node)
        return [node, maker.node] if maker else [node]

    def digest_of(self, node: str) -> str:
        files = self.files
        return files.artifact_digests[node] if node in self.owners else files.product_digests[node]

    def will_exist(self, node: str) -> bool:
        """Whether a file is there, was there in the base, or belongs to a plain build."""
        return self.files.exists(node) or node in self.base_products or self.is_default(node)

    def is_default(self, node: str) -> bool:
        """Whether a plain build makes a file."""
        step = self.step_for(node)
        return self.plan.is_default(self.owners.get(node) or (step.owner if step else None))


def check_build(project: Project, plan: Plan) -> tuple[Build, Findings]:
    """Find the targets, compilations and custom commands, and prove each complete.

    A change travels two ways. What is compiled or linked in goes from file to object to artifact,
    where a snapshot can stop it. All else that a target brings along, such as its shared
    libraries, its tools and the side effects of its commands, goes to the target's own node, and
    from there to the targets and tests that use it. Nothing stops that.
    """
    owners: dict[str, Target] = {}
    archives = {}
    for target in plan.model.targets.values():
        owners.update(dict.fromkeys(target.artifacts, target))
        if link := plan.link_rule(target):
            owners.update(dict.fromkeys([link.outputs[0], *link.aliases], target))
            if target.kind == "STATIC_LIBRARY":
                archives[target.node] = link.outputs[0]
    checker = BuildChecker(project, plan, owners, archives)
    found, base = checker.found, project.base
    plan.files.times.fill(owners)
    for target in plan.model.targets.values():
        found.attempt(target.node, Reason.BUILD_FILES_UNUSABLE, checker.add_target, target)
    checker.check_built()
    checker.add_steps(plan.command_outputs, None)
    recorded = [unit for unit in checker.units.values() if unit.time]
    is_tight = isinstance(plan, MakePlan) and len(recorded) == len(checker.built_units)
    records = Records(plan.table, recorded, is_tight)
    base_records = Records(base.nodes if base else [], checker.base_units)
    if max(records.ids, default=-1) >= len(plan.table):
        problem = f"{records.units[0].record} is corrupt: a record names no path"
        raise Unusable(Reason.DEPENDENCIES_UNUSABLE, problem)
    for owner, output in checker.generated:  # What is compiled travels as code, and no other way.
        if output not in records.nodes and not (checker.unbuilt and output in base_records.nodes):
            found.declare(owner.node, [output])
    build = Build(
        files=plan.files,
        model=plan.model,
        plan=plan,
        makers=plan.makers,
        units=checker.units,
        steps=checker.steps,
        owners=owners,
        declared=checker.declared,
        definitions=checker.definitions,
        records=records,
        base_records=base_records,
        base_products=base.products if base else (),
        unbuilt=checker.unbuilt,
    )
    return build, found


class BuildChecker:
    """The work in progress of `check_build`. `archives` has each static library by its target."""

    def __init__(
        self, project: Project, plan: Plan, owners: dict[str, Target], archives: dict[str, str]
    ) -> None:
        self.base, self.before_build = project.base, project.options.before_build
        self.plan, self.model, self.makers = plan, plan.model, plan.makers
        self.files, self.roots, self.times = plan.files, plan.roots, plan.files.times
        self.owners, self.archives = owners, archives
        self.found = Findings("check_build")
        self.seen: set[str] = set()  # the objects, and what else a rule makes on the way to them
        self.units: dict[str, Unit] = {}
        self.built_units: list[Unit] = []  # These two await `check_built`.
        self.built_links: list[BuildRule] = []
        self.base_units: list[Unit] = []
        self.steps: dict[str, Step] = {}
        self.generated: list[tuple[Target, str]] = []  # the outputs of each target's commands
        self.declared: set[str] = set()
        self.definitions: dict[str, str] = {}
        self.unbuilt: set[str] = set()

    def add_target(self, target: Target) -> None:
        link = self.plan.link_rule(target)
        if not link and target.kind in LINKED_OR_STATIC:
            raise InputError(f"no rule in {self.roots.build} links the target {target.name}")
        self.found.declare(target.node, self.predecessors(target))
        own = [n for n in link.inputs if n not in self.owners] if link else target.artifacts
        units, others = self.find_units(target, own)
        self.check_every_source_is_compiled(target, units)
        outputs = [*target.artifacts, *(unit.node for unit in units)]
        if link:
            self.add_link(target, link, [node for node in own if node not in self.units])
        if outputs and self.may_be_unbuilt(target, outputs):
            self.add_unbuilt(target, units)
            self.found.checked.update(outputs, link.outputs if link else ())
        else:
            self.built_units += units
            self.built_links += [link] if link else []
        steps = []
        if link and link.commands:
            steps.append(self.add_step(link, target))
        if self.plan.command_outputs:
            outputs = [*self.plan.step_outputs(target), *target.sources, *others]
            steps += self.add_steps(outputs, target)
        if self.plan.with_digests:
            self.define_target(target, units, steps)
        if self.base:
            self.add_base_unit(target, units, self.base)
        self.found.checked.add(target.node)

    def check_built(self) -> None:
        """Read the record of each compilation that should have run, and date each such link."""
        reason = Reason.DEPENDENCIES_UNUSABLE
        self.times.fill(unit.node for unit in self.built_units)
        for units in batches(self.built_units):
            self.plan.read_ahead(self.makers[unit.node] for unit in units)
            for unit in units:
                self.found.attempt(unit.node, reason, self.read_record, unit)
        for link in self.built_links:
            self.found.attempt(link.outputs[0], reason, self.check_link, link)

    def predecessors(self, target: Target) -> list[str]:
        """The targets that are built first, and the artifacts of those that are not linked in."""
        found = list(target.dependencies)
        for node in target.order_only_dependencies:
            found += self.model.targets[node].artifacts
        return found

    def find_units(self, target: Target, objects: list[str]) -> tuple[list[Unit], list[str]]:
        """The compilations that lead to the objects, and the other inputs met on the way."""
        units, others, pending = [], [], list(objects)
        for node in pending:
            rule = self.makers.get(node)
            if rule is None or rule.kind in (COMMAND, LINK):
                others.append(node)
                continue
            sources = list(filter(target.languages.__contains__, rule.inputs))
            if node in self.seen or not (sources or rule.kind == OTHER or node in objects):
                continue  # done, or another target's precompiled header
            self.seen.add(node)
            self.declared.update(rule.inputs)
            inputs = rule.inputs
            if inputs != sources:
                inputs = self.plan.resolve(inputs)
                pending += inputs
            self.found.declare(node, inputs)
            if sources and rule.kind == COMPILE:
                self.units[node] = Unit(node, target, sources[0])
                units.append(self.units[node])
        return units, others

    def check_every_source_is_compiled(self, target: Target, units: list[Unit]) -> None:
        for source in sorted(target.languages.keys() - {unit.source for unit in units}):
            if target.languages[source] in C_FAMILY:
                raise InputError(f"no build rule compiles {source} for the target {target.name}")
            self.declared.add(source)
            self.doubt_source(target.node, source, target)

    def may_be_unbuilt(self, target: Target, outputs: list[str]) -> bool:
        """Whether a target needs no records: the base has them, or the build leaves it out."""
        if self.before_build:
            return True
        if any(map(self.files.exists, outputs)):
            return False
        return bool(self.base) or not self.plan.is_default(target)

    def add_unbuilt(self, target: Target, units: list[Unit]) -> None:
        if not self.base:
            problem = f"the build leaves {target.name} out, so nothing records what it reads"
            return self.found.doubt(target.node, Reason.NEVER_BUILT, problem)
        self.unbuilt.add(SOURCES + target.name)
        table, ids = self.base.nodes, self.base.reads.get(SOURCES + target.name, ())
        for unit in units:
            has_record = is_recorded(target.languages[unit.source], self.makers[unit.node])
            if not has_record or self.has_unrecorded_include(unit, table, ids):
                self.doubt_source(unit.node, unit.source, target)
        return None

    def doubt_source(self, node: str, source: str, target: Target) -> None:
        problem = f"nothing records all that the {target.languages[source]} source {source} reads"
        self.found.doubt(node, Reason.OPAQUE_SOURCE, f"{problem} in {target.name}")

    def define_target(self, target: Target, units: list[Unit], steps: list[str]) -> None:
        used = {n for n in target.dependencies if self.model.targets[n].kind not in ARCHIVED}
        is_default = str(self.plan.is_default(target))
        facts = sorted(used.union(target.order_only_dependencies, steps, [is_default]))
        self.definitions[target.node] = self.plan.define(*facts)
        texts = sorted(unit.node + self.makers[unit.node].definition for unit in units)
        self.definitions[SOURCES + target.name] = digest(map(encode, texts))

    def add_base_unit(self, target: Target, units: list[Unit], base: Snapshot) -> None:
        """The base knows what a target's compilations read only as a whole."""
        whole = Unit(SOURCES + target.name, target, "")
        whole.ids = base.reads.get(whole.node, ())
        self.base_units.append(whole)
        for output in [unit.node for unit in units] or target.artifacts:
            self.found.declare(output, [whole.node])
        if whole.node in self.unbuilt and whole.node not in base.reads:
            problem = f"{target.name} is not built, and the base did not build it either"
            self.found.doubt(whole.node, Reason.NO_BASE_EVIDENCE, problem)

    def read_record(self, unit: Unit) -> None:
        rule, built, table = self.makers[unit.node], self.times[unit.node], self.plan.table
        if built == NEVER:
            problem = f"{self.roots.path(unit.node)} is missing, so {unit.source} is not compiled"
            raise Unusable(Reason.BUILD_STALE, f"{problem} for {unit.target.name}")
        has_record = is_recorded(unit.target.languages[unit.source], rule)
        dated_later = unit.source if has_record else ""  # by `check_records`
        for node in (*rule.inputs, rule.settings):
            if (
                node
                and node != dated_later
                and self.times[node] > built
                and self.files.exists(node)
            ):
                check_newer(self.files, unit.node, [node])
        if not has_record:
            return self.doubt_source(unit.node, unit.source, unit.target)
        unit.ids, moment, unit.record = self.plan.record(rule, unit.target.directory)
        if not (unit.ids and unit.ids[0] < len(table) and table[unit.ids[0]] == unit.source):
            self.check_unusual_record(unit, rule)
        unit.time = max(min(moment, built), 1)
        if self.has_unrecorded_include(unit, table, unit.ids):
            self.doubt_source(unit.node, unit.source, unit.target)
        return None

    def check_unusual_record(self, unit: Unit, rule: BuildRule) -> None:
        """A record must name its source, unless its compiler never does."""
        record = f"the record of {unit.source} for {unit.target.name} in {unit.record}"
        if max(unit.ids, default=-1) >= len(self.plan.table):
            raise InputError(f"{record} is corrupt")
        names = {self.plan.table[number] for number in unit.ids}
        if not names.isdisjoint([unit.source, *self.files.spellings(unit.source)]):
            return
        self.plan.check_names(names)
        silent = rule.style == "msvc" or unit.target.languages[unit.source] not in C_FAMILY
        if names and not silent:
            raise InputError(f"{record} never names that source, so it is another's")
        precompiled = len(rule.inputs) > 1
        if not names and not (silent and (precompiled or self.has_no_include(unit.source))):
            raise InputError(f"{record} is empty, as after a faulty compiler-cache hit")
        check_newer(self.files, unit.node, [unit.source])

    def has_no_include(self, source: str) -> bool:
        return not re.search(rb"#[ \t]*include", self.files.read(source))

    def has_unrecorded_include(self, unit: Unit, table: Sequence[str], ids: Iterable[int]) -> bool:
        """Whether an assembler source, or a file that it read, pulls in a file by a directive."""
        if not unit.target.languages[unit.source].startswith("ASM"):
            return False
        if not self.files.exists(unit.source):  # It is still to be generated.
            return True
        read = (table[number] for number in ids if number < len(table))
        nodes = [n for n in {unit.source, *read} if not is_absolute(n) and self.files.exists(n)]
        return any(re.search(UNRECORDED_INCLUDE, self.files.read(node)) for node in sorted(nodes))

    def add_link(self, target: Target, link: BuildRule, foreign: list[str]) -> None:
        """`foreign` are the inputs that are neither its objects nor another target's artifacts."""
        declare, artifact = self.found.declare, link.outputs[0]
        owners = {owner.node for owner in map(self.owners.get, link.inputs) if owner}
        loaded = [node for node in foreign if not node.endswith((".a", ".o", ".obj"))]
        declare(target.node, [*owners.difference(target.dependencies), *loaded])
        declare(artifact, link.inputs)
        for name in [*link.outputs[1:], *link.aliases]:
            declare(name, [artifact])
        if target.kind in LINKED:
            declare(target.node, [artifact])
            unlisted = set(target.dependencies) - owners
            declare(artifact, [self.archives[n] for n in unlisted if n in self.archives])
        self.declared.update(foreign)
        self.definitions[artifact] = link.definition

    def check_link(self, link: BuildRule) -> None:
        artifact = link.outputs[0]
        target = self.owners[artifact]
        needs = [*link.inputs, link.settings] if link.settings else link.inputs
        if NEVER in map(self.times.__getitem__, needs):
            needs = self.plan.resolve(needs)
        check_newer(self.files, artifact, needs)
        if link.depfile:  # From CMake 3.27, some linkers say which scripts and libraries they read.
            recorded = self.plan.recorded_inputs(link, target.directory)
            given = [node for node in recorded if in_checkout(node) and node not in self.makers]
            self.declared.update(given)
            for node in given:
                self.found.link(node, target.node, "read by the linker")
            check_newer(self.files, artifact, list(filter(self.files.exists, given)))
        self.found.checked.add(artifact)

    def add_steps(self, outputs: list[str], owner: Target | None) -> list[str]:
        """Add the custom commands that lead to the outputs, as side effects of their owner."""
        steps, pending = set(), list(outputs)
        for output in pending:
            rule = self.makers.get(output)
            if rule and rule.kind == COMMAND and STEP + rule.outputs[0] not in steps:
                steps.add(node := self.add_step(rule, owner))
                pending += self.steps[node].needs
            elif owner and not owner.artifacts and in_checkout(output):
                self.found.declare(owner.node, [] if output in owner.sources else [output])
        return list(steps)

    def add_step(self, rule: BuildRule, owner: Target | None) -> str:
        node = STEP + rule.outputs[0]
        outputs = rule.outputs if rule.kind == COMMAND else rule.outputs[1:]
        if owner:
            self.found.declare(owner.node, [node])
            self.generated += [(owner, output) for output in outputs]
            if rule.kind == COMMAND:  # It may read whatever the targets before it have left.
                self.found.declare(node, self.predecessors(owner))
        if node in self.steps:
            return node
        step = self.steps[node] = Step(node, rule, owner, [])
        if self.plan.with_digests:
            texts = [rule.definition] if rule.kind == COMMAND else rule.commands
            self.definitions[node] = self.plan.define(str(self.plan.is_default(owner)), *texts)
        if step.is_nested:
            problem = f"{owner.name if owner else rule.outputs[0]} runs a build of its own"
            self.found.doubt(node, Reason.NESTED_BUILD, problem)
        if rule.kind == COMMAND:
            step.needs.extend(self.plan.resolve(rule.inputs))
            self.found.attempt(node, Reason.DEPENDENCIES_UNUSABLE, self.check_step, step)
        else:
            self.found.checked.add(node)
        tools = [self.owners[need].node for need in step.needs if need in self.owners]
        self.found.declare(node, [*step.needs, *tools])
        for output in outputs:
            self.found.declare(output, [node])
        return node

    def check_step(self, step: Step) -> None:
        rule, output = step.rule, step.rule.outputs[0]
        has_run = not self.before_build and self.files.exists(output)
        if rule.depfile and (has_run or not self.base):
            directory = step.owner.directory if step.owner else self.roots.build
            for source in self.plan.recorded_inputs(rule, directory):
                is_script = source in self.model.inputs and is_cmake_script(source)
                if not (step.is_autogen and is_script):
                    step.needs.append(source)
                    self.found.link(source, step.node, "named in its DEPFILE")
        elif rule.depfile and self.base and output not in self.base.products:
            self.found.doubt(step.node, Reason.NO_BASE_EVIDENCE, f"the base did not make {output}")
        if has_run:
            self.check_step_is_fresh(step)
        self.found.checked.add(step.node)

    def check_step_is_fresh(self, step: Step) -> None:
        rule, output = step.rule, step.rule.outputs[0]
        given = [n for n in step.needs if not in_build(n) and n not in self.makers]
        check_newer(self.files, output, [node for node in given if not self.files.exists(node)])
        needs = list(filter(self.files.is_file, step.needs))
        newest = max(map(self.times.__getitem__, needs), default=0)
        if rule.commands and newest > self.times[output]:
            # A command may leave alone an output that would come out the same.
            ran = self.plan.ran_since(rule, newest)
            if ran is None:
                problem = f"{output} is older than its inputs, and Make logs no runs"
                self.found.doubt(step.node, Reason.STEP_UNVERIFIED, problem)
            elif not ran:
                check_newer(self.files, output, needs)


def check_newer(files: Files, output: str, inputs: list[str], recorded: int = NEVER) -> None:
    """Raise unless a file, and any record of how it was made, is as new as its inputs."""
    times, path = files.times, files.roots.path
    moment = min(recorded, times[output])
    if moment == NEVER:
        raise Unusable(Reason.BUILD_STALE, f"{path(output)} is missing")
    if max(map(times.__getitem__, inputs), default=0) > moment:
        culprit = min(node for node in inputs if times[node] > moment)
        what = f"the record of {path(output)}" if recorded < times[output] else path(output)
        if not files.exists(culprit):
            raise Unusable(Reason.BUILD_STALE, f"{path(culprit)} is missing, yet read for {what}")
        raise files.disk.outdates(path(culprit), what, Reason.BUILD_STALE)


def target_not_rebuilt(build: Build, node: str) -> Target | None:
    """The target of a compilation or link, unless it is known to be built since CMake last ran.

    Under Ninja no file's time shows new flags, so the same bytes may only mean "not rebuilt".
    """
    target = build.owners.get(node) or build.model.targets.get(node.replace(SOURCES, TARGET))
    if target and all(build.files.times[n] < build.model.time for n in target.artifacts):
        return target
    return None


def check_records(build: Build) -> Findings:
    """Prove each compilation's record fresh. Only files newer than the oldest can spoil one."""
    found, files = Findings("check_records"), build.files
    units, table, times = build.records.units, build.records.table, files.times
    oldest = min((unit.time for unit in units), default=0)
    recent = {number for number in build.records.ids if times[table[number]] > oldest}
    pseudo = (".c++m", ".c++-module")  # gcc's names for modules, which are no files
    recent -= {n for n in recent if table[n].endswith(pseudo) and times[table[n]] == NEVER}

    def check(unit: Unit, nodes: list[str]) -> None:
        build.plan.check_names(nodes)
        check_newer(files, unit.node, nodes, unit.time)

    for unit in units:
        if recent and (nodes := [table[n] for n in recent.intersection(unit.ids)]):
            found.attempt(unit.node, Reason.BUILD_STALE, check, unit, nodes)
        found.checked.add(unit.node)
    return found


# == 20. Suite =====================================================================================


class Launch(NamedTuple):
    """How a test starts, once its launchers are seen through."""

    test: Test
    program: Target | None  # None for a script
    command: list[str]
    directory: str


class Suite(NamedTuple):
    """The tests. Until a program is built, those that the base found in it stand in for its own."""

    tests: list[Test]
    nodes: dict[str, None]  # in order
    stand_ins: set[str]  # the names that only the base knows
    needs: dict[str, list[str]]  # by test or fixture, what must run with it
    launches: Sequence[Launch] = ()
    scripts: Collection[str] = ()  # the tests that may run anything
    observed: Collection[str] = ()  # those that are judged by what they were seen to use
    described_scripts: Collection[str] = ()  # the files that tests under a `runs` rule execute

    @property
    def runnable(self) -> set[str]:
        """The nodes of the tests that are not disabled."""
        return {launch.test.node for launch in self.launches}


def list_tests(
    tests: list[Test], base: Snapshot | None = None, stand_ins: Sequence[Test] = ()
) -> Suite:
    """As much of a suite as needs no build."""
    needs, everything = defaultdict(list), [*tests, *stand_ins]
    for node, other, _ in prerequisites(everything):
        needs[node].append(other)
    fixtures = [node for node in needs if node.startswith((SETUP, CLEANUP))]
    for test in tests:
        if test.placeholder_for:  # The tests still to be discovered may require any fixture.
            needs[test.node] += fixtures
    nodes = dict.fromkeys(sorted(test.node for test in everything))
    if base:
        for node, suppliers in base.suppliers.items():
            needs[node] += filter(nodes.__contains__, suppliers)
    names = {test.name for test in stand_ins}.difference(test.name for test in tests)
    return Suite(everything, nodes, names, dict(needs))


def resolve_tests(project: Project, build: Build) -> tuple[Suite, Findings]:
    """Tie each test to its program, to the tests that it needs, and to the user's rules."""
    found, targets = Findings("resolve_tests"), build.model.targets
    tests = project.catalogue.tests if project.catalogue else []
    placeholders = [test for test in tests if TARGET + test.placeholder_for in targets]
    stand_ins = [other for test in placeholders for other in link_placeholder(project, test, found)]
    suite, base = list_tests(tests, project.base, stand_ins), project.base or Snapshot()
    if not project.options.before_build:  # Before it, observations only add to what is known.
        suite = suite._replace(observed=suite.nodes.keys() & base.observations.keys())
    link_run_order(suite, base, found)
    described = link_runs_rules(project.rules, build, suite, found)
    launchers = declared_launchers(build)
    launches, scripts = [], set()
    described_scripts: set[str] = set()
    for test in suite.tests:
        launch = find_launch(test, build, launchers)
        program, is_observed = launch.program, test.node in suite.observed
        found.checked.add(test.node)
        if test.is_disabled:  # CTest will not run it, so it needs no evidence.
            if program and not suite.observed and build.will_exist(program.artifacts[0]):
                found.link(program.node, test.node, "", guess=True)
            continue
        launches.append(launch)
        if program:
            (found.rest if is_observed else found.declare)(test.node, [program.node])
        elif test.node in described:
            words = launch.command[:1] + [w for w in launch.command if w.endswith(SCRIPT_SUFFIXES)]
            described_scripts.update(project.roots.node(word, launch.directory) for word in words)
        elif TARGET + test.placeholder_for not in targets:
            scripts.add(test.node)
            if not (is_observed or test.node in base.unobserved):
                found.doubts.append(script_doubt(launch))
    doubt_never_skipped(project, suite, found)
    suite = suite._replace(launches=launches, scripts=scripts, described_scripts=described_scripts)
    return suite, found


def link_run_order(suite: Suite, base: Snapshot, found: Findings) -> None:
    """Whatever runs first may leave something behind for what runs after it."""
    for node, other, how in prerequisites(suite.tests):
        if how:
            found.link(other, node, how)
    for node in suite.nodes.keys() & base.suppliers.keys():
        for supplier in base.suppliers[node]:
            found.link(supplier, node, "it used what that test wrote or served")
    for test in suite.tests:
        found.declare(test.node, [SETTINGS])
        for fixture in test.values("FIXTURES_REQUIRED"):
            found.link(test.node, CLEANUP + fixture, "used by it")
        for fixture in test.values("FIXTURES_CLEANUP"):
            found.link(CLEANUP + fixture, test.node, "it cleans it up")


def link_placeholder(project: Project, placeholder: Test, found: Findings) -> list[Test]:
    """The tests that the base found in the program that a placeholder waits for."""
    target = TARGET + placeholder.placeholder_for
    rows = project.base.discovered.get(target, []) if project.base else []
    tests = [Test(*parse_json_text(project.roots.restore(row))) for row in rows]
    found.declare(placeholder.node, [target, *(test.node for test in tests)])
    for test in tests:
        test.script = placeholder.script
    if not tests:
        problem = f"the base found no tests in {placeholder.placeholder_for}"
        found.doubt(placeholder.node, Reason.NO_BASE_EVIDENCE, problem)
    return tests


def matching_tests(suite: Suite, where: str, glob: str, found: Findings) -> list[str]:
    """The nodes of the tests that a rule names, exactly or by a glob."""
    nodes = [TEST + glob] if TEST + glob in suite.nodes else []
    if re.search(r"[*?[\\]", glob):
        nodes += filter(name_matcher(TEST + glob), suite.nodes)
    if not nodes:
        found.warnings.append(f"{where}: no test matches {glob!r}")
    return nodes


def link_runs_rules(rules: UserRules, build: Build, suite: Suite, found: Findings) -> set[str]:
    """The tests that a `runs` rule describes."""
    described = set()
    for where, (glob, *names) in rules.of("runs"):
        targets = [target_named(build.model, name, where) for name in names]
        sources = [node for target in targets for node in (target.node, *target.artifacts)]
        for test in matching_tests(suite, where, glob, found):
            described.add(test)
            if test not in suite.observed:
                for source in sources:
                    found.link(source, test, "by a `runs` rule")
    return described


def target_named(model: Model, name: str, where: str) -> Target:
    if TARGET + name not in model.targets:
        import difflib

        near = difflib.get_close_matches(name, [t.name for t in model.targets.values()], 1)
        cure = f"did you mean {near[0]}?" if near else "name targets as CMake does"
        raise BadRules(f"{where}: the build has no target {name!r}; {cure}")
    return model.targets[TARGET + name]


def is_in_project(roots: Roots, word: str) -> bool:
    return "/" in word and not is_absolute(roots.node(word))


def declared_launchers(build: Build) -> set[tuple[str, ...]]:
    """The targets' launchers that are a system program with only options, and so no script."""
    plain = set()
    for target in build.model.targets.values():
        for program, *options in target.launchers:
            only_options = all(re.match(r"-(?![cm]$)|/|\d+$|\w+=", word) for word in options)
            ours = [w for w in [program, *options] if is_in_project(build.files.roots, w)]
            if only_options and not ours:
                plain.add((basename(program), *options))
    return plain


def find_launch(test: Test, build: Build, launchers: set[tuple[str, ...]]) -> Launch:
    roots = build.files.roots
    command, directory = test.command, test.directory or roots.build
    while command:
        if target := find_executable(build, command[0], directory, command is test.command):
            return Launch(test, target, command, directory)
        if is_in_project(roots, command[0]):  # a script, whatever its name
            break
        inner, directory = unwrap(command, directory)
        said = basename(command[0]), *command[1:]  # CTest has looked the program up.
        lengths = [len(words) for words in launchers if said[: len(words)] == words]
        if inner is command and not lengths:
            break
        command = command[max(lengths) :] if inner is command else inner
    return Launch(test, None, command, directory)


def find_executable(build: Build, word: str, directory: str, by_ctest: bool) -> Target | None:
    """The target whose program a word names. Only CTest looks for a bare name in the directory."""
    roots, names = build.files.roots, [word, f"{word}.exe"] if "/" in word or by_ctest else []
    if by_ctest and not is_absolute(word):
        names += [f"{build.model.configuration or '.'}/{name}" for name in names]
    for name in names:
        node = roots.nodes[name] if is_absolute(name) else roots.node(name, directory)
        spellings = [node] if node in build.owners else build.files.spellings(node)
        for real in spellings:
            if build.kind_of(real) == "EXECUTABLE":
                return build.owners[real]
    return None


def script_doubt(launch: Launch) -> Doubt:
    name = launch.test.name
    program = basename(launch.command[0]) if launch.command else "a program that was not found"
    problem = f"{name} runs {program}, which is not one of the project's executables"
    remedy = f"Describe it in .diff2test: `runs {literal_glob(name)} TARGET...`."
    return Doubt(launch.test.node, Reason.SCRIPT_TEST, problem, remedy)


def doubt_never_skipped(project: Project, suite: Suite, found: Findings) -> None:
    """Doubt the tests that run whatever changed."""
    ledger, base = project.ledger or Ledger(), project.base or Snapshot()
    for node in suite.nodes.keys() & base.unobserved.keys():
        problem = f"{name_of(node)} was not observed at the base: {base.unobserved[node]}"
        found.doubt(node, Reason.NOT_OBSERVED, problem)
    globs = [(where, glob) for where, words in project.rules.of("always") for glob in words]
    always = [node for where, glob in globs for node in matching_tests(suite, where, glob, found)]
    unlistable = [node for node in suite.nodes if UNLISTABLE.search(name_of(node))]
    causes: list[tuple[Reason, str, Iterable[str]]] = [
        (Reason.ALWAYS_RULE, "matches an `always` rule", always),
        (Reason.FAILED_AT_BASE, "did not pass at the base", base.failed - base.unobserved.keys()),
        (Reason.RISKY_HISTORY, "last failed", (TEST + name for name in ledger.streaks)),
        (Reason.RISKY_HISTORY, "is flaky", (TEST + name for name in ledger.flaky)),
        (Reason.UNLISTABLE_NAME, "is a name that no skip list can hold", unlistable),
    ]
    for reason, problem, nodes in causes:
        for node in suite.nodes.keys() & nodes:
            found.doubt(node, reason, f"{name_of(node)} {problem}")


# == 21. Change ====================================================================================


def source_digests(
    project: Project, build: Build, named: Iterable[str] = (), unhashed: Container[str] = ()
) -> dict[str, str]:
    """A digest of each file in the checkout, and of those named that a walk of it does not meet."""
    files, found = project.files, {}
    for node, kind in files.below(".").items():
        if kind == "unreadable" and not project.rules.ignored.cover(f"{node}/*"):
            remedy = f"Make it readable, or add `ignore {path_glob(node + '/')}` to .diff2test."
            remedy = "Make it readable." if is_setup_file(f"{node}/*") else remedy
            raise Unusable(Reason.UNKNOWN_PATH, f"cannot list {files.roots.path(node)}", remedy)
    others = [node for node in set(named) - files.below(".").keys() if is_source_file(files, node)]
    for node in [*files.files_below("."), *others]:
        if node not in build.makers and node not in project.own_files:
            found[node] = UNHASHED if node in unhashed else files.source_digests[node]
    return {node: text for node, text in found.items() if text is not None}


def is_source_file(files: Files, node: str) -> bool:
    """Whether it is above the checkout, or in it by its real name and outside version control."""
    if not (in_checkout(node) and files.is_file(node)):
        return False
    is_own = files.NOT_SOURCE.isdisjoint(node.split("/")) and files.in_real_directory(node) == node
    return is_own or node.startswith("../")


def files_nearby(project: Project) -> list[str]:
    """The files above the checkout, as far as they are searched.

    A repository may be huge, so the search ends one directory away from the path to its top,
    except where a CI definition or a rule's path leads further.
    """
    files, roots, rules = project.files, project.roots, project.rules
    stored = [node.count("../") for node in project.base.sources] if project.base else []
    height = max([*stored, sum(contains(roots.top, d) for d in ancestors(roots.checkout))])
    found = []
    for level in range(1, height + 1):
        for node, kind in files.children("/".join([".."] * level)).items():
            is_wanted = is_setup_file(f"{node}/a.yml") or is_setup_file(f"{node}/*")
            if kind != "directory":
                found.append(node)
            elif contains(roots.path(node), roots.checkout) or roots.path(node) == roots.build:
                continue
            elif is_wanted or rules.everything.lead_into(node) or rules.reads.lead_into(node):
                found += files.files_below(node)
            else:
                found += files.children(node)
    return found


def files_around(project: Project) -> list[str]:
    """Of those, the ones that set up the tests, or that a rule names."""
    tests = is_setup_file, project.rules.everything.cover, project.rules.reads.cover
    return [node for node in files_nearby(project) if any(holds(node) for holds in tests)]


class Change(NamedTuple):
    """The files that have changed."""

    listed: dict[str, list[str]]  # those that must be accounted for, each with all its names
    files: set[str]  # those names, and the strays: what came or went without being listed
    added: set[str]  # since the base
    edited: set[str]  # or deleted, since the base
    unhashed: set[str]  # the files in ignored trees whose content was not compared


def place_change(project: Project, build: Build, paths: list[str]) -> tuple[Change, Findings]:
    """Find the files that the changed paths stand for, and those that differ from the base."""
    found, base = Findings("place_change"), project.base or Snapshot()
    known, sources, unhashed = known_files(build), {}, set()
    if project.base:
        around = files_around(project) if project.options.no_diff else []
        unhashed = set(filter(project.files.is_idle, project.files.files_below(".")))
        unhashed -= known | project.rules_nodes
        sources = source_digests(project, build, [*base.sources, *around], unhashed)
    added = sources.keys() - base.sources.keys() - base.products.keys() - base.litter
    edited = {node for node, text in base.sources.items() if sources.get(node) != text} - unhashed
    edited -= project.own_files | build.makers.keys()
    known.update(base.sources)
    placer = Placer(project, known, added | edited)
    nodes = {node for path in paths for node in placer.place(path)} - project.own_files
    if project.base:
        added |= {node for node in nodes if node.startswith("../") and node not in base.sources}
    edited -= base.litter - sources.keys() - nodes  # A clean checkout lacks what the tests left.
    nodes |= (edited & sources.keys()) - base.litter
    if project.options.no_diff:  # No list tells what the change brought or took, so all of it did.
        executables = set(filter(project.files.is_executable, sources.keys() - unhashed))
        modes = executables ^ ((base.executables & sources.keys()) - unhashed)
        nodes |= ((added | edited | modes) - base.litter) | (edited & sources.keys())
    listed = {node: placer.all_names(node) for node in sorted(nodes)}
    for node in filter(placer.is_joined, listed):
        problem = f"{node!r} looks like several paths on one line"
        found.doubt(SUITE, Reason.CHANGES_UNREADABLE, problem, "Give one path a line.")
    files = added.union(edited, placer.directories, *listed.values())
    link_real_names(project, build, files, found)
    if project.options.no_diff:  # A test may have read such a file before it wrote over it.
        files |= base.litter & base.sources.keys()
    return Change(listed, files | placer.behind_links(files), added, edited, unhashed), found


def link_real_names(project: Project, build: Build, changed: set[str], found: Findings) -> None:
    """gcc records a system header by its real name alone, and not by the link that led to it.

    A snapshot keeps these edges for every link, since one that changes no longer tells.
    """
    files, links = project.files, list(filter(project.files.is_link, changed))
    if build.plan.with_digests and not project.base:
        links += [node for node, kind in files.below(".").items() if kind == "link"]
    for link in links:
        for real in filter(build.is_compiled, files.spellings(link)):
            found.link(link, real, "where the link leads", guess=True)


def known_files(build: Build) -> set[str]:
    """The files that the build's evidence names, whether or not they are still there."""
    needs = (step.needs for step in build.steps.values())
    return build.records.nodes.union(build.declared, build.model.inputs, *needs)


class Placer:
    """Finds the files that a changed path stands for."""

    def __init__(self, project: Project, known: set[str], differing: set[str]) -> None:
        self.project, self.files, self.roots = project, project.files, project.roots
        self.known, self.differing = known, differing
        # The directories that were listed with no slash at the end, and so may have been links.
        self.directories: set[str] = set()

    @cached_property
    def origins(self) -> tuple[list[str], list[str]]:
        """The directories that a path is relative to for sure, and those that it may be.

        The first are the checkout and each repository around it. Where there is no repository,
        a path may be relative to any directory from which it leads to the project.
        """
        checkout, top, disk = self.roots.checkout, self.roots.top, self.files.disk
        if self.project.options.repo_root:
            return [top], []
        above = list(ancestors(checkout))
        repositories = [d for d in above if contains(top, d) and disk.status(f"{d}/.git")]
        return [checkout, *repositories], [] if disk.status(f"{top}/.git") else above

    def place(self, path: str) -> list[str]:
        """Every reading of a changed path that exists on disk or in the evidence."""
        sure, possible = ([self.roots.node(path, d) for d in group] for group in self.origins)
        if is_absolute(sure[0]):  # It may lead into the checkout by a symbolic link.
            real = self.files.in_real_directory(sure[0])
            sure[0] = sure[0] if is_absolute(real) else real
        inside = [n for n in sure[1:] + possible if in_checkout(n) and not contains("..", n)]
        readings = {*sure, *inside, *self.known.intersection(possible)}
        found = [node for node in readings if node in self.known or self.files.exists(node)]
        if not found and path.strip() not in (path, ""):  # typed with stray spaces
            return self.place(path.strip())
        return [n for node in found or inside or sure for n in self.expand(node, path[-1] == "/")]

    def expand(self, node: str, is_directory: bool) -> list[str]:
        """A directory stands for all that is below it. With a base, we know what of it changed."""
        if node == BUILD:
            return []
        if node in self.recorded_directories and node not in self.files.links:
            return [file for file in self.differing if node == "." or contains(node, file)]
        if not self.files.is_directory(node):
            return [f"{node}/*" if is_directory else node]
        if not is_directory:
            self.directories.add(node)
        below = {} if is_absolute(node) else self.files.below(node)
        nodes = [name for name, kind in below.items() if kind != "directory"] or [f"{node}/*"]
        return [*nodes, node] if node in self.files.links else nodes

    @cached_property
    def recorded_directories(self) -> set[str]:
        recorded = self.project.base.sources if self.project.base else ()
        return directories_above(node for node in recorded if not contains("..", node))

    def behind_links(self, nodes: set[str]) -> set[str]:
        """The files that paths lead to through any of these that is a link, or may have been."""
        files, base = self.files, self.project.base or Snapshot()
        links = {node for node in nodes if files.is_link(node) or not files.is_file(node)}
        if not links:
            return set()
        known = list(filter(in_checkout, self.known.union(base.nodes)))
        starts = tuple(f"{link}/" for link in links & directories_above(known))
        found = {node for node in known if node.startswith(starts)}
        for link in filter(files.is_directory, links & files.links):
            found.update(*map(self.all_names, files.files_below(link)))
        return found

    def all_names(self, node: str) -> list[str]:
        folded = self.by_folded_name.get(fold(node), []) if self.roots.ignore_case else []
        return [node, self.files.in_real_directory(node), *folded]

    @cached_property
    def by_folded_name(self) -> dict[str, list[str]]:
        return group_by(fold, self.known)

    def is_joined(self, node: str) -> bool:
        """Whether a path that does not exist is really several, as a careless script joins them."""
        pieces = [piece for piece in re.split(r"[\s,;]+", node) if piece]
        if len(pieces) < 2 or node in self.known or self.files.exists(node):
            return False
        with_suffix = [piece for piece in pieces if re.search(r"\.\w+$", piece)]
        readings = [self.roots.node(piece, d) for piece in pieces for d in self.origins[0]]
        return len(with_suffix) > 1 or any(map(self.files.exists, readings))


# == 22. Registration ==============================================================================

# A new test case changes code that every case of its program runs. Such code is a registrar if it
# refers to nothing but its own object's data, the functions of cases, and the names listed here.
# A changed registrar spares a test that picks one case by its exact name, and uses none of those.

REGISTERING_CALLS = {
    "testing::internal::MakeAndRegisterTestInfo": "gtest",
    "testing::UnitTest::parameterized_test_registry": "gtest",
    "doctest::detail::regTest": "doctest",
    "doctest::detail::setTestSuite": "doctest",
    "Catch::AutoReg::AutoReg": "catch",
}
# Each source that includes <iostream> has one. A new one is harmless, but others may rely on it.
STREAM_GUARD = b"_ZStL8__ioinit"
STREAM_SET_UP = frozenset(
    "std::ios_base::Init::Init std::ios_base::Init::~Init __cxa_atexit __dso_handle".split()
)
DOCTEST_DECORATORS = (
    *("skip", "timeout", "description", "test_suite"),
    *("may_fail", "should_fail", "expected_failures", "no_breaks", "no_output"),
)
HARMLESS_NAMES = STREAM_SET_UP.union(
    REGISTERING_CALLS,
    ("operator new", "operator delete", "the vtable of testing::internal::TestFactoryImpl"),
    ("the vtable of testing::internal::TestMetaFactory", "the vtable of Catch::AutoReg"),
    ("the vtable of Catch::TestInvokerAsMethod", "the vtable of Catch::TestInvokerFixture"),
    (f"the vtable of __cxxabiv1::__{kind}class_type_info" for kind in ("", "si_", "vmi_")),
    (f"doctest::{name}::{name}" for name in DOCTEST_DECORATORS),
    """
    _Unwind_Resume __gxx_personality_v0 DW.ref.__gxx_personality_v0 __clang_call_terminate
    __stack_chk_fail __stack_chk_guard __cxa_guard_acquire __cxa_guard_release __cxa_guard_abort
    __cxa_begin_catch __cxa_end_catch __cxa_rethrow std::nothrow
    _GLOBAL_OFFSET_TABLE_ __libc_single_threaded memcpy memmove memset memcmp bcmp strlen strcmp
    std::allocator::allocator std::allocator::~allocator std::__new_allocator::~__new_allocator
    std::basic_string::basic_string std::basic_string::~basic_string std::basic_string::compare
    std::basic_string::_M_construct std::basic_string::_M_create std::basic_string::_M_dispose
    std::__throw_logic_error std::__throw_length_error std::__throw_bad_alloc std::__throw_bad_cast
    std::__throw_bad_array_new_length std::_Rb_tree_insert_and_rebalance std::_Rb_tree_increment
    std::_Rb_tree_decrement std::_Hash_bytes std::__detail::_Prime_rehash_policy::_M_need_rehash
    std::__detail::_Prime_rehash_policy::_M_next_bkt std::__detail::_List_node_base::_M_hook
    std::basic_string::size std::basic_string::length std::basic_string::data
    std::cerr std::operator<< std::__ostream_insert std::ostream::operator<< std::basic_ios::clear
    testing::UnitTest::GetInstance testing::internal::GetTestTypeId testing::internal::GetTypeId
    testing::internal::TypeIdHelper::dummy_ testing::internal::IsTrue
    testing::internal::CodeLocation::CodeLocation testing::internal::CodeLocation::~CodeLocation
    testing::internal::GTestLog::GTestLog testing::internal::GTestLog::~GTestLog
    testing::internal::SuiteApiResolver::GetSetUpCaseOrSuite
    testing::internal::SuiteApiResolver::GetTearDownCaseOrSuite
    testing::internal::TypeParameterizedTest::Register testing::internal::GenerateNames
    testing::internal::GenerateNamesRecursively
    testing::internal::TestFactoryImpl::TestFactoryImpl
    testing::internal::TestMetaFactory::TestMetaFactory
    testing::internal::ParameterizedTestSuiteRegistry::GetTestSuitePatternHolder
    testing::internal::ParameterizedTestSuiteInfo::AddTestPattern
    testing::internal::ParameterizedTestSuiteInfo::AddTestSuiteInstantiation
    doctest::detail::TestCase::TestCase doctest::detail::TestCase::~TestCase
    doctest::detail::TestCase::operator* doctest::detail::TestSuite::operator*
    doctest::detail::TestSuite::TestSuite doctest::detail::consume doctest::String::String
    doctest::String::~String doctest_detail_test_suite_ns::getCurrentTestSuite
    Catch::AutoReg::~AutoReg Catch::makeTestInvoker Catch::NameAndTags::NameAndTags
    Catch::SourceLineInfo::SourceLineInfo Catch::StringRef::StringRef
    Catch::Detail::unique_ptr::~unique_ptr operator""_catch_sr
    testing::internal::ParameterizedTestSuiteInfo::TestInfo::~TestInfo
    """.split(),
)
STANDARD_TEMPLATE = re.compile(rb"_Z(?:N[VK]*)?(?:St|Sa|9__gnu_cxx)|_ZnwmPv$|_ZdlPvS_$")
INITIALISER = re.compile(
    rb"_GLOBAL__sub_I|_Z41__static_initialization_and_destruction_0|__cxx_global_var_init"
    rb"|_ZN.*(?:_Test13AddToRegistry|_test_suite_nsL19getCurrentTestSuite)Ev"
)
CASE_FUNCTION = re.compile(
    r"(?:.*::)?(?:(\w+)_Test::TestBody"
    r"|_*(?:DOCTEST_ANON_FUNC|C_A_T_C_H_+T_E_S_T|CATCH2_INTERNAL_TEST)_+\d+(?:::test)?)"
)
SUITE_FUNCTION = re.compile(r".*::(?:SetUp|TearDown)Test(?:Suite|Case)")
GENERATOR = re.compile(r"(?:.*::)?gtest_\w+_EvalGenerat(?:or|eName)_")  # runs in every test
REGISTRY_CALLS = frozenset(
    b"_ZNK7testing8UnitTest" + end
    for end in (b"12GetTestSuiteEi", b"11GetTestCaseEi", b"16total_test_countEv")
    + (b"22total_test_suite_countEv", b"21total_test_case_countEv")
)
ONLY_TAGS = re.compile(rb"(?:\[[^\]]*\]\s*)*")
RESERVED_TAG = re.compile(
    rb"\[(?![a-zA-Z\d.]|!(?:hide|throws|shouldfail|mayfail|nonportable|benchmark)])"
)
DRIVER_TABLE = b"cmakeGeneratedFunctionMapEntries"
DRIVER_ENTRY = re.compile(rb'  \{\n    "(.*)",\n    (\w+)\n  \},\n')
DRIVER_DECLARATION = re.compile(rb"(?m)^(?:extern )?int \w+\(int, char ?\* ?\[\]\);\n")


class Startup(NamedTuple):
    """What the roots of one object lead to."""

    code: list[Atom]  # they and the initialisers
    data: list[Atom]  # the object's own that those refer to
    helpers: list[Atom]  # and its instances of the standard library's templates
    others: dict[bytes, Atom | None]  # all else that either refers to, with any atom of the object

    def group_for(self, atom: Atom) -> list[Atom] | None:
        """Where an atom belongs, if what it refers to in turn counts as well."""
        if atom.role in (VARIABLE, CONSTANT):
            return self.data
        if INITIALISER.match(atom.name):
            return self.code
        return self.helpers if STANDARD_TEMPLATE.match(atom.name) else None


def find_startup(atoms: list[Atom]) -> Startup:
    own = {name: atom for atom in atoms for name in atom.exports}
    startup = Startup([atom for atom in atoms if atom.role == ROOT], [], [], {})
    pending, seen = list(startup.code), set(startup.code)
    for atom in pending:
        named = [(name, own.get(name)) for name in atom.names]
        for name, target in [*named, *((part.name, part) for part in atom.parts)]:
            if not target or readable_name(name) in HARMLESS_NAMES:
                startup.others[name] = target
            elif target not in seen:
                seen.add(target)
                if (group := startup.group_for(target)) is not None:
                    group.append(target)
                    pending.append(target)
                else:
                    startup.others[name] = target
    return startup


def with_registrar(atoms: list[Atom], read: Collection[str]) -> list[Atom]:
    """The atoms of an object, with one for each of its cases, and its registrar as one.

    `read` has the files that it was compiled from.
    """
    startup = find_startup(atoms)
    names = {name: readable_name(name) for name in startup.others}
    frameworks = {REGISTERING_CALLS[name] for name in names.values() if name in REGISTERING_CALLS}
    cases = [atom for name, atom in startup.others.items() if CASE_FUNCTION.fullmatch(names[name])]
    suites = sorted(name for name in names if SUITE_FUNCTION.fullmatch(names[name]))
    generators = [Atom(name, ROOT, name) for name in names if GENERATOR.fullmatch(names[name])]
    strange = set(names.values()) - HARMLESS_NAMES
    patterns = CASE_FUNCTION, SUITE_FUNCTION, GENERATOR
    is_plain = all(any(pattern.fullmatch(name) for pattern in patterns) for name in strange)
    is_plain &= all(atom.name.startswith(b".init_array") for atom in atoms if atom.role == ROOT)
    registrar = Atom(b"<registrar>", REGISTRAR)
    registrar.digest = digest(atom.digest for atom in startup.code + startup.data).encode()
    registrar.names = [*startup.others, *(n for atom in startup.helpers for n in atom.exports)]
    registrar.parts = [*filter(None, startup.others.values()), *startup.helpers]
    listed = google_cases(atoms, suites, registrar.digest) if "gtest" in frameworks else []
    variables = [atom for atom in startup.data if atom.role == VARIABLE]
    registrar.touched = [*variables, *filter(None, cases)]
    constants = (text for atom in startup.code + startup.data for text in atom.texts)
    texts = [string for text in constants for string in strings_in(text)] if frameworks else []
    for framework in sorted(frameworks - {"gtest"}):
        titles = case_names(texts, read)
        named = counted_atoms(encode(framework), (title.lower().strip() for title in titles))
        registrar.touched += named  # A test may pick one and not enter it, as when it is skipped.
        listed += named
        if framework == "catch":
            listed += catch_conditions(texts, titles)
    dropped = set(startup.code)
    rest = [atom for atom in atoms if atom not in dropped]
    if is_plain and frameworks and None not in cases:
        return [*rest, *listed, *generators, registrar]
    only_streams = is_plain and STREAM_SET_UP.issuperset(names.values())
    if only_streams and [atom.name for atom in startup.data] == [STREAM_GUARD]:
        return rest
    called = [part for atom in atoms if atom.role == ROOT for part in atom.parts]
    for atom in startup.code + called:
        atom.runs_early = atom.role == CODE
    return [*atoms, *listed]


def case_atom(name: bytes, facts: Iterable[bytes], is_copy: bool = False) -> Atom:
    """An atom for a name that a command may pick. As a copy, it may go without harm."""
    atom = Atom(name, CONSTANT, digest(facts).encode())
    atom.exports, atom.is_copy = [name], is_copy
    return atom


def google_cases(atoms: list[Atom], suite_functions: list[bytes], order: bytes) -> list[Atom]:
    """GoogleTest fails a case whose fixture is not that of the first case in its suite.

    A case is a class `Suite_Name_Test`, so the suite may end at any underscore.
    """
    bases, cases = {}, []
    fixtures: defaultdict[bytes, set[bytes]] = defaultdict(set)
    for atom in atoms:
        if atom.name.startswith(b"_ZTI") and b"_Test" in atom.name:
            targets = [*atom.names, *(part.name for part in atom.parts)]
            bases[readable_name(atom.name)] = b" ".join(n for n in targets if n[:4] == b"_ZTI")
    for atom in (atom for atom in atoms if atom.name.endswith(b"8TestBodyEv")):
        if (case := CASE_FUNCTION.fullmatch(readable_name(atom.name))) and case[1]:
            name = encode(case[1])
            fixture = bases.get("the type of " + case[0].rpartition("::")[0], name)
            cases.append(name)
            for end in re.finditer(b"_", name):
                fixtures[name[: end.start()]].add(fixture)
    found = counted_atoms(b"gtest", sorted(cases))
    for suite, used in fixtures.items():
        facts = [*sorted(used), *suite_functions, order if len(used) > 1 else b""]
        found.append(case_atom(b"suite:" + suite, facts, is_copy=True))
    return found


def strings_in(constant: bytes) -> list[bytes]:
    """A literal, or the strings in an array, a struct or a table. One letter may be a number."""
    if b"\0" not in constant:
        return [constant]
    return re.findall(rb"[^\0-\x1f]{2,}|\A[^\0-\x1f](?=\0+\Z)", constant)


def case_names(texts: list[bytes], read: Collection[str]) -> list[bytes]:
    """The strings that may name a case: any but tags, and the path of its file."""
    namesakes = group_by(basename, read)

    def is_path(text: str) -> bool:
        return "/" in text and any(may_spell(text, n) for n in namesakes.get(basename(text), ()))

    return [text for text in texts if not (ONLY_TAGS.fullmatch(text) or is_path(decode(text)))]


def may_spell(text: str, node: str) -> bool:
    """Whether `__FILE__` may be this text in a file. A prefix map replaces the start of a path."""
    end = normalise(text.rpartition(">")[2]).lstrip("./")  # less any root, and any way up to it
    return text.endswith(f"/{node}") or f"/{node}".endswith(f"/{end}")


def counted_atoms(kind: bytes, names: Iterable[bytes], is_copy: bool = False) -> list[Atom]:
    """An atom for each name, which changes with the number of times that it occurs."""
    counts = Counter(names)
    return [case_atom(b"%b:%b" % (kind, name), [b"%d" % counts[name]], is_copy) for name in counts]


def catch_conditions(texts: list[bytes], names: list[bytes]) -> list[Atom]:
    """Catch2 runs no case at all if a tag is reserved, or if two cases have one name."""
    reserved = [Atom(text, ROOT, text) for text in texts if RESERVED_TAG.search(text)]
    return reserved + counted_atoms(b"unique", names, is_copy=True)


def as_driver(build: Build, unit: Unit, atoms: list[Atom], read: set[str]) -> list[Atom]:
    """The driver of `create_test_sourcelist` is the same if it differs only in its table."""
    files, source = build.files, build.files.read(unit.source)
    entries = DRIVER_ENTRY.findall(source)
    facts = [build.makers[unit.node].definition]
    facts += (files.product_digests[node] for node in sorted(read - {unit.source}))
    without_table = DRIVER_DECLARATION.sub(b"", DRIVER_ENTRY.sub(b"", source))
    facts.append(files.roots.portable(decode(without_table)))
    for atom in atoms:
        atom.digest = digest(map(encode, facts)).encode()
    functions = defaultdict(list)
    for name, function in entries:
        functions[name.lower()].append(function)
    cases = [case_atom(b"driver:" + name, functions[name]) for name in functions]
    return [*atoms, *cases, Atom(b"<registrar>", REGISTRAR, repr(entries).encode())]


def reads_registry(atom: Atom) -> bool:
    """Whether a function of the project asks GoogleTest for its cases, and so sees a new one."""
    asks = REGISTRY_CALLS.intersection(atom.names)
    return bool(asks) and "testing::" not in readable_name(atom.name)


def picked_names(arguments: Sequence[str]) -> dict[bytes, bool]:
    """The atoms that stand for the case that a command line picks, if it picks one by its name.

    Each comes with whether it matters to all tests, as a clash in a parameterised suite does.
    """
    passive = r"--gtest_(?:also_run_disabled_tests|(?:output|color|brief|repeat)=.*)"
    words = [encode(word) for word in arguments if not re.fullmatch(passive, word)]
    line = b"\0".join(words)
    if match := re.fullmatch(rb"--gtest_filter=(?:\w+/(?=.*/))?(\w+)\.(\w+)(/\w+)?", line):
        return {b"gtest:%b_%b" % (match[1], match[2]): False, b"suite:" + match[1]: bool(match[3])}
    if match := re.fullmatch(rb"-(?:-test-case|tc)=((?:[^*?,\\\0]|\\,)+)", line):
        return {b"doctest:" + match[1].replace(b"\\", b"").lower().strip(): False}
    names = [b"driver:" + word.lower() for word in words[:1] if word[:1] not in b"-0123456789"]
    if re.fullmatch(rb'(?![-~]|exclude:)(?:[^*,["~\\\0]|\\[^*\0])+', line):
        names.append(b"catch:" + re.sub(rb"\\(.)", rb"\1", line).lower().strip())
    return dict.fromkeys(names, False)


# == 23. Links =====================================================================================


def read_code(build: Build, node: str) -> ObjectCode:
    files = build.files
    unit = build.units[node]
    read = {unit.source, *map(build.records.table.__getitem__, unit.ids)}
    is_optimised = bool(re.search(r"(?<!\S)-O(?!0)", " ".join(unit.target.flags)))
    try:
        own = (file for file in read if not is_absolute(file) and files.is_file(file))
        compilation = Compilation(
            portable=lambda text: encode(files.roots.portable(decode(text))),
            is_optimised=is_optimised,
            has_inner_nul=is_optimised
            or has_nul_in_literal(encode(" ".join(unit.target.definitions + unit.target.flags)))
            or any(map(files.has_nul_in_literal.__getitem__, own)),
        )
        code = parse_object(files.read(node), compilation)
    except InputError as error:
        reason = reason_of(error, Reason.CODE_UNREADABLE)
        raise Unusable(reason, f"the object of {unit.source} cannot be compared: {error}") from None
    atoms = with_registrar(code.atoms, read)
    if in_build(unit.source) and any(DRIVER_TABLE in atom.name for atom in atoms):
        atoms = as_driver(build, unit, atoms, read)
    return code._replace(atoms=atoms)


def read_symbols(files: Files, node: str, kind: int = SYMBOLS) -> list[Symbol]:
    def scanner(read: Reader, size: int) -> list[Symbol]:
        return parse_symbols(read, parse_elf_sections(read, size), kind)

    return files.disk.scan(files.roots.path(node), scanner)


def compiler_settings(files: Files) -> dict[str, str]:
    """What CMake found out about the compiler: the one for C, or else the one for C++."""
    versions = [
        node for node in files.children(f"{BUILD}/CMakeFiles") if basename(node)[0].isdigit()
    ]
    found: dict[str, str] = {}
    for version in sorted(versions, key=lambda node: (files.times[node], node)):
        for language in ("CXX", "C"):
            text = files.try_text(f"{version}/CMake{language}Compiler.cmake")
            found.update(re.findall(r'set\(CMAKE_CX*_(\w+) "(.*)"\)', text))
    return found


def library_files(name: str) -> list[str]:
    """What the linker looks for when it is given `-l` and the name."""
    if name.startswith(":"):
        return [name[1:]]
    return [f"lib{name}{suffix}" for suffix in (".so", ".a", ".dylib", ".dll.a")]


def option_values(words: Iterable[str], option: str) -> list[str]:
    """What follows an option such as `-L` on a link line, within `-Wl,` too."""
    pieces = ",".join(words).split(",")
    return [piece.removeprefix(option) for piece in pieces if piece.startswith(option)]


class Link(NamedTuple):
    """What goes into a program or a shared library."""

    members: list[str]  # the objects that the build compiles, in order
    archived: set[str]  # those of them that the linker takes only if they are needed
    shared: list[str]  # the shared libraries
    foreign: list[str]  # its other files
    words: str  # of the command


# Two of the facts about a link, by their names in a message.
EXPORTS = "the list of exports"
VERSION_SCRIPT = "the version script"
# A new copy of one of these is taken to equal the one in the library that it comes with.
LIBRARY_NAME = re.compile(
    rb"_Z(?:T[VIS]|GV|Z)?N?[VK]*(?:S[tabsiod]|9__gnu_cxx|7testing|5Catch|7doctest|nw|dl)|DW\.|__"
)


class Links:
    """Works out the links of one build."""

    OUTPUT_OPTION = re.compile(r"-(?:Map|-dependency-file)[=, ]\S+")
    SHARED_OBJECT = re.compile(r"\.so[.\d]*$")

    def __init__(self, build: Build) -> None:
        self.build, self.files, self.roots = build, build.files, build.files.roots
        self.keys: Memo[bytes, str] = Memo(short_digest)
        self.loader_tables: Memo[str, list[Symbol]] = Memo(self.read_loader_table)

    @cached_property
    def system_directories(self) -> list[str]:
        return cmake_list(compiler_settings(self.files).get("IMPLICIT_LINK_DIRECTORIES", ""))

    def describe(self, artifact: str) -> Link:
        build, target = self.build, self.build.owners[artifact]
        words = self.OUTPUT_OPTION.sub("", " ".join(target.link_flags))
        direct, archived = self.inputs_of(artifact) + self.named_files(target, words), []
        for node in dict.fromkeys(direct):
            archived += self.inputs_of(node) if build.kind_of(node) == "STATIC_LIBRARY" else []
        members = list(dict.fromkeys(node for node in direct + archived if node in build.units))
        others = set(direct + archived).difference(members, build.owners)
        foreign = sorted(node for node in others if not self.SHARED_OBJECT.search(node))
        shared = [node for node in direct if self.SHARED_OBJECT.search(node)]
        return Link(members, set(archived) - set(direct), shared, foreign, words)

    def inputs_of(self, artifact: str) -> list[str]:
        rule = self.build.makers[artifact]
        step = self.build.steps.get(STEP + rule.outputs[0])
        for command in "&&".join(step.commands if step else ()).split("&&"):
            is_given = any(basename(word) == basename(artifact) for word in shell_words(command))
            if is_given and not re.search(r" -E (?:copy\w*|echo|\w*symlink\w*) ", command):
                problem = f"a command that follows the link may alter {artifact}"
                raise Unusable(Reason.LINK_OPAQUE, problem)
        inputs = self.build.plan.resolve(rule.inputs)  # Make lists precompiled headers there too.
        return [n for n in inputs if not (n in self.build.units and n.endswith((".gch", ".pch")))]

    def named_files(self, target: Target, words: str) -> list[str]:
        """The scripts and archives that options name, wherever the linker might look for them."""
        pieces = [piece for word in shell_words(words) for piece in word.split(",")]
        searched = [join(target.directory, path) for path in option_values(pieces, "-L")]
        paths = {path for word in pieces for path in self.roots.named_in(word)}
        places = [target.directory, self.roots.build, *searched]
        nodes = {self.roots.node(path, place) for path in paths for place in places}
        for name in option_values(pieces, "-l"):
            places = searched + self.system_directories
            nodes.update(self.roots.node(f, place) for f in library_files(name) for place in places)
        return sorted(filter(self.files.is_file, nodes))

    def outcome(self, artifact: str, link: Link, rows: Mapping[str, list[Row]]) -> Linked:
        """What the linker made of its inputs, as the artifact's own tables show it."""
        data = self.files.read(artifact)
        read, elf = reader_of(data), parse_elf_sections(reader_of(data), len(data))
        symbols, dynamic = parse_symbols(read, elf), loader_symbols(read, elf)
        if not symbols:
            raise Unusable(Reason.LINK_OPAQUE, "it is stripped of its symbols")
        defined = {self.keys[unversioned(s.name)] for s in symbols if s.section != UNDEFINED}
        members, starting = dict.fromkeys(link.members, (0, 1)), set()
        for node in filter(link.archived.__contains__, link.members):
            is_taken = any(row.kind == GLOBAL and row.key in defined for row in rows[node])
            members[node] = len(exported_keys(rows[node]) - defined), int(is_taken)
            if any(row.kind == STARTING for row in rows[node]):
                starting.add(encode(basename(self.build.units[node].source)))
        exports = [(symbol, version) for symbol, version in dynamic if symbol.section > UNDEFINED]
        loader = b"".join(read(s.start, s.size) for s in elf.sections if s.name == b".dynstr")
        facts = {
            "the link command": self.build.makers[artifact].linkage,
            "the list of needed libraries": re.findall(rb"[^\0]+\.so[.\d]*(?=\0)", loader),
            "the order of initialisers": [s.name for s in symbols if s.name in starting],
            "the size of thread-local data": [s.size for s in elf.sections if s.flags & PER_THREAD],
            EXPORTS: sorted((symbol.name, version) for symbol, version in exports),
            **self.foreign_facts(link, symbols),
        }
        if demands := loader_demands(read, elf):
            facts["what it demands of the loader"] = demands
        if self.build.kind_of(artifact) != "EXECUTABLE":
            wanted = {s.name for s, version in dynamic if is_required(s) and not version}
            unmet = self.unmet(wanted, link)
            facts["the list of imports that no linked library has"] = unmet
            if eager := unmet and sorted(bound_at_load(read, elf).intersection(unmet)):
                facts["which of those imports are bound as it loads"] = eager
            facts["whether it can be unloaded"] = any(s.binding == UNIQUE for s, _ in dynamic)
        digests = {key: short_digest(encode(self.roots.portable(str(facts[key])))) for key in facts}
        names = (s.name for s, _ in exports if s.binding != WEAK or not LIBRARY_NAME.match(s.name))
        offered = frozenset(map(self.keys.__getitem__, names))
        return Linked(self.build.owners[artifact].node, members, digests, offered)

    def unmet(self, wanted: set[bytes], link: Link) -> list[bytes]:
        """The linker may let such a name pass, and the library then fails to load."""
        offered = (s for node in link.shared if wanted for s in self.loader_tables[node])
        return sorted(wanted - {s.name for s in offered if s.section != UNDEFINED})

    def read_loader_table(self, node: str) -> list[Symbol]:
        try:
            return read_symbols(self.files, node, DYNAMIC_SYMBOLS)
        except InputError:  # It is a linker's script, or is not built.
            return []

    def foreign_facts(self, link: Link, symbols: list[Symbol]) -> dict[str, object]:
        """A digest of each file, and for an archive the names that were taken from it."""
        facts: dict[str, object] = {}
        for node in link.foreign:
            offered = self.files.disk.scan(self.roots.path(node), archive_index)
            taken = (s.name for s in symbols if s.name in offered and s.binding in (LOCAL, STRONG))
            name = re.escape(basename(node))
            is_script = re.search(rf"-version-script[=, ]\S*{name}", link.words)
            key = f"{VERSION_SCRIPT if is_script else 'what it takes from'} {node}"
            facts[key] = [self.files.product_digests[node], *sorted(taken)]
        return facts


def short_digest(data: bytes) -> str:
    return digest([data])[:KEY_LENGTH]


def rows_of(node: str, atoms: list[Atom]) -> Iterator[tuple[Atom, bytes, Row]]:
    """A row for each global name, and for each atom without one.

    Equal bytes in two objects may mean different things, so only a copy's digest is not salted.
    """
    for atom in atoms:
        is_portable = atom.is_copy and atom.exports and b":" not in atom.name
        content = atom.digest if is_portable else atom.digest + encode(node)
        for name in atom.exports:
            text = short_digest(content + atom.aliases.get(name, b""))
            yield atom, name, Row(short_digest(name), COPY if atom.is_copy else GLOBAL, text)
        text = short_digest(content)
        if atom.role in (ROOT, REGISTRAR):
            kind = STARTING if atom.role == ROOT else REGISTERING
            yield atom, atom.name, Row(short_digest(b"+" + atom.name), kind, text)
        elif not atom.exports:
            yield atom, atom.name, Row(short_digest(atom.name), PRIVATE, text)


def exported_keys(rows: Iterable[Row]) -> set[str]:
    return {row.key for row in rows if row.kind in (GLOBAL, COPY)}


# == 24. Functions =================================================================================

# Compare the old and the new run of a test at their first difference. Up to there, it entered only
# functions that were recorded. So it ran changed code in one of them; or it used changed data or
# unrecorded code, to which one of them leads by relocations; or the loader used something changed.
# The snapshot holds, for each atom, the tests that can have come upon it in any of these ways.


class Cause(NamedTuple):
    """A difference in one object, and the tests that would notice."""

    text: str  # what such a test did, with <source> for the name of the object's source
    tests: int
    function: str = ""  # if that is what differs
    is_registrar: bool = False  # if so, any test that does not pick one case would notice too
    remark: tuple[Reason, str] | None = None  # why it is more than a change to one function

    def noticing(self, linked: Linked) -> int:
        """Of the tests that are judged by the functions of an artifact, those that must run."""
        return linked.tests & (self.tests | ~linked.spared if self.is_registrar else self.tests)


STARTUP_CAUSE = Cause(
    "ran the start-up code of <source>, which changed",
    EVERY_TEST,
    remark=(Reason.STARTUP_CHANGED, "changes what runs before `main`, beyond registering cases"),
)


class Functions(NamedTuple):
    """What the objects say about the programs and libraries that differ from the base."""

    judged: dict[str, set[str]]  # by artifact, the tests for which only its functions count
    changed: dict[tuple[str, str], int]  # by function and source, how many tests it reaches
    remarks: list[Doubt]  # why more is selected than by function


def compare_functions(project: Project, build: Build) -> tuple[Functions, Findings]:
    """Find the functions and data that differ from the base. Each is a start for the walk."""
    found, functions = Findings("compare_functions"), Functions({}, {}, [])
    base, files = project.base, project.files
    if not (base and base.code) or project.options.before_build:
        return functions, found
    comparer = CodeComparer(build, base.code, base.roots_digest == project.roots.digest)
    reached: defaultdict[tuple[str, str], int] = defaultdict(int)
    for before, old in base.code.artifacts.items():
        target = build.model.targets.get(old.target)
        rule = build.plan.link_rule(target) if target and target.kind in LINKED else None
        artifact = rule.outputs[0] if rule else before
        if not rule or files.artifact_digests[artifact] in ("", base.states.get(artifact)):
            continue
        functions.remarks.extend(old.doubts(artifact))
        try:
            causes = comparer.compare(artifact, old) if old.tests else []
        except InputError as error:
            reason = reason_of(error, Reason.CODE_UNREADABLE)
            functions.remarks.append(Doubt(artifact, reason, f"{artifact}: {error}"))
            continue
        names, tests = [before], old.tests
        if artifact != before:  # A library has a new version number, and so a new file name.
            is_library = build.kind_of(artifact) == "SHARED_LIBRARY"
            if not (is_library and rule.aliases and parent(artifact) == parent(before)):
                continue
            names, tests = [before, *rule.aliases], tests & ~old.unchecked
        for name in names:
            functions.judged[name] = set(base.code.names_of(tests))
        for node, cause in causes:
            source = build.units[node].source if node in build.units else node
            noticing = cause.noticing(old)
            if cause.function:
                reached[cause.function, source] |= noticing
            if noticing and cause.remark:
                problem = f"{artifact}: {source} {cause.remark[1]}"
                functions.remarks.append(Doubt(artifact, cause.remark[0], problem))
            text = cause.text.replace("<source>", source)
            select(found, base.code.names_of(noticing & tests), node, text)
            tests &= ~noticing  # One cause is enough for a test.
    functions.changed.update((key, bin(tests).count("1")) for key, tests in reached.items())
    return functions, found


def select(found: Findings, tests: list[str], node: str, text: str) -> None:
    if tests:
        found.differences[OBSERVED + text] = text
        found.declare(OBSERVED + text, [node])
    for test in tests:
        found.declare(test, [OBSERVED + text])


class CodeComparer:
    """Holds the objects of a build against the rows of the base."""

    def __init__(self, build: Build, index: CodeIndex, is_same_place: bool) -> None:
        self.build, self.index, self.is_same_place = build, index, is_same_place
        self.links = Links(build)
        self.new_rows: Memo[str, list[tuple[Atom, bytes, Row]]] = Memo(self.read_rows)
        self.differs: Memo[str, bool] = Memo(self.is_different)
        self.causes: Memo[str, list[Cause]] = Memo(self.compare_object)
        self.rows_now: Memo[str, list[Row]] = Memo(self.current_rows)
        self.strong_keys: Memo[str, set[str]] = Memo(self.read_strong_keys)

    def is_different(self, node: str) -> bool:
        old = self.index.objects.get(node, "").partition(" ")[0]
        return not old or self.build.files.content_digest(node) != old

    def read_rows(self, node: str) -> list[tuple[Atom, bytes, Row]]:
        return list(rows_of(node, read_code(self.build, node).atoms))

    def current_rows(self, node: str) -> list[Row]:
        if self.differs[node]:
            return [row for *_, row in self.new_rows[node]]
        return self.index.rows[node]

    def compare(self, artifact: str, old: Linked) -> list[tuple[str, Cause]]:
        """Each (object, cause). Raise if the objects do not tell all that differs."""
        link = self.links.describe(artifact)
        new = self.links.outcome(artifact, link, self.rows_now)
        keys = {*new.facts, *old.facts}
        changed = {key for key in keys if new.facts.get(key) != old.facts.get(key)}
        for fact in sorted(changed - {EXPORTS}):
            if EXPORTS in changed or not fact.startswith(VERSION_SCRIPT):
                raise Unusable(Reason.LINK_CHANGED, f"{fact} changed")
        kept = old.members.keys() & link.members
        if [n for n in old.members if n in kept] != [n for n in link.members if n in kept]:
            raise Unusable(Reason.LINK_CHANGED, "the order of its objects changed")
        has_same_members = self.is_same_place and list(old.members) == link.members
        if has_same_members and not any(map(self.differs.__getitem__, link.members)):
            raise Unusable(Reason.LINK_CHANGED, "it differs, although its objects do not")
        causes = [(artifact, self.rebound(old, new))]
        for node, share in new.members.items():
            causes += [(node, cause) for cause in self.causes[node]]
            if share != old.members.get(node):
                causes.append((node, self.came_or_went(artifact, node)))
        for node in (node for node in old.members if node not in kept):
            causes += [(node, self.lose(row)) for row in self.index.rows[node]]
        causes += self.contests(link)
        return sorted(causes, key=lambda pair: not pair[1].function)

    def rebound(self, old: Linked, new: Linked) -> Cause:
        """Who notices a name that is exported now, or no longer: its users may get another copy.

        Whatever still imports one that has gone may not even load.
        """
        tests = self.reach(row for key in old.exports ^ new.exports for row in self.copies(key))
        for key in old.exports - new.exports:
            tests |= self.importers.get(key, 0)
        return Cause("used a name that <source> now exports, or no longer does", tests)

    @cached_property
    def importers(self) -> dict[str, int]:
        """By the key of a name, the tests that load something which now imports it."""
        found: defaultdict[str, int] = defaultdict(int)
        for linked in self.index.artifacts.values():
            target = self.build.model.targets.get(linked.target)
            for artifact in target.artifacts[:1] if target else ():
                for symbol in filter(is_required, self.links.loader_tables[artifact]):
                    found[self.links.keys[symbol.name]] |= linked.tests
        return found

    def contests(self, link: Link) -> Iterator[tuple[str, Cause]]:
        """If a member of an archive defines a name again, any change may make the linker switch."""
        definers = defaultdict(list)
        for node in link.members:
            for row in self.rows_now[node]:
                if row.kind == GLOBAL:
                    definers[row.key].append(node)
        for key, nodes in definers.items():
            archived = [node for node in nodes if node in link.archived]
            if archived and len(nodes) > 1 and not self.is_settled(key, nodes, archived):
                tests = self.reach(self.copies(key))
                yield archived[-1], Cause("used a name that <source> and another define", tests)

    def is_settled(self, key: str, nodes: list[str], archived: list[str]) -> bool:
        """An object that is always linked wins, unless it is weak and a member is not."""
        if nodes == archived:
            return False
        strong = {node for node in nodes if key in self.strong_keys[node]}
        return not strong or not strong.issubset(archived)

    def read_strong_keys(self, node: str) -> set[str]:
        symbols = (s for s in read_symbols(self.build.files, node) if s.section > UNDEFINED)
        return {self.links.keys[unversioned(s.name)] for s in symbols if s.binding == STRONG}

    def compare_object(self, node: str) -> list[Cause]:
        if not self.differs[node]:
            return []
        old = defaultdict(list)
        for row in self.index.rows[node]:
            old[row.key].append(row)
        before = {(row.key, row.digest) for row in self.index.rows[node]}
        after = {(row.key, row.digest) for row in self.rows_now[node]}
        fresh = {key for key, _ in after - before}
        causes = [self.gain(*entry, old) for entry in self.new_rows[node] if entry[2].key in fresh]
        gone = {key for key, _ in before - after} - fresh
        return causes + [self.lose(row) for row in self.index.rows[node] if row.key in gone]

    def gain(self, atom: Atom, name: bytes, row: Row, old: Mapping[str, list[Row]]) -> Cause:
        """Who notices a row that is new, or that is not as it was."""
        before, shown = old.get(row.key, []), readable_name(name)
        tests = self.reach(before) | self.displaced(row)
        if row.kind == STARTING or atom.runs_early:
            return STARTUP_CAUSE
        if row.kind == COPY and not LIBRARY_NAME.match(name):  # It may displace another version.
            copies = self.copies(row.key)
            tests |= self.reach(copies) if all(other.kind == OUTSIDE for other in copies) else 0
        if row.kind == REGISTERING:
            tests |= self.set_up_by(atom, old)
            return Cause(
                "may depend on how <source> registers its cases, which changed", tests, "", True
            )
        if atom.role != CODE:
            what = f"the test cases of {shown.partition(':')[2]}" if b":" in name else shown
            return Cause(
                f"used {what} (<source>), which {'changed' if before else 'is new'}", tests
            )
        remark = None
        if atom.is_pooled:
            remark = Reason.FLAGS_MISSING, "is compiled without -ffunction-sections"
        text = f"entered {shown} (<source>), which changed"
        if not before:
            text = f"used {shown}, which <source> now defines"
        is_boilerplate = not before and (atom.is_copy or CASE_FUNCTION.fullmatch(shown))
        return Cause(text, tests, "" if atom.is_pooled or is_boilerplate else shown, remark=remark)

    def lose(self, row: Row) -> Cause:
        """Who notices that a row has gone. Whatever named a private one has changed as well."""
        if row.kind == STARTING or row.key == self.links.keys[STREAM_GUARD]:
            return STARTUP_CAUSE
        is_missed = row.kind != PRIVATE and (row.kind != COPY or self.displaced(row))
        tests = self.reach([row]) if is_missed else 0
        return Cause(
            "used code or data that has gone from <source>", tests, "", row.kind == REGISTERING
        )

    def came_or_went(self, artifact: str, node: str) -> Cause:
        """Who notices that an object joins a link or leaves it. Another may hold it as well."""
        rows, tests = self.rows_now[node], 0
        for other, linked in self.index.artifacts.items():
            if other != artifact and node in linked.members:
                tests |= linked.tests
        tests, kinds = tests and tests & self.reach(self.index.rows[node]), {r.kind for r in rows}
        for row in rows:
            tests |= self.displaced(row)
        for atom, *_ in self.new_rows[node] if REGISTERING in kinds else ():
            tests |= self.set_up_by(atom, {})
        text = "ran or loaded code that the linker now takes from <source>, or no longer does"
        return STARTUP_CAUSE if STARTING in kinds else Cause(text, tests, "", REGISTERING in kinds)

    def set_up_by(self, registrar: Atom, old: Mapping[str, list[Row]]) -> int:
        """The tests that used its variables and cases, by its object's old rows or by name."""
        names = (name for atom in registrar.touched for name in atom.exports or [atom.name])
        keys = map(short_digest, names)
        return self.reach(row for key in keys for row in old.get(key, []) + self.copies(key))

    def displaced(self, row: Row) -> int:
        """The tests that used another definition of a global name, or asked for it in vain."""
        if row.kind not in (GLOBAL, COPY):
            return 0
        others = [other for other in self.copies(row.key) if other.digest != row.digest]
        return self.reach(other for other in others if row.kind == GLOBAL or other.kind != OUTSIDE)

    def copies(self, key: str) -> list[Row]:
        return [row for row in self.index.rows_with(key) if row.kind != PRIVATE]

    def reach(self, rows: Iterable[Row]) -> int:
        tests = 0
        for row in rows:
            tests |= self.index.sets[row.tests]
        return tests


# == 25. Observations ==============================================================================

# A test that passed repeats its run if every file that it read, every absence that it probed and
# every listing that it made is the same in the built tree. How the tree was made does not matter.

ABSENT, DIRECTORY, SPECIAL, LINK_TO = "absent", "directory", "special", "link:"
FREE = "free"  # nothing or a plain file, either of which a test can write over
UNREADABLE = "unreadable"  # the one state that equals no other, nor itself


def subject_of(node: str) -> str:
    """The file or the directory that an observation is about."""
    return name_of(node) if node.startswith((LISTING, ROOM, BYTES)) else node


class States:
    """What a test would find at each node, in a word that compares equal on another machine."""

    def __init__(self, project: Project, build: Build, litter: Container[str]) -> None:
        self.project, self.build, self.files = project, build, project.files
        self.litter = litter  # what the tests make, which no listing shows
        self.of: Memo[str, str] = Memo(self.read)

    def read(self, node: str) -> str:
        if node.startswith(LISTING):
            return self.read_listing(name_of(node))
        files, path = self.files, self.files.roots.path(subject_of(node))
        info = files.disk.status(path, follow=False)
        if node.startswith(ROOM) and (not info or stat.S_ISREG(info.st_mode)):
            return FREE
        if not info:
            return ABSENT
        if stat.S_ISLNK(info.st_mode):
            return LINK_TO + files.roots.portable(files.disk.link_text(path))
        if not stat.S_ISREG(info.st_mode):
            return DIRECTORY if stat.S_ISDIR(info.st_mode) else SPECIAL
        if node.startswith(BYTES):
            return files.product_digests[name_of(node)] or UNREADABLE
        if in_build(node):
            return self.build.digest_of(node) or UNREADABLE
        text = files.source_digests[node] or files.content_digest(node)
        if not text:
            return UNREADABLE
        return text + "x" if info.st_mode & stat.S_IXUSR else text

    @cached_property
    def tree(self) -> dict[str, str]:
        """The kind of each node in the checkout and the build, less the reports of any run."""
        kinds = {**self.files.below("."), **self.files.below(BUILD)}
        return {node: kinds[node] for node in kinds if not self.is_report(node)}

    def is_report(self, node: str) -> bool:
        if node in self.project.own_files or node == f"{BUILD}/Testing":
            return True
        files, suffixes = self.files, (".xml", ".json", ".jsonl", ".snapshot", ".md")
        if not (node.endswith(suffixes) and files.is_file(node)):
            return False
        is_sample = parent(node) not in (".", BUILD) and files.was_written(node, 0, self.built)
        return not is_sample and files.source_digests[node] is None

    @cached_property
    def built(self) -> int:
        return self.build.plan.last_build()

    @cached_property
    def children(self) -> dict[str, list[str]]:
        return group_by(parent, self.tree)

    def read_listing(self, directory: str) -> str:
        if directory in (".", BUILD) or directory in self.tree:
            kinds = {node: self.tree[node] for node in self.children.get(directory, ())}
        else:
            try:
                entries = self.files.disk.entries(self.files.roots.path(directory))
            except InputError:
                return UNREADABLE
            names = entries.keys() - {"__pycache__"}
            kinds = {f"{directory}/{name}": entries[name] for name in names}
        return listing_digest(kinds, self.litter)


def listing_digest(kinds: Mapping[str, str], litter: Container[str]) -> str:
    return digest(encode(f"{basename(n)}/{kinds[n]}/") for n in sorted(kinds) if n not in litter)


class Observed(NamedTuple):
    """What the recording says about a change."""

    read: set[str]  # the files that any observed test used
    guessed: set[str]  # the tests that may be skipped, but not on their observations alone


def check_observations(
    project: Project,
    build: Build,
    suite: Suite,
    listed: Collection[str],
    judged: Mapping[str, Container[str]],
) -> tuple[Observed, Findings]:
    """Find the observations that no longer hold. Each is one more start for the walk.

    `judged` has, by artifact, the tests that its functions select in place of its bytes.
    """
    found, base = Findings("check_observations"), project.base
    if not (base and (observations := base.ever_observed())):
        return Observed(set(), set(suite.nodes)), found
    runnable = suite.runnable
    guessed = (runnable & base.definitions.keys()) - base.failed - set(suite.observed)
    judge, users = ObservationJudge(project, build, base, listed), defaultdict(list)
    for user in observations.keys() & {*runnable, SETTINGS}:
        users[observations[user]].append(user)
    read = set[str]().union(*users)
    pending = set(filter(judge.is_pending, read))
    for node in read - pending:
        if difference := judge.difference(node):
            found.differences[OBSERVED + node] = difference
            found.declare(OBSERVED + node, [node])
    differing, products = set(map(name_of, found.differences)), read & build.makers.keys()
    judged = {node: judged[node] for node in judged if not judge.may_be_outdated(node)}
    for nodes, group in users.items():
        for user in group:
            whole = nodes.difference(n for n in nodes & judged.keys() if user in judged[n])
            found.declare(user, [OBSERVED + node for node in whole & differing])
            for node in nodes & products:
                if build.files.exists(node) or build.is_default(node):  # Else it is no damage.
                    found.rest(user, build.with_maker(node))
            unsure = whole & pending
            if user in base.outdated:  # Its programs may load other libraries by now.
                unsure = unsure.union(nodes & build.owners.keys())
            for node in unsure:  # Only the graph can tell, as it does with no recording.
                guessed.add(user)
                for source in build.with_maker(subject_of(node)):
                    found.link(source, user, "used at the base", guess=True)
    for test in (test for test in suite.tests if test.node in suite.observed and test.command):
        if not judge.was_run(test):
            found.differences[test.node] = f"CTest now finds {test.command[0]}"
    for node, file in reordered_tests(suite, base):
        found.differences[node] = f"shares {file} with tests that now run in another order"
    return Observed(read, guessed - {SETTINGS}), found


def reordered_tests(suite: Suite, base: Snapshot) -> Iterator[tuple[str, str]]:
    """Each (test, file) where the tests that use a written file no longer take the same turns."""
    turns = run_order(suite.tests) if base.sharers else {}
    for file, sharers in sorted(base.sharers.items()):
        tests = sorted(sharers & turns.keys(), key=turns.__getitem__)
        if tests != sorted(tests, key=lambda test: base.turns.get(test, "")):
            yield from ((test, file) for test in tests)


def has_run_tests(project: Project) -> bool:
    """CTest notes the cost of each test that it runs. With none, it writes only `---`."""
    info = project.files.disk.status(f"{project.roots.build}/{COST_FILE}")
    return bool(info and info.st_size > len("---\r\n"))


class ObservationJudge:
    """Holds what the tests found at the base against what is there now."""

    def __init__(
        self, project: Project, build: Build, base: Snapshot, listed: Collection[str]
    ) -> None:
        self.project, self.build, self.base = project, build, base
        # What the change or a build rule brings is no litter, whatever it is called or looks like.
        litter = base.leftovers.keys() - listed - build.makers.keys()
        if not has_run_tests(project):
            litter = {node for node in litter if not in_build(node)}
        self.leftovers = {node: base.leftovers[node] for node in litter}
        self.states = States(project, build, litter)
        self.new_entries = {LISTING + parent(n) for n in listed if n not in base.sources}

    @cached_property
    def is_partial(self) -> bool:
        names = map(name_of, self.build.unbuilt)
        return any(TARGET + name in self.build.plan.default_targets for name in names)

    @cached_property
    def not_rebuilt(self) -> set[str]:
        """The targets that may not have been built since their commands changed."""
        build, old = self.build, self.base.definitions
        changed = (node for node, text in build.definitions.items() if old.get(node) != text)
        targets = filter(None, (target_not_rebuilt(build, node) for node in changed))
        return closure((target.node for target in targets), build.model.dependents)

    def may_be_outdated(self, artifact: str) -> bool:
        owner = self.build.owners.get(artifact)
        return owner is not None and owner.node in self.not_rebuilt

    def is_pending(self, node: str) -> bool:
        """Whether the built tree cannot show if a file is the same as in the base."""
        build, before_build = self.build, self.project.options.before_build
        file = subject_of(node)
        if not in_build(file) and file not in build.makers:
            return False
        if before_build:
            return node not in self.base.configured
        if file in build.owners:
            is_elsewhere = self.base.roots_digest != self.project.roots.digest  # It may hold paths.
            if self.may_be_outdated(file) or (is_elsewhere and self.difference(node)):
                return True
        is_missing = self.states.of[node] == ABSENT != self.base.states[node]
        if node.startswith(LISTING):
            is_missing = bool(self.difference(node))
        return is_missing and (file in build.makers or self.is_partial)

    def is_leftover(self, node: str) -> bool:
        """Whether a file is as the tests left it, or a directory holds nothing but their litter."""
        state = self.states.of[node]
        if state != self.leftovers.get(node):
            return False
        return state != DIRECTORY or self.states.of[LISTING + node] == listing_digest({}, ())

    def difference(self, node: str) -> str:
        """How a test would notice that a node has changed, if it has."""
        old, new = self.base.states[node], self.states.of[node]
        is_same = new == old or self.is_leftover(node)
        if is_same and new != UNREADABLE and node not in self.new_entries:
            return ""
        if node.startswith(LISTING):
            return f"listed {name_of(node)}, whose entries differ"
        if node.startswith(ROOM):
            return f"wrote {name_of(node)}, where something else is now"
        if old == ABSENT:
            return f"looked for {node}, which now exists"
        verb = "ran" if self.build.kind_of(node) == "EXECUTABLE" else "read"
        ends = {ABSENT: "has gone", UNREADABLE: "cannot be read"}
        verb = "used" if old == DIRECTORY else verb
        return f"{verb} {subject_of(node)}, which {ends.get(new, 'differs')}"

    def was_run(self, test: Test) -> bool:
        """Whether the program that CTest finds for a test now is one that was seen at the base."""
        program = test.command[0]
        if not is_absolute(program) or not self.build.files.disk.status(program):
            return True
        node = self.project.roots.nodes[self.real_paths[program]]
        return self.base.states.get(node, ABSENT) != ABSENT or node in self.base.litter

    @cached_property
    def real_paths(self) -> Memo[str, str]:
        return Memo(self.build.files.disk.real)


# == 26. Names =====================================================================================

# Without a recording, what a test uses when it runs is guessed from the names in every text that
# it is known to use: its command, its environment, the definitions and string literals of its
# code, and the scripts and inputs that those name in turn. One finder serves them all.

WORD = r"[\w.+%*/\udc80-\udcff-]+"
PLACEHOLDERS = re.compile(r"\$\{[^{}\n]{0,200}\}|\$[\w@]+|\{\w{0,40}\}|%[-.\d]*[lz]*[a-zA-Z]")
LONE_WORD = re.compile(rf"""(?m)(?:^|["'])({WORD})(?=\r?$|["'])""")
IMPORT = re.compile(r"(?im)^[ \t]*(?:import|from|include|require|use|load)\b(.*)")
LOADER_PATH = re.compile(r"(?:DY)?LD_\w*(?:LIBRARY|FRAMEWORK)_PATH=")
CMAKES_OWN_FILE = r"/(?:CMakeFiles/|cmake_install\.cmake$|compile_commands\.json$)"
PROSE_SUFFIXES = (".md", ".rst", ".adoc")

# How much a mention covers.
FILE = "file"  # a file, and what its text names
NAME = "name"  # a file, which may not have been meant, so that its text is left alone
TREE = "tree"  # a file as above, or a directory with all that is below it
GLOB = "glob"  # the files that match, unless a `reads` rule says who reads them
DATA = "data"  # the same, less what is compiled and less a whole directory's programs
ANYTHING = "anything"  # the file is a text that cannot be read, and so may name any other
# Many words may each stand for all the files of one name. Until `as_names` has merged those,
NAMESAKES = "namesakes"  # the node is a base name, and covers every file that has it
STEM = "stem"  # the node is a stem, and covers every file that has it and is not compiled
MOST_GLOBS = 10_000  # in one text; more than that become one that matches every file


class Mention(NamedTuple):
    """A name in some text. It adds tests, and accounts for nothing."""

    node: str  # or a glob of nodes
    covers: str
    is_guess: bool = True  # whether the text may well not have meant it
    holder: str = ""  # the file whose text has it, if it was found by way of another mention


class Vocabulary(NamedTuple):
    """What a text might call each file."""

    files: dict[str, list[str]]  # by base name
    stems: dict[str, list[str]]  # by that, less its suffix
    runnables: dict[str, list[str]]  # programs, libraries and links, by their short names
    directories: dict[str, list[str]]


def last_word(node: str) -> str:
    """As much of a base name as stays in one piece when a text is cut into words."""
    return "".join(re.findall(WORD, basename(node))[-1:])


def short_names(node: str) -> set[str]:
    """A shell or a loader adds the prefix and the suffix itself."""
    name = last_word(node)
    if re.search(r"\.(?:so[.\d]*|dylib|dll)$", name):
        stem = name.partition(".")[0]
        return {name, stem, stem.removeprefix("lib")}
    return {name, name.removesuffix(".exe")}


class Finder:
    """Text in, mentions out. It remembers its answers, and changes nothing else."""

    def __init__(self, project: Project, build: Build, changed: set[str]) -> None:
        self.build, self.files, self.roots = build, project.files, project.roots
        self.changed, self.own_files = changed, project.own_files
        self.in_name: Memo[str, list[Mention]] = Memo(self.look_up)
        self.by_tail: Memo[tuple[str, int], dict[str, list[Mention]]] = Memo(self.file_by_tail)
        self.in_file: Memo[str, list[Mention]] = Memo(self.read_file)
        self.in_step: Memo[str, set[Mention]] = Memo(self.read_step)
        self.programs_behind: Memo[Mention, list[Mention]] = Memo(self.find_programs_behind)
        self.paths_in: Memo[str, set[str]] = Memo(self.roots.named_in)
        self.names_in: Memo[str, list[Mention]] = Memo(self.find_names)

    @cached_property
    def products(self) -> set[str]:
        """The artifacts and the outputs of commands, here and in the base."""
        build = self.build
        found = {node for node, owner in build.owners.items() if owner.kind != "OBJECT_LIBRARY"}
        return found.union(build.base_products, *(s.rule.outputs for s in build.steps.values()))

    @cached_property
    def parents(self) -> set[str]:
        """The directories that hold, or held, a file that can change."""
        return directories_above(self.products | self.changed)

    @cached_property
    def foreseen(self) -> set[str]:
        """What counts even if it is not on the disk, as does all that a rule makes."""
        return self.parents.union(self.products, self.changed, self.build.owners)

    @cached_property
    def all_files(self) -> list[str]:
        present = self.files.files_below(".") + self.files.files_below(BUILD)
        return sorted(self.products.union(self.changed, present) - self.own_files)

    @cached_property
    def links(self) -> list[str]:
        kinds = {**self.files.below("."), **self.files.below(BUILD)}
        return sorted(node for node, kind in kinds.items() if kind == "link")

    @cached_property
    def former_links(self) -> dict[str, list[str]]:
        """By name, the changed paths, any of which may have been a link to a directory."""
        return group_by(last_word, self.changed)

    @cached_property
    def vague_names(self) -> set[str]:
        """The parts of a path that say nothing of where it ends up."""
        links = filter(self.files.is_directory, self.links)
        return {"..", *map(basename, [self.roots.checkout, self.roots.build, *links])}

    @cached_property
    def vocabulary(self) -> Vocabulary:
        kinds, nodes = {**self.files.below("."), **self.files.below(BUILD)}, self.all_files
        runnables = defaultdict(list)
        for node in nodes:
            if kinds.get(node) == "link" or self.build.kind_of(node) in LINKED:
                for name in short_names(node):
                    runnables[name].append(node)
        files = group_by(last_word, nodes)
        stems: defaultdict[str, list[str]] = defaultdict(list)
        for name, namesakes in files.items():
            stems[name.rpartition(".")[0]] += namesakes
        directories = directories_above(nodes).union(kinds.keys() - nodes) - {".", BUILD}
        return Vocabulary(files, dict(stems), dict(runnables), group_by(last_word, directories))

    def is_file(self, node: str) -> bool:
        known = node in self.changed or self.build.will_exist(node)
        return known and not self.files.is_directory(node)

    def is_nothing(self, node: str) -> bool:
        """Whether nothing is, was or will be at a path. So it is with most words of a command."""
        if self.roots.ignore_case or node in self.foreseen or node in self.build.makers:
            return False
        is_there = self.files.disk.status(self.roots.path(node), follow=False)
        return not is_there and self.files.in_real_directory(node) == node

    # Finding mentions.

    def as_paths(self, text: str, directory: str, covers: str) -> list[Mention]:
        """Whatever in the text is a path, as seen from a directory."""
        found = []
        for path in self.paths_in[text]:
            node = self.roots.node(path, directory)
            found.append(Mention(node, covers, is_guess="/" not in path and "." not in path))
        return found

    def in_argument(self, text: str, *directories: str) -> list[Mention]:
        """An argument, a variable or a definition: its paths, and else the names in it."""
        paths = []
        for directory in directories:
            paths += self.as_paths(text, directory, TREE)
        if LOADER_PATH.match(text):
            return [library for path in paths for library in self.libraries_in(path.node)]
        return [path for path in paths if not self.is_nothing(path.node)] + self.names_in[text]

    def find_names(self, text: str) -> list[Mention]:
        names, others = split_words(text)
        named = self.as_names(names)
        return named + self.as_commands(others, named)

    def libraries_in(self, directory: str) -> Iterator[Mention]:
        for suffix in (".so*", ".dylib"):
            yield Mention(f"{directory}/*{suffix}", GLOB)
        for node, owner in self.build.owners.items():
            if owner.kind in LINKED and owner.kind != "EXECUTABLE" and parent(node) == directory:
                yield Mention(node, NAME, is_guess=False)

    def as_names(self, words: Iterable[str]) -> list[Mention]:
        if len(self.in_name) > 100_000:
            self.in_name.clear()
        found = []
        for mention in {mention for word in words for mention in self.in_name[word]}:
            if mention.covers == NAMESAKES:
                tables = self.vocabulary.files, self.vocabulary.runnables
                found += [Mention(n, FILE) for table in tables for n in table.get(mention.node, ())]
            elif mention.covers == STEM:
                nodes = self.vocabulary.stems[mention.node]
                found += [Mention(node, NAME) for node in nodes if not self.build.is_compiled(node)]
            else:
                found.append(mention)
        return found

    def in_literals(self, data: bytes) -> tuple[set[Mention], set[Mention]]:
        """The files that string literals name, and the programs that they may run."""
        named: set[Mention] = set()
        commands: set[Mention] = set()
        for text in pieces_of(data):
            names, others = split_words(text)
            named = with_few_globs(named.union(self.as_names(names)))
            commands.update(self.as_commands(others))
        return named, commands.union(self.as_commands(set(), named))

    def as_commands(self, words: set[str], named: Iterable[Mention] = ()) -> list[Mention]:
        """What may be run: by a plain word, or by the texts behind some other mentions."""
        runnables = self.vocabulary.runnables if words else {}
        known = words & runnables.keys()
        found = [Mention(node, FILE) for word in known for node in runnables[word]]
        return found + [program for mention in named for program in self.programs_behind[mention]]

    def as_module(self, name: str) -> list[Mention]:
        """The files of a Python module or package, by its dotted name."""
        path, vocabulary = "/" + name.replace(".", "/"), self.vocabulary
        short = basename(path)
        nodes = [*vocabulary.files.get(f"{short}.py", ()), *vocabulary.files.get("__init__.py", ())]
        nodes += vocabulary.runnables.get(short, ())  # an extension
        ends = f"{path}.", f"{path}/__init__.py"
        return [Mention(node, FILE) for node in nodes if any(end in f"/{node}" for end in ends)]

    def find_programs_behind(self, mention: Mention) -> list[Mention]:
        """The programs that are named in the texts to which a directory or a stem may refer."""
        nodes = [mention.node] if mention.covers == NAME else []
        if mention.covers in (GLOB, DATA) and "/" in mention.node.removeprefix("*/"):
            nodes = matching_files(mention.node, self.all_files)
        texts = (node for node in nodes if self.has_text(Mention(node, FILE, holder=node)))
        found = {m for node in texts for m in self.in_file[node] if m.node in self.build.owners}
        return list(found)

    def look_up(self, word: str) -> list[Mention]:
        """All that a word may stand for, wherever the program is when it uses it."""
        passed = (node for part in word.split("/")[:-1] for node in self.former_links.get(part, ()))
        return [*self.look_up_path(word), *(Mention(node, NAME) for node in passed)]

    def look_up_path(self, word: str) -> list[Mention]:
        if word.startswith("/") and not is_absolute(node := self.roots.node(word)):
            if node in (".", BUILD):
                return []
            if self.files.exists(node):
                return [Mention(node, TREE)]
            word = f"/{node}"
        parts = [part for part in word.split("/") if part not in ("", ".")]
        while parts and not parts[-1].strip("*%."):
            parts.pop()
        if not parts:
            return []
        directories = enumerate(parts[:-1], 1)
        cuts = [
            at for at, part in directories if part in self.vague_names or re.search("[*%]", part)
        ]
        name, tail = parts[-1], "/" + "/".join(parts[max(cuts, default=0) :])
        if re.fullmatch(r"/[%*.]*\w[%*][%*.]*", tail) and word[0] != ".":  # a URL, or a regex
            return []
        if "*" in name or "%" in name:
            return [Mention("*" + tail.replace("%", "*"), DATA if "%" in name else GLOB)]
        modules = self.as_module(name) if "." in name and name not in self.vocabulary.files else []
        return modules + self.look_up_name(name, tail, "/" in word)

    def look_up_name(self, name: str, tail: str, has_slash: bool) -> list[Mention]:
        """`tail` is as much of the path as the word tells, with a slash in front."""
        vocabulary, depth = self.vocabulary, tail.count("/")
        if not any(name in table for table in vocabulary):
            return []
        found = [
            mention._replace(covers=GLOB) if has_slash and mention.covers == DATA else mention
            for mention in self.by_tail[name, depth].get(tail, ())
        ]
        if all(mention.covers != FILE for mention in found):
            found.append(Mention(name, NAMESAKES))
        return [*found, Mention(name, STEM)] if name in vocabulary.stems else found

    def file_by_tail(self, key: tuple[str, int]) -> dict[str, list[Mention]]:
        """The files, stems and directories of one name, by the last few parts of their paths."""
        (name, depth), vocabulary, found = key, self.vocabulary, defaultdict(list)
        paths = [(node, Mention(node, FILE)) for node in vocabulary.files.get(name, ())]
        links = filter(self.files.is_directory, vocabulary.files.get(name, ()))
        for node in [*vocabulary.directories.get(name, ()), *links]:
            paths.append((node, Mention(f"{[node, *self.files.spellings(node)][-1]}/*", DATA)))
        if depth > 1:  # With its directory, even the stem of a compiled file is plainly meant.
            stems = vocabulary.stems.get(name, ())
            paths += [(node.rpartition(".")[0], Mention(node, NAME)) for node in stems]
        for path, mention in paths:
            for text in {path, *re.findall(WORD, path)[-1:]}:  # A space cuts it in a text too.
                found["/" + "/".join(text.split("/")[-depth:])].append(mention)
        return found

    def read_step(self, node: str) -> set[Mention]:
        """What a command names. A directory of the checkout stands for all that is below it."""
        step, found = self.build.steps[node], []
        covers = NAME if step.is_autogen else FILE
        for word, directory in self.command_words(step.commands, self.roots.build):
            for mention in self.as_paths(word, directory, covers):
                if "*" in mention.node:
                    found.append(Mention(mention.node, GLOB))
                elif in_checkout(mention.node) and not step.is_autogen:
                    found.append(mention._replace(covers=TREE))
                elif mention.node not in step.rule.outputs:
                    found.append(mention)
        for need in filter(self.files.is_directory, step.needs):
            found.append(Mention(need, TREE, is_guess=False))
        return self.follow(found)

    def command_words(self, lines: Iterable[str], start: str) -> Iterator[tuple[str, str]]:
        """Each word of some shell lines, with the directory in which it is said."""
        for line in lines:
            if self.roots.windows:
                line = re.sub(r'^\S*cmd\.exe /C "(.*)"$', r"\1", line)
                line = line.replace("\\", "/").replace("cd /D ", "cd ")
            directory, words = start, list(filter(None, shell_words(line)))
            for last, word in zip(["", *words], words):
                if last in ("cd", "chdir"):
                    directory = join(directory, word)
                elif last == "-c" and " " in word:
                    yield from self.command_words([word], directory)
                else:
                    yield word, directory

    # Following them.

    def follow(self, mentions: Iterable[Mention]) -> set[Mention]:
        """The mentions, and those that they lead to by symbolic links and by the texts of files."""
        found, pending = set(), list(mentions)
        read: set[str] = set()
        for mention in pending:
            if mention in found:
                continue
            found.add(mention)
            if mention.covers in (GLOB, DATA):
                links = matching_files(mention.node, self.links)
                links = [link for link in links if link not in self.build.owners]
                pending += (mention._replace(node=link, covers=TREE) for link in links)
            else:
                for node in self.files.spellings(mention.node):
                    pending.append(mention._replace(node=node))
            is_unread = mention.covers in (FILE, TREE) and mention.node not in read
            if is_unread and self.has_text(mention):
                read.add(mention.node)
                pending += self.in_file[mention.node]
        return found

    def has_text(self, mention: Mention) -> bool:
        """Whether a file may name others. Build scripts name everything, and prose may."""
        node, build = mention.node, self.build
        if is_absolute(node) or not self.files.is_file(node) or node in build.owners:
            return False
        if not mention.is_guess:
            return True
        if build.is_compiled(node):  # as an `#include` does, in a source that a command is given
            return mention.holder != node and build.is_compiled(mention.holder)
        if in_build(node) and node not in build.makers:
            return build.is_undeclared(node) and not re.search(CMAKES_OWN_FILE, node)
        is_prose = bool(mention.holder) and node.endswith(PROSE_SUFFIXES)
        return not (is_prose or (basename(node) == "CMakeLists.txt" and node in build.model.inputs))

    def read_file(self, node: str) -> list[Mention]:
        try:
            if b"\0" in self.files.disk.scan(self.roots.path(node), lambda read, _: read(0, 4096)):
                return []
            data = self.files.read(node, MAX_TEXT_BYTES)
        except InputError:
            return [Mention(node, ANYTHING, holder=node)]
        found: set[Mention] = set()
        for text in pieces_of(data):
            found = with_few_globs(found.union(self.in_script(text, node.rpartition(".")[2])))
        return [mention._replace(holder=node) for mention in found]

    def in_script(self, text: str, suffix: str) -> Iterator[Mention]:
        names, others = split_words(text)
        yield from self.as_commands(others)
        imported = {word for line in IMPORT.findall(text) for word in re.findall(r"[\w-]+", line)}
        for word in imported:  # A script names another of its language in short.
            yield from self.as_names([f"{word}.{suffix}"]) + self.as_module(word)
        yield from self.as_names(word for word in names if "*" in word)
        for mention in self.as_names(word for word in names if "*" not in word):
            # A script that knows where the programs are runs only those that it is told to.
            place = mention.node.removesuffix("/*")
            is_place = in_build(place) and self.files.is_directory(place)
            yield Mention(f"{place}/*", DATA) if is_place else mention


def pieces_of(data: bytes) -> Iterator[str]:
    """A long text in pieces, which overlap so that every path is whole in one of them."""
    for start in range(0, len(data), CHUNK_BYTES):
        yield decode(data[start : start + CHUNK_BYTES + MAX_PATH])


def with_few_globs(mentions: set[Mention]) -> set[Mention]:
    globs = {mention for mention in mentions if mention.covers in (GLOB, DATA)}
    return mentions if len(globs) <= MOST_GLOBS else (mentions - globs) | {Mention("*/*", GLOB)}


def matching_files(glob: str, ordered: list[str]) -> list[str]:
    """Of sorted nodes, those that match a glob in which only `*` is special."""
    import bisect

    start, plain = glob.partition("*")[0], max(glob.removeprefix("*/").split("*"), key=len)
    first, last = (bisect.bisect_left(ordered, start + end) for end in ("", "\U0010ffff"))
    nodes = [node for node in ordered[first:last] if plain in node]
    glob = glob.replace("[", "\\[")
    return [node for node in nodes if any(map(name_matcher(glob), (node, f"/{node}")))]


def split_words(text: str) -> tuple[set[str], set[str]]:
    """The words that look like a file's name, and the others. A `%` stands for any placeholder.

    A name has a slash or a dot in it, or stands alone in its quotes or on its line.
    """
    text = PLACEHOLDERS.sub("%", re.sub(r"\$\{\w+:?[-=]", " ", text))  # as in ${TOOL:-default}
    words = {word.rstrip(".") for word in set(re.findall(WORD, text))}
    words = {word for word in words if word.strip("0123456789.+-%*/") and word[:2] != "--"}
    alone = {word for word in LONE_WORD.findall(text) if "%" not in word and "*" not in word}
    names = {word for word in words if "/" in word or "." in word or word in alone}
    return names, {piece for word in words - names for piece in word.split("%") if piece}


class Abilities:
    """What a linked target can do, by what it asks the loader for. In doubt, it can do anything."""

    LOADS = rb"dlm?open\0"
    STARTS = rb"(?:system|popen|exec[lv]p?e?|execveat|posix_spawnp?|syscall|wordexp)\0"
    RUNTIME = rb"ld-.*|lib(?:c|m|dl|rt|pthread|atomic|gcc_s|stdc\+\+|c\+\+|c\+\+abi|unwind)\.so.*"

    def __init__(self, project: Project, build: Build, changed: Iterable[str] = ()) -> None:
        self.project, self.build, self.changed = project, build, changed
        self.base = project.base or Snapshot()
        self.imports: Memo[str, bytes | None] = Memo(self.read_imports)

    @cached_property
    def own_libraries(self) -> set[bytes]:
        return {encode(basename(node)) for node in self.build.owners}

    def read_imports(self, artifact: str) -> bytes | None:
        """None if it is static, or if it links an outside library that may act for it."""
        try:
            names = self.build.files.disk.scan(self.project.roots.path(artifact), dynamic_names)
        except InputError:
            return None
        libraries = set(re.findall(rb"\0([^\0]+\.so[.\d]*)(?=\0)", names)) - self.own_libraries
        return names if all(re.fullmatch(self.RUNTIME, name) for name in libraries) else None

    @cached_property
    def new_calls(self) -> bytes:
        """What changed code calls, in the form of a table of imports, before it is built."""
        files = self.build.files
        texts = (files.read(node) for node in self.changed if is_code(node) and files.is_file(node))
        names = {name for text in texts for name in re.findall(rb"\b(\w+)\s*\(", text)}
        return b"".join(name + b"\0" for name in names)

    def calls_dlopen(self, target: Target) -> bool:
        names = self.imports[target.artifacts[0]] if target.kind in LINKED else None
        return bool(names and re.search(self.LOADS, names))

    def has(self, target: Target, calls: bytes, unable_in_base: Container[str]) -> bool:
        if target.kind not in LINKED:
            return False
        if SOURCES + target.name in self.build.unbuilt:
            return target.node not in unable_in_base or bool(re.search(calls, self.new_calls))
        names = self.imports[target.artifacts[0]]
        return names is None or bool(re.search(calls, names))

    def can_load(self, target: Target) -> bool:
        return self.has(target, self.LOADS, self.base.cannot_load)

    def can_start(self, target: Target) -> bool:
        return self.has(target, self.STARTS, self.base.cannot_start)

    def can_run_code(self, target: Target) -> bool:
        return target.kind == "MODULE_LIBRARY" or self.can_start(target) or self.can_load(target)


def loadable_libraries(build: Build) -> list[Target]:
    """The modules, and the shared libraries that nothing links."""
    targets = build.model.targets.values()
    shared = [target for target in targets if target.kind == "SHARED_LIBRARY"]
    if shared:
        linked = set().union(*build.model.linked_dependencies.values())
        shared = [target for target in shared if target.node not in linked]
    return shared + [target for target in targets if target.kind == "MODULE_LIBRARY"]


# == 27. Outputs ===================================================================================

LIBRARY_SUFFIX = r"\.(?:a|o|lib|dylib|so[.\d]*)$"
Outputs = dict[str, set[str]]  # for each file that no rule declares, the steps that may write it


def infer_outputs(build: Build, finder: Finder) -> tuple[Outputs, Findings]:
    """Commands write more than they declare. Find those files, and who may have written them."""
    found = Findings("infer_outputs")
    if not build.steps:
        return {}, found
    steps = list(filter(build.has_run, build.steps.values()))
    label = "may be written by the command"
    outputs = outputs_by_name(build, finder, steps)
    for file, writers in outputs.items():
        for writer in writers:
            for source in step_and_artifacts(build.steps[writer]):
                found.link(source, file, label)
    libraries = [node for node in build.declared - outputs.keys() if build.is_undeclared(node)]
    libraries = [node for node in libraries if re.search(LIBRARY_SUFFIX, node)]
    for step in steps:
        if step.is_nested:
            for library in libraries:
                found.link(step.node, library, label, guess=True)
    recent = written_during_build(build, finder) - outputs.keys()
    unexplained = [node for node in recent if not build.is_compiled(node)]
    for step in steps:
        if unexplained and step.commands and not step.is_autogen:
            for source in step_and_artifacts(step):
                found.link(source, ANY_STEP, "", guess=True)
    for file in unexplained:
        outputs[file] = {ANY_STEP}
        found.link(ANY_STEP, file, "it appeared during the build", guess=True)
    return outputs, found


def step_and_artifacts(step: Step) -> list[str]:
    """A command that follows a link may copy or run what was linked."""
    return [step.node, *step.rule.outputs] if step.rule.kind == LINK else [step.node]


def outputs_by_name(build: Build, finder: Finder, steps_run: list[Step]) -> Outputs:
    """What the commands name, and the data in the build's directories that they name."""
    outputs: Outputs = defaultdict(set)
    start = first_configured(build)
    for node, step in build.steps.items():
        for file in named_outputs(build, finder, step, start):
            outputs[file].add(node)
    named = set(outputs)
    for step in steps_run:
        for directory in filter(build.is_data_directory, named_directories(finder, step)):
            for file in filter(build.is_undeclared, build.files.files_below(directory)):
                if file not in named and not build.is_compiled(file):
                    outputs[file].add(step.node)
    return dict(outputs)


def written_during_build(build: Build, finder: Finder) -> set[str]:
    """The files with a time from then that no rule makes, in the build and in the checkout."""
    files, start, end = build.files, first_configured(build), build.plan.last_build()
    undeclared = filter(build.is_undeclared, files.files_below(BUILD))
    found = {n for n in undeclared if files.was_written(n, start, end) and "_autogen/" not in n}
    if any(step.commands and not step.is_autogen for step in build.steps.values()):
        sources = set(files.files_below(".")).difference(build.makers, finder.own_files)
        found.update(node for node in sources if build.model.time < files.times[node] <= end)
    return found


def first_configured(build: Build) -> int:
    """When building may have begun. CMake may have run again since, which leaves some files be."""
    oldest = min(map(build.files.times.__getitem__, [*build.units, f"{BUILD}/cmake_install.cmake"]))
    return min(oldest, build.model.time)


def named_directories(finder: Finder, step: Step) -> list[str]:
    direct = (mention.node for mention in finder.in_step[step.node] if not mention.holder)
    return [node for node in direct if node not in step.needs and finder.files.is_directory(node)]


def named_outputs(build: Build, finder: Finder, step: Step, start: int) -> Iterator[str]:
    """The files that a command or its script names, and may write."""
    times, mentions = build.files.times, finder.in_step[step.node]
    named = {mention.node for mention in mentions if not mention.holder}
    named.update(build.plan.byproducts(step.owner))
    names = [basename(node) for node in [*named, *step.rule.outputs] if finder.is_file(node)]
    named.update(f"{place}/{name}" for place in named_directories(finder, step) for name in names)
    in_scripts = [mention.node for mention in mentions if mention.holder and in_build(mention.node)]
    named.update(node for node in in_scripts if build.files.was_written(node, start, NEVER))
    needs = filter(build.files.exists, step.rule.inputs)
    started = max([build.model.time, *map(times.__getitem__, needs)])
    for node in filter(finder.is_file, named.difference(step.needs, build.makers)):
        is_touched = in_checkout(node) and started <= times[node] < NEVER and build.has_run(step)
        if is_touched or build.is_undeclared(node):
            yield node


# == 28. Mentions ==================================================================================


Text = tuple[str, str, "Iterable[Mention]"]  # its user, a label for the edges, and what it names


class Uses(NamedTuple):
    """What the mentions lead to."""

    named: set[str]  # every file and directory that is mentioned
    undeclared_files: set[str]  # those in the build that are used, and made by no rule
    directories: set[str]  # those that stand for all below them
    globs: set[str]
    aliases: dict[str, list[str]]  # the real names of the files that are read by a link
    reads_rules: set[int]  # the numbers of the `reads` rules that name a test


def find_mentions(
    project: Project, build: Build, suite: Suite, outputs: Outputs, finder: Finder, guessed: bool
) -> tuple[Uses, Findings]:
    """Link each file to whatever names it, although no build rule says that it is used.

    The build's own texts are searched only if some test's fate is to be `guessed`.
    """
    linker = MentionLinker(project, build, finder, Findings("find_mentions"))
    abilities = Abilities(project, build, finder.changed)
    texts = list(mentions_by_tests(project, build, suite, finder))
    if guessed:
        texts += mentions_by_targets(build, finder)
        texts += mentions_by_sources(build, finder, abilities, linker.found)
        for step in build.steps.values():
            linker.link_step(step, outputs)
        linker.link_plug_ins(abilities)
    for user, label, mentions in texts:
        linker.link(user, label, finder.follow(mentions))
    read = build.records.nodes.union(build.declared, *(s.needs for s in build.steps.values()))
    if build.unbuilt:
        read |= build.base_records.nodes
    linker.undeclared.update(filter(finder.is_file, filter(build.is_undeclared, read)))
    reads_rules = linker.link_groups(suite, outputs)
    linker.link_copies()
    read |= build.model.inputs
    aliases = linker.link_aliases(read)
    globs = {glob for glob, _ in linker.globs}
    uses = Uses(linker.named, linker.undeclared, linker.directories, globs, aliases, reads_rules)
    return uses, linker.found


def is_own_output(build: Build, step: Step, mention: Mention, outputs: Outputs) -> bool:
    """Whether a command has just written a file that it names, which is then no input of its."""
    node = mention.node
    if node in step.rule.outputs:
        return True
    is_its_own = outputs.get(node) == {step.node} or (step.rule.kind == LINK and node in outputs)
    if not (is_its_own and in_build(node)):
        return False
    is_fresh = build.model.time < build.files.times[node] < NEVER
    return is_fresh or node in build.plan.byproducts(step.owner)


def mentions_by_tests(
    project: Project, build: Build, suite: Suite, finder: Finder
) -> Iterator[Text]:
    """The tests' commands and properties, and CTest's settings."""
    roots, catalogue, places = project.roots, project.catalogue, directories_above(build.owners)
    settings = catalogue.settings() if catalogue else []
    for text in settings:
        yield SETTINGS, "named in them", finder.in_argument(text, roots.build)
    build_depends = catalogue.scripts.build_depends if catalogue else {}
    for test, program, command, directory in suite.launches:
        if test.node in suite.observed and test.name not in suite.stand_ins:
            continue
        if test.placeholder_for or test.name in suite.stand_ins:
            yield test.node, "discovered by it", [Mention(roots.node(test.script), NAME, False)]
        arguments = test.command[1:] if program and command is test.command else test.command
        for text in arguments:
            if mentions := finder.in_argument(text, directory):
                yield test.node, "named in its command", mentions
        for key in filter(test.properties.__contains__, Test.MENTIONS):
            for text in test.values(key):
                is_variable = key.startswith("ENV") and not LOADER_PATH.match(text)
                value = text.partition("=")[2] if is_variable else text
                yield test.node, f"named in its {key}", finder.in_argument(value, directory)
        for path in build_depends.get(test.name, ()):
            if path not in command[:1]:
                mention = Mention(roots.node(path), FILE, is_guess=False)
                yield test.node, "named in its BUILD_DEPENDS", [mention]
        here = roots.nodes[directory]
        is_ignored = in_checkout(here) and project.rules.ignores_all_in[here]
        if is_ignored or (here not in places and build.is_data_directory(here)):
            yield test.node, "it runs there", [Mention(here, TREE)]


def mentions_by_targets(build: Build, finder: Finder) -> Iterator[Text]:
    """The targets' definitions and flags."""
    roots, libraries = finder.roots, group_by(basename, build.owners)
    words_in: Memo[str, list[str]] = Memo(shell_words)
    for node, target in build.model.targets.items():
        here = target.directory
        flags = [word for text in target.flags for word in words_in[text]]
        linking = [word for text in target.link_flags for word in words_in[text]]
        defined = [word for word in flags if word.startswith(("-D", "/D"))]
        for value in filter(None, (d.partition("=")[2] for d in target.definitions + defined)):
            mentions = finder.in_argument(value, here, target.source_directory)
            yield node, "named in a definition", mentions
        for path in target.hidden_includes:
            yield node, "hidden by -MMD", [Mention(roots.node(path, here), TREE, False)]
        # What `-include` names, a precompiled header too, is in the compiler's own record.
        options = [word for last, word in zip(["", *flags], flags) if last != "-include"]
        searched = [join(here, path) for path in option_values(linking, "-L")]
        for word in options + linking:
            if ("/" in word or "." in word) and word not in defined and "cmake_pch" not in word:
                for directory in (here, roots.build, *searched):
                    yield node, "named in a flag", finder.as_paths(word, directory, FILE)
        for name in option_values(linking, "-l"):
            for file in library_files(name):
                nodes = libraries.get(file, []) + [roots.node(file, d) for d in searched]
                yield node, f"linked as -l{name}", [Mention(library, NAME) for library in nodes]


def mentions_by_sources(
    build: Build, finder: Finder, abilities: Abilities, found: Findings
) -> Iterator[Text]:
    """String literals. A plain word counts only where code can be started or loaded."""
    literals: dict[str, tuple[set[Mention], set[Mention]]] = {}
    unreadable = set()
    outside = build.records.outside
    sources = [node for node in build.records.in_order if node not in outside]
    if build.unbuilt:
        sources = sorted(build.base_records.nodes.union(sources, filter(is_code, finder.changed)))
    for node in sources:
        try:
            if text := string_literals(build.files.read(node)):
                literals[node] = finder.in_literals(text)
        except InputError:
            if build.files.is_file(node):  # If it has gone, its readers are stale or not built yet.
                unreadable.add(node)
    holders = [node for node, (names, commands) in literals.items() if names or commands]
    runners = Memo(partial(programs_that_run_code, build, abilities))
    for target, holder in compiling_targets(build, finder.changed, [*holders, *unreadable]):
        if holder in unreadable:
            found.doubts.append(unreadable_doubt(target.node, holder))
            continue
        label, (mentions, commands) = f"named by a string in {holder}", literals[holder]
        yield target.node, label, mentions
        if commands:
            yield from ((user, label, commands) for user in runners[target.node])


def unreadable_doubt(user: str, node: str) -> Doubt:
    problem = f"{node} cannot be read, or is too large, so the files that it names are unknown"
    return Doubt(user, Reason.OPAQUE_SOURCE, problem, "Make it readable, or use a recording.")


def compiling_targets(build: Build, changed: set[str], nodes: list[str]) -> set[tuple[Target, str]]:
    """Each (target, file) where the target's compilations read one of the files."""
    pairs = {(unit.target, node) for unit, node in build.records.readers(nodes)}
    if build.unbuilt:  # Changed code may now read any changed header.
        pairs.update((unit.target, node) for unit, node in build.base_records.readers(nodes))
        fresh = changed.intersection(nodes)
        units = [unit for unit in build.units.values() if unit.source in changed]
        for unit in [*units, *(unit for unit, _ in build.base_records.readers(changed))]:
            own = (node for node in fresh if node == unit.source or node.endswith(HEADER_SUFFIXES))
            pairs.update((unit.target, node) for node in own)
    return pairs


def programs_that_run_code(build: Build, abilities: Abilities, node: str) -> list[str]:
    """Of a target and its users, those that can start or load code, if only by a library."""
    targets, dependents, can = build.model.targets, build.model.dependents, abilities.can_run_code
    shared = (target for target in targets.values() if target.kind == "SHARED_LIBRARY")
    helped = closure((library.node for library in shared if can(library)), dependents)
    users = (user for user in closure([node], dependents) if targets[user].kind in LINKED)
    return [user for user in users if user in helped or can(targets[user])]


class MentionLinker:
    """The work in progress of `find_mentions`: it turns mentions into edges."""

    def __init__(self, project: Project, build: Build, finder: Finder, found: Findings) -> None:
        self.project, self.build, self.finder, self.found = project, build, finder, found
        self.files, self.roots = project.files, project.roots
        self.named: set[str] = set()
        self.undeclared: set[str] = set()
        self.directories: set[str] = set()
        self.globs: set[tuple[str, str]] = set()  # each with what it covers

    def link(self, user: str, label: str, mentions: Iterable[Mention]) -> None:
        for node, covers, is_guess, holder in mentions:
            text = f"named in {holder}" if holder else label
            if covers == ANYTHING:
                self.found.doubts.append(unreadable_doubt(user, node))
            elif covers in (GLOB, DATA):
                self.globs.add((node, covers))
                self.found.link(glob_node(node, covers), user, text, guess=True)
            else:
                self.link_file(node, user, text, is_guess)
            if covers == TREE:
                for root in self.above_roots.get(node, ()):
                    self.link_directory(root, user, text, True)
                if is_absolute(node):
                    continue
                if node in self.finder.parents or self.files.is_directory(node):
                    self.link_directory(node, user, text, is_guess)

    def link_step(self, step: Step, outputs: Outputs) -> None:
        """A command that is given the whole checkout and makes code, as one that stamps the
        revision does, is judged by the files that it writes, if a base can tell how they came out.
        """
        build, label = self.build, "named in its command"
        mentions = self.finder.in_step[step.node]
        inputs = {m for m in mentions if not is_own_output(build, step, m, outputs)}
        whole = {mention for mention in inputs if mention.node == "."}
        if whole and build.plan.with_digests:
            written = [*step.rule.outputs, *(n for n in outputs if step.node in outputs[n])]
            if any(map(build.is_compiled, written)):
                inputs -= whole
                for file in written:  # A rule that always runs has an output that never exists.
                    if build.is_compiled(file) or file in build.base_products:
                        self.link(file, label, whole)
        self.link(step.node, label, inputs)

    def link_file(self, node: str, user: str, label: str, is_guess: bool) -> None:
        self.named.add(node)
        is_known = node in self.finder.changed or (node in self.build.makers and not is_guess)
        if is_known or self.finder.is_file(node):
            self.feed(node, user, label, is_guess)
        if self.roots.ignore_case:
            for spelling in self.changed_by_folded_name.get(fold(node), ()):
                self.feed(spelling, user, label, is_guess)

    @cached_property
    def changed_by_folded_name(self) -> dict[str, list[str]]:
        return group_by(fold, self.finder.changed)

    @cached_property
    def above_roots(self) -> dict[str, list[str]]:
        """For a directory just above a root, or above one in the repository, those roots."""
        found = defaultdict(list)
        for root in (".", BUILD):
            for depth, directory in enumerate(ancestors(self.roots.path(root))):
                node = self.roots.node(directory)
                if directory != "/" and (depth == 0 or not is_absolute(node)):
                    found[node].append(root)
        return found

    def link_directory(self, directory: str, user: str, label: str, is_guess: bool) -> None:
        """A directory brings along where its links lead, and what its texts name."""
        self.found.link(BELOW + directory, user, label, is_guess)
        if directory in self.directories:
            return
        self.directories.add(directory)
        inside = self.files.below(directory) if self.files.is_directory(directory) else {}
        files = [node for node, kind in inside.items() if kind == "file"]
        self.undeclared.update(filter(self.build.is_undeclared, files))
        links = [Mention(node, TREE) for node, kind in inside.items() if kind == "link"]
        self.link(BELOW + directory, "linked from there", self.finder.follow(links))
        if self.build.is_data_directory(directory) if in_build(directory) else directory != ".":
            texts = {Mention(node, FILE, holder=node) for node in files}
            self.link(BELOW + directory, "", self.finder.follow(texts) - texts)

    def feed(self, node: str, user: str, label: str, is_guess: bool) -> None:
        for source in self.build.with_maker(node):
            self.found.link(source, user, label, is_guess)
        if self.build.is_undeclared(node):
            self.undeclared.add(node)

    def link_plug_ins(self, abilities: Abilities) -> None:
        """Whatever can load code may load any plug-in, by a name that it is given or works out."""
        build, targets = self.build, self.build.model.targets.values()
        if self.gather_libraries(PLUG_INS, loadable_libraries(build)):
            for target in filter(abilities.can_load, targets):
                if build.will_exist(target.artifacts[0]):
                    self.found.link(PLUG_INS, target.node, "it can load code", guess=True)
        # A library that is linked may be a plug-in too, for whoever plainly loads.
        if self.gather_libraries(ANY_LIBRARY, (t for t in targets if t.kind == "SHARED_LIBRARY")):
            for target in filter(abilities.calls_dlopen, targets):
                self.found.link(ANY_LIBRARY, target.node, "it calls dlopen", guess=True)

    def gather_libraries(self, group: str, libraries: Iterable[Target]) -> bool:
        """Feed a group with those that are built or will be, and tell whether there are any."""
        files = list(filter(self.finder.is_file, (library.artifacts[0] for library in libraries)))
        for file in files:
            self.feed(file, group, "", True)
        return bool(files)

    def link_groups(self, suite: Suite, outputs: Outputs) -> set[int]:
        """Give each directory, glob and `reads` rule the files in it that can change.

        The result has the numbers of the rules that name a test. Any other covers nothing.
        """
        build, rules = self.build, self.project.rules
        if not (rules.reads.patterns or self.directories or self.globs):
            return set()
        members = self.finder.products.union(self.finder.changed, outputs, self.undeclared)
        members.update(filter(build.is_undeclared, self.files.files_below(BUILD)))
        members = set(filter(self.finder.is_file, members - self.project.own_files))
        groups, claimed = {}, set()
        for number, (where, (test_glob, *globs)) in enumerate(rules.of("reads")):
            for test in matching_tests(suite, where, test_glob, self.found):
                groups[number] = BELOW + " ".join(globs)
                self.found.link(groups[number], test, "by a `reads` rule")
        if groups:
            for node in members:
                for number in groups.keys() & rules.reads.covering(self.roots.from_checkout(node)):
                    claimed.add(node)
                    self.feed(node, groups[number], "", False)
        if self.directories:
            self.link_directory_members(members)
        self.link_glob_members(sorted(members - claimed))
        return set(groups)

    def link_directory_members(self, members: set[str]) -> None:
        """That a test is given a directory shows that it uses the data there, and the plug-ins
        right in it. For other products it is a guess, and so for all in a root."""
        for node in members:
            for directory in self.directories.intersection(ancestors(node)):
                plug_in = self.build.kind_of(node) == "MODULE_LIBRARY" and directory == parent(node)
                shown = directory not in (".", BUILD) and (plug_in or node not in self.build.makers)
                self.feed(node, BELOW + directory, "in the directory", not shown)

    def link_glob_members(self, members: list[str]) -> None:
        for glob, covers in self.globs:
            for node in matching_files(glob, members):
                is_artifact = glob.endswith("/*") and node in self.build.owners
                if covers == GLOB or not (is_artifact or self.build.is_compiled(node)):
                    self.feed(node, glob_node(glob, covers), "", True)

    def link_copies(self) -> None:
        """An undeclared file, or one in another checkout, may be a copy of a file with its name."""
        made = self.finder.products & self.build.makers.keys()
        named = group_by(basename, self.finder.changed | made)
        for copy in [*self.undeclared, *self.build.records.outside]:
            for node in named.get(basename(copy), ()):
                twin = copy.endswith(f"/{node}") and f"{copy[: -len(node)]}CMakeLists.txt"
                if copy != node and (in_build(copy) or (twin and self.files.exists(twin))):
                    self.feed(node, copy, "may be a copy of it", True)

    def link_aliases(self, nodes: set[str]) -> dict[str, list[str]]:
        """A file that is read through a symbolic link changes when what it leads to does."""
        files, aliases = self.files, {}
        for node in files.through_links(nodes):
            aliases[node] = files.spellings(node)
            for real in aliases[node]:
                self.found.link(real, node, "through a symbolic link")
        return aliases


def glob_node(glob: str, covers: str) -> str:
    return BELOW + glob.removeprefix("*/") + (" (data)" if covers == DATA else "")


# == 29. Base ======================================================================================


MAKES_DIRECTORY = rb"(?i)make_directory|mkdir"


def undeclared_files(project: Project, build: Build) -> set[str]:
    """Every file in the build tree that no rule makes, less the reports of diff2test and CTest."""
    files = project.files
    found = set(filter(build.is_undeclared, files.files_below(BUILD))) - project.own_files
    may_be_reports = [node for node in found if node.endswith((".xml", ".json", ".jsonl"))]
    return found.difference(n for n in may_be_reports if files.source_digests[n] is None)


def configured_files(project: Project, build: Build) -> set[str]:
    """The undeclared files that were there when CMake finished, and the links to directories."""
    files, end = project.files, build.model.time
    nodes = undeclared_files(project, build)
    return {node for node in nodes if files.is_directory(node) or files.times[node] <= end}


def bare_directories(project: Project, build: Build) -> set[str]:
    """The directories that the project makes in the build tree, and leaves for the tests to fill.

    No time tells them from those that a test made, so a script must make some and name this one.
    """
    files, end = project.files, build.plan.last_build()
    bare = {node for node, kind in files.below(BUILD).items() if kind == "directory"}
    held = [node for node in files.files_below(BUILD) if files.times[node] <= end]
    bare -= directories_above([*held, *build.makers, *project.own_files])
    if not bare:
        return bare
    scripts = [node for node in build.model.inputs if in_checkout(node) and files.is_file(node)]
    texts = [text for text in map(files.read, scripts) if re.search(MAKES_DIRECTORY, text)]
    words = {word for text in texts for word in re.findall(r"[\w.-]+", decode(text))}
    return {node for node in bare if build.is_data_directory(node) and last_word(node) in words}


def declared_tests(project: Project) -> dict[str, list[Test]]:
    """The tests as the scripts have them, if every script could be followed."""
    scripts = project.catalogue.scripts if project.catalogue else None
    return scripts.tests if scripts and not scripts.problems else {}


class Fingerprint(NamedTuple):
    """One description of the tree: what `snapshot` stores, and `compare` holds against the base."""

    definitions: dict[str, str]
    products: Memo[str, str]  # the digest of any file that the build made, when it is asked for


def fingerprint(project: Project, build: Build, suite: Suite, uses: Uses) -> Fingerprint:
    files, definitions = build.files, dict(build.definitions)
    # The scripts say the same before and after a build, so they are preferred to the export.
    declared, exported = declared_tests(project), defaultdict(list)
    for test in suite.tests:
        if not test.placeholder_for and test.name not in suite.stand_ins:
            exported[test.name].append(test)
    for name, tests in exported.items():
        texts = sorted(test.encode(files.roots) for test in declared.get(name, tests))
        definitions[TEST + name] = digest(map(encode, texts))
    for node in filter(files.is_directory, filter(in_build, uses.directories)):
        definitions[BELOW + node] = build.digest_of(node)
    if project.catalogue:
        definitions[SETTINGS] = settings_digest(files, project.catalogue)
    return Fingerprint(definitions, Memo(build.digest_of))


def settings_digest(files: Files, catalogue: Catalogue) -> str:
    """A digest of what CTest runs or reads before any test, and which can thus alter them all."""
    nodes = map(files.roots.node, [*catalogue.scripts.settings, *Catalogue.CUSTOM_FILES])
    texts = [files.content_digest(node, portable=True) for node in nodes]
    if files.is_file(dart := f"{BUILD}/DartConfiguration.tcl"):
        texts += re.findall(r"\nTimeOut:.*", decode(files.read(dart)))
    return digest(map(encode, [*texts, *map(files.roots.portable, catalogue.scripts.variables)]))


def leg_of(project: Project) -> str:
    """What tells one leg of a build matrix from another, as far as words can."""
    settings, cache = compiler_settings(project.files), project.files.try_text(CACHE)
    flags = re.findall(r"(?m)^CMAKE_CX*_FLAGS:\w+=(.*)", project.roots.portable(cache))
    words = [settings.get("COMPILER_ID", ""), settings.get("COMPILER_VERSION", ""), *flags]
    return " ".join(dict.fromkeys(filter(None, words)))


class Diff(NamedTuple):
    """What tells whether a product came out as it did in the base."""

    old: Mapping[str, str]  # the digests of those that can be compared
    new: Mapping[str, str]

    def is_same(self, node: str) -> bool:
        return bool(self.old.get(node)) and self.new[node] == self.old[node]


def compare(
    project: Project, build: Build, suite: Suite, change: Change, uses: Uses
) -> tuple[Diff, Findings]:
    """Find what differs from the base. Each difference becomes one more start for the same walk."""
    found, base = Findings("compare"), project.base
    if not base:
        return Diff({}, {}), found
    now, old = fingerprint(project, build, suite, uses), base.products
    if has_run_tests(project):  # Then it is no surprise to find what they leave.
        old = {node: text.removeprefix(AFTER_TESTS) for node, text in old.items()}
    if project.options.before_build:
        old = {node: text for node, text in old.items() if node not in build.makers}
    diff = Diff(old, now.products)
    compare_definitions(build, suite, base, now, found)
    compare_products(project, build, base, diff, uses.undeclared_files, found)
    link_new_headers(project, build, base, change, found)
    find_new_mentioned(project, build, base, uses, found)
    for node, numbers in base.edges.items():
        for source in map(base.nodes.__getitem__, numbers):
            if node not in suite.observed or source.startswith((TEST, SETUP, CLEANUP)):
                found.link(source, node, AS_IN_BASE, guess=True)
    return diff, found


def compare_definitions(
    build: Build, suite: Suite, base: Snapshot, now: Fingerprint, found: Findings
) -> None:
    for node, text in now.definitions.items():
        if base.definitions.get(node) == text:
            continue
        start = DEFINITION + node
        found.differences[start] = DIFFERS if node in base.definitions else "is new"
        found.declare(node, [start])
        if target := target_not_rebuilt(build, node):
            found.declare(target.node, [start])
    for node in base.definitions.keys() - now.definitions.keys():
        is_awaited = node in suite.nodes  # It is there, but not discovered yet.
        if node.startswith((STEP, TEST, BELOW)) and not is_awaited:
            found.differences[node] = "is gone"


def compare_products(
    project: Project, build: Build, base: Snapshot, diff: Diff, used: set[str], found: Findings
) -> None:
    same_place = base.roots_digest == project.roots.digest  # Elsewhere, artifacts hold other paths.
    commands = " ".join(line for step in build.steps.values() for line in step.commands)
    for node in base.bare_directories:
        is_to_come = build.unbuilt and basename(node) in commands
        if not (build.files.is_directory(node) or is_to_come):
            found.differences[node] = "is no longer made"
    for node in (base.products.keys() | used) - project.own_files:
        exists, made = build.files.exists(node), node in build.makers
        if not made and (node in base.made or (node in base.configured and not exists)):
            found.differences[node] = "is no longer made"
        elif not exists or (made and project.options.before_build) or build.is_archive(node):
            continue
        elif (same_place or node not in build.owners) and not diff.is_same(node):
            found.differences[node] = DIFFERS if node in base.products else "is new"


def mentioned_files(files: Files, uses: Uses) -> Iterator[tuple[str, str]]:
    """Each source that is mentioned, where the checkout's walk does not go, and its node in use."""
    pairs = [(node, node) for node in uses.named]
    for directory in uses.directories:
        if in_checkout(directory) and basename(directory) not in (".", ".."):
            pairs += [(node, BELOW + directory) for node in files.files_below(directory)]
    walked = files.below(".")
    return (pair for pair in pairs if pair[0] not in walked and is_source_file(files, pair[0]))


def find_new_mentioned(
    project: Project, build: Build, base: Snapshot, uses: Uses, found: Findings
) -> None:
    """The base has each such file that was there. Without a list, nothing else tells of one."""
    tables = base.sources, base.products, base.litter, build.makers, project.own_files
    for node, start in mentioned_files(project.files, uses):
        if not any(node in table for table in tables) and project.files.source_digests[node]:
            found.differences[start] = "is new" if start == node else DIFFERS


def link_new_headers(
    project: Project, build: Build, base: Snapshot, change: Change, found: Findings
) -> None:
    """A new file may hide a header of the same name, and no build tool notices."""
    fresh = change.added - build.declared
    if build.unbuilt:
        fresh |= configured_files(project, build).difference(base.products)
    if not fresh:
        return
    found.differences.update(dict.fromkeys(fresh, "is new"))
    named = group_by(basename, fresh)
    for records in (build.records, build.base_records):
        hidden = [node for node in records.nodes - fresh if basename(node) in named]
        for unit, old in records.readers(hidden):
            for node in named[basename(old)]:
                if unit.node in build.unbuilt or build.files.times[node] > unit.time > 0:
                    found.link(node, unit.target.node, f"it may hide {old}", guess=True)
    for name in base.system_headers & named.keys():
        for node in named[name]:
            for sources in build.unbuilt:
                found.link(node, sources, "it may hide a system header", guess=True)


# == 30. Evidence ==================================================================================

STAGES = (
    "read_project",
    "read_changes",
    "check_build",
    "resolve_tests",
    "place_change",
    "compare_functions",
    "check_observations",
    "infer_outputs",
    "find_mentions",
    "compare",
    "check_records",
)


class Evidence(NamedTuple):
    """What the stages made of a usable build."""

    project: Project
    build: Build
    suite: Suite
    change: Change
    functions: Functions
    observed: Observed
    outputs: Outputs
    uses: Uses
    diff: Diff
    graph: Graph


def gather(project: Project, plan: Plan, paths: list[str], *read: Findings) -> Evidence:
    """The whole run, from what was read to the graph. No stage changes its arguments."""
    build, built = check_build(project, plan)
    suite, tested = resolve_tests(project, build)
    change, placed = place_change(project, build, paths)
    functions, entered = compare_functions(project, build)
    observed, held = check_observations(project, build, suite, change.listed, functions.judged)
    is_for_snapshot = plan.with_digests and not project.base  # Then any file may come to change.
    finder = Finder(project, build, set(files_nearby(project)) if is_for_snapshot else change.files)
    outputs, written = infer_outputs(build, finder)
    uses, named = find_mentions(project, build, suite, outputs, finder, bool(observed.guessed))
    diff, compared = compare(project, build, suite, change, uses)
    fresh = check_records(build)  # Last only for speed: reading the sources has told their times.
    findings = [*read, built, tested, placed, entered, held, written, named, compared, fresh]
    graph = assemble(build, suite, change.files, *findings)
    return Evidence(project, build, suite, change, functions, observed, outputs, uses, diff, graph)


def assemble(build: Build | None, suite: Suite, changed: set[str], *findings: Findings) -> Graph:
    """Join the findings into the graph. Nothing else writes to it."""
    inputs: defaultdict[str, list[str]] = defaultdict(list)
    guesses: defaultdict[str, list[str]] = defaultdict(list)
    rests: defaultdict[str, list[str]] = defaultdict(list)
    labels: dict[tuple[str, str], str] = {}
    differences: dict[str, str] = {}
    for found in findings:
        differences.update(found.differences)
        for node, sources in found.declared:
            inputs[node] += sources
        for node, sources in found.rests:
            rests[node] += sources
        for source, node, label, is_guess in found.edges:
            (guesses if is_guess else inputs)[node].append(source)
            known = labels.setdefault((source, node), label)
            if label != AS_IN_BASE:
                labels[source, node] = label if known == AS_IN_BASE else min(label, known)
    if build:  # A header's edges are unpacked only if a change can start at it or pass through it.
        passable = [*changed, *differences, *inputs, *guesses]
        for records in (build.records, build.base_records):
            for unit, node in records.readers(passable):
                inputs[unit.node].append(node)
    feeds = defaultdict(list)
    for node, sources in chain(inputs.items(), guesses.items()):
        for source in sources:
            feeds[source].append(node)
    for table in (inputs, guesses, feeds, rests):
        table.default_factory = None  # From now on, a lookup adds nothing.
    doubts = [doubt for found in findings for doubt in found.doubts]
    doubts += missing_proofs(build, suite, findings)
    return Graph(
        inputs=inputs,
        guesses=guesses,
        feeds=feeds,
        rests=rests,
        labels=labels,
        changed=changed,
        differences=differences,
        doubts=sorted(doubts, key=Doubt.order),
        warnings=[warning for found in findings for warning in found.warnings],
    )


def missing_proofs(build: Build | None, suite: Suite, findings: Sequence[Findings]) -> list[Doubt]:
    """Every stage must have run, and every target, compilation, link, step and test be checked."""
    doubts = [doubt for found in findings for doubt in found.doubts]
    damaged = {doubt.node for doubt in doubts if doubt.status != Status.SUBSET_SELECTED}
    if not build:
        return [] if SUITE in damaged else [Doubt(SUITE, Reason.UNPROVEN, "no build was read")]
    absent = set(STAGES).difference(found.stage for found in findings)
    targets = [target for target in build.model.targets.values() if target.node not in damaged]
    nodes = [*suite.nodes, *build.steps, *(target.node for target in targets)]
    nodes += (link.outputs[0] for link in map(build.plan.link_rule, targets) if link)
    nodes += (node for node, unit in build.units.items() if unit.target.node not in damaged)
    missing = [Doubt(SUITE, Reason.UNPROVEN, f"the stage {stage} never ran") for stage in absent]
    return missing + unproven(nodes, findings)


def spread_change(evidence: Evidence) -> dict[str, str]:
    """Each node that the change affects, with the node before it.

    The walk stops at a product that came out the same, unless a command merely names that file,
    which says too little about what else the command wrote.
    """
    graph, makers, diff = evidence.graph, evidence.build.makers, evidence.diff

    def stops(node: str) -> bool:
        return (node in makers or node not in graph.inputs) and diff.is_same(node)

    return graph.reach(graph.changed, graph.differences, stops=stops if diff.old else None)


def other_leg(evidence: Evidence) -> list[Doubt]:
    """A remark if the base has another compiler, or other flags that no change explains."""
    project, build, base = evidence.project, evidence.build, evidence.project.base
    if not base:
        return []
    leg, name = leg_of(project), project.options.base
    differing = [n for n in build.definitions if base.definitions.get(n) != build.definitions[n]]
    compiled = {SOURCES + unit.target.name for unit in build.units.values()}
    is_explained = evidence.change.added or not evidence.change.files.isdisjoint(build.model.inputs)
    problem = f"({base.leg}), and this is ({leg})"
    if base.leg in ("", leg):
        if is_explained or not compiled or not compiled.issubset(differing):
            return []
        problem = "(all its flags differ, and no CMake script does)"
    problem = f"{name} is from another leg or other options {problem}"
    return [Doubt(SUITE, Reason.OTHER_LEG, problem)]


def damage_in(evidence: Evidence) -> list[Doubt]:
    """The doubts that force the full suite: those about anything that a test rests on."""
    doubts = [d for d in evidence.graph.doubts if d.status != Status.SUBSET_SELECTED]
    needed = evidence.graph.upstream(evidence.suite.nodes) if doubts else ()
    return [doubt for doubt in doubts if doubt.node == SUITE or doubt.node in needed]


# == 31. Accounts ==================================================================================

# Files that CMake writes for compilers, packagers and itself, and that no test opens unannounced.
NOT_TEST_DATA = (
    *(*HEADER_SUFFIXES, *SOURCE_SUFFIXES),
    *(".pc", ".cmake", ".log", ".md", ".spec", "Doxyfile", "/compile_commands.json"),
)


def account(evidence: Evidence, affected: Container[str]) -> Findings:
    """Give a ruling on each changed file, and on each affected product without a known user."""
    found, accounts, change = Findings("account"), Accounts(evidence), evidence.change
    # If nothing is known to use a file that has gone without being listed, a test left it there.
    gone = change.edited - change.listed.keys() - (evidence.project.base or Snapshot()).litter
    used = [[node] for node in gone if node in evidence.graph.feeds or node in evidence.uses.named]
    for names in [*change.listed.values(), *used]:
        if doubt := accounts.fallback_for_path(names):
            found.doubts.append(doubt)
        found.checked.add(names[0])
    found.doubts += filter(None, map(accounts.fallback_for_setup, gone))
    if SETTINGS in affected:
        problem = "the change alters CTest's settings, or a program that it runs before the tests"
        found.doubt(SUITE, Reason.SETUP_CHANGED, problem)
    found.doubts += accounts.products_without_users(affected)
    if evidence.suite.observed:
        found.doubts = spare_observed(found.doubts, evidence.observed.guessed)
    found.checked.add(SUITE)
    return found


def spare_observed(doubts: list[Doubt], guessed: Iterable[str]) -> list[Doubt]:
    """A file with unknown users runs only the tests that are not judged by observation alone."""
    codes = Reason.UNKNOWN_PATH.name, Reason.NO_KNOWN_USER.name
    kept = [doubt for doubt in doubts if doubt.code not in codes]
    if cause := min((doubt.message for doubt in doubts if doubt.code in codes), default=""):
        for node in guessed:
            problem = f"no observation of {name_of(node)} holds in this tree, and {cause}"
            kept.append(Doubt(node, Reason.NOT_OBSERVED, problem))
    return kept


class Accounts:
    """Who is known to use which files. Each answer is worked out when it is first asked for."""

    def __init__(self, evidence: Evidence) -> None:
        self.project, self.build, self.suite = evidence.project, evidence.build, evidence.suite
        self.change, self.uses, self.graph = evidence.change, evidence.uses, evidence.graph
        self.outputs, self.diff = evidence.outputs, evidence.diff
        self.rules_nodes = evidence.project.rules_nodes
        self.base, self.files, self.roots = self.project.base, self.build.files, self.project.roots

    def with_aliases(self, nodes: set[str]) -> set[str]:
        aliases = self.uses.aliases
        others = [aliases[node] for node in aliases if node in nodes]
        return nodes.union(*others) if others else nodes

    @cached_property
    def useful_steps(self) -> set[str]:
        """The commands that lead to a test or to code."""
        steps = self.build.steps.keys()
        return steps & self.graph.upstream([*self.suite.nodes, *self.build.owners] if steps else ())

    @cached_property
    def accounted(self) -> set[str]:
        """The files that a compiler, a linker or a useful command is recorded as reading.

        A command that merely copies data shows that somebody reads the data, and not who.
        """
        found = self.build.records.nodes.union(self.build.declared, self.suite.described_scripts)
        for step in map(self.build.steps.__getitem__, self.useful_steps):
            if step.rule.commands:
                found.update(step.needs, step.rule.outputs)
        return self.with_aliases(found)

    @cached_property
    def configure_inputs(self) -> set[str]:
        return self.with_aliases(self.build.model.inputs)

    @cached_property
    def script_globs(self) -> dict[str, list[tuple[str, str]]]:
        found = defaultdict(list)
        for glob, how, script in ScriptReads(self.build.model).globs():
            found[glob].append((how, script))
        return found

    @cached_property
    def script_wildcards(self) -> Wildcards:
        return Wildcards(self.script_globs)

    def script_uses(self, node: str) -> list[tuple[str, str]]:
        """Each (how, script) by which one of the project's CMake scripts uses a file."""
        globs = sorted(self.script_wildcards.matching(node.lower()))
        return [use for glob in globs for use in self.script_globs[glob]]

    @cached_property
    def new_includes(self) -> set[str]:
        """Before the build, the new files that changed code includes by name.

        Any other code that will read one must have read a file of that name, which it may hide.
        """
        build, added = self.build, self.change.added
        if not self.project.options.before_build:
            return set()
        changed = self.change.edited.union(added, self.graph.differences)
        headers = group_by(basename, added - build.declared)
        pending = list(changed & (build.declared | build.base_records.nodes))
        for node in filter(build.files.is_file, pending):
            for name in re.findall(rb'#[ \t]*include[ \t]*["<]([^">\n]*)', build.files.read(node)):
                pending += headers.pop(basename(decode(name)), [])
        return added.intersection(pending)

    @cached_property
    def copies(self) -> dict[str, list[str]]:
        """The files that a copy by CMake can be traced to: those that differ, or are compiled."""
        compiled = self.uses.undeclared_files & self.build.records.nodes
        nodes = self.graph.differences if self.base else compiled
        return group_by(basename, filter(in_build, nodes))

    def is_traced(self, node: str) -> bool:
        copies, content = self.copies.get(basename(node), []), self.files.content_digest
        return any(self.base or content(copy) == content(node) for copy in copies)

    @cached_property
    def preset_nodes(self) -> set[str]:
        return set(map(self.roots.node, preset_files(self.files.disk, self.build.model.source)))

    def fallback_for_setup(self, node: str) -> Doubt | None:
        """Why a file decides how all the tests are run, if it does."""
        path, rules = self.roots.from_checkout(node), self.project.rules
        if node in self.rules_nodes:
            return Doubt(SUITE, Reason.RULES_CHANGED, f"{node} changed")
        if rules.everything.cover(path):
            return Doubt(SUITE, Reason.SETUP_CHANGED, f"an `everything` rule covers {node}")
        is_setup = is_setup_file(path) or node in self.preset_nodes
        if is_setup and not rules.ignored.cover(path):
            return Doubt(SUITE, Reason.SETUP_CHANGED, f"{node} sets up the tests from outside")
        return None

    def fallback_for_path(self, names: list[str]) -> Doubt | None:
        """Why a change to the file with these names forces the full suite, if it does."""
        node, distinct = names[0], dict.fromkeys(names)
        for doubt in filter(None, map(self.fallback_for_setup, distinct)):
            return doubt
        found = [use for name in distinct for use in self.script_uses(name)]
        uses, copies = dict(found), sum(how == "copied" for how, _ in found)
        # Without a snapshot, which shows every copy, only a single one can be traced.
        is_traced = (copies == 1 or (copies and self.base)) and self.is_traced(node)
        if is_traced:
            del uses["copied"]
        if self.configure_inputs.intersection(names):
            uses["read"] = "CMake"
        if uses and not self.base:
            problem = f"{node} is {max(uses)} by {uses[max(uses)]}, so it may alter any target"
            return Doubt(SUITE, Reason.CONFIGURE_INPUT, problem)
        accounts = [self.accounted]
        if self.base:
            accounts += [self.base.accounted, self.new_includes]
        if is_traced or "read" in uses or any(known.intersection(names) for known in accounts):
            return None
        return self.fallback_for_unknown(node)

    def fallback_for_unknown(self, node: str) -> Doubt | None:
        path, rules = self.roots.from_checkout(node), self.project.rules
        if rules.ignored.cover(path) or self.uses.reads_rules & rules.reads.covering(path).keys():
            return None
        glob = path_glob(path[:-1] if path.endswith("/*") else path)
        remedy = f"If no test depends on it, add `ignore {glob}` to .diff2test; "
        remedy += f"if some do, add `reads TEST {glob}`."
        problem = f"nothing says what {node} can affect"
        if node in self.change.edited:
            problem += "; it differs from the base"
        return Doubt(SUITE, Reason.UNKNOWN_PATH, problem, remedy)

    @cached_property
    def needed(self) -> set[str]:
        """All that some test is known to rest on."""
        return self.graph.upstream(self.suite.nodes)

    def unclaimed_plug_ins(self) -> list[Target]:
        modules = [t for t in self.build.model.targets.values() if t.kind == "MODULE_LIBRARY"]
        built = [target for target in modules if self.build.will_exist(target.artifacts[0])]
        return [target for target in built if target.node not in self.needed]

    def configured_data(self, base: Snapshot) -> set[str]:
        """What CMake writes otherwise than in the base, if the change is one that CMake reads."""
        listed = self.change.edited.union(self.change.listed)
        if not any(node in self.configure_inputs or self.script_uses(node) for node in listed):
            return set()
        now = configured_files(self.project, self.build) - (base.litter - base.products.keys())
        data = {node for node in now if not self.diff.is_same(node)}
        data.update(self.graph.differences.keys() & (base.configured | base.bare_directories))
        names = {basename(node) for node in listed if not node.endswith(HEADER_SUFFIXES)}
        return {n for n in data if basename(n) in names or not n.endswith(NOT_TEST_DATA)}

    def generated_data(self, affected: Container[str]) -> set[str]:
        """What the affected commands write, where they lead neither to a test nor to code."""
        found: set[str] = set()
        for node, step in self.build.steps.items():
            if node in affected and node not in self.useful_steps and self.build.has_run(step):
                found.update(step.rule.outputs)
                writers = {node, ANY_STEP}
                found.update(file for file, steps in self.outputs.items() if steps & writers)
        data = [node for node in found if in_build(node) and not node.endswith(NOT_TEST_DATA)]
        return set(filter(self.holds_data, data))

    def holds_data(self, node: str) -> bool:
        """Whether a file is more than a stamp. Before the build, the base tells."""
        if info := self.files.disk.status(self.roots.path(node)):
            return info.st_size > 0
        return node in self.build.base_products and self.diff.old.get(node) != digest([])

    def products_without_users(self, affected: Container[str]) -> Iterator[Doubt]:
        """Plug-ins and data in the build that the change affects, and no test is known to use."""
        suspects = {t.artifacts[0] for t in self.unclaimed_plug_ins() if t.node in affected}
        data = self.generated_data(affected)
        if self.base:
            suspects |= self.base.plug_ins.difference(self.build.makers)
            data |= self.configured_data(self.base)
        for node in data - self.accounted - self.configure_inputs:
            if node not in self.needed and BELOW + node not in self.graph.feeds:
                suspects.add(node)
        if not suspects:
            return
        # Many projects ignore their whole build directory. Such a rule is not about these files.
        anything = f"{self.roots.from_checkout(BUILD)}/{ANY_NAME}"
        globs = self.project.rules.ignored.patterns
        ignored = Globs([glob for glob in globs if not Globs([glob]).cover(anything)])
        for path in map(self.roots.from_checkout, suspects):
            if not ignored.cover(path):
                problem = f"the change reaches {path}, and no test is known to load or read it"
                remedy = f"Add `reads TEST {path_glob(path)}` to .diff2test, or `ignore` it."
                yield Doubt(SUITE, Reason.NO_KNOWN_USER, problem, remedy)


# == 32. Verdict ===================================================================================


class Analysis(NamedTuple):
    """All that `decide` goes by. `evidence` is None if too little of the build could be read."""

    project: Project
    paths: list[str]
    evidence: Evidence | None
    suite: Suite
    graph: Graph
    affected: dict[str, str]
    rulings: Findings

    @property
    def doubts(self) -> list[Doubt]:
        """Those from which the walk starts. A ruling that forces the full suite needs none."""
        rulings = [doubt for doubt in self.rulings.doubts if doubt.node != SUITE]
        return [*self.graph.doubts, *rulings]


def examine(project: Project, paths: list[str], *read: Findings) -> Analysis:
    """Run the stages for one change. Input that one of them cannot use is a doubt on the suite."""

    def run_stages(plan: Plan) -> Analysis:
        evidence = gather(project, plan, paths, *read)
        affected = spread_change(evidence)
        rulings = account(evidence, affected)
        changed = list(evidence.change.listed) if project.options.no_diff else paths
        suite, graph = evidence.suite, evidence.graph
        return Analysis(project, changed, evidence, suite, graph, affected, rulings)

    failed, reason = Findings("examine"), Reason.BUILD_FILES_UNUSABLE
    if project.plan and (analysis := failed.attempt(SUITE, reason, run_stages, project.plan)):
        return analysis
    suite = list_tests(project.catalogue.tests if project.catalogue else [], project.base)
    graph = assemble(None, suite, set(), *read, failed)
    return Analysis(project, paths, None, suite, graph, {}, Findings("account"))


def read_changes(
    options: Options, read_paths: Callable[[], list[str]]
) -> tuple[list[str], Findings]:
    found = Findings("read_changes")
    if options.all:
        found.doubt(SUITE, Reason.ALL_REQUESTED, "--all was given")
        return [], found
    if options.no_diff:
        return [], found
    paths = found.attempt(SUITE, Reason.CHANGES_UNREADABLE, read_paths)
    if paths == [] and not options.allow_empty:
        found.doubt(SUITE, Reason.CHANGES_EMPTY, "the change list is empty")
    return paths or [], found


def with_prerequisites(suite: Suite, nodes: Iterable[str]) -> dict[str, str]:
    """The tests, and those that must run with them, each with the test that asked for it."""
    found = dict.fromkeys(nodes, "")
    queue = [node for node in found if node in suite.needs]
    for node in queue:
        for other in sorted(set(suite.needs.get(node, ())) - found.keys()):
            found[other] = node if node.startswith(TEST) else found[node]
            queue.append(other)
    return found


def share_of(analysis: Analysis, nodes: Collection[str]) -> Collection[str]:
    """Of the tests that must run, those that this machine runs. Other shards run the rest."""
    project, suite = analysis.project, analysis.suite
    if not (project.options.shard and project.ledger and project.catalogue):
        return nodes
    static_tests = project.catalogue.scripts.static_tests
    mine = shard_members(suite.tests, static_tests, project.ledger, *project.options.shard)
    here = (node for node in nodes if node in mine or UNLISTABLE.search(name_of(node)))
    return with_prerequisites(suite, here)


def forcing_doubts(analysis: Analysis, wanted: Collection[str]) -> list[Doubt]:
    """All that forces the full suite, where the `wanted` tests would otherwise run."""
    evidence, rulings = analysis.evidence, analysis.rulings
    if not evidence:
        return list(analysis.graph.doubts)
    doubts = damage_in(evidence) + [doubt for doubt in rulings.doubts if doubt.node == SUITE]
    doubts += unproven([SUITE, *evidence.change.listed], [rulings])
    if evidence.build.unbuilt and not analysis.project.options.before_build:
        needed = evidence.build.unbuilt & analysis.graph.upstream(share_of(analysis, wanted))
        for name in map(name_of, needed):
            if TARGET + name in evidence.build.plan.default_targets:
                problem = f"a selected test needs the target {name}, which is not built"
                doubts.append(Doubt(SUITE, Reason.NOT_BUILT, problem))
    return doubts


def listable_tests(analysis: Analysis, wanted: Container[str]) -> list[str]:
    """The names that the verdict speaks of."""
    suite, catalogue = analysis.suite, analysis.project.catalogue
    names = list(map(name_of, suite.nodes))
    if not (analysis.project.options.before_build and catalogue):
        return [name for name in names if name not in suite.stand_ins]  # CTest knows none of those.
    discovered = {test for test in suite.tests if test.node not in catalogue.scripts.static_tests}
    if any(test.node in wanted for test in discovered):
        # Once it is built, a program may hold a new test with the name of another program's.
        unsafe = {t.name for t in discovered if t.node not in wanted and not t.placeholder_for}
        return [name for name in names if name not in unsafe]
    return names


def blind_spots(analysis: Analysis) -> Sequence[Doubt]:
    """The doubts that select tests of their own."""
    doubts, tests = analysis.doubts, analysis.suite.nodes
    if all(doubt.node in tests for doubt in doubts):
        return doubts
    upstream = closure(tests, analysis.graph.inputs, analysis.graph.guesses)
    return [doubt for doubt in doubts if doubt.node in upstream]


class Walks(NamedTuple):
    """How each node was reached, as the node before it."""

    affected: dict[str, str]  # from a change
    doubted: dict[str, str]  # from a doubt
    wanted: dict[str, str]  # a test that is either, or that such a test needs


class Verdict:
    """The answer.

    `status` is the outcome's name and `exit_code` its number. `changed`, `selected` and `skipped`
    are lists of paths and of test names. Each of `reasons` has a `code`, a `message` and a
    `remedy`. `warnings` are about the rules and the ledger.
    """

    def __init__(
        self,
        analysis: Analysis,
        walks: Walks,
        status: Status,
        reasons: Iterable[Doubt],
        selected: list[str],
        skipped: Iterable[str] = (),
    ) -> None:
        self._analysis, self._walks = analysis, walks
        self.status, self.exit_code = status.name, status.value
        self.changed, self.warnings = analysis.paths, sorted(set(analysis.graph.warnings))
        unique = {(doubt.code, doubt.message): doubt for doubt in reasons}
        self.reasons = sorted(unique.values(), key=Doubt.order)
        self.warnings += (d.message for d in self.reasons if d.code == Reason.OTHER_LEG.name)
        self.selected, self.skipped = selected, list(skipped)


def decide(analysis: Analysis) -> Verdict:
    """Skip a test only if nothing that changed, is doubted or is unproven can reach it."""
    project, suite, affected = analysis.project, analysis.suite, analysis.affected
    doubted = analysis.graph.reach(doubt.node for doubt in analysis.doubts)
    wanted = with_prerequisites(suite, (n for n in suite.nodes if n in affected or n in doubted))
    walks, damage = Walks(affected, doubted, wanted), forcing_doubts(analysis, wanted)
    if any(doubt.status == Status.FULL_SUITE_REQUIRED for doubt in damage):
        return Verdict(analysis, walks, Status.FULL_SUITE_REQUIRED, damage, [])
    running = share_of(analysis, suite.nodes if damage else wanted)
    names = listable_tests(analysis, suite.nodes if damage else wanted)
    selected = [name for name in names if TEST + name in running]
    skipped = [name for name in names if TEST + name not in running]
    if project.ledger and project.ledger.runs:
        selected.sort(key=project.ledger.risk)
    status = Status.FULL_SUITE_SELECTED if damage else Status.SUBSET_SELECTED
    evidence = analysis.evidence
    remarks = [*other_leg(evidence), *evidence.functions.remarks] if evidence else []
    reasons = damage or [*blind_spots(analysis), *remarks]
    return Verdict(analysis, walks, status, reasons, selected, skipped=skipped)


def run_analysis(disk: Disk, options: Options, read_paths: Callable[[], list[str]]) -> Verdict:
    project, read = read_project(disk, options)
    paths, listed = read_changes(options, read_paths)
    if project.preset.picks_by_number:
        problem = f"the preset {options.preset} picks tests by number, and a skip shifts those"
        listed.doubt(SUITE, Reason.ALL_REQUESTED, problem, "Filter by name or by label there.")
    return decide(examine(project, paths, read, listed))


def out_of_memory(disk: Disk, options: Options) -> Verdict:
    """The fallback for a run that did not fit. It reads the list of tests, if that does."""
    forget_json()
    gc.collect()
    preset, found, catalogue = read_preset(disk, options), Findings("read_project"), None
    options = options.but(build=preset.build, configuration=preset.configuration)
    files, reason = Files(disk, find_roots(disk, options)), Reason.CATALOGUE_UNUSABLE
    problem = f"the analysis of {files.roots.build} ran out of memory"
    found.doubt(SUITE, Reason.OUT_OF_MEMORY, problem)
    try:
        catalogue = found.attempt(SUITE, reason, read_catalogue, files, options, None, None)
    except MemoryError:
        problem = "the list of tests does not fit in memory either"
        found.doubt(SUITE, reason, problem, Reason.OUT_OF_MEMORY.remedy)
    project = Project(options, files, UserRules(disk, options), catalogue=catalogue, preset=preset)
    return decide(examine(project, [], found))


def answer(
    disk: Disk, options: Options, read_paths: Callable[[], list[str]], use: Callable[[Verdict], V]
) -> V:
    """What `use` makes of the verdict, or of the fallback if either runs out of memory."""
    try:
        return use(run_analysis(disk, options, read_paths))
    except MemoryError:
        pass  # What the run holds is freed only once this block has ended.
    return use(out_of_memory(disk, options))


def analyze(changed: bytes | Iterable[str], root: str = ".", **options: Any) -> Verdict:
    """Which tests must run. `changed` is a list of paths, or the bytes of any change list.

    The options are those of the command line, as in `build="out"`, `ignore=["*.md"]` or
    `shard=(1, 4)`. Unsafe evidence is a verdict, not an error; a bad rules file raises InputError.
    """
    settings = Options(root=root, **options)
    if isinstance(changed, str):
        raise TypeError("`changed` must be a list of paths, or bytes")
    if (settings.before_build or settings.no_diff) and not settings.base:
        raise ValueError("before_build and no_diff need a base")
    if settings.shard and not 1 <= settings.shard[0] <= settings.shard[1]:
        raise ValueError("shard must be (I, N), with 1 <= I <= N")

    def read_paths() -> list[str]:
        if isinstance(changed, bytes):
            return changed_paths(changed)
        return tidy_paths(map(str, changed))

    return answer(Disk(), settings, read_paths, lambda verdict: verdict)


# == 33. Explanation ===============================================================================


class Explanation:
    """What the walks of a verdict say beyond its lists. All of it is worked out when asked for."""

    ROLES = {
        TEST: "registered test",
        STEP: "command for",
        BELOW: "files in",
        SETUP: "fixture",
        CLEANUP: "fixture",
        ANY: "any",
        SETTINGS: "CTest's settings",
    }

    def __init__(self, verdict: Verdict) -> None:
        self.verdict, self.analysis, self.walks = verdict, verdict._analysis, verdict._walks
        self.project, self.graph = self.analysis.project, self.analysis.graph
        self.evidence = self.analysis.evidence
        self.units = self.evidence.build.units if self.evidence else {}
        self.owners = self.evidence.build.owners if self.evidence else {}
        self.is_subset = verdict.exit_code == 0
        self.doubts = {doubt.node: doubt for doubt in reversed(self.analysis.doubts)}

    @cached_property
    def reasons(self) -> list[dict[str, str]]:
        return [reason_json(doubt, self.project) for doubt in self.verdict.reasons]

    def target_of(self, node: str) -> str:
        if node in self.owners and node not in self.units:
            return self.owners[node].name
        return name_of(node) if node.startswith((TARGET, SOURCES)) else ""

    def route(self, node: str) -> list[str]:
        affected = self.walks.affected
        came_from, route = affected if node in affected else self.walks.doubted, [node]
        while before := came_from.get(route[-1]):
            route.append(before)
        return route[::-1]

    def chain(self, name: str) -> list[tuple[str, str]]:
        """Why a test is selected, as (role, text) from the cause to the test."""
        if asker := self.walks.wanted.get(TEST + name):
            return [("needed by", name_of(asker)), ("registered test", name)]
        route, chain, last_target = self.route(TEST + name), [], ""
        if route[-1] not in self.walks.affected:
            doubt = self.doubts.get(route[0])
            chain.append(("always runs", doubt.message if doubt else "another test here needs it"))
        for before, node in zip(["", *route], route):
            notes = [self.graph.labels.get((before, node), ""), self.difference(node)]
            note = f" ({text})" if (text := "; ".join(filter(None, notes))) else ""
            if node.startswith(OBSERVED):
                chain.append(("observed", self.graph.differences[node]))
            elif target := self.target_of(node):
                role = "dependent target" if last_target else "owning target"
                chain += [(role, target + note)] if target != last_target else []
                last_target = target
            elif unit := self.units.get(node):
                if unit.record and not before.startswith(SOURCES):
                    chain.append(("dependency file", self.project.roots.node(unit.record)))
                chain.append(("translation unit", f"{unit.source} in {unit.target.name}"))
            else:
                role, text = self.describe(node)
                chain.append((role, text + note))
        return chain

    def cause(self, name: str) -> str:
        """The same in a few words, which many tests may share."""
        if TEST + name not in self.walks.affected and TEST + name in self.walks.doubted:
            doubt = self.doubts[self.route(TEST + name)[0]]
            is_own = doubt.node == TEST + name
            return doubt.message.replace(name, "it", 1) if is_own else doubt.message
        chain = self.chain(name)
        role, text = next((link for link in chain if link[0] == "observed"), chain[0])
        if role == "definition of" and text.startswith("registered test"):
            return "it is new, or defined otherwise"
        if role in ("needed by", "always runs"):
            return "another selected test needs it"
        return {"observed": text, "changed path": f"{text} changed"}.get(role, f"{role} {text}")

    @cached_property
    def programs(self) -> defaultdict[str, str]:
        """By a test's name, its program."""
        launches = self.analysis.suite.launches
        found = {run.test.name: run.program.name if run.program else "scripts" for run in launches}
        return defaultdict(lambda: "none", found)

    @cached_property
    def ignored(self) -> list[dict[str, str]]:
        """The changed files for which only an `ignore` rule accounts, each with that rule."""
        if not self.evidence:
            return []
        rules, roots, rows = self.project.rules, self.project.roots, []
        used = self.evidence.observed.read.union(self.graph.feeds, self.evidence.build.model.inputs)
        places = {glob: where for where, globs in rules.of("ignore") for glob in globs}
        for path in map(roots.from_checkout, sorted(self.evidence.change.listed.keys() - used)):
            for glob in rules.ignored.covering(path).values():
                where = places[glob]
                rows.append({"path": path, "rule": f"ignore {glob}", "where": basename(where)})
        return rows

    def difference(self, node: str) -> str:
        diff = self.evidence.diff if self.evidence else Diff({}, {})
        was_compared = node in diff.new and not diff.is_same(node)
        return self.graph.differences.get(node, DIFFERS if was_compared else "")

    def describe(self, node: str) -> tuple[str, str]:
        kind, bracket, name = node.partition(">")
        if node in self.graph.changed:
            return "changed path", node
        if node.startswith(DEFINITION):
            target = self.target_of(name)
            return "definition of", f"target {target}" if target else " ".join(self.describe(name))
        role = self.ROLES.get(kind + bracket)
        return (role, name) if role else ("file", node)

    @cached_property
    def elsewhere(self) -> list[str]:
        """The tests that must run, but in another shard."""
        wanted = self.walks.wanted
        return [n for n in self.verdict.skipped if not self.is_subset or TEST + n in wanted]

    @cached_property
    def skip_reasons(self) -> dict[str, str]:
        reasons = dict.fromkeys(self.verdict.skipped, "no change reaches it")
        if self.project.base and self.is_subset:
            unstopped = self.graph.reach(self.walks.affected)
            same = "rebuilt, and identical to the base"
            reasons.update((n, same) for n in self.verdict.skipped if TEST + n in unstopped)
        observed = [name for name in reasons if TEST + name in self.analysis.suite.observed]
        reasons.update(dict.fromkeys(observed, "nothing that it read has changed"))
        judged = set[str]().union(*self.evidence.functions.judged.values()) if self.evidence else ()
        by_function = [name for name in observed if TEST + name in judged]
        reasons.update(dict.fromkeys(by_function, "no change reaches a function that it entered"))
        reasons.update(dict.fromkeys(self.elsewhere, "in another shard"))
        return reasons

    @cached_property
    def unread(self) -> list[str]:
        """The changed files that neither the build nor, by the recording, any test has read."""
        evidence, base = self.evidence, self.project.base
        if not (evidence and base and evidence.suite.observed):
            return []
        used = evidence.observed.read | base.accounted | Accounts(evidence).accounted
        unused = (node for node, names in evidence.change.listed.items() if used.isdisjoint(names))
        return [node for node in unused if LISTING + parent(node) not in used]

    @cached_property
    def blast_radius(self) -> dict[str, list[dict[str, Any]]]:
        """A unit that reads a changed file is at 1, its target at 2, and so on."""
        depths = {"": 0}
        units: list[tuple[int, str, str]] = []
        targets: dict[str, int] = {}
        for node, before in self.walks.affected.items():
            target, unit = self.target_of(node), self.units.get(node)
            is_step = unit or target not in ("", self.target_of(before))
            depths[node] = depths[before] + bool(is_step and before)
            if unit and not before.startswith(SOURCES):
                units.append((depths[node], unit.target.name, unit.source))
            elif target and not node.startswith(SOURCES):
                targets[target] = min(depths[node], targets.get(target, NEVER))
        nearest = sorted((distance, name) for name, distance in targets.items())
        changed = sorted(self.evidence.functions.changed.items()) if self.evidence else []
        functions = [{"name": n, "source": s, "tests": count} for (n, s), count in changed]
        return {
            "functions": functions,
            "functions_not_entered": [row for row in functions if not row["tests"]],
            "units": [{"source": s, "target": t, "distance": d} for d, t, s in sorted(units)],
            "targets": [{"name": name, "distance": distance} for distance, name in nearest],
        }

    @cached_property
    def stamp(self) -> str:
        """A digest of the checkout's files that the evidence or the change names."""
        files, roots, evidence = self.project.files, self.project.roots, self.evidence
        nodes = {roots.node(path, roots.checkout) for path in self.verdict.changed}
        if evidence:
            nodes = known_files(evidence.build) | Accounts(evidence).accounted
            nodes.update(evidence.change.listed, [".diff2test"], files.recorded or ())
            nodes -= evidence.change.unhashed
        names = sorted(filter(in_checkout, nodes))
        return digest(encode(f"{node}\0{files.content_digest(node)}\0") for node in names)

    @cached_property
    def targets(self) -> list[str]:
        """What to build for the selected tests, less what those targets build anyway."""
        if not (self.evidence and self.is_subset):
            return ["all"]
        build, targets = self.evidence.build, self.evidence.build.model.targets
        tests = [TEST + name for name in self.verdict.selected]
        upstream = self.graph.upstream(tests, guesses=True)
        nodes = {TARGET + self.target_of(node) for node in upstream} & targets.keys()
        implied = set().union(*(self.graph.inputs.get(node, ()) for node in nodes))
        owners = (build.steps[step].owner for step in upstream & build.steps.keys() - implied)
        nodes.update(owner.node for owner in owners if owner)
        if tests:
            nodes |= self.targets_used_unannounced(self.evidence, nodes)
        nodes -= {node for name in nodes for node in targets[name].dependencies}
        everything = ["all"] if set(tests).intersection(self.analysis.suite.scripts) else []
        goals = (goal for node in nodes for goal in build.plan.goals(targets[node]))
        return everything + sorted(goals)

    def targets_used_unannounced(self, evidence: Evidence, chosen: set[str]) -> set[str]:
        """The plug-ins, and the data and programs that no test claims, as any test may use them."""
        build = evidence.build
        abilities = Abilities(self.project, build, evidence.change.files)
        targets, claimed = build.model.targets, self.graph.upstream(self.analysis.suite.nodes)
        found = {target.node for target in loadable_libraries(build)}
        for node, step in build.steps.items():
            is_unclaimed = step.rule.commands and node not in claimed
            if is_unclaimed and step.owner and step.owner.kind == "UTILITY":
                found.add(step.owner.node)
        programs = {n for n, t in targets.items() if t.kind == "EXECUTABLE" and n not in claimed}
        if programs and any(abilities.can_start(targets[node]) for node in chosen):
            found |= programs
        return {node for node in found if build.plan.is_default(targets[node])}

    @cached_property
    def seconds_saved(self) -> float | None:
        known = self.project.ledger.milliseconds if self.project.ledger else {}
        skipped = set(self.verdict.skipped).difference(self.elsewhere)
        return sum(known.get(name, 0) for name in skipped) / 1000 if known else None


def build_commands(build: str, configuration: str, export: str = "") -> list[str]:
    """The shell lines that build a configured tree, and that export its tests."""
    place, export = shell_quote(build), shell_quote(export or f"{build}/ctest-info.json")
    chosen = configuration and shell_quote(configuration)
    return [
        f"cmake --build {place}{chosen and f' --config {chosen}'}",
        f"ctest --test-dir {place}{chosen and f' -C {chosen}'} --show-only=json-v1 > {export}",
    ]


def remedy_for(doubt: Doubt, project: Project) -> str:
    """The commands in a reason's usual remedy get this project's paths, ready to paste."""
    if doubt.remedy != Reason[doubt.code].remedy:
        return doubt.remedy
    options, roots, model = project.options, project.roots, project.model
    configuration = options.configuration
    if model and model.is_multi_config:
        configuration = model.configuration
    build, export = build_commands(roots.build, configuration, options.ctest_info)
    texts = {
        EXPORT: f"`{export}`",
        "cmake --build BUILD": build,
        "BUILD": shell_quote(roots.build),
        "SOURCE": shell_quote(model.source if model else roots.checkout),
    }
    return re.sub("|".join(map(re.escape, texts)), lambda match: texts[match[0]], doubt.remedy)


def reason_json(doubt: Doubt, project: Project) -> dict[str, str]:
    return {"code": doubt.code, "message": doubt.message, "remedy": remedy_for(doubt, project)}


# == 34. Tracing ===================================================================================

KERNEL_PLACES = ("/proc/", "/sys/", "/dev/")
SERVICE_SOCKETS = ("/run/nscd/socket", "/dev/log", "/run/systemd/journal/dev-log")
COUNTERS = ".gcda"  # gcov's
MARKS = "diff2test-marks"  # the directory of a recording that holds the recorder and its files
IN_MARKS = f"/{MARKS}/"
IS_THERE = {"": True, "ENOENT": False}  # by the outcome of a call
EPHEMERAL_PORTS = 32768  # from here on, a port may be the kernel's choice, which no line shows


class Image:
    """One program from its `execve` on, with its forks, as the recorder of functions sees it."""

    def __init__(self, program: str = "", arguments: Sequence[str] = ()) -> None:
        self.loads = [program]  # and each file that is opened as a library is
        self.arguments = arguments
        self.guest = ""  # for qemu, the program that it is about to load
        self.marks: list[str] = []  # the recorder's files; one that is missing means "not all"
        self.names: set[str] = set()  # that were given to dlsym


class Activity:
    """What one child of CTest did, with all its descendants."""

    def __init__(self) -> None:
        # The real paths that it found as the build had left them: there, not there, or unsure.
        self.found: dict[str, bool | None] = {}
        self.listed: set[str] = set()
        self.overwritten: set[str] = set()  # with no regard for what was there
        self.opened: dict[str, bool] = {}  # each with whether it was always as the loader opens
        self.suppliers: set[Activity] = set()  # whose output it read
        self.servers: set[Activity] = set()  # to which it connected
        self.clients: set[Activity] = set()  # which may have left something with it
        self.shared: set[str] = set()  # what it wrote, or used after some test had
        self.images: list[Image] = []
        self.problem = ""  # why this may not be all
        self.runs = self.processes = 0
        self.started = 0  # by the tracer's clock
        self.received: set[str] = set()  # what it used after another had written it
        self.met_tracer = False  # whether it may have acted otherwise because strace was there


class Process:
    """A process or a thread of the trace, while it lives."""

    __slots__ = ("activity", "directory", "image", "is_new")

    def __init__(self, activity: Activity, directory: list[str], is_new: bool = False) -> None:
        self.activity, self.is_new = activity, is_new  # new: CTest's child, before its `execve`
        self.directory = directory  # of one item, as threads share it
        self.image: Image | None = None  # only if functions are recorded


class Tracer:
    """Follows the processes of a log, and notes what each test found and wrote.

    `link_at` tells where a symbolic link led before the tests ran, or gives "" for anything else.
    """

    def __init__(self, disk: Disk, link_at: Callable[[str], str], has_marks: bool = False) -> None:
        self.disk, self.link_at, self.has_marks = disk, Memo(link_at), has_marks
        self.ctest, self.unwritten = Activity(), Activity()  # the second stands for the build
        self.commands: dict[tuple[str, ...], Activity] = {}  # by directory and arguments
        self.processes: dict[str, Process] = {}
        self.early: dict[str, list[Call]] = {}  # of children whose parent's fork has not returned
        self.writers: dict[str, set[Activity]] = {}  # by path, whose work its content is
        self.fillers: defaultdict[str, set[Activity]] = defaultdict(set)  # of directories, counters
        self.hard_links: dict[str, set[str]] = {}  # by each name of such a file, all of them
        self.clock = 0  # how many commands CTest has started
        self.write_times: dict[str, int] = {}  # by path, when it was last written
        self.links: dict[str, str] = {}  # those that the tests have made
        self.moved: dict[str, str] = {}  # a new name, and the old one that it leads below
        self.listeners: defaultdict[str, set[Activity]] = defaultdict(set)
        self.routes: Memo[tuple[str, bool], list[str]] = Memo(self.find_route)
        self.interpreters: Memo[str, str | None] = Memo(self.read_interpreter)

    def follow(self, calls: Iterator[tuple[str, Call]]) -> None:
        """Raise unless the log is whole."""
        for pid, call in calls:  # The first is CTest's own `execve`.
            self.processes[pid] = Process(self.ctest, ["/"])
            self.apply(pid, call)
            break
        for pid, call in calls:
            self.apply(pid, call)
        if self.processes or self.early or not self.ctest.found:
            raise InputError("the trace is cut off")

    def apply(self, pid: str, call: Call) -> None:
        process, kind = self.processes.get(pid), call.kind
        if not process:
            self.early.setdefault(pid, []).append(call)
            if len(self.early[pid]) > 100_000 or len(self.early) > 100_000:
                raise InputError("the trace has a process without a parent")
            return
        if call.directory:
            process.directory[0] = call.directory
        opened = call.detail if kind is Kind.OPEN else ()  # The recorder may go by /proc/N/fd/9.
        if process.image and call.paths and IN_MARKS in "".join([call.paths[0], *opened]):
            self.hear_recorder(process.image, call)
        elif kind is Kind.LOOK or kind is Kind.LOOK_AT_LINK:
            self.look(process, call.paths[0], call.outcome, kind is Kind.LOOK)
        elif kind is Kind.OPEN:
            self.open_file(process, call)
        elif kind is Kind.FORK:
            self.fork(process, call)
        elif kind is Kind.EXIT:
            self.processes.pop(pid).activity.processes -= 1
        elif kind is Kind.EXECUTE:
            self.execute(process, call)
        elif kind is Kind.LIST:
            self.list_directory(process, call.paths[0])
        elif kind is Kind.ENTER:
            place = self.look(process, call.paths[0], call.outcome)
            process.directory[0] = process.directory[0] if call.outcome else place
        elif kind in (Kind.BIND, Kind.CONNECT):
            self.use_socket(process, call)
        elif kind is Kind.DEBUG:
            process.activity.problem = "it called ptrace, which cannot work under strace"
            process.activity.met_tracer = True
        elif kind is Kind.UNKNOWN:
            process.activity.problem = process.activity.problem or call.detail[0]
            for thread in call.detail[1:]:  # It took its leader's id, and will have no exit line.
                self.processes.pop(thread, None)
        else:
            self.change_tree(process, call)

    # Processes.

    def fork(self, parent: Process, call: Call) -> None:
        is_test = parent.activity is self.ctest and "CLONE_THREAD" not in call.flags
        activity = Activity() if is_test else parent.activity
        if hidden := re.search(r"CLONE_(?:UNTRACED|NEW\w+)", call.flags):
            activity.problem = f"it started a process with {hidden[0]}"
        directory = parent.directory if "CLONE_FS" in call.flags else list(parent.directory)
        child = call.detail[0]
        self.processes[child] = Process(activity, directory, is_test)
        self.processes[child].image = parent.image
        activity.processes += 1
        for early in self.early.pop(child, ()):
            self.apply(child, early)

    def execute(self, process: Process, call: Call) -> None:
        if process.is_new:  # Equal commands cannot be told apart, so they share one activity.
            known = self.commands.setdefault((process.directory[0], *call.detail), Activity())
            known.problem = known.problem or process.activity.problem
            known.runs, known.processes = known.runs + 1, known.processes + 1
            self.clock += 1
            known.started = known.started or self.clock
            process.activity, process.is_new = known, False
            self.look(process, ".", "")
        path, outcome = call.paths[0], call.outcome
        for _ in range(6):  # The kernel opens the interpreter of a script with no line in the log.
            real = self.look(process, path, outcome)
            interpreter = "" if real.startswith(KERNEL_PLACES) else self.interpreters[real]
            if interpreter is None and not call.outcome:
                process.activity.problem = "it ran a file that has gone, perhaps a script"
            if not interpreter:
                break
            path = interpreter
        if self.has_marks and outcome in ("", "?"):
            process.image = Image(real, call.detail)
            process.activity.images.append(process.image)
            if basename(real).startswith("qemu-") and call.detail:
                process.image.arguments, _ = unwrap([real, *call.detail[1:]], "")
                process.image.guest = self.route(process, process.image.arguments[0], True)[-1]

    def hear_recorder(self, image: Image, call: Call) -> None:
        """It opens a file of marks, `?` and a name for dlsym, or `!` when it has lost track."""
        name = call.paths[0].partition(IN_MARKS)[2]
        if name.startswith("?"):
            image.names.add(name[1:])
        elif name.startswith(("marks/", "!")) and call.kind is Kind.OPEN:
            image.marks += [name] if call.outcome != "EEXIST" else []

    def read_interpreter(self, path: str) -> str | None:
        try:
            head = self.disk.scan(path, lambda read, _: read(0, 256))
        except InputError:
            return None
        script = re.match(rb"#![ \t]*([^\s\0]+)", head)
        return decode(script[1]) if script else ""

    def use_socket(self, process: Process, call: Call) -> None:
        activity = process.activity
        address = self.route(process, call.paths[0], True)[-1] if call.paths else call.detail[0]
        if call.kind is Kind.BIND:
            self.listeners[address].add(activity)
            if call.paths:
                self.write(process, call.paths[0], keeps_content=False)
            return
        servers = set() if address == "elsewhere" else self.listeners[address]
        if not servers and address[0] == ":" and int(address[1:]) >= EPHEMERAL_PORTS:
            servers = self.listeners[":0"]
        running = {server for server in servers if server.processes}
        activity.servers |= running
        activity.shared.add(address)
        for server in running:
            activity.suppliers |= server.clients
            server.clients.add(activity)
        if not running and address not in SERVICE_SOCKETS:
            activity.problem = "it connected to a server that no test started"

    # Files.

    def route(self, process: Process, path: str, follow: bool) -> list[str]:
        if not path.startswith("/"):
            path = f"{process.directory[0]}/{path}"
        elif path.startswith("/proc/self/cwd/"):
            path = process.directory[0] + path[len("/proc/self/cwd") :]
        return self.routes[path, follow]

    def find_route(self, key: tuple[str, bool]) -> list[str]:
        """Each link or new name on the way, each directory that `..` leaves, and the real path."""
        path, follow = key
        route: list[str] = []
        here, parts = "", path.split("/")[::-1]
        while parts and len(route) < MAX_DEPTH:
            part = parts.pop()
            if part == "..":
                route.append(here or "/")
                here = here.rpartition("/")[0]
            elif part not in ("", "."):
                there = f"{here}/{part}"
                if target := self.target_of(there) if parts or follow else "":
                    route.append(there)
                    parts += target.split("/")[::-1]
                    here = "" if target.startswith("/") else here
                elif there in self.moved and any(parts):
                    route.append(there)
                    here = self.moved[there]
                else:
                    here = there
        return [*route, here or "/"]

    def target_of(self, path: str) -> str:
        if path in self.writers:
            return self.links.get(path, "")
        return "" if path.startswith(KERNEL_PLACES) else self.link_at[path]

    def look(self, process: Process, path: str, outcome: str, follow: bool = True) -> str:
        """Note that a process depends on what is at a path. The result is the real path."""
        *steps, real = self.route(process, path, follow)
        for step in steps:
            self.depend(process.activity, step, None)
        self.depend(process.activity, real, IS_THERE.get(outcome))
        return real

    def list_directory(self, process: Process, path: str) -> None:
        self.note_listing(process.activity, self.look(process, f"{path}/.", ""))

    def note_listing(self, activity: Activity, real: str) -> None:
        activity.listed.add(real)
        if not is_incidental(real):
            activity.suppliers.update(self.fillers.get(real, ()))

    def depend(self, activity: Activity, path: str, is_there: bool | None) -> None:
        writers = self.writers.get(path)
        if writers is None:
            if activity.found.get(path) is None:
                activity.found[path] = is_there
        else:
            activity.suppliers.update(writers, *(writer.clients for writer in writers))
            activity.shared.add(path)
            if len(writers) > 1 or activity not in writers:
                activity.received.add(path)
            if self.unwritten in writers:
                activity.found.setdefault(path, None)

    def write(self, process: Process, path: str, keeps_content: bool, follow: bool = False) -> str:
        *steps, real = self.route(process, path, follow)
        for step in [*steps, parent(real)]:
            self.depend(process.activity, step, None)
        if is_incidental(real):
            if real.endswith(COUNTERS):
                self.fillers[real].add(process.activity)
            return real
        process.activity.shared.add(real)
        self.fillers[parent(real)].add(process.activity)
        self.write_times[real] = self.clock
        for name in self.hard_links.get(real, ()):
            self.writers.setdefault(name, {self.unwritten}).add(process.activity)
            self.write_times[name] = self.clock
        if keeps_content:
            writers = self.writers.setdefault(real, {self.unwritten})
            writers.add(process.activity)
            if self.unwritten in writers:
                process.activity.found.setdefault(real, None)
        else:
            if self.target_of(real) or real in self.moved:
                self.relink(real, "", "")
            self.writers[real] = {process.activity}
        return real

    def expect_free(self, process: Process, path: str) -> None:
        real = self.route(process, path, False)[-1]
        if real not in self.writers:
            process.activity.found.setdefault(real, False)

    def expect_room(self, process: Process, path: str) -> None:
        real = self.route(process, path, True)[-1]
        if real not in self.writers and parent(real) not in self.writers:
            process.activity.overwritten.add(real)

    def fail_to_make(self, process: Process, path: str, outcome: str) -> None:
        """A call that found no directory to write in depends on that directory's absence."""
        if outcome in ("ENOENT", "ENOTDIR"):
            self.depend(process.activity, parent(self.route(process, path, False)[-1]), None)

    def relink(self, path: str, link: str, origin: str) -> None:
        for table, value in (self.links, link), (self.moved, origin):
            table.pop(path, None)
            if value and value != path:
                table[path] = value
        self.routes.clear()

    def open_file(self, process: Process, call: Call) -> None:
        path, flags, outcome = call.paths[0], call.flags, call.outcome
        follow = "O_NOFOLLOW" not in flags
        is_new = "O_CREAT" in flags and ("O_TRUNC" in flags or "O_EXCL" in flags)
        is_written = ("O_RDONLY" not in flags or "O_CREAT" in flags) and "O_TMPFILE" not in flags
        if not is_written:
            self.open_to_read(process, call, follow)
            return
        if outcome not in ("", "?"):
            self.look(process, path, outcome, follow)
            if "O_CREAT" in flags:
                self.fail_to_make(process, path, outcome)
            return
        if outcome or not (is_new or "O_WRONLY" in flags):
            self.look(process, path, "?", follow)
        elif "O_EXCL" in flags:
            self.expect_free(process, path)
        else:
            self.expect_room(process, path)
        self.write(process, path, bool(outcome) or not is_new, follow)

    def open_to_read(self, process: Process, call: Call, follow: bool) -> None:
        opened = process.activity.opened
        real = self.look(process, call.paths[0], call.outcome, follow)
        if real.endswith(COUNTERS):  # It reports on coverage, where others only add to it.
            process.activity.suppliers |= self.fillers[real]
        if real.startswith("/proc/") and real.endswith("/status"):  # It has the tracer's id.
            process.activity.met_tracer = True
        for path in call.detail:  # The kernel knows best where it led.
            if process.image and path == process.image.guest:
                process.image.loads[0] = path
                process.image.guest = ""
                continue
            opened[path] = opened.get(path, True) and "O_CLOEXEC" in call.flags
            if process.image and "O_CLOEXEC" in call.flags:
                process.image.loads.append(path)
            if path != real and "O_TMPFILE" not in call.flags:
                self.look(process, path, "?", follow=False)

    def change_tree(self, process: Process, call: Call) -> None:
        kind, first, last = call.kind, call.paths[0], call.paths[-1]
        if call.outcome == "EEXIST" and kind is Kind.MAKE:  # It would have made that by itself.
            real = self.route(process, first, False)[-1]
            if real in self.writers:
                process.activity.received.add(real)
                self.writers[real] = {process.activity}
            self.look(process, first, "?", follow=False)
        elif call.outcome:
            paths = [last] if kind is Kind.SYMLINK else call.paths  # A link's text is no path yet.
            for path in paths:
                self.look(process, path, "?", follow=kind is Kind.MODIFY)
            if kind not in (Kind.REMOVE, Kind.MODIFY):
                self.fail_to_make(process, last, call.outcome)
            if call.outcome == "ENOTEMPTY":
                self.list_directory(process, last)
        elif kind is Kind.MODIFY:
            self.write(process, first, keeps_content=True, follow="NOFOLLOW" not in call.flags)
        elif kind is Kind.SYMLINK:
            self.relink(self.write(process, last, keeps_content=False), first, "")
            self.look(process, last, "?")
        elif kind in (Kind.RENAME, Kind.LINK):
            self.give_new_name(process, call)
        else:
            if kind is Kind.REMOVE:
                real = self.look(process, first, "", follow=False)
                self.note_listing(process.activity, real)  # If it was a directory, it was empty.
            else:
                self.expect_free(process, first)
            self.write(process, first, keeps_content=False)

    def give_new_name(self, process: Process, call: Call) -> None:
        old = self.look(process, call.paths[0], "", follow="AT_SYMLINK_FOLLOW" in call.flags)
        link, origin = self.target_of(old), self.moved.get(old, old)
        if "RENAME_EXCHANGE" in call.flags:
            process.activity.problem = "it exchanged two files"
        if call.kind is Kind.RENAME:
            self.write(process, call.paths[0], keeps_content=False)
            self.expect_room(process, call.paths[1])
        else:
            self.expect_free(process, call.paths[1])
        new = self.write(process, call.paths[1], keeps_content=False)
        if call.kind is Kind.LINK or old in self.hard_links:
            self.hard_links[new] = self.hard_links.setdefault(old, {old})
            self.hard_links[new].add(new)
        if not is_incidental(new):
            self.relink(new, link, origin)


def is_incidental(path: str) -> bool:
    """Whether a path is the kernel's, or a cache or a counter that unrelated tests all share."""
    if path.startswith(KERNEL_PLACES) and not path.startswith("/dev/shm/"):
        return True
    return "/__pycache__" in path or path.endswith(COUNTERS)


# == 35. Recorder ==================================================================================

# The initial cache names one script twice over, since a project or a preset may have its own use
# for either hook. It leaves CMAKE_PROJECT_INCLUDE and every variable of flags alone.
INITIAL_CACHE = """\
# Written by `diff2test prepare`, for `cmake -C`.
foreach(hook PROJECT_INCLUDE_BEFORE USER_MAKE_RULES_OVERRIDE_C USER_MAKE_RULES_OVERRIDE_CXX)
  set(CMAKE_${hook} "${CMAKE_CURRENT_LIST_DIR}/flags.cmake" CACHE FILEPATH "Flags for diff2test")
endforeach()
"""
FLAGS_SCRIPT = """\
# Written by `diff2test prepare`. Gives each function and variable a section of its own, and
# each function room for a probe.
get_property(diff2test_is_trial GLOBAL PROPERTY IN_TRY_COMPILE)
if(diff2test_is_trial)
  return()
endif()
include_guard(GLOBAL)
define_property(TARGET PROPERTY DIFF2TEST_IS_ALIGNED INHERITED BRIEF_DOCS - FULL_DOCS -)
foreach(diff2test_flag -ffunction-sections -fdata-sections
        $<$<NOT:$<BOOL:$<TARGET_PROPERTY:DIFF2TEST_IS_ALIGNED>>>:-falign-functions=16>)
  add_compile_options("$<$<COMPILE_LANG_AND_ID:C,GNU,Clang>:${diff2test_flag}>"
                      "$<$<COMPILE_LANG_AND_ID:CXX,GNU,Clang>:${diff2test_flag}>")
endforeach()

# Our flag would override an alignment that the project sets in a variable of flags.
function(diff2test_note_alignment directory)
  string(TOUPPER "${CMAKE_BUILD_TYPE}" type)
  foreach(name C_FLAGS CXX_FLAGS C_FLAGS_${type} CXX_FLAGS_${type})
    get_directory_property(flags DIRECTORY "${directory}" DEFINITION CMAKE_${name})
    if(flags MATCHES "align-functions")
      set_property(GLOBAL PROPERTY DIFF2TEST_IS_ALIGNED ON)
    endif()
  endforeach()
  get_directory_property(children DIRECTORY "${directory}" SUBDIRECTORIES)
  foreach(child IN LISTS children)
    diff2test_note_alignment("${child}")
  endforeach()
endfunction()
cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL diff2test_note_alignment .)
"""
RECORDER = r"""
/* Notes which functions a process enters. LD_AUDIT loads this before the program's own libraries.

   If HOME has a table for a program or a library, each function in that table gets a probe: a
   branch written over its first bytes, in memory only. The first call sets the function's mark
   and puts the bytes back, so later calls cost nothing. The marks are a shared file, which
   survives a fork and a kill. The trace shows who opened it, and so whose marks they are.

   This code uses no libc and no vector register, as it runs between a caller and its callee. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

typedef unsigned long word;
typedef unsigned char byte;
#define MOST_MODULES 1024
#define CODE (PROT_READ | PROT_EXEC)
#define DATA (PROT_READ | PROT_WRITE)
#define call(name, ...) call_with(SYS_##name, __VA_ARGS__, 0, 0, 0, 0, 0)
#define call_with(number, a, b, c, d, e, f, ...) \
  kernel(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

static struct module {
  word base;
  word count;
  const unsigned *entries; /* the table: where the functions start, in rising order */
  byte *marks;
  word *saved; /* what each probe replaced */
} modules[MOST_MODULES];
static word module_count;
static word page_size;
static int is_under_valgrind;

/* Every probe leads here. It saves all registers, since a caller may rely on any of them. */
__attribute__((visibility("hidden"))) void on_probe(void);

#if defined __x86_64__ && MACHINE == 62
#define REACH (1L << 31)
#define STUB_BYTES(count) 16

static long kernel(long number, long a, long b, long c, long d, long e, long f) {
  register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
  __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                   : "rcx", "r11", "memory");
  return number;
}

static word swap(word *place, word value) {
  return __atomic_exchange_n(place, value, __ATOMIC_ACQ_REL);
}

/* One store within an aligned 16 bytes, so that another thread runs all five bytes or none. */
static word swap_code(word entry, word bytes) {
  word shift = entry % 16 > 8 ? entry % 8 : 0;
  volatile word *window = (word *)(entry - shift);
  word mask = 0xffffffffffUL << 8 * shift;
  word old = *window;
  *window = (old & ~mask) | (bytes << 8 * shift & mask);
  return old >> 8 * shift;
}

/* The probe is `call stub`, and the one stub is `jmp on_probe`. */
static word make_probe(word *stubs, word number, word entry) {
  stubs[0] = 0x0225ff;
  stubs[1] = (word)on_probe;
  return 0xe8 | ((word)stubs - (entry + 5)) << 8;
}

__asm__(".pushsection .text\n on_probe: pushfq\n"
        ".irp r, ax, cx, dx, si, di, 8, 9, 10, 11\n push %r\\r\n .endr\n"
        "subq $5, 80(%rsp)\n mov 80(%rsp), %rdi\n call enter\n"
        ".irp r, 11, 10, 9, 8, di, si, dx, cx, ax\n pop %r\\r\n .endr\n"
        "popfq\n ret\n .popsection");

#elif defined __aarch64__ && MACHINE == 183
#define REACH (1L << 27)
#define STUB_BYTES(count) (16 + 16 * (count))
#define BRANCH(from, to) (0x14000000 | (((word)(to) - (word)(from)) >> 2 & 0x3ffffff))

static long kernel(long number, long a, long b, long c, long d, long e, long f) {
  register long x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c,
      x3 __asm__("x3") = d, x4 __asm__("x4") = e, x5 __asm__("x5") = f, x8 __asm__("x8") = number;
  __asm__ volatile("svc 0" : "+r"(x0) : "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5), "r"(x8)
                   : "memory");
  return x0;
}

static word swap(word *place, word value) {
  word old, failed;
  __asm__ volatile("1: ldaxr %0, [%2]\n stlxr %w1, %3, [%2]\n cbnz %w1, 1b"
                   : "=&r"(old), "=&r"(failed) : "r"(place), "r"(value) : "memory");
  return old;
}

static void flush(word code) {
  __asm__ volatile("dc cvau, %0\n dsb ish\n ic ivau, %0\n dsb ish\n isb" : : "r"(code) : "memory");
}

static word swap_code(word entry, word instruction) {
  word old = *(volatile unsigned *)entry;
  *(volatile unsigned *)entry = instruction;
  flush(entry);
  return old;
}

/* The probe is a branch to a stub of its own, which calls on_probe and branches back. */
static word make_probe(word *stubs, word number, word entry) {
  word *stub = stubs + 2 + 2 * number;
  stubs[0] = 0xd61f020058000050; /* ldr x16, stubs[1]; br x16 */
  stubs[1] = (word)on_probe;
  stub[0] = 0x80000000a9bf7bf0 | BRANCH((word)stub + 4, stubs) << 32; /* push x16, x30; bl */
  stub[1] = 0x00000000a8c17bf0 | BRANCH((word)stub + 12, entry) << 32; /* pop x16, x30; b */
  flush((word)stubs);
  flush((word)stub);
  return BRANCH(entry, stub);
}

__asm__(".pushsection .text\n .balign 4\n on_probe: hint 34\n mrs x16, nzcv\n"
        ".irp r, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,30\n str x\\r, [sp, -16]!\n .endr\n"
        "ldr w0, [x30, 4]!\n sbfiz x0, x0, 2, 26\n add x0, x0, x30\n bl enter\n"
        ".irp r, 30,18,17,16,15,14,13,12,11,10,9,8,7,6,5,4,3,2,1,0\n ldr x\\r, [sp], 16\n .endr\n"
        "msr nzcv, x16\n ret\n .popsection");

#else
#error "this compiler does not make code for the machine of the build's programs"
#endif

static long protect(word start, word end, int access) {
  word first = start & -page_size;
  return call(mprotect, first, end - first, access);
}

/* Code is writable only for a moment, or else a test that should crash there would pass. */
static void remove_probe(word entry, word saved) {
  static word lock; /* a process id, so that the child of a fork does not wait for its parent */
  word self = call(getpid, 0), all_signals = -1, old_signals;
  call(rt_sigprocmask, SIG_SETMASK, &all_signals, &old_signals, sizeof(word));
  while (swap(&lock, self) == self) call(sched_yield, 0);
  /* The kernel adds 0 to a word there, which works if the test has made the page writable. */
  int is_writable = call(futex, &lock, FUTEX_WAKE_OP_PRIVATE, 0, 0, entry & -4,
                         FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0)) >= 0;
  if (!is_writable) protect(entry, entry + 1, CODE | DATA);
  swap_code(entry, saved);
  if (!is_writable) protect(entry, entry + 1, CODE);
  swap(&lock, 0);
  call(rt_sigprocmask, SIG_SETMASK, &old_signals, 0, sizeof(word));
}

/* The newest module comes first, since it may lie where an unloaded one did. */
__attribute__((used)) static void enter(word entry) {
  for (struct module *module = modules + module_count; module-- > modules;) {
    word low = 0, high = module->count;
    while (high - low > 1) {
      word middle = (low + high) / 2;
      if (module->base + module->entries[middle] <= entry) low = middle;
      else high = middle;
    }
    if (module->base + module->entries[low] == entry) {
      module->marks[low] = 1;
      remove_probe(entry, module->saved[low]);
      return;
    }
  }
  __builtin_trap();
}

/* What follows the start of a text, or 0 if it starts otherwise. */
static char *after(const char *text, const char *start) {
  while (*start)
    if (*text++ != *start++) return 0;
  return (char *)text;
}

static const char *base_name(const char *path) {
  const char *name = path;
  while (*path)
    if (*path++ == '/') name = path;
  return name;
}

static char *append_number(char *text, word number) {
  for (int shift = 60; shift >= 0; shift -= 4) *text++ = "0123456789abcdef"[number >> shift & 15];
  *text = 0;
  return text;
}

/* Opening a file there is also how the recorder speaks to the trace. "!" means "I lost track". */
__attribute__((noinline)) static long open_at_home(const char *kind, const char *name, int flags) {
  char path[4096];
  const char *parts[] = {HOME, kind, name};
  word length = 0;
  for (int i = 0; i < 3; i++)
    for (const char *part = parts[i]; *part; path[length++] = *part++)
      if (length == sizeof path - 1) return open_at_home("!", "", O_RDONLY);
  path[length] = 0;
  return call(openat, AT_FDCWD, path, flags | O_CLOEXEC, 0666);
}

/* Memory that a branch from anywhere in the code can reach, or 0. */
static word *map_near(word start, word end, word size) {
  for (long hint = start - size - (1 << 20); hint > 0 && end - hint < REACH; hint -= 1 << 20) {
    long memory = call(mmap, hint & -page_size, size, DATA, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory < 0) break;
    if ((long)end - memory < REACH && memory + (long)(size - start) < REACH) return (word *)memory;
    call(munmap, memory, size);
  }
  return 0;
}

/* A new file of zeros, named after the table. It is written out, so a full disk fails here. */
static long map_marks(char *name, char *name_end, word count, const void *zeros) {
  static word serial;
  word size_limit[2];
  long file, marks = -1;
  if (call(prlimit64, 0, RLIMIT_FSIZE, 0, size_limit) || size_limit[0] < count) return -1;
  do {
    append_number(name_end, call(getpid, 0) << 32 | ++serial);
    file = open_at_home("marks/", name, O_RDWR | O_CREAT | O_EXCL);
  } while (file == -EEXIST);
  if (call(write, file, zeros, count) == count)
    marks = call(mmap, 0, count, DATA, MAP_SHARED, file, 0);
  call(close, file);
  return marks;
}

/* The result is whether it worked. If not, the code is left as it was. */
static int plant_probes(word base, long table, char *name, char *name_end) {
  word count = call(lseek, table, 0, SEEK_END) / sizeof(unsigned);
  long entries = call(mmap, 0, count * sizeof(unsigned), PROT_READ, MAP_PRIVATE, table, 0);
  long saved = call(mmap, 0, count * sizeof(word), DATA, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (entries < 0 || saved < 0) return 0;
  long marks = map_marks(name, name_end, count, (void *)saved);
  struct module module = {base, count, (unsigned *)entries, (byte *)marks, (word *)saved};
  word start = base + module.entries[0], end = base + module.entries[count - 1] + 1;
  word *stubs = map_near(start, end, STUB_BYTES(count));
  if (marks < 0 || !stubs) return 0;
  word stubs_end = (word)stubs + STUB_BYTES(count);
  if (protect((word)stubs, stubs_end, CODE | DATA) || protect(start, end, CODE | DATA)) return 0;
  for (word i = 0; i < count; i++) {
    word entry = base + module.entries[i];
    module.saved[i] = swap_code(entry, make_probe(stubs, i, entry));
  }
  protect((word)stubs, stubs_end, CODE);
  protect(start, end, CODE);
  modules[module_count] = module;
  swap(&module_count, module_count + 1);
  return 1;
}

/* A table is named after its file's inode and time of change, so it never fits another file. */
static void probe_module(const char *path, word base) {
  static char program[4096];
  char name[64];
  struct stat status;
  if (!*path) {
    call(readlinkat, AT_FDCWD, "/proc/self/exe", program, sizeof program - 1);
    path = program;
  }
  if (base_name(path) == path || after(path, "/lib") || after(path, "/usr/lib")) return;
  if (call(newfstatat, AT_FDCWD, path, &status, 0)) return;
  word changed = status.st_ctim.tv_sec * 1000000000 + status.st_ctim.tv_nsec;
  char *name_end = append_number(append_number(name, status.st_ino), changed);
  long table = open_at_home("tables/", name, O_RDONLY);
  if (table < 0) return;
  if (module_count == MOST_MODULES || !plant_probes(base, table, name, name_end))
    open_at_home("!", "", O_RDONLY);
  call(close, table);
}

/* The trace gets each name that is looked up, found or not. These must end in a jump, as they do
   at -O2, because dlsym acts for the module to which it returns. */
static void *(*real_dlsym)(void *, const char *);
static void *(*real_dlvsym)(void *, const char *, const char *);

static void *noting_dlsym(void *handle, const char *name) {
  open_at_home("?", name, O_RDONLY);
  return real_dlsym(handle, name);
}

static void *noting_dlvsym(void *handle, const char *name, const char *version) {
  open_at_home("?", name, O_RDONLY);
  return real_dlvsym(handle, name, version);
}

static word dynamic_address(struct link_map *library, long tag) {
  ElfW(Dyn) *row = library->l_ld;
  while (row->d_tag && row->d_tag != tag) row++;
  return row->d_un.d_ptr < library->l_addr ? row->d_un.d_ptr + library->l_addr : row->d_un.d_ptr;
}

/* Point a name in libc's own table of symbols at another function, before anything is bound to
   it. Unlike a preloaded library, that also holds for a plug-in with RTLD_DEEPBIND. */
static void redirect(struct link_map *library, const char *name, void *function, void *real) {
  ElfW(Sym) *symbols = (void *)dynamic_address(library, DT_SYMTAB);
  const char *names = (char *)dynamic_address(library, DT_STRTAB);
  const unsigned *header = (unsigned *)dynamic_address(library, DT_GNU_HASH);
  const unsigned *buckets = header + 4 + 2 * header[2], *chains = buckets + header[0] - header[1];
  unsigned hash = 5381;
  for (const char *letter = name; *letter; letter++) hash = 33 * hash + *letter;
  for (unsigned i = buckets[hash % header[0]]; i; i = chains[i] & 1 ? 0 : i + 1) {
    const char *rest = after(names + symbols[i].st_name, name);
    word value = (word)&symbols[i].st_value;
    if (!rest || *rest || protect(value, value + 1, DATA | CODE)) continue;
    *(word *)real = library->l_addr + symbols[i].st_value;
    symbols[i].st_value = (word)function - library->l_addr;
    protect(value, value + 1, CODE);
  }
}

unsigned la_version(unsigned version) { return version; }

/* The loader calls this for each module that it maps, before any of that module's code runs. */
unsigned la_objopen(struct link_map *module, Lmid_t space, uintptr_t *cookie) {
  const char *name = base_name(module->l_name);
  if (space != LM_ID_BASE || is_under_valgrind) { /* dlmopen brings another libc. */
    open_at_home("!", "", O_RDONLY);
  } else if (after(name, "libc.so") || after(name, "libdl.so")) {
    redirect(module, "dlsym", noting_dlsym, &real_dlsym);
    redirect(module, "dlvsym", noting_dlvsym, &real_dlvsym);
  } else {
    probe_module(module->l_name, module->l_addr);
  }
  return 0;
}

/* valgrind never gets past a probe, and reports an error for any LD_AUDIT. So in its launcher the
   recorder takes itself off the end of that variable, and the program runs unrecorded. */
__attribute__((constructor)) static void start(int count, char **arguments, char **variables) {
  int is_launcher = count && after(base_name(arguments[0]), "valgrind");
  for (; *variables; variables++) {
    char *last = is_launcher ? after(*variables, "LD_AUDIT=") : 0;
    for (char *letter = last; letter && *letter; letter++)
      if (*letter == ':') last = letter;
    if (last) *last = 0;
    if (after(*variables, "LD_PRELOAD=") && after(base_name(*variables), "vgpreload"))
      is_under_valgrind = 1;
  }
  for (ElfW(auxv_t) *row = (void *)(variables + 1); row->a_type; row++)
    if (row->a_type == AT_PAGESZ) page_size = row->a_un.a_val;
}
"""
RECORDER_FLAGS = (
    "-x c -std=gnu99 -O2 -fPIC -shared -nostdlib -fno-builtin -fno-stack-protector"
    " -mgeneral-regs-only -Wl,-z,defs"
)
MACHINE_NAMES = {X86_64: "x86_64", AARCH64: "aarch64"}
RECORDER_LINES = """
# Build the recorder of functions. The loader takes neither a long path nor one with a separator.
recorder=$here/{marks}/recorder.so
rm -rf "$here/{marks}/marks" "$recorder" && mkdir -p "$here/{marks}/marks"
if run {compiler} {flags} -o "$recorder" "$here/recorder.c"; then
    if [ "${{#recorder}}" -gt 100 ] || [ "${{recorder#*[:,\\$]}}" != "$recorder" ]; then
        exec 9<"$recorder" && recorder=/proc/$$/fd/9
    fi
fi
if [ -f "$recorder" ] && [ -z "$({setting} sh -c : 2>&1)" ]; then
    settings='export {setting}'
else
    say 'the recorder cannot be built or loaded here, so only files are recorded'
fi
"""
NATIVE_SETTING = 'LD_AUDIT="${LD_AUDIT:+$LD_AUDIT:}$recorder"'
EMULATED_SETTING = 'QEMU_SET_ENV="${QEMU_SET_ENV:+$QEMU_SET_ENV,}LD_AUDIT=$recorder"'
# Under LD_AUDIT, the loader sets thread-local space aside before it has seen how much gcc's
# ThreadSanitizer needs. Other builds do not get more, since that would hide their own lack of it.
THREAD_SANITIZER_SETTING = (
    ' GLIBC_TUNABLES="${GLIBC_TUNABLES:+$GLIBC_TUNABLES:}glibc.rtld.optional_static_tls=1000000"'
)


def prepare_build(disk: Disk, build: str, with_flags: bool) -> None:
    """Ask CMake to describe the build, and write the scripts for `cmake -C`."""
    for name in ("codemodel-v2", "cmakeFiles-v1"):
        disk.write(f"{build}/.cmake/api/v1/query/{name}", b"")
    scripts = {"init.cmake": INITIAL_CACHE, "flags.cmake": FLAGS_SCRIPT} if with_flags else {}
    for name, text in scripts.items():
        path = f"{build}/diff2test/{name}"
        if not (disk.status(path) and disk.read(path) == encode(text)):  # CMake would run again.
            disk.write(path, encode(text))


def has_sanitizer(build: Build, names: str) -> bool:
    """Whether anything is linked with one of them. `names` is a pattern."""
    flags = {flag for target in build.model.targets.values() for flag in target.link_flags}
    return bool(re.search(rf"(?:-fsanitize=\S*|-l)(?:{names})", " ".join(flags)))


def linked_artifacts(build: Build) -> set[str]:
    """The programs, shared libraries and plug-ins, by their real names."""
    return {rule.outputs[0] for node, rule in build.makers.items() if build.kind_of(node) in LINKED}


def write_tables(build: Build, directory: str) -> int:
    """Give each artifact that lacks one its table of probes, and remove those that fit none.

    The result is the machine that the artifacts are for, or 0 if the recorder knows none of them.
    """
    disk = build.files.disk
    machines: Counter[int] = Counter()
    unused = set(disk.entries(directory) if disk.status(directory) else ())
    for path in map(build.files.roots.path, sorted(linked_artifacts(build))):
        name = disk.identity(path)
        try:
            machine = disk.scan(path, parse_elf_sections).machine
            machines.update(MACHINE_NAMES.keys() & [machine])
            if name in unused:
                unused.remove(name)
            elif table := disk.scan(path, parse_probes).table():
                disk.write(f"{directory}/{name}", table)
        except InputError:  # With no table it leaves no marks, and `snapshot` will say why.
            continue
    for name in unused:
        disk.remove(f"{directory}/{name}")
    return max(machines, key=machines.__getitem__, default=0)


def write_recorder(build: Build, directory: str) -> str:
    """Write the recorder's source and tables, and return the lines of run.sh that build it."""
    disk = build.files.disk
    machine = write_tables(build, f"{directory}/{MARKS}/tables")
    if not machine:
        return "say 'no program here is for x86-64 or AArch64 Linux, so only files are recorded'\n"
    home = re.sub(rb"[^\w/. -]", lambda match: b"\\%03o" % match[0][0], encode(directory))
    lines = [
        '#line 1 "recorder.c"',  # gcc cannot assemble every path.
        f'#define HOME "{decode(home)}/{MARKS}/"',
        f"#define MACHINE {machine}",
    ]
    disk.write(f"{directory}/recorder.c", encode("\n".join(lines) + RECORDER))
    settings = compiler_settings(build.files)
    compiler = [settings.get("COMPILER", "cc"), *shell_words(settings.get("COMPILER_ARG1", ""))]
    setting = NATIVE_SETTING if MACHINE_NAMES[machine] == disk.machine_name() else EMULATED_SETTING
    if has_sanitizer(build, "thread|tsan"):
        setting += THREAD_SANITIZER_SETTING
    return RECORDER_LINES.format(
        marks=MARKS, compiler=shell_line(*compiler), flags=RECORDER_FLAGS, setting=setting
    )


# == 36. Recording =================================================================================

TRACED_CALLS = (
    "%file,%process,fchdir,?getdents,getdents64,connect,bind,?io_uring_setup,ptrace,unshare,setns"
)
RECORDING_FILES = (
    *(RECORDING_NOTE, "run.sh", "recorder.c", "trace", "untraced", "log"),
    *("planned.json", "again.json", "again.regex"),  # of a second run
    "junit.xml",  # the results under the recorder
    "plain.xml",  # those of any run without it
    "verdict.xml",  # those of the two that decide
)
SCRATCH_PLACES = ("/tmp/", "/var/tmp/", "/dev/shm/", "/run/")
MACHINE_FILES = re.compile(
    r"/etc/(?:hosts|hostname|host\.conf|resolv\.conf|machine-id|mtab|ld\.so\.cache"
    r"|passwd|group|g?shadow|sub[ug]id)"
)
# A shell that waits for a command in the foreground puts its traps off until that command ends.
SHELL_FUNCTIONS = """\
say() { printf 'diff2test: %s\\n' "$*" >&2; }

# Commands go through `run`, so that a signal ends them at once, with all that they have started.
run() { "$@" 9<&- & wait "$!"; }
end_tree() {
    kill -STOP "$1"
    for child in $(grep -l "^PPid:.$1\\$" /proc/[0-9]*/status | cut -d/ -f3); do
        end_tree "$child"
    done
    kill -TERM "$1"
    kill -CONT "$1"
}
trap 'end_tree "${!:-}" 2>/dev/null; exit 129' HUP
trap 'end_tree "${!:-}" 2>/dev/null; exit 130' INT
trap 'end_tree "${!:-}" 2>/dev/null; exit 143' TERM
"""
RUN_SCRIPT = """\
#!/bin/sh
# Written by `diff2test record`. Runs the tests under strace, and exits as a plain ctest would.
# Usage: sh run.sh [CTEST OPTION...]
{functions}
here={here}
step() {{ {tool} step "$@" --build {build} --recording "$here"; }}
cd {directory} || exit
set -- {ctest} "$@"
rm -f "$here/trace" "$here/untraced" "$here/again.json" "$here"/*.xml

# launch OPTIONS COMMAND...: the OPTIONS, which are shell text, go in before any `--`.
launch() {{
    own=$1
    shift
    for word; do
        shift
        if [ "$word" = -- ]; then eval 'set -- "$@"' "$own" && own=; fi
        set -- "$@" "$word"
    done
    eval 'set -- "$@"' "$own"
{environment}    exec "$@"
}}

# strace waits for any process that a test leaves behind. End those soon after ctest has ended.
end_leftovers() {{
    until read -r ctest _ <"$here/trace"; do sleep 1 && kill -0 "$1" || exit; done
    while kill -0 "$ctest"; do sleep 1; done
    sleep 2
    kill -KILL $(grep -l "^TracerPid:.$1\\$" /proc/[0-9]*/status | cut -d/ -f3)
}}

strace='strace -f --seccomp-bpf --pidns-translation -q -y -s {string_bytes} -e trace={calls}'
settings=
record() {{
    read -r tracer _ </proc/self/stat
    (end_leftovers "$tracer" >/dev/null 2>&1 &)
    eval "$settings"
    set -f
    launch '--output-junit "$here/junit.xml"' $strace -o "$here/trace" "$@"
}}

if ! (set -f && $strace -o "$here/untraced" true); then
    say 'strace is missing or cannot trace here, so nothing is recorded'
    : >"$here/untraced"
    run launch '--output-junit "$here/verdict.xml"' "$@"
    status=$?
    cp "$here/verdict.xml" "$here/junit.xml"
    exit "$status"
fi
rm -f "$here/untraced"
{recorder}{tests}"""
TESTS_LINES = """
run record "$@"
status=$?
cp "$here/junit.xml" "$here/verdict.xml"

# A test that failed, or that met strace, may have done so because of the recorder.
if [ "$status" != 0 ] || grep -q -e ' ptrace(' -e '"/proc/.*/status"' "$here/trace"; then
    run launch --show-only=json-v1 "$@" >"$here/planned.json"
    if run step choose-again >"$here/again.regex" && [ -f "$here/again.json" ]; then
        names=$(cat "$here/again.regex")
        run launch '${names:+-R "$names"} --output-junit "$here/plain.xml"' "$@"
        run step join-results --status "$?"
        status=$?
    fi
fi
exit "$status"
"""
LEAK_SANITIZER_LINES = """
say 'LeakSanitizer cannot work under strace, so a plain run decides; then the tests are recorded'
run launch '--output-junit "$here/plain.xml"' "$@"
status=$?
cp "$here/plain.xml" "$here/verdict.xml"
export ASAN_OPTIONS="${ASAN_OPTIONS:-}:detect_leaks=0"
export LSAN_OPTIONS="${LSAN_OPTIONS:-}:detect_leaks=0"
run record "$@" >"$here/log" 2>&1
exit "$status"
"""


def claim_directory(disk: Disk, directory: str) -> None:
    """See that it holds a note, which marks it as no part of the project."""
    if "\\" in directory:
        raise InputError(f"CTest reads a backslash in {directory} as a slash; choose another name")
    names = disk.entries(directory) if disk.status(directory) else {}
    if not names:
        disk.write(f"{directory}/{RECORDING_NOTE}", b"")
    elif not is_recording(disk, directory) and names.keys() - {RECORDING_NOTE, "verdict.xml"}:
        raise InputError(f"{directory} holds other files; record into a directory of its own")


def shell_exports(variables: Mapping[str, str]) -> str:
    names = (name for name in variables if name.isascii() and name.isidentifier())
    return "".join(f"export {name}={shell_quote(variables[name])}\n" for name in names)


def ctest_command(project: Project, ctest: str) -> tuple[list[str], str]:
    """The words that run the tests, and a line that gets them a preset's environment.

    The values may be secrets, so no script holds them. CTest reads the preset itself, unless
    --build has moved the tests away from the preset's own directory.
    """
    disk = project.files.disk
    preset = project.preset
    configuration = project.catalogue.configuration if project.catalogue else ""
    chosen = ["-C", configuration] if configuration else []
    if preset.test_name and preset.own_build and disk.real(preset.own_build) == project.roots.build:
        return [ctest, "--preset", preset.test_name, *chosen], ""
    words = [ctest, "--test-dir", project.roots.build, *chosen]
    for option, value in preset.ctest_options.items():
        words += option, value
    if not preset.test_environment:
        return words, ""
    given = shell_quote(f"--preset={preset.test_name}")
    return words, f'    eval "$(step test-environment {given})"\n'


def start_recording(evidence: Evidence, directory: str, with_functions: bool) -> None:
    """Note the tree as it is before the tests, and write the script that runs them."""
    project, build, disk = evidence.project, evidence.build, evidence.project.files.disk
    note, states = Snapshot(), States(project, build, ())
    note.project = build.model.title
    note.roots_digest = project.roots.digest
    note.definitions = fingerprint(project, build, evidence.suite, evidence.uses).definitions
    note.states = {node: states.of[node] for node in states.tree}
    note.sources = source_digests(project, build)
    note.number({}, {})
    for name in set(RECORDING_FILES) - {RECORDING_NOTE}:  # An older recording goes only now.
        disk.remove(f"{directory}/{name}")
    disk.write(f"{directory}/{RECORDING_NOTE}", note.encode())
    has_flags = f"{BUILD}/diff2test/flags.cmake" in build.model.inputs
    checks_leaks = has_sanitizer(build, "address|leak|asan|lsan")
    ctest, environment = ctest_command(project, build.model.ctest)
    script = RUN_SCRIPT.format(
        functions=SHELL_FUNCTIONS,
        here=shell_quote(directory),
        tool=shell_line(*disk.own_command()),
        build=shell_quote(project.roots.build),
        directory=shell_quote(disk.absolute(project.options.root)),
        ctest=shell_line(*ctest),
        environment=environment,
        string_bytes=TRACE_STRING_BYTES,
        calls=TRACED_CALLS,
        recorder=write_recorder(build, directory) if has_flags and with_functions else "",
        tests=LEAK_SANITIZER_LINES if checks_leaks else TESTS_LINES,
    )
    disk.write(f"{directory}/run.sh", encode(script))


class Recording(NamedTuple):
    """What `record` and its script have left in a directory."""

    directory: str
    note: Snapshot  # the tree before the tests
    roots: Roots
    passed: set[str]  # under the recorder, and in any run without it
    started: int = NEVER  # when the note was written
    results: Mapping[str, str] = {}  # by each test that ran, its state under the recorder
    tracer: Tracer | None = None
    problem: str = ""  # why there is no tracer; "" where tracing was not possible

    @property
    def written(self) -> set[str]:
        return set(map(self.roots.node, self.tracer.writers if self.tracer else ()))


def read_recording(disk: Disk, roots: Roots, directory: str) -> Recording:
    cure = "Make it with `diff2test record`, then run its run.sh."
    try:
        note = read_snapshot(disk, f"{directory}/{RECORDING_NOTE}")
    except InputError as error:
        raise InputError(f"{error}. {cure}") from None
    if note.roots_digest != roots.digest:
        raise InputError(f"{directory} is not a recording of the build {roots.build}. {cure}")
    has = {name for name in RECORDING_FILES if disk.status(f"{directory}/{name}")}
    if has.isdisjoint(["junit.xml", "trace", "untraced"]):
        script = shell_quote(f"{directory}/run.sh")
        raise InputError(f"{directory} holds no run of the tests. Run `sh {script}`.")
    recording = Recording(
        directory, note, roots, set(), disk.mtime(f"{directory}/{RECORDING_NOTE}")
    )
    if "junit.xml" in has:
        results = read_results(disk, f"{directory}/junit.xml", may_be_empty=True)
        recording = recording._replace(passed=results.having(PASSED), results=results.states)
    if "plain.xml" in has:
        plain = read_results(disk, f"{directory}/plain.xml", may_be_empty=True)
        recording.passed.difference_update(plain.having(FAILED, UNSTARTED, SKIPPED))
    if "untraced" in has:
        return recording
    if "trace" not in has:
        return recording._replace(problem="the trace is missing")
    try:
        return recording._replace(tracer=follow_trace(disk, recording))
    except InputError as error:
        return recording._replace(problem=str(error).rpartition(": ")[2])


def follow_trace(disk: Disk, recording: Recording) -> Tracer:
    roots, started = recording.roots, recording.started

    def link_at(path: str) -> str:
        if state := recording.note.states.get(roots.node(path)):
            return roots.restore(state.removeprefix(LINK_TO)) if state.startswith(LINK_TO) else ""
        info = disk.status(path, follow=False)
        is_ours = not is_absolute(roots.node(path))
        return "" if is_ours and info and info.st_ctime_ns > started else disk.link_text(path)

    def follow(read: Reader, size: int) -> None:
        tracer.follow(parse_trace(chunks(read, 0, size)))

    tracer = Tracer(disk, link_at, bool(disk.status(f"{recording.directory}/recorder.c")))
    disk.scan(f"{recording.directory}/trace", follow)
    return tracer


def add_recording(
    snapshot: Snapshot, evidence: Evidence, recording: Recording, left_out: Container[str]
) -> dict[str, list[Image]]:
    """Store what each test was seen to use, or why it was not seen. The result is what each ran."""
    tracer, tests, images = recording.tracer, defaultdict(list), {}
    past = Past(evidence.project, evidence.build, recording, recording.written)
    past.check_sources(snapshot)
    for launch in evidence.suite.launches:
        if launch.test.node not in left_out:
            tests[launch.test.node].append(launch.test)
    for node in tests:
        if node in snapshot.failed or name_of(node) not in recording.passed:
            snapshot.unobserved[node] = "it did not pass, or did not run"
        elif recording.problem:
            snapshot.unobserved[node] = recording.problem
        elif snapshot.definitions.get(node) != recording.note.definitions.get(node):
            snapshot.unobserved[node] = "it was defined otherwise when it was recorded"
    if tracer:
        activities = match_activities(past.files.disk, recording, tracer, tests)
        images = add_observations(snapshot, past, tracer, tests, activities)
        add_sharers(snapshot, recording.roots, tracer, activities)
        past.leave_out_litter(snapshot)
    snapshot.failed |= snapshot.unobserved.keys()
    return images


def add_observations(
    snapshot: Snapshot,
    past: Past,
    tracer: Tracer,
    tests: dict[str, list[Test]],
    activities: dict[str, list[Activity]],
) -> dict[str, list[Image]]:
    owners, images = defaultdict(list), {}
    for node, own in activities.items():
        for activity in own:
            owners[activity].append(node)
    # A test takes on all that its servers did, and all of whatever is no test and wrote for it.
    helpers = {
        activity: activity.servers | (activity.suppliers - owners.keys())
        for activity in [tracer.ctest, *tracer.commands.values()]
    }
    settings = settings_activity(past, tracer, owners)
    for node, own in {**activities, SETTINGS: [settings]}.items():
        parts = closure(own, helpers)
        if node in tests and tracer.has_marks:
            images[node] = [image for part in parts for image in part.images]
        others = set().union(*(part.suppliers | part.servers for part in parts))
        if suppliers := {test for other in others for test in owners.get(other, ())} - {node}:
            snapshot.suppliers[node] = frozenset(suppliers)
        required = [preparation(tracer, test) for test in tests.get(node, ())]
        try:
            if node not in snapshot.unobserved:
                snapshot.observations[node] = past.observation([*parts, *required])
        except InputError as error:
            doubted = tests if node == SETTINGS else [node]
            snapshot.unobserved.update(dict.fromkeys(doubted, str(error)))
    for node in tests.keys() - activities.keys():
        snapshot.unobserved.setdefault(node, "no process in the trace has its command")
    for node in snapshot.unobserved:
        snapshot.observations.pop(node, None)
    for node in set().union(*snapshot.observations.values()):
        snapshot.states[node] = past.states[node] or UNREADABLE
    return images


def add_sharers(
    snapshot: Snapshot, roots: Roots, tracer: Tracer, activities: dict[str, list[Activity]]
) -> None:
    """Store each group of tests that use a file or a directory which one of them changes."""
    users: defaultdict[str, set[str]] = defaultdict(set)
    listed = {path for own in activities.values() for activity in own for path in activity.listed}
    for test, own in activities.items():
        for activity in own:
            changed = activity.found.keys() & tracer.writers.keys()
            filled = listed.intersection(map(parent, activity.shared))
            watched = activity.listed & tracer.fillers.keys()
            for path in activity.shared.union(changed, filled, watched):
                users[path].add(test)
    groups = {frozenset(users[path]): path for path in sorted(users) if len(users[path]) > 1}
    snapshot.sharers = {roots.node(path): tests for tests, path in groups.items()}


def match_activities(
    disk: Disk, recording: Recording, tracer: Tracer, tests: dict[str, list[Test]]
) -> dict[str, list[Activity]]:
    """By test, the children of CTest with its command and directory, if each test had its own."""
    roots = recording.roots
    real = Memo(disk.real)

    def key(directory: str, *words: str) -> tuple[str, ...]:
        starts = (roots.portable(word)[: TRACE_STRING_BYTES // 8] for word in words)
        return roots.node(directory), *list(starts)[:TRACE_STRING_BYTES]

    started, wanted = defaultdict(list), defaultdict(list)
    for command, activity in tracer.commands.items():
        started[key(*command)].append(activity)
    for test in (test for group in tests.values() for test in group):
        wanted[key(real[test.directory or roots.build], *test.command)].append(test)
    found: dict[str, list[Activity]] = {node: [] for node in tests}
    for command, group in wanted.items():
        runs = sum(activity.runs for activity in started[command])
        if runs < max(1, sum(test.name in recording.passed for test in group)):
            for test in group:
                found.pop(test.node, None)
        for test in group:
            found.get(test.node, []).extend(started[command])
    return found


def settings_activity(past: Past, tracer: Tracer, tests: Container[Activity]) -> Activity:
    """What CTest itself read in the checkout, and what the commands in its settings did."""
    activity, catalogue = Activity(), past.project.catalogue
    opened = (path for path in tracer.ctest.opened if in_checkout(past.roots.node(path)))
    activity.found = dict.fromkeys(opened, True)
    if catalogue and any(re.search("_(PRE|POST)_TEST", word) for word in catalogue.settings()):
        for hook in (other for other in tracer.commands.values() if other not in tests):
            activity.found.update(hook.found)
            activity.listed |= hook.listed
            activity.problem = activity.problem or hook.problem
    return activity


def preparation(tracer: Tracer, test: Test) -> Activity:
    """CTest enters a test's directory, and looks for its required files, on its behalf."""
    activity = Activity()
    process = Process(activity, [test.directory])
    for path in [".", *test.values("REQUIRED_FILES")]:
        activity.found.update(dict.fromkeys(tracer.route(process, path, follow=True)))
    return activity


def kind_of_state(state: str) -> str:
    if state.startswith(LINK_TO):
        return "link"
    return "directory" if state == DIRECTORY else "file"


class Past:
    """The state of each node as it was before the recorded tests ran."""

    def __init__(
        self, project: Project, build: Build, recording: Recording, written: set[str]
    ) -> None:
        self.project, self.build, self.recording = project, build, recording
        self.files, self.roots, self.note = project.files, recording.roots, recording.note
        self.written, self.now = written, States(project, build, written - self.note.states.keys())
        self.states: Memo[str, str | None] = Memo(self.find_state)  # None where it does not count

    def is_touched(self, node: str) -> bool:
        return node in self.written or not self.written.isdisjoint(ancestors(node))

    def check_sources(self, snapshot: Snapshot) -> None:
        """Refuse a recording of other sources.

        Without a trace, the tests may have written any file that the build does not read.
        """
        nodes = snapshot.accounted & snapshot.sources.keys() & self.files.below(".").keys()
        if self.recording.tracer:
            nodes |= self.note.sources.keys() - snapshot.products.keys() - self.project.own_files
        nodes = {node for node in nodes if not self.is_touched(node)}
        digests = {node: snapshot.sources.get(node, "").removeprefix(AFTER_TESTS) for node in nodes}
        other = sorted(
            n for n in nodes if digests[n] not in (UNHASHED, self.note.sources.get(n, ""))
        )
        if other or self.note.project.split(", ")[0] != snapshot.project.split(", ")[0]:
            what = f"other sources ({some(other)})" if other else "another project"
            cure = "Run `diff2test record` and its run.sh again."
            raise InputError(f"{self.recording.directory} is a recording of {what}. {cure}")

    def observation(self, activities: list[Activity]) -> frozenset[str]:
        """The nodes that some processes depended on. Raise if those may not be all."""
        nodes, problems = set(), {activity.problem for activity in activities}
        for activity in activities:
            for node, was_there in self.nodes_found(activity).items():
                if not (state := self.states[node]):
                    continue
                nodes.add(node)
                if state == UNREADABLE or was_there == (state == ABSENT):
                    problems.add(f"it is not known what it found at {subject_of(node)}")
                elif "/.git/" in f"/{node}" and state != ABSENT:
                    problems.add("it read below .git, which differs for each commit")
        if any(problems):
            raise InputError(min(filter(None, problems)))
        return frozenset(nodes)

    def nodes_found(self, activity: Activity) -> dict[str, bool | None]:
        nodes = self.roots.nodes
        found = {nodes[path]: was_there for path, was_there in activity.found.items()}
        found.update((LISTING + nodes[path], None) for path in activity.listed)
        found.update((ROOM + nodes[path], None) for path in activity.overwritten)
        for path, may_be_loaded in activity.opened.items():
            kind = self.build.kind_of(nodes[path])
            if kind and not (may_be_loaded and kind in ("SHARED_LIBRARY", "MODULE_LIBRARY")):
                found[BYTES + nodes[path]] = None
        return found

    @cached_property
    def surroundings(self) -> set[str]:
        """The roots and the directories above them, which are others on another machine."""
        places = [prefix.rstrip("/") or "/" for prefix, _ in self.roots.prefixes]
        return set(map(self.roots.node, directories_above(places).union(places)))

    def find_state(self, node: str) -> str | None:
        if node.startswith(LISTING):
            return self.find_listing(name_of(node))
        if node.startswith(ROOM):
            return FREE if self.states[name_of(node)] else None
        if node.startswith(BYTES):
            return None if self.is_touched(name_of(node)) else self.now.of[node]
        path, noted = self.project.roots.path(node), self.note.states.get(node)
        is_sample = noted and in_checkout(node) and "__pycache__" not in node
        if is_incidental(path) and not is_sample:
            return None
        if node in self.surroundings or MACHINE_FILES.fullmatch(node):
            return None
        is_scratch = node.startswith(SCRATCH_PLACES)
        if self.is_touched(node):
            return None if is_scratch else noted or ABSENT
        if is_scratch and not self.files.is_file(node):  # Only a file put there beforehand counts.
            return None
        now = self.now.of[node]
        if noted:
            return noted if noted == now else UNREADABLE
        info = self.files.disk.status(path, follow=False)
        is_newer = info and now != DIRECTORY and info.st_ctime_ns > self.recording.started
        if is_newer and not in_build(node):
            return None if is_scratch else UNREADABLE
        return now

    @cached_property
    def noted_children(self) -> dict[str, list[str]]:
        return group_by(parent, self.note.states)

    def find_listing(self, directory: str) -> str | None:
        if directory in (".", BUILD) or self.note.states.get(directory) == DIRECTORY:
            children = self.noted_children.get(directory, ())
            kinds = {node: kind_of_state(self.note.states[node]) for node in children}
            return listing_digest(kinds, ())
        if self.is_touched(directory) or not (self.states[directory] or in_checkout(directory)):
            return None
        return self.now.of[LISTING + directory]

    def leave_out_litter(self, snapshot: Snapshot) -> None:
        """What the tests wrote is no part of the base, but a kept tree may still hold it."""
        for node in filter(self.is_touched, {*snapshot.sources, *self.note.sources}):
            snapshot.sources.pop(node, None)
            if node in self.note.sources:
                snapshot.sources[node] = self.note.sources[node]
        for node in list(filter(self.is_touched, snapshot.products)):
            del snapshot.products[node]
            if node in self.note.states:
                snapshot.products[node] = self.note.states[node]
        snapshot.bare_directories -= self.written - self.note.states.keys()
        kept = {n for n in self.written if not n.startswith(SCRATCH_PLACES)}
        snapshot.litter = {n for n in kept if n in self.note.states or self.now.of[n] != ABSENT}
        snapshot.transient = kept - snapshot.litter
        for node in snapshot.litter - self.note.states.keys():
            snapshot.leftovers[node] = self.now.of[node] if node in snapshot.states else UNREADABLE


# == 37. Second run ================================================================================

# The recorder can make a test fail that would pass: strace slows it down, and a process that is
# traced cannot be debugged. Such a test runs again without the recorder. But by then other tests
# have run, so the second result counts only if the test finds all that it used as it did before.

JUNIT_CASE = re.compile(r'(?s)\t?<testcase name="([^"]*)".*?</testcase>\n?')


def tests_to_run_again(disk: Disk, recording: Recording, planned: list[Test]) -> set[str]:
    """The names of the tests whose result in a second run will decide."""
    results = recording.results
    names = {test.name for test in planned} - results.keys()  # A failure may have stopped CTest.
    if tracer := recording.tracer:
        tests = defaultdict(list)
        for test in planned:
            tests[test.node].append(test)
        for node, activities in match_activities(disk, recording, tracer, tests).items():
            has_failed = results.get(name_of(node)) == FAILED
            is_suspect = has_failed or any(activity.met_tracer for activity in activities)
            if is_suspect and not any(is_disturbed(disk, tracer, one) for one in activities):
                names.add(name_of(node))
    # By a fixture or its set-up test, what did not start for want of it.
    waiting = defaultdict(list)
    for node, other, how in prerequisites(planned):
        is_unstarted = results.get(name_of(node)) == UNSTARTED and other.startswith(SETUP)
        if how and (is_unstarted or node.startswith(SETUP)):
            waiting[other].append(node)
    failed_alone = (TEST + name for name in names if results.get(name) == FAILED)
    return names | {name_of(n) for n in closure(failed_alone, waiting) if n.startswith(TEST)}


def is_disturbed(disk: Disk, tracer: Tracer, activity: Activity) -> bool:
    """Whether something that a test read, listed or looked for has been written since it started.

    What it wrote anew and then read is its own, and a file that came and went is no change.
    """
    written = {path for path, moment in tracer.write_times.items() if moment >= activity.started}
    for path in activity.received.union(activity.found):
        was_absent = activity.found.get(path) is False and path not in activity.received
        is_still_absent = was_absent and not disk.status(path, follow=False)
        if not is_still_absent and not written.isdisjoint([path, *ancestors(path)]):
            return True
    filled = {parent(path) for path in written}
    return any(path in filled and not is_incidental(path) for path in activity.listed)


def join_results(first: str, second: str, names: Container[str]) -> str:
    """CTest's first JUnit file, with the results of some tests taken from its second."""

    def is_taken(case: str) -> bool:
        results = Results(encode(f"<testsuite>{case}</testsuite>"))
        return any(name in names for name in results.having(PASSED, FAILED, SKIPPED))

    newer = [case for case in JUNIT_CASE.finditer(second) if is_taken(case[0])]
    replaced = {case[1] for case in newer}
    cases = [case[0] for case in JUNIT_CASE.finditer(first) if case[1] not in replaced]
    cases += [case[0] for case in newer]
    statuses = Counter(re.findall(r'<testcase [^>]* status="(\w+)"', "".join(cases)))
    counts = {
        "tests": len(cases),
        "failures": statuses["fail"],
        "disabled": statuses["disabled"],
        "skipped": statuses["notrun"],
    }
    head = second[: second.index(">", second.index("<testsuite"))].removesuffix("/")
    for key, count in counts.items():
        head = re.sub(rf'(?<=\s){key}="\d+"', f'{key}="{count}"', head)
    return f"{head}>\n{''.join(cases)}</testsuite>\n"


# == 38. Entries ===================================================================================


class Entries:
    """What the recorder saw. Each number is a set of tests, with a bit for each."""

    def __init__(self, build: Build, recording: Recording, count: int) -> None:
        self.build, self.recording, self.everyone = build, recording, (1 << count) - 1
        self.loaded: defaultdict[str, int] = defaultdict(int)  # by file, beside code of the project
        self.unrecorded: defaultdict[str, int] = defaultdict(int)  # by artifact
        self.hosts: defaultdict[str, defaultdict[str, int]] = defaultdict(lambda: defaultdict(int))
        self.asked: defaultdict[bytes, int] = defaultdict(int)  # by a name given to dlsym
        self.functions: defaultdict[bytes, int] = defaultdict(int)  # by `function_key`
        # By artifact and then by the number of a probe, the tests that hit it.
        self.hits: defaultdict[str, defaultdict[int, int]] = defaultdict(lambda: defaultdict(int))
        self.last_marks: dict[str, int] = {}
        self.home = f"{recording.directory}/{MARKS}"
        disk = build.files.disk
        paths = {node: recording.roots.path(node) for node in linked_artifacts(build)}
        self.table_names = {node: disk.identity(path) for node, path in paths.items()}
        self.artifacts = {name: node for node, name in self.table_names.items()}

    def add_test(self, test: int, images: Iterable[Image]) -> None:
        """Add what one test ran. `test` is its bit, and the bits must come in rising order."""
        marks: defaultdict[str, int] = defaultdict(int)
        for image in images:
            loads = list(map(self.recording.roots.nodes.__getitem__, image.loads))
            artifacts = [node for node in loads if self.build.kind_of(node) in LINKED]
            for node in artifacts:
                self.hosts[node][loads[0]] |= test
            for node, hits in self.read_marks(image):
                marks[node] |= hits
                if node in artifacts:
                    artifacts.remove(node)
            for node in artifacts:
                self.unrecorded[node] |= test
            if not self.build.owners.keys().isdisjoint(loads):
                for node in loads:
                    self.loaded[node] |= test
                for name in image.names:
                    self.asked[encode(name)] |= test
        for node, hits in marks.items():
            self.add_marks(node, test, hits)

    def read_marks(self, image: Image) -> list[tuple[str, int]]:
        """Each (artifact, marks), or none if those may not be all.

        A file of marks has a byte for each probe, and its name starts with that of its table.
        """
        disk = self.build.files.disk
        found = []
        for name in image.marks:
            table = basename(name)[:-16]
            info = disk.status(f"{self.home}/tables/{table}")
            try:
                marks = disk.read(f"{self.home}/{name}")
            except InputError:
                return []
            is_whole = info and info.st_size == 4 * len(marks) and not marks.strip(b"\0\1")
            if not (is_whole and table in self.artifacts):
                return []
            found.append((self.artifacts[table], int.from_bytes(marks, "little")))
        return found

    def add_marks(self, artifact: str, test: int, marks: int) -> None:
        """Tests have most marks in common, so only those that differ from the last test's are set.

        Each is flipped for this test and for all later ones. A later test that never loaded the
        artifact gets marks that are not its own, which `name_hits` takes out again.
        """
        flipped = marks ^ self.last_marks.get(artifact, 0)
        self.last_marks[artifact] = marks
        from_here = self.everyone & -test
        hits = self.hits[artifact]
        for mark in re.finditer(
            rb"[^\0]", flipped.to_bytes(flipped.bit_length() // 8 + 1, "little")
        ):
            hits[mark.start()] ^= from_here

    def name_hits(self, artifact: str) -> Probes:
        """Turn the hits in an artifact into its functions, and return its probes."""
        files = self.build.files
        data = files.read(artifact)
        probes = parse_probes(reader_of(data), len(data))
        hits = self.hits[artifact]
        if (
            hits
            and files.disk.read(f"{self.home}/tables/{self.table_names[artifact]}")
            != probes.table()
        ):
            raise Unusable(Reason.NOT_RECORDED, "the recording has a damaged table of its probes")
        loaders = self.loaded[artifact]
        for number, names in enumerate(probes.entries.values()):
            if tests := hits.get(number, 0) & loaders:
                for name in names:
                    self.functions[name] |= tests
        return probes


# == 39. Reach =====================================================================================


SEEDING_CALLS = frozenset([b"srand", b"srandom", b"srand48"])
FRAMEWORK_NAME = re.compile(rb"_ZNK?(?:7testing|5Catch|7doctest)")
CLOCKS = frozenset([b"time", b"clock", b"gettimeofday", b"clock_gettime", b"getpid"])


def random_functions(code: ObjectCode) -> Iterator[Atom]:
    """Those that seed a generator anew for each run, so that no two runs are alike.

    A framework has a clock to time its cases, and seeds only with the number that it is given.
    """
    has_clock = any(name in CLOCKS or b"_clock3now" in name for name in code.imports)
    for atom in code.atoms:
        is_seeding = has_clock and not SEEDING_CALLS.isdisjoint(atom.names)
        uses_device = b"_ZNSt13random_device9_M_getvalEv" in atom.names
        if uses_device or (is_seeding and not FRAMEWORK_NAME.match(atom.name)):
            yield atom


def foreign_names(files: Files, node: str) -> set[bytes]:
    """The global names that an input of the linker defines or uses, where no rule compiles it."""
    data = files.read(node)
    if not data.startswith((b"!<", b"\x7fELF")):  # a script, a list of names or of options
        if b"SECTIONS" in data:
            raise Unusable(Reason.LINK_OPAQUE, f"the script {node} lays out the sections")
        return set(re.findall(rb"[\w.$]+", data)) if b"=" in data else set()
    members = parse_archive(data) if data.startswith(b"!<") else [data]
    try:
        objects = [
            ObjectFile(member) for member in members if member.startswith((b"\x7fELF", b"BC"))
        ]
    except InputError as error:
        raise Unusable(Reason.LINK_OPAQUE, f"{node} cannot be read: {error}") from None
    return set().union(*(global_names(file.symbols) for file in objects))


def global_names(symbols: Iterable[Symbol]) -> set[bytes]:
    return {unversioned(symbol.name) for symbol in symbols if symbol.binding != LOCAL}


def by_exported_name(atoms: Iterable[Atom]) -> dict[bytes, list[Atom]]:
    definers = defaultdict(list)
    for atom in atoms:
        for name in atom.exports:
            definers[name].append(atom)
    return definers


def spread_tests(
    reach: dict[Any, int], edges: Callable[[Any], Iterable[Any]], room: Mapping[Any, int]
) -> None:
    """Let each node's tests flow along the edges, as far as each node has room for them."""
    frontier = set(reach)
    while frontier:
        sources, frontier = frontier, set()
        for source in sources:
            tests = reach[source]
            for target in edges(source):
                old = reach.get(target, 0)
                if (new := old | tests & room.get(target, EVERY_TEST)) != old:
                    reach[target] = new
                    frontier.add(target)


class Reach(NamedTuple):
    """Which tests depend on which code. Each number is a set of tests, with a bit for each."""

    judged: defaultdict[str, int]  # by artifact, those for which only its functions count
    spared: defaultdict[str, int]  # and those that pick one of its cases
    unchecked: defaultdict[str, int]  # and those whose program was not linked against it
    masks: defaultdict[str, int]  # by object, those that are judged by it
    atoms: defaultdict[Atom, int]  # those that can have come upon each
    outside: defaultdict[str, int]  # by the key of a name that others define or use


class Indexer:
    """Ties what the recorder saw to the atoms of the build. Numbers are sets of tests."""

    def __init__(self, evidence: Evidence, recording: Recording, entries: Entries) -> None:
        self.evidence, self.recording, self.entries = evidence, recording, entries
        self.build, self.files = evidence.build, evidence.build.files
        self.linker = Links(self.build)
        self.links: dict[str, Link] = {}  # of the artifacts that can be judged by function
        self.outcomes: dict[str, Linked] = {}  # by those, as is the next
        self.judged: defaultdict[str, int] = defaultdict(int)
        self.cramped: defaultdict[str, set[str]] = defaultdict(set)  # its functions with no probe
        self.unprobed: defaultdict[Atom, int] = defaultdict(int)  # who may have entered it unseen
        self.random = 0  # whose program takes another path each time
        self.codes: Memo[str, ObjectCode] = Memo(partial(read_code, self.build))
        self.rows: Memo[str, list[Row]] = Memo(
            lambda node: [row for *_, row in rows_of(node, self.codes[node].atoms)]
        )
        self.linked_by: Memo[str, set[str]] = Memo(
            lambda target: closure([target], self.build.model.linked_dependencies)
        )
        self.foreign: Memo[str, set[bytes]] = Memo(partial(foreign_names, self.files))
        self.masks: defaultdict[str, int] = defaultdict(int)  # by object, who may have loaded it
        self.outside: defaultdict[bytes, int] = defaultdict(int)  # by a name that others may use
        self.needed: set[bytes] = set()  # the names that an artifact wants of another

    def add_artifact(self, artifact: str) -> list[tuple[str, str]]:
        """The result says why only the whole of it can count, if that is so."""
        try:  # Read all that can fail now, while it is still about this one artifact.
            link = self.linker.describe(artifact)
            self.codes.fill(link.members)
            self.foreign.fill(link.foreign)
            self.outcomes[artifact] = self.linker.outcome(artifact, link, self.rows)
            if self.entries.loaded[artifact]:  # If not, its tests are carried over.
                self.add_probes(artifact, link, self.entries.name_hits(artifact))
        except InputError as error:
            reason = reason_of(error, Reason.CODE_UNREADABLE)
            return [(reason.name, str(error))]
        self.links[artifact] = link
        return []

    def add_probes(self, artifact: str, link: Link, probes: Probes) -> None:
        """Note the code that its tests could enter without a mark."""
        probed = set(chain.from_iterable(probes.entries.values())) - probes.unprobed
        tests = self.entries.loaded[artifact]
        for node in link.members:
            for atom in self.codes[node].atoms:
                if atom.functions and not probed.issuperset(atom.functions):
                    self.unprobed[atom] |= tests
                    if atom.functions[0] in probes.unprobed and not FUNCTION_PART.search(atom.name):
                        self.cramped[artifact].add(readable_name(atom.name))

    def run(self, tests: list[str], images: dict[str, list[Image]]) -> Reach:
        """Work out the reach of every atom. Call `add_artifact` for each artifact first."""
        self.settle_tests()
        self.name_outsiders()
        spared, atoms = self.pick_cases(tests, images), defaultdict(int, self.find_reach())
        outside = defaultdict(int, {short_digest(n): tests for n, tests in self.outside.items()})
        unchecked = defaultdict(int, {node: self.unchecked(node) for node in self.links})
        for atom in filter(reads_registry, atoms):
            spared.update((artifact, spared[artifact] & ~atoms[atom]) for artifact in spared)
        return Reach(self.judged, spared, unchecked, self.masks, atoms, outside)

    def settle_tests(self) -> None:
        entries = self.entries
        for node, code in self.codes.items():  # A library mostly seeds only its hashes.
            if self.build.units[node].target.kind == "EXECUTABLE":
                for atom in random_functions(code):
                    self.random |= self.entered(atom) | self.unprobed.get(atom, 0)
        for artifact, link in self.links.items():
            unknown = entries.unrecorded[artifact] | self.random
            tests = entries.loaded[artifact] & ~unknown
            self.judged[artifact] = tests
            if tests:
                for node in link.members:
                    self.masks[node] |= tests

    def entered(self, atom: Atom) -> int:
        tests = 0
        for function in atom.functions:
            tests |= self.entries.functions.get(function, 0)
        return tests

    def remarks(self, index: CodeIndex, artifact: str, tests: int) -> Iterator[tuple[str, str]]:
        """Why more than the entered functions count. For `tests`, all of the artifact does."""
        if names := some(sorted(self.cramped[artifact])):
            problem = f"there is no room for a probe in {names}"
            yield Reason.NOT_PROBED.name, f"{problem}; each counts as entered if its callers were"
        groups = [
            (Reason.RANDOM_PATH, tests & self.random, "left to chance"),
            (Reason.NOT_RECORDED, tests & ~self.random, "not known"),
        ]
        for reason, group, state in groups:
            if names := some(map(name_of, index.names_of(group))):
                yield reason.name, f"the path of {names} through it is {state}"

    def note_outside(self, names: Iterable[bytes], tests: int) -> None:
        if tests:
            for name in names:
                self.outside[name] |= tests

    def name_outsiders(self) -> None:
        """Note each name that code or a tool may use, where no relocation of ours shows that."""
        atoms = (atom for node in self.masks for atom in self.codes[node].atoms)
        ours = {name for atom in atoms for name in atom.exports}
        reserved = (name for name in ours if name.startswith((b"__", b"_start")))
        self.note_outside([b"main", *reserved], self.entries.everyone)  # The runtime knows these.
        for name, tests in self.entries.asked.items():
            self.outside[name] |= tests
        for node, tests in self.entries.loaded.items():
            if tests := tests & ~self.judged.get(node, 0):
                self.note_loaded(node, tests)
        for artifact, link in self.links.items():
            names = global_names(read_symbols(self.files, artifact)) - ours
            for word in re.findall(r"(?:[\s,=]|-[ue])([\w$]+)", " " + link.words):
                names.update(map(encode, (word, f"__wrap_{word}")))
            names.update(*(self.foreign[node] for node in link.foreign))
            self.note_outside(names, self.judged[artifact])
        for node, tests in self.masks.items():
            imports = self.codes[node].imports
            self.note_outside((n for n in imports if imports[n] or n not in ours), tests)

    def unchecked(self, artifact: str) -> int:
        """The tests that load a library into a program that was not linked against it."""
        tests = 0
        for program, loaders in self.entries.hosts[artifact].items():
            owner = self.build.owners.get(program)
            if not (owner and self.build.owners[artifact].node in self.linked_by[owner.node]):
                tests |= loaders
        return tests

    def note_loaded(self, node: str, tests: int) -> None:
        try:
            symbols = read_symbols(self.files, node, DYNAMIC_SYMBOLS)
        except InputError:  # It was opened as the loader opens, but is no code.
            return
        self.note_outside(global_names(symbols), tests)
        if node in self.build.owners:
            self.needed.update(symbol.name for symbol in symbols if symbol.section == UNDEFINED)

    def pick_cases(self, names: list[str], images: dict[str, list[Image]]) -> defaultdict[str, int]:
        """By program, the tests that start it once, for one case that it is known to have."""
        once = twice = 0  # the tests that created a case of GoogleTest, and more than one
        for name, tests in self.entries.functions.items():
            if name.startswith(b"_ZN7testing8internal") and name.endswith(b"10CreateTestEv"):
                once, twice = once | tests, twice | once & tests
        places = {test: place for place, test in enumerate(names) if test in images}
        spared: defaultdict[str, int] = defaultdict(int)
        unspared, nodes = twice, self.recording.roots.nodes
        names_in: Memo[str, set[bytes]] = Memo(self.exports_of)
        for test, program, *_ in self.evidence.suite.launches:
            if test.node not in places:
                continue
            bit, artifact = 1 << places[test.node], program.artifacts[0] if program else ""
            artifact = self.build.makers[artifact].outputs[0] if artifact else ""
            runs = [image for image in images[test.node] if nodes[image.loads[0]] == artifact]
            picked = picked_names(runs[0].arguments[1:]) if len(runs) == 1 else {}
            for name, is_everyones in picked.items():
                self.outside[name] |= self.entries.everyone if is_everyones else bit
            cases = [name for name in picked if not name.startswith(b"suite:")]
            if artifact in self.links and not names_in[artifact].isdisjoint(cases):
                spared[artifact] |= bit
            else:
                unspared |= bit
        return defaultdict(int, {artifact: tests & ~unspared for artifact, tests in spared.items()})

    def exports_of(self, artifact: str) -> set[bytes]:
        codes = (self.codes[node] for node in self.links[artifact].members)
        return {name for code in codes for atom in code.atoms for name in atom.exports}

    def find_reach(self) -> dict[Any, int]:
        """Tests flow from atoms to the atoms and names that those refer to, and from a name to all
        that define it. A function with a probe has no room for them: it has those that entered.
        """
        reach: dict[Any, int] = {}
        room: dict[Any, int] = {}
        for node, mask in self.masks.items():
            for atom in self.codes[node].atoms:
                reach[atom], room[atom] = self.seed(atom, mask)
        definers = by_exported_name(room)
        open_names = {name for name in definers if any(map(room.__getitem__, definers[name]))}

        def edges(node: Atom | bytes) -> Iterable[Atom | bytes]:
            if isinstance(node, bytes):
                return definers[node]
            return [*node.parts, *open_names.intersection(node.names)]

        spread_tests(reach, edges, room)
        return {atom: reach[atom] for atom in room}

    def seed(self, atom: Atom, mask: int) -> tuple[int, int]:
        """The tests that are known to come upon an atom, and those that may by way of others."""
        if atom.role in (ROOT, REGISTRAR) or atom.name.startswith(b"unique:"):
            return mask, mask
        tests = self.entered(atom)
        room = self.unprobed.get(atom, 0) if atom.functions else mask
        for name in atom.exports:
            outsiders = self.outside.get(name, 0)
            room |= outsiders  # A copy in an outside library may have run in its place.
            if not (atom.is_copy and atom.functions) or atom in self.unprobed:
                tests |= outsiders
        return tests & mask, room & mask


def alias_users(reach: Reach) -> dict[bytes, int]:
    """By each further name of a function, the tests that came upon a reference to that name.

    gcc gives equal functions one body, and so one probe, which cannot tell the names apart.
    """
    users = {name: 0 for atom in reach.atoms if atom.functions for name in atom.exports[1:]}
    for atom, tests in reach.atoms.items():
        for name in users.keys() & atom.names:
            users[name] |= tests
    return users


def store_rows(index: CodeIndex, indexer: Indexer, reach: Reach) -> None:
    """A copy that something else relies on counts as a global, since it cannot just go."""
    needed = indexer.needed.union(*(indexer.codes[node].imports for node in reach.masks))
    users = alias_users(reach)
    for node in sorted(reach.masks):
        rows = []
        for atom, name, row in rows_of(node, indexer.codes[node].atoms):
            tests = 0 if row.kind == REGISTERING else reach.atoms[atom]
            for other in atom.touched:
                tests |= reach.atoms[other]
            if atom.functions and name in atom.exports[1:]:
                tests &= users.get(name, 0) | reach.outside.get(row.key, 0)
            kind = GLOBAL if row.kind == COPY and name in needed else row.kind
            rows.append(row._replace(kind=kind, tests=index.number(tests)))
        index.add_object(node, indexer.files.content_digest(node), rows)
    outside = [(key, tests) for key, tests in sorted(reach.outside.items()) if tests]
    index.add_object("", "", [Row(key, OUTSIDE, "", index.number(tests)) for key, tests in outside])


# == 40. Carrying over =============================================================================

# A test that a change does not affect would repeat its run, so its result and its observation hold
# for the new commit as well. A run of the selected tests is then enough for the next snapshot.


class Carried(NamedTuple):
    """What an older snapshot still proves."""

    old: Snapshot
    unaffected: set[str]  # tests
    skipped: set[str]  # those of them that need not have run
    judged: Collection[str]  # the artifacts that differ, and were compared by function


def litter_among(evidence: Evidence, nodes: Iterable[str]) -> set[str]:
    """The files that were written after the build and the export, and so by the tests."""
    project, files = evidence.project, evidence.project.files
    if not (export := project.catalogue and files.disk.status(project.catalogue.path)):
        return set()
    start = max(export.st_mtime_ns, evidence.build.plan.last_build())
    costs = files.disk.status(f"{project.roots.build}/{COST_FILE}")
    # A copy may keep its original's time. Only while CTest ran does a change of status show one.
    run = max(start, export.st_ctime_ns), costs.st_mtime_ns if costs else 0
    return {n for n in nodes if NEVER > files.times[n] > start or files.was_written(n, *run)}


def judge_against(evidence: Evidence, path: str) -> Verdict:
    """The selection for this tree against an older snapshot, as it was before the tests ran."""
    files, options = evidence.project.files, evidence.project.options.but(base=path, no_diff=True)
    project, read = read_project(files.disk, options)
    old = project.base or Snapshot()
    litter = litter_among(evidence, [*files.files_below("."), *old.litter & old.sources.keys()])
    litter -= old.sources.keys() - old.litter
    project = project._replace(own_files=project.own_files | litter)
    return decide(examine(project, [], read, Findings("read_changes")))


def what_carries(verdict: Verdict) -> Carried:
    analysis, walks = verdict._analysis, verdict._walks
    if verdict.exit_code or not (analysis.evidence and analysis.project.base):
        return Carried(analysis.project.base or Snapshot(), set(), set(), ())
    unaffected = analysis.suite.nodes.keys() - walks.affected.keys() - walks.doubted.keys()
    skipped, judged = unaffected - walks.wanted.keys(), analysis.evidence.functions.judged
    return Carried(analysis.project.base, unaffected, skipped, judged)


def carry_recording(
    snapshot: Snapshot, evidence: Evidence, carried: Carried, written: set[str]
) -> None:
    """Keep what the older snapshot knows about the tests that were not recorded again."""
    old, left = carried.old, evidence.suite.runnable - snapshot.observations.keys()
    for test in left & old.unobserved.keys():  # To have passed since then says nothing of its uses.
        snapshot.unobserved.setdefault(test, old.unobserved[test])
        snapshot.failed.add(test)
    if left.isdisjoint(old.ever_observed()):
        return
    carry_observations(snapshot, evidence, carried, written)
    carry_outdated(snapshot, evidence, old)
    for file, tests in old.sharers.items():
        snapshot.sharers[file] = tests.union(snapshot.sharers.get(file, ()))
    snapshot.transient |= old.transient.intersection(map(subject_of, snapshot.states))
    litter = old.litter - snapshot.accounted - snapshot.made
    snapshot.litter |= litter
    for node in litter & old.leftovers.keys():
        if snapshot.leftovers.get(node, UNREADABLE) == UNREADABLE:
            snapshot.leftovers[node] = old.leftovers[node]


def carry_observations(
    snapshot: Snapshot, evidence: Evidence, carried: Carried, written: set[str]
) -> None:
    """Keep the observation of each unaffected test that passed and was not recorded again."""
    old, build = carried.old, evidence.build
    kept = (carried.unaffected & old.observations.keys()) - snapshot.observations.keys()
    kept -= snapshot.failed
    if not kept:
        return
    for test in contested_tests(snapshot, old, kept, written):
        snapshot.unobserved[test] = "it was recorded apart from a test that writes what it uses"
        snapshot.observations.pop(test, None)
        snapshot.failed.add(test)
    states = States(evidence.project, build, ())
    for test in (kept - snapshot.failed) | {SETTINGS}:
        nodes = old.observations.get(test, frozenset())
        snapshot.observations[test] = nodes.union(snapshot.observations.get(test, ()))
        if test in old.suppliers:
            snapshot.suppliers[test] = old.suppliers[test]
    for node in set().union(*snapshot.observations.values()) - snapshot.states.keys():
        is_rebuilt = subject_of(node) in build.owners and states.of[node] != ABSENT
        snapshot.states[node] = states.of[node] if is_rebuilt else old.states[node]


def carry_outdated(snapshot: Snapshot, evidence: Evidence, old: Snapshot) -> None:
    """A test that has lost its observation may well still use all that it did, as that is now."""
    observations, tests = old.ever_observed(), evidence.suite.runnable
    lost = (observations.keys() - snapshot.observations.keys()) & {*tests, SETTINGS}
    if not lost:
        return
    added = defaultdict(list)  # by a listing, the new files that it may lead to
    for node in snapshot.sources.keys() - old.sources.keys() - snapshot.litter:
        for directory in ancestors(node):
            added[LISTING + directory].append(node)
    for test in lost:
        nodes = observations[test]
        snapshot.outdated[test] = nodes.union(*(added[n] for n in nodes & added.keys()))
        if suppliers := old.suppliers.get(test):
            snapshot.suppliers[test] = suppliers.union(snapshot.suppliers.get(test, ()))
            if not suppliers <= tests:  # It may have another name now.
                snapshot.unobserved.setdefault(test, "a test whose output it used has gone")
                snapshot.failed.add(test)
    states = States(evidence.project, evidence.build, old.leftovers)
    for node in set().union(*snapshot.outdated.values()) - snapshot.states.keys():
        is_litter = subject_of(node) in old.litter  # The tests have run, and so have written it.
        snapshot.states[node] = old.states[node] if is_litter else states.of[node]


def contested_tests(
    snapshot: Snapshot, old: Snapshot, kept: set[str], written: set[str]
) -> set[str]:
    """The tests that now meet at a written file, although no one trace has seen them all."""
    newcomers: defaultdict[str, set[str]] = defaultdict(set)  # by file, who began to use it
    written_before = old.litter | old.transient
    ever_written = written | written_before
    for test, nodes in snapshot.observations.items():
        fresh = nodes.difference(old.observations.get(test, ()))
        subjects = set(map(subject_of, fresh))
        # A test that makes a directory is not seen to use what it puts there.
        files = ever_written & (subjects | directories_above(subjects))
        if any(node.startswith(LISTING) for node in fresh):
            files.update(node for node in written_before if LISTING + parent(node) in fresh)
        for file in files:
            newcomers[file].add(test)
    found: set[str] = set()
    for file, tests in newcomers.items():
        nodes = frozenset([file, ROOM + file, LISTING + parent(file)])
        before = {test for test in kept if not nodes.isdisjoint(old.observations[test])}
        now = {test for test, used in snapshot.observations.items() if not nodes.isdisjoint(used)}
        now |= tests
        if before and now - {SETTINGS}:
            found |= before | now
    return found - {SETTINGS}


def carry_reach(indexer: Indexer, reach: Reach, carried: Carried, tests: int) -> None:
    """Copy the reach of some unaffected tests from the older snapshot's rows, key by key.

    All that such a test came upon is unchanged. But it runs each changed registrar, and so counts
    as having entered all that those lead to.
    """
    old, masks = carried.old.code or CodeIndex([]), defaultdict[str, int](int)
    for artifact in indexer.links.keys() & old.artifacts.keys():
        is_same = indexer.files.artifact_digests[artifact] == carried.old.states.get(artifact)
        kept = tests & old.artifacts[artifact].tests
        if not (kept and (is_same or artifact in carried.judged)):
            continue
        reach.judged[artifact] |= kept
        reach.spared[artifact] |= kept & old.artifacts[artifact].spared
        reach.unchecked[artifact] |= kept & old.artifacts[artifact].unchecked
        for node in indexer.links[artifact].members:
            masks[node] |= kept
    shared: defaultdict[str, int] = defaultdict(int)  # by a global name, wherever it was defined
    for row in (row for node in old.objects for row in old.rows[node]):
        if row.kind in (GLOBAL, COPY, OUTSIDE):
            table = reach.outside if row.kind == OUTSIDE else shared
            table[row.key] |= old.sets[row.tests] & tests
    early: dict[Any, int] = {}
    for node, mask in masks.items():
        reach.masks[node] |= mask
        before = {row.key: row for row in old.rows[node]}
        for atom, name, row in rows_of(node, indexer.codes[node].atoms):
            own = before.get(row.key)
            found = shared[row.key] if row.kind in (GLOBAL, COPY) else 0
            found |= mask if name.startswith(b"unique:") else old.sets[own.tests] if own else 0
            if row.kind != REGISTERING:
                reach.atoms[atom] |= found & mask
            elif not own or own.digest != row.digest:
                early[atom] = mask
    if early:
        for atom, found in registrars_reach(indexer, masks, early).items():
            reach.atoms[atom] |= found


def registrars_reach(
    indexer: Indexer, masks: Mapping[str, int], early: dict[Any, int]
) -> dict[Any, int]:
    """Spread the tests of some registrars, short of what runs only for a case that is picked."""
    room = {atom: mask for node, mask in masks.items() for atom in indexer.codes[node].atoms}
    definers = by_exported_name(room)

    def edges(atom: Atom) -> Iterator[Atom]:
        for other in [*atom.parts, *(a for name in atom.names for a in definers.get(name, ()))]:
            name = readable_name(other.name)
            is_late = CASE_FUNCTION.fullmatch(name) or SUITE_FUNCTION.fullmatch(name)
            if not (is_late or name.endswith("::CreateTest")):
                yield other

    spread_tests(early, edges, room)
    return early


# == 41. Taking a snapshot =========================================================================


def sound_evidence(disk: Disk, options: Options) -> Evidence:
    """The evidence of a build that can serve as a base."""
    project, read = read_project(disk, options, with_digests=True)
    if contains(build := project.roots.build, project.roots.checkout):
        raise InputError(f"{build} holds the sources too; build in a directory of its own")
    analysis = examine(project, [], read, Findings("read_changes"))
    damage = damage_in(analysis.evidence) if analysis.evidence else analysis.graph.doubts
    if damage or not analysis.evidence:
        causes = some((doubt.message for doubt in damage), 5)
        remedy = remedy_for(damage[0], project)
        raise InputError(f"no snapshot of a stale or damaged build: {causes}. {remedy}")
    return analysis.evidence


def take_snapshot(
    evidence: Evidence,
    results: Results | None,
    recording: Recording | None = None,
    carried: Carried | None = None,
) -> Snapshot:
    project, build, graph = evidence.project, evidence.build, evidence.graph
    snapshot, accounts = Snapshot(), Accounts(evidence)
    snapshot.project, snapshot.roots_digest = build.model.title, project.roots.digest
    snapshot.leg = leg_of(project)
    tests = evidence.suite.runnable
    if results or carried:  # A test that is absent from them is not known to have passed either.
        snapshot.failed = tests - known_to_pass(results, recording, carried)
    snapshot.plug_ins = {target.artifacts[0] for target in accounts.unclaimed_plug_ins()}
    snapshot.system_headers = set(map(basename, build.records.outside))
    snapshot.discovered = discovered_tests(project, build)
    # Leave out what is damaged or unbuilt. No test needs it yet, but a later commit's test might.
    unsound = [d.node for d in graph.doubts if d.status.value or d.code == Reason.NEVER_BUILT.name]
    damaged = set(graph.reach(unsound))
    if damaged.isdisjoint(tests):  # Or else it is not known what some test's program names.
        snapshot.unused = unused_sources(evidence, accounts)
    record_sources(snapshot, evidence, accounts)
    record_products(snapshot, evidence, damaged)
    images = {}
    if recording:  # With an older snapshot, a test may be left out of it.
        left_out = {n for n in tests - snapshot.failed if name_of(n) not in recording.results}
        images = add_recording(snapshot, evidence, recording, left_out if carried else ())
    images = {test: images[test] for test in images.keys() & snapshot.observations.keys()}
    if carried:
        carry_recording(snapshot, evidence, carried, recording.written if recording else set())
    add_turns(snapshot, evidence.suite)
    if images or (carried and carried.unaffected and carried.old.code):
        recording = recording or Recording("", Snapshot(), project.roots, set())
        snapshot.code = index_code(snapshot, evidence, recording, images, carried)
    edges: defaultdict[str, set[str]] = defaultdict(set)
    for source, node in graph.labels:
        edges[node].add(source)
    keep_used_sources(snapshot, project.files, set(snapshot.states).union(*edges.values()))
    snapshot.number(target_reads(build, evidence.uses.aliases, damaged), edges)
    return snapshot


def known_to_pass(
    results: Results | None, recording: Recording | None, carried: Carried | None
) -> set[str]:
    """By the results or, if there are none, by the recording; or by an older snapshot."""
    passed = results.having(PASSED) if results else recording.passed if recording else set()
    ran = {TEST + name for name in (results.states if results else ())}
    return {TEST + name for name in passed} | (carried.skipped - ran if carried else set())


def add_turns(snapshot: Snapshot, suite: Suite) -> None:
    turns = run_order(suite.tests) if snapshot.sharers else {}
    sharers = turns.keys() & set().union(*snapshot.sharers.values())
    snapshot.turns = {test: f"{turns[test]:07}" for test in sharers}


def index_code(
    snapshot: Snapshot,
    evidence: Evidence,
    recording: Recording,
    images: dict[str, list[Image]],
    carried: Carried | None,
) -> CodeIndex:
    """For each atom of the build, work out which tests can have come upon it."""
    build, observed = evidence.build, snapshot.observations
    older = carried.old.code.tests if carried and carried.old.code else []  # first, in their order
    index = CodeIndex([*older, *sorted(images.keys() - older)])
    entries, kept = Entries(build, recording, len(index.tests)), 0
    users: defaultdict[str, int] = defaultdict(int)
    artifacts = linked_artifacts(build)
    for place, test in enumerate(index.tests):
        if test in images:
            entries.add_test(1 << place, images[test])
        elif test in observed and carried and test in carried.unaffected:
            kept |= 1 << place
        for artifact in artifacts.intersection(observed.get(test, ())):
            users[artifact] |= 1 << place
    indexer = Indexer(evidence, recording, entries)
    remarks = {artifact: indexer.add_artifact(artifact) for artifact in sorted(users)}
    reach = indexer.run(index.tests, images)
    if carried and kept:
        carry_reach(indexer, reach, carried, kept)
    store_rows(index, indexer, reach)
    for artifact, remark in remarks.items():
        tests = reach.judged[artifact]
        remark = remark or list(indexer.remarks(index, artifact, users[artifact] & ~tests))
        whole = Linked(build.owners[artifact].node, {}, {})
        linked = indexer.outcomes[artifact] if tests else whole
        spared, unchecked = tests & reach.spared[artifact], tests & reach.unchecked[artifact]
        index.artifacts[artifact] = Linked(*linked[:4], tests, spared, unchecked, remark)
    return index


def target_reads(build: Build, links: Container[str], damaged: set[str]) -> dict[str, set[str]]:
    """For each target that is soundly built, the project's files that its compilations read."""
    ids: dict[str, set[int]] = {
        SOURCES + target.name: set()
        for target in build.model.targets.values()
        if damaged.isdisjoint([target.node, *target.artifacts])
    }
    for unit in build.records.units:
        ids.get(SOURCES + unit.target.name, set()).update(unit.ids)
    table = build.records.table
    ours = {n for n in build.records.ids if not is_absolute(table[n]) or table[n] in links}
    return {node: {table[number] for number in found & ours} for node, found in ids.items()}


def unused_sources(evidence: Evidence, accounts: Accounts) -> set[str]:
    """The files of the checkout that no compiler, command, script or test reads or mentions."""
    uses, files = evidence.uses, sorted(evidence.project.files.files_below("."))
    kinds = evidence.project.files.below(".")
    used = known_files(evidence.build).union(accounts.accounted, accounts.configure_inputs)
    used.update(uses.named, evidence.outputs, accounts.rules_nodes, *uses.aliases.values())
    used.update(*(matching_files(glob, files) for glob in uses.globs))
    used = set(map(fold, used))  # Some systems ignore the letter case of a name.
    copies = set(map(basename, uses.undeclared_files | evidence.build.records.outside))
    rest = (node for node in files if fold(node) not in used and basename(node) not in copies)
    rest = (node for node in rest if kinds[node] == "file")  # A path may lead through any link.
    rest = (node for node in rest if uses.directories.isdisjoint(ancestors(node)))
    return {node for node in rest if not accounts.script_uses(node)}


def keep_used_sources(snapshot: Snapshot, files: Files, used: set[str]) -> None:
    """A recording, or an older snapshot, may show that a test uses what nothing names."""
    for node in snapshot.unused & used:
        if snapshot.sources.get(node) == UNHASHED:
            snapshot.sources[node] = files.source_digests[node] or UNHASHED
    snapshot.unused = (snapshot.unused & snapshot.sources.keys()) - used


def record_sources(snapshot: Snapshot, evidence: Evidence, accounts: Accounts) -> None:
    project, build, files = evidence.project, evidence.build, evidence.project.files
    read = [node for node in files.files_below(".") if "read" in dict(accounts.script_uses(node))]
    accounted = accounts.accounted.union(accounts.configure_inputs, read)
    snapshot.accounted = set(filter(in_checkout, accounted))
    named = snapshot.accounted.union(evidence.graph.feeds, files_around(project))
    named.update(node for node, _ in mentioned_files(files, evidence.uses))
    unhashed = set(filter(project.rules.is_in_ignored_tree, snapshot.unused))
    sources = source_digests(project, build, named, unhashed)
    generated = {node for node, steps in evidence.outputs.items() if ANY_STEP not in steps}
    snapshot.sources = {node: sources[node] for node in sources.keys() - generated}
    snapshot.executables = set(filter(files.is_executable, snapshot.sources))
    if has_run_tests(project):
        written = litter_among(evidence, snapshot.sources)
        snapshot.litter = written - snapshot.accounted
        for node in written & snapshot.accounted:
            snapshot.sources[node] = AFTER_TESTS + snapshot.sources[node]


def record_products(snapshot: Snapshot, evidence: Evidence, damaged: set[str]) -> None:
    project, build, uses = evidence.project, evidence.build, evidence.uses
    now, abilities = fingerprint(project, build, evidence.suite, uses), Abilities(project, build)
    snapshot.definitions = now.definitions
    snapshot.configured = configured_files(project, build)
    snapshot.bare_directories = bare_directories(project, build)
    rules = [rule for rule in build.makers.values() if rule.kind in (LINK, COMMAND)]
    outputs = {node for rule in rules for node in rule.outputs}
    snapshot.made = outputs.union(*(rule.aliases for rule in rules))
    others = uses.undeclared_files.union(undeclared_files(project, build), evidence.outputs)
    others -= snapshot.sources.keys()
    products = filter(build.files.is_file, (outputs - damaged) | others)
    snapshot.products = {node: now.products[node] for node in snapshot.configured.union(products)}
    if has_run_tests(project):
        for node in litter_among(evidence, snapshot.products):
            snapshot.products[node] = AFTER_TESTS + snapshot.products[node]
    linked = [target for target in build.model.targets.values() if target.kind in LINKED]
    snapshot.cannot_load = {target.node for target in linked if not abilities.can_load(target)}
    snapshot.cannot_start = {target.node for target in linked if not abilities.can_start(target)}


def discovered_tests(project: Project, build: Build) -> dict[str, list[str]]:
    """The tests that each program was found to hold."""
    found = defaultdict(list)
    for test in (test for tests in declared_tests(project).values() for test in tests):
        if basename(test.script) == TEST_FILE:
            continue
        for word in test.command:
            if owner := build.owners.get(project.roots.node(word)):
                found[owner.node].append(test.encode(project.roots))
    return {node: sorted(rows) for node, rows in found.items()}


# == 42. Doctor ====================================================================================

LEVELS = ("targets", "artifacts", "files", "functions")
SAMPLE = 41  # sources, from which a typical change is told
PROSE = (
    *("*.md", "*.rst", "*.adoc", "/doc/", "/docs/"),
    *(".gitignore", ".clang-format", ".clang-tidy", ".editorconfig", "/.mailmap"),
    *("/README*", "/LICENSE*", "/COPYING*", "/AUTHORS*", "/CHANGE*", "/ChangeLog*", "/NEWS*"),
)


def diagnose(disk: Disk, options: Options) -> dict[str, Any]:
    """The same run with no change, and then the question of each file: what if it changed?"""
    project, read = read_project(disk, options)
    analysis = examine(project, [], read, Findings("read_changes"))
    rulings, evidence = Findings("account"), analysis.evidence
    changes = ("UNKNOWN_PATH", "RULES_CHANGED", "SETUP_CHANGED")  # no faults of the build
    rulings.doubts += (doubt for doubt in analysis.rulings.doubts if doubt.code not in changes)
    rulings.checked |= analysis.rulings.checked
    verdict = decide(analysis._replace(rulings=rulings))
    problems = verdict.reasons if verdict.exit_code else []
    forcing = forcing_files(evidence) if evidence else []
    return {
        "schema_version": 1,
        "command": "doctor",
        "status": verdict.status,
        "can_narrow": not problems,
        "tests": len(analysis.suite.nodes) - len(analysis.suite.stand_ins),
        "level": level_of(project.base),
        "typical_selection": None if problems else typical_selection(verdict),
        "limits": limits(evidence) if evidence else [],
        "next_steps": [] if problems else next_steps(project),
        "reasons": [reason_json(doubt, project) for doubt in problems],
        "always_run": [] if problems else always_running(Explanation(verdict)),
        "not_observed": not_observed(evidence) if evidence else [],
        "rule_findings": rule_findings(evidence) if evidence else [],
        "full_suite_files": forcing,
        "not_reproducible": irreproducible(evidence) if evidence else [],
        "advice": advice(evidence) if evidence else [],
        "warnings": verdict.warnings,
        "starter_rules": starter_rules(evidence, forcing) if evidence else "",
    }


def level_of(base: Snapshot | None) -> str:
    if not (base and base.observations):
        return "artifacts" if base else "targets"
    is_judged = base.code and any(linked.tests for linked in base.code.artifacts.values())
    return "functions" if is_judged else "files"


def median(numbers: Iterable[int]) -> int:
    ordered = sorted(numbers) or [0]
    return ordered[len(ordered) // 2]


def typical_selection(verdict: Verdict) -> int | None:
    """How many tests an edit to one function would run: the median over a sample of the sources
    that some test needs, and among those of the libraries' if there are any."""
    evidence = verdict._analysis.evidence
    if not evidence:
        return None
    needed = evidence.graph.upstream(evidence.suite.nodes, guesses=True)
    if evidence.suite.observed:
        needed |= evidence.graph.upstream(evidence.observed.read)
    units = [unit for node, unit in sorted(evidence.build.units.items()) if node in needed]
    by_source = group_by(lambda node: evidence.build.units[node].source, (u.node for u in units))
    shared = [u for u in units if u.target.kind != "EXECUTABLE" or len(by_source[u.source]) > 1]
    sources = list(dict.fromkeys(unit.source for unit in shared or units))
    always = {TEST + name for name in verdict.selected}
    sample = sources[:: len(sources) // SAMPLE + 1]
    return median(tests_for(evidence, by_source[s], always) for s in sample) if sample else None


def tests_for(evidence: Evidence, objects: list[str], always: set[str]) -> int:
    """How many tests would run if a function changed in these objects of one source."""
    base, reached = evidence.project.base or Snapshot(), evidence.graph.reach(objects).keys()
    tests, code = always | (reached & evidence.suite.nodes.keys()), base.code or CodeIndex([])
    judged = {
        node: set(code.names_of(code.artifacts[node].tests))
        for node in reached & code.artifacts.keys()
    }
    for test in evidence.suite.observed:
        if any(test not in judged.get(node, ()) for node in reached & base.observations[test]):
            tests.add(test)
    rows = (row for node in objects for row in code.rows[node] if row.kind in (GLOBAL, PRIVATE))
    entering = [code.names_of(code.sets[row.tests]) for row in rows]
    return median(len(tests.union(names)) for names in entering or [[]])


def limits(evidence: Evidence) -> list[str]:
    """What keeps selections large, at the level that the build has."""
    base, model = evidence.project.base or Snapshot(), evidence.build.model
    targets, launches = model.targets, evidence.suite.launches
    flags = " ".join({flag for t in targets.values() for flag in t.flags + t.link_flags})
    found, level, total = [], level_of(evidence.project.base), plural(len(launches), "test")
    programs = group_by(str, (launch.program.node for launch in launches if launch.program))
    users: defaultdict[str, int] = defaultdict(int)
    for program, tests in programs.items():
        for node in closure([program], model.dependencies):
            users[node] += len(tests)
    for kind, words in ("EXECUTABLE", "share one program"), ("SHARED_LIBRARY", "load one library"):
        counts = [(count, targets[n].name) for n, count in users.items() if targets[n].kind == kind]
        count, name = max(counts, default=(0, ""))
        if level != "functions" and count > max(1, len(launches) / 3):
            found.append(f"{count} of {total} {words}, {name}: any change to it runs them all")
    if (scripts := len(evidence.suite.scripts)) and not evidence.suite.observed:
        found.append(f"{scripts} of {total} are scripts, which always run")
    if re.search(r"-fsanitize=\S*(?:address|undefined)", flags):
        found.append("sanitizers tie a source's data together, so a change there selects more")
    if "-flto" in flags and not base.code:
        found.append("link-time optimisation leaves no functions to compare; turn it off here")
    if base.code:
        found += (f"{doubt.message}. {doubt.remedy}" for doubt in base.code.doubts())
    return found


def next_steps(project: Project) -> list[str]:
    """The commands that take a snapshot for the next level."""
    options, roots, level = project.options, project.roots, level_of(project.base)
    given = {"--preset": options.preset, "--configuration": options.configuration}
    same = [word for option, value in given.items() if value for word in (option, value)]

    def command(name: str, *more: str) -> str:
        return shell_line("diff2test", name, roots.checkout, "--build", roots.build, *same, *more)

    snapshot = partial(command, "snapshot", "--output", "main.snapshot")
    if level == "targets":
        return [snapshot(), command("doctor", "--base", "main.snapshot")]
    if level == "functions" or not project.model:
        return []
    recording = f"{roots.build}/recording"
    steps = steps_to_build(project, project.model) if level == "files" else []
    steps.append(command("record", "--output", recording))
    return [*steps, shell_line("sh", f"{recording}/run.sh"), snapshot("--recording", recording)]


def steps_to_build(project: Project, model: Model) -> list[str]:
    """The commands that build again, with the flags for selecting by function."""
    build = project.roots.build
    configure = ["cmake", "-S", model.source, "-B", build, "-C", f"{build}/diff2test/init.cmake"]
    if project.options.preset:
        configure += "--preset", project.preset.configure_name
    prepare = shell_line("diff2test", "prepare", build, "--functions")
    return [prepare, shell_line(*configure), *build_commands(build, project.options.configuration)]


def always_running(details: Explanation) -> list[dict[str, str]]:
    found, walks = [], details.walks
    for name in details.verdict.selected:
        node = TEST + name
        while before := walks.doubted.get(node, walks.wanted.get(node)):
            node = before
        if node in details.doubts:
            found.append({"test": name, **reason_json(details.doubts[node], details.project)})
    return found


def forcing_files(evidence: Evidence) -> list[dict[str, Any]]:
    """The files whose change would force the full suite, by reason and then by kind or place."""
    project, accounts = evidence.project, Accounts(evidence)
    groups, named = defaultdict(list), evidence.uses.named - {"."}
    nodes = sorted(set(project.files.files_below(".")) - project.own_files)
    setup = list(filter(accounts.fallback_for_setup, nodes))
    kept = [*setup, *filter(is_code, nodes), *filter(is_cmake_script, nodes)]  # never to ignore
    prose = Globs(*([glob] for glob in PROSE))
    unsafe = {glob for node in kept for glob in prose.covering(node).values()}
    unsafe.update(f"/{directory}/" for directory in directories_above(kept))
    for node in nodes:
        doubt = accounts.fallback_for_path([node])
        if doubt and doubt.code == "UNKNOWN_PATH" and evidence.suite.observed:
            continue
        if doubt and doubt.code == "UNKNOWN_PATH" and not is_code(node):
            places = [f"/{directory}/" for directory in ancestors(node) if directory != "."][::-1]
            if not named.isdisjoint([node, *ancestors(node)]):  # It is worth a rule of its own.
                places = places[1:] or places
            choices = [*prose.covering(node).values(), *places, f"/{node}"]
            groups[doubt.code, next(glob for glob in choices if glob not in unsafe)].append(node)
        elif doubt:
            groups[doubt.code, ""].append(node)
    keys = sorted(groups, key=lambda key: (key[0], -len(groups[key]), key[1]))
    return [{"code": code, "group": group, "files": groups[code, group]} for code, group in keys]


def not_observed(evidence: Evidence) -> list[dict[str, str]]:
    base = evidence.project.base
    if not (base and (base.observations or base.unobserved)):
        return []
    nodes = evidence.suite.runnable - base.observations.keys()
    why = "the recording does not have it"
    return [{"test": name_of(n), "message": base.unobserved.get(n, why)} for n in sorted(nodes)]


def rule_findings(evidence: Evidence) -> list[dict[str, str]]:
    """The rules that the recording contradicts, or makes needless."""
    project, suite, base = evidence.project, evidence.suite, evidence.project.base
    if not (base and suite.observed):
        return []
    rows, setup = [], list(filter(is_setup_file, project.files.files_below(".")))
    for where, verb, words in project.rules.lines:
        if verb not in ("ignore", "reads", "runs"):
            continue
        tests, files = denied_by_rule(evidence, where, verb, words)
        if uses := [(test, file) for test in tests for file in base.observations[test] & files]:
            test, file = min(uses)
            message = f"{name_of(test)} used {file}"
            rows.append({"rule": where, "state": "contradicted", "message": message})
        elif not evidence.observed.guessed and not any(map(Globs(words).cover, setup)):
            message = f"the recording says more than this `{verb}` rule"
            message += "; only --before-build uses it"
            rows.append({"rule": where, "state": "needless", "message": message})
    return rows


def denied_by_rule(
    evidence: Evidence, where: str, verb: str, words: list[str]
) -> tuple[set[str], set[str]]:
    """Some observed tests, and the files that none of them uses if the rule is right."""
    project, suite, owners = evidence.project, evidence.suite, evidence.build.owners
    roots, observed = project.roots, set(suite.observed)
    files = {n for n in evidence.observed.read if not is_absolute(n) and project.files.is_file(n)}
    globs = Globs(words if verb == "ignore" else words[1:])
    covered = {node for node in files if globs.cover(roots.from_checkout(node))}
    if verb == "ignore":
        return observed, covered - Accounts(evidence).accounted
    glob, *rest = words
    tests = set(matching_tests(suite, where, glob, Findings("doctor")))
    if verb == "reads":
        return observed - tests, covered
    declared = evidence.graph.upstream(TARGET + name for name in rest)
    named = {roots.node(word) for t in suite.tests if t.node in tests for word in t.command}
    programs = (files & owners.keys()) - named
    return observed & tests, {node for node in programs if owners[node].node not in declared}


def irreproducible(evidence: Evidence) -> list[str]:
    """The artifacts that differ from a snapshot of the very same sources."""
    build, diff = evidence.build, evidence.diff
    if evidence.change.edited:
        return []
    built = [node for node in diff.old if node in build.makers and build.files.exists(node)]
    return sorted(build.files.roots.from_checkout(n) for n in built if not diff.is_same(n))


def advice(evidence: Evidence) -> list[str]:
    notes, project = [], evidence.project
    if evidence.change.edited:
        edited = some(sorted(evidence.change.edited))
        notes.append(f"Reproducibility was not checked: the snapshot has other sources ({edited}).")
    elif project.base and project.base.roots_digest != project.roots.digest:
        notes.append("The snapshot was built at another path, which artifacts may hold.")
    if evidence.suite.observed:
        return notes
    for target in Accounts(evidence).unclaimed_plug_ins():
        problem = f"No test is known to load {target.name}, so a change to it runs every test"
        notes.append(f"{problem}; name it in add_dependencies, or in a `runs` rule.")
    return notes


def starter_rules(evidence: Evidence, forcing: list[dict[str, Any]]) -> str:
    """Only what is prose by its name is ignored outright. All else is a comment to decide on."""
    groups = [row["group"] for row in forcing if row["code"] == "UNKNOWN_PATH" and row["group"]]
    lines = ["# Review each line: a wrong rule can skip a test that should run."]
    lines += [f"ignore {group}" for group in PROSE if group in groups]
    if others := [literal_glob(group) for group in groups if group not in PROSE]:
        lines.append("# Ignore what no test reads unannounced: one that names a file still runs.")
        lines.append("# For the rest, write `reads TEST PATH`.")
        lines += [f"# ignore {group}" for group in others]
    scripts = sorted(set(evidence.suite.scripts) if not evidence.suite.observed else ())
    if scripts:
        lines.append("# Name every target that each script uses, beyond those in its command.")
    lines += [f"# runs {literal_glob(name_of(node))} TARGET..." for node in scripts]
    return "".join(printable(line) + "\n" for line in lines) if lines[1:] else ""


# == 43. Render ====================================================================================

REGEX_BUDGET = 60_000  # of the 65,535 bytes that CTest's compiled pattern may take
REGEX_SPECIAL = re.compile(r"[][^$.()?+*\\|]")
MARKDOWN_MARKER = "<!-- diff2test -->"
MARKDOWN_ROWS = 4  # of any one list or table, before it is folded or summed up


def lines_of(lines: Iterable[str]) -> str:
    return "".join(f"{printable(line)}\n" for line in lines)


def headline(verdict: Verdict) -> str:
    if verdict.exit_code == Status.FULL_SUITE_REQUIRED.value:
        return "run every test; the list of tests cannot be trusted"
    total = len(verdict.selected) + len(verdict.skipped)
    shard = verdict._analysis.project.options.shard
    where = f" in shard {shard[0]} of {shard[1]}" if shard else ""
    return f"run {len(verdict.selected)} of {plural(total, 'test')}{where}"


def reason_lines(reasons: list[dict[str, str]], most: int = 10) -> list[str]:
    """Every kind of cause, a few of each, and each remedy once."""
    lines = []
    for code in dict.fromkeys(reason["code"] for reason in reasons):
        group = [reason for reason in reasons if reason["code"] == code]
        for position, reason in enumerate(group[:most], 1):
            lines.append(f"  {code}: {reason['message']}")
            if position == min(most, len(group)) or group[position]["remedy"] != reason["remedy"]:
                lines.append(f"    {reason['remedy']}")
        if len(group) > most:
            lines.append(f"  ... and {len(group) - most} more of {code}")
    return lines


def render_fallback(verdict: Verdict) -> str:
    reasons = reason_lines(Explanation(verdict).reasons)
    return lines_of([f"diff2test: {verdict.status}: {headline(verdict)}", *reasons])


def render_next_steps(build: str, configure: list[str], configuration: str) -> str:
    steps = [shell_line(*configure), *build_commands(build, configuration)]
    return lines_of([f"Prepared {shell_quote(build)}. Next:", *(f"  {step}" for step in steps)])


def render_shell(preset: Preset) -> str:
    """Assignments for a script to evaluate."""
    values = {
        "build": preset.build,
        "configure_preset": preset.configure_name,
        "test_preset": preset.test_name,
        "preset_configuration": preset.configuration,
        "preset_exclusion": preset.ctest_options.get("-E", ""),
        "build_environment": shell_exports(preset.build_environment),
    }
    return "".join(f"{name}={shell_quote(value)}\n" for name, value in values.items())


def render_code_index(index: CodeIndex, project: Project) -> str:
    judged = 0
    for linked in index.artifacts.values():
        judged |= linked.tests
    rows = [reason_json(doubt, project) for doubt in index.doubts()]
    summary = f"diff2test: recorded the functions of {plural(len(index.names_of(judged)), 'test')}"
    return lines_of([summary, *reason_lines(sorted(rows, key=lambda row: row["code"]))])


def render_human(details: Explanation, explain: bool) -> str:
    verdict = details.verdict
    lines = [f"{verdict.status}: {headline(verdict)}"]
    for name in verdict.selected:
        chain = details.chain(name) if explain and details.is_subset else []
        lines += [f"  {name}", *(f"    {role}: {text}" for role, text in chain)]
    if explain and verdict.skipped:
        lines += ["Skipped:", *(f"  {name}: {why}" for name, why in details.skip_reasons.items())]
    if explain and details.is_subset and details.unread:
        lines += ["Changed:", *(f"  {node}: no test read this file" for node in details.unread)]
    if verdict.reasons and explain != details.is_subset:  # or they are printed twice
        lines += ["Because:", *reason_lines(details.reasons, 3)]
    counts = f"{len(verdict.selected)} selected, {len(verdict.skipped)} skipped"
    saved = f", about {details.seconds_saved:.1f} s saved" if details.seconds_saved else ""
    if verdict.exit_code != Status.FULL_SUITE_REQUIRED.value:
        lines.append(f"{plural(len(verdict.changed), 'changed path')}, {counts}{saved}")
    return lines_of(lines)


def render_names(names: list[str]) -> str:
    return "".join(f"{printable(name) if UNLISTABLE.search(name) else name}\n" for name in names)


def regex_cost(name: str) -> int:
    """The bytes that one more alternative takes in CTest's compiled pattern."""
    runs = REGEX_SPECIAL.split(name)
    return 3 + 5 * (len(runs) - 1) + sum(len(encode(run)) + 4 for run in runs if run)


def render_exclude_regex(
    verdict: Verdict, most_bytes: int, others: Sequence[str] = ()
) -> tuple[str, int]:
    """The pattern for `ctest -E`, and how many names did not fit. Those tests simply run.

    It begins with the `others`. CTest allows few groups, so if those have any, ours has none.
    """
    is_grouped = "(" not in "".join(others)
    anchors = 0 if is_grouped else 6
    analysis = verdict._analysis
    costs = {name: anchors + regex_cost(name) for name in verdict.skipped}
    names = verdict.skipped
    budget = min(REGEX_BUDGET, most_bytes) - sum(12 * len(encode(other)) for other in others)
    if sum(costs.values()) > budget:  # Then skip the tests that save the most for their length.
        # CTest does not bring back a fixture that -E matches, and a test left out may need it.
        needed = set().union(*analysis.suite.needs.values())
        known = analysis.project.ledger.milliseconds if analysis.project.ledger else {}
        names = []
        for name in sorted(costs, key=lambda name: (-(1 + known.get(name, 0)) / costs[name], name)):
            if TEST + name not in needed and costs[name] <= budget:
                names.append(name)
                budget -= costs[name]
    pieces = [REGEX_SPECIAL.sub(r"\\\g<0>", name) for name in sorted(names)]
    if pieces and is_grouped:
        pieces = [f"({'|'.join(pieces)})"]
    pattern = "|".join([*others, *(f"^{piece}$" for piece in pieces)])
    return pattern and pattern + "\n", len(verdict.skipped) - len(names)


def render_document(document: dict[str, Any]) -> str:
    """JSON. A byte that is not UTF-8 is spelled out, since no JSON string can hold it."""
    text = write_json(document, "\n") + "\n"
    return re.sub("[\udc80-\udcff]", lambda match: "\\" + printable(match[0]), text)


def render_json(details: Explanation, explain: bool) -> str:
    verdict, project = details.verdict, details.project
    document = {
        "schema_version": 1,
        "command": "analyze",
        "status": verdict.status,
        "changed": verdict.changed,
        "selected": verdict.selected,
        "skipped": verdict.skipped,
        "reasons": details.reasons,
        "exit_code": verdict.exit_code,
        "warnings": verdict.warnings,
        "changed_files": sorted(map(project.roots.from_checkout, details.graph.changed)),
        "targets": details.targets,
        "blast_radius": details.blast_radius,
        "stamp": details.stamp,
        "base": {"label": project.base.label} if project.base else None,
        "ignored": details.ignored,
        "estimated_seconds_saved": details.seconds_saved,
    }
    if shard := project.options.shard:
        document["shard"] = {"index": shard[0], "count": shard[1], "elsewhere": details.elsewhere}
    if explain or project.base:
        document["skip_reasons"] = details.skip_reasons
        document["unread_files"] = details.unread
        explained = verdict.selected if details.is_subset else []
        document["explanations"] = {
            name: [{"role": role, "text": text} for role, text in details.chain(name)]
            for name in explained
        }
    return render_document(document)


def markdown_text(text: str, most: int = 400) -> str:
    """Text that shows as itself: all that Markdown, HTML or GitHub acts on becomes an entity."""
    text = printable(text if len(text) <= most else text[: most - 3] + "...")
    special = r"[^\w ,./'=;-]|(?<![^\W_])_|_(?![^\W_])|(?<=www)\."
    return re.sub(special, lambda match: f"&#{ord(match[0])};", text)


def markdown_code(text: str, most: int = 200) -> str:
    if re.fullmatch(r"[\w./+:=,()-][\w ./+:=,()-]{0,200}", text, re.ASCII):
        return f"`{text}`"
    return f"<code>{markdown_text(text, most)}</code>"


def markdown_prose(text: str, most: int = 400) -> str:
    """GitHub notifies whoever is named after an `@`, except in code."""
    return markdown_code(text) if "@" in text else markdown_text(text, most)


def markdown_list(items: Iterable[str], count: int, room: int) -> list[str]:
    lines = []
    for item in items:
        room -= len(encode(item)) + 3
        if room < 0:
            break
        lines.append(f"- {item}")
    if count > len(lines):
        lines.append(f"- ... and {count - len(lines)} more")
    return [*lines, ""]


def markdown_fold(title: str, lines: list[str]) -> list[str]:
    return [f"<details><summary>{title}</summary>", "", *lines, "</details>", ""]


def markdown_reason(doubt: Doubt, project: Project) -> str:
    """What a remedy has between backticks is code. Within that, a backtick is in quotes."""
    pieces = enumerate(re.split(r"`((?:'[^']*'|\\.|[^`'\\])*)`", remedy_for(doubt, project))[:9])
    remedy = "".join(markdown_code(t, 1000) if i % 2 else markdown_text(t) for i, t in pieces)
    return f"`{doubt.code}`: {markdown_prose(doubt.message)}. {remedy}"


def mermaid(details: Explanation) -> list[str]:
    """How the change reaches the first few tests: through files and targets, at most 30 boxes."""
    boxes: dict[tuple[str, str], str] = {}
    arrows: dict[str, None] = {}
    for name in details.verdict.selected[:200]:
        minor = ("dependency file", "translation unit")
        chain = [link for link in details.chain(name) if link[0] not in minor]
        chain = chain if len(chain) <= 6 else [*chain[:3], (chain[2][1], "..."), *chain[-2:]]
        chain = [(role.replace("owning", "dependent"), text) for role, text in chain]
        if chain[0][0] not in ("always runs", "needed by") and len({*boxes, *chain}) <= 30:
            ids = [boxes.setdefault(link, f"n{len(boxes)}") for link in chain]
            arrows.update(dict.fromkeys(f"  {one} --> {other}" for one, other in zip(ids, ids[1:])))
    lines = ["```mermaid", "flowchart LR"]
    for (role, text), box in boxes.items():
        text = printable(text)
        text = text if len(text) <= 48 else f"{text[:22]}...{text[-22:]}"
        label = re.sub(r"[^A-Za-z0-9_ ./-]", lambda match: f"#{ord(match[0])};", text) or " "
        shape = '(["{}"])' if role == "registered test" else '["{}"]'
        lines.append(f"  {box}{shape.format(label)}")
    return [*lines, *arrows, "```", ""] if arrows else []


def markdown_function(row: dict[str, Any]) -> str:
    return f"{markdown_code(row['name'])} in {markdown_code(row['source'])}"


def markdown_radius(details: Explanation) -> list[str]:
    radius, affected = details.blast_radius, details.walks.affected
    parts = {
        "changed path": details.verdict.changed,
        "source": list(dict.fromkeys(unit["source"] for unit in radius["units"])),
        "target": [target["name"] for target in radius["targets"]],
        "test": [name_of(node) for node in details.analysis.suite.nodes if node in affected],
    }
    lines = []
    for noun, names in parts.items():
        items = markdown_list(map(markdown_code, names), len(names), 4_000)
        lines += [f"**{noun.capitalize()}s**", "", *items] if names else []
    if functions := radius["functions"]:
        rows = (f"{markdown_function(row)}: {plural(row['tests'], 'test')}" for row in functions)
        lines += ["**Changed functions**", "", *markdown_list(rows, len(functions), 4_000)]
    counts = ", ".join(plural(len(names), noun) for noun, names in parts.items())
    return markdown_fold(f"Blast radius: {counts}", lines)


def markdown_summary(details: Explanation, is_advisory: bool) -> str:
    base, sentences = details.project.base, []
    if is_advisory:
        sentences.append("**Advisory: every test ran.** This is what would have been skipped.")
    if base:
        label = base.label[:12] if re.fullmatch("[0-9a-f]{40,}", base.label) else base.label
        sentences.append(f"The base is {markdown_code(label or details.project.options.base)}.")
    if details.seconds_saved:
        verb = "would be saved" if is_advisory else "saved"
        sentences.append(f"About {details.seconds_saved:.1f} s {verb}, by the ledger's times.")
    return " ".join(sentences)


def markdown_groups(
    verb: str, reasons: Mapping[str, str], programs: Mapping[str, str]
) -> list[str]:
    """The rows of the table for one verb: the commonest reasons, each with its programs."""
    groups, rows = largest_first(group_by(reasons.__getitem__, reasons)), []
    for reason, names in groups[:MARKDOWN_ROWS]:
        parts = largest_first(group_by(programs.__getitem__, names))
        cells = [markdown_code(program) for program, _ in parts]
        if len(cells) > 1:
            cells = [f"{cell} ({len(tests)})" for cell, (_, tests) in zip(cells, parts)]
        rows.append(f"| {verb} | {len(names)} | {some(cells)} | {markdown_prose(reason, 160)} |")
    if rest := groups[MARKDOWN_ROWS:]:
        count = sum(len(names) for _, names in rest)
        rows.append(f"| {verb} | {count} | | {plural(len(rest), 'other reason')} |")
    return rows


def markdown_briefly(title: str, items: Sequence[str], room: int) -> list[str]:
    """A short list in view, or a long one folded."""
    lines = markdown_list(items, len(items), room)
    if len(items) > MARKDOWN_ROWS:
        return markdown_fold(f"{title} ({len(items)})", lines)
    return [f"**{title}**", "", *lines] if items else []


def excluded_by(patterns: Sequence[str], names: Iterable[str]) -> set[str]:
    """The names that `ctest -E` would drop. Python's patterns differ, so this is for reports."""
    try:
        return {name for name in names if any(re.search(pattern, name) for pattern in patterns)}
    except re.error:
        return set()


def render_markdown(details: Explanation, is_advisory: bool, exclusions: Sequence[str]) -> str:
    """A report whose parts, each with its own limit, stay within GitHub's 65,536 characters."""
    verdict, excluded = details.verdict, excluded_by(exclusions, details.verdict.selected)
    selected = [name for name in verdict.selected if name not in excluded]
    doubts = (doubt for doubt in verdict.reasons if name_of(doubt.node) not in excluded)
    reasons = [markdown_reason(doubt, details.project) for doubt in doubts]
    title = f"diff2test: {headline(verdict)} (<code>{verdict.status}</code>)"
    lines = [f"{MARKDOWN_MARKER}<h3>{title}</h3>", "", markdown_summary(details, is_advisory), ""]
    if details.is_subset:
        causes = {name: details.cause(name) for name in selected}
        lines += ["| | Tests | Program | Why |", "|---|--:|---|---|"]
        lines += markdown_groups("Run", causes, details.programs)
        left_out = dict.fromkeys(excluded, "selected, but the preset or an option excludes it")
        lines += markdown_groups("Left out", left_out, details.programs)
        lines += [*markdown_groups("Skip", details.skip_reasons, details.programs), ""]
        lines += markdown_briefly("Why more tests run", reasons, 8_000)
    else:
        lines += ["**Why no test can be ruled out**", ""]
        lines += markdown_list(reasons, len(reasons), 8_000)
    untested = list(map(markdown_function, details.blast_radius["functions_not_entered"]))
    lines += markdown_briefly("Changed functions that no recorded test entered", untested, 3_000)
    cells = (map(markdown_code, row.values()) for row in details.ignored)
    ignored = [f"{path}, by {rule} at {where}" for path, rule, where in cells]
    lines += markdown_briefly("Ignored", ignored, 3_000)
    lines += markdown_briefly("Tests to run", list(map(markdown_code, selected)), 10_000)
    if skipped := verdict.skipped:
        names = markdown_list(map(markdown_code, skipped), len(skipped), 8_000)
        lines += markdown_fold(f"Tests to skip ({len(skipped)})", names)
    if picture := details.is_subset and mermaid(details):
        lines += markdown_fold("How the change reaches the tests", picture)
    return "\n".join(lines + markdown_radius(details))


def section(title: str, items: Sequence[object], most: int = 25) -> list[str]:
    """A titled list, cut short if it is long, and nothing if it is empty."""
    rest = [f"... and {len(items) - most} more"] if len(items) > most else []
    return ["", f"{title}:", *(f"  {item}" for item in [*items[:most], *rest])] if items else []


def render_doctor(report: dict[str, Any]) -> str:
    total, level = plural(report["tests"], "test"), report["level"]
    state = f"selects by {level}" if report["can_narrow"] else "cannot skip anything yet"
    lines = [f"{report['status']}: this build {state} ({total})", *reason_lines(report["reasons"])]
    if (typical := report["typical_selection"]) is not None:
        share = f"{typical} of {total} ({typical / report['tests']:.0%})"
        lines.append(f"  That is level {LEVELS.index(level) + 1} of 4: {', '.join(LEVELS)}.")
        lines.append(f"  A typical change to one function of one source runs {share}.")
    lines += section("What limits that", report["limits"])
    if report["next_steps"]:
        lines += section(f"To select by {LEVELS[LEVELS.index(level) + 1]}", report["next_steps"])
    always, forcing = report["always_run"], report["full_suite_files"]
    for code in sorted({row["code"] for row in always} - {Reason.NOT_OBSERVED.name}):
        rows = [f"{row['test']}: {row['message']}" for row in always if row["code"] == code]
        lines += section(f"Tests that always run, for {code}", rows, 10)
        lines.append(f"  Remedy: {Reason[code].remedy}")
    rows = [f"{row['test']}: {row['message']}" for row in report["not_observed"]]
    lines += section("Tests that are not observed", rows)
    rows = [f"{row['rule']}: {row['state']}: {row['message']}" for row in report["rule_findings"]]
    lines += section("Rules against the recording", rows)
    for code in sorted({row["code"] for row in forcing}):
        groups = [(row["group"], row["files"]) for row in forcing if row["code"] == code]
        rows = [f"{len(files):5}  {group or 'in all'}: {some(files, 2)}" for group, files in groups]
        lines += section(f"Files whose change runs every test, for {code}", rows)
        lines.append(f"  Remedy: {Reason[code].remedy}")
    if unstable := report["not_reproducible"]:
        lines += section("Built from the snapshot's sources, and yet different", unstable)
        lines.append("  Look for __DATE__, __TIME__, an embedded commit id or another build path.")
    lines += section("Advice", report["advice"])
    if report["starter_rules"]:
        lines += ["", "A starter .diff2test:", "", *report["starter_rules"].splitlines()]
    return lines_of(lines)


def time_saved(report: dict[str, Any]) -> str:
    if report.get("seconds_saved") is None or report.get("seconds_full") is None:
        return "Time saved: unmeasurable"
    return f"Time saved: {report['seconds_saved']:.2f} s of {report['seconds_full']:.2f} s"


def render_audit(report: dict[str, Any]) -> str:
    new, recall = plural(len(report["newly_failed"]), "new failure"), report["recall"]
    lines = [f"{report['status']}: {plural(len(report['escapes']), 'escape')} among {new}"]
    recall = recall if isinstance(recall, str) else f"{recall:.0%}"
    lines += [f"Recall: {recall}", time_saved(report)]
    lines += section("Skipped, and failing", report["escapes"], 100)
    lines += section("Rules that would have selected them", report["suggestions"], 100)
    lines += section("Selected, and not run", report["not_run"], 100)
    lines += section("Skipped, and absent from the full run too", report["unchecked"])
    return lines_of(lines + section("Failing in the baseline too", report["already_failed"]))


def render_audit_markdown(report: dict[str, Any]) -> str:
    """A paragraph to put under the selection's."""
    verdict, _, saved = render_audit(report).splitlines()[:3]
    lines = [f"**Audit** against the full run: {verdict}. {saved}.", ""]
    for title, key in ("Skipped, and failing", "escapes"), ("Selected, and not run", "not_run"):
        lines += markdown_briefly(title, list(map(markdown_code, report[key])), 1_000)
    return "\n".join(lines) + "\n"


def render_history(report: dict[str, Any]) -> str:
    share = f" ({report['subset_share']:.0%})" if report["runs"] else ""
    counts = f"{plural(report['runs'], 'run')}, {plural(report['subsets'], 'subset')}{share}"
    reasons = [f"{row['code']}: {plural(row['runs'], 'run')}" for row in report["fallback_reasons"]]
    streaks = [f"{row['test']}: {row['failures']} in a row" for row in report["streaks"]]
    lines = [f"{counts}, {plural(len(report['escapes']), 'escape')}", time_saved(report)]
    lines += section("Escapes", sorted(set(report["escapes"])))
    lines += section("Selected, and not run", sorted(set(report["not_run"])))
    lines += section("Fallback reasons", reasons) + section("Failure streaks", streaks)
    lines += section("Flaky tests", report["flaky"])
    return lines_of(lines + section("Torn lines, passed over", report["torn_lines"]))


# == 44. Job =======================================================================================

# `diff2test job` prints a script, and starts nothing. The script runs CMake and CTest, and between
# those it calls back `diff2test step`. If a step fails, the script goes on and runs every test.

JOB_STAGES = ("main", "advise", "skip")
JOB_HELP = """\
Print the shell script for one job. Run it in the top CMake source directory:

  sh -c "$(diff2test job STAGE [--preset NAME] [--config NAME] [CMAKE_OPTION...]
                               [-- CTEST_OPTION...] || echo exit 1)"

  main     run every test under the recorder, and store what each one used
  advise   on a change: run every test, and audit what would have been skipped
  skip     on a change: skip the tests that it cannot affect

Give every stage the same options. The script exits as the build or a plain ctest would.

  DIFF2TEST_BUILD   the build directory                  default: the preset's, or build
  DIFF2TEST_STATE   what main hands to the other stages  default: BUILD/diff2test-state
  DIFF2TEST_CHANGE  what a change hands to its next push default: BUILD/diff2test-change
  DIFF2TEST_REPORT  where the reports go                 default: BUILD/diff2test-report
  DIFF2TEST_LEVEL   functions, files or artifacts        default: functions
"""
# The braces make a shell read all of it before it runs any, so a script that is cut off does not.
JOB_SCRIPT = """\
#!/bin/sh
# Printed by `diff2test job`. Builds the project in this directory, and runs its tests.
{{
set +e
{functions}
step() {{ {tool} step "$@" {settings}; }}
build() {{ {environment}exec {build}; }}
results={results}
rm -f "$results"

set --
if run step prepare; then set -- {cache}; fi
run {configure} "$@" || exit
run build || exit
run {export} >{catalogue} || rm -f {catalogue}

set --
{tests}
{own_junit}run step finish --label="$(git rev-parse HEAD 2>/dev/null)" "$@"
exit "$status"
}}
"""
PLAIN_LINES = """\
run step select
run {ctest}{passed_on}
status=$?"""
RECORDED_LINES = """\
run step select
if run step record; then
    set -- --recording {recording}
    run {recorded}{passed_on}
else
    run {ctest}{passed_on}
fi
status=$?"""
SKIPPING_LINES = """\
if run step select && [ -s {skipped} ]; then
    set -- -E "$(cat {skipped}.regex)" --no-tests=ignore
{by_file}fi
run {ctest} "$@"{passed_on}
status=$?
set --"""
BY_FILE_LINES = """\
    if ctest --help | grep -q -e --exclude-from-file; then
        set -- --exclude-from-file {skipped} --no-tests=ignore
    fi
"""


class Job(NamedTuple):
    """What the steps of a job need to know. Its script passes each as an option."""

    stage: str
    level: str
    build: str
    state: str
    change: str
    report: str
    preset: str
    configuration: str
    exclusion: str  # the user's own pattern for `ctest -E`
    picks_by_number: str  # the option with which the user does that; a skip would shift them

    @property
    def recording(self) -> str:
        return f"{self.build}/diff2test-trace"

    @property
    def results(self) -> str:
        """The JUnit file that decides. It is in the build, which can be written for sure."""
        return f"{self.recording}/verdict.xml"

    @property
    def directories(self) -> list[str]:
        """Those in which it stores files. `advise` only appends to a ledger in the state."""
        return [self.report, self.state if self.stage == "main" else self.change]

    def options(self) -> Options:
        return Options(build=self.build, preset=self.preset, configuration=self.configuration)


def take_option(words: list[str], *names: str) -> str:
    """Remove an option and its value from a command line. As for CTest, the last one counts."""
    value = ""
    rest = iter(list(words))
    words.clear()
    for word in rest:
        name, equals, joined = word.partition("=")
        if name in names and equals:
            value = joined
        elif word in names:
            value = next(rest, "\0")
        elif word[:2] in names:
            value = word[2:]
        else:
            words.append(word)
    if value == "\0":
        raise UsageError(f"{names[0]} needs a value; see `diff2test job --help`")
    return value


def split_at_dashes(words: list[str]) -> tuple[list[str], list[str]]:
    """The words before the first `--`, and those from it on."""
    at = words.index("--") if "--" in words else len(words)
    return words[:at], words[at:]


class JobPlan:
    """One command line of `diff2test job`, with its variables and its preset worked out."""

    def __init__(self, disk: Disk, stage: str, words: list[str]) -> None:
        self.disk = disk
        self.cmake_options, rest = split_at_dashes(words)
        self.ctest_options, self.passed_on = split_at_dashes(rest[1:])  # to the tests, by CTest 4.4
        if take_option(self.ctest_options, "--preset"):
            raise UsageError("give --preset before the `--`, with the test preset's name")
        level = disk.variable("DIFF2TEST_LEVEL") or "functions"
        if level not in LEVELS[1:]:
            raise UsageError(f"DIFF2TEST_LEVEL is {level}, and not functions, files or artifacts")
        self.build_type = take_option(self.cmake_options, "--config")
        options = Options(
            build=disk.variable("DIFF2TEST_BUILD"),
            preset=take_option(self.cmake_options, "--preset"),
            configuration=self.build_type,
        )
        self.preset = read_preset(disk, options)
        if self.preset.test_name and options.build:
            raise UsageError("a test preset tests its own build directory; unset DIFF2TEST_BUILD")
        build = disk.absolute(self.preset.build or "build")
        junit = take_option(self.ctest_options, "--output-junit") or self.preset.junit
        self.own_junit = junit and join(build, junit)  # CTest reads it from the build directory.
        numbered = (w for w in self.ctest_options if w.startswith(("-I", "--tests-information")))

        def directory(role: str) -> str:
            given = disk.variable(f"DIFF2TEST_{role.upper()}")
            return disk.absolute(given or f"{build}/diff2test-{role}")

        self.job = Job(
            stage=stage,
            level=level,
            build=build,
            state=directory("state"),
            change=directory("change"),
            report=directory("report"),
            preset=options.preset,
            configuration=self.preset.configuration,
            exclusion=take_option(self.ctest_options, "-E", "--exclude-regex"),
            picks_by_number=next(numbered, ""),
        )

    def chosen(self, option: str) -> list[str]:
        return [option, self.job.configuration] if self.job.configuration else []

    def script(self) -> str:
        job = self.job
        configure = ["cmake", "-S", ".", "-B", job.build]
        if job.preset:
            configure += "--preset", self.preset.configure_name
        if self.build_type:
            configure.append(f"-DCMAKE_BUILD_TYPE={self.build_type}")
        cache = ["-C", f"{job.build}/diff2test/init.cmake"] if job.level == "functions" else []
        # This list is never filtered, since diff2test needs all of it.
        export = ["ctest", "--test-dir", job.build, *self.chosen("-C"), "--show-only=json-v1"]
        settings = (
            f"--{key.replace('_', '-')}={text}" for key, text in job._asdict().items() if text
        )
        copy = shell_line("cmake", "-E", "copy", job.results, self.own_junit)
        # A preset's variables may be secrets, so the script asks for them when it needs them.
        environment = 'eval "$(step build-environment)"; ' if self.preset.build_environment else ""
        return JOB_SCRIPT.format(
            functions=SHELL_FUNCTIONS,
            tool=shell_line(*self.disk.own_command()),
            settings="".join(f"\\\n    {shell_quote(word)} " for word in settings).rstrip(),
            environment=environment,
            build=shell_line("cmake", "--build", job.build, *self.chosen("--config")),
            results=shell_quote(job.results),
            cache=shell_line(*cache),
            configure=shell_line(*configure, *self.cmake_options),
            export=shell_line(*export),
            catalogue=shell_quote(f"{job.build}/ctest-info.json"),
            tests=self.test_lines(),
            own_junit=f"run {copy}\n" if self.own_junit else "",
        )

    def test_lines(self) -> str:
        job = self.job
        options = ["--output-on-failure", *self.ctest_options]
        if job.exclusion:  # It would replace the preset's.
            patterns = filter(None, [self.preset.ctest_options.get("-E"), job.exclusion])
            options += "-E", "|".join(patterns)
        place = ["--preset", job.preset] if self.preset.test_name else ["--test-dir", job.build]
        ctest = shell_line("ctest", *place, *self.chosen("-C"), *options, "--output-junit")
        skipped = shell_quote(f"{job.report}/skipped")
        has_own_list = any(word.startswith("--exclude-from-file") for word in options)
        lines = SKIPPING_LINES if job.stage == "skip" else PLAIN_LINES
        if job.stage == "main" and job.level != "artifacts":
            lines = RECORDED_LINES
        return lines.format(
            ctest=f'{ctest} "$results"',
            passed_on="".join(f" {shell_quote(word)}" for word in self.passed_on),
            recording=shell_quote(job.recording),
            recorded=shell_line("sh", f"{job.recording}/run.sh", *options),
            skipped=skipped,
            by_file="" if has_own_list else BY_FILE_LINES.format(skipped=skipped),
        )


def check_job_directory(disk: Disk, directory: str) -> None:
    """Raise if the job would write over a file of the user's there, or hide one."""
    names = disk.entries(directory) if disk.is_directory(directory) else {}
    if RECORDING_NOTE in names:
        return
    theirs = names.keys() & JOB_FILES
    for name, start in ("snapshot.json", SNAPSHOT_START), ("ledger.jsonl", encode(LEDGER_START)):
        if name in names and start in disk.scan(f"{directory}/{name}", lambda read, _: read(0, 99)):
            theirs -= {name, "junit.xml", "origin"}  # A state may be fetched file by file.
    if theirs:
        problem = f"{directory}/{min(theirs)} is not the job's own, which has a file of that name"
        raise InputError(f"{problem}; move it, or give the job another directory")


def choose_base(disk: Disk, job: Job) -> tuple[str, bytes]:
    """The snapshot to go by, and the first line of main's, which has its digest.

    An earlier push of this change has proved more than main, as long as main has not moved on.
    """

    def first_line(path: str) -> bytes:
        try:
            return disk.scan(path, lambda read, _: read(0, 200)).partition(b"\n")[0]
        except InputError:
            return b""

    origin = first_line(f"{job.state}/snapshot.json") or b"none"
    is_continued = job.stage != "main" and first_line(f"{job.change}/origin") == origin
    return f"{job.change if is_continued else job.state}/snapshot.json", origin


# == 45. Command line ==============================================================================

USAGE_ERROR, INPUT_ERROR, INTERNAL_ERROR = 64, 65, 70
CTEST_FAILURE = 8
FORMATS = ("human", "names", "exclude", "exclude-regex", "targets", "json", "markdown")
EPILOGUE = """\
exit statuses of analyze and doctor:
   0  SUBSET_SELECTED      the evidence justifies the selection
  10  FULL_SUITE_SELECTED  some evidence is unsafe, so every test is selected
  11  FULL_SUITE_REQUIRED  the list of tests is unsafe; run everything
of any command:
   1  audit found an escape, or a selected test that did not run
  64  bad usage     65  an unusable input or rules file     70  a bug

rules, one a line in ROOT/.diff2test (`doctor` drafts them):
  ignore *.md docs/             these affect no test, unless evidence says so
  always Smoke.*                never skipped
  everything tools/env.sh       a change to these runs every test
  reads Golden.* tests/golden/  these tests, and no others, read these files
  runs Cli.* tool               these scripts use only what they name, and these targets
"""


def write_stream(stream: Any, text: str) -> None:
    """Write UTF-8 with plain newlines, whatever the locale and the system."""
    if hasattr(stream, "buffer"):
        stream.flush()
        data = memoryview(text.encode("utf-8", "backslashreplace"))
        while data:  # An unbuffered stream may take only a part.
            data = data[stream.buffer.write(data) :]
        stream.flush()
    elif stream:
        stream.write(text)


def warn(message: str) -> None:
    write_stream(sys.stderr, f"diff2test: {printable(message)}\n")


class Console(Disk):
    """The disk as a command sees it: with a word on stderr about what is being read."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        on_terminal = sys.stderr and sys.stderr.isatty()
        super().__init__(self.name if arguments.verbose else self.count if on_terminal else None)
        self.output = getattr(arguments, "output", None)
        self.files_read, self.due, self.counter = 0, time.monotonic() + 2, ""
        self.verdict: Verdict | None = None  # held, as ending is quicker than freeing its graph

    def name(self, path: str) -> None:
        warn(f"reading {path}")

    def count(self, path: str) -> None:
        self.files_read += 1
        if time.monotonic() > self.due:
            self.due, self.counter = time.monotonic() + 0.1, f"{self.files_read} files read"
            write_stream(sys.stderr, f"\rdiff2test: {self.counter}")

    def finish(self, warnings: Iterable[str] = ()) -> None:
        if self.counter:
            write_stream(sys.stderr, "\r" + " " * 40 + "\r")
        self.counter = ""
        for warning in warnings:
            warn(f"warning: {warning}")

    def deliver(self, text: str, path: str = "") -> None:
        """To the path, or else to --output, or else to standard output."""
        self.finish()
        if (path := path or self.output or "-") == "-":
            write_stream(sys.stdout, text)
        else:
            self.write(path, text.encode("utf-8", "backslashreplace"))


def read_stream(stream: Any) -> bytes:
    """A piece at a time, since one `read` would reserve room for all that it may return."""
    data = bytearray()
    while len(data) <= MAX_TEXT_BYTES and (piece := stream.read(CHUNK_BYTES)):
        data += encode(piece) if isinstance(piece, str) else piece
    return bytes(data)


def read_change_list(disk: Disk, path: str) -> list[str]:
    """From a file, from standard input, or from a pipe such as a shell's `<(git diff)`."""
    info, is_stdin = disk.status(path), path in ("-", "/dev/stdin")
    if not (is_stdin or (info and stat.S_ISFIFO(info.st_mode))):
        return [] if path == os.devnull else disk.parse(path, changed_paths, MAX_TEXT_BYTES)
    try:
        if is_stdin:
            stream = getattr(sys.stdin, "buffer", sys.stdin)
            return changed_paths(read_stream(stream)) if stream else []
        with open(os.open(path, OPEN_FLAGS), "rb") as pipe:  # With no writer, it is empty.
            os.set_blocking(pipe.fileno(), True)
            return changed_paths(read_stream(pipe))
    except (InputError, OSError) as error:
        raise InputError(f"{'standard input' if is_stdin else path}: {error}") from None


def options_of(arguments: argparse.Namespace) -> Options:
    given = vars(arguments)
    if arguments.root and arguments.project_root and arguments.root != arguments.project_root:
        raise UsageError("give the checkout once, as ROOT or as --project-root")
    own = [given.get(key) for key in ("output", "changed_files", "junit")]
    own += (path for _, path in given.get("write", ()))
    options = Options(**{key: value for key, value in given.items() if hasattr(Options, key)})
    options.root = arguments.root or arguments.project_root or "."
    options.own_files = [path for path in own if path and path != "-"]
    return options


def command_prepare(console: Console, arguments: argparse.Namespace) -> int:
    preset = read_preset(console, Options(build=arguments.build, preset=arguments.preset))
    build = preset.build or "build"
    prepare_build(console, build, arguments.functions)
    source = ["--preset", preset.configure_name] if arguments.preset else ["-S", "."]
    configure = ["cmake", *source, "-B", build]
    if arguments.functions:
        configure += "-C", f"{build}/diff2test/init.cmake"
    if arguments.format == "shell":
        console.deliver(render_shell(preset._replace(build=console.absolute(build))))
    else:
        console.deliver(render_next_steps(build, configure, preset.configuration))
    return 0


def check_usage(arguments: argparse.Namespace) -> None:
    forms = [arguments.format, *(form for form, _ in arguments.write)]
    if "names" in forms and (arguments.exit_zero or arguments.before_build):
        flag = "--exit-zero" if arguments.exit_zero else "--before-build"
        raise UsageError(f"with {flag}, --format names could leave tests out; use exclude-regex")
    if (arguments.before_build or arguments.no_diff) and not arguments.base:
        flag = "--no-diff" if arguments.no_diff else "--before-build"
        raise UsageError(f"{flag} needs --base, a snapshot of the base commit")
    if arguments.no_diff and arguments.changed_files != "-":
        raise UsageError("--no-diff reads no change list; drop it, or --changed-files")
    reads_input = arguments.changed_files == "-" and not (arguments.all or arguments.no_diff)
    if reads_input and sys.stdin and sys.stdin.isatty():
        example = f"`{GIT_DIFF} --merge-base origin/main | diff2test analyze`"
        raise UsageError(f"pipe in the changed paths, as in {example}, or pass --changed-files")


class Style(NamedTuple):
    """What shapes the formats of an answer."""

    explain: bool
    advisory: bool
    also_exclude: Sequence[str]
    is_quiet: bool = False  # about a fallback, which the caller has explained


def write_answers(
    console: Console,
    options: Options,
    read_paths: Callable[[], list[str]],
    outputs: Mapping[str, str],
    style: Style,
) -> Verdict:
    """Analyze, and deliver the answer to each path in `outputs`, in the format that it has."""

    def render_all(verdict: Verdict) -> tuple[Verdict, dict[str, str]]:
        details = Explanation(verdict)
        return verdict, {path: render(details, form, style) for path, form in outputs.items()}

    verdict, texts = answer(console, options, read_paths, render_all)
    console.verdict = verdict
    console.finish(verdict.warnings)
    if verdict.exit_code and not style.is_quiet:
        write_stream(sys.stderr, render_fallback(verdict))
    for path, text in texts.items():
        console.deliver(text, path)
    return verdict


def command_analyze(console: Console, arguments: argparse.Namespace) -> int:
    check_usage(arguments)
    read_paths = partial(read_change_list, console, arguments.changed_files)
    outputs = {path: form for form, path in [*arguments.write, (arguments.format, "")]}
    style = Style(arguments.explain, arguments.advisory, arguments.also_exclude)
    verdict = write_answers(console, options_of(arguments), read_paths, outputs, style)
    if verdict._analysis.project.preset.needs_a_test and verdict.skipped and not verdict.selected:
        problem = "no test is selected, which the preset counts as an error"
        warn(f"warning: {problem}; give ctest --no-tests=ignore")
    return 0 if arguments.exit_zero else verdict.exit_code


def render(details: Explanation, form: str, style: Style) -> str:
    """One format. What it cannot say joins the verdict's warnings."""
    verdict = details.verdict
    given = [details.project.preset.ctest_options.get("-E"), *style.also_exclude]
    exclusions = list(filter(None, given))
    if form == "exclude-regex":
        most_bytes = 7_000 if os.name == "nt" else 100_000
        text, dropped = render_exclude_regex(verdict, most_bytes, exclusions)
        if dropped:
            problem = f"{dropped} skipped names do not fit in one pattern, so those tests will run"
            verdict.warnings.append(f"{problem}; from CTest 3.29, use --format exclude")
        return text
    if form == "names" and (odd := some(filter(UNLISTABLE.search, verdict.selected))):
        verdict.warnings.append(f"a list cannot hold {odd} as it is; to run it, use a skip list")
    renderers = {
        "human": lambda: render_human(details, style.explain),
        "names": lambda: render_names(verdict.selected),
        "exclude": lambda: render_names(verdict.skipped),
        "targets": lambda: lines_of(details.targets),
        "json": lambda: render_json(details, style.explain),
        "markdown": lambda: render_markdown(details, style.advisory, exclusions),
    }
    return renderers[form]()


def command_doctor(console: Console, arguments: argparse.Namespace) -> int:
    report = diagnose(console, options_of(arguments))
    console.finish(report["warnings"])
    console.deliver((render_document if arguments.format == "json" else render_doctor)(report))
    return Status[report["status"]].value


def command_snapshot(console: Console, arguments: argparse.Namespace) -> int:
    junit = arguments.junit
    results = read_results(console, junit, may_be_empty=bool(arguments.base)) if junit else None
    options = options_of(arguments)
    write_snapshot(
        console, options, results, arguments.recording, arguments.label, arguments.output
    )
    return 0


def write_snapshot(
    console: Console,
    options: Options,
    results: Results | None,
    directory: str,
    label: str,
    output: str,
) -> None:
    """`directory` holds any recording, and `options.base` names any snapshot to carry over."""
    older = options.base
    evidence = sound_evidence(console, options.but(base="", own_files=[*options.own_files, older]))
    recording = read_recording(console, evidence.project.roots, directory) if directory else None
    recorded = recording.results if recording and recording.tracer else {}
    has_left_out = any(name_of(test) not in recorded for test in evidence.suite.runnable)
    verdict = judge_against(evidence, older) if older and has_left_out else None
    carried = what_carries(verdict) if verdict else None
    snapshot = take_snapshot(evidence, results, recording, carried)
    snapshot.label = label
    console.write(output, snapshot.encode())
    console.finish()
    warn(f"recorded {plural(len(snapshot.sources), 'file')} in {output}")
    if verdict and carried:
        why = f": {verdict.reasons[0].message}" if verdict.exit_code else ""
        warn(f"carried over {plural(len(carried.unaffected - snapshot.failed), 'test')}{why}")
    if recording:
        tests = plural(len(evidence.suite.runnable), "test")
        why = "" if recording.tracer or recording.problem else ", as strace could not trace them"
        warn(f"observed {len(snapshot.observations.keys() - {SETTINGS})} of {tests}{why}")
    if snapshot.code:
        write_stream(sys.stderr, render_code_index(snapshot.code, evidence.project))
    groups = group_by(lambda n: snapshot.unobserved.get(n, "it did not pass"), snapshot.failed)
    for why, nodes in largest_first(groups)[:10]:
        warn(f"{some(sorted(map(name_of, nodes)))} will always run: {why}")


def command_record(console: Console, arguments: argparse.Namespace) -> int:
    directory = console.real(arguments.output)
    claim_directory(console, directory)
    evidence = sound_evidence(console, options_of(arguments))
    start_recording(evidence, directory, with_functions=not arguments.no_functions)
    console.finish()
    script = shell_quote(f"{arguments.output}/run.sh")
    warn(f"now run the tests with `sh {script}`, which takes ctest's options")
    return 0


def append_run(disk: Disk, path: str, line: str) -> None:
    """Add a run to a ledger, on a line of its own even if the last one was cut short."""

    def last_byte(read: Reader, size: int) -> bytes:
        if read(0, 2) in UTF16_MARKS:
            raise InputError("it is in UTF-16, and runs are added in UTF-8; save it as that")
        return read(max(size - 1, 0), 1)

    end = disk.scan(path, last_byte) if disk.status(path) else b""
    disk.append(path, encode(line if end in (b"", b"\n") else "\n" + line))


def command_audit(console: Console, arguments: argparse.Namespace) -> int:
    try:
        selection = console.parse(arguments.selection, Selection, MAX_TEXT_BYTES)
    except InputError as error:
        raise InputError(f"{error}. Save it with `diff2test analyze --format json`.") from None
    full, second = read_results(console, arguments.junit), arguments.selected_run
    known = read_results(console, arguments.baseline).failed if arguments.baseline else set()
    partial = read_results(console, second, may_be_empty=True) if second else None
    report = audit(selection, full, known, partial, arguments.overhead)
    if arguments.ledger:
        append_run(console, arguments.ledger, ledger_line(report, selection, full, partial))
    renderers = {"human": render_audit, "json": render_document, "markdown": render_audit_markdown}
    console.deliver(renderers[arguments.format](report))
    return 1 if report["escapes"] or report["not_run"] else 0


def command_history(console: Console, arguments: argparse.Namespace) -> int:
    try:
        report = console.scan(arguments.ledger, read_ledger).summary()
    except InputError as error:
        raise InputError(f"{error}. `diff2test audit --ledger FILE` writes a ledger.") from None
    console.deliver((render_document if arguments.format == "json" else render_history)(report))
    return 0


def command_job(console: Console, arguments: argparse.Namespace) -> int:
    plan = JobPlan(console, arguments.stage, arguments.words)
    for directory in plan.job.directories:
        check_job_directory(console, directory)
    console.deliver(plan.script())
    return 0


def command_step(console: Console, arguments: argparse.Namespace) -> int:
    job = Job(*(getattr(arguments, field) for field in Job._fields))
    return STEPS[arguments.name](Steps(console, job, arguments)) or 0


class Steps:
    """What the scripts call back. The last three are for the run.sh of a recording."""

    def __init__(self, console: Console, job: Job, arguments: argparse.Namespace) -> None:
        self.console = console
        self.job = job
        self.recording: str = arguments.recording
        self.label: str = arguments.label
        self.status: str = arguments.status

    def attempt(self, consequence: str, action: Callable[..., object], *args: Any) -> None:
        """Do what later actions can do without."""
        try:
            action(*args)
        except InputError as error:
            warn(f"warning: {consequence}: {error}")

    def claim(self, directory: str) -> None:
        check_job_directory(self.console, directory)
        if not self.console.status(f"{directory}/{RECORDING_NOTE}"):
            self.console.write(f"{directory}/{RECORDING_NOTE}", b"")

    def clear_report(self) -> None:
        self.claim(self.job.report)
        for name in REPORT_FILES:
            self.console.remove(f"{self.job.report}/{name}")

    def prepare(self) -> None:
        prepare_build(self.console, self.job.build, with_flags=self.job.level == "functions")
        for directory in (*self.job.directories, self.job.recording):
            self.attempt("nothing will be stored there", self.claim, directory)
        self.attempt("an older report is left", self.clear_report)

    def build_environment(self) -> None:
        preset = read_preset(self.console, self.job.options())
        self.console.deliver(shell_exports(preset.build_environment))

    def select(self) -> None:
        """Write the reports. They are wanted with no snapshot too, for the audit and the ledger."""
        job = self.job
        self.clear_report()
        base, _ = choose_base(self.console, job)
        is_first = not self.console.status(base)
        if is_first:
            warn(f"there is no snapshot at {base} yet, so every test is selected")
        ledger = f"{job.state}/ledger.jsonl"
        options = job.options().but(
            base=base,
            no_diff=True,
            all=bool(job.picks_by_number),
            history=ledger if self.console.status(ledger) else "",
        )
        forms = {
            f"{job.report}/selection.json": "json",
            f"{job.report}/summary.md": "markdown",
            f"{job.report}/skipped": "exclude",
            f"{job.report}/skipped.regex": "exclude-regex",
        }
        style = Style(
            explain=False,
            advisory=job.stage != "skip",
            also_exclude=[job.exclusion],
            is_quiet=is_first,
        )
        write_answers(self.console, options, list, forms, style)

    def record(self) -> None:
        directory = self.console.real(self.job.recording)
        claim_directory(self.console, directory)
        evidence = sound_evidence(self.console, self.job.options())
        start_recording(evidence, directory, with_functions=self.job.level == "functions")

    def finish(self) -> None:
        """None of this decides the job: an escape is a failing test, and has failed it already."""
        job = self.job
        results = read_results(self.console, job.results, may_be_empty=True)
        self.attempt("the report has no results", self.store_results, job.report)
        if job.stage != "skip":
            self.attempt("there is no audit", self.audit, results)
        self.attempt("no new snapshot was stored", self.store_snapshot, results)

    def store_results(self, directory: str) -> None:
        self.claim(directory)
        self.console.write(f"{directory}/junit.xml", self.console.read(self.job.results))

    def audit(self, results: Results) -> None:
        console = self.console
        job = self.job
        self.claim(job.report)
        selection = console.parse(f"{job.report}/selection.json", Selection, MAX_TEXT_BYTES)
        baseline = f"{job.state}/junit.xml"
        known = set()
        if console.status(baseline):
            known = read_results(console, baseline, may_be_empty=True).failed
        exported = console.mtime(f"{job.build}/ctest-info.json")
        overhead = max(console.mtime(f"{job.report}/selection.json") - exported, 0) / 1e9
        report = audit(selection, results, known, None, overhead)
        paragraph = render_audit_markdown(report)
        console.deliver(paragraph)
        console.deliver(paragraph, f"{job.report}/audit.md")
        *head, rest = decode(console.read(f"{job.report}/summary.md")).split("\n", 3)
        console.deliver("\n".join([*head, "", paragraph + rest]), f"{job.report}/summary.md")
        line = ledger_line(report, selection, results, None)
        self.attempt("the ledger lacks this run", self.add_to_ledger, line)

    def add_to_ledger(self, line: str) -> None:
        self.claim(self.job.state)
        append_run(self.console, f"{self.job.state}/ledger.jsonl", line)

    def store_snapshot(self, results: Results) -> None:
        """A file is replaced whole or not at all, so a failure leaves the older snapshot."""
        job = self.job
        place = job.state if job.stage == "main" else job.change
        self.claim(place)
        base, origin = choose_base(self.console, job)
        options = job.options().but(base=base if self.console.status(base) else "")
        output = f"{place}/snapshot.json"
        write_snapshot(self.console, options, results, self.recording, self.label, output)
        if job.stage == "main":
            self.store_results(job.state)
        else:
            self.console.write(f"{place}/origin", origin + b"\n")

    def test_environment(self) -> None:
        preset = read_preset(self.console, self.job.options())
        self.console.deliver(shell_exports(preset.test_environment))

    def choose_again(self) -> None:
        """Note which tests a second run decides, and print the pattern for `ctest -R`."""
        console = self.console
        recording = read_recording(console, find_roots(console, self.job.options()), self.recording)
        planned, _ = console.parse(f"{self.recording}/planned.json", parse_catalogue)
        if names := sorted(tests_to_run_again(console, recording, planned)):
            console.write(f"{self.recording}/again.json", encode(write_json(names)))
            warn(f"running {some(names)} without the recorder")
            pattern = "|".join(REGEX_SPECIAL.sub(r"\\\g<0>", name) for name in names)
            if sum(map(regex_cost, names)) <= REGEX_BUDGET:  # Or else they all run again.
                console.deliver(f"^({pattern})$")

    def join_results(self) -> int:
        """Write the results that decide, and return the status that CTest would have."""
        console = self.console
        names = set(console.parse(f"{self.recording}/again.json", parse_json))
        first = f"{self.recording}/junit.xml"
        recorded = console.read(first) if console.status(first) else b"<testsuite/>"
        plain = read_results(console, f"{self.recording}/plain.xml", may_be_empty=True)
        text = join_results(
            decode(recorded), decode(console.read(f"{self.recording}/plain.xml")), names
        )
        console.write(f"{self.recording}/verdict.xml", encode(text))
        results = Results(encode(text))
        if mended := some(sorted(Results(recorded).failed - results.failed), 10):
            warn(f"warning: {mended} failed only under the recorder, and so will never be skipped")
        if results.failed or names - results.states.keys():
            return CTEST_FAILURE
        return 0 if plain.failed else int(self.status)  # CTest can also fail for its own reasons.


STEPS: dict[str, Callable[[Steps], int | None]] = {
    "prepare": Steps.prepare,
    "build-environment": Steps.build_environment,
    "select": Steps.select,
    "record": Steps.record,
    "finish": Steps.finish,
    "test-environment": Steps.test_environment,
    "choose-again": Steps.choose_again,
    "join-results": Steps.join_results,
}


def shard_option(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise UsageError(f"--shard takes I/N, with I from 1 to N, not {text!r}")
    return int(match[1]), int(match[2])


def write_option(text: str) -> tuple[str, str]:
    form, _, path = text.partition("=")
    if form not in FORMATS or not path:
        raise UsageError(f"--write takes FORMAT=FILE, such as json=selection.json, not {text!r}")
    return form, path


def seconds_option(text: str) -> float:
    if not re.fullmatch(r"[0-9]{1,9}\.?[0-9]*|\.[0-9]+", text):
        raise UsageError(f"--overhead takes seconds, such as 1.5, not {text!r}")
    return float(text)


def add_build_options(add: Callable[..., object]) -> None:
    add("root", nargs="?", metavar="ROOT", help="the checkout (default: .)")
    add("--project-root", metavar="DIR", help="the same as ROOT")
    add("--build", "--build-root", metavar="DIR", help="the build tree (default: ROOT/build)")
    add("--preset", metavar="NAME", help="a test or configure preset, for its build tree")
    add("--configuration", metavar="NAME", help="which one, if the build has several")
    add("--ctest-info", metavar="FILE", help="the saved tests (default: BUILD/ctest-info.json)")
    add("--cmake-reply", metavar="DIR", help="the File API replies (default: under BUILD)")
    add("--cmake-index", metavar="FILE", help="their index (default: the newest)")
    add("--dep-list", metavar="FILE", help="use only these depfiles, one a line (not needed)")
    add("--repo-root", metavar="DIR", help="what changed paths are relative to (default: found)")
    add("--rules", metavar="FILE", help="the rules (default: ROOT/.diff2test)")
    add("--ignore", metavar="GLOB", action="append", help="one more `ignore` rule")
    add("--always", metavar="GLOB", action="append", help="one more `always` rule")


def add_output_options(
    add: Callable[..., object], formats: Sequence[str] = ("human", "json")
) -> None:
    add("--format", choices=formats, default="human", metavar="F", help=", ".join(formats))
    add("--output", metavar="FILE", help="write there, whole or not at all (default: stdout)")


def analyze_options(add: Callable[..., object]) -> None:
    add_build_options(add)
    add("--changed-files", metavar="FILE", default="-", help="any git output (default: stdin)")
    add_output_options(add, FORMATS)
    add_many = partial(add, action="append", default=[])
    add_many("--write", metavar="F=FILE", type=write_option, help="one more format")
    add_many("--also-exclude", metavar="REGEX", help="joins exclude-regex")
    add("--advisory", action="store_true", help="let markdown say that every test runs anyway")
    add("--explain", action="store_true", help="show why each test is selected or skipped")
    add("--all", action="store_true", help="select every test")
    add("--allow-empty", action="store_true", help="empty input means that nothing changed")
    add("--exit-zero", action="store_true", help="exit 0 in place of 10 and 11, for `set -e`")
    add("--base", metavar="FILE", help="a snapshot of the base commit")
    add("--no-diff", action="store_true", help="take the change from --base, and read no list")
    add("--before-build", action="store_true", help="answer from --base and a configured tree")
    add("--history", metavar="LEDGER", help="also select failing and flaky tests, riskiest first")
    add("--shard", metavar="I/N", type=shard_option, help="this machine's share, from 1")


def doctor_options(add: Callable[..., object]) -> None:
    add_build_options(add)
    add_output_options(add)
    add("--base", metavar="FILE", help="a snapshot of the same sources, to check it too")


def record_options(add: Callable[..., object]) -> None:
    add_build_options(add)
    add("--output", metavar="DIR", required=True, help="where run.sh and its trace go")
    add("--no-functions", action="store_true", help="record files only, whatever the build's flags")


def snapshot_options(add: Callable[..., object]) -> None:
    add_build_options(add)
    add("--output", metavar="FILE", required=True, help="where to write the snapshot")
    add("--junit", metavar="XML", help="this commit's results; only what passed is ever skipped")
    add("--recording", metavar="DIR", help="from `record`: what each test used when it ran")
    add("--base", metavar="FILE", help="an older snapshot; what the change leaves alone is kept")
    add("--label", metavar="TEXT", default="", help="the commit, for a pipeline to diff against")


def audit_options(add: Callable[..., object]) -> None:
    add("--selection", metavar="JSON", required=True, help="from `analyze --format json`")
    add("--junit", metavar="XML", required=True, help="from a full `ctest --output-junit`")
    add("--baseline", metavar="XML", help="the base commit's results; its failures are no escapes")
    add("--selected-run", metavar="XML", help="check that this run ran every selected test")
    add("--overhead", metavar="SECONDS", type=seconds_option, default=0, help="what selecting cost")
    add("--ledger", metavar="FILE", help="append this run to a ledger")
    add_output_options(add, ("human", "json", "markdown"))


def history_options(add: Callable[..., object]) -> None:
    add("ledger", metavar="LEDGER", help="from `audit --ledger`")
    add_output_options(add)


def prepare_options(add: Callable[..., object]) -> None:
    add("build", nargs="?", default="", metavar="BUILD", help="default: the preset's, or build")
    add("--preset", metavar="NAME", default="", help="a test or configure preset")
    add("--format", choices=("human", "shell"), default="human", metavar="F", help="human, shell")
    add("--functions", action="store_true", help="add the flags for selecting by function")


def job_options(add: Callable[..., object]) -> None:
    add("stage", choices=JOB_STAGES, metavar="STAGE", help=", ".join(JOB_STAGES))
    add("words", nargs="...", metavar="...", help="the options above")


def step_options(add: Callable[..., object]) -> None:
    add("name", choices=STEPS, metavar="NAME", help=", ".join(STEPS))
    for field in Job._fields:
        add(f"--{field.replace('_', '-')}", default="")
    for option in ("--recording", "--label", "--status"):
        add(option, default="")


COMMANDS = {
    "job": (command_job, job_options, "print the shell script that builds and tests for CI"),
    "prepare": (command_prepare, prepare_options, "write the File API queries, before cmake runs"),
    "analyze": (command_analyze, analyze_options, "changed paths in, tests out"),
    "doctor": (command_doctor, doctor_options, "what stops narrowing here, and the cure"),
    "record": (command_record, record_options, "write a script that records what tests use"),
    "snapshot": (command_snapshot, snapshot_options, "describe a built base commit"),
    "audit": (command_audit, audit_options, "hold a saved selection against a full run"),
    "history": (command_history, history_options, "total a ledger of audits"),
    "step": (command_step, step_options, "what the scripts of job and record call back"),
}


def parse_arguments(argv: list[str]) -> argparse.Namespace:
    import argparse

    class Parser(argparse.ArgumentParser):
        def __init__(self, **settings: Any) -> None:
            super().__init__(allow_abbrev=False, formatter_class=Formatter, **settings)

        def error(self, message: str) -> NoReturn:
            if "--instrument" in message:
                message += ". There is no second build: use --functions, and record that build"
                raise UsageError(f'{message}, as the README says under "Upgrading"')
            raise UsageError(f"{message}; see `{self.prog} --help`")

    class Formatter(argparse.RawDescriptionHelpFormatter):
        def __init__(self, prog: str) -> None:
            super().__init__(prog, max_help_position=26, width=100)

    parser = Parser(prog="diff2test", description=__doc__, epilog=EPILOGUE)
    parser.add_argument("--version", action="version", version=f"diff2test {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, (_, add_options, summary) in COMMANDS.items():
        about = {"analyze": __doc__, "job": JOB_HELP}.get(name, summary)
        command = commands.add_parser(name, help=summary, description=about, epilog=EPILOGUE)
        if name in argv[:1]:
            add_options(command.add_argument)
            command.add_argument("--verbose", action="store_true", help="name each file read")
    arguments = parser.parse_args(argv)
    if arguments.command == "job":  # argparse may drop the `--` that parts CMake's from CTest's.
        arguments.words = argv[argv.index(arguments.stage) + 1 :]
    return arguments


TEXT_OPTIONS = ("--format", "--label", "--preset", "--configuration", "--ignore", "--always")
SNAPSHOT, LEDGER, SELECTION, TEXT = "a snapshot", "a ledger", "a selection", "some other file"
STORED_BY = {"snapshot": SNAPSHOT, "analyze": SELECTION}
SIGNATURES = {
    SNAPSHOT: r'^{\s*"diff2test_snapshot"',
    LEDGER: r'{\s*"ledger_version"',
    SELECTION: r'(?s)^{.*"command":\s*"analyze"',
    "a JUnit file": r"(?s)^<(?!!-- diff2test).*testsuite",
    "CTest's list of tests": r'(?m)^{\s*"backtraceGraph"',
    "a file of presets": r'(?s)^{.*"(?:\w+Presets"|include":)',
    "a program or a library": r"^(?:\x7fELF|!<arch>)",
}
GENERATED_FILE = r"/\.cmake/api/|/CMakeFiles/(?:.*\.dir/|.*\.ninja$|Makefile|TargetDirectories)"


def files_in(argv: list[str]) -> tuple[list[tuple[str, str]], list[str]]:
    """Each (option, path) that a command line writes, and every word that may name an input.

    This does not wait for argparse, since an older answer must go even after a usage error.
    """
    split = (word.split("=", 1) if word.startswith("--") else [word] for word in argv)
    words = [piece for pieces in split for piece in pieces]
    outputs, inputs = [], []
    for option, word in zip(words, words[1:]):
        if option in ("--output", "--write", "--ledger"):
            outputs.append((option, word.partition("=")[2] if option == "--write" else word))
        elif option not in TEXT_OPTIONS:
            inputs.append(word)
    inputs += [f"{directory}/.diff2test" for directory in [".", *inputs]]
    return [pair for pair in outputs if pair[1][:1] not in "-"], [*inputs, "/dev/stdin"]


def kind_of_file(disk: Disk, path: str) -> str:
    """What is at a path, in words for a message; "" if there is nothing to lose."""
    real = disk.real(path)
    if ".diff2test" in (basename(path), basename(real)):
        return "the rules file"
    if not disk.status(real):
        return ""
    if basename(real) in RECORDING_FILES and disk.status(f"{parent(real)}/{RECORDING_NOTE}"):
        return "a part of a recording"
    is_built = BOOKKEEPING.fullmatch(basename(real)) or re.search(GENERATED_FILE, real)
    is_source = is_code(real) or is_cmake_script(real) or real.endswith((*SCRIPT_SUFFIXES, ".in"))
    if is_built or is_source:
        return "a file of the project or its build"
    data = disk.scan(path, lambda read, _: read(0, 4096))
    head = data.replace(b"\0", b"").decode("ascii", "ignore").strip()  # in any encoding
    has_rule = re.search(rf"\A(?:\s|#.*\n)*(?:{'|'.join(UserRules.USAGE)})\s", head)
    if has_rule and re.search("rules|diff2test$", basename(path)):  # A test may be named so.
        return "a file of rules"
    if LEDGER_START.startswith(head):  # It is empty, or its only line was cut short.
        return LEDGER if head else ""
    return next((kind for kind in SIGNATURES if re.search(SIGNATURES[kind], head)), TEXT)


def check_output(disk: Disk, command: str, option: str, path: str, others: list[str]) -> None:
    """Raise if writing there would lose something. The `others` are the command's other files."""
    if same := [other for other in others if disk.is_same_file(path, other)]:
        raise UsageError(f"{option} would overwrite {same[0]}, which this command also uses")
    allowed = [LEDGER] if option == "--ledger" else [TEXT, STORED_BY.get(command)]
    if (kind := kind_of_file(disk, path)) and kind not in allowed:
        raise InputError(f"{path} is {kind}, which {option} would spoil; name another file")


def guard_outputs(argv: list[str]) -> None:
    """The one check on where a command writes. It also removes analyze's older answers."""
    disk, (outputs, inputs), refusals = Disk(), files_in(argv), []
    for position, (option, path) in enumerate(outputs):
        others = inputs + [earlier for _, earlier in outputs[:position]]
        try:
            if not disk.is_stream(path):
                check_output(disk, argv[0], option, path, others)
                if argv[0] == "analyze" and option != "--ledger":
                    disk.remove(path)
        except (UsageError, InputError) as error:
            refusals.append(error)
    if refusals:
        raise refusals[0]


def run_command(argv: list[str]) -> int:
    if "-h" not in argv and "--help" not in argv and argv[:1] not in (["job"], ["step"]):
        guard_outputs(argv)
    try:
        arguments = parse_arguments(argv)
    except SystemExit:  # after --help or --version
        sys.stdout.flush()
        return 0
    console = Console(arguments)
    try:
        return COMMANDS[arguments.command][0](console, arguments)
    finally:
        console.finish()


class Terminated(BaseException):
    """A signal asks the process to end. Unwinding removes any half-written file."""


def terminate(number: int, _: object) -> NoReturn:
    raise Terminated(number)


def catch_signals() -> list[signal.Signals]:
    """The result has those that were caught: the ones that nothing else handles or ignores."""
    numbers = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]
    numbers = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]
    try:
        for number in numbers:
            signal.signal(number, terminate)
    except ValueError:  # Only the main thread may.
        return []
    return numbers


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command line, without the program's name, and return its exit status."""
    words = list(map(str, sys.argv[1:] if argv is None else argv))
    collecting, caught = gc.isenabled(), catch_signals()
    gc.disable()  # The graph lives to the end, so collections would only cost time.
    try:
        return run_command(words)
    except (UsageError, InputError) as error:
        warn(f"error: {error}")
        return USAGE_ERROR if isinstance(error, UsageError) else INPUT_ERROR
    except MemoryError:
        warn(f"error: out of memory, so run every test. {Reason.OUT_OF_MEMORY.remedy}")
        return INPUT_ERROR
    except KeyboardInterrupt:
        return 130
    except Terminated as signalled:
        return 128 + int(signalled.args[0])
    except OSError as error:  # Files fail as InputError, so this is a standard stream.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or Python would flush it again at exit
        if isinstance(error, BrokenPipeError):
            return 141
        warn(f"error: cannot write the output: {error.strerror}")
        return INPUT_ERROR
    except Exception as error:
        if "--verbose" in words:
            import traceback

            traceback.print_exc()
        warn(f"internal error: {error!r}; run every test, and report this with --verbose")
        return INTERNAL_ERROR
    finally:
        for number in caught:
            signal.signal(number, signal.SIG_DFL)
        if argv is None:  # The process is about to end; spare it a last walk over the graph.
            gc.freeze()
        if collecting:
            gc.enable()


if __name__ == "__main__":
    sys.exit(main())
