/* The shared-memory layouts of awp-edge, for C11 and C++11 on Linux.
 *
 * docs/bindings/shm.md defines the bytes, and docs/c.md is the manual. The caller maps the memory
 * and owns every struct. Nothing here allocates or locks, and only the two waits block.
 * A struct belongs to one thread at a time. Its fields are private unless they have a comment. */
#ifndef AWP_EDGE_H
#define AWP_EDGE_H

#include <assert.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum awp_result {
    AWP_OK = 0,
    AWP_EMPTY,     /* nothing unread, or the wait ended first */
    AWP_ENDED,     /* the channel is over */
    AWP_FULL,      /* the ring has no room until its reader moves on */
    AWP_QUOTA,     /* every pin is in use: release a frame */
    AWP_TOO_LARGE, /* the record could never fit */
    AWP_CORRUPT,   /* no correct peer would have written this */
    AWP_GEOMETRY,  /* memory of the wrong size or alignment */
    AWP_VERSION    /* a layout that this library does not know */
} awp_result;

const char *awp_describe(awp_result result);

/* CLOCK_MONOTONIC, the clock of every time in shared memory. */
int64_t awp_now_ns(void);

/* ---- Layouts ---- */

enum { AWP_LAYOUT_VERSION = 1, AWP_MAX_QUOTA = 16, AWP_BODY_OFFSET = 128, AWP_PAGE_BYTES = 4096 };
enum { AWP_SLOT = 1, AWP_POOL = 2, AWP_RING = 3 };
enum { AWP_KEYFRAME = 1, AWP_END_OF_BURST = 2, AWP_RESYNC = 8 };
enum { AWP_HAS_TICK = 1, AWP_HAS_SIM_TIME = 2, AWP_HAS_SEND_TIME = 4 };

typedef struct awp_header {
    uint64_t seq;
    int64_t ts_mono_ns;
    int64_t ts_send_ns;
    uint64_t tick;
    int64_t ts_sim_ns;
    uint32_t payload_bytes;
    uint8_t flags;  /* AWP_KEYFRAME and so on */
    uint8_t fields; /* AWP_HAS_TICK and so on */
    uint16_t buffer;
} awp_header;

typedef struct awp_layout {
    char magic[4];
    uint32_t version;
    uint32_t kind; /* AWP_SLOT, AWP_POOL or AWP_RING */
    uint32_t max_payload_bytes;
    uint32_t max_readers;
    uint32_t quota;
    uint32_t body_bytes;
    uint32_t buffers;
    uint32_t buffer_stride;
} awp_layout;

typedef struct awp_port {
    char magic[4];
    uint32_t version;
    uint32_t wake_me;
    uint32_t asleep;
    uint32_t ended;
    uint32_t reserved[27];
    uint32_t pins[32];
} awp_port;

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the layouts are little-endian");
static_assert(sizeof(awp_header) == 48 && offsetof(awp_header, ts_mono_ns) == 8 &&
                  offsetof(awp_header, ts_send_ns) == 16 && offsetof(awp_header, tick) == 24 &&
                  offsetof(awp_header, ts_sim_ns) == 32 && offsetof(awp_header, payload_bytes) == 40 &&
                  offsetof(awp_header, flags) == 44 && offsetof(awp_header, fields) == 45 &&
                  offsetof(awp_header, buffer) == 46,
              "frame header");
static_assert(sizeof(awp_layout) == 36 && offsetof(awp_layout, kind) == 8 &&
                  offsetof(awp_layout, max_payload_bytes) == 12 && offsetof(awp_layout, quota) == 20 &&
                  offsetof(awp_layout, body_bytes) == 24 && offsetof(awp_layout, buffer_stride) == 32,
              "topic");
static_assert(sizeof(awp_port) == 256 && offsetof(awp_port, wake_me) == 8 && offsetof(awp_port, asleep) == 12 &&
                  offsetof(awp_port, ended) == 16 && offsetof(awp_port, pins) == 128,
              "port");

/* ---- Slots and rings over plain bytes, which start zeroed and 8-byte aligned ----
 *
 * A record is a head and then a body, either of which may be empty. A read fills the whole head,
 * and gives the body's length. A writer continues where an earlier one stopped or died. */

typedef struct awp_slot {
    unsigned char *cells[2];
    size_t record_room;
    uint64_t version; /* of the last record written or taken */
    unsigned newest;
} awp_slot;

size_t awp_slot_bytes(size_t max_record_bytes);
awp_result awp_slot_open_writer(awp_slot *slot, void *memory, size_t bytes);
awp_result awp_slot_write(awp_slot *slot, const void *head, size_t head_bytes, const void *body, size_t body_bytes);
/* The record already in the slot counts as unread. */
awp_result awp_slot_open_reader(awp_slot *slot, const void *memory, size_t bytes);
bool awp_slot_ready(const awp_slot *slot);
/* Takes the newest record. Head and body may be overwritten whatever the result. */
awp_result awp_slot_read(awp_slot *slot, void *head, size_t head_bytes, void *body, size_t body_room,
                         size_t *body_bytes);
/* Whether nothing has been published since the record last read. */
bool awp_slot_current(const awp_slot *slot);

typedef struct awp_ring {
    unsigned char *memory;
    size_t size;
    uint64_t cursor;
} awp_ring;

size_t awp_ring_bytes(size_t room);
awp_result awp_ring_open_writer(awp_ring *ring, void *memory, size_t bytes);
awp_result awp_ring_write(awp_ring *ring, const void *head, size_t head_bytes, const void *body, size_t body_bytes);
awp_result awp_ring_open_reader(awp_ring *ring, void *memory, size_t bytes);
bool awp_ring_ready(const awp_ring *ring);
/* Takes the oldest record. After AWP_TOO_LARGE it is still there, and body_bytes says what it needs. */
awp_result awp_ring_read(awp_ring *ring, void *head, size_t head_bytes, void *body, size_t body_room,
                         size_t *body_bytes);

/* ---- Topics: frames in a slot, a pool or a ring ---- */

/* Completes a layout from its kind, max_payload_bytes and, for a pool, max_readers and quota.
 * Returns the size of the topic, or 0 for an impossible one. */
size_t awp_topic_plan(awp_layout *layout);
/* Lays an empty topic over memory of that size. */
void awp_topic_format(void *memory, const awp_layout *layout);
/* Copies out and checks the layout of an existing topic. */
awp_result awp_topic_layout(awp_layout *layout, const void *memory, size_t bytes);

typedef struct awp_frame {
    awp_header header;   /* on the session's clock and seq */
    const void *payload; /* the caller's buffer, or a lent one */
    int pin;             /* -1 unless the payload is lent */
} awp_frame;

typedef struct awp_reader {
    awp_layout layout;   /* read-only */
    int64_t origin_ns;   /* these three come from the handshake; set them after opening */
    uint64_t seq_offset;
    uint64_t first_seq;
    unsigned char *memory;
    awp_port *port;
    awp_slot slot;
    awp_ring ring;
    awp_header waiting;
    bool is_waiting, started;
} awp_reader;

/* A ring's memory must be writable. Port may be NULL except for a pool; the reader then cannot sleep. */
awp_result awp_reader_open(awp_reader *reader, void *memory, size_t bytes, awp_port *port);
/* Takes an unread frame: a slot's or pool's newest, a ring's oldest. A pool lends the payload until
 * awp_reader_release and needs no buffer. The others copy it to buffer: layout.max_payload_bytes suffice. */
awp_result awp_reader_take(awp_reader *reader, awp_frame *frame, void *buffer, size_t room);
/* Any thread may call it. It does nothing for a payload that is not lent. */
void awp_reader_release(awp_reader *reader, awp_frame *frame);
/* How many more frames the reader may borrow. */
unsigned awp_reader_vacant_pins(const awp_reader *reader);
/* Spins for spin_ns and then sleeps, for timeout_ns in all. AWP_OK means that awp_reader_take is worth
 * calling. AWP_EMPTY means a timeout or a signal. A writer that is killed wakes nobody. */
awp_result awp_reader_wait(awp_reader *reader, int64_t spin_ns, int64_t timeout_ns);
/* What a timed wait has learnt of one channel. Start it zeroed. */
typedef struct awp_rhythm {
    int64_t arrivals_ns[8]; /* of frames that were waited for, oldest first */
    int64_t lead_ns;        /* it spins from this long before a frame is due until as long after */
} awp_rhythm;
/* awp_reader_wait for a periodic channel. It sleeps until just before the next frame is due, and returns AWP_EMPTY,
 * so that the caller can warm its caches. The next call spins through that moment, for at most 2 ms and a third of
 * the period, and then sleeps again. A frame at any other time wakes it as usual. */
awp_result awp_reader_wait_timed(awp_reader *reader, awp_rhythm *rhythm, int64_t timeout_ns);
/* For poll or epoll: empties the doorbell and asks for a ring. AWP_EMPTY means wait until it is readable. */
awp_result awp_reader_arm(awp_reader *reader, int doorbell);
/* Ends the channel from this side, and wakes a sleeping awp_reader_wait. Any thread may call it. */
void awp_reader_end(awp_reader *reader);

/* A reader, as its writer sees it. */
typedef struct awp_peer {
    awp_port *port; /* may be mapped read-only if that reader never sleeps on the futex */
    int doorbell;   /* or -1 */
    uint32_t rung;  /* start it at 0 */
} awp_peer;

typedef struct awp_writer {
    awp_layout layout; /* read-only */
    unsigned char *memory;
    awp_peer *peers;
    size_t peer_count;
    awp_slot slot;
    awp_ring ring;
    int latest, loaned;
} awp_writer;

/* Peers are the readers to wake, and whose pins to honour. The array stays the caller's. */
awp_result awp_writer_open(awp_writer *writer, void *memory, size_t bytes, awp_peer *peers, size_t peer_count);
/* Copies in header->payload_bytes of payload. It makes a system call only for a reader that sleeps. */
awp_result awp_writer_publish(awp_writer *writer, const awp_header *header, const void *payload);
/* A pool's free buffer, to fill in place for awp_writer_commit. NULL for other kinds. */
void *awp_writer_loan(awp_writer *writer);
awp_result awp_writer_commit(awp_writer *writer, const awp_header *header);

/* ---- The payload of a `joints` channel ---- */

enum { AWP_MAX_JOINTS = 32 };
enum { AWP_E_STOPPED = 1, AWP_ACTIVE = 2, AWP_MOVING = 4, AWP_CLAMPED = 8, AWP_FAULTED = 16, AWP_DAMPED = 32 };

/* A setpoint's payload is one double per joint: the positions. As many velocities may follow them. */
typedef struct awp_joint_state {
    uint32_t joints;
    uint32_t status; /* AWP_E_STOPPED and so on */
    uint64_t setpoint_seq;
    double tool_position_m[3];
    double tool_orientation_xyzw[4];
    double vectors[4 * AWP_MAX_JOINTS]; /* `joints` each of position, velocity, applied and requested */
} awp_joint_state;

static_assert(offsetof(awp_joint_state, tool_position_m) == 16 && offsetof(awp_joint_state, vectors) == 72,
              "joint state");

#ifdef __cplusplus
}
#endif

#endif
