"""A long prompt of image and text beside llama.cpp, and the decode that follows it."""

import base64
import functools
import json
import shutil
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
import programs
import tuning
from checkpoints import checkpoint
from driver import Driver, Launch, PeerSettings, peer_launch, sedum_launch
from model_files import peer_file, quantise, sedum_file
from rows import Row
from tuning import DECODE_TOKENS, Comparison
from workspace import BenchError, Json, Workspace, cached, run, say

PROMPT_TOKENS = 4500
CONTEXT = 4608
SCREEN = (1080, 1920)
# A pass takes minutes, so the engines take turns at parts of it that each fill llama.cpp's batch.
PART_TOKENS = 500
SEARCH_LAYERS = 2
PEER_PROMPT = "<|im_start|>User:<__media__>{}<end_of_utterance>\nAssistant:"


def converted(workspace: Workspace, model: str, name: str, *flags: str) -> Path:
    """Runs llama.cpp's own converter, which chooses the mmproj file's name itself."""

    def convert(partial: Path) -> None:
        script = programs.peer_source(workspace) / "convert_hf_to_gguf.py"
        folder = partial.with_suffix("")
        folder.mkdir(exist_ok=True)
        source = checkpoint(workspace, model)
        run([programs.transformers_python(), script, source, "--outfile", folder, *flags])
        next(folder.glob("*.gguf")).rename(partial)
        shutil.rmtree(folder)

    return cached(workspace.folder / "models" / f"{model}-{name}.gguf", convert)


def write_screen(workspace: Workspace, seed: int) -> Path:
    """A new screenshot for each round, since Sedum would find the last one in its cache."""
    pixels = np.random.default_rng(seed).integers(0, 256, (*SCREEN, 3), np.uint8)
    path = workspace.folder / "screen.ppm"
    path.write_bytes(f"P6\n{SCREEN[1]} {SCREEN[0]}\n255\n".encode() + pixels.tobytes())
    return path


def request_for(screen: Path, text: str) -> Json:
    url = "data:;base64," + base64.b64encode(screen.read_bytes()).decode()
    content = [{"type": "image_url", "image_url": {"url": url}}, {"type": "text", "text": text}]
    return {"messages": [{"role": "user", "content": content}], "max_tokens": 1}


def best_of(launches: Sequence[Launch], *probes: Sequence[object]) -> list[int]:
    """For each command, which launch takes the least time. The commands run in order."""

    def seconds(launch: Launch) -> list[float]:
        with Driver(launch) as driver:
            driver.warm_up()
            times = [float(driver.ask(*probe)["seconds"]) for probe in probes]
        say(f"  {times} s  {' '.join(launch.command[1:])}")
        return times

    return [int(index) for index in np.argmin([seconds(each) for each in launches], axis=0)]


def best_settings(
    comparison: Comparison, launch: Callable[[PeerSettings], Launch]
) -> list[PeerSettings]:
    """For prefill and for decode: the format of the weights, and then the form of attention."""

    def search() -> Iterable[PeerSettings]:
        formats = comparison.formats()
        short = [("prefill", PART_TOKENS), ("decode", DECODE_TOKENS, 0)]
        formats = [formats[index] for index in best_of([*map(launch, formats)], *short)]
        rivals = [replace(formats[0], **attention) for attention in tuning.ATTENTION]
        long = [("prefill", PROMPT_TOKENS), ("decode", DECODE_TOKENS, PROMPT_TOKENS)]
        forms = [rivals[index] for index in best_of([*map(launch, rivals)], *long)]
        return map(tuning.with_format, forms, formats)

    return comparison.remembered("vision", search)


def take_turns(
    row: Row, sedum: Callable[[int], float], peer: Callable[[int], float], rounds: int
) -> Row:
    for turn in range(rounds):
        for samples, measure in [(row.sedum, sedum), (row.peer, peer)][:: (-1) ** turn]:
            samples.append(measure(turn))
    return row


def race_decode(row: Row, sedum: Driver, peer: Driver, depth: int, rounds: int) -> Row:
    def speed(driver: Driver, _: int) -> float:
        return driver.speed("decode", DECODE_TOKENS, depth)

    for driver in (sedum, peer):
        driver.speed("decode", 1, depth)
    return take_turns(row, functools.partial(speed, sedum), functools.partial(speed, peer), rounds)


def measure_with_tower(
    workspace: Workspace, model: str, avx2: bool, fills: int, rounds: int
) -> None:
    whole = converted(workspace, model, "f16", "--outtype", "f16")

    def launch(settings: PeerSettings) -> Launch:
        make = functools.partial(quantise, workspace, whole, quant=settings.quant)
        file = cached(whole.with_name(f"{model}-{settings.quant}.gguf"), make)
        return peer_launch(workspace, file, settings, avx2=avx2, context=CONTEXT)

    comparison = Comparison(workspace, model, avx2=avx2)
    for_prefill, for_decode = best_settings(comparison, launch)
    base = launch(for_prefill)
    program = str(programs.peer_program(workspace, "llama_vision_driver"))
    launches = {}
    for kind in ("f16", "q8_0"):
        tower = converted(workspace, model, f"tower-{kind}", "--mmproj", "--outtype", kind)
        for flash, name in enumerate(("no flash", "flash")):
            command = (program, *base.command[1:], f"tower={tower}", f"tower_flash={flash}")
            launches[f"{kind} tower, {name}"] = replace(base, command=command)
    screen = write_screen(workspace, 0)
    search = functools.partial(best_of, [*launches.values()], ("tile", screen))
    best = [*launches][workspace.remembered("settings", comparison.key("tower"), search)[0]]

    ours = sedum_launch(workspace, sedum_file(workspace, model), avx2=avx2, context=CONTEXT)
    with Driver(ours) as sedum, Driver(launches[best]) as peer:
        text = "Read:" + " word" * (PROMPT_TOKENS - len(sedum.tokens(request_for(screen, "Read:"))))
        (prompt := workspace.folder / "prompt.txt").write_text(PEER_PROMPT.format(text))

        def sedum_image_prefill(turn: int) -> float:
            request = request_for(write_screen(workspace, turn), text)
            return PROMPT_TOKENS / float(sedum.ask("reply", json.dumps(request))["seconds"])

        def peer_image_prefill(turn: int) -> float:
            answer = peer.ask("look", write_screen(workspace, turn), prompt)
            if abs(answer["prompt_tokens"] - PROMPT_TOKENS) > 10:
                raise BenchError(f"llama.cpp made {answer['prompt_tokens']} tokens of the prompt")
            return PROMPT_TOKENS / float(answer["seconds"])

        sedum.warm_up()
        peer.warm_up()
        held = "avx2 " * avx2
        row = Row(f"{held}vision prefill", model, f"{for_prefill}, {best}", [], [])
        take_turns(row, sedum_image_prefill, peer_image_prefill, fills).save(workspace)
        with ExitStack() as stack:
            if for_decode != for_prefill:
                peer = stack.enter_context(Driver(launch(for_decode)))
            row = Row(f"{held}vision decode", model, str(for_decode), [], [])
            race_decode(row, sedum, peer, PROMPT_TOKENS - 10, rounds).save(workspace)


def measure_decoder(workspace: Workspace, model: str, avx2: bool, rounds: int) -> None:
    """Times text alone, since an image token costs the decoder as much as a text token."""

    def launch(settings: PeerSettings, layers: int | None = None) -> Launch:
        file = peer_file(workspace, model, settings.quant, layers=layers)
        return peer_launch(workspace, file, settings, avx2=avx2, context=CONTEXT)

    comparison, held = Comparison(workspace, model, avx2=avx2), "avx2 " * avx2
    for_prefill, for_decode = best_settings(comparison, lambda each: launch(each, SEARCH_LAYERS))
    with ExitStack() as stack:
        ours = sedum_launch(workspace, sedum_file(workspace, model), avx2=avx2, context=CONTEXT)
        sedum = stack.enter_context(Driver(ours))
        peers = {
            each: stack.enter_context(Driver(launch(each))) for each in {for_prefill, for_decode}
        }
        for driver in (sedum, *peers.values()):
            driver.warm_up()

        def part(driver: Driver, turn: int) -> float:
            return float(driver.ask("extend", PART_TOKENS, turn * PART_TOKENS)["seconds"])

        row = take_turns(
            Row(f"{held}vision prefill", model, str(for_prefill), [], []),
            functools.partial(part, sedum),
            functools.partial(part, peers[for_prefill]),
            PROMPT_TOKENS // PART_TOKENS,
        )
        row.sedum, row.peer = [PROMPT_TOKENS / sum(row.sedum)], [PROMPT_TOKENS / sum(row.peer)]
        row.save(workspace)
        row = Row(f"{held}vision decode", model, str(for_decode), [], [])
        race_decode(row, sedum, peers[for_decode], PROMPT_TOKENS, rounds).save(workspace)
