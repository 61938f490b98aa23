"""What holds for any change list, tried on seeded random projects that are really built."""

import unittest
from random import Random

from support import MAKE, NINJA, Project, scratch

STRANGERS = ["unknown.txt", "notes.md", "CMakeLists.txt", ".diff2test", "include/", "../outside.h"]


def closure(start, edges):
    return {start}.union(*(closure(after, edges) for after in edges[start]))


class RandomProject:
    """Headers that include headers, libraries that link libraries, and tests on top."""

    def __init__(self, random):
        self.random, self.files, self.script = random, {".diff2test": "ignore *.md\n"}, []
        self.uses = {}  # what each file includes, and what each target compiles and links
        self.headers, self.libraries, self.tests = [], [], [f"Test{n}" for n in range(4)]
        for number in range(6):
            self.headers.append(self.add_file(f"include/h{number}.h", ""))
        for name in (f"lib{number}" for number in range(4)):
            source = self.add_file(f"{name}/code.c", f"int {name}(void) {{ return 0; }}")
            self.script.append(
                f"add_library({name} {random.choice(['STATIC', 'SHARED'])} {source})"
            )
            self.link(name, source)
            self.libraries.append(name)
        for name in self.tests:
            source = self.add_file(f"{name}/code.c", "int main(void) { return 0; }")
            self.script.append(f"unit({name} {source})")
            self.link(name, source)

    def some(self, names):
        return self.random.sample(names, min(len(names), self.random.randrange(3)))

    def add_file(self, name, code):
        self.uses[name] = self.some(self.headers)
        self.files[name] = "".join(f'#include "../{h}"\n' for h in self.uses[name])
        self.files[name] += f"/* {name} */ {code}\n"
        return name

    def link(self, name, source):
        libraries, scope = self.some(self.libraries), self.random.choice(["PUBLIC", "PRIVATE"])
        self.uses[name] = [source, *libraries]
        self.script.append(f"target_link_libraries({name} {scope} {' '.join(libraries)})")

    def compiled_files(self):
        used = set().union(*(closure(name, self.uses) for name in self.tests + self.libraries))
        return sorted(used & self.files.keys())

    def reference(self, changed):
        return [test for test in self.tests if closure(test, self.uses) & set(changed)]


class Properties(unittest.TestCase):
    generator, seed = NINJA, 1

    @classmethod
    def setUpClass(cls):
        cls.plan = RandomProject(Random(cls.seed))
        cls.project = Project(scratch(cls.addClassCleanup), cls.generator)
        script = "\n".join(["set(CMAKE_POSITION_INDEPENDENT_CODE ON)", *cls.plan.script])
        cls.project.describe(script, cls.plan.files).make().record()
        cls.paths = cls.plan.compiled_files()
        cls.modes = [(), ("--base", cls.project.snapshot)]

    def test_the_selection_equals_the_reference(self):
        random, answers = Random(self.seed), set()
        lists = [[path] for path in self.paths] + [random.sample(self.paths, 3) for _ in range(8)]
        for changed in lists:
            with self.subTest(changed):
                answer = self.project.analyze("\n".join(changed))
                self.assertEqual(answer["status"], "SUBSET_SELECTED", answer["reasons"])
                self.assertEqual(answer["selected"], self.plan.reference(changed))
                answers.add(tuple(answer["selected"]))
        self.assertGreater(len(answers), 4)

    def test_more_paths_never_select_less(self):
        random = Random(self.seed)
        for options in self.modes * 3:
            changed, before = random.sample(self.paths, 4) + random.sample(STRANGERS, 2), set()
            random.shuffle(changed)
            for end in range(1, len(changed) + 1):
                selected = set(self.project.analyze("\n".join(changed[:end]), *options)["selected"])
                self.assertLessEqual(before, selected, changed[:end])
                before = selected

    def test_order_and_repeats_never_change_a_byte(self):
        random = Random(self.seed)
        for form in ("human", "json", "markdown", "exclude-regex", "targets"):
            for options in self.modes:
                changed = random.sample(self.paths, 4) + random.sample(
                    STRANGERS, random.randrange(3)
                )
                argv = ("analyze", "--format", form, "--explain", *options)
                first = self.project.ask(*argv, stdin="\n".join(changed))
                self.assertIn(first.code, (0, 10), first.err)
                again = random.sample(changed * 2, 2 * len(changed))
                self.assertEqual(self.project.ask(*argv, stdin="\n".join(again)), first)


class PropertiesUnderMake(Properties):
    generator, seed = MAKE, 2


class PropertiesOfAThirdProject(Properties):
    seed = 3
