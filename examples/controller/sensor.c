/* A force and torque sensor at 500 Hz, which feels a steady 5 N along z.
 *
 *   cc -O2 -Iclient/c -o sensor examples/controller/sensor.c client/c/awp_*.c
 *   ./sensor [LINK] */
#define _POSIX_C_SOURCE 200809L
#include <stdio.h>
#include <time.h>

#include "awp_sensor.h"

int main(int argc, char **argv) {
    awp_sensor sensor;
    float wrench[6] = {0, 0, 5, 0, 0, 0};
    const awp_array array = {wrench, "float32", 1, {6}};
    if (awp_sensor_open(&sensor, argc > 1 ? argv[1] : "/awp-edge.wrench", 1000000000))
        while (awp_sensor_write(&sensor, &array, awp_now_ns()) || !sensor.mismatched)
            nanosleep(&(struct timespec){.tv_nsec = 2000000}, NULL);
    fprintf(stderr, "%s\n", sensor.link.why);
    awp_sensor_close(&sensor);
    return 1;
}
