/* The other end of this file is hal/link/sensor.go. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "awp_sensor.h"

#include <linux/futex.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "awp_link_private.h"

enum { TYPE_TEXT_BYTES = 48, REFUSAL_BYTES = 128 };

bool awp_sensor_open(awp_sensor *sensor, const char *name, int64_t timeout_ns) {
    *sensor = (awp_sensor){0};
    return awp_link_open(&sensor->link, name, AWP_LINK_SENSOR, timeout_ns);
}

static void drop_pool(awp_sensor *sensor) {
    if (sensor->pool) munmap(sensor->pool, sensor->pool_bytes);
    sensor->pool = NULL;
}

/* Learns what awp-edge wants now, and maps the slot for it. */
static bool join(awp_sensor *sensor) {
    awp_link *link = &sensor->link;
    awp_link_array next, *wanted = &sensor->wanted;
    size_t rest;
    int64_t now = awp_now_ns();
    if (awp_slot_read(&link->in, &next, sizeof next, NULL, 0, &rest) == AWP_OK) {
        *wanted = next;
        wanted->dtype[sizeof wanted->dtype - 1] = 0;
        link->heard_ns = next.time_ns < now ? next.time_ns : now;
    }
    bool gone = wanted->pool_inode == 0 || now - link->heard_ns > link->timeout_ns;
    if (gone || wanted->pool_inode != sensor->pool_inode) drop_pool(sensor);
    if (gone) return awp_link_fail(link, "awp-edge is not running, or is silent", 0);
    if (wanted->rank < 1 || wanted->rank > AWP_MAX_RANK || wanted->shape[0] == 0)
        return awp_link_fail(link, awp_describe(AWP_CORRUPT), 0);
    if (sensor->pool) return true;
    sensor->pool_inode = wanted->pool_inode;
    sensor->pool = awp_link_map_pool(link, wanted->pool_inode, &sensor->pool_bytes);
    if (!sensor->pool) return false;
    awp_result result = awp_slot_open_writer(&sensor->samples, sensor->pool, sensor->pool_bytes);
    if (result != AWP_OK) drop_pool(sensor);
    return result == AWP_OK || awp_link_fail(link, awp_describe(result), 0);
}

static bool matches(const awp_array *array, const awp_link_array *wanted) {
    if (strcmp(array->dtype, wanted->dtype) != 0 || array->rank != wanted->rank) return false;
    for (size_t axis = 1; axis < array->rank; axis++)
        if (array->shape[axis] != wanted->shape[axis]) return false;
    size_t rows = array->shape[0];
    return rows == wanted->shape[0] || (wanted->ragged && rows >= 1 && rows < wanted->shape[0]);
}

static void spell(char text[TYPE_TEXT_BYTES], const awp_array *array) {
    int used = snprintf(text, TYPE_TEXT_BYTES, "%.16s[", array->dtype);
    for (size_t axis = 0; axis < array->rank && axis < AWP_MAX_RANK && used < TYPE_TEXT_BYTES; axis++)
        used += snprintf(text + used, (size_t)(TYPE_TEXT_BYTES - used), axis ? " %zu" : "%zu", array->shape[axis]);
    if (used < TYPE_TEXT_BYTES) snprintf(text + used, (size_t)(TYPE_TEXT_BYTES - used), array->rank > AWP_MAX_RANK ? " ...]" : "]");
}

/* Tells awp-edge too, so that its status says why the sensor is stale. */
static bool refuse_array(awp_sensor *sensor, const awp_array *array) {
    const awp_link_array *wanted = &sensor->wanted;
    const uint32_t *shape = wanted->shape;
    char given[TYPE_TEXT_BYTES], configured[TYPE_TEXT_BYTES], reason[REFUSAL_BYTES] = {0};
    spell(given, array);
    spell(configured, &(awp_array){NULL, wanted->dtype, wanted->rank, {shape[0], shape[1], shape[2], shape[3]}});
    snprintf(reason, sizeof reason, "got %s, but the sensor is %s", given, configured);
    awp_slot_write(&sensor->link.out, reason, sizeof reason, NULL, 0);
    sensor->mismatched = true;
    return awp_link_fail(&sensor->link, reason, 0);
}

bool awp_sensor_write(awp_sensor *sensor, const awp_array *array, int64_t captured_ns) {
    awp_link *link = &sensor->link;
    const awp_link_array *wanted = &sensor->wanted;
    sensor->mismatched = false;
    if (!link->page) return awp_link_fail(link, "it is not open", 0);
    if (!join(sensor)) return false;
    if (!matches(array, wanted)) return refuse_array(sensor, array);
    awp_link_sample head = {++sensor->count, captured_ns};
    size_t bytes = wanted->bytes / wanted->shape[0] * array->shape[0];
    awp_result result = awp_slot_write(&sensor->samples, &head, sizeof head, array->data, bytes);
    if (result != AWP_OK) return awp_link_fail(link, awp_describe(result), 0);
    __atomic_add_fetch(&link->page->runtime_bell, 1, __ATOMIC_SEQ_CST);
    syscall(SYS_futex, &link->page->runtime_bell, FUTEX_WAKE, 1, NULL, NULL, 0);
    return true;
}

void awp_sensor_close(awp_sensor *sensor) {
    drop_pool(sensor);
    awp_link_close(&sensor->link);
}
