from reports.markdown import markdown
from reports.page import page
from reports.spreadsheet import spreadsheet
from reports.table import Report, Table

NAME = "a_b & <i>50%</i> | c"
TABLE = Table(
    "T", "main", ["SMOKE TEST"], ["Model", "AP"], [("SSDD", [[NAME, "1.0"]])], {"Data": NAME}, []
)
REPORT = Report(NAME, None, [TABLE], {NAME: {"A1": NAME}}, {})


def test_users_text_stays_text_in_the_page():
    assert "<i>" not in page(REPORT)
    assert "<td>a_b &amp; &lt;i&gt;50%&lt;/i&gt; | c</td>" in page(REPORT)


def test_users_text_stays_text_in_markdown():
    assert r"| SSDD | a\_b \& \<i\>50%\</i\> \| c | 1.0 |" in markdown(REPORT)


def test_users_text_is_no_formula_in_csv_and_numbers_stay_numbers():
    rows = [{"model": "=1+1", "value": -0.5}, {"model": "a,b", "value": None}]
    assert spreadsheet(rows) == 'model,value\r\n\'=1+1,-0.5\r\n"a,b",\r\n'
