"""What speculative decoding gains on tasks that copy from their prompt, and costs on free text."""

import json
import statistics

import texts
from model_files import sedum_file
from workspace import Command, Json, Workspace, run, say

MAX_TOKENS = 160
DRAFTS = {"1.7B": "135M"}
SAMPLINGS = {"greedy": "--temperature 0", "sampled": "--temperature 0.7 --top-p 0.9 --seed 1"}


def compare(plain: Command, speculating: Command, rounds: int) -> Json:
    replies: dict[str, list[Json]] = {"on": [], "off": []}
    turns = [("on", speculating), ("off", [*plain, "--no-speculate"])]
    for _ in range(rounds):
        for side, arguments in turns:
            replies[side].append(json.loads(run(arguments)))
        turns.reverse()
    on, off = ([each["timings"]["decode_tps"] for each in side] for side in replies.values())
    return {
        "on": on,
        "off": off,
        "tokens": replies["off"][0]["usage"]["completion_tokens"],
        "identical": len({each["text"] for each in replies["on"] + replies["off"]}) == 1,
        # Kept to show whether the model really did copy.
        "text": replies["off"][0]["text"],
    }


def measure(workspace: Workspace, model: str, rounds: int) -> None:
    file = sedum_file(workspace, model, quant="int4")
    draft: Command = []
    cases = [(task, task, "greedy") for task in texts.COPYING_TASKS | texts.FREE_TASKS]
    if model in DRAFTS:
        draft = ["--draft", sedum_file(workspace, DRAFTS[model], quant="int4")]
        cases = [
            (f"{task}, {way}, with a draft", task, way)
            for task in texts.FREE_TASKS
            for way in SAMPLINGS
        ]
    for name, task, way in cases:
        prompt = (texts.COPYING_TASKS | texts.FREE_TASKS)[task]
        options = f"--json {SAMPLINGS[way]} --max-tokens {MAX_TOKENS} --threads {workspace.threads}"
        command: Command = [workspace.sedum, "run", file, prompt, *options.split()]
        result = compare(command, [*command, *draft], rounds)
        result |= {
            "model": model,
            "task": name,
            "copying": task in texts.COPYING_TASKS,
            "draft": bool(draft),
        }
        on, off = (statistics.median(result[side]) for side in ("on", "off"))
        say(f"{model} {name}: {on:.1f} against {off:.1f}")
        workspace.save("speculation", f"{model} {name}", result)
