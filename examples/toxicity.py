"""Twelve assays of toxicity at once, with gaps, scored on scaffolds that training never saw.

Run with `python examples/toxicity.py tox21.csv [SECONDS]`. The file is MoleculeNet's copy of the
Tox21 challenge of 2014.
"""

import sys

import edgewise as ew

NEW = {
    "id": ["bisphenol A", "glucose"],
    "smiles": ["CC(C)(c1ccc(O)cc1)c1ccc(O)cc1", "OCC1OC(O)C(O)C(O)C1O"],
}

table = ew.read_table(sys.argv[1])
assays = [name for name in table.columns if name.startswith(("NR-", "SR-"))]
seconds = float(sys.argv[2]) if sys.argv[2:] else None
model = ew.GraphClassifier(split="scaffold", time_limit=seconds).fit(table, assays)

for name, scores in ({"network": model.metrics_} | model.metrics_["baselines"]).items():
    print(f"{name:14} mean ROC AUC {scores['test']['roc_auc']:.3f}")
for molecule in model.predict(NEW).iter_rows(named=True):
    chances = {assay: molecule[f"{assay}_probability_1"] for assay in assays}
    likeliest = max(chances, key=chances.get)
    print(f"{molecule['id']}: likeliest to be active in {likeliest} ({chances[likeliest]:.2f})")
