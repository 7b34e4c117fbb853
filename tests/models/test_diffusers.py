"""Configs against diffusers' own models: small, with random weights, and with the library's default eps."""

from models.harness import BATCH, ConfigTest, Trace, normal, on_first, randomised, require, spread, torch

diffusers = require("diffusers")

HEADS, HEAD_WIDTH = 2, 128
WIDTH = HEADS * HEAD_WIDTH
TEXT_TOKENS, TEXT_WIDTH = 8, 32
TIMESTEPS = torch.linspace(100, 900, BATCH)
SMALL = {"num_attention_heads": HEADS, "attention_head_dim": HEAD_WIDTH}


def text():
    return normal(BATCH, TEXT_TOKENS, TEXT_WIDTH)


def chunks(modulation, count=6):
    """Splits a projection of the timestep into operands laid out [B,1,D]."""
    return modulation[:, None].chunk(count, dim=-1)


def projections(attention):
    return [f"{attention}.to_q", f"{attention}.to_k"]


class AdaLNZeroTest(ConfigTest):
    def check_block(self, trace, adaln, gated_adaln, *, block, modulation, attention, norm, mlp, **extra):
        """The two chains of a block whose modulation is shift, scale and gate for attention, then for the MLP."""
        shift, scale, gate, mlp_shift, mlp_scale, _ = chunks(trace.output(f"{block}.{modulation}"))
        stream, attention = trace.input(block), f"{block}.{attention}"
        self.assert_agrees(adaln, {"x": stream, "scale": scale, "shift": shift}, y=trace.input(attention))
        inputs = {"x": trace.output(attention), "residual": stream, "gate": gate}
        inputs |= {"scale": mlp_scale, "shift": mlp_shift, **extra}
        self.assert_agrees(gated_adaln, inputs, y=trace.input(f"{block}.{mlp}"), updated=trace.input(f"{block}.{norm}"))


class Flux(AdaLNZeroTest):
    BLOCK = "transformer_blocks.0"

    def model(self):
        widths = {"joint_attention_dim": TEXT_WIDTH, "pooled_projection_dim": TEXT_WIDTH}
        return randomised(diffusers.FluxTransformer2DModel(num_layers=1, num_single_layers=0, **widths, **SMALL))

    def trace(self, model):
        attention = f"{self.BLOCK}.attn"
        return Trace(
            model,
            ["x_embedder", attention, *projections(attention)],
            hidden_states=normal(BATCH, 64, 64).to(model.dtype),
            encoder_hidden_states=text().to(model.dtype),
            pooled_projections=normal(BATCH, TEXT_WIDTH).to(model.dtype),
            timestep=TIMESTEPS / 1000,
            img_ids=torch.randint(64, (64, 3)),
            txt_ids=torch.zeros(TEXT_TOKENS, 3),
        )

    def test_adaln(self):
        names = {"modulation": "norm1.linear", "attention": "attn", "norm": "norm2", "mlp": "ff"}
        self.check_block(self.trace(self.model()), "flux_adaln", "flux_gated_adaln_eager", block=self.BLOCK, **names)

    def test_gated_adaln_in_fp32(self):
        """The block runs in fp32, and hooks round to bf16 just the tensors that the kernel loads or stores."""

        def rounded(tensor):
            return tensor.bfloat16().float()

        model = self.model().float()
        block = model.get_submodule(self.BLOCK)
        for module in (model.x_embedder, block.norm1.linear, block.attn.to_out[0]):
            module.register_forward_hook(lambda _module, _args, result: rounded(result))
        block.norm2.register_forward_pre_hook(lambda _module, args: rounded(args[0]))
        trace = self.trace(model)
        _, _, gate, shift, scale, _ = chunks(trace.output(f"{self.BLOCK}.norm1.linear"))
        inputs = {"x": trace.output(f"{self.BLOCK}.attn"), "residual": trace.input(self.BLOCK)}
        self.assert_agrees(
            "flux_gated_adaln",
            inputs | {"gate": gate, "scale": scale, "shift": shift},
            y=trace.input(f"{self.BLOCK}.ff").bfloat16(),
            updated=trace.input(f"{self.BLOCK}.norm2").bfloat16(),
        )

    def test_qk_rope(self):
        model = self.model()
        trace, attention = self.trace(model), f"{self.BLOCK}.attn"
        cos, sin = (table[TEXT_TOKENS:, None] for table in trace.input(self.BLOCK, "image_rotary_emb"))
        for side in "qk":
            norm = f"{attention}.norm_{side}"
            inputs = {"x": trace.input(norm), "weight": model.get_submodule(norm).weight, "cos": cos, "sin": sin}
            self.assert_agrees("flux_qk_rope", inputs, y=getattr(trace.attentions[0], side)[:, TEXT_TOKENS:])


class HunyuanVideo(AdaLNZeroTest):
    BLOCK = "transformer_blocks.0"

    def setUp(self):
        super().setUp()
        layers = {"num_layers": 1, "num_single_layers": 0, "num_refiner_layers": 0}
        widths = {"text_embed_dim": TEXT_WIDTH, "pooled_projection_dim": TEXT_WIDTH}
        self.model = randomised(diffusers.HunyuanVideoTransformer3DModel(**layers, **widths, **SMALL))
        attention = f"{self.BLOCK}.attn"
        self.trace = Trace(
            self.model,
            ["x_embedder", attention, *projections(attention)],
            hidden_states=normal(BATCH, 16, 4, 8, 8),
            timestep=TIMESTEPS,
            encoder_hidden_states=text(),
            encoder_attention_mask=torch.ones(BATCH, TEXT_TOKENS, dtype=torch.bool),
            pooled_projections=normal(BATCH, TEXT_WIDTH),
            guidance=TIMESTEPS,
        )

    def test_adaln(self):
        names = {"modulation": "norm1.linear", "attention": "attn", "norm": "norm2", "mlp": "ff"}
        self.check_block(self.trace, "hunyuan_video_adaln", "hunyuan_video_gated_adaln", block=self.BLOCK, **names)

    def test_qk_rope(self):
        cos, sin = (table[:, None] for table in self.trace.input(self.BLOCK, "freqs_cis"))
        for side in "qk":
            norm = f"{self.BLOCK}.attn.norm_{side}"
            inputs = {"x": self.trace.input(norm), "weight": self.model.get_submodule(norm).weight}
            rotated = getattr(self.trace.attentions[0], side)[:, :-TEXT_TOKENS]
            self.assert_agrees("hunyuan_video_qk_rope", inputs | {"cos": cos, "sin": sin}, y=rotated)


class QwenImage(AdaLNZeroTest):
    BLOCK = "transformer_blocks.0"

    def setUp(self):
        super().setUp()
        model = diffusers.QwenImageTransformer2DModel(num_layers=1, joint_attention_dim=TEXT_WIDTH, **SMALL)
        self.model = randomised(model)
        attention = f"{self.BLOCK}.attn"
        self.trace = Trace(
            self.model,
            ["img_in", attention, *projections(attention)],
            hidden_states=normal(BATCH, 64, 64),
            encoder_hidden_states=text(),
            timestep=TIMESTEPS / 1000,
            img_shapes=[[(1, 8, 8)]] * BATCH,
        )

    def test_adaln(self):
        names = {"modulation": "img_mod", "attention": "attn", "norm": "img_norm2", "mlp": "img_mlp"}
        self.check_block(self.trace, "qwen_image_adaln", "qwen_image_gated_adaln", block=self.BLOCK, **names)

    def test_qk_rope(self):
        table, _ = self.trace.input(self.BLOCK, "image_rotary_emb")
        for side in "qk":
            norm = f"{self.BLOCK}.attn.norm_{side}"
            inputs = {"x": self.trace.input(norm), "weight": self.model.get_submodule(norm).weight}
            rotated = getattr(self.trace.attentions[0], side)[:, TEXT_TOKENS:]
            self.assert_agrees("qwen_image_qk_rope", inputs | {"cos": table.real, "sin": table.imag}, y=rotated)


class DiT(AdaLNZeroTest):
    def test_adaln(self):
        model = randomised(diffusers.DiTTransformer2DModel(num_layers=1, sample_size=16, num_attention_heads=4))
        block = "transformer_blocks.0"
        trace = Trace(
            model,
            ["pos_embed", f"{block}.attn1"],
            hidden_states=normal(BATCH, 4, 16, 16),
            timestep=TIMESTEPS,
            class_labels=torch.arange(BATCH),
        )
        names = {"modulation": "norm1.linear", "attention": "attn1", "norm": "norm3", "mlp": "ff"}
        self.check_block(trace, "dit_adaln", "dit_gated_adaln", block=block, **names, eps=model.config.norm_eps)


class Wan(ConfigTest):
    TOKENS = 64

    def run_model(self, timestep):
        widths = {"text_dim": TEXT_WIDTH, "ffn_dim": 64}
        self.model = randomised(diffusers.WanTransformer3DModel(num_layers=2, **widths, **SMALL))
        branches = ["blocks.0.attn1", "blocks.0.attn2", "blocks.0.ffn"]
        self.trace = Trace(
            self.model,
            ["patch_embedding", *branches, *projections("blocks.0.attn1")],
            hidden_states=normal(BATCH, 16, 4, 8, 8),
            timestep=timestep,
            encoder_hidden_states=text(),
        )

    def check_chains(self, prefix, operands):
        """`operands(block, name=index, ...)` gives those rows of a block's modulation, as the configs take them."""
        trace, norm = self.trace, self.model.blocks[0].norm2
        # The block hands its norms the stream converted to fp32, so converting it back is exact.
        first, second, third = (trace.input(f"blocks.0.norm{i}").bfloat16() for i in (1, 2, 3))
        self.assert_agrees(
            f"{prefix}_adaln", {"x": first} | operands(0, shift=0, scale=1), y=trace.input("blocks.0.attn1")
        )
        self.assert_agrees(
            f"{prefix}_gated_layer_norm",
            {"x": trace.output("blocks.0.attn1"), "residual": first, "weight": norm.weight, "bias": norm.bias}
            | operands(0, gate=2),
            y=trace.input("blocks.0.attn2"),
            updated=second,
        )
        self.assert_agrees(
            f"{prefix}_add_adaln",
            {"x": trace.output("blocks.0.attn2"), "residual": second} | operands(0, shift=3, scale=4),
            y=trace.input("blocks.0.ffn"),
            updated=third,
        )
        self.assert_agrees(
            f"{prefix}_gated_adaln",
            {"x": trace.output("blocks.0.ffn"), "residual": third}
            | operands(0, gate=5)
            | operands(1, shift=0, scale=1),
            y=trace.input("blocks.1.attn1"),
            updated=trace.output("blocks.0"),
        )

    def test_one_timestep_a_sample(self):
        self.run_model(TIMESTEPS)

        def operands(block, **rows):
            modulation = self.model.blocks[block].scale_shift_table + self.trace.input("blocks.0", "temb")
            return {name: modulation[:, row, None] for name, row in rows.items()}

        self.check_chains("wan21", operands)

    def test_one_timestep_a_token(self):
        self.run_model(1000 * torch.rand(BATCH, self.TOKENS))

        def operands(block, **rows):
            table, by_token = self.model.blocks[block].scale_shift_table, self.trace.input("blocks.0", "temb")
            tables = {f"{name}_table": table[0, row] for name, row in rows.items()}
            return tables | {name: by_token[:, :, row] for name, row in rows.items()}

        self.check_chains("wan22", operands)

    def test_qk_rope(self):
        self.run_model(TIMESTEPS)
        cos, sin = (table[0, :, 0] for table in self.trace.input("blocks.0", "rotary_emb"))
        for side in "qk":
            norm = f"blocks.0.attn1.norm_{side}"
            inputs = {"x": self.trace.input(norm), "weight": self.model.get_submodule(norm).weight}
            rotated = getattr(self.trace.attentions[0], side).flatten(2)
            self.assert_agrees("wan21_qk_rope", inputs | {"cos": cos, "sin": sin}, y=rotated)


class CogVideoX(ConfigTest):
    BLOCK = "transformer_blocks.0"
    HEAD_WIDTH = 64

    def setUp(self):
        super().setUp()
        model = diffusers.CogVideoXTransformer3DModel(
            num_layers=1, num_attention_heads=4, text_embed_dim=TEXT_WIDTH, use_rotary_positional_embeddings=True
        )
        self.model = randomised(model)
        self.tables = diffusers.models.embeddings.get_3d_rotary_pos_embed(self.HEAD_WIDTH, ((0, 0), (4, 4)), (4, 4), 4)
        attention = f"{self.BLOCK}.attn1"
        self.trace = Trace(
            self.model,
            ["patch_embed", attention, *projections(attention)],
            hidden_states=normal(BATCH, 4, 16, 8, 8),
            encoder_hidden_states=text(),
            timestep=TIMESTEPS,
            image_rotary_emb=self.tables,
        )

    def modulation(self, name):
        """The operands of one CogVideoXLayerNormZero for video tokens, and the gate it returns."""
        shift, scale, gate, *_ = chunks(self.trace.output(f"{name}.linear"))
        norm = self.model.get_submodule(name).norm
        return {"weight": norm.weight, "bias": norm.bias, "scale": scale, "shift": shift}, gate

    def test_adaln(self):
        trace, first, second = self.trace, f"{self.BLOCK}.norm1", f"{self.BLOCK}.norm2"
        stream = trace.input(self.BLOCK)
        operands, gate = self.modulation(first)
        self.assert_agrees("cogvideox_adaln", {"x": stream} | operands, y=trace.output(first))
        operands, _ = self.modulation(second)
        inputs = {"x": trace.output(f"{self.BLOCK}.attn1"), "residual": stream, "gate": gate} | operands
        self.assert_agrees("cogvideox_gated_adaln", inputs, y=trace.output(second), updated=trace.input(second))

    def test_qk_norm_and_rope(self):
        cos, sin = (table[:, None] for table in self.tables)
        for side in "qk":
            x = self.trace.output(f"{self.BLOCK}.attn1.to_{side}").unflatten(-1, (-1, self.HEAD_WIDTH))
            y = getattr(self.trace.attentions[0], side)
            norm = self.model.get_submodule(f"{self.BLOCK}.attn1.norm_{side}")
            affine = {"weight": norm.weight, "bias": norm.bias}
            self.assert_agrees("cogvideox_qk_norm", {"x": x[:, :TEXT_TOKENS]} | affine, y=y[:, :TEXT_TOKENS])
            inputs = {"x": x[:, TEXT_TOKENS:], "cos": cos, "sin": sin} | affine
            self.assert_agrees("cogvideox_qk_rope", inputs, y=y[:, TEXT_TOKENS:])


class LTX(ConfigTest):
    BLOCK, NEXT_BLOCK = "transformer_blocks.0", "transformer_blocks.1"

    def setUp(self):
        super().setUp()
        widths = {"cross_attention_dim": WIDTH, "caption_channels": TEXT_WIDTH}
        self.model = randomised(diffusers.LTXVideoTransformer3DModel(num_layers=2, **widths, **SMALL))
        branches = [f"{self.BLOCK}.{name}" for name in ("attn1", "attn2", "ff")]
        self.trace = Trace(
            self.model,
            ["proj_in", *branches, *projections(branches[0])],
            hidden_states=normal(BATCH, 64, 128),
            encoder_hidden_states=text(),
            timestep=TIMESTEPS,
            encoder_attention_mask=torch.ones(BATCH, TEXT_TOKENS),
            num_frames=4,
            height=4,
            width=4,
        )

    def modulation(self, block):
        table = self.model.get_submodule(block).scale_shift_table
        return (table.flatten() + self.trace.input(block, "temb")).chunk(6, dim=-1)

    def test_adaln(self):
        trace, block = self.trace, self.BLOCK
        shift, scale, _, mlp_shift, mlp_scale, mlp_gate = self.modulation(block)
        inputs = {"x": trace.input(block), "scale": scale, "shift": shift}
        self.assert_agrees("ltx_adaln", inputs, y=trace.input(f"{block}.attn1"))

        stream = trace.input(f"{block}.norm2")
        inputs = {"x": trace.output(f"{block}.attn2"), "residual": trace.input(f"{block}.attn2")}
        inputs |= {"scale": mlp_scale, "shift": mlp_shift}
        self.assert_agrees("ltx_add_adaln", inputs, y=trace.input(f"{block}.ff"), updated=stream)

        shift, scale, *_ = self.modulation(self.NEXT_BLOCK)
        inputs = {"x": trace.output(f"{block}.ff"), "residual": stream, "gate": mlp_gate}
        inputs |= {"scale": scale, "shift": shift}
        normalised = trace.input(f"{self.NEXT_BLOCK}.attn1")
        self.assert_agrees("ltx_gated_adaln", inputs, y=normalised, updated=trace.output(block))

    def test_qk_rope(self):
        cos, sin = self.trace.input(self.BLOCK, "image_rotary_emb")
        for side in "qk":
            norm = f"{self.BLOCK}.attn1.norm_{side}"
            inputs = {"x": self.trace.input(norm), "weight": self.model.get_submodule(norm).weight}
            rotated = getattr(self.trace.attentions[0], side).flatten(2)
            self.assert_agrees("ltx_qk_rope", inputs | {"cos": cos, "sin": sin}, y=rotated)


class ZImage(ConfigTest):
    BLOCK = "layers.0"

    def setUp(self):
        super().setUp()
        widths = {"dim": WIDTH, "n_heads": HEADS, "n_kv_heads": HEADS, "cap_feat_dim": TEXT_WIDTH}
        self.model = randomised(diffusers.ZImageTransformer2DModel(n_layers=1, n_refiner_layers=0, **widths))
        self.block = self.model.get_submodule(self.BLOCK)
        # The embedders see the samples joined into one sequence, so the stream is scaled as it enters the block.
        self.block.register_forward_pre_hook(lambda _module, args: on_first(spread, args))
        attention = f"{self.BLOCK}.attention"
        self.trace = Trace(
            self.model,
            [attention, *projections(attention)],
            x=list(normal(BATCH, 16, 1, 16, 16)),
            t=TIMESTEPS / 1000,
            cap_feats=list(text()),
        )

    def test_norms(self):
        trace, block, name = self.trace, self.block, self.BLOCK
        scale, gate, mlp_scale, _ = chunks(trace.output(f"{name}.adaLN_modulation"), 4)
        inputs = {"x": trace.input(name), "weight": block.attention_norm1.weight, "scale": scale}
        self.assert_agrees("z_image_adaln", inputs, y=trace.input(f"{name}.attention"))
        inputs = {"x": trace.output(f"{name}.attention"), "residual": trace.input(name), "gate": gate}
        inputs |= {"post_weight": block.attention_norm2.weight, "weight": block.ffn_norm1.weight, "scale": mlp_scale}
        self.assert_agrees(
            "z_image_sandwich", inputs, y=trace.input(f"{name}.feed_forward"), updated=trace.input(f"{name}.ffn_norm1")
        )

    def test_qk_rope(self):
        table = self.trace.input(self.BLOCK, "freqs_cis")
        for side in "qk":
            norm = f"{self.BLOCK}.attention.norm_{side}"
            inputs = {"x": self.trace.input(norm), "weight": self.model.get_submodule(norm).weight}
            rotated = getattr(self.trace.attentions[0], side)
            self.assert_agrees("z_image_qk_rope", inputs | {"cos": table.real, "sin": table.imag}, y=rotated)
