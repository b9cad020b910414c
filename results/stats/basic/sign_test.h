/* A sign test that may be looked at after every pair. Where neither side is worse, the chance that its
 * evidence ever reaches 1 / ERROR is at most ERROR, however often it is looked at (Ville's inequality). */
#pragma once

#include <stddef.h>

/* How much likelier it is for one side to lose `losses` pairs and win `wins` if it is really worse, than if
 * each pair is a fair coin. Ties count for neither. */
double sign_test_evidence(size_t losses, size_t wins);
