/* Checks that the programs which tokpace runs are installed, and runs the engine's probe of the hardware. */
#include <math.h>
#include <stdio.h>
#include <unistd.h>

#include "common/formats/json.h"
#include "common/os/child.h"
#include "common/os/file.h"
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/doctor/machine.h"
#include "harness/profile/sample_source.h"

#define ENGINE_REMEDY                                                                                        \
    "Without it nothing measures the hardware's limits. Build it with './dev build', and keep it beside "    \
    "tokpace."

/* `names` are alternatives, separated by spaces. Returns the path of the first that is in any of `folders`,
 * for the caller to free, or NULL. */
static char *find_program(const char *names, const Strings *folders) {
    Strings each = {0};
    strings_split(&each, names, " ");
    char *found = NULL;
    for (size_t i = 0; i < each.count; i++)
        for (size_t j = 0; !found && j < folders->count; j++) {
            char *path = path_join(folders->items[j], each.items[i]);
            if (access(path, X_OK) == 0 && !file_is_folder(path))
                found = path;
            else
                free(path);
        }
    strings_release(&each);
    return found;
}

static void check_probe(DoctorReport *report, const char *engine, size_t threads) {
    Buf command = {0}, output = {0};
    shell_quote(&command, engine);
    buf_puts(&command, " probe --format json");
    if (threads)
        buf_printf(&command, " --threads %zu", threads);
    bool ran = child_capture(command.data, NULL, &output);
    cJSON *reply = json_parse(buf_text(&output), output.length);
    double bandwidth_gbs = json_number(reply, "bandwidth_gbs", 0),
           int8_gops = json_number(reply, "int8_gops", 0);
    const char *isa = json_text(reply, "isa"), *why = json_text(reply, "error");
    if (ran && isa && bandwidth_gbs > 0 && int8_gops > 0) {
        report->threads = json_number(reply, "threads", NAN);
        report->bandwidth_gbs = bandwidth_gbs;
        report->int8_gops = int8_gops;
        snprintf(report->isa, sizeof report->isa, "%s", isa);
        doctor_report_add(report, "probe",
                          xprintf("%.1f GB/s from memory, %.0f G int8 operations/s (%s, threads=%.0f)",
                                  bandwidth_gbs, int8_gops, report->isa, report->threads),
                          NULL);
    } else {
        doctor_report_add(
            report, "probe", xprintf("failed: %s", why ? why : "it gave no figures"),
            "Run 'tokpace-engine probe' to see why. It must be of the same version as tokpace.");
    }
    cJSON_Delete(reply);
    buf_release(&output);
    buf_release(&command);
}

static void add_program(DoctorReport *report, const char *name, bool found, const char *remedy) {
    doctor_report_add(report, name, xstrdup(found ? "found" : "missing"), found ? NULL : remedy);
}

#ifdef __linux__
static void check_profiles(DoctorReport *report) {
    Error err;
    SampleSource *source = cpu_samples_open(&err);
    char *remedy =
        source ? NULL : xprintf("No comparison can name the functions that grew: %s.", err.message);
    doctor_report_add(report, "perf", xstrdup(source ? "events are allowed" : "events are refused"), remedy);
    free(remedy);
    if (source)
        source->close(source);
}
#endif

void machine_check_programs(DoctorReport *report, size_t threads) {
    static const struct {
        const char *name, *files, *remedy;
    } PROGRAMS[] = {
        {"git", "git", "Install git, which compare, bisect, track and gate need for revisions."},
        {"gnuplot", "gnuplot",
         "Install gnuplot (gnuplot-nox on Debian), which draws the files of 'report --charts'."},
        {"C compiler", "cc gcc clang", "Install gcc or clang, to build the revisions that are compared."},
    };
    Strings folders = {0}, beside = {0};
    strings_split(&folders, text_env("PATH") ? text_env("PATH") : "", ":");
    for (size_t i = 0; i < COUNT_OF(PROGRAMS); i++) {
        char *path = find_program(PROGRAMS[i].files, &folders);
        add_program(report, PROGRAMS[i].name, path != NULL, PROGRAMS[i].remedy);
        free(path);
    }
#ifdef __linux__
    check_profiles(report);
#endif
    char *self = host_program_path();
    if (self)
        strings_adopt(&beside, path_parent(self));
    char *engine = find_program("tokpace-engine", &beside);
    if (!engine)
        engine = find_program("tokpace-engine", &folders);
    add_program(report, "tokpace-engine", engine != NULL, ENGINE_REMEDY);
    report->threads = report->bandwidth_gbs = report->int8_gops = NAN;
    if (engine)
        check_probe(report, engine, threads);
    free(engine);
    free(self);
    strings_release(&beside);
    strings_release(&folders);
}
