"""Both headers build for an op with a picked table, four bits and tiles, and refuse the calls that they must."""

import support
from export.headers import HeaderCase

SERVES = {
    "name": "serves",
    "shape": "[M,D]",
    "sizes": {"M": 4, "D": 32, "P": 9},
    "dtype": "bf16",
    "inputs": {"table": "[P=at,D]", "at": {"shape": "[M]", "dtype": "int64"}},
    "formula": ["y = table"],
    "outputs": {"y": True},
    "quant": {"format": "mxfp4", "scale_layout": "128x4"},
    "space": {"schedule": "resident", "vector": 4},
}


class SourceHeader(HeaderCase):
    nvcc_flags = ("-arch=sm_100",)

    def test_it_takes_and_refuses_calls(self):
        self.export(SERVES)
        self.call(self.build(support.ROOT / "tests" / "export" / "serving_calls.c", *self.driver_library()))


class CubinHeader(SourceHeader):
    cubin = True
