package dev.nettyrdma.internal.memory;

import io.netty.util.ReferenceCounted;

/** Keeps a piece of known memory mapped and registered with one device. Thread-safe; holders share one instance. */
public interface Pin extends ReferenceCounted {
    int localKey();

    int remoteKey();

    /** Returns the address just past what the keys cover. */
    long end();
}
