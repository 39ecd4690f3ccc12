"""Answers a question from a folder of text and Markdown files, and names its sources.

python examples/documents.py minilm:l6 smollm2:360m ~/index ~/notes "How long do I steep green tea?"
"""

import sys

import sedum

embedding_name, chat_name, index_folder, notes, question = sys.argv[1:]
store = sedum.Store()

index = sedum.Index(index_folder, sedum.Model(store.pull(embedding_name)), create=True)
report = index.add_path(notes)
print(f"{report.added} added, {report.updated} updated, {report.unchanged} unchanged")

grounded = index.ground(question, limit=2)
session = sedum.Session(sedum.Model(store.pull(chat_name)))
print(session.chat(**grounded.request, max_tokens=100).result().text)
for number, passage in enumerate(grounded.sources, 1):
    print(f"[{number}] {passage.source}, line {passage.first_line}")
