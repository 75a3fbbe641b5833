package dev.nettyrdma;

/** What a peer may do with an {@link ExposedRegion}. */
public enum RegionAccess {
    /** Only read it. */
    READ,
    /** Only write it. */
    WRITE,
    /** Both. */
    READ_WRITE
}
