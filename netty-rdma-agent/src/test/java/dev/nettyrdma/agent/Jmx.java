package dev.nettyrdma.agent;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.agent.monitor.AgentMXBean;
import dev.nettyrdma.agent.monitor.ConnectionInfo;
import io.netty.channel.Channel;
import java.lang.management.ManagementFactory;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.function.Predicate;
import java.util.function.Supplier;
import javax.management.MBeanServer;
import javax.management.ObjectName;

/** Reads the MXBean of the agent that this JVM runs under. */
final class Jmx {
    private Jmx() {}

    static AgentMXBean agent() throws Exception {
        MBeanServer server = ManagementFactory.getPlatformMBeanServer();
        ObjectName name = new ObjectName(AgentMXBean.NAME);
        await("the MXBean is there", () -> server.isRegistered(name));
        return javax.management.JMX.newMXBeanProxy(server, name, AgentMXBean.class);
    }

    static ConnectionInfo awaitConnection(Channel channel, Predicate<ConnectionInfo> condition) throws Exception {
        AgentMXBean agent = agent();
        Supplier<Optional<ConnectionInfo>> info = () -> agent.getConnections().stream()
                .filter(each -> each.id().equals(channel.id().asShortText()))
                .findAny();
        await(
                "the connection is as expected",
                () -> info.get().filter(condition).isPresent());
        return info.get().orElseThrow();
    }

    static void awaitShm(Channel channel) throws Exception {
        awaitConnection(channel, info -> info.lane().equals("SHM"));
    }

    static void await(String what, Callable<Boolean> condition) throws Exception {
        long startNs = System.nanoTime();
        while (!condition.call()) {
            assertThat(Duration.ofNanos(System.nanoTime() - startNs))
                    .as("the wait until " + what)
                    .isLessThan(Duration.ofSeconds(Integer.getInteger("test.patience", 60)));
            Thread.sleep(2);
        }
    }
}
