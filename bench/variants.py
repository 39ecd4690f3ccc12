"""Sedum against itself: with an adapter, on a 4-bit grid, and at other widths."""

import json
from collections.abc import Callable
from pathlib import Path
from statistics import median

import numpy as np
import shapes
from checkpoints import checkpoint, read_config
from driver import Driver, sedum_launch
from model_files import imported_file, peer_file, sedum_file
from tuning import decode, prefill
from workspace import Json, Workspace, cached, run

RANKS = (16, 64)
# The differences are smaller than the machine's drift, so each round has several short turns.
WORK = {"prefill": (prefill(128), 4), "decode": (decode(8), 20)}


def speed_ratios(first: Callable[[], Driver], second: Callable[[], Driver], rounds: int) -> Json:
    """Each function makes its side ready, and gives the driver to time."""
    ratios: Json = {name: [] for name in WORK}
    for side in (first, second):
        side().warm_up()
    for _ in range(rounds):
        for name, (probe, turns) in WORK.items():
            ratios[name].append(median(probe(first()) / probe(second()) for _ in range(turns)))
    return ratios


def write_adapter(config: Json, rank: int, folder: Path) -> None:
    """As PEFT saves one for every linear layer."""
    config = {"head_dim": config["hidden_size"] // config["num_attention_heads"]} | config
    tensors: shapes.Shapes = {}
    for name, shape in shapes.tensor_shapes({"tie_word_embeddings": True} | config):
        if name.endswith("_proj.weight"):
            stem = "base_model.model." + name.removesuffix(".weight")
            tensors[f"{stem}.lora_A.weight"] = (rank, shape[1])
            tensors[f"{stem}.lora_B.weight"] = (shape[0], rank)
    folder.mkdir()
    settings = {"peft_type": "LORA", "r": rank, "lora_alpha": rank}
    (folder / "adapter_config.json").write_text(json.dumps(settings))
    pool = 0.01 * np.random.default_rng(0).standard_normal(1 << 20)
    shapes.write_tensors(tensors, pool.astype(np.float16), folder / "adapter_model.safetensors")


def measure_adapter(workspace: Workspace, model: str, rank: int, rounds: int) -> None:
    config = read_config(checkpoint(workspace, model))
    folder = workspace.folder / "models" / f"{model}-lora-{rank}"
    cached(folder, lambda partial: write_adapter(config, rank, partial))
    with Driver(sedum_launch(workspace, sedum_file(workspace, model, quant="int4"))) as driver:
        driver.ask("add_adapter", folder)

        def with_adapter(name: str) -> Driver:
            driver.ask("set_adapter", name)
            return driver

        ratios = speed_ratios(lambda: with_adapter("bench"), lambda: with_adapter(""), rounds)
    title = f"An adapter of rank {rank}, over none"
    workspace.save("variants", f"{model} {title}", {"model": model, "title": title} | ratios)


def measure_grid(workspace: Workspace, model: str, rounds: int) -> None:
    folder = workspace.folder / "models" / f"{model}-grid"
    tokenizer = checkpoint(workspace, "135M")
    cached(folder, lambda partial: shapes.write_shape(model, partial, tokenizer, is_on_grid=True))
    planted = folder.with_name(f"{folder.name}.sedum")
    run([workspace.sedum, "convert", folder, "--output", planted])
    imported = imported_file(workspace, peer_file(workspace, model, "Q4_0"))
    with (
        Driver(sedum_launch(workspace, planted)) as first,
        Driver(sedum_launch(workspace, imported)) as second,
    ):
        ratios = speed_ratios(lambda: first, lambda: second, rounds)
    title = "A 4-bit grid, over an imported Q4_0"
    workspace.save("variants", f"{model} {title}", {"model": model, "title": title} | ratios)


def measure_width(workspace: Workspace, model: str, precision: str, rounds: int) -> None:
    own, usual = (sedum_file(workspace, model, quant=quant) for quant in (precision, "int4"))
    with (
        Driver(sedum_launch(workspace, own)) as first,
        Driver(sedum_launch(workspace, usual)) as second,
    ):
        ratios = speed_ratios(lambda: first, lambda: second, rounds)
        ours, its = (each.ask("describe")["weight_bytes_per_token"] for each in (first, second))
    title = f"{precision}, over int4, which reads {its / ours:.2f} times its bytes"
    workspace.save("variants", f"{model} {precision}", {"model": model, "title": title} | ratios)


def measure(workspace: Workspace, model: str, rounds: int) -> None:
    for rank in RANKS:
        measure_adapter(workspace, model, rank, rounds)
    if model in shapes.SHAPES:
        measure_grid(workspace, model, rounds)
