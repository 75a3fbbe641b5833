package dev.nettyrdma.differential;

/** Something that an application saw, before {@link KnownDifferences} makes it comparable. */
sealed interface Event {
    /** The bytes between two offsets of the stream arrived. */
    record Read(long from, long to) implements Event {}

    record Caught(Throwable cause) implements Event {}

    /** A user event that tells of the end of the input. */
    record InputEnded(String name, String state) implements Event {}

    /** The cause is null after a success. */
    record Completed(String operation, Throwable cause, String state) implements Event {}

    record WritabilityChanged(boolean active, String state) implements Event {}

    /** Any other news of the output. */
    record Output(String text) implements Event {}

    record Inactive(String state) implements Event {}

    /** From here to the end of the step, a lane may differ from epoll in this way. */
    record Allowed(KnownDifferences.Allowance allowance) implements Event {}

    record Other(String text) implements Event {}
}
