# Finding a JDK and building with it. Sourced by ./run.

# Under emulation, start-up time outweighs peak speed.
GUEST_JVM_FLAGS=(-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData)

jdk_version() {
  [[ -x $1/bin/javac ]] && sed -n 's/^JAVA_VERSION="\([0-9]*\).*/\1/p' "$1/release" 2>/dev/null
}

# Sets JAVA_HOME to a JDK 25 or later, whatever the default java is.
find_jdk() {
  local home version on_path
  on_path=$(readlink -f "$(command -v javac)" 2>/dev/null) || true
  for home in "${JAVA_HOME-}" "${on_path%/bin/javac}" /usr/lib/jvm/* /usr/lib64/jvm/* /usr/java/* /opt/java/* /opt/*jdk* \
    ~/.sdkman/candidates/java/* ~/.jdks/*; do
    version=$(jdk_version "$home") || continue
    if ((${version:-0} >= 25)); then
      export JAVA_HOME=$home
      return
    fi
  done
  die "no JDK 25 found: install one (https://adoptium.net/installation/) or point JAVA_HOME at it"
}

maven() {
  (cd "$root" && ./mvnw --batch-mode --no-transfer-progress "$@")
}

# Compiles if anything changed. The lock lets a server and a client be started at the same moment.
build_examples() {
  local stamp=$root/examples/target/run.stamp
  mkdir -p "$root/examples/target"
  {
    flock 9
    if [[ $(cat "$stamp" 2>/dev/null) != "$root" ]] || [[ $(find "$root"/{pom.xml,native/generated} \
      "$root"/{netty-rdma-transport,examples}/{pom.xml,src/main} -newer "$stamp" -print -quit) ]]; then
      echo "Building..." >&2
      echo "$root" >"$stamp.new"
      maven --quiet -Pquick --projects examples --also-make compile </dev/null >&2 || die "the build failed"
      mv "$stamp.new" "$stamp"
    fi
  } 9>"$stamp.lock"
}

examples_class_path() {
  echo "$root/examples/target/classes:$(<"$root/examples/target/runtime.classpath")"
}

# jars_in MODULE runtime|test: prints the module's dependencies, one to a line.
jars_in() {
  tr : '\n' <"$root/$1/target/$2.classpath" | grep '\.jar$'
}

# stage_classes MODULE DIRECTORY: packs the classes and prints the jar's path.
# The guest opens a few large files far faster than many small ones.
stage_classes() {
  local jar=$root/target/staged/$1-$2.jar
  mkdir -p "${jar%/*}"
  "$JAVA_HOME/bin/jar" --create --no-compress --file "$jar" -C "$root/$1/target/$2" . && echo "$jar"
}
