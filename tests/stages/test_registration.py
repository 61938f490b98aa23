"""`named_cases`: which strings of a registrar name a case, and which stop Catch2 altogether."""

import unittest

from support import diff2test as d


class NamedCases(unittest.TestCase):
    def test_a_tag_is_reserved_unless_it_begins_with_a_letter_a_digit_or_a_dot(self):
        allowed = [b"[fast]", b"[2d][Slow]", b"[.]", b"[.slow]", b"[!mayfail]"]
        reserved = [b"[#123]", b"[_slow]", b"[-x]", b"[fast][@all]", b"[!slow]"]
        atoms = d.named_cases("catch", allowed + reserved, "a.cpp")
        self.assertEqual([atom.name for atom in atoms if atom.role == d.ROOT], reserved)

    def test_a_name_may_begin_as_a_tag_does(self):
        atoms = d.named_cases("catch", [b"", b"[io]", b"[io] [slow]", b"[io] opens"], "a.cpp")
        self.assertEqual([a.name for a in atoms], [b"catch:[io] opens", b"unique:[io] opens"])

    def test_a_name_may_end_as_a_source_does(self):
        files = [b"/src/tests/a.cpp", b"../tests/cases.h", b"a.cpp"]
        atoms = d.named_cases("catch", [*files, b"reads a/x.c", b"vector.h"], "tests/a.cpp")
        names = [b"catch:reads a/x.c", b"unique:reads a/x.c", b"catch:vector.h", b"unique:vector.h"]
        self.assertEqual([atom.name for atom in atoms], names)
