# ./run test: one function per tier, and the summary. Sourced by ./run.
# Without --full, tests tagged "full" are left out, and those that read the property test.full use smaller counts.
# prepare_TIER prints a reason and fails if the tier cannot run here; test_TIER leaves JUnit XML reports.

source "$root/scripts/arm64.sh"

MODULES=(netty-rdma-transport examples)
BUILD_DIRECTORIES=({netty-rdma-transport,netty-rdma-agent,examples}/target)
TEST_JVM_FLAGS=(-ea --enable-native-access=ALL-UNNAMED -Dio.netty.leakDetection.level=paranoid
  -Dio.netty.leakDetection.acquireAndReleaseOnly=true)

prepare_host() { install_packages "${HOST_PACKAGES[@]}"; }
test_host() { maven_test -DskipSimTests; }

prepare_sim() { install_packages "${SIM_PACKAGES[@]}"; }
test_sim() { make -s -j"$(nproc)" -C native/simnic all check && maven_test -DskipHostTests; }

prepare_apps() { prepare_host; }
test_apps() {
  maven test -Pquick --projects netty-rdma-agent --also-make -DskipSimTests -Dtest=ApplicationsTest -Dtest.heavy.tags=none -Dtest.tier=apps
}

prepare_guest_tests() { prepare_guest "${GUEST_TEST_PACKAGES[@]}"; }
test_guest() {
  if [[ $full == true ]]; then
    # ReleaseInteropTest would build the release itself, which takes minutes in the guest.
    scripts/build-release >/dev/null
    junit_in_guest guest 'guest & !guest-full' 1500
  else
    junit_in_guest guest 'guest & !guest-full & !full' 900
  fi
}
test_guest_suite() { junit_in_guest guest_suite guest-full 14400; }

prepare_package() { :; }
test_package() { TEST_FULL=$full scripts/check-packaging target/test-reports/package; }

prepare_hardware() {
  if ! compgen -G '/dev/infiniband/uverbs*' >/dev/null; then
    echo "this machine has no RDMA device (/dev/infiniband/uverbs*)"
    return 1
  fi
  install_packages ibverbs-providers=/etc/libibverbs.d
}
test_hardware() {
  stage_tests && junit hardware hardware "${rdma_core[@]}" "$JAVA_HOME/bin/java"
}

prepare_efa() { install_packages "${EFA_PACKAGES[@]}"; }
test_efa() {
  stage_tests && junit efa hardware native/efa-emulator/with-efa "${rdma_core[@]}" "$JAVA_HOME/bin/java"
}

prepare_arm64() {
  is_debian && [[ $(uname -m) == x86_64 ]] || { echo "it needs Debian on x86-64; on arm64 itself, run ./run test"; return 1; }
  install_packages "${ARM64_PACKAGES[@]}" && unpack_arm64_root
}
test_arm64() {
  local nic=$root/target/simnic-arm64 class classes=()
  # These run in one process, because without binfmt_misc an emulated JVM cannot start another.
  for class in internal.os.SharedMemoryTest internal.lane.shm.{RingGuardTest,SharedRingTest,ShmHandshakeTest} \
    internal.lane.{rc.SimulatedRcStreamTest,srd.SrdStreamTest,nic.VendorTest} direct.{Shm,Rc,Srd}DirectTest; do
    classes+=("--select-class=dev.nettyrdma.$class")
  done
  make -s -C native/simnic CC=aarch64-linux-gnu-gcc "OUT=$nic" 'CPPFLAGS=-idirafter /usr/include' all && stage_tests || return
  launcher qemu-aarch64 -L "$ARM64_ROOT" -E "LD_LIBRARY_PATH=$nic" "$ARM64_ROOT/usr/lib/jvm/java-25-openjdk-arm64/bin/java" \
    "${GUEST_JVM_FLAGS[@]}" -- execute "${classes[@]}" --exclude-tag full --reports-dir target/test-reports/arm64 \
    --details testfeed --details-theme ascii
}

prepare_layouts() { prepare_arm64; }
test_layouts() {
  stage_tests && junit layouts layouts "$JAVA_HOME/bin/java" -Dtest.bindings.header=native/jextract/bindings.h \
    "-Dtest.musl.headers=$ARM64_ROOT/usr/include/aarch64-linux-musl"
}

prepare_jcstress() { (($(nproc) > 1)) || { echo "it needs two cores"; return 1; }; }
# jcstress writes no JUnit report, so the whole run counts as one test.
test_jcstress() {
  local out=$root/target/jcstress reports=target/test-reports/jcstress failure=
  rm -rf "$out" && mkdir -p "$out" "$reports" && stage_tests || return
  "$JAVA_HOME/bin/javac" -proc:full -d "$out" -cp "$staged_class_path" \
    netty-rdma-transport/src/test/java/dev/nettyrdma/internal/lane/shm/RingStress.java || return
  (cd "$out" && "$JAVA_HOME/bin/java" -cp ".:$staged_class_path" org.openjdk.jcstress.Main -t RingStress \
    -m "${JCSTRESS_MODE:-quick}" -sc false -jvmArgsPrepend --enable-native-access=ALL-UNNAMED) || failure='<failure/>'
  printf '<testcase name="RingStress">\n%s\n</testcase>\n' "$failure" >"$reports/TEST-jcstress.xml"
}

# Puts conda-forge's current rdma-core in front of the system's, for the tiers that load a real one.
use_conda_rdma_core() {
  local prefix=$root/target/conda-rdma-core
  command -v micromamba >/dev/null || die "--conda needs micromamba on the PATH"
  [[ -e $prefix/lib/libibverbs.so.1 ]] ||
    micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge rdma-core ||
    die "micromamba could not install rdma-core"
  echo "Using conda-forge's $(basename "$prefix"/conda-meta/rdma-core-*.json .json)"
  rdma_core=(env "LD_LIBRARY_PATH=$prefix/lib")
}

# run_tests has checked the formatting already.
maven_test() {
  maven test -Dspotless.check.skip "-Dtest.full=$full" "$@"
}

stage_tests() {
  local module classes tests
  staged_tests=() staged_class_path=
  for module in "${MODULES[@]}"; do
    classes=$(stage_classes "$module" classes) && tests=$(stage_classes "$module" test-classes) || return
    staged_tests+=("--scan-classpath=$tests")
    staged_class_path+=$classes:$tests:
  done
  staged_class_path+=$(for module in "${MODULES[@]}"; do jars_in "$module" test; done | awk '!seen[$0]++' | paste -sd:)
}

# launcher JAVA_COMMAND... -- LAUNCHER_ARGUMENTS...
launcher() {
  local java=()
  while [[ $1 != -- ]]; do java+=("$1") && shift; done
  "${java[@]}" "${TEST_JVM_FLAGS[@]}" "-Dtest.full=$full" -cp "$staged_class_path" org.junit.platform.console.ConsoleLauncher \
    "${@:2}" --disable-banner --disable-ansi-colors
}

# junit TIER TAG_EXPRESSION JAVA_COMMAND...
# The classes are found first and then named, because a scan of them all is slow in the guest.
junit() {
  local classes
  mapfile -t classes < <(launcher "$JAVA_HOME/bin/java" -- discover "${staged_tests[@]}" --include-classname '.*Test' \
    --include-tag "$2" --details flat | sed -n 's/.*\[class\(-template\)\?:\([^]]*\)].*/--select-class=\2/p' | sort -u)
  launcher "${@:3}" -- execute "${classes[@]}" --include-tag "$2" --reports-dir "target/test-reports/$1" \
    --fail-if-no-tests --details testfeed --details-theme ascii
}

# junit_in_guest TIER TAG_EXPRESSION TIMEOUT_SECONDS
# The guest loads classes very slowly, so it gets them from an archive that a short test makes on this machine.
junit_in_guest() {
  local archive=$root/target/staged/tests.jsa java=("$JAVA_HOME/bin/java" "${GUEST_JVM_FLAGS[@]}")
  stage_tests || return
  launcher "${java[@]}" "-XX:ArchiveClassesAtExit=$archive" -- execute --details testfeed \
    --select-class dev.nettyrdma.faults.IsolationTest --reports-dir target/staged >/dev/null 2>&1
  GUEST_TIMEOUT=${GUEST_TIMEOUT:-$3} \
    junit "$1" "$2" native/guest/rxe-guest "${rdma_core[@]}" "${java[@]}" "-XX:SharedArchiveFile=$archive" '-Xlog:cds*=off,aot*=off'
}

# Prints the passed, failed and skipped tests in a tier's reports.
count_tests() {
  find target "${BUILD_DIRECTORIES[@]}" -path "*/test-reports/$1/TEST-*.xml" -exec cat {} + | awk '
    /^ *<testcase / { tests++; counted = 0 }
    /^ *<(failure|error)[ >\/]/ && !counted++ { failed++ }
    /^ *<skipped[ >\/]/ && !counted++ { skipped++ }
    END { print tests - failed - skipped, failed + 0, skipped + 0 }'
}

# Prints the test classes that took longest, with those nested in them.
slowest_classes() {
  find target "${BUILD_DIRECTORIES[@]}" -path '*/test-reports/*/TEST-*.xml' -exec awk '
    /^ *<testcase / && match($0, / classname="[^"$]*/) {
      class = substr($0, RSTART, RLENGTH); sub(/.*[".]/, "", class)
      tier = FILENAME; sub(/.*test-reports\//, "", tier); sub(/\/.*/, "", tier)
      if (match($0, / time="[^"]*/)) seconds[tier " " class] += substr($0, RSTART + 7, RLENGTH - 7)
    }
    END { for (name in seconds) printf "%5d s  %s\n", seconds[name], name }' {} + | sort -rn | sed -n 1,15p
}

run_tests() {
  local argument tier tiers=() named= full=false suite=() summary=() status=0 reason verdict started prepare
  local conda= rdma_core=() passed failed skipped all_passed=0 all_failed=0 all_skipped=0
  for argument; do
    case $argument in
      host | sim | guest | package) tiers+=("$argument") named=1 ;;
      --full) full=true ;;
      --apps) tiers+=(apps) named=1 ;;
      --hardware) tiers+=(hardware) named=1 full=true ;;
      --efa) tiers+=(efa) named=1 full=true ;;
      --arm64) tiers+=(layouts arm64) named=1 ;;
      --jcstress) tiers+=(jcstress) named=1 ;;
      --conda) conda=1 ;;
      --guest-suite) suite=(guest_suite) full=true ;;
      -h | --help) usage && return ;;
      *) die "unknown tier '$argument': expected host, sim, guest, package, --full, --apps, --efa, --conda, --arm64, --jcstress, --guest-suite or --hardware" 2 ;;
    esac
  done
  [[ $named ]] || tiers=(host sim guest package)

  find_jdk
  cd "$root"
  trap 'exit 130' INT
  [[ -z $conda ]] || use_conda_rdma_core
  # From clean, because classes left by a -Pquick build would escape the lint.
  # The release's jar and the package tier's downloads, which are under target/ too, do not depend on the sources.
  rm -rf "${BUILD_DIRECTORIES[@]}" target/test-reports target/staged
  maven --quiet test-compile || die "the build failed; './mvnw spotless:apply' mends formatting"

  for tier in "${tiers[@]}" "${suite[@]}"; do
    printf '\n=== %s ===\n' "$tier"
    started=$SECONDS
    prepare=prepare_${tier/guest*/guest_tests}
    if ! reason=$("$prepare"); then
      summary+=("$(printf '%-12s NOT RUN  %s' "$tier" "$reason")")
      [[ ${CI:-false} == false && -z $named && $tier != guest_suite ]] || status=1
      continue
    fi
    verdict=ok
    "test_$tier" || verdict=FAILED
    read -r passed failed skipped < <(count_tests "$tier")
    ((passed > 0 && failed == 0)) || verdict=FAILED
    [[ $verdict == ok ]] || status=1
    ((all_passed += passed, all_failed += failed, all_skipped += skipped)) || true
    summary+=("$(printf '%-12s %-8s %5d passed %4d failed %4d skipped %5d s' \
      "$tier" "$verdict" "$passed" "$failed" "$skipped" $((SECONDS - started)))")
  done

  printf '\n=== slowest classes ===\n'
  slowest_classes
  printf '\n=== summary, after %d s ===\n' "$SECONDS"
  printf '%s\n' "${summary[@]}"
  echo "total: $all_passed passed, $all_failed failed, $all_skipped skipped"
  [[ $full == true ]] || echo "./run test --full adds the soaks and the remaining permutations."
  return "$status"
}
