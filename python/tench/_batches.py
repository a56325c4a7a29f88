"""The three forms of a Ray batch behind one interface. It imports neither pandas nor pyarrow."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tench._errors import Code, Error

# Its first axis counts the rows. Rows that differ in shape are the elements of an object array.
Column = NDArray[Any]


class Arrays:
    """A dict of NumPy arrays."""

    def __init__(self, batch: Mapping[str, Any]) -> None:
        self._batch = batch
        self.names = list(batch)

    def read(self, name: str) -> Column:
        values = self._batch[name]
        column = rows_of(values) if isinstance(values, list | tuple) else np.asarray(values)
        if column.ndim == 0:
            raise Error(Code.INVALID_ARGUMENT, f"column {name!r} is one value, not an array")
        _refuse_nulls(name, column)
        return column

    def extended(self, kept: list[str], added: dict[str, Column]) -> object:
        added = {name: _text_as_lists(column) for name, column in added.items()}
        return {name: self._batch[name] for name in kept} | added


class Frame:
    """A pandas `DataFrame`."""

    def __init__(self, batch: Any) -> None:
        self._batch = batch
        self.names: list[str] = list(batch.columns)

    def read(self, name: str) -> Column:
        series = self._batch[name]
        column: Column = series.to_numpy()
        # In a plain float column, pandas cannot tell a null from NaN, which is a value.
        is_plain_float = isinstance(series.dtype, np.dtype) and series.dtype.kind == "f"
        if column.ndim == 1 and not is_plain_float and series.isna().any():
            raise _null(name)
        _refuse_nulls(name, column)
        return column

    def extended(self, kept: list[str], added: dict[str, Column]) -> object:
        frame = self._batch[kept].copy(deep=False)
        for name, column in added.items():
            column = _text_as_lists(column)
            frame[name] = column if column.ndim == 1 else rows_of(list(column))
        return frame


class Arrow:
    """A pyarrow `Table`."""

    def __init__(self, batch: Any) -> None:
        self._batch = batch
        self.names: list[str] = batch.column_names

    def read(self, name: str) -> Column:
        chunks = [chunk for chunk in self._batch[name].chunks if len(chunk)]
        if any(_has_nulls(chunk) for chunk in chunks):
            raise _null(name)
        return join([_from_arrow(chunk) for chunk in chunks]) if chunks else np.empty(0)

    def extended(self, kept: list[str], added: dict[str, Column]) -> object:
        columns = {name: self._batch[name] for name in kept}
        columns |= {name: _to_arrow(column) for name, column in added.items()}
        return sys.modules["pyarrow"].table(columns)


def as_table(batch: object) -> Arrays | Frame | Arrow:
    if isinstance(batch, Mapping):
        return Arrays(batch)
    if (pandas := sys.modules.get("pandas")) and isinstance(batch, pandas.DataFrame):
        return Frame(batch)
    if (pyarrow := sys.modules.get("pyarrow")) and isinstance(batch, pyarrow.Table):
        return Arrow(batch)
    expected = "a dict of arrays, a pandas DataFrame or a pyarrow Table"
    raise Error(Code.INVALID_ARGUMENT, f"a batch must be {expected}, not {type(batch).__name__}")


def rows_of(rows: Sequence[Any]) -> Column:
    """An object array of these rows, which `np.array` would merge if their shapes agree."""
    return np.fromiter(rows, object, len(rows))


def join(parts: list[Column]) -> Column:
    if len(parts) == 1:
        return parts[0]
    if len({part.shape[1:] for part in parts}) == 1:
        return np.concatenate(parts)
    return rows_of([row for part in parts for row in part])


def _refuse_nulls(name: str, column: Column) -> None:
    if column.dtype == object and any(cell is None for cell in column.flat):
        raise _null(name)


def _null(name: str) -> Error:
    return Error(Code.INVALID_ARGUMENT, f"column {name!r} has a null; fill it or drop its row")


def _text_as_lists(column: Column) -> Column:
    """Rows of strings as lists, since Ray would try to make a tensor column of arrays."""
    if column.dtype != object:
        return column
    is_text = (isinstance(row, np.ndarray) and row.dtype == object for row in column)
    return rows_of([row.tolist() for row in column]) if any(is_text) else column


def _has_nulls(array: Any) -> bool:
    types = sys.modules["pyarrow"].types
    array = getattr(array, "storage", array)
    is_list = (types.is_list, types.is_large_list, types.is_fixed_size_list)
    while not array.null_count and any(test(array.type) for test in is_list):
        array = array.flatten()
    return bool(array.null_count)


def _from_arrow(array: Any) -> Column:
    # Arrow's own tensor type flattens its rows in `to_numpy`.
    is_tensor = hasattr(array, "to_numpy_ndarray")
    column: Column = array.to_numpy_ndarray() if is_tensor else array.to_numpy(zero_copy_only=False)
    return column


def _to_arrow(column: Column) -> Any:
    """Rows become nested lists, so a column's type is the same in every batch."""
    pyarrow = sys.modules["pyarrow"]
    if column.dtype == object and column.size and isinstance(column.flat[0], np.ndarray):
        return pyarrow.concat_arrays([_to_arrow(row[np.newaxis]) for row in column])
    array = pyarrow.array(column.ravel(), pyarrow.binary() if column.dtype == object else None)
    for axis in reversed(range(1, column.ndim)):
        offsets = np.arange(np.prod(column.shape[:axis]) + 1) * column.shape[axis]
        array = pyarrow.ListArray.from_arrays(pyarrow.array(offsets, pyarrow.int32()), array)
    return array
