"""Objects from real compilers, cut into atoms: which of those differ after an edit."""

import struct
import unittest

from support import call, need, scratch

# isort: split
from diff2test import (
    Compilation,
    InputError,
    parse_object,
    parse_probes,
    readable_name,
    reader_of,
    words_before_nul,
)

SECTIONS = "-ffunction-sections", "-fdata-sections"
SOURCE = """\
#include <stdio.h>
struct One {};
struct Two {};
struct Shape { virtual int sides(); virtual int corners(); };
struct Square : Shape { int sides() override; /* more */ };
int Square::sides() { return 4; }
static const int low[] = {1, 2, 303};
const int *tables[] = {low};
const char *greeting() { return "hello"; }
const char *farewell() { return "goodbye"; }
double half(double a) { return a * 0.3125; }
int count() { static int calls = 70; return calls++; }
void fail();
int catches() { try { fail(); } catch (const One &) { return 1; } return 0; }
void throws() { throw Two(); }
/* end */
"""


class Gcc(unittest.TestCase):
    compiler = ("g++",)
    caught_types = "catches"  # the atom that holds them

    def compile(self, text, *flags):
        need(self.compiler[0])
        top = scratch(self.addCleanup)
        (top / "a.cpp").write_text(text)
        call(*self.compiler, *SECTIONS, "-fPIC", *flags, "-c", "a.cpp", cwd=top)
        return (top / "a.o").read_bytes()

    def digests(self, text, level, *flags):
        before_nul = tuple(words_before_nul(" ".join([text, *flags]).encode()))
        compilation = Compilation(is_optimised=level != "-O0", before_nul=before_nul)
        atoms = parse_object(self.compile(text, level, *flags), compilation).atoms
        return {(readable_name(atom.name), atom.digest) for atom in atoms}

    def test_an_edit_alters_just_its_own_atom(self):
        edits = {
            ("hello", "hello there"): "greeting",
            ("303", "304"): "low",
            ("0.3125", "0.4375"): "half",
            ("70", "71"): "a part of count",
            ("/* more */", "int corners() override;"): "the vtable of Square",
            ("const One", "const Two"): self.caught_types,
            ("struct One", 'int first() { return puts("first"); }\nstruct One'): "first",
        }
        for level in ("-O0", "-O2"):
            before = self.digests(SOURCE, level)
            for (old, new), name in edits.items():
                with self.subTest(level=level, edit=new):
                    after = self.digests(SOURCE.replace(old, new, 1), level, "-g")
                    names = {name for name, _ in after - before if not name.startswith("DW.ref")}
                    self.assertEqual(names, {name})

    def test_code_that_sets_the_floating_point_mode_is_known_by_its_bytes(self):
        text = """
            #include <fpu_control.h>
            void sets() { fpu_control_t mode = 0; _FPU_SETCW(mode); }
            double adds(double value) { return value + 1; }
        """
        for level in ("-O0", "-O2"):
            atoms = parse_object(self.compile(text, level), Compilation()).atoms
            self.assertEqual([readable_name(one.name) for one in atoms if one.sets_mode], ["sets"])

    def test_a_literal_that_looks_like_the_sanitizers_text_for_a_frame_counts(self):
        text = 'const char *row() { return "1 2 3 4 abc"; }'
        flags = "-fsanitize=address", "--param=asan-globals=0"
        for level in ("-O0", "-O2"):
            before = self.digests(text, level, *flags)
            after = self.digests(text.replace("abc", "abd"), level, *flags)
            self.assertNotEqual(before, after)

    def test_a_literal_reaches_past_its_inner_zeros(self):
        literals = {
            r'"first\0second"': 6,
            r'"first\0\0second"': 7,
            r'"a\0second"': 2,
            r'"first\0then\0second"': 11,
            r'"\0second"': 1,
            r'L"\U0001F601second"': 1,
            'u"asecond"': 1,
            r'"first" "\0second"': 6,
            r'"firs\t\0second"': 6,
            'L"first second"': 6,
            r'L"\x11111111\0second"': 2,
            'u"\u4e2d\u6587asecond"': 3,
        }
        for literal, offset in literals.items():
            text = f"const void *whole() {{ return {literal}; }}\n"
            text += f"const void *tail() {{ return {literal} + {offset}; }}\n"
            with self.subTest(literal):
                after = self.digests(text.replace("second", "secant"), "-O0")
                self.assertIn("whole", {name for name, _ in after - self.digests(text, "-O0")})

    def test_a_zero_in_one_literal_does_not_join_the_others(self):
        text = r"""
            const char *early() { return "early on"; }
            const char *list() { return "first\0second"; }
            const char *option() { return "with -u"; }
            const wchar_t *wide() { return L"wide"; }
            const char *other() { return "another"; }
            const char *colon() { return ":"; }
            const char *empty() { return ""; }
            const char *late() { return "late"; }
        """
        after = self.digests(text.replace('"late"', '"later"'), "-O0")
        self.assertEqual({name for name, _ in after - self.digests(text, "-O0")}, {"late"})

    def test_a_number_among_the_literals_is_taken_alone_and_whole(self):
        text = """
            double use(double), use(float);
            const char *word() { return "word"; }
            double wide(double n) { return n * 1.25 + use(2.25); }
            float narrow(float n) { return n * 3.25f + use(4.25f); }
        """
        edits = {"word": '"word"', "wide": "1.25 2.25", "narrow": "3.25 4.25"}
        before = self.digests(text, "-O0")
        for name, literals in edits.items():
            for old in literals.split():
                # A number's lowest bits are in its first byte, and its sign is in its last.
                news = ['"longer"'] if name == "word" else [f"{old}0001", f"-{old}"]
                for new in news:
                    with self.subTest(new):
                        after = self.digests(text.replace(old, new), "-O0")
                        self.assertEqual({name for name, _ in after - before}, {name})

    def test_each_function_of_a_library_has_a_probe(self):
        top = scratch(self.addCleanup)
        (top / "a.o").write_bytes(self.compile(SOURCE, "-O2", "-falign-functions=16"))
        call(*self.compiler, "-shared", "a.o", "-o", "a.so", cwd=top)
        data = (top / "a.so").read_bytes()
        probes = parse_probes(reader_of(data), len(data))
        probed = {name for names in probes.entries.values() for name in names}
        self.assertLessEqual({b"_Z8greetingv", b"_Z5countv", b"_Z7catchesv"}, probed)
        self.assertEqual([name for name in probed if b".cold" in name], [])

    def test_an_object_for_link_time_optimisation_is_refused(self):
        with self.assertRaisesRegex(InputError, "link-time optimisation"):
            parse_object(self.compile("int one() { return 1; }", "-flto"), Compilation())


class ZerosInSources(unittest.TestCase):
    def test_only_a_string_counts(self):
        texts = {
            rb'"one\0two" "a b\0\x00"': {b"one", b"b"},
            rb'"\0"': {b""},
            rb'"one\n\0"': {b""},
            rb"QUOTE(one\0two)": {b""},
            rb'"one\0two\000three\0"': {b"one", b"two", b"three"},
            rb'u"wide"': {b""},
            rb"#define WIDE(text) u##text": {b""},
            rb'L"wide", "-u"': set(),
            rb"*end = '\0'; // \0": set(),
            rb"*end = L'\0';": set(),
        }
        self.assertEqual({text: words_before_nul(text) for text in texts}, texts)

    def test_only_a_function_cannot_join_text_to_an_argument_of_zeros(self):
        alone = [rb'put("\0");', rb'if (!put(file, "\0\x00", 2))', rb'JOIN(put("\0"), "b")']
        joined = [
            rb'JOIN("\0", "b")',
            rb'put(JOIN(a, "\0", b))',
            rb'put("\0" "b")',
            rb'put(a "\0")',
            rb'put("\0b")',
            rb'PICK(put)("\0")',
            rb'#define CALL(put) put("\0")',
            b'JOIN(a, // put(\n"\\0", b)',
            rb'JOIN(a, /* put( */ b, "\0", c)',
        ]
        for text in alone + joined:
            with self.subTest(text):
                words = words_before_nul(text, is_macro=bytes.isupper)
                self.assertEqual(words, {b""} if text in joined else set())


class Clang(Gcc):
    compiler = ("clang++",)
    caught_types = ".data"


class AArch64(Gcc):
    compiler = ("aarch64-linux-gnu-g++",)


class Limits(unittest.TestCase):
    def assemble(self, text, *flags):
        need("cc")
        top = scratch(self.addCleanup)
        (top / "a.s").write_text(text)
        call("cc", *flags, "-c", "a.s", cwd=top)
        return (top / "a.o").read_bytes()

    def test_more_sections_than_the_header_can_count(self):
        lines = (f'.section .data.v{n},"aw"\nv{n}: .quad v{n - 1}\n' for n in range(1, 33_000))
        text = "".join(lines) + '.section .data.last,"aw"\n.globl last\nlast: .quad v32999\n'
        last = parse_object(self.assemble(text), Compilation()).atoms[-1]
        self.assertEqual((last.exports, last.parts[0].name), ([b"last"], b"v32999"))

    def test_another_machine_or_relocation_is_refused(self):
        data = self.assemble(".data\n.quad elsewhere + 0x1122334455\n")
        with self.assertRaisesRegex(InputError, "a machine other than"):
            parse_object(data[:18] + struct.pack("<H", 243) + data[20:], Compilation())
        kind = data.index(struct.pack("<q", 0x1122334455)) - 8
        with self.assertRaisesRegex(InputError, "unknown kind 9999"):
            parse_object(data[:kind] + struct.pack("<I", 9999) + data[kind + 4 :], Compilation())

    def test_a_section_with_an_unusual_name_is_a_root(self):
        data = self.assemble('.section plugins,"a"\nentry: .long 1\n')
        (atom,) = parse_object(data, Compilation()).atoms
        self.assertEqual((atom.name, atom.role), (b"entry", "root"))


class Names(unittest.TestCase):
    def test_scope_and_name(self):
        names = {
            "add": "add",
            "add.part.0.cold": "add",
            "_ZL6helperi.isra.0": "helper",
            "_ZN4YAML4NodeC2ERKS0_": "YAML::Node::Node",
            "_ZN3kit12_GLOBAL__N_15ShapeD0Ev": "kit::Shape::~Shape",
            "_ZNK3kit3Box4nameB5cxx11Ev": "kit::Box::name",
            "_ZNSt6vectorIiSaIiEE9push_backERKi": "std::vector::push_back",
            "_ZN3kit5ArrayILi3ELNS_4KindE2EE4sizeEv": "kit::Array::size",
            "_ZN3kitlsERSoRKNS_3BoxE": "kit::operator<<",
            "_Z6tripleIiET_S0_": "triple",
            "_ZZN3kit3runEvENKUlvE_clEv": "a part of kit::run",
            "_ZTVN3kit5ShapeE": "the vtable of kit::Shape",
            "_ZThn8_N3kit5Shape5sidesEv": "a helper of kit::Shape::sides",
            "_Z5caféi": "café",
            "_ZN3kit": "_ZN3kit",
        }
        self.assertEqual({symbol: readable_name(symbol.encode()) for symbol in names}, names)
