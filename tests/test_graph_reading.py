import gzip
import sys

import networkx as nx
import numpy as np
import polars as pl
import pytest
import torch
from rdkit import Chem
from rdkit.Chem import AllChem
from torch_geometric.data import Batch, Data

import edgewise as ew

WATER = "3\n{}\nO 0 0 0\nH 0.96 0 0\nH -0.24 0.93 0\n"


def sizes(graphs):
    return np.diff(graphs.graph.offsets).tolist()


def record(smiles, title="", spatial=False, **fields):
    molecule = Chem.MolFromSmiles(smiles)
    if spatial:
        AllChem.EmbedMolecule(molecule := Chem.AddHs(molecule), randomSeed=0)
    molecule.SetProp("_Name", title)
    data = "".join(f">  <{name}>  (1)\n{cell}\n\n" for name, cell in fields.items())
    return Chem.MolToMolBlock(molecule) + data + "$$$$\n"


@pytest.fixture
def tables(tmp_path):
    def tables(**texts):
        (folder := tmp_path / "-".join(texts)).mkdir(exist_ok=True)
        for name, text in texts.items():
            (folder / f"{name}.csv").write_text(text)
        return folder

    return tables


def test_a_table_of_smiles(write):
    text = "ID;Canonical SMILES;y\n007; OCC ;1,5\n7;C(C;2\nNA;[Na+].[Cl-];\nx;N;4\ny;;5\n"
    graphs = ew.read_graphs(write(text))
    about = graphs.graph_data
    assert sizes(graphs) == [3, 0, 2, 1, 0]
    assert about["id"].tolist() == ["007", "7", "NA", "x", "y"]
    assert about["smiles"].tolist() == ["CCO", None, "[Cl-].[Na+]", "N", None]
    np.testing.assert_array_equal(about["y"], [1.5, 2, np.nan, 4, 5])
    assert about["error"][[0, 1, 4]].tolist() == [
        None,
        "the SMILES 'C(C' cannot be parsed",
        "the SMILES is empty",
    ]
    assert graphs.node_data["element"].tolist() == ["O", "C", "C", "Na", "Cl", "N"]
    assert graphs.node_data["hydrogens"].tolist() == [1, 2, 3, 0, 0, 3]
    assert graphs.graph.num_edges == 2


@pytest.mark.parametrize(
    ("smiles", "reason"),
    [
        ("CC O", "holds a space"),
        ("CC\u2011O", "stray character"),
        ("C(C)(C)(C)(C)C", "valence"),
        ("c1cccc1", "kekulize"),
        ("C" * 1001, "more than 1,000 atoms"),
        ("C" * 10**6, "more than 1,000 atoms"),
    ],
    ids=range(6),
)
def test_a_smiles_is_never_read_in_part(smiles, reason, capfd):
    assert reason in ew.read_graphs(["C", smiles]).graph_data["error"][1]
    assert not capfd.readouterr().err.strip().startswith("[")


def test_bond_features_follow_the_arcs():
    graphs = ew.read_graphs(["C=CC#N", "CO"])
    arcs = dict(zip(map(tuple, graphs.graph.edges.tolist()), graphs.edge_data["bond"], strict=True))
    wanted = {(0, 1): "double", (1, 2): "single", (2, 3): "triple", (4, 5): "single"}
    assert arcs == wanted | {(b, a): kind for (a, b), kind in wanted.items()}


@pytest.mark.parametrize(
    ("name", "text", "options"),
    [
        ("a.smi", "CCO ethyl alcohol\n\nN\tammonia\n", {}),
        ("a.smi", "SMILES Name\nCCO a\nN b\n", {}),
        ("a.csv", "smiles\nCCO\nN\n", {}),
        ("a.csv", "CCO\nN\n", {"header": False}),
        ("a.csv", "CCO,1.5\nN,2.5\n", {"smiles_column": 1}),
        ("a.csv", "drug,dose\nCCO,1\nN,2\n", {"smiles_column": "drug"}),
    ],
)
def test_other_ways_to_list_smiles(write, name, text, options):
    graphs = ew.read_graphs(write(text, name), **options)
    assert graphs.graph_data["smiles"].tolist() == ["CCO", "N"]


def test_the_smiles_column_must_be_clear(write):
    with pytest.raises(ew.EdgewiseError, match=r"several columns.*--smiles-column"):
        ew.read_graphs(write("solute_smiles,solvent_smiles,y\nC,O,1\n"))


def test_the_missing_extra_is_named(monkeypatch, write):
    for module in ("rdkit.Chem", "rdkit.rdBase", "ase.io.extxyz"):
        monkeypatch.setitem(sys.modules, module, None)
    for source in (["CCO"], write(WATER.format(""), "a.xyz")):
        with pytest.raises(ew.EdgewiseError, match=r"edgewise\[chem\].*pip install"):
            ew.read_graphs(source)


@pytest.mark.parametrize(
    "saved", [str.encode, lambda s: gzip.compress(s.replace("\n", "\r\n").encode())]
)
def test_sdf(write, saved):
    broken = record("CC", "b", y=2).replace("  1  2  1", "  1  9  1")
    text = record("CCO", "a", y=1.5) + broken + record("c1ccccc1", "c")
    graphs = ew.read_graphs(write(saved(text), "a.sdf"))
    assert sizes(graphs) == [3, 0, 6]
    assert graphs.graph_data["id"].tolist() == ["a", "b", "c"]
    np.testing.assert_array_equal(graphs.graph_data["y"], [1.5, 2, np.nan])
    assert "positions" not in graphs.node_data


def test_a_3d_sdf_keeps_its_hydrogens_and_places(write):
    graphs = ew.read_graphs(write(record("CO", spatial=True), "a.sdf"))
    assert graphs.graph_data["smiles"].tolist() == ["CO"]
    points = graphs.node_data["positions"]
    assert points.shape == (6, 3)
    assert 1.3 < np.linalg.norm(points[0] - points[1]) < 1.5


def test_labels_are_paired_by_id_or_by_a_full_count(write):
    path = write(record("C", "a") + record("N", "b") + record("O", "c"), "a.sdf")
    by_id = ew.read_graphs(path, labels=write("id,y\nc,3\na,1\n"))
    np.testing.assert_array_equal(by_id.graph_data["y"], [1, np.nan, 3])
    assert ew.read_graphs(path, labels={"y": [4, 5, 6]}).graph_data["y"].tolist() == [4, 5, 6]
    for labels, message in [
        ({"y": [4, 5]}, "3 records, but .* 2 rows"),
        ({"id": ["a", "a"], "y": [1, 2]}, "'a' came before"),
        ({"id": ["q"], "y": [1]}, "names no graph"),
    ]:
        with pytest.raises(ew.EdgewiseError, match=message):
            ew.read_graphs(path, labels=labels)


def test_targets_that_match_only_the_parsed_records_are_refused(write, command):
    write(record("C") + "junk\n$$$$\n" + record("N"), "a.sdf")
    write("energy\n1.5\n2.5\n", "a.sdf.csv")
    assert "3 records" in command("train graphs a.sdf --target energy -o run", 2).err


def test_gdb1k_is_refused(data, command):
    line = f"train graphs {data}/gdb1k/gdb1k.sdf --target atomization_energy -o run"
    assert all(count in command(line, 2).err for count in ("1,000", "991"))


def test_xyz(write):
    frames = [
        WATER.format('Properties=species:S:1:pos:R:3 id=007 energy=-76.4 pbc="F F F"'),
        "1\nid=b, energy = 2\n2 0 0 1*^-3 0.5\n\n",
        "1\nid=c\nQq 0 0 0\n",
        WATER.format('id=d Lattice="5 0 0 0 5 0 0 0 5"'),
        "1\nid=e\nH 0 x 0\n",
    ]
    graphs = ew.read_graphs(write("".join(frames), "a.xyz"))
    assert sizes(graphs) == [3, 1, 0, 0, 0]
    assert graphs.graph_data["id"].tolist() == ["007", "b", "c", "d", "e"]
    assert graphs.graph_data["energy"][:2].tolist() == [-76.4, 2]
    assert graphs.node_data["element"].tolist() == ["O", "H", "H", "He"]
    assert graphs.node_data["positions"][3].tolist() == [0, 0, 0.001]
    assert sorted(graphs.graph.edges.tolist()) == [[0, 1], [0, 2], [1, 0], [2, 0]]
    reasons = ("not an element", "periodic", "three coordinates")
    assert all(map(str.__contains__, graphs.graph_data["error"][2:], reasons))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (WATER.replace("3\n", "2\n", 1), "line 5: expected a count"),
        (WATER.replace("3\n", "4\n", 1) + WATER, "line 1: the count is 4"),
        ("999999999\n\nH 0 0 0\n", "fewer follow"),
        ("hello\n", "line 1: expected a count"),
        ("\n", "no records"),
    ],
)
def test_a_wrong_count_of_atoms(write, text, message):
    with pytest.raises(ew.EdgewiseError, match=message):
        ew.read_graphs(write(text, "a.xyz"))


def test_a_folder_of_structures_takes_ids_from_the_names(write, tmp_path):
    write(WATER.format("-76.1"), "b.xyz")
    write(WATER.format("-76.2") + "1595.0\t3657.1\t3755.9\nO\tO\n", "a.xyz")
    about = ew.read_graphs(tmp_path).graph_data
    assert (about["id"].tolist(), about["comment"].tolist()) == (["a", "b"], [-76.2, -76.1])


def test_three_tables(tables):
    folder = tables(
        edges="graph,source,target,kind\nb,1,2,x\na,1,9,y\nb,2,1,x\n",
        nodes="graph,id,size\nb,2,20\na,1,1\nb,1,10\nc,1,5\n",
        graphs="graph,label\na,p\nb,q\nc,p\nd,q\n",
    )
    graphs = ew.read_graphs(folder)
    assert sizes(graphs) == [2, 2, 1, 0]
    np.testing.assert_array_equal(graphs.node_data["size"], [1, np.nan, 20, 10, 5])
    assert graphs.graph.edges.tolist() == [[0, 1], [1, 0], [3, 2], [2, 3]]
    assert graphs.edge_data["kind"].tolist() == ["y", "y", "x", "x"]
    assert graphs.graph_data["error"].tolist() == [None, None, None, "the graph has no nodes"]
    assert ew.read_graphs(folder, directed=True).graph.num_arcs == 3
    assert sizes(ew.read_graphs(tables(edges="graph,source,target\nb,1,2\na,1,1\n"))) == [2, 1]


def test_tables_with_no_edges_at_all(tables):
    folder = tables(edges="graph,source,target\n", nodes="graph,id\na,1\na,2\nb,1\n")
    assert sizes(ew.read_graphs(folder)) == [2, 1]


def test_a_shared_edge_list_takes_long_or_wide_values(tables):
    edges = "source,target,weight\nFz,Cz,2\nCz,Pz,3\n"
    wide = tables(edges=edges, graphs="id,Pz,Cz,Fz,label\na,3,2,1,x\nb,6,,4,y\n")
    long = "graph,node,value\nb,Pz,6\na,Fz,1\na,Cz,2\na,Pz,3\nb,Fz,4\n"
    for folder in (wide, tables(edges=edges, nodes=long, graphs="graph,label\na,x\nb,y\n")):
        graphs = ew.read_graphs(folder)
        np.testing.assert_array_equal(graphs.node_data["value"], [1, 2, 3, 4, np.nan, 6])
        assert graphs[1].graph.to_scipy().toarray().tolist() == [[0, 2, 0], [2, 0, 3], [0, 3, 0]]
        assert set(graphs.graph_data) == {"id", "label"}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"graphs": "graph,y\nb,1\n"}, r"edges.csv, line 2: the graph 'a' is not in"),
        ({"graphs": "graph,y\na,1\na,2\n"}, "line 3: this graph came before"),
        ({"nodes": "graph,id\na,1\na,1\n"}, "line 3: this node of this graph came before"),
        ({"nodes": "id,size\n1,2\n"}, "needs a column named graph"),
        ({"edges": "source,target\n1,2\n"}, "share its edges.*none for '1'"),
    ],
)
def test_tables_that_do_not_fit_together(tables, changes, message):
    texts = {"edges": "graph,source,target\na,1,2\n", "graphs": "graph,y\na,1\n"} | changes
    with pytest.raises(ew.EdgewiseError, match=message):
        ew.read_graphs(tables(**texts))


def test_networkx_graphs_bring_their_attributes():
    first, second = nx.Graph(label="p"), nx.Graph(label="q")
    first.add_edge("a", "a", kind="loop")
    first.add_edge("a", "b", kind="plain")
    first.nodes["b"].update(colour="red", x=[1, 2])
    second.add_node(0)
    graphs = ew.read_graphs([first, second])
    assert graphs.node_data["colour"].tolist() == [None, "red", None]
    np.testing.assert_array_equal(graphs.node_data["x"], [[np.nan] * 2, [1, 2], [np.nan] * 2])
    assert graphs.edge_data["kind"].tolist() == ["loop", "plain", "plain"]
    assert graphs.graph_data["label"].tolist() == ["p", "q"]


def test_pyg_graphs_bring_their_tensors():
    items = [
        Data(
            torch.full((n, 2), n),
            torch.tensor([[0], [1]]),
            torch.tensor([[n / 2]]),
            torch.tensor([n]),
        )
        for n in (2, 3)
    ]
    for source in (items, Batch.from_data_list(items)):
        graphs = ew.read_graphs(source)
        assert graphs.node_data["x"][:, 0].tolist() == [2, 2, 3, 3, 3]
        assert graphs.edge_data["edge_attr"].tolist() == [[1], [1.5]]
        assert graphs.graph_data["y"].tolist() == [[2], [3]]


def test_what_is_no_collection():
    for source, message in [([], "empty"), ([nx.Graph(), 3], "one kind"), (5, "not a collection")]:
        with pytest.raises(ew.EdgewiseError, match=message):
            ew.read_graphs(source)
    assert sizes(ew.read_graphs(pl.Series(["CC", None]))) == [2, 0]


@pytest.mark.parametrize("key", ["mol_id", "name", "SMILES"])
def test_labels_are_never_paired_in_order_if_they_name_their_graphs(write, key):
    path = write(record("CO", "a") + record("N", "b"), "a.sdf")
    labels = {key: ["N", "OC"] if key == "SMILES" else ["b", "a"], "y": [2, 1]}
    assert ew.read_graphs(path, labels=labels).graph_data["y"].tolist() == [1, 2]


def test_labels_numbered_from_zero_are_refused():
    with pytest.raises(ew.EdgewiseError, match="numbered from 1"):
        ew.read_graphs(["C", "N"], labels={"id": [0, 1], "y": [5, 6]})


def test_odd_corners_of_the_formats(write, tables):
    frames = WATER.format("a= b=2") + WATER.format('a=1 lattice="5 0 0 0 5 0 0 0 5"')
    about = ew.read_graphs(write(frames, "a.xyz")).graph_data
    assert (np.isnan(about["a"][0]), about["b"][0]) == (True, 2)
    assert "periodic" in about["error"][1]
    named = ew.read_graphs(write("SMILES Name\nCCO ethyl alcohol\n", "a.smi"))
    assert named.graph_data["id"].tolist() == ["ethyl alcohol"]
    pixels = tables(edges="source,target\n0,1\n", graphs="label,0,1\n1,5,6\n0,7,8\n")
    assert ew.read_graphs(pixels).node_data["value"].tolist() == [5, 6, 7, 8]
    mixed = tables(
        edges="graph,source,target,type\na,0,1,1.0\nb,0,1,other\n", nodes="graph,id\na,0\n"
    )
    assert ew.read_graphs(mixed).edge_data["type"].tolist() == ["1", "1", "other", "other"]
    with pytest.raises(ew.EdgewiseError, match="no rows"):
        ew.read_graphs(tables(edges="graph,source,target\n"))
    linked = Data(torch.ones(2, 1), torch.tensor([[0], [1]]), torch.ones(1, 3))
    assert ew.read_graphs([linked, Data(torch.ones(1, 1))]).edge_data["edge_attr"].shape == (1, 3)
