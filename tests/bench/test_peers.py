"""What the comparison with peers rests on: their formulas, the check of their results, and the report."""

import dataclasses
import unittest

import support
from bench import peers_report
from bench.points import LARGE_BYTES, WORKLOADS, Point, find_points
from bench.results import append_results, read_results
from python.exported import HAS_TORCH, torch

if HAS_TORCH:
    from bench.libraries import NoSuchOp, plain_norm
    from bench.natural import natural_function, natural_source
    from bench.softmax_libraries import is_softmax, loss_cap
    from bench.trial import Trial, export_op


@unittest.skipUnless(HAS_TORCH, "PyTorch is not installed")
class Contestants(support.Case):
    def trial(self, path):
        """Its last point, with few rows."""
        point = find_points([path])[-1]
        fixed = "C" if "over" in point.spec else "D"
        sizes = {dim: size if dim == fixed else min(size, 5 if dim in "PS" else 3) for dim, size in point.sizes.items()}
        point = dataclasses.replace(point, sizes=sizes)
        torch.manual_seed(0)
        return Trial(point, export_op(point, "cpu", self.folder, "--db", self.folder / "none.db"), "cpu")

    def test_the_op_and_the_natural_function_agree_on_every_spec(self):
        for path in sorted(WORKLOADS.parent.rglob("*.json")):
            with self.subTest(path.stem):
                trial = self.trial(path)
                tensors = trial.draw_to_check()
                expected = trial.expected(tensors)
                for function in trial.op, natural_function(trial.point.spec):
                    own = {name: tensor.clone() for name, tensor in tensors.items()}
                    self.assertIsNone(trial.objection(trial.call_of(function, own)(), expected))

    def test_a_norm_is_given_its_weight_and_bias(self):
        source = natural_source(find_points([WORKLOADS / "backward/layer_train.json"])[0].spec)
        self.assertIn("layer_norm(x, 1e-05, weight, bias)", source)
        source = natural_source(find_points([WORKLOADS / "spatial/vae_group_norm.json"])[0].spec)
        self.assertIn("layer_norm(x, 1e-06, weight, bias)", source)

    def test_both_passes_of_a_spatial_op_are_points(self):
        points = find_points([WORKLOADS / "spatial/unet_group_norm.json"])
        self.assertEqual([point.label.split()[0] for point in points], ["unet_group_norm", "unet_group_norm_backward"])
        self.assertEqual(
            [point.result("show", "--device", "emulator")["pass"] for point in points], ["forward", "backward"]
        )

    def test_wrong_codes_scales_and_masks_are_refused(self):
        trial = self.trial(WORKLOADS / "serving/rms_mxfp4.json")
        tensors = trial.draw()
        (y, y_scale), expected = trial.call_of(trial.op, tensors)(), trial.expected(tensors)
        doubled = (y_scale.view(torch.uint8) + 1).view(y_scale.dtype)
        for wrong in (y >> 4 | y << 4, y_scale), (y, doubled):
            self.assertIn("a row of y is off", trial.objection(wrong, expected))
        trial = self.trial(WORKLOADS / "training/dropout_add_layer.json")
        expected = trial.expected(trial.draw_to_check())
        self.assertIn("0.0% of grad_x is dropped", trial.objection([each.bfloat16() for each in expected], expected))

    def test_wrong_results_are_refused(self):
        trial = self.trial(WORKLOADS / "forward/rms.json")
        tensors = trial.draw()
        (y,), expected = trial.call_of(trial.op, tensors)(), trial.expected(tensors)
        last = torch.tensor([len(y) - 1])
        for wrong in 1.03 * y, y.float(), y[1:], y.index_fill(0, last, 0), y.index_fill(0, last, torch.nan):
            self.assertIsNotNone(trial.objection([wrong], expected))

    def test_libraries_get_only_what_one_of_their_kernels_computes(self):
        modulated = self.trial(WORKLOADS / "forward/flux_adaln.json")
        tensors = modulated.draw()
        x, _, weight, bias = plain_norm(modulated).take(tensors)
        y = torch.nn.functional.layer_norm(x, weight.shape, weight, bias)
        self.assertIsNone(modulated.objection([y], modulated.expected(tensors)))
        self.assertEqual(plain_norm(self.trial(WORKLOADS / "backward/add_rms_train.json")).residual, "residual")
        for name in "forward/flux_gated_adaln", "quant/layer_int8_static", "formula/silu_gated_rms":
            self.assertRaises(NoSuchOp, plain_norm, self.trial(WORKLOADS / f"{name}.json"))
        names = "row_softmax", "cross_entropy", "capped_cross_entropy", "dropout_add_layer"
        trials = [self.trial(WORKLOADS / "training" / f"{name}.json") for name in names]
        self.assertEqual([is_softmax(trial) for trial in trials], [True, False, False, False])
        self.assertEqual([loss_cap(trial) for trial in trials], [None, 0, 30, None])


class Report(support.Case):
    def add(self, name, copy_us=10.0, run=0, **outcomes):
        """A number is a time, and a word a status."""
        point = Point(WORKLOADS / "forward/any.json", {"name": name}, {"M": 8, "D": 16}, False, LARGE_BYTES)
        timed = {"status": "timed", "copy_us": copy_us, "device": "H100", "version": "1"}
        outcomes = {key: {"status": it} if isinstance(it, str) else timed | {"us": it} for key, it in outcomes.items()}
        append_results(self.folder / "results", point, outcomes, run)

    def section(self):
        rows = peers_report.read_rows(self.folder / "results")
        return f"{peers_report.section(rows)}\n\n{peers_report.points(rows)}"

    def test_means_losses_and_peers_without_a_time(self):
        self.add("a", fntune=10, eager=40, liger=9.9, cudnn="wrong", quack="absent")
        self.add("b", fntune=12.5, eager=10, liger="no op", cudnn="failed", quack="absent")
        text = self.section()
        self.assertIn("| all | 2 | 0.894 | 0.500 |  |  | 1.010 (1) |  |  | 1.005 |", text)
        self.assertIn("|---|---|--:|\n| b 8×16 | eager | 25.0% |\n\n", text)
        self.assertIn("| 10.0 | 12.5 | 10.0 | not run | not run |  | failed | absent | 0.800 | 1.000 |", text)

    def test_a_later_run_replaces_only_what_it_timed(self):
        self.add("a", fntune=20, eager=11, liger=12)
        self.add("a", copy_us=20, run=1, fntune=21, liger="absent")
        self.assertEqual(read_results(self.folder / "results")["a 8×16"]["liger"]["us"], 12)
        self.assertIn("No peer is more than 2% faster", self.section())
        self.assertIn("in 2 runs", self.section())

    def test_only_the_text_between_the_markers_changes(self):
        begin, end = peers_report.BEGIN, peers_report.END
        page = peers_report.between_markers(f"a\n{begin}\nold\n{end}\nb", "new")
        self.assertEqual(page, f"a\n{begin}\n\nnew\n\n{end}\nb")
        self.assertRaises(SystemExit, peers_report.between_markers, f"a\n{begin}\nb", "new")

    def test_the_other_shapes_are_ten_and_large(self):
        sizes = [point.bytes for point in find_points([WORKLOADS.with_name("other_shapes")])]
        self.assertEqual(len(sizes), 10)
        self.assertGreaterEqual(min(sizes), LARGE_BYTES)
