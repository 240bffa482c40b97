"""The channel estimator's tables. waveform/delay_model.h says what each one is."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from ..blindrx_python import kernels
from .profiles import PROFILES

SUBCARRIER_SPACING = 15e3
_BASIS = kernels.delay_model.basis_size
_PROBES = kernels.delay_model.probes
# Modes with less than this share of the power are dropped: it is the estimator's noise floor.
_NEGLIGIBLE = 1e-6
_DELAY_STEP_US = 0.05

Matrix = NDArray[np.complex128]
Powers = NDArray[np.float64]


def _decaying(late: Powers, step: float, decay: float) -> Powers:
    """Flat across the step, to cover the timings between this profile and the next."""
    return np.exp(-np.maximum(late - step / 2, 0) / decay) * (late > -step / 2 - 1e-9)


def _profiles(delays: Powers) -> Iterator[Powers]:
    """Power over `delays`, in microseconds: flat, short and medium channels at every timing, and
    3GPP's two long ones near the right timing."""

    def timings(step: float, latest: float) -> list[Powers]:
        first = np.ceil((delays[0] + 0.4) / step) * step
        return [delays - start for start in np.arange(first, latest + 0.1, step)]

    yield np.ones_like(delays)
    for late in timings(0.25, 3):
        yield _decaying(late, 0.25, 0.06)
    for late in timings(1, 3):
        yield _decaying(late, 1, 0.6) + 0.05 * _decaying(late, 1, 4)
    for paths in (PROFILES["eva"], PROFILES["etu"]):
        for start in np.linspace(-1, 1, 7):
            off_path = np.subtract.outer(delays - start, np.divide(paths.delays_ns, 1000))
            yield np.exp(-((off_path / 0.1) ** 2) / 2) @ 10 ** (np.divide(paths.powers_db, 10))


def _modes(covariance: Matrix) -> tuple[NDArray[np.float64], Matrix]:
    """The shares of the power, strongest first, and their eigenvectors."""
    power, vectors = np.linalg.eigh(covariance)
    share = power[::-1] / power.sum()
    kept = min(_BASIS, np.count_nonzero(share > _NEGLIGIBLE))
    return share[:kept], vectors[:, ::-1][:, :kept]


def _padded(matrix: NDArray[Any], size: int) -> NDArray[Any]:
    return np.pad(matrix, [(0, 0)] * (matrix.ndim - 1) + [(0, size - matrix.shape[-1])])


def _separation(
    basis: Matrix, share: NDArray[np.float64], ramps: list[Matrix]
) -> tuple[list[Matrix], int, int]:
    """Each layer's `separate` matrix, the probes that it has, and the extra rounds needed.

    `ramps` are the layers' pilots over the first one's.
    """
    both = np.hstack([ramp[:, None] * basis for ramp in ramps])
    variance = np.tile(share, len(ramps)) * len(basis)
    strong = both[:, variance > 1e-3]
    close = np.linalg.svd(strong, compute_uv=False)[-1] < 0.6 or strong.shape[1] > len(basis)
    # Close pilots would make plain least squares amplify the noise, so it assumes 20 dB of SNR.
    ridge = np.diag((1e-2 if close else 1e-5) / variance)
    solve = np.linalg.solve(both.conj().T @ both + ridge, both.conj().T)

    leak, directions = np.linalg.eigh((both * variance) @ both.conj().T)
    space = directions[:, : max(np.count_nonzero(leak < 1e-5), len(ramps))]
    probes = min(space.shape[1] // len(ramps), _PROBES)
    # Rounding decides which eigenvectors span that space, so fixed vectors are projected onto it.
    fixed = np.random.default_rng(0).standard_normal((len(basis), probes * len(ramps)))
    quiet = np.linalg.qr(space @ (space.conj().T @ fixed))[0]
    matrices = []
    for layer, (ramp, own) in enumerate(zip(ramps, np.split(solve, len(ramps)), strict=True)):
        noise = quiet[:, layer :: len(ramps)].conj()
        matrices.append(
            ramp[:, None] * np.hstack([_padded(own.T, _BASIS), _padded(noise, _PROBES)])
        )
    return matrices, probes, 3 if close else 0


@lru_cache(maxsize=32)
def delay_model(subcarriers: int, shifts: tuple[int, ...]) -> Any:
    """The tables for layers whose pilots have these cyclic shifts, in twelfths of a symbol."""
    # BLAS rounds differently on more threads, and every worker must get the same tables.
    with threadpool_limits(1):
        return _tables(subcarriers, shifts)


def _tables(subcarriers: int, shifts: tuple[int, ...]) -> Any:
    segments = -(-subcarriers // kernels.delay_model.max_width)
    k = np.arange(-(-subcarriers // segments))
    # Pilots one shift apart are 5.6 microseconds apart, and each user's paths must fit in that.
    adjacent = (shifts[-1] - shifts[0]) % 12 in (1, 11)
    delays = np.arange(*((-1.0, 3.6) if adjacent else (-2.0, 7.0)), _DELAY_STEP_US)
    steering = np.exp(-2e-6j * np.pi * SUBCARRIER_SPACING * np.outer(k, delays))

    share, basis = _modes(steering @ steering.conj().T)
    ramps = [np.exp(2j * np.pi * (shift - shifts[0]) * k / 12) for shift in shifts]
    separate, probes, extra_rounds = _separation(basis, share, ramps)

    in_basis = basis.conj().T @ steering
    shares, vectors = zip(
        *(_modes((in_basis * power) @ in_basis.conj().T) for power in _profiles(delays)),
        strict=True,
    )
    modes = np.hstack(vectors)
    columns = (modes.shape[1] // _BASIS + 2) * _BASIS
    return kernels.delay_model(
        project=_padded(basis.conj(), _BASIS),
        separate=separate,
        used_basis=len(share),
        used_probes=probes,
        extra_rounds=extra_rounds,
        to_modes=_padded(_padded(modes.T, _BASIS).T.conj(), columns),
        shapes=(basis @ modes).T,
        variance=_padded(np.concatenate(shares), columns),
        first_mode=np.cumsum([0, *map(len, shares)]),
    )
