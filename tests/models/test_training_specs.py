"""The specs for training against PyTorch's own loss, dropout and LayerNorm, and its gradients of them."""

import support
from kernel.harness import ValueCase, one_test_each
from kernel.philox import mask
from python.exported import OpCase, torch

CAPS = {"llama3_cross_entropy": None, "qwen3_cross_entropy": None, "gemma_cross_entropy": 30}
BERT = "bert_dropout_add_norm"
IGNORED = -100


def spec_of(name, **sizes):
    spec = support.config(name)
    return spec | {"sizes": spec["sizes"] | sizes}


@support.on_each_device
class AgainstPyTorch(OpCase):
    def assert_within_bf16(self, got, wanted):
        torch.testing.assert_close(got.double(), wanted, rtol=2**-7, atol=1e-5 * wanted.abs().max().item())

    @one_test_each(CAPS)
    def test_loss_and_gradient_of(self, name):
        spec, cap = spec_of(name, M=5), CAPS[name]
        vocabulary = spec["sizes"]["D"]
        logits = (self.random(5, vocabulary) * 12).bfloat16()
        labels = torch.tensor([0, IGNORED, vocabulary - 1, 77777, logits[4].argmax()], device=self.where)
        exact = logits.double().requires_grad_()
        losses = torch.nn.functional.cross_entropy(
            cap * (exact / cap).tanh() if cap else exact, labels, reduction="none"
        )
        (losses.sum() / 4).backward()
        loss, slope = self.op(spec)(logits, labels, torch.tensor([1 / 4], device=self.where))
        self.assertIs(slope, logits)
        self.assert_close(loss.flatten().double(), losses.detach())
        self.assert_within_bf16(slope, exact.grad)

    def test_berts_chain(self):
        rows, width, probability, seed = 6, 768, 0.5, 11  # which scales exactly, so that no tie of bf16 tips
        tensors = [
            self.random(*shape, dtype=torch.bfloat16, grad=True) for shape in [(rows, width)] * 2 + [[width]] * 2
        ]
        (y,) = self.op(spec_of(BERT, M=rows, D=width))(*tensors, probability, torch.tensor([seed], device=self.where))
        kept = torch.tensor(mask(seed, 0, probability, rows * width), device=self.where).reshape(rows, width)
        x, residual, weight, bias = exact = [each.detach().double().requires_grad_() for each in tensors]
        updated = x * kept / (1 - probability) + residual
        updated = updated + (updated.float().bfloat16() - updated).detach()
        wanted = torch.nn.functional.layer_norm(updated, [width], weight, bias, 1e-12)
        incoming = self.random(rows, width, dtype=torch.bfloat16)
        gradients = torch.autograd.grad(y, tensors, incoming)
        for got, right in zip(
            [y, *gradients], [wanted, *torch.autograd.grad(wanted, exact, incoming.double())], strict=True
        ):
            self.assert_within_bf16(got.detach(), right.detach())


@support.on_each_device
class Kernels(ValueCase):
    @one_test_each([*CAPS, BERT])
    def test_the_check_passes_for(self, name):
        sizes = {} if self.on_gpu else {"M": 3, "D": 520}
        self.check({name: spec_of(name, **sizes)}, "--max-variants", 2 if self.on_gpu else 1)
