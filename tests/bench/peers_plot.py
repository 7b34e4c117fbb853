"""Each contestant's share of copy at each point, as one picture."""

import collections
import itertools
import statistics

import matplotlib
from matplotlib.figure import Figure

from bench.results import NAMES

BLUE, INK = "#0969da", "#424a53"
MARKS = {
    "tuned": {"marker": "o", "color": "#d4470b"},
    "compile": {"marker": "o", "edgecolors": "#d4470b", "facecolors": "none", "s": 50},
    "eager": {"marker": "x", "color": "#57606a"},
    "liger": {"marker": "^", "color": "#1a7f37"},
    "cudnn": {"marker": "s", "color": "#8250df", "alpha": 0.7},
    "quack": {"marker": "D", "color": "#bf8700"},
}
ASIDE = {"liger": -0.24, "quack": 0.24}  # so that a tie hides nobody
STYLE = {
    "font.size": 9,
    "svg.hashsalt": "fntune",  # the same results give the same file
    **dict.fromkeys(["text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color"], INK),
}


def _series(rows, name):
    """Positions, shares, and a label that gives the mean if it is over every point."""
    shares = {index: share for index, row in enumerate(rows) if (share := row.share(name))}
    mean = f": {statistics.geometric_mean(shares.values()):.2f}" if len(shares) == len(rows) else ""
    return list(shares), list(shares.values()), NAMES[name] + mean


def _tick_labels(rows):
    counts = collections.Counter(row.label.split()[0] for row in rows)
    return [row.label.split("×")[0] if counts[row.label.split()[0]] > 1 else row.label.split()[0] for row in rows]


@matplotlib.rc_context(STYLE)
def plot(rows, path):
    figure = Figure(figsize=(10, 4.3), layout="constrained")
    axes = figure.subplots()
    positions, shares, label = _series(rows, "fntune")
    handles = [axes.bar(positions, shares, 0.72, color="#b6d7fb", label=label)]
    axes.hlines(shares, [at - 0.36 for at in positions], [at + 0.36 for at in positions], color=BLUE, linewidth=2)
    for name, mark in MARKS.items():
        positions, shares, label = _series(rows, name)
        positions = [at + ASIDE.get(name, 0) for at in positions]
        if shares:
            handles.append(axes.scatter(positions, shares, label=label, linewidths=1, zorder=3, **{"s": 16} | mark))
    axes.axhline(1, color=INK, linewidth=0.7, linestyle="--", zorder=0)
    start = -0.5
    for kind, group in itertools.groupby(row.kind for row in rows):
        end = start + len(list(group))
        axes.text((start + end) / 2, 0.99, kind, ha="center", va="top", transform=axes.get_xaxis_transform())
        axes.axvline(end, color="#d0d7de", linewidth=0.8)
        start = end
    axes.set(xlim=(-0.6, len(rows) - 0.4), ylim=(0, axes.dataLim.y1 + 0.1), ylabel="share of a copy's speed")
    axes.set_xticks(range(len(rows)), _tick_labels(rows), rotation=45, ha="right", rotation_mode="anchor", fontsize=8)
    axes.spines[["top", "right"]].set_visible(False)
    device = next(each["device"] for row in rows for each in row.outcomes.values() if "device" in each)
    title = f"{len(rows)} workloads on an {device}. Higher is faster; the figures are geometric means"
    figure.legend(
        handles=handles,
        title=title,
        loc="outside upper center",
        ncols=len(handles),
        frameon=False,
        handletextpad=0.3,
        columnspacing=1.4,
    )
    figure.savefig(path, metadata={"Date": None})
