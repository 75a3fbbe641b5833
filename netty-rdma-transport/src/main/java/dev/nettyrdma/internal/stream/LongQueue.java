package dev.nettyrdma.internal.stream;

/** A FIFO of longs that boxes nothing. */
final class LongQueue {
    private long[] ring = new long[4];
    private int head;
    private int size;

    int size() {
        return size;
    }

    void add(long value) {
        if (size == ring.length) {
            long[] larger = new long[2 * size];
            for (int i = 0; i < size; i++) {
                larger[i] = ring[(head + i) & (size - 1)];
            }
            ring = larger;
            head = 0;
        }
        ring[(head + size++) & (ring.length - 1)] = value;
    }

    long first() {
        return ring[head];
    }

    void removeFirst() {
        head = (head + 1) & (ring.length - 1);
        size--;
    }

    void clear() {
        size = 0;
    }
}
