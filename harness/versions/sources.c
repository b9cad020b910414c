/* The list of sources of versions; see harness/target/version_source.h. */
#include "harness/target/version_source.h"

extern const VersionSource FETCH_SOURCE, GIT_SOURCE;

/* The first that applies to a target is its source. Git applies to every target, so it stays last. */
static const VersionSource *const SOURCES[] = {&FETCH_SOURCE, &GIT_SOURCE};

const VersionSource *version_source_of(const TargetDefinition *definition) {
    const VersionSource *const *source = SOURCES;
    while (!(*source)->applies_to(definition))
        source++;
    return *source;
}
