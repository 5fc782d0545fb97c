"""One chain of stages in each way that it can be run."""

from harness import Bench, quoted

from asrkit.evaluation.tables import render

# Each stage as a command, and in Python.
_TO_FEATURES = {
    "import list": "Import('list')",
    "add-noise --snr 10": "AddNoise(snr=10)",
    "featurize": "Mfcc()",
}
_TO_WORDS = {
    "import list": "Import('list')",
    "estimate-noise": "TrackNoise()",
    "mask": "CombinedMask()",
    "reconstruct --prior ../prior.h5": "Reconstruct('../prior.h5')",
    "featurize": "Mfcc()",
    "decode --model ../am.h5": "Decode('../am.h5')",
}


def chain_table(bench: Bench, hours: tuple[float, ...]) -> str:
    """Seconds with start-up. The long chain is run on the fewest hours alone."""
    rows = []
    for amount, stages in [(hours[0], _TO_WORDS), *((x, _TO_FEATURES) for x in hours)]:
        sources = ["", *(f"step{i}.h5" for i in range(len(stages)))]
        steps = (f"{x} {sources[i]} -o {sources[i + 1]}" for i, x in enumerate(stages))
        chain, pipeline = " | ".join(stages), " | ".join(f"asrkit.{x}" for x in stages.values())
        with bench.hours(amount) as sized:
            seconds = [
                sum(map(sized.seconds, steps)),
                sized.seconds(f"{chain} -o x.h5"),
                sized.seconds(f"run {quoted(chain)} -o x.h5"),
                sized.python(f"({pipeline})(output='x.h5')", output="x.h5").seconds,
            ]
        names = ", ".join(stage.split()[0] for stage in stages)
        rows.append([names, f"{amount:g}", *(f"{x:.1f}" for x in seconds)])
    return render(["chain, s", "hours", "files", "pipe", "run", "Python"], rows)
