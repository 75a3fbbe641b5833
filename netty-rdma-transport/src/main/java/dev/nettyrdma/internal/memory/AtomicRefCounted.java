package dev.nettyrdma.internal.memory;

import io.netty.util.IllegalReferenceCountException;
import io.netty.util.ReferenceCounted;
import java.util.concurrent.atomic.AtomicIntegerFieldUpdater;

/**
 * A reference count with {@link #tryRetain}, for objects that are looked up without a lock and may be freed meanwhile.
 */
abstract class AtomicRefCounted implements ReferenceCounted {
    private static final AtomicIntegerFieldUpdater<AtomicRefCounted> COUNT =
            AtomicIntegerFieldUpdater.newUpdater(AtomicRefCounted.class, "count");

    private volatile int count = 1;

    abstract void deallocate();

    final boolean tryRetain(int increment) {
        for (int seen = count; seen > 0; seen = count) {
            if (COUNT.compareAndSet(this, seen, Math.addExact(seen, increment))) {
                return true;
            }
        }
        return false;
    }

    /** Takes the count from one to zero, leaving it to the caller to {@link #deallocate}. */
    final boolean tryClaimLast() {
        return COUNT.compareAndSet(this, 1, 0);
    }

    @Override
    public final int refCnt() {
        return count;
    }

    @Override
    public final ReferenceCounted retain() {
        return retain(1);
    }

    @Override
    public final ReferenceCounted retain(int increment) {
        if (increment <= 0 || !tryRetain(increment)) {
            throw new IllegalReferenceCountException(count, increment);
        }
        return this;
    }

    @Override
    public final boolean release() {
        return release(1);
    }

    @Override
    public final boolean release(int decrement) {
        int seen;
        do {
            seen = count;
            if (decrement <= 0 || decrement > seen) {
                throw new IllegalReferenceCountException(seen, -decrement);
            }
        } while (!COUNT.compareAndSet(this, seen, seen - decrement));
        if (seen > decrement) {
            return false;
        }
        deallocate();
        return true;
    }

    @Override
    public final ReferenceCounted touch() {
        return this;
    }

    @Override
    public final ReferenceCounted touch(Object hint) {
        return this;
    }
}
