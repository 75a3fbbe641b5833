/** A Netty transport over RDMA, shared memory and TCP. Run with {@code --enable-native-access=dev.nettyrdma}. */
module dev.nettyrdma {
    requires transitive io.netty.buffer;
    requires transitive io.netty.common;
    requires transitive io.netty.transport;
    requires io.netty.transport.classes.epoll;
    requires io.netty.transport.unix.common;
    requires static org.jspecify;

    exports dev.nettyrdma;
}
