import gzip
import io
import random

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import weighted_arcs

import edgewise as ew
from edgewise.io import values
from edgewise.io.write import write_table

CLEAN = "source,target,weight\nann,bob,1.5\nbob,cy,2\ncy,ann,0.25\n"
ARCS = {("ann", "bob"): 1.5, ("bob", "cy"): 2, ("cy", "ann"): 0.25}
BARE = CLEAN.partition("\n")[2]


def parquet(text):
    buffer = io.BytesIO()
    pl.read_csv(text.encode()).write_parquet(buffer)
    return buffer.getvalue()


FORMS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "   "),
    "pipes": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas, no header": BARE.replace(",", ";").replace(".", ","),
    "padded": CLEAN.replace(",", " , "),
    "crlf and bom": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "bare cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "no header": BARE,
    "comments": '# a "quote, here\n' + CLEAN.replace("cy,ann", "# more, of, them\ncy,ann"),
    "commented header": "# weight source target\n1.5 ann bob\n2 bob cy\n0.25 cy ann\n",
    "konect": "% sym weighted\n% 3 3 3\n" + BARE.replace(",", " "),
    "empty rows": "\n" + CLEAN.replace("\n", "\n,,\n\n"),
    "title": "Friends, as of May\nExported,,\n\n" + CLEAN,
    "excel hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "header case": CLEAN.replace("source,target,weight", " Source,TARGET ,Weight"),
    "other names": CLEAN.replace("source,target", "giver,taker"),
    "quoted": "".join(f'"{line}"\n'.replace(",", '","') for line in CLEAN.split()),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "columns moved": "weight,target,source\n1.5,bob,ann\n2,cy,bob\n0.25,ann,cy\n",
    "row numbers": ",a,b,weight\n0,ann,bob,1.5\n1,bob,cy,2\n2,cy,ann,0.25\n",
    "two files joined": CLEAN.replace("cy,ann", "source,target,weight\ncy,ann"),
    "gzip": gzip.compress(CLEAN.encode()),
    "parquet": parquet(CLEAN),
}


@pytest.mark.parametrize("content", FORMS.values(), ids=FORMS)
def test_forms_of_one_edge_list(write, content):
    assert weighted_arcs(ew.read_graph(write(content), directed=True)) == ARCS


@pytest.mark.parametrize(
    ("content", "ids"),
    [
        ("007,7\n", ["007", "7"]),
        ("source,target\nNA,null\n", ["NA", "null"]),
        ("1,2,0.5\n", ["1", "2"]),
        ("source,target\n#py,#js\n#js,go\n", ["#py", "#js", "go"]),
        ('source,target\n"a, b","c\n#d"\n5" disk,x\n', ["a, b", "c\n#d", '5" disk', "x"]),
        ("New York,San Jose\nSan Jose,Las Vegas\n", ["New York", "San Jose", "Las Vegas"]),
        ("gene1,gene2\nTP53,EGFR\n", ["TP53", "EGFR"]),
        ("n1,n2\nn3,n4\n", ["n1", "n2", "n3", "n4"]),
        ("drug,protein\nDB01,P53\n", ["DB01", "P53"]),
        ("a,b\nb,c\nfrom,to\nto,a\n", ["a", "b", "c", "from", "to"]),
    ],
)
def test_ids_come_back_as_typed(write, content, ids):
    assert ew.read_graph(write(content)).ids.tolist() == ids


def test_a_doubtful_header_is_settled_by_the_option(write):
    path = write("ann,bob\ncy,dee\n")
    with pytest.raises(ew.EdgewiseError, match="--header or --no-header"):
        ew.read_graph(path)
    assert [ew.read_graph(path, header=h).num_edges for h in (True, False)] == [1, 2]


def test_whole_ids_in_a_float_frame_stay_whole():
    frame = pd.DataFrame([[1, 2, 0.5]], columns=["source", "target", "weight"], dtype=float)
    assert list(map(repr, ew.read_graph(frame).ids.tolist())) == ["1", "2"]


@pytest.mark.parametrize(
    ("rows", "options", "weight"),
    [
        ("x,y,2\nx,y,3\ny,x,4", {}, 9),
        ("x,y,2\ny,x,2", {}, 2),
        ("x,y,2\ny,x,2", {"repeats": "sum"}, 4),
        ("x,y,2\nx,y,3", {"repeats": "first"}, 2),
        ("x,y,2\nx,y,3", {"unweighted": True}, 1),
        ("x,y,2\ny,x,3", {"unweighted": True, "repeats": "sum"}, 2),
    ],
)
def test_repeats(write, caplog, rows, options, weight):
    caplog.set_level("INFO")
    graph = ew.read_graph(write(f"source,target,weight\n{rows}\nx,x,5\n"), **options)
    loop = 1 if options.get("unweighted") else 5
    assert weighted_arcs(graph) == {("x", "y"): weight, ("y", "x"): weight, ("x", "x"): loop}
    assert "merged" in caplog.text


def test_relations_keep_arcs_apart_and_rows_are_recorded(write):
    path = write("a\tlikes\tb\na\tlikes\tb\na\tknows\tb\n")
    graph = ew.read_graph(path, relation_column=2, directed=True)
    assert graph.edges.tolist() == [[0, 1], [0, 1]]
    assert graph.edge_attributes["relation"].to_list() == ["likes", "knows"]
    assert graph.rows.tolist() == [0, 2]


def test_columns_by_name_and_by_position(write):
    path = write("calls,to whom,who\n3,b,a\n")
    graph = ew.read_graph(path, edge_columns=("who", 2), weight_column="Calls", directed=True)
    assert weighted_arcs(graph) == {("a", "b"): 3}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("# nothing\n\n", "is empty"),
        ("source,target\n", "header but no rows"),
        ("source,target\n# note\na,b\nc,\n", "line 4: the target is empty"),
        ("1,\n2,3\n3,4\n", "line 1: the target is empty"),
        ("source,target,weight\na,b,-2\n", "line 2: weight is -2"),
        ("source,target,weight\na,b,1\n\na,c,NaN\n", "line 4: weight is 'NaN'"),
        ("source,target,weight\na,b,inf\n", "line 2: weight is 'inf'"),
        ("source,target,weight\na,b,\n", "line 2: weight is empty"),
        ("source,target\na,b\nb,c\nc,d,e\n", "line 4: there are 3 cells"),
        ('source,target\na,b\n"c,d\ne,f\n', "line 3: a quote is never closed"),
        ("source;target;weight\na;b;1,234\n", "--decimal"),
        ("1\n2\n3\n", "too few columns"),
        (CLEAN.encode("utf-16"), "--encoding"),
        (gzip.compress(CLEAN.encode())[:-12], "damaged gzip"),
        (parquet(CLEAN)[:-30], "damaged Parquet"),
    ],
)
def test_bad_files_are_named(write, content, message):
    with pytest.raises(ew.EdgewiseError, match=f"table.csv.*{message}"):
        ew.read_graph(write(content))


def test_encoding(write):
    path = write("source,target\nJosé,Zoë\n".encode("cp1252"))
    assert ew.read_graph(path, encoding="cp1252").ids.tolist() == ["José", "Zoë"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.5", "NA", "", "-2e3"], [1.5, np.nan, np.nan, -2000]),
        (["1,234.5", "2,000"], [1234.5, 2000]),
        (["1.234,5", "2.000"], [1234.5, 2000]),
        (["$1 200", "15%", "(3)", "\u22124"], [1200, 15, -3, -4]),
    ],
)
def test_numbers_as_people_write_them(write, cells, expected):
    table = ew.read_table(write("id;n\n" + "".join(f"a;{cell}\n" for cell in cells)))
    np.testing.assert_array_equal(values.finite_numbers(table, "n", "", gaps=True), expected)


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-02-01", "2024-02-13"],
        ["2024-02-01T01:00:00+01:00", "2024-02-13T00:00:00Z"],
        ["01/02/2024", "13/02/2024"],
        ["2/1/24", "2/13/24 12:00 AM"],
        ["1.2.2024 00:00", "13.2.2024 00:00"],
        ["1 Feb 2024", "February 13, 2024"],
    ],
)
def test_dates_as_people_write_them(write, cells):
    table = ew.read_table(write("id;day\n" + "".join(f"a;{cell}\n" for cell in cells)))
    days = values.dates(table, "day")[0].astype("datetime64[s]").astype(str)
    assert days.tolist() == ["2024-02-01T00:00:00", "2024-02-13T00:00:00"]


def test_an_ambiguous_date_asks_for_the_option(write):
    path = write("id,day\na,01/02/1970\n")
    with pytest.raises(ew.EdgewiseError, match=r"line 2.*--date-order"):
        values.dates(ew.read_table(path), "day")
    assert values.dates(ew.read_table(path, date_order="mdy"), "day")[0] == [86_400]


def test_a_wide_table_is_exact_where_a_late_cell_is_no_flag(write):
    rows = [[f"0{row}", *map(str, np.arange(row, row + 99) % 2)] for row in range(30)]
    rows[25][70], rows[26][80] = "10", ""
    text = "\n".join(",".join(row) for row in [["id", *(f"f{i}" for i in range(99))], *rows])
    frame = ew.read_table(write(text)).frame
    assert frame.schema["f0"] == pl.UInt8
    assert frame.cast(pl.String).fill_null("").rows() == list(map(tuple, rows))


@pytest.mark.parametrize("ending", [".csv", ".tsv", ".csv.gz", ".parquet"])
def test_arbitrary_ids_survive_writing_and_reading(tmp_path, ending):
    rng = random.Random(0)
    for _ in range(25):
        pieces = ["a", "0", "é", ",", ";", '"', "#", "%", "|", "x y", "x\ty", "x\ny", "=", "NA"]
        ids = ["".join(rng.choices(pieces, k=rng.randint(1, 4))) for _ in range(12)]
        frame = pl.DataFrame({"source": ids[:6], "target": ids[6:]})
        write_table(frame, tmp_path / f"edges{ending}")
        found = ew.read_graph(tmp_path / f"edges{ending}", directed=True)
        assert set(weighted_arcs(found)) == set(frame.rows())


@pytest.mark.parametrize(
    ("name", "nodes", "edges"),
    [
        ("formats/ca-GrQc.txt", 5242, 14_496),
        ("formats/asoiaf-book1-edges.csv", 187, 684),
        ("cora_linqs/cora.cites", 2708, 5278),
        ("chameleon_traffic/chameleon_edges.csv", 2277, 31_421),
        ("wikipedia_pos/edges.csv", 4777, 92_517),
    ],
)
def test_real_edge_lists(data, name, nodes, edges):
    graph = ew.read_graph(data / name)
    assert (graph.num_nodes, graph.num_edges) == (nodes, edges)
