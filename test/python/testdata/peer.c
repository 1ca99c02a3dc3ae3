/* One end of a topic, as C or C++: `peer read|write`, with the topic, port and doorbell as descriptors 3 to 5. */
#include "awp_edge.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FRAMES = 300, MAX_PAYLOAD = 5000 };

#define REQUIRE(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)))

static uint32_t length_of(uint64_t seq) { return (uint32_t)(1 + seq * 37 % MAX_PAYLOAD); }

static void check(const awp_frame *frame) {
    const awp_header *header = &frame->header;
    REQUIRE(header->payload_bytes == length_of(header->seq) && header->ts_mono_ns == (int64_t)header->seq * 1000);
    for (uint32_t i = 0; i < header->payload_bytes; i++)
        REQUIRE(((const uint8_t *)frame->payload)[i] == (uint8_t)(header->seq + i));
}

static void read_frames(void *memory, size_t bytes, awp_port *port) {
    static uint8_t buffer[MAX_PAYLOAD];
    awp_reader reader;
    awp_frame frame, previous;
    memset(&previous, 0, sizeof previous);
    previous.pin = -1;
    REQUIRE(awp_reader_open(&reader, memory, bytes, port) == AWP_OK);
    for (int taken = 0; taken < FRAMES;) {
        awp_result result = awp_reader_take(&reader, &frame, buffer, sizeof buffer);
        if (result == AWP_EMPTY) {
            REQUIRE(awp_reader_wait(&reader, 0, 50000000000) == AWP_OK);
            continue;
        }
        REQUIRE(result == AWP_OK && frame.header.seq > previous.header.seq);
        REQUIRE(reader.layout.kind != AWP_RING || frame.header.seq == previous.header.seq + 1);
        check(&frame);
        if (previous.pin >= 0) check(&previous);
        awp_reader_release(&reader, &previous);
        previous = frame;
        taken++;
    }
}

static void write_frames(void *memory, size_t bytes, awp_port *port) {
    static uint8_t payload[MAX_PAYLOAD];
    awp_peer peer = {port, 5, 0};
    awp_writer writer;
    awp_header header;
    memset(&header, 0, sizeof header);
    REQUIRE(awp_writer_open(&writer, memory, bytes, &peer, 1) == AWP_OK);
    for (header.seq = 1; !__atomic_load_n(&port->ended, __ATOMIC_ACQUIRE);) {
        header.ts_mono_ns = (int64_t)header.seq * 1000;
        header.payload_bytes = length_of(header.seq);
        for (uint32_t i = 0; i < header.payload_bytes; i++) payload[i] = (uint8_t)(header.seq + i);
        awp_result result = awp_writer_publish(&writer, &header, payload);
        REQUIRE(result == AWP_OK || result == AWP_FULL);
        if (result == AWP_FULL || ++header.seq % 8 == 0) usleep(50);
    }
}

static void *map(int fd, size_t *bytes) {
    struct stat file;
    REQUIRE(fstat(fd, &file) == 0);
    *bytes = (size_t)file.st_size;
    void *memory = mmap(NULL, *bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    REQUIRE(memory != MAP_FAILED);
    return memory;
}

int main(int argc, char **argv) {
    REQUIRE(argc == 2);
    size_t bytes, port_bytes;
    void *memory = map(3, &bytes);
    awp_port *port = (awp_port *)map(4, &port_bytes);
    awp_layout layout;
    REQUIRE(awp_topic_layout(&layout, memory, bytes) == AWP_OK);
    REQUIRE(memcmp(&layout, memory, sizeof layout) == 0 && awp_topic_plan(&layout) == bytes); /* as Go planned it */
    (strcmp(argv[1], "read") == 0 ? read_frames : write_frames)(memory, bytes, port);
    return 0;
}
