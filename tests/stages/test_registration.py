"""Which strings of a registrar name a case, and which stop Catch2 altogether."""

import unittest

from support import diff2test as d

READ = ["tests/a.cpp", "tests/cases.h", "<build>/gen/b.cpp", "/usr/include/vector.h"]


class CaseNames(unittest.TestCase):
    def test_a_tag_is_reserved_unless_it_begins_with_a_letter_a_digit_or_a_dot(self):
        allowed = [b"[fast]", b"[2d][Slow]", b"[.]", b"[.slow]", b"[!mayfail]"]
        reserved = [b"[#123]", b"[_slow]", b"[-x]", b"[fast][@all]", b"[!slow]"]
        atoms = d.registering_conditions(allowed + reserved, [])
        self.assertEqual([atom.name for atom in atoms if atom.role == d.ROOT], reserved)

    def test_a_tag_is_refused_unless_its_brackets_pair(self):
        paired = [b"plain", b"[a] [b]", b"opens [io]"]
        unpaired = [b"[slow", b"slow]", b"[a]]", b"[a[b]", b"[a][b"]
        atoms = d.registering_conditions(paired + unpaired, [])
        self.assertEqual([atom.name for atom in atoms if atom.role == d.ROOT], unpaired)

    def test_the_strings_in_a_constant(self):
        for constant, strings in {
            b"a\tb": [b"a\tb"],
            b"a\0": [b"a"],
            b"\1\0\0\0one\0\0two\0": [b"one", b"two"],
            b"*\0\0\0+\0\0\0": [],
        }.items():
            self.assertEqual(d.strings_in(constant), strings)

    def test_a_name_may_begin_as_a_tag_does(self):
        texts = [b"", b"[io]", b"[io] [slow]", b"[io] opens", b"[IO] Opens"]
        self.assertEqual(d.case_names(texts, READ), [b"[io] opens", b"[IO] Opens"])

    def test_no_spelling_of_a_file_that_was_read_is_a_name(self):
        texts = [
            *(b"<root >/tests/a.cpp", b"<root <build>/>/gen/b.cpp", b"/usr/include/vector.h"),
            *(b"../tests/cases.h", b"./tests/a.cpp", b"tests/a.cpp", b"gen/b.cpp"),
            *(b"/usr/src/mapped/tests/a.cpp", b"<root >/tests/unit/../cases.h"),
        ]
        self.assertEqual(d.case_names(texts, READ), [])

    def test_anything_else_is_a_name_however_much_it_looks_like_a_file(self):
        texts = [b"/etc/other.h", b".hidden.c", b"vector.h", b"a.cpp", b"reads old/a.cpp"]
        self.assertEqual(d.case_names(texts, READ), texts)

    def test_a_bare_name_is_a_case_even_if_the_source_has_it(self):
        self.assertEqual(d.case_names([b"a.cpp", b"./a.cpp"], ["a.cpp"]), [b"a.cpp"])

    def test_names_clash_only_in_the_same_letter_case(self):
        def digests(*names):
            return {atom.name: atom.digest for atom in d.registering_conditions([], names)}

        apart, clashing = digests(b"Upper", b"upper"), digests(b"Upper", b"Upper")
        self.assertNotEqual(apart[b"unique:Upper"], clashing[b"unique:Upper"])
