package dev.nettyrdma.internal.upgrade;

import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Selector;
import dev.nettyrdma.internal.netty.NativeSocket;
import dev.nettyrdma.internal.os.TcpOwner;
import io.netty.util.NetUtil;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * A listener's UDP sockets: one for each address at which it has accepted a connection, so that answers come from the
 * address that was asked. Opening them that late also leaves the port to an application that wants it for itself.
 */
final class SideDatagrams {
    private static final int MAX_ADDRESSES = 64;
    private static final int MAX_READS_PER_EVENT = 64;
    private static final long RETRY_NS = 100_000_000;
    /** Answers are limited to this many in each {@link #WINDOW_NS}, which is 20,000 a second. */
    private static final int MAX_ANSWERS = 2000;

    private static final long WINDOW_NS = 100_000_000;

    /** {@code sign} tells other listeners on the port that it is ours, and not the application's. */
    private record Port(NativeSocket socket, Selector.Watch watch, SlotNames.@Nullable Slot sign) {}

    private final NativeSocket listener;
    private final SideListener side;
    private final Map<InetSocketAddress, Port> ports = new HashMap<>();
    private boolean released;
    private boolean failed;
    private long failedNs;
    private long windowNs;
    private int answers;

    SideDatagrams(NativeSocket listener, SideListener side) {
        this.listener = listener;
        this.side = side;
    }

    boolean has(InetSocketAddress address) {
        return ports.containsKey(address);
    }

    /** Closes the sockets, and opens no more. */
    void release() {
        released = true;
        close();
    }

    void open(Loop loop, InetSocketAddress address) {
        if (released) {
            side.warn("clients on other hosts stay on plain TCP, since the application uses UDP port "
                    + address.getPort() + "; list this server in their netty.rdma.peers");
            return;
        }
        if (ports.size() == MAX_ADDRESSES || (failed && loop.nanoTime() - failedNs < RETRY_NS)) {
            return;
        }
        NativeSocket socket = null;
        SlotNames.Slot sign = null;
        try {
            NativeSocket udp = NativeSocket.udp();
            socket = udp;
            sign = bind(udp, address);
            Selector.Watch watch = loop.watch(udp.fd(), _ -> receive(loop, udp, address));
            watch.interest(Selector.READ);
            ports.put(address, new Port(udp, watch, sign));
        } catch (IOException e) {
            close(socket, sign);
            failed = true;
            failedNs = loop.nanoTime();
            side.warn("clients on other hosts stay on plain TCP while UDP port " + address.getPort()
                    + " cannot be opened; free it, or list this server in their netty.rdma.peers");
        }
    }

    /** Shares the port only with listeners of ours. Joining the application's sockets would take their datagrams. */
    private SlotNames.@Nullable Slot bind(NativeSocket socket, InetSocketAddress address) throws IOException {
        if (listener.get(NativeSocket.Option.SO_REUSEPORT) == 0) {
            socket.bind(address);
            return null;
        }
        SlotNames signs = new SlotNames("udp/" + NetUtil.toSocketAddressString(address));
        List<NativeSocket> others = signs.call();
        others.forEach(NativeSocket::close);
        socket.set(NativeSocket.Option.SO_REUSEPORT, others.isEmpty() ? 0 : 1);
        socket.bind(address);
        socket.set(NativeSocket.Option.SO_REUSEPORT, 1);
        return signs.listen(SlotNames.MAX_SLOTS, NetUtil.SOMAXCONN);
    }

    private void receive(Loop loop, NativeSocket socket, InetSocketAddress address) {
        SideLoop io = SideLoop.of(loop);
        try {
            SideLoop.Received received;
            for (int i = 0;
                    i < MAX_READS_PER_EVENT && socket.isOpen() && (received = io.receive(socket)) != null;
                    i++) {
                InetSocketAddress sender = received.sender();
                SideMessage request = received.message();
                if (request != null && mayAnswer(loop.nanoTime())) {
                    side.dispatch(
                            request,
                            stream -> mayBeClient(sender, address, stream),
                            answer -> send(io, socket, answer, sender));
                }
            }
        } catch (IOException e) {
            // An error on a UDP socket concerns one datagram.
        }
    }

    private boolean mayAnswer(long nowNs) {
        if (answers == 0 || nowNs - windowNs >= WINDOW_NS) {
            windowNs = nowNs;
            answers = 0;
        }
        return answers++ < MAX_ANSWERS;
    }

    private static boolean mayBeClient(InetSocketAddress sender, InetSocketAddress address, ServerUpgrade stream) {
        try {
            // A client in this namespace must call on a Unix socket, where the kernel says who it is.
            return sender.getAddress().equals(stream.remote.getAddress())
                    && address.equals(stream.local)
                    && TcpOwner.of(stream.remote, stream.local) == null;
        } catch (IOException e) {
            return false;
        }
    }

    private static void send(SideLoop io, NativeSocket socket, SideMessage answer, InetSocketAddress to) {
        try {
            if (socket.isOpen()) {
                io.sendTo(socket, answer, to);
            }
        } catch (IOException e) {
            // Lost, as on the network.
        }
    }

    void close() {
        for (Port port : ports.values()) {
            port.watch.close();
            close(port.socket, port.sign);
        }
        ports.clear();
    }

    private static void close(@Nullable NativeSocket socket, SlotNames.@Nullable Slot sign) {
        if (socket != null) {
            socket.close();
        }
        if (sign != null) {
            sign.socket().close();
        }
    }
}
