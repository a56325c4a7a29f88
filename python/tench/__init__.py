"""Runs TensorFlow SavedModels without TensorFlow, as compiled vector code.

model = tench.load("models/ranker")
outputs = model.signatures["serving_default"](x=[[1.0, 2.0, 3.0]])
"""

from importlib import import_module
from typing import TYPE_CHECKING

from tench._errors import Code, Error, LoadWarning, ShapeWarning
from tench._native import (
    Model,
    Signature,
    TensorSpec,
    __version__,
    limits,
    load,
    load_plugin,
    reset_pjrt_client,
    set_limits,
)

__all__ = [
    "Code",
    "Error",
    "LoadWarning",
    "Model",
    "ShapeWarning",
    "Signature",
    "TensorSpec",
    "__version__",
    "compile",
    "eager",
    "limits",
    "load",
    "load_plugin",
    "reset_pjrt_client",
    "set_limits",
]

if TYPE_CHECKING:
    from tench import eager
    from tench._compile import compile
else:
    # Importing these two would be a tenth of a small model's start.
    def __getattr__(name: str) -> object:
        if name == "eager":
            return import_module("tench.eager")
        if name == "compile":
            return import_module("tench._compile").compile
        raise AttributeError(f"module 'tench' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
