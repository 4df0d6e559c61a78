# Pulumi's language conformance suite. `make test` runs a share of it.

CONFORMANCE := $(TOOLS)/conformance
# The suite needs the SDKs of the engine's own release.
SDK_MODULE = $$(go list -m -f '{{.$(1)}}' github.com/pulumi/pulumi/sdk/v3)
# What to run, such as python or 'go/l2-resource-.*'. Empty means all.
ONLY :=

TEST_FETCHES += $(CONFORMANCE)/node/done $(CONFORMANCE)/python/done

$(CONFORMANCE)/node/done: tools/pulumi/go.mod make/conformance.mk
	rm -rf $(@D) && mkdir -p $(@D)
	$(NPM_INSTALL) @pulumi/pulumi@$(call SDK_MODULE,Version) @pulumi/policy@^1.21.0 @types/node@^20 typescript@^4.7.0
	touch $@

# The Go module holds the Python SDK's source, whether or not that release has been published.
$(CONFORMANCE)/python/done: tools/pulumi/go.mod make/conformance.mk
	rm -rf $(@D) && mkdir -p $(@D)
	go mod download github.com/pulumi/pulumi/sdk/v3
	cd "$(call SDK_MODULE,Dir)/python" && cp -R lib/pulumi cmd/pulumi-language-python-exec $(@D)
	chmod -R u+w $(@D)
	touch $@

.PHONY: conformance
conformance: toolchains probe $(TOOLS)/bin/pulumi $(TOOLS)/go-sdk/done $(TOOLS)/node/done $(TOOLS)/python/done $(CONFORMANCE)/node/done $(CONFORMANCE)/python/done
	$(GO_TEST) -timeout 4h -v ./test/conformance -all -run 'TestConformance/$(ONLY)'
