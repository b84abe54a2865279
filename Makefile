# Needs only Python 3.11 or newer. Dependencies go into .venv, at the versions in uv.lock.
# Options for a target go in ARGS: make run ARGS="--context prod-eu --port 8080"

UV_VERSION := 0.13.15
UV := .tools/uv/bin/uv
PYTHON ?= $(shell for python in python3 python3.14 python3.13 python3.12 python3.11 python; do \
	$$python -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$python && break; done)
SYNC = UV_PROJECT_ENVIRONMENT=.venv $(UV) sync --frozen --inexact --python .tools/uv/bin/python

.PHONY: help run demo test test-all lint bench

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /make \1	/p' Makefile

run: .venv/.runtime ## Serve the current kubeconfig context on http://127.0.0.1:8000
	.venv/bin/capiscope serve $(ARGS)

demo: .venv/.runtime ## Serve a simulated fleet
	.venv/bin/capiscope serve --demo $(ARGS)

test: .venv/.development ## Run the tests; those that lack a server program or the reference data skip
	PATH="$$PWD/.tools/uv/bin:$$PATH" PYTHONDONTWRITEBYTECODE= \
		.venv/bin/pytest -n 3 --dist loadfile --no-loadscope-reorder $(ARGS)

test-all: ## The same, with every seed and recording, and all the storage tests on PostgreSQL
	$(MAKE) test ARGS='-m "" $(ARGS)'

lint: .venv/.development ## Check the lock file, style, types and the direction of imports
	$(UV) lock --check
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/lint-imports

bench: .venv/.development ## Measure polls and pages at scale
	.venv/bin/python -m compileall -q collector dashboard
	.venv/bin/python -m tests.benchmarks $(ARGS)

$(UV):
	@test -n "$(PYTHON)" || { echo "Python 3.11 or newer is needed. Install it, or name it: make PYTHON=..."; exit 1; }
	$(PYTHON) -m venv .tools/uv
	.tools/uv/bin/python -m pip install --quiet --disable-pip-version-check uv==$(UV_VERSION)

.venv/.runtime: pyproject.toml uv.lock | $(UV)
	$(SYNC) --no-dev
	@touch $@

# Tests and benchmarks start many processes. Under PYTHONDONTWRITEBYTECODE, each would compile its imports.
.venv/.development: pyproject.toml uv.lock | $(UV)
	$(SYNC) --compile-bytecode
	@touch $@ .venv/.runtime
