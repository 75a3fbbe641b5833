package dev.nettyrdma.internal.memory;

import dev.nettyrdma.internal.os.MemoryLock;
import dev.nettyrdma.internal.os.Pages;
import dev.nettyrdma.internal.settings.Setting;
import dev.nettyrdma.internal.settings.Settings;
import dev.nettyrdma.internal.settings.Syntax;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.util.concurrent.atomic.AtomicLong;

/** The process's one budget of pinned memory. Every {@link Registrar} charges it. Thread-safe. */
public final class PinnedBudget {
    private static final long AUTO = Syntax.AUTO;

    /** {@code auto} is the memlock limit or, where there is none, the JVM's maximum heap size. */
    public static final Setting<Long> PINNED_MEMORY =
            Setting.of("pinnedMemory", Syntax.longSize(0, 1L << 50).orAuto(AUTO), "auto");

    private final AtomicLong pinnedBytes = new AtomicLong();
    /** The largest limit that a group was given, or {@link #AUTO} while none was given any. */
    private final AtomicLong adoptedBytes = new AtomicLong(AUTO);

    /** Memory could not be pinned because of a limit. */
    public static final class ExceededException extends IOException {
        private static final long serialVersionUID = 1;

        private ExceededException(String message) {
            super(message);
        }
    }

    /**
     * Takes note of a new group's limit. All groups share one budget, so the largest limit holds: then no group loses
     * its adapter because of another, whichever is made first. A group that sets none has no say.
     */
    public void adopt(Settings settings) {
        if (!settings.isSet(PINNED_MEMORY)) {
            return;
        }
        long bytes = resolve(settings.get(PINNED_MEMORY));
        long before = adoptedBytes.getAndAccumulate(bytes, Math::max);
        if (before != AUTO && before != bytes) {
            String warning = PINNED_MEMORY.property() + " is " + size(before) + " for one event loop group and "
                    + size(bytes) + " for another. The process has one budget, so the larger holds for both";
            System.getLogger(PinnedBudget.class.getName()).log(Level.WARNING, warning);
        }
    }

    public long pinnedBytes() {
        return pinnedBytes.get();
    }

    /** Not for hot paths: it looks at the settings and asks the kernel. */
    public long limitBytes() {
        return limitBytesWith(new Settings());
    }

    /** Returns what the limit would be if a group were made with {@code settings}. */
    public long limitBytesWith(Settings settings) {
        long adopted = adoptedBytes.get();
        boolean hasSay = adopted == AUTO || settings.source(PINNED_MEMORY).equals("code");
        return resolve(hasSay ? Math.max(adopted, resolve(settings.get(PINNED_MEMORY))) : adopted);
    }

    private static long resolve(long setBytes) {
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

    public void charge(long bytes) throws ExceededException {
        long limitBytes = limitBytes();
        long before = pinnedBytes.getAndUpdate(pinned -> bytes <= limitBytes - pinned ? pinned + bytes : pinned);
        if (bytes > limitBytes - before) {
            throw limitBytes == MemoryLock.limitBytes() ? overMemlock(bytes) : overSetting(bytes, limitBytes);
        }
    }

    public void refund(long bytes) {
        pinnedBytes.addAndGet(-bytes);
    }

    /** Words a refusal by the kernel, which also counts what other libraries of the process have pinned. */
    public ExceededException overMemlock(long neededBytes) {
        long limitBytes = MemoryLock.limitBytes();
        return new ExceededException(need(neededBytes) + "the memlock limit (RLIMIT_MEMLOCK) is "
                + (limitBytes == MemoryLock.UNLIMITED ? "unlimited, so memory itself may be short" : size(limitBytes))
                + "; raise it with 'ulimit -l unlimited', LimitMEMLOCK=infinity (systemd) or --ulimit memlock=-1"
                + " (Docker), or grant CAP_IPC_LOCK");
    }

    private ExceededException overSetting(long neededBytes, long limitBytes) {
        return new ExceededException(
                need(neededBytes) + "the budget is " + size(limitBytes) + "; raise " + PINNED_MEMORY.property());
    }

    private String need(long bytes) {
        return "needs to pin " + bytes + " bytes beside the " + pinnedBytes() + " already pinned, but ";
    }

    private static String size(long bytes) {
        return bytes + " bytes" + (bytes > 0 && bytes % 1024 == 0 ? " (" + Syntax.printSize(bytes) + ")" : "");
    }
}
