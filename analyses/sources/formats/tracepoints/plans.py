"""Lays out, for a filler, how each class of events fills a record."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial

import numpy as np

from analyses.base.names import Names
from analyses.model.records import RECORD_WIDTH, Missing, Record
from analyses.native.arrays import as_rows
from analyses.sources.formats.tracepoints.container import Container
from analyses.sources.formats.tracepoints.filler import Filler
from analyses.sources.formats.tracepoints.rows import ClassPlan, FieldStep
from analyses.sources.tracers.layout import Filling, Layout

# The rules' names for what every event may have, in the order of ClassPlan.
CONTEXT_FIELDS = ("common_pid", "common_tgid", "common_flags", "common_stack", "common_period")


def tracked_fillings(container: Container, layout: Layout, classes: Iterable[int], names: Names) -> dict[int, Filling]:
    """By class, for those of them that a tracker wants."""
    untrusted = () if container.findings.has_global_tids else ("common_pid", "common_tgid")
    context, fillings = [name for name in CONTEXT_FIELDS if name not in untrusted], {}
    for class_id in classes:
        integers, texts = container.field_names(class_id)
        if filling := layout.filling(container.event_name(class_id), [*integers, *context], texts, names):
            fillings[class_id] = filling
    return fillings


def filler_maker(
    container: Container, fillings: Mapping[int, Filling], names: Names, for_trackers: bool = False
) -> Callable[[], Filler]:
    """`fillings` is by class. Each thread that decodes needs a filler of its own."""
    plans = np.zeros((max(fillings, default=0) + 1, ClassPlan.width + RECORD_WIDTH), np.int64)
    steps: list[FieldStep] = []
    for class_id, filling in fillings.items():
        columns = {name: column for name, (column, _) in filling.fields.items()}
        context = [columns.pop(name, 0) for name in CONTEXT_FIELDS]
        first = len(steps)
        steps += container.steps(class_id, columns, names) if columns else ()
        constants = {Record.columns.index("kind"): filling.kind, **filling.constants}
        record = [constants.get(column, Missing.VALUE) for column in range(RECORD_WIDTH)]
        plans[class_id] = ClassPlan(first, len(steps), *context).values() + record
    new_filler = container.new_record_filler if for_trackers else container.new_filler
    return partial(new_filler, plans, as_rows(steps, FieldStep), names)
