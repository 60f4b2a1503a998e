"""Builds the compiled modules: each .py file that has a .pxd file of C types beside it."""

import importlib
import inspect
import os
import sys
import sysconfig
from collections.abc import Iterator
from enum import IntEnum
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

sys.path.insert(0, str(Path(__file__).parent))
from analyses.native.struct import Struct

# Plain Python modules whose enums and row layouts compiled code shares. The build has no NumPy for them.
SHARED = [
    "analyses.base.limits",
    "analyses.sources.formats.ctf.decoding.steps",
    "analyses.sources.formats.perfdata.abi",
    "analyses.sources.formats.perfetto.numbers",
    "analyses.sources.formats.shapes",
    "analyses.sources.formats.text.fields.atoms",
    "analyses.sources.formats.text.classes",
    "analyses.sources.formats.tracedat.abi",
    "analyses.sources.formats.tracepoints.rows",
    "analyses.index.format",
    "analyses.kernel.state",
    "analyses.model.application",
    "analyses.model.io.calls",
    "analyses.model.lists",
    "analyses.model.records",
    "analyses.model.io.syscalls",
    "analyses.model.tables",
    "analyses.native.slack",
]
GENERATED = Path("build/declarations")
FLAGS = [
    "-g0",
    "-fwrapv",
    "-funroll-loops",
    "-fno-strict-aliasing",
    "-Wno-unused-const-variable",
]
if sysconfig.get_platform().endswith("x86_64"):
    FLAGS.append("-mprfchw")  # or `prefetch_to_write` only reads; processors that lack it pass over it


def declarations(module_name: str) -> Iterator[str]:
    """C declarations of a module's enums and structs, so that each is written once, in Python."""
    for name, member in inspect.getmembers(importlib.import_module(module_name), inspect.isclass):
        if member.__module__ != module_name:
            continue
        if issubclass(member, IntEnum):
            # A constant struct gives `Kind.SWITCH` as a plain integer, which a C enum would not.
            keys = ", ".join(member.__members__)
            values = ", ".join(str(int(value)) for value in member.__members__.values())
            yield "cdef extern from *:"
            yield f'    "typedef struct {{ long long {keys}; }} {name}_t; static const {name}_t {name} = {{{values}}};"'
            yield f"    ctypedef struct {name}_t:\n        long long {keys}"
            yield f"    {name}_t {name}"
        elif issubclass(member, Struct):
            yield f"cdef struct {name}:"
            yield from (f"    long long {column}" for column in member.columns)


def write_declarations() -> None:
    for module_name in SHARED:
        path = GENERATED.joinpath(*module_name.split(".")).with_suffix(".pxd")
        text = "\n".join(declarations(module_name)) + "\n"
        path.parent.mkdir(parents=True, exist_ok=True)
        if not path.exists() or path.read_text() != text:  # an untouched file saves a rebuild
            path.write_text(text)


write_declarations()
extensions = [
    Extension(
        ".".join(types.with_suffix("").parts),
        [str(types.with_suffix(".py"))],
        py_limited_api=True,
        define_macros=[("Py_LIMITED_API", "0x030B0000")],
        extra_compile_args=FLAGS,
    )
    for types in sorted(Path("analyses").rglob("*.pxd"))
]
setup(
    ext_modules=cythonize(
        extensions,
        nthreads=os.cpu_count() or 0,
        build_dir="build/c",
        include_path=[".", str(GENERATED)],
        compiler_directives={
            "annotation_typing": False,
            "auto_pickle": False,
            "cdivision": True,
            "infer_types": True,
            "language_level": 3,
        },
    ),
    options={"bdist_wheel": {"py_limited_api": "cp311"}, "build_ext": {"parallel": os.cpu_count()}},
)
