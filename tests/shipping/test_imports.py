"""Imports point one way: decode -> track -> store -> query -> draw."""

import ast
import subprocess
import sys

import pytest

from tests.support.needs import BUNDLED, ROOT

MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for package in ("analyses", "tui")
    for path in (ROOT / package).rglob("*.py")
}


def imports_of(module):
    for node in ast.walk(ast.parse(MODULES[module].read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = node.module.removeprefix("cython.cimports.")
            yield from (name if (name := f"{source}.{alias.name}") in MODULES else source for alias in node.names)
