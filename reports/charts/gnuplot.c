/* Draws charts as files: charts_save of chart.h. One run of gnuplot draws them all, in a temporary folder. */
#include <ctype.h>
#include <stdio.h>
#include <unistd.h>

#include "common/os/child.h"
#include "common/os/file.h"
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "reports/charts/gnuplot_script.h"

enum { LARGEST_CHART = 64 << 20 };

static bool run_script(const char *folder, const char *path, const Buf *script, Error *err) {
    Buf output = {0};
    bool ok = child_capture("command -v gnuplot", NULL, &output) ||
              FAIL(err, "gnuplot is not installed; on Debian and Ubuntu its package is gnuplot-nox");
    ok = ok && file_write(path, buf_text(script), err);
    buf_clear(&output);
    if (ok && !child_capture("gnuplot -d script >log 2>&1 || { tail -n 3 log; false; }", folder, &output))
        ok = FAIL(err, "gnuplot failed: %s", buf_text(&output));
    buf_release(&output);
    return ok;
}

static bool save_drawing(const Chart *chart, const Buf *drawing, Error *err) {
    NewFile file;
    if (!file_make_parent(chart->path, err) || !new_file_open(&file, chart->path, err))
        return false;
    fwrite(buf_text(drawing), 1, drawing->length, file.stream);
    return new_file_commit(&file, err);
}

/* `terminal` is the command that chooses gnuplot's output format. A chart without points gets no file. */
static bool run_gnuplot(Chart *const *charts, size_t count, const char *terminal, Error *err) {
    char *folder = path_join(text_env("TMPDIR") ? text_env("TMPDIR") : "/tmp", "tokpace-XXXXXX");
    bool ok = mkdtemp(folder) || FAIL_ERRNO(err, "cannot make %s", folder);
    char *path = path_join(folder, "script");
    Buf script = {0}, output = {0};
    buf_printf(&script, "set encoding utf8\n%s\n", terminal);
    for (size_t i = 0; i < count; i++)
        gnuplot_script_add(&script, charts[i], i);
    ok = ok && run_script(folder, path, &script, err);
    for (size_t i = 0; i < count; i++) {
        char *drawn = xprintf("%s/%zu", folder, i);
        buf_clear(&output);
        if (ok && file_exists(drawn))
            ok = file_read(drawn, LARGEST_CHART, &output, err) && save_drawing(charts[i], &output, err);
        unlink(drawn);
        free(drawn);
    }
    char *log = path_join(folder, "log");
    unlink(log);
    unlink(path);
    rmdir(folder);
    buf_release(&output);
    buf_release(&script);
    free(log);
    free(path);
    free(folder);
    return ok;
}

static char *file_name(const char *folder, size_t number, const char *title, const char *type) {
    Buf name = {0};
    buf_printf(&name, "%s/%03zu-", folder, number + 1);
    for (const char *c = title; *c && c < title + 80; c++)
        if (isalnum((unsigned char)*c) || name.data[name.length - 1] != '-')
            buf_putc(&name, (char)(isalnum((unsigned char)*c) ? *c : '-'));
    buf_printf(&name, ".%s", type);
    return buf_take(&name);
}

bool charts_save(Chart *const *charts, size_t count, const char *folder, const char *type, Error *err) {
    for (size_t i = 0; i < count; i++)
        charts[i]->path = file_name(folder, i, charts[i]->title, type);
    const char *terminal =
        text_equal(type, "png")
            ? "if (strstrt(GPVAL_TERMINALS, 'pngcairo')) { set terminal pngcairo size 1100,600 noenhanced "
              "font 'sans,14' lw 1.5 }"
              " else { set terminal png size 1100,600 noenhanced }"
            : "set terminal svg size 720,380 noenhanced font 'sans-serif,13' background 'white'";
    bool ok = !count || run_gnuplot(charts, count, terminal, err);
    for (size_t i = 0; i < count; i++)
        if (!ok || !file_exists(charts[i]->path)) {
            free(charts[i]->path);
            charts[i]->path = NULL;
        }
    return ok;
}
