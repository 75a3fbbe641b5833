module consumer {
    requires dev.nettyrdma;
}
