package dev.nettyrdma.differential;

import java.util.List;
import java.util.stream.Stream;

/** A part of a script. It starts and ends with both ends at rest, so that no step races with another. */
sealed interface Step {
    default List<Action> actions() {
        return List.of();
    }

    enum Side {
        CLIENT,
        SERVER
    }

    /** Where the application is when it makes its calls. */
    enum Caller {
        TASK,
        INTERRUPTED_TASK,
        OTHER_THREAD,
        /** Only in a script's first step. */
        CHANNEL_ACTIVE,
        /** The peer sends one byte to cause this. */
        CHANNEL_READ,
        CHANNEL_READ_COMPLETE,
        /** The peer shuts its output down to cause this event. Without half closure it is {@code channelInactive}. */
        INPUT_SHUTDOWN,
        INPUT_READ_COMPLETE;

        boolean endsInput() {
            return this == INPUT_SHUTDOWN || this == INPUT_READ_COMPLETE;
        }
    }

    /** How the receiver reads. */
    enum Pace {
        AUTO_READ,
        /** Turns {@code AUTO_READ} off in each {@code channelRead}, and on again a little later. */
        STOP_AND_GO,
        /** Calls {@code read()} a little after each {@code channelReadComplete}. */
        MANUAL
    }

    enum Outcome {
        READER_RESUMES,
        READER_CLOSES,
        READER_RESETS,
        WRITER_SHUTS_OUTPUT,
        WRITER_CLOSES
    }

    /**
     * One end makes calls, and the other only reads.
     *
     * @param immediate whether the writes are so few and small that each flush completes them before it returns. If
     *     not, there is one flush, at the end, and all other calls come from callbacks, whose order is fixed
     */
    record Calls(Side side, Caller caller, boolean immediate, Pace peerPace, List<Action> actions) implements Step {}

    /** Both ends write at once, and neither ends the stream. */
    record Exchange(List<Action> client, List<Action> server) implements Step {}

    /** One end writes more than all buffers hold to a paused reader. */
    record Blocked(Side writer, List<Action> actions, Outcome outcome, Pace pace) implements Step {}

    record Pause(Side side) implements Step {}

    record Resume(Side side, boolean fromOtherThread) implements Step {}

    /** A paused end takes what is waiting with {@code read()}, and then asks for one byte before it is sent. */
    record ReadManually(Side side) implements Step {}

    /** Ends a script. */
    record ShutdownInput(Side side) implements Step {}

    /** Ends a script: both ends do anything at once. Only the rules that hold for every run are checked. */
    record Race(List<Action> client, List<Action> server) implements Step {
        @Override
        public List<Action> actions() {
            return Stream.concat(client.stream(), server.stream()).toList();
        }
    }
}
