"""python convert_with_llama_cpp.py SOURCE ARGUMENT...

Runs llama.cpp's converter. It knows tokenizers by checksum, so it is told the tiny one's kind.
"""

import importlib
import runpy
import sys

source = sys.argv.pop(1)
sys.path[:0] = [source, f"{source}/gguf-py"]
base = importlib.import_module("conversion.base").TextModel
base.get_vocab_base_pre = lambda *_: "gpt-2"
for module, name in (("gemma", "Gemma2Model"), ("gemma", "Gemma4Model"), ("phi", "Phi3MiniModel")):
    getattr(importlib.import_module(f"conversion.{module}"), name).set_vocab = base._set_vocab_gpt2
runpy.run_path(f"{source}/convert_hf_to_gguf.py", run_name="__main__")
