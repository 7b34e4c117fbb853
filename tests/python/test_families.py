"""Which sizes get a search of their own, and how hard it tries. The emulator stands in for the GPU."""

import contextlib
import io
import json
import os
import sys
from unittest import mock

from cli.mock_driver import MockDriverCase
from cli.test_driver_faults import DEVICE_UNAVAILABLE, EXCLUSIVE_PROCESS
from python.exported import OpCase
from python.norms import rms
from python.test_fusion import FusionCase

WIDTH = 64
ROW_BYTES = 2 * 4 * WIDTH  # x and y, in fp32
ROWS_IN_L2 = 1000


class FamilyCase(OpCase):
    def setUp(self):
        super().setUp()
        from fntune import family, program, target

        self.family, self.program, self.db = family, program, self.folder / "ops.db"
        self.target = target.Target("emulator", "emulator", 90, ROWS_IN_L2 * ROW_BYTES)
        # Only loading kernels needs a driver.
        self.patch(mock.patch("fntune.family.Kernels"))
        self.patch(mock.patch.dict(os.environ, FNTUNE_SHIPPED=os.devnull, FNTUNE_DB=str(self.db)))
        self.patch(mock.patch.dict(family._families, clear=True))

    def patch(self, patcher):
        self.addCleanup(patcher.stop)
        return patcher.start()

    def requests(self, *rows, effort="quick", norm="rms"):
        spec = {"name": norm, "shape": "[M,D]", "sizes": {"M": 1, "D": WIDTH}, "dtype": "fp32", "norm": norm}
        family = self.family.family_of(spec, self.family.Search(effort, self.db, max_variants=2))
        return [self.family.Request(family, (each, WIDTH), self.target) for each in rows]

    def stored(self):
        winners = json.loads(self.program.run("db", "list", "--json", "--db", self.db))["results"]
        return sorted((each["name"], each["sizes"]["M"]) for each in winners)


class Choosing(FamilyCase):
    def chosen(self, rows, winners=(), **options):
        """The rows of the winners that are taken, and of the points that are searched."""
        listed = [
            {"name": "rms", "pass": "forward", "cache": "cold", "us": 1.0, "sizes": {"M": 1, "D": WIDTH}} | each
            for each in winners
        ]
        groups = self.family.choose_points(self.requests(*rows, **options), listed)
        return [[request.dims[0] for request in group] for group in groups]

    def test_sizes_within_four_times_share_a_point(self):
        self.assertEqual(self.chosen([100, 400, 399, 99, 1]), [[], [400, 99, 1]])

    def test_sizes_past_the_l2_cache_are_alike(self):
        self.assertEqual(self.chosen([ROWS_IN_L2, 100 * ROWS_IN_L2]), [[], [100 * ROWS_IN_L2]])

    def test_a_decoding_winner_never_serves_a_prefill(self):
        self.assertEqual(self.chosen([3, 512], [{}]), [[1], [512]])

    def test_a_winner_of_another_formula_or_width_never_serves(self):
        self.assertEqual(self.chosen([1], [{"name": "layer"}, {"sizes": {"M": 1, "D": WIDTH + 8}}]), [[], [1]])

    def test_a_timed_winner_comes_before_a_quick_one_and_only_it_answers_a_full_search(self):
        quick, timed = {"us": None, "sizes": {"M": 8, "D": WIDTH}}, {"sizes": {"M": 20, "D": WIDTH}}
        self.assertEqual(self.chosen([8], [quick, timed]), [[20], []])
        self.assertEqual(self.chosen([8], [quick]), [[8], []])
        self.assertEqual(self.chosen([8], [quick], effort="full"), [[], [8]])

    def test_a_free_row_is_served_only_by_one_of_like_length_or_when_both_are_long(self):
        spec = {"name": "group", "shape": "[N,L,C]", "sizes": {"N": 1, "L": 1, "C": WIDTH}, "dtype": "fp32"}
        spec |= {"over": "[C/2,L]", "free": "[L]", "norm": "layer"}
        family = self.family.family_of(spec, self.family.Search("quick", self.db))

        def is_served(length, by, channels=WIDTH):
            sizes = {"N": ROWS_IN_L2, "L": by, "C": channels}
            winner = {"name": "group", "pass": "forward", "cache": "cold", "us": 1.0, "sizes": sizes}
            request = self.family.Request(family, (ROWS_IN_L2, length, WIDTH), self.target)
            return bool(self.family.choose_points([request], [winner])[0])

        self.assertEqual([is_served(length, by=64) for length in (16, 32, 80, 128)], [False, True, True, False])
        self.assertTrue(is_served(2**20, by=2**16))
        self.assertFalse(is_served(64, by=64, channels=2 * WIDTH))
        self.assertIs(self.family.family_of(spec | {"sizes": {"N": 3, "L": 9, "C": WIDTH}}, family.search), family)


class Providing(FamilyCase):
    def test_new_specs_share_one_search_and_later_sizes_need_none(self):
        attempt = self.patch(mock.patch("fntune.program.attempt", wraps=self.program.attempt))
        self.assertEqual(self.family.provide(self.requests(8, 9) + self.requests(8, norm="layer")), {})
        self.assertEqual([call.args[0] for call in attempt.call_args_list].count("search"), 1)
        attempt.reset_mock()
        self.family.provide(self.requests(3, 30))
        attempt.assert_not_called()

        self.family._families.clear()
        self.assertEqual(self.family.provide(self.requests(20)), {})
        self.assertEqual(self.stored(), [("layer", 8), ("rms", 9)])

    def test_none_stores_nothing(self):
        (request,) = self.requests(8, effort="none")
        self.assertEqual(self.family.provide([request]), {})
        self.assertTrue(request.family.serves(request.dims, self.target))
        self.assertEqual(self.stored(), [])
        self.assertFalse(self.requests(8)[0].family.serves(request.dims, self.target))

    def test_a_spec_with_no_right_kernel_fails_alone(self):
        (good,) = self.requests(8)
        spec = {**good.family.spec, "name": "strict", "norm": "layer"}
        spec["check"] = {"tolerance": {"y": {"rtol": 1e-12, "atol": 0}}}
        bad = self.family.Request(self.family.family_of(spec, good.family.search), good.dims, self.target)
        with contextlib.redirect_stderr(io.StringIO()):
            self.assertEqual(list(self.family.provide([bad, good])), [bad.family])
        self.assertTrue(good.family.serves(good.dims, self.target))

    def test_progress_shows_on_a_terminal_only(self):
        for rows, is_terminal in (8, True), (64, False):
            with contextlib.redirect_stderr(io.StringIO()) as shown:
                sys.stderr.isatty = lambda is_terminal=is_terminal: is_terminal
                self.assertEqual(self.family.provide(self.requests(rows)), {})
            self.assertEqual("\r" in shown.getvalue(), is_terminal, shown.getvalue())


class ExclusiveProcessMode(FamilyCase, MockDriverCase):
    def test_kernels_are_checked_on_the_emulator(self):
        self.mock(MOCK_COMPUTE_MODE=EXCLUSIVE_PROCESS, cuDevicePrimaryCtxRetain=DEVICE_UNAVAILABLE)
        self.patch(mock.patch.dict(os.environ, self.environment))
        self.target = type(self.target)("cuda:0", "a GPU in use", 90, self.target.l2_bytes)
        (request,) = self.requests(8)
        with self.assertWarnsRegex(UserWarning, "exclusive-process mode"):
            self.assertEqual(self.family.provide([request]), {})
        self.assertTrue(request.family.serves(request.dims, self.target))


class Options(FusionCase):
    def effort(self, **options):
        with mock.patch("fntune.tracing.backend.Fusion", wraps=self.backend.Fusion) as fusion:
            self.backend.compile_graph(self.traced(), [], options=options, downstream=lambda module, inputs: module)
        return fusion.call_args.args[1].effort

    def traced(self):
        from torch.fx import symbolic_trace

        return symbolic_trace(lambda x: x)

    def test_the_option_comes_before_the_variable(self):
        self.assertEqual(self.effort(), "quick")
        with mock.patch.dict(os.environ, FNTUNE_SEARCH="Full "):
            self.assertEqual([self.effort(), self.effort(**{"fntune.search": "none"})], ["full", "none"])

    def test_a_misspelling_is_named(self):
        self.assertRaisesRegex(ValueError, "'fast', but it must be", self.effort, **{"fntune.search": "fast"})
        self.assertRaisesRegex(ValueError, "unknown option 'fntune.serch'", self.effort, **{"fntune.serch": "full"})

    def test_a_search_that_fails_while_inductor_compiles_leaves_the_chain(self):
        def fail(requests):
            return {request.family: "no variant passed" for request in requests}

        with (
            mock.patch("fntune.tracing.fuse.target_of"),
            mock.patch("fntune.tracing.backend.provide", fail),
            self.assertWarnsRegex(UserWarning, "no variant passed"),
        ):
            self.assertEqual(self.fused(lambda x: rms(x) * 19, *self.rows()), [])
        self.assertRegex(str(self.backend.report()), r"^left .*no variant passed\n0 fused, 1 left")
