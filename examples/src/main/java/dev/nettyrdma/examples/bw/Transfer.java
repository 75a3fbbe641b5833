package dev.nettyrdma.examples.bw;

import java.io.Serializable;

/** A run of writes, timed from the first write to the server's receipt for the last. */
public record Transfer(String lane, int size, long messages, long elapsedNs) implements Serializable {
    public double messagesPerSecond() {
        return messages * 1e9 / elapsedNs;
    }

    public double bytesPerSecond() {
        return messagesPerSecond() * size;
    }
}
