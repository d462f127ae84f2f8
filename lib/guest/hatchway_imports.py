"""Adapts modules as they are imported, so that a program pays only for those that it uses."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from typing import Any

_patches: dict[str, list[Callable[[Any], None]]] = {}


def _apply(patch: Callable[[Any], None], module: Any) -> None:
    try:  # noqa: SIM105
        patch(module)
    except (AttributeError, KeyError, ValueError):  # a program's own module of that name
        pass


class _PatchingLoader:
    def __init__(self, loader: Any) -> None:
        self.loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self.loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self.loader
        self.loader.exec_module(module)
        for patch in _patches.get(module.__name__, ()):
            _apply(patch, module)


class _ImportWatch:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> object:
        for finder in sys.meta_path if name in _patches else ():
            spec: Any = None if finder is self else finder.find_spec(name, path, target)  # type: ignore[comparison-overlap]
            if spec and spec.loader:
                spec.loader = _PatchingLoader(spec.loader)
                return spec
        return None


def after_import(patches: Mapping[str, Callable[[Any], None]]) -> None:
    """Gives each function the module of its name: now if that is loaded, or else once it is."""
    if not _patches:
        sys.meta_path.insert(0, _ImportWatch())  # type: ignore[arg-type]
    for name, patch in patches.items():
        _patches.setdefault(name, []).append(patch)
        if name in sys.modules:
            _apply(patch, sys.modules[name])
