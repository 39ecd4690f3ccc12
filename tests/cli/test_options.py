"""Every option that --help lists takes effect. The cases are in option_cases.py."""

import itertools
import json
import os
import pty
import re
import select
import shlex
import shutil
import socket
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from cli.harness import PATIENCE, Sedum, wait_until
from cli.option_cases import CASES, USUAL
from router.conftest import examples, fitted  # noqa: F401
from server.client import Server
from server.conftest import tiny_embedder, tiny_multimodal  # noqa: F401
from server.mock_cloud import MockCloud
from speech import oracle, sound
from support.system import require_linux
from support.thread_limit import preloading
from support.vision_models import picture, write_vision_model

TEXTS = {
    "NOTES": (
        "notes.md",
        "# One\n\nthe quick fox\n\n# Two\n\nthe lazy dog\n\n# Three\n\nblue sky\n",
    ),
    "TEXT": ("text.txt", "why is the sky blue, and what is the weather there?"),
    "SCHEMA": ("schema.json", '{"const": 4711}'),
    "GRAMMAR": ("grammar.lark", 'start: "abcd"'),
    "TOOLS": ("tools.json", '{"name": "f", "parameters": {"additionalProperties": false}}'),
    "MESSAGES": (
        "messages.json",
        json.dumps([{"role": role, "content": "0" * 40} for role in ("user", "assistant")]),
    ),
}


def write_variants(sedum, checkpoint, folder):
    """Models that differ from the tiny one in a single respect."""
    thinker, terse = (shutil.copytree(checkpoint, folder / name) for name in ("thinker", "terse"))
    with open(thinker / "chat_template.jinja", "a") as template:
        template.write("{% if enable_thinking is false %}do not think{% endif %}")
    (terse / "generation_config.json").write_text(json.dumps({"eos_token_id": list(range(320))}))
    models = {}
    for variant in (thinker, terse):
        models[variant.name.upper()] = variant / "model.sedum"
        sedum.run("convert", variant, "-o", variant / "model.sedum")
    return models


def write_adapter(folder):
    folder.mkdir()
    config = {"peft_type": "LORA", "r": 1, "lora_alpha": 1, "target_modules": ["q_proj"]}
    (folder / "adapter_config.json").write_text(json.dumps(config))
    name = "base_model.model.model.layers.0.self_attn.q_proj.lora_{}.weight"
    shapes = {"A": (1, 96), "B": (192, 1)}
    tensors = {name.format(key): np.full(shape, 0.1, np.float32) for key, shape in shapes.items()}
    safetensors.numpy.save_file(tensors, folder / "adapter_model.safetensors")
    return folder


def write_calibration(fitted_path, path, odds):
    calibration = json.loads(fitted_path.read_text())
    calibration["probes"] = []
    calibration["odds"] = {stage: {"bias": odds} for stage in calibration["odds"]}
    path.write_text(json.dumps(calibration))
    return path


@pytest.fixture(scope="module")
def files(request, sedum_binary, tiny_checkpoint, tiny_model, tmp_path_factory):
    fixture = request.getfixturevalue
    folder = tmp_path_factory.mktemp("options")
    sedum = Sedum(sedum_binary, {"SEDUM_HOME": str(folder / "store")})
    made = {word: folder / name for word, (name, _) in TEXTS.items()}
    for word, (_, text) in TEXTS.items():
        made[word].write_text(text)
    made |= write_variants(sedum, tiny_checkpoint, folder)
    made |= {
        "CHECKPOINT": tiny_checkpoint,
        "MODEL": tiny_model,
        "ENDLESS": fixture("endless_model"),
        "MULTIMODAL": fixture("tiny_multimodal")[0],
        "EMBEDDER": fixture("tiny_embedder")[0],
        "EXAMPLES": fixture("examples"),
        "DOUBTS": write_calibration(fixture("fitted"), folder / "doubts.json", 50),
        "TRUSTS": write_calibration(fixture("fitted"), folder / "trusts.json", -50),
        "ADAPTER": write_adapter(folder / "adapter"),
        "SOUND": sound.write(folder / "sound.wav", sound.read(fixture("spoken"))[:32000]),
        "PICTURE": folder / "picture.png",
        "INDEX": folder / "index",
        "FOLDER": folder,
    }
    write_vision_model(folder / "hearer", "gemma4")
    made["HEARER"] = folder / "hearer"
    picture(8, 8).save(made["PICTURE"])
    for name, write in [("WHISPER", oracle.write_whisper), ("PARAKEET", oracle.write_parakeet)]:
        write(folder / name)
        made[name] = folder / f"{name}.sedum"
        sedum.run("convert", folder / name, "--quant", "f32", "-o", made[name])
    sedum.run("index", "add", made["INDEX"], made["NOTES"], "--model", made["EMBEDDER"])
    return made


@dataclass
class Result:
    arguments: list
    output: str
    all: str
    files: dict


class StartedServer(Server):
    """One that was started with a case's own arguments."""

    def __init__(self, process, url, files):
        self.process, self.url, self.files = process, url, files
        self.port = int(url.rpartition(":")[2])

    def has_answered(self, connection):
        return bool(select.select([connection.sock], [], [], 0)[0])


def run_server(sedum, arguments, probe, files):
    if "--port" not in arguments:
        arguments = [arguments[0], "--port", "0", *arguments[1:]]
    with sedum.start(*arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        notes = ""
        while line := process.stderr.readline().decode():
            notes += line
            if listening := re.match(r"Listening at (\S+),", line):
                notes += probe(StartedServer(process, listening[1], files)) if probe else ""
                process.kill()
        return process.stdout.read().decode(), notes


def wait_until_idle(process):
    require_linux("/proc")

    def is_idle():
        time.sleep(0.03)
        threads = Path(f"/proc/{process.pid}/task").glob("*/stat")
        return all(stat.read_text().rpartition(")")[2].split()[0] == "S" for stat in threads)

    wait_until(lambda: all(is_idle() for _ in range(5)))


def with_a_pause(samples):
    """Of 0.3 s, after the first second."""
    return samples[:32000] + bytes(9600) + samples[32000:]


def run_command(sedum, arguments, stdin, case):
    on_terminal = case.on_terminal
    reader, writer = pty.openpty() if on_terminal else (None, subprocess.PIPE)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": writer}
    with sedum.start(*arguments, **pipes) as process:
        if case.is_live:
            process.stdin.write(stdin)
            process.stdin.flush()
            wait_until_idle(process)
            stdin = None
        output, notes = process.communicate(stdin, timeout=PATIENCE)
    if on_terminal:
        os.write(writer, b"\n")
        notes = os.read(reader, 1 << 16)
        os.close(reader)
        os.close(writer)
    return output.decode(), notes.decode(errors="replace")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listening:
        return listening.getsockname()[1]


@pytest.fixture(scope="module")
def results():
    """Many cases compare with the same plain run."""
    return {}


@pytest.fixture
def run(sedum, files, results, tmp_path):
    """Each run has a folder, a store and a cloud of its own."""
    numbers = itertools.count()

    def run_once(command, words, case):
        folder = tmp_path / str(next(numbers))
        shutil.copytree(files["INDEX"], folder / "index")
        sedum.environment |= {"SEDUM_HOME": str(folder / "store"), "TERM": "xterm"}
        if "--threads" in words:
            sedum.environment |= preloading(files["FOLDER"])
            sedum.environment["ASAN_OPTIONS"] = "verify_asan_link_order=0"
        if command == "rm":
            sedum.run("pull", files["CHECKPOINT"])
        with MockCloud() as cloud:
            places = files | {
                "OUT": folder / "out",
                "NEW_INDEX": folder / "new",
                "INDEX_COPY": folder / "index",
                "CLOUD": cloud.url,
                "SLOW_CLOUD": cloud.url + "/slow",
                "FREE_PORT": free_port(),
            }
            arguments = [str(places.get(word, word)) for word in shlex.split(f"{command} {words}")]
            if command == "serve":
                output, notes = run_server(sedum, arguments, case.probe, files)
            else:
                stdin = {
                    "listen": with_a_pause(files["SOUND"].read_bytes()[44:]),
                    "tokenize": b"hi",
                }
                output, notes = run_command(sedum, arguments, stdin.get(command), case)
        sent = " ".join(cloud.paths) + b"".join(cloud.bodies).decode(errors="replace")
        written = {
            path.name: hash(path.read_bytes()) for path in folder.iterdir() if path.is_file()
        }
        return Result(arguments, output, output + notes + sent, written)

    def run_or_recall(command, words, case):
        key = (command, words, case.probe, case.on_terminal, case.is_live)
        if key not in results:
            results[key] = run_once(command, words, case)
        return results[key]

    return run_or_recall


def listed_options(sedum, command=""):
    """Gives (command, option) for it and for all its subcommands."""
    options, _, subcommands = sedum.text(*command.split(), "--help").partition("SUBCOMMANDS:")
    for option in re.findall(r"^ +(?:-\w, +)?(--[\w-]+)", options, re.MULTILINE):
        if option not in ("--help", "--version"):
            yield command, option
    for name in re.findall(r"^  (\w+)", subcommands, re.MULTILINE):
        yield from listed_options(sedum, f"{command} {name}".strip())


ALL = [(command, option) for command, cases in CASES.items() for option in cases]


def test_every_option_has_a_case(sedum):
    assert set(listed_options(sedum)) == set(ALL)


@pytest.mark.parametrize(("command", "option"), ALL)
def test_the_option_takes_effect(run, command, option):
    case = CASES[command][option]
    context = USUAL[command] if case.context is None else case.context
    given = run(command, f"{context} {option} {case.value}", case)
    if "needs libasound2" in given.all:
        pytest.skip("this machine cannot record")
    otherwise = "" if case.otherwise is None else f"{option} {case.otherwise}"
    plain = run(command, f"{context} {otherwise}", case)
    assert case.effect(given, plain), (given.all[:600], plain.all[:600])
