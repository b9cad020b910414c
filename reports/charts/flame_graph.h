/* Draws a differential flame graph, which gnuplot cannot. A box is a function, below its caller. Its width is
 * the larger of its two times, so code that vanished shows too. It is marked if its own time grew or
 * shrank, and reports/html/charts.css gives the colours. */
#pragma once

/* An SVG element for an HTML page, which the caller frees; NULL if there is no time to draw. `folded` is the
 * text of profile_fold, and may be a stranger's. */
char *flame_graph_svg(const char *folded);
