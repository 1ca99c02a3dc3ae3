/* A wait that wakes ahead of a periodic channel's frames. It predicts the next from when the last ones came, so it
 * needs no declared rate and follows a source whose clock drifts. internal/topic/rhythm.go is the same. */
#include "awp_edge.h"

#include <string.h>

enum { ARRIVALS = sizeof((awp_rhythm *)0)->arrivals_ns / sizeof(int64_t), INTERVALS = ARRIVALS - 1 };
enum { LEAST_LEAD_NS = 10 * 1000, MOST_LEAD_NS = 1000 * 1000, LEADS_PER_PERIOD = 6 };

static int64_t lesser(int64_t a, int64_t b) { return a < b ? a : b; }

static int64_t median(int64_t values[INTERVALS]) {
    for (int sorted = 1; sorted < INTERVALS; sorted++) {
        int64_t value = values[sorted];
        int place = sorted;
        for (; place > 0 && values[place - 1] > value; place--) values[place] = values[place - 1];
        values[place] = value;
    }
    return values[INTERVALS / 2];
}

/* When the next frame is due, or 0 if there is no telling. Medians keep a late or missing frame from moving it. */
static int64_t predict(awp_rhythm *rhythm, int64_t now) {
    const int64_t *arrivals = rhythm->arrivals_ns;
    int64_t intervals[INTERVALS], phases[INTERVALS];
    for (int i = 0; i < INTERVALS; i++) intervals[i] = arrivals[i + 1] - arrivals[i];
    int64_t last = arrivals[INTERVALS], period = median(intervals);
    if (arrivals[0] == 0 || period <= 0 || now - last > ARRIVALS * period) return 0;
    for (int i = 0; i < INTERVALS; i++) phases[i] = period / 2 - (last - arrivals[i + 1] + period / 2) % period;
    if (rhythm->lead_ns < LEAST_LEAD_NS) rhythm->lead_ns = LEAST_LEAD_NS;
    rhythm->lead_ns = lesser(rhythm->lead_ns, lesser(MOST_LEAD_NS, period / LEADS_PER_PERIOD));
    int64_t due = last + period + median(phases);
    while (due + rhythm->lead_ns <= now) due += period;
    return due;
}

/* The lead settles where about nine frames in ten are caught spinning. */
static void note(awp_rhythm *rhythm, int64_t now, bool caught) {
    if (rhythm->arrivals_ns[0] == 0)
        rhythm->lead_ns = MOST_LEAD_NS;
    else
        rhythm->lead_ns += caught ? -rhythm->lead_ns / 128 : rhythm->lead_ns / 16;
    memmove(rhythm->arrivals_ns, rhythm->arrivals_ns + 1, INTERVALS * sizeof(int64_t));
    rhythm->arrivals_ns[INTERVALS] = now;
}

awp_result awp_reader_wait_timed(awp_reader *reader, awp_rhythm *rhythm, int64_t timeout_ns) {
    if (awp_reader_wait(reader, 0, 0) == AWP_OK) return AWP_OK; /* there is no telling when it came */
    int64_t start = awp_now_ns(), due = predict(rhythm, start);
    awp_result result;
    bool caught = false;
    if (due && start < due - rhythm->lead_ns) {
        result = awp_reader_wait(reader, 0, lesser(due - rhythm->lead_ns - start, timeout_ns));
    } else {
        if (due) {
            /* A reader that spins costs the writer no system call. */
            if (reader->port) __atomic_store_n(&reader->port->asleep, 0, __ATOMIC_RELAXED);
            int64_t spin_ns = lesser(due + rhythm->lead_ns - start, timeout_ns);
            caught = awp_reader_wait(reader, spin_ns, spin_ns) == AWP_OK;
        }
        result = caught ? AWP_OK : awp_reader_wait(reader, 0, timeout_ns - (awp_now_ns() - start));
    }
    if (result == AWP_OK) note(rhythm, awp_now_ns(), caught);
    return result;
}
