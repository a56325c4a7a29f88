"""What the native module raises and warns with."""

from enum import IntEnum


class Code(IntEnum):
    """TensorFlow's status codes, with TensorFlow's numbers."""

    __module__ = "tench"

    CANCELLED = 1
    UNKNOWN = 2
    INVALID_ARGUMENT = 3
    DEADLINE_EXCEEDED = 4
    NOT_FOUND = 5
    ALREADY_EXISTS = 6
    PERMISSION_DENIED = 7
    RESOURCE_EXHAUSTED = 8
    FAILED_PRECONDITION = 9
    ABORTED = 10
    OUT_OF_RANGE = 11
    UNIMPLEMENTED = 12
    INTERNAL = 13
    UNAVAILABLE = 14
    DATA_LOSS = 15
    UNAUTHENTICATED = 16


class Error(Exception):
    """A failure to load or call a model: a status code, and a message that names the cause."""

    __module__ = "tench"

    def __init__(self, code: int, message: str) -> None:
        super().__init__(code, message)
        self.code = Code(code)
        self.message = message

    def __str__(self) -> str:
        return f"{self.code.name}: {self.message}"


class ShapeWarning(UserWarning):
    """An input contradicts the shape that the model declares. The call is tried all the same."""

    __module__ = "tench"


class LoadWarning(UserWarning):
    """Loading made a choice, such as the newest of several versions, or found something amiss."""

    __module__ = "tench"
