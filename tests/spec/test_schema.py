"""The JSON Schema for editors agrees with the parser."""

import importlib.util
import json
import unittest

from support import ROOT, Case
from tune.tiny import SPEC

BY_FORMULA = {"shape": [2, 8], "dtype": "fp32", "inputs": {"x": True}, "formula": "y = x", "outputs": {"y": True}}
IMAGE = {"shape": "[N,C,H,W]", "sizes": {"N": 1, "C": 6, "H": 2, "W": 2}}
GOOD = [
    SPEC | IMAGE | {"norm": "group", "groups": 3, "free": ["H", "W"], "activation": "gelu_tanh"},
    BY_FORMULA | IMAGE | {"over": "[C/3,H,W]", "free": "[H]"},
    BY_FORMULA,
    SPEC | {"$schema": "spec.schema.json", "shape": ["M", "D"], "gate": ["M", 1], "eps": "[]", "round": "all"},
    SPEC | {"quant": "nvfp4", "weight": {"shape": "[M,D/32]", "dtype": "e8m0", "tiles": "128x4"}},
    SPEC | {"backward": ["x"], "batch_invariant": True, "space": {"threads": [32, 64], "schedule": "resident"}},
    SPEC | {"check": {"tolerance": {"y": {"rtol": 1}}, "data": {"x": {"min": 0, "max": 1}}, "vary": {"eps": [0]}}},
]
BAD_CHANGES = [
    {"wieght": True},
    {"name": "7b"},
    {"dtype": "int8"},
    {"norm": "batch"},
    {"eps": -1},
    {"over": []},
    {"over": 1},
    {"free": True},
    {"groups": 2},
    IMAGE | {"norm": "group", "groups": 0},
    {"activation": "tanh"},
    {"sizes": {"M": 0, "D": 64}},
    {"sizes": {"M": [], "D": 64}},
    {"gate": 1},
    {"gate": {"layout": "[D]"}},
    {"x": {"strides": [-1, 1]}},
    {"y": "[M,D]"},
    {"round": ["x"]},
    {"outputs": {"y": True}},
    {"quant": {"dtype": "int8"}},
    {"quant": "nvfp8"},
    {"quant": {"format": "mxfp8", "per": 32}},
    {"quant": {"format": "mxfp8", "scale_layout": "8x4"}},
    {"quant": {"dtype": "fp16", "per": "token"}},
    {"space": {"thread": 32}},
    {"space": {"rows": []}},
    {"check": {"data": {"x": {"min": 0}}}},
    {"check": {"vary": {"eps": 1}}},
]
BAD = [SPEC | change for change in BAD_CHANGES] + [
    BY_FORMULA | {"norm": "rms"},
    BY_FORMULA | {"outputs": {"y": {"dtype": "int64"}}},
    BY_FORMULA | {"outputs": {}},
]
BAD += [{key: spec[key] for key in spec if key != left_out} for spec in [BY_FORMULA] for left_out in spec]


@unittest.skipUnless(importlib.util.find_spec("jsonschema"), "jsonschema is not installed")
class Schema(Case):
    def setUp(self):
        from jsonschema import Draft7Validator

        super().setUp()
        schema = json.loads((ROOT / "docs/spec.schema.json").read_text())
        Draft7Validator.check_schema(schema)
        self.validator = Draft7Validator(schema)

    def test_both_take_every_spec_in_the_repository(self):
        paths = [*ROOT.glob("configs/*.json"), *ROOT.glob("tests/bench/workloads/*/*.json")]
        specs = [json.loads(path.read_text()) for path in paths]
        specs += [json.loads(path.read_text())["spec"] for path in ROOT.glob("tests/cases/*.json")]
        self.assertGreater(len(specs), 100)
        for spec in specs + GOOD:
            with self.subTest(spec):
                self.validator.validate(spec)
                self.fntune("show", self.write("spec.json", spec))

    def test_both_refuse_bad_specs(self):
        for spec in BAD:
            with self.subTest(spec):
                self.assertFalse(self.validator.is_valid(spec))
                self.fntune("show", self.write("spec.json", spec), status=2)
