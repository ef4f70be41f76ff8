"""Findings, their pages, their formats, and the ways to silence them."""

from nncheck.findings.finding import (
    Cell,
    Finding,
    Note,
    Report,
    Severity,
    Span,
    Unchecked,
    full_path,
    shown_path,
)
from nncheck.findings.formats import FORMATS, render
from nncheck.findings.pages import family_of, known_codes, known_families, page, summary
from nncheck.findings.selection import Selection

__all__ = [
    "FORMATS",
    "Cell",
    "Finding",
    "Note",
    "Report",
    "Selection",
    "Severity",
    "Span",
    "Unchecked",
    "family_of",
    "full_path",
    "known_codes",
    "known_families",
    "page",
    "render",
    "shown_path",
    "summary",
]
