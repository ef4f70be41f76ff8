"""Attributes of a scope that are worked out when they are first asked for."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

_Value = TypeVar("_Value")


class once(Generic[_Value]):
    """As `cached_property`, without the lock that Python 3.11 takes for that."""

    def __init__(self, make: Callable[[Any], _Value]) -> None:  # Any: the class that it stands in
        self._make, self._name = make, make.__name__
        self.__doc__ = make.__doc__

    def __get__(self, scope: Any, _: object = None) -> _Value:
        scope.__dict__[self._name] = value = self._make(scope)
        return value


class syntactic(once[_Value]):
    """One that follows from the scope's own nodes alone, and so is kept in its `syntax`."""

    def __get__(self, scope: Any, _: object = None) -> _Value:
        if self._name not in scope.syntax:
            scope.syntax[self._name] = self._make(scope)
        value: _Value = scope.syntax[self._name]
        scope.__dict__[self._name] = value
        return value
