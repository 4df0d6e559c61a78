# Real servers for the state backends' tests, from conda-forge.

MICROMAMBA ?= micromamba
CONDA_INSTALL = $(MICROMAMBA) create --yes --quiet --override-channels --channel conda-forge --prefix

TEST_FETCHES += state-servers

.PHONY: state-servers
state-servers: $(TOOLS)/postgres/done $(TOOLS)/seaweedfs/done

NEED_MICROMAMBA = @command -v $(MICROMAMBA) >/dev/null || { echo "the tests need micromamba, to install $(@D)" >&2; exit 1; }

# PostgreSQL refuses root, so root's tests run it as nobody, who may be shut out of this folder.
# An install cannot be moved afterwards, so root's goes to an open folder, with a link to it.
$(TOOLS)/postgres/done:
	$(NEED_MICROMAMBA)
	rm -rf $(@D)
	mkdir -p $(TOOLS)
	if [ "$$(id -u)" != 0 ]; then $(CONDA_INSTALL) $(@D) postgresql=18; else \
		open=$$(mktemp -d /var/tmp/stackyard-tools.XXXXXX) && $(CONDA_INSTALL) $$open/postgres postgresql=18 && \
		chmod -R a+rX $$open && ln -s $$open/postgres $(@D); \
	fi
	touch $@

$(TOOLS)/seaweedfs/done:
	$(NEED_MICROMAMBA)
	rm -rf $(@D)
	$(CONDA_INSTALL) $(@D) seaweedfs=4.18
	touch $@
