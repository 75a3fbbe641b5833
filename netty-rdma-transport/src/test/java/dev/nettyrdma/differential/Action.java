package dev.nettyrdma.differential;

import java.util.List;
import java.util.stream.Stream;

/** One call that an application makes on its channel. */
sealed interface Action {
    enum Call implements Action {
        FLUSH,
        /** Turns {@code AUTO_READ} off. */
        PAUSE,
        /** Moves the stream to TCP, or back to its lane. It does nothing on epoll. */
        SWITCH_LANE,
        SHUTDOWN_OUTPUT,
        CLOSE,
        /** Closes with {@code SO_LINGER} 0. */
        RESET
    }

    enum PromiseKind {
        ORDINARY,
        VOID,
        PROGRESSIVE,
        /** Cancelled between the write and the flush. */
        CANCELLED
    }

    /** The id names the write in the events, and chooses its bytes. */
    record Write(
            int id, Payload payload, int size, PromiseKind promise, List<Action> inTransferTo, List<Action> inListener)
            implements Action {
        static Write of(int id, Payload payload, int size) {
            return new Write(id, payload, size, PromiseKind.ORDINARY, List.of(), List.of());
        }

        @Override
        public String toString() {
            return "write#" + id + "(" + payload + " " + size
                    + (promise == PromiseKind.ORDINARY ? "" : " " + promise)
                    + (inTransferTo.isEmpty() ? "" : " in transferTo " + inTransferTo)
                    + (inListener.isEmpty() ? "" : " in listener " + inListener)
                    + ")";
        }
    }

    /** Runs the actions in {@code channelWritabilityChanged}, if the channel turns writable during this step. */
    record WhenWritable(List<Action> actions) implements Action {}

    /** Makes the calls on another connection's channel, which is on the same loop. */
    record OnOtherChannel(List<Action> actions) implements Action {}

    /** The actions that this one runs from its callbacks. */
    default List<Action> nested() {
        return switch (this) {
            case Write write ->
                Stream.concat(write.inTransferTo().stream(), write.inListener().stream())
                        .toList();
            case WhenWritable later -> later.actions();
            case Call _, OnOtherChannel _ -> List.of();
        };
    }

    static Stream<Action> withNested(List<Action> actions) {
        return actions.stream().flatMap(action -> Stream.concat(Stream.of(action), withNested(action.nested())));
    }

    /** Whether it changes a channel's state only if a certain write is sent. A listener runs in any case. */
    default boolean isConditional() {
        List<Action> calls = switch (this) {
            case Write write -> write.inTransferTo();
            case WhenWritable later -> later.actions();
            case Call _, OnOtherChannel _ -> List.of();
        };
        return (this instanceof Write && endsOutput())
                || withNested(calls)
                        .anyMatch(call -> call.endsOutput() || call == Call.PAUSE || call instanceof OnOtherChannel);
    }

    default boolean endsOutput() {
        return switch (this) {
            case Call call -> call == Call.SHUTDOWN_OUTPUT || call == Call.CLOSE || call == Call.RESET;
            case Write write -> write.payload().throwsHalfway();
            case WhenWritable _, OnOtherChannel _ -> false;
        };
    }

    /** The most bytes that these actions can send. */
    static int bytes(List<Action> actions) {
        int sum = 0;
        for (Action action : actions) {
            sum += switch (action) {
                case Write write ->
                    write.size() * write.payload().copies() + bytes(write.inTransferTo()) + bytes(write.inListener());
                case WhenWritable later -> bytes(later.actions());
                case Call _, OnOtherChannel _ -> 0;
            };
        }
        return sum;
    }
}
