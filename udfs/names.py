"""Dense numbers for strings, in order of first sight. A number is never reused."""

import numpy as np

from udfs.kernels import names
from udfs.kernels.layouts import Array
from udfs.table import Texts, with_room


class Names:
    def __init__(self) -> None:
        self.count = 0
        self._slots = np.zeros(2, np.int32)
        self._offsets = np.zeros(1, np.int32)
        self._heap = np.zeros(0, np.uint8)

    @property
    def texts(self) -> Texts:
        offsets = self._offsets[: self.count + 1]
        return Texts(offsets, self._heap[: offsets[-1]])

    def find(self, strings: Texts) -> Array:
        """Each string's number, or -1."""
        return self._number(strings, add=False)

    def add(self, strings: Texts) -> Array:
        most = self.count + len(strings.offsets) - 1
        self._offsets = with_room(self._offsets, most + 1)
        self._heap = with_room(self._heap, int(self._offsets[self.count]) + len(strings.heap))
        if most * 4 >= len(self._slots) * 3:
            self._slots = np.zeros(1 << (most * 4 // 3 + 1).bit_length(), np.int32)
            names.reindex(self._slots, self._offsets, self._heap, self.count)
        return self._number(strings, add=True)

    def _number(self, strings: Texts, add: bool) -> Array:
        numbers, self.count = names.number(
            self._slots, self._offsets, self._heap, self.count, *strings, add
        )
        return numbers
