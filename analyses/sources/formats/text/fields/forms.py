"""How each event is printed: by the kernel, by the plugins of trace-cmd and perf, and by `trace-cmd report -R`.

In a form, {name} is a decimal field, {name:kind} another kind, and * is text of no interest. More may follow a form.
A form takes the start of what always follows its last field, so that a number that was cut short does not fit.
"""

import re
from collections.abc import Iterator, Mapping
from functools import cache

from analyses.base.names import Names
from analyses.sources.formats.shapes import Shape, Way, literal, unsigned
from analyses.sources.formats.text.fields.atoms import Atom, Longest, Reading
from analyses.sources.formats.tracepoints.rows import FieldOp, FieldStep
from analyses.sources.formats.values import Value, in_hex

_KINDS = {
    "": (FieldOp.DECIMAL, r"-?\w+"),
    "text": (FieldOp.TEXT, r".*?"),
    "hex": (FieldOp.HEX, r"\w+"),
    "prio": (FieldOp.PRIORITY, r"-?\d+"),
    "state": (FieldOp.STATE, r"\S+"),
    "device": (FieldOp.DEVICE, r"\d+,\d+"),
    "lock": (FieldOp.LOCK_FLAGS, r"[\w|]*"),
    "handled": (FieldOp.HANDLED, r"\w+"),
}
_PART = re.compile(r"\{(?P<name>[\w.]+)(?::(?P<kind>\w+))?\}|(?P<skip>\*)|(?P<literal>[^{*]+)")
_KEY = re.compile(r"(?:^| (?:==> )?)([A-Za-z_]\w*)=")
_ARGUMENTS = re.compile(r"(?:\w+: (?:0x)?[0-9a-f]+(?:, |\)?$))+")  # of a syscall
_HEX, _PREFIXED_HEX = re.compile(r"[0-9a-f]{1,16}"), re.compile(r"0x[0-9a-f]{1,16}")
_DECIMAL = re.compile(r"-?(\d{1,3}|[1-9]\d{1,19})", re.ASCII)
_ATOM = re.compile(r"(\\.|\[.*?\]|.)([?+*]?)(\??)")  # of a pattern in _KINDS

_TASK = "comm={comm:text} pid={pid} prio={prio:prio}"
_PREV = "prev_comm={prev_comm:text} prev_pid={prev_pid} prev_prio={prev_prio:prio} prev_state={prev_state:state}"
_CHILD = "child_comm={child_comm:text} child_pid={child_pid}"
_SECTORS = "{sector} + {nr_sector} "
_IP = " ffff"  # what `perf script -F +ip` appends
_FORMS = {
    "sched_switch": [
        _PREV + "* next_comm={next_comm:text} next_pid={next_pid} next_prio={next_prio:prio}",
        "{prev_comm:text}:{prev_pid} [{prev_prio:prio}] {prev_state:state} ==> "
        "{next_comm:text}:{next_pid} [{next_prio:prio}]",
    ],
    "sched_wak(ing|eup|eup_new)": [
        _TASK + " target_cpu={target_cpu}",
        _TASK + " success={success} target_cpu={target_cpu}",
        _TASK + "* target_cpu={target_cpu}",
        "{comm:text}:{pid} [{prio:prio}] success={success} CPU:{target_cpu}",
        "{comm:text}:{pid} [{prio:prio}]* CPU:{target_cpu}",
    ],
    "sched_migrate_task": [_TASK + "* orig_cpu={orig_cpu} dest_cpu={dest_cpu}"],
    "sched_pi_setprio": ["comm={comm:text} pid={pid} oldprio=* newprio={newprio:prio}"],
    "sched_process_fork": [
        "comm=* pid={parent_pid} " + _CHILD,
        "parent_comm=* parent_pid={parent_pid} " + _CHILD,
    ],
    "task_newtask": ["pid={pid} comm={comm:text} clone_flags="],
    "sched_process_exec": ["filename={filename:text} pid={pid} old_pid={old_pid}"],
    "sched_process_(exit|free|wait)": [_TASK],
    "sched_stat_\\w+": ["comm={comm:text} pid={pid} "],
    "irq_handler_entry": [
        "irq={irq} name={name:text}" + _IP,
        "irq={irq} name={name:text}",
        "irq={irq} handler=* name={name:text}",
    ],
    "irq_handler_exit": ["irq={irq} ret={ret:handled}"],
    "softirq_\\w+": ["vec={vec}"],
    "hrtimer_expire_entry": [
        "hrtimer={hrtimer:hex} function={function:text} now={now}",
        "hrtimer={hrtimer:hex} now={now} function={function:text}/0x",
        "hrtimer={hrtimer:hex} now={now} function={function:text}",
    ],
    "hrtimer_expire_exit": ["hrtimer={hrtimer:hex}"],
    "hrtimer_start": ["hrtimer={hrtimer:hex} function=* expires={expires} "],
    "sys_enter": ["NR {id} (" + ", ".join(f"{{args.{number}:hex}}" for number in range(6)) + ")", "id={id} "],
    "sys_exit": ["NR {id} = {ret}", "id={id} ret={ret}"],
    "sys_enter_futex": ["uaddr: {uaddr:hex}, op: {op:hex}, val: {val:hex}, utime: {utime:hex},", "*"],
    "sys_enter_recv(from|m?msg)": ["fd: {fd:hex}, *flags: {flags:hex}", "*"],
    "sys_enter_\\w+": ["fd: {fd:hex}", "oldfd: {oldfd:hex}", "error_code: {error_code:hex}", "*"],
    "sys_exit_\\w+": ["0x{ret:hex}", "*ret={ret}", "*"],
    "block_rq_(insert|issue|requeue|complete)": [
        "{dev:device} {rwbs:text} {bytes} ({cmd:text}) " + _SECTORS,
        "{dev:device} {rwbs:text} ({cmd:text}) " + _SECTORS,
        "dev={dev} sector={sector} nr_sector={nr_sector} *rwbs={rwbs:text} ",
    ],
    # The other events of sockets do not print which socket it was.
    "tcp_rcv_space_adjust": ["*sport={sport} dport={dport} *sock_cookie={sock_cookie:hex}", "*"],
    "tcp_probe": ["* data_len={data_len} *sock_cookie={sock_cookie:hex}", "*"],
    "signal_generate": ["sig={sig} errno=* pid={pid} gr"],
    "netif_receive_skb": ["dev={name:text} skbaddr=", "skbaddr=* name={name:text}"],
    "contention_begin": ["{lock_addr:hex} (flags={flags:lock})", "lock_addr={lock_addr:hex} flags={flags}"],
    "cpu_(idle|frequency)": ["state={state} cpu_id={cpu_id}"],
    "tracing_mark_write|print|0": ["tracing_mark_write: {buf:text}", "{buf:text}"],
    "workqueue_execute_start": [
        "work struct *: function {function:text}" + _IP,
        "work struct *: function {function:text}",
    ],
    "timer_expire_entry": ["timer=* function={function:text} now=", "timer=* function={function:text}", "*"],
    "csd_function_entry": ["func={func:text}, csd=", "*"],
    "csd_queue_cpu": ["cpu={cpu} callsite=* func={func:text} csd=", "*"],
    "ipi_send_cpu": ["cpu={cpu} callsite=* callback={callback:text}", "*"],
    "nmi_handler": ["{handler:text}() delta_ns: {delta_ns} ", "{handler:text} delta_ns: {delta_ns} ", "*"],
    "(?!ipi_)\\w+_(entry|exit)": ["vector={vector}"],
}


@cache
def forms_of(event: str) -> list[str]:
    name = event.rpartition(":")[2]
    return next((forms for pattern, forms in _FORMS.items() if re.fullmatch(pattern, name)), [])


@cache
def fields_in(event: str) -> Mapping[str, FieldOp]:
    parts = (part for form in forms_of(event) for part in _PART.finditer(form) if part["name"])
    return {part["name"]: _KINDS[part["kind"] or ""][0] for part in parts}


def steps_of(event: str, columns: Mapping[str, int]) -> Iterator[FieldStep]:
    for form in forms_of(event):
        steps = [step for part in _PART.finditer(form) for step in _steps_of_part(part, columns)]
        yield from (FieldStep(FieldOp.FORM, size=len(steps) + 2), *steps, FieldStep(FieldOp.MATCH))


def _steps_of_part(part: re.Match[str], columns: Mapping[str, int]) -> list[FieldStep]:
    if part["literal"]:
        words = (part["literal"][at : at + 8].encode() for at in range(0, len(part["literal"]), 8))
        return [FieldStep(FieldOp.LITERAL, 0, int.from_bytes(word, "little"), len(word)) for word in words]
    if part["skip"]:
        return [FieldStep(FieldOp.TEXT)]
    return [FieldStep(_KINDS[part["kind"] or ""][0], columns.get(part["name"], 0))]


def read_fields(event: str, payload: str) -> dict[str, Value]:
    """For the event list. What no field takes stays as `text`."""
    if len(payload) <= Longest.PAIRS and _KEY.match(payload):
        _, *parts = _KEY.split(payload)
        return {key: _value(text) for key, text in zip(parts[::2], parts[1::2], strict=True)}
    if len(payload) <= Longest.PAIRS and _ARGUMENTS.fullmatch(payload):
        return {key: _value(text, "hex") for key, text in re.findall(r"(\w+): (\w+)", payload)}
    for form in forms_of(event) if len(payload) <= Longest.FORM else ():
        pattern, parts_in = _pattern(form)
        if parts_in and (match := pattern.fullmatch(payload)):
            *texts, rest = match.groups()
            fields = {part["name"]: _value(text, part["kind"]) for part, text in zip(parts_in, texts, strict=True)}
            return fields | ({"text": rest.strip()} if rest.strip() else {})
    return {"text": payload} if payload else {}


@cache
def _pattern(form: str) -> tuple[re.Pattern[str], list[re.Match[str]]]:
    parts = list(_PART.finditer(form))
    pieces = (
        re.escape(part["literal"])
        if part["literal"]
        else ".*?"
        if part["skip"]
        else f"({_KINDS[part['kind'] or ''][1]})"
        for part in parts
    )
    last = "$" if parts and parts[-1]["kind"] == "text" else ""  # or it would take nothing
    return re.compile(f"{''.join(pieces)}{last}(.*)"), [part for part in parts if part["name"]]


def _value(text: str, kind: str | None = None) -> Value:
    if kind == "text":
        return text
    if _PREFIXED_HEX.fullmatch(text) or (kind == "hex" and _HEX.fullmatch(text)):
        return in_hex(int(text, 16))
    return int(text) if _DECIMAL.fullmatch(text) else text


# Of what `read_fields` gives. The options of a value are those of Written.
FIELDS_SHAPE = Shape(Way.LIST, (Shape(Way.GIVEN), literal(" ")))
VALUE_SHAPE = Shape(
    Way.CHOICE,
    (
        Shape(Way.TEXT),
        Shape(Way.SIGNED, show=int),
        Shape(Way.HEX, show=lambda value: in_hex(unsigned(value))),
        Shape(Way.TEXT, show=int),
    ),
)


def atoms_of(event: str, keys: Names) -> Iterator[Atom]:
    """What `_pattern` gives, for each form that has fields."""
    for form in forms_of(event):
        parts = list(_PART.finditer(form))
        if not any(part["name"] for part in parts):
            continue
        for part in parts:
            pattern = re.escape(part["literal"] or "") or _KINDS["text" if part["skip"] else part["kind"] or ""][1]
            atoms = [_atom(*found) for found in _ATOM.findall(pattern)]
            if part["name"]:
                atoms[0].key, atoms[0].field_atoms = keys.number(part["name"]), len(atoms)
                atoms[0].reading = {"text": Reading.TEXT, "hex": Reading.HEX}.get(part["kind"], Reading.ANY)
            yield from atoms
        yield Atom(0, 0, least=0, most=0 if parts[-1]["kind"] == "text" else Longest.FORM, is_last=True)


def _atom(characters: str, repeat: str, lazy: str) -> Atom:
    most = Longest.FORM if repeat in ("+", "*") else 1
    return Atom(*_bits_of(characters), least=repeat in ("", "+"), most=most, is_lazy=bool(lazy))


@cache
def _bits_of(characters: str) -> tuple[int, int]:
    bits = sum(1 << code for code in range(ord(" "), ord("~") + 1) if re.fullmatch(characters, chr(code)))
    return (bits + (1 << 63)) % (1 << 64) - (1 << 63), bits >> 64
