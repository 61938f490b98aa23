"""Which bytes of an artifact count when it is compared with the base's."""

import itertools
import struct
import unittest

from support import call, need, scratch

# isort: split
from diff2test import (
    Disk,
    Files,
    InputError,
    Roots,
    is_as_linked,
    parse_elf,
    parse_starter,
    reader_of,
)

LAYOUTS = list(itertools.product((32, 64), "<>"))
PROGBITS, STRTAB, NOTE, NOBITS = 1, 3, 7, 8
LOADED, CODE = 2, 6
SECTIONS = {  # name: type, flags, content
    ".note.gnu.build-id": (NOTE, LOADED, b"id-00001"),
    ".text": (PROGBITS, CODE, b"instructions"),
    ".bss": (NOBITS, LOADED, bytes(100_000)),
    ".debug_loaded": (PROGBITS, LOADED, b"read by the program"),
    ".comment": (PROGBITS, 0, b"a compiler"),
    ".debug_info": (PROGBITS, 0, b"line 1"),
    ".zdebug_str": (PROGBITS, 0, b"names"),
    ".gnu_debuglink": (PROGBITS, 0, b"a.debug"),
}


def elf(bits, order, changes=None, entry=0x1000, segments=b"program headers!"):
    """A file with the sections above, or with `changes` in their place."""
    word = "I" if bits == 32 else "Q"
    header = struct.Struct(f"{order}16sHHI3{word}I6H")
    row = struct.Struct(f"{order}II4{word}II2{word}")
    sections = {**SECTIONS, **(changes or {})}
    names = "\0".join(["", *sections, ".shstrtab", ""]).encode()
    sections[".shstrtab"] = STRTAB, 0, names
    body, rows = segments, [bytes(row.size)]
    for name, (kind, flags, content) in sections.items():
        at, start = names.index(f"\0{name}\0".encode()) + 1, header.size + len(body)
        rows.append(row.pack(at, kind, flags, 0, start, len(content), 0, 0, 1, 0))
        body += b"" if kind == NOBITS else content
        body += bytes(-len(body) % 8)
    magic = b"\x7fELF" + bytes([bits // 32, 1 + (order == ">"), 1])
    places = entry, header.size, header.size + len(body)
    sizes = header.size, len(segments), 1, row.size, len(rows), len(rows) - 1
    return header.pack(magic, 2, 62, 1, *places, 0, *sizes) + body + b"".join(rows)


def meaning(data):
    headers, ranges = parse_elf(lambda start, length: data[start : start + length], len(data))
    return headers, b"".join(data[start:end] for start, end in ranges)


class Constructed(unittest.TestCase):
    def test_debug_sections_and_the_build_id_do_not_count(self):
        for layout, changes in itertools.product(
            LAYOUTS,
            [
                {".note.gnu.build-id": (NOTE, LOADED, b"id-00002")},
                {".debug_info": (PROGBITS, 0, b"line 2")},
                {".debug_info": (PROGBITS, 0, b"far longer" * 99)},
                {".zdebug_str": (PROGBITS, 0, b""), ".gnu_debuglink": (PROGBITS, 0, b"b")},
            ],
        ):
            with self.subTest(layout=layout, sections=list(changes)):
                self.assertNotEqual(elf(*layout, changes), elf(*layout))
                self.assertEqual(meaning(elf(*layout, changes)), meaning(elf(*layout)))

    def test_all_else_counts(self):
        for layout in LAYOUTS:
            for name, data in {
                "code": elf(*layout, {".text": (PROGBITS, CODE, b"Instructions")}),
                "flags": elf(*layout, {".text": (PROGBITS, LOADED, b"instructions")}),
                "the size of .bss": elf(*layout, {".bss": (NOBITS, LOADED, bytes(100_001))}),
                "loaded debug data": elf(
                    *layout, {".debug_loaded": (1, 2, b"READ by the program")}
                ),
                "an unloaded section": elf(*layout, {".comment": (PROGBITS, 0, b"A compiler")}),
                "a new section": elf(*layout, {".data": (PROGBITS, LOADED, b"")}),
                "the entry point": elf(*layout, entry=0x2000),
                "program headers": elf(*layout, segments=b"Program headers!"),
                "an appended byte": elf(*layout) + b"x",
                "appended zeros": elf(*layout) + bytes(8),
            }.items():
                with self.subTest(name, layout=layout):
                    self.assertNotEqual(meaning(data), meaning(elf(*layout)))

    def test_appended_data_is_compared_by_content(self):
        for layout in LAYOUTS:
            self.assertNotEqual(meaning(elf(*layout) + b"zip 1"), meaning(elf(*layout) + b"zip 2"))

    def test_refused(self):
        whole, table = elf(64, "<"), "its ELF section table is missing or truncated"
        for data, message in [
            (b"!<arch>\n" * 20, "it is not an ELF file"),
            (whole[:4] + b"\3" + whole[5:], "it is not an ELF file"),
            (whole[:5] + b"\0" + whole[6:], "it is not an ELF file"),
            (whole[:40] + b"\xff" * 8 + whole[48:], table),
            (whole[:58] + b"\1\0" + whole[60:], table),
            (whole[:60] + bytes(4) + whole[64:], table),
            (whole[:62] + b"\xff\xff" + whole[64:], table),
            (whole[:-32] + b"\xff" * 8 + whole[-24:], "an ELF section lies beyond its end"),
        ]:
            with self.subTest(message):
                with self.assertRaises(InputError) as caught:
                    meaning(data)
                self.assertEqual(str(caught.exception), message)

    def test_a_cut_at_any_byte_is_refused(self):
        for data in (elf(*layout) for layout in LAYOUTS):
            for end in range(len(data)):
                self.assertRaises(InputError, meaning, data[:end])


class Loaders(unittest.TestCase):
    @staticmethod
    def program(bits, order, kind):
        """It has one segment of that kind, which holds a path, and no sections."""
        word = "I" if bits == 32 else "Q"
        header = struct.Struct(f"{order}16sHHI3{word}I6H")
        segment = struct.Struct(order + ("II24x" if bits == 32 else "I4xQ40x"))
        magic = b"\x7fELF" + bytes([bits // 32, 1 + (order == ">"), 1])
        head = header.pack(magic, 2, 62, 1, 0, header.size, 0, 0, 0, segment.size, 1, 0, 0, 0)
        return head + segment.pack(kind, header.size + segment.size) + b"/own/loader\0more"

    def test_it_is_named_by_a_segment(self):
        for layout, (kind, loader) in itertools.product(LAYOUTS, [(3, "/own/loader"), (1, "")]):
            data = self.program(*layout, kind)
            self.assertEqual(parse_starter(reader_of(data), len(data)), ("", loader), layout)

    def test_a_table_of_segments_that_is_cut_is_refused(self):
        self.assertRaises(InputError, parse_starter, reader_of(self.program(64, "<", 3)), 100)


class OnDisk(unittest.TestCase):
    def setUp(self):
        self.top = scratch(self.addCleanup)
        self.files = Files(Disk(), Roots(str(self.top), f"{self.top}/build", str(self.top)))

    def digest(self, data):
        (self.top / "artifact").write_bytes(data)
        return self.files.artifact_digest("artifact")

    def compiled(self, source, build_id="sha1"):
        (self.top / "a.c").write_text(source)
        call("cc", "-g", f"-Wl,--build-id={build_id}", "a.c", "-o", "a.out", cwd=self.top)
        return (self.top / "a.out").read_bytes()

    def test_other_formats_are_compared_whole(self):
        samples = [b"", b"MZ one", b"MZ two", elf(64, "<")[:-1], elf(64, "<")[:-2]]
        self.assertEqual(len({self.digest(data) for data in samples * 2} - {""}), len(samples))

    def test_a_thin_archive_or_a_missing_file_tells_nothing(self):
        self.assertEqual(self.digest(b"!<thin>\na.o"), "")
        self.assertEqual(self.files.artifact_digest("absent"), "")

    def test_only_a_build_id_that_we_can_work_out_proves_a_file_unaltered(self):
        need("cc")
        source = "int main(void) { return 0; }\n"
        kinds = "sha1", "none", "md5", "uuid", "0x" + "ab" * 20
        proofs = [is_as_linked(self.compiled(source, kind)) for kind in kinds]
        self.assertEqual(proofs, [True, False, False, False, False])

    def test_a_real_program(self):
        need("cc", "readelf")
        first = self.compiled("int main(void) { return 0; }\n")
        moved = self.compiled("/* a comment */\n\nint main(void) {\n  return 0;\n}\n")
        other = self.compiled("int main(void) { return 1; }\n")
        self.assertNotEqual(first, moved)
        self.assertEqual(self.digest(first), self.digest(moved))
        self.assertNotEqual(self.digest(first), self.digest(other))
