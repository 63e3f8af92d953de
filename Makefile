# Both targets make their own environment in .venv. PYTHON picks the interpreter (3.10 to 3.14).
PYTHON ?= $(shell command -v python$$(cat .python-version) || echo python3)
VENV ?= .venv

.PHONY: demo test

demo: $(VENV)/.installed-base
	$(VENV)/bin/edithero demo

test: $(VENV)/.installed-test
	$(VENV)/bin/pytest -n auto --maxprocesses 4 --dist worksteal -m "not slow" $(PYTEST_FLAGS)

$(VENV)/bin/uv:
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet uv

$(VENV)/.installed-%: pyproject.toml | $(VENV)/bin/uv
	$(VENV)/bin/uv pip install --quiet --compile-bytecode --python $(VENV) --editable '.$(if $(filter test,$*),[test])'
	touch $@
