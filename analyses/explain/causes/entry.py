"""A list of causes, each with the evidence for it."""

from collections.abc import Callable
from typing import Generic, TypeVar

from analyses.model.delays.causes import CauseType, Culprit

Case = TypeVar("Case")
Match = int | tuple[int, int] | None  # a subject, or a subject and a detail; None if the cause does not apply


class Causes(Generic[Case]):
    """The causes for one kind of case. The first whose evidence holds applies."""

    def __init__(self) -> None:
        self._entries: list[tuple[CauseType, Callable[[Case], Match]]] = []

    def add(self, cause: CauseType) -> Callable[[Callable[[Case], Match]], CauseType]:
        """Decorates the function that tests a case for the cause, and gives the cause its name."""

        def register(evidence: Callable[[Case], Match]) -> CauseType:
            self._entries.append((cause, evidence))
            return cause

        return register

    def include(self, others: "Causes[Case]") -> None:
        """They are tried at this place."""
        self._entries += others._entries

    def find(self, case: Case) -> Culprit | None:
        for cause, evidence in self._entries:
            match = evidence(case)
            if match is not None:
                return Culprit(cause, *match) if isinstance(match, tuple) else Culprit(cause, match)
        return None
