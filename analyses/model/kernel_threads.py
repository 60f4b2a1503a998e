"""The names that the kernel gives its own threads."""

import re

# Those that exist to run softirqs. Under PREEMPT_RT, IRQ handler threads run them too.
SOFTIRQ_THREAD = re.compile(r"(ksoftirqd|ktimersoftd|ktimers|rcuc)/\d+$|sirq-.*/\d*$|irq/\d+-")

# For traces with no state dump.
KERNEL_THREAD = re.compile(
    r"(kworker|ksoftirqd|ktimers|ktimersoftd|migration|watchdog|cpuhp|irq|irq_work|idle_inject|jbd2|rcu[a-z]*)/.*"
    r"|rcu_.*|k(threadd|swapd\d+|compactd\d+|hugepaged|hungtaskd|auditd|devtmpfs|smd)|watchdogd|oom_reaper"
)
RCU_THREAD = re.compile(r"rcu_.*|rcu[a-z]*/\d+")
