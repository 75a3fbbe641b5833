package dev.nettyrdma.metrics;

import static io.micrometer.core.instrument.binder.BaseUnits.BYTES;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.internal.stats.Counters;
import dev.nettyrdma.internal.stats.TaggedCounter;
import java.util.List;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/** The names of what a loop counts. Dashboards depend on them: add, but never rename. A lane gets only its own. */
final class LoopMeters {
    /** These exist from the start, because a rate cannot see the first step of a series that begins at one. */
    private static final List<String> USUAL_STATUSES = List.of("RETRY_EXC_ERR", "RNR_RETRY_EXC_ERR");

    private final Meters meters;
    private final Counters counters;

    private LoopMeters(Meters meters, Counters counters) {
        this.meters = meters;
        this.counters = counters;
    }

    static void registerTime(Meters meters, Counters counters) {
        LoopMeters loop = new LoopMeters(meters, counters);
        loop.time("working", Counter.WORK_NS);
        loop.time("spinning", Counter.SPIN_NS);
        loop.time("asleep", Counter.SLEEP_NS);
    }

    static void registerLane(Meters meters, Lane lane, Counters counters) {
        boolean adapter = lane == Lane.RC || lane == Lane.SRD;
        if (adapter && counters.device().equals(Counters.NO_DEVICE)) {
            return; // Only refusals are counted there.
        }
        LoopMeters all = new LoopMeters(meters, counters);
        all.stream();
        if (lane != Lane.PLAIN) {
            all.protocol();
        }
        if (adapter) {
            all.adapter();
        }
        switch (lane) {
            case SHM -> all.stall("buffers", Counter.BUFFER_STALLS);
            case RC -> all.rc();
            case SRD -> all.srd();
            case TCP ->
                all.gauge(
                        "fallback.connections",
                        "Connections on TCP although both ends allow a lane that the client prefers",
                        Counter.FALLEN_BACK_CONNECTIONS);
            case PLAIN -> {}
        }
    }

    static void registerTagged(Meters meters, Counters counters, Counters.Labelled label) {
        LoopMeters all = new LoopMeters(meters, counters);
        switch (label.counter()) {
            case LANE_SWITCHES -> all.tagged("lane.switches", "Moves of a connection onto this lane", "reason", label);
            case FALLBACKS ->
                all.tagged("fallbacks", "Times that a connection could not use this lane", "reason", label);
            case COMPLETION_ERRORS -> {
                if (!USUAL_STATUSES.contains(label.label())) {
                    all.completionErrors(label.label());
                }
            }
        }
    }

    private void stream() {
        gauge("connections", "Open connections", Counter.CONNECTIONS);
        both("payload", BYTES, "Bytes of the stream", Counter.BYTES_SENT, Counter.BYTES_RECEIVED);
        both("copied", BYTES, "Payload that was copied", Counter.COPIED_BYTES_SENT, Counter.COPIED_BYTES_RECEIVED);
        both(
                "messages",
                null,
                "Writes taken, and buffers handed to the pipeline",
                Counter.MESSAGES_SENT,
                Counter.MESSAGES_RECEIVED);
    }

    private void protocol() {
        both(
                "zero.copy",
                BYTES,
                "Payload that was not copied",
                Counter.ZERO_COPY_BYTES_SENT,
                Counter.ZERO_COPY_BYTES_RECEIVED);
        count("resent", BYTES, "Payload that was sent again", Counter.RESENT_BYTES);
        timer("wireup", "Time from the TCP connection to the first lane", Counter.WIREUPS, Counter.WIREUP_NS);
        oneSided("emulated", Counter.EMULATED_BYTES);
        stall("credit", Counter.CREDIT_STALLS);
    }

    private void adapter() {
        oneSided("adapter", Counter.RDMA_BYTES);
        count("rendezvous.sends", null, "Offered payloads that the peer read", Counter.RENDEZVOUS_SENDS);
        stall("send_slots", Counter.SEND_SLOT_STALLS);
        stall("frame_credit", Counter.FRAME_CREDIT_STALLS);
        stall("buffers", Counter.BUFFER_STALLS);
        gauge("pending.depth", "Operations in pending queues", Counter.PENDING_DEPTH);
        timer("pending.wait", "Time in a pending queue", Counter.PENDING_WAITS, Counter.PENDING_WAIT_NS);
        count("polls", null, "Polls of a completion queue that found something", Counter.POLLS);
        count("completions", null, "Completions polled", Counter.COMPLETIONS);
        dropped("stray", Counter.STRAY_PACKETS);
        USUAL_STATUSES.forEach(this::completionErrors);
        rails();
    }

    private void rails() {
        with("state", "active").gauge("rails", "Links of trunks on this device", Counter.ACTIVE_RAILS);
        with("state", "late").gauge("rails", "Links of trunks on this device", Counter.LATE_RAILS);
        both(
                "rail.traffic",
                BYTES,
                "Payload of frames and of this end's transfers",
                Counter.RAIL_BYTES_SENT,
                Counter.RAIL_BYTES_RECEIVED);
        railEvent("added", Counter.RAILS_ADDED);
        railEvent("late", Counter.RAILS_FOUND_LATE);
        railEvent("moved", Counter.RAILS_MOVED);
        railEvent("failed", Counter.RAILS_FAILED);
    }

    private void railEvent(String event, Counter counter) {
        with("event", event).count("rail.events", null, "Changes to the links of trunks", counter);
    }

    private void rc() {
        count("inline.sends", null, "Frames sent inside their work request", Counter.INLINE_SENDS);
        sourcePorts("assigned", Counter.UDP_PORTS_ASSIGNED);
        sourcePorts("failed", Counter.UDP_PORTS_FAILED);
    }

    private void srd() {
        timer(
                "control.exchange",
                "Time from an SRD control request to its response",
                Counter.CONTROL_EXCHANGES,
                Counter.CONTROL_EXCHANGE_NS);
        count("reordered.packets", null, "Packets that came before their turn", Counter.REORDERED_PACKETS);
        dropped("control", Counter.CONTROL_DROPS);
    }

    private void time(String state, Counter nanos) {
        meters.with("state", state)
                .counter("loop.time", "seconds", "What the loop did with its time", () -> counters.get(nanos) / 1e9);
    }

    private void stall(String cause, Counter counter) {
        with("cause", cause).count("stalls", null, "Times that a sender had to wait", counter);
    }

    private void dropped(String cause, Counter counter) {
        with("cause", cause).count("dropped.packets", null, "Repeats, and packets for no live connection", counter);
    }

    private void oneSided(String path, Counter counter) {
        with("path", path).count("one.sided", BYTES, "Remote reads and writes that this end started", counter);
    }

    private void sourcePorts(String outcome, Counter counter) {
        with("outcome", outcome).count("udp.source.ports", null, "Attempts to set a RoCEv2 source port", counter);
    }

    private void completionErrors(String status) {
        Counters.Labelled label = new Counters.Labelled(TaggedCounter.COMPLETION_ERRORS, status);
        tagged("completion.errors", "Work requests that failed", "status", label);
    }

    private void tagged(String name, String description, String key, Counters.Labelled label) {
        meters.with(key, label.label().toLowerCase(Locale.ROOT))
                .counter(name, null, description, () -> counters.tagged().getOrDefault(label, 0L));
    }

    private void both(String name, @Nullable String unit, String description, Counter sent, Counter received) {
        with("direction", "sent").count(name, unit, description, sent);
        with("direction", "received").count(name, unit, description, received);
    }

    private void count(String name, @Nullable String unit, String description, Counter counter) {
        meters.counter(name, unit, description, () -> counters.get(counter));
    }

    private void gauge(String name, String description, Counter counter) {
        meters.gauge(name, null, description, () -> counters.get(counter));
    }

    private void timer(String name, String description, Counter count, Counter nanos) {
        meters.timer(name, description, () -> counters.get(count), () -> counters.get(nanos));
    }

    private LoopMeters with(String key, String value) {
        return new LoopMeters(meters.with(key, value), counters);
    }
}
