"""The faults that mutate.py can plant in a built project: in code, data files and test scripts."""

from __future__ import annotations

import itertools
import json
import os
import random
import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from cmake_project import Project
from data_faults import data_edits, virtual_functions, without_comments

# Half of the faults are inside one function of a non-test source, as most real edits are.
ROTATION = (
    *("function", "input", "script", "function", "test", "function"),
    *("header", "function", "input", "function", "file", "function"),
)
DATA_ROTATION = ("constant", "table", "string", "layout", "initialiser", "override")
SOURCE_SUFFIXES = (".c", ".cc", ".cpp", ".cxx")
TEMPLATE_SUFFIXES = (".in", ".cmake", ".cmakein")

# Declarations, so that C89 takes them at the top of a function; one line, so that __LINE__ stays;
# volatile, so that the compiler keeps the rest of the function. Every test that gets here fails.
FUNCTION_FAULT = (
    " volatile int mutant = 1;"
    " int mutant_trap __attribute__((unused)) = mutant ? (__builtin_trap(), 0) : 0;"
)
# Stops every program that has this file compiled into it, before main.
FILE_FAULT = """
#ifndef MUTANT_TRAP
#define MUTANT_TRAP
__attribute__((constructor)) static void mutant_trap(void) { __builtin_trap(); }
#endif
"""
# By a script's suffix: a first statement that fails.
SCRIPT_FAULTS = {
    ".sh": "exit 1\n",
    ".py": "raise SystemExit(1)\n",
    ".cmake": 'message(FATAL_ERROR "mutant")\n',
}

SHEBANG = re.compile(r"#!.*\n")
INCLUDE = re.compile(r'^\s*#\s*include\s*[<"]([^">\n]+)', re.MULTILINE)
NOT_CODE = re.compile(
    r"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|^[ \t]*\#(?:\\\n|[^\n])*""",
    re.DOTALL | re.MULTILINE,
)
FUNCTION = re.compile(
    r"\b(?!(?:if|for|while|switch|catch|constexpr)\b)(\w+)\s*"
    r"\((?:[^(){};]|\([^(){};]*\))*\)(?:\s|const|noexcept|override)*\{"
)
TEST_PATH = re.compile(r"(?:^|[/_.-])(?:unit)?test(?:s|ing)?[/_.-]", re.IGNORECASE)


@dataclass(frozen=True)
class Mutant:
    """One edit: `text` replaces `length` characters at `offset` of a file in the checkout."""

    kind: str
    path: str
    place: str
    offset: int
    text: str
    length: int = 0

    def applied_to(self, original: str) -> str:
        return original[: self.offset] + self.text + original[self.offset + self.length :]


def read(path: Path) -> str:
    """A file's bytes, one character each, so that writing them back changes nothing."""
    return path.read_bytes().decode("latin-1")


def files_below(directory: Path) -> set[Path]:
    return {Path(top, name) for top, _, names in os.walk(directory) for name in names}


def compiled_files(project: Project) -> set[Path]:
    """The compiled sources, and every file that has the name of something that they include."""
    by_name: dict[str, list[Path]] = {}
    for path in files_below(project.source_dir) | files_below(project.build_dir):
        name = path.stem if path.suffix in TEMPLATE_SUFFIXES else path.name
        by_name.setdefault(name, []).append(path)
    database = project.build_dir / "compile_commands.json"  # absent if nothing is compiled
    commands = json.loads(database.read_bytes()) if database.exists() else []
    pending = [Path(entry["directory"], entry["file"]).resolve() for entry in commands]
    found: set[Path] = set()
    while pending:
        path = pending.pop()
        if path not in found and path.is_file():
            found.add(path)
            for included in INCLUDE.findall(read(path)):
                pending += by_name.pop(Path(included).name, [])
    return found


def function_faults(kind: str, path: str, text: str, objects: bytes) -> list[Mutant]:
    """A fault for each function that left its name in an object file, or that a macro names."""
    code = NOT_CODE.sub(lambda match: " " * len(match[0]), text)
    return [
        Mutant(kind, path, f"in {match[1]}()", match.end(), FUNCTION_FAULT)
        for match in FUNCTION.finditer(code)
        if match[1].isupper() or match[1].encode("latin-1") in objects
    ]


def digit_fault(path: str, text: str, offset: int) -> Mutant:
    line = text.count("\n", 0, offset) + 1
    return Mutant("input", path, f"a digit on line {line}", offset, str(int(text[offset]) ^ 1), 1)


def data_fault(path: str, text: str, rng: random.Random) -> Mutant:
    """A wrong digit; where there is none, a wrong letter; and failing that, one more character."""
    if digits := [match.start() for match in re.finditer("[0-9]", text)]:
        return digit_fault(path, text, rng.choice(digits))
    if letters := [match.start() for match in re.finditer("[A-Za-z]", text)]:
        offset = rng.choice(letters)
        line = text.count("\n", 0, offset) + 1
        wrong = "y" if text[offset] in "xX" else "x"
        return Mutant("input", path, f"a letter on line {line}", offset, wrong, 1)
    return Mutant("input", path, "one more character", 0, "x")


def script_faults(path: str, text: str) -> list[Mutant]:
    """An early failing exit, if this is a shell, Python or CMake script."""
    shebang = match[0] if (match := SHEBANG.match(text)) else ""
    suffix = Path(path).suffix
    if re.search(r"\b(?:ba|da|k|z)?sh\b", shebang):
        suffix = ".sh"
    elif "python" in shebang:
        suffix = ".py"
    if suffix not in SCRIPT_FAULTS:
        return []
    return [Mutant("script", path, "an early exit", len(shebang), SCRIPT_FAULTS[suffix])]


def input_fault(path: str, text: str, objects: bytes, rng: random.Random) -> Mutant:
    """One fault for a script, a generator's input or a data file."""
    faults = script_faults(path, text) or function_faults("input", path, text, objects)
    return rng.choice(faults) if faults else data_fault(path, text, rng)


def code_faults(path: str, text: str, objects: bytes) -> list[Mutant]:
    if not path.endswith(SOURCE_SUFFIXES):
        return [Mutant("header", path, "the whole file", len(text), FILE_FAULT)]
    if TEST_PATH.search(path):
        return function_faults("test", path, text, objects)
    whole = Mutant("file", path, "the whole file", len(text), FILE_FAULT)
    return [whole, *function_faults("function", path, text, objects)]


def faults_in_data(texts: dict[str, str]) -> Iterator[Mutant]:
    """For the compiled files, by path, less those of the tests."""
    virtuals = {}
    for text in texts.values():
        virtuals.update(virtual_functions(without_comments(text)))
    for path, text in texts.items():
        edits = (
            []
            if TEST_PATH.search(path)
            else data_edits(text, path.endswith(SOURCE_SUFFIXES), virtuals)
        )
        for kind, offset, new, length in edits:
            line = text.count("\n", 0, offset) + 1
            yield Mutant(kind, path, f"{kind} on line {line}", offset, new, length)


def object_names(build_dir: Path) -> bytes:
    """Every word in the object files: a cheap way to pass over code that `#if` left out."""
    words: set[bytes] = set()
    for path in files_below(build_dir):
        if path.suffix == ".o":
            words.update(re.findall(rb"\w+(?=\0)", path.read_bytes()))
    return b" ".join(words)


def files_in_commands(project: Project) -> set[Path]:
    """What the tests' commands name by an absolute path, seen through any links."""
    tests = json.loads(project.catalogue.read_bytes())["tests"]
    words = {word for test in tests for word in test.get("command", [])}
    return {Path(os.path.realpath(word)) for word in words if os.path.isabs(word)}


def draw_mutants(
    project: Project,
    seed: int,
    inputs: Sequence[str] = (),
    spare: Sequence[str] = (),
    in_data: bool = False,
) -> list[Mutant]:
    """Every possible mutant of a built project, shuffled, with the kinds taking turns."""
    rng = random.Random(seed)
    compiled, objects = compiled_files(project), object_names(project.build_dir)
    named, texts = files_in_commands(project), {}
    groups: dict[str, list[Mutant]] = {glob: [] for glob in ("", *inputs)}
    for file in sorted(files_below(project.source_dir)):
        path = file.relative_to(project.source_dir).as_posix()
        if file.is_symlink() or any(fnmatchcase(path, glob) for glob in (".*", *spare)):
            continue
        if glob := next((glob for glob in inputs if fnmatchcase(path, glob)), ""):
            groups[glob].append(input_fault(path, read(file), objects, rng))
        elif file in compiled:
            texts[path] = read(file)
            groups[""] += code_faults(path, texts[path], objects)
        elif file in named:
            groups[""] += script_faults(path, read(file))
    rotation: Sequence[str] = ROTATION
    if in_data:  # These get every other turn.
        groups[""] += faults_in_data(texts)
        rotation = [kind for pair in zip(ROTATION, DATA_ROTATION * 2) for kind in pair]
    # The globs take turns too, so that one with many files does not crowd out the others.
    shuffled = [rng.sample(group, len(group)) for group in groups.values()]
    rng.shuffle(shuffled)
    found = [mutant for row in itertools.zip_longest(*shuffled) for mutant in row if mutant]
    pools = {kind: deque(mutant for mutant in found if mutant.kind == kind) for kind in rotation}
    turns = (pools[kind].popleft() for kind in itertools.cycle(rotation) if pools[kind])
    return list(itertools.islice(turns, len(found)))
