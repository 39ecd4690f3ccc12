"""How many more answers a quantised model gets wrong than its f32 weights do, item by item."""

import json
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import tools
from driver import Driver, sedum_launch
from model_files import sedum_file
from workspace import Json, Workspace, say


@dataclass(frozen=True)
class Task:
    files: str  # A pattern, within the folder of data.
    request: Callable[[Json], Json]
    is_right: Callable[[Json, Json], bool]  # Of an item and its reply.


def asking(item: Json, **limits: object) -> Json:
    return {"messages": [{"role": "user", "content": item["prompt"]}], **limits}


def ends_on_the_answer(item: Json, reply: Json) -> bool:
    numbers = re.findall(r"-?\d+(?:\.\d+)?", reply["text"].replace(",", ""))
    return bool(numbers) and float(numbers[-1]) == float(item["answer"].replace(",", ""))


TASKS = {
    "ARC-Easy": Task(
        "routing/arc_easy.jsonl",
        lambda item: asking(
            item, response_format={"type": "regex", "regex": "[A-D]"}, max_tokens=2
        ),
        lambda item, reply: bool(reply["text"] == item["answer"]),
    ),
    "GSM8K": Task(
        "routing/gsm8k.jsonl", lambda item: asking(item, max_tokens=320), ends_on_the_answer
    ),
    "Tool calls": Task(
        "tools/*.jsonl",
        lambda item: {
            "messages": item["question"][0],
            "tools": tools.tools_of(item),
            "max_tokens": 192,
        },
        lambda item, reply: bool(tools.judge(reply["tool_calls"], item)["right"]),
    ),
}


def grade(sedum: Driver, task: Task, data: Path, scratch: Path) -> list[int]:
    lines = [
        line for path in sorted(data.glob(task.files)) for line in path.read_text().splitlines()
    ]
    items = [json.loads(line) for line in lines]
    scratch.write_text(
        "".join(json.dumps(task.request(item) | {"temperature": 0}) + "\n" for item in items)
    )
    replies = sedum.ask("serve_all", scratch)["replies"]
    return [int(task.is_right(item, reply)) for item, reply in zip(items, replies, strict=True)]


def measure(workspace: Workspace, model: str, data: Path, precisions: Iterable[str]) -> None:
    for precision in ("f32", *precisions):
        with Driver(
            sedum_launch(workspace, sedum_file(workspace, model, quant=precision))
        ) as sedum:
            for name, task in TASKS.items():
                key = f"{model} {precision} {name}"
                # The slowest by far, and no change to Sedum should move it.
                if precision == "f32" and key in workspace.load("accuracy"):
                    continue
                right = grade(sedum, task, data, workspace.folder / "requests.jsonl")
                say(f"{key}: {sum(right)} of {len(right)}")
                result = {"model": model, "precision": precision, "task": name, "right": right}
                workspace.save("accuracy", key, result)
