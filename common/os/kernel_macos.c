#include "common/os/kernel_macos.h"

#include <stdatomic.h>
#include <sys/sysctl.h>

uint64_t kernel_number(const char *name) {
    /* Every Mac is little-endian, so a 32-bit value fills the low half of `value`. */
    uint64_t value = 0;
    return sysctlbyname(name, &value, &(size_t){sizeof value}, NULL, 0) == 0 ? value : 0;
}

void kernel_text(const char *name, char *text, size_t size) {
    if (sysctlbyname(name, text, &size, NULL, 0) != 0)
        *text = '\0';
}

host_t kernel_host(void) {
    /* The port is kept, because each call of mach_host_self takes another reference to it. */
    static _Atomic host_t host;
    if (!host)
        host = mach_host_self();
    return host;
}

bool kernel_memory(KernelMemory *memory) {
    vm_statistics64_data_t pages;
    mach_msg_type_number_t count = HOST_VM_INFO64_COUNT;
    if (host_statistics64(kernel_host(), HOST_VM_INFO64, (host_info64_t)&pages, &count) != KERN_SUCCESS)
        return false;
    uint64_t used = (uint64_t)pages.internal_page_count + pages.wire_count + pages.compressor_page_count -
                    pages.purgeable_count;
    *memory = (KernelMemory){used * vm_kernel_page_size, pages.pageins};
    return true;
}
