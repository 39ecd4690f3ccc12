"""OpenVINO GenAI behind the `prefill` and `decode` of drivers/protocol.h.

python openvino_driver.py MODEL.gguf THREADS

Times are the pipeline's own metrics, so Python is not in them.
"""

import importlib
import json
import sys

import numpy as np


def main(model: str, threads: str) -> None:
    openvino = importlib.import_module("openvino")
    genai = importlib.import_module("openvino_genai")
    pipeline = genai.LLMPipeline(model, "CPU", INFERENCE_NUM_THREADS=int(threads))
    random = np.random.default_rng(0)
    for line in sys.stdin:
        command, count = line.split()[0], int(line.split()[1])
        # The first token belongs to the prefill.
        prompt, reply = (count, 1) if command == "prefill" else (1, count + 1)
        # New tokens every time, or the pipeline would find the prompt in its cache.
        tokens = openvino.Tensor(random.integers(1000, 40000, (1, prompt)))
        metrics = pipeline.generate(tokens, max_new_tokens=reply, ignore_eos=True).perf_metrics
        if command == "prefill":
            milliseconds = metrics.get_ttft().mean
        else:
            milliseconds = metrics.get_tpot().mean * count
        print(json.dumps({"seconds": milliseconds / 1000}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
