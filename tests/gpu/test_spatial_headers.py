"""A GroupNorm's header takes any resolution, any workspace and a busy GPU. The scenarios are in spatial.c."""

import support
from export.headers import HeaderCase

ANY_SIZE = ["any_resolution_over_a_dirty_workspace", "weight_gradient_at_any_resolution"]
AGAIN_AND_AT_ONCE = ["replayed_100_times_with_the_same_bits", "two_streams_at_once"]
BESIDE_OTHER_WORK = ["ends_while_other_work_holds_the_gpu"]
CHAINED = {"schedule": "chained", "steps": 4}
CLUSTER = {"schedule": "onchip", "cluster": 2}


@support.needs_gpu
class OnGpu(HeaderCase):
    device = "cuda"

    def play(self, space, scenarios, channels_last=False):
        results = self.export_group_norm(space, channels_last)
        program = self.build_gpu_program("spatial")
        for scenario in scenarios:
            with self.subTest(scenario, variant=results[0]["variant"]):
                self.call(program, scenario, timeout=60)


class SourceHeader(OnGpu):
    def test_chained_channels_first(self):
        self.play(CHAINED, ANY_SIZE + AGAIN_AND_AT_ONCE + BESIDE_OTHER_WORK)

    def test_chained_channels_last(self):
        self.play(CHAINED, ANY_SIZE + AGAIN_AND_AT_ONCE + BESIDE_OTHER_WORK, channels_last=True)

    def test_a_cluster_falls_back_on_larger_rows(self):
        self.play(CLUSTER, ANY_SIZE + AGAIN_AND_AT_ONCE + BESIDE_OTHER_WORK)


class CubinHeader(OnGpu):
    cubin = True

    def test_a_cluster_channels_last(self):
        self.play(CLUSTER, ANY_SIZE + AGAIN_AND_AT_ONCE, channels_last=True)


class BuiltForAnOlderGpu(OnGpu):
    """The driver compiles the PTX, so this GPU runs what an sm_80 one would."""

    nvcc_flags = ("-gencode=arch=compute_80,code=compute_80", "--use_fast_math")

    def test_the_chained_kernel_stands_in_for_a_cluster(self):
        self.play(CLUSTER, ANY_SIZE + AGAIN_AND_AT_ONCE)
