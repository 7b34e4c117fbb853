"""Exported headers, built into programs of their own, give the right results. The scenarios are in the C files."""

import support
from export.headers import ADD_RMS, FLUX, HeaderCase
from gpu import figures

FORWARD_LAYOUTS = ["untuned_sizes", "chunked_modulation", "misaligned_x", "own_aligned_strides", "own_odd_strides"]
FIRST_CALLS = ["first_call_in_a_capture", "first_call_from_eight_threads"]
BACKWARD_LAYOUTS = ["untuned_sizes", "misaligned_grad_y", "no_rows", "null_gradients"]
BACKWARD_REPEATS = ["called_twice", "shared_gradients", "same_bits_twenty_times", "first_call_in_a_capture"]
HUGE = ["past_32_bits", "rows_far_apart"]

STREAMING = {"schedule": "streaming"}
# Two stages of two rows of 3072 columns: 48 KB and the reductions' share forward, and 72 KB backward.
OVER_48_KB = {"schedule": "persistent", "threads": 128, "rows": 2, "vector": 8, "stages": 2}
DEPENDENT = {"launch": "dependent", "loads": "late"}
CLUSTER = {"schedule": "streaming", "threads": 64, "cluster": 2, "copy": "bulk"}
CLUSTER_RING = {"schedule": "persistent", "threads": 96, "vector": 8, "stages": 2, "cluster": 4, "copy": "bulk"}


@support.needs_gpu
class OnGpu(HeaderCase):
    device = "cuda"

    def needs_sm90(self):
        if int(self.arch().removeprefix("sm_")) < 90:
            self.skipTest("the GPU is older than sm_90")

    def play(self, direction, scenarios, space=None):
        results = self.export({**{"forward": FLUX, "backward": ADD_RMS}[direction], "space": space})
        program = self.build_gpu_program(direction)
        for scenario in scenarios:
            with self.subTest(scenario, cubin=self.cubin, variant=results[-1]["variant"]):
                self.call(program, scenario, timeout=120)


class SourceHeader(OnGpu):
    def test_forward_takes_any_sizes_and_layout(self):
        self.play("forward", [*FORWARD_LAYOUTS, "no_rows", "inputs_unchanged"])

    def test_forward_works_in_graphs_and_threads(self):
        self.play("forward", ["capture_on_another_stream", *FIRST_CALLS])

    def test_forward_opts_in_to_more_shared_memory(self):
        self.play("forward", ["untuned_sizes", "misaligned_x", *FIRST_CALLS], OVER_48_KB)

    def test_forward_streams(self):
        self.play("forward", FORWARD_LAYOUTS, STREAMING)

    def test_backward_takes_any_sizes_and_null_gradients(self):
        self.play("backward", BACKWARD_LAYOUTS)

    def test_backward_keeps_no_state_and_repeats_its_bits(self):
        self.play("backward", BACKWARD_REPEATS)

    def test_backward_opts_in_to_more_shared_memory(self):
        self.play("backward", ["untuned_sizes", "misaligned_grad_y", "first_call_in_a_capture"], OVER_48_KB)

    def test_backward_streams(self):
        self.play("backward", BACKWARD_LAYOUTS + BACKWARD_REPEATS, STREAMING)

    def test_clusters_and_bulk_copies(self):
        self.play("forward", ["untuned_sizes", "misaligned_x", "first_call_in_a_capture"], CLUSTER)
        self.play("backward", ["untuned_sizes", "null_gradients"], CLUSTER_RING | DEPENDENT)

    def test_a_dependent_launch_waits_for_a_slow_producer(self):
        self.needs_sm90()
        self.play("forward", ["after_a_slow_producer", "first_call_in_a_capture"], DEPENDENT)

    def test_a_dependent_launch_does_start_early(self):
        self.needs_sm90()
        self.export(FLUX | {"space": DEPENDENT})
        self.change_template("primitives.cuh", "griddepcontrol.wait;", "")
        self.fntune("export", "--header", "-o", "flux_gated_adaln.h", *["--cubin"] * self.cubin)
        self.assertIn("updated", self.call(self.build_gpu_program("forward"), "after_a_slow_producer", status=1).stderr)

    def test_each_header_runs_its_own_kernel(self):
        self.export_multipliers()
        self.call(self.build_gpu_program("coexist"))


class CubinHeader(SourceHeader):
    cubin = True


class BuiltForAnOlderGpu(OnGpu):
    """The driver compiles the PTX, so this GPU runs what an sm_80 one would."""

    nvcc_flags = ("-gencode=arch=compute_80,code=compute_80",)

    def test_forward(self):
        self.needs_sm90()
        self.play("forward", ["untuned_sizes", "misaligned_x", "after_a_slow_producer"], CLUSTER | DEPENDENT)

    def test_backward(self):
        self.play("backward", ["untuned_sizes", "null_gradients"], CLUSTER_RING)


class FastMath(OnGpu):
    nvcc_flags = ("--use_fast_math",)

    def test_forward(self):
        self.play("forward", FORWARD_LAYOUTS)

    def test_backward(self):
        self.play("backward", BACKWARD_LAYOUTS)


class Past32Bits(OnGpu):
    """A scenario holds up to 17 GB, so the headers and schedules take turns."""

    def play_in_turn(self, direction, first_schedule, *others):
        self.play(direction, HUGE, {"schedule": first_schedule})
        self.cubin = True
        for schedule in others:
            self.play(direction, HUGE, {"schedule": schedule})

    def test_forward(self):
        self.play_in_turn("forward", "resident", "persistent", "streaming")

    def test_backward(self):
        self.play_in_turn("backward", "persistent", "streaming")
        self.play("backward", HUGE, CLUSTER_RING)


class Speed(OnGpu):
    max_variants = 12

    @support.alone
    def test_both_headers_are_as_fast_as_the_search_said(self):
        times = {}
        for kind in ("source", "cubin"):
            self.cubin = kind == "cubin"
            (winner,) = self.export(FLUX)
            times[kind] = float(self.call(self.build_gpu_program("forward"), "print_microseconds").stdout)
        line = figures.report(
            f"flux_gated_adaln, {winner['variant']}: search {winner['us']:.2f} us, "
            f"source header {times['source']:.2f} us, cubin header {times['cubin']:.2f} us"
        )
        for us in times.values():
            self.assertAlmostEqual(us / winner["us"], 1, delta=0.02, msg=line)
