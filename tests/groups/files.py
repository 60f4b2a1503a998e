"""A perf.data with the recorder's notes: a container is throttled, and then a backup takes its CPU."""

from analyses.model.cgroups.readings import group_subject
from analyses.record.perf_file import note_record
from analyses.sources.formats.perfdata.abi import Note, PerfRecord
from tests.groups.plots import BACKUP, ID, UID
from tests.support import perfdata_writer
from tests.support.perfdata_writer import PerfShape, write_perf
from tests.support.tracepoints import MS, START, Story

POD = "checkout-frontend-7d9f8b6c5d-x2x4z"
APP, APP_PATH = f"{POD}/server", f"/kubepods/burstable/pod{UID}/{ID}"
HTTP, REINDEX, TAR, ODD = 100, 101, 200, 300
WRITE = 1
ODD_PATH = "/=1+1 [b]\x1b[2J'\n"


def noted(kind, time_ms, numbers, texts=()):
    body = note_record(kind, START + time_ms * MS, numbers, texts)[PerfRecord.HEADER_BYTES :]
    return perfdata_writer.Note(PerfRecord.EVENT_TYPE, kind, f"{len(body)}s", (body,))


def _story():
    story = Story()
    story.names = {HTTP: "http", REINDEX: "reindex", TAR: "tar", ODD: "odd"}
    story.switch(0, 0, REINDEX).switch(20 * MS, 0, 0, state=0).switch(100 * MS, 0, REINDEX).switch(101 * MS, 0, 0)
    story.switch(0, 1, ODD).waking(30 * MS, 1, HTTP, 0).waking(30 * MS, 1, HTTP, 0, event="sched_wakeup")
    story.call(31 * MS, 1, WRITE).add(32 * MS, 1, "sys_exit", id=WRITE, ret=1)
    story.call(251 * MS, 1, 0).add(252 * MS, 1, "sys_exit", id=0, ret=1).switch(260 * MS, 1, 0)
    story.switch(101 * MS + 1, 0, HTTP).switch(102 * MS, 0, 0)
    story.switch(200 * MS, 0, HTTP).switch(201 * MS, 0, TAR, state=0).switch(241 * MS, 0, HTTP).switch(242 * MS, 0, 0)
    return story.switch(299 * MS, 0, TAR).switch(300 * MS, 0, 0).told()


def write_pod(path):
    """`odd` moves into the backup's group at 250 ms."""
    members = {APP_PATH: [HTTP, REINDEX], BACKUP: [TAR], ODD_PATH: [ODD]}
    above = ["/", "/kubepods", "/kubepods/burstable", APP_PATH.rpartition("/")[0], "/system.slice"]
    notes = []
    for inode, group in enumerate([*members, *above], 1):
        files = ["cpu.max", "20000 100000", "memory.max", str(1 << 30)] if group == APP_PATH else []
        notes += [noted(Note.GROUP, -1, [0, inode], [group]), noted(Note.SETTINGS, -1, [0, inode, 0], files)]
        notes.append(noted(Note.MEMBERS, -1, [0, inode, *members.get(group, ())]))
    notes += [noted(Note.LABEL, -1, [0, 1], ["server", POD, "shop"]), noted(Note.INNER_PID, -1, [HTTP, 1])]
    notes += [noted(Note.MEMBERS, 1, [0, 3, ODD]), noted(Note.MEMBERS, 250, [0, 2, ODD])]
    for time, value in {-1: 0, 150: 80_000, 301: 80_000}.items():
        notes.append(noted(Note.READING, time, [value], [group_subject(0, 1), "cpu.stat throttled_usec"]))
    return write_perf(path, _story(), PerfShape(notes=tuple(notes)))
