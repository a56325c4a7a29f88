"""The mapping behind `Model.signatures`."""

from collections.abc import Iterator, Mapping

from tench._errors import Code, Error


class SignatureNotFoundError(Error, KeyError):
    """Also a KeyError, as a mapping's `in` and `get` need."""


class Signatures(Mapping[str, object]):
    """A read-only dict whose KeyError lists the right names."""

    def __init__(self, by_name: dict[str, object]) -> None:
        self._by_name = by_name

    def __getitem__(self, name: str) -> object:
        if name in self._by_name:
            return self._by_name[name]
        choices = f"it has {list(self)}" if self else "it has none, so use run(fetches, feeds)"
        message = f"the model has no signature {name!r}; {choices}"
        raise SignatureNotFoundError(Code.NOT_FOUND, message)

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_name)

    def __len__(self) -> int:
        return len(self._by_name)

    def __repr__(self) -> str:
        return repr(self._by_name)
