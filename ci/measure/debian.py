#!/usr/bin/env python3
"""Run the safety benchmark on four of Debian's source packages, and print one Markdown table.

    python3 ci/measure/debian.py DIRECTORY [PACKAGE...]

Packages are fetched into DIRECTORY unless DIRECTORY/PACKAGE is there already. Each is mutated under
Make and under Ninja, with different mutants. A mutant is judged without a snapshot and with one,
under the package's rules if it has any, and with a recording and no rules. With --flags, the
measurable ones are judged again in a build with the linker flags that allow selection by function.
A few specific claims are checked as well.
Fetching needs apt and dpkg-dev, and recording needs strace; ccache is used where it is installed.

Exits 1 on an escape, a claim that does not hold, or too few measurable mutants.
"""

from __future__ import annotations

import argparse
import json
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from cmake_project import GENERATORS, TOOL, Failure, Project, run, run_script
from faults import (
    FILE_FAULT,
    Mutant,
    digit_fault,
    draw_mutants,
    function_faults,
    object_names,
    read,
)
from judging import RECORDED, WITH, WITHOUT, Answer
from mutate import (
    Bench,
    Trial,
    escape_lines,
    figures,
    markdown_table,
    positive,
    progress,
    side_by_side,
)

MODES = (WITHOUT, WITH, RECORDED)
MODES_WITH_FLAGS = (WITH, RECORDED)
FLAGS = (
    "-DCMAKE_C_FLAGS=-ffunction-sections -fdata-sections",
    "-DCMAKE_EXE_LINKER_FLAGS=-Wl,--gc-sections",
    "-DCMAKE_SHARED_LINKER_FLAGS=-Wl,--gc-sections",
    # Projects written for CMake before 3.4 link with -rdynamic, which keeps every function.
    "-DCMAKE_POLICY_DEFAULT_CMP0065=NEW",
)
# Each progress message costs Make a process.
QUIET = ("-DCMAKE_RULE_MESSAGES=OFF", "-DCMAKE_TARGET_MESSAGES=OFF")
# The network suite, and those that take over a quarter of a second unoptimised.
MBEDTLS_SKIPPED = (
    "net ssl psa_crypto psa_crypto_storage_format psa_crypto_generate_key bignum.misc dhm ecdh "
    "ecdsa ecp pk pkcs1_v21 pkcs5 pkparse rsa x509parse x509write"
)


@dataclass(frozen=True)
class Claim:
    holds: bool
    text: str


@dataclass(frozen=True)
class Package:
    name: str
    options: Sequence[str]
    header: str  # a public header, for the comment
    inputs: Sequence[str] = ()
    spare: Sequence[str] = ()  # code that no test runs, where a mutant would only cost time
    rules: Callable[[Path], str] | None = None
    claims: Sequence[Callable[[Bench], Claim]] = ()
    header_mode: str = WITH  # in which the comment must select nothing


@dataclass
class Results:
    plain: list[Trial] = field(default_factory=list)
    flagged: list[Trial] = field(default_factory=list)
    claims: list[Claim] = field(default_factory=list)


def source_entries(apt_dir: Path) -> dict[str, str]:
    """The machine's `deb` entries as `deb-src` entries, by file name, in both of apt's formats."""
    entries = {}
    for path in sorted([*apt_dir.glob("sources.list"), *apt_dir.glob("sources.list.d/*")]):
        if path.suffix == ".list":
            lines = re.findall(r"(?m)^\s*deb(\s.*)", path.read_text())
            entries[path.name] = "".join(f"deb-src{line}\n" for line in lines)
        elif path.suffix == ".sources":
            stanzas = re.split(r"\n\s*\n", path.read_text())
            binary = [text for text in stanzas if re.search(r"(?mi)^Types:.*\bdeb(?!-)", text)]
            entries[path.name] = re.sub(r"(?mi)^Types:.*", "Types: deb-src", "\n\n".join(binary))
    return {name: text for name, text in entries.items() if text}


def private_apt(state: Path) -> Path:
    """Write a configuration under which apt reads and writes its lists in `state` only."""
    entries = source_entries(Path("/etc/apt"))
    if not entries:
        raise Failure("apt has no sources here; unpack each package into DIRECTORY/PACKAGE instead")
    for directory in ("sources", "lists/partial", "cache"):
        (state / directory).mkdir(parents=True)
    for name, text in entries.items():
        (state / "sources" / name).write_text(text)
    config = state / "apt.conf"
    config.write_text(
        f'Dir::Etc::SourceList "{state}/none.list";\n'
        f'Dir::Etc::SourceParts "{state}/sources";\n'
        f'Dir::State::Lists "{state}/lists";\n'
        f'Dir::Cache "{state}/cache";\n'
        "#clear APT::Update::Post-Invoke;\n#clear APT::Update::Post-Invoke-Success;\n"
    )
    return config


def fetch(names: Sequence[str], directory: Path) -> None:
    """Unpack each package that is not there yet into DIRECTORY/PACKAGE."""
    missing = [name for name in names if not (directory / name / "CMakeLists.txt").is_file()]
    if not missing:
        return
    with tempfile.TemporaryDirectory(dir=directory) as scratch:
        apt = ("apt-get", "-c", private_apt(Path(scratch)))
        run(*apt, "update", check=False)  # a vendor's repository may have no sources
        for name in missing:
            progress(f"fetching {name}")
            run(*apt, "source", "--download-only", "--only-source", name, cwd=Path(scratch))
            description = next(Path(scratch).glob(f"{name}_*.dsc"))
            run("dpkg-source", "--no-copy", "--extract", description, Path(scratch, name))
            Path(scratch, name).rename(directory / name)


def version(source: Path) -> str:
    changelog = source / "debian" / "changelog"
    match = re.search(r"\((.+?)\)", read(changelog)) if changelog.is_file() else None
    return match[1] if match else ""


def json_c_rules(source: Path) -> str:
    """Each of json-c's tests is a script that runs its namesake and compares the output."""
    lines = ["reads * tests/test-defs.sh tests/*.json"]
    for script in sorted(source.glob("tests/*.test")):
        name = script.stem
        if script.with_suffix(".c").is_file():
            variants = [f"{name}Formatted"] if f"{name}Formatted" in read(script) else []
            expected = [f"tests/{name}.expected", *(f"tests/{v}_*.expected" for v in variants)]
            lines.append(" ".join(["runs", name, name, *variants]))
            lines.append(" ".join(["reads", name, *expected]))
    return "\n".join(lines) + "\n"


def summary(answer: Answer) -> str:
    if answer.fell_back:
        return f"falls back ({', '.join(answer.reasons)})"
    names = sorted(answer.selected)
    return f"selects {len(names)} tests" if not 0 < len(names) < 9 else f"selects {' '.join(names)}"


def selects_exactly(bench: Bench, mode: str, mutant: Mutant, expected: set[str]) -> Claim:
    trial = bench.judge(mutant)
    if not trial.answers:
        return Claim(False, f"a fault in {mutant.path} breaks no test, so it shows nothing")
    answer = trial.answers[mode]
    holds = not answer.fell_back and answer.selected == expected and not escape_lines([trial])
    return Claim(holds, f"a fault in {mutant.path}, {mode}, {summary(answer)}")


def one_test_source(bench: Bench) -> Claim:
    """An edit to one of cjson's test sources selects that test alone."""
    path = "tests/parse_hex4.c"
    end = len(read(bench.project.source_dir / path))
    return selects_exactly(
        bench, WITHOUT, Mutant("test", path, "", end, FILE_FAULT), {"parse_hex4"}
    )


def one_expected_file(bench: Bench) -> Claim:
    """With a recording, an edit to one of json-c's `.expected` files selects that test alone."""
    mutant = Mutant("input", "tests/test_parse.expected", "one more line", 0, "wrong\n")
    return selects_exactly(bench, RECORDED, mutant, {"test_parse"})


def readme_edit(bench: Bench) -> Claim:
    """With a recording, an edit to the README selects nothing."""
    path = "README.md"
    if not bench.plant(Mutant("input", path, "one more line", 0, "A remark.\n")):
        raise Failure(f"the build fails with one more line in {path}")
    answer = bench.ask(RECORDED, f"{path}\n")
    holds = not answer.fell_back and not answer.selected
    return Claim(holds, f"an edit to {path}, {RECORDED}, {summary(answer)}")


def one_function_file(bench: Bench) -> Claim:
    """With a recording, an edit to one `.function` file selects only the suites made from it.

    Without one it selects every suite, as their generator is given all of tests/suites.
    """
    path = "tests/suites/test_suite_hmac_drbg.function"
    text, objects = read(bench.project.source_dir / path), object_names(bench.project.build_dir)
    suites = {name for name in bench.baseline if name.startswith("hmac_drbg.")}
    mutant = function_faults("input", path, text, objects)[-1]
    return selects_exactly(bench, RECORDED, mutant, suites)


def wrong_vector(bench: Bench) -> Claim:
    """A wrong vector selects its suite with a recording, though the executable is the same."""
    path = "tests/suites/test_suite_xtea.data"
    text = read(bench.project.source_dir / path)
    vector = re.search(r'[0-9](?=[0-9a-f]*"\n)', text)
    if not vector:
        raise Failure(f"{path} has no vector to spoil")
    program = bench.project.build_dir / "tests" / "test_suite_xtea"
    before = program.read_bytes()
    trial = bench.judge(digit_fault(path, text, vector.start()))
    if trial.broken != {"xtea-suite"} or program.read_bytes() != before:
        return Claim(False, f"a wrong vector in {path} must fail one unchanged executable")
    answer = trial.answers[RECORDED]
    holds = not answer.fell_back and answer.selected == trial.broken
    return Claim(holds, f"a wrong vector in {path}, {RECORDED}, {summary(answer)}")


def tests_naming(project: Project, path: str) -> set[str]:
    """The tests whose command has the file, or a directory above it, as an argument."""
    file = project.source_dir / path
    spellings = {str(file), *map(str, file.parents)}
    tests = json.loads(project.catalogue.read_bytes())["tests"]
    return {test["name"] for test in tests if spellings.intersection(test.get("command", []))}


def header_comment(bench: Bench, path: str, mode: str) -> Claim:
    """A comment in a public header selects only tests that always run or that name the file."""
    end = len(read(bench.project.source_dir / path))
    always = bench.ask(mode, "", "--allow-empty").selected
    if not bench.plant(Mutant("header", path, "a comment", end, "/* A comment. */\n")):
        raise Failure(f"the build fails with a comment at the end of {path}")
    answer = bench.ask(mode, f"{path}\n")
    allowed = always | tests_naming(bench.project, path)
    holds = not answer.fell_back and answer.selected <= allowed < set(bench.baseline)
    note = f" ({len(allowed)} always run or name it)"
    return Claim(holds, f"a comment in {path}, {mode}, {summary(answer)}{note}")


PACKAGES = (
    Package(
        "cjson",
        ("-DENABLE_CJSON_UTILS=ON", "-DENABLE_CUSTOM_COMPILER_FLAGS=OFF"),
        "cJSON.h",
        inputs=("tests/inputs/*.expected",),
        spare=("fuzzing/*", "tests/unity/*.c"),
        claims=(one_test_source,),
    ),
    Package(
        "jansson",
        ("-DJANSSON_BUILD_DOCS=OFF",),
        "src/jansson.h",
        inputs=("test/suites/*/input", "test/suites/*/output", "test/suites/*/error"),
        spare=("android/*", "examples/*", "src/*.in"),
    ),
    Package(
        "json-c",
        ("-DDISABLE_WERROR=ON",),
        "json_object.h",
        inputs=("tests/*.expected", "tests/*.json", "tests/*.test", "tests/test-defs.sh"),
        spare=("apps/*",),
        rules=json_c_rules,
        claims=(one_expected_file, readme_edit),
    ),
    Package(
        "mbedtls",
        (
            "-DENABLE_PROGRAMS=OFF",
            "-DMBEDTLS_FATAL_WARNINGS=OFF",
            f"-DSKIP_TEST_SUITES={MBEDTLS_SKIPPED}",
            f"-DPython3_EXECUTABLE={sys.executable}",
        ),
        "include/mbedtls/ssl.h",
        inputs=(
            "tests/suites/test_suite_*.data",
            "tests/suites/test_suite_*.function",
            "tests/data_files/hash_file_?",  # read by the md suite
            "tests/data_files/ec_521_p??.pem",  # read by the pkwrite suite
        ),
        spare=(
            "3rdparty/*",
            "configs/*",
            "library/ssl_*",
            "library/x509*",
            "library/net_*",
            "tests/src/drivers/*",
            "tests/src/test_helpers/*",
            *(f"tests/suites/test_suite_{suite}.*" for suite in MBEDTLS_SKIPPED.split()),
        ),
        claims=(one_function_file, wrong_vector),
        header_mode=RECORDED,  # Its generator is given a directory whose texts name the headers.
    ),
)


@contextmanager
def built(
    package: Package, generator: str, flags: Sequence[str], args: argparse.Namespace, scratch: Path
) -> Iterator[Bench]:
    """A fresh build, always at the same path, so that ccache serves the second generator."""
    work, source = scratch / "work", args.directory / package.name
    options = [*package.options, *QUIET, *flags]
    if shutil.which("ccache"):
        options.append("-DCMAKE_C_COMPILER_LAUNCHER=ccache")
    env = {
        "CCACHE_DIR": str(scratch / "ccache"),
        "CCACHE_SLOPPINESS": "include_file_mtime,include_file_ctime",
        "USE_VALGRIND": "0",
    }
    project = replace(Project.copy_of(source, work, generator, options, args.tool), env=env)
    rules = None
    if package.rules:
        rules = work / "rules"
        rules.write_text(package.rules(source))
    bench = Bench(project, MODES_WITH_FLAGS if flags else MODES, rules, timeout=10)
    progress(f"== {package.name}, {'with' if flags else 'without'} the flags")
    bench.set_up()
    yield bench
    shutil.rmtree(work)


def check_claims(package: Package, bench: Bench) -> Iterator[Claim]:
    """The comment goes last, as taking it out again would rebuild much of the tree."""
    comment = partial(header_comment, path=package.header, mode=package.header_mode)
    checks: list[Callable[[Bench], Claim]] = [*package.claims, comment]
    for check in checks:
        bench.restore()
        claim = check(bench)
        text = f"{package.name}, {bench.project.generator}: {claim.text}"
        progress(f"{'holds' if claim.holds else 'FAILS'}: {text}")
        yield Claim(claim.holds, text)


def measure(package: Package, args: argparse.Namespace, scratch: Path) -> Results:
    results = Results()
    with_make = (args.mutants + 1) // 3  # it takes twice as long over a mutant
    shares = {"ninja": args.mutants - with_make, "make": with_make}
    for turn, (name, wanted) in enumerate(shares.items()):
        with built(package, GENERATORS[name], (), args, scratch) as bench:
            seed = 2 * args.seed + turn
            mutants = draw_mutants(bench.project, seed, package.inputs, package.spare)
            trials = list(bench.trials(mutants, wanted))
            results.claims += check_claims(package, bench)
        results.plain += trials
        measurable = [trial.mutant for trial in trials if trial.answers]
        if args.flags and measurable:
            with built(package, GENERATORS[name], FLAGS, args, scratch) as bench:
                results.flagged += bench.trials(measurable, len(measurable))
    return results


def columns_of(results: Results, flags: bool) -> dict[str, dict[str, str]]:
    columns = {mode: figures(results.plain, mode) for mode in MODES}
    for mode in MODES_WITH_FLAGS if flags else ():
        columns[f"{mode} and the flags"] = figures(results.flagged, mode)
    return columns


def table_rows(title: str, results: Results, flags: bool) -> list[list[str]]:
    rows = side_by_side(columns_of(results, flags))
    return [[title if row is rows[0] else "", *row] for row in rows]


def problems_in(name: str, results: Results, wanted: int, flags: bool) -> list[str]:
    problems = []
    passes = {name: results.plain, **({f"{name} with the flags": results.flagged} if flags else {})}
    for label, trials in passes.items():
        problems += [f"{label}: {line}" for line in escape_lines(trials)]
        measured = sum(bool(trial.answers) for trial in trials)
        if measured < wanted:
            problems.append(f"{label}: TOO FEW: {measured} measurable mutants of {wanted}")
    return problems


def parse_arguments() -> argparse.Namespace:
    names = [package.name for package in PACKAGES]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("directory", type=lambda path: Path(path).resolve(), metavar="DIRECTORY")
    add("packages", nargs="*", metavar="PACKAGE", help=f"of {', '.join(names)} (default all)")
    add("--mutants", type=positive, default=25, metavar="N", help="for each package (default 25)")
    add("--flags", action="store_true", help="judge the mutants again with the linker flags")
    add("--seed", type=int, default=1)
    add("--tool", type=lambda path: Path(path).resolve(), default=TOOL, help="the selector")
    args = parser.parse_intermixed_args()
    if unknown := sorted(set(args.packages) - set(names)):
        parser.error(f"unknown package {unknown[0]}; choose from {', '.join(names)}")
    args.packages = args.packages or names
    return args


def main() -> int:
    args = parse_arguments()
    args.directory.mkdir(parents=True, exist_ok=True)
    fetch(args.packages, args.directory)
    rows, claims, problems = [], [], []
    for package in (package for package in PACKAGES if package.name in args.packages):
        with tempfile.TemporaryDirectory(prefix="debian-") as scratch:
            results = measure(package, args, Path(scratch))
        title = f"{package.name} {version(args.directory / package.name)}"
        rows += table_rows(title, results, args.flags)
        claims += results.claims
        problems += problems_in(package.name, results, args.mutants, args.flags)
    header = ["package", "", *columns_of(Results(), args.flags)]
    print(markdown_table(header, rows, labels=2), end="\n\n")
    for claim in claims:
        print(f"- {'holds' if claim.holds else 'FAILS'}: {claim.text}")
    for problem in problems:
        print(f"- {problem}")
    return 0 if not problems and all(claim.holds for claim in claims) else 1


if __name__ == "__main__":
    run_script(main)
