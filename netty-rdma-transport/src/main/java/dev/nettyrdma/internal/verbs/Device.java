package dev.nettyrdma.internal.verbs;

import dev.nettyrdma.internal.bindings.libc.LibC;
import dev.nettyrdma.internal.bindings.verbs.LibVerbs;
import dev.nettyrdma.internal.bindings.verbs.ibv_context;
import dev.nettyrdma.internal.bindings.verbs.ibv_device_attr;
import dev.nettyrdma.internal.bindings.verbs.ibv_gid_entry;
import dev.nettyrdma.internal.bindings.verbs.ibv_mr;
import dev.nettyrdma.internal.bindings.verbs.ibv_port_attr;
import dev.nettyrdma.internal.memory.Mem;
import dev.nettyrdma.internal.memory.PinnedBudget;
import dev.nettyrdma.internal.memory.Registrar;
import dev.nettyrdma.internal.memory.Registrar.Registration;
import dev.nettyrdma.internal.os.CFunction;
import dev.nettyrdma.internal.os.ErrnoException;
import dev.nettyrdma.internal.verbs.PortInfo.GidEntry;
import dev.nettyrdma.internal.verbs.PortInfo.GidType;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * The process's one context and protection domain of a device. Each {@link Devices#open} and each registration holds a
 * reference, and the last to let go closes it. Thread-safe.
 */
public final class Device implements Registrar, AutoCloseable {
    private static final int MAX_PARTITIONS = 256;
    private static final int INTERFACE_NAME_BYTES = 16;

    private final AtomicInteger completionQueues = new AtomicInteger();
    /** Also the lock of the counts. */
    private final Devices devices;

    private final Devices.Entry entry;
    private final AddressHandles addressHandles = new AddressHandles(this);
    private final long context;
    private final long protectionDomain;
    private final DeviceLimits limits;
    private final AsyncEvents events;
    private final List<Runnable> whenUnused = new ArrayList<>();
    /** Registrations that the driver refused to end. Each later deregistration tries them again. */
    private final Queue<MemoryRegion> stuck = new ConcurrentLinkedQueue<>();

    private int references;
    private int loops;
    private volatile int unsupportedAccess;

    Device(Devices devices, Devices.Entry entry) throws IOException {
        this.devices = devices;
        this.entry = entry;
        context = CFunction.call(LibVerbs.ibv_open_device$address(), entry.handle())
                .pointerOrThrow("ibv_open_device");
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment attributes = ibv_device_attr.allocate(arena);
            CFunction.call(LibVerbs.ibv_query_device$address(), context, attributes.address())
                    .zeroOrThrow("ibv_query_device");
            limits = DeviceLimits.of(attributes);
            events = new AsyncEvents(context);
            protectionDomain =
                    CFunction.call(LibVerbs.ibv_alloc_pd$address(), context).pointerOrThrow("ibv_alloc_pd");
        } catch (Throwable e) {
            CFunction.call(LibVerbs.ibv_close_device$address(), context);
            throw e;
        }
    }

    @Override
    public String device() {
        return entry.name();
    }

    public DeviceLimits limits() {
        return limits;
    }

    public AsyncEvents events() {
        return events;
    }

    public AddressHandles addressHandles() {
        return addressHandles;
    }

    /** Probes the device, the first time it is asked about. */
    public Doorbell doorbell() {
        return devices.doorbells.computeIfAbsent(device() + "/" + limits.guid(), _ -> Doorbell.probe(this));
    }

    public boolean isDead() {
        return events.sawFatal();
    }

    /** Leaves out of later registrations what the device lacks, or it would refuse them for local use too. */
    public void limitRemoteAccess(boolean canRead, boolean canWrite) {
        unsupportedAccess = (canRead ? 0 : REMOTE_READ) | (canWrite ? 0 : REMOTE_WRITE);
    }

    /** Counts a loop as a user, for {@link #whenUnused}, until {@link #leave()}. */
    public void enter() {
        synchronized (devices) {
            loops++;
        }
    }

    public void leave() {
        List<Runnable> actions;
        synchronized (devices) {
            if (--loops > 0) {
                return;
            }
            actions = List.copyOf(whenUnused);
            whenUnused.clear();
        }
        actions.forEach(Runnable::run);
    }

    @Override
    public void whenUnused(Runnable action) {
        synchronized (devices) {
            if (loops > 0) {
                whenUnused.add(action);
                return;
            }
        }
        action.run();
    }

    @Override
    public Registration register(long address, long length, int access) throws IOException {
        if (address <= 0 || length <= 0 || address + length < 0) {
            throw new IOException("cannot register " + length + " bytes at address 0x" + Long.toHexString(address));
        }
        long costBytes = PinnedBudget.cost(address, length);
        devices.budget.charge(costBytes);
        synchronized (devices) {
            if (references == 0) {
                devices.budget.refund(costBytes);
                throw new IOException(device() + " is closed");
            }
            references++;
        }
        CFunction.Result region = CFunction.call(
                LibVerbs.ibv_reg_mr$address(),
                protectionDomain,
                address,
                length,
                accessFlags(access & ~unsupportedAccess));
        if (region.value() != 0) {
            return new MemoryRegion(region.value(), costBytes);
        }
        devices.budget.refund(costBytes);
        close();
        // With a limit of zero the kernel says EPERM.
        if (region.errno() == LibC.ENOMEM() || region.errno() == LibC.EPERM()) {
            throw devices.budget.overMemlock(costBytes);
        }
        throw new ErrnoException("ibv_reg_mr of " + length + " bytes on " + device(), region.errno());
    }

    @Override
    public void close() {
        synchronized (devices) {
            if (--references > 0) {
                return;
            }
            devices.open.remove(device(), this);
        }
        retryStuck();
        Abi.destroy(this, "ibv_dealloc_pd", LibVerbs.ibv_dealloc_pd$address(), protectionDomain);
        if (Abi.destroy(this, "ibv_close_device", LibVerbs.ibv_close_device$address(), context)) {
            // The kernel destroys all that is left in a context.
            stuck.forEach(MemoryRegion::onDeregistered);
        }
    }

    private void retryStuck() {
        for (int left = stuck.size(); left > 0; left--) {
            MemoryRegion region = stuck.poll();
            if (region != null) {
                region.tryDeregister();
            }
        }
    }

    /** Under the lock of {@link Devices}. */
    void retain() {
        references++;
    }

    long context() {
        return context;
    }

    long protectionDomain() {
        return protectionDomain;
    }

    /** Returns the {@code ibv_device}. */
    long handle() {
        return entry.handle();
    }

    /** Returns an entry of the ops table, through which verbs.h's inline functions go. */
    MemorySegment operation(long offset) {
        return Abi.function(context + ibv_context.ops$offset() + offset);
    }

    List<PortInfo> ports() throws ErrnoException {
        try (Arena arena = Arena.ofConfined()) {
            List<MemorySegment> attributes = new ArrayList<>();
            int tableLength = 1;
            for (int port = 1; port <= limits.ports(); port++) {
                MemorySegment one = ibv_port_attr.allocate(arena);
                CFunction.call(LibVerbs.ibv_query_port$address(), context, port, one.address())
                        .zeroOrThrow("ibv_query_port");
                attributes.add(one);
                tableLength += ibv_port_attr.gid_tbl_len(one);
            }
            MemorySegment table = ibv_gid_entry.allocateArray(tableLength, arena);
            long count = CFunction.call(
                            LibVerbs._ibv_query_gid_table$address(),
                            context,
                            table.address(),
                            tableLength,
                            0,
                            ibv_gid_entry.sizeof())
                    .value();
            if (count < 0) {
                throw new ErrnoException("ibv_query_gid_table", (int) -count);
            }
            List<PortInfo> ports = new ArrayList<>();
            for (int port = 1; port <= limits.ports(); port++) {
                ports.add(PortInfo.of(
                        port,
                        attributes.get(port - 1),
                        gids(table, count, port),
                        partitionKeys(port, attributes.get(port - 1), arena),
                        entry.sysfs()));
            }
            return List.copyOf(ports);
        }
    }

    private List<Integer> partitionKeys(int port, MemorySegment attributes, Arena arena) {
        MemorySegment key = arena.allocate(Short.BYTES);
        List<Integer> keys = new ArrayList<>();
        for (int i = 0;
                i < Math.min(MAX_PARTITIONS, Short.toUnsignedInt(ibv_port_attr.pkey_tbl_len(attributes)));
                i++) {
            boolean known = CFunction.call(LibVerbs.ibv_query_pkey$address(), context, port, i, key.address())
                            .intValue()
                    == 0;
            keys.add(known ? Short.toUnsignedInt(key.asByteBuffer().getShort()) : 0);
        }
        return List.copyOf(keys);
    }

    /** The table also lists GIDs whose network device is in another namespace, where the index means something else. */
    private boolean isInThisNamespace(MemorySegment row) {
        int index = ibv_gid_entry.ndev_ifindex(row);
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment name = arena.allocate(INTERFACE_NAME_BYTES);
            if (index == 0
                    || CFunction.call(LibC.if_indextoname$address(), index, name.address())
                                    .value()
                            == 0) {
                return index == 0;
            }
            Path own = entry.sysfs()
                    .resolve("ports/" + ibv_gid_entry.port_num(row) + "/gid_attrs/ndevs/"
                            + ibv_gid_entry.gid_index(row));
            return Files.readString(own).strip().equals(name.getString(0));
        } catch (IOException noSysfs) {
            return true;
        }
    }

    /** Returns each of the device's completion vectors in turn, so that the interrupts of many loops spread over cores. */
    int nextCompletionVector() {
        return Math.floorMod(
                completionQueues.getAndIncrement(),
                Math.max(1, Mem.getInt(context + ibv_context.num_comp_vectors$offset())));
    }

    private List<GidEntry> gids(MemorySegment table, long count, int port) {
        List<GidEntry> gids = new ArrayList<>();
        for (long i = 0; i < count; i++) {
            MemorySegment row = ibv_gid_entry.asSlice(table, i);
            if (ibv_gid_entry.port_num(row) == port && isInThisNamespace(row)) {
                int code = ibv_gid_entry.gid_type(row);
                GidType older = code == LibVerbs.IBV_GID_TYPE_ROCE_V1() ? GidType.ROCE_V1 : GidType.INFINIBAND;
                GidType type = code == LibVerbs.IBV_GID_TYPE_ROCE_V2() ? GidType.ROCE_V2 : older;
                gids.add(new GidEntry(ibv_gid_entry.gid_index(row), Gid.read(ibv_gid_entry.gid(row)), type));
            }
        }
        return List.copyOf(gids);
    }

    /** A completion orders all writes before it. Two RDMA WRITEs to one place have none between them, so they stay strict. */
    private static int accessFlags(int access) {
        return ((access & LOCAL_WRITE) != 0 ? LibVerbs.IBV_ACCESS_LOCAL_WRITE() : 0)
                | ((access & REMOTE_WRITE) != 0
                        ? LibVerbs.IBV_ACCESS_REMOTE_WRITE()
                        : LibVerbs.IBV_ACCESS_RELAXED_ORDERING())
                | ((access & REMOTE_READ) != 0 ? LibVerbs.IBV_ACCESS_REMOTE_READ() : 0);
    }

    private final class MemoryRegion implements Registration {
        private final AtomicBoolean closed = new AtomicBoolean();
        private final long handle;
        private final long costBytes;
        private final CompletableFuture<Void> deregistered = new CompletableFuture<>();
        private final int localKey;
        private final int remoteKey;

        MemoryRegion(long handle, long costBytes) {
            this.handle = handle;
            this.costBytes = costBytes;
            localKey = Mem.getInt(handle + ibv_mr.lkey$offset());
            remoteKey = Mem.getInt(handle + ibv_mr.rkey$offset());
        }

        @Override
        public int localKey() {
            return localKey;
        }

        @Override
        public int remoteKey() {
            return remoteKey;
        }

        @Override
        public void close() {
            if (closed.compareAndSet(false, true)) {
                retryStuck();
                tryDeregister();
                Device.this.close();
            }
        }

        @Override
        public CompletableFuture<Void> deregister() {
            close();
            return deregistered;
        }

        void tryDeregister() {
            if (Abi.destroy(Device.this, "ibv_dereg_mr", LibVerbs.ibv_dereg_mr$address(), handle)) {
                onDeregistered();
            } else {
                stuck.add(this);
            }
        }

        void onDeregistered() {
            devices.budget.refund(costBytes);
            deregistered.complete(null);
        }
    }
}
