"""A result's annotation covers every `return`, reached or not, or is left out with the reason."""

import ast

import pytest

MODEL = """
from __future__ import annotations

import json
from contextlib import suppress

import torch
from torch import Tensor, nn


class Net(nn.Module):
    def __init__(self, other):
        super().__init__()
        self.fc = nn.Linear(2, 2)
        self.other = other

    def unreached_known(self, x, token=None):
        out = self.fc(x)
        if token is not None:
            return out, token
        return out

    def unreached_unknown(self, x, raw=False):
        if raw:
            return json.loads("1")
        return x

    def unreached_module(self, x, more=False):
        if more:
            return self.other(x)
        return x

    def unreached_part(self, x, more=False):
        if more:
            return x, self.other(x)
        return x, x

    def ruled_out_by_types(self, x):
        if not hasattr(x, "shape") or x is json:
            return x.anything
        return x

    def falls_off(self, x, keep):
        if keep:
            return x

    def on_one_line(self, x, keep):
        if keep: return self.other(x)

    def bare(self, x, skip):
        if skip:
            return
        return x

    def loop(self, xs):
        for x in xs:
            return x

    def endless(self, x):
        while True:
            return x

    def swallowed(self, x):
        with suppress(ValueError):
            return x

    def handler(self, x):
        try:
            return x
        except ValueError:
            return "failed"

    def raises(self, x, mode):
        if mode == "a":
            return x
        raise ValueError

    def matched(self, x, mode):
        match mode:
            case "a":
                return x
            case _:
                return x + 1

    def unmatched(self, x, mode):
        match mode:
            case "a":
                return x

    def choice(self, x, count=False):
        return len(x) if count else x

    def choice_unknown(self, x, more=False):
        return self.other(x) if more else x

    def choice_seen(self, x, more=False):
        return self.other(x) if more else x

    def otherwise(self, size):
        return size or "none"

    def variable(self, x, pair=False):
        out = x
        if pair:
            out = (x, x)
        return out

    def item(self, x, weigh=False):
        weights = None
        if weigh:
            weights = x * 2
        return self.other(x), weights

    def last(self, xs):
        out = None
        for x in xs:
            out = x
        return out

    def reassigned(self, x, plain=False):
        out = self.other(x)
        if plain:
            out = out.tolist()
        return out, x

    def reassigned_seen(self, x, plain=False):
        if plain:
            x = self.other(x)
        return x

    def reassigned_aside(self, x, raw=False):
        scale = 1
        if raw:
            scale = json.loads("2")
        return self.other(x * scale)

    def entry(self, x, count=False):
        out = {"x": x}
        if count:
            out["count"] = 1
        return out

    def finished(self, x, stop=False):
        try:
            return x
        finally:
            if stop:
                return "stopped"

    def generator(self, x):
        self.fc(x)
        yield x

    def through(self, x, pair=False):
        return self.variable(x, pair)

    def itself(self, keep=True):
        if keep:
            return self

    def shape(self, x):
        return x.shape

    def inner(self, x):
        def helper():
            return json.loads("1")

        return x

    def false(self, x, more=False) -> int:
        if more:
            return "more"
        return x

    def false_unknown(self, x, more=False) -> int:
        if more:
            return self.other(x)
        return x

    def switched(self, x, pair=False):
        if pair:
            if x.ndim > 5:
                return None
            return x, x
        return x

    def not_switched(self, x, pair=False):
        if x.ndim > 5:
            return "large"
        return (x, x) if pair else x


class Pool(nn.Module):
    def __init__(self, both):
        super().__init__()
        self.both = both

    def forward(self, x):
        return (x, x) if self.both else x


x, net = torch.ones(2), Net(eval("nn.ReLU()"))
net.unreached_known(x, x), net.falls_off(x, True), net.bare(x, False), net.loop([x])
net.on_one_line(x, False), net.choice_seen(x, True), net.otherwise(1), net.itself()
for name in ("raises", "matched", "unmatched"):
    getattr(net, name)(x, "a")
for name in (
    "unreached_unknown unreached_module unreached_part ruled_out_by_types endless swallowed "
    "handler choice choice_unknown choice_seen variable item through shape inner false "
    "false_unknown switched not_switched reassigned reassigned_aside entry finished"
).split():
    getattr(net, name)(x)
net.last([x]), net.reassigned_seen(x, True), list(net.generator(x))
net.switched(x, True), net.not_switched(x, True), Pool(True)(x), Pool(False)(x)
"""
PAIR = "tuple[Tensor, Tensor]"
RESULTS = {
    "unreached_known": [f"Tensor | {PAIR}"],
    "falls_off": ["Tensor | None"],
    "bare": ["Tensor | None"],
    "loop": ["Tensor | None"],
    "endless": ["Tensor"],
    "swallowed": ["Tensor | None"],
    "handler": ["Tensor | str"],
    "raises": ["Tensor"],
    "matched": ["Tensor"],
    "unmatched": ["Tensor | None"],
    "choice": ["Tensor | int"],
    "choice_seen": ["Tensor"],
    "otherwise": ["int | str"],
    "variable": [f"Tensor | {PAIR}"],
    "item": ["tuple[Tensor, Tensor | None]"],
    "last": ["Tensor | None"],
    "reassigned_seen": ["Tensor"],
    "reassigned_aside": ["Tensor"],
    "entry": ["dict[str, Tensor | int]"],
    "finished": ["Tensor | str"],
    "generator": [None],
    "through": [f"Tensor | {PAIR}"],
    "itself": ["nn.Module | None"],
    "shape": ["torch.Size"],
    "inner": ["Tensor"],
    "false": ["Tensor | str"],
    "false_unknown": ["int"],
    "switched": ["Tensor", f"{PAIR} | None", *[f"Tensor | {PAIR} | None"] * 2],
    "not_switched": [f"Tensor | str | {PAIR}"],
    "forward": [f"Tensor | {PAIR}"],
}
LEFT_OUT = (
    "unreached_unknown", "unreached_module", "unreached_part", "ruled_out_by_types", "on_one_line",
    "choice_unknown",
)  # fmt: skip


@pytest.fixture(scope="module")
def annotated(shared_project):
    path = shared_project.write("model.py", MODEL)
    done = shared_project.nncheck("annotate", "model.py")
    assert done.returncode == 0, done.stderr
    results = {}
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.FunctionDef):
            results.setdefault(node.name, []).append(node.returns and ast.unparse(node.returns))
    return results, done.stderr, path.read_text()


@pytest.mark.parametrize("method", RESULTS)
def test_covers_every_return(annotated, method):
    assert annotated[0][method][-len(RESULTS[method]) :] == RESULTS[method]


def test_a_flag_that_the_run_did_not_vary_gets_overloads_too(annotated):
    assert annotated[0]["variable"][:2] == ["Tensor", PAIR]


@pytest.mark.parametrize("method", LEFT_OUT)
def test_is_left_out_with_the_reason(annotated, method):
    results, said, _ = annotated
    assert results[method] == [None]
    assert f"`Net.{method}`: its result was not annotated: the `return` at line" in said


def test_what_an_untaken_branch_assigns_counts(annotated):
    results, said, _ = annotated
    assert results["reassigned"] == [None]
    assert "`Net.reassigned`: its result was not annotated: what line" in said


def test_a_false_one_that_cannot_be_corrected_is_named(annotated):
    assert "`Net.false_unknown`: its result was not corrected" in annotated[1]


def test_code_that_nobody_scripts_is_neither_split_nor_replayed(annotated):
    _, said, text = annotated
    assert "TYPE_CHECKING" not in text
    assert "replay" not in said
