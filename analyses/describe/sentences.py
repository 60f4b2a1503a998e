"""Puts a delay into one sentence. Each cause brings its own clause."""

from analyses.base.sizes import format_frequency, percent
from analyses.base.times import format_length
from analyses.describe.explanation import Asked, Crowd, CrowdPart, Explanation, Location, Neighbour
from analyses.describe.words import Words, label, possessive, quoted
from analyses.model.delays.thresholds import NEARLY_ALL
from analyses.model.delays.waits import Evidence
from analyses.model.io.requests import Request, RequestFlag
from analyses.model.tables import Flag, Mode, Status, ThreadSpan
from analyses.symbols.meaning import Sign, signs, syscall_in

_CROWD_PARTS = _CPUS_NAMED = 3


def root_label(told: Explanation) -> str:
    if told.neighbour:
        return f"{told.neighbour.taker.name} on the CPU"
    if told.crowd:
        most = "" if len(told.crowd.parts) == 1 else "mostly "
        return f"{told.crowd.threads:,} threads, {most}{told.crowd.parts[0].comm}"
    return label(told.main)


def sentence(told: Explanation) -> str:
    doubt = ""
    if told.is_uncertain and not told.is_unseen:
        doubt = "; uncertain, as events were lost"
    elif told.is_guessed:
        doubt = "; the wakers are a guess, as not all interrupts were recorded"
    victim = f"{told.victim.name}, in {quoted(told.spans[-1])}," if told.spans else told.victim.name
    return f"{victim} {_symptom(told)}{_reason(told)}{_cpus(told)}{_inside(told)}{_others(told)}{doubt}"


def _symptom(told: Explanation) -> str:
    wait = told.wait
    length = ("at least " if wait.is_unfinished else "") + format_length(wait.length)
    if wait.request and told.asked:
        return _of_request(told, wait.request, told.asked, length)
    if wait.is_turn:
        return f"took {length} for work that usually takes {format_length(wait.usual_ns)}"
    if wait.evidence == Evidence.RUNNING:
        return f"was running on CPU {wait.cpu} for {length}"
    if wait.blocked is not None:
        return f"{'may have waited' if told.is_unseen else 'waited'} {length}{_where_blocked(told, wait.blocked)}"
    if told.was_only_interrupted:
        return f"{'may have been' if told.is_unseen else 'was'} interrupted for {length}"
    if wait.is_unfinished:
        return f"waited {length} for a CPU"
    return f"may have run up to {length} late" if told.is_unseen else f"ran {length} late"


def _of_request(told: Explanation, request: Request, asked: Asked, length: str) -> str:
    """A server is named unless the time went into getting to it."""
    is_unanswered, is_network = request.flags & RequestFlag.UNANSWERED, told.main.type.kind == "network"
    is_on_its_way = told.main.type.is_in_transit
    where = (
        f", {format_length(request.queued_ns or 0)} of it queued" if told.wait.was_queued and not is_on_its_way else ""
    )
    where += f" behind one from {asked.behind}" if where and asked.behind else ""
    _, _, port = asked.service.partition(" :")
    if request.flags & RequestFlag.DROPPED:
        return f"likely kept clients of :{port} waiting {length} or more to connect"
    if told.victim.id != request.client:
        what = "a request" + (f" to :{port}" if port else "") + (f" from {asked.peer}" if asked.peer else "")
        return (
            f"left {what} unanswered for {length}{where}" if is_unanswered else f"took {length} to answer {what}{where}"
        )
    waited = f"waited {length}{' in vain' if is_unanswered else ''}"
    if _is_all_awaited(told):
        return waited
    if asked.service and request.flags & RequestFlag.HANDSHAKE_RESENT:
        return f"{waited} for {asked.service}"
    if not asked.service or is_on_its_way or (is_network and told.sufferer.id == request.client):
        return f"{waited} for {'a connection' if request.sent < 0 else 'an answer'}"
    return f"{waited} for {asked.service}{where}"


def _is_all_awaited(told: Explanation) -> bool:
    """Whether the victim itself was blocked on the root cause for nearly all of the time."""
    wait = told.wait
    was_blocked = wait.blocked is not None or (wait.request is not None and wait.request.client == told.victim.id)
    is_direct = bool(told.main.type.awaited) and told.sufferer.id == told.victim.id
    return was_blocked and is_direct and told.main_ns >= NEARLY_ALL * wait.length


def _others(told: Explanation) -> str:
    return f"; {told.asked.held_up:,} requests were held up" if told.asked and told.asked.held_up > 1 else ""


def _where_blocked(told: Explanation, sleep: ThreadSpan) -> str:
    """A stack settles what the events leave open."""
    stack = told.location.stack
    shown = signs(stack)
    if shown is None:
        is_fault = sleep.syscall == Mode.USER and sleep.state == Status.UNINTERRUPTIBLE
        is_fault = is_fault and told.main.type.kind not in ("stopped", "reclaim")
    else:
        is_fault = Sign.PAGE_FAULT in shown
    lock = ""
    if sleep.flags & Flag.KERNEL_LOCK or Sign.KERNEL_LOCK in (shown or ()):
        lock = " on a kernel lock"
    elif stack and sleep.flags & Flag.LOCK:
        lock = " on a lock"
    syscall = told.syscall or syscall_in(stack)
    inside = (" in a page fault" if is_fault else "") + (f" in {syscall}" if syscall else "")
    is_untold = sleep.state == Status.UNINTERRUPTIBLE and told.main.type.kind == "unknown" and not told.is_unseen
    return lock + inside + _under(told.location) or (" uninterruptibly" if is_untold else "")


def _under(location: Location) -> str:
    if location.function is None:
        return ""
    return f" mostly in {location.function}" if location.is_on_cpu else f" under {location.function}"


def _reason(told: Explanation) -> str:
    cause, location, file, words = told.main.type, told.main.location, told.main.file, Words(told)
    inversion = "priority inversion, as " if told.is_inversion else ""
    if told.neighbour:
        return f": {_taking(told, told.neighbour)}"
    if told.crowd:
        return f": {inversion}{_queue(told, told.crowd, words)}"
    is_client = told.wait.request is not None and told.wait.request.client == told.victim.id
    is_told = (
        (told.wait.blocked is not None or is_client) and location.thread == told.victim.id and not location.is_on_cpu
    )
    is_pause = cause.kind in ("gc", "safepoint")  # it stops threads wherever they are
    where = "" if is_told or is_pause or cause.kind == "unknown" else _under(location)
    awaited = words.fill(cause.awaited)
    where += f" on {file}" if file and file not in awaited else ""
    if not awaited:
        return f": {inversion}{words.fill(cause.clause)}{where and ','}{where}"
    if _is_all_awaited(told):
        return f"{where} for {awaited}"
    if told.wait.blocked is None or told.sufferer.id == told.victim.id:
        return f": {words.sufferer} waited {words.amount}{where} for {awaited}"
    return f" for {words.sufferer}, which waited {words.amount}{where} for {awaited}"


def _cpus(told: Explanation) -> str:
    if slow := told.slowdown:
        speed, usual = format_frequency(slow.khz), format_frequency(slow.usual_khz)
        return f", on a slower CPU than usual (CPU {slow.cpu} at {speed}, against {usual})"
    if told.other_cpus is None:
        return ""
    idle, busy, busy_with = told.other_cpus
    if busy:
        most = f", above all with {' and '.join(busy_with)}" if busy_with else ""
        return f", while {'both' if busy == 2 else f'all {busy}'} CPUs were busy{most}"
    if len(idle) > _CPUS_NAMED:
        return f", while {len(idle)} other CPUs were idle"
    *others, last = map(str, idle)
    return f", while CPUs {', '.join(others)} and {last} were idle" if others else f", while CPU {last} was idle"


def _inside(told: Explanation) -> str:
    """What the thread that was waited for did meanwhile."""
    within = told.within
    if told.is_collectors_work:
        return ", mostly the collector's own work"
    if within is None:
        return ""
    if told.straggler:
        return f", as {told.straggler.name} was likely slow to stop, and took {Words(within).amount}"
    return f"; meanwhile {_reason(within).removeprefix(': ')}"


def _queue(told: Explanation, crowd: Crowd, words: Words) -> str:
    queued = words.seen_from_victim(told.queued.thread) if told.queued else "it"
    return f"{queued} queued for {words.amount} behind {_members(crowd)}"


def _taking(told: Explanation, neighbour: Neighbour) -> str:
    """A unit's ending is left out before the apostrophe."""
    waiter, crowd = told.queued.thread if told.queued else told.victim, neighbour.threads
    loser = waiter.name if neighbour.loser.is_root else neighbour.loser.name.removesuffix(".service")
    amount = f"{format_length(crowd.duration_ns)} ({percent(crowd.duration_ns, told.wait.length)})"
    where = _under(told.main.location) if crowd.threads == 1 else ""
    if crowd.threads == 1:
        members = told.main.subject
    elif len(crowd.parts) > 1:
        members = _members(crowd)
    elif crowd.parts[0].processes in (None, 1):
        members = f"{crowd.threads:,} threads of {crowd.parts[0].comm}"
    else:
        members = _part(crowd.parts[0])
    how = f"with {members} on CPU {told.main.cpu}{where and ','}{where}"
    return f"{neighbour.taker.name} took {possessive(loser)} CPU for {amount}, {how}"


def _members(crowd: Crowd) -> str:
    named = [_part(part) for part in crowd.parts[:_CROWD_PARTS]]
    if rest := sum(part.threads for part in crowd.parts[_CROWD_PARTS:]):
        named.append(f"{rest:,} more")
    return f"{crowd.threads:,} threads ({', '.join(named)})"


def _part(part: CrowdPart) -> str:
    if part.threads == 1:
        return part.comm
    if part.processes is None:
        return f"{part.threads:,} named {part.comm}"
    if part.processes == 1:
        return f"{part.threads:,} in {part.comm} with pid {part.pid}"
    processes = f"{part.processes:,} {part.comm} processes"
    return processes if part.processes == part.threads else f"{part.threads:,} in {processes}"


def headline(top: Explanation | None, stands_out: bool, is_sure: bool) -> str:
    """What a whole list amounts to. `top` is the delay that stands out, or else the longest."""
    if top and stands_out:
        return ("lttui cannot be sure, but " if top.is_uncertain else "") + sentence(top)
    size = f": the longest delay is {format_length(top.wait.length)}" if top else ""
    return f"Nothing stands out{size}" if is_sure else f"No long delay was found, but lttui cannot be sure{size}"
