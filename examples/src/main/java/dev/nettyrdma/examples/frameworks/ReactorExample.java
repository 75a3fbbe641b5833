package dev.nettyrdma.examples.frameworks;

import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.reactor.RdmaLoopResources;
import java.io.PrintWriter;
import java.time.Duration;
import picocli.CommandLine.Command;
import reactor.core.publisher.Mono;
import reactor.netty.DisposableServer;
import reactor.netty.http.client.HttpClient;
import reactor.netty.http.server.HttpServer;
import reactor.netty.resources.LoopResources;

@Command(name = "reactor", description = "A Reactor Netty request to a server in this process.")
public final class ReactorExample extends Example {
    ReactorExample() {}

    @Override
    void run(PrintWriter out) {
        LoopResources loops = RdmaLoopResources.create("rdma", 2, true, config());
        try {
            DisposableServer server = HttpServer.create()
                    .runOn(loops)
                    .host(LOOPBACK)
                    .handle((_, response) -> response.sendString(Mono.just("Hello, Reactor Netty")))
                    .bindNow();

            out.println(HttpClient.newConnection()
                    .runOn(loops)
                    .remoteAddress(server::address)
                    .get()
                    .uri("/")
                    .responseConnection((_, connection) -> {
                        RdmaSocketChannel socket = (RdmaSocketChannel) connection.channel();
                        Mono<String> body =
                                connection.inbound().receive().aggregate().asString();
                        return body.map(text -> text + ", on lane " + socket.lane());
                    })
                    .blockLast(PATIENCE));
        } finally {
            loops.disposeLater(Duration.ZERO, PATIENCE).block();
        }
    }
}
