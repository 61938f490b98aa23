"""MSVC-style evidence from a real clang-cl, and Windows and macOS paths on constructed evidence."""

import os
import shutil
import struct

from support import PASSING, ProjectCase, diff2test, need


class ClangCl(ProjectCase):
    def test_records_that_lack_their_source(self):
        names = ("clang-cl", *(f"clang-cl-{version}" for version in range(14, 22)))
        compiler = next(filter(shutil.which, names), "clang-cl")
        need(compiler, "lld-link")
        files = {"user.c": '#include "value.h"\n' + PASSING, "value.h": "\n"}
        project = self.project("unit(User user.c)", files).make(
            "-DCMAKE_SYSTEM_NAME=Windows",
            f"-DCMAKE_C_COMPILER={compiler}",
            "-DCMAKE_C_COMPILER_WORKS=ON",
            "-DCMAKE_BUILD_TYPE=Release",
            "-DCMAKE_LINKER=lld-link",
            "-DCMAKE_C_STANDARD_LIBRARIES=",
            "-DCMAKE_EXE_LINKER_FLAGS=/nodefaultlib /entry:main /manifest:no",
        )
        self.assertIn("deps = msvc", (project.build / "CMakeFiles/rules.ninja").read_text())
        self.assert_selects(project, "value.h", "User")
        self.assert_selects(project, "bystander.c", "Bystander")
        self.assert_falls_back(project.append("user.c", "/**/"), "value.h", "BUILD_STALE")


class MountedDisk(diff2test.Disk):
    """Shows a directory under another name, and ignores letter case as Windows and macOS do."""

    def __init__(self, top, name):
        super().__init__()
        self.top, self.name = top, name

    def locate(self, path):
        if not path.lower().startswith(self.name.lower()):
            return path
        found = self.top
        for part in filter(None, path[len(self.name) :].split("/")):
            names = os.listdir(found) if found.is_dir() else []
            found /= next((name for name in names if name.lower() == part.lower()), part)
        return str(found)

    def open(self, path, *arguments):
        return super().open(self.locate(path), *arguments)

    def status(self, path, follow=True):
        return super().status(self.locate(path), follow)

    def entries(self, path):
        return super().entries(self.locate(path))

    def real(self, path):
        return diff2test.normalise(path.replace("\\", "/"))

    absolute = real


def rewrite(path, data):
    info = path.stat()
    path.write_bytes(data)
    os.utime(path, ns=(info.st_atime_ns, info.st_mtime_ns))


def windows_deps(data, top, drive):
    """A .ninja_deps as Ninja writes it there: a lower-case drive, and times in other units."""
    out, at = bytearray(data[:16]), 16
    while at < len(data):
        (size,) = struct.unpack_from("I", data, at)
        record = bytearray(data[at : at + 4 + size % (1 << 31)])
        if size >> 31:
            (moment,) = struct.unpack_from("Q", record, 8)
            struct.pack_into("Q", record, 8, moment // 100 - 978_296_800 * 10**7)
        else:
            record[4:-4] = (
                record[4:-4].replace(top, drive.lower()).replace(b"/src/include", b"\\src\\Include")
            )
        out += record
        at += len(record)
    return out


class ConstructedEvidence(ProjectCase):
    def selected(self, disk, changed):
        options = diff2test.Options(root=f"{disk.name}/src", build=f"{disk.name}/build")
        verdict = diff2test.run_analysis(disk, options, lambda: diff2test.parse_changes(changed))
        return [reason.code for reason in verdict.reasons[:1]], verdict.selected

    def test_drive_letters_separators_and_case(self):
        project = self.project().make()
        top = bytes(project.top)
        drive = b"C:/".ljust(len(top), b"W")
        for path in project.build.rglob("*"):
            if path.suffix == ".ninja":
                rewrite(
                    path,
                    path.read_bytes()
                    .replace(top, drive.replace(b":", b"$:"))
                    .replace(b".dir/", b".dir\\"),
                )
            elif path.suffix in (".json", ".cmake"):
                rewrite(path, path.read_bytes().replace(top, drive))
        log = project.build / ".ninja_deps"
        rewrite(log, windows_deps(log.read_bytes(), top, drive))
        for path in project.build.rglob("*.o"):  # NTFS keeps times in units of 100 ns.
            os.utime(path, ns=(0, path.stat().st_mtime_ns // 100 * 100))
        disk = MountedDisk(project.top, drive.decode())
        for changed in (
            b"include\\alpha.hpp",
            b"SRC/Alpha.cpp",
            drive.lower() + b"\\src\\src\\alpha.cpp",
        ):
            self.assertEqual(self.selected(disk, changed), ([], ["AlphaTest"]), changed)
        project.append("include/beta.hpp", "// more")
        self.assertEqual(self.selected(disk, b"src/alpha.cpp")[0], ["BUILD_STALE"])

    def test_letter_case_counts_only_where_the_disk_says_so(self):
        project = self.project().make()
        disk = MountedDisk(project.top, str(project.top))
        self.assertEqual(self.selected(disk, b"include/Alpha.hpp"), ([], ["AlphaTest"]))
        if not (project.build / "cmakecache.txt").exists():
            self.assert_falls_back(project, "include/Alpha.hpp", "UNKNOWN_PATH")
