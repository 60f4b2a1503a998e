"""Text from the same tools that holds no events with times. Each is refused by its name, with what would do."""

import re

_SAME_DATA = "open the perf.data that it came from"
_GRAPH_LINE = r".{0,48}\| +(/\*|[\w.]+\(.*\)( \{|;)|\})"
_KINDS = {
    rf"^ *\d+\) {_GRAPH_LINE}|^# +CPU .*FUNCTION CALLS|^# +(TASK/PID +)?(DURATION +)?FUNCTION CALLS": (
        "function_graph's text with no times; run `echo 1 > options/funcgraph-abstime`, and read the trace again"
    ),
    rf"^ *\d+\.\d{{6}} \|  (?! *\d+\) ){_GRAPH_LINE}": (
        "function_graph's text with no CPUs; run `echo 1 > options/funcgraph-cpu`, and read the trace again"
    ),
    r"Runtime summary|Idle-time summary|task name +(prio +)?wait time": (
        f"a summary or a heading from `perf sched timehist`; {_SAME_DATA}"
    ),
    r"Task +\| +Runtime ms +\| +Switches": f"the table of `perf sched latency`; {_SAME_DATA}",
    r"\*[A-Z.]\w? .{0,2048} \d+\.\d{6} secs": f"the text of `perf sched map`; {_SAME_DATA}",
    r"^# Overhead |^# Children +Self": f"the text of `perf report`; {_SAME_DATA}, if that has scheduler events",
    r"Timer Latency|RTLA timerlat histogram|hit stop tracing, analyzing": (
        "a summary from `rtla timerlat`; add `-T MICROSECONDS -t`, and open the timerlat_trace.txt that it saves"
    ),
    r"Operating System Noise|Hardware-related Noise|RTLA osnoise histogram": (
        "a summary from `rtla osnoise`; add `-s MICROSECONDS -t`, and open the osnoise_trace.txt that it saves"
    ),
    r"^T: ?\d+ \( *\d+\) (A: ?\d+ )?P: ?\d+|^# Max Latencies:": (
        "cyclictest's summary, which has no causes; run cyclictest under `sudo lttui record`"
    ),
    r"\(ftrace buffer empty\)": "a log whose dump of the trace buffer is empty; enable the events of `sched` first",
    r"^hwlatdetect: ": "hwlatdetect's summary; open the `trace` file of the tracer hwlat",
    r"^\[[\d:. -]+\] \(\+[\d.?]+\) ": "Babeltrace's text; open the trace's own folder",
    r"^ *\d+\.\d{3} \( *[\d.]* ?(ms)?\): ": "the text of `perf trace`, with no switches; try `perf sched record`",
    r"^\d+ \d+ \d{7,} (\d+ |[0-9a-f]{8})": "ftrace's raw text; run `echo 0 > options/raw`, and read the trace again",
    r'"traceEvents" *:|"ph" *: *"\w"': (
        "a JSON trace of Chrome's form with no kernel events (`systemTraceEvents`); `lttui recipe` prints how to record"
    ),
}
_SEARCHED_BYTES = 1 << 14


def describe_other_text(start: bytes) -> str | None:
    text = start[:_SEARCHED_BYTES].decode(errors="replace")
    return next((kind for sign, kind in _KINDS.items() if re.search(sign, text, re.MULTILINE)), None)
