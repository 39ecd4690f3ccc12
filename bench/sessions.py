"""Restoring a session, decoding several at once, trimming, and memory over many requests."""

import json
import statistics
import time

from driver import SETTLING_SECONDS, Driver, sedum_launch
from model_files import sedum_file
from workspace import Json, Workspace, say

SAVED_TOKENS = 4000
SESSIONS = (4, 8)
LONG_PROMPT_TOKENS = 1024
REPLY_TOKENS = 48
REQUESTS = 1000
SMALL_MODEL = "135M"


def restoring(sedum: Driver, workspace: Workspace, rounds: int) -> Json:
    path = workspace.folder / "session"
    computing = sedum.ask("prefill", SAVED_TOKENS)["seconds"]
    saving = sedum.ask("save", path)["seconds"]
    seconds = statistics.median(sedum.ask("restore", path)["seconds"] for _ in range(rounds))
    size = path.stat().st_size
    path.unlink()
    return {"compute": computing, "save": saving, "restore": seconds, "file_bytes": size}


def batching(sedum: Driver, rounds: int) -> dict[int, list[float]]:
    def speed(sessions: int) -> float:
        time.sleep(SETTLING_SECONDS)
        return sessions / float(sedum.ask("together", sessions, REPLY_TOKENS)["seconds"])

    return {count: [speed(count) / speed(1) for _ in range(rounds)] for count in SESSIONS}


def beside_prompt(sedum: Driver, rounds: int) -> dict[str, list[float]]:
    """The speeds of a reply and of a long prompt that overlap, each over its speed alone."""
    shares: dict[str, list[float]] = {"decode": [], "prefill": []}
    for _ in range(rounds):
        alone = sedum.speed("prefill", LONG_PROMPT_TOKENS)
        both = sedum.ask("beside", LONG_PROMPT_TOKENS)
        shares["decode"].append(both["decode_beside"] / both["decode_alone"])
        shares["prefill"].append(both["prefill"] / alone)
    return shares


def serving(sedum: Driver) -> list[float]:
    """Private megabytes after each tenth of the requests, which have 37 system prompts."""
    megabytes = []
    for index in range(REQUESTS):
        messages = [{"role": "system", "content": f"You are number {index % 37}. Answer in brief."}]
        messages.append({"role": "user", "content": f"What follows {index}?"})
        sedum.ask("serve", json.dumps({"messages": messages, "max_tokens": 3}))
        if (index + 1) % (REQUESTS // 10) == 0:
            megabytes.append(sedum.private_megabytes())
    return megabytes


def measure(workspace: Workspace, model: str, rounds: int) -> None:
    result: Json = {"model": model}
    with Driver(sedum_launch(workspace, sedum_file(workspace, model, quant="int4"))) as sedum:
        sedum.warm_up()
        if model == SMALL_MODEL:
            result["served"] = serving(sedum)
        result["together"] = batching(sedum, rounds)
        result["beside_prompt"] = beside_prompt(sedum, rounds)
        result |= restoring(sedum, workspace, rounds)
        result["trim"] = sedum.ask("trim")["seconds"]
    say(str(result))
    workspace.save("sessions", model, result)
