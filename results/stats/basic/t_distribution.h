/* Student's t distribution. `freedom` need not be whole, and INFINITY gives the normal distribution. */
#pragma once

/* The chance of a value above `t`, which is not negative. */
double t_upper_tail(double t, double df);
/* The value above which the chance is `tail`, which is under one half. */
double t_upper_quantile(double tail, double df);
