"""Chats with a model, one line of input at a time.

python examples/chat.py smollm2:360m
"""

import sys

import sedum

model = sedum.Model(sedum.Store().pull(sys.argv[1]))
session = sedum.Session(model)
messages: list[sedum.Message] = []

for line in sys.stdin:
    messages.append({"role": "user", "content": line.strip()})
    reply = session.chat(messages, max_tokens=200, truncation="auto")
    for piece in reply.text:
        print(piece, end="", flush=True)

    completion = reply.result()
    messages.append(completion.message)
    usage = completion.usage
    print(f"\n[{usage.cached_tokens} of {usage.prompt_tokens} prompt tokens were cached]")
