# Every benchmark, one after another. Run it on an idle machine. BENCH_FLAGS=--quick makes it brief.
BENCHMARKS := $(sort $(patsubst benchmarks/%.py,%,$(wildcard benchmarks/[a-z]*.py)) \
	$(patsubst benchmarks/%/__main__.py,%,$(wildcard benchmarks/*/__main__.py)))
PEERS := .tools/peers

.PHONY: bench peers

# The peers' servers, temporal and redis-server, are looked for on PATH and in $(PEERS)/programs/bin.
bench: export PATH := $(PATH):$(abspath $(PEERS)/programs/bin)
bench: .venv/installed tools peers
	@set -e; for name in $(BENCHMARKS); do \
		printf '\n## python -m benchmarks.%s\n\n' $$name; \
		.venv/bin/python -m benchmarks.$$name $(BENCH_FLAGS); \
	done

peers: $(PEERS)/installed

$(PEERS)/installed: benchmarks/peers/requirements.txt
	$(PYTHON) -m venv $(PEERS)/venv
	$(PEERS)/venv/bin/python -m pip install --quiet -r $<
	touch $@
