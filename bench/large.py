"""Converts a large model while watching the private memory that takes, and then runs the file."""

import subprocess
import time

import shapes
from ceiling import MIB, answer
from checkpoints import checkpoint
from driver import private_megabytes
from workspace import BenchError, Workspace, run


def measure(workspace: Workspace, model: str) -> None:
    """A dense model is at int8, so that the file is over 4 GiB. A mixture has the default."""
    source, file = checkpoint(workspace, model), workspace.folder / "models" / f"{model}.sedum"
    quant = "int4" if "num_experts" in shapes.SHAPES.get(model, {}) else "int8"
    start, peak = time.monotonic(), 0.0
    with subprocess.Popen(
        [workspace.sedum, "convert", source, "-o", file, "--quant", quant]
    ) as job:
        while job.poll() is None:
            peak = max(peak, private_megabytes(job.pid))
            time.sleep(0.02)
    if job.returncode != 0:
        raise BenchError(f"converting {source} failed")
    result = {"model": model, "seconds": time.monotonic() - start, "megabytes": peak}

    run([workspace.sedum, "info", file, "--verify"])
    size = file.stat().st_size
    free, bounded = (
        answer(workspace, file, ceiling, 32, prompt="Hello", flags=["--temperature=1", "--seed=1"])
        for ceiling in (0, size // 4 // MIB)
    )
    result |= {"file_bytes": size, "decode": free["decode_tps"]}
    result |= {"bounded_decode": bounded["decode_tps"], "bounded_peak": bounded["peak"]}
    result["identical"] = bounded["said"] == free["said"]
    file.unlink()
    workspace.save("large", model, result)
