"""What speculative decoding gains on tasks that copy from their prompt, and costs on free text."""

import json
import statistics

import texts
from model_files import sedum_file
from workspace import Command, Json, Workspace, run, say

MAX_TOKENS = 160


def measure(workspace: Workspace, model: str, rounds: int) -> None:
    file = sedum_file(workspace, model, quant="int4")
    options = f"--json --temperature 0 --max-tokens {MAX_TOKENS} --threads {workspace.threads}"
    for task, prompt in (texts.COPYING_TASKS | texts.FREE_TASKS).items():
        command: Command = [workspace.sedum, "run", file, prompt, *options.split()]
        replies: dict[str, list[Json]] = {"on": [], "off": []}
        turns = [("on", command), ("off", [*command, "--no-speculate"])]
        for _ in range(rounds):
            for side, arguments in turns:
                replies[side].append(json.loads(run(arguments)))
            turns.reverse()

        on, off = ([each["timings"]["decode_tps"] for each in side] for side in replies.values())
        result = {
            "model": model,
            "task": task,
            "copying": task in texts.COPYING_TASKS,
            "on": on,
            "off": off,
            "tokens": replies["off"][0]["usage"]["completion_tokens"],
            "identical": len({each["text"] for each in replies["on"] + replies["off"]}) == 1,
            # Kept to show whether the model really did copy.
            "text": replies["off"][0]["text"],
        }
        say(f"{model} {task}: {statistics.median(on):.1f} against {statistics.median(off):.1f}")
        workspace.save("speculation", f"{model} {task}", result)
