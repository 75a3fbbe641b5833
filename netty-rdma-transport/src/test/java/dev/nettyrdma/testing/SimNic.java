package dev.nettyrdma.testing;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.TimeUnit;

/**
 * Controls the simulated NIC of this process; see docs/internals/simulated-nic.md. Every method throws {@link
 * IllegalStateException} if the loaded libibverbs is another one. {@link SimNicExtension} resets it around a test.
 */
public final class SimNic {
    public static final int ENOENT = 2;
    public static final int EIO = 5;
    public static final int ENOMEM = 12;
    public static final int EACCES = 13;
    public static final int ENODEV = 19;
    public static final int EINVAL = 22;
    public static final int ENOSYS = 38;
    public static final int EOPNOTSUPP = 95;
    public static final int ETIMEDOUT = 110;

    private static final int UNLIMITED = -1;

    public enum Kind {
        ROCE,
        INFINIBAND,
        EFA
    }

    /** Counts since the last reset and, from {@link #LIVE_CONTEXTS} on, gauges. */
    public enum Count {
        SEND_POSTS,
        SEND_WRS,
        RECV_POSTS,
        RECV_WRS,
        INLINE_SENDS,
        SIGNALLED_SENDS,
        SENDS_DELIVERED,
        BYTES_DELIVERED,
        SENDS_DROPPED,
        RDMA_READS,
        RDMA_WRITES,
        RDMA_BYTES,
        RDMA_REFUSED_NO_AH,
        RNRS,
        REORDERED_DELIVERIES,
        REORDERED_COMPLETIONS,
        ERROR_COMPLETIONS,
        FLUSHED_COMPLETIONS,
        DISCARDED_COMPLETIONS,
        QUEUE_FULL,
        CQ_EVENTS,
        ASYNC_EVENTS,
        REGISTRATIONS,
        RELAXED_REGISTRATIONS,
        THREAD_DOMAIN_QPS,
        CQS_OFF_VECTOR_ZERO,
        PEAK_PINNED_BYTES,
        INJECTED_FAILURES,
        VIOLATIONS,
        LIVE_CONTEXTS,
        LIVE_PDS,
        LIVE_MRS,
        LIVE_CHANNELS,
        LIVE_CQS,
        LIVE_SRQS,
        LIVE_QPS,
        LIVE_AHS,
        LIVE_UARS,
        LIVE_TDS,
        PINNED_BYTES,
        POSTED_RECEIVES,
        WAITING_SENDS,
        HELD_SENDS
    }

    private SimNic() {}

    /** Restores mlx5_0, mlx5_1, efa_0 and efa_1, and clears faults, counts and violations. Objects stay alive. */
    public static void reset() {
        SimNicLibrary.RESET.call();
    }

    // Devices

    public static SimNicDevice device(String name) {
        return new SimNicDevice(name);
    }

    /** Adds a device with an active port and a link-local GID (RoCE: as v1 at index 0, as v2 at index 1). */
    public static SimNicDevice addDevice(String name, Kind kind) {
        SimNicLibrary.ADD_DEVICE.run(name, kind.ordinal());
        return device(name);
    }

    public static void removeAllDevices() {
        SimNicLibrary.REMOVE_DEVICE.run((Object) null);
    }

    /** Makes registration fail with ENOMEM beyond this many pinned bytes. */
    public static void limitMemlock(long bytes) {
        set("memlock_bytes", bytes);
    }

    /** Makes each new QP take the lowest free number. */
    public static void reuseQpns() {
        set("reuse_qpns", 1);
    }

    /** Changes any setting that {@code simnic.h} lists. */
    public static void set(String setting, long value) {
        SimNicLibrary.SET.run(setting, value);
    }

    // Traffic

    /** Makes each SRD QP hold back up to so many sends and send completions, and let them go at random. */
    public static void reorder(long seed, int deliveries, int completions) {
        set("seed", seed);
        set("reorder_deliveries", deliveries);
        set("reorder_completions", completions);
    }

    public static void delaySends(Duration latency) {
        set("delay_us", TimeUnit.MICROSECONDS.convert(latency));
    }

    /** Holds every work request until {@link #releaseSends} or {@link #dropHeldSends}. */
    public static void holdSends() {
        SimNicLibrary.HOLD_SENDS.run(null, -1, 0, 0);
    }

    /** Holds the SENDs for which {@code (payload[offset] & mask) == value}. Rules add up. */
    public static void holdSends(int offset, int mask, int value) {
        SimNicLibrary.HOLD_SENDS.run(null, offset, mask, value);
    }

    /** Stops holding, and delivers what was held. */
    public static void releaseSends() {
        SimNicLibrary.RELEASE_SENDS.call(0);
    }

    /** Stops holding. What was held completes successfully and never arrives. */
    public static void dropHeldSends() {
        SimNicLibrary.RELEASE_SENDS.call(1);
    }

    /** Enters step mode, and lets this many more sends leave, in posting order over all QPs. */
    public static void allowSends(long count) {
        SimNicLibrary.ALLOW_SENDS.call(count);
    }

    /** Lets at most one send leave per interval. */
    public static void paceSends(Duration interval) {
        set("send_interval_us", TimeUnit.MICROSECONDS.convert(interval));
    }

    /** Ends step mode and pacing. */
    public static void allowAllSends() {
        set("send_interval_us", 0);
        set("send_budget", UNLIMITED);
    }

    /** Data still arrives, but senders do not hear of it until {@link #releaseCompletions}. */
    public static void holdSendCompletions() {
        set("hold_send_completions", 1);
    }

    /** No CQ shows anything new until {@link #releaseCompletions}. */
    public static void holdCompletions() {
        set("hold_completions", 1);
    }

    public static void releaseCompletions() {
        set("hold_send_completions", 0);
        set("hold_completions", 0);
    }

    /** Sets when an unanswered send fails. By default RC follows its timeout and retry count, and SRD takes 50 ms. */
    public static void giveUpAfter(Duration timeout) {
        set("retry_timeout_us", TimeUnit.MICROSECONDS.convert(timeout));
    }

    // Failing calls

    /** Fails the nth call from now (1 is the next) of a verb such as {@code "ibv_create_qp"}. */
    public static void failCall(String verb, long nth, int errno) {
        SimNicLibrary.FAIL_CALL.run(verb, nth, 1L, errno);
    }

    public static void failEveryCall(String verb, int errno) {
        SimNicLibrary.FAIL_CALL.run(verb, 1L, (long) UNLIMITED, errno);
    }

    public static void stopFailing(String verb) {
        SimNicLibrary.FAIL_CALL.run(verb, 0L, 0L, 0);
    }

    /** Fails the nth call from now that sets up, queries, posts or arms. Polls, events and releases do not count. */
    public static void failAnyCall(long nth, int errno) {
        failCall(null, nth, errno);
    }

    /** Fails the next call of a posting verb that has at least k work requests at the kth (1 is the first). */
    public static void failChain(String verb, int k, int errno) {
        SimNicLibrary.FAIL_CHAIN.run(verb, k, errno);
    }

    /** The verb that was last made to fail, or null if none was since the reset. */
    public static String lastFailedVerb() {
        return SimNicLibrary.string((MemorySegment) SimNicLibrary.LAST_FAILED_VERB.call());
    }

    /** While on, a verb that needs the firmware is a violation on the calling thread. */
    public static void forbidSlowCalls(boolean on) {
        SimNicLibrary.FORBID_SLOW_CALLS.call(on ? 1 : 0);
    }

    // Observing

    public static long count(Count count) {
        return SimNicLibrary.COUNT.read(count.name().toLowerCase(Locale.ROOT));
    }

    /** Calls of a verb such as {@code "ibv_post_send"} since the reset, failed ones included. */
    public static long calls(String verb) {
        return SimNicLibrary.CALLS.read(verb);
    }

    /** The kinds of object that are alive, with their numbers. Empty when everything was released. */
    public static Map<Count, Long> liveObjects() {
        Map<Count, Long> live = new EnumMap<>(Count.class);
        for (Count kind : Count.values()) {
            long number = kind.name().startsWith("LIVE_") ? count(kind) : 0;
            if (number > 0) {
                live.put(kind, number);
            }
        }
        return live;
    }

    /** Whether this process ever loaded libmlx5. A reset does not undo that; count calls to test one case. */
    public static boolean isMlx5Loaded() {
        return SimNicLibrary.COUNT.read("mlx5_loaded") != 0;
    }

    /** The live QPs of all devices, oldest first. */
    public static List<SimNicQp> qps() {
        return SimNicQp.all();
    }

    /** In one step, because the transport destroys a QP as soon as it hears that the peer's has failed. */
    public static void failAllQps() {
        SimNicLibrary.FAIL_ALL_QPS.call();
    }

    /** Returns the misuse recorded so far, and forgets it. */
    public static List<String> takeViolations() {
        List<String> violations = new ArrayList<>();
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment message = arena.allocate(256);
            while ((int) SimNicLibrary.TAKE_VIOLATION.call(message, message.byteSize()) != 0) {
                violations.add(message.getString(0));
            }
        }
        return violations;
    }

    public static void assertNoViolations() {
        List<String> violations = takeViolations();
        if (!violations.isEmpty()) {
            throw new AssertionError("The simulated NIC was misused:\n  " + String.join("\n  ", violations));
        }
    }
}
