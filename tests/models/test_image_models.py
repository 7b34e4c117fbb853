"""Configs and the backend against diffusers' convolutional models: small, with random weights and the default eps."""

import json

from models.harness import BATCH, ConfigTest, Trace, normal, randomised, require, torch
from python.test_fusion import FusionCase

diffusers = require("diffusers")

CHANNELS = 64
PIXELS = 10, 12


class GroupNormTest(ConfigTest):
    def assert_agrees_in_both_orders(self, name, norm, x, y, **small):
        small |= {"weight": norm.weight, "bias": norm.bias}
        sizes = "--set", f"sizes={json.dumps(dict(zip('NCHW', x.shape, strict=True)))}"
        self.assert_agrees(name, {"x": x} | small, *sizes, y=y)
        self.assert_agrees(f"{name}_nhwc", {"x": x.permute(0, 2, 3, 1)} | small, *sizes, y=y.permute(0, 2, 3, 1))


class FluxVae(GroupNormTest):
    def test_group_norm(self):
        decoder = randomised(diffusers.AutoencoderKL(latent_channels=16, block_out_channels=[CHANNELS]).decoder)
        block = "mid_block.resnets.0"
        trace = Trace(decoder, ["conv_in"], sample=normal(BATCH, 16, *PIXELS))
        norm = decoder.get_submodule(f"{block}.norm1")
        self.assert_agrees_in_both_orders(
            "flux_vae_group_norm", norm, trace.input(block), trace.input(f"{block}.conv1")
        )


class StableDiffusionUnet(GroupNormTest):
    def test_time_group_norm(self):
        blocks = {"down_block_types": ["DownBlock2D"], "up_block_types": ["UpBlock2D"], "mid_block_type": None}
        model = randomised(diffusers.UNet2DConditionModel(block_out_channels=[CHANNELS], layers_per_block=1, **blocks))
        block = "down_blocks.0.resnets.0"
        terms = f"{block}.conv1", f"{block}.time_emb_proj"
        timestep = torch.linspace(100, 900, BATCH)
        trace = Trace(model, terms, sample=normal(BATCH, 4, *PIXELS), timestep=timestep, encoder_hidden_states=None)
        x, time = map(trace.output, terms)
        norm, y = model.get_submodule(f"{block}.norm2"), trace.input(f"{block}.conv2")
        self.assert_agrees_in_both_orders("sd_unet_time_group_norm", norm, x, y, time=time)


class WanVae(ConfigTest):
    def test_rms_norm(self):
        decoder = randomised(
            diffusers.AutoencoderKLWan(base_dim=96, dim_mult=[1, 1], temperal_downsample=[False]).decoder
        )
        block = "mid_block.resnets.0"
        trace = Trace(decoder, ["conv_in"], x=normal(BATCH, 16, 2, 3, 8))
        inputs = {"x": trace.input(block), "gamma": decoder.get_submodule(f"{block}.norm1").gamma.flatten()}
        self.assert_agrees("wan_vae_rms_norm", inputs, y=trace.input(f"{block}.conv1"))


class Compiled(FusionCase):
    def assert_fused(self, decoder, function, latent):
        decoder.eval().requires_grad_(False)
        torch.testing.assert_close(self.compiled(function)(latent), function(latent), rtol=1e-3, atol=1e-3)
        self.assertEqual(self.backend.report().left, [])
        return [outcome.spec for outcome in self.backend.report().fused]

    def test_every_group_norm_of_fluxs_vae_is_whole_and_channels_last(self):
        decoder = diffusers.AutoencoderKL(latent_channels=16, block_out_channels=[CHANNELS], layers_per_block=0).decoder
        specs = self.assert_fused(decoder, decoder, self.random(1, 16, *PIXELS))
        self.assertEqual(len(specs), sum(isinstance(module, torch.nn.GroupNorm) for module in decoder.modules()))
        self.assertTrue(all(spec["shape"].endswith("C]") and "y" in spec["outputs"] for spec in specs))

    def test_a_block_of_wans_vae_with_its_cached_frames(self):
        block = require("diffusers.models.autoencoders.autoencoder_kl_wan").WanResidualBlock(8, 8)
        frames = [self.random(2, 8, 2, 4, 6) for _ in range(2)]

        def function(x):
            cache = list(frames)
            return block(x, cache, [0]), cache

        specs = self.assert_fused(block, function, self.random(2, 8, 4, 4, 6))
        self.assertEqual([spec["shape"] for spec in specs], ["[N,C,T,H,W]", "[B,T,H,W,D]"])
