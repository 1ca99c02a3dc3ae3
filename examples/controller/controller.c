/* A 1 kHz controller loop beside awp-edge, for robot.toml in this folder. From the top of the checkout:
 *
 *   cc -O2 -Iclient/c -o controller examples/controller/controller.c client/c/awp_*.c -lm
 *   ./controller [LINK [TIMEOUT_MS]]
 *
 * Its drives are ideal. Replace `drive` with your own bus. */
#define _POSIX_C_SOURCE 200809L
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "awp_link.h"

enum { JOINTS = 8, PERIOD_NS = 1000000, WAIT_NS = PERIOD_NS / 2, OVERDUE_NS = 10 * PERIOD_NS, NS_PER_S = 1000000000 };
static const double PERIOD_S = 1e-3, BRAKING_PER_S2 = 10;

static const char *const NAMES[JOINTS] = {"shoulder_yaw", "shoulder_pitch", "upper_arm_roll", "elbow",
                                          "forearm_roll", "wrist_pitch",    "wrist_roll",     "finger"};

typedef struct {
    double position[JOINTS], velocity[JOINTS];
    int64_t time_ns;
} joints;

/* Sends a setpoint to the motors, and reads the encoders. */
static void drive(const joints *setpoint, joints *measured) { *measured = *setpoint; }

/* While either side stalls, the position stands still. Braking from the old velocity would set the arm off again. */
static void halt_if_overdue(joints *setpoint, int64_t now) {
    if (now - setpoint->time_ns > OVERDUE_NS)
        for (int i = 0; i < JOINTS; i++) setpoint->velocity[i] = 0;
}

static void follow(joints *setpoint, const awp_command *command, int64_t now) {
    for (int i = 0; i < JOINTS; i++) {
        setpoint->position[i] = command->position[i];
        setpoint->velocity[i] = command->velocity[i];
    }
    setpoint->time_ns = command->time_ns;
    halt_if_overdue(setpoint, now);
}

/* Without awp-edge, stopping is the controller's job. */
static void brake(joints *setpoint, int64_t now) {
    halt_if_overdue(setpoint, now);
    setpoint->time_ns = now;
    for (int i = 0; i < JOINTS; i++) {
        double speed = fmax(0, fabs(setpoint->velocity[i]) - BRAKING_PER_S2 * PERIOD_S);
        setpoint->velocity[i] = copysign(speed, setpoint->velocity[i]);
        setpoint->position[i] += setpoint->velocity[i] * PERIOD_S;
    }
}

static bool moving(const joints *setpoint) {
    for (int i = 0; i < JOINTS; i++)
        if (setpoint->velocity[i] != 0) return true;
    return false;
}

static void await_next_period(void) {
    int64_t due = (awp_now_ns() / PERIOD_NS + 1) * PERIOD_NS;
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &(struct timespec){due / NS_PER_S, due % NS_PER_S}, NULL);
}

static volatile sig_atomic_t leaving;

static void leave(int signal_number) { leaving = signal_number; }

int main(int argc, char **argv) {
    const char *name = argc > 1 ? argv[1] : "/awp-edge.arm_01";
    int64_t timeout_ns = (argc > 2 ? atoi(argv[2]) : 50) * INT64_C(1000000);
    awp_controller controller;
    if (!awp_controller_open(&controller, name, NAMES, JOINTS, timeout_ns)) {
        fprintf(stderr, "%s\n", controller.link.why);
        return 1;
    }
    signal(SIGINT, leave);
    signal(SIGTERM, leave);

    joints measured = {.position = {0, -0.4, 0, 1.8, 0, 1.74, 0, 0.04}}, setpoint = measured;
    const char *told = NULL;
    while (!leaving || moving(&setpoint)) {
        const char *fault = leaving ? "it is shutting down" : NULL;
        bool following = awp_controller_exchange_within(&controller, measured.position, measured.velocity, fault, WAIT_NS);
        if (following)
            follow(&setpoint, &controller.command, awp_now_ns());
        else
            brake(&setpoint, awp_now_ns());
        drive(&setpoint, &measured);

        /* A hard real-time loop leaves the printing to another thread. */
        const char *news = following ? "following" : controller.link.why;
        if (news != told) fprintf(stderr, "%s\n", told = news);
        await_next_period();
    }
    awp_controller_close(&controller);
    return 0;
}
