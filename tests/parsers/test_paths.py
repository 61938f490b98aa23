"""Lexical paths, the nodes that stand for them, globs and shell words."""

import itertools
import os
import posixpath
import shlex
import subprocess
import unittest
from random import Random

from support import call, diff2test, need, scratch

# isort: split
from diff2test import (
    InputError,
    Roots,
    ancestors,
    contains,
    join,
    literal_glob,
    normalise,
    parent,
    shell_quote,
    shell_words,
)

GLOBS = r"""
    *.md /*.md a.md /a.md docs docs/ /docs /docs/ docs/* docs/*.md docs/** docs/**/*.md **/docs
    **/docs/ **/b/*.c src/**/b src/*/ src/b */b */*.c * ** /* */ **/ ?.md ??.md [ab].md [!a].md
    [^a].md [a-c].* a*a a**d .* *.MD x\[1\].c x[1].c \*.md a\?.md src/**/**/c.c doc *s/ a.md/
    [[:upper:]].* [[:xdigit:]].md a[[:space:]]b [z-a].md
""".split()
FILES = """
    a.md b.md ab.md A.MD *.md a?.md x1.c x[1].c .hidden .git2/x docs/a.md docs/deep/b.md docs2/a
    src/docs/a.txt src/b/c.c src/x/b/c.c src/x/y/b src/a.c lib/docs lib/a.md/x aa aba
""".split()


class Lexical(unittest.TestCase):
    def test_normalise(self):
        for path, expected in {
            "": ".",
            "./": ".",
            "a/..": ".",
            "./a//b/./c/": "a/b/c",
            "a/../../b": "../b",
            "../../a": "../../a",
            "/../a": "/a",
            "/a/..": "/",
            ".a/..b/...": ".a/..b/...",
            "C:/a/../../b": "C:/b",
            "C:/": "C:/",
            "a\\..\\b": "a\\..\\b",
        }.items():
            with self.subTest(path):
                self.assertEqual(normalise(path), expected)

    def test_every_short_path_normalises_as_in_the_standard_library(self):
        for length in range(1, 9):
            for path in map("".join, itertools.product("a./", repeat=length)):
                self.assertEqual(normalise(path), posixpath.normpath(path).replace("//", "/"), path)

    def test_containment_is_by_component(self):
        for directory, path, expected in [
            ("/foo", "/foo", True),
            ("/foo", "/foo/a/b", True),
            ("/foo/", "/foo/a", True),
            ("/", "/foo", True),
            ("C:/", "C:/foo", True),
            ("/foo", "/foobar", False),
            ("/foo/a", "/foo", False),
            ("foo", "/foo/a", False),
            ("..", "..a", False),
        ]:
            with self.subTest(directory=directory, path=path):
                self.assertEqual(contains(directory, path), expected)

    def test_join_and_parent(self):
        joined = [join("/a/b", path) for path in ("c", "../c", "/c", "D:/c", "")]
        self.assertEqual(joined, ["/a/b/c", "/a/c", "/c", "D:/c", "/a/b"])
        parents = [parent(path) for path in ("a", "a/b", "/a", "/", "C:/a")]
        self.assertEqual(parents, [".", "a", "/", "/", "C:/"])

    def test_ancestors_end_at_a_root(self):
        for path, expected in {
            "a/b/c": ["a/b", "a", "."],
            "/a/b": ["/a", "/"],
            "C:/a": ["C:/"],
            "<build>/a/b": ["<build>/a", "<build>"],
            "../../a": ["../.."],
            ".": [],
        }.items():
            with self.subTest(path):
                self.assertEqual(list(ancestors(path)), expected)


class Nodes(unittest.TestCase):
    def assert_nodes(self, roots, nodes):
        self.assertEqual({path: roots.node(path) for path in nodes}, nodes)

    def test_a_build_inside_a_checkout_inside_a_repository(self):
        roots = Roots("/r/p", "/r/p/build", "/r")
        nodes = {
            "/r/p": ".",
            "/r/p/a.c": "a.c",
            "/r/p/build": "<build>",
            "/r/p/build/a.o": "<build>/a.o",
            "/r/p/builder/a.c": "builder/a.c",
            "/r/p2/a.c": "../p2/a.c",
            "/r": "..",
            "/r2/a.c": "/r2/a.c",
            "/R/P/a.c": "/R/P/a.c",
            "/r/p/a\\b.c": "a\\b.c",
            "/r/p/<build>/a": "./<build>/a",
            "/r/p/C:/a": "./C:/a",
        }
        self.assert_nodes(roots, nodes)
        self.assertEqual([roots.path(node) for node in nodes.values()], list(nodes))

    def test_relative_paths_start_from_the_build_or_a_given_directory(self):
        roots = Roots("/s", "/b", "/s")
        self.assert_nodes(roots, {"a.o": "<build>/a.o", "../s/a.c": "a.c", "../x": "/x"})
        self.assertEqual(roots.node("../a.h", "/s/lib"), "a.h")
        self.assertEqual(roots.from_checkout("<build>/a.h"), "../b/a.h")

    def test_another_spelling_replaces_what_was_remembered(self):
        roots = Roots("/s", "/b", "/s")
        self.assertEqual(roots.nodes["/link/a.c"], "/link/a.c")
        roots.add_spelling("/link", ".")
        self.assertEqual(roots.nodes["/link/a.c"], "a.c")

    def test_going_by_the_directory_gives_the_same_node(self):
        parts = ["r", "p", "build", "a.c", ".", "..", "", "<build>", "C:"]
        for places in [("/r/p", "/r/p/build", "/r"), ("/r/p", "/r", "/"), ("/", "/build", "/")]:
            for ignore_case in (False, True):
                roots = Roots(*places, ignore_case)
                for names in itertools.product(parts, repeat=3):
                    for path in ("/".join(names), "/" + "/".join(names), "/R/" + "/".join(names)):
                        self.assertEqual(roots.nodes[path], roots.node(path), (places, path))

    def test_windows(self):
        nodes = {
            "C:\\Work\\Src\\lib\\A.c": "lib/A.c",
            "c:/work/SRC/a.c": "a.c",
            "d:\\out\\x\\..\\a.obj": "<build>/a.obj",
            "x\\a.obj": "<build>/x/a.obj",
            "D:/Work/Src/a.c": "D:/Work/Src/a.c",
            "C:/Work/Src2/a.c": "C:/Work/Src2/a.c",
        }
        self.assert_nodes(Roots("C:/Work/Src", "D:/Out", "C:/Work/Src"), nodes)

    def test_a_file_system_that_ignores_case(self):
        roots = Roots("/Users/Me/P", "/Users/Me/P/Build", "/Users/Me/P", ignore_case=True)
        self.assert_nodes(roots, {"/users/me/p/A.c": "A.c", "/USERS/me/p/build/a": "<build>/a"})

    def test_portable_text_moves_between_trees(self):
        here, there = Roots("/s", "/s/build", "/s"), Roots("/x/y", "/z", "/x")
        text = here.portable("-I/s/inc -I/s/build/gen")
        self.assertEqual(text, there.portable("-I/x/y/inc -I/z/gen"))
        self.assertEqual(there.portable("-I/x/y/inc -I/z/gen"), text)

    def test_paths_named_in_text(self):
        posix, windows = Roots("/my src", "/b", "/my src"), Roots("C:/s", "C:/b", "C:/s")
        for roots, text, paths in [
            (posix, "--data=/d/a.txt", {"/d/a.txt"}),
            (posix, "/a:/c;/d,e.txt", {"/a", "/c", "/d", "e.txt"}),
            (posix, "-I/d/inc", {"/d/inc"}),
            (posix, "@args.rsp", {"args.rsp"}),
            (posix, "tool <in.txt 2>/d/log", {"in.txt", "/d/log"}),
            (posix, "cat /my src/a.txt | wc", {"/my src/a.txt"}),
            (windows, "PATH=C:\\b\\bin;D:\\x", {"C:/b/bin", "D:/x"}),
        ]:
            with self.subTest(text):
                self.assertLessEqual(paths, roots.named_in(text))


def glob_matches(glob, path):
    return diff2test.Globs([glob]).cover(path)


class Globs(unittest.TestCase):
    def test_they_match_what_git_ignores(self):
        # Each glob has a directory of its own, so that one run of git answers for all.
        need("git")
        top, random = scratch(self.addCleanup), Random(1)
        parts = ["*", "**", "docs", "src", "b", "*.md", "?", "[a-d]*"]
        globs = GLOBS + [
            random.choice(["", "/"]) + "/".join(random.choices(parts, k=length)) + end
            for length, end in itertools.product([1, 2, 3, 4] * 8, ["", "/"])
        ]
        call("git", "init", top)
        for number, glob in enumerate(globs):
            (top / str(number)).mkdir()
            (top / str(number) / ".gitignore").write_text(glob + "\n")
        settings = ["-c", f"core.excludesFile={os.devnull}", "-c", "core.ignoreCase=false"]
        ignored = subprocess.run(
            ["git", *settings, "check-ignore", "--no-index", "--stdin", "-z"],
            input="".join(f"{number}/{name}\0" for number in range(len(globs)) for name in FILES),
            cwd=top,
            capture_output=True,
            encoding="utf-8",
            check=True,
        ).stdout.split("\0")
        for number, glob in enumerate(globs):
            with self.subTest(glob):
                expected = [name for name in FILES if f"{number}/{name}" in ignored]
                self.assertEqual([name for name in FILES if glob_matches(glob, name)], expected)

    def test_only_dots_leave_the_checkout(self):
        for glob, path, expected in [
            ("../docs/", "../docs/a.md", True),
            ("../*.md", "../a.md", True),
            ("../**", "../x/a.md", True),
            ("../", "../../a.md", False),
            ("../*/a.md", "../../a.md", False),
            ("../docs/", "docs/a.md", False),
            ("*.md", "../a.md", False),
            ("*", "../a.md", False),
            ("*/a.md", "../a.md", False),
        ]:
            with self.subTest(glob=glob, path=path):
                self.assertEqual(glob_matches(glob, path), expected)

    def test_patterns_that_a_backtracking_matcher_would_never_finish(self):
        for glob, path in [("*a" * 40 + "b", "a" * 200), ("**/a/" * 40 + "b", "a/" * 200 + "a")]:
            self.assertFalse(glob_matches(glob, path))
            self.assertTrue(glob_matches(glob, path[:-1] + "b"))

    def test_a_literal_glob_matches_its_name_alone(self):
        names = ["x[1]", "x1", "a*", "ab", "a?", "!a", "it's", "a b", "a\\b", "x[^1]", "x[!1]"]
        for name in names:
            with self.subTest(name):
                [glob] = shell_words(literal_glob(name), strict=True)
                self.assertEqual([other for other in names if glob_matches(glob, other)], [name])


class ShellWords(unittest.TestCase):
    def test_a_comment_begins_a_word(self):
        self.assertEqual(shell_words("a#b '#c' # it's", strict=True), ["a#b", "#c"])
        self.assertEqual(shell_words("a #b"), ["a", "#b"])

    def test_open_quotes(self):
        for mark in "'\"\\":
            with self.subTest(mark):
                with self.assertRaises(InputError) as caught:
                    shell_words(f"a {mark}", strict=True)
                self.assertEqual(
                    str(caught.exception), f"a {mark} is left open; close it, or quote the word"
                )

    def test_random_lines_split_as_in_the_standard_library(self):
        random = Random(2)
        for _ in range(2000):
            line = "".join(random.choices("ab \t'\"\\", k=random.randrange(9)))
            try:
                words = shlex.split(line)
            except ValueError:
                self.assertRaises(InputError, shell_words, line, strict=True)
            else:
                self.assertEqual(shell_words(line, strict=True), words, line)
            line = line.replace("\t", " ")  # Only a shell can read how a tab is quoted.
            self.assertEqual(shell_words(shell_quote(line), strict=True), [line])
