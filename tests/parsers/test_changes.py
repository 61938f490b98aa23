"""Change lists, in every form that git prints and that people save."""

import base64
import codecs
import os
import subprocess
import unittest
from unittest import mock

from support import need, scratch, stored_cases

# isort: split
from diff2test import InputError, parse_changes

PATCH = b"diff --git a/a.c b/a.c\nindex 1..2\n--- a/a.c\n+++ b/a.c\n@@ -1,2 +1,2 @@\n x\n-y\n+z\n"
ACCEPTED = {
    "lines": (b"b.c\n\n./a//x.c\nb.c", ["a/x.c", "b.c"]),
    "carriage returns": (b"a.c\rb.c\r", ["a.c", "b.c"]),
    "CRLF and backslashes": (b"src\\a.c\r\nb.c\r\n", ["b.c", "src/a.c"]),
    "a directory": (b"./lib//\n", ["lib/"]),
    "outside": (b"/abs/a.c\n../b.c\n", ["../b.c", "/abs/a.c"]),
    "spaces do not split": (b"a.c b.md\n", ["a.c b.md"]),
    "quoting": (b'"\\303\\251\\t\\"\\\\.c"\n"\\351"\n', ['\xe9\t"\\.c', "\udce9"]),
    "a name like JSON": (b"[id].c\n", ["[id].c"]),
    "UTF-8 mark": (codecs.BOM_UTF8 + b"a.c\n", ["a.c"]),
    "UTF-16LE": (codecs.BOM_UTF16_LE + "\xe9.c\r\n".encode("utf-16-le"), ["\xe9.c"]),
    "UTF-16BE": (codecs.BOM_UTF16_BE + "\xe9.c\r\n".encode("utf-16-be"), ["\xe9.c"]),
    "-z keeps every byte": (b'a\nb\0"c"\0d\\e\0', ['"c"', "a\nb", "d\\e"]),
    "-z with a name like a patch": (b"a.c\0x\n@@ -1\0", ["a.c", "x\n@@ -1"]),
    "-z with a first name like a patch": (
        b"Submodule notes.md\0a.c\0",
        ["Submodule notes.md", "a.c"],
    ),
    "a name like a submodule's line": (b"Submodule notes.md\na.c\n", ["Submodule notes.md", "a.c"]),
    "names like a merge's letters": (b"MM\nDATA\nREADME\n", ["DATA", "MM", "README"]),
    "the same under -z": (b"README\0MM\0a.c\0", ["MM", "README", "a.c"]),
    "the same with a status": (b"M\tMM\nR100\tAD\tREADME\n", ["AD", "MM", "README"]),
    "the same with both": (b"M\0MM\0A\0README\0", ["MM", "README"]),
    "porcelain with two letters": (b"MM a.c\nAM b.c\n", ["a.c", "b.c"]),
    "JSON": (b' ["b.c", "src\\\\a.c"]\n', ["b.c", "src/a.c"]),
    "name-status": (b"M\ta\nR090\tb\tc\nC100\td\te\n", ["a", "b", "c", "e"]),
    "name-status -z": (b"M\0a\0R090\0b\0c\0C100\0d\0e\0", ["a", "b", "c", "e"]),
    "numstat": (b"1\t0\ts/{ => t}/a\n-\t-\tb => c\n", ["b", "c", "s/a", "s/t/a"]),
    "porcelain": (b'## main\n M a\nR  b -> "c d"\n?? e/\n', ["a", "b", "c d", "e/"]),
    "porcelain -z": (b"R  new\0old\0C  copy\0kept\0", ["copy", "new", "old"]),
    "a patch": (PATCH, ["a.c"]),
    "hunk lines like headers": (PATCH.replace(b"-y\n+z", b"--- a/y\n+++ b/y"), ["a.c"]),
    "a patch, then names": (PATCH + b"new.c\n", ["a.c", "new.c"]),
    "diff -u": (b"--- old/a.c\t2020\n+++ new/a.c\t2021\n@@ -1 +1 @@\n-x\n+y\n", ["a.c"]),
    "a submodule": (b"Submodule lib/x 1234567..89abcde:\n  > Mend it\n", ["lib/x"]),
}
REFUSED = [
    (b"", "the change list is empty"),
    (b" \r\n", "the change list is empty"),
    (b"[]", "the change list is empty"),
    (b"fatal: bad revision 'x'\n", "it is a git error message: fatal: bad revision 'x'"),
    (b"On branch main\n", "it is `git status` prose; add --porcelain: On branch main"),
    (b" a.c | 2 +-\n", "it is --stat output, which cuts long paths: a.c | 2 +-"),
    (b"# branch.oid 1\n", "it is --porcelain=v2, which hides its directory: # branch.oid 1"),
    (b'["a.c", 1]', "a JSON change list must be an array of strings"),
    (b'{"files": []}', "a JSON change list must be an array of strings"),
    (b'["a.c"', "bad JSON at line 1, column 7: the text ends early: expected ',' or ']'"),
    (b'["a\\u0000"]', "a path holds a NUL byte"),
    (b'"a.c\n', 'the quote in "a.c does not close at the end of the name'),
    (b'"a\\q"\n', 'the quoted name "a\\q" has an escape that git does not write'),
    (b"R100\ta.c\n", "the line 'R100\\ta.c' is truncated"),
    (b":100644 100644 12\n", "the line ':100644 100644 12' is truncated"),
    (b"R  a.c\n", "the rename 'R  a.c' is truncated"),
    (b"1\t1\ta => b => c\n", "the --numstat name 'a => b => c' is truncated or ambiguous"),
    (b"a.c\0b.", "the -z list is truncated: its last name does not end in a NUL"),
    (b"R100\0a.c\0", "the -z list is truncated in the middle of an entry"),
    (b"M\0a.c\0b.c\0", "the -z list mixes two forms at 'b.c'"),
    (b"a.c\0\0", "it has an empty name between NUL bytes, as UTF-16 or a corrupt file has"),
    (b"\xff\xfea\0b", "its UTF-16 text is truncated or malformed"),
    (b"a\0.\0c\0\n\0", "it looks like UTF-16 without a byte-order mark; save it as UTF-8"),
    (PATCH[:-1], "the patch is truncated: its last line does not end"),
    (PATCH[:-3], "the patch is truncated in the middle of a hunk"),
    (PATCH[: PATCH.index(b"@")], "the patch is truncated: a file has no hunk"),
    (PATCH[PATCH.index(b"@") :], "the patch is truncated: a hunk has no file"),
    (b"diff --git a/a b/a\n", "the patch is truncated after `diff --git a/a b/a`"),
    (b"diff --cc a.c\n", "it is a merge's combined diff, which leaves files out"),
]
EDITED = [
    "a.c",
    "two words.c",
    "caf\xe9.c",
    'quo"te.c',
    "tab\t.c",
    "line\n.c",
    "back\\slash",
    "b/a",
]
OTHERS = ["added empty", "binary", "deleted", "mode", "src/new/moved.c", "src/old/moved.c"]
FORMS = [
    *(
        f"diff HEAD {form} {z}"
        for form in ("--name-status", "--raw", "--numstat")
        for z in ("", "-z")
    ),
    *(f"diff HEAD --name-only --no-renames {z}" for z in ("", "-z")),
    *(f"diff HEAD {option}" for option in ("", "--binary", "--no-prefix", "--color", "-U0", "-R")),
    "diff HEAD --no-renames",
    "diff HEAD --patch-with-stat",
    "diff HEAD --patch-with-raw",
    "-c diff.mnemonicPrefix=true diff HEAD",
    "-c core.quotePath=false diff HEAD",
    "-c core.quotePath=false diff HEAD --name-status",
    "status --porcelain",
    "status --porcelain --branch -z",
    "-c color.status=always status --short",
]


class Tables(unittest.TestCase):
    def refusal(self, data):
        with self.assertRaises(InputError) as caught:
            parse_changes(data)
        return str(caught.exception)

    def test_accepted(self):
        for name, (data, paths) in ACCEPTED.items():
            with self.subTest(name):
                self.assertEqual(parse_changes(data), paths)

    def test_refused(self):
        for data, message in REFUSED:
            with self.subTest(data):
                self.assertEqual(self.refusal(data), message)

    def test_stored_cases(self):
        for case in stored_cases("changes.json"):
            data = base64.b64decode(case["base64"])
            with self.subTest(case["name"]):
                if "refuse" in case:
                    self.assertIn(case["refuse"].lower(), self.refusal(data).lower())
                else:
                    self.assertEqual(parse_changes(data), case["paths"])

    def test_a_patch_or_an_array_cut_at_any_byte_is_refused(self):
        for data, start in [(PATCH, len("diff --git ")), (b'["a.c", "b.c"]', 1)]:
            for end in range(start, len(data)):
                with self.subTest(data[:end]), self.assertRaises(InputError):
                    parse_changes(data[:end])

    @mock.patch("diff2test.MAX_TEXT_BYTES", 4)
    def test_size_limit(self):
        self.assertEqual(parse_changes(b"a.c\n"), ["a.c"])
        message = "the change list is larger than the limit of 4 bytes"
        self.assertEqual(self.refusal(b"ab.c\n"), message)


class RealGit(unittest.TestCase):
    def git(self, line):
        env = {key: value for key, value in os.environ.items() if not key.startswith("GIT_")}
        env.update(GIT_CONFIG_GLOBAL=os.devnull, GIT_CONFIG_NOSYSTEM="1", LC_ALL="C")
        argv = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *line.split()]
        return subprocess.run(argv, cwd=self.top, env=env, capture_output=True, check=True).stdout

    def write(self, name, data):
        (self.top / name).parent.mkdir(parents=True, exist_ok=True)
        (self.top / name).write_bytes(data)

    def setUp(self):
        """One commit, and on top of it a staged change of every kind."""
        need("git")
        self.top = scratch(self.addCleanup)
        self.git("init")
        for name in [*EDITED, "binary", "deleted", "mode", "src/old/moved.c", "untouched"]:
            self.write(name, f"-- a/untouched\n{name!r}\n".encode() + name.encode() * 20)
        self.git("add --all")
        self.git("commit -m Base")
        for name in EDITED:
            self.write(name, b"++ b/untouched\r\ndiff --git a/untouched b/untouched\n\xff")
        self.write("binary", b"\0\1\2")
        self.write("added empty", b"")
        (self.top / "deleted").unlink()
        (self.top / "mode").chmod(0o755)
        (self.top / "src/old").rename(self.top / "src/new")
        self.git("add --all")

    def assert_forms(self, forms):
        for form in forms:
            with self.subTest(form):
                self.assertEqual(parse_changes(self.git(form)), sorted(EDITED + OTHERS))

    def test_every_form_gives_the_same_paths(self):
        self.assert_forms(FORMS)
        self.git("commit -m Change")
        self.assert_forms(["show", "log -1 -p", "format-patch -1 --stdout"])

    def test_forms_that_can_hide_a_path_are_refused(self):
        for form in (
            "diff HEAD --stat",
            "diff HEAD --shortstat",
            "status",
            "status --porcelain=v2",
        ):
            with self.subTest(form), self.assertRaises(InputError):
                parse_changes(self.git(form))

    def test_a_merge_is_refused_unless_it_is_held_against_one_parent(self):
        self.git("commit -m Change")
        self.git("branch side HEAD~")
        self.git("checkout side")
        self.write("only on the side", b"")
        self.git("add --all")
        self.git("commit -m Side")
        self.git("merge --no-commit -")
        self.write("untouched", b"unlike either parent")
        self.git("commit --all -m Merge")
        for form in ("--raw", "--name-status", "--raw -z", "--name-status -z", "--patch"):
            for command in ("show --format=", "diff-tree -r -c HEAD", "diff HEAD HEAD^1 HEAD^2"):
                line = f"{command} {form}"
                with self.subTest(line), self.assertRaisesRegex(InputError, "combined diff"):
                    parse_changes(self.git(line))
            paths = parse_changes(self.git(f"show --format= --first-parent {form}"))
            self.assertEqual(paths, sorted([*EDITED, *OTHERS, "untouched"]))
