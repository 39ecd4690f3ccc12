"""Converts a large model while watching the private memory that takes, and then runs the file."""

import json
import subprocess
import time

from checkpoints import checkpoint
from driver import private_megabytes
from workspace import BenchError, Workspace, run


def measure(workspace: Workspace, model: str) -> None:
    """At int8, so that the file is over 4 GiB."""
    source, file = checkpoint(workspace, model), workspace.folder / "models" / f"{model}.sedum"
    start, peak = time.monotonic(), 0.0
    with subprocess.Popen([workspace.sedum, "convert", source, "-o", file, "--quant=int8"]) as job:
        while job.poll() is None:
            peak = max(peak, private_megabytes(job.pid))
            time.sleep(0.02)
    if job.returncode != 0:
        raise BenchError(f"converting {source} failed")
    result = {"model": model, "seconds": time.monotonic() - start, "megabytes": peak}

    run([workspace.sedum, "info", file, "--verify"])
    reply = json.loads(
        run(
            [
                workspace.sedum,
                "run",
                file,
                "Hello",
                "--max-tokens=16",
                "--ignore-eos",
                "--no-speculate",
                "--json",
            ]
        )
    )
    result |= {"file_bytes": file.stat().st_size, "decode": reply["timings"]["decode_tps"]}
    file.unlink()
    workspace.save("large", model, result)
