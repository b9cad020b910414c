#include "harness/profile/gpu_trace_linux.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/os/clock.h"
#include "common/util/alloc.h"
#include "common/util/regex.h"
#include "common/util/text.h"
#include "harness/profile/frame_names.h"

enum { ANSWER_TIMEOUT_S = 10, LONGEST_LINE = 1 << 20 };

typedef struct {
    int fd;
    const char **names; /* by their numbers in the protocol; the trace owns the texts */
    size_t name_count;
} TracedProcess;

struct GpuTrace {
    int listener;
    struct sockaddr_un address;
    TracedProcess *processes;
    size_t count;
    StringTable names;
};

GpuTrace *gpu_trace_open(Error *err) {
    GpuTrace *trace = xcalloc(1, sizeof *trace);
    trace->address.sun_family = AF_UNIX;
    trace->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct sockaddr *address = (struct sockaddr *)&trace->address;
    socklen_t size = sizeof trace->address;
    /* Binding to no name makes Linux choose an abstract one, which leaves no file behind. */
    if (trace->listener >= 0 && bind(trace->listener, address, sizeof(sa_family_t)) == 0 &&
        listen(trace->listener, SOMAXCONN) == 0 && getsockname(trace->listener, address, &size) == 0)
        return trace;
    error_set_errno(err, "cannot open a Unix socket");
    gpu_trace_close(trace);
    return NULL;
}

const char *gpu_trace_address(const GpuTrace *trace) {
    return trace->address.sun_path + 1;
}

/* An abstract socket has no permissions, so other users are turned away here. */
static void accept_processes(GpuTrace *trace) {
    for (int fd; (fd = accept4(trace->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)) >= 0;) {
        struct ucred peer;
        socklen_t size = sizeof peer;
        if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid())
            *PUSH(trace->processes, trace->count) = (TracedProcess){.fd = fd};
        else
            close(fd);
    }
}

/* With separate compilation, nvcc marks a static kernel with a hash that differs between builds. */
static const char *frame_name_of_kernel(GpuTrace *trace, const char *symbol) {
    static Regex prefix = {.pattern = "^__nv_static_\\d+_\\w*?_(?=_Z)"};
    char *bare = regex_replace(&prefix, symbol, ""), *name = frame_name_of_symbol(bare),
         *marked = xprintf("[GPU] %s", name);
    const char *kept = string_table_keep(&trace->names, marked);
    free(marked);
    free(name);
    free(bare);
    return kept;
}

static bool read_numbers(char *text, int64_t *numbers, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!text || !text_to_integer(strsep(&text, " "), &numbers[i]) || numbers[i] < 0)
            return false;
    return !text;
}

typedef enum { ANSWER_GOES_ON, ANSWER_ENDED, ANSWER_FAILED, PROCESS_ENDED } Reading;

static Reading read_line(GpuTrace *trace, TracedProcess *process, char *line, GpuRecords *records,
                         Error *err) {
    enum { NAME, DEVICE, STREAM, START, END, FIELDS };
    int64_t fields[FIELDS];
    const char *word = strsep(&line, " ");
    if (text_equal(word, "end"))
        return ANSWER_ENDED;
    if (text_equal(word, "work") && read_numbers(line, fields, FIELDS) &&
        (size_t)fields[NAME] < process->name_count && fields[START] <= fields[END]) {
        *PUSH(records->timeline.work, records->timeline.count) =
            (GpuWork){fields[START],
                      fields[END],
                      process->names[fields[NAME]],
                      (uint32_t)(process - trace->processes),
                      (uint32_t)fields[DEVICE],
                      (uint32_t)fields[STREAM]};
    } else if (text_equal(word, "name") && line) {
        *PUSH(process->names, process->name_count) = frame_name_of_kernel(trace, line);
    } else if (text_equal(word, "lost") && read_numbers(line, fields, 1)) {
        records->lost += (size_t)fields[0];
    } else {
        error_set(err, "%s", text_equal(word, "error") && line ? line : "its trace cannot be read");
        return ANSWER_FAILED;
    }
    return ANSWER_GOES_ON;
}

static Reading read_answer(GpuTrace *trace, TracedProcess *process, GpuRecords *records, Error *err) {
    Reading reading = ANSWER_GOES_ON;
    Buf text = {0};
    for (int64_t heard_ns = clock_now_ns(); reading == ANSWER_GOES_ON;) {
        char bytes[1 << 16];
        clock_poll(&(struct pollfd){.fd = process->fd, .events = POLLIN}, 1, NS_PER_S);
        ssize_t count = read(process->fd, bytes, sizeof bytes);
        if (count > 0) {
            buf_add(&text, bytes, (size_t)count);
            heard_ns = clock_now_ns();
        } else if (count == 0 || (errno != EAGAIN && errno != EINTR)) {
            reading = PROCESS_ENDED;
        }
        if (clock_now_ns() - heard_ns > ANSWER_TIMEOUT_S * NS_PER_S || text.length > LONGEST_LINE) {
            error_set(err, "one of its processes did not hand over its trace");
            reading = ANSWER_FAILED;
        }
        size_t used = 0;
        for (char *end; reading == ANSWER_GOES_ON && used < text.length &&
                        (end = memchr(text.data + used, '\n', text.length - used));
             used = (size_t)(end + 1 - text.data)) {
            *end = '\0';
            reading = read_line(trace, process, text.data + used, records, err);
        }
        if (used)
            buf_drop(&text, used);
    }
    buf_release(&text);
    return reading;
}

static void release_process(TracedProcess *process) {
    close(process->fd);
    free(process->names);
}

bool gpu_trace_take(GpuTrace *trace, GpuRecords *records, Error *err) {
    accept_processes(trace);
    /* All are asked first, so that they flush at the same time. One that has ended shows as it is read. */
    for (size_t i = 0; i < trace->count; i++)
        send(trace->processes[i].fd, "?", 1, MSG_NOSIGNAL);
    size_t kept = 0;
    bool ok = true;
    for (size_t i = 0; i < trace->count; i++) {
        TracedProcess *process = &trace->processes[i];
        Reading reading = ok ? read_answer(trace, process, records, err) : ANSWER_FAILED;
        ok = reading != ANSWER_FAILED;
        records->worker_ended |= reading == PROCESS_ENDED && process->name_count;
        if (reading == ANSWER_ENDED)
            trace->processes[kept++] = *process;
        else
            release_process(process);
    }
    records->answered = trace->count = kept;
    gpu_timeline_finish(&records->timeline);
    return ok;
}

void gpu_trace_close(GpuTrace *trace) {
    if (!trace)
        return;
    for (size_t i = 0; i < trace->count; i++)
        release_process(&trace->processes[i]);
    if (trace->listener >= 0)
        close(trace->listener);
    string_table_release(&trace->names);
    free(trace->processes);
    free(trace);
}
