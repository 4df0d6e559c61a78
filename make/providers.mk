# The real providers that are too slow for CI: Pulumi's Kubernetes provider on a real cluster, and AWS on moto.

KUBERNETES_PROVIDER := $(TOOLS)/providers/pulumi-resource-kubernetes

.PHONY: e2e-providers e2e-providers-needs

# The provider needs older Pulumi and Kubernetes libraries than ours, so it shares no build cache. Leaving them
# unoptimised makes that build shorter.
$(KUBERNETES_PROVIDER): tools/kubernetes/go.mod tools/kubernetes/main.go
	go build -C tools/kubernetes -gcflags 'all=-N -l -dwarf=false' -ldflags '-s -w' -o $@ .
	install -m 644 "$$(go list -C tools/kubernetes -m -f '{{.Dir}}' github.com/pulumi/pulumi-kubernetes/provider/v4)/cmd/pulumi-resource-kubernetes/schema.json" $(@D)

e2e-providers-needs: build probe e2e-programs $(KUBERNETES_PROVIDER) $(TOOLS)/node/done $(TOOLS)/python/done
	go test -c -vet=off -tags e2e -o $(E2E)/ ./test/providers
	$(E2E)/image web localhost/stackyard-e2e:web $(E2E)/web.tar

e2e-providers: e2e-aws e2e-providers-needs
	$(E2E_CLUSTER) $(E2E)/web.tar -- $(E2E)/providers.test -test.v -test.timeout=30m $(E2E_FLAGS)
