"""A transformer encoder as an ONNX graph, built from the published weights with no torch.

On a CPU its products take eight bits. A few channels of these models are far larger than the rest
and would use up the range, so the residual stream is rotated to spread them, which changes no
output (QuaRot: Ashkboos and others, 2024). The first layer stays in float32: in eight bits, it
alone makes nine tenths of a picture's error.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from features.jit import Floats

Weights = Callable[[str], Floats]  # by the name below the tower's own
HEAD_WIDTH = 64
EPSILON = 1e-6
GPU_PROVIDERS = ("CUDAExecutionProvider", "MIGraphXExecutionProvider", "DmlExecutionProvider")


class Encoder:
    """Maps (batch, tokens, width) to the same shape, after the last layer norm but for its gain.

    Inputs are multiplied by `rotation` first, and outputs by its transpose.
    """

    def __init__(self, weights: Weights, layers: int, width: int, eight_bits: bool | None) -> None:
        gpus = [each for each in GPU_PROVIDERS if each in onnxruntime.get_available_providers()]
        self.rotation = _rotation(width)
        graph = _Graph(weights, self.rotation, eight_bits=False)
        stream = graph.layer("tokens", "encoder.layers.0")
        graph.eight_bits = not gpus if eight_bits is None else eight_bits
        for layer in range(1, layers):
            stream = graph.layer(stream, f"encoder.layers.{layer}")
        self._session = graph.session(graph.norm(stream), [*gpus, "CPUExecutionProvider"])

    def __call__(self, tokens: Floats) -> Floats:
        output: Floats = self._session.run(None, {"tokens": tokens})[0]
        return output


class _Graph:
    def __init__(self, weights: Weights, rotation: Floats, eight_bits: bool) -> None:
        self.weights, self.rotation, self.eight_bits = weights, rotation, eight_bits
        self.width = len(rotation)
        self.nodes: list[Any] = []
        self.constants: dict[str, Any] = {}

    def layer(self, stream: str, name: str) -> str:
        parts = [f"{name}.self_attn.{part}_proj" for part in "qkv"]
        mixed = self.linear(self.norm(stream), *self.reading(f"{name}.layer_norm1", parts))
        query, key, value = (f"{mixed}.{part}" for part in "qkv")
        self.nodes.append(helper.make_node("Split", [mixed], [query, key, value], axis=-1))
        heads = self.width // HEAD_WIDTH
        attended = self.op("com.microsoft.MultiHeadAttention", query, key, value, num_heads=heads)
        stream = self.op("Add", stream, self.writing(attended, f"{name}.self_attn.out_proj"))
        hidden = self.linear(
            self.norm(stream), *self.reading(f"{name}.layer_norm2", [f"{name}.mlp.fc1"])
        )
        hidden = self.op("com.microsoft.FastGelu", hidden)
        return self.op("Add", stream, self.writing(hidden, f"{name}.mlp.fc2", by_token=True))

    def norm(self, stream: str) -> str:
        return self.op(
            "LayerNormalization", stream, np.ones(self.width, np.float32), epsilon=EPSILON
        )

    def reading(self, norm: str, layers: list[str]) -> tuple[Floats, Floats]:
        """Linear layers side by side, with the layer norm's gain and the rotation folded in."""
        matrix = np.concatenate([self.weights(f"{name}.weight") for name in layers]).T
        bias = np.concatenate([self.weights(f"{name}.bias") for name in layers])
        scaled = self.rotation.T @ (self.weights(f"{norm}.weight")[:, None] * matrix)
        return scaled, bias + self.weights(f"{norm}.bias") @ matrix

    def writing(self, value: str, name: str, *, by_token: bool = False) -> str:
        matrix = self.weights(f"{name}.weight").T @ self.rotation
        bias = self.weights(f"{name}.bias") @ self.rotation
        if not (by_token and self.eight_bits):
            return self.linear(value, matrix, bias)
        # Some tokens are a hundred times the others here, so each gets a scale of its own.
        scale = self.op("Max", self.op("ReduceMax", value, axes=[-1]), np.ones(1, np.float32))
        product = self.linear(self.op("Div", value, scale), matrix, np.zeros_like(bias))
        return self.op("Add", self.op("Mul", product, scale), bias)

    def linear(self, value: str, matrix: Floats, bias: Floats) -> str:
        if not self.eight_bits:
            return self.op("Add", self.op("MatMul", value, matrix), bias)
        scale = np.abs(matrix).max(axis=0) / _largest_weight() + np.float32(1e-12)
        integers = np.rint(matrix / scale).astype(np.int8)
        return self.op("com.microsoft.DynamicQuantizeMatMul", value, integers, scale, "", bias)

    def op(self, name: str, *inputs: Any, **attributes: Any) -> str:
        domain, _, kind = name.rpartition(".")
        output, names = f"{kind}{len(self.nodes)}", []
        for place, value in enumerate(inputs):
            names.append(value if isinstance(value, str) else f"{output}:{place}")
            if not isinstance(value, str):
                self.constants[names[-1]] = np.ascontiguousarray(value)
        self.nodes.append(helper.make_node(kind, names, [output], domain=domain, **attributes))
        return output

    def session(self, output: str, providers: list[str]) -> Any:
        shape: list[str | int] = ["batch", "count", self.width]
        first, last = (
            helper.make_tensor_value_info(n, TensorProto.FLOAT, shape) for n in ("tokens", output)
        )
        graph = helper.make_graph(self.nodes, "encoder", [first], [last])
        versions = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(graph, opset_imports=versions, ir_version=9)
        while self.constants:
            name, array = self.constants.popitem()
            model.graph.initializer.append(numpy_helper.from_array(array, name))
        options = onnxruntime.SessionOptions()
        # Callers bring one thread a core.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 3
        onnxruntime.disable_telemetry_events()
        serialized = model.SerializeToString()
        del model
        return onnxruntime.InferenceSession(serialized, options, providers)


@cache
def _largest_weight() -> int:
    """x86 processors without VNNI add pairs of products in 16 bits, which full weights overflow."""
    graph, width = _Graph(lambda _: np.empty(0, np.float32), np.eye(64, dtype=np.float32), True), 64
    weights, scale = np.full((width, width), 127, np.int8), np.ones(width, np.float32)
    product = graph.op("com.microsoft.DynamicQuantizeMatMul", "tokens", weights, scale)
    ones = {"tokens": np.ones((1, 4, width), np.float32)}
    [result] = graph.session(product, ["CPUExecutionProvider"]).run(None, ones)
    return 127 if np.allclose(result, 127 * width, rtol=0.01) else 63


def _rotation(width: int) -> Floats:
    """A fixed random rotation that leaves the mean alone, and so commutes with layer norms."""
    draws = np.random.RandomState(0).standard_normal((2, width, width))
    draws[:, :, 0] = 1
    first, second = (np.linalg.qr(each)[0] for each in draws)
    return np.asarray(first @ second.T, np.float32)
