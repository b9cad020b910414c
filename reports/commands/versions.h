/* The report of `tokpace versions`. */
#pragma once

#include "reports/render/format.h"

/* Any text but the name may be NULL, and `bytes` 0, if it is not known. */
typedef struct {
    const char *name, *date, *file;
    size_t bytes;
} ListedVersion;

typedef struct {
    const char *target;
    /* These are NULL or empty unless the versions are a preset's releases. `build` may be NULL even then. */
    const char *source, *platform, *package, *build;
    Strings sources; /* all that the preset has */
    const ListedVersion *versions;
    size_t count;
} VersionListing;

void report_versions(const ReportFormat *format, const VersionListing *listing, Buf *out);
