"""Typed NumPy records. A class lists the fields once, for NumPy, for mypy and for the reader.

    class Node(Struct):
        #: The mean of the values below it.
        value: Annotated[float, np.float32]
        children: Annotated[NDArray[np.int32], np.int32, 8]

    nodes = Node.zeros(100)  # a structured array, of type Structs[Node]

The class is never instantiated. In a kernel, `nodes[3].value` reads a field of one record. In
Python, `nodes["value"]` is a field of all of them.
"""

import inspect
from collections.abc import Iterator
from typing import Any, ClassVar, Protocol, Self, TypeVar, cast, overload

import numpy as np

Item = TypeVar("Item", covariant=True)


class Structs(Protocol[Item]):
    """A structured array of one kind of `Struct`."""

    @overload
    def __getitem__(self, index: int | np.integer[Any]) -> Item: ...

    @overload
    def __getitem__(self, index: str) -> Any: ...

    @overload
    def __getitem__(self, index: slice | np.ndarray[Any, Any] | list[int]) -> Self: ...

    def __setitem__(self, index: Any, value: Any) -> None: ...

    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[Item]: ...

    def __getattr__(self, name: str) -> Any:
        """Whatever else a NumPy array has."""


class Struct:
    """Each field is `Annotated[type in a kernel, NumPy type, *shape]`. Inherited ones lead."""

    dtype: ClassVar[np.dtype[np.void]] = np.dtype([])

    def __init_subclass__(cls) -> None:
        fields = [(name, cls.dtype[name]) for name in cls.dtype.names or ()]
        for name, annotation in inspect.get_annotations(cls).items():
            scalar, *shape = annotation.__metadata__
            fields.append((name, np.dtype((scalar, tuple(shape)))))
        cls.dtype = np.dtype(fields, align=True)

    @classmethod
    def zeros(cls, count: int = 1) -> Structs[Self]:
        return cast(Structs[Self], np.zeros(count, cls.dtype))

    @classmethod
    def empty(cls, count: int) -> Structs[Self]:
        """Uninitialised records, whose memory costs nothing until it is written."""
        return cast(Structs[Self], np.empty(count, cls.dtype))
