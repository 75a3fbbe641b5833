package dev.nettyrdma.examples.frameworks;

import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.vertx.RdmaTransport;
import io.vertx.core.Promise;
import io.vertx.core.Vertx;
import io.vertx.core.http.HttpClientResponse;
import io.vertx.core.http.HttpMethod;
import io.vertx.core.http.HttpServer;
import io.vertx.core.internal.net.NetSocketInternal;
import io.vertx.core.net.NetClient;
import io.vertx.core.net.NetServer;
import io.vertx.core.net.NetSocket;
import java.io.PrintWriter;
import picocli.CommandLine.Command;

@Command(name = "vertx", description = "A Vert.x HTTP request and a TCP connection to servers in this process.")
public final class VertxExample extends Example {
    VertxExample() {}

    @Override
    void run(PrintWriter out) {
        Vertx vertx = Vertx.builder().withTransport(new RdmaTransport(config())).build();
        try {
            HttpServer http = vertx.createHttpServer()
                    .requestHandler(request -> request.response().end("Hello, Vert.x HTTP"))
                    .listen(0, LOOPBACK)
                    .await();
            var client = vertx.createHttpClient();
            out.println(client.request(HttpMethod.GET, http.actualPort(), LOOPBACK, "/")
                    .compose(request -> request.send().compose(HttpClientResponse::body))
                    .await());
            client.close().await();

            NetServer net = vertx.createNetServer()
                    .connectHandler(socket -> socket.pipeTo(socket))
                    .listen(0, LOOPBACK)
                    .await();
            NetClient netClient = vertx.createNetClient();
            NetSocket socket = netClient.connect(net.actualPort(), LOOPBACK).await();
            Promise<Object> echo = Promise.promise();
            socket.handler(echo::tryComplete).exceptionHandler(echo::tryFail).write("Hello, Vert.x TCP");

            // Vert.x shows the Netty channel only in its internal API.
            var channel = (RdmaSocketChannel)
                    ((NetSocketInternal) socket).channelHandlerContext().channel();
            out.println(echo.future().await() + ", on lane " + finalLane(channel));
            netClient.close().await();
        } finally {
            vertx.close().await();
        }
    }
}
