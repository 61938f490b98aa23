"""The rule for names: words, literals, what each leads to, and what CMake's scripts may read."""

import unittest

from stages.by_hand import BUILD, CHECKOUT, Tree

# isort: split
from diff2test import HINT, WORD, CMakeScripts, is_file_node, last_parts, string_literals


class Words(unittest.TestCase):
    def test_the_last_plain_part_of_each_word(self):
        for text, parts in {
            "open data/x and y.txt.": "open data/ x and y.txt",
            "${DIR}/a $HOME/b {}/c": "a b c",
            "cases/%03d.txt": "cases",
            "%03d.txt": "*.txt",
            "data/case_%s.in": "data case_*.in",
            "%sworker": "worker",
            "${TOOL:-./tool} --flag": "TOOL tool flag",
            "../ %s *": "",
        }.items():
            with self.subTest(text):
                self.assertEqual(last_parts(text), set(parts.split()))

    def test_string_literals(self):
        for source, lines in {
            b'#include "a.h"\nint x;': [],
            b'#include "a.h"\nf("b", "c d");': [b"b", b"c d"],
            b'// "a"\n/* "b" */ f("c//d");': [b"c//d"],
            b"""c = '"'; f("a");""": [b"a"],
            b'R"x(a")b)x"': [b'a")b'],
            b'"a\\nb" "c\\\\d" "e\\"f" "g\\\nh"': [b"a", b"b", b"c/d", b"e'f", b"gh"],
            b'#line 3 "a.y"\n#if __has_include(<b.h>)': [b"b.h"],
        }.items():
            with self.subTest(source):
                self.assertEqual(sorted(filter(None, string_literals(source).split(b"\n"))), lines)


class Meanings(unittest.TestCase):
    def setUp(self):
        self.tree = Tree().target("tool").target("codec", "SHARED_LIBRARY", reads=["data/v.h"])
        self.tree.write("data/x.txt").write("other/x.txt").write("data/run.sh")

    def files(self, find, *changed):
        lists = self.tree.run(*changed).evidence.lists
        nodes = lists.follow(find(lists.names))
        return {node for node in filter(is_file_node, nodes) if not lists.files.is_directory(node)}

    def assert_means(self, kind, meanings):
        for word, expected in meanings.items():
            with self.subTest(word):
                found = self.files(lambda names, w=word: names.in_text(w, kind), "gone.bin")
                self.assertEqual(found, set(expected.split()))

    def test_a_word_stands_for_every_file_and_directory_of_its_name(self):
        both = "data/x.txt other/x.txt"
        meanings = {
            **dict.fromkeys(["x.txt", "elsewhere/x.txt", "x"], both),
            "gone.bin": "gone.bin",
            "data/%s": "data/x.txt data/run.sh data/v.h",
            "codec": "codec.c <build>/libcodec.so",
            "package.run": "data/run.sh",
            "unheard.of": "",
        }
        self.assert_means(WORD, meanings)

    def test_a_hint_reaches_code_only_by_its_whole_name(self):
        meanings = {"data": "data/x.txt data/run.sh", "v": "", "v.h": "data/v.h", "codec": ""}
        self.assert_means(HINT, {**meanings, "tool": "<build>/tool"})

    def test_a_path_that_exists_stands_for_itself_alone(self):
        found = self.files(lambda names: names.in_argument(f"--in={CHECKOUT}/data/x.txt", BUILD))
        self.assertEqual(found, {"data/x.txt"})

    def test_a_loader_path_names_only_libraries(self):
        found = self.files(lambda names: names.in_argument(f"LD_LIBRARY_PATH={BUILD}", BUILD))
        self.assertEqual(found, {"<build>/libcodec.so"})

    def test_texts_and_links_are_followed_round_a_cycle(self):
        self.tree.write("start", link="data/run.sh").write("data/x.txt", "see run.sh")
        self.tree.write("data/run.sh", "#!/bin/sh\ncat < x.txt\n")
        self.assert_means(WORD, {"start": "start data/run.sh data/x.txt other/x.txt"})

    def test_a_source_names_only_its_includes_and_a_binary_nothing(self):
        self.tree.write("tool.c", '#include "v.h"\n// x.txt').write("blob", "\0 x.txt")
        self.tree.write("CMakeLists.txt", "x.txt")
        meanings = {"tool.c": "tool.c data/v.h", "blob": "blob", "CMakeLists": "CMakeLists.txt"}
        self.assert_means(WORD, meanings)


class Scripts(unittest.TestCase):
    def read(self, script):
        tree = Tree().unit("A", reads=["one.h", "two.h", "parts/three.h"])
        lists = tree.write("CMakeLists.txt", script).run().evidence.lists
        nodes = lists.follow(CMakeScripts(lists.build).named(lists.names))
        return " ".join(sorted(node for node in nodes if node[0] != "<" and node.endswith(".h")))

    def test_what_cmake_may_read(self):
        for script, expected in {
            "add_library(x one.h two.h)": "",
            "file(READ one.h text)\nset(other two.h)": "one.h",
            "set(a one.h)\nset(b ${a})\nforeach(c IN LISTS b)\nfile(MD5 ${c} d)": "one.h",
            "function(f p)\nfile(READ ${p} t)\nendfunction()\nf(two.h)\ng(one.h)": "two.h",
            "execute_process(COMMAND grep -r x ${S}/parts)": "parts/three.h",
            "check_symbol_exists(two one.h HAS)": "one.h",
            "file(GLOB all parts/*)\nadd_library(x ${all})": "",
            "file(GLOB all parts/*)\nlist(LENGTH all n)\nadd_definitions(-D${n})": "parts/three.h",
        }.items():
            with self.subTest(script):
                self.assertEqual(self.read(script), expected)

    def test_variables_that_hold_themselves_or_form_a_long_chain(self):
        chain = "".join(f"set(v{n + 1} ${{v{n}}} ${{v{n + 1}}})\n" for n in range(5000))
        self.assertEqual(self.read(f"set(v0 two.h)\n{chain}file(READ ${{v5000}} t)"), "two.h")
