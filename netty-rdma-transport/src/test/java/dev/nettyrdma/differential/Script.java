package dev.nettyrdma.differential;

import java.util.List;
import java.util.function.Predicate;

/** What both ends of one connection do. {@link ScriptGenerator} makes it from the seed alone. */
record Script(long seed, boolean oneLoop, Options client, Options server, List<Step> steps) {
    static final int KIB = 1024;
    /** Leaves a buffer's size to the transport. */
    static final int UNSET = 0;

    static final int TINY_BUFFER = 4 * KIB;
    static final int SMALL_BUFFER = 64 * KIB;
    /** More than a send buffer and a receive buffer hold together if both are set. The kernel doubles each. */
    static final int BLOCKING_BYTES = 512 * KIB;

    record Options(
            boolean halfClosure,
            int sendBuffer,
            int receiveBuffer,
            boolean lowWaterMarks,
            boolean autoClose,
            boolean lingers,
            CheckedRecvAllocator.Kind recvAllocator) {
        static final Options DEFAULTS =
                new Options(false, UNSET, UNSET, false, true, false, CheckedRecvAllocator.Kind.DEFAULT);

        /** The bytes that surely arrive, with the end of the stream behind them, while this end is paused. */
        int surelyReceived() {
            return receiveBuffer == TINY_BUFFER ? KIB : 16 * KIB;
        }
    }

    boolean has(Predicate<Action> kind) {
        return steps.stream().flatMap(step -> Action.withNested(step.actions())).anyMatch(kind);
    }

    @Override
    public String toString() {
        StringBuilder text = new StringBuilder("  client: " + client + "\n  server: " + server);
        text.append(oneLoop ? "\n  on one loop" : "");
        for (int i = 0; i < steps.size(); i++) {
            text.append("\n  step ").append(i + 1).append(": ").append(steps.get(i));
        }
        return text.toString();
    }
}
