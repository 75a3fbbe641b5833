package dev.nettyrdma.internal.connection.simulation;

/** Damages what one end sends, where it hurts: near the start, among the headers. */
final class Corruption {
    private static final byte[] EDGES = {0, 1, 2, 5, 0x7f, (byte) 0x80, (byte) 0xff};

    private Corruption() {}

    static void apply(World world, byte[] bytes, int start, int length) {
        int index = start + world.random.nextInt(Math.min(length, 80));
        bytes[index] = world.oneIn(2) ? EDGES[world.random.nextInt(EDGES.length)] : (byte) world.random.nextInt();
    }
}
