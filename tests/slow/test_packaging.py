"""Every way to install gives a working `diff2test` command, with no package index."""

import base64
import csv
import email
import hashlib
import importlib.util
import os
import shutil
import sys
import tarfile
import tempfile
import unittest
import zipfile
from pathlib import Path
from unittest import mock

import backend
from cmake_project import REPOSITORY, run
from support import diff2test, need, scratch


class Packaged(unittest.TestCase):
    """A copy of the checkout, and the wheel and the sdist built from it."""

    @classmethod
    def setUpClass(cls):
        cls.scratch = scratch(cls.addClassCleanup)
        cls.checkout = cls.scratch / "checkout"
        ignore = shutil.ignore_patterns(".git", *backend.NOT_SOURCE)
        shutil.copytree(REPOSITORY, cls.checkout, ignore=ignore)
        built = run(sys.executable, cls.checkout / "ci/backend.py", cls.scratch / "dist")
        cls.wheel, cls.sdist = built.stdout.splitlines()


class Installing(Packaged):
    @classmethod
    def setUpClass(cls):
        need("git")
        if not importlib.util.find_spec("ensurepip") and os.environ.get("CI") != "true":
            raise unittest.SkipTest("needs the ensurepip module")
        super().setUpClass()
        git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        isolated = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        for step in (["init"], ["add", "."], ["commit", "-m", "Everything"]):
            run(*git, *step, cwd=cls.checkout, env=isolated)
        run(sys.executable, "-m", "venv", cls.scratch / "venv")
        cls.bin = cls.scratch / "venv" / ("Scripts" if os.name == "nt" else "bin")

    def in_venv(self, program, *arguments, **options):
        env = {"PYTHONPATH": "", "PIP_NO_CACHE_DIR": "1", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
        return run(self.bin / program, *arguments, cwd=self.scratch, env=env, **options)

    def assert_installs(self, requirement):
        self.assertIsNone(shutil.which("diff2test", path=self.bin))
        self.addCleanup(self.in_venv, "pip", "uninstall", "--yes", "diff2test")
        self.in_venv("pip", "install", "--no-index", requirement)
        version = self.in_venv("diff2test", "--version").stdout
        self.assertEqual(version, f"diff2test {diff2test.__version__}\n")
        unbuilt = self.in_venv("diff2test", "analyze", stdin="a.c\n", check=False)
        self.assertEqual(unbuilt.returncode, 11, unbuilt.stderr)

    def test_from_a_clone(self):
        run("git", "clone", self.checkout, self.scratch / "clone")
        self.assert_installs(self.scratch / "clone")

    def test_from_the_wheel(self):
        self.assert_installs(self.wheel)

    def test_from_the_sdist(self):
        self.assert_installs(self.sdist)

    def test_from_a_git_url(self):
        self.assert_installs(f"git+{self.checkout.as_uri()}")


class Contents(Packaged):
    info = f"diff2test-{diff2test.__version__}.dist-info/"

    def wheel_members(self):
        with zipfile.ZipFile(self.wheel) as archive:
            return {name: archive.read(name) for name in archive.namelist()}

    def test_the_wheel_installs_the_one_file_unchanged(self):
        code = {n: data for n, data in self.wheel_members().items() if not n.startswith(self.info)}
        self.assertEqual(code, {"diff2test.py": (self.checkout / "diff2test.py").read_bytes()})

    def test_the_metadata_asks_for_nothing_but_python(self):
        metadata = email.message_from_bytes(self.wheel_members()[f"{self.info}METADATA"])
        self.assertEqual(metadata["Name"], "diff2test")
        self.assertEqual(metadata["Version"], diff2test.__version__)
        self.assertEqual(metadata["Requires-Python"], ">=3.9")
        self.assertEqual(metadata["License-Expression"], "MIT")
        self.assertNotIn("Requires-Dist", metadata)
        self.assertEqual(backend.read_table("project")["dependencies"], [])

    def test_the_record_has_the_digest_of_every_other_member(self):
        members = self.wheel_members()
        rows = list(csv.reader(members.pop(f"{self.info}RECORD").decode().splitlines()))
        self.assertEqual(rows.pop(), [f"{self.info}RECORD", "", ""])
        self.assertEqual([name for name, _, _ in rows], list(members))
        for name, digest, size in rows:
            decoded = base64.urlsafe_b64decode(digest.removeprefix("sha256=") + "=")
            self.assertEqual(decoded, hashlib.sha256(members[name]).digest())
            self.assertEqual(int(size), len(members[name]))

    def test_the_sdist_has_the_tests_and_no_litter(self):
        litter = self.checkout / "fixtures/basic/build/litter.o"
        litter.parent.mkdir()
        litter.touch()
        run(sys.executable, self.checkout / "ci/backend.py", self.scratch / "dist")
        with tarfile.open(self.sdist) as archive:
            names = {name.partition("/")[2] for name in archive.getnames()}
        expected = {
            "PKG-INFO",
            "LICENSE",
            "tests/slow/test_packaging.py",
            "fixtures/basic/src/core.cpp",
        }
        self.assertEqual(expected - names, set())
        self.assertNotIn("fixtures/basic/build/litter.o", names)


class ReadingPyproject(unittest.TestCase):
    def read(self, line):
        with tempfile.TemporaryDirectory() as root, mock.patch.object(backend, "ROOT", Path(root)):
            Path(root, "pyproject.toml").write_text(f'\n[project]\nname = "x"\n{line}\n')
            return backend.read_table("project")

    def test_strings_lists_and_comments(self):
        table = self.read('# note\nkeywords = [\n  "a", # first\n  "b",\n]\n\n[other]\nkey = 1')
        self.assertEqual(table, {"name": "x", "keywords": ["a", "b"]})

    def test_other_toml_is_refused_rather_than_dropped(self):
        with self.assertRaisesRegex(backend.BuildError, "only strings and lists of them: license"):
            self.read('license = { text = "MIT" }')

    def test_a_key_that_would_be_lost_is_refused(self):
        with self.assertRaisesRegex(backend.BuildError, "does not know maintainers"):
            backend.metadata(self.read("maintainers = []"))
