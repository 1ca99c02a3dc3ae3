/* The outside end of a sensor's link. docs/sensors.md is the manual, and the rules of awp_link.h hold. */
#ifndef AWP_SENSOR_H
#define AWP_SENSOR_H

#include "awp_link.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Layouts ---- */

enum { AWP_LINK_SENSOR = 3, AWP_MAX_RANK = 4 };

typedef struct awp_link_array {
    int64_t time_ns;
    uint64_t pool_inode, bytes;
    char dtype[8];
    uint32_t rank, ragged, shape[AWP_MAX_RANK];
} awp_link_array;

typedef struct awp_link_sample {
    uint64_t count;
    int64_t captured_ns;
} awp_link_sample;

static_assert(sizeof(awp_link_array) == 56 && offsetof(awp_link_array, shape) == 40, "array");
static_assert(sizeof(awp_link_sample) == 16, "sample");

/* ---- A sensor ---- */

typedef struct awp_array {
    const void *data;  /* row-major, without padding */
    const char *dtype; /* as NumPy spells it, such as "float32" */
    size_t rank, shape[AWP_MAX_RANK];
} awp_array;

typedef struct awp_sensor {
    awp_link link;
    bool mismatched; /* the last write failed because its array is not what the configuration says */
    awp_link_array wanted;
    void *pool;
    size_t pool_bytes;
    uint64_t pool_inode, count;
    awp_slot samples;
} awp_sensor;

/* Opens or makes the link, whether or not awp-edge runs. */
bool awp_sensor_open(awp_sensor *sensor, const char *name, int64_t timeout_ns);
/* Publishes a copy of the array, and never waits. The capture time is from awp_now_ns.
 * Memory is mapped or unmapped only when awp-edge has come or gone. */
bool awp_sensor_write(awp_sensor *sensor, const awp_array *array, int64_t captured_ns);
void awp_sensor_close(awp_sensor *sensor);

#ifdef __cplusplus
}
#endif

#endif
