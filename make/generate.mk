# The files that are made from others: copy functions, CRDs and the reference pages.

CONTROLLER_GEN := $(TOOLS)/bin/controller-gen
GENERATED := api/v1/zz_generated.deepcopy.go internal/operator/install/crds deploy/chart/files docs/reference/cli.md docs/reference/crds.md

.PHONY: generate generate-crds lint-generated
lint: lint-generated

$(CONTROLLER_GEN): tools/codegen/go.mod
	go build -C tools/codegen -ldflags '-s -w' -o $@ sigs.k8s.io/controller-tools/cmd/controller-gen

generate-crds: $(CONTROLLER_GEN)
	$(CONTROLLER_GEN) object paths=./api/v1
	$(CONTROLLER_GEN) crd paths=./api/... output:crd:dir=internal/operator/install/crds
	cp internal/operator/install/crds/*.yaml deploy/chart/files

# The binary holds the CRDs, so it is built after them.
generate: generate-crds
	$(MAKE) --no-print-directory build
	go run ./tools/reference bin/stackyard docs/reference

lint-generated: generate
	@git --no-pager diff -- $(GENERATED)
	@stale=$$(git ls-files --modified --others --exclude-standard -- $(GENERATED)) && [ -z "$$stale" ] || \
		{ echo "These were stale, and 'make generate' has rewritten them. Commit them:" $$stale >&2; exit 1; }
