# The linters and type checkers of all three languages.

GOLANGCI := $(TOOLS)/bin/golangci-lint
NODE_BIN := $(TOOLS)/node/node_modules/.bin
PYTHON_BIN := $(TOOLS)/python/bin
GO_MODULES := . sdk/go examples/go
# Each is type-checked on its own, since they share module names.
PYTHON_SOURCES := internal/language/bootstrap.py sdk/python/stackyard examples/python examples/platform/database

.PHONY: lint-go lint-python lint-typescript
lint: lint-go lint-python lint-typescript

# It must be built with the Go that the Makefile names.
$(GOLANGCI): tools/lint/go.mod Makefile
	go build -C tools/lint -ldflags '-s -w' -o $@ tool

# Its heap is too large for the GOGC of .ci/run.
lint-go: $(GOLANGCI)
	for module in $(GO_MODULES); do (cd $$module && go mod tidy -diff && GOGC=100 $(GOLANGCI) run ./...) || exit; done

lint-python: $(TOOLS)/python/done
	$(PYTHON_BIN)/ruff check .
	$(PYTHON_BIN)/ruff format --check .
	for source in $(PYTHON_SOURCES); do $(PYTHON_BIN)/mypy --strict --cache-dir $(TOOLS)/mypy $$source || exit; done

lint-typescript: $(TOOLS)/node/done
	cp tools/node/eslint.config.mjs $(TOOLS)/node
	$(NODE_BIN)/eslint --config $(TOOLS)/node/eslint.config.mjs .
	$(NODE_BIN)/tsc --project tools/node/tsconfig.json
