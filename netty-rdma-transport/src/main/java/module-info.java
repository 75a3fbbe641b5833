/** A Netty transport over RDMA, shared memory and TCP. Run with {@code --enable-native-access=dev.nettyrdma}. */
@SuppressWarnings("exports") // Whoever uses an adapter requires its framework anyway; nobody else must have to.
module dev.nettyrdma {
    requires transitive io.netty.buffer;
    requires transitive io.netty.common;
    requires transitive io.netty.transport;
    requires io.netty.transport.classes.epoll;
    requires io.netty.transport.unix.common;
    requires static micrometer.core;
    requires static org.jspecify;
    requires static io.vertx.core;
    requires static org.reactivestreams;
    requires static reactor.core;
    requires static reactor.netty.core;

    exports dev.nettyrdma;
    exports dev.nettyrdma.metrics;
    exports dev.nettyrdma.reactor;
    exports dev.nettyrdma.vertx;
}
