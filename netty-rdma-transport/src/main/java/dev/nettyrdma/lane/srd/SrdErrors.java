package dev.nettyrdma.lane.srd;

final class SrdErrors {
    static final String SECURITY_GROUPS =
            "check that the security groups of both instances allow all inbound and outbound traffic to and from"
                    + " each other";
}
