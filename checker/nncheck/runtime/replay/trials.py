"""Which kind of trial holds a module to each target."""

from nncheck.runtime.replay.compiling.trial import CompileTrial
from nncheck.runtime.replay.exporting.trial import ExportTrial
from nncheck.runtime.replay.trial import Trial

TRIALS: dict[str, type[Trial]] = {
    "script": Trial,
    "compile": CompileTrial,
    "export": ExportTrial,
}
