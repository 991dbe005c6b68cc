"""Users' methods: files in methods/, entry points, and classes registered in a running program."""

import ast
import hashlib
import inspect
import re
import sys
import traceback
from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from types import ModuleType
from typing import TypeVar

from sfumato.errors import InputError
from sfumato.methods.base import Method
from sfumato.methods.entry import BrokenMethod, Entry
from sfumato.methods.helpers import PACKAGE, Helper, helpers_of, provide
from sfumato.methods.settings import Settings

GROUP = "sfumato.methods"
MODULE_PREFIX = "sfumato_plugin_"

Class = TypeVar("Class", bound=type)
_registered: dict[str, type] = {}
_loading: list[dict[str, type]] = []  # what each file that is being run has registered


def register(name: str) -> Callable[[Class], Class]:
    """Class decorator: make the class a method called `name`."""
    if not isinstance(name, str) or not re.fullmatch(r"[^\s,\[\]]+( [^\s,\[\]]+)*", name):
        raise InputError(f'write @sfumato.register("NAME"), with no comma or bracket in NAME; got {name!r}')

    def decorate(model_class: Class) -> Class:
        (_loading[-1] if _loading else _registered)[name] = model_class
        return model_class

    return decorate


def describe_error(error: BaseException) -> str:
    """One line: the exception, and the last place outside installed libraries that it passed through."""
    if isinstance(error, InputError):
        return str(error)
    text = ": ".join(filter(None, [type(error).__name__, " ".join(str(error).split())[:500]]))
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not frame.filename.startswith((sys.prefix, sys.base_prefix, "<"))]
    if isinstance(error, SyntaxError) or not own:
        return text
    return f"{text} ({Path(own[-1].filename).name}, line {own[-1].lineno})"


@dataclass(frozen=True)
class Plugin(Entry):
    @abstractmethod
    def _import(self) -> type: ...

    def load(self) -> type:
        try:
            model_class = self._import()
            _check_interface(model_class)
        except (Exception, SystemExit) as error:
            raise BrokenMethod(
                f"{self.name} ({self.origin}) cannot be loaded: {describe_error(error)}"
            ) from error
        return model_class


@dataclass(frozen=True)
class FilePlugin(Plugin):
    """Carries its source, so workers need no shared disk and an edit cannot reach a run in progress."""

    source: bytes = field(repr=False)
    helpers: tuple[Helper, ...] = field(default=(), repr=False)

    @property
    def version(self) -> str:
        return _hash(b"\0".join([self.source, *(helper.source for helper in self.helpers)]))

    def _import(self) -> type:
        provide(self.helpers)
        module_name = MODULE_PREFIX + _hash((self.origin + self.version).encode())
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


@dataclass(frozen=True)
class PackagePlugin(Plugin):
    location: str  # "module:Class"

    @property
    def version(self) -> str:
        source = Path(inspect.getfile(self.load())).read_bytes()
        return _hash(self.origin.encode() + source)

    def _import(self) -> type:
        return EntryPoint(self.name, self.location, GROUP).load()


@dataclass(frozen=True)
class ClassPlugin(Plugin):
    model_class: type

    @property
    def version(self) -> str:
        return "1"

    def _import(self) -> type:
        return self.model_class


def file_plugins(workdir: Path) -> Iterator[Entry]:
    """Found by reading the files, none of which is run."""
    for path in sorted((Path(workdir) / "methods").glob("[!._]*.py")):
        if path.is_file():
            source = path.read_bytes()
            for name, summary in _declared(source, path):
                yield FilePlugin(name, summary, str(path), source, helpers_of(path, source))


def package_plugins() -> Iterator[Entry]:
    for point in entry_points(group=GROUP):
        origin = f"package {point.dist.name} {point.dist.version}" if point.dist else point.value
        yield PackagePlugin(point.name, point.value, origin, point.value)


def class_plugins() -> Iterator[Entry]:
    for name, model_class in _registered.items():
        yield ClassPlugin(name, "", f"module {model_class.__module__}", model_class)


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def _declared(source: bytes, path: Path) -> list[tuple[str, str]]:
    """(name, summary) for each `@register("name")` class."""
    try:
        tree = ast.parse(source, path.name)
    except (SyntaxError, ValueError) as error:
        # Keep its methods known, so that asking for one explains what is wrong.
        names = re.findall(r"""register\(\s*["'](.+?)["']""", source.decode(errors="replace"))
        return [(name, f"BROKEN: {error}") for name in names or [path.stem]]
    return [
        (name, (ast.get_docstring(node) or "").partition("\n")[0])
        for node in ast.walk(tree)
        if isinstance(node, ast.ClassDef)
        for name in filter(None, map(_registered_name, node.decorator_list))
    ]


def _registered_name(decorator: ast.expr) -> str | None:
    match decorator:
        case ast.Call(func=ast.Name(id="register") | ast.Attribute(attr="register")):
            match [*decorator.args, *(keyword.value for keyword in decorator.keywords)]:
                case [ast.Constant(value=str(name))]:
                    return name
    return None


def _check_interface(model_class: type) -> None:
    if not inspect.isclass(model_class):
        raise InputError(f"{model_class!r} is not a class")
    if issubclass(model_class, Method):
        if not isinstance(getattr(model_class, "defaults", Settings()), Settings):
            raise InputError("its `defaults` must be an instance of a Settings dataclass")
    elif not hasattr(model_class, "fit"):
        raise InputError("its class needs fit(X, y)")
    elif not (hasattr(model_class, "sample") or hasattr(model_class, "predict_distribution")):
        raise InputError("its class needs sample(X, n_samples) or predict_distribution(X)")
