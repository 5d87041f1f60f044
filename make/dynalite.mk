# dynalite is a DynamoDB emulator (Apache-2.0). Unlike moto it applies a conditional write
# atomically, so the race tests and the throughput benchmark run on it. It needs Node.js.
DYNALITE_VERSION := 4.0.0
DYNALITE := .tools/dynalite/installed-$(DYNALITE_VERSION)

.PHONY: dynalite

tools:: dynalite

dynalite: $(DYNALITE)

$(DYNALITE):
	mkdir -p $(@D)
	npm install --prefix $(@D) --no-package-lock --no-audit --no-fund --ignore-scripts \
		--loglevel error dynalite@$(DYNALITE_VERSION)
	touch $@
