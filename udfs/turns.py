"""Shares a subtask's one thread between bulk work and input.

Flink fires due timers before it reads input or checkpoint barriers. So bulk work rests after
each turn: briefly if nothing is waiting, and for up to a turn while input keeps coming.
"""

from schemas.times import MILLISECOND

TURN = 100 * MILLISECOND
_PAUSE = 8 * MILLISECOND


class Turns:
    def __init__(self) -> None:
        self._worked = self._rest_began = self._rest_ends = 0

    def bulk_may_start(self, now: int) -> int:
        return max(now, self._rest_ends)

    def note_bulk(self, began: int, ended: int) -> None:
        self._worked += ended - began
        if self._worked >= TURN:
            self._worked, self._rest_began, self._rest_ends = 0, ended, ended + _PAUSE

    def note_input(self, now: int) -> None:
        self._rest_ends = max(self._rest_ends, min(now + _PAUSE, self._rest_began + TURN))
