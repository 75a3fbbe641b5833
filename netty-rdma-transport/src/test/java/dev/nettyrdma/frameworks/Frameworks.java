package dev.nettyrdma.frameworks;

import dev.nettyrdma.Lane;
import org.junit.jupiter.api.Nested;

/** Every framework on one lane. */
abstract class Frameworks {
    private final Lane on;

    Frameworks(Lane lane) {
        on = lane;
    }

    @Nested
    class Grpc extends GrpcContract {
        Grpc() {
            super(on);
        }
    }

    @Nested
    class Reactor extends ReactorContract {
        Reactor() {
            super(on);
        }
    }

    @Nested
    class Vertx extends VertxContract {
        Vertx() {
            super(on);
        }
    }
}
