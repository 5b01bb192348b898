# The tarball, the changelog, the generated reference, and ansible-core's own checks of a collection.
.PHONY: changelog changelog-lint dist reference reference-lint validate-modules sanity sanity-offline
PACKAGING := $(CACHE)/packaging

setup: $(PACKAGING)/.done
lint: changelog-lint reference-lint validate-modules sanity-offline

# Apart from the development tools, because galaxy-importer wants an older ansible-lint.
$(PACKAGING)/.done: tools/make/packaging.mk | $(UV)
	test -d $(@D) || $(UV) venv --quiet --no-project --python "$(PYTHON_dev)" $(@D)
	$(UV) pip install --quiet --compile-bytecode --python $(@D) \
	    ansible-core==2.22.0 antsibull-docs-parser==1.2.3 galaxy-importer==0.4.44 voluptuous==0.16.0
	touch $@

dist: $(CACHE)/run/.done
	$(CACHE)/run/bin/ansible-galaxy collection build --force --output-path dist

changelog: $(DEV)/.done
	antsibull-changelog release

changelog-lint: $(DEV)/.done
	antsibull-changelog lint
	antsibull-changelog lint-changelog-yaml --strict changelogs/changelog.yaml

reference: $(DEV)/.done
	python -m tools.reference.generate docs/reference

reference-lint: $(DEV)/.done
	python -m tools.reference.generate --check docs/reference

# The sanity test that compares each module's documentation with its argument spec. Run directly, it needs no internet.
validate-modules: $(PACKAGING)/.done stage
	cd $(STAGED) && ANSIBLE_COLLECTIONS_PATH=$(STAGE):$(CACHE)/collections PYTHONWARNINGS='ignore:DSA is deprecated' \
	    $(PACKAGING)/bin/python $(PACKAGING)/lib/*/site-packages/ansible_test/_util/controller/sanity/validate-modules/validate.py \
	    --arg-spec --collection ansible_collections/gpufleet/nvidia plugins/modules

# Only what is shipped. ansible-test lists files with git, which would find none in an ignored folder of our checkout.
SANITY = cd $(STAGED) && git init --quiet && ansible-test sanity --python 3.13 \
    --exclude tests/ --exclude tools/ --exclude extensions/molecule/ --exclude .ci/
SANITY_OFFLINE := action-plugin-docs compile empty-init ignores line-endings no-assert no-get-exception \
    no-illegal-filenames no-smart-quotes replace-urlopen shebang symlinks use-argspec-type-path use-compat-six

sanity-offline: $(DEV)/.done stage
	$(SANITY) --local $(addprefix --test ,$(SANITY_OFFLINE))

# This needs the internet. ruff stands for pylint, whose rules here forbid `_` as a name, and print and subprocess in
# module_utils, where the gpufleet command lives.
sanity: $(DEV)/.done stage
	$(SANITY) --skip-test pylint
