"""Puts delays into plain words, and says where to look next. Each cause brings its own, in `analyses.triage.causes`."""

from analyses.base.times import format_length
from analyses.model.tables import Flag, Mode, Status
from analyses.symbols.meaning import Sign, signs, syscall_in
from analyses.triage.causes import unknown
from analyses.triage.causes.entry import Culprit
from analyses.triage.crowds import Crowd, CrowdPart
from analyses.triage.delay import Delay
from analyses.triage.evidence import Evidence
from analyses.triage.findings import Triage
from analyses.triage.spots import Spot
from analyses.triage.words import Words

_INVERSION_ADVICE = (
    "Use a priority-inheritance mutex (PTHREAD_PRIO_INHERIT), or run the thread that is waited for at the "
    "waiter's priority."
)
_NEARLY_ALL = 0.9
_CROWD_PARTS = 3


def label(delay: Delay, culprit: Culprit) -> str:
    """A cause in a few words."""
    return Words(delay, culprit).fill(culprit.type.label)


def root_label(delay: Delay) -> str:
    if delay.crowd:
        most = "" if len(delay.crowd.parts) == 1 else "mostly "
        return f"{delay.crowd.threads:,} threads, {most}{delay.crowd.parts[0].comm}"
    return label(delay, delay.main)


def sentence(delay: Delay) -> str:
    doubt = ""
    if delay.is_uncertain and delay.main.type is not unknown.LOST:
        doubt = "; uncertain, as events were lost"
    elif delay.path.is_guessed:
        doubt = "; the wakers are a guess, as not all interrupts were recorded"
    return f"{delay.trace.thread_name(delay.wait.thread, delay.wait.end)} {_symptom(delay)}{_reason(delay)}{doubt}"


def _symptom(delay: Delay) -> str:
    wait = delay.wait
    length = ("at least " if wait.is_unfinished else "") + format_length(wait.length)
    is_unseen = delay.main.type is unknown.LOST  # it may as well have run, and begun another wait
    if wait.is_turn:
        return f"took {length} for a turn that usually takes {format_length(wait.usual_ns)}"
    if wait.evidence == Evidence.RUNNING:
        return f"was running on CPU {wait.cpu} for {length}"
    if wait.blocked is not None:
        return f"{'may have waited' if is_unseen else 'waited'} {length}{_place(delay)}"
    if delay.was_only_interrupted:
        return f"{'may have been' if is_unseen else 'was'} interrupted for {length}"
    if wait.is_unfinished:
        return f"waited {length} for a CPU"
    return f"may have run up to {length} late" if is_unseen else f"ran {length} late"


def _place(delay: Delay) -> str:
    """A stack settles what the events leave open."""
    sleep, stack = delay.wait.blocked, delay.spot.stack
    if sleep is None:
        return ""
    shown = signs(stack)
    if shown is None:
        is_fault = sleep.syscall == Mode.USER and sleep.state == Status.UNINTERRUPTIBLE
        is_fault = is_fault and delay.main.type.kind not in ("stopped", "reclaim")
    else:
        is_fault = Sign.PAGE_FAULT in shown
    lock = ""
    if sleep.flags & Flag.KERNEL_LOCK or Sign.KERNEL_LOCK in (shown or ()):
        lock = " on a kernel lock"
    elif stack and sleep.flags & Flag.LOCK:
        lock = " on a lock"
    syscall = delay.trace.syscall_name(sleep.syscall) or syscall_in(stack)
    places = (" in a page fault" if is_fault else "") + (f" in {syscall}" if syscall else "")
    return lock + places + _under(delay.spot)


def _under(spot: Spot) -> str:
    if spot.function is None:
        return ""
    return f" mostly in {spot.function}" if spot.is_on_cpu else f" under {spot.function}"


def _reason(delay: Delay) -> str:
    cause, words = delay.main.type, Words(delay, delay.main)
    inversion = "priority inversion, as " if delay.is_inversion else ""
    if delay.crowd:
        return f": {inversion}{_queue(delay, delay.crowd, words)}"
    spot = delay.spot_of(delay.main)
    is_told = delay.wait.blocked is not None and spot.thread == delay.wait.thread and not spot.is_on_cpu
    where = "" if is_told or cause.kind == "unknown" else _under(spot)
    awaited, file = words.fill(cause.awaited), delay.file_of(delay.main)
    where += f" on {file}" if file and file not in awaited else ""
    if not awaited:
        return f": {inversion}{words.fill(cause.clause)}{where and ','}{where}"
    is_direct = delay.sufferer_of(delay.main) == delay.wait.thread
    if delay.wait.blocked is None or (is_direct and delay.main_ns < _NEARLY_ALL * delay.wait.length):
        return f": {words.sufferer} waited {words.amount}{where} for {awaited}"
    if is_direct:
        return f"{where} for {awaited}"
    return f" for {words.sufferer}, which waited {words.amount}{where} for {awaited}"


def _queue(delay: Delay, crowd: Crowd, words: Words) -> str:
    queued = words.seen_from_victim(delay.held_up.thread) if delay.held_up else "it"
    named = [_part(part) for part in crowd.parts[:_CROWD_PARTS]]
    if rest := sum(part.threads for part in crowd.parts[_CROWD_PARTS:]):
        named.append(f"{rest:,} more")
    return f"{queued} queued for {words.amount} behind {crowd.threads:,} threads ({', '.join(named)})"


def _part(part: CrowdPart) -> str:
    if part.threads == 1:
        return part.comm
    if part.processes is None:
        return f"{part.threads:,} named {part.comm}"
    if part.processes == 1:
        return f"{part.threads:,} in {part.comm} with pid {part.pid}"
    processes = f"{part.processes:,} {part.comm} processes"
    return processes if part.processes == part.threads else f"{part.threads:,} in {processes}"


def advice(delay: Delay) -> str:
    if delay.is_inversion:
        return _INVERSION_ADVICE
    if delay.crowd:
        return (
            f"CPU {delay.cpu_of(delay.main)} had more runnable threads than it could serve. Run fewer threads of "
            f"{delay.crowd.parts[0].comm}, limit them (cpu.weight, cpu.max, nice), or give the victim CPUs of its own."
        )
    trace, cause = delay.trace, delay.main.type
    text = Words(delay, delay.main).fill(cause.advice)
    if missing := [family for family in cause.wants if not trace.has(family)]:
        text += f" These events would tell more: {trace.tracer.enable_command(trace.recording, missing)}"
    return text


def headline(result: Triage) -> str:
    """What the whole list amounts to."""
    if top := result.notable:
        return ("lttui cannot be sure, but " if top.worst.is_uncertain else "") + sentence(top.worst)
    longest = result.longest
    size = f": the longest delay is {format_length(longest.worst.wait.length)}" if longest else ""
    return (
        f"No long delay was found, but lttui cannot be sure{size}" if result.blind_spot else f"Nothing stands out{size}"
    )
