"""Writing the few messages of onnx.proto that a graph needs.

The `onnx` package does this too, but importing it takes half a second of every command.
"""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from asrkit.arrays import Array

FUSED = "com.microsoft"  # the domain of ONNX Runtime's own operators
_ELEMENT_TYPES = {"float32": 1, "int8": 3, "int64": 7}
_INT_ATTRIBUTE = 2
_IR_VERSION = 8
_OPERATOR_SETS = {"": 18, FUSED: 1}

Field = tuple[int, int | str | bytes]  # its number in onnx.proto, and its value


def node(
    operator: str, inputs: Sequence[str], output: str, domain: str, attributes: Mapping[str, int]
) -> bytes:
    """A NodeProto."""
    settings = [_message((1, k), (3, v), (20, _INT_ATTRIBUTE)) for k, v in attributes.items()]
    return _message(*_each(1, inputs), (2, output), (4, operator), *_each(5, settings), (7, domain))


def model(
    nodes: Iterable[bytes],
    constants: Mapping[str, Array],
    inputs: Mapping[str, str],
    outputs: Mapping[str, str],
) -> bytes:
    """A ModelProto. `inputs` and `outputs` give the name of each one's dtype."""
    graph = _message(
        *_each(1, nodes),
        (2, "encoder"),
        *_each(5, (_tensor(name, array) for name, array in constants.items())),
        *_each(11, (_value_info(name, dtype) for name, dtype in inputs.items())),
        *_each(12, (_value_info(name, dtype) for name, dtype in outputs.items())),
    )
    imports = [_message((1, domain), (2, version)) for domain, version in _OPERATOR_SETS.items()]
    return _message((1, _IR_VERSION), (7, graph), *_each(8, imports))


def _tensor(name: str, array: Array) -> bytes:
    data = np.asarray(array, array.dtype.newbyteorder("<")).tobytes()
    return _message(
        *_each(1, array.shape), (2, _ELEMENT_TYPES[array.dtype.name]), (8, name), (9, data)
    )


def _value_info(name: str, dtype: str) -> bytes:
    return _message((1, name), (2, _message((1, _message((1, _ELEMENT_TYPES[dtype]))))))


def _each(number: int, values: Iterable[int | str | bytes]) -> list[Field]:
    return [(number, value) for value in values]


def _message(*fields: Field) -> bytes:
    parts = []
    for number, value in fields:
        if isinstance(value, int):
            parts += [_varint(number << 3), _varint(value)]
        else:
            data = value.encode() if isinstance(value, str) else value
            parts += [_varint(number << 3 | 2), _varint(len(data)), data]
    return b"".join(parts)


def _varint(value: int) -> bytes:
    """A number that is not negative, seven bits to a byte."""
    if value < 128:
        return bytes([value])
    return bytes([value & 127 | 128]) + _varint(value >> 7)
