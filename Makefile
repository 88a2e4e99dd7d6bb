PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
LOCK := requirements/lock.txt
INSTALL := "$(BIN)/python" -m pip install --quiet --disable-pip-version-check --constraint $(LOCK)
RELEASE := v$(shell sed -n 's/^__version__ = "\(.*\)"/\1/p' perfdocs/version.py)

.PHONY: demo site serve install test lint bench upstream public-logs lock

# Runs the smoke suite in a copy of the project, whose committed smoke results make way for yours.
demo: .venv/workload.stamp
	rm -rf demo && mkdir demo
	cp -R perfdocs.yml mkdocs.yml docs recipes results demo/
	rm -rf demo/results/*/smoke-*
	cd demo && "$(BIN)/perfdocs" run smoke --release $(RELEASE) && "$(BIN)/perfdocs" build
	@echo "To see it: cd demo && ../.venv/bin/perfdocs serve"

site: install
	"$(BIN)/perfdocs" build

serve: install
	"$(BIN)/perfdocs" serve

install: .venv/base.stamp

test: .venv/dev.stamp
	"$(BIN)/python" -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(ARGS)

lint: .venv/dev.stamp
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy" --strict
	"$(BIN)/lint-imports"

bench: install
	"$(BIN)/python" -m benchmarks $(ARGS)

upstream: install
	"$(BIN)/python" tests/upstream.py "$(BRIDGE)" "$(RL)"

public-logs: install
	"$(BIN)/python" -m public_logs "$(FILES)"
	"$(BIN)/perfdocs" render

lock:
	{ echo "# Every version that development and CI use. 'make lock' rewrites it from .venv."; \
	  "$(BIN)/python" -m pip freeze --exclude-editable | sed 's/+cpu$$//'; } > $(LOCK)

.venv/base.stamp: pyproject.toml $(LOCK)
	test -x "$(BIN)/python" || $(PYTHON) -m venv .venv
	$(INSTALL) --editable .
	touch $@

.venv/workload.stamp: .venv/base.stamp
	@echo "Installing PyTorch. Unless .venv has it already, that is a download of about 3 GB on Linux."
	$(INSTALL) $(shell grep '^torch==' $(LOCK))
	$(INSTALL) --editable '.[workload]'
	touch $@

.venv/dev.stamp: .venv/workload.stamp requirements/dev.txt
	$(INSTALL) --requirement requirements/dev.txt
	touch $@
