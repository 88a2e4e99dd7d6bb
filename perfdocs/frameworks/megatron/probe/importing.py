"""Imports the copied files for real, and answers every other import with stand-ins."""

import __future__

import ast
import sys
import traceback
import typing
from collections.abc import Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

from perfdocs.frameworks.megatron.probe.stand_ins import StandIn

ROOT = Path.cwd()
_SEARCH_PATH = (ROOT / "src", ROOT / "scripts/performance", ROOT / "scripts/common")


class Failed:
    """The value of a name whose statement raised. Any use of it raises that again."""

    def __init__(self, problem: BaseException) -> None:
        self.problem = problem

    def _raise(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise self.problem

    __call__ = __getattr__ = __iter__ = __getitem__ = __bool__ = _raise


def describe(problem: BaseException) -> tuple[str, str | None, int | None]:
    """What went wrong, and the innermost file and line of the repository's."""
    places = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(problem.__traceback__)]
    text = str(problem)
    if isinstance(problem, SyntaxError):
        places, text = [*places, (problem.filename or "", problem.lineno)], problem.msg
    file, line = next((one for one in reversed(places) if Path(one[0]).is_relative_to(ROOT)), (None, None))
    cause = f"{type(problem).__name__}: {' '.join(text.replace(f'{ROOT}/', '').split())[:300]}"
    return cause, file and Path(file).relative_to(ROOT).as_posix(), line


def _bound_by(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return [one.asname or one.name.partition(".")[0] for one in statement.names]
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return [statement.name]
    names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
    # Of `X.size = 2`, that is X.
    targets = [
        node.value for node in ast.walk(statement) if isinstance(node, ast.Attribute) and _stores(node)
    ]
    return [one.id for one in names if _stores(one) or one in targets]


def _stores(node: ast.Name | ast.Attribute) -> bool:
    return isinstance(node.ctx, ast.Store)


def _execute(path: Path, module: ModuleType) -> None:
    """A statement at a time, so that one mistake loses only what depends on it."""
    namespace = vars(module)
    namespace["__file__"] = str(path)
    # Annotations name libraries' types, which nothing here needs.
    flags = __future__.annotations.compiler_flag
    for statement in ast.parse(path.read_bytes(), str(path)).body:
        try:
            exec(compile(ast.Module([statement], []), str(path), "exec", flags), namespace)
        except (Exception, SystemExit) as problem:
            if not (names := _bound_by(statement)):
                raise
            namespace.update(dict.fromkeys(names, Failed(problem)))


class Importer(MetaPathFinder, Loader):
    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if name.partition(".")[0] in sys.stdlib_module_names or name.startswith("_sysconfigdata"):
            return None
        return ModuleSpec(name, self, is_package=_file_of(name, ".py") is None)

    def exec_module(self, module: ModuleType) -> None:
        name, namespace = module.__name__, vars(module)
        if file := _file_of(name, ".py"):
            _execute(file, module)
        elif file := _file_of(name, "/__init__.py"):
            # On first use only: a package's __init__ imports all its modules, needed or not.
            def member(wanted: str) -> Any:
                if wanted.startswith("__") and wanted != "__all__" or _is_copied(f"{name}.{wanted}"):  # noqa: RUF021
                    raise AttributeError(wanted)
                del namespace["__getattr__"]
                _execute(file, module)
                return getattr(module, wanted)

            namespace["__getattr__"] = member
        elif name.partition(".")[0] in ("configs", "utils") and not _is_copied(name):
            raise ModuleNotFoundError(f"No module named '{name}'")
        elif any(name.startswith(f"megatron.bridge.{one}.") for one in ("recipes", "perf_recipes")):
            if not _is_copied(name):
                raise ModuleNotFoundError(f"No module named '{name}'")
        else:
            known = vars(typing) if name == "typing_extensions" else {}

            def stand_in(wanted: str) -> Any:
                if wanted.startswith("__") or _is_copied(f"{name}.{wanted}"):
                    raise AttributeError(wanted)
                return namespace.setdefault(wanted, known.get(wanted, StandIn(wanted)))

            namespace["__getattr__"] = stand_in


def _file_of(name: str, ending: str) -> Path | None:
    paths = (Path(f"{folder}/{name.replace('.', '/')}{ending}") for folder in _SEARCH_PATH)
    return next(filter(Path.exists, paths), None)


def _is_copied(name: str) -> bool:
    return bool(_file_of(name, ".py") or _file_of(name, "/"))
