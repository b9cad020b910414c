#include "harness/telemetry/sysfs_linux.h"

#include <math.h>
#include <string.h>

#include "common/os/file.h"
#include "common/util/alloc.h"
#include "common/util/text.h"

char *sysfs_text(const char *folder, const char *name) {
    char *path = path_join(folder, name);
    Buf text = {0};
    Error ignored;
    if (!file_read(path, 1 << 20, &text, &ignored))
        buf_clear(&text);
    free(path);
    return buf_take(&text);
}

double sysfs_find(const char *text, const char *key) {
    for (const char *line = text; line; line = strchr(line, '\n')) {
        if (*line == '\n')
            line++;
        const char *rest = text_after(line, key);
        if (!rest || (*key && *rest != ':' && *rest != ' '))
            continue;
        if (*rest == ':')
            rest++;
        char *end = NULL;
        double value = strtod(rest, &end);
        if (end == rest)
            return NAN;
        if (text_after(end, " KiB"))
            return value * 1024;
        return text_after(end, " MiB") ? value * 1024 * 1024 : value;
    }
    return NAN;
}

double sysfs_number(const char *folder, const char *name, const char *key) {
    char *text = sysfs_text(folder, name);
    double value = sysfs_find(text, key);
    free(text);
    return value;
}

void sysfs_cards(const char *root, const char *vendor, Strings *folders) {
    char *cards = path_join(root, "sys/class/drm");
    Strings names = {0};
    file_list(cards, &names);
    for (size_t i = 0; i < names.count; i++) {
        char *folder = xprintf("%s/%s/device", cards, names.items[i]), *maker = sysfs_text(folder, "vendor");
        /* A card's connectors are listed beside it, as card0-DP-1. */
        if (text_after(names.items[i], "card") && !strchr(names.items[i], '-') && text_after(maker, vendor))
            strings_add(folders, folder);
        free(maker);
        free(folder);
    }
    strings_release(&names);
    free(cards);
}

char *sysfs_slot(const char *folder) {
    static const char KEY[] = "PCI_SLOT_NAME=";
    char *text = sysfs_text(folder, "uevent");
    const char *at = strstr(text, KEY);
    char *slot = at ? xstrndup(at + strlen(KEY), strcspn(at + strlen(KEY), "\n")) : xstrdup("");
    free(text);
    return slot;
}
