"""The first rows of every trace in the corpus stay as first_rows.txt has them. `make test-corpus` runs this.

With LTTUI_REWRITE_ROWS=1 it rewrites that file, so that a change of the rules shows what it does in its diff.
"""

import json
import os
from difflib import unified_diff
from pathlib import Path

import analyses
from tests.support.needs import missing

PINNED = Path(__file__).with_suffix(".txt")
SETS = ("stalls", "cases", "formats", "formats-more", "tracers", "machines", "field", "pasted")


def traces(corpus):
    for name in SETS:
        if not (corpus / name).is_dir():
            missing(f"the set {name} in the folder that LTTUI_CORPUS names")
    described = [*corpus.glob("*/expected.json"), *(x for name in SETS for x in (corpus / name).rglob("expected.json"))]
    for file in sorted(set(described)):
        folder, expected = file.parent, json.loads(file.read_text())
        if folder.name == "bulk":
            continue
        if folder.parent.name == "stalls":
            yield from (path for path in (folder / "lttng", folder / "perf.data") if path.exists())
        elif "file" in expected:
            yield folder / expected["file"]
        else:
            yield folder / "perf.data" if (folder / "perf.data").exists() else folder


def first_rows(path):
    try:
        rows = list(analyses.open_trace(path).triage(limit=20))[:5]
    except analyses.TraceError:
        return ["refused"]
    return [f"{row.comm} | {row.cause_kind} | {row.cause_name} | {row.duration_ns / 1e6:.3f}" for row in rows]


def test_the_first_rows_of_each_trace_are_those_that_are_pinned():
    corpus = Path(os.environ.get("LTTUI_CORPUS") or missing("a corpus in the folder that LTTUI_CORPUS names"))
    lines = ["# victim | kind of cause | culprit | milliseconds"]
    for path in traces(corpus):
        lines += [str(path.relative_to(corpus)), *(f"  {row}" for row in first_rows(path))]
    if os.environ.get("LTTUI_REWRITE_ROWS"):
        PINNED.write_text("\n".join(lines) + "\n", "utf-8")
    changes = "\n".join(unified_diff(PINNED.read_text("utf-8").splitlines(), lines, "pinned", "now", n=5, lineterm=""))
    assert not changes, changes
