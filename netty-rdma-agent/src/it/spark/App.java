import java.io.File;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.util.Arrays;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;
import org.apache.spark.HashPartitioner;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.network.TransportContext;
import org.apache.spark.network.buffer.FileSegmentManagedBuffer;
import org.apache.spark.network.buffer.ManagedBuffer;
import org.apache.spark.network.client.ChunkReceivedCallback;
import org.apache.spark.network.client.TransportClient;
import org.apache.spark.network.server.NoOpRpcHandler;
import org.apache.spark.network.server.StreamManager;
import org.apache.spark.network.util.MapConfigProvider;
import org.apache.spark.network.util.TransportConf;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerTaskEnd;
import scala.Tuple2;

/**
 * {@code shuffle RECORDS plain|sasl} runs a job on two executors. {@code server} and {@code client BLOCKS ROUNDS} run
 * Spark's block fetch alone, from a file.
 */
public final class App {
    private static final int PARTITIONS = 8;
    private static final int RECORD_BYTES = 16 * 1024;
    private static final int BLOCK_BYTES = 1 << 20;
    private static final int FILE_BLOCKS = 16;
    /** Spark's own limit is 48 MiB in flight, over five peers. */
    private static final int IN_FLIGHT = 10;

    public static void main(String[] arguments) throws Exception {
        switch (arguments[0]) {
            case "shuffle" -> shuffle(Integer.parseInt(arguments[1]), arguments[2].equals("sasl"));
            case "server" -> serve();
            default -> fetch(Integer.parseInt(arguments[1]), Integer.parseInt(arguments[2]));
        }
        System.exit(0);
    }

    private static byte[] bytes(long seed, int length) {
        byte[] bytes = new byte[length];
        new Random(seed).nextBytes(bytes);
        return bytes;
    }

    private static void shuffle(int records, boolean sasl) throws Exception {
        SparkConf conf = new SparkConf()
                .setMaster("local-cluster[2,1,1024]")
                .setAppName("shuffle")
                .set("spark.ui.enabled", "false")
                .set("spark.executor.extraClassPath", System.getProperty("java.class.path"))
                .set("spark.scheduler.minRegisteredResourcesRatio", "1")
                .set("spark.locality.wait", "0")
                .set("spark.task.maxFailures", "1")
                // Executors on one host would otherwise read each other's files.
                .set("spark.shuffle.readHostLocalDisk", "false")
                .set("spark.authenticate", "" + sasl)
                .set("spark.authenticate.secret", "only for this test")
                .set("spark.authenticate.enableSaslEncryption", "" + sasl);
        AtomicLong remoteBytes = new AtomicLong();
        try (JavaSparkContext spark = new JavaSparkContext(conf)) {
            spark.sc().addSparkListener(new SparkListener() {
                @Override
                public void onTaskEnd(SparkListenerTaskEnd end) {
                    remoteBytes.addAndGet(end.taskMetrics().shuffleReadMetrics().remoteBytesRead());
                }
            });
            long startNs = System.nanoTime();
            long sum = spark.parallelize(IntStream.range(0, records).boxed().toList(), PARTITIONS)
                    .mapToPair(key -> new Tuple2<>(key, bytes(key, RECORD_BYTES)))
                    .partitionBy(new HashPartitioner(PARTITIONS))
                    .map(record -> Arrays.equals(record._2(), bytes(record._1(), RECORD_BYTES))
                            ? record._1() + 1L
                            : Long.MIN_VALUE / records)
                    .reduce(Long::sum);
            if (sum != records * (records + 1L) / 2) {
                throw new AssertionError("records were lost or changed");
            }
            System.out.println("rate " + 1e3 * records * RECORD_BYTES / (System.nanoTime() - startNs));
        }
        System.out.println("payload " + remoteBytes);
    }

    private static TransportConf conf() {
        return new TransportConf("shuffle", new MapConfigProvider(Map.of()));
    }

    private static void serve() throws Exception {
        File file = File.createTempFile("blocks", null, new File("."));
        Files.write(file.toPath(), bytes(1, FILE_BLOCKS * BLOCK_BYTES));
        TransportConf conf = conf();
        StreamManager blocks = new StreamManager() {
            @Override
            public ManagedBuffer getChunk(long stream, int index) {
                return new FileSegmentManagedBuffer(
                        conf, file, (long) (index % FILE_BLOCKS) * BLOCK_BYTES, BLOCK_BYTES);
            }
        };
        new TransportContext(conf, new NoOpRpcHandler() {
                    @Override
                    public StreamManager getStreamManager() {
                        return blocks;
                    }
                })
                .createServer("127.0.0.1", 9000, java.util.List.of());
        System.out.println("ready");
        Thread.currentThread().join();
    }

    private static void fetch(int blocks, int rounds) throws Exception {
        byte[] expected = bytes(1, FILE_BLOCKS * BLOCK_BYTES);
        TransportClient client = new TransportContext(conf(), new NoOpRpcHandler())
                .createClientFactory()
                .createClient("127.0.0.1", 9000);
        Semaphore room = new Semaphore(IN_FLIGHT);
        for (int round = 0; round < rounds; round++) {
            // The first round checks every byte. Later ones, which are timed, check each block's size.
            boolean checksBytes = round == 0;
            ChunkReceivedCallback callback = new ChunkReceivedCallback() {
                @Override
                public void onSuccess(int index, ManagedBuffer block) {
                    try {
                        ByteBuffer wanted = ByteBuffer.wrap(expected, index % FILE_BLOCKS * BLOCK_BYTES, BLOCK_BYTES);
                        if (block.size() != BLOCK_BYTES
                                || (checksBytes && !block.nioByteBuffer().equals(wanted))) {
                            throw new AssertionError("block " + index + " is wrong");
                        }
                        room.release();
                    } catch (Exception | AssertionError e) {
                        onFailure(index, e);
                    }
                }

                @Override
                public void onFailure(int index, Throwable cause) {
                    cause.printStackTrace();
                    Runtime.getRuntime().halt(1);
                }
            };
            long startNs = System.nanoTime();
            for (int i = 0; i < blocks; i++) {
                room.acquire();
                client.fetchChunk(0, i, callback);
            }
            room.acquire(IN_FLIGHT);
            room.release(IN_FLIGHT);
            System.out.println("rate " + 1e3 * blocks * BLOCK_BYTES / (System.nanoTime() - startNs));
        }
        System.out.println("payload " + (long) rounds * blocks * BLOCK_BYTES);
    }
}
