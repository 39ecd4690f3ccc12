"""Exports Parakeet-TDT's weights in the layouts of onnx-asr and sherpa-onnx, at int8.

python parakeet_export.py CHECKPOINT FOLDER

Their published files cannot be had everywhere. There is a folder for each of two recipes. One is
that of those files. The other leaves only matrix products to quantise, which suits ONNX Runtime.
"""

import importlib
import json
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

onnx, quantization, torch, transformers = map(
    importlib.import_module, ("onnx", "onnxruntime.quantization", "torch", "transformers")
)

RECIPES = {
    "published": {"weight_type": quantization.QuantType.QUInt8},
    "products": {"weight_type": quantization.QuantType.QInt8, "op_types_to_quantize": ["MatMul"]},
}


def as_products(model: Any) -> None:
    def product(layer: Any) -> Callable[[Any], Any]:
        weight = layer.weight[:, :, 0].T.contiguous()
        return lambda x: (x.transpose(1, 2) @ weight).transpose(1, 2)

    for block in model.encoder.layers:
        for layer in (block.conv.pointwise_conv1, block.conv.pointwise_conv2):
            layer.forward = product(layer)


def export(model: Any, forward: Callable[..., Any], inputs: Any, outputs: str, path: Path) -> None:
    wrapper = torch.nn.Module()
    wrapper.model, wrapper.forward = model, forward
    axes = {"audio_signal": {2: "frames"}} if "audio_signal" in inputs else {}
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        whole = f"{folder}/whole.onnx"
        names = {"input_names": list(inputs), "output_names": outputs.split()}
        torch.onnx.export(
            wrapper, tuple(inputs.values()), whole, **names, dynamic_axes=axes, dynamo=False
        )
        quantization.quantize_dynamic(whole, path, **RECIPES[path.parent.name])


def export_all(model: Any, folder: Path) -> None:
    config = model.config

    def encode(frames: Any, length: Any) -> Any:
        rows = model.encoder(input_features=frames.transpose(1, 2)).last_hidden_state
        return rows.transpose(1, 2), (length + 7) // 8

    def predict(tokens: Any, length: Any, *state: Any) -> Any:
        rows, state = model.decoder.lstm(model.decoder.embedding(tokens.long()), state)
        return rows.transpose(1, 2), length + 0, *state

    def join(row: Any, prediction: Any) -> Any:
        predicted = model.decoder.decoder_projector(prediction.transpose(1, 2))
        return model.joint(predicted, model.encoder_projector(row.transpose(1, 2)))[:, None]

    def decode(row: Any, *given: Any) -> Any:
        prediction, *rest = predict(*given)
        return join(row, prediction), *rest

    width, bins = config.decoder_hidden_size, config.encoder_config.num_mel_bins
    frames = {"audio_signal": torch.randn(1, bins, 203), "length": torch.tensor([203])}
    row = {"encoder_outputs": torch.zeros(1, config.encoder_config.hidden_size, 1)}
    tokens = {"targets": torch.zeros(1, 1).int(), "target_length": torch.ones(1).int()}
    tokens |= {f"input_states_{n}": torch.zeros(2, 1, width) for n in (1, 2)}
    results = "outputs prednet_lengths output_states_1 output_states_2"
    folder.mkdir(parents=True, exist_ok=True)
    export(
        model, encode, frames, "outputs encoded_lengths", encoder := folder / "encoder-model.onnx"
    )
    export(model, decode, row | tokens, results, folder / "decoder_joint-model.onnx")
    export(model, predict, tokens, results, folder / "decoder.onnx")
    prediction = {"decoder_outputs": torch.zeros(1, width, 1)}
    export(model, join, row | prediction, "outputs", folder / "joiner.onnx")

    about = {"vocab_size": config.blank_token_id, "normalize_type": "per_feature", "url": "tdt"}
    about |= {"pred_rnn_layers": 2, "pred_hidden": width, "subsampling_factor": 8, "feat_dim": bins}
    graph = onnx.load(encoder)
    onnx.helper.set_model_props(graph, {key: str(value) for key, value in about.items()})
    onnx.save(graph, encoder)
    (folder / "config.json").write_text(json.dumps({"features_size": bins}))


def main(checkpoint: str, destination: str) -> None:
    model = transformers.ParakeetForTDT.from_pretrained(checkpoint, attn_implementation="eager")
    model.requires_grad_(False)
    vocabulary = json.loads(Path(checkpoint, "tokenizer.json").read_text())["model"]["vocab"]
    lines = [f"{piece} {index}\n" for index, piece in enumerate([*vocabulary, "<blk>"])]
    for recipe in RECIPES:
        if recipe == "products":
            as_products(model)
        export_all(model, Path(destination, recipe))
        Path(destination, recipe, "vocab.txt").write_text("".join(lines))


if __name__ == "__main__":
    main(*sys.argv[1:])
