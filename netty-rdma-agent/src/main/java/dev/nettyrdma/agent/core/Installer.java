package dev.nettyrdma.agent.core;

import dev.nettyrdma.agent.monitor.Log;
import dev.nettyrdma.agent.monitor.Monitor;
import dev.nettyrdma.agent.rewrite.Hook;
import dev.nettyrdma.agent.rewrite.NettyTransformer;
import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.security.ProtectionDomain;
import java.util.concurrent.CompletableFuture;
import java.util.jar.JarFile;
import org.jspecify.annotations.Nullable;

/** Starts the agent. Its work is done beside the application's start, which waits for it only when it loads Netty. */
public final class Installer implements ClassFileTransformer, Runnable {
    /** Gives null if the agent is off. */
    private final CompletableFuture<@Nullable NettyTransformer> transformer = new CompletableFuture<>();

    private final String arguments;
    private final Instrumentation instrumentation;
    private final JarFile jar;

    private Installer(String arguments, Instrumentation instrumentation, JarFile jar) {
        this.arguments = arguments;
        this.instrumentation = instrumentation;
        this.jar = jar;
    }

    public static void install(@Nullable String arguments, Instrumentation instrumentation, JarFile jar) {
        Installer installer = new Installer(arguments == null ? "" : arguments, instrumentation, jar);
        instrumentation.addTransformer(installer);
        new Thread(installer, "netty-rdma-agent").start();
    }

    @Override
    public void run() {
        Log log = new Log(System.err::println);
        try {
            String os = System.getProperty("os.name");
            if (!"Linux".equals(os)) {
                log.notice("the agent is off: it needs Linux, and this is " + os);
                return;
            }
            AgentSettings settings = AgentSettings.read(arguments);
            Monitor monitor = new Monitor(log);
            Hook.install(new Hooks(settings, monitor, instrumentation, jar));
            transformer.complete(new NettyTransformer(settings.nio(), monitor::notice));

        } catch (ReflectiveOperationException | RuntimeException e) {
            log.notice("the agent is off: " + (e instanceof IllegalArgumentException ? e.getMessage() : e));
        } finally {
            transformer.complete(null);
        }
    }

    @Override
    public byte @Nullable [] transform(
            @Nullable ClassLoader loader,
            @Nullable String name,
            @Nullable Class<?> redefined,
            @Nullable ProtectionDomain domain,
            byte[] classFile) {
        // Every class of the process passes here, the agent's own too, so this test must load none.
        boolean netty = name != null
                && loader != null
                && loader != Installer.class.getClassLoader()
                && name.contains("/channel/");
        if (name == null || !(netty || name.equals(NettyTransformer.JDK_UDP))) {
            return null;
        }
        NettyTransformer ready = transformer.join();
        return ready == null ? null : ready.transform(loader, name, classFile);
    }
}
