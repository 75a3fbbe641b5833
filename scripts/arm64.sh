# Debian 13's arm64 JDK and musl headers, unpacked for qemu-user and never installed. Sourced by scripts/test.sh.

ARM64_ROOT=${XDG_CACHE_HOME:-$HOME/.cache}/netty-rdma/arm64

# Fetches from the Debian mirror that this machine uses. If it cannot, prints why and fails.
unpack_arm64_root() {
  [[ ! -d $ARM64_ROOT ]] || return 0
  local work=$ARM64_ROOT.new mirror apt package link
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
  [[ $mirror ]] || { echo "apt knows no Debian mirror; run apt-get update"; return 1; }
  rm -rf "$work"
  mkdir -p "$work"/{lists/partial,empty,root}
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" >"$work/sources.list"
  apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User=root
    -o "Dir::Etc::SourceList=$work/sources.list" -o "Dir::Etc::SourceParts=$work/empty"
    -o "Dir::State::Lists=$work/lists" -o Dir::State::status=/dev/null -o "Dir::Cache=$work")
  if ! (cd "$work" && "${apt[@]}" update &&
    "${apt[@]}" download openjdk-25-jre-headless libc6 libstdc++6 libgcc-s1 zlib1g musl-dev) >&2; then
    echo "cannot download Debian 13's arm64 packages from $mirror"
    return 1
  fi
  for package in "$work"/*.deb; do dpkg -x "$package" "$work/root"; done
  ln -s usr/lib "$work/root/lib"
  # The JDK links to its configuration by absolute paths.
  find "$work/root" -type l -lname '/*' | while read -r link; do ln -sfnr "$work/root$(readlink "$link")" "$link"; done
  mv "$work/root" "$ARM64_ROOT"
  rm -rf "$work"
}
