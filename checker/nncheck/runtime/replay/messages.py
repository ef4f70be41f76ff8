"""Read torch's error messages: the reason in one sentence, the lines named, and a remedy."""

import re
import traceback
from collections.abc import Callable
from functools import partial
from itertools import pairwise

from nncheck.facts.remedies import LIBRARY_REMEDIES, UNDERLINED_REMEDIES
from nncheck.runtime.journal import Place
from nncheck.runtime.privacy import one_line, quotable
from nncheck.runtime.replay.targets import Target

_LOCATION = re.compile(r'^\s*File "(?P<path>.+)", line (?P<line>\d+)', re.MULTILINE)
_INTERPRETER = "Traceback of TorchScript"
_SCHEMA = re.compile(r"^\s*(?P<name>[\w:]+)[\w.]*\((?P<parameters>.*)\) -> .*:$")
_NOISE = re.compile(
    r"__torch__\.(?:\w+\.)*|___torch_mangle_\d+\.| at 0x[0-9a-f]+| \(of Python c.*?\)"
)
_UNDERLINED = re.compile(r"^(?P<code>.*)\n(?P<indent> *)~+ <--- HERE", re.MULTILINE)
_RAISED = re.compile(r"^(?:\w+\.)*(\w*(?:Error|Exception)):(?: |$)", re.MULTILINE)
_UNREADABLE = re.compile(r"Failed deserializing node Node\(target='(?:torch\.ops\.)?([^']+)'")
_UNWRITABLE = re.compile(r"Failed serializing node .*?\[target=torch\.ops\.([\w.]+)\]")
_SENTENCE_END = re.compile(
    r"(?<=[\w')\]])(?<!e\.g|i\.e)\. (?=[A-Z])|\.(?=Because)|\.? \((?:unhinted|Size-like)"
)
_TRACERS = ("torch._dynamo", "torch.export", "torch.fx")
_SYMBOL = re.compile(r"(?<![\w.'`])(?:(?P<size>s)|u|zf|zuf)\d+\b")
_UNKNOWN_NUMBER = re.compile(r".*Could not .* data-dependent expression")
_LONGEST_REASON = 300


def locations(error: Exception) -> list[tuple[str, int]]:
    """The lines that a TorchScript message names, innermost first."""
    text = str(error).partition("Original exception Traceback")[0]  # that one is of the loader
    found = [(match["path"], int(match["line"])) for match in _LOCATION.finditer(text)]
    return found[::-1] if _INTERPRETER in text else found


def library_notes(line: Place | None) -> tuple[tuple[Place, str], ...]:
    """For a fault that stands at the user's call of a library."""
    return ((line, "torch stopped here, outside your code"),) if line else ()


def reason(error: Exception) -> str:
    """The cause in one sentence, without the values that torch quotes."""
    text = _reason(error, partial(quotable, error=error))
    if not _comes_from_tracing(error):
        return text
    if _UNKNOWN_NUMBER.match(str(error)):
        return "this depends on the values of a tensor, which a trace does not have"
    return _SYMBOL.sub(lambda found: "<size>" if found["size"] else "<value>", text)


def _comes_from_tracing(error: Exception) -> bool:
    """In any other error, a name like `s1` is the user's."""
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    return any(str(frame.f_globals.get("__name__")).startswith(_TRACERS) for frame in frames)


def _reason(error: Exception, quote: Callable[[str], str]) -> str:
    text = str(error).strip()
    if "INTERNAL ASSERT FAILED" in text:
        return "torch fails one of its own assertions"
    if operator := _UNREADABLE.match(text):
        cause = f" ({one_line(error.__cause__)})" if error.__cause__ else ""
        return f"torch cannot read back the operator `{operator[1]}`{cause}"
    if operator := _UNWRITABLE.match(text):
        return f"torch cannot save this call of the operator `{operator[1]}`"
    if _INTERPRETER in text:
        *before, text = _RAISED.split(text)
        if before and not text.strip():
            return f"it raises `{before[-1]}`"
    lines = [line for line in _LOCATION.split(text)[0].splitlines() if line.strip()]
    if variants := _variants(lines):
        _, name, problem = max(variants, key=lambda variant: variant[0])
        return f"{quote(_sentence(problem))}, in the call of `{name.removeprefix('aten::')}`"
    return quote(_sentence(lines[0])) if lines else type(error).__name__


def remedy(error: Exception, target: Target) -> str:
    for path, _ in locations(error)[:1]:
        for ending, advice in LIBRARY_REMEDIES.items():
            if path.endswith(ending):
                return advice
    if (marked := _UNDERLINED.search(str(error))) and "Unknown type" not in str(error):
        for pattern, advice in UNDERLINED_REMEDIES:
            if re.match(pattern, marked["code"][len(marked["indent"]) :]):
                return advice
    # The reason comes first: the rest of the message lists overloads that do not apply.
    for text in (_reason(error, str), _LOCATION.split(str(error))[0]):
        for pattern, advice in target.remedies:
            if re.search(pattern, text):
                return advice
    return target.general_remedy


def _variants(lines: list[str]) -> list[tuple[int, str, str]]:
    """Each signature that was tried: how many of its arguments fitted, its name, and why not."""
    found = []
    for line, problem in pairwise(lines):
        if schema := _SCHEMA.match(line):
            argument = re.search(r"argument '(\w+)'", problem)
            fitted = -1
            if argument and (at := re.search(rf" {argument[1]}\b", schema["parameters"])):
                fitted = len(re.findall(r" \w+(?:=[^,]*)?,", schema["parameters"][: at.start()]))
            found.append((fitted, schema["name"], problem))
    return found


def _sentence(line: str) -> str:
    line = " ".join(_NOISE.sub("", line).split())
    line = re.sub(r" \(This attribute exists .*?(we failed to convert .*? type)\..*", r": \1", line)
    first = _SENTENCE_END.split(line)[0].removesuffix(" at").rstrip(".: ")
    return first if len(first) <= _LONGEST_REASON else f"{first[:_LONGEST_REASON]}..."
