"""Rows of a Markdown table, as the docs hold them."""


def print_row(*cells: object, header: bool = False) -> None:
    """Print one row of a Markdown table. A header starts a new table."""
    line = f"| {' | '.join(map(str, cells))} |"
    if header:
        alignments = "| --- |" + " --: |" * (len(cells) - 1)
        line = f"\n{line}\n{alignments}"
    print(line, flush=True)
