/* Slots and rings. The ordering pairs are those of the Go package ringbuf:
 *   A  an even version or a cursor is released, and the other end acquires it.
 *   B  the fences of a slot: a reader that saw any byte of a later write then sees its odd version. */
#include "awp_edge.h"

#include <string.h>

enum { CACHE_LINE = 64, LINE_PAIR = 128 };
enum { CELL_LENGTH = 8, CELL_RECORD = 16, READ_ATTEMPTS = 4 };
enum { RING_WRITTEN = 0, RING_CONSUMED = 128, RING_DATA = 256, ENTRY_PREFIX = 8 };

static size_t round_up(size_t n, size_t unit) { return (n + unit - 1) & ~(unit - 1); }

static uint64_t *word(unsigned char *memory, size_t offset) { return (uint64_t *)(void *)(memory + offset); }

static uint32_t *cell_length(unsigned char *cell) { return (uint32_t *)(void *)(cell + CELL_LENGTH); }

static uint64_t acquire(unsigned char *memory, size_t offset) {
    return __atomic_load_n(word(memory, offset), __ATOMIC_ACQUIRE); /* A */
}

static void release(unsigned char *memory, size_t offset, uint64_t value) {
    __atomic_store_n(word(memory, offset), value, __ATOMIC_RELEASE); /* A */
}

/* Unlike memcpy, it takes NULL for nothing. */
static void copy(void *to, const void *from, size_t bytes) {
    if (bytes > 0) memcpy(to, from, bytes);
}

static bool after(uint64_t a, uint64_t b) { return a != 0 && (b == 0 || (int64_t)(a - b) > 0); }

static uint64_t find_newest(const awp_slot *slot, unsigned *index) {
    uint64_t first = acquire(slot->cells[0], 0), second = acquire(slot->cells[1], 0);
    if (first & 1) first = 0;
    *index = !(second & 1) && after(second, first);
    return *index ? second : first;
}

size_t awp_slot_bytes(size_t max_record_bytes) { return 2 * round_up(CELL_RECORD + max_record_bytes, LINE_PAIR); }

awp_result awp_slot_open_reader(awp_slot *slot, const void *memory, size_t bytes) {
    if (bytes == 0 || bytes % (2 * LINE_PAIR) != 0 || (uintptr_t)memory % 8 != 0) return AWP_GEOMETRY;
    unsigned char *cells = (unsigned char *)(uintptr_t)memory;
    *slot = (awp_slot){.cells = {cells, cells + bytes / 2}, .record_room = bytes / 2 - CELL_RECORD};
    return AWP_OK;
}

awp_result awp_slot_open_writer(awp_slot *slot, void *memory, size_t bytes) {
    awp_result result = awp_slot_open_reader(slot, memory, bytes);
    if (result == AWP_OK) slot->version = find_newest(slot, &slot->newest);
    return result;
}

awp_result awp_slot_write(awp_slot *slot, const void *head, size_t head_bytes, const void *body, size_t body_bytes) {
    if (head_bytes > slot->record_room || body_bytes > slot->record_room - head_bytes) return AWP_TOO_LARGE;
    slot->newest ^= 1;
    slot->version += 2;
    if (slot->version == 0) slot->version = 2;
    unsigned char *cell = slot->cells[slot->newest];
    release(cell, 0, slot->version - 1);
    __atomic_thread_fence(__ATOMIC_RELEASE); /* B */
    copy(cell + CELL_RECORD + head_bytes, body, body_bytes);
    copy(cell + CELL_RECORD, head, head_bytes);
    __atomic_store_n(cell_length(cell), (uint32_t)(head_bytes + body_bytes), __ATOMIC_RELAXED);
    release(cell, 0, slot->version);
    return AWP_OK;
}

bool awp_slot_ready(const awp_slot *slot) {
    /* Polling each cell's second line too fetches a small record's two lines together. */
    (void)*(volatile uint64_t *)word(slot->cells[0], CACHE_LINE);
    (void)*(volatile uint64_t *)word(slot->cells[1], CACHE_LINE);
    unsigned index;
    return after(find_newest(slot, &index), slot->version);
}

awp_result awp_slot_read(awp_slot *slot, void *head, size_t head_bytes, void *body, size_t body_room,
                         size_t *body_bytes) {
    for (int attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
        unsigned index;
        uint64_t version = find_newest(slot, &index);
        if (!after(version, slot->version)) break;
        unsigned char *cell = slot->cells[index];
        size_t length = __atomic_load_n(cell_length(cell), __ATOMIC_RELAXED);
        bool fits = length <= slot->record_room && length >= head_bytes && length - head_bytes <= body_room;
        if (fits) {
            copy(head, cell + CELL_RECORD, head_bytes);
            copy(body, cell + CELL_RECORD + head_bytes, length - head_bytes);
        }
        __atomic_thread_fence(__ATOMIC_ACQUIRE); /* B */
        if (acquire(cell, 0) != version) continue;
        slot->version = version;
        *body_bytes = fits ? length - head_bytes : 0;
        return fits ? AWP_OK : AWP_CORRUPT;
    }
    return AWP_EMPTY;
}

bool awp_slot_current(const awp_slot *slot) {
    uint64_t next_begun = slot->version + 1;
    return !after(acquire(slot->cells[0], 0), next_begun) && !after(acquire(slot->cells[1], 0), next_begun);
}

size_t awp_ring_bytes(size_t room) {
    size_t size = LINE_PAIR;
    while (size < room && size <= SIZE_MAX / 4) size *= 2;
    return RING_DATA + size;
}

static awp_result open_ring(awp_ring *ring, unsigned char *memory, size_t bytes, size_t own_cursor) {
    if (bytes < RING_DATA || bytes != awp_ring_bytes(bytes - RING_DATA) || (uintptr_t)memory % 8 != 0)
        return AWP_GEOMETRY;
    *ring = (awp_ring){.memory = memory, .size = bytes - RING_DATA, .cursor = acquire(memory, own_cursor)};
    return AWP_OK;
}

awp_result awp_ring_open_writer(awp_ring *ring, void *memory, size_t bytes) {
    return open_ring(ring, memory, bytes, RING_WRITTEN);
}

awp_result awp_ring_open_reader(awp_ring *ring, void *memory, size_t bytes) {
    return open_ring(ring, memory, bytes, RING_CONSUMED);
}

static bool possible(const awp_ring *ring, uint64_t written, uint64_t consumed) {
    return written - consumed <= ring->size && (written | consumed) % 8 == 0;
}

static void put(awp_ring *ring, uint64_t cursor, const void *from, size_t bytes) {
    size_t start = cursor & (ring->size - 1), first = bytes < ring->size - start ? bytes : ring->size - start;
    copy(ring->memory + RING_DATA + start, from, first);
    if (first < bytes) copy(ring->memory + RING_DATA, (const char *)from + first, bytes - first);
}

static void get(const awp_ring *ring, uint64_t cursor, void *to, size_t bytes) {
    size_t start = cursor & (ring->size - 1), first = bytes < ring->size - start ? bytes : ring->size - start;
    copy(to, ring->memory + RING_DATA + start, first);
    if (first < bytes) copy((char *)to + first, ring->memory + RING_DATA, bytes - first);
}

awp_result awp_ring_write(awp_ring *ring, const void *head, size_t head_bytes, const void *body, size_t body_bytes) {
    size_t room = ring->size - ENTRY_PREFIX;
    if (head_bytes > room || body_bytes > room - head_bytes) return AWP_TOO_LARGE;
    uint64_t length = head_bytes + body_bytes, consumed = acquire(ring->memory, RING_CONSUMED);
    size_t entry = ENTRY_PREFIX + round_up(length, 8);
    if (!possible(ring, ring->cursor, consumed)) return AWP_CORRUPT;
    if (ring->cursor - consumed + entry > ring->size) return AWP_FULL;
    put(ring, ring->cursor, &length, ENTRY_PREFIX);
    put(ring, ring->cursor + ENTRY_PREFIX, head, head_bytes);
    put(ring, ring->cursor + ENTRY_PREFIX + head_bytes, body, body_bytes);
    ring->cursor += entry;
    release(ring->memory, RING_WRITTEN, ring->cursor);
    return AWP_OK;
}

bool awp_ring_ready(const awp_ring *ring) { return acquire(ring->memory, RING_WRITTEN) != ring->cursor; }

awp_result awp_ring_read(awp_ring *ring, void *head, size_t head_bytes, void *body, size_t body_room,
                         size_t *body_bytes) {
    uint64_t written = acquire(ring->memory, RING_WRITTEN), length;
    if (!possible(ring, written, ring->cursor)) return AWP_CORRUPT;
    if (written == ring->cursor) return AWP_EMPTY;
    length = acquire(ring->memory, RING_DATA + (ring->cursor & (ring->size - 1)));
    if (length > written - ring->cursor - ENTRY_PREFIX || length < head_bytes) return AWP_CORRUPT;
    *body_bytes = length - head_bytes;
    if (*body_bytes > body_room) return AWP_TOO_LARGE;
    get(ring, ring->cursor + ENTRY_PREFIX, head, head_bytes);
    get(ring, ring->cursor + ENTRY_PREFIX + head_bytes, body, *body_bytes);
    ring->cursor += ENTRY_PREFIX + round_up(length, 8);
    release(ring->memory, RING_CONSUMED, ring->cursor);
    return AWP_OK;
}
