package dev.nettyrdma.examples.shuffle;

import io.netty.buffer.ByteBuf;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.zip.CRC32C;

/** How a file is cut into blocks, and each block's checksum. The last block may be short. */
record Index(int blockBytes, List<Integer> checksums) {
    static final int MAX_BLOCKS = 1 << 20;

    static Index of(MemorySegment file, int blockBytes) throws IOException {
        if (Math.ceilDiv(file.byteSize(), blockBytes) > MAX_BLOCKS) {
            throw new IOException("the file has more than " + MAX_BLOCKS + " blocks; raise --block-size");
        }
        List<Integer> checksums = new ArrayList<>();
        for (long offset = 0; offset < file.byteSize(); offset += blockBytes) {
            checksums.add(checksum(file.asSlice(offset, Math.min(blockBytes, file.byteSize() - offset))));
        }
        return new Index(blockBytes, checksums);
    }

    static int checksum(MemorySegment block) {
        CRC32C crc = new CRC32C();
        crc.update(block.asByteBuffer());
        return (int) crc.getValue();
    }

    static Index readFrom(ByteBuf in, long fileBytes) throws IOException {
        int blockBytes = in.readInt();
        if (blockBytes <= 0 || in.readableBytes() != Math.ceilDiv(fileBytes, blockBytes) * Integer.BYTES) {
            throw new IOException("the index does not fit the file; is this a shuffle server?");
        }
        List<Integer> checksums = new ArrayList<>();
        while (in.isReadable()) {
            checksums.add(in.readInt());
        }
        return new Index(blockBytes, checksums);
    }

    ByteBuf writeTo(ByteBuf out) {
        out.writeInt(blockBytes);
        checksums.forEach(out::writeInt);
        return out;
    }
}
