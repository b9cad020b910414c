/* The evidence in a bisection's report: its tables, and what it left in doubt. Every figure here is that of
 * the newer version against the older, even in a bisection for a gain, which measures them the other way. */
#pragma once

#include "reports/render/change.h"
#include "reports/render/page.h"
#include "results/record/bisection.h"

Slowdown bisection_slowdown(const Bisection *bisection, Slowdown measured);
const char *bisection_verdict_name(const Bisection *bisection, Verdict measured);
/* The same for people: see change_verdict_name. */
const char *bisection_plain_verdict(const Bisection *bisection, const BisectStep *step);

Change bisection_step_change(const Bisection *bisection, const BisectStep *step);
/* Where one culprit accounts for all of a row's change, the ends and the culprit give two estimates of one
 * regression. These two functions then both give the culprit's, which was measured after it had been chosen.
 */
Change bisection_row_change(const Bisection *bisection, size_t row);
Change bisection_effect_change(const Bisection *bisection, const CulpritEffect *effect);

/* The budget that should settle what is in doubt in a row. It is infinite if none would, and NaN if no doubt
 * came from a lack of time. */
double bisection_needed_budget_s(const Bisection *bisection, size_t row);
/* What to do about such a budget, as the end of a sentence. The caller frees it. */
char *bisection_advice(double budget_s);
/* Adds the table of the two ends, and that of the steps if the search gave up or was cut short. */
void bisection_add_tables(Page *page, const Bisection *bisection);
/* Adds a line for each row that is left in doubt. */
void bisection_add_doubts(Strings *lines, const Bisection *bisection);
