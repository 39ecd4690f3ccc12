"""Real models through an accelerator, from the command line."""

import json
import subprocess

from accelerators.device import BACKEND
from speech import sound


def result_of(sedum, *arguments):
    """An emulated device may take far longer than the harness waits."""
    command = [sedum.binary, *arguments, "--json"]
    done = subprocess.run(command, env=sedum.environment, input=b"", capture_output=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), done.stderr


def run(sedum, *arguments):
    result, complaints = result_of(sedum, *arguments, "--backend", BACKEND)
    assert result["backend"] == BACKEND, complaints
    return result


def test_smollm2_answers(sedum, smol_model):
    question = "What is the capital of France?"
    reply = run(sedum, "run", smol_model, question, "--temperature", "0", "--max-tokens", "12")
    print(reply["text"])
    assert "Paris" in reply["text"]


def test_whisper_transcribes(sedum, whisper_tiny, spoken):
    text = run(sedum, "transcribe", whisper_tiny, spoken, "--language", "en")["text"]
    print(text)
    assert sound.says(text)


def test_whispers_words_are_timed_as_on_the_cpu(sedum, whisper_tiny, spoken):
    def last_start(backend):
        done = sedum.json("transcribe", whisper_tiny, spoken, "--timestamps", "--backend", backend)
        assert done["backend"] == backend
        return done["segments"][-1]["words"][-1]["start"]

    assert abs(last_start(BACKEND) - last_start("cpu")) < 0.2


def test_whispers_drifting_logits_do_not_spoil_its_measurement(sedum, whisper_tiny):
    model = result_of(sedum, "info", whisper_tiny, "--backend", "measure")[0]["model"]
    assert BACKEND in model["measured_seconds"], model["accelerators"]
