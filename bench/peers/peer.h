/* What a system supplies to be measured. end.c does the timing, the same for all. */
#ifndef PEER_H
#define PEER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* End 0 writes to the readers, which are ends 1 and up. If two_way, end 1 also writes to end 0. */
typedef struct peer_setup {
    const char *directory; /* shared by the ends, and by nobody else */
    size_t index, readers, bytes;
    bool spins, two_way;
} peer_setup;

static inline bool peer_writes(const peer_setup *setup) { return setup->index == 0 || setup->two_way; }
static inline bool peer_reads(const peer_setup *setup) { return setup->index != 0 || setup->two_way; }

/* Each of these ends the process if it fails. */
void peer_open(const peer_setup *setup);
/* Publishes a frame that begins with the number. */
void peer_send(uint64_t number);
/* Waits for a frame, and returns its number. A system that delivers on a thread of its own sets
 * arrived_ns, so that it is not charged for the hand-over to the caller. */
uint64_t peer_receive(int64_t *arrived_ns);

/* For such a system: its callback calls the first, and its peer_receive the second. */
void peer_hand_over(uint64_t number);
uint64_t peer_take_over(int64_t *arrived_ns);

void peer_require(bool holds, const char *what);

#endif
