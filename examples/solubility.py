"""How well does a molecule dissolve in water? A number for each molecule, with an interval.

Run with `python examples/solubility.py delaney-processed.csv [SECONDS]`. The file is MoleculeNet's
copy of ESOL (Delaney, 2004).
"""

import sys

import edgewise as ew

TARGET = "measured log solubility in mols per litre"
NEW = {
    "id": ["ethanol", "aspirin", "naphthalene", "a slip of the pen"],
    "smiles": ["CCO", "CC(=O)Oc1ccccc1C(=O)O", "c1ccc2ccccc2c1", "c1ccc2ccccc"],
}

model = ew.GraphRegressor(time_limit=float(sys.argv[2]) if sys.argv[2:] else None)
model.fit(sys.argv[1], TARGET)

for name, scores in ({"network": model.metrics_} | model.metrics_["baselines"]).items():
    print(f"{name:14} RMSE {scores['test']['rmse']:.2f}")
print(model.predict(NEW))
