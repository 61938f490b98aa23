#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""diff2test: a cache of test results for CMake and CTest.

    sh -c "$(python3 diff2test.py job main || echo exit 1)"   # run every test, and store the passes
    sh -c "$(python3 diff2test.py job skip || echo exit 1)"   # run those with no pass that holds

Or by hand, with nothing stored: changed paths in, the tests that must run out.

    python3 diff2test.py prepare build
    cmake -S . -B build && cmake --build build
    ctest --test-dir build --show-only=json-v1 > build/ctest-info.json
    skip=$(git diff --name-only --no-renames --ignore-submodules=none --merge-base origin/main |
           python3 diff2test.py analyze --format exclude-regex --exit-zero)
    ctest --test-dir build -E "$skip"

It reads files that CMake, CTest and the compiler wrote, and never runs those tools.
"""

# diff2test is a cache of test results. Three rules hold throughout:
#
#   1. A test is skipped only if a stored pass of it still holds; or, with no snapshot, if the
#      change touches nothing on its list.
#   2. A guess may add a test. It may never remove one.
#   3. Every failure runs more tests.
#
# Read section 3 first: its `judge` is the only way to a skip. This table says what else a skip
# rests on, at each level.
#
#   Level        Who lists the questions of a pass       Who answers them
#   1 Targets    20 Build, 21 Suite, 26 Names, 27 Lists  23 Change: is it in the change list?
#   2 Artifacts  the same, and all data (29 Tables)      22 Answers
#   3 Files      33 Tracing, 36 Observations             22 Answers
#   4 Functions  the same, 34 Recorder, 38 Entries and   22 Answers, and where an artifact differs
#                39 Reach                                24 Registration, 25 Links, 28 Functions
#
# At every level 29 Tables hands the passes to the kernel, and 30 Objections adds what is damaged,
# stale or ruled out. From level 2 on, 40 Taking a snapshot makes passes, and 16 and 17 keep them.
# In a job, 44 Cases says which tests stand for a split one, and 41 Second look asks the kernel
# again, once the selected tests have run. 31 Verdict may still run everything, but never less.
#
# The rest reads input or writes output, and decides no skip. CTest gets the skipped tests by their
# names, so nothing is skipped if an option picks tests by number. That list also has the tests that
# the user excludes, and those that another shard runs. Each section uses only those above it, and
# only Disk, Console and Command line touch the outside world.
#
#   Groundwork   1 Preface, 2 Vocabulary, 4 Paths, 10 Disk
#   Parsers      5 JSON, 6 Build syntax, 7 Change lists, 8 Trace syntax, 9 Object syntax
#   Readers      11 Model (CMake's File API), 12 Plan (the generator's rules), 13 Catalogue (the
#                tests), 14 Rules, 15 Presets, 18 Audit (results, ledger and shards), 19 Project
#   Reports      31 Verdict, 32 Explanation, 42 Doctor, 43 Render
#   Running      35 Recording, 37 Second run, 45 Job, 46 Console, 47 Steps (which a job calls back),
#                48 Command line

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
from functools import cache, cached_property, partial, reduce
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
    Edges = defaultdict[str, list[str]]  # by a node, those that it leads to
    Document = dict[str, Any]  # a JSON object
    Mention = Callable[[str], bool]  # whether the project's code has a word
    ReadPaths = Callable[[], list[str]]  # gets the change list, once it is known to be needed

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
SOURCES = "<sources>"  # the compilations of one target
STEP = "<step>"  # a custom command, named after its first output
BELOW = "<below>"  # everything in a directory
CLEANUP = "<cleanup>"  # the tests that clean up one fixture
SUITE = "<suite>"  # every test

# A question is a node too. That of a file asks what is at its path. The others are these.
LISTING = "<listing>"  # What is in this directory?
ROOM = "<room>"  # Is anything in the way of writing this file?
BYTES = "<bytes>"  # What is in this program or library, debug information included?
MODE = "<mode>"  # What are this file's permissions?
SIZE = "<size>"  # How large is this program or library?
LEFT = "<left>"  # Has anything been left where a test makes a scratch file, or binds a port?
PLACE = "<place>"  # Where does the checkout lie? Or where the build, as seen from there?
TEST = "<test>"  # How is this test defined?
PROGRAM = "<program>"  # Where does CTest find this test's program?
SETUP = "<setup>"  # Which tests set up this fixture?
ORDER = "<order>"  # In what order do the tests run that share this path?
LOCKS = "<locks>"  # What keeps those tests from running at the same time?
SETTINGS = "<settings>"  # What are CTest's own settings?
OPTIONS = "<options>"  # Which options is it given that can alter a result?
FILTERS = "<filters>"  # And which that choose the tests?
ENVIRONMENT = "<variable>"  # What is the value of this variable?


def name_of(node: str) -> str:
    return node.partition(">")[2]


def subject_of(question: str) -> str:
    """The file or the directory that a question is about, or else the question itself."""
    is_about_file = question.startswith((LISTING, ROOM, BYTES, MODE, SIZE, LEFT))
    return name_of(question) if is_about_file else question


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
    CONFIGURATION_UNKNOWN = (
        10,
        "Pass one as --configuration and to `ctest -C`, or as `job --config`.",
    )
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
    ALWAYS_RULE = 0, "Remove the `always` rule to let it be skipped."
    NOT_OBSERVED = 0, "Mend that, and record it again; `diff2test doctor` lists all such tests."
    FAILED_AT_BASE = 0, "Have it run and pass; it is skipped again once that is stored."
    RISKY_HISTORY = 0, "Mend the test; it is skipped again once the ledger shows it steady."
    UNLISTABLE_NAME = 0, "Rename the test without control characters."
    OTHER_LEG = 0, "Keep a snapshot for each leg of the matrix, under a cache key of its own."
    NOT_SPLIT = 0, "Mend that, or take the test out of the `split` rule."
    LEAVES_FILE = 0, "Let each test remove its files, or write them in a directory of its own."
    ENVIRONMENT_CHANGED = 0, "If no test depends on it, add `ignore-env NAME` to .diff2test."
    # Why a whole program or library counts as changed, and not only some of its functions.
    LINK_TIME_CODE = 0, "Turn link-time optimisation off in the builds that tests run in."
    FLAGS_MISSING = 0, "Compile all sources with -ffunction-sections -fdata-sections."
    CODE_UNREADABLE = 0, "Build 64-bit ELF objects with gcc or clang, for x86-64 or AArch64."
    LINK_CHANGED = 0, "Nothing to mend: functions count again once the base has this link."
    LINK_OPAQUE = 0, "Keep that to the builds that ship, and out of those that tests run in."
    STARTUP_CHANGED = 0, "Set such things up on first use, and not before `main`."
    NOT_RECORDED = 0, "Link dynamically, keep LD_AUDIT in child processes, and use no valgrind."
    RANDOM_PATH = 0, "In CI, give it a fixed seed in place of a clock, getrandom or /dev/urandom."
    NOT_PROBED = 0, "Nothing to mend, unless the whole build is optimised for size."
    OTHER_MACHINE = 0, "Nothing to mend: functions count once main has run on such a machine."

    def __init__(self, status: int, remedy: str) -> None:
        self.status = Status(status)
        self.remedy = remedy


class Doubt(NamedTuple):
    """What is not known about a node. The kernel takes one about a test as an objection."""

    node: str
    reason: Reason
    message: str
    own_remedy: str = ""

    @property
    def code(self) -> str:
        return self.reason.name

    @property
    def remedy(self) -> str:
        return self.own_remedy or self.reason.remedy

    @property
    def is_damage(self) -> bool:
        return self.reason.status is not Status.SUBSET_SELECTED

    def about(self, node: str) -> Doubt:
        return self._replace(node=node)

    def order(self) -> tuple[int, str, str]:
        return -self.reason.status.value, self.code, self.message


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
        self.reason = reason
        self.remedy = remedy


class Findings:
    """What is wrong with the evidence, as the readers come upon it."""

    def __init__(self) -> None:
        self.doubts: list[Doubt] = []
        self.checked: set[str] = set()  # the nodes of the build whose checks ran to the end
        self.warnings: list[str] = []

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


def reason_of(error: InputError, otherwise: Reason) -> Reason:
    return error.reason if isinstance(error, Unusable) else otherwise


def blaming(path: str, read: Callable[..., V], *args: Any) -> V:
    """What `read` returns. If it refuses its input, the error names the file."""
    try:
        return read(*args)
    except InputError as error:
        raise error if isinstance(error, Unusable) else InputError(f"{path}: {error}") from None


def advising(cure: str, read: Callable[..., V], *args: Any) -> V:
    """The same, but the error ends with a sentence on how to get such a file."""
    try:
        return read(*args)
    except InputError as error:
        raise InputError(f"{error}. {cure}") from None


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


@cache
def secret_digest(name: str, text: str) -> str:
    """A digest of what may be a secret. Each guess at it costs an attacker 20,000 rounds.

    That is 5 to 10 ms, which a job in a new environment pays for each of some fifty variables.
    """
    import hashlib

    salt = encode(f"diff2test {name}")
    return hashlib.pbkdf2_hmac("sha256", encode(text), salt, iterations=20_000, dklen=16).hex()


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
    more_bases: Sequence[str] = ()
    before_build = False
    no_diff = False
    history = ""
    shard: tuple[int, int] | None = None
    ctest_options: Sequence[str] = ()  # those of a job
    is_job = False
    cases = ""  # the directory with its split tests, if not in CASES_VARIABLE
    test_directory = ""  # where its CTest starts, if not in the build
    trusts_note = False  # whether the build came from another machine, with BUILD_NOTE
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


def with_previous(words: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each word as the second of a pair. The first is the word before it, or ""."""
    return zip(["", *words], words)


def group_by(key: Callable[[V], K], items: Iterable[V]) -> dict[K, list[V]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def largest_first(groups: dict[str, list[str]]) -> list[tuple[str, list[str]]]:
    return sorted(groups.items(), key=lambda pair: (-len(pair[1]), pair[0]))


def closure(nodes: Iterable[K], *relations: Mapping[K, Iterable[K]]) -> set[K]:
    """The nodes, and all that the relations lead to from them."""
    reached = set(nodes)
    frontier = set(reached)
    while frontier:
        further: set[K] = set()
        for relation in relations:
            further.update(*filter(None, map(relation.get, frontier)))
        frontier = further - reached
        reached |= frontier
    return reached


def walk(starts: Iterable[K], edges: Mapping[K, Iterable[K]]) -> dict[K, K | None]:
    """The same, breadth first, with the node from which each was reached. A start has None."""
    came_from: dict[K, K | None] = dict.fromkeys(starts)
    queue = list(came_from)
    for node in queue:
        for other in edges.get(node, ()):
            if other not in came_from:
                came_from[other] = node
                queue.append(other)
    return came_from


def route_to(node: str | None, came_from: Mapping[str, str | None]) -> list[str]:
    """The way that a walk took to a node, or nothing if it never came there."""
    route = []
    while node and node in came_from:
        route.append(node)
        node = came_from[node]
    return route[::-1]


def merged(*relations: Mapping[str, Iterable[str]]) -> Edges:
    edges: Edges = defaultdict(list)
    for relation in relations:
        for node, others in relation.items():
            edges[node] += others
    return edges


def inverse(relation: Mapping[K, Iterable[V]]) -> dict[V, list[K]]:
    inverted = defaultdict(list)
    for node, others in relation.items():
        for other in others:
            inverted[other].append(node)
    return dict(inverted)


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


# == 3. Kernel =====================================================================================

# A *fact* is a question with its answer, such as what is at a path, and a digest. A *pass* says
# that a test passed, or skipped itself, while some facts were so. A test that finds all that it
# used as it was repeats its run, and so its result. `judge` therefore skips a test only if it has a
# pass each of whose questions has the same answer now.
#
# Each stored pass asks how its test is defined, what CTest's settings and options are, and what the
# job's variables are. One from a recording also asks about each file that the test ran, read, wrote
# or looked for, the system's libraries too. One without asks about the files on its *list*, which
# the build's records and some guesses give. A job that skips stores those too, for the next push of
# its change. Section 2 has every kind of question.
#
# One kind of fact may be met in another way. Where a program or a library differs, and only then, a
# pass that recorded its functions on this kind of machine rests on `FinerFacts` instead:
#
#   - The link is the same: its command, scripts and libraries, and the order of its objects and
#     of their initialisers.
#   - Each *name* that the test used stands for the same code or data. Those are the functions that
#     it entered; all data to which they refer, and any function there that has no probe or that no
#     test entered; and whatever runs before `main`. A call that it did not take, to a function that
#     other tests entered, does not count.
#
# That is enough. Compare the old and the new run at their first difference: up to there the test
# entered only recorded functions, so it met the change by one of those names. Say that only `parse`
# has new code. Then the library's finer facts have every pass that recorded its functions, and one
# difference, on which rest just those that entered `parse`.
#
# With no snapshot there is nothing stored, so each test is given one presumed pass, from before the
# change. Its facts are that each file which the test may use is not in the change list.
#
# With or without one, a disabled test gets a pass with no facts, which always holds. Before a
# build, one placeholder stands for the tests that a program will list, and rests on all of theirs.
#
# The mistakes that this leaves room for are few. A pass may lack a question, which is up to whoever
# lists them. Or two different things may get one answer, which is up to whoever answers. All else
# errs towards running: a test starts as one that runs, an answer that cannot be had is UNKNOWN and
# equals nothing, and objections and ties only take tests out of those that would be skipped.
#
# A test or a file goes by its *node*, which is a string. A set of passes is a number, with a bit
# for each position in the list of passes. An objection is a `Doubt`: a node and a reason. `walk`
# gives all that some edges lead to, each with where it came from, which for a start is None.

UNKNOWN = ""

# The levels, which differ only in who listed the questions of a pass.
BY_SOURCES = 1  # the build's records, and guesses; the questions are about source files
BY_ARTIFACTS = 2  # the same; the questions are about programs, libraries and data
BY_RECORDING = 3  # a trace of the test; with finer facts, this is level 4


def members(passes: int) -> list[int]:
    """The positions in a set."""
    return [bit.start() for bit in re.finditer("1", f"{passes:b}"[::-1])]


def set_of(positions: Iterable[int]) -> int:
    return sum(1 << position for position in set(positions))


def union(sets: Iterable[int]) -> int:
    return reduce(int.__or__, sets, 0)


class Pass(NamedTuple):
    test: str
    level: int
    suppliers: tuple[int, ...] = ()  # the passes of its run that wrote or served what it used
    machine: str = ""  # the kind on which its functions were recorded, if that is known


class Facts(dict[str, dict[str, int]]):
    """By a question and then by an answer, the set of passes that rest on that fact."""

    def add(self, question: str, answer: str, passes: int) -> None:
        if passes:
            answers = self.setdefault(question, {})
            answers[answer] = answers.get(answer, 0) | passes

    def each(self) -> Iterator[tuple[str, str, int]]:
        for question, answers in self.items():
            for answer, passes in answers.items():
                yield question, answer, passes

    def passes(self, question: str) -> int:
        """Those that rest on any answer to a question."""
        return union(self.get(question, {}).values())


class Difference(NamedTuple):
    """A fact that is no longer so."""

    question: str
    before: str = UNKNOWN
    now: str = UNKNOWN
    detail: str = ""  # A finer fact has just an object file and this: what the test used in it.


class FinerFacts(NamedTuple):
    """How a program or a library differs, for the passes that know which parts of it they used."""

    passes: int = 0  # those, which the difference of the whole file does not break
    differences: Sequence[tuple[Difference, int]] = ()  # each with the passes that rest on it


class Table(NamedTuple):
    """All that a skip rests on."""

    passes: Sequence[Pass] = ()
    facts: Facts = Facts()
    ask: Callable[[str], str] = lambda _: UNKNOWN
    finer: Mapping[str, FinerFacts] = {}  # by a question whose answer differs


def broken_passes(table: Table) -> dict[int, Difference]:
    """Each pass that does not hold, with the first of its facts that is no longer so."""
    causes: dict[int, Difference] = {}
    broken = 0
    for question, answers in table.facts.items():
        now = table.ask(question)
        for before, passes in answers.items():
            if now == before and now != UNKNOWN:
                continue
            # The whole breaks each pass that has no finer facts, and a part those that used it.
            finer = table.finer.get(question, FinerFacts())
            whole = Difference(question, before, now), ~finer.passes
            for difference, resting in [whole, *finer.differences]:
                if fresh := passes & resting & ~broken:
                    causes.update(dict.fromkeys(members(fresh), difference))
                    broken |= fresh

    # A test that used what another wrote or served holds only with its pass of the same run.
    consumers = defaultdict(list)
    for position, stored in enumerate(table.passes):
        for supplier in stored.suppliers:
            consumers[supplier].append(position)
    for position, source in walk(causes, consumers).items():
        if source is not None:
            causes[position] = Difference(table.passes[source].test, "holds", "broken")
    return causes


class Ties(NamedTuple):
    """Which tests run together. A node that is no test may stand for a group of them."""

    followers: dict[str, list[str]]  # by a test, those that may find what it leaves behind
    needs: dict[str, list[str]]  # by a test, those without which it cannot run


class Outcome(NamedTuple):
    """What is decided about one test, and why. The reports print this."""

    held: int | None = None  # the position of a pass that holds; `passes` in the JSON report
    difference: Difference | None = None  # or else, why its finest pass does not, if it has one
    objection: Doubt | None = None
    follows: str = ""  # a test that runs, and may leave it something else than before
    needed_by: str = ""  # a test that runs, and cannot without it

    @property
    def is_skipped(self) -> bool:
        return self.held is not None and not (self.objection or self.follows or self.needed_by)


def judge(
    tests: Iterable[str], table: Table, objections: Iterable[Doubt], ties: Ties
) -> dict[str, Outcome]:
    """The one way to a skip. An objection names a test, or else SUITE for all of them."""
    # Every test starts as one that runs. One with a pass that holds becomes a candidate.
    outcomes = dict.fromkeys(tests, Outcome())
    causes = broken_passes(table)
    finest_first = sorted(enumerate(table.passes), key=lambda pair: -pair[1].level)
    for position, stored in finest_first:
        outcome = outcomes.get(stored.test)
        if outcome is None or outcome.held is not None:
            continue
        if position not in causes:
            outcomes[stored.test] = Outcome(held=position)
        elif not outcome.difference:
            outcomes[stored.test] = Outcome(difference=causes[position])

    # From here on, candidates are only taken out.
    named = {objection.node: objection for objection in objections}
    for test, outcome in outcomes.items():
        if objection := named.get(SUITE) or named.get(test):
            outcomes[test] = outcome._replace(objection=objection)

    def running() -> list[str]:
        return [test for test, outcome in outcomes.items() if not outcome.is_skipped]

    for test, leader in walk(running(), ties.followers).items():
        if leader and test in outcomes:
            outcomes[test] = outcomes[test]._replace(follows=leader)
    for test, asker in walk(running(), ties.needs).items():
        if asker and test in outcomes:
            outcomes[test] = outcomes[test]._replace(needed_by=asker)
    return outcomes


# == 4. Paths ======================================================================================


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


def lies_in(places: Container[str], path: str) -> bool:
    """Whether a path or a file node is one of some places, or is below one."""
    return path in places or any(map(places.__contains__, ancestors(path)))


def directories_above(paths: Iterable[str]) -> set[str]:
    directories: set[str] = set()
    for directory in set(map(parent, paths)):
        while directory not in directories:
            directories.add(directory)
            directory = next(ancestors(directory), directory)
    return directories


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
        self.checkout = checkout
        self.build = build
        self.top = top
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

    def root_of(self, path: str) -> str:
        """The node of the checkout or the build, whichever holds a path; "" for neither."""
        node = self.nodes[path]
        if in_build(node):
            return BUILD
        return "" if is_absolute(node) or f"{node}/".startswith("../") else "."

    def from_checkout(self, node: str) -> str:
        """A file as a rule names it: relative to the checkout, even if it is in the build."""
        if in_checkout(node):
            return node
        here = self.checkout.split("/")
        there = self.path(node).split("/")
        while here and there and here[0] == there[0]:
            del here[0], there[0]
        return "/".join([".."] * len(here) + there)

    def portable(self, text: str) -> str:
        """Text with the roots taken out, so that it compares equal in another directory."""
        for prefix, name in self.prefixes:
            if len(prefix) > 1 and not name.startswith(".."):
                text = text.replace(prefix[:-1], f"<root {name}>")
        return text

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
            # A plain glob is all start.
            lengths = (len(start), len(end)) if rest else (MAX_PATH, 0)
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
        longer = [pieces for pieces in matched if pieces[-1:] == ("**",)]
        for pieces in matched & self.wildcards.keys():
            longer += ((*pieces, piece) for piece in self.wildcards[pieces].matching(name))
        return self.with_empty_levels(longer)

    def covering(self, path: str) -> dict[int, str]:
        """The number of each list that covers a file or a directory above it, with the pattern."""
        matched = self.start
        passed = set(self.start)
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


def is_shell_name(name: str) -> bool:
    return name.isascii() and name.isidentifier()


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


# == 5. JSON =======================================================================================

JSON_SPACE = re.compile(r"[ \t\n\r]*")
JSON_PLAIN = re.compile(r'[^"\\\x00-\x1f]*')
JSON_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")
JSON_ESCAPES = dict(zip('"\\/bfnrt', '"\\/\b\f\n\r\t'))
JSON_WORDS = {"true": True, "false": False, "null": None}
# Ledgers and snapshots are mostly long runs of plain items, which are read many at a time.
JSON_ITEM_RUN = re.compile(r'(?:"[^"\\\x00-\x1f]{0,4096}", ?){8,1000}(?=")')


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
    line = text.count("\n", 0, at) + 1
    column = at - text.rfind("\n", 0, at)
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
            key, at = parse_json_key(text, at, result)
            result[key], at = parse_json_value(text, at, depth)
        at = span_end(JSON_SPACE, text, at)
        if text.startswith(closer, at):
            return result, at + 1
        if not text.startswith(",", at):
            raise json_error(text, at, f"expected ',' or '{closer}'")
        at = span_end(JSON_SPACE, text, at + 1)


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
    pieces = []
    size = 0
    at = start + 1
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
        self.line = line
        self.indent = indent
        self.read_only = read_only
        inner = line + indent
        outer = line[: -len(indent)]
        self.object_open = f'{{{inner}"'
        self.object_close = f"{line}}}"
        self.array_open = f"[{inner}"
        self.array_close = f"{line}]"
        self.next_member = f',{inner}"'
        self.next_item = f",{inner}"
        self.nested = f'" : {inner}'
        self.first_object = f"[{line}{self.object_open}"  # These three are of the array around it.
        self.next_object = f"{self.object_close},{line}{self.object_open}"
        self.last_object = f"{self.object_close}{outer}]"
        self.split_members = re.compile(self.next_member).split  # quicker than `str` on a long text
        self.rows: Memo[str, Document] = Memo(self.parse_row)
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

    def parse_objects(self, bodies: list[str]) -> list[Document]:
        if self.nested not in bodies[0]:
            try:
                rows = map(self.rows.__getitem__, bodies)
                return list(rows if self.read_only else map(dict.copy, rows))
            except ValueError:
                pass
        return list(map(self.parse_body, bodies))

    def parse_row(self, body: str) -> Document:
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

    def parse_body(self, body: str) -> Document:
        members = self.split_members(body)
        result: Document = {}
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
    content = value.get(key, default) if type(value) is dict else None
    if type(content) is not kind:
        raise InputError(f"the member {key!r} is missing or has the wrong type")
    return content


def each(values: list[Any], kind: type[V], what: str) -> list[V]:
    for value in values:
        if type(value) is not kind:
            raise InputError(f"{what!r} holds a value of the wrong type")
    return values


def column(rows: Collection[Any], key: str, kind: type[V]) -> list[V]:
    """The same member of many JSON objects."""
    values = [value for row in rows if type(row) is dict and type(value := row.get(key)) is kind]
    if len(values) != len(rows):
        raise InputError(f"the member {key!r} is missing or has the wrong type")
    return values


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


# == 6. Build syntax ===============================================================================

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
    run = match[1]
    after = match[2]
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
    outputs = left.split(" ")
    inputs = right.split(" ")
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
    end = 4
    total = len(words)
    while True:  # Python 3.11 would not optimise this loop if the condition stood here.
        if end == total:
            return paths, records
        header = words[end]
        start = end + 1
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
    calls = []
    start = 0
    while start < len(tokens):
        end = start + 1
        depth = 1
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


def as_written(variable: str) -> str:
    """A `lookup` that leaves each variable as it stands."""
    return f"${{{variable}}}"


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
    return cmake_values([token for token, _ in CMAKE_TOKEN.findall(text)], as_written)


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


NUL_ESCAPE = rb"\\(?:000|00?(?![0-7])|x0+(?![\da-fA-F])|u0000)"
# In most wide strings each fourth byte is zero. These can make one in which that is not so.
NARROW_UNITS = rb'\bu(?:R?"|\s*##)|-fshort-wchar'
FULL_UNIT = re.compile(rb"\\x[\da-fA-F]{7}")
INNER_NUL = re.compile(NUL_ESCAPE + b"|" + NARROW_UNITS)
NUL_RUN = re.compile(rb"(?:%b)+" % NUL_ESCAPE)
LAST_WORD = re.compile(rb"(?<![\w\\])\w*\Z")  # but not the end of an escape
# A line that is no directive, up to an argument of only zeros, as in `write(file, "\0\0", 2)`.
ONLY_ZEROS = re.compile(
    rb'(?m)^([^#"/\n]*\b(\w+)\((?:[^"/()\n]*,)? *")(?:%b)+(?="[,)])' % NUL_ESCAPE
)


def words_before_nul(source: bytes, is_macro: Callable[[bytes], bool] = bool) -> set[bytes]:
    """What stands right before each zero byte within a string, or b"" where that is not known.

    A macro can make a string of any text, and join it to others. So all that is passed over is
    comments, character constants, and a function's argument that has nothing but zeros.
    """
    words = {b""} if FULL_UNIT.search(source) else set()

    def take_string(token: re.Match[bytes]) -> bytes:
        if token[3] is None:
            return b" " if token[0].startswith(b"/") else token[0]
        for piece in NUL_RUN.split(token[3])[:-1]:
            words.add(b"".join(LAST_WORD.findall(piece)[:1]))
        return b'""'

    if INNER_NUL.search(source):
        plain = source.replace(b"\\\\", b"/").replace(b'\\"', b"`").replace(b"\\\n", b"")
        plain = ONLY_ZEROS.sub(lambda call: call[0] if is_macro(call[2]) else call[1], plain)
        characters = rb"(?<![\w\"])(?:u8|[LuU])?'\\x?0+'(?![\w\"])"
        if INNER_NUL.search(re.sub(characters, b"", C_TOKEN.sub(take_string, plain))):
            words.add(b"")
    return words


# == 7. Change lists ===============================================================================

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
        paths = paths_of_lines(re.split(r"[\r\n]", text))  # git quotes either in a name.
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
    head, opener, old = left.rpartition("{")
    new, closer, tail = right.partition("}")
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
        name = field[match.end() :]
        marks = field[:2] if form == GIT_PORCELAIN else ""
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
        paths = []
        others = []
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
                old = unquote(names[:at])
                new = unquote(names[at + 1 :])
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
                old = old - (mark in " -")
                new = new - (mark in " +")
                if mark not in " +-\\" or min(old, new) < 0:
                    raise InputError("the patch is truncated in the middle of a hunk")
            self.take("\\")
            if not (line := self.take("@@ -")):
                return


# == 8. Trace syntax ===============================================================================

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
        "chmod fchmod fchmodat fchmodat2 chown chown32 lchown lchown32 fchownat utime utimes"
        " utimensat futimesat truncate truncate64 setxattr lsetxattr removexattr lremovexattr flock"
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
    REDIRECT = "dup2 dup3"
    MASK = "umask"
    BIND = "bind"
    CONNECT = "connect socket"
    SIGNAL = "kill tkill tgkill rt_sigqueueinfo rt_tgsigqueueinfo pidfd_open pidfd_send_signal"
    DEBUG = "ptrace seccomp prctl"  # which can meet strace or its filter
    DRAW = "getrandom"
    BECOME = "setuid setuid32 setreuid setreuid32 setresuid setresuid32 setfsuid setfsuid32 capset"
    EXIT = "+++"
    UNKNOWN = "?"  # after which the process may use files unseen


KINDS = {name: kind for kind in Kind for name in kind.value.split()}
KINDS.update(dict.fromkeys("getcwd exit exit_group wait4 waitid waitpid".split(), Kind.NOTHING))
KINDS["arch_prctl"] = Kind.NOTHING
TRACE_STRING = re.compile(r'"([^"\\]*(?:\\.[^"\\]*)*)"')
TRACE_PATH = re.compile(
    rf"(?:(AT_FDCWD|\d+)(?:<([^<>]*)>(?:\(deleted\))?)?, )?{TRACE_STRING.pattern}"
)
TRACE_ADDRESS = re.compile(r'", 0x(?<!\\", 0x)[0-9a-f]+')  # varies from run to run
TRACE_ESCAPE = re.compile(r"\\(?:([0-3]?[0-7]{1,2})|x([0-9a-f]{2})|(.))")
TRACE_STRING_BYTES = 4096  # strace cuts an argument there, and also their number
MAX_TRACE_LINE = 1 << 26
# No line shows where a datagram goes. So to make a socket for them is to connect to this address,
# at which each server with such a socket listens.
DATAGRAMS = "@datagrams"
NO_SERVER = ("ECONNREFUSED", "ENOENT")  # as the outcome of a `connect`


class Call(NamedTuple):
    """One system call of a trace."""

    kind: Kind
    paths: tuple[str, ...] = ()  # absolute, or relative to the working directory
    outcome: str = ""  # the name of the error; "" for success; "?" if it is not known
    flags: str = ""
    detail: tuple[str, ...] = ()  # the real path opened, the arguments, the child, or the problem
    directory: str = ""  # the working directory, where the line shows it

    @property
    def permissions(self) -> int:
        """Those that it gives a new file, or that it masks."""
        octal = re.search(r"\b0[0-7]+\b", self.flags)
        return int(octal[0], 8) & 0o7777 if octal else 0


def parse_trace(pieces: Iterable[bytes]) -> Iterator[tuple[str, Call]]:
    """Each (process id, call) of a log. A call that never returned comes before the exit."""
    calls = Memo(parse_call)
    started = {}
    rest = ""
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
                head = started.pop(pid)
                opening, is_resumed, tail = text.partition(" resumed>")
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
    text = text.lstrip()
    opened = ""
    if text.startswith(("+++ exited with ", "+++ killed by ")):
        return Call(Kind.EXIT)
    if superseded := re.match(r"\+\+\+ superseded by execve in pid (\d+)", text):
        return Call(Kind.UNKNOWN, detail=("a thread called execve", superseded[1]))
    # A signal, or a call whose thread was ended before it. Its number may then be an error code.
    if text.startswith(("--- ", "???(", "syscall_0xffffffff")):
        return NO_CALL
    if text.endswith((">", ">(deleted)")):
        text, _, opened = text.rpartition("<")
    call, equals, result = text.rpartition(" = ")
    name, bracket, arguments = call.partition("(")
    if not (equals and bracket and result and name.isidentifier() and "\0" not in text):
        return unknown_call("a line of its trace cannot be read")
    return parse_named_call(name, arguments, result, opened)


def parse_named_call(name: str, arguments: str, result: str, opened: str) -> Call:
    """`opened` is where the descriptor that the call returned leads, as strace wrote that."""
    outcome = "?" if result[0] == "?" else result.split(" ")[1] if result[:3] == "-1 " else ""
    kind = KINDS.get(name)
    if name == "prctl" and not re.match(r"PR_\w+_SECCOMP|PR_GET_NO_NEW_PRIVS", arguments):
        return NO_CALL
    if kind in (Kind.DEBUG, Kind.BECOME):  # A failed `ptrace` would have worked without strace.
        return Call(kind, detail=(name,))
    if outcome == "ETXTBSY":
        return unknown_call("it met a file that another process was running or writing")
    if kind is None:  # Any failure but a refusal may tell that a file is not there.
        is_refused = outcome in ("ENOSYS", "EPERM", "EINVAL")
        return NO_CALL if is_refused else unknown_call(f"it called {name[:40]}")
    if kind is Kind.DRAW:
        return parse_draw(arguments)
    if name == "openat2" and "RESOLVE_IN_ROOT" in arguments:
        return unknown_call("it opened a file below a root of its own")
    if kind is Kind.MASK:
        return Call(kind, flags=arguments)
    if kind is Kind.SIGNAL:
        return parse_signal(arguments, outcome)
    if kind is Kind.REDIRECT:
        return Call(kind, flags=result, detail=(unescape_trace(opened.rpartition(">")[0]),))
    if kind is Kind.FORK:
        return parse_fork(arguments, result)
    if name == "socket":
        is_datagram = "SOCK_DGRAM" in arguments and "AF_NETLINK" not in arguments
        return Call(kind, detail=(DATAGRAMS,)) if is_datagram else NO_CALL
    if kind in (Kind.BIND, Kind.CONNECT):
        return parse_socket_call(kind, arguments, outcome)
    if name == "flock":  # To ask for a file all to oneself counts as a write, even if in vain.
        return parse_descriptor_call(kind, arguments) if "LOCK_EX" in arguments else NO_CALL
    if kind is Kind.LIST or name in ("fchdir", "fchmod"):
        return parse_descriptor_call(kind, arguments) if outcome in ("", "?") else NO_CALL
    if kind is Kind.NOTHING:
        return NO_CALL
    path_call = parse_path_call(kind, name, arguments, outcome)
    if opened.startswith("/") and path_call.kind is Kind.OPEN:
        return path_call._replace(detail=(unescape_trace(opened.rpartition(">")[0]),))
    return path_call


LOST_PATH = "the trace lacks the path of a file that it used"


def parse_descriptor_call(kind: Kind, arguments: str) -> Call:
    place = re.match(r"\d+<(/[^<>]*)>", arguments)
    return Call(kind, (unescape_trace(place[1]),)) if place else unknown_call(LOST_PATH)


def parse_path_call(kind: Kind, name: str, arguments: str, outcome: str) -> Call:
    paths = []
    directory = ""
    at = 0
    count = 2 if kind in (Kind.RENAME, Kind.LINK, Kind.SYMLINK) else 1
    for _ in range(count):
        match = TRACE_PATH.match(arguments, at)
        if not match:  # With NULL for a path, the call is about a file that is open already.
            is_harmless = outcome not in ("", "?") or re.match(r"[^,]*, NULL", arguments)
            return NO_CALL if is_harmless else unknown_call(LOST_PATH)
        descriptor = match[1]
        place = unescape_trace(match[2] or "")
        path = unescape_trace(match[3])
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
    flags = f"O_WRONLY|O_CREAT|O_TRUNC, {arguments[at:]}" if name == "creat" else arguments[at:]
    if name.startswith("unlink") and "AT_REMOVEDIR" not in flags:
        flags = "unlink"
    if kind is Kind.EXECUTE:
        words = tuple(map(unescape_trace, TRACE_STRING.findall(flags)))
        return Call(kind, tuple(paths), outcome, detail=words, directory=directory)
    if kind is Kind.LOOK and "AT_SYMLINK_NOFOLLOW" in flags:
        kind = Kind.LOOK_AT_LINK
    return Call(kind, tuple(paths), outcome, flags, directory=directory)


def parse_draw(arguments: str) -> Call:
    """Allocators and interpreters seed their tables with a few bytes, and never wait for them.

    glibc's allocator takes 8 bytes, and mimalloc 32. Any other such seed gets the size 0.
    """
    head, _, flags = arguments.rpartition(", ")
    size = head.rpartition(", ")[2]
    is_seed = size.isdigit() and int(size) <= 32 and "GRND_" in flags
    if is_seed and size in ("8", "32"):
        return NO_CALL
    return Call(Kind.DRAW, detail=("0" if is_seed else size,))


def parse_signal(arguments: str, outcome: str) -> Call:
    """A group goes by the negative id of its leader, and 0 is the caller's own.

    A descriptor that is not from /proc came from a fork or `pidfd_open`, whose line has the id.
    """
    target = re.match(r"(?:-|\d+</proc/)?([1-9]\d*)(?![\d<])", arguments)
    return Call(Kind.SIGNAL, outcome=outcome, detail=(target[1],)) if target else NO_CALL


def parse_fork(arguments: str, result: str) -> Call:
    """In another namespace of process ids, a comment has the id that the log uses."""
    child = re.fullmatch(r"(\d+)(?: /\* (\d+) in strace's PID NS \*/)?", result)
    if not child:
        return NO_CALL
    return Call(Kind.FORK, flags=arguments, detail=(child[2] or child[1],))


def parse_socket_call(kind: Kind, arguments: str, outcome: str) -> Call:
    """The address is a path, `@name`, `:port` on this machine, or "elsewhere"."""
    has_failed = outcome not in ("", "?", "EINPROGRESS", "EINTR", "EADDRINUSE", *NO_SERVER)
    if has_failed or re.search(r"=AF_(NETLINK|UNSPEC)", arguments):
        return NO_CALL
    call = Call(kind, outcome=outcome)
    if unix := re.search(rf"sun_path=(@?){TRACE_STRING.pattern}", arguments):
        path = unescape_trace(unix[2])
        return call._replace(detail=(f"@{path}",)) if unix[1] else call._replace(paths=(path,))
    port = re.search(r"_port=htons\((\d{1,5})\)", arguments)
    is_local = re.search(r'"(?:(?:::ffff:)?127\.[\d.]+|0\.0\.0\.0|::1?)"', arguments)
    if port and port[1] == "0" and kind is Kind.CONNECT:  # The resolver only asks for the route.
        return NO_CALL
    return call._replace(detail=(f":{port[1]}" if port and is_local else "elsewhere",))


# == 9. Object syntax ==============================================================================

# The outline of any ELF file.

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
LOADER_SEGMENT = 3  # the kind of the segment that names the loader
ALLOCATED = 2  # the flag of a section that is loaded into memory
RESERVED_INDEXES = 0xFF00  # from here on, a section's number has a special meaning
WIDE_INDEX = 0xFFFF  # the number is too large, and stands elsewhere


def elf_byte_order(head: bytes) -> str:
    """As `struct` writes it, for a file that starts with these bytes; "" if it is no ELF file."""
    is_elf = len(head) >= 64 and re.match(rb"\x7fELF[\1\2][\1\2]", head)
    return " <>"[head[5]] if is_elf else ""


def parse_elf_sections(read: Reader, size: int) -> Elf:
    """The header and the sections, for either word size and either byte order."""
    import struct

    head = read(0, 64)
    if not (order := elf_byte_order(head)):
        raise InputError("it is not an ELF file")
    word = " IQ"[head[4]]
    header = struct.Struct(f"{order}16sHHI3{word}I6H")
    entry = struct.Struct(f"{order}II4{word}II2{word}")
    fields = list(header.unpack_from(head))
    table = fields.pop(6)
    entry_size, count, names_index = fields[-3:]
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


def parse_elf(
    read: Reader, size: int, only_loaded: bool = False
) -> tuple[bytes, list[tuple[int, int]]]:
    """What an ELF file means apart from its debug information and build id, or as it is loaded.

    That is its headers, less the offsets that debug information moves, and the (start, end) of
    every other byte range, including whatever was appended.
    """
    fields, tables, sections = parse_elf_sections(read, size)
    spans = [(start, end, False) for start, end in tables]
    for section in sections:
        is_unread = only_loaded or section.name.startswith(DEBUG_SECTIONS)
        is_used = bool(section.flags & ALLOCATED) or not is_unread
        keep = is_used and section.name != b".note.gnu.build-id"
        if keep:
            fields += [section.name[:256], *section[1:4], *section[5:]]
        if section.kind != NO_BITS:
            spans.append((section.start, section.start + section.size, keep))
    return repr(fields).encode(), kept_ranges(sorted(spans), read, size)


ANY_CALL = b"dlopen\0system\0syscall\0sendto\0"  # A program without symbols may make these.


def imported_names(read: Reader, size: int) -> bytes:
    """The names of the symbols and libraries that a program asks for; if it is static, all its own.

    GoogleTest calls `execv` for its death tests, but only to start the same program again.
    """
    sections = {section.name: section for section in parse_elf_sections(read, size).sections}
    tables = [sections[name] for name in (b".dynstr", b".strtab") if name in sections]
    texts = [read(table.start, table.size) for table in tables] or [ANY_CALL]
    has_death_tests = b"7testing8internal9DeathTest" in texts[-1]
    return texts[0].replace(b"\0execv\0", b"\0") if has_death_tests else texts[0]


class Starter(NamedTuple):
    """What the kernel opens by itself to start a file. A static program has neither."""

    interpreter: str = ""  # of a script
    loader: str = ""  # of a program


def parse_starter(read: Reader, size: int) -> Starter:
    """Like the kernel, this goes by a program's segments, since it need have no sections."""
    import struct

    head = read(0, 256)
    if script := re.match(rb"#![ \t]*([^\s\0]+)", head):
        return Starter(interpreter=decode(script[1]))
    if not (order := elf_byte_order(head)):
        return Starter()
    header, entry = ("32xQ16xH", "I4xQ40x") if head[4] == 2 else ("28xI12xH", "II24x")
    table, count = struct.unpack_from(order + header, head)
    length = count * struct.calcsize(order + entry)
    if table + length > size:
        raise InputError("its ELF segment table is truncated")
    for kind, start in struct.iter_unpack(order + entry, read(table, length)):
        if kind == LOADER_SEGMENT and start < size:
            return Starter(loader=decode(read(start, MAX_PATH).partition(b"\0")[0]))
    return Starter()


def kept_ranges(
    spans: list[tuple[int, int, bool]], read: Reader, size: int
) -> list[tuple[int, int]]:
    """The spans to keep, and each gap between spans that is more than alignment."""
    ranges = []
    at = 0
    for start, end, keep in [*spans, (size, size, False)]:
        if start > at and (start - at > 64 or start == size or read(at, start - at).strip(b"\0")):
            ranges.append((at, start))
        if keep:
            ranges.append((start, end))
        at = max(at, end)
    return ranges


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
PROTECTED = 3  # a visibility. Any one object's declaration gives it to the whole library.
UNDEFINED = 0
ABSOLUTE = -0xFFF1
COMMON = -0xFFF2
# The roles of an atom. `role_of` tells the first four, and Registration explains the last.
CODE, VARIABLE, CONSTANT, ROOT, REGISTRAR = "code", "variable", "constant", "root", "registrar"
USUAL_SECTION = re.compile(rb"\.(?:text|l?rodata|[lt]?data|[lt]?bss|gcc_except_table)(?:\.|$)")
EXECUTABLE_STACK = b"\x51\xe5\x74\x64\7\0\0\0"  # the kind and the flags of that segment
DYNAMIC_FLAGS = b"\x1e" + bytes(7)  # the tag of an entry for the loader
STATIC_TLS = 16  # one of its bits
NEEDED, OWN_NAME = 1, 14  # the tags of two others
PASSIVE_SECTIONS = (b".eh_frame", b".sframe", b".note.gnu.property", b"asan_globals")
# What sanitizers add to an object: start-up code that only tells them of its variables; a record
# for each check, with a file's name and then eight bytes for the line; and a text for each frame.
SANITIZER_HOOK = re.compile(rb"_sub_[ID]_00099_\d|[amt]san\.module_[cd]tor")
SANITIZER_RECORD = re.compile(rb".*\.L(?:ubsan|__unnamed)_")
SANITIZER_FRAME = re.compile(rb"\d+(?: \d+ \d+ \d+ [A-Za-z_<][^ \0]*)+(?=\0|\Z)")
SANITIZER_TABLE = re.compile(rb".*\.(?:LASAN|__unnamed_)\d+$|asan_globals")  # of those variables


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
        table = tables[kind]
        wide = tables.get(WIDE_INDEXES)
        symbols = []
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
    numbers = tables.get(b".gnu.version", b"")
    rest = tables.get(b".gnu.version_d", b"")
    hashes = {}
    while rest:  # A record has its number at 4, that hash at 8, and at 16 the way to the next.
        hashes[rest[4:6]] = rest[8:12]
        rest = rest[int.from_bytes(rest[16:20], "little") or len(rest) :]
    hashes.update({b"\0\0": b"", b"\1\0": b""})  # These two stand for no version.
    symbols = []
    for at, symbol in enumerate(parse_symbols(read, elf, DYNAMIC_SYMBOLS)):
        number = numbers[2 * at : 2 * at + 2]
        symbols.append((symbol, hashes.get(number, number)))
    return symbols


def library_names(read: Reader, elf: Elf, tag: int) -> list[bytes]:
    """What the loader's entries of one kind name: the NEEDED libraries, or the file's OWN_NAME."""
    import struct

    tables = {s.name: read(s.start, s.size) for s in elf.sections if s.name.startswith(b".dyn")}
    entries = tables.get(b".dynamic", b"")
    names = tables.get(b".dynstr", b"")
    rows = struct.iter_unpack("<QQ", entries[: len(entries) - len(entries) % 16])
    return [names[at : names.find(b"\0", at)] for kind, at in rows if kind == tag]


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
            for at in range(0, len(entries) - 8, 16):
                if entries[at : at + 8] == DYNAMIC_FLAGS and entries[at + 8] & STATIC_TLS:
                    demands.append("room in the first block of each thread")
    return demands


def is_as_linked(data: bytes) -> bool:
    """Whether a file's build id proves that nothing has altered it since GNU ld wrote it.

    That id is the SHA-1 of all headers, less their offsets, and of the sections, less the names.
    """
    import hashlib

    elf = parse_elf_sections(reader_of(data), len(data))
    table, end = elf.tables[1]
    entry_size, count = elf.header[8:10]
    state = hashlib.sha1(data[:32] + bytes(16) + data[48:64], usedforsecurity=False)
    state.update(data[elf.header[5] : elf.header[5] + entry_size * count])
    build_id = b""
    for at, section in zip(range(table, end, 64), elf.sections):
        state.update(data[at : at + 24] + bytes(8) + data[at + 32 : at + 64])
        content = data[section.start : section.start + section.size]
        if section.name == b".note.gnu.build-id":
            build_id = content[16:]
            content = bytes(len(content))
        if section.kind != NO_BITS and section.name not in (b".symtab", b".strtab", b".shstrtab"):
            state.update(content)
    return end == len(data) and state.digest() == build_id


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
        *("name", "role", "is_copy", "is_pooled", "sets_mode", "digest", "exports", "functions"),
        *("parts", "names", "texts", "touched", "aliases"),
    )

    def __init__(self, name: bytes, role: str, digest: bytes = b"") -> None:
        self.name = name
        self.role = role
        self.digest = digest
        self.is_copy = False  # whether the linker may keep another object's in its place
        self.is_pooled = False  # whether it is all the functions of its object
        self.sets_mode = False  # whether it may alter how all later floating-point code rounds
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
        self.data = data
        self.elf = parse_elf_sections(reader_of(data), len(data))
        self.sections = self.elf.sections
        self.symbols = parse_symbols(reader_of(data), self.elf)
        kinds = {section.kind for section in self.sections}
        if not self.elf.is_object or kinds & OTHER_RELOCATIONS:
            raise InputError("it is no object, or has relocations in a form that we do not read")
        self.compiler = b"".join(self.content(s) for s in self.sections if s.name == b".comment")
        tables = [section for section in self.sections if section.kind == RELOCATIONS]
        loaded = {at for at, section in enumerate(self.sections) if section.flags & ALLOCATED}
        self.tables = {table.info: table for table in tables if table.info in loaded}
        whole = {table.info for table in tables if not table.size % RELOCATION_BYTES}
        if len(whole) != len(tables):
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
        headers = {}
        at = 0
        while length := int.from_bytes(data[at : at + 4], "little"):
            back = int.from_bytes(data[at + 4 : at + 8], "little")
            end = at + 4 + length
            own = []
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
    before_nul: tuple[bytes, ...] = (b"",)  # the `words_before_nul` of all its sources


class StringSection:
    """The one section in which gcc, when it does not optimise, leaves all literals of a source.

    Nothing says where a literal ends. So the section is cut where the code refers to what follows
    a zero, unless that may be within a wide string. It may also be within "some\\0thing", and so
    there is no cut after a word that some source has before such a zero.
    """

    ZEROS = re.compile(rb"\0+")
    TWO_WIDE_CHARACTERS = re.compile(rb"(?s)(?:..[\0-\x10]\0){2}")

    def __init__(self, content: bytes, references: set[int], before_nul: tuple[bytes, ...]) -> None:
        self.content = content
        self.cuts = [0]
        for zeros in self.ZEROS.finditer(content):
            first = zeros.start()
            cuts = [at for at in range(first + 1, zeros.end() + 1) if at in references]
            if first < 4 or 0 in content[first - 4 : first]:  # Or else the string was narrow.
                cuts = [at for at in cuts if not self.may_be_wide(at)]
            if not content.endswith(before_nul, 0, first):
                self.cuts += cuts
        self.cuts.append(len(content))

    def may_be_wide(self, at: int) -> bool:
        return at % 4 == 0 and bool(self.TWO_WIDE_CHARACTERS.match(self.content, at - 4))

    def around(self, offset: int) -> tuple[int, int] | None:
        """The start and the end of all that a reference can read, if it is to a string's start."""
        import bisect

        if not 0 <= offset < len(self.content) or (offset and self.content[offset - 1]):
            return None
        following = bisect.bisect(self.cuts, offset)
        return self.cuts[following - 1], self.cuts[following]


def load_size(code: bytes, at: int) -> int:
    """How much an x86-64 instruction reads at the address that ends it, or 0 if that is not known.

    gcc keeps numbers among those literals, and fetches each by `movsd`, `movss` or `mov`.
    """
    start = code[max(at - 4, 0) : at - 1].rjust(3)  # The byte that follows names the register.
    if start[2] == 0x8B:  # a `mov`, of which a bit in any prefix doubles the size
        return 8 if start[1] & 8 else 4
    return {b"\xf2\x0f\x10": 8, b"\xf3\x0f\x10": 4}.get(start, 0)


def without_lines(frame: bytes) -> bytes:
    """The address sanitizer's text for a frame has the length, name and line of each variable."""
    return re.sub(rb"\d+ (\S+):\d+", rb"\1", frame)


class ObjectReader:
    """The work in progress of `parse_object`.

    An atom's digest covers its bytes and names what they refer to. A literal has no name that
    lasts, so it is taken by content into whatever refers to it.
    """

    # The part of a local name that depends on what else is in the source.
    NUMBERED = re.compile(
        rb"\.\d+$|(?<=^GCC_except_table)\d+|(?<=^_GLOBAL__sub_I)_.*|(?<=^__unnamed)_\d+|(?<=^\.str)$"
    )
    # These instructions set the floating-point mode: ldmxcsr, vldmxcsr, fldcw and msr fpcr. Each
    # pattern has three bytes, so that the distance of a jump is not mistaken for it.
    SETS_MODE = re.compile(
        rb"\x0f\xae[\x10-\x17\x50-\x57\x90-\x97]|\xc5\xf8\xae"
        rb"|\xd9(?:[\x2c\x6c\xac]\x24|\x6d[\x80-\xfe])|\x44\x1b\xd5"
    )

    def __init__(self, file: ObjectFile, compilation: Compilation) -> None:
        self.file = file
        self.symbols = file.symbols
        self.compilation = compilation
        names = {symbol.name for symbol in file.symbols if symbol.section == UNDEFINED}
        self.has_red_zones = b"__asan_init" in names
        self.guarded_sizes = self.read_guarded_sizes()
        self.portable = compilation.portable
        self.has_checks = any(name.startswith(b"__ubsan_handle") for name in names)
        self.source = next((s.name for s in file.symbols if s.kind == SOURCE_FILE), b"")
        self.atoms: dict[int, Atom] = {}  # by section, as are the next six
        self.places: dict[int, bytes] = {}  # of a root: the table that it is part of, and its rank
        self.strings: dict[int, StringSection] = {}
        self.defined: defaultdict[int, list[Symbol]] = defaultdict(list)
        self.literals: set[int] = set()
        self.pools: dict[int, bytes] = {}  # of a compiler's strings or numbers, for merging
        self.frames: defaultdict[int, list[Any]] = defaultdict(list)
        self.namesakes: defaultdict[bytes, int] = defaultdict(int)
        self.table_sizes: Counter[bytes] = Counter()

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
        return self.without_hooks(atoms)

    def without_hooks(self, atoms: list[Atom]) -> list[Atom]:
        """All that a sanitizer's start-up code can fail on is a variable that is defined twice."""
        hooks = {atom for atom in atoms if SANITIZER_HOOK.match(atom.name)}
        roots = (atom for atom in atoms if atom.role == ROOT and atom.parts)
        hooks.update([root for root in roots if hooks.issuperset(root.parts)])
        kept = [atom for atom in atoms if atom not in hooks]
        for atom in atoms if self.has_red_zones else ():
            if atom.role != CODE and atom.exports and not (atom.is_copy or atom.name[:2] == b"__"):
                kept.append(Atom(b"__defined." + atom.name, VARIABLE))
                kept[-1].exports = [kept[-1].name]  # Every test uses a name that starts so.
        return kept

    def read_guarded_sizes(self) -> dict[int, dict[int, int]]:
        """By a section and an offset, the true size of what the address sanitizer has padded.

        A row of its table has 64 bytes, and begins with the address and the size.
        """
        sizes: defaultdict[int, dict[int, int]] = defaultdict(dict)
        for index, section in enumerate(self.file.sections):
            if self.has_red_zones and SANITIZER_TABLE.match(section.name):
                table = self.file.content(section)
                for at, _, number, addend in self.file.relocations(index):
                    symbol = self.symbols[number]
                    size = int.from_bytes(table[at + 8 : at + 16], "little")
                    if at % 64 == 0:
                        sizes[symbol.section][symbol.value + addend] = size
        return dict(sizes)

    def guarded_literal(self, index: int, offset: int) -> bytes | None:
        """Under the address sanitizer, gcc keeps all literals in one section even if it optimises.

        Its table has their sizes, except those of the texts for frames.
        """
        section = self.file.sections[index]
        if not self.has_red_zones or section.name != b".rodata" or index in self.file.tables:
            return None
        start = section.start + offset
        if size := self.guarded_sizes.get(index, {}).get(offset):
            return self.portable(self.file.data[start : start + size])
        text = self.file.data[start : self.file.data.index(b"\0", start)]
        return without_lines(text) if SANITIZER_FRAME.match(text) else None

    def is_check(self, section: Section) -> bool:
        return self.has_checks and bool(SANITIZER_RECORD.match(section.name))

    def add(self, index: int, section: Section, symbols: list[Symbol]) -> None:
        exports = sorted(symbol.name for symbol in symbols if symbol.binding != LOCAL)
        if section.flags & MERGED and section.entry_size and self.file.compiler and not exports:
            self.pools[index] = self.file.content(section)
            return
        role = role_of(section, symbols)
        if role == ROOT:  # The linker joins the sections of one name, in their order.
            self.places[index] = section.name + b"+" * self.table_sizes[section.name]
            self.table_sizes[section.name] += 1
        name = exports[0] if exports else min((s.name for s in symbols), default=section.name)
        if not exports:
            name, is_numbered = self.NUMBERED.subn(b"", name)
            is_unnamed = not symbols or (is_numbered and len(symbols) == 1)
            if is_unnamed and (role == CONSTANT or not section.size or self.is_check(section)):
                self.literals.add(index)
            elif rank := self.namesakes[name]:
                self.namesakes[name] = rank + 1
                name = b"%b.%d" % (name, rank)
            else:
                self.namesakes[name] = 1
        atom = self.atoms[index] = Atom(name, role)
        atom.exports = list(map(unversioned, exports))
        atom.is_copy = bool(section.flags & GROUPED)
        for symbol in sorted(symbol for symbol in symbols if symbol.binding != LOCAL)[1:]:
            name = unversioned(symbol.name)
            text = repr(symbol._replace(section=0)).encode()
            atom.aliases[name] = atom.aliases.get(name, b"") + text
        if role == CODE:
            if self.file.compiler:  # Assembler may jump into a function anywhere, past its probe.
                atom.functions = [function_key(symbol, self.source) for symbol in symbols]
            starts = {symbol.value for symbol in symbols if symbol.kind == FUNCTION}
            atom.is_pooled = section.name == b".text" and len(starts) > 1
            atom.sets_mode = bool(self.SETS_MODE.search(self.file.content(section)))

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
            self.strings[index] = StringSection(content, references, self.compilation.before_nul)

    def lag(self, kind: int) -> int:
        """How far the addend of a relocation is short of the place that an instruction means."""
        return 4 if kind == X86_RELATIVE and self.file.elf.machine == X86_64 else 0

    def describe(self, index: int, depth: int) -> Atom:
        import hashlib

        atom = self.atoms[index]
        section = self.file.sections[index]
        if atom.digest:
            return atom
        if depth > MAX_DEPTH:
            raise InputError("its unnamed constants refer to each other without end")
        # Two names are one thing if they have the same first name. A further one changes no other.
        exported = [(s[:4], s[5:]) for s in self.defined.get(index, ()) if s.binding != LOCAL]
        place = self.places.get(index, b"")
        pieces = [repr((place, section.flags, section.alignment, sorted(exported)[:1])).encode()]
        pieces += (b"%d" % size for size in self.guarded_sizes.get(index, {}).values())
        own = self.file.content(section), self.file.relocations(index)
        if own[1] and index in self.literals and self.is_check(section):
            own = own[0][:8] + own[0][16:], own[1]
        elif atom.role != CODE and 0 < own[0].count(0) < len(own[0]):  # It may hold strings.
            atom.texts.append(self.portable(own[0]))
        for content, relocations in [own, *self.frames.get(index, ())]:
            pieces.append(content)
            for offset, kind, number, addend in relocations:
                if kind not in RELOCATION_KINDS[self.file.elf.machine]:
                    raise InputError(f"it has a relocation of the unknown kind {kind}")
                symbol = self.symbols[number]
                is_among_strings = symbol.section in self.strings and self.lag(kind)
                if is_among_strings and atom.role == CODE and (size := load_size(content, offset)):
                    start = symbol.value + addend + self.lag(kind)
                    target = self.strings[symbol.section].content[start : start + size]
                    addend = 0
                elif symbol.binding == LOCAL:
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
        index = symbol.section
        offset = symbol.value + addend
        if index in self.pools:
            start = offset if symbol.kind == SECTION else symbol.value  # as linkers take it
            first, piece = self.piece(index, start)
            atom.texts.append(piece)
            is_frame = self.has_red_zones and SANITIZER_FRAME.fullmatch(piece)
            return b'"' + (without_lines(piece) if is_frame else piece), offset - first
        if index in self.literals and self.lag(X86_RELATIVE):  # Other machines use anchors.
            text = self.guarded_literal(index, offset + self.lag(kind))
            if text is not None:
                atom.texts.append(text.split(b"\0")[0])
                return b'"' + text, 0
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
            # A `static const int a` has a name, which tells it from an equal one.
            own_name = literal.name if self.defined.get(index) else b""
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
        section = self.file.sections[index]
        pool = self.pools[index]
        if not 0 <= at < len(pool):
            raise InputError("it refers to the outside of a pool of literals")
        size = section.entry_size
        start = at - at % section.entry_size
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
        # Up to clang 16, UBSan checks a call by a signature there, which the function jumps over.
        fits &= not instruction.startswith(b"\xeb\x06")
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
    name = "::".join(parts).replace("_GLOBAL__N_1::", "")
    name = re.sub(r"::__(?:cxx11|1)\b", "", name)  # the standard libraries' inline namespaces
    role = SPECIAL_NAMES.get(start[1], "a helper of " if start[1] else "")
    return ("a part of " if start[2] else role) + decode(name.encode("latin-1"))


def scopes_of(text: str, at: int, is_nested: bool) -> list[str]:
    parts: list[str] = []
    opened: list[str] = []  # within the arguments of a template
    while token := MANGLED_TOKEN.match(text, at):
        word = token[0]
        at = token.end()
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


# == 10. Disk ======================================================================================

NEVER = 1 << 80  # the time of a file that is missing: newer than any record of it
ABSENT = "absent"  # the answer to a question about such a file
BYTE_ORDER = sys.byteorder
NO_FOLLOW = getattr(os, "O_NOFOLLOW", 0)
OPEN_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)

# The other limits follow the size of the machine's memory, and so differ between its runners.
INHERITED_LIMITS = r"Max (cpu|file(?= size)|data|stack|core|open|address|msgqueue).*?  +(\w+ +\w+)"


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

    def head(self, path: str, length: int) -> bytes:
        return self.scan(path, lambda read, _: read(0, length))

    def status(self, path: str, follow: bool = True) -> os.stat_result | None:
        try:
            return os.stat(path) if follow else os.lstat(path)
        except (OSError, ValueError):
            return None

    def why_absent(self, path: str) -> str:
        """A look-up can fail in other ways than for a name that is not there."""
        try:
            os.lstat(path)
        except NotADirectoryError:
            return "below a file"
        except (OSError, ValueError) as error:
            return UNKNOWN if isinstance(error, PermissionError) else ABSENT
        return ABSENT

    def mtime(self, path: str) -> int:
        info = self.status(path)
        return info.st_mtime_ns if info else NEVER

    def outdates(self, path: str, what: str, reason: Reason) -> Unusable:
        """The error for a file that is newer than something which was made from it."""
        problem = f"{path} is newer than {what}"
        remedy = ""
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
            with os.scandir(path) as listing:
                return {
                    e.name: "link" if e.is_symlink() else "directory" if e.is_dir() else "file"
                    for e in listing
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

    def kernel_text(self, path: str) -> str:
        """A file such as /proc/cpuinfo, which has no size; "" on a system without it."""

        def read_all(read: Reader, _: int) -> str:
            data = b""
            while piece := read(len(data), CHUNK_BYTES):
                data += piece
            return decode(data)

        try:
            return self.scan(path, read_all)
        except InputError:
            return ""

    def bound_addresses(self) -> set[str] | None:
        """Each `:port` and `@name` at which some process of this machine waits for others.

        None if the kernel does not tell. One without IPv6 lacks only the tables for that.
        """
        kinds = "tcp", "udp", "unix", "tcp6", "udp6"
        tables = [self.kernel_text(f"/proc/net/{kind}") for kind in kinds]
        if not all(tables[:3]):
            return None
        text = "".join(tables)
        ports = re.findall(r":([0-9A-F]{4}) 0+:0000 ", text)
        names = re.findall(r"(?m) (@.*)$", text)
        return {*names, *(f":{int(port, 16)}" for port in ports)}

    def environment(self) -> dict[str, str]:
        """What a child inherits: the variables, and as if they were some, the limits."""
        limits = re.findall(INHERITED_LIMITS, self.kernel_text("/proc/self/limits"))
        inherited = {f"ulimit:{name}": value for name, value in limits}
        status = self.kernel_text("/proc/self/status")
        inherited["umask"] = f"{self.umask:04o}"
        inherited["user:is-root"] = str("\nUid:\t0\t" in status)
        variables = {**inherited, **os.environ}
        # In the C locale Python sets this for itself, and the job's tests do not get that.
        may_be_pythons = variables.get("LC_CTYPE") in ("C.UTF-8", "C.utf8", "UTF-8")
        if may_be_pythons and (given := self.kernel_text("/proc/self/environ")):
            del variables["LC_CTYPE"]
            variables.update(re.findall("\0(LC_CTYPE)=([^\0]*)", "\0" + given))
        return variables

    @cached_property
    def umask(self) -> int:
        mask = os.umask(0)
        os.umask(mask)
        return mask

    def usable_cores(self) -> int:
        if hasattr(os, "sched_getaffinity"):
            return len(os.sched_getaffinity(0))
        return os.cpu_count() or 1

    def machine_kind(self) -> str:
        """A digest of the processor's features, and of the number of cores that we may use."""
        first = self.kernel_text("/proc/cpuinfo").partition("\n\n")[0]
        features = re.findall(r"(?m)^(?:vendor_id|flags|Features)\b.*", first)
        usable = self.usable_cores()
        quota = self.kernel_text("/sys/fs/cgroup/cpu.max")
        return digest([encode(repr([features, usable, os.cpu_count(), quota]))])[:12]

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
        one = self.status(path)
        two = self.status(other)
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

    def move(self, path: str, destination: str) -> None:
        try:
            os.makedirs(parent(destination), exist_ok=True)
            os.rename(path, destination)
        except OSError as error:
            raise self.failure(path, "move", error) from None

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
SECOND_LOOK = "second-look"  # a list of tests to leave out, its pattern, and the results
OTHER_SHARDS = "other-shards"  # what a stage that skips nothing leaves out, with --shard
SECOND_LOOK_FILES = (SECOND_LOOK, f"{SECOND_LOOK}.regex", f"{SECOND_LOOK}.xml")
REPORT_FILES = (
    *("summary.md", "selection.json", "skipped", "skipped.regex", "junit.xml", "audit.md"),
    *(*SECOND_LOOK_FILES, OTHER_SHARDS, f"{OTHER_SHARDS}.regex"),
)
JOB_FILES = frozenset([*REPORT_FILES, "snapshot.json", "ledger.jsonl", "origin", "verdict.xml"])


def is_recording(disk: Disk, directory: str) -> bool:
    info = disk.status(f"{directory}/{RECORDING_NOTE}")
    return bool(info and info.st_size)


def link_digest(text: str) -> str:
    return digest([b"link to ", encode(text)])


class Files:
    """The checkout and the build tree by node: times, links and listings, each asked for once."""

    NOT_SOURCE = frozenset([".git", "__pycache__"])
    NOT_AT_TOP = frozenset([".hg", ".svn", ".jj", ".bzr"]) | NOT_SOURCE  # Elsewhere, samples.
    NOT_DATA = frozenset(["CMakeFiles", ".cmake", ".o"]) | NOT_AT_TOP
    CTEST_LOGS = r"(?:Temporary|TAG|\d{8}-\d{4})"  # in a directory `Testing`

    def __init__(self, disk: Disk, roots: Roots) -> None:
        self.disk = disk
        self.roots = roots
        self.recorded: Mapping[str, str] | None = None  # the files of any snapshot
        self.is_vouched_for = False  # whether a note shows the build fresh, whatever the times
        self.object_digests: Memo[str, str] = Memo(self.content_digest)
        self.source_digests: Memo[str, str | None] = Memo(self.source_digest)
        self.artifact_digests: Memo[str, str] = Memo(self.artifact_digest)
        self.product_digests: Memo[str, str] = Memo(self.product_digest)
        self.has_inner_nul = cache(lambda node: bool(words_before_nul(self.read(node))))
        self.moves: Memo[str, int] = Memo(self.last_move)
        self.listings: Memo[str, dict[str, str]] = Memo(lambda node: dict(self.walk(node)))
        self.times: Memo[str, int] = Memo(self.read_time)
        self.links: set[str] = set()
        self.directories: set[str] = set()
        self.other_builds: set[str] = set()  # those that a listing has passed over
        self.real_directories: Memo[str, str] = Memo(self.resolve_directory)

    def status(self, node: str, follow: bool = True) -> os.stat_result | None:
        return self.disk.status(self.roots.path(node), follow)

    def imports(self, artifact: str) -> bytes:
        return self.disk.scan(self.roots.path(artifact), imported_names)

    def read_time(self, node: str) -> int:
        """When a file was modified. One that differs from the base cannot be backdated.

        Build tools go by the modification time, so they overlook `cp -p`, `git mv` or a link that
        leads elsewhere now. The time of the last change of status shows those.
        """
        moment = self.read_true_time(node)
        if self.is_vouched_for and (moment != NEVER or is_absolute(node)):
            return 1
        return moment

    def read_true_time(self, node: str) -> int:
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
        info = self.status(directory, follow=False)
        if not info or basename(directory) in (".", ".."):
            return 0
        if directory.count("/") > MAX_DEPTH:  # Those above it are too many to ask.
            return info.st_ctime_ns
        is_link = stat.S_ISLNK(info.st_mode)  # A new entry in a directory sets both its times.
        was_moved = self.is_edited(directory) if is_link else info.st_ctime_ns > info.st_mtime_ns
        return max(info.st_ctime_ns if was_moved else 0, self.moves[parent(directory)])

    def was_written(self, node: str, start: int, end: int) -> bool:
        """Whether a file came to be between two moments, even if it kept its original's time."""
        info = self.status(node)
        return bool(info and (start < info.st_mtime_ns <= end or start < info.st_ctime_ns <= end))

    def is_edited(self, node: str) -> bool:
        recorded = (self.recorded or {}).get(node, "")
        return not (recorded and recorded.rstrip("x") == self.source_digests[node])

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
        is_dated_otherwise = node in self.times or self.recorded is not None or self.is_vouched_for
        if NO_FOLLOW and not is_dated_otherwise:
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
        links = nodes & self.links
        return links.union(node for node in nodes if node.startswith(linked)) if linked else links

    def spellings(self, node: str) -> list[str]:
        """The other names of a file: each step from it along symbolic links to the real one."""
        names: list[str] = []
        while len(names) < 40:  # The system gives up there too.
            real = self.in_real_directory(node)
            if real == node and self.is_link(node):
                text = self.disk.link_text(self.roots.path(node))
                real = self.node_through_links(text, self.roots.path(parent(node)))
            if real == node:
                break
            names.append(node := real)
        return names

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
        names = entries.keys() - self.passed_over_in(directory)
        return {f"{directory}/{name}": entries[name] for name in names}

    def is_executable(self, node: str) -> bool:
        info = self.status(node, follow=False)
        return bool(info and stat.S_ISREG(info.st_mode) and info.st_mode & stat.S_IXUSR)

    def files_below(self, directory: str) -> list[str]:
        return [node for node, kind in self.below(directory).items() if kind in ("file", "link")]

    def walk(self, directory: str) -> Iterator[tuple[str, str]]:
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
                if path == self.roots.build:
                    continue
                if "CMakeCache.txt" in entries and self.was_configured(here):
                    self.other_builds.add(here)
                    continue
                yield here, "directory"
            skipped = self.passed_over_in(here)
            has_logs = here.endswith("/Testing") and in_build(here)
            for name, kind in sorted(entries.items()):
                if name not in skipped and not (has_logs and re.fullmatch(self.CTEST_LOGS, name)):
                    node = self.roots.node(name, path) if here == "." else f"{here}/{name}"
                    if kind == "directory":
                        pending.append(node)
                    else:
                        yield node, kind

    def was_configured(self, directory: str) -> bool:
        """CMake's cache names its own directory. A sample of one names another, or none."""
        text = self.try_text(f"{directory}/CMakeCache.txt")
        named = re.findall(r"(?m)^CMAKE_CACHEFILE_DIR:INTERNAL=([^\r\n]+)", text)
        return self.disk.real(self.roots.path(directory)) in map(self.disk.real, named)

    def passed_over_in(self, directory: str) -> frozenset[str]:
        if in_build(directory):
            return self.NOT_DATA
        return self.NOT_AT_TOP if basename(directory) in (".", "..") else self.NOT_SOURCE

    def source_digest(self, node: str) -> str | None:
        """A digest of a file or of where a link leads; None for a report by diff2test or CTest."""

        def scanner(read: Reader, size: int) -> str:
            head = read(0, min(size, CHUNK_BYTES))
            whole = [head] if len(head) == size else chunks(read, 0, size)
            return "report" if REPORT.match(head) else digest(whole)

        if target := self.disk.link_text(self.roots.path(node)):
            return link_digest(self.roots.portable(target))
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
        """The same for a file of the build, with its executable bit."""
        info = self.status(node)
        content = self.content_digest(node, portable=True)
        return content + "x" if content and info and info.st_mode & stat.S_IXUSR else content

    def artifact_digest(self, node: str, only_loaded: bool = False) -> str:
        """A digest of what a program or a library does, or "" if its bytes do not tell."""

        def scanner(read: Reader, size: int) -> str:
            try:
                headers, ranges = parse_elf(read, size, only_loaded)
            except InputError:
                thin = read(0, 7) == b"!<thin>"  # such an archive only names its members
                return "" if thin else digest(chunks(read, 0, size))
            content = digest(piece for span in ranges for piece in chunks(read, *span))
            return digest([headers, content.encode()])

        return self.try_scan(node, scanner)

    def plain_text(self, node: str) -> str:
        """The content of a file, or "" if it is binary."""
        head = self.disk.head(self.roots.path(node), 4096)
        return "" if b"\0" in head else decode(self.read(node, MAX_TEXT_BYTES))

    def try_text(self, node: str) -> str:
        return self.try_scan(node, lambda read, size: decode(read(0, min(size, MAX_TEXT_BYTES))))

    def try_scan(self, node: str, scanner: Callable[[Reader, int], str]) -> str:
        try:
            return self.disk.scan(self.roots.path(node), scanner)
        except InputError:
            return ""


# == 11. Model =====================================================================================

SHELLS = ("sh", "dash", "bash", "ksh")
SCRIPT_SUFFIXES = (".sh", ".bash", ".py", ".pl", ".rb", ".cmake", ".ps1", ".bat", ".cmd")
CACHE = f"{BUILD}/CMakeCache.txt"
CACHE_OPTION = re.compile(r"(?m)^(\w+):(?!INTERNAL|STATIC)\w+=(.*)")  # its name and its value
COST_FILE = "Testing/Temporary/CTestCostData.txt"  # CTest writes it when a run ends.
QUERIES = ("codemodel-v2", "cmakeFiles-v1")  # of the File API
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
        self.name = member(reply, "name", str)
        self.kind = member(reply, "type", str)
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
        """The link line, less the archives that a call names by path, which the rule lists too."""
        rows = member(member(reply, "link", dict), "commandFragments", list, [])
        try:
            rows = [
                row
                for row in rows
                if row["role"] != "libraries"
                or "backtrace" not in row
                or not row["fragment"].endswith(".a")
                or row["fragment"][0] == "-"
            ]
        except (LookupError, TypeError, AttributeError):
            raise InputError("a fragment of the link line lacks its text or its role") from None
        return column(rows, "fragment", str)


class Model:
    """What CMake's File API says about one configuration."""

    def __init__(self, files: Files, options: Options) -> None:
        self.files = files
        self.disk = files.disk
        self.roots = files.roots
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
    def linked_by(self) -> Memo[str, set[str]]:
        """By target, itself and all that it links, directly or not."""
        return Memo(lambda target: closure([target], self.linked_dependencies))

    @cached_property
    def dependents(self) -> dict[str, list[str]]:
        return inverse(self.dependencies)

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
        replies = {}
        for row in member(index, "objects", list):
            major = member(member(row, "version", dict), "major", int)
            replies[f"{member(row, 'kind', str)}-v{major}"] = row
        for query in QUERIES:
            if query not in replies:
                raise InputError(f"CMake was not asked for {query}")
        codemodel, inputs = (member(replies[query], "jsonFile", str) for query in QUERIES)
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
        roots = self.roots
        self.source = self.disk.real(source)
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
        nodes = self.roots.nodes
        source = self.source_as_spelled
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
    linker = ""  # text that has the words with which a link starts; also kept only then

    def __init__(self, kind: str, outputs: list[str], inputs: list[str]) -> None:
        self.kind = kind
        self.outputs = outputs
        self.inputs = inputs


class LineIds(dict[bytes, bytes]):
    """Numbers the files that depfiles name, and keeps the ids on each line as packed words.

    The same lines recur in most depfiles, so nearly all are just looked up. That is right because
    a line is kept only if it parses alone, holds no comment, and names only absolute paths.
    """

    def __init__(self, files: Files, table: list[str]) -> None:
        self.files = files
        self.table = table
        self.directory = ""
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
        self.model = model
        self.with_digests = with_digests
        self.files = model.files
        self.disk = model.disk
        self.roots = model.roots
        self.makers: dict[str, BuildRule] = {}  # by output
        self.table: list[str] = []  # the node of each id in a record
        self.line_ids = LineIds(self.files, self.table)
        self.listed: set[str] | None = None  # the depfiles that --dep-list allows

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
        data, moment = self.disk.read_dated(path, MAX_FILE_BYTES)
        self.line_ids.directory = directory
        output = rule.outputs[0]
        ids = self.quick_ids(data, output) or blaming(path, self.parsed_ids, data, output)
        return memoryview(ids).cast("I"), moment, path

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
        nodes = list(filter(self.has_rules, nodes))
        paths = list(map(self.roots.path, nodes))
        infos = self.disk.parse_each((f"{path}/DependInfo.cmake" for path in paths), self.depfiles)
        makefiles = self.disk.parse_each(
            (f"{path}/build.make" for path in paths), lambda d: list(parse_build_make(decode(d)))
        )
        for path, depfiles, rules in zip(paths, infos, makefiles):
            self.read_directory(path.removeprefix(self.roots.build + "/"), depfiles, rules)

    def has_rules(self, directory: str) -> bool:
        """CMake's own targets, such as `test`, have no directory, or one for their labels."""
        if self.files.exists(f"{directory}/Labels.txt"):
            return self.files.exists(f"{directory}/build.make")
        return self.files.is_directory(directory)

    @staticmethod
    def variables(data: bytes) -> dict[str, list[str]]:
        """The lists of dependency information that a generated script sets."""
        lists = re.findall(r"\nset\(CMAKE_DEPENDS?_(\w+)((?:\n  \".*)*)\n  \)", decode(data))
        return {name: cmake_strings(body) for name, body in lists}

    def read_directory(
        self, directory: str, depfiles: dict[str, tuple[str, str]], rules: list[MakeRule]
    ) -> None:
        path = join(self.roots.build, directory)
        nodes = self.roots.nodes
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
                    rule.linker = self.OBJECT.sub("", decode(self.files.read(rule.settings)))
                    rule.linkage = self.define_link(rule.linker, *rule.commands)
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
            rule.kind = COMPILE
            rule.settings = nodes[flags]
            return rule
        if (script := f"{directory}/link.txt") in inputs:
            rule.kind = LINK
            rule.settings = nodes[script]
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
        variables = self.variables(data)
        nodes = self.roots.nodes
        groups = variables.get("DEPENDENCY_FILES")
        if groups is None or len(groups) % 4:
            raise InputError("its list of dependency files is truncated or corrupt")
        records = {
            nodes[output]: (style, join(self.roots.build, depfile))
            for output, style, depfile in zip(groups[1::4], groups[2::4], groups[3::4])
        }
        for name, pairs in variables.items():
            if name.startswith("CHECK_"):
                for output in pairs[1::2]:
                    records[nodes[output]] = "scanned", ""
        return records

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

    def locate(self, target: Target) -> tuple[str, list[str]]:
        key = target.artifacts[0] if target.kind in LINKED_OR_STATIC else target.name
        if key not in self.steps:
            raise InputError(f"no build.make in {self.roots.build} builds the target {target.name}")
        return self.steps[key]

    def step_outputs(self, target: Target) -> Iterable[str]:
        return self.locate(target)[1]

    def all(self) -> list[Target]:
        text = decode(self.files.read(f"{BUILD}/CMakeFiles/Makefile2"))
        parts = defaultdict(list)
        for goal, part in re.findall(r"\n((?:(?!\.dir/).)*all): (.*/all)\b", text):
            parts[goal].append(part)
        goals = [goal.replace("\\", "") for goal in closure(["all"], parts)]
        reached = {join(self.roots.build, parent(goal)) for goal in goals}
        return [t for t in self.model.targets.values() if self.locate(t)[0] in reached]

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
        if self.with_digests and kind == LINK:
            rule.linkage = self.define_link(recipe, bindings)
            rule.linker = recipe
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
        is_file: dict[str, bool] = {}
        pending = list(nodes)
        for node in pending:
            if node not in is_file:
                name = "" if node in self.makers else node.removeprefix(BUILD + "/")
                members = self.phony_inputs(name)
                pending += members
                is_file[node] = not members
        return [node for node, is_real in is_file.items() if is_real]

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
        reached = set()
        pending = ["all" + self.suffix]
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
CASES_DIRECTORY = "CMakeFiles/diff2test-cases"  # for what the job adds to CTest's scripts
CASES_VARIABLE = "DIFF2TEST_CASES"  # The job sets it to that directory.
NOT_LISTED = "its program gave no list of cases that we can read"
PLACEHOLDER = re.compile(r"(.+)_NOT_BUILT(?:-\w+)?")  # stands for tests that a build will discover
UNLISTABLE = re.compile(r"[\x00-\x08\n-\x1f\x7f-\x9f\u2028\u2029\ufeff\ud800-\udfff]|\A\Z")


class Test:
    """One registered test. Its command is empty if CTest could not find the program."""

    FIXTURES = ("FIXTURES_SETUP", "FIXTURES_CLEANUP", "FIXTURES_REQUIRED")
    MENTIONS = ("ENVIRONMENT", "ENVIRONMENT_MODIFICATION", "REQUIRED_FILES", "ATTACHED_FILES")
    LOCKS = ("RESOURCE_LOCK", "RESOURCE_GROUPS", "RUN_SERIAL", "PROCESSORS", "DEPENDS", *FIXTURES)
    LISTS = frozenset(["DEPENDS", *FIXTURES, *MENTIONS])
    script = ""  # the file that declares it, where that is known
    whole = ""  # for one case of a test that is split, the name of that test

    def __init__(self, name: str, command: list[str], properties: Document) -> None:
        self.name = name
        self.node = TEST + name
        self.command = command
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

    @property
    def own_variables(self) -> set[str]:
        """Those whose value in the job it never sees."""
        names = {text.partition("=")[0] for text in self.values("ENVIRONMENT") if "=" in text}
        return names - {text.partition("=")[0] for text in self.values("ENVIRONMENT_MODIFICATION")}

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
    rows = member(document, "tests", list)
    tests = []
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

    BUILD_DEPENDS = "_CMAKE_TEST_BUILD_DEPENDS"  # a property that the export leaves out
    # Half of most scripts is calls that only say where a test was declared.
    BACKTRACE = re.compile(r'\nset_tests_properties\(\S+ PROPERTIES  _BACKTRACE_TRIPLES "[^"]*"\)')

    def __init__(self, disk: Disk, directories: list[str], configuration: str) -> None:
        self.disk = disk
        self.configuration = configuration
        self.times: dict[str, int] = {}  # of each script that was read
        self.runs: defaultdict[str, int] = defaultdict(int)
        self.calls: list[tuple[str, list[str], str, str]] = []  # command, arguments, script, cwd
        self.programs: dict[str, str] = {}  # by test name, as written
        self.static_tests: set[str] = set()  # the nodes of the tests that are not discovered
        self.problems: list[str] = []  # with each script that was given up on
        self.settings: list[str] = []  # those scripts, and any that may alter others' tests
        self.variables: list[str] = []  # the names and values of CTest's own that they set
        self.build_depends: Edges = defaultdict(list)  # by test name
        self.directory_properties: dict[str, list[str]] = {}  # such as labels for all its tests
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
            elif (branches and branches[-1] != "taken") or command == "message":
                continue
            elif command == "set_directory_properties":
                self.directory_properties[directory] = self.evaluate(arguments, script)
            elif command == "set":
                name = "".join(self.evaluate(arguments[:1], script))
                if name.startswith(("CTEST_", "ENV{")):
                    self.variables += cmake_values(arguments, as_written)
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
            elif command == "discover_tests":  # Only the export has those tests.
                self.problems.append(f"{script}: it has CTest ask a program for its tests")
            elif command == "subdirs":
                for name in self.evaluate(arguments, script):
                    if self.disk.status(path := join(directory, f"{name}/{TEST_FILE}")):
                        self.run(path, parent(path), depth + 1)
            elif command == "include" and "/diff2test/cases-hook.cmake" in "".join(arguments):
                continue  # `Catalogue.split` does the same.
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
            first = self.disk.mtime(words[0])
            second = self.disk.mtime(words[2])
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
        by_name: dict[str, list[Test]] = {}
        for command, arguments, script, directory in self.calls:
            words = self.evaluate(arguments, script)
            if command == "add_test":
                test = Test(words[0], words[1:], {"WORKING_DIRECTORY": directory})
                test.script = script
                if shared := self.directory_properties.get(directory):
                    test.properties["DIRECTORY_PROPERTIES"] = shared
                by_name.setdefault(test.name, []).append(test)
            elif "PROPERTIES" in words:
                at = words.index("PROPERTIES")
                for test in (test for name in words[:at] for test in by_name.get(name, ())):
                    for key, value in zip(words[at + 1 :: 2], words[at + 2 :: 2]):
                        self.set_property(test, key, value, directory)
        return by_name

    @staticmethod
    def set_property(test: Test, key: str, value: str, directory: str) -> None:
        if key == "WORKING_DIRECTORY":
            test.directory = join(directory, value)
            test.properties[key] = value  # Another spelling may lead elsewhere, or nowhere.
        elif key in Test.LISTS or key.endswith("_EXPRESSION"):
            test.properties[key] = test.values(key) + cmake_list(value)
        else:
            test.properties[key] = value


def top_test_directories(files: Files, start: str) -> list[str]:
    """Where ctest starts: at `start`, unless only subdirectories call enable_testing()."""
    if files.disk.status(f"{start}/{TEST_FILE}"):
        return [start]
    nodes = {parent(node) for node in files.files_below(BUILD) if basename(node) == TEST_FILE}
    if not nodes:
        raise InputError(f"{start}/{TEST_FILE} is missing")
    return sorted(files.roots.path(node) for node in nodes if nodes.isdisjoint(ancestors(node)))


class Catalogue:
    """The tests, once they are known to be all of them and current."""

    CUSTOM_FILES = ("CTestCustom.cmake", "CTestCustom.ctest")
    # These settings only shape CTest's reports, or its list of tests.
    PASSIVE_SETTING = r"CTEST_CUSTOM_(?!PRE_|POST_)"
    not_split: Mapping[str, str] = {}  # by the name of a test that a rule would split, why not

    def __init__(self, files: Files, options: Options, model: Model | None) -> None:
        self.disk = files.disk
        build = files.roots.build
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
        tops = top_test_directories(files, options.test_directory or build)
        self.directory = tops[0] if len(tops) == 1 else build  # where CTest starts
        self.scripts = TestScripts(self.disk, tops, configuration)
        self.custom_calls: list[list[str]] = []  # the arguments of each call in those files
        for path in filter(self.disk.status, self.custom_files):
            calls = self.disk.parse(path, lambda data: parse_cmake(decode_saved(data)))
            self.custom_calls += [cmake_values(words, as_written) for _, words in calls]
        if options.before_build:
            self.tests = [test for tests in self.scripts.tests.values() for test in tests]
            if self.scripts.problems or not self.tests:
                problem = [*self.scripts.problems, f"{build} has no tests"][0]
                raise Unusable(Reason.TEST_FILES_UNUSABLE, problem)
        else:
            self.check_current(files, model)
            self.check_whole()
            self.tests = [known for test in self.tests for known in self.completed(test)]
        directory = options.cases or self.disk.variable(CASES_VARIABLE)
        if directory and self.disk.status(f"{directory}/cases.json"):
            document = self.disk.parse(f"{directory}/cases.json", parse_json)
            self.not_split = member(document, "whole", dict)
            self.tests = list(self.split(member(document, "cases", dict)))

    def split(self, cases: Document) -> Iterator[Test]:
        for test in self.tests:
            properties = test.properties
            if depends := test.values("DEPENDS"):
                names = [case for name in depends for case in cases.get(name, [name])]
                properties = {**properties, "DEPENDS": names}
            for name, command in cases.get(test.name, {test.name: test.command}).items():
                part = Test(name, command, properties)
                part.whole = test.name if test.name in cases else ""
                yield part

    @property
    def custom_files(self) -> list[str]:
        return [f"{self.directory}/{name}" for name in self.CUSTOM_FILES]

    def settings(self) -> list[str]:
        """The words of all that CTest sets, reads or runs before any test."""
        words = list(self.scripts.variables)
        for call in self.custom_calls:
            if not any(re.match(self.PASSIVE_SETTING, word) for word in call[:2]):
                words += call
        return words

    @property
    def is_plain(self) -> bool:
        """Whether CTest is known to do nothing of the project's before the tests."""
        return not (self.settings() or self.scripts.problems)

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
                if "${" in "".join(words).replace("${CTEST_CUSTOM_TESTS_IGNORE}", ""):
                    absent.clear()  # Any may be ignored. One that we do not know is never skipped.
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
        existing = [path for path in written if is_absolute(path) and self.disk.status(path)]
        program = self.disk.real(test.command[0])
        return existing != written or program in map(self.disk.real, existing)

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
        name = " ".join([name, *rest[:2]])
        rest = rest[2:]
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


def waiting_lists(tests: list[Test]) -> list[list[int]]:
    """For each test, the positions of those that CTest has it wait for, in rising order."""
    named: dict[str, int] = {}
    holders = defaultdict(list)  # by a property and a fixture
    for place, test in enumerate(tests):
        named.setdefault(test.name, place)
        for key in Test.FIXTURES:
            for fixture in test.values(key):
                holders[key, fixture].append(place)
    lists = []
    for test in tests:
        places = {named[name] for name in test.values("DEPENDS") if name in named}
        for fixture in test.values("FIXTURES_REQUIRED") + test.values("FIXTURES_CLEANUP"):
            places.update(holders["FIXTURES_SETUP", fixture])
        for fixture in test.values("FIXTURES_CLEANUP"):
            places.update(holders["FIXTURES_REQUIRED", fixture])
        lists.append(sorted(places))
    return lists


class Turn(NamedTuple):
    """When CTest starts a test. Either field sorts the tests, in one of its two ways."""

    serial: int  # One by one, a test comes right after those that it waits for.
    parallel: tuple[int, float, int]  # Under -j, those with the longest queue behind them lead.
    test: str


def run_order(tests: list[Test]) -> dict[str, list[Turn]]:
    """By a test's node, the turns of all that have its name."""
    earlier = waiting_lists(tests)
    by_cost = sorted(range(len(tests)), key=lambda place: tests[place].rank())
    serial = []
    seen = set()
    stack = [(place, False) for place in reversed(by_cost)]
    while stack:
        place, is_ready = stack.pop()
        if is_ready:
            serial.append(place)
        elif place not in seen:
            seen.add(place)
            stack += [(place, True), *((other, False) for other in reversed(earlier[place]))]
    queues = [0] * len(tests)
    for place in reversed(serial):
        for other in earlier[place]:
            queues[other] = max(queues[other], queues[place] + 1)
    turns: dict[str, list[Turn]] = {}
    for turn, place in enumerate(serial):
        test = tests[place]
        parallel = -queues[place], test.rank(), place
        turns.setdefault(test.node, []).append(Turn(turn, parallel, test.node))
    return turns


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


# The options of CTest that only shape its output, and those that only choose tests. A word is
# followed by `=` if it takes a value. Any other option may alter a result.
OUTPUT_OPTIONS = """
    -V --verbose -VV --extra-verbose --debug -Q --quiet --progress --output-on-failure
    --stop-on-failure --no-label-summary --no-subproject-summary --no-compress-output -O=
    --output-log= --no-tests= --max-width= --test-output-size-passed= --test-output-size-failed=
    --test-output-truncation=
""".split()
FILTER_OPTIONS = """
    -R= --tests-regex= -E= -L= --label-regex= -LE= --label-exclude= -U --union --rerun-failed
    --tests-from-file= --exclude-from-file=
""".split()


def without_options(words: Iterable[str], options: Collection[str]) -> list[str]:
    """A command line of CTest's, less some of its own options."""
    own, passed_on = split_at_dashes(list(words))
    own = [word for word in own if word not in options]
    take_option(own, *(option[:-1] for option in options if option.endswith("=")))
    return own + passed_on


# == 14. Rules =====================================================================================


class UserRules:
    """What the user has declared, in .diff2test and on the command line."""

    USAGE = {
        "ignore": "ignore PATH...",
        "ignore-env": "ignore-env NAME...",
        "always": "always TEST...",
        "everything": "everything PATH...",
        "reads": "reads TEST PATH...",
        "runs": "runs TEST [TARGET...]",
        "split": "split TEST...",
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
        self.ignored = Globs(self.words_of("ignore"))
        self.everything = Globs(self.words_of("everything"))
        self.reads = Globs(*(words[1:] for _, words in self.of("reads")))  # a list for each rule
        self.ignores_all_in: Memo[str, bool] = Memo(
            lambda directory: self.ignored.cover(f"{directory}/{ANY_NAME}")
        )

    def read_line(self, where: str, line: str) -> None:
        if "\0" in line:
            raise InputError(f"{where}: it holds a NUL byte; save the file as plain text")
        verb, *words = blaming(where, partial(shell_words, strict=True), line) or [""]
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

    def counted(self, variables: Mapping[str, str]) -> dict[str, str]:
        """Those on which a pass rests."""
        own = self.words_of("ignore-env")
        if "KUBERNETES_SERVICE_HOST" in variables:  # A pod is told of each service around it.
            own += "*_SERVICE_HOST", "*_SERVICE_PORT*"
        ignored = Wildcards([*FLEETING_VARIABLES, *own])
        return {name: variables[name] for name in variables if not any(ignored.matching(name))}

    def of(self, verb: str) -> list[tuple[str, list[str]]]:
        return [(where, words) for where, used, words in self.lines if used == verb]

    def words_of(self, verb: str) -> list[str]:
        return [word for _, words in self.of(verb) for word in words]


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


# The variables that differ between two runs of one job, and on which no pass rests. The groups are
# ours and CMake's; GitHub Actions and its images; GitLab; Jenkins; Azure Pipelines; Buildkite and
# CircleCI; containers and systemd; shells, terminals and desktops. A prefix that projects use for
# their own variables, such as CI_ or BUILD_, is never taken whole.
FLEETING_VARIABLES = """
    DIFF2TEST* CMAKE_BUILD_PARALLEL_LEVEL CTEST_NO_TESTS_ACTION CTEST_*OUTPUT*

    GITHUB_* ACTIONS_* ImageOS ImageVersion ANDROID_NDK* GOROOT_*_X64 GRADLE_HOME LEIN_JAR
    RUNNER_DEBUG RUNNER_ENVIRONMENT RUNNER_GROUP RUNNER_LABELS RUNNER_NAME RUNNER_PERFLOG
    RUNNER_TEMP* RUNNER_TOKEN RUNNER_TOOL_CACHE RUNNER_TRACKING_ID RUNNER_USER RUNNER_WORKSPACE
    POWERSHELL_DISTRIBUTION_CHANNEL USE_BAZEL_FALLBACK_VERSION

    GITLAB_* CI_COMMIT_* CI_JOB_* CI_PIPELINE_* CI_PROJECT_* CI_RUNNER_* CI_SERVER* CI_REGISTRY*
    CI_MERGE_REQUEST_* CI_OPEN_MERGE_REQUESTS CI_EXTERNAL_PULL_REQUEST_* CI_CONCURRENT_* CI_NODE_*
    CI_BUILDS_DIR CI_BUILD_NETWORK_NAME CI_CONFIG_REF_URI CI_DEBUG_SERVICES CI_DEBUG_TRACE
    CI_DEPENDENCY_PROXY_* CI_DEPLOY_* CI_ENVIRONMENT_* CI_HAS_OPEN_REQUIREMENTS CI_PAGES_*
    CI_RELEASE_DESCRIPTION CI_REPOSITORY_URL CI_TRACEPARENT CI_TRACESTATE CI_TRIGGER_SHORT_TOKEN
    CI_UPSTREAM_* CHAT_CHANNEL CHAT_INPUT CHAT_USER_ID TRIGGER_PAYLOAD KUBECONFIG

    JENKINS_* HUDSON_* BRANCH_NAME BRANCH_IS_PRIMARY BUILD_DISPLAY_NAME BUILD_ID BUILD_NUMBER
    BUILD_TAG BUILD_URL CHANGE_AUTHOR* CHANGE_BRANCH CHANGE_FORK CHANGE_ID CHANGE_TARGET
    CHANGE_TITLE CHANGE_URL EXECUTOR_NUMBER GIT_AUTHOR_* GIT_BRANCH GIT_COMMIT* GIT_LOCAL_BRANCH
    GIT_PREVIOUS_* GIT_URL* JOB_BASE_NAME JOB_NAME JOB_URL *_DISPLAY_URL NODE_LABELS NODE_NAME
    POD_CONTAINER POD_LABEL STAGE_NAME TAG_DATE TAG_NAME TAG_TIMESTAMP TAG_UNIXTIME WORKSPACE
    WORKSPACE_TMP

    AGENT_*DIRECTORY AGENT_*FOLDER AGENT_*ID AGENT_*VERSION AGENT_CONTAINER* AGENT_JOB* AGENT_*NAME
    agent.* VSTS_* BUILD_*DIRECTORY BUILD_BUILD* BUILD_CONTAINERID BUILD_CRONSCHEDULE_*
    BUILD_DEFINITION* BUILD_QUEUEDBY* BUILD_REASON BUILD_REPOSITORY_* BUILD_REQUESTEDFOR*
    BUILD_SOURCE[BTV]* BUILD_STAGEREQUESTED* BUILD_TRIGGEREDBY_* SYSTEM_*DIRECTORY SYSTEM_*URI
    SYSTEM_ACCESSTOKEN SYSTEM_DEBUG SYSTEM_DEFINITION* SYSTEM_IS* SYSTEM_JOB* SYSTEM_PHASE*
    SYSTEM_PIPELINESTARTTIME SYSTEM_PLANID SYSTEM_PULLREQUEST_* SYSTEM_STAGE* SYSTEM_TASK*
    SYSTEM_TIMELINEID SYSTEM_TOTALJOBSINPHASE CHECKS_STAGEATTEMPT COMMON_TESTRESULTSDIRECTORY
    ENVIRONMENT_ID ENVIRONMENT_NAME ENVIRONMENT_RESOURCE* PIPELINE_WORKSPACE RESOURCES_TRIGGERING*
    STRATEGY_CYCLENAME STRATEGY_NAME TASK_DISPLAYNAME *_HTTP_USER_AGENT

    BUILDKITE_* BUILDBOX_* CIRCLE_* CI_PULL_REQUEST* BASH_ENV

    HOSTNAME container_uuid DOCKER_CONTAINER_ID DOCKER_HOST KUBERNETES_*
    *_PORT_[0-9]*_TCP* *_PORT_[0-9]*_UDP* INVOCATION_ID JOURNAL_STREAM MAINPID
    MANAGERPID* MEMORY_PRESSURE_* NOTIFY_SOCKET SYSTEMD_EXEC_PID WATCHDOG_PID

    _ OLDPWD PWD SHLVL PS1 COLUMNS LINES LS_COLORS COLORFGBG COLORTERM TERM TERMCAP TERMINFO
    TERM_FEATURES TERM_PROGRAM* TERM_SESSION_ID WT_PROFILE_ID WT_SESSION
    SSH_AGENT_* SSH_ASKPASS* SSH_AUTH_SOCK SSH_CLIENT SSH_CONNECTION SSH_ORIGINAL_COMMAND SSH_TTY
    SSH_TUNNEL SSH_USER_AUTH GNOME_*SESSION* GNOME_KEYRING_* GNOME_SETUP_DISPLAY GNOME_TERMINAL_*
    LC_TERMINAL* MAKEFLAGS MAKELEVEL MAKEOVERRIDES MAKE_TERM* MFLAGS PYENV_DIR FNM_MULTISHELL_PATH
    SUDO_* GPG_AGENT_INFO GPG_TTY GIT_ASKPASS MOTD_SHOWN STY TMUX* WINDOW WINDOWID WINDOWPATH
    ALACRITTY_* ITERM_* KITTY_* KONSOLE_* VSCODE_* VTE_VERSION WEZTERM_* WSLENV WSL_INTEROP
    XPC_* DISPLAY WAYLAND_DISPLAY XAUTHORITY ICEAUTHORITY SECURITYSESSIONID SHELL_SESSION_ID
    BROWSER CHROME_DESKTOP DBUS_SESSION_* PYTHONHASHSEED
    DESKTOP_STARTUP_ID GIO_LAUNCHED_* HYPRLAND_* I3SOCK SWAYSOCK LaunchInstanceID PROFILEHOME
    ORIGINAL_XDG_* SESSION_MANAGER XDG_ACTIVATION_TOKEN XDG_SEAT* XDG_SESSION_* XDG_VTNR
""".split()
PROSE = (
    *("*.md", "*.rst", "*.adoc", "/doc/", "/docs/"),
    *(".gitignore", ".clang-format", ".clang-tidy", ".editorconfig", "/.mailmap"),
    *("/README*", "/LICENSE*", "/COPYING*", "/AUTHORS*", "/CHANGE*", "/ChangeLog*", "/NEWS*"),
)


def is_setup_file(path: str) -> bool:
    """Whether a file is one of those, in the checkout or in a directory above it."""
    inside = re.sub(r"^(?:\.\./)+", "", path).replace(".github/*", ".github/workflows/*")
    return setup_globs().cover(inside)


@cache
def setup_globs() -> Globs:
    return Globs(SETUP_FILES)


# == 15. Presets ===================================================================================

PRESET_FILES = ("CMakePresets.json", "CMakeUserPresets.json")
# CMake's parser lets a presets file have comments, and a comma before a closing bracket.
PRESET_EXTRAS = re.compile(r'(?s)("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/')
TRAILING_COMMA = re.compile(r'(?s)("(?:\\.|[^"\\])*")|,(?=\s*[]}])')
PASSTHROUGH = "execution.testPassthroughArguments"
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
    "execution.testLoad": "--test-load",
    "filter.include.index": "-I",
}
PRESET_SWITCHES = {
    "filter.include.useUnion": "--union",
    "execution.scheduleRandom": "--schedule-random",
    "execution.stopOnFailure": "--stop-on-failure",
}


class Preset(NamedTuple):
    """A configure preset, with any build and test presets that go with it."""

    configure_name: str = ""
    test_name: str = ""
    build: str = ""
    own_build: str = ""  # where the preset builds, if --build does not move it
    configuration: str = ""
    junit: str = ""  # where it has CTest write the results
    ctest_options: Mapping[str, str] = {}
    ctest_switches: Sequence[str] = ()  # the rest of what it says, as words for ctest
    build_options: Sequence[str] = ()  # for `cmake --build`
    build_environment: Mapping[str, str] = {}
    test_environment: Mapping[str, str] = {}
    execution: Mapping[str, str] = {}  # all that it says about how they run
    picks_by_number: bool = False
    needs_a_test: bool = False  # whether it fails if no test is left

    @property
    def ctest_words(self) -> list[str]:
        """What stands in for the test preset, which CTest reads only for its own directory."""
        return [*chain(*self.ctest_options.items()), *self.ctest_switches]

    @property
    def needs_own_build(self) -> str:
        """What it gives the tests that neither those words nor a shell can, if anything."""
        if PASSTHROUGH in self.execution:
            return "arguments"
        odd = some(name for name in self.test_environment if not is_shell_name(name))
        return odd and f"the variable {odd}"

    def exclusions(self, *others: str) -> list[str]:
        """Its pattern for `ctest -E`, if it has one, and then the others that are not empty."""
        return list(filter(None, [self.ctest_options.get("-E"), *others]))


def ctest_switches(test: Document) -> list[str]:
    """The words for those members of a test preset that are no plain value of an option."""
    words = [switch for key, switch in PRESET_SWITCHES.items() if test.get(key)]
    if mode := test.get("execution.repeat.mode"):
        words += "--repeat", f"{mode}:{test.get('execution.repeat.count')}"
    if (action := test.get("execution.noTestsAction")) in ("error", "ignore"):
        words.append(f"--no-tests={action}")
    numbers = [test.get(f"filter.include.index.{key}", "") for key in ("start", "end", "stride")]
    numbers += member(test, "filter.include.index.specificTests", list, [])
    if any(numbers):
        words += "-I", ",".join(map(str, numbers))
    return words


def flattened(value: Document, prefix: str = "") -> Document:
    """Nested members under dotted names, since a preset inherits each one by itself."""
    fields = {}
    for key, inner in value.items():
        if type(inner) is dict:
            fields.update(flattened(inner, f"{prefix}{key}."))
        else:
            fields[prefix + key] = inner
    return fields


class Presets:
    """The presets of one source directory, with the files that those include."""

    def __init__(self, disk: Disk, source: str) -> None:
        self.disk = disk
        self.source = source
        self.paths: list[str] = []
        self.defined: dict[tuple[str, str], Document] = {}  # by kind and name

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
        for extra in (PRESET_EXTRAS, TRAILING_COMMA):
            text = extra.sub(lambda match: match[1] or "\n" * match[0].count("\n"), text)
        text = re.sub(r'("version"\s*:\s*\d+)\.0+\b', r"\1", text)  # To CMake, 3.0 is 3.
        if member(parse_json(encode(text)), "version", int) >= 12:
            text = text.replace("${fileDir}", write_json(parent(path))[1:-1])
        document = parse_json(encode(text))
        for kind in ("configure", "build", "test", "workflow"):
            for row in member(document, f"{kind}Presets", list, []):
                name = member(row, "name", str)
                self.defined[kind, name] = {**flattened(row), "fileDir": parent(path)}
        return strings(document, "include", [])

    def fields(self, kind: str, name: str, heirs: tuple[str, ...] = ()) -> Document:
        if (kind, name) not in self.defined or name in heirs:
            raise InputError(f"the {kind} preset {name!r} is not defined, or inherits from itself")
        own = self.defined[kind, name]
        fields = {}
        parents = own.get("inherits", [])
        for other in reversed(parents if type(parents) is list else [parents]):
            fields.update(self.fields(kind, str(other), (*heirs, name)))
        # To CMake an empty string or list is no value, except for a variable.
        given = (key for key in own if own[key] not in ("", []) or key.startswith("environment."))
        return {**fields, **{key: own[key] for key in given}}

    def expand(self, text: object, fields: Document, variables: tuple[str, ...] = ()) -> str:
        macros = {
            "sourceDir": self.source,
            "sourceParentDir": parent(self.source),
            "sourceDirName": basename(self.source),
            "presetName": fields.get("name"),
            "generator": fields.get("generator") or "",
            "fileDir": fields["fileDir"],
            "hostSystemName": self.disk.system_name(),
            "pathListSep": ";" if self.disk.system_name() == "Windows" else ":",
            "dollar": "$",
        }

        def value(match: re.Match[str]) -> str:
            scope, name = match.groups()
            own = fields.get(f"environment.{name}") if scope == "env" else None
            if scope == "vendor" or (own and name in variables) or not (scope or name in macros):
                raise InputError(f"the macro {match[0]} cannot be resolved")
            if own is not None:
                return self.expand(own, fields, (*variables, name))
            return self.disk.variable(name) if scope else str(macros[name])

        return PRESET_MACRO.sub(value, str(text))

    def environment(self, fields: Document) -> dict[str, str]:
        keys = (key for key in fields if key.startswith("environment.") and fields[key] is not None)
        return {key.partition(".")[2]: self.expand(fields[key], fields) for key in sorted(keys)}

    def steps(self, name: str) -> dict[str, str]:
        """By kind, the presets that a name stands for: a workflow's, or those of that name."""
        usable = {key for key, own in self.defined.items() if not own.get("hidden")}
        if all(name != known for _, known in usable):
            names = some(sorted({known for _, known in usable}), 40) or "none"
            raise InputError(f"there is no such preset; {self.source} has {names}")
        if ("workflow", name) in usable:
            rows = member(self.defined["workflow", name], "steps", list)
            steps = dict(zip(column(rows, "type", str), column(rows, "name", str)))
            if len(steps) < len(rows):
                raise InputError("a job builds and tests once, but that workflow repeats a step")
            return steps
        steps = {kind: name for kind in ("build", "test") if (kind, name) in usable}
        owners = {kind: self.fields(kind, name).get("configurePreset", "") for kind in steps}
        configure = str(owners.get("test") or owners.get("build") or name)
        return {"configure": configure, **{k: name for k in steps if owners[k] == configure}}

    def following(self, kind: str, steps: dict[str, str], configure: Document) -> Document:
        """A build or test preset, with what it takes from its configure preset."""
        own = self.fields(kind, steps[kind]) if kind in steps else {}
        inherited = {key: configure[key] for key in configure if key.startswith("environment.")}
        if not own.get("inheritConfigureEnvironment", True):
            inherited = {}
        names = {key: configure.get(key) for key in ("name", "generator", "fileDir")}
        return {**names, **inherited, **own}

    def build_options(self, fields: Document) -> list[str]:
        targets = fields.get("targets", [])
        words = ["--target", *(targets if type(targets) is list else [targets])] if targets else []
        if "jobs" in fields:
            words += "--parallel", fields["jobs"]
        if fields.get("cleanFirst"):
            words.append("--clean-first")
        if "nativeToolOptions" in fields:
            words += "--", *strings(fields, "nativeToolOptions")
        return [self.expand(word, fields) for word in words]

    def resolve(self, name: str, build: str) -> Preset:
        """`build` takes the place of the preset's own directory, unless it is empty."""
        steps = self.steps(name)
        configure = self.fields("configure", steps.get("configure", ""))
        building = self.following("build", steps, configure)
        test = self.following("test", steps, configure)
        try:
            directory = self.expand(configure.get("binaryDir", ""), configure)
        except InputError:
            if not build:
                raise
            directory = ""
        own_build = directory and join(self.source, directory)
        used = [key for key in PRESET_OPTIONS if test.get(key)]
        starts = "execution.", "filter.exclude.fixtures."
        execution = sorted(key for key in test if key.startswith(starts))
        return Preset(
            configure_name=configure["name"],
            test_name=steps.get("test", ""),
            build=build or own_build,
            own_build=own_build,
            configuration=str(test.get("configuration") or building.get("configuration", "")),
            junit=self.expand(test.get("output.outputJUnitFile", ""), test),
            ctest_options={PRESET_OPTIONS[key]: self.expand(test[key], test) for key in used},
            ctest_switches=ctest_switches(test),
            build_options=self.build_options(building),
            build_environment=self.environment(building),
            test_environment=self.environment(test) if "test" in steps else {},
            execution={key: self.expand(test[key], test) for key in execution},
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
        cure = "Mend that, or name the directory in its place: --build, or a job's DIFF2TEST_BUILD."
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

SNAPSHOT_VERSION = 2
SNAPSHOT_START = b'{"diff2test_snapshot": '

# The answers about a file, besides a digest of its content.
DIRECTORY = "directory"
SPECIAL = "special"  # a device, a socket or a pipe
FREE = "free"  # nothing or a plain file, either of which a test can write over
AFTER_TESTS = "+"  # stands before what the tests left in a file, which is not what they found

# Why a test has no pass.
DID_NOT_PASS = "it did not pass"
NOT_PROVED = "it did not run, or used the output of a test that has no pass"

KEY_LENGTH = 12  # hexadecimal digits, of a name's digest and of an atom's
# The kinds of row.
PRIVATE = "P"  # a name within one object
GLOBAL = "G"
COPY = "C"  # a name that several objects may define, such as a template's
STARTING = "S"  # what the loader uses
REGISTERING = "R"  # start-up code that only registers test cases
# Besides those of its definitions, a name has more kinds of user, under these prefixes.
OUTSIDE = "O"  # who loaded other code that defines or uses the name, or asked for it in vain
IMPORTED = "I"  # who used a copy that some object relies on without having its own
MOCKED = "M"  # for an artifact's own name, who loaded it without a library that it was linked to
UNENTERED = "U"  # who only used a reference to a function that no test entered
# Two more kinds stand alone.
ANY_EXPORT = "E"  # who may have gone through the loader's tables, and so seen any name there
ERROR_STREAM = "W"  # who used `std::cerr`, or is judged by its output


def short_digest(data: bytes) -> str:
    return digest([data])[:KEY_LENGTH]


def private_key(node: str, key: str) -> str:
    """The key of a name that means nothing outside its object."""
    return short_digest(encode(key + node))


def order_digest(tests: Iterable[str]) -> str:
    return digest(encode(f"{test}\0") for test in tests)


class Row(NamedTuple):
    """What a snapshot keeps of one name in one object."""

    key: str  # a digest of the name
    kind: str
    digest: str  # of the atom that has the name


def write_rows(rows: Iterable[Row]) -> str:
    return " ".join(map("".join, rows))


def parse_rows(text: str) -> dict[str, Row]:
    rows = re.findall(rf"(\w{{{KEY_LENGTH}}})([A-Z])(\w+)", text)
    return {row[0]: Row(*row) for row in rows}


class Member(NamedTuple):
    """One object of a link."""

    digest: str  # of its file
    absent: int = 0  # how many of its global names the linker left out
    is_taken: int = 1  # 0 if it is in an archive, and none of those names was taken


class Linked(NamedTuple):
    """One build of a program or a shared library."""

    artifact: str
    digest: str
    target: str
    members: dict[str, Member]  # by object, in order
    facts: dict[str, str]  # a digest of all else about the link, each under a name for a message
    exports: frozenset[str]  # the keys of the names that it offers the loader, or imports weakly
    passes: int = 0  # those for which only its functions count
    spared: int = 0  # those of them that pick one of its cases
    unchecked: int = 0  # those that load it into a program that was not linked against it


class Snapshot:
    """The stored passes, and the tree in which the latest tests ran."""

    def __init__(self) -> None:
        self.label = ""
        self.project = ""  # its name, generator and configuration
        self.place = ""  # a digest of the paths of the checkout and the build
        self.leg = ""  # its compiler and a digest of its flags, for a message
        self.files: dict[str, str] = {}  # the answer for each file of both trees
        self.known: set[str] = set()  # those that the build reads or links, and so are no data
        self.definitions: dict[str, str] = {}  # a digest of the commands of each target and link

        self.passes: list[Pass] = []
        self.facts = Facts()
        self.trees = Facts()  # all that was so for the passes by artifacts; a list picks from it
        self.links: list[Linked] = []
        self.rows: dict[str, str] = {}  # by an object's digest and node, as `write_rows` has them
        self.loaded: dict[str, str] = {}  # by an artifact's answer, a digest of its loaded part
        self.users: dict[str, int] = {}  # by the key of a name, the passes that can come upon it

        self.suppliers: dict[str, set[str]] = {}  # by test, those whose output it last used
        # By a path that tests write, all that use it. LEFT is before one that each removes again.
        self.sharers: dict[str, set[str]] = {}
        self.milliseconds: dict[str, str] = {}  # by a test's name, how long it last took
        self.failed: dict[str, str] = {}  # by test, why it has no pass
        self.unobserved: dict[str, str] = {}  # by test, why its last trace may not be all
        self.remarks: dict[str, set[str]] = {}  # by artifact, why more than its functions count

    @property
    def every_pass(self) -> int:
        return (1 << len(self.passes)) - 1

    @property
    def earned(self) -> int:
        """The passes that came from a run. Those by sources only restate them, and guess more."""
        return self.every_pass & ~self.at_level(BY_SOURCES)

    @property
    def without_pass(self) -> dict[str, str]:
        """By each test that always runs, why."""
        return {**self.failed, **self.unobserved}

    def at_level(self, level: int) -> int:
        return set_of(at for at, stored in enumerate(self.passes) if stored.level == level)

    def tests_of(self, passes: int) -> set[str]:
        return {self.passes[position].test for position in members(passes)}

    def passes_of(self, tests: Container[str]) -> int:
        return set_of(at for at, stored in enumerate(self.passes) if stored.test in tests)

    def newest(self, passes: int) -> int:
        """Of some passes, the newest of each test. Older ones stand later in the list."""
        return set_of({self.passes[at].test: at for at in members(passes)[::-1]}.values())

    def doubts(self) -> list[Doubt]:
        """The remarks on the artifacts. A later release may know more reasons than this one."""
        doubts = []
        for artifact, remarks in self.remarks.items():
            for remark in remarks:
                code, _, text = remark.partition(" ")
                reason = Reason.__members__.get(code, Reason.NOT_RECORDED)
                doubts.append(Doubt(artifact, reason, f"{artifact}: {text}"))
        return sorted(doubts, key=Doubt.order)

    def append(self, other: Snapshot, kept: list[int], renewed: Mapping[int, int]) -> None:
        """Take over some passes of another snapshot, with all that they rest on.

        The `kept` ones are added, and must include their suppliers. A `renewed` one joins a pass
        that is here already, which then rests on the questions of both.
        """
        positions = {old: len(self.passes) + number for number, old in enumerate(kept)}
        positions.update(renewed)
        self.passes += (other.passes[old]._replace(suppliers=()) for old in kept)
        for old, new in positions.items():
            suppliers = {positions[supplier] for supplier in other.passes[old].suppliers}
            suppliers.update(self.passes[new].suppliers)
            self.passes[new] = self.passes[new]._replace(suppliers=tuple(sorted(suppliers)))

        moved = renumbering({old: [new] for old, new in positions.items()})
        answered = {question: self.facts.passes(question) for question in self.facts}
        only_kept = set_of(kept)
        for question, answer, passes in other.facts.each():
            if question.startswith((LEFT, ROOM, LOCKS)):  # Random scratch names would pile up.
                passes &= only_kept
            self.facts.add(question, answer, moved(passes) & ~answered.get(question, 0))
            if answer in other.loaded and moved(passes):
                self.loaded.setdefault(answer, other.loaded[answer])
        for question, answer, passes in other.trees.each():
            self.trees.add(question, answer, moved(passes))
        for key, passes in other.users.items():
            if passes := moved(passes):
                self.users[key] = self.users.get(key, 0) | passes
        for old_link in other.links:
            if passes := moved(old_link.passes) & ~answered.get(old_link.artifact, 0):
                spared = moved(old_link.spared)
                unchecked = moved(old_link.unchecked)
                link = old_link._replace(passes=passes, spared=spared, unchecked=unchecked)
                self.links.append(link)
                for node, object_file in link.members.items():
                    name = object_file.digest + node
                    self.rows.setdefault(name, other.rows[name])


def renumbering(positions: Mapping[int, Sequence[int]]) -> Callable[[int], int]:
    """A function that gives each pass of a set its new positions, if it has any."""
    wanted = set_of(positions)
    move = cache(lambda passes: set_of(new for old in members(passes) for new in positions[old]))
    return lambda passes: move(passes & wanted)


# The file is one JSON object. Its first line has the version and a digest of all the other lines,
# and its second the label. Most tables are flat lists of strings, which are quick to read.

TEXT_KEYS = ("label", "project", "place", "leg")
PAIR_KEYS = ("files", "definitions", "rows", "loaded", "milliseconds", "failed", "unobserved")
LIST_KEYS = ("suppliers", "sharers", "remarks")


def write_set(passes: int) -> str:
    """Its lowest position, and from there on its bits in hexadecimal. `f(12)` is twelve of `f`."""
    lowest = max((passes & -passes).bit_length() - 1, 0)
    digits = f"{passes >> lowest:x}"
    return f"{lowest}:" + re.sub("0{6,}|f{6,}", lambda run: f"{run[0][0]}({len(run[0])})", digits)


def parse_set(text: str, count: int) -> int:
    """`count` is the number of passes."""
    lowest, digits = text.split(":")
    if "(" in digits:
        digits = re.sub(r"(.)\((\d{1,6})\)", lambda run: run[1] * int(run[2]), digits)
    bits = int(digits, 16)
    if bits < 0 or bits.bit_length() + int(lowest) > count:
        raise ValueError
    return bits << int(lowest)


def by_set(rows: Iterable[tuple[Sequence[str], int]]) -> list[list[str]]:
    """A list for each set of passes: the set, and then the words of all the rows that have it."""
    groups: defaultdict[int, list[str]] = defaultdict(list)
    for words, passes in sorted(rows):
        groups[passes] += words
    return [[write_set(passes), *words] for passes, words in groups.items()]


def encode_link(link: Linked) -> Document:
    objects = (f"{m.digest} {m.absent} {m.is_taken} {node}" for node, m in link.members.items())
    return {
        "names": [link.artifact, link.digest, link.target],
        "members": list(objects),
        "facts": link.facts,
        "exports": " ".join(sorted(link.exports)),
        "sets": [write_set(passes) for passes in (link.passes, link.spared, link.unchecked)],
    }


def decode_link(document: Any, count: int) -> Linked:
    artifact, artifact_digest, target = strings(document, "names")
    passes, spared, unchecked = (parse_set(text, count) for text in strings(document, "sets"))
    objects = {}
    for text in strings(document, "members"):
        file_digest, absent, is_taken, node = text.split(" ", 3)
        objects[node] = Member(file_digest, int(absent), int(is_taken))
    facts = member(document, "facts", dict)
    exports = frozenset(member(document, "exports", str).split())
    link = Linked(artifact, artifact_digest, target, objects, facts, exports)
    return link._replace(passes=passes, spared=spared, unchecked=unchecked)


def encode_snapshot(snapshot: Snapshot) -> bytes:
    document: Document = {key: getattr(snapshot, key) for key in TEXT_KEYS}
    for key in PAIR_KEYS:
        document[key] = list(chain.from_iterable(sorted(getattr(snapshot, key).items())))
    for key in LIST_KEYS:
        document[key] = {name: sorted(row) for name, row in sorted(getattr(snapshot, key).items())}
    for key, facts in ("facts", snapshot.facts), ("trees", snapshot.trees):
        document[key] = by_set(([question, answer], at) for question, answer, at in facts.each())
    document["users"] = by_set(([key], passes) for key, passes in snapshot.users.items())
    document["known"] = sorted(snapshot.known)
    document["links"] = list(map(encode_link, snapshot.links))
    document["passes"] = [
        f"{stored.level} {','.join(map(str, stored.suppliers))} {stored.machine} {stored.test}"
        for stored in snapshot.passes
    ]
    lines = (f'"{key}": {write_json(value)}' for key, value in document.items())
    body = encode(",\n".join(lines) + "}\n")
    return SNAPSHOT_START + encode(f'{SNAPSHOT_VERSION}, "digest": "{digest([body])}",\n') + body


def pairs_of(words: list[str]) -> Iterator[tuple[str, str]]:
    return zip(words[::2], words[1::2])


def decode_snapshot(document: Any) -> Snapshot:
    snapshot = Snapshot()
    for key in TEXT_KEYS:
        setattr(snapshot, key, member(document, key, str))
    for key in PAIR_KEYS:
        setattr(snapshot, key, dict(pairs_of(strings(document, key))))
    for key in LIST_KEYS:
        table = member(document, key, dict)
        setattr(snapshot, key, {name: set(strings(table, name)) for name in table})
    snapshot.known = set(strings(document, "known"))

    count = len(strings(document, "passes"))
    for text in document["passes"]:
        level, numbers, machine, test = text.split(" ", 3)
        suppliers = tuple(range(count)[int(number)] for number in numbers.split(",") if number)
        snapshot.passes.append(Pass(test, int(level), suppliers, machine))
    snapshot.links = [decode_link(link, count) for link in member(document, "links", list)]

    def groups(key: str) -> Iterator[tuple[int, list[str]]]:
        for group in each(member(document, key, list), list, key):
            text, *words = each(group, str, key)
            yield parse_set(text, count), words

    for key, facts in ("facts", snapshot.facts), ("trees", snapshot.trees):
        for passes, words in groups(key):
            for question, answer in pairs_of(words):
                facts.add(question, answer, passes)
    for passes, keys in groups("users"):
        snapshot.users.update(dict.fromkeys(keys, passes))
    return snapshot


# == 17. Snapshot file =============================================================================

# Version 1 described one built commit, and wrote each node as its position in `nodes`. Each test
# that passed there becomes one pass, with the facts that the file has.


class Version1:
    """The converter. The oldest files lack the executable bits, which `is_executable` supplies."""

    def __init__(self, document: Any, is_executable: Callable[[str], bool]) -> None:
        self.document = document
        self.nodes = strings(document, "nodes")
        self.is_executable = is_executable
        if "leg" in document:
            self.is_executable = self.node_set("executables").__contains__
        self.snapshot = Snapshot()

    def named(self, numbers: str) -> list[str]:
        return [self.nodes[int(number)] for number in numbers.split()]

    def node_set(self, key: str) -> set[str]:
        return set(self.named(member(self.document, key, str, "")))

    def table(self, key: str) -> dict[str, str]:
        rows = (row.split(" ", 1) for row in strings(self.document, key, []))
        return {self.nodes[int(number)]: text for number, text in rows}

    def relation(self, key: str) -> dict[str, set[str]]:
        related: dict[str, set[str]] = {}
        for holders, others in (row.split(":") for row in strings(self.document, key, [])):
            related.update((node, set(self.named(others))) for node in self.named(holders))
        return related

    def convert(self) -> Snapshot:
        snapshot = self.snapshot
        for key in ("label", "project", "place"):  # Its `leg` may hold a secret.
            setattr(snapshot, key, member(self.document, key, str))
        snapshot.definitions = self.table("definitions")
        snapshot.known = self.node_set("accounted").union(filter(in_build, snapshot.definitions))
        snapshot.unobserved = self.table("unobserved")
        snapshot.failed = dict.fromkeys(self.node_set("failed"), DID_NOT_PASS)
        snapshot.suppliers = self.relation("suppliers")
        self.add_files()
        positions = self.add_passes()
        self.add_order(positions)
        if "functions" in self.document:
            self.add_functions(self.document["functions"], positions)
        return snapshot

    def add_files(self) -> None:
        files = self.snapshot.files
        files.update(self.table("products"))
        files.update(dict.fromkeys(self.node_set("bare_directories"), DIRECTORY))
        litter = self.node_set("litter")
        for node, text in self.table("sources").items():
            if text != "-":  # That stood for a file in an ignored tree.
                files[node] = AFTER_TESTS * (node in litter) + text + "x" * self.is_executable(node)

    def add_passes(self) -> dict[str, int]:
        """The result has the position of each test's pass."""
        snapshot = self.snapshot
        observed = self.relation("observations")
        questions = {**self.relation("outdated"), **observed}
        answers = {**snapshot.definitions, **self.table("states")}
        for question, answer in answers.items():
            if answer.startswith("link:"):
                answers[question] = link_digest(answer.removeprefix("link:"))
            elif answer == "unreadable":
                answers[question] = UNKNOWN
        tests = {node for node in snapshot.definitions if node.startswith(TEST)}
        tests -= snapshot.failed.keys() | (snapshot.suppliers.keys() - observed.keys())
        tests = with_suppliers_only(tests, snapshot.suppliers)
        positions = {test: position for position, test in enumerate(sorted(tests))}
        for test, position in positions.items():
            suppliers = sorted(positions[other] for other in snapshot.suppliers.get(test, ()))
            level = BY_RECORDING if test in observed else BY_ARTIFACTS
            snapshot.passes.append(Pass(test, level, tuple(suppliers)))
            asked = [*questions.get(test, ()), *questions.get(SETTINGS, ())]
            for question in [test, SETTINGS, *asked]:
                snapshot.facts.add(question, answers[question], 1 << position)

        tree = {**snapshot.definitions, **snapshot.files}
        for node, *sources in map(self.named, strings(self.document, "edges")):
            if node.startswith(SETUP):
                tree[node] = order_digest(sorted(sources))
        by_artifacts = snapshot.at_level(BY_ARTIFACTS)
        for question, answer in tree.items():
            snapshot.trees.add(question, answer, by_artifacts)
        return positions

    def add_order(self, positions: dict[str, int]) -> None:
        snapshot = self.snapshot
        written = self.node_set("litter") | self.node_set("transient")
        snapshot.sharers = {path: set() for path in written}
        turns = self.table("turns")
        for path, tests in self.relation("sharers").items():
            snapshot.sharers[path] = tests
            answer = order_digest(sorted(tests & turns.keys(), key=turns.__getitem__))
            passes = set_of(positions[test] for test in tests if test in positions)
            snapshot.facts.add(ORDER + path, answer, passes)

    def add_functions(self, code: Any, positions: dict[str, int]) -> None:
        """An object was the digest of its file and then rows, each with the position of a set."""
        snapshot = self.snapshot
        tests = strings(code, "tests")
        moved = renumbering({at: [positions[t]] for at, t in enumerate(tests) if t in positions})

        def passes_of(text: str) -> int:
            return moved(parse_set(f"0:{text}", len(tests)))

        sets = list(map(passes_of, member(code, "sets", str).split()))
        objects = []
        for node in member(code, "objects", dict):
            file_digest, _, text = member(code["objects"], node, str).partition(" ")
            rows = []
            for key, kind, number, content in re.findall(r"(\w+)([A-Z])(\d+)\.(\w*)", text):
                if kind == OUTSIDE:
                    key = OUTSIDE + key
                elif kind not in (GLOBAL, COPY):
                    key = private_key(node, key)
                snapshot.users[key] = snapshot.users.get(key, 0) | sets[int(number)]
                rows.append(Row(key, kind, content))
            snapshot.rows[file_digest + node] = write_rows(rows)
            objects.append((node, file_digest))
        for artifact, row in member(code, "artifacts", dict).items():
            in_link = {}
            for word in member(row, "members", str).split():
                place, absent, is_taken = map(int, word.split(":"))
                node, file_digest = objects[place]
                in_link[node] = Member(file_digest, absent, is_taken)
            link = Linked(
                artifact=artifact,
                digest=next(iter(snapshot.facts.get(artifact, [UNKNOWN]))),
                target=member(row, "target", str),
                members=in_link,
                facts=member(row, "facts", dict),
                exports=frozenset(member(row, "exports", str, "").split()),
                passes=passes_of(member(row, "tests", str)),
                spared=passes_of(member(row, "spared", str)),
                unchecked=passes_of(member(row, "unchecked", str)),
            )
            snapshot.links += [link] if link.passes else []
            remarks = member(row, "remarks", dict).items()
            snapshot.remarks[artifact] = {f"{name} {text}" for name, text in remarks}


def with_suppliers_only(nodes: set[K], suppliers: Mapping[K, Iterable[K]]) -> set[K]:
    """Some tests or passes, less each that used the output of one that is not among them."""
    consumers = inverse(suppliers)
    return nodes - closure(consumers.keys() - nodes, consumers)


def parse_snapshot(data: bytes, is_executable: Callable[[str], bool] = lambda _: False) -> Snapshot:
    """Read a snapshot, whatever git or an artifact store did to its line ends or its encoding."""
    first, *lines = encode(decode_saved(data).strip()).splitlines() or [b""]
    body = b"\n".join([*lines, b""])
    header = re.match(rb'(\d{1,9}), "digest": "(\w+)",', first.removeprefix(SNAPSHOT_START))
    if not (header and first.startswith(SNAPSHOT_START)):
        raise InputError("it is truncated or reformatted, or is not a diff2test snapshot")
    version = int(header[1])
    if version not in (1, SNAPSHOT_VERSION):
        problem = f"it has format version {version}, from a newer diff2test"
        raise InputError(f"{problem}; this one reads up to version {SNAPSHOT_VERSION}")
    if digest([body]) != header[2].decode():
        raise InputError("it does not match its own digest, so it is truncated or altered")
    document = parse_json_text("{" + decode(body))
    try:
        if version == 1:
            return Version1(document, is_executable).convert()
        return decode_snapshot(document)
    except (ValueError, LookupError):
        raise InputError("a table in it is corrupt") from None


def join_snapshots(snapshots: list[Snapshot]) -> Snapshot:
    """The passes of several shards. A test that failed in any of them has none."""
    if len(snapshots) == 1:
        return snapshots[0]
    joined = Snapshot()
    for key in (*TEXT_KEYS, "definitions"):
        setattr(joined, key, getattr(snapshots[0], key))
    failed = {test for one in snapshots for test, why in one.failed.items() if why == DID_NOT_PASS}
    for one in snapshots:
        sound = (at for at, stored in enumerate(one.passes) if stored.test not in failed)
        joined.append(one, surviving(one, sound), {})
        joined.known |= one.known
        joined.unobserved.update(one.unobserved)
        joined.remarks.update(one.remarks)
        joined.milliseconds.update(one.milliseconds)
        for ours, theirs in (joined.suppliers, one.suppliers), (joined.sharers, one.sharers):
            ours.update({key: ours.get(key, set()) | tests for key, tests in theirs.items()})
    joined.failed = dict.fromkeys(failed, DID_NOT_PASS)
    for stored in joined.passes:  # One shard has seen it anew, and the others only carried that on.
        joined.unobserved.pop(stored.test, None)
    for node in set().union(*(one.files for one in snapshots)):  # If they disagree, it has changed.
        answers = {one.files.get(node, ABSENT) for one in snapshots}
        joined.files[node] = answers.pop() if len(answers) == 1 else UNKNOWN
    return joined


def surviving(snapshot: Snapshot, positions: Iterable[int]) -> list[int]:
    """Those of some passes whose suppliers are all among them."""
    suppliers = {at: stored.suppliers for at, stored in enumerate(snapshot.passes)}
    return sorted(with_suppliers_only(set(positions), suppliers))


# == 18. Audit =====================================================================================

PASSED, FAILED, UNSTARTED, SKIPPED = "passed", "failed", "unstarted", "skipped"
LEFT_OUT = "diff2test: "  # starts the message of a test that we skipped, which is no result
LEDGER_VERSION = 1
LEDGER_START = '{"ledger_version": '
RECENT_RUNS = 50  # how far back a test's own history counts


class Results:
    """One run of CTest, from its JUnit file. A name that several tests share takes the worst."""

    def __init__(self, data: bytes) -> None:
        from xml.parsers import expat

        self.states: dict[str, str] = {}
        self.seconds: dict[str, float] = {}  # only where the file has a time
        self.disabled: set[str] = set()  # They count as having skipped themselves.
        self.case: dict[str, str] = {}
        self.is_junit = False
        parser = expat.ParserCreate("utf-8")
        parser.StartDoctypeDeclHandler = self.refuse_entities
        parser.StartElementHandler = self.start
        parser.EndElementHandler = self.end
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
            self.case["message"] = attributes.get("message", "")
            if meant or self.case.get("state") == PASSED:
                self.case["state"] = SKIPPED

    def end(self, tag: str) -> None:
        if tag != "testcase" or self.case.get("message", "").startswith(LEFT_OUT):
            return
        if "name" not in self.case:
            raise InputError("a <testcase> has no name")
        escape = r"\[NON-XML-CHAR-0x([0-9A-F]{1,4})\]"
        name = re.sub(escape, lambda match: chr(int(match[1], 16)), self.case["name"])
        if self.case.get("status") == "disabled":
            self.disabled.add(name)
        states = self.case["state"], self.states.get(name, SKIPPED)
        self.states[name] = max(states, key=[SKIPPED, PASSED, UNSTARTED, FAILED].index)
        if seconds := re.fullmatch(r"\d{1,9}(\.\d*)?(e-\d+|e\+?0?\d)?", self.case.get("time", "")):
            self.seconds[name] = self.seconds.get(name, 0) + float(seconds[0])

    def having(self, *states: str) -> set[str]:
        return {name for name, state in self.states.items() if state in states}

    @cached_property
    def started(self) -> set[str]:
        return self.having(PASSED, FAILED, SKIPPED)

    @cached_property
    def failed(self) -> set[str]:
        return self.having(FAILED, UNSTARTED)


def read_results(disk: Disk, path: str, may_be_empty: bool = False) -> Results:
    cure = "Write it with `ctest --output-junit FILE`."
    results: Results = advising(cure, disk.parse, path, Results)
    if not (results.states or may_be_empty):
        raise InputError(f"{path} holds no test. {cure}")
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
        shard = member(document, "shard", dict, {})
        self.excluded -= {*strings(shard, "elsewhere", []), *strings(shard, "others", [])}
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
) -> Document:
    """Hold a selection against a full run, less the `known` failures.

    What cannot be measured is None, and so is left out.
    """
    newly_failed = full.failed - known
    escapes = sorted(newly_failed & selection.excluded)
    unchecked = sorted(selection.excluded - full.states.keys())
    ran = partial.started if partial else selection.selected
    not_run = sorted(selection.selected - ran)
    saved = sum(full.seconds.get(name, 0) for name in sorted(selection.excluded)) - overhead
    if Reason.SNAPSHOT_UNUSABLE.name in selection.reasons:  # A first run had nothing to save.
        saved = 0
    findings = {"ESCAPED": escapes, "NOT_HONOURED": not_run, "INCOMPLETE": unchecked, "CLEAN": True}
    measurable = newly_failed and not unchecked
    return {
        "schema_version": 1,
        "command": "audit",
        "status": next(status for status, cause in findings.items() if cause),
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
    report: Document, selection: Selection, full: Results, partial: Results | None
) -> str:
    passed = full.having(PASSED)
    both = [full, partial or full]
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


def parse_run(line: str) -> Document | None:
    """One line of a ledger, or None if a crash cut it short."""
    try:
        run: Document = parse_json(encode(line))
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
        read = reader_of(data)
        size = len(data)
    count_lines = cache(lambda: 1 + sum(piece.count(b"\n") for piece in chunks(read, 0, size)))
    runs: list[Document] = []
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

    def __init__(self, runs: Sequence[Document] = (), torn_lines: Iterable[int] = ()) -> None:
        self.runs = runs
        self.recent = runs[-RECENT_RUNS:]
        self.torn_lines = list(torn_lines)

    @cached_property
    def milliseconds(self) -> dict[str, int]:
        """How long each test last took."""
        times = {}
        for run in self.recent:
            times.update(run["milliseconds"])
        return times

    @cached_property
    def seen(self) -> set[str]:
        return set[str]().union(*(run[state] for run in self.recent for state in (FAILED, PASSED)))

    @cached_property
    def outcomes(self) -> dict[str, list[tuple[str, str]]]:
        """For each test that has failed, each result with the stamp of its sources."""
        failing = {name for run in self.recent for name in run[FAILED]}
        results = defaultdict(list)
        for run in self.recent:
            for state in (FAILED, PASSED):
                for name in failing.intersection(run[state]):
                    results[name].append((state, run["stamp"]))
        return results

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
        names = {name for run in self.recent for name in run["flaky"]}
        for name, seen in self.outcomes.items():
            turns = sum(one[0] != other[0] for one, other in zip(seen, seen[1:]))
            both = {stamp for state, stamp in seen if state == FAILED and (PASSED, stamp) in seen}
            if turns > 2 or any(both) or (both and turns > 1):  # A stamp may be unknown: "".
                names.add(name)
        return names

    def risk(self, name: str) -> tuple[int, bool, bool, str]:
        """Sorts failure streaks first, then flaky tests, then those that were never seen."""
        return -self.streaks.get(name, 0), name not in self.flaky, name in self.seen, name

    def summary(self) -> Document:
        fallbacks = [run for run in self.runs if run["status"] != Status.SUBSET_SELECTED.name]
        codes = [code for run in fallbacks for code in run["reasons"]]
        counts = sorted((-codes.count(code), code) for code in set(codes))
        timed = [run for run in self.runs if "seconds_saved" in run and "seconds_full" in run]
        totals = ("seconds_full", "seconds_saved") if timed else ()
        subsets = len(self.runs) - len(fallbacks)
        failing = sorted(self.streaks, key=self.risk)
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
    usual = sum(times.values()) // len(times) if times else 1
    ties = defaultdict(list)
    for node, other, _ in prerequisites([test for test in tests if test.node in static_tests]):
        ties[node].append(other)
        ties[other].append(node)
    groups = {}
    unplaced = set(static_tests)
    while unplaced:
        group = tuple(sorted(closure([unplaced.pop()], ties) & static_tests))
        unplaced.difference_update(group)
        groups[group] = sum(times.get(node, usual) for node in group)
    discovered = times.keys() - static_tests
    timed: dict[tuple[str, ...], int] = {(node,): times[node] for node in discovered}
    mine = deal(groups, index, count) | deal(timed, count + 1 - index, count)
    for test in (test for test in tests if test.node not in static_tests):
        place = int(digest([encode(test.name)]), 16) % count + 1
        by_name = test.node not in times and place == index
        mine.update([test.node] if by_name or test.placeholder_for else [])
    return mine


# == 19. Project ===================================================================================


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
    def stored(self) -> Snapshot:
        """The base, or else a snapshot with nothing in it."""
        return self.base or Snapshot()

    @property
    def history(self) -> Ledger:
        return self.ledger or Ledger()

    @property
    def usable_catalogue(self) -> Catalogue:
        """For whoever has a plan, since none is read without one."""
        assert self.catalogue
        return self.catalogue

    @property
    def has_recording(self) -> bool:
        return bool(self.stored.at_level(BY_RECORDING))

    @property
    def test_directory(self) -> str:
        return self.usable_catalogue.directory

    @property
    def milliseconds(self) -> dict[str, int]:
        """How long each test last took."""
        stored = self.stored.milliseconds
        times = {name: int(text) for name, text in stored.items() if text.isdigit()}
        return {**times, **self.history.milliseconds}

    @property
    def variables(self) -> dict[str, str]:
        """Those that the tests get. An odd character in their paths counts as if it were one."""
        variables = {**self.files.disk.environment(), **self.preset.test_environment}
        if odd := re.findall(r"(?a)[^\w/.@+-]", self.roots.checkout + self.roots.build):
            variables["path:odd-characters"] = "".join(sorted(set(odd)))
        return variables

    @property
    def rules_nodes(self) -> set[str]:
        disk = self.files.disk
        paths = disk.absolute(self.rules.path), disk.real(self.rules.path)
        return {".diff2test", *map(self.roots.node, paths)}


def locate_project(disk: Disk, options: Options) -> Project:
    """Only what the user says: the rules, the preset, and where both trees are."""
    rules = UserRules(disk, options)
    preset = read_preset(disk, options)
    options = options.but(build=preset.build, configuration=preset.configuration)
    return Project(options, Files(disk, find_roots(disk, options)), rules, preset=preset)


def read_project(
    disk: Disk, options: Options, findings: Findings, with_digests: bool = False
) -> Project:
    project = locate_project(disk, options)
    options = project.options
    files = project.files
    bases = read_bases(files, options, findings)
    if options.trusts_note:
        findings.attempt(SUITE, Reason.BUILD_STALE, check_build_note, files)
    model = findings.attempt(SUITE, Reason.MODEL_UNUSABLE, Model, files, options)
    for path, snapshot in list(bases.items()):
        if model and snapshot.project != model.title:
            problem = f"{path} is of another project, leg or configuration ({snapshot.project})"
            findings.doubt(SUITE, Reason.SNAPSHOT_UNUSABLE, f"{problem}, not ({model.title})")
            del bases[path]
    base = join_snapshots(list(bases.values())) if bases else None
    reason = Reason.CATALOGUE_UNUSABLE
    catalogue = findings.attempt(SUITE, reason, read_catalogue, files, options, model, base)
    forget_json()

    plan = None
    if model and catalogue:
        kind = MakePlan if model.generator == "Unix Makefiles" else NinjaPlan
        with_digests = with_digests or base is not None
        plan = findings.attempt(SUITE, Reason.BUILD_FILES_UNUSABLE, kind, model, with_digests)
    if plan and options.dep_list:
        reason = Reason.DEPENDENCIES_UNUSABLE
        if strays := findings.attempt(SUITE, reason, plan.allow_only, options.dep_list):
            problem = f"passing over {some(strays)}: no rule writes it"
            findings.warnings.append(f"{options.dep_list}: {problem}")

    ledger = findings.attempt(SUITE, Reason.LEDGER_UNUSABLE, read_history, disk, options, findings)
    own = [*options.own_files, options.base, *options.more_bases]
    own += options.history, options.ctest_info, options.dep_list
    own_files = frozenset(files.roots.node(disk.real(path)) for path in own if path)
    return project._replace(
        model=model, plan=plan, catalogue=catalogue, base=base, ledger=ledger, own_files=own_files
    )


def read_bases(files: Files, options: Options, findings: Findings) -> dict[str, Snapshot]:
    """By its path, each snapshot that can be read."""
    parse = partial(parse_snapshot, is_executable=files.is_executable)
    reason = Reason.SNAPSHOT_UNUSABLE
    bases = {}
    for path in filter(None, [options.base, *options.more_bases]):
        if base := findings.attempt(SUITE, reason, files.disk.parse, path, parse, MAX_TEXT_BYTES):
            bases[path] = base
            files.recorded = base.files
    return bases


def read_history(disk: Disk, options: Options, findings: Findings) -> Ledger:
    if options.history and disk.status(options.history):
        return disk.scan(options.history, partial(read_ledger, most_runs=RECENT_RUNS))
    if options.history:
        findings.warnings.append(f"{options.history} does not exist yet, so there is no history")
    return Ledger()


BUILD_NOTE = f"{BUILD}/CMakeFiles/diff2test-built.json"  # from `job --build-only`


def noted_digest(files: Files, node: str) -> str:
    return files.source_digest(node) or files.content_digest(node)


def check_build_note(files: Files) -> None:
    """An archive loses the times that show a build fresh. The same content shows it too."""
    remedy = "Check out the same commit, and unpack all of the build at the same path."
    note = files.disk.parse(files.roots.path(BUILD_NOTE), parse_json, MAX_TEXT_BYTES)
    digests = member(note, "files", dict)
    if other := [node for node in digests if noted_digest(files, node) != digests[node]]:
        problem = f"{some(other)} is not as it was when the build ended"
        raise Unusable(Reason.BUILD_STALE, problem, remedy)
    files.is_vouched_for = True


def read_catalogue(
    files: Files, options: Options, model: Model | None, base: Snapshot | None
) -> Catalogue:
    catalogue = Catalogue(files, options, model)
    if not (base or options.before_build):
        for test in catalogue.tests:
            if target := test.placeholder_for:
                raise catalogue.stale(f"has {test.name}, so the tests of {target} are unknown")
    return catalogue


# == 20. Build =====================================================================================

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
        self.node = node
        self.target = target
        self.source = source
        self.ids: Sequence[int] = ()
        self.time = 0
        self.record = ""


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
        self.table = table
        self.units = units
        self.is_tight = is_tight  # whether the table was made from just these units' records

    @cached_property
    def ids(self) -> set[int]:
        if self.is_tight:
            return set(range(len(self.table)))
        numbers: set[int] = set()
        numbers.update(*(unit.ids for unit in self.units))
        return numbers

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
        readers: dict[Unit, None] = {}
        for number in ids:
            search = re.compile(re.escape(number.to_bytes(4, BYTE_ORDER))).search
            for unit in self.units:
                if not isinstance(unit.ids, memoryview) or search(unit.ids):
                    readers[unit] = None
        return readers


class Build:
    """The compilations, commands and artifacts of the build, as a BuildChecker finds them."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.files = plan.files
        self.model = plan.model
        self.makers = plan.makers  # by output
        self.owners: dict[str, Target] = {}  # of each artifact, under all its names
        for target in plan.model.targets.values():
            self.owners.update(dict.fromkeys(target.artifacts, target))
            if link := plan.link_rule(target):
                self.owners.update(dict.fromkeys([link.outputs[0], *link.aliases], target))
        self.units: dict[str, Unit] = {}  # by object
        self.steps: dict[str, Step] = {}
        self.records = Records([], [])
        self.declared: set[str] = set()  # what the rules give to compilers and linkers
        self.definitions: dict[str, str] = {}  # a digest of each link, and of each target's flags
        self.unbuilt: set[str] = set()  # the targets of which nothing is there
        # By a product, what it is made from. By a target, its commands.
        self.inputs: Edges = defaultdict(list)
        # By a target, what a test needs of it when it runs: its program, libraries, tools and data.
        self.uses: Edges = defaultdict(list)

    @cached_property
    def outputs(self) -> set[str]:
        """The artifacts, and the outputs of commands."""
        artifacts = {node for node, owner in self.owners.items() if owner.kind != "OBJECT_LIBRARY"}
        return artifacts.union(*(step.rule.outputs for step in self.steps.values()))

    @cached_property
    def known_files(self) -> set[str]:
        """The files that the build's evidence names, whether or not they are still there."""
        needs = (step.needs for step in self.steps.values())
        return self.records.nodes.union(self.declared, self.model.inputs, *needs)

    def read_by(self, node: str) -> set[str]:
        """The source and the headers of an object."""
        unit = self.units[node]
        return {unit.source, *map(self.records.table.__getitem__, unit.ids)}

    def kind_of(self, artifact: str) -> str:
        return self.owners[artifact].kind if artifact in self.owners else ""

    def links(self, program: str, library: str) -> bool:
        """Whether a file is the project's, and is linked with one of its libraries."""
        owner = self.owners.get(program)
        return bool(owner and self.owners[library].node in self.model.linked_by[owner.node])

    def is_compiled(self, node: str) -> bool:
        is_source = node in self.declared and node.endswith(SOURCE_SUFFIXES)
        return is_source or node in self.records.nodes

    def is_cmake_directory(self, node: str) -> bool:
        return in_build(node) and self.files.roots.path(node) in self.model.directories

    def is_undeclared(self, node: str) -> bool:
        """Whether a file in the build tree is neither a rule's product nor CMake's bookkeeping."""
        if not node.startswith(BUILD) or node in self.makers:
            return False
        return not (BOOKKEEPING.fullmatch(basename(node)) and self.is_cmake_directory(parent(node)))

    def will_exist(self, output: str) -> bool:
        owner = self.owners.get(output)
        return not owner or owner.node not in self.unbuilt or self.plan.is_default(owner)

    def has_run(self, step: Step) -> bool:
        return self.files.exists(step.rule.outputs[0]) or self.plan.is_default(step.owner)

    def step_for(self, output: str) -> Step | None:
        rule = self.makers.get(output)
        return self.steps.get(STEP + rule.outputs[0]) if rule else None


class BuildChecker:
    """Finds the targets, compilations and custom commands, and proves each complete.

    Whatever it has checked to the end, such as one source in one target, joins `findings.checked`.
    """

    def __init__(self, project: Project, plan: Plan, findings: Findings) -> None:
        self.has_base = project.base is not None
        self.before_build = project.options.before_build
        self.plan = plan
        self.model = plan.model
        self.makers = plan.makers
        self.files = plan.files
        self.roots = plan.roots
        self.times = plan.files.times
        self.findings = findings
        self.build = Build(plan)
        self.seen: set[str] = set()  # the objects, and what else a rule makes on the way to them
        self.built_units: list[Unit] = []  # These two await `check_built`.
        self.built_links: list[BuildRule] = []
        self.generated: list[tuple[Target, str]] = []  # the outputs of each target's commands

    def check(self) -> Build:
        build = self.build
        self.times.fill(build.owners)
        for target in self.model.targets.values():
            self.findings.attempt(target.node, Reason.BUILD_FILES_UNUSABLE, self.add_target, target)
        self.check_built()
        self.add_steps(self.plan.command_outputs, None)
        recorded = [unit for unit in build.units.values() if unit.time]
        is_tight = isinstance(self.plan, MakePlan) and len(recorded) == len(self.built_units)
        build.records = Records(self.plan.table, recorded, is_tight)
        if max(build.records.ids, default=-1) >= len(self.plan.table):
            problem = f"{recorded[0].record} is corrupt: a record names no path"
            raise Unusable(Reason.DEPENDENCIES_UNUSABLE, problem)
        for owner, output in self.generated:  # What is compiled counts as code, and no other way.
            if output not in build.records.nodes:
                build.uses[owner.node].append(output)
        return build

    def add_target(self, target: Target) -> None:
        build = self.build
        link = self.plan.link_rule(target)
        if not link and target.kind in LINKED_OR_STATIC:
            raise InputError(f"no rule in {self.roots.build} links the target {target.name}")
        build.uses[target.node] += self.predecessors(target)
        own = [n for n in link.inputs if n not in build.owners] if link else target.artifacts
        units, others = self.find_units(target, own)
        self.check_every_source_is_compiled(target, units)
        outputs = [*target.artifacts, *(unit.node for unit in units)]
        if link:
            self.add_link(target, link, [node for node in own if node not in build.units])
        if outputs and self.may_be_unbuilt(target, outputs):
            build.unbuilt.add(target.node)
            self.findings.checked.update(outputs, link.outputs if link else ())
            if not self.plan.is_default(target):
                problem = f"the build leaves {target.name} out, so nothing records what it reads"
                self.findings.doubt(target.node, Reason.NEVER_BUILT, problem)
        else:
            self.built_units += units
            self.built_links += [link] if link else []
        if link and link.commands:
            self.add_step(link, target)
        if self.plan.command_outputs:
            self.add_steps([*self.plan.step_outputs(target), *target.sources, *others], target)
        if self.plan.with_digests:
            texts = sorted(unit.node + self.makers[unit.node].definition for unit in units)
            build.definitions[SOURCES + target.name] = digest(map(encode, texts))
        self.findings.checked.add(target.node)

    def check_built(self) -> None:
        """Read the record of each compilation that should have run, and date each such link."""
        reason = Reason.DEPENDENCIES_UNUSABLE
        self.times.fill(unit.node for unit in self.built_units)
        for unit in self.built_units:
            self.findings.attempt(unit.node, reason, self.read_record, unit)
        for link in self.built_links:
            self.findings.attempt(link.outputs[0], reason, self.check_link, link)

    def predecessors(self, target: Target) -> list[str]:
        """The targets that are built first, and the artifacts of those that are not linked in."""
        nodes = list(target.dependencies)
        for node in target.order_only_dependencies:
            nodes += self.model.targets[node].artifacts
        return nodes

    def find_units(self, target: Target, objects: list[str]) -> tuple[list[Unit], list[str]]:
        """The compilations that lead to the objects, and the other inputs met on the way."""
        units = []
        others = []
        pending = list(objects)
        for node in pending:
            rule = self.makers.get(node)
            if rule is None or rule.kind in (COMMAND, LINK):
                others.append(node)
                continue
            sources = list(filter(target.languages.__contains__, rule.inputs))
            if node in self.seen or not (sources or rule.kind == OTHER or node in objects):
                continue  # done, or another target's precompiled header
            self.seen.add(node)
            self.build.declared.update(rule.inputs)
            inputs = rule.inputs
            if inputs != sources:
                inputs = self.plan.resolve(inputs)
                pending += inputs
            self.build.inputs[node] += inputs
            if sources and rule.kind == COMPILE:
                units.append(Unit(node, target, sources[0]))
                self.build.units[node] = units[-1]
        return units, others

    def check_every_source_is_compiled(self, target: Target, units: list[Unit]) -> None:
        for source in sorted(target.languages.keys() - {unit.source for unit in units}):
            if target.languages[source] in C_FAMILY:
                raise InputError(f"no build rule compiles {source} for the target {target.name}")
            self.build.declared.add(source)
            self.doubt_source(target.node, source, target)

    def may_be_unbuilt(self, target: Target, outputs: list[str]) -> bool:
        """Whether a target needs no records: a snapshot has passes, or the build leaves it out."""
        if self.before_build:
            return True
        if any(map(self.files.exists, outputs)):
            return False
        return self.has_base or not self.plan.is_default(target)

    def doubt_source(self, node: str, source: str, target: Target) -> None:
        problem = f"nothing records all that the {target.languages[source]} source {source} reads"
        self.findings.doubt(node, Reason.OPAQUE_SOURCE, f"{problem} in {target.name}")

    def read_record(self, unit: Unit) -> None:
        rule = self.makers[unit.node]
        built = self.times[unit.node]
        table = self.plan.table
        if built == NEVER:
            problem = f"{self.roots.path(unit.node)} is missing, so {unit.source} is not compiled"
            raise Unusable(Reason.BUILD_STALE, f"{problem} for {unit.target.name}")
        has_record = is_recorded(unit.target.languages[unit.source], rule)
        dated_later = unit.source if has_record else ""  # by `check_records`
        for node in (*rule.inputs, rule.settings):
            is_newer = node and node != dated_later and self.times[node] > built
            if is_newer and self.files.exists(node):
                check_newer(self.files, unit.node, [node])
        if not has_record:
            return self.doubt_source(unit.node, unit.source, unit.target)
        unit.ids, moment, unit.record = self.plan.record(rule, unit.target.directory)
        if not (unit.ids and unit.ids[0] < len(table) and table[unit.ids[0]] == unit.source):
            self.check_unusual_record(unit, rule)
        unit.time = max(min(moment, built), 1)
        if self.has_unrecorded_include(unit):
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

    def has_unrecorded_include(self, unit: Unit) -> bool:
        """Whether an assembler source, or a file that it read, pulls in a file by a directive."""
        if not unit.target.languages[unit.source].startswith("ASM"):
            return False
        table = self.plan.table
        read = (table[number] for number in unit.ids if number < len(table))
        nodes = [n for n in {unit.source, *read} if not is_absolute(n) and self.files.exists(n)]
        return any(re.search(UNRECORDED_INCLUDE, self.files.read(node)) for node in sorted(nodes))

    def add_link(self, target: Target, link: BuildRule, foreign: list[str]) -> None:
        """`foreign` are the inputs that are neither its objects nor another target's artifacts."""
        build = self.build
        artifact = link.outputs[0]
        owners = {owner.node for owner in map(build.owners.get, link.inputs) if owner}
        build.uses[target.node] += sorted(owners.difference(target.dependencies))
        loaded = (node for node in foreign if not node.endswith((".a", ".o", ".obj")))
        build.uses[target.node] += loaded
        build.inputs[artifact] += link.inputs
        for name in [*link.outputs[1:], *link.aliases]:
            build.uses[name].append(artifact)
        if target.kind in LINKED:
            build.uses[target.node].append(artifact)
            for node in set(target.dependencies) - owners:
                if self.model.targets[node].kind == "STATIC_LIBRARY":
                    build.inputs[artifact] += self.model.targets[node].artifacts
        build.declared.update(foreign)
        build.definitions[artifact] = link.definition

    def check_link(self, link: BuildRule) -> None:
        artifact = link.outputs[0]
        target = self.build.owners[artifact]
        needs = [*link.inputs, link.settings] if link.settings else link.inputs
        if NEVER in map(self.times.__getitem__, needs):
            needs = self.plan.resolve(needs)
        check_newer(self.files, artifact, needs)
        if link.depfile:  # From CMake 3.27, some linkers say which scripts and libraries they read.
            recorded = self.plan.recorded_inputs(link, target.directory)
            given = [node for node in recorded if in_checkout(node) and node not in self.makers]
            self.build.declared.update(given)
            self.build.inputs[artifact] += given
            check_newer(self.files, artifact, list(filter(self.files.exists, given)))
        self.findings.checked.add(artifact)

    def add_steps(self, outputs: list[str], owner: Target | None) -> None:
        """Add the custom commands that lead to the outputs, as side effects of their owner."""
        seen = set()
        pending = list(outputs)
        for output in pending:
            rule = self.makers.get(output)
            if rule and rule.kind == COMMAND and rule not in seen:
                seen.add(rule)
                pending += self.add_step(rule, owner).needs
            elif owner and not (owner.artifacts or output in owner.sources) and in_checkout(output):
                self.build.inputs[owner.node].append(output)

    def add_step(self, rule: BuildRule, owner: Target | None) -> Step:
        build = self.build
        node = STEP + rule.outputs[0]
        outputs = rule.outputs if rule.kind == COMMAND else rule.outputs[1:]
        if owner:
            build.inputs[owner.node].append(node)
            self.generated += [(owner, output) for output in outputs]
        if owner and rule.kind == COMMAND:  # It may read whatever the targets before it have left.
            build.inputs[node] += self.predecessors(owner)
        if node in build.steps:
            return build.steps[node]
        step = build.steps[node] = Step(node, rule, owner, [])
        if step.is_nested:
            problem = f"{owner.name if owner else rule.outputs[0]} runs a build of its own"
            self.findings.doubt(node, Reason.NESTED_BUILD, problem)
        if rule.kind == COMMAND:
            step.needs.extend(self.plan.resolve(rule.inputs))
            self.findings.attempt(node, Reason.DEPENDENCIES_UNUSABLE, self.check_step, step)
        else:
            self.findings.checked.add(node)
            build.inputs[node] += rule.outputs[:1] if step.commands else ()
        targets = [build.owners[need].node for need in step.needs if need in build.owners]
        build.inputs[node] += step.needs + targets
        for output in outputs:
            build.inputs[output].append(node)
        return step

    def check_step(self, step: Step) -> None:
        rule = step.rule
        has_run = not self.before_build and self.files.exists(rule.outputs[0])
        if rule.depfile and (has_run or not self.has_base):
            directory = step.owner.directory if step.owner else self.roots.build
            for source in self.plan.recorded_inputs(rule, directory):
                is_script = source in self.model.inputs and is_cmake_script(source)
                if not (step.is_autogen and is_script):
                    step.needs.append(source)
        if has_run:
            self.check_step_is_fresh(step)
        self.findings.checked.add(step.node)

    def check_step_is_fresh(self, step: Step) -> None:
        rule = step.rule
        output = step.rule.outputs[0]
        given = [n for n in step.needs if not in_build(n) and n not in self.makers]
        check_newer(self.files, output, [node for node in given if not self.files.exists(node)])
        needs = list(filter(self.files.is_file, step.needs))
        newest = max(map(self.times.__getitem__, needs), default=0)
        if rule.commands and newest > self.times[output]:
            # A command may leave alone an output that would come out the same.
            ran = self.plan.ran_since(rule, newest)
            if ran is None:
                problem = f"{output} is older than its inputs, and Make logs no runs"
                self.findings.doubt(step.node, Reason.STEP_UNVERIFIED, problem)
            elif not ran:
                check_newer(self.files, output, needs)


def check_newer(files: Files, output: str, inputs: list[str], recorded: int = NEVER) -> None:
    """Raise unless a file, and any record of how it was made, is as new as its inputs."""
    times = files.times
    path = files.roots.path
    moment = min(recorded, times[output])
    if moment == NEVER:
        raise Unusable(Reason.BUILD_STALE, f"{path(output)} is missing")
    if max(map(times.__getitem__, inputs), default=0) > moment:
        culprit = min(node for node in inputs if times[node] > moment)
        what = f"the record of {path(output)}" if recorded < times[output] else path(output)
        if not files.exists(culprit):
            raise Unusable(Reason.BUILD_STALE, f"{path(culprit)} is missing, yet read for {what}")
        raise files.disk.outdates(path(culprit), what, Reason.BUILD_STALE)


def check_records(build: Build, findings: Findings) -> None:
    """Prove each compilation's record fresh. Only files newer than the oldest can spoil one."""
    files = build.files
    units = build.records.units
    table = build.records.table
    times = files.times
    oldest = min((unit.time for unit in units), default=0)
    recent = {number for number in build.records.ids if times[table[number]] > oldest}
    pseudo = (".c++m", ".c++-module")  # gcc's names for modules, which are no files
    recent -= {n for n in recent if table[n].endswith(pseudo) and times[table[n]] == NEVER}

    def check(unit: Unit, nodes: list[str]) -> None:
        build.plan.check_names(nodes)
        check_newer(files, unit.node, nodes, unit.time)

    for unit in units:
        if recent and (nodes := [table[n] for n in recent.intersection(unit.ids)]):
            findings.attempt(unit.node, Reason.BUILD_STALE, check, unit, nodes)
        findings.checked.add(unit.node)


# == 21. Suite =====================================================================================


class Launch(NamedTuple):
    """How a test starts, once its launchers are seen through."""

    test: Test
    program: Target | None  # None for a script
    command: list[str]
    directory: str


class Suite:
    """The tests. This works out all that needs no build, and `resolve_tests` the rest."""

    def __init__(self, tests: list[Test], suppliers: Mapping[str, set[str]]) -> None:
        self.tests = tests
        self.nodes = dict.fromkeys(sorted(test.node for test in tests))
        self.by_name = group_by(lambda test: test.name, tests)
        # By a test or a fixture, what it uses: at first the tests before it, and then its program.
        self.uses: Edges = defaultdict(list)
        self.labels: dict[tuple[str, str], str] = {}
        self.ties = self.tie(suppliers)
        self.launches: list[Launch] = []  # of the tests that are not disabled
        self.scripts: set[str] = set()  # the tests that may run anything
        self.described_scripts: set[str] = set()  # the files that tests under a `runs` rule execute
        self.readers: dict[int, str] = {}  # by the number of a `reads` rule, a node for its files

    @cached_property
    def runnable(self) -> set[str]:
        return {launch.test.node for launch in self.launches}

    @cached_property
    def turns(self) -> dict[str, list[Turn]]:
        return run_order(self.tests)

    def use(self, user: str, node: str, label: str) -> None:
        self.uses[user].append(node)
        self.labels[user, node] = label

    def tie(self, suppliers: Mapping[str, set[str]]) -> Ties:
        """Whatever runs first may leave something behind for what runs after it."""
        needs = defaultdict(list)
        for node, other, how in prerequisites(self.tests):
            needs[node].append(other)
            if how:
                self.use(node, other, how)
        fixtures = [node for node in needs if not node.startswith(TEST)]
        for test in self.tests:
            for name in test.values("DEPENDS"):  # That test may be gone.
                self.use(test.node, TEST + name, "it runs after")
            for fixture in test.values("FIXTURES_REQUIRED"):
                self.use(CLEANUP + fixture, test.node, "used by it")
            for fixture in test.values("FIXTURES_CLEANUP"):
                self.use(test.node, CLEANUP + fixture, "it cleans it up")
            if test.placeholder_for:  # The tests still to be discovered may require any fixture.
                needs[test.node] += fixtures
        for node, others in self.pullers(suppliers):
            needs[node] += others

        def between_tests(edges: Mapping[str, list[str]]) -> dict[str, list[str]]:
            tied = {}
            for test in self.nodes.keys() & {*edges, *suppliers}:
                others = {*edges.get(test, ()), *suppliers.get(test, ())}
                others.update(*(edges.get(node, ()) for node in others - self.nodes.keys()))
                tied[test] = sorted(filter(self.nodes.__contains__, others))
            return dict(sorted(tied.items()))

        return Ties(followers=inverse(between_tests(self.uses)), needs=between_tests(needs))

    def need_first(self, sharers: set[str]) -> None:
        """A test that wrote over another's file may come to append to it, or to refuse it.

        So it runs with the first to leave that file. To run all of them would cost too much.
        """
        order = sorted(sharers & self.nodes.keys(), key=self.turns.__getitem__)
        for test in order[1:]:
            self.ties.needs.setdefault(test, []).append(order[0])

    def pullers(self, suppliers: Mapping[str, set[str]]) -> Iterator[tuple[str, set[str]]]:
        """Each test whose supplier is declared after it, with the tests that wait for that one.

        Without those, CTest would no longer run the supplier first.
        """
        places = {test.node: place for place, test in enumerate(self.tests)}
        waiting = inverse(self.uses)
        for test in suppliers.keys() & places.keys():
            if later := {other for other in suppliers[test] if places.get(other, 0) > places[test]}:
                yield test, closure(later - closure([test], self.uses), waiting)

    def matching(self, where: str, glob: str, findings: Findings) -> list[str]:
        """The nodes of the tests that a rule names, exactly or by a glob."""
        nodes = [TEST + glob] if TEST + glob in self.nodes else []
        if re.search(r"[*?[\\]", glob):
            nodes += filter(name_matcher(TEST + glob), self.nodes)
        matches = name_matcher(glob)
        nodes += (test.node for test in self.tests if test.whole and matches(test.whole))
        if not nodes:
            findings.warnings.append(f"{where}: no test matches {glob!r}")
        return nodes

    def under_rule(self, lines: Iterable[tuple[str, list[str]]], findings: Findings) -> set[str]:
        """Those that any word of these lines names."""
        globs = ((where, glob) for where, words in lines for glob in words)
        return {node for where, glob in globs for node in self.matching(where, glob, findings)}


def list_tests(project: Project) -> Suite:
    tests = project.catalogue.tests if project.catalogue else []
    base = project.stored
    suite = Suite(tests, base.suppliers)
    for path, sharers in base.sharers.items():
        if ROOM + path in base.facts:
            suite.need_first(sharers)
    return suite


def resolve_tests(project: Project, build: Build, findings: Findings) -> Suite:
    """Tie each test to its program, and to what the user's rules say of it."""
    suite = list_tests(project)
    described = set()
    for where, (glob, *names) in project.rules.of("runs"):
        targets = [target_named(build.model, name, where) for name in names]
        for test_node in suite.matching(where, glob, findings):
            described.add(test_node)
            for node in (node for target in targets for node in (target.node, *target.artifacts)):
                suite.use(test_node, node, "by a `runs` rule")
    for number, (where, (glob, *paths)) in enumerate(project.rules.of("reads")):
        for test_node in suite.matching(where, glob, findings):
            suite.readers[number] = BELOW + " ".join(paths)
            suite.use(test_node, suite.readers[number], "by a `reads` rule")

    launchers = declared_launchers(build)
    for test in suite.tests:
        if test.is_disabled:
            continue
        launch = find_launch(test, build, launchers)
        suite.launches.append(launch)
        suite.uses[test.node].append(SETTINGS)
        if program := launch.program or build.model.targets.get(TARGET + test.placeholder_for):
            suite.uses[test.node].append(program.node)
        elif test.node in described:
            words = launch.command[:1] + [w for w in launch.command if w.endswith(SCRIPT_SUFFIXES)]
            suite.described_scripts.update(project.roots.node(w, launch.directory) for w in words)
        else:
            suite.scripts.add(test.node)
            findings.doubts.append(script_doubt(launch))
    return suite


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
    command = test.command
    directory = test.directory or roots.build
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
    roots = build.files.roots
    names = [word, f"{word}.exe"] if "/" in word or by_ctest else []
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


# == 22. Answers ===================================================================================


SETS_VARIABLE = re.compile(r'(?i)set\s*\(\s*"?ENV\{')  # in a script for CTest
USUAL_DIRECTORIES = ("40755", "40775", "40777")  # their modes
SCRATCH_PLACES = ("/tmp/", "/var/tmp/", "/dev/shm/", "/run/")
# The options, the members of a preset and the variable that let CTest run tests in any order.
UNORDERED = (
    *("-j", "--parallel", "--schedule-random"),
    *("execution.jobs", "execution.scheduleRandom", "CTEST_PARALLEL_LEVEL"),
)


def is_file_node(node: str) -> bool:
    return node[0] != "<" or in_build(node)


def plain_name(node: str) -> str:
    """For a message: a file as it is, and any other node without its prefix."""
    return node if is_file_node(node) else name_of(node)


def usual_permissions(umask: int) -> int:
    """Those of a file that `fopen` makes."""
    return 0o666 & ~umask


def room_for(mode: str, umask: int) -> str:
    """A file that is written over keeps its permissions, which matters if they are unusual."""
    return FREE if mode in (ABSENT, f"{stat.S_IFREG | usual_permissions(umask):o}") else mode


def has_run_tests(project: Project) -> bool:
    """CTest notes the cost of each test that it runs. With none, it writes only `---`."""
    info = project.files.disk.status(f"{project.test_directory}/{COST_FILE}")
    return bool(info and info.st_size > len("---\r\n"))


class Answers:
    """Answers each question about the present tree, in a word that is the same on another machine.

    `ask` serves both to store a fact and to check it.
    """

    def __init__(self, project: Project, build: Build, suite: Suite) -> None:
        self.project = project
        self.build = build
        self.suite = suite
        self.files = project.files
        self.ask = cache(self.answer)
        self.real_paths = Memo(self.files.disk.real)
        self.tests_began = NEVER  # when, if this job has run some already
        # The groups of tests that may meet at a file. Lists adds those that it guesses.
        self.sharers = dict(project.stored.sharers)

    def answer(self, question: str) -> str:
        subject = subject_of(question)
        if subject in self.outdated:
            return UNKNOWN
        if is_file_node(question):
            return self.file(question)
        kinds: dict[str, Callable[[str], str]] = {
            LISTING: self.listing,
            ROOM: self.room,
            BYTES: self.files.product_digests.__getitem__,
            MODE: self.mode,
            SIZE: self.size,
            LEFT: self.left,
            PLACE: self.place,
            TEST: self.definition,
            PROGRAM: self.program,
            SETUP: self.fixture,
            ORDER: self.order,
            LOCKS: self.locks,
            SETTINGS: self.settings,
            OPTIONS: self.options,
            FILTERS: self.filters,
            ENVIRONMENT: self.variable,
        }
        kind, bracket, name = question.partition(">")
        return kinds[kind + bracket](name) if kind + bracket in kinds else UNKNOWN

    @cached_property
    def outdated(self) -> set[str]:
        """The artifacts that may not have been built since their commands changed.

        Under Ninja no file's time shows new flags, so the same bytes may only mean "not rebuilt".
        A job has just built the default targets, unless its preset says otherwise.
        """
        build = self.build
        has_goals = {"--target", "--"}.intersection(self.project.preset.build_options)
        built = build.plan.default_targets if self.project.options.is_job and not has_goals else ()
        before = self.project.base.definitions if self.project.base else build.definitions
        waiting = set()
        for node, text in build.definitions.items():
            target = build.owners.get(node) or build.model.targets[TARGET + name_of(node)]
            is_old = all(self.files.times[file] < build.model.time for file in target.artifacts)
            is_fresh = target.node in built or self.files.is_vouched_for
            if before.get(node, text) != text and is_old and not is_fresh:
                waiting.add(target.node)
        waiting = closure(waiting, build.model.dependents)
        return {node for node, owner in build.owners.items() if owner.node in waiting}

    def file(self, node: str) -> str:
        """A program or a library counts without its debug information and its build id."""
        files = self.files
        info = files.status(node, follow=False)
        if not info:
            return ABSENT if is_absolute(node) else files.disk.why_absent(files.roots.path(node))
        if stat.S_ISLNK(info.st_mode):
            return files.source_digests[node] or UNKNOWN
        if stat.S_ISDIR(info.st_mode):
            may_enter = info.st_mode & stat.S_IRUSR and info.st_mode & stat.S_IXUSR
            return DIRECTORY if may_enter else UNKNOWN
        if not stat.S_ISREG(info.st_mode):
            return SPECIAL
        if in_build(node):
            digests = files.artifact_digests if node in self.build.owners else files.product_digests
            return digests[node]
        text = files.source_digests[node] or files.content_digest(node)
        return text + "x" if text and info.st_mode & stat.S_IXUSR else text

    def room(self, node: str) -> str:
        """What is in the way of a test that writes a file anew."""
        info = self.files.status(node, follow=False)
        if info and not stat.S_ISREG(info.st_mode):
            return self.file(node)
        return room_for(self.mode(node), self.files.disk.umask)

    def mode(self, node: str) -> str:
        info = self.files.status(node)
        return f"{info.st_mode:o}" if info else ABSENT

    def size(self, node: str) -> str:
        info = self.files.status(node)
        return str(info.st_size) if info else ABSENT

    def left(self, node: str) -> str:
        """What lay in a place such as /tmp before the tests began is no part of the change.

        `DIRECTORY/*` asks for any entry, and `DIRECTORY/.` for anything but a usual directory.
        """
        files = self.files
        if node.startswith((":", "@")):
            if self.bound_addresses is None:
                return UNKNOWN
            if node in self.bound_addresses:
                return "taken"
        if node.endswith("/*"):
            directory = parent(node)
            try:
                names = files.disk.entries(files.roots.path(directory))
            except InputError:
                return UNKNOWN if files.exists(directory) else FREE
            nodes = [f"{directory}/{name}" for name in names]
        elif node.endswith("/."):
            nodes = [] if self.mode(parent(node)) in USUAL_DIRECTORIES else [parent(node)]
        else:
            nodes = [node]
        since = self.tests_began if node.startswith(SCRATCH_PLACES) else 0
        infos = (files.status(other, follow=False) for other in nodes)
        return "taken" if any(info and info.st_ctime_ns >= since for info in infos) else FREE

    def place(self, root: str) -> str:
        roots = self.files.roots
        return roots.from_checkout(BUILD) if root == BUILD else roots.digest

    @cached_property
    def bound_addresses(self) -> set[str] | None:
        return self.files.disk.bound_addresses()

    @cached_property
    def tree(self) -> dict[str, str]:
        """The kind of each node in the checkout and the build, less the reports of any run."""
        kinds = {**self.files.below("."), **self.files.below(BUILD)}
        return {node: kinds[node] for node in kinds if not self.is_report(node)}

    def written_by_cmake(self) -> list[str]:
        """The files of the build that are as old as its last configuring, less the bookkeeping."""
        nodes = filter(self.files.is_file, filter(self.build.is_undeclared, self.tree))
        infos = {node: self.files.status(node, follow=False) for node in nodes}
        return [
            n for n, info in infos.items() if info and info.st_mtime_ns <= self.build.model.time
        ]

    def written_by_commands(self) -> list[str]:
        """The declared outputs of the custom commands."""
        outputs = (node for step in self.build.steps.values() for node in step.rule.outputs)
        return [n for n in outputs if n not in self.build.owners and self.files.is_file(n)]

    def is_report(self, node: str) -> bool:
        """A report that lay in a subdirectory before the build ended is the project's sample.

        So is any in a job, which knows where its own are.
        """
        files = self.files
        if node in self.project.own_files or (in_build(node) and node.endswith("/Testing")):
            return True
        has_suffix = node.endswith((".xml", ".json", ".jsonl", ".snapshot", ".md"))
        if not (has_suffix and files.is_file(node)):
            return False
        if self.project.options.is_job or self.project.rules.is_in_ignored_tree(node):
            return False
        is_old = files.was_written(node, 0, self.build.plan.last_build())
        is_sample = is_old and parent(node) not in (".", BUILD)
        return not is_sample and files.source_digests[node] is None

    def listing(self, directory: str) -> str:
        """In the two trees, this leaves out our own build, any reports, and `.git`."""
        try:
            entries = self.files.disk.entries(self.files.roots.path(directory))
        except InputError:
            return UNKNOWN
        is_walked = directory in (".", BUILD) or directory in self.tree
        start = "" if directory == "." else f"{directory}/"
        names = sorted(entries.keys() - {"__pycache__"})
        if is_walked:
            names = [name for name in names if self.is_listed(start + name)]
        return digest(encode(f"{name}/{entries[name]}/") for name in names)

    def is_listed(self, node: str) -> bool:
        if node in self.tree or basename(node) in Files.NOT_AT_TOP - {".git"}:
            return True
        if in_build(node) and not self.build.is_cmake_directory(parent(node)):
            return True  # What is passed over has a name like CMake's own, but is the project's.
        is_our_build = self.files.roots.path(node) == self.files.roots.build
        return not is_our_build and self.files.exists(f"{node}/CMakeCache.txt")

    def definition(self, name: str) -> str:
        """The scripts say the same before and after a build, so they outrank the export."""
        if name not in self.suite.by_name:
            return ABSENT
        tests = self.suite.by_name[name]
        scripts = self.project.usable_catalogue.scripts
        if not scripts.problems:
            tests = scripts.tests.get(name, tests)
        return digest(sorted(encode(test.encode(self.files.roots)) for test in tests))

    def program(self, name: str) -> str:
        """Where CTest finds the program of a test, such as `python3`."""
        words = (word for test in self.suite.by_name.get(name, ()) for word in test.command[:1])
        return order_digest(self.files.roots.nodes[self.real_paths[word]] for word in words)

    def fixture(self, name: str) -> str:
        """Which tests set it up."""
        tests = self.suite.uses.get(SETUP + name)
        return order_digest(sorted(set(tests))) if tests else ABSENT

    @cached_property
    def is_serial(self) -> bool:
        """Whether the tests run one by one, in an order that no timing and no chance can alter."""
        project = self.project
        settings = [*project.options.ctest_options, *project.preset.execution, *project.variables]
        return not any(word.startswith(UNORDERED) for word in settings)

    def earliest(self, test: str) -> int:
        """One test may run before another if its earliest turn is less than the other's latest."""
        return self.suite.turns[test][0].serial if self.is_serial else 0

    def latest(self, test: str) -> int:
        return self.suite.turns[test][-1].serial if self.is_serial else NEVER

    def order(self, path: str) -> str:
        return self.order_of(self.sharers[path]) if path in self.sharers else ABSENT

    def order_of(self, tests: set[str]) -> str:
        serial = sorted(turn for test in tests for turn in self.suite.turns.get(test, ()))
        parallel = sorted(serial, key=lambda turn: turn.parallel)
        turns = serial if parallel == serial else serial + parallel
        return order_digest(turn.test + self.presence(turn.test) for turn in turns)

    def presence(self, node: str) -> str:
        """What decides, with the filters, whether a test takes its turn."""
        tests = self.suite.by_name[name_of(node)]
        return repr([(test.is_disabled, test.values("LABELS")) for test in tests])

    def locks(self, path: str) -> str:
        return self.locks_of(self.sharers.get(path, set()))

    def locks_of(self, nodes: set[str]) -> str:
        tests = (test for node in nodes for test in self.suite.by_name.get(name_of(node), ()))
        locks = [
            f"{test.name} {key} {test.properties[key]}"
            for test in tests
            for key in test.properties.keys() & Test.LOCKS
        ]
        return order_digest([*sorted(locks), *self.go_betweens]) if locks else ABSENT

    @cached_property
    def go_betweens(self) -> list[str]:
        """In a parallel run, a digest of the tests by way of which one may wait for another."""
        tests = [] if self.is_serial else self.suite.tests
        awaited = {name for test in tests for name in test.values("DEPENDS")}
        links = []
        for test in tests:
            own = [(key, word) for key in ("DEPENDS", *Test.FIXTURES) for word in test.values(key)]
            if len(own) > 1 or (own and test.name in awaited):
                links.append(f"{test.name} {own}")
        return [order_digest(sorted(links))] if links else []

    def options(self, _: str) -> str:
        given = self.project.options.ctest_options
        words = without_options(given, OUTPUT_OPTIONS + FILTER_OPTIONS)
        return self.secret(OPTIONS, repr([words, self.project.preset.execution]))

    def filters(self, _: str) -> str:
        words = without_options(self.project.options.ctest_options, OUTPUT_OPTIONS)
        return self.secret(FILTERS, repr([words, self.project.preset.ctest_options]))

    @cached_property
    def variables(self) -> dict[str, str]:
        """Those that the tests get, and that count."""
        return self.project.rules.counted(self.project.variables)

    def variable(self, name: str) -> str:
        """The digests are slow, so they are not made again if the whole environment is the same."""
        if name not in self.variables:
            return ABSENT
        latest = self.project.stored.definitions
        if latest.get(ENVIRONMENT) == self.whole_environment and ENVIRONMENT + name in latest:
            return latest[ENVIRONMENT + name]
        return self.secret(name, self.variables[name])

    @cached_property
    def whole_environment(self) -> str:
        return self.secret(ENVIRONMENT, repr(sorted(self.variables.items())))

    def secret(self, name: str, text: str) -> str:
        return secret_digest(name, self.files.roots.portable(text))

    @cached_property
    def machine(self) -> str:
        return self.files.disk.machine_kind()

    def settings(self, _: str) -> str:
        """A digest of what CTest runs or reads before any test, which can alter them all."""
        files = self.files
        catalogue = self.project.usable_catalogue
        scripts = catalogue.scripts
        nodes = list(map(files.roots.node, scripts.settings + catalogue.custom_files))
        if scripts.problems:  # A script that was given up on may include any other.
            others = (n for n in sorted(files.files_below(BUILD)) if n.endswith(".cmake"))
            try:
                nodes += (n for n in others if SETS_VARIABLE.search(decode(files.read(n))))
            except InputError:
                return UNKNOWN
        texts = [files.content_digest(node, portable=True) for node in nodes]
        for name in ("CTestConfiguration.ini", "DartConfiguration.tcl"):
            text = files.try_text(files.roots.node(name, self.project.test_directory))
            texts += re.findall(r"\n[ \t]*TimeOut[ \t]*:.*", "\n" + text)
        texts += map(files.roots.portable, scripts.variables)
        return digest(map(encode, texts))


# == 23. Change ====================================================================================


def checkout_files(project: Project, build: Build, answers: Answers) -> set[str]:
    """The files that a snapshot describes: those of the checkout that the build does not make.

    In an ignored tree, such as `node_modules`, only links count, and what the build reads.
    """
    nodes = set()
    for node, kind in project.files.below(".").items():
        if kind == "unreadable" and not project.rules.ignored.cover(f"{node}/*"):
            remedy = f"Make it readable, or add `ignore {path_glob(node + '/')}` to .diff2test."
            remedy = "Make it readable." if is_setup_file(f"{node}/*") else remedy
            raise Unusable(Reason.UNKNOWN_PATH, f"cannot list {project.roots.path(node)}", remedy)
        if kind == "link" or (kind == "file" and not project.rules.is_in_ignored_tree(node)):
            nodes.add(node)
    nodes.intersection_update(answers.tree)
    nodes.update(filter(in_checkout, build.known_files | project.rules_nodes))
    for node in files_nearby(project):
        if is_setup_file(node) or project.rules.everything.cover(node):
            nodes.add(node)
    return nodes.difference(build.makers, project.own_files)


def files_nearby(project: Project) -> Iterator[str]:
    """The files above the checkout, as far as they are searched.

    A repository may be huge, so the search ends one directory away from the path to its top,
    except where a CI definition or a rule's path leads further.
    """
    files = project.files
    roots = project.roots
    named = project.rules.everything, project.rules.reads
    stored = [node.count("../") for node in project.stored.files]
    height = max([*stored, sum(contains(roots.top, d) for d in ancestors(roots.checkout))])
    for level in range(1, height + 1):
        for node, kind in files.children("/".join([".."] * level)).items():
            is_wanted = is_setup_file(f"{node}/a.yml") or is_setup_file(f"{node}/*")
            if kind != "directory":
                yield node
            elif contains(roots.path(node), roots.checkout) or roots.path(node) == roots.build:
                continue
            elif is_wanted or any(globs.lead_into(node) for globs in named):
                yield from files.files_below(node)
            else:
                yield from files.children(node)


class Change(NamedTuple):
    """The files that have changed."""

    listed: dict[str, list[str]]  # by the change list or by the snapshot, each with all its names
    files: set[str]  # those names, and what lies behind any of them that is a link
    differing: set[str]  # those that are not as the snapshot has them


def place_change(
    project: Project, answers: Answers, paths: list[str], findings: Findings
) -> Change:
    """Find the files that the changed paths stand for, and those that differ from the base."""
    build = answers.build
    differing = set()
    stored = project.stored.files
    if project.base:
        for node in checkout_files(project, build, answers).union(filter(in_checkout, stored)):
            before = stored.get(node, ABSENT)
            now = answers.ask(node)
            is_litter = before.startswith(AFTER_TESTS) and now in (ABSENT, before[1:])
            if now != before and not is_litter and node not in project.own_files:
                differing.add(node)
    placer = Placer(project, build.known_files.union(stored), differing)
    nodes = {node for path in paths for node in placer.place(path)} - project.own_files
    listed = {node: placer.all_names(node) for node in sorted(nodes | differing)}
    for node in filter(placer.is_joined, listed):
        problem = f"{node!r} looks like several paths on one line"
        findings.doubt(SUITE, Reason.CHANGES_UNREADABLE, problem, "Give one path a line.")
    files = placer.directories.union(*listed.values())
    return Change(listed, files | placer.behind_links(files), differing)


class Placer:
    """Finds the files that a changed path stands for."""

    def __init__(self, project: Project, known: set[str], differing: set[str]) -> None:
        self.project = project
        self.files = project.files
        self.roots = project.roots
        self.known = known
        self.differing = differing
        # The directories that were listed with no slash at the end, and so may have been links.
        self.directories: set[str] = set()

    @cached_property
    def origins(self) -> tuple[list[str], list[str]]:
        """The directories that a path is relative to for sure, and those that it may be.

        The first are the checkout and each repository around it. Where there is no repository,
        a path may be relative to any directory from which it leads to the project.
        """
        checkout = self.roots.checkout
        top = self.roots.top
        disk = self.files.disk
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
        known = [node for node in readings if node in self.known or self.files.exists(node)]
        if not known and path.strip() not in (path, ""):  # typed with stray spaces
            return self.place(path.strip())
        return [n for node in known or inside or sure for n in self.expand(node, path[-1] == "/")]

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
        recorded = self.project.stored.files
        inside = (node for node in recorded if in_checkout(node) and not contains("..", node))
        return directories_above(inside)

    def behind_links(self, nodes: set[str]) -> set[str]:
        """The files that paths lead to through any of these that is a link, or may have been."""
        files = self.files
        links = {node for node in nodes if files.is_link(node) or not files.is_file(node)}
        if not links:
            return set()
        known = list(filter(in_checkout, self.known))
        starts = tuple(f"{link}/" for link in links & directories_above(known))
        behind = {node for node in known if node.startswith(starts)}
        for link in filter(files.is_directory, links & files.links):
            behind.update(*map(self.all_names, files.files_below(link)))
        return behind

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


# == 24. Registration ==============================================================================

# A new test case changes code that every case of its program runs. Such code is a registrar if it
# refers to nothing but its own object's data, the functions of cases, and the names listed here.
# A changed registrar spares a test that picks one case by its exact name, and uses none of those.

REGISTERING_CALLS = {
    "testing::internal::MakeAndRegisterTestInfo": "gtest",
    "testing::UnitTest::parameterized_test_registry": "gtest",
    "doctest::detail::regTest": "doctest",
    "doctest::detail::setTestSuite": "doctest",
    "Catch::AutoReg::AutoReg": "catch",
    "boost::unit_test::make_test_case": "boost",
}
# Each source that includes <iostream> has one. A new one is harmless, but others may rely on it.
STREAM_GUARD = b"_ZStL8__ioinit"
STREAM_CODE = b"unique:streams"  # sets that up. If it changes, other code was inlined there.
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
    std::basic_string::__init std::basic_string::__init_copy_ctor_external
    boost::unit_test::unit_test_log_t::instance boost::unit_test::decorator::collector_t::instance
    boost::unit_test::basic_cstring::basic_cstring boost::unit_test::basic_cstring::trim
    boost::unit_test::framework::impl::master_test_suite_name_setter::master_test_suite_name_setter
    boost::unit_test::ut_detail::auto_test_unit_registrar::auto_test_unit_registrar
    boost::unit_test::unit_test_log boost::function::function
    boost::function::~function boost::function0::clear
    boost::detail::function::functor_manager::manage
    boost::detail::function::void_function_invoker0::invoke
    """.split(),
)
# GoogleTest's check of a fixture writes to this. Once that is inlined, nothing tells it from the
# project's own start-up code. So a registrar that names it counts for all who would notice.
CERR_NAMES = frozenset([b"_ZSt4cerr", b"_ZNSt3__14cerrE"])
SANITIZER_NAMES = ("__asan_", "__ubsan_", "__tsan_", "__msan_", "the type of ")
PLACEMENT_OPERATORS = rb"_ZnwmPv$|_ZdlPvS_$"  # Any other `new` or `delete` replaces the library's.
STANDARD_TEMPLATE = re.compile(rb"_Z(?:N[VK]*)?(?:St|Sa|9__gnu_cxx)|" + PLACEMENT_OPERATORS)
INITIALISER = re.compile(
    rb"_GLOBAL__sub_I|_Z41__static_initialization_and_destruction_0|__cxx_global_var_init"
    rb"|_ZN.*(?:_Test13AddToRegistry|_test_suite_nsL19getCurrentTestSuite)Ev"
)
BOOST_CASE = re.compile(r"(.*)_invoker")
BOOST_SUITE_END = re.compile(r"(?:.*::)?end_suite_registrar\d+")
BOOST_SUITE = re.compile(r"((?:.*::)?(\w+))::\2_registrar\d+")  # A suite with no case has one too.
CASE_FUNCTION = re.compile(
    r"(?:.*::)?(?:(\w+)_Test::TestBody"
    r"|_*(?:DOCTEST_ANON_FUNC|C_A_T_C_H_+T_E_S_T|CATCH2_INTERNAL_TEST)_+\d+(?:::test)?"
    r"|\w+_invoker)"
)
FRAMEWORK_NAME = re.compile(rb"_ZZ?NK?(?:7testing|5Catch|7doctest|5boost9unit_test)")
SUITE_FUNCTION = re.compile(r".*::(?:SetUp|TearDown)Test(?:Suite|Case)")
GENERATOR = re.compile(r"(?:.*::)?gtest_\w+_EvalGenerat(?:or|eName)_")  # runs in every test
REGISTRY_CALLS = frozenset(
    b"_ZNK7testing8UnitTest" + end
    for end in (b"12GetTestSuiteEi", b"11GetTestCaseEi", b"16total_test_countEv")
    + (b"22total_test_suite_countEv", b"21total_test_case_countEv")
)
BOOST_DEPENDENCY = b"9unit_test9decorator10depends_on"  # It runs a case or a suite by its name.
# By these a `main` can add to the cases that its command picks.
FILTER_NAME = re.compile(
    rb"7testing18FLAGS_gtest_filter|7doctest7Context9(?:addFilter|setOptionEPKcS)"
    rb"|5Catch7Session(?:10configData|13useConfigData)"
)
ONLY_TAGS = re.compile(rb"(?:\[[^\]]*\]\s*)*")
RESERVED_TAG = re.compile(
    rb"\[(?![a-zA-Z\d.]|!(?:hide|throws|shouldfail|mayfail|nonportable|benchmark)])"
)
UNPAIRED_BRACKET = re.compile(rb"\[[^][]*(?:\[|\Z)|(?:^|])[^][]*]")
DRIVER_TABLE = b"cmakeGeneratedFunctionMapEntries"
DRIVER_ENTRY = re.compile(rb'  \{\n    "(.*)",\n    (\w+)\n  \},\n')
DRIVER_DECLARATION = re.compile(rb"(?m)^(?:extern )?int \w+\(int, char ?\* ?\[\]\);\n")


def is_harmless(name: str) -> bool:
    """Whether registering code may use it. A sanitizer's checks refer to all the types."""
    return name in HARMLESS_NAMES or name.startswith(SANITIZER_NAMES)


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
    pending = list(startup.code)
    seen = set(startup.code)
    for atom in pending:
        named = [(name, own.get(name)) for name in atom.names]
        for name, target in [*named, *((part.name, part) for part in atom.parts)]:
            if not target or is_harmless(readable_name(name)):
                startup.others[name] = target
            elif target not in seen:
                seen.add(target)
                if (group := startup.group_for(target)) is not None:
                    group.append(target)
                    pending.append(target)
                else:
                    startup.others[name] = target
    return startup


def only_registers(startup: Startup, names: Iterable[str]) -> bool:
    """Whether start-up code, which refers to these names, does no more than a framework's would."""
    strange = (name for name in names if not is_harmless(name))
    patterns = CASE_FUNCTION, SUITE_FUNCTION, GENERATOR
    roots = (atom for atom in startup.code if atom.role == ROOT)
    return (
        all(any(pattern.fullmatch(name) for pattern in patterns) for name in strange)
        and all(atom.name.startswith(b".init_array") for atom in roots)
        and not any(atom.sets_mode for atom in startup.code)
    )


def is_sound_for_boost(startup: Startup, titles: Collection[bytes]) -> bool:
    """The project's own function may be named like a case of Boost.Test, but has no title. And a
    suite that is left open takes in the cases of the next source."""
    untitled = set(boost_paths(BOOST_CASE, startup.others, ())).difference(titles)
    variables = [readable_name(atom.name) for atom in startup.data]
    opened = list(filter(BOOST_SUITE.fullmatch, variables))
    closed = list(filter(BOOST_SUITE_END.fullmatch, variables))
    return not untitled and len(opened) == len(closed)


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
    registrar = Atom(b"<registrar>", REGISTRAR)
    registrar.digest = digest(atom.digest for atom in startup.code + startup.data).encode()
    registrar.names = [*startup.others, *(n for atom in startup.helpers for n in atom.exports)]
    registrar.parts = [*filter(None, startup.others.values()), *startup.helpers]
    constants = (text for atom in startup.code + startup.data for text in atom.texts)
    texts = [string for text in constants for string in strings_in(text)] if frameworks else []
    is_plain = only_registers(startup, names.values())
    is_plain &= is_sound_for_boost(startup, texts if "boost" in frameworks else [])
    listed = []
    if "gtest" in frameworks:
        listed = google_cases(atoms, suites, registrar, set(texts), own_paths(texts, read))
    variables = [atom for atom in startup.data if atom.role == VARIABLE]
    registrar.touched = [*variables, *filter(None, cases)]
    for framework in sorted(frameworks - {"gtest"}):
        titles = case_names(texts, read)
        if framework == "boost":
            titles = boost_paths(BOOST_CASE, names, set(texts))
            own_suites = boost_paths(BOOST_SUITE, (atom.name for atom in atoms), set(texts))
            listed += boost_units(titles, own_suites)
            if any("master_test_suite_name_setter" in name for name in names.values()):
                listed += boost_module(case_names(texts, read), titles + own_suites)
        named = counted_atoms(encode(framework), (title.lower().strip() for title in titles))
        registrar.touched += named  # A test may pick one and not enter it, as when it is skipped.
        if frameworks == {"boost"}:  # There a name stays with its function, whatever else is added.
            registrar.touched = variables
        listed += named
        if framework != "doctest":
            listed += registering_conditions(texts if framework == "catch" else [], titles)
    dropped = set(startup.code)
    rest = [atom for atom in atoms if atom not in dropped]
    if is_plain and frameworks and None not in cases:
        return [*rest, *listed, *generators, registrar]
    calls = (name for name in names.values() if not name.startswith(SANITIZER_NAMES))
    only_streams = is_plain and STREAM_SET_UP.issuperset(calls)
    if only_streams and [atom.name for atom in startup.data] == [STREAM_GUARD]:
        return [*rest, Atom(STREAM_CODE, CONSTANT, registrar.digest)]
    return [*atoms, *listed]


def case_atom(name: bytes, facts: Iterable[bytes], is_copy: bool = False) -> Atom:
    """An atom for a name that a command may pick. As a copy, it may go without harm."""
    atom = Atom(name, CONSTANT, digest(facts).encode())
    atom.exports = [name]
    atom.is_copy = is_copy
    return atom


def google_cases(
    atoms: list[Atom],
    suite_functions: list[bytes],
    registrar: Atom,
    texts: Container[bytes],
    paths: list[bytes],
) -> list[Atom]:
    """GoogleTest fails a case whose fixture is not that of the first case in its suite. And a case
    can ask for the path of its file, which is one of the registrar's `paths`.

    A case is a class `Suite_Name_Test`, so the suite may end at any underscore. A typed case is a
    template, which a command picks by its place in a list of types. So the names of its instances
    count in their order: as they are in the object, and as the registrar refers to them.
    """
    bases = {}
    cases = []
    instances = defaultdict(list)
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
            if name + b"_TestI" in atom.name:
                instances[name].append(atom.name)
    case_atoms = counted_atoms(b"gtest", sorted(name for name in cases if name not in instances))
    for name, bodies in instances.items():
        references = (other for other in registrar.names if name + b"_Test" in other)
        case_atoms.append(case_atom(b"gtest:" + name, [*bodies, *references]))
    for atom in case_atoms:
        atom.digest = digest([atom.digest, *paths]).encode()
    # Only the registrar tells which of several fixtures has which of the functions for a suite.
    own_fixtures = set().union(*fixtures.values()) - {b"_ZTIN7testing4TestE"}
    for suite, used in fixtures.items():
        is_unclear = len(used) > 1 or (suite_functions and len(own_fixtures) > 1)
        facts = [*sorted(used), *suite_functions, registrar.digest if is_unclear else b""]
        facts += [] if suite in texts else [b"not registered"]  # `A_B, C` may become `A, B_C`.
        case_atoms.append(case_atom(b"suite:" + suite, facts, is_copy=True))
    return case_atoms


def own_paths(texts: list[bytes], read: Collection[str]) -> list[bytes]:
    """Those that name a file of the source's, other than GoogleTest's own headers."""
    names = {encode(basename(node)) for node in read if "/include/gtest/" not in node}
    return sorted({text for text in texts if text.rpartition(b"/")[2] in names})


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


def registering_conditions(texts: list[bytes], names: list[bytes]) -> list[Atom]:
    """No case runs at all if two have one name, or if Catch2 refuses a tag."""
    refused = (text for text in texts if RESERVED_TAG.search(text) or UNPAIRED_BRACKET.search(text))
    tags = [Atom(text, ROOT, text) for text in refused]
    return tags + counted_atoms(b"unique", names, is_copy=True)


def boost_paths(
    kind: re.Pattern[str], symbols: Iterable[bytes], texts: Container[bytes]
) -> list[bytes]:
    """Those of the cases or the suites. A namespace is a suite if the registrar has its name."""
    paths = []
    for symbol in symbols:
        if unit := kind.fullmatch(readable_name(symbol)):
            *scopes, name = encode(unit[1]).split(b"::")
            paths.append(b"/".join([*filter(texts.__contains__, scopes), name]))
    return paths


def boost_units(cases: list[bytes], suites: list[bytes]) -> list[Atom]:
    """Boost.Test runs no case if one has the name of a suite. Any source may reopen a suite."""
    kinds = dict.fromkeys(cases, b"case")
    for suite in [*suites, *map(encode, directories_above(map(decode, cases)))]:
        kinds[suite] = b"suite"
    return [case_atom(b"unique/" + path, [kinds[path]], is_copy=True) for path in sorted(kinds)]


def boost_module(texts: list[bytes], paths: list[bytes]) -> list[Atom]:
    """Every case can see the module's name, which is one of the texts that name no unit."""
    others = set(texts).difference(*(path.split(b"/") for path in paths))
    return [Atom(text, ROOT, text) for text in sorted(others)]


def as_driver(build: Build, unit: Unit, atoms: list[Atom], read: set[str]) -> list[Atom]:
    """The driver of `create_test_sourcelist` is the same if it differs only in its table."""
    files = build.files
    source = build.files.read(unit.source)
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
    """Whether the project's code asks a framework for other cases, and so sees a new one."""
    asks = any(name in REGISTRY_CALLS or BOOST_DEPENDENCY in name for name in atom.names)
    if not INITIALISER.match(atom.name):  # The command overrides what start-up code sets.
        asks = asks or any(map(FILTER_NAME.search, atom.names))
    return asks and not re.search("(?:testing|boost|doctest|Catch)::", readable_name(atom.name))


def googletest_names(case: bytes) -> list[tuple[bytes, bool]]:
    if match := re.fullmatch(rb"(?:\w+/(?=.*/))?(\w+)\.(\w+)(/\w+)?", case):
        is_parameterised = bool(match[3])
    elif match := re.fullmatch(rb"(\w+)/\w+\.(\w+)", case):  # one of a typed case
        is_parameterised = False
    else:
        return []
    suite, name = match.group(1, 2)
    return [(b"gtest:%b_%b" % (suite, name), False), (b"suite:" + suite, is_parameterised)]


def picked_names(arguments: Sequence[str]) -> dict[bytes, bool]:
    """The atoms that stand for the case that a command line picks, if it picks one by its name.

    Each comes with whether it matters to all tests, as a clash in a parameterised suite does.
    GoogleTest's disabled cases may follow that one, as `split` writes them.
    """
    passive = r"--gtest_(?:also_run_disabled_tests|(?:output|color|brief|repeat)=.*)"
    passive += r"|--warn=\w+|--allow-running-no-tests|~\[\.\]|--(?:log|report)_level=\w+"
    words = [encode(word) for word in arguments if not re.fullmatch(passive, word)]
    line = b"\0".join(words)
    if match := re.fullmatch(rb"--gtest_filter=([^:]+(?::(?=[^:]*DISABLED_)[^:]+)*)", line):
        picks = list(map(googletest_names, match[1].split(b":")))
        return dict(sorted(chain.from_iterable(picks))) if all(picks) else {}
    if match := re.fullmatch(rb"--run_test=([\w/]+)", line):
        return {b"boost:" + match[1].lower(): False}
    if match := re.fullmatch(rb"-(?:-test-case|tc)=((?:[^*?,\\\0]|\\,)+)", line):
        return {b"doctest:" + match[1].replace(b"\\", b"").lower().strip(): False}
    names = [b"driver:" + word.lower() for word in words[:1] if word[:1] not in b"-0123456789"]
    if re.fullmatch(rb'(?![-~]|exclude:)(?:[^*,["~\\\0]|\\[^*\0])+', line):
        names.append(b"catch:" + re.sub(rb"\\(.)", rb"\1", line).lower().strip())
    return dict.fromkeys(names, False)


# == 25. Links =====================================================================================


def nul_words_of(build: Build, node: str) -> tuple[bytes, ...]:
    """The `words_before_nul` of all that went into an object, its options included."""
    files = build.files
    target = build.units[node].target
    options = encode(" ".join(target.definitions + shell_words(" ".join(target.flags))))
    precompiled = build.units.keys() & build.makers[node].inputs
    sources = list(filter(files.is_file, set().union(*map(build.read_by, [node, *precompiled]))))

    @cache
    def is_macro(name: bytes) -> bool:
        """Or a parameter of one. A line that ends in a backslash goes on."""
        definition = re.compile(rb"define\b(?:\\\r?\n|[^\n)])*%b\b" % name)
        return name in options or any(map(definition.search, map(files.read, sources)))

    try:
        texts = [options, *map(files.read, filter(files.has_inner_nul, sources))]
        return tuple(word for text in texts for word in words_before_nul(text, is_macro))
    except InputError:  # The machine that tests may lack the system headers of the one that built.
        return (b"",)


def read_code(build: Build, node: str) -> ObjectCode:
    files = build.files
    unit = build.units[node]
    read = build.read_by(node)
    is_optimised = bool(re.search(r"(?<!\S)-O(?!0)", " ".join(unit.target.flags)))
    compilation = Compilation(
        portable=lambda text: encode(files.roots.portable(decode(text))),
        is_optimised=is_optimised,
        before_nul=() if is_optimised else nul_words_of(build, node),
    )
    try:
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
    nodes = files.children(f"{BUILD}/CMakeFiles")
    versions = [node for node in nodes if basename(node)[0].isdigit()]
    settings: dict[str, str] = {}
    for version in sorted(versions, key=lambda node: (files.times[node], node)):
        for language in ("CXX", "C"):
            text = files.try_text(f"{version}/CMake{language}Compiler.cmake")
            settings.update(re.findall(r'set\(CMAKE_CX*_(\w+) "(.*)"\)', text))
    return settings


def library_files(name: str) -> list[str]:
    """What the linker looks for when it is given `-l` and the name."""
    if name.startswith(":"):
        return [name[1:]]
    return [f"lib{name}{suffix}" for suffix in (".so", ".a", ".dylib", ".dll.a")]


def option_values(words: Iterable[str], option: str) -> list[str]:
    """What follows `-l` or `-L` on a link line, in any spelling, and within `-Wl,` too."""
    names = f"{option}|--library{'-path' if option == '-L' else ''}[=,]"
    return re.findall(rf",(?:{names})(?:,-Wl|,-Xlinker)?,?([^,]+)", ",".join(["", *words]))


class Link(NamedTuple):
    """What goes into a program or a shared library."""

    members: list[str]  # the objects that the build compiles, in order
    archived: set[str]  # those of them that the linker takes only if they are needed
    shared: list[str]  # the shared libraries
    foreign: list[str]  # its other files
    words: str  # of the command


# Some of the facts about a link, by their names in a message.
EXPORTS = "the list of exports"
BINDINGS = "the list of names that the loader binds"
UNIQUE_NAMES = "the list of unique symbols"  # To bind one to a library keeps that from unloading.
VERSION_SCRIPT = "the version script"
RUNTIME_HOOKS = frozenset(  # the weak imports that nearly every artifact has
    b"__gmon_start__ __cxa_finalize _ITM_registerTMCloneTable _ITM_deregisterTMCloneTable".split()
)
# A new copy of one of these is taken to equal the one in the library that it comes with.
LIBRARY_NAME = re.compile(
    rb"_Z(?:T[VIS]|GV|Z)?N?[VK]*(?:S[tabsiod]|9__gnu_cxx|7testing|5Catch|7doctest)|DW\.|__|"
    + PLACEMENT_OPERATORS
)


class Links:
    """Works out the links of one build."""

    OUTPUT_OPTION = re.compile(r"-(?:Map|-dependency-file)[=, ]\S+")
    SHARED_OBJECT = re.compile(r"\.so[.\d]*$")
    LENIENT_OPTION = re.compile(r"ignore-(?:all|in-object)|warn-unresolved|\bundefs\b|noinhibit")

    def __init__(self, build: Build) -> None:
        self.build = build
        self.files = build.files
        self.roots = build.files.roots
        self.keys: Memo[bytes, str] = Memo(short_digest)
        self.loader_tables: Memo[str, list[Symbol]] = Memo(self.read_loader_table)
        self.offer_of = cache(self.read_offer)
        self.is_as_linked = cache(lambda artifact: is_as_linked(self.files.read(artifact)))
        self.inputs_of = cache(self.find_inputs)

    @cached_property
    def system_directories(self) -> list[str]:
        return cmake_list(compiler_settings(self.files).get("IMPLICIT_LINK_DIRECTORIES", ""))

    def describe(self, artifact: str) -> Link:
        build = self.build
        target = self.build.owners[artifact]
        words = self.OUTPUT_OPTION.sub("", " ".join(target.link_flags))
        direct = list(self.inputs_of(artifact))
        prebuilt = (self.roots.path(node) for node in direct if node not in build.makers)
        direct += self.named_files(target, f"{words} {shell_line(*prebuilt)}")
        archived: list[str] = []
        for node in dict.fromkeys(direct):
            archived += self.inputs_of(node) if build.kind_of(node) == "STATIC_LIBRARY" else []
        members = list(dict.fromkeys(node for node in direct + archived if node in build.units))
        others = set(direct + archived).difference(members, build.owners)
        foreign = sorted(node for node in others if not self.SHARED_OBJECT.search(node))
        own = {node for node in direct if build.kind_of(node) == "SHARED_LIBRARY"}
        shared = [node for node in direct if node in own or self.SHARED_OBJECT.search(node)]
        return Link(members, set(archived) - set(direct), shared, foreign, words)

    @cached_property
    def commands(self) -> list[tuple[Step, list[str]]]:
        """Those of each step that the build has run."""
        steps = filter(self.build.has_run, self.build.steps.values())
        return [(step, "&&".join(step.commands).split("&&")) for step in steps]

    @cached_property
    def commands_given(self) -> dict[str, list[str]]:
        """By the base name of an argument, the commands of the build that have it."""
        commands = (text for _, texts in self.commands for text in texts)
        return inverse({text: set(map(basename, shell_words(text)[1:])) for text in commands})

    def find_script(self, command: str, directory: str) -> str:
        """One of the project's own that a command runs, or "". It may have gone since."""
        paths = (path for word in shell_words(command) for path in self.roots.named_in(word))
        for node in sorted({self.roots.node(path, directory) for path in paths}):
            if not is_absolute(node) and (node.endswith(SCRIPT_SUFFIXES) or self.has_shebang(node)):
                return node
        return ""

    def has_shebang(self, node: str) -> bool:
        return self.files.is_file(node) and self.files.disk.head(self.roots.path(node), 2) == b"#!"

    @cached_property
    def scripted(self) -> list[tuple[Step, str]]:
        """Each command of the build that runs a script or a program of the project's."""
        pairs = []
        for step, commands in self.commands:
            directory = self.roots.build
            for command in commands:
                if command.lstrip().startswith("cd "):
                    directory = join(directory, shell_words(command)[-1])
                elif self.find_script(command, directory) or self.starts_own(command, directory):
                    pairs.append((step, command))
        return pairs

    def starts_own(self, command: str, directory: str) -> bool:
        """Whether it starts a program of the project's, or a shell: any text may be a script."""
        program = "".join(shell_words(command)[:1])
        is_own = "/" in program and not is_absolute(self.roots.node(program, directory))
        return is_own or basename(program) in SHELLS

    def later_scripts(self, artifact: str) -> Iterator[str]:
        """The commands after a link that run a script, which may find the artifact by itself.

        No build id can clear a static library, so for that only its own commands count.
        """
        build = self.build
        target = build.owners[artifact]
        users = build.model.dependents.get(target.node, []) if target.kind in LINKED else []
        later = closure(users, build.model.dependents)
        for step, command in self.scripted:
            if (step.owner and step.owner.node in later) or step.rule.outputs[0] == artifact:
                yield command

    def find_inputs(self, artifact: str) -> Sequence[str]:
        rule = self.build.makers[artifact]
        if script := self.find_script(rule.linker, self.build.owners[artifact].directory):
            raise Unusable(Reason.LINK_OPAQUE, f"the script {script} runs the linker")
        given = self.commands_given.get(basename(artifact), ())
        for command in chain(given, self.later_scripts(artifact)):
            if self.may_alter(command, artifact):
                program = basename(shell_words(command)[0])
                problem = f"a command that follows the link ({program}) may alter it"
                raise Unusable(Reason.LINK_OPAQUE, problem)
        inputs = self.build.plan.resolve(rule.inputs)  # Make lists precompiled headers there too.
        return [n for n in inputs if not (n in self.build.units and n.endswith((".gch", ".pch")))]

    def may_alter(self, command: str, artifact: str) -> bool:
        """A build id tells nothing if the command has put the work of another link there."""
        words = shell_words(command)
        outputs = [word for last, word in with_previous(words) if last == "-o"]
        if re.search(r"(?:^|[ /])(?:cp|mv|copy\w*|rename) ", command):
            outputs.append(words[-1])
        directory = self.build.owners[artifact].directory
        if any(self.roots.node(word, directory) == artifact for word in outputs):
            return True
        if re.search(r" -E (?:copy\w*|echo|\w*symlink\w*) ", command):
            return False
        return not (self.build.kind_of(artifact) in LINKED and self.is_as_linked(artifact))

    def named_files(self, target: Target, words: str) -> list[str]:
        """The files that options name, and those that a script or a list among them does."""
        nodes: set[str] = set()
        while more := self.files_in(target, words) - nodes:
            nodes |= more
            for node in sorted(more):
                is_library = is_absolute(node) and self.SHARED_OBJECT.search(node)  # the system's
                text = "" if is_library else self.files.plain_text(node)
                is_list = re.search(rf"@\S*{re.escape(basename(node))}", words)
                if is_list or re.search(r"\b(?:INPUT|GROUP|INCLUDE|STARTUP)\b", text):
                    text = re.sub("[();]", " ", text.replace("SEARCH_DIR", "-L"))
                    words += f" -L{shell_quote(parent(self.roots.path(node)))} {text}"
        return sorted(nodes)

    def files_in(self, target: Target, words: str) -> set[str]:
        """Those that some words name, wherever the linker might look for them."""
        pieces = [piece for word in shell_words(words) for piece in word.split(",")]
        searched = [join(target.directory, path) for path in option_values(pieces, "-L")]
        paths = {path for word in pieces for path in self.roots.named_in(word)}
        places = [target.directory, self.roots.build, *searched]
        nodes = {self.roots.node(path, place) for path in paths for place in places}
        for path in option_values(pieces, "-B"):  # The compiler looks there for the linker itself.
            own = (self.roots.node(path, place) for place in places)
            nodes.update(*(self.files.children(node) for node in own if not is_absolute(node)))
        for name in option_values(pieces, "-l"):
            places = searched + self.system_directories
            nodes.update(self.roots.node(f, place) for f in library_files(name) for place in places)
        return set(filter(self.files.is_file, nodes))

    def outcome(self, artifact: str, link: Link, rows: Callable[[str], Iterable[Row]]) -> Linked:
        """What the linker made of its inputs, as the artifact's own tables show it."""
        data = self.files.read(artifact)
        read = reader_of(data)
        elf = parse_elf_sections(read, len(data))
        symbols = parse_symbols(read, elf)
        dynamic = loader_symbols(read, elf)
        if not symbols:
            raise Unusable(Reason.LINK_OPAQUE, "it is stripped of its symbols")
        is_program = self.build.kind_of(artifact) == "EXECUTABLE"
        if is_program and self.LENIENT_OPTION.search(link.words):  # No table shows such a name.
            raise Unusable(Reason.LINK_OPAQUE, "its link lets a name stay undefined")
        objects = self.members_of(link, symbols, rows)
        archived = link.archived.intersection(link.members)
        starting = {n: objects[n] for n in archived if any(r.kind == STARTING for r in rows(n))}
        exports = [(symbol, version) for symbol, version in dynamic if symbol.section > UNDEFINED]
        needed = library_names(read, elf, NEEDED)
        facts = {
            "the link command": self.build.makers[artifact].linkage,
            "the list of needed libraries": needed,
            "the order of initialisers": self.order_of(starting, link, symbols),
            "the size of thread-local data": [s.size for s in elf.sections if s.flags & PER_THREAD],
            EXPORTS: sorted((symbol.name, version) for symbol, version in exports),
            BINDINGS: sorted(symbol.name for symbol, _ in dynamic),
            **self.foreign_facts(link, symbols),
        }
        facts.update(self.unusual_facts(link, read, elf, [symbol for symbol, _ in dynamic]))
        if not is_program:
            wanted = {s.name for s, version in dynamic if is_required(s) and not version}
            unmet = self.unmet(wanted, link, needed)
            facts["the list of imports that no linked library has"] = unmet
            if eager := unmet and sorted(bound_at_load(read, elf).intersection(unmet)):
                facts["which of those imports are bound as it loads"] = eager
            facts["whether it can be unloaded"] = UNIQUE_NAMES in facts
        digests = {key: short_digest(encode(self.roots.portable(str(facts[key])))) for key in facts}
        names = (s.name for s, _ in exports if s.binding != WEAK or not LIBRARY_NAME.match(s.name))
        # The linker makes a weak import null for all its users if any source declares it hidden.
        optional = {s.name for s, _ in dynamic if s.section == UNDEFINED and s.binding == WEAK}
        return Linked(
            artifact=artifact,
            digest=self.files.artifact_digests[artifact],
            target=self.build.owners[artifact].node,
            members=objects,
            facts=digests,
            exports=frozenset(map(self.keys.__getitem__, chain(names, optional - RUNTIME_HOOKS))),
        )

    def order_of(self, starting: dict[str, Member], link: Link, symbols: list[Symbol]) -> object:
        """In which order the linker took some members of archives.

        The artifact has the base names of their sources in that order. If those are alike or were
        left out, the answer is what decides the order: the names that each object has and wants.
        """
        names = {node: encode(basename(self.build.units[node].source)) for node in starting}
        known = set(names.values())
        order = [symbol.name for symbol in symbols if symbol.name in known]
        taken = [names[node] for node in starting if starting[node].is_taken]
        if len(taken) < 2 or all(order.count(name) == 1 for name in taken):
            return order
        tables = (read_symbols(self.files, node) for node in link.members)
        return [
            [(s.name, s.binding, s.section == UNDEFINED) for s in table if s.binding != LOCAL]
            for table in tables
        ]

    def unusual_facts(
        self, link: Link, read: Reader, elf: Elf, dynamic: list[Symbol]
    ) -> Iterator[tuple[str, object]]:
        """What few artifacts have. Code that never runs can cause each, and so alter other code."""
        if demands := loader_demands(read, elf):
            yield "what it demands of the loader", demands
        if unique := {symbol.name for symbol in dynamic if symbol.binding == UNIQUE}:
            yield UNIQUE_NAMES, (sorted(unique), sorted(unique & bound_at_load(read, elf)))
        if protected := sorted(s.name for s in dynamic if s.visibility & PROTECTED):
            yield "the list of exports that no other file can replace", protected
        # A program that is linked without PIE gives an address to each import that it points to.
        pointed_to = {s.name for s in dynamic if s.section == UNDEFINED and s.value}
        libraries = self.build.owners.keys() & link.shared if pointed_to else ()
        if own := pointed_to & {s.name for node in libraries for s in self.loader_tables[node]}:
            yield "the list of imported functions whose address it takes", sorted(own)

    def members_of(
        self, link: Link, symbols: list[Symbol], rows: Callable[[str], Iterable[Row]]
    ) -> dict[str, Member]:
        """The objects, with how much the linker took of each that is in an archive."""
        defined = {self.keys[unversioned(s.name)] for s in symbols if s.section != UNDEFINED}
        objects = {node: Member(self.files.object_digests[node]) for node in link.members}
        for node in link.archived.intersection(link.members):
            is_taken = any(row.kind == GLOBAL and row.key in defined for row in rows(node))
            absent = {row.key for row in rows(node) if row.kind in (GLOBAL, COPY)} - defined
            objects[node] = Member(objects[node].digest, len(absent), int(is_taken))
        return objects

    def unmet(self, wanted: set[bytes], link: Link, needed: list[bytes]) -> list[bytes]:
        """The linker may let such a name pass, and the file then fails to load.

        The `wanted` have no version, so the linker found them in no library that gives them one.
        """
        names = set(wanted)
        loaded = {basename(decode(name)) for name in needed}
        for node in link.shared if wanted else ():
            own_name, offered = self.offer_of(node)
            if basename(own_name) in loaded:  # `--as-needed` may have dropped it.
                names -= offered
        # A sanitizer's runtime has all of its names, or is not there.
        return sorted({re.sub(rb"^(__(?:a|ub|t|m)san_).*", rb"\1", name) for name in names})

    def read_loader_table(self, node: str) -> list[Symbol]:
        try:
            return read_symbols(self.files, node, DYNAMIC_SYMBOLS)
        except InputError:  # It is a linker's script, or is not built.
            return []

    def read_offer(self, node: str) -> tuple[str, set[bytes]]:
        """The name by which the loader knows a library, and what that defines with no version."""

        def scanner(read: Reader, size: int) -> tuple[str, set[bytes]]:
            elf = parse_elf_sections(read, size)
            own_name = decode(b"".join(library_names(read, elf, OWN_NAME)))
            plain = (symbol for symbol, version in loader_symbols(read, elf) if not version)
            return own_name or node, {s.name for s in plain if s.section != UNDEFINED}

        if not self.loader_tables[node]:
            return node, set()
        return self.files.disk.scan(self.roots.path(node), scanner)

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


def rows_of(node: str, atoms: list[Atom]) -> Iterator[tuple[Atom, bytes, Row]]:
    """A row for each global name, and for each atom without one.

    Equal bytes in two objects may mean different things, so only a copy's digest is not salted.
    Where an object defines several versions of a name, the last row stands for them all.
    """
    earlier: dict[bytes, bytes] = {}
    for atom in atoms:
        is_portable = atom.is_copy and atom.exports and b":" not in atom.name
        content = atom.digest if is_portable else atom.digest + encode(node)
        for name in atom.exports:
            text = short_digest(content + atom.aliases.get(name, b"") + earlier.get(name, b""))
            earlier[name] = text.encode()
            yield atom, name, Row(short_digest(name), COPY if atom.is_copy else GLOBAL, text)
        text = short_digest(content)
        if atom.role in (ROOT, REGISTRAR):
            kind = STARTING if atom.role == ROOT else REGISTERING
            key = private_key(node, short_digest(b"+" + atom.name))
            yield atom, atom.name, Row(key, kind, text)
        elif not atom.exports:
            yield atom, atom.name, Row(private_key(node, short_digest(atom.name)), PRIVATE, text)


# == 26. Names =====================================================================================

# Without a recording, what a test uses when it runs is guessed from names, by one blunt rule. Cut a
# text into words, and take the last plain part of each. That stands for every file or directory of
# its name, with or without a suffix. A directory stands for all below it, a link for where it
# leads, and a text file for the words in it.
#
# The exception is for code and prose, which are full of common words. There a word is only a
# *hint*: it reaches data as above, but a compiled file, and the text of any file, only by its whole
# name. Or else the literal "base" in a library would reach all the sources in a directory `base`.

WORD = "<word>"
HINT = "<hint>"
NAMED_IN = "<named in>"  # a file, and all that its text names
DATA_BELOW = "<data below>"  # what is in a directory, less the code and the artifacts

WORD_PATTERN = re.compile(r"[\w.+*/\udc80-\udcff-]+")
PLACEHOLDERS = re.compile(r"\$\{\w{0,200}\}|\$[\w@]+|\{\w{0,40}\}|%[-.\d]*[lz]*[a-zA-Z]")
INCLUDE = re.compile(r'#[ \t]*include[ \t]*["<]([^">\n]*)')
LOADER_PATH = re.compile(r"(?:DY)?LD_\w*(?:LIBRARY|FRAMEWORK)_PATH=")


def last_parts(text: str) -> set[str]:
    """The last plain part of each word, and any pattern after it, with `*` for what is filled in.

    `data/case%d.txt` gives `data` and `case*.txt`. Each directory on the way comes too, with a
    slash at its end, since it may be a link.
    """
    text = " ".join(set(text.split()))  # Prose repeats itself, and the patterns are slow.
    words = set(WORD_PATTERN.findall(PLACEHOLDERS.sub("*", text)))
    paths = {word for word in words if "/" in word or "*" in word}
    names = {word.lstrip("-").rstrip(".") for word in words - paths} - {""}
    for word in paths:
        parts = [part.rstrip(".") for part in word.lstrip("-").split("/") if part.strip(".*")]
        plain = [part for part in parts if "*" not in part]
        names.update(plain[-1:], (part + "/" for part in plain[:-1]))
        if parts and "*" in parts[-1]:
            start, *_, end = parts[-1].split("*")
            if start or "." in end[1:] or (end.startswith(".") and not plain):
                names.add(f"{start}*{end}")
            names.update(piece for piece in parts[-1].split("*")[1:] if piece[:1].isalnum())
    return names


def last_word(node: str) -> str:
    """As much of a base name as stays in one piece when a text is cut into words."""
    return "".join(WORD_PATTERN.findall(basename(node))[-1:])


def stem_of(name: str) -> str:
    return name.partition(".")[0].removeprefix("lib") or name


class Names:
    """Finds the nodes that a text names, and those that each of them leads to in turn.

    `others` are the files that count although they may not be there, such as deleted ones. A file
    `is_claimed` if a rule says which tests read it.
    """

    def __init__(
        self, project: Project, build: Build, others: set[str], is_claimed: Callable[[str], bool]
    ) -> None:
        self.build = build
        self.files = project.files
        self.roots = project.roots
        self.own_files = project.own_files
        self.others = others
        self.is_claimed = is_claimed
        self.fold = fold if self.roots.ignore_case else str
        self.unreadable: set[str] = set()  # the texts, which may name any file
        self.paths_in = cache(self.roots.named_in)

    @cached_property
    def all_files(self) -> set[str]:
        build = self.build
        nodes = {node for node in build.outputs if build.will_exist(node)}
        nodes.update(self.others, self.files.files_below("."), [CACHE])
        nodes.update(filter(build.is_undeclared, self.files.files_below(BUILD)))
        return nodes - self.own_files

    @cached_property
    def children(self) -> dict[str, list[str]]:
        nodes = directories_above(self.all_files) | self.all_files
        return group_by(parent, nodes - {".", BUILD})

    @cached_property
    def by_name(self) -> dict[str, list[str]]:
        """The files and directories. Those that CMake makes in the build are no test's business."""
        directories = directories_above(self.all_files)
        nodes = self.all_files.union(n for n in directories if not self.build.is_cmake_directory(n))
        named: Edges = defaultdict(list)
        for name, namesakes in group_by(basename, nodes).items():
            named[self.fold(last_word(name))] += namesakes
        return dict(named)

    @cached_property
    def by_stem(self) -> dict[str, list[str]]:
        return group_by(stem_of, self.by_name)

    @cached_property
    def sorted_names(self) -> list[str]:
        return sorted(self.by_name)

    def names_for(self, word: str) -> list[str]:
        if "*" in word:
            import bisect

            start, _, end = word.partition("*")
            names = self.sorted_names
            first = bisect.bisect_left(names, start)
            last = bisect.bisect_left(names, start + "\U0010ffff")
            return [name for name in names[first:last] if name.endswith(end)]
        word = word.rstrip("/")
        names = self.by_stem.get(stem_of(word), [])
        return names and [n for n in names if f"{n}.".startswith((f"{word}.", f"lib{word}."))]

    def in_text(self, text: str, kind: str) -> set[str]:
        """The words of a text that name something, as nodes of the kind WORD or HINT."""
        words = set()
        for start in range(0, len(text), CHUNK_BYTES):  # They overlap, so no path is only cut.
            for word in last_parts(self.fold(text[start : start + CHUNK_BYTES + MAX_PATH])):
                if self.names_for(word):
                    words.add(kind + word)
                elif kind == WORD:  # It may be a module, such as `tests.helper`.
                    parts = (part for part in word.split(".") if "*" not in part)
                    words.update(WORD + part for part in parts if self.names_for(part))
        return words

    def as_paths(self, text: str, *directories: str) -> dict[str, str]:
        """What is there at each path in a text, as a node, with that path."""
        paths = {}
        for path in self.paths_in(text):
            for directory in directories:
                node = self.roots.node(path, directory)
                if is_absolute(node) or node.endswith(".."):
                    paths.update(dict.fromkeys(self.roots_below(node), path))
                elif self.files.is_directory(node):
                    paths[BELOW + node] = path
                elif self.files.exists(node) or node in self.others or node in self.build.makers:
                    paths[NAMED_IN + node] = path
        return paths

    def roots_below(self, directory: str) -> Iterator[str]:
        """The roots that lie right in a directory, or anywhere below one of the repository's."""
        path = self.roots.path(directory)
        for root in (".", BUILD):
            is_below = in_checkout(directory) and contains(path, self.roots.path(root))
            if is_below or parent(self.roots.path(root)) == path != "/":
                yield BELOW + root

    def in_argument(self, text: str, *directories: str) -> set[str]:
        """A path that leads somewhere stands for that alone. All else is cut into words."""
        paths = self.as_paths(text, *directories)
        if LOADER_PATH.match(text):
            places = {name_of(node) for node in paths}
            files = (node for place in places for node in self.children.get(place, ()))
            return {node for node in files if re.search(r"\.(?:so[.\d]*|dylib)$", node)}
        for path in sorted(paths.values(), key=len, reverse=True):
            if "/" in path and not self.roots.ignore_case:
                text = text.replace(path, " ")
        return self.in_text(text, WORD).union(paths)

    def leads_to(self, node: str) -> Iterable[str]:
        name = name_of(node)
        if node.startswith((WORD, HINT)):
            return self.meanings(name, is_hint=node.startswith(HINT))
        if node.startswith(NAMED_IN):
            real = [NAMED_IN + other for other in self.files.spellings(name)]
            return [name, *real, *self.in_file(name)]
        if node.startswith((BELOW, DATA_BELOW)):
            return self.in_directory(name, only_data=node.startswith(DATA_BELOW))
        if not is_file_node(node) or is_absolute(node):
            return ()
        links = [link for link in ancestors(node) if self.files.is_link(link)]
        real = self.files.spellings(node)
        owner = [self.build.owners[node].node] if node in self.build.owners else []
        if self.files.is_link(node) and self.files.is_directory(node):
            real.append(BELOW + real[-1])
        return [*links, *real, *owner]

    def is_plain_data(self, node: str) -> bool:
        is_built = node in self.build.owners or node in self.build.units
        return not (is_built or self.build.is_compiled(node) or self.is_claimed(node))

    def meanings(self, word: str, is_hint: bool) -> Iterator[str]:
        for name in self.names_for(word):
            for node in self.by_name[name]:
                is_whole = name == word and ("." in word or node in self.build.owners)
                if word.endswith("/"):
                    if node in self.others or self.files.is_link(node):
                        yield node
                elif node in self.children:
                    yield (DATA_BELOW if is_hint else BELOW) + node
                elif is_whole or not is_hint:
                    yield NAMED_IN + node
                elif self.is_plain_data(node):
                    yield node

    def in_directory(self, directory: str, only_data: bool) -> list[str]:
        """The texts in a whole tree, and those of sources, would name no more than is there."""
        nodes = {directory, *self.files.spellings(directory)} - {".", BUILD}
        nodes |= closure([directory, *nodes], self.children) - self.children.keys()
        if directory not in self.children and self.files.is_directory(directory):
            nodes.update(self.files.files_below(directory))  # The walk of a tree passes it over.
        if only_data:
            return list(filter(self.is_plain_data, nodes))
        if directory == "." or self.build.is_cmake_directory(directory):
            return list(nodes)
        return [node if is_code(node) else NAMED_IN + node for node in nodes]

    def in_file(self, node: str) -> set[str]:
        """A script has words, a source its includes, and any other text hints."""
        is_build_script = basename(node) == "CMakeLists.txt" and node in self.build.model.inputs
        if is_build_script or node in self.build.owners or is_absolute(node):
            return set()
        text = self.text_of(node)
        if is_code(node):
            return self.in_text(" ".join(INCLUDE.findall(text)), HINT)
        is_script = node.endswith(SCRIPT_SUFFIXES) or text.startswith("#!")
        return self.in_text(text, WORD if is_script else HINT)

    def text_of(self, node: str) -> str:
        try:
            return self.files.plain_text(node)
        except InputError:
            self.unreadable.update(filter(self.files.is_file, [node]))
            return ""


class CMakeScripts:
    """The files that the project's CMake scripts read, of which CMake keeps no record.

    This is no interpreter. Take each call that reads a file or runs a process, and each that gives
    one of those a variable or calls its function. What their words name may be read.
    """

    READING = re.compile(r"execute_process |file (?:READ|STRINGS|COPY|INSTALL|MD5|SHA|SIZE|TIME)")
    PROBING = re.compile(r"check_|try_")  # These compile a source, and so read what it includes.
    # A glob that only gives targets their sources is harmless, unless its result is also used so.
    WRITING = re.compile(r"\w*_definitions |file (?:WRITE|APPEND|GENERATE|CONFIGURE)|add_test ")
    # In a call of any other command, each word may name a variable that gets a result.
    NO_RESULT = re.compile(r"add_|target_|set_|install$|project$|message$|(?:else)?if$|include")

    def __init__(self, build: Build) -> None:
        self.calls: list[list[str]] = []  # each a command and its arguments
        self.wants: dict[int | str, list[int | str]] = {}  # by a call, its variables and function
        self.givers: defaultdict[int | str, list[int | str]] = defaultdict(list)
        files = build.files
        for name, value in CACHE_OPTION.findall(files.try_text(CACHE)):
            self.add_call("set", [name, value], "")
        own = (n for n in build.model.inputs if not is_absolute(n) and "/CMakeFiles/" not in n)
        texts = list(map(files.try_text, sorted(own)))
        if re.search(r"file\s*\(|execute_process|check_|try_", "".join(texts).lower()):
            for text in texts:  # With none of those commands, no call reads anything.
                self.add_script(text.removeprefix("\ufeff"))

    def add_script(self, text: str) -> None:
        try:
            calls = parse_cmake(text)
        except InputError:  # It is a template, which gets the variables that it names.
            calls = []
        variables = map(as_written, re.findall(r"@(\w+)@", text))
        self.add_call("file", ["CONFIGURE", *variables], "")
        function = ""
        for command, words in calls:
            if command in ("function", "macro", "endfunction", "endmacro"):
                function = "" if command.startswith("end") else "".join(words[:1]).lower()
            self.add_call(command, words, function)

    def add_call(self, command: str, words: list[str], function: str) -> None:
        number = len(self.calls)
        words = words[1:] if command == "target_compile_definitions" else words
        self.calls.append([command, *words])
        variables = re.findall(r"\$\{(\w+)", " ".join(words))
        if command == "list" or "LISTS" in words:
            variables += words[1:]
        self.wants[number] = [*variables, f"{function}()"] if variables else []
        self.wants[number].append(f"{command} returns")
        given = words[:1] if command == "set" else [] if self.NO_RESULT.match(command) else words
        if command == "set" and "${" in "".join(given):
            given.append(f"{function} returns")
        for name in [*given, f"{command}()"]:
            self.givers[name].append(number)

    def related(self, pattern: re.Pattern[str]) -> list[str]:
        """The text of each call that starts so, and of each call that it gets something from."""
        starts = (at for at, call in enumerate(self.calls) if pattern.match(" ".join(call[:2])))
        reached = closure(starts, self.wants, self.givers)
        return [" ".join(self.calls[at]) for at in reached if isinstance(at, int)]

    def named(self, names: Names) -> set[str]:
        globs = [text for text in self.related(self.WRITING) if text.startswith("file GLOB")]
        texts = (text.partition(" ")[2] for text in self.related(self.READING) + globs)
        probed = names.in_text(" ".join(self.related(self.PROBING)), HINT)
        return names.in_text(" ".join(texts), WORD).union(word for word in probed if "." in word)


# == 27. Lists =====================================================================================

# Without a recording, the questions of a pass come from a *list* of all that its test may use.
# There are two kinds of edge. A node `uses` others when a test runs, as a program does its shared
# libraries and the files that it names. A product is `made_from` others. The list of a pass by
# artifacts follows the first kind, and that of a pass by sources both.

ANY_PROGRAM = "<any>program"
ANY_LIBRARY = "<any>library"
ANY_PLUG_IN = "<any>plug-in"
ANY_STEP = "<any>command"
ANY_GENERATOR = "<any>command that makes code"
STRINGS_IN = "<strings in>"  # all that the string literals of a source name

STARTS = re.compile(
    rb"(?:system|popen|exec[lv]p?e?|execveat|posix_spawnp?|wordexp)\0|QProcess|_spawn(?!ed)"
)
LOADS = re.compile(rb"dlm?open\0")
RUNTIME = re.compile(rb"ld-.*|lib(?:c|m|dl|rt|pthread|atomic|gcc_s|stdc\+\+|c\+\+\w*|unwind)\.so.*")
SCRATCH_NAME = re.compile(r"[\w.+-]+\.\d?[A-Za-z]\w*")
# Files that CMake and compilers write for each other and for packagers, and that no test opens
# unless it names them.
NOT_DATA = re.compile(
    r"(?:\.(?:pc|cmake|d|dwo|gcno|gcda)|Doxyfile|/compile_commands\.json)$"
    r"|_autogen(?:/|$)|-subbuild/|/cmake_test_discovery"
)


def spread(
    reach: dict[K, int], edges: Callable[[K], Iterable[K]], room: Mapping[K, int] = {}
) -> dict[K, int]:
    """Let each node's set of passes flow along the edges, as far as each node has room for it."""
    frontier = dict.fromkeys(reach)
    while frontier:
        sources = frontier
        frontier = {}
        for source in sources:
            passes = reach[source]
            for target in edges(source):
                old = reach.get(target, 0)
                new = old | (passes & room[target] if target in room else passes)
                if new != old:
                    reach[target] = new
                    frontier[target] = None
    return reach


class Lists:
    """What the rules say of each node, and after `guess` what its names do."""

    def __init__(
        self, project: Project, build: Build, suite: Suite, answers: Answers, changed: set[str]
    ) -> None:
        self.project = project
        self.build = build
        self.suite = suite
        self.answers = answers
        self.files = project.files
        self.changed = changed
        self.base = project.stored
        others = {n for n in self.base.trees if is_file_node(n) and not self.files.exists(n)}
        if build.plan.with_digests:  # No change list will tell of a file above the checkout.
            others.update(filter(self.files.is_file, files_nearby(project)))
        self.names = Names(project, build, changed | others, self.is_claimed)
        self.guesses: Edges = defaultdict(list)
        self.sources: Edges = defaultdict(list)  # beyond the build's rules
        self.labels = {**suite.labels}  # by (user, node), how the one names the other
        self.scratch_users: defaultdict[str, set[str]] = defaultdict(set)  # by a file's name
        self.doubts: list[Doubt] = []
        self.is_guessed = False

    # What is known, and what is data.

    def is_covered(self, node: str) -> bool:
        """Whether a rule of the user's says who reads a file."""
        path = self.project.roots.from_checkout(node)
        ignored = self.ignored_in_build if in_build(node) else self.project.rules.ignored
        return ignored.cover(path) or self.is_claimed(node)

    def is_claimed(self, node: str) -> bool:
        return bool(self.suite.readers and self.claims(node))

    def claims(self, node: str) -> set[int]:
        """The numbers of the `reads` rules that cover a file and name a test."""
        path = self.project.roots.from_checkout(node)
        return self.suite.readers.keys() & self.project.rules.reads.covering(path)

    @cached_property
    def ignored_in_build(self) -> Globs:
        """Many projects ignore their whole build directory. Such a rule is not about its data."""
        anything = f"{self.project.roots.from_checkout(BUILD)}/{ANY_NAME}"
        globs = self.project.rules.ignored.patterns
        return Globs([glob for glob in globs if not Globs([glob]).cover(anything)])

    @cached_property
    def steps(self) -> list[Step]:
        """The commands that run in a plain build, or have run in this one."""
        steps = self.build.steps.values()
        return [step for step in steps if step.commands and self.build.has_run(step)]

    @cached_property
    def open_steps(self) -> set[str]:
        """Those that make anything but code, and so may write what any test reads."""

        def is_closed(step: Step) -> bool:
            outputs = step.rule.outputs
            is_code_only = all(is_code(file) or file in self.build.declared for file in outputs)
            makes_code = step.rule.kind == COMMAND and any(map(self.build.is_compiled, outputs))
            if step.is_autogen or (makes_code and is_code_only):
                return True
            return all(map(self.is_covered, outputs))

        return {step.node for step in self.steps if not is_closed(step)}

    @cached_property
    def aliases(self) -> dict[str, list[str]]:
        """The real names of the files that the build reads through a symbolic link."""
        nodes = self.files.through_links(self.build.known_files)
        return {node: self.files.spellings(node) for node in nodes}

    @cached_property
    def known(self) -> set[str]:
        """The files whose every effect shows in what the build makes. All others are data."""
        build = self.build
        nodes = build.records.nodes.union(build.declared, build.model.inputs, build.owners)
        nodes.update(self.suite.described_scripts)
        for step in self.steps:
            if step.node not in self.open_steps:
                nodes.update(step.needs)
        return nodes.union(*(self.aliases[node] for node in self.aliases if node in nodes))

    def is_data(self, node: str) -> bool:
        """Whether any test may read a file, for all that is known."""
        if node in self.known or node in self.project.own_files:
            return False
        if node in self.base.known and not self.files.exists(node):
            return False
        is_own = not (self.build.is_undeclared(node) or self.build.step_for(node))
        if in_build(node) and (is_own or is_code(node) or NOT_DATA.search(node)):
            return False
        return not self.is_covered(node)

    # Guessing.

    def add(self, user: str, nodes: Iterable[str], label: str) -> None:
        for node in sorted(nodes):
            self.guesses[user].append(node)
            self.labels.setdefault((user, node), label)

    def guess(self) -> None:
        """Add all that the tests, the targets and the commands name, and what that leads to."""
        if self.is_guessed:
            return
        self.is_guessed = True
        self.guess_for_tests()
        self.guess_for_targets()
        self.guess_for_sources()
        self.guess_for_steps()
        self.guess_for_abilities()
        self.tie_by_scratch_files()
        named = self.follow(chain.from_iterable(list(self.guesses.values())))
        self.guess_origins(named)

    def follow(self, nodes: Iterable[str]) -> set[str]:
        """Some nodes, and all that they lead to by the rule for names."""
        reached = set(nodes)
        pending = sorted(reached)
        for node in pending:
            if node not in self.guesses:
                self.guesses[node] = sorted(self.names.leads_to(node))
            fresh = [other for other in self.guesses[node] if other not in reached]
            reached.update(fresh)
            pending += fresh
        return reached

    def guess_for_tests(self) -> None:
        names = self.names
        roots = self.project.roots
        catalogue = self.project.usable_catalogue
        for text in catalogue.settings():
            self.add(SETTINGS, names.in_argument(text, roots.build), "named in them")
        in_argument = cache(names.in_argument)
        for test, program, command, directory in self.suite.launches:
            arguments = test.command[1:] if program and command is test.command else test.command
            for text in arguments:
                self.add(test.node, in_argument(text, directory), "named in its command")
                if "." in text and not text.startswith("--gtest"):
                    self.note_scratch_files(test.node, text)
            for key in filter(test.properties.__contains__, Test.MENTIONS):
                for text in test.values(key):
                    is_variable = key.startswith("ENV") and not LOADER_PATH.match(text)
                    value = text.partition("=")[2] if is_variable else text
                    self.add(test.node, in_argument(value, directory), f"named in its {key}")
            paths = catalogue.scripts.build_depends.get(test.name, ())
            self.add(test.node, map(roots.node, paths), "named in its BUILD_DEPENDS")
            here = roots.nodes[directory]
            is_usual = here == "." or is_absolute(here) or self.build.is_cmake_directory(here)
            if not is_usual or (here == "." and self.project.rules.ignores_all_in[here]):
                self.add(test.node, [DATA_BELOW + here], "it runs there")
        if self.suite.readers:
            for node in names.all_files:
                for number in self.claims(node):
                    self.guesses[self.suite.readers[number]].append(NAMED_IN + node)

    def guess_for_targets(self) -> None:
        """Definitions are texts like any other. Flags count only where they are a file's path."""
        names = self.names
        words_in = cache(shell_words)
        for node, target in self.build.model.targets.items():
            here = target.directory
            flags = [word for text in target.flags for word in words_in(text)]
            linking = [word for text in target.link_flags for word in words_in(text)]
            defined = [word for word in flags if word.startswith(("-D", "/D"))]
            values = (text.partition("=")[2] for text in target.definitions + defined)
            for value in filter(None, values):
                nodes = names.in_argument(value, here, target.source_directory)
                self.add(node, nodes, "named in a definition")
            hidden = (BELOW + names.roots.node(path, here) for path in target.hidden_includes)
            self.sources[node] += hidden
            # What `-include` names, a precompiled header too, is in the compiler's own record.
            options = [word for last, word in with_previous(flags) if last != "-include"]
            searched = [join(here, path) for path in option_values(linking, "-L")]
            for word in options + linking:
                if ("/" in word or "." in word) and word not in defined and "cmake_pch" not in word:
                    paths = names.as_paths(word, here, names.roots.build, *searched)
                    files = (path for path in paths if path.startswith(NAMED_IN))
                    self.add(node, files, "named in a flag")
            for name in option_values(linking, "-l"):
                libraries = names.in_text(" ".join(library_files(name)), HINT)
                self.add(node, libraries, f"linked as -l{name}")

    def guess_for_sources(self) -> None:
        """Literals are hints, except that a program's own source may spell out a whole path."""
        build = self.build
        readers = {unit.source: unit.target for unit in build.units.values()}
        holders = {}
        own = [node for node in build.records.in_order if node not in build.records.outside]
        for source in dict.fromkeys([*own, *readers]):
            try:
                text = decode(string_literals(self.files.read(source)))
            except InputError:  # If it has gone, its readers are stale or not built yet.
                self.names.unreadable.update(filter(self.files.is_file, [source]))
                holders[source] = [source]
                continue
            if not text:
                continue
            words = self.names.in_text(text, HINT)
            if source in readers and readers[source].kind == "EXECUTABLE":
                paths = " ".join(re.findall(r"(?m)^[\w.%*/+-]+$", text))
                words |= self.names.in_text(paths, WORD)
                self.note_scratch_files(readers[source].node, paths)
            if words:
                holders[source] = sorted(words)
        pairs = {(unit.target.node, source) for unit, source in build.records.readers(holders)}
        pairs.update((u.target.node, u.source) for u in build.units.values() if u.source in holders)
        for target, source in sorted(pairs):
            self.guesses[target].append(STRINGS_IN + source)
            self.guesses[STRINGS_IN + source] = holders[source]

    def guess_for_steps(self) -> None:
        """A directory of the build is where a command writes, and not what it reads."""
        for step in self.build.steps.values():
            nodes = {BELOW + need for need in step.needs if self.files.is_directory(need)}
            for word, directory in command_words(self.project.roots, step.commands):
                nodes |= self.names.in_argument(word, directory)
            nodes.difference_update(NAMED_IN + output for output in step.rule.outputs)
            inputs = (node for node in nodes if not node.startswith(BELOW + BUILD))
            self.add(step.node, () if step.is_autogen else inputs, "named in its command")
        steps = {step.node for step in self.steps if not step.is_autogen}
        self.sources[ANY_STEP] = sorted(steps)
        self.sources[ANY_GENERATOR] = sorted(steps - self.open_steps)

    def guess_for_abilities(self) -> None:
        """Whatever can load or start code uses every library or program, and any that has gone."""
        build = self.build
        gone = [node for node in self.base.known - self.known if in_build(node)]
        linked = set().union(*build.model.linked_dependencies.values())
        own_names = {encode(basename(node)) for node in build.owners}
        groups = {ANY_PROGRAM: list(gone), ANY_LIBRARY: list(gone), ANY_PLUG_IN: list(gone)}
        for node, target in build.model.targets.items():
            artifact = "".join(target.artifacts[:1])
            if target.kind not in LINKED or not build.will_exist(artifact):
                continue
            groups[ANY_PROGRAM if target.kind == "EXECUTABLE" else ANY_LIBRARY].append(artifact)
            is_unlinked_library = target.kind == "SHARED_LIBRARY" and node not in linked
            if target.kind == "MODULE_LIBRARY" or is_unlinked_library:
                groups[ANY_PLUG_IN].append(artifact)
            try:
                imports = self.files.imports(artifact)
            except InputError:  # It is not built yet, or is no ELF file.
                imports = b"\0unknown.so\0"
            libraries = set(re.findall(rb"\0([^\0]+\.so[.\d]*)(?=\0)", imports)) - own_names
            if STARTS.search(imports):
                self.add(node, [ANY_PROGRAM], "it can start a program")
            if LOADS.search(imports):
                self.add(node, [ANY_LIBRARY], "it can load code")
            elif not all(map(RUNTIME.fullmatch, libraries)):
                self.add(node, [ANY_PLUG_IN], "a library from outside may load code for it")
        # A `runs` rule may have overlooked a plug-in that nothing else is known to use either.
        claimed = set().union(*build.uses.values(), *self.suite.uses.values())
        strays = [node for node in groups[ANY_PLUG_IN] if build.kind_of(node) == "MODULE_LIBRARY"]
        strays = [node for node in strays if build.owners[node].node not in claimed]
        for launch in self.suite.launches:
            if not launch.program:
                self.add(launch.test.node, strays, "it may load that")
        self.guesses.update(groups)

    def note_scratch_files(self, user: str, text: str) -> None:
        for word in filter(SCRATCH_NAME.fullmatch, last_parts(text)):
            nodes = self.names.by_name.get(word, ())
            if not any(self.is_input(node) for node in nodes):
                self.scratch_users[word].add(user)

    def is_input(self, node: str) -> bool:
        """Whether a file is the project's or the build's, and none that the tests leave."""
        is_left = self.base.files.get(node, "").startswith(AFTER_TESTS)
        return node in self.build.makers or (in_checkout(node) and not is_left)

    def tie_by_scratch_files(self) -> None:
        """Tests that name the same file, which is none of the project's, may pass it on."""
        tests_of = defaultdict(set)
        for launch in self.suite.launches:
            tests_of[launch.test.node].add(launch.test.node)
            tests_of[launch.program.node if launch.program else ""].add(launch.test.node)
        recorded = self.base.tests_of(self.base.at_level(BY_RECORDING))
        written = group_by(basename, self.base.sharers)
        needs = self.suite.ties.needs
        for word, users in sorted(self.scratch_users.items()):
            name = short_digest(encode(word))  # An argument may be a secret.
            for user in sorted(users):
                self.add(user, [ORDER + name], "it names a file that other tests may write")
            if len(users) > 1:
                tests = set().union(*(tests_of[user] for user in users))
                self.answers.sharers[name] = tests
                self.guesses[ORDER + name] = sorted(tests)
                # A test that no recording knows may not pass without the others.
                seen = set().union(*(self.base.sharers[path] for path in written.get(word, ())))
                needs[ORDER + name] = sorted((tests - recorded) | (tests & seen))
                for test in tests - recorded:
                    needs.setdefault(test, []).append(ORDER + name)

    def guess_origins(self, named: set[str]) -> None:
        """Commands write more than they declare, and CMake copies files."""
        build = self.build
        namesakes = group_by(basename, self.changed | build.outputs)
        for node in build.known_files.union(filter(is_file_node, named)):
            is_undeclared = build.is_undeclared(node)
            if is_undeclared and not build.is_compiled(node):
                self.sources[node].append(ANY_STEP)
            elif node in named and in_checkout(node) and node not in self.known:
                self.sources[node].append(ANY_GENERATOR)
            for original in namesakes.get(basename(node), ()):
                # A compiler cache may answer with the record of another checkout.
                top = node.removesuffix(f"/{original}")
                is_twin = is_absolute(top) and self.files.exists(f"{top}/CMakeLists.txt")
                if original != node and (is_undeclared or is_twin):
                    self.sources[node].append(original)
        # gcc records a system header by its real name alone, and not by the link that led to it.
        for link in filter(self.files.is_link, self.changed):
            for real in filter(build.is_compiled, self.files.spellings(link)):
                self.sources[real].append(link)
        self.follow(node for node in chain(*self.sources.values()) if node.startswith(BELOW))
        for node in sorted(self.names.unreadable):
            problem = f"{node} cannot be read, or is too large"
            problem += ", so the files that it names are unknown"
            remedy = "Make it readable, or use a recording."
            self.doubts.append(Doubt(node, Reason.OPAQUE_SOURCE, problem, remedy))

    # The lists themselves.

    def used(self) -> Edges:
        return merged(self.build.uses, self.suite.uses, self.guesses)

    def made_from(self, wanted: Iterable[str] = ()) -> Edges:
        """Most edges by far are to headers. Only the wanted and the generated are unpacked."""
        edges = merged(self.build.inputs, self.sources, self.aliases)
        for unit, node in self.build.records.readers([*wanted, *edges]):
            edges[unit.node].append(node)
        return edges

    def all_edges(self, wanted: Iterable[str] = ()) -> Edges:
        edges = self.made_from(wanted)
        for node, others in self.used().items():
            edges[node] += others
        return edges


def command_words(roots: Roots, lines: Iterable[str], start: str = "") -> Iterator[tuple[str, str]]:
    """Each word of some shell lines, with the directory in which it is said."""
    for line in lines:
        if roots.windows:
            line = re.sub(r'^\S*cmd\.exe /C "(.*)"$', r"\1", line)
            line = line.replace("\\", "/").replace("cd /D ", "cd ")
        directory = start or roots.build
        words = list(filter(None, shell_words(line)))
        for last, word in with_previous(words):
            if last in ("cd", "chdir"):
                directory = join(directory, word)
            elif last == "-c" and " " in word:
                yield from command_words(roots, [word], directory)
            else:
                yield word, directory


# == 28. Functions =================================================================================

# This works out the kernel's `FinerFacts`. The snapshot holds, for each name, the passes that can
# have come upon it: by entering it, by the relocations of what they entered, or through the loader.
# Where an artifact differs and its link is the same, each name that now stands for something else
# is one difference, with those passes. If the link differs, or cannot be read, the whole counts.

Definers = list[tuple[Row, Member]]  # of one name in one link, in order


def meaning(definers: Definers) -> object:
    """What a name stands for. Where definitions compete, it matters which the linker took."""
    digests = {row.digest for row, _ in definers}
    kinds = {row.kind for row, _ in definers}
    if len(digests) == 1 and kinds & {PRIVATE, COPY}:
        return digests
    if len(definers) == 1 and kinds == {GLOBAL}:
        return digests, definers[0][1].is_taken
    return [(row.digest, member.absent, member.is_taken) for row, member in definers]


class CodeComparer:
    """Holds the programs and libraries that differ against each stored link of theirs."""

    def __init__(self, answers: Answers, base: Snapshot, differing: set[str]) -> None:
        self.build = answers.build
        self.files = answers.files
        self.base = base
        self.differing = differing  # the files of the checkout; only the reports use them
        self.words_in = cache(lambda node: set(re.findall(r"\w+", self.files.try_text(node))))
        self.linker = Links(self.build)
        self.symbols = cache(self.read_symbols)
        self.rows = cache(self.read_rows)
        self.link_now = cache(self.read_link)
        self.finer: dict[str, FinerFacts] = {}
        self.remarks: list[Doubt] = []  # why more than the changed functions count
        self.changed: Counter[tuple[str, str]] = Counter()  # by function and source, the passes
        # On another kind of machine, a test may enter other functions.
        kinds = ("", answers.machine) if base.links else ()
        self.from_here = set_of(at for at, one in enumerate(base.passes) if one.machine in kinds)
        # The reports speak of these. What differs for an older pass is no part of this change.
        self.newest = base.newest(self.from_here & base.at_level(BY_RECORDING))
        for artifact in self.build.owners.keys() & base.facts.keys():
            if answers.ask(artifact) not in (UNKNOWN, ABSENT):
                self.compare_loaded(artifact, answers.ask(artifact))
        self.loaded_alike = dict(self.finer)
        for old in base.links:
            target = self.build.model.targets.get(old.target)
            rule = self.build.plan.link_rule(target) if target and target.kind in LINKED else None
            if rule and answers.ask(rule.outputs[0]) not in (UNKNOWN, ABSENT, old.digest):
                self.add_link(old, rule)

    def compare_loaded(self, artifact: str, answer: str) -> None:
        """New names for the same code mean nothing to a test that was only seen to load it."""
        stored = self.base.facts[artifact]
        if others := stored.keys() & self.base.loaded.keys() - {answer}:
            now = self.files.artifact_digest(artifact, only_loaded=True)
            passes = union(stored[other] for other in others if self.base.loaded[other] == now)
            self.finer[artifact] = FinerFacts(passes & self.base.at_level(BY_RECORDING))

    def add_link(self, old: Linked, rule: BuildRule) -> None:
        artifact = rule.outputs[0]
        names = [old.artifact]
        passes = old.passes & self.from_here & ~self.loaded_alike.get(artifact, FinerFacts()).passes
        if not passes:
            if not any(link.passes & self.from_here for link in self.base.links):
                problem = "its functions were recorded with another processor or number of cores"
                self.remarks.append(Doubt(artifact, Reason.OTHER_MACHINE, f"{artifact}: {problem}"))
            return
        if artifact != old.artifact:  # A library has a new version number, and so a new file name.
            is_library = self.build.kind_of(artifact) == "SHARED_LIBRARY"
            if not (is_library and rule.aliases and parent(artifact) == parent(old.artifact)):
                return
            names += rule.aliases
            passes &= ~old.unchecked
            # The old file may still be there, and give the old answers to those who asked for more.
            passes &= ~union(self.base.facts.passes(BYTES + name) for name in names)
        try:
            differences = [(what, passes & users) for what, users in self.compare(old, artifact)]
        except InputError as error:
            self.remark(old, reason_of(error, Reason.CODE_UNREADABLE), str(error))
            return
        for name in names:
            known = self.finer.get(name, FinerFacts())
            self.finer[name] = FinerFacts(known.passes | passes, [*known.differences, *differences])

    def remark(self, link: Linked, reason: Reason, text: str) -> None:
        if link.passes & self.newest:
            self.remarks.append(Doubt(link.artifact, reason, f"{link.artifact}: {text}"))

    def read_symbols(self, node: str) -> dict[str, tuple[Row, Atom, bytes]]:
        atoms = read_code(self.build, node).atoms
        return {row.key: (row, atom, name) for atom, name, row in rows_of(node, atoms)}

    def read_rows(self, node: str, file_digest: str) -> dict[str, Row]:
        """Only an object that no stored link has is parsed."""
        if file_digest + node in self.base.rows:
            return parse_rows(self.base.rows[file_digest + node])
        if file_digest != self.files.object_digests[node]:
            raise InputError(f"the snapshot lacks the names in {node}")
        return {key: row for key, (row, _, _) in self.symbols(node).items()}

    def rows_now(self, node: str) -> Collection[Row]:
        return self.rows(node, self.files.object_digests[node]).values()

    def read_link(self, artifact: str) -> tuple[Linked, list[tuple[str, str]]]:
        link = self.linker.describe(artifact)
        return self.linker.outcome(artifact, link, self.rows_now), list(self.contests(link))

    def check_link(self, old: Linked, new: Linked) -> None:
        """Raise unless the objects tell all that differs."""
        changed = {key for key, _ in old.facts.items() ^ new.facts.items()}
        for fact in sorted(changed - {EXPORTS, BINDINGS, UNIQUE_NAMES}):
            if EXPORTS in changed or not fact.startswith(VERSION_SCRIPT):
                raise Unusable(Reason.LINK_CHANGED, f"{fact} changed")
        kept = old.members.keys() & new.members.keys()
        if [n for n in old.members if n in kept] != [n for n in new.members if n in kept]:
            raise Unusable(Reason.LINK_CHANGED, "the order of its objects changed")
        if old.members == new.members and self.base.place == self.files.roots.digest:
            raise Unusable(Reason.LINK_CHANGED, "it differs, although its objects do not")

    def definers(self, link: Linked, keys: set[str]) -> defaultdict[str, Definers]:
        by_key = defaultdict(list)
        for node, member in link.members.items():
            rows = self.rows(node, member.digest)
            for key in rows.keys() & keys:
                by_key[key].append((rows[key], member))
        return by_key

    def users(self, *keys: str) -> int:
        return union(self.base.users.get(key, 0) for key in keys)

    def compare(self, old: Linked, artifact: str) -> Iterator[tuple[Difference, int]]:
        """Each way in which an artifact differs, with the passes that would notice."""
        new, contests = self.link_now(artifact)
        self.check_link(old, new)
        places = {}  # by the key of each name that may stand for something else, an object of it
        for link, other in (old, new), (new, old):
            for node, member in link.members.items():
                if member != other.members.get(node):
                    places.update(dict.fromkeys(self.rows(node, member.digest), node))
        before = self.definers(old, set(places))
        after = self.definers(new, set(places))
        differences = []
        for key, node in places.items():
            if meaning(before[key]) != meaning(after[key]):
                is_here = node in new.members and key in self.rows(node, new.members[node].digest)
                if is_here:
                    differences.append(self.gain(old, node, key, before[key]))
                else:
                    differences.append(self.loss(old, node, before[key][0][0], bool(after[key])))
        yield from sorted(differences, key=lambda pair: not pair[0].detail.startswith("entered"))

        # A name that is exported now, or no longer, may bind its users to another copy. Whatever
        # still imports one that has gone may not even load.
        detail = f"used a name that {artifact} now exports, or no longer does"
        for key in old.exports ^ new.exports:
            importers = self.importers.get(key, 0) if key in old.exports else 0
            users = self.users(key, OUTSIDE + key, ANY_EXPORT)
            yield Difference(artifact, detail=detail), users | importers
        if old.facts.get(BINDINGS) != new.facts[BINDINGS]:
            detail = f"loaded {artifact} with a stand-in for a library, which may lack a new import"
            mocking = self.users(MOCKED + short_digest(encode(artifact)))
            yield Difference(artifact, detail=detail), mocking
        if old.facts.get(UNIQUE_NAMES) != new.facts.get(UNIQUE_NAMES):
            detail = f"loaded a plug-in, which the unique symbols of {artifact} may keep in memory"
            hosting = union(link.unchecked for link in self.base.links)
            yield Difference(artifact, detail=detail), hosting
        for key, node in contests:
            detail = f"used a name that {self.source_of(node)} and another define"
            yield Difference(node, detail=detail), self.users(key, OUTSIDE + key)

    def source_of(self, node: str) -> str:
        return self.build.units[node].source if node in self.build.units else node

    @cached_property
    def shared_copies(self) -> dict[str, set[str]]:
        """By the key of a name, the digests of its definitions in the libraries and plug-ins."""
        digests = defaultdict(set)
        for link in self.base.links:
            is_shared = self.build.kind_of(link.artifact) != "EXECUTABLE"
            for node, member in link.members.items() if is_shared else ():
                for row in self.rows(node, member.digest).values():
                    digests[row.key].add(row.digest)
        return digests

    def is_contested(self, row: Row) -> bool:
        """Whether a library has other code for a copy, as flags can cause. The loader takes one."""
        return row.kind == COPY and bool(self.shared_copies.get(row.key, set()) - {row.digest})

    def start_up(self, link: Linked, node: str) -> tuple[Difference, int]:
        source = self.source_of(node)
        problem = f"{source} changes what runs before `main`, beyond registering cases"
        self.remark(link, Reason.STARTUP_CHANGED, problem)
        detail = f"ran the start-up code of {source}, which changed"
        return Difference(node, detail=detail), link.passes

    def gain(self, old: Linked, node: str, key: str, before: Definers) -> tuple[Difference, int]:
        """Who notices that an object has a new definition of a name."""
        file_digest = self.files.object_digests[node]
        if file_digest + node in self.base.rows and not old.passes & self.newest:
            # To parse every object that has changed since an older link would cost seconds.
            is_start_up = self.rows(node, file_digest)[key].kind in (STARTING, REGISTERING)
            return Difference(node), old.passes if is_start_up else self.users(key, OUTSIDE + key)
        row, _, name = self.symbols(node)[key]
        if row.kind == STARTING or (before and name == STREAM_CODE):
            return self.start_up(old, node)
        if row.kind == REGISTERING:
            return self.registration(old, node, key, is_same=row in dict(before))
        users = self.users(key, OUTSIDE + key)
        if row.kind == COPY and (before or self.is_contested(row)):
            users = self.users(key)
        elif row.kind == COPY and (LIBRARY_NAME.match(name) or b":" in name):
            users = 0  # Its first copy here equals any other.
        detail = self.report_gain(old, node, key, users, is_new=not before)
        return Difference(node, detail=detail), users

    def registration(
        self, old: Linked, node: str, key: str, is_same: bool
    ) -> tuple[Difference, int]:
        """Who notices a registrar. One that `is_same` was in an archive, and is now linked."""
        _, atom, _ = self.symbols(node)[key]
        keys = [short_digest(name) for data in atom.touched for name in data.exports]
        keys += [OUTSIDE + shared for shared in keys]
        if not is_same:  # No test can have used the private data of one that was not linked.
            keys.append(key)
            keys += (private_key(node, short_digest(data.name)) for data in atom.touched)
        if not CERR_NAMES.isdisjoint(atom.names):
            keys.append(ERROR_STREAM)
        detail = f"may depend on how {self.source_of(node)} registers its cases, which changed"
        return Difference(node, detail=detail), self.users(*keys) | ~old.spared

    def name_and_file(self, node: str, key: str) -> tuple[str, str]:
        """For the reports. An inline or static function goes by a changed header that has it."""
        row, atom, name = self.symbols(node)[key]
        shown = readable_name(name)
        source = self.source_of(node)
        if atom.role == CODE and row.kind in (COPY, PRIVATE):
            headers = self.differing & self.build.read_by(node) - {source}
            words = set(re.findall(r"\w+", shown))
            source = min((one for one in headers if words <= self.words_in(one)), default=source)
        return shown, source

    def report_gain(self, old: Linked, node: str, key: str, users: int, is_new: bool) -> str:
        """Note a changed function, and say what a test did with the name. This decides nothing."""
        _, atom, name = self.symbols(node)[key]
        shown, source = self.name_and_file(node, key)
        if atom.role != CODE:
            what = f"the test cases of {shown.partition(':')[2]}" if b":" in name else shown
            return f"used {what} ({source}), which {'is new' if is_new else 'changed'}"
        is_of_case = CASE_FUNCTION.fullmatch(shown) or "_Test::" in shown
        is_boilerplate = is_new and (atom.is_copy or is_of_case or FRAMEWORK_NAME.match(name))
        if atom.is_pooled:
            problem = f"{self.source_of(node)} is compiled without -ffunction-sections"
            self.remark(old, Reason.FLAGS_MISSING, problem)
        elif not is_boilerplate and old.passes & self.newest:
            # A function that seems new may only have become static, or ceased to be.
            had = self.rows(node, old.members[node].digest) if node in old.members else {}
            earlier = had.keys() & {short_digest(name), private_key(node, short_digest(name))}
            self.changed[shown, source] |= (users | self.users(*earlier)) & old.passes
        if is_new:
            return f"used {shown}, which {source} now defines"
        if users == self.users(UNENTERED + key):
            return f"could reach {shown} ({source}), which changed and which no test entered"
        return f"entered {shown} ({source}), which changed"

    def loss(self, old: Linked, node: str, row: Row, has_others: bool) -> tuple[Difference, int]:
        """Who notices that an object no longer defines a name.

        An object has its own of each private name and each copy that it uses. So whatever used such
        a name that has gone has changed too.
        """
        if row.kind == STARTING or row.key == private_key(node, short_digest(STREAM_GUARD)):
            return self.start_up(old, node)
        users = self.users(row.key)
        if row.kind in (PRIVATE, COPY) and not (has_others or self.is_contested(row)):
            users = self.users(IMPORTED + row.key)
        elif row.kind == REGISTERING:
            users |= ~old.spared
        detail = f"used code or data that has gone from {self.source_of(node)}"
        return Difference(node, detail=detail), users

    @cached_property
    def importers(self) -> dict[str, int]:
        """By the key of a name, the passes that load something which now imports it."""
        by_key: defaultdict[str, int] = defaultdict(int)
        for link in self.base.links:
            target = self.build.model.targets.get(link.target)
            for artifact in target.artifacts[:1] if target else ():
                for symbol in filter(is_required, self.linker.loader_tables[artifact]):
                    by_key[self.linker.keys[symbol.name]] |= link.passes
        return by_key

    def contests(self, link: Link) -> Iterator[tuple[str, str]]:
        """If a member of an archive defines a name again, any change may make the linker switch.

        The result has the key of each such name, with that member.
        """
        definers = defaultdict(list)
        for node in link.members if link.archived else ():
            for row in self.rows_now(node):
                if row.kind == GLOBAL:
                    definers[row.key].append(node)
        strong_keys = cache(self.strong_keys)
        for key, nodes in definers.items():
            archived = [node for node in nodes if node in link.archived]
            if archived and len(nodes) > 1:
                # An object that is always linked wins, unless it is weak and a member is not.
                strong = {node for node in nodes if key in strong_keys(node)}
                if nodes == archived or (strong and strong.issubset(archived)):
                    yield key, archived[-1]

    def strong_keys(self, node: str) -> set[str]:
        symbols = (s for s in read_symbols(self.files, node) if s.section > UNDEFINED)
        return {self.linker.keys[unversioned(s.name)] for s in symbols if s.binding == STRONG}


# == 29. Tables ====================================================================================

# This is what the kernel is given: with no snapshot a table of presumed passes, and with one the
# stored passes, each with all its questions.

UNCHANGED = "not in the change list"


class Evidence:
    """All that is known about a usable build."""

    def __init__(
        self,
        project: Project,
        plan: Plan,
        paths: list[str],
        findings: Findings,
        guess: bool = False,
    ) -> None:
        self.project = project
        self.findings = findings
        self.build = BuildChecker(project, plan, findings).check()
        self.suite = resolve_tests(project, self.build, findings)
        self.answers = Answers(project, self.build, self.suite)
        if project.options.is_job:
            tie_consumers(self.answers)
        self.change = place_change(project, self.answers, paths, findings)
        self.lists = Lists(project, self.build, self.suite, self.answers, self.change.files)
        if guess:  # This comes first only for speed: reading the sources tells their times.
            self.lists.guess()
        check_records(self.build, findings)

    @property
    def doubts(self) -> dict[str, Doubt]:
        """By a node, the gravest thing that is not known about it."""
        doubts = sorted(self.findings.doubts + self.lists.doubts, key=Doubt.order, reverse=True)
        return {doubt.node: doubt for doubt in doubts}

    @cached_property
    def comparer(self) -> CodeComparer:
        base = Snapshot() if self.project.options.before_build else self.project.stored
        return CodeComparer(self.answers, base, self.change.differing)

    @cached_property
    def data(self) -> list[str]:
        """The files that every pass by artifacts rests on, whether they are there or were."""
        files = self.project.files
        nodes = {node for node, kind in self.answers.tree.items() if kind != "directory"}
        stored = filter(is_file_node, self.lists.base.trees)
        nodes.update((node for node in stored if not files.exists(node)), self.change.files)
        nodes = {node for node in nodes if in_build(node) or not files.is_directory(node)}
        emptied = directories_above(filter(in_checkout, self.lists.base.files))
        nodes |= bare_directories(self, ()) - emptied
        return sorted(filter(self.lists.is_data, nodes))


def is_shared_path(place: str) -> bool:
    """Tests also meet at scratch files, and at addresses such as `:8080`."""
    return is_file_node(place) and place[0] not in ":@"


def tie_consumers(answers: Answers) -> None:
    """A test that uses another's file may come to spoil it for those that use it later.

    So they follow it. The second look would send for them too, but then all must run twice. It
    can tell that a directory is unharmed, by the mode that the snapshot has for each.
    """
    base = answers.project.stored
    suite = answers.suite
    for path, tests in base.sharers.items():
        if is_shared_path(path) and MODE + path not in base.definitions:
            consumers = (t for t in tests & suite.runnable if tests & base.suppliers.get(t, set()))
            order = sorted(sorted(consumers), key=answers.earliest)
            order += [] if answers.is_serial else order[:1]
            for test, follower in zip(order, order[1:]):
                suite.ties.followers.setdefault(test, []).append(follower)


def bare_directories(evidence: Evidence, litter: Collection[str]) -> set[str]:
    """The directories that hold nothing but litter. A test may rely on one."""
    files = evidence.project.files
    directories = set(filter(files.is_directory, evidence.answers.tree))
    kinds = {**files.below("."), **files.below(BUILD)}
    content = {node for node in kinds if kinds[node] != "directory" and node not in litter}
    content.update(files.other_builds, [files.roots.from_checkout(BUILD)])
    insides = (f"{node}/*" for node in directories if in_checkout(node))
    content.update(filter(evidence.project.rules.ignored.cover, insides))  # whatever is in those
    directories -= directories_above(content)
    return {node for node in directories if not evidence.build.is_cmake_directory(node)}


def presumed_table(evidence: Evidence) -> Table:
    """With no snapshot, each test is taken to have passed before the change.

    It rests on each node of its list being UNCHANGED. That is so of any node that neither the
    change nor a doubt names, and therefore only those others are put in the table.
    """
    lists = evidence.lists
    changed = evidence.change.files
    passes = [Pass(test, BY_SOURCES) for test in evidence.suite.nodes]
    questions = [*sorted(changed), *evidence.doubts]
    edges = lists.all_edges(changed)
    leading = closure(questions, inverse(edges))  # The rest of the graph would only cost time.
    starts = {one.test: 1 << position for position, one in enumerate(passes) if one.test in leading}
    users = spread(starts, lambda node: leading.intersection(edges[node]))
    facts = Facts()
    for node in questions:
        facts.add(node, UNCHANGED, users.get(node, 0))
    return Table(passes, facts, ask=lambda node: "changed" if node in changed else UNKNOWN)


def list_starts(snapshot: Snapshot, passes: int) -> dict[str, int]:
    """Where the lists of some passes begin: at the test, and at all that it was seen to use."""
    starts: defaultdict[str, int] = defaultdict(int)
    for position in members(passes):
        starts[snapshot.passes[position].test] |= 1 << position
    for question, _, resting in snapshot.facts.each():
        subject = subject_of(question)
        if resting & passes and is_file_node(subject) and not is_absolute(subject):
            start = DATA_BELOW + subject if question.startswith(LISTING) else subject
            starts[start] |= resting & passes
    return starts


def listed_by_artifacts(evidence: Evidence, snapshot: Snapshot, passes: int) -> dict[str, int]:
    """By each node, those of some passes by artifacts that have it on their list."""
    lists = evidence.lists
    starts = list_starts(snapshot, passes)
    lists.guess()
    lists.follow(starts)
    return spread(starts, lists.used().__getitem__)


def is_stored(node: str) -> bool:
    """Whether a node of a list is a question. Other nodes only lead to some."""
    return in_checkout(node) or node.startswith((BUILD, TEST, SETUP, ORDER, SETTINGS))


def guessed_facts(evidence: Evidence, base: Snapshot) -> Facts:
    """What the passes by artifacts rest on: all data, and their lists, which are made anew.

    The answers are those of the tree in which each ran. What that lacks was ABSENT there.
    """
    facts = Facts()
    guessed = base.at_level(BY_ARTIFACTS)
    if not guessed or evidence.project.options.before_build:
        return facts
    listed = listed_by_artifacts(evidence, base, guessed)
    is_used_tree = has_run_tests(evidence.project)
    questions = [(node, guessed, False) for node in evidence.data]
    questions += ((node, listed[node], True) for node in sorted(filter(is_stored, listed)))
    for question, passes, is_named in questions:
        facts.add(question, ABSENT, passes & ~base.trees.passes(question))
        for answer, resting in base.trees.get(question, {}).items():
            # What tests left is no surprise where they have run, nor missed where they have not.
            # But if a test names it, it may have been an input that the test then wrote over.
            if answer.startswith(AFTER_TESTS):
                if not is_named and not evidence.project.files.exists(question):
                    answer = ABSENT
                elif is_used_tree and (in_build(question) or not is_named):
                    answer = answer.removeprefix(AFTER_TESTS)
            facts.add(question, answer, passes & resting)
        for answer, resting in base.trees.get(MODE + question, {}).items():
            facts.add(MODE + question, answer, passes & resting)
    for node in evidence.doubts:
        facts.add(node, UNKNOWN, listed.get(node, 0))
    return facts


def build_digest(answers: Answers) -> str:
    """A digest of all the build's rules, of its options, and of the files that CMake wrote."""
    build = answers.build
    files = build.files
    texts = [option[0] for option in CACHE_OPTION.finditer(files.try_text(CACHE))]
    texts += (node + rule.definition for node, rule in build.makers.items() if rule.kind != OTHER)
    texts += (node + answers.ask(node) for node in answers.written_by_cmake())
    return build.plan.define(*sorted(chain(texts, build.plan.default_targets)))


def beyond_compilers(evidence: Evidence, base: Snapshot) -> str:
    """What in the change is more than edits to files that only compilers read, if anything is.

    Only without that can the passes by sources tell what a build would come out as.
    """
    build = evidence.build
    files = build.files
    others = build.model.inputs.union(*(step.needs for step in build.steps.values()))
    for node in evidence.change.listed:
        is_edited = node in base.known and files.is_file(node)
        is_idle = node not in base.known and evidence.lists.is_covered(node) and not is_code(node)
        if node in others or files.is_link(node) or not (is_edited or is_idle):
            return f"{node} is no edit to a file that only compilers read"
    if build_digest(evidence.answers) != base.definitions.get(BUILD):
        return "the snapshot does not show that CMake wrote the same commands and files"
    return ""


def variable_facts(evidence: Evidence, base: Snapshot) -> Iterator[tuple[str, str, int]]:
    """What the passes rest on in the environment. A variable that a pass lacks was ABSENT for it.

    That is not known of a pass from version 1, which has no OPTIONS either. One that a test sets
    for itself does not count for it, unless a script or a hook of CTest's may read it first.
    """
    is_plain = evidence.project.usable_catalogue.is_plain
    with_variables = base.facts.passes(OPTIONS)
    overriding: defaultdict[str, int] = defaultdict(int)
    for position in members(with_variables):
        tests = evidence.suite.by_name.get(name_of(base.passes[position].test), ())
        for name in tests[0].own_variables if is_plain and len(tests) == 1 else ():
            overriding[name] |= 1 << position
    stored = (name_of(question) for question in base.facts if question.startswith(ENVIRONMENT))
    for name in sorted({*stored, *evidence.answers.variables}):
        question = ENVIRONMENT + name
        absent = ABSENT, with_variables & ~base.facts.passes(question)
        for answer, passes in [absent, *base.facts.get(question, {}).items()]:
            yield question, answer, passes & ~overriding[name]


def stored_table(evidence: Evidence, base: Snapshot) -> Table:
    """The passes by sources rest on guesses, so they count only where nothing better can.

    That is so before the build, and after a partial one by hand. It is also so at another path,
    which artifacts may hold, unless a recording lets their functions be compared.
    """
    if evidence.suite.runnable.difference(base.failed, (stored.test for stored in base.passes)):
        evidence.lists.guess()  # A new test may need others.
    by_sources = base.at_level(BY_SOURCES)
    usable = ~by_sources
    if evidence.project.options.before_build:
        usable = 0
    build = evidence.build
    is_partial = build.unbuilt & build.plan.default_targets and not evidence.project.options.is_job
    is_moved = base.place != evidence.project.roots.digest and not evidence.project.has_recording
    if is_partial or is_moved:
        usable |= 0 if beyond_compilers(evidence, base) else by_sources
    facts = guessed_facts(evidence, base)
    others = (fact for fact in base.facts.each() if not fact[0].startswith(ENVIRONMENT))
    for question, answer, passes in chain(others, variable_facts(evidence, base)):
        facts.add(question, answer, passes & usable)
    stored = list(base.passes)
    for position in members(base.every_pass & ~usable):
        stored[position] = Pass("", BY_SOURCES)  # It belongs to no test.

    # CTest never runs a disabled test, but refuses a cycle through one. A placeholder stands for
    # the tests that a program had.
    followers = evidence.suite.ties.followers
    programs = {one.test: at for at, one in enumerate(stored) if one.test.startswith(TARGET)}
    for test in evidence.suite.tests:
        if test.node not in evidence.suite.runnable:
            if test.node not in closure(followers.get(test.node, ()), followers):
                stored.append(Pass(test.node, BY_SOURCES))
        elif TARGET + test.placeholder_for in programs:
            stored.append(Pass(test.node, BY_SOURCES, (programs[TARGET + test.placeholder_for],)))
    return Table(stored, facts, evidence.answers.ask, evidence.comparer.finer)


# == 30. Objections ================================================================================

# An objection names a test that must run, or SUITE for all of them. None of these functions sees
# which passes hold.


def damage_in(evidence: Evidence, questions: Iterable[str] = ()) -> list[Doubt]:
    """What is stale, damaged or unchecked in all that the tests are known to be made from.

    Each target, each pair of a target and a source, each link and each command must have been
    checked to the end. `questions` are those of the stored passes.
    """
    build = evidence.build
    doubts = [doubt for doubt in evidence.findings.doubts if doubt.is_damage]
    targets = {*build.model.targets} - {doubt.node for doubt in doubts}
    nodes = targets.union(build.steps)
    nodes.update(node for node, unit in build.units.items() if unit.target.node in targets)
    links = (build.plan.link_rule(build.model.targets[node]) for node in targets)
    nodes.update(link.outputs[0] for link in links if link)
    nodes.difference_update(evidence.findings.checked, evidence.doubts)
    doubts += (Doubt(node, Reason.UNPROVEN, f"{node} was never checked") for node in nodes)
    if not doubts:
        return []
    starts = [SUITE, *evidence.suite.nodes, *map(subject_of, questions)]
    needed = closure(starts, build.uses, evidence.suite.uses, evidence.lists.made_from())
    return [doubt.about(SUITE) for doubt in doubts if doubt.node in needed]


def never_skipped(project: Project, suite: Suite, findings: Findings) -> Iterator[Doubt]:
    """The tests that run whatever changed."""
    ledger = project.history
    base = project.stored
    for node in suite.nodes.keys() & base.unobserved.keys():
        problem = f"{name_of(node)} was not observed at the base: {base.unobserved[node]}"
        yield Doubt(node, Reason.NOT_OBSERVED, problem)
    for node in suite.nodes.keys() & base.failed.keys() - base.unobserved.keys():
        problem = f"{name_of(node)} has no pass from the last stored run: {base.failed[node]}"
        yield Doubt(node, Reason.FAILED_AT_BASE, problem)
    always = suite.under_rule(project.rules.of("always"), findings)
    unlistable = [node for node in suite.nodes if UNLISTABLE.search(name_of(node))]
    failing = {TEST + name for name in ledger.streaks} - base.failed.keys()
    causes: list[tuple[Reason, str, Iterable[str]]] = [
        (Reason.ALWAYS_RULE, "matches an `always` rule", always),
        (Reason.RISKY_HISTORY, "last failed", failing),
        (Reason.RISKY_HISTORY, "is flaky", (TEST + name for name in ledger.flaky)),
        (Reason.UNLISTABLE_NAME, "is a name that no skip list can hold", unlistable),
    ]
    for reason, problem, nodes in causes:
        for node in suite.nodes.keys() & nodes:
            yield Doubt(node, reason, f"{name_of(node)} {problem}")


def cmake_changes(evidence: Evidence, is_edited: bool) -> Iterator[tuple[str, str]]:
    """What CMake may now say otherwise, each as a node and its text.

    An option or a glob can do that too. But nothing stored tells of a command or a failed test, so
    those count only if one of CMake's scripts `is_edited`.
    """
    build = evidence.build
    base = evidence.lists.base
    files = build.files
    ask = evidence.answers.ask
    text_of = cache(evidence.lists.names.text_of)
    recompiled = set()
    for test in evidence.suite.tests:
        can_tell = test.node in evidence.suite.runnable and test.node not in base.failed
        if (is_edited or can_tell) and ask(test.node) not in base.facts.get(test.node, ()):
            yield test.node, test.encode(files.roots)
            named = (files.roots.node(word, test.directory) for word in test.command)
            own = (node for node in named if not is_absolute(node))
            for script in filter(files.is_file, own):  # even an old one
                yield script, text_of(script)
    for target in build.model.targets.values():
        compilations = SOURCES + target.name
        if build.definitions.get(compilations) != base.definitions.get(compilations):
            yield target.node, " ".join(target.definitions + target.flags)
            recompiled.add(target)
    for node, unit in build.units.items():  # An old source may be new here, or take another branch.
        if unit.target in recompiled and files.object_digests[node] + node not in base.rows:
            for source in filter(in_checkout, build.read_by(node)):
                yield source, text_of(source)
    for step in evidence.lists.steps if is_edited else ():
        yield step.node, " ".join(step.commands)


def generated_changes(evidence: Evidence) -> Iterator[tuple[str, str]]:
    """The files that CMake or a command of the build has written otherwise, each with its text.

    An older one that is for packagers, and that no test read, does nothing.
    """
    base = evidence.lists.base
    answers = evidence.answers
    files = answers.files
    before = {node: base.files.get(node) for node in answers.written_by_cmake()}
    before.update((node, base.definitions.get(node)) for node in answers.written_by_commands())
    for node in filter(evidence.build.is_undeclared, base.files):
        if not base.files[node].startswith(AFTER_TESTS):
            before[node] = base.files[node]
    for node in before:
        is_idle = before[node] and NOT_DATA.search(node) and node not in base.facts
        if not is_idle and answers.ask(node) != before[node]:
            link_text = files.disk.link_text(files.roots.path(node))
            yield node, link_text or evidence.lists.names.text_of(node)


def acting_texts(evidence: Evidence) -> dict[str, str]:
    """By each node that has changed and can make a test use another file, its text.

    An older file that is no code and that nothing reads, such as `.gitignore`, cannot by itself. A
    script that only CMake reads names what every test writes, but it acts only by what it defines.
    """
    base = evidence.lists.base
    earned = base.earned
    texts = {}
    scripts = set(filter(is_cmake_script, evidence.build.model.inputs))
    for node in evidence.change.differing:
        is_read = bool(base.facts.passes(node) & earned)
        is_known = node in evidence.lists.known or node.endswith(SCRIPT_SUFFIXES)
        if is_read or (node not in scripts and (is_known or node not in base.files)):
            texts[node] = evidence.lists.names.text_of(node)
    texts.update(cmake_changes(evidence, is_edited=bool(scripts & evidence.change.differing)))
    texts.update(generated_changes(evidence))
    return texts


def awakened_texts(evidence: Evidence, acting: Mapping[str, str]) -> dict[str, str]:
    """The texts of the files that nothing read, and that a changed test may have begun to.

    Those are any that have changed too, and any that one of these texts names, but no prose.
    """
    base = evidence.lists.base
    earned = base.earned
    data = (node for node in base.files if in_checkout(node) and node not in evidence.lists.known)
    prose = Globs(PROSE)
    idle = {node for node in data if not (base.facts.passes(node) & earned or prose.cover(node))}
    by_name = group_by(basename, idle)
    texts = {node: evidence.lists.names.text_of(node) for node in idle & evidence.change.differing}
    pending = [*acting.items(), *texts.items()]
    for namer, source in pending:
        for name in by_name.keys() & re.findall(r"[\w.+-]+", naming_part(namer, source)):
            for node in by_name.pop(name):
                texts[node] = evidence.lists.names.text_of(node)
                pending.append((node, texts[node]))
    return texts


def naming_part(node: str, text: str) -> str:
    """Code names a file only in its string literals, which it may write in pieces."""
    if not (is_file_node(node) and is_code(node)):
        return text
    forms = {text, re.sub(r'"\s*"', "", text)}
    return "".join(decode(string_literals(encode(form))) for form in forms)


def spelled_in(text: str, names: Collection[str]) -> set[str]:
    """The names that a text has. One of only letters and digits must stand as a word of its own,
    or follow an option, a placeholder or an escape, as in `-oout` and `%sout`."""
    loosened = re.sub(r"[-%$\\]\d*\w", " ", text)
    words = set(re.findall(r"[\w.]+", f"{text} {loosened}"))
    return {name for name in names if name in (words if name.isalnum() else text)}


class Leftovers:
    """The files that tests leave, and the ways in which a text may name them."""

    def __init__(self, build: Build, sharers: Mapping[str, set[str]]) -> None:
        left = set(filter(is_shared_path, sharers))
        self.by_name = group_by(basename, left)
        self.by_directory: Edges = defaultdict(list)  # by its name, unless all tests may use it
        self.inner = set()  # All who know their directory use these already.
        for path in left:
            place = parent(path)
            if not (
                place == "." or f"{place}/" in SCRATCH_PLACES or build.is_cmake_directory(place)
            ):
                self.by_directory[basename(place)].append(path)
            if sharers.get(place) and sharers[place] <= sharers[path]:
                self.inner.add(path)

    def in_older(self, text: str) -> list[str]:
        """To come upon an inner file, older code would need its directory's name too."""
        named = (path for name in spelled_in(text, self.by_name) for path in self.by_name[name])
        return [path for path in named if path not in self.inner]

    def in_changed(self, text: str, source: str) -> list[str]:
        """Also by their directory, or by a wildcard such as `*.log` or `out*`, but not `%*s`.

        A name with a suffix counts anywhere in the `source`, since a macro can make it a literal.
        """
        globs = re.findall(r"[\w.*-]+", text) if "*" in text else []
        wildcards = Wildcards({glob for glob in globs if re.search(r"\*\.\w|\w[\w.-]\*", glob)})
        names = spelled_in(text, self.by_name)
        names.update(name for name in self.by_name if any(wildcards.matching(name)))
        names.update(name for name in self.by_name if "." in name and name in source)
        paths = [path for name in names for path in self.by_name[name]]
        for name in spelled_in(text, self.by_directory):
            paths += self.by_directory[name]
        return paths


def sought_in_vain(base: Snapshot) -> dict[str, list[str]]:
    """The questions about places in both trees where a test found nothing: a file goes by its
    name, if that has a suffix, and a directory that was listed by its name and a slash."""
    questions = defaultdict(list)
    for question, answers in base.facts.items():
        path = subject_of(question)
        name = basename(path)
        if is_absolute(path) or not is_file_node(path):
            continue
        is_sought = question.startswith(LEFT) or (question == path and ABSENT in answers)
        if is_sought and "." in name.strip("."):
            questions[name].append(question)
        elif question.startswith(LISTING):
            questions[f"{name}/"].append(question)
    return questions


def absences_in(
    text: str, sought: Mapping[str, list[str]], files: Files
) -> Iterator[tuple[str, str]]:
    """Each absent file that a text names, with the question by which a test found it so."""
    for name in sorted(spelled_in(text, sought)):
        for question in sought[name]:
            path = subject_of(question)
            if not question.startswith(LISTING):
                yield path, question
                continue
            for entry in re.findall(rf"(?<!\.){re.escape(name)}([\w.+-]+\.\w+)", text):
                if not files.exists(f"{path}/{entry}"):
                    yield f"{path}/{entry}", question


def named_absences(
    evidence: Evidence, sought: Mapping[str, list[str]], changed: Mapping[str, str]
) -> Iterator[Doubt]:
    """The tests that need a file to be absent which a changed one may now make for a while."""
    base = evidence.lists.base
    for node in (node for node in changed if not node.startswith(STEP)):
        namer = plain_name(node)
        text = naming_part(node, changed[node])
        for path, question in absences_in(text, sought, evidence.project.files):
            for test in base.tests_of(base.facts.passes(question)):
                problem = f"{name_of(test)} looked in vain for {path}, which {namer} names"
                yield Doubt(test, Reason.LEAVES_FILE, problem)


def named_leavers(evidence: Evidence) -> Iterator[Doubt]:
    """The tests that leave or look for a file which other code may have begun to use.

    That is a guess, from the names in what has changed and in the libraries' sources. A text that
    cannot be read may have any name.
    """
    sharers = evidence.lists.base.sharers
    names = evidence.lists.names
    leftovers = Leftovers(evidence.build, sharers)
    sought = sought_in_vain(evidence.lists.base)
    changed = acting_texts(evidence) if leftovers.by_name or sought else {}
    yield from named_absences(evidence, sought, changed)
    if not (changed and leftovers.by_name):
        return
    changed.update(awakened_texts(evidence, changed))
    units = evidence.build.units.values()
    libraries = {unit.source for unit in units if unit.target.kind != "EXECUTABLE"}
    namers: dict[str, str] = {}  # by a path that is named, the first node that does so
    for node in sorted(libraries.union(changed)):
        source = changed[node] if node in changed else names.text_of(node)
        text = (
            " ".join(leftovers.by_name) if node in names.unreadable else naming_part(node, source)
        )
        paths = leftovers.in_changed(text, source) if node in changed else leftovers.in_older(text)
        for path in paths:
            namers.setdefault(path, plain_name(node))
    for path in sorted(namers):
        for test in sharers[path]:
            problem = f"{name_of(test)} leaves or uses {path}, which {namers[path]} names"
            yield Doubt(test, Reason.LEAVES_FILE, problem)


def setup_changes(evidence: Evidence, nodes: Iterable[str]) -> Iterator[Doubt]:
    """The files that decide how all the tests are run."""
    project = evidence.project
    rules_nodes = project.rules_nodes
    presets = preset_files(project.files.disk, evidence.build.model.source)
    preset_nodes = set(map(project.roots.node, presets))
    for node in nodes:
        path = project.roots.from_checkout(node)
        is_setup = is_setup_file(path) or node in preset_nodes
        if node in rules_nodes:
            yield Doubt(node, Reason.RULES_CHANGED, f"{node} changed")
        elif project.rules.everything.cover(path):
            yield Doubt(node, Reason.SETUP_CHANGED, f"an `everything` rule covers {node}")
        elif is_setup and not project.rules.ignored.cover(path):
            yield Doubt(node, Reason.SETUP_CHANGED, f"{node} sets up the tests from outside")


def unknown_user(project: Project, node: str) -> Doubt:
    """The objection to a changed file that any test may read."""
    path = project.roots.from_checkout(node)
    glob = path_glob(path[:-1] if path.endswith("/*") else path)
    if in_build(node):
        problem = f"the change reaches {path}, and any test may read it"
        remedy = f"Add `reads TEST {glob}` to .diff2test, or `ignore` it."
        return Doubt(node, Reason.NO_KNOWN_USER, problem, remedy)
    remedy = f"If no test depends on it, add `ignore {glob}` to .diff2test; "
    remedy += f"if some do, add `reads TEST {glob}`."
    return Doubt(node, Reason.UNKNOWN_PATH, f"nothing says what {node} can affect", remedy)


def unaccounted(evidence: Evidence, listed: Mapping[str, list[str]]) -> Iterator[Doubt]:
    """With no snapshot, the changed files whose effects no list can tell."""
    lists = evidence.lists
    scripts = evidence.build.model.inputs
    read = lists.follow(CMakeScripts(evidence.build).named(lists.names)) | scripts
    read.update(*(lists.aliases[node] for node in lists.aliases.keys() & scripts))
    for node, names in listed.items():
        if not read.isdisjoint(names) and not all(map(lists.is_data, names)):
            problem = f"CMake may read {node}, so it may alter any target"
            yield Doubt(node, Reason.CONFIGURE_INPUT, problem)
        elif lists.known.isdisjoint(names) and not lists.is_covered(node):
            yield unknown_user(evidence.project, node)


def reached_commands(evidence: Evidence) -> Iterator[Doubt]:
    """With no snapshot, nothing shows what CTest's hooks or a command that makes data now leave."""
    lists = evidence.lists
    if not (lists.open_steps or SETTINGS in lists.guesses):
        return
    edges = lists.all_edges(evidence.change.files)
    for group in (ANY_STEP, ANY_GENERATOR):  # These lead to a command, and not into one.
        edges.pop(group, None)
    came_from = walk([SETTINGS, *sorted(lists.open_steps)], edges)
    reached = came_from.keys() & evidence.change.files
    for command in {route_to(node, came_from)[0] for node in reached}:
        if command == SETTINGS:
            yield Doubt(SUITE, Reason.SETUP_CHANGED, SETTINGS_CHANGED)
        else:
            yield unknown_user(evidence.project, name_of(command))


SETTINGS_CHANGED = "the change alters CTest's settings, or a program that it runs before the tests"


def change_objections(evidence: Evidence) -> list[Doubt]:
    """What in the change runs every test."""
    project = evidence.project
    listed = evidence.change.listed
    doubts = {doubt.node: doubt for doubt in setup_changes(evidence, set().union(*listed.values()))}
    if not project.base:
        for doubt in chain(unaccounted(evidence, listed), reached_commands(evidence)):
            doubts.setdefault(doubt.node, doubt)
    elif project.options.before_build and (problem := beyond_compilers(evidence, project.base)):
        doubts[SUITE] = Doubt(SUITE, Reason.NOT_BUILT, problem)
    return [doubt.about(SUITE) for doubt in doubts.values()]


# == 31. Verdict ===================================================================================


class Analysis(NamedTuple):
    """What goes to the kernel. `evidence` is None if too little of the build could be read."""

    project: Project
    paths: list[str]
    findings: Findings
    suite: Suite
    objections: list[Doubt]
    evidence: Evidence | None = None
    table: Table = Table()


def examine(project: Project, paths: list[str], findings: Findings) -> Analysis:
    """Gather the passes and the objections. Input that cannot be used is an objection too."""

    def gather(plan: Plan) -> Analysis:
        base = project.base
        evidence = Evidence(project, plan, paths, findings, guess=not base)
        table = stored_table(evidence, base) if base else presumed_table(evidence)
        objections = damage_in(evidence, table.facts if base else ()) + change_objections(evidence)
        objections += named_leavers(evidence)
        objections += never_skipped(project, evidence.suite, findings)
        changed = list(evidence.change.listed) if project.options.no_diff else paths
        return Analysis(project, changed, findings, evidence.suite, objections, evidence, table)

    plan = None if project.options.base and not project.base else project.plan
    if plan and (analysis := findings.attempt(SUITE, Reason.BUILD_FILES_UNUSABLE, gather, plan)):
        return analysis
    objections = [doubt for doubt in findings.doubts if doubt.node == SUITE]
    return Analysis(project, paths, findings, list_tests(project), objections)


def read_changes(options: Options, read_paths: ReadPaths, findings: Findings) -> list[str]:
    if options.all:
        findings.doubt(SUITE, Reason.ALL_REQUESTED, "--all was given")
    if options.all or options.no_diff:
        return []
    paths = findings.attempt(SUITE, Reason.CHANGES_UNREADABLE, read_paths)
    if paths == [] and not options.allow_empty:
        findings.doubt(SUITE, Reason.CHANGES_EMPTY, "the change list is empty")
    return paths or []


def unlisted_tests(analysis: Analysis, catalogue: Catalogue) -> Iterator[str]:
    """The tests of the `split` rules whose cases could not be listed on this machine.

    Each runs here whole: the other shards may have its cases, and run only their own share.
    """
    ruled = analysis.suite.under_rule(analysis.project.rules.of("split"), Findings())
    for test in analysis.suite.tests:
        why = catalogue.not_split.get(test.name, NOT_LISTED)
        if test.node in ruled and not test.whole and why == NOT_LISTED:
            yield test.node


def share_of(analysis: Analysis, nodes: Collection[str]) -> Collection[str]:
    """Of the tests that must run, those that this machine runs. Other shards run the rest."""
    project = analysis.project
    if not (project.options.shard and project.ledger and project.catalogue):
        return nodes
    static_tests = project.catalogue.scripts.static_tests
    # In a job each shard fetches its own state. With ledgers that differ, a test would be lost.
    ledger = Ledger() if project.options.is_job else project.ledger
    mine = shard_members(analysis.suite.tests, static_tests, ledger, *project.options.shard)
    if project.options.is_job:
        mine.update(unlisted_tests(analysis, project.catalogue))
    here = (node for node in nodes if node in mine or UNLISTABLE.search(name_of(node)))
    return closure(here, analysis.suite.ties.needs)


def needed_targets(evidence: Evidence, tests: Collection[str]) -> set[str]:
    """The targets that some tests are known to use, or name."""
    build = evidence.build
    lists = evidence.lists
    base = lists.base
    starts = [*tests, *list_starts(base, base.passes_of(tests))]
    lists.guess()
    lists.follow(starts)
    uses = {node: others for node, others in lists.guesses.items() if node != ANY_PROGRAM}
    nodes = closure(starts, build.uses, evidence.suite.uses, uses)
    steps = filter(None, map(build.step_for, nodes))
    return (nodes & build.model.targets.keys()).union(s.owner.node for s in steps if s.owner)


def late_objections(analysis: Analysis, running: Collection[str]) -> Iterator[Doubt]:
    """What makes a fallback of a selection: it cannot be run, or one cause runs every test."""
    evidence = analysis.evidence
    if not (evidence and evidence.project.base):
        return
    is_everything = evidence.suite.runnable.issubset(running)
    if evidence.project.options.before_build:
        if is_everything:
            yield Doubt(SUITE, Reason.NOT_BUILT, "before the build, no test can be ruled out")
    elif missing := evidence.build.unbuilt & evidence.build.plan.default_targets:
        for node in missing & needed_targets(evidence, share_of(analysis, running)):
            problem = f"a selected test needs the target {name_of(node)}, which is not built"
            yield Doubt(SUITE, Reason.NOT_BUILT, problem)
    elif is_everything and not changed_variables(analysis.table, running):
        facts = analysis.table.facts
        ask = analysis.table.ask
        if SETTINGS in facts and ask(SETTINGS) not in facts[SETTINGS]:
            yield Doubt(SUITE, Reason.SETUP_CHANGED, SETTINGS_CHANGED)
        is_guessed = evidence.project.base.trees and not evidence.project.has_recording
        for node in evidence.data if is_guessed else ():
            if node in facts and ask(node) not in facts[node]:
                yield unknown_user(evidence.project, node).about(SUITE)


def leg_of(project: Project) -> str:
    """What tells one leg of a build matrix from another. A flag may hold a secret."""
    settings = compiler_settings(project.files)
    cache_text = project.roots.portable(project.files.try_text(CACHE))
    flags = "\n".join(re.findall(r"(?m)^CMAKE_CX*_FLAGS:\w+=(.*)", cache_text))
    compiler = f"{settings.get('COMPILER_ID', '')} {settings.get('COMPILER_VERSION', '')}"
    return f"{compiler}, flags {short_digest(encode(flags))[:4]}"


def changed_variables(table: Table, running: Collection[str]) -> list[str]:
    """Those whose present value some test that runs has never passed with."""
    names = []
    for question, answers in table.facts.items():
        if question.startswith(ENVIRONMENT) and answers.keys() != {table.ask(question)}:
            same = answers.get(table.ask(question), 0)
            tests = {table.passes[at].test for at in members(table.facts.passes(question))}
            tests.difference_update(table.passes[at].test for at in members(same))
            if not tests.isdisjoint(running):
                names.append(name_of(question))
    return names


def remarks(analysis: Analysis, running: Collection[str]) -> Iterator[Doubt]:
    """Why more tests run than the change alone would select."""
    evidence = analysis.evidence
    base = analysis.project.base
    if not evidence:
        return
    yield from analysis.objections
    facts = analysis.table.facts
    objected = {doubt.node for doubt in analysis.objections if doubt.code == "NOT_OBSERVED"}
    for node, doubt in evidence.doubts.items():
        is_blind = UNKNOWN in facts.get(node, ()) if base else node in facts
        if is_blind and node not in objected and (node in running or not node.startswith(TEST)):
            yield doubt
    for name, why in analysis.project.usable_catalogue.not_split.items():
        yield Doubt(TEST + name, Reason.NOT_SPLIT, f"{name} runs whole: {why}")
    if not base:
        return
    yield from evidence.comparer.remarks
    for doubt in base.doubts():
        if doubt.node in facts and analysis.table.ask(doubt.node) not in facts[doubt.node]:
            yield doubt
    if names := changed_variables(analysis.table, running):
        problem = f"the environment differs from that of the stored passes in {some(names, 20)}"
        rule = " ".join(map(literal_glob, names[:20]))
        remedy = f"If no test depends on that, add `ignore-env {rule}` to .diff2test."
        yield Doubt(SUITE, Reason.ENVIRONMENT_CHANGED, problem, remedy)
    leg = leg_of(analysis.project)
    if base.leg not in ("", leg):
        problem = f"is from another leg or other options ({base.leg}), and this is ({leg})"
        yield Doubt(SUITE, Reason.OTHER_LEG, f"{analysis.project.options.base} {problem}")


class Verdict:
    """The answer.

    `status` is the outcome's name and `exit_code` its number. `changed`, `selected` and `skipped`
    are lists of paths and of test names. Each of `reasons` has a `code`, a `message` and a
    `remedy`. `warnings` are about the rules and the ledger.
    """

    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        suite = analysis.suite
        self._outcomes = judge(suite.nodes, analysis.table, analysis.objections, suite.ties)
        running = {test for test, outcome in self._outcomes.items() if not outcome.is_skipped}
        forcing = [doubt for doubt in analysis.objections if doubt.node == SUITE]
        forcing = forcing or list(late_objections(analysis, running))
        if forcing:
            running.update(suite.nodes)
        self._running = running  # on this machine or in another shard

        doubts = forcing or remarks(analysis, running)
        unique = {(doubt.code, doubt.message): doubt for doubt in doubts}
        self.reasons = sorted(unique.values(), key=Doubt.order)
        status = self.reasons[0].reason.status if forcing else Status.SUBSET_SELECTED
        self.status = status.name
        self.exit_code = status.value
        self.changed = analysis.paths
        self.warnings = sorted(set(analysis.findings.warnings))
        for doubt in self.reasons:  # These cost every skip, so the log shows them.
            if doubt.reason in (Reason.OTHER_LEG, Reason.ENVIRONMENT_CHANGED):
                self.warnings.append(f"{doubt.message}. {doubt.remedy}")

        nodes = [] if status is Status.FULL_SUITE_REQUIRED else listable_tests(analysis, running)
        here = share_of(analysis, running)
        self.selected = [name_of(node) for node in nodes if node in here]
        self.skipped = [name_of(node) for node in nodes if node not in here]
        ledger = analysis.project.history
        if ledger.runs:
            self.selected.sort(key=ledger.risk)


def listable_tests(analysis: Analysis, running: set[str]) -> list[str]:
    """The tests that the verdict speaks of."""
    suite = analysis.suite
    catalogue = analysis.project.catalogue
    if catalogue and analysis.project.options.before_build:
        # Once it is built, a program may hold a new test with the name of another program's.
        static = catalogue.scripts.static_tests
        discovered = [test for test in suite.tests if test.node not in static]
        if any(test.node in running for test in discovered):
            unsafe = {test.node for test in discovered if not test.placeholder_for} - running
            return [node for node in suite.nodes if node not in unsafe]
    return list(suite.nodes)


def run_analysis(disk: Disk, options: Options, read_paths: ReadPaths) -> Verdict:
    findings = Findings()
    project = read_project(disk, options, findings)
    paths = read_changes(options, read_paths, findings)
    if project.preset.picks_by_number:
        problem = f"the preset {options.preset} picks tests by number, and a skip shifts those"
        findings.doubt(SUITE, Reason.ALL_REQUESTED, problem, "Filter by name or by label there.")
    return Verdict(examine(project, paths, findings))


def out_of_memory(disk: Disk, options: Options) -> Verdict:
    """The fallback for a run that did not fit. It reads the list of tests, if that does."""
    forget_json()
    gc.collect()
    project = locate_project(disk, options)
    options = project.options
    files = project.files
    findings = Findings()
    problem = f"the analysis of {files.roots.build} ran out of memory"
    findings.doubt(SUITE, Reason.OUT_OF_MEMORY, problem)
    reason = Reason.CATALOGUE_UNUSABLE
    try:
        catalogue = findings.attempt(SUITE, reason, read_catalogue, files, options, None, None)
    except MemoryError:
        catalogue = None
        problem = "the list of tests does not fit in memory either"
        findings.doubt(SUITE, reason, problem, Reason.OUT_OF_MEMORY.remedy)
    return Verdict(examine(project._replace(catalogue=catalogue), [], findings))


def answer(disk: Disk, options: Options, read_paths: ReadPaths, use: Callable[[Verdict], V]) -> V:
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


# == 32. Explanation ===============================================================================


class Explanation:
    """The kernel's outcomes in words. It walks the lists to show a chain, and decides nothing."""

    ROLES = {
        TEST: "registered test",
        STEP: "command for",
        BELOW: "files in",
        DATA_BELOW: "data in",
        STRINGS_IN: "string literal in",
        SETUP: "fixture",
        CLEANUP: "fixture",
        "<any>": "any",
        SETTINGS: "CTest's settings",
    }

    def __init__(self, verdict: Verdict) -> None:
        self.verdict = verdict
        self.analysis = verdict._analysis
        self.outcomes = verdict._outcomes
        self.project = self.analysis.project
        self.evidence = evidence = self.analysis.evidence
        self.units = evidence.build.units if evidence else {}
        self.owners = evidence.build.owners if evidence else {}
        self.doubts = evidence.doubts if evidence else {}
        self.change = evidence.change if evidence else Change({}, set(), set())
        self.is_subset = verdict.exit_code == 0
        self.walk_from = cache(lambda node: walk([node], self.feeds))

    @cached_property
    def reasons(self) -> list[dict[str, str]]:
        return [reason_json(doubt, self.project) for doubt in self.verdict.reasons]

    @cached_property
    def feeds(self) -> dict[str, list[str]]:
        """By a node, those that use it or are made from it."""
        edges = self.evidence.lists.all_edges(self.change.files) if self.evidence else {}
        return {node: sorted(others) for node, others in inverse(edges).items()}

    @cached_property
    def affected(self) -> dict[str, str | None]:
        return walk(sorted(self.change.files), self.feeds)

    def target_of(self, node: str) -> str:
        if node in self.owners and node not in self.units:
            return self.owners[node].name
        return name_of(node) if node.startswith(TARGET) else ""

    def chain(self, name: str) -> list[tuple[str, str]]:
        """Why a test is selected, as (role, text) from the cause to the test."""
        outcome = self.outcomes[TEST + name]
        difference = outcome.difference
        if not difference or outcome.objection:
            return [self.other_cause(outcome, TEST + name), ("registered test", name)]
        subject = subject_of(difference.question)
        is_recorded = TEST + name in self.recorded
        onward = [] if is_recorded else route_to(TEST + name, self.walk_from(subject))
        chain = self.links(route_to(subject, self.affected))
        if not difference.before and difference.now == UNKNOWN and subject in self.doubts:
            chain = [("always runs", self.doubts[subject].message)]
        elif difference.before != UNCHANGED:
            is_program = subject in self.owners and self.owners[subject].kind == "EXECUTABLE"
            text = self.difference_text(difference, name, "ran" if is_program else "read")
            if subject.startswith(TEST) and subject != TEST + name:
                text += self.between(TEST + name, subject)
            chain.append(("observed", text))
        elif subject not in self.change.files:
            chain = [("always runs", self.doubts[subject].message)]
        return chain + (self.links(onward)[1:] or [("registered test", name)])

    @cached_property
    def recorded(self) -> set[str]:
        """The tests with a pass from a recording, which is then the one that is explained."""
        return {one.test for one in self.analysis.table.passes if one.level == BY_RECORDING}

    @cached_property
    def shared_paths(self) -> dict[str, list[str]]:
        return inverse(self.project.stored.sharers)

    def between(self, test: str, other: str) -> str:
        """Words for the file at which two tests meet, if they do."""
        paths = set(self.shared_paths.get(test, ())).intersection(self.shared_paths.get(other, ()))
        return f", by way of {max(paths).removeprefix(LEFT)}" if paths else ""

    def other_cause(self, outcome: Outcome, test: str) -> tuple[str, str]:
        if outcome.objection:
            return "always runs", outcome.objection.message
        if outcome.follows:
            return "runs after", name_of(outcome.follows) + self.between(test, outcome.follows)
        if outcome.held is not None and outcome.needed_by.startswith(TEST):
            return "needed by", name_of(outcome.needed_by) + self.between(test, outcome.needed_by)
        if outcome.held is not None:
            return "needed by", "a test that names the same file"
        return "observed", "it is new, or has no stored pass"

    @staticmethod
    def difference_text(difference: Difference, name: str, verb: str = "read") -> str:
        """How a test would notice that a fact is no longer so."""
        question = difference.question
        subject = subject_of(question)
        if difference.detail:
            return difference.detail
        if question == TEST + name:
            return "it is new, or defined otherwise"
        texts = {
            TEST: "it runs after {}, which runs or has gone",
            TARGET: "the tests of {} must run",
            LISTING: "listed {}, whose entries differ",
            ROOM: "wrote {}, where something else is now",
            MODE: "asked for the permissions of {}, which differ",
            SIZE: "asked for the size of {}, which differs",
            LEFT: "found nothing at {}, where something is now",
            PLACE: "it finds its own way into or out of the checkout or the build, which has moved",
            LOCKS: "shares {} with tests whose locks differ",
            OPTIONS: "CTest's options differ",
            FILTERS: "it needs or meets other tests, and CTest's filters differ",
            ENVIRONMENT: "the variable {} differs",
            PROGRAM: "CTest now finds another program for it",
            SETUP: "other tests set up the fixture {}",
            ORDER: "shares {} with other tests than before, or in another order",
            SETTINGS: "CTest's settings differ",
        }
        for kind, text in texts.items():
            if question.startswith(kind):
                return text.format(subject_of(name_of(question)))
        if difference.before == ABSENT:
            return f"looked for {subject}, which now exists"
        if difference.before[:1] in (UNKNOWN, AFTER_TESTS):
            return f"may have read {subject} before a test wrote it"
        ends = {ABSENT: "has gone", UNKNOWN: "cannot be compared"}
        return f"{verb} {subject}, which {ends.get(difference.now, 'differs')}"

    def links(self, route: list[str]) -> list[tuple[str, str]]:
        chain = []
        last_target = ""
        labels = self.evidence.lists.labels if self.evidence else {}
        for before, node in with_previous(route):
            note = f" ({labels[node, before]})" if (node, before) in labels else ""
            kind, bracket, name = node.partition(">")
            if target := self.target_of(node):
                if target != last_target:
                    role = "dependent target" if last_target else "owning target"
                    chain.append((role, target + note))
                last_target = target
            elif unit := self.units.get(node):
                if unit.record:
                    chain.append(("dependency file", self.project.roots.node(unit.record)))
                chain.append(("translation unit", f"{unit.source} in {unit.target.name}"))
            elif is_file_node(node):
                chain.append(("changed path" if node in self.change.files else "file", node))
            elif kind + bracket in self.ROLES:
                chain.append((self.ROLES[kind + bracket], name + note))
        return chain

    def cause(self, name: str) -> str:
        """The same in a few words, which many tests may share."""
        chain = self.chain(name)
        role, text = chain[0]
        if role == "always runs":
            return text.replace(name, "it", 1) if text.startswith(name) else text
        observed = dict(chain).get("observed", "")
        # A chain starts at the nearest changed file, which of several may not be the one to blame.
        is_alone = len(self.change.listed) == len(self.unread) + 1
        is_only_cause = is_alone and TEST + name not in self.recorded
        if role == "changed path" and (is_only_cause or not observed):
            return f"{text} changed"
        return observed or f"{role} {text}"

    @cached_property
    def programs(self) -> defaultdict[str, str]:
        """By a test's name, its program."""
        names: defaultdict[str, str] = defaultdict(lambda: "none")
        for test, program, *_ in self.analysis.suite.launches:
            names[test.name] = program.name if program else "scripts"
        return names

    @cached_property
    def unread(self) -> list[str]:
        """The changed files that neither the build nor any test is known to read."""
        if not self.evidence:
            return []
        lists = self.evidence.lists
        used = lists.known.union(lists.base.known, self.analysis.table.facts)
        unused = (node for node, names in self.change.listed.items() if used.isdisjoint(names))
        return [node for node in unused if LISTING + parent(node) not in used]

    @cached_property
    def ignored(self) -> list[dict[str, str]]:
        """Those of them for which an `ignore` rule accounts, each with that rule."""
        rules = self.project.rules
        places = {glob: where for where, globs in rules.of("ignore") for glob in globs}
        return [
            {"path": path, "rule": f"ignore {glob}", "where": basename(places[glob])}
            for path in map(self.project.roots.from_checkout, self.unread)
            for glob in rules.ignored.covering(path).values()
        ]

    @property
    def unread_by_recording(self) -> list[str]:
        return self.unread if self.project.has_recording else []

    @cached_property
    def elsewhere(self) -> list[str]:
        """The tests that must run, but in another shard."""
        return [name for name in self.verdict.skipped if TEST + name in self.verdict._running]

    @cached_property
    def other_shards(self) -> list[str]:
        """The tests that are no business of this machine's, whether or not they must run."""
        nodes = self.analysis.suite.nodes
        return [name_of(node) for node in sorted(nodes.keys() - share_of(self.analysis, nodes))]

    @cached_property
    def held(self) -> dict[str, int]:
        """By each skipped test, the position of the pass that holds."""
        outcomes = {name: self.outcomes[TEST + name] for name in self.verdict.skipped}
        return {name: one.held or 0 for name, one in outcomes.items() if one.is_skipped}

    @cached_property
    def skip_reasons(self) -> dict[str, str]:
        table = self.analysis.table
        by_function = set(members(union(finer.passes for finer in table.finer.values())))
        reasons = {}
        for name in self.verdict.skipped:
            held = self.outcomes[TEST + name].held
            if held is None or TEST + name in self.verdict._running:
                reasons[name] = "in another shard"
            elif TEST + name not in self.analysis.suite.runnable:
                reasons[name] = "it is disabled"
            elif held in by_function:
                reasons[name] = "no change reaches a function that it entered"
            elif table.passes[held].level == BY_RECORDING:
                reasons[name] = "nothing that it read has changed"
            elif table.passes[held].level == BY_ARTIFACTS and self.recorded:
                reasons[name] = "it has passed, unrecorded, with the same programs and data"
            elif table.passes[held].level == BY_ARTIFACTS and TEST + name in self.affected:
                reasons[name] = "rebuilt, and identical to the base"
            else:
                reasons[name] = "no change reaches it"
        return reasons

    @cached_property
    def blast_radius(self) -> dict[str, list[Document]]:
        """A unit that reads a changed file is at 1, its target at 2, and so on."""
        depths: dict[str | None, int] = {None: 0}
        units: list[tuple[int, str, str]] = []
        targets: dict[str, int] = {}
        for node, before in self.affected.items():
            target = self.target_of(node)
            unit = self.units.get(node)
            is_further = before and (unit or target not in ("", self.target_of(before)))
            depths[node] = depths[before] + bool(is_further)
            if unit:
                units.append((depths[node], unit.target.name, unit.source))
            elif target:
                targets.setdefault(target, depths[node])
        nearest = sorted((distance, name) for name, distance in targets.items())
        functions = []
        if self.evidence:
            for (name, source), passes in sorted(self.evidence.comparer.changed.items()):
                count = len(self.evidence.lists.base.tests_of(passes))
                if count or self.change.differing:
                    functions.append({"name": name, "source": source, "tests": count})
        return {
            "functions": functions,
            "functions_not_entered": [row for row in functions if not row["tests"]],
            "units": [{"source": s, "target": t, "distance": d} for d, t, s in sorted(units)],
            "targets": [{"name": name, "distance": distance} for distance, name in nearest],
        }

    @cached_property
    def stamp(self) -> str:
        """A digest of the checkout's files that the evidence or the change names."""
        roots = self.project.roots
        nodes = {roots.node(path, roots.checkout) for path in self.verdict.changed}
        if self.evidence:
            lists = self.evidence.lists
            nodes = lists.known.union(self.change.listed, [".diff2test"], lists.base.files)
        digests = self.project.files.source_digests
        names = sorted(filter(in_checkout, nodes))
        return digest(encode(f"{node}\0{digests[node] or ''}\0") for node in names)

    @cached_property
    def targets(self) -> list[str]:
        """What to build for the selected tests, less what those targets build anyway."""
        if self.project.options.is_job or not (self.evidence and self.is_subset):
            return ["all"]  # A job has built everything.
        build = self.evidence.build
        targets = build.model.targets
        tests = {TEST + name for name in self.verdict.selected}
        nodes = needed_targets(self.evidence, tests)
        if tests:
            nodes |= self.targets_used_unannounced(self.evidence, nodes)
        nodes -= {node for name in nodes for node in targets[name].dependencies}
        everything = ["all"] if tests & self.analysis.suite.scripts else []
        goals = (goal for node in nodes for goal in build.plan.goals(targets[node]))
        return everything + sorted(goals)

    def targets_used_unannounced(self, evidence: Evidence, chosen: set[str]) -> set[str]:
        """The data and the programs that belong to no test, as any test may use them."""
        build = evidence.build
        owners = (build.steps[node].owner for node in evidence.lists.open_steps)
        nodes = {owner.node for owner in owners if owner and owner.kind == "UTILITY"}
        starts_programs = any(ANY_PROGRAM in evidence.lists.guesses[node] for node in chosen)
        if starts_programs or chosen & build.unbuilt:
            targets = build.model.targets.values()
            nodes.update(target.node for target in targets if target.kind == "EXECUTABLE")
            nodes -= {launch.program.node for launch in evidence.suite.launches if launch.program}
            nodes -= {TARGET + test.placeholder_for for test in evidence.suite.tests}
        return nodes & build.plan.default_targets

    @cached_property
    def seconds_saved(self) -> float | None:
        known = self.project.milliseconds
        others = set(self.other_shards)
        saved = sum(known.get(name, 0) for name in set(self.verdict.skipped) - others)
        # A test that is split starts a process for each case, which takes what its quickest does.
        wholes = {test.name: test.whole for test in self.analysis.suite.tests if test.whole}
        for cases in group_by(wholes.__getitem__, wholes.keys() & known.keys() - others).values():
            saved -= min(map(known.__getitem__, cases)) * (len(cases) - 1)
        return max(saved, 0) / 1000 if known else None


def build_commands(build: str, configuration: str, export: str = "") -> list[str]:
    """The shell lines that build a configured tree, and that export its tests."""
    place = shell_quote(build)
    export = shell_quote(export or f"{build}/ctest-info.json")
    chosen = configuration and shell_quote(configuration)
    return [
        f"cmake --build {place}{chosen and f' --config {chosen}'}",
        f"ctest --test-dir {place}{chosen and f' -C {chosen}'} --show-only=json-v1 > {export}",
    ]


def remedy_for(doubt: Doubt, project: Project) -> str:
    """The commands in a reason's usual remedy get this project's paths, ready to paste."""
    if doubt.remedy != Reason[doubt.code].remedy:
        return doubt.remedy
    options = project.options
    roots = project.roots
    model = project.model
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


# == 33. Tracing ===================================================================================

KERNEL_PLACE = re.compile("/proc/|/sys/|/dev/(?!shm/)")  # People build in /dev/shm.
SERVICE_SOCKETS = ("/run/nscd/socket", "/dev/log", "/run/systemd/journal/dev-log", DATAGRAMS)
COUNTERS = ".gcda"  # gcov's
MARKS = "diff2test-marks"  # the directory of a recording that holds the recorder and its files
IN_MARKS = f"/{MARKS}/"
THROUGH_THE_KERNEL = re.compile(r"/(?:proc/[^/]+/(?:root|cwd|fd/\d+)|dev/fd/\d+)/.")
CHANCE = ("/dev/urandom", "/dev/random", "/proc/sys/kernel/random/uuid")
IS_THERE = {"": True, "ENOENT": False}  # by the outcome of a call
EPHEMERAL_PORTS = 32768  # from here on, a port may be the kernel's choice, which no line shows
# No line shows these calls either. They tell an open file's permissions, or its size.
MODE_CALL = re.compile(rb"fx?stat(?:at)?(?:64)?\0|statx\0|syscall\0")
SIZE_CALL = re.compile(MODE_CALL.pattern + rb"|(?:ftello?|fgetpos|lseek)(?:64)?\0|5tellp|seekoff")
SEND_CALL = re.compile(rb"send(?:to|m?msg)\0")  # Nor does one show where these send a datagram.
CHECK_CALL = re.compile(rb"__ubsan_handle")  # reports a failed check, with its line


class Image:
    """One program from its `execve` on, with its forks."""

    def __init__(self, program: str = "", arguments: Sequence[str] = ()) -> None:
        self.loads = [program]  # and each file that is opened as a library is
        self.arguments = arguments
        self.guest = ""  # for qemu, the program that it is about to load
        self.is_emulator_starting = False  # from then until the recorder first speaks
        self.marks: list[str] = []  # the recorder's files; one that is missing means "not all"
        self.names: set[str] = set()  # that were given to dlsym
        self.draws: set[int] = set()  # how many bytes of chance it took at once
        self.opens_device = False  # one of chance


class Activity:
    """What one child of CTest did, with all its descendants."""

    def __init__(self) -> None:
        # The real paths that it found as the build had left them: there, not there, or unsure.
        self.found: dict[str, bool | None] = {}
        self.listed: set[str] = set()
        self.overwritten: set[str] = set()  # with no regard for what was there
        self.extended: set[str] = set()  # which it opened only to add to
        self.opened: dict[str, bool] = {}  # each with whether it was always as the loader opens
        self.directories: set[str] = set()  # those that it made, and so found nothing in
        self.ensured: set[str] = set()  # those that it would have made, but another test had
        self.inspected: set[str] = set()  # about which it asked anything, without opening them
        self.examined: set[str] = set()  # whose size it was told
        self.permitted: set[str] = set()  # whose permissions it needed, or was told
        self.suppliers: set[Activity] = set()  # whose output it read
        self.servers: set[Activity] = set()  # to which it connected
        self.clients: set[Activity] = set()  # which may have left something with it
        self.rivals: set[Activity] = set()  # which were running, and may have held a port or a lock
        self.shared: set[str] = set()  # what it wrote, or used after some test had
        self.vacant: set[str] = set()  # the addresses that it bound, or at which it found no server
        self.crossed: set[str] = set()  # the roots between which one of its paths led
        self.images: list[Image] = []
        self.problem = ""  # why this may not be all
        self.runs = 0
        self.processes = 0
        self.started = 0  # by the tracer's clock
        self.received: set[str] = set()  # what it used after another had written it
        self.changes_user = False  # If so, it may not be allowed what we are.
        self.met_tracer = False  # whether it may have acted otherwise because strace was there

    def become_client(self, server: Activity) -> None:
        self.servers.add(server)
        self.suppliers |= server.clients
        server.clients = {self}  # It stands for those before it.


class Context:
    """Where and how a process makes its files. Its threads share this."""

    def __init__(self, directory: str, umask: int = 0) -> None:
        self.directory = directory
        self.umask = umask


class Process:
    """A process or a thread of the trace, while it lives."""

    __slots__ = ("activity", "context", "image", "is_new", "redirections")

    def __init__(self, activity: Activity, context: Context, is_new: bool = False) -> None:
        self.activity = activity
        self.is_new = is_new  # whether it is CTest's child, before its `execve`
        self.context = context
        self.image = Image()
        self.redirections: Mapping[str, str] = {}  # by a descriptor, the file that it was given


class Tracer:
    """Follows the processes of a log, and notes what each test found and wrote.

    `link_at` tells where a symbolic link led before the tests ran, or gives "" for anything else.
    `was_there` tells whether a path is known to have existed then, and `root_of` where it lies.
    """

    def __init__(
        self,
        disk: Disk,
        link_at: Callable[[str], str],
        was_there: Callable[[str], bool] = lambda _: False,
        root_of: Callable[[str], str] = lambda _: "",
        has_marks: bool = False,
    ) -> None:
        self.disk = disk
        self.was_there = was_there
        self.root_of = Memo(root_of)
        self.link_at = Memo(link_at)
        self.has_marks = has_marks
        self.umask = disk.umask  # CTest's
        self.ctest = Activity()
        self.unwritten = Activity()  # stands for the build, as the writer of a file
        self.commands: dict[tuple[str, ...], Activity] = {}  # by directory and arguments
        self.processes: dict[str, Process] = {}
        self.ended: dict[str, Activity] = {}  # by the id of a process that has, whose it was
        self.early: dict[str, list[Call]] = {}  # of children whose parent's fork has not returned
        self.writers: dict[str, set[Activity]] = {}  # by path, whose work its content is
        self.fillers: defaultdict[str, set[Activity]] = defaultdict(set)  # of directories, counters
        # By a directory and then by a test, its entries there that no other test has listed yet.
        self.entries: defaultdict[str, dict[Activity, set[str]]] = defaultdict(dict)
        self.makers: dict[str, tuple[Activity, set[Activity] | None]] = {}  # and earlier writers
        self.borrowers: defaultdict[str, set[Activity]] = defaultdict(set)  # made it, removed it
        self.providers: defaultdict[str, set[Activity]] = defaultdict(set)  # of what CTest found
        self.removed: set[str] = set()  # the paths whose last writer removed them
        self.usual_files: set[str] = set()  # those written whose permissions no test has chosen
        self.hard_links: dict[str, set[str]] = {}  # by each name of such a file, all of them
        self.clock = 0  # how many commands CTest has started
        self.write_times: dict[str, int] = {}  # by path, when it was last written
        self.links: dict[str, str] = {}  # those that the tests have made
        self.moved: dict[str, str] = {}  # a new name, and the old one that it leads below
        self.listeners: defaultdict[str, set[Activity]] = defaultdict(set)
        self.routes: Memo[tuple[str, bool], list[str]] = Memo(self.find_route)
        self.starter_of = cache(self.read_starter)
        self.has_call = cache(self.find_call)

    def follow(self, calls: Iterator[tuple[str, Call]]) -> None:
        """Raise unless the log is whole."""
        for pid, call in calls:  # The first is CTest's own `execve`.
            self.processes[pid] = Process(self.ctest, Context("/", self.umask))
            self.apply(pid, call)
            break
        for pid, call in calls:
            self.apply(pid, call)
        if self.processes or self.early or not self.ctest.found:
            raise InputError("the trace is cut off")

    def apply(self, pid: str, call: Call) -> None:
        process = self.processes.get(pid)
        kind = call.kind
        if not process:
            self.early.setdefault(pid, []).append(call)
            if len(self.early[pid]) > 100_000 or len(self.early) > 100_000:
                raise InputError("the trace has a process without a parent")
            return
        if call.directory:
            process.context.directory = call.directory
        opened = call.detail if kind is Kind.OPEN else ()  # The recorder may go by /proc/N/fd/9.
        if self.has_marks and call.paths and IN_MARKS in "".join([call.paths[0], *opened]):
            self.hear_recorder(process.image, call)
        elif kind is Kind.LOOK or kind is Kind.LOOK_AT_LINK:
            self.examine(process, call)
        elif kind is Kind.OPEN:
            self.open_file(process, call)
        elif kind is Kind.FORK:
            self.fork(process, call)
        elif kind is Kind.EXIT:
            self.ended[pid] = self.processes.pop(pid).activity
            self.ended[pid].processes -= 1
        elif kind is Kind.SIGNAL:
            self.send_signal(process.activity, call)
        elif kind is Kind.REDIRECT:
            process.redirections = {**process.redirections, call.flags: call.detail[0]}
        elif kind is Kind.MASK:
            process.context.umask = call.permissions
        elif kind is Kind.EXECUTE:
            self.execute(process, call)
        elif kind is Kind.LIST:
            self.list_directory(process, call.paths[0])
        elif kind is Kind.ENTER:
            self.enter(process, call.paths[0], call.outcome)
        elif kind in (Kind.BIND, Kind.CONNECT):
            self.use_socket(process, call)
        elif kind is Kind.DRAW:
            size = int(call.detail[0]) if call.detail[0].isdigit() else NEVER
            process.image.draws.add(size)
        elif kind is Kind.BECOME:
            process.activity.changes_user = True
        elif kind is Kind.DEBUG:
            process.activity.problem = f"it called {call.detail[0]}, which strace can disturb"
            process.activity.met_tracer = True
        elif kind is Kind.UNKNOWN:
            self.lose_track(process, call)
        else:
            self.change_tree(process, call)

    # Processes.

    def lose_track(self, process: Process, call: Call) -> None:
        # CMake's libuv sets up a ring for each loop, and only polls with it.
        is_cmake = basename(process.image.loads[0]) in ("cmake", "ctest")
        if not (is_cmake and "io_uring_setup" in call.detail[0]):
            process.activity.problem = process.activity.problem or call.detail[0]
        for thread in call.detail[1:]:  # It took its leader's id, and will have no exit line.
            self.processes.pop(thread, None)

    def fork(self, parent: Process, call: Call) -> None:
        is_test = parent.activity is self.ctest and "CLONE_THREAD" not in call.flags
        activity = Activity() if is_test else parent.activity
        if hidden := re.search(r"CLONE_(?:UNTRACED|NEW\w+)", call.flags):
            activity.problem = f"it started a process with {hidden[0]}"
        if "CLONE_UNTRACED" in call.flags:  # A debugger of its own, such as LeakSanitizer's.
            activity.met_tracer = True
            return  # That child has no line in the log, not even for its end.
        context = parent.context
        if "CLONE_FS" not in call.flags:
            context = Context(context.directory, context.umask)
        child = call.detail[0]
        self.processes[child] = Process(activity, context, is_test)
        self.processes[child].image = parent.image
        self.processes[child].redirections = parent.redirections
        activity.processes += 1
        for early in self.early.pop(child, ()):
            self.apply(child, early)

    def execute(self, process: Process, call: Call) -> None:
        if process.is_new:  # Equal commands cannot be told apart, so they share one activity.
            known = self.commands.setdefault((process.context.directory, *call.detail), Activity())
            known.problem = known.problem or process.activity.problem
            known.runs += 1
            known.processes += 1
            self.clock += 1
            known.started = known.started or self.clock
            process.activity = known
            process.is_new = False
            self.enter(process, ".", "")
        path = call.paths[0]
        outcome = call.outcome
        for _ in range(6):  # The kernel opens an interpreter or a loader with no line in the log.
            real = self.look(process, path, outcome)
            process.activity.permitted.add(real)
            starter = self.starter_of(real)
            if starter is None and not call.outcome:
                process.activity.problem = "it ran a file that has gone, perhaps a script"
            if starter and starter.loader:
                self.look(process, starter.loader, "?")
            if not (starter and starter.interpreter):
                break
            path = starter.interpreter
        if outcome in ("", "?"):
            self.hand_over(process, real)
            process.image = Image(real, call.detail)
            process.activity.images.append(process.image)
            if basename(real).startswith("qemu-") and call.detail:
                process.image.arguments, _ = unwrap([real, *call.detail[1:]], "")
                process.image.guest = self.route(process, process.image.arguments[0], True)[-1]

    def hand_over(self, process: Process, program: str) -> None:
        """A program of the project's may ask the size of a file that a shell opened to append."""
        activity = process.activity
        for path in activity.extended.intersection(process.redirections.values(), self.writers):
            if self.was_there(program) and self.has_call(program, SIZE_CALL):
                self.depend(activity, path, None)
                self.join(self.writers[path], activity)

    def hear_recorder(self, image: Image, call: Call) -> None:
        """It opens a file of marks, `?` and a name for dlsym, or `!` when it has lost track."""
        name = call.paths[0].partition(IN_MARKS)[2]
        if image.is_emulator_starting:  # What qemu drew so far was for itself.
            image.is_emulator_starting = False
            image.draws.clear()
            image.opens_device = False
        if name.startswith("?"):
            image.names.add(name[1:])
        elif name.startswith(("marks/", "!")) and call.kind is Kind.OPEN:
            image.marks += [name] if call.outcome != "EEXIST" else []

    def read_starter(self, path: str) -> Starter | None:
        try:
            return Starter() if KERNEL_PLACE.match(path) else self.disk.scan(path, parse_starter)
        except InputError:
            return None

    def may_call(self, images: list[Image], pattern: re.Pattern[bytes]) -> bool:
        return any(self.has_call(path, pattern) for image in images for path in image.loads)

    def find_call(self, path: str, pattern: re.Pattern[bytes]) -> bool:
        """The runtime and the shells ask about every file, but only to set up a buffer."""

        def scanner(read: Reader, size: int) -> bool:
            return bool(elf_byte_order(read(0, 64)) and pattern.search(imported_names(read, size)))

        if RUNTIME.fullmatch(encode(basename(path))) or basename(path) in SHELLS:
            return False
        try:
            return self.disk.scan(path, scanner)
        except InputError:  # One that has gone, or that has no sections, may have any call.
            return not (KERNEL_PLACE.match(path) or self.disk.is_directory(path))

    def use_socket(self, process: Process, call: Call) -> None:
        activity = process.activity
        address = self.route(process, call.paths[0], True)[-1] if call.paths else call.detail[0]
        is_vacant = call.outcome == "ECONNREFUSED" or (call.kind is Kind.BIND and not call.outcome)
        if not is_vacant:  # It may only have waited for a server to start.
            activity.vacant.discard(address)
        elif not call.paths and address not in (":0", "elsewhere"):
            activity.vacant.add(address)
        if call.outcome in NO_SERVER:
            for path in call.paths:
                self.look(process, path, call.outcome)
            for server in self.listeners[address]:  # One of its clients may have stopped it.
                if clients := server.clients - {server}:
                    activity.suppliers |= clients
                    activity.shared.add(address)
            return
        if call.outcome == "EADDRINUSE":
            activity.rivals |= self.listeners[address]
            activity.suppliers |= self.listeners[address]
            for path in call.paths:
                self.look(process, path, "", follow=False)
            return
        if call.kind is Kind.BIND:
            for place in {address} | (activity.shared & {DATAGRAMS}):
                self.listeners[place].add(activity)
            activity.shared.update({address} - {":0", "elsewhere"})
            if call.paths:
                self.expect_free(process, call.paths[0])
                self.write(process, call.paths[0], keeps_content=False)
            return
        servers = set() if address == "elsewhere" else self.listeners[address]
        if not servers and address[0] == ":" and int(address[1:]) >= EPHEMERAL_PORTS:
            servers = self.listeners[":0"]
        running = {server for server in servers if server.processes}
        activity.shared.add(address)
        for server in running:
            activity.become_client(server)
        if not running and address not in SERVICE_SOCKETS:
            activity.problem = "it connected to a server that no test started"

    def send_signal(self, activity: Activity, call: Call) -> None:
        """To signal another test's process, or to ask if it lives, is as good as to connect."""
        pid = call.detail[0]
        target = self.processes[pid].activity if pid in self.processes else self.ended.get(pid)
        if not target and call.outcome != "ESRCH":
            activity.problem = "it signalled a process that no test started"
        if target and target is not activity and self.ctest not in (activity, target):
            activity.become_client(target)
            addresses = (
                place for place in target.shared if target in self.listeners.get(place, ())
            )
            activity.shared.update(addresses)

    def problem_of(self, activity: Activity) -> str:
        """Why its trace may not be all."""
        has_peer = not self.listeners[DATAGRAMS].isdisjoint([activity, *activity.servers])
        is_sender = DATAGRAMS in activity.shared and self.may_call(activity.images, SEND_CALL)
        if is_sender and not has_peer:
            return "it may have sent a datagram to a server that no test started"
        return activity.problem

    # Files.

    def route(self, process: Process, path: str, follow: bool) -> list[str]:
        """A path that leads from one root to another, or out of both, holds only as they lie."""
        if path.startswith("/proc/self/cwd/"):
            path = "." + path.removeprefix("/proc/self/cwd")
        elif path == "/proc/self/exe" and follow:
            path = process.image.loads[0] or path
        elif THROUGH_THE_KERNEL.match(path):
            process.activity.problem = LOST_PATH
        start = [] if path.startswith("/") else [process.context.directory]
        *steps, real = route = self.routes["/".join([*start, path]), follow]
        if start or steps:
            roots = {self.root_of[place] for place in [*start, *map(parent, steps), real]}
            if len(roots) > 1:
                process.activity.crossed |= roots
        return route

    def find_route(self, key: tuple[str, bool]) -> list[str]:
        """Each link or new name on the way, each directory that `..` leaves, and the real path."""
        path, follow = key
        route: list[str] = []
        here = ""
        parts = path.split("/")[::-1]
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
        return "" if KERNEL_PLACE.match(path) else self.link_at[path]

    def look(self, process: Process, path: str, outcome: str, follow: bool = True) -> str:
        """Note that a process depends on what is at a path. The result is the real path."""
        *steps, real = self.route(process, path, follow)
        for step in steps:
            self.depend(process.activity, step, None)
        self.depend(process.activity, real, IS_THERE.get(outcome))
        return real

    def enter(self, process: Process, path: str, outcome: str) -> None:
        """`getcwd` would show that a directory above has become a link."""
        real = self.look(process, path, outcome)
        if not outcome:
            process.context.directory = real
            for above in ancestors(real):
                self.depend(process.activity, above, None)

    def examine(self, process: Process, call: Call) -> None:
        real = self.look(process, call.paths[0], call.outcome, call.kind is Kind.LOOK)
        is_recorder = "AT_EMPTY_PATH" in call.flags and real in process.image.loads
        is_told = "_mode=" in call.flags and not is_recorder
        if not is_recorder:
            process.activity.inspected.add(real)
        if is_told or re.search(r"\b[RWX]_OK", call.flags):
            process.activity.permitted.add(real)
        if is_told and basename(process.image.loads[0]) not in SHELLS:  # `test` tells no size.
            process.activity.examined.add(real)

    def list_directory(self, process: Process, path: str) -> None:
        activity = process.activity
        real = self.look(process, f"{path}/.", "")
        activity.listed.add(real)
        entries = self.entries.get(real, {})
        # One that removed its entries may stop doing so, but nothing stays in a new directory.
        is_own = real in activity.directories or real in activity.ensured
        for filler in [other for other in entries if other is not activity]:
            if entries.pop(filler) or not is_own:
                self.join(self.fillers[real], filler)
        if not is_incidental(real):
            activity.suppliers.update(self.fillers.get(real, ()))

    def depend(self, activity: Activity, path: str, is_there: bool | None) -> None:
        writers = self.writers.get(path)
        if writers is None:
            if activity.found.get(path) is None and parent(path) not in activity.directories:
                activity.found[path] = is_there
        else:
            if activity is self.ctest:
                self.providers[path].update(writers)
            activity.suppliers.update(writers, *(writer.clients for writer in writers))
            activity.rivals.update(writer for writer in writers if writer.processes)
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
        # Another process may still hold it open, as a server does a pipe.
        for other in self.processes.values():
            if real in other.activity.opened and other.activity is not self.ctest:
                other.activity.suppliers.add(process.activity)
            if real in other.activity.opened or real in other.activity.shared:
                process.activity.rivals.add(other.activity)
        process.activity.permitted.update([real, parent(real)])
        self.entries[parent(real)].setdefault(process.activity, set()).add(real)
        if real in self.removed or not (real in self.writers or self.was_there(real)):
            self.makers[real] = process.activity, self.writers.pop(real, None)
            self.removed.discard(real)
        self.write_times[real] = self.clock
        self.usual_files.discard(real)
        for name in self.hard_links.get(real, ()):
            self.writers.setdefault(name, {self.unwritten}).add(process.activity)
            self.write_times[name] = self.clock
        if keeps_content:
            writers = self.writers.setdefault(real, {self.unwritten})
            self.join(writers, process.activity)
            if self.unwritten in writers:
                process.activity.found.setdefault(real, None)
        else:
            if self.target_of(real) or real in self.moved:
                self.relink(real, "", "")
            self.writers[real] = {process.activity}
        return real

    def remove(self, process: Process, path: str) -> None:
        """A test that removes what it has made leaves nothing, and so supplies nothing by that."""
        activity = process.activity
        real = self.route(process, path, False)[-1]
        maker, earlier = self.makers.get(real, (None, None))
        self.hard_links.get(real, set()).discard(real)  # or a write to its twin would bring it back
        self.write(process, path, keeps_content=False)
        self.makers.pop(real, None)
        if maker is activity:
            self.entries[parent(real)][activity].discard(real)
            self.borrowers[real].add(activity)
            del self.writers[real]
            if earlier:
                self.writers[real] = earlier
        if real in self.writers:
            self.removed.add(real)

    def tidied_for(self, activity: Activity) -> Iterator[Activity]:
        """The earlier tests whose scratch file it looked for, and has no use for itself.

        If one of them stopped removing that, a later test might, before a second look could see it.
        """
        for path in activity.found.keys() & self.borrowers.keys():
            if path not in activity.shared:
                yield from (one for one in self.borrowers[path] if one.started < activity.started)

    def logged_for(self, activity: Activity) -> Iterator[Activity]:
        """If it read CTest's log, the tests whose output may have been in that."""
        logs = (path for path in activity.opened if "/Testing/Temporary/Last" in path)
        if not self.ctest.shared.isdisjoint(logs):
            yield from (one for one in self.commands.values() if one.started < activity.started)

    def leaves(self, activity: Activity) -> bool:
        """Whether it left a file where it had found none, and so may act otherwise next time."""
        made = (activity.shared - activity.directories - self.removed) & self.writers.keys()
        return any(activity.found.get(path) is False for path in made)

    def join(self, writers: set[Activity], activity: Activity) -> None:
        """A writer stands for those whose output it used. So a log that all tests read and extend
        gives each one supplier, and not all the tests before it."""
        writers -= (writers & activity.suppliers) - {self.unwritten}
        writers.add(activity)

    def expect_free(self, process: Process, path: str) -> None:
        self.depend(process.activity, self.route(process, path, False)[-1], False)

    def expect_room(self, process: Process, path: str) -> None:
        real = self.route(process, path, True)[-1]
        if parent(real) not in process.activity.directories:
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
        path = call.paths[0]
        flags = call.flags
        outcome = call.outcome
        follow = "O_NOFOLLOW" not in flags
        is_new = "O_CREAT" in flags and ("O_TRUNC" in flags or "O_EXCL" in flags)
        is_written = ("O_RDONLY" not in flags or "O_CREAT" in flags) and "O_TMPFILE" not in flags
        if not is_written:
            self.open_to_read(process, call, follow)
            return
        if outcome not in ("", "?"):
            real = self.look(process, path, outcome, follow)
            process.activity.permitted.update([real, parent(real)])
            if "O_CREAT" in flags:
                self.fail_to_make(process, path, outcome)
            return
        is_blind = is_new  # to what was there
        if not is_new and "O_WRONLY" in flags and "O_CREAT" in flags:
            is_blind = not self.may_call([process.image], SIZE_CALL)
        is_usual = self.gets_usual_file(process, call)
        if is_blind and not outcome and "O_EXCL" in flags:
            self.expect_free(process, path)
        elif is_blind and not outcome and is_usual:
            self.expect_room(process, path)
        else:
            self.look(process, path, "?", follow)
        real = self.write(process, path, bool(outcome) or not is_new, follow)
        if is_usual:
            self.usual_files.add(real)
        if is_blind and not is_new:
            process.activity.extended.add(real)
        if "O_RDWR" in flags:
            process.activity.opened[real] = False

    def gets_usual_file(self, process: Process, call: Call) -> bool:
        """A file that is there keeps its permissions. That shows, unless both those and the ones
        that the call asks for are usual."""
        real = self.route(process, call.paths[0], True)[-1]
        is_left = real in self.writers and real not in self.removed
        if is_left and real not in self.usual_files:
            return False
        return call.permissions & ~process.context.umask == usual_permissions(self.umask)

    def open_to_read(self, process: Process, call: Call, follow: bool) -> None:
        opened = process.activity.opened
        real = self.look(process, call.paths[0], call.outcome, follow)
        if "O_TMPFILE" in call.flags:
            process.activity.permitted.add(real)
        if real.endswith(COUNTERS):  # It reports on coverage, where others only add to it.
            process.activity.suppliers |= self.fillers[real]
            process.activity.received.add(real)
        if real.startswith("/proc/") and real.endswith("/status"):  # It has the tracer's id.
            process.activity.met_tracer = True
        process.image.opens_device |= real in CHANCE
        for path in call.detail:  # The kernel knows best where it led.
            if path == process.image.guest:
                process.image.loads[0] = path
                process.image.guest = ""
                process.image.is_emulator_starting = True
                continue
            opened[path] = opened.get(path, True) and "O_CLOEXEC" in call.flags
            if "O_CLOEXEC" in call.flags:
                process.image.loads.append(path)
            if path != real and "O_TMPFILE" not in call.flags:
                self.look(process, path, "?", follow=False)

    def change_tree(self, process: Process, call: Call) -> None:
        kind = call.kind
        first = call.paths[0]
        last = call.paths[-1]
        if call.outcome == "EEXIST" and kind is Kind.MAKE:  # It would have made that by itself.
            real = self.route(process, first, False)[-1]
            if real in self.writers:
                if self.writers[real] != {process.activity}:
                    process.activity.ensured.add(real)
                process.activity.received.add(real)
                self.writers[real] = {process.activity}
                self.depend(process.activity, parent(real), None)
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
            self.look(process, first, "?", follow="NOFOLLOW" not in call.flags)
            self.write(process, first, keeps_content=True, follow="NOFOLLOW" not in call.flags)
        elif kind is Kind.SYMLINK:
            self.expect_free(process, last)
            self.relink(self.write(process, last, keeps_content=False), first, "")
            self.look(process, last, "?")
        elif kind in (Kind.RENAME, Kind.LINK):
            self.give_new_name(process, call)
        elif kind is Kind.REMOVE:
            self.look(process, first, "", follow=False)
            if call.flags != "unlink":  # A directory was empty.
                self.list_directory(process, first)
            self.remove(process, first)
        else:
            self.expect_free(process, first)
            process.activity.directories.add(self.write(process, first, keeps_content=False))

    def is_new_file(self, path: str) -> bool:
        """Whether a test is known to have made it there, and not as a directory."""
        writers = self.writers.get(path, {self.unwritten})
        is_directory = any(path in one.directories or path in one.ensured for one in writers)
        return not (is_directory or self.unwritten in writers or path in self.moved)

    def give_new_name(self, process: Process, call: Call) -> None:
        old = self.look(process, call.paths[0], "", follow="AT_SYMLINK_FOLLOW" in call.flags)
        link = self.target_of(old)
        origin = self.moved.get(old, old)
        if "RENAME_EXCHANGE" in call.flags:
            process.activity.problem = "it exchanged two files"
        if call.kind is Kind.LINK or "RENAME_NOREPLACE" in call.flags:
            self.expect_free(process, call.paths[1])
        elif self.is_new_file(old):
            self.expect_room(process, call.paths[1])
        else:  # A directory cannot take the place of a file.
            self.look(process, call.paths[1], "?", follow=False)
        if call.kind is Kind.RENAME:
            self.remove(process, call.paths[0])
        new = self.write(process, call.paths[1], keeps_content=False)
        if call.kind is Kind.LINK or old in self.hard_links:
            self.hard_links[new] = self.hard_links.setdefault(old, {old})
            self.hard_links[new].add(new)
        if not is_incidental(new):
            self.relink(new, link, origin)


def is_incidental(path: str) -> bool:
    """Whether a path is the kernel's, or a cache or a counter that unrelated tests all share."""
    return bool(KERNEL_PLACE.match(path)) or "/__pycache__" in path or path.endswith(COUNTERS)


# == 34. Recorder ==================================================================================

# The initial cache names one script twice over, since a project or a preset may have its own use
# for either hook. It leaves CMAKE_PROJECT_INCLUDE and every variable of flags alone.
INITIAL_CACHE = """\
# Written by `diff2test prepare`, for `cmake -C`. It takes no hook that the project's scripts name.
set(top "${CMAKE_SOURCE_DIR}")
file(GLOB_RECURSE scripts FOLLOW_SYMLINKS "${top}/*.cmake" "${top}/CMakeLists.txt")
list(FILTER scripts EXCLUDE REGEX "/diff2test/(init|flags)[.]cmake$")
foreach(script "${top}/CMakeLists.txt" ${scripts}) # A glob can fail on an odd path.
  if(EXISTS "${script}" AND NOT IS_DIRECTORY "${script}")
    file(STRINGS "${script}" lines REGEX "CMAKE_(PROJECT_INCLUDE|USER_MAKE)")
    string(APPEND taken "${lines} ")
  endif()
endforeach()
foreach(hook PROJECT_INCLUDE_BEFORE USER_MAKE_RULES_OVERRIDE_C USER_MAKE_RULES_OVERRIDE_CXX)
  string(REGEX REPLACE "_[A-Z]+$" "" stem ${hook}) # A script may work out the rest of the name.
  if(NOT taken MATCHES "CMAKE_(${hook}[^X]|${stem}_?[$])")
    set(CMAKE_${hook} "${CMAKE_CURRENT_LIST_DIR}/flags.cmake" CACHE FILEPATH "Flags for diff2test")
  elseif(CMAKE_${hook} MATCHES "/diff2test/flags.cmake$")
    unset(CMAKE_${hook} CACHE)
  endif()
endforeach()
foreach(name top scripts lines taken stem)
  unset(${name})
endforeach()
"""
SCRIPT_START = """\
# Written by `diff2test prepare`.
get_property(diff2test_is_trial GLOBAL PROPERTY IN_TRY_COMPILE)
if(diff2test_is_trial)
  return()
endif()
include_guard(GLOBAL)
# If the first hook has led here, leave the others to a toolchain file, which is read after it.
if(CMAKE_PROJECT_INCLUDE_BEFORE MATCHES "/diff2test/flags.cmake$")
  foreach(diff2test_hook CMAKE_USER_MAKE_RULES_OVERRIDE_C CMAKE_USER_MAKE_RULES_OVERRIDE_CXX)
    if("$CACHE{${diff2test_hook}}" MATCHES "/diff2test/flags.cmake$")
      unset(${diff2test_hook} CACHE)
    endif()
  endforeach()
endif()

# Call a function for a directory and all below it. Further arguments are the directories above,
# since a project may add one of those again.
function(diff2test_for_each_directory name directory)
  cmake_language(CALL ${name} "${directory}")
  get_directory_property(children DIRECTORY "${directory}" SUBDIRECTORIES)
  list(REMOVE_DUPLICATES children)
  list(REMOVE_ITEM children "${directory}" ${ARGN})
  foreach(child IN LISTS children)
    if(IS_DIRECTORY "${child}") # A list does not split after an unpaired bracket.
      diff2test_for_each_directory(${name} "${child}" "${directory}" ${ARGN})
    endif()
  endforeach()
endfunction()
"""
# The options with which a linker drops sections, even if their names are cut short; and the lines
# of CMake's output that have one, or name a script or a file of options. CMake and grep read both.
DROPPING_OPTION = "-gc-sec|-icf.all"
DROPPING_LINE = DROPPING_OPTION + "|fragment. : .*([^A-Za-z0-9](@|-T|--script)|-specs|--config)"
FLAGS_SCRIPT = """
# List a target, and keep in it the project's own options for compiling and linking it.
function(diff2test_read_target target flags)
  list(TRANSFORM types PREPEND LINK_FLAGS_)
  foreach(name COMPILE_FLAGS COMPILE_OPTIONS LINK_FLAGS ${types} LINK_OPTIONS
               LINK_LIBRARIES INTERFACE_LINK_OPTIONS INTERFACE_LINK_LIBRARIES)
    get_property(options TARGET ${target} PROPERTY ${name})
    string(APPEND flags " ${options}")
  endforeach()
  set_property(TARGET ${target} PROPERTY DIFF2TEST_OWN "${flags}")
  set_property(GLOBAL APPEND PROPERTY DIFF2TEST_TARGETS ${target})
endfunction()

# A generator expression could hand our flags to a file or a test, as if they were the project's.
function(diff2test_read_scripts directory)
  set(patterns CMakeLists.txt *.cmake */*.cmake */*/*.cmake *.in */*.in */*/*.in)
  list(TRANSFORM patterns PREPEND "${directory}/")
  file(GLOB scripts ${patterns})
  if(directory STREQUAL CMAKE_SOURCE_DIR) # A module may lie anywhere.
    file(GLOB_RECURSE modules "${directory}/*.cmake")
    list(APPEND scripts ${modules})
  endif()
  list(FILTER scripts EXCLUDE REGEX "/diff2test/flags[.]cmake$|/CMakeFiles/")
  foreach(script IN LISTS scripts)
    if(EXISTS "${script}" AND NOT IS_DIRECTORY "${script}")
      file(STRINGS "${script}" lines REGEX "COMPILE_OPTIONS|TARGET_PROPERTY:")
      set_property(GLOBAL APPEND_STRING PROPERTY DIFF2TEST_PROPERTY_LINES " ${lines}")
    endif()
  endforeach()
endfunction()

function(diff2test_read_directory directory)
  diff2test_read_scripts("${directory}")
  set(types NONE)
  foreach(type IN LISTS CMAKE_BUILD_TYPE CMAKE_CONFIGURATION_TYPES)
    list(APPEND types ${type})
  endforeach()
  list(TRANSFORM types TOUPPER)
  list(JOIN types | type)
  set(parts "FLAGS|FLAGS_(${type})|LIBRARIES|COMPILER_ARG1|LINK_EXECUTABLE|CREATE_SHARED_[A-Z]+")
  get_directory_property(names DIRECTORY "${directory}" VARIABLES)
  list(FILTER names INCLUDE REGEX "^CMAKE_.*(${parts})$")
  set(flags "")
  foreach(name IN LISTS names)
    get_directory_property(options DIRECTORY "${directory}" DEFINITION ${name})
    string(APPEND flags " ${options}")
  endforeach()
  get_directory_property(binary DIRECTORY "${directory}" BINARY_DIR)
  set_property(GLOBAL APPEND PROPERTY DIFF2TEST_TEST_FILES "${binary}/CTestTestfile.cmake")
  get_directory_property(built DIRECTORY "${directory}" BUILDSYSTEM_TARGETS)
  get_directory_property(imported DIRECTORY "${directory}" IMPORTED_TARGETS)
  foreach(target IN LISTS built imported)
    if(TARGET ${target}) # From here, an imported target's name may be unknown, or an alias.
      get_property(is_alias TARGET ${target} PROPERTY ALIASED_TARGET SET)
      if(NOT is_alias)
        diff2test_read_target(${target} "${flags}")
      endif()
    endif()
  endforeach()
endfunction()

# Note whether some options may have the linker drop sections that are unused or alike. A file of
# options, as in `@link.rsp`, may too, unless it can be read and has neither those nor another file.
# A linker's script may go by the names and the sizes of sections, so with one no flag is safe.
function(diff2test_read_options options)
  if(options MATCHES "[ ,;:\\"](-T|--script)")
    set(is_laid_out ON PARENT_SCOPE)
  endif()
  string(REGEX REPLACE "-(specs|-config)[=; ]" " @" options "${options}")
  string(REGEX MATCHALL "[ ,;:\\"]@[^ ,;>\\"]*" words "${options}")
  foreach(word IN LISTS words)
    string(SUBSTRING "${word}" 2 -1 path)
    set(lines unread)
    if(IS_ABSOLUTE "${path}" AND EXISTS "${path}" AND NOT IS_DIRECTORY "${path}")
      file(STRINGS "${path}" lines REGEX "${dropping}|@|%include")
    endif()
    if(lines)
      set(options -gc-sections)
    endif()
  endforeach()
  if(options MATCHES "${dropping}")
    set(drops ON PARENT_SCOPE)
  endif()
endfunction()

# Give each function and variable a section of its own, and each function room for a probe. No flag
# may override the project's alignment. Nor may one let the linker drop more than it would: a
# function that nobody calls can still fail the link, and two that are alike have two addresses.
function(diff2test_add_flags)
  diff2test_for_each_directory(diff2test_read_directory "${CMAKE_SOURCE_DIR}")
  get_property(text GLOBAL PROPERTY DIFF2TEST_PROPERTY_LINES)
  if(text MATCHES "[:,]COMPILE_OPTIONS>")
    return()
  elseif(text MATCHES "TARGET_PROPERTY:[^>; ]*[}@]>" AND text MATCHES "[^_]COMPILE_OPTIONS")
    return() # A variable may hold that name.
  endif()
  get_property(targets GLOBAL PROPERTY DIFF2TEST_TARGETS)
  set(dropping "DROPPING_OPTION")
  set(drops OFF)
  set(is_laid_out OFF)
  foreach(target IN LISTS targets)
    get_property(own TARGET ${target} PROPERTY DIFF2TEST_OWN)
    diff2test_read_options("${own}")
  endforeach()
  # Neither a target that a subdirectory imported nor a test that links can be read from here, but
  # what CMake last wrote has them.
  file(GLOB written "${CMAKE_BINARY_DIR}/.cmake/api/v1/reply/target-*")
  get_property(test_files GLOBAL PROPERTY DIFF2TEST_TEST_FILES)
  foreach(path IN LISTS written test_files)
    if(EXISTS "${path}")
      file(STRINGS "${path}" lines REGEX "DROPPING_LINE")
      diff2test_read_options("${lines}")
    endif()
  endforeach()
  if(is_laid_out)
    unset(DIFF2TEST_DROPS CACHE)
    return()
  endif()
  set(DIFF2TEST_DROPS ${drops} CACHE INTERNAL "Whether a link drops unused sections")
  set(gcc "$<OR:$<COMPILE_LANG_AND_ID:C,GNU>,$<COMPILE_LANG_AND_ID:CXX,GNU>>")
  string(REPLACE GNU GNU,Clang either "${gcc}")
  foreach(target IN LISTS targets)
    get_property(own TARGET ${target} PROPERTY DIFF2TEST_OWN)
    set(flags "")
    if(NOT drops AND NOT own MATCHES "embed-bitcode") # Clang refuses that beside these.
      list(APPEND flags "$<${either}:-ffunction-sections>" "$<${either}:-fdata-sections>")
    endif()
    if(NOT own MATCHES "align-functions")
      # Clang does so anyway, and would refuse a header that was precompiled without the flag.
      list(APPEND flags "$<${gcc}:-falign-functions=16>")
    endif()
    get_property(kind TARGET ${target} PROPERTY TYPE)
    get_property(is_imported TARGET ${target} PROPERTY IMPORTED)
    if(flags AND NOT is_imported AND NOT kind MATCHES "INTERFACE|UTILITY")
      target_compile_options(${target} BEFORE PRIVATE ${flags})
    endif()
  endforeach()
endfunction()

# It comes after the project's own deferred calls, so none of its scripts can read the flags.
cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}"
               CALL cmake_language DEFER CALL diff2test_add_flags)
""".replace("DROPPING_OPTION", DROPPING_OPTION).replace("DROPPING_LINE", DROPPING_LINE)
HOOK_SCRIPT = """
# Have CTest read cases-hook.cmake before the tests of any directory.
function(diff2test_add_hook directory)
  set(hook "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/cases-hook.cmake")
  get_directory_property(others DIRECTORY "${directory}" TEST_INCLUDE_FILES)
  set_property(DIRECTORY "${directory}" PROPERTY TEST_INCLUDE_FILES "${hook}" ${others})
endfunction()
cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}"
               CALL diff2test_for_each_directory diff2test_add_hook "${CMAKE_SOURCE_DIR}")
"""
CASES_HOOK = """\
# Written by `diff2test prepare`. It does nothing outside the job.
if(DEFINED ENV{DIFF2TEST_CASES} AND NOT COMMAND _add_test)
  include("$ENV{DIFF2TEST_CASES}/cases.cmake" OPTIONAL)
  include("$ENV{DIFF2TEST_CASES}/order.cmake" OPTIONAL)
endif()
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
  /* This flag does nothing here, but tells the trace that it is not the test which asks. */
  if (call(newfstatat, AT_FDCWD, path, &status, AT_EMPTY_PATH)) return;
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

/* A test that has changed only its effective user starts a shell without LD_AUDIT, as the loader
   drops it. The shell goes back to the real user, so its command gets the variable back. */
static const char *audit_setting;
static int (*real_system)(const char *);
static int (*real_spawn)(int *, const char *, void *, void *, const char **, char **);
#define MOST_COMMAND 16384

static const char *with_recorder(const char *command, char *text) {
  const char *parts[] = {"export '", audit_setting, "';", command};
  word length = 0;
  if (!command || !audit_setting || call(getuid, 0) == call(geteuid, 0)) return command;
  for (int i = 0; i < 4; i++)
    for (const char *part = parts[i]; *part; text[length++] = *part++)
      if (length == MOST_COMMAND - 1 || (i == 1 && *part == '\'')) return command;
  text[length] = 0;
  return text;
}

static int keeping_system(const char *command) {
  char text[call(getuid, 0) == call(geteuid, 0) ? 1 : MOST_COMMAND];
  return real_system(with_recorder(command, text));
}

static int keeping_spawn(int *id, const char *path, void *actions, void *settings,
                         const char **words, char **variables) {
  if (call(getuid, 0) == call(geteuid, 0) || !after(path, "/bin/sh") || !words[0] || !words[1] ||
      !after(words[1], "-c") || !words[2] || words[3])
    return real_spawn(id, path, actions, settings, words, variables);
  char text[MOST_COMMAND];
  const char *others[] = {words[0], words[1], with_recorder(words[2], text), 0};
  return real_spawn(id, path, actions, settings, others, variables);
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
  const unsigned short *versions = (void *)dynamic_address(library, DT_VERSYM);
  const unsigned *header = (unsigned *)dynamic_address(library, DT_GNU_HASH);
  const unsigned *buckets = header + 4 + 2 * header[2], *chains = buckets + header[0] - header[1];
  unsigned hash = 5381;
  for (const char *letter = name; *letter; letter++) hash = 33 * hash + *letter;
  for (unsigned i = buckets[hash % header[0]]; i; i = chains[i] & 1 ? 0 : i + 1) {
    const char *rest = after(names + symbols[i].st_name, name);
    word value = (word)&symbols[i].st_value;
    int is_older = versions[i] & 0x8000 && function == keeping_spawn; /* That acts otherwise. */
    if (!rest || *rest || is_older || protect(value, value + 1, DATA | CODE)) continue;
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
    if (call(getuid, 0) == 0) {
      redirect(module, "system", keeping_system, &real_system);
      redirect(module, "posix_spawn", keeping_spawn, &real_spawn);
    }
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
    if (after(*variables, "LD_AUDIT=")) audit_setting = *variables;
    if (after(*variables, "LD_PRELOAD=") && after(base_name(*variables), "vgpreload"))
      is_under_valgrind = 1;
  }
  for (ElfW(auxv_t) *row = (void *)(variables + 1); row->a_type; row++)
    if (row->a_type == AT_PAGESZ) page_size = row->a_un.a_val;
}
"""
RECORDER_FLAGS = (
    "-x c -std=gnu99 -O2 -fPIC -shared -nostdlib -fno-builtin -fno-stack-protector"
    " -fno-sanitize=all -mgeneral-regs-only -Wl,-z,defs"
)
MACHINE_NAMES = {X86_64: "x86_64", AARCH64: "aarch64"}
RECORDER_LINES = """
# Build the recorder of functions. The loader takes neither a long path nor one with a separator.
d2t_recorder=$d2t_here/{marks}/recorder.so
rm -rf "$d2t_here/{marks}/marks" "$d2t_recorder" && mkdir -p -m 1777 "$d2t_here/{marks}/marks"
if run {compiler} {flags} -o "$d2t_recorder" "$d2t_here/recorder.txt"; then
    if [ "${{#d2t_recorder}}" -gt 100 ] ||
        [ "${{d2t_recorder#*[:,\\$]}}" != "$d2t_recorder" ]; then
        exec 9<"$d2t_recorder" && d2t_recorder=/proc/$$/fd/9
    fi
fi
if [ -f "$d2t_recorder" ] && [ -z "$({setting} sh -c : 2>&1)" ]; then
    d2t_settings='export {setting}'
else
    say 'the recorder cannot be built or loaded here, so only files are recorded'
fi
"""
NATIVE_SETTING = 'LD_AUDIT="${LD_AUDIT:+$LD_AUDIT:}$d2t_recorder"'
EMULATED_SETTING = 'QEMU_SET_ENV="${QEMU_SET_ENV:+$QEMU_SET_ENV,}LD_AUDIT=$d2t_recorder"'
# Under LD_AUDIT, the loader sets thread-local space aside before it has seen how much gcc's thread
# and leak sanitizers need. Other builds get less than the usual 512 bytes: the loader adds some
# 150 for the recorder, which uses none, and those would hide a plug-in's own lack.
SANITIZER_TLS_SETTING = (
    ' GLIBC_TUNABLES="${GLIBC_TUNABLES:+$GLIBC_TUNABLES:}glibc.rtld.optional_static_tls=1000000"'
)
USUAL_TLS_SETTING = (
    ' GLIBC_TUNABLES="glibc.rtld.optional_static_tls=320${GLIBC_TUNABLES:+:$GLIBC_TUNABLES}"'
)


def prepare_build(disk: Disk, build: str, with_flags: bool, with_hook: bool = False) -> None:
    """Ask CMake to describe the build, and write the scripts for `cmake -C`."""
    for name in QUERIES:
        disk.write(f"{build}/.cmake/api/v1/query/{name}", b"")
    settings = SCRIPT_START + FLAGS_SCRIPT * with_flags + HOOK_SCRIPT * with_hook
    scripts = {"init.cmake": INITIAL_CACHE, "flags.cmake": settings}
    if with_hook:
        scripts["cases-hook.cmake"] = CASES_HOOK
    for name, text in scripts.items() if with_flags or with_hook else ():
        path = f"{build}/diff2test/{name}"
        if not (disk.status(path) and disk.read(path) == encode(text)):  # CMake would run again.
            disk.write(path, encode(text))


def has_sanitizer(build: Build, names: str) -> bool:
    """Whether anything is linked with one of them. `names` is a pattern."""
    flags = {flag for target in build.model.targets.values() for flag in target.link_flags}
    flags.add(compiler_settings(build.files).get("COMPILER_ARG1", ""))  # from `CC="gcc FLAG"`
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
        return "say 'the build makes no program that we can probe, so only files are recorded'\n"
    home = re.sub(rb"[^\w/. -]", lambda match: b"\\%03o" % match[0][0], encode(directory))
    lines = [
        '#line 1 "recorder.c"',  # gcc cannot assemble every path.
        f'#define HOME "{decode(home)}/{MARKS}/"',
        f"#define MACHINE {machine}",
    ]
    # With the suffix of a source, a project's own glob could take it for one.
    disk.write(f"{directory}/recorder.txt", encode("\n".join(lines) + RECORDER))
    settings = compiler_settings(build.files)
    compiler = [settings.get("COMPILER", "cc"), *shell_words(settings.get("COMPILER_ARG1", ""))]
    setting = NATIVE_SETTING if MACHINE_NAMES[machine] == disk.machine_name() else EMULATED_SETTING
    needs_space = has_sanitizer(build, "thread|tsan|leak|lsan")
    setting += SANITIZER_TLS_SETTING if needs_space else USUAL_TLS_SETTING
    return RECORDER_LINES.format(
        marks=MARKS, compiler=shell_line(*compiler), flags=RECORDER_FLAGS, setting=setting
    )


# == 35. Recording =================================================================================

TRACED_CALLS = (
    "%file,%process,fchdir,fchmod,flock,?getdents,getdents64,socket,connect,bind,getrandom"
    ",umask,?dup2,dup3,?io_uring_setup,?shmget,?semget,?msgget,mq_open,unshare,setns,"
    + ",".join(f"?{name}" for name in f"{Kind.DEBUG.value} {Kind.BECOME.value}".split())
)
RECORDING_FILES = (
    *(RECORDING_NOTE, "run.sh", "recorder.txt", "trace", "untraced", "log"),
    *("planned.json", "again.json", "again.regex"),  # of a second run
    "junit.xml",  # the results under the recorder
    "plain.xml",  # those of any run without it
    "verdict.xml",  # those of the two that decide
)
TRACED = "<traced>"  # in the note of a tree, for the calls that its script has strace show
UNREAD = "unread"  # in the note of a tree, for a file that only a rule speaks of
MACHINE_FILES = re.compile(
    r"/etc/(?:hosts|hostname|host\.conf|resolv\.conf|machine-id|mtab|ld\.so\.cache"
    r"|passwd|group|g?shadow|sub[ug]id)"
)
# A script's own variables start with `d2t_`, since a test would get any that the user has exported.
# A shell that waits for a command in the foreground puts its traps off until that command ends.
SHELL_FUNCTIONS = """\
say() { printf 'diff2test: %s\\n' "$*" >&2; }

# Commands go through `run`, so that a signal ends them at once, with all that they have started.
run() { "$@" 9<&- & wait "$!"; }
end_tree() {
    kill -STOP "$1"
    for d2t_child in $(grep -l "^PPid:.$1\\$" /proc/[0-9]*/status | cut -d/ -f3); do
        end_tree "$d2t_child"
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
d2t_here={here}
step() {{ {tool} step "$@" --build {build} --recording "$d2t_here"; }}
cd {directory} || exit
set -- {ctest} "$@"
rm -f "$d2t_here/trace" "$d2t_here/untraced" "$d2t_here/again.json" "$d2t_here"/*.xml

# launch OPTIONS COMMAND...: the OPTIONS, which are shell text, go in before any `--`.
launch() {{
    d2t_own=$1
    shift
    for d2t_word; do
        shift
        if [ "$d2t_word" = -- ]; then eval 'set -- "$@"' "$d2t_own" && d2t_own=; fi
        set -- "$@" "$d2t_word"
    done
    eval 'set -- "$@"' "$d2t_own"
{environment}    exec "$@"
}}

# strace waits for any process that a test leaves behind. End those soon after ctest has ended.
end_leftovers() {{
    until read -r d2t_ctest _ <"$d2t_here/trace"; do sleep 1 && kill -0 "$1" || exit; done
    while kill -0 "$d2t_ctest"; do sleep 1; done
    sleep 2
    kill -KILL $(grep -l "^TracerPid:.$1\\$" /proc/[0-9]*/status | cut -d/ -f3)
}}

d2t_strace='strace -f --seccomp-bpf --pidns-translation -q -y -s {string_bytes} -e trace={calls}'
d2t_settings=
trace() {{
    read -r d2t_tracer _ </proc/self/stat
    (exec >/dev/null 2>&1 3>&- 4>&-; end_leftovers "$d2t_tracer" &)
    eval "$d2t_settings"
    set -f
    launch '--output-junit "$d2t_here/junit.xml"' $d2t_strace -o "$d2t_here/trace" \\
        sh -c 'exec "$@" 2>&3 3>&- 4>&-' sh "$@"
}}

# While the disk is full strace drops lines, and says so only on its own stderr. With no `exec`, the
# shell would keep a copy of the pipe, and so wait for `end_leftovers`.
record() {{
    exec 3>&2 4>&1
    d2t_complaints=$(exec 2>&1 >&4; trace "$@")
    d2t_status=$?
    [ -z "$d2t_complaints" ] || printf '%s\\n' "$d2t_complaints" | sort -u >&2
    case $d2t_complaints in *"$d2t_here/trace"*) : >"$d2t_here/trace" ;; esac
    return "$d2t_status"
}}

if ! (set -f && $d2t_strace -o "$d2t_here/untraced" true); then
    say 'strace is missing or cannot trace here, so nothing is recorded'
    : >"$d2t_here/untraced"
    run launch '--output-junit "$d2t_here/verdict.xml"' "$@"
    d2t_status=$?
    cp "$d2t_here/verdict.xml" "$d2t_here/junit.xml"
    exit "$d2t_status"
fi
rm -f "$d2t_here/untraced"
{recorder}{tests}"""
TESTS_LINES = """
run record "$@"
d2t_status=$?
cp "$d2t_here/junit.xml" "$d2t_here/verdict.xml"

# A test that failed, or that met strace, may have done so because of the recorder.
d2t_signs=' ptrace[(]|CLONE_UNTRACED|[(]SECCOMP_|_SECCOMP[,)]|PR_GET_NO_NEW_PRIVS|"/proc/.*/status"'
if [ "$d2t_status" != 0 ] || grep -Eq "$d2t_signs" "$d2t_here/trace"; then
    run launch --show-only=json-v1 "$@" >"$d2t_here/planned.json"
    if run step choose-again >"$d2t_here/again.regex" && [ -f "$d2t_here/again.json" ]; then
        d2t_names=$(cat "$d2t_here/again.regex")
        run launch '${d2t_names:+-R "$d2t_names"} --output-junit "$d2t_here/plain.xml"' "$@"
        run step join-results --status "$?"
        d2t_status=$?
    fi
fi
exit "$d2t_status"
"""
LEAK_CHECKERS = "address|leak|asan|lsan"
LEAK_SANITIZER_LINES = """
say 'LeakSanitizer cannot work under strace, so a plain run decides; then the tests are recorded'
run launch '--output-junit "$d2t_here/plain.xml"' "$@"
d2t_status=$?
cp "$d2t_here/plain.xml" "$d2t_here/verdict.xml"
export ASAN_OPTIONS="${ASAN_OPTIONS:-}:detect_leaks=0"
export LSAN_OPTIONS="${LSAN_OPTIONS:-}:detect_leaks=0"
run record "$@" >"$d2t_here/log" 2>&1
exit "$d2t_status"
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
    names = filter(is_shell_name, variables)
    return "".join(f"export {name}={shell_quote(variables[name])}\n" for name in names)


def ctest_command(project: Project, ctest: str) -> tuple[list[str], str]:
    """The words that run the tests, and a line that gets them a preset's environment.

    The values may be secrets, so no script holds them. CTest reads the preset itself, unless
    --build has moved the tests away from the preset's own directory.
    """
    disk = project.files.disk
    preset = project.preset
    configuration = project.usable_catalogue.configuration
    chosen = ["-C", configuration] if configuration else []
    is_own = preset.own_build and disk.real(preset.own_build) == disk.real(project.test_directory)
    if preset.test_name and is_own:
        return [ctest, "--preset", preset.test_name, *chosen], ""
    if preset.needs_own_build:
        problem = f"the preset {preset.test_name} passes {preset.needs_own_build} to the tests"
        raise InputError(f"{problem}, which only its own build gets; record without --build")
    words = [ctest, "--test-dir", project.test_directory, *chosen, *preset.ctest_words]
    if not preset.test_environment:
        return words, ""
    given = shell_quote(f"--preset={project.options.preset}")
    return words, f'    eval "$(step test-environment {given})"\n'


def start_recording(evidence: Evidence, directory: str, with_functions: bool) -> None:
    """Note the tree as it is before the tests, and write the script that runs them."""
    project = evidence.project
    build = evidence.build
    answers = evidence.answers
    disk = project.files.disk
    note = Snapshot()
    note.project = build.model.title
    note.place = project.roots.digest
    note.definitions = {test: answers.ask(test) for test in evidence.suite.runnable}
    note.definitions[TRACED] = TRACED_CALLS
    for node, kind in answers.tree.items():
        is_idle = kind == "file" and project.rules.is_in_ignored_tree(node) and in_checkout(node)
        is_unread = is_idle and node not in build.known_files
        note.files[node] = UNREAD if is_unread else answers.ask(node)
        if kind == "link":
            note.definitions[node] = disk.link_text(project.roots.path(node))
    for node in [".", BUILD, *(node for node in note.files if note.files[node] == DIRECTORY)]:
        note.definitions[LISTING + node] = answers.ask(LISTING + node)
    for node in [".", BUILD, *note.files]:
        note.definitions[MODE + node] = answers.ask(MODE + node)
    for name in set(RECORDING_FILES) - {RECORDING_NOTE}:  # An older recording goes only now.
        disk.remove(f"{directory}/{name}")
    disk.write(f"{directory}/{RECORDING_NOTE}", encode_snapshot(note))
    has_flags = f"{BUILD}/diff2test/flags.cmake" in build.model.inputs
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
        tests=LEAK_SANITIZER_LINES if has_sanitizer(build, LEAK_CHECKERS) else TESTS_LINES,
    )
    disk.write(f"{directory}/run.sh", encode(script))


class Recording(NamedTuple):
    """What `record` and its script have left in a directory."""

    directory: str
    note: Snapshot  # the files before the tests, and the definitions of the tests and of links
    roots: Roots
    passed: set[str]  # or skipped themselves, under the recorder and in any run without it
    started: int = NEVER  # when the note was written
    results: Mapping[str, str] = {}  # by each test that ran, its state under the recorder
    seconds: Mapping[str, float] = {}
    tracer: Tracer | None = None
    problem: str = ""  # why there is no tracer; "" where tracing was not possible


def read_recording(disk: Disk, roots: Roots, directory: str) -> Recording:
    cure = "Make it with `diff2test record`, then run its run.sh."
    path = f"{directory}/{RECORDING_NOTE}"
    note = advising(cure, disk.parse, path, parse_snapshot, MAX_TEXT_BYTES)
    if note.place != roots.digest:
        raise InputError(f"{directory} is not a recording of the build {roots.build}. {cure}")
    has = {name for name in RECORDING_FILES if disk.status(f"{directory}/{name}")}
    if has.isdisjoint(["junit.xml", "trace", "untraced"]):
        script = shell_quote(f"{directory}/run.sh")
        raise InputError(f"{directory} holds no run of the tests. Run `sh {script}`.")
    recording = Recording(directory, note, roots, passed=set(), started=disk.mtime(path))
    if "junit.xml" in has:
        results = read_results(disk, f"{directory}/junit.xml", may_be_empty=True)
        passed = results.having(PASSED, SKIPPED)
        recording = recording._replace(passed=passed, results=results.states)
        recording = recording._replace(seconds=results.seconds)
    if "plain.xml" in has:
        plain = read_results(disk, f"{directory}/plain.xml", may_be_empty=True)
        recording.passed.difference_update(dict(plain.states.items() - recording.results.items()))
    if "untraced" in has:
        return recording
    if "trace" not in has:
        return recording._replace(problem="the trace is missing")
    if note.definitions.get(TRACED) != TRACED_CALLS:
        return recording._replace(problem="another version of diff2test began the recording")
    try:
        return recording._replace(tracer=follow_trace(disk, recording))
    except InputError as error:
        return recording._replace(problem=str(error).rpartition(": ")[2])


def follow_trace(disk: Disk, recording: Recording) -> Tracer:
    roots = recording.roots
    started = recording.started

    def link_at(path: str) -> str:
        if roots.node(path) in recording.note.files:
            return recording.note.definitions.get(roots.node(path), "")
        info = disk.status(path, follow=False)
        is_ours = not is_absolute(roots.node(path))
        return "" if is_ours and info and info.st_ctime_ns > started else disk.link_text(path)

    def follow(read: Reader, size: int) -> None:
        tracer.follow(parse_trace(chunks(read, 0, size)))

    def was_there(path: str) -> bool:
        return roots.node(path) in recording.note.files

    has_marks = bool(disk.status(f"{recording.directory}/recorder.txt"))
    tracer = Tracer(disk, link_at, was_there, roots.root_of, has_marks)
    disk.scan(f"{recording.directory}/trace", follow)
    return tracer


def match_activities(
    disk: Disk, recording: Recording, tracer: Tracer, tests: dict[str, list[Test]]
) -> dict[str, list[Activity]]:
    """By test, the children of CTest with its command and directory, if each test had its own."""
    roots = recording.roots
    real = Memo(disk.real)

    def key(directory: str, *words: str) -> tuple[str, ...]:
        starts = (roots.portable(word)[: TRACE_STRING_BYTES // 8] for word in words)
        return roots.node(directory), *list(starts)[:TRACE_STRING_BYTES]

    started = defaultdict(list)
    wanted = defaultdict(list)
    for command, activity in tracer.commands.items():
        started[key(*command)].append(activity)
    for test in (test for group in tests.values() for test in group):
        wanted[key(real[test.directory or roots.build], *test.command)].append(test)
    matched: dict[str, list[Activity]] = {node: [] for node in tests}
    for command, group in wanted.items():
        runs = sum(activity.runs for activity in started[command])
        if runs < max(1, sum(test.name in recording.passed for test in group)):
            for test in group:
                matched.pop(test.node, None)
        for test in group:
            matched.get(test.node, []).extend(started[command])
    return matched


# == 36. Observations ==============================================================================


COMPUTES = re.compile(r"(?im)\$\{|^\s*(?!set\b)\w+\s*\(")  # anything but a plain `set`
CTESTS_OWN = re.compile(f"/Testing(?:$|/{Files.CTEST_LOGS})|/diff2test-")  # and the job's files


def may_compute_variable(disk: Disk, script: str) -> bool:
    """Whether one of CTest's scripts may work out a variable. One that cannot be read may."""
    try:
        text = decode(disk.read(script, MAX_TEXT_BYTES))
    except InputError:
        return True
    return bool(SETS_VARIABLE.search(text) and COMPUTES.search(text))


class Past:
    """Answers the questions about files as they were before the recorded tests ran."""

    def __init__(self, answers: Answers, recording: Recording) -> None:
        self.now = answers
        self.recording = recording
        self.files = answers.files
        self.roots = recording.roots
        self.noted = recording.note.files
        written = recording.tracer.write_times if recording.tracer else ()
        self.written = set(map(self.roots.node, written))
        self.had_plain_run = has_sanitizer(answers.build, LEAK_CHECKERS)  # before the traced one
        self.answer = cache(self.find_answer)
        self.check_sources()

    def is_touched(self, node: str) -> bool:
        return lies_in(self.written, node)

    def check_sources(self) -> None:
        """Refuse a recording of other sources.

        Without a trace, the tests may have written any file that the build does not read.
        """
        build = self.now.build
        nodes = build.known_files & self.now.tree.keys()
        if self.recording.tracer:
            nodes |= {node for node, answer in self.noted.items() if answer != UNREAD}
        nodes -= self.now.project.own_files
        sources = (node for node in nodes if in_checkout(node) and not self.is_touched(node))
        other = sorted(node for node in sources if self.now.ask(node) != self.noted.get(node))
        if other or self.recording.note.project.split(", ")[0] != build.model.title.split(", ")[0]:
            what = f"other sources ({some(other)})" if other else "another project"
            cure = "Run `diff2test record` and its run.sh again."
            raise InputError(f"{self.recording.directory} is a recording of {what}. {cure}")

    @cached_property
    def surroundings(self) -> set[str]:
        """The roots and the directories above them, which are others on another machine."""
        places = [prefix.rstrip("/") or "/" for prefix, _ in self.roots.prefixes]
        return set(map(self.roots.node, directories_above(places).union(places)))

    def find_answer(self, question: str) -> str | None:
        """None for what no pass rests on, such as a scratch file or one that names the machine."""
        subject = subject_of(question)
        if question.startswith(LISTING):
            return self.find_listing(subject)
        if question.startswith(ROOM):
            mode = self.recording.note.definitions.get(MODE + subject, ABSENT)
            return None if self.answer(subject) is None else room_for(mode, self.files.disk.umask)
        if question.startswith(LEFT):
            return FREE
        if question.startswith(MODE):
            return self.recording.note.definitions.get(question) or self.find_mode(subject)
        if question.startswith((BYTES, SIZE)):
            return None if self.is_touched(subject) else self.now.ask(question)
        return self.find_file(question)

    def is_sample(self, node: str) -> bool:
        """Whether a file that the note lacks is only named like one of gcov's counters."""
        tracer = self.recording.tracer
        was_counted = tracer and tracer.fillers.get(self.roots.path(node))
        return node.endswith(COUNTERS) and (in_checkout(node) or not was_counted)

    def find_file(self, node: str) -> str | None:
        path = self.roots.path(node)
        noted = self.noted.get(node)
        if is_incidental(path) and not (noted or self.is_sample(node)):
            return None
        if node in self.surroundings or MACHINE_FILES.fullmatch(node):
            return None
        is_scratch = node.startswith(SCRATCH_PLACES)
        if is_scratch and (self.is_touched(node) or not self.files.is_file(node)):
            return None  # Only a file that was put there beforehand counts.
        if self.is_touched(node):
            return self.find_written(node)
        now = self.now.ask(node)
        if noted and noted != UNREAD:
            return now if now == noted else UNKNOWN
        info = self.files.disk.status(path, follow=False)
        is_newer = info and now != DIRECTORY and info.st_ctime_ns > self.recording.started
        if is_newer and not in_build(node):
            return None if is_scratch else UNKNOWN
        return now

    def find_written(self, node: str) -> str:
        """Only the note tells what was there, and it lacks all that is in a nested build, in
        CMakeFiles or outside both trees."""
        place = parent(node)
        is_described = place in (".", BUILD) or place in self.noted or self.is_touched(place)
        before = self.noted.get(node) or ABSENT
        if self.had_plain_run and node in self.written and before != self.now.ask(node):
            return UNKNOWN  # The traced run may have found it as the plain one had left it.
        return before if is_described and before != UNREAD else UNKNOWN

    def find_mode(self, node: str) -> str | None:
        """For a file that the note lacks."""
        if self.is_touched(node) or self.answer(node) in (None, ABSENT):
            return None
        return self.now.ask(MODE + node)

    def find_listing(self, directory: str) -> str | None:
        if noted := self.recording.note.definitions.get(LISTING + directory):
            return noted
        if self.is_touched(directory) or not (self.answer(directory) or in_checkout(directory)):
            return None
        return self.now.ask(LISTING + directory)


class Observations:
    """What the trace says of each test that ran under it. `passed` has those that passed."""

    def __init__(self, past: Past, passed: set[str]) -> None:
        self.past = past
        self.questions: dict[str, set[str]] = {}  # by each test that passed and was seen in full
        self.problems: dict[str, str] = {}  # by each other that passed, why it was not
        self.suppliers: dict[str, set[str]] = {}
        self.sharers: defaultdict[str, set[str]] = defaultdict(set)
        self.images: dict[str, list[Image]] = {}
        self.can_load = cache(self.find_can_load)
        recording = past.recording
        ran = (test for test, *_ in past.now.suite.launches if test.name in recording.results)
        tests = group_by(lambda test: test.node, ran)
        self.tests = set(tests)
        for node in self.tests & passed:
            if name_of(node) not in recording.passed:
                self.problems[node] = "it did not pass under the recorder"
            elif past.now.ask(node) != recording.note.definitions.get(node):
                self.problems[node] = "it was defined otherwise when it was recorded"
            elif not recording.tracer:
                self.problems[node] = recording.problem
        if recording.tracer:
            self.observe(recording.tracer, tests, (self.tests & passed) - self.problems.keys())

    def observe(self, tracer: Tracer, tests: dict[str, list[Test]], wanted: set[str]) -> None:
        past = self.past
        activities = match_activities(past.files.disk, past.recording, tracer, tests)
        for node in wanted - activities.keys():
            self.problems[node] = "no process in the trace has its command"
        owners = inverse(activities)
        # A test takes on all that its servers did, and all of whatever is no test and wrote for it.
        helpers = {}
        for activity in [tracer.ctest, *tracer.commands.values()]:
            no_tests = (other for other in activity.suppliers if other not in owners)
            helpers[activity] = activity.servers.union(no_tests)
        settings = [*self.settings_activities(tracer, owners), suppressions(past.now)]
        for supplier in closure(settings, helpers):
            for test in chain.from_iterable(owners.get(one, ()) for one in supplier.suppliers):
                self.problems[test] = "one of CTest's hooks uses what it leaves"
        for node, started in activities.items():
            own = [*started, *(preparation(tracer, test) for test in tests[node])]
            parts = closure(own, helpers)
            others = set().union(*(part.suppliers | part.servers for part in parts))
            others.update(*map(tracer.tidied_for, parts), *map(tracer.logged_for, parts))
            if suppliers := {test for other in others for test in owners.get(other, ())} - {node}:
                self.suppliers[node] = suppliers
            for path in set().union(*(activity.shared for activity in own)):
                is_scratch = path in tracer.write_times and path not in tracer.writers
                self.sharers[LEFT * is_scratch + past.roots.nodes[path]].add(node)
            if node not in wanted or node in self.problems:
                continue
            if past.recording.results[name_of(node)] == SKIPPED and any(map(tracer.leaves, own)):
                self.problems[node] = "it skipped itself, but left a file that it had looked for"
                continue
            try:
                self.questions[node] = self.found_by(tracer, [*parts, *settings])
            except InputError as error:
                self.problems[node] = str(error)
                continue
            self.questions[node].update([node, PROGRAM + name_of(node), SETTINGS])
            if crossed := set().union(*(part.crossed for part in [*parts, *settings])):
                self.questions[node].add(PLACE + ("." if "" in crossed else BUILD))
            self.questions[node].update(LEFT + address for one in own for address in one.vacant)
            if any("PASS_REGULAR_EXPRESSION" in test.properties for test in tests[node]):
                self.questions[node].update(self.with_line_numbers(tracer, own))
            if tracer.has_marks:
                self.images[node] = [image for part in parts for image in part.images]

    def settings_activities(self, tracer: Tracer, tests: Container[Activity]) -> list[Activity]:
        """What CTest itself read, and what its hooks did.

        Its scripts in the build only define tests, each of which has a question of its own. But
        if one works out a variable, then all that went into any of them can alter every test.
        """
        now = self.past.now
        nodes = self.past.roots.nodes
        scripts = (path for path in tracer.ctest.opened if path.endswith((".cmake", ".ctest")))
        is_computed = any(may_compute_variable(now.files.disk, path) for path in scripts)
        activity = Activity()
        for path in tracer.ctest.found if is_computed else tracer.ctest.opened:
            node = nodes[path]
            counts = now.tree.get(node) == "file" and not NOT_DATA.search(node)
            counts |= is_absolute(node) and node.endswith(".json")  # such as a list of resources
            if is_computed:
                counts = not (node in now.build.owners or CTESTS_OWN.search(node))
            is_own = BOOKKEEPING.fullmatch(basename(node)) or self.past.is_touched(node)
            if in_checkout(node) or (counts and not is_own):
                activity.found[path] = tracer.ctest.found.get(path, True)
        if is_computed:
            activity.listed = {p for p in tracer.ctest.listed if not CTESTS_OWN.search(nodes[p])}
        settings = now.project.usable_catalogue.settings()
        if is_computed or any(re.search("_(PRE|POST)_TEST", word) for word in settings):
            return [activity, *(hook for hook in tracer.commands.values() if hook not in tests)]
        return [activity]

    def found_by(self, tracer: Tracer, activities: list[Activity]) -> set[str]:
        """The questions whose answers some processes depended on. Raise if those may not be all."""
        questions = set()
        problems = set(filter(None, map(tracer.problem_of, activities)))
        for activity in activities:
            for question, was_there in self.asked_by(tracer, activity).items():
                answer = self.past.answer(question)
                if answer is None:
                    continue
                questions.add(question)
                if answer == UNKNOWN or was_there == (answer == ABSENT):
                    problems.add(self.mystery(subject_of(question)))
                elif "/.git/" in f"/{question}" and answer not in (ABSENT, FREE):
                    problems.add("it read below .git, which differs for each commit")
        if problems:
            raise InputError(min(problems))
        return questions

    def with_line_numbers(self, tracer: Tracer, activities: list[Activity]) -> Iterator[str]:
        """UBSan's reports have those, but the facts about a function leave them out."""
        for path in {path for one in activities for image in one.images for path in image.loads}:
            node = self.past.roots.nodes[path]
            if self.past.now.build.kind_of(node) and tracer.has_call(path, CHECK_CALL):
                yield BYTES + node

    def mystery(self, node: str) -> str:
        """Words for a file whose state before the tests is not known."""
        if is_absolute(node) and self.past.is_touched(node):
            return f"it used {node}, which the tests write outside the checkout and the build"
        return f"it is not known what it found at {node}"

    def asked_by(self, tracer: Tracer, activity: Activity) -> dict[str, bool | None]:
        """Each question, with whether the trace shows that a file was there."""
        nodes = self.past.roots.nodes
        questions = {nodes[path]: was_there for path, was_there in activity.found.items()}
        questions.update((LISTING + nodes[path], None) for path in activity.listed)
        questions.update((ROOM + nodes[path], None) for path in activity.overwritten)
        for path, was_there in activity.found.items():
            is_scratch = path in activity.shared or nodes[path].startswith(SCRATCH_PLACES)
            if was_there is False and is_scratch:
                questions.pop(nodes[path], None)
                questions[LEFT + nodes[path]] = None
        questions.update((f"{LEFT}{nodes[path]}/.", None) for path in activity.ensured)
        for path in activity.listed - activity.directories:
            node = nodes[path]
            is_made = self.past.is_touched(node) and self.past.answer(LISTING + node) is None
            if is_made or node.startswith(SCRATCH_PLACES):
                questions[f"{LEFT}{node}/*"] = None
        with_modes = set(activity.permitted)
        if tracer.may_call(activity.images, MODE_CALL):
            with_modes.update(activity.opened)
        if activity.changes_user:
            paths = [*activity.found, *activity.overwritten]
            with_modes.update(paths, directories_above(paths))
        questions.update((MODE + nodes[path], None) for path in with_modes)
        build = self.past.now.build
        kind_of = build.kind_of
        for node in filter(kind_of, map(nodes.__getitem__, activity.examined)):
            questions[SIZE + node] = None
        for node in filter(kind_of, map(nodes.__getitem__, activity.inspected)):
            if node in build.makers and build.makers[node].aliases:  # It may see the version.
                questions[BYTES + node] = None
        for path, may_be_loaded in activity.opened.items():
            kind = kind_of(nodes[path])
            if kind and not (may_be_loaded and self.is_only_loaded(path, activity.images)):
                questions[BYTES + nodes[path]] = None
        return questions

    def is_only_loaded(self, path: str, images: list[Image]) -> bool:
        """Whether nothing but the loader opened an artifact, so its debug information is unread.

        Each load leaves a file of marks. Without any, a program that can may load it once.
        """
        nodes = self.past.roots.nodes
        kind_of = self.past.now.build.kind_of
        if kind_of(nodes[path]) not in ("SHARED_LIBRARY", "MODULE_LIBRARY"):
            return False
        table = f"marks/{self.past.files.disk.identity(path)}"
        for image in images:
            loads = sum(name.startswith(table) for name in image.marks)
            if path in image.loads and not image.marks:
                loads = self.can_load(nodes[image.loads[0]], nodes[path])
            if image.loads.count(path) > loads:
                return False
        return True

    def find_can_load(self, program: str, library: str) -> bool:
        """Whether a program of the project's is linked with a library, or calls `dlopen`."""
        build = self.past.now.build
        if not build.kind_of(program):
            return False
        if build.links(program, library):
            return True
        linked = (node for node in linked_artifacts(build) if build.links(program, node))
        return any(LOADS.search(build.files.imports(node)) for node in linked)


def suppressions(answers: Answers) -> Activity:
    """What LeakSanitizer may read. It is off under strace, so no trace shows that.

    A file can have hidden a leak only if it has a line for one. If such a line may name our code,
    then the symbols and the debug information were read as well.
    """
    activity = Activity()
    if not has_sanitizer(answers.build, LEAK_CHECKERS):
        return activity
    files = answers.files
    texts = [*answers.variables.values(), *(str(test.properties) for test in answers.suite.tests)]
    nodes = set(re.findall(r"suppressions=['\"]?(/[^\s:,'\"]+)", " ".join(texts)))
    nodes.update(node for node, kind in answers.tree.items() if kind == "file")
    words = set()
    for node in nodes.difference(answers.build.owners):
        text = files.try_text(node)
        if is_code(node):  # A function may return those lines.
            text = decode(string_literals(encode(text))) if "lsan_default_supp" in text else ""
        for pattern in re.findall(r"(?m)(?:^|\\n)\s*leak:((?:(?!\\n).)*)", text):
            activity.found[files.roots.path(node)] = True
            words.add(encode(max(re.split(r"\W", pattern), key=len)))
    for artifact in filter(files.exists, linked_artifacts(answers.build) if words else ()):
        if any(map(files.read(artifact).__contains__, words)):
            activity.opened[files.roots.path(artifact)] = False
    return activity


def preparation(tracer: Tracer, test: Test) -> Activity:
    """CTest enters a test's directory, and looks for its required files, on its behalf."""
    activity = Activity()
    process = Process(activity, Context(test.directory))
    for required in test.values("REQUIRED_FILES"):
        activity.found.update(dict.fromkeys(tracer.route(process, required, follow=True)))
    for path in activity.found.keys() & tracer.providers.keys():
        activity.suppliers |= tracer.providers[path]
        activity.shared.add(path)
    activity.found.update(dict.fromkeys(tracer.route(process, ".", follow=True)))
    return activity


# == 37. Second run ================================================================================

# The recorder can make a test fail that would pass: strace slows it down, and a process that is
# traced cannot be debugged. Such a test runs again without the recorder. But by then other tests
# have run, so the second result counts only if the test finds all that it used as it did before.
# That includes the other tests which it met while they ran, and only a fixture brings one back.

JUNIT_CASE = re.compile(r'(?s)\t?<testcase name="([^"]*)".*?</testcase>\n?')


def repeatable_suspects(
    disk: Disk, recording: Recording, planned: list[Test], fixtures: Mapping[str, list[str]]
) -> Iterator[str]:
    """The tests whose result the recorder may have altered, and that would start as they did."""
    if not (tracer := recording.tracer):
        return
    matched = match_activities(disk, recording, tracer, group_by(lambda test: test.node, planned))
    owners = inverse(matched)
    fragile = within_reach_of_hooks(tracer, owners.keys())
    for node, activities in matched.items():
        # What a test did unseen, as to shared memory, may be what lets it pass next time.
        is_seen = not any(map(tracer.problem_of, activities))
        has_failed = is_seen and recording.results.get(name_of(node)) == FAILED
        if not (has_failed or any(activity.met_tracer for activity in activities)):
            continue
        repeated = closure([node], fixtures)
        set_ups = [one for test in repeated - {node} for one in matched.get(test, ())]
        others = set().union(*map(company, activities + set_ups))
        others.update(earlier_users(tracer, set_ups, max(one.started for one in activities)))
        met = {test for other in others for test in owners.get(other, ())}
        is_same = not any(is_disturbed(disk, tracer, one) for one in activities + set_ups)
        is_safe = all(fragile.isdisjoint(one.received) for one in activities + set_ups)
        if is_same and is_safe and met <= repeated:
            yield node


def within_reach_of_hooks(tracer: Tracer, tests: Iterable[Activity]) -> set[str]:
    """What the tests have written, and what CTest or a hook may undo when it starts again."""
    hooks = {tracer.ctest, *tracer.commands.values()}.difference(tests)
    asked = set().union(*(hook.found for hook in hooks))
    places = set().union(*(hook.listed | (hook.shared - hook.received) for hook in hooks))
    places.update(path for hook in hooks for path in hook.found if hook.found[path] is False)
    written = (path for path, writers in tracer.writers.items() if not writers <= hooks)
    return {path for path in written if path in asked or lies_in(places, path)}


def tests_to_run_again(disk: Disk, recording: Recording, planned: list[Test]) -> set[str]:
    """The names of the tests whose result in a second run will decide."""
    results = recording.results
    names = {test.name for test in planned} - results.keys()  # A failure may have stopped CTest.
    fixtures = defaultdict(list)  # by a test those that it needs, and by one the set-up tests
    for node, other, _ in prerequisites(planned):
        if node.startswith(SETUP) or other.startswith(SETUP):
            fixtures[node].append(other)
    names.update(map(name_of, repeatable_suspects(disk, recording, planned, fixtures)))
    # By a fixture or its set-up test, what did not start for want of it.
    stalled = (n for n in fixtures if n.startswith(SETUP) or results.get(name_of(n)) == UNSTARTED)
    waiting = inverse({node: fixtures[node] for node in stalled})
    failed_alone = (TEST + name for name in names if results.get(name) == FAILED)
    return names | {name_of(n) for n in closure(failed_alone, waiting) if n.startswith(TEST)}


def company(activity: Activity) -> set[Activity]:
    """Those that it met while they ran, and the earlier clients of its servers.

    That may be the activity itself, which stands for every test with its command.
    """
    clients = {other for other in activity.suppliers if other.servers & activity.servers}
    return activity.rivals | activity.servers | clients


def earlier_users(tracer: Tracer, set_ups: list[Activity], moment: int) -> Iterator[Activity]:
    """Those that may have altered what some set-up tests made or served, before a moment.

    The set-up tests run again, and would undo that.
    """
    made = set().union(*(activity.shared for activity in set_ups))
    for other in tracer.commands.values():
        times = (tracer.write_times.get(place, NEVER) for place in made & other.shared)
        if other.started < moment and max(times, default=0) >= other.started:
            yield other


def is_disturbed(disk: Disk, tracer: Tracer, activity: Activity) -> bool:
    """Whether something that a test read, listed or looked for has been written since it started.

    What it wrote anew and then read is its own, and a file that came and went is no change. But
    an older one that it wrote over may have failed it by its permissions, and have gone since.
    Any test may add to a counter of coverage, which matters only to one that reports on those.
    """
    if any(map(tracer.was_there, activity.overwritten & tracer.removed)):
        return True
    written = {path for path, moment in tracer.write_times.items() if moment >= activity.started}
    counters = {path for path in tracer.fillers if path.endswith(COUNTERS)}
    own = {path for path in counters if activity in tracer.fillers[path]}
    written |= counters - (own - activity.received)
    for path in activity.received.union(activity.found):
        was_absent = activity.found.get(path) is False and path not in activity.received
        is_still_absent = was_absent and not disk.status(path, follow=False)
        if not is_still_absent and lies_in(written, path):
            return True
    filled = {parent(path) for path in written}
    return any(path in filled and not is_incidental(path) for path in activity.listed)


def join_results(first: str, second: str, names: Container[str]) -> str:
    """CTest's first JUnit file, with the results of some tests taken from its second."""

    def is_taken(case: str, is_new: bool) -> bool:
        results = Results(encode(f"<testsuite>{case}</testsuite>"))
        ran = results.states if is_new else results.started
        return any(name in names for name in ran)

    older = set(JUNIT_CASE.findall(first))
    newer = [c for c in JUNIT_CASE.finditer(second) if is_taken(c[0], c[1] not in older)]
    replaced = {case[1] for case in newer}
    cases = [case[0] for case in JUNIT_CASE.finditer(first) if case[1] not in replaced]
    return junit_with(second, cases + [case[0] for case in newer])


def junit_with(original: str, cases: list[str]) -> str:
    """A JUnit file of CTest's, with other cases."""
    statuses = Counter(re.findall(r'<testcase [^>]* status="(\w+)"', "".join(cases)))
    counts = {
        "tests": len(cases),
        "failures": statuses["fail"],
        "disabled": statuses["disabled"],
        "skipped": statuses["notrun"],
    }
    head = original[: original.index(">", original.index("<testsuite"))].removesuffix("/")
    for key, count in counts.items():
        head = re.sub(rf'(?<=\s){key}="\d+"', f'{key}="{count}"', head)
    return f"{head}>\n{''.join(cases)}</testsuite>\n"


# == 38. Entries ===================================================================================


class Entries:
    """What the recorder saw. Each number is a set of tests, with a bit for each."""

    def __init__(self, build: Build, recording: Recording, count: int) -> None:
        self.build = build
        self.recording = recording
        self.everyone = (1 << count) - 1
        self.loaded: defaultdict[str, int] = defaultdict(int)  # by file, beside code of the project
        self.unrecorded: defaultdict[str, int] = defaultdict(int)  # by artifact
        # By artifact and then by all that a process loaded with it, its program first, the tests.
        self.hosts: defaultdict[str, Counter[tuple[str, ...]]] = defaultdict(Counter)
        self.asked: defaultdict[bytes, int] = defaultdict(int)  # by a name given to dlsym
        self.functions: defaultdict[bytes, int] = defaultdict(int)  # by `function_key`
        self.openers = 0  # of a device of chance
        self.drawers = 0  # for whom a program of the project's took a few bytes of it
        self.random = 0  # who drew on chance, and so may take another path each time
        # By artifact and then by the number of a probe, the tests that hit it.
        self.hits: defaultdict[str, defaultdict[int, int]] = defaultdict(lambda: defaultdict(int))
        self.has_random_device = cache(self.find_random_device)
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
            loads = tuple(map(self.recording.roots.nodes.__getitem__, image.loads))
            artifacts = [node for node in loads if self.build.kind_of(node) in LINKED]
            for node in artifacts:
                self.hosts[node][loads] |= test
            self.add_chance(test, image, artifacts, is_ours=loads[0] in artifacts)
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

    def add_chance(self, test: int, image: Image, artifacts: list[str], is_ours: bool) -> None:
        """A framework uses `std::random_device` too, and `drawing_functions` tells whose use it is.

        A program of the project's may also want a single number for a hash table.
        """
        if max(image.draws, default=0) > (8 if is_ours else 0):
            self.random |= test
        if image.opens_device:
            self.openers |= test
        if not any(map(self.has_random_device, artifacts)):
            self.random |= test if image.opens_device else 0
            self.drawers |= test if image.draws and is_ours else 0

    def find_random_device(self, artifact: str) -> bool:
        """Whether it uses `std::random_device`, which may be what opened a device of chance."""
        return b"13random_device" in self.build.files.imports(artifact)

    def read_marks(self, image: Image) -> list[tuple[str, int]]:
        """Each (artifact, marks), or none if those may not be all.

        A file of marks has a byte for each probe, and its name starts with that of its table.
        """
        disk = self.build.files.disk
        by_artifact = []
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
            by_artifact.append((self.artifacts[table], int.from_bytes(marks, "little")))
        return by_artifact

    def add_marks(self, artifact: str, test: int, marks: int) -> None:
        """Tests have most marks in common, so only those that differ from the last test's are set.

        Each is flipped for this test and for all later ones. A later test that never loaded the
        artifact gets marks that are not its own, which `name_hits` takes out again.
        """
        flipped = marks ^ self.last_marks.get(artifact, 0)
        self.last_marks[artifact] = marks
        from_here = self.everyone & -test
        hits = self.hits[artifact]
        by_probe = flipped.to_bytes(flipped.bit_length() // 8 + 1, "little")
        for mark in re.finditer(rb"[^\0]", by_probe):
            hits[mark.start()] ^= from_here

    def name_hits(self, artifact: str) -> Probes:
        """Turn the hits in an artifact into its functions, and return its probes."""
        files = self.build.files
        data = files.read(artifact)
        probes = parse_probes(reader_of(data), len(data))
        hits = self.hits[artifact]
        table = f"{self.home}/tables/{self.table_names[artifact]}"
        if hits and files.disk.read(table) != probes.table():
            raise Unusable(Reason.NOT_RECORDED, "the recording has a damaged table of its probes")
        loaders = self.loaded[artifact]
        for number, names in enumerate(probes.entries.values()):
            if tests := hits.get(number, 0) & loaders:
                for name in names:
                    self.functions[name] |= tests
        return probes


# == 39. Reach =====================================================================================


DRAWING_NAME = re.compile(
    rb"(?:getrandom|getentropy|arc4random\w*)$|.*13random_device(?:9_M_getv|cl)"
)
SEEDING_NAME = re.compile(
    rb"(?:srand|srandom|srand48|rand_r)$|.*(?:mersenne_twister|linear_congruential)_engine"
)
CLOCK_NAME = re.compile(rb"(?:time|clock|gettimeofday|clock_gettime|getpid)$|.*_clock3now")
# The ways to the loader's tables in memory. A runner may find its cases there.
LOADER_TABLES = frozenset(b"_DYNAMIC _r_debug __ehdr_start dl_iterate_phdr dlinfo dladdr1".split())
# These look an address up there. Most programs only call them once an assertion has failed.
NAME_FINDERS = frozenset(b"dladdr backtrace_symbols backtrace_symbols_fd".split())


def drawing_functions(code: ObjectCode, openers: int) -> Iterator[tuple[Atom, int]]:
    """Those that draw on chance, or that use a generator in a source which reads a clock.

    Each comes with the tests for which it does: one that only names a device of chance does so for
    the `openers` of one. A framework draws only to shuffle its cases, and the standard library
    draws for its caller.
    """
    has_clock = any(map(CLOCK_NAME.match, code.imports))
    names = {name for atom in code.atoms for name in atom.names}
    drawing = {n for n in names if DRAWING_NAME.match(n) or (has_clock and SEEDING_NAME.match(n))}
    devices = set(map(encode, CHANCE))
    for atom in code.atoms:
        is_own = not (FRAMEWORK_NAME.match(atom.name) or STANDARD_TEMPLATE.match(atom.name))
        if is_own and drawing.intersection(atom.names):
            yield atom, ~0
        elif is_own and devices.intersection(atom.texts):
            yield atom, openers


def foreign_names(files: Files, node: str) -> set[bytes]:
    """The global names that an input of the linker defines or uses, where no rule compiles it."""
    data = files.read(node)
    if not data.startswith((b"!<", b"\x7fELF")):  # a script, a list of names or of options
        if b"SECTIONS" in data:
            raise Unusable(Reason.LINK_OPAQUE, f"the script {node} lays out the sections")
        only_lists = not re.search(rb"=|(?<![\w.])-+[a-z]", data)  # It has no assignment or option.
        return set() if only_lists else set(re.findall(rb"[\w.$]+", data))
    members = parse_archive(data) if data.startswith(b"!<") else [data]
    try:
        objects = [ObjectFile(part) for part in members if part.startswith((b"\x7fELF", b"BC"))]
    except InputError as error:
        raise Unusable(Reason.LINK_OPAQUE, f"{node} cannot be read: {error}") from None
    return set().union(*(global_names(file.symbols) for file in objects))


def global_names(symbols: Iterable[Symbol]) -> set[bytes]:
    return {unversioned(symbol.name) for symbol in symbols if symbol.binding != LOCAL}


class Indexer:
    """Ties what the recorder saw to the atoms of the build. Each number is a set of passes."""

    def __init__(self, evidence: Evidence, recording: Recording, entries: Entries) -> None:
        self.suite = evidence.suite
        self.old = evidence.lists.base
        self.recording = recording
        self.entries = entries
        self.build = evidence.build
        self.files = evidence.build.files
        self.linker = Links(self.build)
        self.links: dict[str, Link] = {}  # of the artifacts that can be judged by function
        self.outcomes: dict[str, Linked] = {}  # by those, as is the next
        self.judged: defaultdict[str, int] = defaultdict(int)
        self.cramped: defaultdict[str, set[str]] = defaultdict(set)  # its functions with no probe
        self.unprobed: defaultdict[Atom, int] = defaultdict(int)  # who may have entered it unseen
        self.unseen: defaultdict[Atom, int] = defaultdict(int)  # the same, if it is linked at all
        self.unentered: set[Atom] = set()  # the functions that no test has entered
        self.codes: Memo[str, ObjectCode] = Memo(partial(read_code, self.build))
        self.named_rows: Memo[str, list[tuple[Atom, bytes, Row]]] = Memo(
            lambda node: list(rows_of(node, self.codes[node].atoms))
        )
        self.rows: Memo[str, list[Row]] = Memo(lambda n: [row for *_, row in self.named_rows[n]])
        self.foreign: Memo[str, set[bytes]] = Memo(partial(foreign_names, self.files))
        self.masks: defaultdict[str, int] = defaultdict(int)  # by object, who may have loaded it
        self.loaders: defaultdict[str, int] = defaultdict(int)  # the same, with those not judged
        self.outside: defaultdict[bytes, int] = defaultdict(int)  # by a name that others may use
        self.needed: set[bytes] = set()  # the names that an artifact wants of another

    def add_artifact(self, artifact: str) -> set[str]:
        """The result says why only the whole of it can count, if that is so."""
        try:  # Read all that can fail now, while it is still about this one artifact.
            link = self.linker.describe(artifact)
            self.codes.fill(link.members)
            self.foreign.fill(link.foreign)
            self.outcomes[artifact] = self.linker.outcome(artifact, link, self.rows.__getitem__)
            self.add_probes(artifact, self.entries.name_hits(artifact))
        except InputError as error:
            return {f"{reason_of(error, Reason.CODE_UNREADABLE).name} {error}"}
        self.links[artifact] = link
        return set()

    def add_probes(self, artifact: str, probes: Probes) -> None:
        """Note the code that its tests could enter without a mark."""
        probed = set(chain.from_iterable(probes.entries.values())) - probes.unprobed
        tests = self.entries.loaded[artifact]
        for node, member in self.outcomes[artifact].members.items():
            atoms = self.codes[node].atoms
            is_left_out = member.absent and not member.is_taken
            is_left_out = is_left_out and all(probed.isdisjoint(atom.functions) for atom in atoms)
            for atom in atoms:
                if atom.functions and not probed.issuperset(atom.functions):
                    self.unprobed[atom] |= tests
                    self.unseen[atom] |= 0 if is_left_out else tests
                    if atom.functions[0] in probes.unprobed and not FUNCTION_PART.search(atom.name):
                        self.cramped[artifact].add(readable_name(atom.name))

    def store(self, snapshot: Snapshot, images: dict[str, list[Image]]) -> None:
        """Add the links, their rows and each name's users. Call `add_artifact` for each first."""
        self.settle_tests()
        self.name_outsiders()
        spared = self.pick_cases([stored.test for stored in snapshot.passes], images)
        reach = self.find_reach()
        curious = union(reach[atom] for atom in reach if reads_registry(atom))
        for artifact, link in sorted(self.outcomes.items()):
            if passes := self.judged[artifact]:
                link = link._replace(passes=passes, spared=passes & spared[artifact] & ~curious)
                snapshot.links.append(link._replace(unchecked=passes & self.unchecked(artifact)))
        users: defaultdict[str, int] = defaultdict(int)
        for name, passes in self.outside.items():
            users[OUTSIDE + short_digest(name)] = passes
        seen = {atom: reach[atom] for atom in reach.keys() - self.unentered}
        users[ANY_EXPORT] = users_of(LOADER_TABLES, reach) | users_of(NAME_FINDERS, seen)
        patterns = {"PASS_REGULAR_EXPRESSION", "FAIL_REGULAR_EXPRESSION"}
        by_output = {test.node for test in self.suite.tests if patterns & test.properties.keys()}
        printing = snapshot.passes_of(by_output)
        users[ERROR_STREAM] = users_of(CERR_NAMES, reach) | printing
        for artifact in self.links:
            users[ANY_EXPORT] |= self.asking_unseen(artifact)
            users[MOCKED + short_digest(encode(artifact))] = self.mocking(artifact)
        imported = self.needed.union(*(self.codes[node].imports for node in self.masks))
        by_alias = alias_users(reach)
        for node in self.masks:
            snapshot.rows[self.files.object_digests[node] + node] = write_rows(self.rows[node])
            for atom, name, row in self.named_rows[node]:
                passes = 0 if row.kind == REGISTERING else reach[atom]
                for other in atom.touched:
                    passes |= reach.get(other, 0)
                if atom.functions and name in atom.exports[1:]:
                    passes &= by_alias[name] | self.outside.get(name, 0)
                users[row.key] |= passes
                if atom in self.unentered:
                    users[UNENTERED + row.key] |= passes
                if row.kind == COPY and name in imported:
                    users[IMPORTED + row.key] |= passes
        snapshot.users = {key: passes for key, passes in users.items() if passes}

    def settle_tests(self) -> None:
        entries = self.entries
        holders = inverse({artifact: link.members for artifact, link in self.links.items()})
        unexplained = entries.drawers  # Such a draw came by a pointer, say, or by `syscall`.
        for node, code in self.codes.items():
            for atom, tests in drawing_functions(code, entries.openers):
                if node in holders:  # Another program may have a function of the same name.
                    tests &= union(entries.loaded[artifact] for artifact in holders[node])
                tests &= self.entered(atom) | self.unseen.get(atom, 0)
                if self.only_seeds_hashes(atom):
                    unexplained &= ~tests
                else:
                    entries.random |= tests
        entries.random |= unexplained
        for artifact, link in self.links.items():
            unknown = entries.unrecorded[artifact] | entries.random
            tests = entries.loaded[artifact] & ~unknown
            self.judged[artifact] = tests
            for node in link.members if tests else ():
                self.masks[node] |= tests
                self.loaders[node] |= entries.loaded[artifact]

    def only_seeds_hashes(self, atom: Atom) -> bool:
        """A table that keeps its keys by a random hash is like the allocator: nothing shows it.

        That is believed only of a library. A test of a hash may well draw its own input.
        """
        is_hash = [
            b"hash" in other.name.lower() and self.build.units[node].target.kind != "EXECUTABLE"
            for node, code in self.codes.items()
            for other in code.atoms
            if atom in other.parts or any(name in other.names for name in atom.exports)
        ]
        return bool(is_hash) and all(is_hash)

    def entered(self, atom: Atom) -> int:
        return union(self.entries.functions.get(function, 0) for function in atom.functions)

    def remarks(self, snapshot: Snapshot, artifact: str) -> Iterator[str]:
        """Why more than the entered functions count, each as a reason's code and a message."""
        tests = snapshot.facts.passes(artifact) & ~self.judged[artifact]
        if names := some(sorted(self.cramped[artifact])):
            problem = f"there is no room for a probe in {names}"
            yield f"{Reason.NOT_PROBED.name} {problem}; each counts as entered if its callers were"
        groups = [
            (Reason.RANDOM_PATH, tests & self.entries.random, "drew on chance"),
            (Reason.NOT_RECORDED, tests & ~self.entries.random, "left no marks"),
        ]
        for reason, group, state in groups:
            if names := some(sorted(map(name_of, snapshot.tests_of(group)))):
                yield f"{reason.name} {names} {state}, and so may enter any of its functions"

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
        hosts = self.entries.hosts[artifact]
        return union(hosts[loads] for loads in hosts if not self.build.links(loads[0], artifact))

    def asking_unseen(self, artifact: str) -> int:
        """The tests that load it as a plug-in, and give dlsym none of its names.

        Something else may look those up, as the C library does in its own modules.
        """
        tests = 0
        for loads, loaders in self.entries.hosts[artifact].items():
            others = (node for node in loads if node != artifact)
            if loads[0] != artifact and not any(self.build.links(n, artifact) for n in others):
                tests |= loaders
        asked = self.entries.asked
        return tests and tests & ~union(
            map(asked.__getitem__, asked.keys() & self.exports_of(artifact))
        )

    def mocking(self, artifact: str) -> int:
        """The tests that gave it another file for some library, as LD_LIBRARY_PATH can.

        The linker has checked its imports only against the real one.
        """
        needed = self.files.imports(artifact)
        tests = 0
        for library in self.links[artifact].shared:
            real = [library, *self.files.spellings(library)][-1]
            is_needed = encode(basename(library).partition(".so")[0] + ".so") in needed
            if is_needed and self.linker.loader_tables[library]:
                for loads, loaders in self.entries.hosts[artifact].items():
                    tests |= 0 if real in loads else loaders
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
        functions = self.entries.functions
        factories = (name for name in functions if name.startswith(b"_ZN7testing8internal"))
        created = [functions[name] for name in factories if name.endswith(b"10CreateTestEv")]
        places = {test: place for place, test in enumerate(names) if test in images}
        spared: defaultdict[str, int] = defaultdict(int)
        unspared = in_several(created) | in_several(
            map(functions.__getitem__, self.entered_cases())
        )
        nodes = self.recording.roots.nodes
        names_in: Memo[str, set[bytes]] = Memo(self.exports_of)
        for test, program, *_ in self.suite.launches:
            if test.node not in places:
                continue
            bit = 1 << places[test.node]
            artifact = program.artifacts[0] if program else ""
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

    def entered_cases(self) -> set[bytes]:
        """Those of any framework. A `main` may run more cases than its arguments pick."""
        atoms = (atom for code in self.codes.values() for atom in code.atoms if self.entered(atom))
        wholes = (atom for atom in atoms if not FUNCTION_PART.search(atom.name))
        cases = (atom for atom in wholes if CASE_FUNCTION.fullmatch(readable_name(atom.name)))
        return {atom.functions[0] for atom in cases}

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
            self.unentered.update(self.find_unentered(node))
            for atom in self.codes[node].atoms:
                reach[atom], room[atom] = self.seed(atom, mask)
        definers = inverse({atom: atom.exports for atom in room})
        open_names = {name for name in definers if any(map(room.__getitem__, definers[name]))}

        def edges(node: Atom | bytes) -> Iterable[Atom | bytes]:
            if isinstance(node, bytes):
                return definers[node]
            return [*node.parts, *open_names.intersection(node.names)]

        spread(reach, edges, room)
        return {atom: reach[atom] for atom in room}

    @cached_property
    def driver_cases(self) -> set[bytes]:
        atoms = (atom for code in self.codes.values() for atom in code.atoms)
        return {atom.name for atom in atoms if atom.name.startswith(b"driver:")}

    def find_unentered(self, node: str) -> Iterator[Atom]:
        """Chance, a race or a slow day may lead a test into code that it has never entered.

        So a function that no test entered, in this recording or an older one, is taken like data.
        A case is not, since a framework picks it by its name.
        """
        old = self.old.users
        # Another program may have a function of the same name.
        old_mask = union(link.passes for link in self.old.links if node in link.members)
        uses_boost = any(atom.name.startswith(b"boost:") for atom, _, _ in self.named_rows[node])
        for atom, _, row in self.named_rows[node]:
            was_entered = old.get(row.key, 0) & old_mask & ~old.get(UNENTERED + row.key, 0)
            if atom.functions and not (was_entered or self.entered(atom) & self.loaders[node]):
                name = readable_name(atom.name)
                is_case = CASE_FUNCTION.fullmatch(name) and (uses_boost or "_invoker" not in name)
                is_picked = is_case or b"driver:" + atom.name.lower() in self.driver_cases
                if not (is_picked or FRAMEWORK_NAME.match(atom.name)):
                    yield atom

    def seed(self, atom: Atom, mask: int) -> tuple[int, int]:
        """The tests that are known to come upon an atom, and those that may by way of others."""
        if atom.role in (ROOT, REGISTRAR) or atom.name.startswith((b"unique:", b"unique/")):
            return mask, mask
        tests = self.entered(atom)
        is_seen = atom.functions and atom not in self.unentered
        room = self.unprobed.get(atom, 0) if is_seen else mask
        for name in atom.exports:
            outsiders = self.outside.get(name, 0)
            room |= outsiders  # A copy in an outside library may have run in its place.
            if not (atom.is_copy and atom.functions) or atom in self.unprobed:
                tests |= outsiders
        return tests & mask, room & mask


def in_several(sets: Iterable[int]) -> int:
    """The tests that are in more than one of some sets."""
    once = 0
    twice = 0
    for tests in sets:
        twice |= once & tests
        once |= tests
    return twice


def users_of(names: frozenset[bytes], reach: dict[Atom, int]) -> int:
    """The tests that came upon the project's own use of some names, other than in a registrar."""
    naming = (atom for atom in reach if not names.isdisjoint(atom.names))
    own = (atom for atom in naming if not FRAMEWORK_NAME.match(atom.name))
    return union(reach[atom] for atom in own if atom.role != REGISTRAR)


def alias_users(reach: dict[Atom, int]) -> dict[bytes, int]:
    """By each further name of a function, the tests that came upon a reference to that name.

    gcc gives equal functions one body, and so one probe, which cannot tell the names apart.
    """
    users = {name: 0 for atom in reach if atom.functions for name in atom.exports[1:]}
    for atom, tests in reach.items():
        for name in users.keys() & atom.names:
            users[name] |= tests
    return users


def add_functions(
    snapshot: Snapshot, evidence: Evidence, recording: Recording, images: dict[str, list[Image]]
) -> None:
    """Work out which of the recorded passes can have come upon each name in the build."""
    entries = Entries(evidence.build, recording, len(snapshot.passes))
    for position, stored in enumerate(snapshot.passes):
        entries.add_test(1 << position, images[stored.test])
    indexer = Indexer(evidence, recording, entries)
    artifacts = sorted(linked_artifacts(evidence.build) & snapshot.facts.keys())
    problems = {artifact: indexer.add_artifact(artifact) for artifact in artifacts}
    indexer.store(snapshot, images)
    for artifact, problem in problems.items():
        snapshot.remarks[artifact] = problem or set(indexer.remarks(snapshot, artifact))


# == 40. Taking a snapshot =========================================================================

# A pass stays true, so carrying over is appending: a new snapshot has the passes of this run, and
# then the older ones, less those of the tests that failed or are gone.

MOST_PASSES = 4  # of one test at one level. That is enough to switch between a few branches.


def sound_evidence(disk: Disk, options: Options) -> Evidence:
    """The evidence of a build in which tests can earn passes."""
    findings = Findings()
    project = read_project(disk, options, findings, with_digests=True)
    if contains(build := project.roots.build, project.roots.checkout):
        raise InputError(f"{build} holds the sources too; build in a directory of its own")
    for doubt in [doubt for doubt in findings.doubts if doubt.code == "SNAPSHOT_UNUSABLE"]:
        findings.doubts.remove(doubt)
        findings.warnings.append(f"no pass is carried over: {doubt.message}")
    reason = Reason.BUILD_FILES_UNUSABLE
    plan = project.plan
    evidence = plan and findings.attempt(SUITE, reason, Evidence, project, plan, [], findings)
    damage = sorted(damage_in(evidence) if evidence else findings.doubts, key=Doubt.order)
    if damage or not evidence:
        causes = some((doubt.message for doubt in damage), 5)
        remedy = remedy_for(damage[0], project)
        raise InputError(f"no snapshot of a stale or damaged build: {causes}. {remedy}")
    return evidence


def is_job_log(files: Files, node: str) -> bool:
    """Whether a file has CTest's own output."""
    return "\nTest project " in files.try_text(node)


class SnapshotMaker:
    """Makes the next snapshot from one run of the tests, and from any older passes.

    `directory` has the recording of that run, or is empty.
    """

    def __init__(self, evidence: Evidence, results: Results | None, directory: str) -> None:
        files = evidence.project.files
        recording = read_recording(files.disk, files.roots, directory) if directory else None
        self.evidence = evidence
        self.project = evidence.project
        self.answers = evidence.answers
        self.tests = evidence.suite.runnable
        self.old = self.project.stored
        self.new = Snapshot()
        self.recording = recording
        self.past = Past(self.answers, recording) if recording else None
        self.litter = self.find_litter()
        # No older pass was asked about a new image or CI definition, so none outlives one.
        self.keeps_passes = not any(setup_changes(evidence, evidence.change.listed))
        self.own_machines = ("", self.answers.machine)
        states = {}
        if results:
            states = results.states
        elif recording:
            states = {n: PASSED if n in recording.passed else FAILED for n in recording.results}
        elif not self.project.options.base:  # With no results, the user vouches for every test.
            states = dict.fromkeys(map(name_of, self.tests), PASSED)
        self.seconds = results.seconds if results else recording.seconds if recording else {}
        self.ran = self.tests & {TEST + name for name in states}
        self.passed = {test for test in self.ran if states[name_of(test)] in (PASSED, SKIPPED)}
        self.failing = {test for test in self.ran if states[name_of(test)] == FAILED}

    def find_litter(self) -> set[str]:
        """What the tests wrote: by the trace, or else all that is newer than the export."""
        files = self.project.files
        if self.past and self.past.recording.tracer:
            return set(filter(self.past.is_touched, self.answers.tree))
        export = files.disk.status(self.project.usable_catalogue.path)
        if not (export and has_run_tests(self.project)):
            return set()
        start = max(export.st_mtime_ns, self.evidence.build.plan.last_build())
        # A copy may keep its original's time. A change of status while CTest ran shows one.
        ended = files.disk.mtime(f"{self.project.test_directory}/{COST_FILE}")
        run = max(start, export.st_ctime_ns), ended
        nodes = self.answers.tree
        return {n for n in nodes if NEVER > files.times[n] > start or files.was_written(n, *run)}

    def ask_before(self, question: str) -> str:
        """The answer as it was before the tests ran."""
        if question.startswith(LEFT):
            return FREE
        if self.past and self.past.recording.tracer and is_file_node(subject_of(question)):
            before = self.past.answer(question)
            return self.answers.ask(question) if before is None else before
        is_written = question in self.litter and not self.project.files.is_directory(question)
        return UNKNOWN if is_written else self.answers.ask(question)

    def tree_answer(self, node: str) -> str:
        """The same, but where that is not known or was ABSENT, what the tests left is noted."""
        before = self.ask_before(node)
        is_left = node in self.litter and before in (UNKNOWN, ABSENT)
        return AFTER_TESTS + self.answers.ask(node) if is_left else before

    def make(self, is_for_jobs: bool = False) -> Snapshot:
        """Passes by sources are slow to make, and a job with a recording has no use for them."""
        new = self.new
        self.describe_tree()
        new.failed = dict.fromkeys(self.ran - self.passed, DID_NOT_PASS)
        times = {name: str(round(1000 * seconds)) for name, seconds in self.seconds.items()}
        times = {**self.old.milliseconds, **times}
        new.milliseconds = {name: times[name] for name in times if TEST + name in self.tests}
        held = self.held_passes()
        shared = self.add_recorded_passes()
        self.add_guessed_passes(held)
        self.add_surroundings()
        self.add_order(shared)
        self.add_modes(shared)
        current = self.carry_over(held)
        for test in self.tests - {stored.test for stored in new.passes}:
            new.failed.setdefault(test, NOT_PROVED)
        if not (is_for_jobs and new.at_level(BY_RECORDING)):
            self.add_passes_by_sources(current)
        return new

    def describe_tree(self) -> None:
        new = self.new
        build = self.evidence.build
        files = self.project.files
        new.project = build.model.title
        new.place = self.project.roots.digest
        new.leg = leg_of(self.project)
        new.definitions = {**build.definitions, BUILD: build_digest(self.answers)}
        new.definitions.update((n, self.answers.ask(n)) for n in self.answers.written_by_commands())
        nodes = checkout_files(self.project, build, self.answers)
        nodes.update(filter(build.is_undeclared, files.files_below(BUILD)), build.outputs)
        nodes.update(filter(in_checkout, self.evidence.lists.known))
        nodes -= {node for node in nodes if in_build(node) and node not in self.answers.tree}
        new.files = {node: self.tree_answer(node) for node in nodes.difference(build.makers)}
        # No time tells a directory that the tests made from one that they only filled.
        scripts = map(files.try_text, filter(in_checkout, build.model.inputs))
        words = set(WORD_PATTERN.findall(" ".join(scripts).replace("/", " ")))
        for node in bare_directories(self.evidence, self.litter):
            is_made_by_tests = node in self.litter and last_word(node) not in words
            new.files[node] = AFTER_TESTS * is_made_by_tests + DIRECTORY
        new.files = {node: answer for node, answer in new.files.items() if answer != ABSENT}
        new.known = self.evidence.lists.known & {*new.files, *build.outputs}

    def held_passes(self) -> set[int]:
        """The older passes that held when this run began."""
        old = self.old
        if not (old.passes and self.keeps_passes):
            return set()
        table = stored_table(self.evidence, old)._replace(ask=self.ask_before)
        earned = members(old.at_level(BY_ARTIFACTS) | old.at_level(BY_RECORDING))
        return set(earned).difference(broken_passes(table))

    def add_recorded_passes(self) -> dict[str, set[str]]:
        """The result has, by each path that the recorded tests wrote, those that used it."""
        new = self.new
        old = self.old
        trace = None
        if self.past and (self.past.recording.tracer or self.past.recording.problem):
            trace = Observations(self.past, self.passed)
        recorded = trace.tests if trace else set()
        # To have passed since then says nothing of what such a test uses.
        unrecorded = self.tests - recorded
        new.unobserved = {test: old.unobserved[test] for test in old.unobserved.keys() & unrecorded}
        for test in old.suppliers.keys() & unrecorded:
            new.suppliers[test] = old.suppliers[test] & self.tests
            if new.suppliers[test] != old.suppliers[test]:
                new.unobserved[test] = "a test whose output it used has gone"
        for test, *_ in named_leavers(self.evidence):
            if test in unrecorded:
                new.unobserved[test] = "a change names a file that it leaves or looks for"
        if not trace:
            return {}
        new.unobserved.update(trace.problems)
        new.suppliers.update(trace.suppliers)
        tests = sorted(with_suppliers_only(set(trace.questions), trace.suppliers))
        positions = {test: position for position, test in enumerate(tests)}
        for test in tests:
            suppliers = sorted(positions[other] for other in trace.suppliers.get(test, ()))
            new.passes.append(Pass(test, BY_RECORDING, tuple(suppliers), self.answers.machine))
        users = inverse({position: trace.questions[test] for test, position in positions.items()})
        for question, resting in users.items():
            new.facts.add(question, self.ask_before(question), set_of(resting))
        build = self.evidence.build
        for artifact in linked_artifacts(build) & new.facts.keys():
            loaded = build.files.artifact_digest(artifact, only_loaded=True)
            new.loaded[self.answers.ask(artifact)] = loaded
        if trace.images:
            add_functions(new, self.evidence, trace.past.recording, trace.images)
        return trace.sharers

    def add_guessed_passes(self, held: set[int]) -> None:
        """A test that passed without a recording gets a pass by artifacts, unless one held already.

        It keeps the questions of any recording of it. Where only other tests have one, it rests on
        all the sources instead, as it does if it can start a program. Either way it may have begun
        to read debug information. One that used another's output gets no pass, since only a trace
        shows what passed between them.
        """
        new = self.new
        old = self.old
        tests = self.passed - {stored.test for stored in new.passes} - old.tests_of(set_of(held))
        tests -= new.unobserved.keys() | new.suppliers.keys()
        if self.has_strange_litter():
            return
        if self.litter and self.failing and old.passes:
            # What one of them left may be why a later one failed, which alone would then pass.
            last = max(map(self.answers.latest, self.failing))
            tests = {test for test in tests if self.answers.earliest(test) > last}
        positions = {test: [len(new.passes) + number] for number, test in enumerate(sorted(tests))}
        new.passes += (Pass(test, BY_ARTIFACTS) for test in positions)
        passes = new.at_level(BY_ARTIFACTS)
        if not passes:
            return
        earlier = (at for at, stored in enumerate(old.passes) if stored.level != BY_SOURCES)
        heirs = renumbering({at: positions.get(old.passes[at].test, []) for at in earlier})
        for question in old.facts:
            if resting := heirs(old.facts.passes(question)):
                new.facts.add(question, self.ask_before(question), resting)
        recorded = old.at_level(BY_RECORDING)
        if recorded:
            starters = listed_by_artifacts(self.evidence, new, passes).get(ANY_PROGRAM, 0)
            unbounded = starters | (passes & ~heirs(recorded))
            for node in filter(in_checkout, new.known):
                new.facts.add(node, self.ask_before(node), unbounded)
        users = listed_by_artifacts(self.evidence, new, passes)
        for node in linked_artifacts(self.evidence.build) & users.keys() if recorded else ():
            new.facts.add(BYTES + node, self.ask_before(BYTES + node), users[node])
        listed = set(filter(is_stored, users))
        for node in sorted(listed.union(self.evidence.data)):
            if node in new.files and node not in self.litter:
                new.trees.add(MODE + node, self.ask_before(MODE + node), passes)
        questions = listed.union(self.evidence.build.outputs) - new.files.keys()
        answers = {question: self.tree_answer(question) for question in questions}
        for question, answer in (answers | new.files).items():
            if answer != ABSENT:
                new.trees.add(question, answer, passes)

    def has_strange_litter(self) -> bool:
        """Whether the tests have left a file of which the recordings know nothing.

        Nothing then shows which test wrote it, and which read it.
        """
        files = self.project.files
        if self.old.at_level(BY_RECORDING) and not self.recording:
            strange = filter(files.is_file, self.litter - self.old.sharers.keys())
            return any(not (is_incidental(node) or is_job_log(files, node)) for node in strange)
        return False

    def add_surroundings(self) -> None:
        """Every pass rests on how the job is run. A filter matters where it can drop a supplier."""
        new = self.new
        new.definitions[ENVIRONMENT] = self.answers.whole_environment
        for question in [OPTIONS, *(ENVIRONMENT + name for name in self.answers.variables)]:
            new.definitions[question] = self.answers.ask(question)
            new.facts.add(question, self.answers.ask(question), new.every_pass)
        ordered = {test.node for test in self.evidence.suite.tests if test.values("DEPENDS")}
        needy = (at for at, one in enumerate(new.passes) if one.suppliers or one.test in ordered)
        new.facts.add(FILTERS, self.answers.ask(FILTERS), set_of(needy))

    def add_order(self, shared: dict[str, set[str]]) -> None:
        """The tests that meet at a written path rest on their order.

        If one has joined them and they did not all run, no trace has seen them together. Then no
        pass of theirs holds, so that they all run next time.
        """
        new = self.new
        old = self.old
        recorded = new.tests_of(new.at_level(BY_RECORDING))
        traced = recorded.union(*shared.values())  # with those that failed
        groups = {
            path: tests & self.tests
            for path, tests in old.sharers.items()
            if not tests or tests - recorded
        }
        for path, tests in shared.items():  # Where nothing is passed on, only the locks matter.
            if not path.startswith(LEFT) or self.answers.locks_of(tests) != ABSENT:
                groups[path] = tests.union(groups.get(path, ()))
        writers: defaultdict[str, set[str]] = defaultdict(set)
        for path in groups:
            writers[LISTING + parent(path)] |= groups[path]
        for snapshot in old, new:
            recordings = snapshot.at_level(BY_RECORDING)
            for question in snapshot.facts:
                path = question.removeprefix(ROOM).removeprefix(LEFT)
                # A test may move or link a directory on the way.
                above = set(ancestors(path) if is_file_node(path) else ()) - {".", BUILD}
                for place in (groups.keys() & {path, *above}) | (writers.keys() & {path}):
                    users = snapshot.tests_of(snapshot.facts.passes(question) & recordings)
                    known = groups.get(place, ()), writers.get(place, ())
                    groups[place] = (users & self.tests).union(*known)
        new.sharers = {path: tests for path, tests in groups.items() if tests}
        old_passes = inverse({at: [stored.test] for at, stored in enumerate(old.passes)})
        new_passes = {stored.test: at for at, stored in enumerate(new.passes)}
        for path, tests in new.sharers.items():
            passes = set_of(new_passes[test] for test in tests & recorded)
            if len(tests) > 1 and (locks := self.answers.locks_of(tests)) != ABSENT:
                new.facts.add(LOCKS + path, locks, passes)
            if len(tests) > 1 and not path.startswith(LEFT):
                is_seen = tests <= traced or tests == old.sharers.get(path)
                order = self.answers.order_of(tests) if is_seen else UNKNOWN
                new.facts.add(ORDER + path, order, passes)
                new.facts.add(FILTERS, self.answers.ask(FILTERS), passes)
                others = set_of(at for test in tests for at in old_passes.get(test, ()))
                old.facts.add(ORDER + path, UNKNOWN, others & ~old.facts.passes(ORDER + path))

    def add_modes(self, shared: Container[str]) -> None:
        """How the tests left each directory that they share."""
        for path, tests in self.new.sharers.items():
            question = MODE + path
            if len(tests) == 1 or not is_shared_path(path):
                continue
            if path in shared and self.project.files.is_directory(path):
                self.new.definitions[question] = self.answers.ask(question)
            elif path not in shared and question in self.old.definitions:
                self.new.definitions[question] = self.old.definitions[question]

    def carry_over(self, held: set[int]) -> list[int]:
        """Append the older passes. The result has all those that hold in this tree.

        One that held, of a test that was recorded again, joins the new pass. So a fixture that
        served fewer clients this time, or a test whose path varies, loses none of its questions.
        """
        new = self.new
        old = self.old
        current = list(range(len(new.passes)))
        if not self.keeps_passes:
            return current
        recorded = {one.test: at for at, one in enumerate(new.passes) if one.level == BY_RECORDING}
        renewed = {
            at: recorded[old.passes[at].test]
            for at in held
            if old.passes[at].test in recorded and old.passes[at].machine in self.own_machines
        }
        wanted = surviving(old, self.worth_keeping(held, renewed.keys(), recorded.keys()))
        renewed = {at: renewed[at] for at in wanted if at in renewed}
        kept = [position for position in wanted if position not in renewed]
        current += (len(new.passes) + number for number, at in enumerate(kept) if at in held)
        new.append(old, kept, renewed)
        new.known |= {node for node in old.known & new.trees.keys() if node not in new.files}
        for artifact in old.remarks.keys() & new.facts.keys():
            new.remarks.setdefault(artifact, old.remarks[artifact])
        return current

    def worth_keeping(
        self, held: Container[int], renewed: Container[int], recorded: Container[str]
    ) -> Iterator[int]:
        """The newest few passes of each test, and one from each of a few other kinds of machine."""
        new = self.new
        passes = self.old.passes
        sound = self.tests.difference(new.failed, new.unobserved)
        counts = Counter((one.test, one.level, False) for one in new.passes)
        seen = set()
        for position in sorted(range(len(passes)), key=lambda position: position not in held):
            test, level, _, machine = passes[position]
            is_superseded = level == BY_SOURCES or (level == BY_ARTIFACTS and test in recorded)
            is_foreign = machine not in self.own_machines
            if test not in sound or is_superseded or (is_foreign and (test, machine) in seen):
                continue
            seen.add((test, machine))
            counts[test, level, is_foreign] += position not in renewed
            if counts[test, level, is_foreign] <= MOST_PASSES:
                yield position

    def add_passes_by_sources(self, current: list[int]) -> None:
        """Restate each pass that holds in terms of the sources, for a tree that is not built.

        A question about the build gives way to all that went into that file, and into any command.
        """
        new = self.new
        build = self.evidence.build
        lists = self.evidence.lists
        first = len(new.passes)
        moved = renumbering({at: [first + number] for number, at in enumerate(current)})
        for stored in [new.passes[position] for position in current]:
            suppliers = tuple(members(moved(set_of(stored.suppliers))))
            new.passes.append(Pass(stored.test, BY_SOURCES, suppliers))
        everyone = new.at_level(BY_SOURCES)
        guessed = moved(new.at_level(BY_ARTIFACTS))
        starts: defaultdict[str, int] = defaultdict(int, {ANY_STEP: everyone})
        for position in members(guessed):
            starts[new.passes[position].test] |= 1 << position
        static = self.project.usable_catalogue.scripts.static_tests

        def is_restated(question: str) -> bool:
            subject = subject_of(question)
            is_made = in_build(subject) or subject in build.makers
            is_source = is_file_node(subject) and not is_made
            is_setting = question.startswith((SETTINGS, OPTIONS, FILTERS, ENVIRONMENT, PLACE))
            return is_source or is_setting or question in static

        for question, answer, passes in list(new.facts.each()):
            if is_restated(question) or answer == UNKNOWN:
                new.facts.add(question, answer, moved(passes))
            if is_file_node(subject_of(question)):
                starts[subject_of(question)] |= moved(passes)
        if guessed or lists.steps:
            lists.guess()
        edges = lists.all_edges(build.records.nodes - build.records.outside)
        doubts = self.evidence.doubts
        for node, passes in spread(starts, edges.__getitem__).items():
            if node in doubts:
                new.facts.add(node, UNKNOWN, passes)
            elif is_restated(node) and not is_absolute(node):
                new.facts.add(node, self.ask_before(node), passes & ~new.facts.passes(node))
        self.add_placeholders(static)

    def add_placeholders(self, static: Container[str]) -> None:
        """Until a program is built, one pass stands for all the tests that were found in it."""
        new = self.new
        positions = {new.passes[at].test: at for at in members(new.at_level(BY_SOURCES))}
        discovered = defaultdict(list)
        for test, program, *_ in self.evidence.suite.launches:
            if test.node not in static:
                discovered[program.node if program else ""].append(test.node)
        for target, tests in sorted(discovered.items()):
            if "" not in discovered and all(test in positions for test in tests):
                suppliers = tuple(map(positions.__getitem__, tests))
                new.passes.append(Pass(target, BY_SOURCES, suppliers))


# == 41. Second look ===============================================================================

# A test that runs may leave a file for which a later one looked in vain, or alter one that it read.
# So after the selected tests, the kernel is asked once more about the passes that held.

BEFORE_TESTS = f"{CASES_DIRECTORY}/before"  # in the build: the nodes that were there then
SET_ASIDE = "CMakeFiles/diff2test-aside"  # and what was moved out of the checkout, with where to


def watched_nodes(evidence: Evidence) -> set[str]:
    """Those of both trees, and any other that a pass asks about."""
    base = evidence.lists.base
    asked = filter(is_file_node, map(subject_of, [*base.facts, *base.trees]))
    return {*asked, *evidence.answers.tree, *evidence.project.files.other_builds}


class SecondLook:
    """`held` has the position of each skipped test's pass, and `ran` the tests that ran."""

    def __init__(self, evidence: Evidence, held: Mapping[str, int], ran: set[str]) -> None:
        self.evidence = evidence
        self.held = held
        self.ran = ran
        self.earliest = evidence.answers.earliest
        self.latest = evidence.answers.latest

    @cached_property
    def table(self) -> Table:
        """The passes that held, with their facts about files."""
        held = self.held
        base = self.evidence.lists.base
        table = stored_table(self.evidence, base)
        first = min(map(self.earliest, self.ran), default=0)
        later = set_of(held[test] for test in held if self.latest(test) > first)
        # A pass by artifacts rests on all data, but what the tests are known to leave is no news.
        litter = {node for node, answer, _ in base.trees.each() if answer.startswith(AFTER_TESTS)}
        traced = later & ~base.at_level(BY_ARTIFACTS)
        facts = Facts()
        for question, answer, passes in table.facts.each():
            if is_file_node(subject_of(question)):
                facts.add(question, answer, passes & (traced if question in litter else later))
        owned = [one._replace(test="") for one in table.passes]
        for position in held.values():
            owned[position] = table.passes[position]
        return table._replace(passes=owned, facts=facts, ask=self.ask)

    def is_written(self, node: str) -> bool:
        files = self.evidence.project.files
        info = files.status(node, follow=False)
        return bool(info and info.st_ctime_ns >= self.evidence.answers.tests_began)

    def ask(self, question: str) -> str:
        """A file that has been written and put back was something else in between."""
        answer = self.evidence.answers.ask(question)
        is_content = is_file_node(question) and answer != DIRECTORY
        return UNKNOWN if is_content and self.is_written(question) else answer

    @cached_property
    def exposed(self) -> set[str]:
        """The skipped tests whose supplier's file may have been spoilt by a test between the two.

        No pass has a fact about such a file, since it is the supplier's work. It may be spoilt if
        it was written, or if the supplier ran. Only a directory that has ended as before is not.
        """
        base = self.evidence.lists.base
        exposed = set()
        for path, tests in base.sharers.items():
            consumers = tests & self.held.keys() & base.suppliers.keys()
            if not (consumers and is_shared_path(path)):
                continue
            if self.ask(path) == UNKNOWN:
                makers = tests & self.evidence.suite.runnable
            elif self.ask(MODE + path) != base.definitions.get(MODE + path):
                makers = tests & self.ran
            else:
                continue
            for test in consumers:
                start = min(map(self.earliest, makers & base.suppliers[test]), default=NEVER)
                before = (one for one in self.ran if self.earliest(one) < self.latest(test))
                if any(self.latest(one) > start for one in before):
                    exposed.add(test)
        return exposed

    def deprived(self) -> Iterator[Doubt]:
        """The skipped tests that found a directory which a test that ran has not made this time.

        They would have made it themselves, but may have relied on the refusal.
        """
        base = self.evidence.lists.base
        for path, tests in base.sharers.items():
            passes = base.facts.passes(f"{LEFT}{path}/.")
            if not passes or self.evidence.project.files.exists(path):
                continue
            finders = tests & base.tests_of(base.newest(passes))
            if (tests - finders) & self.ran:
                for test in finders:
                    yield Doubt(test, Reason.LEAVES_FILE, f"it found {path}, which is not there")

    def disturbed(self, tests: Iterable[str]) -> dict[str, str]:
        """Those of some skipped tests that must run after all, each with the reason."""
        reasons = {}
        problem = "a test that ran before it may have spoilt what another leaves for it"
        objections = [Doubt(test, Reason.LEAVES_FILE, problem) for test in self.exposed]
        objections += self.deprived()
        for test, outcome in judge(tests, self.table, objections, self.evidence.suite.ties).items():
            if outcome.difference:
                reasons[test] = Explanation.difference_text(outcome.difference, name_of(test))
            elif outcome.objection:
                reasons[test] = outcome.objection.message
            elif not outcome.is_skipped:
                reasons[test] = f"it is tied to {name_of(outcome.follows or outcome.needed_by)}"
        return reasons

    def can_run_alone(self, tests: set[str]) -> bool:
        """Whether they would find what the others have left. Whatever runs first may undo that."""
        is_plain = self.evidence.project.usable_catalogue.is_plain
        needs_others = any(map(self.evidence.suite.ties.needs.get, tests))
        return is_plain and not needs_others and tests.isdisjoint(self.exposed)

    def lost_content(self, test: str) -> bool:
        """Whether a file that it used or sought has been written, perhaps again after its turn."""
        facts = self.table.facts.each()
        read = (question for question, _, passes in facts if passes >> self.held[test] & 1)
        return any(is_file_node(question) and self.ask(question) == UNKNOWN for question in read)

    def is_overtaken(self, test: str) -> bool:
        """Whether a test that follows it has run, so that it may find what it never would."""
        return any(self.latest(other) > self.earliest(test) for other in self.ran)

    @cached_property
    def before(self) -> set[str]:
        return set(decode(self.evidence.project.files.read(f"{BUILD}/{BEFORE_TESTS}")).split("\0"))

    @cached_property
    def older(self) -> set[str]:
        return self.before | directories_above(self.before)

    @cached_property
    def written(self) -> set[str]:
        return set(filter(self.is_written, watched_nodes(self.evidence)))

    @cached_property
    def altered(self) -> set[str]:
        """The files and directories that the tests made or removed, and the files they wrote."""
        files = self.evidence.project.files
        nodes = self.written - {node for node in self.older if files.is_directory(node)}
        nodes.update(node for node in self.before if not files.exists(node))
        nodes.discard(f"{BUILD}/ctest-info.json")
        logs = {node for node in nodes & self.before if is_job_log(files, node)}
        return {node for node in nodes - logs if not is_incidental(files.roots.path(node))}

    def new_files(self) -> set[str]:
        """What this run has made: in both trees, and wherever a pass has looked."""
        made = {node for node in self.written - self.older if not node.endswith("/.")}
        return {node for node in made if made.isdisjoint(ancestors(node))}


# == 42. Doctor ====================================================================================

LEVELS = ("targets", "artifacts", "files", "functions")
SAMPLE = 41  # sources, from which a typical change is told


def as_in_the_job(disk: Disk, options: Options) -> Options:
    """With no --base, take the snapshot and the cases that the job has left, if it has."""
    options = options.but(build=options.build or disk.variable("DIFF2TEST_BUILD"))
    build = read_preset(disk, options).build or f"{options.root}/build"
    state = disk.variable("DIFF2TEST_STATE") or f"{build}/diff2test-state"
    snapshot = f"{state}/snapshot.json"
    if options.base or not disk.status(snapshot):
        return options.but(build=build)
    return options.but(build=build, base=snapshot, cases=f"{build}/{CASES_DIRECTORY}")


def diagnose(disk: Disk, options: Options) -> Document:
    """The same run with no change, and then the question of each file: what if it changed?"""
    findings = Findings()
    project = read_project(disk, as_in_the_job(disk, options), findings)
    if base := project.base:  # These are the job's, and `doctor` runs elsewhere.
        settings = [q for q in base.facts if q.startswith((OPTIONS, FILTERS, ENVIRONMENT))]
        for question in settings:
            del base.facts[question]
    analysis = examine(project, [], findings)
    evidence = analysis.evidence
    verdict = Verdict(analysis)
    changes = ("UNKNOWN_PATH", "RULES_CHANGED", "SETUP_CHANGED")  # no faults of the build
    problems = [doubt for doubt in verdict.reasons if doubt.is_damage and doubt.code not in changes]
    details = Explanation(verdict)
    forcing = forcing_files(evidence) if evidence else []
    typical = [] if problems else typical_selections(details)
    known = project.milliseconds
    times = [sum(known.get(name_of(test), 0) for test in tests) for tests in typical]
    return {
        "schema_version": 1,
        "command": "doctor",
        "status": verdict.status if problems else Status.SUBSET_SELECTED.name,
        "can_narrow": not problems,
        "tests": len(analysis.suite.nodes),
        "level": level_of(project),
        "base": project.options.base or None,
        "typical_selection": median(map(len, typical)) if typical else None,
        "seconds": sum(known.values()) / 1000 if known else None,
        "typical_seconds": median(times) / 1000 if known and times else None,
        "mean_seconds": round(sum(times) / len(times) / 1000, 3) if known and times else None,
        "limits": limits(evidence) if evidence else [],
        "next_steps": [] if problems else next_steps(project),
        "reasons": [reason_json(doubt, project) for doubt in problems],
        "always_run": [] if problems else always_running(details),
        "not_observed": not_observed(evidence) if evidence else [],
        "rule_findings": rule_findings(evidence) if evidence else [],
        "full_suite_files": forcing,
        "not_reproducible": irreproducible(evidence) if evidence and not problems else [],
        "advice": advice(evidence) if evidence and not problems else advice_on_damage(project),
        "warnings": verdict.warnings,
        "starter_rules": starter_rules(evidence, forcing) if evidence else "",
    }


def level_of(project: Project) -> str:
    if not project.has_recording:
        return "artifacts" if project.base else "targets"
    return "functions" if project.stored.links else "files"


def median(numbers: Iterable[int]) -> int:
    ordered = sorted(numbers) or [0]
    return ordered[len(ordered) // 2]


def typical_selections(details: Explanation) -> list[set[str]]:
    """The tests that an edit to one function would run, for a sample of the sources that some test
    needs, and among those of the libraries' if there are any."""
    evidence = details.evidence
    if not evidence:
        return []
    lists = evidence.lists
    needed = closure([*evidence.suite.nodes, *lists.base.facts], lists.all_edges())
    units = [unit for node, unit in sorted(evidence.build.units.items()) if node in needed]
    by_source = group_by(lambda node: evidence.build.units[node].source, (u.node for u in units))
    shared = [u for u in units if u.target.kind != "EXECUTABLE" or len(by_source[u.source]) > 1]
    sources = list(dict.fromkeys(unit.source for unit in shared or units))
    sample = sources[:: len(sources) // SAMPLE + 1]
    return [tests for one in sample for tests in selections_for(details, evidence, by_source[one])]


def selections_for(
    details: Explanation, evidence: Evidence, objects: list[str]
) -> Iterator[set[str]]:
    """The tests that would run if a function changed in these objects of one source.

    That is asked of one function in twenty, evenly spread from the least entered to the most.
    """
    base = evidence.lists.base
    reached = closure(objects, details.feeds)
    recorded = base.newest(base.at_level(BY_RECORDING))
    whole = 0
    loading = 0
    for node in reached & evidence.build.owners.keys():
        judged = union(link.passes for link in base.links if link.artifact == node)
        loading |= judged & recorded
        whole |= base.facts.passes(node) & recorded & ~judged
    tests = (reached & evidence.suite.nodes.keys()) - base.tests_of(recorded)
    tests.update(base.tests_of(whole), (TEST + name for name in details.verdict.selected))
    digests = evidence.build.files.object_digests
    texts = (base.rows.get(digests[node] + node, "") for node in objects)
    rows = (row for row in parse_rows(" ".join(texts)).values() if row.kind in (GLOBAL, PRIVATE))
    entering = sorted((base.tests_of(base.users.get(r.key, 0) & loading) for r in rows), key=len)
    ties = evidence.suite.ties
    for more in entering[min(len(entering), 20) // 2 :: 20] or [set()]:
        running = closure(closure(tests | more, ties.followers), ties.needs)
        yield running & evidence.suite.nodes.keys()


def unsplit_tests(evidence: Evidence) -> list[str]:
    """The tests that have a program of many cases to themselves."""
    test_names: list[str] = []
    for program, group in group_by(lambda launch: launch.program, evidence.suite.launches).items():
        if program and len(group) < 3 and evidence.build.files.exists(program.artifacts[0]):
            try:
                symbols = read_symbols(evidence.build.files, program.artifacts[0])
            except InputError:
                continue
            names = (readable_name(s.name) for s in symbols if s.kind == FUNCTION)
            if sum(1 for name in names if CASE_FUNCTION.fullmatch(name)) >= 5:
                test_names += (test.name for test, *_ in group if not test.whole)
    return sorted(test_names)


def split_advice(evidence: Evidence) -> Iterator[str]:
    """For the tests of many cases: the rule that they lack, or why theirs has had no effect."""
    project = evidence.project
    ruled = set(map(name_of, evidence.suite.under_rule(project.rules.of("split"), Findings())))
    refused = project.usable_catalogue.not_split
    unsplit = [name for name in unsplit_tests(evidence) if name not in refused]
    yield from (f"{name} runs whole: {why}" for name, why in refused.items())
    if names := some(name for name in unsplit if name in ruled):
        yield f"the `split` rule for {names} takes effect once the job's stage `main` has run"
    if free := [name for name in unsplit if name not in ruled]:
        rule = " ".join(map(literal_glob, free[:20]))
        cure = f"if they are independent and take seconds, add `split {rule}` to .diff2test"
        yield f"all the cases of {some(free)} run together; {cure}"


def limits(evidence: Evidence) -> list[str]:
    """What keeps selections large, at the level that the build has."""
    base = evidence.project.stored
    model = evidence.build.model
    targets = model.targets
    launches = evidence.suite.launches
    flags = " ".join({flag for t in targets.values() for flag in t.flags + t.link_flags})
    lines = []
    level = level_of(evidence.project)
    total = plural(len(launches), "test")
    programs = group_by(str, (launch.program.node for launch in launches if launch.program))
    users: defaultdict[str, int] = defaultdict(int)
    for program, tests in programs.items():
        for node in closure([program], model.dependencies):
            users[node] += len(tests)
    for kind, words in ("EXECUTABLE", "share one program"), ("SHARED_LIBRARY", "load one library"):
        counts = [(count, targets[n].name) for n, count in users.items() if targets[n].kind == kind]
        count, name = max(counts, default=(0, ""))
        if level != "functions" and not base.remarks and count > max(1, len(launches) / 3):
            lines.append(f"{count} of {total} {words}, {name}: any change to it runs them all")
    lines += split_advice(evidence)
    if (scripts := len(evidence.suite.scripts)) and not evidence.project.has_recording:
        lines.append(f"{scripts} of {total} are scripts, which always run")
    if "-flto" in flags and not base.remarks:
        lines.append("link-time optimisation leaves no functions to compare; turn it off here")
    cured = set()  # the reasons whose remedy has been given
    for doubt in base.doubts():
        lines.append(doubt.message if doubt.code in cured else f"{doubt.message}. {doubt.remedy}")
        cured.add(doubt.code)
    return lines


def next_steps(project: Project) -> list[str]:
    """The commands that take a snapshot for the next level."""
    options = project.options
    roots = project.roots
    level = level_of(project)
    given = {"--preset": options.preset, "--configuration": options.configuration}
    same = [word for option, value in given.items() if value for word in (option, value)]

    def command(name: str, *more: str) -> str:
        return shell_line("diff2test", name, roots.checkout, "--build", roots.build, *same, *more)

    snapshot = partial(command, "snapshot", "--output", "main.snapshot")
    if level == "targets":
        return [snapshot(), command("doctor", "--base", "main.snapshot")]
    if level == "functions" or not project.model or project.stored.remarks:
        return []  # With remarks, functions were recorded, and `limits` says why they do not count.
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
    rows = []
    for name in details.verdict.selected:
        outcome = details.outcomes[TEST + name]
        outcome = details.outcomes.get(outcome.follows or outcome.needed_by, outcome)
        blind_spot = outcome.difference and details.doubts.get(outcome.difference.question)
        if (doubt := outcome.objection or blind_spot) and not doubt.is_damage:
            rows.append({"test": name, **reason_json(doubt, details.project)})
    return rows


def forcing_files(evidence: Evidence) -> list[Document]:
    """The files whose change would force the full suite, by reason and then by kind or place."""
    project = evidence.project
    groups = defaultdict(list)
    named = {name_of(node) for node in evidence.lists.guesses if node.startswith((NAMED_IN, BELOW))}
    named.discard(".")
    nodes = sorted(set(project.files.files_below(".")) - project.own_files)
    doubts = {doubt.node: doubt for doubt in setup_changes(evidence, nodes)}
    setup = list(doubts)
    if not project.base:
        for unknown in unaccounted(evidence, {node: [node] for node in nodes}):
            doubts.setdefault(unknown.node, unknown)
    elif not evidence.project.has_recording:
        for node in filter(evidence.lists.is_data, nodes):
            doubts.setdefault(node, unknown_user(project, node))
    kept = [*setup, *filter(is_code, nodes), *filter(is_cmake_script, nodes)]  # never to ignore
    prose = Globs(*([glob] for glob in PROSE))
    unsafe = {glob for node in kept for glob in prose.covering(node).values()}
    unsafe.update(f"/{directory}/" for directory in directories_above(kept))
    for node in nodes:
        doubt = doubts.get(node)
        if doubt and doubt.code == "UNKNOWN_PATH" and not is_code(node):
            places = [f"/{directory}/" for directory in ancestors(node) if directory != "."][::-1]
            if lies_in(named, node):  # It is worth a rule of its own.
                places = places[1:] or places
            choices = [*prose.covering(node).values(), *places, f"/{node}"]
            groups[doubt.code, next(glob for glob in choices if glob not in unsafe)].append(node)
        elif doubt:
            groups[doubt.code, ""].append(node)
    keys = sorted(groups, key=lambda key: (key[0], -len(groups[key]), key[1]))
    return [{"code": code, "group": group, "files": groups[code, group]} for code, group in keys]


def not_observed(evidence: Evidence) -> list[dict[str, str]]:
    base = evidence.lists.base
    if not (evidence.project.has_recording or base.unobserved):
        return []
    nodes = sorted(evidence.suite.runnable - base.tests_of(base.at_level(BY_RECORDING)))
    reasons = base.without_pass
    why = "the recording does not have it"
    return [{"test": name_of(node), "message": reasons.get(node, why)} for node in nodes]


def rule_findings(evidence: Evidence) -> list[dict[str, str]]:
    """The rules that the recording contradicts, or makes needless."""
    project = evidence.project
    base = evidence.lists.base
    rows = []
    setup = list(filter(is_setup_file, project.files.files_below(".")))
    recorded = base.at_level(BY_RECORDING)
    for where, verb, words in project.rules.lines if recorded else ():
        if verb not in ("ignore", "reads", "runs"):
            continue
        tests, files = denied_by_rule(evidence, where, verb, words)
        users = {file: base.tests_of(base.facts.passes(file) & recorded) for file in files}
        if uses := [(test, file) for file in files for test in tests & users[file]]:
            test, file = min(uses)
            message = f"{name_of(test)} used {file}"
            rows.append({"rule": where, "state": "contradicted", "message": message})
        elif not base.trees and not any(map(Globs(words).cover, setup)):
            message = f"the recording says more than this `{verb}` rule"
            message += "; it serves only where a test is not recorded"
            rows.append({"rule": where, "state": "needless", "message": message})
    return rows


def denied_by_rule(
    evidence: Evidence, where: str, verb: str, words: list[str]
) -> tuple[set[str], set[str]]:
    """Some tests, and the files that none of them uses if the rule is right."""
    suite = evidence.suite
    build = evidence.build
    roots = evidence.project.roots
    files = {node for node in evidence.lists.base.facts if is_stored(node) and is_file_node(node)}
    files = set(filter(build.files.is_file, files))
    globs = Globs(words if verb == "ignore" else words[1:])
    covered = {node for node in files if globs.cover(roots.from_checkout(node))}
    if verb == "ignore":
        return suite.runnable, covered - evidence.lists.known
    tests = set(suite.matching(where, words[0], Findings()))
    if verb == "reads":
        return suite.runnable - tests, covered
    declared = closure((TARGET + name for name in words[1:]), build.uses)
    named = {roots.node(word) for t in suite.tests if t.node in tests for word in t.command}
    programs = (files & build.owners.keys()) - named
    return tests, {node for node in programs if build.owners[node].node not in declared}


def irreproducible(evidence: Evidence) -> list[str]:
    """The products that differ from a snapshot of the very same sources."""
    base = evidence.lists.base
    products = []
    for node in () if evidence.change.differing else evidence.build.outputs:
        stored = {*base.facts.get(node, ()), *base.trees.get(node, ())}
        if stored and evidence.answers.ask(node) not in {ABSENT, *stored}:
            products.append(evidence.project.roots.from_checkout(node))
    return sorted(products)


def advice(evidence: Evidence) -> list[str]:
    project = evidence.project
    if edited := some(sorted(evidence.change.differing)):
        effects = "Until a new one is stored, the estimate includes what those run"
        effects += ", and reproducibility is not checked."
        return [f"The snapshot has other sources ({edited}). {effects}"]
    if project.base and project.base.place != project.roots.digest:
        return ["The snapshot was built at another path, which artifacts may hold."]
    return []


def advice_on_damage(project: Project) -> list[str]:
    if project.options.cases:  # The snapshot is a job's.
        return ["If you have edited or built since the last job, run the job again first."]
    if project.options.preset or not preset_files(project.files.disk, project.roots.checkout):
        return []
    return ["If you build with one of the project's presets, give `doctor` the same --preset."]


def starter_rules(evidence: Evidence, forcing: list[Document]) -> str:
    """Only what is prose by its name is ignored outright. All else is a comment to decide on."""
    groups = [row["group"] for row in forcing if row["code"] == "UNKNOWN_PATH" and row["group"]]
    lines = ["# Review each line: a wrong rule can skip a test that should run."]
    lines += [f"ignore {group}" for group in PROSE if group in groups]
    if others := [literal_glob(group) for group in groups if group not in PROSE]:
        lines.append("# Ignore what no test reads unannounced: one that names a file still runs.")
        lines.append("# For the rest, write `reads TEST PATH`.")
        lines += [f"# ignore {group}" for group in others]
    scripts = sorted(set(evidence.suite.scripts) if not evidence.project.has_recording else ())
    if scripts:
        lines.append("# Name every target that each script uses, beyond those in its command.")
    lines += [f"# runs {literal_glob(name_of(node))} TARGET..." for node in scripts]
    return "".join(printable(line) + "\n" for line in lines) if lines[1:] else ""


# == 43. Render ====================================================================================

REGEX_BUDGET = 60_000  # of the 65,535 bytes that CTest's compiled pattern may take
REGEX_SPECIAL = re.compile(r"[][^$.()?+*\\|]")
COSTS_MORE = "Over the ledger's runs, diff2test has cost more time than it has saved."
NO_SNAPSHOT_YET = "There was no snapshot yet, so every test ran. The stage `main` stores one."
SLOWED = "Times from under the recorder can be several times those of a plain ctest."
MARKDOWN_MARKER = "<!-- diff2test -->"
MARKDOWN_ROWS = 4  # of any one list or table, before it is folded or summed up


def lines_of(lines: Iterable[str]) -> str:
    return "".join(f"{printable(line)}\n" for line in lines)


def headline(verdict: Verdict, excluded: int = 0) -> str:
    """`excluded` is the number of selected tests that the user's own options leave out."""
    if verdict.exit_code == Status.FULL_SUITE_REQUIRED.value:
        return "run every test; the list of tests cannot be trusted"
    running = len(verdict.selected) - excluded
    shard = verdict._analysis.project.options.shard
    where = f" in shard {shard[0]} of {shard[1]}" if shard else ""
    return f"run {running} of {plural(running + len(verdict.skipped), 'test')}{where}"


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


def render_snapshot(snapshot: Snapshot, project: Project, runnable: set[str]) -> list[str]:
    """What a new snapshot can and cannot skip."""
    stored = snapshot.tests_of(snapshot.earned)
    recorded = snapshot.tests_of(snapshot.at_level(BY_RECORDING))
    by_function = snapshot.tests_of(union(link.passes for link in snapshot.links))
    counts = f"{len(recorded)} observed, {len(by_function)} by function"
    lines = [f"diff2test: {len(stored)} of {plural(len(runnable), 'test')} have a pass: {counts}"]
    lines += reason_lines([reason_json(doubt, project) for doubt in snapshot.doubts()], most=3)
    reasons = snapshot.without_pass
    for why, nodes in largest_first(group_by(reasons.__getitem__, reasons))[:10]:
        lines.append(f"diff2test: {some(sorted(map(name_of, nodes)))} will always run: {why}")
    return lines


def render_human(details: Explanation, explain: bool) -> str:
    verdict = details.verdict
    lines = [f"{verdict.status}: {headline(verdict)}"]
    for name in verdict.selected:
        chain = details.chain(name) if explain and details.is_subset else []
        lines += [f"  {name}", *(f"    {role}: {text}" for role, text in chain)]
    if explain and verdict.skipped:
        lines += ["Skipped:", *(f"  {name}: {why}" for name, why in details.skip_reasons.items())]
    if explain and details.is_subset and (unread := details.unread_by_recording):
        lines += ["Changed:", *(f"  {node}: no test read this file" for node in unread)]
    if verdict.reasons and explain != details.is_subset:  # or they are printed twice
        lines += ["Because:", *reason_lines(details.reasons, 3)]
    counts = f"{len(verdict.selected)} selected, {len(verdict.skipped)} skipped"
    saved = f", about {details.seconds_saved:.1f} s saved" if details.seconds_saved else ""
    if verdict.exit_code != Status.FULL_SUITE_REQUIRED.value:
        lines.append(f"{plural(len(verdict.changed), 'changed path')}, {counts}{saved}")
    return lines_of(lines)


def render_names(names: list[str]) -> str:
    return "".join(f"{printable(name) if UNLISTABLE.search(name) else name}\n" for name in names)


def escape_regex(name: str) -> str:
    return REGEX_SPECIAL.sub(r"\\\g<0>", name)


def regex_cost(name: str) -> int:
    """The bytes that one more alternative takes in CTest's compiled pattern."""
    runs = REGEX_SPECIAL.split(name)
    return 3 + 5 * (len(runs) - 1) + sum(len(encode(run)) + 4 for run in runs if run)


def shortest_start(others: list[str], name: str) -> str:
    """The least of a name that none of some sorted others begins with, or else all of it."""
    import bisect

    at = bisect.bisect(others, name)
    neighbours = others[max(at - 1, 0) : at + 1]
    starts = (name[:length] for length in range(1, len(name)))
    return next((s for s in starts if not any(other.startswith(s) for other in neighbours)), name)


class Alternative(NamedTuple):
    """A part of the pattern for `ctest -E`, and the names that it matches."""

    start: str
    names: list[str]

    @property
    def rest(self) -> str:
        return "" if self.names == [self.start] else ".*"

    @property
    def cost(self) -> int:
        return regex_cost(self.start + self.rest)


def most_saving(
    choices: list[Alternative], budget: int, anchors: int, project: Project, suite: Suite
) -> Iterator[Alternative]:
    """Those that save the most time for their length, as far as they fit.

    CTest does not bring back a fixture that -E matches, and a test that is left out may need it.
    """
    needed = set().union(*suite.ties.needs.values())
    known = project.milliseconds

    def rank(choice: Alternative) -> tuple[float, str]:
        saving = sum(1 + known.get(name, 0) for name in choice.names)
        return -saving / (anchors + choice.cost), choice.start

    for choice in sorted(choices, key=rank):
        is_needed = any(TEST + name in needed for name in choice.names)
        if not is_needed and anchors + choice.cost <= budget:
            budget -= anchors + choice.cost
            yield choice


def render_exclude_regex(
    skipped: list[str], project: Project, suite: Suite, others: Sequence[str]
) -> tuple[str, int]:
    """The pattern for `ctest -E`, and how many names did not fit. Those tests simply run.

    It begins with the `others`. CTest allows few groups, so if those have any, ours has none. A job
    has just listed every test, so there one start may stand for all the names that have it, unless
    a script that we cannot follow may give other names next time.
    """
    others = project.preset.exclusions(*others)
    most_bytes = 7_000 if project.files.disk.system_name() == "Windows" else 100_000
    is_grouped = "(" not in "".join(others)
    anchors = 0 if is_grouped else 6
    budget = min(REGEX_BUDGET, most_bytes) - sum(12 * len(encode(other)) for other in others)

    def fit(choices: list[Alternative]) -> bool:
        return sum(anchors + choice.cost for choice in choices) <= budget

    choices = [Alternative(name, [name]) for name in skipped]
    is_settled = project.catalogue and not project.catalogue.scripts.problems
    if project.options.is_job and is_settled and not fit(choices):
        running = sorted(set(map(name_of, suite.nodes)).difference(skipped))
        groups = group_by(partial(shortest_start, running), skipped)
        choices = [Alternative(start, names) for start, names in groups.items()]
    if not fit(choices):
        choices = list(most_saving(choices, budget, anchors, project, suite))
    pieces = [escape_regex(choice.start) + choice.rest for choice in sorted(choices)]
    if pieces and is_grouped:
        pieces = [f"({'|'.join(pieces)})"]
    pattern = "|".join([*others, *(f"^{piece}$" for piece in pieces)])
    return pattern and pattern + "\n", len(skipped) - sum(len(choice.names) for choice in choices)


def render_junit(ran: str, skipped: Mapping[str, str]) -> str:
    """CTest's results, and each skipped test with its reason, so that a dashboard counts all."""

    def escaped(text: str) -> str:
        return re.sub('[&<>"]', lambda match: f"&#{ord(match[0])};", printable(text))

    cases = [case[0] for case in JUNIT_CASE.finditer(ran)]
    for name, reason in skipped.items():
        start = f'<testcase name="{escaped(name)}" classname="{escaped(name)}" time="0"'
        note = f'<skipped message="{escaped(LEFT_OUT + reason)}"/>'
        cases.append(f'\t{start} status="notrun">\n\t\t{note}\n\t</testcase>\n')
    return junit_with(ran, cases) if skipped else ran


def last_line(ran: int, total: int, saved: float, is_scaled: bool, cost: float, verb: str) -> str:
    """What a job came to. `saved` is the time of the skipped tests."""
    line = f"ran {ran} of {plural(total, 'test')}, and {verb}"
    if not saved:
        return f"{line} 0 s"
    if saved < cost:
        return f"{line} 0 s: diff2test took {cost:.1f} s, to skip {saved:.1f} s"
    return f"{line} {'about' if is_scaled else 'up to'} {saved - cost:.1f} s"


def render_document(document: Document) -> str:
    """JSON. A byte that is not UTF-8 is spelled out, since no JSON string can hold it."""
    text = write_json(document, "\n") + "\n"
    return re.sub("[\udc80-\udcff]", lambda match: "\\" + printable(match[0]), text)


def render_json(details: Explanation, explain: bool) -> str:
    verdict = details.verdict
    project = details.project
    document: Document = {
        "schema_version": 1,
        "command": "analyze",
        "status": verdict.status,
        "changed": verdict.changed,
        "selected": verdict.selected,
        "skipped": verdict.skipped,
        "reasons": details.reasons,
        "exit_code": verdict.exit_code,
        "warnings": verdict.warnings,
        "changed_files": sorted(map(project.roots.from_checkout, details.change.files)),
        "targets": details.targets,
        "blast_radius": details.blast_radius,
        "stamp": details.stamp,
        "base": {"label": project.base.label} if project.base else None,
        "ignored": details.ignored,
        "estimated_seconds_saved": details.seconds_saved,
    }
    if shard := project.options.shard:
        document["shard"] = {"index": shard[0], "count": shard[1], "elsewhere": details.elsewhere}
        document["shard"]["others"] = details.other_shards
    if explain or project.base:
        document["skip_reasons"] = details.skip_reasons
        document["passes"] = details.held
        known = project.milliseconds
        document["milliseconds"] = {name: known[name] for name in verdict.selected if name in known}
        document["unread_files"] = details.unread_by_recording
        explained = verdict.selected if details.is_subset else []
        document["explanations"] = {
            name: [{"role": role, "text": text} for role, text in details.chain(name)]
            for name in explained
        }
    return render_document(document)


def markdown_text(text: str, most: int = 400) -> str:
    """Text that shows as itself: all that Markdown, HTML or GitHub acts on becomes an entity."""
    text = printable(text if len(text) <= most else text[: most - 3] + "...")
    special = r"[^\w ,./'=;:()%?-]|(?<!:):(?![ :])|(?<![^\W_])_|_(?![^\W_])|(?<=www)\."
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


def markdown_function(row: Document) -> str:
    return f"{markdown_code(row['name'])} in {markdown_code(row['source'])}"


def markdown_title(verdict: Verdict, excluded: int = 0) -> str:
    """Where the changes reach every test, the status would speak of a subset."""
    status = f" (<code>{verdict.status}</code>)" if verdict.skipped or verdict.exit_code else ""
    return f"{MARKDOWN_MARKER}<h3>diff2test: {headline(verdict, excluded)}{status}</h3>"


def markdown_summary(details: Explanation, is_advisory: bool) -> str:
    base = details.project.base
    sentences = []
    if is_advisory:
        sentences.append("**Advisory: every test ran.** This is what would have been skipped.")
    if base:
        label = base.label[:12] if re.fullmatch("[0-9a-f]{40,}", base.label) else base.label
        sentences.append(f"The base is {markdown_code(label or details.project.options.base)}.")
    if details.seconds_saved:
        verb = "would be saved" if is_advisory else "saved"
        bound = "Up to" if details.project.has_recording else "About"
        saving = f"{bound} {details.seconds_saved:.1f} s {verb}"
        sentences.append(f"{saving}, by the tests' last times, before diff2test's own cost.")
    runs = details.project.history.recent
    if len(runs) > 2 and sum(run.get("seconds_saved", 0) for run in runs) < 0:
        sentences.append(f"**{COSTS_MORE}**")
    return " ".join(sentences)


def markdown_slowest(details: Explanation, causes: Mapping[str, str]) -> list[str]:
    """The few tests that make up most of the time that is left, and why each runs."""
    known = details.project.milliseconds
    times = sorted(((known[name], name) for name in causes if known.get(name)), reverse=True)
    total = sum(milliseconds for milliseconds, _ in times)
    items = []
    rest = total
    for milliseconds, name in times[:MARKDOWN_ROWS] if total >= 1000 else ():
        if 5 * rest > total:
            share = f"{milliseconds / 1000:.1f} s ({milliseconds / total:.0%})"
            items.append(f"{markdown_code(name)}, {share}: {markdown_prose(causes[name], 160)}")
        rest -= milliseconds
    return markdown_briefly(f"Where the remaining {total / 1000:.1f} s go", items, 2_000)


def markdown_groups(
    verb: str, reasons: Mapping[str, str], programs: Mapping[str, str]
) -> list[str]:
    """The rows of the table for one verb: the commonest reasons, each with its programs."""
    groups = largest_first(group_by(reasons.__getitem__, reasons))
    rows = []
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
    """The names that `ctest -E` would drop, as far as Python's patterns agree with CTest's."""
    try:
        return {name for name in names if any(re.search(pattern, name) for pattern in patterns)}
    except re.error:
        return set()


def render_markdown(details: Explanation, is_advisory: bool, exclusions: Sequence[str]) -> str:
    """A report whose parts, each with its own limit, stay within GitHub's 65,536 characters."""
    verdict = details.verdict
    excluded = excluded_by(exclusions, details.verdict.selected)
    selected = [name for name in verdict.selected if name not in excluded]
    doubts = (doubt for doubt in verdict.reasons if name_of(doubt.node) not in excluded)
    reasons = [markdown_reason(doubt, details.project) for doubt in doubts]
    lines = [markdown_title(verdict, len(excluded)), "", markdown_summary(details, is_advisory), ""]
    if details.is_subset:
        causes = {name: details.cause(name) for name in selected}
        lines += ["| | Tests | Program | Why |", "|---|--:|---|---|"]
        lines += markdown_groups("Run", causes, details.programs)
        left_out = dict.fromkeys(excluded, "selected, but the preset or an option excludes it")
        lines += markdown_groups("Left out", left_out, details.programs)
        lines += [*markdown_groups("Skip", details.skip_reasons, details.programs), ""]
        lines += markdown_slowest(details, causes)
        lines += markdown_briefly("Why more tests run", reasons, 8_000)
    else:
        lines += ["**Why no test can be ruled out**", ""]
        lines += markdown_list(reasons, len(reasons), 8_000)
    functions = details.blast_radius["functions"]
    rows = [f"{markdown_function(row)}: {plural(row['tests'], 'test')}" for row in functions]
    lines += markdown_briefly("Changed functions", rows, 4_000)
    untested = list(map(markdown_function, details.blast_radius["functions_not_entered"]))
    base = details.project.base
    if base and DID_NOT_PASS not in base.failed.values():  # What those entered is not stored.
        title = "Changed functions that no recorded test entered"
        lines += markdown_briefly(title, untested, 3_000)
    cells = (map(markdown_code, row.values()) for row in details.ignored)
    ignored = [f"{path}, by {rule} at {where}" for path, rule, where in cells]
    lines += markdown_briefly("Ignored", ignored, 3_000)
    lines += markdown_briefly("Tests to run", list(map(markdown_code, selected)), 10_000)
    if skipped := verdict.skipped:
        names = markdown_list(map(markdown_code, skipped), len(skipped), 8_000)
        lines += markdown_fold(f"Tests to skip ({len(skipped)})", names)
    return "\n".join(lines)


def section(title: str, items: Sequence[object], most: int = 25) -> list[str]:
    """A titled list, cut short if it is long, and nothing if it is empty."""
    rest = [f"... and {len(items) - most} more"] if len(items) > most else []
    return ["", f"{title}:", *(f"  {item}" for item in [*items[:most], *rest])] if items else []


def render_doctor(report: Document) -> str:
    total = plural(report["tests"], "test")
    level = report["level"]
    state = f"selects by {level}" if report["can_narrow"] else "cannot skip anything yet"
    lines = [f"{report['status']}: this build {state} ({total})"]
    lines += [*(f"  {line}" for line in report["advice"]), *reason_lines(report["reasons"])]
    if (typical := report["typical_selection"]) is not None:
        share = f"{typical} of {total} ({typical / report['tests']:.0%})"
        lines.append(f"  That is level {LEVELS.index(level) + 1} of 4: {', '.join(LEVELS)}.")
        if report["typical_seconds"] is not None:
            seconds = f"{report['typical_seconds']:.2f} s of {report['seconds']:.2f} s"
            share = f"{seconds} (mean {report['mean_seconds']:.2f} s), in {share}"
        lines.append(f"  A typical change to one function of one source runs {share}.")
        if report["seconds"] and level in ("files", "functions"):
            lines.append(f"  {SLOWED}")
        if 0 < (report["seconds"] or 0) < 5:
            lines.append("  A suite as short as this gains nothing: the job itself takes seconds.")
    if report["base"]:
        lines.append(f"  The snapshot is {report['base']}.")
    lines += section("What limits that", report["limits"])
    if report["next_steps"]:
        lines += section(f"To select by {LEVELS[LEVELS.index(level) + 1]}", report["next_steps"])
    unobserved = {row["test"] for row in report["not_observed"]}
    always = [row for row in report["always_run"] if row["test"] not in unobserved]
    forcing = report["full_suite_files"]
    for code in sorted({row["code"] for row in always}):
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
    if report["starter_rules"]:
        lines += ["", "A starter .diff2test:", "", *report["starter_rules"].splitlines()]
    return lines_of(lines)


def time_saved(report: Document) -> str:
    if report.get("seconds_saved") is None or report.get("seconds_full") is None:
        return "Time saved: unmeasurable"
    saved = report["seconds_saved"]
    loss = f", at a cost of {-saved:.2f} s" if saved < 0 else ""
    return f"Time saved: {max(0, saved):.2f} s of {report['seconds_full']:.2f} s{loss}"


def render_audit(report: Document) -> str:
    new = plural(len(report["newly_failed"]), "new failure")
    recall = report["recall"]
    lines = [f"{report['status']}: {plural(len(report['escapes']), 'escape')} among {new}"]
    recall = recall if isinstance(recall, str) else f"{recall:.0%}"
    lines += [f"Recall: {recall}", time_saved(report)]
    lines += section("Skipped, and failing", report["escapes"], 100)
    lines += section("Rules that would have selected them", report["suggestions"], 100)
    lines += section("Selected, and not run", report["not_run"], 100)
    lines += section("Skipped, and absent from the full run too", report["unchecked"])
    return lines_of(lines + section("Failing in the baseline too", report["already_failed"]))


def render_audit_markdown(report: Document, is_recorded: bool = False) -> str:
    """A paragraph to put under the selection's."""
    verdict, _, saved = render_audit(report).splitlines()[:3]
    lines = [f"**Audit** against the full run: {verdict}. {saved}.", ""]
    if is_recorded and (report["seconds_saved"] or 0) > 0:
        lines.insert(1, SLOWED)
    for title, key in ("Skipped, and failing", "escapes"), ("Selected, and not run", "not_run"):
        lines += markdown_briefly(title, list(map(markdown_code, report[key])), 1_000)
    return "\n".join(lines) + "\n"


def render_history(report: Document) -> str:
    share = f" ({report['subset_share']:.0%})" if report["runs"] else ""
    counts = f"{plural(report['runs'], 'run')}, {plural(report['subsets'], 'subset')}{share}"
    reasons = [f"{row['code']}: {plural(row['runs'], 'run')}" for row in report["fallback_reasons"]]
    streaks = [f"{row['test']}: {row['failures']} in a row" for row in report["streaks"]]
    lines = [f"{counts}, {plural(len(report['escapes']), 'escape')}", time_saved(report)]
    lines += [COSTS_MORE] if report.get("seconds_saved", 0) < 0 else []
    lines += section("Escapes", sorted(set(report["escapes"])))
    lines += section("Selected, and not run", sorted(set(report["not_run"])))
    lines += section("Fallback reasons", reasons) + section("Failure streaks", streaks)
    lines += section("Flaky tests", report["flaky"])
    return lines_of(lines + section("Torn lines, passed over", report["torn_lines"]))


# == 44. Cases =====================================================================================

# A `split` rule replaces a test by one for each of its cases, in the job only. A first step has
# CTest ask each such program for its cases. A second writes them down twice: as JSON for us, and
# as a script that CTest includes by way of CASES_HOOK, and that overrides `add_test`.

CASES_SCRIPT = r"""# Written by diff2test.
# Arguments are passed on by their numbers, which keeps empty ones and semicolons.
function(add_test)
  set(words "")
  math(EXPR last "${ARGC} - 1")
  foreach(at RANGE ${last})
    string(APPEND words " \"\${ARGV${at}}\"")
  endforeach()
  string(HEX "${ARGV0}" key)
  if(NOT DEFINED diff2test_cases_${key})
    cmake_language(EVAL CODE "_add_test(${words})")
  endif()
  cmake_language(EVAL CODE "${diff2test_code_${key}}")
endfunction()

function(set_tests_properties)
  set(words "")
  set(cases "")
  math(EXPR last "${ARGC} - 1")
  foreach(at RANGE ${last})
    string(HEX "${ARGV${at}}" key)
    string(APPEND cases "${diff2test_cases_${key}}")
    if(key STREQUAL "50524f50455254494553")  # PROPERTIES
      string(APPEND words "${cases}")
    endif()
    string(APPEND words " \"\${ARGV${at}}\"")
  endforeach()
  cmake_language(EVAL CODE "_set_tests_properties(${words})")
endfunction()
"""
LISTING_COMMAND = ("sh", "-c", '"$@" >"$0" 2>&1; echo "$?" >>"$0"')
LISTING_PROPERTIES = ("WORKING_DIRECTORY", "ENVIRONMENT", "ENVIRONMENT_MODIFICATION")
WHOLE_PROPERTIES = ("WILL_FAIL", "PASS_REGULAR_EXPRESSION")  # They judge the run as a whole.
OUTPUT_PROPERTIES = ("FAIL_REGULAR_EXPRESSION", "SKIP_REGULAR_EXPRESSION")
DISABLED_CASE = re.compile(r"(?:^|[./])DISABLED_")
LONGEST_ARGUMENT = 100_000
# What CTest's patterns and Python's read alike: no `{`, no `\d`, and no `\` within brackets.
COMMON_PATTERN = re.compile(r"(?:[^\\{[]|\\\W|\[[^]\\[]+\])*")
FRAMEWORK_CODE = r"UnitTestImpl::|class (?:GTEST_API_ )?UnitTestImpl|#\s*define REGISTER_TEST_CASE"


class Framework:
    """How to list the cases of one program under its test's own arguments, and to run just one."""

    MARK = b""  # is in each such program
    PARTIAL = ""  # matches an argument or a variable that would leave a case out, if it ran alone
    COMPUTING = b"(?!)"  # matches a symbol of a program that works out its cases as it starts
    COMPUTING_WORDS: Sequence[str] = ()  # the same in its sources, where no symbol shows that

    def __init__(self, arguments: list[str], variables: list[str], says: Mention) -> None:
        self.arguments = arguments
        self.says = says
        self.settings = [*arguments, *variables]
        if any(re.match(self.PARTIAL, text) for text in self.settings):
            raise InputError("it picks its cases in a way that one case cannot keep")

    def follow_others(self, program: bytes) -> None:
        """Its cases are listed before any test has run, although it needs other tests."""
        if re.search(self.COMPUTING, program) or any(map(self.says, self.COMPUTING_WORDS)):
            raise InputError("it may make its cases from what another test leaves for it")

    def without(self, pattern: str) -> list[str]:
        return [word for word in self.arguments if not re.match(pattern, word)]

    def to_list(self, report: str) -> list[str]:
        """The list goes to standard output, or else to the file `report`."""
        raise NotImplementedError

    def cases(self, listing: str, status: int) -> list[str]:
        """None at all, unless the listing is whole."""
        raise NotImplementedError

    def to_run(self, case: str) -> list[str]:
        raise NotImplementedError


class GoogleTest(Framework):
    MARK = b"7testing8internal23MakeAndRegisterTestInfo"
    PARTIAL = "GTEST_TOTAL_SHARDS=|--gtest_flagfile"
    COMPUTING = b"_EvalGenerator_|7testing12RegisterTestI(?!(?:JE)?ZNS_8internal)"
    riders: Mapping[str, list[str]] = {}  # by a case, the disabled ones that its filter names too

    def to_list(self, report: str) -> list[str]:
        """On standard output, whatever `main` prints would run into the first name."""
        arguments = self.without("--gtest_output")
        return [*arguments, "--gtest_list_tests", f"--gtest_output=json:{report}"]

    def cases(self, listing: str, status: int) -> list[str]:
        """Only the program knows whether it runs disabled cases, so each is in some filter."""
        cases: list[str] = []
        for suite in member(parse_json(encode(listing)), "testsuites", list):
            names = column(member(suite, "testsuite", list), "name", str)
            cases += (f"{member(suite, 'name', str)}.{name}" for name in names)
        flag = "also_run_disabled"  # If `main` names it and does not set it, such a case passes.
        is_named = flag in " ".join(self.settings).lower() or self.says(flag)
        disabled = list(filter(DISABLED_CASE.search, cases))
        if not is_named and len(":".join(disabled)) < LONGEST_ARGUMENT:
            cases = [case for case in cases if not DISABLED_CASE.search(case)]
            self.riders = dict.fromkeys(cases[:1], disabled)
        return [] if status else cases

    def to_run(self, case: str) -> list[str]:
        names = (re.sub("[-:]", "?", name) for name in [case, *self.riders.get(case, ())])
        return [*self.without("--gtest_filter"), "--gtest_filter=" + ":".join(names)]


class Catch2(Framework):
    """Its filters all have to match, unless one has a comma."""

    MARK = b"5Catch7AutoRegC"
    PARTIAL = r"-\w*[fw]|--input-file|--warn"  # Version 2 takes one `--warn`, and we need it.
    IF_UNMATCHED: Sequence[str] = ("--warn=NoTests",)  # makes a name that matches nothing fail
    COMPUTING_WORDS = ("REGISTER_TEST_CASE",)

    def __init__(self, arguments: list[str], variables: list[str], says: Mention) -> None:
        super().__init__(arguments, variables, says)
        for last, word in with_previous(arguments):
            if re.fullmatch("-[^=]*", last) and re.match("[^-].*,", word):
                raise InputError("a word with a comma may be a filter, or an option's value")
        filters = self.without("-")
        if len(filters) > 1 and "," in "".join(filters):
            raise InputError("a filter with a comma may stand beside another")

    def without_reports(self) -> list[str]:
        words = list(self.arguments)
        take_option(words, "-r", "--reporter", "-o", "--out", "-v", "--verbosity")
        return words

    def to_list(self, report: str) -> list[str]:
        lists = "--list-tests", "--list-test-names-only", "--list-reporters"
        return [*self.without_reports(), *lists]

    def cases(self, listing: str, status: int) -> list[str]:
        """The other two lists fence the names off from whatever else the program prints."""
        pattern = r"(?s)\n(\d+) (?:matching )?test cases?\n\n(.*)\nAvailable reporters:\n"
        match = re.search(pattern, listing)
        lines = match[2].split("\n") if match else []
        cases = [re.sub(r'^"(#.*)"$', r"\1", line) for line in lines]
        return cases if match and len(cases) == int(match[1]) else []

    def to_run(self, case: str) -> list[str]:
        name = re.sub(r"^(?:-|e(?=xclude:))", "*", re.sub(r'[][\\,"~]', r"\\\g<0>", case))
        has_filter = not all(word.startswith("-") for word in self.arguments)
        hidden = [] if has_filter else ["~[.]"]  # One may differ from this only in letter case.
        options = [option for option in self.IF_UNMATCHED if option not in self.arguments]
        return [*self.without(r"[^-].*,"), name, *hidden, *options]


class Catch3(Catch2):
    MARK = b"5Catch7AutoRegC1ENS_6Detail"
    PARTIAL = r"-\w*f|--input-file|--shard-|TEST_TOTAL_SHARDS=|TESTBRIDGE_TEST_ONLY=|.*Unmatched"
    # The second option lets a case skip itself.
    IF_UNMATCHED = ("--warn=UnmatchedTestSpec", "--allow-running-no-tests")

    def to_list(self, report: str) -> list[str]:
        return [*self.without_reports(), "--list-tests", "--reporter=xml"]

    def cases(self, listing: str, status: int) -> list[str]:
        names = re.findall(r"(?s)<Name>(.*?)</Name>", "" if status else listing)
        return [n.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&") for n in names]


class Doctest(Framework):
    MARK = b"7doctest6detail7regTest"
    PARTIAL = "--?(?:dt-)?(?:f|first|l|last)="
    listing_options: Sequence[str] = ("--list-test-cases",)

    def follow_others(self, program: bytes) -> None:
        """A `skip` may ask for what they leave. So those cases are listed too, and decide later."""
        self.listing_options = ("--list-test-cases", "--no-skip")

    def to_list(self, report: str) -> list[str]:
        return [*self.without("--?(?:dt-)?(?:r|reporters|o|out)="), *self.listing_options]

    def cases(self, listing: str, status: int) -> list[str]:
        match = re.search(r"(?s)={79}\n(.*)={79}\n.*: (\d+)\n", listing)
        cases = match[1].split("\n")[:-1] if match else []
        return cases if match and not status and len(cases) == int(match[2]) else []

    def to_run(self, case: str) -> list[str]:
        """Only later releases can escape a comma, but to all a `?` is any one character."""
        name = case.replace(",", "?").replace("\\", "?")
        return [*self.without("--?(?:dt-)?(?:tc|test-case)="), f"--test-case={name}"]


class BoostTest(Framework):
    """Its list takes no notice of a filter, so that is applied here."""

    MARK = b"9ut_detail24auto_test_unit_registrar"
    PARTIAL = "BOOST_TEST_RUN_FILTERS=|--ru(?!n_test=)|-t.|--$"
    PLAIN_NAME = re.compile(r"\*|\*?\w+\*?")  # A filter is applied only if it has none but these.
    COMPUTING = b"10test_suite3add|4data9ds_detail"
    # In its graph, a suite or a case, and then the edge from its parent.
    UNIT = re.compile(r'(?m)^tu(\d+)\[.*?color=(\w+),label="(.*?)\|[^|\n]*\(\d+\).*\ntu(\d+) -> ')
    FIRST_CASE = 0x10000  # Suites have lower numbers.

    def __init__(self, arguments: list[str], variables: list[str], says: Mention) -> None:
        super().__init__(arguments, variables, says)
        pairs = with_previous([*arguments, ""])
        given = [w for last, w in pairs if last == "-t" or w.startswith("--run_test=")]
        self.filters = ":".join(given).replace("--run_test=", "").split(":") if given else []
        self.arguments = [word for word in arguments if word not in ["-t", *given]]
        names = (name for text in self.filters for name in re.split("[/,]", text.removeprefix("!")))
        if not all(map(self.PLAIN_NAME.fullmatch, names)):
            raise InputError("its --run_test has more than plain names")
        if says("BOOST_TEST_RUN_FILTERS") or says("--run_test"):
            raise InputError("its code may set a filter, which its list would not show")

    def to_list(self, report: str) -> list[str]:
        return [*self.without("--report_sink"), "--list_content=DOT"]

    def cases(self, listing: str, status: int) -> list[str]:
        paths: defaultdict[str, list[str]] = defaultdict(list)
        is_chosen = {}
        units = self.UNIT.findall(listing)
        for number, colour, name, parent in units:
            path = [*paths[parent], name]
            paths[number] = path
            if int(number) >= self.FIRST_CASE:
                is_chosen["/".join(path)] = self.is_chosen(path, colour == "green")
        # A case that is picked by its name runs what it depends on, even if that is left out.
        is_revived = "style=dotted" in listing and not all(is_chosen.values())
        is_whole = not status and len(units) == listing.count("[shape=Mrecord")
        return list(filter(is_chosen.get, is_chosen)) if is_whole and not is_revived else []

    def is_chosen(self, path: list[str], is_enabled: bool) -> bool:
        """A filter has a list of names for each level, and enables all below what it matches."""

        def matches(text: str) -> bool:
            levels = [level.split(",") for level in text.removeprefix("!").split("/")]
            hits = (any(name_matcher(g)(name) for g in globs) for globs, name in zip(levels, path))
            return len(levels) <= len(path) and all(hits)

        wanted = [text for text in self.filters if not text.startswith("!")]
        is_wanted = any(map(matches, wanted)) if wanted else is_enabled
        return is_wanted and not any(map(matches, set(self.filters).difference(wanted)))

    def to_run(self, case: str) -> list[str]:
        return [*self.arguments, f"--run_test={case}"]


FRAMEWORKS = (Catch3, Catch2, Doctest, BoostTest, GoogleTest)  # The others may use gmock.


def cmake_quote(text: str) -> str:
    """A bracket argument, which is taken as it is."""
    fence = "=" * (1 + max(map(len, re.findall("=*", text))))
    return f" [{fence}[\n{text}]{fence}]"


def cmake_call(command: str, *words: str) -> str:
    return f"{command}({''.join(map(cmake_quote, words))})\n"


def cmake_join(items: Iterable[str]) -> str:
    return ";".join(item.replace(";", "\\;") for item in items)


def order_may_matter(base: Snapshot, doubts: list[Doubt], running: set[str]) -> bool:
    """Whether tests may meet at a file in a way that no recording shows.

    They may if the change names a test's file, if one that writes files was not observed, or if
    the last run left a file that no recording accounts for. A file that only one test knows counts
    too: it may have a new name each time, and any new file costs a second run.
    """
    left = {node for node, answer in base.files.items() if answer.startswith(AFTER_TESTS)}
    unseen = {doubt.node for doubt in doubts if doubt.reason is Reason.NOT_OBSERVED}
    return (
        any(doubt.reason is Reason.LEAVES_FILE for doubt in doubts)
        or any(map(unseen.intersection, base.sharers.values()))
        or not left <= base.sharers.keys()
        or any(len(base.sharers[node]) == 1 and base.sharers[node] <= running for node in left)
    )


def likeliest_first(details: Explanation) -> str:
    """Lines for CASES_SCRIPT that move up the tests which last failed, and then those that entered
    a changed function. A test that meets any other at a file or a fixture keeps its place."""
    suite = details.analysis.suite
    base = details.project.stored
    running = {TEST + name for name in details.verdict.selected}
    if order_may_matter(base, details.analysis.objections, running):
        return ""
    streaks = details.project.history.streaks
    tied = {*suite.ties.needs, *suite.ties.followers}.union(*suite.ties.needs.values())
    tied.update(*(tests for tests in base.sharers.values() if len(tests) > 1))
    lines = []
    costs = []  # of the tests that run
    for test in (test for test in suite.tests if test.node in running):
        outcome = details.outcomes[test.node]
        has_failed = base.failed.get(test.node) == DID_NOT_PASS or test.name in streaks
        has_entered = outcome.difference and outcome.difference.detail.startswith("entered")
        is_movable = not (test.node in tied or test.rank())
        cost = is_movable * (2_000_000 if has_failed else 1_000_000 if has_entered else 0)
        costs.append(cost)
        if cost:
            code = cmake_call("_set_tests_properties", test.name, "PROPERTIES", "COST", str(cost))
            key = encode(test.whole or test.name).hex()
            lines.append(f"string(APPEND diff2test_code_{key}{cmake_quote(code)})\n")
    return "" if costs == sorted(costs, reverse=True) else "".join(lines)


class Splitter:
    """The tests that the `split` rules name. `whole` says why any of them cannot be split."""

    def __init__(self, evidence: Evidence) -> None:
        self.project = evidence.project
        self.disk = self.project.files.disk
        self.suite = evidence.suite
        self.build = evidence.build
        self.directory = f"{self.project.roots.build}/{CASES_DIRECTORY}"
        self.says = cache(self.find_word)
        self.whole: dict[str, str] = {}
        self.chosen: list[tuple[Test, Framework, list[str]]] = []  # with the start of its command
        nodes = self.suite.under_rule(self.project.rules.of("split"), evidence.findings)
        for launch in (launch for launch in self.suite.launches if launch.test.node in nodes):
            try:
                start = launch.test.command[: len(launch.test.command) - len(launch.command) + 1]
                self.chosen.append((launch.test, self.framework(launch), start))
            except InputError as error:
                self.whole[launch.test.name] = str(error)

    def framework(self, launch: Launch) -> Framework:
        test = launch.test
        if not launch.program or test.command[-len(launch.command) :] != launch.command:
            raise InputError("its command does not end with a program of the project's")
        if len(self.suite.by_name[test.name]) > 1:
            raise InputError("another test has its name")
        for key in test.properties.keys() & WHOLE_PROPERTIES:
            raise InputError(f"it has the property {key}")
        program = self.project.files.read(launch.program.artifacts[0])
        variables = list(map("=".join, self.project.variables.items()))
        variables += test.values("ENVIRONMENT") + test.values("ENVIRONMENT_MODIFICATION")
        variables += (word for word in test.command[: -len(launch.command)] if "=" in word)
        kind = next((kind for kind in FRAMEWORKS if kind.MARK in program), None)
        if not kind:
            raise InputError("it has no symbol of GoogleTest, Catch2, doctest or Boost.Test")
        framework = kind(launch.command[1:], variables, self.says)
        if test.values("FIXTURES_REQUIRED") or test.values("DEPENDS"):
            framework.follow_others(program)
        return framework

    def find_word(self, word: str) -> bool:
        """Whether a source or a header of the project has it, other than the framework's own."""
        sources = {unit.source for unit in self.build.units.values()}
        headers = self.build.records.nodes - self.build.records.outside
        texts = map(self.project.files.try_text, sources | headers)
        return any(word in text and not re.search(FRAMEWORK_CODE, text) for text in texts)

    def write_listing(self) -> None:
        """A directory of tests, each of which has one program list its cases in a file."""
        lines = []
        for number, (test, framework, start) in enumerate(self.chosen):
            output = f"{self.directory}/{number}.txt"
            report = f"{self.directory}/{number}.json"
            self.disk.remove(output)
            self.disk.remove(report)
            command = [*LISTING_COMMAND, output, *start, *framework.to_list(report)]
            settings = ["TIMEOUT", "120"]
            for key in test.properties.keys() & LISTING_PROPERTIES:
                settings += key, cmake_join(test.values(key)) if "ENV" in key else test.directory
            lines.append(cmake_call("add_test", str(number), *command))
            lines.append(cmake_call("set_tests_properties", str(number), "PROPERTIES", *settings))
        self.disk.write(f"{self.directory}/{TEST_FILE}", encode("".join(lines)))

    def read_cases(self) -> dict[str, dict[str, list[str]]]:
        """By a test and then by the name that each of its cases gets, the command."""
        by_test = {}
        for number, (test, framework, start) in enumerate(self.chosen):
            stem = f"{BUILD}/{CASES_DIRECTORY}/{number}"
            text, report = map(self.project.files.try_text, (f"{stem}.txt", f"{stem}.json"))
            listing, status = re.split(r"(\d{1,3})\n\Z|\Z", text)[:2]
            try:
                cases = framework.cases(report or listing, int(status)) if status else []
            except InputError:
                cases = []
            commands = {f"{test.name}/{case}": start + framework.to_run(case) for case in cases}
            patterns = [pattern for key in OUTPUT_PROPERTIES for pattern in test.values(key)]
            if not commands or any(UNLISTABLE.search(name) for name in commands):
                self.whole[test.name] = NOT_LISTED
            elif not self.is_filtered_alike(test.name, commands):
                self.whole[test.name] = "CTest's options would choose its cases otherwise than it"
            elif not all(map(COMMON_PATTERN.fullmatch, patterns)) or excluded_by(patterns, cases):
                self.whole[test.name] = "a pattern for its output may match the name of a case"
            else:
                by_test[test.name] = commands
        return by_test

    def is_filtered_alike(self, name: str, cases: Collection[str]) -> bool:
        preset = self.project.preset
        words = [*preset.ctest_words, *self.project.options.ctest_options]
        patterns = [take_option(words, "-R", "--tests-regex")]
        patterns += preset.exclusions(take_option(words, "-E"))
        for pattern in filter(None, patterns):
            matches = excluded_by([pattern], [name, *cases])
            if not COMMON_PATTERN.fullmatch(pattern) or len(matches) not in (0, 1 + len(cases)):
                return False
        is_listed = re.search(r"(?:^| )(?:-- |-I|--tests-|--exclude-from|--rerun)", " ".join(words))
        return not (is_listed or PASSTHROUGH in preset.execution)

    def write_cases(self) -> None:
        split = self.read_cases()
        lines = [CASES_SCRIPT]
        for test in self.suite.tests:
            key = encode(test.name).hex()
            cases = split.get(test.name, {})
            code = [cmake_call("_add_test", name, *command) for name, command in cases.items()]
            earlier = [case for name in test.values("DEPENDS") for case in split.get(name, ())]
            settings = ["RESOURCE_LOCK", f"diff2test-{key}"] if cases else []
            settings += ("DEPENDS", cmake_join(earlier)) if earlier else ()
            if settings:
                names = cases or [test.name]
                code.append(cmake_call("_set_tests_properties", *names, "PROPERTIES", *settings))
                lines.append(f"set(diff2test_code_{key}{cmake_quote(''.join(code))})\n")
            if cases:
                quoted = "".join(map(cmake_quote, cases))
                lines.append(f"set(diff2test_cases_{key}{cmake_quote(quoted)})\n")
        self.disk.write(f"{self.directory}/cases.cmake", encode("".join(lines)))
        document = write_json({"cases": split, "whole": self.whole})
        self.disk.write(f"{self.directory}/cases.json", encode(document))


# == 45. Job =======================================================================================

# `diff2test job` prints a script, and starts nothing. The script runs CMake and CTest, and between
# those it calls back `diff2test step`. If a step fails, the script goes on and runs every test.

CTEST_FAILURE = 8
RUN_AGAIN = 75  # the status with which a step asks for that
NOT_SET = ("", "0", "false", "no", "off")  # as the value of a variable
BY_NUMBER = re.compile("-I|--tests-information|--rerun-failed|-F$")  # CTest's options that go so
JOB_STAGES = ("main", "advise", "skip", "local")
JOB_HELP = """\
Print the shell script for one job. Run it in the top CMake source directory:

  sh -c "$(diff2test job STAGE [--preset NAME] [--config NAME] [--build-only | --test-only]
                               [--shard I/N] [CMAKE_OPTION...] [-- CTEST_OPTION...] || echo exit 1)"

  main     run every test under the recorder, and store what each one used
  advise   on a change: run every test, and audit what would have been skipped
  skip     on a change: skip the tests with a pass that holds
  local    at a desk: the same, and record the others

  --preset NAME   a workflow preset; or the test, build and configure presets of that name
  --build-only    configure and build, and note what was built
  --test-only     test such a build, unpacked at the same path on any machine
  --shard I/N     run only this machine's share of the tests; `join` unites the states

Give every stage the same options. The script exits as the build or a plain ctest would, within
the README's assumptions. Export these before you ask for the script:

  DIFF2TEST_BUILD   the build directory                  default: the preset's, or build
  DIFF2TEST_STATE   what main hands to the other stages  default: BUILD/diff2test-state
  DIFF2TEST_CHANGE  what a change hands to its next push default: BUILD/diff2test-change
  DIFF2TEST_REPORT  where the reports go                 default: BUILD/diff2test-report
  DIFF2TEST_LEVEL   functions, files or artifacts        default: functions
  DIFF2TEST_ALL     1 or true runs every test
"""
# The braces make a shell read all of it before it runs any, so a script that is cut off does not.
JOB_SCRIPT = """\
#!/bin/sh
# Printed by `diff2test job`. Builds the project in this directory, and runs its tests.
{{
set +e
{functions}
d2t_tool={tool}
step() {{ {python} "$d2t_tool" step "$@" {settings}; }}
{environments}
d2t_results={results}
export DIFF2TEST_CASES={cases}
rm -rf "$d2t_results" "$DIFF2TEST_CASES"
{build}
d2t_tests={test_directory}
[ -f "$d2t_tests/CTestTestfile.cmake" ] || d2t_tests=$(step find-tests || printf %s "$d2t_tests")
if ! run {export} >{catalogue}; then
    rm -f {catalogue}
    say 'CTest failed to list the tests; if it has a hook, that must succeed when no test has run'
fi
{tests}}}
"""
# A preset's variables may be secrets, so the script asks for them when it needs them.
ENVIRONMENT_LINE = 'for_{0}() {{ eval "$(step {0}-environment)"; exec "$@"; }}\n'
BUILD_LINES = """
set --
if run step prepare; then set -- -C {cache}; fi
d2t_cache=$(cat {directory}/CMakeCache.txt 2>/dev/null)
run {configure} "$@" || exit
# Our flags must hide no error of such a link. If only CMake's output shows one, take them back.
if grep -qs DIFF2TEST_DROPS:INTERNAL=OFF {directory}/CMakeCache.txt &&
    find {directory}/. '(' -name 'target-*.json' -o -name CTestTestfile.cmake ')' \\
        -exec grep -lsE -e '{dropping}' {{}} + 2>/dev/null | grep -q .; then
    # Start from the same cache, since a project may go by what its last configuring left there.
    printf '%s\\n' "$d2t_cache" >{directory}/CMakeCache.txt
    [ -n "$d2t_cache" ] || rm {directory}/CMakeCache.txt
    run {configure} "$@" || exit
fi
run {build} || exit
"""
TEST_LINES = """
# Python compiles a script at each start, but the __main__ of a directory only once.
mkdir -p "$DIFF2TEST_CASES/tool" && ln -s "$d2t_tool" "$DIFF2TEST_CASES/tool/{main}" &&
    d2t_tool=$DIFF2TEST_CASES/tool
{split}
set --
{run}
finish() {{ run step finish --label="$(git rev-parse HEAD 2>/dev/null)" "$d2t_recorded"; }}
{finish}
exit "$d2t_status"
"""
SPLIT_LINES = """
# Ask the programs of the `split` rules for their cases.
run step plan-cases && run {ctest} --quiet --test-dir "$DIFF2TEST_CASES" && run step split
"""
SELECTING_LINES = """\
if run step select && [ -s {list} ]{has_tests}; then
{leave_out}fi"""
PLAIN_LINES = """
d2t_recorded=--recording=
run {ctest} "$d2t_results" "$@"{passed_on}
d2t_status=$?"""
RECORDED_LINES = """
if run step record; then
    d2t_recorded=--recording={recording}
    run {recorded} "$@"{passed_on}
else
    d2t_recorded=--recording=
    run {ctest} "$d2t_results" "$@"{passed_on}
fi
d2t_status=$?"""
ORDER_LINES = """
# If our order may have mattered, a run in CTest's decides. If that is not known, both must pass.
if rm "$DIFF2TEST_CASES/order.cmake" 2>/dev/null; then
    run step check-order
    d2t_outcome=$?
    [ "$d2t_outcome" != {again} ] || d2t_status=0
    if [ "$d2t_outcome" != 0 ]; then
        run {ctest} "$d2t_results" "$@"{passed_on} || d2t_status=$?
    fi
fi"""
SECOND_LOOK_LINES = """\
# If a test has altered what a skipped one uses, that step asks for another run.
while finish; d2t_outcome=$?; [ "$d2t_outcome" = {again} ]; do
{leave_out}    run {ctest} {list}.xml "$@"{passed_on}
done
if [ "$d2t_outcome" = {failure} ]; then
    d2t_status={failure}
elif [ "$d2t_outcome" != 0 ] && [ "$#" != 0 ]; then
    say 'the skipped tests could not be checked again, so every test runs'
    echo '**A step failed later, so the skipped tests ran too.**' >>{report}/summary.md
    true >{report}/skipped
    rm -f {report}/skipped.regex {report}/selection.json
    run {ctest} "$d2t_results"{passed_on} || d2t_status=$?
fi"""
HAS_TESTS_LINE = """{0} -N "$@" | grep '^  Test' | grep -qv ' (Disabled)$'"""
NO_TEST_LINE = 'set -- "$@" --no-tests=ignore'
BY_PATTERN_LINE = '    set -- -E "$(cat {0}.regex)"\n'
BY_FILE_LINES = """\
    if ctest --help | grep -q -e --exclude-from-file; then
        set -- --exclude-from-file {0}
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
    ctest_options: str  # the user's others, as a JSON list
    test_directory: str  # the user's `--test-dir`
    own_junit: str  # and where the user wants the results
    half: str  # "--build-only" or "--test-only"
    shard: str

    @property
    def skips(self) -> bool:
        return self.stage in ("skip", "local")

    @property
    def writes_state(self) -> bool:
        return self.stage in ("main", "local")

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
        return [self.report, self.state if self.writes_state else self.change]

    def options(self) -> Options:
        exclusion = ["-E", self.exclusion] if self.exclusion else []
        return Options(
            build=self.build,
            preset=self.preset,
            configuration=self.configuration,
            ctest_options=[*exclusion, *parse_json_text(self.ctest_options or "[]")],
            test_directory=self.test_directory,
            own_files=[self.own_junit],
            is_job=True,
            trusts_note=self.half == "--test-only",
        )


def shard_option(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise UsageError(f"--shard takes I/N, with I from 1 to N, not {text!r}")
    return int(match[1]), int(match[2])


def has_split_rule(disk: Disk) -> bool:
    try:
        return bool(UserRules(disk, Options()).of("split"))
    except InputError:  # A step will say what is wrong, and every test will run.
        return False


def job_level(disk: Disk) -> str:
    level = disk.variable("DIFF2TEST_LEVEL") or "functions"
    if level not in LEVELS[1:]:
        raise UsageError(f"DIFF2TEST_LEVEL is {level}, and not functions, files or artifacts")
    return level


def job_directory(disk: Disk, build: str, role: str) -> str:
    given = disk.variable(f"DIFF2TEST_{role.upper()}")
    return disk.absolute(given or f"{build}/diff2test-{role}")


class JobPlan:
    """One command line of `diff2test job`, with its variables and its preset worked out."""

    def __init__(self, disk: Disk, stage: str, words: list[str]) -> None:
        self.disk = disk
        self.python, self.tool = disk.own_command()
        self.cmake_options, rest = split_at_dashes(words)
        self.ctest_options, self.passed_on = split_at_dashes(rest[1:])  # to the tests, by CTest 4.4
        if take_option(self.ctest_options, "--preset"):
            raise UsageError("give --preset before the `--`, with the test preset's name")
        self.build_type = take_option(self.cmake_options, "--config")
        options = Options(
            build=disk.variable("DIFF2TEST_BUILD"),
            preset=take_option(self.cmake_options, "--preset"),
            configuration=self.build_type,
        )
        self.preset = read_preset(disk, options)
        build = disk.absolute(self.preset.build or "build")
        halves = {"--build-only", "--test-only"}.intersection(self.cmake_options)
        if len(halves) > 1:
            raise UsageError("give one of --build-only and --test-only, or neither for both")
        self.cmake_options = [word for word in self.cmake_options if word not in halves]
        if shard := take_option(self.cmake_options, "--shard"):
            shard_option(shard)
        if test_directory := take_option(self.ctest_options, "--test-dir"):
            test_directory = disk.absolute(test_directory)
        # CTest reads a test preset only for that preset's own directory.
        is_own_directory = (test_directory or build) == self.preset.own_build
        self.uses_preset = self.preset.test_name and is_own_directory
        if (given := self.preset.needs_own_build) and not self.uses_preset:
            raise UsageError(f"a preset that passes {given} to the tests needs its own binaryDir")
        junit = take_option(self.ctest_options, "--output-junit") or self.preset.junit
        numbered = filter(BY_NUMBER.match, self.ctest_options)
        self.job = Job(
            stage=stage,
            level=job_level(disk),
            build=build,
            state=job_directory(disk, build, "state"),
            change=job_directory(disk, build, "change"),
            report=job_directory(disk, build, "report"),
            preset=options.preset,
            configuration=self.preset.configuration,
            exclusion=take_option(self.ctest_options, "-E", "--exclude-regex"),
            picks_by_number=next(numbered, ""),
            ctest_options=write_json(self.ctest_options + self.passed_on),
            test_directory=test_directory,
            own_junit=junit and join(test_directory or build, junit),  # as CTest reads it
            half="".join(halves),
            shard=shard,
        )
        self.check_exclusions()

    def check_exclusions(self) -> None:
        """Raise if CTest would leave out other tests than those that are meant."""
        if self.job.shard and (self.job.picks_by_number or self.preset.picks_by_number):
            problem = f"{self.job.picks_by_number or 'the preset'} picks tests by number"
            raise UsageError(f"{problem}, and --shard shifts those; filter by name or by label")
        patterns = self.preset.exclusions(self.job.exclusion)
        groups = re.findall(r"\\.|\[\^?.[^]]*\]|\(", "|".join(patterns)).count("(")
        if len(patterns) > 1 and groups > 9:
            problem = f"-E and the preset's exclusion have {groups} groups, and CTest takes nine"
            raise UsageError(f"{problem}; write `^a$|^b$` in place of `^(a|b)$`")

    def chosen(self, option: str) -> list[str]:
        return [option, self.job.configuration] if self.job.configuration else []

    def command(self, phase: str, *words: str) -> str:
        """A line that runs a program in the preset's environment for the build or the tests."""
        has_own = self.preset.test_environment if phase == "test" else self.preset.build_environment
        return shell_line(*[f"for_{phase}"] * bool(has_own), *words)

    def script(self) -> str:
        job = self.job
        fields = {key.replace("_", "-"): text for key, text in job._asdict().items()}
        settings = (f"--{key}={text}" for key, text in fields.items() if text)
        phases = ("build", "test") if job.preset else ()
        # This list is never filtered, since diff2test needs all of it.
        given = take_option(list(self.ctest_options), "-C", "--build-config")
        configuration = ["-C", given] if given else self.chosen("-C")
        export = self.command("test", "ctest", *configuration, "--show-only=json-v1")
        return JOB_SCRIPT.format(
            functions=SHELL_FUNCTIONS,
            python=shell_quote(self.python),
            tool=shell_quote(self.tool),
            settings="".join(f"\\\n    {shell_quote(word)} " for word in settings).rstrip(),
            environments="".join(map(ENVIRONMENT_LINE.format, phases)),
            results=shell_quote(job.results),
            cases=shell_quote(f"{job.build}/{CASES_DIRECTORY}"),
            build="\nrun step prepare" if job.half == "--test-only" else self.build_lines(),
            test_directory=shell_quote(job.test_directory or job.build),
            export=f'{export} --test-dir "$d2t_tests"',
            catalogue=shell_quote(f"{job.build}/ctest-info.json"),
            tests="run step seal\nexit 0\n" if job.half == "--build-only" else self.test_lines(),
        )

    def build_lines(self) -> str:
        job = self.job
        configure = ["cmake", "-S", ".", "-B", job.build]
        if job.preset:
            configure += "--preset", self.preset.configure_name
        if self.build_type:
            configure.append(f"-DCMAKE_BUILD_TYPE={self.build_type}")
        build = self.command("build", "cmake", "--build", job.build, *self.chosen("--config"))
        variables = {*self.disk.environment(), *self.preset.build_environment}
        has_level = "CMAKE_BUILD_PARALLEL_LEVEL" in variables
        if not (has_level or "--parallel" in self.preset.build_options):
            build += f" --parallel {self.disk.usable_cores()}"
        return BUILD_LINES.format(
            cache=shell_quote(f"{job.build}/diff2test/init.cmake"),
            directory=shell_quote(job.build),
            dropping=DROPPING_LINE,
            configure=shell_line(*configure, *self.cmake_options),
            build=f"{build} {shell_line(*self.preset.build_options)}".rstrip(),
        )

    def test_lines(self) -> str:
        job = self.job
        lines = SELECTING_LINES if job.skips or job.shard else "run step select"
        lines += RECORDED_LINES if job.writes_state and job.level != "artifacts" else PLAIN_LINES
        lines += ORDER_LINES if job.stage == "skip" else ""
        split = SPLIT_LINES.format(ctest=self.command("test", "ctest"))
        finish = SECOND_LOOK_LINES if job.skips else "finish"
        return TEST_LINES.format(
            main="__main__.pyc" if self.tool.endswith(".pyc") else "__main__.py",
            split=split if has_split_rule(self.disk) else "",
            run=self.fill(lines, f"{job.report}/{'skipped' if job.skips else OTHER_SHARDS}"),
            finish=self.fill(finish, f"{job.report}/{SECOND_LOOK}"),
        )

    def fill(self, lines: str, skip_list: str) -> str:
        """Lines that run CTest, and may leave out the tests in a list."""
        job = self.job
        options = ["--output-on-failure", *self.ctest_options]
        if job.exclusion:  # It would replace the preset's.
            options += "-E", "|".join(self.preset.exclusions(job.exclusion))
        start = shell_line("ctest", "--preset", self.preset.test_name)
        if not self.uses_preset:
            start = self.command("test", "ctest", *self.preset.ctest_words)
            start += ' --test-dir "$d2t_tests"'
        ctest = f"{start} {shell_line(*self.chosen('-C'), *options)}"
        has_own_list = any(word.startswith("--exclude-from-file") for word in options)
        leave_out = BY_PATTERN_LINE if has_own_list else BY_PATTERN_LINE + BY_FILE_LINES
        # To run no test may be an error. Our own `--no-tests` must hide only one that we cause.
        is_strict = self.preset.needs_a_test or any(w.startswith("--no-tests") for w in options)
        is_strict = is_strict or bool(self.disk.variable("CTEST_NO_TESTS_ACTION"))
        has_tests = HAS_TESTS_LINE.format(ctest)
        excuse = f"{has_tests} ||\n        {NO_TEST_LINE}" if is_strict else NO_TEST_LINE
        return lines.format(
            has_tests=f" &&\n    {has_tests}" if is_strict else "",
            ctest=f"{ctest} --output-junit",
            passed_on="".join(f" {shell_quote(word)}" for word in self.passed_on),
            recording=shell_quote(job.recording),
            recorded=shell_line("sh", f"{job.recording}/run.sh", *options),
            report=shell_quote(job.report),
            list=shell_quote(skip_list),
            leave_out=f"{leave_out.format(shell_quote(skip_list))}    {excuse}\n",
            again=RUN_AGAIN,
            failure=CTEST_FAILURE,
        )


def check_job_directory(disk: Disk, directory: str) -> None:
    """Raise if the job would write over a file of the user's there, or hide one."""
    names = disk.entries(directory) if disk.is_directory(directory) else {}
    if RECORDING_NOTE in names:
        return
    theirs = names.keys() & JOB_FILES
    for name, start in ("snapshot.json", SNAPSHOT_START), ("ledger.jsonl", encode(LEDGER_START)):
        if name in names and start in disk.head(f"{directory}/{name}", 99):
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
            return disk.head(path, 200).partition(b"\n")[0]
        except InputError:
            return b""

    origin = first_line(f"{job.state}/snapshot.json") or b"none"
    is_continued = not job.writes_state and first_line(f"{job.change}/origin") == origin
    return f"{job.change if is_continued else job.state}/snapshot.json", origin


# == 46. Console ===================================================================================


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
        self.files_read = 0
        self.due = time.monotonic() + 2
        self.counter = ""
        self.verdict: Verdict | None = None  # held, as ending is quicker than freeing its graph

    def name(self, path: str) -> None:
        warn(f"reading {path}")

    def count(self, path: str) -> None:
        self.files_read += 1
        if time.monotonic() > self.due:
            self.due = time.monotonic() + 0.1
            self.counter = f"{self.files_read} files read"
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
    info = disk.status(path)
    is_stdin = path in ("-", "/dev/stdin")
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


class Style(NamedTuple):
    """What shapes the formats of an answer."""

    explain: bool
    advisory: bool
    also_exclude: Sequence[str]
    is_first: bool = False  # whether it is a job with no snapshot yet, which is no fault


def write_answers(
    console: Console,
    options: Options,
    read_paths: ReadPaths,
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
    if verdict.exit_code and not style.is_first:
        write_stream(sys.stderr, render_fallback(verdict))
    for path, text in texts.items():
        console.deliver(text, path)
    return verdict


def render(details: Explanation, form: str, style: Style) -> str:
    """One format. What it cannot say joins the verdict's warnings."""
    verdict = details.verdict
    exclusions = details.project.preset.exclusions(*style.also_exclude)
    if form == "exclude-regex":
        suite = details.analysis.suite
        project = details.project
        text, dropped = render_exclude_regex(verdict.skipped, project, suite, style.also_exclude)
        if dropped:
            problem = f"{dropped} skipped names do not fit in one pattern, so those tests will run"
            verdict.warnings.append(f"{problem}; from CTest 3.29, use --format exclude")
        return text
    if form == "names" and (odd := some(filter(UNLISTABLE.search, verdict.selected))):
        verdict.warnings.append(f"a list cannot hold {odd} as it is; to run it, use a skip list")
    if form == "markdown" and style.is_first:
        return f"{markdown_title(verdict)}\n\n{NO_SNAPSHOT_YET}\n"
    renderers = {
        "human": lambda: render_human(details, style.explain),
        "names": lambda: render_names(verdict.selected),
        "exclude": lambda: render_names(verdict.skipped),
        "targets": lambda: lines_of(details.targets),
        "json": lambda: render_json(details, style.explain),
        "markdown": lambda: render_markdown(details, style.advisory, exclusions),
    }
    return renderers[form]()


def write_recording(console: Console, options: Options, output: str, with_functions: bool) -> None:
    directory = console.real(output)
    claim_directory(console, directory)
    start_recording(sound_evidence(console, options), directory, with_functions)


def write_snapshot(
    console: Console, maker: SnapshotMaker, snapshot: Snapshot, label: str, output: str
) -> None:
    evidence = maker.evidence
    project = evidence.project
    recording = maker.recording
    snapshot.label = label
    console.write(output, encode_snapshot(snapshot))
    console.finish(evidence.findings.warnings)
    warn(f"stored the passes, and digests of {plural(len(snapshot.files), 'file')}, in {output}")
    if recording and not (recording.tracer or recording.problem):
        warn("strace could not trace the tests, so none is observed")
    if (recording and recording.results) or not project.options.is_job:
        lines = render_snapshot(snapshot, project, evidence.suite.runnable)
        write_stream(sys.stderr, lines_of(lines))


def append_run(disk: Disk, path: str, line: str) -> None:
    """Add a run to a ledger, on a line of its own even if the last one was cut short."""

    def last_byte(read: Reader, size: int) -> bytes:
        if read(0, 2) in UTF16_MARKS:
            raise InputError("it is in UTF-16, and runs are added in UTF-8; save it as that")
        return read(max(size - 1, 0), 1)

    end = disk.scan(path, last_byte) if disk.status(path) else b""
    disk.append(path, encode(line if end in (b"", b"\n") else "\n" + line))


# == 47. Steps =====================================================================================


class Steps:
    """What the scripts call back. Each subclass has the steps of one phase."""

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

    @cached_property
    def evidence(self) -> Evidence:
        """The tree as the tests have left it."""
        base, _ = choose_base(self.console, self.job)
        options = self.job.options().but(base=base if self.console.status(base) else "")
        evidence = sound_evidence(self.console, options)
        evidence.answers.tests_began = self.console.mtime(f"{self.job.build}/ctest-info.json")
        return evidence

    def set_aside(self, nodes: set[str]) -> None:
        """Move what tests have left out of the way. They are about to make it again.

        CTest's notes go too, or under -j it would start with the tests that have just failed.
        """
        warn("a later test may have altered a result, so the tests run again in CTest's order")
        self.console.remove(f"{self.evidence.project.test_directory}/{COST_FILE}")
        for number, node in enumerate(sorted(nodes)):
            path = self.evidence.project.roots.path(node)
            place = parent(path) if is_absolute(node) else f"{self.job.build}/CMakeFiles"
            aside = f"{place}/diff2test-aside-{time.time_ns()}-{number}"
            warn(f"moving {path} to {aside}")
            if in_checkout(node):
                self.console.append(f"{self.job.build}/{SET_ASIDE}", encode(f"{path}\0{aside}\0"))
            self.attempt("it stays", self.console.move, path, aside)

    def put_back(self) -> None:
        """What no test has made again in the checkout may be the work of a person."""
        listing = f"{self.job.build}/{SET_ASIDE}"
        words = (
            decode(self.console.read(listing)).split("\0") if self.console.status(listing) else []
        )
        for path, aside in zip(words[::2], words[1::2]):
            if not self.console.status(path, follow=False):
                self.attempt(f"{path} stays aside", self.console.move, aside, path)
        self.console.remove(listing)

    def write_skip_list(self, project: Project, suite: Suite, name: str, tests: list[str]) -> None:
        pattern, _ = render_exclude_regex(tests, project, suite, [self.job.exclusion])
        self.console.deliver(pattern, f"{self.job.report}/{name}.regex")
        self.console.deliver(render_names(tests), f"{self.job.report}/{name}")


class EarlySteps(Steps):
    """Before the tests."""

    def prepare(self) -> None:
        job = self.job
        self.put_back()  # The last job may have been killed.
        if job.half != "--test-only":
            self.console.remove(job.build + BUILD_NOTE.removeprefix(BUILD))
            prepare_build(self.console, job.build, job.level == "functions", with_hook=True)
        for directory in (*self.job.directories, self.job.recording):
            self.attempt("nothing will be stored there", self.claim, directory)
        self.attempt("an older report is left", self.clear_report)

    def build_environment(self) -> None:
        preset = read_preset(self.console, self.job.options())
        self.console.deliver(shell_exports(preset.build_environment))

    def test_environment(self) -> None:
        preset = read_preset(self.console, self.job.options())
        self.console.deliver(shell_exports(preset.test_environment))

    def find_tests(self) -> None:
        """Print the one directory in which testing is enabled, if the top one is not."""
        files = Files(self.console, find_roots(self.console, self.job.options()))
        top, *others = top_test_directories(files, files.roots.build)
        if others:
            problem = f"no one directory of {self.job.build} has all the tests"
            raise InputError(f"{problem}; give ctest --test-dir")
        self.console.deliver(top)

    def seal(self) -> None:
        """Note the content of all that was built, and of all that it was built from."""
        evidence = self.evidence
        build = evidence.build
        nodes = build.known_files.union(build.outputs, build.units)
        nodes = {node for node in nodes if not is_absolute(node) and build.files.is_file(node)}
        digests = {node: noted_digest(build.files, node) for node in sorted(nodes)}
        note = write_json({"files": digests})
        self.console.write(build.files.roots.path(BUILD_NOTE), encode(note))

    def plan_cases(self) -> None:
        Splitter(sound_evidence(self.console, self.job.options())).write_listing()

    def split(self) -> None:
        splitter = Splitter(sound_evidence(self.console, self.job.options()))
        splitter.write_cases()
        for name, why in splitter.whole.items():
            warn(f"warning: {name} runs whole: {why}")

    def select(self) -> None:
        """Write the reports. They are wanted with no snapshot too, for the audit and the ledger."""
        job = self.job
        self.clear_report()
        details = self.write_reports()
        is_from_main = details.project.options.base == f"{job.state}/snapshot.json"
        if not (details.is_subset or is_from_main or details.project.options.all):
            warn("that goes by an earlier push, so main's passes are tried instead")
            self.console.remove(f"{job.change}/origin")
            details = self.write_reports()
        if job.shard and not job.skips:
            suite = details.analysis.suite
            self.write_skip_list(details.project, suite, OTHER_SHARDS, details.other_shards)
        if job.skips and details.evidence and details.verdict.selected:
            nodes = filter(details.project.files.exists, watched_nodes(details.evidence))
            self.console.write(f"{job.build}/{BEFORE_TESTS}", encode("\0".join(nodes)))
            if job.stage == "skip":  # A recording keeps CTest's order.
                self.attempt("the order stays", self.reorder, likeliest_first(details))

    def write_reports(self) -> Explanation:
        job = self.job
        base, _ = choose_base(self.console, job)
        is_first = not self.console.status(base)
        if is_first:
            warn(f"there is no snapshot at {base} yet, so every test is selected")
        ledger = f"{job.state}/ledger.jsonl"
        is_all_requested = self.console.variable("DIFF2TEST_ALL").lower() not in NOT_SET
        options = job.options().but(
            base=base,
            no_diff=True,
            all=bool(job.picks_by_number) or is_all_requested,
            shard=shard_option(job.shard) if job.shard else None,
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
            advisory=not job.skips,
            also_exclude=[job.exclusion],
            is_first=is_first,
        )
        return Explanation(write_answers(self.console, options, list, forms, style))

    def reorder(self, lines: str) -> None:
        directory = f"{self.job.build}/{CASES_DIRECTORY}"
        if lines:
            has_overrides = self.console.status(f"{directory}/cases.cmake")
            start = "" if has_overrides else CASES_SCRIPT
            self.console.write(f"{directory}/order.cmake", encode(start + lines))

    def record(self) -> None:
        job = self.job
        write_recording(self.console, job.options(), job.recording, job.level == "functions")


class RecordingSteps(Steps):
    """For the run.sh of a recording, once a test has failed there."""

    def choose_again(self) -> None:
        """Note which tests a second run decides, and print the pattern for `ctest -R`."""
        console = self.console
        recording = read_recording(console, find_roots(console, self.job.options()), self.recording)
        planned, _ = console.parse(f"{self.recording}/planned.json", parse_catalogue)
        if names := sorted(tests_to_run_again(console, recording, planned)):
            console.write(f"{self.recording}/again.json", encode(write_json(names)))
            warn(f"running {some(names)} without the recorder")
            pattern = "|".join(map(escape_regex, names))
            if sum(map(regex_cost, names)) <= REGEX_BUDGET:  # Or else they all run again.
                console.deliver(f"^({pattern})$")

    def join_results(self) -> int:
        """Write the results that decide, and return the status that CTest would have."""
        console = self.console
        names = set(console.parse(f"{self.recording}/again.json", parse_json))
        first = f"{self.recording}/junit.xml"
        recorded = console.read(first) if console.status(first) else b"<testsuite/>"
        plain = read_results(console, f"{self.recording}/plain.xml", may_be_empty=True)
        second = console.read(f"{self.recording}/plain.xml")
        text = join_results(decode(recorded), decode(second), names)
        console.write(f"{self.recording}/verdict.xml", encode(text))
        results = Results(encode(text))
        if mended := some(sorted(Results(recorded).failed - results.failed), 10):
            warn(f"warning: {mended} failed only under the recorder, and so will never be skipped")
        if results.failed or names - results.states.keys():
            return CTEST_FAILURE
        return 0 if plain.failed else int(self.status)  # CTest can also fail for its own reasons.


class SecondLookSteps(Steps):
    """Whether more tests must run, or the same in another order."""

    DECIDES_TIMING = "tests have met at a file, and in a parallel run it decides when they start"

    @cached_property
    def selection(self) -> Document:
        path = f"{self.job.report}/selection.json"
        return self.console.parse(path, parse_json) if self.console.status(path) else {}

    def check_order(self) -> int:
        """Ask for a run in CTest's order, if the tests have altered what no recording shows."""
        results = read_results(self.console, self.job.results, may_be_empty=True)
        ran = {TEST + name for name in results.states} & self.evidence.suite.runnable
        look = SecondLook(self.evidence, {}, ran)
        if look.altered <= self.evidence.lists.base.sharers.keys():
            return 0
        made = look.new_files()
        lasting = (node for node in look.altered if not lies_in(made, node))
        if results.failed and any(lasting):
            return 0  # A second run would not start as the first did, so it could clear nobody.
        self.set_aside(made)
        return RUN_AGAIN

    def look_again(self) -> int:
        """Ask for a run of the skipped tests that others have disturbed, or take its results."""
        console = self.console
        path = f"{self.job.report}/selection.json"
        selection = self.selection
        held = {TEST + name: position for name, position in selection.get("passes", {}).items()}
        if not held:
            return 0
        skipped = {TEST + name for name in selection["skipped"]} & held.keys()
        late = held.keys() - skipped
        results = self.take_late_results({name_of(test) for test in late})
        ran = {TEST + name for name in results.started} - held.keys()
        if not ran:
            return 0
        look = SecondLook(self.evidence, held, ran & self.evidence.suite.runnable)
        failed = {test for test in late if name_of(test) in results.failed}
        found_altered = selection.setdefault("found_altered", [])
        doubtful = failed.union(TEST + name for name in found_altered)
        if "run_in_order" not in selection and any(map(look.is_overtaken, doubtful)):
            selection["run_in_order"] = True
            self.set_aside(look.new_files())
            again = ran | late
            if not self.evidence.answers.is_serial:
                others = skipped & self.evidence.suite.runnable
                self.report_late(selection, dict.fromkeys(sorted(others), self.DECIDES_TIMING))
                again |= others
        else:
            reasons = look.disturbed(sorted(skipped))
            if names := some(map(name_of, reasons)):
                warn(f"a test has altered what {names} used, so that runs too")
            self.report_late(selection, reasons)
            # Ask now, since what they write themselves comes in its right order.
            found_altered += map(name_of, filter(look.lost_content, reasons))
            again = set(reasons)
            if again and not look.can_run_alone(again):
                self.set_aside(look.new_files())  # The others run again, and start as they did.
                again |= look.ran | late
            again = closure(again, self.evidence.suite.ties.needs)
        if not again:  # Another test's failure may have stopped CTest before a late one.
            is_unproved = results.failed and not results.states.keys() >= set(map(name_of, late))
            return CTEST_FAILURE if failed or is_unproved else 0
        console.deliver(render_document(selection), path)
        left_out = sorted(map(name_of, self.evidence.suite.nodes.keys() - again))
        self.write_skip_list(self.evidence.project, self.evidence.suite, SECOND_LOOK, left_out)
        return RUN_AGAIN

    def take_late_results(self, names: set[str]) -> Results:
        """Add those of any run that `look_again` asked for to the results that decide."""
        console = self.console
        first = read_results(console, self.job.results, may_be_empty=True)
        path = f"{self.job.report}/{SECOND_LOOK}"
        if not console.status(path):
            return first
        second = read_results(console, f"{path}.xml", may_be_empty=True)
        if (second.failed - names) & first.having(PASSED):
            names -= first.failed  # That run did not repeat the first, so it clears nobody.
        if names.difference(first.states, second.states):
            names |= second.failed  # One of those may be why a late test has no result.
        older, newer = (decode(console.read(file)) for file in (self.job.results, f"{path}.xml"))
        data = encode(join_results(older, newer, names))
        console.write(self.job.results, data)
        for name in SECOND_LOOK_FILES:
            console.remove(f"{self.job.report}/{name}")
        return Results(data)

    def report_late(self, selection: Document, reasons: Mapping[str, str]) -> None:
        """Move some tests from the skipped to the selected, in each report."""
        if not reasons:
            return
        lines = []
        for test, reason in reasons.items():
            name = name_of(test)
            del selection["skip_reasons"][name]
            selection["selected"].append(name)
            selection["explanations"][name] = [{"role": "second look", "text": reason}]
            lines.append(f"{markdown_code(name)}: {markdown_prose(reason)}")
        selection["skipped"] = list(selection["skip_reasons"])
        evidence = self.evidence
        self.write_skip_list(evidence.project, evidence.suite, "skipped", selection["skipped"])
        path = f"{self.job.report}/summary.md"
        title, _, rest = decode(self.console.read(path)).partition("\n\n")
        title = re.sub(r"run (\d+)", lambda count: f"run {int(count[1]) + len(reasons)}", title)
        late = markdown_briefly("Run after a second look, though skipped below", lines, 4_000)
        self.console.deliver("\n".join([title, "", *late, rest]), path)


class FinalSteps(SecondLookSteps):
    """The reports and the state."""

    def finish(self) -> int:
        """Only the second look can decide the job: an escape has failed it already."""
        job = self.job
        began = time.monotonic()
        self.put_back()
        if not self.console.status(job.results):
            problem = f"CTest did not write {job.results}, so nothing is stored"
            raise InputError(f"{problem}; mend what it reports above, or leave out `-T memcheck`")
        status = self.look_again() if job.skips else 0
        if status == RUN_AGAIN:
            return status
        results = read_results(self.console, job.results, may_be_empty=True)
        self.attempt("the report has no results", self.report_results, results)
        if not job.skips:
            self.attempt("there is no audit", self.audit, results)
        if not status:  # A pass for the test that disturbed another would hide that from now on.
            self.attempt("no new snapshot was stored", self.store_snapshot, results)
        self.sum_up(results, began)
        return status

    def report_results(self, results: Results) -> None:
        """Write the JUnit files, with the tests of this machine's share that were skipped."""
        skipped = self.own_skips(results)
        text = render_junit(decode(self.console.read(self.job.results)), skipped)
        if self.job.own_junit:
            self.console.write(self.job.own_junit, encode(text))
        self.claim(self.job.report)
        self.console.write(f"{self.job.report}/junit.xml", encode(text))

    def own_skips(self, results: Results) -> dict[str, str]:
        """By each test that a pass has spared this machine, the reason."""
        reasons = self.selection.get("skip_reasons", {}) if self.job.skips else {}
        others = {*self.selection.get("shard", {}).get("others", ()), *results.states}
        return {name: reason for name, reason in reasons.items() if name not in others}

    def sum_up(self, results: Results, began: float) -> None:
        """The tool's own cost is that of selecting, and of this step."""
        selecting = self.seconds_until("skipped.regex") if self.selection else 0
        cost = selecting + time.monotonic() - began
        ran = len(results.states) - len(results.disabled)
        total = len(results.states) + len(self.own_skips(results))
        scale = self.scale_of_times(results)
        saved = self.selection.get("estimated_seconds_saved", 0) * (scale or 1)
        verb = "saved" if self.job.skips else "skipping would have saved"
        warn(last_line(ran, total, saved, bool(scale), cost, verb))

    def scale_of_times(self, results: Results) -> float | None:
        """How the tests that have just passed compare with their stored times, if that can be told.

        Those are mostly from under the recorder, which can make a test several times slower.
        """
        stored = self.selection.get("milliseconds", {})
        names = results.having(PASSED) & stored.keys() & results.seconds.keys()
        before = sum(stored[name] for name in names) / 1000
        if self.recording or before < 1:
            return None
        return min(1, sum(results.seconds[name] for name in names) / before)

    def seconds_until(self, report: str) -> float:
        """From the export of the tests to the writing of one of the reports."""
        exported = self.console.mtime(f"{self.job.build}/ctest-info.json")
        return max(self.console.mtime(f"{self.job.report}/{report}") - exported, 0) / 1e9

    def audit(self, results: Results) -> None:
        console = self.console
        job = self.job
        self.claim(job.report)
        selection = console.parse(f"{job.report}/selection.json", Selection, MAX_TEXT_BYTES)
        baseline = f"{job.state}/junit.xml"
        known = set()
        if console.status(baseline):
            known = read_results(console, baseline, may_be_empty=True).failed
        report = audit(selection, results, known, None, self.seconds_until("selection.json"))
        paragraph = render_audit_markdown(report, is_recorded=bool(self.recording))
        console.deliver(paragraph.replace("**", ""))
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
        place = job.state if job.writes_state else job.change
        self.claim(place)
        _, origin = choose_base(self.console, job)
        maker = SnapshotMaker(self.evidence, results, self.recording)
        snapshot = maker.make(is_for_jobs=job.skips)  # That of main may be used by hand.
        write_snapshot(self.console, maker, snapshot, self.label, f"{place}/snapshot.json")
        if job.stage == "main":
            self.console.write(f"{job.state}/junit.xml", self.console.read(job.results))
        elif not job.writes_state:
            self.console.write(f"{place}/origin", origin + b"\n")


STEPS: dict[str, tuple[type[Steps], Callable[[Any], int | None]]] = {
    "prepare": (EarlySteps, EarlySteps.prepare),
    "build-environment": (EarlySteps, EarlySteps.build_environment),
    "test-environment": (EarlySteps, EarlySteps.test_environment),
    "find-tests": (EarlySteps, EarlySteps.find_tests),
    "seal": (EarlySteps, EarlySteps.seal),
    "plan-cases": (EarlySteps, EarlySteps.plan_cases),
    "split": (EarlySteps, EarlySteps.split),
    "select": (EarlySteps, EarlySteps.select),
    "record": (EarlySteps, EarlySteps.record),
    "choose-again": (RecordingSteps, RecordingSteps.choose_again),
    "join-results": (RecordingSteps, RecordingSteps.join_results),
    "check-order": (SecondLookSteps, SecondLookSteps.check_order),
    "finish": (FinalSteps, FinalSteps.finish),
}


# == 48. Command line ==============================================================================

USAGE_ERROR, INPUT_ERROR, INTERNAL_ERROR = 64, 65, 70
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
  ignore-env BUILD_TOKEN        no test depends on these variables
  always Smoke.*                never skipped
  everything tools/env.sh       a change to these runs every test
  reads Golden.* tests/golden/  these tests, and no others, read these files
  runs Cli.* tool               these scripts use only what they name, and these targets
  split unit_tests              in the job, each case of these is a test of its own
"""


def options_of(arguments: argparse.Namespace) -> Options:
    given = vars(arguments)
    if arguments.root and arguments.project_root and arguments.root != arguments.project_root:
        raise UsageError("give the checkout once, as ROOT or as --project-root")
    own = [given.get(key) for key in ("output", "changed_files", "junit")]
    own += (path for _, path in given.get("write", ()))
    options = Options(**{key: given[key] for key in given if hasattr(Options, key)})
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


def command_doctor(console: Console, arguments: argparse.Namespace) -> int:
    report = diagnose(console, options_of(arguments))
    console.finish(report["warnings"])
    console.deliver((render_document if arguments.format == "json" else render_doctor)(report))
    return Status[report["status"]].value


def command_snapshot(console: Console, arguments: argparse.Namespace) -> int:
    junit = arguments.junit
    results = read_results(console, junit, may_be_empty=bool(arguments.base)) if junit else None
    first, *others = arguments.base or [""]
    options = options_of(arguments).but(base=first, more_bases=others)
    evidence = sound_evidence(console, options)
    maker = SnapshotMaker(evidence, results, arguments.recording)
    write_snapshot(console, maker, maker.make(), arguments.label, arguments.output)
    return 0


def command_record(console: Console, arguments: argparse.Namespace) -> int:
    write_recording(console, options_of(arguments), arguments.output, not arguments.no_functions)
    console.finish()
    script = shell_quote(f"{arguments.output}/run.sh")
    warn(f"now run the tests with `sh {script}`, which takes ctest's options")
    return 0


def command_audit(console: Console, arguments: argparse.Namespace) -> int:
    cure = "Save it with `diff2test analyze --format json`."
    selection = advising(cure, console.parse, arguments.selection, Selection, MAX_TEXT_BYTES)
    full = read_results(console, arguments.junit)
    second = arguments.selected_run
    known = read_results(console, arguments.baseline).failed if arguments.baseline else set()
    partial = read_results(console, second, may_be_empty=True) if second else None
    report = audit(selection, full, known, partial, arguments.overhead)
    if arguments.ledger:
        append_run(console, arguments.ledger, ledger_line(report, selection, full, partial))
    renderers = {"human": render_audit, "json": render_document, "markdown": render_audit_markdown}
    console.deliver(renderers[arguments.format](report))
    return 1 if report["escapes"] or report["not_run"] else 0


def command_history(console: Console, arguments: argparse.Namespace) -> int:
    cure = "`diff2test audit --ledger FILE` writes a ledger."
    report = advising(cure, console.scan, arguments.ledger, read_ledger).summary()
    console.deliver((render_document if arguments.format == "json" else render_history)(report))
    return 0


def command_join(console: Console, arguments: argparse.Namespace) -> int:
    """Each shard began with the same ledger, and added its own run."""
    states = [f"{directory}/" for directory in arguments.states]
    snapshots = [console.parse(f"{state}snapshot.json", parse_snapshot) for state in states]
    if len({snapshot.project for snapshot in snapshots}) > 1:
        raise InputError(f"{some(arguments.states)} are of other projects; join one leg's shards")
    ledgers = filter(console.status, (f"{state}ledger.jsonl" for state in states))
    lines = (line for path in ledgers for line in decode_saved(console.read(path)).splitlines())
    ledger = "".join(f"{line}\n" for line in dict.fromkeys(lines))
    results = filter(console.status, (f"{state}junit.xml" for state in states))
    texts = [decode(console.read(path)) for path in results]
    check_job_directory(console, arguments.into)
    console.write(f"{arguments.into}/{RECORDING_NOTE}", b"")
    console.write(f"{arguments.into}/snapshot.json", encode_snapshot(join_snapshots(snapshots)))
    console.write(f"{arguments.into}/ledger.jsonl", encode(ledger))
    if texts:
        cases = [case[0] for case in JUNIT_CASE.finditer("".join(texts))]
        console.write(f"{arguments.into}/junit.xml", encode(junit_with(texts[0], cases)))
    return 0


def command_job(console: Console, arguments: argparse.Namespace) -> int:
    plan = JobPlan(console, arguments.stage, arguments.words)
    for directory in plan.job.directories:
        check_job_directory(console, directory)
    console.deliver(plan.script())
    return 0


def command_step(console: Console, arguments: argparse.Namespace) -> int:
    job = Job(*(getattr(arguments, field) for field in Job._fields))
    phase, action = STEPS[arguments.name]
    return action(phase(console, job, arguments)) or 0


def write_option(text: str) -> tuple[str, str]:
    form, _, path = text.partition("=")
    if form not in FORMATS or not path:
        raise UsageError(f"--write takes FORMAT=FILE, such as json=selection.json, not {text!r}")
    return form, path


def seconds_option(text: str) -> float:
    if not re.fullmatch(r"[0-9]{1,9}\.?[0-9]*|\.[0-9]+", text):
        raise UsageError(f"--overhead takes seconds, such as 1.5, not {text!r}")
    return float(text)


# A line is an option, the name of any value, and its help. `...` lets it be repeated, `!` requires
# it, and a value after `=` is its default.
BUILD_OPTIONS = """
    root ROOT                   the checkout (default: .)
    --project-root DIR          the same as ROOT
    --build,--build-root DIR    the build tree (default: ROOT/build)
    --preset NAME               a preset of any kind, for its build tree
    --configuration NAME        which one, if the build has several
    --ctest-info FILE           the saved tests (default: BUILD/ctest-info.json)
    --cmake-reply DIR           the File API replies (default: under BUILD)
    --cmake-index FILE          their index (default: the newest)
    --dep-list FILE             use only these depfiles, one a line (not needed)
    --repo-root DIR             what changed paths are relative to (default: found)
    --rules FILE                the rules (default: ROOT/.diff2test)
    --ignore GLOB...            one more `ignore` rule
    --always GLOB...            one more `always` rule
"""
OUTPUT_OPTION = """
    --output FILE               write there, whole or not at all (default: stdout)
"""
ANALYZE_OPTIONS = """
    --changed-files FILE=-      any git output (default: stdin)
    --write F:FILE...           one more format, as in json=selection.json
    --also-exclude REGEX...     joins exclude-regex
    --advisory                  let markdown say that every test runs anyway
    --explain                   show why each test is selected or skipped
    --all                       select every test
    --allow-empty               empty input means that nothing changed
    --exit-zero                 exit 0 in place of 10 and 11, for `set -e`
    --base FILE                 a snapshot, with the stored passes
    --no-diff                   take the change from --base, and read no list
    --before-build              answer from --base and a configured tree
    --history LEDGER            also select failing and flaky tests, riskiest first
    --shard I/N                 this machine's share, from 1
"""
DOCTOR_OPTIONS = """
    --base FILE                 a snapshot of the same sources (default: the job's)
"""
RECORD_OPTIONS = """
    --output DIR!               where run.sh and its trace go
    --no-functions              record files only, whatever the build's flags
"""
SNAPSHOT_OPTIONS = """
    --output FILE!              where to write the snapshot
    --junit XML                 this commit's results; only what passed is ever skipped
    --recording DIR             from `record`: what each test used when it ran
    --base FILE...              an older snapshot, whose passes are kept
    --label TEXT                the commit, for a pipeline to diff against
"""
AUDIT_OPTIONS = """
    --selection JSON!           from `analyze --format json`
    --junit XML!                from a full `ctest --output-junit`
    --baseline XML              the base commit's results; its failures are no escapes
    --selected-run XML          check that this run ran every selected test
    --overhead SECONDS=0        what selecting cost
    --ledger FILE               append this run to a ledger
"""
HISTORY_OPTIONS = """
    ledger LEDGER!              from `audit --ledger`
"""
JOIN_OPTIONS = """
    --into DIR!                 the state directory to write
"""
PREPARE_OPTIONS = """
    build BUILD                 default: the preset's, or build
    --preset NAME               a preset of any kind
    --functions                 add the flags for selecting by function
"""
OPTION_TYPES = {"--shard": shard_option, "--write": write_option, "--overhead": seconds_option}


class Command(NamedTuple):
    run: Callable[[Console, argparse.Namespace], int]
    summary: str
    options: str = ""
    formats: Sequence[str] = ()


COMMANDS = {
    "job": Command(command_job, "print the shell script that builds and tests for CI"),
    "join": Command(command_join, "unite the states that a job's shards have left", JOIN_OPTIONS),
    "prepare": Command(
        command_prepare,
        "write the File API queries, before cmake runs",
        PREPARE_OPTIONS,
        ("human", "shell"),
    ),
    "analyze": Command(
        command_analyze,
        "changed paths in, tests out",
        BUILD_OPTIONS + OUTPUT_OPTION + ANALYZE_OPTIONS,
        FORMATS,
    ),
    "doctor": Command(
        command_doctor,
        "what stops narrowing here, and the cure",
        BUILD_OPTIONS + OUTPUT_OPTION + DOCTOR_OPTIONS,
        ("human", "json"),
    ),
    "record": Command(
        command_record, "write a script that records what tests use", BUILD_OPTIONS + RECORD_OPTIONS
    ),
    "snapshot": Command(
        command_snapshot, "store the passes of a built commit", BUILD_OPTIONS + SNAPSHOT_OPTIONS
    ),
    "audit": Command(
        command_audit,
        "hold a saved selection against a full run",
        AUDIT_OPTIONS + OUTPUT_OPTION,
        ("human", "json", "markdown"),
    ),
    "history": Command(
        command_history,
        "total a ledger of audits",
        HISTORY_OPTIONS + OUTPUT_OPTION,
        ("human", "json"),
    ),
    "step": Command(command_step, "what the scripts of job and record call back"),
}


def add_options(add: Callable[..., object], name: str) -> None:
    command = COMMANDS[name]
    for names, value, help_text in re.findall(r"    (\S+) (\S*)  +(.*)", command.options):
        metavar, _, default = value.rstrip(".!").partition("=")
        settings: Document = {"metavar": metavar.replace(":", "="), "default": default}
        if not value:
            settings = {"action": "store_true"}
        elif value.endswith("..."):
            settings.update(action="append", default=[])
        elif names.startswith("-"):
            settings["required"] = value.endswith("!")
        elif not value.endswith("!"):
            settings["nargs"] = "?"
        if names in OPTION_TYPES:
            settings["type"] = OPTION_TYPES[names]
        if names == "--shard":
            settings["default"] = None
        add(*names.split(","), help=help_text, **settings)
    if formats := command.formats:
        add("--format", choices=formats, default="human", metavar="F", help=", ".join(formats))
    if name == "job":
        add("stage", choices=JOB_STAGES, metavar="STAGE", help=", ".join(JOB_STAGES))
        add("words", nargs="...", metavar="...", help="the options above")
    if name == "join":
        add("states", nargs="+", metavar="STATE", help="the DIFF2TEST_STATE of each shard")
    if name == "step":
        add("name", choices=STEPS, metavar="NAME", help=", ".join(STEPS))
        for field in [*Job._fields, "recording", "label", "status"]:
            add(f"--{field.replace('_', '-')}", default="")
    add("--verbose", action="store_true", help="name each file read")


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
    for name, command in COMMANDS.items():
        about = {"analyze": __doc__, "job": JOB_HELP}.get(name, command.summary)
        own = commands.add_parser(name, help=command.summary, description=about, epilog=EPILOGUE)
        if name in argv[:1]:
            add_options(own.add_argument, name)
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
    outputs = []
    inputs = []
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
    data = disk.head(path, 4096)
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
    disk = Disk()
    outputs, inputs = files_in(argv)
    refusals = []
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
        return COMMANDS[arguments.command].run(console, arguments)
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
    collecting = gc.isenabled()
    caught = catch_signals()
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
