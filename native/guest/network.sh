# Runs in the guest before the command.
#
# Two devices share one virtual cable: rxe0 on veth0 (192.0.2.1, fd00::1) and rxe1 on veth1
# (192.0.2.2). RoCE packets between them cross it, so tcpdump and tc netem on a veth see them.
# TCP between the two addresses stays on lo; an unbound client of one address gets the other.
ip link set lo up
ip link add veth0 mtu 9000 type veth peer name veth1 mtu 9000
ip address add 192.0.2.1/24 dev veth0
ip address add fd00::1/64 dev veth0 nodad
ip address add 192.0.2.2/24 dev veth1
sysctl -qw net.ipv4.conf.all.{accept_local=1,arp_ignore=1} net.ipv4.conf.{all,veth0,veth1}.rp_filter=0
sysctl -qw net.ipv6.conf.veth0.keep_addr_on_down=1
ip link set veth0 up
ip link set veth1 up

# Both addresses are local, so RoCE (which names its interface) needs rules to stay off lo.
ip rule add pref 100 lookup local
ip rule del pref 0
ip rule add pref 10 iif lo oif veth0 to 192.0.2.2 lookup main
ip rule add pref 10 iif lo oif veth1 to 192.0.2.1 lookup main
ip route replace local 192.0.2.2 dev veth1 src 192.0.2.1
ip route replace local 192.0.2.1 dev veth0 src 192.0.2.2

rdma link add rxe0 type rxe netdev veth0
rdma link add rxe1 type rxe netdev veth1
