"""fntune.replace."""

import copy
import os
import pickle
from unittest import mock

import support
from python.exported import OpCase, torch
from python.norms import rms


class ReplaceCase(OpCase):
    def setUp(self):
        super().setUp()
        import fntune

        self.replace = fntune.replace
        environment = mock.patch.dict(os.environ, FNTUNE_DB=str(self.folder / "ops.db"))
        environment.start()
        self.addCleanup(environment.stop)

    def model(self, *layers):
        model = torch.nn.Sequential(torch.nn.Linear(64, 64), *layers).to(self.where)
        for parameter in model.parameters():
            torch.nn.init.normal_(parameter)
        return model


@support.on_each_device
class Replacing(ReplaceCase):
    def test_keeps_parameters_keys_results_and_gradients(self):
        model = self.model(torch.nn.LayerNorm(64), torch.nn.Sequential(torch.nn.RMSNorm(64)))
        original, state = copy.deepcopy(model), model.state_dict(keep_vars=True)
        self.assertEqual(self.replace(model, rows=16), ["1", "2.0"])
        after = model.state_dict(keep_vars=True)
        self.assertEqual([(key, id(value)) for key, value in after.items()], [(k, id(v)) for k, v in state.items()])
        x = self.random(2, 3, 64)
        self.assertIn("fntune", type(model(x).grad_fn).__name__)
        self.assert_close(model(x), original(x))
        self.assert_close(*(torch.autograd.grad(each(x).sin().sum(), each.parameters()) for each in (model, original)))


class Choosing(ReplaceCase):
    def test_matches_exact_types_and_only_once(self):
        class Special(torch.nn.LayerNorm):
            pass

        shared = torch.nn.LayerNorm(64, bias=False)
        model = self.model(Special(64), shared, shared, torch.nn.LayerNorm((3, 64)))
        self.assertEqual(self.replace(model), ["2", "3"])
        self.assertIs(model[2], model[3])
        self.assertEqual(self.replace(model), [])

    def test_still_works_when_copied_converted_hooked_or_compiled(self):
        model, x = self.model(torch.nn.LayerNorm(64, elementwise_affine=False)), self.random(3, 64)
        wanted = model(x)
        self.replace(model)
        compiled = torch.compile(model, fullgraph=True, backend="aot_eager")
        for each in compiled, copy.deepcopy(model), pickle.loads(pickle.dumps(model)):
            self.assert_close(each(x), wanted)
        self.assert_close(model.double()(x.double()).float(), wanted)

        hooked = self.model(torch.nn.RMSNorm(64))
        hooked[1].register_forward_hook(lambda module, inputs, output: output * 0)
        self.replace(hooked)
        self.assertEqual(hooked(x).abs().max(), 0)

    def test_leaves_to_pytorch_what_its_op_does_not_do(self):
        def with_other_eps(model):
            model[1].eps = 100.0
            return model(x)

        def without_bias(model):
            model[1].bias = None
            return model(x)

        def tangent(model):
            with torch.autograd.forward_ad.dual_level():
                return torch.autograd.forward_ad.unpack_dual(model(torch.autograd.forward_ad.make_dual(x, x.sin())))

        x, original = self.random(3, 64), self.model(torch.nn.LayerNorm(64))
        for index, use in enumerate(
            [
                with_other_eps,
                without_bias,
                tangent,
                lambda model: torch.func.jvp(model, (x,), (x.sin(),)),
                lambda model: torch.vmap(model)(x),
                lambda model: torch.fx.symbolic_trace(model)(x),
                lambda model: model(torch.nested.nested_tensor([x, x[1:]], layout=torch.jagged)).values(),
            ]
        ):
            with self.subTest(index):
                replaced = copy.deepcopy(original)
                self.replace(replaced)
                self.assert_close(use(replaced), use(copy.deepcopy(original)))
        self.replace(original)
        self.assertRaisesRegex(RuntimeError, "normalized_shape", original[1], x[:, :1])

    def test_a_users_own_norm(self):
        import fntune

        class Norm(torch.nn.Module):
            def __init__(self, weight, function=rms):
                super().__init__()
                self.weight, self.function = weight, function

            def forward(self, x):
                return self.function(x, self.weight)

        model, x = self.model(Norm(torch.nn.Parameter(self.random(64)))).eval(), self.random(3, 64)
        wanted, old = model(x), model[1]
        for message, maker in {
            "own 'weight', not a copy": copy.deepcopy,
            "state_dict keys": lambda norm: torch.nn.Identity(),
        }.items():
            with self.assertRaisesRegex(ValueError, f"replacement of 1 .*{message}"):
                self.replace(model, {torch.nn.Linear: copy.copy, Norm: maker})
            self.assertIs(model[1], old)
        op = fntune.from_torch(rms, x, self.random(64))
        self.assertEqual(self.replace(model, {Norm: lambda norm: Norm(norm.weight, op)}), ["1"])
        self.assertFalse(model[1].training)
        self.assert_close(model(x), wanted)

    def test_the_model_itself_cannot_be_replaced(self):
        with self.assertRaisesRegex(ValueError, "only submodules"):
            self.replace(torch.nn.LayerNorm(64))
