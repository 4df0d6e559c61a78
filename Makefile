# The binary is static, and tools that share its packages share its build cache only if they are too.
export CGO_ENABLED := 0

TOOLS := $(CURDIR)/.tools
# The files in make/ add what the tests need to this list.
TEST_NEEDS := build
# The linter runs vet, so the tests need not analyse the engine again.
GO_TEST := go test -vet=off -count=1 -timeout 50m

.PHONY: build test test-needs lint clean

build:
	go build -o bin/stackyard ./cmd/stackyard

include $(sort $(wildcard make/*.mk))

test-needs: $(TEST_NEEDS)

test: test-needs
	$(GO_TEST) ./...

clean:
	rm -rf bin dist $(TOOLS)
