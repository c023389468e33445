"""The compiled distance between Betti curves."""

import numpy as np

from kernel_mix.runtime.jit import jit
from kernel_mix.runtime.types import Array, FloatArray


@jit()
def integrate_gaps(own: FloatArray, others: FloatArray, starts: Array, out: FloatArray) -> None:
    """Integrate ``|f − g|`` for the step function `own` and each of `others`.

    A function is rows ``(time, change)`` in order of time, closed by a row at infinity.
    """
    one = np.uintp(1)
    for other in range(len(out)):
        i, j = np.uintp(0), np.uintp(starts[other])
        n_events = len(own) + starts[other + 1] - starts[other] - 2
        total, gap, before = 0.0, 0.0, min(own[0, 0], others[j, 0])
        for _ in range(n_events):
            mine = np.uintp(own[i, 0] <= others[j, 0])  # arithmetic, as a jump would mispredict
            time = min(own[i, 0], others[j, 0])
            total += abs(gap) * (time - before)
            gap += mine * own[i, 1] - (one - mine) * others[j, 1]
            i, j, before = i + mine, j + one - mine, time
        out[other] = total
