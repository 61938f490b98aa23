"""The short scripts that bench.py holds diff2test against. Each runs as a process of its own.

    ninja -t deps | bench_peers.py deps FILE    the objects that read FILE
    bench_peers.py plain BUILD < paths          the tests that the paths reach, under Makefiles
    bench_peers.py json|diff2test BUILD         CPU seconds to parse the File API replies
    bench_peers.py agree BUILD                  the replies on which those two parsers differ

They check neither freshness nor syntax, and import only what they use.
"""

from __future__ import annotations

import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any


def readers(wanted: str) -> Iterator[str]:
    output = ""
    for line in sys.stdin:
        if not line.startswith(" "):
            output = line.partition(":")[0]
        elif line.strip() == wanted:
            yield output


def reply_files(build: str, start: str = "") -> list[str]:
    directory = f"{build}/.cmake/api/v1/reply"
    return [f"{directory}/{n}" for n in sorted(os.listdir(directory)) if n.startswith(start)]


def load(path: str) -> Any:
    import json

    with open(path, encoding="utf-8") as file:
        return json.load(file)


def files_read(build: str, target: Any) -> set[str]:
    found: set[str] = set()
    objects = f"{build}/{target['paths']['build']}/CMakeFiles/{target['name']}.dir"
    for directory, _, names in os.walk(objects):
        for name in names:
            if name.endswith(".o.d"):
                with open(f"{directory}/{name}", encoding="utf-8") as file:
                    words = file.read().replace("\\\n", " ").split()
                found.update(os.path.normpath(word) for word in words[1:])
    return found


def plain_selection(build: str, changed: list[str]) -> list[str]:
    source = load(reply_files(build, "codemodel-")[0])["paths"]["source"]
    paths = {os.path.normpath(f"{source}/{path}") for path in changed}
    targets = {target["id"]: target for target in map(load, reply_files(build, "target-"))}
    users: dict[str, list[str]] = {}
    for key, target in targets.items():
        for dependency in target.get("dependencies", ()):
            users.setdefault(dependency["id"], []).append(key)
    hit = {key for key, target in targets.items() if paths & files_read(build, target)}
    pending = list(hit)
    while pending:
        fresh = set(users.get(pending.pop(), ())) - hit
        hit |= fresh
        pending += fresh
    programs = {f"{build}/{a['path']}" for key in hit for a in targets[key].get("artifacts", ())}
    tests = load(f"{build}/ctest-info.json")["tests"]
    return sorted(test["name"] for test in tests if programs & set(test.get("command", ())))


def replies(build: str) -> Iterator[tuple[str, bytes]]:
    for path in reply_files(build):
        with open(path, "rb") as file:
            yield path, file.read()


def parsing_seconds(parser: str, build: str) -> float:
    """One pass in a new process, so that a parser remembers nothing from an earlier one."""
    import json

    import diff2test

    parse = json.loads if parser == "json" else diff2test.parse_json
    documents = [data for _, data in replies(build)]
    start = time.process_time()
    for data in documents:
        parse(data)
    return time.process_time() - start


def disagreements(build: str) -> list[str]:
    import json

    import diff2test

    return [path for path, data in replies(build) if json.loads(data) != diff2test.parse_json(data)]


def answer(peer: str, argument: str) -> list[str]:
    if peer == "deps":
        return list(readers(argument))
    if peer == "plain":
        return plain_selection(argument, sys.stdin.read().splitlines())
    if peer == "agree":
        return disagreements(argument)
    return [str(parsing_seconds(peer, argument))]


if __name__ == "__main__":
    if len(sys.argv) != 3 or sys.argv[1] not in ("deps", "plain", "json", "diff2test", "agree"):
        sys.exit(__doc__)
    sys.stdout.writelines(f"{line}\n" for line in answer(*sys.argv[1:]))
