package dev.nettyrdma.differential;

/** What a write hands to the channel. {@link Messages} makes each. */
enum Payload {
    POOLED_HEAP,
    POOLED_DIRECT,
    UNPOOLED_HEAP,
    UNPOOLED_DIRECT,
    /** From {@code RdmaByteBufAllocator}. */
    REGISTERED,
    REMOTELY_READABLE,
    COMPOSITE_DIRECT,
    COMPOSITE_MIXED,
    SLICE,
    READ_ONLY_HEAP,
    READ_ONLY_DIRECT,
    EMPTY,
    /** A wrapped array that is overwritten as soon as {@code write} returns. */
    REFILLED_ARRAY,
    /** One heap buffer, retained and written twice. */
    HEAP_TWICE,
    /** Two retained duplicates of one direct buffer. */
    DIRECT_TWICE,
    RELEASED_HEAP,
    /** Neither a buffer nor a region. */
    UNSUPPORTED,
    FILE,
    REGION,
    /** Its count is what remains, so that it is 0 at the end. */
    SHRINKING_REGION,
    /** Its count is too low until it has sent something. */
    GROWING_REGION,
    /** Sends a part with each call. */
    PIECEMEAL_REGION,
    /** Sends nothing with some calls. */
    STALLING_REGION,
    /** Throws an {@code IOException} halfway, which closes the channel. */
    FAILING_REGION,
    /** Throws an {@code IllegalStateException} halfway, which shuts the output down. */
    BROKEN_REGION;

    int copies() {
        return this == HEAP_TWICE || this == DIRECT_TWICE ? 2 : 1;
    }

    boolean isScriptedRegion() {
        return compareTo(REGION) >= 0;
    }

    boolean isRegistered() {
        return this == REGISTERED || this == REMOTELY_READABLE || this == COMPOSITE_DIRECT;
    }

    boolean isRefused() {
        return this == RELEASED_HEAP || this == UNSUPPORTED;
    }

    boolean changesCount() {
        return this == SHRINKING_REGION || this == GROWING_REGION;
    }

    boolean needsManyCalls() {
        return this == PIECEMEAL_REGION || this == STALLING_REGION;
    }

    boolean throwsHalfway() {
        return this == FAILING_REGION || this == BROKEN_REGION;
    }
}
