package dev.nettyrdma.faults;

import java.io.FileInputStream;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;

/** Uses up the file descriptors of a process that has a low limit. */
final class Hoard {
    private static final List<FileInputStream> FILES = new ArrayList<>();

    private Hoard() {}

    static void leave(int spare) throws IOException {
        try {
            while (true) {
                FILES.add(new FileInputStream("/dev/null"));
            }
        } catch (IOException full) {
            release(spare);
        }
    }

    static void releaseAll() throws IOException {
        release(FILES.size());
    }

    private static void release(int count) throws IOException {
        for (int i = 0; i < count; i++) {
            FILES.removeLast().close();
        }
    }
}
