"""Generate, build and record one large program with many cases; for bench.py.

Its library is in groups. A group's head calls its other functions, which each have a string and a
table. Every case enters the first groups, as a framework's start-up would, and a few of its own.
"""

from __future__ import annotations

from pathlib import Path

from cmake_project import Project, run

SOURCES, GROUPS, FUNCTIONS = 50, 40, 25  # groups in a source, and functions in a group
COMMON, OWN, CASES_IN_SOURCE = 200, 20, 100  # the groups that a case enters
SCRIPT = """\
cmake_minimum_required(VERSION 3.20)
project(large C)
enable_testing()
file(GLOB library library*.c)
file(GLOB cases cases*.c)
add_library(library STATIC ${{library}})
foreach(case RANGE {last})
  list(APPEND names case${{case}})
  add_test(NAME case${{case}} COMMAND driver case${{case}})
endforeach()
create_test_sourcelist(unused driver.c ${{names}})
add_executable(driver ${{CMAKE_BINARY_DIR}}/driver.c ${{cases}})
target_link_libraries(driver PRIVATE library)
"""
FUNCTION = """\
int {name}(int value) {{
  static const int table[] = {{{number}, 2, 3}};
  return table[value % 3] + "text of {name}"[value % 5] + helper(value);
}}
"""
CHANGED_GROUP = SOURCES * GROUPS - 1


def group_text(group: int) -> str:
    names = [f"a_function_with_a_name_of_the_usual_length_{group}_{n}" for n in range(FUNCTIONS)]
    functions = (FUNCTION.format(name=name, number=group) for name in names)
    calls = " + ".join(f"{name}(value)" for name in names)
    return "".join(functions) + f"int group{group}(int value) {{ return {calls}; }}\n"


def own_groups(case: int) -> list[int]:
    return [COMMON + (7 * case + 83 * n) % (SOURCES * GROUPS - COMMON) for n in range(OWN)]


def calls_to(name: str, groups: list[int], more: str = "") -> str:
    declarations = "".join(f"int group{group}(int);\n" for group in groups)
    calls = "".join(f"  group{group}(count);\n" for group in groups)
    return f"{declarations}int {name}(int count, char **words) {{\n{more}{calls}  return 0;\n}}\n"


def write_sources(top: Path, cases: int) -> None:
    files = {"CMakeLists.txt": SCRIPT.format(last=cases - 1)}
    for source in range(SOURCES):
        groups = map(group_text, range(source * GROUPS, (source + 1) * GROUPS))
        files[f"library{source}.c"] = "static int helper(int a) { return a; }\n" + "".join(groups)
    files["cases.c"] = calls_to("common", list(range(COMMON)))
    for first in range(0, cases, CASES_IN_SOURCE):
        numbers = range(first, min(first + CASES_IN_SOURCE, cases))
        texts = (calls_to(f"case{n}", own_groups(n), "  common(count, words);\n") for n in numbers)
        files[f"cases{first}.c"] = "int common(int, char **);\n" + "".join(texts)
    top.mkdir(parents=True)
    for name, text in files.items():
        (top / name).write_text(text, encoding="utf-8")


def record_cases(top: Path, tool: Path, cases: int) -> tuple[Project, Path]:
    """The built project, and the directory with its recording."""
    project = Project(top / "source", top / "build", tool=tool, by_function=True)
    write_sources(project.source_dir, cases)
    project.set_up()
    recording = top / "recording"
    project.diff2test("record", "--output", recording, check=True)
    run("sh", recording / "run.sh", "-j2")
    return project, recording


def change_one_function(project: Project, cases: int) -> tuple[str, list[str]]:
    """Edit and rebuild. The result is the changed path, and the tests that it must select."""
    path = project.source_dir / f"library{SOURCES - 1}.c"
    old = f'_{CHANGED_GROUP}_0"[value % 5]'
    path.write_text(path.read_text().replace(old, old.replace("% 5", "% 4")))
    project.set_up()
    return path.name, sorted(f"case{n}" for n in range(cases) if CHANGED_GROUP in own_groups(n))


def megabytes(paths: list[Path]) -> float:
    return sum(path.stat().st_size for path in paths if path.is_file()) / 10**6
