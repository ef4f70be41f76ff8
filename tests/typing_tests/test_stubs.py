"""The stubs alone: in four checkers, against the installed torch, and against nnref."""

import ast
import importlib
import inspect
import json
import re
import sys
import typing
from pathlib import Path

import pytest

import nnref
from tests.typing_tests.checking import expected, make_project, mypy_errors, run

STUBS = Path(__file__).parents[2] / "stubs" / "torch-stubs"
FILES = {f"torch.nn.modules.{path.stem}": path for path in sorted(STUBS.rglob("*.pyi"))}
POOLS = importlib.import_module("torch.nn.modules.pooling").__all__


@pytest.fixture
def project(tmp_path):
    return make_project(tmp_path, "stubs", plugin=False)


def expected_lines(project):
    return {(name, line) for name, line, _ in expected(project, plugin=False)}


def pyright_lines(project):
    report = json.loads(run(project, "pyright", "--outputjson", "--pythonpath", sys.executable))
    errors = [each for each in report["generalDiagnostics"] if each["severity"] == "error"]
    return {(Path(each["file"]).name, each["range"]["start"]["line"] + 1) for each in errors}


@pytest.mark.parametrize(
    "options",
    [[], pytest.param(["--python-version", "3.10"], marks=pytest.mark.slow)],
    ids=["own", "3.10"],
)
def test_mypy(project, options):
    output = run(project, "mypy", *options)
    assert mypy_errors(output) == expected(project, plugin=False), output


def test_pyright(project):
    advice = run(project, "nncheck.pyright")
    (project / "pyproject.toml").write_text(advice[advice.index("[tool.pyright]") :])
    assert pyright_lines(project) == expected_lines(project)


def test_pyright_keeps_torch_own_stubs_without_setup(tmp_path):
    (tmp_path / "use.py").write_text("import torch\nsize: str = torch.zeros(1).shape\n")
    assert pyright_lines(tmp_path) == {("use.py", 2)}


@pytest.mark.parametrize(
    "command",
    [
        ["ty", "check", "--output-format=concise", "--python"],
        ["pyrefly", "check", "--output-format=min-text", "--python-interpreter-path"],
    ],
    ids=lambda command: command[0],
)
def test_other_checkers(project, command):
    output = run(project, *command, sys.executable)
    found = re.findall(r"^(?:ERROR )?(\w+\.py):(\d+):", output, re.MULTILINE)
    assert {(name, int(line)) for name, line in found} == expected_lines(project), output


@pytest.mark.slow
def test_stubs_match_the_installed_torch(tmp_path):
    allowlist = Path(__file__).with_name("stubtest_allowlist.txt")
    options = ["--concise", "--allowlist", allowlist, "--mypy-config-file", "mypy.ini"]
    output = run(make_project(tmp_path, plugin=False), "mypy.stubtest", *options, *FILES)
    assert output == ""


def defined_names(body):
    names = set()
    for node in body:
        targets = getattr(node, "targets", [getattr(node, "target", node)])
        names |= {getattr(each, "id", None) or getattr(each, "name", None) for each in targets}
        if isinstance(node, ast.ClassDef):
            names |= {f"{node.name}.{member}" for member in defined_names(node.body)}
    return names - {None}


@pytest.mark.parametrize("module", FILES)
def test_no_private_name_is_hidden(module):
    """stubtest passes over private names, but libraries import and override them."""
    source = inspect.getsource(importlib.import_module(module))
    missing = defined_names(ast.parse(source).body) - defined_names(
        ast.parse(FILES[module].read_text()).body
    )
    assert not [name for name in missing if re.search(r"(^|\.)_[^_][^.]*$", name)]


def stub_method(name, method):
    """The last overload of a pooling method, which is the most general one."""
    tree = ast.parse(FILES["torch.nn.modules.pooling"].read_text())
    classes = {node.name: node for node in tree.body if isinstance(node, ast.ClassDef)}
    found = [node for node in classes[name].body if getattr(node, "name", None) == method]
    return found if found else stub_method(classes[name].bases[0].id, method)


def scalars(annotation, owner):
    """The scalar types in an annotation. nnref takes any sequence where torch names a tuple."""
    if isinstance(annotation, typing.TypeVar):
        [annotation] = typing.get_args(owner.__orig_bases__[0])
    if parts := typing.get_args(annotation):
        return {name for part in parts if part is not ... for name in scalars(part, owner)}
    return {annotation.__name__}


def stub_signatures(name, method):
    stub = ast.parse(FILES["torch.nn.modules.pooling"].read_text())
    stub.body = [node for node in stub.body if not isinstance(node, ast.ClassDef)]
    scope = {}
    exec(compile(stub, "pooling.pyi", "exec"), scope)
    for node in stub_method(name, method):
        node.decorator_list, node.args.args[0].annotation = [], None
        exec(ast.unparse(node), scope)
        yield inspect.signature(scope[method])


@pytest.mark.parametrize("name", POOLS)
@pytest.mark.parametrize("method", ["__init__", "forward"])
def test_pooling_signatures_equal_those_of_nnref(name, method):
    overloads = list(stub_signatures(name, method))
    owner = getattr(nnref.nn, name)
    reference = inspect.signature(getattr(owner, method), eval_str=True)

    def describe(defaults, types):
        pairs = list(zip(defaults.parameters.values(), types.parameters.values(), strict=True))[1:]
        return [(a.name, a.kind, a.default, scalars(b.annotation, owner)) for a, b in pairs]

    # The first overload has torch's defaults, and the last one the widest types.
    assert describe(overloads[0], overloads[-1]) == describe(reference, reference)
    is_generic = isinstance(overloads[0].return_annotation, typing.TypeVar)
    assert is_generic == isinstance(reference.return_annotation, typing.TypeVar)
