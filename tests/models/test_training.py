"""A trained language model goes on training alike with its norms and its loss fused. .ci/run downloads it."""

import copy

from models.harness import require, torch
from python.test_fusion import FusionCase

transformers = require("transformers")

CHECKPOINT = "distilbert/distilgpt2"
BATCHES, EPOCHS, TOKENS = 2, 10, 8
NO_DROPOUT = {"attn_pdrop": 0.0, "embd_pdrop": 0.0, "resid_pdrop": 0.0}
TEXT = "A kernel that reads each byte once can be as fast as a copy, and no kernel can be faster than that. "


class DistilGPT2(FusionCase):
    def losses(self, model, forward, batches):
        optimiser = torch.optim.SGD(model.train().parameters(), lr=1e-3)
        losses = []
        for batch in batches:
            loss = forward(input_ids=batch, labels=batch, use_cache=False).loss
            loss.backward()
            optimiser.step()
            optimiser.zero_grad()
            losses.append(loss.item())
        return torch.tensor(losses)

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
        twin = copy.deepcopy(model)

        wanted = self.losses(twin, twin, batches)
        torch.testing.assert_close(self.losses(model, self.compiled(model), batches), wanted, rtol=0, atol=1e-3)
        self.assertLess(wanted[-BATCHES:].mean(), wanted[:BATCHES].mean() - 0.5)
        report = self.backend.report()
        self.assertEqual(sum("logsumexp" in str(outcome) for outcome in report.fused), 1, report)
        self.assertEqual(report.left, [])
