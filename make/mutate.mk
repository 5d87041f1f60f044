# Mutation testing of the pure rules in src/taskmill/engine. It is not in CI. See docs/guarantees.md.
MODULES ?=

.PHONY: mutate

mutate: .venv/installed
	.venv/bin/python -m tests.mutation $(MODULES)
