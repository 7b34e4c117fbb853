"""Dropout in the chain around a norm. Masks are not eager mode's, so each test reads them from the gradients."""

import functools

import support
from python.exported import torch
from python.norms import layer, rms
from python.test_spellings import SpellingCase
from python.test_tracing import TracingCase

F = torch and torch.nn.functional
SHARE = 0.25


def dropout(x):
    return F.dropout(x, SHARE)


def post_norm(x, residual, weight, drop=dropout):
    return F.layer_norm(drop(x) + residual, weight.shape, weight)


def outputs_and_gradients(function, *inputs):
    y = function(*inputs)
    return y.clone(), *[gradient.clone() for gradient in torch.autograd.grad(y.sin().sum(), inputs)]


def full_tensors_kept(function, *inputs):
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(saved.append, lambda packed: None):
        function(*inputs)
    return sum(tensor.numel() == inputs[0].numel() for tensor in saved)


class DropoutCase(SpellingCase):
    def inputs(self, tokens=20):
        return *[self.random(2, tokens, 64, grad=True) for _ in "xr"], self.random(64, grad=True)

    def mask_of(self, fused, *inputs):
        """Once forward and backward have both agreed with PyTorch under that mask."""
        got = outputs_and_gradients(fused, *inputs)
        kept = got[1] != 0
        self.assertAlmostEqual(kept.float().mean().item(), 1 - SHARE, delta=0.05)
        masked = functools.partial(post_norm, drop=lambda x: x * kept / (1 - SHARE))
        self.assert_close(got, outputs_and_gradients(masked, *inputs))
        return kept

    def assert_unrelated(self, first, second):
        self.assertAlmostEqual((first == second).float().mean().item(), SHARE**2 + (1 - SHARE) ** 2, delta=0.05)

    def assert_follows_the_seed(self, fused):
        inputs, masks = self.inputs(), []
        for _ in range(2):
            torch.manual_seed(1)
            masks += [self.mask_of(fused, *inputs), self.mask_of(fused, *inputs)]
        self.assert_close(masks[:2], masks[2:])
        self.assert_unrelated(*masks[:2])


class InTheBackend(DropoutCase):
    def test_backward_keeps_only_the_sum(self):
        compiled = self.compiled(post_norm, dynamic=True)
        self.assert_follows_the_seed(compiled)
        inputs = self.inputs(tokens=31)
        self.mask_of(compiled, *inputs)
        self.assertEqual(full_tensors_kept(compiled, *inputs), 1)
        (outcome,) = self.backend.report()
        self.assertEqual(outcome.spec["formula"], ["y = dropout(x0, 0.25) + x1", "y1 = layer_norm(y, 1e-05) * x2"])

    def test_with_no_dropout_the_sum_is_not_stored(self):
        compiled = self.compiled(lambda *inputs: post_norm(*inputs, drop=lambda x: x))
        self.assertEqual(full_tensors_kept(compiled, *self.inputs()), 2)
        (outcome,) = self.backend.report()
        self.assertEqual(outcome.spec["formula"], ["y = layer_norm(x0 + x1, 1e-05) * x2"])

    def test_each_dropout_has_one_mask_of_its_own_from_one_draw(self):
        def function(x, z):
            normalized, shared = rms(x), dropout(z)
            return dropout(normalized), dropout(normalized), dropout(layer(z)), shared, rms(shared), shared.cumsum(0)

        graphs = []
        backend = functools.partial(
            self.backend.compile_graph, downstream=lambda module, _: graphs.append(module) or module
        )
        *masked, normalized, sums = torch.compile(function, backend=backend)(*self.random(2, 2, 20, 64))
        self.assert_close((normalized, sums), (rms(masked[-1]), masked[-1].cumsum(0)))
        for first, second in zip(masked, masked[1:], strict=False):
            self.assert_unrelated(first != 0, second != 0)
        self.assertEqual((graphs[0].code.count("randint("), graphs[0].code.count("dropout(")), (1, 0))

    def test_across_a_view(self):
        def function(x, residual, weight):
            return post_norm(x.view(-1, 64), residual.view(-1, 64), weight, lambda _: dropout(x).view(-1, 64))

        compiled = self.compiled(function)
        self.mask_of(lambda *inputs: compiled(*inputs).view(2, -1, 64), *self.inputs())
        self.assertIn("dropout", str(self.backend.report().fused[0]))

    def test_a_dropout_that_is_broadcast_stays_outside(self):
        y = self.compiled(lambda x, weight: rms(x) * dropout(weight))(*self.inputs()[1:])
        self.assertTrue(0 < (y == 0).all(1).all(0).sum() == (y == 0).any(1).any(0).sum())

    def test_fallback_random_keeps_eager_modes_masks(self):
        inputs, runs = self.inputs(), []
        with torch._inductor.config.patch(fallback_random=True):
            for function in self.compiled(post_norm), post_norm:
                torch.manual_seed(1)
                runs.append(outputs_and_gradients(function, *inputs))
        self.assert_close(*runs)
        self.assertIn("eager mode's mask", str(self.backend.report()))


@support.on_each_device
class ThroughInductor(DropoutCase):
    def test_a_checkpoint_makes_the_same_mask_again(self):
        checkpointed = functools.partial(torch.utils.checkpoint.checkpoint, use_reentrant=False)
        self.assert_follows_the_seed(torch.compile(lambda *x: checkpointed(post_norm, *x), backend="fntune"))
        self.assertIn("dropout", str(self.backend.report().fused[0]))

    def test_each_replay_of_a_cuda_graph_has_a_new_mask(self):
        if self.where != "cuda":
            self.skipTest("only a GPU has CUDA graphs")
        from torch._dynamo.utils import counters

        counters.clear()
        compiled, inputs, masks = torch.compile(post_norm, backend="fntune", mode="reduce-overhead"), self.inputs(), []
        for _ in range(5):
            torch.compiler.cudagraph_mark_step_begin()
            masks.append(self.mask_of(compiled, *inputs))
        self.assert_unrelated(*masks[-2:])
        self.assertEqual((len(self.backend.report().fused), counters["inductor"]["cudagraph_skips"]), (1, 0))


@support.on_each_device
class FromTorch(TracingCase, DropoutCase):
    def test_follows_the_seed_and_is_checked_but_for_its_mask(self):
        op = self.trace(post_norm, *self.inputs())
        self.assert_follows_the_seed(functools.partial(torch.utils.checkpoint.checkpoint, op, use_reentrant=False))
        with self.assertRaisesRegex(AssertionError, "differs"):
            op.check(functools.partial(post_norm, drop=torch.nn.Dropout(2 * SHARE)))
        with self.assertRaisesRegex(ValueError, "dropout: it works on an operand that is then broadcast"):
            self.trace(lambda x, weight: rms(x) * dropout(weight), *self.inputs()[1:])
