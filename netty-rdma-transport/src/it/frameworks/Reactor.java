import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.reactor.RdmaLoopResources;
import reactor.core.publisher.Mono;
import reactor.netty.http.client.HttpClient;
import reactor.netty.http.server.HttpServer;

/** Makes one request with Reactor Netty over the transport. */
public final class Reactor {
    public static void main(String[] args) {
        var loops = RdmaLoopResources.create("rdma");
        var server = HttpServer.create()
                .runOn(loops)
                .host("127.0.0.1")
                .handle((_, response) -> response.sendString(Mono.just("works")))
                .bindNow();
        System.out.println(HttpClient.create()
                .runOn(loops)
                .remoteAddress(server::address)
                .doOnConnected(connection -> RdmaSocketChannel.class.cast(connection.channel()))
                .get()
                .responseSingle((_, body) -> body.asString())
                .block());
        System.exit(0);
    }
}
