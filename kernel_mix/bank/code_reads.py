"""Which outer variables and attributes a function's result can depend on."""

import dis
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType
from typing import NamedTuple

_VARIABLE_LOADS = ("LOAD_GLOBAL", "LOAD_DEREF")
_ATTRIBUTE_LOADS = ("LOAD_ATTR", "LOAD_METHOD")
_NAMED_STORES = ("STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR")
_GROWING = ("append", "add", "update", "extend")


class Reads(NamedTuple):
    """The names that some code loads.

    A name is only a tally, such as a log of calls, if every line that loads it also writes to it.
    """

    variables: frozenset[str]
    tallies: frozenset[str]
    #: The attributes that are no tallies.
    attributes: frozenset[str]


@lru_cache(maxsize=1024)
def reads_of(code: CodeType) -> Reads:
    """Return what `code` and the functions defined inside it load."""
    steps = list(_instructions(code))
    loads = [step for step in steps if step.opname in (*_VARIABLE_LOADS, *_ATTRIBUTE_LOADS)]
    # In `log.calls[key] = 1`, the loads of `log` and `calls` start where the store does.
    targets = {_start(step) for step in steps if _writes_inside(step)} - {None}
    written = [step for step in steps if step.opname in _NAMED_STORES]
    written += [step for step in loads if _start(step) in targets]
    updates = {(start[0], step.argval) for step in written if (start := _start(step))}
    read = [s for s in loads if not (start := _start(s)) or (start[0], s.argval) not in updates]

    def names(among: list[dis.Instruction], kinds: tuple[str, ...]) -> frozenset[str]:
        return frozenset(step.argval for step in among if step.opname in kinds)

    variables = names(loads, _VARIABLE_LOADS)
    return Reads(variables, variables - names(read, _VARIABLE_LOADS), names(read, _ATTRIBUTE_LOADS))


def _writes_inside(step: dis.Instruction) -> bool:
    grows = step.opname in _ATTRIBUTE_LOADS and step.argval in _GROWING
    return grows or step.opname in ("STORE_SUBSCR", "STORE_ATTR")


def _start(step: dis.Instruction) -> tuple[int, int] | None:
    place = step.positions
    if place is None or place.lineno is None or place.col_offset is None:
        return None
    return place.lineno, place.col_offset


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)
