# The operator's generated files, and the API server that its tests run against.

CONTROLLER_GEN := $(TOOLS)/bin/controller-gen
GENERATED := api/v1/zz_generated.deepcopy.go internal/operator/install/crds deploy/chart/files
KUBE_VERSION := 1.34

TEST_NEEDS += $(TOOLS)/kube/bin/kube-apiserver

.PHONY: generate lint-generated
lint: lint-generated

$(CONTROLLER_GEN): tools/codegen/go.mod
	go build -C tools/codegen -ldflags '-s -w' -o $@ sigs.k8s.io/controller-tools/cmd/controller-gen

generate: $(CONTROLLER_GEN)
	$(CONTROLLER_GEN) object paths=./api/v1
	$(CONTROLLER_GEN) crd paths=./api/... output:crd:dir=internal/operator/install/crds
	cp internal/operator/install/crds/*.yaml deploy/chart/files

lint-generated: generate
	git diff --exit-code -- $(GENERATED)

$(TOOLS)/kube/bin/kube-apiserver:
ifneq ($(shell command -v micromamba),)
	micromamba create --yes --quiet --prefix $(TOOLS)/kube --channel conda-forge \
		kubernetes-server=$(KUBE_VERSION).3 kubernetes-client=$(KUBE_VERSION).3 etcd
else
	mkdir -p $(@D)
	assets=$$(go run sigs.k8s.io/controller-runtime/tools/setup-envtest@v0.25.3 use $(KUBE_VERSION).x --print path) \
		&& cp "$$assets"/* $(@D)
endif

IMAGE ?= stackyard:dev

.PHONY: image
image:
	docker build --tag $(IMAGE) .
