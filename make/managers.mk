# The package managers and loaders that only the tests of the launchers run.

TEST_FETCHES += $(TOOLS)/managers/done $(TOOLS)/typescript-module/done $(TOOLS)/poetry/done

$(TOOLS)/managers/done $(TOOLS)/typescript-module/done: $(TOOLS)/%/done: tools/%/package.json
	rm -rf $(@D) && mkdir -p $(@D)
	cp $< $(@D)
	$(NPM_INSTALL)
	touch $@

$(TOOLS)/poetry/done: tools/python/poetry.txt
	python3 -m venv $(@D)
	$(PIP_INSTALL) -r $<
	touch $@
