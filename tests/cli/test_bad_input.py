"""Bad input is exit 2 and one message, and changes nothing."""

from tune.tiny import TWO_WARPS, TinyCase, inputs

GOOD = '{"shape": [4, 64],\n "dtype": "bf16",\n "norm": "rms"}'
BAD_SPECS = [
    (GOOD.replace('"norm"', '"nrom"'), "bad.json:3:", "nrom", "'norm'"),
    (GOOD.replace("bf16", "bf61"), "bad.json:2:", "dtype", "bf61", "'bf16'"),
    (GOOD.replace('"rms"', '"rms",'), "bad.json:3:", "comma"),
    (GOOD.replace("64", "0"), "bad.json:1:", "shape"),
    (GOOD.replace('"norm"', '"dtype"'), "bad.json:3:", "dtype"),
    (GOOD + " more", "bad.json:3:", "after"),
    (GOOD.replace('"rms"', '"rms", "space": {"threads": 48}'), "bad.json", "space", "multiple of 32"),
    ("", "bad.json", "empty"),
]
BAD_USAGE = [
    ([], "--help"),
    (["serach", "tiny.json"], "serach", "'search'"),
    (["search"], "needs a spec"),
    (["check"], "needs a spec"),
    (["search", "missing.json"], "missing.json", "No such file"),
    (["search", "flux_gated_adalm"], "flux_gated_adalm", "'flux_gated_adaln'"),
    (["search", "tiny.json", "--forse"], "--forse", "--force"),
    (["search", "tiny.json", "--force=1"], "--force", "no value"),
    (["search", "tiny.json", "--budget"], "--budget", "needs a value"),
    (["search", "tiny.json", "--budget", "-1"], "--budget", "above 0"),
    (["search", "tiny.json", "--max-variants", "0"], "--max-variants", "from 1"),
    (["search", "tiny.json", "--max-variants", "2", "--exhaustive"], "--max-variants", "--exhaustive"),
    (["search", "tiny.json", "--shard", "2/2"], "--shard", "2/2"),
    (["search", "tiny.json", "--cache", "hot"], "hot", "cold or warm"),
    (["search", "tiny.json", "--arch", "sm_75"], "sm_75", "sm_80"),
    (["search", "tiny.json", "--device", "gpu0"], "gpu0", "cuda:N"),
    (["search", "tiny.json", "--device", "reference"], "reference", "run"),
    (["search", "tiny.json", "--header"], "search", "--header"),
    (["search", "tiny.json", "--set", "dtype"], "--set", "dtype"),
    (["search", "tiny.json", "--set", "dtype=bf61"], "--set", "bf61"),
    (["search", "tiny.json", "--set", "sizes.Q=4"], "--set", "Q"),
    (["check", "tiny.json", "--variant", "fastest"], "fastest", "no variant"),
    (["check", "tiny.json", "--variant", "resident threads=48"], "threads=48", "multiple of 32"),
    (["check", "tiny.json", "--max-variants", "2", "--exhaustive"], "--max-variants", "--exhaustive"),
    (["check", "tiny.json", "--variant", TWO_WARPS, "--exhaustive"], "--variant", "--exhaustive"),
    (["check", "tiny.json", "--variant", TWO_WARPS, "--max-variants", "2"], "--variant", "--max-variants"),
    (["run", "tiny.json", "--variant", TWO_WARPS, "--device", "reference"], "--variant", "no kernel"),
    (["db", "dump", "--arch", "sm_90"], "--arch", "db list"),
    (["show", "tiny.json", "tiny.json"], "one spec"),
    (["show", "tiny.json", "--variant", TWO_WARPS], "--source"),
    (["export", "tiny.json"], "--header"),
    (["run", "tiny.json", "--out", "-"], "--in"),
    (["db", "lsit"], "list"),
    (["doctor", "tiny.json"], "no arguments"),
]


class BadInput(TinyCase):
    def assert_bad_specs_refused(self, *command):
        for text, *phrases in BAD_SPECS:
            with self.subTest(text, command=command):
                self.write("bad.json", text)
                self.assert_refused([*command, "bad.json"], *phrases)

    def test_a_bad_spec_makes_no_database(self):
        self.assert_bad_specs_refused("search")

    def test_a_bad_spec_after_a_good_one_leaves_the_database_alone(self):
        self.search()
        self.assert_bad_specs_refused("search", self.spec("good.json", eps=0.5))

    def test_the_other_commands_refuse_a_bad_spec_alike(self):
        self.write("in.json", inputs())
        text, *phrases = BAD_SPECS[0]
        self.write("bad.json", text)
        for command in (["check"], ["show"], ["export", "--header"], ["run", "--in", "in.json", "--out", "out.json"]):
            with self.subTest(command):
                self.assert_refused([*command, "bad.json"], *phrases)

    def test_bad_usage(self):
        self.search()
        for arguments, *phrases in BAD_USAGE:
            with self.subTest(arguments):
                self.assert_refused(arguments, *phrases)
