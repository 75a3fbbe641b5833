/** Example programs and benchmarks. */
module dev.nettyrdma.examples {
    requires com.fasterxml.jackson.core;
    requires dev.nettyrdma;
    requires HdrHistogram;
    requires info.picocli;
    requires io.aeron.all;
    requires io.grpc;
    requires io.grpc.netty;
    requires io.grpc.stub;
    requires io.netty.buffer;
    requires io.netty.common;
    requires io.netty.transport;
    requires io.netty.transport.classes.epoll;
    requires io.netty.transport.classes.io_uring;
    requires io.netty.transport.unix.common;
    requires jdk.management;
    requires static org.jspecify;

    opens dev.nettyrdma.examples to
            info.picocli;
    opens dev.nettyrdma.examples.bench to
            info.picocli;
    opens dev.nettyrdma.examples.bw to
            info.picocli;
    opens dev.nettyrdma.examples.cli to
            info.picocli;
    opens dev.nettyrdma.examples.demo to
            info.picocli;
    opens dev.nettyrdma.examples.echo to
            info.picocli;
}
