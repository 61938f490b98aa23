"""A file that is reached by a link, or lies above the checkout, counts under any name or rule."""

from support import PASSING, ProjectCase, call, need


def reader(path):
    return f'const char *path = "{path}";\n{PASSING}'


class Routes(ProjectCase):
    SCRIPT = """
        unit(Header header.c)
        unit(Literal literal.c)
        unit(Glob glob.c)
        unit(Below below.c)
        unit(Directory directory.c)
        unit(Spaced spaced.c)
        add_test(NAME Argument COMMAND Bystander ${CMAKE_SOURCE_DIR}/tree/now/given.txt)
    """
    FILES = {
        ".diff2test": "ignore tree/\n",
        "header.c": f'#include "tree/now/value.h"\n{PASSING}',
        "literal.c": reader("tree/now/named.txt"),
        "glob.c": reader("tree/package/*.dat"),
        "below.c": reader("tree/shelf/*.bin"),
        "directory.c": reader("tree/shelf"),
        "spaced.c": reader("tree/my input.cfg"),
    }
    DATA = "old/value.h old/named.txt old/given.txt new/value.h new/named.txt new/given.txt"

    def setUp(self):
        data = [*self.DATA.split(), "blob", "store/a.bin", "package/x", "input.cfg", "my input.cfg"]
        files = {**self.FILES, **{f"tree/{name}": f"/* {name} */\n" for name in data}}
        self.tree = self.project(self.SCRIPT, files)
        for name, target in ("now", "old"), ("package/a.dat", "../blob"), ("shelf", "store"):
            (self.tree.root / "tree" / name).symlink_to(target)
        self.tree.make().record()
        self.base = "--base", self.tree.snapshot, "--no-diff"

    def test_an_edit_behind_a_link_or_an_odd_name(self):
        edits = {"blob": "Glob", "store/a.bin": "Below Directory", "my input.cfg": "Spaced"}
        for name, tests in edits.items():
            with self.subTest(name):
                self.tree.append(f"tree/{name}", "more")
                self.assert_selects(self.tree, f"tree/{name}", tests)
                self.assert_selects(self.tree, "", tests, *self.base)
                self.tree.record()

    def test_a_link_to_a_directory_that_goes_or_leads_elsewhere(self):
        link = self.tree.root / "tree/now"
        link.unlink()
        link.symlink_to("new")
        self.assert_falls_back(
            self.tree.clean().configure(), "", "NOT_BUILT", *self.base, "--before-build"
        )
        self.assert_selects(self.tree.make(), "", "Argument Literal", *self.base)


class AboveTheCheckout(ProjectCase):
    def test_no_diff_sees_what_a_string_or_a_wildcard_in_a_rule_names(self):
        need("git")
        files = {"one.c": reader("../up/one.txt"), "all.c": reader("../up/*.dat")}
        files[".diff2test"] = "everything ../*/conf/*.env\nignore ../up/\n"
        files.update(dict.fromkeys(["../up/one.txt", "../up/a.dat", "../shared/conf/a.env"], ""))
        project = self.project("unit(One one.c)\nunit(All all.c)", files, root="repository/src")
        call("git", "init", project.root.parent)
        base = "--base", project.make().snapshot, "--no-diff"
        for name, test in ("one.txt", "All One"), ("a.dat", "All"):  # All names the directory.
            self.assert_selects(project.record().append(f"../up/{name}", "more"), "", test, *base)
        project.record().append("../shared/conf/a.env", "more")
        self.assert_falls_back(project, "", "SETUP_CHANGED", *base)
