"""The results of peers.py: a line of JSON for each contestant at each point. A later line replaces an earlier."""

import json

from support import ROOT

RESULTS = ROOT / "build" / "peers.jsonl"
NAMES = {
    "fntune": "fntune",
    "eager": "eager",
    "compile": "torch.compile",
    "tuned": "torch.compile, tuned",
    "liger": "Liger",
    "cudnn": "cuDNN",
    "quack": "Quack",
}


def append_results(path, point, outcomes, run):
    """An outcome's `status` is timed, no op, absent, failed, wrong or late. `run` tells one run from another."""
    shared = {"point": point.label, "kind": point.path.parent.name, "bytes": point.bytes, "run": round(run)}
    with path.open("a") as file:
        for name, outcome in outcomes.items():
            print(json.dumps(shared | {"contestant": name} | outcome), file=file)


def read_results(path):
    """By point, then by contestant."""
    points = {}
    for line in path.read_text().splitlines() if path.exists() else []:
        result = json.loads(line)
        earlier = points.setdefault(result["point"], {})
        # Running out of time, or a machine without the library, says nothing against an earlier result.
        if result["status"] not in ("late", "absent") or "us" not in earlier.get(result["contestant"], {}):
            earlier[result["contestant"]] = result
    return points


def cell(outcome):
    """Its microseconds, or why it has none. Empty for a peer that has no such op."""
    if outcome["status"] == "timed":
        return f"{outcome['us']:.{2 if outcome['us'] < 10 else 1}f}"
    return {"no op": "", "late": "not run"}.get(outcome["status"], outcome["status"])


class Row:
    """One point's results."""

    def __init__(self, outcomes):
        self.outcomes = outcomes
        self.label, self.kind, self.bytes = (outcomes["fntune"][key] for key in ("point", "kind", "bytes"))

    def share(self, name):
        """Of the speed of the copy that it was timed beside; None if it was not timed."""
        if name == "best peer":
            return max(self.share(peer) or 0 for peer in NAMES if peer != "fntune") or None
        outcome = self.outcomes.get(name, {})
        return outcome["copy_us"] / outcome["us"] if "us" in outcome else None
