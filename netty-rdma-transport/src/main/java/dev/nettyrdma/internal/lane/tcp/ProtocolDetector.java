package dev.nettyrdma.internal.lane.tcp;

import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.memory.Mem;
import dev.nettyrdma.internal.netty.NativeSocket;
import java.io.IOException;
import java.util.Arrays;

/** Reads just enough of an accepted socket to tell one of our clients from an ordinary one. */
public final class ProtocolDetector {
    /** What the first bytes say. */
    public enum Verdict {
        SILENT,
        /** They could be the start of a hello. */
        UNSURE,
        HELLO,
        OTHER
    }

    private final NativeSocket socket;
    private final byte[] seen = new byte[Preamble.BYTES];
    private int count;

    public ProtocolDetector(NativeSocket socket) {
        this.socket = socket;
    }

    public Verdict detect(Loop loop) throws IOException {
        long scratch = Scratch.of(loop).in;
        int read = socket.read(scratch, seen.length - count);
        if (read > 0) {
            Mem.copy(scratch, seen, count, read);
            count += read;
        }
        if (read < 0 || !Preamble.CLIENT.startsWith(seen, count)) {
            return Verdict.OTHER;
        }
        return count == seen.length ? Verdict.HELLO : count == 0 ? Verdict.SILENT : Verdict.UNSURE;
    }

    /** Returns the bytes taken from the socket, which belong to the application unless they were a hello. */
    public byte[] taken() {
        return Arrays.copyOf(seen, count);
    }
}
