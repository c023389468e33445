"""Sequential minimal optimisation with second-order pair selection (Fan, Chen and Lin 2005).

The problem is to minimise ``scale · βᵀ K β / 2 − linearᵀ β`` with ``lower ≤ β ≤ upper``, keeping
the sum of β in each group as it is. ``pull = linear − scale · K β`` is the negative gradient. K and
the pull are float32 or float64; β is always float64.

LLVM vectorises an integer maximum but no search for a position. So a candidate's float32 score and
its position are packed into one int32, the position taking the place of the score's last bits.
"""

import numpy as np

from kernel_mix.runtime.jit import jit
from kernel_mix.runtime.types import Array

_loop = jit(fastmath={"reassoc", "contract", "arcp", "nsz"}, error_model="numpy")
_NOBODY = -(2**31)


@_loop
def _take_steps(
    kernel: Array,
    scale: float,
    lower: Array,
    upper: Array,
    groups: Array,
    beta: Array,
    pull: Array,
    levels: Array,
    tol: float,
    max_steps: int,
) -> int:
    """Improve pairs, group after group, until no gap exceeds `tol`; return the number of steps."""
    n, real = len(beta), kernel.dtype.type
    diagonal = np.empty_like(pull)
    rises, falls = np.empty_like(groups), np.empty_like(groups)  # the group, or -1 at the bound
    for k in range(n):
        diagonal[k] = kernel[k, k]
        rises[k] = groups[k] if beta[k] < upper[k] else -1
        falls[k] = groups[k] if beta[k] > lower[k] else -1
    position_bits = np.int32(1)
    while position_bits < n - 1:
        position_bits = np.int32(2 * position_bits + 1)
    score_bits, nobody, flattest = np.int32(~position_bits), np.int32(_NOBODY), np.float32(1e-12)

    steps = settled = 0
    group = np.int32(-1)
    while steps < max_steps and settled < len(levels):
        group = np.int32(group + 1 if group + 1 < len(levels) else 0)
        # Scores are taken from a level near the largest pull, where the lost bits do not matter.
        level, best = real(levels[group]), nobody
        for k in range(n):
            bits = np.float32(pull[k] - level).view(np.int32)
            ordered = np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF))
            key = np.int32((ordered & score_bits) | k)
            best = max(best, key if rises[k] == group else nobody)
        if best == nobody:
            settled += 1
            continue
        i = best & position_bits

        pull_i, diagonal_i, best, widest = pull[i], diagonal[i], nobody, np.int32(0)
        for k in range(n):
            gap = np.float32(pull_i - pull[k])
            gap = gap if (falls[k] == group) & (gap > 0) else np.float32(0)
            curvature = np.float32(diagonal_i + diagonal[k] - kernel[i, k] - kernel[i, k])
            gain = np.float32(gap * gap / (curvature if curvature > flattest else flattest))
            best = max(best, np.int32((gain.view(np.int32) & score_bits) | k))
            widest = max(widest, np.float32(gap).view(np.int32))
        j = best & position_bits
        if np.int32(widest).view(np.float32) < tol or falls[j] != group or pull[j] >= pull_i:
            settled += 1
            continue

        bend = np.float64(diagonal_i) + diagonal[j] - 2.0 * kernel[i, j]
        room_i, room_j = upper[i] - beta[i], beta[j] - lower[j]
        step = min((pull_i - pull[j]) / (scale * max(bend, 1e-14)), room_i, room_j)
        beta[i] = upper[i] if step == room_i else beta[i] + step
        beta[j] = lower[j] if step == room_j else beta[j] - step
        rises[i], falls[i] = (group if beta[i] < upper[i] else -1), group
        rises[j], falls[j] = group, (group if beta[j] > lower[j] else -1)
        change = real(step * scale)
        for k in range(n):
            pull[k] -= change * (kernel[i, k] - kernel[j, k])
        levels[group] = pull[j]
        steps += 1
        settled = 0
    return steps


@_loop
def _refresh_pull(kernel: Array, scale: float, linear: Array, beta: Array, pull: Array) -> None:
    for k in range(len(beta)):
        pull[k] = linear[k]
    for i in range(len(beta)):
        if beta[i] != 0:
            factor = kernel.dtype.type(beta[i] * scale)
            for k in range(len(beta)):
                pull[k] -= factor * kernel[i, k]


@_loop
def minimize(
    kernel: Array,
    scale: float,
    linear: Array,
    lower: Array,
    upper: Array,
    groups: Array,
    n_groups: int,
    beta: Array,
    pull: Array,
    tol: float,
    max_steps: int,
    max_norm: float,
) -> tuple[int, bool]:
    """Improve `beta` and its `pull` in place; return the steps taken and whether it converged.

    It gives up after `max_steps`, or once the length of `beta` exceeds `max_norm`.
    """
    n = len(beta)
    highest, lowest = np.empty(n_groups), np.empty(n_groups)
    active = np.empty(n, np.int64)
    steps, stuck = 0, False
    while True:
        for g in range(n_groups):
            highest[g], lowest[g] = -np.inf, np.inf
        squares = gap = 0.0
        for k in range(n):
            g = groups[k]
            highest[g] = max(highest[g], pull[k] if beta[k] < upper[k] else -np.inf)
            lowest[g] = min(lowest[g], pull[k] if beta[k] > lower[k] else np.inf)
            squares += (beta[k] * scale) ** 2
        for g in range(n_groups):
            gap = max(gap, highest[g] - lowest[g])
        if not np.sqrt(squares) <= max_norm * scale:
            return steps, False
        if gap < tol or stuck or steps >= max_steps:
            return steps, gap < tol

        # Shrinking: a variable that is pressed against its bound joins no violating pair.
        m = 0
        for k in range(n):
            g = groups[k]
            active[m] = k
            m += ((beta[k] < upper[k]) & (pull[k] > lowest[g] - gap)) | (
                (beta[k] > lower[k]) & (pull[k] < highest[g] + gap)
            )
        shrink = steps > 0 and 2 * m < n
        budget = min(max_steps - steps, max(steps, 4 * n if shrink else n // 2 + 1))
        if shrink:
            part, part_pull = np.empty((m, m), kernel.dtype), np.empty(m, kernel.dtype)
            box, part_groups = np.empty((3, m)), np.empty(m, groups.dtype)
            for a in range(m):
                k = active[a]
                box[0, a], box[1, a], box[2, a] = lower[k], upper[k], beta[k]
                part_pull[a], part_groups[a] = pull[k], groups[k]
                for b in range(m):
                    part[a, b] = kernel[k, np.uint64(active[b])]
            taken = _take_steps(
                part, scale, box[0], box[1], part_groups, box[2], part_pull, highest, 0.9 * tol,
                budget,
            )  # fmt: skip
            for a in range(m):
                k = active[a]
                change = kernel.dtype.type((box[2, a] - beta[k]) * scale)
                beta[k] = box[2, a]
                if change != 0:
                    for b in range(n):
                        pull[b] -= change * kernel[k, b]
        else:
            taken = _take_steps(
                kernel, scale, lower, upper, groups, beta, pull, highest, 0.9 * tol, budget
            )
        if taken > 8 * n:  # rounding errors add up
            _refresh_pull(kernel, scale, linear, beta, pull)
        steps += taken
        stuck = taken == 0


@_loop
def _fuse_and_pull(
    kernels: Array, weights: Array, scale: float, betas: Array, fused: Array, pulls: Array
) -> None:
    """Set ``fused = Σ weights · kernels`` and subtract ``scale · betas @ fused`` from `pulls`.

    Each row serves both purposes while it is in the processor's nearest cache.
    """
    n = len(fused)
    for i in range(n):
        for k in range(n):
            fused[i, k] = 0
        for m in range(len(weights)):
            weight = weights[m]
            if weight != 0:
                for k in range(n):
                    fused[i, k] += weight * kernels[m, i, k]
        for c in range(betas.shape[0]):
            for machine in range(betas.shape[1]):
                factor = np.float32(scale * betas[c, machine, i])
                if factor != 0:
                    for k in range(n):
                        pulls[c, machine, k] -= factor * fused[i, k]


@_loop
def _intercept(lower: Array, upper: Array, beta: Array, pull: Array) -> tuple[float, float]:
    """Return the intercept by libsvm's rule, and the width of the interval of optimal ones."""
    slack = total = 0.0
    for k in range(len(beta)):
        slack = max(slack, 1e-9 * abs(beta[k]))  # rounding alone must not free a variable
    n_free, least, most = 0, -np.inf, np.inf
    for k in range(len(beta)):
        rises, falls = beta[k] < upper[k] - slack, beta[k] > lower[k] + slack
        if rises and falls:
            n_free, total = n_free + 1, total + pull[k]
        elif rises:
            least = max(least, pull[k])
        elif falls:
            most = min(most, pull[k])
    return (total / n_free, 0.0) if n_free else ((least + most) / 2, most - least)


@_loop
def solve_machines(
    kernels: Array,
    weights: Array,
    scale: float,
    signs: Array,
    lower: Array,
    upper: Array,
    betas: Array,
    intercepts: Array,
    fused: Array,
    tol: float,
    max_steps: int,
    max_norm: float,
) -> tuple[Array, Array, Array]:
    """Move the SVMs in `betas` and `intercepts`, by C and labelling, to new kernel weights.

    For each it returns whether it converged, the span of its training decision values, and the
    leeway of its intercept.
    """
    n_penalties, n_machines, n = betas.shape
    pulls, one_group = np.empty(betas.shape, np.float32), np.empty(n, np.int32)
    for k in range(n):
        one_group[k] = 0
        for c in range(n_penalties):
            for m in range(n_machines):
                pulls[c, m, k] = signs[m, k]
    _fuse_and_pull(kernels, weights, scale, betas, fused, pulls)
    converged = np.empty(intercepts.shape, np.bool_)
    spans, leeways = np.empty(intercepts.shape), np.empty(intercepts.shape)
    for c in range(n_penalties):
        for m in range(n_machines):
            low, high, beta, pull = lower[c, m], upper[c, m], betas[c, m], pulls[c, m]
            _, converged[c, m] = minimize(
                fused,
                scale,
                signs[m],
                low,
                high,
                one_group,
                1,
                beta,
                pull,
                tol,
                max_steps,
                max_norm,
            )
            intercepts[c, m], leeways[c, m] = _intercept(low, high, beta, pull)
            smallest, largest = np.inf, -np.inf
            for k in range(n):
                value = signs[m, k] - pull[k]
                smallest, largest = min(smallest, value), max(largest, value)
            spans[c, m] = largest - smallest
    return converged, spans, leeways
