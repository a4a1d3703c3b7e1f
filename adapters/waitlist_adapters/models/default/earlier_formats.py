"""A default model of format 1 or 2, as the arrays of today's format that forecast the same."""

import numpy as np

from waitlist_adapters.models.backend import Arrays
from waitlist_adapters.models.default.fading import DECAYS
from waitlist_adapters.models.default.network import COMPETING, LAYERS, NETWORK


def from_earlier_format(arrays: Arrays) -> Arrays:
    """Nothing fades in those formats, and death without a transplant shares death's index."""
    samples, causes, columns = arrays["coefficients"].shape
    additive_share = arrays.get("kept", np.ones(causes))
    cause_of_hazard = np.arange(len(additive_share)) % causes
    converted = {
        "sums": np.zeros((0, columns)),
        **arrays,
        "normalising": arrays["evening"],
        "additive_share": additive_share,
        "links": arrays["links"][:, cause_of_hazard],
        "coefficients": arrays["coefficients"][:, cause_of_hazard],
        "offsets": np.zeros((samples, len(additive_share), 2)),
        "rates": np.zeros((samples, len(additive_share), DECAYS)),
        "fades": np.zeros(columns, bool),
        "age": np.zeros(0),
        "causes": np.array(causes),
        "cumulative": np.array(False),
    }
    for depth in range(LAYERS if "layer.0" in arrays else 0):  # in format 1 the bias is a last row
        layer, name = arrays[f"layer.{depth}"], f"{NETWORK}{COMPETING}.{depth}"
        converted |= {name: layer[:, :-1], f"{name}.bias": layer[:, -1:]}
    return converted
