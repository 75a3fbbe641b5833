package dev.nettyrdma.internal.link;

import java.io.IOException;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/** A lane cannot be built, or has failed. The message names the device, the status and the likely remedy. */
public final class LaneException extends IOException {
    private static final long serialVersionUID = 1;

    /** The kinds of cause. Their order is part of the wire protocol: add at the end. */
    public enum Reason {
        OTHER(true),
        /** The peer's settings exclude the lane. */
        NOT_ALLOWED(false),
        NO_LIBRARY(false),
        NO_DEVICE(false),
        OTHER_HOST(false),
        PORT_DOWN(true),
        MEMLOCK(true),
        /** A call to set the lane up failed, or a resource ran out. */
        SETUP(true),
        TIMEOUT(true),
        /** A work request failed. */
        COMPLETION(true),
        /** A queue or the device reported a fatal error. */
        DEVICE_ERROR(true),
        /** The channel left its event loop. */
        MOVED(true),
        /** The peer broke the protocol. This closes the connection, not just the lane. */
        PROTOCOL(false),
        /** The lane would go round a proxy. */
        PROXY(false);

        private final boolean retryable;

        Reason(boolean retryable) {
            this.retryable = retryable;
        }

        /** Whether trying the lane again later can help. */
        public boolean retryable() {
            return retryable;
        }

        /** Whether another pair of ports may do better. */
        public boolean concernsPath() {
            return this == SETUP || this == TIMEOUT || this == COMPLETION || this == DEVICE_ERROR;
        }

        public String label() {
            return name().toLowerCase(Locale.ROOT);
        }
    }

    private final Reason reason;
    private final boolean namesEnd;

    public LaneException(Reason reason, String message) {
        this(reason, message, null);
    }

    public LaneException(Reason reason, String message, @Nullable Throwable cause) {
        this(reason, message, cause, false);
    }

    private LaneException(Reason reason, String message, @Nullable Throwable cause, boolean namesEnd) {
        super(message, cause);
        this.reason = reason;
        this.namesEnd = namesEnd;
    }

    /** Takes a message that says already on which end it happened. */
    public static LaneException namingEnd(Reason reason, String message) {
        return new LaneException(reason, message, null, true);
    }

    /** Adds the end on which it happened, "client" or "server", unless the message has one. */
    public LaneException on(String end) {
        return namesEnd ? this : namingEnd(reason, "on the " + end + ", " + getMessage());
    }

    public Reason reason() {
        return reason;
    }

    @Override
    public String getMessage() {
        return String.valueOf(super.getMessage());
    }
}
