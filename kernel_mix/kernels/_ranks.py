"""Rows read as rankings, and what two rankings have in common.

A feature's *place* is the number of features in its row with a larger value.
"""

import numpy as np

from kernel_mix.kernels._inputs import both
from kernel_mix.kernels._pairs import fill_by_row, mirror_upper
from kernel_mix.kernels.manhattan import add_gaps
from kernel_mix.runtime.threads import row_chunks, run_in_threads
from kernel_mix.runtime.types import Array, FloatArray

# Packing a row costs about as much as comparing it with this many others.
_PACKING_IN_PAIRS = 30
# The cost of one feature in one pass through the tree.
_TREE_STEPS = 20


def find_places(A: FloatArray) -> Array:
    """Return the place of every feature in every row."""
    places = np.empty(A.shape, np.int32)

    def rank(rows: slice) -> None:
        order = np.argsort(-A[rows], axis=1)
        order += A.shape[1] * np.arange(len(order))[:, None]
        ordered = A[rows].ravel()[order]
        ahead = np.zeros(order.shape, np.int32)
        ahead[:, 1:] = (ordered[:, 1:] != ordered[:, :-1]) * np.arange(1, A.shape[1], dtype="i4")
        places[rows].ravel()[order] = np.maximum.accumulate(ahead, axis=1)

    run_in_threads(rank, row_chunks(A.shape, 1 << 16))
    return places


def untied_pairs(places: Array) -> FloatArray:
    """Return each row's number of pairs of features that differ."""
    return np.asarray(places.sum(axis=1, dtype=np.float64))


def has_ties(places: Array) -> Array:
    """Tell for each row whether two of its features are equal."""
    return untied_pairs(places) < _all_pairs(places)


def _all_pairs(places: Array) -> int:
    return int(places.shape[1] * (places.shape[1] - 1) // 2)


def mean_ranks(places: Array) -> FloatArray:
    """Return ranks from 1, in which tied features share their mean."""
    ranks = np.empty(places.shape)
    for row, out in zip(places, ranks, strict=True):
        out[:] = row + (np.bincount(row)[row] + 1) / 2
    return ranks


def _in_order(row: Array, width: int | None = None) -> tuple[Array, Array]:
    """Return a row's leading `width` features from first to last, and their places."""
    keys = np.sort(row.astype(np.int64) << 32 | np.arange(len(row)))[:width]
    return keys.astype(np.uint32), (keys >> 32).astype(np.int32)


def _new_tree(width: int) -> tuple[FloatArray, Array]:
    """Return room for running sums over `width` places, and where each level starts."""
    starts = [0]
    while width > 1 or len(starts) == 1:
        width = -(-width // 8)
        starts.append(starts[-1] + 8 * width)
    room = np.empty(starts[-1] + 8)
    skip = -room.ctypes.data % 64 // 8  # a node then fills one cache line
    return room[skip : skip + starts[-1]], np.array(starts[:-1])


def sign_distances(A: Array, B: Array) -> FloatArray:
    """Return ``‖s(a) − s(b)‖²`` for rows of places, where ``s`` holds the sign of every pair."""
    from kernel_mix.kernels import _rank_loops as loops

    tied = bool(has_ties(A).any() or has_ties(B).any())
    packing = _PACKING_IN_PAIRS * (1 / len(A) + 1 / len(B))
    if A.shape[1] * (1 + packing) * (3 if tied else 1) <= loops.MAX_PACKED_FEATURES:
        return _packed_sign_distances(A, B, tied)
    return _counted_sign_distances(A, B)


def _packed_sign_distances(A: Array, B: Array, tied: bool) -> FloatArray:
    """Compare signs as bits, taking at a time about as many as fill the input's memory."""
    from kernel_mix.kernels import _rank_loops as loops

    p = A.shape[1]
    words = min(max(4, 2048 // p), p // 32 + 1)
    twice = both(lambda places: np.tile(places.astype(np.int16), 2), A, B)
    reverse = both(np.negative, *twice) if tied else twice
    D = np.zeros((len(A), len(B)))

    def pack(sides: tuple[Array, Array], shift: int) -> tuple[Array, Array]:
        def pack_side(side: Array) -> Array:
            bits = np.zeros((len(side), -(-words * p // 32) * 32), np.uint16)
            chunks = row_chunks(bits.shape, 1 << 20)
            run_in_threads(
                lambda rows: loops.pack_signs(side[rows], shift, words, bits[rows]), chunks
            )
            return bits.view(np.uint64)

        return both(pack_side, *sides)

    for shift in range(1, p // 2 + 1, 16 * words):
        wins = pack(twice, shift)
        add_gaps(*wins, D, 2.0 if tied else 4.0)
        if tied:  # opposite signs differ in wins and losses; a tie in one of them and in `either`
            losses = pack(reverse, shift)
            add_gaps(*losses, D, 2.0)
            for either, lost in zip(wins, losses, strict=True):
                either |= lost
            add_gaps(*wins, D, -1.0)
    return mirror_upper(D) if B is A else D


def _counted_sign_distances(A: Array, B: Array) -> FloatArray:
    """Count concordant pairs and ties, from which the discordant pairs follow."""
    from kernel_mix.kernels import _rank_loops as loops

    ties_a, ties_b = (_all_pairs(A) - untied_pairs(places) for places in (A, B))

    def compare(row: int, first: int, out: FloatArray) -> None:
        order, ahead = _in_order(A[row])
        concordant, double_ties = np.zeros((2, len(out)))
        loops.count_chains(order, ahead, B[first:], np.ones(1), *_new_tree(len(order)), concordant)
        if ties_a[row] and ties_b[first:].any():
            loops.add_double_ties(order, ahead, B[first:], double_ties)
        single_ties = ties_a[row] + ties_b[first:] - 2 * double_ties
        out[:] = 4 * (_all_pairs(A) - concordant - single_ties - double_ties) + single_ties

    return fill_by_row(compare, (len(A), len(B)), B is A, _TREE_STEPS * A.shape[1])


def concordant_shares(A: Array, B: Array, size: int) -> FloatArray:
    """Return the share of the tuples of `size` features that are strictly ordered alike."""
    from kernel_mix.kernels import _rank_loops as loops

    p = A.shape[1]
    sizes = np.arange(2, size + 1)
    factors = sizes / (p - sizes + 1)  # with 1/p, their product is 1 / C(p, size)

    def compare(row: int, first: int, out: FloatArray) -> None:
        loops.count_chains(*_in_order(A[row]), B[first:], factors, *_new_tree(p), out)
        out /= p

    return fill_by_row(compare, (len(A), len(B)), B is A, _TREE_STEPS * p * len(factors))


def weighted_concordance(
    A: tuple[Array, FloatArray], B: tuple[Array, FloatArray], additive: bool
) -> FloatArray:
    """Return ``Σ U·U'`` over the pairs ordered alike, from places and each feature's weight."""
    from kernel_mix.kernels import _rank_loops as loops

    (places_a, weights_a), (places_b, weights_b) = A, B
    width = max(1, *(int(np.count_nonzero(w, axis=1).max()) for w in (weights_a, weights_b)))

    def compare(row: int, first: int, out: FloatArray) -> None:
        order, ahead = _in_order(places_a[row], width)
        own, others = weights_a[row, order], (places_b[first:], weights_b[first:])
        loops.sum_weighted_pairs(order, ahead, own, *others, additive, *_new_tree(width), out)

    return fill_by_row(compare, (len(places_a), len(places_b)), B is A, _TREE_STEPS * width)


def weighted_self_concordance(places: Array, weights: FloatArray, additive: bool) -> FloatArray:
    """Return `weighted_concordance` of each row with itself, in which all untied pairs count."""

    def over_pairs(row: Array, winner: FloatArray, loser: FloatArray) -> float:
        winners, losers = (np.bincount(row, values) for values in (winner, loser))
        return float(np.cumsum(winners)[:-1] @ losers[1:])

    def total(row: Array, w: FloatArray) -> float:
        if not additive:
            return over_pairs(row, w * w, w * w)
        return float(w * w @ (len(row) - np.bincount(row)[row])) + 2 * over_pairs(row, w, w)

    return np.array([total(row, w) for row, w in zip(places, weights, strict=True)])


def swap_distances(A: Array, B: Array) -> FloatArray:
    """Return the fewest swaps that turn one ranking without ties into another."""
    from kernel_mix.kernels import _rank_loops as loops

    return fill_by_row(
        lambda row, first, out: loops.count_swaps(_in_order(A[row])[0], B[first:], out),
        (len(A), len(B)),
        B is A,
        steps=4 * A.shape[1],
    )
