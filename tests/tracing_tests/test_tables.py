"""Each row of the tables of constructs is what the installed torch does, and what `check` says."""

import ast
import gc
import inspect
import pkgutil
from operator import attrgetter

import pytest
import torch

from nncheck.facts.library import public_name
from nncheck.facts.tracing import calls, operators
from nncheck.facts.tracing.rows import TARGETS
from nncheck.facts.tracing.topics import TOPICS
from tests.tracing_tests import python_snippets
from tests.tracing_tests.call_snippets import ARGUMENTS, examples, passing
from tests.tracing_tests.checking import checked
from tests.tracing_tests.oracle import outcome, over_calls, run

# Some tables are sets, and each worker must collect the tests in the same order.
EXAMPLES = sorted([*examples(), *python_snippets.examples()], key=attrgetter("table", "key"))
STATE = list(python_snippets.of_state())


@pytest.fixture(scope="module", autouse=True)
def _short_collections():
    """Tracing sets off many collections, each of which would walk all of torch's objects."""
    gc.freeze()
    yield
    gc.unfreeze()


def _is_exported_with_others(example):
    forward, init, *_ = example.snippet
    is_plain = not init and "return" not in forward and example.table != "near miss"
    return is_plain and example.row.export == "fine"


def _parameter(example):
    marks = [pytest.mark.slow] if example.table == "FIXES_SIZE" else []  # three graphs each
    return pytest.param(example, id=f"{example.table}-{example.key}", marks=marks)


@pytest.mark.parametrize("example", [_parameter(each) for each in EXAMPLES])
def test_a_row_is_what_torch_does(example):
    assert outcome(example.snippet, "compile") == example.row.compile
    if not _is_exported_with_others(example):
        assert outcome(example.snippet, "export") == example.row.export


@pytest.mark.parametrize("example", STATE, ids=lambda example: example.key)
def test_a_row_of_state_is_what_torch_does(example):
    assert tuple(over_calls(example.snippet, target) for target in TARGETS) == example.row[:2]


def test_export_accepts_the_statements_that_only_compile_refuses():
    bodies = [each.snippet.forward for each in EXAMPLES if _is_exported_with_others(each)]
    assert outcome("\n".join(bodies), "export") == "fine"


def test_check_gives_each_row(project):
    every = [*EXAMPLES, *STATE]
    found = checked(project, [example.snippet for example in every])
    wrong = [(each.key, got) for each, got in zip(every, found, strict=True) if got != each.row[:2]]
    assert wrong == []


def test_each_topic_is_worded_and_used():
    assert {each.row.topic for each in examples()} - {""} == set(TOPICS)


def test_calls_go_by_their_public_names():
    names = [*calls.CALLS, *calls.CALLS_WHEN, *calls.ON_PARAMETERS, *calls.BUILT_IN_FORWARD]
    names += [*calls.LAYERS, *calls.LAYERS_WHEN]
    assert [name for name in names if public_name(name) != name] == []


def test_parameters_of_operations_have_these_names_and_positions():
    tables = operators.NEEDS_NUMBER, operators.NEEDS_ONE_NUMBER
    tables += operators.REFUSES_TENSOR, operators.FIXES_SIZE
    for name, parameter in {(n, p) for table in tables for n in table for p in table[n]}:
        run(passing(name, parameter, "2", by_keyword=True))
        template = ARGUMENTS[f"{name} {parameter.name}"]
        call = next(
            node
            for node in ast.walk(ast.parse(template.replace("$", "n")))
            if isinstance(node, ast.Call) and node.func.attr == name
        )
        is_method = ast.unparse(call.func.value) not in ("torch", "torch.fft", "F")
        assert parameter.position in (None, len(call.args) - 1 + is_method), template


def test_parameters_of_layers_and_distributions_have_these_names_and_positions():
    cases = [
        (pkgutil.resolve_name(name).forward, case)
        for name, listed in calls.LAYERS_WHEN.items()
        for case in listed
    ]
    for name, case in (calls.BUILT_IN_FORWARD | calls.CALLS_WHEN).items():
        owner = pkgutil.resolve_name(name)
        if isinstance(owner, type) and not issubclass(owner, torch.Tensor):
            cases.append((owner.__init__, case))
    for method, case in cases:
        names = list(inspect.signature(method).parameters)[1:]
        assert [names[each.position] for each in case.when] == [each.name for each in case.when]
