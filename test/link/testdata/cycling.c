/* The built-in arm's controller, with ideal drives. It takes the link, its period and its wait in nanoseconds.
 * For each new command it prints when its cycle began, the command's time, and the first joint's position. */
#define _POSIX_C_SOURCE 200809L
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "awp_link.h"

int main(int argc, char **argv) {
    const char *names[] = {"shoulder_yaw", "shoulder_pitch", "upper_arm_roll", "elbow",
                           "forearm_roll", "wrist_pitch",    "wrist_roll",     "finger"};
    double position[8] = {0, -0.4, 0, 1.8, 0, 1.74, 0, 0.04}, velocity[8] = {0};
    awp_controller controller;
    if (argc != 4 || !awp_controller_open(&controller, argv[1], names, 8, INT64_C(60000000000))) return 1;
    for (int64_t period = atoll(argv[2]), wait = atoll(argv[3]), last = 0;; fflush(stdout)) {
        int64_t due = (awp_now_ns() / period + 1) * period;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &(struct timespec){due / 1000000000, due % 1000000000}, NULL);
        int64_t began = awp_now_ns();
        if (!awp_controller_exchange_within(&controller, position, velocity, NULL, wait) || controller.command.time_ns == last)
            continue;
        last = controller.command.time_ns;
        memcpy(position, controller.command.position, sizeof position);
        memcpy(velocity, controller.command.velocity, sizeof velocity);
        printf("%lld %lld %.17g\n", (long long)began, (long long)last, position[0]);
    }
}
