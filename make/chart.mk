# The Helm chart, and the helm that its tests run.

HELM := $(TOOLS)/helm/bin/helm

TEST_FETCHES += $(HELM)

$(HELM):
	$(NEED_MICROMAMBA)
	rm -rf $(TOOLS)/helm
	$(CONDA_INSTALL) $(TOOLS)/helm kubernetes-helm=4.2
