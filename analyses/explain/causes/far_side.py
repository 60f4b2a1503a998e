"""Who is charged while a request is on no thread of this machine. Each cause's subject is the client's end."""

from analyses.model.delays.causes import About, Activity, CauseType, Culprit
from analyses.model.delays.thresholds import (
    FIRST_SYN_TIMEOUT_NS,
    MOST_RETRANSMISSIONS,
    REACTION_NS,
    ROUND_TRIP_SHARE,
    SHORTEST_RTO_NS,
)
from analyses.model.io.requests import Request, RequestFlag
from analyses.model.recording import Family
from analyses.model.tables import Change, LineKind, ThreadId
from analyses.queries.requests.overflows import overflows
from analyses.queries.requests.table import requests_of
from analyses.trace import Trace

LOSS_ADVICE = "Look for drops: `nstat TcpRetransSegs`, `tc -s qdisc`, firewall rules, a full listen queue."
PEER_ADVICE = (
    "Nothing on this machine held it up. Look at the peer's own latency, and at `ss -ti` and `nstat TcpRetransSegs` "
    "for losses on the way."
)
SHAPING_ADVICE = "This machine's traffic control delays or limits its packets: `tc -s qdisc` shows where."
_BACKLOG_ADVICE = "Raise the server's backlog and net.core.somaxconn, or have it accept sooner."


def _cause(name: str, clause: str, advice: str) -> CauseType:
    return CauseType(
        kind="network",
        activity=Activity.NETWORK,
        about=About.PEER,
        name=name,
        label="network: {name}",
        clause=clause,
        advice=advice,
    )


REMOTE = CauseType(
    kind="network",
    activity=Activity.NETWORK,
    about=About.PEER,
    label="network: {name}",
    awaited="{subject}, over the network",
    advice=PEER_ADVICE,
    is_listening=True,
)
ASKED_AGAIN = _cause(
    "timeout",
    "a query to {subject} went unanswered and was sent again after a timeout, which took {amount}",
    "The query or its answer was lost, or the peer is down. For DNS, check the servers in /etc/resolv.conf, and "
    "`nstat UdpRcvbufErrors` there.",
)
_RETRANSMITTED = _cause(
    "retransmission",
    "{sufferer} waited {amount} for {subject}, likely for a retransmission, which the answer soon followed",
    LOSS_ADVICE,
)
_SHAPED = _cause(
    "queueing discipline",
    "this machine's queueing discipline likely held its packets to {subject} for {amount}",
    SHAPING_ADVICE,
)
_SYN_LOST = _cause("retransmission", "its SYN to {subject} was likely sent again, which took {amount}", LOSS_ADVICE)
_LISTEN_QUEUE = _cause(
    "listen queue",
    "its handshake was retransmitted, which took {amount}, likely as the server's listen queue (backlog) was full",
    f"`nstat -az TcpExtListenOverflows` confirms it. {_BACKLOG_ADVICE}",
)
_COUNTED_LISTEN_QUEUE = _cause(
    "listen queue",
    "its handshake was retransmitted, which took {amount}, as a full listen queue (backlog) had dropped it",
    _BACKLOG_ADVICE,
)
DROPPED = _cause("listen queue", "a full listen queue (backlog) dropped their SYNs", _BACKLOG_ADVICE)


def handshake(trace: Trace, request: Request) -> Culprit:
    """The kernel drops a SYN at a full listen queue with no event. But then others have just filled that queue."""
    facts = requests_of(trace).ends.facts
    port, began = facts["port"][request.server_end], facts["opened"][request.client_end]
    were_queued = (facts["port"] == port) & (abs(facts["established"] - began) < FIRST_SYN_TIMEOUT_NS)
    were_queued &= facts["established"] >= 0
    were_queued[request.server_end] = False
    if port and any(one.begin <= began + REACTION_NS and began < one.end for one in overflows(trace)):
        return Culprit(_COUNTED_LISTEN_QUEUE, request.client_end)
    return Culprit(_LISTEN_QUEUE if port and were_queued.any() else _SYN_LOST, request.client_end)


def remote(trace: Trace, request: Request, arrival: int) -> Culprit:
    """What this machine did just before the answer came may have been what the answer waited for."""
    length = arrival - request.sent
    just_before = arrival - int(max(ROUND_TRIP_SHARE * length, REACTION_NS))
    cause = REMOTE
    if request.flags & RequestFlag.RESENT:
        cause = ASKED_AGAIN
    elif request.received >= 0 and _was_released(trace, max(just_before, request.sent + REACTION_NS), arrival):
        cause = _SHAPED
    elif request.received >= 0 and length >= SHORTEST_RTO_NS and trace.has(Family.RETRANSMISSIONS):
        changes = trace.changes.rows(ThreadId.UNKNOWN, request.sent, arrival)
        tries = changes["begin"][changes["state"] == Change.RETRANSMISSION]
        cause = _RETRANSMITTED if 0 < len(tries) <= MOST_RETRANSMISSIONS and tries[-1] >= just_before else cause
    return Culprit(cause, request.client_end)


def _was_released(trace: Trace, since: int, until: int) -> bool:
    """Whether a queueing discipline's timer let packets go in this time."""
    return any(
        len(trace.frames.rows(number, since, until)) and trace.line_name(number) == "qdisc_watchdog"
        for number, line in enumerate(trace.lines)
        if line.kind == LineKind.HRTIMER and not line.wakeups
    )
