package dev.nettyrdma.internal.netty;

/** A class loader of the agent's, which may know that its Netty runs epoll. {@link NettyCheck} then spares its trial. */
public interface ProvenNetty {
    boolean runsEpoll();
}
