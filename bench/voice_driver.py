"""Does one job of voice.py through the Python SDK. Both the job and its result are JSON.

python voice_driver.py SPEECH_MODEL THREADS
"""

import importlib
import json
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

sedum, assistant = map(importlib.import_module, ("sedum", "voice_assistant"))

CHUNK_SAMPLES = 320
RATE = 16000


def transcribe(model: Any, files: list[str], prompt: str) -> Iterator[object]:
    for file in files:
        done = model.transcribe(file, language="en", prompt=prompt, timestamps=True).result()
        starts = [word.start for segment in done.segments for word in segment.words]
        yield {"text": done.text, "starts": starts}


def converse(model: Any, session: Any, path: str) -> Iterator[object]:
    """Plays the sound to the example in real time. Times are from its start."""
    samples = np.fromfile(path, np.float32)
    listener, transcription = model.listen(language="en")
    began = time.perf_counter()

    def play() -> None:
        with listener:
            for end in range(CHUNK_SAMPLES, len(samples), CHUNK_SAMPLES):
                time.sleep(max(began + end / RATE - time.perf_counter(), 0))
                listener.push(samples[end - CHUNK_SAMPLES : end])

    threading.Thread(target=play, daemon=True).start()
    for command, reply in assistant.replies(session, transcription):
        asked = time.perf_counter() - began
        token = asked + reply.result().timings.first_token_ms / 1000
        yield {"said": command.text, "end": command.end, "text": asked, "token": token}


def main(file: str, threads: str) -> None:
    job, model = json.load(sys.stdin), sedum.Model(file, threads=int(threads))
    if "files" in job:
        results = transcribe(model, job["files"], job["prompt"])
    else:
        session = sedum.Session(sedum.Model(job["chat"], threads=int(threads)))
        results = converse(model, session, job["sound"])
    json.dump(list(results), sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
