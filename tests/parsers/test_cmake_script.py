"""The tokenizer of CMake scripts, and the evaluation of arguments."""

import unittest

from support import call, need, scratch

# isort: split
from diff2test import InputError, cmake_list, cmake_values, parse_cmake

CALLS = {
    "": [],
    "# only a comment": [],
    "SET (A b)\r\nendif()": [("set", ["A", "b"]), ("endif", [])],
    'f(a\n  "b c" # d)\n  e)': [("f", ["a", '"b c"', "e"])],
    'f("a)#\\"\nb")': [("f", ['"a)#\\"\nb"'])],
    "f([[a)]] [==[b]]c]=]]==])": [("f", ["[[a)]]", "[==[b]]c]=]]==]"])],
    "#[=[ g()\n]] h() ]=] f(#[[x]] a)": [("f", ["a"])],
    "#[ no bracket\nf()": [("f", [])],
    "if((a) OR (b))g()": [("if", ["(", "a", ")", "OR", "(", "b", ")"]), ("g", [])],
    "f(a\\ b\\) x[1] ${v}/$<C:d>)": [("f", ["a\\ b\\)", "x[1]", "${v}/$<C:d>"])],
    "f(a\xa0b)": [("f", ["a\xa0b"])],
}
REFUSED = {
    "f": "'f' does not begin a CMake command",
    "f a)": "'f' does not begin a CMake command",
    "f())": "')' does not begin a CMake command",
    '"f"()': "'\"f\"' does not begin a CMake command",
    "@PACKAGE_INIT@\nf()": "'@PACKAGE_INIT@' does not begin a CMake command",
    "f(a": "the call of f is truncated",
    "f((a)": "the call of f is truncated",
    'f("a)': "the call of f is truncated",
    "f([=[a]])": "the call of f is truncated",
    "f(a # b)": "the call of f is truncated",
}
VARIABLES = {"one": "x", "two": "x;y", "none": ""}
VALUES = {
    "a b": ["a", "b"],
    '"a b" ""': ["a b", ""],
    'a;;b "c;d"': ["a", "b", "c;d"],
    "a\\;b": ["a;b"],
    '"a\\;b"': ["a\\;b"],
    '"\\t\\n\\r\\"\\\\\\$"': ['\t\n\r"\\$'],
    '"a\\\nb"': ["ab"],
    "a\\ b\\#\\(": ["a b#("],
    '${one}/${two} "${two}"': ["x/x", "y", "x;y"],
    '${none} "${none}"': [""],
    '"\\${one}" $one': ["${one}", "$one"],
    "[[${one};\\n]] [=[a]]b]=]": ["${one};\\n", "a]]b"],
    "[[\na\n]] [[]]": ["a\n", ""],
    "x[1] [y]": ["x[1]", "[y]"],
}


class Scripts(unittest.TestCase):
    def test_calls(self):
        for text, calls in CALLS.items():
            with self.subTest(text):
                self.assertEqual(parse_cmake(text), calls)

    def test_refused(self):
        for text, message in REFUSED.items():
            with self.subTest(text):
                with self.assertRaises(InputError) as caught:
                    parse_cmake(text)
                self.assertEqual(str(caught.exception), message)

    def test_a_call_cut_at_any_character_is_refused(self):
        text = 'add_test([=[a)]=] "b\\")" (c) # )\n d\\))'
        self.assertEqual(len(parse_cmake(text)), 1)
        for end in range(1, len(text)):
            with self.subTest(text[:end]), self.assertRaises(InputError):
                parse_cmake(text[:end])

    def test_deep_parentheses_need_no_recursion(self):
        inner = "(" * 20_000 + ")" * 20_000
        self.assertEqual(parse_cmake(f"if({inner})"), [("if", list(inner))])


class Arguments(unittest.TestCase):
    def test_values(self):
        for text, values in VALUES.items():
            with self.subTest(text):
                [(_, arguments)] = parse_cmake(f"f({text})")
                self.assertEqual(cmake_values(arguments, VARIABLES.__getitem__), values)

    def test_the_table_is_what_cmake_itself_finds(self):
        need("cmake")
        script = scratch(self.addCleanup) / "values.cmake"
        lines = [
            "cmake_minimum_required(VERSION 3.20)",
            *(f'set({name} "{value}")' for name, value in VARIABLES.items()),
            'function(f)\nmath(EXPR last "${ARGC} - 1")\nforeach(i RANGE ${last})',
            'string(HEX "${ARGV${i}}" hex)\nstring(APPEND all "<${hex}>")\nendforeach()',
            'message(STATUS "${all}")\nendfunction()',
            *(f"f({text})" for text in VALUES),
        ]
        script.write_text("\n".join(lines) + "\n")
        expected = ["".join(f"<{v.encode().hex()}>" for v in row) for row in VALUES.values()]
        self.assertEqual(call("cmake", "-P", script).replace("-- ", "").split(), expected)

    def test_the_environment_is_looked_up_under_its_whole_spelling(self):
        self.assertEqual(cmake_values(["$ENV{HOME}/a"], "<{}>".format), ["<$ENV{HOME}>/a"])

    def test_lists(self):
        for text, items in {
            "": [],
            "a": ["a"],
            ";a;;b;": ["a", "b"],
            "a\\;b;c": ["a;b", "c"],
        }.items():
            self.assertEqual(cmake_list(text), items)
