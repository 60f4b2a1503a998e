"""The names that the kernel gives its own threads."""

import re

# Those that exist to run softirqs. Under PREEMPT_RT, IRQ handler threads run them too.
SOFTIRQ_THREAD = re.compile(r"(ksoftirqd|ktimersoftd|ktimers|rcuc)/\d+$|sirq-.*/\d*$|irq/\d+-")
