"""The shapes, data and tolerances that FlyDSL, TileOPs and AutoKernel test their norms with, as specs."""

import json

import support

ULP = {"fp32": 2**-23, "fp16": 2**-10, "bf16": 2**-7}  # the most that one is, relative to the value
NORMAL = {"mean": 0, "std": 1}


def within(dtype, atol, rtol=0):
    """No rounding to the dtype can promise a smaller rtol than one ulp."""
    return {"atol": atol, "rtol": max(rtol, ULP[dtype])}


def config(name, dtype, *sizes):
    """A shipped config, for another dtype and one shape."""
    text = (support.ROOT / "configs" / f"{name}.json").read_text()
    text = text.replace("bf16(", "(" if dtype == "fp32" else f"{dtype}(")
    if len(sizes) == 3:
        text = text.replace("[M,D]", "[B,T,D]")
    names = "BTD" if len(sizes) == 3 else "MD"
    return {**json.loads(text), "dtype": dtype, "sizes": dict(zip(names, sizes, strict=True))}


def has(spec, operand):
    return operand in spec or operand in spec.get("inputs", ())


def checked(spec, tolerance, **data):
    """Stating how a row input is drawn also keeps the checker's own hard values, which need its own bound, out."""
    normal = {name: NORMAL for name in ("residual", "scale", "shift", "gate") if has(spec, name)}
    return {**spec, "check": {"tolerance": tolerance, "data": {"x": NORMAL, **normal, **data}}}


def flydsl_norm(spec, y, grad_x=None, grad_weight=None):
    tolerance, data = {"y": y, "rstd": {"atol": 1e-3}}, {"weight": {"min": 0, "max": 1}}
    if grad_x:
        tolerance |= {"grad_x": grad_x, "grad_weight": grad_weight}
        data |= {"grad_y": NORMAL, "rstd": {"min": 0.7, "max": 1.1}}
    if grad_x and has(spec, "residual"):
        tolerance["grad_residual"] = grad_x
        data |= {"updated": NORMAL, "grad_updated": NORMAL}
    return checked({**spec, "backward": bool(grad_x)}, tolerance, **data)


FLYDSL_NORMS = ["flydsl_rms_norm", "flydsl_add_rms_norm"]
FLYDSL_ATOL = {"fp32": 1e-4, "fp16": 1e-2, "bf16": 2e-2}
FLYDSL_SHAPES = [
    *[("fp32", 64, 256), ("fp32", 64, 2000), ("fp16", 32, 128)],
    *[("bf16", 16, 512), ("bf16", 64, 8192), ("bf16", 32768, 8192)],
]


def flydsl_forward():
    for name in FLYDSL_NORMS:
        for dtype, *sizes in FLYDSL_SHAPES:
            yield flydsl_norm(config(name, dtype, *sizes), within(dtype, FLYDSL_ATOL[dtype]))
        for eps in (1e-6, 1e-2):
            yield flydsl_norm({**config(name, "fp32", 64, 256), "eps": eps}, within("fp32", FLYDSL_ATOL["fp32"]))


def flydsl_quant():
    tolerance, data = {"y": {"atol": 1}, "y_scale": {"atol": 1e-3}}, {"weight": {"min": 0, "max": 1}}
    for name in FLYDSL_NORMS:
        for shape in FLYDSL_SHAPES:
            yield checked(config(f"{name}_dynamic_quant", *shape), tolerance, **data)
            yield checked(config(f"{name}_smooth_quant", *shape), tolerance, **data, smooth={"min": 0.5, "max": 1.5})


def flydsl_backward():
    for dtype, grad_x, grad_weight, shapes in [
        ("fp32", 1e-3, (1e-2, 1e-4), [(64, 256), (64, 2000), (64, 3000), (1537, 3001)]),
        ("fp16", 3e-2, (1e-1, 3e-2), [(128, 4096), (512, 4096)]),
        ("bf16", 2e-1, (5e-1, 1e-1), [(16, 512), (513, 4097), (513, 5000), (4096, 4096)]),
    ]:
        tolerances = within(dtype, FLYDSL_ATOL[dtype]), within(dtype, grad_x), within(dtype, *grad_weight)
        yield from (flydsl_norm(config(name, dtype, *sizes), *tolerances) for name in FLYDSL_NORMS for sizes in shapes)


def flydsl_fp32_weight():
    for dtype, rows, shapes in [
        ("fp16", within("fp16", 3e-2, 3e-2), [(16, 512), (512, 4096)]),
        ("bf16", within("bf16", 2e-1, 1e-1), [(64, 3001), (513, 4097)]),
    ]:
        for spec in (config(name, dtype, *sizes) for name in FLYDSL_NORMS for sizes in shapes):
            yield flydsl_norm({**spec, "weight": {"dtype": "fp32"}}, rows, rows, within("fp32", 5e-2, 5e-3))


def sliced(spec):
    """x is the first half of rows twice as long."""
    x = {"shape": "[M,D]", "strides": [2 * spec["sizes"]["D"], 1]}
    return {**spec, "inputs": {**spec["inputs"], "x": x}} if "inputs" in spec else {**spec, "x": x}


def tileops():
    common = [(1024, 4096), (4096, 4096), (1024, 3000), (1025, 4096), (2, 512, 4096)]
    rms, layer = {"fp16": 1e-2, "bf16": 1.6e-2}, {"fp32": 1e-5, "fp16": 1e-3, "bf16": 1.6e-2}
    for op, tolerances, own_shapes in [
        ("rms_norm", rms, [(2048, 5120), (8192, 8192)]),
        ("fused_add_rms_norm", rms, [(2048, 5120)]),
        ("layer_norm", {**layer, "bf16": 1e-2}, [(2048, 5120), (8192, 8192)]),
        ("fused_add_layer_norm", layer, []),
        ("ada_layer_norm", layer, [(16, 1152), (17, 514)]),
        ("ada_layer_norm_zero", layer, [(16, 1152), (17, 514)]),
    ]:
        for dtype, tolerance in tolerances.items():
            specs = [config(f"tileops_{op}", dtype, *sizes) for sizes in common + own_shapes]
            specs += [] if op.startswith("ada") else [sliced(specs[0])]
            yield from (checked(spec, {"y": within(dtype, tolerance, tolerance)}) for spec in specs)
    for rows in (4, 1024):
        spec = config("tileops_layer_norm", "fp32", rows, 4096)
        yield checked(spec, {"y": within("fp32", 1e-1, 5e-2)}, x={"mean": 10000, "std": 0.01})


def constant(value):
    return {"min": value, "max": value}


def autokernel_stages(op, data, tolerances, shapes, edges):
    def spec(dtype, sizes, looseness=1, **more):
        tolerance = within(dtype, *(looseness * part for part in tolerances[dtype]))
        return checked({**op, "dtype": dtype, "shape": sizes}, {"y": tolerance}, **data, **more)

    yield from (spec(dtype, sizes) for dtype in tolerances for sizes in shapes)
    extremes = [*({"mean": 0, "std": size} for size in (60000, 1e-6, 1e3, 1e-3)), constant(0), constant(0.5)]
    yield from (spec("fp16", shapes[0], looseness=10, x=x) for x in extremes)
    yield from (spec("fp16", sizes) for sizes in edges)


def autokernel():
    yield from autokernel_stages(
        {"name": "autokernel_layernorm", "norm": "layer", "eps": 1e-5, "affine": True},
        {"weight": constant(1), "bias": constant(0)},
        {"fp32": (1e-5, 1e-5), "fp16": (1e-3, 1e-3), "bf16": (2e-3, 2e-3)},
        [(32, 128), (256, 512), (1024, 1024), (4096, 2048), (8192, 4096), (1024, 8192), (4096, 4096), (4096, 5120)],
        [(1023, 1023), (4097, 4097)],
    )
    yield from autokernel_stages(
        {"name": "autokernel_rmsnorm", "norm": "rms", "eps": 1e-6, "weight": True},
        {},
        {"fp16": (1e-2, 1e-2), "bf16": (1e-1, 5e-2)},
        [(1024, 768), (4096, 1024), (4096, 4096), (2048, 4096)],
        [(1023, 768), (4097, 1024)],
    )
