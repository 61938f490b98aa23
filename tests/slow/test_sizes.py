"""Large inputs give the same answers, and what is of no use is not read. Nothing here is timed."""

import json
import tracemalloc
from unittest import mock

from projects.test_recording import RecordingCase
from support import PASSING, Project, ProjectCase, diff2test, run, scratch


def ledger_line(failed, passed, stamp=""):
    lists = {key: [] for key in ("reasons", "escapes", "not_run", "flaky")}
    line = {"ledger_version": 1, "status": "SUBSET_SELECTED", "stamp": stamp, **lists}
    return json.dumps({**line, "failed": failed, "passed": passed, "milliseconds": {}}) + "\n"


class LongLedger(ProjectCase):
    @classmethod
    def setUpClass(cls):
        cls.basic = Project(scratch(cls.addClassCleanup)).copy("basic").make()
        cls.ledger = cls.basic.top / "ledger"
        old, last = ledger_line(["AlphaTest"], []), ledger_line(["CoreTest"], ["AlphaTest"])
        cls.ledger.write_text(old * 3000 + ledger_line([], ["AlphaTest"]) * 50 + last)

    def test_analyze_parses_only_the_recent_runs(self):
        with mock.patch.object(diff2test, "parse_run", wraps=diff2test.parse_run) as parse:
            options = "--history", self.ledger
            self.assert_selects(self.basic, "src/beta.cpp", "CoreTest BetaTest", *options)
        self.assertEqual(parse.call_count, diff2test.RECENT_RUNS)

    def test_it_may_outgrow_the_limit_of_any_other_text(self):
        limits = {"MAX_TEXT_BYTES": self.ledger.stat().st_size // 4, "CHUNK_BYTES": 100}
        with mock.patch.multiple(diff2test, **limits):
            options = "--history", self.ledger
            self.assert_selects(self.basic, "src/beta.cpp", "CoreTest BetaTest", *options)
            self.assertEqual(run("history", self.ledger, "--format", "json").json["runs"], 3051)


class LongTexts(ProjectCase):
    def test_a_name_is_found_anywhere_in_a_long_literal_with_little_memory(self):
        names, step = [f"data/{number}.txt" for number in range(8)], diff2test.CHUNK_BYTES
        filler = "".join(f"w{number} " for number in range(step))
        text = "".join(
            f"{filler[at * step :][: step - 12]} {name} " for at, name in enumerate(names)
        )
        files = {"big.c": f'const char *text = "{text}";\n{PASSING}', **dict.fromkeys(names, "")}
        project = self.project("unit(Big big.c)", files).make()
        for name in names:
            self.assert_selects(project, name, "Big", "--ignore", "data/")
        tracemalloc.start()
        self.addCleanup(tracemalloc.stop)
        self.assert_selects(project, "data/other.md", "", "--ignore", "data/")
        self.assertLess(tracemalloc.get_traced_memory()[1], 12 * len(text))


class ManyGlobs(ProjectCase):
    def test_a_path_meets_only_the_patterns_that_may_match_it(self):
        numbers = range(300)
        globs = [glob for n in numbers for glob in (f"part{n}/*.txt", f"*.e{n}", f"/top{n}-*")]
        paths = [path for n in numbers for path in (f"part{n}/a.txt", f"x/a.e{n}", f"top{n}-a")]
        with mock.patch.object(diff2test, "name_matcher", wraps=diff2test.name_matcher) as match:
            compiled = diff2test.Globs(globs)
            self.assertEqual([compiled.covering(path) for path in paths], [{0: g} for g in globs])
            self.assertFalse(any(compiled.cover(f"y/{path}z") for path in paths))
        self.assertLess(match.call_count, 10 * len(paths))


class IgnoredTrees(RecordingCase):
    SCRIPT = """
        unit(Compiled compiled.c)
        unit(Literal literal.c)
        add_test(NAME Argument COMMAND Bystander ${CMAKE_SOURCE_DIR}/vendor/argument.txt)
        file(READ vendor/setting.txt setting)
        add_test(NAME Setting COMMAND Bystander ${setting})
    """
    USERS = {"header.h": "Compiled", "literal.txt": "Literal", "argument.txt": "Argument"}
    FILES = {
        ".diff2test": "ignore vendor/\n",
        "compiled.c": '#include "vendor/header.h"\nint main(void) { return VALUE - 1; }\n',
        "literal.c": f'const char *path = "vendor/literal.txt";\n{PASSING}',
        "vendor/header.h": "#define VALUE 1\n",
        **{f"vendor/{name}.txt": "1" for name in ("literal", "argument", "setting", "deep/idle")},
    }

    def test_only_what_nothing_uses_is_left_unread(self):
        project = self.project(self.SCRIPT, self.FILES).make()
        asked = "--base", project.snapshot, "--no-diff"
        for command, *options in (("snapshot", "--output", project.snapshot), ("analyze", *asked)):
            log = project.ask(command, "--verbose", *options).err
            self.assertIn("vendor/literal.txt", log)
            self.assertNotIn("idle.txt", log)
        project.write({"vendor/deep/idle.txt": "2", "vendor/deep/new.txt": ""})
        self.assert_selects(project, "", "", *asked)
        for name, user in {**self.USERS, "setting.txt": "Setting"}.items():
            with self.subTest(name):
                project.edit(f"vendor/{name}", "1", "2").make()
                self.assert_selects(project, "", user, *asked)
                project.record()

    def test_what_only_a_recording_shows_to_be_used_is_compared(self):
        script = "script(Computed \"cat ven''dor/deep/i''dle.t''xt\")"
        project = self.recorded(script, self.FILES).make().observe()
        project.write({"vendor/deep/idle.txt": "2"})
        self.assert_runs(project, "", "Computed", "--no-diff")

    def test_a_file_counts_again_once_its_rule_is_dropped(self):
        project = self.project("", {"vendor/idle.txt": "1"}).make().record("--ignore", "vendor/")
        project.write({"vendor/idle.txt": "2"})
        self.assert_falls_back(project, "", "UNKNOWN_PATH", "--base", project.snapshot, "--no-diff")
