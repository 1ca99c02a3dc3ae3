/* Cyclone DDS over its shared-memory transport, with lent samples. Its own thread moves each sample
 * to the reader, so it cannot be polled, and a frame counts as received when the listener has it. */
#include "cyclonedds.h"
#include "peer.h"

#include <dds/dds.h>
#include <dds/ddsc/dds_loan_api.h>
#include <dds/ddsi/ddsi_serdata.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char CONFIG[] = "<General><Interfaces><NetworkInterface name='lo'/></Interfaces>"
                             "<AllowMulticast>false</AllowMulticast></General>"
                             "<Discovery><ParticipantIndex>auto</ParticipantIndex>"
                             "<MaxAutoParticipantIndex>40</MaxAutoParticipantIndex>"
                             "<Peers><Peer address='127.0.0.1'/></Peers></Discovery>"
                             "<SharedMemory><Enable>true</Enable><LogLevel>error</LogLevel></SharedMemory>";

static dds_entity_t writer;
static void *loan;

static void on_data(dds_entity_t reader, void *context) {
    (void)context;
    struct ddsi_serdata *sample;
    dds_sample_info_t info;
    if (dds_takecdr(reader, &sample, 1, &info, DDS_ANY_STATE) != 1) return; /* dds_take would copy it */
    if (info.valid_data) {
        peer_require(sample->iox_chunk, "receive in shared memory");
        peer_hand_over(*(const uint64_t *)sample->iox_chunk);
    }
    ddsi_serdata_unref(sample);
}

static dds_entity_t open_topic(dds_entity_t participant, const peer_setup *setup, const char *direction) {
    const dds_topic_descriptor_t *type = setup->bytes == sizeof(Small)  ? &Small_desc
                                         : setup->bytes == sizeof(Page) ? &Page_desc
                                                                        : &Image_desc;
    peer_require(type->m_size == setup->bytes, "find a type of that size");
    char name[128];
    snprintf(name, sizeof name, "%s_%s", direction, strrchr(setup->directory, '/') + 1);
    return dds_create_topic(participant, type, name, NULL, NULL);
}

static void borrow(void) { peer_require(dds_loan_sample(writer, &loan) == DDS_RETCODE_OK, "borrow a sample"); }

static void leave(void) { dds_delete(DDS_CYCLONEDDS_HANDLE); }

void peer_open(const peer_setup *setup) {
    peer_require(dds_create_domain(0, CONFIG) > 0, "create a domain");
    atexit(leave);
    dds_entity_t participant = dds_create_participant(0, NULL, NULL);
    dds_qos_t *qos = dds_create_qos();
    dds_qset_reliability(qos, DDS_RELIABILITY_RELIABLE, DDS_SECS(10));
    dds_qset_history(qos, DDS_HISTORY_KEEP_LAST, 1);
    if (peer_reads(setup)) {
        dds_listener_t *listener = dds_create_listener(NULL);
        dds_lset_data_available(listener, on_data);
        dds_entity_t topic = open_topic(participant, setup, setup->index ? "out" : "back");
        peer_require(dds_create_reader(participant, topic, qos, listener) > 0, "create a reader");
    }
    if (!peer_writes(setup)) return;
    writer = dds_create_writer(participant, open_topic(participant, setup, setup->index ? "back" : "out"), qos, NULL);
    peer_require(writer > 0 && dds_is_loan_available(writer), "create a writer that lends");
    for (dds_publication_matched_status_t matched = {0}; matched.current_count < setup->readers; usleep(1000))
        dds_get_publication_matched_status(writer, &matched);
    borrow();
}

void peer_send(uint64_t number) {
    *(uint64_t *)loan = number;
    peer_require(dds_write(writer, loan) == DDS_RETCODE_OK, "write");
    borrow();
}

uint64_t peer_receive(int64_t *arrived_ns) { return peer_take_over(arrived_ns); }
