"""Prints what the latency tracers do, and events in the layouts that people paste. Times count from START."""

import json

from tests.support.text_writer import line_of, text_of
from tests.support.tracepoints import MS, START, US

NAMES = {0: "<idle>", 30: "timerlat/1", 31: "osnoise/1", 40: "cruncher", 41: "kworker/1:2", 50: "valve"}


def line(time, tid, text, cpu=1):
    return f"{NAMES[tid]:>16}-{tid:<7} [{cpu:03}] d..1. {(START + time) / 1e9:12.6f}: {text}\n"


def noise(begin, length, tid, event, inside=0):
    """An osnoise event, such as `irq_noise: eth0:30`. `inside` is the time of the interrupts in it."""
    start = "{}.{:09}".format(*divmod(START + begin, 10**9))
    return line(begin + length + inside + US, tid, f"{event} start {start} duration {length} ns")


def thread_noise(begin, length, tid, inside=0):
    return noise(begin, length, tid, f"thread_noise: {NAMES[tid]:>8}:{tid}", inside)


def gap(begin, length, interference):
    return noise(begin, length, 31, "sample_threshold:").replace(" ns", f" ns interference {interference}")


def sample(due, late, tid, context):
    return line(due + late, tid, f"#{due // MS:<5} context {context:>6} timer_latency {late:9} ns")


def activation(due, irq=5 * US, thread=20 * US, tid=40, between=""):
    return sample(due, irq, tid, "irq") + between + sample(due, thread, 30, "thread")


def timerlat(last):
    """Five calm periods, and then that."""
    return "# tracer: timerlat\n#\n" + "".join(activation(due * MS) for due in range(1, 6)) + last


def osnoise(last):
    tick = "irq_noise: local_timer:236"
    calm = (noise(at * MS, 3 * US, 31, tick) + gap(at * MS - US, 5 * US, 1) for at in range(1, 6))
    return "# tracer: osnoise\n#\n" + "".join(calm) + last


def report(tracer, tid, lines, ends=""):
    """In the latency format. Each line is a time in microseconds, a CPU, a tid and a text."""
    header = (
        f"# tracer: {tracer}\n#\n# {tracer} latency trace v1.1.5 on 6.1.0\n"
        f"# latency: {lines[-1][0]} us, #{len(lines)}/{len(lines)}, CPU#1 | (M:preempt VP:0, KP:0, SP:0 HP:0 #P:2)\n"
        f"#    | task: {NAMES[tid]}-{tid} (uid:0 nice:0 policy:0 rt_prio:0)\n{ends}#\n"
    )
    return header + "".join(
        f"{NAMES[tid][:8]:>8}-{tid:<7} {cpu:3}d..2. {us:4}us : {text}\n" for us, cpu, tid, text in lines
    )


def wakeup(between=(), waker=(1, 40), last=40):
    woken = (1, *waker, f" {waker[1]:7}:120:R   + [001]      50:  9:R valve")
    return report(
        "wakeup_rt", 50, [woken, *between, (15001, 1, last, f" {last:7}:120:R ==> [001]      50:  9:R valve")]
    )


def irqsoff(tracer="irqsoff"):
    lines = [(0, 1, 40, "_raw_spin_lock_irq <-drain_pool"), (18000, 1, 40, "tracer_hardirqs_on <-refill_pool")]
    return report(tracer, 40, lines, "#  => started at: drain_pool\n#  => ended at:   refill_pool\n")


def graph(story, has_proc=False, has_flags=False, has_time=True):
    """function_graph's text, with a call before each switch."""
    lines = ["# tracer: function_graph\n#\n"]
    for event in story:
        start = f"{event.time / 1e9:12.6f} |  " * has_time + f" {event.cpu}) "
        start += f"{f'worker-{event.tid}':^14} | " * has_proc + f" d.{'h' if event.flags else '.'}1. | " * has_flags
        if event.name == "sched_switch":
            lines.append(f"{start}! 123.456 us  |    rcu_note_context_switch();\n")
        lines.append(f"{start}              |    /* {line_of(event).partition(': ')[2].strip()} */\n")
        if event.name == "sched_switch":
            banner = f" {event.cpu})  worker-{event.tid}  =>  worker-{event.fields['next_pid']}  \n"
            lines.append(f" {'-' * 42}\n{banner} {'-' * 42}\n\n")
    return "".join(lines)


def console(story, prefix="[  912.000123] ", in_the_middle="usb 1-1: reset", messages=400):
    """`ftrace_dump` at the end of a long log."""
    dump = [line_of(event, is_latency=True).rstrip() for event in story]
    dump.insert(len(dump) // 2, in_the_middle)
    boot = [f"pci 0000:00:{n % 32:02x}.0: BAR 0 [0001] assigned irq=3 after 0.000123 s" for n in range(messages)]
    lines = [*boot, "Dumping ftrace buffer:", "-" * 33, *dump, "-" * 33, "CPU: 1 PID: 9 Comm: a", "Rebooting"]
    return "".join(f"{prefix}{line}\r\n" for line in lines)


def chrome(story, slices=1):
    return json.dumps({"traceEvents": [{"ph": "X", "name": "a"}] * slices, "systemTraceEvents": text_of(story)})


def timehist(rows, state=""):
    """Each is a time, a tid, and its wait, delay and run in milliseconds."""
    heading = f"{'time':>15}    cpu  task name      wait time  sch delay   run time\n{'-' * 15} ------\n"
    return heading + "".join(
        f"{(START + time) / 1e9:15.6f} [0001]  {NAMES[tid] + f'[{tid}]' * bool(tid):30} "
        f"{wait:10.3f} {delay:10.3f} {run:10.3f}  {state:>5}\n"
        for time, tid, wait, delay, run in rows
    )
