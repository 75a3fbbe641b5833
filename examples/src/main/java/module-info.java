/** Example programs and benchmarks. */
module dev.nettyrdma.examples {
    requires com.fasterxml.jackson.core;
    requires com.fasterxml.jackson.databind;
    requires dev.nettyrdma;
    requires HdrHistogram;
    requires info.picocli;
    requires io.aeron.all;
    requires io.grpc;
    requires io.grpc.netty;
    requires io.grpc.stub;
    requires io.netty.buffer;
    requires io.netty.codec;
    requires io.netty.codec.http;
    requires io.netty.common;
    requires io.netty.transport;
    requires io.netty.transport.classes.epoll;
    requires io.netty.transport.classes.io_uring;
    requires io.netty.transport.unix.common;
    requires io.vertx.core;
    requires jdk.httpserver;
    requires jdk.management;
    requires micrometer.core;
    requires micrometer.registry.prometheus;
    requires org.reactivestreams;
    requires reactor.core;
    requires reactor.netty.core;
    requires reactor.netty.http;
    requires static org.jspecify;

    opens dev.nettyrdma.examples to
            info.picocli;
    opens dev.nettyrdma.examples.bench to
            info.picocli;
    opens dev.nettyrdma.examples.bw to
            info.picocli;
    opens dev.nettyrdma.examples.check to
            com.fasterxml.jackson.databind,
            info.picocli;
    opens dev.nettyrdma.examples.cli to
            info.picocli;
    opens dev.nettyrdma.examples.demo to
            info.picocli;
    opens dev.nettyrdma.examples.echo to
            info.picocli;
    opens dev.nettyrdma.examples.files to
            info.picocli;
    opens dev.nettyrdma.examples.frameworks to
            info.picocli;
    opens dev.nettyrdma.examples.info to
            info.picocli;
    opens dev.nettyrdma.examples.shuffle to
            info.picocli;
}
