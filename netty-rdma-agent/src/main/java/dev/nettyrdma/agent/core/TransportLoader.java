package dev.nettyrdma.agent.core;

import dev.nettyrdma.agent.rewrite.NettyPackage;
import dev.nettyrdma.internal.netty.ProvenNetty;
import java.io.IOException;
import java.io.InputStream;
import java.lang.instrument.Instrumentation;
import java.net.URL;
import java.util.Collections;
import java.util.Enumeration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;
import java.util.stream.Collectors;

/** Loads a copy of the transport that is linked to one of the application's Nettys, under whatever name that has. */
final class TransportLoader extends ClassLoader implements ProvenNetty {
    private static final String DIRECTORY = "META-INF/netty-rdma/";
    private static final String EPOLL_DIRECTORY = "epoll/";
    private static final String EPOLL_LIBRARY = "netty_transport_native_epoll";

    /** These use no Netty type. They are loaded once, so that all copies have the same budgets and counters. */
    private static final List<String> SHARED = List.of(
            "dev.nettyrdma.agent.core.",
            "dev.nettyrdma.agent.monitor.",
            "dev.nettyrdma.agent.rewrite.",
            "dev.nettyrdma.internal.settings.",
            "dev.nettyrdma.internal.stats.",
            "dev.nettyrdma.internal.memory.BufferBudget",
            "dev.nettyrdma.internal.memory.PinnedBudget",
            "dev.nettyrdma.internal.netty.FileTarget",
            "dev.nettyrdma.internal.netty.ProvenNetty",
            "dev.nettyrdma.internal.runtime.SharedState");
    /** For an application without epoll. JNI binds a library to the loader of the last one, which loads it. */
    private static final List<String> EPOLL =
            List.of("io.netty.channel.epoll.", "io.netty.channel.unix.", "io.netty.util.internal.NativeLibraryUtil");

    static {
        registerAsParallelCapable();
    }

    private final ClassLoader agent = TransportLoader.class.getClassLoader();
    private final NettyPackage netty;
    private final boolean suppliesEpoll;
    private final JarFile jar;

    TransportLoader(Class<?> nettyType, boolean suppliesEpoll, JarFile jar) {
        super("netty-rdma", nettyType.getClassLoader());
        this.netty = NettyPackage.of(nettyType.getName());
        this.suppliesEpoll = suppliesEpoll;
        this.jar = jar;
    }

    @Override
    public boolean runsEpoll() {
        return !suppliesEpoll;
    }

    /** Lets this loader's classes, and no others, into Netty if that is on the module path, and into NIO's selector. */
    void openModules(Instrumentation instrumentation, boolean nio) throws ClassNotFoundException {
        for (String name : List.of("util.Version", "channel.Channel", "channel.unix.Unix", "channel.epoll.Epoll")) {
            Module module = netty.load(name, this).getModule();
            if (module.isNamed()) {
                open(instrumentation, module, module.getPackages());
            }
        }
        if (nio) {
            open(instrumentation, Object.class.getModule(), Set.of("sun.nio.ch"));
        }
    }

    private void open(Instrumentation instrumentation, Module module, Set<String> packages) {
        Map<String, Set<Module>> opens =
                packages.stream().collect(Collectors.toMap(name -> name, _ -> Set.of(getUnnamedModule())));
        instrumentation.redefineModule(module, Set.of(), Map.of(), opens, Set.of(), Map.of());
    }

    @Override
    protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
        if (name.equals("dev.nettyrdma.Lane") || startsWithAny(name, SHARED)) {
            return agent.loadClass(name);
        }
        String original = netty.originalName(name);
        boolean ours = name.startsWith("dev.nettyrdma.")
                || (suppliesEpoll && netty.contains(name) && startsWithAny(original, EPOLL));
        if (!ours) {
            return super.loadClass(name, resolve);
        }
        synchronized (getClassLoadingLock(name)) {
            Class<?> loaded = findLoadedClass(name);
            return loaded != null ? loaded : define(name, original);
        }
    }

    private Class<?> define(String name, String original) throws ClassNotFoundException {
        JarEntry entry = jar.getJarEntry(DIRECTORY + (original.startsWith("io.netty.channel.") ? EPOLL_DIRECTORY : "")
                + original.replace('.', '/') + ".class");
        if (entry == null) {
            throw new ClassNotFoundException(name);
        }
        try (InputStream in = jar.getInputStream(entry)) {
            byte[] bytes = netty.relocate(in.readAllBytes());
            return defineClass(name, bytes, 0, bytes.length);
        } catch (IOException e) {
            throw new ClassNotFoundException(name, e);
        }
    }

    @Override
    public Enumeration<URL> getResources(String name) throws IOException {
        if (name.endsWith("io.netty.versions.properties")) {
            // They may belong to another Netty. Without them, the transport tries this one out.
            return Collections.emptyEnumeration();
        }
        // A shaded Netty asks for the library with its own prefix.
        int library = name.indexOf(EPOLL_LIBRARY);
        return suppliesEpoll && library >= 0
                ? agent.getResources(EPOLL_DIRECTORY + "META-INF/native/lib" + name.substring(library))
                : super.getResources(name);
    }

    private static boolean startsWithAny(String name, List<String> prefixes) {
        for (String prefix : prefixes) {
            if (name.startsWith(prefix)) {
                return true;
            }
        }
        return false;
    }
}
