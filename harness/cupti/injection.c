/* The library that CUDA's driver loads into an engine when CUDA_INJECTION64_PATH names it. It keeps CUPTI's
 * records of kernels and copies, and hands them to tokpace when asked; see protocol.h. Whatever fails here,
 * the engine goes on. */
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <search.h>
#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include "harness/cupti/cupti_library.h"
#include "harness/cupti/protocol.h"

enum { BUFFER_BYTES = 4 << 20, MOST_KEPT_RECORDS = 4 << 20, PATIENT_FLUSHES = 10, FLUSH_PAUSE_US = 5000 };

/* A record whose times are further than this outside the life of the trace is on another clock. */
#define CLOCK_TOLERANCE_NS UINT64_C(1000000000)

static Cupti cupti;
static int connection = -1;
static uint64_t began_ns;
static atomic_size_t lent_buffers;

/* CUPTI's threads add to the next answer, under the lock. */
static struct {
    pthread_mutex_t lock;
    FILE *stream;
    char *text;
    size_t length, records, lost;
    void *names; /* a tree of Name, for tsearch */
    size_t name_count;
} answer = {.lock = PTHREAD_MUTEX_INITIALIZER};

typedef struct {
    const char *text;
    size_t number;
} Name;

static uint64_t CUPTIAPI monotonic_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * UINT64_C(1000000000) + (uint64_t)now.tv_nsec;
}

static int by_text(const void *first, const void *second) {
    return strcmp(((const Name *)first)->text, ((const Name *)second)->text);
}

/* A symbol can be thousands of bytes long, so it is sent only once. NULL if memory is gone. */
static const Name *name_of(const char *text) {
    Name **found = tfind(&(Name){text, 0}, &answer.names, by_text);
    if (found)
        return *found;
    size_t size = strlen(text) + 1;
    Name *name = malloc(sizeof *name + size);
    if (name)
        *name = (Name){memcpy(name + 1, text, size), answer.name_count};
    if (!name || !tsearch(name, &answer.names, by_text)) {
        free(name);
        return NULL;
    }
    answer.name_count++;
    fprintf(answer.stream, "name %.*s\n", (int)strcspn(text, "\n"), text);
    return name;
}

/* CUPTI leaves the times at 0 if the work has not ended, or if the device had no memory for them. */
static void add_work(const char *text, uint32_t device, uint32_t stream, uint64_t start, uint64_t end) {
    bool is_timed = start && start + CLOCK_TOLERANCE_NS >= began_ns && start <= end &&
                    end <= monotonic_ns() + CLOCK_TOLERANCE_NS;
    bool is_kept = is_timed && answer.stream && answer.records < MOST_KEPT_RECORDS;
    const Name *name = is_kept ? name_of(text ? text : "") : NULL;
    if (name)
        fprintf(answer.stream, "work %zu %" PRIu32 " %" PRIu32 " %" PRIu64 " %" PRIu64 "\n", name->number,
                device, stream, start, end);
    ++*(name ? &answer.records : &answer.lost);
}

static const char *copy_name(uint8_t kind) {
    switch (kind) {
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOA:
        return "[copy to the device]";
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOH:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOH:
        return "[copy to the host]";
    case CUPTI_ACTIVITY_MEMCPY_KIND_PTOP:
        return "[copy between devices]";
    default:
        return "[copy]";
    }
}

/* The records are read as those of CUDA 11.8, with which the later ones begin. */
static void add_record(const CUpti_Activity *record) {
    const CUpti_ActivityKernel8 *kernel = (const void *)record;
    const CUpti_ActivityMemcpy5 *copy = (const void *)record;
    const CUpti_ActivityMemcpyPtoP4 *peer = (const void *)record;
    const CUpti_ActivityMemset4 *fill = (const void *)record;
    if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
        add_work(kernel->name, kernel->deviceId, kernel->streamId, kernel->start, kernel->end);
    else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY)
        add_work(copy_name(copy->copyKind), copy->deviceId, copy->streamId, copy->start, copy->end);
    else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY2)
        add_work(copy_name(peer->copyKind), peer->deviceId, peer->streamId, peer->start, peer->end);
    else if (record->kind == CUPTI_ACTIVITY_KIND_MEMSET)
        add_work("[memset]", fill->deviceId, fill->streamId, fill->start, fill->end);
}

/* malloc's alignment is enough for ACTIVITY_RECORD_ALIGNMENT. Without a buffer, CUPTI counts what it drops.
 */
static void CUPTIAPI lend_buffer(uint8_t **buffer, size_t *size, size_t *most_records) {
    *buffer = malloc(BUFFER_BYTES);
    *size = *buffer ? BUFFER_BYTES : 0;
    *most_records = 0;
    lent_buffers += *buffer != NULL;
}

static void CUPTIAPI take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                                 size_t used) {
    (void)context, (void)stream, (void)size;
    CUpti_Activity *record = NULL;
    while (used && cupti.cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS) {
        pthread_mutex_lock(&answer.lock);
        add_record(record);
        pthread_mutex_unlock(&answer.lock);
    }
    lent_buffers -= buffer != NULL;
    free(buffer);
}

/* The kind KERNEL would make the kernels run one at a time, and GRAPH_TRACE would hide those of a graph. The
 * clock must be set before any kind is enabled. */
static bool start_tracing(void) {
    static const CUpti_ActivityKind KINDS[] = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                               CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY2,
                                               CUPTI_ACTIVITY_KIND_MEMSET};
    began_ns = monotonic_ns();
    bool ok =
        cupti_open(&cupti) &&
        cupti_check(&cupti, "use the monotonic clock",
                    cupti.cuptiActivityRegisterTimestampCallback(monotonic_ns)) &&
        cupti_check(&cupti, "take buffers", cupti.cuptiActivityRegisterCallbacks(lend_buffer, take_buffer));
    for (size_t i = 0; ok && i < sizeof KINDS / sizeof *KINDS; i++)
        ok = cupti_check(&cupti, "trace the GPU's work", cupti.cuptiActivityEnable(KINDS[i]));
    return ok;
}

/* A plain flush holds back a buffer with unfinished work, and a forced one loses that work's times. So the
 * GPU gets a moment to finish first. Returns the number of records that CUPTI has dropped. */
static size_t flush(void) {
    for (int i = 0; i < PATIENT_FLUSHES && cupti.cuptiActivityFlushAll(0) == CUPTI_SUCCESS && lent_buffers;
         i++)
        usleep(FLUSH_PAUSE_US);
    size_t dropped = 0;
    if (cupti_check(&cupti, "give its records",
                    cupti.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED)))
        cupti.cuptiActivityGetNumDroppedRecords(NULL, 0, &dropped);
    return dropped;
}

static bool send_all(const char *bytes, size_t length) {
    while (length) {
        ssize_t sent = send(connection, bytes, length, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            return false;
        bytes += sent > 0 ? sent : 0;
        length -= sent > 0 ? (size_t)sent : 0;
    }
    return true;
}

static bool send_answer(void) {
    size_t dropped = cupti.error[0] ? 0 : flush();
    pthread_mutex_lock(&answer.lock);
    if (cupti.error[0])
        fprintf(answer.stream, "error %.*s\n", (int)strcspn(cupti.error, "\n"), cupti.error);
    fprintf(answer.stream, "lost %zu\nend\n", answer.lost + dropped);
    bool ok = !ferror(answer.stream);
    ok &= fclose(answer.stream) == 0;
    char *text = answer.text;
    size_t length = answer.length;
    answer.records = answer.lost = 0;
    answer.stream = open_memstream(&answer.text, &answer.length);
    pthread_mutex_unlock(&answer.lock);
    ok = ok && send_all(text, length) && answer.stream;
    free(text);
    return ok;
}

static void disconnect(void) {
    int old = connection;
    connection = -1;
    close(old);
}

/* The thread sleeps while requests are timed, since tokpace asks only between them. */
static void *serve(void *unused) {
    char byte;
    for (ssize_t count; (count = read(connection, &byte, 1)) != 0;)
        if (count < 0 ? errno != EINTR : !send_answer())
            break;
    disconnect();
    return unused;
}

static bool connect_to_tokpace(void) {
    const char *name = getenv(TRACE_SOCKET_VARIABLE);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (!name || strlen(name) >= sizeof address.sun_path)
        return false;
    memcpy(address.sun_path + 1, name, strlen(name));
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + strlen(name));
    connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return connection >= 0 && connect(connection, (struct sockaddr *)&address, size) == 0;
}

static void initialise(void) {
    if (!connect_to_tokpace() || !(answer.stream = open_memstream(&answer.text, &answer.length))) {
        disconnect();
        return;
    }
    /* A forked child has no thread to answer with, and must not keep the connection alive. */
    pthread_atfork(NULL, NULL, disconnect);
    start_tracing();
    /* The engine's signals must go to its own threads. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    if (pthread_create(&thread, NULL, serve, NULL) == 0)
        pthread_detach(thread);
    else
        disconnect();
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

/* The driver calls this as it initialises. It returns 1, for success, even if nothing can be traced. */
__attribute__((visibility("default"))) int InitializeInjection(void);

int InitializeInjection(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, initialise);
    return 1;
}
