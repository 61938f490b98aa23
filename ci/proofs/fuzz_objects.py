"""Small ELF files to start fuzzing from, with one of each thing that they can hold."""

from __future__ import annotations

import struct

STRINGS = b"\0a.cpp\0_ZN7Kit_A_Test8TestBodyEv\0count.0\0_GLOBAL__sub_I_a\0puts\0"


def symbol(name: bytes, info: int, section: int, size: int = 0) -> bytes:
    return struct.pack("<IBBHQQ", STRINGS.index(name + b"\0"), info, 0, section, 0, size)


def relocations(*rows: tuple[int, int, int]) -> bytes:
    """Each row is an offset, a symbol and an addend."""
    return b"".join(struct.pack("<QIIq", offset, 1, to, addend) for offset, to, addend in rows)


def relocatable_object() -> bytes:
    symbols = [
        *(symbol(b"", 0, 0), symbol(b"a.cpp", 4, 0xFFF1)),
        *(symbol(b"", 3, section) for section in (1, 2, 3, 5)),
        *(symbol(b"count.0", 1, 4, 4), symbol(b"_GLOBAL__sub_I_a", 2, 5, 8)),
        symbol(b"_ZN7Kit_A_Test8TestBodyEv", 0x22, 1, 32),
        symbol(b"puts", 0x10, 0),
    ]
    frames = struct.pack("<II8sII8s", 12, 0, b"\1zR", 12, 20, b"")
    code = relocations((1, 9, -4), (8, 3, 3), (16, 4, 0), (24, 6, 0))
    sections = [  # name, kind, flags, link, info, size of an entry, content
        (b".text.case", 1, 0x206, 0, 0, 0, bytes(32)),
        (b".rodata.str1.1", 1, 0x32, 0, 0, 1, b"ab\0cd\0"),
        (b".rodata.table", 1, 2, 0, 0, 0, bytes(8)),
        (b".bss.count.0", 8, 3, 0, 0, 0, bytes(4)),
        (b".text.startup", 1, 6, 0, 0, 0, bytes(8)),
        (b".init_array", 14, 3, 0, 0, 8, bytes(8)),
        (b".eh_frame", 1, 2, 0, 0, 0, frames),
        (b".symtab", 2, 0, 9, 8, 24, b"".join(symbols)),
        (b".strtab", 3, 0, 0, 0, 0, STRINGS),
        (b".rela", 4, 0, 8, 1, 24, code),
        (b".rela", 4, 0, 8, 3, 24, relocations((0, 2, 8))),
        (b".rela", 4, 0, 8, 6, 24, relocations((0, 5, 0))),
        (b".comment", 1, 0x30, 0, 0, 1, b"GCC\0"),
        (b".rela", 4, 0, 8, 7, 24, relocations((24, 2, 0))),
    ]
    return elf_file(1, sections)


def shared_library() -> bytes:
    symbols = symbol(b"", 0, 0) + symbol(b"a.cpp", 4, 0xFFF1) + symbol(b"puts", 0x12, 1, 32)
    sections = [
        (b".text", 1, 6, 0, 0, 0, bytes(32)),
        (b".dynamic", 6, 3, 0, 0, 16, bytes(32)),
        (b".symtab", 2, 0, 4, 2, 24, symbols),
        (b".strtab", 3, 0, 0, 0, 0, STRINGS),
    ]
    return elf_file(3, sections)


def elf_file(file_kind: int, sections: list[tuple[bytes, int, int, int, int, int, bytes]]) -> bytes:
    names = b"\0".join([b"", *(section[0] for section in sections), b".shstrtab", b""])
    sections.append((b".shstrtab", 3, 0, 0, 0, 0, names))
    body, rows = b"", [bytes(64)]
    for name, kind, flags, link, info, entry_size, content in sections:
        place = names.index(name + b"\0"), kind, flags, 0, 64 + len(body), len(content)
        rows.append(struct.pack("<IIQQQQIIQQ", *place, link, info, 1, entry_size))
        body += content
    fields = b"\x7fELF\2\1\1", file_kind, 62, 1, 0, 0, 64 + len(body), 0, 64, 0, 0, 64, len(rows)
    return b"".join([struct.pack("<16sHHIQQQI6H", *fields, len(rows) - 1), body, *rows])


def archive(member: bytes) -> bytes:
    members = (b"/", b"\0\0\0\1\0\0\0\x50add\0"), (b"a.o/", member)
    rows = (b"%-48b%-10d`\n%b" % (name, len(content), content) for name, content in members)
    return b"!<arch>\n" + b"".join(rows)
