"""Scenes with the application's spans. Those are read from a file, so these are written as ftrace's text."""

from analyses import open_trace


class Script:
    """Times are in milliseconds, in any order. A thread runs alone on its CPU."""

    def __init__(self):
        self._lines, self._tids = [], {}

    def _tid(self, name):
        return self._tids.setdefault(name, 100 + len(self._tids)) if name else 0

    def event(self, time, name, text, cpu=0, flags="d..2."):
        line = f"{name or '<idle>'}-{self._tid(name)} [{cpu:03}] {flags} {50 + time / 1000:.6f}: {text}\n"
        self._lines.append((time, line))

    def _switch(self, time, old, new, cpu):
        prev = f"prev_comm={old or 'swapper'} prev_pid={self._tid(old)} prev_prio=120 prev_state={'S' if old else 'R'}"
        after = f"next_comm={new or 'swapper'} next_pid={self._tid(new)} next_prio=120"
        self.event(time, old, f"sched_switch: {prev} ==> {after}", cpu)

    def runs(self, name, begin, end, irq="panel", cpu=0):
        """That interrupt wakes it; with None, one that left no event."""
        waking = f"sched_waking: comm={name} pid={self._tid(name)} prio=120 target_cpu={cpu:03}"
        number = 3 + len(irq or "")
        frame = [f"irq_handler_entry: irq={number} name={irq}", waking, f"irq_handler_exit: irq={number} ret=handled"]
        for text in frame if irq else [waking]:
            self.event(begin - 0.01, None, text, cpu, "d.h2.")
        self._switch(begin, None, name, cpu)
        self._switch(end, name, None, cpu)
        return self

    def marks(self, name, time, text, cpu=0):
        self.event(time, name, f"tracing_mark_write: {text}", cpu, ".....")
        return self

    def span(self, name, begin, end, label):
        return self.marks(name, begin, f"B|100|{label}").marks(name, end, "E|100")

    def write(self, folder):
        path = folder / "trace.txt"
        path.write_text("# tracer: nop\n" + "".join(line for _, line in sorted(self._lines, key=lambda one: one[0])))
        return path

    def open(self, folder):
        return open_trace(self.write(folder))
