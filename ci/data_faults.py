"""Faults that plant no trap in a function: in constants, tables, strings, layouts and bindings.

Each finder takes a file's text with its comments blanked out, and yields edits to it.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple


class Edit(NamedTuple):
    kind: str
    offset: int
    text: str
    length: int = 0


STRING = r'"(?:\\.|[^"\\\n])*"'
COMMENT_OR_LITERAL = re.compile(
    rf"""/\*.*?\*/|//[^\n]*|^[ \t]*\#[ \t]*(?:include|error|pragma|if)[^\n]*|({STRING}|'\\?.')""",
    re.DOTALL | re.MULTILINE,
)
NUMBER = r"\b(?:0[xX][0-9a-fA-F]+|[1-9][0-9]*|0)(?=[uUlL]*\b(?!\.))"
CONSTANT = re.compile(
    rf"(?:#[ \t]*define[ \t]+\w+[ \t]+\(?|\bconst(?:expr)?\b[\w :]+= *)({NUMBER})"
)
TABLE = re.compile(r"\]\s*=\s*\{[^;]*\}\s*;")
INITIAL_VALUE = re.compile(
    rf"(?:\bstatic [\w *]+= *|[:,]\s*m?_\w+[({{])({NUMBER}|true|false)(?=[;)}}])"
)
RECORD = re.compile(r"\b(?:struct|class)\s+\w+\s*\{")
FIELD = re.compile(r"(?m)^[ \t]+(?:unsigned )?(?:int|long|(?:std::)?size_t|u?int\d+_t) \w+(?=;)")
DERIVED = re.compile(r"\b(?:struct|class)\s+(?:\w+\s+)?\w+\s*:\s*(?:public\s+)?(\w+)\s*\{")
VIRTUAL = re.compile(r"\bvirtual\s+([\w:&* ]+?[ &*](\w+)\([^()]*\)(?:\s*const)?)\s*[;{]")
# A definition that takes the place of the C library's, for every caller in the program.
REPLACED = (
    "strchr",
    "strtod",
    "strtoll",
    "strncmp",
    "realloc",
    "calloc",
    "fopen",
    "qsort",
    "ldexp",
)
REPLACEMENT = """
void mutant_override(void) __asm__("{}");
void mutant_override(void) {{ __builtin_trap(); }}
"""


def without_comments(text: str) -> str:
    return COMMENT_OR_LITERAL.sub(lambda match: match[1] or " " * len(match[0]), text)


def other_value(kind: str, offset: int, value: str) -> Edit:
    wrong = {"true": "false", "false": "true"}.get(value) or str(int(value, 0) // 2 or 2)
    return Edit(kind, offset, wrong, len(value))


def value_edits(code: str) -> Iterator[Edit]:
    for kind, pattern in ("constant", CONSTANT), ("initialiser", INITIAL_VALUE):
        yield from (other_value(kind, match.start(1), match[1]) for match in pattern.finditer(code))
    for table in TABLE.finditer(code):
        cells = re.finditer(rf"{STRING}|({NUMBER})", table[0])
        numbers = [cell for cell in cells if cell[1]]
        for cell in numbers[:: len(numbers) // 4 + 1]:
            yield other_value("table", table.start() + cell.start(), cell[1])
    for string in re.finditer(rf"'\\?.'|{STRING}", code):
        if letter := re.search(r"(?<![\\%\w])[a-z]", string[0]):
            wrong = "y" if letter[0] == "x" else "x"
            yield Edit("string", string.start() + letter.start(), wrong, 1)


def layout_edits(code: str) -> Iterator[Edit]:
    """A new first member, which positional initialisers fill; or a member that is too narrow."""
    for record in RECORD.finditer(code):
        yield Edit("layout", record.end(), " long mutant_padding;")
        body = code[record.end() : code.find("}", record.end())]
        for field in FIELD.finditer(body):
            yield Edit("layout", record.end() + field.end(), " : 3")


def virtual_functions(code: str) -> dict[str, list[tuple[str, str]]]:
    """By class, each (declaration, name) of a virtual function that is not pure."""
    pieces = re.split(r"\b(?:struct|class)\s+(?:\w+\s+)?(\w+)\s*(?::[^;{]*)?\{", code)
    return {name: VIRTUAL.findall(body) for name, body in zip(pieces[1::2], pieces[2::2])}


def override_edits(
    code: str, is_source: bool, virtuals: Mapping[str, list[tuple[str, str]]]
) -> Iterator[Edit]:
    for derived in DERIVED.finditer(code):
        body = code[derived.end() : code.find("};", derived.end())]
        for declaration, name in virtuals.get(derived[1], ()):
            if not re.search(rf"\b{name}\b", body):
                yield Edit("override", derived.end(), f" {declaration} {{ __builtin_trap(); }}")
    for name in REPLACED:
        if is_source and re.search(rf"\b{name}\(", code):
            yield Edit("override", len(code), REPLACEMENT.format(name))


def data_edits(
    text: str, is_source: bool, virtuals: Mapping[str, list[tuple[str, str]]]
) -> list[Edit]:
    code = without_comments(text)
    return [*value_edits(code), *layout_edits(code), *override_edits(code, is_source, virtuals)]
