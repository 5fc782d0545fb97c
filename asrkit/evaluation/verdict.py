"""Which system won, and by how much, in plain sentences."""

from asrkit.evaluation.scoring import Tally
from asrkit.evaluation.tables import Summary, system_name


def verdict(systems: list[tuple[Summary, Tally]], seed: int) -> list[str]:
    """The best system against the next best, and against the first. Only their like are ranked."""
    first = systems[0]
    ranked = [x for x in systems if (x is first or x[0]["compared_with"]) and x[0]["words"]]
    ranked.sort(key=lambda system: system[0]["wer"])
    left_out = [
        f"{system_name(x[0])} was not tested on the same speech as {first[0]['system']}, so it is "
        "not ranked."
        for x in systems[1:]
        if not x[0]["compared_with"]
    ]
    if not ranked:
        return ["The references have no words, so there is no error rate."]
    (best, tally), *others = ranked
    rate = f"{best['unit']} error rate of {best['wer']:.1f} %"
    if not others:
        interval = best["interval"]
        within = " (95 % interval {:.1f} to {:.1f})".format(*interval) if interval else ""
        return [f"{system_name(best)} has a {rate}{within}.", *left_out]
    rivals = [x for x in others if x is others[0] or x is first]
    gaps = [theirs.summary(seed, tally)["comparison"] for _, theirs in rivals]
    if _is_clear(gaps[0]):
        opening = f"{system_name(best)} wins, with a {rate}."
    else:
        opening = f"There is no clear winner. {system_name(best)} has a {rate}."
    margins = map(_margin, ("That is", "It is"), (x for x, _ in rivals), gaps, strict=False)
    return [opening, *margins, *left_out]


def _is_clear(gap: Summary) -> bool:
    return bool(gap["interval"] and gap["interval"][0] > 0)


def _margin(lead: str, rival: Summary, gap: Summary) -> str:
    if not (points := gap["difference"]):
        return f"{system_name(rival)} has the same."
    support = "there are too few recordings for an interval"
    if gap["interval"]:
        support = "95 % interval {:.1f} to {:.1f} points".format(*gap["interval"])
    return (
        f"{lead} {points:.1f} points under the {rival['wer']:.1f} % of {system_name(rival)}, or "
        f"{100 * points / rival['wer']:.0f} % fewer errors ({support})."
    )
