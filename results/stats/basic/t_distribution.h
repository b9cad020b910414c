/* Student's t distribution. The degrees of freedom, `df`, need not be a whole number, and INFINITY gives the
 * normal distribution. */
#pragma once

/* The chance of a value above `t`, which must not be negative. */
double t_upper_tail(double t, double df);
/* The inverse: the value that is exceeded with the chance `tail`, which must be under one half. */
double t_upper_quantile(double tail, double df);
