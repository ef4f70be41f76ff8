"""Write `nncheck/facts/error_words.txt`: the words of which torch and Python make their errors.

A report quotes only these words of an error, and words of the program's code. Run this after a
change of the pinned torch, on Linux.
"""

import ast
import mmap
import re
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path

import torch

TORCH = Path(torch.__file__).parent
TABLE = Path(__file__).parents[1] / "checker" / "nncheck" / "facts" / "error_words.txt"
LIBRARIES = ("libc10.so", "libtorch_cpu.so", "libtorch_python.so")
CONVERTERS = ("_export", "_subclasses", "export", "fx", "jit", "nn", "autograd", "utils")
PHRASE = re.compile(rb"(?<=\0)[ -~\n\t]{3,600}(?=\0)")
PROSE = re.compile(r"(?:^| )[A-Za-z][a-z]+ [a-z]+|^ [a-z]+ $")
WORD = re.compile(r"(?<!\w)[A-Za-z][a-z]*(?!\w)")


def native_phrases(path: Path) -> Iterator[str]:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        yield from filter(PROSE.search, map(bytes.decode, PHRASE.findall(data)))


def python_phrases(path: Path) -> Iterator[str]:
    """The strings inside functions, less those that stand alone as documentation."""
    nodes = list(ast.walk(ast.parse(path.read_bytes())))
    documentation = {id(node.value) for node in nodes if isinstance(node, ast.Expr)}
    for node in nodes:
        text = node.value if isinstance(node, ast.Constant) else None
        if isinstance(text, str) and id(node) not in documentation and len(text) < 600:
            yield from filter(PROSE.search, [text])


def main() -> None:
    shared = Path(sysconfig.get_config_var("LIBDIR"), sysconfig.get_config_var("INSTSONAME"))
    python = shared if sysconfig.get_config_var("Py_ENABLE_SHARED") else Path(sys.executable)
    native = [python, *(TORCH / "lib" / name for name in LIBRARIES)]
    sources = [path for name in CONVERTERS for path in (TORCH / name).rglob("*.py")]
    phrases = [
        *(phrase for path in native for phrase in native_phrases(path)),
        *(phrase for path in sources for phrase in python_phrases(path)),
    ]
    words = {word.lower() for phrase in phrases for word in WORD.findall(phrase)}
    TABLE.write_text("\n".join(sorted(words)) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
