# The portal's Kubernetes starters, with Pulumi's real provider, against a real cluster.

KUBERNETES_PROVIDER := $(TOOLS)/providers/pulumi-resource-kubernetes
E2E_PROVIDERS := $(CURDIR)/bin/e2e-providers

.PHONY: e2e-providers e2e-providers-needs

# The provider needs older Pulumi and Kubernetes libraries than ours, so it shares no build cache. Leaving them
# unoptimised makes that build shorter.
$(KUBERNETES_PROVIDER): tools/kubernetes/go.mod tools/kubernetes/main.go
	go build -C tools/kubernetes -gcflags 'all=-N -l -dwarf=false' -ldflags '-s -w' -o $@ .
	install -m 644 "$$(go list -C tools/kubernetes -m -f '{{.Dir}}' github.com/pulumi/pulumi-kubernetes/provider/v4)/cmd/pulumi-resource-kubernetes/schema.json" $(@D)
