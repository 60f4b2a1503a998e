"""Demangles the names of functions as perf shows them: without parameters, return type or hash."""

import re
from functools import lru_cache

from analyses.base.limits import Limit
from analyses.base.names import printable

# Each reference to an earlier part can double the name's length, and the demangler sets no limit.
_REFERENCE = re.compile(r"[STB][0-9A-Za-z]{0,2}_")
_MOST_REFERENCES = 40
_LONGEST = 1024
_RUST_HASH = re.compile(r"::h[0-9a-f]{16}$")
_RUST_ESCAPE = re.compile(r"(?:(?:^|(?<=::))_)?\$(?:u([0-9a-f]{2})|(SP|BP|RF|LT|GT|LP|RP|C))\$")
_RUST_SIGNS = {"SP": "@", "BP": "*", "RF": "&", "LT": "<", "GT": ">", "LP": "(", "RP": ")", "C": ","}
_PIECE = re.compile(r"\boperator(?:\(\)|\[\]|[^\w\s(]+ ?| [^(]*)|.")


@lru_cache(maxsize=1 << 14)
def demangle(symbol: str) -> str:
    """What is not mangled, or cannot be read, stays as it is."""
    if not symbol.startswith(("_Z", "_R")) or len(symbol) > _LONGEST:
        return symbol
    if len(_REFERENCE.findall(symbol)) > _MOST_REFERENCES:
        return symbol
    import pycxxfilt

    mangled, at, version = symbol.partition("@")
    try:
        full = pycxxfilt.demangle(re.sub(r"\$[0-9a-f]{32}$", "", mangled)) or mangled  # clang adds a hash for CFI
    except ValueError:
        return symbol
    name = full[: Limit.SYMBOL_BYTES].partition(" (.")[0]  # a copy that the compiler made, such as `.cold`
    if _RUST_HASH.search(name):
        name = _RUST_ESCAPE.sub(_rust_sign, _RUST_HASH.sub("", name)).replace("..", "::")
    elif symbol.startswith("_Z"):
        name = _bare(name)
    return printable(name + at + version)


def _rust_sign(escape: re.Match[str]) -> str:
    return chr(int(escape[1], 16)) if escape[1] else _RUST_SIGNS[escape[2]]


def _bare(signature: str) -> str:
    """The last round brackets outside any others hold the parameters. Only a template has a return type."""
    depth, start, name = 0, 0, signature
    for piece in _PIECE.finditer(signature):
        if piece[0] == "(" and not depth and piece.start() > start:
            name = signature[start : piece.start()]
        elif piece[0] == " " and not depth and signature[piece.start() - 1] != ")" and "thunk" not in signature:
            start = piece.end() if name is signature or signature.startswith("decltype") else start
        depth += (piece[0] in "(<[{") - (piece[0] in ")>]}")
    return name
