"""Layouts and constants that are written in two places agree. Compiled code checks none of them as it runs."""

import ast

import pytest

from analyses.index import cache
from analyses.index.format import Block, Span
from analyses.model import tables
from analyses.model.records import RECORD_WIDTH, Listed, Record
from analyses.sources.finding import archive
from analyses.sources.formats.ctf import bt2_reader, files
from analyses.sources.formats.ctf.metadata import fields


def test_every_kind_of_record_fits_a_batch():
    widths = {record: record.width for record in Record.__subclasses__()}
    assert (Listed in widths, max(widths.values())) == (True, RECORD_WIDTH)


@pytest.mark.parametrize("name", tables.TABLES)
def test_every_table_starts_with_the_columns_of_a_span(name):
    columns = tables.TABLES[name].columns
    assert len(columns) >= Span.width
    assert [columns.index(column) for column in ("begin", "end", "state")] == [
        Span.columns.index(column) for column in ("begin", "end", "state")
    ]


def test_a_block_s_summary_has_room_for_every_state():
    states = (tables.CpuState, tables.Status, tables.FrameState, tables.DelayEnd, tables.Change, tables.Anomaly)
    assert max(map(max, states)) < Block.STATES


def test_the_bt2_child_which_imports_nothing_of_ours_writes_what_we_read():
    nodes = ast.walk(ast.parse(bt2_reader._CHILD.read_text()))
    constants = {node.value for node in nodes if isinstance(node, ast.Constant)}
    assert {fields.WRAPPER, files.MAGIC, files.METADATA} <= constants


def test_an_archive_is_kept_from_the_cache_s_list_of_contents():
    assert cache._CONTENTS in archive._RESERVED


@pytest.mark.parametrize(("values", "named"), [(range(6), {}), ((), {"trak": 1}), ((1,), {"track": 1})])
def test_a_row_refuses_a_value_that_it_has_no_column_for(values, named):
    with pytest.raises(TypeError):
        Span(*values, **named)
