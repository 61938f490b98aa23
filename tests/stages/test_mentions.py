"""`find_mentions`, and what it rests on: words, literals, the finder, and what a program can do."""

import unittest

from stages.by_hand import BUILD, CHECKOUT, Tree, doubts, elf, evidence, guesses, outcome, snapshot

# isort: split
from diff2test import (
    ANY_LIBRARY,
    ANYTHING,
    DATA,
    FILE,
    GLOB,
    NAME,
    PLUG_INS,
    SETTINGS,
    Mention,
    split_words,
    string_literals,
)


class Words(unittest.TestCase):
    def test_names_and_other_words(self):
        for text, (names, others) in {
            "open data/x and y.txt.": ("data/x y.txt", "open and"),
            "alone": ("alone", ""),
            "run 'quoted' now\r\nline\r\n": ("quoted line", "run now"),
            "${DIR}/a $HOME/b {}/c %03d.txt": ("%/a %/b %/c %.txt", ""),
            "case_%s": ("", "case_"),
            "${TOOL:-./tool} -x": ("./tool", "-x"),
            "*.json": ("*.json", ""),
            "1.5 -3 ../ %s --flag.x": ("", ""),
        }.items():
            with self.subTest(text):
                self.assertEqual(split_words(text), (set(names.split()), set(others.split())))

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


class Finder(unittest.TestCase):
    def setUp(self):
        self.tree = Tree().target("tool").target("codec", "SHARED_LIBRARY")
        self.tree.write("data/x.txt").write("other/x.txt").write("data/run.sh")

    def covers(self, mentions):
        return {(mention.node, mention.covers) for mention in mentions}

    def followed(self, node, **fields):
        found = self.tree.run().finder.follow([Mention(node, FILE, **fields)])
        return {mention.node for mention in found} - {node}

    def test_what_a_name_may_stand_for(self):
        finder = self.tree.run("gone.bin").finder
        both = {("data/x.txt", FILE), ("other/x.txt", FILE)}
        for word, expected in {
            "x.txt": both,
            "elsewhere/x.txt": both,
            "%/x.txt": both,
            "../data/x.txt": {("data/x.txt", FILE)},
            "x": {("data/x.txt", NAME), ("other/x.txt", NAME)},
            "gone.bin": {("gone.bin", FILE)},
            "data": {("data/*", DATA)},
            "data/%": {("data/*", GLOB)},
            "data/*.txt": {("*/data/*.txt", GLOB)},
            "%.txt": {("*/*.txt", DATA)},
            "codec": {("<build>/libcodec.so", FILE), ("<build>/codec.o", NAME)},
            CHECKOUT: set(),
            "unheard.of": set(),
        }.items():
            with self.subTest(word):
                self.assertEqual(self.covers(finder.as_names([word])), expected)

    def test_a_plain_word_can_only_be_something_to_run(self):
        found = self.tree.run().finder.as_commands({"tool", "run", "libcodec", "x", "data"})
        nodes = {"<build>/tool", "<build>/libcodec.so"}
        self.assertEqual({mention.node for mention in found}, nodes)

    def test_a_path_that_is_not_on_the_disk_counts_if_it_was_or_will_be(self):
        self.tree.write("<build>/old.bin", time=0).write("door", link="data")
        base = self.tree.snapshot()
        self.tree.remove("<build>/old.bin", "<build>/tool", "<build>/tool.o")
        finder = self.tree.run("gone/a.bin", base=base).finder
        for node, counts in {
            "gone/a.bin": True,
            "gone": True,
            "<build>/old.bin": True,
            "<build>/tool": True,
            "<build>/tool.o": True,
            "door/a.bin": True,
            "data/x.txt": True,
            "data/a.bin": False,
            "GONE": False,
        }.items():
            self.assertEqual(finder.is_nothing(node), not counts, node)
        finder.roots.ignore_case = True
        self.assertFalse(finder.is_nothing("GONE"))

    def test_a_loader_path_names_only_libraries(self):
        found = self.tree.run().finder.in_argument(f"LD_LIBRARY_PATH={BUILD}", BUILD)
        self.assertEqual([m.node for m in found if m.covers != GLOB], ["<build>/libcodec.so"])
        self.assertIn(("<build>/*.so*", GLOB), self.covers(found))

    def test_texts_and_links_are_followed_round_a_cycle(self):
        self.tree.write("start", link="data/run.sh").write("data/x.txt", "see run.sh")
        self.tree.write("data/run.sh", "#!/bin/sh\nexec tool < data/x.txt\n")
        self.assertEqual(self.followed("start"), {"data/run.sh", "data/x.txt", "<build>/tool"})

    def test_code_binaries_and_build_scripts_name_nothing_unless_plainly_meant(self):
        for node, text in {
            "tool.c": "",
            "blob": "\0",
            "CMakeLists.txt": "",
        }.items():
            self.tree.write(node, f"{text} data/x.txt")
            self.assertEqual(self.followed(node), set(), node)
        self.assertEqual(self.followed("tool.c", is_guess=False), {"data/x.txt"})

    def test_a_text_that_cannot_be_read_may_name_anything(self):
        finder = self.tree.alter("data/x.txt", is_readable=False).run().finder
        found = finder.follow([Mention("data/x.txt", FILE)])
        self.assertEqual(self.covers(found), {("data/x.txt", FILE), ("data/x.txt", ANYTHING)})


class Abilities(unittest.TestCase):
    def can(self, tree, **options):
        run = tree.run(**options)
        target = tree.targets["<target>A"]
        return run.abilities.can_load(target), run.abilities.can_start(target)

    def test_by_what_a_program_imports(self):
        for name, (data, expected) in {
            "nothing": (elf("puts", "system_error", "libm.so.6"), (False, False)),
            "dlopen": (elf("dlopen"), (True, False)),
            "execvp": (elf("execvp"), (False, True)),
            "the project's library": (elf("libown.so"), (False, False)),
            "an outside library": (elf("libother.so.1"), (True, True)),
            "not ELF": (b"MZ", (True, True)),
        }.items():
            with self.subTest(name):
                tree = Tree().target("own", "SHARED_LIBRARY").target("A")
                self.assertEqual(self.can(tree.alter("<build>/A", data=data)), expected)

    def test_an_unbuilt_program_can_do_all_that_the_base_does_not_rule_out(self):
        tree = Tree().target("A").remove("<build>/A", "<build>/A.o")
        self.assertEqual(self.can(tree, base=snapshot()), (True, True))
        self.assertEqual(self.can(tree, base=snapshot(cannot_load={"<target>A"})), (False, True))


class Edges(unittest.TestCase):
    def setUp(self):
        self.tree = Tree().write("data/x.txt")

    def assert_edges(self, shown=(), guessed=(), changed=()):
        uses, found = self.tree.run(*changed).find_mentions
        self.assertEqual((evidence(found), found.doubts), (set(shown), []))
        self.assertEqual(guesses(found) - evidence(found), set(guessed))
        return uses

    def test_a_project_that_names_nothing(self):
        self.tree.unit("A")
        self.assertEqual(self.assert_edges().undeclared_files, set())

    def test_a_path_in_a_test_a_definition_a_flag_or_a_command_is_evidence(self):
        path = f"{CHECKOUT}/data/x.txt"
        self.tree.target("A").target("D", definitions=[f'X="{path}"'])
        self.tree.target("F", link_flags=[f"-Wl,--version-script={path}"])
        self.tree.test("Argument", "A", f"--in={path}").test("Env", "A", ENVIRONMENT=[f"X={path}"])
        self.tree.command("<build>/out", f"tool {path}").ctest_variables += ["ENV{X}", path]
        users = "<target>D <target>F <test>Argument <test>Env <step><build>/out".split()
        self.assert_edges(("data/x.txt", user) for user in [*users, SETTINGS])

    def test_a_name_in_a_literal_is_a_guess_for_each_target_that_compiles_it(self):
        self.tree.write("a.h", 'f("x.txt");').unit("A", reads=["a.h"]).unit("B")
        self.assertIn("data/x.txt", self.assert_edges([], [("data/x.txt", "<target>A")]).named)

    def test_a_plain_word_in_a_literal_counts_only_for_a_program_that_can_start_another(self):
        self.tree.write("s.c", 'f("tool --fast");').target("s", "STATIC_LIBRARY").target("tool")
        self.tree.unit("A", links=["s"], imports=["popen"]).unit("B", links=["s"])
        self.assert_edges([], [("<build>/tool", "<target>A"), ("<target>tool", "<target>A")])

    def test_whatever_can_load_code_may_load_any_plug_in(self):
        self.tree.target("p", "MODULE_LIBRARY").target("lone", "SHARED_LIBRARY")
        self.tree.target("linked", "SHARED_LIBRARY").unit("B", links=["linked"])
        self.tree.unit("A", imports=["dlopen"])
        plug_ins = ["<build>/p.so", "<target>p", "<build>/liblone.so", "<target>lone"]
        shared = ["<build>/liblinked.so", "<target>linked", *plug_ins[2:]]
        edges = [(n, PLUG_INS) for n in plug_ins] + [(n, ANY_LIBRARY) for n in shared]
        self.assert_edges([], [(PLUG_INS, "<target>A"), (ANY_LIBRARY, "<target>A"), *edges])

    def test_a_directory_stands_for_what_changed_in_it_even_if_that_is_gone(self):
        self.tree.target("A").test("T", "A", f"{CHECKOUT}/data").write("elsewhere")
        edges = [("<below>data", "<test>T"), ("data/gone", "<below>data")]
        uses = self.assert_edges(edges, changed=["data/gone", "elsewhere"])
        self.assertEqual(uses.directories, {"data"})

    def test_a_reads_rule_counts_only_if_it_names_a_test(self):
        self.tree.unit("A").write(".diff2test", "reads A data/\nreads Typo *.txt")
        edges = [("<below>data/", "<test>A"), ("data/x.txt", "<below>data/")]
        self.assertEqual(self.assert_edges(edges, changed=["data/x.txt"]).reads_rules, {0})

    def test_an_undeclared_file_may_be_a_copy_of_its_namesake(self):
        self.tree.write("v.h").unit("A", reads=["<build>/v.h"])
        uses = self.assert_edges([], [("v.h", "<build>/v.h")], changed=["v.h"])
        self.assertEqual(uses.undeclared_files, {"<build>/v.h"})

    def test_a_header_behind_a_link_has_its_edge_at_any_time(self):
        for time in (0, 1):
            with self.subTest(time):
                self.tree = Tree().write("real.h", time=time).write("a.h", link="real.h", time=time)
                self.tree.unit("A", reads=["a.h"]).unit("B")
                self.assertEqual(
                    self.assert_edges([("real.h", "a.h")]).aliases, {"a.h": ["real.h"]}
                )
                self.assertEqual(outcome(self.tree.run("real.h").verdict), (0, ["B"], []))

    def test_a_source_that_cannot_be_read_is_a_blind_spot_of_its_targets(self):
        self.tree.write("a.h", 'f("x.txt");', is_readable=False).unit("A", reads=["a.h"]).unit("B")
        run = self.tree.run("data/x.txt", ignore=["data/"])
        self.assertEqual(doubts(run.find_mentions.found), [("<target>A", "OPAQUE_SOURCE")])
        self.assertEqual(outcome(run.verdict), (0, ["B"], ["OPAQUE_SOURCE"]))

    def test_so_is_an_input_of_a_test(self):
        self.tree.alter("data/x.txt", is_readable=False).target("A").test("T", "A", "x.txt")
        found = self.tree.run().find_mentions.found
        self.assertEqual(doubts(found), [("<test>T", "OPAQUE_SOURCE")])
