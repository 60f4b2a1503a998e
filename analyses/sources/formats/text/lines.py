"""Finds the events in lines of text. Sources: kernel/trace/trace_output.c and tools/perf/builtin-script.c in Linux.

    name-tid (tgid) [cpu] flags seconds: event: payload      ftrace; the tgid and the flags are optional
    name-tid cpuflags 123us+: event: payload                 its latency format
    name pid/tid [cpu] misc date time seconds: period event: payload      perf script; most are optional

A name may hold anything. So the time is found first, and the rest is read backwards from there.
"""

import cython
from cython.cimports.analyses.base.limits import Limit
from cython.cimports.analyses.model.records import Missing, StackForm
from cython.cimports.analyses.native.rows import Rows
from cython.cimports.analyses.sources.formats.interner import Interner
from cython.cimports.analyses.sources.formats.text.classes import LineClass, LineLimit
from cython.cimports.analyses.sources.formats.tracepoints.locator import Locator
from cython.cimports.analyses.sources.formats.tracepoints.rows import Located, Notice, Noticed, PerfSwitch
from cython.cimports.libc.string import memchr, memcmp

from analyses.base.names import Names


def is_digit(byte: int) -> bool:
    return ord("0") <= byte <= ord("9")


def is_blank(byte: int) -> bool:
    return byte == ord(" ") or byte == ord("\t")


def is_misc(byte: int) -> bool:
    """ftrace's flags are never only these."""
    return byte in b"KUHGgMESp"


def flags_of(byte: int) -> int:
    """The bits of `common_flags` that one letter stands for, as far as the trackers care."""
    if byte in (ord("N"), ord("n")):
        return 0x04
    if byte == ord("h"):
        return 0x08
    if byte == ord("s"):
        return 0x10
    if byte == ord("H"):
        return 0x18
    if byte == ord("z"):
        return 0x40
    return 0x48 if byte == ord("Z") else 0


class LineLocator(Locator):
    def __init__(self, class_names: Names, instance: int, takes_exits: bool) -> None:
        """It finds the events of one ftrace instance, or with 0 of none, and lists the others in `instances`."""
        super().__init__()
        self.instance, self.instances = instance, Rows(1)
        self.takes_exits = takes_exits
        self.interner = Interner(class_names)
        self.perf_lines = self.frame_lines = self.line = self.at = 0

    def find(self, byte: int, start: int, end: int) -> int:
        """Or `end`."""
        found = cython.cast(cython.p_uchar, memchr(self.data + start, byte, end - start))
        return found - self.data if found else end

    def parse(self) -> int:
        start, newline = 0, -1
        nul = self.find(0, 0, self.size)
        self.open_line = self.dropped_line = self.frames_end = -1
        self.widest = self.instances.count = 0
        self.is_open = False
        while start < self.size:
            if newline < start:
                newline = self.find(ord("\n"), start, self.size)
            end = self.find(ord("\r"), start, newline)
            if end == self.size and not self.is_last:
                break
            if nul < end:
                self.close_event()
                self.notice(Notice.DAMAGE, Missing.VALUE, start, end - start)
                nul = self.find(0, end, self.size)
            else:
                self.read_line(start, self.without_colours(start, end), end == self.size)
            start = end + 1
        if self.open_line >= 0 and not self.is_last:  # its frames may go on in the next window
            self.events.count -= self.is_open
            return self.held_from(self.open_line)
        self.close_event()
        return min(start, self.size)

    def held_from(self, start: int) -> int:
        """Leaves what follows to the next window."""
        while self.notices.count:
            if cython.cast(cython.pointer[Noticed], self.notices.at(self.notices.count - 1)).at < start:
                break
            self.notices.count -= 1
        return start

    def close_event(self) -> None:
        """No more frames follow the last event. A sample or a stack event may have one in its own line."""
        self.open_line = -1
        if not self.is_open:
            return
        self.is_open = False
        event = cython.cast(cython.pointer[Located], self.events.at(self.events.count - 1))
        form, payload_end = self.stack_form(event.class_id), event.at + event.size
        first = payload_end if form == StackForm.CHAIN else event.at
        end = max(self.frames_end, payload_end)
        if form and first < end:
            event.stack = self.stacks.of_text(form, self.data + first, end - first)

    def without_colours(self, start: int, end: int) -> int:
        """Closes the line up over each ESC [ sequence. Returns its new end."""
        data = self.data
        kept = at = self.find(0x1B, start, end)
        while at < end:
            if data[at] == 0x1B and at + 1 < end and data[at + 1] == ord("["):
                at += 2
                while at < end and ord(" ") <= data[at] < ord("@"):
                    at += 1
            else:
                data[kept] = data[at]
                kept += 1
            at += 1
        for at in range(kept, end):
            data[at] = ord(" ")
        return kept

    def trimmed(self, start: int, end: int) -> int:
        """Old systrace pages hold the text as one JavaScript string, whose lines end with backslash, n, backslash."""
        data = self.data
        if end - start >= 3 and data[end - 1] == data[end - 3] == ord("\\") and data[end - 2] == ord("n"):
            end -= 3
        while end > start and is_blank(data[end - 1]):
            end -= 1
        return end

    def read_line(self, start: int, line_end: int, may_be_cut: bool) -> None:
        end = self.trimmed(start, line_end)
        first = self.line = self.after_blanks(start, end)
        if first == end:
            return
        event = self.add(0, 0, LineClass.MESSAGE, end, 0)
        colon = self.find_header(end, event)
        self.events.count -= 1
        if colon < 0:
            self.read_other_line(start, end, may_be_cut)
            return
        self.close_event()
        self.widest = max(self.widest, line_end - start)
        instance, resume = self.find_instance(), start
        if self.dropped_line >= 0:  # trace-cmd names the instance before its report of a loss, and not again
            instance, resume = instance or self.dropped_instance, self.dropped_line
            self.dropped_line = -1
        self.read_event(colon + 1, end, event)
        if event.class_id == LineClass.PERF_LOSS or (may_be_cut and event.class_id == LineClass.MESSAGE):
            self.notice(Notice.NOTE, event.cpu, first, end - first)
        elif instance != self.instance:
            self.open_line = resume
            if not self.instances.count or self.instances.at(self.instances.count - 1)[0] != instance:
                self.instances.add()[0] = instance
        elif event.class_id != LineClass.PERF_RECORD:
            self.events.count += 1
            self.open_line, self.is_open, self.frames_end = resume, True, 0
            self.perf_lines += self.is_perf

    def read_other_line(self, start: int, end: int, may_be_cut: bool) -> None:
        first = self.line
        if self.has(first, end, b"=>", 2) or (first > start and self.is_frame(first, end)):
            self.add_frame(end, may_be_cut)
            return
        if first == start + 2 and 0 < self.frames_end == start - 1 and self.data[start - 2] == ord(")"):
            return  # the frame's line of source, from perf script -F +srcline
        self.close_event()
        self.dropped_line = -1
        word_end = self.find(ord(" "), first, end)
        if self.data[word_end - 1] == ord(":") and self.has(word_end, end, b" CPU:", 5):
            self.open_line = self.dropped_line = start
            self.dropped_instance = self.instance_named(word_end - 1)
            if self.dropped_instance != self.instance:
                return
        self.notice(Notice.NOTE, Missing.VALUE, first, end - first)

    def find_header(self, end: int, event: Located) -> int:
        """The colon after the time, or -1. One that may be within the thread's name is not it."""
        header_end = min(end, self.line + Limit.NAME_BYTES)
        colon = self.find(ord(":"), min(self.line + LineLimit.NAME_COLUMNS - 1, header_end), header_end)
        while colon < header_end:
            if (colon + 1 == end or is_blank(self.data[colon + 1])) and self.read_header(colon, end, event):
                return colon
            colon = self.find(ord(":"), colon + 1, header_end)
        return -1

    def find_instance(self) -> int:
        """trace-cmd puts its name and a colon before the columns of the thread's name, which end at `self.at`."""
        name = self.at - self.name_columns
        if self.is_perf or name < self.line + 3:
            return 0
        word_end = self.find(ord(" "), self.line, name)
        return self.instance_named(word_end - 1) if word_end < name and self.data[word_end - 1] == ord(":") else 0

    def instance_named(self, end: int) -> int:
        """A number for the name that starts the line. What `grep -n` puts there is none."""
        self.at = end
        if self.take_number() >= 0 and (self.at == self.line or self.takes(ord(":"))):
            return 0
        digest = 0
        for at in range(self.line, end):
            digest = (digest * 257 + self.data[at]) % 0x7FFFFFFF
        return digest + 1

    def has(self, at: int, end: int, text: bytes, size: int) -> bool:
        return at + size <= end and memcmp(self.data + at, text, size) == 0

    def add_frame(self, end: int, may_be_cut: bool) -> None:
        """A name that is cut short would be a wrong one."""
        self.frame_lines += 1
        if not may_be_cut or self.data[end - 1] == ord(")"):
            self.frames_end = end

    def is_frame(self, at: int, end: int) -> bool:
        """perf prints each as an indented address, a function, and its file in brackets."""
        start = at
        while at < end and (is_digit(self.data[at]) or ord("a") <= self.data[at] <= ord("f")):
            at += 1
        return at > start and (at == end or (is_blank(self.data[at]) and self.data[end - 1] == ord(")")))

    def after_blanks(self, at: int, end: int) -> int:
        while at < end and is_blank(self.data[at]):
            at += 1
        return at

    def after_digits(self, at: int, end: int) -> int:
        while at < end and is_digit(self.data[at]):
            at += 1
        return at

    # These read backwards from `self.at`, which is just past what is yet to be read.

    def takes(self, byte: int) -> bool:
        if self.at > self.line and self.data[self.at - 1] == byte:
            self.at -= 1
            return True
        return False

    def takes_blanks(self) -> bool:
        start = at = self.at
        while at > self.line and is_blank(self.data[at - 1]):
            at -= 1
        self.at = at
        return at < start

    def take_number(self) -> int:
        """Or -1."""
        start = at = self.at
        value, scale = 0, 1
        while at > self.line and at > start - 18 and is_digit(self.data[at - 1]):
            at -= 1
            value += scale * (self.data[at] - ord("0"))
            scale *= 10
        self.at = at
        return value if at < start else -1

    def take_time(self) -> int:
        """In nanoseconds, or -1."""
        end = self.at
        fraction = self.take_number()
        if fraction < 0:  # microseconds, and a mark for the delay until the next line
            self.at = max(end - 1, self.line)
            return self.take_number() * 1000 if self.takes(ord("s")) and self.takes(ord("u")) else -1
        digits = end - self.at
        if not 3 <= digits <= 9 or not (self.takes(ord(".")) or self.takes(ord(","))):
            return -1
        for _ in range(digits, 9):
            fraction *= 10
        seconds = self.take_number()
        return seconds * 1_000_000_000 + fraction if 0 <= seconds < LineLimit.SECONDS else -1

    def skip_perfs_options(self) -> None:
        """`-F +tod` prints 2024-01-31 12:00:00.000000, and `-F +misc` prints letters."""
        end = self.at
        is_clock = self.take_time() >= 0 and self.takes(ord(":")) and self.take_number() >= 0 and self.takes(ord(":"))
        if is_clock and self.take_number() >= 0 and self.takes_blanks():
            while self.take_number() >= 0 and self.takes(ord("-")):
                pass
            self.takes_blanks()
            end = self.at
        self.at = end
        while self.at > self.line and is_misc(self.data[self.at - 1]):
            self.at -= 1
        if not self.takes_blanks():
            self.at = end

    def take_cpu_and_flags(self, event: Located) -> bool:
        end, data = self.at, self.data
        event.flags = event.process = Missing.VALUE
        self.name_columns = LineLimit.NAME_COLUMNS
        if self.at > self.line and data[self.at - 1] != ord("]"):
            event.flags = 0
            while self.at > self.line and not is_blank(data[self.at - 1]):
                self.at -= 1
                event.flags |= flags_of(data[self.at])
            start = digits_end = self.at
            while digits_end < end and is_digit(data[digits_end]):
                digits_end += 1
            if not 3 <= end - digits_end <= 8:
                return False
            if digits_end > start:
                self.at, self.name_columns = digits_end, LineLimit.LATENCY_NAME_COLUMNS
                event.cpu = self.take_number()
                return True
            self.takes_blanks()
        if not self.takes(ord("]")):
            return False
        event.cpu = self.take_number()
        return self.takes(ord("["))

    def read_header(self, colon: int, end: int, event: Located) -> bool:
        self.at = colon
        event.time = self.take_time()
        if event.time < 0 or not self.takes_blanks():
            return False
        self.skip_perfs_options()
        if not self.take_cpu_and_flags(event) or not 0 <= event.cpu < Limit.CPUS or not self.takes_blanks():
            return False
        # Only perf has a blank before the tid. Without that, only the event's name can tell.
        tid_end, has_flags = self.at, event.flags != Missing.VALUE
        self.is_perf = not has_flags and (
            (self.take_number() >= 0 and self.takes(ord(" "))) or self.names_a_system(colon + 1, end)
        )
        self.at = tid_end
        if not self.is_perf and self.takes(ord(")")):
            process = self.take_number()
            event.process = process if process > 0 else Missing.VALUE
            while self.takes(ord("-")) or self.takes_blanks():
                pass
            if not self.takes(ord("(")):
                return False
            self.takes_blanks()
        event.tid = self.take_number()
        if event.tid < 0:
            event.tid = Missing.VALUE
            return self.is_perf or (self.takes(ord("?")) and self.takes(ord("-")))  # see `layouts`
        if not self.takes(ord("-")):
            self.is_perf = True
            if self.at > self.line and not self.takes_blanks() and not self.takes_pid():
                event.tid = Missing.VALUE  # the end of a name, with -F -tid
        elif self.is_perf or (event.tid == 1 and event.flags == Missing.VALUE and self.is_perfs_minus()):
            event.tid, self.is_perf = Missing.VALUE, True  # a dead thread, or the end of a name
        return True

    def names_a_system(self, at: int, end: int) -> bool:
        """Only perf prints `system:event:`."""
        at = self.after_blanks(at, end)
        word_end = self.find(ord(" "), at, end)
        return self.find(ord(":"), at, word_end) < word_end - 1 and self.data[word_end - 1] == ord(":")

    def takes_pid(self) -> bool:
        return self.takes(ord("/")) and self.take_number() >= 0

    def is_perfs_minus(self) -> bool:
        return self.takes(ord("/")) or (self.takes_blanks() and self.takes(ord("1")) and self.takes(ord("-")))

    def perf_record_class(self, at: int, end: int) -> int:
        """`at` is just past PERF_RECORD_."""
        if self.takes_exits and self.has(at, end, b"EXIT(", 5):
            return LineClass.FIRST_PERF_SWITCH + PerfSwitch.EXIT
        if not self.has(at, end, b"SWITCH", 6):
            return LineClass.PERF_LOSS if self.has(at, end, b"LOST", 4) else LineClass.PERF_RECORD
        class_id = cython.cast(cython.longlong, LineClass.FIRST_PERF_SWITCH)
        if self.has(at + 6, end, b"_CPU_WIDE", 9):
            class_id += PerfSwitch.SWITCH_CPU_WIDE_IN
        at = self.find(ord(" "), at, end)
        if self.has(at, end, b" OUT preempt", 12):
            return class_id + PerfSwitch.SWITCH_OUT_PREEMPT
        if self.has(at, end, b" OUT", 4):
            return class_id + PerfSwitch.SWITCH_OUT
        return class_id if self.has(at, end, b" IN", 3) else LineClass.PERF_RECORD

    def report_class(self, at: int, end: int) -> int:
        """Of a latency tracer's line, which starts with a number; or else MESSAGE."""
        is_numbered = self.data[at] == ord("#")
        at = self.after_digits(at + is_numbered, end)
        if is_numbered:
            at = self.after_blanks(at, end)
            if self.has(at, end, b"context ", 8):
                return LineClass.TIMERLAT
            return LineClass.HWLAT if self.has(at, end, b"inner/outer", 11) else LineClass.MESSAGE
        if self.has(at, end, b":", 1):  # 903:120:R ==> [002]
            at = self.after_blanks(min(self.find(ord(":"), at + 1, end) + 2, end), end)
            if self.has(at, end, b"+ [", 3):
                return LineClass.WAKEUP
            return LineClass.CONTEXT_SWITCH if self.has(at, end, b"==> [", 5) else LineClass.MESSAGE
        for _ in range(2):  # the time that it ran, the noise in that, and the share that was left
            at = self.after_digits(self.after_blanks(at, end), end)
        has_share = self.has(at, end, b".", 1) and self.after_digits(at + 1, end) == at + 6
        return LineClass.OSNOISE if has_share else LineClass.MESSAGE

    def read_event(self, at: int, end: int, event: Located) -> None:
        """What follows the time. Syscalls print as `sys_read(fd: 3)` and `sys_read -> 0x0`."""
        data = self.data
        at = self.after_blanks(at, end)
        if not self.is_perf and at < end and (is_digit(data[at]) or data[at] == ord("#")):
            event.class_id = self.report_class(at, end)
            if event.class_id != LineClass.MESSAGE:
                event.at, event.size = at, end - at
                return
        word_end = self.find(ord(" "), at, end)
        is_period = word_end < end and is_digit(data[at]) and is_digit(data[word_end - 1])
        is_difference = word_end < end and data[at] == ord("(") and data[at + 1] == ord("+")  # trace-cmd --ts-diff
        if is_period:
            self.at = word_end
            event.period = self.take_number()
        if is_period or is_difference:
            at = self.after_blanks(word_end, end)
            word_end = self.find(ord(" "), at, end)
        bracket, has_arrow = self.find(ord("("), at, word_end), word_end + 3 <= end
        name_end = payload = at
        if self.has(at, end, b"PERF_RECORD_", 12):
            event.class_id = self.perf_record_class(at + 12, end)
            payload = at if event.class_id == LineClass.PERF_LOSS else end
        elif bracket < word_end and data[at] == ord("s"):
            name_end = payload = bracket + 1
        elif word_end > at and data[word_end - 1] == ord(":"):
            name_end, payload = word_end - 1, word_end
        elif has_arrow and data[word_end + 1] == ord("-") and data[word_end + 2] == ord(">"):
            name_end = payload = word_end + 3
        elif has_arrow and data[word_end + 1] == ord("<") and data[word_end + 2] == ord("-"):
            event.class_id = LineClass.FUNCTION
        elif word_end > at and data[at] == ord("<"):
            name_end = payload = word_end  # <stack trace>
        if name_end > at:
            event.class_id = self.interner.number(data + at, name_end - at)
        event.at = self.after_blanks(payload, end)
        if self.has(event.at, end, b"[FAILED TO PARSE] ", 18):  # libtraceevent goes on with the raw fields
            event.at += 18
        event.size = end - event.at
