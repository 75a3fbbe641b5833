package dev.nettyrdma.internal.lane.nic.pending;

/** What is left of one link's turn, in work requests. */
public final class Quota {
    private int full;
    private int left;

    Quota(int full) {
        this.full = full;
        left = full;
    }

    public boolean isSpent() {
        return left <= 0;
    }

    public void spend() {
        left--;
    }

    int full() {
        return full;
    }

    int left() {
        return left;
    }

    void cap(int most) {
        full = Math.min(full, most);
        refill();
    }

    void refill() {
        left = full;
    }
}
