"""Random Fourier features of a weighted sum of RBF and Laplacian kernels."""

from dataclasses import dataclass

import numpy as np

from kernel_mix.approximation.chunks import patient_chunks
from kernel_mix.bank import KernelBank
from kernel_mix.kernels import RBF, Laplacian
from kernel_mix.runtime.memory import require_memory
from kernel_mix.runtime.types import Data, FloatArray
from kernel_mix.views import Views


def check_fourier(bank: KernelBank, weights: FloatArray, n_components: int) -> None:
    """Refuse a kernel without random Fourier features, or fewer columns than kernels."""
    for plan, weight in zip(bank.plans.values(), weights, strict=True):
        if weight and type(plan.kernel) not in (RBF, Laplacian):
            raise ValueError(
                f"Kernel {plan.name!r} is {type(plan.kernel).__name__}, but random Fourier "
                'features exist for RBF and Laplacian only. Use method="nystroem".'
            )
    if n_components < (n_kernels := np.count_nonzero(weights)):
        raise ValueError(
            f"Random Fourier features need a column for each of the {n_kernels} kernels, but "
            f'n_components is {n_components}. Raise it, or use method="nystroem".'
        )


def share_columns(amplitudes: FloatArray, n_columns: int) -> list[int]:
    """Split the columns in proportion to the kernels' amplitudes, which gives the least error.

    Each kernel gets some, and in whole pairs of a cosine and a sine if there are enough.
    """
    unit = 2 if n_columns >= 2 * len(amplitudes) else 1
    spare = n_columns // unit - len(amplitudes)
    ends = np.round(np.cumsum(amplitudes) / amplitudes.sum() * spare).astype(int)
    return [unit * (1 + int(extra)) for extra in np.diff(ends, prepend=0)]


def _orthogonal_normal(n_features: int, count: int, rng: np.random.RandomState) -> FloatArray:
    """Return standard normal columns that are orthogonal in groups, which lowers the error."""
    columns = rng.standard_normal((n_features, count))
    for start in range(0, count, n_features):
        group = columns[:, start : start + n_features]
        Q, R = np.linalg.qr(group)
        group[:] = Q * np.copysign(np.linalg.norm(group, axis=0), R.diagonal())
    return columns


@dataclass
class _Waves:
    """One kernel's columns: ``height · cos(ω·x + phase)``, and as many sines."""

    frequencies: FloatArray
    phases: FloatArray
    height: float
    #: The row of a patient who lacks the view.
    mean: FloatArray

    def __call__(self, A: Data) -> FloatArray:
        angles = A @ self.frequencies + self.phases
        waves = np.empty((len(angles), len(self.mean)))
        np.cos(angles, out=waves[:, : len(self.phases)])
        np.sin(angles[:, : len(self.mean) // 2], out=waves[:, len(self.phases) :])
        waves *= self.height
        return waves


class FourierMap:
    """Each kernel's random features, side by side and scaled by the root of its weight.

    By Bochner's theorem the frequencies of ``RBF(σ)`` are normal with variance ``2/σ²``, and
    those of ``Laplacian(λ)`` are Cauchy with scale ``λ``.
    """

    def __init__(
        self, bank: KernelBank, weights: FloatArray, n_components: int, rng: np.random.RandomState
    ) -> None:
        self.bank = bank
        amplitudes = {
            name: weight / bank[name].scale
            for name, weight in zip(bank.names, weights, strict=True)
            if weight and bank[name].present.any()
        }
        shares = share_columns(np.array([*amplitudes.values()]), n_components) if amplitudes else []
        self.waves = {
            name: self._draw(name, amplitudes[name], share, rng)
            for name, share in zip(amplitudes, shares, strict=True)
        }
        self.n_columns = max(1, sum(shares))

    def _draw(self, name: str, amplitude: float, share: int, rng: np.random.RandomState) -> _Waves:
        kernel, A = self.bank[name].kernel, self.bank.features(name)
        shape = A.shape[1], (share + 1) // 2
        require_memory(
            3 * 8 * shape[0] * shape[1],
            f"Random frequencies for {shape[0]:,} features × {shape[1]:,} columns",
            'Lower n_components, or use method="nystroem".',
        )
        assert isinstance(kernel, RBF | Laplacian)
        if isinstance(kernel, RBF):
            frequencies = np.sqrt(2 * kernel.rate()) * _orthogonal_normal(*shape, rng)
        else:
            frequencies = kernel.rate() * rng.standard_cauchy(shape)
        phases = rng.uniform(0, 2 * np.pi, shape[1])
        waves = _Waves(frequencies, phases, np.sqrt(2 * amplitude / share), np.zeros(share))
        for rows in patient_chunks(A.shape[0], share):
            waves.mean += waves(A[rows]).sum(axis=0) / A.shape[0]
        return waves

    def __call__(self, X: Views) -> FloatArray:
        """Return the features of these patients."""
        features, start = np.zeros((len(X), self.n_columns)), 0
        for name, waves in self.waves.items():
            part = features[:, start : start + len(waves.mean)]
            present = X.source(self.bank.view_of(name))[1] >= 0
            part[~present] = waves.mean
            if present.any():
                part[present] = waves(self.bank.features(name, X))
            start += len(waves.mean)
        return features
