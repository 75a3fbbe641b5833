package dev.nettyrdma.testing;

/** Lets a test do less in {@code ./run test} than in {@code ./run test --full}. */
public final class Scale {
    public static final boolean FULL = Boolean.getBoolean("test.full");

    private Scale() {}

    public static int of(int quick, int full) {
        return FULL ? full : quick;
    }
}
