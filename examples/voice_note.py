"""Transcribes a recording, and gives it a title.

python examples/voice_note.py whisper:base smollm2:360m note.m4a
"""

import sys

import sedum

speech_name, chat_name, recording = sys.argv[1:]
store = sedum.Store()

transcription = sedum.Model(store.pull(speech_name)).transcribe(recording)
for segment in transcription.segments:
    print(f"[{segment.start:5.1f} s] {segment.text.strip()}")

transcript = transcription.result()
for gap in transcript.untranscribed:
    print(f"No text was found for the sound from {gap.start:.1f} to {gap.end:.1f} s.")
if transcript.damage:
    print("The file is damaged:", transcript.damage)

session = sedum.Session(sedum.Model(store.pull(chat_name)))
question = f"{transcript.text}\n\nWrite a title of a few words for the note above."
print("Title:", session.chat(question, max_tokens=16, stop="\n").result().text)
