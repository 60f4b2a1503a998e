"""Row layouts that Python, NumPy and compiled code share."""

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, ClassVar, Self, dataclass_transform

if TYPE_CHECKING:
    import numpy as np


@dataclass_transform()
class Struct:
    """A row of 64-bit integers, one per annotated attribute. setup.py declares it as a C struct."""

    columns: ClassVar[tuple[str, ...]]
    width: ClassVar[int]
    dtype: ClassVar[list[tuple[str, str]]]

    def __init_subclass__(cls) -> None:
        row: Any = dataclass(cls)
        cls.columns = tuple(field.name for field in fields(row))
        cls.width = len(cls.columns)
        cls.dtype = [(column, "i8") for column in cls.columns]

    @classmethod
    def of(cls, row: "np.void") -> Self:
        """One row of a structured array, as plain Python integers."""
        return cls(*row.item())

    if TYPE_CHECKING:  # compiled code holds a pointer to a struct, and steps from it to its neighbours

        def __add__(self, count: int) -> Self: ...
        def __sub__(self, other: Self) -> int: ...
        def __getitem__(self, index: int) -> Self: ...
        def __setitem__(self, index: int, value: Self) -> None: ...

    def values(self) -> list[int]:
        return [getattr(self, column) for column in self.columns]
