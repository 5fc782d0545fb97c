"""Print the recipe's results beside the three tables of the fusion paper."""

import json
import sys
from pathlib import Path
from statistics import mean

from plain_tables import print_table

SNRS = [15, 10, 5, 0, -5, -10, -15]
# Liang, Chen and Cheng, Tables 1 to 3, at those SNRs.
ACCURACY = {
    "audio": [90.3, 87.4, 73.5, 69.2, 34.5, 19.7, 10.2],
    "video": [31.4] * 7,
    "fixed": [91.3, 88.6, 76.2, 70.6, 51.7, 39.4, 35.6],
    "adaptive": [95.8, 93.0, 90.3, 82.9, 65.2, 52.5, 41.8],
    "imm": [90.7, 89.2, 84.5, 78.3, 55.8, 45.6, 37.3],
    "csmaf": [87.5, 84.6, 82.5, 76.9, 54.7, 42.1, 36.2],
    "nn": [95.3, 92.8, 91.0, 81.6, 66.3, 50.7, 40.2],
}
SECONDS = {
    "imm": [89.3, 94.5, 112.2, 124.3, 146.8, 198.3, 203.5],
    "csmaf": [35.2, 45.0, 56.4, 66.5, 78.9, 89.2, 112.2],
    "nn": [12.8, 15.3, 17.4, 24.6, 45.8, 55.7, 74.3],
    "adaptive": [6.4, 8.2, 10.5, 14.5, 25.7, 30.6, 39.5],
    "fixed": [5.5, 6.9, 7.3, 10.8, 14.9, 22.6, 29.3],
}
NAMES = {
    "fixed": "fixed weight",
    "adaptive": "adaptive (automaton)",
    "grid": "grid search (ceiling)",
    **{rival: rival.upper() for rival in ("imm", "csmaf", "nn")},
}
DIFFERENCES = """\
Measured: GRID, one talker in training and test, so speaker-dependent; the mean over the noises,
with the SNR estimated blindly. IMM, CSMAF and NN are our readings of methods that the paper names
but does not define. The paper: XM2VTS, 295 subjects, far weaker lip reading; its times are for its
whole test set on a Pentium 4, so only their proportions compare."""

work = Path(sys.argv[1])
steady, changing = (
    {result["system"]: result for result in json.loads((work / name).read_text())}
    for name in ("steady.json", "changing.json")
)
snrs = sorted({c["snr"] for c in steady["audio"]["conditions"] if c["noise"]}, reverse=True)


def accuracies(system: str) -> list[float]:
    """At each SNR, over the noises."""
    conditions = steady[system]["conditions"]
    return [mean(c["accuracy"] for c in conditions if c["snr"] == snr) for snr in snrs]


def milliseconds(system: str) -> list[float]:
    """For one utterance at each SNR, over the noises."""
    conditions = json.loads((work / f"{system}.info.json").read_text())["conditions"]
    keys = [[f"{c['noise']}-{snr:g}dB" for c in steady[system]["noises"]] for snr in snrs]
    return [mean(conditions[key]["mean_fusion_ms"] for key in group) for group in keys]


def beside(title, systems, measure, published, sources=("GRID, measured", "XM2VTS, paper's")):
    """A table of our rows and then the paper's, where it has the same SNRs."""
    rows = [(sources[0], system, measure(system)) for system in systems]
    rows += [(sources[1], s, published[s]) for s in systems if s in published and snrs == SNRS]
    header = ["corpus", "method", *(f"{snr:g} dB" for snr in snrs), "mean"]
    print_table(title, header, [[a, NAMES.get(b, b), *row, mean(row)] for a, b, row in rows])


methods = ["imm", "csmaf", "nn", "adaptive", "grid"]
singles = ["audio", "video", "fixed"]
beside("Word accuracy by SNR, % (speaker-dependent)", [*singles, "adaptive"], accuracies, ACCURACY)
beside("Word accuracy by method, % (speaker-dependent)", methods, accuracies, ACCURACY)
units = ("GRID, ms an utterance", "paper's, seconds")
beside("Time by method", [*methods, "fixed"], milliseconds, SECONDS, units)
print_table(
    "Word accuracy in noise that swings by 20 dB, at 0 dB overall, % (speaker-dependent)",
    [NAMES.get(system, system) for system in singles + methods],
    [[changing[system]["accuracy"] for system in singles + methods]],
)
print(DIFFERENCES)
