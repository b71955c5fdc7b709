"""Says where new graphs are unlike those that an encoder was fitted on."""

from __future__ import annotations

from edgewise._feedback import EdgewiseError, examples, notice
from edgewise.features.graph_encoder import GraphEncoder
from edgewise.features.graph_inputs import GraphInputs
from edgewise.io import values
from edgewise.io.samples import Samples

_FORMS = {
    "molecules": "molecules, as SMILES or SDF",
    "atoms": "XYZ structures",
    "graphs": "graphs that are not molecules",
}


def require_same_kind(encoder: GraphEncoder, samples: Samples, spatial: bool) -> None:
    """A spatial model reads only elements and places, which SDF and XYZ both have."""
    if samples.kind != encoder.kind and not (
        spatial and "graphs" not in (samples.kind, encoder.kind)
    ):
        raise EdgewiseError(
            f"The model was trained on {_FORMS[encoder.kind]}, but {samples.table.name} holds "
            f"{_FORMS[samples.kind]}."
        )


def report_differences(encoder: GraphEncoder, inputs: GraphInputs) -> None:
    chemical = inputs.samples.is_chemical
    if encoder.weighted and inputs.graph.weights is None and inputs.graph.num_arcs:
        notice("The model was trained on weighted edges, and these have no weights: each counts 1.")
    for specs, table in ((encoder.nodes, inputs.nodes), (encoder.edges, inputs.edges)):
        used = {table.named(spec["name"]): spec for spec in specs}
        if not chemical and (unused := [name for name in table.columns if name not in used]):
            notice(f"{table.name}: the model does not use {examples(unused)}.")
        for column, spec in used.items():
            if column and spec["kind"] == "category" and (column == "element" or not chemical):
                cells = values.categories(table.columns[column]).drop_nulls().unique()
                if len(new := cells.filter(~cells.is_in(spec["categories"])).sort()):
                    notice(f"Training saw no {column} {examples(new)}, so trust those graphs less.")
    implicit = inputs.samples.graphs.node_data.get("hydrogens") if chemical else None
    if inputs.positions is not None and implicit is not None and implicit.any():
        commonest = [name for spec in encoder.nodes for name in spec["categories"][:2]]
        if "H" in commonest:
            notice("Training had hydrogens in place, and some of these lack them. Add them first.")
