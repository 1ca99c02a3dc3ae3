/* One end of a measured system. bench/peers_end.go describes its arguments, orders and replies. */
#define _GNU_SOURCE
#include "peer.h"

#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { WARM_UP_BOUNCES = 20, FALL_ASLEEP_NS = 50000, EARLY_WAKE_NS = 200000 };
enum { WRITER_PRIORITY = 50, PATIENCE_S = 30, MAX_SAMPLES = 1 << 20, NS_PER_S = 1000000000 };
static const uint64_t LAST_BOUNCE = UINT64_C(1) << 62;

static int64_t samples[MAX_SAMPLES], sample_count;

static void record(int64_t ns) {
    if (sample_count < MAX_SAMPLES) samples[sample_count++] = ns;
}

static int64_t read_clock(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * NS_PER_S + time.tv_nsec;
}

static int64_t now(void) { return read_clock(CLOCK_MONOTONIC); }

static int64_t spin_until(int64_t due) {
    for (;;) {
        int64_t time = now();
        if (time >= due) return time;
    }
}

void peer_require(bool holds, const char *what) {
    if (holds) return;
    fprintf(stderr, "could not %s\n", what);
    exit(1);
}

static struct {
    pthread_mutex_t lock;
    pthread_cond_t filled;
    uint64_t number; /* 0 once taken */
    int64_t arrived_ns;
} handed = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0, 0};

void peer_hand_over(uint64_t number) {
    int64_t arrived_ns = now();
    pthread_mutex_lock(&handed.lock);
    handed.number = number;
    handed.arrived_ns = arrived_ns;
    pthread_mutex_unlock(&handed.lock);
    pthread_cond_signal(&handed.filled);
}

uint64_t peer_take_over(int64_t *arrived_ns) {
    pthread_mutex_lock(&handed.lock);
    while (!handed.number) pthread_cond_wait(&handed.filled, &handed.lock);
    uint64_t number = handed.number;
    *arrived_ns = handed.arrived_ns;
    handed.number = 0;
    pthread_mutex_unlock(&handed.lock);
    return number;
}

static uint64_t receive_timed(int64_t *arrived_ns) {
    *arrived_ns = 0;
    uint64_t number = peer_receive(arrived_ns);
    if (!*arrived_ns) *arrived_ns = now();
    return number;
}

static void time_round_trips(int64_t duration) {
    int64_t previous = 0, deadline = 0, ignored;
    for (uint64_t number = 1;; number++) {
        if (number > WARM_UP_BOUNCES + 1 && previous > deadline) number = LAST_BOUNCE;
        peer_send(number);
        int64_t time = now();
        if (number > WARM_UP_BOUNCES)
            record((time - previous) / 2);
        else
            deadline = time + duration;
        previous = time;
        peer_require(peer_receive(&ignored) == number, "get the number back");
        if (number == LAST_BOUNCE) return;
    }
}

static void time_wake_ups(int64_t duration) {
    int64_t deadline = now() + duration, arrived;
    for (int bounces = 0;; bounces++) {
        int64_t time = spin_until(now() + FALL_ASLEEP_NS);
        bool last = bounces > WARM_UP_BOUNCES && time > deadline;
        peer_send(last ? LAST_BOUNCE : (uint64_t)time);
        int64_t sent = (int64_t)receive_timed(&arrived);
        if (last) return;
        if (bounces >= WARM_UP_BOUNCES) record(arrived - sent);
    }
}

static void echo(bool spins) {
    int64_t ignored;
    for (uint64_t number = 0; number != LAST_BOUNCE;) {
        number = peer_receive(&ignored);
        if (!spins && number != LAST_BOUNCE) number = (uint64_t)spin_until(now() + FALL_ASLEEP_NS);
        peer_send(number);
    }
}

static int64_t send_at(int64_t due) {
    int64_t wake = due - EARLY_WAKE_NS;
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &(struct timespec){wake / NS_PER_S, wake % NS_PER_S}, NULL);
    int64_t began = spin_until(due);
    peer_send((uint64_t)due);
    return now() - began;
}

static void write_paced(int64_t start, int64_t period, int64_t count) {
    sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = WRITER_PRIORITY});
    send_at(start - period); /* a rehearsal, which does not count */
    for (int64_t i = 0; i < count; i++) record(send_at(start + i * period));
    sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){0});
}

static void read_paced(int64_t due, int64_t period, int64_t count) {
    while (sample_count < count) {
        int64_t arrived, number = (int64_t)receive_timed(&arrived);
        for (; due <= number; due += period) record(arrived - due);
    }
}

static void reply(int64_t cpu_ns) {
    fwrite((int64_t[]){cpu_ns, sample_count}, sizeof(int64_t), 2, stdout);
    fwrite(samples, sizeof *samples, (size_t)sample_count, stdout);
    fflush(stdout);
    sample_count = 0;
    alarm(0);
}

int main(int count, char **arguments) {
    peer_require(count == 7, "read the arguments");
    static peer_setup setup;
    setup = (peer_setup){arguments[1], strtoul(arguments[2], NULL, 10), strtoul(arguments[3], NULL, 10),
                         strtoul(arguments[4], NULL, 10), !strcmp(arguments[5], "spin"), !strcmp(arguments[6], "true")};
    alarm(PATIENCE_S); /* an end that has lost its partner must not wait or spin for ever */
    memset(samples, 0, sizeof samples);
    peer_open(&setup);
    reply(0);
    for (int64_t start, period, frames; scanf("%" SCNd64 "%" SCNd64 "%" SCNd64, &start, &period, &frames) == 3;) {
        alarm(PATIENCE_S + (unsigned)(period * (frames + 1) / NS_PER_S));
        int64_t cpu_ns = read_clock(CLOCK_PROCESS_CPUTIME_ID);
        if (frames > 0)
            (setup.index == 0 ? write_paced : read_paced)(start, period, frames);
        else if (setup.index == 0)
            (setup.spins ? time_round_trips : time_wake_ups)(period);
        else
            echo(setup.spins);
        reply(read_clock(CLOCK_PROCESS_CPUTIME_ID) - cpu_ns);
    }
    return 0;
}
