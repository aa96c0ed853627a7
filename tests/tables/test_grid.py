from fedmarker.tables.grid import read_grid


def test_a_few_rows_have_the_cells_of_the_whole_column(tmp_path):
    cells = ["", "é", "肝臓", "\U0001f600", " a ", "x" * 300] * 5
    path = tmp_path / "patients.csv"
    lines = (f'{row},"{cell}"\n' for row, cell in enumerate(cells))
    path.write_text("patient_id,note\n" + "".join(lines), "utf-8")
    grid = read_grid(path, "patient_id")
    for rows in ([], [0], [29, 3, 3, 0], range(6), range(1, 30)):
        assert grid.cells(1, rows) == [cells[row] for row in rows]
