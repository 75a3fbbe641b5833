package dev.nettyrdma.internal.memory;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_16;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.PooledByteBufAllocator;
import io.netty.buffer.Unpooled;
import io.netty.util.ByteProcessor;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.Channel;
import java.nio.channels.FileChannel;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Random;
import java.util.Set;

/** Makes the same calls, drawn from all of ByteBuf's methods, on one of our buffers and on one of Netty's. */
final class BufferModel {
    /** These tell buffers apart by design, or end their life. */
    private static final Set<String> LEFT_OUT =
            Set.of("alloc", "unwrap", "memoryAddress", "maxFastWritableBytes", "retain", "release", "touch");

    static final List<Method> METHODS = Arrays.stream(ByteBuf.class.getDeclaredMethods())
            .filter(method -> Modifier.isPublic(method.getModifiers()) && !method.isBridge())
            .filter(method -> !LEFT_OUT.contains(method.getName()))
            .filter(method -> !method.getName().equals("toString") || method.getParameterCount() > 0)
            .sorted(Comparator.comparing(Method::toString))
            .toList();

    /** @param seed decides the arguments, and whether the call goes through a slice or duplicate */
    record Call(Method method, long seed) {}

    private BufferModel() {}

    static void check(ByteBufAllocator allocator, int capacity, List<Call> calls) throws Exception {
        int maxCapacity = capacity * 3 + 100;
        ByteBuf ours = allocator.directBuffer(capacity, maxCapacity);
        ByteBuf nettys = PooledByteBufAllocator.DEFAULT.directBuffer(capacity, maxCapacity);
        try {
            byte[] content = bytes(new Random(capacity), capacity);
            ours.writeBytes(content).writerIndex(capacity / 2);
            nettys.writeBytes(content).writerIndex(capacity / 2);
            for (Call call : calls) {
                int before = ours.capacity();
                assertThat(run(call, ours)).as("%s", call).isEqualTo(run(call, nettys));
                // How far a buffer grows by itself, and what the new part holds, is its own business.
                if (ours.capacity() > before && !call.method.getName().equals("capacity")) {
                    nettys.capacity(ours.capacity());
                }
                assertThat(ours.capacity()).as("%s", call).isEqualTo(nettys.capacity());
                if (ours.capacity() > before) {
                    ours.setZero(before, ours.capacity() - before);
                    nettys.setZero(before, ours.capacity() - before);
                }
                assertThat(ByteBufUtil.getBytes(ours, 0, ours.capacity()))
                        .as("%s", call)
                        .isEqualTo(ByteBufUtil.getBytes(nettys, 0, nettys.capacity()));
            }
        } finally {
            ours.release();
            nettys.release();
        }
    }

    /** Returns everything that the call showed or changed. */
    private static List<Object> run(Call call, ByteBuf buffer) throws Exception {
        Random random = new Random(call.seed);
        ByteBuf target = switch (random.nextInt(6)) {
            case 0 -> buffer.slice();
            case 1 -> buffer.duplicate();
            default -> buffer;
        };
        Class<?>[] types = call.method.getParameterTypes();
        Object[] arguments = new Object[types.length];
        for (int i = 0; i < types.length; i++) {
            arguments[i] = argument(types[i], call.method, buffer, random);
        }
        // For these two, whether Netty checks the index of an empty range depends on Unsafe.
        String name = call.method.getName();
        if ((name.equals("setZero") && arguments[1].equals(0))
                || (name.equals("setBytes") && arguments[1] instanceof ByteBuffer nio && !nio.hasRemaining())) {
            arguments[0] = 0;
        }
        int capacity = buffer.capacity();
        List<Object> seen = new ArrayList<>();
        try {
            Object result = call.method.invoke(target, arguments);
            seen.add(result == target ? "this" : describe(result));
            if (result instanceof ByteBuf made && (name.matches("(?i).*retained.*|copy|readBytes") && made != target)) {
                made.release();
            }
        } catch (InvocationTargetException e) {
            // Netty's own buffers disagree on which of these two a negative length deserves.
            Throwable cause = e.getCause();
            boolean refused = cause instanceof IndexOutOfBoundsException || cause instanceof IllegalArgumentException;
            seen.add(refused ? "refused" : cause.getClass());
        }
        seen.add(List.of(target.readerIndex(), target.writerIndex(), buffer.refCnt(), buffer.capacity() > capacity));
        seen.add(describe(buffer));
        for (Object argument : arguments) {
            seen.add(describe(argument));
            if (argument instanceof ByteBuf other) {
                other.release();
            } else if (argument instanceof Channel channel) {
                channel.close();
            }
        }
        return seen;
    }

    private static Object argument(Class<?> type, Method method, ByteBuf buffer, Random random) throws IOException {
        int capacity = buffer.capacity();
        byte[] data = bytes(random, random.nextInt(random.nextBoolean() ? 40 : capacity + 2));
        if (type == int.class) {
            return switch (random.nextInt(12)) {
                case 0 -> -1;
                case 1 -> random.nextInt() | 1 << 30;
                case 2, 3 -> capacity - random.nextInt(-1, 9);
                case 4, 5, 6 -> random.nextInt(capacity + 1);
                default -> random.nextInt(12);
            };
        } else if (type == long.class) {
            return method.getName().endsWith("Bytes") ? random.nextLong(20) : random.nextLong();
        } else if (type == byte.class) {
            return (byte) random.nextInt();
        } else if (type == boolean.class) {
            return random.nextBoolean();
        } else if (type == float.class) {
            return random.nextFloat();
        } else if (type == double.class) {
            return random.nextDouble();
        } else if (type == byte[].class) {
            return data;
        } else if (type == ByteBuf.class || type == Object.class) {
            // As a destination, Netty's direct buffers mishandle a composite and write into a read-only buffer.
            boolean plain = method.getName().matches("(get|read)Bytes");
            return otherBuffer(buffer.alloc(), data, plain, random);
        } else if (type == ByteBuffer.class) {
            ByteBuffer nio =
                    random.nextBoolean() ? ByteBuffer.allocate(data.length) : ByteBuffer.allocateDirect(data.length);
            return nio.put(data).position(data.length / 3);
        } else if (type == InputStream.class) {
            return new ByteArrayInputStream(data);
        } else if (type == OutputStream.class) {
            return new ByteArrayOutputStream();
        } else if (Channel.class.isAssignableFrom(type)) {
            return FileChannel.open(
                    Files.write(Files.createTempFile("netty-rdma", null), data),
                    StandardOpenOption.READ,
                    StandardOpenOption.WRITE,
                    StandardOpenOption.DELETE_ON_CLOSE);
        } else if (type == CharSequence.class) {
            return new String(data, 0, Math.min(data.length, 20), ISO_8859_1);
        } else if (type == Charset.class) {
            return List.of(UTF_8, ISO_8859_1, UTF_16).get(random.nextInt(3));
        } else if (type == ByteOrder.class) {
            return random.nextBoolean() ? ByteOrder.BIG_ENDIAN : ByteOrder.LITTLE_ENDIAN;
        } else if (type == ByteProcessor.class) {
            return ByteProcessor.FIND_LINEAR_WHITESPACE;
        }
        throw new AssertionError("no argument of " + type + " for " + method);
    }

    private static ByteBuf otherBuffer(ByteBufAllocator allocator, byte[] data, boolean plain, Random random) {
        int length = data.length;
        ByteBuf other = switch (random.nextInt(plain ? 4 : 5)) {
            case 0 -> Unpooled.buffer(length + 3).writeZero(length + 3).slice(3, length);
            case 1 -> Unpooled.directBuffer(length, length);
            case 2 -> ByteBufAllocator.DEFAULT.directBuffer(length, length);
            case 4 ->
                Unpooled.wrappedBuffer(
                        Unpooled.buffer().writeZero(length / 2),
                        allocator.directBuffer().writeZero(length - length / 2));
            default -> allocator.directBuffer(length, length);
        };
        other.clear().writeBytes(data).writerIndex(random.nextInt(length + 1));
        return !plain && random.nextInt(8) == 0 ? other.asReadOnly() : other;
    }

    private static Object describe(Object value) throws IOException {
        return switch (value) {
            case ByteBuf buffer -> buffer.readerIndex() + " " + describe(ByteBufUtil.getBytes(buffer));
            case ByteBuffer nio -> describe(Unpooled.wrappedBuffer(nio));
            case ByteBuffer[] nios -> ByteBufUtil.hexDump(Unpooled.copiedBuffer(nios));
            case byte[] array -> ByteBufUtil.hexDump(array);
            case ByteArrayOutputStream out -> describe(out.toByteArray());
            case InputStream in -> in.available();
            case FileChannel channel -> {
                ByteBuffer all = ByteBuffer.allocate((int) channel.size());
                channel.read(all, 0);
                yield channel.position() + " " + describe(all.array());
            }
            case CharSequence text -> text.toString();
            default -> value;
        };
    }

    private static byte[] bytes(Random random, int length) {
        byte[] bytes = new byte[length];
        random.nextBytes(bytes);
        return bytes;
    }
}
