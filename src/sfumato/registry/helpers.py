"""The modules beside a drop-in file that it imports. They travel with it, and count towards its version."""

import ast
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

PACKAGE = "methods"


class Helper(NamedTuple):
    name: str  # as it is imported: `_helper`, or `methods._helper`
    path: str
    source: bytes


def helpers_of(path: Path, source: bytes) -> tuple[Helper, ...]:
    """Found by following import statements, without running any."""
    found: dict[str, Helper] = {}
    waiting = list(_imports(source, PACKAGE))
    while waiting:
        name = waiting.pop()
        if name not in found and (file := _locate(name, path.parent)):
            found[name] = Helper(name, str(file), file.read_bytes() if file.is_file() else b"")
            waiting += _imports(found[name].source, _package_of(found[name]))
    return tuple(sorted(found.values()))


def _package_of(helper: Helper) -> str:
    is_package = helper.path.endswith("__init__.py")
    return helper.name if is_package else helper.name.rpartition(".")[0]


def _imports(source: bytes, package: str) -> Iterator[str]:
    """Every module that a statement may load, with its parents."""
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import | ast.ImportFrom):
                start = []
                if isinstance(node, ast.ImportFrom):
                    start = package.split(".")[: 1 - node.level or None] if node.level else []
                    start += node.module.split(".") if node.module else []
                for parts in (start + alias.name.split(".") for alias in node.names):
                    yield from (".".join(parts[: depth + 1]) for depth in range(len(parts)))


def _locate(name: str, folder: Path) -> Path | None:
    top, *rest = name.split(".")
    base = folder.joinpath(*rest) if top == PACKAGE else folder.joinpath(top, *rest)
    file = base / "__init__.py" if base.is_dir() else Path(f"{base}.py")
    if not (top and (base.is_dir() or file.is_file())):
        return None
    elsewhere = [entry for entry in sys.path if Path(entry).resolve() != folder.resolve()]
    # methods/ngboost.py means the library when it imports ngboost.
    installed = top in sys.stdlib_module_names or (top != PACKAGE and PathFinder.find_spec(top, elsewhere))
    return None if installed else file


class _Finder(MetaPathFinder, Loader):
    def __init__(self) -> None:
        self.helpers: dict[str, Helper] = {}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if helper := self.helpers.get(name):
            return ModuleSpec(name, self, origin=helper.path, is_package=_package_of(helper) == name)
        return None

    def exec_module(self, module: ModuleType) -> None:
        helper = self.helpers[module.__name__]
        module.__file__ = helper.path
        if _package_of(helper) == helper.name:
            module.__path__ = [str(Path(helper.path).parent)]
        exec(compile(helper.source, helper.path, "exec"), vars(module))


_finder = _Finder()


def provide(helpers: tuple[Helper, ...]) -> None:
    """Let imports find these sources, in place of any that were provided before."""
    if helpers and _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)
    if any(_finder.helpers.get(helper.name) != helper for helper in helpers):
        for helper in helpers:  # all of them, as one that is unchanged may hold parts of one that is not
            sys.modules.pop(helper.name, None)
            _finder.helpers[helper.name] = helper
