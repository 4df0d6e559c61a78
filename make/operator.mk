# The operator's image by Docker, and the API server that its tests run against.

KUBE_VERSION := 1.34.3

TEST_FETCHES += $(TOOLS)/kube/bin/kube-apiserver

$(TOOLS)/kube/bin/kube-apiserver:
	$(NEED_MICROMAMBA)
	rm -rf $(TOOLS)/kube
	$(CONDA_INSTALL) $(TOOLS)/kube kubernetes-server=$(KUBE_VERSION) kubernetes-client=$(KUBE_VERSION) etcd

IMAGE ?= stackyard:dev

.PHONY: image
image:
	docker build --tag $(IMAGE) .
