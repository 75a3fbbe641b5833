package dev.nettyrdma.suite;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.nettyrdma.Lane;
import io.netty.bootstrap.Bootstrap;
import io.netty.bootstrap.ServerBootstrap;
import io.netty.handler.ssl.OpenSsl;
import io.netty.testsuite.transport.TestsuitePermutation.BootstrapComboFactory;
import io.netty.testsuite.transport.socket.SocketCancelWriteTest;
import java.lang.reflect.Method;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Stream;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInfo;
import org.junit.jupiter.api.TestTemplate;
import org.junit.platform.commons.support.AnnotationSupport;
import org.junit.platform.commons.support.HierarchyTraversalMode;
import org.junit.platform.commons.support.ReflectionSupport;

/** Checks the checks: that the guard can fail, and that no test of Netty's is left out unannounced. */
class SuiteGuardTest {
    @Test
    void aTestThatTakesItsChannelsFromElsewhereFails() {
        SuiteRig unused = new SuiteRig(Lane.TCP, List.of(), List.of());

        assertThatThrownBy(unused::close).hasMessageContaining("channels of this transport");
    }

    @Test
    @SuppressWarnings("JUnitMethodInvoked") // It is the subject here.
    void aTestWhosePayloadTakesAnotherLaneFails(TestInfo info) throws Throwable {
        SuiteRig rig = new SuiteRig(Lane.SHM, List.of("lanes=tcp"), List.of("lanes=shm,tcp"));
        new SocketCancelWriteTest() {
            @Override
            protected List<BootstrapComboFactory<ServerBootstrap, Bootstrap>> newFactories() {
                return List.of(rig);
            }
        }.testCancelWrite(info);

        assertThatThrownBy(rig::close).hasMessageContaining("the lane of a channel that read payload");
    }

    /** docs/internals/testing.md has these numbers, and the reason for each exclusion. */
    @Test
    void everyTestOfNettysIsRunOrExcluded() {
        Set<String> left = new TreeSet<>();
        ReflectionSupport.streamAllClassesInPackage(
                        "io.netty.testsuite.transport.socket", _ -> true, name -> name.matches("(?!.*Datagram).*Test"))
                .flatMap(SuiteGuardTest::tests)
                .map(SuiteGuardTest::shippedName)
                .forEach(left::add);
        assertThat(left).hasSize(98);

        Set<String> onEveryLane = testsNestedIn(StreamSuite.class);
        // Neutral stream tests, the two whose peer may be of any kind, and loop tests.
        assertThat(onEveryLane).hasSize(81 + 2 + 15);
        left.removeAll(onEveryLane);
        left.removeAll(testsNestedIn(TcpPeerSuiteTest.class));
        assertThat(left)
                .containsExactly(
                        "ServerSocketSuspendTest.testSuspendAndResumeAccept",
                        "SocketConnectionAttemptTest.testConnectCancellation",
                        "SocketConnectionAttemptTest.testConnectRefused",
                        "SocketConnectionAttemptTest.testConnectRefusedHalfClosure",
                        "SocketConnectionAttemptTest.testConnectTimeout",
                        "SocketSslClientRenegotiateTest.testSslRenegotiationRejected",
                        "SocketSslLargeCertificateTest.resumptionWithLargeCertificates");
    }

    @Test
    void theRenegotiationTestWouldSkipItself() {
        assertThat(OpenSsl.isAvailable()).isTrue();
        assertThat(OpenSsl.isRenegotiationSupported()).isFalse();
    }

    private static Set<String> testsNestedIn(Class<?> suite) {
        Set<String> names = new TreeSet<>();
        for (Class<?> nested : ReflectionSupport.findNestedClasses(suite, c -> c.isAnnotationPresent(Nested.class))) {
            tests(nested).map(SuiteGuardTest::shippedName).forEach(names::add);
        }
        return names;
    }

    private static Stream<Method> tests(Class<?> type) {
        return ReflectionSupport.streamMethods(
                type,
                method -> AnnotationSupport.isAnnotated(method, Test.class)
                        || AnnotationSupport.isAnnotated(method, TestTemplate.class),
                HierarchyTraversalMode.TOP_DOWN);
    }

    private static String shippedName(Method test) {
        Class<?> owner = test.getDeclaringClass();
        return (owner.isMemberClass() ? owner.getSuperclass() : owner).getSimpleName() + "." + test.getName();
    }
}
