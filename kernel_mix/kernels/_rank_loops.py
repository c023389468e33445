"""Compiled comparisons of one ranking with many.

A feature's *place* is the number of features with a larger value, so tied features share one.
The loops walk through the first ranking, and keep running sums by place in the second in a tree
of eight branches a node. Each slot holds the sum of the branches before it: reading takes one
load a level, and adding one vector operation, with no jump that could be mispredicted.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.extending import intrinsic

from kernel_mix.runtime.jit import jit
from kernel_mix.runtime.types import Array, FloatArray

# Enough for 32-bit places. A constant bound lets the compiler unroll the levels.
_MAX_LEVELS = 11
#: Up to this many features, comparing packed signs (p² a pair) beats the tree (p log p).
MAX_PACKED_FEATURES = 10_000 if binding.get_host_cpu_features().get("avx512vpopcntdq") else 3_000


def _emit_add_after(typing_context: Any, tree: Any, slot: Any, weight: Any) -> Any:
    """Add `weight` to the slots after `slot` in its node. numba will not vectorise so few."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def repeat(value: Any) -> Any:
            empty = ir.VectorType(value.type, 8)(None)
            single = builder.insert_element(empty, value, ir.IntType(32)(0))
            return builder.shuffle_vector(single, empty, ir.VectorType(ir.IntType(32), 8)(None))

        data = context.make_array(tree)(context, builder, values[0]).data
        index, weights = values[1], repeat(values[2])
        branch = builder.and_(index, index.type(7))
        node = builder.gep(data, [builder.sub(index, branch)])
        node = builder.bitcast(node, weights.type.as_pointer())
        branches = ir.VectorType(index.type, 8)([index.type(k) for k in range(8)])
        after = builder.icmp_signed(">", branches, repeat(branch))
        added = builder.select(after, weights, weights.type(None))
        builder.store(builder.fadd(builder.load(node, align=8, typ=weights.type), added), node, 8)

    return types.void(tree, types.int64, types.float64), emit


_add_after: Any = intrinsic(_emit_add_after)


@jit()
def _sum_ahead(
    ahead: Array, places: Array, weights: FloatArray, tree: FloatArray, levels: Array, out: Array
) -> None:
    """Set ``out[i]`` to the sum of `weights` over the features that beat `i` in both rankings.

    Features stand in the first ranking's order: the first ``ahead[i]`` beat `i` there. `places`
    are those in the second ranking, and `levels` says where each level starts in `tree`.
    """
    for slot in range(len(tree)):
        tree[slot] = 0.0
    entered, depth = 0, len(levels)
    for i in range(len(ahead)):
        while entered < ahead[i]:
            place, weight = places[np.uintp(entered)], weights[np.uintp(entered)]
            for level in range(_MAX_LEVELS):
                if level == depth:
                    break
                _add_after(tree, levels[level] + (place >> (3 * level)), weight)
            entered += 1
        total, place = 0.0, places[i]
        for level in range(_MAX_LEVELS):
            if level == depth:
                break
            total += tree[np.uintp(levels[level] + (place >> (3 * level)))]
        out[i] = total


@jit(fastmath={"reassoc", "nsz"})
def _dot(a: FloatArray, b: FloatArray) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@jit()
def count_chains(
    order: Array,
    ahead: Array,
    others: Array,
    factors: FloatArray,
    tree: FloatArray,
    levels: Array,
    out: FloatArray,
) -> None:
    """Count the tuples of ``len(factors) + 1`` features in strictly the same order in both.

    The count is multiplied by one factor for each feature added, which keeps it in range.
    """
    p = len(order)
    places, ones = np.empty(p, np.int32), np.ones(p)
    chains, longer = np.empty(p), np.empty(p)
    for row in range(len(others)):
        for i in range(p):
            places[i], chains[i] = others[row, order[i]], 1.0
        for factor in factors:
            _sum_ahead(ahead, places, chains, tree, levels, longer)
            for i in range(p):
                chains[i] = factor * longer[i]
        out[row] = _dot(chains, ones)


@jit()
def add_double_ties(order: Array, ahead: Array, others: Array, out: FloatArray) -> None:
    """Add the number of pairs of features that are tied in both rankings."""
    # A mark is a group's place plus its members seen, so that of an earlier group counts 0.
    marks = np.empty(len(order), np.int32)
    for row in range(len(others)):
        for i in range(len(order)):
            marks[i] = 0
        total = 0
        for i in range(len(order)):
            place = np.uintp(others[row, order[i]])
            mark = max(marks[place], ahead[i])
            marks[place] = mark + 1
            total += mark - ahead[i]
        out[row] += total


@jit()
def sum_weighted_pairs(
    order: Array,
    ahead: Array,
    own: FloatArray,
    others: Array,
    other_weights: FloatArray,
    additive: bool,
    tree: FloatArray,
    levels: Array,
    out: FloatArray,
) -> None:
    """Sum ``U · U'`` over the pairs ordered alike; ``U`` is the product or sum of two weights.

    `order` may hold only the leading features, if all others weigh 0 in every ranking.
    """
    p = len(order)
    places, ones = np.empty(p, np.int32), np.ones(p)
    theirs, joint, sums = np.empty(p), np.empty(p), np.empty(p)
    for row in range(len(others)):
        for i in range(p):
            places[i] = min(others[row, order[i]], p - 1)
            theirs[i] = other_weights[row, order[i]]
            joint[i] = own[i] * theirs[i]
        _sum_ahead(ahead, places, joint, tree, levels, sums)
        out[row] = _dot(sums, ones if additive else joint)
        if additive:  # the other three terms of (a_i + a_j)(b_i + b_j)
            for winner, loser in ((ones, joint), (own, theirs), (theirs, own)):
                _sum_ahead(ahead, places, winner, tree, levels, sums)
                out[row] += _dot(sums, loser)


@jit()
def count_swaps(order: Array, others: Array, out: FloatArray) -> None:
    """Count the fewest swaps between rankings without ties: features less cycles."""
    p = len(order)
    follower, leader = np.empty(p, np.uint32), np.empty(p, np.uint32)
    for row in range(len(others)):
        for i in range(p):
            follower[i] = others[row, order[i]]
            leader[follower[i]] = i
        swaps = 0
        # Each swap takes i out of its cycle. A walk round the cycle would wait for every load.
        for i in range(p):
            after, before = follower[i], leader[i]
            follower[before], leader[after] = after, before
            swaps += after != i
        out[row] = swaps


@jit()
def pack_signs(twice: Array, first_shift: int, n_words: int, out: Array) -> None:
    """Set a bit for each pair ``(i, i + shift)`` whose first place is the smaller.

    `twice` holds each row's places twice over, so that shifts from 1 to ``p/2`` wrap round and
    meet every pair once. Each feature has `n_words` words in `out`, of 16 shifts each.
    """
    p = twice.shape[1] // 2
    for row in range(len(twice)):
        places = twice[row]
        for step in range(min(16 * n_words, p // 2 + 1 - first_shift)):
            shift, bit = first_shift + step, np.uint16(1 << (step % 16))
            words, shifted = out[row, step // 16 * p :], places[shift:]
            for i in range(shift if 2 * shift == p else p):
                words[i] |= bit if places[i] < shifted[i] else np.uint16(0)
