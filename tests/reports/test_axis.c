/* The labels of an x axis, wherever its ticks fall. */
#include "reports/charts/axis.h"
#include "tests/support/support.h"

TEST(no_label_sticks_out_of_a_phones_chart) {
    char text[] = "00000000000000000000";
    for (size_t length = sizeof text - 1; length; text[--length] = 0)
        for (int at = 0; at <= 1000; at++) {
            double shift = axis_label_shift((Axis){0, 1000, false}, &(ChartLabel){at, .text = text});
            double left = at / 1000.0 * NARROWEST_AXIS - shift * (double)length;
            assert_true(left > -1.25 && left + (double)length < NARROWEST_AXIS + 1.25);
        }
}

TEST(a_short_label_is_centred_on_the_first_and_last_points) {
    Axis axis = {-0.025, 1.025, false};
    assert_near(axis_label_shift(axis, &(ChartLabel){0, .text = (char[]){"1024"}}), 0.5, 0);
    assert_near(axis_label_shift(axis, &(ChartLabel){1, .text = (char[]){"4096"}}), 0.5, 0);
}

RUN_TESTS(T(no_label_sticks_out_of_a_phones_chart), T(a_short_label_is_centred_on_the_first_and_last_points))
