"""Takes a dump of the trace buffer out of the kernel's log. Source: `ftrace_dump` in kernel/trace/trace.c."""

import re
from collections.abc import Iterator

from analyses.sources.formats.text.signs import DROPPED_MESSAGES

_STAMPS = [
    rb"<\d{1,3}>",  # dmesg -r, pstore
    rb"[a-z]{3,8} *:[a-z]{3,6} *: ",  # dmesg -x
    rb"\d{1,3},\d+,\d+,[-c+](?:,\S*?)?;",  # /dev/kmsg, netconsole
    rb"\[ *\d+\.\d{3,9}(?: <? *\d+\.\d{6}>?)?\] ?",  # printk's time; a terminal's own; dmesg -d
    rb"\[ *[TC]\d{1,7}\] ?",  # CONFIG_PRINTK_CALLER
    rb"\[[\w :./,-]{0,16}\d\d:\d\d:\d\d[\w :.,+-]{0,16}\] ?",  # dmesg -T, minicom, PuTTY
    rb"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d\S{0,16} ",  # ISO 8601
    rb"(?:[A-Z][a-z]{2} )?\w{3,5}\.? [ \d]\d \d\d:\d\d:\d\d(?:\.\d+)? ",  # syslog, journalctl
    rb"(?:\S{1,255} )?kernel: ",
]
_PREFIX = re.compile(rb"(?:%s){1,6}" % b"|".join(_STAMPS))
_EVENT = rb"\d\.\d{6}(?::| \|) |\dus.: "
SIGN = re.compile(rb"(?m)Dumping ftrace buffer|^%s.{0,120}?(?:%s)" % (_PREFIX.pattern, _EVENT))
# An event or what is left of one, a line of a graph, a frame, a remark, or a loss.
_OF_THE_DUMP = re.compile(
    rb"%s|pid=\d+ \w*prio=|^ *\d+\) .*\||^ *\d+\) .*-\d+ +=> |^ *=> \S|^#|CPU:\d+ \[.*EVENTS" % _EVENT
)
_DROPPED = re.compile(DROPPED_MESSAGES.encode())


def without_log(lines: Iterator[bytes]) -> Iterator[bytes]:
    """Other messages may come before, after and in the middle of the dump."""
    has_begun = may_go_on = False
    for line in lines:
        line = line.strip(b"\0")
        prefix = _PREFIX.match(line)
        text = line[prefix.end() :] if prefix else line
        if text.startswith(b"Dumping ftrace buffer"):
            yield b"# tracer: nop"
        elif _OF_THE_DUMP.search(text):
            has_begun, may_go_on = True, prefix is not None
            yield text
        elif (has_begun and _DROPPED.search(text)) or (may_go_on and not prefix):  # the second was wrapped
            yield text
        else:
            may_go_on = False
