/* Reads and writes topics that a peer scribbles on. The sanitizers judge that nothing leaves its bounds. */
#include "awp_edge.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_PAYLOAD = 200, ROUNDS = 3000, STEPS = 16 };

static size_t below(size_t limit) { return (size_t)rand() % limit; }

static void scribble(unsigned char *memory, size_t bytes) {
    uint32_t value = (uint32_t)rand() >> below(31);
    memcpy(memory + below(bytes / 4) * 4, &value, sizeof value);
}

int main(void) {
    unsigned long results[AWP_VERSION + 1] = {0}, sum = 0;
    srand(1);
    for (uint32_t round = 0; round < ROUNDS; round++) {
        awp_layout layout = {.kind = AWP_SLOT + round % 3, .max_payload_bytes = MAX_PAYLOAD};
        size_t bytes = awp_topic_plan(&layout);
        unsigned char *memory = calloc(1, bytes), *buffer = calloc(1, MAX_PAYLOAD);
        awp_port port = {0};
        awp_peer peer = {&port, -1, 0};
        awp_writer writer;
        awp_reader reader;
        awp_topic_format(memory, &layout);
        if (round % 4 == 0) scribble(memory, sizeof layout);
        bool opened = awp_writer_open(&writer, memory, bytes, &peer, 1) == AWP_OK &&
                      awp_reader_open(&reader, memory, bytes, &port) == AWP_OK;
        for (int step = 0; opened && step < STEPS; step++) {
            awp_header header = {.payload_bytes = (uint32_t)below(MAX_PAYLOAD + 1)};
            awp_frame frame;
            awp_writer_publish(&writer, &header, buffer);
            scribble(memory + AWP_BODY_OFFSET, layout.body_bytes < 512 ? layout.body_bytes : 512);
            awp_result result = awp_reader_take(&reader, &frame, buffer, MAX_PAYLOAD);
            results[result]++;
            for (uint32_t i = 0; result == AWP_OK && i < frame.header.payload_bytes; i++)
                sum += ((const unsigned char *)frame.payload)[i];
            if (step % 8 != 0) awp_reader_release(&reader, &frame);
        }
        free(memory);
        free(buffer);
    }
    printf("%lu taken (sum %lu), %lu corrupt\n", results[AWP_OK], sum, results[AWP_CORRUPT]);
    return results[AWP_OK] == 0 || results[AWP_CORRUPT] == 0;
}
