/*
 * Controls of the simulated NIC, exported by its libibverbs.so.1. Any thread may call them.
 * Functions that return int give 0, or a positive errno: ENODEV for an unknown device, ENOENT for an unknown
 * name or QP, EINVAL for a bad value. Names are the first column of the lists below.
 */
#ifndef SIMNIC_H
#define SIMNIC_H

#include <stddef.h>
#include <stdint.h>

enum simnic_kind { SIMNIC_ROCE, SIMNIC_INFINIBAND, SIMNIC_EFA };

/* Device properties: name, default on RoCE and InfiniBand, default on EFA, maximum. */
#define SIMNIC_PROPERTIES(X)                                                                                   \
    X(open_errno, 0, 0, 4095)          /* ibv_open_device fails with this */                                   \
    X(port_state, 4, 4, 5)             /* enum ibv_port_state; a change raises PORT_ERR or PORT_ACTIVE */      \
    X(active_mtu, 5, 5, 5)             /* enum ibv_mtu */                                                      \
    X(active_speed, 32, 32, 255)                                                                               \
    X(active_width, 2, 2, 255)                                                                                 \
    X(lid, 0, 0, 0xBFFF)               /* an InfiniBand device is given a unique one */                        \
    X(gid_tbl_len, 16, 1, 256)                                                                                 \
    X(max_qp, 32768, 256, 32768)                                                                               \
    X(max_qp_wr, 32768, 4096, 1 << 20)                                                                         \
    X(max_recv_wr, 32768, 32768, 1 << 20)                                                                      \
    X(max_sge, 30, 2, 30)                                                                                      \
    X(max_recv_sge, 30, 3, 30)                                                                                 \
    X(max_inline, 828, 32, 4096)                                                                               \
    X(max_cqe, 4194303, 1048576, 1 << 22)                                                                      \
    X(max_srq_wr, 32767, 0, 1 << 20)   /* 0: no SRQs */                                                        \
    X(max_mr, 131072, 131072, 131072)                                                                          \
    X(max_ah, 65535, 1024, 65535)                                                                              \
    X(max_rd_atomic, 16, 0, 255)                                                                               \
    X(max_msg_size, 1 << 30, 8928, 1 << 30)                                                                    \
    X(max_rdma_size, 1 << 30, 1 << 30, 1 << 30)                                                                \
    X(cq_events, 1, 1, 1)                                                                                      \
    X(rdma_read, 1, 1, 1)                                                                                      \
    X(rdma_write, 1, 0, 1)                                                                                     \
    X(rnr_retry, 1, 1, 1)              /* EFA: IBV_QP_RNR_RETRY is accepted */                                 \
    X(modern_status, 0, 0, 1)          /* EFA: statuses and opcodes of rdma-core 55, not 44 */                 \
    X(mlx5, 1, 0, 1)                   /* 0: another vendor's RC device */                                     \
    X(udp_sport, 1, 0, 1)              /* mlx5dv_modify_qp_udp_sport works */                                  \
    X(low_udp_sport, 1, 0, 1)          /* ... also below 0xC000 */                                             \
    X(uar_wc_errno, 0, 0, 4095)        /* a write-combining UAR fails with this */                             \
    X(uar_nc_errno, 0, 0, 4095)        /* a non-cached UAR fails with this */                                  \
    X(doorbells_exhausted, 0, 0, 1)    /* QP creation and write-combining UARs fail with ENOMEM */             \
    X(vendor_id, 0, 0, 0xffffff)       /* 0: by the kind of device */                                          \
    X(part_id, 0, 0, 0xffff)           /* the same */                                                          \
    X(sets_errno, 1, 1, 1)             /* 0: a QP that asks for too much is refused without errno */           \
    X(cq_arming, 1, 1, 1)              /* 0: a CQ takes a channel, but arming gives EOPNOTSUPP */              \
    X(thread_domains, 1, 0, 1)                                                                                 \
    X(second_pkey, 0, 0, 0xffff)       /* the key at index 1; QPs of different partitions do not meet */       \
    X(foreign_gids, 0, 0, 0xffff)      /* a mask of the GIDs whose netdev is in another namespace */           \
    X(fabric, 0, 0, 255)               /* devices on different fabrics do not hear each other */               \
    X(wire_mtu, 4096, 9000, 9000)      /* longer RC packets from it are lost */                                \
    X(line_rate, 0, 0, 1 << 20)        /* megabytes a second that it sends, in order; 0: no limit */           \
    X(black_hole, 0, 0, 1)             /* nothing gets in or out, and no event says so */                      \
    X(lose_acks, 0, 0, 1)              /* its sends arrive, yet time out */

/* Settings of the whole fabric: name, default. -1 means unlimited. */
#define SIMNIC_SETTINGS(X)                                                                                     \
    X(seed, 1)                                                                                                 \
    X(reorder_deliveries, 0)           /* SRD sends that each QP holds back and lets go at random */           \
    X(reorder_completions, 0)          /* the same for SRD send completions */                                 \
    X(reorder_hold_us, 100)            /* how long they are held back at most */                               \
    X(delay_us, 0)                     /* latency of each send */                                              \
    X(send_interval_us, 0)             /* least time between two sends */                                      \
    X(send_budget, -1)                 /* sends that may still leave */                                        \
    X(hold_send_completions, 0)                                                                                \
    X(hold_completions, 0)             /* receives too */                                                      \
    X(retry_timeout_us, -1)            /* until an unanswered send fails; -1: RC by its attributes, SRD 50 ms */ \
    X(dark_udp_sport, -1)              /* RC packets from this UDP source port are lost */                     \
    X(srd_rnr_timer_us, 100)                                                                                   \
    X(reuse_qpns, 0)                   /* a new QP takes the lowest free number */                             \
    X(memlock_bytes, -1)                                                                                       \
    X(fork_status, 2)                  /* enum ibv_fork_status */                                              \
    X(print_violations, 1)

/* Counts since the last reset, as is peak_pinned_bytes. */
#define SIMNIC_COUNTERS(X)                                                                                     \
    X(send_posts) X(send_wrs) X(recv_posts) X(recv_wrs) X(inline_sends) X(signalled_sends)                     \
    X(sends_delivered) X(bytes_delivered) X(sends_dropped) X(rdma_reads) X(rdma_writes) X(rdma_bytes)          \
    X(rdma_refused_no_ah) X(rnrs) X(reordered_deliveries) X(reordered_completions) X(error_completions)        \
    X(flushed_completions) X(discarded_completions) X(queue_full) X(cq_events) X(async_events)                 \
    X(registrations) X(relaxed_registrations) X(thread_domain_qps) X(cqs_off_vector_zero)                      \
    X(injected_failures) X(violations)

/*
 * simnic_count also reads these gauges, which a reset does not clear: live_contexts, live_pds, live_mrs,
 * live_channels, live_cqs, live_srqs, live_qps, live_ahs, live_uars, live_tds, pinned_bytes,
 * posted_receives, waiting_sends, held_sends, mlx5_loaded, efa_loaded.
 */

struct simnic_qp_info {
    char device[64];
    int32_t qpn, srd, state, dest_qpn, sgid_index, dlid, path_mtu, flow_label, traffic_class, hop_limit, sl;
    int32_t timeout, retry_cnt, rnr_retry, min_rnr_timer, udp_sport, udp_sport_by_mlx5dv;
    int32_t max_send_wr, max_inline, send_slots_used;
    int64_t send_wrs;
};

/* Restores the default devices and settings and clears faults, counters and violations. Objects stay alive. */
void simnic_reset(void);

/* A new device has one active port and a link-local GID (RoCE: as v1 at index 0, as v2 at index 1). */
int simnic_add_device(const char *device, enum simnic_kind kind);
/* Takes a device (NULL: all) off the list. Open contexts keep working, as after `rdma link delete`. */
int simnic_remove_device(const char *device);
int simnic_set_property(const char *device, const char *name, int64_t value);
/* type is an enum ibv_gid_type. A NULL gid makes a hole. Raises GID_CHANGE. */
int simnic_set_gid(const char *device, int index, const uint8_t *gid, int type);

int simnic_set(const char *name, int64_t value);
/* Adds to send_budget. */
void simnic_allow_sends(int64_t count);
/*
 * Holds the SENDs from a device (NULL: any) for which (payload[offset] & mask) == value. A negative offset holds
 * every work request. Rules add up. On RC, later requests wait behind a held one.
 */
int simnic_hold_sends(const char *device, int offset, int mask, int value);
/* Removes the rules. What they held is delivered or, with drop, completes successfully without arriving. */
void simnic_release_sends(int drop);

/*
 * Fails `times` calls (-1: all) of a verb such as "ibv_create_qp", starting with the nth from now (1: the next).
 * A NULL verb counts every call that sets up, queries, posts or arms. nth 0 cancels.
 */
int simnic_fail_call(const char *verb, int64_t nth, int64_t times, int error);
/* The next call of a posting verb with at least k work requests fails at the kth (1: the first). */
int simnic_fail_chain(const char *verb, int k, int error);
/* While on, a verb that needs the firmware, or pins over 256 KiB, is a violation on the calling thread. */
void simnic_forbid_slow_calls(int on);
/* The verb that was last made to fail, or NULL. */
const char *simnic_last_failed_verb(void);

int simnic_fail_qp(const char *device, uint32_t qpn);
void simnic_fail_all_qps(void);
/* Every CQ of the device raises CQ_ERR and falls silent; their QPs fail. */
int simnic_fail_cqs(const char *device);
/* Raises DEVICE_FATAL. Its contexts never complete anything again; set open_errno to 0 to allow new ones. */
int simnic_fail_device(const char *device);

/* These give -1 for an unknown name. */
int64_t simnic_count(const char *name);
int64_t simnic_calls(const char *verb);
/* Describes up to max live QPs, oldest first, and returns how many there are. */
int simnic_qps(struct simnic_qp_info *out, int max);
/* Removes the oldest violation and copies its message. Returns 0 if there is none. */
int simnic_take_violation(char *message, size_t size);

#endif
