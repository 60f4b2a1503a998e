"""Joins the findings that have one root cause at one time into an incident, under the victim that tells it best."""

from collections import defaultdict
from collections.abc import Hashable

from analyses.detect.order.findings import Finding, Rank, is_fair_sharing
from analyses.explain.causes.on_cpu import QUOTA, held_cpu, throttled, worked
from analyses.explain.delay import Delay
from analyses.model.delays.causes import About, Culprit
from analyses.model.delays.thresholds import FAIR_WAIT_NS, FLOOR_NS, MAJORITY, NEARLY_ALL, NOTABLE_NS
from analyses.model.delays.waits import Wait
from analyses.model.tables import is_real_time


def into_incidents(ranked: list[Finding]) -> list[Finding]:
    """The same findings, with their incidents filled in. A head takes the place of its incident's worst finding."""
    by_root: dict[Hashable, list[list[Finding]]] = defaultdict(list)
    incidents: list[list[Finding]] = []
    for finding in sorted(ranked, key=lambda finding: finding.is_extra):
        roots = _roots(finding.worst)
        known = (members for root in roots for members in by_root[root] if _coincides(finding, members[0].worst))
        members = next(known, None)
        if members is None:
            incidents.append(members := [])
        elif members[0].worst.main.type is not QUOTA:
            shared = _shared_wait(finding, members[0].worst)
            finding.shared = None if shared == finding.worst.wait else shared
        members.append(finding)
        if finding is members[0] or _is_twin(finding.worst, members[0].worst):
            for root in roots:
                by_root[root].append(members)
    places = {}
    for members in incidents:
        head = _head(members)
        head.others = [finding for finding in members if finding is not head]
        for finding in head.others:
            finding.is_head = False
        places[head] = members[0].rank
    _bring_real_time_forward(places)
    ordered = sorted(ranked, key=lambda finding: (places.get(finding, finding.rank), not finding.is_head))
    for number, head in enumerate((finding for finding in ordered if finding.is_head), 1):
        for finding in (head, *head.others):
            finding.incident = number
    return ordered


def _roots(delay: Delay) -> list[Hashable]:
    """Two delays have the same root cause if they share one of these."""
    cause, subject, _ = delay.main
    if cause.kind == "unknown":
        return []
    if cause is QUOTA:
        return [(cause, subject)]
    if delay.neighbour:
        roots: list[Hashable] = [(held_cpu, delay.neighbour.taker), ("crowd on", delay.cpu_of(delay.main))]
        return roots if delay.crowd else [*roots, (cause.about, subject)]
    if delay.crowd:
        return [("crowd on", delay.cpu_of(delay.main)), ("crowd of", delay.crowd.parts[0].comm)]
    roots = [(cause.about, subject) if cause.about is not About.NOTHING else cause]
    if request := delay.wait.request:  # a pool's threads each wait for themselves, and its queue for them all
        roots.append((request.service, cause.kind))
    if cause is throttled:  # a quota holds all threads of its cgroup back at once
        roots.append(cause)
    if cause.kind == "network":  # a request names the peer, and a sleep the device
        roots.append((cause.kind, delay.sufferer_of(delay.main)))
    if cause is held_cpu:
        roots.append(("crowd on", delay.cpu_of(delay.main)))
    if delay.inner and not delay.inner.main.type.goes_on:  # as the disk is, behind an NFS server on this machine
        roots += _roots(delay.inner)
    return roots


def _is_twin(delay: Delay, worst: Delay) -> bool:
    """Whether one service held both up about as long. In a full pool, each worker waits for something of its own."""
    own, other = delay.wait.request, worst.wait.request
    return bool(own and other and own.service == other.service) and delay.wait.length >= MAJORITY * worst.wait.length


def _coincides(finding: Finding, delay: Delay) -> bool:
    """Whether its worst wait, or one nearly as bad, overlaps or adjoins the delay. A quota bites again and again."""
    return delay.main.type is QUOTA or _shared_wait(finding, delay) is not None


def _shared_wait(finding: Finding, delay: Delay) -> Wait | None:
    bad = (wait for wait in finding.waits if wait.length >= MAJORITY * finding.worst.wait.length)
    then = (wait for wait in bad if wait.begin <= delay.wait.end and delay.wait.begin <= wait.end)
    return max(then, key=lambda wait: wait.length, default=None)


def _bring_real_time_forward(places: dict[Finding, Rank]) -> None:
    """The program that real-time priority failed worst goes before ordinary threads that queued behind their equals.

    Each is measured by what it can expect: a CPU at once, or one within a round of the queue.
    """
    queued = [head for head in places if head.worst.wait.is_for_cpu and not any(head.standing) and not head.is_extra]
    programs = (head for head in queued if not head.worst.trace.owners.is_kernel[head.worst.wait.thread])
    urgent = min(
        (head for head in programs if is_real_time(head.worst.wait.prio)), key=places.__getitem__, default=None
    )
    if urgent is None or urgent.worst.wait.length < FLOOR_NS:
        return
    most = urgent.worst.wait.length * FAIR_WAIT_NS // FLOOR_NS
    fair = (places[head] for head in queued if head.worst.wait.length <= most and is_fair_sharing(head.worst))
    places[urgent] = min([places[urgent], *(place._replace(begin=-1) for place in fair)])


def _head(members: list[Finding]) -> Finding:
    """Of the worst hit: one that is not itself the cause.

    Then a real-time one, a request that was queued behind the others, any request, and the end of a chain.
    """
    rivals = _worst_hit([finding for finding in members if finding.worst.wait.has_fired] or members)
    awaited = {finding: {leg.thread for leg in finding.worst.path.legs if leg.depth} for finding in rivals}
    victims = {finding.worst.wait.thread for finding in rivals}
    waits = [finding.worst.wait for finding in rivals]
    busy_servers = {wait.request.server for wait in waits if wait.request and not wait.was_queued}

    def order(finding: Finding) -> tuple[bool, ...]:
        wait = finding.worst.wait
        is_behind = wait.was_queued and bool((awaited[finding] | {wait.thread}) & busy_servers)
        return (
            _is_culprit(finding.worst),
            not is_real_time(wait.prio),
            not is_behind,
            wait.request is None,
            wait.request is None and not awaited[finding] & victims,
        )

    return min(rivals, key=order)


def _worst_hit(members: list[Finding]) -> list[Finding]:
    """Those with half of the longest delay; a shorter one is a side effect, unless a real-time thread had it.

    The kernel's threads work for programs, so they give way to any program whose delay is notable.
    """
    worst = members[0]
    least = min(MAJORITY * worst.worst.wait.length, NOTABLE_NS)
    alike = [finding for finding in members if (finding.standing, finding.is_extra) == (worst.standing, worst.is_extra)]
    hit = [finding for finding in alike if finding.worst.wait.length >= least and _is_typical(finding)]
    hit = [finding for finding in hit if not finding.worst.trace.owners.is_kernel[finding.worst.wait.thread]] or hit
    longest = max(finding.worst.wait.length for finding in hit)
    return [one for one in hit if one.worst.wait.length >= MAJORITY * longest or is_real_time(one.worst.wait.prio)]


def _is_typical(finding: Finding) -> bool:
    """Whether its worst wait is the one in the incident, or just like it."""
    return finding.shared is None or finding.shared.length >= NEARLY_ALL * finding.worst.wait.length


def _is_culprit(delay: Delay) -> bool:
    """Whether the victim did the work or used the quota up itself, or is one of the crowd, or started it."""
    trace, victim = delay.trace, delay.wait.thread
    if delay.main.type is QUOTA:
        user = delay.quota(delay.main).main_user
        return user is not None and victim in user.threads
    if delay.crowd is None:
        return delay.main == Culprit(worked, victim) and not delay.wait.was_queued
    process_name = trace.owners.owner_of(victim, delay.wait.end).name
    return bool(process_name == delay.crowd.parts[0].comm or trace.threads["parent"][delay.crowd.leader] == victim)
