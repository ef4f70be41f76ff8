"""Other spellings of a program. Each takes its text and a `Random`, and keeps what it means."""

import ast
import builtins
import io
import itertools
import re
import tokenize

TREACHEROUS = """
    k idx i n descriptive no_grad_x my_loss entropy q tmp out dst buf cache mask is_scripting_x
    requires_grad_x detach_it clone_of global_x yield_x size_of tensor num_x training_x hook
    result target grad_x state_of inplacement
"""
# Python, torch or the manual gives these a meaning.
MEANINGFUL = {
    *dir(builtins),
    *("self", "cls", "forward", "backward", "setup_context", "inplace", "in_place", "training"),
    *("weight", "bias", "train", "eval", "extra_repr", "reset_parameters"),
}
LIKE_CODE = [
    "with torch.no_grad(): x.add_(1)",
    "if torch.jit.is_scripting(): yield x",
    "global total; type(self).count = self.__class__.count",
    "x = x.detach().clone(); x.requires_grad = False",
    "nn.ReLU(inplace=True); torch.jit.script(self); import torch",
    "return isinstance(x, Tensor) and x is not None",
    "self.register_forward_hook(f); out=x; x += 1; x[0] = 1",
]
MIRRORED = {ast.Lt: ast.Gt, ast.Gt: ast.Lt, ast.LtE: ast.GtE, ast.GtE: ast.LtE}
NAME_FIELDS = {
    ast.Name: "id",
    ast.arg: "arg",
    ast.keyword: "arg",
    ast.Attribute: "attr",
    ast.FunctionDef: "name",
    ast.ClassDef: "name",
}


def parse(text):
    return ast.parse(text, type_comments=True)


def every(tree, kind):
    return [node for node in ast.walk(tree) if isinstance(node, kind)]


def is_string(statement):
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def words_in_strings(tree):
    """They may be names: in `getattr`, `register_buffer`, annotations and type comments."""
    prose = {statement.value for statement in ast.walk(tree) if is_string(statement)}
    texts = [repr(node.value) for node in every(tree, ast.Constant) if node not in prose]
    texts += [getattr(node, "type_comment", None) or "" for node in ast.walk(tree)]
    return set(re.findall(r"\w+", " ".join(texts)))


def imported(tree):
    return {(alias.asname or alias.name).split(".")[0] for alias in every(tree, ast.alias)}


def own_names(tree):
    """Those that the program binds, and that nothing outside it can know."""
    defined = {node.name for node in every(tree, ast.FunctionDef | ast.ClassDef)}
    names = defined | {node.arg for node in every(tree, ast.arg)}
    for node in every(tree, ast.Name | ast.Attribute):
        if isinstance(node.ctx, ast.Store):
            names.add(getattr(node, NAME_FIELDS[type(node)]))
    names -= {a.attr for a in every(tree, ast.Attribute) if ast.unparse(a.value) != "self"}
    for call in every(tree, ast.Call):
        if ast.unparse(call.func).removeprefix("self.") not in defined:
            names -= {keyword.arg for keyword in call.keywords}
    names -= MEANINGFUL | imported(tree) | words_in_strings(tree)
    return sorted(name for name in names if not name.endswith("_") and not name.startswith("__"))


def with_names(tree, new):
    for node in ast.walk(tree):
        if field := NAME_FIELDS.get(type(node)):
            setattr(node, field, new.get(getattr(node, field), getattr(node, field)))
        elif isinstance(node, ast.Global | ast.Nonlocal):
            node.names = [new.get(name, name) for name in node.names]
    return ast.unparse(tree)


def renamed(text, random):
    tree, taken = parse(text), set(re.findall(r"\w+", text))
    stems = random.sample(TREACHEROUS.split(), len(TREACHEROUS.split()))
    endless = (f"{stem}{number or ''}" for number in itertools.count() for stem in stems)
    fresh = (name for name in endless if name not in taken)
    names = own_names(tree)
    random.shuffle(names)
    return with_names(tree, {name: "_" * name.startswith("_") + next(fresh) for name in names})


def other_receiver(text, random):
    # TorchScript reads the annotations in `__init__` only where they stand on `self`.
    tree = parse(text)
    if "self" in words_in_strings(tree):
        return text
    for function in every(tree, ast.FunctionDef):
        is_method = [parameter.arg for parameter in function.args.args[:1]] == ["self"]
        if is_method and not (function.name == "__init__" and every(function, ast.AnnAssign)):
            with_names(function, {"self": "this"})
    return ast.unparse(tree)


def aliased(text, random):
    if "@torch.no_grad" in text and "jit.script" in text:
        return text  # TorchScript then looks names up in torch's own file
    tree = parse(text)
    rebound = {node.id for node in every(tree, ast.Name) if not isinstance(node.ctx, ast.Load)}
    kept = rebound | words_in_strings(tree) | {"*", "annotations"}
    kept |= {node.arg for node in every(tree, ast.arg)}
    kept |= {a.name.split(".")[0] for a in every(tree, ast.alias) if "." in a.name and not a.asname}
    new = {name: f"a{number}" for number, name in enumerate(sorted(imported(tree) - kept))}
    for alias in every(tree, ast.alias):
        alias.asname = new.get(alias.asname or alias.name, alias.asname)
    for node in every(tree, ast.Name):
        node.id = new.get(node.id, node.id)
    return ast.unparse(tree)


def swapped(text, random):
    tree = parse(text)
    for node in every(tree, ast.Compare):
        if len(node.ops) == 1 and not isinstance(node.ops[0], ast.In | ast.NotIn):
            node.left, node.comparators = node.comparators[0], [node.left]
            node.ops = [MIRRORED.get(type(node.ops[0]), type(node.ops[0]))()]
    return ast.unparse(tree)


def with_prose(text, random):
    """With strings, docstrings and comments that look like code."""
    tree = parse(text)
    for node in every(tree, ast.FunctionDef | ast.ClassDef | ast.If | ast.For | ast.With):
        place = 0 if isinstance(node, ast.ClassDef) else random.randrange(len(node.body))
        node.body.insert(place, ast.Expr(ast.Constant(random.choice(LIKE_CODE))))
    text = ast.unparse(tree)
    ends = {token.start[0] for token in tokens(text) if token.type == tokenize.NEWLINE}
    return "\n".join(
        f"{line}  # {random.choice(LIKE_CODE)}" if number in ends and "#" not in line else line
        for number, line in enumerate(text.split("\n"), 1)
    )


def tokens(text):
    return list(tokenize.generate_tokens(io.StringIO(text).readline))


def reformatted(text, random):
    """With more parentheses, blanks, line breaks inside brackets, tabs and CRLF."""
    lines, tree = text.split("\n"), parse(text)
    values = [node.value for node in every(tree, ast.Assign | ast.Return | ast.AugAssign)]
    values += [node.test for node in every(tree, ast.If | ast.While | ast.Assert)]
    for node in filter(None, values):
        if node.lineno == node.end_lineno and random.random() < 0.5:
            line, start, end = lines[node.lineno - 1].encode(), node.col_offset, node.end_col_offset
            lines[node.lineno - 1] = b"%s(%s)%s" % (line[:start], line[start:end], line[end:])
            lines[node.lineno - 1] = lines[node.lineno - 1].decode()
    depth, gaps, strings = 0, [], 0
    for token in tokens("\n".join(lines)):
        kind = tokenize.tok_name[token.type]
        strings += (kind == "FSTRING_START") - (kind == "FSTRING_END")
        if token.type == tokenize.OP and not strings:
            depth += (token.string in "([{") - (token.string in ")]}")
            gaps.append((token.end, random.choice(["", " ", "\n" + " " * 40 if depth else "  "])))
    for (row, column), gap in reversed(gaps):
        lines[row - 1] = lines[row - 1][:column] + gap + lines[row - 1][column:]
    text = re.sub(r"(?m)^(?:    )+", lambda m: "\t" * (len(m[0]) // 4), "\n".join(lines))
    return text.replace("\n", "\r\n")
