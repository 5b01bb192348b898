# The scenario vm boots a real kernel under qemu. `make test` leaves it out, and so sets none of this up.
ifeq ($(NAME)-$(shell uname -s)-$(shell id -u),vm-Linux-0)
scenario: $(CACHE)/vm/.done
endif

$(CACHE)/vm/.done: tests/hosts/build-vm tests/hosts/nvidia.c | images
	tools/apt-install qemu-system-x86 e2fsprogs
	tests/hosts/build-vm $(IMAGES)/trixie $(@D)
	touch $@
