"""Generated programs are run: the analysis denies nothing that happens, unlike `alias_db()`."""

import importlib.util
import itertools
import os
from collections import Counter

import pytest
import torch

import nncheck
from nncheck.analysis.domains.memory.survey import FOR_RULES, Survey
from nncheck.analysis.models import dispatch
from nncheck.analysis.names.project import Project
from nncheck.analysis.python.instances import Builder
from nncheck.source.cache import Cache
from nncheck.source.store import Sources
from nncheck.source.workers import with_room
from tests.alias_tests.generator import TENSORS, Program, Run

SEEDS = range(int(os.environ.get("ALIAS_PROGRAMS", "16")))


def runs(source):
    for n, is_same in [(0, False), (1, True), (2, False), (3, False)]:
        try:
            yield is_same, Run(source, n, is_same)
        except RuntimeError as error:  # a write whose operand overlaps its target
            assert "memory location" in str(error)


def denials(found, run):
    for one, other in itertools.combinations(run.values, 2):
        if run.values[one] & run.values[other] and not found.may_alias(one, other):
            yield f"{one} aliases {other}"
        if run.held[one] & run.held[other] and not found.may_contain_alias(one, other):
            yield f"{one} contains an alias of {other}"
    for name, identities in run.values.items():
        if identities & run.written and not found.has_writers(name):
            yield f"{name} is written"


def as_the_rules_see_it(path, name, distinct_arguments=False):
    """`check` follows less than `nncheck.aliases` does, and has no public way to ask it."""

    def analyse():
        function = Project(Sources(Cache(None)), [path.parent]).module(path).own(name)
        summary = Survey(Builder(dispatch), FOR_RULES).entry(function, None)
        return nncheck.Aliases(summary, distinct_arguments=distinct_arguments)

    return with_room(analyse)


@pytest.mark.parametrize("aliases", [nncheck.aliases, as_the_rules_see_it])
@pytest.mark.parametrize("is_scriptable", [True, False])
def test_nothing_that_happens_is_denied(tmp_path, is_scriptable, aliases):
    path, answers = tmp_path / "program.py", Counter()
    for seed in SEEDS:
        path.write_text(source := Program(seed, is_scriptable).source)
        found = aliases(path, "main")
        trusting = aliases(path, "main", distinct_arguments=True)
        answers.update(found.may_alias(*pair) for pair in itertools.combinations(TENSORS, 2))
        for is_same, run in runs(source):
            assert list(denials(found if is_same else trusting, run)) == [], f"{seed}\n{source}"
    assert answers[False] > len(SEEDS), "saying yes to everything would be sound too"


def torch_says(path):
    """Whether, by torch's own analysis, `main` may write `a`, and its result may alias `a`."""
    spec = importlib.util.spec_from_file_location(path.stem, path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    graph = torch.jit.script(module.main).inlined_graph
    database, a = graph.alias_db(), next(graph.inputs())
    return database.has_writers(a), database.may_contain_alias(next(graph.outputs()), a)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
@pytest.mark.parametrize(
    ("body", "truth", "torchs"),
    [
        ("return a.t()", (False, True), (False, True)),
        ("a.t().add_(1); return a * 2", (True, False), (True, False)),
        ("return (a * 2).split(1)[0]", (False, True), (False, True)),
        ("return torch.dropout(a, 0.5, False)", (False, True), (False, False)),
        ("a.type_as(a).add_(1); return a * 2", (True, False), (False, False)),
        ("return torch.einsum('ij->ji', a)", (False, True), (False, False)),
        ("xs = [a * 2]; xs[0].add_(1); return xs[0]", (False, False), (True, True)),
        ("return {'p': a, 'q': a * 2}['q']", (False, False), (False, True)),
    ],
)
def test_where_torch_agrees_and_differs(tmp_path, body, truth, torchs):
    """The rows of the table in docs/aliases.md. Only the input of `split` is too careful."""
    path = tmp_path / f"program_{tmp_path.name}.py"
    source = f"import torch\ndef main(a: torch.Tensor, b: torch.Tensor, n: int):\n    {body}\n"
    path.write_text(source)
    found, run = nncheck.aliases(path, "main"), Run(source, 0, is_same=False)
    assert (found.has_writers("a"), found.may_contain_alias("return", "a")) == truth
    assert torch_says(path) == torchs
    happens = bool(run.values["a"] & run.written), bool(run.values["a"] & run.values["return"])
    assert happens == truth or "split" in body


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_generated_programs_beside_torch(tmp_path):
    """With `-s`, it prints the counts that docs/figures.md gives."""
    counts = Counter()
    for seed in SEEDS:
        path = tmp_path / f"generated_{seed}.py"
        path.write_text(source := Program(seed, is_scriptable=True).source)
        found, seen = nncheck.aliases(path, "main"), [run for _, run in runs(source)]
        ours = (
            found.has_writers("a") or found.has_writers("b"),
            found.may_contain_alias("return", "a"),
        )
        inputs = [run.values["a"] | run.values["b"] for run in seen]
        happens = (
            any(given & run.written for given, run in zip(inputs, seen, strict=True)),
            any(run.values["a"] & run.values["return"] for run in seen),
        )
        counts.update(zip(happens, ours, torch_says(path), strict=True))
    print("\n(happens, nncheck, torch):", sorted(counts.items()))
    assert not counts[True, False, True] and not counts[True, False, False]
    assert counts[False, False, True] > counts[False, True, False], "it is the more precise"
