import numpy as np
import pytest

from bayesrestore.errors import InputError
from bayesrestore.files import table_reader
from bayesrestore.files.table_reader import read_table
from bayesrestore.recipe.applications import TableSettings

DAYS = np.array(["2021-06-12", "2021-06-13", "2021-06-14"], "datetime64[D]")


def read(text, **settings):
    content = text if isinstance(text, bytes) else text.encode()
    return read_table(content, "t.csv", TableSettings(**settings))


@pytest.mark.parametrize(
    "text",
    [
        "a,b c\n1.5,-2\n3,4000\n",
        "\ufeffa,b c\r\n1.5,-2\r\n3,4000",
        "a,b c\r1.5,-2\r3,4000\r",
        "a;b c\n1,5;-2\n3;4.000\n",
        "a\tb c\n1,5\t−2\n3\t4\u202f000\n",
        '"a","b c"\n"1,5","-2"\n"3","4000"\n',
        'a, b c\n 1.5 , (2)\n3, "4,000"\n',
        'a   "b c"\n1.5  -2\n  3  4e3\n',
        "sep=;\na;b c\n1.5;-2\n3;4'000\n",
        "Results\n\n\na,b c\n\n1.5,-2\n,\n3,4000\n\n\n",
        "Results, June;;\n;;\na;b c;\n1,5;-2;\n3;4000;\n",
        "# made by a script, today\na,b c\n1.5,-2\n3,4000\n",
        ",,\n,a,b c\n,1.5,-2\n,3,4000\n",
        "a,b c\n1.5,-2\na,b c\n3,4000\nTotal,3998\nSource: the ministry,\n",
        "Exported:,2024-01-01\na,b c\n1.5,-2\n3,4000\n",
        "```csv\na,b c\n[m],-\n1.5,-2\n3,4000\n```\n",
        " A ,B_C\n1.5,-2\n3,4000\n",
    ],
)
def test_every_way_to_save_a_table_gives_the_same_numbers(text):
    table = read(text)
    assert len(table.columns) == 2
    columns = [table.column(name, "x") for name in ("a", "b c")]
    np.testing.assert_array_equal(table.matrix(columns), [[1.5, -2], [3, 4000]])


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%m/%d/%y"),
        *("%d %b %Y", "%d-%b-%y", "%B %d, %Y", "%a %d %B %Y", "%Y-%m-%dT23:00:00-05:00"),
        "%d/%m/%Y 00:00",
    ],
)
def test_date_spellings(form):
    days = np.datetime64("2021-06-01") + np.arange(40)
    rows = "".join(f"{day.item():{form}};1\n" for day in days)
    np.testing.assert_array_equal(read("day;n\n" + rows).dates("day"), days)


def test_spreadsheet_day_numbers():
    np.testing.assert_array_equal(read("day,n\n44359,1\n44360,1\n44361,1").dates("day"), DAYS)


def test_an_ambiguous_date_order_is_named_and_can_be_chosen():
    text = "day,n\n01/02/2024,1\n02/02/2024,1\n"
    with pytest.raises(InputError, match=r"line 2.*2024-02-01 or 2024-01-02.*table.date_order"):
        read(text).dates("day")
    assert str(read(text, date_order="mdy").dates("day")[0]) == "2024-01-02"


@pytest.mark.parametrize("cell", ["June 2021", "12 June", "31/02/2021", "", "soon"])
def test_part_of_a_date_is_never_completed(cell):
    with pytest.raises(InputError, match=r"line 3, column 'day'.*not a date"):
        read(f"day,n\n2021-06-11,1\n{cell},1\n2021-06-13,1\n").dates("day")


def test_three_digits_after_a_mark():
    text = "a;b\n1.234;7\n987;8\n"
    with pytest.raises(InputError, match=r"line 2, column 'a': '1.234'.*table.decimal"):
        read(text).numbers("a")
    assert read(text).numbers("a", counts=True)[0] == 1234
    assert read(text, decimal="point").numbers("a", counts=True)[0] == 1.234
    assert read(text, decimal="comma").numbers("a")[0] == 1234
    assert read(text.replace(";", ",")).numbers("a")[0] == 1.234


def test_group_names_above_the_header():
    assert read("Size,,Other\na,b,c\n1,2,3\n4,5,6\n").columns == ["a", "b", "c"]
    assert read(",b,c\n1,2,3\n4,5,6\n").columns == ["unnamed 1", "b", "c"]


def test_gaps():
    table = read("a,b\n1,NA\n2,\n3,-\n4\n5,6\n")
    np.testing.assert_array_equal(table.numbers("b", gaps=True), [np.nan] * 4 + [6])
    with pytest.raises(InputError, match=r"line 2.*has no value"):
        table.numbers("b")


def test_other_encodings_must_be_named():
    content = "Fälle;b\n1;2\n".encode("cp1252")
    with pytest.raises(InputError, match=r"table\.encoding"):
        read(content)
    assert read(content, encoding="cp1252").columns == ["Fälle", "b"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("a,b\n", "no rows"),
        ("1,2\n3,4\n", "row of column names"),
        ("a,a\n1,2\n", "two columns are named 'a'"),
        ("a,b\n1,2\n3,4\n5,6,7\n8,9\n", "line 4: this row has more cells"),
        ('a,b\n1,2\n"3,4\n', "do not line up"),
        ("Title\n\na,b\n1,2\n\n1O,3\n", "line 6, column 'a': '1O' is not a number"),
        ("a,b\n1,2\ninf,3\n", "not a number"),
        ("a;b\n1,5;2\n2.5;3\n", "decimal mark"),
        (b"PK\x03\x04...", "Save the sheet as CSV"),
        (b"SIMPLE  = broken", "no FITS table"),
        ("a" + ",x" * 6000 + "\n1" + ",1" * 6000, "over 5000 columns"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_refusals_name_the_file_and_the_cause(text, cause):
    with pytest.raises(InputError, match=r"^t\.csv") as refusal:
        read(text).numbers("a")
    assert cause in str(refusal.value)


def test_size_limit(monkeypatch):
    monkeypatch.setattr(table_reader, "MAX_BYTES", 4)
    with pytest.raises(InputError, match="at most"):
        read("a,b\n1,2\n")
