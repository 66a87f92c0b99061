"""Lays measured rows out as Markdown tables."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from measure import Cell, Cost, Row

Table = list[list[str]]
Cells = Mapping[str, Cell]


def costs(cells: Cells) -> dict[str, Cost]:
    return {name: cell.cost for name, cell in cells.items() if isinstance(cell.cost, Cost)}


def time_cells(cells: Cells) -> list[str]:
    baseline, *others = cells
    plain = costs(cells)[baseline].nanoseconds
    added = {name: cost.nanoseconds - plain for name, cost in costs(cells).items()}

    def text(name: str) -> str:
        if name not in added:
            return str(cells[name].cost)
        peers = [added[peer] for peer in cells[name].mode.peers if peer in added]
        return f"{added[name]:+,.1f}{fraction(added[name], min(peers, default=0))}"

    return [f"{plain:,.1f}", *map(text, others)]


def fraction(ours: float, peers: float) -> str:
    if ours <= 0 or peers <= 0:
        return ""
    return f" (1/{peers / ours:.1f})" if peers > ours else f" ({ours / peers:.1f} times)"


def times(group: Mapping[Row, Cells]) -> Table:
    titles = [cell.mode.title for cell in next(iter(group.values())).values()]
    rows = [[row.case, row.program, str(row.threads), *time_cells(group[row])] for row in group]
    return [["ns a call", "From", "Threads", *titles], *rows]


def sizes(group: Mapping[Row, Cells]) -> Table:
    """Of the first row of each case, for the modes that write at least a byte a call."""
    growing = {
        name
        for cells in group.values()
        for name, cost in costs(cells).items()
        if cost.file_bytes >= 1
    }
    writers = {
        name: cell.mode.title
        for name, cell in next(iter(group.values())).items()
        if name in growing
    }
    rows: dict[str, list[str]] = {}
    for row, cells in group.items():
        written = {name: f"{cost.file_bytes:.1f}" for name, cost in costs(cells).items()}
        rows.setdefault(row.case, [row.case, *(written.get(name, "") for name in writers)])
    return [["Bytes a call", *writers.values()], *rows.values()] if writers else []


def tables(results: Mapping[Row, Cells]) -> Iterator[Table]:
    for modes in dict.fromkeys(tuple(cells) for cells in results.values()):
        group = {row: cells for row, cells in results.items() if tuple(cells) == modes}
        yield from filter(None, [times(group), sizes(group)])


def markdown(table: Table) -> str:
    lines = [table[0], ["---"] * len(table[0]), *table[1:]]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)
