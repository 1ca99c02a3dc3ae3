/* The least that the machine can do: one cache line each way, and a futex if the reader sleeps. */
#include "peer.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct line {
    _Alignas(128) _Atomic uint64_t number;
    _Atomic uint32_t rings;
} *out, *in;
static bool spins;

void peer_open(const peer_setup *setup) {
    char path[4096];
    snprintf(path, sizeof path, "%s/floor", setup->directory);
    int file = open(path, O_RDWR | O_CREAT, 0600);
    peer_require(file >= 0 && ftruncate(file, 2 * sizeof *out) == 0, "make a file");
    struct line *both = mmap(NULL, 2 * sizeof *out, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, file, 0);
    peer_require(both != MAP_FAILED && setup->readers == 1, "map a file for one reader");
    out = &both[setup->index];
    in = &both[1 - setup->index];
    spins = setup->spins;
}

void peer_send(uint64_t number) {
    atomic_store_explicit(&out->number, number, memory_order_release);
    if (spins) return;
    out->rings++;
    syscall(SYS_futex, &out->rings, FUTEX_WAKE, 1, NULL, NULL, 0);
}

uint64_t peer_receive(int64_t *arrived_ns) {
    (void)arrived_ns;
    static uint64_t seen;
    for (;;) {
        uint32_t rings = spins ? 0 : in->rings;
        uint64_t number = in->number;
        if (number != seen) return seen = number;
        if (!spins) syscall(SYS_futex, &in->rings, FUTEX_WAIT, rings, NULL, NULL, 0);
    }
}
