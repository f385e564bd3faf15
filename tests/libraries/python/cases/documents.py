"""Reports."""

import tempfile
from datetime import datetime
from pathlib import Path

import openpyxl
from jinja2 import Environment, FileSystemLoader
from openpyxl.styles import Font


def jinja2_files():
    # From the working directory.
    environment = Environment(loader=FileSystemLoader("templates"), autoescape=True)
    return [environment.list_templates(), environment.get_template("report.html").render(names=["<Zoë>", "Ann"])]


def openpyxl_workbook():
    book = openpyxl.Workbook()
    for number in range(200):
        book.active.append([f"Zoë {number}", number / 4, datetime(2027, 1, 2, 3, 4), f"=B{number + 1}*2"])
    book.active["A1"].font = Font(bold=True)
    with tempfile.TemporaryDirectory() as folder:
        book.save(path := Path(folder) / "report.xlsx")
        sheet = openpyxl.load_workbook(path).active
    return [sheet.dimensions, sheet["A1"].font.b, [cell.value for cell in sheet[200]]]
