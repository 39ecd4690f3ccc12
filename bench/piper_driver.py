"""Speaks each line of standard input into FOLDER/N.raw, as floats at 16 kHz.

python piper_driver.py VOICE.onnx FOLDER
"""

import importlib
import subprocess
import sys
from pathlib import Path


def main(model: str, folder: str) -> None:
    piper = importlib.import_module("piper")
    voice = piper.PiperVoice.load(model)
    # Without noise, a text always gives the same sound.
    steady = piper.SynthesisConfig(noise_scale=0, noise_w_scale=0)
    Path(folder).mkdir(exist_ok=True)
    for index, line in enumerate(sys.stdin):
        sound = b"".join(part.audio_int16_bytes for part in voice.synthesize(line.strip(), steady))
        given = ["-f", "s16le", "-ar", str(voice.config.sample_rate), "-i", "-"]
        wanted = ["-f", "f32le", "-ar", "16000", f"{folder}/{index}.raw"]
        subprocess.run(["ffmpeg", "-v", "error", "-y", *given, *wanted], input=sound, check=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
