"""Judges requests against their service's usual time. Where a request is known, no sleep need be guessed at."""

import numpy as np

from analyses.detect.candidates import Candidate
from analyses.model.delays.thresholds import HABITUAL, MAJORITY, NEARLY_ALL
from analyses.model.delays.waits import TURNS, Evidence, Wait
from analyses.model.io.requests import Request, RequestFlag
from analyses.model.records import Missing
from analyses.native.arrays import Ints, Mask, Table, among, distinct
from analyses.queries.requests.table import Requests, requests_of
from analyses.trace import Trace, per_trace

_GUESSED_ANSWERS = (
    Evidence.ASKED,
    Evidence.LOCKSTEP,
    Evidence.MID_TURN,
    Evidence.HABIT,
    Evidence.ASKED_ONCE,
    Evidence.MID_SPAN,
)


def request_candidates(trace: Trace, chosen: Mask, least_ns: int) -> Table:
    """A request's victim is its client; or its server, if the client is elsewhere or is not among the chosen."""
    requests = requests_of(trace)
    rows, clients = requests.rows, requests.column("client")
    victims = np.where(chosen[clients], clients, requests.column("server"))
    evidence = _evidence(requests, slice(None), trace.whole.end)
    numbers = np.flatnonzero(
        ~among(evidence, Evidence.NONE, Evidence.USUAL_REQUEST) & chosen[victims] & (requests.lengths >= least_ns)
    )
    table = np.zeros(len(numbers), Candidate.dtype)
    table["thread"], table["begin"], table["end"] = victims[numbers], rows["begin"][numbers], rows["end"][numbers]
    table["evidence"], table["usual"], table["request"] = evidence[numbers], requests.usual[numbers], numbers
    table["cpu"], table["prio"] = -1, Missing.VALUE
    return table


def _evidence(requests: Requests, which: slice, trace_end: int) -> Ints:
    rows, flags, is_slow = requests.rows[which], requests.column("flags")[which], requests.is_slow[which]
    was_closed = (flags & RequestFlag.UNANSWERED > 0) & (rows["end"] < trace_end)  # a goodbye needs no answer
    cases = {  # the first that holds
        Evidence.NONE: flags & RequestFlag.UNPROVEN > 0,
        Evidence.USUAL_REQUEST: ~is_slow & ((requests.usual[which] > 0) | was_closed),
        Evidence.OVERLAPPED_REQUEST: flags & RequestFlag.OVERLAPPED > 0,
        Evidence.UNJUDGED_REQUEST: ~is_slow,
    }
    return np.select(list(cases.values()), list(cases), Evidence.SLOW_REQUEST)


def request_wait(trace: Trace, requests: Requests, number: int, thread: int) -> Wait:
    request = Request.of(requests.rows[number])
    evidence = Evidence(_evidence(requests, slice(number, number + 1), trace.whole.end)[0])
    if evidence == Evidence.SLOW_REQUEST and _times_as_slow(requests, request) >= HABITUAL:
        evidence = Evidence.OFTEN_SLOW_REQUEST
    span = trace.thread_spans.at(thread, max(request.end - 1, 0))
    cpu, prio = (span.cpu, span.prio) if span else (-1, Missing.VALUE)
    is_open = bool(request.flags & RequestFlag.UNANSWERED) and request.end >= trace.whole.end
    is_open |= bool(request.flags & RequestFlag.ANSWER_UNSEEN)
    usual_ns = int(requests.usual[number])
    return Wait(thread, request.begin, request.end, cpu, prio, evidence, is_open, None, usual_ns, request)


def _times_as_slow(requests: Requests, request: Request) -> int:
    """On how many occasions its service took half as long or more. Requests that wait together are one occasion."""
    alike = requests.rows[requests.is_slow & (requests.lengths >= MAJORITY * (request.end - request.begin))]
    alike = alike[alike["service"] == request.service]
    count = free_from = 0
    for begin, end in alike[["begin", "end"]][alike["end"].argsort()].tolist():
        if begin >= free_from and count < HABITUAL:
            count, free_from = count + 1, end
    return count


def told_by_requests(trace: Trace, found: Table) -> Mask:
    """Which of these sleeps and turns the table of requests has a better account of.

    Those are a client's wait for its answer, a server's long turn on a request that was slow, and all that a server
    does between requests.
    """
    requests = requests_of(trace)
    is_wait, is_turn = among(found["evidence"], *_GUESSED_ANSWERS), among(found["evidence"], *TURNS)
    if not (is_wait | is_turn).any():
        return is_wait
    is_sure = requests.column("flags") & (RequestFlag.OVERLAPPED | RequestFlag.UNPROVEN) == 0
    is_slow = is_sure & requests.is_slow
    told = is_wait & _is_inside(found, requests, "client", is_sure)
    told |= (is_wait | is_turn) & _is_between_requests(trace, found)
    for side in ("client", "server"):
        told |= (is_wait | is_turn) & _is_inside(found, requests, side, is_slow)
    return told


@per_trace
def _servers_in_full_view(trace: Trace) -> Mask:
    """The threads that serve, in processes all of whose requests are seen from their arrival on."""
    requests, process = requests_of(trace), trace.owners.eldest
    is_served, ends = requests.column("server") > 0, requests.ends
    servers, flags = requests.column("server")[is_served], requests.column("flags")[is_served]
    is_doubtful = (requests.rows["arrived"][is_served] < 0) | (
        flags & (RequestFlag.OVERLAPPED | RequestFlag.UNPROVEN) > 0
    )
    in_view: Mask = np.bincount(servers, minlength=len(process)) >= HABITUAL
    counts = np.bincount(process[servers], minlength=len(process))
    in_view &= (np.bincount(process[servers], is_doubtful, len(process)) <= (1 - NEARLY_ALL) * counts)[process]
    return in_view & ~np.isin(process, process[ends.facts["thread"][ends.is_stream]])


def _is_between_requests(trace: Trace, found: Table) -> Mask:
    """What a server does while nobody waits for it is its own affair."""
    requests, process = requests_of(trace), trace.owners.eldest
    is_between: Mask = _servers_in_full_view(trace)[found["thread"]]
    for server in distinct(process[found["thread"][is_between]]).tolist():
        its = np.flatnonzero(process[requests.column("server")] == server)
        begins, ends = requests.rows["begin"][its], requests.rows["end"][its]
        is_own = is_between & (process[found["thread"]] == server)
        last = begins.searchsorted(found["end"][is_own]) - 1
        is_between[is_own] = (last < 0) | (np.maximum.accumulate(ends)[last] <= found["begin"][is_own])
    return is_between


def _is_inside(found: Table, requests: Requests, side: str, among: Mask) -> Mask:
    """Whether most of each candidate lies in one of these requests, with its own thread on that side."""
    rows, on_side = requests.rows, requests.column(side)
    numbers = np.flatnonzero(among & np.isin(on_side, found["thread"]))
    numbers = numbers[on_side[numbers].argsort(kind="stable")]
    threads, firsts = np.unique(on_side[numbers], return_index=True)
    is_inside = np.zeros(len(found), np.bool_)
    for thread, its in zip(threads.tolist(), np.split(numbers, firsts[1:]), strict=False):
        is_own = found["thread"] == thread
        begins, ends = found["begin"][is_own], found["end"][is_own]
        since, until = rows["begin"][its], np.maximum.accumulate(rows["end"][its])
        last = since.searchsorted((begins + ends) // 2, "right") - 1
        first = until.searchsorted(until[last])  # of those begun by the middle, the one that ends last
        shared = np.minimum(until[last], ends) - np.maximum(since[first], begins)
        is_inside[is_own] = (last >= 0) & (shared > MAJORITY * (ends - begins))
    return is_inside
