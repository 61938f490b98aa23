"""`place_change`: the files that the changed paths stand for, and those that differ."""

import unittest

from stages.by_hand import CHECKOUT, LATER, Tree, doubts

# isort: split
from diff2test import SUITE, Unusable


class Case(unittest.TestCase):
    def setUp(self):
        self.tree = Tree().unit("A", reads=["inc/a.h"]).write("data/x").write("data/sub/y")

    def change(self, *paths, **options):
        evidence = self.tree.run(*paths, **options).evidence
        self.assertEqual(evidence.findings.doubts, [])
        return evidence.change


class Paths(Case):
    def test_what_a_path_stands_for(self):
        for path, nodes in {
            "A.c": {"A.c"},
            f"{CHECKOUT}/A.c": {"A.c"},
            "src/A.c": {"A.c"},
            " A.c ": {"A.c"},
            "gone.txt": {"gone.txt"},
            "data/": {"data/x", "data/sub/y"},
            "gone/": {"gone/*"},
            "../build/": set(),
        }.items():
            with self.subTest(path):
                change = self.change(path)
                self.assertEqual((set(change.listed), change.files), (nodes, nodes))
                self.assertEqual(change.differing, set())

    def test_a_directory_that_is_listed_as_a_file_may_have_been_a_link(self):
        change = self.change("data")
        self.assertEqual(set(change.listed), {"data/x", "data/sub/y"})
        self.assertEqual(change.files, {"data", *change.listed})

    def test_every_reading_that_exists_counts_unless_the_root_is_given(self):
        self.tree.write("../.git/HEAD").write("src/A.c")
        self.assertEqual(self.change("src/A.c").files, {"A.c", "src/A.c"})
        self.assertEqual(self.change("src/A.c", repo_root="/top").files, {"A.c"})

    def test_a_file_has_its_real_name_too(self):
        self.tree.write("alias", link="inc")
        self.assertEqual(self.change("alias/a.h").listed, {"alias/a.h": ["alias/a.h", "inc/a.h"]})

    def test_what_the_run_itself_writes_is_no_change(self):
        self.assertEqual(self.change("data/", own_files=["data/x"]).files, {"data/sub/y"})

    def test_paths_joined_on_one_line_are_doubted(self):
        found = self.tree.run("A.c inc/a.h").evidence.findings
        self.assertEqual(doubts(found), [(SUITE, "CHANGES_UNREADABLE")])
        self.tree.write("A.c inc/a.h")
        self.assertEqual(self.change("A.c inc/a.h").files, {"A.c inc/a.h"})


class AgainstABase(Case):
    def test_what_was_edited_came_or_went_is_listed_unasked(self):
        base = self.tree.snapshot()
        self.tree.write("inc/a.h", "new").write("stray").remove("data/x")
        change = self.change(base=base)
        self.assertEqual(list(change.listed), ["data/x", "inc/a.h", "stray"])
        self.assertEqual(change.files, {"inc/a.h", "stray", "data/x"})

    def test_a_directory_stands_only_for_what_differs_in_it(self):
        base = self.tree.snapshot()
        self.tree.write("data/new").remove("data/x")
        self.assertEqual(set(self.change("data/", base=base).listed), {"data/new", "data/x"})

    def test_what_the_tests_left_is_no_change_if_it_is_gone_or_the_same(self):
        self.tree.write("run.log", time=LATER)
        self.tree.write("<build>/Testing/Temporary/CTestCostData.txt", "a 1 0.1\n---\n", time=LATER)
        base = self.tree.snapshot()
        self.assertEqual(self.change(base=base).files, set())
        self.tree.write("run.log", "other")
        self.assertEqual(self.change(base=base).files, {"run.log"})
        self.tree.remove("run.log")
        self.assertEqual(self.change(base=base).files, set())

    def test_a_directory_that_cannot_be_listed_must_be_ignored(self):
        base = self.tree.snapshot()
        self.tree.write("private", is_directory=True, is_readable=False)
        with self.assertRaisesRegex(Unusable, "cannot list /top/src/private"):
            self.change(base=base)
        self.assertEqual(self.change(base=base, ignore=["private/"]).files, set())
