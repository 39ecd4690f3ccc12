"""Answers on the device, and offers hard questions to a cloud if the user agrees.

export SEDUM_CLOUD_API_KEY=...
python examples/cloud.py smollm2:360m https://api.openai.com/v1 gpt-4o "What is 2 + 2?"
"""

import os
import sys

import sedum


def ask_user(hand_off: sedum.HandOff) -> bool:
    print(f"{hand_off.url} would get: {hand_off.body['messages'][-1]['content']}")
    return input("Send it? [y/N] ") == "y"


name, url, cloud_model, question = sys.argv[1:]
model = sedum.Model(sedum.Store().pull(name))

key = os.environ.get("SEDUM_CLOUD_API_KEY")
router = sedum.Router(url, cloud_model, api_key=key, consent=ask_user, budget_tokens=100_000)
router.prepare(model)  # Some seconds the first time for each model.

completion = sedum.Session(model).chat(question, router=router, max_tokens=60).result()
print(completion.text)
print(f"[served by the {completion.route.served_by}: {completion.route.code}]")
