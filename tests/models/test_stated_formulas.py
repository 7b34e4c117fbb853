"""Configs for FlyDSL, TileOPs and vLLM against PyTorch statements of what their kernels compute.

None of these libraries runs here: their kernels need a GPU. The statements were written from reading their
source (docs/configs.md gives the versions), so these tests catch a config that says something else, but not a
misreading of the library.
"""

from models.harness import BATCH, EXACT_SHARE, ConfigTest, normal, spread, torch

ROWS, WIDTH = 64, 512
FP8_MAX = 448

# Truncation decides between 126 and 127 for each row's peak by the last bit of the scale: one element a row.
TRUNCATED_EXACT_SHARE = EXACT_SHARE - 1 / WIDTH


def activations():
    """Rows of several magnitudes, the last of them all zero."""
    values = spread(normal(BATCH, ROWS // BATCH, WIDTH)).flatten(0, 1)
    values[-1] = 0
    return values


def rstd(x, eps):
    return (x.float().square().mean(-1, keepdim=True) + eps).rsqrt()


def rms_norm(x, eps):
    return x.float() * rstd(x, eps)


def layer_norm(x):
    return torch.nn.functional.layer_norm(x.float(), (WIDTH,), eps=1e-5)


class StatedFormulaTest(ConfigTest):
    def setUp(self):
        super().setUp()
        self.x, self.residual, self.weight = activations(), activations(), normal(WIDTH)
        self.plain = {"x": self.x, "weight": self.weight}
        self.added = self.plain | {"residual": self.residual}
        self.exact_sum = self.x.float() + self.residual.float()
        self.updated = self.exact_sum.bfloat16()


class FlyDSL(StatedFormulaTest):
    EPS = 1e-5

    def forward_and_backward(self, x, grad_y):
        """The outputs, but for grad_x, and grad_x before it is rounded."""
        n, g = rms_norm(x, self.EPS), grad_y.float() * self.weight
        outputs = {"y": (n * self.weight).bfloat16(), "rstd": rstd(x, self.EPS)}
        outputs["grad_weight"] = (grad_y * n).sum(0).bfloat16()
        return outputs, (g - n * (n * g).mean(-1, keepdim=True)) * outputs["rstd"]

    def test_plain(self):
        grad_y = normal(ROWS, WIDTH)
        outputs, grad_x = self.forward_and_backward(self.x, grad_y)
        inputs = self.plain | {"grad_y": grad_y}
        self.assert_agrees("flydsl_rms_norm", inputs, "--backward", **outputs, grad_x=grad_x.bfloat16())

    def test_fused_add(self):
        grad_y, grad_updated = normal(ROWS, WIDTH), normal(ROWS, WIDTH)
        outputs, grad_sum = self.forward_and_backward(self.updated, grad_y)
        grad_x = (grad_sum + grad_updated).bfloat16()
        outputs |= {"updated": self.updated, "grad_x": grad_x, "grad_residual": grad_x}
        inputs = self.added | {"grad_y": grad_y, "grad_updated": grad_updated}
        self.assert_agrees("flydsl_add_rms_norm", inputs, "--backward", **outputs)

    def check_quant(self, name, inputs, x, **others):
        v = rms_norm(x, self.EPS) * self.weight * inputs.get("smooth", 1)
        scale = v.abs().amax(-1, keepdim=True) / 127
        scale[scale == 0] = 1
        codes = (v * scale.reciprocal()).to(torch.int8)
        self.assert_agrees(name, inputs, exact_share=TRUNCATED_EXACT_SHARE, y=codes, y_scale=scale, **others)

    def test_quant(self):
        smooth = {"smooth": (torch.rand(WIDTH) + 0.5).bfloat16()}
        self.check_quant("flydsl_rms_norm_dynamic_quant", self.plain, self.x)
        self.check_quant("flydsl_rms_norm_smooth_quant", self.plain | smooth, self.x)
        self.check_quant("flydsl_add_rms_norm_dynamic_quant", self.added, self.updated, updated=self.updated)
        self.check_quant("flydsl_add_rms_norm_smooth_quant", self.added | smooth, self.updated, updated=self.updated)


class TileOPs(StatedFormulaTest):
    def test_rms_norm(self):
        self.assert_agrees("tileops_rms_norm", self.plain, y=(rms_norm(self.x, 1e-6) * self.weight).bfloat16())
        y = (rms_norm(self.updated, 1e-6) * self.weight).bfloat16()
        self.assert_agrees("tileops_fused_add_rms_norm", self.added, y=y, updated=self.updated)

    def test_layer_norm(self):
        bias = normal(WIDTH)
        y = (layer_norm(self.x) * self.weight + bias).bfloat16()
        self.assert_agrees("tileops_layer_norm", self.plain | {"bias": bias}, y=y)
        variance, mean = torch.var_mean(self.exact_sum, -1, correction=0, keepdim=True)
        y = ((self.updated - mean) * (variance + 1e-5).rsqrt() * self.weight + bias).bfloat16()
        self.assert_agrees("tileops_fused_add_layer_norm", self.added | {"bias": bias}, y=y, updated=self.updated)

    def test_ada_layer_norm(self):
        scale, shift, gate = normal(3, ROWS, WIDTH)
        inputs, y = {"x": self.x, "scale": scale, "shift": shift}, scale * layer_norm(self.x) + shift
        self.assert_agrees("tileops_ada_layer_norm", inputs, y=y.bfloat16())
        self.assert_agrees("tileops_ada_layer_norm_zero", inputs | {"gate": gate}, y=(gate * y).bfloat16())


class VLLM(StatedFormulaTest):
    EPS = 1e-5

    def setUp(self):
        super().setUp()
        self.plain["eps"] = self.added["eps"] = self.EPS

    def rounded_once(self, x):
        return (rms_norm(x, self.EPS) * self.weight).bfloat16()

    @staticmethod
    def codes(values):
        return values.clamp(-FP8_MAX, FP8_MAX).to(torch.float8_e4m3fn)

    def test_unquantised(self):
        self.assert_agrees("vllm_rms_norm", self.plain, y=self.rounded_once(self.x))
        y = self.rounded_once(self.updated)
        self.assert_agrees("vllm_fused_add_rms_norm", self.added, y=y, updated=self.updated)

    def test_given_scale(self):
        scale = torch.tensor([0.0123])
        y = self.codes(self.rounded_once(self.updated).float() * scale.reciprocal())
        self.assert_agrees("vllm_add_rms_norm_fp8_tensor", self.added | {"y_scale": scale}, y=y, updated=self.updated)

    def check_dynamic(self, name, inputs, x, group=WIDTH, **others):
        v = (rms_norm(x, self.EPS).bfloat16() * self.weight).float().unflatten(-1, (-1, group))
        peak = v.abs().amax(-1).clamp(max=inputs.get("scale_ub", torch.inf))
        scale = (peak / FP8_MAX).clamp(min=1 / (FP8_MAX * 512))
        y = self.codes(v / scale[..., None]).flatten(1)
        self.assert_agrees(name, inputs, y=y, y_scale=scale, **others)

    def test_dynamic_scales(self):
        self.check_dynamic("vllm_rms_norm_fp8_token", self.plain, self.x)
        self.check_dynamic("vllm_add_rms_norm_fp8_token", self.added, self.exact_sum, updated=self.updated)
        capped = self.added | {"scale_ub": torch.tensor([3.3])}
        self.check_dynamic("vllm_add_rms_norm_fp8_token_capped", capped, self.exact_sum, updated=self.updated)
        self.check_dynamic("vllm_add_rms_norm_fp8_group", self.added, self.exact_sum, 128, updated=self.updated)

    def test_power_of_two_scales(self):
        v = self.rounded_once(self.updated).float().unflatten(-1, (-1, 128))
        scale = (v.abs().amax(-1) / FP8_MAX).clamp(min=1e-10).log2().ceil().exp2()
        y = self.codes(v / scale[..., None]).flatten(1)
        self.assert_agrees("vllm_add_rms_norm_fp8_group_pow2", self.added, y=y, y_scale=scale, updated=self.updated)
