package dev.nettyrdma.frameworks;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.reactor.RdmaLoopResources;
import io.netty.buffer.Unpooled;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelOutboundHandlerAdapter;
import io.netty.channel.ChannelPromise;
import io.netty.channel.FileRegion;
import io.netty.handler.ssl.ApplicationProtocolConfig;
import io.netty.resolver.dns.DnsAddressResolverGroup;
import io.netty.resolver.dns.SingletonDnsServerAddressStreamProvider;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;
import reactor.netty.DisposableServer;
import reactor.netty.http.HttpProtocol;
import reactor.netty.http.client.HttpClient;
import reactor.netty.http.server.HttpServer;
import reactor.netty.resources.ConnectionProvider;
import reactor.netty.resources.LoopResources;

abstract class ReactorContract extends FrameworkContract {
    private static final ApplicationProtocolConfig H2_ONLY = new ApplicationProtocolConfig(
            ApplicationProtocolConfig.Protocol.ALPN,
            ApplicationProtocolConfig.SelectorFailureBehavior.NO_ADVERTISE,
            ApplicationProtocolConfig.SelectedListenerFailureBehavior.ACCEPT,
            "h2");

    private final LoopResources loops = RdmaLoopResources.create("reactor", 2, true, config());
    private final ConnectionProvider pool = ConnectionProvider.create("test", 2);
    private final HttpServer server =
            HttpServer.create().runOn(loops).host(LOOPBACK).doOnChannelInit((_, channel, _) -> saw(channel));
    private final HttpClient client =
            HttpClient.create(pool).runOn(loops).doOnChannelInit((_, channel, _) -> saw(channel));

    ReactorContract(Lane lane) {
        super(lane);
    }

    @AfterEach
    void stop() {
        pool.disposeLater().block(LIMIT);
        loops.disposeLater(Duration.ZERO, LIMIT).block(LIMIT);
    }

    @ParameterizedTest
    @CsvSource({"HTTP11, HTTP/1.1", "H2C, HTTP/2.0", "H2, HTTP/2.0"})
    void concurrentRequestsAreEchoed(HttpProtocol protocol, String version) throws Exception {
        Set<String> versions = ConcurrentHashMap.newKeySet();
        HttpServer echo = server.protocol(protocol).handle((request, response) -> {
            versions.add(request.protocol());
            return response.send(request.receive().retain());
        });
        HttpClient caller = client.protocol(protocol);
        if (protocol == HttpProtocol.H2) {
            var serverContext = Tls.server().applicationProtocolConfig(H2_ONLY).build();
            var clientContext = Tls.client().applicationProtocolConfig(H2_ONLY).build();
            echo = echo.secure(spec -> spec.sslContext(serverContext));
            caller = caller.secure(spec -> spec.sslContext(clientContext));
        }
        DisposableServer bound = echo.bindNow();
        HttpClient.RequestSender post =
                caller.remoteAddress(bound::address).post().uri("/");

        List<byte[]> bodies = List.of(random(1), random(70_000), random(MIB), random(4 * MIB));
        List<byte[]> answers = Flux.fromIterable(bodies)
                .flatMapSequential(body -> post.send(Mono.just(Unpooled.wrappedBuffer(body)))
                        .responseSingle((_, answer) -> answer.asByteArray()))
                .collectList()
                .block(LIMIT);

        for (int i = 0; i < bodies.size(); i++) {
            assertSame(answers.get(i), bodies.get(i));
        }
        assertThat(versions).containsExactly(version);
        assertLaneCarried(10 * MIB);
    }

    @Test
    void sendFileGoesAsAFileRegion(@TempDir Path directory) throws Exception {
        byte[] content = random(8 * MIB);
        Path file = Files.write(directory.resolve("file"), content);
        AtomicLong inRegions = new AtomicLong();
        DisposableServer bound = server.doOnConnection(connection -> connection
                        .channel()
                        .pipeline()
                        .addFirst(new ChannelOutboundHandlerAdapter() {
                            @Override
                            public void write(ChannelHandlerContext ctx, Object message, ChannelPromise promise) {
                                inRegions.addAndGet(message instanceof FileRegion region ? region.count() : 0);
                                ctx.write(message, promise);
                            }
                        }))
                .handle((_, response) -> response.sendFile(file, 3, 7 * MIB))
                .bindNow();

        assertSame(get(client.remoteAddress(bound::address)), Arrays.copyOfRange(content, 3, 3 + 7 * MIB));
        assertThat(inRegions).hasValue(7 * MIB);
        assertLaneCarried(7 * MIB);
    }

    @Test
    void namesAreResolvedOverUdpAndOverTcp() throws Exception {
        DisposableServer bound = server.handle((_, response) -> response.sendByteArray(Mono.just(random(MIB))))
                .bindNow();
        try (NameServer names = new NameServer()) {
            // The builder comes from Reactor Netty, with the channel classes of our loops.
            HttpClient resolving = client.port(bound.port())
                    .resolver(spec -> spec.dnsAddressResolverGroupProvider(builder -> new DnsAddressResolverGroup(
                            builder.nameServerProvider(new SingletonDnsServerAddressStreamProvider(names.address))
                                    .localAddress(new InetSocketAddress(LOOPBACK, 0))
                                    .searchDomains(List.of()))));

            assertSame(get(resolving.host(NameServer.BY_UDP)), random(MIB));
            assertSame(get(resolving.host(NameServer.BY_TCP)), random(MIB));

            assertThat(names.answered).containsOnly(NameServer.BY_UDP + "/udp", NameServer.BY_TCP + "/tcp");
        }
        assertLaneCarried(2 * MIB);
    }

    private static byte[] get(HttpClient client) {
        return client.get()
                .uri("/")
                .responseSingle((_, body) -> body.asByteArray())
                .block(LIMIT);
    }
}
