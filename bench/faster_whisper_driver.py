"""faster-whisper at int8, behind the `transcribe` of drivers/whisper_driver.cc.

python faster_whisper_driver.py FOLDER THREADS
"""

import importlib
import json
import sys
import time

import numpy as np


def main(folder: str, threads: str) -> None:
    # CTranslate2 imports PyTorch if it can, and the two bring rival thread pools.
    sys.modules["torch"] = sys.modules["transformers"] = None  # type: ignore[assignment]
    peer = importlib.import_module("faster_whisper")
    model = peer.WhisperModel(folder, "cpu", compute_type="int8", cpu_threads=int(threads))
    for line in sys.stdin:
        samples = np.fromfile(line.rstrip("\n").split(" ", 1)[1], np.float32)
        start = time.perf_counter()
        segments, _ = model.transcribe(
            samples,
            language="en",
            beam_size=1,
            temperature=0,
            without_timestamps=True,
            condition_on_previous_text=False,
        )
        done = {"text": "".join(segment.text for segment in segments)}
        print(json.dumps({"seconds": time.perf_counter() - start, "done": done}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
