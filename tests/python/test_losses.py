"""Cross-entropy through the backend and from_torch."""

import functools
import itertools
import random
import re

import support
from python.exported import torch
from python.test_fusion import FusionCase
from python.test_tracing import TracingCase

F = torch and torch.nn.functional
CLASSES = 67


def flattened(logits, labels, **options):
    return F.cross_entropy(logits.float().view(-1, CLASSES), labels.view(-1), **options)


def shifted_logits(logits, labels, **options):
    rows = logits.float()[..., :-1, :].contiguous()
    return F.cross_entropy(rows.view(-1, CLASSES), labels[..., 1:].reshape(-1), **options)


def shifted_labels(logits, labels, **options):
    """As transformers has it."""
    following = F.pad(labels, (0, 1), value=options.get("ignore_index", -100))[..., 1:].contiguous()
    return flattened(logits, following, **options)


def classes_second(logits, labels, **options):
    return torch.nn.CrossEntropyLoss(**options)(logits.transpose(1, 2), labels)


def in_two_steps(logits, labels, label_smoothing=0, **options):
    return F.nll_loss(logits.log_softmax(-1, torch.float32).flatten(0, 1), labels.flatten(), **options)


def capped(logits, cap=3.0):
    return torch.tanh(logits / cap) * cap


SPELLINGS = flattened, shifted_logits, shifted_labels, classes_second, in_two_steps


class LossCase(FusionCase):
    def batch(self, tokens=5, ignored=-100, dtype=None):
        labels = torch.randint(CLASSES, (2, tokens), device=self.where)
        labels[0, 1], labels[1, 1], labels[1, 2] = ignored, 0, CLASSES - 1
        return (3 * self.random(2, tokens, CLASSES, dtype=dtype)).requires_grad_(), labels


def with_logits(spelling, change, options, logits, labels):
    """Returning them gives their gradient a second part."""
    logits = change(logits)
    return spelling(logits, labels, **options) / 7, logits


class InTheBackend(LossCase):
    def test_spellings_with_random_options(self):
        generator, reductions = random.Random(0), itertools.cycle(["mean", "none", "sum"])
        for spelling in SPELLINGS:
            ignored, smoothing = generator.choice([-100, 0, 5, CLASSES]), generator.choice([0.0, 0.2])
            options = {"reduction": next(reductions), "ignore_index": ignored, "label_smoothing": smoothing}
            with self.subTest(spelling.__name__, **options):
                (spec,) = self.fused(functools.partial(spelling, **options), *self.batch(ignored=ignored))
                self.assertEqual((list(spec["outputs"]), "backward" in spec), (["y", "peak", "log_total"], False))

    def test_a_soft_cap_at_any_length(self):
        function = functools.partial(
            with_logits, shifted_labels, functools.partial(capped, cap=2.0), {"label_smoothing": 0.1}
        )
        compiled = self.compiled(function, dynamic=True)
        for tokens in 5, 7:
            self.assert_same(compiled, function, *self.batch(tokens))
        (outcome,) = self.backend.report()
        self.assertRegex(outcome.spec["formula"][0], r"y = tanh\(x0 / \w+\) \* \w+$")
        self.assertEqual(outcome.spec["backward"], ["x0"])

    def test_masked_classes_large_logits_and_no_label_at_all(self):
        logits, labels = self.batch()
        logits.data[..., 1:5], logits.data[1] = -torch.inf, logits.data[1] + 1e4
        labels.clamp_(min=5)
        compiled = self.compiled(flattened)
        self.assert_close(*[torch.autograd.grad(10 * each(logits, labels), logits) for each in (compiled, flattened)])
        loss = compiled(logits, torch.full_like(labels, -100))
        self.assertTrue(loss.isnan())
        self.assertEqual(torch.autograd.grad(loss, logits)[0].count_nonzero(), 0)

    def test_says_why_it_left_a_loss(self):
        def also_returned(x, labels):
            return F.nll_loss(logs := F.log_softmax(x, 1), labels), logs

        logits, labels = self.random(4, CLASSES, grad=True), torch.arange(4)
        for reason, function in {
            "class weights": lambda x, labels: F.cross_entropy(x, labels, torch.arange(1.0, CLASSES + 1)),
            "probabilities": lambda x, labels: F.cross_entropy(x, x.detach().softmax(-1)),
            "only a few classes": lambda x, labels: F.cross_entropy(x[:, :4], labels),
            "needed elsewhere": also_returned,
            "cannot express elu": lambda x, labels: F.cross_entropy(F.elu(x), labels),
        }.items():
            with self.subTest(reason):
                self.assertEqual(self.fused(function, logits, labels), [])
                self.assertRegex(str(self.backend.report()), f"left .*{reason}")

    def test_attentions_softmax_is_not_touched(self):
        def function(x):
            q = F.layer_norm(x, (64,))
            return F.dropout((q @ q.mT / 8).softmax(-1), 0.0) @ q

        (spec,) = self.fused(function, *self.rows())
        self.assertEqual((spec["formula"], len(self.backend.report())), (["y = layer_norm(x0, 1e-05)"], 1))


@support.on_each_device
class ThroughInductor(LossCase):
    def test_bf16_logits_are_never_copied_and_a_label_out_of_range_fails(self):
        from torch._inductor.utils import run_and_get_code

        def gradient_through(function, logits, labels):
            loss, _ = function(logits, labels)
            return loss, *torch.autograd.grad(loss, logits)

        function = functools.partial(
            with_logits, shifted_labels, lambda logits: logits @ torch.eye(CLASSES).to(logits), {}
        )
        compiled, (logits, labels) = torch.compile(function, backend="fntune"), self.batch(dtype=torch.bfloat16)
        with torch._functorch.config.patch(enable_autograd_cache=False):
            got, code = run_and_get_code(gradient_through, compiled, logits, labels)
        torch.testing.assert_close(got, gradient_through(function, logits, labels))
        self.assertEqual(len(self.backend.report().fused), 1)
        dtypes = re.findall(rf"empty_strided_\w+\(\((?:2, 5|10), {CLASSES}\), .*, torch\.(\w+)\)", "".join(code))
        self.assertEqual(set(dtypes), {"bfloat16"})
        # On a GPU it would end the process's use of CUDA.
        for label in [-1, CLASSES] if self.where == "cpu" else []:
            with self.assertRaisesRegex(RuntimeError, "index out of bounds"):
                compiled(logits, torch.full_like(labels, label))


@support.on_each_device
class FromTorch(TracingCase, LossCase):
    def test_a_capped_and_smoothed_loss_over_a_given_count(self):
        def function(logits, labels, count):
            return shifted_labels(capped(logits), labels, reduction="sum", label_smoothing=0.1) / count

        count = torch.tensor(6.0, device=self.where)
        op = self.trace(function, *self.batch(), count)
        self.assert_same(op, function, *self.batch(tokens=8), count)
        reads = [operand.name for operand in op.op.library.backward_inputs]
        self.assertCountEqual(reads, ["logits", "labels", "mean", "grad_y"])
        self.assertFalse(any(node.reduces for node in op.op.description.passes[1].nodes))

    def test_what_it_refuses(self):
        for message, function in {
            "class weights": lambda x, labels: flattened(x, labels, weight=x[0, 0].detach()),
            "logsumexp: it works on the logits": lambda x, labels: (
                flattened(z := capped(x), labels) + z.logsumexp(-1).sum()
            ),
        }.items():
            with self.subTest(message), self.assertRaisesRegex(ValueError, message):
                self.trace(function, *self.batch())
