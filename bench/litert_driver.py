"""LiteRT-LM behind the `prefill` and `decode` of drivers/protocol.h.

python litert_driver.py MODEL.litertlm THREADS

Times are from its own benchmark mode, so Python is not in them.
"""

import importlib
import json
import sys
from contextlib import ExitStack


def main(model: str, threads: str) -> None:
    litert = importlib.import_module("litert_lm")
    litert.set_min_log_severity(litert.LogSeverity.ERROR)
    benchmarks = {}
    with ExitStack() as stack:
        for line in sys.stdin:
            command, count = line.split()[0], int(line.split()[1])
            if (command, count) not in benchmarks:
                benchmark = litert.Benchmark(
                    model,
                    litert.Backend.CPU(thread_count=int(threads)),
                    prefill_tokens=count if command == "prefill" else 1,
                    decode_tokens=count if command == "decode" else 1,
                    cache_dir=":nocache",
                )
                benchmarks[command, count] = stack.enter_context(benchmark)
            speed = getattr(benchmarks[command, count].run(), f"last_{command}_tokens_per_second")
            print(json.dumps({"seconds": count / speed}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
