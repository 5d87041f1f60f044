# The simulator on more seeds than `make test` has time for. See docs/guarantees.md.
SEEDS ?= 20000

.PHONY: simulate

simulate: .venv/installed
	.venv/bin/python -m tests.simulator --seeds $(SEEDS)
