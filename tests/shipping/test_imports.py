"""Imports point one way: decode -> track -> store -> query -> draw."""

import ast
import subprocess
import sys
from functools import cache
from graphlib import TopologicalSorter

from analyses.index.table import SpanTable
from analyses.locating import Options
from analyses.opening import open_trace
from tests.support.needs import BUNDLED, ROOT
from tui.panes.catalog import PANES

# Lowest first. A module may import from its own layer, and from those above it in this list.
LAYERS = [
    "analyses.native",
    "analyses.base",
    "analyses.model",
    "analyses.sources.tracers",
    "analyses.sources.formats",
    "analyses.sources.{finding,}",
    "analyses.kernel",
    "analyses.index",
    "analyses.symbols",
    "analyses.describe",
    "analyses.{trace,locating,opening}",
    "analyses.derived",
    "analyses.queries",
    "analyses.explain",
    "analyses.detect",
    "analyses.{export,record,api,}",
    "tui.{words,wrapping,columns,target,collector,signals,streams,progress,}",
    "tui.reports",
    "tui.drawing",
    "tui.timeline",
    "tui.state",
    "tui.panes",
    "tui.app",
    "tui.live",
    "tui.{commands,main,__main__}",
]
LEVELS = {
    f"{package}.{part}".rstrip("."): level
    for level, (package, parts) in enumerate(layer.rsplit(".", 1) for layer in LAYERS)
    for part in parts.strip("{}").split(",")
}
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for package in ("analyses", "tui")
    for path in (ROOT / package).rglob("*.py")
}


@cache
def nodes_of(module):
    nodes = ast.walk(ast.parse(MODULES[module].read_text()))
    return [node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom | ast.Attribute)]


def imports_of(module):
    for node in nodes_of(module):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = node.module.removeprefix("cython.cimports.")
            yield from (name if (name := f"{source}.{alias.name}") in MODULES else source for alias in node.names)


def level(module):
    parts = module.split(".")
    return LEVELS.get(".".join(parts[:3])) or LEVELS[".".join(parts[:2])]


def test_no_module_imports_from_a_higher_layer():
    pairs = [(module, other) for module in MODULES for other in imports_of(module) if other in MODULES]
    assert len(pairs) > len(MODULES)
    assert [(module, other) for module, other in pairs if level(other) > level(module)] == []


def test_there_is_no_cycle():
    assert set(TopologicalSorter({module: imports_of(module) for module in MODULES}).static_order()) >= set(MODULES)


def taken_from_a_trace(module):
    """Each `x` in `trace.x`, `self._trace.x` and the like."""
    for node in nodes_of(module):
        if isinstance(node, ast.Attribute) and ast.unparse(node.value).endswith("trace"):
            yield node.attr


def test_the_screen_and_the_reports_ask_queries_and_read_no_table():
    trace = open_trace(BUNDLED / "switch-only", Options())
    tables = {name for name, value in vars(trace).items() if isinstance(value, SpanTable)}
    tables |= {"threads", "lines", "renames", "pieces", "channel_ends"}
    assert {"cpu_spans", "threads"} <= tables.intersection(taken_from_a_trace("analyses.queries.sched.cpus"))
    screen = [module for module in MODULES if module.startswith("tui")]
    assert [(module, name) for module in screen for name in taken_from_a_trace(module) if name in tables] == []
    assert [module for module in screen if "analyses.index.table" in imports_of(module)] == []


def test_one_module_sets_the_collector():
    assert [module for module in MODULES if "gc" in imports_of(module)] == ["tui.collector"]


def test_the_base_pane_names_no_other():
    source = MODULES["tui.panes.base.pane"].read_text()
    assert [name for name in PANES if f'"{name}"' in source or f"'{name}'" in source] == []


def test_the_analysis_layer_runs_without_the_libraries_of_the_screen():
    script = (
        "import sys; sys.modules.update(textual=None, rich=None, plotext=None, click=None); import analyses; "
        "print(analyses.open_trace(sys.argv[1]).triage()[0].comm)"
    )
    assert subprocess.check_output([sys.executable, "-c", script, BUNDLED / "tour"], cwd=ROOT) == b"frontend\n"
