"""Scores a Ray dataset, with the model loaded once in each worker.

scored = dataset.map_batches(
    Predictor,
    fn_constructor_args=("models/ranker",),
    compute=ray.data.ActorPoolStrategy(size=4),
    batch_size=1024,
)
"""

import math
import sys
from collections.abc import Iterable, Iterator, Mapping
from os import PathLike
from typing import Any, TypeVar, cast

import numpy as np

import tench
from tench import Code, Error, TensorSpec
from tench._batches import Column, as_table, join, rows_of

__all__ = ["Predictor"]

_Batch = TypeVar("_Batch")
# Lists are unpacked this deep here. The call takes deeper ones, or refuses them.
_MAX_RANK = 16


class Predictor:
    """A class for `map_batches` that adds a signature's outputs to each batch, as columns.

    `inputs` maps an input to the column that feeds it, where their names differ. `outputs` lists
    the outputs to add, or maps them to column names. `keep` lists the columns to pass through.
    Both default to all. `threads` defaults to the CPUs that Ray gave the worker, and any other
    keyword goes to `tench.load`.
    """

    def __init__(
        self,
        path: str | PathLike[str],
        *,
        signature: str = "serving_default",
        inputs: Mapping[str, str] | None = None,
        outputs: Mapping[str, str] | Iterable[str] | None = None,
        keep: Iterable[str] | None = None,
        threads: int | None = None,
        **load_options: Any,
    ) -> None:
        model = tench.load(path, _assigned_cpus() if threads is None else threads, **load_options)
        self._signature = model.signatures[signature]
        self._renamed = dict(inputs or {})
        self._keep = None if keep is None else _names(keep)
        self._inputs = self._signature.inputs
        _require_known("input", self._renamed, self._inputs)
        if not isinstance(outputs, Mapping):
            names = self._signature.outputs if outputs is None else outputs
            outputs = {name: name for name in _names(names)}
        _require_known("output", outputs, self._signature.outputs)
        self._added = dict(outputs)
        self._outputs = {name: self._signature.outputs[name] for name in outputs}
        if len(set(self._added.values())) < len(self._added):
            raise _invalid(f"`outputs` gives two outputs the same column: {self._added}")
        self._require_batch_axes()

    def __call__(self, batch: _Batch) -> _Batch:
        """Scores a dict of arrays, a pandas `DataFrame` or a pyarrow `Table`, into the same."""
        table = as_table(batch)
        if not table.names:
            return batch
        kept = table.names if self._keep is None else self._keep
        if missing := [name for name in kept if name not in table.names]:
            raise _invalid(f"`keep` names the column {missing[0]!r}; the batch has {table.names}")
        for output, column in self._added.items():
            if column in kept:
                raise _invalid(
                    f"output {output!r} would replace the column {column!r}; "
                    "rename it with `outputs`, or leave the column out of `keep`"
                )
        feeds = {name: table.read(column) for name, column in self._sources(table.names).items()}
        results = self._score(feeds)
        added = {column: results[output] for output, column in self._added.items()}
        return cast(_Batch, table.extended(kept, added))

    def _require_batch_axes(self) -> None:
        for name, spec in self._inputs.items():
            if spec.shape == () and (name in self._renamed or not spec.has_default):
                raise _invalid(f"input {name!r} is a scalar, so a column cannot feed it")
        sizes = {spec.shape[0] if spec.shape else None for spec in self._inputs.values()}
        for name, spec in self._outputs.items():
            if spec.shape == () or (spec.shape and spec.shape[0] not in {None, *sizes}):
                raise _no_batch_axis(name, f"it is declared as {list(spec.shape)}")

    def _sources(self, columns: list[str]) -> dict[str, str]:
        """The column for each input that is fed."""
        sources = {}
        for name, spec in self._inputs.items():
            column = self._renamed.get(name, name)
            if column in columns and spec.shape != ():
                sources[name] = column
            elif name in self._renamed or not spec.has_default:
                raise _invalid(
                    f"input {name!r} needs the column {column!r}, and the batch has {columns}; "
                    "`inputs` maps an input to a column"
                )
        if not sources:
            raise _invalid(f"none of the columns {columns} feeds an input of {list(self._inputs)}")
        return sources

    def _score(self, feeds: dict[str, Column]) -> dict[str, Column]:
        lengths = {name: len(column) for name, column in feeds.items()}
        count = max(lengths.values())
        if min(lengths.values()) < count:
            raise _invalid(f"the inputs' columns differ in length: {lengths}")
        if count == 0:
            return {name: _no_rows(spec) for name, spec in self._outputs.items()}
        groups = _alike_rows(feeds, count)
        if len(groups) == 1:
            return self._call_in_parts(feeds, count)
        parts = [
            self._call_in_parts({name: column[rows] for name, column in feeds.items()}, len(rows))
            for rows in groups
        ]
        order = np.argsort(np.concatenate(groups))
        return {name: join([part[name] for part in parts])[order] for name in self._outputs}

    def _call_in_parts(self, feeds: dict[str, Column], count: int) -> dict[str, Column]:
        """Scores rows of one shape, in batches of the size that the model fixes, if it does."""
        feeds = {name: _fit(_stack(column), self._inputs[name]) for name, column in feeds.items()}
        shapes = (self._inputs[name].shape for name in feeds)
        size = next((shape[0] for shape in shapes if shape and shape[0]), count)
        if size == count:
            return self._call(feeds, count)
        parts = []
        for start in range(0, count, size):
            # The last row fills up the last batch.
            rows = np.arange(start, start + size).clip(max=count - 1)
            parts.append(self._call({name: column[rows] for name, column in feeds.items()}, size))
        return {name: join([part[name] for part in parts])[:count] for name in self._outputs}

    def _call(self, feeds: dict[str, Column], count: int) -> dict[str, Column]:
        results = self._signature(**feeds)
        for name in self._outputs:
            if results[name].shape[:1] != (count,):
                raise _no_batch_axis(name, f"{count} rows gave shape {list(results[name].shape)}")
        return results


def _assigned_cpus() -> int | None:
    """The CPUs that Ray gave this worker, or None in any other process."""
    ray = sys.modules.get("ray")
    if ray is None or not ray.is_initialized():
        return None
    context = ray.get_runtime_context()
    if context.worker.mode != ray.WORKER_MODE:
        return None
    return max(1, int(context.get_assigned_resources().get("CPU", 1)))


def _alike_rows(feeds: dict[str, Column], count: int) -> list[list[int] | range]:
    """Groups the rows whose shapes agree. Padding them instead could change the answers."""
    nested = [column for column in feeds.values() if _is_nested(column)]
    if not nested:
        return [range(count)]
    groups: dict[object, list[int]] = {}
    for row, cells in enumerate(zip(*nested, strict=True)):
        groups.setdefault(tuple(tuple(_sizes(cell)) for cell in cells), []).append(row)
    return list(groups.values())


def _sizes(cell: object) -> Iterator[int]:
    """The shape of an array, of nested lists or of arrays of arrays, going by first elements."""
    for _ in range(_MAX_RANK):
        if isinstance(cell, np.ndarray):
            yield from cell.shape
            if cell.dtype != object or cell.size == 0:
                return
            cell = cell.flat[0]
        elif isinstance(cell, list | tuple):
            yield len(cell)
            cell = cell[0] if cell else None
        else:
            return


def _is_nested(column: Column) -> bool:
    return column.dtype == object and _holds_values(column.flat[0])


def _holds_values(cell: object) -> bool:
    return isinstance(cell, list | tuple) or (isinstance(cell, np.ndarray) and cell.ndim > 0)


def _stack(column: Column) -> Column:
    """One array from rows that are arrays or lists. Uneven ones are left for the call to refuse."""
    while column.size and column.ndim < _MAX_RANK and _is_nested(column):
        cells = [rows_of(cell) if isinstance(cell, list | tuple) else cell for cell in column.flat]
        if len({getattr(cell, "shape", None) for cell in cells}) > 1:
            break
        if len({cell.dtype for cell in cells}) > 1:
            # NumPy would round large integers to floats, or turn numbers into text.
            cells = [cell.astype(object) for cell in cells]
        column = np.stack(cells).reshape(column.shape + cells[0].shape)
    return column


def _fit(column: Column, spec: TensorSpec) -> Column:
    """Gives rows the rank that the input declares, where that has only one meaning."""
    if not spec.shape or column.ndim == len(spec.shape):
        return column
    given, declared = column.shape[1:], spec.shape[1:]
    known = [size for size in declared if size is not None]
    if len(known) == len(declared) and math.prod(given) == math.prod(known):
        if len(given) <= 1 or [n for n in given if n != 1] == [n for n in known if n != 1]:
            return column.reshape(len(column), *known)
    lacking = declared[len(given) :]
    if all(size == 1 or (size is None and not given) for size in lacking):
        return column.reshape(column.shape + (1,) * len(lacking))
    return column


def _no_rows(spec: TensorSpec) -> Column:
    return np.empty([0, *(size or 0 for size in (spec.shape or ())[1:])], spec.dtype)


def _names(names: Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(dict.fromkeys(names))


def _require_known(kind: str, names: Iterable[str], known: Mapping[str, TensorSpec]) -> None:
    if unknown := [name for name in names if name not in known]:
        raise _invalid(f"the signature has no {kind} {unknown[0]!r}; it has {list(known)}")


def _no_batch_axis(output: str, reason: str) -> Error:
    return _invalid(
        f"output {output!r} has no value for each row: {reason}; list the others in `outputs`"
    )


def _invalid(message: str) -> Error:
    return Error(Code.INVALID_ARGUMENT, message)
