import subprocess
import sys
import zipfile
from datetime import datetime

import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from epikinetics_py.errors import InputError
from epikinetics_py.inputs.grid import MAX_BYTES
from epikinetics_py.inputs.table_files import read_table


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, **options).data

    return read


def save(path, formats=None, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        page = book.create_sheet(name)
        for row in rows:
            page.append(row)
        for cell, shown in (formats or {}).items():
            page[cell].number_format = shown
    book.save(path)
    return path


@pytest.mark.parametrize("columns", [[], ["t", "x"]])
@pytest.mark.parametrize(
    "text",
    [
        "t,x,arm\n1,1.5,a\n2,NA,b\n",
        "My trial, 2024\n\nt;x;arm\n1;1,5;a\n2;;b",
        "sep=;\rt;x;arm\r1;1,5;a\r2;;b\r",
        "t x arm\n1 1.5 a\n2  NA b \n",
        "t|x|arm\n1|1.5|a||\n2||b\n",
        '"t", "x", "arm",\n1, "1,5", "a",\n,,,\n2,, b ,\n',
    ],
)
def test_layouts(read, text, columns):
    expected = pd.DataFrame({"t": [1, 2], "x": [1.5, None], "arm": ["a", "b"]})
    pd.testing.assert_frame_equal(read(text, columns=columns).reset_index(drop=True), expected)


def test_rows_are_indexed_by_the_line_they_start_on(read):
    table = read('Title\n"a\nb",c\n1,"x\n\ny"\n\n2,z\n', columns=["a b", "c"])
    assert table["c"].to_dict() == {4: "x y", 8: "z"}


@pytest.mark.parametrize(
    ("cells", "decimal", "expected"),
    [
        (["10,240", "12.5"], None, [10240, 12.5]),
        (["10,240", "12,5"], None, [10.24, 12.5]),
        (["1.280", "1.280,5"], None, [1280, 1280.5]),
        (["1,234,567", "1,280"], None, [1234567, 1280]),
        (["10\u202f240", "1'280"], None, [10240, 1280]),
        (["1.234", "12.345"], None, [1.234, 12.345]),
        (["10,240", "40"], ".", [10240, 40]),
        (["10,240", "40"], ",", [10.24, 40]),
        (["<0,5", ">1.280", "1:2.560"], None, ["<0.5", ">1280", "1:2560"]),
        (["007", "7"], None, ["007", "7"]),
    ],
)
def test_decimal_and_thousands_marks(read, cells, decimal, expected):
    text = "id\tx\n" + "".join(f"a\t{cell}\n" for cell in cells)
    assert read(text, results=["x"], decimal=decimal)["x"].tolist() == expected


def test_another_columns_commas_never_make_thousands_of_decimals(read):
    assert read('doses,x\n"1,2",1.234\n', results=["x"])["x"].tolist() == [1.234]


def test_labels(read):
    table = read("id,arm,gene\n1.10,Drug A,AA\n1.1,drug  a,Aa\n1,Drug A,aa\n", labels=["id"])
    assert table.to_dict("list") == {
        "id": ["1.10", "1.1", "1"],
        "arm": ["Drug A"] * 3,
        "gene": ["AA", "Aa", "aa"],
    }


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "table.csv: It is empty"),
        ("a,x\n\n", {}, "no rows"),
        ("a,y\n1,2\n", {}, "needs the column 'x'.*'a', 'y'"),
        ("X ,X\n1,2\n", {}, "could be any of"),
        ("x,x\n1,2\n", {}, "2 columns called"),
        ("a,x\n1,10,240\n1,2\n", {}, "Line 2 has 3 cells"),
        ("a,x,y\n1,320,80\n2,32", {}, "Line 3 has 2 cells.*has 3.*cut short"),
        ("a,x,y\n1,80\n2,40,\n", {}, "Line 2 has 2 cells"),
        ('a,x,y\n"b,c",80\n2,40,\n', {}, "Line 2 has 2 cells"),
        ('a,x\n"b\nc",80\n2\n', {}, "Line 4 has 1 cell,"),
        ("a x y\n1 2 3\n1  2\n", {}, "Line 3 has 2 cells"),
        ('a,x\n1,2\n"b,3\n1,4\n', {}, "line 3.*quotation mark"),
        ('a,x\n"b,3\n1,4\n"c,5\n', {}, "line 2.*quotation mark"),
        ('a,x\n1,40\n1,"10,240"\n', {}, "(?s)ambiguous.*line 3.*means 10240, pass decimal='.'"),
        ("a;x\n1;1.280\n", {}, "(?s)ambiguous.*means 1280, pass decimal=','"),
        ("a,x\n1,10\n1,20\n1,40\n1,1.280\n", {}, "ambiguous"),
        ("a;x\n1;1,5\n1;2,5\n1;3.5\n", {}, "(?s)mixes.*line 4"),
        ("a;x\n1;1,5\n", {"decimal": "."}, "does not fit"),
        ("a,x\né,1\n".encode("cp1252"), {}, "encoding='cp1252'"),
        ("a,x\n1,2\x003\n", {}, "Line 2 has a NUL"),
        ("a,x\n1,2\n", {"encoding": "klingon"}, "`encoding` cannot be"),
        ("a,x\n1,2\n", {"sheet": "A"}, "is for xlsx"),
        pytest.param("x" + "," * 9999 + "\n1" * 9999, {}, "50,000,000 cells", id="sparse"),
    ],
)
def test_refusals(read, text, options, message):
    with pytest.raises(InputError, match=message):
        read(text, results=["x"], **options)


@pytest.mark.parametrize("text", ["a,x\n1,\n2,3\n", 'a,x\n"1",\n \n2,3', "a,x,,\n1,\n2,3,\n"])
def test_a_blank_last_cell_is_not_a_short_row(read, text):
    assert read(text, results=["x"])["x"].fillna(-1).tolist() == [-1, 3]


def test_a_file_cut_anywhere_before_its_last_cell_keeps_only_whole_rows(read):
    text = "id,x,y\n1,320,80\n22,640,160"
    for end in range(text.index("22") + 1, text.rindex(",") + 1):
        with pytest.raises(InputError, match="Line 3 has"):
            read(text[:end])


def test_a_footnote_set_apart_is_skipped_and_noted(tmp_path):
    (path := tmp_path / "a.csv").write_text("a,x\n1,2\n\n\nND = not done\nChecked\n")
    table = read_table(path)
    assert table.data.to_dict("index") == {2: {"a": 1, "x": 2}}
    assert table.notes == ["The text from line 5 on was skipped as a footnote."]


def test_a_repeated_header_is_skipped_and_noted(tmp_path):
    rows = [["ID", "x"], [1, 1.5], [], ["ID", "x"], [2, 40]]
    table = read_table(save(tmp_path / "a.xlsx", Data=rows), labels=["id"])
    assert table.data.to_dict("index") == {2: {"id": 1, "x": 1.5}, 5: {"id": 2, "x": 40}}
    assert table.empty_rows == 1
    assert "Lines that repeat the header were skipped: 4." in table.notes


def test_an_encoding_is_obeyed(read):
    assert read("a\tx\né\t1\n".encode("utf-16"), encoding="utf-16")["a"].tolist() == ["é"]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.sampled_from(["", "a,x\n", "a;x\n", "a x\n"]), st.text('ax1.,;"\t \n\r<', max_size=20))
def test_any_text_gives_a_table_or_our_error(tmp_path_factory, header, text):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes((header + text).encode())
    try:
        lines = read_table(path).data.index
    except InputError:
        return
    assert lines.is_unique
    assert 2 <= lines.min() <= lines.max() <= len((header + text).splitlines())


def test_a_workbooks_cells_are_read_as_shown(tmp_path):
    rows = [
        ["Title"],
        ["id", "x", "on"],
        [7, 1.234, datetime(2024, 3, 4)],
        [],
        [7, "<0,5"],
        [8, 10],
    ]
    path = save(tmp_path / "a.XLSX", {"A3": "000", "B6": '"<"0'}, Notes=[["Read me"]], Data=rows)
    table = read_table(path, labels=["id"], results=["x"]).data
    assert table["id"].to_dict() == {3: "007", 5: "7", 6: "8"}
    assert table["x"].tolist() == ["1.234", "<0.5", "<10"]
    assert table.loc[3, "on"] == "2024-03-04"


def test_a_choice_of_sheets_is_never_guessed(tmp_path):
    path = save(tmp_path / "a.xlsx", One=[["x"], [1]], Two=[["x"], [2]])
    with pytest.raises(InputError, match=r"'One', 'Two'\..* as in sheet='One'"):
        read_table(path, columns=["x"])
    assert read_table(path, sheet="Two").data["x"].tolist() == [2]


def test_formulas_give_their_saved_results_and_never_a_blank(tmp_path):
    path = save(tmp_path / "a.xlsx", Data=[["a", "x"], [1, "=2*20"]])
    with pytest.raises(InputError, match="B2 holds a formula"):
        read_table(path)
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(tmp_path / "b.xlsx", "w") as new:
        for name in old.namelist():
            part = old.read(name).replace(b"<v />", b"<v></v>")
            new.writestr(name, part.replace(b"<v></v>", b"<v>40</v>"))
    assert read_table(tmp_path / "b.xlsx").data["x"].tolist() == [40]


READ_UNDER_A_CAP = """
import resource, sys
from pathlib import Path
from epikinetics_py.errors import InputError
from epikinetics_py.inputs.grid import MAX_BYTES
from epikinetics_py.inputs.table_files import read_table

used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + MAX_BYTES // 2,) * 2)
try:
    read_table(sys.argv[1])
except InputError as error:
    print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="The cap on memory needs Linux")
def test_an_oversized_file_is_refused_before_it_is_read(tmp_path):
    with (tmp_path / "big.csv").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    command = [sys.executable, "-c", READ_UNDER_A_CAP, tmp_path / "big.csv"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert "limit is 200 MB" in result.stdout, result.stderr


def test_files_that_cannot_be_read(tmp_path):
    with (tmp_path / "big.csv").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with zipfile.ZipFile(tmp_path / "inflating.xlsx", "w") as archive:
        archive.writestr("xl/sharedStrings.xml", "")
        archive.infolist()[0].file_size = MAX_BYTES + 1
    for name in ("broken.xlsx", "old.xls"):
        (tmp_path / name).write_text("a,b")
    for name, message in {
        "big.csv": "limit is 200 MB",
        "inflating.xlsx": "unpacks to.*limit is 200 MB",
        "broken.xlsx": "cannot be read as an xlsx",
        "old.xls": "Save it as xlsx",
        "absent.csv": "no file at",
    }.items():
        with pytest.raises(InputError, match=message):
            read_table(tmp_path / name)
