PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready
# The release that the tests ran with. `make TORCH=torch` takes the newest.
TORCH ?= torch==2.13.0

.PHONY: demo test test-engines lint docs bench

demo: $(READY)
	$(BIN)/launch model=flux platform=cpu parallel=usp4 --rehearse

test: $(READY)
	$(BIN)/pytest -n 2 --dist loadfile -m "not engines"

test-engines: $(READY)
	$(BIN)/python scripts/install_engines.py
	sh scripts/install_daemons.sh
	sh scripts/install_kubernetes.sh
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder -m engines

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/mypy launcher --exclude launcher/workers
	$(BIN)/mypy launcher/workers/*.py launcher/workers/*/*.py

docs: $(READY)
	$(BIN)/python -m launcher.cli.show.rules > docs/rules.md

bench: $(READY)
	$(BIN)/python benchmarks/checking.py
	$(BIN)/python benchmarks/running.py
	$(BIN)/python benchmarks/diffusion_step.py
	$(BIN)/python benchmarks/diagnose_log.py
	$(BIN)/python benchmarks/deep.py
	$(BIN)/python benchmarks/services.py

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet "$(TORCH)"
	$(BIN)/pip install --quiet --editable ".[diffusers,dev]"
	$(BIN)/python -m compileall -q launcher
	touch $@
