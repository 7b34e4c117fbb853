"""Bulk copies, realigned rows and clusters pass `fntune check`, and so does what older GPUs run in their place."""

import support
from kernel.harness import ValueCase, one_test_each

ADALN = {"dtype": "bf16", "norm": "layer", "residual": True, "gate": "[B,1,D]", "weight": True, "stats": True}
TRAINED = ADALN | {"backward": True}
QUANTISED = {"dtype": "fp16", "norm": "rms", "x": {"dtype": "int8"}, "quant": {"dtype": "int8", "per": "token"}}
IN_PLACE = {"dtype": "fp32", "norm": "rms", "residual": True, "in_place": {"updated": "residual", "y": "x"}}
ROTARY = {
    "dtype": "bf16",
    "inputs": {"x": {"strides": [4000, 193, 1]}, "w": "[D%64]"},
    "formula": ["h = rms_norm(x, 1e-6)", "y = h * w + rotate_half(h, 64) / (amax(x, 32) + 1)"],
    "outputs": {"y": True},
}

GATED = {
    "dtype": "bf16",
    "inputs": {"x": True, "up": True},
    "formula": ["y = silu(x) * up"],
    "outputs": {"y": True},
    "quant": {"format": "nvfp4", "scale_layout": "128x4"},
}

# A spec, its width, and a variant.
CASES = {
    "bulk_ring": (TRAINED, 200, "persistent threads=32 rows=2 vector=4 loads=early grid=2 stages=3 copy=bulk"),
    "bulk_ring_narrow": (QUANTISED, 48, "persistent threads=4 rows=16 vector=16 grid=1 stages=1 copy=bulk"),
    "bulk_streaming": (IN_PLACE, 1300, "streaming threads=64 rows=1 vector=4 copy=bulk"),
    "realigned": (ADALN, 523, "resident threads=64 rows=2 vector=8 loads=early copy=realign"),
    "realigned_in_full_rounds": (ADALN, 513, "resident threads=32 rows=1 vector=4 copy=realign"),
    "realigned_bytes": (QUANTISED, 21, "resident threads=2 rows=16 vector=4 copy=realign"),
    "realigned_in_place": (IN_PLACE, 77, "resident threads=8 rows=4 vector=16 copy=realign"),
    "realigned_groups": (ROTARY, 192, "resident threads=32 rows=1 vector=8 copy=realign"),
    "realigned_rotation_in_place": (
        ROTARY | {"in_place": {"y": "x"}},
        192,
        "resident threads=16 rows=2 vector=8 copy=realign",
    ),
    "realigned_backward": (TRAINED, 301, "persistent threads=32 rows=2 vector=8 loads=early grid=2 copy=realign"),
    "realigned_ring": (TRAINED, 301, "persistent threads=64 rows=2 vector=4 loads=early grid=2 stages=1 copy=realign"),
    "realigned_ring_of_bytes": (QUANTISED, 21, "persistent threads=2 rows=16 vector=4 grid=1 stages=1 copy=realign"),
    "realigned_ring_in_place": (IN_PLACE, 77, "persistent threads=8 rows=4 vector=8 grid=2 stages=1 copy=realign"),
    "cluster_resident": (ROTARY, 192, "resident threads=32 rows=1 vector=2 cluster=3"),
    "cluster_of_two_sweeps": (ADALN, 1000, "resident threads=64 rows=1 vector=8 loads=early cluster=2"),
    "cluster_that_never_meets": (GATED, 912, "resident threads=32 rows=1 vector=8 cluster=4"),
    "cluster_realigned": (TRAINED, 1001, "persistent threads=64 rows=1 vector=4 grid=4 cluster=2 copy=realign"),
    "cluster_ring": (TRAINED, 904, "persistent threads=32 rows=1 vector=8 grid=8 stages=2 cluster=4 copy=bulk"),
    "cluster_of_rows": (
        TRAINED,
        520,
        "persistent threads=32 rows=3 vector=4 loads=early grid=8 stages=1 cluster=2 sums=overlapped",
    ),
    "cluster_of_wide_rows": (TRAINED, 520, "persistent threads=64 rows=2 vector=2 grid=6 stages=2 cluster=3 copy=bulk"),
    "cluster_of_resident_rows": (ADALN, 523, "resident threads=32 rows=4 vector=8 cluster=2 copy=realign"),
    "cluster_streaming": (QUANTISED, 2336, "streaming threads=64 rows=1 vector=1 cluster=8 copy=bulk"),
    "cluster_streaming_backward": (TRAINED, 600, "streaming threads=32 rows=1 vector=2 grid=4 cluster=2"),
    "dependent_launch": (TRAINED, 256, "persistent threads=32 rows=1 vector=8 grid=2 launch=dependent"),
}
NEED_SM90 = [
    "bulk_ring",
    "bulk_streaming",
    "cluster_resident",
    "cluster_realigned",
    "cluster_of_rows",
    "cluster_of_resident_rows",
    "cluster_streaming",
    "cluster_that_never_meets",
]


class TileCase(ValueCase):
    def specs(self, name):
        spec, columns, _ = CASES[name]
        return {name: spec | {"shape": [2, 20, columns]}}

    def assert_passes(self, name, *arguments):
        results = self.check(self.specs(name), "--variant", CASES[name][2], *arguments)
        self.assertEqual(len(results), 2 if "backward" in CASES[name][0] and "persistent" in CASES[name][2] else 1)


@support.on_each_device
class TilesAndClusters(TileCase):
    wants_cubins = False

    @one_test_each(CASES)
    def test_passes_with(self, name):
        self.assert_passes(name)


@support.needs_gpu
class UnderLoad(ValueCase):
    device = "cuda"

    def test_a_bulk_copy_does_not_overtake_the_reading_of_its_stage(self):
        """With many blocks to a multiprocessor, loads from shared memory queue behind their stores."""
        spec = {"shape": [32768, 4096], "dtype": "bf16", "norm": "rms", "weight": True}
        space = {"threads": 128, "rows": 1, "vector": [8, 16], "loads": "early", "grid": [396, 792], "stages": [3, 4]}
        results = self.check({"crowded": spec | {"space": space | {"copy": "bulk"}}}, "--exhaustive")
        self.assertGreater(len(results), 3)


class OnOlderGpus(TileCase):
    @one_test_each(NEED_SM90)
    def test_what_stands_in_passes_for(self, name):
        self.change_template("emulator.h", "SINCE_SM90 = true", "SINCE_SM90 = false")
        self.assert_passes(name, "--arch", "sm_80")


class OnOtherGpus(TileCase):
    @one_test_each(["sm_89", "sm_100", "sm_120"])
    def test_clusters_and_bulk_copies_compile_for(self, arch):
        self.assert_passes("cluster_streaming", "--compile-only", "--arch", arch)


class Source(TileCase):
    """The emulator takes a cluster's size from the launch, and a GPU from the kernel."""

    def declares_a_cluster(self, spec, variant):
        shown = self.fntune("show", self.write("spec.json", spec), "--source", "--variant", variant)
        return "__cluster_dims__" in shown.stdout

    def test_blocks_of_an_ordinary_row_are_a_cluster_only_if_they_meet(self):
        for name, meets in [("cluster_resident", True), ("cluster_that_never_meets", False)]:
            self.assertEqual(self.declares_a_cluster(self.specs(name)[name], CASES[name][2]), meets, name)

    def test_a_slab_that_meets_only_before_it_overwrites_an_input_is_a_cluster(self):
        spec = {
            "shape": "[M,D]",
            "sizes": {"M": 4, "D": 1024},
            "free": "[D]",
            "dtype": "fp32",
            "inputs": {"x": True, "r": "[M,1]"},
            "formula": ["y = x * r", "s = r + 1"],
            "outputs": {"y": True, "s": True},
            "in_place": {"s": "r"},
        }
        self.assertTrue(self.declares_a_cluster(spec, "onchip threads=32 rows=1 vector=4 lanes=32 steps=4 cluster=2"))


class EmulatorSees(TileCase):
    wants_cubins = False
    FAULTS = {
        "no_wait_for_a_copy": ("bulk_streaming", "streaming.cuh", "Bulk<K>::await(0, 0);", ""),
        "a_wait_for_the_wrong_phase": ("bulk_ring", "persistent.cuh", "phase += stage == 0;", ""),
        "a_stage_refilled_too_soon": ("bulk_ring", "persistent.cuh", "async();\n    block_sync();", "async();"),
        "a_tile_refilled_too_soon": ("realigned_ring", "persistent.cuh", "block_sync();  // threads read", "//"),
        "a_wrong_count_of_bytes": ("bulk_streaming", "bulk.cuh", "total += bytes", "total = bytes"),
        "no_cluster_barrier": ("cluster_realigned", "reduce.cuh", "cluster_sync();", ""),
        "a_peer_that_has_not_started": ("cluster_realigned", "reduce.cuh", "cluster_sync_relaxed();", ""),
        "an_inbox_that_is_not_open": ("cluster_resident", "inboxes.cuh", "cluster_wait();", "{}"),
        "an_inbox_that_is_not_full": ("cluster_resident", "inboxes.cuh", "inbox_wait(at(meeting), ", "(void)("),
        "rows_that_share_a_place": (
            "cluster_of_rows",
            "reduce.cuh",
            "K::ROWS + K::row_in_block()) * K::CLUSTER",
            "K::ROWS) * K::CLUSTER",
        ),
        "no_wrap_to_the_last_pieces": (
            "realigned_in_full_rounds",
            "realign.cuh",
            "? ROUNDS_BYTES",
            "? 2 * ROUNDS_BYTES",
        ),
        "columns_past_the_row": ("realigned", "io.cuh", "Io::K::reaches(io.column, i)", "true"),
    }

    @one_test_each(FAULTS)
    def test_rejects(self, fault):
        name, *change = self.FAULTS[fault]
        self.change_template(*change)
        spec = self.write("spec.json", self.specs(name)[name])
        outcomes = {result["outcome"] for result in self.results("check", spec, "--variant", CASES[name][2], status=1)}
        self.assertTrue(outcomes & {"wrong", "faulted"}, outcomes)
