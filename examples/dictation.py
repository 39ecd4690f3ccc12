"""Transcribes live audio: mono 16-bit samples at 16 kHz, from standard input.

arecord -q -t raw -f S16_LE -r 16000 | python examples/dictation.py whisper:tiny
"""

import sys
import threading

import numpy as np
import sedum

model = sedum.Model(sedum.Store().pull(sys.argv[1]))
listener, transcription = model.listen(sample_rate=16000)


def record() -> None:
    """Stands in for the app's audio callback, with a tenth of a second at a time."""
    with listener:  # Closing the listener ends the audio, and so the loop below.
        while chunk := sys.stdin.buffer.read(3200):
            listener.push(np.frombuffer(chunk, np.int16))


threading.Thread(target=record, daemon=True).start()
for event in transcription:
    if isinstance(event, sedum.Partial):
        print("so far:", event.text.strip(), flush=True)
    elif isinstance(event, sedum.Segment):
        print("final:", event.text.strip(), flush=True)
