# The Debian packages that each tier needs. Sourced by ./run.
# An entry is PACKAGE, if it provides a command of that name, or PACKAGE=COMMAND, or PACKAGE=/FILE.

HOST_PACKAGES=(curl iproute2=ip procps=ps prometheus chromium util-linux=unshare haproxy stunnel4 nftables=nft
  openssl mount redis-server)
SIM_PACKAGES=(prometheus chromium gcc make libc6-dev=/usr/include/stdio.h libibverbs-dev=/usr/include/infiniband/efadv.h)
EFA_PACKAGES=(gcc libc6-dev=/usr/include/stdio.h libibverbs-dev=/usr/include/infiniband/efadv.h
  ibverbs-providers=/etc/libibverbs.d/efa.driver)
GUEST_PACKAGES=(qemu-system-x86=qemu-system-x86_64 busybox-static=busybox cpio xz-utils=xz kmod=modprobe iproute2=rdma
  procps=sysctl ibverbs-providers=/etc/libibverbs.d/rxe.driver)
ARM64_PACKAGES=(qemu-user=qemu-aarch64 gcc-aarch64-linux-gnu=aarch64-linux-gnu-gcc make
  libc6-dev-arm64-cross=/usr/aarch64-linux-gnu/include/stdio.h libibverbs-dev=/usr/include/infiniband/efadv.h)
GUEST_TEST_PACKAGES=(tcpdump perftest=ib_send_bw)

is_debian() {
  grep -qx 'ID=debian' /etc/os-release 2>/dev/null
}

has_package() {
  local probe=${1#*=}
  # On Debian the name decides: plain busybox has the same command as busybox-static, but will not boot.
  if is_debian; then
    [[ $(dpkg-query -W -f '${db:Status-Status}' "${1%=*}" 2>/dev/null) == installed* ]]
  elif [[ $probe == /* ]]; then
    [[ -e $probe ]]
  else
    PATH=$PATH:/usr/sbin:/sbin command -v "$probe" >/dev/null
  fi
}

# Installs those of the given packages that are missing. If it cannot, prints why and fails.
install_packages() {
  local entry missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120)
  for entry; do
    has_package "$entry" || missing+=("${entry%=*}")
  done
  ((${#missing[@]})) || return 0
  if ! is_debian; then
    echo "install this system's equivalent of Debian's ${missing[*]}"
    return 1
  fi
  ((EUID == 0)) || apt=(sudo "${apt[@]}")
  echo "Installing ${missing[*]}..." >&2
  # One unreachable source fails the update, though the others may serve everything.
  "${apt[@]}" update >&2 || true
  if ! "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null; then
    echo "packages are missing; as root, run: apt-get install ${missing[*]}"
    return 1
  fi
}

# Gets the guest ready, with any further packages. If it cannot, prints why and fails.
prepare_guest() {
  if ! is_debian || [[ $(uname -m) != x86_64 ]]; then
    echo "it needs Debian 12 or later on x86-64, with ${GUEST_PACKAGES[*]%=*}"
    return 1
  fi
  install_packages "${GUEST_PACKAGES[@]}" "$@"
}
