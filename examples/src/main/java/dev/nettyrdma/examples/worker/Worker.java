package dev.nettyrdma.examples.worker;

import dev.nettyrdma.examples.cli.Errors;
import java.io.BufferedOutputStream;
import java.io.EOFException;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.io.OutputStream;
import java.io.Serializable;
import java.lang.management.ManagementFactory;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;

/**
 * A child JVM with our class path and flags. Calls and their results travel, serialized, over
 * pipes. It exits when its input ends, so it cannot outlive us.
 */
public final class Worker implements AutoCloseable {
    private final Process process;

    /** Runs in the worker. Whatever it captures and returns must be serializable. */
    @FunctionalInterface
    public interface Call<R> extends Serializable {
        R run(Side side) throws Exception;
    }

    /** A call with no result. */
    @FunctionalInterface
    public interface Action extends Serializable {
        void run(Side side) throws Exception;
    }

    /** The result of a call under way. It must be fetched before the next call. */
    @FunctionalInterface
    public interface Reply<R> {
        R get() throws IOException;
    }

    private record Failed(String message) implements Serializable {}

    public Worker(List<String> jvmFlags) throws IOException {
        this(jvmFlags, Map.of());
    }

    public Worker(List<String> jvmFlags, Map<String, String> environment) throws IOException {
        // Replies move to descriptor 3, out of the way of whatever the JVM or a profiler prints.
        List<String> command = new ArrayList<>(List.of("sh", "-c", "exec \"$@\" 3>&1 1>&2", "worker"));
        command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
        command.add("--enable-native-access=ALL-UNNAMED");
        command.addAll(ManagementFactory.getRuntimeMXBean().getInputArguments());
        command.addAll(jvmFlags);
        command.addAll(List.of("-cp", System.getProperty("java.class.path"), Worker.class.getName()));
        ProcessBuilder builder = new ProcessBuilder(command).redirectError(ProcessBuilder.Redirect.INHERIT);
        builder.environment().putAll(environment);
        process = builder.start();
    }

    public long pid() {
        return process.pid();
    }

    public <R> R call(Call<R> call) throws IOException {
        return start(call).get();
    }

    public void run(Action action) throws IOException {
        call(side -> {
            action.run(side);
            return true;
        });
    }

    @SuppressWarnings("unchecked")
    public <R> Reply<R> start(Call<R> call) throws IOException {
        write(process.getOutputStream(), call);
        return () -> {
            Object result;
            try {
                result = new ObjectInputStream(process.getInputStream()).readObject();
            } catch (IOException | ClassNotFoundException e) {
                throw new IOException("lost worker process " + pid(), e);
            }
            if (result instanceof Failed failed) {
                throw new IOException(failed.message());
            }
            return (R) result;
        };
    }

    /** Closes whatever the calls so far have opened. The JVM stays warm. */
    public void reset() throws IOException {
        run(Side::close);
    }

    /** Makes a call, and then a {@link #reset}. */
    public <R> R callAndReset(Call<R> call) throws IOException {
        R result = call(call);
        reset();
        return result;
    }

    @Override
    public void close() {
        try {
            process.getOutputStream().close();
            process.waitFor(15, TimeUnit.SECONDS);
        } catch (IOException gone) {
            // It has exited already.
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        } finally {
            process.destroyForcibly();
        }
    }

    private static void write(OutputStream stream, Object value) throws IOException {
        ObjectOutputStream out = new ObjectOutputStream(stream);
        out.writeObject(value);
        out.flush();
    }

    public static void main(String[] args) throws IOException, ClassNotFoundException {
        OutputStream replies = new BufferedOutputStream(new FileOutputStream("/proc/self/fd/3"));
        int status = 1;
        try (Side side = new Side()) {
            while (true) {
                write(replies, answer((Call<?>) new ObjectInputStream(System.in).readObject(), side));
            }
        } catch (EOFException dismissed) {
            status = 0;
        } finally {
            // Also ends the threads of any library that did not stop them.
            System.exit(status);
        }
    }

    private static Object answer(Call<?> call, Side side) {
        try {
            return call.run(side);
        } catch (Exception | LinkageError e) {
            return new Failed(Errors.describe(e));
        }
    }
}
