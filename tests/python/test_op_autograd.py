"""An exported op under autograd and torch.compile."""

import support
from python.exported import ADD_RMS, GATED, OpCase, add_rms, gated, torch


@support.on_each_device
class Autograd(OpCase):
    def test_opcheck(self):
        op, inputs = self.op(GATED), self.gated_inputs(grad=True)
        verdicts = torch.library.opcheck(op.overload, tuple(inputs[name] for name in op.input_names))
        plain = [inputs[name].detach() for name in op.input_names]
        verdicts |= torch.library.opcheck(op._into, (*plain, torch.empty_like(plain[0]), None))
        self.assertEqual(set(verdicts.values()), {"SUCCESS"})

    def test_a_gradient_with_stride_zero_is_right_each_time(self):
        op, inputs = self.op(GATED), self.gated_inputs(tokens=300, grad=True)
        leaves = list(inputs.values())
        first = torch.autograd.grad(op(**inputs)[0].sum(), leaves)
        torch.testing.assert_close(first, torch.autograd.grad(gated(**inputs)[0].sum(), leaves), rtol=1e-3, atol=1e-3)
        for _ in range(20):
            again = torch.autograd.grad(op(**inputs)[0].sum(), leaves)
            self.assertTrue(all(map(torch.equal, first, again)))

    def test_derivatives_that_it_lacks_are_errors_and_not_zeros(self):
        op, inputs = self.op(ADD_RMS), self.add_rms_inputs(5, grad=True)
        (first,) = torch.autograd.grad(op(**inputs)[0].sum(), inputs["x"], create_graph=True)
        self.assertRaisesRegex(RuntimeError, "no second derivative", first.sum().backward)
        inputs, forward_ad = self.add_rms_inputs(5), torch.autograd.forward_ad
        op(**inputs)
        with forward_ad.dual_level(), self.assertRaisesRegex(RuntimeError, "no forward-mode derivative"):
            op(**inputs | {"x": forward_ad.make_dual(inputs["x"], inputs["residual"])})

    def test_equal_gradients_are_one_tensor(self):
        op, inputs = self.op(ADD_RMS), self.add_rms_inputs(5, grad=True)
        of_x, of_residual = torch.autograd.grad(op(**inputs)[0].square().sum(), [inputs["x"], inputs["residual"]])
        self.assertEqual(of_x.data_ptr(), of_residual.data_ptr())
        inputs["residual"].requires_grad_(False)
        self.assert_agrees(op, add_rms, inputs)

    def test_a_gradient_that_the_spec_lacks_is_an_error(self):
        for backward in (False, ["x"]):
            y, _ = self.op(ADD_RMS, backward=backward)(**self.add_rms_inputs(5, grad=True))
            with self.assertRaisesRegex(RuntimeError, 'needs a gradient; add it to "backward"'):
                y.sum().backward()

    def test_activation_checkpointing(self):
        from torch.utils.checkpoint import checkpoint

        op = self.op(GATED)
        self.assert_agrees(
            lambda **inputs: checkpoint(op, use_reentrant=False, **inputs), gated, self.gated_inputs(grad=True)
        )

    def compiled(self, function):
        torch._dynamo.reset()
        backend = "inductor" if self.where == "cuda" else "aot_eager"
        return torch.compile(function, fullgraph=True, dynamic=True, backend=backend)

    def test_compiles_once_for_every_length(self):
        op, flat = self.op(GATED), self.op(ADD_RMS)

        def both(**inputs):
            y, updated = op(**inputs)
            return flat(x=y, residual=updated, weight=inputs["gate"][0, 0])

        def wanted(**inputs):
            return add_rms(*gated(**inputs), inputs["gate"][0, 0])

        compiled = self.compiled(both)
        self.assert_agrees(compiled, wanted, self.gated_inputs(tokens=5, grad=True))
        database = self.folder / "ops.db"
        stored = database.exists() and database.read_bytes()
        with torch.compiler.set_stance("fail_on_recompile"):
            for tokens in range(6, 106):
                inputs = self.gated_inputs(tokens=tokens, grad=True)
                self.assert_close(compiled(**inputs), wanted(**inputs))
        self.assertEqual(database.exists() and database.read_bytes(), stored)

    def test_compiles_when_it_writes_into_tensors(self):
        op = self.op(ADD_RMS, in_place={"updated": "residual"}, eps="[]", backward=False)
        inputs = self.add_rms_inputs(5)
        wanted = add_rms(**inputs)
        y, _ = self.compiled(lambda **given: op(**given, eps=1e-6))(**inputs)
        self.assert_close((y, inputs["residual"]), wanted)
