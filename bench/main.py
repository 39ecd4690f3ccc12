"""Measures Sedum against llama.cpp, and prints every result so far as Markdown.

sections (default: speed, speculation and, given --text, quality):
  speed        prefill, decode, start-up and memory, on 135M and four shapes
  quality      KL divergence from f32, on 135M, 360M and 1.7B
  accuracy     right answers at each precision, beside f32's, on the same three (needs --data)
  speculation  decode with speculation on and off, on 360M, and on 1.7B with 135M as its draft
  openvino     prefill and decode beside OpenVINO GenAI, on 360M
  litert       the same beside LiteRT-LM
  gguf         imported files beside llama.cpp: speed on qwen3-0.6b; given --text, KL on 135M
  large        the memory that converting takes, on two shapes (needs 35 GB of disk)
  ceiling      speed and peak memory under --memory, on llama-3.2-1b (makes a memory cgroup)
  experts      the same for a mixture of experts, with its cache's hit rate, on Granite
  variants     speed with a LoRA adapter, and of a 4-bit grid, on 360M and qwen3-0.6b
  widths       speed at 3, 5 and 6 bits, over that at 4, on qwen3-0.6b
  sessions     restoring, decoding together, trimming and 1,000 requests
  tools        accuracy of tool calls with and without constraints, on 1.7B (needs --data)
  agents       how many two-step tasks end with an answer that uses the result, on 1.7B
  constraints  decode with and without a constraint, on 135M and 1.7B
  calibration  the router's AUROC by default and once calibrated, on 360M and 1.7B (needs --data)
  router       what the default router hands off, and the time that it adds (needs --data)
  transcribe   Whisper and Parakeet beside their peers (needs --data)
  listen       the delay and errors of partial text, in real time (needs --data)
  voice        listed words, and a voice assistant's delay, with synthetic voices (needs --data)
  vision       4,500 tokens of image and text, on SmolVLM-256M and Gemma-3-4B's decoder
  embed        embeddings beside sentence-transformers and ONNX Runtime (needs --data)
  browser      sedum-web in Chromium, beside native Sedum, wllama and (with --data) Transformers.js
  report       measures nothing

parts (default: all):
  of speed     int4, int8, avx2, start, long (4,096 tokens: prefill, decode and memory)
  of quality   int3, int4, int5, int6, int8, bits, cache
  of accuracy  int3, int4, int5, int6, int8
  of gguf and vision  int4 (each engine's best instruction set), avx2
"""

import argparse
import os
import shlex
import sys
from pathlib import Path

import accuracy
import agents
import browser
import ceiling
import chart
import constraints
import embedding
import experts
import footprint
import imported
import large
import listening
import litert_peer
import openvino_peer
import programs
import quality
import report
import routing
import sessions
import shapes
import speculation
import speed
import tools
import transcription
import variants
import vision
import voice
from checkpoints import (
    DEEP_PARAKEET,
    EMBEDDING_MODELS,
    GRANITE,
    OTHER_CHAT_MODELS,
    REAL_MODELS,
    SPEECH_MODELS,
    STREAMING_SHAPE,
    VISION_MODEL,
)
from rows import load_rows
from tuning import Comparison
from workspace import ROOT, BenchError, Workspace, run

DEFAULT_MODELS = {
    "speed": ("135M", "qwen3-0.6b", "llama-3.2-1b", "gemma-3-1b", "lfm2-1.2b", GRANITE),
    "gguf": ("135M", "qwen3-0.6b"),
    "ceiling": ("llama-3.2-1b",),
    "sessions": ("135M", "qwen3-0.6b", "llama-3.2-1b"),
    "experts": (GRANITE,),
    "variants": ("360M", "qwen3-0.6b"),
    "widths": ("qwen3-0.6b",),
    "large": ("llama-2-7b", "qwen3-30b-a3b"),
    "quality": REAL_MODELS,
    "accuracy": REAL_MODELS,
    "speculation": ("360M", "1.7B"),
    "openvino": ("360M",),
    "litert": ("360M",),
    "tools": ("1.7B",),
    "agents": ("1.7B",),
    "constraints": ("135M", "1.7B"),
    "calibration": ("360M", "1.7B"),
    "router": ("360M", "1.7B"),
    "transcribe": ("whisper-base", "parakeet-tdt-0.6b-v3", "parakeet-ctc-0.6b"),
    "listen": ("whisper-tiny", "parakeet-tdt-0.6b-v3", DEEP_PARAKEET, STREAMING_SHAPE),
    "voice": ("parakeet-tdt-0.6b-v3", "parakeet-ctc-0.6b"),
    "vision": (VISION_MODEL, "gemma-3-4b"),
    "embed": tuple(EMBEDDING_MODELS),
    "browser": (*REAL_MODELS, embedding.RACED),
    "report": (),
}
TRANSCRIPTION_MODELS = (*SPEECH_MODELS, DEEP_PARAKEET, STREAMING_SHAPE)
CHAT_MODELS = (*REAL_MODELS, *OTHER_CHAT_MODELS, *shapes.SHAPES)
MODELS = (*CHAT_MODELS, *TRANSCRIPTION_MODELS, VISION_MODEL, *EMBEDDING_MODELS)
OTHER_THAN_CHAT = {"transcribe": TRANSCRIPTION_MODELS, "listen": TRANSCRIPTION_MODELS}
OTHER_THAN_CHAT |= {
    section: DEFAULT_MODELS[section] for section in ("voice", "vision", "embed", "browser")
}
NEED_REAL_WEIGHTS = (
    "quality",
    "accuracy",
    "speculation",
    "tools",
    "agents",
    "calibration",
    "router",
)
PARTS = (*quality.PRECISIONS, "avx2", "start", "long", "bits", "cache")


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def absolute(text: str) -> Path:
    return Path(text).resolve()


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "bench/run",
        usage="%(prog)s [SECTION...] [OPTIONS]",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("sections", nargs="*", help=argparse.SUPPRESS)
    add("--models", nargs="+", choices=MODELS, metavar="MODEL", help=", ".join(MODELS))
    add("--parts", nargs="+", choices=PARTS, default=PARTS, metavar="PART", help="see above")
    add(
        "--types",
        nargs="+",
        choices=imported.TYPES,
        default=imported.USUAL_TYPES,
        metavar="TYPE",
        help="for `gguf`: " + ", ".join(imported.TYPES),
    )
    add("--work", type=absolute, required=True, help="for files and results (default: build/bench)")
    add("--build", type=absolute, default=ROOT / "build", help="Sedum's build (default: build)")
    add("--no-build", action="store_true", help="use Sedum's build as it is")
    add("--keep-models", action="store_true", help="keep .sedum files older than the build")
    add("--checkpoints", type=absolute, help="a folder for each model (default: download)")
    add("--threads", type=positive, default=len(os.sched_getaffinity(0)), help="for each engine")
    add("--rounds", type=positive, default=5, help="turns that each engine takes (default: 5)")
    add("--fills", type=positive, default=2, help="the same for 4,096 tokens (default: 2)")
    add("--long-model", choices=MODELS, default="qwen3-0.6b", metavar="MODEL", help="for `long`")
    add("--llama-bench", type=shlex.split, metavar="'PATH [FLAGS]'", help="time this binary too")
    add("--text", type=absolute, help="the text that quality is measured on")
    add(
        "--data",
        type=absolute,
        help="a folder with tools/, routing/, faults/, speech/ and retrieval/",
    )
    add("--minutes", type=positive, default=10, help="of sound for `listen` (default: 10)")
    add("--windows", type=positive, default=3, help="512-token windows of it (default: 3)")
    add("--calibration", type=absolute, help="more text for the peer's importance matrix")
    add("--only", choices=("sedum", "peer"), help="measure the quality of one engine")
    add("--chart", type=absolute, help="write the charts into this folder")
    options = parser.parse_args()

    default = ["speed", *(["quality"] if options.text else []), "speculation"]
    options.sections = options.sections or default
    for section in options.sections:
        if section not in DEFAULT_MODELS:
            parser.error(f"there is no section named {section}")
        if section == "quality" and not options.text:
            parser.error("quality needs --text")
        suitable = OTHER_THAN_CHAT.get(section, CHAT_MODELS)
        if not set(options.models or ()) <= set(suitable):
            parser.error(f"{section} needs models among {', '.join(suitable)}")
        needs_data = section in (
            "transcribe",
            "listen",
            "tools",
            "calibration",
            "router",
            "voice",
            "embed",
            "accuracy",
        )
        if needs_data and not options.data:
            parser.error(f"{section} needs --data")
        if section in NEED_REAL_WEIGHTS and set(options.models or ()) & set(shapes.SHAPES):
            parser.error(f"{section} needs real weights: {', '.join(REAL_MODELS)}")
    return options


def measure_speed(workspace: Workspace, model: str, options: argparse.Namespace) -> None:
    comparison = Comparison(workspace, model)
    for precision in ("int4", "int8"):
        if precision in options.parts:
            speed.measure_short(Comparison(workspace, model, precision), options.rounds)
    if "avx2" in options.parts and programs.has_avx512():
        speed.measure_short(Comparison(workspace, model, avx2=True), options.rounds)
    if "start" in options.parts:
        footprint.measure_start(comparison, options.rounds)
    if "long" in options.parts and model == options.long_model:
        megabytes = speed.measure_long(comparison, options.fills, options.rounds)
        footprint.record_filled_memory(comparison, megabytes)
    if options.llama_bench:
        speed.measure_llama_bench(comparison, options.llama_bench, options.rounds)


def measure(workspace: Workspace, section: str, model: str, options: argparse.Namespace) -> None:
    held = [False] * ("int4" in options.parts)
    held += [True] * ("avx2" in options.parts and programs.has_avx512())
    if section == "speed":
        measure_speed(workspace, model, options)
    elif section == "quality":
        quality.measure(
            workspace,
            model,
            parts=options.parts,
            engines=[options.only] if options.only else ["sedum", "peer"],
            text=options.text,
            windows=options.windows,
            more_calibration=options.calibration,
        )
    elif section == "accuracy":
        precisions = [each for each in quality.PRECISIONS if each in options.parts]
        accuracy.measure(workspace, model, options.data, precisions)
    elif section == "speculation":
        speculation.measure(workspace, model, options.rounds)
    elif section == "gguf":
        for avx2 in held[:1] if options.text and model in REAL_MODELS else held:
            comparison = Comparison(workspace, model, avx2=avx2)
            imported.measure(
                comparison, options.types, options.rounds, options.text, options.windows
            )
    elif section == "ceiling":
        ceiling.measure(workspace, model, options.rounds)
    elif section == "experts":
        experts.measure(workspace, model, options.rounds)
    elif section == "variants":
        variants.measure(workspace, model, options.rounds)
    elif section == "widths":
        for precision in ("int3", "int5", "int6"):
            variants.measure_width(workspace, model, precision, options.rounds)
    elif section == "sessions":
        sessions.measure(workspace, model, options.rounds)
    elif section == "agents":
        agents.measure(workspace, model)
    elif section == "tools":
        tools.measure(workspace, model, options.data / "tools")
    elif section == "constraints":
        constraints.measure(workspace, model, options.rounds)
    elif section == "calibration":
        routing.measure_sources(workspace, model, options.data / "routing")
    elif section == "router":
        routing.measure_default(workspace, model, options.data, options.rounds)
    elif section == "transcribe":
        transcription.measure(workspace, model, options.data / "speech", options.rounds)
    elif section == "listen":
        listening.measure(workspace, model, options.data / "speech", options.minutes)
    elif section == "voice":
        voice.measure(workspace, model, options.data / "speech")
    elif section == "vision":
        for avx2 in held:
            if model == VISION_MODEL:
                vision.measure_with_tower(workspace, model, avx2, options.fills, options.rounds)
            else:
                vision.measure_decoder(workspace, model, avx2, options.rounds)
    elif section == "embed":
        embedding.measure(workspace, model, options.data / "retrieval", options.rounds)
    elif section == "browser":
        browser.measure(workspace, model, options.data, options.rounds)
    elif section == "large":
        large.measure(workspace, model)
    elif section == "openvino":
        openvino_peer.measure(Comparison(workspace, model), options.rounds)
    elif section == "litert":
        litert_peer.measure(Comparison(workspace, model), options.rounds)


def main() -> None:
    options = parse_arguments()
    workspace = Workspace(
        options.work, options.build, options.checkpoints, options.threads, options.keep_models
    )
    if options.sections != ["report"]:
        if not options.no_build:
            programs.build_sedum(workspace)
        workspace.save("machine", "Processor", f"{programs.processor()}, {options.threads} threads")
        workspace.save("machine", "Sedum", run([workspace.sedum, "--version"]).strip())
        workspace.save("machine", "llama.cpp", f"as in {programs.PEER_RELEASE}, built natively")
    for section in options.sections:
        for model in options.models or DEFAULT_MODELS[section]:
            measure(workspace, section, model, options)

    print(report.markdown(workspace), end="")
    if options.chart and (rows := load_rows(workspace)):
        (options.chart / "speed.svg").write_text(chart.svg(rows))
    if options.chart and (divergences := workspace.load("quality")):
        (options.chart / "quality.svg").write_text(chart.quality_svg(divergences))
    for section in ("ceiling", "experts"):
        if options.chart and (ceilings := workspace.load(section).get(DEFAULT_MODELS[section][0])):
            (options.chart / f"{section}.svg").write_text(chart.ceiling_svg(ceilings))


if __name__ == "__main__":
    try:
        main()
    except (BenchError, OSError) as error:
        sys.exit(f"bench: {error}")
