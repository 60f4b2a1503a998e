"""Writes small ELF files, from elf(5). One executable segment holds the whole file, from address BASE."""

import struct

BASE = 0x400000
TEXT, TEXT_BYTES = BASE + 0x1000, 0x1000
DATA = TEXT + TEXT_BYTES  # where the first of the other sections lies
X86_64, AARCH64 = 62, 183
_TYPES = {".symtab": 2, ".strtab": 3, ".shstrtab": 3, ".note.gnu.build-id": 7}


def elf(sections, functions=(), build_id="", order="<", word_bytes=8, machine=X86_64):
    """Each section starts on a page of its own. `functions` are triples of a name, an address and a size."""
    word, sections = "Q" if word_bytes == 8 else "I", {".text": bytes(TEXT_BYTES), **sections}

    def pack(codes, *values):
        return struct.pack(order + codes.replace("W", word), *values)

    def symbol(name, start, size, info=0x12, section=1):
        if word_bytes == 8:
            return pack("IBxHQQ", name, info, section, start, size)
        return pack("IIIBxH", name, start, size, info, section)

    def segment(kind, offset, size):
        place = offset, BASE + offset, BASE + offset, size, size
        return pack("II6Q", kind, 5, *place, 4096) if word_bytes == 8 else pack("8I", kind, *place, 5, 4096)

    if functions:
        strings, places = _strings(name for name, _, _ in functions)
        symbols = (symbol(places[name], start, size) for name, start, size in functions)
        sections |= {".symtab": symbol(0, 0, 0, 0, 0) + b"".join(symbols), ".strtab": strings}
    if build_id:
        sections[".note.gnu.build-id"] = pack("III", 4, len(build_id) // 2, 3) + b"GNU\0" + bytes.fromhex(build_id)
    sections[".shstrtab"], names = _strings([*sections, ".shstrtab"])
    content, headers, segments = bytes(TEXT - BASE), [pack("IIWWWWIIWW", *[0] * 10)], []
    for number, (name, data) in enumerate(sections.items(), 1):
        link, size = (number + 1, len(symbol(0, 0, 0))) if name == ".symtab" else (0, 0)
        place = BASE + len(content), len(content), len(data)
        headers.append(pack("IIWWWWIIWW", names[name], _TYPES.get(name, 1), 2, *place, link, 0, 4, size))
        segments += [segment(0x6474E550, len(content), len(data))] * (name == ".eh_frame_hdr")
        segments += [segment(4, len(content), len(data))] * (_TYPES.get(name) == 7)
        content += data + bytes(-len(data) % 4096)
    segments.append(segment(1, 0, len(content)))
    start = b"\x7fELF" + bytes([word_bytes // 4, 1 + (order == ">"), 1]).ljust(12, b"\0")
    own = 40 + 3 * word_bytes
    sizes = own, len(segments[0]), len(segments), len(headers[0]), len(headers), len(headers) - 1
    start += pack("HHIWWWI6H", 2, machine, 1, TEXT, own, len(content), 0, *sizes) + b"".join(segments)
    return start + content[len(start) :] + b"".join(headers)


def loaded_bytes(content):
    """The size of its mapping."""
    return len(content) // 4096 * 4096


def _strings(names):
    table, places = b"\0", {}
    for name in names:
        places[name] = len(table)
        table += name.encode() + b"\0"
    return table, places


def go_table(version, functions, end, text=0, order="<", word_bytes=8):
    """From Go's runtime/symtab.go. `functions` are pairs of a name and an address; `text` goes in the header."""
    magic = {2: 0xFFFFFFFB, 16: 0xFFFFFFFA, 18: 0xFFFFFFF0, 20: 0xFFFFFFF1}[version]
    word = "Q" if word_bytes == 8 else "I"
    field, base = (word, 0) if version < 18 else ("I", functions[0][1])
    names, places = _strings(name for name, _ in functions)
    header_bytes = 8 + word_bytes * {2: 1, 16: 7}.get(version, 8)
    table_bytes, record_bytes = (2 * len(functions) + 1) * struct.calcsize(field), struct.calcsize(f"<{field}I")
    names_at = header_bytes + table_bytes + record_bytes * len(functions)
    from_start = header_bytes * (version == 2)
    table, records = [], b""
    for name, start in functions:
        table += start - base, from_start + table_bytes + len(records)
        records += struct.pack(f"{order}{field}I", start - base, places[name] + names_at * (version == 2))
    words = [len(functions), *([0, *[text] * (version > 16), names_at, 0, 0, 0, header_bytes] * (version > 2))]
    header = struct.pack(f"{order}I2xBB{len(words)}{word}", magic, 1, word_bytes, *words)
    return header + struct.pack(f"{order}{len(table) + 1}{field}", *table, end - base) + records + names


def eh_frame(functions, start=b"\x0c\x07\x08\x90\x01", return_column=16):
    """From the Linux Standard Base: the two sections, which must come first. `start` is x86-64's rules at a call.

    A function is its address, its size, its instructions and any more letters of augmentation.
    """

    def entry(body):
        return struct.pack("<I", len(body) + -len(body) % 4) + body + bytes(-len(body) % 4)

    content, table, address = b"", b"", DATA + 4096
    for begin, size, instructions, *letters in functions:
        common = entry(bytes(4) + b"\1zR%b\0\1\x78%c\1\x1b" % (b"".join(letters), return_column) + start)
        at = address + len(content) + len(common)
        content += common + entry(struct.pack("<IiIx", len(common) + 4, begin - at - 8, size) + instructions)
        table += struct.pack("<ii", begin - DATA, at - DATA)
    header = struct.pack("<4BiI", 1, 0x1B, 0x03, 0x3B, address - DATA - 4, len(functions))
    return {".eh_frame_hdr": header + table, ".eh_frame": content + bytes(4)}


def jitdump(records, order="<", flags=0):
    """From its specification. A record is a time, an index, an address, a size, and a name or an old address."""
    content = struct.pack(f"{order}6IQQ", 0x4A695444, 1, 40, X86_64, 0, 1, 0, flags)
    for time, index, start, size, name in records:
        if isinstance(name, str):
            kind, body = (
                0,
                struct.pack(f"{order}II4Q", 1, 1, start, start, size, index) + name.encode() + bytes(1 + size),
            )
        else:
            kind, body = 1, struct.pack(f"{order}II5Q", 1, 1, start, name, start, size, index)
        content += struct.pack(f"{order}IIQ16x", 2, 32, time)  # of source lines
        content += struct.pack(f"{order}IIQ", kind, 16 + len(body), time) + body
    return content
