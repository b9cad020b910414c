/* Reading the kernel's small text files. */
#pragma once

#include "common/util/buf.h"

/* For the caller to free; "" if it cannot be read. */
char *sysfs_text(const char *folder, const char *name);
/* The number after the line that starts with `key` and a colon or a space, or the first number if `key` is
 * "". KiB and MiB after it are applied. NaN if there is none. */
double sysfs_find(const char *text, const char *key);
double sysfs_number(const char *folder, const char *name, const char *key);
/* Adds the device folder of each graphics card from this PCI vendor. */
void sysfs_cards(const char *root, const char *vendor, Strings *folders);
/* A card's PCI address, to be freed. */
char *sysfs_slot(const char *folder);
