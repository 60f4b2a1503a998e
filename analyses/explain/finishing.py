"""Looks up all that is said of a delay: names, files, peers and stacks. Ranking needs none of it."""

import re
from dataclasses import replace
from functools import partial

import numpy as np

from analyses.describe.explanation import Asked, Charge, Explanation, Location, OtherCpus, Party, Queued
from analyses.explain.causes.blocked import in_span
from analyses.explain.causes.filesystems import NFS
from analyses.explain.causes.on_cpu import QUOTA, held_cpu, worked
from analyses.explain.causes.unknown import LOST
from analyses.explain.clues.disks import disk_wait
from analyses.explain.clues.files import blocked_on
from analyses.explain.clues.locations import culprits_location, victims_location
from analyses.explain.clues.other_cpus import other_cpus
from analyses.explain.clues.packets import answering_peer, nfs_server, peer_of, resent_to
from analyses.explain.delay import Delay
from analyses.model.cgroups.limits import IO, MEMORY
from analyses.model.delays.causes import About, Activity, Culprit, Link
from analyses.model.delays.thresholds import FLOOR_NS, MAJORITY, NOTABLE_NS
from analyses.model.io.requests import KnownBy, Request, RequestFlag
from analyses.model.records import Missing
from analyses.model.tables import LineKind, is_real_time
from analyses.native.arrays import distinct
from analyses.queries.events.nesting import own_spans, span_name, spans_around
from analyses.queries.programs import program_of
from analyses.queries.requests.addresses import client_name, peer_address, peer_name
from analyses.queries.requests.overflows import overflows
from analyses.queries.requests.table import requests_of
from analyses.queries.stacks.tallies import has_stacks

_ADDRESS = re.compile(r"(.*\+)?0x[0-9a-f]+")
_MOST_NESTED = 2  # a pause, in which a thread that is slow to stop is polled for


def finish(delay: Delay, nested: int = 0) -> Explanation:
    """Naming a stack may read a large binary, so lesser causes get theirs only on request."""
    trace, wait, main, queued = delay.trace, delay.wait, delay.main, delay.held_up
    charges = {culprit: _in_depth(delay, culprit) for culprit in delay.culprits}
    charges[main] = _with_span(delay, _with_stack(delay, main, charges[main]))
    calls = delay.path.long_calls(main.subject) if main.type is worked else {}
    long_calls = [call for call, length in calls.items() if length > MAJORITY * delay.totals[main]]
    return Explanation(
        wait=wait,
        asked=_asked(delay, wait.request) if wait.request else None,
        victim=party(delay, wait.thread),
        wall_time=trace.wall_time(wait.begin),
        syscall=trace.syscall_name(wait.blocked.syscall) if wait.blocked else None,
        location=_named(delay, victims_location(trace, wait)),
        spans=_span_names(delay, wait.thread, wait.begin, wait.end),
        causes=list(charges.values()),
        crowd=delay.crowd,
        neighbour=delay.neighbour,
        is_uncertain=delay.is_uncertain,
        is_unseen=main.type is LOST,
        is_guessed=delay.path.is_guessed,
        is_inversion=delay.is_inversion,
        was_only_interrupted=delay.was_only_interrupted,
        main=charges[main],
        main_prio=delay.priority_of(main.subject) if main.type.about is About.THREAD else Missing.VALUE,
        long_call=trace.syscall_name(long_calls[0]) if long_calls else None,
        slowdown=delay.slowdown,
        other_cpus=_other_cpus(delay),
        sufferer=party(delay, _sufferer(delay)),
        queued=Queued(party(delay, queued.thread), queued.cpu, delay.priority_of(queued.thread)) if queued else None,
        inner=finish(delay.inner, nested + 1) if nested < _MOST_NESTED and delay.inner else None,
        link=_link(delay),
        recording=trace.recording,
        invocation=trace.invocation,
        has_samples=has_stacks(trace, on_cpu=True),
    )


def with_all_stacks(delay: Delay, told: Explanation) -> Explanation:
    """`told` is the finished delay."""
    pairs = zip(delay.culprits, told.causes, strict=True)
    causes = [one if one is told.main else _with_stack(delay, culprit, one) for culprit, one in pairs]
    inner = with_all_stacks(delay.inner, told.inner) if delay.inner and told.inner else None
    return replace(told, causes=causes, inner=inner)


def _with_stack(delay: Delay, culprit: Culprit, found: Charge) -> Charge:
    location = culprits_location(delay.trace, delay.wait, delay.path, culprit)
    return found if location == Location() else replace(found, location=_named(delay, location))


def _with_span(delay: Delay, main: Charge) -> Charge:
    """The application's span that the root cause worked or slept in."""
    thread, path = delay.main.subject, delay.path
    if main.type.about is not About.THREAD or main.span_name or not len(own_spans(delay.trace, thread)):
        return main
    legs = path.runs[thread] if main.type is worked else [leg for leg in path.legs if leg.culprit == delay.main]
    if not legs:
        return main
    around = _span_names(delay, thread, min(leg.begin for leg in legs), max(leg.end for leg in legs))
    return replace(main, span_name=around[-1]) if around else main


def _span_names(delay: Delay, thread: int, begin: int, end: int) -> list[str]:
    """Without the functions that are known only by their address."""
    names = (span_name(delay.trace, number) for number in spans_around(delay.trace, thread, begin, end))
    return [name for name in names if not _ADDRESS.fullmatch(name)]


def _other_cpus(delay: Delay) -> OtherCpus | None:
    """The balancer needs a tick or two to move an ordinary thread. Most of the kernel's own are bound to their CPU."""
    if delay.main.type is not held_cpu:
        return None
    waiter, stretches = delay.held_up.thread if delay.held_up else delay.wait.thread, delay.path.ledger.stretches
    prio = delay.priority_of(waiter) if delay.held_up else delay.wait.prio
    holders = [culprit for culprit in delay.totals if culprit.type is held_cpu]
    is_brief = sum(delay.totals[one] for one in holders) < (FLOOR_NS if is_real_time(prio) else NOTABLE_NS)
    if is_brief or delay.trace.owners.is_kernel[waiter]:
        return None
    queued = {id(one): one for holder in holders for one in stretches[holder]}
    return other_cpus(delay.trace, list(queued.values()))


def _sufferer(delay: Delay) -> int:
    """A request that is held up on its way keeps its client waiting. Its server is merely at rest."""
    cause, request, sufferer = delay.main.type, delay.wait.request, delay.sufferer_of(delay.main)
    return delay.wait.thread if request and cause.is_in_transit and sufferer == request.server else sufferer


def _link(delay: Delay) -> Link | None:
    """How the path came to the thread that worked, or that the root cause held up."""
    trace, wait = delay.trace, delay.wait
    thread = delay.main.subject if delay.main.type is worked else delay.sufferer_of(delay.main)
    followed = [step for step, length in delay.path.links.items() if length > MAJORITY * wait.length]
    if found := next((link for link, to in followed if link and to == thread), None):
        return found
    if wait.request is None or not wait.request.server_end:
        return None
    rows, others = requests_of(trace).rows, [to for _, to in followed if to != wait.request.client]
    servers = distinct(rows["server"][np.isin(rows["client"], others)])
    is_client = requests_of(trace).services[wait.request.service].program in trace.process_names(servers)
    return Link.OPEN_SESSION if is_client else None


def _asked(delay: Delay, request: Request) -> Asked:
    trace, requests = delay.trace, requests_of(delay.trace)
    if request.known_by == KnownBy.WAKEUPS:
        return Asked(trace.thread_name(request.server, request.end), None, 1, None)
    if request.flags & RequestFlag.DROPPED:
        dropped = sum(one.amount for one in overflows(trace) if one.begin <= request.begin < one.end)
        return Asked(requests.services[request.service].label, None, dropped, None)
    numbers = requests.during(request.begin, request.end)
    rows, service = requests.rows[numbers], requests.services[request.service]
    held_up = np.count_nonzero((rows["service"] == request.service) & requests.is_slow[numbers])
    behind = None
    if delay.wait.was_queued:
        others = rows[(rows["server"] == request.server) & (rows["server_end"] != request.server_end)]
        others = others[(others["taken"] >= 0) & (others["answered"] >= 0)]
        shared = others["answered"].clip(None, request.end) - others["taken"].clip(request.begin)
        if np.count_nonzero(shared > MAJORITY * delay.wait.length) == 1:
            behind = client_name(trace, Request.of(others[shared.argmax()]))
    peer = None if request.client else peer_address(trace, request.server_end)
    return Asked(service.label if service.is_local else "", peer, max(int(held_up), 1), behind)


def party(delay: Delay, thread: int) -> Party:
    trace, owners = delay.trace, delay.trace.owners
    name, is_kernel, is_tracer = trace.thread_name(thread, delay.wait.end), owners.is_kernel, owners.is_tracer
    group, ids = owners.group_of(thread, delay.wait.end - 1), (trace.tid(thread), trace.pid(thread))
    inside = group.name if group and owners.groups.are_known else None, int(owners.inner_pids[thread]) or None
    return Party(thread, name, *ids, bool(is_kernel[thread]), bool(is_tracer[thread]), *inside)


def _limited_group(delay: Delay, culprit: Culprit) -> str | None:
    """The innermost that is known to have the limit, or else the thread's own."""
    owners, thread, time = delay.trace.owners, delay.sufferer_of(culprit), delay.wait.end
    limiting = owners.groups.limiting(thread, time, IO if culprit.type.activity is Activity.DISK else MEMORY)
    group = limiting[0][0] if limiting else None if owners.groups.has_limits else owners.group_of(thread, time)
    return group.name if group and not group.is_root else None


def charge(delay: Delay, culprit: Culprit) -> Charge:
    """With its names alone."""
    trace, (cause, subject, detail) = delay.trace, culprit
    named = partial(Charge, cause, delay.totals[culprit], delay.cpu_of(culprit), is_named=bool(subject), detail=detail)
    match cause.about:
        case About.THREAD:
            thread, call = party(delay, subject), trace.syscall_name(detail) if cause.kind == "syscall" else None
            program = program_of(trace, subject) if "{program}" in cause.name else ""
            span = span_name(trace, detail) if cause is in_span else ""
            return named(subject=thread.name, thread=thread, call=call, program=program, span_name=span)
        case About.LINE:
            kind = LineKind(trace.lines[subject].kind)
            return named(subject=trace.line_name(subject), line_kind=kind, line=trace.line_label(subject))
        case About.CPU:
            return named(subject=f"CPU {subject}")
        case About.DISK:
            return named(subject=trace.disk_name(subject))
        case About.GROUP:
            group, quota = trace.owners.groups[subject], delay.quota(culprit) if cause is QUOTA else None
            return named(subject=group.name, group=group, quota=quota)
        case About.PEER:
            return named(subject=peer_name(trace, subject))
        case About.DEVICE:
            return named(subject=trace.facts.names[subject])
    return named(subject="")


def _in_depth(delay: Delay, culprit: Culprit) -> Charge:
    trace, main, found = delay.trace, delay.main, charge(delay, culprit)
    is_other = found.thread and main.type.about is About.THREAD and main.subject != culprit.subject
    if is_other and trace.thread_name(main.subject, delay.wait.end) == found.subject:
        found = replace(found, is_twin=True)
    if culprit.type.kind in ("io-limit", "thrashing"):
        found = replace(found, limited=_limited_group(delay, culprit))
    sleeps = delay.path.sleeps.get(culprit)
    if not sleeps or culprit.type.activity not in (Activity.DISK, Activity.NETWORK, Activity.FILES):
        return found
    longest = max(sleeps, key=lambda sleep: sleep[2] - sleep[1])[0]
    if culprit.type.kind == "disk" and culprit.type.about is About.DISK:
        found = replace(found, disk=disk_wait(trace, culprit.subject, sleeps)[0])
    elif culprit.type is NFS:
        found = replace(found, peer=nfs_server(trace, longest))
    elif culprit.type.kind == "network":
        peer = (resent_to if culprit.type.about is About.NOTHING else peer_of)(trace, longest)
        found = replace(found, peer=peer or answering_peer(trace, longest))
    own = [wait for wait in delay.path.blocked[culprit] if wait[0] == delay.sufferer_of(culprit)]
    thread, begin, end = max(own, key=lambda wait: wait[2] - wait[1])
    return replace(found, file=blocked_on(trace, thread, (begin + end) // 2))


def _named(delay: Delay, location: Location) -> Location:
    return location._replace(name=delay.trace.thread_name(location.thread, delay.wait.end))
