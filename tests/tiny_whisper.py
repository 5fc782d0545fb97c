"""A tiny Whisper model with random weights, and a slow, obvious reference for its encoder."""

import json
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file
from scipy.special import erf, softmax


def tiny_tensors(*, width=64, layers=3, bands=80, seed=0):
    """Random weights under the publisher's names. Each layer changes its input only a little."""
    rng, tensors = np.random.default_rng(seed), {}

    def add(name, shape, gain=1.0):
        tensors[f"{name}.weight"] = rng.normal(0, gain / np.prod(shape[1:]) ** 0.5, shape)
        tensors[f"{name}.bias"] = rng.normal(0, 0.1, shape[0])

    def add_norm(name):
        tensors[f"{name}.weight"] = rng.uniform(0.5, 1.5, width)
        tensors[f"{name}.bias"] = rng.normal(0, 0.1, width)

    add("conv1", (width, bands, 3), 2)
    add("conv2", (width, width, 3), 2)
    tensors["embed_positions.weight"] = rng.normal(0, 0.02, (1500, width))
    for layer in (f"layers.{i}" for i in range(layers)):
        for part, gain in {"q": 1, "k": 1, "v": 1, "out": 0.2}.items():
            add(f"{layer}.self_attn.{part}_proj", (width, width), gain)
        del tensors[f"{layer}.self_attn.k_proj.bias"]
        add(f"{layer}.fc1", (4 * width, width))
        add(f"{layer}.fc2", (width, 4 * width), 0.3)
        add_norm(f"{layer}.self_attn_layer_norm")
        add_norm(f"{layer}.final_layer_norm")
    return {name: values.astype("f") for name, values in tensors.items()}


def write_tiny_whisper(folder, *, shards=1, dtype="f", width=64, layers=3, bands=80, seed=0):
    """Write a folder that serves as --encoder, and return its path.

    It hears enough for the digits of `asrkit synth` to be recognised through it.
    """
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    config = {"model_type": "whisper", "encoder_layers": layers, "encoder_attention_heads": 4}
    (folder / "config.json").write_text(json.dumps(config))
    tensors = tiny_tensors(width=width, layers=layers, bands=bands, seed=seed)
    tensors = {f"model.encoder.{name}": values.astype(dtype) for name, values in tensors.items()}
    if shards == 1:
        save_file(tensors, folder / "model.safetensors")
        return folder
    places = {name: f"model-{i % shards}.safetensors" for i, name in enumerate(tensors)}
    for shard in set(places.values()):
        save_file({k: v for k, v in tensors.items() if places[k] == shard}, folder / shard)
    places["model.decoder.layer_norm.bias"] = "never-read.safetensors"
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
    return folder


def reference_layers(tensors, mel, heads, depth):
    """Each layer's normalised output, (frames, width), for a log-mel of (2 * frames, bands)."""

    def linear(x, name):
        return x @ tensors[f"{name}.weight"].T + tensors.get(f"{name}.bias", 0)

    def convolved(x, name):
        padded, weight = np.pad(x, ((1, 1), (0, 0))), tensors[f"{name}.weight"]
        taps = (padded[i : i + len(x)] @ weight[:, :, i].T for i in range(3))
        return sum(taps) + tensors[f"{name}.bias"]

    def gelu(x):
        return x * (1 + erf(x / 2**0.5)) / 2

    def standard(x):
        return (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)

    def norm(x, name):
        return standard(x) * tensors[f"{name}.weight"] + tensors[f"{name}.bias"]

    x = gelu(convolved(gelu(convolved(mel.astype(float), "conv1")), "conv2"))[::2]
    x = x + tensors["embed_positions.weight"][: len(x)]
    outputs = []
    for layer in (f"layers.{i}" for i in range(depth)):
        y = norm(x, f"{layer}.self_attn_layer_norm")
        parts = [np.hsplit(linear(y, f"{layer}.self_attn.{p}_proj"), heads) for p in "qkv"]
        mixed = [
            softmax(q @ k.T / q.shape[1] ** 0.5, 1) @ v for q, k, v in zip(*parts, strict=True)
        ]
        x = x + linear(np.hstack(mixed), f"{layer}.self_attn.out_proj")
        y = norm(x, f"{layer}.final_layer_norm")
        x = x + linear(gelu(linear(y, f"{layer}.fc1")), f"{layer}.fc2")
        outputs.append(standard(x))
    return outputs
