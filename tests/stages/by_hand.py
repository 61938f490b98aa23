"""Values for the stages, built by hand: no CMake, no process and no real file.

A `Tree` describes a project that is built and fresh, and a test then spoils or extends it. A `Run`
takes it through the stages, each when it is first asked for. Tests call the stages and make the
product's values only through this file, so a new field or argument is added in one place.
"""

import stat
import struct
from functools import cached_property
from types import SimpleNamespace
from typing import NamedTuple

from support import diff2test as d

CHECKOUT, BUILD = "/top/src", "/top/build"
# The moments of a build, in order.
WRITTEN, CONFIGURED, GENERATED, COMPILED, LINKED, FINISHED, EXPORTED, LATER = range(10, 90, 10)


def path_of(node):
    return d.join(CHECKOUT, node.replace(d.BUILD, BUILD))


class Entry(NamedTuple):
    data: bytes = b""
    time: int = WRITTEN
    touched: int = 0  # when its status last changed, if that was after `time`
    link: str = ""
    is_directory: bool = False
    is_readable: bool = True


class MemoryDisk(d.Disk):
    """Entries by their real paths. The directories above them are implied."""

    def __init__(self, entries):
        super().__init__()
        implied = dict.fromkeys(d.directories_above(entries), Entry(is_directory=True))
        self.stored = {**implied, **entries}

    def open(self, path, limit, flags=0):
        raise AssertionError(f"{path} was opened on the real disk")

    def absolute(self, path):
        return d.join(CHECKOUT, path)

    def real(self, path):
        found = "/"
        for part in self.absolute(path).split("/"):
            found = d.join(found, part)
            if text := self.stored.get(found, Entry()).link:
                found = self.real(d.join(d.parent(found), text))
        return found

    def entry(self, path, follow=True):
        own = d.join(self.real(d.parent(path)), d.basename(path))
        return self.stored.get(self.real(path) if follow else own)

    def status(self, path, follow=True):
        if (entry := self.entry(path, follow)) is None:
            return None
        kind = stat.S_IFLNK if entry.link else stat.S_IFDIR if entry.is_directory else stat.S_IFREG
        return SimpleNamespace(
            st_mode=kind | 0o644,
            st_size=len(entry.data),
            st_mtime_ns=entry.time,
            st_ctime_ns=max(entry.time, entry.touched),
        )

    def link_text(self, path):
        return (self.entry(path, follow=False) or Entry()).link

    def readable(self, path, is_directory):
        if (entry := self.entry(path)) is None:
            raise d.InputError(f"{path} is missing")
        if not entry.is_readable or entry.is_directory != is_directory:
            raise d.InputError(f"cannot read {path}")
        return entry

    def entries(self, path):
        self.readable(path, is_directory=True)
        real = self.real(path)
        return {
            d.basename(name): "link" if e.link else "directory" if e.is_directory else "file"
            for name, e in self.stored.items()
            if d.parent(name) == real != name
        }

    def read_dated(self, path, limit, flags=0):
        entry = self.readable(path, is_directory=False)
        if len(entry.data) > limit or (flags & d.NO_FOLLOW and self.link_text(path)):
            raise d.InputError(f"cannot read {path}")
        return entry.data, entry.time

    def scan(self, path, scanner, limit=d.NEVER):
        data = self.read(path, limit)
        return scanner(lambda start, length: data[start : start + length], len(data))


def elf(*imports, code=""):
    """A program that asks the loader for the C library and for the names given."""
    names = b"\0.shstrtab\0.dynstr\0.text\0"
    asked = "\0".join(["", "libc.so.6", *imports, ""]).encode()
    body, rows = b"", [bytes(64)]
    for name, content in (b".shstrtab", names), (b".dynstr", asked), (b".text", code.encode()):
        place = 64 + len(body), len(content)
        rows.append(struct.pack("<II4QII2Q", names.index(name), 1, 0, 0, *place, 0, 0, 1, 0))
        body += content
    fields = b"\x7fELF\2\1\1", 2, 62, 1, 0, 0, 64 + len(body), 0, 64, 0, 0, 64, len(rows), 1
    return struct.pack("<16sHHI3QI6H", *fields) + body + b"".join(rows)


def filled(value, **fields):
    """The value with other contents in some fields, all of which it must already have."""
    for name, content in fields.items():
        assert hasattr(value, name), name
        setattr(value, name, content)
    return value


def snapshot(**fields):
    return filled(d.Snapshot(), **fields)


class HandTarget(d.Target):
    def __init__(self, name, kind):
        self.name, self.kind, self.node = name, kind, d.TARGET + name
        self.directory, self.source_directory, self.is_external = BUILD, CHECKOUT, False
        self.artifacts, self.sources, self.languages, self.launchers = [], [], {}, []
        self.dependencies, self.order_only_dependencies = [], []
        self.definitions, self.flags, self.link_flags, self.hidden_includes = [], [], [], []


class HandModel(d.Model):
    def __init__(self, files, tree):
        self.files, self.disk, self.roots = files, files.disk, files.roots
        self.time, self.source, self.directories = CONFIGURED, CHECKOUT, {BUILD}
        self.generator, self.configuration, self.is_multi_config = "Ninja", "", False
        self.projects, self.inputs = {"demo": CHECKOUT}, set(tree.inputs)
        self.targets = dict(tree.targets)


class HandPlan(d.Plan):
    def __init__(self, model, with_digests, tree):
        super().__init__(model, with_digests)
        self.tree = tree
        self.table += sorted(set().union(*tree.records.values()))
        for rule in tree.rules.values():
            self.add(rule)

    def record(self, rule, directory):
        output = rule.outputs[0]
        if output not in self.tree.records:
            raise d.InputError(f"there is no record of {output}")
        ids = list(map(self.table.index, self.tree.records[output]))
        return ids, COMPILED, f"{path_of(output)}.d"

    def all(self):
        return [t for t in self.model.targets.values() if t.name not in self.tree.left_out]

    def step_outputs(self, target):
        return self.tree.step_outputs.get(target.name, [])

    def ran_since(self, rule, moment):
        return self.tree.ran_since

    def last_build(self):
        return FINISHED


class HandCatalogue(d.Catalogue):
    def __init__(self, disk, tree):
        self.disk, self.path, self.tests = disk, f"{BUILD}/ctest-info.json", list(tree.tests)
        self.custom_calls = []
        self.directory = BUILD
        self.scripts = filled(
            d.TestScripts(disk, [], ""),
            static_tests={test.node for test in tree.tests},
            variables=tree.ctest_variables,
        )


class Tree:
    """A checkout and its build. Files are named by their nodes, and targets by their names."""

    ARTIFACTS = {
        "EXECUTABLE": "<build>/{}",
        "STATIC_LIBRARY": "<build>/lib{}.a",
        "SHARED_LIBRARY": "<build>/lib{}.so",
        "MODULE_LIBRARY": "<build>/{}.so",
    }

    def __init__(self):
        self.entries, self.inputs = {}, {"CMakeLists.txt"}
        self.targets, self.left_out, self.step_outputs = {}, set(), {}
        self.rules, self.records = {}, {}  # by output
        self.ran_since = False  # what the build's log says of a command with an old output
        self.tests, self.ctest_variables = [], []
        self.write("CMakeLists.txt")
        self.write("<build>/CMakeCache.txt", time=CONFIGURED)
        self.write("<build>/ctest-info.json", time=EXPORTED)

    def write(self, node, data="", **fields):
        data = data.encode() if isinstance(data, str) else data
        self.entries[path_of(node)] = Entry(data, **fields)
        return self

    def alter(self, node, **fields):
        self.entries[path_of(node)] = self.entries[path_of(node)]._replace(**fields)
        return self

    def remove(self, *nodes):
        for node in nodes:
            del self.entries[path_of(node)]
        return self

    def provide(self, nodes):
        for node in nodes:
            if not self.disk().status(path_of(node)):
                self.write(node)

    def disk(self):
        return MemoryDisk(self.entries)

    def rule(self, kind, outputs, inputs, **fields):
        self.rules[outputs[0]] = filled(d.BuildRule(kind, list(outputs), list(inputs)), **fields)

    def target(self, name, kind="EXECUTABLE", *, reads=(), links=(), imports=(), **fields):
        """One source, NAME.c, compiled to <build>/NAME.o and linked."""
        source, unit = f"{name}.c", f"<build>/{name}.o"
        artifact = self.ARTIFACTS[kind].format(name)
        libraries = [self.targets[d.TARGET + library] for library in links]
        self.provide([source, *reads])
        self.write(unit, time=COMPILED).write(artifact, elf(*imports), time=LINKED)
        self.records[unit] = [source, *reads]
        self.rule(d.COMPILE, [unit], [source], style="gcc", definition="compile")
        inputs = [unit, *(library.artifacts[0] for library in libraries)]
        self.rule(d.LINK, [artifact], inputs, definition="link")
        usual = {
            "artifacts": [artifact],
            "sources": [source],
            "languages": {source: "C"},
            "dependencies": [library.node for library in libraries],
        }
        self.targets[d.TARGET + name] = filled(HandTarget(name, kind), **{**usual, **fields})
        return self

    def command(self, output, line, *, needs=(), owner="data"):
        """A custom command. An owner that is not there yet becomes a custom target."""
        self.provide(needs)
        self.write(output, time=GENERATED)
        self.rule(d.COMMAND, [output], needs, commands=[line], definition=line)
        self.targets.setdefault(d.TARGET + owner, HandTarget(owner, "UTILITY"))
        self.step_outputs.setdefault(owner, []).append(output)
        return self

    def test(self, name, *command, **properties):
        """With no command, the test runs the program of its own name."""
        command = list(command or [f"{BUILD}/{name}"])
        self.tests.append(d.Test(name, command, {"WORKING_DIRECTORY": BUILD, **properties}))
        return self

    def unit(self, name, **fields):
        return self.target(name, **fields).test(name)

    def run(self, *paths, base=None, ledger=b"", with_digests=False, **options):
        disk = self.disk()
        options = make_options(**options)
        files = d.Files(disk, d.find_roots(disk, options))
        files.recorded = base.files if base else None
        model = HandModel(files, self)
        project = d.Project(
            options=options,
            files=files,
            rules=d.UserRules(disk, options),
            model=model,
            plan=HandPlan(model, with_digests or base is not None, self),
            catalogue=HandCatalogue(disk, self),
            base=base,
            ledger=d.read_ledger(d.reader_of(ledger), len(ledger)),
            own_files=set(options.own_files),
        )
        return Run(project, list(paths))

    def read_project(self, **options):
        """Unlike `run`, this goes by the files alone."""
        found = d.Findings()
        return d.read_project(self.disk(), make_options(**options), found), found

    def snapshot(self, base=None):
        """One in which every test has passed, without a recording."""
        evidence = self.run(base=base, with_digests=True).evidence
        return d.parse_snapshot(d.encode_snapshot(d.SnapshotMaker(evidence, None, "").make()))

    def trace(self, log):
        """The tracer, after it has followed a log of strace through this tree."""
        disk = self.disk()
        tracer = d.Tracer(disk, disk.link_text)
        tracer.follow(d.parse_trace([log.encode("latin-1")]))
        return tracer


def make_options(**options):
    return d.Options(root=CHECKOUT, build=BUILD, **options)


class Run:
    """What each stage makes of one change. `found` has the doubts of those that have run."""

    def __init__(self, project, paths):
        self.project = project
        self.paths = paths
        self.findings = d.Findings()

    @cached_property
    def build(self):
        return d.BuildChecker(self.project, self.project.plan, self.findings).check()

    @cached_property
    def suite(self):
        return d.resolve_tests(self.project, self.build, self.findings)

    @cached_property
    def evidence(self):
        return d.Evidence(self.project, self.project.plan, self.paths, self.findings)

    @property
    def verdict(self):
        return d.Verdict(d.examine(self.project, self.paths, self.findings))


def edges(*relations):
    """By each node that has any, its edges in all of the relations."""
    return {node: set(others) for node, others in d.merged(*relations).items() if others}


def doubts(found):
    return sorted((doubt.node, doubt.code) for doubt in found.doubts)


def outcome(verdict):
    """The exit status, the tests skipped and the codes of the reasons."""
    return verdict.exit_code, verdict.skipped, sorted({doubt.code for doubt in verdict.reasons})
