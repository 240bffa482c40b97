"""A user's estimator, equaliser or demapper, as the loop calls it."""

import inspect
import sys
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from difflib import get_close_matches
from functools import partial
from typing import Any, NamedTuple, cast

from ..phy.link import Link
from ..phy.stage_arrays import KINDS
from ..user_code import first_line, imported

BUILT_IN = "builtin"
_SEQUENCES = (tuple, list)


class Role(NamedTuple):
    #: What it returns. It may also take these, and then gets the built-in stage's.
    outputs: tuple[str, ...]
    inputs: tuple[str, ...]


_ESTIMATOR = ("link", "numbers", "iteration", "grid", "pilots", "feedback", "mean", "variance")
_EQUALIZER = (*_ESTIMATOR, "channel", "noise")
_DEMAPPER = (*_EQUALIZER, "symbols", "error")
ROLES = {
    "estimator": Role(("channel", "noise"), _ESTIMATOR),
    "equalizer": Role(("symbols", "error"), _EQUALIZER),
    "demapper": Role(("llrs",), _DEMAPPER),
    "observer": Role((), (*_DEMAPPER, "llrs")),
}


def name_of(stage: Any) -> str:
    """For a legend or a record."""
    if stage is None or isinstance(stage, str):
        return stage or BUILT_IN
    return getattr(getattr(stage, "func", stage), "__name__", type(stage).__name__)


class UserStage:
    """Calls a function or a Torch module with the arrays that its parameters name.

    `stage` may also be a class that takes no arguments, or the "module:name" of either.
    """

    def __init__(self, role: str, stage: Any, link: Link) -> None:
        self._title = f"{role} {name_of(stage)}"
        self._link, self._outputs = link, ROLES[role].outputs
        self._function = function = self._made(stage)
        # Whoever has a Torch module has imported Torch.
        self._torch = cast(Any, sys.modules.get("torch"))
        self.is_module = bool(self._torch) and isinstance(function, self._torch.nn.Module)
        if self.is_module:
            self._device = next(function.eval().parameters(), self._torch.empty(0)).device
        self._inputs = self._parameters(
            function.forward if self.is_module else function, ROLES[role].inputs + self._outputs
        )
        self._kinds = [(KINDS[name], f"{self._title}: {name}") for name in self._outputs]
        self.reads_builtin = not set(self._outputs).isdisjoint(self._inputs)
        self.reads_feedback = "feedback" in self._inputs

    def _made(self, stage: Any) -> Any:
        try:
            if isinstance(stage, str):
                if ":" not in stage:
                    raise ValueError(f"give module:name, or {BUILT_IN}")
                stage = imported(stage)
            made = stage() if isinstance(stage, type) else stage
        except Exception as error:
            raise ValueError(f"{self._title} cannot be made: {first_line(error)}") from error
        if not callable(made):
            raise ValueError(f"{self._title} is not a function or a torch.nn.Module")
        return made

    def _parameters(self, function: Any, offered: tuple[str, ...]) -> tuple[str, ...]:
        names = []
        for name, parameter in inspect.signature(function).parameters.items():
            if parameter.kind is parameter.VAR_KEYWORD:
                return offered
            if name in offered and parameter.kind is not parameter.POSITIONAL_ONLY:
                names.append(name)
            elif parameter.default is parameter.empty:
                close = get_close_matches(name, offered, 1)
                raise ValueError(
                    f"{self._title} has a parameter {name!r} that the loop cannot fill"
                    + (f" (did you mean {close[0]!r}?)" if close else "")
                    + f"; name them after what they take: {', '.join(offered)}"
                )
        return tuple(names)

    def __call__(self, batch: Any) -> None:
        """Reads a batch of the loop, and writes the results to it."""
        shapes = [batch.shape(kind.axes) for kind, _ in self._kinds]
        if results := self.results(partial(getattr, batch), shapes):
            getattr(batch, f"write_{self._outputs[0]}")(*results)

    def results(self, read: Callable[[str], Any], shapes: list[tuple[int, ...]]) -> list[Any]:
        """Its outputs, which must have these shapes. `read` gives an input by name."""
        given = {name: self._link if name == "link" else read(name) for name in self._inputs}
        returned = self._call_module(given) if self.is_module else self._function(**given)
        if not self._outputs:
            return []
        outputs = (returned,) if len(self._outputs) == 1 else returned
        if not (isinstance(outputs, _SEQUENCES) and len(outputs) == len(self._outputs)):
            raise ValueError(
                f"{self._title} must return the pair ({', '.join(self._outputs)}), "
                f"not {type(returned).__name__}"
            )
        return [
            kind.checked(values, shape, what)
            for (kind, what), values, shape in zip(self._kinds, outputs, shapes, strict=True)
        ]

    def _call_module(self, given: dict[str, Any]) -> Any:
        for name in given.keys() - {"link"}:
            given[name] = self._torch.from_numpy(given[name]).to(self._device)
        with self._torch.no_grad():
            return self._function(**given)


def user_stages(link: Link, **stages: Any) -> dict[str, UserStage]:
    """By role, without those that are built in."""
    return {
        role: UserStage(role, stage, link)
        for role, stage in stages.items()
        if not is_built_in(stage)
    }


def is_built_in(stage: Any) -> bool:
    return stage is None or (isinstance(stage, str) and stage == BUILT_IN)


def torch_threads(stages: Mapping[str, UserStage]) -> AbstractContextManager[None]:
    """A Torch module gets one thread, as a router's network does."""
    if not any(stage.is_module for stage in stages.values()):
        return nullcontext()
    from ..routing.networks import one_thread

    return one_thread()
