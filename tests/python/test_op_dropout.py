"""An exported op's dropout follows PyTorch's generator."""

import support
from kernel.philox import mask
from python.exported import OpCase, torch

P = 0.25
SPEC = {"name": "dropped", "shape": [8, 64], "dtype": "fp32", "norm": "none", "dropout": P, "backward": True}


@support.on_each_device
class Dropout(OpCase):
    def test_a_given_seed_makes_the_manuals_mask(self):
        seed = -(2**62) - 12345
        x = torch.ones(3, 64, device=self.where)
        (y,) = self.op(SPEC)(x, torch.tensor([seed], device=self.where))
        self.assertEqual((y != 0).flatten().tolist(), mask(seed, 0, P, x.numel()))

    def test_each_call_has_a_new_mask_and_manual_seed_brings_them_back(self):
        op, x = self.op(SPEC), self.random(8, 64)
        for function in [op, torch.compile(lambda x: op(x), fullgraph=True, backend="aot_eager")]:
            runs = []
            for _ in range(2):
                torch.manual_seed(7)
                runs.append([function(x)[0], function(x=x)[0]])
            self.assertFalse(torch.equal(*runs[0]))
            torch.testing.assert_close(*runs, rtol=0, atol=0)

    def test_the_gradient_is_zero_just_where_the_output_is_under_checkpointing_too(self):
        from torch.utils.checkpoint import checkpoint

        op = self.op(SPEC)

        def squared(x):
            return op(x)[0].square()

        for function in [squared, lambda x: checkpoint(squared, x, use_reentrant=False)]:
            x = self.random(8, 64, grad=True)
            y = function(x)
            torch.rand(1, device=self.where)
            y.sum().backward()
            self.assert_close(x.grad, torch.where(y != 0, 2 * x / (1 - P) ** 2, 0))


@support.needs_gpu
class InACudaGraph(OpCase):
    device = "cuda"

    def test_each_replay_has_a_new_mask(self):
        op, x = self.op(SPEC), self.random(8, 64)
        op(x)
        graph, masks = torch.cuda.CUDAGraph(), set()
        with torch.cuda.graph(graph):
            (y,) = op(x)
        for _ in range(10):
            graph.replay()
            masks.add(tuple((y != 0).flatten().tolist()))
        self.assertEqual(len(masks), 10)
