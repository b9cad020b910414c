/* The version and the commit of this build. cmake/version.cmake generates the definitions. */
#pragma once

#include <stdbool.h>

extern const char BUILD_VERSION[];
extern const char BUILD_TYPE[];
/* Empty outside a git checkout. Parents are separated by spaces. */
extern const char BUILD_COMMIT[];
extern const char BUILD_PARENTS[];
extern const bool BUILD_DIRTY;
/* The https URL of the repository that the checkout was cloned from, or empty. */
extern const char BUILD_ORIGIN[];
