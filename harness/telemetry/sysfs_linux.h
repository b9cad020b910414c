/* Helpers for reading the small text files in Linux's /sys and /proc. */
#pragma once

#include "common/util/buf.h"

/* The file's text, or "" if it cannot be read. The caller frees it. */
char *sysfs_text(const char *folder, const char *name);
/* The number on the line that begins with `key` and a colon or a space, or the first number if `key` is "". A
 * number in KiB or MiB is converted to bytes. NaN if there is no such number. */
double sysfs_find(const char *text, const char *key);
/* sysfs_find on the text of a file. */
double sysfs_number(const char *folder, const char *name, const char *key);
/* Adds to `folders` the device folder of each graphics card from this PCI vendor. */
void sysfs_cards(const char *root, const char *vendor, Strings *folders);
/* The PCI address of the card in that device folder. The caller frees it. */
char *sysfs_slot(const char *folder);
