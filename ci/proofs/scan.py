"""Prove from its syntax tree that diff2test.py keeps the promises about its shape.

- It imports only the listed modules, none of which is a JSON parser.
- It has no way to start a process, open a socket, or run code that is not in the file.
- A section uses only the top-level names of itself and of the sections above it.
- Only the sections "Disk", "Console" and "Command line" touch the outside world; so does the check
  of Python's version.
- Only the kernel's `judge` can say that a pass holds, and only `Verdict` lists the skipped tests.

This catches mistakes, not a determined author; ci/proofs/no_spawn.py watches the running program.
"""

from __future__ import annotations

import argparse
import ast
import re
import symtable
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from cmake_project import TOOL, Failure, run_script

IMPORTS = {
    *("__future__", "argparse", "collections", "difflib", "enum", "fnmatch", "functools", "gc"),
    *("hashlib", "heapq", "io", "os", "re", "stat", "struct", "sys"),
    *("bisect", "collections.abc", "contextlib", "signal", "time", "traceback", "typing"),
    *("itertools", "unicodedata", "xml.parsers"),
}

DYNAMIC_NAMES = {"__builtins__", "__import__", "__loader__", "breakpoint", "compile", "eval"}
DYNAMIC_NAMES |= {"exec", "globals"}
# Attributes that lead to a module or to the built-ins without an import statement.
BACK_DOORS = {"__builtins__", "__globals__", "__import__", "__subclasses__", "os", "sys"}
FORBIDDEN_MEMBERS = {
    "os": re.compile(r"system|popen|startfile|(exec|fork|spawn|posix_spawn)\w*|__dict__"),
    "sys": re.compile(r"modules|meta_path|path_hooks|breakpointhook|__dict__"),
}

IO_SECTIONS = ("Disk", "Console", "Command line")
IO_NAMES = {"input", "open", "os", "print", "sys"}
BANNER = re.compile(r"# == (\d+)\. (.+?) =+")

Finding = tuple[int, str]  # a line number, and what is wrong there


class Section(NamedTuple):
    line: int
    number: int
    title: str


class Source:
    """A parsed file, without its annotations, which never run."""

    def __init__(self, text: str) -> None:
        self.tree = ast.parse(text)
        for node in ast.walk(self.tree):
            if isinstance(node, (ast.arg, ast.AnnAssign)) and node.annotation:
                node.annotation = ast.Constant(None)
            elif isinstance(node, ast.FunctionDef):
                node.returns = None
        self.sections = [
            Section(line, int(match[1]), match[2])
            for line, content in enumerate(text.split("\n"), 1)
            if (match := BANNER.fullmatch(content))
        ]

    def section_of(self, statement: ast.stmt) -> Section:
        """What stands above the first banner belongs to the first section."""
        above = [section for section in self.sections if section.line < statement.lineno]
        return above[-1] if above else self.sections[0]

    def definition(self, name: str) -> ast.ClassDef | ast.FunctionDef | None:
        kinds = (ast.ClassDef, ast.FunctionDef)
        return next((s for s in self.tree.body if isinstance(s, kinds) and s.name == name), None)

    def walk_outside(self, name: str) -> Iterator[ast.AST]:
        """Every node that is not part of the top-level class or function `name`."""
        skipped = self.definition(name)
        return (node for s in self.tree.body if s is not skipped for node in ast.walk(s))


def last_name(node: ast.AST) -> str:
    """`b` for both `b` and `a.b`."""
    if isinstance(node, ast.Attribute):
        return node.attr
    return node.id if isinstance(node, ast.Name) else ""


def imports_in(tree: ast.AST) -> Iterator[tuple[ast.stmt, str, bool]]:
    """Each import statement, its module, and whether it binds the module under its own name."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((node, alias.name, not alias.asname) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node, "." * node.level + (node.module or ""), False


def check_imports(source: Source) -> Iterator[Finding]:
    imports = list(imports_in(source.tree))
    for node, module, by_name in imports:
        if module not in IMPORTS:
            yield node.lineno, f"{module} is not an allowed import"
        elif module in FORBIDDEN_MEMBERS and not by_name:
            yield node.lineno, f"write `import {module}`, so that its uses can be checked"
    for module in sorted(IMPORTS - {module for _, module, _ in imports}):
        yield 1, f"{module} is no longer imported; take it off the list in ci/proofs/scan.py"


def member_access(node: ast.AST) -> tuple[ast.expr, str] | None:
    """The owner and the member's name, for `owner.name` and `getattr(owner, "name")`."""
    if isinstance(node, ast.Attribute):
        return node.value, node.attr
    if isinstance(node, ast.Call) and last_name(node.func) in ("getattr", "hasattr"):
        for name in node.args[1:2]:
            if isinstance(name, ast.Constant):
                return node.args[0], str(name.value)
    return None


def check_escapes(source: Source) -> Iterator[Finding]:
    """Find the ways to a process or to unseen code that the allowed imports leave open."""
    nodes = list(ast.walk(source.tree))
    accesses = dict(filter(None, map(member_access, nodes)))
    for owner, name in accesses.items():
        members = FORBIDDEN_MEMBERS.get(last_name(owner))
        if name in BACK_DOORS or (members and members.fullmatch(name)):
            yield owner.lineno, f"{ast.unparse(owner)}.{name} can start a process or load code"
    for node in nodes:
        if isinstance(node, ast.Name) and node.id in DYNAMIC_NAMES:
            yield node.lineno, f"{node.id} can run code that is not in the file"
        elif isinstance(node, ast.Name) and node.id in FORBIDDEN_MEMBERS and node not in accesses:
            yield node.lineno, f"{node.id} is passed around, which hides how it is used"


def check_banners(source: Source) -> Iterator[Finding]:
    for expected, section in enumerate(source.sections, 1):
        if section.number != expected:
            yield section.line, f'section "{section.title}" should have the number {expected}'
    for title in IO_SECTIONS:
        if [section.title for section in source.sections].count(title) != 1:
            yield 1, f'there must be exactly one section "{title}"'


def names_bound(node: ast.AST) -> Iterator[str]:
    """The top-level names that a top-level statement defines."""
    if isinstance(node, (ast.ClassDef, ast.FunctionDef)):
        yield node.name
    elif isinstance(node, ast.alias):
        yield node.asname or node.name.partition(".")[0]
    elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        yield node.id
    elif not isinstance(node, ast.comprehension):
        for child in ast.iter_child_nodes(node):
            yield from names_bound(child)


def globals_used(scope: symtable.SymbolTable) -> set[str]:
    """The top-level names that a scope reads; a local of the same name does not count."""
    used = {s.get_name() for s in scope.get_symbols() if s.is_referenced() and s.is_global()}
    return used.union(*map(globals_used, scope.get_children()))


def check_order(source: Source) -> Iterator[Finding]:
    homes = {name: source.section_of(s) for s in source.tree.body for name in names_bound(s)}
    for statement in source.tree.body:
        scope = symtable.symtable(ast.unparse(statement), "<statement>", "exec")
        here = source.section_of(statement)
        later = {name for name in globals_used(scope) if homes.get(name, here) > here}
        for node in ast.walk(statement):
            if isinstance(node, ast.Name) and node.id in later:
                there = homes[node.id].title
                yield node.lineno, f'"{here.title}" uses {node.id} of the later section "{there}"'


def check_io(source: Source) -> Iterator[Finding]:
    for statement in source.tree.body:
        title = source.section_of(statement).title
        checks_version = isinstance(statement, ast.If) and "version_info" in ast.dump(
            statement.test
        )
        if title in IO_SECTIONS or checks_version:
            continue
        for node in ast.walk(statement):
            named = isinstance(node, ast.Name) and node.id in IO_NAMES
            if isinstance(node, ast.expr) and (named or last_name(node) == "open"):
                yield node.lineno, f'"{title}" may not use {ast.unparse(node)}'


def grants_a_skip(node: ast.AST) -> bool:
    """Whether this makes an outcome, or a copy of anything with another pass that holds."""
    if not isinstance(node, ast.Call):
        return False
    keywords = {keyword.arg for keyword in node.keywords}
    is_copy = last_name(node.func) == "_replace" and bool(keywords & {"held", None})
    return is_copy or last_name(node.func) == "Outcome"


def assigns_skipped(node: ast.AST) -> bool:
    if isinstance(node, ast.Call) and last_name(node.func) in ("setattr", "__setattr__"):
        return any(isinstance(a, ast.Constant) and a.value == "skipped" for a in node.args)
    is_member = isinstance(node, ast.Attribute) and node.attr == "skipped"
    return is_member and not isinstance(getattr(node, "ctx", None), ast.Load)


def check_skipping(source: Source) -> Iterator[Finding]:
    judge = source.definition("judge")
    if not (judge and any(map(grants_a_skip, ast.walk(judge)))):
        yield 1, "there must be a function judge that makes each Outcome"
    verdict = source.definition("Verdict")
    if not (verdict and any(map(assigns_skipped, ast.walk(verdict)))):
        yield 1, "there must be a class Verdict that assigns .skipped"
    for node in source.walk_outside("judge"):
        if isinstance(node, ast.expr) and grants_a_skip(node):
            yield node.lineno, "only judge may make an Outcome"
    for node in source.walk_outside("Verdict"):
        if isinstance(node, ast.expr) and assigns_skipped(node):
            yield node.lineno, "only class Verdict may assign .skipped"


def scan(text: str) -> list[Finding]:
    """Everything in the source text that breaks a rule, in the order of the file."""
    source = Source(text)
    if not source.sections:
        return [(1, "there is no section banner, such as `# == 1. Preface ====`")]
    checks = [check_imports, check_escapes, check_banners, check_order, check_io]
    checks += [check_skipping]
    return sorted({finding for check in checks for finding in check(source)})


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("file", nargs="?", type=Path, default=TOOL, help="default: diff2test.py")
    file = parser.parse_args().file
    try:
        findings = scan(file.read_text(encoding="utf-8"))
    except (SyntaxError, ValueError) as error:
        raise Failure(f"{file} is not Python source: {error}") from None
    for line, message in findings:
        print(f"{file}:{line}: {message}")
    print(f"scan: {len(findings)} violations in {file.name}")
    return 1 if findings else 0


if __name__ == "__main__":
    run_script(main)
