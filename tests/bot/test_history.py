from datetime import UTC, datetime, timedelta

import pytest

from acp_server.bot.metrics.history import MAX_ROWS, TIMESERIES, Sample, beyond, read_timeseries, record
from acp_server.bot.metrics.report import render
from acp_server.config.files import ConfigError

FIRST, SECOND = datetime(2026, 3, 2, 6, tzinfo=UTC), datetime(2026, 3, 14, 18, tzinfo=UTC)
SAMPLES = [Sample(FIRST, "größe", 1234.5), Sample(SECOND, "=a", -2)]
HEADER = "timestamp,metric,value\n"
CLEAN = f"{HEADER}2026-03-02T06:00:00Z,größe,1234.5\n2026-03-14T18:00:00Z,'=a,-2\n"


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        f"Our metrics,,\n,,\n{CLEAN},,\n".encode(),
        "sep=;\nTimestamp;Metric;Value\n02.03.2026 06:00;größe;1.234,50\n14.03.2026 18:00;=a;-2,00\n".encode(),
        f'{HEADER}3/2/26 6:00 AM,größe,"1,234.50"\n3/14/26 6:00 PM,=a,(2.00)\n'.encode(),
        f"{HEADER}02/03/2026 06:00:00,größe,1.2345E+03\n14/03/2026 18:00:00,=a,-2\n".encode(),
        "value,note,metric,timestamp\n-2,,=a,46095.75\n1234.5,odd,größe,46083.25\n".encode(),
    ],
)
def test_the_history_reads_the_same_however_it_was_saved(tmp_path, saved):
    (tmp_path / "saved.csv").write_bytes(saved)
    assert read_timeseries(tmp_path / "saved.csv") == SAMPLES


@pytest.mark.parametrize(
    ("saved", "complaint"),
    [
        (f"{HEADER}3/2/2026,a,1\n", "line 2: '3/2/2026' can be read in two ways"),
        ("timestamp;metric;value\n2026-03-02;a;1.234\n", "line 2: '1.234' can be read in two ways"),
        (f"{HEADER}2026-03-02,a,1\n2026-03-03,a,#REF!\n", "line 3: cannot read '#REF!'"),
        (f"{HEADER}2026-03-02,a,1,5\n", "line 2: more cells"),
        (f"{HEADER}2026-03-02,a\n", "line 2: there is no value"),
        (CLEAN, "line 2: .* is not UTF-8"),
        ("2026-03-02,a,1\n", "no header"),
    ],
)
def test_what_cannot_be_read_for_sure_is_named(tmp_path, saved, complaint):
    (tmp_path / "saved.csv").write_text(saved, "cp1252")
    with pytest.raises(ConfigError, match=complaint):
        read_timeseries(tmp_path / "saved.csv")


def test_names_stay_text_and_read_back_unchanged(tmp_path):
    names = ["=SUM(A1)", "+1", "-x", "@a", "007", "1e5", "TRUE", "Mar-1", "'quoted"]
    record(tmp_path, dict.fromkeys(names, 0.000012), [], FIRST)

    assert [line.split(",")[1][0] for line in (tmp_path / TIMESERIES).read_text().splitlines()[1:]] == ["'"] * 9
    assert read_timeseries(tmp_path / TIMESERIES) == [Sample(FIRST, name, 0.000012) for name in names]


def test_a_copy_that_a_spreadsheet_rounded_is_not_a_new_row():
    exact, rounded = Sample(FIRST + timedelta(seconds=41), "a", 1.25), Sample(FIRST, "a", 1.3)
    assert beyond([exact], [rounded, *SAMPLES]) == SAMPLES


def test_the_oldest_rows_make_way(tmp_path):
    earlier = [Sample(FIRST + timedelta(minutes=n), "a", n) for n in range(MAX_ROWS)]
    record(tmp_path, {"a": -1}, earlier, SECOND)

    assert read_timeseries(tmp_path / TIMESERIES) == [*earlier[1:], Sample(SECOND, "a", -1)]


def test_the_report_draws_each_metric_and_keeps_names_as_text():
    name = '<script src="x">'
    page = render([Sample(FIRST, "gone", 1), Sample(FIRST, name, 10), Sample(SECOND, name, 4)], "<b>$title")

    assert "<script" not in page
    assert "<h1>&lt;b&gt;$title</h1>" in page
    assert "<strong>4</strong> -6 on 30 days" in page
    assert 'points="46.0,10.0 292.0,78.0"' in page
    assert "<h2>gone</h2><p><strong>1</strong> last measured on 2026-03-02" in page
