"""How well the router predicts wrong answers, and what it adds to a reply.

home_commands.jsonl and light_requests.json are model-written and model-labelled, by a writer that
never saw the built-in exercises.
"""

import json
import statistics
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from checkpoints import default_quant
from driver import Driver, sedum_launch
from model_files import sedum_file
from workspace import ROOT, Command, Json, Workspace, run, say

HERE = Path(__file__).parent
MULTI_STEP = ROOT / "tests" / "router" / "fresh_requests.json"
# A choice or a fact comes at the start of a reply.
TOKENS = {"gsm8k": 320, "nq_open": 48}
OTHER_TOKENS = 32
LEAST_OF_EACH_KIND = 10
RESAMPLES = 1000
TEXT_REQUEST = "Count from 1 to 100."
CALL_REQUESTS = ("Turn on the lights in the kitchen.", "Lock the back door.")


def auroc(scores: np.ndarray, wrong: np.ndarray) -> float:
    above = scores[wrong][:, None] - scores[~wrong][None, :]
    return float(np.mean(np.sign(above)) / 2 + 0.5)


def mean_auroc(groups: Sequence[Sequence[Json]]) -> list[float]:
    """With its 95% interval, from resampling each group's right and wrong answers."""
    random = np.random.default_rng(0)
    found = np.zeros(RESAMPLES + 1)
    for items in groups:
        scores = np.array([item["whole_answer"] for item in items])
        wrong = np.array([item["wrong"] for item in items])
        sides = np.flatnonzero(wrong), np.flatnonzero(~wrong)
        draws = [np.arange(len(items))] + [
            np.concatenate([random.choice(side, len(side)) for side in sides])
            for _ in range(RESAMPLES)
        ]
        found += [auroc(scores[draw], wrong[draw]) / len(groups) for draw in draws]
    return [found[0], *np.quantile(found[1:], [0.025, 0.975])]


def by_source(items: Sequence[Json]) -> dict[str, list[Json]]:
    """An item's id starts with its source."""
    groups = defaultdict(list)
    for item in items:
        groups[item["id"].partition("-")[0]].append(item)
    return groups


def summary(items: Sequence[Json], calibration_error: float) -> Json:
    def can_be_judged(own: Sequence[Json]) -> bool:
        wrong = sum(item["wrong"] for item in own)
        return bool(min(wrong, len(own) - wrong) >= LEAST_OF_EACH_KIND)

    sources = {name: own for name, own in by_source(items).items() if can_be_judged(own)}
    aurocs = {name: mean_auroc([own]) for name, own in sources.items()}
    aurocs |= {"mean within": mean_auroc(list(sources.values())), "mix": mean_auroc([items])}
    return {"items": len(items), "aurocs": aurocs, "calibration_error": calibration_error}


def default_file(workspace: Workspace, model: str) -> Path:
    return sedum_file(workspace, model, quant=default_quant(model))


def calibrate(workspace: Workspace, model: str, examples: Sequence[Json] = ()) -> Json:
    """The store keeps the default, which is then the base of each later report."""
    store = workspace.folder / "router"
    command: Command = ["env", f"SEDUM_HOME={store}", workspace.sedum, "calibrate", "--json"]
    command = [*command, default_file(workspace, model)]
    if examples:
        path = workspace.folder / "examples.jsonl"
        path.write_text("".join(json.dumps(each) + "\n" for each in examples))
        command = [*command, f"--data={path}", "-o", workspace.folder / f"{model}-calibration.json"]
    say(f"{model}: answering {len(examples) or 'the built-in'} examples")
    report: Json = json.loads(run(command))
    return report


def lines_of(path: Path) -> list[Json]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def measure_sources(workspace: Workspace, model: str, data: Path) -> None:
    calibrate(workspace, model)
    examples = [
        item | {"max_tokens": TOKENS.get(path.stem, OTHER_TOKENS)}
        for path in sorted(data.glob("*.jsonl"))
        for item in lines_of(path)
    ]
    report = calibrate(workspace, model, examples)
    before = report["before"]
    results = {
        "default": summary(before["items"], before["calibration_error"]),
        "calibrated": summary(report["held_out"], report["whole_answer"]["calibration_error"]),
    }
    workspace.save("routing", model, {"model": model, "results": results})


def added_share(sedum: Driver, requests: Sequence[Json], rounds: int) -> float:
    """Routed and plain replies take turns, and find the same part of each prompt cached."""
    turns, shares = ["route", "reply"], []
    for _ in range(rounds):
        seconds = {
            turn: sum(sedum.ask(turn, json.dumps(each))["seconds"] for each in requests)
            for turn in turns
        }
        shares.append(seconds["route"] / seconds["reply"] - 1)
        turns.reverse()
    return float(statistics.median(shares))


def asking(prompt: str, **keys: object) -> Json:
    return {"messages": [{"role": "user", "content": prompt}], "route": "local", **keys}


def measure_default(workspace: Workspace, model: str, data: Path, rounds: int) -> None:
    started = time.monotonic()
    calibrate(workspace, model)
    result: Json = {"model": model, "fit_seconds": time.monotonic() - started}

    tools = json.loads((data / "faults" / "home_tools.json").read_text())
    examples = [
        line | {"id": f"home-{index}", "tools": tools, "max_tokens": 128}
        for index, line in enumerate(lines_of(HERE / "home_commands.jsonl"))
    ]
    prompts = json.loads((HERE / "light_requests.json").read_text())
    prompts["multi"] = json.loads(MULTI_STEP.read_text())["multi_step"]
    examples += [
        {"id": f"{kind}-{index}", "prompt": each, "needs_cloud": kind == "multi", "max_tokens": 96}
        for kind, own in prompts.items()
        for index, each in enumerate(own)
    ]
    groups = by_source(calibrate(workspace, model, examples)["before"]["items"])
    home = groups.pop("home")
    groups["wrong commands"] = [item for item in home if item["wrong"]]
    groups["right commands"] = [item for item in home if not item["wrong"]]
    result["leaving"] = {
        kind: [sum(item["before_text"] >= 0.5 for item in own), len(own)]
        for kind, own in groups.items()
    }

    text = [asking(TEXT_REQUEST, max_tokens=64, ignore_eos=True, speculate=False)]
    calls = [
        asking(each, tools=tools, tool_choice="required", parallel_tool_calls=False)
        for each in CALL_REQUESTS
    ]
    with Driver(sedum_launch(workspace, default_file(workspace, model))) as sedum:
        sedum.ask("prepare", workspace.folder / "router")
        result["added"] = [added_share(sedum, each, 2 * rounds) for each in (text, calls)]
    workspace.save("default_router", model, result)
