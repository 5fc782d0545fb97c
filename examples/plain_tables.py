"""Tables for the recipes' scripts, which run on any Python and so cannot import asrkit."""


def print_table(title: str, header: list[str], rows: list[list]) -> None:
    """Print a Markdown table with text to the left and numbers, to one decimal, to the right."""
    texts = [[cell if isinstance(cell, str) else f"{cell:.1f}" for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(header, *texts, strict=True)]
    aligns = [str.ljust if isinstance(cell, str) else str.rjust for cell in rows[0]]
    print(f"{title}\n")
    for row in [header, ["-" * width for width in widths], *texts]:
        cells = (align(*pair) for align, *pair in zip(aligns, row, widths, strict=True))
        print("|", " | ".join(cells), "|")
    print()
