import json
import os
import subprocess
from pathlib import Path

import pytest


@pytest.mark.parametrize("quant, bound", [("int4", 0.11), ("int8", 0.003)])
def test_smollm2_stays_close_to_f32(sedum_binary, smollm2_checkpoint, tmp_path, quant, bound):
    folder = os.environ.get("SEDUM_DATA_DIR")
    texts = sorted(Path(folder).glob("text/*.txt")) if folder else []
    if not texts:
        pytest.skip("SEDUM_DATA_DIR does not name a folder with text/*.txt, such as WikiText-2")
    model = [smollm2_checkpoint, "--quant", quant, "--against", smollm2_checkpoint]
    command = [sedum_binary, "eval", *model, "--text", texts[0], "--tokens", "4096", "--json"]
    output = subprocess.check_output(command, env=os.environ | {"SEDUM_HOME": str(tmp_path)})
    assert json.loads(output)["kl"] <= bound
