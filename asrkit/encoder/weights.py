"""From the tensors of a published Whisper model to the arrays that the graph runs on."""

from collections.abc import Callable

import numpy as np

from asrkit.arrays import Array
from asrkit.encoder.model import MAX_FRAMES

# Without VNNI, x86 adds two products of a weight and an unsigned byte in 16 bits. Weights up to
# this can't overflow that, so every processor gives the same features.
_LARGEST = 64


def convert(tensor: Callable[[str], Array], depth: int, *, int8: bool) -> dict[str, Array]:
    """The arrays of the first `depth` layers. `tensor` reads the encoder's by name, as float32.

    Every product has NAME.weight, (inputs, outputs), and NAME.bias. An int8 weight is to be
    multiplied by NAME.scale, (outputs,).
    """
    arrays = {"positions": tensor("embed_positions.weight")[:MAX_FRAMES].copy()}

    def keep(name: str, weight: Array, bias: Array, *, exact: bool = False) -> None:
        if int8 and not exact:
            scale = np.maximum(np.abs(weight).max(axis=0), np.float32(1e-12)) / _LARGEST
            arrays[f"{name}.scale"] = scale
            weight = np.rint(weight / scale).astype(np.int8)
        arrays[f"{name}.weight"] = np.ascontiguousarray(weight)
        arrays[f"{name}.bias"] = bias

    def linear(name: str) -> tuple[Array, Array]:
        weight = tensor(f"{name}.weight").T
        has_bias = not name.endswith("k_proj")
        return weight, tensor(f"{name}.bias") if has_bias else np.zeros(len(weight), np.float32)

    def after_norm(norm: str, name: str) -> tuple[Array, Array]:
        """A product that takes on the gain and the shift of the layer norm before it."""
        weight, bias = linear(name)
        # Not BLAS, whose rounding depends on the processor and would change the fingerprint.
        shift = (tensor(f"{norm}.bias").astype(float)[:, None] * weight).sum(axis=0)
        return tensor(f"{norm}.weight")[:, None] * weight, (bias + shift).astype(np.float32)

    for name in ("conv1", "conv2"):
        weight, bias = linear(name)  # (taps, inputs, outputs)
        keep(name, weight.reshape(-1, len(bias)), bias, exact=name == "conv1")
    for layer in range(depth):
        ours, theirs = f"layer{layer + 1}", f"layers.{layer}"
        for part in ("query", "key", "value"):
            product = f"{theirs}.self_attn.{part[0]}_proj"
            keep(f"{ours}.{part}", *after_norm(f"{theirs}.self_attn_layer_norm", product))
        keep(f"{ours}.out", *linear(f"{theirs}.self_attn.out_proj"))
        keep(f"{ours}.up", *after_norm(f"{theirs}.final_layer_norm", f"{theirs}.fc1"))
        keep(f"{ours}.down", *linear(f"{theirs}.fc2"))
    return arrays
