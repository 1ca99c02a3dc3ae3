/* Zenoh between peers on a Unix socket, with its low-latency transport. Frames past its own threshold
 * for shared memory are lent from a provider. It has no way to poll, so a frame counts as
 * received when the subscriber's callback has it. */
#include "peer.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <zenoh.h>

enum { SHARED_FROM_BYTES = 3072, SPARE_BUFFERS = 8 };

static size_t bytes;
static z_owned_session_t session;
static z_owned_publisher_t publisher;
static z_owned_subscriber_t subscriber;
static z_owned_shm_provider_t provider;
static z_owned_precomputed_layout_t layout;
static z_buf_alloc_result_t loan;

static void on_sample(z_loaned_sample_t *sample, void *context) {
    (void)context;
    const z_loaned_shm_t *shared;
    uint64_t number;
    if (bytes >= SHARED_FROM_BYTES) {
        peer_require(z_bytes_as_loaned_shm(z_sample_payload(sample), &shared) == Z_OK, "receive in shared memory");
        memcpy(&number, z_shm_data(shared), sizeof number);
    } else {
        z_bytes_reader_t reader = z_bytes_get_reader(z_sample_payload(sample));
        z_bytes_reader_read(&reader, (uint8_t *)&number, sizeof number);
    }
    peer_hand_over(number);
}

static void borrow(void) {
    z_precomputed_layout_alloc_gc_defrag_blocking(&loan, z_loan(layout));
    peer_require(loan.status == ZC_BUF_ALLOC_STATUS_OK, "borrow a buffer");
}

static void open_session(const peer_setup *setup) {
    char text[1024];
    snprintf(text, sizeof text,
             "{mode: 'peer', scouting: {multicast: {enabled: false}, gossip: {enabled: false}},"
             " %s: {endpoints: ['unixsock-stream/%s/socket']}, %s: {endpoints: []},"
             " transport: {unicast: {lowlatency: true, qos: {enabled: false}},"
             " shared_memory: {enabled: true, mode: 'init'}}}",
             setup->index ? "connect" : "listen", setup->directory, setup->index ? "listen" : "connect");
    z_owned_config_t config;
    peer_require(zc_config_from_str(&config, text) == Z_OK, "configure Zenoh");
    snprintf(text, sizeof text, "%s/socket", setup->directory);
    while (setup->index && access(text, F_OK) != 0) usleep(1000);
    peer_require(z_open(&session, z_move(config), NULL) == Z_OK, "open a session");
}

static void open_publisher(const peer_setup *setup) {
    z_view_keyexpr_t key;
    z_view_keyexpr_from_str(&key, setup->index ? "back" : "out");
    z_publisher_options_t options;
    z_publisher_options_default(&options);
    options.is_express = true;
    options.congestion_control = Z_CONGESTION_CONTROL_BLOCK;
    peer_require(z_declare_publisher(z_loan(session), &publisher, z_loan(key), &options) == Z_OK, "publish");
    for (z_matching_status_t status = {false}; !status.matching; usleep(1000))
        z_publisher_get_matching_status(z_loan(publisher), &status);
    if (bytes < SHARED_FROM_BYTES) return;
    size_t room = (setup->readers + SPARE_BUFFERS) * bytes + (1 << 20);
    peer_require(z_shm_provider_default_new(&provider, room) == Z_OK, "make a provider");
    peer_require(z_shm_provider_alloc_layout(&layout, z_loan(provider), bytes) == Z_OK, "make a layout");
    borrow();
}

void peer_open(const peer_setup *setup) {
    bytes = setup->bytes;
    open_session(setup);
    if (peer_reads(setup)) {
        z_view_keyexpr_t key;
        z_view_keyexpr_from_str(&key, setup->index ? "out" : "back");
        z_owned_closure_sample_t callback;
        z_closure(&callback, on_sample, NULL, NULL);
        peer_require(z_declare_subscriber(z_loan(session), &subscriber, z_loan(key), z_move(callback), NULL) == Z_OK,
                     "subscribe");
    }
    if (peer_writes(setup)) open_publisher(setup);
}

void peer_send(uint64_t number) {
    static uint8_t small[SHARED_FROM_BYTES];
    bool shared = bytes >= SHARED_FROM_BYTES;
    z_owned_bytes_t payload;
    memcpy(shared ? z_shm_mut_data_mut(z_loan_mut(loan.buf)) : small, &number, sizeof number);
    if (shared)
        z_bytes_from_shm_mut(&payload, z_move(loan.buf));
    else
        z_bytes_from_static_buf(&payload, small, bytes);
    peer_require(z_publisher_put(z_loan(publisher), z_move(payload), NULL) == Z_OK, "put");
    if (shared) borrow();
}

uint64_t peer_receive(int64_t *arrived_ns) { return peer_take_over(arrived_ns); }
