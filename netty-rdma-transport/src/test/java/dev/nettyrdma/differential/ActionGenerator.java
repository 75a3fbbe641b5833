package dev.nettyrdma.differential;

import dev.nettyrdma.differential.Action.Call;
import dev.nettyrdma.differential.Action.PromiseKind;
import dev.nettyrdma.differential.Action.Write;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntSupplier;
import java.util.random.RandomGenerator;

/** Makes one end's calls for one step. Every list ends with a flush, so that nothing is left over for the next step. */
final class ActionGenerator {
    /** Epoll makes 16 attempts in one flush, and a write takes up to two. */
    private static final int MAX_WRITES = 6;

    private static final int MAX_DEPTH = 2;

    private final RandomGenerator random;
    private final IntSupplier ids;
    private final List<Call> calls;
    private final boolean immediate;
    private final boolean hasOtherChannel;
    private int bytesLeft;
    private int writesLeft = MAX_WRITES;

    /**
     * @param calls what the end may call besides write and flush
     * @param immediate see {@link Step.Calls}
     */
    ActionGenerator(
            RandomGenerator random,
            IntSupplier ids,
            List<Call> calls,
            boolean immediate,
            boolean hasOtherChannel,
            int bytes) {
        this.random = random;
        this.ids = ids;
        this.calls = calls;
        this.immediate = immediate;
        this.hasOtherChannel = hasOtherChannel;
        bytesLeft = bytes;
    }

    List<Action> actions() {
        return actions(0);
    }

    /** A write that cannot complete while the peer is paused, and calls behind it. */
    List<Action> blockingActions() {
        // A stalling region may still be stalling, and not yet blocked, when the peer acts.
        List<Payload> cannotBlock = List.of(Payload.EMPTY, Payload.STALLING_REGION);
        Payload payload;
        do {
            payload = pick(List.of(Payload.values()));
        } while (payload.isRefused() || payload.throwsHalfway() || cannotBlock.contains(payload));
        PromiseKind promise = random.nextBoolean() ? PromiseKind.ORDINARY : PromiseKind.PROGRESSIVE;
        List<Action> actions = new ArrayList<>();
        actions.add(new Write(ids.getAsInt(), payload, Script.BLOCKING_BYTES, promise, List.of(), sometimes(0)));
        actions.add(Call.FLUSH);
        actions.addAll(actions());
        return actions;
    }

    /** So many flushes in one turn that the transport may hold some back. They stay below the default water mark. */
    List<Action> denseActions(boolean mayEndAtOnce) {
        List<Action> actions = new ArrayList<>();
        List<Payload> payloads = List.of(Payload.POOLED_DIRECT, Payload.POOLED_HEAP, Payload.REFILLED_ARRAY);
        // A reset would fail the writes that are held back.
        List<Call> lastCalls = calls.stream()
                .filter(call -> mayEndAtOnce && call != Call.RESET)
                .toList();
        boolean endsWithCall = !lastCalls.isEmpty() && random.nextBoolean();
        int voidPercent = pick(List.of(0, 50, 95, 100));
        for (int i = random.nextInt(70, 140); i >= 0; i--) {
            PromiseKind promise = i > 0 && random.nextInt(100) < voidPercent ? PromiseKind.VOID : PromiseKind.ORDINARY;
            List<Action> inListener = i > 0 || endsWithCall ? List.of() : sometimes(0);
            actions.add(
                    new Write(ids.getAsInt(), pick(payloads), random.nextInt(1, 40), promise, List.of(), inListener));
            actions.add(Call.FLUSH);
        }
        if (endsWithCall) {
            actions.addAll(List.of(pick(lastCalls), Call.FLUSH));
        }
        return actions;
    }

    private List<Action> actions(int depth) {
        List<Action> actions = new ArrayList<>();
        if (depth == 0 && random.nextInt(5) == 0) {
            actions.add(new Action.WhenWritable(actions(1)));
        }
        // Outside a callback, a call after a slow flush would race with that flush.
        boolean mayCall = immediate || depth > 0;
        boolean unwatched = false;
        for (int i = random.nextInt(1, depth == 0 ? 7 : 3); i > 0; i--) {
            int choice = random.nextInt(10);
            if (mayCall && choice < 2 && !actions.isEmpty()) {
                actions.add(Call.FLUSH);
            } else if (mayCall && !calls.isEmpty() && choice >= (depth > 0 || i == 1 ? 5 : 9)) {
                if (random.nextInt(3) > 0) {
                    actions.add(Call.FLUSH);
                }
                actions.add(pick(calls));
            } else if (writesLeft > 0 && bytesLeft >= 2) {
                Write write = write(depth);
                unwatched |= write.promise() == PromiseKind.VOID;
                actions.add(write);
            }
        }
        if (unwatched && !immediate) {
            // Its promise shows when the writes before it are done.
            actions.add(Write.of(ids.getAsInt(), Payload.POOLED_DIRECT, 1));
        }
        actions.add(Call.FLUSH);
        return actions;
    }

    private Write write(int depth) {
        Payload payload;
        do {
            payload = pick(List.of(Payload.values()));
        } while (!allowed(payload));
        int most = Math.min(bytesLeft / payload.copies(), pick(List.of(16, 300, 5000, bytesLeft, bytesLeft)));
        int size = payload == Payload.EMPTY ? 0 : payload.isRefused() ? 1 : random.nextInt(1, most + 1);
        writesLeft -= payload.copies();
        bytesLeft -= size * payload.copies();
        if (immediate && payload.isRegistered()) {
            size = Math.min(size, KnownDifferences.ZERO_COPY_BYTES - 1);
        }
        int id = ids.getAsInt();
        PromiseKind promise = random.nextBoolean() ? PromiseKind.ORDINARY : pick(List.of(PromiseKind.values()));
        if (payload == Payload.RELEASED_HEAP) {
            // Netty's own second release of it throws, which other promises would turn into events.
            promise = PromiseKind.ORDINARY;
        }
        // The listener of a refused or cancelled write runs at once, which is not a callback of the flush.
        boolean completesInFlush = !payload.isRefused() && promise != PromiseKind.CANCELLED;
        List<Action> inTransferTo = payload.isScriptedRegion() ? inTransferTo(depth) : List.of();
        List<Action> inListener = completesInFlush && promise != PromiseKind.VOID ? sometimes(depth) : List.of();
        return new Write(id, payload, size, promise, inTransferTo, inListener);
    }

    private List<Action> inTransferTo(int depth) {
        if (!hasOtherChannel || random.nextInt(4) == 0) {
            return sometimes(depth);
        }
        List<Call> otherCalls = random.nextBoolean() ? List.of(Call.CLOSE) : List.of();
        List<Action> actions = new ActionGenerator(random, ids, otherCalls, true, false, 2000).actions(MAX_DEPTH);
        return List.of(new Action.OnOtherChannel(actions), Call.FLUSH);
    }

    private boolean allowed(Payload payload) {
        return switch (payload) {
            case FAILING_REGION -> calls.contains(Call.CLOSE);
            case BROKEN_REGION -> calls.contains(Call.SHUTDOWN_OUTPUT);
            default -> !immediate || !payload.needsManyCalls();
        };
    }

    private List<Action> sometimes(int depth) {
        return depth < MAX_DEPTH && random.nextInt(3) == 0 ? actions(depth + 1) : List.of();
    }

    private <T> T pick(List<T> choices) {
        return choices.get(random.nextInt(choices.size()));
    }
}
