"""The peer of a packet comes from its raw event."""

import pytest

from analyses import open_trace
from analyses.sources.tracers.lttng import Lttng
from tests.support.ctf_writer import EVENTS, TraceWriter
from tests.support.scene import MS, NET_RX

SWITCH = "sched_switch: prev_comm={} prev_pid={} prev_prio=120 prev_state={} ==> next_comm={} next_pid={} next_prio=120"
RESENT = """\
# tracer: nop
  client-100 [000] d..1. 1.000000: sys_enter: NR 42 (3, 0, 0, 0, 0, 0)
  client-100 [000] d..1. 1.000010: {sleeps}
  <idle>-0 [000] ..s1. 2.000000: softirq_entry: vec=1 [action=TIMER]
  <idle>-0 [000] ..s1. 2.000001: softirq_raise: vec=3 [action=NET_RX]
  <idle>-0 [000] ..s1. 2.000002: tcp_retransmit_skb: sport=40000 dport=5432 saddr=10.0.3.8 daddr=10.0.3.7
  <idle>-0 [000] ..s1. 2.000002: softirq_exit: vec=1 [action=TIMER]
  <idle>-0 [000] ..s1. 2.000003: softirq_entry: vec=3 [action=NET_RX]
  <idle>-0 [000] d.s1. 2.000004: sched_waking: comm=client pid=100 prio=120 target_cpu=000
  <idle>-0 [000] ..s1. 2.000005: softirq_exit: vec=3 [action=NET_RX]
  <idle>-0 [000] d..1. 2.000010: {runs}
  client-100 [000] d..1. 2.000020: sys_exit: NR 42 = 0
""".format(
    sleeps=SWITCH.format("client", 100, "S", "swapper/0", 0), runs=SWITCH.format("swapper/0", 0, "R", "client", 100)
)


def test_a_retransmission_names_its_peer(tmp_path):
    (tmp_path / "trace").write_text(RESENT)
    row = open_trace(tmp_path / "trace").explain("client", "500ms")
    assert "a retransmission to 10.0.3.7:5432" in row.summary


@pytest.mark.parametrize(
    ("steps", "is_named"),
    [
        ([(99.5, "entry"), (99.6, "packet")], True),
        ([(90, "entry"), (91, "packet")], False),
        ([(99.5, "entry"), (99.6, "packet"), (99.7, "exit"), (99.8, "entry")], False),
    ],
)
def test_a_packet_names_the_peer_of_a_wake_up_just_after_it_in_the_same_softirq(tmp_path, monkeypatch, steps, is_named):
    monkeypatch.setattr(Lttng, "peer", lambda _, fields: fields["saddr"])  # the writer has no nested fields
    events = {**EVENTS, "net_if_receive_skb": {"name": "string", "saddr": "string"}}
    with TraceWriter(tmp_path, events=events) as trace:
        trace.switch(0, 0, 0, 100)
        trace.switch(10 * MS, 0, 100, 0)
        for time, step in steps:
            event = (
                ("net_if_receive_skb", b"eth0", b"10.0.3.7") if step == "packet" else (f"irq_softirq_{step}", NET_RX)
            )
            trace.event(round(time * MS), 0, *event)
        trace.wake(100 * MS, 0, 100)
        trace.event(100 * MS, 0, "irq_softirq_exit", NET_RX)
        trace.switch(101 * MS, 0, 0, 100)
    row = open_trace(tmp_path).explain(100, 50 * MS)
    assert (row.cause_kind, "10.0.3.7" in row.summary) == ("network", is_named)
