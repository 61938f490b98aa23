"""`run_order` is the order in which the real CTest starts tests, one by one and under -j."""

import random
import unittest

from support import call, diff2test, need, scratch


def random_script(chance):
    """Tests whose prerequisites form no cycle, declared in any order. One lock rules out races."""
    roles = [("SETUP", "g"), ("SETUP", "f"), ("SETUP", "f"), ("REQUIRED", "f;g")]
    roles += [("REQUIRED", "f"), ("REQUIRED", "g"), ("CLEANUP", "f"), ("CLEANUP", "g")]
    blocks = []
    for number, (role, fixtures) in enumerate(roles):
        properties = "RESOURCE_LOCK one"
        if chance.random() < 0.7:
            properties += f' FIXTURES_{role} "{fixtures}"'
        if number and chance.random() < 0.3:
            properties += f" DEPENDS t{chance.randrange(number)}"
        if chance.random() < 0.2:
            properties += f" COST {chance.randint(1, 2)}"
        blocks.append(
            f'add_test(t{number} sh -c "echo t{number} >>order")\n'
            f"set_tests_properties(t{number} PROPERTIES {properties})\n"
        )
    chance.shuffle(blocks)
    return "".join(blocks)


class Order(unittest.TestCase):
    def test_both_orders_are_ctests(self):
        need("ctest")
        for seed in range(25):
            for field, options in ("serial", ()), ("parallel", ("-j", "2")):
                with self.subTest(seed=seed, order=field):
                    top = scratch(self.addCleanup)
                    (top / "CTestTestfile.cmake").write_text(random_script(random.Random(seed)))
                    scripts = diff2test.TestScripts(diff2test.Disk(), [str(top)], "")
                    tests = [test for (test,) in scripts.tests.values()]
                    for test in tests:  # The export has a number there.
                        test.properties["COST"] = int(test.properties.get("COST", 0))
                    turns = [turn for (turn,) in diff2test.run_order(tests).values()]
                    turns.sort(key=lambda turn, field=field: getattr(turn, field))
                    call("ctest", *options, cwd=top)
                    started = (top / "order").read_text().split()
                    self.assertEqual([diff2test.name_of(turn.test) for turn in turns], started)
