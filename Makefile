# The binary is static, and tools that share its packages share its build cache only if they are too.
export CGO_ENABLED := 0
# Everything is built with one Go, which the go command fetches if the machine has another. The README names it too.
export GOTOOLCHAIN := go1.27.3

TOOLS := $(CURDIR)/.tools
# Those that this machine lacks are installed here.
TOOLCHAINS := $(TOOLS)/toolchains
export PATH := $(TOOLCHAINS)/node/bin:$(TOOLCHAINS)/python/bin:$(TOOLCHAINS)/java/bin:$(PATH)
# The files in make/ add what the tests need to these lists: what Go compiles, and what is downloaded.
TEST_BUILDS := build
TEST_FETCHES :=
# Tests that are not started from here run `make test-needs` themselves.
export TEST_NEEDS_MADE := 1
# The linter runs vet, so the tests need not analyse the engine again.
GO_TEST := make/in-memory.sh go test -vet=off -count=1 -timeout 50m

# The nearest tag, or else the commit.
VERSION = $(shell git describe --tags --match 'v[0-9]*' --dirty 2>/dev/null || echo v0.0.0-$$(git describe --always --dirty --exclude '*' 2>/dev/null || echo unknown))
STRIP := -s -w
# One link serves the tests, the test of a release and the cluster's image.
LINK_FLAGS = -ldflags '$(STRIP) -X github.com/stackyard-dev/stackyard/internal/cli.releaseVersion=$(VERSION)'

.PHONY: build test test-unit test-needs test-builds test-fetches go-checks toolchains lint clean

build:
	go build $(LINK_FLAGS) -o bin/stackyard ./cmd/stackyard

toolchains:
	@make/toolchains.sh $(TOOLCHAINS) $(MICROMAMBA)

include $(sort $(wildcard make/*.mk))

test-needs: toolchains
	@$(MAKE) --no-print-directory -j2 test-builds test-fetches

# Each list goes in order: two builds at once would compile their common packages twice, and installers lock their caches.
test-builds:
	@MAKEFLAGS= $(MAKE) --no-print-directory $(TEST_BUILDS)

test-fetches:
	@MAKEFLAGS= $(MAKE) --no-print-directory MICROMAMBA='$(MICROMAMBA)' $(TEST_FETCHES)

# These go in order too, since lint-generated rewrites files that the others read.
go-checks:
	@MAKEFLAGS= $(MAKE) --no-print-directory $(TEST_BUILDS) lint-generated lint-go test-unit e2e-programs

# Of the packages in internal/, only these have tests that test-unit leaves out.
NEED_GIT = $$(go list -f '{{.ImportPath}} {{.TestImports}} {{.XTestImports}}' ./internal/... | awk '/ .*(sourcetest|testkit)/ { print $$1 }')

# Packages start in this order. The first ones wait the most or take longest, and at the end would leave a core idle.
test: test-needs test-unit
	$(GO_TEST) ./test/state ./test/operator ./test/cli ./test/component ./test/browser ./test/portal \
		$$(go list ./... | grep -v /internal/) $(NEED_GIT)

# The tests beside the code. They get an empty PATH, so that they cannot come to need more than Go.
test-unit:
	go test -vet=off -short -exec 'env PATH=' ./internal/...

clean:
	rm -rf bin dist $(TOOLS)
