"""The filters that are typed after `/`, such as `cpu:1 >2ms eth`. Each term means what its option does."""

import re
from dataclasses import dataclass, field, replace
from itertools import combinations

from analyses.base.errors import TraceError
from analyses.base.times import parse_length
from analyses.queries.criteria import Criteria, criteria_in
from analyses.queries.sched.threads import labelled_threads
from analyses.trace import Trace

_TERM = re.compile(
    r"""(?:(?P<key>cpu|thread|process|group):\s*|(?P<bound>[<>])=?\s*)?
    (?:"(?P<quoted>[^"]*)"|(?P<bare>[\d.,]+\s[nuµm]?s\b|\S+))""",
    re.VERBOSE | re.IGNORECASE,
)
_NAMING_KEY = re.compile("(?:thread|process):", re.IGNORECASE)
_MOST_WORDS = 30  # that labels are looked for in
_FORMS = {
    "cpu": "cpu:N",
    "thread": "thread:NAME",
    "process": "process:NAME",
    "group": "group:NAME",
    ">": ">LENGTH",
    "<": "<LENGTH",
}


@dataclass(frozen=True)
class Terms:
    text: str = ""
    criteria: Criteria = field(default_factory=Criteria)
    words: tuple[str, ...] = ()
    phrases: tuple[str, ...] = ()  # what was in double quotes, and so is never a name or a pattern

    def for_cpu(self, cpu: int) -> "Terms":
        """The same, but for this CPU alone."""
        others = [term[0] for term in _TERM.finditer(self.text) if (term["key"] or "").lower() != "cpu"]
        return replace(self, text=" ".join([f"cpu:{cpu}", *others]), criteria=replace(self.criteria, cpus=(cpu,)))

    def matches(self, text: str) -> bool:
        lower = text.lower()
        return all(word.lower() in lower for word in (*self.words, *self.phrases))


def _with_labels_quoted(trace: Trace, text: str) -> str:
    """A thread is shown as `apt (2724)` or `apt 2724`, and either may be typed as one term."""
    if '"' in text:
        return text
    words = text.split()
    for first, last in combinations(range(min(len(words), _MOST_WORDS)), 2):
        key, name = _NAMING_KEY.match(words[first]), " ".join(words[first : last + 1])
        label = name[key.end() :] if key else name
        if labelled_threads(trace, label.strip()):
            before, rest = " ".join(words[:first]), _with_labels_quoted(trace, " ".join(words[last + 1 :]))
            return f'{before} {key[0] if key else "thread:"}"{label.strip()}" {rest}'
    return text


def parse_terms(trace: Trace, text: str, keys: tuple[str, ...], plain_key: str = "") -> Terms:
    """`keys` are the kinds of term that the pane can apply. A plain word counts as a `plain_key`, if there is one."""
    words: list[str] = []
    phrases: list[str] = []
    values: dict[str, list[str]] = {key: [] for key in _FORMS}
    for term in _TERM.finditer(_with_labels_quoted(trace, text) if "thread" in keys else text):
        key, value = (term["key"] or term["bound"] or plain_key).lower(), term["quoted"] or term["bare"] or ""
        if key in keys:
            values[key].append(value)
        elif key:
            raise TraceError(f"this pane has no {_FORMS[key]} filter; put text in double quotes to search for it")
        elif term["bare"]:
            words.append(value)
        else:
            phrases.append(value)
    criteria = criteria_in(
        trace,
        cpus=[_cpu(value) for value in values["cpu"]],
        threads=values["thread"],
        processes=values["process"],
        groups=values["group"],
        min_ns=_bound(">", values[">"]),
        max_ns=_bound("<", values["<"]),
    )
    return Terms(text.strip(), criteria, tuple(words), tuple(phrases))


def _cpu(value: str) -> int:
    if not re.fullmatch("[0-9]{1,9}", value):
        raise TraceError(f"{value!r} is not a CPU's number")
    return int(value)


def _bound(key: str, values: list[str]) -> int | None:
    if len(values) > 1:
        raise TraceError(f"give {_FORMS[key]} only once")
    return parse_length(values[0]) if values else None
