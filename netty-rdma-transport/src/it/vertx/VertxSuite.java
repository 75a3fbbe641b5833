import dev.nettyrdma.RdmaIoHandlerConfig;
import dev.nettyrdma.metrics.RdmaMetrics;
import dev.nettyrdma.vertx.RdmaTransport;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import io.vertx.test.core.VertxTestBase;
import java.io.PrintStream;
import java.lang.reflect.Field;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;
import jdk.internal.misc.Unsafe;
import org.junit.runner.Description;
import org.junit.runner.JUnitCore;
import org.junit.runner.Request;
import org.junit.runner.Result;
import org.junit.runner.manipulation.Filter;

/** Runs tests from Vert.x's test jar on our transport. Start it with scripts/vertx-suite. */
class VertxSuite {
    static final String CLASSES = """
            net.NetTest net.VertxConnectionTest net.NetBandwidthLimitingTest http.WebSocketTest
            http.Http1xTest http.Http2Test http.Http2ServerTest http.Http2ClientTest http.Http1xClientTimeoutTest
            http.HttpConnectionEarlyResetTest http.HttpServerCloseSequenceTest
            http.sendfile.Http1xSendFileTest http.sendfile.Http2SendFileTest
            http.fileupload.Http1xServerFileUploadTest http.fileupload.Http1xClientFileUploadTest""";

    /** These dial or resolve outside addresses. Look for new ones when Vert.x's version changes. */
    static final String OUTSIDE = ".*#(test(Connect|Listen)InvalidHost|test(Disable)?ConnectTimeout(Override)?"
            + "|testClientSynchronousConnectFailures|testDnsClientSideLoadBalancing.*|requestAbsNoPort)";

    /** The first has a race of its own, and the second needs the Brotli and Zstandard libraries. */
    static final String FAIL_ON_EPOLL = "Http1xTest#testPipeliningPause|Http2ClientTest#testResponseCompressionEnabled";

    /** These dial a server on Netty's NIO transport, which does not answer our hello. */
    static final String ORDINARY_SERVER = "Http2ClientTest#test(Get|Stream(Error|Priority(Change)?)"
            + "|(Update)?ConnectionWindowSize|DefaultFlowControlWindows|ConnectionDecodeError|InvalidServerResponse"
            + "|ClientResetServerStream\\d|ClearText(Upgrade(WithPreflightRequest)?|WithPriorKnowledge))";

    public static void main(String[] arguments) throws Exception {
        String lane = arguments[0];
        PrintStream report = System.out;
        System.setOut(System.err);
        SimpleMeterRegistry meters = new SimpleMeterRegistry();
        new RdmaMetrics().bindTo(meters);
        if (!lane.equals("epoll")) {
            install(lane);
        }
        String leftOut = OUTSIDE + "|" + FAIL_ON_EPOLL + (lane.matches("epoll|plain") ? "" : "|" + ORDINARY_SERVER);
        List<Class<?>> classes = new ArrayList<>();
        for (String name : CLASSES.split("\\s+")) {
            classes.add(Class.forName("io.vertx.tests." + name));
        }

        Result result = new JUnitCore()
                .run(Request.classes(classes.toArray(Class<?>[]::new)).filterWith(filter(arguments[1], leftOut)));

        result.getFailures().forEach(failure -> report.println(failure.getTestHeader() + "\n" + failure.getTrace()));
        int failed = result.getFailureCount();
        int skipped = result.getAssumptionFailureCount();
        report.printf(
                "%s: %d passed, %d failed, %d skipped%n",
                lane, result.getRunCount() - failed - skipped, failed, skipped);
        boolean onLane = lane.equals("epoll")
                || meters
                        .find("netty.rdma.payload")
                        .tags("lane", lane, "direction", "received")
                        .functionCounters()
                        .stream()
                        .anyMatch(counter -> counter.count() > 0);
        if (!onLane) {
            report.println("error: no byte was received on " + lane);
        }
        System.exit(failed == 0 && onLane ? 0 : 1);
    }

    /** Vert.x's tests take their transport from a constant that can only name one of Vert.x's own. */
    static void install(String lane) throws ReflectiveOperationException {
        RdmaIoHandlerConfig config = lane.equals("plain")
                ? new RdmaIoHandlerConfig().set("peers", "none").set("plainGrace", "1ms")
                : new RdmaIoHandlerConfig().set("lanes", lane);
        Field constant = VertxTestBase.class.getField("TRANSPORT");
        Unsafe unsafe = Unsafe.getUnsafe();
        unsafe.ensureClassInitialized(VertxTestBase.class);
        unsafe.putReference(
                unsafe.staticFieldBase(constant), unsafe.staticFieldOffset(constant), new RdmaTransport(config));
    }

    static Filter filter(String wanted, String leftOut) {
        return new Filter() {
            @Override
            public boolean shouldRun(Description test) {
                if (!test.isTest()) {
                    return test.getChildren().stream().anyMatch(this::shouldRun);
                }
                String name = test.getClassName().replaceFirst(".*\\.", "") + "#" + test.getMethodName();
                return Pattern.compile(wanted).matcher(name).find() && !name.matches(leftOut);
            }

            @Override
            public String describe() {
                return wanted;
            }
        };
    }
}
