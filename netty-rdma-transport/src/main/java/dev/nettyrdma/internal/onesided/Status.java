package dev.nettyrdma.internal.onesided;

import java.util.List;

/** How a read or write ended at the region's owner. The order is part of the wire protocol. */
enum Status {
    OK("done"),
    NO_REGION("the peer has no such region on this connection; it was revoked, or the token is wrong"),
    OUT_OF_RANGE("the range lies outside the region"),
    DENIED("the region was not exposed for that kind of access");

    private static final List<Status> ALL = List.of(values());

    final String text;

    Status(String text) {
        this.text = text;
    }

    static Status of(long code) {
        return code >= 0 && code < ALL.size() ? ALL.get((int) code) : NO_REGION;
    }

    @SuppressWarnings("EnumOrdinal")
    int code() {
        return ordinal();
    }
}
