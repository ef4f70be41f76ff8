"""Write the tables in `nncheck/facts/` by asking the installed torch and its compiler.

Run it after a change of the pinned torch, and review the difference.
"""

import importlib
import inspect
import json
import math
import os
import pkgutil
import re
import types
import warnings
from pathlib import Path

import torch
from torch import nn

FACTS = Path(__file__).parents[1] / "checker" / "nncheck" / "facts"
# In the order of preference for the one public name of a thing that has several.
NAMESPACES = (
    "torch",
    "torch.nn",
    "torch.nn.functional",
    "torch.linalg",
    "torch.fft",
    "torch.special",
    "torch.jit",
    "torch.nn.init",
    "torch.nn.modules.utils",
    "torch.nn.utils",
    "torch.nn.utils.rnn",
    "torch.autograd",
    "torch.utils.checkpoint",
    "torch.onnx",
    "torch.compiler",
    "torch.cuda",
    "torch.amp",
    "torch.overrides",
    "math",
    "cmath",
    "warnings",
)
SAMPLE_ARGUMENTS = {
    "dim": 1,
    "unflattened_size": (2, 2),
    "padding": 1,
    "value": 0.5,
    "threshold": 0.5,
    "norm_type": 2.0,
    "d_model": 4,
    "nhead": 2,
    "cutoffs": [2],
    "num_layers": 1,
    "encoder_layer": nn.TransformerEncoderLayer(4, 2),
    "decoder_layer": nn.TransformerDecoderLayer(4, 2),
}
EXTRA_ARGUMENTS = {
    "FractionalMaxPool2d": {"output_size": 2},
    "FractionalMaxPool3d": {"output_size": 2},
    "Transformer": {"d_model": 4, "nhead": 2},
    "Upsample": {"size": 4},
}
SIZES = ("kernel_size", "stride", "padding", "dilation", "output_size", "normalized_shape", "size")


def operators():
    names = {schema.name for schema in torch._C._jit_get_all_schemas()}
    return {
        name: [str(s).removeprefix(name) for s in torch._C._jit_get_schemas_for_operator(name)]
        for name in sorted(names)
        if name.startswith(("aten::", "prim::"))
    }


def spelled(type_, size=None):
    """A type as schemas write it."""
    inner = [spelled(item, size) for item in type_.containedTypes()]
    match type_.kind():
        case "ListType":
            return f"{inner[0]}[{size or ''}]"
        case "OptionalType":
            return f"{inner[0]}?"
        case "TupleType" if "__torch__" not in type_.annotation_str:
            return f"({', '.join(inner)})"
        case "UnionType" | "DictType":
            return f"{type_.kind().removesuffix('Type')}({', '.join(inner)})"
        case "TupleType" | "ClassType":
            return "Unknown"
    return {"number": "Scalar"}.get(str(type_), str(type_))


def signature(schema, skip=0):
    """A compiled function's schema. torch's own printing fails on some defaults."""
    parts = []
    for item in schema.arguments[skip:]:
        parts += ["*"] * (item.kwarg_only and "*" not in parts)
        parts.append(f"{spelled(item.type, item.N)} {item.name}" + "=_" * item.has_default_value())
    return f"({', '.join(parts)}) -> ({spelled(schema.returns[0].type)})"


def describe_function(function):
    """An operator's name, a list of schemas, a choice by a constant flag, or what stops it."""
    if operator := torch.jit._builtins._find_builtin(function):
        return operator
    if choice := torch._jit_internal.boolean_dispatched.get(function):
        return {
            "flag": choice["arg_name"],
            "position": choice["index"],
            "true": describe_function(choice["if_true"]),
            "false": describe_function(choice["if_false"]),
        }
    if torch._jit_internal.is_ignored_fn(function):
        return "unknown"
    return compiled_signatures(function) or "python"


def compiled_signatures(function):
    """Compile in a child process, as a few of torch's functions crash its compiler."""
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        try:
            compiled = torch.jit._script._get_overloads(function) or [torch.jit.script(function)]
            os.write(writing, "\n".join(signature(item.schema) for item in compiled).encode())
        finally:
            os._exit(0)
    os.close(writing)
    with os.fdopen(reading) as pipe:
        lines = pipe.read().splitlines()
    os.waitpid(child, 0)
    return lines


def describe(value):
    if isinstance(value, types.ModuleType):
        return "module"
    for kind in (bool, int, float, str, torch.dtype, torch.layout, torch.memory_format):
        if isinstance(value, kind):
            return kind.__name__
    if inspect.isclass(value) and not torch.jit._builtins._find_builtin(value):
        return "class"
    return describe_function(value) if callable(value) else "unknown"


def base_arguments(cls):
    if issubclass(cls, nn.RNNBase):
        return {"input_size": 4, "hidden_size": 4}
    needed = [p.name for p in constructor_parameters(cls) if p.default is p.empty]
    base = {name: SAMPLE_ARGUMENTS.get(name, 4) for name in needed}
    return base | EXTRA_ARGUMENTS.get(cls.__name__, {})


def samples(cls):
    """Instances of a layer: plain, with each flag flipped, and with sizes as tuples."""
    variants = {"": {}}
    for item in constructor_parameters(cls):
        if isinstance(item.default, bool):
            variants[item.name] = {item.name: not item.default}
        elif item.name in SIZES:
            variants |= {f"{item.name}{n}": {item.name: (2,) * n} for n in (2, rank(cls))}
        elif item.default is None and item.name not in ("device", "dtype"):
            variants[item.name] = {item.name: 2}
    for name, changes in variants.items():
        if "Conv" in cls.__name__ and name.endswith("2") and rank(cls) != 2:
            continue
        try:
            yield name, cls(**base_arguments(cls) | changes)
        except Exception:
            continue


def rank(cls):
    return int(found[1]) if (found := re.search(r"(\d)d$", cls.__name__)) else 2


def constructor_parameters(cls):
    listed = list(inspect.signature(cls.__init__).parameters.values())[1:]
    return [item for item in listed if item.kind is item.POSITIONAL_OR_KEYWORD]


def needs_float(cls):
    """The parameters with which a layer scripts as floats, and not as ints."""
    base = base_arguments(cls)
    usual = {item.name: item.default for item in constructor_parameters(cls)} | base
    changed = {n: base | {n: math.ceil(v)} for n, v in usual.items() if isinstance(v, float)}
    return [name for name, arguments in changed.items() if not method_schemas(cls(**arguments))]


def method_schemas(layer):
    try:
        compiled = torch.jit.script(layer)._c
    except Exception:
        return None
    methods = {}
    for name in compiled._method_names():
        schema = signature(compiled._get_method(name).schema, skip=1)
        methods.setdefault(re.sub(r"__\d+$", "", name), []).append(schema)
    return methods


def attribute_types(layers):
    """The type of each attribute; `Unknown` where arguments decide more than whether it is None."""
    seen = {}
    for layer in layers:
        own = {**vars(layer), **layer._parameters, **layer._buffers, **layer._modules}
        for name in own.keys() - vars(nn.Module()).keys():
            inferred = torch._C._jit_try_infer_type(None if name in layer._modules else own[name])
            known = inferred.success() and name not in layer._modules
            seen.setdefault(name, set()).add(spelled(inferred.type()) if known else "Unknown")
    optional = {"Tensor", "NoneType"}
    return {
        name: "Tensor?" if kinds == optional else min(kinds) if len(kinds) == 1 else "Unknown"
        for name, kinds in sorted(seen.items())
    }


def members(cls):
    """The names in a class's body, the same on every Python."""

    class Empty:
        pass

    names = {n for n in vars(cls).keys() - vars(Empty).keys() if not n.startswith("__annotat")}
    return names | {"__annotations__"} if inspect.get_annotations(cls) else names


def describe_layer(cls, name_of):
    is_plain = name_of(cls) == f"torch.nn.{cls.__name__}" and "Lazy" not in cls.__name__
    built = dict(samples(cls)) if is_plain else {}
    entry = {
        "ancestors": [name_of(base) for base in cls.__mro__[1:] if issubclass(base, nn.Module)],
        "members": sorted(members(cls)),
        "parameters": [item.name for item in constructor_parameters(cls)],
        "constants": sorted(getattr(cls, "__constants__", ())),
    }
    if "" in built:
        entry["attributes"] = attribute_types(built.values())
        entry["methods"] = method_schemas(built[""])
        entry["floats"] = needs_float(cls) if entry["methods"] else []
        if "return_indices" in built:
            entry["with_indices"] = method_schemas(built["return_indices"])
    return entry


def tensor_attributes():
    """The type of each attribute that a tensor has in compiled code."""
    found = {}
    for name in dir(torch.Tensor):
        if not callable(getattr(torch.Tensor, name)) and not name.startswith("__"):
            try:
                unit = torch.jit.CompilationUnit(f"def f(x):\n  return x.{name}\n")
            except RuntimeError:
                continue
            found[name] = spelled(unit.f.schema.returns[0].type)
    return found


def library():
    public, names, aliases = {}, {}, {}
    modules = {name: importlib.import_module(name) for name in NAMESPACES}
    for prefix, module in modules.items():
        for inner in pkgutil.iter_modules(getattr(module, "__path__", [])):
            if inner.name[0] != "_" and inner.name not in vars(module):  # until it is imported
                names[f"{prefix}.{inner.name}"] = "module"
        for name, value in sorted(vars(module).items()):
            if name.startswith("__") or (name[0] == "_" and prefix not in NAMESPACES[:9]):
                continue
            dotted = f"{prefix}.{name}"
            home = getattr(value, "__module__", "")
            if isinstance(value, types.ModuleType) and value.__name__ in NAMESPACES:
                aliases[dotted] = value.__name__
            elif home == "typing" or (inspect.isclass(value) and not home.startswith("torch")):
                aliases[dotted] = f"{home}.{getattr(value, '__name__', name)}"
            elif inspect.isclass(value) and public.setdefault(value, dotted) != dotted:
                aliases[dotted] = public[value]
            else:
                names[dotted] = describe(value)

    def name_of(cls):
        return public.get(cls, f"{cls.__module__}.{cls.__name__}")

    for cls, name in public.items():
        if cls.__module__ != "torch":
            aliases[f"{cls.__module__}.{cls.__name__}"] = name
    layers = {}
    for cls in public:
        for base in cls.__mro__:
            if issubclass(base, nn.Module) and name_of(base) not in layers:
                layers[name_of(base)] = describe_layer(base, name_of)
                if name_of(base) == f"torch.nn.{base.__name__}":
                    aliases[f"torch.nn.modules.{base.__name__}"] = name_of(base)
    names |= dict.fromkeys(NAMESPACES, "namespace")
    return {
        "version": {"torch": torch.__version__.partition("+")[0]},
        "aliases": {name: target for name, target in aliases.items() if name != target},
        "names": names,
        "layers": layers,
        "tensor_attributes": tensor_attributes(),
        "members": {"torch.Tensor": [name for name in dir(torch.Tensor) if name[:2] != "__"]},
    }


def one_entry_a_line(table):
    lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in sorted(table.items())]
    return "{\n" + ",\n".join(lines) + "\n}"


def main():
    warnings.simplefilter("ignore")
    (FACTS / "operators.json").write_text(one_entry_a_line(operators()) + "\n")
    parts = [f'"{name}": {one_entry_a_line(table)}' for name, table in library().items()]
    (FACTS / "library.json").write_text("{\n" + ",\n".join(parts) + "\n}\n")


if __name__ == "__main__":
    main()
