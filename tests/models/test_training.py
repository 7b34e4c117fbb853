"""Language models train alike with their norms and their loss fused. .ci/run downloads the trained one."""

import copy
import functools

import support
from models.harness import require, torch
from python.test_fusion import FusionCase

transformers = require("transformers")

CHECKPOINT = "distilbert/distilgpt2"
BATCHES, EPOCHS, TOKENS = 2, 10, 8
NO_DROPOUT = {"attn_pdrop": 0.0, "embd_pdrop": 0.0, "resid_pdrop": 0.0}
TEXT = "A kernel that reads each byte once can be as fast as a copy, and no kernel can be faster than that. "


def losses(forward, optimiser, batches):
    found = []
    for batch in batches:
        loss = forward(input_ids=batch, labels=batch, use_cache=False).loss
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        found.append(loss.item())
    return torch.tensor(found)


class TrainingCase(FusionCase):
    def assert_trains_alike(self, model, compile_model, optimiser_of, batches, **tolerances):
        twin = copy.deepcopy(model.train())
        wanted = losses(twin, optimiser_of(twin.parameters()), batches)
        got = losses(compile_model(model), optimiser_of(model.parameters()), batches)
        torch.testing.assert_close(got, wanted, **tolerances, msg=lambda text: f"{text}\n{got}\n{wanted}")
        self.assertLess(wanted[-BATCHES:].mean(), wanted[:BATCHES].mean() - 0.5)
        self.assertEqual(sum("logsumexp" in str(outcome) for outcome in self.backend.report().fused), 1)


class DistilGPT2(TrainingCase):
    def test_twenty_steps_have_the_losses_of_eager_mode(self):
        try:
            model = transformers.AutoModelForCausalLM.from_pretrained(CHECKPOINT, local_files_only=True, **NO_DROPOUT)
        except OSError:
            self.skipTest(f"needs `hf download {CHECKPOINT}`")
        tokenizer = transformers.AutoTokenizer.from_pretrained(CHECKPOINT, local_files_only=True)
        batches = tokenizer(TEXT, return_tensors="pt").input_ids.split(TOKENS, 1)[:BATCHES] * EPOCHS
        model.loss_type = "ForCausalLM"  # its default, whose warning would break the graph
        # Gradients still pass through every layer. Those of the matrices would take most of a minute.
        for parameter in model.parameters():
            parameter.requires_grad_(parameter.ndim == 1)
        descent = functools.partial(torch.optim.SGD, lr=1e-3)
        self.assert_trains_alike(model, self.compiled, descent, batches, rtol=0, atol=1e-3)
        self.assertEqual(self.backend.report().left, [])


@support.needs_gpu
class Qwen3(TrainingCase):
    """The benchmark's model, in bf16 and at its real widths."""

    device = "cuda"

    def test_twenty_steps_have_the_losses_of_eager_mode(self):
        from bench.whole_models import qwen3, tokens

        batches = [tokens(1, 4096) for _ in range(BATCHES)] * EPOCHS
        # Plain descent's steps would be lost in rounding the weights.
        adam = functools.partial(torch.optim.Adam, lr=3e-5)
        fused = functools.partial(torch.compile, backend="fntune")
        self.assert_trains_alike(qwen3(), fused, adam, batches, rtol=torch.finfo(torch.bfloat16).eps, atol=0)
