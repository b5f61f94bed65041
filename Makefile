PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
FOLDERS := train arena envs viewer baselines games configs
TYPED := build/typed/quintaquark

.PHONY: demo test test-bounds lint bench

demo: $(READY)
	$(BIN)/quintaquark demo

test: $(READY)
	$(BIN)/pytest -q -n 2

# Numba checks no index unless asked to.
test-bounds: $(READY)
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest -q -n 2

# mypy and import-linter cannot see the folder mapping of pyproject.toml, so they get a linked tree.
lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf $(TYPED) && mkdir -p $(TYPED)
	ln -s $(foreach path,$(FOLDERS) $(wildcard quintaquark/*),"$(CURDIR)/$(path)") $(TYPED)
	cd build/typed && ../../$(BIN)/mypy --config-file ../../pyproject.toml -p quintaquark
	cd build/typed && ../../$(BIN)/lint-imports --no-cache --config ../../pyproject.toml

bench: $(READY)
	$(BIN)/python benchmarks/speed.py

$(READY): pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
