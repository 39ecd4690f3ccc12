"""Turns a command in plain words into a call of one of the app's functions.

python examples/assistant.py smollm2:360m "Set a timer for 10 minutes."
"""

import sys
from typing import Annotated, Literal

import sedum


def set_timer(minutes: Annotated[int, "How long the timer runs"]) -> str:
    """Starts a countdown timer."""
    return f"The timer will ring in {minutes} minutes."


def switch_light(room: Literal["kitchen", "bedroom"], on: bool) -> str:
    """Turns the light in a room on or off."""
    return f"The {room} light is now {'on' if on else 'off'}."


name, command = sys.argv[1:]
session = sedum.Session(sedum.Model(sedum.Store().pull(name)))
tools = [sedum.Tool(set_timer), sedum.Tool(switch_light)]

# The model chooses a function and its arguments.
completion = session.chat(
    command, tools=tools, tool_choice="required", parallel_tool_calls=False, max_tokens=200
).result()

# The app runs it.
for result in sedum.run_tools(completion.tool_calls, tools):
    print(result["content"])
