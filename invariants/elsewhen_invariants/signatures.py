"""Looking at a user's function, whose annotations may name things that only a type checker imports."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, get_type_hints

if sys.version_info >= (3, 14):
    from annotationlib import Format

    def signature_of(function: Callable[..., object]) -> inspect.Signature:
        return inspect.signature(function, annotation_format=Format.FORWARDREF)

    def _annotations_of(function: Callable[..., object]) -> dict[str, Any]:
        return inspect.get_annotations(function, format=Format.FORWARDREF)

else:
    signature_of = inspect.signature
    _annotations_of = inspect.get_annotations


def hint_of(function: Callable[..., object], parameter: str) -> Any:
    """Evaluate one parameter's annotation and no other. With none, it is `Any`."""
    alone = SimpleNamespace(__annotations__={parameter: _annotations_of(function).get(parameter, Any)})
    namespace = getattr(inspect.unwrap(function), "__globals__", {})
    return get_type_hints(alone, namespace, include_extras=True)[parameter]
