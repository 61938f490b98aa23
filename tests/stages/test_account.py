"""`account`: a ruling on each changed file, and on products with no known user."""

import unittest

from stages.by_hand import BUILD, CHECKOUT, CONFIGURED, Tree, doubts

# isort: split
from diff2test import SUITE


class Case(unittest.TestCase):
    def setUp(self):
        self.tree = Tree().unit("A", reads=["a.h"])

    def codes(self, *paths, **options):
        found = self.tree.run(*paths, **options).account.found
        self.assertLessEqual({SUITE, *paths}, found.checked)
        self.assertLessEqual({node for node, _ in doubts(found)}, {SUITE})
        return " ".join(code for _, code in doubts(found))


class Files(Case):
    def test_each_path_gets_its_own_ruling(self):
        self.tree.write(".diff2test", "ignore *.md\nreads A golden/\neverything env.sh")
        rulings = {
            **dict.fromkeys(["A.c", "a.h", "notes.md", "golden/x"], ""),
            "CMakeLists.txt": "CONFIGURE_INPUT",
            ".diff2test": "RULES_CHANGED",
            "env.sh": "SETUP_CHANGED",
            "Dockerfile": "SETUP_CHANGED",
            ".github/*": "SETUP_CHANGED",
            "unknown.txt": "UNKNOWN_PATH",
        }
        self.assertEqual({path: self.codes(path) for path in rulings}, rulings)
        self.assertEqual(self.codes(*rulings).split(), sorted(filter(None, rulings.values())))

    def test_a_mention_accounts_for_nothing(self):
        self.tree.write("x.txt").test("T", "A", f"{CHECKOUT}/x.txt")
        self.assertEqual(self.codes("x.txt"), "UNKNOWN_PATH")

    def test_a_command_accounts_for_its_input_only_if_it_leads_to_a_test(self):
        self.tree.command("<build>/out.dat", "convert", needs=["in.dat"])
        self.assertEqual(self.codes("in.dat"), "UNKNOWN_PATH")  # An empty file is only a stamp.
        self.tree.alter("<build>/out.dat", data=b"1")
        self.assertEqual(self.codes("in.dat"), "NO_KNOWN_USER UNKNOWN_PATH")
        self.tree.test("T", "A", f"{BUILD}/out.dat")
        self.assertEqual(self.codes("in.dat"), "")

    def test_what_cmake_reads_needs_a_base_whatever_is_ignored(self):
        self.tree.write("CMakeLists.txt", "file(READ version.txt v)").write("version.txt")
        self.assertEqual(self.codes("version.txt", ignore=["*"]), "CONFIGURE_INPUT")
        self.assertEqual(self.codes("version.txt", "CMakeLists.txt", base=self.tree.snapshot()), "")

    def test_a_file_that_went_unlisted_counts_only_if_it_is_named_or_sets_up_the_tests(self):
        expected = {"left.log": "", "x.txt": "UNKNOWN_PATH", "Dockerfile": "SETUP_CHANGED"}
        for node, code in expected.items():
            with self.subTest(node):
                self.tree = Tree().target("A").test("T", "A", f"{CHECKOUT}/x.txt").write(node)
                base = self.tree.snapshot()
                self.tree.remove(node)
                self.assertEqual(self.codes(base=base), code)

    def test_a_change_to_what_ctest_runs_first(self):
        self.tree.target("tool").ctest_variables += ["CTEST_CUSTOM_PRE_TEST", f"{BUILD}/tool"]
        self.assertEqual((self.codes("tool.c"), self.codes("A.c")), ("SETUP_CHANGED", ""))


class Products(Case):
    def test_a_plug_in_needs_a_user_that_is_no_guess(self):
        self.tree.target("p", "MODULE_LIBRARY").unit("Loader", imports=["dlopen"])
        self.assertEqual((self.codes("p.c"), self.codes("A.c")), ("NO_KNOWN_USER", ""))
        self.assertEqual(self.codes("p.c", ignore=["../build/"]), "NO_KNOWN_USER")
        self.assertEqual(self.codes("p.c", ignore=["../build/p.so"]), "")
        self.tree.test("T", "Loader", f"{BUILD}/p.so")
        self.assertEqual(self.codes("p.c"), "")

    def test_data_that_cmake_now_writes_otherwise(self):
        for node, code in {"<build>/table.dat": "NO_KNOWN_USER", "<build>/demo.pc": ""}.items():
            with self.subTest(node):
                self.tree = Tree().unit("A").write(node, "1", time=CONFIGURED)
                base = self.tree.snapshot()
                self.tree.alter(node, data=b"2")
                self.assertEqual(self.codes("CMakeLists.txt", base=base), code)
