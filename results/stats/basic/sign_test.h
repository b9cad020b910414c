/* An anytime-valid sign test, which may be analysed after every pair. Reject when the evidence reaches
 * 1 / alpha. If neither side is worse, the chance that this ever happens is at most alpha, however many
 * analyses there are (Ville's inequality). */
#pragma once

#include <stddef.h>

/* The evidence that a side is worse, when it has lost `losses` pairs and won `wins`. It is a likelihood
 * ratio: how much likelier that outcome is for a worse side than if each pair were a fair coin. Leave ties
 * out. */
double sign_test_evidence(size_t losses, size_t wins);
