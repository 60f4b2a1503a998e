"""Completes the table of requests with those that only wake-ups show: over pipes, or with no syscalls recorded."""

from dataclasses import replace

import numpy as np

from analyses.base.errors import TraceError
from analyses.detect.baselines.habits import exchanges
from analyses.detect.judging import is_client, verdict
from analyses.detect.order import budget
from analyses.detect.order.findings import Finding
from analyses.detect.requests import request_wait
from analyses.explain.delay import Delay
from analyses.model.io.requests import KnownBy, RequestFlag
from analyses.model.tables import ThreadId, ThreadSpan
from analyses.native.arrays import Table
from analyses.queries.requests.table import Requests, Service, blank_requests, requests_of
from analyses.trace import Trace, per_trace


@per_trace
def all_requests(trace: Trace) -> Requests:
    known = requests_of(trace)
    sleeps = _waits_for_answers(trace, known.rows)
    servers, which = np.unique(sleeps["subject"], return_inverse=True)
    programs, service_of = np.unique(trace.process_names(servers), return_inverse=True)
    guessed = blank_requests(len(sleeps))
    guessed["begin"] = guessed["sent"] = sleeps["begin"]
    guessed["end"] = guessed["received"] = sleeps["end"]
    guessed["client"], guessed["server"] = sleeps["thread"], sleeps["subject"]
    guessed["service"] = len(known.services) + service_of[which]
    guessed["known_by"], guessed["flags"] = KnownBy.WAKEUPS, RequestFlag.ROLE_GUESSED
    rows = np.concatenate([known.rows, guessed])
    return replace(
        known,
        rows=rows[rows["begin"].argsort(kind="stable")],
        services=[*known.services, *(Service(program, True, 0) for program in programs.tolist())],
        streams=np.append(known.streams, np.zeros(len(programs), np.int64)),
    )


def _waits_for_answers(trace: Trace, known: Table) -> Table:
    """Of the programs' threads that have no request on a channel."""
    threads = ~(trace.owners.is_kernel | trace.owners.is_tracer)
    threads[: ThreadId.FIRST] = threads[known["client"]] = threads[known["server"]] = False
    parts = [np.empty(0, ThreadSpan.dtype)]
    for spans in filter(len, budget.batches(trace, budget.everything(trace, threads))):
        asked, lockstep = exchanges(trace, spans)
        pairs, firsts = np.unique(lockstep["thread"], return_index=True)
        clients = pairs[[is_client(trace, ThreadSpan.of(sleep)) for sleep in lockstep[firsts]]]
        parts += asked, lockstep[np.isin(lockstep["thread"], clients)]
    sleeps: Table = np.concatenate(parts)
    return sleeps.compress(~trace.owners.is_kernel[sleeps["subject"]])


def request_finding(trace: Trace, number: int) -> Finding:
    """Any one of `all_requests`, explained, whether or not it was slow."""
    requests = all_requests(trace)
    if not 0 <= number < len(requests.rows):
        raise TraceError(f"the trace has no request with the id {number}")
    if not requests.lengths[number]:
        raise TraceError("that request took no time on the trace's clock, so there is nothing to explain")
    client, server = requests.rows[["client", "server"]][number].tolist()
    delay = Delay(trace, request_wait(trace, requests, number, client or server))
    return Finding(delay, verdict(delay).value, [delay.wait])
