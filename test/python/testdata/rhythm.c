/* A timed wait spins only around the time at which a frame is due, and keeps to its timeout. */
#include "awp_edge.h"

#include <stdlib.h>
#include <time.h>

static const int64_t MS = 1000 * 1000;

static int64_t cpu_ns(void) {
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * 1000 * MS + used.tv_nsec;
}

static awp_rhythm due_in(int64_t ns) {
    const int64_t period = 1000 * MS;
    awp_rhythm rhythm = {.lead_ns = period};
    for (int i = 0; i < 8; i++) rhythm.arrivals_ns[i] = awp_now_ns() + ns - (8 - i) * period;
    return rhythm;
}

int main(void) {
    static uint64_t memory[512];
    static awp_port port;
    awp_layout layout = {.kind = AWP_SLOT, .max_payload_bytes = 8};
    assert(awp_topic_plan(&layout) <= sizeof memory);
    awp_topic_format(memory, &layout);
    awp_reader reader;
    assert(awp_reader_open(&reader, memory, sizeof memory, &port) == AWP_OK);

    /* It returns ahead of the frame, however long the timeout. */
    awp_rhythm rhythm = due_in(400 * MS);
    int64_t due = rhythm.arrivals_ns[7] + 1000 * MS;
    assert(awp_reader_wait_timed(&reader, &rhythm, 60000 * MS) == AWP_EMPTY);
    assert(awp_now_ns() >= due - MS && awp_now_ns() < due + 50000 * MS && rhythm.lead_ns == MS);

    /* Inside the window it no longer asks to be woken. A stall may take it past the window first. */
    do {
        rhythm = due_in(MS / 2);
        assert(awp_reader_wait_timed(&reader, &rhythm, 1000) == AWP_EMPTY);
    } while (awp_now_ns() > rhythm.arrivals_ns[7] + 1000 * MS);
    assert(port.asleep == 0);

    /* The frame does not come, and it sleeps again. */
    rhythm = due_in(0);
    int64_t start = awp_now_ns(), used = cpu_ns();
    assert(awp_reader_wait_timed(&reader, &rhythm, 300 * MS) == AWP_EMPTY);
    assert(awp_now_ns() - start >= 300 * MS && cpu_ns() - used < 100 * MS);

    awp_reader_end(&reader);
    assert(awp_reader_wait_timed(&reader, &rhythm, INT64_MAX) == AWP_OK);
    return EXIT_SUCCESS;
}
