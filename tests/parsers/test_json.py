"""The strict JSON parser, its fast path for CMake's layout, and the writer."""

import base64
import json
import os
import unittest
from functools import partial
from pathlib import Path
from random import Random
from unittest import mock

from support import diff2test

# isort: split
from diff2test import InputError, parse_cmake_layout, parse_json, parse_json_text, write_json

ACCEPTED = [
    (b"null", None),
    (b" \t\r\ntrue\n", True),
    (b"false", False),
    (b"-0", 0),
    (b"-0.0", -0.0),
    (b"1E2", 100.0),
    (b"2.5e-1", 0.25),
    (b"1e-999", 0.0),
    (b"123456789012345678901234567890", 123456789012345678901234567890),
    (b'""', ""),
    (rb'"\"\\\/\b\f\n\r\t"', '"\\/\b\f\n\r\t'),
    (rb'"\u0000\u00e9\uFFFF"', "\0\xe9\uffff"),
    (rb'"\ud83d\uDE00"', "\U0001f600"),
    (rb'"\udbff\udfff"', "\U0010ffff"),
    ('"\x7f\xe9\u2028"'.encode(), "\x7f\xe9\u2028"),
    (b"[ ]", []),
    (b"{ }", {}),
    (b'{"":[1,{"a":{"a":null}}],"A":2}', {"": [1, {"a": {"a": None}}], "A": 2}),
]
REFUSED = [  # the document, the line, the column, the problem
    (b"", 1, 1, "the text ends early: expected a value"),
    (b" \n", 2, 1, "the text ends early: expected a value"),
    (b"\xef\xbb\xbf{}", 1, 1, "expected a value"),
    (b"\x0c1", 1, 1, "expected a value"),
    (b"[1,]", 1, 4, "expected a value"),
    (b"[1 2]", 1, 4, "expected ',' or ']'"),
    (b"[1", 1, 3, "the text ends early: expected ',' or ']'"),
    (b'{"a":1]', 1, 7, "expected ',' or '}'"),
    (b'{"a":1,}', 1, 8, "expected a key in double quotes"),
    (b"{'a':1}", 1, 2, "expected a key in double quotes"),
    (b'{"a" 1}', 1, 6, "expected ':'"),
    (b'{"a":1,\n "\\u0061":2}', 2, 2, "duplicate key 'a'"),
    (b'{\n\t"a" : 1,\n\t"a" : 1\n}', 3, 2, "duplicate key 'a'"),
    (b"{} {}", 1, 4, "unexpected text after the value"),
    (b"1 // one", 1, 3, "unexpected text after the value"),
    (b"01", 1, 2, "unexpected text after the value"),
    (b"1.", 1, 2, "unexpected text after the value"),
    (b"1e", 1, 2, "unexpected text after the value"),
    (b"1_0", 1, 2, "unexpected text after the value"),
    (b"+1", 1, 1, "expected a value"),
    (b".5", 1, 1, "expected a value"),
    ("\u0661".encode(), 1, 1, "expected a value"),
    (b"NaN", 1, 1, "expected a value"),
    (b"-Infinity", 1, 1, "expected a value"),
    (b"True", 1, 1, "expected a value"),
    (b"1e999", 1, 1, "the number is too large"),
    (b"[" + b"9" * 5000 + b"]", 1, 2, "the number is too large"),
    (b'"abc', 1, 5, "the text ends early: expected a closing quote"),
    (b'"a\nb"', 1, 3, "a control character must be escaped"),
    (b'"\0"', 1, 2, "a control character must be escaped"),
    (rb'"\x41"', 1, 2, "invalid escape"),
    (rb'"\u12"', 1, 2, "invalid escape"),
    (b'"\\', 1, 2, "invalid escape"),
    (rb'"\ud800"', 1, 2, "unpaired surrogate"),
    (rb'"\ud800\u0041"', 1, 2, "unpaired surrogate"),
    (rb'"\udc00\udc00"', 1, 2, "unpaired surrogate"),
    (b'[\n"\xc3\xa9\xff"]', 2, 3, "invalid UTF-8"),
    (b'"\xc0\xaf"', 1, 2, "invalid UTF-8"),
    (b'"\xed\xa0\x80"', 1, 2, "invalid UTF-8"),
]
# Pieces of strings that look like the separators at which the fast path cuts.
PIECES = [
    "a",
    "path",
    '" : ',
    '" : []',
    ",",
    "[",
    "]",
    "{",
    "}",
    "\\",
    "\n\t",
    "\xe9",
    "\U0001f600",
]
EDITS = [*'[]{}",:\\ \t\n0e-', ",\n\t", '" : ', "\n\t}", "\n  ]", "[]", "{}", "null", "\\ud800"]


def random_text(random):
    return "".join(random.choices(PIECES, k=random.randrange(3)))


def random_scalar(random):
    number = random.choice([random.randint(-9, 9), random.getrandbits(70), random.uniform(-9, 9)])
    return random.choice([None, True, False, number, number, *[random_text(random)] * 4])


def random_value(random, depth=4):
    kind, size = random.randrange(3) if depth else 0, random.randrange(4)
    if kind == 1:
        return [random_value(random, depth - 1) for _ in range(size)]
    if kind == 2:
        return {random_text(random): random_value(random, depth - 1) for _ in range(size)}
    return random_scalar(random)


def random_reply(random, depth=2):
    """An object of the shapes that CMake writes: no quote in a key, and no mixed array."""
    makers = [
        lambda: random_scalar(random),
        lambda: [random_scalar(random) for _ in range(random.randrange(3))],
        lambda: random_reply(random, depth - 1),
        lambda: [random_reply(random, depth - 1) for _ in range(random.randrange(4))],
        dict,
    ]
    usable = makers if depth else makers[:1]
    keys = [random_text(random).replace('"', "") for _ in range(random.randint(1, 3))]
    return {key: random.choice(usable)() for key in keys}


def laid_out(value, indent, line="\n"):
    """The text that CMake (with tabs) or CTest (with two spaces) writes for a value."""
    inner = line + indent
    if not (value and isinstance(value, (dict, list))):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, list):
        return f"[{inner}{(',' + inner).join(laid_out(v, indent, inner) for v in value)}{line}]"
    members = [
        f"{json.dumps(key)} : {inner * bool(item and isinstance(item, (dict, list)))}"
        + laid_out(item, indent, inner)
        for key, item in value.items()
    ]
    return f"{{{inner}{(',' + inner).join(members)}{line}}}"


def mutated(text, random):
    lines, at = text.split("\n"), random.randrange(len(text))
    if random.random() < 0.25:
        lines.insert(random.randrange(len(lines)), random.choice(lines))
        return "\n".join(lines)
    return text[:at] + random.choice(["", *EDITS]) + text[at + random.randrange(3) :]


def outcome(parse, given):
    """repr tells 1 from True and from 1.0, and shows the order of members."""
    try:
        return repr(parse(given))
    except InputError as error:
        return f"refused: {error}"


def strict_loads(text):
    """The standard library's parser, less what RFC 8259 leaves open."""

    def unique(pairs):
        if len(dict(pairs)) < len(pairs):
            raise ValueError
        return dict(pairs)

    value = json.loads(text, object_pairs_hook=unique)
    json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
    return value


class Grammar(unittest.TestCase):
    def test_accepted(self):
        for data, value in ACCEPTED:
            with self.subTest(data):
                self.assertEqual(repr(parse_json(data)), repr(value))

    def test_refused_with_place_and_problem(self):
        for data, line, column, problem in REFUSED:
            with self.subTest(data[:40]):
                expected = f"refused: bad JSON at line {line}, column {column}: {problem}"
                self.assertEqual(outcome(parse_json, data), expected)

    def test_every_cut_is_refused(self):
        value = {"a": [{"b": "\xe9\n"}, {"b": -1.5}], "c": {"d": [True, None]}, "e": []}
        for text in (json.dumps(value), laid_out(value, "\t"), laid_out(value, "  ")):
            for end in range(len(text.encode())):
                with self.subTest(text[:end]), self.assertRaises(InputError):
                    parse_json(text.encode()[:end])

    def test_conformance_suite(self):
        path = os.environ.get("DIFF2TEST_JSON_CONFORMANCE")
        if not path:
            self.skipTest("set DIFF2TEST_JSON_CONFORMANCE to JSONTestSuite data; see ci/README.md")
        for name, encoded in json.loads(Path(path).read_bytes())["cases"].items():
            data = base64.b64decode(encoded)
            with self.subTest(name):
                found = outcome(parse_json, data)
                if name.startswith(("n_", "y_object_duplicated_key")):
                    self.assertRegex(found, r"^refused: bad JSON at line \d+, column \d+: ")
                elif name.startswith("y_") or not found.startswith("refused"):
                    self.assertEqual(found, repr(json.loads(data)))

    def test_random_documents_read_as_the_standard_library_reads_them(self):
        random = Random(1)
        for _ in range(1000):
            indent, escaped = random.choice([None, 0, 2, "\t"]), random.random() < 0.5
            text = json.dumps(random_value(random), indent=indent, ensure_ascii=escaped)
            self.assertEqual(repr(parse_json(text.encode())), repr(json.loads(text)), text)

    def test_damaged_documents_are_refused_when_the_standard_library_refuses_them(self):
        random, refused = Random(2), 0
        for _ in range(3000):
            text = mutated(json.dumps(random_value(random), indent=1), random)
            try:
                expected = repr(strict_loads(text))
            except ValueError:
                expected, refused = "refused", refused + 1
            found = outcome(parse_json, text.encode())
            self.assertEqual("refused" if found.startswith("refused") else found, expected, text)
        self.assertTrue(300 < refused < 2700, refused)


class FastPath(unittest.TestCase):
    def test_it_reads_most_of_both_layouts_without_help(self):
        random = Random(3)
        for indent in ("\t", "  "):
            declined = 0
            for _ in range(250):
                value = random_reply(random)
                text = laid_out(value, indent) + random.choice(["", "\n"])
                self.assertEqual(repr(parse_json_text(text)), repr(value), text)
                try:
                    self.assertEqual(repr(parse_cmake_layout(text)), repr(value), text)
                except ValueError:
                    declined += 1
            self.assertLess(declined, 25)

    def test_it_never_changes_a_value_or_an_error(self):
        random = Random(4)
        for indent in ("\t", "  ") * 150:
            whole = laid_out(random.choice([random_reply, random_value])(random), indent)
            for text in [whole, *(mutated(whole, random) for _ in range(12))]:
                plain = outcome(parse_json_text, text)
                for read_only in (False, True):
                    found = outcome(partial(parse_json, read_only=read_only), text.encode())
                    self.assertEqual(found, plain, text)

    def test_a_row_that_is_made_from_its_like_is_checked_in_full(self):
        whole = laid_out({"rows": [{"a": "x", "b": "y"}, {"a": "z", "b": "y"}]}, "\t")
        changes = [('"z"', '"z\t"'), ('"z"', '"z\\"'), ('"z"', '"z'), ('"z"', '"\\u0041"')]
        changes += [('"a" : "z"', new) for new in ('"b" : "z"', '" : " : "z"', '"\\u0063" : "z"')]
        for old, new in changes:
            text = whole.replace(old, new)
            self.assertEqual(outcome(parse_json, text.encode()), outcome(parse_json_text, text))

    def test_an_array_may_mix_flat_and_nested_objects(self):
        flat, nested = {"name": "a", "value": 1}, {"name": "b", "value": ["x", "y"]}
        for rows in ([flat, nested], [nested, flat], [flat, {"name": "c", "value": []}]):
            value = {"properties": rows}
            self.assertEqual(parse_cmake_layout(laid_out(value, "  "), read_only=True), value)

    def test_forgetting_drops_the_pieces_that_results_share(self):
        data = laid_out({"rows": [{"a": 1}], "names": ["b"]}, "\t").encode()
        first = parse_json(data, read_only=True)
        self.assertIs(parse_json(data, read_only=True)["names"], first["names"])
        diff2test.forget_json()
        second = parse_json(data, read_only=True)
        self.assertIsNot(second["names"], first["names"])
        self.assertIsNot(second["rows"][0], first["rows"][0])

    def test_results_share_nothing(self):
        def containers(value):
            if isinstance(value, (dict, list)):
                yield value
                for item in value.values() if isinstance(value, dict) else value:
                    yield from containers(item)

        rows = [[{"x": 1}] * 2, [{"x": {}}] * 2, [{"x": []}] * 2, [{"x": {"y": 1}}] * 2, [1], []]
        value = {f"{copy}{number}": row for copy in "ab" for number, row in enumerate(rows)}
        data = laid_out(value, "\t").encode()
        found = list(containers([parse_json(data), parse_json(data)]))
        self.assertEqual(len(set(map(id, found))), len(found))
        for container in found:
            container.clear()
        self.assertEqual(parse_json(data), value)


class Runs(unittest.TestCase):
    NAMES = [f"{start}{number}" for number in range(800) for start in (": 1, ", "é", "")]

    def test_long_lists_and_tables_read_as_the_standard_library_reads_them(self):
        names = [*self.NAMES, 'a"b', *self.NAMES[:7], 1.5, "last"]
        table = {name: number for number, name in enumerate(self.NAMES)}
        for separators in ((",", ": "), (", ", ": "), (",", ":")):
            for value in (names, table, {**table, "odd": -1, "list": names}):
                text = json.dumps(value, separators=separators, ensure_ascii=False)
                self.assertEqual(repr(parse_json(text.encode())), repr(value))

    def test_a_run_hides_no_fault(self):
        members = [f'"{name}": 1' for name in self.NAMES]
        for at in (5, 500, 1500):
            for fault, problem in (members[3], "duplicate key"), ('"x": 01', "expected ','"):
                text = ",".join([*members[:at], fault, *members[at:]])
                self.assertRaisesRegex(InputError, problem, parse_json, f"{{{text}}}".encode())
        self.assertRaises(InputError, parse_json, b"[" + b'"a",' * 20 + b"]")


class Limits(unittest.TestCase):
    def test_depth(self):
        most, value = diff2test.MAX_DEPTH, 1
        for _ in range(most):
            value = {"a": value}
        problem = f"nested deeper than the limit of {most}$"
        self.assertEqual(parse_json(laid_out(value, "\t").encode()), value)
        for text in ("[" * 100_000, '{"a":' * 100_000, laid_out({"a": value}, "\t")):
            with self.subTest(text[:9]), self.assertRaisesRegex(InputError, problem):
                parse_json(text.encode())

    @mock.patch("diff2test.MAX_STRING", 5000)
    def test_string_length(self):
        for letter in ("s", "\n"):
            for write in (json.dumps, lambda value: laid_out(value, "\t")):
                value = {"a": letter * 5000}
                self.assertEqual(parse_json(write(value).encode()), value)
                with self.assertRaisesRegex(InputError, "longer than the limit of 5000$"):
                    parse_json(write({"a": letter * 5001}).encode())

    @mock.patch("diff2test.MAX_TEXT_BYTES", 5)
    def test_document_size(self):
        self.assertEqual(parse_json(b"[1,2]"), [1, 2])
        expected = "refused: the JSON is larger than the limit of 5 bytes"
        self.assertEqual(outcome(parse_json, b"[1,2] "), expected)


class Writer(unittest.TestCase):
    def test_exact_text(self):
        for value, text in [
            ({"a": [1, 2.5, True], "b": None, "c": {}}, '{"a": [1,2.5,true],"c": {}}'),
            ('"\\/', r'"\"\\/"'),
            ("\n\x1b\x7f\x85\u2028", r'"\u000a\u001b\u007f\u0085\u2028"'),
            ("\xe9\U0001f600", '"\xe9\U0001f600"'),
        ]:
            with self.subTest(text):
                self.assertEqual(write_json(value), text)

    def test_indented_text(self):
        value = {"a": [1, {"b": "c"}], "d": []}
        self.assertEqual(write_json(value, "\n"), json.dumps(value, indent=2))

    def test_what_is_written_reads_back(self):
        random = Random(5)
        for line in ("", "\n") * 200:
            value = json.loads(json.dumps(random_value(random)).replace("null", "1e-07"))
            text = write_json(value, line)
            self.assertEqual(repr(json.loads(text)), repr(value))
            self.assertEqual(repr(parse_json(text.encode())), repr(value))

    def test_a_name_that_is_not_utf8_still_gives_valid_json(self):
        data = diff2test.encode(diff2test.render_document([diff2test.decode(b"caf\xe9.c")]))
        self.assertRegex(json.loads(data.decode("utf-8"))[0], r"^caf.+\.c$")
        self.assertRegex(parse_json(data)[0], r"^caf.+\.c$")
