package dev.nettyrdma.internal.lane.srd;

import dev.nettyrdma.internal.verbs.EfaAddressHandle;

/** The other end of a link, and the link's reference to the address handle that leads there. */
record Peer(SrdAddress address, EfaAddressHandle handle) {}
