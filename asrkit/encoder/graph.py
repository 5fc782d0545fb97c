"""The encoder's layers as an ONNX graph, built in memory from its arrays."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnxruntime

from asrkit.arrays import Array
from asrkit.encoder import onnx_format
from asrkit.encoder.onnx_format import FUSED


def start_session(arrays: Mapping[str, Array], heads: int, layers: tuple[int, ...]) -> Any:
    """A session from `inputs_of` a spectrogram to (1, frames, width) for each of `layers`."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # callers spread utterances over the cores
    options.enable_mem_pattern = False  # it would keep a plan for every length
    options.enable_cpu_mem_arena = False  # its pool would stay idle once encoding is over
    options.log_severity_level = 3
    model = _Graph(arrays, heads).serialized(layers)
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def inputs_of(mel: Array, positions: Array) -> dict[str, Array]:
    """What a session needs for a log-mel spectrogram of shape (2 * frames, bands)."""
    padded = np.pad(mel, ((1, 1), (0, 0)))
    return {
        "mel": np.hstack([padded[:-2], padded[1:-1], padded[2:]]),
        "taps": np.arange(0, len(mel), 2)[:, None] + np.arange(3),
        "positions": positions[: len(mel) // 2],
    }


class _Graph:
    """Each method adds nodes, and returns the name of their result."""

    def __init__(self, arrays: Mapping[str, Array], heads: int) -> None:
        self._heads, self._width = heads, arrays["positions"].shape[1]
        self._nodes: list[bytes] = []
        self._constants = {name: array for name, array in arrays.items() if name != "positions"}
        self._constants |= {
            "ones": np.ones(self._width, np.float32),
            "one": np.ones(1, np.float32),
            "last_axis": np.array([-1]),
            "flat": np.array([1, -1, 3 * self._width]),
            "margins": np.array([1, 0, 0, 0]),
        }

    def serialized(self, layers: tuple[int, ...]) -> bytes:
        x, outputs = self._embedding(), []
        normalized = self._normalized(x)
        for layer in range(1, max(layers) + 1):
            x = self._add("Add", x, self._attention(normalized, f"layer{layer}"))
            x = self._add("Add", x, self._feed_forward(self._normalized(x), f"layer{layer}"))
            normalized = self._normalized(x)
            if layer in layers:
                outputs.append(normalized)
        inputs = {"mel": "float32", "taps": "int64", "positions": "float32"}
        results = dict.fromkeys(outputs, "float32")
        return onnx_format.model(self._nodes, self._constants, inputs, results)

    def _embedding(self) -> str:
        """Both convolutions, as products with three frames side by side."""
        x = self._gelu(self._linear("mel", "conv1"))
        x = self._add("Gather", self._add("Pad", x, "margins"), "taps")
        x = self._gelu(self._linear(self._add("Reshape", x, "flat"), "conv2"))
        return self._add("Add", x, "positions")

    def _attention(self, x: str, layer: str) -> str:
        parts = [self._linear(x, f"{layer}.{part}") for part in ("query", "key", "value")]
        mixed = self._add("MultiHeadAttention", *parts, domain=FUSED, num_heads=self._heads)
        return self._linear(mixed, f"{layer}.out")

    def _feed_forward(self, x: str, layer: str) -> str:
        hidden = self._gelu(self._linear(x, f"{layer}.up"))
        # A few frames have values 30 times the others', which would set the step of quantisation
        # for all. So each frame is scaled down by its own peak, and back up after the product.
        peak = self._add("Max", self._add("ReduceMax", hidden, "last_axis"), "one")
        product = self._product(self._add("Div", hidden, peak), f"{layer}.down")
        return self._add("Add", self._add("Mul", product, peak), f"{layer}.down.bias")

    def _linear(self, x: str, name: str) -> str:
        return self._product(x, name, f"{name}.bias")

    def _product(self, x: str, name: str, bias: str = "") -> str:
        weight, scale = f"{name}.weight", f"{name}.scale"
        if scale in self._constants:
            return self._add("DynamicQuantizeMatMul", x, weight, scale, "", bias, domain=FUSED)
        product = self._add("MatMul", x, weight)
        return self._add("Add", product, bias) if bias else product

    def _normalized(self, x: str) -> str:
        return self._add("LayerNormalization", x, "ones")

    def _gelu(self, x: str) -> str:
        return self._add("Gelu", x, domain=FUSED)

    def _add(self, operator: str, *inputs: str, domain: str = "", **attributes: int) -> str:
        name = f"{operator}{len(self._nodes)}"
        self._nodes.append(onnx_format.node(operator, inputs, name, domain, attributes))
        return name
