/* Looks for an NVIDIA GPU on the PCI bus, where it shows even if its driver is missing. */
#include "common/os/file.h"
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/telemetry/source.h"
#include "harness/telemetry/sysfs_linux.h"

bool nvidia_is_on_bus(const char *root) {
    char *bus = path_join(root, "sys/bus/pci/devices");
    Strings slots = {0};
    file_list(bus, &slots);
    bool found = false;
    for (size_t i = 0; i < slots.count && !found; i++) {
        char *device = path_join(bus, slots.items[i]), *vendor = sysfs_text(device, "vendor"),
             *class = sysfs_text(device, "class");
        /* These are NVIDIA's vendor id, and the class of display controllers. */
        found = text_after(vendor, "0x10de") && text_after(class, "0x03");
        free(class);
        free(vendor);
        free(device);
    }
    strings_release(&slots);
    free(bus);
    return found;
}
