package dev.nettyrdma.agent.cli;

import com.sun.tools.attach.AttachNotSupportedException;
import com.sun.tools.attach.VirtualMachine;
import dev.nettyrdma.agent.monitor.AgentMXBean;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.nio.file.AccessDeniedException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.rmi.server.RMISocketFactory;
import java.util.stream.Stream;
import javax.management.JMException;
import javax.management.JMX;
import javax.management.ObjectName;
import javax.management.remote.JMXConnector;
import javax.management.remote.JMXConnectorFactory;
import javax.management.remote.JMXServiceURL;

/** A connection to the agent in another JVM of this user, by the way that JConsole takes. */
final class AgentClient implements AutoCloseable {
    private final JMXConnector connector;
    final AgentMXBean agent;

    @SuppressWarnings("BanJNDI") // The address comes from a JVM of this same user.
    AgentClient(long pid) throws IOException, JMException {
        requireJvm(pid);
        RMISocketFactory.setSocketFactory(new LoopbackSockets());
        connector = JMXConnectorFactory.connect(new JMXServiceURL(startConnector(pid)));
        ObjectName name = new ObjectName(AgentMXBean.NAME);
        if (!connector.getMBeanServerConnection().isRegistered(name)) {
            connector.close();
            throw new IOException(
                    "process " + pid
                            + " has no netty-rdma agent, or has not used Netty yet; start it with -javaagent:netty-rdma-agent.jar");
        }
        agent = JMX.newMXBeanProxy(connector.getMBeanServerConnection(), name, AgentMXBean.class);
    }

    /** Attaching sends SIGQUIT, which would end any other program. */
    private static void requireJvm(long pid) throws IOException {
        try (Stream<String> mappings = Files.lines(Path.of("/proc/" + pid + "/maps"), StandardCharsets.ISO_8859_1)) {
            if (mappings.noneMatch(line -> line.contains("/libjvm.so"))) {
                throw new IOException("process " + pid + " is no JVM; jps lists those");
            }
        } catch (NoSuchFileException e) {
            throw new IOException("there is no process " + pid + "; jps lists the JVMs", e);
        } catch (AccessDeniedException e) {
            throw new IOException("process " + pid + " is another user's; run this as that user", e);
        }
    }

    private static String startConnector(long pid) throws IOException {
        if (!Files.isSameFile(Path.of("/proc/self/ns/net"), Path.of("/proc/" + pid + "/ns/net"))) {
            throw new IOException("process " + pid
                    + " is in another network namespace; run this in its container, or under nsenter --net --target "
                    + pid);
        }
        try {
            VirtualMachine jvm = VirtualMachine.attach(Long.toString(pid));
            try {
                return jvm.startLocalManagementAgent();
            } finally {
                jvm.detach();
            }
        } catch (AttachNotSupportedException e) {
            throw new IOException("cannot attach to process " + pid + ": " + e.getMessage(), e);
        }
    }

    @Override
    public void close() {
        try {
            connector.close();
        } catch (IOException e) {
            // The process has ended.
        }
    }

    /** The other JVM gives its host's name, which may not resolve, or may be set for remote callers. */
    private static final class LoopbackSockets extends RMISocketFactory {
        @Override
        public Socket createSocket(String host, int port) throws IOException {
            return new Socket(InetAddress.getLoopbackAddress(), port);
        }

        @Override
        public ServerSocket createServerSocket(int port) throws IOException {
            return new ServerSocket(port, 0, InetAddress.getLoopbackAddress());
        }
    }
}
