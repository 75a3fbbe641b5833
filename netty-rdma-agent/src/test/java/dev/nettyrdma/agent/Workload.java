package dev.nettyrdma.agent;

import java.io.IOException;
import java.nio.file.Files;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** How each application is run. A client checks its results, and prints its payload and its rate. */
enum Workload {
    GRPC("grpc", ""),
    FLIGHT("flight", "nio=true"),
    WEBFLUX("webflux", ""),
    BLOCK_FETCH("spark", ""),
    SPARK("spark", ""),
    FLINK("flink", "");

    private static final Map<String, Application> COMPILED = new HashMap<>();

    private final String directory;
    final String agentArguments;

    Workload(String directory, String agentArguments) {
        this.directory = directory;
        this.agentArguments = agentArguments;
    }

    /** {@code server} is null if the client starts its own. */
    record Run(Program server, Program client) {
        long payloadBytes() {
            return Long.parseLong(client.after("payload").getFirst());
        }
    }

    Application application() throws Exception {
        if (!COMPILED.containsKey(directory)) {
            COMPILED.put(directory, Application.named(directory));
        }
        return COMPILED.get(directory);
    }

    Run run(Sandbox sandbox, String clientArguments) throws Exception {
        switch (this) {
            case FLIGHT ->
                sandbox.jvmFlags()
                        .addAll(List.of(
                                "--add-opens=java.base/java.nio=ALL-UNNAMED", "--sun-misc-unsafe-memory-access=allow"));
            case WEBFLUX ->
                sandbox.start(List.of("redis-server", "--bind", "127.0.0.1", "--save", ""))
                        .await("Ready to accept");
            case FLINK -> {
                sandbox.start(application(), "jobmanager");
                sandbox.start(application(), "taskmanager");
            }
            case SPARK -> prepareSpark(sandbox);
            case GRPC, BLOCK_FETCH -> {}
        }
        Program server = this == SPARK
                ? null
                : sandbox.start(application(), this == FLINK ? "taskmanager" : "server")
                        .await("ready");
        return new Run(server, sandbox.start(application(), clientArguments).finish());
    }

    /** Spark's launcher starts the executors, and wants what looks like an installation. */
    private static void prepareSpark(Sandbox sandbox) throws IOException {
        Files.createDirectory(sandbox.directory.resolve("jars"));
        sandbox.environment.putAll(Map.of(
                "SPARK_HOME",
                sandbox.directory.toString(),
                "SPARK_SCALA_VERSION",
                "2.13",
                "SPARK_LOCAL_IP",
                "127.0.0.1",
                "SPARK_LOCAL_HOSTNAME",
                "localhost",
                "JAVA_HOME",
                System.getProperty("java.home")));
        sandbox.jvmFlags().add("-Dspark.executor.extraJavaOptions=" + String.join(" ", sandbox.jvmFlags()));
    }
}
