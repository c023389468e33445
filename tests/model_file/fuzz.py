"""Feed the loader changed fixtures: ``python -m tests.model_file.fuzz SECONDS [SEED]``.

The only right outcomes are a model that then predicts or raises `ValueError`, and a quick error
that names the file and stems from a check. Each other outcome is printed with its seed.
"""

import copy
import random
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np

from kernel_mix import TooLargeError, load_model
from kernel_mix.io import FileError
from kernel_mix.io.model_file import catalogue
from tests.model_file import cases
from tests.model_file.layout import FIXTURE_FOLDER, add_array, array, pack, unpack

ODD = [None, True, 0, 1, -1, 2, 7, 2**31, 2**63, 10**400, 0.5, 1e-320, 1e300, "", "x", [], [[]], {}]
ODD += [{"type": "float", "value": value} for value in ("nan", "inf")] + [{"type": "na"}]
ODD += [*catalogue.RAW_TYPES[::3], *catalogue.MODELS, "svm", "cosine", "clip", "precomputed"]
SLOW_SECONDS = 10


def places(node, path=()):
    """Yield the path, parent and key of everything below `node`; of a long list, its start."""
    for key in list(node) if isinstance(node, dict) else range(min(len(node), 26)):
        yield (*path, key), node, key
        is_listed = key == "items" and len(node[key]) > 3 if isinstance(node[key], list) else False
        if is_listed:
            yield (*path, key, 0), node[key], 0
        elif isinstance(node[key], dict | list):
            yield from places(node[key], (*path, key))


def change_structure(document, data, rng):
    """Make one change, and return a description of it."""
    everywhere = list(places(document))
    section = rng.choice(sorted({path[:2] for path, _, _ in everywhere}, key=str))
    near = [place for place in everywhere if place[0][:2] == section]
    path, parent, key = rng.choice(rng.choice([everywhere, near]))
    action = rng.choice(["odd", "odd", "delete", "graft", "kin", "kin", "repeat"])
    if action == "delete":
        del parent[key]
    elif action == "repeat" and isinstance(parent[key], list):
        parent[key] = parent[key] * rng.choice([2, 50])
    elif action in ("graft", "kin"):
        _, donor, name = rng.choice([p for p in everywhere if action == "graft" or p[2] == key])
        parent[key] = copy.deepcopy(donor[name])
        data += bytes(4096)  # room for an array that is now taken twice
    else:
        parent[key] = copy.deepcopy(rng.choice(ODD))
    return f"{action} {path}"


def change_array(document, data, rng):
    raw = [place for place in places(document) if place[2] == "offset"]
    path, node, _ = rng.choice([place for place in raw if "dtype" in place[1]])
    cells = array(node, data).copy()
    if cells.dtype.kind in "mM" or rng.random() < 0.3:
        cells = rng.choice([cells[1:], cells[:1], cells[:0], cells.T, cells.view(np.uint8)])
    elif cells.size:
        value = np.array(rng.choice([0, -1, 1, 29, 1e9, 1e300, 1e-300, np.nan, np.inf]))
        with np.errstate(all="ignore"):
            where = rng.choice([rng.randrange(cells.size), slice(None)])
            cells.flat[where] = value.astype(cells.dtype)
    node.update(add_array(cells, data))
    return f"array {path}"


def change_bytes(raw, rng):
    start = rng.randrange(rng.choice([min(64, len(raw)), len(raw)]))
    raw[start : start + rng.choice([0, 1, 1, 8, len(raw)])] = rng.randbytes(rng.choice([0, 1, 8]))
    return f"bytes at {start}"


def write_changed(seed, path):
    """Write a changed fixture; return its case's name and what was done."""
    rng = random.Random(seed)
    source = rng.choice(sorted(FIXTURE_FOLDER.glob("*.kmx")))
    document, data = unpack(source)
    level = rng.random()
    if level < 0.05:
        done = change_bytes(raw := bytearray(source.read_bytes()), rng)
        path.write_bytes(raw)
    elif level < 0.15:  # with a right checksum
        pack(path, document, b"")
        text = bytearray(path.read_bytes()[64:])
        done = change_bytes(rng.choice([text, data]), rng)
        pack(path, bytes(text), data)
    else:
        done = (change_array if level < 0.35 else change_structure)(document, data, rng)
        if level > 0.9:
            done += " and " + change_structure(document, data, rng)
        pack(path, document, data)
    return source.name.partition(".")[0], done


@cache
def new_patients(case):
    return getattr(cases, case)().new


def outcome(path, case):
    """Return "model" or "refused"; raise for anything else."""
    try:
        model = load_model(path)
    except (FileError, TooLargeError) as error:
        is_clear = isinstance(error.__cause__, ValueError | TooLargeError | None)
        if not (is_clear and str(error).startswith(str(path)) and len(str(error)) < 900):
            raise
        return "refused"
    for X in new_patients(case):
        try:
            cases.outputs(model, X)
        except ValueError:
            continue
    return "model"


def fuzz(seeds, folder):
    """Yield the outcome of each seed, with a description if it is a finding."""
    path = Path(folder) / "changed.kmx"
    for seed in seeds:
        case, done = write_changed(seed, path)
        start, problem = time.process_time(), None
        try:
            with warnings.catch_warnings(action="ignore"):
                result = outcome(path, case)
        except Exception as error:
            cause = error.__cause__ or error
            frames = traceback.extract_tb(cause.__traceback__)
            last = [frame for frame in frames if "kernel_mix" in frame.filename][-1]
            problem = f"{cause!r:.150} in {last.name}"
        if time.process_time() - start > SLOW_SECONDS:
            problem = "slow"
        yield ("finding", f"{problem}; seed {seed}: {case}, {done}") if problem else (result, None)


if __name__ == "__main__":
    end, first = time.monotonic() + float(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 0
    totals = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        for kind, finding in fuzz(range(first, sys.maxsize), scratch):
            totals[kind] += 1
            if finding:
                print(finding, flush=True)
            if time.monotonic() > end:
                break
    print(dict(totals))
