"""Breaks a paragraph into lines, for panes and reports alike."""

import re
import textwrap

_UNBROKEN = re.compile(r"`[^`]*`|\d [num]?s\b")  # a command to copy, and a figure with its unit
_GLUE, _JOINT = "\0", "\v"  # a space where no line may end, and a place without one where a line may


def wrap(text: str, width: int, indent: str = "", may_overflow: bool = False) -> list[str]:
    """A command stays on one line if it fits. A longer one breaks between its words, or after a comma in a list.

    `indent` begins every line but the first. If lines may overflow, no command or word is ever broken.
    """
    room = width - len(indent)

    def glued(match: re.Match[str]) -> str:
        return match[0].replace(" ", _GLUE) if may_overflow or len(match[0]) < room else match[0]

    words = _UNBROKEN.sub(glued, " ".join(text.splitlines())).split(" ")
    jointed = (word if may_overflow or len(word) <= room else word.replace(",", f",{_JOINT}") for word in words)
    lines = textwrap.wrap(
        " ".join(jointed),
        width,
        subsequent_indent=indent,
        break_long_words=not may_overflow,
        break_on_hyphens=False,
        replace_whitespace=False,
    )
    return [line.replace(_GLUE, " ").replace(_JOINT, "") for line in lines]
