package dev.nettyrdma.testing;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.util.List;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.BeforeAllCallback;
import org.junit.jupiter.api.extension.ExtensionContext;

/** Keeps a test inside the Soft-RoCE guest, and checks afterwards that the kernel holds nothing for any process. */
public final class Guest implements BeforeAllCallback, AfterEachCallback {
    @Override
    public void beforeAll(ExtensionContext context) {
        requireGuest();
    }

    @Override
    public void afterEach(ExtensionContext context) throws Exception {
        Await.until(
                "the kernel has no context, queue or registration of ours",
                () -> resources().isEmpty());
    }

    /** Runs a shell command, and returns its output. */
    public static String run(String command) throws IOException, InterruptedException {
        requireGuest();
        Process process = new ProcessBuilder("sh", "-ec", command)
                .redirectErrorStream(true)
                .start();
        String output = new String(process.getInputStream().readAllBytes(), UTF_8);
        assertThat(process.waitFor()).as("%s: %s", command, output).isZero();
        return output;
    }

    /** Returns a line for each object of a process; those of the kernel have its name in brackets. */
    public static List<String> resources() throws IOException, InterruptedException {
        String all = run("printf 'resource show %s\\n' ctx pd cq srq qp mr | rdma -b -");
        // Not by pid, which an object loses when the thread that made it ends.
        return all.lines().filter(line -> !line.contains("comm [")).toList();
    }

    public static void requireGuest() {
        assertThat(System.getenv("RXE_GUEST"))
                .as("this runs only in the Soft-RoCE guest")
                .isEqualTo("1");
    }
}
