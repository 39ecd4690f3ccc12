"""The operators and the types of constants that each provider documents, of those that a lowering
like Sedum's might use.

Core ML   tools/ci_build/github/apple/coreml_supported_mlprogram_ops.md in microsoft/onnxruntime
NNAPI     tools/ci_build/github/android/nnapi_supported_ops.md, and its provider's Gemm builder
OpenVINO  onnxruntime/core/providers/openvino/ov_versions/data_ops.cc
QNN       docs/execution_providers/QNN-ExecutionProvider.md in onnxruntime/onnxruntime-qnn
"""

EVERYWHERE = {
    "Add", "Cast", "Clip", "Concat", "Conv", "Div", "Gemm", "MatMul", "Max", "Mul", "Pow",
    "ReduceMean", "Relu", "Reshape", "Sigmoid", "Slice", "Softmax", "Sqrt", "Sub", "Tanh",
    "Transpose",
}  # fmt: skip
QUANTISING = {"DequantizeLinear", "QuantizeLinear"}

OPERATORS = {
    "coreml": EVERYWHERE | {"Erf", "Gelu", "LayerNormalization", "ReduceMax"},
    # It has the quantising ones too, but its float products take only plain constants.
    "nnapi": EVERYWHERE | {"Abs"},
    "openvino": EVERYWHERE | QUANTISING | {"Abs", "Erf", "Gelu", "LayerNormalization", "ReduceMax"},
    "qnn": EVERYWHERE | QUANTISING | {"Abs", "Gelu", "LayerNormalization", "ReduceMax"},
}

# By ONNX's numbers. Shapes and axes are int64.
FLOAT, UINT8, INT8, UINT16, INT64, HALF, INT4 = 1, 2, 3, 4, 7, 10, 22
TYPES = {
    "coreml": {HALF, INT64},
    "nnapi": {FLOAT, INT64},
    "openvino": {FLOAT, INT8, INT4, INT64},
    "qnn": {FLOAT, UINT8, UINT16, INT64},
}
