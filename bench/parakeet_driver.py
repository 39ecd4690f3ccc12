"""onnx-asr or sherpa-onnx, behind the `transcribe` of drivers/whisper_driver.cc.

python parakeet_driver.py PEER FOLDER THREADS
"""

import importlib
import json
import sys
import time
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Recogniser = Callable[[NDArray[np.float32]], str]


def onnx_asr(folder: str, threads: int) -> Recogniser:
    options = importlib.import_module("onnxruntime").SessionOptions()
    options.intra_op_num_threads = threads
    peer = importlib.import_module("onnx_asr")
    model = peer.load_model("nemo-conformer-tdt", folder, sess_options=options)
    return lambda samples: str(model.recognize(samples))


def sherpa_onnx(folder: str, threads: int) -> Recogniser:
    files = ("encoder-model.onnx", "decoder.onnx", "joiner.onnx", "vocab.txt")
    model = importlib.import_module("sherpa_onnx").OfflineRecognizer.from_transducer(
        *(f"{folder}/{name}" for name in files), num_threads=threads, model_type="nemo_transducer"
    )

    def recognise(samples: NDArray[np.float32]) -> str:
        stream = model.create_stream()
        stream.accept_waveform(16000, samples)
        model.decode_stream(stream)
        return str(stream.result.text)

    return recognise


def main(peer: str, folder: str, threads: str) -> None:
    recognise = (onnx_asr if peer == "onnx-asr" else sherpa_onnx)(folder, int(threads))
    for line in sys.stdin:
        samples = np.fromfile(line.rstrip("\n").split(" ", 1)[1], np.float32)
        start = time.perf_counter()
        done = {"text": recognise(samples)}
        print(json.dumps({"seconds": time.perf_counter() - start, "done": done}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
