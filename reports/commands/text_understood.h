/* The part of `tokpace explain`'s report that says what was understood of a log: its hardware, its runs and
 * their timings. */
#pragma once

#include "reports/render/page.h"
#include "results/record/explanation.h"

/* Adds the members "hardware", "runs", "figures" and "stated_rates". */
void text_understood_to_json(const Explanation *explanation, cJSON *root);
/* Adds nothing if the explanation is not of a text. */
void text_understood_to_page(const Explanation *explanation, Page *page);
