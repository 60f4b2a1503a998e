"""The names that the kernel gives its own threads."""

import re

# Those that exist to run softirqs. Under PREEMPT_RT, IRQ handler threads run them too.
SOFTIRQ_THREAD = re.compile(r"(ksoftirqd|ktimersoftd|ktimers|rcuc)/\d+$|sirq-.*/\d*$|irq/\d+-")

# For traces with no state dump.
KERNEL_THREAD = re.compile(
    r"(kworker|ksoftirqd|ktimers|ktimersoftd|migration|watchdog|cpuhp|irq|irq_work|idle_inject|jbd2|rcu[a-z]*)/.*"
    r"|rcu_.*|k(threadd|swapd\d+|compactd\d+|hugepaged|hungtaskd|auditd|devtmpfs|smd)|watchdogd|oom_reaper"
    r"|(sugov|crtc_commit|crtc_event):\d+|card\d+-crtc\d+|usb-storage|scsi_eh_\d+|(mmcqd|xfsaild|napi)/.*"
    r"|md\d+_raid\d+|dmcrypt_write.*|kjournald|btrfs-transacti|f2fs_ckpt-.*"
)
# Whoever uses such a filesystem or disk may have to wait for these.
STORAGE_THREAD = re.compile(r"jbd2/.*|kjournald|btrfs-transacti|f2fs_ckpt-.*|usb-storage|mmcqd/.*")
RCU_THREAD = re.compile(r"rcu_.*|rcu[a-z]*/\d+")
STOPPER_THREAD = re.compile(r"migration/\d+")
HOTPLUG_THREAD = re.compile(r"(migration|cpuhp)/\d+")
