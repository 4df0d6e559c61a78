# The speed targets of docs/performance.md.

# Rows to measure, separated by commas. Empty means all.
ROWS :=
# Runs of each side of a row. With 0, each row has its own number.
ROUNDS := 0
# The size of the stack in the rows that are about size.
RESOURCES := 500
# More flags for both sides' `up`, such as --skip-preview.
UP_FLAGS :=

.PHONY: bench
bench: build $(TOOLS)/bin/pulumi probe $(TOOLS)/go-sdk/done $(TOOLS)/node/done $(TOOLS)/python/done $(TOOLS)/seaweedfs/done $(TOOLS)/postgres/done \
		$(TOOLS)/terraform/pulumi-resource-terraform-provider $(TOOLS)/terraform/aws
	go test -C test/bench -vet=off -timeout=0 -run='^$$' -bench=. -benchtime=1x \
		-rows='$(ROWS)' -rounds=$(ROUNDS) -resources=$(RESOURCES) -up-flags='$(UP_FLAGS)'

.PHONY: bench-portal
bench-portal: build probe $(TOOLS)/node/done $(TOOLS)/python/done $(TOOLS)/postgres/done
	go test -vet=off -timeout=0 -run='^$$' -bench=. -benchtime=1x ./test/portal
