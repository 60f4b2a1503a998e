"""A search is sifted by compiled code, which must write each event exactly as the event list does."""

import random
import subprocess
import sys
from itertools import islice

import pytest

from analyses.locating import Options
from analyses.opening import open_trace
from analyses.queries.criteria import Criteria
from analyses.queries.events.listing import Place, events, events_from, wording_of
from analyses.queries.events.wanted import abis_in
from analyses.sources.formats.shapes import Search
from tests.support.ctf_writer import EVENTS, TraceWriter
from tests.support.needs import ROOT
from tests.support.tracepoints import busy
from tests.tracepoints.common import WRITERS

SWITCH = "sched_switch: prev_comm=a prev_pid=1 prev_prio=120 prev_state=S ==> next_comm=b next_pid=2 next_prio=120"
PAYLOADS = [
    SWITCH,
    'sched_switch: a "b":c:1 [120] R+ ==> Web Content:2 [-1] and more ',
    "sched_waking: kworker/0:1:7 [120] success=1 CPU:003",
    "sys_enter: NR 0 (3, 7ffc00000010, 0064, 0, ffffffffffffffff, 0)",
    "sys_exit: NR 0 = -011",
    "sys_read(fd: 3, buf: 0x00007f, count: 12345678901234567)",
    "sys_read -> 0x64",
    "block_rq_issue: 8,0 WS 4096 () 100 + 8 [jbd2/sda1-8]",
    "hrtimer_start: hrtimer=00000000deadbeef function=0x00ff expires=18446744073709551615 empty= mode=ABS|PINNED",
    "tracing_mark_write: B|7|a span",
    "other: 9lives=1 are not a key",
    "other:  ==> first=0xFF last=-0",
]


def line_of(event):
    return f"{event.name} {event.text}".lower()


def found(trace, *words):
    return [event.text for event in events(trace, trace.whole, Criteria(words=words))]


def sifted(trace, event, word):
    """The rows of that event's piece."""
    opened = trace.open_piece(event.place.piece)
    return opened.sift(Search([word], wording_of(trace)), abis_in(trace, opened)).tolist()


def wrongly_sifted(trace, per_name=2):
    """The words for which sifting keeps other rows than those that hold them: whole events, parts and near misses."""
    chance, pieces, samples = random.Random(1), {}, {}
    for event in islice(events(trace, trace.whole, Criteria()), 3000):
        pieces.setdefault(event.place.piece, {})[event.place.row] = line_of(event)
        samples.setdefault(event.name, []).append(event)
    wrong = []
    for own in samples.values():
        for event in chance.sample(own, min(per_name, len(own))):
            line, lines = line_of(event), pieces[event.place.piece]
            first = chance.randrange(len(line))
            for word in (line, line[first : first + 5], f"{line}0"):
                kept = sifted(trace, event, word.upper())
                if [row for row in kept if row in lines] != [row for row in lines if word in lines[row]]:
                    wrong.append(word)
    assert samples
    return wrong


@pytest.mark.parametrize("name", ["tour", "ctf2-tour", "odd-names", "perf-sched", "mutex-stacks", "ftrace-text"])
def test_sifting_keeps_just_the_events_that_match(recorded, name):
    assert wrongly_sifted(recorded(name), per_name=1) == []


@pytest.mark.parametrize("form", ["dat-v6", "dat-v6-big-32", "perf-big", "text-tgid", "perfetto-compact"])
def test_so_it_does_in_each_format_and_byte_order(tmp_path, form):
    WRITERS[form](tmp_path / "trace", busy())
    assert wrongly_sifted(open_trace(tmp_path / "trace", Options())) == []


def text_trace(folder, payloads):
    lines = (f"  a-1  [000] d..2.  1.{number:06}: {payload}\n" for number, payload in enumerate(payloads))
    (folder / "trace").write_text("# tracer: nop\n" + "".join(lines))
    return open_trace(folder / "trace", Options())


def test_text_is_searched_as_it_is_shown_and_not_as_it_was_printed(tmp_path):
    trace = text_trace(tmp_path, PAYLOADS)
    assert wrongly_sifted(trace) == []
    assert len(found(trace, "args.2=0x64")) == len(found(trace, "target_cpu=3")) == 1
    assert found(trace, "==> next_comm") == []


def test_garbled_text_is_split_alike(tmp_path):
    chance, scraps = random.Random(2), [*' =:,-)0"[]x', " ==> ", "0x", "a=", ", ", "000", ""]

    def garbled(payload):
        at = chance.randrange(payload.index(" ") + 1, len(payload) + 1)
        return payload[:at] + chance.choice(scraps) + payload[at + chance.randrange(3) :]

    trace = text_trace(tmp_path, [SWITCH, *(garbled(garbled(one)) for one in PAYLOADS * 25)])
    listed = list(events(trace, trace.whole, Criteria()))
    assert len(listed) > 250
    assert [event.text for event in listed if event.place.row not in sifted(trace, event, line_of(event))] == []


def test_what_compiled_code_cannot_write_is_searched_all_the_same(tmp_path):
    trace = text_trace(tmp_path, [SWITCH, "other: name=Ärger", "other: twice=1 twice=2"])
    assert [len(found(trace, word)) for word in ("=äRGER", "twice=2", "twice=1", "zebra")] == [1, 1, 0, 0]


def test_an_address_of_kernel_code_is_found_by_its_function(recorded):
    trace = recorded("mutex-stacks")
    assert found(trace, "FUNCTION=hrtimer_wakeup")


@pytest.fixture
def many_pieces(tmp_path):
    """Of two CPUs, which open one file each in the middle."""
    classes = {**EVENTS, "opened": {"path": "string", "fd": "i"}}
    with TraceWriter(tmp_path, 2, events=classes) as writer:
        for time in range(0, 40_000, 1000):
            for cpu in (0, 1):
                writer.irq(time, time + 5, cpu, 9)
                if time == 20_000:
                    writer.event(time + 9 - cpu, cpu, "opened", f'/srv/Größe "{cpu}"'.encode(), -cpu)
                    writer.event(time + 10, cpu, "opened", b"x" * 40_000 + b"end", 7)
            writer.flush()
    return tmp_path


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_search_gives_its_events_in_order_either_way_on_any_number_of_cores(many_pieces, jobs):
    trace = open_trace(many_pieces, Options(jobs=jobs))
    assert found(trace, "/SRV/grÖße") == ['path="/srv/Größe \\"1\\"" fd=-1', 'path="/srv/Größe \\"0\\"" fd=0']
    assert len(found(trace, '\\"" fd=-1', "opened")) == 1 and len(found(trace, "xend fd=7")) == 2
    backwards = events_from(trace, Place(trace.whole.end + 1), Criteria(words=("/srv",)), backwards=True)
    assert [event.cpu for event in backwards] == [0, 1]


def test_a_program_ends_although_it_has_left_a_search_half_read(many_pieces):
    script = "import sys, analyses; it = analyses.open_trace(sys.argv[1]).events(name='opened'); print(next(it).cpu)"
    assert subprocess.check_output([sys.executable, "-c", script, many_pieces], cwd=ROOT, timeout=60) == b"1\n"
