package dev.nettyrdma.agent;

import java.io.DataInputStream;
import java.io.File;
import java.io.IOException;
import java.lang.instrument.Instrumentation;
import java.net.URISyntaxException;
import java.net.URL;
import java.util.Collections;
import java.util.Enumeration;
import java.util.function.BiFunction;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;

/**
 * The jar's entry points, and the only class in it that an application can see. It is compiled for Java 8, so that an
 * older JDK gets a message and not a crash.
 */
public final class Agent extends ClassLoader {
    private static final int OLDEST_JDK = 25;
    private static final String HIDDEN_DIRECTORY = "META-INF/netty-rdma/";

    /** Netty's changed classes call this. They find it by reflection, because their loaders may not see this jar. */
    @SuppressWarnings({"NullAway.Init", "NonFinalStaticField"}) // Set before any class is changed.
    public static volatile BiFunction<String, Object[], Object> hook;

    static {
        registerAsParallelCapable();
    }

    private final File file;
    private final JarFile jar;

    /** Makes the loader of the hidden directory. */
    private Agent() throws IOException, URISyntaxException {
        super(platformLoader());
        file = new File(
                Agent.class.getProtectionDomain().getCodeSource().getLocation().toURI());
        jar = new JarFile(file, false);
    }

    public static void premain(String arguments, Instrumentation instrumentation) {
        try {
            if (hook != null) {
                say("the agent is given twice; the second, with its arguments, is ignored");
            } else if (isJdkTooOld()) {
                say("the agent is off: " + jdkProblem());
            } else {
                Agent loader = new Agent();
                loader.loadClass("dev.nettyrdma.agent.core.Installer")
                        .getMethod("install", String.class, Instrumentation.class, JarFile.class)
                        .invoke(null, arguments, instrumentation, loader.jar);
            }
        } catch (Exception | LinkageError e) {
            say("the agent is off: " + (e.getCause() != null ? e.getCause() : e));
        }
    }

    public static void main(String[] arguments) throws Exception {
        if (isJdkTooOld()) {
            say(jdkProblem());
            System.exit(1);
        }
        new Agent()
                .loadClass("dev.nettyrdma.agent.cli.Main")
                .getMethod("main", String[].class)
                .invoke(null, (Object) arguments);
    }

    /** By a route that Java 8 has too. */
    private static ClassLoader platformLoader() {
        ClassLoader platform = ClassLoader.getSystemClassLoader();
        while (platform.getParent() != null) {
            platform = platform.getParent();
        }
        return platform;
    }

    @Override
    protected Class<?> findClass(String name) throws ClassNotFoundException {
        JarEntry entry = jar.getJarEntry(HIDDEN_DIRECTORY + name.replace('.', '/') + ".class");
        if (entry == null) {
            throw new ClassNotFoundException(name);
        }
        try (DataInputStream in = new DataInputStream(jar.getInputStream(entry))) {
            byte[] bytes = new byte[(int) entry.getSize()];
            in.readFully(bytes);
            return defineClass(name, bytes, 0, bytes.length);
        } catch (IOException e) {
            throw new ClassNotFoundException(name, e);
        }
    }

    @Override
    protected Enumeration<URL> findResources(String name) throws IOException {
        return jar.getJarEntry(HIDDEN_DIRECTORY + name) == null
                ? Collections.emptyEnumeration()
                : Collections.enumeration(
                        Collections.singleton(new URL("jar:" + file.toURI() + "!/" + HIDDEN_DIRECTORY + name)));
    }

    private static boolean isJdkTooOld() {
        // Java 8 calls itself 1.8.
        return Integer.parseInt(System.getProperty("java.specification.version").replace("1.", "")) < OLDEST_JDK;
    }

    private static String jdkProblem() {
        return "it needs JDK " + OLDEST_JDK + " or later, and this is " + System.getProperty("java.version");
    }

    private static void say(String line) {
        System.err.println("netty-rdma: " + line);
    }
}
