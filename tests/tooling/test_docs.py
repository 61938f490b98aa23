"""The docs' commands are run, and their formats, reasons and output held to the program."""

import re
import shutil
import subprocess
import unittest

from support import (
    ENV,
    MAKE,
    REPOSITORY,
    TOOL,
    ProjectCase,
    call,
    diff2test,
    need,
    path_to_this_python,
    run,
    scratch,
)

NAMES = (
    "README.md",
    "ci/recipes/README.md",
    "ci/REFERENCE.md",
    "ci/measure/README.md",
    "ci/README.md",
)
PAGES = {REPOSITORY / name: (REPOSITORY / name).read_text(encoding="utf-8") for name in NAMES}
DOCS = "\n".join(PAGES.values())


def block(name):
    return re.search(rf"<!-- {name} -->\n```\w+\n(.*?)```", DOCS, re.DOTALL)[1]


def first_column(heading):
    table = re.search(rf"\n\| {heading} \|.*\n\|[-:|]+\n((?:\|.*\n)+)", DOCS)[1]
    return [row.split("|")[1] for row in table.splitlines()]


class Tables(unittest.TestCase):
    def test_the_readme_is_short(self):
        self.assertLessEqual(len(PAGES[REPOSITORY / "README.md"].split()), 3500)

    def test_every_link_leads_to_a_file_and_a_heading(self):
        for page, text in PAGES.items():
            for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", text):
                with self.subTest(page=page.name, link=path + anchor):
                    target = (page.parent / path if path else page).read_text(encoding="utf-8")
                    titles = re.findall(r"(?m)^#+ (.*)", target.lower())
                    slugs = [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
                    self.assertIn(anchor, ["", *slugs])

    def test_variables(self):
        used = set(re.findall(r"DIFF2TEST_[A-Z]+", run("job", "--help").out))
        self.assertEqual(
            {cell.strip(" `") for cell in first_column("Variable")}, {"DIFF2TEST", *used}
        )

    def test_formats(self):
        self.assertEqual(
            {cell.strip(" `") for cell in first_column("Format")}, set(diff2test.FORMATS)
        )

    def test_reasons(self):
        rows = re.findall(r"(?m)^\| `([A-Z_]+)` \| (\d+) \|", DOCS)
        self.assertEqual(rows, [(r.name, str(r.status.value)) for r in diff2test.Reason])
        self.assertEqual(len(rows), len(diff2test.Reason.__members__))

    def test_limits_and_launchers(self):
        for limit in (diff2test.MAX_STRING, diff2test.MAX_PATH, diff2test.MAX_DEPTH):
            self.assertIn(f" {limit:,} ", DOCS)
        self.assertIn(f"| {diff2test.MAX_FILE_BYTES >> 30} GiB |", DOCS)
        self.assertIn(f"| {diff2test.MAX_TEXT_BYTES >> 20} MiB |", DOCS)
        for launcher in diff2test.LAUNCHERS:
            self.assertRegex(DOCS, rf"`(cmake -E )?{launcher.split()[-1]}(-\*)?`")


class GitDiff(unittest.TestCase):
    def git(self, line):
        who = "-c user.name=t -c user.email=t@example.com"
        return call("git", *who.split(), *line.split(), cwd=self.top).split()

    def commit(self, name, submodule):
        (self.top / name).write_text(name)
        self.git(f"update-index --add --cacheinfo 160000,{submodule * 40},lib {name}")
        self.git(f"commit -m {name}")

    def test_it_lists_a_hidden_submodule_and_not_what_main_gained(self):
        need("git")
        self.top = scratch(self.addCleanup)
        (self.top / "lib").mkdir()
        (self.top / ".gitmodules").write_text('[submodule "lib"]\npath = lib\nignore = all\n')
        self.git("init")
        self.git("add .gitmodules")
        self.commit("base.c", "1")
        self.git("tag base")
        self.commit("gained.c", "1")
        self.git("update-ref refs/remotes/origin/main HEAD")
        self.git("checkout base")
        self.commit("mine.c", "2")
        self.assertEqual(self.git("diff --name-only origin/main"), ["gained.c", "mine.c"])
        lines = re.findall(r"git (diff --.*) \|\n", DOCS + diff2test.__doc__)
        self.assertTrue(any("origin/main" in line for line in lines))
        for line in lines:
            with self.subTest(line):
                self.assertEqual(self.git(line), ["lib", "mine.c"])


class Commands(ProjectCase):
    generator = MAKE

    def setUp(self):
        need("git", "sh")
        self.checkout = self.project(build="src/build")
        shutil.copy(TOOL, self.checkout.root)
        self.path = path_to_this_python(self.checkout.top)
        self.commit("init", "add .", "commit -m base")

    def commit(self, *lines):
        git = "git", "-C", self.checkout.root, "-c", "user.name=t", "-c", "user.email=t@example.com"
        for line in (*lines, "update-ref refs/remotes/origin/main HEAD"):
            call(*git, *line.split())

    def shell(self, script):
        env = {**ENV, "PATH": self.path}
        options = {"cwd": self.checkout.root, "env": env, "capture_output": True, "text": True}
        done = subprocess.run(["sh", "-c", script], **options)
        self.assertNotIn("diff2test: error", done.stderr)
        return done.stdout

    def started(self, script):
        return re.findall(r"Start +\d+: (\w+)", self.shell(script))

    def test_adopting_it_and_a_snapshot(self):
        self.assertEqual(self.started(block("adopt")), ["AlphaTest", "BetaTest", "CoreTest"])
        command, output = block("explain").removeprefix("$ ").split("\n", 1)
        self.assertEqual(self.shell(command), output)
        printed = self.shell(f"python3 - <<'END'\n{block('python')}END")
        self.assertEqual(printed, "SUBSET_SELECTED ['AlphaTest'] ['BetaTest', 'CoreTest'] []\n")
        self.shell(block("main"))
        self.checkout.append("src/alpha.cpp", "// more").edit("src/beta.cpp", "square", "twice")
        self.assertEqual(self.started(block("adopt")), ["AlphaTest", "BetaTest"])
        self.assertEqual(self.started(block("pull request")), ["BetaTest"])
        self.checkout.clean()
        self.assertEqual(self.started(block("before build")), ["BetaTest"])
        self.assertFalse((self.checkout.build / "core_test").exists())

    def test_a_recording(self):
        need("strace")
        self.checkout.make()
        self.assertEqual(len(self.started(block("record"))), 3)
        self.checkout.write({"notes.txt": ""}).edit("src/beta.cpp", "square", "twice").compile()
        self.assertEqual(self.started(block("pull request")), ["BetaTest"])

    def test_functions_by_hand_and_by_the_script(self):
        need("strace")
        self.assertEqual(len(self.started(block("functions"))), 3)
        self.checkout.append("src/core.cpp", "int never_called() { return 1; }").compile()
        self.assertEqual(self.started(block("pull request")), [])
        on_main, after_change = block("recipe").splitlines()
        self.assertEqual(len(self.started(on_main)), 3)
        self.checkout.edit("src/core.cpp", "return 1;", "return 2;").edit(
            "src/beta.cpp", "square", "twice"
        )
        self.assertEqual(self.started(after_change), ["BetaTest"])

    def test_two_halves_and_shards(self):
        need("strace")
        shutil.copy(REPOSITORY / "ci/recipes/diff2test-ci.sh", self.checkout.root)
        self.checkout.write({".diff2test": "ignore build.tar"})
        self.assertEqual(len(self.started(block("shards"))), 3)
        self.checkout.edit("src/beta.cpp", "square", "twice")
        script = f"export DIFF2TEST_STATE=state\n{block('halves')}"
        self.assertEqual(self.started(script), ["BetaTest"])

    def test_the_audit(self):
        sleep = "#include <unistd.h>\nint slept = sleep(1);"
        self.checkout.append("tests/alpha_test.cpp", sleep)
        self.commit("commit --all --amend -m base")
        self.checkout.edit("src/beta.cpp", "square", "twice").make()
        output = self.shell(block("audit"))
        shown, real = (
            re.sub(r"\d+\.\d+ s", "N s", text) for text in (block("audit output"), output)
        )
        self.assertEqual(real[-len(shown) :], shown)
        self.assertNotIn("saved: 0.", output)

    def test_the_rules(self):
        rules = self.checkout.write({".diff2test": block("rules")}).root / ".diff2test"
        lines = diff2test.UserRules(diff2test.Disk(), diff2test.Options(rules=rules)).lines
        self.assertEqual([verb for _, verb, _ in lines], list(diff2test.UserRules.USAGE))
