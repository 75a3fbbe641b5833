/* The floor for the transport's round trip on the simulated NIC: two polling threads and 64-byte messages. */
#include "rig.h"

enum { MESSAGE_BYTES = 64, RECEIVES = 128, SEND_SLOT = RECEIVES, SIGNAL_EVERY = 32, WARM_UP = 20000, BATCH = 16 };

static long rounds = 200000;

/* RC sends inline and signals now and then. SRD can do neither at this size. */
static void send_message(struct end *end, long round) {
    unsigned flags = end->srd ? IBV_SEND_SIGNALED : IBV_SEND_INLINE | (round % SIGNAL_EVERY ? 0 : IBV_SEND_SIGNALED);
    CHECK_EQ(0, send_slot(end, SEND_SLOT, MESSAGE_BYTES, flags));
}

/* Returns the slot that the message is in. */
static int await_message(struct end *end) {
    for (int slot = -1;;) {
        struct ibv_wc wc[BATCH];
        int polled = ibv_poll_cq(end->cq, BATCH, wc);
        CHECK(polled >= 0);
        for (int i = 0; i < polled; i++) {
            CHECK_EQ(IBV_WC_SUCCESS, wc[i].status);
            slot = wc[i].opcode == IBV_WC_RECV ? (int) wc[i].wr_id : slot;
        }
        if (slot >= 0) {
            return slot;
        }
    }
}

/* Posts the BATCH slots that end at this one, in one call. */
static void repost(struct end *end, int slot) {
    if (slot % BATCH != BATCH - 1) {
        return;
    }
    struct ibv_sge sges[BATCH];
    struct ibv_recv_wr wrs[BATCH], *bad;
    for (int i = 0; i < BATCH; i++) {
        int each = slot - (BATCH - 1) + i;
        sges[i] = slot_sge(end, each, SLOT_BYTES);
        wrs[i] = (struct ibv_recv_wr) {each, i + 1 < BATCH ? &wrs[i + 1] : NULL, &sges[i], 1};
    }
    CHECK_EQ(0, end->srq ? ibv_post_srq_recv(end->srq, wrs, &bad) : ibv_post_recv(end->qp, wrs, &bad));
}

static void *echo(void *argument) {
    struct end *end = argument;
    for (long round = 0; round < WARM_UP + rounds; round++) {
        int slot = await_message(end);
        memcpy(end->slots[SEND_SLOT], end->slots[slot], MESSAGE_BYTES);
        send_message(end, round);
        repost(end, slot);
    }
    return NULL;
}

static int compare(const void *left, const void *right) {
    uint64_t a = *(const uint64_t *) left, b = *(const uint64_t *) right;
    return (a > b) - (a < b);
}

int main(int argc, char **argv) {
    bool srd = argc > 1 && strcmp(argv[1], "srd") == 0;
    if (argc < 2 || argc > 3 || (!srd && strcmp(argv[1], "rc") != 0) || (argc == 3 && (rounds = atol(argv[2])) < 1)) {
        fputs("usage: pingpong rc|srd [rounds]\nPrints the median round trip in nanoseconds.\n", stderr);
        return 2;
    }
    struct options options = {.srq = !srd, .max_inline = srd ? 0 : MESSAGE_BYTES};
    struct end client = end_open(srd ? "efa_0" : "mlx5_0", options);
    struct end server = end_open(srd ? "efa_0" : "mlx5_0", options);
    end_connect(&client, &server);
    end_connect(&server, &client);
    for (int slot = 0; slot < RECEIVES; slot++) {
        repost(&client, slot);
        repost(&server, slot);
    }
    uint64_t *samples = calloc(WARM_UP + rounds, sizeof *samples);
    pthread_t thread;
    CHECK(samples);
    CHECK_EQ(0, pthread_create(&thread, NULL, echo, &server));
    for (long round = 0; round < WARM_UP + rounds; round++) {
        uint64_t start_ns = clock_ns();
        memcpy(client.slots[SEND_SLOT], &round, sizeof round);
        send_message(&client, round);
        int slot = await_message(&client);
        CHECK(memcmp(client.slots[slot], &round, sizeof round) == 0);
        samples[round] = clock_ns() - start_ns;
        repost(&client, slot);
    }
    pthread_join(thread, NULL);
    pair_close(&client, &server);
    CHECK_EQ(0, simnic_count("violations"));
    qsort(samples + WARM_UP, rounds, sizeof *samples, compare);
    printf("%lu\n", (unsigned long) samples[WARM_UP + rounds / 2]);
    free(samples);
    return 0;
}
