"""Who is charged for a sleep that a packet ended."""

from analyses.explain.causes.entry import Causes, Match
from analyses.explain.causes.far_side import LOSS_ADVICE, PEER_ADVICE, SHAPING_ADVICE
from analyses.explain.causes.sleep import Sleep
from analyses.explain.clues.packets import retransmission_before
from analyses.model.delays.causes import About, Activity, CauseType
from analyses.model.delays.thresholds import SHORTEST_RTO_NS
from analyses.model.recording import Family
from analyses.model.tables import Flag, Reason

PACKETS: Causes[Sleep] = Causes()


@PACKETS.add(
    CauseType(
        kind="network",
        activity=Activity.NETWORK,
        about=About.NOTHING,
        name="queueing discipline",
        label="network: this machine's queueing discipline",
        clause="this machine's queueing discipline held a packet for {amount}",
        advice=SHAPING_ADVICE,
    )
)
def _shaped(sleep: Sleep) -> Match:
    """Its timer raised NET_TX, which sent the packet on to this machine."""
    return 0 if sleep.ending.reason == Reason.SHAPED else None


def _resent(label: str, awaited: str, advice: str = LOSS_ADVICE, name: str = "retransmission") -> CauseType:
    return CauseType(
        kind="network",
        activity=Activity.NETWORK,
        about=About.NOTHING,
        name=name,
        label=f"network: {label}",
        awaited=f"the network: {awaited}",
        advice=advice,
    )


@PACKETS.add(_resent("a retransmission", "a retransmission{resent_to}"))
def _retransmission(sleep: Sleep) -> Match:
    """TCP's timers run in the TIMER softirq. A packet that one sends to this machine raises NET_RX right there."""
    is_on_timer = sleep.ending.reason == Reason.RETRANSMISSION
    return 0 if is_on_timer and retransmission_before(sleep.trace, sleep.ending) else None


@PACKETS.add(
    _resent(
        "likely a delayed ACK",
        "likely a delayed ACK, as the packet left on a timer and was no retransmission",
        "Small writes waited for an ACK. Set TCP_NODELAY, or write each message in one call.",
        name="delayed ACK",
    )
)
def _delayed_ack(sleep: Sleep) -> Match:
    """A longer wait is for a probe or a repeated SYN-ACK, which have no such event either."""
    ending = sleep.ending
    is_on_timer = ending.reason == Reason.RETRANSMISSION and sleep.trace.has(Family.RETRANSMISSIONS)
    return 0 if is_on_timer and ending.end - ending.begin < SHORTEST_RTO_NS else None


@PACKETS.add(
    _resent(
        "likely a retransmission",
        "likely a retransmission, as the packet left on a timer",
        f"{LOSS_ADVICE} About 40 ms is a delayed ACK: try TCP_NODELAY.",
    )
)
def _likely_retransmission(sleep: Sleep) -> Match:
    return 0 if sleep.ending.reason == Reason.RETRANSMISSION else None


@PACKETS.add(_resent("likely a retransmission", "likely a retransmission{resent_to}, which the answer soon followed"))
def _answer_to_retransmission(sleep: Sleep) -> Match:
    is_request = sleep.ending.reason in (Reason.PACKET, Reason.NETWORK) and sleep.span.flags & Flag.SENT
    return 0 if is_request and retransmission_before(sleep.trace, sleep.ending) else None


def _network(about: About, name: str) -> CauseType:
    return CauseType(
        kind="network",
        activity=Activity.NETWORK,
        about=about,
        name=name,
        label="network: {name}",
        awaited="the network ({route})",
        advice=PEER_ADVICE,
        wants=(Family.PACKETS,),
        is_listening=True,
    )


@PACKETS.add(_network(About.DEVICE, "{peer_or_device}"))
def packet(sleep: Sleep) -> Match:
    return sleep.ending.subject if sleep.ending.reason == Reason.PACKET else None


@PACKETS.add(_network(About.LINE, "{peer_or_device}"))
def _network_interrupt(sleep: Sleep) -> Match:
    return sleep.ending.subject if sleep.ending.reason == Reason.NETWORK else None
