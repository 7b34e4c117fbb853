"""A spec as editors save it means the same, and one past a limit is refused at once."""

import json
import resource

from tune.tiny import QUICK, SPEC, D, TinyCase

FORMULA = {"shape": [2, 8], "dtype": "bf16", "inputs": {"x": True}, "formula": "y = x", "outputs": {"y": True}}
PAST_A_LIMIT = {
    "1 MB": [SPEC | {"description": "x" * 2**20}],
    "8 dimensions": [SPEC | {"shape": "A," * 400_000 + "D"}],
    "32 operands": [FORMULA | {"inputs": {f"a{i}": True for i in range(50_000)}}],
    "256 points": [SPEC | {"sizes": {"M": list(range(1, 100_000)), "D": D}}],
    "16777216": [SPEC | {"sizes": {"M": 1, "D": 2**24 + 1}}, FORMULA | {"shape": [1, 2**40]}],
    "2^46 elements": [SPEC | {"sizes": {"M": 2**45, "D": D}}],
    "2048 operations": [
        FORMULA | {"formula": "y = x" + "+x" * 400_000},
        FORMULA | {"formula": [f"a{i}=x" for i in range(70_000)]},
    ],
    "64 levels": [
        FORMULA | {"formula": "y = " + "(" * 400_000 + "x" + ")" * 400_000},
        FORMULA | {"formula": "y = " + "-" * 900_000 + "x"},
        '{"check": ' + "[" * 400_000 + "]" * 400_000 + "}",
    ],
    "64 characters": [SPEC | {"name": "x" * 900_000}],
    "256 combinations": [SPEC | {"check": {"vary": {"eps": [1] * 300_000}}}],
}


def confine():
    """Processor time, since the machine may be busy."""
    resource.setrlimit(resource.RLIMIT_CPU, (1, 1))
    resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))


class AsSaved(TinyCase):
    def test_each_form_has_the_clean_specs_winner_and_header(self):
        self.search()
        header = self.fntune("export", "--header", "tiny.json").stdout
        text = json.dumps(SPEC, indent=2)
        for folder, content in {
            "byte-order mark": "\ufeff" + text,
            "CRLF": text.replace("\n", "\r\n") + "\r\n",
            "capitals": text.upper().replace("TRUE", "true"),
            "quoted numbers": SPEC | {"sizes": {"M": "4", "D": f"{D}.0"}, "eps": "1e-6"},
            "spellings": SPEC | {"dtype": "torch.bfloat16", "norm": "RMSNorm", "shape": ["M", "D"], "bias": None},
            "mes modèles (été)/l'un": text,
        }.items():
            with self.subTest(folder):
                path = self.write(f"{folder}/tiny.json", content)
                self.assertTrue(self.results("search", path, *QUICK)[0]["cached"])
                self.assertEqual(self.fntune("export", "--header", path).stdout, header)

    def test_each_limit_is_refused_by_name_within_a_second_and_a_gigabyte(self):
        for limit, specs in PAST_A_LIMIT.items():
            for spec in specs:
                with self.subTest(limit):
                    search = self.start("search", self.write("vast.json", spec), preexec_fn=confine)
                    self.assertIn(f"limit of {limit}", search.communicate()[1])
                    self.assertEqual(search.returncode, 2)
        self.assertFalse(self.database.exists())
