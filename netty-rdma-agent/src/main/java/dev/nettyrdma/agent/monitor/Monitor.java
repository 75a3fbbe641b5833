package dev.nettyrdma.agent.monitor;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.runtime.SharedState;
import dev.nettyrdma.internal.stats.Counter;
import java.lang.management.ManagementFactory;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Supplier;
import javax.management.ObjectName;
import jdk.jfr.FlightRecorder;

/** Hears from every copy of the transport, and tells the log, JMX and JFR. Thread-safe. */
public final class Monitor {
    private final Log log;
    private final Set<Supplier<ConnectionInfo>> connections = ConcurrentHashMap.newKeySet();
    private final CountDownLatch firstOutcome = new CountDownLatch(1);
    private final AtomicBoolean published = new AtomicBoolean();
    /** A runtime that jlink made may lack it. */
    private final boolean hasJfr = ModuleLayer.boot().findModule("jdk.jfr").isPresent();

    private final ClassValue<AtomicBoolean> boundRegistries = new ClassValue<>() {
        @Override
        protected AtomicBoolean computeValue(Class<?> type) {
            return new AtomicBoolean();
        }
    };

    public Monitor(Log log) {
        this.log = log;
    }

    /** See {@link Log#notice}. */
    public void notice(String text) {
        log.notice(text);
        publishSoon();
    }

    /**
     * Registers the MXBean at the first outcome, or in a second. Sooner would slow the application's start, and some
     * servers first choose their own MBean server.
     */
    public void publishSoon() {
        if (!published.getAndSet(true)) {
            inBackground("there is no MXBean", () -> {
                var _ = firstOutcome.await(1, TimeUnit.SECONDS);
                return new Bean().register();
            });
        }
    }

    /** Runs {@code bind} unless another copy of the transport has, for this Micrometer. The copies share counters. */
    public void bindMeters(Class<?> micrometerType, Callable<?> bind) {
        if (!boundRegistries.get(micrometerType).getAndSet(true)) {
            inBackground("there are no Micrometer meters", bind);
        }
    }

    private void inBackground(String ifFailed, Callable<?> work) {
        Thread.ofPlatform().name("netty-rdma-agent").daemon().start(() -> {
            try {
                work.call();
            } catch (Exception | LinkageError e) {
                log.notice(ifFailed + ": " + e);
            }
        });
    }

    public void add(Supplier<ConnectionInfo> connection) {
        connections.add(connection);
    }

    public void remove(Supplier<ConnectionInfo> connection) {
        connections.remove(connection);
    }

    /** The connection has a lane, or a reason why it has none. */
    public void onOutcome(ConnectionInfo connection) {
        firstOutcome.countDown();
        String refusals = connection.describeRefusals();
        log.outcome(
                connection.destination(),
                connection.lane(),
                "connection " + connection.destination() + " is on " + connection.lane()
                        + (connection.device().equals("none") ? "" : " (" + connection.device() + ")")
                        + (refusals.isEmpty() ? "" : "; refused " + refusals));
    }

    public void onSwitch(ConnectionInfo connection, Lane from, String reason) {
        if (isRecording()) {
            LaneEvent.Switch.emit(connection, from, reason);
        }
    }

    public void onRefusal(ConnectionInfo connection, Lane lane, String reason) {
        if (isRecording()) {
            LaneEvent.Refusal.emit(connection, lane, reason);
        }
    }

    public void onFailure(ConnectionInfo connection, Lane lane, String reason) {
        if (isRecording()) {
            LaneEvent.Failure.emit(connection, lane, reason);
        }
    }

    /** Loading an event's class starts much of JFR, which is slow. */
    private boolean isRecording() {
        return hasJfr && FlightRecorder.isInitialized();
    }

    private final class Bean implements AgentMXBean {
        Object register() throws Exception {
            return ManagementFactory.getPlatformMBeanServer().registerMBean(this, new ObjectName(NAME));
        }

        @Override
        public List<ConnectionInfo> getConnections() {
            return connections.stream().map(Supplier::get).toList();
        }

        @Override
        public Map<String, Long> getConnectionsByLane() {
            return byLane(Counter.CONNECTIONS);
        }

        @Override
        public Map<String, Long> getBytesSentByLane() {
            return byLane(Counter.BYTES_SENT);
        }

        @Override
        public Map<String, Long> getBytesReceivedByLane() {
            return byLane(Counter.BYTES_RECEIVED);
        }

        @Override
        public List<RailInfo> getRails() {
            return RailInfo.of(SharedState.get().stats());
        }

        @Override
        public List<String> getNotices() {
            return log.notices();
        }

        private static Map<String, Long> byLane(Counter counter) {
            Map<String, Long> totals = new LinkedHashMap<>();
            for (Lane lane : Lane.values()) {
                totals.put(lane.name(), SharedState.get().stats().total(lane, counter));
            }
            return totals;
        }
    }
}
