PYTHON ?= python3
BIN := .venv/bin
# xdist would start the files with few tests last, and the slowest are among those.
IN_PARALLEL := -n 3 --dist loadfile --no-loadscope-reorder

RELEASED := a7d672d

.PHONY: demo test conformance soak lint bench bench-admission bench-gateway bench-shards generate surface images test-check bench-check test-lowest bench-requests docs upgrade-test

demo: .venv/.demo
	$(BIN)/informers-examples demo

test: .venv/.dev
	$(BIN)/pytest $(IN_PARALLEL) $(PYTEST_FLAGS)

conformance: .venv/.dev
	$(BIN)/python -m tests.gateway.conformance $(CONFORMANCE_FLAGS)

test-check: .venv/.dev
	$(BIN)/pytest tests/check/planted_cases.py tests/check/bundled_cases.py $(PYTEST_FLAGS)

bench-check: .venv/.demo
	$(BIN)/python -m benchmarks.check $(BENCH_FLAGS)

test-lowest: build/lowest/.dev
	build/lowest/bin/pytest $(IN_PARALLEL) $(PYTEST_FLAGS)

upgrade-test: build/released/.installed .venv/.dev
	$(BIN)/python -m tests.upgrade $(PYTEST_FLAGS)

bench: .venv/.demo
	$(BIN)/python -m benchmarks $(BENCH_FLAGS)

bench-admission: .venv/.demo
	$(BIN)/python -m benchmarks.admission $(BENCH_FLAGS)

bench-gateway: .venv/.demo
	$(BIN)/python -m benchmarks.gateway $(BENCH_FLAGS)

bench-requests: .venv/.demo
	$(BIN)/python -m benchmarks.server_load $(BENCH_FLAGS)

soak: .venv/.dev
	$(BIN)/python -m tests.chaos.soak $(SOAK_FLAGS)

bench-shards: .venv/.demo
	$(BIN)/python -m benchmarks.shards $(BENCH_FLAGS)

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.dev
	$(BIN)/mkdocs build

generate: .venv/.demo
	$(BIN)/python scripts/generate.py

images: .venv/.demo
	$(BIN)/python -m scripts.images

surface: .venv/.dev
	$(BIN)/python -m scripts.surface

.venv/.demo: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[testing]'
	@touch $@

.venv/.dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@ .venv/.demo

build/lowest/.dev: pyproject.toml scripts/lowest.py
	$(PYTHON) -m venv build/lowest
	$(PYTHON) scripts/lowest.py > build/lowest/requirements.txt
	build/lowest/bin/pip install --quiet --disable-pip-version-check \
		--requirement build/lowest/requirements.txt --editable .
	@touch $@

# The manual stands apart from the source, so that its tests cannot import the old package.
build/released/.installed: Makefile | $(BIN)/pip
	@git cat-file -e '$(RELEASED)^{commit}' 2>/dev/null || { \
		echo "The last release, commit $(RELEASED), is not in this copy's history." \
			"In a shallow clone, run: git fetch --unshallow" >&2; exit 1; }
	rm -rf $(@D) && mkdir -p $(@D)/manual
	git archive --output $(@D)/source.tar --prefix informers/ $(RELEASED)
	git archive $(RELEASED) README.md docs tests pyproject.toml | tar -x -C $(@D)/manual
	$(BIN)/python -m venv $(@D)/venv
	$(@D)/venv/bin/pip install --quiet --disable-pip-version-check $(@D)/source.tar
	@touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: make PYTHON=python3.13")'
	$(PYTHON) -m venv .venv
