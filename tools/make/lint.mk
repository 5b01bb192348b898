# Static checks. Those that need a real ansible_collections/ tree run on a staged copy.
.PHONY: mypy ansible-lint docs-lint
lint: style mypy ansible-lint docs-lint

mypy: setup stage
	cd $(STAGE) && MYPYPATH=$(STAGED)/roles/simulator/files mypy --config-file $(STAGED)/pyproject.toml \
	    --cache-dir $(CACHE)/mypy $$(find $(STAGED)/plugins $(STAGED)/roles $(STAGED)/tools -name '*.py')

ansible-lint: setup stage
	cd $(STAGED) && ANSIBLE_COLLECTIONS_PATH=$(STAGE):$(CACHE)/collections \
	    ansible-lint --offline --strict --profile production --project-dir . $(PATHS)

docs-lint: setup stage
	ANSIBLE_COLLECTIONS_PATH=$(STAGE):$(CACHE)/collections \
	    antsibull-docs lint-collection-docs --plugin-docs --skip-rstcheck $(STAGED)
