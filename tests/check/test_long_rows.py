"""The checker sees one block's mistake in a row of millions of elements, and takes seconds to do it."""

from check.verdicts import CheckCase
from kernel.tensors import noise, repeated
from support import needs_gpu, on_each_device

VARIANT = "chained threads=128 rows=1 vector=4 grid=1 lanes=32 steps=1 turns=8"
CHUNK, CHUNKS = 128 * 4 * 8, 1024
LONG_ROW = {"norm": "layer", "weight": False, "free": "[D]"}

# One build has all the faults. The number of chunks says which one the 700th has, and shorter rows have none.
NONE, DROPPED, COUNTED_TWICE, STORED_WRONGLY = range(4)
SWEEP = "batch.template sweep<FIRST, S, STORES, EVICTS>(values, slots, sums);"
FAULTY_SWEEP = f"""
  const int fault = chunk == 700 ? slab.count(fnt_slab_chunks) - {CHUNKS} : {NONE};
  if (LAST && fault == {STORED_WRONGLY}) values.of[0].at[0] += 0.05F;
  if (LAST || fault != {DROPPED}) {SWEEP}
  if (!LAST && fault == {COUNTED_TWICE}) {SWEEP}
"""


@on_each_device
class PlantedFaults(CheckCase):
    def spec_with(self, fault):
        """A GPU meets the long row at the tuned sizes. The emulator shrinks those, so it gets a file."""
        columns = (CHUNKS + fault) * CHUNK
        if self.device == "cuda":
            return LONG_ROW | {"sizes": {"M": 4, "D": columns}}
        self.write("long.json", {"x": repeated([1, columns], noise(1021, seed=0))})
        return LONG_ROW | {"check": {"files": ["long.json"]}}

    def test_one_blocks_share_dropped_counted_twice_or_stored_wrongly(self):
        self.change_template("chained.cuh", SWEEP, FAULTY_SWEEP)
        self.assertLess(self.assert_passes(VARIANT, **self.spec_with(NONE))["slack"], 0.1)
        for fault in (DROPPED, COUNTED_TWICE):
            self.assert_wrong(r"D=4\d{6}: y\[\d, ?\d+\] is \S+, outside its bound", VARIANT, **self.spec_with(fault))
        message = self.assert_wrong("outside its bound", VARIANT, **self.spec_with(STORED_WRONGLY))["message"]
        column = int(message.partition("y[")[2].partition("]")[0].partition(",")[2])
        self.assertEqual(column // CHUNK, 700)


@needs_gpu
class OrdinaryRowsOnGpu(CheckCase):
    device = "cuda"
    VARIANT = "streaming threads=256 rows=1 vector=8"

    def test_one_that_is_quantised_in_groups(self):
        spec = {
            "weight": "[D%96]",
            "quant": {"dtype": "int8", "per": 8, "sum": True},
            "sizes": {"M": 2, "D": 96 * 1400},
        }
        self.assertLess(self.assert_passes(self.VARIANT, **spec)["slack"], 0.1)

    def test_a_search_of_both_passes_at_2_to_the_21_columns(self):
        spec = self.spec(sizes={"M": 8, "D": 2**21}, norm="layer", bias=True, backward=True)
        self.assertEqual(len(self.results("search", spec, "--max-variants", 8, timeout=120)), 2)
