"""Short names, and GGUF files given in place of a model."""

import os
import re
from pathlib import Path

from cli.mock_hub import Response
from support.gguf_files import Type, random_tensors, write_gguf


def test_the_catalogue_says_what_fits(sedum):
    entries = sedum.json("models")
    names = [entry["name"] for entry in entries]
    assert {"qwen3:0.6b", "gemma3:1b", "lfm2:1.2b"} <= set(names)
    assert len(set(names)) == len(names)
    memory = sedum.json("info")["device"]["memory"]["device_bytes"]
    assert 0 < memory <= os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")
    lines = sedum.text("models").splitlines()[1:]
    for entry, line in zip(entries, lines, strict=True):
        assert entry["fits"] == (entry["memory_bytes"] <= memory / 2)
        assert line.startswith(entry["name"]) and entry["licence"] in line
        assert line.split()[7] == ("yes" if entry["run_on_real_weights"] else "no")
        assert entry["sampling"].keys() <= {
            "temperature",
            "top_k",
            "top_p",
            "min_p",
            "repetition_penalty",
            "presence_penalty",
        }


def test_a_short_name_is_pulled_with_its_recommended_settings_and_removed(sedum, hub):
    sampling = sedum.json("info", "LFM2:1.2b")["model"]["sampling"]
    assert (sampling["temperature"], sampling["min_p"]) == (0.3, 0.15)
    assert hub.requests[0][0].startswith("/api/models/LiquidAI/LFM2-1.2B/")
    assert [model["name"] for model in sedum.json("list")] == ["LiquidAI/LFM2-1.2B"]
    sedum.run("rm", "lfm2:1.2b")
    assert sedum.json("list") == []


def test_a_presence_penalty_is_a_default_too(sedum, hub):
    assert sedum.json("info", "qwen3.5:4b")["model"]["sampling"]["presence_penalty"] == 1.5


def test_a_short_name_can_stand_for_a_gguf_file(sedum, hub, tmp_path):
    file = write_gguf(tmp_path / "gemma-3-1b-it-q4_0.gguf", random_tensors(Type.Q4_0))
    hub.files = {file.name: file.read_bytes()}
    model = sedum.json("info", "gemma3:1b-qat")["model"]
    assert (model["quant"], model["sampling"]["top_k"]) == ("original", 64)
    sedum.run("rm", "gemma3:1b-qat")


def test_the_catalogue_gives_its_sizes_at_the_default_precision(sedum):
    for entry in sedum.json("models"):
        is_int8 = entry["task"] == "embed" or entry["name"].startswith("whisper:")
        is_int5 = 1.5e9 <= entry["parameters"] <= 2e9 and not entry.get("takes_images")
        usual = "original" if ":" in entry["repository"] else "int5" if is_int5 else "int4"
        assert entry.get("quant", "int4") == ("int8" if is_int8 else usual)


def test_a_mistyped_name_gets_the_nearest(sedum):
    for typed, meant in (
        ("qwen3:06b", "qwen3:0.6b"),
        ("gema3:1b", "gemma3:1b"),
        ("phi4-mini", "phi4-mini:3.8b"),
    ):
        assert sedum.fails("pull", typed).endswith(f"did you mean {meant}?")
    assert "sedum models" in sedum.fails("pull", "xyzzy")


def test_a_gated_model_says_how_to_get_access(sedum, hub):
    hub.answer = lambda *_: Response(status=401, headers={"X-Error-Code": "GatedRepo"})
    message = sedum.fails("pull", "gemma3:1b")
    assert (
        f"accept its terms at {hub.url}/google/gemma-3-1b-it" in message and "HF_TOKEN" in message
    )


def test_a_gguf_file_is_imported_once_whatever_it_is_called(sedum, tmp_path):
    for name in ("MODEL.GGUF", "sha256-0123"):
        source = write_gguf(tmp_path / name, random_tensors(Type.Q4_0))
        assert sedum.json("run", source, "the", "--max-tokens", 2)["usage"]["prompt_tokens"] > 0
        [stored] = sedum.json("list")
        assert (stored["name"], stored["quant"]) == (str(source), "original")
        assert sedum.text("pull", source).strip() == stored["path"]

        write_gguf(source, random_tensors(Type.Q8_0))
        sedum.run("pull", source)
        [newer] = sedum.json("list")
        assert newer["bytes"] > stored["bytes"]
        sedum.run("rm", source)
        assert source.exists()


def test_a_split_gguf_file_is_pulled_from_the_hub(sedum, hub, tmp_path):
    write_gguf(tmp_path / "tiny-Q4_0.gguf", random_tensors(Type.Q4_0), split=8)
    hub.files = {path.name: path.read_bytes() for path in tmp_path.glob("*.gguf")}
    name = sedum.fails("pull", "owner/tiny").split("such as ")[1]
    assert name == "owner/tiny/tiny-Q4_0-00001-of-00002.gguf"
    assert sedum.json("info", name)["model"]["quant"] == "original"
    assert [model["complete"] for model in sedum.json("list")] == [True]


def test_every_short_name_in_the_manual_is_listed(sedum):
    root = Path(__file__).parents[2]
    files = [root / "README.md", *root.glob("docs/**/*.md"), *root.glob("examples/*.*")]
    pages = "".join(file.read_text() for file in files)
    used = set(re.findall(r"(?<=[ `])[a-z][a-z\d.-]+:[a-z\d][a-z\d.]*(?=[ `)\n])", pages))
    assert used and used <= {entry["name"] for entry in sedum.json("models")}
