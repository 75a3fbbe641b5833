package dev.nettyrdma.internal.memory;

import dev.nettyrdma.internal.os.MemoryLock;
import dev.nettyrdma.internal.os.Pages;
import dev.nettyrdma.internal.settings.Setting;
import dev.nettyrdma.internal.settings.Settings;
import dev.nettyrdma.internal.settings.Syntax;
import java.io.IOException;
import java.util.concurrent.atomic.AtomicLong;

/** The process's one budget of pinned memory. Every {@link Registrar} charges it. Thread-safe. */
public final class PinnedBudget {
    private static final long AUTO = Syntax.AUTO;

    /** {@code auto} is the memlock limit or, where there is none, the JVM's maximum heap size. */
    public static final Setting<Long> PINNED_MEMORY =
            Setting.of("pinnedMemory", Syntax.longSize(0, 1L << 50).orAuto(AUTO), "auto");

    private static final AtomicLong PINNED_BYTES = new AtomicLong();
    private static final Settings SETTINGS = new Settings();

    private PinnedBudget() {}

    /** Memory could not be pinned because of a limit. */
    public static final class ExceededException extends IOException {
        private static final long serialVersionUID = 1;

        private ExceededException(String message) {
            super(message);
        }
    }

    /** Takes over the limit, for the whole process, if {@code settings} has it set in code. */
    public static void adopt(Settings settings) {
        if (settings.source(PINNED_MEMORY).equals("code")) {
            SETTINGS.set(PINNED_MEMORY, settings.get(PINNED_MEMORY));
        }
    }

    public static long pinnedBytes() {
        return PINNED_BYTES.get();
    }

    /** Not for hot paths: it looks at the settings and asks the kernel. */
    public static long limitBytes() {
        long setBytes = SETTINGS.get(PINNED_MEMORY);
        long kernelBytes = MemoryLock.limitBytes();
        if (setBytes != AUTO) {
            return Math.min(setBytes, kernelBytes);
        }
        return kernelBytes == MemoryLock.UNLIMITED ? Runtime.getRuntime().maxMemory() : kernelBytes;
    }

    /** Returns what the kernel counts for a range: every page that it touches. */
    public static long cost(long address, long length) {
        return Pages.roundUp(address + length) - Pages.roundDown(address);
    }

    public static void charge(long bytes) throws ExceededException {
        long limitBytes = limitBytes();
        long before = PINNED_BYTES.getAndUpdate(pinned -> bytes <= limitBytes - pinned ? pinned + bytes : pinned);
        if (bytes > limitBytes - before) {
            throw limitBytes == MemoryLock.limitBytes() ? overMemlock(bytes) : overSetting(bytes, limitBytes);
        }
    }

    public static void refund(long bytes) {
        PINNED_BYTES.addAndGet(-bytes);
    }

    /** Words a refusal by the kernel, which also counts what other libraries of the process have pinned. */
    public static ExceededException overMemlock(long neededBytes) {
        long limitBytes = MemoryLock.limitBytes();
        return new ExceededException(need(neededBytes) + "the memlock limit (RLIMIT_MEMLOCK) is "
                + (limitBytes == MemoryLock.UNLIMITED ? "unlimited, so memory itself may be short" : size(limitBytes))
                + "; raise it with 'ulimit -l unlimited', LimitMEMLOCK=infinity (systemd) or --ulimit memlock=-1"
                + " (Docker), or grant CAP_IPC_LOCK");
    }

    private static ExceededException overSetting(long neededBytes, long limitBytes) {
        return new ExceededException(
                need(neededBytes) + "the budget is " + size(limitBytes) + "; raise " + PINNED_MEMORY.property());
    }

    private static String need(long bytes) {
        return "needs to pin " + bytes + " bytes beside the " + pinnedBytes() + " already pinned, but ";
    }

    private static String size(long bytes) {
        return bytes + " bytes" + (bytes > 0 && bytes % 1024 == 0 ? " (" + Syntax.printSize(bytes) + ")" : "");
    }
}
