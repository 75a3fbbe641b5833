package dev.nettyrdma.internal.upgrade;

import dev.nettyrdma.internal.netty.NativeSocket;
import java.io.IOException;
import java.net.BindException;
import java.net.SocketAddress;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Numbered abstract Unix sockets under one name, for listeners that share a port. Each takes the lowest free number,
 * and a caller tries them in order until it meets a gap.
 */
record SlotNames(String name) {
    /** A caller gives up after this many free numbers in a row. */
    static final int GAP = 4;

    static final int MAX_SLOTS = 256;

    /** A listening socket and its number. */
    record Slot(NativeSocket socket, int number) {}

    static SlotNames ofPort(int port) {
        return new SlotNames("tcp/" + port);
    }

    /** Returns null if all numbers below {@code limit} are taken. */
    @Nullable
    Slot listen(int limit, int backlog) throws IOException {
        NativeSocket socket = NativeSocket.unix();
        for (int number = 0; number < limit; number++) {
            try {
                socket.listen(address(number), backlog);
                return new Slot(socket, number);
            } catch (BindException e) {
                // Taken.
            }
        }
        socket.close();
        return null;
    }

    /** Returns a connected socket for each listener. */
    List<NativeSocket> call() throws IOException {
        List<NativeSocket> calls = new ArrayList<>();
        try {
            for (int number = 0, free = 0; number < MAX_SLOTS && free < GAP; number++) {
                NativeSocket socket = call(address(number));
                free = socket == null ? free + 1 : 0;
                if (socket != null) {
                    calls.add(socket);
                }
            }
        } catch (IOException e) {
            calls.forEach(NativeSocket::close);
            throw e;
        }
        return calls;
    }

    /** Returns null if nobody takes a call at this Unix address. */
    static @Nullable NativeSocket call(SocketAddress address) throws IOException {
        NativeSocket socket = NativeSocket.unix();
        try {
            socket.connect(address);
            return socket;
        } catch (IOException e) {
            socket.close();
            return null;
        }
    }

    private SocketAddress address(int number) {
        return NativeSocket.unixAddress("\0netty-rdma/" + name + "/" + number);
    }
}
