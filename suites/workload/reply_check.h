/* Checks a reply against its request's schema or tools. */
#pragma once

#include "suites/workload/request.h"

/* `answer` is the reply's text without any reasoning. `calls` is an array of {"name", "arguments"}, whose
 * arguments are JSON in a string, or NULL if the reply called nothing. */
Validity reply_check(const Request *request, const char *answer, const cJSON *calls);
