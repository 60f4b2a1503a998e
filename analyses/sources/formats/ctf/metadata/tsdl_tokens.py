"""Splits TSDL, the metadata language of CTF 1.8, into tokens on demand."""

import codecs
import re

from analyses.base.errors import MetadataError

# No pattern here is possessive or atomic: Python 3.11 matches those wrongly up to 3.11.4. Instead, no two branches
# start alike, so backtracking finds nothing to try, and groups repeat a bounded number of times, since each repetition
# takes memory.
_STRING = r'"[^"\\]*(?:\\.[^"\\]*){0,4096}"'
_CHARACTER = r"'(?:[^'\\\n]|\\.){1,16}'"
_TOKEN = re.compile(
    rf"\s*(?:(?P<comment>/\*.*?\*/|//[^\n]*)|(?P<token>L?{_STRING}|L?{_CHARACTER}|\w+|:=|\.\.\.|/\*|.|\Z))",
    re.DOTALL | re.ASCII,
)
_NEVER_CLOSED = ("", "/*", '"')  # the end of the text, or the start of a comment or a string that has no end
# Text that leaves the depth of braces as it is. Innermost blocks are passed over whole: they are nearly all there is.
PLAIN = r"""[^{}"'/]*"""
_BALANCED = re.compile(rf"{PLAIN}(?:(?:\{{{PLAIN}\}}|{_STRING}){PLAIN}){{0,64}}", re.DOTALL)
_QUOTED = re.compile(r"""L?(["'])(.*)\1""", re.DOTALL)
DECIMAL = "0|[1-9][0-9]{0,18}"
_PLAIN_VALUE = re.compile(rf'= (?:({DECIMAL})|"(\w*)");', re.ASCII)
_INTEGER = re.compile(r"(?:0x([0-9a-f]{1,32})|(0[0-7]{0,32})|([1-9][0-9]{0,32}))[ul]*", re.IGNORECASE)


class Character(str):
    """A character literal. It is text where text is wanted, as in Babeltrace, and else a number, as in C."""


class Tokens:
    def __init__(self, text: str, position: int = 0) -> None:
        self.text = text
        self.current = ""  # empty at the end of the text
        self.start = self._end = position
        self.take()

    def take(self) -> str:
        token = self.current
        match = _TOKEN.match(self.text, self._end)
        while match and match["comment"]:
            match = _TOKEN.match(self.text, match.end())
        assert match is not None
        self.current = match["token"]
        self.start, self._end = match.span("token")
        return token

    def accept(self, token: str) -> bool:
        found = self.current == token
        if found:
            self.take()
        return found

    def accept_all(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        """Take at once the whole tokens that match here."""
        if match := pattern.match(self.text, self.start):
            self._end = match.end()
            self.take()
        return match

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self.unexpected(f"'{token}'")

    def at_word(self) -> bool:
        return self.current.isidentifier()

    def word(self) -> str:
        if not self.at_word():
            raise self.unexpected("a name")
        return self.take()

    def path(self) -> str:
        words = [self.word()]
        while self.accept("."):
            words.append(self.word())
        return ".".join(words)

    def integer(self) -> int:
        sign = -1 if self.accept("-") else 1
        self.accept("+")
        if self.current.endswith("'") and _QUOTED.fullmatch(self.current):
            return sign * self._character_code()
        match = _INTEGER.fullmatch(self.current)
        if match is None:
            raise self.unexpected("a number")
        self.take()
        hexadecimal, octal, decimal = match.groups()
        if hexadecimal:
            return sign * int(hexadecimal, 16)
        return sign * (int(octal, 8) if octal else int(decimal))

    def assigned(self) -> str | int:
        """The value in `= VALUE;`. Its usual forms, thousands of them in a trace, take one step."""
        if plain := self.accept_all(_PLAIN_VALUE):
            return int(plain[1]) if plain[1] else plain[2]
        self.expect("=")
        value = self.value()
        self.expect(";")
        return value

    def value(self) -> str | int:
        """A string, a character, a number or a dotted name."""
        if quoted := _QUOTED.fullmatch(self.current):
            text = self._unescaped(quoted[2]).decode(errors="replace")
            self.take()
            return Character(text) if quoted[1] == "'" and len(text) == 1 else text
        return self.path() if self.at_word() else self.integer()

    def _character_code(self) -> int:
        raw = self._unescaped(self.current.removeprefix("L")[1:-1])
        text = raw.decode("latin-1" if len(raw) == 1 else "utf-8", errors="replace")
        if len(text) != 1:
            raise self.unexpected("one character")
        self.take()
        return ord(text)

    def _unescaped(self, text: str) -> bytes:
        try:
            return codecs.escape_decode(text.encode())[0]
        except ValueError:
            raise self.error("a string has a broken escape sequence") from None

    def skip_statement(self) -> None:
        """Pass everything up to and with the next semicolon outside braces."""
        while not self.accept(";"):
            if self.current in _NEVER_CLOSED:
                raise self.unexpected("';'")
            if self.current == "{":
                self._skip_to_closing_brace()
            self.take()

    def _skip_to_closing_brace(self) -> None:
        opening, depth = self.start, 1
        while depth:
            balanced = _BALANCED.match(self.text, self._end)
            assert balanced is not None
            self._end = balanced.end()
            self.take()
            if self.current == "{":
                depth += 1
            elif self.current == "}":
                depth -= 1
            elif self.current in _NEVER_CLOSED:
                self.start = opening
                raise self.error("this '{' is never closed")

    def unexpected(self, wanted: str) -> MetadataError:
        found = repr(self.current[:40]) if self.current else "the end of the file"
        return self.error(f"expected {wanted}, found {found}")

    def error(self, problem: str) -> MetadataError:
        return MetadataError(f"{self.place()}: {problem}")

    def place(self) -> str:
        line = self.text.count("\n", 0, self.start) + 1
        return f"line {line}"
