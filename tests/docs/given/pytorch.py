import json
import sys
from pathlib import Path

import torch

sys.path.append("ops")
x, r = torch.randn(2, 1, 4, 3072, dtype=torch.bfloat16)
g, s, h = torch.randn(3, 1, 1, 3072, dtype=torch.bfloat16)
w = torch.randn(3072, dtype=torch.bfloat16)
spec = {"shape": [4, 3072], "dtype": "bf16", "norm": "rms", "residual": True, "weight": True, "backward": True}
Path("spec.json").write_text(json.dumps(spec))


def reference_function(x, residual, weight):
    updated = x + residual
    return torch.nn.functional.rms_norm(updated, weight.shape, weight, 1e-6), updated
