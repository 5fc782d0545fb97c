"""Print the recipe's phone accuracies beside Table 1 of the reconstruction paper."""

import json
import sys
from pathlib import Path
from statistics import mean

from plain_tables import print_table

SYSTEMS = {
    "phones-noisy": "no compensation",
    "phones-clip": "solve and clip",
    "phones-joint": "joint bound",
    "phones-oracle": "joint bound, oracle mask",
}
# Mohammadnejad, Vali and Esmaili, Table 1: clean, then 20 to 0 dB.
PUBLISHED = {
    "no compensation": [74.22, 64.50, 47.22, 33.99, 22.23, 13.51],
    "solve and clip": [74.22, 70.14, 60.74, 48.29, 37.07, 26.75],
}
DIFFERENCES = """\
The paper: Persian sentences (FarsDat), 140 to train and 60 to test, with phone labels.
Here: English letters and numbers (AN4), 948 and 130, trained from word transcripts; reference
phones are the dictionary's, and a phone bigram guides the search. Both: 3-state monophones with
up to 16 Gaussians, trained on clean speech. The paper's noise recursion is corrected, solve and
clip looks 2 frames either way, and frames with negligible noise are left alone."""


measured = {
    SYSTEMS[result["system"]]: [condition["accuracy"] for condition in result["conditions"]]
    for result in json.loads(Path(sys.argv[1]).read_text("utf-8"))
}
rows = [
    [corpus, method, *row, mean(row[1:]), mean(row[1:]) - mean(table["no compensation"][1:])]
    for corpus, table in {"AN4, measured": measured, "FarsDat, paper's": PUBLISHED}.items()
    for method, row in table.items()
]
header = ["corpus", "method", "clean", "20 dB", "15 dB", "10 dB", "5 dB", "0 dB", "mean", "gain"]
print_table("Phone accuracy in white noise, %", header, rows)
print(DIFFERENCES)
