package dev.nettyrdma.internal.memory;

import java.io.IOException;
import java.util.concurrent.CompletableFuture;

/** Registers memory with one device's protection domain. Thread-safe; one instance per open device. */
public interface Registrar {
    int LOCAL_READ = 0;
    int LOCAL_WRITE = 1;
    /** Needs {@link #LOCAL_WRITE} too. */
    int REMOTE_WRITE = 2;

    int REMOTE_READ = 4;

    /** Pinning this much takes well under a millisecond. */
    int QUICK_BYTES = 256 << 10;

    String device();

    /**
     * Pins a range and charges it to the process's budget. The registration keeps the device open until it is closed.
     *
     * @throws IOException naming the limit, the bytes needed and the remedy, if it is refused
     */
    Registration register(long address, long length, int access) throws IOException;

    /** Runs {@code action} when no loop uses the device any more: cached registrations must go, so it can close. */
    void whenUnused(Runnable action);

    /** Pinned memory and its keys. */
    interface Registration extends AutoCloseable {
        int localKey();

        int remoteKey();

        /** Deregisters, from any thread. To free the memory afterwards, use {@link #deregister()}. */
        @Override
        void close();

        /**
         * Like {@link #close()}. The result completes when the device can no longer reach the memory, which must not be
         * freed before. That is at once, unless the driver refuses; then it is later, on any thread.
         */
        default CompletableFuture<Void> deregister() {
            close();
            return CompletableFuture.completedFuture(null);
        }
    }
}
