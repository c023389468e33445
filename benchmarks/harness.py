"""Timing, memory and the rows of a results table."""

import gc
import time
import tracemalloc

from kernel_mix import clear_cache


def seconds(work, repeats=3, budget=2.0):
    """The best wall time of up to `repeats` calls; it stops repeating after `budget` seconds."""
    times = []
    while len(times) < repeats and sum(times) < budget:
        clear_cache()  # a repeat must not gain from the run before
        gc.collect()
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def peak_megabytes(work):
    """The most memory that Python and NumPy held at once during a call, beyond what they had."""
    clear_cache()
    gc.collect()
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def show_time(value):
    return f"{value * 1e3:.3g} ms" if value < 0.9995 else f"{value:.3g} s"


def verdict(target, met):
    return f"{target}: {'met' if met else '**missed**'}"


def speedup_row(work, peer, our_seconds, peer_seconds, at_least=None, megabytes=None):
    """A table row for one side-by-side timing."""
    ratio = peer_seconds / our_seconds
    return {
        "work": work,
        "against": peer,
        "ours": show_time(our_seconds),
        "theirs": show_time(peer_seconds),
        "speed-up": f"{ratio:,.0f}×" if ratio >= 100 else f"{ratio:.3g}×",
        "target": "" if at_least is None else verdict(f"{at_least:g}×", ratio >= at_least),
        "our peak memory": "" if megabytes is None else f"{megabytes:,.0f} MB",
    }
