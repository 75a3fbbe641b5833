package dev.nettyrdma.examples.bench;

import dev.nettyrdma.Lane;
import dev.nettyrdma.examples.net.Transport;
import java.io.IOException;
import java.util.List;
import java.util.Locale;
import java.util.stream.Stream;

/** A way to move bytes between two processes. */
enum Peer {
    /** With default settings, which between two local processes must mean SHM. */
    RDMA,
    RDMA_SPIN,
    RDMA_TCP,
    RDMA_PLAIN,
    /** With {@code peers=auto} on both ends. */
    RDMA_AUTO,
    EPOLL,
    EPOLL_BUSY,
    IO_URING,
    UNIX,
    AERON,
    UCX,
    SIM_RC,
    SIM_RC_IN_C,
    SIM_SRD,
    SIM_SRD_IN_C,
    RDMA_RC,
    IB_SEND_BW;

    /** Starts the peer's processes. Fails with the reason if this machine cannot run it. */
    Contender start(List<String> jvmFlags) throws IOException {
        return switch (this) {
            case RDMA -> new NettyPair(Transport.RDMA, List.of(), Lane.SHM, jvmFlags);
            case RDMA_SPIN ->
                new NettyPair(
                        Transport.RDMA,
                        List.of(),
                        Lane.SHM,
                        Stream.concat(jvmFlags.stream(), Stream.of("-Dnetty.rdma.spin=forever"))
                                .toList());
            case RDMA_TCP -> new NettyPair(Transport.RDMA, List.of(Lane.TCP), Lane.TCP, jvmFlags);
            case RDMA_PLAIN -> new NettyPair(Transport.RDMA, List.of(), Lane.PLAIN, jvmFlags);
            case RDMA_AUTO ->
                new NettyPair(
                        Transport.RDMA,
                        Stream.concat(jvmFlags.stream(), Stream.of(NettyPair.AUTO))
                                .toList());
            case EPOLL -> new NettyPair(Transport.EPOLL, jvmFlags);
            case EPOLL_BUSY -> new NettyPair(Transport.EPOLL_BUSY, jvmFlags);
            case IO_URING -> new NettyPair(Transport.IO_URING, jvmFlags);
            case UNIX -> new NettyPair(Transport.UNIX, jvmFlags);
            case AERON -> new AeronPair(jvmFlags);
            case UCX -> new UcxPerftest();
            case SIM_RC -> new SimulatedNic.Ours(Lane.RC, jvmFlags);
            case SIM_RC_IN_C -> new SimulatedNic.PingPong(Lane.RC);
            case SIM_SRD -> new SimulatedNic.Ours(Lane.SRD, jvmFlags);
            case SIM_SRD_IN_C -> new SimulatedNic.PingPong(Lane.SRD);
            case RDMA_RC -> new NettyPair(Transport.RDMA, List.of(Lane.RC), Lane.RC, jvmFlags);
            case IB_SEND_BW -> new IbSendBw();
        };
    }

    @Override
    public String toString() {
        String name = name().toLowerCase(Locale.ROOT);
        return this == IO_URING || this == IB_SEND_BW ? name : name.replace('_', '-');
    }
}
