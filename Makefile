PYTHON ?= python3

.PHONY: demo test conformance bench

demo: .venv/has-demo
	@echo "1. mypy checks every shape in the example."
	.venv/bin/mypy examples/digits.py
	@echo "2. It refuses a copy whose dense layer expects 256 features, and not 512."
	@mkdir -p build && sed s/512/256/ examples/digits.py > build/wrong_digits.py
	! .venv/bin/mypy build/wrong_digits.py
	@echo "3. The checked program trains."
	@.venv/bin/python examples/digits.py

test: .venv/has-test
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports
	.venv/bin/pytest -n auto

conformance: .venv-peers/has-conformance
	.venv-peers/bin/pytest conformance

bench: .venv-peers/has-peers
	.venv-peers/bin/python -m benchmarks.run $(WORKLOADS)

# PyTorch and JAX get an environment of their own, so that the other stays small.
define install-extra
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --editable ".[$*]"
	@touch $@
endef

.venv/has-%: pyproject.toml
	$(install-extra)

.venv-peers/has-%: pyproject.toml
	$(install-extra)
