/* The unit in which the CPU's caches hold memory. */
#pragma once

enum { CACHE_LINE_BYTES = 64 };
