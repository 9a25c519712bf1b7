"""Rewrites tables in the forms that Markdown can express."""

from copy import copy

from turbohtml import Element, Text

_BLOCK_CONTENT = "table, pre, h1, h2, h3, h4, h5, h6, dt[id], form"
_TABLE_PARTS = frozenset({"caption", "thead", "tbody", "tfoot", "tr", "td", "th"})
_MAX_SPAN = 50
_MAX_ADDED_CELLS = 10_000  # per table


def simplify_table(table: Element) -> None:
    """Make `table` a plain grid, or a sequence of blocks if its cells need more than a line."""
    has_header = table.select_one("th") is not None
    has_paragraphs = table.select_one("td > p + p, blockquote") is not None
    if table.select_one(_BLOCK_CONTENT) or (has_paragraphs and not has_header):
        _convert_to_blocks(table)
        return
    for caption in table.select("caption"):
        caption.tag = "p"
        table.insert_before(caption)
    for line_break in table.select("br"):
        line_break.replace_with(Text(" "))
    if table.select_one("[colspan], [rowspan]"):
        _expand_spans(table)
    _pad_rows(table)


def _convert_to_blocks(element: Element) -> None:
    element.tag = "div"
    for child in element.children:
        if isinstance(child, Element) and child.tag in _TABLE_PARTS:
            _convert_to_blocks(child)


def _expand_spans(table: Element) -> None:
    """Repeat a cell in each row that it spans, and pad the columns that it spans."""
    pending: dict[int, tuple[Element, int]] = {}  # by column: a cell, and the rows left to fill
    budget = _MAX_ADDED_CELLS
    for row in table.select("tr"):
        own_cells = row.select("td, th")[::-1]
        cells: list[Element] = []
        while own_cells or len(cells) in pending:
            if len(cells) in pending:
                cell, row_count = pending.pop(len(cells))
                spanned, budget = [copy(cell)], budget - 1
            else:
                cell = own_cells.pop()
                row_count, column_count = _pop_span(cell, "rowspan"), _pop_span(cell, "colspan")
                spanned = [cell, *(Element(cell.tag) for _ in range(min(column_count - 1, budget)))]
                budget -= len(spanned) - 1
            for cell in spanned:
                if row_count > 1 and budget > 0:
                    pending[len(cells)] = (cell, row_count - 1)
                cells.append(cell)
        row.extend(cells)


def _pad_rows(table: Element) -> None:
    """Give each row as many cells as the longest, or write blocks if that would add too many."""
    cell_counts = {row: len(row.select("td, th")) for row in table.select("tr")}
    column_count = max(cell_counts.values(), default=0)
    if column_count * len(cell_counts) - sum(cell_counts.values()) > _MAX_ADDED_CELLS:
        _convert_to_blocks(table)
        return
    for row, cell_count in cell_counts.items():
        row.extend([Element("td") for _ in range(column_count - cell_count)])


def _pop_span(cell: Element, attribute: str) -> int:
    value = str(cell.attrs.pop(attribute, "")).strip()[:4]
    return min(max(int(value), 1), _MAX_SPAN) if value.isdecimal() else 1
