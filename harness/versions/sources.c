/* The list of sources of versions; see harness/target/version_source.h. */
#include "common/util/alloc.h"
#include "harness/target/version_source.h"

extern const VersionSource RELEASE_SOURCE, FETCH_SOURCE, GIT_SOURCE;

/* The first that applies to a target is its source. Git applies to every target, so it stays last. */
static const VersionSource *const SOURCES[] = {&RELEASE_SOURCE, &FETCH_SOURCE, &GIT_SOURCE};

const VersionSource *version_source_of(const TargetDefinition *definition) {
    size_t index = 0;
    while (index + 1 < COUNT_OF(SOURCES) && !SOURCES[index]->applies_to(definition))
        index++;
    return SOURCES[index];
}
