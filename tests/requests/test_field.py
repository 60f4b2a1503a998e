"""Real servers under their real clients, against the clients' own clocks."""

import re
import subprocess
from collections import defaultdict

import pytest

from analyses import open_trace
from analyses.detect import gate
from analyses.detect.order.ranking import triage
from analyses.detect.order.rows import finding_row
from analyses.queries.criteria import Criteria
from analyses.queries.requests.services import chosen_requests, request_rows
from analyses.queries.requests.table import requests_of
from analyses.record.flight.trigger import Trigger
from tests.analysis.corpus import expected
from tests.analysis.recordings.test_corpus_stalls import is_stall
from tests.support.needs import program, trace_path
from tests.support.replay import Replay, Watched, in_rounds
from tests.support.scene import MS

CALM = ["calm-database", "calm-web", "remote-calm"]
STALLED = [
    *("fs-frozen", "gunicorn-workers-busy", "jvm-full-gc", "listen-overflow", "node-sync-crypto", "noisy-neighbour"),
    *("pg-idle-in-transaction", "pg-wal-writeback", "pod-cpu-quota", "remote-node-crypto", "remote-pg-lock"),
    *("script-and-slow-link", "swap-in"),
]


@pytest.mark.parametrize("name", STALLED)
def test_each_stall_heads_one_of_the_first_incidents_and_fails_the_gate(name, recorded):
    trace, stalls = recorded(f"field/{name}"), expected(f"field/{name}")["stalls"]
    heads = [finding_row(head) for head in triage(trace, trace.whole, Criteria(), 20).incidents[: len(stalls)]]
    for stall in stalls:
        (row,) = [row for row in heads if any(is_stall(trace, row, {**stall, "comm": one}) for one in stall["comm"])]
        said = row.summary.lower()
        assert row.requests and not [word for word in stall["not"] if word in said], said
        for words in stall["names"][:1]:  # any further ones name who made the kernel do it
            assert any(word in said for word in ([words] if isinstance(words, str) else words)), said
    assert gate.check(trace, trace.whole, Criteria(), 150 * MS).delay


@pytest.mark.parametrize("name", CALM)
def test_healthy_services_are_clean_with_no_hedge(name, recorded):
    trace = recorded(f"field/{name}")
    question = trace, trace.whole, Criteria(), expected(f"field/{name}")["no_delay_over_ns"]
    assert triage(trace, trace.whole, Criteria(), 20).headline.startswith("Nothing stands out")
    assert gate.check(*question) == (None, None)


@pytest.mark.parametrize("name", CALM + STALLED)
def test_each_client_has_its_count_and_its_slowest_request(name, recorded):
    trace, lengths = recorded(f"field/{name}"), defaultdict(list)
    requests = requests_of(trace)
    for row in request_rows(trace, requests, chosen_requests(trace, requests, trace.whole, Criteria())):
        lengths[row.client].append(row.duration_ns / MS)
    text = (trace_path(f"field/{name}") / "clients.txt").read_text()
    for client, count, longest in re.findall(r"(\S+): (\d+) requests, .* longest ([\d.]+) ms", text):
        own = lengths[None if name.startswith("remote") else client]
        assert len(own) == pytest.approx(int(count), rel=0.1)
        # A client's own clock also counts its own code, and its waits for a CPU before it sends.
        assert max(own) == pytest.approx(float(longest), rel=0.1, abs=20)


@pytest.mark.parametrize(("name", "fires"), [("remote-pg-lock", True), ("remote-calm", False)])
def test_the_flight_recorder_sees_a_slow_request(name, fires, tmp_path):
    flow = Replay(in_rounds(trace_path(f"field/{name}") / "perf.data", tmp_path / "perf.data"))
    saved = Watched(flow, Trigger(over_ns=150 * MS), tmp_path).saved
    assert ["billing-job" in headline for _, headline in saved] == [True] * fires


def test_text_does_not_tell_sockets_apart_and_gives_the_same_requests_from_tcp_s_events(tmp_path):
    file = trace_path("field/remote-node-crypto") / "perf.data"
    with (tmp_path / "trace.txt").open("wb") as text:
        subprocess.run([program("perf"), "script", "-f", "--ns", "-G", "-i", file], stdout=text, check=True)
    theirs, ours = (open_trace(path).triage()[0] for path in (file, tmp_path / "trace.txt"))
    assert (ours.comm, ours.requests, ours.uncertain) == (theirs.comm, theirs.requests, False)
    assert ours.duration_ns == pytest.approx(theirs.duration_ns, rel=0.01)
