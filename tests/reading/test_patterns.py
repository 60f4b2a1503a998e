"""Python 3.11 matches possessive repeats and atomic groups wrongly up to 3.11.4, and Debian 12 has 3.11.2."""

import ast
import re
import warnings

import pytest

from tests.support.needs import ROOT


def is_faulty_in_early_python(text):
    """Asks Python's own parser of patterns. A part of one, which it refuses, is judged by its look."""
    if "+" not in text and "(?>" not in text:
        return False
    try:
        with warnings.catch_warnings(action="ignore"):
            parsed = repr(re._parser.parse(text))
    except re.error:
        return bool(re.search(r"\(\?>|[])][*+?]\+", text))
    return "POSSESSIVE_REPEAT" in parsed or "ATOMIC_GROUP" in parsed


def texts_in(source):
    """Every string but the docstrings, with a letter for each value that an f-string takes in."""
    nodes = set(ast.walk(ast.parse(source)))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    for node in nodes - docstrings:
        if isinstance(node, ast.JoinedStr):
            yield "".join(part.value if isinstance(part, ast.Constant) else "x" for part in node.values)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str | bytes):
            yield node.value if isinstance(node.value, str) else node.value.decode("latin-1")


@pytest.mark.parametrize("source", ["r'\\s++'", "b'a?+'", "'a{2,3}+'", "'(?>a)'", "f'{word}*+'", "'[ab]*+)'"])
def test_the_check_knows_each_form(source):
    assert any(map(is_faulty_in_early_python, texts_in(f"pattern = {source}")))


def test_no_pattern_is_possessive_or_atomic():
    files = [file for package in ("analyses", "tui") for file in (ROOT / package).rglob("*.py")]
    found = [(file, text) for file in files for text in texts_in(file.read_text()) if is_faulty_in_early_python(text)]
    assert (len(files) > 100, found) == (True, [])
