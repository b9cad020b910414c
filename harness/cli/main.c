/* The entry point of tokpace. The order of the commands here is their order in --help. */
#include "common/cli/manual_commands.h"
#include "common/os/interrupt.h"
#include "harness/cli/commands.h"
#include "harness/cli/topics_and_completions.h"

int main(int argc, char **argv) {
    static const Command *const COMMANDS[] = {
        &RUN_COMMAND,    &COMPARE_COMMAND,   &BISECT_COMMAND,   &BISECT_STEP_COMMAND,
        &TRACK_COMMAND,  &VERSIONS_COMMAND,  &GATE_COMMAND,     &HISTORY_COMMAND,
        &REPORT_COMMAND, &EXPLAIN_COMMAND,   &TUNE_COMMAND,     &CAPACITY_COMMAND,
        &IMPORT_COMMAND, &EXPORT_COMMAND,    &MERGE_COMMAND,    &SLURM_COMMAND,
        &DOCTOR_COMMAND, &CALIBRATE_COMMAND, &CACHE_COMMAND,    &INIT_COMMAND,
        &SUITES_COMMAND, &MANUAL_COMMAND,    &COMPLETE_COMMAND, NULL};
    static const Program PROGRAM = {"tokpace",
                                    "measure LLM inference engines, and say whether they got slower",
                                    COMMANDS, TOPICS, SUGGESTERS};
    int status = program_main(&PROGRAM, argc, argv);
    interrupt_finish();
    return status;
}
