# What the gpu_operator role and its tests need: kubernetes.core, an API server, both Helms and Prometheus.
KUBERNETES_CORE := $(CACHE)/collections/ansible_collections/kubernetes/core
setup: $(KUBERNETES_CORE)/.done $(CACHE)/kubernetes/.done $(CACHE)/helm-3/.done

# Taken from the `ansible` bundle on PyPI, so that set-up needs no Galaxy.
$(KUBERNETES_CORE)/.done: | $(UV)
	mkdir -p $(CACHE)/bundle $(CACHE)/collections
	$(CACHE)/uv/bin/pip download --quiet --no-deps --python-version 3.13 --only-binary :all: \
	    --dest $(CACHE)/bundle ansible==15.0.0
	python3 -c 'import sys, zipfile; wheel = zipfile.ZipFile(sys.argv[1]); \
	    wheel.extractall(sys.argv[2], [name for name in wheel.namelist() if "s/kubernetes/core/" in name])' \
	    $(CACHE)/bundle/ansible-15.0.0-*.whl $(CACHE)/collections
	rm -r $(CACHE)/bundle
	touch $@

CONDA_kubernetes = kubernetes-server=1.34 etcd kubernetes-helm=4 prometheus
CONDA_helm-3 = kubernetes-helm=3.19

# Without micromamba the tests that need these programs say that they were left out, or fail in CI.
$(CACHE)/kubernetes/.done $(CACHE)/helm-3/.done: $(CACHE)/%/.done:
	if command -v micromamba >/dev/null; then \
	    micromamba create --quiet --yes --prefix $(@D) --channel conda-forge $(CONDA_$*) && touch $@; \
	else echo "Not installed, for lack of micromamba: $(CONDA_$*)" >&2; fi
