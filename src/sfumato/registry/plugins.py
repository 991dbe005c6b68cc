"""Users' methods: files in methods/, entry points, and classes registered in a running program."""

import ast
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from sfumato.errors import InputError
from sfumato.registry.entry import METRIC_PREFIX, PACKAGE_PREFIX, Entry, short_hash
from sfumato.registry.helpers import PACKAGE, Helper, helpers_of, provide

GROUP = "sfumato.methods"
METHOD_NAME = re.compile(r"[^\s,\[\]]+( [^\s,\[\]]+)*")
MODULE_PREFIX = "sfumato_plugin_"

Class = TypeVar("Class", bound=Callable)
_registered: dict[str, Any] = {}
_loading: list[dict[str, Any]] = []  # what each file that is being run has registered


def register(name: str) -> Callable[[Class], Class]:
    """Class decorator: make the class a method called `name`.

    >>> import numpy as np
    >>> @register("my-constant")
    ... class Constant:
    ...     def fit(self, X, y):  # X [N, F], y [N]
    ...         self.y = y
    ...
    ...     def sample(self, X, n_samples):  # gives [N, n_samples]
    ...         return np.resize(self.y, (len(X), n_samples))
    """
    if not isinstance(name, str) or not METHOD_NAME.fullmatch(name):
        raise InputError(f'write @sfumato.register("NAME"), with no comma or bracket in NAME; got {name!r}')
    return partial(_registering, name)


def metric(name: str) -> Callable[[Class], Class]:
    """Function decorator: make `function(forecast, y)` a score column called `name`.

    The forecast has shape [N] and y is [N], or [N, D]. It returns a value for each row; lower is better.

    >>> @metric("pinball10")
    ... def pinball10(forecast, y):
    ...     error = y - forecast.quantile(0.1)
    ...     return (0.1 - (error < 0)) * error
    """
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,39}", name):
        raise InputError(
            f'write @sfumato.metric("NAME"), with letters, digits, _ and - in NAME; got {name!r}'
        )
    return partial(_registering, METRIC_PREFIX + name)


def _registering(name: str, decorated: Class) -> Class:
    (_loading[-1] if _loading else _registered)[name] = decorated
    return decorated


@dataclass(frozen=True)
class FileEntry(Entry):
    """Carries its source, so workers need no shared disk and an edit cannot reach a run in progress."""

    source: bytes = field(default=b"", repr=False)
    helpers: tuple[Helper, ...] = field(default=(), repr=False)

    @property
    def version(self) -> str:
        return short_hash(b"\0".join([self.source, *(helper.source for helper in self.helpers)]))

    def _import(self) -> type:
        provide(self.helpers)
        module_name = MODULE_PREFIX + short_hash((self.origin + self.version).encode())
        if module_name not in sys.modules:
            self._run_as(module_name)
        classes = vars(sys.modules[module_name])["__registered__"]
        if self.name not in classes:
            raise InputError("running the file does not register it")
        return classes[self.name]

    def _run_as(self, module_name: str) -> None:
        module = sys.modules[module_name] = ModuleType(module_name)  # dataclasses and pickle look it up
        _loading.append({})
        vars(module).update(__file__=self.origin, __package__=PACKAGE, __registered__=_loading[-1])
        try:
            exec(compile(self.source, self.origin, "exec"), vars(module))
        except BaseException:
            del sys.modules[module_name]
            raise
        finally:
            _loading.pop()


def file_plugins(workdir: Path) -> Iterator[Entry]:
    """Found by reading the files, none of which is run."""
    for path in sorted((Path(workdir) / "methods").glob("[!._]*.py")):
        if path.is_file():
            source = path.read_bytes()
            for name, summary in _declared(source, path):
                yield FileEntry(name, summary, str(path), "", source, helpers_of(path, source))


def package_plugins() -> Iterator[Entry]:
    for point in entry_points(group=GROUP):
        origin = PACKAGE_PREFIX + (f"{point.dist.name} {point.dist.version}" if point.dist else point.value)
        yield Entry(point.name, point.value, origin, point.value)


def class_plugins() -> Iterator[Entry]:
    for name, model_class in _registered.items():
        yield Entry(name, "", f"module {model_class.__module__}", model_class)


def _declared(source: bytes, path: Path) -> list[tuple[str, str]]:
    """(name, summary) for each `@register("name")` class and `@metric("name")` function."""
    try:
        tree = ast.parse(source, path.name)
    except (SyntaxError, ValueError) as error:
        # Keep its methods known, so that asking for one explains what is wrong.
        found = re.findall(r"""(register|metric)\(\s*["'](.+?)["']""", source.decode(errors="replace"))
        names = [METRIC_PREFIX * (verb == "metric") + name for verb, name in found]
        return [(name, f"BROKEN: {error}") for name in names or [path.stem]]
    return [
        (name, (ast.get_docstring(node) or "").partition("\n")[0])
        for node in ast.walk(tree)
        if isinstance(node, ast.ClassDef | ast.FunctionDef)
        for name in filter(None, map(_registered_name, node.decorator_list))
    ]


def _registered_name(decorator: ast.expr) -> str | None:
    match decorator:
        case ast.Call(func=ast.Name(id=verb) | ast.Attribute(attr=verb)) if verb in ("register", "metric"):
            match [*decorator.args, *(keyword.value for keyword in decorator.keywords)]:
                case [ast.Constant(value=str(name))]:
                    return METRIC_PREFIX * (verb == "metric") + name
    return None
