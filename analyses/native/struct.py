"""Row layouts that Python, NumPy and compiled code share."""

from typing import TYPE_CHECKING, ClassVar, Self, dataclass_transform

if TYPE_CHECKING:
    import numpy as np


@dataclass_transform()
class Struct:
    """A row of 64-bit integers, one per annotated attribute. setup.py declares it as a C struct.

    It acts as a dataclass, but is none: making them all such would add 50 ms to every start.
    """

    columns: ClassVar[tuple[str, ...]] = ()
    width: ClassVar[int]
    dtype: ClassVar[list[tuple[str, str]]]

    def __init_subclass__(cls) -> None:
        cls.columns = (*cls.columns, *cls.__annotations__)
        cls.width = len(cls.columns)
        cls.dtype = [(column, "i8") for column in cls.columns]

    def __init__(self, *values: int, **named: int) -> None:
        count = len(values)
        if count > self.width or (named and named.keys() - self.columns[count:]):
            raise TypeError(f"{type(self).__name__} takes one value for each of {', '.join(self.columns)}")
        named.update(zip(self.columns, values))  # noqa: B905 (`strict` alone adds a third to the time)
        self.__dict__ = named  # the class holds the defaults

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and other.values() == self.values()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{column}={getattr(self, column)}' for column in self.columns)})"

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
