package dev.nettyrdma.internal.netty;

import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.channels.WritableByteChannel;

/**
 * The target of a file region, if it can read the file for itself. The JDK copies a file to any other channel through
 * the heap, 16 KiB at a time. Netty keeps a region's file private, so only the agent can make this call.
 */
public interface FileTarget extends WritableByteChannel {
    /** As {@link FileChannel#transferTo}. */
    long transferFrom(FileChannel file, long position, long count) throws IOException;
}
