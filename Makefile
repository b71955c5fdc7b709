PYTHON ?= python3
BIN := .venv/bin
BENCH_BIN := .venv-bench/bin

.PHONY: demo test bench

demo: .venv/ready
	$(BIN)/edgewise demo

test: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(BIN)/pytest -q
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest -q -m kernels

# One benchmark: make bench ONLY=layers
bench: .venv-bench/ready
	$(BENCH_BIN)/python -m benchmarks $(ONLY)

.venv/ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c constraints.txt -e '.[dev]'
	touch $@

# The peers need NumPy 1, and DGL asks for a torch that it does not need.
.venv-bench/ready: pyproject.toml benchmarks/requirements.txt
	$(PYTHON) -m venv .venv-bench
	$(BENCH_BIN)/pip install -q -r benchmarks/requirements.txt -e .
	$(BENCH_BIN)/pip install -q --no-deps dgl==1.1.3
	touch $@
