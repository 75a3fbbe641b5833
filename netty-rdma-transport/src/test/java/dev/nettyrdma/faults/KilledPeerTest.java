package dev.nettyrdma.faults;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.RdmaChannelOption;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Baseline;
import dev.nettyrdma.testing.Bystander;
import dev.nettyrdma.testing.Checker;
import dev.nettyrdma.testing.ChildJvm;
import dev.nettyrdma.testing.Rig;
import dev.nettyrdma.testing.Traffic;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import java.io.BufferedReader;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.SocketException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** Real peers, each in a JVM of its own, get SIGKILL at seeded points between their connect and their close. */
@Tag("full")
class KilledPeerTest {
    private static final int KILLS = 200;
    private static final int SIGKILL_STATUS = 128 + 9;
    private static final Traffic TRAFFIC = new Traffic(Victim.SEED);

    enum Outcome {
        NEVER_ACTIVE,
        RESET_WITHOUT_DATA,
        RESET_IN_MID_STREAM,
        COMPLETE
    }

    /** How long each stage took when it last ran to its end. A kill comes at a seeded fraction of that. */
    private final Map<Victim.Stage, Long> stageNs = new ConcurrentHashMap<>();

    private final List<Outcome> outcomes = new CopyOnWriteArrayList<>();

    @Test
    @Timeout(value = 10, unit = TimeUnit.MINUTES)
    void theSurvivorSeesAPrefixAndAResetAndOtherClientsGoOn(@TempDir Path directory) throws Exception {
        // With its classes cached, a JVM starts several times faster.
        Path cache = directory.resolve("victim.aot");
        try (Rig rig = new Rig("lanes=shm,tcp")) {
            rig.client.option(RdmaChannelOption.LANES, List.of(Lane.TCP));
            Bystander onTcp = new Bystander(rig, Lane.TCP);
            rig.client.option(RdmaChannelOption.LANES, null);
            Bystander onShm = new Bystander(rig, Lane.SHM);
            Baseline baseline = Baseline.now();
            live(rig, "-XX:AOTCacheOutput=" + cache, true, Lane.SHM, null, 0);
            live(rig, "-XX:AOTCache=" + cache, false, Lane.SHM, null, 0);
            assertThat(outcomes).containsExactly(Outcome.COMPLETE, Outcome.COMPLETE);
            outcomes.clear();

            List<Callable<Void>> kills = new ArrayList<>();
            for (int i = 0; i < KILLS; i++) {
                int seed = i;
                kills.add(() -> {
                    kill(rig, cache, seed);
                    onShm.check();
                    onTcp.check();
                    return null;
                });
            }
            ExecutorService killers = Executors.newFixedThreadPool(2);
            try {
                for (Future<Void> kill : kills.stream().map(killers::submit).toList()) {
                    Await.result(kill);
                }
            } finally {
                killers.shutdownNow();
                killers.close();
            }
            baseline.awaitReturn();
        }
        System.out.println(outcomes.stream().collect(Collectors.groupingBy(outcome -> outcome, Collectors.counting())));
        assertThat(outcomes)
                .hasSize(KILLS)
                .contains(Outcome.NEVER_ACTIVE, Outcome.RESET_IN_MID_STREAM, Outcome.COMPLETE);
    }

    private void kill(Rig rig, Path cache, int seed) {
        SplittableRandom random = new SplittableRandom(seed);
        boolean victimDials = random.nextBoolean();
        Lane lane = random.nextBoolean() ? Lane.SHM : Lane.TCP;
        Victim.Stage stage = Victim.Stage.values()[random.nextInt(Victim.Stage.CLOSED.ordinal())];
        try {
            live(rig, "-XX:AOTCache=" + cache, victimDials, lane, stage, random.nextDouble());
        } catch (Exception | AssertionError e) {
            throw new AssertionError("seed " + seed + ", killed while " + stage + " from " + lane, e);
        }
    }

    /** Runs one victim, to its end if {@code fatalStage} is null. */
    private void live(
            Rig rig, String cacheFlag, boolean victimDials, Lane lane, Victim.Stage fatalStage, double fraction)
            throws Exception {
        Survivor survivor = new Survivor();
        Channel listener = victimDials ? rig.listen(child -> survivor.addTo(child)) : null;
        int port = victimDials ? ((InetSocketAddress) listener.localAddress()).getPort() : 0;
        List<String> flags = new ArrayList<>(ChildJvm.withNettyOnly());
        flags.addAll(List.of(cacheFlag, "-Dio.netty.leakDetection.level=disabled", "-Dio.netty.jfr.enabled=false"));
        Process victim = ChildJvm.of(List.of(), flags, Victim.class, lane.name(), Integer.toString(port))
                .start();
        try {
            ChannelFuture dialled = null;
            for (Victim.Stage stage : Victim.Stage.values()) {
                long startNs = System.nanoTime();
                String line = awaitLine(victim, stage.name());
                if (stage != Victim.Stage.CONNECTING) {
                    stageNs.put(Victim.Stage.values()[stage.ordinal() - 1], System.nanoTime() - startNs);
                } else if (!victimDials) {
                    dialled = rig.client
                            .clone()
                            .option(RdmaChannelOption.LANES, List.of(lane, SwitchTest.other(lane)))
                            .handler(Rig.initializer(survivor::addTo))
                            .connect(Rig.serverAddress(), Integer.parseInt(line.substring(line.indexOf(' ') + 1)));
                }
                if (stage == fatalStage) {
                    LockSupport.parkNanos((long) (fraction * stageNs.get(stage)));
                    // Not Process.destroyForcibly(), which would also close the input that keeps the victim alive.
                    victim.toHandle().destroyForcibly();
                    break;
                }
            }
            if (fatalStage == null) {
                victim.getOutputStream().close();
            }
            assertThat(Await.result(victim.onExit()).exitValue()).isEqualTo(fatalStage == null ? 0 : SIGKILL_STATUS);
            if (victimDials) {
                Await.result(listener.close());
            } else {
                Await.until("the connect has an outcome", dialled::isDone);
                assertThat(dialled.isSuccess() || dialled.cause() instanceof IOException)
                        .as("%s", dialled)
                        .isTrue();
            }
            outcomes.add(survivor.outcome());
        } finally {
            victim.destroyForcibly();
        }
    }

    private static String awaitLine(Process victim, String start) throws IOException {
        StringBuilder skipped = new StringBuilder();
        BufferedReader lines = victim.inputReader(UTF_8);
        for (String line = lines.readLine(); line != null; line = lines.readLine()) {
            if (line.startsWith(start)) {
                return line;
            }
            skipped.append('\n').append(line);
        }
        throw new AssertionError("the victim ended before " + start + skipped);
    }

    /** Checks what the victim writes, and writes to it. */
    private static final class Survivor extends ChannelInboundHandlerAdapter {
        private final Checker checker = new Checker(TRAFFIC);
        private final CompletableFuture<ChannelFuture> written = new CompletableFuture<>();
        private volatile RdmaSocketChannel channel;

        void addTo(RdmaSocketChannel to) {
            to.pipeline().addLast(this, checker);
            channel = to;
        }

        @Override
        public void channelActive(ChannelHandlerContext ctx) {
            written.complete(ctx.writeAndFlush(TRAFFIC.buffer(ctx.alloc(), 0, 2 * Victim.HALF_BYTES)));
        }

        Outcome outcome() throws Exception {
            if (channel != null) {
                Await.result(channel.closeFuture());
            }
            if (!written.isDone()) {
                return Outcome.NEVER_ACTIVE;
            }
            Await.until("the write has an outcome", written.get()::isDone);
            Throwable failure = Await.result(checker.ended.handle((_, cause) -> cause));
            if (failure != null) {
                assertThat(failure).isInstanceOf(SocketException.class).hasMessageContaining("reset");
                return checker.bytes() == 0 ? Outcome.RESET_WITHOUT_DATA : Outcome.RESET_IN_MID_STREAM;
            }
            // A client that dies before its first byte cannot be told from an ordinary one that says nothing.
            boolean plain = channel.lane() == Lane.PLAIN;
            assertThat(checker.bytes()).as("bytes before a clean end").isEqualTo(plain ? 0 : 2 * Victim.HALF_BYTES);
            return plain ? Outcome.NEVER_ACTIVE : Outcome.COMPLETE;
        }
    }
}
