"""python write_lfm3.py FOLDER SETTINGS TOKENS

Writes a tiny checkpoint and its logits. It needs a newer Transformers than the other tests have.
"""

import json
import sys
from pathlib import Path

import numpy as np
from support.checkpoints import write_checkpoint
from support.quality import reference_logits

folder = Path(sys.argv[1])
model = write_checkpoint(folder, "lfm3", **json.loads(sys.argv[2]))
np.save(folder / "logits.npy", reference_logits(model, json.loads(sys.argv[3])))
