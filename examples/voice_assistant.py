"""Listens for commands and questions, and calls one of the app's functions or answers.

arecord -q -t raw -f S16_LE -r 16000 | python examples/voice_assistant.py parakeet:v3 smollm2:360m
"""

import sys
import threading
from collections.abc import Iterator
from typing import Annotated, Literal

import numpy as np
import sedum


def set_timer(minutes: Annotated[int, "How long the timer runs"]) -> str:
    """Starts a countdown timer."""
    return f"The timer will ring in {minutes} minutes."


def switch_light(room: Literal["kitchen", "bedroom"], on: bool) -> str:
    """Turns the light in a room on or off."""
    return f"The {room} light is now {'on' if on else 'off'}."


TOOLS = [sedum.Tool(set_timer), sedum.Tool(switch_light)]


def ask(session: sedum.Session, command: str, max_tokens: int) -> sedum.Reply:
    """The session keeps what it has computed, so only the words that are new cost any time."""
    messages = [{"role": "user", "content": command}]
    return session.chat(messages, tools=TOOLS, temperature=0, max_tokens=max_tokens)


def replies(
    session: sedum.Session, transcription: sedum.Transcription
) -> Iterator[tuple[sedum.Segment, sedum.Reply]]:
    ask(session, "Hello.", max_tokens=0).result()  # The tools are most of the prompt.
    for event in transcription:
        if isinstance(event, sedum.Partial) and event.text:
            ask(session, event.text, max_tokens=0).result()
        elif isinstance(event, sedum.Segment):
            yield event, ask(session, event.text, max_tokens=100)


def record(listener: sedum.Listener) -> None:
    """Stands in for the app's audio callback, with 20 ms at a time."""
    with listener:
        while chunk := sys.stdin.buffer.read(640):
            listener.push(np.frombuffer(chunk, np.int16))


def main(speech_name: str, chat_name: str) -> None:
    store = sedum.Store()
    session = sedum.Session(sedum.Model(store.pull(chat_name)))
    listener, transcription = sedum.Model(store.pull(speech_name)).listen(language="en")
    threading.Thread(target=record, args=[listener], daemon=True).start()
    for command, reply in replies(session, transcription):
        print("You:", command.text)
        completion = reply.result()
        results = [result["content"] for result in sedum.run_tools(completion.tool_calls, TOOLS)]
        print("Assistant:", *results or [completion.text], flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
