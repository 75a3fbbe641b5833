import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Random;
import org.apache.flink.api.common.JobExecutionResult;
import org.apache.flink.api.common.accumulators.LongCounter;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichMapFunction;
import org.apache.flink.runtime.entrypoint.StandaloneSessionClusterEntrypoint;
import org.apache.flink.runtime.taskexecutor.TaskManagerRunner;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;

/** A Flink cluster and a job that rebalances: {@code jobmanager}, {@code taskmanager}, or {@code client RECORDS}. */
public final class App {
    private static final int RECORD_BYTES = 16 * 1024;
    private static final String CONFIGURATION = """
            jobmanager.rpc.address: 127.0.0.1
            jobmanager.bind-host: 127.0.0.1
            rest.address: 127.0.0.1
            rest.bind-address: 127.0.0.1
            taskmanager.host: 127.0.0.1
            taskmanager.bind-host: 127.0.0.1
            taskmanager.numberOfTaskSlots: 1
            taskmanager.cpu.cores: 1
            taskmanager.memory.task.heap.size: 256m
            taskmanager.memory.task.off-heap.size: 0m
            taskmanager.memory.framework.heap.size: 128m
            taskmanager.memory.framework.off-heap.size: 128m
            taskmanager.memory.managed.size: 16m
            taskmanager.memory.network.min: 64m
            taskmanager.memory.network.max: 64m
            taskmanager.memory.jvm-metaspace.size: 256m
            taskmanager.memory.jvm-overhead.min: 192m
            taskmanager.memory.jvm-overhead.max: 192m
            """;

    public static void main(String[] arguments) throws Exception {
        if (arguments[0].equals("client")) {
            run(Integer.parseInt(arguments[1]));
            System.exit(0);
        }
        Path directory = Files.createTempDirectory(Path.of("."), "conf");
        Files.writeString(directory.resolve("config.yaml"), CONFIGURATION);
        String[] options = {"--configDir", directory.toString()};
        // The client and the task managers retry until the job manager listens.
        System.out.println("ready");
        if (arguments[0].equals("jobmanager")) {
            StandaloneSessionClusterEntrypoint.main(options);
        } else {
            TaskManagerRunner.main(options);
        }
    }

    private static void run(int records) throws Exception {
        StreamExecutionEnvironment flink = StreamExecutionEnvironment.createRemoteEnvironment("127.0.0.1", 8081);
        flink.setParallelism(2);
        flink.fromSequence(1, records)
                .map(App::record)
                .rebalance()
                .map(new Check())
                .sinkTo(new DiscardingSink<>());
        JobExecutionResult result = flink.execute();
        if (result.<Long>getAccumulatorResult("sum") != records * (records + 1L) / 2) {
            throw new AssertionError("records were lost or changed");
        }
        System.out.println("rate " + 1e-3 * records * RECORD_BYTES / result.getNetRuntime());
        // Each task manager has one slot, and keeps every other record.
        System.out.println("payload " + (long) records * RECORD_BYTES / 2);
    }

    private static byte[] record(long number) {
        byte[] bytes = new byte[RECORD_BYTES];
        new Random(number).nextBytes(bytes);
        return ByteBuffer.wrap(bytes).putLong(number).array();
    }

    private static final class Check extends RichMapFunction<byte[], Long> {
        private final LongCounter sum = new LongCounter();

        @Override
        public void open(OpenContext context) {
            getRuntimeContext().addAccumulator("sum", sum);
        }

        @Override
        public Long map(byte[] bytes) {
            long number = ByteBuffer.wrap(bytes).getLong();
            sum.add(Arrays.equals(bytes, record(number)) ? number : 0);
            return number;
        }
    }
}
