package dev.nettyrdma.agent;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import com.fasterxml.jackson.jr.ob.JSON;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The agent as an operator meets it: its flag, its lines and its commands. */
class LaunchTest {
    private static final String ON_SHM = "connection to 127.0.0.1:9000 is on SHM";
    private static Application oldest;

    @BeforeAll
    static void compile() throws Exception {
        oldest = Application.named("oldest");
    }

    private static Program stop(Program program) throws Exception {
        program.process.getOutputStream().write('\n');
        program.process.getOutputStream().flush();
        return program.finish().await("echoed");
    }

    @ParameterizedTest
    @CsvSource({
        "nio, x, x",
        "' NIO=Yes ', x, x",
        "netty.rdma.agent.nio=true;lanes=shm, x, x",
        "'', netty.rdma.agent.nio, x",
        "'', x, NETTY_RDMA_AGENT_NIO"
    })
    void aSettingIsAnArgumentAPropertyOrAVariable(String arguments, String property, String variable) throws Exception {
        try (Sandbox sandbox = new Sandbox(arguments)) {
            sandbox.jvmFlags().add("-D" + property + "=true");
            sandbox.environment.put(variable, "true");
            assertThat(stop(sandbox.start(oldest, "-1").await(ON_SHM).await("connection from"))
                            .agentLines())
                    .hasSize(2);
        }
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            value = {
                "''                         | NIO groups are left alone; set netty.rdma.agent.nio=true",
                "nio,excludePorts=80,9000   | port 9000 stays on bare TCP",
                "nio,includePorts=1-1024    | port 9000 stays on bare TCP",
                "nio,excludeGroups=nioEvent | the group of the threads nioEventLoopGroup-N-N is left alone",
                "nio,includeGroups=shuffle* | the group of the threads nioEventLoopGroup-N-N is left alone",
                "nio=perhaps                | the agent is off: netty.rdma.agent.nio: bad value",
                "nio,lanes=pigeon           | netty.rdma.lanes: bad value"
            })
    void whatIsLeftAloneIsSaidInOneLine(String arguments, String line) throws Exception {
        try (Sandbox sandbox = new Sandbox(arguments)) {
            assertThat(sandbox.start(oldest, "200").finish().await("echoed").agentLines())
                    .singleElement()
                    .asString()
                    .contains(line);
        }
    }

    @ParameterizedTest
    @CsvSource({"netty41, it is 4.1 or older", "netty42early, it is an early 4.2"})
    void soIsANettyThatIsTooOld(String libraries, String line) throws Exception {
        Application old = new Application(oldest.classPath().split(":", 2)[0] + ":" + Application.libraries(libraries));
        try (Sandbox sandbox = new Sandbox("nio")) {
            assertThat(sandbox.start(old, "10").finish().await("echoed").agentLines())
                    .singleElement()
                    .asString()
                    .contains(line);
        }
    }

    @Test
    void soIsAnotherSystem() throws Exception {
        assertThat(Program.of(Program.JAVA, "-Dos.name=Mac OS X", "-javaagent:" + Program.AGENT_JAR, "-version")
                        .finish()
                        .agentLines())
                .singleElement()
                .asString()
                .contains("it needs Linux");
    }

    @Test
    void soIsAnOlderJdk() throws Exception {
        String java = "/usr/bin/java";
        assumeTrue(
                Files.exists(Path.of(java))
                        && Program.of(java, "-version").finish().output().matches("(?s).*version \"(1|2[0-4]).*"),
                "the system's default JDK is not an older one");
        assertThat(Program.of(java, "-javaagent:" + Program.AGENT_JAR, "-version")
                        .finish()
                        .agentLines())
                .singleElement()
                .asString()
                .contains("it needs JDK 25");
    }

    @Test
    void theEpollThatItSuppliesAlsoFitsTheNewestNetty() throws Exception {
        String netty = Stream.of(System.getProperty("java.class.path").split(":"))
                .filter(jar -> jar.matches(".*/netty-(common|buffer|resolver|transport)-4.*"))
                .collect(Collectors.joining(":"));
        try (Sandbox sandbox = new Sandbox("nio")) {
            stop(sandbox.start(new Application(oldest.classPath().split(":", 2)[0] + ":" + netty), "-1")
                    .await(ON_SHM));
        }
    }

    @Test
    void theApplicationCanSeeOneClassWhichJava8Loads() throws Exception {
        try (JarFile jar = new JarFile(Program.AGENT_JAR)) {
            assertThat(jar.stream()
                            .map(JarEntry::getName)
                            .filter(name -> !name.endsWith("/")
                                    && !name.matches("META-INF/(netty-rdma/.*|maven/.*|MANIFEST.MF)")))
                    .containsExactly("dev/nettyrdma/agent/Agent.class");
            assertThat(jar.getInputStream(jar.getEntry("dev/nettyrdma/agent/Agent.class"))
                            .readNBytes(8)[7])
                    .isEqualTo((byte) 52);
        }
    }

    @Test
    void eachClassLoadersNettyIsConverted() throws Exception {
        try (Sandbox sandbox = new Sandbox("nio")) {

            assertThat(sandbox.start(oldest, "2000 9000 2").finish().agentLines())
                    .contains(ON_SHM, ON_SHM.replace("9000", "9001"));
        }
    }

    @Test
    void aConnectionIsLoggedOnlyWhenItHasItsLane() throws Exception {
        try (Sandbox sandbox = new Sandbox("nio,lanes=rc")) {
            assertThat(sandbox.start(oldest, "2000").finish().agentLines())
                    .isNotEmpty()
                    .allMatch(line -> line.contains("is on TCP; refused RC"));
        }
    }

    @Test
    void aListenerSaysThatItWouldResetItsOwnClients() throws Exception {
        try (Sandbox sandbox = new Sandbox("nio,acceptPlain=false")) {
            sandbox.start(oldest, "10")
                    .await("port 9000 resets clients that have peers=auto")
                    .close();
        }
    }

    @Test
    void topShowsTheConnections() throws Exception {
        try (Sandbox sandbox = new Sandbox("nio,lanes=rc,shm")) {
            Program program = sandbox.start(oldest, "-1").await(ON_SHM);
            List<String> top =
                    List.of(Program.JAVA, "-jar", Program.AGENT_JAR, "top", "" + program.process.pid(), "-d", "0.2");

            assertThat(sandbox.start(top).finish().output())
                    .containsPattern("PEER +LANE +DEVICE")
                    .containsPattern("127.0.0.1:9000 +SHM +none .* RC: on the server");
            Map<String, Object> json = JSON.std.mapFrom(sandbox.start(
                            Stream.concat(top.stream(), Stream.of("--json")).toList())
                    .finish()
                    .output());
            assertThat((List<?>) json.get("connections")).hasSize(2).allSatisfy(each -> {
                Map<?, ?> connection = (Map<?, ?>) each;
                assertThat(connection.get("lane")).isEqualTo("SHM");
                assertThat(((Number) connection.get("sentBytesPerSecond")).longValue())
                        .isPositive();
            });
            assertThat(new Program(new ProcessBuilder(top)).finish(1).output()).contains("another network namespace");
            stop(program);
        }
    }

    @Test
    @Tag("sim")
    void topShowsEachRail() throws Exception {
        try (Sandbox sandbox = new Sandbox("nio,lanes=rc,rails=mlx5_0,mlx5_1,railThreshold=0")) {
            Program program = sandbox.start(oldest, "-1").await("connection to 127.0.0.1:9000 is on RC");
            List<String> top =
                    List.of(Program.JAVA, "-jar", Program.AGENT_JAR, "top", "" + program.process.pid(), "-d", "0.2");

            // Each end has one rail on each adapter, once the second is built.
            sandbox.start(Stream.concat(top.stream(), Stream.of("-n", "0")).toList())
                    .await("mlx5_0:1, mlx5_1:1")
                    .close();
            assertThat(sandbox.start(top).finish().output())
                    .containsPattern("ADAPTER +LANE .* ACTIVE RAILS +LATE RAILS")
                    .containsPattern("mlx5_0 +RC +[\\d.]+ +[\\d.]+ +2 +0")
                    .containsPattern("mlx5_1 +RC +[\\d.]+ +[\\d.]+ +2 +0");
            stop(program);
        }
    }

    @Test
    void topSignalsNothingButAJvm() throws Exception {
        try (Program cat = Program.of("cat")) {
            assertThat(Program.of(Program.JAVA, "-jar", Program.AGENT_JAR, "top", "" + cat.process.pid())
                            .finish(1)
                            .output())
                    .contains("is no JVM");
            assertThat(cat.process.isAlive()).isTrue();
        }
    }

    @Test
    void infoNeedsOnlyTheJar() throws Exception {
        assertThat(Program.of(Program.JAVA, "-jar", Program.AGENT_JAR, "info")
                        .finish()
                        .output())
                .contains("shm    yes")
                .doesNotContain("WARNING");
        assertThat(JSON.std.mapFrom(Program.of(Program.JAVA, "-jar", Program.AGENT_JAR, "info", "--json")
                        .finish()
                        .output()))
                .containsEntry("available", true);
    }
}
