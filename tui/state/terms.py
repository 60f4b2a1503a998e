"""The filters that are typed after `/`, such as `cpu:1 >2ms eth`."""

import re
from dataclasses import dataclass

from analyses.base.errors import TraceError
from analyses.base.times import parse_length
from analyses.queries.choosing import check_cpu
from analyses.queries.threads import find_process, find_threads
from analyses.trace import Trace

_TERM = re.compile(
    r"""(?:(?P<key>cpu|thread|process):\s*|(?P<bound>[<>])=?\s*)?
    (?:"(?P<quoted>[^"]*)"|(?P<bare>[\d.,]+\s[nuµm]?s\b|\S+))""",
    re.VERBOSE | re.IGNORECASE,
)
_FORMS = {"cpu": "cpu:N", "thread": "thread:NAME", "process": "process:NAME", ">": ">LENGTH", "<": "<LENGTH"}


@dataclass(frozen=True)
class Terms:
    text: str = ""
    words: tuple[str, ...] = ()
    cpu: int | None = None
    threads: tuple[int, ...] = ()
    min_ns: int | None = None
    max_ns: int | None = None

    def matches(self, text: str) -> bool:
        lower = text.lower()
        return all(word.lower() in lower for word in self.words)


def parse_terms(trace: Trace, text: str, keys: tuple[str, ...]) -> Terms:
    """`keys` are the kinds of term, besides plain words, that the pane can apply."""
    words: list[str] = []
    threads: list[int] = []
    single: dict[str, int] = {}
    for term in _TERM.finditer(text):
        key, value = (term["key"] or term["bound"] or "").lower(), term["quoted"] or term["bare"] or ""
        if not key:
            words.append(value)
        elif key not in keys:
            raise TraceError(f"this pane has no {_FORMS[key]} filter; put text in double quotes to search for it")
        elif key in ("thread", "process"):
            threads += (find_threads if key == "thread" else find_process)(trace, value)
        elif key in single:
            raise TraceError(f"give {_FORMS[key]} only once")
        elif key == "cpu":
            if not re.fullmatch("[0-9]{1,9}", value):
                raise TraceError(f"{value!r} is not a CPU's number")
            check_cpu(trace, single.setdefault(key, int(value)))
        else:
            single[key] = parse_length(value)
    return Terms(text.strip(), tuple(words), single.get("cpu"), tuple(threads), single.get(">"), single.get("<"))
