package dev.nettyrdma.examples.frameworks;

import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.reactor.RdmaLoopResources;
import java.io.PrintWriter;
import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicReference;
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

            AtomicReference<RdmaSocketChannel> socket = new AtomicReference<>();
            String answer = HttpClient.create()
                    .runOn(loops)
                    .remoteAddress(server::address)
                    .doOnConnected(connection -> socket.set((RdmaSocketChannel) connection.channel()))
                    .get()
                    .uri("/")
                    .responseContent()
                    .aggregate()
                    .asString()
                    .block(PATIENCE);
            out.println(answer + ", on lane " + finalLane(Objects.requireNonNull(socket.get())));
        } finally {
            loops.disposeLater(Duration.ZERO, PATIENCE).block();
        }
    }
}
