import io.lettuce.core.RedisClient;
import io.lettuce.core.api.reactive.RedisReactiveCommands;
import io.micrometer.core.instrument.Metrics;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import java.util.Arrays;
import java.util.Random;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.context.annotation.Bean;
import org.springframework.web.reactive.function.client.WebClient;
import org.springframework.web.reactive.function.server.RouterFunction;
import org.springframework.web.reactive.function.server.RouterFunctions;
import org.springframework.web.reactive.function.server.ServerResponse;

/** Spring Boot WebFlux, whose answers depend on a counter in Redis: {@code server}, or {@code client REQUESTS}. */
@EnableAutoConfiguration
public class App {
    private static final int BYTES = 200_000;

    public static void main(String[] arguments) {
        if (arguments[0].equals("server")) {
            Metrics.addRegistry(new SimpleMeterRegistry());
            SpringApplication.run(App.class, "--server.address=127.0.0.1", "--server.port=9000");
            System.out.println("ready");
            return;
        }
        int requests = Integer.parseInt(arguments[1]);
        WebClient client = WebClient.create("http://127.0.0.1:9000");
        for (int i = 1; i <= requests; i++) {
            if (!Arrays.equals(
                    client.get()
                            .uri("/next")
                            .retrieve()
                            .bodyToMono(byte[].class)
                            .block(),
                    body(i))) {
                throw new AssertionError("a wrong answer to request " + i);
            }
        }
        System.out.println("metered "
                + client.get()
                        .uri("/metered")
                        .retrieve()
                        .bodyToMono(String.class)
                        .block());
        System.out.println("payload " + (long) requests * BYTES);
    }

    private static byte[] body(long seed) {
        byte[] bytes = new byte[BYTES];
        new Random(seed).nextBytes(bytes);
        return bytes;
    }

    @Bean
    RouterFunction<ServerResponse> routes() {
        RedisReactiveCommands<String, String> redis =
                RedisClient.create("redis://127.0.0.1:6379").connect().reactive();
        return RouterFunctions.route()
                .GET(
                        "/next",
                        request -> redis.incr("count")
                                .flatMap(count -> ServerResponse.ok().bodyValue(body(count))))
                .GET("/metered", request -> ServerResponse.ok().bodyValue("" + sentOnShm()))
                .build();
    }

    private static double sentOnShm() {
        return Metrics.globalRegistry
                .find("netty.rdma.payload")
                .tags("lane", "shm", "direction", "sent")
                .functionCounters()
                .stream()
                .mapToDouble(counter -> counter.count())
                .sum();
    }
}
