/* Stands in for NVIDIA's module: it has its name, binds to qemu's device `edu`, and logs what is written to `say`. */
#include <linux/module.h>
#include <linux/pci.h>

static const struct pci_device_id ids[] = {{PCI_DEVICE(0x1234, 0x11e8)}, {}};
MODULE_DEVICE_TABLE(pci, ids);

static int probe(struct pci_dev *device, const struct pci_device_id *id)
{
	return 0;
}

static int say(const char *text, const struct kernel_param *parameter)
{
	pr_warn("%s", text);
	return 0;
}

static const struct kernel_param_ops say_ops = {.set = say};
module_param_cb(say, &say_ops, NULL, 0200);

static struct pci_driver dummy = {.name = "nvidia", .id_table = ids, .probe = probe};
module_pci_driver(dummy);
MODULE_DESCRIPTION("A dummy for the tests of gpufleet.nvidia");
MODULE_LICENSE("GPL");
