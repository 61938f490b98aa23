"""However the evidence is damaged, no needed test is skipped and nothing crashes.

By default the sweep takes a fixed sample of the cuts and of the JSON members that recur, with and
without the snapshot by turns. DIFF2TEST_SWEEP=full takes every line and every member, both ways.
"""

import contextlib
import json
import os
import shutil
import struct
import unittest
from pathlib import Path

from projects.test_functions import FILES as KIT_FILES
from projects.test_functions import KIT, ByFunction
from support import MAKE, NINJA, PASSING, Project, ProjectCase, call, diff2test, scratch

FULL = os.environ.get("DIFF2TEST_SWEEP") == "full"
# The change reaches each test by one route only. Witness also reads both changed files, so that
# a lost route cannot hide behind the fallback for a path that nothing accounts for.
SCRIPT = """
    add_library(archive STATIC value.c)
    add_library(loaded SHARED value.c)
    add_executable(tool reader.c)
    add_custom_command(OUTPUT table.h DEPENDS table.in
      COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_SOURCE_DIR}/table.in table.h)
    unit(Static caller.c)
    target_link_libraries(Static archive)
    unit(Shared caller.c)
    target_link_libraries(Shared loaded)
    unit(Generated generated.c table.h)
    target_include_directories(Generated PRIVATE ${CMAKE_BINARY_DIR})
    unit(Witness witness.c)
    add_test(NAME Setup COMMAND Witness)
    set_tests_properties(Setup PROPERTIES FIXTURES_SETUP data)
    add_test(NAME Consumer COMMAND Bystander)
    set_tests_properties(Consumer PROPERTIES FIXTURES_REQUIRED data)
    add_test(NAME Driver COMMAND Bystander $<TARGET_FILE:tool>)
"""
FILES = {
    "value.h": "#define VALUE 1\n",
    "table.in": "#define TABLE 1\n",
    "value.c": '#include "value.h"\nint value(void) { return VALUE; }\n',
    "caller.c": "int value(void);\nint main(void) { return !value(); }\n",
    "reader.c": '#include "value.h"\nint main(void) { return VALUE; }\n',
    "generated.c": '#include "table.h"\nint main(void) { return TABLE; }\n',
    "witness.c": '#include "value.h"\n#include "table.in"\nint main() { return VALUE + TABLE; }\n',
}
CHANGED = "value.h\ntable.in\n"
NEEDED = ["Consumer", "Driver", "Generated", "Setup", "Shared", "Static", "Witness"]
JSON_FILES = ["ctest-info.json"] + [
    f".cmake/api/v1/reply/{kind}-*.json" for kind in ("index", "codemodel", "cmakeFiles", "target")
]
ESSENTIAL = [
    *JSON_FILES,
    *("build.ninja", "CMakeFiles/rules.ninja", ".ninja_deps"),
    *("*/*.dir/DependInfo.cmake", "*/*.dir/build.make", "*/*.dir/*.d"),
]
MAKE_TARGETS = "*/TargetDirectories.txt"  # Ninja's build has one too, which nothing reads.
OTHER = [
    MAKE_TARGETS,
    "CTestTestfile.cmake",
    "CMakeCache.txt",
    ".ninja_log",
    "*/*.dir/flags.make",
    "*/*/link.txt",
]
PRODUCTS = ["*/*.dir/*.o", "lib*", "tool", "table.h", "Static", "Shared", "Generated", "Witness"]
OTHER_TYPES = [None, True, 7, "text", [], {}]


@contextlib.contextmanager
def replaced(path, content):
    """The file with other bytes, or as a function makes it, and with its old time."""
    before, original = path.stat(), path.read_bytes()
    times = before.st_atime_ns, before.st_mtime_ns
    path.unlink()
    try:
        path.write_bytes(content) if isinstance(content, bytes) else content(path)
        if path.exists() and not path.is_symlink():
            os.utime(path, ns=times)
        yield
    finally:
        path.unlink(missing_ok=True)
        path.write_bytes(original)
        path.chmod(before.st_mode)
        os.utime(path, ns=times)


def absent(path):
    """Makes nothing."""


def device(path):
    path.symlink_to(os.devnull)


def oversized(path):
    with open(path, "wb") as file:
        file.truncate(diff2test.MAX_FILE_BYTES + 1)


def damaged_forms(data):
    yield "deleted", absent
    yield "emptied", b""
    lines = [at + 1 for at, byte in enumerate(data[:-1]) if byte == 10]
    for at in sorted({*lines, *range(4, len(data), 64)}) if FULL else lines[len(lines) // 2 :][:1]:
        yield f"cut at {at}", data[:at]
    yield "cut near its end", data[:-4]
    step = max(len(data) // 40, 1) if FULL else len(data)
    for at in range(step // 2, len(data), step):
        for filler in (b"\0", b"\xff"):
            yield f"{filler} at {at}", data[:at] + filler * len(data[at : at + 8]) + data[at + 8 :]


def members(value, shape=""):
    """Each (object, key, shape) in a document. A shape is the keys that lead to a member."""
    if isinstance(value, dict):
        shape += f"[{value['name']}]" if value.keys() == {"name", "value"} else ""  # a property
        for key in list(value):
            yield value, key, f"{shape}/{key}"
            yield from members(value[key], f"{shape}/{key}")
    elif isinstance(value, list):
        for item in value:
            yield from members(item, shape)


class Sweep(unittest.TestCase):
    generator = NINJA

    @classmethod
    def setUpClass(cls):
        project = Project(scratch(cls.addClassCleanup), cls.generator).describe(SCRIPT, FILES)
        project.make().record().edit("value.h", "1", "2").edit("table.in", "1", "2")
        cls.project = project.compile()
        cls.modes = [(), ("--base", project.snapshot)]

    def files(self, patterns):
        found = [path for pattern in patterns for path in sorted(self.project.build.glob(pattern))]
        self.assertGreater(len(found), 1, patterns)
        return found

    def assert_safe(self, options):
        done = self.project.ask("analyze", "--format", "names", *options, stdin=CHANGED)
        self.assertIn(done.code, (0, 10, 11), done.err)
        names = done.out.split()
        if done.code == 0:
            self.assertEqual([name for name in NEEDED if name not in names], [], "these were lost")
        else:
            self.assertEqual(names, ["Bystander", *NEEDED] if done.code == 10 else [])
        return done

    def tearDown(self):
        """Undamaged, it narrows. A sweep of a build that always falls back would prove nothing."""
        for options in self.modes:
            answer = self.project.analyze(CHANGED, *options)
            self.assertEqual((answer["selected"], answer["skipped"]), (NEEDED, ["Bystander"]))

    def test_each_file_deleted_emptied_cut_and_corrupted(self):
        for first, path in enumerate(self.files(ESSENTIAL + OTHER), self.generator == MAKE):
            for turn, (how, content) in enumerate(damaged_forms(path.read_bytes()), first):
                with replaced(path, content):
                    for options in self.modes_for(turn):
                        with self.subTest(how, file=str(path), base=bool(options)):
                            self.assert_safe(options)

    def test_each_product_deleted_or_emptied(self):
        for path in self.files(PRODUCTS):
            for content, options in [(absent, ()), (absent, self.modes[1]), (b"", self.modes[1])]:
                with self.subTest(file=str(path), deleted=bool(content), base=bool(options)):  # noqa: SIM117
                    with replaced(path, content):
                        self.assert_safe(options)

    def test_a_damaged_snapshot_selects_everything(self):
        for how, content in damaged_forms(self.project.snapshot.read_bytes()):
            with self.subTest(how), replaced(self.project.snapshot, content):
                self.assertEqual(self.assert_safe(self.modes[1]).code, 10)

    def test_what_is_no_ordinary_file_is_refused_by_name(self):
        patterns = ESSENTIAL + ([MAKE_TARGETS] if self.generator == MAKE else [])
        firsts = [sorted(self.project.build.glob(pattern))[:1] for pattern in patterns]
        cases = [(path, options) for paths in firsts for path in paths for options in self.modes]
        for path, options in [*cases, (self.project.snapshot, self.modes[1])]:
            for make, problem in [
                (os.mkfifo, "is not a regular file"),
                (device, "is not a regular file"),
                (oversized, "is larger than the limit"),
            ]:
                with self.subTest(make.__name__, file=str(path)), replaced(path, make):
                    done = self.assert_safe(options)
                    self.assertNotEqual(done.code, 0)
                    self.assertIn(f"{path.name} {problem}", done.err)

    def json_damage(self):
        """Each (file, description, bytes). The sample has each shape once for a kind of file."""
        seen = set()
        for path in self.files(JSON_FILES):
            document = json.loads(path.read_bytes())
            kind = document.get("type", path.name)
            for holder, key, shape in reversed(list(members(document))):
                if not FULL and (kind, shape) in seen:
                    continue
                seen.add((kind, shape))
                value = holder.pop(key)
                yield path, f"{shape} dropped", json.dumps(document).encode()
                others = [other for other in OTHER_TYPES if type(other) is not type(value)]
                for other in others if FULL else [others[len(seen) % len(others)]]:
                    holder[key] = other
                    yield path, f"{shape} as {other!r}", json.dumps(document).encode()
                holder[key] = value

    def modes_for(self, turn):
        return self.modes if FULL else [self.modes[turn % 2]]

    def test_each_json_member_dropped_or_retyped(self):
        # The JSON is the same under both generators, so in the sample they share the cases out.
        for turn, (path, how, data) in enumerate(self.json_damage()):
            mine = FULL or turn // 2 % 2 == (self.generator == MAKE)
            for options in self.modes_for(turn + turn // 4) if mine else ():
                with self.subTest(how, file=path.name, base=bool(options)), replaced(path, data):
                    self.assert_safe(options)


class SweepUnderMake(Sweep):
    generator = MAKE

    def test_the_rule_of_a_custom_command_corrupted_at_each_byte(self):
        path = self.project.build / "CMakeFiles/Generated.dir/build.make"
        data = path.read_bytes()
        start = data.index(b"\ntable.h: ")
        for at in range(start - 1, data.index(b"\n\t", start) + 2):
            with self.subTest(data[start - 1 : at]):  # noqa: SIM117
                with replaced(path, data[:at] + b"\xff" + data[at + 1 :]):
                    self.assert_safe(())


class SweepOfARecording(unittest.TestCase):
    """`snapshot` refuses a damaged recording, or else its snapshot loses no test."""

    SCRIPT = KIT + 'add_test(NAME read COMMAND sh -c "cat $0/da*.txt" ${CMAKE_SOURCE_DIR})'
    EDITS = (("data.txt", "1", "2"), ("src/kit.c", "-a", "-2 * a"))

    @classmethod
    def setUpClass(cls):
        files = {**KIT_FILES, "data.txt": "1\n"}
        cls.project = ByFunction(scratch(cls.addClassCleanup)).describe(cls.SCRIPT, files)
        cls.project.take()

    def forms(self, path):
        data = path.read_bytes()
        if path.name == "recorder.so":  # Only run.sh reads it.
            return [("deleted", absent)]
        if path.parent.name == "marks":  # A mark that is zeroed cannot be told from none.
            return [form for form in damaged_forms(data) if not form[0].startswith("b'\\x00'")]
        cuts = [data.rfind(b"\n", 0, end) + 1 for end in (data.find(b"/data.txt"), -1)]
        return [*damaged_forms(data), *((f"cut at {at}", data[:at]) for at in cuts)]

    def test_each_file_deleted_emptied_cut_and_corrupted(self):
        project, snapshots = self.project, {self.project.snapshot.read_bytes(): "undamaged"}
        for path in sorted(filter(Path.is_file, project.recording.rglob("*"))):
            for how, content in self.forms(path):
                with self.subTest(how, file=path.name), replaced(path, content):
                    project.snapshot.unlink(missing_ok=True)
                    done = project.finish()
                    self.assertEqual(done.code, 0 if project.snapshot.exists() else 65, done.err)
                    if path.name == "trace" and how.startswith(("cut", "deleted", "emptied")):
                        self.assertIn("0 of 4 tests have a pass", done.err)
                    if done.code == 0:
                        snapshots.setdefault(project.snapshot.read_bytes(), f"{path.name} {how}")
        for edit in self.EDITS:
            project.edit(*edit)
        project.compile()
        self.assertGreater(len(snapshots), 2)
        for data, how in snapshots.items():
            with self.subTest(how):
                project.snapshot.write_bytes(data)
                answer = project.analyze("data.txt\nsrc/kit.c", "--base", project.snapshot)
                self.assertLessEqual({"negate", "read"}, set(answer["selected"]))
                if how == "undamaged":
                    self.assertEqual(answer["skipped"], ["Bystander", "add"])


class FalseEvidence(ProjectCase):
    """Records that parse, but do not say what the build of these sources would read."""

    OBJECT = "CMakeFiles/Reader.dir/reader.c.o"

    @classmethod
    def setUpClass(cls):
        files = {"value.h": FILES["value.h"], "reader.c": FILES["reader.c"]}
        files["witness.c"] = FILES["reader.c"]
        cls.built = Project(scratch(cls.addClassCleanup) / "work", cls.generator)
        cls.built.describe("unit(Reader reader.c)\nunit(Witness witness.c)", files).make().record()
        cls.root, cls.build = cls.built.root, cls.built.build
        cls.modes = [(), ("--base", cls.built.snapshot)]
        cls.pristine = shutil.copytree(cls.built.top, cls.built.top.with_name("pristine"))

    def setUp(self):
        """A copy keeps each file's time, and costs far less than another build."""
        shutil.rmtree(self.built.top)
        shutil.copytree(self.pristine, self.built.top)
        self.log = self.build / (".ninja_deps" if self.generator == NINJA else f"{self.OBJECT}.d")
        self.assert_selects(self.built, "value.h", "Reader Witness")

    def with_record(self, paths, target=OBJECT):
        """The build, with a record that says Reader's object read just these paths."""
        if self.generator == MAKE:
            return replaced(self.log, " ".join([f"{target}:", *map(str, paths)]).encode() + b"\n")
        data = self.log.read_bytes()
        known = diff2test.parse_ninja_deps(data)[0]
        ids = range(len(known), len(known) + len(paths))
        for number, name in zip(ids, map(os.fsencode, paths)):
            name += bytes(-len(name) % 4)
            data += struct.pack(f"=I{len(name)}si", len(name) + 4, name, ~number)
        high, low = divmod((self.build / self.OBJECT).stat().st_mtime_ns, 1 << 32)
        words = [known.index(self.OBJECT), low, high, *ids]
        data += struct.pack(f"{1 + len(words)}I", 1 << 31 | 4 * len(words), *words)
        return replaced(self.log, data)

    def assert_distrusted(self, code, changed="value.h"):
        for options in self.modes:
            self.assert_falls_back(self.built, changed, code, *options)

    def test_false_records(self):
        root, other = self.root, self.built.top / "other"
        shutil.copytree(root, other)
        with self.subTest("a true one"), self.with_record([root / "reader.c", root / "value.h"]):
            self.assert_selects(self.built, "value.h", "Reader Witness")
        for name, paths in {
            "empty, after a compiler-cache hit": [],
            "another object's inputs": [root / "bystander.c"],
            "another checkout's paths": [other / "reader.c", other / "value.h"],
        }.items():
            with self.subTest(name), self.with_record(paths):
                self.assert_distrusted("DEPENDENCIES_UNUSABLE")
        with self.subTest("a split name"), self.with_record([root / "reader.c", "val", "ue.h"]):
            self.assert_distrusted("BUILD_STALE")
        paths = [root / "reader.c", other / "value.h"]
        with self.subTest("another checkout's header"), self.with_record(paths):
            self.assertEqual(self.built.analyze("value.h")["selected"][-2:], ["Reader", "Witness"])
        if self.generator == MAKE:
            with self.with_record([root / "reader.c"], "CMakeFiles/Other.dir/reader.c.o"):
                self.assert_distrusted("DEPENDENCIES_UNUSABLE")

    def test_a_damaged_tail_or_a_revived_record(self):
        shutil.copy2(self.log, old := self.built.top / "old")
        self.built.write({"new.h": "\n"}).append("reader.c", '#include "new.h"').compile()
        self.assert_selects(self.built, "new.h", "Reader")
        with replaced(self.log, self.log.read_bytes()[:-4]):
            self.assert_distrusted("DEPENDENCIES_UNUSABLE", "new.h")
        shutil.copy2(old, self.log)
        self.assert_distrusted("BUILD_STALE", "new.h")

    def test_a_name_that_the_build_tool_splits(self):
        self.built.write({"a&b's.h": "\n", "bystander.c": '#include "a&b\'s.h"\n' + PASSING})
        self.built.compile()
        self.assertIn("Bystander", self.built.analyze("a&b's.h\nreader.c")["selected"])

    def test_a_failed_compile(self):
        for line in ("syntax error", '#include "absent.h"'):
            self.built.write({"reader.c": f"{FILES['reader.c']}{line}\n"})
            call("cmake", "--build", self.build, check=False)
            self.assert_distrusted("BUILD_STALE", "reader.c")

    def test_a_failed_configure(self):
        self.built.append("CMakeLists.txt", "message(FATAL_ERROR stop)")
        call("cmake", self.build, check=False)
        self.assert_distrusted("MODEL_STALE")

    def test_each_moment_of_a_build_that_is_still_running(self):
        self.built.edit("value.h", "1", "2")
        self.assert_distrusted("BUILD_STALE")
        self.built.compile("--target", "Witness")
        self.assert_distrusted("BUILD_STALE")
        self.built.compile("--target", self.OBJECT if self.generator == NINJA else "reader.c.o")
        self.assert_distrusted("BUILD_STALE")
        self.built.compile()
        for options in self.modes:
            self.assert_selects(self.built, "value.h", "Reader Witness", *options)


class FalseEvidenceUnderMake(FalseEvidence):
    generator = MAKE
