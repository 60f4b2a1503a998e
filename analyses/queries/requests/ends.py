"""Pairs the ends of channels that have both on this machine, and tells the servers' ends from the clients'."""

from collections import Counter, defaultdict, deque

import numpy as np

from analyses.base.frozen import frozen
from analyses.base.statistics import medians
from analyses.model.delays.thresholds import HABITUAL, MAJORITY, MOSTLY, OFTEN
from analyses.model.io.descriptors import Descriptor
from analyses.model.lists import Opened, Protocol
from analyses.model.tables import Direction, MessageFlag
from analyses.native.arrays import Ints, Mask, Table
from analyses.queries.requests.addresses import noted_sockets, port_of
from analyses.queries.requests.messages import Messages
from analyses.trace import Trace

_EPHEMERAL_PORTS = 32768, 61000  # ip_local_port_range, by default
_EVENTFD_BYTES = 8
_INTERNET = Protocol.TCP, Protocol.UDP
_PORTS = "port", "peer_port"
_PROTOCOLS = {"tcp": Protocol.TCP, "udp": Protocol.UDP}


@frozen
class Ends:
    """Each array has a value for every end."""

    facts: Table
    peer: Ints  # or 0, if that is on another machine or unseen
    is_server: Mask
    is_client: Mask
    is_guessed: Mask  # which of the two it is
    is_stream: Mask  # its messages do not wait for answers
    is_far: Mask  # its peer is on another machine
    is_unproven: Mask  # what it has carried does not tell requests from answers, or from notices that need none


class _Traffic:
    """What passed through each end."""

    def __init__(self, messages: Messages, count: int) -> None:
        self._end, self._count = messages["channel_end"], count
        self.follows = np.diff(self._end, prepend=-1) == 0
        self._firsts = np.flatnonzero(~self.follows)
        self.is_in, self.is_out = messages["state"] == Direction.IN, messages["state"] == Direction.OUT
        self.flags, self.sizes = messages["flags"], messages["size"]
        self.reads, self.writes = self.total(self.is_in), self.total(self.is_out)
        self.datagrams = self.total(self.is_out & (self.flags & MessageFlag.REPEATED == 0), messages["parts"])
        self.turns = self.total(self.is_out & self.follows)  # from reading to writing
        self._gaps = np.diff(messages["begin"], prepend=0)
        self.pauses = self.share(self.is_out & self.follows, MessageFlag.AFTER_SLEEP) > MAJORITY  # before it writes
        self.is_quicker = self._usual_gap_before(self.is_out) < self._usual_gap_before(self.is_in)  # than its peer
        self.says_more = self.total(self.is_out, self.sizes) > self.total(self.is_in, self.sizes)
        # A server that waits for something and answers briefly looks like a client that rests briefly.
        self.could_be_either = self.pauses & self.is_quicker & ~self.says_more

    def total(self, chosen: Mask, weights: Ints | None = None) -> Ints:
        totals, values = np.zeros(self._count, np.int64), chosen if weights is None else weights * chosen
        totals[self._end[self._firsts]] = np.add.reduceat(values, self._firsts, dtype=np.int64)
        return totals

    def share(self, among: Mask, flag: int) -> np.ndarray:
        found: np.ndarray = self.total(among & (self.flags & flag > 0)) / np.maximum(self.total(among), 1)
        return found

    def _usual_gap_before(self, chosen: Mask) -> Ints:
        return medians(self._end[chosen & self.follows], self._gaps[chosen & self.follows], self._count)[1]


def ends_of(trace: Trace, messages: Messages) -> Ends:
    facts = trace.channel_ends.copy()
    _add_notes(facts, noted_sockets(trace))
    traffic = _Traffic(messages, len(facts))
    by_socket = _pair_by_sockets(facts)
    # A socket that is never closed in the trace may not be tied to its descriptor, which then seems another end.
    peer = _pair_by_wakeups(trace, messages, traffic, np.where(facts["thread"][by_socket] > 0, by_socket, 0))
    _pair_by_accepts(trace, facts, by_socket, peer, traffic)
    is_tied = (by_socket > 0) & (peer > 0) & (peer != by_socket)
    for column in ("port", "peer_port", "protocol", "established", "named_at", "named_on"):
        facts[column][peer[is_tied]] = facts[column][by_socket[is_tied]]
    facts["port"][by_socket[is_tied]] = 0
    peer = np.where(peer > 0, peer, np.where(facts["thread"] > 0, by_socket, 0))
    is_counter = traffic.total(traffic.sizes % _EVENTFD_BYTES > 0) == 0  # an eventfd is read and written too
    is_remote = (traffic.share(traffic.is_in, MessageFlag.FROM_NETWORK) > MAJORITY) & ~is_counter
    is_channel = (facts["is_socket"] > 0) | (peer > 0) | is_remote

    how = np.where(facts["how"] > 0, facts["how"], _role_by_port(facts))
    how = np.where((how == 0) & (peer > 0) & (how[peer] > 0), Opened.ACCEPTED + Opened.CONNECTED - how[peer], how)
    seems_server, turns = _agreed(trace, facts, peer, _serves(traffic, peer), traffic.turns)
    is_server = np.where(how > 0, how == Opened.ACCEPTED, seems_server)
    has_dialogue = (traffic.reads > 0) & (traffic.writes > 0)
    wakes = traffic.total(messages["woke"] > 0) > 0
    is_far = (peer == 0) & ~wakes & (is_remote | (facts["port"] > 0) | np.isin(facts["protocol"], _INTERNET))
    is_far |= (peer == 0) & ~wakes & (traffic.share(traffic.is_in, MessageFlag.FROM_NETWORK) > 0)
    # What neither wakes a thread nor comes over the network is a talk with the kernel, such as netlink.
    is_channel &= (has_dialogue | (how > 0)) & ((how == Opened.ACCEPTED) | is_far | wakes | (peer > 0))
    asked = np.where(
        is_server, traffic.share(traffic.is_in, MessageFlag.PAUSED), traffic.share(traffic.is_out, MessageFlag.PAUSED)
    )
    # One pause may be a stall, and a query that is repeated is no stream.
    repeats = traffic.total(traffic.flags & MessageFlag.REPEATED > 0) * has_dialogue
    is_stream = (asked > OFTEN) & (asked * np.where(is_server, traffic.reads, traffic.writes) - repeats > has_dialogue)
    is_stream |= (traffic.reads == 0) & (facts["protocol"] == Protocol.UDP) & (traffic.datagrams >= HABITUAL)  # metrics
    is_stream = np.where(~is_server & (peer > 0), is_stream[peer], is_stream)  # the server's end sees more
    is_unproven = (how == 0) & np.where(is_far, traffic.could_be_either, turns < HABITUAL)
    return Ends(facts, peer, is_channel & is_server, is_channel & ~is_server, how == 0, is_stream, is_far, is_unproven)


def _add_notes(facts: Table, noted: dict[int, Descriptor]) -> None:
    ends, notes = np.fromiter(noted, np.int64), noted.values()
    ports = [port_of(note.local) for note in notes]
    facts["is_socket"][ends], facts["port"][ends] = True, ports
    facts["peer_port"][ends] = [port_of(note.peer) for note in notes]
    facts["protocol"][ends] = [_PROTOCOLS.get(note.protocol, 0) for note in notes]
    serving = ends.compress(list(map(_shows_server, notes, ports)))
    facts["how"][serving[facts["how"][serving] == 0]] = Opened.ACCEPTED


def _shows_server(note: Descriptor, port: int) -> bool:
    is_bound = note.protocol == "udp" and not note.peer and port not in range(*_EPHEMERAL_PORTS)
    return note.is_accepted or is_bound


def _pair_by_sockets(facts: Table) -> Ints:
    """A Unix socket's write makes its peer ready, and the ends of a TCP connection have each other's ports."""
    peer: Ints = facts["peer"].copy()
    peer = np.where(facts["successor"][peer] > 0, facts["successor"][peer], peer)
    peer[peer[peer > 0]] = np.flatnonzero(peer > 0)
    named = np.flatnonzero(facts["peer_port"] * facts["port"] > 0)
    unpaired: dict[tuple[int, int], int] = {}
    named = named[facts["named_at"][named].argsort(kind="stable")]
    for end, port, peer_port in np.column_stack([named, *(facts[key][named] for key in _PORTS)]).tolist():
        other = unpaired.pop((peer_port, port), 0)
        if other and not 0 <= facts["closed"][other] < facts["established"][end]:
            peer[end], peer[other] = other, end
        else:
            unpaired[port, peer_port] = end
    return peer


def _pair_by_wakeups(trace: Trace, messages: Messages, traffic: _Traffic, peer: Ints) -> Ints:
    """A write wakes a thread, whose process then reads as many bytes. Most of an end's wake-ups must agree."""
    pids, end = trace.threads["process"], messages["channel_end"]
    process = np.where(pids > 0, pids, -np.arange(len(pids)))
    writes = np.flatnonzero(traffic.is_out & (messages["woke"] > 0) & (peer[end] == 0))
    reads = np.flatnonzero(traffic.is_in & (peer[end] == 0))
    if not len(writes) or not len(reads):
        return peer
    rows, readers = np.append(writes, reads), np.append(messages["woke"][writes], messages["thread"][reads])
    keys = process[readers] << 32 | traffic.sizes[rows] % (1 << 32)
    order = np.lexsort((messages["begin"][rows], keys))
    rows, keys, readers, is_read = rows[order], keys[order], readers[order], order >= len(writes)
    following = np.minimum.accumulate(np.where(is_read, np.arange(len(rows)), len(rows) - 1)[::-1])[::-1]
    is_vote = ~is_read & is_read[following] & (keys[following] == keys) & (end[rows[following]] != end[rows])
    ends = np.sort([end[rows[is_vote]], end[rows[following[is_vote]]]], axis=0)
    pairs, votes = np.unique(ends[0] * len(peer) + ends[1], return_counts=True)
    cast = traffic.total(traffic.is_out & (messages["woke"] > 0))
    for pair, count in Counter(dict(zip(pairs.tolist(), votes.tolist(), strict=True))).most_common():
        one, other = divmod(pair, len(peer))
        # What one end writes the other reads, but for a message in flight at each edge of the trace.
        counts = sorted((traffic.writes[one] + traffic.reads[one], traffic.writes[other] + traffic.reads[other]))
        is_balanced = counts[0] + 2 >= MOSTLY * counts[1] and traffic.reads[[one, other]].all()
        if not peer[one] and not peer[other] and is_balanced and count > OFTEN * (cast[one] + cast[other]):
            peer[one], peer[other] = other, one
    return peer


def _pair_by_accepts(trace: Trace, facts: Table, by_socket: Ints, peer: Ints, traffic: _Traffic) -> None:
    """Adds to `peer`. A write to a busy server wakes nobody, but it accepts connections in the order that they came."""
    is_free = (peer == 0) & (facts["thread"] > 0) & (traffic.share(traffic.is_in, MessageFlag.FROM_NETWORK) == 0)
    is_local = (by_socket > 0) | (facts["port"] == 0)
    ready = np.where(by_socket > 0, facts["established"][by_socket], facts["established"])
    clients = np.flatnonzero(is_free & (facts["how"] == Opened.CONNECTED) & is_local & (ready >= 0))
    accepted = np.flatnonzero(is_free & (facts["how"] == Opened.ACCEPTED) & (facts["port"] == 0) & (traffic.reads > 0))
    read, written = (traffic.total(way, traffic.sizes) for way in (traffic.is_in, traffic.is_out))
    first_sizes, process = traffic.total(~traffic.follows, traffic.sizes), trace.owners.main_threads[facts["thread"]]
    waiting: dict[int, deque[int]] = defaultdict(deque)  # by the size of their first message
    for client in clients[ready[clients].argsort(kind="stable")].tolist():
        waiting[first_sizes[client]].append(client)
    for end in accepted[facts["opened"][accepted].argsort(kind="stable")].tolist():
        queue = waiting[first_sizes[end]]
        while queue and 0 <= facts["closed"][queue[0]] < facts["opened"][end]:
            queue.popleft()
        if not queue or ready[queue[0]] > facts["opened"][end] or process[queue[0]] == process[end]:
            continue
        # With no socket to show that its server is on this machine, all that passed must agree.
        if by_socket[queue[0]] or (read[end], written[end]) == (written[queue[0]], read[queue[0]]):
            peer[end] = client = queue.popleft()
            peer[client] = end


def _role_by_port(facts: Table) -> Ints:
    """The kernel gives a client's end a port from one range."""
    own, other = ((facts[key] >= _EPHEMERAL_PORTS[0]) & (facts[key] < _EPHEMERAL_PORTS[1]) for key in _PORTS)
    return np.select([own & ~other, other & ~own], [Opened.CONNECTED, Opened.ACCEPTED], 0)


def _serves(traffic: _Traffic, peer: Ints) -> Mask:
    """With nothing else to go by: a server writes because it has read, and a client because its time has come.

    Where both sleep before they write, the server is the quicker. Where neither does, it says more.
    With too few messages for that, the client is the one that spoke first.
    """
    pauses, is_quicker, says_more = traffic.pauses, traffic.is_quicker, traffic.says_more
    alone = ~pauses | is_quicker
    paired = np.where(pauses != pauses[peer], ~pauses, np.where(pauses, is_quicker, says_more))
    serves = np.where(peer > 0, paired, alone)
    serves = np.where(traffic.turns < HABITUAL, traffic.total(traffic.is_in & ~traffic.follows) > 0, serves)
    return np.where((peer > 0) & (np.arange(len(peer)) > peer), ~serves[peer], serves)


def _agreed(trace: Trace, facts: Table, peer: Ints, serves: Mask, turns: Ints) -> tuple[Mask, Ints]:
    """All connections between two programs go one way, as in a pool. Also gives how many turns show which."""
    paired = np.flatnonzero(peer > 0)
    programs = np.zeros(len(peer), np.int64)
    programs[paired] = np.unique(trace.process_names(facts["thread"][paired]), return_inverse=True)[1]
    ends = paired[programs[paired] != programs[peer[paired]]]
    _, groups = np.unique(programs[ends] * len(peer) + programs[peer[ends]], return_inverse=True)
    weights = turns[ends] + turns[peer[ends]]
    votes = np.bincount(groups, np.where(serves[ends], weights, -weights))[groups]
    serves, turns = serves.copy(), turns.copy()
    serves[ends] = np.where(votes == 0, serves[ends], votes > 0)
    turns[ends] = np.bincount(groups, turns[ends])[groups]
    return serves, turns
