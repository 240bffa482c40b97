"""`blindrx reproduce`."""

from .lazy_group import LazyGroup

command = LazyGroup(
    "reproduce",
    "reproduce_",
    {
        "polar": "Tu et al.: recognition of polar codes by the threshold rule.",
        "routing": "Radi et al.: a CNN that picks the receiver for each packet.",
    },
    help="Draw the figures of the two papers.",
)
