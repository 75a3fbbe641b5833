package dev.nettyrdma.network;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.testing.ChildJvm;
import dev.nettyrdma.testing.Namespace;
import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.junit.platform.console.ConsoleLauncher;

/** Runs the tests that need a network, each class in a JVM with a namespace of its own. */
class NetworkTest {
    @ParameterizedTest
    @ValueSource(classes = {BetweenHosts.class, Middleboxes.class, Containers.class})
    void inANamespace(Class<?> tests) throws Exception {
        List<String> flags = List.of("-Dio.netty.leakDetection.level=paranoid");
        String output = ChildJvm.run(Namespace.isolated(
                flags,
                ConsoleLauncher.class,
                "execute",
                "--select-class=" + tests.getName(),
                "--fail-if-no-tests",
                "--disable-banner",
                "--disable-ansi-colors"));
        System.out.println(output);
        assertThat(output).containsPattern("\\[ +0 tests failed");
    }
}
