"""Tool calls on the Berkeley Function Calling Leaderboard's items, with and without constraints."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

import jsonschema  # type: ignore[import-untyped]
from driver import Driver, sedum_launch
from model_files import sedum_file
from workspace import Json, Workspace, say

MAX_TOKENS = 384
TYPES = {"dict": "object", "float": "number", "tuple": "array"}


def json_schema(schema: Json) -> Json:
    """The data has Python's names for types."""
    result = dict(schema)
    if (kind := result.pop("type", "any")) != "any":
        result["type"] = TYPES.get(kind, kind)
    if "properties" in schema:
        result["properties"] = {k: json_schema(v) for k, v in schema["properties"].items()}
    if "items" in schema:
        result["items"] = json_schema(schema["items"])
    return result


def tools_of(item: Json) -> list[Json]:
    functions = [
        each | {"parameters": json_schema(each["parameters"])} for each in item["function"]
    ]
    return [{"type": "function", "function": function} for function in functions]


def calls_in(text: str) -> list[Json] | None:
    """What a lenient parser finds in a free reply. None means an attempt that cannot be read."""
    calls: list[Any] = []
    for block in re.findall(r"<tool_call>(.*?)(?:</tool_call>|$)", text, re.DOTALL):
        try:
            found = json.loads(block)
        except ValueError:
            return None
        calls += found if isinstance(found, list) else [found]
    shaped = all(isinstance(call, dict) and {"name", "arguments"} <= call.keys() for call in calls)
    return calls if shaped else None


def is_valid(call: Json, tools: list[Json]) -> bool:
    return any(
        call["name"] == tool["function"]["name"]
        and jsonschema.Draft202012Validator(tool["function"]["parameters"]).is_valid(
            call["arguments"]
        )
        for tool in tools
    )


def is_same(value: Any, wanted: Any) -> bool:
    """As on the leaderboard, strings may differ in case, spaces and some punctuation."""
    if isinstance(value, str) and isinstance(wanted, str):
        first, second = (re.sub(r"[ ,./\-_*^]", "", each).lower() for each in (value, wanted))
        return first == second
    if isinstance(value, list) and isinstance(wanted, list):
        return len(value) == len(wanted) and all(map(is_same, value, wanted))
    if isinstance(value, dict) and isinstance(wanted, dict):
        return has_arguments(value, wanted)
    return bool(value == wanted) and isinstance(value, bool) == isinstance(wanted, bool)


def has_arguments(given: Json, accepted: Json) -> bool:
    """`accepted` lists the right values of each argument, with "" if it may be left out."""
    return given.keys() <= accepted.keys() and all(
        any(is_same(given[key], value) for value in values) if key in given else "" in values
        for key, values in accepted.items()
    )


def is_right(calls: list[Json], truth: list[Json]) -> bool:
    """In any order."""
    if not calls or not truth:
        return not calls and not truth
    name, arguments = calls[0]["name"], calls[0]["arguments"]
    return any(
        name in wanted
        and has_arguments(arguments, wanted[name])
        and is_right(calls[1:], truth[:index] + truth[index + 1 :])
        for index, wanted in enumerate(truth)
    )


def judge(calls: list[Json] | None, item: Json) -> Counter[str]:
    if calls is None:
        return Counter(items=1, calls=1)
    valid = sum(is_valid(call, tools_of(item)) for call in calls)
    right = valid == len(calls) and is_right(calls, item["ground_truth"])
    return Counter(items=1, calls=len(calls), valid=valid, right=int(right))


def answer_both_ways(sedum: Driver, item: Json) -> tuple[Json, Json]:
    """The free reply has the same prompt, to the token."""
    request = {"messages": item["question"][0], "tools": tools_of(item)}
    limits = {"temperature": 0, "max_tokens": MAX_TOKENS}
    held = sedum.ask("serve", json.dumps(request | limits))
    return held, sedum.ask("serve", json.dumps({"prompt": sedum.tokens(request)} | limits))


def measure(workspace: Workspace, model: str, data: Path) -> None:
    with Driver(sedum_launch(workspace, sedum_file(workspace, model, quant="int4"))) as sedum:
        for path in sorted(data.glob("*.jsonl")):
            constrained: Counter[str] = Counter()
            free: Counter[str] = Counter()
            for line in path.read_text().splitlines():
                item = json.loads(line)
                held, loose = answer_both_ways(sedum, item)
                constrained += judge(held["tool_calls"], item)
                constrained["cut_off"] += held["finish_reason"] == "length"
                free += judge(calls_in(loose["text"]), item)
            result = {"model": model, "set": path.stem, "constrained": constrained, "free": free}
            say(str(result))
            workspace.save("tools", f"{model} {path.stem}", result)
