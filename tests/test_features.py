import datetime

import numpy as np
import polars as pl
import pytest
from scipy import sparse

import edgewise as ew
from edgewise.features.columns import ColumnEncoder
from edgewise.features.kinds import kind_of
from edgewise.features.structure import describe_nodes
from edgewise.features.triples import Triples
from edgewise.io.read import as_table


def table(**columns):
    return as_table(columns, "table")


def encode(source, train=None, new=None):
    rows = np.arange(len(source))
    encoder = ColumnEncoder.fit(source, list(source.columns), rows[:train])
    return encoder.transform(new or source, np.arange(len(new or source)))


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["1.5", "2", None, "NA"], "number"),
        (["yes", "No", None], "flag"),
        ([True, False], "flag"),
        (["0", "1"], "flag"),
        (["0"] * 9 + ["3"], "count"),
        (["red", "blue", "red"], "category"),
        (["01234", "01234", "90210"], "category"),
        ([f"Person {i}" for i in range(30)], "name"),
        (["2024-01-05", "2023-12-31"], "date"),
        ([datetime.date(2024, 1, 5)], "date"),
        (["", "NA"], "empty"),
    ],
)
def test_kinds(cells, kind):
    assert kind_of(table(c=cells), "c") == kind


def test_ids_and_names_are_left_out_with_a_notice(caplog):
    source = table(customer_id=[5, 9, 7], name=["Al", "Bo", "Cy"], age=[1, 2, 3])
    np.testing.assert_allclose(encode(source).ravel(), [-1.2247, 0, 1.2247], atol=1e-4)
    assert "left out 'customer_id', 'name'" in caplog.text


def test_statistics_come_from_training_rows_only():
    x = encode(table(n=[2.0, 4.0, None, 6.0, 1e9], c=["a", "a", "b", "z", "z"]), train=3)
    assert x.tolist() == [[-1, 0, 1, 0], [1, 0, 1, 0], [0, 1, 0, 1], [3, 0, 0, 0], [8, 0, 0, 0]]


def test_skew_is_tamed_whatever_the_units():
    amounts = np.random.default_rng(0).lognormal(0, 3, 500)
    x = encode(table(n=amounts))
    assert np.subtract(*np.percentile(x, [75, 25])) > 0.5
    np.testing.assert_allclose(encode(table(n=amounts * 1e-12)), x, atol=1e-5)


def test_stray_cells_among_numbers_are_reported(caplog):
    x = encode(table(n=[*map(str, range(20)), "oops"]))
    assert x[-1].tolist() == [0, 1]
    assert "row 21: n is 'oops'" in caplog.text


def test_dates_carry_the_weekday():
    x = encode(table(day=["2024-01-01", "2024-01-08", "2024-01-04"]))
    np.testing.assert_allclose(x[0, 3:5], x[1, 3:5], atol=1e-5)
    assert x[0, 0] < x[2, 0] < x[1, 0]


def test_wide_flags_stay_sparse_and_equal_triples():
    flags = np.random.default_rng(0).random((40, 100)) < 0.05
    flags[0] = True
    wide = encode(as_table(pl.DataFrame(flags, [f"w{i:02}" for i in range(100)]), "table"))
    rows, columns = flags.nonzero()
    triples = Triples.read(table(id=rows, feature=[f"w{i:02}" for i in columns]))
    assert sparse.issparse(wide)
    assert (wide != triples.encode(np.arange(40), triples.features).astype("f")).nnz == 0
    assert wide[0, 0] == pytest.approx(0.1)


def test_structure_tells_a_hub_from_its_leaves():
    described = describe_nodes(ew.Graph.from_edges([(0, 1), (0, 2), (0, 3)], num_nodes=5))
    assert np.array_equal(described[1], described[2])
    assert described[:, 0] == pytest.approx(np.log([4, 2, 2, 2, 1]), abs=1e-5)


def test_categories_that_look_alike_are_one():
    x = encode(table(shop=["caf\u00e9 A", "cafe\u0301\u00a0A", "b", "b\u00a0"] * 3))
    assert x[:4].tolist() == [[0, 1], [0, 1], [1, 0], [1, 0]]


def test_named_triples_may_have_other_columns():
    triples = Triples.read(table(note=["x", "y"], id=["a", "b"], feature=["f", "g"], value=[2, 3]))
    assert triples.matrix.toarray().tolist() == [[2, 0], [0, 3]]
