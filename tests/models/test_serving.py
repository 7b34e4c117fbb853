"""The specs for serving engines against PyTorch statements of what the engines' kernels do to their tensors.

The statements were written from reading the engines' source, so they cannot catch a misreading of it.
"""

import support
from kernel.harness import one_test_each
from models import serving
from models.harness import normal, safetensors, torch
from python.exported import OpCase

EPS = 1e-5
Q_HEADS, KV_HEADS, HEAD = 32, 8, 128
TOKENS, POSITIONS, BLOCKS, BLOCK = 24, 50, 2, 16
PADDING_SLOT = {"vllm": -1, "sglang": 0}
ROWS, WIDTH = 130, 384  # so that tiles are padded
FP8_MAX = 448
E2M1 = [0, 0.5, 1, 1.5, 2, 3, 4, 6]
# A rounding that is missing or spare changes several elements in 100. Another order of additions tips far fewer.
EXACT_SHARE = 0.997


def rms_norm(x):
    return x.float() * (x.float().square().mean(-1, keepdim=True) + EPS).rsqrt()


def norm_and_rotate(heads, weight, table, positions, is_interleaved=False):
    n = rms_norm(heads) * weight
    cos, sin = table[positions, None].float().chunk(2, -1)
    pairs = (slice(0, None, 2), slice(1, None, 2)) if is_interleaved else (slice(HEAD // 2), slice(HEAD // 2, None))
    a, b = (n[..., columns] for columns in pairs)
    rotated = torch.empty_like(heads)
    rotated[..., pairs[0]], rotated[..., pairs[1]] = a * cos - b * sin, a * sin + b * cos
    return rotated


def fp8(values):
    return values.float().clamp(-FP8_MAX, FP8_MAX).to(torch.float8_e4m3fn)


def fp4(values):
    """The nearest code, and of two the even one. The even column is the low nibble."""
    evens_first = torch.tensor([0, 2, 4, 6, 1, 3, 5, 7])
    distances = (values.abs().clamp(max=E2M1[-1])[..., None] - torch.tensor(E2M1)[evens_first]).abs()
    codes = (evens_first[distances.argmin(-1)] + 8 * values.signbit()).to(torch.uint8)
    return codes[..., 0::2] | codes[..., 1::2] << 4


def tiled(scales):
    """As [tiles down, tiles across, 32, 4, 4]."""
    rows, groups = scales.shape
    padded = torch.nn.functional.pad(scales.view(torch.uint8), (0, -groups % 4, 0, -rows % 128))
    tiles = padded.view(-1, 4, 32, padded.size(1) // 4, 4).permute(0, 3, 2, 1, 4)
    return tiles.flatten().view(scales.dtype)


def quantised(v, form, global_scale):
    groups = v.float().flatten(0, -2).unflatten(-1, (-1, {"group": 128, "nvfp4": 16}.get(form, 32)))
    peaks, code = groups.abs().amax(-1), fp4 if "fp4" in form else fp8
    if form == "group":
        scales = (peaks / FP8_MAX).clamp(min=1 / (FP8_MAX * 512))
        scaled = groups / scales[..., None]
    elif form == "nvfp4":
        scales = fp8(global_scale * peaks / E2M1[-1])
        scaled = groups * (global_scale / scales.float()).nan_to_num(posinf=0)[..., None]
    else:
        exponents = (peaks.double() / (E2M1[-1] if code is fp4 else FP8_MAX)).log2().ceil().clamp(min=-127)
        scales = (exponents + 127).to(torch.uint8).view(torch.float8_e8m0fnu)
        scaled = (groups / exponents.exp2()[..., None]).float()
    return {"y": code(scaled.reshape(v.shape)), "y_scale": scales if form == "group" else tiled(scales)}


def ordinals(tensor):
    """Neighbouring values of a dtype have neighbouring numbers. Each byte of a uint8 tensor has two."""
    if tensor.dtype == torch.float8_e8m0fnu:
        return tensor.view(torch.uint8).int()
    if tensor.dtype == torch.uint8:
        bits, sign = torch.stack([tensor & 15, tensor >> 4], -1).int(), 8
    else:
        bits, sign = tensor.view(torch.uint8).int(), 128
    return torch.where(bits >= sign, sign - bits, bits)


@support.on_each_device
class Serving(OpCase):
    def assert_same(self, got, wanted, label):
        self.assertEqual((got.dtype, got.shape), (wanted.dtype, wanted.shape), label)
        got = got.cpu()
        if wanted.dtype.itemsize == 1:
            steps = (ordinals(got) - ordinals(wanted)).abs()
            is_near, is_same = steps <= 1, steps == 0
        else:
            errors, sizes = (got.float() - wanted.float()).abs(), wanted.float().abs()
            is_near, is_same = errors <= sizes.amax(-1, keepdim=True) / 64, errors <= 1e-6 * sizes
        self.assertTrue(is_near.all(), label)
        self.assertGreaterEqual(is_same.double().mean(), EXACT_SHARE, label)

    def assert_computes(self, spec, operands, tensors, wanted):
        """`operands` makes the op's arguments, as views of an engine's tensors. `wanted` is what becomes of those.

        The outputs that it makes count among the tensors. With no GPU only `run` has a kernel, so that is tried too.
        """
        own = {name: tensor.to(self.where, copy=True) for name, tensor in tensors.items()}
        given = {name: torch.as_tensor(value).cpu().contiguous().clone() for name, value in operands(**own).items()}
        op = self.op(spec)
        outputs = dict(zip(op.output_names, op(**operands(**own)), strict=True))
        for name, tensor in (tensors | wanted).items():
            self.assert_same((outputs | own)[name], tensor, name)

        paths = self.write("spec.json", spec), "--in", self.write("in.safetensors", safetensors.save(given))
        self.fntune("run", *paths, "--out", "out.safetensors")
        for name, tensor in safetensors.load_file(self.folder / "out.safetensors").items():
            self.assert_same(tensor, outputs[name].cpu(), f"{name} from run")

    def attention_tensors(self, engine):
        magnitudes = 2.0 ** -torch.randint(0, 12, (TOKENS, 1, 1))  # down to where eps matters
        angles = torch.arange(POSITIONS)[:, None] * 1e4 ** -(torch.arange(0, HEAD, 2) / HEAD)
        return {
            "qkv": normal(TOKENS, Q_HEADS + 2 * KV_HEADS, HEAD) * magnitudes.bfloat16(),
            "weights": normal(2, HEAD),
            "table": torch.cat([angles.cos(), angles.sin()], -1).to(torch.bfloat16 if engine == "vllm" else None),
            "positions": torch.randint(POSITIONS, (TOKENS,)),
        }

    @one_test_each(serving.ROTARY)
    def test_qk_rope(self, name):
        def operands(qkv, weights, table, positions):
            cos, sin = table.chunk(2, -1)
            heads = {"x": qkv[:, :-KV_HEADS], "q_weight": weights[0], "k_weight": weights[1], "q_heads": float(Q_HEADS)}
            return heads | {"cos": cos, "sin": sin, "positions": positions, "eps": EPS}

        tensors = self.attention_tensors(name.partition("_")[0])
        qkv, weights, table, positions = tensors.values()
        *qk, v = qkv.split([Q_HEADS, KV_HEADS, KV_HEADS], 1)
        qk = [norm_and_rotate(*each, table, positions, "interleaved" in name) for each in zip(qk, weights, strict=True)]
        self.assert_computes(serving.spec_of(name, P=len(table)), operands, tensors, {"qkv": torch.cat([*qk, v], 1)})

    @one_test_each(serving.CACHING)
    def test_cache(self, name):
        engine, is_fp8 = name.partition("_")[0], name.endswith("fp8")

        def operands(qkv, weights, table, positions, slots, cache, scales):
            (_, k, v), (cos, sin) = qkv.split([Q_HEADS, KV_HEADS, KV_HEADS], 1), table.chunk(2, -1)
            k_cache, v_cache = cache if engine == "vllm" else cache.flatten(1, 2)
            inputs = {"k": k, "v": v, "weight": weights[1], "cos": cos, "sin": sin, "positions": positions, "eps": EPS}
            inputs |= {"k_scale": scales[:1], "v_scale": scales[1:]} if is_fp8 else {}
            return inputs | {"slots": slots, "k_cache": k_cache, "v_cache": v_cache}

        tensors = self.attention_tensors(engine)
        qkv, weights, table, positions = tensors.values()
        q, k, v = qkv.split([Q_HEADS, KV_HEADS, KV_HEADS], 1)
        k = norm_and_rotate(k, weights[1], table, positions)
        # vLLM may keep each block's heads apart. The first scale is small enough to saturate some codes.
        cache, scales = normal(2, BLOCKS, KV_HEADS, BLOCK, HEAD).transpose(2, 3), torch.tensor([0.0123, 0.37])
        cache = (cache if engine == "vllm" else cache.contiguous()).to(torch.float8_e4m3fn if is_fp8 else None)
        written, slots = cache.clone(), torch.randperm(BLOCKS * BLOCK - 1)[:TOKENS] + 1
        slots[1] = PADDING_SLOT[engine]
        for part, (rows, scale) in enumerate(zip([k, v], scales.tolist(), strict=True)):
            if is_fp8:
                rows = fp8(rows.float() / scale if engine == "vllm" else (rows.float() / scale).bfloat16())
            for row, slot in zip(rows, slots.tolist(), strict=True):
                if slot >= 0:
                    written[part, slot // BLOCK, slot % BLOCK] = row

        tensors |= {"slots": slots, "cache": cache, "scales": scales}
        sizes = {"N": BLOCKS} if engine == "vllm" else {"S": BLOCKS * BLOCK}
        wanted = {"qkv": torch.cat([q, k, v], 1), "cache": written}
        self.assert_computes(serving.spec_of(name, P=len(table), **sizes), operands, tensors, wanted)

    @one_test_each(serving.QUANTISING)
    def test_quantised(self, name):
        form, wanted = name.rpartition("_")[2], {}
        magnitudes = (2.0 ** -torch.randint(0, 10, (ROWS, 1))).bfloat16()
        magnitudes[-1] = 0
        x, weight = normal(ROWS, WIDTH) * magnitudes, normal(WIDTH)
        if "silu_mul" in name:
            tensors = {"gate_up": torch.cat([normal(ROWS, WIDTH), x], -1)}
            v = torch.nn.functional.silu(tensors["gate_up"][:, :WIDTH].float()) * x
            v = v if form == "group" else v.bfloat16()
        elif "adaln" in name:
            tensors = {"x": x.view(2, -1, WIDTH), "scale": normal(2, 1, WIDTH), "shift": normal(2, 1, WIDTH)}
            v = torch.nn.functional.layer_norm(tensors["x"], [WIDTH], eps=1e-6)
            v = v * (1 + tensors["scale"]) + tensors["shift"]
        else:
            tensors = {"x": x, "weight": weight}
            if "add" in name:
                tensors["residual"] = normal(ROWS, WIDTH) * magnitudes
                wanted["residual"] = x = x + tensors["residual"]
            v = ((rms_norm(x).bfloat16() if form == "group" else rms_norm(x)) * weight).bfloat16()
        if form == "nvfp4":
            tensors["global_scale"] = torch.tensor([171.3])

        def operands(gate_up=None, **others):
            halves = {} if gate_up is None else {"gate": gate_up[:, :WIDTH], "up": gate_up[:, WIDTH:]}
            return halves | others | ({"eps": EPS} if "rms_norm" in name else {})

        wanted |= quantised(v, form, tensors.get("global_scale"))
        self.assert_computes(serving.spec_of(name, D=WIDTH), operands, tensors, wanted)
