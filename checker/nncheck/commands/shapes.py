"""`nncheck shapes`, and the same for Python programs."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from os import PathLike
from pathlib import Path

from nncheck.analysis.domains.tensors.listing import Layer, Tensor, layers_of
from nncheck.analysis.domains.tensors.roots import needed_arguments
from nncheck.analysis.domains.tensors.shapes import dtype_named
from nncheck.analysis.domains.tensors.trail import Clash
from nncheck.analysis.names.project import Project
from nncheck.analysis.names.scopes import Class, Function, Module, Variable
from nncheck.commands import discovery
from nncheck.commands.settings import Settings, UsageError, load_settings
from nncheck.facts import library
from nncheck.findings import shown_path
from nncheck.findings.formats import place_fields
from nncheck.findings.text import counted, located, printable
from nncheck.source import tree
from nncheck.source.cache import Cache
from nncheck.source.cells import Cells
from nncheck.source.file import SourceError, SourceFile
from nncheck.source.parsing import parse
from nncheck.source.store import Sources
from nncheck.source.workers import with_room

_MOST_NAMED, _WIDEST_SIZE = 12, 40
_SIZE = re.compile(r"\d{1,15}|[^\W\d]\w*|\?")
_AXIS = re.compile(r"\.shape\[(-?\d+)\]")
_SUBSCRIPTS = str.maketrans("-0123456789", "₋₀₁₂₃₄₅₆₇₈₉")
_BUILDER = "the_model_that_was_asked_for"


@dataclass(frozen=True, slots=True)
class Problem:
    """A size that does not fit. The layers that come after it may not be known."""

    path: str
    line: int
    code: str
    message: str
    cell: int | None = None
    """In a notebook, the cell that has the line."""


@dataclass(frozen=True, slots=True)
class Shapes:
    model: str
    layers: list[Layer]
    problems: list[Problem]
    missing: list[str] = field(default_factory=list)
    """The arguments that the model was not given, if some of its layers are then not known."""

    def as_json(self) -> str:
        whole = {"version": 1, **asdict(self), "problems": list(map(place_fields, self.problems))}
        return json.dumps(whole, indent=2) + "\n"

    def as_text(self) -> str:
        rows = [("Layer", "Class", "Input", "Output", "Parameters")]
        for layer in self.layers:
            count = layer.parameters
            rows.append((
                "  " * layer.depth + (layer.name or self.model) + " *" * (not layer.is_sure),
                layer.kind,
                listed_sizes(shortened(layer.inputs)),
                listed_sizes(shortened(layer.outputs)),
                f"{count:,}" if isinstance(count, int) else _cell(count),
            ))  # fmt: skip
        rows = [tuple(map(printable, row)) for row in rows]  # type: ignore[misc]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [
            "  ".join([*map(str.ljust, row[:-1], widths), row[-1].rjust(widths[-1])])
            for row in rows
        ]
        if not all(layer.is_sure for layer in self.layers):
            lines.append("* runs under a condition or a decorator that is not known")
        if self.missing:
            names = ", ".join(f"`{name}`" for name in self.missing)
            call = f"{self.model}({', '.join(f'{name}=...' for name in self.missing)})"
            lines.append(printable(f"Sizes and layers that depend on {names} are ? or left out."))
            lines.append(printable(f"To give the arguments, pass --model '{call}'"))
        lines += [
            f"{located(each.path, each.line, cell=each.cell)}: {each.code}: "
            f"{printable(each.message)}"
            for each in self.problems
        ]
        return "".join(f"{line}\n" for line in lines)


def _cell(size: int | str | None, widest: int = _WIDEST_SIZE) -> str:
    return "?" if size is None or len(str(size)) > widest else str(size)


def shortened(tensors: Sequence[Tensor]) -> list[Tensor]:
    """With `x₀` for `x.shape[0]`."""

    def short(size: int | str | None) -> int | str | None:
        if not isinstance(size, str):
            return size
        return _AXIS.sub(lambda axis: axis[1].translate(_SUBSCRIPTS), size)

    return [Tensor(each.sizes and tuple(map(short, each.sizes))) for each in tensors]


def listed_sizes(tensors: Sequence[Tensor], widest: int = _WIDEST_SIZE) -> str:
    def one(sizes: Sequence[int | str | None] | None) -> str:
        listed = (_cell(size, widest) for size in sizes or ())
        return "?" if sizes is None else f"({', '.join(listed)})"

    return ", ".join(one(each.sizes) for each in tensors) or "-"


def shapes(
    path: str | PathLike[str],
    model: str | None = None,
    inputs: Sequence[str | Sequence[int | str]] = (),
) -> Shapes:
    """Each layer of a model with its sizes, from source. It runs nothing.

    `model` names a class, a function or a variable in the file, or is a call such as
    "Net(width=8)". Each of `inputs` is such as `(2, 3, 32, 32)` or "batch,128:int64".

    Raises ValueError if the file or the model cannot be analysed.
    """
    texts = [each if isinstance(each, str) else ",".join(map(str, each)) for each in inputs]
    try:
        return shapes_in(Path(path), model, texts, load_settings({}), Cache(None))
    except UsageError as error:
        raise ValueError(str(error)) from error


def shapes_in(
    path: Path, name: str | None, inputs: Sequence[str], settings: Settings, cache: Cache
) -> Shapes:
    """Raises UsageError."""
    tensors, file = [*map(_input, inputs)], path.resolve()
    if not file.is_file():
        reason = "it is a folder; name the file of a model" if file.exists() else "no such file"
        raise UsageError(f"{shown_path(file)}: {reason}")

    def analyse() -> Shapes:
        sources, folders = Sources(cache), discovery.import_folders(settings.root, [file])
        called, is_call, _ = (name or "").partition("(")
        root = _model(module := Project(sources, *folders).module(file), name and called.strip())
        _check_count(root, len(tensors))
        title = root.name
        if name and is_call:
            _check_call(root, call := name.strip())
            sources = Sources(cache, {file: _with_builder(sources.file(file), call)})
            root = _model(Project(sources, *folders).module(file), _BUILDER)
        is_held = isinstance(root, Variable)
        layers, clashes = layers_of(
            module if isinstance(root, Variable) else root, tensors, root.name * is_held
        )
        if not (layers or clashes):
            doubt = "; it may refuse these arguments" * bool(is_call)
            raise UsageError(f"cannot tell from source which module `{title}` builds{doubt}")
        is_known = all(layer.parameters is not None for layer in layers)
        missing = [] if is_known or isinstance(root, Variable) else needed_arguments(root)
        problems = [*dict.fromkeys(map(_problem, clashes))]
        return Shapes(called.strip() or title, layers, problems, missing)

    try:
        return with_room(analyse)
    except (SourceError, UnicodeError) as error:
        raise UsageError(f"cannot analyse {shown_path(file)}: {error}") from error


def _with_builder(file: SourceFile, call: str) -> SourceFile:
    """The file, with a function at its end that makes the call. It is only read, never run."""
    builder = f"\n\ndef {_BUILDER}():\n    return {call}\n"
    if isinstance(file, Cells):
        return Cells(file.path, [*file.cells, builder])
    return file.holding(file.text + builder)


def _check_call(root: Class | Function | Variable, text: str) -> None:
    """The analysis passes over a misspelt keyword, and would show the default's sizes."""
    keywords = None
    with suppress(SourceError):
        match parse(text):
            case [tree.ExprStmt(value=tree.Call() as call)]:
                keywords = [keyword.name for keyword in call.keywords if keyword.name]
    if keywords is None:
        raise UsageError(f"--model is a name, or a call such as 'Net(width=8)', and not {text!r}")
    callee = root.member("__init__") if isinstance(root, Class) else root
    if isinstance(callee, Function) and all(p.kind != "**" for p in callee.node.parameters):
        unknown = {*keywords} - {p.name for p in callee.node.parameters}
        if unknown:
            raise UsageError(f"`{root.name}` has no parameter `{min(unknown)}`")


def _check_count(root: Class | Function | Variable, count: int) -> None:
    if isinstance(root, Class) and isinstance(forward := root.member("forward"), Function):
        kinds = [parameter.kind for parameter in forward.node.parameters[1:]]
        if (
            count > (most := kinds.count("ordinary") + kinds.count("positional"))
            and "*" not in kinds
        ):
            raise UsageError(f"`{root.name}.forward` takes {counted(most, 'input')}, not {count}")


def _problem(clash: Clash) -> Problem:
    file = clash.site.scope.module.file
    span = file.placed_line(clash.site.line)
    return Problem(span.path, span.line, clash.code, clash.message, span.cell_number)


def _input(text: str) -> Tensor:
    listed, _, dtype = text.partition(":")
    sizes = [size.strip() for size in listed.strip("()[] ").split(",") if size.strip()]
    if not all(map(_SIZE.fullmatch, sizes)):
        raise UsageError(f"an input is sizes with commas, such as 2,3,224,224, and not {text!r}")
    if dtype and library.kind(f"torch.{dtype}") != "dtype":
        raise UsageError(f"torch has no dtype {dtype!r}")
    known = (int(size) if size.isdecimal() else None if size == "?" else size for size in sizes)
    return Tensor(tuple(known), dtype_named(dtype) if dtype else None)


def _model(module: Module, name: str | None) -> Class | Function | Variable:
    """Without a name, the one module class that no other in the file mentions."""
    classes = [d for d in module.definitions() if isinstance(d, Class) and d.may_be_module]
    if module.is_notebook:
        classes = [*{cls.qualname: cls for cls in classes}.values()]
    if name is not None:
        found = next((cls for cls in classes if cls.qualname == name), None) or module.own(name)
        if isinstance(found, Function | Variable) or (
            isinstance(found, Class) and found.may_be_module
        ):
            return found
    else:
        names = ((cls, node) for cls in classes for node in tree.walk(cls.node))
        used = {n.id for cls, n in names if isinstance(n, tree.Name) and n.id != cls.name}
        classes = [cls for cls in classes if cls.name not in used] or classes
        if len(classes) == 1:
            return classes[0]
    listed = ", ".join(
        [cls.qualname for cls in classes[:_MOST_NAMED]] + ["..."] * bool(classes[_MOST_NAMED:])
    )
    lack = (
        f"has no module class, function or variable `{name}`"
        if name
        else "has several models"
        if classes
        else "has no module class"
    )
    remedy = "pass --model with a function that builds one or a variable that holds one"
    remedy += f", or with one of: {listed}" * bool(listed)
    raise UsageError(f"{shown_path(module.path)} {lack}; {remedy}")
