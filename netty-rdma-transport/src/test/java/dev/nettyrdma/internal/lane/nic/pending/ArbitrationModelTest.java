package dev.nettyrdma.internal.lane.nic.pending;

import static org.junit.jupiter.api.Assertions.assertEquals;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.lane.nic.NicSettings;
import dev.nettyrdma.internal.lane.nic.pending.PendingHandler.Signal;
import dev.nettyrdma.internal.netty.InternalChannel;
import dev.nettyrdma.internal.settings.Settings;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.internal.stats.Counters;
import io.netty.buffer.DefaultByteBufHolder;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import net.jqwik.api.Arbitraries;
import net.jqwik.api.Arbitrary;
import net.jqwik.api.Combinators;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.Provide;
import net.jqwik.api.Tuple;
import net.jqwik.api.constraints.IntRange;

/** Runs random scripts on the real handlers and on a plain model, and compares what is posted and completed. */
class ArbitrationModelTest {
    private static final int ENDPOINTS = 4;

    enum Kind {
        WRITE,
        SLOTS,
        CREDIT,
        HOLD,
        RELEASE,
        CLOSE
    }

    /** What the listener of a write does when it succeeds. */
    enum Then {
        NOTHING,
        WRITE,
        CLOSE
    }

    record Step(Kind kind, int endpoint, int amount, Then then, int target) {}

    @Provide
    Arbitrary<List<Step>> scripts() {
        Arbitrary<Kind> kinds = Arbitraries.frequency(
                Tuple.of(40, Kind.WRITE),
                Tuple.of(25, Kind.SLOTS),
                Tuple.of(25, Kind.CREDIT),
                Tuple.of(3, Kind.HOLD),
                Tuple.of(8, Kind.RELEASE),
                Tuple.of(1, Kind.CLOSE));
        Arbitrary<Then> thens =
                Arbitraries.frequency(Tuple.of(20, Then.NOTHING), Tuple.of(8, Then.WRITE), Tuple.of(1, Then.CLOSE));
        Arbitrary<Integer> endpoints = Arbitraries.integers().between(0, ENDPOINTS - 1);
        return Combinators.combine(kinds, endpoints, Arbitraries.integers().between(1, 6), thens, endpoints)
                .as(Step::new)
                .list()
                .ofMaxSize(200);
    }

    @Property(tries = 1000, seed = "20261225")
    void behavesLikeTheModel(@ForAll("scripts") List<Step> script, @ForAll @IntRange(min = 1, max = 4) int quota) {
        Model model = new Model(quota);
        try (SteppedLoop loop = new SteppedLoop(new Settings().set(NicSettings.PENDING_QUOTA, quota))) {
            Real real = new Real(loop);
            List<Step> steps = new ArrayList<>(script);
            for (int i = 0; i < ENDPOINTS; i++) {
                steps.add(new Step(Kind.CLOSE, i, 0, Then.NOTHING, 0));
            }
            for (Step step : steps) {
                model.apply(step);
                real.apply(step);
                assertEquals(model.log, real.log, step::toString);
                assertEquals(model.depth(), real.counters.get(Counter.PENDING_DEPTH));
                model.log.clear();
                real.log.clear();
            }
            for (Real.Message message : real.messages) {
                assertEquals(1, message.releases);
                assertEquals(1, message.completions);
            }
        }
    }

    /** Each work request of a message takes one shared slot and one of its endpoint's credits. */
    private abstract static class Rig {
        final List<String> log = new ArrayList<>();
        final int[] credit = {3, 3, 3, 3};
        int slots;
        int nextId;

        abstract void write(int endpoint, int requests, Then then, int target);

        abstract void close(int endpoint);

        void onComplete(int id, boolean success, Then then, int target) {
            log.add((success ? "done " : "failed ") + id);
            if (success && then == Then.WRITE) {
                write(target, 1, Then.NOTHING, 0);
            } else if (success && then == Then.CLOSE) {
                close(target);
            }
        }

        void post(int endpoint, int id) {
            slots--;
            credit[endpoint]--;
            log.add("post " + id);
        }
    }

    private static final class Model extends Rig {
        private record Queued(int id, AtomicInteger requests, Then then, int target) {}

        final List<ArrayDeque<Queued>> queues = new ArrayList<>();
        final List<Integer> ring = new ArrayList<>();
        final boolean[] parked = new boolean[ENDPOINTS];
        final boolean[] held = new boolean[ENDPOINTS];
        final boolean[] closed = new boolean[ENDPOINTS];
        final int quota;
        int used;

        Model(int quota) {
            this.quota = quota;
            for (int i = 0; i < ENDPOINTS; i++) {
                queues.add(new ArrayDeque<>());
            }
        }

        void apply(Step step) {
            int e = step.endpoint;
            switch (step.kind) {
                case WRITE -> write(e, step.amount, step.then, step.target);
                case SLOTS -> slots += step.amount;
                case CREDIT -> {
                    credit[e] += step.amount;
                    parked[e] = false;
                }
                case HOLD, RELEASE -> held[e] = step.kind == Kind.HOLD;
                case CLOSE -> close(e);
            }
            update(e);
            run();
        }

        void run() {
            while (!ring.isEmpty()) {
                int e = ring.getFirst();
                if (used == quota) {
                    ring.add(ring.removeFirst());
                    used = 0;
                } else if (slots == 0) {
                    return;
                } else if (credit[e] == 0) {
                    parked[e] = true;
                } else {
                    Queued message = queues.get(e).element();
                    post(e, message.id);
                    used++;
                    if (message.requests.decrementAndGet() == 0) {
                        queues.get(e).remove();
                        onComplete(message.id, true, message.then, message.target);
                    }
                }
                update(e);
            }
        }

        void update(int e) {
            boolean ready = !queues.get(e).isEmpty() && !parked[e] && !held[e];
            if (ready && !ring.contains(e)) {
                ring.add(e);
            } else if (!ready && ring.contains(e)) {
                used = ring.getFirst() == e ? 0 : used;
                ring.remove(Integer.valueOf(e));
            }
        }

        @Override
        void write(int e, int requests, Then then, int target) {
            if (closed[e]) {
                onComplete(nextId++, false, then, target);
            } else {
                queues.get(e).add(new Queued(nextId++, new AtomicInteger(requests), then, target));
                update(e);
            }
        }

        @Override
        void close(int e) {
            closed[e] = true;
            queues.get(e).forEach(message -> log.add("failed " + message.id));
            queues.get(e).clear();
            update(e);
        }

        long depth() {
            return queues.stream().mapToLong(ArrayDeque::size).sum();
        }
    }

    private static final class Real extends Rig {
        final Counters counters = new Counters(Lane.SRD, "test");
        final List<PendingHandler> handlers = new ArrayList<>();
        final List<Channel> channels = new ArrayList<>();
        final List<Message> messages = new ArrayList<>();
        final SteppedLoop loop;
        final Arbiter arbiter;

        Real(SteppedLoop loop) {
            this.loop = loop;
            arbiter = new Arbiter(loop.loop);
            for (int i = 0; i < ENDPOINTS; i++) {
                handlers.add(new PendingHandler(arbiter, counters));
                channels.add(InternalChannel.open(handlers.get(i)));
            }
        }

        void apply(Step step) {
            int e = step.endpoint;
            switch (step.kind) {
                case WRITE -> write(e, step.amount, step.then, step.target);
                case SLOTS -> {
                    slots += step.amount;
                    arbiter.wake();
                }
                case CREDIT -> {
                    credit[e] += step.amount;
                    handlers.get(e).unpark();
                }
                case HOLD -> channels.get(e).pipeline().fireUserEventTriggered(Signal.HOLD);
                case RELEASE -> channels.get(e).pipeline().fireUserEventTriggered(Signal.RELEASE);
                case CLOSE -> close(e);
            }
            loop.turn();
        }

        @Override
        void write(int e, int requests, Then then, int target) {
            Message message = new Message(e, nextId++, requests);
            messages.add(message);
            Channel channel = channels.get(e);
            channel.write(message, channel.newPromise().addListener(future -> {
                message.completions++;
                onComplete(message.id, future.isSuccess(), then, target);
            }));
        }

        @Override
        void close(int e) {
            channels.get(e).close();
        }

        final class Message extends DefaultByteBufHolder implements PendingOperation {
            final int endpoint;
            final int id;
            int requests;
            int releases;
            int completions;

            Message(int endpoint, int id, int requests) {
                super(Unpooled.wrappedBuffer(new byte[1]));
                this.endpoint = endpoint;
                this.id = id;
                this.requests = requests;
            }

            @Override
            public Result dispatch(Quota quota) {
                if (slots == 0) {
                    return Result.STOP;
                }
                if (credit[endpoint] == 0) {
                    return Result.PARK;
                }
                post(endpoint, id);
                quota.spend();
                return --requests == 0 ? Result.DONE : Result.AGAIN;
            }

            @Override
            public boolean release() {
                releases++;
                return super.release();
            }
        }
    }
}
