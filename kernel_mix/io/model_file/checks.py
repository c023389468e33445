"""Values from the saving release that the opening one must reproduce.

Preprocessing and bandwidths are learned again from the stored patients. If a release, or a
library beneath it, did that differently, the stored coefficients would predict something else.
"""

import numpy as np

from kernel_mix.bank import KernelBank
from kernel_mix.io.model_file.records import Record, require
from kernel_mix.models import Machine
from kernel_mix.runtime.types import Array, FloatArray

_N_PATIENTS = 8
#: Of the sum of the products' sizes, since their rounding stays however much of them cancels.
TOLERANCE = 1e-6


def describe_checks(bank: KernelBank, machine: Machine) -> list[Record]:
    """Return each weighted kernel's ``K[patients] @ coef`` for a few training patients."""
    records = []
    for name in _weighted(bank, machine):
        holders = np.flatnonzero(bank.X.source(bank.view_of(name))[1] >= 0)
        patients = holders[:: -(-len(holders) // _N_PATIENTS)].astype(np.int64)
        values, _ = _measure(bank, name, patients, machine.coef)
        records.append(Record(kernel=name, patients=patients, values=values))
    return records


def failed_checks(bank: KernelBank, machine: Machine, records: list[Record]) -> list[str]:
    """Return the kernels that do not give what `describe_checks` wrote."""
    names = [record.only("kernel", "patients", "values").take("kernel", str) for record in records]
    require(names == _weighted(bank, machine), "'checks' does not list the weighted kernels")
    failed = []
    for name, record in zip(names, records, strict=True):
        patients = record.positions("patients", None, len(bank.X))
        require(0 < len(patients) <= _N_PATIENTS, "a check has no patients, or too many")
        expected = record.floats("values", len(patients), machine.coef.shape[1])
        values, size = _measure(bank, name, patients, machine.coef)
        if not (np.isfinite(size) and np.abs(values - expected).max() <= TOLERANCE * size):
            failed.append(name)
    return failed


def _weighted(bank: KernelBank, machine: Machine) -> list[str]:
    names = bank.names
    weighted = (names[m] for m in np.flatnonzero(machine.weights))
    return [name for name in weighted if bank.has_seen(bank.view_of(name))]


def _measure(
    bank: KernelBank, name: str, patients: Array, coef: FloatArray
) -> tuple[FloatArray, float]:
    K = bank.matrix(name, bank.X[patients])
    return K @ coef, float((np.abs(K) @ np.abs(coef)).max())
