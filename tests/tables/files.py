import openpyxl

from fedmarker.tables.source import TableSource


def read_text(folder, text, *, encoding="utf-8", **options):
    path = folder / "patients.csv"
    path.write_bytes(text.encode(encoding))
    return TableSource(path=path, **options).read()


def read_column(folder, cells):
    """A table whose column `x` holds these cells."""
    rows = "".join(f"p{row};{cell}\n" for row, cell in enumerate(cells))
    return read_text(folder, "patient_id;x\n" + rows)


def write_workbook(path, **sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return path
