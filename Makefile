# The binary is static, and tools that share its packages share its build cache only if they are too.
export CGO_ENABLED := 0

TOOLS := $(CURDIR)/.tools
# Those that this machine lacks are installed here.
TOOLCHAINS := $(TOOLS)/toolchains
export PATH := $(TOOLCHAINS)/node/bin:$(TOOLCHAINS)/python/bin:$(TOOLCHAINS)/java/bin:$(PATH)
# The files in make/ add what the tests need to this list.
TEST_NEEDS := build
# The linter runs vet, so the tests need not analyse the engine again.
GO_TEST := go test -vet=off -count=1 -timeout 50m

.PHONY: build test test-needs toolchains lint clean

build:
	go build -o bin/stackyard ./cmd/stackyard

toolchains:
	@make/toolchains.sh $(TOOLCHAINS) $(MICROMAMBA)

include $(sort $(wildcard make/*.mk))

test-needs: toolchains
	$(MAKE) --no-print-directory $(TEST_NEEDS)

test: test-needs
	$(GO_TEST) ./...

clean:
	rm -rf bin dist $(TOOLS)
