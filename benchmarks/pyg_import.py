"""Import this before PyTorch Geometric, which in 2.8 still calls `torch.jit.script`. Torch 2.16 has none.

It scripts two classes for pooling, which neither the benchmarks nor the tests use.
"""

import torch

torch.jit.script = getattr(torch.jit, "script", lambda code: code)
