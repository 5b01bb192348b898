---
# An image for AWX with all that the collection needs: ansible-builder build --tag gpufleet-ee
# The collection itself comes from the AWX project, so upgrading it needs no new image.
version: 3
images:
  base_image:
    name: quay.io/centos/centos:stream9
dependencies:
  python_interpreter:
    package_system: python3.12
    python_path: /usr/bin/python3.12
  ansible_core:
    # Later releases cannot manage nodes with Python 3.8.
    package_pip: ansible-core>=2.19,<2.20
  ansible_runner:
    package_pip: ansible-runner
  galaxy: meta/collection-requirements.yml
  python: meta/ee-requirements.txt
  system: meta/ee-bindep.txt
  exclude:
    # kubernetes.core asks for these clients, which no role uses.
    system: [kubernetes-client, openshift-clients]
additional_build_steps:
  append_final:
    # Helm, for the gpu_operator role.
    - ARG HELM=v3.19.0
    - >-
      RUN cd /tmp && arch=$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/') &&
      file=helm-$HELM-linux-$arch.tar.gz &&
      curl --fail --silent --show-error --remote-name-all https://get.helm.sh/$file https://get.helm.sh/$file.sha256sum &&
      sha256sum --check $file.sha256sum &&
      tar --extract --file $file --directory /usr/local/bin --strip-components 1 linux-$arch/helm &&
      rm $file $file.sha256sum
