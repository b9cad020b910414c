/* Student's t distribution. `freedom` need not be whole, and INFINITY gives the normal distribution. */
#pragma once

/* The chance of a value above `t`, which is not negative. */
double student_tail(double t, double freedom);
/* The value above which the chance is `tail`, which is under one half. */
double student_bound(double tail, double freedom);
