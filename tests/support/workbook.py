"""Workbooks for tests: by openpyxl, or part by part for what it does not write."""

import io
import zipfile

import openpyxl
from openpyxl.utils.datetime import CALENDAR_MAC_1904

TYPES = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def workbook(sheets, formats=None, from_1904=False):
    """`sheets` maps names to rows, and `formats` the first sheet's cells to number formats."""
    book = openpyxl.Workbook()
    book.remove(book.active)
    if from_1904:
        book.epoch = CALENDAR_MAC_1904
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    for cell, code in (formats or {}).items():
        book.worksheets[0][cell].number_format = code
    saved = io.BytesIO()
    book.save(saved)
    return saved.getvalue()


def relationships(**targets):
    entries = [
        f'<Relationship Id="{k}" Type="{TYPES}/{k}" Target="{v}"/>' for k, v in targets.items()
    ]
    return f"<Relationships>{''.join(entries)}</Relationships>"


def workbook_of_xml(rows, strings=""):
    parts = {
        "_rels/.rels": relationships(officeDocument="xl/book.xml"),
        "xl/_rels/book.xml.rels": relationships(worksheet="/xl/one.xml", sharedStrings="text.xml"),
        "xl/book.xml": '<workbook><sheets><sheet name="One" r:id="worksheet"/></sheets></workbook>',
        "xl/one.xml": f"\ufeff<x:worksheet><x:sheetData>{rows}</x:sheetData></x:worksheet>",
        "xl/text.xml": f"<sst>{strings}</sst>",
    }
    saved = io.BytesIO()
    with zipfile.ZipFile(saved, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, text in parts.items():
            archive.writestr(name, text)
    return saved.getvalue()
