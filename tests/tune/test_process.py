"""A search as a process: its terminal, and being interrupted or killed."""

import contextlib
import json
import os
import pty
import signal
import time
from pathlib import Path

from check import faults
from support import alone, on_each_device
from tune.tiny import QUICK, TinyCase


def live_members(group):
    members = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            state, _, its_group = path.read_text().rpartition(")")[2].split()[:3]
            if int(its_group) == group and state != "Z":
                members.append(path.parent.name)
    return members


@on_each_device
class Stopping(TinyCase):
    def wait_until(self, condition, seconds):
        deadline = time.monotonic() + seconds
        while not condition():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.1)

    def start_search_that_sticks_at_its_second_point(self):
        self.change_template(*faults.hangs("Op::D == 32"))
        points = self.spec(), self.spec("sticks.json", sizes={"M": 5, "D": 32})
        # So that the signal finds it in the kernel, and not in the compiler.
        self.fntune("check", points[1], *QUICK, "--timeout", 1, status=1)
        search = self.start("search", *points, *QUICK, "--timeout", 100, "--json")
        self.wait_until(lambda: search.poll() is not None or self.stored_rows(), 100)
        time.sleep(0.5)
        self.assertGreater(len(live_members(search.pid)), 1, "it has no worker")
        return search

    @alone
    def test_ctrl_c_keeps_finished_points_and_leaves_no_worker(self):
        search = self.start_search_that_sticks_at_its_second_point()
        os.killpg(search.pid, signal.SIGINT)
        results, messages = search.communicate(timeout=15)
        self.assertEqual((search.returncode, messages), (130, "fntune: interrupted\n"))
        self.assertEqual(live_members(search.pid), [])
        self.assertEqual([result["name"] for result in json.loads(results)["results"]], ["tiny"])
        self.assertTrue(self.search()["cached"])
        self.assertEqual(self.stored_rows(), [4])

    def test_a_killed_search_takes_its_worker_with_it(self):
        search = self.start_search_that_sticks_at_its_second_point()
        search.kill()
        self.wait_until(lambda: not live_members(search.pid), 15)
        self.assertEqual(self.stored_rows(), [4])


class Progress(TinyCase):
    def test_a_terminal_gets_a_bar_that_is_wiped_at_the_end(self):
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        search = self.start("search", self.spec(), "--max-variants", 2, "--json", stderr=terminal)
        os.close(terminal)
        shown = b""
        with contextlib.suppress(OSError):
            while chunk := os.read(screen, 4096):
                shown += chunk
        self.assertRegex(shown, rb"tiny .*\[#+\.+\] 1/2")
        self.assertTrue(shown.endswith(b"\r\033[K"), shown)
        self.assertEqual(len(json.loads(search.communicate()[0])["results"]), 1)

    def test_a_pipe_gets_none(self):
        self.assertEqual(self.fntune("search", self.spec(), "--max-variants", 2).stderr, "")
