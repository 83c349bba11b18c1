"""A file as people save it gives the clean file's numbers, or a message that names the cause."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from ocojax.tables.files import read_table
from ocojax.tables.table import Choices

VALUES = [[0.125, 2.5], [-0.75, 1000.25], [3.0, 0.5]]
CLEAN = "a,b\n0.125,2.5\n-0.75,1000.25\n3,0.5\n"
DATED = "date,a,b\n2020-01-01,0.125,2.5\n2020-01-02,-0.75,1000.25\n2020-01-03,3,0.5\n"


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", labels=None, header=None, decimal=None):
        path = tmp_path / "table.csv"
        path.write_bytes(text.encode(encoding))
        return read_table(path, Choices(labels, header, decimal)).values

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        DATED,
        CLEAN[4:],
        DATED[9:],
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " ")[4:],
        CLEAN.replace(",", ", "),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ";").replace(".", ",")[4:],
        CLEAN.replace(",", ";").replace(".", ",").replace("1000", "1.000"),
        CLEAN.replace("1000.25", '"1,000.25"'),
        CLEAN.replace("-", "\N{MINUS SIGN}"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\n\n,\n"),
        "# " + CLEAN.replace(",", " ") + "# the end\n",
        "# Made by Octave\n# rows: 3\n" + CLEAN[4:],
        '"a" "b"\n"1" 0.125 2.5\n"2" -0.75 1000.25\n"3" 3 0.5\n',
        CLEAN.replace("0.125", "12.5%"),
        CLEAN.replace("\n", ",checked\n"),
        DATED.replace("date", "date,hour")
        .replace("-01,", "-01,23,")
        .replace("-02,", "-02,0,")
        .replace("-03,", "-03,1,"),
        DATED.replace("2020-01-0", "0.").replace("date", "t"),
        "Losses of 2020\n\n" + DATED,
        "Losses,,\nExported,2020-02-01,\n,,\n" + DATED,
        "sep=;\n" + DATED.replace(",", ";"),
        DATED.replace("2020-01-", "202001").replace("date", "DATE"),
        DATED.replace("2020-01-0", "").replace("date", "round"),
        DATED.replace("2020-01-0", "").replace("date", ""),
        DATED.replace("2020-01-0", "").replace("date,a,b", ",0,1"),
        DATED.replace("2020-01-", "Jan ").replace("date,a,b", "when,0.05,0.95"),
    ],
)
def test_spellings_of_one_table(read, text):
    assert_allclose(read(text), VALUES, 1e-15)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings(read, encoding):
    assert_allclose(read(DATED.replace("a,b", "été,über"), encoding), VALUES, 1e-15)


COUNTING = "x,a\n" + "".join(f"{45001 + n},0.{n}\n" for n in range(6))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows"),
        (CLEAN.replace("2.5", "oops"), "line 2, column 'b': 'oops'"),
        (CLEAN.replace("-0.75", "#N/A"), "line 3, column 'a': '#N/A'"),
        (CLEAN.replace("-0.75", "NaN"), "line 3, column 'a': 'NaN'"),
        (CLEAN.replace(",0.5", ""), "line 4, column 'b': ''"),
        (CLEAN.replace(",0.5", ",0.5,7"), "column 3"),
        (CLEAN[4:].replace("2.5", "oops"), "line 1 has 'oops' among numbers"),
        (CLEAN[4:].replace("2.5", "nan"), "line 1, column 2: 'nan'"),
        ("a,b\nNA,1\nNA,2\n", "column 'a': 'NA'"),
        (DATED + "Total,2.375,1003.25\n", "'Total' does not look like a round"),
        (COUNTING, "column 'x' may be a date"),
        ('a,b\n"1,234",2\n3,4\n', "pass --decimal"),
        (CLEAN.replace("a,b", "0,1"), "pass --header or --no-header"),
        ("5,10,20\n0.1,0.2,0.3\n", "pass --header or --no-header"),
        ("0,0.5\n1,0.2\n2,0.7\n".replace("0,0.5", "x,y\n0,0.5"), "column 'x' may be a date"),
        ("Index,a\n0.5,0.1\n0.2,0.2\n0.7,0.3\n", "column 'Index' may be a date"),
        ("a,b\n$5,0.2\n$6,0.4\n", r"column 'a': '\$5'"),
        ("0,1,2\n1,0,1\n0,0,1\n", "pass --header or --no-header"),
    ],
)
def test_faults_and_doubts_are_named(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_truth_values_and_the_default_names_of_pandas(read):
    assert read(",a,b\n0,True,False\n1,FALSE,TRUE\n").tolist() == [[1, 0], [0, 1]]
    assert read("0,1,2\n0.5,0.25,1.0\n").tolist() == [[0.5, 0.25, 1]]


def test_options_settle_the_doubts(read):
    assert read(COUNTING, labels=["X"]).shape == read(COUNTING, labels=["1"]).shape == (6, 1)
    assert read(COUNTING, labels=["none"]).shape == (6, 2)
    assert read('a,b\n"1,234",2\n', decimal=",")[0, 0] == 1.234
    assert read('a,b\n"1,234",2\n', decimal=".")[0, 0] == 1234
    assert read("a\n0,637\n0,01\n", decimal=",").tolist() == [[0.637], [0.01]]
    assert len(read("0,1,2\n1,0,1\n", header=False)) == 2


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.zeros(3), "rounds, columns"),
        (np.zeros((0, 3)), "table.npy"),
        (np.array([[0, np.inf]]), r"entry \[0, 1\] is inf"),
        (np.array([[None]]), "Python objects"),
    ],
)
def test_bad_arrays_are_named(array, message, tmp_path):
    np.save(tmp_path / "table.npy", array)
    with pytest.raises(ValueError, match=message):
        read_table(tmp_path / "table.npy", Choices())
