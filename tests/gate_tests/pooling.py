"""Copies of the installed torch's own pooling modules, made for each test."""

import ast
import inspect

import torch


def source():
    return inspect.getsource(torch.nn.modules.pooling).replace("from .", "from torch.nn.modules.")


def with_result(annotation):
    """The source with a return annotation on `MaxPool2d.forward`."""
    head, name, rest = source().partition("class MaxPool2d")
    signature = "def forward(self, input: Tensor)"
    return head + name + rest.replace(signature, f"{signature} -> {annotation}", 1)


def stripped():
    """The source without any annotation."""

    class Strip(ast.NodeTransformer):
        def visit_arg(self, node):
            return ast.arg(node.arg)

        def visit_FunctionDef(self, node):
            node.returns = None
            return self.generic_visit(node)

        def visit_AnnAssign(self, node):
            return node.value and ast.Assign([node.target], node.value, lineno=0)

    return ast.unparse(Strip().visit(ast.parse(source()))) + "\n"
