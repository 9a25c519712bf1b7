"""Reads Excel and OpenDocument spreadsheets: a section per sheet, and a line per row."""

from io import BytesIO

from dewline.errors import UnreadableError
from dewline.parse.documents.content import OfficeContent
from dewline.parse.media import CELL_SEPARATOR


def read_spreadsheet(file: BytesIO, max_length: int) -> OfficeContent:
    """Read the values of the visible sheets, up to `max_length` characters."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    content, length = OfficeContent(), 0
    workbook = CalamineWorkbook.from_filelike(file)
    for sheet in workbook.sheets_metadata:
        if sheet.visible != SheetVisibleEnum.Visible:
            continue
        content.blocks.append((1, sheet.name))
        for row in workbook.get_sheet_by_name(sheet.name, load_merged_cells=False).to_python():
            line = CELL_SEPARATOR.join(map(_format_cell, row)).rstrip(CELL_SEPARATOR)
            content.blocks.append((0, line))
            if (length := length + len(line)) > max_length:
                raise UnreadableError(f"the spreadsheet holds more than {max_length:,} characters")
    return content


def _format_cell(value: object) -> str:
    if isinstance(value, float):  # every number is one; spreadsheets show 15 significant digits
        return f"{value:.15g}"
    return " ".join(str(value).split())
