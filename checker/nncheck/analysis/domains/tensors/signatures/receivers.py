"""Any instance of a class. It is built once for each case of its constructor, for all methods."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from nncheck.analysis.domains.tensors import roots
from nncheck.analysis.domains.tensors.opens import blank
from nncheck.analysis.domains.tensors.signatures.budget import Budget
from nncheck.analysis.domains.tensors.signatures.checkpoint import Checkpoint
from nncheck.analysis.domains.tensors.signatures.domain import ImpossibleError
from nncheck.analysis.domains.tensors.signatures.machine import Covering
from nncheck.analysis.domains.tensors.signatures.naming import Hint, Origin
from nncheck.analysis.domains.tensors.signatures.parameters import Types, argument
from nncheck.analysis.domains.tensors.signatures.splits import Reach, Splitting
from nncheck.analysis.domains.tensors.signatures.uses import Uses
from nncheck.analysis.names.scopes import Class, Function, Site
from nncheck.analysis.python.attributes import World
from nncheck.analysis.python.domain import Call
from nncheck.analysis.python.instances import constructor_parameters
from nncheck.analysis.python.paths import Frame
from nncheck.analysis.python.running import StoppedError
from nncheck.analysis.python.values import Value
from nncheck.types import ANY

_STEPS_FOR_A_RUN, _OBJECTS_FOR_A_STEP = 20, 200


class Start(NamedTuple):
    """A machine that has built the `receiver`, unless the constructor did not return."""

    machine: Covering
    receiver: Value
    is_built: bool = True


class Receivers:
    """For the functions of one scope."""

    def __init__(self, world: World, types: Types, uses: Uses) -> None:
        self._world, self._types, self._uses = world, types, uses
        self._built: dict[
            tuple[Class | None, Reach, tuple[int, ...]], tuple[Start, Checkpoint]
        ] = {}
        """By the options that the constructor took."""
        self._most_splits = 0

    @contextmanager
    def start(
        self,
        subject: Function,
        cls: Class | None,
        taken: Sequence[int],
        reach: Reach,
        budget: Budget,
    ) -> Iterator[Start]:
        """For one run, which takes these options. Raises SpentError."""
        budget.spend(_STEPS_FOR_A_RUN)
        own = Reach.COUNTS if Reach.COUNTS < reach < Reach.CONSTRUCTORS else reach
        options = (*taken, *[0] * self._most_splits)
        keys = ((cls, own, options[:count]) for count in range(self._most_splits + 1))
        if found := next(filter(None, map(self._built.get, keys)), None):
            start, checkpoint = found
            checkpoint.restore()
            paid = start.machine.cost
        else:
            start = self._build(Splitting(taken, own), cls, Site(subject.parent, subject.node))
            checkpoint, paid = Checkpoint(start.machine), 0
            options = tuple(split.option for split in start.machine.trail.splits)
            self._built[cls, own, options] = start, checkpoint
            self._most_splits = max(self._most_splits, len(options))
        machine = start.machine
        machine.subject, machine.trail.taken, machine.trail.reach = subject, taken, reach
        yield start
        machine.heap.undo()
        checkpoint.free_symbols()
        budget.spend(machine.cost - paid + checkpoint.size // _OBJECTS_FOR_A_STEP)

    def close(self) -> None:
        """The collector rests, so the machines are taken apart."""
        for start, _ in self._built.values():
            vars(start.machine).clear()
        self._built.clear()

    def _build(self, trail: Splitting, cls: Class | None, site: Site) -> Start:
        machine = Covering(self._world, trail, site)
        machine.frame = Frame(site.scope, {})
        if cls is None:
            return Start(machine, blank(ANY))
        call, constructor = Call(site=site, exact=False), cls.member("__init__")
        for function, parameter in constructor_parameters(cls):
            value = argument(machine, self._types, function, parameter)
            call.named[parameter.name] = value
            machine.hints.append(Hint(Origin.ARGUMENT, parameter.name, value))
        if isinstance(constructor, Function):
            call.exact = len(call.named) + 1 == len(constructor.node.parameters)
        elif not machine.is_record(cls):
            call.exact = cls.external_bases <= {"torch.nn.Module"}
        try:
            made = machine.instantiate(cls, call)
        except (ImpossibleError, StoppedError):
            return Start(machine, None, is_built=False)
        roots.loosen(machine, "all", self._uses.changed)
        return Start(machine, made)
