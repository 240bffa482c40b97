"""The arrays that pass between the receiver's stages: their axes, and what they may hold."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

_AXES = {
    "s": "symbols",
    "p": "pilot symbols",
    "d": "data symbols",
    "a": "antennas",
    "l": "layers",
    "b": "bits",
    "k": "subcarriers",
    "n": "sent bits",
}


@dataclass(frozen=True)
class Kind:
    """`axes` has a letter for each axis after that of the packets."""

    axes: str
    dtype: type
    #: An infinite LLR is a certain bit, and an infinite variance an erasure.
    may_be_infinite: bool = False
    #: That of a noise or an error: from 0 to infinity.
    is_variance: bool = False

    def __str__(self) -> str:
        return f"(packets, {', '.join(_AXES[axis] for axis in self.axes)})"

    def checked(self, values: Any, shape: tuple[int, ...], what: str) -> NDArray[Any]:
        """An array or a tensor, as the kernels take it. A complaint begins with `what`."""
        given = as_array(values)
        if given.shape != shape:
            raise ValueError(f"{what} must have shape {self} = {shape}, not {given.shape}")
        if given.dtype.kind not in ("cfiu" if self.dtype is np.complex64 else "fiu"):
            wanted = "complex" if self.dtype is np.complex64 else "real"
            raise ValueError(f"{what} must be {wanted} numbers, not {given.dtype}")
        made: NDArray[Any] = np.ascontiguousarray(given, self.dtype)
        # One reduction clears nearly every array, in a fraction of the time of a search.
        if not (
            made.min(initial=0) >= 0 if self.is_variance else np.vdot(made, made).real < np.inf
        ):
            _refuse(np.isnan(made), f"{what} holds NaN")
            _refuse(np.isinf(made) & (not self.may_be_infinite), f"{what} holds infinity")
            _refuse((made.real < 0) & self.is_variance, f"{what} is a variance, but is negative")
        return made


KINDS = {
    "grid": Kind("sak", np.complex64),
    "channel": Kind("salk", np.complex64),
    "noise": Kind("sa", np.float32, may_be_infinite=True, is_variance=True),
    "mean": Kind("dlk", np.complex64),
    "variance": Kind("dl", np.float32),
    "symbols": Kind("dlk", np.complex64),
    "error": Kind("dl", np.float32, may_be_infinite=True, is_variance=True),
    "llrs": Kind("dlbk", np.float32, may_be_infinite=True),
    "feedback": Kind("dlbk", np.float32, may_be_infinite=True),
    "sent_grid": Kind("slk", np.complex64),
    "code_llrs": Kind("n", np.float32, may_be_infinite=True),
}


def as_array(values: Any) -> NDArray[Any]:
    """Also of a Torch tensor that needs gradients or lies on a GPU."""
    return values.numpy(force=True) if hasattr(values, "detach") else np.asarray(values)


def _refuse(faults: NDArray[np.bool_], complaint: str) -> None:
    if faults.any():
        raise ValueError(f"{complaint}, first at index {tuple(np.argwhere(faults)[0].tolist())}")
