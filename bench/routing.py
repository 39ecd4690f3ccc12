"""How well the router predicts wrong answers, and what it adds to a reply."""

import json
import statistics
from collections import defaultdict
from pathlib import Path

from driver import Driver, sedum_launch
from model_files import sedum_file
from workspace import ROOT, Command, Json, Workspace, run, say

CLOUD_SHARE = 0.3
BRIEFLY = "Reply with the final answer only, and no explanation.\n\n"
BRIEF_TOKENS = 24
SCORES = ("probe", "before_text", "whole_answer", "entropy")
FRESH = ROOT / "tests" / "router" / "fresh_requests.json"
OVERHEAD_PROMPT = "Count from 1 to 100."
OVERHEAD_TOKENS = (1, 8, 128)


def auroc(items: list[Json], score: str) -> float:
    wrong, right = (
        [each[score] for each in items if each["wrong"] is kind] for kind in (True, False)
    )
    return float(statistics.mean((a > b) + (a == b) / 2 for a in wrong for b in right))


def by_source(held_out: list[Json]) -> Json:
    """An item's id starts with its source."""
    groups = defaultdict(list)
    for item in held_out:
        groups[item["id"].partition("-")[0]].append(item)
    return {
        source: {"items": len(items), "wrong": statistics.mean(each["wrong"] for each in items)}
        | {score: auroc(items, score) for score in SCORES}
        for source, items in [("mix", held_out), *sorted(groups.items())]
    }


def measure_calibrated(workspace: Workspace, model: str, data: Path, *, brief: bool) -> None:
    """With `brief`, each prompt asks for the answer alone, which is then most of a reply."""
    lines = [
        line for path in sorted(data.glob("*.jsonl")) for line in path.read_text().splitlines()
    ]
    items = [json.loads(line) for line in lines]
    examples = workspace.folder / "examples.jsonl"
    examples.write_text(
        "".join(
            json.dumps(item | {"prompt": BRIEFLY * brief + item["prompt"]}) + "\n" for item in items
        )
    )
    command: Command = [
        *(workspace.sedum, "calibrate", sedum_file(workspace, model, quant="int4"), "--json"),
        *(
            f"--data={examples}",
            f"--cloud-share={CLOUD_SHARE}",
            *[f"--max-tokens={BRIEF_TOKENS}"] * brief,
        ),
        *("-o", workspace.folder / f"{model}-calibration.json"),
    ]
    say(f"calibrating {model}")
    report = json.loads(run(command))
    results = {"model": model, "brief": brief, "sources": by_source(report["held_out"])}
    workspace.save("routing", model + " brief" * brief, report | results)


def asking(prompt: str, **keys: object) -> str:
    return json.dumps({"messages": [{"role": "user", "content": prompt}], **keys})


def added_milliseconds(sedum: Driver, tokens: int, rounds: int) -> list[float]:
    """With `restart`, so that every token is judged."""
    request = asking(OVERHEAD_PROMPT, max_tokens=tokens, restart=True, speculate=False)
    turns, added = ["route", "reply"], []
    for _ in range(rounds):
        done = {turn: sedum.ask(turn, request) for turn in turns}
        assert done["route"]["done"]["route"]["code"] == "confident", done
        added.append(1000 * (done["route"]["seconds"] - done["reply"]["seconds"]))
        turns.reverse()
    return added


def measure_default(workspace: Workspace, model: str, rounds: int) -> None:
    with Driver(sedum_launch(workspace, sedum_file(workspace, model, quant="int4"))) as sedum:
        result: Json = {
            "model": model,
            "fit_seconds": sedum.ask("prepare", workspace.folder / "router")["seconds"],
        }
        for kind, prompts in json.loads(FRESH.read_text()).items():
            routes = [
                sedum.ask("route", asking(each, max_tokens=8))["done"]["route"] for each in prompts
            ]
            result[kind] = [route["code"] != "confident" for route in routes]
        result["added_ms"] = {
            tokens: added_milliseconds(sedum, tokens, rounds * 4 if tokens < 100 else rounds)
            for tokens in OVERHEAD_TOKENS
        }
    workspace.save("default_router", model, result)
