/* Topics: their layout, readers, writers and wake-ups.
 *
 * Every full fence here stands between a store and a load of what the other side stores, so that at
 * least one side sees the other: a pin against the next frame, and a sleeper against a new frame. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "awp_edge.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { MAX_PAYLOAD_BYTES = 1 << 30, MAX_READERS = 256, DEFAULT_QUOTA = 3, MIN_RING_ROOM = 256 << 10 };
enum { NS_PER_S = 1000000000 };

static uint32_t load(const uint32_t *word) { return __atomic_load_n(word, __ATOMIC_ACQUIRE); }
static void store(uint32_t *word, uint32_t value) { __atomic_store_n(word, value, __ATOMIC_RELEASE); }
static void full_fence(void) { __atomic_thread_fence(__ATOMIC_SEQ_CST); }

const char *awp_describe(awp_result result) {
    switch (result) {
    case AWP_OK: return "success";
    case AWP_EMPTY: return "there is no unread frame";
    case AWP_ENDED: return "the channel has ended";
    case AWP_FULL: return "the ring is full";
    case AWP_QUOTA: return "this reader holds its whole quota of borrowed frames";
    case AWP_TOO_LARGE: return "the record is larger than its buffer";
    case AWP_CORRUPT: return "the peer corrupted shared memory";
    case AWP_GEOMETRY: return "the memory has the wrong size or alignment";
    case AWP_VERSION: return "the layout is of a version that this library does not know";
    }
    return "unknown result";
}

int64_t awp_now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * NS_PER_S + now.tv_nsec;
}

size_t awp_topic_plan(awp_layout *layout) {
    awp_layout plan = {{'A', 'W', 'P', 'T'}, AWP_LAYOUT_VERSION, layout->kind, layout->max_payload_bytes,
                       layout->max_readers ? layout->max_readers : 1, 0, 0, 0, 0};
    if (plan.max_payload_bytes == 0 || plan.max_payload_bytes > MAX_PAYLOAD_BYTES || plan.max_readers > MAX_READERS)
        return 0;
    size_t record = sizeof(awp_header) + plan.max_payload_bytes;
    if (plan.kind == AWP_SLOT) {
        plan.body_bytes = (uint32_t)awp_slot_bytes(record);
    } else if (plan.kind == AWP_RING && plan.max_readers == 1) {
        plan.body_bytes = (uint32_t)awp_ring_bytes(record + 8 > MIN_RING_ROOM ? record + 8 : MIN_RING_ROOM);
    } else if (plan.kind == AWP_POOL && layout->quota <= AWP_MAX_QUOTA) {
        plan.quota = layout->quota ? layout->quota : DEFAULT_QUOTA;
        plan.body_bytes = (uint32_t)awp_slot_bytes(sizeof(awp_header));
        plan.buffers = plan.max_readers * plan.quota + 2;
        plan.buffer_stride = (plan.max_payload_bytes + AWP_PAGE_BYTES - 1) / AWP_PAGE_BYTES * AWP_PAGE_BYTES;
    } else {
        return 0;
    }
    *layout = plan;
    if (plan.kind == AWP_POOL) return AWP_PAGE_BYTES + (size_t)plan.buffers * plan.buffer_stride;
    return AWP_BODY_OFFSET + (size_t)plan.body_bytes;
}

void awp_topic_format(void *memory, const awp_layout *layout) {
    memset(memory, 0, AWP_BODY_OFFSET + (size_t)layout->body_bytes);
    memcpy(memory, layout, sizeof *layout);
}

awp_result awp_topic_layout(awp_layout *layout, const void *memory, size_t bytes) {
    if (bytes < AWP_BODY_OFFSET) return AWP_GEOMETRY;
    memcpy(layout, memory, sizeof *layout);
    if (memcmp(layout->magic, "AWPT", 4) != 0) return AWP_CORRUPT;
    if (layout->version != AWP_LAYOUT_VERSION) return AWP_VERSION;
    size_t needed = awp_topic_plan(layout);
    return needed == 0 ? AWP_CORRUPT : needed > bytes ? AWP_GEOMETRY : AWP_OK;
}

static unsigned char *pool_buffer(unsigned char *memory, const awp_layout *layout, size_t index) {
    return memory + AWP_PAGE_BYTES + index * layout->buffer_stride;
}

static void wake_sleeper(awp_port *port) {
    store(&port->asleep, 0);
    syscall(SYS_futex, &port->asleep, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

awp_result awp_reader_open(awp_reader *reader, void *memory, size_t bytes, awp_port *port) {
    *reader = (awp_reader){.memory = memory, .port = port};
    awp_result result = awp_topic_layout(&reader->layout, memory, bytes);
    if (result != AWP_OK) return result;
    if (reader->layout.kind == AWP_POOL && !port) return AWP_GEOMETRY;
    unsigned char *body = reader->memory + AWP_BODY_OFFSET;
    if (reader->layout.kind == AWP_RING) return awp_ring_open_reader(&reader->ring, body, reader->layout.body_bytes);
    return awp_slot_open_reader(&reader->slot, body, reader->layout.body_bytes);
}

static bool has_ended(const awp_reader *reader) { return reader->port && load(&reader->port->ended); }

static bool predates_subscription(const awp_reader *reader, const awp_header *header) {
    return header->seq < reader->first_seq || header->ts_mono_ns < reader->origin_ns;
}

unsigned awp_reader_vacant_pins(const awp_reader *reader) {
    unsigned vacant = 0;
    for (uint32_t pin = 0; pin < reader->layout.quota; pin++) vacant += load(&reader->port->pins[pin]) == 0;
    return vacant;
}

/* Pins the latest buffer. If the writer moves on meanwhile, the next call finds a newer one. */
static awp_result borrow(awp_reader *reader, awp_frame *frame) {
    size_t nothing;
    awp_result result = awp_slot_read(&reader->slot, &frame->header, sizeof(awp_header), NULL, 0, &nothing);
    if (result == AWP_EMPTY && reader->is_waiting) {
        frame->header = reader->waiting;
        result = AWP_OK;
    }
    reader->is_waiting = false;
    if (result != AWP_OK) return result;
    const awp_header *header = &frame->header;
    if (header->buffer >= reader->layout.buffers || header->payload_bytes > reader->layout.max_payload_bytes)
        return AWP_CORRUPT;
    if (predates_subscription(reader, header)) return AWP_EMPTY;

    uint32_t *pins = reader->port->pins, pin = 0;
    while (pin < reader->layout.quota && load(&pins[pin]) != 0) pin++;
    if (pin == reader->layout.quota) {
        reader->waiting = *header;
        reader->is_waiting = true;
        return AWP_QUOTA;
    }
    store(&pins[pin], header->buffer + 1u);
    full_fence();
    if (!awp_slot_current(&reader->slot) || has_ended(reader)) {
        store(&pins[pin], 0);
        return AWP_EMPTY;
    }
    frame->payload = pool_buffer(reader->memory, &reader->layout, header->buffer);
    frame->pin = (int)pin;
    return AWP_OK;
}

static awp_result copy_out(awp_reader *reader, awp_frame *frame, void *buffer, size_t room) {
    awp_header *header = &frame->header;
    bool is_ring = reader->layout.kind == AWP_RING;
    if (!is_ring && room < reader->layout.max_payload_bytes) return AWP_TOO_LARGE;
    size_t bytes = 0;
    awp_result result = is_ring ? awp_ring_read(&reader->ring, header, sizeof *header, buffer, room, &bytes)
                                : awp_slot_read(&reader->slot, header, sizeof *header, buffer, room, &bytes);
    if (bytes > reader->layout.max_payload_bytes) return AWP_CORRUPT;
    if (result != AWP_OK) return result;
    if (header->payload_bytes != bytes || (header->flags & (AWP_RESYNC | AWP_KEYFRAME)) == AWP_RESYNC)
        return AWP_CORRUPT;
    frame->payload = buffer;
    return !is_ring && predates_subscription(reader, header) ? AWP_EMPTY : AWP_OK;
}

static int64_t wrapping_subtract(int64_t a, int64_t b) { return (int64_t)((uint64_t)a - (uint64_t)b); }

awp_result awp_reader_take(awp_reader *reader, awp_frame *frame, void *buffer, size_t room) {
    bool ended = has_ended(reader); /* loaded first, so that a ring's last frames are not missed */
    frame->pin = -1;
    if (ended && reader->layout.kind != AWP_RING) return AWP_ENDED;
    awp_result result = reader->layout.kind == AWP_POOL ? borrow(reader, frame) : copy_out(reader, frame, buffer, room);
    if (result != AWP_OK) return result == AWP_EMPTY && ended ? AWP_ENDED : result;

    awp_header *header = &frame->header;
    header->flags &= AWP_KEYFRAME | AWP_END_OF_BURST | AWP_RESYNC;
    if (!reader->started && (header->flags & AWP_KEYFRAME)) header->flags |= AWP_RESYNC;
    reader->started = true;
    header->seq += reader->seq_offset;
    header->ts_mono_ns = wrapping_subtract(header->ts_mono_ns, reader->origin_ns);
    if (header->fields & AWP_HAS_SEND_TIME) header->ts_send_ns = wrapping_subtract(header->ts_send_ns, reader->origin_ns);
    return AWP_OK;
}

void awp_reader_release(awp_reader *reader, awp_frame *frame) {
    if (frame->pin >= 0) store(&reader->port->pins[frame->pin], 0);
    frame->pin = -1;
}

static bool worth_taking(const awp_reader *reader) {
    bool unread = reader->layout.kind == AWP_RING ? awp_ring_ready(&reader->ring) : awp_slot_ready(&reader->slot);
    return unread || reader->is_waiting || has_ended(reader);
}

awp_result awp_reader_wait(awp_reader *reader, int64_t spin_ns, int64_t timeout_ns) {
    enum { POLLS_PER_CLOCK = 512 }; /* reading the clock takes as long as a frame takes to arrive */
    if (!reader->port || spin_ns > timeout_ns) spin_ns = timeout_ns;
    int64_t start = awp_now_ns(), spent = 0;
    for (; spent < spin_ns; spent = awp_now_ns() - start)
        for (int poll = 0; poll < POLLS_PER_CLOCK; poll++)
            if (worth_taking(reader)) return AWP_OK;
    for (; spent < timeout_ns; spent = awp_now_ns() - start) {
        store(&reader->port->asleep, 1);
        full_fence();
        if (worth_taking(reader)) return AWP_OK;
        struct timespec left = {(timeout_ns - spent) / NS_PER_S, (timeout_ns - spent) % NS_PER_S};
        if (syscall(SYS_futex, &reader->port->asleep, FUTEX_WAIT, 1, &left, NULL, 0) != 0 && errno != EAGAIN) break;
        if (worth_taking(reader)) return AWP_OK;
    }
    return worth_taking(reader) ? AWP_OK : AWP_EMPTY;
}

awp_result awp_reader_arm(awp_reader *reader, int doorbell) {
    if (!reader->port) return AWP_GEOMETRY;
    char chimes[64];
    if (recv(doorbell, chimes, sizeof chimes, MSG_DONTWAIT) == 0) awp_reader_end(reader);
    __atomic_fetch_add(&reader->port->wake_me, 1, __ATOMIC_RELAXED);
    full_fence();
    return worth_taking(reader) ? AWP_OK : AWP_EMPTY;
}

void awp_reader_end(awp_reader *reader) {
    if (!reader->port) return;
    store(&reader->port->ended, 1);
    full_fence();
    wake_sleeper(reader->port);
}

awp_result awp_writer_open(awp_writer *writer, void *memory, size_t bytes, awp_peer *peers, size_t peer_count) {
    *writer = (awp_writer){.memory = memory, .peers = peers, .peer_count = peer_count, .latest = -1, .loaned = -1};
    awp_result result = awp_topic_layout(&writer->layout, memory, bytes);
    if (result != AWP_OK) return result;
    if (peer_count > writer->layout.max_readers) return AWP_GEOMETRY;
    unsigned char *body = writer->memory + AWP_BODY_OFFSET;
    if (writer->layout.kind == AWP_RING) return awp_ring_open_writer(&writer->ring, body, writer->layout.body_bytes);

    awp_slot previous;
    awp_header header;
    size_t nothing;
    if (writer->layout.kind == AWP_POOL && awp_slot_open_reader(&previous, body, writer->layout.body_bytes) == AWP_OK &&
        awp_slot_read(&previous, &header, sizeof header, NULL, 0, &nothing) == AWP_OK)
        writer->latest = header.buffer;
    return awp_slot_open_writer(&writer->slot, body, writer->layout.body_bytes);
}

static void wake_readers(awp_writer *writer) {
    full_fence();
    for (size_t i = 0; i < writer->peer_count; i++) {
        awp_peer *peer = &writer->peers[i];
        if (load(&peer->port->asleep)) wake_sleeper(peer->port);
        uint32_t asked = load(&peer->port->wake_me);
        /* A full socket has rung already, and a closed one has nobody to wake. */
        if (asked != peer->rung && peer->doorbell >= 0) (void)send(peer->doorbell, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
        peer->rung = asked;
    }
}

/* Each pin is loaded once, so the readers cannot make every buffer seem busy. */
static int pick_buffer(const awp_writer *writer) {
    bool busy[MAX_READERS * AWP_MAX_QUOTA + 2];
    uint32_t buffers = writer->layout.buffers;
    memset(busy, 0, buffers);
    if ((uint32_t)writer->latest < buffers) busy[writer->latest] = true;
    for (size_t i = 0; i < writer->peer_count; i++)
        for (uint32_t pin = 0; pin < writer->layout.quota; pin++) {
            uint32_t pinned = load(&writer->peers[i].port->pins[pin]) - 1;
            if (pinned < buffers) busy[pinned] = true;
        }
    int index = 0;
    while (busy[index]) index++;
    return index;
}

void *awp_writer_loan(awp_writer *writer) {
    if (writer->layout.kind != AWP_POOL) return NULL;
    if (writer->loaned < 0) writer->loaned = pick_buffer(writer);
    return pool_buffer(writer->memory, &writer->layout, (size_t)writer->loaned);
}

awp_result awp_writer_commit(awp_writer *writer, const awp_header *header) {
    if (writer->loaned < 0) return AWP_EMPTY;
    if (header->payload_bytes > writer->layout.max_payload_bytes) return AWP_TOO_LARGE;
    awp_header named = *header;
    named.buffer = (uint16_t)writer->loaned;
    writer->latest = writer->loaned;
    writer->loaned = -1;
    awp_result result = awp_slot_write(&writer->slot, &named, sizeof named, NULL, 0);
    wake_readers(writer);
    return result;
}

awp_result awp_writer_publish(awp_writer *writer, const awp_header *header, const void *payload) {
    size_t bytes = header->payload_bytes;
    if (bytes > writer->layout.max_payload_bytes) return AWP_TOO_LARGE;
    if (writer->layout.kind == AWP_POOL) {
        void *loan = awp_writer_loan(writer);
        if (bytes > 0) memcpy(loan, payload, bytes);
        return awp_writer_commit(writer, header);
    }
    awp_result result = writer->layout.kind == AWP_RING
                            ? awp_ring_write(&writer->ring, header, sizeof *header, payload, bytes)
                            : awp_slot_write(&writer->slot, header, sizeof *header, payload, bytes);
    if (result == AWP_OK) wake_readers(writer);
    return result;
}
