package dev.nettyrdma.internal.stream;

import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** A FIFO of the writes whose bytes have all been taken, and whose promises are not complete yet. It boxes nothing. */
final class TakenWrites {
    private @Nullable Object[] messages = new Object[2];
    /** Two for each message: its bytes, and the position that the peer must have before it succeeds. */
    private long[] numbers = new long[4];

    private int head;
    private int size;

    int size() {
        return size;
    }

    void add(Object message, long bytes, long position) {
        if (size == messages.length) {
            grow();
        }
        int index = (head + size++) & (messages.length - 1);
        messages[index] = message;
        numbers[2 * index] = bytes;
        numbers[2 * index + 1] = position;
    }

    /** Copies the entries that had wrapped around to just behind the others. */
    private void grow() {
        messages = Arrays.copyOf(messages, 2 * size);
        numbers = Arrays.copyOf(numbers, 4 * size);
        System.arraycopy(messages, 0, messages, size, head);
        System.arraycopy(numbers, 0, numbers, 2 * size, 2 * head);
        Arrays.fill(messages, 0, head, null);
    }

    boolean isFirst(Object message) {
        return messages[head] == message;
    }

    long firstBytes() {
        return numbers[2 * head];
    }

    long firstPosition() {
        return numbers[2 * head + 1];
    }

    void removeFirst() {
        messages[head] = null;
        head = (head + 1) & (messages.length - 1);
        size--;
    }

    void clear() {
        Arrays.fill(messages, null);
        size = 0;
    }
}
