"""The compiled step of a Chebyshev series of a sparse matrix."""

from kernel_mix.runtime.jit import jit
from kernel_mix.runtime.types import Array, FloatArray


@jit(fastmath={"contract"})
def chebyshev_step(
    M: tuple[Array, Array, FloatArray],
    current: FloatArray,
    previous: FloatArray,
    coefficient: float,
    total: FloatArray,
) -> None:
    """Overwrite `previous` with ``M @ current − previous``, and add a multiple to `total`.

    `M` is CSR. The dense matrices have eight columns, one cache line, which stay in registers.
    """
    starts, columns, values = M
    for row in range(len(total)):
        s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = 0.0
        for cell in range(starts[row], starts[row + 1]):
            weight, source = values[cell], current[columns[cell]]
            s0 += weight * source[0]
            s1 += weight * source[1]
            s2 += weight * source[2]
            s3 += weight * source[3]
            s4 += weight * source[4]
            s5 += weight * source[5]
            s6 += weight * source[6]
            s7 += weight * source[7]
        for lane, product in enumerate((s0, s1, s2, s3, s4, s5, s6, s7)):
            previous[row, lane] = product - previous[row, lane]
            total[row, lane] += coefficient * previous[row, lane]
