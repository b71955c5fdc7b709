from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import weighted_arcs

import edgewise as ew
from edgewise.io.network import read_inputs, similarities
from edgewise.io.series import read_series

NAN = np.nan
SERIES = "time,a,b,c\n1,1,2,3\n2,4,5,6\n"


def following(series, count=2):
    return series.clock.stamps(len(series.values) + np.arange(count)).to_list()


@pytest.mark.parametrize(
    ("times", "wanted"),
    [
        (["2024-02-27", "2024-02-28"], ["2024-02-29", "2024-03-01"]),
        (["22/12/2014", "29/12/2014"], ["05/01/2015", "12/01/2015"]),
        (["12/30/24 9:00 PM", "12/31/24 9:00 AM"], ["12/31/24 9:00 PM", "01/01/25 9:00 AM"]),
        (["30.1.2024", "31.1.2024"], ["01.2.2024", "02.2.2024"]),
        (
            ["2024-01-01T23:50:00+02:00", "2024-01-01T23:55:00+02:00"],
            ["2024-01-02T00:00:00+02:00", "2024-01-02T00:05:00+02:00"],
        ),
        (["2023-11-30", "2023-12-31"], ["2024-01-31", "2024-02-29"]),
        (["2023-07-01", "2023-10-01"], ["2024-01-01", "2024-04-01"]),
        (["2023-11", "2023-12"], ["2024-01", "2024-02"]),
        (["30 Dec 2023", "31 Dec 2023"], ["01 Jan 2024", "02 Jan 2024"]),
        (["20240530", "20240531"], ["20240601", "20240602"]),
        (["202311", "202312"], ["202401", "202402"]),
        (["Nov 2023", "Dec 2023"], ["Jan 2024", "Feb 2024"]),
        (["2023Q3", "2023Q4"], ["2024Q1", "2024Q2"]),
        (["2024-01-03 23:00", "2024-01-04"], ["2024-01-04 01:00", "2024-01-04 02:00"]),
        (
            ["2024-01-03 01:00:00.5 UTC", "2024-01-03 01:00:01 UTC"],
            ["2024-01-03 01:00:01.500 UTC", "2024-01-03 01:00:02.000 UTC"],
        ),
        (
            ["2023-10-29 00:00+02:00", "2023-10-30 00:00+01:00"],
            ["2023-10-31 00:00+01:00", "2023-11-01 00:00+01:00"],
        ),
        (
            [
                "2023-10-29 01:00+02:00",
                "2023-10-29 02:00+02:00",
                "2023-10-29 02:00+01:00",
                "2023-10-29 03:00+01:00",
            ],
            ["2023-10-29 04:00+01:00", "2023-10-29 05:00+01:00"],
        ),
        (
            pd.bdate_range("2024-05-13", "2024-05-31").date.tolist(),
            [date(2024, 6, 3), date(2024, 6, 4)],
        ),
        (["2010", "2015"], [2020, 2025]),
        (["0.1", "0.2", "0.3"], [0.4, 0.5]),
        ([date(2024, 1, 1), date(2024, 1, 8)], [date(2024, 1, 15), date(2024, 1, 22)]),
        (
            [datetime(2024, 1, 1, 5), datetime(2024, 1, 1, 6)],
            [datetime(2024, 1, 1, 7), datetime(2024, 1, 1, 8)],
        ),
    ],
)
def test_times_are_continued_as_they_were_written(times, wanted):
    assert following(read_series({"time": times, "a": list(range(len(times)))})) == wanted


def test_day_and_month_are_settled_by_the_column_or_refused(write):
    path = write("date,a\n01/02/2024,1\n02/02/2024,2\n03/02/2024,3\n")
    with pytest.raises(ew.EdgewiseError, match="--date-order"):
        read_series(path)
    series = read_series(path, date_order="dmy")
    assert following(series) == ["04/02/2024", "05/02/2024"]
    assert following(read_series(path, trained=series)) == following(series)
    assert following(read_series(path, date_order="mdy")) == ["04/02/2024", "05/02/2024"]
    assert read_series(path, date_order="mdy").clock.unit == "months"


def test_rows_are_sorted_and_repeats_and_skips_are_reported(write, caplog):
    path = write("t;a;b\n50;5,5;0\n10;1;NA\n20;2;off\n20;4;7\n40;;8\n")
    series = read_series(path, missing=["0", "off"])
    np.testing.assert_array_equal(series.values.T, [[1, 3, NAN, NAN, 5.5], [NAN, 7, NAN, 8, NAN]])
    for words in ("sorted the rows", "line 5: this time came before", "skips 1 time, from 30"):
        assert words in caplog.text


def test_a_loggers_wandering_times(caplog):
    times = np.arange(50) * 300 + np.random.default_rng(0).integers(0, 5, 50)
    stamps = pl.Series(times * 1000).cast(pl.Datetime("ms"))
    series = read_series({"when": stamps, "a": np.arange(50)})
    assert (series.clock.step, series.values[:, 0].tolist()) == (300, list(range(50)))
    assert "nearest step of 5 minutes" in caplog.text


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("time,007,7\n1,1.5,2\n2,3,4\n", {}),
        ("Speeds\n\n007;7\n1,5;2\n3;4\n", {}),
        ("007,7\n1.5,2\n3,4\n", {}),
        (",007,7\n0,1.5,2\n1,3,4\n", {}),
        ("time,id,speed\n2,007,3\n1,7,2\n1,007,1.5\n2,7,4\n", {}),
        ("sensor,value,note\n007,1.5,x\n7,2,x\n007,3,x\n7,4,x\n", {}),
        (
            "at,loop,v,w\n1,007,1.5,0\n1,7,2,0\n2,007,3,0\n2,7,4,0\n",
            {"time_column": "at", "id_column": "loop", "value_column": "v"},
        ),
        ("007,note,7\n1.5,x,2\n3,y,4\n", {"ignore": "note"}),
    ],
)
def test_wide_and_long_tables_are_alike(write, text, options):
    series = read_series(write(text), **options)
    assert (series.ids, series.values.tolist()) == (["007", "7"], [[1.5, 2], [3, 4]])


def test_a_first_row_of_numbers(write):
    assert not read_series(write("1.5,2\n3,4\n")).named
    assert not read_series(write("5,2\n3,9\n")).named
    assert read_series(write("2,5\n3,9\n"), nodes=["2", "5"]).named
    assert read_series(write("7731.0,7675.0\n3,9\n")).named
    assert read_series(write("7731,7675\n3,9\n")).named
    with pytest.raises(ew.EdgewiseError, match="--header or --no-header"):
        read_series(write("11,12\n3,9\n"))


def test_row_numbers_are_no_times_and_a_time_of_day_joins_its_date(write):
    assert read_series(write(",a\n0,1.5\n1,2.5\n")).clock.name is None
    assert read_series(write(",Datum,a\n0,2024-01-01,1\n1,2024-01-02,2\n")).clock.name == "Datum"
    split = read_series(write("date,time,a\n2024-01-01,23:00,1\n2024-01-02,00:00,2\n"))
    assert (split.ids, following(split, 1)) == (["a"], ["2024-01-02 01:00"])


def test_zones_and_masks_from_python():
    hours = pl.datetime_range(
        datetime(2023, 10, 29),
        datetime(2023, 10, 29, 5),
        "1h",
        time_zone="Europe/Berlin",
        eager=True,
    )
    series = read_series(pl.DataFrame({"time": hours[:-2], "a": range(5)}))
    assert following(series) == hours[-2:].to_list()
    cells = np.array([[1, -999.9]], np.float32)
    for found in (read_series(cells, missing=-999.9), read_series(np.ma.masked_less(cells, 0))):
        np.testing.assert_array_equal(found.values, [[1, NAN]])


def test_a_matrix_is_never_lined_up_by_chance(write):
    labelled, bare = write(",1,2,3\n1,0,5,0\n2,0,0,0\n3,0,0,0\n", "g.csv"), np.eye(3, k=1)

    def arcs(graph, text, **options):
        return weighted_arcs(read_inputs(graph, write(text), None, False, options)[0])

    assert arcs(labelled, "t,3,1,2\n1,7,8,9\n") == {("1", "2"): 5}
    assert arcs(bare, SERIES, ignore="a") == {("b", "c"): 1}
    assert arcs(bare, "t,id,v\n1,z,1\n1,a,1\n1,m,1\n2,a,1\n") == {("z", "a"): 1, ("a", "m"): 1}
    with pytest.raises(ew.EdgewiseError, match="no one order"):
        arcs(bare, "t,id,v\n1,b,1\n1,c,1\n2,a,1\n2,b,1\n")


def test_a_pandas_frame_with_its_times_as_the_index():
    frame = pd.DataFrame({5: [1.0, 2.0]}, pd.date_range("2024-01-01", periods=2, freq="h"))
    series = read_series(frame)
    assert (series.ids, following(series, 1)) == (["5"], [datetime(2024, 1, 1, 2)])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time,a\n1,1\n2,2\n3,3\n99999999999,4\n", "line 5: time is 99999999999, far from"),
        ("time,a\n0,1\n10,2\n20,3\n25,4\n30,4\n40,1\n50,1\n60,1\n", "line 5.*evenly spaced"),
        ("time,a\n1,1\n2,about 2\n", "line 3: a is 'about 2'.*--missing"),
        ("time,a\n1,1\n,2\n", "line 3: time is empty"),
        ("time,k,v\n1,5,1\n1,6,2\n2,5,3\n2,6,4\n", "--id-column and --value-column"),
        ("time,id,v,w\n1,a,1,1\n", "--value-column: 'v', 'w'"),
        ("id,value\na,1\na,2\nb,3\n", "differ in their number of rows"),
    ],
)
def test_bad_series(write, text, message):
    with pytest.raises(ew.EdgewiseError, match=message):
        read_series(write(text))


@pytest.mark.parametrize(
    "text",
    [
        "1,2,0\n0,1,3\n0,0,1\n",
        "Roads\n0;2;0\n0;0;3\n0;0;0\n",
        "a,b,c\n0,2,0\n0,0,3\n0,0,0\n",
        ",c,a,b\na,0,0,2\nb,3,0,0\nc,0,0,0\n",
        ",0,1,2\n0,0,2,0\n1,0,0,3\n2,0,0,0\n",
        "a,0,2,\nb,0,0,3\nc,inf,0,0\n",
        "source,target,weight\nb,c,3\na,b,2\nc,z,1\n",
    ],
)
def test_a_matrix_or_an_edge_list_in_the_order_of_the_series(write, text):
    graph, _ = read_inputs(write(text, "g.csv"), write(SERIES), None, False, {"directed": True})
    assert graph.ids.tolist() == ["a", "b", "c"]
    assert weighted_arcs(graph) == {("a", "b"): 2, ("b", "c"): 3}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0,1\n1,0\n", "matrix is 2 x 2, but .* has 3 nodes"),
        ("0,1,0,0,0,0,0,0,0,0\n" * 4, "4 x 10, but a matrix of weights must be square"),
        ("0,1,0,0,0,0,0,0,0,0\n" * 9, "9 x 10, but"),
        ("0,1,0,0,0\n" * 6, "6 x 5, but"),
        ("id,a,b,c\na,0,1,0\nb,1,0,1\nc,0,1,0\nTotal,1,2,1\n", "'Total' on one side only"),
        ("0,-1,0\n1,0,0\n0,0,0\n", "row 1, column 2: -1 is negative"),
        ("source,target\na,b\n", "1 column that the graph has no node for: 'c'"),
    ],
)
def test_a_graph_that_does_not_fit(write, text, message):
    with pytest.raises(ew.EdgewiseError, match=message):
        read_inputs(write(text, "g.csv"), write(SERIES), None, False, {})


def test_distances_become_similarities(write):
    edges = write("from,to,cost\na,b,3\nb,a,3\nb,c,4\n", "g.csv")
    found = weighted_arcs(similarities(read_inputs(edges, write(SERIES), None, True, {})[0]))
    assert (found["b", "a"], found["b", "c"]) == pytest.approx(np.exp([-9 / 12.5, -16 / 12.5]))
    line = np.arange(40.0)
    near = similarities(ew.Graph.from_scipy(np.abs(line[:, None] - line)))
    assert sorted(near.sources[near.targets == 20]) == [*range(15, 20), *range(21, 26)]
