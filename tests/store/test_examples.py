"""The jobs in docs/examples. Slurm's part is played by its variables."""

import shutil
import unittest

from support import ROOT
from tune.tiny import QUICK, TinyCase, with_rows

EXAMPLES = ROOT / "docs" / "examples"


class Examples(TinyCase):
    def run_task(self, shards, index):
        self.environment |= {"SLURM_ARRAY_TASK_ID": str(index), "SLURM_ARRAY_TASK_COUNT": "2"}
        (self.folder / shards).mkdir(exist_ok=True)
        arguments = shards, "our winners.txt", "tiny.json", "--device", "emulator", *QUICK
        return self.call(EXAMPLES / "slurm/search.sbatch", *arguments).stdout

    def merge(self, shards, status):
        self.call(EXAMPLES / "slurm/merge.sbatch", shards, "our winners.txt", 2, status=status)
        return self.stored_rows("--db", "our winners.txt")

    def test_the_slurm_jobs_keep_what_is_finished_and_go_on_from_it(self):
        self.environment["FNTUNE"] = str(self.program)
        self.spec(**with_rows([4, 5, 6]))
        self.run_task("first", 0)
        self.assertEqual(self.merge("first", status=1), [4, 6])
        self.assertEqual([self.run_task("second", index).count("cached") for index in (0, 1)], [2, 0])
        self.assertEqual(self.merge("second", status=0), [4, 5, 6])

    @unittest.skipUnless(shutil.which("actionlint"), "actionlint is not installed")
    def test_the_workflow_passes_actionlint(self):
        self.assertEqual(self.call("actionlint", EXAMPLES / "github-gpu.yml").stdout, "")
