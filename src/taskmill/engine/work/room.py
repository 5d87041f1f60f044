"""Room: a scheduler's whole memory and time, which work on large values must have to itself.

A scheduler first tries each piece of work beside a hundred others, without room. Work that finds
itself large asks for room before it reads much, and the runner then starts it again, last and
alone, on a stack that has room.
"""

from dataclasses import replace

from taskmill.stack import Stack


class NeedsRoom(Exception):
    """The work must read large values. Run side by side, such work would fill the memory."""


def need(stack: Stack) -> None:
    """Without room the work ends here and starts again, so all that it did must be repeatable."""
    if not stack.has_room:
        raise NeedsRoom


def given(stack: Stack) -> Stack:
    return replace(stack, has_room=True)


def withheld(stack: Stack) -> Stack:
    """For work on another record than the one that got the room, whose tries it must not use up."""
    return replace(stack, has_room=False) if stack.has_room else stack
